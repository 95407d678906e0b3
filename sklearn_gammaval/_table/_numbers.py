"""Parsing of numbers that are held as text."""

from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from ._column import ColumnParser, FactorizedText, narrow_dtype

# ISO 4217 codes, less a few that are common words such as "all" and "kgs", and local
# abbreviations. Any other prefix or suffix is reported as a unit.
_CURRENCY_WORDS = (
    "aed|afn|amd|ang|aoa|ars|aud|awg|azn|bam|bbd|bdt|bgn|bhd|bif|bmd|bnd|brl|bsd|btn|bwp|byn|bzd|"
    "cad|cdf|chf|clp|cny|cop|crc|cve|czk|djf|dkk|dop|dzd|egp|ern|etb|eur|fjd|gbp|ghs|gip|gmd|gnf|"
    "gtq|gyd|hkd|hnl|hrk|htg|huf|idr|ils|inr|iqd|irr|isk|jmd|jod|jpy|kes|khr|kmf|krw|kwd|kyd|"
    "kzt|lak|lbp|lkr|lrd|lsl|lyd|mad|mdl|mga|mkd|mmk|mnt|mru|mur|mvr|mwk|mxn|myr|mzn|nad|ngn|nio|"
    "nok|npr|nzd|omr|pab|pen|pgk|php|pkr|pln|pyg|qar|rmb|ron|rsd|rub|rwf|sar|sbd|scr|sdg|sek|sgd|"
    "sle|srd|ssp|syp|szl|thb|tjs|tmt|tnd|try|ttd|twd|tzs|uah|ugx|usd|uyu|uzs|ves|vnd|vuv|wst|xaf|"
    "xcd|xof|xpf|yer|zar|zmw|"
    r"kr\.?|rs\.?|zł|kč"
)
_UNIT = rf"[a-z]{{0,2}}\$|[€£¥₹₩₽₺₪₫₴₦฿₱%]|(?<![a-z])(?:{_CURRENCY_WORDS})(?![a-z])"
_UNIT_SYNONYMS = {"eur": "€", "gbp": "£", "usd": "$", "us$": "$", "jpy": "¥", "inr": "₹"}
_DECIMAL_POINT_CURRENCIES = ("$", "£", "¥", "₹")
_DECORATION = rf"\s*(?:{_UNIT})\s*|(?<=^[+-])\s|(?<=\d)[\s'\u2019](?=\d{{3}}(?!\d))"
_NUMBER = (
    r"(?=.*[\di])[+-]?(?:(?:[1-9]\d{{0,2}}(?:(?:{group}\d\d)*{group}\d{{3}})+|\d*)"
    r"(?:{point}\d*)?(?:e[+-]?\d+)?|inf(?:inity)?)"
)
_NOTATIONS = {
    ".": _NUMBER.format(group=",", point=r"\."),
    ",": _NUMBER.format(group=r"\.", point=","),
}
ANY_NUMBER = "|".join(_NOTATIONS.values())


@dataclass(frozen=True)
class NumberParser(ColumnParser):
    """Parses numbers. The defaults are those of a column that had a numeric dtype in `fit`."""

    decimal_mark: str | None = None  # None if the fitted column did not show one
    unit: str | None = None  # a currency, or "%"

    description = "numbers held as text"

    @classmethod
    def fit(cls, name: Any, column: pd.Series) -> Self:
        """Return a parser with the decimal mark and the currency or percent sign of `column`.

        Both are inferred from its text cells. `name` identifies the column in error messages.
        Raises ValueError for several signs, an ambiguous decimal mark, or text that is not a
        number.
        """
        factorized = FactorizedText.from_column(_separate_numbers(column)[1])
        unit = _find_unit(name, factorized)
        return cls(name, _find_decimal_mark(name, factorized, unit), unit)

    def parse(self, column: pd.Series) -> np.ndarray:
        """Return floats of shape (n_rows, 1), with NaN where missing. "12%" is parsed as 12.

        Raises ValueError for dates, durations, invalid text, or a unit that conflicts with `unit`.
        """
        column = narrow_dtype(column)
        if column.dtype.kind in "mM" and column.notna().any():
            raise self.make_type_error("numbers", "dates or durations")
        numbers, text_cells = _separate_numbers(column)
        has_text = text_cells.notna().any()
        # A spreadsheet exports 12% as 0.12, and a parser as 12.
        if self.unit == "%" and not has_text and not np.isnan(numbers).all():
            raise self.make_type_error("percentages as text", "numbers")
        return np.fmax(numbers[:, None], self._parse_text(text_cells) if has_text else np.nan)

    def _parse_text(self, column: pd.Series) -> np.ndarray:
        """Return the text cells of `column` as floats of shape (n_rows, 1), with NaN elsewhere.

        Raises ValueError for an invalid or ambiguous number, or a unit that conflicts with `unit`.
        """
        factorized = FactorizedText.from_column(column)
        unit = _find_unit(self.name, factorized)
        if unit not in (None, self.unit) and (self.unit or unit == "%"):
            raise self.make_type_error(f"numbers in {self.unit or 'no unit'}", f"numbers in {unit}")
        mark = self.decimal_mark or _find_decimal_mark(self.name, factorized, unit) or "."
        texts = strip_decoration(factorized)
        if not (is_valid := texts.str.fullmatch(_NOTATIONS[mark])).all():
            raise make_parse_error(self.name, "numbers", factorized.texts[is_valid.idxmin()])
        plain = texts.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
        return factorized.expand_to_rows(pd.to_numeric(plain, errors="coerce"))


