"""Views: the sample's points in one geometry, and the transform that maps other rows to it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from .._graph import find_neighbors
from .._sampling import OrderedEncoder
from .._utils._numerics import make_fixed_rng
from .._utils._parallel import map_locally
from ._axes import PrincipalAxes, Projection
from ._geometry import MIN_DIRECTION_COLUMN_COUNT, VIEW_NAMES, Geometry
from ._jitter import jitter_duplicates
from ._source import PreparedSample, ViewSource

_PRINCIPAL_AXIS_NAMES = ("Principal axis 1", "Principal axis 2")
_COMPARED_PAIR_COUNT = 500
_MIN_DISTANCE_QUANTILE = 0.02  # smaller distances are clipped, since they would dominate the logs
_LOG_DISTANCE_OFFSET = 1e-9  # keeps the norm positive when all distances are equal
_MAX_VIEW_CORRELATION = 0.97  # of log distances; a view that exceeds it is a duplicate
_MEMBERSHIP_JITTER = 0.25  # smaller differences in soft assignments are fitting artifacts
_SMOOTHING_NEIGHBOR_COUNT = 10
_ROWS_PER_SMOOTHING_NEIGHBOR = 8
_SELF_WEIGHT = 0.25  # the weight of a point's own coordinates in the smoothing


@dataclass(frozen=True)
class View:
    """A sample in one geometry.

    Attributes
    ----------
    name : str
        A key of `VIEW_NAMES`.
    source : ViewSource
        The kind of input.
    ordered : OrderedEncoder
        Encodes the table.
    column_descriptions : dict of int to str
        By input column index, the descriptions that differ from ``VIEW_NAMES[name]``.
    scale : callable
        Preprocesses encoded rows, and rescales their columns.
    projection : Projection
        Maps scaled rows to points.
    anchors : ndarray of shape (n_points, n_axes)
        The sample's points. Other rows are assigned through their nearest anchors.
    points : ndarray of shape (n_points, n_axes)
        The same points as they are clustered, which may be smoothed or jittered.
    mixes_columns, is_linear : bool
        As in `Geometry`.
    """

    name: str
    source: ViewSource
    ordered: OrderedEncoder
    column_descriptions: dict[int, str]
    scale: Callable[[Any], Any]
    projection: Projection
    anchors: np.ndarray
    points: np.ndarray
    mixes_columns: bool
    is_linear: bool

    def project(self, table: Any) -> np.ndarray:
        """Return the points, of shape (n_rows, n_axes), of a row block of a checked table."""
        return self.project_encoded(self.ordered.transform(table))

    def project_encoded(self, encoded: Any) -> np.ndarray:
        """Return the points, of shape (n_rows, n_axes), of rows that `ordered` has transformed."""
        return _apply_composition(self.projection, self.scale, encoded)

    def make_plane(self) -> pd.DataFrame:
        """Return the sample's coordinates for plotting, of shape (n_points, 2).

        These are the two scaled columns of a linear view of two encoded columns, and otherwise the
        two leading principal axes, zero-padded if there is only one.
        """
        projection = self.projection
        if projection.axes.shape == (2, 2) and self.is_linear:
            plane = self.anchors @ np.linalg.inv(projection.axes) + projection.center
            names = self.ordered.encoder.get_feature_names_out()
            if len(names) == 2:
                return pd.DataFrame(self.ordered.restore_order(plane), columns=names)
        return make_principal_plane(self.anchors)

    def describe_columns(self) -> dict[Any, str]:
        """Return each input column's type and preprocessing, or its drop reason, by column name."""
        parser = self.ordered.encoder.parser_
        descriptions = parser.describe_columns()
        return {
            name: descriptions[name]
            if j in parser.dropped
            else f"{descriptions[name]}, {self.column_descriptions.get(j, VIEW_NAMES[self.name])}"
            for j, name in enumerate(parser.column_names)
        }


def make_principal_plane(scores: np.ndarray) -> pd.DataFrame:
    """Return the first two columns of `scores` as a DataFrame, zero-padded if there is only one.

    `scores` has shape (n_points, n_axes).
    """
    padded = np.column_stack([scores, np.zeros(len(scores))])
    return pd.DataFrame(padded[:, :2], columns=_PRINCIPAL_AXIS_NAMES)


def generate_views(sample: PreparedSample) -> Iterator[View]:
    """Lazily yield each distinct view of `sample`, the most plausible first.

    A view is skipped if its points all coincide, or if its log distances correlate with an earlier
    view's above `_MAX_VIEW_CORRELATION`, but at least one is yielded. A joint view comes last if
    there are several views and one has at least `MIN_DIRECTION_COLUMN_COUNT` axes.
    """
    first_indices, second_indices = make_fixed_rng().integers(
        len(sample.rows.indices), size=(2, _COMPARED_PAIR_COUNT)
    )
    views: list[View] = []
    seen_log_distances: list[np.ndarray] = []
    for geometry, projection, anchors in _project_geometries(sample):
        log_distances = _compute_normalized_log_norms(
            anchors[first_indices] - anchors[second_indices]
        )
        if any(log_distances @ other > _MAX_VIEW_CORRELATION for other in seen_log_distances):
            continue
        points = (
            _jitter_memberships(anchors) if sample.is_memberships else jitter_duplicates(anchors)
        )
        scale = partial(_apply_composition, geometry.scaling, geometry.transform)
        column_descriptions = geometry.transform.describe_columns(
            sample.rows.encoder.sources, VIEW_NAMES[geometry.name]
        )
        view = View(
            geometry.name,
            sample.source,
            sample.rows.encoder,
            column_descriptions,
            scale,
            projection,
            anchors,
            points,
            geometry.mixes_columns,
            geometry.is_linear,
        )
        if np.ptp(anchors, axis=0).any():
            seen_log_distances.append(log_distances)
            views.append(view)
            yield view
    if not views:  # the rows are identical in every view
        yield view
    if len(views) > 1 and max(view.points.shape[1] for view in views) >= MIN_DIRECTION_COLUMN_COUNT:
        yield _make_joint_view(views)


