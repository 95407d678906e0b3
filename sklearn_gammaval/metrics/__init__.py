"""Scorers that need no labels, classical indices, and a comparison of them all."""

from ._comparison import CRITERIA, compare_criteria
from ._indices import dunn_score, gap_statistic, relative_error
from ._scorers import (
    credibility_scorer,
    dunn_scorer,
    make_credibility_scorer,
    make_partition_scorer,
    partition_scorer,
    silhouette_scorer,
)
from ._scores import credibility_score, partition_score
from ._split import WholeTable

__all__ = [
    "CRITERIA",
    "WholeTable",
    "compare_criteria",
    "credibility_score",
    "credibility_scorer",
    "dunn_score",
    "dunn_scorer",
    "gap_statistic",
    "make_credibility_scorer",
    "make_partition_scorer",
    "partition_score",
    "partition_scorer",
    "relative_error",
    "silhouette_scorer",
]
