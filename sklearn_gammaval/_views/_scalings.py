"""Scalings of a preprocessed sample. Each is fitted to it, and returns a function of any rows.

Every `matrix` and `counts` has shape (n_rows, n_columns). A scaling preserves that shape, except
that whitening may remove columns. Per-column parameters have shape (n_columns,).
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc
from sklearn.decomposition import fastica
from sklearn.exceptions import ConvergenceWarning

from .._preprocessing import (
    PreprocessedMatrix,
    RobustStatistics,
    compute_multimodality_ratios,
    get_sorted_quantiles,
)
from .._utils._arrays import (
    divide_rows,
    get_stored_values,
    iterate_row_blocks,
    normalize_rows,
    replace_values,
    scale_columns,
    sum_rows,
)
from .._utils._numerics import EPSILON
from ._axes import compute_eigenpairs

Scaling = Callable[[Any], Any]

_MIN_SKEW_RATIO = 3.0  # (95th percentile - median) / (median - 5th percentile)
_SKEW_QUANTILES = (0.05, 0.5, 0.95)
_MIN_SHIFT_FRACTION = 0.25  # of the distance from the origin to the 5th percentile
_NOISE_COLUMN_WEIGHT = 0.02
_DEPENDENCE_BIN_COUNT = 7
_SIGNIFICANCE_LEVEL = 0.005
_MAX_UNROTATED_COLUMN_COUNT = 3
_MIN_ELONGATION = 3.0
_ROWS_PER_WHITENED_COLUMN = 8
_MAX_FIT_ROW_COUNT = 1500
_ICA_ITERATION_COUNT = 12
_MAX_SMALL_SAMPLE_SIZE = 8  # up to this row count, a column with one non-zero row is kept
_PSEUDOCOUNT_QUANTILE = 0.2  # of the positive proportions
_PSEUDOCOUNT_ROW_COUNT = 100  # about this many rows estimate the pseudocount


def fit_unit_scaling(data: PreprocessedMatrix) -> Scaling:
    """Return a scaling that keeps the original units, and multiplies by the feature weights.

    Indicators are rescaled to the median deviation of the other columns, or to 1 without any.
    """
    deviation = data.deviation
    is_unitless = data.is_unitless
    median_deviation = np.median(deviation[~is_unitless]) if not is_unitless.all() else 1.0
    return partial(
        scale_columns,
        factors=data.feature_weights * np.where(is_unitless, median_deviation / deviation, 1),
    )


def fit_standard_scaling(data: PreprocessedMatrix) -> Scaling:
    """Return a scaling that multiplies columns by ``feature_weights / deviation``, uncentered."""
    return partial(scale_columns, factors=data.feature_weights / data.deviation)


def normalize_scaled_rows(scaling: Scaling, matrix: Any) -> Any:
    """Apply `scaling` to `matrix`, and normalize each row to unit length."""
    return normalize_rows(scaling(matrix))


def fit_log_scaling(data: PreprocessedMatrix) -> Scaling | None:
    """Return a scaling that takes logarithms of right-skewed columns, or None if there are none.

    A column is right-skewed if it is not an indicator and its percentiles satisfy ``q95 - q50 >
    _MIN_SKEW_RATIO * (q50 - q05) > 0``. It is shifted to be positive before the logarithm. Every
    column is then divided by its `RobustStatistics.deviation`, and multiplied by its entry of
    `data.feature_weights`.
    """
    low, median, high = get_sorted_quantiles(np.sort(data.matrix, axis=0), *_SKEW_QUANTILES)
    # A low outlier, such as a refund among payments, must not set the origin of the logarithm.
    is_inlier = data.matrix >= low - (median - low)
    origin = data.matrix.min(axis=0, where=is_inlier, initial=np.inf)
    is_skewed = (
        (high - median > _MIN_SKEW_RATIO * (median - low)) & (median > low) & ~data.is_unitless
    )
    if not is_skewed.any():
        return None
    # The shift that makes the three quantiles symmetric, bounded below to avoid log(0).
    lower_width, upper_width = np.where(is_skewed, [median - low, high - median], [[1], [2]])
    shift = is_skewed * np.maximum(
        lower_width * (lower_width / (upper_width - lower_width)) - (low - origin),
        (low - origin) * _MIN_SHIFT_FRACTION,
    )
    statistics = RobustStatistics.from_matrix(
        _apply_log_scaling(origin, shift, np.ones(len(shift)), data.matrix)
    )
    deviation = np.where(shift > 0, statistics.deviation, data.deviation)
    return partial(_apply_log_scaling, origin, shift, data.feature_weights / deviation)


def fit_mode_scaling(data: PreprocessedMatrix) -> Scaling | None:
    """Return a scaling that divides each column by its within-mode standard deviation.

    It also multiplies by the feature weights, and noise columns by `_NOISE_COLUMN_WEIGHT`. A noise
    column is unimodal or an indicator, and independent of every other column. Only the first
    `_MAX_FIT_ROW_COUNT` rows are used. Returns None if the result would be proportional to
    `fit_standard_scaling`.
    """
    matrix = data.matrix[:_MAX_FIT_ROW_COUNT]
    column_weights = np.where(data.is_unitless, 1, compute_multimodality_ratios(matrix))
    column_weights[(column_weights == 1) & ~_mask_dependent_columns(matrix)] = _NOISE_COLUMN_WEIGHT
    factors = data.feature_weights * column_weights / data.deviation
    return partial(scale_columns, factors=factors) if np.ptp(column_weights) else None


def _mask_dependent_columns(matrix: np.ndarray) -> np.ndarray:
    """Return a mask of the columns that depend significantly on at least one other column.

    Each pair gets a chi-square test on quantile bins, at ``_SIGNIFICANCE_LEVEL / n_columns``.
    """
    n_rows, n_columns = matrix.shape
    bins = matrix.argsort(axis=0).argsort(axis=0) * _DEPENDENCE_BIN_COUNT // n_rows
    indicators = (np.eye(_DEPENDENCE_BIN_COUNT)[bins] - 1 / _DEPENDENCE_BIN_COUNT).reshape(
        n_rows, -1
    )
    residuals = (indicators.T @ indicators).reshape((n_columns, _DEPENDENCE_BIN_COUNT) * 2)
    chi_square = (residuals**2).sum(axis=(1, 3)) * _DEPENDENCE_BIN_COUNT**2 / n_rows
    np.fill_diagonal(chi_square, 0)
    return (
        chdtrc((_DEPENDENCE_BIN_COUNT - 1) ** 2, chi_square.max(axis=1))
        < _SIGNIFICANCE_LEVEL / n_columns
    )


def fit_whitening(data: PreprocessedMatrix) -> Scaling | None:
    """Return a scaling that decorrelates the columns, to separate elongated, parallel clusters.

    Only the first `_MAX_FIT_ROW_COUNT` rows are used. Returns None for a single column, any
    indicator column, fewer than `_ROWS_PER_WHITENED_COLUMN` rows per column, a ratio of principal
    deviations below `_MIN_ELONGATION`, or more than `_MAX_UNROTATED_COLUMN_COUNT` columns without a
    multimodal component.
    """
    matrix = data.matrix[:_MAX_FIT_ROW_COUNT]
    n_rows, n_columns = matrix.shape
    # Whitening would undo the weight that categories give to the directions they depend on.
    if not 1 < n_columns <= n_rows / _ROWS_PER_WHITENED_COLUMN or data.is_unitless.any():
        return None
    center = matrix.mean(axis=0)
    standardized = (matrix - center) / data.deviation
    variances, axes = compute_eigenpairs(standardized.T @ standardized / n_rows)
    is_significant = variances > EPSILON * variances[0]
    if (
        not is_significant.any()
        or variances[0] < _MIN_ELONGATION**2 * variances[is_significant][-1]
    ):
        return None
    whitening = axes[:, is_significant] / np.sqrt(variances[is_significant])
    if n_columns > _MAX_UNROTATED_COLUMN_COUNT:
        # Whitening amplifies noise components, so reweight each by its multimodality ratio.
        whitening = whitening @ _compute_ica_rotation(standardized @ whitening)
        column_weights = compute_multimodality_ratios(standardized @ whitening)
        if column_weights.max() == 1:
            return None
        whitening = whitening * column_weights
    return partial(_apply_whitening, center, whitening / data.deviation[:, None])


def fit_root_proportions(counts: Any) -> Scaling:
    """Return a scaling to weighted square roots of the row proportions, in unit-length rows.

    A column's weight is ``1 / sqrt(mean_root + mean_root.mean())``, where mean_root holds each
    column's mean unweighted root. It is 0 for a column that is positive in only one row, unless
    there are at most `_MAX_SMALL_SAMPLE_SIZE` rows.
    """
    roots = (
        _compute_weighted_roots(np.ones(counts.shape[1]), block)
        for _, block in iterate_row_blocks(counts)
    )
    mean_roots = sum(block.sum(axis=0) for block in roots) / counts.shape[0]
    # A column that is non-zero in only one row carries no information about similarity.
    is_shared = (counts > 0).sum(axis=0) > (counts.shape[0] > _MAX_SMALL_SAMPLE_SIZE)
    return partial(_compute_weighted_roots, is_shared / np.sqrt(mean_roots + mean_roots.mean()))


def fit_idf_weighting(counts: Any) -> Scaling:
    """Return a scaling to IDF-weighted square roots of the counts, in unit-length rows.

    A column's weight, its inverse document frequency, is
    ``log((2 + n_rows) / (1 + positive_row_count))``, or 0 if at most one row is positive.
    """
    document_frequencies = (counts > 0).sum(axis=0)
    return partial(
        _compute_weighted_roots,
        (document_frequencies > 1) * np.log((2 + counts.shape[0]) / (1 + document_frequencies)),
    )


def fit_log_proportions(counts: Any) -> Scaling:
    """Return the scaling ``log1p(row proportions / pseudocount)``, as for gene expression.

    The pseudocount is the `_PSEUDOCOUNT_QUANTILE` of the positive proportions in a subset of rows.
    """
    proportions = get_stored_values(
        _compute_proportions(counts[:: 1 + counts.shape[0] // _PSEUDOCOUNT_ROW_COUNT])
    )
    positive = proportions[proportions > 0]
    return partial(
        _compute_log_proportions,
        np.quantile(positive, _PSEUDOCOUNT_QUANTILE) if len(positive) else 1.0,
    )


def _compute_proportions(counts: Any) -> Any:
    """Return `counts` with negative values set to 0, and each row then divided by its total."""
    counts = replace_values(
        counts, np.maximum(get_stored_values(counts), 0)
    )  # new rows may be negative
    return divide_rows(counts, sum_rows(counts))


def _compute_weighted_roots(weights: np.ndarray, counts: Any) -> Any:
    """Return ``sqrt(max(counts, 0)) * weights``, with each row normalized to unit length."""
    roots = replace_values(counts, np.sqrt(np.maximum(get_stored_values(counts), 0)))
    return normalize_rows(scale_columns(roots, weights))


def _compute_log_proportions(pseudocount: float, counts: Any) -> Any:
    """Return ``log1p(proportions / pseudocount)`` for the row proportions of `counts`."""
    proportions = _compute_proportions(counts)
    return replace_values(proportions, np.log1p(get_stored_values(proportions) / pseudocount))


def _apply_log_scaling(
    origin: np.ndarray, shift: np.ndarray, weights: np.ndarray, matrix: np.ndarray
) -> np.ndarray:
    """Return a copy of `matrix` with some columns log-transformed, and all times `weights`.

    Columns with ``shift > 0`` become ``log(max(matrix - origin, 0) + shift)``.
    """
    result = matrix.copy()
    is_skewed = shift > 0
    result[:, is_skewed] = np.log(np.maximum(matrix - origin, 0)[:, is_skewed] + shift[is_skewed])
    return result * weights


def _apply_whitening(center: np.ndarray, whitening: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Center `matrix`, and multiply it by `whitening`, of shape (n_columns, n_components)."""
    return (matrix - center) @ whitening


def _compute_ica_rotation(whitened: np.ndarray) -> np.ndarray:
    """Return the orthogonal matrix R for which ``whitened @ R`` estimates independent components.

    `whitened` has shape (n_rows, n_components), and R (n_components, n_components). FastICA runs
    for `_ICA_ITERATION_COUNT` iterations.
    """
    # The eigenvectors of the fourth-moment matrix are a deterministic initialization.
    rotation = np.linalg.eigh((whitened.T * (whitened**2).sum(axis=1)) @ whitened)[1]
    # The rotation need not converge: the modes that it has found by then decide whether it is used.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        unmixing = fastica(
            whitened,
            whiten=False,
            max_iter=_ICA_ITERATION_COUNT,
            tol=0,
            w_init=rotation.T,
            compute_sources=False,
        )[1]
    return unmixing.T
