"""Principal axes, and the projections onto them that views use."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from .._preprocessing import compute_multimodality_ratios
from .._utils._arrays import (
    MAX_CACHED_ENTRY_COUNT,
    compute_gram_matrix,
    get_stored_values,
    iterate_row_blocks,
    normalize_rows,
)
from .._utils._numerics import EPSILON, MAX_ABS_COORDINATE

_AXIS_COUNT_RANGE = (32, 64)
_ROWS_PER_EXTRA_AXIS = 32  # only a table with many rows can have enough clusters to need more axes
MAX_UNREDUCED_AXIS_COUNT = 8  # too few eigenvalues to estimate a noise floor
_MAX_EXACT_COLUMN_COUNT = 200  # with more columns, randomized SVD is used
_POWER_ITERATION_COUNT = 3
_NOISE_EDGE_FACTOR = 1.1
_MIN_NOISE_AXIS_COUNT = 4
_ROWS_PER_AXIS = 4


@dataclass(frozen=True)
class Projection:
    """A linear map to a few coordinates, after which rows may be scaled to unit length."""

    center: np.ndarray  # of shape (n_columns,)
    axes: np.ndarray  # of shape (n_columns, n_axes)
    normalizes_rows: bool = False

    def __call__(self, scaled: Any) -> np.ndarray:
        """Project `scaled`, of shape (n_rows, n_columns), to shape (n_rows, n_axes).

        A NaN coordinate becomes 0, and magnitudes are clipped to `MAX_ABS_COORDINATE`.
        """
        if sp.issparse(scaled):
            points = scaled @ self.axes - self.center @ self.axes
        else:
            points = (scaled - self.center) @ self.axes
        points = np.clip(
            np.nan_to_num(points, copy=False), -MAX_ABS_COORDINATE, MAX_ABS_COORDINATE, out=points
        )
        return normalize_rows(points) if self.normalizes_rows else points


class PrincipalAxes:
    """The leading principal axes of a sample, after `scaling` is applied to its rows."""

    def __init__(self, matrix: Any, scaling: Callable[[Any], Any]) -> None:
        """Compute the principal axes of ``scaling(matrix)``; `matrix` is (n_points, n_columns).

        At most ``n_points // _ROWS_PER_EXTRA_AXIS`` axes are kept, with that limit clipped to
        `_AXIS_COUNT_RANGE`.
        """
        self._matrix = matrix
        self._scaling = scaling
        self._n_rows = matrix.shape[0]
        # A large dense sample is rescaled block by block on each pass, to avoid a full copy.
        is_small = sp.issparse(matrix) or matrix.size <= MAX_CACHED_ENTRY_COUNT
        self._cached_blocks = [scaling(matrix)] if is_small else []
        self._center = sum(block.sum(axis=0) for block in self._iterate_blocks()) / self._n_rows
        is_exact = len(self._center) <= _MAX_EXACT_COLUMN_COUNT
        centered, max_abs = self._center_and_rescale(np.float64 if is_exact else np.float32)
        offset = self._center / max_abs * sp.issparse(centered)  # sparse data is uncentered
        values = get_stored_values(centered).ravel()
        self._total_scatter = (
            np.einsum("i,i", values, values, dtype=float) - self._n_rows * offset @ offset
        )
        max_axis_count = int(np.clip(self._n_rows // _ROWS_PER_EXTRA_AXIS, *_AXIS_COUNT_RANGE))
        if is_exact:
            scatter = compute_gram_matrix(centered) - self._n_rows * np.outer(offset, offset)
            self._eigenvalues, axes = compute_eigenpairs(scatter)
        else:
            axis_count = min(max_axis_count + 2, self._n_rows)
            basis = randomized_svd(
                centered, axis_count, n_iter=_POWER_ITERATION_COUNT, random_state=0
            )[2].T
            scores = (centered @ basis).astype(float) - offset @ basis
            self._eigenvalues, rotation = compute_eigenpairs(scores.T @ scores)
            axes = basis @ rotation
        self._axes = axes[:, :max_axis_count] / max_abs

    def project_sample(self, projection: Projection) -> np.ndarray:
        """Return the sample's coordinates under `projection`, of shape (n_points, n_axes)."""
        return np.vstack([projection(block) for block in self._iterate_blocks()])

    def _iterate_blocks(self) -> Iterable[Any]:
        """Return the scaled sample as consecutive row blocks."""
        return self._cached_blocks or (
            self._scaling(block) for _, block in iterate_row_blocks(self._matrix)
        )

    def _center_and_rescale(self, dtype: type) -> tuple[Any, float]:
        """Return (matrix, max_abs): the scaled sample as `dtype`, divided by max_abs.

        A dense sample is centered first. max_abs is the largest absolute entry, or 1 if all are 0.
        """

        def center_block(block: Any) -> Any:
            return block if sp.issparse(block) else block - self._center

        max_abs = (
            max(
                abs(get_stored_values(center_block(block))).max(initial=0)
                for block in self._iterate_blocks()
            )
            or 1.0
        )
        parts = [
            (center_block(block) / max_abs).astype(dtype, copy=False)
            for block in self._iterate_blocks()
        ]
        return parts[0] if len(parts) == 1 else np.vstack(parts), max_abs

    def make_signal_projection(self) -> Projection:
        """Return the projection onto the first `_estimate_signal_rank` axes, all scaled equally.

        All computed axes are kept if there are at most `MAX_UNREDUCED_AXIS_COUNT` columns, or if
        one of the next `_MIN_NOISE_AXIS_COUNT` axes is multimodal.
        """
        full_projection = Projection(self._center, self._axes)
        if len(self._center) <= MAX_UNREDUCED_AXIS_COUNT:
            return full_projection
        rank = self._estimate_signal_rank()
        # Equidistant clusters also give equal eigenvalues, so test the next axes for modes.
        residual_projection = Projection(
            self._center, self._axes[:, rank : rank + _MIN_NOISE_AXIS_COUNT]
        )
        if (
            residual_projection.axes.size
            and compute_multimodality_ratios(self.project_sample(residual_projection)).max() > 1
        ):
            return full_projection
        return Projection(self._center, self._axes[:, :rank].copy())

    def make_full_projection(self) -> Projection:
        """Return the projection onto all the computed axes."""
        return Projection(self._center, self._axes)

    def make_direction_projection(self, power: float) -> Projection:
        """Return a projection onto reweighted leading axes that normalizes rows to unit length.

        Before normalization, an axis's standard deviation is proportional to
        ``(variance - noise) ** power``, where noise is the variance of the first omitted axis, or
        0. A `power` of 0.5 approximately preserves the axes' relative scales; a smaller one
        upweights the minor axes. At most
        ``max(MAX_UNREDUCED_AXIS_COUNT, n_points // _ROWS_PER_AXIS)`` axes are used.
        """
        axis_count = min(
            self._axes.shape[1], max(MAX_UNREDUCED_AXIS_COUNT, self._n_rows // _ROWS_PER_AXIS)
        )
        eigenvalues = self._eigenvalues / (self._eigenvalues[0] or 1) + EPSILON
        noise = eigenvalues[axis_count] if axis_count < len(eigenvalues) else EPSILON
        axis_weights = (eigenvalues[:axis_count] - noise) ** power / np.sqrt(
            eigenvalues[:axis_count]
        )
        return Projection(
            self._center, self._axes[:, :axis_count] * axis_weights, normalizes_rows=True
        )

    def _estimate_signal_rank(self) -> int:
        """Return the number of leading axes up to and including the first noise axis.

        A noise axis has a singular value of at most `_NOISE_EDGE_FACTOR` times the Marchenko-Pastur
        edge of the remaining variance. If it is the first axis, or there is none, the result is the
        number of eigenvalues, at most n_points - 1.
        """
        n_rows, n_columns = self._n_rows, len(self._center)
        eigenvalues = self._eigenvalues[: n_rows - 1]
        rank = np.arange(len(eigenvalues))
        remaining = np.maximum(
            self._total_scatter - np.cumsum(eigenvalues) + eigenvalues,
            EPSILON * self._total_scatter,
        )
        residual_rows, residual_columns = n_rows - rank, n_columns - rank
        # The Marchenko-Pastur edge of a matrix with the remaining variance.
        edge = np.sqrt(remaining / (residual_rows * residual_columns)) * (
            np.sqrt(residual_rows) + np.sqrt(residual_columns)
        )
        is_noise = (np.sqrt(eigenvalues) <= _NOISE_EDGE_FACTOR * edge) & (
            residual_columns >= _MIN_NOISE_AXIS_COUNT
        )
        first_noise_index = int(is_noise.argmax())
        return first_noise_index + 1 if first_noise_index else len(eigenvalues)


def compute_eigenpairs(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues, descending and clipped at 0, and their eigenvectors.

    `symmetric` has shape (n, n). The results have shapes (n,) and (n, n), a vector per column.
    """
    values, vectors = np.linalg.eigh(symmetric)
    return np.maximum(values[::-1], 0), vectors[:, ::-1]
