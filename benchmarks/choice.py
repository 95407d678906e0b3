"""The regret in adjusted Rand index when a criterion selects among many clusterings."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import (
    adjusted_rand_score,
    calinski_harabasz_score,
    pairwise_distances,
    silhouette_score,
)
from sklearn.mixture import GaussianMixture

MAX_ROWS = 2000
_K_VALUES = (2, 3, 5, 8, 12, 18)
_MIN_CLUSTER_SIZES = (5, 15, 40)
_MIXTURE_AXIS_COUNT = 10


def generate_clusterings(points: np.ndarray, true_k: int) -> Iterator[np.ndarray]:
    """Yield candidate labels of shape (n_rows,) for `points`, of shape (n_rows, n_columns)."""
    trees = [linkage(points, method) for method in ("ward", "average", "single")]
    for k in {*(count for count in _K_VALUES if 2 * count < len(points)), true_k}:
        yield KMeans(k, random_state=0).fit_predict(points)
        yield GaussianMixture(k, random_state=0).fit_predict(points[:, :_MIXTURE_AXIS_COUNT])
        yield from (fcluster(tree, k, "maxclust") for tree in trees)
    for min_cluster_size in _MIN_CLUSTER_SIZES:
        yield HDBSCAN(min(min_cluster_size, len(points)), copy=True).fit_predict(points)


def compute_regrets(
    score_partition: Callable[[np.ndarray], float], points: np.ndarray, classes: np.ndarray
) -> dict[str, float]:
    """Return, per criterion, the best adjusted Rand index minus that of its selection.

    `points` has shape (n_rows, n_columns). `classes` has shape (n_rows,), with -1 for noise.
    """
    with warnings.catch_warnings(action="ignore"):
        candidates = [
            candidate
            for candidate in generate_clusterings(points, classes.max() + 1)
            if np.ptp(candidate)
        ]
    is_labeled = classes >= 0
    distances = pairwise_distances(points)
    true_ari = np.array(
        [adjusted_rand_score(classes[is_labeled], labels[is_labeled]) for labels in candidates]
    )
    criteria: dict[str, Callable[[np.ndarray], float]] = {
        "`partition_score`": score_partition,
        "silhouette": lambda labels: silhouette_score(distances, labels, metric="precomputed"),
        "Calinski-Harabasz": lambda labels: calinski_harabasz_score(points, labels),
    }
    regrets = {}
    for name, score in criteria.items():
        selected_index = np.argmax([score(candidate) for candidate in candidates])
        regrets[f"Regret: {name}"] = true_ari.max() - true_ari[selected_index]
    return regrets
