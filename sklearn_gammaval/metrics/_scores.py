"""Scores of labels from any clusterer, with one inference for each table."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import column_or_1d

from .._result import MIN_PROBABILITY
from .._utils._labels import count_clusters
from .._validator import GammaClusterValidator, get_cached_reference


def partition_score(
    X: Any, labels: ArrayLike, *, sample_weight: ArrayLike | None = None, **settings: Any
) -> float:
    """Compute the expected adjusted Rand index of a clustering, without knowing the classes.

    The labels are compared with the plausible partitions of `X`, each weighted by its probability.
    Scoring further labels on the same table does not repeat the inference.

    Parameters
    ----------
    X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
        The rows that were clustered. To compare preprocessing steps, pass the table before them.
    labels : array-like of shape (n_samples,)
        The cluster of each row. A negative label is noise, and is treated as a singleton cluster.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        The weight of each row.
    **settings : dict
        Parameters of `GammaClusterValidator`, such as `metric`. `random_state` defaults to 0.

    Returns
    -------
    float
        At most one; larger is better. All noise scores zero, and a single cluster scores the
        probability that there are no clusters.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn.datasets import make_moons
    >>> from sklearn_gammaval.metrics import partition_score
    >>> X, y = make_moons(400, noise=0.05, random_state=0)
    >>> partition_score(X, y) > 2 * partition_score(X, KMeans(2, random_state=0).fit_predict(X))
    True
    """
    check_consistent_length(X, labels)
    return get_cached_reference(
        make_reference_validator(settings), X, sample_weight
    ).partitions.score(labels)


def credibility_score(
    X: Any, labels: ArrayLike, *, sample_weight: ArrayLike | None = None, **settings: Any
) -> float:
    """Compute the log probability that `X` has as many clusters as `labels` uses.

    This evaluates the number of clusters and not the partition. Scoring further labels on the same
    table does not repeat the inference.

    Parameters
    ----------
    X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
        The rows that were clustered.
    labels : array-like of shape (n_samples,)
        The cluster of each row. Negative labels are noise, which is not counted.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        The weight of each row.
    **settings : dict
        Parameters of `GammaClusterValidator`, such as `prior`. `random_state` defaults to 0.

    Returns
    -------
    float
        At most zero, and always finite. Outside the range of k, it is the smallest log probability
        within the range, minus the distance in k to the range.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn_gammaval.metrics import credibility_score
    >>> X, y = make_blobs(300, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    >>> credibility_score(X, y) > credibility_score(X, y > 0)
    True
    """
    n_clusters = count_clusters(column_or_1d(labels))
    check_consistent_length(X, labels)
    return compute_log_credibility(X, n_clusters, sample_weight, settings)


def compute_log_credibility(X: Any, k: int, sample_weight: Any, settings: dict[str, Any]) -> float:
    """Return log P(k) for `X`, extended outside the range of k as in `credibility_score`."""
    k_values, pmf, _ = get_cached_reference(make_reference_validator(settings), X, sample_weight)
    distance = max(k_values[0] - k, k - k_values[-1], 0)
    probability = pmf.min() if distance else pmf[k - k_values[0]]
    return float(np.log(max(probability, MIN_PROBABILITY)) - distance)


def make_reference_validator(settings: dict[str, Any]) -> GammaClusterValidator:
    """Return an unfitted validator with the parameters `settings` and no clusterer.

    `random_state` defaults to 0, so that all scored models are compared with the same inference.
    """
    seeded: dict[str, Any] = {"random_state": 0, **settings}
    return GammaClusterValidator(None, **seeded)
