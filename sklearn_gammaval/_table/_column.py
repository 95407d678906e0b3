"""The interface of a column parser, and the normalization of cells that all parsers share."""

import re
import unicodedata
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

MISSING_WORDS = ["na", "n/a", "#n/a", "nan", "null", "<na>", "?", "-", "--", "."]
# In a categorical column, these are valid levels.
_MISSING_WORDS_AMONG_VALUES = [*MISSING_WORDS, "none", "missing", "unknown", "nat", "\\n"]
_NUMERIC_OBJECT_TYPES = ("floating", "integer", "mixed-integer-float", "decimal")
_SUPERSCRIPTS = re.compile("[\u00b2\u00b3\u00b9\u2070-\u2079]+")
# The suffixes that a change of dtype appends: 1 becomes 1.0, and a date becomes a timestamp.
_DTYPE_SUFFIX = r"^(-?\d+)\.0$|^(\d{4}-\d\d-\d\d) 00:00:00$"


@dataclass(frozen=True)
class ColumnParser(ABC):
    """Converts one input column to one or more float columns, in `fit` and afterwards alike."""

    name: Any
    is_categorical: ClassVar[bool] = False  # whether the output columns are 0/1 indicators

    @property
    @abstractmethod
    def description(self) -> str:
        """The column's type as ``TableEncoder.columns_`` reports it, such as "categories"."""

    @property
    def output_suffixes(self) -> list[str | None]:
        """The suffix of each output column's name, or None to use the input name unchanged."""
        return [None]

    @abstractmethod
    def parse(self, column: pd.Series) -> np.ndarray:
        """Return floats of shape (len(column), len(output_suffixes)), with NaN where missing.

        Raises ValueError if `column` cannot be parsed as the fitted type.
        """

    def make_type_error(self, fitted_type: str, actual_type: str) -> ValueError:
        """Return the error for a column whose type has changed since `fit`."""
        return ValueError(
            f"Column {self.name!r} held {fitted_type} in fit, but holds {actual_type} now. "
            "Pass it in the form that it had in fit."
        )


class FactorizedText(NamedTuple):
    """A column as text, factorized, with letter case and whitespace normalized."""

    codes: np.ndarray  # each row's index into `texts`, or -1 for a null
    texts: pd.Series  # NaN for blank text

    @classmethod
    def from_column(cls, column: pd.Series) -> Self:
        """Factorize `column`, and normalize the text of each distinct value."""
        if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
            column = column.map(_convert_to_text, na_action="ignore")  # some are unhashable
        codes, distinct = pd.factorize(column)
        values = distinct.astype(str) if distinct.dtype.kind == "f" else distinct
        texts = pd.Series([normalize_text(value) for value in values], dtype=object)
        return cls(codes, texts.mask(texts == "").replace(_DTYPE_SUFFIX, r"\1\2", regex=True))

    def count_rows(self) -> np.ndarray:
        """Return the number of rows with each of `texts`, of shape (n_texts,)."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.texts))

    def get_present(self) -> pd.Series:
        """Return the `texts` that are neither blank nor missing-value tokens, with their index."""
        return self.texts[~self.texts.isin(_MISSING_WORDS_AMONG_VALUES)].dropna().astype(object)

    def compute_row_fraction(self, mask: pd.Series) -> float:
        """Return the fraction of rows at which `mask`, indexed like some of `texts`, is true.

        Only rows whose text is in the index of `mask` are counted. The result is 0 if there are
        none.
        """
        row_counts = self.count_rows()[mask.index]
        return float(row_counts[mask.to_numpy(bool)].sum() / max(row_counts.sum(), 1))

    def expand_to_rows(self, values: pd.Series) -> np.ndarray:
        """Return `values`, indexed like some of `texts`, as floats of shape (n_rows, 1).

        A row that is null, or whose text is not in the index of `values`, gets NaN.
        """
        return np.append(values.reindex(self.texts.index).to_numpy(float), np.nan)[self.codes, None]


def normalize_text(value: Any) -> str:
    """Return `value` as stripped, casefolded NFKC text with single spaces and ASCII minus signs.

    Superscript digits become a caret followed by plain digits.
    """
    text = _convert_to_text(value)
    if not text.isascii():  # the caret keeps a superscript from becoming one more digit
        text = unicodedata.normalize("NFKC", _SUPERSCRIPTS.sub(r"^\g<0>", text))
    return " ".join(text.replace("\u2212", "-").replace("\0", " ").split()).casefold()


def narrow_dtype(column: pd.Series) -> pd.Series:
    """Return `column` with the most specific dtype that holds its values.

    Periods become timestamps, sparse columns become dense, and numeric objects become numbers.
    A 0-dimensional array counts as its scalar.
    """
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "OSV":
        is_dictionary = str(column.dtype).startswith("dictionary")
        column = column.astype(object).astype("category" if is_dictionary else object)
    if column.dtype == object and pd.api.types.infer_dtype(column) == "mixed":
        column = column.map(_unwrap_scalar_array)
    column = column.infer_objects()
    # Numbers that are already parsed must not pass through text, where 1.234 is ambiguous.
    if column.dtype == object and pd.api.types.infer_dtype(column) in _NUMERIC_OBJECT_TYPES:
        return pd.to_numeric(column.mask(column.isna())).astype(float)
    return column


def _unwrap_scalar_array(value: Any) -> Any:
    """Return the scalar in a 0-dimensional array, and any other `value` unchanged."""
    return value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value


def is_sequence(value: Any) -> bool:
    """Return whether `value` is a list, tuple, set or array."""
    return isinstance(value, list | tuple | set | frozenset | np.ndarray)


def _convert_to_text(value: Any) -> str:
    """Return `value` as a string. Bytes are decoded as UTF-8, with invalid ones escaped."""
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode(errors="backslashreplace")
    return str(value)
