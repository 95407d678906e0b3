"""Operations with one interface for arrays, sparse matrices and DataFrames."""

from collections.abc import Callable, Iterator
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from ._numerics import make_fixed_rng
from ._parallel import map_locally

MAX_CACHED_ENTRY_COUNT = 2**22  # a larger matrix is recomputed in blocks on each pass
_BLOCK_ENTRY_COUNT = 2**19
_MIN_SPARSE_BLOCK_ROW_COUNT = 2048


def take_rows(X: Any, rows: Any) -> Any:
    """Return the `rows` of an array, a sparse matrix, a data frame or a list, by position.

    A sparse `X` gives CSR, and a tuple gives a list.
    """
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in np.arange(len(X))[rows]]
    if isinstance(X, np.ndarray):
        return X[rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return nw.from_native(X, eager_only=True, allow_series=True)[rows].to_native()


def count_block_rows(X: Any) -> int:
    """Return how many rows of `X` hold `_BLOCK_ENTRY_COUNT` entries, zeros included.

    The result is at least 1, or `_MIN_SPARSE_BLOCK_ROW_COUNT` if `X` is sparse, and may exceed the
    row count of `X`.
    """
    return max(
        _MIN_SPARSE_BLOCK_ROW_COUNT if sparse.issparse(X) else 1, _BLOCK_ENTRY_COUNT // X.shape[1]
    )


def iterate_row_blocks(X: Any) -> Iterator[tuple[slice, Any]]:
    """Yield each block of `count_block_rows(X)` rows of `X`, as (row slice, block)."""
    block_size = count_block_rows(X)
    for start in range(0, X.shape[0], block_size):
        rows = slice(start, start + block_size)
        yield rows, X if block_size >= X.shape[0] else take_rows(X, rows)


def map_blocks(task: Callable[[Any], np.ndarray], X: Any, dtype: Any) -> np.ndarray:
    """Apply `task` to each row block of `X`, and return its results, of shape (n_rows,).

    `task` returns one value per row, which is cast to `dtype`. The blocks may run concurrently,
    under `use_local_threads`.
    """
    values = np.empty(X.shape[0], dtype)

    def process_block(indexed_block: tuple[slice, Any]) -> None:
        values[indexed_block[0]] = task(indexed_block[1])

    list(map_locally(process_block, iterate_row_blocks(X)))
    return values


def convert_to_dense(matrix: Any) -> np.ndarray:
    """Return `matrix` as a dense array of the same shape, without copying a dense one."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def get_stored_values(matrix: Any) -> np.ndarray:
    """Return a dense `matrix` itself, or the entries, of shape (nnz,), of a sparse one."""
    return matrix.data if sparse.issparse(matrix) else matrix


def replace_values(matrix: Any, values: np.ndarray) -> Any:
    """Return a matrix with the sparsity structure of `matrix`, and `values` as its entries.

    `values` has the shape of ``get_stored_values(matrix)``, and is not copied. A sparse `matrix`
    must be CSR, and shares its index arrays with the result.
    """
    if not sparse.issparse(matrix):
        return values
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def scale_columns(matrix: Any, factors: np.ndarray) -> Any:
    """Return a dense or CSR `matrix` (n_rows, n_columns) with column j times ``factors[j]``.

    `factors` has shape (n_columns,). `matrix` is not modified.
    """
    entry_factors = factors[matrix.indices] if sparse.issparse(matrix) else factors
    return replace_values(matrix, get_stored_values(matrix) * entry_factors)


def sum_rows(X: Any) -> np.ndarray:
    """Return the float64 row sums, of shape (n_rows,), of an array or a sparse matrix."""
    if sparse.issparse(X):
        return X @ np.ones(X.shape[1])
    return X.sum(axis=1, dtype=np.float64)


def divide_rows(X: Any, divisors: np.ndarray | float) -> Any:
    """Return an array or a CSR matrix with each row divided by its divisor, if that is non-zero.

    `divisors` is a scalar or has shape (n_rows,). The result is a copy with the shape and the dtype
    of `X`, which must be a floating-point dtype.
    """
    row_divisors = np.broadcast_to(np.where(divisors, divisors, 1.0), X.shape[:1])
    if not sparse.issparse(X):
        return np.divide(X, row_divisors[:, None], out=np.empty(X.shape, X.dtype))
    Y = sparse.csr_array(X, copy=True)
    Y.sum_duplicates()
    Y.data /= np.repeat(row_divisors, np.diff(Y.indptr))
    return Y


def compute_row_norms(matrix: Any) -> np.ndarray:
    """Return the Euclidean norm of each row of a dense or sparse `matrix`, of shape (n_rows,)."""
    return np.sqrt(sum_rows(replace_values(matrix, get_stored_values(matrix) ** 2)))


def normalize_rows(matrix: Any) -> Any:
    """Return a copy of `matrix` in which every non-zero row has unit Euclidean norm."""
    return divide_rows(matrix, compute_row_norms(matrix))


def compute_gram_matrix(A: Any) -> np.ndarray:
    """Return ``A.T @ A`` as a dense float64 array of shape (n_columns, n_columns).

    The product is computed in the dtype of `A`, and converted afterwards.
    """
    return np.asarray(convert_to_dense(A.T @ A), dtype=np.float64)


def make_transition_matrix(
    neighbor_indices: np.ndarray, weights: np.ndarray, n_points: int
) -> sparse.csr_array:
    """Return a CSR matrix whose row i has ``weights[i] / weights[i].sum()`` as its entries.

    They are in the columns ``neighbor_indices[i]``. Both inputs have shape (n_rows, n_neighbors),
    and the result has shape (n_rows, n_points).
    """
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    indptr = np.arange(0, neighbor_indices.size + 1, neighbor_indices.shape[1])
    return sparse.csr_array(
        (probabilities.ravel(), neighbor_indices.ravel().copy(), indptr),
        (len(neighbor_indices), n_points),
    )


def take_columns(matrix: Any, columns: np.ndarray) -> Any:
    """Return ``matrix[:, columns]`` as a C-contiguous array, or as CSR with sorted indices."""
    if not sparse.issparse(matrix):
        return matrix.take(columns, axis=1)
    selected = matrix[:, columns]
    selected.sort_indices()
    return selected


def hash_rows(matrix: Any) -> np.ndarray:
    """Return a uint64 hash of each row of a float64 array or CSR matrix, of shape (n_rows,).

    The hash is a sum, modulo 2**64, of each value's mixed bits times a constant for its column.
    Bitwise equal rows therefore get equal hashes, whether dense or sparse, and -0.0 is treated as
    0.0. Different rows may collide.
    """
    multipliers = make_fixed_rng().integers(2**63, size=matrix.shape[1], dtype=np.uint64) * 2 + 1
    bits = np.add(get_stored_values(matrix), 0.0, order="C").view(np.uint64)  # -0.0 becomes 0.0
    bits ^= bits >> np.uint64(32)
    return replace_values(matrix, bits) @ multipliers
