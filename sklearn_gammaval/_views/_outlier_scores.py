"""Nearest-neighbor outlier scores and p-values of rows, relative to the sample."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._graph import (
    OUTLIER_NEIGHBOR_COUNT,
    Neighbors,
    OutlierMeasure,
    compute_outlier_scores,
    exclude_self,
    find_neighbors,
    score_reference_rows,
)
from .._preprocessing import mask_empty_rows
from .._utils._arrays import (
    convert_to_dense,
    get_stored_values,
    iterate_row_blocks,
    map_blocks,
    normalize_rows,
    replace_values,
    scale_columns,
)
from .._utils._numerics import EPSILON, MAX_ABS_COORDINATE, make_fixed_rng
from ._source import PreparedSample

_MAX_COLUMN_COUNT = 64
_MIN_TOLERATED_MISSING_FRACTION = 0.5
_CLUSTER_OUTLIER_RATIO = (
    2.5  # times the baseline outlier score, and times a cluster's median radius
)
_BASELINE_SCORE_QUANTILE = 0.8


class KNNOutlierScorer:
    """Compares a row's distance from its neighbors with that of the sample's own rows.

    All columns are used, regardless of the selected view: an extreme value matters even in a column
    that does not affect the clusters. High-dimensional rows are reduced by a random projection,
    because principal axes would overfit the sample.
    """

    def __init__(self, sample: PreparedSample) -> None:
        """Embed the points of `sample` as the reference for neighbor searches."""
        plain = sample.data.plain
        units = plain.deviation
        if len(units) > _MAX_COLUMN_COUNT:  # do not inflate near-constant columns
            units = np.maximum(units, np.median(units))
        self._factors = plain.feature_weights / units
        if sample.source.has_common_unit:
            self._factors = np.full_like(self._factors, 1 / plain.deviation.max())
        self._encoder = sample.rows.encoder
        self._transform = plain.transform
        self._is_counts = sample.is_counts
        self._is_angular = sample.source.config.is_angular
        self._max_missing_fraction = max(
            sample.max_missing_fraction, _MIN_TOLERATED_MISSING_FRACTION
        )
        blocks = iterate_row_blocks(sample.data.exact)
        self._points = np.vstack([self._embed(block) for _, block in blocks])

    def compute_p_values(self, table: Any) -> np.ndarray:
        """Return the outlier p-values, of shape (n_rows,), of the rows of a checked `table`.

        A p-value is the fraction of the sample whose outlier score is at least as high. It is 0 for
        an empty row, and for a dense row whose fraction of missing values exceeds both
        `_MIN_TOLERATED_MISSING_FRACTION` and the sample's maximum.
        """
        measure = self._transform.get_outlier_measure() or self._make_coordinate_measure()
        reference_scores = np.sort(measure.reference_scores)

        def compute_block(block: Any) -> np.ndarray:
            encoded = self._encoder.transform(block)
            ranks = np.searchsorted(
                reference_scores, measure.compute_scores(encoded) * (1 - EPSILON)
            )
            p_values = 1 - ranks / len(reference_scores)
            p_values[mask_empty_rows(encoded, include_zeros=self._is_counts)] = 0
            if not sp.issparse(encoded):  # imputation would make such a row look typical
                p_values[np.isnan(encoded).mean(axis=1) > self._max_missing_fraction] = 0
            return p_values

        return map_blocks(compute_block, table, float)

    def mask_cluster_outliers(self, point_labels: np.ndarray, table: Any = None) -> np.ndarray:
        """Return a mask of the rows of a checked `table` that are far from every cluster.

        If `table` is None, the mask is of the sample's points, whose cluster labels are
        `point_labels`, of shape (n_points,). Such a row's outlier score exceeds
        `_CLUSTER_OUTLIER_RATIO` times the `_BASELINE_SCORE_QUANTILE` of the sample's scores. Its
        mean neighbor distance also exceeds that multiple of the radius of its neighbors' clusters
        (median distance to the median), which excludes cluster tails.
        """
        sample_neighbors = self._find_neighbors(self._points)
        local_scales, reference_scores = score_reference_rows(sample_neighbors)
        baseline_score = np.quantile(reference_scores, _BASELINE_SCORE_QUANTILE) or np.inf
        points = pd.DataFrame(self._points)
        radii = np.linalg.norm(points - points.groupby(point_labels).transform("median"), axis=1)
        cluster_radii = pd.Series(radii).groupby(point_labels).transform("median").to_numpy()

        def mask_by_neighbors(neighbors: Neighbors) -> np.ndarray:
            distances, indices = exclude_self(neighbors)
            widths = np.median(_CLUSTER_OUTLIER_RATIO * cluster_radii[indices], axis=1)
            scores = compute_outlier_scores(neighbors, local_scales)
            return (distances.mean(axis=1) > widths) & (
                scores > _CLUSTER_OUTLIER_RATIO * baseline_score
            )

        def mask_block(block: Any) -> np.ndarray:
            return mask_by_neighbors(self._find_encoded_neighbors(self._encoder.transform(block)))

        if table is None:
            return mask_by_neighbors(sample_neighbors)
        return map_blocks(mask_block, table, bool)

    def _make_coordinate_measure(self) -> OutlierMeasure:
        """Return an `OutlierMeasure` on the Euclidean distances between outputs of `_embed`."""
        local_scales, reference_scores = score_reference_rows(self._find_neighbors(self._points))
        return OutlierMeasure(
            reference_scores,
            lambda rows: compute_outlier_scores(self._find_encoded_neighbors(rows), local_scales),
        )

    def _find_encoded_neighbors(self, encoded: Any) -> Neighbors:
        """Return the distances and indices of the sample's points nearest to `encoded` rows."""
        return self._find_neighbors(self._embed(self._transform(encoded)))

    def _find_neighbors(self, queries: np.ndarray) -> Neighbors:
        """Return the distances and indices of the sample's points nearest to embedded `queries`.

        Each query gets up to ``OUTLIER_NEIGHBOR_COUNT + 1``, since one may be the query itself.
        """
        count = min(OUTLIER_NEIGHBOR_COUNT + 1, len(self._points))
        return find_neighbors(self._points, queries, count)

    def _embed(self, matrix: Any) -> np.ndarray:
        """Return preprocessed rows as dense points, of shape (n_rows, <= `_MAX_COLUMN_COUNT`).

        Counts become unit-length rows of square roots, rows under the cosine metric get unit
        length, and other columns are multiplied by `_factors`. A wider matrix is then reduced by a
        count sketch. NaN becomes 0, and magnitudes are clipped to `MAX_ABS_COORDINATE`.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            if self._is_counts:
                matrix = replace_values(matrix, np.sqrt(abs(get_stored_values(matrix))))
            if self._is_counts or self._is_angular:
                matrix = normalize_rows(matrix)
            else:
                matrix = scale_columns(matrix, self._factors)
            if matrix.shape[1] > _MAX_COLUMN_COUNT:
                matrix = matrix @ _make_count_sketch(matrix.shape[1])
        return np.clip(
            np.nan_to_num(convert_to_dense(matrix)), -MAX_ABS_COORDINATE, MAX_ABS_COORDINATE
        )


def _make_count_sketch(n_columns: int) -> sp.csr_array:
    """Return a count sketch: a sparse random projection with one signed entry per column.

    Its shape is (n_columns, `_MAX_COLUMN_COUNT`).
    """
    signs = make_fixed_rng().choice([-1.0, 1.0], n_columns)
    return sp.csr_array((signs, np.arange(n_columns) % _MAX_COLUMN_COUNT, np.arange(n_columns + 1)))
