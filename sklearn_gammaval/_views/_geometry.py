"""The definition of a view before its principal axes are fitted, and the names of all views."""

from typing import Any, NamedTuple

from .._preprocessing import FittedTransform
from ._scalings import Scaling

# The description of each view in `columns_`.
VIEW_NAMES = {
    "units": "units kept",
    "standard": "standardized",
    "shares": "as square roots of row proportions",
    "unit_directions": "units kept, compared by direction",
    "standard_directions": "standardized, compared by direction",
    "share_directions": "as square roots of row proportions, compared by direction",
    "log_shares": "as logarithms of row proportions, compared by direction",
    "rare_words": "weighted by inverse document frequency, compared by direction",
    "logged": "standardized, after logarithms of skewed columns",
    "sharpened": "scaled by the within-mode standard deviation",
    "whitened": "whitened",
    "uncleaned": "standardized, with point masses and categories unchanged",
    "joint": "in several concatenated views",
    "cosine": "rows scaled to unit length",
    "distances": "through the distances between rows",
    "distance_directions": "through the distances between rows, compared by direction",
    "long_walks": "through long random walks on the graph",
    "short_walks": "through short random walks on the graph",
}

MIN_DIRECTION_COLUMN_COUNT = 5
# Exponents for `PrincipalAxes.make_direction_projection`.
PROPORTIONAL_POWER = 0.5
TEMPERED_POWER = 0.28


class Geometry(NamedTuple):
    """How to scale a sample for one view. Those that share a `scaling` share its principal axes."""

    name: str  # a key of `VIEW_NAMES`
    transform: FittedTransform  # preprocesses encoded rows
    matrix: Any  # the preprocessed sample
    scaling: Scaling
    power: float | None = None  # given if rows are compared by direction
    mixes_columns: bool = False  # whether `scaling` returns combinations of the columns
    is_linear: bool = False  # whether `scaling` only multiplies each column by a factor
