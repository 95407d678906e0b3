"""Scorers for searches and cross-validation. None needs labels, and larger is always better."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import silhouette_samples
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.metadata_routing import MetadataRequest

from .._utils._labels import count_clusters, is_clustered
from .._utils._parameters import is_precomputed
from .._utils._pipelines import (
    get_first_step,
    get_last_step,
    is_pairwise_estimator,
    is_table,
    predict_labels,
    transform_to_last_step,
)
from .._validator import GammaClusterValidator, make_config
from .._views import check_pairwise_scoring_input
from ._indices import dunn_score
from ._scores import compute_log_credibility, make_reference_validator, partition_score

_MAX_DUNN_INDEX = 1 / np.finfo(float).eps  # replaces infinity, when every diameter is zero


class _Scorer:
    """Wraps a scoring function so that every search passes it `sample_weight`."""

    def __init__(self, name: str, function: Callable[..., float], /, **settings: Any) -> None:
        update_wrapper(self, function)
        self._function = function
        self._settings = settings
        self.__name__ = name

    def __call__(self, estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        return self._function(estimator, X, y, sample_weight, **self._settings)

    def get_metadata_routing(self) -> MetadataRequest:
        """Return a request that routes `sample_weight` to this scorer."""
        request = MetadataRequest(owner=self.__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """Tell scikit-learn's searches to pass `sample_weight` when routing is disabled."""
        return True

    def __repr__(self) -> str:
        return self.__name__


def _score_partition(
    estimator: Any, X: Any, y: Any = None, sample_weight: Any = None, **settings: Any
) -> float:
    """Score a fitted clusterer by the expected adjusted Rand index of its labels for `X`.

    Pass this as ``scoring``. A search runs inference once for each fold, on the untransformed `X`,
    so candidates with different preprocessing are compared with the same partitions.

    Parameters
    ----------
    estimator : fitted clusterer or Pipeline
        One that cannot predict is refitted on `X`. If `X` is not a table, as with documents, the
        partitions are inferred from the input of the last step.
    X : table
        The rows to label and to infer from.
    y : None
        Ignored.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        The weight of each row.
    **settings : dict
        As given to `make_partition_scorer`.

    Returns
    -------
    float
        As for `partition_score`.

    Examples
    --------
    >>> from sklearn.cluster import AgglomerativeClustering
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn_gammaval.metrics import WholeTable, partition_scorer
    >>> X, _ = make_moons(400, noise=0.05, random_state=0)
    >>> grid = {"linkage": ["ward", "single"], "n_clusters": [2, 6]}
    >>> search = GridSearchCV(
    ...     AgglomerativeClustering(), grid, scoring=partition_scorer, cv=WholeTable()
    ... )
    >>> search.fit(X).best_params_
    {'linkage': 'single', 'n_clusters': 2}
    """
    transformed = transform_to_last_step(estimator, X)
    is_tabular = is_table(X, estimator)
    input_settings = _get_input_settings(
        estimator if is_tabular else get_last_step(estimator), X if is_tabular else transformed
    )
    labels = predict_labels(get_last_step(estimator), transformed, sample_weight)
    table = X if is_tabular else transformed
    return partition_score(
        table, labels, sample_weight=sample_weight, **(input_settings | settings)
    )


def _score_credibility(
    estimator: Any, X: Any, y: Any = None, sample_weight: Any = None, **settings: Any
) -> float:
    """Score a fitted clusterer by the log probability, given `X`, of its number of clusters.

    Pass this as ``scoring``. A search infers once for each fold and preprocessing.

    Parameters
    ----------
    estimator : fitted clusterer or Pipeline
        A pipeline is evaluated on the input of its last step. Noise is not a cluster. The clusters
        are counted in `labels_` if it exists, and otherwise in the labels for `X`.
    X : table
        The rows to infer from.
    y : None
        Ignored.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        The weight of each row.
    **settings : dict
        As given to `make_credibility_scorer`.

    Returns
    -------
    float
        At most zero, and always finite. ``numpy.exp`` gives the probability.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn_gammaval.metrics import WholeTable, credibility_scorer
    >>> X, _ = make_blobs(300, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    >>> grid = {"n_clusters": range(1, 7)}
    >>> search = GridSearchCV(KMeans(), grid, scoring=credibility_scorer, cv=WholeTable())
    >>> search.fit(X).best_params_
    {'n_clusters': 3}
    """
    clusterer = get_last_step(estimator)
    transformed = transform_to_last_step(estimator, X)
    # Not a parameter such as n_components, which a Bayesian mixture takes as an upper bound.
    labels = (
        clusterer.labels_
        if hasattr(clusterer, "labels_")
        else predict_labels(clusterer, transformed, sample_weight)
    )
    if isinstance(clusterer, GammaClusterValidator) and isinstance(clusterer.estimator_, Pipeline):
        transformed = clusterer.encode(transformed, for_estimator=True)
        input_settings = (
            {"metric": "precomputed"}
            if is_pairwise_estimator(get_last_step(clusterer.estimator_))
            else {}
        )
    else:
        input_settings = _get_input_settings(clusterer, transformed)
    n_clusters = count_clusters(np.asarray(labels))
    return compute_log_credibility(
        transformed, n_clusters, sample_weight, input_settings | settings
    )


