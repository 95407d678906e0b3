"""Generators of single-cluster tables with non-normal features, and their marginal transforms.

The transforms also provide noise features, which add no clusters to a table. Each `generate_*`
function ignores `n_clusters`, and returns `X` of shape (n_samples, n_features) and an all-zero
`y` of shape (n_samples,).
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import ndtr

from ._random import choose_option, sample_log_uniform, standardize_columns

MARGINALS = (
    "normal",
    "uniform",
    "discrete",
    "skewed",
    "zero_inflated",
    "clipped",
    "lognormal_levels",
    "binary",
    "missing",
)


def transform_marginal(rng: np.random.Generator, scores: np.ndarray, marginal: str) -> np.ndarray:
    """Map standard normal `scores` to the distribution `marginal`, one of `MARGINALS`.

    `scores` and the result have shape (n_samples,). The map is monotonic, except that
    "zero_inflated" draws its nonzero values independently and "missing" inserts NaN at random.
    """
    quantiles = ndtr(scores)
    if marginal == "uniform":
        return np.round(100 * quantiles, choose_option(rng, 0, 6)) / 30
    if marginal == "discrete":
        return choose_option(
            rng, np.floor(quantiles * rng.integers(3, 12)), np.round(scores * rng.uniform(0.6, 2))
        )
    if marginal == "skewed":
        return choose_option(rng, np.exp(rng.uniform(0.4, 1.5) * scores), -np.log(quantiles))
    if marginal == "zero_inflated":
        amounts = choose_option(
            rng,
            rng.exponential(size=len(quantiles)),
            rng.lognormal(0, rng.uniform(0.3, 1.2), len(quantiles)),
        )
        return (
            np.round(50 * amounts, choose_option(rng, 0, 6))
            / 50
            * (quantiles > rng.uniform(0.05, 0.9))
        )
    if marginal == "clipped":
        return np.clip(scores, rng.uniform(-3, -0.5), rng.uniform(0.3, 2))
    if marginal == "lognormal_levels":
        values = np.sort(rng.lognormal(0, 1, rng.integers(3, 9)))
        return values[(quantiles * len(values)).astype(int).clip(max=len(values) - 1)]
    if marginal == "binary":
        return 1.0 * (quantiles > rng.uniform(0.1, 0.9))
    if marginal == "missing":
        return np.where(rng.random(len(scores)) < rng.uniform(0.2, 0.9), np.nan, scores)
    return scores


def _label_as_one_cluster(X: Any) -> tuple[Any, np.ndarray]:
    """Return `X`, of shape (n_samples, n_features), and zero labels of shape (n_samples,)."""
    return X, np.zeros(X.shape[0], int)


def generate_heterogeneous_features(
    rng: np.random.Generator, n_clusters: int
) -> tuple[Any, np.ndarray]:
    """Return (X, y) for one cluster whose features differ in distribution and scale.

    The 1 to 12 features are independent or share one latent factor, and may contain NaN.
    """
    n_samples = int(sample_log_uniform(rng, 80, 3000))
    n_features = choose_option(rng, 1, 2, 2, 3, 3, 4, 5, 8, 12)
    loadings = choose_option(rng, 0, 0, 0.6) * rng.normal(size=n_features)
    scores = standardize_columns(
        rng.normal(size=(n_samples, n_features)) + loadings * rng.normal(size=(n_samples, 1))
    )
    # "uniform" has extra weight: sampling noise alone gives it modes, so it is the marginal most
    # often mistaken for clusters.
    marginals = [
        choose_option(rng, "uniform", "uniform", *MARGINALS)
        for _ in range(choose_option(rng, 1, 2, n_features))
    ]
    marginals += ["normal"] * choose_option(rng, 0, 1, 3)
    columns = [
        transform_marginal(rng, column, marginals[j % len(marginals)])
        for j, column in enumerate(scores.T)
    ]
    X = np.column_stack(
        columns
        + [rng.normal(size=n_samples)]
        * (n_features == 1 and marginals[0] in ("lognormal_levels", "binary"))
    )
    X[:, 0] *= choose_option(rng, 1, 1, sample_log_uniform(rng, 3, 60))
    return _label_as_one_cluster(
        X * 10 ** (choose_option(rng, 0, 1.5) * rng.uniform(-1, 1, X.shape[1]))
    )


def generate_latent_trait_responses(
    rng: np.random.Generator, n_clusters: int
) -> tuple[Any, np.ndarray]:
    """Return (X, y) for one cluster of responses that depend on 1 or 2 continuous latent traits.

    `X` is an array of 2 to 7 ordinal levels or, in 25% of the tables, a categorical DataFrame.
    """
    n_samples = int(sample_log_uniform(rng, 100, 2000))
    n_questions = rng.integers(4, 30)
    n_levels = choose_option(rng, 2, 2, 3, 5, 5, 7)
    traits = rng.normal(size=(n_samples, choose_option(rng, 1, 1, 2)))
    loadings = rng.uniform(0.4, rng.uniform(0.8, 2), (traits.shape[1], n_questions))
    propensities = standardize_columns(
        traits @ (loadings * rng.choice([-1, 1], loadings.shape))
        + rng.normal(size=(n_samples, n_questions))
    )
    responses = np.floor(
        ndtr(propensities * rng.uniform(0.6, 1) + 0.5 * rng.normal(size=n_questions)) * n_levels
    )
    return _label_as_one_cluster(
        pd.DataFrame(responses).astype("category") if rng.random() < 0.25 else responses
    )


def generate_single_profile_counts(
    rng: np.random.Generator, n_clusters: int
) -> tuple[Any, np.ndarray]:
    """Return (X, y) for one cluster of counts with equal expected proportions in every row.

    The expected row totals are log-normal. `X` is a CSR array if it has more than 400 features.
    """
    n_samples = int(sample_log_uniform(rng, 40, 1200))
    n_features = int(sample_log_uniform(rng, 4, choose_option(rng, 100, 1500)))
    totals = sample_log_uniform(rng, 20, 2000) * rng.lognormal(
        0, rng.uniform(0.1, 1.1), (n_samples, 1)
    )
    rates = totals * rng.dirichlet(np.full(n_features, sample_log_uniform(rng, 0.2, 3)))
    if rng.random() < 0.35:
        dispersion = sample_log_uniform(rng, 0.05, 1)
        rates *= rng.gamma(1 / dispersion, dispersion, rates.shape)
    counts = rng.poisson(rates).astype(float)
    return _label_as_one_cluster(sp.csr_array(counts) if n_features > 400 else counts)


def generate_factor_model(rng: np.random.Generator, n_clusters: int) -> tuple[Any, np.ndarray]:
    """Return (X, y) for one cluster of 6 to 299 features that share continuous latent factors.

    The strengths of the 1 to 28 factors follow a decreasing power law.
    """
    n_samples = int(sample_log_uniform(rng, 50, 1500))
    n_features = int(sample_log_uniform(rng, 6, 300))
    strengths = np.arange(1.0, rng.integers(2, 30)) ** -rng.uniform(0.2, 1.2)
    scores = rng.normal(size=(n_samples, len(strengths)))
    scores = choose_option(rng, scores, scores, ndtr(scores), np.exp(scores / 2))
    X = standardize_columns(scores * strengths @ rng.normal(size=(len(strengths), n_features)))
    X += sample_log_uniform(rng, 0.1, 1.5) * rng.normal(size=X.shape)
    return _label_as_one_cluster(np.exp(X * rng.uniform(0.2, 0.8)) if rng.random() < 0.35 else X)
