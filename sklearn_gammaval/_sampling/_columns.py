"""Selection of a sample's encoded columns, in a canonical order that depends on their values."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import gen_batches

from .._preprocessing import MIN_WIDE_COLUMN_COUNT
from .._table import TableEncoder
from .._utils._arrays import (
    MAX_CACHED_ENTRY_COUNT,
    count_block_rows,
    iterate_row_blocks,
    take_columns,
    take_rows,
)
from .._utils._column_order import order_columns


@dataclass(frozen=True)
class OrderedEncoder:
    """A fitted encoder, followed by a selection of its output columns.

    All later stages get the columns in this order, so the table's column order has no effect.
    The array properties have shape (n_selected,), and encoded rows (n_rows, n_selected).
    """

    encoder: TableEncoder
    columns: np.ndarray | None = None  # None selects every column, in the table's order

    def transform(self, table: Any) -> Any:
        """Encode a checked `table`, and select `columns` of the result."""
        encoded = self.encoder.parser_.transform(table)
        return encoded if self.columns is None else take_columns(encoded, self.columns)

    def transform_rows(self, table: Any, rows: np.ndarray) -> Any:
        """Return the encoded `table` at the indices `rows`, computed in blocks if it is dense."""
        if sp.issparse(table):
            return self.transform(table[rows])
        matrix = np.empty((len(rows), len(self.sources)))
        for block in gen_batches(len(rows), count_block_rows(table)):
            matrix[block] = self.transform(take_rows(table, rows[block]))
        return matrix

    def restore_order(self, matrix: np.ndarray) -> np.ndarray:
        """Return `matrix`, dense and in the order of `columns`, in the encoder's column order."""
        return matrix if self.columns is None else take_columns(matrix, np.argsort(self.columns))

    @cached_property
    def sources(self) -> np.ndarray:
        """The input column index of each selected column."""
        return self._select_columns(self.encoder.parser_.sources)

    @cached_property
    def categorical(self) -> np.ndarray:
        """A mask of the selected columns that are indicators of categories or tags."""
        return self._select_columns(self.encoder.parser_.categorical)

    @cached_property
    def variables(self) -> np.ndarray:
        """For each selected column, the index of the first selected column of its variable.

        The one-hot indicators of one input column form a variable. Any other column is its own.
        """
        variables = self._select_columns(self.encoder.parser_.variables)
        _, first_indices, inverse = np.unique(variables, return_index=True, return_inverse=True)
        return first_indices[inverse]

    @cached_property
    def undeclared(self) -> np.ndarray:
        """A mask of the selected columns whose type the user did not declare."""
        return ~np.isin(self.sources, list(self.encoder.parser_.declared))

    def _select_columns(self, values: np.ndarray) -> np.ndarray:
        """Return the entries of `values`, of shape (n_encoded_columns,), at `columns`."""
        return values if self.columns is None else values[self.columns]


def order_encoder(
    encoder: TableEncoder, table: Any, weights: np.ndarray, *, reorder: bool
) -> tuple[OrderedEncoder, Iterable[Any]]:
    """Return an `OrderedEncoder`, and a single-use iterable of its row blocks of encoded `table`.

    With `reorder`, the columns are sorted by `order_columns`, and the all-zero ones are omitted
    from a sparse table of over `MIN_WIDE_COLUMN_COUNT` columns. Otherwise all columns are selected,
    in the table's order.

    `weights` has shape (n_rows,).
    """

    def parse_blocks() -> Iterable[Any]:
        return cached_blocks or (
            encoder.parser_.transform(block) for _, block in iterate_row_blocks(table)
        )

    columns = np.arange(len(encoder.parser_.sources))
    cached_blocks: list[Any] = []
    if sp.issparse(table) or table.shape[0] * len(columns) <= MAX_CACHED_ENTRY_COUNT:
        cached_blocks = list(parse_blocks())
    if not reorder:
        return OrderedEncoder(encoder), parse_blocks()
    if sp.issparse(table) and len(columns) > MIN_WIDE_COLUMN_COUNT:
        nonempty_columns = np.unique(
            np.concatenate([block.indices[block.data != 0] for block in cached_blocks])
        )
        columns = nonempty_columns if len(nonempty_columns) else columns[:1]
        cached_blocks = [take_columns(block, columns) for block in cached_blocks]
    order = order_columns(parse_blocks, weights)
    blocks = (take_columns(block, order) for block in parse_blocks())
    return OrderedEncoder(encoder, columns[order]), blocks
