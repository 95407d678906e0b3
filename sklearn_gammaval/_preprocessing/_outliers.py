"""Outlier detection: isolated distant rows are outliers, but a compact distant group is not."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._graph import find_neighbors
from .._utils._arrays import hash_rows
from ._robust import RobustStatistics

_MIN_ROW_COUNT = 20  # fewer rows give no reliable inlier radius
_INLIER_QUANTILE = 0.85
_DISTANT_RADIUS_RATIO = 2.0  # times the radius at `_INLIER_QUANTILE`
_COMPACTNESS_RATIO = 0.15
_NEIGHBOR_SPACING_RATIO = 2.5  # times the median neighbor distance, which grows with dimension
SPACING_PROBE_COUNT = 100
_MAX_COLUMN_COUNT = 8000  # more columns do not improve the detection

GROUP_NEIGHBOR_COUNT = 10
_SMALL_GROUP_SIZE = 3  # a row and its two nearest neighbors


class OutlierDetector:
    """Detects the rows that are distant from the median and have no close neighbors."""

    def __init__(
        self,
        statistics: RobustStatistics,
        continuous_columns: np.ndarray,
        transform: Callable[[Any], np.ndarray],
    ) -> None:
        """Create an unfitted detector for the columns at the indices `continuous_columns`.

        `transform` maps encoded rows to the dense matrix that `statistics` describes. Of more than
        `_MAX_COLUMN_COUNT` columns, an evenly spaced subset is used.
        """
        continuous_columns = continuous_columns[:: 1 + len(continuous_columns) // _MAX_COLUMN_COUNT]
        self._statistics = statistics.take_columns(continuous_columns)
        self._continuous_columns = continuous_columns
        self._transform = transform
        self._distant_radius = np.inf
        self._neighbor_radius = 0.0
        self._distant_inliers = np.empty((0, len(continuous_columns)))

    def standardize_continuous(self, matrix: np.ndarray) -> np.ndarray:
        """Return the robust z-scores of the continuous columns, with 0 for a missing value.

        `matrix` has shape (n_rows, n_columns), and the result (n_rows, n_continuous_columns).
        """
        uses_all_columns = len(self._continuous_columns) == matrix.shape[1]
        standardized = self._statistics.standardize(
            matrix if uses_all_columns else matrix[:, self._continuous_columns]
        )
        standardized[np.isnan(standardized)] = 0
        return standardized

    def fit_predict(self, matrix: np.ndarray) -> np.ndarray:
        """Fit to `matrix`, of shape (n_rows, n_columns), and return its outlier mask (n_rows,).

        A row is distant if the norm of its z-scores exceeds `_DISTANT_RADIUS_RATIO` times the
        `_INLIER_QUANTILE` of those norms. A distant row is an outlier unless it lies in a compact
        group of distinct rows, or occurs at least `GROUP_NEIGHBOR_COUNT` times. With fewer than
        `_MIN_ROW_COUNT` distinct rows, nothing is fitted and no row is an outlier.
        """
        offsets = self.standardize_continuous(matrix)
        _, first_indices, inverse, duplicate_counts = np.unique(
            hash_rows(offsets), True, True, True
        )
        offsets = offsets[first_indices]
        is_outlier = np.zeros(len(first_indices), bool)
        if len(offsets) < _MIN_ROW_COUNT:
            return is_outlier[inverse]
        radii = np.linalg.norm(offsets, axis=1)
        self._distant_radius = _DISTANT_RADIUS_RATIO * np.quantile(radii, _INLIER_QUANTILE)
        distant = np.flatnonzero(radii > self._distant_radius)
        if len(distant):
            probes = offsets[:SPACING_PROBE_COUNT]
            spacing = np.median(find_neighbors(offsets, probes, _SMALL_GROUP_SIZE)[0][:, -1])
            self._neighbor_radius = max(
                _NEIGHBOR_SPACING_RATIO * spacing, self._distant_radius / _DISTANT_RADIUS_RATIO / 2
            )
            distances, neighbors = find_neighbors(
                offsets, offsets[distant], GROUP_NEIGHBOR_COUNT + 1
            )
            second_distance = distances[:, _SMALL_GROUP_SIZE - 1]
            tenth_distance = distances[:, GROUP_NEIGHBOR_COUNT]
            in_large_group = tenth_distance < _COMPACTNESS_RATIO * radii[distant]
            in_small_group = second_distance < _COMPACTNESS_RATIO * tenth_distance
            is_outlier[distant] = ~(
                in_large_group | in_small_group | (second_distance <= self._neighbor_radius)
            )
            # A distant row is an outlier if it or one of its two nearest neighbors was flagged
            # above, unless it occurs at least `GROUP_NEIGHBOR_COUNT` times.
            is_outlier[distant] = is_outlier[neighbors[:, :_SMALL_GROUP_SIZE]].any(axis=1) & (
                duplicate_counts[distant] < GROUP_NEIGHBOR_COUNT
            )
            self._distant_inliers = offsets[distant[~is_outlier[distant]]]
        return is_outlier[inverse]

    def predict(self, encoded: Any) -> np.ndarray:
        """Return the outlier mask, of shape (n_rows,), of the `encoded` rows.

        An outlier is distant, as defined in `fit_predict`, and not near any fitted row that was
        distant but not an outlier. An unfitted detector returns all False.
        """
        offsets = self.standardize_continuous(self._transform(encoded))
        radii = np.linalg.norm(offsets, axis=1)
        is_outlier = radii > self._distant_radius
        if is_outlier.any() and len(self._distant_inliers):
            distances = find_neighbors(self._distant_inliers, offsets[is_outlier], 1)[0]
            is_outlier[is_outlier] = distances[:, 0] > np.maximum(
                _COMPACTNESS_RATIO * radii[is_outlier], self._neighbor_radius
            )
        return is_outlier
