"""The `TraceMethod` parameter object and its inference."""

import warnings
from numbers import Integral
from typing import Any, Literal

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from ..._result import InferenceConfig, KEstimate, Result, Trace, make_posterior
from ..._table import TableEncoder
from ..._utils._parameters import check_option, check_range
from ._labeler import ImageLabeler
from ._overlap import MIN_ALPHA, OverlapCorrection
from ._sequence import (
    compute_effective_rank,
    compute_gamma_rate,
    compute_gamma_shape,
    compute_stretch_factor,
    compute_trace_ratios,
    smooth_sequence,
)

_PAPER_RESTARTS = 20  # section 5.1
_PAPER_THRESHOLD = 0.7  # Table 4
_MIN_RANKS = 20
_MAX_AUTOMATIC_RANKS = 120  # the paper's largest grid
_RANGE_QUANTILE = 0.999  # the gamma probability mass that an automatic range covers
_MAX_UPDATES = 100_000


class TraceMethod(BaseEstimator):
    """Parameters of the method of the paper [1]_, to pass as a validator's `method`.

    It is for studying the paper, and does not track the true number of clusters. The defaults
    are those of section 5.1. Section 5.2 uses ``TraceMethod(n_updates=100,
    overlap_threshold=0.7)``, with ``n_init=200`` and ``max_clusters=120`` on the validator.

    Columns are never centered or standardized. Missing values are imputed by the column mean. The
    encoded table may have up to 2,048 columns and 20 million entries.

    Parameters
    ----------
    image : {"frequency", "marginal"}, default="frequency"
        ``"frequency"`` divides each column by its total, after shifting one with negative
        values to start at zero; this reproduces Table 4's overlaps. ``"marginal"`` uses the
        kernel estimates of section 3.1.1. In both, all columns have equal weight.
    n_updates : int, default=3
        Multiplicative updates per random initialization (the paper's p); at most 100,000.
    overlap_threshold : float or None, default=None
        The overlap, from 0 to 1, at which Algorithm 4 corrects the estimate. With None the
        correction is reported in ``trace_`` but not applied.

    References
    ----------
    .. [1] Figuera, Cuzzocrea and García Bringas, "Clustering Validation Inference",
       Mathematics 12(15):2349, 2024. https://doi.org/10.3390/math12152349

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_gammaval import GammaClusterValidator, TraceMethod
    >>> validator = GammaClusterValidator(method=TraceMethod(n_updates=10), random_state=0)
    >>> trace = validator.fit(load_iris().data).trace_
    >>> trace.rank, trace.alpha, round(trace.overlap, 2), trace.corrected_alpha
    (2, 3, 0.8, 4)
    """

    def __init__(
        self,
        image: Literal["frequency", "marginal"] = "frequency",
        *,
        n_updates: int = 3,
        overlap_threshold: float | None = None,
    ) -> None:
        self.image = image
        self.n_updates = n_updates
        self.overlap_threshold = overlap_threshold

    def infer(self, X: Any, config: InferenceConfig, weights: np.ndarray | None = None) -> Result:
        """Run the paper's four algorithms. The validator calls this.

        If all rows are identical, the algorithms are skipped and k = 1 has probability one.

        Parameters
        ----------
        X : table
            The validated input.
        config : InferenceConfig
            The validator's parameters.
        weights : ndarray or None, default=None
            Ignored, with a warning.

        Returns
        -------
        Result
            The posterior, the labeler and the diagnostics.
        """
        self._check_parameters(config)
        if weights is not None:
            warnings.warn(
                "The trace method ignores sample_weight: every row has weight 1.", stacklevel=5
            )
        labeler = ImageLabeler(
            X,
            TableEncoder(config.preprocessing.columns).fit(X),
            self.image,
            config.preprocessing.seed,
        )
        if labeler.is_constant:
            return _make_single_cluster_result(labeler, config)
        Y = labeler.Y
        rank = compute_effective_rank(Y)
        stretch = compute_stretch_factor(Y, rank)
        correction = OverlapCorrection.from_image(Y, rank)

        # The sequence peaks at index `stretch`, so the range of k is known before the grid search.
        automatic_max_k = max(
            _compute_automatic_max_k(self._compute_final_shape(stretch + 1, correction)),
            config.min_search_k,
        )
        max_k = min(config.max_clusters or automatic_max_k, len(Y))
        ratios = compute_trace_ratios(
            Y,
            max(max_k, _MIN_RANKS),
            n_updates=self.n_updates,
            n_init=config.n_init or _PAPER_RESTARTS,
            seed=config.preprocessing.seed,
            n_jobs=config.n_jobs,
            verbose=config.verbose,
        )
        sequence = smooth_sequence(ratios, stretch)
        alpha = compute_gamma_shape(sequence)

        shape = self._compute_final_shape(alpha, correction)
        rate = compute_gamma_rate(shape)
        k = np.arange(1, max_k + 1)
        is_corrected = self.overlap_threshold is not None
        corrected_alpha = (
            shape if is_corrected else correction.correct_alpha(alpha, _PAPER_THRESHOLD)
        )
        estimate = KEstimate(
            special.softmax((shape - 1) * np.log(k) - rate * k),  # eq. 66
            built_in_prior=np.full(max_k, 1 / max_k),
            gamma=(float(shape), rate),
            max_possible_k=len(Y),
        )
        return Result(
            make_posterior(estimate, config),
            labeler,
            diagnostics={"trace_ratio": ratios[:max_k], "sequence": sequence[:max_k]},
            notes=(f"{self.image} image of rank {rank}",),
            trace=Trace(
                sequence, rank, alpha, corrected_alpha, correction.overlap, correction.determinant
            ),
        )

    def _compute_final_shape(self, alpha: int, correction: OverlapCorrection) -> int:
        """Return the gamma shape: `alpha`, after `correct_alpha` if `overlap_threshold` is set.

        The result is at least `MIN_ALPHA`.
        """
        if self.overlap_threshold is not None:
            alpha = correction.correct_alpha(alpha, self.overlap_threshold)
        return max(alpha, MIN_ALPHA)

    def _check_parameters(self, config: InferenceConfig) -> None:
        """Raise for an invalid parameter, or for one in `config` that this method rejects."""
        check_option(self.image, "image", ("frequency", "marginal"))
        check_scalar(self.n_updates, "n_updates", Integral, min_val=1, max_val=_MAX_UPDATES)
        if self.overlap_threshold is not None:
            check_range(self.overlap_threshold, "overlap_threshold", 1)
        config.check_no_geometry("trace")


def _compute_automatic_max_k(alpha: int) -> int:
    """Return the `_RANGE_QUANTILE` quantile of the paper's gamma density, rounded up.

    `alpha` is the gamma shape. The result is clipped to [`_MIN_RANKS`, `_MAX_AUTOMATIC_RANKS`].
    """
    quantile = special.gammaincinv(alpha, _RANGE_QUANTILE) / compute_gamma_rate(alpha)
    return int(np.clip(np.ceil(quantile), _MIN_RANKS, _MAX_AUTOMATIC_RANKS))


def _make_single_cluster_result(labeler: ImageLabeler, config: InferenceConfig) -> Result:
    """Return a result in which k = 1 has probability one, for a table of identical rows."""
    point_mass = np.ones(1)
    return Result(
        make_posterior(KEstimate(point_mass, point_mass, max_possible_k=1), config),
        labeler,
        diagnostics={"trace_ratio": point_mass, "sequence": point_mass},
        notes=("all rows are identical",),
        trace=Trace(point_mass, 1, 1, 1, overlap=0.0, correlation_determinant=1.0),
    )
