"""Parsing of a column whose cells are vectors, such as embeddings."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ._column import MISSING_WORDS, ColumnParser, is_sequence, normalize_text

_ELEMENT_DELIMITER = re.compile(r"\s*[,;|]\s*|\s+")
_BRACKETS = "[]{}() \n"


@dataclass(frozen=True)
class VectorParser(ColumnParser):
    """Expands lists or arrays of numbers, also as text, to one column for each element."""

    length: int

    @classmethod
    def fit(cls, name: Any, column: pd.Series) -> Self:
        """Return a parser with the length of the first non-missing cell of `column`, or 0 if none.

        Raises ValueError if any cell is not a vector of numbers.
        """
        vectors = _convert_cells(name, column)
        return cls(name, next((len(each) for each in vectors if each is not None), 0))

    @property
    def description(self) -> str:
        return f"vectors of {self.length} numbers"

    @property
    def output_suffixes(self) -> list[str | None]:
        return [str(index) for index in range(self.length)]

    def parse(self, column: pd.Series) -> np.ndarray:
        matrix = np.full((len(column), self.length), np.nan)
        for row, vector in zip(matrix, _convert_cells(self.name, column), strict=True):
            if vector is None:
                continue
            if len(vector) != self.length:
                raise ValueError(
                    f"Column {self.name!r} holds vectors of {self.length} numbers, but also one of "
                    f"{len(vector)}. Make the lengths equal, or pass "
                    f"columns={{{self.name!r}: 'drop'}}."
                )
            row[:] = vector
        return matrix


def convert_to_vector(cell: Any) -> np.ndarray | None:
    """Return a sequence or a text such as "[1, 2]" as a flat float array; None if missing or empty.

    Raises ValueError or TypeError if an element is not a number.
    """
    if not is_sequence(cell):
        if pd.isna(cell) or (text := normalize_text(cell)) in ("", *MISSING_WORDS):
            return None
        cell = list(filter(None, _ELEMENT_DELIMITER.split(text.strip(_BRACKETS))))
    return np.asarray(cell, float).ravel() if len(cell) else None


def _convert_cells(name: Any, column: pd.Series) -> list[np.ndarray | None]:
    """Return each cell as an array of shape (length,), or None if it is missing.

    Raises ValueError, naming the column `name`, if a cell is not a vector of numbers.
    """
    try:
        return [convert_to_vector(cell) for cell in column.to_numpy(object)]
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {name!r} holds vectors, but one cannot be parsed: {error}. NumPy abbreviates "
            "long arrays with '...' in text, so save them as Parquet or as separate columns."
        ) from error
