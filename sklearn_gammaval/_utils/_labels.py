"""Operations on the cluster labels of any clusterer, which have shape (n_rows,)."""

import numpy as np
import pandas as pd

NOISE = -1


def is_clustered(labels: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that are not noise.

    Every missing or negative label is noise, as in HDBSCAN's -1 to -3. That includes a string that
    parses as a negative number.
    """
    numbers = labels if labels.dtype.kind in "biuf" else pd.to_numeric(labels, errors="coerce")
    return ~(numbers < 0) & ~pd.isna(labels)


def get_cluster_labels(labels: np.ndarray) -> np.ndarray:
    """Return the sorted distinct values of `labels` for which `is_clustered` is true."""
    distinct = pd.unique(labels)
    return np.sort(distinct[is_clustered(distinct)])


def count_clusters(labels: np.ndarray) -> int:
    """Return the number of distinct `labels` other than noise."""
    return int(np.count_nonzero(is_clustered(pd.unique(labels))))


def encode_labels(names: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each label's index in the distinct `names`, or `NOISE` if it is not among them."""
    return pd.Index(names).get_indexer(labels)


def relabel_by_size(labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Renumber zero-based `labels` by descending total weight, so that the largest cluster is 0.

    Returns a new array. If `weights` is None, each row has a weight of one. Clusters of equal
    weight keep their relative order.
    """
    return np.argsort(np.argsort(-np.bincount(labels, weights), kind="stable"))[labels]
