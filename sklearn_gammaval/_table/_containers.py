"""Conversion of the containers that users pass to a DataFrame, an array or a CSR array."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import check_array

_NUMERIC_OBJECT_TYPES = (
    "floating",
    "integer",
    "mixed-integer-float",
    "boolean",
    "complex",
    "empty",
)


def convert_to_table(X: Any) -> Any:
    """Return `X` as a pandas DataFrame, a two-dimensional array or a CSR array.

    Cells keep their types, and sparse data stays sparse. The result may share memory with `X`.
    Raises TypeError for AnnData, a mapping or a lazy frame.
    """
    if isinstance(X, pd.DataFrame):
        return X
    if np.ma.isMaskedArray(X) or (isinstance(X, np.ndarray) and X.dtype.names):
        return pd.DataFrame(X)  # masked entries become NaN
    _check_container(X)
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        index_names = _get_arrow_index_names(X)
        names = (name for name in frame.columns if name not in index_names)
        return pd.DataFrame({name: _convert_series(frame[name]) for name in names}, copy=False)
    if isinstance(X, list | tuple) and len(X):
        if isinstance(X[0], Mapping) or hasattr(X[0], "_fields"):  # records and named tuples
            return pd.DataFrame(X)
        X = _convert_rows(X)
    table = check_array(
        X, accept_sparse="csr", dtype=None, ensure_all_finite=False, ensure_min_samples=0
    )
    if not sp.issparse(table):
        return table
    # SciPy sorts and merges the indices of other matrices in place, in many operations.
    table = sp.csr_array(table)
    return table if table.has_canonical_format else table.copy()


def convert_sparse_frame(table: Any) -> Any:
    """Return a DataFrame of sparse columns as a CSR array, and any other table unchanged.

    It is converted only if every column is numeric or boolean, with a fill value of 0 or NaN. Both
    fill values become 0.
    """
    if not isinstance(table, pd.DataFrame) or not table.shape[1]:
        return table
    dtypes = set(table.dtypes)
    if not all(isinstance(each, pd.SparseDtype) and each.kind in "biuf" for each in dtypes):
        return table
    # `DataFrame.sparse.from_spmatrix` fills with NaN in pandas 3, and scikit-learn reads it as 0.
    if not all(pd.isna(each.fill_value) or each.fill_value == 0 for each in dtypes):
        return table
    return sp.csr_array(table.sparse.to_coo())


def _check_container(X: Any) -> None:
    """Raise TypeError, with a conversion hint, for AnnData, a mapping or a lazy frame."""
    class_name = type(X).__name__
    if all(hasattr(X, name) for name in ("X", "obs", "obsm")):
        raise TypeError(
            f"X is an {class_name} object, not a table. Pass its matrix, adata.X, or a "
            'representation such as adata.obsm["X_pca"].'
        )
    if isinstance(X, Mapping) and not sp.issparse(X):
        raise TypeError(f"X is a {class_name}, not a table. Pass pandas.DataFrame(X).")
    is_lazy = isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame)
    if is_lazy or class_name == "DuckDBPyRelation":
        method = next(
            (name for name in ("toPandas", "collect", "compute", "df") if hasattr(type(X), name)),
            "to_pandas",
        )
        raise TypeError(f"X is a lazy {class_name}, not a table in memory. Pass X.{method}().")


def _get_arrow_index_names(X: Any) -> list[Any]:
    """Return the "index_columns" of an Arrow table's pandas metadata, or [] if `X` has none."""
    metadata = getattr(getattr(X, "schema", None), "pandas_metadata", None)
    return metadata["index_columns"] if metadata else []


def _convert_series(series: nw.Series) -> Any:
    """Return `series` as a pandas Categorical, an object Series if nested, or else an array.

    ``to_pandas`` would need Arrow for a polars table.
    """
    if series.dtype in (nw.Categorical, nw.Enum):
        return pd.Categorical(series.to_list())
    if series.dtype.is_nested():
        return pd.Series(series.to_list(), dtype=object)
    return series.to_numpy()


def _convert_rows(rows: Any) -> Any:
    """Return `rows` as an object array, or unchanged if they are numeric or not two-dimensional.

    NumPy's default would convert every cell to a string as wide as the longest one.
    """
    if isinstance(rows[0], np.ndarray) and rows[0].dtype.kind in "biuf":
        return rows
    cells = np.array(rows, dtype=object)
    is_numeric = pd.api.types.infer_dtype(cells.ravel(), skipna=False) in _NUMERIC_OBJECT_TYPES
    return rows if is_numeric or cells.ndim != 2 else cells
