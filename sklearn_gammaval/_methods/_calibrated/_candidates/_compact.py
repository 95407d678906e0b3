"""Partitions into compact clusters: k-means and average linkage."""

import numpy as np

from ...._graph import (
    compute_cluster_means,
    compute_half_squared_norms,
    compute_pairwise_ari,
    run_kmeans,
    select_nearest_centers,
)
from ...._utils._labels import relabel_by_size
from ._trial import Trial, least_distorted

_LLOYD_ROUNDS = 5
_CRUMB = 0.1  # of an equal share of the points


def by_k_means(trial: Trial) -> np.ndarray:
    """Start from Ward's partition and from the factorisation's, and keep the better."""
    terrain, k = trial.terrain, trial.k
    means, sizes = terrain.means, terrain.sizes
    runs = [
        run_kmeans(
            means, sizes, compute_cluster_means(means, sizes, start, k[-1]), k, _LLOYD_ROUNDS
        )
        for start in (trial.ward, trial.partitions["nmf"])
    ]
    labels, distortion = least_distorted(runs)
    trial.fits["distortion"] = distortion + terrain.scatter @ sizes
    both = np.stack([run[0] for run in runs], axis=1)
    trial.fits["kmeans_stability"] = compute_pairwise_ari(both, sizes)[:, 0, 1]
    return labels


def by_linkage(trial: Trial) -> np.ndarray:
    """Cut the tree where it has k sizeable branches, and hand the crumbs to the nearest."""
    terrain, k = trial.terrain, trial.k
    means, sizes, tree = terrain.means, terrain.sizes, terrain.average
    sizeable = np.cumsum(tree.smaller >= _CRUMB * sizes.sum() / k[:, None], axis=1)
    enough = (k > 1) & (sizeable[:, -1] >= k - 1)
    branches = np.where(enough, (sizeable < k[:, None] - 1).sum(axis=1) + 2, k)
    labels = np.array([relabel_by_size(each, sizes) for each in tree.labels(branches)])
    centres = compute_cluster_means(means, sizes, labels, branches.max())[:, : k[-1]]
    nearest = select_nearest_centers(centres @ means.T, compute_half_squared_norms(centres, k))[0]
    return np.where(labels < k[:, None], labels, nearest)
