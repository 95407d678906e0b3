"""The calibrated method, as the validator calls it."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ..._result import (
    GAMMA_WEIGHT,
    MAX_CLUSTERS,
    InferenceConfig,
    KEstimate,
    Result,
    make_posterior,
)
from ..._utils._parallel import limit_to_one_thread
from ..._views import prepare_sample
from ._grid import Grid
from ._judge import SHIPPED_WEIGHTS, Verdict, load_judge
from ._labeler import SampleLabeler
from ._overflow import CHECKED_FROM, Overflow
from ._ranking import Ranking
from ._search import search

_PRIOR_ROWS = 3  # the prior is worth this many rows, so that a handful cannot give certainty


class CalibratedMethod(BaseEstimator):
    """The default method: the grid over every view, weighed by one judge.

    ``method="calibrated"`` stands for an instance of it. Benchmarks give it other `weights`.
    """

    scores_rows = True  # its results have a `row_scorer`

    def __init__(self, weights: Path | None = None) -> None:
        self.weights = weights

    def infer(self, X: Any, config: InferenceConfig, weights: np.ndarray | None) -> Result:
        """Infer the distribution of k from a checked table."""
        judge = load_judge(self.weights or SHIPPED_WEIGHTS)
        overflow: Overflow | None = None

        def consult(every_view: bool, band: int) -> Verdict:
            return judge.weigh(grid.evidence(every_view, band).inputs())

        def may_grow(end: int) -> bool:
            nonlocal overflow
            if config.max_clusters is not None:
                return False
            if (
                end == CHECKED_FROM
                and grid.ends[-1] == MAX_CLUSTERS
                and not config.min_cluster_fraction
            ):
                overflow = overflow or Overflow(grid.images[0])
            return not (overflow and overflow.is_plain)

        with limit_to_one_thread():
            sample = prepare_sample(X, config.preprocessing, weights)
            grid = Grid(sample, config)
            min_search_k = config.max_clusters or config.min_search_k
            verdict, band = search(consult, grid.ends, min_search_k, may_grow)

        identical = not np.ptp(grid.view(0).anchors, axis=0).any()
        ranking: Ranking | Overflow
        if overflow and overflow.is_plain:
            ranking = overflow
        else:
            at_end = config.max_clusters is not None or band == len(grid.ends) - 1
            probabilities = _tempered(verdict, judge.prior, len(sample.rows.indices), at_end=at_end)
            probabilities = np.eye(len(probabilities))[0] if identical else probabilities
            ranking = Ranking(grid, band, verdict, probabilities, config)
        estimate = KEstimate(
            ranking.probabilities,
            built_in_prior=judge.prior[: len(ranking.probabilities)],
            gamma_weight=0.0 if identical or config.min_cluster_fraction else GAMMA_WEIGHT,
            max_possible_k=grid.ends[-1],
        )
        posterior = make_posterior(estimate, config)
        labeler = SampleLabeler(sample, ranking, posterior.mode)
        return Result(
            posterior,
            labeler,
            ranking.evidence(),
            sample.rows.notes,
            row_scorer=labeler,
            image=labeler.image,
        )


def _tempered(verdict: Verdict, prior: np.ndarray, n_rows: int, *, at_end: bool) -> np.ndarray:
    """Return the judge's probabilities within the range, with a little of the prior."""
    probabilities, prior = verdict.probabilities.copy(), prior[: len(verdict.probabilities)]
    if at_end:  # otherwise what lies beyond was too little to pursue
        probabilities[-1] += verdict.beyond
    doubt = _PRIOR_ROWS / (_PRIOR_ROWS + n_rows)
    return (1 - doubt) * probabilities / probabilities.sum() + doubt * prior / prior.sum()
