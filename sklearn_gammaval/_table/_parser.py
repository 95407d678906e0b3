"""The type of each column of a table, and the conversion of such tables to float matrices."""

from collections.abc import Mapping, Sequence
from copy import copy
from difflib import get_close_matches
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._utils._arrays import get_stored_values, take_rows
from .._utils._parameters import check_option
from ._categories import CategoryParser, TagParser, count_levels
from ._column import ColumnParser, FactorizedText, narrow_dtype
from ._containers import convert_sparse_frame
from ._drop_reasons import DropReason
from ._inference import fit_categories, fit_numbers, fit_tags, infer_parser
from ._inspection import inspect_numbers, select_inspected_rows
from ._numbers import NumberParser
from ._times import DateParser, DurationParser

COLUMN_TYPES = ("number", "category", "tags", "drop")

_MAX_DEDUPLICATED_SHAPE = (100_000, 64)
_MIN_MEASUREMENT_COUNT = 20
_MAX_ROWS_PER_MEASUREMENT = 4  # distinct rows per distinct value of a high-cardinality column
_SHOWN_NAME_COUNT = 8


class TableParser:
    """The type of each column of a checked table, and the parsers for tables with the same schema.

    It stores state only for the columns that need it, so its size is constant for a sparse matrix.

    Attributes
    ----------
    column_names : sequence
        Each input column's name or, in an array, its index.
    declared : dict of int to str
        The types that the user gave, by column index.
    dropped : dict of int to DropReason
        By column index.
    parsers : dict of int to ColumnParser
        By column index, for the columns that are not plain numbers.
    missing_codes : dict of int to list
        The numbers that encode a missing value, by column index.
    """

    def __init__(
        self, X: Any, columns: Mapping[Any, str] | None = None, weights: np.ndarray | None = None
    ) -> None:
        """Infer the types of the columns of `X` that `columns` does not declare.

        The columns of a sparse `X` are not inspected. Raises ValueError for an invalid declaration,
        an ambiguous or invalid value, infinity, or a table without a usable column.

        Here and in the private methods, `weights` is None or has shape (n_rows,).
        """
        is_frame = isinstance(X, pd.DataFrame)
        self.column_names: Sequence[Any] = list(X.columns) if is_frame else range(X.shape[1])
        self.declared = _index_declarations(columns, self.column_names)
        self.dropped: dict[int, DropReason] = {}
        self.parsers: dict[int, ColumnParser] = {}
        self.missing_codes: dict[int, list[int]] = {}
        X = convert_sparse_frame(X)
        if sp.issparse(X):
            self._apply_sparse_declarations()
        else:
            self._inspect_table(X, weights)
        self._select_kept_columns()
        if sp.issparse(X) and np.isinf(X.data).any():
            self.transform(X)  # raises, unless the infinity is in a dropped column

    def copy_without_columns(self, reasons: dict[int, DropReason]) -> Self:
        """Return a copy that also drops the column indices in `reasons`, and their fitted state.

        Raises ValueError if no usable column remains.
        """
        parser = copy(self)
        parser.dropped = self.dropped | reasons
        parser._select_kept_columns()
        return parser

    def _select_kept_columns(self) -> None:
        """Set `_kept` to the indices not in `dropped`, and discard other columns' fitted state.

        If every column is dropped, the constant ones are kept. Raises ValueError if there are none.
        """
        self._kept: np.ndarray | None = None  # None if every column is kept
        if not self.dropped:
            return
        self._kept = np.delete(np.arange(len(self.column_names)), list(self.dropped))
        if not len(self._kept):  # a table of identical rows is one cluster, not an error
            self._kept = np.array(sorted(self.constant_columns), int)
        if not len(self._kept):
            shown = list(self.dropped.items())[:_SHOWN_NAME_COUNT]
            listing = ", ".join(f"{self.column_names[j]!r} ({reason.value})" for j, reason in shown)
            raise ValueError(f"X has no usable column: {listing}.")
        kept = set(self._kept.tolist()) if self.parsers or self.missing_codes else set()
        self.parsers = {j: parser for j, parser in self.parsers.items() if j in kept}
        self.missing_codes = {j: codes for j, codes in self.missing_codes.items() if j in kept}

    @property
    def kept_columns(self) -> np.ndarray:
        """The indices of the input columns that `transform` reads, of shape (n_kept,)."""
        return np.arange(len(self.column_names)) if self._kept is None else self._kept

    @property
    def constant_columns(self) -> list[int]:
        """The indices of the columns that are dropped for having one value."""
        return [j for j, reason in self.dropped.items() if reason is DropReason.CONSTANT]

    @property
    def sources(self) -> np.ndarray:
        """The input column index of each output column, of shape (n_outputs,)."""
        if not self.parsers:
            return self.kept_columns
        widths = np.ones(len(self.column_names), int)
        widths[list(self.parsers)] = [len(each.output_suffixes) for each in self.parsers.values()]
        return np.repeat(self.kept_columns, widths[self.kept_columns])

    @property
    def categorical(self) -> np.ndarray:
        """A mask, of shape (n_outputs,), of the indicators of categories or tags."""
        return np.isin(self.sources, [j for j, each in self.parsers.items() if each.is_categorical])

    @property
    def variables(self) -> np.ndarray:
        """The variable index, from 0, of each output column, of shape (n_outputs,).

        The one-hot indicators of one input column share an index. Every other output has its own.
        """
        sources = self.sources
        is_one_hot = [j for j, each in self.parsers.items() if isinstance(each, CategoryParser)]
        is_continuation = np.isin(sources, is_one_hot) & (np.diff(sources, prepend=-1) == 0)
        return np.cumsum(~is_continuation) - 1

    def describe_columns(self) -> dict[Any, str]:
        """Return each input column's type, or "left out: " and its drop reason, by column name."""
        names = self.column_names
        descriptions = dict.fromkeys(names, "numbers")
        descriptions |= {names[j]: parser.description for j, parser in self.parsers.items()}
        for j, codes in self.missing_codes.items():
            descriptions[names[j]] += f" with {' or '.join(map(str, codes))} for a missing value"
        return descriptions | {
            names[j]: f"left out: {reason.value}" for j, reason in self.dropped.items()
        }

    def get_output_suffixes(self) -> list[str | None]:
        """Return the category, tag or vector element of each output column, or None."""
        parsers = map(self.parsers.get, self.kept_columns.tolist())
        return [suffix for each in parsers for suffix in (each.output_suffixes if each else [None])]

    def get_output_names(self, input_names: np.ndarray) -> np.ndarray:
        """Return each output column's name: its input name, plus "_" and its suffix if it has one.

        `input_names` has shape (n_columns,), and the result has shape (n_outputs,).
        """
        pairs = zip(input_names[self.sources], self.get_output_suffixes(), strict=True)
        return np.array(
            [name if suffix is None else f"{name}_{suffix}" for name, suffix in pairs], object
        )

    def align_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return `frame`, with NaN columns inserted if the only ones it lacks are in `dropped`.

        Raises ValueError if it has the fitted names in another order and not all are strings, a
        case that scikit-learn does not check.
        """
        names = self.column_names
        actual = list(frame.columns)
        if len(actual) == len(names) and actual != list(names) and set(actual) == set(names):
            if not all(isinstance(name, str) for name in names):
                raise ValueError("The feature names must be in the same order as they were in fit.")
        elif self.dropped and len(actual) < len(names):
            required_names = [
                name for j, name in enumerate(names) if j not in self.dropped or name in frame
            ]
            return frame.reindex(columns=names) if required_names == actual else frame
        return frame

    def transform(self, X: Any) -> Any:
        """Return the kept columns as new floats of shape (n_rows, n_outputs), NaN if missing.

        Sparse `X` gives a sparse result, unless there are `parsers` or `missing_codes`. Raises
        ValueError if a kept column contains infinity or cannot be parsed.
        """
        X = convert_sparse_frame(X)
        if sp.issparse(X) and (self.missing_codes or self.parsers):
            X = X.toarray()  # the fitted table was dense
        if sp.issparse(X):
            matrix = (X if self._kept is None else X[:, self._kept]).astype(float)
            matrix.sum_duplicates()
        elif not self.parsers and (numbers := _get_numeric_array(X, mixed=True)) is not None:
            kept = numbers if self._kept is None else numbers[:, self._kept]
            matrix = np.array(kept, float, order="C")
        else:
            frame = pd.DataFrame(X)
            matrix = np.hstack([self._parse_column(j, frame.iloc[:, j]) for j in self.kept_columns])
        if (is_infinite := np.isinf(get_stored_values(matrix))).any():
            columns = (
                matrix.indices[is_infinite] if sp.issparse(matrix) else is_infinite.nonzero()[1]
            )
            raise self._make_infinity_error(self.sources[columns[0]])
        sources = self.sources if self.missing_codes else np.empty(0)
        for index, codes in self.missing_codes.items():
            column = matrix[:, np.searchsorted(sources, index)]
            column[np.isin(column, codes)] = np.nan
        return matrix

    def _parse_column(self, index: int, column: pd.Series) -> np.ndarray:
        """Return the input `column` at `index` as floats of shape (n_rows, n_column_outputs)."""
        if index not in self.parsers and column.dtype.kind in "biuf":
            return column.to_numpy(float, na_value=np.nan)[:, None]
        return self.parsers.get(index, NumberParser(self.column_names[index])).parse(column)

    def _make_infinity_error(self, index: int) -> ValueError:
        """Return the error for an infinite value in the input column at `index`."""
        name = self.column_names[index]
        return ValueError(f"Column {name!r} holds infinity. Use NaN for a missing value.")

    def _apply_sparse_declarations(self) -> None:
        """Add the columns of a sparse matrix that are declared as "drop" to `dropped`.

        Raises ValueError for a declared type other than "number" or "drop".
        """
        for index, column_type in self.declared.items():
            if column_type == "drop":
                self.dropped[index] = DropReason.DECLARED
            elif column_type != "number":
                raise ValueError(
                    f"Column {self.column_names[index]!r} of a sparse matrix cannot be read as "
                    f"{column_type!r}."
                )

    def _inspect_table(self, X: Any, weights: np.ndarray | None) -> None:
        """Fit the declared columns of a dense table `X`, and infer the types of the others.

        The results are recorded in `parsers`, `dropped` and `missing_codes`.
        """
        X, weights = _remove_duplicate_rows(X, weights, self.declared)
        numbers = _get_numeric_array(X)
        needs_parser = [
            j
            for j, column_type in self.declared.items()
            if numbers is None or column_type != "number"
        ]
        frame = pd.DataFrame(X if numbers is None or needs_parser else None, copy=False)
        for index in needs_parser:
            self._store_outcome(index, self._fit_declared(index, frame))
        undeclared = np.delete(np.arange(X.shape[1]), list(self.declared))
        if numbers is not None:
            self._inspect_numbers(
                numbers[:, undeclared] if self.declared else numbers, undeclared, weights
            )
            return
        for index in undeclared.tolist():
            self._inspect_column(index, narrow_dtype(frame.iloc[:, index]), weights)

    def _store_outcome(self, index: int, outcome: ColumnParser | DropReason | None) -> None:
        """Record a parser or a drop reason for the column at `index`. None means plain numbers."""
        if isinstance(outcome, DropReason):
            self.dropped[index] = outcome
        elif outcome is not None:
            self.parsers[index] = outcome

    def _fit_declared(self, index: int, frame: Any) -> ColumnParser | DropReason | None:
        """Return the parser or drop reason for a declared column, or None for plain numbers."""
        name = self.column_names[index]
        column_type = self.declared[index]
        if column_type == "drop":
            return DropReason.DECLARED
        column = frame.iloc[:, index]
        if column_type == "tags":
            return fit_tags(name, column)
        if column_type == "category":
            counts = count_levels(FactorizedText.from_column(column))
            return CategoryParser.fit(name, counts) if len(counts) else DropReason.EMPTY
        column = narrow_dtype(column)
        if column.dtype.kind in "mM":
            return DurationParser(name) if column.dtype.kind == "m" else DateParser(name)
        return None if column.dtype.kind in "biuf" else fit_numbers(name, column)

    def _inspect_column(self, index: int, column: pd.Series, weights: np.ndarray | None) -> None:
        """Infer and record the type of the undeclared `column` at `index`.

        Raises ValueError for complex numbers, infinity, or ambiguous or invalid text.
        """
        name = self.column_names[index]
        kind = column.dtype.kind
        if kind == "c":
            raise ValueError(f"Complex data not supported: column {name!r} holds complex numbers.")
        if kind in "mM":
            self._store_outcome(index, DurationParser(name) if kind == "m" else DropReason.DATES)
        elif kind not in "biuf":
            self._store_outcome(
                index, infer_parser(name, column.iloc[select_inspected_rows(len(column))])
            )
        parser = self.parsers.get(index)
        if isinstance(parser, CategoryParser) and len(parser.levels) == 1:
            self.dropped[index] = DropReason.CONSTANT
        if index in self.dropped or isinstance(parser, CategoryParser | TagParser):
            return
        numbers = self._parse_column(index, column)
        # A unit or a duration's format shows that the numbers are amounts.
        is_plain = parser is None or (isinstance(parser, NumberParser) and parser.unit is None)
        if numbers.shape[1] == 1:
            self._inspect_numbers(numbers, np.array([index]), weights, may_be_codes=is_plain)

    def _inspect_numbers(
        self,
        numbers: np.ndarray,
        indices: np.ndarray,
        weights: np.ndarray | None,
        *,
        may_be_codes: bool = True,
    ) -> None:
        """Record the drop reasons, missing-value codes and category parsers of numeric columns.

        `numbers`, of shape (n_rows, len(indices)), holds the input columns at `indices`.
        `may_be_codes` is as in `inspect_numbers`. Raises ValueError for infinity.
        """
        names = [self.column_names[j] for j in indices]
        inspection = inspect_numbers(
            numbers, names, weights, len(self.column_names), may_be_codes=may_be_codes
        )
        if len(inspection.infinite):
            raise self._make_infinity_error(indices[inspection.infinite[0]])
        self.dropped |= {int(indices[j]): reason for j, reason in inspection.dropped.items()}
        self.missing_codes |= {
            int(indices[j]): codes for j, codes in inspection.missing_codes.items()
        }
        for j in inspection.nominal:
            column = pd.Series(numbers[select_inspected_rows(len(numbers)), j])
            self._store_outcome(
                int(indices[j]), fit_categories(names[j], FactorizedText.from_column(column))
            )


def _index_declarations(columns: Mapping[Any, str] | None, names: Sequence[Any]) -> dict[int, str]:
    """Return `columns` keyed by column index. A key is one of `names` or else an index.

    Raises TypeError unless `columns` is a mapping or None, and ValueError for an unknown column, an
    unknown type, or two types for one column.
    """
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        raise TypeError(
            f"columns must map names or indices to one of {COLUMN_TYPES}, got {columns!r}."
        )
    indices = {} if isinstance(names, range) else {name: j for j, name in enumerate(names)}
    declared: dict[int, str] = {}
    for key, column_type in columns.items():
        check_option(column_type, f"columns[{key!r}]", COLUMN_TYPES)
        index = indices.get(key, int(key) if isinstance(key, Integral) else -1)
        if not 0 <= index < len(names):
            close_matches = (
                [] if isinstance(key, Integral) else get_close_matches(str(key), map(str, indices))
            )
            hint = (
                f"Did you mean {close_matches[0]!r}?"
                if close_matches
                else f"It has {len(names)} columns."
            )
            raise ValueError(f"columns has the key {key!r}, which is not a column of X. {hint}")
        if declared.setdefault(index, column_type) != column_type:
            raise ValueError(f"columns declares two types for column {names[index]!r}.")
    return declared


def _remove_duplicate_rows(
    X: Any, weights: np.ndarray | None, declared: dict[int, str]
) -> tuple[Any, np.ndarray | None]:
    """Return `X` and `weights` at the first occurrence of each row, ignoring "drop" columns.

    Duplicate rows make an identifier look like a measurement. Weights are not summed. Both are
    returned unchanged if `X` exceeds `_MAX_DEDUPLICATED_SHAPE` on either axis, or if rows may be
    equal by chance: no non-integer float column has both over `_MIN_MEASUREMENT_COUNT` distinct
    values and over one per `_MAX_ROWS_PER_MEASUREMENT` distinct rows.
    """
    if (np.array(X.shape) > _MAX_DEDUPLICATED_SHAPE).any():
        return X, weights
    frame = pd.DataFrame(X, copy=False)
    frame = frame.iloc[:, [j for j in range(X.shape[1]) if declared.get(j) != "drop"]]
    floats = frame.select_dtypes("floating").to_numpy(float, na_value=np.nan)
    with np.errstate(invalid="ignore"):
        distinct_count = max(
            (len(pd.unique(column)) for column in floats.T if (column > np.floor(column)).any()),
            default=len(frame),
        )
    if distinct_count == len(frame):
        return X, weights
    codes = {
        j: column if column.dtype.kind in "biufmM" else FactorizedText.from_column(column).codes
        for j, (_, column) in enumerate(frame.reset_index(drop=True).items())
    }
    first_indices = np.flatnonzero(
        ~pd.util.hash_pandas_object(pd.DataFrame(codes), index=False).duplicated()
    )
    if distinct_count <= max(
        len(first_indices) / _MAX_ROWS_PER_MEASUREMENT, _MIN_MEASUREMENT_COUNT
    ):
        return X, weights
    return take_rows(X, first_indices), None if weights is None else weights[first_indices]


def _get_numeric_array(X: Any, *, mixed: bool = False) -> np.ndarray | None:
    """Return `X` as an array if its columns share one real or boolean NumPy dtype, or else None.

    With `mixed`, several such dtypes are converted to float, which may round long identifiers.
    """
    dtypes = set(X.dtypes) if isinstance(X, pd.DataFrame) else {X.dtype}
    if not all(isinstance(each, np.dtype) and each.kind in "biuf" for each in dtypes):
        return None
    return np.asarray(X) if len(dtypes) == 1 else X.to_numpy(float) if mixed else None
