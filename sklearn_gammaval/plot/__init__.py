"""Displays that follow scikit-learn's API. Drawing needs matplotlib, the ``plot`` extra."""

from ._count import ClusterCountDisplay
from ._criteria import CriteriaDisplay
from ._partitions import PartitionDisplay
from ._profile import ClusterProfileDisplay
from ._tree import ClusterTreeDisplay

__all__ = [
    "ClusterCountDisplay",
    "ClusterProfileDisplay",
    "ClusterTreeDisplay",
    "CriteriaDisplay",
    "PartitionDisplay",
]
