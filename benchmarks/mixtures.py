"""Simulated matrices whose rows are mixtures of a known number of components."""

from typing import Any

import numpy as np
from scipy import sparse

NOISE_MODELS = ("Poisson", "overdispersed", "continuous")
MAX_RANK = 15
WEAK_FRACTION = 0.02  # of the total, in the one weak component


def make_mixture(
    seed: int, noise_model: str, *, is_sparse: bool, weak: bool = False
) -> tuple[Any, int]:
    """Return a non-negative matrix of shape (n_rows, n_columns), and its rank.

    Dense matrices resemble catalogs, and sparse ones text. If `weak`, the first component accounts
    for about `WEAK_FRACTION` of the total.
    """
    rng = np.random.default_rng([seed, NOISE_MODELS.index(noise_model), is_sparse, weak])
    rank = int(rng.integers(1 + weak, MAX_RANK + 1))
    n_rows = int(rng.integers(*(400, 1000) if is_sparse else (150, 500)))
    n_columns = int(rng.integers(*(500, 1500) if is_sparse else (60, 200)))
    base_frequencies = 1 / (np.arange(n_columns) + 10) if is_sparse else np.ones(n_columns)
    components = rng.gamma(rng.uniform(0.15, 0.6), size=(rank, n_columns)) * base_frequencies
    proportions = rng.dirichlet(np.full(rank, rng.uniform(0.1, 0.6)), n_rows)
    if weak:
        proportions[:, 0] *= WEAK_FRACTION * (rank - 1) / (1 - WEAK_FRACTION)
        proportions /= proportions.sum(axis=1, keepdims=True)
    row_totals = rng.uniform(*(100, 250) if is_sparse else (500, 5000))
    row_totals *= rng.lognormal(0, 0.5, (n_rows, 1))
    means = row_totals * proportions @ (components / components.sum(axis=1, keepdims=True))

    dispersion = rng.uniform(0.05, 0.3)  # the squared coefficient of variation
    noise_factors = rng.gamma(1 / dispersion, dispersion, means.shape)
    if noise_model == "continuous":
        X = noise_factors * (rng.poisson(means) if is_sparse else means)
    else:
        rates = means * noise_factors if noise_model == "overdispersed" else means
        X = rng.poisson(rates).astype(float)
    return sparse.csr_array(X) if is_sparse else X, rank
