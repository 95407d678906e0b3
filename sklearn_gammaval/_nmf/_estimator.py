"""The `KLNMF` estimator."""

import warnings
from functools import partial
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import rel_entr
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from .._pickling import VersionedPickleMixin
from .._utils._arrays import divide_rows
from .._utils._fitting import restore_state_on_error
from .._utils._parallel import limit_to_one_thread
from .._utils._parameters import check_option, check_range, check_weights, draw_seed
from ._bounds import ErrorBounds, compute_pinsker_bound, compute_singular_values
from ._counts import MAX_FACTOR_ENTRIES, Counts
from ._initialization import initialize_randomly, initialize_spectrally
from ._rank import MAX_AUTOMATIC_RANK, select_rank
from ._solver import compute_mixture_divergence, fit_factors, solve_memberships

_INITIALIZERS = {"spectral": initialize_spectrally, "random": initialize_randomly}
_MAX_COMPONENTS = 10_000
_MAX_RESTARTS = 10_000
_FLOAT_DTYPES = [np.float64, np.float32]


class KLNMF(VersionedPickleMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Non-negative matrix factorization under the Kullback-Leibler divergence.

    Finds ``X ≈ W @ components_`` by multiplicative updates with momentum. Each component is a
    distribution over the columns and each row is a mixture of components, so this is also a
    soft clustering of counts, or of a `ProbabilisticImage`. The fit is invariant to the scale of
    `X`. NaN marks a missing entry, which differs from zero, in dense and in sparse input.

    Parameters
    ----------
    n_components : int or "auto", default=2
        The rank; at most 10,000, and at most ``2**29 / (n_samples + n_features)``. It may exceed
        the number of columns. ``"auto"`` selects the rank up to 64 that best predicts held-out
        entries, as ``GammaClusterValidator(method="rank")`` does.
    init : {"spectral", "random"}, default="spectral"
        ``"spectral"`` starts from a clustering of the rows on their leading correspondence
        axes. ``"random"`` starts from uniform factors, as the paper does; it needs more
        updates, and rarely recovers elongated clusters.
    n_init : int, default=1
        The number of initializations; at most 10,000. The fit with the lowest divergence is kept.
    max_iter : int, default=2000
        The maximum number of updates per initialization, and per row in `transform`.
    tol : float, default=1e-4
        `fit` stops when ten updates lower the divergence by at most this fraction of its value.
    random_state : int, RandomState instance or None, default=None
        Seeds the initializations.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        P(column | component); each row sums to one. Sorted by descending `masses_`.
    masses_ : ndarray of shape (n_components,)
        P(component): the fraction of the training total that each component explains.
    divergence_ : float
        The divergence of the fit from ``X / X.sum()``, in nats.
    divergence_history_ : ndarray
        The divergence at initialization and after every five updates. It is non-increasing.
    n_components_ : int
        The rank that was fitted.
    component_stability_ : ndarray of shape (n_components,) or None
        With ``"auto"``, each component's mean cosine similarity to its match in the rank
        selection fits. Below about 0.8, the component is not identifiable from the data. None if
        `n_components` is an integer.
    n_iter_ : int
        The number of updates of the fit that was kept.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if `X` had string names.

    Examples
    --------
    >>> from sklearn_gammaval import KLNMF
    >>> counts = [[8, 4, 0, 0], [6, 3, 0, 0], [0, 0, 2, 4], [2, 1, 0, 0]]
    >>> nmf = KLNMF(2, random_state=0).fit(counts)
    >>> nmf.predict(counts)
    array([0, 0, 1, 0], dtype=int32)
    >>> nmf.masses_.round(2)
    array([0.8, 0.2])
    >>> nmf.predict_membership([[2, 1, 3, 6]]).round(2)
    array([[0.25, 0.75]])
    """

    def __init__(
        self,
        n_components: int | Literal["auto"] = 2,
        *,
        init: Literal["spectral", "random"] = "spectral",
        n_init: int = 1,
        max_iter: int = 2000,
        tol: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the components.

        Raises ValueError if `X` has a negative entry or no positive one, or if the rank exceeds the
        limits of `n_components`. Warns if a positive `tol` is not reached in `max_iter` updates, or
        if ``"auto"`` selects its maximum of 64.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Non-negative rows.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted model.
        """
        with restore_state_on_error(self):
            self._fit(X)
        return self

    def _fit(self, X: Any) -> None:
        """Select the rank if it is "auto", run the restarts and set the fitted attributes."""
        self._check_parameters()
        counts = self._validate_counts(X, reset=True)
        counts.check_not_empty()
        seed = draw_seed(self.random_state)
        selection = select_rank(counts, seed) if self.n_components == "auto" else None
        rank = int(selection.probabilities.argmax() + 1 if selection else self.n_components)
        if selection and rank == MAX_AUTOMATIC_RANK:
            warnings.warn(
                f'n_components="auto" reached its limit of {rank}. To search higher ranks, use '
                'GammaClusterValidator(KLNMF(), method="rank", max_clusters=...).',
                stacklevel=3,
            )
        if rank * sum(counts.X.shape) > MAX_FACTOR_ENTRIES:
            raise ValueError(
                f"n_components={rank} is too large for X of shape {counts.X.shape}: the limit of "
                f"n_components * (n_samples + n_features) is {MAX_FACTOR_ENTRIES:,}."
            )
        columns = counts.find_nonzero_columns()
        nonzero_counts = counts.select_columns(columns)
        Y = divide_rows(nonzero_counts.X, nonzero_counts.totals.sum())
        initialize_factors = partial(
            _INITIALIZERS[self.init], rank=rank, rng=np.random.default_rng(seed)
        )
        with limit_to_one_thread():  # the blocks are too small to parallelize
            solutions = (
                fit_factors(
                    Y,
                    nonzero_counts.missing,
                    initialize_factors,
                    max_iter=self.max_iter,
                    tol=self.tol,
                )
                for _ in range(self.n_init)
            )
            best_solution = min(solutions, key=lambda solution: solution.history[-1])
        if not best_solution.converged and self.tol > 0:
            warnings.warn(
                f"KLNMF did not converge to tol={self.tol} in max_iter={self.max_iter} updates. "
                "Increase max_iter or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )
        components, masses = best_solution.compute_mixture()
        self.components_ = np.zeros((rank, counts.X.shape[1]), Y.dtype)
        self.components_[:, columns] = components
        self.masses_ = masses.astype(Y.dtype)
        self.n_components_ = rank
        self.component_stability_ = (
            selection.compute_stability(self.components_) if selection else None
        )
        self.divergence_history_ = np.array(best_solution.history)
        self.divergence_ = best_solution.history[-1]
        self.n_iter_ = best_solution.n_iter

    def transform(self, X: Any) -> np.ndarray:
        """Return the weights W for which ``W @ components_`` best fits `X` in KL divergence.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Non-negative rows.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            W. Each row sums to the total of that row of `X`, including the predicted values of its
            missing entries.
        """
        counts = self._validate_counts(X)
        return (self._solve_weights(counts) * counts.totals[:, None]).astype(
            counts.X.dtype, copy=False
        )

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Reconstruct the matrix from W. The result has no missing entries.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            W, as `transform` returns it.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The product of W and `components_`.
        """
        check_is_fitted(self)
        W = check_array(X, dtype=_FLOAT_DTYPES)
        if W.shape[1] != len(self.components_):
            raise ValueError(
                f"X has {W.shape[1]} columns, but n_components_={len(self.components_)}."
            )
        return W @ self.components_

    def predict_membership(self, X: Any) -> np.ndarray:
        """Return P(component | row).

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Non-negative rows.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Each row sums to one. A row without a positive entry gets `masses_`.
        """
        weights = self._solve_weights(self._validate_counts(X))
        return weights / weights.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable component of each row: the paper's Bayes classifier.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Non-negative rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Indices into `components_`.
        """
        return self.predict_membership(X).argmax(axis=1).astype(np.int32)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and return the most probable component of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Non-negative rows.
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (n_samples,)
            Indices into `components_`.
        """
        return self.fit(X).predict(X)

    def top_features(
        self, n_top: int = 10, *, feature_names: ArrayLike | None = None, distinctive: bool = False
    ) -> pd.DataFrame:
        """Return the names of each component's highest-ranked columns.

        Parameters
        ----------
        n_top : int, default=10
            The number of columns per component; clipped to `n_features_in_`.
        feature_names : array-like of shape (n_features,) or None, default=None
            Names for the columns, such as a vocabulary. None uses those seen in `fit`, or else the
            column indices.
        distinctive : bool, default=False
            Rank by ``p * log(p / overall)`` instead of the probability p, which demotes the
            columns that all components share. ``overall`` is ``masses_ @ components_``.

        Returns
        -------
        DataFrame of shape (n_components, n_top)
            A row of names for each component, in descending order of score.
        """
        check_is_fitted(self)
        check_scalar(n_top, "n_top", Integral, min_val=1)
        if feature_names is None:
            feature_names = getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
        names = np.asarray(feature_names)
        scores = self.components_
        if names.shape != (self.n_features_in_,):
            raise ValueError(
                f"feature_names must contain {self.n_features_in_} names, one per column, "
                f"but has shape {names.shape}."
            )
        if distinctive:
            scores = rel_entr(scores, self.masses_ @ scores)
        top_names = names[np.argsort(-scores, axis=1, kind="stable")[:, :n_top]]
        return pd.DataFrame(top_names, columns=range(1, top_names.shape[1] + 1)).rename_axis(
            "component"
        )

    def rank_members(self, X: Any, *, min_membership: float = 0.01) -> list[np.ndarray]:
        """List the rows that belong to each component, by descending P(row | component).

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to rank.
        min_membership : float, default=0.01
            A row is listed wherever P(component | row) is at least this, so it may appear
            under several components. Rows without a positive entry are never listed.

        Returns
        -------
        list of ndarray
            For each component, row indices into `X`.
        """
        check_range(min_membership, "min_membership", 1.0)
        W = np.asarray(self.transform(X))
        totals = W.sum(axis=1)
        ranked_rows = []
        for memberships in divide_rows(W, totals).T:
            rows = np.flatnonzero((memberships >= min_membership) & (totals > 0))
            ranked_rows.append(rows[np.argsort(-memberships[rows] * totals[rows], kind="stable")])
        return ranked_rows

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return ``-KL(X || reconstruction)`` in nats, with both divided by ``X.sum()``.

        The score tends to increase with the rank, so it is unsuitable for rank selection.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Non-negative rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,) or None, default=None
            A weight of 2 is equivalent to repeating the row.

        Returns
        -------
        float
            At most zero. Missing entries are excluded.
        """
        counts = self._validate_counts(X)
        weights = check_weights(sample_weight, len(counts.totals))
        return -self._compute_divergence(
            counts, counts.totals * (1 if weights is None else weights)
        )

    def error_bounds(self, X: Any) -> ErrorBounds:
        """Bound the error ``X - inverse_transform(transform(X))`` without materializing it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Non-negative rows without NaN. At least one of the two dimensions must be 5,000 or less.

        Returns
        -------
        nuclear_lower : float
            The sum of the singular values of `X` beyond the rank. No factorization of this rank
            has an error with a smaller nuclear norm.
        l1_upper : float
            Pinsker's bound on the sum of the absolute errors.
        """
        counts = self._validate_counts(X)
        if counts.missing is not None:
            raise ValueError("error_bounds is undefined for missing entries, but X contains NaN.")
        total = float(counts.totals.sum())
        tail_values = compute_singular_values(divide_rows(counts.X, total))[len(self.components_) :]
        l1_bound = compute_pinsker_bound(self._compute_divergence(counts, counts.totals))
        return ErrorBounds(total * float(tail_values.sum()), total * l1_bound)

    def _check_parameters(self) -> None:
        """Raise ValueError or TypeError for an invalid constructor parameter."""
        if isinstance(rank := self.n_components, str):
            check_option(rank, "n_components", ("auto",))
        else:
            check_scalar(rank, "n_components", Integral, min_val=1, max_val=_MAX_COMPONENTS)
        check_scalar(self.n_init, "n_init", Integral, min_val=1, max_val=_MAX_RESTARTS)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_range(self.tol, "tol", np.inf)
        check_option(self.init, "init", _INITIALIZERS)

    def _validate_counts(self, X: Any, *, reset: bool = False) -> Counts:
        """Validate `X` and return it as `Counts`. Masked entries are treated as missing.

        `reset` records the column count and names. Otherwise the model must be fitted, and `X` must
        match them.
        """
        if not reset:
            check_is_fitted(self)
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(X.dtype if X.dtype in _FLOAT_DTYPES else float), np.nan)
        options = {"accept_sparse": "csr", "dtype": _FLOAT_DTYPES, "ensure_all_finite": "allow-nan"}
        return Counts.from_matrix(validate_data(self, X, reset=reset, **options))

    def _solve_weights(self, counts: Counts) -> np.ndarray:
        """Return W, (n_rows, rank), for rows scaled so that their observed entries sum to one."""
        return solve_memberships(counts, self.components_, self.masses_, max_iter=self.max_iter)

    def _compute_divergence(self, counts: Counts, row_mass: np.ndarray) -> float:
        """Return the mean KL divergence of the rows, weighted by `row_mass` of shape (n_rows,).

        Each row is divided by its total and compared with its best mixture of `components_`.
        """
        Y = divide_rows(counts.X, counts.totals)
        return compute_mixture_divergence(
            Y, counts.missing, self._solve_weights(counts), self.components_, row_mass
        )

    @property
    def _n_features_out(self) -> int:
        """The output column count, which `get_feature_names_out` uses."""
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
