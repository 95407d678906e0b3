"""Parsing of durations and dates, to seconds."""

import re
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ._column import ColumnParser, FactorizedText, narrow_dtype
from ._numbers import make_parse_error

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = (
    rf"\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{2,4}}(?:[ t].*)?|\d{{4}}-\d\d|\d{{4}}-?q[1-4]"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}.*|{_MONTH} (?:\d\d?,? )?\d{{4}}.*"
)
TIME_OF_DAY = r"(?:[01]?\d|2[0-3]):\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|z|[+-]\d\d:?\d\d)?"

_SECONDS_PER_UNIT = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 1e-3}
_TERM = re.compile(
    r"(-?\d+(?:\.\d+)?) ?(ms|w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?"
    r"|s(?:ec(?:ond)?s?)?)(?![a-su-z])"
)
_MINUTES_AFTER_HOURS = re.compile(r"(?<=\dh)\d\d$")  # as in "5h30"
_CLOCK = re.compile(r"([+-]?)(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)$")
# Terms such as "1h 30m", "2 days, " or ISO 8601's "PT5M", then perhaps "0:10:05". In ISO 8601, an M
# before the T is a month, which has no fixed length.
DURATION = (
    r"(?=.*\d)(?!p[^t]*m)p?(?:t?-?\d+(?:\.\d+)? ?(?:ms|w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?"
    r"|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?),? ?(?:and )?)*"
    r"(?:[+-]?(?:\d+:)?\d+:[0-5]\d(?:\.\d+)?|(?<=\dh)[0-5]\d)?"
)
_SECONDS_PER_CLOCK_FIELD = [_SECONDS_PER_UNIT[unit] for unit in "hms"]
_EPOCH = pd.Timestamp(0, tz="UTC")
_FORMAT_EXAMPLE_COUNT = 20


@dataclass(frozen=True)
class DurationParser(ColumnParser):
    """Parses durations to seconds. Two fields, as in ``3:45``, are minutes and seconds."""

    is_text: bool = False

    @property
    def description(self) -> str:
        return "durations held as text" if self.is_text else "numbers"

    def parse(self, column: pd.Series) -> np.ndarray:
        """Return seconds, of shape (n_rows, 1), with NaN where missing.

        Raises ValueError for numbers, dates, or text that does not match `DURATION`.
        """
        column = narrow_dtype(column)
        if column.dtype.kind == "m":
            return column.dt.total_seconds().to_numpy(float, na_value=np.nan)[:, None]
        if column.dtype.kind in "biufM" and column.notna().any():
            raise self.make_type_error("durations", f"values of dtype {column.dtype}")
        factorized = FactorizedText.from_column(column)
        texts = factorized.get_present()
        if not (is_valid := texts.str.fullmatch(DURATION)).all():
            raise make_parse_error(self.name, "durations", texts[is_valid.idxmin()])
        return factorized.expand_to_rows(texts.map(_convert_to_seconds))


@dataclass(frozen=True)
class DateParser(ColumnParser):
    """Parses dates to seconds since 1970. A date without a time zone is in UTC."""

    text_format: str = "ISO8601"

    description = "numbers"

    @classmethod
    def fit(cls, name: Any, column: pd.Series) -> Self:
        """Return a parser with the format that parses every date in `column`, preferably ISO 8601.

        Raises ValueError if there is none, or if the order of day and month is ambiguous.
        """
        texts = FactorizedText.from_column(column).get_present()
        if _convert_to_timestamps(texts, "ISO8601").notna().all():
            return cls(name)
        with warnings.catch_warnings(action="ignore"):  # about a guess that contradicts dayfirst
            guesses = {
                guess_datetime_format(text.title(), dayfirst=is_day_first)
                for text in texts.iloc[:_FORMAT_EXAMPLE_COUNT]
                for is_day_first in (False, True)
            }
        formats = ["ISO8601", *sorted(filter(None, guesses))]
        parsed = {each: _convert_to_timestamps(texts, each) for each in formats}
        valid = [each for each in formats if parsed[each].notna().all()]
        if not valid:
            closest = max(parsed.values(), key=pd.Series.count)
            raise make_parse_error(name, "dates", texts[closest.isna().idxmax()])
        if (differs := parsed[valid[0]] != parsed[valid[-1]]).any():
            raise ValueError(
                f"Column {name!r} is ambiguous: {texts[differs.idxmax()]!r} may start with the "
                "day or with the month. Convert the column with pandas.to_datetime."
            )
        return cls(name, valid[0])

    def parse(self, column: pd.Series) -> np.ndarray:
        """Return seconds since 1970, of shape (n_rows, 1), with NaN where missing.

        Raises ValueError for numbers, durations, or text in neither `text_format` nor ISO 8601.
        """
        column = narrow_dtype(column)
        if column.dtype.kind == "M":
            seconds = (pd.to_datetime(column, utc=True) - _EPOCH).dt.total_seconds()
            return seconds.to_numpy(float, na_value=np.nan)[:, None]
        if column.dtype.kind in "biufm" and column.notna().any():
            raise self.make_type_error("dates", f"values of dtype {column.dtype}")
        factorized = FactorizedText.from_column(column)
        texts = factorized.get_present()
        timestamps = _convert_to_timestamps(texts, self.text_format)
        if timestamps.isna().any():
            timestamps = _convert_to_timestamps(texts, "ISO8601").fillna(timestamps)
        if timestamps.isna().any():
            raise make_parse_error(self.name, "dates", texts[timestamps.isna().idxmax()])
        return factorized.expand_to_rows((timestamps - _EPOCH).dt.total_seconds())


def _convert_to_timestamps(texts: pd.Series, text_format: str) -> pd.Series:
    """Parse `texts` with `text_format` to UTC timestamps, with NaT where parsing fails."""
    return pd.to_datetime(texts.str.upper(), format=text_format, utc=True, errors="coerce")


def _convert_to_seconds(text: str) -> float:
    """Return the number of seconds in a `text` that matches `DURATION`."""
    # The sign covers every term, except in "-1 day, 23:00:00", where the clock part is added.
    if text.startswith("-") and not _CLOCK.search(text):
        return -_convert_to_seconds(text[1:])
    seconds = sum(
        float(number) * _SECONDS_PER_UNIT[unit if unit == "ms" else unit[0]]
        for number, unit in _TERM.findall(text)
    )
    if minutes := _MINUTES_AFTER_HOURS.search(text):
        seconds += float(minutes[0]) * _SECONDS_PER_UNIT["m"]
    if clock := _CLOCK.search(text):
        sign, *fields = clock.groups("0")
        seconds += (-1 if sign == "-" else 1) * np.dot(
            list(map(float, fields)), _SECONDS_PER_CLOCK_FIELD
        )
    return float(seconds)
