"""A Gaussian mixture with a uniform background, fitted by EM on the cells' moments.

All the points of a cell share one membership. A Gaussian's log density is linear in the products
of (1, x) with itself, so a round needs only each cell's mean of those products.
"""

from typing import NamedTuple

import numpy as np

from ...._graph import compute_pairwise_ari
from ...._utils._compile import compile_kernel
from ._trial import Trial

_SAME_START = 0.9  # in adjusted Rand index
_TRIAL_BUDGET = 20  # of rounds times moments; in many axes a start soon shows its worth
_MAX_ROUNDS = 20
_ROUNDS_BUDGET = 400  # of k times the rounds, since rounds cost more at large k and gain less
_SETTLED = 0.01  # the gain in log-likelihood, for each parameter, of a round not worth repeating
_BACKGROUND_START = 0.02
_RIDGE = 1e-10
_LEAST_LOG_ODDS = -25.0
_SQUARINGS = 24
_HALF_LOG_TAU = float(np.log(2 * np.pi) / 2)


class Mixture(NamedTuple):
    """A fitted mixture; the last row of `membership` is the background."""

    log_likelihood: float
    membership: np.ndarray
    labels: np.ndarray


def by_mixture(trial: Trial) -> np.ndarray:
    terrain, sizes = trial.terrain, trial.terrain.sizes
    starts = np.stack([trial.partitions[name] for name in ("kmeans", "nmf", "modes")], axis=1)
    distinct = np.tril(compute_pairwise_ari(starts, sizes), -1).max(axis=2) <= _SAME_START
    mixtures = [
        gaussian_mixture(terrain.moments, sizes, own[kept], k, terrain.log_spans)
        for own, kept, k in zip(starts, distinct, trial.k, strict=True)
    ]
    figures = np.transpose([_describe(mixture, sizes) for mixture in mixtures])
    names = "log_likelihood", "entropy", "confusion", "background"
    trial.fits.update(zip(names, figures, strict=True))
    return np.array([mixture.labels for mixture in mixtures])


def _describe(mixture: Mixture, sizes: np.ndarray) -> tuple[float, ...]:
    weighted, counts = mixture.membership * sizes, mixture.membership @ sizes
    confusion = weighted[:-1] @ mixture.membership[:-1].T / (counts[:-1, None] + 1e-9)
    confusion.flat[:: len(confusion) + 1] = 0
    entropy = -np.vdot(weighted, np.log(mixture.membership))
    return mixture.log_likelihood, entropy, confusion.max(), counts[-1] / counts.sum()


