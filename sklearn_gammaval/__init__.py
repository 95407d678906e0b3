"""How many clusters, and how sure? A distribution over k for scikit-learn."""

from ._image import ProbabilisticImage
from ._methods import TraceMethod
from ._nmf import KLNMF
from ._result import WeightedPartitions, gamma_poisson_update
from ._table import TableEncoder
from ._validator import GammaClusterValidator
from ._version import __version__ as __version__
from .plot import (
    ClusterCountDisplay,
    ClusterProfileDisplay,
    ClusterTreeDisplay,
    CriteriaDisplay,
    PartitionDisplay,
)

__all__ = [
    "KLNMF",
    "ClusterCountDisplay",
    "ClusterProfileDisplay",
    "ClusterTreeDisplay",
    "CriteriaDisplay",
    "GammaClusterValidator",
    "PartitionDisplay",
    "ProbabilisticImage",
    "TableEncoder",
    "TraceMethod",
    "WeightedPartitions",
    "gamma_poisson_update",
]
