"""Membership probabilities of the sample's points, and the neighboring cluster of each cluster."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.special import expit, logit, softmax

from .._graph import compute_cluster_means
from ._partitions import (
    WeightedPartitions,
    compute_expected_jaccard,
    count_overlaps,
    iterate_data_partitions,
)

# Logistic regression of "the label is correct" on `compute_confidence_features`, fitted by
# `training.confidence`.
_COEFFICIENTS = np.array([0.38, 0.21, 0.6, 6.52])
_INTERCEPT = -5.83
# The confidence when the regression gives 0: a label can be correct even if every feature is low.
_CONFIDENCE_FLOOR = 0.25
_PROBABILITY_EPS = 0.005  # the margin from 0 and 1, and the weight of tie-breaking terms
_DIVISION_EPS = 1e-12
_MIN_DISTANCE = 1e-300  # prevents 0 / 0 in the margin
_COMPACTNESS_EXPONENT = 8
_EMPTY_CLUSTER_VARIANCE_FACTOR = 4  # times the largest squared distance, so it is never nearest


def compute_memberships(
    partitions: WeightedPartitions, points: np.ndarray, propagated: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """Return P(cluster | point), of shape (n_points, n_clusters).

    `points` has shape (n_points, n_dimensions). `codes`, of shape (n_points,), holds each point's
    cluster index, or -1 for noise. `propagated`, of shape (n_points, n_clusters), holds the
    probability that a short random walk from each point ends in each cluster. Each output row sums
    to one, and is largest at the point's cluster or, for noise, at the nearest cluster. That entry
    comes from a logistic regression on `compute_confidence_features`, and the rest is divided
    mainly by `propagated`.
    """
    n_clusters = propagated.shape[1]
    if n_clusters == 1:
        return np.ones((len(codes), 1))
    distances = compute_cluster_distances(points, codes, n_clusters)
    assigned_codes = np.where(codes < 0, distances.argmin(axis=1), codes)
    is_assigned = np.eye(n_clusters, dtype=bool)[assigned_codes]
    features = compute_confidence_features(partitions, distances, propagated, is_assigned)
    confidence = expit(features @ _COEFFICIENTS + _INTERCEPT)
    confidence += _CONFIDENCE_FLOOR * (1 - confidence) ** 2
    proximity = softmax(
        np.where(is_assigned, -np.inf, -distances / (distances[is_assigned].mean() or 1)), axis=1
    )
    other_proportions = (propagated + _PROBABILITY_EPS * proximity) * ~is_assigned
    other_proportions /= other_proportions.sum(axis=1, keepdims=True)
    # No other cluster may exceed the assigned one, so at low confidence the remaining probability
    # is mixed with a uniform distribution.
    above_uniform = np.maximum(confidence - 1 / n_clusters, 0)
    confidence = (
        1 / n_clusters
        + (1 - 1 / n_clusters) * _PROBABILITY_EPS
        + above_uniform * (1 - _PROBABILITY_EPS)
    )
    uniform = 1 / (n_clusters - 1)
    max_other_probability = (1 - _PROBABILITY_EPS / n_clusters) * confidence
    max_deviation = max_other_probability / (1 - confidence + _DIVISION_EPS) - uniform
    deviation = np.maximum(other_proportions.max(axis=1) - uniform, _DIVISION_EPS)
    mixing_weight = np.clip(max_deviation / deviation, 0, 1)[:, None]
    mixed_proportions = mixing_weight * other_proportions + (1 - mixing_weight) * uniform
    return np.where(is_assigned, confidence[:, None], (1 - confidence[:, None]) * mixed_proportions)


def pool_imputations(
    memberships: np.ndarray, locations: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """Return each row's P(cluster), as the mean of `memberships` over its imputations.

    Clusters more probable than the row's own are averaged with it, so that each output row is
    largest at its entry of `codes`. Each sums to one.

    Parameters
    ----------
    memberships : ndarray of shape (n_points, n_clusters)
    locations : ndarray of shape (n_rows, n_imputations)
        The nearest point of each imputation.
    codes : ndarray of shape (n_rows,)
        Each row's cluster index.

    Returns
    -------
    ndarray of shape (n_rows, n_clusters)
    """
    pooled = np.zeros((len(codes), memberships.shape[1]))
    for point_indices in locations.T:
        pooled += memberships[point_indices] / locations.shape[1]
    is_assigned = np.arange(memberships.shape[1]) == codes[:, None]
    # Clusters that exceed the assigned one are averaged with it; `_PROBABILITY_EPS` breaks the tie.
    is_tied = is_assigned | (
        pooled >= pooled.max(axis=1, where=is_assigned, initial=0, keepdims=True)
    )
    tied_mean = (pooled * is_tied).sum(axis=1, keepdims=True) / is_tied.sum(axis=1, keepdims=True)
    pooled = np.where(is_tied, tied_mean, pooled) * (1 + _PROBABILITY_EPS * is_assigned)
    return pooled / pooled.sum(axis=1, keepdims=True)


def compute_confidence_features(
    partitions: WeightedPartitions,
    distances: np.ndarray,
    propagated: np.ndarray,
    is_assigned: np.ndarray,
) -> np.ndarray:
    """Return the inputs of the confidence regression, of shape (n_points, 4).

    Column 0 is the logit of the total weight of the partitions that put the point in the cluster
    which overlaps its own most. Column 1 is the logit of `propagated` at its own cluster. Column 2
    is the margin (b - a) / max(a, b), for the distances a to its own cluster and b to the nearest
    other one, shrunk toward 0.5 as the fraction of positive margins falls. Column 3 is its
    cluster's `compute_expected_jaccard`.

    `distances`, `propagated` and the one-hot mask `is_assigned` have shape (n_points, n_clusters).
    """
    codes = is_assigned.argmax(axis=1)
    match_probability = np.zeros(len(is_assigned))
    for weight, labels in iterate_data_partitions(partitions):
        pair_codes, pair_labels, pair_counts = count_overlaps(codes, labels)
        best_match = np.zeros(is_assigned.shape[1], int)
        order = np.lexsort([-pair_labels, pair_counts])  # the largest overlap is written last
        best_match[pair_codes[order]] = pair_labels[order]
        match_probability += weight * (labels == best_match[codes])
    assigned_distance = distances[is_assigned]
    neighbor_distance = np.where(is_assigned, np.inf, distances).min(axis=1)
    larger_distance = np.maximum(neighbor_distance, assigned_distance)
    margin = (neighbor_distance - assigned_distance) / np.maximum(larger_distance, _MIN_DISTANCE)
    # The margin is uninformative for non-convex clusters, such as rings or moons, in which many
    # points are nearer to another cluster's centroid.
    compactness = np.mean(margin > 0) ** _COMPACTNESS_EXPONENT
    logits = logit(
        _PROBABILITY_EPS
        + (1 - 2 * _PROBABILITY_EPS) * np.clip([match_probability, propagated[is_assigned]], 0, 1)
    )
    stability = compute_expected_jaccard(partitions, codes, is_assigned.shape[1])[codes]
    return np.column_stack([*logits, compactness * margin + (1 - compactness) / 2, stability])


def compute_cluster_distances(points: np.ndarray, codes: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the root mean squared distance from each point to the points of each cluster.

    `points` has shape (n_points, n_dimensions), `codes` (n_points,), and the output (n_points,
    n_clusters). A negative code is noise, which is in no cluster. An empty cluster gets a distance
    large enough that it is never the nearest.
    """
    is_clustered = codes >= 0
    weights = np.ones(np.count_nonzero(codes >= 0))
    members = np.ascontiguousarray(points[is_clustered])
    labels = codes[is_clustered].astype(np.intp)
    squared_distances = cdist(
        points, compute_cluster_means(members, weights, labels[None], n_clusters)[0], "sqeuclidean"
    )
    sizes = np.bincount(labels, minlength=n_clusters)
    sums_of_squares = np.bincount(labels, squared_distances[is_clustered, labels], n_clusters)
    variances = sums_of_squares / np.maximum(sizes, 1)
    empty_variance = _EMPTY_CLUSTER_VARIANCE_FACTOR * squared_distances.max()
    return np.sqrt(squared_distances + np.where(sizes > 0, variances, empty_variance))


def find_neighboring_clusters(
    points: np.ndarray, propagated: np.ndarray, codes: np.ndarray, n_clusters: int
) -> np.ndarray:
    """Return the index of each cluster's neighboring cluster, of shape (n_clusters,).

    It is the other cluster in which most random walks from the cluster's points end or, if none
    leaves, the one at the smallest mean distance from them. The inputs are as for
    `compute_memberships`.
    """
    point_indices = np.flatnonzero(codes >= 0)
    indicator = csr_array(
        (np.ones(len(point_indices)), (codes[point_indices], point_indices)),
        (n_clusters, len(codes)),
    )
    distance_sums = indicator @ compute_cluster_distances(points, codes, n_clusters)
    affinity = (
        -_PROBABILITY_EPS * distance_sums / (distance_sums.max() or 1) + indicator @ propagated
    )
    np.fill_diagonal(affinity, -np.inf)
    return affinity.argmax(axis=1)