def gaussian_mixture(
    moments: np.ndarray, sizes: np.ndarray, starts: np.ndarray, k: int, log_spans: np.ndarray
) -> Mixture:
    """Try EM from each partition in `starts`, and run the most promising until it settles.

    `moments` has a column for each cell, with the mean lower triangle of (1, x)(1, x)'.
    """
    side = int(np.sqrt(2 * len(moments)))
    sums, forms = np.zeros((k + 1, side, side)), np.zeros((k + 1, len(moments)))
    work, by_cell = np.zeros((3, side, side)), np.empty((2, len(sizes)))
    totals = (moments * sizes).T.copy()
    log_volume = log_spans[: side - 1].sum()

    def improve(mixture: Mixture, rounds: int) -> Mixture:
        log_likelihood, membership, labels = mixture
        for _ in range(rounds):
            _maximise(membership @ totals, log_volume, sums, work, forms)
            np.matmul(forms, moments, out=membership)
            before = log_likelihood
            log_likelihood = _expect(membership, sizes, by_cell, labels)
            if log_likelihood - before < _SETTLED * k * len(moments):
                break
        return Mixture(log_likelihood, membership, labels)

    one_hot = np.eye(k + 1) * (1 - _BACKGROUND_START)
    one_hot[k] = _BACKGROUND_START
    begun = (
        Mixture(-np.inf, np.ascontiguousarray(one_hot[:, each]), each.copy()) for each in starts
    )
    trials = (improve(each, max(_TRIAL_BUDGET // len(moments), 1)) for each in begun)
    best = max(trials, key=lambda mixture: mixture.log_likelihood)
    return improve(best, min(_MAX_ROUNDS, 1 + _ROUNDS_BUDGET // k))


@compile_kernel
def _maximise(
    totals: np.ndarray,
    log_volume: float,
    sums: np.ndarray,
    work: np.ndarray,
    forms: np.ndarray,
) -> None:
    """Write each component's weighted log density, as coefficients of the products, to `forms`."""
    k, side = len(totals) - 1, sums.shape[1]
    pooled, factor, whiten = work[0], work[1], work[2]
    n_rows, pooled_size = 0.0, 0.0
    for j in range(k + 1):
        term = 0
        for a in range(side):
            for b in range(a + 1):
                total = totals[j, term] + (0.0 if a else _RIDGE)
                term += 1
                if b:  # the first column holds the count and the sums; the rest becomes scatter
                    total -= sums[j, a, 0] * sums[j, b, 0] / sums[j, 0, 0]
                    pooled[a, b] = (pooled[a, b] if j else 0.0) + (total if j < k else 0.0)
                sums[j, a, b] = total
        n_rows += sums[j, 0, 0]
    for a in range(1, side):
        pooled_size += pooled[a, a] / n_rows + _RIDGE

    prior_rows = side + 1.0
    for j in range(k):
        count, size = sums[j, 0, 0], 0.0
        for a in range(1, side):
            size += abs(sums[j, a, a]) / count
        # A covariance leans on the pooled shape, at a size between its own and the pool's.
        lean = prior_rows * np.sqrt(size / pooled_size + 0.01) / n_rows
        constant = np.log(count / n_rows) - (side - 1) * _HALF_LOG_TAU
        # Row by row: the Cholesky factor L, and the map from (1, x) to L^-1 (x - mean).
        for a in range(1, side):
            for b in range(side):
                whiten[a, b] = 0.0
            whiten[a, 0], whiten[a, a] = -sums[j, a, 0] / count, 1.0
            for b in range(1, a + 1):
                rest = (sums[j, a, b] + lean * pooled[a, b]) / (count + prior_rows)
                for c in range(1, b):
                    rest -= factor[a, c] * factor[b, c]
                factor[a, b] = rest / factor[b, b] if b < a else np.sqrt(abs(rest) + _RIDGE)
                for c in range(b + 1):
                    if b < a:
                        whiten[a, c] -= factor[a, b] * whiten[b, c]
                    else:
                        whiten[a, c] /= factor[a, a]
            constant -= np.log(factor[a, a])
        term = 0
        for a in range(side):
            for b in range(a + 1):
                total = 0.0
                for c in range(1, side):
                    total -= whiten[c, a] * whiten[c, b]
                forms[j, term] = total if b < a else total / 2
                term += 1
        forms[j, 0] += constant
    forms[k, 0] = np.log(sums[k, 0, 0] / n_rows) - log_volume


@compile_kernel
def _expect(
    membership: np.ndarray, sizes: np.ndarray, work: np.ndarray, labels: np.ndarray
) -> float:
    """Turn weighted log densities into memberships and labels; return the log-likelihood."""
    k, n_cells = len(membership) - 1, len(sizes)
    peak, total = work[0], work[1]
    for cell in range(n_cells):
        peak[cell], total[cell] = -np.inf, 0.0
    for j in range(k + 1):
        for cell in range(n_cells):
            value, held = membership[j, cell], peak[cell]
            labels[cell] = j if value > held and j < k else labels[cell]
            peak[cell] = value if value > held else held
    for j in range(k + 1):
        for cell in range(n_cells):
            log_odds = membership[j, cell] - peak[cell]
            # The exponential as the limit of (1 + x / n) ** n, since np.exp is not vectorised here.
            odds = 1 + (log_odds if log_odds > _LEAST_LOG_ODDS else _LEAST_LOG_ODDS) / 2**_SQUARINGS
            for _ in range(_SQUARINGS):
                odds *= odds
            membership[j, cell] = odds
            total[cell] += odds
    log_likelihood = 0.0
    for cell in range(n_cells):
        log_likelihood += sizes[cell] * (peak[cell] + np.log(total[cell]))
        total[cell] = 1 / total[cell]
    for j in range(k + 1):
        for cell in range(n_cells):
            membership[j, cell] *= total[cell]
    return log_likelihood
