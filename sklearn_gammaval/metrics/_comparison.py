"""A comparison of this package's estimate of k with those of the classical criteria."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, check_scalar
from sklearn.utils.parallel import Parallel, delayed

from .._result import MAX_CLUSTERS
from .._utils._arrays import take_rows
from .._utils._parallel import restore_blas_threads
from .._utils._parameters import check_option, draw_seed, is_precomputed
from .._utils._pipelines import find_k_parameter, fit_labels, get_last_step, transform_to_last_step
from .._validator import GammaClusterValidator, OverriddenKWarning
from .._views import PreprocessingConfig
from ._indices import dunn_score, gap_statistic

_MAX_ROWS = 10_000  # the silhouette takes time quadratic in the rows
_MAX_FULL_COVARIANCE_COLUMNS = 50
_KMEANS_N_INIT = 3  # with one restart, local optima often distort every criterion's curve
_UNDEFINED = (np.nan, np.nan)


@dataclass
class _Candidate:
    """The clusterer at one k. Each criterion returns its value, and its standard error or NaN."""

    clusterer: Any
    rows: Any  # the input of the clusterer
    points: np.ndarray  # the same rows, as the input of the criteria
    metric: Any
    k: int
    seed: int

    @cached_property
    def labels(self) -> np.ndarray:
        """The labels from fitting `clusterer` to `rows`, of shape (n_rows,); all zero at k = 1."""
        if self.k == 1:
            return np.zeros(len(self.points), int)
        return fit_labels(self.clusterer, self.rows)

    def compute_index(self, function: Callable[..., float], **options: Any) -> tuple[float, float]:
        """Return (``function(points, labels, **options)``, NaN), or (NaN, NaN) at k = 1.

        The second element is the standard error, which these criteria lack.
        """
        return (function(self.points, self.labels, **options), np.nan) if self.k > 1 else _UNDEFINED

    def compute_gap(self) -> tuple[float, float]:
        """Return the gap statistic of `labels`, and its standard error."""
        return gap_statistic(self.points, self.labels, random_state=self.seed)

    def compute_bic(self) -> tuple[float, float]:
        """Return (BIC, NaN) for a Gaussian mixture of `k` components fitted to `points`.

        `labels` is unused. Covariances are diagonal above `_MAX_FULL_COVARIANCE_COLUMNS` columns.
        """
        covariance = "full" if self.points.shape[1] <= _MAX_FULL_COVARIANCE_COLUMNS else "diag"
        mixture = GaussianMixture(self.k, covariance_type=covariance, random_state=self.seed)
        with restore_blas_threads:
            return mixture.fit(self.points).bic(self.points), np.nan


_CRITERION_FUNCTIONS: dict[str, Callable[[_Candidate], tuple[float, float]]] = {
    "silhouette": lambda candidate: candidate.compute_index(
        silhouette_score, metric=candidate.metric
    ),
    "calinski_harabasz": lambda candidate: candidate.compute_index(calinski_harabasz_score),
    "davies_bouldin": lambda candidate: candidate.compute_index(davies_bouldin_score),
    "dunn": lambda candidate: candidate.compute_index(dunn_score, metric=candidate.metric),
    "gap": _Candidate.compute_gap,
    "bic": _Candidate.compute_bic,
}
_DISTANCE_CRITERIA = ("silhouette", "dunn")
_MINIMIZED_CRITERIA = ("davies_bouldin", "bic")

CRITERIA = ("gamma", *_CRITERION_FUNCTIONS)


def compare_criteria(
    X: Any,
    estimator: Any = None,
    *,
    k_values: Iterable[int] | None = None,
    criteria: Iterable[str] = CRITERIA,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Tabulate each criterion's values over k, its chosen k, and the probability of each k.

    The classical criteria are evaluated on the input of the validator's clusterer, or on a random
    sample of 10,000 of its rows. A failure at some k gives NaN and a warning.

    If the validator's `metric` is neither Euclidean nor cosine, the criteria that need coordinates
    are skipped, with a warning that names them. On a graph, so are those that need all distances.
    Raises ValueError if no criterion remains, or if the clusterer has no parameter for k.

    Parameters
    ----------
    X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
        The table.
    estimator : clusterer, Pipeline, GammaClusterValidator or None, default=None
        The clusterer to fit at each k; None uses `KMeans`. A validator supplies its own parameters
        and clusterer. It is cloned, never modified.
    k_values : iterable of int or None, default=None
        The numbers of clusters to evaluate, each at most 300. None uses the validator's range.
    criteria : iterable of str, default=CRITERIA
        Any of ``"gamma"`` (this package), ``"silhouette"``, ``"calinski_harabasz"``,
        ``"davies_bouldin"``, ``"dunn"``, ``"gap"`` and ``"bic"`` (a Gaussian mixture's).
    n_jobs : int or None, default=None
        The number of workers over k.
    random_state : int, RandomState instance or None, default=0
        Seeds every estimator whose own `random_state` is None.

    Returns
    -------
    DataFrame
        A row for each ``criterion`` and ``k``: the criterion's ``value``, whether it has ``chosen``
        that k, and the validator's ``probability`` of that k. Davies-Bouldin and BIC choose their
        minimum, the gap the first k whose value is at least the next k's minus that one's standard
        error, and the others their maximum. The silhouette, Calinski-Harabasz, Davies-Bouldin and
        Dunn values are NaN at k = 1.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn_gammaval.metrics import compare_criteria
    >>> X, _ = make_blobs(300, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    >>> table = compare_criteria(X, criteria=["gamma", "silhouette", "bic"])
    >>> print(table.loc[table.chosen, ["criterion", "k"]].to_string(index=False))
     criterion  k
         gamma  3
    silhouette  3
           bic  3
    """
    names = list(dict.fromkeys([criteria] if isinstance(criteria, str) else criteria))
    for name in names:
        check_option(name, "Each of criteria", CRITERIA)
    evaluated_k_values = None if k_values is None else sorted({_check_k(k) for k in k_values})
    if not names or evaluated_k_values == []:
        raise ValueError("criteria and k_values must not be empty.")

    if isinstance(estimator, Pipeline) and isinstance(
        get_last_step(estimator), GammaClusterValidator
    ):
        estimator = clone(estimator).fit(X)
        X = transform_to_last_step(estimator, X)
        estimator = get_last_step(estimator)
    validator = _fit_validator(X, estimator, random_state)
    evaluated_k_values = evaluated_k_values or validator.k_values_.tolist()
    if _uses_distances(validator):
        is_graph = is_precomputed(validator.metric) and sparse.issparse(X)
        supported = ("gamma",) if is_graph else ("gamma", *_DISTANCE_CRITERIA)
        if unsupported := [name for name in names if name not in supported]:
            message = f"metric={validator.metric!r} does not support the criteria {unsupported}."
            if len(unsupported) == len(names):
                raise ValueError(message)
            warnings.warn(f"{message} They are skipped.", stacklevel=2)
        names = [name for name in names if name in supported]
    classical = [name for name in names if name != "gamma"]
    results = Parallel(n_jobs)(
        delayed(_evaluate_candidate)(candidate, classical)
        for candidate in _make_candidates(validator, X, evaluated_k_values)
    )
    if failures := [failure for _, messages in results for failure in messages]:
        message = f"{len(failures)} values are NaN. The first failure: {failures[0]}"
        warnings.warn(message, FitFailedWarning, stacklevel=2)

    probability = np.array([validator.credibility(k) for k in evaluated_k_values])
    curves = {name: np.transpose([values[name] for values, _ in results]) for name in classical}
    curves["gamma"] = np.array([probability, np.full(len(evaluated_k_values), np.nan)])
    tables = [
        {"criterion": name, "k": evaluated_k_values, "value": curves[name][0]}
        | {"chosen": _compute_chosen_mask(name, *curves[name]), "probability": probability}
        for name in names
    ]
    return pd.concat(map(pd.DataFrame, tables), ignore_index=True)


