"""Labels and scores for any rows, by way of the nearest point of the sample."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..._graph import find_nearest_centers, find_neighbors
from ..._image import get_joint_image
from ..._preprocessing import OutlierDetector, mask_empty_rows
from ..._result import Candidates, FittedRows, Imputations, Labeler
from ..._utils._arrays import (
    convert_to_dense,
    iterate_row_blocks,
    make_transition_matrix,
    map_blocks,
    take_rows,
)
from ..._utils._labels import relabel_by_size
from ..._utils._parallel import limit_to_one_thread
from ..._views import KNNOutlierScorer, PreparedSample
from ._overflow import Overflow
from ._ranking import Ranking, is_large

# Beyond this, a row takes the nearest microcluster mean, which is several times as quick to find as
# the nearest point and differs from it only on the boundaries of microclusters.
_MAX_ROWS_BY_NEAREST_POINT = 20_000
_PROPAGATION_STEPS = 3
_OWN_LABEL_WEIGHT = 0.25  # of a point's label, beside the propagated ones that sum to one
_SAME_POSITION = 1e-6  # of the extent of the points
_MIN_SHORTLIST_PROBABILITY = 1e-4  # at a less probable k, only the best partition is kept


class SampleLabeler(Labeler):
    """The partitions of the sample's points. A row's location is the index of its nearest point.

    It is also the calibrated method's `RowScorer`. If the fitted table has more than
    `_MAX_ROWS_BY_NEAREST_POINT` rows, a location is the medoid of the nearest microcluster instead.

    Attributes
    ----------
    image : ProbabilisticImage
        Of the view that gave the partition at the selected k. Rows are located in that view.
    """

    def __init__(
        self, sample: PreparedSample, ranking: Ranking | Overflow, selected_k: int
    ) -> None:
        self._best_views = [entries[0].view for entries in ranking.entries]
        self.image = ranking.images[self._best_views[selected_k - 1]]
        self._view = get_joint_image(self.image).view
        self.encoder = sample.rows.encoder.encoder
        self.sample_indices = sample.rows.indices
        self.points = self._view.anchors
        self._rows = sample.rows
        self._selected_k = selected_k
        self._min_cluster_fraction = ranking.min_cluster_fraction

        # Parts of the sample rather than all of it, whose matrices are as large as the table.
        self._outlier_scorer = KNNOutlierScorer(sample)
        self._outlier_detector = sample.outlier_detector
        self._unscaled_transform = sample.data.plain.transform
        self._imputer = sample.data.imputer
        self._is_exact = sample.is_exact
        self._is_sparse = sp.issparse(sample.data.exact)
        self._may_be_incomplete = bool(sample.max_missing_fraction) or sample.rows.is_partial

        graphs = {
            view: get_joint_image(ranking.images[view]).graph for view in set(self._best_views)
        }
        self._edges = {
            view: (each.neighbor_indices, each.affinity) for view, each in graphs.items()
        }
        lengths = [None if p > _MIN_SHORTLIST_PROBABILITY else 1 for p in ranking.probabilities]
        self._shortlists = [
            (np.array([ranking.labels(entry) for entry in entries[:length]]), weights[:length])
            for entries, weights, length in zip(
                ranking.entries, ranking.shares, lengths, strict=True
            )
        ]
        self._centers = None
        if sample.rows.table_row_count > _MAX_ROWS_BY_NEAREST_POINT:
            microclusters = get_joint_image(self.image).microclusters
            self._centers = microclusters.compute_means(self.points)
            radii = np.linalg.norm(self.points - self._centers[microclusters.labels], axis=1)
            self._medoids = np.lexsort([radii, microclusters.labels])[microclusters.starts[:-1]]

    def describe_columns(self) -> dict[Any, str]:
        return self._view.describe_columns()

    def check_values(self, table: Any) -> None:
        self._view.source.check_values(table, training=False)

    def encode(self, table: Any, *, scaled: bool = True) -> np.ndarray:
        """Return the rows scaled as in the selected view, or in original units unless `scaled`.

        The result is dense. Sparse rows are projected on the view's axes whatever `scaled` is, and
        so are scaled rows that the view compares by direction.
        """
        view = self._view

        def encode_block(block: Any) -> np.ndarray:
            encoded = self._rows.encoder.transform(block)
            matrix = view.scale(encoded) if scaled else self._unscaled_transform(encoded)
            if sp.issparse(matrix) or (scaled and view.projection.normalizes_rows):
                return view.projection(matrix if scaled else view.scale(encoded))
            return (
                matrix
                if scaled and view.mixes_columns
                else self._rows.encoder.restore_order(matrix)
            )

        return np.vstack([encode_block(block) for _, block in iterate_row_blocks(table)])

    def locate(self, table: Any) -> np.ndarray:
        """Return the index of the point whose labels each row takes, of shape (n_rows,)."""

        def locate_block(block: Any) -> np.ndarray:
            return self._locate_encoded(self._rows.encoder.transform(block))

        with limit_to_one_thread():
            return map_blocks(locate_block, table, np.int16)

    def locate_fitted_rows(self, table: Any) -> FittedRows:
        if self._is_exact and self._centers is None:  # a sampled row is its own point
            locations = np.full(table.shape[0], -1, np.int16)
            locations[self.sample_indices] = np.arange(len(self.sample_indices))
            if len(unsampled := np.flatnonzero(locations < 0)):
                locations[unsampled] = self.locate(take_rows(table, unsampled))
        else:
            locations = self.locate(table)
        excluded = self._rows.excluded_indices
        if len(excluded) or self._may_be_incomplete:  # the sample may have missed similar rows
            excluded = np.append(
                excluded, self._mask_excluded(table, self._outlier_detector).nonzero()
            )
        imputations = self.locate_imputations(table) if self._may_be_incomplete else Imputations()
        return FittedRows(locations, np.unique(excluded), imputations)

    def is_same_location(self, first: np.ndarray, second: np.ndarray) -> bool:
        """Return whether each pair of indexed points coincides, within `_SAME_POSITION`.

        That tolerance is a fraction of the largest coordinate range of `points`.
        """
        differs = first != second  # duplicates of a row are several points at one position
        distances = np.linalg.norm(
            self.points[first[differs]] - self.points[second[differs]], axis=1
        )
        return bool((distances <= _SAME_POSITION * np.ptp(self.points, axis=0).max()).all())

    def get_labels(self, locations: np.ndarray, k: int) -> np.ndarray:
        # In blocks, because indexing widens the indices to eight bytes each.
        point_labels = self._smooth_labels(k)
        return map_blocks(lambda block: point_labels[block[:, 0]], locations[:, None], np.int32)

    def get_point_labels(self, fitted_locations: np.ndarray, k: int) -> np.ndarray:
        return self._smooth_labels(k)

    def get_candidates(self, k_values: np.ndarray) -> Candidates:
        shortlists = [self._shortlists[k - 1] for k in k_values]
        labels = [
            self._reassign_small_clusters(partition) if rank else self._smooth_labels(k)
            for k, (partitions, _) in zip(k_values, shortlists, strict=True)
            for rank, partition in enumerate(partitions)
        ]
        probabilities = [weights / weights.sum() for _, weights in shortlists]
        return Candidates(
            np.array(labels, np.int16),
            np.repeat(k_values, list(map(len, probabilities))),
            np.concatenate(probabilities),
        )

    def make_plane(self) -> pd.DataFrame:
        return self._view.make_plane()

    def propagate_labels(self, one_hot: np.ndarray, k: int) -> np.ndarray:
        neighbor_indices, affinity = self._edges[self._best_views[k - 1]]
        transitions = make_transition_matrix(neighbor_indices, affinity, len(neighbor_indices))
        propagated = one_hot.astype(float)
        for _ in range(_PROPAGATION_STEPS):
            propagated = transitions @ propagated
        return propagated

    def compute_p_values(self, table: Any) -> np.ndarray:
        """Return each row's p-value: the fraction of the sample with at least its outlier score.

        The shape is (n_rows,). An empty row gets 0, and so does a dense row whose fraction of
        missing values exceeds the limit in `KNNOutlierScorer.compute_p_values`.
        """
        return self._outlier_scorer.compute_p_values(table)

    def locate_imputations(self, table: Any) -> Imputations:
        """Return the indices of the rows with missing values, and each imputation's location.

        The result is empty if no row has any, or if the fitted sample has no imputer.
        """
        if self._imputer is None:  # among sparse counts, a missing value is a zero
            return Imputations()
        row_indices, locations = [], []
        for rows, block in iterate_row_blocks(table):
            encoded = convert_to_dense(self._rows.encoder.transform(block))
            if len(incomplete := np.flatnonzero(np.isnan(encoded).any(axis=1))):
                imputed = self._imputer.draw_imputations(encoded[incomplete])
                row_indices.append(rows.start + incomplete)
                locations.append(np.array(list(map(self._locate_encoded, imputed)), np.int16).T)
        return (
            Imputations(np.concatenate(row_indices), np.vstack(locations))
            if locations
            else Imputations()
        )

    def mask_empty_rows(self, table: Any) -> np.ndarray:
        """Mask the rows whose values are all missing or, after a sparse fit, missing or zero."""
        return self._mask_excluded(table, None)

    def mask_outliers(self, table: Any) -> np.ndarray:
        """Mask the rows that are empty, far from the whole sample, or far from every cluster.

        `OutlierDetector.predict` decides the second, and `KNNOutlierScorer.mask_cluster_outliers`
        the third, at the selected k. The shape is (n_rows,).
        """
        is_cluster_outlier = self._outlier_scorer.mask_cluster_outliers(
            self._smooth_labels(self._selected_k), table
        )
        return is_cluster_outlier | self._mask_excluded(table, self._outlier_detector)

    def find_sampled_outliers(self) -> np.ndarray:
        """Return the table indices of sampled rows far from every cluster, and their duplicates.

        `KNNOutlierScorer.mask_cluster_outliers` decides this, at the selected k.
        """
        is_cluster_outlier = self._outlier_scorer.mask_cluster_outliers(
            self._smooth_labels(self._selected_k)
        )
        outlier_indices = self.sample_indices[is_cluster_outlier]
        duplicates, originals = self._rows.duplicates
        return np.append(outlier_indices, duplicates[np.isin(originals, outlier_indices)])

    def _locate_encoded(self, encoded: Any) -> np.ndarray:
        """Return the location of each row that the encoder has transformed, of shape (n_rows,).

        It is the index of the nearest point or, if the fitted table exceeds
        `_MAX_ROWS_BY_NEAREST_POINT` rows, of the medoid of the microcluster with the nearest mean.
        """
        points = self._view.project_encoded(encoded)
        if self._centers is None:
            return find_neighbors(self.points, points, 1)[1][:, 0]
        return self._medoids[find_nearest_centers(points, self._centers)[0]]

    def _mask_excluded(self, table: Any, detector: OutlierDetector | None) -> np.ndarray:
        """Mask the rows that are empty, or that `detector` flags."""

        def mask_block(block: Any) -> np.ndarray:
            encoded = self._rows.encoder.transform(block)
            is_empty = mask_empty_rows(encoded, include_zeros=self._is_sparse)
            return is_empty | detector.predict(encoded) if detector else is_empty

        return map_blocks(mask_block, table, bool)

    def _smooth_labels(self, k: int) -> np.ndarray:
        """Return the top-ranked partition of the points at `k`, after label propagation.

        The labels have shape (n_points,), and the largest cluster is 0. Propagation smooths the
        boundaries of the microclusters, and is discarded if it makes a cluster empty or smaller
        than `_min_cluster_fraction` of the points.
        """
        labels = self._reassign_small_clusters(self._shortlists[k - 1][0][0])
        one_hot = labels[:, None] == np.arange(labels.max() + 1)
        smoothed = (self.propagate_labels(one_hot, k) + _OWN_LABEL_WEIGHT * one_hot).argmax(axis=1)
        keeps_all = is_large(smoothed, self._min_cluster_fraction).sum() == len(np.unique(labels))
        return relabel_by_size(smoothed if keeps_all else labels)

    def _reassign_small_clusters(self, labels: np.ndarray) -> np.ndarray:
        """Return `labels` with each point of a small cluster moved to the nearest large cluster.

        A cluster is small if it has less than `_min_cluster_fraction` of the points. A point takes
        the label of the nearest point in a large cluster, or 0 if there is none. `labels` is not
        modified.
        """
        is_small = ~is_large(labels, self._min_cluster_fraction)[labels]
        if not is_small.any():
            return labels
        labels = labels * ~is_small
        if not is_small.all():
            nearest = find_neighbors(self.points[~is_small], self.points[is_small], 1)[1][:, 0]
            labels[is_small] = labels[~is_small][nearest]
        return labels
