"""The validator's attributes and methods about the distribution of k."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._nmf import compute_stability
from .._result import Trace, check_level
from .._utils._pipelines import get_last_step
from ._state import FittedState, require_result_field


class PosteriorMixin(FittedState):
    """Outputs derived from the distribution of k."""

    def credibility(self, k: int | Iterable[int]) -> float:
        """Return the probability of one number of clusters, or the total of several.

        Parameters
        ----------
        k : int or iterable of int
            The numbers of clusters. A value outside `k_values_` has probability zero.

        Returns
        -------
        float
            From 0 to 1.
        """
        check_is_fitted(self)
        return self._result.posterior.compute_probability(k)

    def credible_set(self, confidence_level: float | None = None) -> np.ndarray:
        """Return the smallest set of k whose total probability is at least `confidence_level`.

        Unlike an interval, this skips the improbable values between two modes. It is the acceptance
        region of eq. 92 in [1]_.

        Parameters
        ----------
        confidence_level : float or None, default=None
            The minimum probability of the set. None uses the validator's parameter.

        Returns
        -------
        ndarray of int
            In ascending order.

        References
        ----------
        .. [1] Figuera, Cuzzocrea and García Bringas, "Clustering Validation Inference",
           Mathematics 12(15):2349, 2024. https://doi.org/10.3390/math12152349
        """
        level = self._check_confidence_level(confidence_level)
        return self._result.posterior.compute_credible_set(level)

    def is_credible(self, k: int, confidence_level: float | None = None) -> bool:
        """Return whether a number of clusters, such as an expert's, is in `credible_set`.

        Parameters
        ----------
        k : int
            The number of clusters to test.
        confidence_level : float or None, default=None
            The minimum probability of the set. None uses the validator's parameter.

        Returns
        -------
        bool
            Whether the set contains `k`.
        """
        check_scalar(k, "k", Integral)
        return k in self.credible_set(confidence_level)

    def acceptance_region(self, peak_share: float = 0.9) -> np.ndarray:
        """Return the values of k whose probability is near the largest, as in eq. 91 of [1]_.

        Parameters
        ----------
        peak_share : float, default=0.9
            The threshold, as a fraction of the largest probability. It is not the total probability
            of the region, which `credibility` returns.

        Returns
        -------
        ndarray of int
            In ascending order.

        References
        ----------
        .. [1] Figuera, Cuzzocrea and García Bringas, "Clustering Validation Inference",
           Mathematics 12(15):2349, 2024. https://doi.org/10.3390/math12152349
        """
        check_is_fitted(self)
        return self._result.posterior.find_near_peak(check_level(peak_share, "peak_share"))

    # These are computed on access, because they would dominate the overhead of a small fit.

    @property
    def gamma_(self) -> Any:
        """The gamma density over k, as a frozen scipy.stats distribution."""
        return self._get_result().posterior.make_gamma()

    @property
    def results_(self) -> pd.DataFrame:
        """The probability, the gamma density and the method's diagnostics, indexed by k."""
        result = self._get_result()
        k_values = result.posterior.k_values
        columns = {"probability": result.posterior.pmf, "gamma": self.gamma_.pdf(k_values)}
        columns |= {name: values[k_values - 1] for name, values in result.diagnostics.items()}
        return pd.DataFrame(columns, pd.Index(k_values, name="k"))

    @property
    def trace_(self) -> Trace:
        """The intermediate results of the trace method.

        Raises AttributeError unless the method is "trace".
        """
        return require_result_field(self._get_result().trace, "trace_", "trace")

    @property
    def component_stability_(self) -> np.ndarray:
        """Each component's mean cosine similarity across restarts, of shape (n_components,).

        Raises AttributeError unless the method is "rank".
        """
        selection = require_result_field(
            self._get_result().rank_selection, "component_stability_", "rank"
        )
        model = get_last_step(self.estimator_)
        # A wrapped factorization has its own components, to which the stabilities then refer.
        if hasattr(model, "component_stability_"):
            rank, column_count = model.components_.shape
            has_same_columns = column_count == len(self.encoder_.parser_.sources)
            if has_same_columns and rank <= len(selection.components):
                return selection.compute_stability(model.components_)
        best_components, *restart_components = selection.components[self.n_clusters_ - 1]
        return compute_stability(best_components, np.array(restart_components))

    def _check_confidence_level(self, confidence_level: float | None) -> float:
        """Validate and return `confidence_level` or, if it is None, the validator's parameter."""
        check_is_fitted(self)
        return check_level(self.confidence_level if confidence_level is None else confidence_level)
