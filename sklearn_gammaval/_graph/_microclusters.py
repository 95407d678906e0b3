"""Microclusters: small groups of neighboring points that replace the points in the grid search."""

import numpy as np

from .._utils._compile import compile_kernel
from ._neighbor_graph import NeighborGraph

# In each round, a microcluster can merge only if its merge cost is at most this quantile.
_MERGE_COST_QUANTILE = 0.6


class Microclusters:
    """Ward's agglomeration along graph edges, so that every microcluster is connected.

    It is deterministic. The `count` attribute exceeds the requested count only if the graph has
    more connected components.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        Each point's microcluster.
    sizes, means : ndarray
        Each microcluster's point count and mean.
    order, starts : ndarray
        The point indices sorted by microcluster, and the offset of each microcluster in `order`.
    """

    def __init__(self, graph: NeighborGraph, count: int) -> None:
        """Merge the points of `graph` until at most `count` microclusters, or no edges, remain."""
        self.labels = _agglomerate_points(graph, count)
        self.sizes = np.bincount(self.labels).astype(float)
        self.count = len(self.sizes)
        self.order = np.argsort(self.labels, kind="stable")
        self.starts = np.append(0, np.cumsum(self.sizes)).astype(np.intp)
        self.means = self.compute_means(graph.points)
        self._neighbor_indices = graph.neighbor_indices

    def compute_means(self, values: np.ndarray) -> np.ndarray:
        """Average `values` (n[, n_values]) over each microcluster, giving (count[, n_values])."""
        return (np.add.reduceat(values[self.order], self.starts[:-1]).T / self.sizes).T.copy()

    def compute_joint(self, edge_weights: np.ndarray) -> np.ndarray:
        """Sum `edge_weights` by pair of microclusters into a symmetric matrix that sums to one.

        `edge_weights` has shape (n, n_neighbors), and the result has shape (count, count).
        """
        pairs = self.labels[:, None] * self.count + self.labels[self._neighbor_indices]
        directed = np.bincount(pairs.ravel(), edge_weights.ravel(), self.count**2)
        directed = directed.reshape(self.count, self.count) / (2 * edge_weights.sum())
        return directed + directed.T


def _agglomerate_points(graph: NeighborGraph, count: int) -> np.ndarray:
    """Return each point's microcluster, from merging mutually nearest pairs by Ward's cost.

    Only pairs joined by an edge can merge. The cost is divided by the edge's `narrow_affinity` and
    by the geometric mean of its endpoints' bandwidths.

    Merging stops at `count` microclusters, or when no edge remains. The labels have shape (n,).
    """
    labels = np.arange(len(graph.points))
    means = graph.points.copy()
    sizes = np.ones(len(graph.points))
    # Penalize low-affinity edges. Also penalize edges in dense regions, or sparse regions would
    # receive most of the microclusters.
    bandwidths = graph.get_bandwidths()
    edge_bandwidths = np.sqrt(bandwidths[:, None] * bandwidths[graph.neighbor_indices])
    penalties = (1 / (graph.narrow_affinity * edge_bandwidths)).ravel()
    edges = np.column_stack(
        [labels.repeat(graph.neighbor_indices.shape[1]), graph.neighbor_indices.ravel()]
    )
    merged_into = labels
    while len(sizes) > count:
        indices = np.arange(len(sizes))
        partner = indices.copy()
        cost = np.full(len(sizes), np.inf)
        edge_count = _find_merge_partners(
            edges, penalties, merged_into, means, sizes, partner, cost
        )
        if not edge_count:
            break
        edges = edges[:edge_count]
        penalties = penalties[:edge_count]
        quantile_index = int(_MERGE_COST_QUANTILE * np.isfinite(cost).sum())
        is_low_cost = cost <= np.partition(cost, quantile_index)[quantile_index]
        sources = np.flatnonzero((partner[partner] == indices) & (partner < indices) & is_low_cost)
        sources = sources[np.argsort(cost[sources])[: len(sizes) - count]]
        if not len(sources):  # with ties, there may be no mutually nearest pair
            sources = cost.argmin(axis=0, keepdims=True)
        targets = partner[sources]
        sizes[targets] += sizes[sources]
        source_fractions = sizes[sources] / sizes[targets]
        means[targets] += (means[sources] - means[targets]) * source_fractions[:, None]
        is_active = np.ones(len(sizes), bool)
        is_active[sources] = False
        merged_into = np.cumsum(is_active) - 1
        merged_into[sources] = merged_into[targets]
        labels = merged_into[labels]
        means = means[is_active]
        sizes = sizes[is_active]
    return labels


@compile_kernel
def _find_merge_partners(
    edges: np.ndarray,
    penalties: np.ndarray,
    merged_into: np.ndarray,
    means: np.ndarray,
    sizes: np.ndarray,
    partner: np.ndarray,
    cost: np.ndarray,
) -> int:
    """Fill `partner` and `cost`, and return the number of edges between different microclusters.

    Those `edges`, relabeled, and their `penalties` are moved to the front in place. `cost` must be
    initialized to infinity.

    `edges` is (n_edges, 2) and `penalties` is (n_edges,). `merged_into` maps the previous round's
    labels to the current ones. `partner` and `cost`, one entry per microcluster, receive the
    neighbor with the lowest product of Ward's cost and the edge's penalty, and that product.
    """
    edge_count = 0
    for edge in range(len(penalties)):
        a, b = merged_into[edges[edge, 0]], merged_into[edges[edge, 1]]
        if a == b:
            continue
        edges[edge_count, 0], edges[edge_count, 1], penalties[edge_count] = a, b, penalties[edge]
        edge_count += 1
        squared_distance = 0.0
        for c in range(means.shape[1]):
            squared_distance += (means[a, c] - means[b, c]) * (means[a, c] - means[b, c])
        merge_cost = (
            penalties[edge] * squared_distance * sizes[a] * sizes[b] / (sizes[a] + sizes[b])
        )
        if merge_cost < cost[a]:
            cost[a] = merge_cost
            partner[a] = b
        if merge_cost < cost[b]:
            cost[b] = merge_cost
            partner[b] = a
    return edge_count
