"""Generators of tables with hundreds of features, in which class is one of many latent factors.

Each `generate_*` function adjusts `n_clusters` to the range that it supports, and returns `X` of
shape (n_samples, n_features) and `y` of shape (n_samples,).
"""

import numpy as np
from sklearn.preprocessing import normalize

from ._random import (
    LabeledData,
    choose_option,
    limit_cluster_count,
    sample_cluster_sizes,
    sample_log_uniform,
)


def generate_cohorts(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for biological assays of 2 to 7 classes, with 80 to 899 features.

    The class shifts 5% to 50% of the features, by an amount that varies with the specimen's purity.
    Latent nuisance factors shift all of them.
    """
    n_clusters = max(2, limit_cluster_count(rng, n_clusters, choose_option(rng, 3, 7)))
    n_features = int(sample_log_uniform(rng, 80, 900))
    y = np.repeat(
        np.arange(n_clusters),
        sample_cluster_sizes(rng, n_clusters, n_clusters * sample_log_uniform(rng, 9, 70), 6),
    )
    markers = rng.normal(size=(n_clusters, n_features)) * (
        rng.random((n_clusters, n_features)) < sample_log_uniform(rng, 0.05, 0.5)
    )
    purity = 1 + rng.uniform(0.05, 0.25) * rng.normal(size=(len(y), 1))
    X = purity * (normalize(markers) * rng.uniform(0.8, 1.3, (n_clusters, 1)))[y]

    strengths = np.arange(1.0, rng.integers(4, 30)) ** -rng.uniform(0.3, 0.9)
    scores = rng.standard_t(choose_option(rng, 5, 10, 50), (len(y), len(strengths))) * strengths
    nuisance_scale = sample_log_uniform(rng, 0.22, 0.6)
    shared_loadings, *class_loadings = rng.normal(
        size=(n_clusters + 1, len(strengths), n_features)
    ) / np.sqrt(n_features)
    for j, loadings in enumerate(class_loadings):
        X[y == j] += (
            scores[y == j]
            @ (shared_loadings + choose_option(rng, 0, 0.5) * loadings)
            * nuisance_scale
        )
    noise = rng.normal(size=X.shape) * rng.lognormal(
        0, choose_option(rng, 0.05, 0.15, 0.3), (len(y), 1)
    )
    # The noise level at which the principal axes no longer separate the classes.
    critical_noise_std = (len(y) / n_clusters / n_features) ** 0.25
    X += noise * critical_noise_std * sample_log_uniform(rng, 0.15, 0.55)
    X = X / X.std() * rng.lognormal(0, choose_option(rng, 0, 0.3), n_features) + 1.5 * rng.normal(
        size=n_features
    )
    return choose_option(rng, X, X + 8, 100 * np.exp(X * rng.uniform(0.3, 0.8))), y


def generate_sentence_embeddings(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for simulated unit-norm sentence embeddings, with one cluster per topic.

    The topic count is 1, 3 or 8 times ``max(n_clusters, 2)``, and is redrawn if it exceeds 100.

    Each topic is offset from one of the shared theme vectors, and 12 latent factors for wording
    affect all topics.
    """
    n_clusters = limit_cluster_count(rng, max(n_clusters, 2) * choose_option(rng, 1, 3, 8), 100)
    n_features = choose_option(rng, 64, 128, 192)
    sizes = rng.lognormal(0, choose_option(rng, 0.1, 0.4, 0.8), n_clusters) * sample_log_uniform(
        rng, 15, 15 + 1500 / n_clusters
    )
    y = np.repeat(
        np.arange(n_clusters), np.maximum(sizes * min(1, 2200 / sizes.sum()), 6).astype(int)
    )
    themes = rng.normal(
        size=(1 + n_clusters // choose_option(rng, 3, 6, 12), n_features)
    ) * rng.uniform(0, 1.1)
    topics = themes[rng.integers(len(themes), size=n_clusters)] + rng.normal(
        size=(n_clusters, n_features)
    )
    # Mix in a second topic, because some sentences are partly about another one.
    mixing_weights = rng.beta(0.5, choose_option(rng, 2, 3, 6), (len(y), 1))
    X = (1 - mixing_weights) * topics[y] + mixing_weights * topics[rng.permutation(y)]
    for j in range(n_clusters):
        topic_factors = rng.normal(size=(np.sum(y == j), 5)) * 0.8 ** np.arange(5)
        X[y == j] += topic_factors @ rng.normal(size=(5, n_features)) * rng.uniform(0.25, 0.65)
    X += rng.normal(size=(len(y), 12)) @ rng.normal(size=(12, n_features)) * rng.uniform(0.05, 0.25)
    X += rng.normal(size=X.shape) * sample_log_uniform(rng, 0.9, 2) * (
        n_features / 128
    ) ** 0.25 + rng.normal(size=n_features)
    return normalize(X * np.arange(1, n_features + 1) ** -rng.uniform(0, 0.35)), y
