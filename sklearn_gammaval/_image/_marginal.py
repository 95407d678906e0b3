"""The marginal image: a kernel density estimate of each column (eqs 3-5 and 9)."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._utils._compile import compile_kernel

_NODES_PER_BANDWIDTH = 32  # keeps the binning error near 1e-4 of the peak
_GAUSSIAN_RADIUS = 6  # bandwidths, beyond which the kernel is under 2e-8 of its peak
_SILVERMAN_FACTOR = 0.9
_SILVERMAN_EXPONENT = -0.2  # of the sample size
_NORMAL_IQR = 1.34  # in standard deviations
_MAX_DENSIFIED_ENTRIES = 50_000_000


class Kernel(NamedTuple):
    """A kernel of unit bandwidth."""

    taps: np.ndarray  # the value at 0, 1, 2, ... nodes from the center
    deviation: float


def _make_tap_offsets(radius: int) -> np.ndarray:
    """Return the values from 0 to `radius` inclusive, in steps of ``1 / _NODES_PER_BANDWIDTH``."""
    return np.arange(radius * _NODES_PER_BANDWIDTH + 1) / _NODES_PER_BANDWIDTH


KERNELS = {
    "gaussian": Kernel(
        np.exp(-(_make_tap_offsets(_GAUSSIAN_RADIUS) ** 2) / 2) / np.sqrt(2 * np.pi), 1.0
    ),
    "triangular": Kernel(1 - _make_tap_offsets(1), 1 / np.sqrt(6)),  # eq. 16
}


class KernelDensityEstimate:
    """A kernel density estimate of one sample, in linear time apart from one sort.

    Values are linearly binned on a fine lattice, and only the occupied nodes are stored. Unlike on
    a dense grid, a distant outlier therefore costs neither memory nor accuracy.
    """

    def __init__(
        self, sample: np.ndarray, kernel: str = "gaussian", bandwidth: float | None = None
    ) -> None:
        """Bin a finite `sample` (n_values,). A `bandwidth` of None selects Silverman's rule."""
        self._taps, deviation = KERNELS[kernel]
        self.bandwidth = bandwidth or _compute_silverman_bandwidth(sample) / deviation
        self._origin = np.quantile(sample, 0.5, method="lower")
        self._nodes, lower_indices, fraction = self._bin_values(sample)
        weights = np.bincount(lower_indices, 1 - fraction, len(self._nodes))
        weights += np.bincount(lower_indices + 1, fraction, len(self._nodes))
        self._weights = weights / (len(sample) * self.bandwidth)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the density at each of `values`; both have shape (n_values,)."""
        nodes, lower_indices, fraction = self._bin_values(values)
        node_densities = np.zeros(len(nodes))
        _convolve_nodes(self._nodes, self._weights, self._taps, nodes, node_densities)
        return (
            node_densities[lower_indices] * (1 - fraction)
            + node_densities[lower_indices + 1] * fraction
        )

    def _bin_values(self, values: np.ndarray) -> tuple[Any, ...]:
        """Return (nodes, lower_indices, fraction), which locate `values` on the lattice.

        A value's position is its offset from the sample's median, in units of
        ``bandwidth / _NODES_PER_BANDWIDTH``. `nodes` (n_nodes,) holds the sorted, distinct integers
        on either side of each position. Value i is at ``nodes[lower_indices[i]] + fraction[i]``;
        both arrays have shape (n_values,).
        """
        # The lattice ends where float64 no longer distinguishes adjacent nodes.
        max_position = 1 / np.finfo(np.float64).eps
        with np.errstate(over="ignore"):
            positions = (values - self._origin) / self.bandwidth * _NODES_PER_BANDWIDTH
        floors, fraction = np.divmod(positions.clip(-max_position, max_position), 1)
        occupied = np.unique(floors)
        nodes = np.union1d(occupied, occupied + 1)
        return nodes, np.searchsorted(nodes, floors), fraction


@dataclass(frozen=True)
class MarginalImage:
    """Each column's density at each value, divided by its total over a training matrix."""

    densities: list[KernelDensityEstimate]
    means: np.ndarray  # each column's mean density at its training values; imputed for NaN
    mean_entry: float

    @classmethod
    def fit(cls, matrix: Any, *, by_column: bool, kernel: str, bandwidth: float | None) -> Self:
        """Return an image with a kernel density estimate fitted to each column of `matrix`.

        ``transform(matrix)`` then sums to one overall or, if `by_column`, in each column.

        NaN is ignored, and an all-NaN column is fitted as a single zero. A `bandwidth` of None
        selects Silverman's rule per column. Raises ValueError if `densify_matrix` does.

        `matrix` has shape (n_rows, n_columns).
        """
        samples = [column[~np.isnan(column)] for column in densify_matrix(matrix).T]
        samples = [sample if len(sample) else np.zeros(1) for sample in samples]
        densities = [KernelDensityEstimate(sample, kernel, bandwidth) for sample in samples]
        means = [density(sample).mean() for density, sample in zip(densities, samples, strict=True)]
        n_rows, n_columns = matrix.shape
        return cls(densities, np.array(means), 1 / (n_rows if by_column else n_rows * n_columns))

    def transform(self, matrix: Any) -> np.ndarray:
        """Return ``density(value) / means[column] * mean_entry`` for each value of `matrix`.

        The float `matrix` and the dense result have shape (n_rows, n_columns). NaN gets
        `mean_entry`, the mean of the training image. Raises ValueError if `densify_matrix` does.
        """
        matrix = densify_matrix(matrix)
        image = np.ones(matrix.shape)
        for j, column in enumerate(matrix.T):
            is_observed = ~np.isnan(column)
            image[is_observed, j] = self.densities[j](column[is_observed]) / self.means[j]
        image *= self.mean_entry
        return image


