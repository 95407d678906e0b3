"""Bounds on the error of a factorization."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from .._utils._arrays import compute_gram_matrix

_MAX_SINGULAR_VALUES = 5000


class ErrorBounds(NamedTuple):
    """Bounds on two norms of ``X - WH``, in the units of X."""

    nuclear_lower: float
    l1_upper: float


def compute_pinsker_bound(divergence: float) -> float:
    """Return ``sqrt(2 * divergence)``, Pinsker's upper bound on two distributions' L1 distance.

    `divergence` is their Kullback-Leibler divergence in nats.
    """
    return float(np.sqrt(2 * divergence))


def compute_singular_values(Y: Any) -> np.ndarray:
    """Return the min(Y.shape) singular values of an array or a sparse matrix, descending.

    Values within the rounding error of the Gram matrix are returned as zero. Raises ValueError if
    min(Y.shape) exceeds `_MAX_SINGULAR_VALUES`.
    """
    if min(Y.shape) > _MAX_SINGULAR_VALUES:
        raise ValueError(
            f"Singular values require min(X.shape) to be at most {_MAX_SINGULAR_VALUES}, "
            f"but X has shape {Y.shape}."
        )
    tall_matrix = (Y if Y.shape[0] >= Y.shape[1] else Y.T).astype(np.float64, copy=False)
    eigenvalues = linalg.eigvalsh(compute_gram_matrix(tall_matrix))[::-1]
    rounding_error = eigenvalues[0] * len(eigenvalues) * np.finfo(np.float64).eps
    return np.sqrt(np.where(eigenvalues > rounding_error, eigenvalues, 0))
