"""The `TableEncoder` estimator."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._pickling import VersionedPickleMixin
from .._utils._arrays import take_rows
from .._utils._fitting import restore_state_on_error
from ._check import check_table, get_column_dtypes, set_table_tags
from ._drop_reasons import DropReason
from ._parser import TableParser


class TableEncoder(VersionedPickleMixin, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Encode the columns of a heterogeneous table as a numeric matrix.

    Numbers keep their units, even when they are stored as text, and durations become seconds.
    Categories and tags become indicator columns, and a vector becomes a column for each element.
    Identifiers, dates and constant columns are dropped. Missing values, including tokens such as
    "n/a" and codes such as 999, become NaN, so an estimator that rejects NaN needs an imputer.

    Parameters
    ----------
    columns : mapping or None, default=None
        Overrides the inferred column types. Keys are column names or indices, and values are
        ``"number"``, ``"category"``, ``"tags"`` or ``"drop"``. As numbers, dates are seconds
        since 1970.

    Attributes
    ----------
    columns_ : dict
        Each column's type, or the reason that it is dropped, by name or, in an array, by index.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names seen in `fit`, if they were all strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_gammaval import TableEncoder
    >>> table = pd.DataFrame(
    ...     {"id": [7, 8, 9], "pay": ["$1,200", "n/a", "$950"], "zip": [10115, 80331, 10115]}
    ... )
    >>> encoder = TableEncoder(columns={"zip": "category"}).set_output(transform="pandas")
    >>> encoder.fit_transform(table)
          pay  zip_10115
    0  1200.0        1.0
    1     NaN        0.0
    2   950.0        1.0
    >>> encoder.columns_["id"]
    'left out: identifier'
    """

    def __init__(self, columns: Mapping[Any, str] | None = None) -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        """Infer the type of each column.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The table. A DataFrame may come from pandas, polars or Arrow.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted encoder.

        Raises
        ------
        ValueError
            If `X` has fewer than two rows or no usable column, or if a column is ambiguous, cannot
            be parsed or contains infinity.
        """
        return self._fit(X, None)

    def _fit(self, X: Any, weights: np.ndarray | None) -> Self:
        """Fit to `X`, and return self. On an error, the previous state is restored.

        `weights`, None or of shape (n_rows,), only distinguish histogram bins from identifiers.
        """
        with restore_state_on_error(self):
            self.parser_ = TableParser(check_table(self, X, reset=True), self.columns, weights)
        return self

    def transform(self, X: Any) -> Any:
        """Encode `X` as a numeric matrix.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The table. A DataFrame may omit the dropped columns.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples, n_features_out)
            Floats, with NaN for missing values. Sparse input stays sparse, unless the fitted table
            was dense and had columns other than plain numbers, or missing-value codes.

        Raises
        ------
        ValueError
            If a column that is not dropped contains infinity, or cannot be parsed as its type.
        """
        check_is_fitted(self)
        return self.parser_.transform(check_table(self, X, reset=False, parser=self.parser_))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str or None, default=None
            Names for the input columns, which must match any seen in `fit`.

        Returns
        -------
        ndarray of str
            The input name for a numeric column, and ``name_level`` for each indicator column.
        """
        names = super().get_feature_names_out(input_features)
        return self.parser_.get_output_names(names)

    @property
    def columns_(self) -> dict[Any, str]:
        """The type of each input column, or the reason that it is dropped."""
        check_is_fitted(self)
        return self.parser_.describe_columns()

    def __sklearn_tags__(self) -> Tags:
        return set_table_tags(super().__sklearn_tags__())


def fit_encoder(
    table: Any,
    columns: Mapping[Any, str] | None,
    weights: np.ndarray | None = None,
    *,
    keep_constants: bool = False,
    keep_missing_codes: bool = False,
) -> TableEncoder:
    """Return an encoder fitted to the rows of a checked `table` that have non-zero `weights`.

    `keep_constants` keeps numeric columns that would be dropped as constant. `keep_missing_codes`
    keeps codes such as 999 as numbers instead of converting them to NaN.
    """
    if weights is not None and not weights.all():
        rows = np.flatnonzero(weights)
        table, weights = take_rows(table, rows), weights[rows]
    encoder = TableEncoder(columns)._fit(table, weights)
    parser = encoder.parser_
    forced_columns = [
        *parser.constant_columns * keep_constants,
        *list(parser.missing_codes) * keep_missing_codes,
    ]
    dtypes = get_column_dtypes(table) if forced_columns else []
    types = {j: "number" for j in forced_columns if dtypes[j].kind in "biuf"}
    if not types:
        return encoder
    columns = {
        parser.column_names[j]: column_type for j, column_type in (types | parser.declared).items()
    }
    return TableEncoder(columns)._fit(table, weights)


def copy_without_columns(encoder: TableEncoder, reasons: dict[int, DropReason]) -> TableEncoder:
    """Return a copy of a fitted `encoder` that also drops the input columns in `reasons`.

    `reasons` is keyed by column index. Raises ValueError if no usable column remains.
    """
    reduced = copy(encoder)
    reduced.parser_ = encoder.parser_.copy_without_columns(reasons)
    return reduced
