"""Iteration of the multiplicative updates, with momentum, to convergence."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._utils._arrays import divide_rows, iterate_row_blocks
from ._counts import Counts
from ._kernels import solve_rows
from ._updates import FLOOR, MIN_OBSERVED_FRACTION, Factors, SymmetricTarget, Target, make_target

# Computing the divergence costs as much as an update, so it is done once per stage of updates.
_CHECK_INTERVAL = 5  # updates per stage
_INITIAL_MOMENTUM = 0.8  # the damping is 1 - momentum
_DAMPING_DECAY = 0.8  # multiplier after a stage with momentum is accepted
_DAMPING_GROWTH = 2.0  # multiplier after it is rejected
_MIN_DAMPING = 0.01
_MAX_DAMPING = 0.5
# In stages; a single stage without momentum gains little even before convergence.
_CONVERGENCE_WINDOW = 2
_RELATIVE_FLOOR_PER_GAIN = 5.0  # the relative floor decays as the fit converges
_MAX_RELATIVE_FLOOR = 0.1
_NEGLIGIBLE_DIVERGENCE = 1e-3  # keeps the relative gain bounded for an exact fit
_FLOAT32_RESOLUTION = 3e-7  # the smallest decrease in divergence that float32 resolves
_ROW_TOLERANCE = 1e-3  # in nats
_MIN_COMPONENT_VALUE = 1e-12


class Solution(NamedTuple):
    """The factors, and the divergence at initialization and after each stage."""

    factors: Factors
    history: list[float]
    n_iter: int
    converged: bool

    def compute_mixture(self) -> tuple[np.ndarray, np.ndarray]:
        """Return P(column | component) and P(component), by descending P(component).

        The shapes are (rank, n_columns) and (rank,).
        """
        W, Ht = self.factors
        H = Ht.T.astype(np.float64)
        # Entries at FLOOR represent zero, unless every entry of the component is at FLOOR.
        is_at_floor = Ht.T <= FLOOR
        H[is_at_floor & ~is_at_floor.all(axis=1, keepdims=True)] = 0
        masses = W.sum(axis=0, dtype=np.float64) * H.sum(axis=1)
        order = np.argsort(-masses, kind="stable")
        return (H / H.sum(axis=1, keepdims=True))[order], masses[order] / masses.sum()


def factorize(
    target: Target | SymmetricTarget, initial_factors: Factors, *, max_iter: int, tol: float
) -> Solution:
    """Return the `Solution` that minimizes the KL divergence of WH from a `target` of total one.

    Multiplicative updates run in stages of `_CHECK_INTERVAL`. A stage with momentum is kept only if
    it does not raise the divergence, and then the momentum increases. Otherwise the stage is
    repeated without momentum, which is monotone up to rounding. Iteration stops when the relative
    decrease over `_CONVERGENCE_WINDOW` stages is at most `tol`, or after `max_iter` updates, in
    which case the result is not `converged`.

    `initial_factors` is W (n_rows, rank) and Ht (n_columns, rank), or W alone if symmetric.
    """
    current = previous = initial_factors
    history = [target.compute_divergence(*initial_factors)]
    momentum = _INITIAL_MOMENTUM
    gain = 0.0
    for update_count in range(0, max_iter, _CHECK_INTERVAL):
        stage_length = min(_CHECK_INTERVAL, max_iter - update_count)
        for trial_momentum, relative_floor in (
            (momentum, min(_RELATIVE_FLOOR_PER_GAIN * gain, _MAX_RELATIVE_FLOOR)),
            (0.0, 0.0),
        ):
            trial, trial_previous = _apply_factor_floor(current, previous, relative_floor)
            for _ in range(stage_length):
                extrapolated = [
                    _extrapolate_factor(*pair, trial_momentum)
                    for pair in zip(trial, trial_previous, strict=True)
                ]
                trial, trial_previous = target.update_factors(*extrapolated), trial
            divergence = target.compute_divergence(*trial)
            if divergence <= history[-1]:
                current, previous = trial, trial_previous
                break
        damping = (1 - momentum) * (_DAMPING_DECAY if trial_momentum else _DAMPING_GROWTH)
        momentum = 1 - float(np.clip(damping, _MIN_DAMPING, _MAX_DAMPING))
        history.append(min(divergence, history[-1]))
        gain = (history[-1 - _CONVERGENCE_WINDOW :][0] - history[-1]) / (
            history[-1] + _NEGLIGIBLE_DIVERGENCE
        )
        if len(history) > _CONVERGENCE_WINDOW and gain <= tol:
            return Solution(current, history, update_count + stage_length, converged=True)
    return Solution(current, history, max_iter, converged=False)


def fit_factors(
    Y: Any, missing: Any, initialize_factors: Callable[[Any], Factors], *, max_iter: int, tol: float
) -> Solution:
    """Return the `Solution` of `factorize` for `Y`, excluding the entries that `missing` marks.

    The updates run in float32, and continue in float64 if `tol` times the divergence is below
    `_FLOAT32_RESOLUTION`. `max_iter` limits the updates of both precisions together.

    `Y` and `missing` are (n_rows, n_columns). `initialize_factors` maps Y to the initial W and Ht.
    """
    target = make_target(Y, missing, use_float32=True)
    float32_solution = factorize(target, initialize_factors(target.Y), max_iter=max_iter, tol=tol)
    if (
        tol * float32_solution.history[-1] >= _FLOAT32_RESOLUTION
        or float32_solution.n_iter == max_iter
    ):
        return float32_solution
    factors = tuple(factor.astype(np.float64) for factor in float32_solution.factors)
    float64_solution = factorize(
        make_target(Y.astype(np.float64), missing),
        factors,
        max_iter=max_iter - float32_solution.n_iter,
        tol=tol,
    )
    # Rounding in float32 may have underestimated the divergence.
    history = [
        *np.maximum(float32_solution.history[:-1], float64_solution.history[0]),
        *float64_solution.history,
    ]
    return float64_solution._replace(
        history=history, n_iter=float32_solution.n_iter + float64_solution.n_iter
    )


def solve_memberships(
    counts: Counts, components: np.ndarray, default: Any, *, max_iter: int
) -> np.ndarray:
    """Return the weights of fixed `components` that best fit each row divided by its total.

    Rows of `components` sum to one, and an all-zero row of `counts` gets weights proportional to
    `default`. Each reconstruction sums to one over the row's observed columns, so missing entries
    can make the weights sum to more than one. Each row is solved independently, until its KL
    divergence is provably within `_ROW_TOLERANCE` of the minimum, or for `max_iter` updates.

    `components` has shape (rank, n_columns), and the result has shape (n_rows, rank).
    """
    Ht = np.maximum(components.T, _MIN_COMPONENT_VALUE, dtype=np.float32, order="C")
    result = np.full((len(counts.totals), len(components)), default, np.float32)
    observed_mass = np.ones_like(result)
    if counts.missing is not None:
        observed_mass = np.maximum(1 - counts.missing @ components.T, MIN_OBSERVED_FRACTION).astype(
            np.float32
        )
    for rows, block in iterate_row_blocks(counts.X):
        csr_arrays = _get_csr_arrays(divide_rows(block, counts.totals[rows]))
        scratch = np.empty((len(components) + 1, np.diff(csr_arrays[0]).max()), np.float32)
        state = np.empty((3, len(components)), np.float32)
        solve_rows(
            *csr_arrays,
            Ht,
            observed_mass[rows],
            scratch,
            state,
            max_iter,
            _ROW_TOLERANCE,
            result[rows],
        )
    result = result.astype(counts.X.dtype, copy=False)
    # Renormalize to correct the float32 rounding error.
    return result / np.einsum("ij,ij->i", result, observed_mass)[:, None]


def compute_mixture_divergence(
    Y: Any, missing: Any, memberships: np.ndarray, components: np.ndarray, row_mass: np.ndarray
) -> float:
    """Return the weighted mean divergence of ``memberships @ components`` from the rows of Y.

    The weights are `row_mass`, and the result is 0 if all are zero. `missing` entries are excluded.

    `memberships` is (n_rows, rank), `components` is (rank, n_columns) and `row_mass` is (n_rows,).
    """
    if not row_mass.any():
        return 0.0
    weights = row_mass / row_mass.sum()
    W = np.maximum(memberships * weights[:, None], FLOOR, dtype=np.float64)
    Ht = np.maximum(components.T, FLOOR, dtype=np.float64)
    return make_target(sparse.diags_array(weights) @ Y, missing).compute_divergence(W, Ht)


def _get_csr_arrays(Y: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the CSR indptr and indices of a non-negative `Y` as intp, and its data as float32.

    For a dense `Y`, this is faster than SciPy's conversion.
    """
    if sparse.issparse(Y):
        return Y.indptr.astype(np.intp), Y.indices.astype(np.intp), Y.data.astype(np.float32)
    is_positive = Y > 0
    columns = np.broadcast_to(np.arange(Y.shape[1]), Y.shape)
    return (
        np.append(0, is_positive.sum(axis=1).cumsum()),
        columns[is_positive],
        Y[is_positive].astype(np.float32),
    )


def _apply_factor_floor(
    current: Factors, previous: Factors, fraction: float
) -> tuple[Factors, Factors]:
    """Return `current` and `previous` with entries of at least `fraction` of their row's mean.

    An entry near zero needs hundreds of multiplicative updates to recover, which stalls the fit.
    An entry whose optimum is zero decays again within the stage.

    The floors come from `current`, and apply to both iterates. The shapes are unchanged.
    """
    if not fraction:
        return current, previous
    floors = [f @ np.full((f.shape[1], 1), fraction / f.shape[1], f.dtype) for f in current]
    return tuple(map(np.maximum, current, floors)), tuple(map(np.maximum, previous, floors))


def _extrapolate_factor(current: np.ndarray, previous: np.ndarray, momentum: float) -> np.ndarray:
    """Return ``current * (s + d) / (s - d)``, near ``current * (current / previous) ** momentum``.

    s is ``current + previous`` and d is ``momentum * (current - previous)``. This rational form is
    cheaper than a power, and bounds the step of each entry.

    Both arguments and the result, a new array, have the shape of one factor.
    """
    total = current + previous
    step = current - previous
    step *= momentum
    extrapolated = total + step
    total -= step
    extrapolated /= total
    extrapolated *= current
    return extrapolated
