"""Introspection of pipelines, and a uniform way to get labels from any clusterer."""

import inspect
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ._parallel import restore_blas_threads
from ._parameters import is_precomputed

_DEFAULT_K_PARAMETERS = ("n_clusters", "n_components")


def get_last_step(estimator: Any) -> Any:
    """Return the last step of a possibly nested pipeline, or `estimator` if it is no pipeline."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    return estimator


def get_first_step(estimator: Any) -> Any:
    """Return the first step of a possibly nested pipeline, or `estimator` if it is no pipeline.

    None and "passthrough" steps are skipped, and a pipeline with no other step gives None.
    """
    while isinstance(estimator, Pipeline):
        steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
        estimator = steps[0] if steps else None
    return estimator


def transform_to_last_step(estimator: Any, X: Any) -> Any:
    """Return `X` transformed by all the steps of a fitted `estimator` except the last.

    If `estimator` is not a pipeline, `X` itself is returned.
    """
    if isinstance(estimator, Pipeline):
        X = copy_input(X)
    while isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            X = X if step in (None, "passthrough") else step.transform(X)
        estimator = estimator[-1]
    return X


def is_table(X: Any, estimator: Any = None) -> bool:
    """Return whether `X` is two-dimensional, unlike documents, ragged token lists or images.

    If `X` has a `shape`, its length decides. Otherwise `X` must be a sequence of equally long rows,
    the first of which holds scalars, and the tags of the first step of `estimator`, if any, must
    allow 2-D input.
    """
    if hasattr(X, "shape"):
        return len(X.shape) == 2
    first_step = get_first_step(estimator)
    if hasattr(first_step, "__sklearn_tags__") and not get_tags(first_step).input_tags.two_d_array:
        return False
    return np.ndim(X[:1]) == 2 and len(set(map(len, X))) == 1


def copy_input(X: Any) -> Any:
    """Return a copy of an array, a sparse matrix or a pandas DataFrame; else `X` itself.

    The copy is for an estimator that may modify its input in place.
    """
    return X.copy() if isinstance(X, np.ndarray | pd.DataFrame) or sparse.issparse(X) else X


def fit_labels(clusterer: Any, X: Any, **params: Any) -> np.ndarray:
    """Fit a clusterer to a copy of `X`, and return its labels, of shape (n_rows,).

    `clusterer` is fitted in place, and `params` are passed to its `fit_predict` or `fit`.
    """
    with restore_blas_threads:
        if hasattr(clusterer, "fit_predict"):
            return np.asarray(clusterer.fit_predict(copy_input(X), **params))
        clusterer.fit(copy_input(X), None, **params)
        return np.asarray(clusterer.predict(X))


def predict_labels(clusterer: Any, X: Any, sample_weight: Any = None) -> np.ndarray:
    """Return a fitted clusterer's labels for `X`, of shape (n_rows,).

    If `clusterer` has no `predict` method, a clone is fitted to `X`. Only that fit uses
    `sample_weight`, and only if it accepts that parameter.
    """
    if hasattr(clusterer, "predict"):
        return np.asarray(clusterer.predict(X))
    if sample_weight is not None and has_fit_parameter(clusterer, "sample_weight"):
        return fit_labels(clone(clusterer), X, sample_weight=sample_weight)
    return fit_labels(clone(clusterer), X)


def find_k_parameter(clusterer: Any, name: str | None) -> str | None:
    """Return the name of the parameter that sets the number of clusters, or None.

    A given `name` is returned if `clusterer` has that parameter, else its part after the last "__";
    ValueError is raised if it has neither. For ``name=None``, the result is the first of
    "n_clusters" and "n_components" that `clusterer` has. It is None if there is none, or if that
    parameter's value is None although its default is not.
    """
    parameters = clusterer.get_params()
    if name is not None:
        local_name = (
            name if name in parameters else str(name).rpartition("__")[2]
        )  # strip the step prefix
        if local_name not in parameters:
            raise ValueError(
                f"k_parameter={name!r} is not a parameter of {type(clusterer).__name__}, "
                f"whose parameters are {sorted(parameters)}."
            )
        return local_name
    name = next((each for each in _DEFAULT_K_PARAMETERS if each in parameters), None)
    # AgglomerativeClustering(n_clusters=None, distance_threshold=...) infers the cluster count.
    if name and parameters[name] is None and get_parameter_default(clusterer, name) is not None:
        return None
    return name


def get_parameter_default(estimator: Any, name: str) -> Any:
    """Return the default of the constructor parameter `name`, or ``inspect.Parameter.empty``."""
    parameter = inspect.signature(type(estimator)).parameters.get(name)
    return parameter.default if parameter else inspect.Parameter.empty


def is_pairwise_estimator(estimator: Any) -> bool:
    """Return whether a non-pipeline `estimator` has the `pairwise` tag or a precomputed `metric`.

    Its input then has a column per training row.
    """
    is_tagged = hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise
    return bool(is_tagged or is_precomputed(getattr(estimator, "metric", None)))
