"""Statistics of the columns of a matrix of shape (n_rows, n_columns), robust to outliers."""

from typing import NamedTuple

import numpy as np

from .._utils._numerics import EPSILON, MAX_ABS_COORDINATE

_TAIL_FRACTION = 0.07
_MAX_SORTED_ENTRY_COUNT = 2**20  # per call, since sorting makes a copy

_MAX_BIN_COUNT = 40
_MAX_ANTIMODE_RATIO = 0.6  # relative to the lower of the two adjacent peaks
_MIN_ANTIMODE_Z_SCORE = 3.5
_MAX_MULTIMODALITY_RATIO = 6.0


def get_sorted_quantiles(sorted_matrix: np.ndarray, *levels: float) -> np.ndarray:
    """Return the quantiles at `levels` of each sorted column, in which NaN comes last.

    The result has shape (n_levels, n_columns). NaN is ignored, and the nearest rank is used without
    interpolation. A column that is all NaN gives NaN.
    """
    observed_counts = len(sorted_matrix) - np.isnan(sorted_matrix).sum(axis=0)
    ranks = np.rint(np.multiply.outer(levels, np.maximum(observed_counts - 1, 0))).astype(int)
    return np.take_along_axis(sorted_matrix, ranks, axis=0)


class RobustStatistics(NamedTuple):
    """Each column's median, winsorization limits and winsorized standard deviation.

    Each field has shape (n_columns,). The limits are one `span` beyond the tail quantiles, at
    `_TAIL_FRACTION` from each end. A constant or empty column has a span and a deviation of 1.
    """

    center: np.ndarray
    low: np.ndarray
    high: np.ndarray
    deviation: np.ndarray

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> "RobustStatistics":
        """Compute the statistics of a dense `matrix`, ignoring NaN."""
        if matrix.size > _MAX_SORTED_ENTRY_COUNT and matrix.shape[1] > 1:
            parts = map(cls.from_matrix, np.array_split(matrix, 2, axis=1))
            return cls(*map(np.concatenate, zip(*parts, strict=True)))
        sorted_matrix = np.sort(matrix, axis=0)
        minima, low, center, high, maxima = np.nan_to_num(
            get_sorted_quantiles(sorted_matrix, 0, _TAIL_FRACTION, 0.5, 1 - _TAIL_FRACTION, 1)
        )
        span = np.where(high > low, high - low, maxima - minima)
        span[span == 0] = 1
        low, high = low - span, high + span
        # In units of the span, so that squares neither overflow nor underflow.
        winsorized = np.clip(sorted_matrix, low, high, out=sorted_matrix)
        winsorized -= center
        winsorized /= span
        is_missing = np.isnan(winsorized)
        winsorized[is_missing] = 0
        observed_counts = np.maximum(len(winsorized) - is_missing.sum(axis=0), 1)
        variance = (
            np.einsum("ij,ij->j", winsorized, winsorized) / observed_counts
            - (winsorized.sum(axis=0) / observed_counts) ** 2
        )
        return cls(center, low, high, span * np.sqrt(np.where(variance > 0, variance, 1)))

    @property
    def span(self) -> np.ndarray:
        """Each column's distance between its tail quantiles or, if they are equal, its range."""
        return (self.high - self.low) / 3  # each limit is one span beyond its quantile

    def take_columns(self, columns: np.ndarray) -> "RobustStatistics":
        """Return the statistics of the columns at the indices `columns`."""
        return RobustStatistics(*(each[columns] for each in self))

    def standardize(self, matrix: np.ndarray) -> np.ndarray:
        """Return ``(matrix - center) / deviation``, clipped to +/-`MAX_ABS_COORDINATE`.

        NaN stays NaN.
        """
        with np.errstate(over="ignore"):
            standardized = (matrix - self.center) / self.deviation
        return np.clip(standardized, -MAX_ABS_COORDINATE, MAX_ABS_COORDINATE, out=standardized)

    def winsorize_and_scale(self, matrix: np.ndarray) -> np.ndarray:
        """Return ``(clip(matrix, low, high) - center) / deviation``. NaN stays NaN."""
        return (np.clip(matrix, self.low, self.high) - self.center) / self.deviation


def compute_multimodality_ratios(
    matrix: np.ndarray, max_ratio: float = _MAX_MULTIMODALITY_RATIO
) -> np.ndarray:
    """Return each column's ratio of total to within-mode standard deviation; 1 if unimodal.

    Modes are separated by significant minima in the histogram of the winsorized column. `matrix`
    must have no NaN. The result has shape (n_columns,), and is clipped above at `max_ratio`.
    """
    winsorized = RobustStatistics.from_matrix(matrix).winsorize_and_scale(matrix)
    n_rows, n_columns = winsorized.shape
    n_bins = min(_MAX_BIN_COUNT, 2 * int(np.sqrt(n_rows)) + 2)
    minima = winsorized.min(axis=0)
    span = np.ptp(winsorized, axis=0) + EPSILON
    bins = ((winsorized - minima) / span * n_bins).astype(int) + n_bins * np.arange(n_columns)
    counts = np.bincount(bins.ravel(), minlength=n_bins * n_columns).reshape(n_columns, n_bins)

    smoothed_counts = counts.astype(float)
    smoothed_counts[:, 1:] += counts[:, :-1]
    smoothed_counts[:, :-1] += counts[:, 1:]
    peak = np.minimum(
        np.maximum.accumulate(smoothed_counts, axis=1),
        np.maximum.accumulate(smoothed_counts[:, ::-1], axis=1)[:, ::-1],
    )
    is_antimode = (smoothed_counts < _MAX_ANTIMODE_RATIO * peak) & (
        peak - smoothed_counts > _MIN_ANTIMODE_Z_SCORE * np.sqrt(peak + smoothed_counts)
    )
    is_antimode[:, 1:-1] &= (smoothed_counts[:, 1:-1] <= smoothed_counts[:, :-2]) & (
        smoothed_counts[:, 1:-1] <= smoothed_counts[:, 2:]
    )
    is_multimodal = is_antimode.any(axis=1)
    is_antimode[:, 0] = True
    mode_indices = np.cumsum(is_antimode)[bins]
    means = np.bincount(mode_indices.ravel(), winsorized.ravel()) / np.bincount(
        mode_indices.ravel()
    ).clip(1)
    within_mode_deviation = np.sqrt(((winsorized - means[mode_indices]) ** 2).mean(axis=0))
    return np.where(is_multimodal, 1 / np.maximum(within_mode_deviation, 1 / max_ratio), 1.0)
