"""Inference of the type of a column that does not have a numeric dtype."""

import datetime
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .._utils._tolerance import count_allowed_exceptions, is_nearly_all
from ._categories import (
    MAX_LEVEL_COUNT,
    CategoryParser,
    TagParser,
    count_levels,
    has_delimited_tags,
)
from ._codes import has_identifier_name
from ._column import MISSING_WORDS, ColumnParser, FactorizedText, is_sequence
from ._drop_reasons import DropReason
from ._numbers import ANY_NUMBER, NumberParser, strip_decoration
from ._times import DATE, DURATION, TIME_OF_DAY, DateParser, DurationParser
from ._vectors import VectorParser, convert_to_vector

# No amount is written like "c536030", "85123a", "1001-2", "00501" or with a dozen bare digits.
_CODE = r"[a-z#]+[-_/]?\d+[\w-]*|\d{4,}(?:[a-z]|[-_/]\w+)|0\d{2,}|\+?\d{12,}"
_MIN_CODE_LENGTH = 4  # among shorter numbers, such a text is a typo
_UNIT_SUFFIX = r"^[+-]?\d[\d.,]*(\D{1,12})$"
_UNIT_PREFIX = r"^(\D{1,4})\d[\d.,]*[.,]\d+$"
_MAX_UNIT_COUNT = 3
_MAX_ORDINAL_LEVEL_COUNT = 12  # "1", "2", "3", "4+" are ordinal levels, not malformed numbers
_METERS_OR_MINUTES = r"[\d.]+ ?m"
_DURATION_NAME = re.compile("duration|elapsed|length|runtime|pace|lap|spent|taken", re.IGNORECASE)
_CLOCK_NAME = re.compile(r"time|hour|clock|start|end|open|clos|arriv|depart|_at$", re.IGNORECASE)
_EARLIEST_DAYTIME_HOUR = 6
_HOURS_PER_DAY = 24
_INSPECTED_CELL_COUNT = 1000
_NUMERIC_TEXT = r"[\[({]?[-+\d.,;|e nai]*[\])}]?"


