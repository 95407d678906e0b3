"""Parsing of categories and of tags, to indicator columns."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ._column import (
    MISSING_WORDS,
    ColumnParser,
    FactorizedText,
    is_sequence,
    narrow_dtype,
    normalize_text,
)

MAX_LEVEL_COUNT = 30  # rarer categories share the all-zero code
MAX_TAG_COUNT = 200
_TAG_DELIMITERS = (";", "|", ",", "/", "#")
_TAG_DECORATION = " '\"[]{}()"  # of a list that was saved as text
_MIN_REPEATED_TAG_FRACTION = 0.75
_MIN_VARIABLE_INDEX_TAG_FRACTION = 0.25


@dataclass(frozen=True)
class CategoryParser(ColumnParser):
    """Encodes categories one-hot. A missing value is NaN in every output column.

    Two levels give a single column, which indicates the first.
    """

    levels: pd.Index  # most frequent first
    has_rare_levels: bool  # if so, an unseen category is one more rare one; if not, it is missing

    description = "categories"
    is_categorical = True

    @classmethod
    def fit(cls, name: Any, level_counts: pd.Series) -> Self:
        """Return a parser for the `MAX_LEVEL_COUNT` most frequent levels of column `name`.

        `level_counts` is the output of `count_levels`.
        """
        # A list, because a slice of the index would keep a reference to every rare level.
        levels = pd.Index(list(level_counts.index[:MAX_LEVEL_COUNT]), object)
        return cls(name, levels, len(level_counts) > MAX_LEVEL_COUNT)

    @property
    def output_suffixes(self) -> list[str | None]:
        return list(self.levels[:1] if len(self.levels) == 2 else self.levels)

    def parse(self, column: pd.Series) -> np.ndarray:
        codes, texts = FactorizedText.from_column(column)
        indices = self.levels.get_indexer(texts)
        is_unseen = (indices < 0) & (texts.notna() & ~texts.isin(MISSING_WORDS)).to_numpy()
        if is_unseen.any():
            has_numeric_dtype = narrow_dtype(column).dtype.kind in "biuf"
            indices[is_unseen] = self._match_by_value(texts[is_unseen], has_numeric_dtype)
        if self.has_rare_levels:
            indices[is_unseen & (indices < 0)] = MAX_LEVEL_COUNT
        indices = np.append(indices, -1)[codes, None]
        return np.where(indices < 0, np.nan, indices == np.arange(len(self.output_suffixes)))

    def _match_by_value(self, texts: pd.Series, has_numeric_dtype: bool) -> np.ndarray:
        """Return, for each text, the index of the numerically equal level, or -1 if there is none.

        A reader that infers dtypes turns "02139" into 2139, and True into 1. Raises ValueError if a
        text matches several levels, or if the column `has_numeric_dtype` and no level is a number.

        The result has the shape of `texts`, (n_texts,).
        """
        level_values = _convert_to_numbers(self.levels)
        values = _convert_to_numbers(texts)
        if has_numeric_dtype and np.isnan(level_values).all():
            raise self.make_type_error(f"categories such as {self.levels[0]!r}", "numbers")
        matches = values[:, None] == level_values
        if (matches.sum(axis=1) > 1).any():
            raise self.make_type_error("codes that differ only in their zeros", "numbers")
        return np.where(matches.any(axis=1), matches.argmax(axis=1), -1)


@dataclass(frozen=True)
class TagParser(ColumnParser):
    """Encodes cells that list any number of tags, with an indicator column for each tag.

    Tags that are not in `tags` are ignored. A missing cell is NaN in every output column.
    """

    tags: tuple[str, ...]  # most frequent first
    delimiter: str | None  # None if the fitted cells were lists

    description = "tags"
    is_categorical = True

    @classmethod
    def fit(cls, name: Any, column: pd.Series) -> Self:
        """Return a parser for the `MAX_TAG_COUNT` most frequent tags of `column`.

        Tags that occur in only one row are omitted, unless no tag recurs.
        """
        # Cells that are known to hold several tags, and have no other delimiter, use spaces.
        has_text = any(isinstance(cell, str) for cell in column)
        delimiter = _find_tag_delimiter(column) or (" " if has_text else None)
        counts = Counter(tag for tags in _split_cells(column, delimiter) for tag in tags or ())
        ranked = sorted(counts, key=lambda tag: (-counts[tag], tag))[:MAX_TAG_COUNT]
        # A tag that occurs in only one row carries no information about similarity.
        return cls(name, tuple([tag for tag in ranked if counts[tag] > 1] or ranked), delimiter)

    @property
    def output_suffixes(self) -> list[str | None]:
        return list(self.tags)

    def parse(self, column: pd.Series) -> np.ndarray:
        indices = {tag: index for index, tag in enumerate(self.tags)}
        indicators = np.zeros((len(column), len(indices)))
        cells = _split_cells(column, self.delimiter or _find_tag_delimiter(column))
        for row, tags in zip(indicators, cells, strict=True):
            if tags is None:
                row[:] = np.nan
            else:
                row[[indices[tag] for tag in tags if tag in indices]] = 1
        return indicators


def count_levels(factorized: FactorizedText) -> pd.Series:
    """Return the row count of each level (distinct text), indexed by level, in descending order.

    Nulls and blank text are omitted, and so are `MISSING_WORDS` if there are at least two other
    levels.
    """
    counts = pd.Series(factorized.count_rows()).groupby(factorized.texts).sum()
    counts = counts.sort_values(ascending=False, kind="stable")
    is_missing = counts.index.isin(MISSING_WORDS)
    # With only one other level, such as "+" or "EU", a missing-value token is the second level.
    return counts[~is_missing] if np.sum(~is_missing) > 1 else counts


def has_delimited_tags(column: pd.Series) -> bool:
    """Return whether the cells of `column` split at a delimiter into recurring, unordered tags.

    Of all tag occurrences, over `_MIN_REPEATED_TAG_FRACTION` must be of a tag in several cells, and
    over `_MIN_VARIABLE_INDEX_TAG_FRACTION` of a tag whose index within the cell varies. The second
    test rejects fixed fields such as "Portland, OR".
    """
    if (delimiter := _find_tag_delimiter(column)) is None:
        return False
    cells = [tags for tags in _split_cells(column, delimiter) if tags]
    occurrences = pd.DataFrame(
        [pair for tags in cells for pair in enumerate(tags)], columns=["position", "tag"]
    )
    positions = occurrences.groupby("tag")["position"]
    return bool(
        np.mean(positions.transform("size") > 1) > _MIN_REPEATED_TAG_FRACTION
        and np.mean(positions.transform("nunique") > 1) > _MIN_VARIABLE_INDEX_TAG_FRACTION
    )


def _find_tag_delimiter(column: pd.Series) -> str | None:
    """Return the one of `_TAG_DELIMITERS` that the most text cells contain, or None.

    It must occur in at least two cells, or in the only text cell.
    """
    texts = [cell for cell in column.to_numpy(object) if isinstance(cell, str)]
    counts = [sum(delimiter in text for text in texts) for delimiter in _TAG_DELIMITERS]
    return _TAG_DELIMITERS[np.argmax(counts)] if max(counts) > (len(texts) > 1) else None


def _split_cells(column: pd.Series, delimiter: str | None) -> list[list[str] | None]:
    """Return each cell's distinct, normalized tags, or None for a missing cell.

    A sequence gives one tag per element. Text is split at `delimiter`, or is one tag if that is
    None. Surrounding quotes and brackets, and a trailing ".0", are stripped.
    """

    def split_cell(cell: Any) -> list[str] | None:
        if not is_sequence(cell):
            if pd.isna(cell) or (text := normalize_text(cell)) in ("", *MISSING_WORDS):
                return None
            cell = text.split(delimiter) if delimiter else [text]
        tags = (re.sub(r"\.0$", "", normalize_text(tag).strip(_TAG_DECORATION)) for tag in cell)
        return list(dict.fromkeys(filter(None, tags)))

    return [split_cell(cell) for cell in column.to_numpy(object)]


def _convert_to_numbers(texts: Any) -> np.ndarray:
    """Return `texts` as floats of shape (n_texts,): booleans as 0 and 1, other words as NaN."""
    normalized = [{"true": "1", "false": "0"}.get(text, text) for text in texts]
    return np.asarray(pd.to_numeric(np.array(normalized, object), errors="coerce"), float)
