"""Outlier scores from the distances to nearest neighbors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

OUTLIER_NEIGHBOR_COUNT = 8
MIN_RELATIVE_LOCAL_SCALE = 0.1  # of the mean, added because identical rows have a scale of zero
_SELF_DISTANCE = 1e-5  # of the distance to the last neighbor

Neighbors = tuple[np.ndarray, np.ndarray]  # distances and indices: (n_rows, n), the nearest first


class OutlierMeasure(NamedTuple):
    """The scores of some reference rows, and the function that scores any encoded rows."""

    reference_scores: np.ndarray
    compute_scores: Callable[[Any], np.ndarray]


def score_reference_rows(neighbors: Neighbors) -> tuple[np.ndarray, np.ndarray]:
    """Return each reference row's local scale and outlier score, from its reference neighbors.

    With d a row's mean neighbor distance after `exclude_self`, its local scale is
    ``d + MIN_RELATIVE_LOCAL_SCALE * mean(d)``, where a mean of zero is replaced by one. The score
    is that of `compute_outlier_scores`. Both results have shape (n_reference_rows,).
    """
    local_scales = exclude_self(neighbors)[0].mean(axis=1)
    local_scales = local_scales + (local_scales.mean() or 1) * MIN_RELATIVE_LOCAL_SCALE
    return local_scales, compute_outlier_scores(neighbors, local_scales)


def compute_outlier_scores(neighbors: Neighbors, local_scales: np.ndarray) -> np.ndarray:
    """Return each row's mean neighbor distance divided by the square root of the local scale.

    The local scale is the mean of its neighbors' `local_scales`. The square root partly corrects
    for density, so that the rows of a diffuse cluster are not all outliers.

    `exclude_self` first drops one neighbor of each row. `local_scales` has shape
    (n_reference_rows,), and the result has shape (n_rows,).
    """
    distances, indices = exclude_self(neighbors)
    return distances.mean(axis=1) / np.sqrt(local_scales[indices].mean(axis=1))


def exclude_self(neighbors: Neighbors) -> Neighbors:
    """Return (distances, indices) without each row's self-match, or else its farthest neighbor.

    The nearest neighbor is a self-match if its distance is at most `_SELF_DISTANCE` times that of
    the farthest.

    The shapes change from (n_rows, n) to (n_rows, n - 1), except that a single neighbor is kept.
    """
    distances, indices = neighbors
    if distances.shape[1] == 1:
        return neighbors
    is_self = distances[:, :1] <= _SELF_DISTANCE * distances[:, -1:]
    return (
        np.where(is_self, distances[:, 1:], distances[:, :-1]),
        np.where(is_self, indices[:, 1:], indices[:, :-1]),
    )
