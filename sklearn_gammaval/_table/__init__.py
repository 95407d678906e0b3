"""Conversion of an input table to a numeric matrix, independent of any geometry."""

from ._check import check_table, has_only_numeric_dtypes, set_table_tags
from ._containers import convert_sparse_frame
from ._drop_reasons import DropReason
from ._parser import TableParser
from ._table_encoder import TableEncoder, copy_without_columns, fit_encoder

__all__ = [
    "DropReason",
    "TableEncoder",
    "TableParser",
    "check_table",
    "convert_sparse_frame",
    "copy_without_columns",
    "fit_encoder",
    "has_only_numeric_dtypes",
    "set_table_tags",
]
