"""Treatment of tied values within a column, which would otherwise create spurious clusters.

Every `matrix` has shape (n_rows, n_columns), and every `column` has shape (n_rows,).
"""

import numpy as np

from .._utils._numerics import make_fixed_rng
from ._lattice import MAX_DISCRETE_LEVEL_COUNT, MAX_STEP_RATIO, compute_lattice_fraction
from ._robust import RobustStatistics, compute_multimodality_ratios

_POINT_MASS_RATIO = 5  # the minimum ratio of a point mass's count to that of adjacent values


def mask_tied_columns(matrix: np.ndarray) -> np.ndarray:
    """Return a mask of the columns in which a value repeats, as after rounding or capping.

    With 2 to ``MAX_DISCRETE_LEVEL_COUNT - 1`` distinct rows, ties may be clusters. A column is then
    included only if `compute_lattice_fraction` exceeds 0.5, and its steps between values are nearly
    equal or the smallest is at most ``1 / MAX_DISCRETE_LEVEL_COUNT`` of its range.
    """
    steps = np.diff(np.sort(matrix, axis=0), axis=0)
    is_tied = (steps == 0).any(axis=0)
    if not is_tied.any() or (steps > 0).sum(axis=0).max() >= MAX_DISCRETE_LEVEL_COUNT - 1:
        return is_tied
    distinct, counts = np.unique(np.nan_to_num(matrix), axis=0, return_counts=True)
    if not 1 < len(distinct) < MAX_DISCRETE_LEVEL_COUNT:
        return is_tied
    steps = np.where(steps > 0, steps, np.nan)
    min_steps, max_steps = np.fmin.reduce(steps), np.fmax.reduce(steps)
    is_ordinal = (max_steps <= MAX_STEP_RATIO * min_steps) | (
        min_steps * MAX_DISCRETE_LEVEL_COUNT <= np.nansum(steps, axis=0)
    )
    return is_tied & is_ordinal & (compute_lattice_fraction(distinct, counts) > 0.5)


def _count_levels(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct non-NaN values of `column` and their counts, each (n_levels,)."""
    return np.unique(column[~np.isnan(column)], return_counts=True)


def has_irregular_levels(column: np.ndarray) -> bool:
    """Return whether `column` has 3 to `MAX_DISCRETE_LEVEL_COUNT` unevenly spaced values.

    List prices are an example. Some value's distance to its nearest neighbor must exceed
    `MAX_STEP_RATIO` times the smallest such distance, and the values must average at least
    `_POINT_MASS_RATIO` rows each.
    """
    levels, counts = _count_levels(column)
    if not 2 < len(levels) <= min(MAX_DISCRETE_LEVEL_COUNT, counts.sum() / _POINT_MASS_RATIO):
        return False
    steps = np.diff(levels)
    nearest_steps = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    return bool(nearest_steps.max() > MAX_STEP_RATIO * steps.min())


def find_independent_point_masses(matrix: np.ndarray, columns: np.ndarray) -> dict[int, np.ndarray]:
    """Return, by column index, the `_find_point_masses` values that other columns do not predict.

    Examples are zero inflation, censoring at a maximum, and an imputed mean. Each would split every
    cluster in two. A column is omitted if a linear regression on the others explains at least half
    of the variance of its point masses' 0/1 indicator. Only the indices `columns` are searched.
    """
    point_masses = {j: values for j in columns if len(values := _find_point_masses(matrix[:, j]))}
    if not point_masses:
        return {}
    is_point_mass = np.column_stack(
        [np.isin(matrix[:, j], values) for j, values in point_masses.items()]
    )
    predictors = np.column_stack(
        [
            np.nan_to_num(RobustStatistics.from_matrix(matrix).winsorize_and_scale(matrix)),
            is_point_mass,
        ]
    )
    predictors -= predictors.mean(axis=0)
    covariance = predictors.T @ predictors
    sources = np.append(np.arange(matrix.shape[1]), list(point_masses))
    independent = {}
    for indicator_index, (j, values) in enumerate(point_masses.items(), matrix.shape[1]):
        is_other_source = sources != j
        cross_covariance = covariance[is_other_source, indicator_index]
        regularized = covariance[is_other_source][:, is_other_source] + np.eye(
            len(cross_covariance)
        )
        if (
            cross_covariance @ np.linalg.solve(regularized, cross_covariance)
            < covariance[indicator_index, indicator_index] / 2
        ):
            independent[int(j)] = values
    return independent


def _find_point_masses(column: np.ndarray) -> np.ndarray:
    """Return those of the minimum, mode and maximum of `column` that are point masses.

    A point mass has a count of at least ``_POINT_MASS_RATIO * (adjacent_count + 1)`` for both
    adjacent values. If the remaining values are multimodal, only a point mass at their mean or
    median is returned. Otherwise 0 is omitted if it is farther from them than their range. A column
    with at most `MAX_DISCRETE_LEVEL_COUNT` distinct values has none.
    """
    levels, counts = _count_levels(column)
    if len(levels) <= MAX_DISCRETE_LEVEL_COUNT:
        return levels[:0]
    adjacent_counts = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    candidates = np.unique([0, counts.argmax(), len(levels) - 1])
    values = levels[
        candidates[counts[candidates] >= _POINT_MASS_RATIO * (adjacent_counts[candidates] + 1)]
    ]
    if not len(values):
        return values
    other_values = column[~np.isnan(column) & ~np.isin(column, values)]
    is_imputed = np.isclose(values[:, None], [other_values.mean(), np.median(other_values)]).any(
        axis=1
    )
    if (
        compute_multimodality_ratios(dequantize_features(other_values[:, None], np.array([0]))[0])[
            0
        ]
        > 1
    ):
        return values[is_imputed]
    is_mode = (values == 0) & (
        abs(other_values).min() > np.ptp(other_values)
    )  # zero is a separate mode
    return values[~is_mode]


def dequantize_features(matrix: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, float]:
    """Return `matrix` with the tied values of `columns` jittered, and the coarseness.

    A tied value moves by at most the step to the adjacent level. Columns with at most two levels
    are skipped. `matrix` must have no NaN in `columns`, and is copied unless `columns` is empty.

    The coarseness is the mean, over all columns of `matrix`, of a column's mean step divided by its
    mean absolute deviation from the median. Untied values and unjittered columns count as 0.
    """
    dequantized = matrix.copy() if len(columns) else matrix
    coarseness = 0.0
    rng = make_fixed_rng()
    for j in columns:
        levels, level_indices, counts = np.unique(
            matrix[:, j], return_inverse=True, return_counts=True
        )
        if len(levels) <= 2:
            continue
        steps = np.diff(levels)
        # A step much longer than its adjacent steps separates modes, and must be preserved.
        adjacent_steps = np.maximum(np.append(steps[1:], 0), np.append(0, steps[:-1]))
        steps = np.where(steps / MAX_STEP_RATIO > adjacent_steps, adjacent_steps, steps)
        # Triangular noise gives a continuous density; uniform noise, a piecewise constant one.
        noise = rng.triangular(-1, 0, 1, len(matrix))
        step = steps.take(level_indices - (noise < 0), mode="clip") * (counts[level_indices] > 1)
        dequantized[:, j] += noise * step
        coarseness += step.mean() / np.abs(dequantized[:, j] - np.median(dequantized[:, j])).mean()
    return dequantized, coarseness / matrix.shape[1]
