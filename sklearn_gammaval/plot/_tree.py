"""The display of how clusters split as k increases."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, Self

import numpy as np

from .._result import format_probability
from .._utils._labels import encode_labels, get_cluster_labels
from ._colors import assign_color_indices, compute_contingency_table, get_colors
from ._common import (
    BLUE,
    GRAY,
    check_k_values,
    get_display_labels,
    get_fitted_validator,
    import_pyplot,
)

_WIDTH_INCHES = 7.5
_LEVEL_INCHES = 0.55
_MARGIN_INCHES = 0.9
_BAR_HEIGHT = 0.42
_SPACING_FRACTION = 0.1  # of a level's width, between its clusters
_MIN_LABELED_FRACTION = 0.06  # a narrower bar is too small for its size label
_PROBABILITY_AXES_BOUNDS = (1.04, 0, 0.2, 1)  # in the axes coordinates of the tree
_PROBABILITY_X_LIMIT_FACTOR = 1.45  # times the longest bar, so that its label fits
_FLOW_CURVE_POINTS = 20


class ClusterTreeDisplay:
    """How the clusters split as k increases, with the probability of each k beside its level.

    Each bar is a cluster, with a width proportional to its size. Bands between levels show the rows
    that two clusters have in common. Create one with `from_estimator`.

    Parameters
    ----------
    labels : mapping from int to ndarray of shape (n_samples,)
        The cluster of each row, for each k to draw.
    probabilities : mapping from int to float
        The probability of each of those k.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The tree.
    probability_ax_ : matplotlib Axes
        The probabilities.
    figure_ : matplotlib Figure
        The figure that contains them.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_gammaval import ClusterTreeDisplay, GammaClusterValidator
    >>> validator = GammaClusterValidator(random_state=0).fit(load_wine().data)
    >>> list(ClusterTreeDisplay.from_estimator(validator, k_values=range(1, 5)).labels)
    [1, 2, 3, 4]
    """

    def __init__(
        self, *, labels: Mapping[int, np.ndarray], probabilities: Mapping[int, float]
    ) -> None:
        self.labels = labels
        self.probabilities = probabilities

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any = None, *, k_values: Iterable[int] | None = None, ax: Any = None
    ) -> Self:
        """Draw a validator's partitions as a tree.

        Parameters
        ----------
        estimator : estimator
            A `GammaClusterValidator`, or a pipeline or fitted search that ends in one. With `X`,
            any clusterer is accepted.
        X : table or None, default=None
            If given, a clone is fitted to it. A fitted validator needs none.
        k_values : iterable of int or None, default=None
            The k, from ``k_values_``, of partitions to draw, which need not nest. None draws the
            levels of ``hierarchy_``.
        ax : matplotlib Axes or None, default=None
            The Axes to draw on. None creates a figure.

        Returns
        -------
        ClusterTreeDisplay
            Already drawn.
        """
        validator = get_fitted_validator(estimator, X)
        if k_values is None:
            labels = {
                k: encode_labels(get_cluster_labels(level.to_numpy()), level.to_numpy())
                for k, level in validator.hierarchy_.items()
            }
        else:
            sorted_k_values = sorted(check_k_values(k_values, validator))
            labels = {k: get_display_labels(validator, k) for k in sorted_k_values}
        return cls(labels=labels, probabilities={k: validator.credibility(k) for k in labels}).plot(
            ax
        )

    def plot(self, ax: Any = None) -> Self:
        """Draw a level of cluster bars for each k, with bands for the rows that they share.

        Parameters
        ----------
        ax : matplotlib Axes or None, default=None
            The Axes to draw on. None creates a figure.

        Returns
        -------
        self
            The display.
        """
        sorted_k_values = sorted(self.labels)
        if ax is None:
            size = _WIDTH_INCHES, _MARGIN_INCHES + _LEVEL_INCHES * len(sorted_k_values)
            _, ax = import_pyplot().subplots(figsize=size, layout="constrained")
        mode = max(sorted_k_values, key=self.probabilities.__getitem__)
        color_indices = assign_color_indices(self.labels, mode)
        n_rows = len(self.labels[mode])
        sizes = {
            k: np.bincount(each[each >= 0], minlength=len(color_indices[k]))
            for k, each in self.labels.items()
        }
        row_width = (1 - _SPACING_FRACTION) / n_rows
        left_edges = {
            sorted_k_values[0]: _compute_left_edges(
                row_width * sizes[sorted_k_values[0]], np.arange(len(sizes[sorted_k_values[0]]))
            )
        }
        for level, (upper, lower) in enumerate(pairwise(sorted_k_values)):
            flows = compute_contingency_table(self.labels[upper], self.labels[lower])
            # Ordering clusters by the barycenter of their parents reduces crossings.
            barycenters = (
                (left_edges[upper] + row_width * sizes[upper] / 2)
                @ flows
                / np.maximum(flows.sum(axis=0), 1)
            )
            left_edges[lower] = _compute_left_edges(row_width * sizes[lower], barycenters)
            _draw_flows(
                ax,
                level,
                row_width * flows,
                left_edges[upper],
                left_edges[lower],
                get_colors(color_indices[lower]),
            )
        for level, k in enumerate(sorted_k_values):
            bars = ax.barh(
                level,
                row_width * sizes[k],
                _BAR_HEIGHT,
                left_edges[k],
                color=get_colors(color_indices[k]),
            )
            size_labels = [
                f"{size:,}" if size >= _MIN_LABELED_FRACTION * n_rows else "" for size in sizes[k]
            ]
            ax.bar_label(
                bars,
                size_labels,
                label_type="center",
                color="white",
                fontsize="small",
                weight="bold",
            )
        ax.set_yticks(range(len(sorted_k_values)), [f"k = {k}" for k in sorted_k_values])
        ax.set(xlim=(0, 1), ylim=(len(sorted_k_values) - 0.5, -0.5), xticks=[])
        ax.set_title("Clusters, and their rows", loc="left", fontsize="medium")
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)

        probability_ax = ax.inset_axes(_PROBABILITY_AXES_BOUNDS)
        probabilities = [self.probabilities[k] for k in sorted_k_values]
        colors = [BLUE if k == mode else GRAY for k in sorted_k_values]
        bars = probability_ax.barh(
            range(len(sorted_k_values)), probabilities, _BAR_HEIGHT, color=colors
        )
        probability_ax.bar_label(
            bars, map(format_probability, probabilities), padding=3, fontsize="small"
        )
        probability_ax.set(
            xlim=(0, _PROBABILITY_X_LIMIT_FACTOR * max(probabilities) or 1),
            ylim=ax.get_ylim(),
            xticks=[],
            yticks=[],
        )
        probability_ax.set_title("Probability of k", loc="left", fontsize="medium")
        probability_ax.spines[["top", "right", "bottom"]].set_visible(False)
        self.ax_ = ax
        self.probability_ax_ = probability_ax
        self.figure_ = ax.figure
        return self


def _compute_left_edges(widths: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the left edge of each bar, when the bars are laid out by ascending `keys`.

    The gaps total `_SPACING_FRACTION`. All arrays have shape (n_clusters,), in the input order.
    """
    order = np.argsort(keys, kind="stable")
    spacing = _SPACING_FRACTION / len(widths)
    left_edges = np.empty(len(widths))
    left_edges[order] = np.cumsum(widths[order] + spacing) - widths[order] - spacing / 2
    return left_edges


