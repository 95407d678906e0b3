"""Per-cluster effect sizes of the input columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import xlogy

from .._preprocessing import MAX_NARROW_COLUMN_COUNT, RobustStatistics, is_counts
from .._table import TableParser, convert_sparse_frame
from .._utils._arrays import (
    convert_to_dense,
    divide_rows,
    iterate_row_blocks,
    replace_values,
    sum_rows,
    take_columns,
    take_rows,
)

Blocks = Iterator[tuple[slice, Any]]  # each block's row slice and encoded values

_MAX_SAMPLE_ROWS = 20_000
# Robust statistics use at most this many entries, plus `_MIN_STATISTICS_ROWS` rows.
_MAX_STATISTICS_ENTRIES = 4_000_000
_MIN_STATISTICS_ROWS = 100
_FIXED_POINT_RANGE = (100, 1e12)  # of the magnitudes that are formatted as integers
_OUTPUT_COLUMNS = ("cluster", "column", "level", "value", "overall", "effect", "description")


def describe_clusters(
    table: Any,
    parser: TableParser,
    names: Sequence[Any],
    codes: np.ndarray,
    clusters: np.ndarray,
    weights: np.ndarray,
    n_top: int | None,
) -> pd.DataFrame:
    """Return the `n_top` most distinctive columns of each cluster, or all if `n_top` is None.

    Columns are ranked by absolute effect, halved for an underrepresented category level, or by KL
    term for count data. `codes`, of shape (n_rows,), holds each row's index in `clusters`, or -1
    for noise. `weights` has the same shape, and `names` has one entry for each column of `table`.
    The output is that of `GammaClusterValidator.describe_clusters`. A cluster whose total weight is
    zero is omitted.
    """
    table = convert_sparse_frame(table)
    weighted_indices = np.flatnonzero(weights)
    sample = parser.transform(
        take_rows(table, weighted_indices[:: 1 + len(weighted_indices) // _MAX_SAMPLE_ROWS])
    )
    columns = np.arange(sample.shape[1])
    if sp.issparse(sample):  # a column without stored entries has no effect
        columns = np.unique(parser.transform(table).indices)
        sample = take_columns(sample, columns)

    def parse_blocks() -> Blocks:
        for rows, block in iterate_row_blocks(table):
            matrix = parser.transform(block)
            yield rows, take_columns(matrix, columns) if sp.issparse(matrix) else matrix

    member_weights = sp.csr_array(
        (weights * (codes >= 0), codes.clip(0), np.arange(len(codes) + 1)),
        (len(codes), len(clusters)),
    )
    # The last column represents the whole table.
    member_weights = sp.hstack([member_weights, weights[:, None]], format="csr")
    finite_sample = sample.copy() if sp.issparse(sample) else np.nan_to_num(sample)
    is_log_ratio = (
        not parser.parsers
        and finite_sample.shape[1] > MAX_NARROW_COLUMN_COUNT
        and is_counts(finite_sample)
    )
    sources = parser.sources[columns]
    is_categorical = parser.categorical[columns]
    if is_log_ratio:
        values, effects, importances = _compute_count_effects(parse_blocks(), member_weights)
    else:
        values, effects = (
            _compute_sparse_effects(parse_blocks(), member_weights)
            if sp.issparse(sample)
            else _compute_dense_effects(parse_blocks(), sample, member_weights)
        )
        # An overrepresented category level is more informative than an underrepresented one.
        importances = np.where(is_categorical & (effects < 0), -effects / 2, abs(effects))

    records = []
    suffixes = parser.get_output_suffixes() if parser.parsers else [None] * len(columns)
    variables = parser.variables[columns]
    for cluster_index, cluster in enumerate(clusters):
        order = np.argsort(-np.nan_to_num(importances[cluster_index]), kind="stable")
        if n_top:  # keep only the most important level of each categorical column
            order = order[np.sort(np.unique(variables[order], return_index=True)[1])]
        for j in order[:n_top] if member_weights[:, [cluster_index]].sum() else ():
            name = names[sources[j]]
            value = values[cluster_index, j]
            overall = values[-1, j]
            level = suffixes[j] if is_categorical[j] else None
            if suffixes[j] is not None and level is None:  # an element of a vector
                name = f"{name}_{suffixes[j]}"
            if is_log_ratio:
                cluster_percent, overall_percent = (
                    f"{100 * proportion:.2g}%" for proportion in (value, overall)
                )
                text = f"{name}: {cluster_percent} of the counts, against {overall_percent} overall"
            elif level is None:
                cluster_mean, overall_mean = map(format_number, (value, overall))
                text = f"{name}: {cluster_mean} on average, against {overall_mean} overall"
            else:
                text = f"{name} is {level}: {value:.0%}, against {overall:.0%} overall"
            records.append((cluster, name, level, value, overall, effects[cluster_index, j], text))
    description = pd.DataFrame(records, columns=_OUTPUT_COLUMNS)
    description.attrs["is_log_ratio"] = is_log_ratio
    return description


def _compute_dense_effects(
    blocks: Blocks, sample: np.ndarray, member_weights: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's column means, and their effects: (mean - table mean) / deviation.

    `member_weights`, of shape (n_rows, n_clusters + 1), holds each row's weight in each group. Both
    outputs have shape (n_clusters + 1, n_columns). The last group is the whole table. `sample`, of
    shape (n_sampled, n_columns), determines the standard deviations. Means are weighted and ignore
    NaN; a group without an observed value gets NaN. The effects use winsorized values.
    """
    row_count = _MAX_STATISTICS_ENTRIES // sample.shape[1] + _MIN_STATISTICS_ROWS
    statistics = RobustStatistics.from_matrix(sample[:row_count])
    sums = np.zeros((3, member_weights.shape[1], sample.shape[1]))
    for rows, matrix in blocks:
        # Effects use winsorized values, so that a single outlier cannot dominate them.
        parts = (
            np.nan_to_num(matrix),
            np.nan_to_num(statistics.winsorize_and_scale(matrix)),
            ~np.isnan(matrix),
        )
        sums += [member_weights[rows].T @ part for part in parts]
    means, standardized_means = sums[:2] / np.where(sums[2] > 0, sums[2], np.nan)
    return means, standardized_means - standardized_means[-1]


