"""Markdown output for the benchmarks."""

from collections.abc import Iterable
from typing import Any

MIN_PROBABILITY = 1e-6  # keeps the reported log loss finite

Row = dict[str, Any]


def print_table(rows: Iterable[Row]) -> None:
    """Print each of `rows` as it is generated, with the first row's keys as the header."""
    for row_index, row in enumerate(rows):
        if row_index == 0:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        print("|", " | ".join(map(str, row.values())), "|", flush=True)
    print()
