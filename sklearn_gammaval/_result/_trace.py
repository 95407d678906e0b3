"""The intermediate results of the trace method."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Trace:
    """The outputs of the paper's Algorithms 1 to 4 for one table.

    Attributes
    ----------
    sequence : ndarray
        Algorithm 2's sequence, which sums to one. Entry i belongs to k = i + 1, as in Table 2.
    rank : int
        The number of singular values of the image that are at least 0.1 times the largest (n_r).
    alpha : int
        The k at which `sequence` peaks (Algorithm 3).
    corrected_alpha : int
        `alpha` after Algorithm 4, at `overlap_threshold` or, if that is None, at the paper's 0.7.
    overlap : float
        The largest overlap between the densities of two columns of the image.
    correlation_determinant : float
        The determinant of the correlation matrix of those columns.
    """

    sequence: np.ndarray
    rank: int
    alpha: int
    corrected_alpha: int
    overlap: float
    correlation_determinant: float
