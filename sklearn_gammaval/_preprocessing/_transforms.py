"""Fitted preprocessing transforms and their output, which precede the scaling of a view.

Every `matrix` and `encoded` is dense or sparse, of shape (n_rows, n_columns).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._graph import OutlierMeasure
from .._utils._arrays import convert_to_dense
from ._discrete import DiscreteRegression
from ._imputation import HotDeckImputer


class FittedTransform(ABC):
    """A fitted transform of encoded rows. It transforms each row independently of the others."""

    @abstractmethod
    def __call__(self, encoded: Any) -> Any:
        """Return the preprocessed rows, of shape (n_rows, n_output_columns)."""

    def describe_columns(self, sources: np.ndarray, default_description: str) -> dict[int, str]:
        """Return ``columns_`` descriptions, by input index, of columns with extra preprocessing.

        `default_description`, such as "standardized", applies to the columns that are omitted: all
        of them in this base class. `sources` holds the input column index of each encoded column.
        """
        return {}

    def get_outlier_measure(self) -> OutlierMeasure | None:
        """Return an `OutlierMeasure` on the distances before this transform, or None.

        With None, the caller scores rows by their transformed coordinates.
        """
        return None


@dataclass(frozen=True)
class ColumnTransform(FittedTransform):
    """Imputes missing values, and optionally replaces point masses and discrete columns.

    Without an `imputer`, it only converts rows to CSR, with 0 for a missing value.
    """

    imputer: HotDeckImputer | None = None  # None for sparse rows, where a missing value is 0
    point_masses: dict[int, np.ndarray] = field(default_factory=dict)
    discrete: DiscreteRegression | None = None
    units: np.ndarray | None = None  # the divisor of each column

    def __call__(self, encoded: Any) -> Any:
        if self.imputer is None:
            return convert_to_sparse(encoded)
        matrix = self.imputer.impute_missing(
            mask_point_masses(convert_to_dense(encoded), self.point_masses)
        )
        matrix = matrix if self.units is None else matrix / self.units
        return self.discrete.predict(matrix) if self.discrete else matrix

    def describe_columns(self, sources: np.ndarray, default_description: str) -> dict[int, str]:
        """Return descriptions, by input index, of the point-mass and `discrete` columns."""
        descriptions = {}
        for index, values in self.point_masses.items():
            locations = " and ".join(f"{value:g}" for value in values)
            descriptions[int(sources[index])] = (
                f"point mass at {locations} treated as missing, {default_description}"
            )
        discrete = sources[self.discrete.is_discrete].tolist() if self.discrete else []
        return descriptions | dict.fromkeys(discrete, "used through dependence on other columns")


@dataclass(frozen=True)
class PreprocessedMatrix:
    """A sample's values after imputation and dequantization.

    Attributes
    ----------
    transform : FittedTransform
        Applies the same preprocessing to other encoded rows.
    matrix : {ndarray, sparse matrix} of shape (n_points, n_columns)
        The sample.
    deviation : ndarray of shape (n_columns,)
        The robust standard deviation of each column.
    feature_weights : ndarray of shape (n_columns,)
        The weight of each column, which decreases with its fraction of imputed values.
    is_unitless : ndarray of shape (n_columns,)
        A mask of the indicator columns, whose scale is arbitrary.
    """

    transform: FittedTransform
    matrix: Any
    deviation: np.ndarray
    feature_weights: np.ndarray
    is_unitless: np.ndarray

    @classmethod
    def from_unscaled(cls, transform: FittedTransform, matrix: Any) -> "PreprocessedMatrix":
        """Return an instance for a NaN-free `matrix`, with weights of 1 and no indicator columns.

        `deviation` is the non-robust standard deviation, or 1 for a constant column.
        """
        variance = (matrix**2).mean(axis=0) - matrix.mean(axis=0) ** 2
        deviation = np.sqrt(np.where(variance > 0, variance, 1))
        ones = np.ones(matrix.shape[1])
        return cls(transform, matrix, deviation, ones, ones == 0)


def convert_to_sparse(matrix: Any) -> sp.csr_array:
    """Return a CSR copy of `matrix`, with missing values replaced by 0."""
    vectors = sp.csr_array(matrix, copy=True)
    np.nan_to_num(vectors.data, copy=False)
    vectors.eliminate_zeros()
    return vectors


def mask_point_masses(matrix: np.ndarray, point_masses: dict[int, np.ndarray]) -> np.ndarray:
    """Return a copy of `matrix` with NaN for the values ``point_masses[j]`` in each column j.

    If `point_masses` is empty, `matrix` itself is returned.
    """
    matrix = matrix.copy() if point_masses else matrix
    for j, values in point_masses.items():
        matrix[np.isin(matrix[:, j], values), j] = np.nan
    return matrix


def mask_empty_rows(encoded: Any, *, include_zeros: bool) -> np.ndarray:
    """Return a mask of the rows that are all NaN or, with `include_zeros`, all NaN or 0.

    Without `include_zeros`, the mask is all False for a sparse matrix.
    """
    if include_zeros:
        return np.diff(convert_to_sparse(encoded).indptr) == 0
    return (
        np.zeros(encoded.shape[0], bool) if sp.issparse(encoded) else np.isnan(encoded).all(axis=1)
    )