def infer_parser(name: Any, column: pd.Series) -> ColumnParser | DropReason:
    """Return a parser for a column of text or objects, or the reason to drop the column.

    Raises ValueError for nested records, numbers with units such as "12 kg", and invalid or
    ambiguous numbers or vectors.
    """
    present = column.dropna()
    cells = present.iloc[:: 1 + len(present) // _INSPECTED_CELL_COUNT].to_numpy(object)
    if _is_majority([isinstance(cell, Mapping) for cell in cells]):
        raise ValueError(
            f"Column {name!r} holds nested records. Expand them with pandas.json_normalize, or "
            f"pass columns={{{name!r}: 'drop'}}."
        )
    if _contains_vectors(cells):
        return VectorParser.fit(name, column)
    if _is_majority([is_sequence(cell) for cell in cells]):
        return DropReason.IDENTIFIER if has_identifier_name(name) else fit_tags(name, column)
    if _is_majority([isinstance(cell, datetime.date | datetime.time) for cell in cells]):
        return DropReason.DATES
    return _infer_text_parser(name, column)


def fit_numbers(name: Any, column: pd.Series) -> ColumnParser:
    """Return a parser for a column of text or objects that the user has declared as numbers.

    The parser is for vectors, dates or durations if most cells are such, and otherwise for numbers.
    Raises ValueError for invalid or ambiguous text, except that durations are validated only in
    `parse`.
    """
    if _contains_vectors(column.dropna().iloc[:_INSPECTED_CELL_COUNT].to_numpy(object)):
        return VectorParser.fit(name, column)
    factorized = FactorizedText.from_column(column)
    if _is_matched_by_most(factorized, DATE):
        return DateParser.fit(name, column)
    if _contains_durations(factorized):
        return DurationParser(name, is_text=True)
    return NumberParser.fit(name, column)


def fit_tags(name: Any, column: pd.Series) -> TagParser | DropReason:
    """Return a tag parser for `column`, or `DropReason.EMPTY` if it has no tags."""
    parser = TagParser.fit(name, column)
    return parser if parser.tags else DropReason.EMPTY


def fit_categories(name: Any, factorized: FactorizedText) -> CategoryParser | DropReason:
    """Return a parser for nominal values, or the reason to drop the column.

    The reason is `IDENTIFIER` if no level repeats, or if there are over `_MAX_ORDINAL_LEVEL_COUNT`
    levels with fewer than two rows each on average. It is `TOO_MANY_CATEGORIES` if the
    `MAX_LEVEL_COUNT` most frequent levels cover less than half of the non-missing rows.
    """
    counts = count_levels(factorized)
    if len(counts) > max(counts.sum() / 2, min(_MAX_ORDINAL_LEVEL_COUNT, counts.sum() - 1)):
        return DropReason.IDENTIFIER
    if counts.iloc[:MAX_LEVEL_COUNT].sum() < counts.sum() / 2:
        return DropReason.TOO_MANY_CATEGORIES
    return CategoryParser.fit(name, counts)


def _infer_text_parser(name: Any, column: pd.Series) -> ColumnParser | DropReason:
    """Return a parser for a column of scalar text, or the reason to drop the column.

    The first match decides: empty, one level, dates or times of day, an identifier's `name`, a
    categorical dtype, durations, numbers, tags, and otherwise `fit_categories`.
    """
    factorized = FactorizedText.from_column(column)
    counts = count_levels(factorized)
    if counts.index.isin(MISSING_WORDS).all():
        return DropReason.EMPTY
    if len(counts) == 1:
        return CategoryParser.fit(name, counts)
    is_declared_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if _is_matched_by_most(factorized, DATE) or _contains_times_of_day(name, factorized):
        return DropReason.DATES
    if has_identifier_name(name):
        return DropReason.IDENTIFIER
    if is_declared_categorical:
        categories = fit_categories(name, factorized)
        is_tags = isinstance(categories, DropReason) and has_delimited_tags(column)
        return fit_tags(name, column) if is_tags else categories
    is_duration = _contains_durations(factorized)
    if is_duration and (len(counts) > _MAX_ORDINAL_LEVEL_COUNT or ":" in counts.index[0]):
        return DurationParser(name, is_text=True)
    if _contains_numbers(name, factorized):
        return NumberParser.fit(name, column)
    if has_delimited_tags(column):
        return fit_tags(name, column)
    return fit_categories(name, factorized)


def _is_majority(flags: list[bool]) -> bool:
    """Return whether more than half of `flags` are true."""
    return 2 * sum(flags) > len(flags)


def _is_matched_by_most(factorized: FactorizedText, pattern: str) -> bool:
    """Return whether `pattern` fully matches more than half of the non-missing rows."""
    return factorized.compute_row_fraction(factorized.get_present().str.fullmatch(pattern)) > 0.5


def _contains_durations(factorized: FactorizedText) -> bool:
    """Return whether over half of the non-missing rows match `DURATION`.

    The result is False if nearly all distinct texts have the form "5 m", which may be meters.
    """
    is_ambiguous = factorized.get_present().str.fullmatch(_METERS_OR_MINUTES).to_numpy(bool)
    return _is_matched_by_most(factorized, DURATION) and not is_nearly_all(is_ambiguous)


def _contains_times_of_day(name: Any, factorized: FactorizedText) -> bool:
    """Return whether most non-missing rows are times of day, such as "14:05", not durations.

    An "am", "pm" or time zone in most rows suffices. Otherwise nearly all hours must be below 24,
    most must be at least `_EARLIEST_DAYTIME_HOUR`, and `name` must not match `_DURATION_NAME`. An
    unpadded hour, as in "9:05", also requires a `name` that matches `_CLOCK_NAME`.
    """
    texts = factorized.get_present()
    if not _is_matched_by_most(factorized, TIME_OF_DAY):
        return False
    if not _is_matched_by_most(factorized, DURATION):  # they have "pm" or a time zone
        return True
    # A clock pads its hours with a zero. "3:20:00" is how a duration prints.
    if texts.str.match(r"\d:").any() and not _CLOCK_NAME.search(str(name)):
        return False
    hours = pd.to_numeric(texts.str.extract(r"^(\d+):", expand=False))
    row_counts = factorized.count_rows()[texts.index]
    return bool(
        row_counts[hours >= _HOURS_PER_DAY].sum() <= count_allowed_exceptions(row_counts.sum())
        and factorized.compute_row_fraction(hours >= _EARLIEST_DAYTIME_HOUR) > 0.5
        and not _DURATION_NAME.search(str(name))
    )


def _contains_vectors(cells: np.ndarray) -> bool:
    """Return whether over half of `cells` are numeric vectors, as sequences or as text.

    Nearly all vectors must have one length, or most must contain a non-integer; otherwise they are
    lists of integer tags. The result is also True if any cell is a vector that NumPy has
    abbreviated with "...".
    """
    lengths = []
    has_fractions = []
    for cell in cells:
        if is_sequence(cell) and not isinstance(cell, set | frozenset):
            if len(cell) and isinstance(cell[0], str):
                continue
        elif not (isinstance(cell, str) and _is_vector_text(cell)):
            continue
        elif "..." in cell:
            return True  # the parser raises an error about the truncated array
        with suppress(TypeError, ValueError):
            if (vector := convert_to_vector(cell)) is not None:
                lengths.append(len(vector))
                has_fractions.append(bool((vector > np.floor(vector)).any()))
    if 2 * len(lengths) <= len(cells):
        return False
    has_one_length = np.bincount(lengths).max() >= len(lengths) - count_allowed_exceptions(
        len(cells)
    )
    return has_one_length or _is_majority(has_fractions)


def _is_vector_text(text: str) -> bool:
    """Return whether `text` lists several numbers, in [] or {} or with two or more like "1.5"."""
    text = " ".join(text.split())
    if not re.fullmatch(_NUMERIC_TEXT, text) or not re.search(r"[\d.][,;| ]+[-+\d.]", text):
        return False
    return text[0] in "[{" or len(re.findall(r"(?<![\d.])\d+\.\d+(?=[,;| )e]|$)", text)) > 1


def _contains_numbers(name: Any, factorized: FactorizedText) -> bool:
    """Return whether nearly all non-missing rows are numbers after `strip_decoration`.

    With over `_MAX_ORDINAL_LEVEL_COUNT` distinct texts, a majority of those texts suffices. The
    result is False for codes: several rows match `_CODE`, the median text length is at least
    `_MIN_CODE_LENGTH`, and no number contains "." or ",".

    Raises ValueError, naming the column `name`, for measurements with units, such as "12 kg".
    """
    texts = strip_decoration(factorized)
    if not len(texts):
        return False
    row_counts = factorized.count_rows()[texts.index]
    is_number = texts.str.fullmatch(ANY_NUMBER).to_numpy(bool)
    code_count = row_counts[texts.str.fullmatch(_CODE).to_numpy(bool)].sum()
    is_long = texts.str.len().median() >= _MIN_CODE_LENGTH
    if texts.nunique() > _MAX_ORDINAL_LEVEL_COUNT and is_number.mean() <= 0.5:
        _check_no_units(name, factorized, texts)
    if is_long and code_count > 1 and not texts[is_number].str.contains("[.,]").any():
        return False
    if row_counts[~is_number].sum() <= count_allowed_exceptions(row_counts.sum()):
        return True
    return bool(texts.nunique() > _MAX_ORDINAL_LEVEL_COUNT and is_number.mean() > 0.5)


def _check_no_units(name: Any, factorized: FactorizedText, texts: pd.Series) -> None:
    """Raise ValueError if most `texts` are numbers with a unit prefix or suffix, as in "12 kg".

    Over `_MAX_UNIT_COUNT` distinct units indicate codes, and do not raise. That limit is
    `_MAX_ORDINAL_LEVEL_COUNT` if most units are separated from the number by a space.
    """
    units = texts.str.extract(_UNIT_SUFFIX, expand=False)
    units = units.fillna(texts.str.extract(_UNIT_PREFIX, expand=False)).dropna()
    if 2 * len(units) <= len(texts):
        return
    # Seats such as "12a" and diagnoses such as "e11.9" are codes with many different letters.
    has_spaces = _is_majority(list(units.str.fullmatch(r" \S+|\S+ ")))
    if units.nunique() <= (_MAX_ORDINAL_LEVEL_COUNT if has_spaces else _MAX_UNIT_COUNT):
        raise ValueError(
            f"Column {name!r} holds numbers with units, such as "
            f"{factorized.texts[units.index[0]]!r}. Convert them to plain numbers, or pass "
            f"columns={{{name!r}: 'category'}}."
        )
