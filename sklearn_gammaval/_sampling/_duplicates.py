"""Merging of duplicate rows into weights, and sampling in proportion to the weights.

Duplicate rows are equivalent to one row with their total `sample_weight`. Rows are then drawn in
proportion to their weights, so later stages handle neither duplicates nor weights.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._preprocessing import MAX_DISCRETE_LEVEL_COUNT, compute_lattice_fraction, is_memberships
from .._utils._arrays import convert_to_dense, hash_rows
from .._utils._numerics import make_fixed_rng

_SORT_KEY_COLUMN_COUNT = 2
_MAX_EXACT_INTEGER = 2**53
MIDPOINT_OFFSET = 0.5  # draws from the middle of each sampling interval


def merge_duplicates(blocks: Iterable[Any], weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return (first_indices, total_weights, inverse) for the distinct rows of the row `blocks`.

    For each distinct row, first_indices holds its first row index and total_weights its summed
    `weights`, both of shape (n_distinct,). inverse maps each row to its distinct row; it and
    `weights` have shape (n_rows,).

    The distinct rows are sorted and then permuted with a constant seed. Their order is therefore
    independent of the table's row order, and robust to changes of unit and to rounding errors.
    """
    keys = [
        (hash_rows(block), convert_to_dense(block[:, :_SORT_KEY_COLUMN_COUNT]).copy())
        for block in blocks
    ]
    hashes, sort_keys = map(np.concatenate, zip(*keys, strict=True))
    _, first_indices, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    order = make_fixed_rng().permutation(np.lexsort(sort_keys[first_indices].T))
    return first_indices[order], np.bincount(inverse, weights)[order], np.argsort(order)[inverse]


def compute_effective_row_count(distinct_rows: Any, weights: np.ndarray) -> int:
    """Return the effective sample size: the sum of `weights` over the weight of one observation.

    On a lattice, such as rounded values or histogram bins, rows coincide by chance, and one
    observation weighs the greatest common divisor of `weights` (the minimum unless all are
    integers). Otherwise duplicates are copies, and it weighs a trimmed, weighted median of
    `weights`. `compute_lattice_fraction` interpolates geometrically between the two.

    With fewer than `MAX_DISCRETE_LEVEL_COUNT` distinct rows or with soft assignments, it weighs 1
    (the minimum unless all are integers), and the result is at least 2.

    `weights` has shape (n_distinct,). `distinct_rows` may be a prefix of those rows.
    """
    are_integers = not (weights % 1).any() and weights.max() < _MAX_EXACT_INTEGER
    # With few distinct rows or with soft assignments, duplicates are evidence of clusters.
    if len(weights) < MAX_DISCRETE_LEVEL_COUNT or is_memberships(distinct_rows):
        return max(round(weights.sum() / (1 if are_integers else weights.min())), 2)
    unit_weight = np.gcd.reduce(weights.astype(np.int64)) if are_integers else weights.min()
    # Exclude the largest weights, which may be clusters of identical rows.
    trimmed_weights = np.sort(weights)[
        : max(len(weights) - MAX_DISCRETE_LEVEL_COUNT, MAX_DISCRETE_LEVEL_COUNT)
    ]
    median_weight = trimmed_weights[
        np.searchsorted(trimmed_weights.cumsum(), trimmed_weights.sum() / 2)
    ]
    lattice_fraction = (
        compute_lattice_fraction(distinct_rows, weights[: distinct_rows.shape[0]])
        if unit_weight < median_weight
        else 0
    )
    return round(
        weights.sum() / unit_weight**lattice_fraction / median_weight ** (1 - lattice_fraction)
    )


def draw_systematic_sample(
    weights: np.ndarray, count: int, offset: float = MIDPOINT_OFFSET
) -> np.ndarray:
    """Return `count` row indices, spaced evenly along the cumulative `weights`.

    `weights` has shape (n_rows,). `offset`, in [0, 1), is the position of the draw within each of
    the `count` equal intervals. A row with a large weight is drawn several times.
    """
    cumulative_weights = np.cumsum(weights / weights.max())
    return np.searchsorted(
        cumulative_weights, (np.arange(count) + offset) * (cumulative_weights[-1] / count), "right"
    )
