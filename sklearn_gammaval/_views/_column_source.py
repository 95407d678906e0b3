"""Views of a table whose rows are compared through their columns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._preprocessing import (
    MAX_NARROW_COLUMN_COUNT,
    MIN_WIDE_COLUMN_COUNT,
    ColumnTransform,
    OutlierDetector,
    PreprocessedRows,
    RobustStatistics,
    compute_nonzero_fraction,
    convert_to_sparse,
    find_rare_indicators,
    find_uninformative_columns,
    is_counts,
    is_memberships,
    is_one_hot_table,
    mask_binary_columns,
    preprocess_rows,
)
from .._sampling import RowSample, add_rare_groups, draw_sample
from .._table import DropReason, TableEncoder, copy_without_columns, fit_encoder
from .._utils._arrays import convert_to_dense
from ._column_geometries import generate_column_geometries
from ._geometry import Geometry
from ._metrics import warn_if_distance_matrix
from ._source import PreparedSample, ViewSource

_MAX_SPARSE_FRACTION = 0.3  # of non-zero entries, in a wide table that stays sparse


class ColumnSource(ViewSource):
    """A table of features, under the Euclidean or the cosine metric."""

    def check_values(self, table: Any, *, training: bool) -> None:
        if training and not self.config.is_angular:
            warn_if_distance_matrix(table)

    def prepare_sample(self, table: Any, weights: np.ndarray | None) -> PreparedSample:
        """Return a preprocessed sample of `table`, whose encoder drops uninformative columns.

        No such column is dropped from counts or a sparse sample, or if every column is
        uninformative.
        """
        encoder = fit_encoder(table, self.config.columns, weights)
        sample = self._prepare_with_encoder(table, encoder, weights)
        if sp.issparse(sample.data.exact) or sample.is_counts:
            return sample
        ordered_encoder = sample.rows.encoder
        reasons = find_uninformative_columns(
            sample.data, ordered_encoder, len(set(sample.rows.indices))
        )
        if len(reasons) == len(
            ordered_encoder.sources
        ):  # `cleaned` is constant, so there are no clusters
            return replace(sample, data=replace(sample.data, plain=sample.data.cleaned))
        sources = ordered_encoder.sources.tolist()
        # An input column is kept if any of its output columns is informative.
        required = {source for index, source in enumerate(sources) if index not in reasons}
        dropped = {
            sources[j]: reason for j, reason in reasons.items() if sources[j] not in required
        }
        if not dropped:
            return sample
        del sample  # free its matrices before the next sample is allocated
        reduced = copy_without_columns(ordered_encoder.encoder, dropped)
        return self._prepare_with_encoder(table, reduced, weights)

    def generate_geometries(self, sample: PreparedSample) -> Iterator[Geometry]:
        return generate_column_geometries(sample)

    def _prepare_with_encoder(
        self, table: Any, encoder: TableEncoder, weights: np.ndarray | None
    ) -> PreparedSample:
        """Return a sample in the columns of `encoder`, preprocessed as sparse or as dense.

        Empty rows and outliers are excluded, and the rare indicators of a wide one-hot table are
        dropped. Rare groups are added only if `weights` is None.
        """
        rng = np.random.default_rng(self.config.seed)
        rows, matrix = draw_sample(table, encoder, weights, rng, reorder_columns=True)
        is_numeric = not rows.encoder.categorical.any()
        if is_numeric and is_memberships(matrix):
            return self._prepare_sparse(rows, matrix, has_memberships=True)
        is_wide = matrix.shape[1] > MIN_WIDE_COLUMN_COUNT
        if is_numeric and is_wide and compute_nonzero_fraction(matrix) < _MAX_SPARSE_FRACTION:
            if not is_one_hot_table(matrix):
                return self._prepare_sparse(rows, matrix, has_memberships=False)
            if len(rare := find_rare_indicators(matrix, rows.encoder.undeclared)):
                dropped = dict.fromkeys(
                    rows.encoder.sources[rare].tolist(), DropReason.RARE_INDICATOR
                )
                return self._prepare_with_encoder(
                    table, copy_without_columns(encoder, dropped), weights
                )
            is_numeric = False

        matrix = convert_to_dense(matrix)
        missing_fractions = np.isnan(matrix).mean(axis=1)
        is_empty = missing_fractions == 1
        rows, matrix = rows.exclude_points(matrix, is_empty, "empty")
        missing_fractions = missing_fractions[~is_empty]
        if has_missing := missing_fractions.any():
            rows = rows.add_note(
                f"missing values ({missing_fractions.mean():.1%}) imputed from similar rows"
            )
        has_counts = is_numeric and is_counts(np.nan_to_num(matrix) if has_missing else matrix)
        statistics = RobustStatistics.from_matrix(matrix)
        detector = None
        # For counts and for the cosine metric, a large norm does not make a row an outlier.
        is_length_meaningful = not (has_counts or self.config.is_angular)
        if is_length_meaningful and len(continuous := np.flatnonzero(~mask_binary_columns(matrix))):
            detector = OutlierDetector(statistics, continuous, convert_to_dense)
            if weights is None:
                rows, matrix = add_rare_groups(rows, matrix, table, detector, rng)
            rows, matrix = rows.exclude_points(matrix, detector.fit_predict(matrix), "isolated")
        # The cosine metric on numeric columns uses the unmodified values.
        keeps_values = self.config.is_angular and not rows.encoder.categorical.any()
        keeps_values |= has_counts and matrix.shape[1] > MAX_NARROW_COLUMN_COUNT
        data = preprocess_rows(
            matrix,
            statistics,
            rows.encoder,
            dequantize=not self.config.is_angular,
            clean=not keeps_values,
        )
        max_missing_fraction = missing_fractions.max(initial=0)
        return PreparedSample(
            self, rows, data, detector, has_counts, max_missing_fraction=max_missing_fraction
        )

    def _prepare_sparse(
        self, rows: RowSample, matrix: Any, *, has_memberships: bool
    ) -> PreparedSample:
        """Return a sample that holds `matrix` as CSR, with 0 for NaN and without all-zero rows.

        No other preprocessing is applied. `has_memberships` sets both `is_memberships` and
        `is_counts`. All-zero rows are kept if fewer than two others remain.
        """
        matrix = convert_to_sparse(matrix)
        rows, matrix = rows.exclude_points(matrix, np.diff(matrix.indptr) == 0, "empty")
        return PreparedSample(
            self,
            rows,
            PreprocessedRows.from_unprocessed(ColumnTransform(), matrix),
            is_counts=has_memberships or is_counts(matrix),
            is_memberships=has_memberships,
        )
