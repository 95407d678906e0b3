"""The preprocessing of a dense sample: imputation, ties, point masses and discrete columns."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from .._table import DropReason
from ._counts import MAX_NARROW_COLUMN_COUNT, MIN_WIDE_COLUMN_COUNT
from ._discrete import (
    DiscreteRegression,
    group_dummies,
    mask_binary_columns,
    mask_duplicate_columns,
)
from ._imputation import HotDeckImputer
from ._lattice import MAX_DISCRETE_LEVEL_COUNT
from ._robust import RobustStatistics
from ._ties import (
    dequantize_features,
    find_independent_point_masses,
    has_irregular_levels,
    mask_tied_columns,
)
from ._transforms import ColumnTransform, FittedTransform, PreprocessedMatrix, mask_point_masses

_MIN_INDICATOR_DEVIATION = 0.3  # so that standardizing does not inflate a rare indicator


class ColumnTypes(Protocol):
    """Column metadata from the table's parser. Each property is an array of shape (n_columns,)."""

    @property
    def categorical(self) -> np.ndarray:
        """A mask of the indicators of categories and tags."""

    @property
    def variables(self) -> np.ndarray:
        """An integer label per column, shared only by the indicators of one input column."""

    @property
    def undeclared(self) -> np.ndarray:
        """A mask of the columns whose type the user did not declare."""


@dataclass(frozen=True)
class PreprocessedRows:
    """A sample's values at three stages of preprocessing.

    Attributes
    ----------
    exact : {ndarray, sparse matrix} of shape (n_points, n_columns)
        With missing values imputed, and otherwise unchanged.
    plain : PreprocessedMatrix
        The same, with rounded values dequantized.
    cleaned : PreprocessedMatrix
        The same, with point masses imputed and discrete columns replaced by their predictions. It
        is `plain` itself if the table has neither.
    imputer : HotDeckImputer or None
        None where a missing value is a zero, or cannot occur.
    coarseness : float
        The relative quantization step from `dequantize_features`; 0 if no value was jittered.
    discrete_regression : DiscreteRegression or None
        None if `cleaned` replaces no column.
    """

    exact: Any
    plain: PreprocessedMatrix
    cleaned: PreprocessedMatrix
    imputer: HotDeckImputer | None = None
    coarseness: float = 0.0
    discrete_regression: DiscreteRegression | None = None

    @classmethod
    def from_unprocessed(
        cls, transform: FittedTransform, matrix: Any, imputer: HotDeckImputer | None = None
    ) -> Self:
        """Return an instance whose three stages all hold `matrix`, the output of `transform`."""
        unscaled = PreprocessedMatrix.from_unscaled(transform, matrix)
        return cls(matrix, unscaled, unscaled, imputer)


