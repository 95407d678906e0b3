"""The reasons for which a column is excluded from a fit."""

from enum import Enum


class DropReason(Enum):
    """Each value is the wording that ``columns_`` uses after "left out: "."""

    DECLARED = "as asked"
    IDENTIFIER = "identifier"
    DATES = "dates"
    TOO_MANY_CATEGORIES = "too many categories"
    EMPTY = "empty"
    CONSTANT = "constant"
    INDEPENDENT = "categories independent of the other columns"
    REDUNDANT = "restates another column"
    RARE_INDICATOR = "indicator of a rare category"