def _check_k(k: Any) -> int:
    """Return `k` as an int; raise TypeError or ValueError unless it is in 1..`MAX_CLUSTERS`."""
    return int(check_scalar(k, "Each of k_values", Integral, min_val=1, max_val=MAX_CLUSTERS))


def _fit_validator(X: Any, estimator: Any, random_state: Any) -> GammaClusterValidator:
    """Fit and return a clone of `estimator` if it is a validator, else a validator wrapping it.

    `select_k` is set to True, a missing clusterer to `KMeans`, and a missing seed to
    `random_state`.
    """
    is_validator = isinstance(estimator, GammaClusterValidator)
    validator = clone(estimator) if is_validator else GammaClusterValidator(estimator)
    validator.set_params(select_k=True)
    if validator.random_state is None:
        validator.set_params(random_state=random_state)
    if validator.estimator is None:
        validator.set_params(estimator=KMeans(n_init=_KMEANS_N_INIT))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OverriddenKWarning)  # the comparison sets k itself
        return validator.fit(X)


def _uses_distances(validator: GammaClusterValidator) -> bool:
    """Return whether `validator.metric` is anything but "euclidean", "l2" or "cosine"."""
    return PreprocessingConfig(metric=validator.metric).uses_distances


def _make_candidates(
    validator: GammaClusterValidator, X: Any, k_values: list[int]
) -> list[_Candidate]:
    """Return an unfitted candidate for each of `k_values`, on at most `_MAX_ROWS` rows of `X`.

    Raises ValueError if the clusterer has no parameter for k.
    """
    clusterer = get_last_step(validator.estimator_)
    parameter = find_k_parameter(clusterer, validator.k_parameter)
    if parameter is None:
        raise ValueError(
            "The comparison needs a clusterer whose number of clusters can be set. If it has "
            "such a parameter, pass GammaClusterValidator(estimator, k_parameter=...)."
        )
    seed = draw_seed(validator.random_state)
    n_rows = len(validator.labels_)
    row_indices = np.sort(np.random.default_rng(seed).permutation(n_rows)[:_MAX_ROWS])
    X = X if len(row_indices) == n_rows else take_rows(X, row_indices)
    rows = validator.encode(X, for_estimator=True)
    metric = validator.metric
    if is_precomputed(metric):
        points = X if sparse.issparse(X) else check_array(X)[:, row_indices]
        rows = points if getattr(clusterer, "metric", None) == metric else rows
    elif _uses_distances(validator):
        points = validator.encoder_.transform(transform_to_last_step(validator.estimator_, X))
    else:
        points = validator.encode(X) if sparse.issparse(rows) else check_array(rows)
        metric = "euclidean"
    return [
        _Candidate(clone(clusterer).set_params(**{parameter: k}), rows, points, metric, k, seed)
        for k in k_values
    ]


