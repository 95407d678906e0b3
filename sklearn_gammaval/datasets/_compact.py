"""Generators of compact clusters: well separated, heavily overlapping or hierarchical.

Each `generate_*` function adjusts `n_clusters` to the range that it supports, and returns `X` of
shape (n_samples, n_features) and `y` of shape (n_samples,).
"""

import numpy as np

from ._random import (
    BOUNDED_DISTRIBUTIONS,
    DISTRIBUTIONS,
    MAX_SAMPLES,
    N_PLACEMENT_PROPOSALS,
    LabeledData,
    choose_option,
    limit_cluster_count,
    sample_cluster,
    sample_cluster_sizes,
    sample_log_uniform,
    sample_orthogonal_matrix,
    sample_tiny_cluster_sizes,
    sample_unit_vectors,
    stack_clusters,
)


def sample_cluster_centers(
    rng: np.random.Generator,
    transforms: np.ndarray,
    separation: float,
    mean_excess: float,
    n_informative: int,
    distant_fraction: float = 0.0,
) -> np.ndarray:
    """Return cluster centers, of shape (n_clusters, n_features), by rejection sampling.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of randomness.
    transforms : ndarray of shape (n_clusters, n_features, n_features)
        Cluster j is ``sample_cluster(...) @ transforms[j]``, plus its center.
    separation : float
        The minimum distance between two centers, divided by the sum of the two clusters' standard
        deviations along the line between them. At 1, the density dip between two equal normal
        clusters just vanishes; at 2, they overlap in 2% of their samples.
    mean_excess : float
        A center is proposed at ``1 + mean_excess * Exponential(1)`` times that minimum distance
        from a random earlier center.
    n_informative : int
        The centers differ only in the first `n_informative` features.
    distant_fraction : float, default=0.0
        The probability that the proposed distance is multiplied by a factor of 1.6 to 4.
    """
    n_clusters, n_features, _ = transforms.shape
    centers = np.zeros((n_clusters, n_features))
    prefer_central = rng.random() < 0.6
    for j in range(1, n_clusters):
        distance_factor = 1.0
        while True:
            directions = np.pad(
                sample_unit_vectors(rng, N_PLACEMENT_PROPOSALS, n_informative),
                ((0, 0), (0, n_features - n_informative)),
            )
            anchor_indices = rng.integers(j, size=N_PLACEMENT_PROPOSALS)
            anchor_std_sum = np.linalg.norm(directions @ transforms[j].T, axis=1)
            anchor_std_sum += np.linalg.norm(
                np.einsum("pab,pb->pa", transforms[anchor_indices], directions), axis=1
            )
            distance = (
                anchor_std_sum
                * separation
                * distance_factor
                * (1.001 + mean_excess * rng.exponential())
            )
            distance *= sample_log_uniform(rng, 1.6, 4) if rng.random() < distant_fraction else 1
            proposals = centers[anchor_indices] + directions * distance[:, None]
            offsets = proposals - centers[:j, None]
            pairwise_std_sum = np.linalg.norm(offsets @ transforms[j].T, axis=2)
            pairwise_std_sum += np.linalg.norm(offsets @ transforms[:j].transpose(0, 2, 1), axis=2)
            valid_proposals = proposals[
                ((offsets**2).sum(axis=2) >= separation * pairwise_std_sum).all(axis=0)
            ]
            if len(valid_proposals):
                centroid_distances = np.linalg.norm(
                    valid_proposals - centers[:j].mean(axis=0), axis=1
                )
                centers[j] = valid_proposals[centroid_distances.argmin() if prefer_central else 0]
                break
            distance_factor *= 1.03
    return centers


def sample_cluster_transforms(
    rng: np.random.Generator,
    n_clusters: int,
    n_features: int,
    elongation: float,
    scale_dispersion: float,
) -> np.ndarray:
    """Return a linear map for each cluster, of shape (n_clusters, n_features, n_features).

    `elongation` is the standard deviation of the log scale across the axes of one cluster, and
    `scale_dispersion` that of the log scale across clusters.
    """

    def sample_transform() -> np.ndarray:
        """Return randomly scaled orthogonal axes, of shape (n_features, n_features)."""
        return np.exp(elongation * rng.normal(size=(n_features, 1))) * sample_orthogonal_matrix(
            rng, n_features
        )

    transforms = (
        [sample_transform()] * n_clusters
        if not elongation or rng.random() < 0.25
        else [sample_transform() for _ in range(n_clusters)]
    )
    return np.array(transforms) * np.exp(scale_dispersion * rng.normal(size=(n_clusters, 1, 1)))


