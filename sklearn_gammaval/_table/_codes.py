"""Detection of numbers that are not amounts: identifiers, dates, codes and missing-value codes.

Every array, including each of `blocks`, is one-dimensional and belongs to one column.
"""

import re
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import pdtr
from scipy.stats import chisquare, gamma

from .._utils._tolerance import count_allowed_exceptions, is_nearly_all

# The significance level: one false positive in about 8,000 columns.
_SIGNIFICANCE = float(np.exp(-9))
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])id$|^id[\W_])|[a-z]I[Dd]$")
_KEY_NAME = re.compile(r"(?i)(?:^|[\W_])key$|^(?:index|level_0|unnamed: 0|__index_level_\d+__)$")
_NAME_START = r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))"
_NUMBER_SUFFIX = r"[\W_]?(?:number|num|n[or]|\d)"
_CODE_NAME = re.compile(
    rf"{_NAME_START}(?i:(?:zip(?:code)?|plz|fips|(?:post(?:al)?)?code|sku|ean|upc|isbn|ssn)"
    rf"(?:{_NUMBER_SUFFIX})?|(?:account|invoice){_NUMBER_SUFFIX})$"
)
_PHONE_NAME = re.compile(
    rf"{_NAME_START}(?i:(?:(?:tele|cell)?phone|mobile|tel|fax)(?:{_NUMBER_SUFFIX})?)$"
)
_MIN_PHONE_NUMBER = 1_000_000  # under the same name, a smaller number is a bill or a usage
_MIN_COUNTING_FRACTION = 0.95  # of the rows at which a counter rises by one

MIN_CODE = 1000
# Four-digit amounts, such as engine sizes, can recur or lie in compact groups just as codes do.
_MIN_UNALIGNED_CODE = 10_000
_MIN_ROWS_PER_CODE = 4
_MIN_DISTINCT_CODE_COUNT = 10  # fewer values are a discrete column in any case
_MIN_GAP_TO_WIDTH_RATIO = 10
_FULL_BLOCK_FRACTION = 0.75

_YEARS = (1800, 2199)
_YEAR_PROBABILITY = 0.04  # that the first four digits of an amount are among `_YEARS`
# The digits after the year, as (digit count, minimum, maximum) for each field.
_MONTH = (2, 1, 12)
_DAY = (2, 1, 31)
_HOUR = (2, 0, 23)
_MINUTE = (2, 0, 59)
_DATE_LAYOUTS = (
    [(1, 1, 4)],  # quarter
    [_MONTH],
    [(2, 1, 53)],  # week
    [(3, 1, 366)],  # day of the year
    [_MONTH, _DAY],
    [_MONTH, _DAY, _HOUR],
    [_MONTH, _DAY, _HOUR, _MINUTE],
    [_MONTH, _DAY, _HOUR, _MINUTE, _MINUTE],
)
_TWO_DIGIT_YEARS = (10, 99)
_TWO_DIGIT_YEAR_LAYOUTS = ([_MONTH], [_MONTH, _DAY])
_MIN_CLOCK_HOUR_COUNT = 6
_MIN_CLOCK_MINUTE_COUNT = 4
_CLOCK_MINUTE_SPAN = (15, 45)  # the minutes must extend from below the first to the second

