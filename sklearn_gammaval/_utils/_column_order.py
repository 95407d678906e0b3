"""A canonical order of a matrix's columns, which depends only on their values."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from ._arrays import convert_to_dense, get_stored_values, replace_values


def order_columns(get_blocks: Callable[[], Iterable[Any]], weights: np.ndarray) -> np.ndarray:
    """Return column indices sorted by a key that ignores units and the order of rows and columns.

    Each column is min-max scaled to [0, 1]. Its key is the sum of its values times
    ``weights * (1 + s**2)``, where s is the sum of the scaled row, so that columns with equal
    histograms get different keys. The order is ascending, and keys that are equal in float32 keep
    their input order. NaN is treated as the column's minimum in a dense block, and as zero in a
    sparse one.

    Parameters
    ----------
    get_blocks : callable
        Returns the matrix, of shape (n_rows, n_columns), as consecutive blocks of rows. It is
        called twice.
    weights : ndarray of shape (n_rows,)
        The sample weight of each row.

    Returns
    -------
    ndarray of shape (n_columns,)
    """
    minima, maxima = np.inf, -np.inf
    for block in get_blocks():
        block_minima, block_maxima = _compute_extremes(block)
        minima, maxima = np.fmin(minima, block_minima), np.fmax(maxima, block_maxima)
    # Values are halved, because the range of a column may overflow.
    half_minima = np.nan_to_num(minima / 2, posinf=0)
    half_ranges = np.nan_to_num(maxima / 2 - half_minima, neginf=0)
    half_ranges[half_ranges <= 0] = 1
    keys = np.zeros(len(half_ranges))
    start = 0
    for block in get_blocks():
        if sp.issparse(block):
            values = np.nan_to_num(block.data) / 2 / half_ranges[block.indices]
            offsets = half_minima / half_ranges
        else:
            values = (block / 2 - half_minima) / half_ranges
            offsets = np.zeros(len(keys))
            values[np.isnan(values)] = 0
        scaled = replace_values(block, values)
        stop = start + block.shape[0]
        row_sums = scaled @ np.ones(len(keys)) - offsets.sum()
        row_weights = weights[start:stop] / weights.max() * (1 + row_sums**2)
        keys += row_weights @ scaled - row_weights.sum() * offsets
        start = stop
    # Rounded, so that a column and its copy in another unit tie in spite of the summation order.
    return np.argsort((keys / (keys.max() or 1)).astype(np.float32), kind="stable")


def _compute_extremes(block: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the column minima and maxima of `block`, each of shape (n_columns,).

    A dense block ignores NaN, so only an all-NaN column gives NaN. In a sparse block, NaN and the
    implicit entries count as zero.
    """
    if not sp.issparse(block):
        return np.fmin.reduce(block), np.fmax.reduce(block)
    by_column = replace_values(block, np.nan_to_num(get_stored_values(block))).tocsc()
    return convert_to_dense(by_column.min(axis=0)).ravel(), convert_to_dense(
        by_column.max(axis=0)
    ).ravel()
