"""Cluster colors that are consistent across partitions."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment

from ._common import GRAY, import_pyplot

_GOLDEN_RATIO = (5**0.5 - 1) / 2  # as a step modulo 1, it gives distinct, well-spaced hues
_TAB10_GRAY_INDEX = 7
_TURBO_START = 0.05  # both ends of the colormap are dark
_TURBO_SPAN = 0.9


def get_colors(color_indices: np.ndarray) -> np.ndarray:
    """Return RGBA colors of shape (n_colors, 4) for 1D `color_indices`; gray if negative."""
    plt = import_pyplot()
    color_indices = np.asarray(color_indices)
    # Gray is reserved for noise.
    base_colors = np.delete(plt.colormaps["tab10"](np.arange(10)), _TAB10_GRAY_INDEX, axis=0)
    colors = plt.colormaps["turbo"](
        _TURBO_START + _TURBO_SPAN * (color_indices * _GOLDEN_RATIO % 1)
    )
    colors[color_indices < len(base_colors)] = base_colors[
        color_indices[color_indices < len(base_colors)].clip(0)
    ]
    colors[color_indices < 0] = plt.matplotlib.colors.to_rgba(GRAY)
    return colors


def compute_contingency_table(first_labels: np.ndarray, second_labels: np.ndarray) -> np.ndarray:
    """Count the rows in each pair of clusters of two partitions, excluding noise.

    The inputs have shape (n_rows,), and the output (n_first_clusters, n_second_clusters).
    """
    table = np.zeros((max(first_labels.max(), 0) + 1, max(second_labels.max(), 0) + 1))
    is_clustered = (first_labels >= 0) & (second_labels >= 0)
    np.add.at(table, (first_labels[is_clustered], second_labels[is_clustered]), 1)
    return table


def assign_color_indices(
    labels: Mapping[int, np.ndarray], reference_k: int
) -> dict[int, np.ndarray]:
    """Return the clusters' indices for `get_colors`, of shape (n_clusters,), at each k.

    `labels` maps k to labels of shape (n_rows,). At `reference_k`, the indices equal the labels.
    Moving away from it, the clusters at each k are matched one-to-one with those at the previous k,
    to maximize the shared rows. A matched cluster inherits its index, and any other gets a new one.
    """
    color_indices = {reference_k: np.arange(max(labels[reference_k].max(), 0) + 1)}
    next_index = len(color_indices[reference_k])
    for k_values in (
        sorted(k for k in labels if k > reference_k),
        sorted((k for k in labels if k < reference_k), reverse=True),
    ):
        for previous_k, k in zip([reference_k, *k_values], k_values, strict=False):
            table = compute_contingency_table(labels[previous_k], labels[k])
            color_indices[k] = np.full(table.shape[1], -1)
            for previous_label, label in zip(
                *linear_sum_assignment(table, maximize=True), strict=True
            ):
                color_indices[k][label] = (
                    color_indices[previous_k][previous_label]
                    if table[previous_label, label]
                    else -1
                )
            unmatched = np.flatnonzero(color_indices[k] < 0)
            color_indices[k][unmatched] = next_index + np.arange(len(unmatched))
            next_index += len(unmatched)
    return color_indices
