"""Preprocessing of encoded rows, which removes artifacts that would create spurious clusters."""

from ._counts import (
    MAX_NARROW_COLUMN_COUNT,
    MIN_WIDE_COLUMN_COUNT,
    can_normalize_rows,
    compute_nonzero_fraction,
    is_counts,
    is_memberships,
)
from ._discrete import find_rare_indicators, is_one_hot_table, mask_binary_columns
from ._imputation import HotDeckImputer
from ._lattice import MAX_DISCRETE_LEVEL_COUNT, compute_lattice_fraction
from ._outliers import GROUP_NEIGHBOR_COUNT, SPACING_PROBE_COUNT, OutlierDetector
from ._pipeline import PreprocessedRows, find_uninformative_columns, preprocess_rows
from ._robust import RobustStatistics, compute_multimodality_ratios, get_sorted_quantiles
from ._transforms import (
    ColumnTransform,
    FittedTransform,
    PreprocessedMatrix,
    convert_to_sparse,
    mask_empty_rows,
)

__all__ = [
    "GROUP_NEIGHBOR_COUNT",
    "MAX_DISCRETE_LEVEL_COUNT",
    "MAX_NARROW_COLUMN_COUNT",
    "MIN_WIDE_COLUMN_COUNT",
    "SPACING_PROBE_COUNT",
    "ColumnTransform",
    "FittedTransform",
    "HotDeckImputer",
    "OutlierDetector",
    "PreprocessedMatrix",
    "PreprocessedRows",
    "RobustStatistics",
    "can_normalize_rows",
    "compute_lattice_fraction",
    "compute_multimodality_ratios",
    "compute_nonzero_fraction",
    "convert_to_sparse",
    "find_rare_indicators",
    "find_uninformative_columns",
    "get_sorted_quantiles",
    "is_counts",
    "is_memberships",
    "is_one_hot_table",
    "mask_binary_columns",
    "mask_empty_rows",
    "preprocess_rows",
]
