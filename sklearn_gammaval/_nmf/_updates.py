"""One multiplicative update of Y ≈ WH (eqs 25-26), for each storage format of Y.

Y sums to about one, or each of its rows does, so that a single floor applies to any input. H is
stored transposed, as `Ht`, which makes the two updates symmetric.

Throughout, Y and `missing` have shape (n_rows, n_columns), W has shape (n_rows, rank), and Ht has
shape (n_columns, rank).
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._utils._arrays import convert_to_dense, get_stored_values, sum_rows
from ._kernels import compute_sparse_gain, run_narrow_pass

# The minimum entry of a factor. Zero is a fixed point of the update, and FLOOR**2 is still a normal
# float32, which avoids division by zero and slow subnormal arithmetic.
FLOOR = 1e-15

# Of a component's mass. The observed mass is a difference, so it is subject to cancellation.
MIN_OBSERVED_FRACTION = 1e-4
_BLOCK_ENTRIES = 2**16  # a block of Y and its ratios fit in the L2 cache
_MIN_BLOCK_ROWS = 32  # matrix products with fewer rows underuse the CPU
_MAX_NARROW_COLUMNS = 8
_NARROW_BLOCK_ROWS = 512
_MAX_SPARSE_DENSITY = 0.15  # below this, the sparse kernel is faster than dense products

Factors = tuple[np.ndarray, ...]  # W and Ht, or W alone in the symmetric form


class Target(ABC):
    """A non-negative matrix, with the operations that factorization requires.

    `missing` marks the excluded entries, which are zero in `Y`. It is a binary matrix or an
    equivalent linear operator.
    """

    def __init__(self, Y: Any, missing: Any = None) -> None:
        """Store `Y` and `missing` without copying them."""
        self.Y = Y
        self.missing = missing

    @abstractmethod
    def update_factors(self, W: np.ndarray, Ht: np.ndarray) -> Factors:
        """Return (W, Ht) after one multiplicative update of W, and then one of Ht with the new W.

        Either argument may be overwritten.
        """

    @abstractmethod
    def compute_log_ratio_sum(self, W: np.ndarray, Ht: np.ndarray) -> float:
        """Return the sum of ``Y * log(Y / WH)``."""

    @cached_property
    def total(self) -> float:
        """The sum of all entries of Y."""
        return float(sum_rows(self.Y).sum())

    def compute_divergence(self, W: np.ndarray, Ht: np.ndarray) -> float:
        """Return the generalized Kullback-Leibler divergence of WH from Y's observed entries."""
        fitted_total = W.sum(axis=0, dtype=np.float64) @ Ht.sum(axis=0, dtype=np.float64)
        if self.missing is not None:
            fitted_total -= np.vdot(W, self.missing @ Ht.astype(np.float64))
        return max(self.compute_log_ratio_sum(W, Ht) - self.total + float(fitted_total), 0.0)

    def _update_column_factor(self, W: np.ndarray, Ht: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """Return the new Ht, computed in place in its `gain`, ``(Y / WH).T @ W``."""
        return _apply_update(Ht, gain, _compute_observed_sums(W, self._missing_transposed))

    @cached_property
    def _missing_transposed(self) -> Any:
        """The transpose of `missing`, or None."""
        return None if self.missing is None else self.missing.T


class SparseTarget(Target):
    """A CSR matrix, of which only the stored entries are visited."""

    @cached_property
    def _transposed(self) -> Any:
        """The transpose of Y in CSR form, for the update of Ht."""
        return self.Y.T.tocsr()

    def update_factors(self, W: np.ndarray, Ht: np.ndarray) -> Factors:
        W = _apply_update(
            W, _run_sparse_pass(self.Y, W, Ht)[0], _compute_observed_sums(Ht, self.missing)
        )
        return W, self._update_column_factor(W, Ht, _run_sparse_pass(self._transposed, Ht, W)[0])

    def compute_log_ratio_sum(self, W: np.ndarray, Ht: np.ndarray) -> float:
        return _run_sparse_pass(self.Y, W, Ht, with_divergence=True)[1]


class DenseTarget(Target):
    """An array, processed in blocks of rows so that WH is never fully materialized."""

    def update_factors(self, W: np.ndarray, Ht: np.ndarray) -> Factors:
        # Both updates use a block while it is in the cache.
        H = np.ascontiguousarray(Ht.T)
        sums = _compute_observed_sums(Ht, self.missing)
        gain = np.zeros_like(H)
        sums = np.broadcast_to(sums, W.shape)
        for rows in self._row_blocks:
            Y = self.Y[rows]
            w = W[rows]
            w[:] = _apply_update(w, _compute_ratio(Y, w, H) @ Ht, sums[rows])
            gain += w.T @ _compute_ratio(Y, w, H)
        return W, self._update_column_factor(W, Ht, gain.T.copy())

    @cached_property
    def _row_blocks(self) -> list[slice]:
        """The row slices that divide Y into blocks of about `_BLOCK_ENTRIES` entries."""
        block_size = max(_MIN_BLOCK_ROWS, _BLOCK_ENTRIES // self.Y.shape[1])
        return [slice(start, start + block_size) for start in range(0, len(self.Y), block_size)]

    def compute_log_ratio_sum(self, W: np.ndarray, Ht: np.ndarray) -> float:
        tiny = np.finfo(W.dtype).tiny  # makes 0 log 0 zero
        H = np.ascontiguousarray(Ht.T)
        total = 0.0
        for rows in self._row_blocks:
            ratio = _compute_ratio(self.Y[rows], W[rows], H)
            ratio += tiny
            total += float(np.vdot(self.Y[rows], np.log(ratio, out=ratio)))
        return total


class NarrowTarget(DenseTarget):
    """An array with very few columns, for which a compiled loop is faster than matrix products."""

    @cached_property
    def _transposed(self) -> np.ndarray:
        """A C-contiguous transpose of Y, so that the kernel's inner loops run over rows."""
        return np.ascontiguousarray(self.Y.T)

    def update_factors(self, W: np.ndarray, Ht: np.ndarray) -> Factors:
        Wt, H = np.ascontiguousarray(W.T), np.ascontiguousarray(Ht.T)
        normalized_H = H / H.sum(axis=1, keepdims=True)
        scratch = np.empty((len(Ht) + 1, _NARROW_BLOCK_ROWS), W.dtype)
        gain = np.zeros_like(H)
        masses = np.zeros(len(H), W.dtype)
        run_narrow_pass(
            self._transposed, Wt, H, normalized_H, W.dtype.type(FLOOR), scratch, gain, masses
        )
        return Wt.T, _apply_update(Ht, gain.T, masses)


class SymmetricTarget:
    """A symmetric CSR matrix that sums to one, for the form in which W determines H.

    Each row of H is a column of W divided by its sum, so only W is updated.
    """

    def __init__(self, Y: sparse.csr_array) -> None:
        """Store `Y`, of shape (n_rows, n_rows), without copying it."""
        self.Y = Y

    def compute_divergence(self, W: np.ndarray) -> float:
        """Return the generalized Kullback-Leibler divergence of WH from Y."""
        sums = _compute_observed_sums(W)
        return max(
            _run_sparse_pass(self.Y, W, W / sums, with_divergence=True)[1] - 1 + sums.sum(), 0.0
        )

    def update_factors(self, W: np.ndarray) -> Factors:
        """Return a 1-tuple with W after one multiplicative update."""
        gain = _run_sparse_pass(self.Y, W, W / _compute_observed_sums(W))[0]
        gain *= W
        return (np.maximum(gain, FLOOR, out=gain),)


def make_target(Y: Any, missing: Any = None, *, use_float32: bool = False) -> Target:
    """Return an array or a CSR matrix `Y` wrapped in the `Target` subclass that is fastest for it.

    That is `SparseTarget` if the fraction of nonzero entries is below `_MAX_SPARSE_DENSITY`, else
    `NarrowTarget` for at most `_MAX_NARROW_COLUMNS` columns and ``missing=None``, else
    `DenseTarget`. `use_float32` selects single precision, which doubles the speed of the updates.
    """
    if np.count_nonzero(get_stored_values(Y)) < _MAX_SPARSE_DENSITY * Y.shape[0] * Y.shape[1]:
        return SparseTarget(
            sparse.csr_array(Y).astype(np.float32 if use_float32 else Y.dtype, copy=False), missing
        )
    Y = convert_to_dense(Y.astype(np.float32, copy=False) if use_float32 else Y)
    is_narrow = Y.shape[1] <= _MAX_NARROW_COLUMNS and missing is None
    return (NarrowTarget if is_narrow else DenseTarget)(Y, missing)


def _run_sparse_pass(
    Y: Any, W: np.ndarray, Ht: np.ndarray, with_divergence: bool = False
) -> tuple[np.ndarray, float]:
    """Return ``(Y / WH) @ H.T``, and the sum of ``Y * log(Y / WH)`` if `with_divergence` else 0."""
    W, Ht = np.ascontiguousarray(W), np.ascontiguousarray(Ht)
    gain = np.empty_like(W)
    return gain, compute_sparse_gain(
        Y.indptr, Y.indices, Y.data, W, Ht, gain, W.dtype.type(0), with_divergence
    )


def _compute_ratio(Y: np.ndarray, W: np.ndarray, H: np.ndarray) -> np.ndarray:
    """Return ``Y / (W @ H)``, of the shape of `Y`."""
    fitted = W @ H
    return np.divide(Y, fitted, out=fitted)


def _compute_observed_sums(factor: np.ndarray, missing: Any = None) -> np.ndarray:
    """Return the column sums of `factor`, of shape (rank,), or the sums for each row of `missing`.

    Given `missing`, the shape is (missing.shape[0], rank), and row i sums the ``factor[j]`` for
    which ``missing[i, j]`` is zero. Each sum is clipped to at least `MIN_OBSERVED_FRACTION` of the
    full column sum.
    """
    sums = np.ones(len(factor), factor.dtype) @ factor  # several times as fast as np.sum
    return (
        sums
        if missing is None
        else np.maximum(sums - missing @ factor, MIN_OBSERVED_FRACTION * sums)
    )


def _apply_update(factor: np.ndarray, gain: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Return ``maximum(factor * gain / sums, FLOOR)``, computed in place in `gain`.

    `factor` and `gain` have the same shape, to which `sums` broadcasts.
    """
    gain *= factor
    gain /= sums
    return np.maximum(gain, FLOOR, out=gain)
