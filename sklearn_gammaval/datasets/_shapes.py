"""Generators of connected rather than compact clusters: bands, rings, spirals and random walks.

Each `generate_*` function adjusts `n_clusters` to the range that it supports, and returns `X` of
shape (n_samples, n_features), with 2 or 3 features, and `y` of shape (n_samples,).
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ._random import (
    MAX_SAMPLES,
    N_PLACEMENT_PROPOSALS,
    NOISE_LABEL,
    LabeledData,
    choose_option,
    limit_cluster_count,
    sample_cluster,
    sample_log_uniform,
    sample_orthogonal_matrix,
    sample_unit_vectors,
    stack_clusters,
)

_N_VERTICES = 80
_N_REFINEMENT_ROUNDS = 3
# The weight of excess clearance, relative to distance from the origin, in the placement cost.
_CLEARANCE_WEIGHT = 3
_OVERSAMPLING_FACTOR = 3


class _Tube(NamedTuple):
    """The points within `radius` of the polyline `path`, of shape (n_vertices, n_features)."""

    path: np.ndarray
    radius: float

    @property
    def length(self) -> float:
        """The arc length of `path`."""
        return float(np.linalg.norm(np.diff(self.path, axis=0), axis=1).sum())

    @property
    def area(self) -> float:
        """The area of the tube in 2D, ignoring self-overlap."""
        return 2 * self.radius * self.length + np.pi * self.radius**2

    def compute_required_size(self, margin: float) -> float:
        """Return the sample count that keeps gaps between samples narrower than `margin`.

        This heuristic is the maximum of 7 per `margin` of length, 3.5 per ``margin**2`` of area,
        and 25.
        """
        return max(7 * self.length / margin, 3.5 * self.area / margin**2, 25)

    def sample_points(
        self, rng: np.random.Generator, n_samples: int, cross_section: str, *, evenly_spaced: bool
    ) -> np.ndarray:
        """Return points around `path`, of shape (n_samples, n_features).

        `cross_section` is "solid" for a constant density across the tube, or else the distribution
        of the offsets from the path: "ball", "box" or "normal". The last two can exceed `radius`.
        `evenly_spaced` selects regular instead of random positions along the path. In 2 of 7 calls,
        the density increases toward the end of the path.
        """
        arc_lengths = np.append(0, np.cumsum(np.linalg.norm(np.diff(self.path, axis=0), axis=1)))
        positions = (
            (np.arange(n_samples) + 0.5) / n_samples if evenly_spaced else rng.random(n_samples)
        )
        positions = positions ** choose_option(rng, 1, 1, 1, 1, 1, 0.8, 0.65) * arc_lengths[-1]
        path_points = np.column_stack(
            [np.interp(positions, arc_lengths, axis) for axis in self.path.T]
        )
        n_features = path_points.shape[1]
        if cross_section == "solid":
            return self._sample_interior(rng, path_points)
        scale = {"ball": np.sqrt(n_features + 2), "box": 2.0, "normal": 2.2}[cross_section]
        return (
            path_points
            + sample_cluster(rng, n_samples, n_features, cross_section) * self.radius / scale
        )

    def _sample_interior(self, rng: np.random.Generator, path_points: np.ndarray) -> np.ndarray:
        """Return points within `radius` of `path_points`, about uniform across the tube's width.

        `path_points` and the result have shape (n_samples, n_features).
        """
        n_samples, n_features = path_points.shape
        offsets = sample_cluster(
            rng, _OVERSAMPLING_FACTOR * n_samples, n_features, "ball"
        ) / np.sqrt(n_features + 2)
        points = path_points.repeat(_OVERSAMPLING_FACTOR, axis=0) + self.radius * offsets
        # Balls along a path overlap most near its axis, so points there are kept less often.
        relative_distances = cKDTree(path_points).query(points)[0] / self.radius
        sort_keys = rng.exponential(size=len(points)) * np.sqrt(
            np.maximum(1 - relative_distances**2, 0.05)
        )
        return points[sort_keys.argsort()[:n_samples]]


def _compute_circle_points(angles: np.ndarray) -> np.ndarray:
    """Map `angles`, of shape (n_points,), to the unit circle, with shape (n_points, 2)."""
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _interpolate_polyline(corners: np.ndarray) -> np.ndarray:
    """Interpolate `corners`, of shape (n_corners, 2), to a path of shape (_N_VERTICES, 2)."""
    positions = np.linspace(0, len(corners) - 1, _N_VERTICES)
    return np.column_stack(
        [np.interp(positions, np.arange(len(corners)), axis) for axis in corners.T]
    )


def _sample_tube(rng: np.random.Generator, thickness: float) -> _Tube:
    """Return a 2D tube of random shape and orientation, centered at the origin.

    The radius is 0.7 to 1.4 times `thickness`, and up to 2.5 times that for a bar. The radius of a
    disk is independent of `thickness`.
    """
    t = np.linspace(0, 1, _N_VERTICES)
    scale = sample_log_uniform(rng, 0.5, 1.8)
    variant = choose_option(
        rng,
        "disk",
        "disk",
        "bar",
        "bar",
        "arc",
        "ring",
        "wave",
        "zigzag",
        "cross",
        "frame",
        "random_walk",
    )
    radius = thickness * sample_log_uniform(rng, 0.7, 1.4)
    if variant == "disk":
        path = np.outer(t, [choose_option(rng, 0.01, 0.3), 0])
        radius = scale * rng.uniform(0.15, 0.5)
    elif variant == "bar":
        path = np.outer(t, [2.5, 0])
        radius = radius * choose_option(rng, 1, 2, 2.5)
    elif variant in ("arc", "ring"):
        arc_angle = 2 * np.pi if variant == "ring" else rng.uniform(2, 5)
        path = _compute_circle_points(t * arc_angle) * [1, rng.uniform(0.6, 1)]
    elif variant == "wave":
        path = np.column_stack([3 * t, rng.uniform(0.2, 0.6) * np.sin(t * rng.uniform(3, 12))])
    elif variant == "zigzag":
        turns = np.cumsum(rng.choice([-1, 1], rng.integers(2, 6))) * np.pi / 2
        path = _interpolate_polyline(
            np.cumsum(np.vstack([[0, 0], _compute_circle_points(turns)]), axis=0)
        )
    elif variant == "cross":
        arms = _compute_circle_points(np.linspace(0, 2 * np.pi, rng.integers(3, 6), endpoint=False))
        path = _interpolate_polyline(np.stack([arms, 0 * arms], axis=1).reshape(-1, 2)[:-1])
    elif variant == "frame":
        corners = _compute_circle_points(np.pi / 4 + np.arange(5) * np.pi / 2)
        path = _interpolate_polyline(corners) * [1.3, rng.uniform(0.7, 1.3)]
    else:
        headings = np.cumsum(rng.normal(size=_N_VERTICES) * choose_option(rng, 0.3, 0.7))
        path = np.cumsum(_compute_circle_points(headings), axis=0) / 22
    return _Tube((path - path.mean(axis=0)) * scale @ sample_orthogonal_matrix(rng, 2), radius)


def _place_tube(
    rng: np.random.Generator, tube: _Tube, placed_tubes: list[_Tube], margin: float
) -> _Tube:
    """Return `tube` translated so that its boundary is at least `margin` from `placed_tubes`.

    A random search minimizes the length of the translation plus `_CLEARANCE_WEIGHT` times the
    clearance beyond `margin`. A negative `margin` allows overlap.
    """
    tree = cKDTree(np.vstack([other.path for other in placed_tubes]))
    radii = np.repeat([other.radius for other in placed_tubes], _N_VERTICES)
    vertices = tube.path[:: 2 if tube.length < 40 * abs(margin) else 1]
    search_radius = 0.4 * np.sqrt(len(placed_tubes))
    best_shift = np.zeros(2)
    best_cost = np.inf
    n_rounds = 0
    while n_rounds < _N_REFINEMENT_ROUNDS:
        shifts = best_shift + rng.normal(size=(N_PLACEMENT_PROPOSALS, 2)) * search_radius
        distance, vertex_indices = tree.query(shifts[:, None] + vertices)
        clearance = (distance - radii[vertex_indices]).min(axis=1) - tube.radius - margin
        cost = np.where(
            clearance > 0, np.linalg.norm(shifts, axis=1) + _CLEARANCE_WEIGHT * clearance, np.inf
        )
        if cost.min() < best_cost:
            best_shift = shifts[cost.argmin()]
            best_cost = cost.min()
        # Widen the search until a position is feasible, then narrow it to refine that position.
        search_radius *= 1.5 if best_cost == np.inf else 0.35
        n_rounds += best_cost < np.inf
    return tube._replace(path=tube.path + best_shift)


def _sample_from_tubes(rng: np.random.Generator, tubes: list[_Tube], margin: float) -> LabeledData:
    """Sample one cluster per tube, of a size randomized around ``compute_required_size(margin)``.

    Return `X` of shape (n_samples, n_features) and `y` of shape (n_samples,), with at most
    `MAX_SAMPLES` samples.
    """
    required_sizes = np.array([tube.compute_required_size(margin) for tube in tubes])
    evenly_spaced = rng.random() < 0.3
    sizes = choose_option(
        rng,
        required_sizes,
        required_sizes * np.exp(rng.uniform(0, 1.3, len(required_sizes))),
        np.maximum(required_sizes, np.quantile(required_sizes, 0.8)),
        np.full(len(required_sizes), required_sizes.max()),
    )
    # Evenly spaced samples on a thin line resolve a margin of little more than twice their
    # spacing, so fewer are needed.
    is_thin = evenly_spaced and rng.random() < 0.5
    if is_thin:
        tubes = [
            tube._replace(radius=1e-3 * margin) if tube.length > 3 * tube.radius else tube
            for tube in tubes
        ]
    sizes = sizes * sample_log_uniform(rng, *((0.2, 1) if is_thin else (0.55, 4.5)))
    if not is_thin and rng.random() < 0.15:
        # Make one shape sparse and the others dense.
        sizes = np.maximum(sizes, 2 * required_sizes)
        sizes[0] = max(0.45 * required_sizes[0], sizes[0] / rng.uniform(3, 6))
    sizes *= min(1, MAX_SAMPLES / sizes.sum())
    cross_section = choose_option(rng, "ball", "solid", "box", "normal", "normal")
    return stack_clusters(
        [
            tube.sample_points(rng, int(size), cross_section, evenly_spaced=evenly_spaced)
            for tube, size in zip(tubes, sizes, strict=True)
        ]
    )


def generate_packed_shapes(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for random 2D shapes from `_sample_tube`, packed at a margin of 0.1 to 0.6.

    Each shape is one cluster. An `n_clusters` above 12 is redrawn from 2 to 12.
    """
    thickness = sample_log_uniform(rng, 0.02, 0.35)
    margin = sample_log_uniform(rng, 0.1, 0.6)
    placed_tubes = [_sample_tube(rng, thickness)]
    same_shape = rng.random() < 0.15
    for _ in range(limit_cluster_count(rng, n_clusters, 12) - 1):
        tube = placed_tubes[0] if same_shape else _sample_tube(rng, thickness)
        placed_tubes.append(_place_tube(rng, tube, placed_tubes, margin))
    return _sample_from_tubes(rng, placed_tubes, margin)


