"""Nested partitions around the selected one, chosen to cover the plausible partitions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist

from .._graph import compute_cluster_means
from .._utils._labels import NOISE, count_clusters, relabel_by_size
from ._labeler import Labeler
from ._partitions import MIN_PEAK_FRACTION, WeightedPartitions, compute_adjusted_rand_index
from ._posterior import ROUNDING_TOLERANCE, Posterior

_MAX_LEVEL_COUNT = 5
_K_RATIO = 1.12  # between adjacent bins of k, each of which gives one candidate level
_REFERENCE_DRAW_COUNT = 100
# The exponent flattens the partitions' probabilities: a user who needs another level is one for
# whom the most probable partition is wrong.
_WEIGHT_EXPONENT = 0.5
_MAX_NULL_PROBABILITY = 0.9  # of k = 1; at or above it, any level would be an arbitrary cut
_MIN_ARI_GAIN = 0.003  # in the expected adjusted Rand index of the best level

Levels = dict[int, np.ndarray]  # nested labelings, keyed by their numbers of clusters


@dataclass(frozen=True)
class HierarchyBuilder:
    """Adds coarser and finer levels to a labeling of the fitted rows.

    Attributes
    ----------
    labeler : Labeler
    posterior : Posterior
        Each added level has a number of clusters whose probability is positive.
    locations : ndarray
        `FittedRows.locations`.
    weights : ndarray of shape (n_rows,)
        The weight of each row, which is zero for outliers.
    min_cluster_fraction : float
        The minimum fraction of the total weight in a cluster that a finer level creates.
    """

    labeler: Labeler
    posterior: Posterior
    locations: np.ndarray
    weights: np.ndarray
    min_cluster_fraction: float

    def build_levels(self, codes: np.ndarray, partitions: WeightedPartitions) -> Levels:
        """Return `codes` and up to four labelings, all of which nest.

        `codes` holds each row's cluster index, or `NOISE`. It and each level have shape (n_rows,),
        and noise is noise in all of them. The levels are selected so that each of `partitions` is
        likely to resemble one of them.
        """
        levels = {count_clusters(codes): codes}
        if self.posterior.compute_probability(1) >= _MAX_NULL_PROBABILITY:
            return levels
        for k, centers in self._select_candidates(codes[self.labeler.sample_indices], partitions):
            candidate = self.labeler.get_labels(self.locations, k)
            if (level := self._make_level(levels, candidate, centers, self.weights)) is not None:
                levels[count_clusters(level)] = level
        return levels

    def _select_candidates(
        self, point_codes: np.ndarray, partitions: WeightedPartitions
    ) -> list[tuple[int, np.ndarray]]:
        """Return the k and the cluster means of each partition to add, the most useful first.

        `point_codes` holds the labels of the sample's points. The selection greedily maximizes the
        expected adjusted Rand index between `partitions` and their most similar level.
        """
        references, reference_weights = _draw_references(partitions)

        def compute_indices(codes: np.ndarray) -> np.ndarray:
            return np.array([compute_adjusted_rand_index(codes, each) for each in references])

        levels = {count_clusters(point_codes): point_codes}
        best_indices = compute_indices(point_codes)
        selected = []
        points = np.ascontiguousarray(self.labeler.points)
        weights = np.ones(len(points))
        # Lazy evaluation: a gain seldom grows as levels are added, so its last value is a bound.
        gain_bounds = dict.fromkeys(_thin_k_values(self.posterior), np.inf)
        while gain_bounds and len(levels) < _MAX_LEVEL_COUNT:
            k = max(gain_bounds, key=gain_bounds.__getitem__)
            del gain_bounds[k]
            candidate = self.labeler.get_point_labels(self.locations, k)
            centers = compute_cluster_means(points, weights, candidate[None].astype(np.intp), k)[0]
            level = self._make_level(levels, candidate, centers, weights)
            if level is None:
                continue
            indices = np.maximum(compute_indices(level), best_indices)
            gain = (indices - best_indices) @ reference_weights
            if gain < _MIN_ARI_GAIN:
                continue
            if gain < max(gain_bounds.values(), default=0):
                gain_bounds[k] = gain
            else:
                selected.append((k, centers))
                levels[count_clusters(level)] = level
                best_indices = indices
        return selected

    def _make_level(
        self, levels: Levels, candidate: np.ndarray, centers: np.ndarray, weights: np.ndarray
    ) -> np.ndarray | None:
        """Return `candidate`, the method's partition at some k, changed to nest with all `levels`.

        It splits the next coarser level and merges the next finer one. `centers` holds its cluster
        means, of shape (k, n_dimensions), and the other arrays have one entry per row or per point.
        The largest cluster of the result is 0. Returns None if the result is not allowed, as
        `_is_allowed` defines, or if `levels` already has k or only noise.
        """
        k = len(centers)
        if k in levels or 0 in levels:
            return None
        is_member = levels[max(levels)] != NOISE
        labels = candidate[is_member]
        member_weights = weights[is_member]
        if coarser_k := max((each for each in levels if each < k), default=None):
            parents = levels[coarser_k][is_member]
            labels = split_clusters(parents, labels, member_weights, centers)
        if finer_k := min((each for each in levels if each > k), default=None):
            labels = merge_clusters(levels[finer_k][is_member], labels, member_weights)
        # Removes unused labels, so that a cluster of weight zero is not ranked among them.
        labels = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
        level = np.full(len(candidate), NOISE, np.int32)
        level[is_member] = relabel_by_size(labels, member_weights)
        return level if self._is_allowed(level, levels, weights) else None

    def _is_allowed(self, level: np.ndarray, levels: Levels, weights: np.ndarray) -> bool:
        """Return whether `level` may be added to `levels`, with which it nests.

        Its number of clusters must be new, above 1 and of positive probability. It must have no
        more clusters below `min_cluster_fraction` of the total of `weights` than the finest level.
        """

        def count_small_clusters(labels: np.ndarray) -> int:
            fractions = np.bincount(labels + 1, weights)[1:] / weights.sum()
            return int(np.sum(fractions < self.min_cluster_fraction - ROUNDING_TOLERANCE))

        k = count_clusters(level)
        return (
            k not in (1, *levels)
            and self.posterior.compute_probability(k) > 0
            and count_small_clusters(level) <= count_small_clusters(levels[max(levels)])
        )


def merge_clusters(labels: np.ndarray, candidate: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give all rows of each cluster of `labels` the `candidate` label with most of their weight.

    All arrays have shape (n_rows,), and labels are non-negative.
    """
    majority = _find_majority_labels(labels, candidate, weights)
    is_weightless = majority[labels] == NOISE  # such a cluster follows one of its own rows
    majority[labels[is_weightless]] = candidate[is_weightless]
    return majority[labels]


