"""A least-recently-used cache, so that a search runs inference once for each table."""

from collections import OrderedDict
from threading import Lock
from typing import Any, NamedTuple

import joblib
import numpy as np

from .._result import WeightedPartitions, tabulate_prior
from .._table import check_table

# A search cycles through all folds, so the cache must hold one entry for each. An entry is a
# digest, the probabilities and at most a few megabytes of labels, never the table.
_MAX_ENTRIES = 64


class Reference(NamedTuple):
    """The attributes of a fitted validator that scoring needs."""

    k_values: np.ndarray
    pmf: np.ndarray
    partitions: WeightedPartitions


_entries: OrderedDict[str, tuple[Reference, Any]] = OrderedDict()
_lock = Lock()


def get_cached_reference(validator: Any, X: Any, sample_weight: Any = None) -> Reference:
    """Return `k_values_`, `pmf_` and `partitions_` of `validator` fitted to `X`, from a cache.

    The key covers the values of `X`, `sample_weight` and the parameters of `validator`. A callable
    `metric` is compared by identity. `validator` is fitted in place on a cache miss, and left
    unchanged on a hit.
    """
    table = check_table(None, X, reset=True)
    parameters = validator.get_params(deep=False)
    metric = parameters.pop("metric")  # a callable may not pickle, so it is keyed by `id`
    if parameters["prior"] is not None:  # a frozen distribution pickles NumPy's global random state
        parameters["prior"] = tabulate_prior(parameters["prior"])
    weights = None if sample_weight is None else np.asarray(sample_weight)
    key = joblib.hash(
        (table, weights, parameters, metric if isinstance(metric, str) else id(metric)),
        coerce_mmap=True,
    )
    with _lock:
        if key in _entries:
            _entries.move_to_end(key)
            return _entries[key][0]
    validator.fit(table, sample_weight=weights)
    reference = Reference(validator.k_values_, validator.pmf_, validator.partitions_)
    with _lock:
        _entries[key] = reference, metric  # keeping `metric` alive prevents reuse of its `id`
        if len(_entries) > _MAX_ENTRIES:
            _entries.popitem(last=False)
    return reference