def generate_noisy_bands(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for thick 2D shapes, 0.3 to 1.3 typical radii apart, in uniform noise.

    The noise has at most 15% of the shapes' nominal density, and up to 5 lines of noise cross the
    shapes. The noise samples have `NOISE_LABEL`. `n_clusters` is increased by 0 to 5, and is
    redrawn if it then exceeds 12.
    """
    thickness = sample_log_uniform(rng, 0.13, 0.4)
    margin = thickness * sample_log_uniform(rng, 0.3, 1.3)
    placed_tubes = [_sample_tube(rng, thickness)]
    for _ in range(limit_cluster_count(rng, n_clusters + int(rng.integers(6)), 12) - 1):
        placed_tubes.append(_place_tube(rng, _sample_tube(rng, thickness), placed_tubes, margin))
    areas = np.array([tube.area for tube in placed_tubes])
    density = min(sample_log_uniform(rng, 5, 35) / margin**2, 0.9 * MAX_SAMPLES / areas.sum())
    sizes = np.maximum(
        density * areas * rng.uniform(choose_option(rng, 1, 0.6, 0.25), 1, len(areas)), 50
    )
    X, y = stack_clusters(
        [
            tube.sample_points(rng, int(size), "solid", evenly_spaced=False)
            for tube, size in zip(placed_tubes, sizes, strict=True)
        ]
    )
    low, high = X.min(axis=0) - margin, X.max(axis=0) + margin
    n_noise = int(
        min(density * sample_log_uniform(rng, 0.03, 0.15) * np.prod(high - low), 0.25 * len(X))
    )
    noise = rng.uniform(low, high, (n_noise, 2))
    for _ in range(choose_option(rng, 0, 0, 1, 2, 5)):
        # Add a line of noise that crosses the whole bounding box, clusters included.
        x_fractions = rng.random(int(np.sqrt(density) * (high - low)[0] * rng.uniform(0.5, 1.5)))
        y_fractions = rng.uniform(0.2, 0.8) + choose_option(rng, 0, 0.2) * np.sin(
            x_fractions * rng.uniform(3, 20)
        )
        streak = low + np.column_stack([x_fractions, y_fractions]) * (high - low)
        noise = np.vstack(
            [noise, streak + rng.normal(size=streak.shape) * rng.uniform(0.2, 1) / np.sqrt(density)]
        )
    return np.vstack([X, noise]), np.append(y, np.full(len(noise), NOISE_LABEL))


def generate_interlaced(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for rings, spirals, stripes, moons or chain links, one per cluster.

    Adjacent paths are about 1 unit apart, or more for rings. An `n_clusters` above 5 is redrawn.
    There are at most 3 moons or 2 chain links; only the links are 3D.
    """
    n_clusters = limit_cluster_count(rng, n_clusters, 5)
    t = np.linspace(0, 1, 4 * _N_VERTICES)
    radius = sample_log_uniform(rng, 0.01, 0.36)
    variant = choose_option(
        rng, "rings", "rings", "rings", "spirals", "stripes", "moons", "moons", "chain"
    )
    if variant != "rings" and rng.random() < 0.3:
        radius = rng.uniform(0.2, 0.4)
    if variant == "rings":
        outline = choose_option(
            rng,
            _compute_circle_points(2 * np.pi * t),
            _compute_circle_points(2 * np.pi * t),
            _compute_circle_points(np.arange(5) * np.pi / 2) * 1.4,
        )
        radii = choose_option(rng, 0.01, 0.01, 0.6, 1, 3, 8) + np.cumsum(
            np.append(
                0, 1 + choose_option(rng, 0, 1, 4) * rng.exponential(size=n_clusters - 1) ** 2
            )
        )
        paths = [outline * ring_radius for ring_radius in radii]
    elif variant == "spirals":
        angles = rng.uniform(1.5, 3) + t * rng.uniform(3, 22 / n_clusters + 2)
        paths = [
            angles[:, None]
            * _compute_circle_points(angles + 2 * np.pi * j / n_clusters)
            * n_clusters
            / (2 * np.pi)
            * 1.1
            for j in range(n_clusters)
        ]
    elif variant == "stripes":
        x = t * rng.uniform(3, 14)
        amplitude = choose_option(rng, 0, 0.4, 1)
        paths = [
            np.column_stack([x, j * np.hypot(1, amplitude) + amplitude * np.sin(x)])
            for j in range(n_clusters)
        ]
    elif variant == "moons":
        arc = 2 * _compute_circle_points(np.pi * t)
        paths = [arc * [1, (-1) ** j] + [2 * j + j // 2, j % 2] for j in range(min(n_clusters, 3))]
    else:
        ring = np.column_stack([_compute_circle_points(2 * np.pi * t), 0 * t])
        paths = [
            ring[:, [0, 1 + j % 2, 2 - j % 2]] + [j + 0.9 * (j // 2), 0, 0]
            for j in range(min(n_clusters, 2))
        ]
    orientation = (
        sample_orthogonal_matrix(rng, paths[0].shape[1])
        if rng.random() < 0.6
        else np.eye(paths[0].shape[1])
    )
    # A ring of radius near 0 is a central blob, which may be thicker than the other rings.
    tube_radii = [max(radius, 0.3) if np.ptp(path) < 0.1 else radius for path in paths]
    return _sample_from_tubes(
        rng,
        [
            _Tube(path @ orientation, tube_radius)
            for path, tube_radius in zip(paths, tube_radii, strict=True)
        ],
        1 - radius - max(tube_radii),
    )


def generate_shells(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for ``min(n_clusters, 3)`` noisy concentric spherical surfaces in 3D.

    The radii increase in steps of 1, from 0 or 0.8.
    """
    radii = choose_option(rng, 0.0, 0.8) + np.arange(min(n_clusters, 3))
    density = sample_log_uniform(rng, 4, 20)
    thickness = rng.uniform(0.01, 0.1)
    sizes = np.maximum(4 * np.pi * radii**2 * density, sample_log_uniform(rng, 50, 400)).astype(int)
    return stack_clusters(
        [
            sample_unit_vectors(rng, size, 3) * radius + thickness * rng.normal(size=(size, 3))
            for size, radius in zip(sizes, radii, strict=True)
        ]
    )


def generate_random_walk_clusters(rng: np.random.Generator, n_clusters: int) -> LabeledData:
    """Return (X, y) for 2D clusters around random walks, like those of neighbor embeddings.

    An `n_clusters` above 15 is redrawn from 2 to 15.
    """
    margin = sample_log_uniform(rng, 0.2, 2.5)
    radius = sample_log_uniform(rng, 0.12, 0.4)
    # The probability that a cluster touches another one in a narrow region.
    contact_probability = choose_option(rng, 0, 0.4, 0.6)
    placed_tubes: list[_Tube] = []
    for _ in range(limit_cluster_count(rng, n_clusters, 15)):
        path = np.cumsum(rng.normal(size=(_N_VERTICES, 2)), axis=0) * sample_log_uniform(
            rng, 0.02, 0.09
        )
        tube = _Tube(path - path.mean(axis=0), radius)
        tube_margin = (
            rng.uniform(-0.45, 0.1) * radius
            if rng.random() < contact_probability
            else margin * rng.uniform(0.3, 1.5)
        )
        placed_tubes.append(
            _place_tube(rng, tube, placed_tubes, tube_margin) if placed_tubes else tube
        )
    typical_size = int(sample_log_uniform(rng, 60, MAX_SAMPLES / max(len(placed_tubes), 3)))
    cross_section = choose_option(rng, "ball", "solid", "normal")
    return stack_clusters(
        [
            tube.sample_points(
                rng, int(typical_size * rng.uniform(0.6, 1.3)), cross_section, evenly_spaced=False
            )
            for tube in placed_tubes
        ]
    )
