"""Initial factors for the multiplicative updates."""

from typing import Any

import numpy as np
from scipy import linalg
from sklearn.preprocessing import normalize

from .._graph import compute_cluster_means, find_nearest_centers, run_kmeans, select_kmeans_seeds
from .._utils._arrays import compute_gram_matrix, divide_rows, sum_rows
from ._updates import FLOOR, Factors

_OVERSAMPLING_COUNT = 8
_POWER_ITERATIONS = 4
# Power iteration converges too slowly if all computed singular values exceed this.
_CLUSTERED_SPECTRUM_THRESHOLD = 0.8
_MAX_EXACT_COLUMNS = 2000
_MIN_EIGENVALUE = 1e-6  # the largest eigenvalue is one
_MIN_RELATIVE_BLOCK_MASS = 0.1  # relative to a mass of 1 / rank
_MAX_CLUSTERED_ROWS = 2000
_KMEANS_RESTARTS = 3
_KMEANS_MAX_ITER = 10
_JITTER = 1e-5  # prevents empty k-means clusters when rows are duplicated
_BACKGROUND_NOISE_RANGE = (0.5, 1.5)  # of the uniform multipliers on the smoothing term of H
_MIN_SEED_CANDIDATES = 2  # greedy k-means++ tries this many plus log(k) candidates per seed
_SPECTRAL_SMOOTHING = 0.3  # weight of the smoothing term, which keeps every entry positive
_MERGE_SMOOTHING = 0.02  # the same, when initializing from an earlier solution


def initialize_randomly(Y: Any, rank: int, rng: np.random.Generator) -> Factors:
    """Return uniform random W (n_rows, rank) and Ht (n_columns, rank); WH sums to about one."""
    n_rows, n_columns = Y.shape
    # Subtracting from one excludes zero, which is a fixed point of a multiplicative update.
    W = (1 - rng.random((n_rows, rank), Y.dtype)) * (2 / (n_rows * rank))
    return W, (1 - rng.random((n_columns, rank), Y.dtype)) * (2 / n_columns)


def initialize_spectrally(Y: Any, rank: int, rng: np.random.Generator) -> Factors:
    """Return initial W and Ht from k-means on the rows' leading correspondence analysis axes.

    W assigns each row's total to its cluster, and Ht holds each cluster's distribution over the
    columns. Both are mixed with a positive background of weight `_SPECTRAL_SMOOTHING`.

    Multiplicative updates only move mass between entries that share a row or a column. From a
    random initialization they do not recover the blocks of a banded, block-diagonal matrix.

    W has shape (n_rows, rank) and Ht has shape (n_columns, rank).
    """
    row_mass = sum_rows(Y)
    column_mass = sum_rows(Y.T)
    points = _compute_spectral_embedding(Y, row_mass, column_mass, rank, rng)
    one_hot = np.equal.outer(_cluster_points(points, row_mass, rank, rng), range(rank)).astype(
        Y.dtype
    )
    profiles = normalize(Y.T @ one_hot, norm="l1", axis=0)
    # The noise breaks the symmetry between components with equal initial values.
    background = column_mass[:, None] * rng.uniform(*_BACKGROUND_NOISE_RANGE, profiles.shape)
    W = row_mass[:, None] * ((1 - _SPECTRAL_SMOOTHING) * one_hot + _SPECTRAL_SMOOTHING / rank)
    Ht = (1 - _SPECTRAL_SMOOTHING) * profiles + _SPECTRAL_SMOOTHING * background
    return np.maximum(W, FLOOR).astype(Y.dtype), np.maximum(Ht, FLOOR).astype(Y.dtype)


def initialize_by_merging(Y: Any, factors: Factors) -> Factors:
    """Return factors of one rank lower, with the two most similar components merged.

    The pair minimizes Ward's criterion on the Hellinger distance. `_MERGE_SMOOTHING` times its
    row's mean is then added to every entry. `Y` only sets the dtype.

    W has shape (n_rows, rank - 1) and Ht has shape (n_columns, rank - 1).
    """
    W, Ht = factors
    W, Ht = W * Ht.sum(axis=0), Ht / Ht.sum(axis=0)
    masses = W.sum(axis=0, dtype=np.float64)
    roots = np.sqrt(Ht)
    # Ward's criterion on the Hellinger distance.
    cost = (1 - roots.T @ roots) / np.add.outer(1 / masses, 1 / masses)
    np.fill_diagonal(cost, np.inf)
    pair = kept, dropped = list(np.unravel_index(cost.argmin(), cost.shape))
    W[:, kept], Ht[:, kept] = W[:, pair].sum(axis=1), np.average(Ht[:, pair], 1, masses[pair])
    smoothed = (
        factor + _MERGE_SMOOTHING * factor.mean(axis=1, keepdims=True) for factor in (W, Ht)
    )
    return tuple(
        np.maximum(np.delete(factor, dropped, 1), FLOOR).astype(Y.dtype) for factor in smoothed
    )


