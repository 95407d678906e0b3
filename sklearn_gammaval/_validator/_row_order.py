"""Pairing of labels with rows, by a DataFrame's index, without storing that index."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class IndexHashes(NamedTuple):
    """Two hashes of an index: of its set of values, and of their sequence."""

    unordered: int
    ordered: int


def hash_index(X: Any) -> IndexHashes | None:
    """Return an order-independent and an order-dependent hash of the index values of `X`.

    Returns None unless `X` is a pandas DataFrame.
    """
    if not isinstance(X, pd.DataFrame):
        return None
    hashes = pd.util.hash_pandas_object(X.index).to_numpy()
    multipliers = np.arange(1, len(hashes) + 1, dtype=np.uint64)
    return IndexHashes(int(hashes.sum()), int(hashes @ multipliers))


def is_reordered(X: Any, fitted: IndexHashes | None) -> bool:
    """Return whether the index of `X` holds the values of the fitted index in another order.

    It is False if `fitted` is None or `X` is not a pandas DataFrame.
    """
    actual = hash_index(X)
    return bool(fitted and actual and actual.unordered == fitted.unordered and actual != fitted)


def align_labels(labels: Any, X: Any) -> Any:
    """Return a Series of labels in the order of `X`, if the two have the same index values.

    Any other `labels` are returned unchanged. Raises ValueError if the orders differ and the index
    has duplicates.
    """
    if not (isinstance(labels, pd.Series) and is_reordered(X, hash_index(labels.to_frame()))):
        return labels
    if not labels.index.is_unique:
        raise ValueError(
            "Cannot align labels with X: their indices differ in order and contain duplicates."
        )
    return labels.reindex(X.index)