def preprocess_rows(
    matrix: np.ndarray,
    statistics: RobustStatistics,
    types: ColumnTypes,
    *,
    dequantize: bool,
    clean: bool,
) -> PreprocessedRows:
    """Return each preprocessing stage of a dense `matrix` of shape (n_points, n_columns).

    NaN is missing, and is always imputed. `dequantize` jitters rounded values, unless more than
    `MAX_NARROW_COLUMN_COUNT` columns are not indicators. `clean` replaces discrete columns by their
    predictions, and imputes the point masses of the dequantized columns.
    """
    is_dummy = mask_binary_columns(matrix) & types.undeclared & ~types.categorical
    is_unitless = types.categorical | is_dummy
    variables = group_dummies(matrix, statistics, types.variables, is_dummy)
    deviation = _compute_deviations(matrix, statistics, variables, is_unitless)
    is_tied = np.zeros(matrix.shape[1], bool)
    if dequantize and np.sum(~is_unitless) <= MAX_NARROW_COLUMN_COUNT:
        is_tied[~is_unitless] = mask_tied_columns(matrix[:, ~is_unitless])

    def impute_and_dequantize(
        values: np.ndarray, statistics: RobustStatistics, point_masses: dict[int, np.ndarray]
    ) -> PreprocessedRows:
        imputer = HotDeckImputer(values, statistics)
        exact = imputer.impute_missing(values, randomize=True)
        dequantized, coarseness = dequantize_features(exact, np.flatnonzero(is_tied))
        preprocessed = PreprocessedMatrix(
            ColumnTransform(imputer, point_masses),
            dequantized,
            np.where(is_unitless, deviation, statistics.deviation),
            np.sqrt(imputer.observed_fractions),
            is_unitless,
        )
        return PreprocessedRows(exact, preprocessed, preprocessed, imputer, coarseness)

    rows = latest = impute_and_dequantize(matrix, statistics, {})
    if not clean:
        return rows
    is_candidate = is_tied & types.undeclared
    is_discrete = is_unitless.copy()
    for column in np.flatnonzero(is_candidate):
        is_discrete[column] = has_irregular_levels(matrix[:, column])
    point_masses = find_independent_point_masses(
        matrix, np.flatnonzero(is_candidate & ~is_discrete)
    )
    if point_masses:
        matrix = mask_point_masses(matrix, point_masses)
        statistics = RobustStatistics.from_matrix(matrix)
        latest = impute_and_dequantize(matrix, statistics, point_masses)
    if not is_discrete.any():
        return replace(rows, cleaned=latest.plain)
    regression = DiscreteRegression(latest.plain.matrix, statistics, variables, is_discrete)
    predicted = regression.predict(latest.plain.matrix)
    regression.add_jitter(predicted)
    transform = ColumnTransform(latest.imputer, point_masses, regression)
    cleaned = replace(latest.plain, transform=transform, matrix=predicted)
    return replace(rows, cleaned=cleaned, discrete_regression=regression)


def find_uninformative_columns(
    rows: PreprocessedRows, types: ColumnTypes, distinct_row_count: int
) -> dict[int, DropReason]:
    """Return the drop reason of each uninformative column of `rows`, by column index.

    These are the indicators that are independent of, or determined by, other columns, and the
    affine duplicates of other columns. Duplicates are sought only if `distinct_row_count` exceeds
    `MAX_DISCRETE_LEVEL_COUNT` and at most `MIN_WIDE_COLUMN_COUNT` columns are continuous.
    """
    is_unitless = rows.plain.is_unitless
    reasons: dict[int, DropReason] = {}
    if regression := rows.discrete_regression:
        independent = np.flatnonzero(regression.is_independent & is_unitless).tolist()
        redundant = np.flatnonzero(regression.is_redundant & is_unitless).tolist()
        reasons |= dict.fromkeys(independent, DropReason.INDEPENDENT)
        reasons |= dict.fromkeys(redundant, DropReason.REDUNDANT)
    continuous = np.flatnonzero(~is_unitless)
    if (
        distinct_row_count > MAX_DISCRETE_LEVEL_COUNT
        and 1 < len(continuous) <= MIN_WIDE_COLUMN_COUNT
    ):
        is_duplicate = mask_duplicate_columns(
            rows.exact[:, continuous], types.undeclared[continuous]
        )
        reasons |= dict.fromkeys(continuous[is_duplicate].tolist(), DropReason.REDUNDANT)
    return dict(sorted(reasons.items()))


def _compute_deviations(
    matrix: np.ndarray, statistics: RobustStatistics, variables: np.ndarray, is_unitless: np.ndarray
) -> np.ndarray:
    """Return the divisor that standardizes each column, of shape (n_columns,).

    For an indicator (`is_unitless`), it is the gap between its two values times the square root of
    its variable's total 0/1 variance, with that root at least `_MIN_INDICATOR_DEVIATION`. A
    variable then has the variance of at most one column. Other columns get
    ``statistics.deviation``.
    """
    span = np.minimum(np.fmax.reduce(matrix) - np.fmin.reduce(matrix), statistics.span)
    span[~(is_unitless & (span > 0))] = 1
    variances = np.bincount(variables, np.where(is_unitless, statistics.deviation / span, 0) ** 2)
    indicator_deviations = span * np.sqrt(variances[variables]).clip(_MIN_INDICATOR_DEVIATION)
    return np.where(is_unitless, indicator_deviations, statistics.deviation)
