"""Validation of the validator's parameters."""

from copy import deepcopy
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._methods import CalibratedMethod, TraceMethod, infer_rank
from .._result import MAX_CLUSTERS, InferenceConfig, Method, check_level, get_prior_max_k
from .._utils._parameters import check_option, check_scale, draw_seed, is_precomputed
from .._utils._pipelines import get_first_step, get_last_step
from .._views import PreprocessingConfig, check_metric

_NAMED_METHODS: dict[str, Method] = {
    "calibrated": CalibratedMethod().infer,
    "rank": infer_rank,
    "trace": TraceMethod().infer,
}
_MAX_N_INIT = 1000


def get_method(method: Any) -> Method:
    """Return the inference function of a method name, or of a copy of a method object.

    Raises ValueError for an unknown name.
    """
    if hasattr(method, "infer") and not isinstance(method, type):
        return deepcopy(method).infer
    check_option(method, "method", _NAMED_METHODS)
    return _NAMED_METHODS[method]


def has_row_scorer(method: Any) -> bool:
    """Return whether `method` is "calibrated", or an object whose `scores_rows` is true.

    The results of such a method have a `RowScorer`. `method` need not be valid.
    """
    return (
        method == "calibrated" if isinstance(method, str) else getattr(method, "scores_rows", False)
    )


def make_config(validator: Any) -> InferenceConfig:
    """Validate the parameters of `validator`, and return them as an `InferenceConfig`."""
    get_method(validator.method)
    scale = check_scale(validator.scale)
    check_metric(validator.metric)
    has_leading_steps = get_first_step(validator.estimator) is not get_last_step(
        validator.estimator
    )
    if is_precomputed(validator.metric) and (
        (validator.columns and not has_leading_steps) or scale is True
    ):
        raise ValueError(
            'columns and scale=True cannot be used with metric="precomputed": X has no features.'
        )
    check_option(validator.select_k, "select_k", (True, False))
    check_level(validator.confidence_level)
    check_scalar(validator.verbose, "verbose", Integral, min_val=0)
    min_clusters = check_scalar(
        validator.min_clusters, "min_clusters", Integral, min_val=1, max_val=MAX_CLUSTERS
    )
    if validator.n_init is not None:
        check_scalar(validator.n_init, "n_init", Integral, min_val=1, max_val=_MAX_N_INIT)
    if validator.n_jobs is not None and check_scalar(validator.n_jobs, "n_jobs", Integral) == 0:
        raise ValueError("n_jobs must not be 0. Use None for one worker, or -1 for all.")
    max_clusters = None
    if isinstance(validator.max_clusters, str):
        check_option(validator.max_clusters, "max_clusters", ("auto",))
    else:
        max_clusters = int(
            check_scalar(
                validator.max_clusters,
                "max_clusters",
                Integral,
                min_val=min_clusters,
                max_val=MAX_CLUSTERS,
            )
        )
    min_search_k = min(2 * min_clusters - 1, MAX_CLUSTERS)  # search beyond `min_clusters`
    return InferenceConfig(
        PreprocessingConfig(
            deepcopy(validator.columns), scale, validator.metric, draw_seed(validator.random_state)
        ),
        min_clusters=int(min_clusters),
        max_clusters=max_clusters,
        prior=deepcopy(validator.prior),
        min_search_k=min_search_k
        if validator.prior is None
        else max(min_search_k, get_prior_max_k(validator.prior)),
        n_init=validator.n_init,
        random_state=validator.random_state,
        n_jobs=validator.n_jobs,
        verbose=validator.verbose,
    )


def compute_min_cluster_fraction(
    min_cluster_size: Any, n_rows: int, weights: np.ndarray | None
) -> float:
    """Validate `min_cluster_size`, and return it as a fraction of the total sample weight.

    None gives 0, and a float is already a fraction. An integer is divided by the sum of `weights`,
    or by `n_rows` if `weights` is None.
    """
    if min_cluster_size is None:
        return 0.0
    if isinstance(min_cluster_size, Integral):
        total_weight = n_rows if weights is None else weights.sum()
        return float(
            check_scalar(
                min_cluster_size, "min_cluster_size", Integral, min_val=1, max_val=total_weight
            )
            / total_weight
        )
    if not (isinstance(min_cluster_size, Real) and 0 < float(min_cluster_size) <= 1):
        raise ValueError(
            "min_cluster_size must be an integer row count, or a fraction above 0 and at most 1, "
            f"not {min_cluster_size!r}."
        )
    return float(min_cluster_size)
