"""Partitions weighted by their posterior probabilities, and expectations over them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from .._utils._labels import encode_labels, get_cluster_labels
from ._labeler import Labeler
from ._posterior import ROUNDING_TOLERANCE, Posterior

MIN_PEAK_FRACTION = 1e-3  # a k is ignored if P(k) is below this fraction of the largest


@dataclass(frozen=True)
class WeightedPartitions:
    """Plausible partitions of a table's rows, each with its probability.

    This is the type of a fitted validator's ``partitions_``. It scores any labeling of the same
    rows without repeating the inference.

    Parameters
    ----------
    labels : ndarray of shape (n_partitions, n_points)
        The labels of the sampled points in each partition.
    weights : ndarray of shape (n_partitions,)
        Their probabilities, which sum to one.
    rows : ndarray of shape (n_points,)
        The row index in the table of each point. A row with a large weight can occur repeatedly.
    n_rows : int
        The number of rows in the table.
    data_weights : ndarray of shape (n_partitions,) or None, default=None
        Their probabilities without the user's prior and range, which `stability` uses. If None,
        `weights` is used.
    """

    labels: np.ndarray
    weights: np.ndarray
    rows: np.ndarray
    n_rows: int
    data_weights: np.ndarray | None = None

    def score(self, labels: ArrayLike) -> float:
        """Compute the expected adjusted Rand index of a clustering.

        The adjusted Rand index with each partition is computed on the sampled `rows`, and averaged
        with `weights`.

        Parameters
        ----------
        labels : array-like of shape (n_rows,)
            The cluster of each row. A negative label is noise, and is treated as a singleton
            cluster.

        Returns
        -------
        float
            At most one. A single cluster scores the probability that there are no clusters.
        """
        codes = self._encode_point_labels(labels)[1]
        indices = [compute_adjusted_rand_index(codes, reference) for reference in self.labels]
        return float(self.weights @ indices)

    def stability(self, labels: ArrayLike) -> np.ndarray:
        """Compute each cluster's expected Jaccard index with its best match in a partition.

        The partitions are weighted by `data_weights`, so a prior cannot make a cluster stable. The
        best match is the partition's cluster with the largest Jaccard index on the sampled `rows`.
        If `labels` has several clusters, the partition at k = 1 contributes zero.

        Parameters
        ----------
        labels : array-like of shape (n_rows,)
            The cluster of each row. Negative labels are noise.

        Returns
        -------
        ndarray of shape (n_clusters,)
            From 0 to 1, in the order of the sorted labels.
        """
        n_clusters, codes = self._encode_point_labels(labels)
        return compute_expected_jaccard(self, codes, n_clusters)

    def _encode_point_labels(self, labels: ArrayLike) -> tuple[int, np.ndarray]:
        """Return the number of clusters in `labels`, and the cluster index of each point.

        `labels` has shape (n_rows,). The indices have shape (n_points,), with -1 for noise. Raises
        ValueError if the length of `labels` is not `n_rows`.
        """
        row_labels = column_or_1d(labels)
        if len(row_labels) != self.n_rows:
            raise ValueError(
                "The numbers of rows are inconsistent: "
                f"{len(row_labels)} labels for {self.n_rows} rows."
            )
        clusters = get_cluster_labels(row_labels)
        codes = encode_labels(clusters, row_labels[self.rows])
        return len(clusters), codes


def compute_weighted_partitions(
    labeler: Labeler, posterior: Posterior, row_count: int
) -> WeightedPartitions:
    """Return the candidate partitions at each plausible k, weighted by P(k) P(partition | k).

    A k is plausible if P(k) is at least `MIN_PEAK_FRACTION` times the largest, with or without the
    user's prior and range. The weights are renormalized to sum to one. `row_count` is the number of
    rows in the table.
    """
    posteriors = posterior, posterior.unrestricted_posterior
    plausible_k_values = [each.find_near_peak(MIN_PEAK_FRACTION) for each in posteriors]
    candidates = labeler.get_candidates(np.union1d(*plausible_k_values))

    def compute_weights(distribution: Posterior, k_values: np.ndarray) -> np.ndarray:
        pmf = distribution.pmf.take(candidates.k - distribution.k_values[0], mode="clip")
        weights = candidates.conditional_probabilities * pmf * np.isin(candidates.k, k_values)
        return weights / weights.sum()

    weights, data_weights = map(compute_weights, posteriors, plausible_k_values)
    return WeightedPartitions(
        candidates.labels, weights, labeler.sample_indices, row_count, data_weights
    )


def compute_adjusted_rand_index(codes: np.ndarray, labels: np.ndarray) -> float:
    """Return the adjusted Rand index of two labelings of shape (n_points,).

    `labels` are non-negative. Each negative entry of `codes` is a singleton cluster.
    """
    pair_count = len(codes) * (len(codes) - 1) / 2
    scored_fraction = _count_pairs(np.bincount(codes[codes >= 0])) / pair_count
    reference_fraction = _count_pairs(np.bincount(labels)) / pair_count
    joint_fraction = _count_pairs(count_overlaps(codes, labels)[2]) / pair_count
    chance_fraction = scored_fraction * reference_fraction
    denominator = (scored_fraction + reference_fraction) / 2 - chance_fraction
    if denominator <= ROUNDING_TOLERANCE:
        return 1.0
    return (joint_fraction - chance_fraction) / denominator


def compute_expected_jaccard(
    partitions: WeightedPartitions, codes: np.ndarray, n_clusters: int
) -> np.ndarray:
    """Return each cluster's expected Jaccard index with its best match, of shape (n_clusters,).

    `codes`, of shape (n_points,), holds each point's cluster index, or -1 for noise. The best match
    is a partition's cluster with the largest Jaccard index, and the expectation uses
    `data_weights`. If `n_clusters` > 1, the partition at k = 1 contributes zero.
    """
    expected_jaccard = np.zeros(n_clusters)
    sizes = np.bincount(codes[codes >= 0], minlength=n_clusters)
    for weight, labels in iterate_data_partitions(partitions):
        if n_clusters > 1 and not labels.any():  # the partition at k = 1 supports no split
            continue
        pair_codes, pair_labels, pair_counts = count_overlaps(codes, labels)
        max_jaccard = np.zeros(n_clusters)
        np.maximum.at(
            max_jaccard,
            pair_codes,
            pair_counts / (sizes[pair_codes] + np.bincount(labels)[pair_labels] - pair_counts),
        )
        expected_jaccard += weight * max_jaccard
    return expected_jaccard


def iterate_data_partitions(partitions: WeightedPartitions) -> Iterator[tuple[float, np.ndarray]]:
    """Yield (weight, labels) for each partition, with the weight of `data_weights` if it is set.

    That is its probability without the user's prior and range. The labels have shape (n_points,).
    """
    weights = partitions.weights if partitions.data_weights is None else partitions.data_weights
    return zip(weights, partitions.labels, strict=True)


def count_overlaps(codes: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the non-zero entries of a contingency table, as (code, label, count) arrays.

    Both inputs have shape (n_points,), and negative `codes` are excluded. The cost does not depend
    on the numbers of clusters.
    """
    is_clustered = codes >= 0
    label_count = int(labels.max()) + 1
    keys = codes[is_clustered].astype(np.intp) * label_count + labels[is_clustered]
    pairs, counts = np.unique(keys, return_counts=True)
    return *np.divmod(pairs, label_count), counts


def _count_pairs(sizes: np.ndarray) -> float:
    """Return the number of unordered pairs within groups of the given `sizes`."""
    return float(sizes @ (sizes - 1) / 2)
