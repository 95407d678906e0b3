"""Geometry on plain arrays: neighbors, k-means, the neighbor graph and microclusters."""

from ._ari import compute_pairwise_ari
from ._kmeans import (
    compute_cluster_means,
    compute_half_squared_norms,
    compute_squared_norms,
    fill_squared_distances,
    find_nearest_centers,
    make_padding_mask,
    run_kmeans,
    select_kmeans_seeds,
    select_nearest_centers,
)
from ._microclusters import Microclusters
from ._neighbor_graph import BANDWIDTH_RANK, NeighborGraph, compute_adaptive_kernel
from ._neighbors import find_neighbors
from ._outlier_scores import (
    MIN_RELATIVE_LOCAL_SCALE,
    OUTLIER_NEIGHBOR_COUNT,
    Neighbors,
    OutlierMeasure,
    compute_outlier_scores,
    exclude_self,
    score_reference_rows,
)

__all__ = [
    "BANDWIDTH_RANK",
    "MIN_RELATIVE_LOCAL_SCALE",
    "OUTLIER_NEIGHBOR_COUNT",
    "Microclusters",
    "NeighborGraph",
    "Neighbors",
    "OutlierMeasure",
    "compute_adaptive_kernel",
    "compute_cluster_means",
    "compute_half_squared_norms",
    "compute_outlier_scores",
    "compute_pairwise_ari",
    "compute_squared_norms",
    "exclude_self",
    "fill_squared_distances",
    "find_nearest_centers",
    "find_neighbors",
    "make_padding_mask",
    "run_kmeans",
    "score_reference_rows",
    "select_kmeans_seeds",
    "select_nearest_centers",
]
