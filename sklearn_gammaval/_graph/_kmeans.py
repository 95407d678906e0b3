"""Weighted k-means. The grid search needs hundreds of small runs, so they are batched."""

import numpy as np

from .._utils._compile import compile_kernel

BLOCK_PAIRS = 2**16  # pairs of vectors per block, whose dot products fit in the L2 cache
_CONVERGENCE_TOL = 1e-3  # on the relative decrease in distortion


def find_nearest_centers(points: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of, and squared distance to, each point's nearest among a few `centers`.

    `points` is (n_points, n_dims), `centers` is (n_centers, n_dims), and both results are
    (n_points,).
    """
    origin = np.median(centers, axis=0)  # centering avoids cancellation in the dot products
    centers = (centers - origin)[None]
    columns = np.subtract(points.T, origin[:, None], order="C")
    nearest = np.empty(len(points), np.intp)
    squared_distances = np.empty(len(points))
    half_norms = compute_squared_norms(centers) / 2
    block_size = BLOCK_PAIRS // centers.shape[1] + 1
    for start in range(0, len(points), block_size):
        rows = slice(start, start + block_size)
        nearest[rows], squared_distances[rows] = select_nearest_centers(
            centers @ columns[:, rows], half_norms
        )
    return nearest, np.maximum(squared_distances + compute_squared_norms(columns.T), 0)


def run_kmeans(
    points: np.ndarray, weights: np.ndarray, centers: np.ndarray, k: np.ndarray, max_iter: int
) -> tuple[np.ndarray, np.ndarray]:
    """Run weighted Lloyd iterations; return the labels and the distortion of each run.

    The distortion is the weighted sum of squared distances to the assigned centers. Iteration stops
    after `max_iter` assignments, or when no run's distortion decreases by more than the fraction
    `_CONVERGENCE_TOL`.

    Run r starts from ``centers[r, :k[r]]``. `points` is either per run or shared by all runs.

    `points` is ([n_runs,] n_points, n_dims), `weights` is (n_points,), `centers` is
    (n_runs, max_k, n_dims) and `k` is (n_runs,). The results are (n_runs, n_points) and (n_runs,).
    """
    columns = points.swapaxes(-1, -2).copy()
    total = compute_squared_norms(points) @ weights
    previous_distortion = np.inf
    for remaining_iterations in reversed(range(max_iter)):
        labels, partial_distances = select_nearest_centers(
            centers @ columns, compute_half_squared_norms(centers, k)
        )
        distortion = np.maximum(total + partial_distances @ weights, 0)
        if (
            not remaining_iterations
            or (distortion >= (1 - _CONVERGENCE_TOL) * previous_distortion).all()
        ):
            break
        centers = compute_cluster_means(points, weights, labels, centers.shape[1])
        previous_distortion = distortion
    return labels, distortion


def compute_cluster_means(
    points: np.ndarray, weights: np.ndarray, labels: np.ndarray, k: int
) -> np.ndarray:
    """Return each cluster's weighted mean, or zero if it is empty, for each row of `labels`.

    `points` is ([n_runs,] n_points, n_dims), `weights` is (n_points,) and `labels` is
    (n_runs, n_points). The result is (n_runs, k, n_dims).
    """
    sums = np.zeros((len(labels), k, points.shape[-1]))
    mass = np.zeros((len(labels), k))
    _accumulate_cluster_sums(points.reshape(-1, *points.shape[-2:]), weights, labels, sums, mass)
    sums /= np.where(mass, mass, 1)[..., None]
    return sums


def select_nearest_centers(
    products: np.ndarray, half_norms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each point x's nearest center c per run, and ``|x - c|² - |x|²``.

    `products` holds the dot products of centers and points, of shape (n_runs, n_centers, n_points).
    `half_norms` is half of each center's squared norm, or infinity to skip that center, of shape
    (n_runs, n_centers). Both results have shape (n_runs, n_points).
    """
    shape = len(products), products.shape[2]
    nearest = np.zeros(shape, np.intp)
    minima = np.full(shape, np.inf)
    _update_minima(products, half_norms, nearest, minima)
    return nearest, 2 * minima


def compute_half_squared_norms(centers: np.ndarray, k: np.ndarray) -> np.ndarray:
    """Return half of each center's squared norm, or infinity after each run's first `k` centers.

    `centers` is (n_runs, n_centers, n_dims), `k` is (n_runs,) and the result is
    (n_runs, n_centers).
    """
    return compute_squared_norms(centers) / 2 + make_padding_mask(k, centers.shape[1])


def make_padding_mask(k: np.ndarray, width: int) -> np.ndarray:
    """Return one row per value of `k`: zero at indices below that value, and infinite elsewhere.

    The result has shape (len(k), width).
    """
    return np.where(np.arange(width) < k[:, None], 0, np.inf)


def compute_squared_norms(vectors: np.ndarray) -> np.ndarray:
    """Return the squared Euclidean norms, of shape (...), of `vectors` of shape (..., n_dims)."""
    return np.einsum("...i,...i->...", vectors, vectors)


def select_kmeans_seeds(points: np.ndarray, weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Return the indices of the `points` that greedy k-means++ selects as initial centers.

    `draws` holds numbers uniform in [0, 1), of shape (n_seeds, n_candidates). Each seed after the
    first is the one of n_candidates sampled points that minimizes the weighted sum of squared
    distances to the nearest seed.

    `points` is (n_points, n_dims), `weights` is (n_points,) and the result is (n_seeds,).
    """
    seeds = np.zeros(len(draws), np.intp)
    scratch = np.ones((3, len(points)))
    _fill_seeds(
        np.ascontiguousarray(points),
        points.T.copy(),
        weights,
        draws,
        scratch[0],
        scratch[1],
        scratch[2],
        seeds,
    )
    return seeds


@compile_kernel
def fill_squared_distances(columns: np.ndarray, center: np.ndarray, out: np.ndarray) -> None:
    """Write the squared distances to `center` into `out`. Column-major points allow SIMD.

    `columns` is (n_dims, n_points), `center` is (n_dims,) and `out` is (n_points,).
    """
    for i in range(len(out)):
        out[i] = 0.0
    # Process three columns per pass, because loads and stores of the sums dominate the run time.
    unrolled_count = len(center) - len(center) % 3
    for a in range(0, unrolled_count, 3):
        first, second, third = center[a], center[a + 1], center[a + 2]
        for i in range(len(out)):
            x, y, z = columns[a, i] - first, columns[a + 1, i] - second, columns[a + 2, i] - third
            out[i] += x * x + y * y + z * z
    for a in range(unrolled_count, len(center)):
        value = center[a]
        for i in range(len(out)):
            difference = columns[a, i] - value
            out[i] += difference * difference


@compile_kernel
def _update_minima(
    products: np.ndarray, half_norms: np.ndarray, nearest: np.ndarray, minima: np.ndarray
) -> None:
    """Write the minimum over centers of ``half_norms - products``, and the index of that center.

    The outputs `minima`, which must be initialized to infinity, and `nearest` have shape
    (n_runs, n_points). The inputs are as in `select_nearest_centers`.
    """
    for run in range(len(products)):
        for j in range(half_norms.shape[1]):
            half_norm = half_norms[run, j]
            if half_norm < np.inf:
                for i in range(products.shape[2]):
                    value = half_norm - products[run, j, i]
                    minimum = minima[run, i]
                    nearest[run, i] = j if value < minimum else nearest[run, i]
                    minima[run, i] = value if value < minimum else minimum


@compile_kernel
def _accumulate_cluster_sums(
    points: np.ndarray, weights: np.ndarray, labels: np.ndarray, sums: np.ndarray, mass: np.ndarray
) -> None:
    """Add the weighted points to `sums` (n_runs, k, n_dims) and weights to `mass` (n_runs, k).

    `points` has shape (1 or n_runs, n_points, n_dims).
    """
    for run in range(len(labels)):
        batch = np.uintp(run % len(points))
        for i in range(len(weights)):
            j = np.uintp(labels[run, i])
            weight = weights[i]
            mass[run, j] += weight
            for a in range(points.shape[2]):
                sums[run, j, a] += weight * points[batch, i, a]


@compile_kernel
def _fill_seeds(
    points: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    draws: np.ndarray,
    min_distances: np.ndarray,
    trial_distances: np.ndarray,
    best_distances: np.ndarray,
    seeds: np.ndarray,
) -> None:
    """Write the point indices that weighted greedy k-means++ selects into `seeds` (n_seeds,).

    `points` has shape (n_points, n_dimensions), `columns` is its transpose, and `weights`
    (n_points,) holds the sample weights. `draws` (n_seeds, n_candidates) holds the uniform variates
    in [0, 1) that select each seed's candidates. The three distance arrays are scratch space of
    shape (n_points,), and `min_distances` must be initialized to one.
    """
    n_rows = len(points)
    total = 0.0
    for i in range(n_rows):
        total += weights[i]
    for j in range(len(seeds)):
        best_cost = np.inf
        for attempt in range(draws.shape[1] if j else 1):
            candidate = 0
            remaining = draws[j, attempt] * total - weights[0] * min_distances[0]
            while remaining > 0 and candidate < n_rows - 1:
                candidate += 1
                remaining -= weights[candidate] * min_distances[candidate]
            fill_squared_distances(columns, points[candidate], trial_distances)
            cost = 0.0
            for i in range(n_rows):
                trial_distances[i] = (
                    min_distances[i]
                    if j > 0 and min_distances[i] < trial_distances[i]
                    else trial_distances[i]
                )
                cost += trial_distances[i] * weights[i]
            if cost < best_cost:
                best_cost = cost
                seeds[j] = candidate
                trial_distances, best_distances = best_distances, trial_distances
        min_distances, best_distances = best_distances, min_distances
        total = best_cost
