"""Discrete columns, which contribute only through their dependence on other columns.

Every `matrix` has shape (n_rows, n_columns). Column masks have shape (n_columns,), and so does
`variables`, in which the indicators of one categorical variable share a label.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._utils._arrays import get_stored_values
from .._utils._numerics import EPSILON, make_fixed_rng
from .._utils._tolerance import count_allowed_exceptions, is_nearly_all
from ._robust import RobustStatistics

# The regression's cost is cubic in these limits. Above them, the most variable columns are used.
MAX_DISCRETE_COLUMN_COUNT = 1000
_MAX_CONTINUOUS_PREDICTOR_COUNT = 400
_MIN_EXPLAINED_VARIANCE_RATIO = 0.98
_MAX_REDUNDANT_VARIABLE_COUNT = 2  # perfect agreement of more variables indicates clusters
_RIDGE_PENALTY = 0.1
_MIN_Z_SCORE = 3.5
_MIN_SKEWNESS = 1e-3  # the Wilson-Hilferty transform divides by the skewness
_TIE_DECIMALS = 6  # log deviations that agree to this many decimals are tied
_JITTER_SCALE = 0.8  # smooths the steps in predictions; in standard deviations of a predictor


def mask_binary_columns(matrix: np.ndarray) -> np.ndarray:
    """Return a mask of the two-valued columns, ignoring NaN and at most one other cell."""
    minima, maxima = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    is_interior = (matrix > minima) & (matrix < maxima)
    tolerance = min(count_allowed_exceptions(len(matrix)), 1)
    is_two_valued = (minima < maxima) & (is_interior.sum(axis=0) <= tolerance)
    # The ignored cell may also be the column's minimum or maximum.
    first_interior = matrix[is_interior.argmax(axis=0), np.arange(matrix.shape[1])]
    has_three_values = ~(is_interior & (matrix != first_interior)).any(axis=0) & ~is_two_valued
    for extreme in (minima, maxima):
        candidates = np.flatnonzero(has_three_values & (minima < maxima))
        extreme_counts = (matrix[:, candidates] == extreme[candidates]).sum(axis=0)
        is_two_valued[candidates] |= extreme_counts <= tolerance
    return is_two_valued


def is_one_hot_table(matrix: Any) -> bool:
    """Return whether a mostly zero `matrix` contains one-hot indicators rather than counts.

    If every column is 0/1, nearly all rows must have the same sum. Otherwise at least half of the
    other columns must be mostly non-zero. These must also contain a negative or non-integer value,
    unless the indicators' row sums have a variance below half of their mean.
    """
    is_indicator, nonzero_counts = _find_indicators(matrix)
    is_dense = nonzero_counts > matrix.shape[0] / 2
    totals = (matrix != 0) @ is_indicator.astype(float)
    if is_indicator.all():
        return is_nearly_all(totals == np.median(totals))
    if np.sum(~is_indicator & ~is_dense) > np.sum(~is_indicator & is_dense):
        return False
    # Frequent terms are dense too, but the number of rare terms per row then has Poisson variance.
    values = np.nan_to_num(get_stored_values(matrix[:, np.flatnonzero(~is_indicator)]))
    return bool(values.min() < 0 or (values % 1).any() or totals.var() < totals.mean() / 2)


def find_rare_indicators(matrix: Any, is_eligible: np.ndarray) -> np.ndarray:
    """Return the indices of the rare 0/1 columns among those in the mask `is_eligible`.

    A column is rare unless it is among the `MAX_DISCRETE_COLUMN_COUNT` with the most ones.
    """
    is_indicator, nonzero_counts = _find_indicators(matrix)
    indicators = np.flatnonzero(is_indicator & is_eligible)
    order = np.argsort(-nonzero_counts[indicators], kind="stable")
    return indicators[order[MAX_DISCRETE_COLUMN_COUNT:]]


def _find_indicators(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the columns that hold only 0 and 1, and each column's count of non-zeros.

    NaN is treated as 0.
    """
    entries = sp.csr_array(matrix)
    is_nonzero = np.nan_to_num(entries.data) != 0
    columns = entries.indices[is_nonzero]
    column_count = matrix.shape[1]
    non_binary_counts = np.bincount(columns, entries.data[is_nonzero] != 1, column_count)
    return non_binary_counts == 0, np.bincount(columns, minlength=column_count)


