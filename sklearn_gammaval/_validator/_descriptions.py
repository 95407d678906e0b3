"""The validator's descriptions of its clusters."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, column_or_1d

from .._result import describe_clusters
from .._table import TableEncoder, TableParser, check_table
from .._utils._labels import count_clusters, encode_labels, get_cluster_labels
from .._utils._pipelines import is_table
from ._row_order import align_labels, is_reordered
from ._state import FittedState, can_predict


class DescriptionMixin(FittedState):
    """Pairs labels with the rows of a table, and describes the clusters in its columns."""

    def describe_clusters(
        self,
        X: Any,
        labels: ArrayLike | None = None,
        *,
        n_top: int | None = 5,
        feature_names: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Describe what distinguishes each cluster, in the input columns, units and categories.

        Empty rows and outliers are excluded, unless `labels` differs from `labels_` and from every
        ``labels_at(k)``. Missing values are ignored. Raises ValueError if the fitted labels cannot
        be paired with the rows of `X`, for example because those are reordered.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The fitted table or, if the validator can predict, new rows. With `labels`, or
            after a fit on distances, it may have any columns.
        labels : array-like of shape (n_samples,) or None, default=None
            The cluster of each row. Pass `labels_` to describe the clusters by the table as it was
            before a pipeline's steps, or ``labels_at(k)`` for another k. A Series is aligned
            with the index of `X`.
        n_top : int or None, default=5
            The number of columns to list for each cluster. None lists every column and level.
        feature_names : array-like of str or None, default=None
            Names for the columns of an array or a sparse matrix, such as a vocabulary.

        Returns
        -------
        DataFrame
            A row for each ``cluster`` and ``column``, the most distinctive first. ``value`` is the
            cluster's mean, or its fraction of rows with a category's ``level``, and ``overall`` is
            the same for the whole table. ``effect`` is their difference in standard deviations. For
            count data, such as word counts, values are proportions of the counts and ``effect`` is
            their log2 ratio, which ``attrs["is_log_ratio"]`` records. ``description`` is the same
            as text.
        """
        check_is_fitted(self)
        if n_top is not None:
            check_scalar(n_top, "n_top", Integral, min_val=1)
        row_labels, weights = self._pair_labels_with_rows(X, labels)
        allow_other_columns = labels is not None or self._config.preprocessing.is_pairwise
        table, parser, names = self._parse_described_table(
            X, allow_other_columns=allow_other_columns
        )
        row_count, column_count = table.shape
        if row_count != len(row_labels):
            raise ValueError(f"X has {row_count} rows, but there are labels for {len(row_labels)}.")
        if feature_names is not None:
            names = list(np.asarray(feature_names))
            if len(names) != column_count:
                raise ValueError(
                    f"feature_names has {len(names)} names for {column_count} columns."
                )
        clusters = get_cluster_labels(row_labels)
        codes = encode_labels(clusters, row_labels)
        return describe_clusters(table, parser, names, codes, clusters, weights, n_top)

    def _pair_labels_with_rows(self, X: Any, labels: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels and weights of the rows of `X`, each of shape (n_samples,).

        If `labels` is None, they are `labels_`, or predictions if `X` is not the fitted table. An
        outlier's weight is zero, but `labels` that are not a fitted partition give every row weight
        one. Raises ValueError if fitted labels would be paired with other rows or another order.
        """
        is_misaligned = is_reordered(X, self._index_hashes)
        row_labels = self.labels_
        if labels is not None:
            row_labels = column_or_1d(align_labels(labels, X))
            if not self._is_fitted_partition(row_labels):
                return row_labels, np.ones(len(row_labels))
            is_misaligned &= not isinstance(labels, pd.Series)
        elif not self._config.preprocessing.is_pairwise:
            table = self._check_new_rows(X)
            loses_weights = is_misaligned and self._weights is not None
            is_misaligned = not self._is_fitted_table(table)
            if is_misaligned and can_predict(self) and not loses_weights:
                weights = np.ones(table.shape[0])
                if row_scorer := self._result.row_scorer:
                    weights[row_scorer.mask_outliers(table)] = 0
                return self._label_rows(table), weights
        if is_misaligned:
            raise ValueError(
                "X does not hold the fitted rows in their fitted order, so labels_ would be paired "
                "with the wrong rows. Pass the table as it was in fit, or pass labels as a Series "
                "with the index of the fitted table."
            )
        return row_labels, self._compute_member_weights()

    def _is_fitted_partition(self, labels: np.ndarray) -> bool:
        """Return whether `labels` equal `labels_`, or `labels_at(k)` for some k."""
        if np.array_equal(labels, self.labels_):
            return True
        k = count_clusters(labels)
        if len(labels) != len(self.labels_) or k not in self._result.posterior.k_values:
            return False
        return np.array_equal(
            labels, self._result.labeler.get_labels(self._fitted_rows.locations, k)
        )

    def _parse_described_table(
        self, X: Any, *, allow_other_columns: bool
    ) -> tuple[Any, TableParser, Sequence[Any]]:
        """Return the validated table to describe, its parser, and its column names.

        If `X` is a table, and `allow_other_columns` is set or the estimator is a pipeline, `X`
        keeps its own columns and gets a new parser. Otherwise the table is the input of the last
        step, with the fitted parser; a pipeline's vectorizer then supplies the names, if it has one
        for each column.
        """
        parser = self.encoder_.parser_
        is_pipeline = isinstance(self.estimator_, Pipeline)
        if (allow_other_columns or is_pipeline) and is_table(X, self.estimator_):
            X = self._clusterer.select_inputs(X) if self._clusterer and hasattr(X, "columns") else X
            table = check_table(None, X, reset=False)
            names = list(getattr(table, "columns", range(table.shape[1])))
            columns = self.encoder_.columns or {}
            # With other columns, a declaration by index would apply to the wrong one.
            if names != list(parser.column_names):
                columns = {
                    name: columns[name]
                    for name in names
                    if isinstance(name, str) and name in columns
                }
            parser = TableEncoder(columns).fit(table).parser_
            return table, parser, parser.column_names
        table = self._check_new_rows(X)
        if is_pipeline:  # the leading steps create the columns, for example from documents
            steps = (step for _, step in reversed(self.estimator_.steps[:-1]))
            vectorizer = next((step for step in steps if hasattr(step, "vocabulary_")), None)
            if (
                vectorizer
                and len(vocabulary := vectorizer.get_feature_names_out()) == table.shape[1]
            ):
                return table, parser, list(vocabulary)
        return table, parser, parser.column_names