def _draw_flows(
    ax: Any,
    level: int,
    widths: np.ndarray,
    upper_edges: np.ndarray,
    lower_edges: np.ndarray,
    colors: np.ndarray,
) -> None:
    """Draw a band for each pair of overlapping clusters at `level` and the level below.

    `widths`, of shape (n_upper, n_lower), holds the band widths. `upper_edges` and `lower_edges`
    are the left edges of the bars, of shapes (n_upper,) and (n_lower,). `colors` has shape
    (n_lower, 4).
    """
    t = np.linspace(0, 1, _FLOW_CURVE_POINTS)
    y = level + _BAR_HEIGHT / 2 + t * (1 - _BAR_HEIGHT)
    smoothstep = t**2 * (3 - 2 * t)
    pairs = sorted(
        np.argwhere(widths).tolist(), key=lambda pair: (upper_edges[pair[0]], lower_edges[pair[1]])
    )
    upper_edges = upper_edges.copy()
    lower_edges = lower_edges.copy()
    for upper, lower in pairs:
        left = upper_edges[upper] + smoothstep * (lower_edges[lower] - upper_edges[upper])
        width = widths[upper, lower]
        ax.fill_betweenx(y, left, left + width, color=colors[lower], alpha=0.25, linewidth=0)
        upper_edges[upper] += width
        lower_edges[lower] += width