def _sample_mixture(
    rng: np.random.Generator,
    sizes: np.ndarray,
    transforms: np.ndarray,
    centers: np.ndarray,
    distribution: str,
) -> LabeledData:
    """Sample ``sizes[j]`` points around ``centers[j]`` for each cluster j.

    `sizes` has shape (n_clusters,), `transforms` (n_clusters, n_features, n_features) and `centers`
    (n_clusters, n_features). ``distribution="mixed"`` draws a distribution for each cluster.
    Return `X` of shape (sizes.sum(), n_features) and `y` of shape (sizes.sum(),).
    """
    n_features = centers.shape[1]
    return stack_clusters(
        [
            sample_cluster(
                rng,
                size,
                n_features,
                choose_option(rng, *DISTRIBUTIONS) if distribution == "mixed" else distribution,
            )
            @ transform
            + center
            for size, transform, center in zip(sizes, transforms, centers, strict=True)
        ]
    )


def _compute_min_separation(cluster_size: float, distribution: str) -> float:
    """Return the heuristic separation at which clusters of `cluster_size` show a density dip.

    It is ``base + 5 / sqrt(cluster_size)``, in the units of `sample_cluster_centers`. The base is
    1.85 if `distribution` is "box", "ball" or "mixed", and otherwise 1.1.
    """
    base_separation = 1.85 if distribution in (*BOUNDED_DISTRIBUTIONS, "mixed") else 1.1
    return base_separation + 5 / np.sqrt(cluster_size)


def _sample_total_size(rng: np.random.Generator, n_clusters: int, n_features: int) -> float:
    """Return a log-uniform sample count up to 7,000, or 3,000 if `n_features` exceeds 3.

    The lower bound is ``max(60, 18 * n_clusters)``, but at most 90% of the upper bound.
    """
    max_size = 7000 if n_features <= 3 else 3000
    return sample_log_uniform(rng, min(max(60, 18 * n_clusters), max_size * 0.9), max_size)


