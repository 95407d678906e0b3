"""A partition among the points: how tight its clusters are, and the valleys between centres.

On the line between two centres, a valley shows that is too shallow for neighbours in many
dimensions to see.
"""

import numpy as np

from ...._graph import (
    compute_cluster_means,
    compute_half_squared_norms,
    compute_squared_norms,
    make_padding_mask,
    select_nearest_centers,
)
from ...._utils._compile import compile_kernel
from .._terrain import Terrain

_RIVALS = 2  # each cluster is compared with this many of the nearest
_BINS = 20  # over twice the distance between two centres
_WINDOW = 3


def measure_lines(terrain: Terrain, partitions: np.ndarray, k: np.ndarray) -> dict[str, np.ndarray]:
    """Measure several partitions of the cells, one in each row, each into its own k clusters."""
    means, sizes, top = terrain.means, terrain.sizes, k.max()
    centres = compute_cluster_means(means, sizes, partitions, top)
    halves, each = compute_half_squared_norms(centres, k), np.arange(len(k))[:, None]
    products = (centres.reshape(-1, means.shape[1]) @ means.T).reshape(len(k), top, -1)
    squares, own_entry = (
        compute_squared_norms(means) + terrain.scatter,
        (each, partitions, np.arange(len(sizes))),
    )
    own = np.sqrt(abs(squares + 2 * (halves[each, partitions] - products[own_entry])))
    products[own_entry] = -np.inf
    other = np.where(
        k[:, None] > 1, np.sqrt(abs(squares + select_nearest_centers(products, halves)[1])), own
    )

    rivals, borders = _rivals(centres, halves), np.zeros((len(k), top, _RIVALS, 3))
    work = np.empty(means.shape[1]), np.empty(_BINS)
    _project(partitions, centres, k, rivals, terrain.points, terrain.starts, *work, borders)
    weakest = np.minimum.reduce(borders.transpose(2, 3, 0, 1).copy())
    least, mean = (weakest + make_padding_mask(k, top)).min(axis=2), weakest.sum(axis=2) / k
    return {
        "silhouette": (other - own) / (np.maximum(own, other) + 1e-12) @ sizes / sizes.sum(),
        "unexplained": own**2 @ sizes / sizes.sum(),
        "separation": least[0],
        "valley": least[1],
        "valley_z": least[2],
        "mean_separation": mean[0],
        "mean_valley_z": mean[2],
    }


def _rivals(centres: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Return the nearest other clusters of each cluster, in each partition."""
    products, found = centres @ centres.transpose(0, 2, 1).copy(), []
    each, own = np.ogrid[: len(centres), : centres.shape[1]]
    taken = own
    for _ in range(_RIVALS):
        products[each, taken, own] = -np.inf
        found.append(taken := select_nearest_centers(products, halves)[0])
    return np.stack(found, axis=2)


@compile_kernel
def _project(
    labels: np.ndarray,
    centres: np.ndarray,
    k: np.ndarray,
    rivals: np.ndarray,
    points: np.ndarray,
    starts: np.ndarray,
    line: np.ndarray,
    counts: np.ndarray,
    borders: np.ndarray,
) -> None:
    """Place each pair's points on the line where one centre is 0 and the other 1."""
    for p in range(len(labels)):
        for a in range(k[p] if k[p] > 1 else 0):
            for r in range(rivals.shape[2]):
                b, seen = rivals[p, a, r], -1
                for s in range(rivals.shape[2]):
                    if b < a and rivals[p, b, s] == a:
                        seen = s
                if seen >= 0 or r >= k[p] - 1:  # a border is the same from either side
                    for figure in range(borders.shape[3]):
                        same = borders[p, b, seen, figure] if r < k[p] - 1 else np.inf
                        borders[p, a, r, figure] = same
                    continue

                length, origin = 1e-30, 0.0
                for c in range(len(line)):
                    line[c] = centres[p, b, c] - centres[p, a, c]
                    length += line[c] * line[c]
                    origin += line[c] * centres[p, a, c]
                for bin_ in range(_BINS):
                    counts[bin_] = 0.0
                # An empty cluster is given a unit deviation, which makes its border a weak one.
                own_rows = own_squares = other_rows = other_squares = 1e-9
                for cell in range(labels.shape[1]):
                    own = labels[p, cell] == a
                    if not own and labels[p, cell] != b:
                        continue
                    squares, home = 0.0, 0.0 if own else 1.0
                    for i in range(starts[cell], starts[cell + 1]):
                        along = -origin
                        for c in range(len(line)):
                            along += points[i, c] * line[c]
                        along /= length
                        squares += (along - home) * (along - home)
                        if -0.5 < along < 1.499:
                            counts[int((along + 0.5) * (_BINS / 2))] += 1
                    if own:
                        own_rows += starts[cell + 1] - starts[cell]
                        own_squares += squares
                    else:
                        other_rows += starts[cell + 1] - starts[cell]
                        other_squares += squares
                spread = np.sqrt(own_squares / own_rows) + np.sqrt(other_squares / other_rows)
                borders[p, a, r, 0] = 1 / (spread + 0.02)
                borders[p, a, r, 1], borders[p, a, r, 2] = _valley(counts)


@compile_kernel
def _valley(counts: np.ndarray) -> tuple[float, float]:
    """Return the log depth and the z-score of a histogram's deepest valley. Overwrites it."""
    windows = _BINS - _WINDOW + 1
    for bin_ in range(windows):
        for step in range(1, _WINDOW):
            counts[bin_] += counts[bin_ + step]
    left, ratio, z = 0.0, 1.0, 0.0
    for bin_ in range(windows):
        left, right, here = max(left, counts[bin_]), 0.0, counts[bin_]
        for later in range(bin_, windows):
            right = max(right, counts[later])
        peak = min(left, right)
        ratio = max(ratio, (peak + 1) / (here + 1))
        z = max(z, (peak - here) / np.sqrt(peak + here + 1))
    return np.log(ratio), z
