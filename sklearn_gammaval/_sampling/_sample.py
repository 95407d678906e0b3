"""A weighted sample of a table's rows."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._table import TableEncoder, convert_sparse_frame
from .._utils._arrays import take_rows
from ._columns import OrderedEncoder, order_encoder
from ._duplicates import (
    MIDPOINT_OFFSET,
    compute_effective_row_count,
    draw_systematic_sample,
    merge_duplicates,
)

MAX_SAMPLE_SIZE = 4000
# Up to this column count the sample size doubles: searches are cheap, and fine structure matters.
_MAX_LOW_DIMENSION = 3
# Duplicates are merged in a pool of this many samples, or of this many entries if that is more.
_POOL_SIZE_IN_SAMPLES = 4
_MIN_POOL_ENTRY_COUNT = 2**20


@dataclass(frozen=True)
class RowSample:
    """The rows that inference uses, drawn in proportion to their weights.

    Attributes
    ----------
    encoder : OrderedEncoder
        Converts rows of the table to the sample's columns.
    indices : ndarray of shape (n_points,)
        The table row index of each point. A row with a large weight occurs several times.
    table_row_count : int
        The number of rows in the whole table.
    duplicates : ndarray of shape (2, n_duplicates)
        The indices of the duplicate rows, and the index of the first occurrence of each. In a
        large table, only the rows that `_draw_pool` selects are compared.
    is_partial : bool
        Whether the effective row count exceeds the sample size limit, or `_draw_pool` omitted rows.
    excluded_indices : ndarray of shape (n_excluded,)
        Rows that were drawn, and then removed as empty or as outliers.
    notes : tuple of str
        Descriptions of the table-level preprocessing, for ``summary()``.
    """

    encoder: OrderedEncoder
    indices: np.ndarray
    table_row_count: int
    duplicates: np.ndarray
    is_partial: bool
    excluded_indices: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))
    notes: tuple[str, ...] = ()

    def add_note(self, note: str) -> Self:
        """Return a copy with `note` appended to `notes`."""
        return replace(self, notes=(*self.notes, note))

    def exclude_points(self, matrix: Any, is_excluded: np.ndarray, reason: str) -> tuple[Self, Any]:
        """Return this sample and its `matrix` without the points in the mask `is_excluded`.

        `matrix` has shape (n_points, n_columns). `reason` is the adjective in the added note, as in
        "3 empty rows excluded". Both are returned unchanged if fewer than 2 points would remain.
        """
        if not is_excluded.any() or np.sum(~is_excluded) < 2:
            return self, matrix
        excluded = self.indices[is_excluded]
        count = len(set(excluded))
        sample = replace(
            self.add_note(f"{count:,} {reason} row{'s' * (count > 1)} excluded"),
            indices=self.indices[~is_excluded],
            excluded_indices=np.append(self.excluded_indices, excluded),
        )
        return sample, matrix[~is_excluded]


def draw_sample(
    table: Any,
    encoder: TableEncoder,
    weights: np.ndarray | None,
    rng: np.random.Generator,
    *,
    reorder_columns: bool,
) -> tuple[RowSample, Any]:
    """Return a sample of a checked table, and its encoded rows of shape (n_points, n_columns).

    Rows are drawn in proportion to `weights`, None or of shape (n_rows,). There are at most
    `MAX_SAMPLE_SIZE` points, or twice that for up to `_MAX_LOW_DIMENSION` encoded columns.
    With `reorder_columns`, the columns are put in a canonical order that depends on their values,
    and the empty columns of a wide sparse table are omitted.
    """
    table = convert_sparse_frame(table)
    row_count = table.shape[0]
    column_count = len(encoder.parser_.sources)
    max_size = MAX_SAMPLE_SIZE * (2 if column_count <= _MAX_LOW_DIMENSION else 1)
    pool_size = max(_POOL_SIZE_IN_SAMPLES * max_size, _MIN_POOL_ENTRY_COUNT // column_count)
    pool, weights = _draw_pool(row_count, weights, pool_size, rng)
    pooled = table if len(pool) == row_count else take_rows(table, pool)
    ordered_encoder, blocks = order_encoder(encoder, pooled, weights, reorder=reorder_columns)
    first_indices, weights, distinct_index = merge_duplicates(blocks, weights)
    is_duplicate = first_indices[distinct_index] != np.arange(len(pool))

    effective_count = len(weights)
    if (weights != 1).any():
        distinct = ordered_encoder.transform_rows(
            pooled, first_indices[: _POOL_SIZE_IN_SAMPLES * max_size]
        )
        effective_count = compute_effective_row_count(distinct, weights)
    offset = rng.random() if effective_count > max_size else MIDPOINT_OFFSET
    drawn = draw_systematic_sample(weights, min(effective_count, max_size), offset)
    sample = RowSample(
        ordered_encoder,
        indices=pool[first_indices[drawn]],
        table_row_count=row_count,
        duplicates=np.array(
            [pool[is_duplicate], pool[first_indices[distinct_index[is_duplicate]]]]
        ),
        is_partial=effective_count > max_size or len(pool) < row_count,
    )
    if min(len(first_indices), effective_count) > max_size:
        sample = sample.add_note(f"inferred from {max_size:,} of {row_count:,} rows")
    return sample, ordered_encoder.transform_rows(table, sample.indices)


def _draw_pool(
    row_count: int, weights: np.ndarray | None, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and weights of the rows with non-zero weight, subsampled to `size`.

    Both results have shape (n_pooled,). Weighted rows are subsampled with replacement, and their
    draw counts become their weights. If `weights` is None, each row has a weight of 1.
    """
    if weights is None:
        fits_in_pool = row_count <= size
        rows = np.arange(row_count) if fits_in_pool else np.sort(rng.choice(row_count, size, False))
        return rows, np.ones(len(rows))
    if np.count_nonzero(weights) <= size:
        rows = np.flatnonzero(weights)
        return rows, weights[rows]
    draws = rng.choice(row_count, size, p=weights / weights.sum())
    rows, draw_counts = np.unique(draws, return_counts=True)
    return rows, draw_counts.astype(float)
