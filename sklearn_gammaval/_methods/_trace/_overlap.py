"""Algorithm 4: the correction for columns that overlap or are uncorrelated (eq. 96)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._image import KernelDensityEstimate
from ..._utils._compile import compile_kernel

_GRID_POINTS = 1024
_GRID_MARGIN = 3  # bandwidths
_CONSTANT_TOLERANCE = 1e-9  # an image column with a relative range below this is constant
_OVERLAP_DECIMALS = 2  # as in Table 4
_DETERMINANT_DECIMALS = 3  # as in Table 4
MIN_ALPHA = 2  # below this the paper's rate is not positive


@dataclass(frozen=True)
class OverlapCorrection:
    """The statistics of an image that eq. 96 uses."""

    overlap: float
    determinant: float
    rank: int
    n_columns: int

    @classmethod
    def from_image(cls, Y: np.ndarray, rank: int) -> Self:
        """Compute the largest density overlap and the correlation determinant of `Y`'s columns.

        `Y` has shape (n_rows, n_columns), and `rank` is its effective rank. Constant columns have
        no correlation and are excluded from both. With fewer than two others, the overlap is 0 and
        the determinant is 1.
        """
        columns = Y.T[np.ptp(Y, axis=0) > _CONSTANT_TOLERANCE * Y.max(axis=0)]
        if len(columns) < 2:
            return cls(0.0, 1.0, rank, Y.shape[1])
        determinant = max(0.0, float(np.linalg.det(np.corrcoef(columns))))
        return cls(compute_largest_overlap(columns), determinant, rank, Y.shape[1])

    def correct_alpha(self, alpha: int, threshold: float) -> int:
        """Return the gamma shape `alpha` after eq. 96, or unchanged if `overlap` < `threshold`.

        `alpha` is multiplied by the overlap if ``alpha >= n_columns``, and otherwise divided by it.
        It is also multiplied by `rank` if the determinant is 1, and then rounded, to at least
        `MIN_ALPHA`. An overlap of 0 leaves it unchanged. The comparisons round the overlap to 2
        decimals and the determinant to 3, as in the paper's Table 4.
        """
        if self.overlap == 0 or round(self.overlap, _OVERLAP_DECIMALS) < threshold:
            return alpha
        factor = self.overlap if alpha >= self.n_columns else 1 / self.overlap
        if round(self.determinant, _DETERMINANT_DECIMALS) == 1:
            factor *= self.rank
        return max(MIN_ALPHA, round(alpha * factor))


def compute_largest_overlap(samples: np.ndarray) -> float:
    """Return the largest overlap, from 0 to 1, between the densities of two rows of `samples`.

    The overlap of kernel densities f and g is sum(min(f, g)) / sum(max(f, g)), over the points of
    both their grids. `samples` has shape (n_samples, n_values).
    """
    grids, densities = np.empty((2, len(samples), _GRID_POINTS))
    for j, sample in enumerate(samples):
        density = KernelDensityEstimate(sample)
        margin = _GRID_MARGIN * density.bandwidth
        grids[j] = np.linspace(sample.min() - margin, sample.max() + margin, _GRID_POINTS)
        densities[j] = density(grids[j])
    min_sums, totals = np.empty((2, len(samples), len(samples)))
    _fill_overlap_sums(grids, densities, min_sums, totals)
    min_sums, totals = min_sums + min_sums.T, totals + totals.T
    return float(np.triu(min_sums / (totals - min_sums), k=1).max())


@compile_kernel
def _fill_overlap_sums(
    grids: np.ndarray, densities: np.ndarray, min_sums: np.ndarray, totals: np.ndarray
) -> None:
    """Set `min_sums[i, j]` to sum(min(f_i, f_j)) and `totals[i, j]` to sum(f_i + f_j), on grid j.

    f_i is `densities[i]`, linearly interpolated on its own uniform grid and zero outside it.
    `grids` and `densities` are (n_samples, n_points), and both outputs are (n_samples, n_samples).
    """
    n_samples, n_points = grids.shape
    for i in range(n_samples):
        points_per_unit = (n_points - 1) / (grids[i, n_points - 1] - grids[i, 0])
        for j in range(n_samples):
            min_sum = pair_sum = 0.0
            for point in range(n_points):
                position = (grids[j, point] - grids[i, 0]) * points_per_unit
                interpolated = 0.0
                if 0 <= position < n_points - 1:
                    lower_index = int(position)
                    slope = densities[i, lower_index + 1] - densities[i, lower_index]
                    interpolated = densities[i, lower_index] + (position - lower_index) * slope
                min_sum += min(interpolated, densities[j, point])
                pair_sum += interpolated + densities[j, point]
            min_sums[i, j], totals[i, j] = min_sum, pair_sum