def strip_decoration(factorized: FactorizedText) -> pd.Series:
    """Return the non-missing texts without currencies, percent signs and digit-grouping spaces.

    Digit-grouping apostrophes are removed too. Booleans become "1" and "0", and the accounting
    negatives "(5)" and "5-" become "-5". The result keeps the index of ``factorized.texts``.
    """
    texts = factorized.get_present().replace({"true": "1", "false": "0"})
    texts = texts.str.replace(_DECORATION, "", regex=True)
    return texts.str.replace(r"^\((.*)\)$|^(\d.*)-$", r"-\1\2", regex=True)  # accounting negatives


def make_parse_error(name: Any, column_type: str, text: str) -> ValueError:
    """Return the error for a cell `text` that is not a valid `column_type` in column `name`."""
    return ValueError(
        f"Column {name!r} holds {column_type}, but also {text!r}. Correct or remove that value, or "
        f"pass columns={{{name!r}: 'category'}}."
    )


def _separate_numbers(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return (numbers, text_cells): `column` split by whether a cell is already a number.

    Each has shape (n_rows,), with NaN at the cells of the other. For a numeric dtype, text_cells is
    empty.
    """
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan), column.iloc[:0]
    numbers = np.full(len(column), np.nan)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype != object or pd.api.types.infer_dtype(column) == "string":
        return numbers, column
    is_number = np.array([isinstance(cell, Real | Decimal) for cell in column], bool)
    numbers[is_number] = column[is_number].astype(float)
    return numbers, column.mask(is_number)


def _find_unit(name: Any, factorized: FactorizedText) -> str | None:
    """Return the column's currency or percent sign, or None. Raise ValueError if it has several."""
    marks = factorized.get_present().str.findall(_UNIT)
    longest = {max(each, key=len) for each in marks if each}  # "cad" in "$12 CAD"
    units = sorted({_UNIT_SYNONYMS.get(mark, mark) for mark in longest})
    if len(units) > 1:
        raise ValueError(
            f"Column {name!r} holds amounts in several units, {units}. Convert them to one."
        )
    return units[0] if units else None


def _find_decimal_mark(name: Any, factorized: FactorizedText, unit: str | None) -> str | None:
    """Return the column's decimal mark, "." or ",", or None if no text contains either.

    Raises ValueError if neither notation fits every text, or if both do, as for "1,234". The mark
    is instead read as a thousands separator if texts such as "1.050" and "950" both occur, or if it
    is a comma and `unit` is in `_DECIMAL_POINT_CURRENCIES`.
    """
    texts = strip_decoration(factorized)
    is_valid = {mark: texts.str.fullmatch(pattern) for mark, pattern in _NOTATIONS.items()}
    marks = [mark for mark in is_valid if is_valid[mark].all()]
    if not marks:
        invalid_index = max(is_valid.values(), key=np.sum).idxmin()
        raise make_parse_error(name, "numbers", factorized.texts[invalid_index])
    if len(marks) == 1:
        return marks[0]
    has_mark = texts.str.contains("[.,]")
    if not has_mark.any():
        return None
    # Every mark is the same one, and has three digits after it.
    example = factorized.texts[has_mark.idxmax()]
    is_comma = "," in example
    # A program that writes a decimal as "1.050" would not write "950" without its three zeros.
    shows_thousands = not has_mark.all() and texts[has_mark].str.endswith("0").any()
    if shows_thousands or (is_comma and unit in _DECIMAL_POINT_CURRENCIES):
        return "." if is_comma else ","
    raise ValueError(
        f"Column {name!r} is ambiguous: the {'comma' if is_comma else 'dot'} in {example!r} may "
        "mark decimals or thousands. Convert the column to numbers."
    )
