"""Generators of clusters that differ from each other, or from a normal, in size, structure or type.

Each `generate_*` function adjusts `n_clusters` to the range that it supports, and returns `X` of
shape (n_samples, n_features) and `y` of shape (n_samples,).
"""

import numpy as np

from ._compact import sample_cluster_centers, sample_cluster_transforms
from ._random import (
    MAX_SAMPLES,
    LabeledData,
    choose_option,
    limit_cluster_count,
    sample_cluster,
    sample_cluster_sizes,
    sample_log_uniform,
    sample_orthogonal_matrix,
    stack_clusters,
)
from ._shapes import generate_packed_shapes


def generate_minority_clusters(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for normal clusters, of which 1 or 2 have a minority size.

    That size is 0.4% to 5% of the nominal sample count, and at least 10. `n_clusters` includes the
    minorities. A value below 2 becomes 2, and one above 8 is redrawn from 2 to 8.
    """
    n_clusters = max(2, limit_cluster_count(rng, n_clusters, 8))
    n_features = choose_option(rng, 2, 2, 3, 5, 5, 10, 20)
    transforms = sample_cluster_transforms(
        rng, n_clusters, n_features, choose_option(rng, 0, 0, 0.2), choose_option(rng, 0, 0.2)
    )
    centers = sample_cluster_centers(
        rng, transforms, sample_log_uniform(rng, 2.9, 6), 0.2, choose_option(rng, 2, n_features)
    )
    total_size = sample_log_uniform(rng, 500, MAX_SAMPLES if n_features <= 3 else 3500)
    sizes = sample_cluster_sizes(rng, n_clusters, total_size, 50)
    sizes[rng.permutation(n_clusters)[: choose_option(rng, 1, 1, min(2, n_clusters - 1))]] = max(
        10, total_size * sample_log_uniform(rng, 0.004, 0.05)
    )
    return stack_clusters(
        [
            sample_cluster(rng, size, n_features) @ transform + center
            for size, transform, center in zip(sizes, transforms, centers, strict=True)
        ]
    )


def generate_multimodal_clusters(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for 2 to 12 clusters, each a mixture of 1 to 8 nearby components."""
    n_clusters = max(2, limit_cluster_count(rng, n_clusters, 12))
    n_features = choose_option(rng, 2, 3, 5, 8, 16, 30)
    clusters = []
    component_spread = rng.uniform(0.5, 2.2)
    for size in sample_cluster_sizes(
        rng, n_clusters, sample_log_uniform(rng, 50 * n_clusters + 100, 2500), 25
    ):
        n_components = int(rng.integers(1, choose_option(rng, 4, 9)))
        component_labels = rng.choice(n_components, size, p=rng.dirichlet(np.full(n_components, 2)))
        offsets = (
            rng.normal(size=(n_components, n_features))
            * component_spread
            * min(1, np.sqrt(4 / n_features))
        )
        cluster = (
            offsets[component_labels]
            + sample_cluster(rng, size, n_features, choose_option(rng, "normal", "heavy_tailed"))
            * rng.uniform(0.6, 1.2, (n_components, 1))[component_labels]
        )
        clusters.append(cluster - cluster.mean(axis=0))
    transforms = np.array(
        [np.linalg.cholesky(np.cov(cluster.T) + 0.1 * np.eye(n_features)).T for cluster in clusters]
    )
    centers = sample_cluster_centers(
        rng, transforms, sample_log_uniform(rng, 1.9, 3.5), 0.15, n_features
    )
    return stack_clusters(
        [cluster + center for cluster, center in zip(clusters, centers, strict=True)]
    )


def generate_multiscale_clusters(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for 3 to 8 clusters in 2D, at two different scales.

    1 to 3 are wide shapes or normal clusters. The others form a distant group of adjacent normal
    clusters, whose extent is 5% to 80% of the radius of the wide group.
    """
    n_clusters = max(3, limit_cluster_count(rng, n_clusters, 8))
    n_wide = int(rng.integers(1, min(n_clusters - 2, 3) + 1))
    X, y = (
        generate_packed_shapes(rng, n_wide)
        if rng.random() < 0.6
        else stack_clusters(
            [
                sample_cluster(rng, int(sample_log_uniform(rng, 100, 600)), 2)
                + np.array([8 * j, 0])
                for j in range(n_wide)
            ]
        )
    )
    X, y = X[:: 1 + len(X) // 3000], y[:: 1 + len(X) // 3000]
    transforms = sample_cluster_transforms(
        rng, n_clusters - n_wide, 2, choose_option(rng, 0, 0.3), 0.1
    )
    centers = sample_cluster_centers(rng, transforms, sample_log_uniform(rng, 1.8, 5), 0.1, 2)
    size = int(sample_log_uniform(rng, 40, 400))
    X_compact, y_compact = stack_clusters(
        [
            sample_cluster(rng, size, 2) @ transform + center
            for transform, center in zip(transforms, centers, strict=True)
        ]
    )
    radius = np.linalg.norm(X - X.mean(axis=0), axis=1).max()
    X_compact = (
        (X_compact - X_compact.mean(axis=0))
        / np.ptp(X_compact)
        * radius
        * sample_log_uniform(rng, 0.05, 0.8)
    )
    X_compact += X.mean(axis=0) + sample_orthogonal_matrix(rng, 2)[0] * radius * sample_log_uniform(
        rng, 1.8, 6
    )
    return np.vstack([X, X_compact]), np.append(y, y_compact + y.max() + 1)


def generate_bridged_ellipses(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for 2 to 9 uniformly filled ellipses, some joined by equally dense bridges.

    A bridge sample has the label of the nearest ellipse, not `NOISE_LABEL`.
    """
    n_clusters = max(2, limit_cluster_count(rng, n_clusters, 9))
    radii = np.exp(rng.uniform(-1, 0.3, n_clusters) * choose_option(rng, 0.2, 1, 1))
    transforms = (
        sample_cluster_transforms(rng, n_clusters, 2, choose_option(rng, 0, 0, 0.25), 0)
        * radii[:, None, None]
    )
    centers = sample_cluster_centers(
        rng, transforms, rng.uniform(1.08, 1.5), 0.15, 2, choose_option(rng, 0, 0.3)
    )
    step = np.sqrt(
        np.pi * (radii**2).sum() / sample_log_uniform(rng, 90 * n_clusters, 600 * n_clusters)
    )
    low, high = centers.min(axis=0) - 3 * radii.max(), centers.max(axis=0) + 3 * radii.max()
    X = np.mgrid[low[0] : high[0] : step, low[1] : high[1] : step].reshape(2, -1).T
    X += step * choose_option(rng, rng.uniform(-0.4, 0.4, X.shape), rng.normal(size=X.shape))
    mahalanobis_distances = np.linalg.norm(
        (X - centers[:, None]) @ np.linalg.inv(transforms), axis=2
    )
    keep_mask = mahalanobis_distances.min(axis=0) < 1
    center_distances = np.linalg.norm(centers[:, None] - centers, axis=2) + 1e9 * np.eye(n_clusters)
    for source in rng.permutation(n_clusters)[: rng.integers(1, n_clusters // 2 + 2)]:
        target = center_distances[source].argmin()
        positions = np.clip(
            (X - centers[source])
            @ (centers[target] - centers[source])
            / center_distances[source, target] ** 2,
            0,
            1,
        )
        bridge_distances = np.linalg.norm(
            X - centers[source] - np.outer(positions, centers[target] - centers[source]), axis=1
        )
        keep_mask |= bridge_distances < max(
            0.5 * step, radii[[source, target]].min() * rng.uniform(0.04, 0.22)
        )
    return X[keep_mask], np.unique(
        mahalanobis_distances.argmin(axis=0)[keep_mask], return_inverse=True
    )[1]


def generate_checkerboard(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for uniform or skewed 2D boxes that meet at their corners.

    The boxes are the squares of one color on a coarse, irregular checkerboard. A random grid size
    sets their count, from 2 to 8; a smaller `n_clusters` omits at most one box.
    """
    grid_size = choose_option(rng, 2, 3, 3, 3, 4)
    squares = np.argwhere(np.indices((grid_size, grid_size)).sum(axis=0) % 2 == 0)
    squares = rng.permutation(squares)[: max(n_clusters, len(squares) - 1, 2)]
    edges = np.cumsum(rng.uniform(0.6, 1.4, (grid_size + 1, 2)), axis=0)
    clusters = []
    for square, size in zip(
        squares,
        sample_cluster_sizes(
            rng, len(squares), len(squares) * sample_log_uniform(rng, 25, 200), 15
        ),
        strict=True,
    ):
        low, high = edges[square, [0, 1]], edges[square + 1, [0, 1]]
        unit_points = rng.beta(
            *choose_option(rng, (1, 1), (1, 1), (1.5, 1.5), (2.5, 2.5)), (size, 2)
        )
        if square[0] == grid_size - 1 and rng.random() < 0.5:
            unit_points[:, 0] = rng.exponential(0.5, size)
        margin = rng.uniform(0, choose_option(rng, 0.08, 0.08, 0.2))
        clusters.append(low + (margin + (1 - 2 * margin) * unit_points) * (high - low))
    X, y = stack_clusters(clusters)
    return np.round(30 * X, choose_option(rng, 0, 3)), y


def generate_integer_ranges(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for 2 to 6 clusters that are disjoint ranges of the integer feature 0.

    Each range has 2 to 100 possible values. 0 to 2 standard normal noise features follow.
    """
    n_clusters = max(2, limit_cluster_count(rng, n_clusters, 6))
    n_values = choose_option(rng, 2, 2, 3, 5, 20, 100)
    starts = np.cumsum(
        n_values * sample_log_uniform(rng, 3, 12) * rng.uniform(0.7, 2, n_clusters)
    ).round()
    sizes = np.maximum(
        rng.dirichlet(np.ones(n_clusters)) * sample_log_uniform(rng, 10, 250) * n_clusters,
        choose_option(rng, 3, 10),
    ).astype(int)
    X, y = stack_clusters(
        [
            start + rng.integers(n_values, size=(size, 1)) * choose_option(rng, 1, 1, 2)
            for start, size in zip(starts, sizes, strict=True)
        ]
    )
    noise = rng.normal(
        size=(len(X), choose_option(rng, 0, 1, 2) * (n_values > 3 and sizes.min() >= 10))
    )
    return np.column_stack([X, noise]), y
