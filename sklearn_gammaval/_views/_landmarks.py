"""Landmark multidimensional scaling: coordinates for rows that are given by their distances."""

from typing import Any

import numpy as np
from scipy.linalg import eigh
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS

from .._graph import (
    OUTLIER_NEIGHBOR_COUNT,
    OutlierMeasure,
    compute_outlier_scores,
    score_reference_rows,
)
from .._preprocessing import FittedTransform
from .._utils._arrays import convert_to_dense
from .._utils._numerics import EPSILON
from .._utils._parameters import is_precomputed
from ._metrics import check_radians

_MAX_LANDMARK_COUNT = 800
_MAX_COORDINATE_COUNT = 64
_BLOCK_ROW_COUNT = 2048


class LandmarkEmbedding(FittedTransform):
    """Embeds a row by its distances to the landmarks, a subset of the sample.

    Euclidean distances are recovered exactly, up to the number of coordinates. Other metrics get
    the closest Euclidean approximation, in which near rows stay near. scikit-learn's ``KernelPCA``
    rejects the negative eigenvalues that such metrics give.
    """

    def __init__(self, metric: Any, matrix: Any, rows: np.ndarray, transform: Any) -> None:
        """Fit to the encoded `matrix` (n_points, n_columns), whose table row indices are `rows`.

        `transform` preprocesses encoded rows for `metric`. The landmarks are the first
        `_MAX_LANDMARK_COUNT` distinct `rows`. There are up to `_MAX_COORDINATE_COUNT` coordinates.
        """
        landmark_indices = np.sort(np.unique(rows, return_index=True)[1])[:_MAX_LANDMARK_COUNT]
        self._metric = metric
        self._transform = transform
        self._metric_params = {}
        self._landmarks = (
            rows[landmark_indices]
            if is_precomputed(metric)
            else self._prepare_rows(matrix[landmark_indices])
        )
        if metric in ("seuclidean", "mahalanobis"):
            deviations = self._landmarks.std(axis=0, ddof=1)
            deviations[deviations == 0] = 1
            self._metric_params = {"V": deviations**2}
        if metric == "mahalanobis":  # standardized, so that the cutoff of pinv is scale-free
            correlation = np.atleast_2d(np.cov((self._landmarks / deviations).T))
            self._metric_params = {
                "VI": np.linalg.pinv(correlation) / np.outer(deviations, deviations)
            }

        distances = self._compute_distances(matrix[landmark_indices])
        self._reference_neighbors = _select_nearest(distances)
        self._max_distance = distances.max() or 1.0
        squared = ((distances + distances.T) / (2 * self._max_distance)) ** 2
        self._mean = squared.mean(axis=0)
        gram_matrix = (self._mean + self._mean[:, None] - self._mean.mean() - squared) / 2
        index_range = (
            max(len(landmark_indices) - _MAX_COORDINATE_COUNT, 0),
            len(landmark_indices) - 1,
        )
        variances, axes = eigh(gram_matrix, subset_by_index=index_range)
        is_significant = variances >= EPSILON * variances[-1]
        self._axes = (
            axes[:, is_significant] / (-2 * np.sqrt(variances[is_significant].clip(EPSILON)))
        )[:, ::-1]

    def __call__(self, encoded: Any) -> np.ndarray:
        """Return the coordinates of the `encoded` rows, of shape (n_rows, n_coordinates).

        Their unit is the largest distance between two landmarks.
        """
        starts = range(0, encoded.shape[0], _BLOCK_ROW_COUNT)
        blocks = (
            self._compute_distances(encoded[start : start + _BLOCK_ROW_COUNT]) for start in starts
        )
        return np.vstack(
            [((each / self._max_distance) ** 2 - self._mean) @ self._axes for each in blocks]
        )

    def get_outlier_measure(self) -> OutlierMeasure:
        """Return a measure on the exact distances to the nearest landmarks, before embedding."""
        local_scales, reference_scores = score_reference_rows(self._reference_neighbors)

        def compute_scores(encoded: Any) -> np.ndarray:
            return compute_outlier_scores(
                _select_nearest(self._compute_distances(encoded)), local_scales
            )

        return OutlierMeasure(reference_scores, compute_scores)

    def _prepare_rows(self, encoded: Any) -> np.ndarray:
        """Return `encoded` as the dense input of the metric, of shape (n_rows, n_columns).

        A boolean metric gets ``rows != 0``. For "haversine", raises ValueError unless the rows are
        latitude and longitude in radians.
        """
        rows = convert_to_dense(self._transform(encoded))
        if self._metric == "haversine":
            check_radians(rows)
        return rows != 0 if self._metric in PAIRWISE_BOOLEAN_FUNCTIONS else rows

    def _compute_distances(self, encoded: Any) -> np.ndarray:
        """Return the distances from `encoded` to the landmarks, of shape (n_rows, n_landmarks).

        Unless distances are precomputed, a negative one raises ValueError, as does an infinite one
        from a callable. Any other NaN or infinity becomes 1.
        """
        if is_precomputed(self._metric):
            return encoded[:, self._landmarks]
        rows = self._prepare_rows(encoded)
        distances = pairwise_distances(rows, self._landmarks, self._metric, **self._metric_params)
        if (distances < -EPSILON).any():
            raise ValueError(f"metric={self._metric!r} returned negative distances for rows of X.")
        if callable(self._metric) and np.isinf(distances).any():
            raise ValueError(f"metric={self._metric!r} returned infinite distances for rows of X.")
        # Some metrics are undefined for an all-zero or constant row, which gets the distance 1.
        is_finite = np.isfinite(distances)
        return distances if is_finite.all() else np.where(is_finite, distances, 1.0)


def _select_nearest(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's smallest entries, ascending, and their column indices.

    `distances` has shape (n_rows, n_landmarks), and both results (n_rows, n_neighbors), where
    n_neighbors is ``min(OUTLIER_NEIGHBOR_COUNT + 1, n_landmarks)``.
    """
    count = min(OUTLIER_NEIGHBOR_COUNT + 1, distances.shape[1])
    indices = np.argpartition(distances, count - 1, axis=1)[:, :count]
    nearest = np.take_along_axis(distances, indices, axis=1)
    order = np.argsort(nearest, axis=1)
    return np.take_along_axis(nearest, order, axis=1), np.take_along_axis(indices, order, axis=1)
