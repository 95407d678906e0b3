"""Hot-deck imputation of missing values in matrices of shape (n_rows, n_columns)."""

import numpy as np

from .._utils._numerics import make_fixed_rng
from ._robust import RobustStatistics

_MAX_DONOR_COUNT = 500
_NEAREST_DONOR_COUNT = 15
IMPUTATION_COUNT = 8
_DONORS_PER_CANDIDATE = 8  # at most one in this many donors counts as near
_MIN_DISTANCE_JITTER = 1e-3  # breaks ties among equidistant donors
# Added to the squared standardized distance of a donor that is missing a value to be imputed.
_MISSING_DONOR_VALUE_PENALTY = 1.0


class HotDeckImputer:
    """Imputes each missing value from one similar row, the donor.

    Mean imputation, even from neighbors, would put rows between the clusters, where they would
    connect clusters or form spurious ones.

    Attributes
    ----------
    observed_fractions : ndarray of shape (n_columns,)
        The fraction of non-missing values in each column.
    """

    def __init__(self, matrix: np.ndarray, statistics: RobustStatistics) -> None:
        """Store up to `_MAX_DONOR_COUNT` rows of `matrix` as donors."""
        is_missing = np.isnan(matrix)
        self.observed_fractions = 1 - is_missing.mean(axis=0)
        if is_missing.any():  # prefer donors that have values in the most incomplete columns
            priorities = (
                ~is_missing @ (1 - self.observed_fractions) * make_fixed_rng().random(len(matrix))
            )
            matrix = matrix[np.argsort(-priorities, kind="stable")[:_MAX_DONOR_COUNT]]
        self._donors = (
            matrix if len(matrix) <= _MAX_DONOR_COUNT else matrix[:_MAX_DONOR_COUNT].copy()
        )
        self._statistics = statistics

    def impute_missing(self, matrix: np.ndarray, *, randomize: bool = False) -> np.ndarray:
        """Return `matrix` if it is complete, or else a copy imputed from the nearest donors.

        With `randomize`, the donor is drawn from several of the nearest. Otherwise neighboring rows
        would get the same value, and a mostly missing column would create spurious clusters.

        A column that is missing in every donor is imputed with its median.
        """
        is_missing = np.isnan(matrix)
        rows = np.flatnonzero(is_missing.any(axis=1))
        if not len(rows):
            return matrix
        distances = self._compute_squared_distances(matrix[rows])
        imputed = matrix.copy()
        if randomize:
            rank = min(_NEAREST_DONOR_COUNT, distances.shape[1] // _DONORS_PER_CANDIDATE)
            cutoff = np.partition(distances, rank, axis=1)[:, rank]
            distance_range = cutoff - distances.min(axis=1)
            distances += (distance_range[:, None] + _MIN_DISTANCE_JITTER) * make_fixed_rng().random(
                distances.shape, np.float32
            )
        for j in np.flatnonzero(is_missing.any(axis=0)):
            eligible = np.flatnonzero(~np.isnan(self._donors[:, j]))
            is_recipient = is_missing[rows, j]
            if len(eligible):
                nearest_donors = eligible[distances[is_recipient][:, eligible].argmin(axis=1)]
                imputed[rows[is_recipient], j] = self._donors[nearest_donors, j]
            else:
                imputed[rows[is_recipient], j] = self._statistics.center[j]
        return imputed

    def draw_imputations(self, matrix: np.ndarray) -> list[np.ndarray]:
        """Return up to `IMPUTATION_COUNT` imputed copies of `matrix`.

        In each copy, a row takes its missing values from a different one of its nearest donors. A
        value that the donor also lacks comes from `impute_missing`.
        """
        distances = self._compute_squared_distances(matrix)
        is_missing = np.isnan(matrix)
        distances[is_missing.astype(np.float32) @ np.isnan(self._donors).T > 0] += (
            _MISSING_DONOR_VALUE_PENALTY
        )
        count = min(IMPUTATION_COUNT, 1 + distances.shape[1] // _DONORS_PER_CANDIDATE)
        donors = np.argpartition(distances, count - 1, axis=1)[:, :count]
        imputed = self.impute_missing(matrix)  # for values that are also missing in the donor
        candidates = (self._donors[each] for each in donors.T)
        return [np.where(is_missing & ~np.isnan(each), each, imputed) for each in candidates]

    def _compute_squared_distances(self, rows: np.ndarray) -> np.ndarray:
        """Return the squared distances from `rows` to the donors, of shape (n_rows, n_donors).

        They use winsorized z-scores of the columns observed in each row, and omit the row's own
        squared norm, so they may be negative. A donor's missing value is treated as a standard
        normal variable, so that incomplete donors do not appear nearer than complete ones.
        """
        scaled_rows, scaled_donors = (
            self._statistics.winsorize_and_scale(each) for each in (rows, self._donors)
        )
        squares = np.where(np.isnan(scaled_donors), 1, scaled_donors**2)
        return (
            ~np.isnan(scaled_rows) @ squares.T
            - 2 * np.nan_to_num(scaled_rows) @ np.nan_to_num(scaled_donors).T
        )
