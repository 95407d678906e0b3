"""The neighbor graph of a set of points."""

import numpy as np

from .._utils._numerics import make_fixed_rng
from ._neighbors import find_neighbors

NEIGHBOR_COUNT = 10  # outgoing edges per point
BANDWIDTH_RANK = 7  # the neighbor whose distance is a point's kernel bandwidth
_NARROW_BANDWIDTH_RANK = 3  # the same for the narrow kernel, which resolves smaller separations
_DENSITY_NEIGHBOR_COUNT = 18
_MIN_NEIGHBOR_COUNT = 3
_MIN_ROWS_PER_NEIGHBOR = 3  # limits the neighbor count of a small sample
_JITTER = 1e-6  # separates duplicate points; relative to the median distance
_MIN_ROWS_FOR_TWO_UNIT_EDGES = 20
_MIN_AFFINITY = 1e-4


class NeighborGraph:
    """Directed edges from each point to its nearest neighbors.

    Attributes
    ----------
    points : ndarray of shape (n, d)
        Centered, with unit total variance.
    distances : ndarray of shape (n, up to 18)
        To the nearest neighbors in ascending order, excluding the point itself.
    neighbor_indices, edge_lengths : ndarray of shape (n, up to 10)
        The nearest of those neighbors, and their distances.
    affinity, narrow_affinity : ndarray of the same shape
        The adaptive kernel on each edge, at the default and at the narrow bandwidth.
    """

    def __init__(self, points: np.ndarray) -> None:
        """Center `points` (n, d), scale them to unit total variance, and find their neighbors.

        Deterministic noise, `_JITTER` relative to the median distance, first separates duplicates.
        """
        n = len(points)
        self.center = points.mean(axis=0)
        self.radius = float(np.sqrt(points.var(axis=0).sum())) or 1.0
        points = (points - self.center) / self.radius
        median_distance = np.median(np.abs(points - points[0]).sum(axis=1)) or 1.0
        noise = make_fixed_rng().standard_normal(points.shape)
        self.points = points + _JITTER * median_distance * noise
        neighbor_count = min(
            n - 1, _DENSITY_NEIGHBOR_COUNT, max(_MIN_NEIGHBOR_COUNT, n // _MIN_ROWS_PER_NEIGHBOR)
        )
        distances, neighbors = find_neighbors(self.points, self.points, neighbor_count + 1)
        self.distances = np.maximum(distances[:, 1:], _JITTER**2)
        self.neighbor_indices = np.ascontiguousarray(neighbors[:, 1 : NEIGHBOR_COUNT + 1])
        self.edge_lengths = np.ascontiguousarray(self.distances[:, :NEIGHBOR_COUNT])
        self.affinity, self.narrow_affinity = map(
            self._compute_affinity, (BANDWIDTH_RANK, _NARROW_BANDWIDTH_RANK)
        )

    def get_bandwidths(self, rank: int = BANDWIDTH_RANK) -> np.ndarray:
        """Return each point's distance to its `rank`-th nearest neighbor, of shape (n,).

        `rank` is one-based, and is clipped to the number of stored neighbors.
        """
        return self.distances[:, min(rank, self.distances.shape[1]) - 1]

    def _compute_affinity(self, rank: int) -> np.ndarray:
        """Return `compute_adaptive_kernel` of the edges, for ``get_bandwidths(rank)``.

        The result has shape (n, n_neighbors).
        """
        bandwidths = self.get_bandwidths(rank)
        local_connectivity = 2 if len(bandwidths) >= _MIN_ROWS_FOR_TWO_UNIT_EDGES else 1
        return compute_adaptive_kernel(
            self.edge_lengths, bandwidths, bandwidths[self.neighbor_indices], local_connectivity
        )


def compute_adaptive_kernel(
    lengths: np.ndarray,
    source_bandwidths: np.ndarray,
    target_bandwidths: np.ndarray,
    local_connectivity: int,
) -> np.ndarray:
    """Return the edge weights exp(-d² / (h_i h_j)), rescaled per row and clipped at one.

    d is `lengths`, and h_i and h_j are the source and target bandwidths. Each row is divided by its
    `local_connectivity`-th largest weight, so that this many edges get a weight of one. With a
    value of 2, an isolated row or pair stays connected to the nearest cluster, so a separate
    cluster needs at least 3 rows. `_MIN_AFFINITY` is added after clipping, so no weight is zero.

    `source_bandwidths` is (n,). `lengths`, `target_bandwidths` and the result are (n, n_neighbors).
    """
    exponent = lengths**2 / (source_bandwidths[:, None] * target_bandwidths)
    shift = np.sort(exponent, axis=1)[:, local_connectivity - 1, None]
    return np.exp(np.minimum(shift - exponent, 0)) + _MIN_AFFINITY
