"""The value that every method returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._image import ProbabilisticImage
from .._nmf import RankSelection
from ._config import InferenceConfig
from ._labeler import Labeler, RowScorer
from ._partitions import WeightedPartitions, compute_weighted_partitions
from ._posterior import Posterior
from ._trace import Trace


@dataclass(frozen=True)
class Result:
    """A method's inference on one table.

    Attributes
    ----------
    posterior : Posterior
        The distribution of k, under the user's prior and range.
    labeler : Labeler
        Stores the partitions at each k, and labels any rows.
    diagnostics : mapping of str to ndarray
        The method's columns of ``results_``. Entry i of each belongs to k = i + 1.
    notes : tuple of str
        Short descriptions of the preprocessing that applies to the whole table.
    row_scorer : RowScorer or None
    image : ProbabilisticImage or None
        Of the selected view. This and `row_scorer` come from the calibrated method.
    rank_selection : RankSelection or None
        From the rank method.
    trace : Trace or None
        From the trace method.
    """

    posterior: Posterior
    labeler: Labeler
    diagnostics: Mapping[str, np.ndarray]
    notes: tuple[str, ...] = ()
    row_scorer: RowScorer | None = None
    image: ProbabilisticImage | None = None
    rank_selection: RankSelection | None = None
    trace: Trace | None = None

    def compute_partitions(self, row_count: int) -> WeightedPartitions:
        """Return the plausible partitions of the fitted table, which has `row_count` rows."""
        return compute_weighted_partitions(self.labeler, self.posterior, row_count)


# Maps a validated table, the parameters and the optional sample weights to a result.
Method = Callable[[Any, InferenceConfig, np.ndarray | None], Result]
