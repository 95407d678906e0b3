"""Input validation that precedes the parsing of every table."""

from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from ._containers import convert_to_table
from ._delimiters import check_delimiter
from ._parser import TableParser

MAX_COLUMN_COUNT = 2**24  # 16 times the default `n_features` of scikit-learn's HashingVectorizer
_MIN_FIT_ROW_COUNT = 2


def check_table(
    estimator: BaseEstimator | None, X: Any, *, reset: bool, parser: TableParser | None = None
) -> Any:
    """Return `X` as a pandas DataFrame, a two-dimensional array or a CSR matrix.

    Like ``validate_data``, this records (`reset`) or checks the estimator's column names and
    count, except that columns which a fitted `parser` drops may be absent. Missing values and text
    are accepted; the parser validates the values.

    Raises ValueError for no rows, no columns or more than `MAX_COLUMN_COUNT` columns and, with
    `reset`, for a single row or a file that was read with the wrong delimiter.
    """
    table = convert_to_table(X)
    if parser is not None and isinstance(table, pd.DataFrame):
        table = parser.align_columns(table)
    if estimator is not None:
        validate_data(estimator, table, reset=reset, skip_check_array=True)
    n_rows, n_columns = table.shape
    min_row_count = _MIN_FIT_ROW_COUNT if reset else 1
    if n_rows < min_row_count:
        raise ValueError(
            f"X has too few rows: n_samples={n_rows}, and the minimum is {min_row_count}."
        )
    if n_columns == 0:
        raise ValueError("X has no columns.")
    if n_columns > MAX_COLUMN_COUNT:
        raise ValueError(f"X has {n_columns:,} columns, and the limit is {MAX_COLUMN_COUNT:,}.")
    if reset:
        check_delimiter(table)
    return table


def get_column_dtypes(table: Any) -> list[Any]:
    """Return the dtype of each column of a checked table."""
    return list(table.dtypes) if isinstance(table, pd.DataFrame) else [table.dtype] * table.shape[1]


def has_only_numeric_dtypes(table: Any) -> bool:
    """Return whether every column of a checked `table` has a numeric or boolean dtype."""
    dtypes = set(table.dtypes) if isinstance(table, pd.DataFrame) else {table.dtype}
    return all(dtype.kind in "biuf" for dtype in dtypes)


def set_table_tags(tags: Tags, *, pairwise: bool = False) -> Tags:
    """Set the input tags of `tags` in place to what `check_table` accepts, and return `tags`.

    `pairwise` declares a distance matrix instead: non-negative, without NaN or strings.
    """
    tags.input_tags.allow_nan = not pairwise
    tags.input_tags.sparse = True
    tags.input_tags.string = not pairwise
    tags.input_tags.pairwise = tags.input_tags.positive_only = pairwise
    return tags
