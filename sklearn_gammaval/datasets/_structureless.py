"""Generator of tables without cluster structure, many of which appear to have some."""

import numpy as np

from ._random import (
    DISTRIBUTIONS,
    LabeledData,
    choose_option,
    sample_cluster,
    sample_log_uniform,
    sample_orthogonal_matrix,
    sample_unit_vectors,
)


def generate_structureless(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Generate one unimodal distribution, manifold or grid, ignoring `n_clusters`.

    Return `X` of shape (n_samples, n_features) and an all-zero `y` of shape (n_samples,).
    """
    n_samples = int(sample_log_uniform(rng, 30, 5000))
    n_features = choose_option(rng, 1, 2, 2, 2, 3, 3, 5, 10, 20, 50)
    if rng.random() < 0.15:
        n_samples = int(sample_log_uniform(rng, 3, 30))
        return sample_cluster(
            rng, n_samples, min(n_features, 10), choose_option(rng, *DISTRIBUTIONS)
        ), np.zeros(n_samples, int)
    if rng.random() < 0.08:
        n_samples = int(sample_log_uniform(rng, 20, 150))
        n_features = int(sample_log_uniform(rng, 100, 2000))
        distribution = choose_option(
            rng, "normal", "uniform", "exponential", "lognormal", "lognormal"
        )
        return getattr(rng, distribution)(size=(n_samples, n_features)), np.zeros(n_samples, int)
    variant = choose_option(
        rng,
        "unimodal",
        "unimodal",
        "unimodal",
        "uniform",
        "skew",
        "curve",
        "curve",
        "surface",
        "swiss_roll",
        "sphere",
        "grid",
        "counts",
        "counts",
    )
    if variant == "unimodal":
        X = sample_cluster(rng, n_samples, n_features, choose_option(rng, *DISTRIBUTIONS)) * np.exp(
            choose_option(rng, 0, 0, 0.5, 1) * rng.normal(size=n_features)
        )
        X = X @ sample_orthogonal_matrix(rng, n_features)
    elif variant == "uniform":
        X = rng.random((n_samples, n_features))
    elif variant == "counts":
        counts = rng.poisson(
            sample_log_uniform(rng, 1.5, 20), (n_samples, min(n_features, 5))
        ).astype(float)
        X = choose_option(rng, counts, np.log1p(counts), counts % rng.integers(3, 8))
    elif variant == "skew":
        X = choose_option(
            rng,
            rng.exponential(size=(n_samples, n_features)),
            rng.lognormal(0, rng.uniform(0.4, 1.5), (n_samples, n_features)),
        )
    elif variant in ("curve", "surface"):
        X = _sample_sinusoidal_manifold(
            rng, max(n_samples, 250), 1 if variant == "curve" else 2, max(n_features, 3)
        )
    elif variant == "swiss_roll":
        angle = 1.5 * np.pi * (1 + 2 * rng.random(n_samples + 500))
        height = 21 * rng.random(n_samples + 500)
        X = np.column_stack([angle * np.cos(angle), height, angle * np.sin(angle)])
        X = (X + rng.uniform(0, 0.5) * rng.normal(size=X.shape)) @ sample_orthogonal_matrix(
            rng, max(n_features, 3)
        )[:3]
    elif variant == "sphere":
        X = sample_unit_vectors(rng, n_samples + 100, choose_option(rng, 2, 3, 3))
        X += choose_option(rng, 0, 0.02, 0.08) * rng.normal(size=X.shape)
    else:
        X = np.argwhere(np.ones(rng.integers(6, 45, 2))).astype(float)
        X = (
            X + choose_option(rng, 0, 0.05, 0.2) * rng.normal(size=X.shape)
        ) @ sample_orthogonal_matrix(rng, 2)
    return X, np.zeros(len(X), int)


def _sample_sinusoidal_manifold(
    rng: np.random.Generator, n_samples: int, intrinsic_dimension: int, n_features: int
) -> np.ndarray:
    """Return noisy points, of shape (n_samples, n_features), on a random sinusoidal manifold.

    An `intrinsic_dimension` of 1 gives a curve, and 2 a surface.
    """
    frequencies = (
        rng.normal(size=(intrinsic_dimension, n_features))
        * sample_log_uniform(rng, 2, 10)
        / intrinsic_dimension
    )
    coordinates = rng.random((n_samples, intrinsic_dimension))
    X = np.sin(coordinates @ frequencies + rng.uniform(0, 2 * np.pi, n_features))
    X[:, :intrinsic_dimension] += 3 * coordinates
    return X + sample_log_uniform(rng, 0.01, 0.25) * rng.normal(size=X.shape)
