"""A search of the full table for compact, distant groups that a random sample would miss."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._graph import find_nearest_centers, find_neighbors, select_kmeans_seeds
from .._preprocessing import (
    GROUP_NEIGHBOR_COUNT,
    SPACING_PROBE_COUNT,
    OutlierDetector,
    compute_multimodality_ratios,
)
from .._table import convert_sparse_frame
from .._utils._arrays import convert_to_dense, make_transition_matrix, map_blocks, take_rows
from ._sample import MAX_SAMPLE_SIZE, RowSample

_CENTER_COUNTS = (32, 96, 288)  # each center costs one distance per row of the table
_MAX_COVERING_RATIO = 12  # times the squared median distance to neighbor `_MIN_GROUP_SIZE`
_UNCOVERED_FRACTION = 0.005
_MAX_MULTIMODALITY_RATIO = 20  # lets one multimodal column dominate the noise columns
_MAX_CANDIDATE_COUNT = 3000
_MIN_GROUP_SIZE = 15
_MAX_ROWS_PER_GROUP = 150
_SEPARATION_SHELL_RADII = (1.3, 2.0)  # inner and outer, in multiples of the group's radius
_MAX_SHELL_FRACTION = 0.2  # of the group's size
_GROUP_RADIUS_QUANTILE = 0.9


def add_rare_groups(
    sample: RowSample,
    matrix: np.ndarray,
    table: Any,
    detector: OutlierDetector,
    rng: np.random.Generator,
) -> tuple[RowSample, np.ndarray]:
    """Return `sample` and its dense `matrix`, with the `_find_rare_groups` rows of `table` added.

    `matrix` has shape (n_points, n_columns). Both are returned unchanged unless `sample` is partial
    and has more than ``MAX_SAMPLE_SIZE // 2`` distinct rows. `detector` only standardizes rows.
    """
    if not sample.is_partial or len(set(sample.indices)) <= MAX_SAMPLE_SIZE // 2:
        return sample, matrix
    table = convert_sparse_frame(table)
    # Scaling by the within-mode standard deviation separates a group that lies between two others.
    ratios = compute_multimodality_ratios(
        detector.standardize_continuous(matrix), _MAX_MULTIMODALITY_RATIO
    )

    def embed_rows(rows: Any) -> np.ndarray:
        return ratios * detector.standardize_continuous(
            convert_to_dense(sample.encoder.transform(rows))
        )

    group_rows = _find_rare_groups(
        ratios * detector.standardize_continuous(matrix), table, embed_rows, rng
    )
    if not len(new_rows := np.setdiff1d(group_rows, sample.indices)):
        return sample, matrix
    extended = replace(
        sample.add_note(f"{len(new_rows)} rows of rare, distant groups added to the sample"),
        indices=np.append(sample.indices, new_rows),
    )
    return extended, np.vstack(
        [matrix, convert_to_dense(sample.encoder.transform(take_rows(table, new_rows)))]
    )


def _find_rare_groups(
    sample: np.ndarray, table: Any, embed: Callable[[Any], np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Return `table` row indices from compact groups that lie outside nearly all of `sample`.

    `embed` maps rows of `table` to the coordinates of `sample`, of shape (n_points, n_columns).
    Candidates are up to `_MAX_CANDIDATE_COUNT` random rows beyond the radius from
    `_select_covering_centers`. Each connected group of them that satisfies `_is_group_separated`
    contributes at most `_MAX_ROWS_PER_GROUP` indices.
    """
    centers, squared_radius = _select_covering_centers(sample, rng)
    is_uncovered = map_blocks(
        lambda rows: find_nearest_centers(embed(rows), centers)[1] > squared_radius, table, bool
    )
    rows = np.flatnonzero(is_uncovered)
    selected = rng.permutation(len(rows))[:_MAX_CANDIDATE_COUNT]
    if len(selected) < _MIN_GROUP_SIZE:
        return rows[:0]
    candidates = embed(take_rows(table, rows[selected]))
    # The number of candidates that one row of the sample represents.
    sample_row_weight = (len(selected) / len(rows)) / (len(sample) / len(is_uncovered))
    groups = [
        rows[selected[members[:_MAX_ROWS_PER_GROUP]]]
        for members in _find_connected_groups(candidates)
        if _is_group_separated(candidates[members], candidates, sample, sample_row_weight)
    ]
    return np.concatenate([rows[:0], *groups])


def _select_covering_centers(
    sample: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Return (centers, squared_radius) of equal balls that cover nearly all of `sample`.

    The centers are k-means++ seeds, and `_UNCOVERED_FRACTION` of the points lie outside. `sample`
    has shape (n_points, n_columns), and the centers (n_centers, n_columns).
    """
    spacing = np.median(
        find_neighbors(sample, sample[:SPACING_PROBE_COUNT], _MIN_GROUP_SIZE)[0][:, -1]
    )
    for count in _CENTER_COUNTS:
        centers = sample[select_kmeans_seeds(sample, np.ones(len(sample)), rng.random((count, 1)))]
        member_counts = np.bincount(find_nearest_centers(sample, centers)[0], minlength=count)
        # Remove the centers that lie in a rare group.
        centers = centers[member_counts >= min(_MIN_GROUP_SIZE, member_counts.mean() / 2)]
        squared_radius = float(
            np.quantile(find_nearest_centers(sample, centers)[1], 1 - _UNCOVERED_FRACTION)
        )
        if squared_radius <= _MAX_COVERING_RATIO * spacing**2:
            break
    return centers, squared_radius


def _find_connected_groups(points: np.ndarray) -> list[np.ndarray]:
    """Return the indices of each large, strongly connected component of the neighbor graph.

    `points` has shape (n_points, n_columns). Large means at least `_MIN_GROUP_SIZE` points.
    """
    neighbors = find_neighbors(points, points, GROUP_NEIGHBOR_COUNT)[1]
    graph = make_transition_matrix(neighbors, np.ones(neighbors.shape), len(points))
    labels = connected_components(graph, connection="strong")[1]
    return [
        np.flatnonzero(labels == label)
        for label in np.flatnonzero(np.bincount(labels) >= _MIN_GROUP_SIZE)
    ]


def _is_group_separated(
    group: np.ndarray, candidates: np.ndarray, sample: np.ndarray, sample_row_weight: float
) -> bool:
    """Return whether `group` is rare in `sample`, and the shell around it is nearly empty.

    The shell lies between the `_SEPARATION_SHELL_RADII` multiples of the group's radius, the
    `_GROUP_RADIUS_QUANTILE` of its distances to its median. At most `_UNCOVERED_FRACTION` of
    `sample` may lie within the inner radius, and the shell must hold fewer than
    ``_MAX_SHELL_FRACTION * len(group)`` points. There, a row of `candidates` has weight 1 and a row
    of `sample` has `sample_row_weight`. Each array has a row per point.
    """
    center = np.median(group, axis=0)
    inner_radius, outer_radius = np.multiply(
        _SEPARATION_SHELL_RADII,
        np.quantile(np.linalg.norm(group - center, axis=1), _GROUP_RADIUS_QUANTILE),
    )
    distances = np.linalg.norm(np.vstack([candidates, sample]) - center, axis=1)
    is_in_shell = (distances > inner_radius) & (distances < outer_radius)
    shell_count = (
        is_in_shell[: len(candidates)].sum()
        + sample_row_weight * is_in_shell[len(candidates) :].sum()
    )
    encloses_sample = (distances[len(candidates) :] <= inner_radius).mean() > _UNCOVERED_FRACTION
    return bool(shell_count < _MAX_SHELL_FRACTION * len(group) and not encloses_sample)
