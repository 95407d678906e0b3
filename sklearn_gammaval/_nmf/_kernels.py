"""Compiled loops of the multiplicative updates."""

import numpy as np

from .._utils._compile import compile_kernel

_ROW_MOMENTUM = 0.9
_MOMENTUM_WARMUP = 3  # Nesterov's schedule: the momentum at a step is step / (step + 3)
_MIN_WEIGHT = 1e-9


@compile_kernel
def compute_sparse_gain(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    W: np.ndarray,
    Ht: np.ndarray,
    gain: np.ndarray,
    floor: float,
    with_divergence: bool,
) -> float:
    """Write ``(Y / (W @ Ht.T + floor)) @ Ht`` into `gain`, for Y in CSR form.

    Returns the sum of ``Y * log(Y / (W @ Ht.T + floor))`` if `with_divergence`, else zero.

    The loops over the rank are too short to saturate the CPU, so each processes four entries at
    once. Unsigned indices avoid Numba's check for negative indices.

    `W` and `gain` have shape (n_rows, rank), and `Ht` has shape (n_columns, rank).
    """
    rank = W.shape[1]
    divergence = 0.0
    for i in range(W.shape[0]):
        for c in range(rank):
            gain[i, c] = 0
        last = indptr[i + 1] - 1
        for entry in range(indptr[i], last + 1, 4):
            # Past the end of the row, pad with its last index and a value of zero.
            e0, e1 = np.uintp(entry), np.uintp(min(entry + 1, last))
            e2, e3 = np.uintp(min(entry + 2, last)), np.uintp(min(entry + 3, last))
            j0, j1 = np.uintp(indices[e0]), np.uintp(indices[e1])
            j2, j3 = np.uintp(indices[e2]), np.uintp(indices[e3])
            y0, y1 = values[e0], values[e1] * (e1 > e0)
            y2, y3 = values[e2] * (e2 > e1), values[e3] * (e3 > e2)
            fit0 = fit1 = fit2 = fit3 = floor
            for c in range(rank):
                fit0 += W[i, c] * Ht[j0, c]
                fit1 += W[i, c] * Ht[j1, c]
                fit2 += W[i, c] * Ht[j2, c]
                fit3 += W[i, c] * Ht[j3, c]
            r0, r1, r2, r3 = y0 / fit0, y1 / fit1, y2 / fit2, y3 / fit3
            for c in range(rank):
                gain[i, c] += r0 * Ht[j0, c] + r1 * Ht[j1, c] + r2 * Ht[j2, c] + r3 * Ht[j3, c]
            if with_divergence:
                for value, ratio in ((y0, r0), (y1, r1), (y2, r2), (y3, r3)):
                    if ratio > 0:
                        divergence += value * np.log(ratio)
    return divergence


@compile_kernel
def run_narrow_pass(
    Yt: np.ndarray,
    Wt: np.ndarray,
    H: np.ndarray,
    normalized_H: np.ndarray,
    floor: float,
    scratch: np.ndarray,
    column_gain: np.ndarray,
    masses: np.ndarray,
) -> None:
    """Update W in place, and accumulate the terms of the H update, for a Y with few columns.

    The entries of the new W are at least `floor`.

    Y and W are passed transposed, and `normalized_H` is H with rows that sum to one. With the new
    W, ``W.T @ (Y / WH)`` is added to `column_gain` and W's column sums to `masses`.

    Such narrow matrix products are memory-bound, so each block of rows is fully processed while it
    is in the cache. `scratch` has the shape (n_columns + 1, block_size).

    `Yt` is (n_columns, n_rows), `Wt` is (rank, n_rows), `masses` is (rank,), and `H`,
    `normalized_H` and `column_gain` are (rank, n_columns).
    """
    rank, n_columns = H.shape
    ratio = scratch
    gain = scratch[n_columns]
    zero = Yt.dtype.type(0)
    for offset in range(0, Yt.shape[1], len(gain)):
        start = np.uintp(offset)
        size = np.uintp(min(len(gain), Yt.shape[1] - offset))
        _fill_narrow_ratio(Yt, Wt, H, start, size, ratio)
        for c in range(rank):
            for j in range(n_columns):
                weight = normalized_H[c, j]
                for i in range(size):
                    gain[i] = weight * ratio[j, i] + (gain[i] if j else zero)
            total = zero
            for i in range(size):
                Wt[c, start + i] = max(Wt[c, start + i] * gain[i], floor)
                total += Wt[c, start + i]
            masses[c] += total
        _fill_narrow_ratio(Yt, Wt, H, start, size, ratio)
        for c in range(rank):
            for j in range(n_columns):
                total = zero
                for i in range(size):
                    total += Wt[c, start + i] * ratio[j, i]
                column_gain[c, j] += total


