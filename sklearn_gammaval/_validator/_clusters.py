"""The validator's attributes and methods about the clusters and the rows."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

from .._image import ProbabilisticImage
from .._result import (
    HierarchyBuilder,
    RowScorer,
    WeightedPartitions,
    compute_memberships,
    find_neighboring_clusters,
    pool_imputations,
)
from .._utils._labels import encode_labels, get_cluster_labels, is_clustered
from ._config import compute_min_cluster_fraction
from ._state import FittedState, can_predict, can_score_rows, require_result_field

# An empty row gets uniform probabilities, mixed with its own at this weight to preserve the argmax.
_EMPTY_ROW_WEIGHT = 1e-3


class PartitionMixin(FittedState):
    """Outputs derived from the weighted partitions, each computed on access."""

    @available_if(lambda validator: can_score_rows(validator) and can_predict(validator))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each row's probability of belonging to each cluster.

        Available only with ``method="calibrated"``, and only if `predict` is. A row whose values
        are all missing gets nearly uniform probabilities.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_labels_)
            Columns follow `clusters_`. Each row sums to one, and is largest at its label.
        """
        table = self._check_new_rows(X)
        labeler = self._result.labeler
        row_scorer = self._get_row_scorer()
        locations = labeler.locate(table)
        if self._clusterer:
            labels = self._label_rows(table)
        else:  # avoids locating the rows again
            labels = labeler.get_labels(locations, self.n_clusters_)
        memberships = self._compute_point_memberships()
        probabilities = memberships[locations]
        codes = encode_labels(get_cluster_labels(self.labels_), labels)
        most_probable = probabilities.argmax(axis=1)
        # The clusterer's decision boundary can separate a row from its nearest point. The point's
        # largest probability then moves to the row's label.
        mismatched = np.flatnonzero((codes != most_probable) & (codes >= 0))
        probabilities[mismatched, codes[mismatched]] += probabilities[
            mismatched, most_probable[mismatched]
        ]
        probabilities[mismatched, most_probable[mismatched]] = 0
        row_indices, imputed_locations = row_scorer.locate_imputations(table)
        probabilities[row_indices] = pool_imputations(
            memberships, imputed_locations, probabilities[row_indices].argmax(axis=1)
        )
        is_empty = row_scorer.mask_empty_rows(table)
        uniform = 1 / probabilities.shape[1]
        probabilities[is_empty] = uniform + _EMPTY_ROW_WEIGHT * (probabilities[is_empty] - uniform)
        return probabilities

    @available_if(can_score_rows)
    def score_samples(self, X: Any) -> np.ndarray:
        """Compute how typical each row is of the fitted table, as an empirical p-value.

        Available only with ``method="calibrated"``.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The fraction of the fitted rows that are at least as far from their neighbors. About 5%
            of rows from the same distribution score below 0.05. A row in which almost all values
            are missing scores zero.
        """
        table = self._check_new_rows(X)
        return self._get_row_scorer().compute_p_values(table)

    @property
    def partitions_(self) -> WeightedPartitions:
        """The plausible partitions of the fitted rows, with their probabilities."""
        return self._get_result().compute_partitions(len(self.labels_))

    @property
    def clusters_(self) -> pd.DataFrame:
        """Each cluster's ``size``, ``share``, ``stability`` and ``nearest`` cluster, by label.

        The size is its total row weight without outliers, and the share is that over the weight of
        all rows. The stability is `WeightedPartitions.stability`.
        """
        stability = self.partitions_.stability(self.labels_)
        clusters = get_cluster_labels(self.labels_)
        codes = encode_labels(clusters, self.labels_)
        sizes = np.bincount(codes + 1, self._compute_member_weights(), len(clusters) + 1)[1:]
        total_weight = len(codes) if self._weights is None else self._weights.sum()
        nearest = pd.array([None] * len(clusters), "Int64")
        if len(clusters) > 1:
            point_codes, propagated = self._propagate_point_labels()
            points = self._result.labeler.points
            nearest = clusters[
                find_neighboring_clusters(points, propagated, point_codes, len(clusters))
            ]
        columns = {
            "size": sizes.astype(int) if self._weights is None else sizes,
            "share": sizes / total_weight,
            "stability": stability,
            "nearest": nearest,
        }
        return pd.DataFrame(columns, pd.Index(clusters, name="cluster"))

    @property
    def hierarchy_(self) -> pd.DataFrame:
        """The fitted rows' labels at up to five nested levels, one of which is `labels_`.

        Each column is a level, named by its number of clusters, from coarse to fine.
        """
        result = self._get_result()
        clusters = get_cluster_labels(self.labels_)
        min_cluster_fraction = compute_min_cluster_fraction(
            self._inference_parameters["min_cluster_size"], len(self.labels_), self._weights
        )
        builder = HierarchyBuilder(
            result.labeler,
            result.posterior,
            self._fitted_rows.locations,
            self._compute_member_weights(),
            min_cluster_fraction,
        )
        levels = builder.build_levels(encode_labels(clusters, self.labels_), self.partitions_)
        levels[len(clusters)] = self.labels_  # a clusterer's labels need not be indices
        return pd.DataFrame(levels).sort_index(axis=1).rename_axis(columns="k")

    @property
    def probabilities_(self) -> np.ndarray:
        """The estimated probability that each fitted row's label is correct, shape (n_samples,).

        It is zero for noise and for rows excluded from the fit. Raises AttributeError unless the
        method is "calibrated".
        """
        self._get_row_scorer()
        codes = encode_labels(get_cluster_labels(self.labels_), self.labels_)
        if (codes < 0).all():
            return np.zeros(len(codes))
        memberships = self._compute_point_memberships()
        locations, excluded_indices, (row_indices, imputed_locations) = self._fitted_rows
        confidence = memberships[locations, codes]
        confidence[row_indices] = pool_imputations(
            memberships, imputed_locations, codes[row_indices]
        ).max(axis=1)
        confidence[codes < 0] = confidence[excluded_indices] = 0
        return confidence

    @property
    def outliers_(self) -> np.ndarray:
        """A mask of the fitted rows that are noise, empty or far from every cluster.

        Its shape is (n_samples,). Raises AttributeError unless the method is "calibrated".
        """
        outlier_indices = self._get_row_scorer().find_sampled_outliers()
        is_outlier = ~is_clustered(self.labels_)
        is_outlier[self._fitted_rows.excluded_indices] = is_outlier[outlier_indices] = True
        return is_outlier

    @property
    def image_(self) -> ProbabilisticImage:
        """The probabilistic image of the selected view.

        Raises AttributeError unless the method is "calibrated".
        """
        return require_result_field(self._get_result().image, "image_", "calibrated")

    @property
    def embedding_(self) -> pd.DataFrame:
        """The 2D coordinates of the sampled rows in the selected view, indexed by row number."""
        labeler = self._get_result().labeler
        embedding = labeler.make_plane().set_axis(pd.Index(labeler.sample_indices, name="row"))
        return embedding[~embedding.index.duplicated()].sort_index()

    def _get_row_scorer(self) -> RowScorer:
        """Return the result's row scorer, and raise AttributeError if the method has none."""
        return require_result_field(
            self._get_result().row_scorer, "A score of single rows", "calibrated"
        )

    def _propagate_point_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's cluster index, and P(a random walk from it ends in each cluster).

        The indices refer to `clusters_`, with -1 for noise. The shapes are (n_points,) and
        (n_points, n_clusters).
        """
        labeler = self._result.labeler
        if self._clusterer:
            labels = self.labels_[labeler.sample_indices]
        else:
            labels = labeler.get_point_labels(self._fitted_rows.locations, self.n_clusters_)
        clusters = get_cluster_labels(self.labels_)
        codes = encode_labels(clusters, labels)
        one_hot = codes[:, None] == np.arange(len(clusters))
        return codes, labeler.propagate_labels(one_hot, self.n_clusters_)

    def _compute_point_memberships(self) -> np.ndarray:
        """Return P(cluster | point), of shape (n_points, n_clusters)."""
        codes, propagated = self._propagate_point_labels()
        return compute_memberships(self.partitions_, self._result.labeler.points, propagated, codes)
