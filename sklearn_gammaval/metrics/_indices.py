"""The classical indices that the paper compares itself with and scikit-learn lacks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import euclidean_distances, pairwise_distances_chunked
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import assert_all_finite, check_array, check_consistent_length, check_scalar
from sklearn.utils.validation import column_or_1d

from .._utils._arrays import compute_row_norms
from .._utils._labels import count_clusters, is_clustered
from .._utils._parallel import restore_blas_threads
from .._utils._parameters import draw_seed, is_precomputed

_DISTANCES_PER_BLOCK = 2**20
_MAX_SMALL_CLUSTER_SIZE = 32  # up to here, a call for each cluster costs more than all its pairs
_MAX_TREE_COLUMNS = 4  # with more, a search tree prunes little for queries from other clusters
_MAX_REFERENCE_ROWS = 10_000  # enough for the dispersion per row of uniform data to converge


class Gap(NamedTuple):
    """The gap statistic of one partition, and its standard error."""

    value: float
    standard_error: float


def dunn_score(X: Any, labels: ArrayLike, *, metric: Any = "euclidean") -> float:
    """Compute the Dunn index: the minimum cluster separation over the maximum diameter.

    The separation is the smallest distance between rows of different clusters, and the diameter the
    largest between rows of one cluster. Larger is better. The result is exact, and memory is linear
    in the rows. Time is close to linear for a few columns, and quadratic for many.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows that were clustered, or their distances.
    labels : array-like of shape (n_samples,)
        The cluster of each row; at least two different values. Negative labels are noise,
        which is excluded.
    metric : str or callable, default="euclidean"
        As for ``sklearn.metrics.pairwise_distances``. A non-Euclidean metric compares all pairs.

    Returns
    -------
    float
        Zero if two clusters share a point; otherwise infinite if each is a single point.

    Examples
    --------
    >>> from sklearn_gammaval.metrics import dunn_score
    >>> round(dunn_score([[0], [1], [5], [7]], [0, 0, 1, 1]), 6)
    2.0
    """
    row_labels = column_or_1d(labels)
    if (n_clusters := count_clusters(row_labels)) < 2:
        raise ValueError(f"The Dunn index needs at least 2 clusters, but labels has {n_clusters}.")
    separation, diameter = (
        _compute_euclidean_separation_and_diameter(X, row_labels)
        if metric == "euclidean"
        else _compute_separation_and_diameter(X, row_labels, metric)
    )
    if diameter == 0:
        return np.inf if separation > 0 else 0.0
    return float(separation / diameter)


def _compute_separation_and_diameter(
    X: Any, labels: np.ndarray, metric: Any
) -> tuple[float, float]:
    """Return the minimum distance between clusters and the maximum within one, from all pairs.

    `labels` has shape (n_samples,), and `X` is as for `dunn_score`. Noise rows are excluded.
    """
    check_consistent_length(X, labels)
    is_member = is_clustered(labels)

    def reduce_block(distances: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(start, start + len(distances))
        is_same_cluster = labels[rows, None] == labels
        is_included = is_member[rows, None] & is_member
        return (
            distances.min(axis=1, where=is_included & ~is_same_cluster, initial=np.inf),
            distances.max(axis=1, where=is_included & is_same_cluster, initial=0),
        )

    rows = check_array(X, accept_sparse=not is_precomputed(metric))
    separations, diameters = np.hstack(
        list(pairwise_distances_chunked(rows, reduce_func=reduce_block, metric=metric))
    )
    return separations.min(), diameters.max()


def _compute_euclidean_separation_and_diameter(X: Any, labels: np.ndarray) -> tuple[float, float]:
    """Return the minimum Euclidean distance between clusters, and the maximum within one.

    The result is that of `_compute_separation_and_diameter`, without comparing all pairs.
    """
    X, sizes = _sort_by_cluster(X, labels, accept_sparse="csr")
    ends = np.cumsum(sizes)
    clusters = [
        X[end - size : end]
        for size, end in zip(sizes, ends, strict=True)
        if size > _MAX_SMALL_CLUSTER_SIZE
    ]
    algorithm = "auto" if X.shape[1] <= _MAX_TREE_COLUMNS else "brute"
    codes = np.repeat(np.arange(len(sizes)), sizes)
    separation = np.inf
    # Any two clusters differ in some bit of their codes, so one search for each bit finds them.
    for bit in range((len(sizes) - 1).bit_length()):
        is_set = (codes >> bit & 1).astype(bool)
        search = NearestNeighbors(n_neighbors=1, algorithm=algorithm).fit(X[is_set])
        nearest = np.flatnonzero(is_set)[search.kneighbors(X[~is_set], return_distance=False)[:, 0]]
        # The distances of a brute-force search come from dot products, so they are inexact near 0.
        separation = min(separation, compute_row_norms(X[~is_set] - X[nearest]).min())
    is_small = sizes[codes] <= _MAX_SMALL_CLUSTER_SIZE
    small_diameter = _compute_small_cluster_diameter(X[is_small], codes[is_small])
    return separation, max([small_diameter, *map(_compute_diameter, clusters)])


def _compute_small_cluster_diameter(X: Any, codes: np.ndarray) -> float:
    """Return the largest distance within a cluster, for many small clusters at once.

    `X`, of shape (n_rows, n_features), is sorted by `codes`, so a cluster's rows are adjacent. No
    cluster may have more than `_MAX_SMALL_CLUSTER_SIZE` rows. Returns 0 if none has two.
    """
    diameter = 0.0
    for offset in range(1, _MAX_SMALL_CLUSTER_SIZE):
        if len(rows := np.flatnonzero(codes[offset:] == codes[:-offset])):
            diameter = max(diameter, compute_row_norms(X[rows] - X[rows + offset]).max())
    return diameter


def gap_statistic(
    X: ArrayLike, labels: ArrayLike, *, n_references: int = 10, random_state: Any = 0
) -> Gap:
    """Compute the gap statistic, which compares the clusters' dispersion with uniform noise's.

    The gap is the mean log dispersion of k-means on tables drawn uniformly from the bounding box of
    `X`, minus the log dispersion of `labels`. The dispersion is the mean squared distance from a
    row to its cluster's centroid. The usual choice is the smallest k whose gap is at least the next
    k's gap minus that gap's standard error. Raises ValueError if the non-noise rows are all
    identical, or if there are at least as many clusters as rows in a reference table.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows that were clustered. Dense only, because the reference tables are.
    labels : array-like of shape (n_samples,)
        The cluster of each row. One cluster is allowed. Negative labels are noise, which is
        excluded.
    n_references : int, default=10
        The number of uniform tables. They are drawn one at a time, with at most 10,000 rows.
    random_state : int, RandomState instance or None, default=0
        Seeds the reference tables. One integer gives the same tables at every k.

    Returns
    -------
    value : float
        The gap; larger is better. Infinite if the rows within each cluster are identical.
    standard_error : float
        The standard deviation of the references' log dispersions, times
        ``sqrt(1 + 1 / n_references)``.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn_gammaval.metrics import gap_statistic
    >>> X, y = make_blobs(centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> gap_statistic(X, y).value > gap_statistic(X, y > 0).value
    True
    """
    check_scalar(n_references, "n_references", (int, np.integer), min_val=1)
    points, sizes = _sort_by_cluster(X, labels, accept_sparse=False)
    low = points.min(axis=0)
    high = points.max(axis=0)
    n_rows = min(len(points), _MAX_REFERENCE_ROWS)
    n_clusters = len(sizes)
    if n_clusters >= n_rows:
        raise ValueError(
            f"The gap statistic needs fewer than {n_rows} clusters, but labels has {n_clusters}."
        )
    if np.array_equal(low, high):
        raise ValueError("The gap statistic is undefined when all rows of X are identical.")

    reference_log_dispersions = []
    for seed in draw_seed(random_state) + np.arange(n_references):
        reference = np.random.default_rng(seed).uniform(low, high, (n_rows, len(low)))
        with restore_blas_threads:
            inertia = KMeans(n_clusters, random_state=seed, copy_x=False).fit(reference).inertia_
        reference_log_dispersions.append(np.log(inertia / n_rows))
    clusters = np.split(points, np.cumsum(sizes)[:-1])
    dispersion = np.average([cluster.var(axis=0).sum() for cluster in clusters], weights=sizes)
    log_dispersion = np.log(dispersion) if dispersion > 0 else -np.inf
    standard_error = np.std(reference_log_dispersions) * np.sqrt(1 + 1 / n_references)
    return Gap(float(np.mean(reference_log_dispersions) - log_dispersion), float(standard_error))


def relative_error(estimates: ArrayLike, true_k: float) -> np.ndarray:
    """Compute ``abs(estimates - true_k) / (max(estimates) - min(estimates))``.

    This is eq. 98 of [1]_.

    Parameters
    ----------
    estimates : array-like of shape (n_methods,)
        The number of clusters that each method chose for one table.
    true_k : float
        The reference number of clusters.

    Returns
    -------
    ndarray of shape (n_methods,)
        Zero for a correct estimate. It exceeds one only if `true_k` is outside the range of
        `estimates`, and is infinite if they are all equal and incorrect.

    References
    ----------
    .. [1] Figuera, Cuzzocrea and García Bringas, "Clustering Validation Inference",
       Mathematics 12(15):2349, 2024. https://doi.org/10.3390/math12152349

    Examples
    --------
    >>> from sklearn_gammaval.metrics import relative_error
    >>> relative_error([3, 3, 2, 6], true_k=6)
    array([0.75, 0.75, 1.  , 0.  ])
    """
    k_estimates = column_or_1d(check_array(estimates, ensure_2d=False, input_name="estimates"))
    check_scalar(true_k, "true_k", (int, float, np.number), min_val=1)
    errors = np.abs(k_estimates.astype(float) - true_k)
    k_range = np.ptp(k_estimates)
    return errors / k_range if k_range else np.where(errors > 0, np.inf, 0.0)


def _sort_by_cluster(X: Any, labels: ArrayLike, accept_sparse: Any) -> tuple[Any, np.ndarray]:
    """Return the validated non-noise rows sorted by cluster, and the cluster sizes.

    The shapes are (n_clustered, n_features) and (n_clusters,). Dense rows are centered. Raises
    ValueError if every row is noise, or if a non-noise row has NaN or infinity.
    """
    X = check_array(X, accept_sparse=accept_sparse, dtype=np.float64, ensure_all_finite=False)
    row_labels = column_or_1d(labels)
    check_consistent_length(X, row_labels)
    row_indices = np.flatnonzero(is_clustered(row_labels))
    if not len(row_indices):
        raise ValueError("labels has only noise.")
    _, codes, sizes = np.unique(row_labels[row_indices], return_inverse=True, return_counts=True)
    X = X[row_indices[np.argsort(codes, kind="stable")]]
    assert_all_finite(X, input_name="X")
    if not sparse.issparse(X):
        X -= X.mean(axis=0)  # distances use dot products, which lose precision at a large offset
    return X, sizes


def _compute_diameter(points: Any) -> float:
    """Return the largest distance between two rows of `points`, of shape (n_points, n_features).

    By the triangle inequality, a distance is at most the sum of the two distances to the centroid.
    So rows are processed by descending radius, each against only those that could exceed the
    current maximum.
    """
    centroid = np.asarray(points.mean(axis=0)).reshape(1, -1)
    if not sparse.issparse(points):
        points = points - centroid
        centroid = np.zeros_like(centroid)
    radii = euclidean_distances(points, centroid).ravel()
    order = np.argsort(-radii)
    points = points[order]
    radii = radii[order]
    diameter = 0.0
    start = 0
    stop = len(radii)
    while start < stop:
        step = max(1, min(start, _DISTANCES_PER_BLOCK // (stop - start)))
        distances = euclidean_distances(points[start : start + step], points[start:stop])
        diameter = max(diameter, distances.max())
        stop = int(np.count_nonzero(radii + radii[start] > diameter))
        start += step
    return diameter