_ALL_NINES = [10**digits - 1 for digits in range(2, 10)]
# Surveys use 96, 97, 98, 66, 77 and 88 for kinds of non-response, beside 99.
_POSITIVE_MISSING_CODES = [
    code
    for nines in _ALL_NINES
    for code in (*range(nines - 3, nines + 1), *(nines // 9 * digit for digit in (6, 7, 8)))
]
MISSING_CODES = [*_POSITIVE_MISSING_CODES, *(-code for code in _POSITIVE_MISSING_CODES), -7, -8, -9]
_MIN_OTHER_VALUE_COUNT = 5  # among fewer, 999 is as likely an entry on a price list
_MIN_CODE_REPEATS = 3


def has_identifier_name(name: Any) -> bool:
    """Return whether `name` is a string whose first or last word is "id", in any letter case.

    Examples are "id", "id_customer", "customer_id" and "customerId".
    """
    return isinstance(name, str) and bool(_ID_NAME.search(name))


def get_integers(values: np.ndarray) -> np.ndarray | None:
    """Return the integers among `values`, or None unless nearly all non-NaN values are integers.

    The result is also None if there are fewer than two integers.
    """
    values = values[~np.isnan(values)]
    is_integer = values % 1 == 0
    integers = values[is_integer]
    return integers if len(integers) > 1 and is_nearly_all(is_integer) else None


def is_identifier(name: Any, integers: np.ndarray, test_count: int) -> bool:
    """Return whether `integers`, in row order, are identifiers, based on `name` or on uniqueness.

    Nearly all must be distinct. Then a `name` that matches `_KEY_NAME`, such as "index", suffices.
    Otherwise they must repeat significantly less often than measurements of that density would, and
    either have no large gap or mostly differ by 1 between consecutive rows. If any value repeats,
    the significance level is divided by `test_count`, the number of columns tested.
    """
    distinct = np.unique(integers)
    repeat_count = len(integers) - len(distinct)
    exception_count = count_allowed_exceptions(len(integers))
    if repeat_count > exception_count or len(distinct) < 2:
        return False
    if isinstance(name, str) and _KEY_NAME.search(name):
        return True
    steps = np.diff(_trim_extremes(distinct))
    if repeat_count and steps.min() > 1:  # not a counter with a mistyped cell
        return False
    # Measurements this close together would have repeated more often.
    expected_repeat_count = len(integers) * steps.min() / np.median(steps) / 2
    significance = _SIGNIFICANCE / test_count if repeat_count else _SIGNIFICANCE
    if pdtr(repeat_count, expected_repeat_count) >= significance:
        return False
    # Real groups leave gaps, and so does a counter from which rows were removed.
    has_gap = steps.max() >= np.log(len(integers) / _SIGNIFICANCE) * steps.mean()
    return bool(not has_gap or np.mean(abs(np.diff(integers)) == 1) >= _MIN_COUNTING_FRACTION)


def is_histogram_axis(integers: np.ndarray, weights: np.ndarray) -> bool:
    """Return whether `weights` are non-constant integers that vary smoothly along `integers`.

    Smooth means that, sorted by `integers`, their mean squared successive difference is below their
    variance.
    """
    counts = weights[np.argsort(integers)]
    if (counts % 1).any() or not np.ptp(counts):
        return False
    # Von Neumann's ratio is about 2 for weights that are unrelated to the order.
    return bool(np.mean(np.diff(counts) ** 2) < counts.var())


def is_date(integers: np.ndarray) -> bool:
    """Return whether nearly all `integers` are dates such as 20240131, or times such as 1745.

    A date is a year followed by one of `_DATE_LAYOUTS`, and there must be too many distinct dates
    for a chance match. Two-digit years must also be consecutive. Times are HHMM, and must cover
    several consecutive hours and both early and late minutes.
    """
    distinct, row_counts = np.unique(integers, return_counts=True)
    exception_count = count_allowed_exceptions(len(integers))
    for layout in _DATE_LAYOUTS:
        remainder = distinct
        has_valid_fields = np.ones(len(distinct), bool)
        null_probability = 1.0
        for digit_count, min_value, max_value in reversed(layout):
            remainder, field = np.divmod(remainder, 10**digit_count)
            has_valid_fields &= (field >= min_value) & (field <= max_value)
            null_probability *= (max_value - min_value + 1) / 10**digit_count
        is_valid = has_valid_fields & (remainder >= _YEARS[0]) & (remainder <= _YEARS[1])
        is_significant = _YEAR_PROBABILITY * null_probability ** is_valid.sum() < _SIGNIFICANCE
        if is_significant and row_counts[~is_valid].sum() <= exception_count:
            return True
        has_short_year = (remainder >= _TWO_DIGIT_YEARS[0]) & (remainder <= _TWO_DIGIT_YEARS[1])
        is_valid = has_valid_fields & has_short_year
        # Any amount of that width starts with such a year, so the years must also be consecutive.
        steps = np.diff(np.unique(remainder[is_valid]))
        is_consecutive = layout in _TWO_DIGIT_YEAR_LAYOUTS and len(steps) and (steps == 1).all()
        is_significant = null_probability ** is_valid.sum() < _SIGNIFICANCE**2
        if is_consecutive and is_significant and row_counts[~is_valid].sum() <= exception_count:
            return True
    hours, minutes = np.divmod(distinct, 100)
    is_valid = (hours >= 0) & (hours <= 23) & (minutes <= 59)
    if row_counts[~is_valid].sum() > exception_count:
        return False
    # Amounts that cover consecutive hundreds would not skip the last 40 of each.
    hours, minutes = np.unique(hours[is_valid]), np.unique(minutes[is_valid])
    return bool(
        np.sum(np.diff(hours) == 1) >= _MIN_CLOCK_HOUR_COUNT - 1
        and len(minutes) >= _MIN_CLOCK_MINUTE_COUNT
        and minutes[0] < _CLOCK_MINUTE_SPAN[0]
        and minutes[-1] >= _CLOCK_MINUTE_SPAN[1]
    )


def is_nominal_code(name: Any, integers: np.ndarray, test_count: int) -> bool:
    """Return whether `integers` are category codes, such as postcodes or phone numbers.

    The median must be at least `MIN_CODE`, and nearly all digit counts must differ by at most one
    (a lost leading zero). Then any of these suffices: a `name` such as "zip" or "phone",
    `_is_repeated_at_full_precision`, or several blocks of values that are significantly aligned to
    round numbers or uniform. The significance level is divided by `test_count`, the number of
    columns tested.
    """
    magnitude = 10 ** np.floor(np.log10(max(np.median(integers), 1)))
    has_width = (integers >= magnitude / 10) & (integers < magnitude * 100)
    if magnitude < MIN_CODE or not is_nearly_all(has_width):
        return False
    codes = np.sort(integers[has_width])
    trimmed = _trim_extremes(codes)
    if int(np.log10(trimmed[-1])) - int(np.log10(trimmed[0])) > 1:
        return False
    if _CODE_NAME.search(str(name)) or (
        magnitude >= _MIN_PHONE_NUMBER and _PHONE_NAME.search(str(name))
    ):
        return True
    if _is_repeated_at_full_precision(codes):
        return True
    blocks = _split_at_gaps(codes)
    if len(blocks) < 2:  # one block is at worst a uniform amount, which forms no clusters
        return False
    log_p_value = _compute_alignment_log_p_value(blocks)
    if np.median(codes) >= _MIN_UNALIGNED_CODE:
        log_p_value = min(log_p_value, _compute_flatness_log_ratio(blocks))
    return bool(log_p_value < np.log(_SIGNIFICANCE / test_count))


def find_missing_codes(values: np.ndarray) -> list[int]:
    """Return the `MISSING_CODES` in `values` that encode a missing value, in ascending order.

    Such a code lies outside the range of the other values by over half its width, or is negative
    while they all exceed half of it. It must also occur `_MIN_CODE_REPEATS` times, consist of
    nines, or accompany another such code.

    NaN is ignored. The result is empty if the other values have fewer than `_MIN_OTHER_VALUE_COUNT`
    levels, unless those are consecutive integers from 0 or 1.
    """
    is_code = np.isin(values, MISSING_CODES)
    codes, code_counts = np.unique(values[is_code], return_counts=True)
    other_values = np.sort(values[~is_code & ~np.isnan(values)])
    levels = np.unique(other_values)
    is_ordinal = len(levels) > 1 and (np.diff(levels) == 1).all() and levels[0] in (0, 1)
    if not len(codes) or (len(levels) < _MIN_OTHER_VALUE_COUNT and not is_ordinal):
        return []

    def is_outside(low: float, high: float) -> np.ndarray:
        is_distant = np.maximum(low - codes, codes - high) > (high - low) / 2
        return is_distant | ((codes < 0) & (low > codes / 2))

    # A repeated code is detected despite one corrupt value. A single 77 may be a tail value.
    is_repeated = code_counts >= _MIN_CODE_REPEATS
    is_missing = is_repeated & is_outside(*_trim_extremes(other_values)[[0, -1]])
    is_beyond_all = is_outside(other_values[0], other_values[-1])
    is_missing |= is_beyond_all & np.isin(abs(codes), _ALL_NINES)
    is_missing |= is_beyond_all & is_missing.any()
    return codes[is_missing].astype(int).tolist()


def _trim_extremes(sorted_values: np.ndarray) -> np.ndarray:
    """Return `sorted_values` without its first and last element.

    An array too short for `count_allowed_exceptions` to allow an exception is returned whole.
    """
    return sorted_values[1:-1] if count_allowed_exceptions(len(sorted_values)) else sorted_values


def _is_repeated_at_full_precision(codes: np.ndarray) -> bool:
    """Return whether `codes` repeat often, although they show no sign of rounding.

    This requires a median of at least `_MIN_UNALIGNED_CODE` and `_MIN_ROWS_PER_CODE` rows per
    distinct value. Over `_MIN_DISTINCT_CODE_COUNT` values must repeat, with uneven spacing and with
    last digits that pass a chi-square test of uniformity.
    """
    distinct, row_counts = np.unique(codes, return_counts=True)
    distinct = distinct[row_counts > 1]
    is_repeated = len(codes) >= _MIN_ROWS_PER_CODE * len(row_counts)
    if (
        np.median(codes) < _MIN_UNALIGNED_CODE
        or not is_repeated
        or len(distinct) <= _MIN_DISTINCT_CODE_COUNT
    ):
        return False
    steps = np.diff(distinct)
    is_lattice = np.mean(steps == np.median(steps)) > 0.5
    last_digit_counts = np.bincount((distinct % 10).astype(int), minlength=10)
    return bool(not is_lattice and chisquare(last_digit_counts).pvalue > _SIGNIFICANCE)


def _split_at_gaps(codes: np.ndarray) -> list[np.ndarray]:
    """Return the runs of sorted `codes` between gaps much wider than the median step.

    Runs with fewer than `_MIN_OTHER_VALUE_COUNT` distinct values are omitted. The result is empty
    if `codes` has at most `_MIN_DISTINCT_CODE_COUNT` distinct values.
    """
    distinct = np.unique(codes)
    steps = np.diff(distinct)
    if len(distinct) <= _MIN_DISTINCT_CODE_COUNT:
        return []
    is_gap = steps > 2 * np.log(len(distinct) / _SIGNIFICANCE) * np.median(steps)
    blocks = np.split(codes, np.searchsorted(codes, distinct[1:][is_gap]))
    return [block for block in blocks if len(np.unique(block)) >= _MIN_OTHER_VALUE_COUNT]


def _compute_alignment_log_p_value(blocks: list[np.ndarray]) -> float:
    """Return the log p-value that sorted `blocks` start this close to round numbers by chance.

    Codes with one prefix fill a block that starts at a round number, such as 60601 to 60661. A
    block's end is tested too if it spans over `_FULL_BLOCK_FRACTION` of the next power of ten. The
    p-values are combined by Fisher's method.
    """
    resolution = np.gcd.reduce(np.diff(np.concatenate(blocks)).astype(np.int64))
    log_p_values = []
    for block in blocks:
        size = 10 ** np.ceil(np.log10(np.ptp(block) + 1))
        is_full = np.ptp(block) > _FULL_BLOCK_FRACTION * size
        for offset in (block[0], -block[-1] - 1)[: 1 + is_full]:
            p_values = [(offset % unit + resolution) / unit for unit in (size, size / 10)]
            log_p_values.append(np.log(min(2 * min(p_values), 1)))
    return float(gamma.logsf(-sum(log_p_values), len(log_p_values)))  # Fisher's method


def _compute_flatness_log_ratio(blocks: list[np.ndarray]) -> float:
    """Return log(normal likelihood / uniform likelihood), summed over the sorted `blocks`.

    A negative result indicates codes: a group of amounts has tails, and the serial numbers after
    one prefix have none. The result is 0 if the mean gap between blocks is less than
    `_MIN_GAP_TO_WIDTH_RATIO` times the range of the widest block.
    """
    gaps = [upper[0] - lower[-1] for lower, upper in pairwise(blocks)]
    if np.mean(gaps) < _MIN_GAP_TO_WIDTH_RATIO * max(map(np.ptp, blocks)):
        return 0.0
    log_ratio = 0.0
    for block in blocks:
        width = (np.ptp(block) + 1) * (len(block) + 1) / (len(block) - 1)
        log_ratio += len(block) * np.log(width / np.sqrt(2 * np.pi * np.e * block.var()))
    return log_ratio
