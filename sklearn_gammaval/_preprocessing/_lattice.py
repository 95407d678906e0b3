"""Detection of values that lie on a regular lattice, as rounded values do."""

from typing import Any

import numpy as np

from .._graph import find_neighbors
from .._utils._arrays import convert_to_dense
from ._counts import MAX_NARROW_COLUMN_COUNT

# Up to this many distinct rows, or distinct values in a column, are discrete and not continuous.
MAX_DISCRETE_LEVEL_COUNT = 10
MAX_STEP_RATIO = 1.8  # log(2) / log(3 / 2), the largest ratio of adjacent steps in log counts


def compute_lattice_fraction(distinct_rows: Any, weights: np.ndarray) -> float:
    """Return the weighted fraction of `distinct_rows` that have a neighbor at one lattice step.

    Such a neighbor differs in one column only, where it has the next lower or higher value. The
    result is 0 for over `MAX_NARROW_COLUMN_COUNT` columns, or if a column has over
    `MAX_DISCRETE_LEVEL_COUNT` steps between its values and adjacent steps differ by a median factor
    above `MAX_STEP_RATIO`.

    `distinct_rows` has shape (n_rows, n_columns), and `weights` has shape (n_rows,).
    """
    if distinct_rows.shape[1] > MAX_NARROW_COLUMN_COUNT:
        return 0.0
    distinct_rows = convert_to_dense(distinct_rows)
    ranks = np.empty_like(distinct_rows)
    for j, column in enumerate(distinct_rows.T):
        levels, ranks[:, j] = np.unique(column, return_inverse=True)
        steps = np.diff(levels[~np.isnan(levels)])
        if len(steps) > MAX_DISCRETE_LEVEL_COUNT and np.median(
            abs(np.diff(np.log(steps)))
        ) > np.log(MAX_STEP_RATIO):
            return 0.0
    return float(np.average(find_neighbors(ranks, ranks, 2)[0][:, 1] <= 1, weights=weights))
