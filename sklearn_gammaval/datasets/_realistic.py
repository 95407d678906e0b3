"""Generators that imitate real data: measurements, images, survey responses and documents.

Each `generate_*` function adjusts `n_clusters` to the range that it supports, and returns `X` of
shape (n_samples, n_features) and `y` of shape (n_samples,).
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from ._compact import sample_cluster_centers, sample_cluster_transforms
from ._random import (
    LabeledData,
    choose_option,
    limit_cluster_count,
    sample_cluster,
    sample_cluster_sizes,
    sample_log_uniform,
    sample_orthogonal_matrix,
    sample_tiny_cluster_sizes,
    stack_clusters,
    standardize_columns,
)


def _sample_warped_clusters(
    rng: np.random.Generator, n_clusters: int, n_features: int, total_size: float, separation: float
) -> LabeledData:
    """Return (X, y) for clusters that `_warp_cluster` distorts with an amplitude of 0, 0.3 or 0.6.

    `X` has shape (about total_size, n_features). `separation` is as in `sample_cluster_centers`.
    """
    transforms = sample_cluster_transforms(
        rng,
        n_clusters,
        n_features,
        choose_option(rng, 0.1, 0.25, 0.4),
        choose_option(rng, 0, 0.2, 0.4, 0.6),
    )
    n_informative = int(rng.integers(1 if n_clusters <= 4 else 2, n_features + 1))
    centers = sample_cluster_centers(
        rng,
        transforms,
        separation,
        choose_option(rng, 0.05, 0.2, 0.5),
        n_informative,
        choose_option(rng, 0, 0.35),
    )
    distribution = choose_option(rng, "normal", "normal", "heavy_tailed", "skewed")
    sizes = sample_cluster_sizes(rng, n_clusters, total_size, 10)
    warp_amplitude = choose_option(rng, 0, 0.3, 0.6)
    return stack_clusters(
        [
            _warp_cluster(rng, sample_cluster(rng, size, n_features, distribution), warp_amplitude)
            @ transform
            + center
            for size, transform, center in zip(sizes, transforms, centers, strict=True)
        ]
    )


def _warp_cluster(rng: np.random.Generator, points: np.ndarray, amplitude: float) -> np.ndarray:
    """Return `points` plus `amplitude` times random sinusoids of them, with standardized columns.

    This makes a cluster non-ellipsoidal, as real classes are. `points` and the result have shape
    (n_samples, n_features). An `amplitude` of 0 returns `points` itself.
    """
    n_features = points.shape[1]
    displacements = np.sin(
        points @ rng.normal(size=(n_features, n_features)) * 1.5 / np.sqrt(n_features)
        + rng.uniform(0, 6, n_features)
    )
    return standardize_columns(points + amplitude * displacements) if amplitude else points


def generate_measurements(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for up to 10 overlapping clusters in 2 to 7 latent factors.

    The features are noisy linear combinations of the factors, and may be skewed, rounded or
    ordinal.
    """
    n_clusters = limit_cluster_count(rng, n_clusters, choose_option(rng, 3, 10))
    n_factors = int(rng.integers(2, 8))
    total_size = sample_log_uniform(
        rng, max(90, 20 * n_clusters), choose_option(rng, 300, 500, 1800)
    )
    latent, y = _sample_warped_clusters(
        rng, n_clusters, n_factors, total_size, sample_log_uniform(rng, 1.2, 2.3)
    )
    n_features = n_factors + choose_option(rng, 0, 1, 2, 4, 8, 16, 28)
    X = standardize_columns(latent @ sample_orthogonal_matrix(rng, n_features)[:n_factors])
    X += (
        sample_log_uniform(rng, 0.05, 0.5)
        * rng.uniform(0.5, 1.5, n_features)
        * rng.normal(size=X.shape)
    )
    skew_probability = choose_option(rng, 0, 0, 0.3, 0.9)
    ordinal_probability = choose_option(rng, 0, 0, 0, 0.3, 1) * (n_features >= 7)
    for j in range(n_features):
        if rng.random() < ordinal_probability:
            X[:, j] = np.clip(
                np.round(X[:, j] * rng.uniform(1, 3) + rng.normal()), 0, choose_option(rng, 1, 4, 9)
            )
        elif rng.random() < skew_probability:
            X[:, j] = np.exp(X[:, j] * rng.uniform(0.15, 0.7))
        elif rng.random() < 0.3:
            X[:, j] = np.round(X[:, j] * rng.uniform(3, 12))
    X = standardize_columns(X)
    return X * 10 ** rng.uniform(-2, 2, n_features) if rng.random() < 0.3 else X, y