def _compute_spectral_embedding(
    Y: Any, row_mass: np.ndarray, column_mass: np.ndarray, rank: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the leading left singular vectors of the scaled Y, with rows normalized to length one.

    Y is divided by the square roots of `row_mass` and `column_mass`, its row and column sums. Rows
    with similar column distributions are then close together. The result has shape
    (n_rows, n_axes): about `rank` axes, and up to `_OVERSAMPLING_COUNT` more if isolated blocks of
    small mass occupy some.
    """
    scaled = divide_rows(divide_rows(Y.T, np.sqrt(column_mass)).T, np.sqrt(row_mass))
    eigenvalues, axes = _compute_leading_eigenpairs(
        scaled, min(rank + _OVERSAMPLING_COUNT, *Y.shape), rng
    )
    # A small isolated block occupies an eigenvector but needs no component. Each column's leverage
    # is therefore capped by its mass, and eigenvectors are added until the sum reaches `rank`.
    leverage = np.cumsum(axes**2, axis=1)
    capped_leverage = np.minimum(
        leverage, column_mass[:, None] * rank / _MIN_RELATIVE_BLOCK_MASS
    ).sum(axis=0)
    axis_count = np.searchsorted(capped_leverage, rank - 0.5) + 1
    # Whiten the axes, except those whose eigenvalue is only rounding error.
    singular_values = np.sqrt(np.maximum(eigenvalues[:axis_count], _MIN_EIGENVALUE))
    return normalize(scaled @ (axes[:, :axis_count] / singular_values))


def _compute_leading_eigenpairs(
    A: Any, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` largest eigenvalues of ``A.T @ A``, descending, and their eigenvectors.

    They are approximated by randomized power iteration. They are recomputed exactly if all exceed
    ``_CLUSTERED_SPECTRUM_THRESHOLD**2`` and `A` has at most `_MAX_EXACT_COLUMNS` columns. The
    shapes are (count,) and (n_columns, count).
    """
    n_columns = A.shape[1]
    basis = rng.standard_normal((n_columns, count), A.dtype)
    for _ in range(_POWER_ITERATIONS):
        basis = linalg.qr(A.T @ (A @ basis), mode="economic", check_finite=False)[0]
    projected = A @ basis
    eigenvalues, rotation = linalg.eigh(projected.T @ projected)
    eigenvectors = basis @ rotation
    if eigenvalues[0] > _CLUSTERED_SPECTRUM_THRESHOLD**2 and n_columns <= _MAX_EXACT_COLUMNS:
        index_range = (n_columns - count, n_columns - 1)
        eigenvalues, eigenvectors = linalg.eigh(compute_gram_matrix(A), subset_by_index=index_range)
    return eigenvalues[::-1], eigenvectors[:, ::-1]


def _cluster_points(
    points: np.ndarray, mass: np.ndarray, n_clusters: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the index of each point's nearest k-means center, with `mass` as the weights.

    The centers are fitted on up to ``max(_MAX_CLUSTERED_ROWS, n_clusters)`` random points of
    positive `mass`. There are fewer than `n_clusters` centers if there are fewer such points.

    `points` has shape (n_rows, n_axes). `mass` and the result have shape (n_rows,).
    """
    sample_indices = rng.permutation(np.flatnonzero(mass))[: max(_MAX_CLUSTERED_ROWS, n_clusters)]
    sample = points[sample_indices] + rng.normal(
        scale=_JITTER, size=(len(sample_indices), points.shape[1])
    )
    weights = mass[sample_indices].astype(float)
    center_count = min(n_clusters, len(sample_indices))
    draws = rng.random(
        (_KMEANS_RESTARTS, center_count, _MIN_SEED_CANDIDATES + int(np.log(center_count)))
    )
    initial_centers = sample[
        np.array([select_kmeans_seeds(sample, weights, restart_draws) for restart_draws in draws])
    ]
    labels, distortions = run_kmeans(
        sample,
        weights,
        initial_centers,
        np.full(len(initial_centers), center_count),
        _KMEANS_MAX_ITER,
    )
    return find_nearest_centers(
        points, compute_cluster_means(sample, weights, labels, center_count)[distortions.argmin()]
    )[0]
