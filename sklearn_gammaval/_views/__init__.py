"""Views: the geometries in which a table's rows can reasonably be compared."""

from ._geometry import VIEW_NAMES
from ._metrics import check_metric, check_pairwise_scoring_input
from ._outlier_scores import KNNOutlierScorer
from ._source import PreparedSample, PreprocessingConfig
from ._source_selection import prepare_sample
from ._view import View, generate_views, make_principal_plane

__all__ = [
    "VIEW_NAMES",
    "KNNOutlierScorer",
    "PreparedSample",
    "PreprocessingConfig",
    "View",
    "check_metric",
    "check_pairwise_scoring_input",
    "generate_views",
    "make_principal_plane",
    "prepare_sample",
]
