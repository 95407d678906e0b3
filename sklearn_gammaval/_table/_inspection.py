"""Inspection of numeric columns, with vectorized screens ahead of the tests in `_codes`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._codes import (
    MIN_CODE,
    MISSING_CODES,
    find_missing_codes,
    get_integers,
    has_identifier_name,
    is_date,
    is_histogram_axis,
    is_identifier,
    is_nominal_code,
)
from ._drop_reasons import DropReason

_MAX_INSPECTED_ROW_COUNT = 100_000
_SCREENED_ROW_COUNT = 64
_SCREEN_TOLERANCE = 2  # cells that may violate a screen; the full test then decides
# A table of more columns is a homogeneous matrix, tested only for names and identifiers.
_MAX_CODED_TABLE_WIDTH = 400


class Inspection(NamedTuple):
    """Findings about a matrix, by its own column indices.

    `infinite` lists the columns that contain infinity, and `nominal` those of category codes.
    """

    infinite: np.ndarray
    dropped: dict[int, DropReason]
    nominal: list[int]
    missing_codes: dict[int, list[int]]


def inspect_numbers(
    numbers: np.ndarray,
    names: Sequence[Any],
    weights: np.ndarray | None,
    table_width: int,
    *,
    may_be_codes: bool,
) -> Inspection:
    """Return the columns of `numbers` that are infinite, dropped, nominal or have missing codes.

    `numbers` has shape (n_rows, n_columns), and `names` holds its column names, which can decide a
    type. `may_be_codes` enables the tests for identifiers, dates and nominal codes. `table_width`
    is the column count of the whole table. `weights`, None or of shape (n_rows,), distinguish
    histogram bins from identifiers. If any column contains infinity, only the infinite, empty and
    constant columns are reported.
    """
    extremes = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)], float)
    inspection = Inspection(np.flatnonzero(np.isinf(extremes).any(axis=0)), {}, [], {})
    varies = extremes[0] < extremes[1]
    for j in np.flatnonzero(~varies).tolist():
        inspection.dropped[j] = (
            DropReason.EMPTY if np.isnan(extremes[0, j]) else DropReason.CONSTANT
        )
    if len(inspection.infinite) or not varies.any():
        return inspection

    screened = np.sort(numbers[:_SCREENED_ROW_COUNT], axis=0).astype(float)
    is_integer = varies & ((screened > np.floor(screened)).sum(axis=0) <= _SCREEN_TOLERANCE)
    is_candidate = (screened[1:] == screened[:-1]).sum(axis=0) <= _SCREEN_TOLERANCE
    is_candidate |= [has_identifier_name(name) for name in names]
    is_narrow = table_width <= _MAX_CODED_TABLE_WIDTH
    is_candidate |= (
        extremes[1] >= MIN_CODE
        if is_narrow
        else (screened < MIN_CODE).sum(axis=0) <= _SCREEN_TOLERANCE
    )
    rows = select_inspected_rows(len(numbers))
    for j in np.flatnonzero(may_be_codes & is_integer & is_candidate).tolist():
        values = numbers[rows, j].astype(float)
        if (integers := get_integers(values)) is None:
            continue
        if has_identifier_name(names[j]):
            inspection.dropped[j] = DropReason.IDENTIFIER
        elif is_date(integers):
            inspection.dropped[j] = DropReason.DATES
        elif is_identifier(names[j], integers, table_width):
            if weights is None or not _is_weighted_axis(values, weights[rows], table_width):
                inspection.dropped[j] = DropReason.IDENTIFIER
        elif is_nominal_code(names[j], integers, table_width):
            inspection.nominal.append(j)

    has_code = np.isin(extremes, MISSING_CODES).any(axis=0)
    if is_narrow:  # a mistyped value may lie beyond the code
        has_code |= is_integer & np.isin(numbers[rows][:, is_integer], MISSING_CODES).any()
    # Where most columns are mostly zero, a single 99 is in the tail of a count distribution.
    is_count_matrix = np.mean(screened == 0) > 0.5
    for j in np.flatnonzero(has_code & varies & (not is_count_matrix)).tolist():
        is_amount = j not in inspection.dropped and j not in inspection.nominal
        if is_amount and (codes := find_missing_codes(numbers[:, j].astype(float))):
            inspection.missing_codes[j] = codes
    return inspection


def select_inspected_rows(row_count: int) -> Any:
    """Return an indexer of the rows that decide a column's type: a full slice, or an index array.

    Above `_MAX_INSPECTED_ROW_COUNT`, that many rows are drawn with a fixed seed, since a table may
    be sorted.
    """
    if row_count <= _MAX_INSPECTED_ROW_COUNT:
        return slice(None)
    return np.random.default_rng(0).choice(row_count, _MAX_INSPECTED_ROW_COUNT, replace=False)


def _is_weighted_axis(values: np.ndarray, weights: np.ndarray, table_width: int) -> bool:
    """Return whether `values` are histogram bins with the counts `weights`, not identifiers.

    `weights` must be non-constant and, unless `table_width` is 1, satisfy `is_histogram_axis`. Both
    arrays have shape (n_rows,).
    """
    return bool(np.ptp(weights)) and (table_width == 1 or is_histogram_axis(values, weights))
