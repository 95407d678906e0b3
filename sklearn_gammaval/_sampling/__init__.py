"""Selection of the rows and columns that inference uses."""

from ._columns import OrderedEncoder
from ._rare_groups import add_rare_groups
from ._sample import RowSample, draw_sample

__all__ = ["OrderedEncoder", "RowSample", "add_rare_groups", "draw_sample"]