@compile_kernel
def _fill_narrow_ratio(
    Yt: np.ndarray, Wt: np.ndarray, H: np.ndarray, start: np.uintp, size: np.uintp, out: np.ndarray
) -> None:
    """Write the transpose of ``Y / WH`` for a block of rows, summing two components at a time.

    The block is `size` rows from `start`, and goes to ``out[:n_columns, :size]``.
    """
    rank, n_columns = H.shape
    for j in range(n_columns):
        unpaired = H[rank - 1, j] if rank % 2 else H.dtype.type(0)
        for i in range(size):
            out[j, i] = Wt[rank - 1, start + i] * unpaired
        for c in range(0, rank - 1, 2):
            h0, h1 = H[c, j], H[c + 1, j]
            for i in range(size):
                out[j, i] += Wt[c, start + i] * h0 + Wt[c + 1, start + i] * h1
        for i in range(size):
            out[j, i] = Yt[j, start + i] / out[j, i]


@compile_kernel
def solve_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    Ht: np.ndarray,
    observed_mass: np.ndarray,
    scratch: np.ndarray,
    state: np.ndarray,
    max_iter: int,
    tolerance: float,
    W: np.ndarray,
) -> None:
    """Write to `W` the weights of the fixed components `Ht` that best fit each row of a CSR matrix.

    Each row must sum to one; for an empty row, `W` is left unchanged. Multiplicative updates with
    momentum run until a row's KL divergence is within `tolerance` of the minimum, or `max_iter`
    times.

    `observed_mass` is each component's mass in each row's observed columns. The components' values
    at a row's entries are gathered in `scratch`, so that they stay in the cache between updates.

    `Ht` is (n_columns, rank), `scratch` is (rank + 1, max_row_nnz), `state` is (3, rank), and
    `observed_mass` and the output `W` are (n_rows, rank).
    """
    rank = Ht.shape[1]
    zero = np.float32(0)
    ratio = scratch[rank]
    current = state[0]
    previous = state[1]
    extrapolated = state[2]
    for i in range(len(W)):
        start = np.uintp(indptr[i])
        size = np.uintp(indptr[i + 1] - indptr[i])
        if not size:
            continue
        for c in range(rank):
            current[c] = previous[c] = 1 / rank
            scale = 1 / observed_mass[i, c]
            for j in range(size):
                scratch[c, j] = Ht[np.uintp(indices[start + j]), c] * scale
        for step in range(max_iter):
            momentum = min(step / (step + _MOMENTUM_WARMUP), _ROW_MOMENTUM)
            total = zero
            for j in range(size):
                ratio[j] = zero
            for c in range(rank):
                pair_sum = current[c] + previous[c]
                change = momentum * (current[c] - previous[c])
                extrapolated[c] = weight = np.float32(
                    current[c] * (pair_sum + change) / (pair_sum - change)
                )
                total += weight
                for j in range(size):
                    ratio[j] += weight * scratch[c, j]
            for j in range(size):
                ratio[j] = values[start + j] / ratio[j]
            max_gain = zero
            for c in range(rank):
                gain = zero
                for j in range(size):
                    gain += ratio[j] * scratch[c, j]
                previous[c] = current[c]
                current[c] = max(extrapolated[c] * gain, _MIN_WEIGHT)
                max_gain = max(max_gain, gain)
            # By concavity of the logarithm, the excess divergence is at most the log of this.
            if max_gain * total <= 1 + tolerance:
                break
        for c in range(rank):
            W[i, c] = current[c] / observed_mass[i, c]
