"""The result of inference, and the quantities derived from it."""

from ._confidence import compute_memberships, find_neighboring_clusters, pool_imputations
from ._config import MAX_CLUSTERS, InferenceConfig
from ._hierarchy import HierarchyBuilder
from ._labeler import Candidates, FittedRows, Imputations, Labeler, RowScorer
from ._partitions import WeightedPartitions
from ._posterior import (
    GAMMA_WEIGHT,
    MIN_PROBABILITY,
    CountedUnit,
    KEstimate,
    check_level,
    gamma_poisson_update,
    get_prior_max_k,
    has_boundary_mass,
    make_posterior,
    tabulate_prior,
)
from ._profiles import describe_clusters, format_number
from ._result import Method, Result
from ._summary import ClustererScores, Summary, format_probability, format_range, make_summary
from ._trace import Trace

__all__ = [
    "GAMMA_WEIGHT",
    "MAX_CLUSTERS",
    "MIN_PROBABILITY",
    "Candidates",
    "ClustererScores",
    "CountedUnit",
    "FittedRows",
    "HierarchyBuilder",
    "Imputations",
    "InferenceConfig",
    "KEstimate",
    "Labeler",
    "Method",
    "Result",
    "RowScorer",
    "Summary",
    "Trace",
    "WeightedPartitions",
    "check_level",
    "compute_memberships",
    "describe_clusters",
    "find_neighboring_clusters",
    "format_number",
    "format_probability",
    "format_range",
    "gamma_poisson_update",
    "get_prior_max_k",
    "has_boundary_mass",
    "make_posterior",
    "make_summary",
    "pool_imputations",
    "tabulate_prior",
]
