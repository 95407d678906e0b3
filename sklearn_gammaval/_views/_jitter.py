"""Jitter that separates duplicate points."""

import numpy as np

from .._graph import find_neighbors
from .._preprocessing import MAX_DISCRETE_LEVEL_COUNT
from .._utils._arrays import hash_rows
from .._utils._numerics import make_fixed_rng

_JITTER_NEIGHBOR_RANK = 5  # the distance to this neighbor sets the noise scale


def jitter_duplicates(points: np.ndarray) -> np.ndarray:
    """Return a copy of `points` with Gaussian noise added to the duplicates.

    The noise's root-mean-square norm is the distance to the `_JITTER_NEIGHBOR_RANK`-th nearest
    distinct point, capped at the median of that distance. A few duplicates then match the local
    density, while many remain a dense, compact cluster. `points` itself is returned if it has no
    duplicates at float32 precision, or fewer than `MAX_DISCRETE_LEVEL_COUNT` distinct rows.

    `points` and the result have shape (n_points, n_axes).
    """
    hashes = hash_rows(points.astype(np.float32).astype(float))
    _, first_indices, inverse, duplicate_counts = np.unique(hashes, True, True, True)
    if not MAX_DISCRETE_LEVEL_COUNT <= len(first_indices) < len(points):
        return points
    noise_scales = find_neighbors(
        points[first_indices], points[first_indices], _JITTER_NEIGHBOR_RANK + 1
    )[0][:, -1]
    noise_scales = (
        np.minimum(noise_scales, np.median(noise_scales))
        * (duplicate_counts > 1)
        / np.sqrt(points.shape[1])
    )
    return points + noise_scales[inverse, None] * make_fixed_rng().standard_normal(points.shape)