def group_dummies(
    matrix: np.ndarray, statistics: RobustStatistics, variables: np.ndarray, is_dummy: np.ndarray
) -> np.ndarray:
    """Return a copy of `variables` in which mutually exclusive `is_dummy` columns share a label.

    Two-valued columns are mutually exclusive if no row has the higher value in both. Grouping is
    greedy, and covers only the `MAX_DISCRETE_COLUMN_COUNT` from `_select_most_variable`.
    """
    columns = _select_most_variable(statistics, is_dummy, MAX_DISCRETE_COLUMN_COUNT)
    midpoints = (statistics.low + statistics.high)[columns] / 2
    is_active = (matrix[:, columns] > midpoints).astype(np.float32)
    # Frequent columns go first, because a rare one excludes many others by chance.
    order = np.argsort(-is_active.sum(axis=0), kind="stable")
    columns, is_active = columns[order], is_active[:, order]
    cooccurs = is_active.T @ is_active > 0
    variables = variables.copy()
    representatives = np.arange(len(columns))
    for j in np.flatnonzero(np.tril(~cooccurs).any(axis=1)):
        compatible = np.setdiff1d(representatives[:j], representatives[:j][cooccurs[j, :j]])
        representatives[j] = compatible[0] if len(compatible) else j
    variables[columns] = variables[columns[representatives]]
    return variables


def _select_most_variable(statistics: RobustStatistics, mask: np.ndarray, count: int) -> np.ndarray:
    """Return the sorted indices of the `count` `mask` columns of largest ``deviation / span``.

    All columns in `mask` are returned if there are fewer.
    """
    columns = np.flatnonzero(mask)
    variability = (statistics.deviation / statistics.span)[columns]
    return np.sort(columns[np.argsort(-variability, kind="stable")[:count]])


class DiscreteRegression:
    """Replaces each discrete column by its regression on all the other columns.

    An unmodified binary column always splits the rows into two clusters. Its prediction varies
    only to the extent that other columns are correlated with it.

    Attributes
    ----------
    is_discrete : ndarray of bool
        A mask of the discrete columns that are replaced, at most `MAX_DISCRETE_COLUMN_COUNT`.
    is_independent : ndarray of bool
        The discrete columns that depend on no other column, and whose prediction is constant.
    is_redundant : ndarray of bool
        The discrete columns that were excluded because another column determines them.
    """

    def __init__(
        self,
        matrix: np.ndarray,
        statistics: RobustStatistics,
        variables: np.ndarray,
        is_discrete: np.ndarray,
    ) -> None:
        """Fit a ridge regression for each variable in `is_discrete`, on a complete `matrix`.

        Only the `MAX_DISCRETE_COLUMN_COUNT` most variable discrete columns and the
        `_MAX_CONTINUOUS_PREDICTOR_COUNT` most variable other columns are used.
        """
        regressed = _select_most_variable(statistics, is_discrete, MAX_DISCRETE_COLUMN_COUNT)
        continuous = _select_most_variable(
            statistics, ~is_discrete, _MAX_CONTINUOUS_PREDICTOR_COUNT
        )
        self._columns = columns = np.union1d(regressed, continuous)
        self.is_discrete = np.zeros(len(is_discrete), bool)
        self.is_independent = np.zeros(len(is_discrete), bool)
        self.is_redundant = np.zeros(len(is_discrete), bool)
        self.is_discrete[regressed] = True
        self._statistics = statistics.take_columns(columns)
        variables = variables[columns]
        is_discrete = is_discrete[columns]
        standardized = self._statistics.winsorize_and_scale(matrix[:, columns])
        self._mean = standardized.mean(axis=0)
        standardized -= self._mean
        n_rows, n_columns = standardized.shape
        correlation = standardized.T @ standardized / n_rows
        self.is_redundant[columns] = is_redundant = _mask_redundant_columns(
            correlation, variables, is_discrete
        )
        correlation *= np.outer(~is_redundant, ~is_redundant)
        precision = np.linalg.inv(
            correlation + (_RIDGE_PENALTY + n_columns / n_rows) * np.eye(n_columns)
        )
        z_scores = _compute_z_scores(
            correlation, (standardized**2 * standardized).mean(axis=0), n_rows
        )
        weights = np.zeros((n_columns, n_columns))
        for variable in np.unique(variables[is_discrete]):
            is_in_variable = variables == variable
            if _has_significant_correlation(
                z_scores[:, is_in_variable][~(is_in_variable | is_redundant)]
            ):
                weights[:, is_in_variable] = -precision[:, is_in_variable] @ np.linalg.inv(
                    precision[is_in_variable][:, is_in_variable]
                )
                weights[np.ix_(is_in_variable, is_in_variable)] = 0
            else:
                self.is_independent[columns[is_in_variable]] = True
        self._weights = (weights * self._statistics.deviation)[:, is_discrete]

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """Return a copy of `matrix` with the `is_discrete` columns replaced by their predictions.

        `matrix` must have no NaN. Predictions are in the column's units, minus its fitted mean.
        """
        replaced = matrix.copy()
        predictors = self._statistics.winsorize_and_scale(matrix[:, self._columns])
        replaced[:, self.is_discrete] = (predictors - self._mean) @ self._weights
        return replaced

    def add_jitter(self, predicted: np.ndarray) -> None:
        """Add Gaussian noise in place to the `is_discrete` columns of the output of `predict`.

        It smooths the steps that discrete predictors cause. Its standard deviation is
        `_JITTER_SCALE` times the Euclidean norm of the column's coefficients on those predictors.
        """
        step_sizes = np.linalg.norm(self._weights[self.is_discrete[self._columns]], axis=0)
        noise = make_fixed_rng().standard_normal((len(predicted), len(step_sizes)))
        predicted[:, self.is_discrete] += _JITTER_SCALE * step_sizes * noise