def densify_matrix(matrix: Any) -> np.ndarray:
    """Return `matrix` as an array, without copying a dense one.

    Raises ValueError if it is sparse and has more than `_MAX_DENSIFIED_ENTRIES`, zeros included.
    """
    if not sparse.issparse(matrix):
        return matrix
    if matrix.shape[0] * matrix.shape[1] > _MAX_DENSIFIED_ENTRIES:
        raise ValueError(
            f"A sparse X must be converted to a dense array, which supports at most "
            f"{_MAX_DENSIFIED_ENTRIES:,} entries, but X has shape {matrix.shape}."
        )
    return matrix.toarray()


def _compute_silverman_bandwidth(sample: np.ndarray) -> float:
    """Return Silverman's kernel standard deviation, ``0.9 * min(std, IQR / 1.34) * n ** -0.2``.

    An interquartile range (IQR) of zero is ignored, and a constant `sample` gives 1.
    """
    span = np.ptp(sample)
    if span == 0:
        return 1.0
    deviation = span * np.std((sample - sample[0]) / span, ddof=1)  # squares could overflow
    low, high = np.quantile(sample, [0.25, 0.75])
    spread = min(deviation, (high - low) / _NORMAL_IQR) or deviation
    return float(_SILVERMAN_FACTOR * spread * len(sample) ** _SILVERMAN_EXPONENT)


@compile_kernel
def _convolve_nodes(
    nodes: np.ndarray, weights: np.ndarray, taps: np.ndarray, queries: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out` the sum of ``weights * taps[abs(nodes - x)]`` for each x in `queries`.

    Both `nodes` and `queries` are sorted and integer-valued. Nodes at a distance of ``len(taps)``
    or more contribute zero.

    `nodes` and `weights` have shape (n_nodes,), and `queries` and `out` have shape (n_queries,).
    """
    first = 0
    for i in range(len(queries)):
        while first < len(nodes) and nodes[first] <= queries[i] - len(taps):
            first += 1
        node = first
        while node < len(nodes) and nodes[node] < queries[i] + len(taps):
            out[i] += weights[node] * taps[int(abs(nodes[node] - queries[i]))]
            node += 1