def _project_geometries(
    sample: PreparedSample,
) -> Iterator[tuple[Geometry, Projection, np.ndarray]]:
    """Yield each geometry of `sample` with its projection and its points.

    Consecutive geometries that share a scaling share its principal axes.
    """

    def project_group(group: list[Geometry]) -> list[tuple[Geometry, Projection, np.ndarray]]:
        axes = PrincipalAxes(group[0].matrix, group[0].scaling)
        make_projection = (
            axes.make_full_projection if sample.is_memberships else axes.make_signal_projection
        )
        projections = [
            axes.make_direction_projection(each.power) if each.power else make_projection()
            for each in group
        ]
        return list(zip(group, projections, map(axes.project_sample, projections), strict=True))

    groups = (
        list(group)
        for _, group in groupby(sample.source.generate_geometries(sample), attrgetter("scaling"))
    )
    yield from project_group(next(groups))  # sufficient for well-separated clusters
    for projected in map_locally(project_group, groups):
        yield from projected


def _make_joint_view(views: Sequence[View]) -> View:
    """Return the concatenation of `views`, each scaled to a total variance of 1.

    The anchors are its leading principal components. Each point is `_SELF_WEIGHT` times its anchor
    plus ``1 - _SELF_WEIGHT`` times the mean of its two-hop neighbors. Concatenation reinforces the
    structure that views share, and smoothing reduces the noise within clusters.
    """
    factors = [1 / (np.sqrt(view.points.var(axis=0).sum()) or 1) for view in views]
    scaled = np.hstack([factor * view.points for factor, view in zip(factors, views, strict=True)])
    projection = PrincipalAxes(scaled, np.asarray).make_full_projection()
    anchors = projection(scaled)
    neighbor_count = min(
        _SMOOTHING_NEIGHBOR_COUNT, 1 + len(anchors) // _ROWS_PER_SMOOTHING_NEIGHBOR
    )
    neighbors = find_neighbors(anchors, anchors, neighbor_count)[1]
    points = _SELF_WEIGHT * anchors + (1 - _SELF_WEIGHT) * anchors[neighbors].mean(axis=1)[
        neighbors
    ].mean(axis=1)
    transforms = [partial(_apply_composition, view.projection, view.scale) for view in views]
    scale = partial(_concatenate_views, transforms, factors)
    return View(
        "joint",
        views[0].source,
        views[0].ordered,
        {},
        scale,
        projection,
        anchors,
        points,
        mixes_columns=True,
        is_linear=False,
    )


def _apply_composition(outer: Callable[[Any], Any], inner: Callable[[Any], Any], rows: Any) -> Any:
    """Return ``outer(inner(rows))``, with floating-point warnings suppressed."""
    with np.errstate(over="ignore", invalid="ignore"):  # the projection clips extreme values
        return outer(inner(rows))


def _concatenate_views(transforms: list[Any], factors: list[float], encoded: Any) -> np.ndarray:
    """Return ``factor * transform(encoded)`` of each view, stacked to (n_rows, n_total_axes)."""
    return np.hstack(
        [factor * transform(encoded) for factor, transform in zip(factors, transforms, strict=True)]
    )


def _compute_normalized_log_norms(differences: np.ndarray) -> np.ndarray:
    """Return the log row norms of `differences`, centered and scaled to a unit vector.

    The dot product of two results is therefore a correlation. `differences` has shape (n_pairs,
    n_axes), and the result has shape (n_pairs,). Norms are clipped below at the
    `_MIN_DISTANCE_QUANTILE` of the positive ones. If all are 0, so is the result.
    """
    distances = np.linalg.norm(differences, axis=1)
    if not distances.any():
        return distances
    logs = np.log(
        np.maximum(distances, np.quantile(distances[distances > 0], _MIN_DISTANCE_QUANTILE))
    )
    centered = logs - logs.mean() + _LOG_DISTANCE_OFFSET
    return centered / np.linalg.norm(centered)


def _jitter_memberships(points: np.ndarray) -> np.ndarray:
    """Return `points`, of shape (n_points, n_axes), plus isotropic Gaussian noise.

    Its standard deviation is `_MEMBERSHIP_JITTER` times the square root of the mean axis variance.
    """
    noise_scale = _MEMBERSHIP_JITTER * np.sqrt(points.var(axis=0).mean())
    return points + noise_scale * make_fixed_rng().standard_normal(points.shape)
