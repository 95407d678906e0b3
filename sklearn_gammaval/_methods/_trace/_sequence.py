"""Algorithms 1 to 3: from an image to its traces, their sequence and a gamma density.

The paper's m and n are `n_rows` and `n_columns`, n_r is `rank`, p is `n_updates`, q is `n_init`,
c is `stretch` and λ is `rate`. The image Y has shape (n_rows, n_columns).
"""

from typing import Any

import numpy as np

from ..._nmf import Target, compute_singular_values, initialize_randomly, make_target
from ..._utils._parallel import run_grid

_RANK_CUTOFF = 0.1  # of the largest singular value
_PRODUCTS_PER_UPDATE = 4
_MIN_PARALLEL_UPDATE_SIZE = 2e5  # operations; smaller updates mostly hold the GIL
_MAX_SMOOTHED_STRETCH = 8


def compute_effective_rank(Y: np.ndarray) -> int:
    """Count the singular values that are at least `_RANK_CUTOFF` times the largest."""
    values = compute_singular_values(Y)
    return int(np.count_nonzero(values >= _RANK_CUTOFF * values[0]))


def compute_trace(Y: np.ndarray) -> float:
    """Return the sum of the Euclidean norms of the columns of `Y`.

    The paper calls this the trace (eqs 35-36 and 39); it is not the sum of the diagonal.
    """
    return float(np.sqrt(np.einsum("ij,ij->j", Y, Y, dtype=np.float64)).sum())


def compute_trace_ratios(
    Y: np.ndarray, max_rank: int, *, n_updates: int, n_init: int, seed: int, **parallel_options: Any
) -> np.ndarray:
    """Return z_k / z for k = 1, ..., `max_rank` (eq. 40), averaged over random initializations.

    z is the sum of the column norms of `Y`. z_k is that sum for its rank-k approximation WH after
    `n_updates` updates, divided by k. The result has shape (max_rank,). `parallel_options` are
    passed to `run_grid`.
    """
    target = make_target(Y, use_float32=True)
    ranks = np.arange(1, max_rank + 1)
    update_operations = _PRODUCTS_PER_UPDATE * float(target.Y.size) * ranks
    is_parallel = update_operations.mean() >= _MIN_PARALLEL_UPDATE_SIZE
    traces = run_grid(
        _compute_mean_column_norm_sum,
        [(target, int(k), n_updates, n_init, seed) for k in ranks],
        operations=is_parallel * update_operations.sum() * n_updates * n_init,
        **parallel_options,
    )
    return np.array(traces) / ranks / compute_trace(Y)


def compute_stretch_factor(Y: np.ndarray, rank: int) -> int:
    """Return the number of clusters that one step in factorization rank represents (eqs 94-95).

    With z = sqrt(`rank`) * `compute_trace(Y)`, it is `rank` if z >= 1. Otherwise it is
    z / (1 - z) * sqrt(n_rows * `rank`), rounded down and clipped to [1, n_rows].
    """
    rescaled = np.sqrt(rank) * compute_trace(Y)
    if rescaled >= 1:
        return rank
    # The formula has a pole at one, and no table has more clusters than rows.
    return int(np.clip(rescaled / (1 - rescaled) * np.sqrt(len(Y) * rank), 1, len(Y)))


def smooth_sequence(ratios: np.ndarray, stretch: int) -> np.ndarray:
    """Return `ratios` as a smooth, non-negative curve at positions 0, 1, 2, ... that sums to one.

    The ratio of rank k, minus the smallest ratio, is placed at position `stretch` * k, and 0 at
    position 0. The curve is their local linear regression, or their linear interpolation above
    `_MAX_SMOOTHED_STRETCH`. `ratios` has shape (max_rank,), and the result has shape
    (stretch * max_rank + 1,).
    """
    values = np.r_[0, ratios - ratios.min()]
    knots = stretch * np.arange(len(values))
    positions = np.arange(knots[-1] + 1)
    if stretch > _MAX_SMOOTHED_STRETCH:
        # The kernel then spans two knots, which equals linear interpolation, and it underflows.
        curve = np.interp(positions, knots, values)
    else:
        curve = _regress_local_linear(positions, knots, values).clip(min=0)
    return curve / curve.sum()


def compute_gamma_shape(sequence: np.ndarray) -> int:
    """Return Algorithm 3's alpha: the index of the maximum, plus one."""
    return int(sequence.argmax()) + 1


def compute_gamma_rate(alpha: int) -> float:
    """Return 1 - 1 / `alpha`, the rate at which a gamma of that shape has mode `alpha` (eq. 73)."""
    return 1 - 1 / alpha


def _compute_mean_column_norm_sum(
    target: Target, k: int, n_updates: int, n_init: int, seed: int
) -> float:
    """Return the sum of the column norms of WH, averaged over `n_init` random initializations.

    WH is the rank-`k` approximation of `target.Y` after `n_updates` multiplicative updates.
    """
    rng = np.random.default_rng([seed, k])
    traces = []
    for _ in range(n_init):
        W, Ht = initialize_randomly(target.Y, k, rng)
        for _ in range(n_updates):
            W, Ht = target.update_factors(W, Ht)
        traces.append(compute_trace(W @ Ht.T))
    return float(np.mean(traces))


def _regress_local_linear(
    positions: np.ndarray, knots: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Return the local linear regression of `values` on `knots`, evaluated at `positions`.

    The weights are a Gaussian kernel of standard deviation 1. `knots` and `values` have shape
    (n_knots,). `positions` and the result have shape (n_positions,).
    """
    offsets = knots - positions[:, None]
    weights = np.exp(-(offsets**2) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    mean_offset = (weights * offsets).sum(axis=1)
    centered = offsets - mean_offset[:, None]
    slope = (weights * centered) @ values / (weights * centered**2).sum(axis=1)
    return weights @ values - slope * mean_offset
