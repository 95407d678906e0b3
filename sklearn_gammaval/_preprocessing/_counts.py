"""Detection of count data, whose rows are compared by their proportions, not their totals.

Every `matrix` is dense or sparse, of shape (n_rows, n_columns).
"""

from typing import Any

import numpy as np

from .._utils._arrays import get_stored_values, sum_rows
from .._utils._tolerance import count_allowed_exceptions, is_nearly_all

MIN_PROPORTION_COLUMN_COUNT = 4
# With more columns than this, no single column or lattice can determine the clusters.
MAX_NARROW_COLUMN_COUNT = 40
MIN_WIDE_COLUMN_COUNT = 400  # above it, sparse data stays sparse and duplicate columns are kept
_MIN_ROW_TOTAL_RATIO = 2.0  # of the 90th to the 10th percentile of the row totals
_ROW_TOTAL_QUANTILE = 0.9
_DENSE_FRACTION = 0.9  # of non-zero entries
_MEMBERSHIP_TOLERANCE = 0.01


def compute_nonzero_fraction(matrix: Any) -> float:
    """Return the fraction of the entries of `matrix` that are non-zero, counting NaN as such."""
    return np.count_nonzero(get_stored_values(matrix)) / (matrix.shape[0] * matrix.shape[1])


def can_normalize_rows(matrix: Any) -> bool:
    """Return whether the rows of `matrix` can be compared as proportions of their totals.

    This requires at least `MIN_PROPORTION_COLUMN_COUNT` columns, a positive entry, and at most
    ``count_allowed_exceptions(positive_count)`` negative entries.
    """
    values = get_stored_values(matrix)
    positive_count = int(np.count_nonzero(values > 0))
    is_non_negative = np.count_nonzero(values < 0) <= count_allowed_exceptions(positive_count)
    return bool(
        matrix.shape[1] >= MIN_PROPORTION_COLUMN_COUNT and positive_count and is_non_negative
    )


def is_counts(matrix: Any) -> bool:
    """Return whether `matrix`, which has no missing values, resembles count data.

    It must satisfy `can_normalize_rows`. It then suffices to be at least half zeros with over
    `MAX_NARROW_COLUMN_COUNT` columns. Otherwise nearly all entries must be integers, several above
    1, with no column over half of the total, and:

    - if at least half are zero, no column is positive in over `_DENSE_FRACTION` of the rows;
    - if not, several are zero, and the 90th percentile of the row totals exceeds
      `_MIN_ROW_TOTAL_RATIO` times the 10th.
    """
    if not can_normalize_rows(matrix):
        return False
    is_mostly_zero = compute_nonzero_fraction(matrix) <= 0.5
    values = get_stored_values(matrix)
    if matrix.shape[1] > MAX_NARROW_COLUMN_COUNT and is_mostly_zero:
        return True
    totals = sum_rows(matrix)
    exception_count = count_allowed_exceptions(int(np.count_nonzero(values)))
    if np.count_nonzero(values % 1) > exception_count or np.count_nonzero(values > 1) <= 1:
        return False
    # Exclude the row with the largest total, where one corrupt value could dominate a column.
    column_totals = (np.arange(len(totals)) != totals.argmax()) @ matrix
    if column_totals.max() > column_totals.sum() / 2:
        return False
    if is_mostly_zero:  # a dense column among sparse counts may be a continuous feature
        return bool((matrix > 0).mean(axis=0).max() <= _DENSE_FRACTION)
    low, high = np.quantile(totals, [1 - _ROW_TOTAL_QUANTILE, _ROW_TOTAL_QUANTILE])
    return bool(high > _MIN_ROW_TOTAL_RATIO * low and np.count_nonzero(values == 0) > 1)


def is_memberships(matrix: Any) -> bool:
    """Return whether the rows are soft assignments, as from a joint image or a topic model.

    Nearly all rows must have the same total, in (0, 1], within the relative
    `_MEMBERSHIP_TOLERANCE`. Under `_DENSE_FRACTION` of the entries may exceed that tolerance times
    the total, and at most one may be negative. The result is False for a single column.
    """
    if matrix.shape[1] < 2:
        return False
    with np.errstate(over="ignore"):
        totals = sum_rows(matrix)
    median_total = np.median(np.nan_to_num(totals))
    if not 0 < median_total < 1 + _MEMBERSHIP_TOLERANCE or not is_nearly_all(
        abs(totals - median_total) < _MEMBERSHIP_TOLERANCE * median_total
    ):
        return False
    values = get_stored_values(matrix)
    nonzero_fraction = np.count_nonzero(values > _MEMBERSHIP_TOLERANCE * median_total) / np.prod(
        matrix.shape
    )
    return bool(np.count_nonzero(values < 0) <= 1 and nonzero_fraction < _DENSE_FRACTION)