def split_clusters(
    labels: np.ndarray, candidate: np.ndarray, weights: np.ndarray, centers: np.ndarray
) -> np.ndarray:
    """Return the `candidate` labels, changed so that no cluster spans two clusters of `labels`.

    Each candidate cluster is a child of the cluster of `labels` that has most of its weight. Its
    rows in any other cluster join that cluster's child with the nearest center. A cluster without
    children gets a new label. `centers` has shape (n_candidate_clusters, n_dimensions), and the
    other arrays have shape (n_rows,). Labels are non-negative.
    """
    parents = _find_majority_labels(candidate, labels, weights)
    result = candidate.copy()
    mismatched = np.flatnonzero(parents[candidate] != labels)
    for parent, group in pd.Series(mismatched).groupby(labels[mismatched]):
        rows = group.to_numpy()
        children = np.flatnonzero(parents == parent)
        if len(children):
            sources, inverse = np.unique(candidate[rows], return_inverse=True)
            nearest = cdist(centers[sources], centers[children]).argmin(axis=1)
            result[rows] = children[nearest][inverse]
        else:
            result[rows] = len(centers) + parent
    return result


def _find_majority_labels(
    groups: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the label with the most weight in each group, or `NOISE` if the group has no weight.

    The inputs have shape (n_rows,), and the result (groups.max() + 1,).
    """
    table = sparse.csr_array((weights, (groups, labels)))
    return np.where(np.bincount(groups, weights) > 0, np.ravel(table.argmax(axis=1)), NOISE)


def _thin_k_values(posterior: Posterior) -> list[int]:
    """Return the most probable k in each geometric bin, if it is plausible and above 1."""
    k_values = posterior.find_near_peak(MIN_PEAK_FRACTION)
    k_values = k_values[k_values > 1]
    probabilities = pd.Series(posterior.pmf, posterior.k_values)[k_values]
    return probabilities.groupby(np.log(k_values) // np.log(_K_RATIO)).idxmax().tolist()


def _draw_references(partitions: WeightedPartitions) -> tuple[np.ndarray, np.ndarray]:
    """Return a systematic sample of `partitions` under flattened weights, and its own weights.

    The shapes are (n_references, n_points) and (n_references,), and the weights sum to one.
    """
    cumulative = np.cumsum(partitions.weights**_WEIGHT_EXPONENT)
    quantiles = (np.arange(_REFERENCE_DRAW_COUNT) + 0.5) / _REFERENCE_DRAW_COUNT
    draws = np.searchsorted(cumulative, quantiles * cumulative[-1])
    indices, counts = np.unique(draws, return_counts=True)
    return partitions.labels[indices], counts / _REFERENCE_DRAW_COUNT
