"""Random sampling helpers and constants that the generators share.

Throughout the package, `X` has shape (n_samples, n_features) and `y`, the integer cluster labels,
has shape (n_samples,). The order of the calls to `rng` determines the table that a seed gives, so
reordering them changes the training data.
"""

from typing import TypeVar

import numpy as np

Option = TypeVar("Option")
LabeledData = tuple[np.ndarray, np.ndarray]

NOISE_LABEL = -1  # the label of a sample that belongs to no cluster
MAX_SAMPLES = 8000  # the largest target sample count of a low-dimensional table
N_PLACEMENT_PROPOSALS = 12  # candidate positions per iteration when placing a cluster
BOUNDED_DISTRIBUTIONS = ("box", "ball")
DISTRIBUTIONS = ("normal",) * 5 + ("heavy_tailed", "skewed", *BOUNDED_DISTRIBUTIONS)


def choose_option(rng: np.random.Generator, *options: Option) -> Option:
    """Return one of `options` with equal probability; repeat an option to increase its weight."""
    return options[rng.integers(len(options))]


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Return a value between `low` and `high` whose logarithm is uniformly distributed."""
    return float(low * (high / low) ** rng.random())


def limit_cluster_count(rng: np.random.Generator, n_clusters: int, limit: int) -> int:
    """Return `n_clusters`, or a log-uniform draw from 2 to `limit` if it exceeds `limit`.

    Clipping instead of resampling would overrepresent `limit` itself.
    """
    return n_clusters if n_clusters <= limit else int(sample_log_uniform(rng, 2, limit + 1))


def sample_orthogonal_matrix(rng: np.random.Generator, n_features: int) -> np.ndarray:
    """Return a uniformly distributed orthogonal matrix of shape (n_features, n_features)."""
    q, r = np.linalg.qr(rng.normal(size=(n_features, n_features)))
    return q * np.sign(r.diagonal())


def sample_unit_vectors(rng: np.random.Generator, n_samples: int, n_features: int) -> np.ndarray:
    """Return uniformly distributed unit vectors, of shape (n_samples, n_features)."""
    normal = rng.normal(size=(n_samples, n_features))
    return normal / np.linalg.norm(normal, axis=1, keepdims=True)


def sample_cluster(
    rng: np.random.Generator, n_samples: int, n_features: int, distribution: str = "normal"
) -> np.ndarray:
    """Return one cluster of shape (n_samples, n_features), with mean 0 and variance about 1.

    `distribution` is "box" or "ball" (uniform within it), "skewed" (gamma), "peaked" (a scale
    mixture of normals), "heavy_tailed" (Student's t) or "normal". Any other value is treated as
    "normal".
    """
    if distribution == "box":
        return rng.uniform(-np.sqrt(3), np.sqrt(3), (n_samples, n_features))
    if distribution == "ball":
        return (
            sample_unit_vectors(rng, n_samples, n_features)
            * rng.random((n_samples, 1)) ** (1 / n_features)
            * np.sqrt(n_features + 2)
        )
    if distribution == "skewed":
        gamma_shape = sample_log_uniform(rng, 1.5, 8)
        return (rng.gamma(gamma_shape, size=(n_samples, n_features)) - gamma_shape) / np.sqrt(
            gamma_shape
        )
    if distribution == "peaked":
        # A random scale per sample gives a dense center and a wide, sparse periphery.
        return rng.normal(size=(n_samples, n_features)) * rng.uniform(0.25, 1.5, (n_samples, 1))
    if distribution == "heavy_tailed":
        degrees_of_freedom = rng.uniform(3.5, 8)
        return rng.normal(size=(n_samples, n_features)) * np.sqrt(
            (degrees_of_freedom - 1.5) / rng.chisquare(degrees_of_freedom, (n_samples, 1))
        )
    return rng.normal(size=(n_samples, n_features))


def sample_cluster_sizes(
    rng: np.random.Generator, n_clusters: int, total_size: float, min_size: int
) -> np.ndarray:
    """Return integer sizes, of shape (n_clusters,), that divide `total_size` among the clusters.

    The proportions are equal or log-normal. In 10% of the draws, 1 to ``n_clusters // 2 + 1`` of
    them are multiplied by 3 to 25. Each size is rounded down and raised to at least `min_size`, so
    the sum can differ from `total_size`.
    """
    weights = np.exp(choose_option(rng, 0, 0, 0, 0.3, 0.6, 1.0) * rng.normal(size=n_clusters))
    if rng.random() < 0.1:
        weights[: rng.integers(1, n_clusters // 2 + 2)] *= sample_log_uniform(rng, 3, 25)
    return np.maximum(rng.permutation(weights) / weights.sum() * total_size, min_size).astype(int)


def sample_tiny_cluster_sizes(rng: np.random.Generator, n_clusters: int) -> np.ndarray:
    """Return cluster sizes, of shape (n_clusters,): one plus equiprobable multinomial counts.

    The mean size is from 2 to 15, or the size from 4 to 16 if `n_clusters` is 1.
    """
    return 1 + rng.multinomial(
        int(sample_log_uniform(rng, 1, choose_option(rng, 3, 14)) * n_clusters)
        + 2 * (n_clusters == 1),
        np.full(n_clusters, 1 / n_clusters),
    )


def stack_clusters(clusters: list[np.ndarray]) -> LabeledData:
    """Stack arrays of shape (cluster_size, n_features) into `X`, with their indices as `y`."""
    return np.vstack(clusters), np.repeat(
        np.arange(len(clusters)), [len(cluster) for cluster in clusters]
    )


def standardize_columns(X: np.ndarray) -> np.ndarray:
    """Return `X`, of shape (n_samples, n_features), with mean 0 and variance 1 in each column.

    The result is a copy. A constant column becomes zero, and NaN propagates to its whole column.
    """
    return (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-12)
