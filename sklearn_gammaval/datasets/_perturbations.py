"""Perturbations that imitate real data: noise, bridges, rounding, missing values and outliers.

Each perturbation takes `X` of shape (n_samples, n_features) and `y` of shape (n_samples,), and
returns the perturbed pair without modifying its inputs. Some append samples or features.
"""

import numpy as np
from scipy.spatial import cKDTree

from ._non_gaussian import MARGINALS, transform_marginal
from ._random import (
    NOISE_LABEL,
    LabeledData,
    choose_option,
    sample_log_uniform,
    sample_orthogonal_matrix,
    sample_unit_vectors,
    standardize_columns,
)

# In a smaller table, the copies of each sample would form a cluster of their own.
_MIN_SAMPLES_TO_DUPLICATE = 40


def _append_noise_samples(X: np.ndarray, y: np.ndarray, noise: np.ndarray) -> LabeledData:
    """Append `noise`, of shape (n_noise, n_features), to `X`, and `NOISE_LABEL` for each to `y`."""
    return np.vstack([X, noise]), np.append(y, np.full(len(noise), NOISE_LABEL))


def add_background_noise(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> LabeledData:
    """Append noise samples, uniform over the bounding box of `X` extended by up to 15% per side.

    Their count is 2% to 35% of ``len(X)``, but at most 4 times the smallest cluster's size, so as
    not to mask that cluster. They have `NOISE_LABEL`.
    """
    n_noise = min(sample_log_uniform(rng, 0.02, 0.35) * len(X), 4 * np.bincount(y[y >= 0]).min())
    margin = choose_option(rng, 0, 0.05, 0.15) * np.ptp(X, axis=0)
    noise = rng.uniform(X.min(axis=0) - margin, X.max(axis=0) + margin, (int(n_noise), X.shape[1]))
    return _append_noise_samples(X, y, noise)


def add_bridges(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> LabeledData:
    """Append lines of noise from up to 4 random clusters to the nearest other cluster of each.

    The lines are sparser than the clusters. A table with one cluster is returned unchanged.
    """
    for label in rng.permutation(y.max() + 1)[: choose_option(rng, 1, 1, 2, 4) * (y.max() > 0)]:
        members = X[y == label]
        other_members = X[(y != label) & (y >= 0)]
        distance, nearest_indices = cKDTree(other_members).query(members[:300])
        start, end = members[distance.argmin()], other_members[nearest_indices[distance.argmin()]]
        spacing = np.median(cKDTree(members).query(members[:100], 2)[0][:, 1]) + 1e-12
        bridge_size = int(
            np.clip(distance.min() / spacing * rng.uniform(0.1, 0.6), 1, len(members) / 15 + 1)
        )
        bridge = start + np.linspace(0, 1, bridge_size + 2)[1:-1, None] * (end - start)
        X, y = _append_noise_samples(X, y, bridge + 0.3 * spacing * rng.normal(size=bridge.shape))
    return X, y


def add_outliers(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> LabeledData:
    """Append samples with `NOISE_LABEL` in random directions from the mean of `X`.

    Their distance, in standardized features, is 3 to 300 times ``sqrt(n_features)``. Their count is
    one plus 0.2% to 4% of ``len(X)``.
    """
    n_outliers = 1 + int(len(X) * sample_log_uniform(rng, 0.002, 0.04))
    distances = (
        np.sqrt(X.shape[1]) * sample_log_uniform(rng, 3, 100) * rng.uniform(1, 3, (n_outliers, 1))
    )
    return _append_noise_samples(
        X,
        y,
        X.mean(axis=0)
        + sample_unit_vectors(rng, n_outliers, X.shape[1]) * distances * X.std(axis=0),
    )


def quantize_features(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> LabeledData:
    """Round each feature to multiples of a step.

    The step is 0.2 to 1.2 times the feature's smallest within-cluster standard deviation.
    """
    min_std = np.min([X[y == label].std(axis=0) for label in range(y.max() + 1)], axis=0)
    step = min_std * rng.uniform(0.2, 1.2) + 1e-9
    return np.round(X / step) * step, y


def add_missing_values(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> LabeledData:
    """Replace 2% to 14% of the entries of `X` with NaN, completely at random."""
    return np.where(rng.random(X.shape) < rng.uniform(0.02, 0.14), np.nan, X), y


def embed_in_higher_dimension(
    rng: np.random.Generator, X: np.ndarray, y: np.ndarray
) -> LabeledData:
    """Append 1, 3 or 10 normal noise features, then apply a random orthogonal matrix to `X`.

    The root-mean-square norm of a sample's noise is 1% of ``X.std()``.
    """
    n_extra_features = choose_option(rng, 1, 1, 3, 10)
    noise = 0.01 * X.std() / np.sqrt(n_extra_features) * rng.normal(size=(len(X), n_extra_features))
    return np.hstack([X, noise]) @ sample_orthogonal_matrix(rng, X.shape[1] + n_extra_features), y


def standardize_features(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> LabeledData:
    """Scale each feature of `X` to mean 0 and variance 1."""
    return standardize_columns(X), y


def add_noise_features(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> LabeledData:
    """Append 1 or 2 features, of random distribution and scale, that are independent of `y`.

    They may contain NaN.
    """
    columns = [
        transform_marginal(
            rng, rng.normal(size=len(X)), choose_option(rng, "normal", "normal", *MARGINALS)
        )
        for _ in range(choose_option(rng, 1, 1, 1, 2))
    ]
    scale = np.nanstd(X, axis=0).mean() * sample_log_uniform(
        rng, *choose_option(rng, (0.3, 1.5), (0.02, 50))
    )
    return np.column_stack([X, scale * np.transpose(columns)]), y


def rescale_random_feature(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> LabeledData:
    """Multiply or divide one feature by a factor of 2 to 100, as a change of unit does."""
    X = X.copy()
    X[:, rng.integers(X.shape[1])] *= sample_log_uniform(rng, 2, 100) ** choose_option(rng, 1, -1)
    return X, y


def add_duplicates(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> LabeledData:
    """Append copies of randomly drawn samples, as joins and resampling do.

    The number of appended rows is 0.1 to 9 times ``len(X)``, or zero if `X` has fewer than
    `_MIN_SAMPLES_TO_DUPLICATE` samples.
    """
    weights = rng.lognormal(0, choose_option(rng, 0, 0, 0.7), len(X))
    duplicate_indices = rng.choice(
        len(X), int(len(X) * sample_log_uniform(rng, 0.1, 9)), p=weights / weights.sum()
    )
    row_indices = np.append(
        np.arange(len(X)),
        duplicate_indices if len(X) >= _MIN_SAMPLES_TO_DUPLICATE else duplicate_indices[:0],
    )
    return X[row_indices], y[row_indices]


def collapse_random_cluster(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> LabeledData:
    """Replace the samples of one cluster by their mean, if there are at least 2 clusters.

    This imitates a group of identical records, such as inactive customers.
    """
    member_mask = y == rng.integers(y.max() + 1)
    return (np.where(member_mask[:, None], X[member_mask].mean(axis=0), X) if y.max() else X), y
