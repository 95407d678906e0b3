"""The shared tolerance of rules about a table's values, so that no single cell decides one."""

import numpy as np

_MIN_CELL_COUNT = 12  # among fewer cells, one is a substantial fraction
_CELLS_PER_EXCEPTION = 200


def count_allowed_exceptions(cell_count: int) -> int:
    """Return how many of `cell_count` cells may violate a rule that is still taken to hold.

    That is 0 for fewer than 12 cells, and otherwise ``1 + cell_count // 200``.
    """
    return 0 if cell_count < _MIN_CELL_COUNT else 1 + cell_count // _CELLS_PER_EXCEPTION


def is_nearly_all(mask: np.ndarray) -> bool:
    """Return whether `mask` has at most ``count_allowed_exceptions(mask.size)`` false entries."""
    return bool(mask.size - np.count_nonzero(mask) <= count_allowed_exceptions(mask.size))
