"""Symmetric KL-NMF of the joint image, from spectral starts."""

import numpy as np

from ...._graph import (
    compute_cluster_means,
    compute_pairwise_ari,
    compute_squared_norms,
    run_kmeans,
    select_kmeans_seeds,
)
from ...._nmf import SymmetricTarget, factorize
from ...._utils._numerics import make_fixed_rng
from ._trial import Trial, least_distorted

_UPDATES = 3
_START_ROUNDS = 4
_START_LEAK = 0.1  # multiplicative updates cannot revive an exact zero
_SEED_TRIALS = 3
_MAX_START_COLUMNS = 24  # a random projection to so many keeps clusters apart at any rank


def by_factorisation(trial: Trial) -> np.ndarray:
    mass, target = trial.terrain.mass, SymmetricTarget(trial.terrain.joint)
    labels, (divergence, purity) = _best_starts(trial), np.empty((2, len(trial.k)))
    for row, k in enumerate(trial.k):
        leaky = (np.eye(k) + _START_LEAK / k) / (1 + _START_LEAK)
        start = leaky[labels[row]] * mass[:, None]
        (W,), history, *_ = factorize(target, (start,), max_iter=_UPDATES, tol=0)
        labels[row], divergence[row] = W.argmax(axis=1), history[-1]
        purity[row] = np.min((1 / mass) @ W**2 / (np.ones(len(W)) @ W))
    trial.fits.update(divergence=divergence, nmf_purity=purity)
    return labels


def _best_starts(trial: Trial) -> np.ndarray:
    """Cluster the cells on the image's eigenvectors, once for each restart, and keep the best."""
    k, sizes, embeddings = trial.k, trial.terrain.sizes, _embeddings(trial)
    # Ward's partition is the first restart, because at large k random ones miss some cluster.
    starts = [compute_cluster_means(embeddings, sizes, trial.ward, k[-1])]
    rng = np.random.default_rng([trial.seed, k[0]])
    for _ in range(max(trial.n_init - 1, 1)):  # stability needs two to compare
        starts.append(centres := np.zeros_like(starts[0]))
        for own, points, count in zip(centres, embeddings, k, strict=True):
            draws = rng.random((count, _SEED_TRIALS))
            own[:count] = points[select_kmeans_seeds(points[:, :count], sizes, draws)]
    runs = [run_kmeans(embeddings, sizes, centres, k, _START_ROUNDS) for centres in starts]
    restarts = np.stack([run[0] for run in runs], axis=1)
    trial.fits["nmf_stability"] = compute_pairwise_ari(restarts, sizes, first=1)[:, 0, 1:].mean(
        axis=1
    )
    return least_distorted(runs)[0]


def _embeddings(trial: Trial) -> np.ndarray:
    """Return, for each k, the cells' directions in the first k eigenvectors."""
    top = trial.k[-1]
    embeddings = trial.terrain.eigenvectors[:, :top] * (np.arange(top) < trial.k[:, None, None])
    embeddings /= np.sqrt(compute_squared_norms(embeddings))[..., None] + 1e-12
    if top <= _MAX_START_COLUMNS:
        return embeddings
    return embeddings @ make_fixed_rng().standard_normal((top, _MAX_START_COLUMNS))