def _score_silhouette(estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    """Score a fitted clusterer by the mean silhouette of its labels for `X`.

    Time is quadratic in the rows.

    Parameters
    ----------
    estimator : fitted clusterer or Pipeline
        One that cannot predict is refitted on `X`.
    X : table
        The rows to label and to measure, after any leading steps.
    y : None
        Ignored.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        The weights of the mean.

    Returns
    -------
    float
        Noise rows contribute zero to the mean, and rows of weight zero are excluded. The score is
        -1 with fewer than two clusters, or if every cluster is a single row.
    """
    points, labels, metric, weight_fractions = _select_clustered_rows(estimator, X, sample_weight)
    if not 1 < count_clusters(labels) < len(labels):
        return -1.0
    return float(silhouette_samples(points, labels, metric=metric) @ weight_fractions)


def _score_dunn(estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    """Score a fitted clusterer by the Dunn index of its labels for `X`.

    Parameters
    ----------
    estimator : fitted clusterer or Pipeline
        One that cannot predict is refitted on `X`.
    X : table
        The rows to label and to measure, after any leading steps.
    y : None
        Ignored.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        The weight of each row. Rows of weight zero are excluded.

    Returns
    -------
    float
        The Dunn index times the weighted fraction of the rows that are not noise. An infinite index
        is replaced by 1 / eps, about 4.5e15. The score is 0 with fewer than two clusters, or if
        every cluster is a single row.
    """
    points, labels, metric, weight_fractions = _select_clustered_rows(estimator, X, sample_weight)
    if not 1 < count_clusters(labels) < len(labels):
        return 0.0
    return float(
        min(dunn_score(points, labels, metric=metric), _MAX_DUNN_INDEX) * weight_fractions.sum()
    )


partition_scorer = _Scorer("partition_scorer", _score_partition)
credibility_scorer = _Scorer("credibility_scorer", _score_credibility)
silhouette_scorer = _Scorer("silhouette_scorer", _score_silhouette)
dunn_scorer = _Scorer("dunn_scorer", _score_dunn)


def make_partition_scorer(**settings: Any) -> Callable[..., float]:
    """Return a `partition_scorer` that infers with other settings.

    Invalid `settings` raise an error here, before any search.

    Parameters
    ----------
    **settings : dict
        Parameters of `GammaClusterValidator`, such as `columns`, `metric` or `min_cluster_size`.
        `random_state` defaults to 0.

    Returns
    -------
    callable
        A scorer, to pass as ``scoring``.
    """
    make_config(make_reference_validator(settings))  # a search would turn a later error into NaN
    return _Scorer("partition_scorer", _score_partition, **settings)


def make_credibility_scorer(**settings: Any) -> Callable[..., float]:
    """Return a `credibility_scorer` that infers with other settings.

    Invalid `settings` raise an error here, before any search.

    Parameters
    ----------
    **settings : dict
        Parameters of `GammaClusterValidator`, such as `prior`, `metric` or `method`.
        `random_state` defaults to 0.

    Returns
    -------
    callable
        A scorer, to pass as ``scoring``.
    """
    make_config(make_reference_validator(settings))
    return _Scorer("credibility_scorer", _score_credibility, **settings)


def _get_input_settings(estimator: Any, X: Any) -> dict[str, Any]:
    """Return the `metric` and `columns` needed to interpret `X`, the input of `estimator`.

    The dict has `metric` only if that is "precomputed" or "haversine", and `columns` only if a
    validator declares some. Raises ValueError if `estimator` takes precomputed similarities, or
    takes distances and `X` is not the distances among its own rows.
    """
    step = get_first_step(estimator)
    if isinstance(step, GammaClusterValidator):
        if isinstance(step.estimator, Pipeline):
            return _get_input_settings(step.estimator, X) | _get_drop_settings(step)
        if not is_precomputed(step.metric):
            metric = {"metric": "haversine"} if step.metric == "haversine" else {}
            return metric | ({"columns": step.columns} if step.columns else {})
    if "precomputed" in (getattr(step, "affinity", None), getattr(step, "kernel", None)):
        raise ValueError(
            f"{type(step).__name__} takes precomputed similarities, but the scorers need features "
            "or distances. Convert the affinities to distances, and pass those with the labels to "
            'partition_score(..., metric="precomputed").'
        )
    if is_pairwise_estimator(step):
        check_pairwise_scoring_input(X)
        return {"metric": "precomputed"}
    return {"metric": "haversine"} if getattr(step, "metric", "") == "haversine" else {}


def _get_drop_settings(validator: GammaClusterValidator) -> dict[str, Any]:
    """Return ``{"columns": {name: "drop"}}`` for the input names that `validator.columns` drops.

    The dict is empty if there are none.
    """
    names = getattr(validator, "feature_names_in_", ())
    columns = {name: "drop" for name in names if (validator.columns or {}).get(name) == "drop"}
    return {"columns": columns} if columns else {}


def _select_clustered_rows(
    estimator: Any, X: Any, sample_weight: Any
) -> tuple[Any, np.ndarray, str, np.ndarray]:
    """Return the rows that are not noise, their labels, their metric and their weight fractions.

    Labels and fractions have shape (n_clustered,). The fractions are of the total weight including
    noise, so that a clusterer cannot raise its score by labeling ambiguous rows as noise. Rows of
    weight zero are excluded too. Raises ValueError for a sparse precomputed graph, unless the
    clusterer is a validator.
    """
    clusterer = get_last_step(estimator)
    transformed = transform_to_last_step(estimator, X)
    metric = _get_input_settings(clusterer, transformed).get("metric", "euclidean")
    labels = predict_labels(clusterer, transformed, sample_weight)
    if isinstance(clusterer, GammaClusterValidator):
        transformed, metric = _encode_rows_with_metric(clusterer, transformed)
    elif is_precomputed(metric) and sparse.issparse(transformed):
        raise ValueError(
            "This index needs the distances between all rows, but X is a sparse graph of "
            "neighbors. Use partition_scorer, or pass a dense distance matrix."
        )
    weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight, float)
    row_indices = np.flatnonzero(is_clustered(labels) & (weights > 0))
    points = check_array(transformed, accept_sparse="csr", ensure_all_finite=False)[row_indices]
    points = points[:, row_indices] if is_precomputed(metric) else points
    return points, labels[row_indices], metric, weights[row_indices] / weights.sum()


def _encode_rows_with_metric(validator: GammaClusterValidator, X: Any) -> tuple[Any, str]:
    """Return `X` as numbers without the dropped columns, and the metric for silhouette or Dunn.

    Complete numeric rows are not rescaled, except by a wrapped pipeline. Their metric is the
    validator's if that is "haversine", or "precomputed" with a square matrix, and otherwise
    "euclidean". A graph or any other table gives ``validator.encode(X)`` and "euclidean".
    """
    table = X
    if isinstance(validator.estimator_, Pipeline):
        table = validator.encode(X, for_estimator=True)
    elif not is_precomputed(validator.metric) and _is_complete_numeric(X):
        table = validator.encoder_.transform(X)
    is_graph = is_precomputed(validator.metric) and sparse.issparse(table)
    if is_graph or not _is_complete_numeric(table):
        return validator.encode(X), "euclidean"
    is_square = table.shape[0] == table.shape[1]
    keeps_metric = validator.metric == "haversine" or (
        is_precomputed(validator.metric) and is_square
    )
    return table, validator.metric if keeps_metric else "euclidean"


def _is_complete_numeric(table: Any) -> bool:
    """Return whether every column of `table` is boolean, integer or float, with no missing value.

    For a sparse `table`, the stored values are tested.
    """
    if isinstance(table, pd.DataFrame):  # np.asarray gives objects for mixed or nullable dtypes
        is_numeric = all(dtype.kind in "biuf" for dtype in table.dtypes)
        return is_numeric and not table.isna().any(axis=None)
    values = table.data if sparse.issparse(table) else np.asarray(table)
    return values.dtype.kind in "biuf" and not pd.isna(values).any()