def _compute_sparse_effects(blocks: Blocks, member_weights: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return (means, effects) as `_compute_dense_effects` does, for sparse blocks.

    Nothing is winsorized, and the standard deviations are weighted and use all rows.
    """
    sums: Any = 0
    for rows, matrix in blocks:
        values = np.nan_to_num(matrix.data)
        parts = (
            replace_values(matrix, each) for each in (values, values**2, np.isnan(matrix.data))
        )
        sums += np.array([convert_to_dense(member_weights[rows].T @ part) for part in parts])
    observed_weights = member_weights.sum(axis=0)[:, None] - sums[2]
    means, mean_squares = sums[:2] / np.where(observed_weights > 0, observed_weights, np.nan)
    variances = mean_squares[-1] - means[-1] ** 2
    return means, (means - means[-1]) / np.sqrt(np.where(variances > 0, variances, 1))


def _compute_count_effects(blocks: Blocks, member_weights: Any) -> tuple[np.ndarray, ...]:
    """Return mean row proportions, their log2 ratios to the table's, and their KL terms.

    A row's proportions are its counts over their total, and the means are weighted by
    `member_weights`. Each output has shape (n_clusters + 1, n_columns), and its last row is for the
    whole table. A KL term is the proportion times the natural log of the ratio. Missing and
    negative counts are treated as 0. The log2 ratios are at least -log2(n_columns), and NaN for a
    column without counts.
    """
    sums: Any = 0
    for rows, matrix in blocks:
        counts = sp.csr_array(matrix)
        counts.data = np.fmax(counts.data, 0)
        sums += convert_to_dense(member_weights[rows].T @ divide_rows(counts, sum_rows(counts)))
    proportions = divide_rows(sums, sum_rows(sums))
    ratios = proportions / np.where(proportions[-1] > 0, proportions[-1], np.nan)
    return proportions, np.log2(ratios.clip(1 / len(ratios[0]))), xlogy(proportions, ratios)


def format_number(value: float) -> str:
    """Format `value` to 3 significant digits, or as an integer if 100 <= abs(value) < 1e12.

    The integer has thousands separators.
    """
    low, high = _FIXED_POINT_RANGE
    return f"{value:,.0f}" if low <= abs(value) < high else f"{value:.3g}"