def _evaluate_candidate(
    candidate: _Candidate, names: list[str]
) -> tuple[dict[str, Any], list[str]]:
    """Return the value and standard error of each criterion in `names`, and failure messages.

    The dict maps each name to that pair. A criterion that raises an exception gets (NaN, NaN).
    """
    values = dict.fromkeys(names, _UNDEFINED)
    failures = []
    for name in names:
        try:
            values[name] = _CRITERION_FUNCTIONS[name](candidate)
        except Exception as error:  # an arbitrary clusterer can raise any exception
            failures.append(f"{name} at k={candidate.k}: {error}")
    return values, failures


def _compute_chosen_mask(name: str, values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return a mask of the k that criterion `name` chooses; all False if all `values` are NaN.

    `values`, their standard `errors` and the mask have shape (n_k_values,). NaN values are skipped.
    "gap" chooses the first i with values[i] >= values[i + 1] - errors[i + 1], or else the last k;
    `_MINIMIZED_CRITERIA` choose their minimum, and the others their maximum.
    """
    chosen = np.zeros(len(values), bool)
    defined_indices = np.flatnonzero(~np.isnan(values))
    values = values[defined_indices]
    errors = errors[defined_indices]
    if name == "gap":
        scores = np.append(values[:-1] >= values[1:] - errors[1:], True)
    else:
        scores = -values if name in _MINIMIZED_CRITERIA else values
    if len(defined_indices):
        chosen[defined_indices[scores.argmax()]] = True
    return chosen
