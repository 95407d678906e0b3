"""The adjusted Rand index between many partitions at once."""

import numpy as np

from .._utils._compile import compile_kernel

_MIN_DENOMINATOR = 1e-12  # below this, both partitions are trivial and equal, and the ARI is one


def compute_pairwise_ari(
    partitions: np.ndarray, weights: np.ndarray, first: int | None = None
) -> np.ndarray:
    """Return the adjusted Rand index of each of the `first` leading partitions with every one.

    `partitions` has the shape (..., n_partitions, n_items) and holds zero-based labels that fit in
    int16. `weights` is the row count of each item, and a `first` of None selects all partitions.
    Leading axes are batch axes: partitions are compared only within a batch. The result has shape
    (..., first or n_partitions, n_partitions).
    """
    *batch_shape, n_partitions, n_items = partitions.shape
    labels = np.ascontiguousarray(partitions, np.int16).reshape(-1, n_partitions, n_items)
    first = first or n_partitions
    joint_pairs = np.zeros((len(labels), first, n_partitions))
    marginal_pairs = np.zeros((len(labels), n_partitions))
    cluster_counts = labels.max(axis=2).astype(np.intp) + 1
    table = np.zeros(cluster_counts[:, :first].max() * cluster_counts.max())
    _count_pairs(labels, cluster_counts, weights, table, joint_pairs, marginal_pairs)
    total = weights.sum()
    joint_pairs, marginal_pairs = (
        (pairs - total) / (total * (total - 1)) for pairs in (joint_pairs, marginal_pairs)
    )
    row_pairs, column_pairs = marginal_pairs[:, :first, None], marginal_pairs[:, None]
    denominator = (row_pairs + column_pairs) / 2 - row_pairs * column_pairs
    ari = np.divide(
        joint_pairs - row_pairs * column_pairs,
        denominator,
        out=np.ones_like(denominator),
        where=denominator > _MIN_DENOMINATOR,
    )
    return ari.reshape(*batch_shape, first, n_partitions)


@compile_kernel
def _count_pairs(
    labels: np.ndarray,
    cluster_counts: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    joint_pairs: np.ndarray,
    marginal_pairs: np.ndarray,
) -> None:
    """Write the number of ordered row pairs that share a cluster, self-pairs included.

    `joint_pairs` (n_batches, first, n_partitions) receives it for two partitions jointly: the sum
    of their contingency table's squared entries. `marginal_pairs` receives it for one partition:
    the sum of its squared cluster sizes. `weights` is the row count of each item.

    `labels` is (n_batches, n_partitions, n_items), and `table` is a flat, zeroed scratch array.
    `cluster_counts` and `marginal_pairs` are (n_batches, n_partitions).
    """
    first = joint_pairs.shape[1]
    for batch in range(len(labels)):
        for q in range(labels.shape[1]):
            for index in range(min(q, first) + 1):
                is_marginal = index == min(q, first)
                p, stride = (q, 0) if is_marginal else (index, cluster_counts[batch, q])
                for i in range(len(weights)):
                    table_index = np.uintp(labels[batch, p, i] * stride + labels[batch, q, i])
                    table[table_index] += weights[i]
                square_sum = 0.0
                table_size = (cluster_counts[batch, p] - 1) * stride + cluster_counts[batch, q]
                for entry in range(table_size):
                    square_sum += table[entry] * table[entry]
                    table[entry] = 0.0
                if is_marginal:
                    marginal_pairs[batch, q] = square_sum
                if p < first:
                    joint_pairs[batch, p, q] = square_sum
                if q < first:
                    joint_pairs[batch, q, p] = square_sum
