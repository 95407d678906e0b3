"""The density of the points, and its modes and saddles among the cells."""

import numpy as np

from ..._graph import Microclusters, NeighborGraph
from ..._utils._arrays import make_transition_matrix
from ._trees import ModeTree

_MAX_POWER = 2.5  # a higher power of the spacing would mostly amplify its noise
_MAX_DIMENSION = 30
_SMOOTHING_STEPS = 8
_LEAST_GAP_DEPTH = 1.5  # in log density, between parts of the graph that no link joins


class Density:
    """The log density at each point, about its median, and the places where cells meet.

    The spanning tree of the cells supplies saddles between parts that the graph leaves apart.
    """

    def __init__(
        self,
        graph: NeighborGraph,
        cells: Microclusters,
        tree_edges: np.ndarray,
        tree_lengths: np.ndarray,
    ) -> None:
        self._cells, self._links = cells, graph.neighbor_indices
        # The faster distances grow with the neighbour's rank, the lower the dimension.
        growth = np.log(graph.edge_lengths[:, -1:] / graph.edge_lengths).sum(axis=1).mean()
        self.dimension = float(
            np.clip((graph.edge_lengths.shape[1] - 1) / max(growth, 1e-9), 1, _MAX_DIMENSION)
        )
        power, log_spacing = min(self.dimension, _MAX_POWER), np.log(graph.distances.mean(axis=1))
        typical = np.median(log_spacing)
        self.at_points = power * (typical - log_spacing)
        order = np.argsort(tree_lengths, kind="stable")
        self._tree_edges = tree_edges[order]
        self._tree_levels = power * (typical - np.log(tree_lengths[order] + 1e-12))

        self._crossing = np.flatnonzero(
            cells.labels[:, None] != cells.labels[graph.neighbor_indices]
        )
        self._ends = (
            self._crossing // graph.neighbor_indices.shape[1],
            graph.neighbor_indices.ravel()[self._crossing],
        )
        first, second = (cells.labels[end] for end in self._ends)
        pairs, self._pair = np.unique(
            np.minimum(first, second) * cells.count + np.maximum(first, second), return_inverse=True
        )
        self._edges = np.column_stack(np.divmod(pairs, cells.count))

    def mode_trees(self, affinity: np.ndarray, narrow: np.ndarray) -> dict[str, ModeTree]:
        """Return the modes of two estimates of the density, given two kernels on the links."""
        walk, smooth = (
            make_transition_matrix(self._links, affinity, len(self._links)),
            self.at_points,
        )
        for _ in range(_SMOOTHING_STEPS):
            smooth = walk @ smooth
        # Smoothing removes chance peaks but fills narrow valleys; capping does only the first.
        return {
            "fine": self._mode_tree(self.at_points, narrow),
            "capped": self._mode_tree(np.minimum(self.at_points, smooth), affinity),
        }

    def _mode_tree(self, density: np.ndarray, affinity: np.ndarray) -> ModeTree:
        cells = self._cells
        # A link across a gap is a valley, though both of its ends may be dense.
        dip = np.minimum((1 + np.log(affinity.ravel()[self._crossing])) / 2, 0)
        saddles = np.full(len(self._edges), -np.inf)
        np.maximum.at(saddles, self._pair, np.minimum(*(density[end] for end in self._ends)) + dip)
        order = np.argsort(-saddles, kind="stable")
        peaks = np.maximum.reduceat(density[cells.order], cells.starts[:-1])
        gaps = np.minimum(self._tree_levels, peaks[self._tree_edges].min(axis=1) - _LEAST_GAP_DEPTH)
        edges = np.vstack([self._edges[order], self._tree_edges])
        return ModeTree(
            peaks, cells.compute_means(density), cells.sizes, edges, np.append(saddles[order], gaps)
        )