def generate_blobs(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for clusters of varied distribution, size and density in 1 to 32 features.

    The separation, as in `sample_cluster_centers`, is from 1.6 to 200. With one feature, an
    `n_clusters` above 7 is redrawn.
    """
    n_features = choose_option(rng, 1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 4, 5, 8, 10, 16, 32)
    if n_features == 1:
        n_clusters = limit_cluster_count(rng, n_clusters, 7)
    elif n_clusters > 45:
        n_features = min(n_features, 3 if n_clusters > 70 else 10)
    distribution = choose_option(rng, *DISTRIBUTIONS, "mixed")
    total_size = _sample_total_size(rng, n_clusters, n_features)
    min_separation = max(1.6, _compute_min_separation(total_size / n_clusters, distribution))
    separation = (
        sample_log_uniform(rng, min_separation, 4)
        if rng.random() < 0.8
        else sample_log_uniform(rng, 4, 200)
    )
    transforms = sample_cluster_transforms(
        rng,
        n_clusters,
        n_features,
        choose_option(rng, 0, 0, 0.2, 0.4, 0.7),
        choose_option(rng, 0, 0, 0.2, 0.5, 0.9),
    )
    n_informative = (
        n_features if n_features <= 3 or rng.random() < 0.6 else int(rng.integers(2, n_features))
    )
    centers = sample_cluster_centers(
        rng,
        transforms,
        separation,
        choose_option(rng, 0.05, 0.2, 0.5, 1.0),
        n_informative,
        choose_option(rng, 0, 0, 0.4),
    )
    return _sample_mixture(
        rng,
        sample_cluster_sizes(rng, n_clusters, total_size, 10),
        transforms,
        centers,
        distribution,
    )


def generate_overlapping(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for unimodal clusters with barely detectable density dips between them.

    The separation is 0.85 to 1.2 times `_compute_min_separation`. An `n_clusters` above 60 is
    redrawn.
    """
    n_features = choose_option(rng, 2, 2, 2, 2, 2, 3, 5)
    n_clusters = limit_cluster_count(rng, n_clusters, 60)
    transforms = sample_cluster_transforms(
        rng,
        n_clusters,
        n_features,
        choose_option(rng, 0, 0.15, 0.3, 0.6),
        choose_option(rng, 0, 0.15, 0.3, 0.6),
    )
    typical_size = sample_log_uniform(rng, 60, min(700, 7000 / n_clusters))
    separation = _compute_min_separation(typical_size, "normal") * rng.uniform(
        0.85 if n_clusters <= 20 else 1, 1.2
    )
    centers = sample_cluster_centers(
        rng,
        transforms,
        separation,
        choose_option(rng, 0.02, 0.1, 0.3),
        n_features,
        choose_option(rng, 0, 0, 0.4),
    )
    sizes = typical_size * np.exp(choose_option(rng, 0, 0.3, 0.6) * rng.normal(size=n_clusters))
    distribution = choose_option(rng, "normal", "normal", "normal", "heavy_tailed", "peaked")
    return _sample_mixture(
        rng, np.maximum(sizes, 30).astype(int), transforms, centers, distribution
    )


def generate_lattice(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for identically shaped 2D clusters at the nodes of a grid or on a circle.

    `n_clusters` may be rounded to a multiple of the grid width.
    """
    distribution = choose_option(rng, *DISTRIBUTIONS)
    total_size = min(
        max(
            _sample_total_size(rng, n_clusters, 2),
            50 * n_clusters * choose_option(rng, 0, 1, 2),
        ),
        MAX_SAMPLES,
    )
    spacing = (
        2
        * _compute_min_separation(total_size / n_clusters, distribution)
        * sample_log_uniform(rng, 1, choose_option(rng, 1.3, 2.5))
    )
    if 3 <= n_clusters <= 12 and distribution != "box" and rng.random() < 0.3:
        angles = 2 * np.pi * np.arange(n_clusters) / n_clusters
        centers = np.column_stack([np.cos(angles), np.sin(angles)]) / (
            2 * np.sin(np.pi / n_clusters)
        )
    else:
        grid_width = max(1, round(np.sqrt(n_clusters) * choose_option(rng, 1, 1, 0.7)))
        n_clusters = (
            grid_width * round(n_clusters / grid_width) if rng.random() < 0.7 else n_clusters
        )
        centers = np.column_stack(np.divmod(np.arange(n_clusters), grid_width)).astype(float)
    centers = spacing * (centers + choose_option(rng, 0, 0.04) * rng.normal(size=centers.shape))
    sizes = sample_cluster_sizes(rng, n_clusters, total_size, 15)
    return _sample_mixture(
        rng, sizes, np.tile(np.eye(2), (n_clusters, 1, 1)), centers, distribution
    )


def generate_scattered(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for unit-variance normal clusters at random centers in 6 to 2,499 features.

    The nearest two centers are 1 to 30 times the minimum distance that the principal axes resolve,
    which is at least 4.5. An `n_clusters` above 60 is redrawn.
    """
    n_clusters = limit_cluster_count(rng, n_clusters, 60)
    n_features = (
        int(sample_log_uniform(rng, 6, 200))
        if rng.random() < 0.8
        else int(sample_log_uniform(rng, 200, 2500))
    )
    total_size = min(
        _sample_total_size(rng, n_clusters, n_features), max(12 * n_clusters, 80_000 / n_features)
    )
    sizes = sample_cluster_sizes(rng, n_clusters, total_size, 8)
    centers = rng.normal(size=(n_clusters, n_features))
    center_distances = np.linalg.norm(centers[:, None] - centers, axis=2) + 1e9 * np.eye(n_clusters)
    # Below min_distance, the principal axes estimated from so few samples no longer align with
    # the cluster centers.
    min_distance = max(4.5, 3.2 * (n_features / sizes.min()) ** 0.25)
    centers *= (
        min_distance
        * sample_log_uniform(rng, 1, choose_option(rng, 2, 30))
        / center_distances.min()
    )
    return stack_clusters(
        [
            rng.normal(size=(size, n_features)) + center
            for size, center in zip(sizes, centers, strict=True)
        ]
    )


def generate_nested(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for groups of 1 to 4 normal subgroups; `y` labels one level, at random.

    `n_clusters` is the number of groups, and is redrawn if it exceeds 5.
    """
    n_features = choose_option(rng, 2, 2, 3, 6)
    n_clusters = limit_cluster_count(rng, n_clusters, 5)
    groups = []
    subgroup_separation = sample_log_uniform(rng, 2, 5)
    shared_subgroup_count = rng.integers(2, 5) if rng.random() < 0.7 else 0
    for _ in range(n_clusters):
        n_subgroups = int(shared_subgroup_count or rng.integers(1, 5))
        transforms = np.tile(np.eye(n_features), (n_subgroups, 1, 1))
        sizes = np.full(n_subgroups, int(sample_log_uniform(rng, 30, 150)))
        groups.append(
            _sample_mixture(
                rng,
                sizes,
                transforms,
                sample_cluster_centers(rng, transforms, subgroup_separation, 0.1, n_features),
                "normal",
            )
        )
    radius = max(np.sqrt(X.var(axis=0).sum()) for X, _ in groups)
    centers = sample_cluster_centers(
        rng,
        np.tile(radius * np.eye(n_features), (n_clusters, 1, 1)),
        sample_log_uniform(rng, 1.8, 6),
        0.2,
        n_features,
    )
    X, group_labels = stack_clusters(
        [X - X.mean(axis=0) + center for (X, _), center in zip(groups, centers, strict=True)]
    )
    subgroup_labels = np.unique(
        group_labels * 10 + np.concatenate([y for _, y in groups]), return_inverse=True
    )[1]
    return X, group_labels if n_clusters > 1 and rng.random() < 0.45 else subgroup_labels


def generate_replicates(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for noisy repeated measurements of subjects in normal groups.

    The subjects per group (8 to 39) and the measurements per subject (3 to 21) are drawn once for
    the table. `n_clusters` is the number of groups. A value below 2 becomes 2, and one above 6 is
    redrawn from 2 to 6. `y` is the group or, in 30% of the tables with at most 60 subjects and more
    than 2 features, the subject.
    """
    n_features = choose_option(rng, 2, 2, 3, 5, 10)
    n_clusters = max(2, limit_cluster_count(rng, n_clusters, 6))
    transforms = sample_cluster_transforms(
        rng, n_clusters, n_features, choose_option(rng, 0, 0.2), 0
    )
    centers = sample_cluster_centers(
        rng, transforms, sample_log_uniform(rng, 2.8, 8), 0.3, n_features
    )
    subjects, group_labels = _sample_mixture(
        rng, np.full(n_clusters, rng.integers(8, 40)), transforms, centers, "normal"
    )
    subject_indices = np.repeat(np.arange(len(subjects)), rng.integers(3, 22))
    X = subjects[subject_indices] + sample_log_uniform(rng, 0.005, 0.15) * rng.normal(
        size=(len(subject_indices), n_features)
    )
    label_by_subject = len(subjects) <= 60 and n_features > 2 and rng.random() < 0.3
    return X, subject_indices if label_by_subject else group_labels[subject_indices]


def generate_satellites(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for normal clusters, of which 1 to 3 are distant and have 3 to 44 samples.

    `n_clusters` includes those. A value below 2 becomes 2, and one above 8 is redrawn from 2 to 8.
    """
    n_features = choose_option(rng, 2, 2, 3, 5, 10)
    n_clusters = max(2, limit_cluster_count(rng, n_clusters, 8))
    n_satellites = int(rng.integers(1, min(n_clusters - 1, 3) + 1))
    transforms = sample_cluster_transforms(
        rng, n_clusters - n_satellites, n_features, choose_option(rng, 0, 0.3), 0
    )
    centers = sample_cluster_centers(
        rng, transforms, sample_log_uniform(rng, 2.2, 6), 0.4, n_features
    )
    total_size = _sample_total_size(rng, n_clusters, n_features)
    X, y = _sample_mixture(
        rng,
        sample_cluster_sizes(rng, n_clusters - n_satellites, total_size, 30),
        transforms,
        centers,
        "normal",
    )
    extent = np.linalg.norm(X - X.mean(axis=0), axis=1).max() + 4
    clusters = [X[y == j] for j in range(n_clusters - n_satellites)]
    directions = (
        sample_unit_vectors(rng, 1, n_features)
        * np.where(np.arange(n_satellites) % 2, -1, 1)[:, None]
    )
    distance_factor = sample_log_uniform(rng, 1.4, choose_option(rng, 4, 50))
    for j, direction in enumerate(
        directions + 0.3 * sample_unit_vectors(rng, n_satellites, n_features)
    ):
        size = int(rng.integers(3, 9) if total_size < 1500 else rng.integers(5, 45))
        offset = direction / np.linalg.norm(direction) * extent * distance_factor * (1 + j // 2)
        center = X.mean(axis=0) + offset
        clusters.append(
            center + sample_log_uniform(rng, 0.2, 1) * rng.normal(size=(size, n_features))
        )
    return stack_clusters(clusters)


def generate_tiny(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for up to 6 normal clusters with sizes from `sample_tiny_cluster_sizes`.

    `n_clusters` is clipped to a random limit from 2 to 6.
    """
    n_features = choose_option(rng, 1, 2, 2, 3, 5, 8)
    n_clusters = min(n_clusters, int(rng.integers(2, 7)))
    transforms = sample_cluster_transforms(
        rng, n_clusters, n_features, choose_option(rng, 0, 0.3), choose_option(rng, 0, 0.3)
    )
    centers = sample_cluster_centers(
        rng, transforms, sample_log_uniform(rng, 1.8, 9), 0.6, n_features
    )
    sizes = sample_tiny_cluster_sizes(rng, n_clusters)
    return _sample_mixture(rng, sizes, transforms, centers, "normal")
