"""The joint image of a view, and the map from rows to probabilities over its microclusters."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._graph import (
    BANDWIDTH_RANK,
    Microclusters,
    NeighborGraph,
    compute_adaptive_kernel,
    find_neighbors,
)
from .._utils._arrays import iterate_row_blocks, make_transition_matrix
from .._utils._parallel import limit_to_one_thread
from .._views import View

MAX_MICROCLUSTERS = 1500
# Up to this row count, each row is a microcluster. Above it, their count follows a power law.
_MAX_UNMERGED_ROWS = 100
_MICROCLUSTER_COUNT_EXPONENT = 0.29
# Random walk steps between points smooth the microcluster boundaries. Steps between microclusters
# then give the rows of one cluster a common support.
_POINT_STEPS = 3
_MICROCLUSTER_STEPS = 64
_SELF_LOOP_WEIGHT = 0.1  # scales the self-loops, which would otherwise slow the mixing of the walk
_MIN_RELATIVE_PROBABILITY = 1e-3


def get_default_microcluster_count(n_points: int) -> int:
    """Return the microcluster count for ``n_cells="auto"`` on a sample of `n_points` points.

    It is `n_points` up to 100, and ``100 * (n_points / 100) ** 0.29``, rounded down, above.
    """
    return min(
        n_points,
        int(_MAX_UNMERGED_ROWS * (n_points / _MAX_UNMERGED_ROWS) ** _MICROCLUSTER_COUNT_EXPONENT),
    )


class JointImage:
    """The probability that a pair of neighbors lies in each pair of microclusters.

    `joint` is this normalized affinity matrix, of shape (n_microclusters, n_microclusters).
    """

    def __init__(self, view: View, microcluster_count: int | None) -> None:
        """Build the neighbor graph, the microclusters and `joint` from the points of `view`.

        A `microcluster_count` of None selects `get_default_microcluster_count`.
        """
        self.view = view
        self.graph = NeighborGraph(view.points)
        self.microclusters = Microclusters(
            self.graph, microcluster_count or get_default_microcluster_count(len(view.points))
        )
        self.joint = self.microclusters.compute_joint(self.graph.affinity)

    def transform(self, X: Any) -> sp.csr_array:
        """Return P(microcluster | row): the end distribution of a random walk from each row.

        The walk takes one step to a neighboring sample point, and continues as in
        `_compute_walk_distributions`.

        `X` is a table of n_rows rows, and the result has shape (n_rows, n_microclusters).
        """
        with limit_to_one_thread():
            distributions = self._compute_walk_distributions()
            blocks = [
                self._compute_first_transition(block) @ distributions
                for _, block in iterate_row_blocks(X)
            ]
        return sp.vstack(blocks, format="csr")

    def _compute_walk_distributions(self) -> sp.csr_array:
        """Return P(microcluster | sample point), of shape (n_points, n_microclusters).

        Row i is the end distribution of a random walk from point i: `_POINT_STEPS` steps between
        points, then `_MICROCLUSTER_STEPS` between microclusters. In that second part, probabilities
        below `_MIN_RELATIVE_PROBABILITY` of their row's maximum are dropped before renormalizing.
        """
        edge_weights = self.joint - (1 - _SELF_LOOP_WEIGHT) * np.diag(self.joint.diagonal())
        walk = np.linalg.matrix_power(
            edge_weights / edge_weights.sum(axis=1, keepdims=True), _MICROCLUSTER_STEPS
        )
        walk[walk < _MIN_RELATIVE_PROBABILITY * walk.max(axis=1, keepdims=True)] = 0
        memberships = sp.eye_array(self.microclusters.count, format="csr")[
            self.microclusters.labels
        ]
        transition = make_transition_matrix(
            self.graph.neighbor_indices, self.graph.affinity, len(self.microclusters.labels)
        )
        for _ in range(_POINT_STEPS):
            memberships = transition @ memberships
        return memberships @ sp.csr_array(walk / walk.sum(axis=1, keepdims=True))

    def _compute_first_transition(self, X: Any) -> sp.csr_array:
        """Return the transition matrix (n_rows, n_points) from rows of `X` to sample points.

        Each row is the adaptive kernel on its nearest sample points, normalized to sum to one.
        """
        graph = self.graph
        neighbor_count = self.graph.neighbor_indices.shape[1]
        distances, neighbor_indices = find_neighbors(
            self.view.anchors, self.view.project(X), neighbor_count
        )
        distances = distances / graph.radius
        bandwidths = graph.get_bandwidths()
        query_bandwidths = np.maximum(
            distances[:, min(BANDWIDTH_RANK, neighbor_count) - 1], bandwidths.min()
        )
        weights = compute_adaptive_kernel(
            distances, query_bandwidths, bandwidths[neighbor_indices], local_connectivity=1
        )
        return make_transition_matrix(neighbor_indices, weights, len(bandwidths))
