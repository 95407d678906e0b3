"""What the judge reads. Every piece has a name, by which the weights find it.

To add a measure of partitions, list it here, put it on a scale in `_scales.py`, and refit.
"""

from ._across import Evidence, Inputs, compare_views
from ._lines import measure_lines
from ._links import measure_links
from ._scales import Block, describe_block, describe_view

MEASURES = (measure_links, measure_lines)

__all__ = [
    "MEASURES",
    "Block",
    "Evidence",
    "Inputs",
    "compare_views",
    "describe_block",
    "describe_view",
]
