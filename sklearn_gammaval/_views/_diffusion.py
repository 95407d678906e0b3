"""Diffusion map coordinates for the rows of a sparse nearest-neighbor graph."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh, qr
from scipy.sparse.csgraph import dijkstra

from .._graph import MIN_RELATIVE_LOCAL_SCALE, OUTLIER_NEIGHBOR_COUNT, OutlierMeasure
from .._preprocessing import FittedTransform
from .._utils._arrays import divide_rows, replace_values, sum_rows
from .._utils._numerics import EPSILON, make_fixed_rng

_COORDINATE_COUNT = 32
_OVERSAMPLING_COUNT = 8
_MAX_RELATIVE_EDGE_LENGTH = 3  # in kernel bandwidths; keeps every edge's weight positive
_FILTER_DEGREE = 12
_FILTER_ITERATION_COUNT = 6
_INITIAL_CUTOFF = 0.5  # the first iteration of the filter damps the eigenvalues below this
_MAX_CUTOFF = 0.99


class DiffusionEmbedding(FittedTransform):
    """Embeds a row as the weighted mean of the graph's leading eigenvectors at its neighbors.

    A graph with more rows than the sample is first coarsened: each row is merged into the sampled
    row with the shortest path to it.

    Attributes
    ----------
    eigenvalues : ndarray of shape (n_coordinates,)
        The leading eigenvalues of the random walk's transition matrix, in descending order.
    """

    def __init__(self, graph: sp.csr_array, rows: np.ndarray) -> None:
        """Fit to a `graph` of shape (n_rows, n_rows), whose sampled row indices are `rows`."""
        sampled_rows = np.unique(rows)
        n_rows = graph.shape[0]
        # A connectivity graph has constant edge lengths, which give no outlier scores.
        has_lengths = graph.data.min(where=graph.data > 0, initial=np.inf) < graph.data.max()
        self._mean_edge_lengths = _average_shortest_edges(graph)
        self._reference_scores = self._compute_outlier_scores(graph[rows]) if has_lengths else None
        lengths = replace_values(graph, (graph.data / (graph.data.max() or 1)) ** 2 + EPSILON)
        lengths.indices, lengths.indptr = (
            each.astype(np.int32) for each in (graph.indices, graph.indptr)
        )
        nearest = dijkstra(lengths, False, sampled_rows, return_predecessors=True, min_only=True)[2]
        # Rows that are unreachable from the sample share one additional node.
        self._node_indices = np.where(
            nearest < 0, len(sampled_rows), np.searchsorted(sampled_rows, nearest)
        )
        assignment = sp.csr_array(
            (np.ones(n_rows), self._node_indices, np.arange(n_rows + 1)),
            (n_rows, len(sampled_rows) + 1),
        )
        coarsened = assignment.T @ _compute_transition_matrix(graph) @ assignment
        inverse_root_degrees = 1 / np.sqrt(sum_rows(coarsened + coarsened.T) + EPSILON)
        adjacency = sp.csr_array(
            sp.diags_array(inverse_root_degrees)
            @ (coarsened + coarsened.T)
            @ sp.diags_array(inverse_root_degrees)
        )
        self.eigenvalues, eigenvectors = _compute_leading_eigenpairs(adjacency)
        self._eigenvectors = (
            eigenvectors
            * np.where(inverse_root_degrees < 1 / np.sqrt(2 * EPSILON), inverse_root_degrees, 0)[
                :, None
            ]
        )

    def __call__(self, encoded: sp.csr_array) -> np.ndarray:
        """Map edge lengths, of shape (n_queries, n_rows), to shape (n_queries, n_coordinates)."""
        transitions = _compute_transition_matrix(encoded)
        shape = transitions.shape[0], len(self._eigenvectors)
        return (
            sp.csr_array(
                (transitions.data, self._node_indices[transitions.indices], transitions.indptr),
                shape,
            )
            @ self._eigenvectors
        )

    def get_outlier_measure(self) -> OutlierMeasure | None:
        """Return a measure on `_compute_outlier_scores`, or None if all edge lengths are equal."""
        if self._reference_scores is None:
            return None
        return OutlierMeasure(self._reference_scores, self._compute_outlier_scores)

    def _compute_outlier_scores(self, encoded: sp.csr_array) -> np.ndarray:
        """Return each row's ``length / sqrt(local_scale)``, which is larger for an outlier.

        length is from `_average_shortest_edges`, so a row without edges scores infinity.
        local_scale is the transition-weighted mean of its neighbors' lengths, plus a small floor.
        `encoded` has shape (n_queries, n_rows), and the result has shape (n_queries,).
        """
        lengths = _average_shortest_edges(encoded)
        is_connected = np.isfinite(self._mean_edge_lengths)
        min_scale = np.mean(self._mean_edge_lengths, where=is_connected) * MIN_RELATIVE_LOCAL_SCALE
        local_scale = _compute_transition_matrix(encoded) @ (
            np.where(is_connected, self._mean_edge_lengths, 0) + min_scale
        )
        return lengths / np.sqrt(np.maximum(local_scale, min_scale))


def _average_shortest_edges(graph: sp.csr_array) -> np.ndarray:
    """Return the mean of each row's `OUTLIER_NEIGHBOR_COUNT` smallest positive entries.

    It is infinite for a row without edges, and 0 for a row whose edges all have length 0.
    `graph` has shape (n_queries, n_rows), and the result has shape (n_queries,).
    """
    rows = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr))[graph.data > 0]
    lengths = graph.data[graph.data > 0]
    lengths = lengths[np.lexsort([lengths, rows])]
    is_short = np.arange(len(rows)) - np.searchsorted(rows, rows) < OUTLIER_NEIGHBOR_COUNT
    totals = np.bincount(rows, lengths * is_short, graph.shape[0])
    means = totals / np.maximum(np.bincount(rows, is_short, graph.shape[0]), 1)
    return np.where(np.diff(graph.indptr) > 0, means, np.inf)


def _compute_transition_matrix(distances: sp.csr_array) -> sp.csr_array:
    """Return the Gaussian kernel ``exp(-2 * ratio**2)`` of each edge, normalized by row sum.

    ratio is the edge's length over its row's mean edge length, clipped at
    `_MAX_RELATIVE_EDGE_LENGTH`. `distances` and the result have shape (n_queries, n_rows).
    """
    edge_counts = np.diff(distances.indptr)
    relative = divide_rows(distances, sum_rows(distances) / np.maximum(edge_counts, 1))
    kernel = replace_values(
        relative, np.exp(-(np.minimum(relative.data, _MAX_RELATIVE_EDGE_LENGTH) ** 2) * 2)
    )
    return divide_rows(kernel, sum_rows(kernel))


def _compute_leading_eigenpairs(adjacency: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `_COORDINATE_COUNT` leading eigenvalues, clipped to [0, 1], and eigenvectors.

    It uses Chebyshev-filtered subspace iteration. The Lanczos method would miss repeated
    eigenvalues, and the eigenvalue 1 occurs once per connected component.

    The results have shapes (n_coordinates,) and (n_nodes, n_coordinates).
    """
    basis = make_fixed_rng().standard_normal(
        (adjacency.shape[0], min(_COORDINATE_COUNT + _OVERSAMPLING_COUNT, adjacency.shape[0]))
    )
    cutoff = _INITIAL_CUTOFF
    for _ in range(_FILTER_ITERATION_COUNT):
        shifted = (2 * adjacency - (cutoff - 1) * sp.eye_array(adjacency.shape[0])) / (cutoff + 1)
        previous, basis = basis, shifted @ basis
        for _ in range(_FILTER_DEGREE - 1):
            previous, basis = basis, 2 * (shifted @ basis) - previous
        basis = qr(basis, mode="economic", check_finite=False)[0]
        values, rotation = eigh(basis.T @ (adjacency @ basis))
        cutoff = np.clip(values[0], 0, _MAX_CUTOFF)
    return values[::-1][:_COORDINATE_COUNT].clip(0, 1), (basis @ rotation)[:, ::-1][
        :, :_COORDINATE_COUNT
    ]