def mask_duplicate_columns(matrix: np.ndarray, is_eligible: np.ndarray) -> np.ndarray:
    """Return a mask of the `is_eligible` columns that are affine duplicates of a kept column.

    Each set of duplicates keeps one column: an ineligible one if there is any, or else the one
    whose log standard deviation is closest to the median over the columns without duplicates.
    """
    statistics = RobustStatistics.from_matrix(matrix)
    standardized = np.nan_to_num(statistics.winsorize_and_scale(matrix))
    products = standardized.T @ standardized
    is_collinear = products**2 > (1 - EPSILON) * np.outer(products.diagonal(), products.diagonal())
    is_unique = is_collinear.sum(axis=1) <= 1
    log_deviations = np.log(statistics.deviation)
    median_log_deviation = np.median(log_deviations[is_unique]) if is_unique.any() else 0
    order = np.lexsort(
        [abs(log_deviations - median_log_deviation).round(_TIE_DECIMALS), is_eligible]
    )
    ranks = np.argsort(order)
    return (is_collinear & (ranks < ranks[:, None])).any(axis=1) & is_eligible


def _mask_redundant_columns(
    covariance: np.ndarray, variables: np.ndarray, is_discrete: np.ndarray
) -> np.ndarray:
    """Return a mask of the discrete columns that another discrete variable determines.

    A variable determines another, as city does country, if it linearly explains over
    `_MIN_EXPLAINED_VARIANCE_RATIO` of its variance. The two would predict each other, and therefore
    split every cluster. A variable is ignored as a predictor if it determines all other columns, or
    over `_MAX_REDUNDANT_VARIABLE_COUNT` variables.

    `covariance` has shape (n_columns, n_columns).
    """
    is_redundant = np.zeros(len(variables), bool)
    variance = np.bincount(variables, covariance.diagonal())
    candidates = np.unique(variables[is_discrete])
    # Columns with more levels go first, since they can determine those with fewer.
    for variable in candidates[np.argsort(-np.bincount(variables)[candidates], kind="stable")]:
        is_in_variable = variables == variable
        cross_covariance = covariance[is_in_variable]
        coefficients = np.linalg.solve(
            cross_covariance[:, is_in_variable] + EPSILON * np.eye(len(cross_covariance)),
            cross_covariance,
        )
        explained = np.bincount(variables, (cross_covariance * coefficients).sum(axis=0))
        is_determined = (
            (explained > _MIN_EXPLAINED_VARIANCE_RATIO * variance)[variables]
            & is_discrete
            & ~is_in_variable
        )
        is_within_limit = len(set(variables[is_determined])) <= _MAX_REDUNDANT_VARIABLE_COUNT
        if (
            is_within_limit
            and not is_redundant[is_in_variable].any()
            and not (is_in_variable | is_determined).all()
        ):
            is_redundant |= is_determined
    return is_redundant


def _compute_z_scores(correlation: np.ndarray, skewness: np.ndarray, n_rows: int) -> np.ndarray:
    """Return ``sqrt(n_rows) * abs(correlation)``, reduced where the columns are skewed.

    Two rare indicators that share one row have a large correlation by chance. The Wilson-Hilferty
    transform corrects for that skew of the null distribution.

    `correlation` and the result have shape (n_columns, n_columns); `skewness`, (n_columns,).
    """
    z_scores = np.sqrt(n_rows) * abs(correlation)
    skew = np.maximum(
        np.sign(correlation) * np.outer(skewness, skewness) / np.sqrt(n_rows), _MIN_SKEWNESS
    )
    return np.minimum(z_scores, 6 / skew * (np.cbrt(1 + skew * z_scores / 2) - 1) + skew / 6)


def _has_significant_correlation(z_scores: np.ndarray) -> bool:
    """Return whether the sum or the maximum of the squared `z_scores` is significant.

    The sum must exceed its chi-square mean by `_MIN_Z_SCORE` standard deviations, or the maximum
    must exceed ``_MIN_Z_SCORE**2 + 2 * log(z_scores.size)``. Any shape is accepted, and an empty
    array gives False.
    """
    if not z_scores.size:
        return False
    squares = z_scores**2
    joint_z_score = (squares.sum() - squares.size) / np.sqrt(2 * squares.size)
    return bool(
        joint_z_score > _MIN_Z_SCORE or squares.max() > _MIN_Z_SCORE**2 + 2 * np.log(squares.size)
    )