def generate_embeddings(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for one nonlinear manifold per cluster in 20 to 100 features, as in images.

    An `n_clusters` above 1 is increased by 0 to 6, and is redrawn if it then exceeds 25.
    """
    n_clusters = limit_cluster_count(rng, n_clusters + int(rng.integers(7)) * (n_clusters > 1), 25)
    n_features = choose_option(rng, 20, 32, 64, 100)
    n_factors = int(rng.integers(2, 7))
    decay = np.arange(1, n_features + 1) ** -rng.uniform(0.2, 0.7)
    center_scale = rng.uniform(0.6, 1.5)
    variant_scale = choose_option(rng, 0, 0.5, 0.7, 0.85)
    clusters = []
    for size in sample_cluster_sizes(
        rng, n_clusters, sample_log_uniform(rng, max(200, 40 * n_clusters), 2500), 25
    ):
        latent = rng.normal(size=(size, n_factors)) * 0.8 ** np.arange(n_factors)
        sine_features = np.sin(
            latent @ rng.normal(size=(n_factors, 12)) * rng.uniform(0.3, 0.8)
            + rng.uniform(0, 6, 12)
        )
        manifold = (sine_features - sine_features.mean(axis=0)) @ rng.normal(size=(12, n_features))
        # Some classes have a few variants, like the different handwritten forms of one letter.
        variants = rng.normal(size=(rng.integers(1, 6), n_features)) * variant_scale * center_scale
        weights = rng.dirichlet(np.full(len(variants), 0.15), size) * 0.5 ** np.arange(
            len(variants)
        )
        manifold = manifold / manifold.std() + normalize(weights + 1e-9, "l1") @ (
            variants - variants[0]
        )
        clusters.append(
            manifold * rng.uniform(0.7, 1.2) + center_scale * rng.normal(size=n_features)
        )
    X, y = stack_clusters(clusters)
    X = (
        (X + sample_log_uniform(rng, 0.08, 0.6) * rng.normal(size=X.shape))
        * decay
        @ sample_orthogonal_matrix(rng, n_features)
    )
    if rng.random() < 0.4:
        X = np.clip(np.round(X / X.std() * 7 + rng.uniform(-4, 8, n_features)), 0, 16)
    return X, y


def generate_obscured_clusters(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for up to 6 well-separated clusters that raw Euclidean distance obscures.

    The cause is elongation, a per-sample size factor, skew, feature scales or noise features.
    """
    n_clusters = limit_cluster_count(rng, n_clusters, 6)
    variant = choose_option(rng, "parallel", "parallel", "size", "noise", "noise", "skew", "units")
    n_features = (
        choose_option(rng, 1, 2, 2, 3) if variant == "noise" else choose_option(rng, 2, 3, 4, 6, 10)
    )
    transforms = np.tile(np.eye(n_features), (n_clusters, 1, 1))
    centers = sample_cluster_centers(
        rng, transforms, sample_log_uniform(rng, 2.3, 6), 0.3, n_features
    )
    sizes = sample_cluster_sizes(
        rng, n_clusters, sample_log_uniform(rng, 60 * n_clusters, 1500), 30
    )
    X, y = stack_clusters(
        [
            rng.normal(size=(size, n_features)) + center
            for size, center in zip(sizes, centers, strict=True)
        ]
    )
    if variant == "parallel":
        elongated_features = (
            rng.normal(size=(len(X), choose_option(rng, 1, 1, 2)))
            * X.std()
            * sample_log_uniform(rng, 3, 25)
        )
        X = np.column_stack(
            [
                X[:, : n_features if n_clusters > 2 or n_features > 2 else 1]
                if n_features > 2
                else y * sample_log_uniform(rng, 5, 10) + rng.normal(size=len(y)),
                elongated_features,
            ]
        )
        X = X @ sample_orthogonal_matrix(rng, X.shape[1])
    elif variant == "size":
        log_proportions = standardize_columns(
            X @ rng.normal(size=(n_features, n_features + 2))
        ) * rng.uniform(0.05, 0.3)
        log_proportions += 0.03 * log_proportions.std() * rng.normal(size=log_proportions.shape)
        X = np.exp(
            log_proportions
            + rng.uniform(0.2, 0.7) * rng.normal(size=(len(X), 1))
            + rng.normal(size=n_features + 2) / 2
        )
    elif variant == "noise":
        X = np.column_stack([X, rng.normal(size=(len(X), rng.integers(3, 30)))])
        X = standardize_columns(X) if rng.random() < 0.4 else X
    elif variant == "skew":
        X = np.exp(standardize_columns(X) * rng.uniform(0.6, 2, n_features))
    else:
        X = X * 10 ** rng.uniform(-2, 2, n_features)
    return X, y


def _sample_responses(
    rng: np.random.Generator, y: np.ndarray, n_clusters: int, n_questions: int, n_levels: int
) -> np.ndarray:
    """Return integers below `n_levels`, of shape (n_samples, n_questions), for the labels `y`.

    `y` has shape (n_samples,). Each class has a modal response to each question. Of 20 candidate
    sets of modes, the one whose most similar two classes differ the most is used.
    """
    candidate_modes = rng.integers(n_levels, size=(20, n_clusters, n_questions))
    mismatches = candidate_modes[:, :, None] != candidate_modes[:, None]
    hamming_distances = mismatches.sum(axis=-1) + n_questions * np.eye(n_clusters)
    class_modes = candidate_modes[hamming_distances.min(axis=(1, 2)).argmax()]
    modal_mask = rng.random((len(y), n_questions)) < rng.uniform(0.6, 0.92) + rng.uniform(
        -0.08, 0.08, n_questions
    )
    return np.where(modal_mask, class_modes[y], rng.integers(n_levels, size=modal_mask.shape))


def generate_questionnaires(rng: np.random.Generator, n_clusters: int) -> tuple[Any, np.ndarray]:
    """Return (X, y) for responses of 2 to 5 levels from a latent class model of up to 8 classes.

    `X` is a float array if the responses are binary, and otherwise a categorical DataFrame.
    """
    n_clusters = limit_cluster_count(rng, n_clusters, 8)
    n_levels = choose_option(rng, 2, 2, 3, 4, 5)
    y = np.repeat(
        np.arange(n_clusters),
        sample_cluster_sizes(
            rng, n_clusters, sample_log_uniform(rng, max(100, 25 * n_clusters), 1500), 12
        ),
    )
    n_questions = int(
        rng.integers(4 + n_clusters + (n_levels == 2) * (n_clusters + 1), 14 + 2 * n_clusters)
    )
    responses = _sample_responses(rng, y, n_clusters, n_questions, n_levels)
    return (
        responses.astype(float) if n_levels == 2 else pd.DataFrame(responses).astype("category")
    ), y


def generate_mixed_types(rng: np.random.Generator, n_clusters: int) -> tuple[Any, np.ndarray]:
    """Return a DataFrame of up to 7 clusters in 2 to 5 numeric features, and the labels `y`.

    Each of 1 to 5 further columns is zero-inflated noise, or categorical and dependent on `y` with
    a probability of 0.5.
    """
    n_clusters = limit_cluster_count(rng, n_clusters, 7)
    X, y = _sample_warped_clusters(
        rng,
        n_clusters,
        int(rng.integers(2, 6)),
        sample_log_uniform(rng, max(150, 40 * n_clusters), 1200),
        sample_log_uniform(rng, 1.7, 4),
    )
    table = pd.DataFrame(
        X * 10 ** rng.uniform(-1, choose_option(rng, -1, 2), X.shape[1])
    ).add_prefix("x")
    for j in range(rng.integers(1, 6)):
        n_levels = choose_option(rng, 2, 2, 3, 5)
        categories = (
            _sample_responses(rng, y, n_clusters, 1, n_levels)[:, 0]
            if rng.random() < 0.5
            else rng.integers(n_levels, size=len(y))
        )
        zero_inflated = (rng.random(len(y)) < 0.2) * rng.exponential(size=len(y))
        table[f"c{j}"] = zero_inflated if rng.random() < 0.25 else pd.Categorical(categories)
    return table, y


def generate_documents(rng: np.random.Generator, n_clusters: int) -> tuple[Any, np.ndarray]:
    """Return a CSR array of word counts or TF-IDF, and each document's topic as `y`.

    The documents have unequal lengths, and there are at most 20 topics.
    """
    is_tiny = rng.random() < 0.3
    n_clusters = limit_cluster_count(rng, n_clusters, 6 if is_tiny else 20)
    n_words = int(sample_log_uniform(rng, max(5, 2 * n_clusters), 30 if is_tiny else 1500))
    sizes = (
        sample_tiny_cluster_sizes(rng, n_clusters)
        if is_tiny
        else sample_cluster_sizes(
            rng, n_clusters, sample_log_uniform(rng, 30 * n_clusters + 30, 1200), 15
        )
    )
    y = np.repeat(np.arange(n_clusters), sizes)
    background_frequencies = np.arange(1.0, n_words + 1) ** -choose_option(rng, 0, 0.5, 1)
    topics = rng.dirichlet(np.full(n_words, sample_log_uniform(rng, 0.05, 0.5)), n_clusters)
    if n_words < 30:
        # With so small a vocabulary, each topic needs a characteristic word to be distinguishable.
        topics[np.arange(n_clusters), np.arange(n_clusters)] += sample_log_uniform(rng, 0.3, 1.5)
    if rng.random() < 0.5:
        topics = (
            rng.permutation(n_words) % n_clusters == np.arange(n_clusters)[:, None]
        ) * rng.gamma(3, size=(n_clusters, n_words))
    background_fraction = rng.uniform(0, 0.15 if is_tiny else 0.6)
    background_rates = background_fraction * background_frequencies / background_frequencies.sum()
    rates = (1 - background_fraction) * normalize(topics, "l1") + background_rates
    typical_length = sample_log_uniform(rng, 1, 6) * (12 + 2 * np.sqrt(n_words)) ** (
        0.8 + 0.2 * (not is_tiny)
    )
    lengths = (
        typical_length
        * np.exp(choose_option(rng, 0.1, 0.4, 0.8, 1.1) * rng.normal(size=(len(y), 1)))
        + 5
    )
    counts = rng.poisson(lengths * rates[y]).astype(float)
    if n_words > 50 and rng.random() < 0.4:
        counts = normalize(counts * (1 + np.log((1 + len(y)) / (1 + (counts > 0).sum(axis=0)))))
    return sp.csr_array(counts), y


def generate_binary_votes(rng: np.random.Generator, n_clusters: int) -> tuple[Any, np.ndarray]:
    """Return a categorical DataFrame of the votes of 2 or 3 classes, and the labels `y`.

    A vote is 0, 1 or, for an abstention, 2. The members of a class also vary along continuous
    latent traits.
    """
    n_clusters = max(2, limit_cluster_count(rng, n_clusters, 3))
    n_questions = int(rng.integers(10, 30))
    y = np.repeat(
        np.arange(n_clusters),
        sample_cluster_sizes(rng, n_clusters, sample_log_uniform(rng, 150, 1200), 40),
    )
    class_means = rng.normal(size=(n_clusters, n_questions))
    class_means -= class_means.mean(axis=0)
    intensities = 1 + rng.uniform(0.15, 0.4) * rng.normal(size=(len(y), 1))
    traits = rng.normal(size=(len(y), 2)) @ rng.normal(size=(2, n_questions)) * rng.uniform(0, 0.5)
    propensities = (
        rng.uniform(1.1, 2.4) * intensities * class_means[y]
        + traits
        + 0.4 * rng.normal(size=n_questions)
    )
    responses = 1.0 * (propensities + rng.normal(size=propensities.shape) > 0)
    abstention_mask = rng.random(responses.shape) < choose_option(rng, 0, 0.05)
    return pd.DataFrame(np.where(abstention_mask, 2, responses)).astype("category"), y


def generate_taxa(rng: np.random.Generator, n_clusters: int) -> tuple[Any, np.ndarray]:
    """Return (X, y) for 3 to 10 clusters whose 12 to 35 binary features mutate along a tree.

    A sample differs from its cluster's prototype with a probability of 1.5% per feature, or of 10%
    to 40% in about a fifth of the features.
    """
    n_clusters = max(3, limit_cluster_count(rng, n_clusters, 10))
    n_features = int(rng.integers(12, 36))
    prototypes = [rng.random(n_features) < 0.4]
    while len(prototypes) < n_clusters:
        mutation_mask = rng.permutation(n_features) < rng.uniform(0.18, 0.45) * n_features
        prototypes.append(prototypes[rng.integers(len(prototypes))] ^ mutation_mask)
    sizes = rng.dirichlet(np.full(n_clusters, 2)) * sample_log_uniform(
        rng, 12 * n_clusters, 60 * n_clusters
    )
    y = np.repeat(np.arange(n_clusters), np.maximum(sizes, 5).astype(int))
    flip_probabilities = np.where(
        rng.random((n_clusters, n_features)) < 0.2, rng.uniform(0.1, 0.4), 0.015
    )
    return 1.0 * (
        np.array(prototypes)[y] ^ (rng.random((len(y), n_features)) < flip_probabilities[y])
    ), y


def generate_cases_and_controls(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for a compact largest cluster, labeled 0, and 1 to 3 diffuse clusters.

    The diffuse clusters are offset from cluster 0 in mutually orthogonal directions.
    """
    n_clusters = max(2, limit_cluster_count(rng, n_clusters, 4))
    n_features = choose_option(rng, 4, 5, 7, 9, 14)
    majority_size = sample_log_uniform(rng, 100, 700)
    clusters = [
        sample_cluster(
            rng,
            int(majority_size),
            n_features,
            choose_option(rng, "normal", "skewed", "heavy_tailed"),
        )
    ]
    for direction in sample_orthogonal_matrix(rng, n_features)[: n_clusters - 1]:
        scale = sample_log_uniform(rng, 1.6, 3.5)
        size = int(max(25, majority_size * sample_log_uniform(rng, 0.15, 0.7)))
        severity = rng.gamma(12, 1 / 12, (size, 1)) * rng.uniform(2.6, 4) * (1 + scale)
        clusters.append(
            sample_cluster(rng, size, n_features) * scale * rng.uniform(0.4, 1.1, n_features)
            + severity * direction
        )
    X, y = stack_clusters(clusters)
    if rng.random() < 0.3:
        # Ordinal scores from 0 to 9, with the majority at the low end.
        X *= np.sign(X.mean(axis=0))
        return np.clip(np.round(X * 8 / np.quantile(X, 0.97)), 0, 9), y
    return standardize_columns(X), y


def generate_species(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for body measurements of 2 or 3 overlapping species and one distant species.

    The features are positively correlated within each species.
    """
    n_clusters = max(3, limit_cluster_count(rng, n_clusters, 4))
    n_features = choose_option(rng, 3, 4, 4, 5, 7)
    size_loadings = rng.uniform(0.3, 1.2, n_features) * rng.uniform(0.5, 1.5)
    transforms = np.tile(
        np.linalg.cholesky(np.eye(n_features) + np.outer(size_loadings, size_loadings)).T,
        (n_clusters, 1, 1),
    )
    centers = sample_cluster_centers(rng, transforms[1:], rng.uniform(1.4, 2.2), 0.05, n_features)
    direction = choose_option(
        rng,
        sample_orthogonal_matrix(rng, n_features)[0],
        size_loadings / np.linalg.norm(size_loadings)
        + sample_orthogonal_matrix(rng, n_features)[0] / 2,
    )
    projected_std = np.linalg.norm(transforms[0] @ direction) / (direction @ direction)
    outermost_center = centers[(centers @ direction).argmax()]
    centers = np.vstack(
        [centers, outermost_center + direction * projected_std * rng.uniform(5.5, 11)]
    )
    sizes = sample_cluster_sizes(
        rng, n_clusters, sample_log_uniform(rng, 45 * n_clusters, 200 * n_clusters), 35
    )
    X, y = stack_clusters(
        [
            sample_cluster(rng, size, n_features) @ transforms[0] + center
            for size, center in zip(sizes, centers, strict=True)
        ]
    )
    return choose_option(rng, X, standardize_columns(X)), y
