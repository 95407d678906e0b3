"""The display of the rows in two dimensions, colored by cluster at the most probable k."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import narwhals.stable.v1 as nw
import numpy as np
from sklearn.utils import check_array

from .._result import format_probability
from .._utils._pipelines import get_last_step
from ._colors import assign_color_indices, get_colors
from ._common import (
    GRAY,
    add_legend,
    check_k_values,
    disable_math_text,
    get_display_labels,
    get_fitted_validator,
    import_pyplot,
    make_subplots,
)

_DEFAULT_SUBPLOT_COUNT = 3
_SUBPLOT_INCHES = (3.4, 3.9)
_TOTAL_MARKER_AREA = 4000  # in square points
_MARKER_AREA_RANGE = (3, 25)
_MAX_POINTS = 20_000
_MAX_LEGEND_ENTRIES = 12
_LEGEND_COLUMNS = 3
_LEGEND_OFFSET_INCHES = 0.25  # below the axes


class PartitionDisplay:
    """The rows in two dimensions, colored by their clusters at several k.

    A cluster has the same color in every subplot. Create one with `from_estimator`.

    Parameters
    ----------
    points : ndarray of shape (n_points, 2)
        The rows to draw.
    labels : mapping from int to ndarray of shape (n_points,)
        The cluster of each point, for each k to draw. The most probable k determines the colors.
    probabilities : mapping from int to float
        The probability of each of those k.
    sizes : mapping from int to ndarray or None, default=None
        The number of rows in each cluster, for the legends. None counts the points.
    axis_names : (str, str), default=("", "")
        The names of the two axes.

    Attributes
    ----------
    ax_ : ndarray of matplotlib Axes
        One for each k.
    figure_ : matplotlib Figure
        The figure that contains them.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_gammaval import GammaClusterValidator, PartitionDisplay
    >>> validator = GammaClusterValidator(random_state=0).fit(load_wine().data)
    >>> list(PartitionDisplay.from_estimator(validator, k_values=[2, 3]).labels)
    [2, 3]
    """

    def __init__(
        self,
        *,
        points: np.ndarray,
        labels: Mapping[int, np.ndarray],
        probabilities: Mapping[int, float],
        sizes: Mapping[int, np.ndarray] | None = None,
        axis_names: Sequence[str] = ("", ""),
    ) -> None:
        self.points = points
        self.labels = labels
        self.probabilities = probabilities
        self.sizes = sizes
        self.axis_names = axis_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        *,
        coordinates: Any = None,
        k_values: Iterable[int] | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the fitted rows in two dimensions, colored by cluster, with a subplot for each k.

        The clusters are `labels_` if it has k of them, and otherwise ``labels_at(k)``.

        Parameters
        ----------
        estimator : estimator
            A `GammaClusterValidator`, or a pipeline or fitted search that ends in one. With `X`,
            any clusterer is accepted.
        X : table or None, default=None
            If given, a clone is fitted to it. A fitted validator needs none.
        coordinates : {array-like, DataFrame} of shape (n_samples, 2) or None, default=None
            The coordinates of the fitted rows, such as a UMAP embedding or two of their columns.
            At most 20,000 are drawn, as a random sample. None uses the validator's ``embedding_``.
        k_values : iterable of int or None, default=None
            The numbers of clusters to draw, from ``k_values_``. None uses that of `labels_` and the
            two most probable others.
        ax : matplotlib Axes, sequence of Axes or None, default=None
            One Axes to subdivide, or one for each k. None creates a figure.

        Returns
        -------
        PartitionDisplay
            Already drawn.
        """
        _check_not_coordinates(estimator, X)
        validator = get_fitted_validator(estimator, X)
        if k_values is None:
            ranked_k_values = validator.k_values_[np.argsort(-validator.pmf_, kind="stable")]
            fitted_k = (
                validator.n_clusters_ if validator.estimator_ is None else validator.n_labels_
            )
            displayed_k_values = list(dict.fromkeys([fitted_k, *ranked_k_values.tolist()]))[
                :_DEFAULT_SUBPLOT_COUNT
            ]
        else:
            displayed_k_values = check_k_values(k_values, validator)

        if coordinates is None:
            coordinates = validator.embedding_
            row_indices = coordinates.index.to_numpy()
            points = coordinates.to_numpy()
        else:
            points = check_array(
                coordinates, ensure_all_finite="allow-nan", input_name="coordinates"
            )
            if points.shape != (len(validator.labels_), 2):
                raise ValueError(
                    f"coordinates must have two columns for the {len(validator.labels_)} fitted "
                    f"rows, not the shape {points.shape}."
                )
            row_indices = np.sort(np.random.default_rng(0).permutation(len(points))[:_MAX_POINTS])
            points = points[row_indices]
        labels_by_k = {k: get_display_labels(validator, k) for k in displayed_k_values}
        return cls(
            points=points,
            labels={k: labels[row_indices] for k, labels in labels_by_k.items()},
            probabilities={k: validator.credibility(k) for k in displayed_k_values},
            sizes={k: np.bincount(labels[labels >= 0]) for k, labels in labels_by_k.items()},
            axis_names=_get_axis_names(coordinates),
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw a scatter plot of `points` for each k, colored by cluster.

        Parameters
        ----------
        ax : matplotlib Axes, sequence of Axes or None, default=None
            One Axes to subdivide, or one for each k. None creates a figure.

        Returns
        -------
        self
            The display.
        """
        self.ax_ = make_subplots(ax, len(self.labels), _SUBPLOT_INCHES)
        self.figure_ = self.ax_[0].figure
        area = np.clip(_TOTAL_MARKER_AREA / len(self.points), *_MARKER_AREA_RANGE)
        color_indices = assign_color_indices(
            self.labels, max(self.labels, key=self.probabilities.__getitem__)
        )
        for subplot, (k, labels) in zip(self.ax_, self.labels.items(), strict=True):
            colors = get_colors(np.append(color_indices[k], -1))
            subplot.scatter(*self.points.T, s=area, c=colors[labels.clip(-1)], linewidths=0)
            title = f"k = {k}, probability {format_probability(self.probabilities[k])}"
            subplot.set_title(title, loc="left", fontsize="medium")
            disable_math_text(
                subplot.set_xlabel(self.axis_names[0]), subplot.set_ylabel(self.axis_names[1])
            )
            subplot.set(xticks=[], yticks=[])
            subplot.spines[:].set_color(GRAY)
            sizes = self.sizes[k] if self.sizes else np.bincount(labels[labels >= 0])
            _add_size_legend(subplot, colors, sizes, has_noise=bool((labels < 0).any()))
        return self


def _get_axis_names(coordinates: Any) -> list[str]:
    """Return the column names of `coordinates`, or default names if it is not a DataFrame."""
    frame = nw.from_native(coordinates, eager_only=True, pass_through=True)
    return (
        list(map(str, frame.columns)) if isinstance(frame, nw.DataFrame) else ["Axis 1", "Axis 2"]
    )


def _add_size_legend(
    subplot: Any, colors: np.ndarray, sizes: np.ndarray, *, has_noise: bool
) -> None:
    """Add a legend below `subplot` with the sizes of the `_MAX_LEGEND_ENTRIES` largest clusters.

    `sizes` has shape (n_clusters,). `colors` has shape (n_clusters + 1, 4), with noise last.
    """
    plt = import_pyplot()
    largest = np.sort(np.argsort(-sizes[: len(colors) - 1], kind="stable")[:_MAX_LEGEND_ENTRIES])
    texts = {label: f"{label}: {sizes[label]:,}" for label in largest} | (
        {-1: "noise"} if has_noise else {}
    )
    entries = {
        plt.Line2D([], [], marker="o", linestyle="", color=colors[label]): text
        for label, text in texts.items()
    }
    transform = plt.matplotlib.transforms.offset_copy(
        subplot.transAxes, subplot.figure, y=-_LEGEND_OFFSET_INCHES
    )
    title = "Cluster: rows" + (
        f" (the {len(largest)} largest)" if len(sizes) > len(largest) else ""
    )
    position_options = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "bbox_transform": transform,
    }
    style_options = {
        "fontsize": "small",
        "title_fontsize": "small",
        "handletextpad": 0,
        "columnspacing": 0.5,
    }
    add_legend(
        subplot, entries, title=title, ncols=_LEGEND_COLUMNS, **position_options, **style_options
    )


def _check_not_coordinates(estimator: Any, X: Any) -> None:
    """Raise ValueError if `X` appears to be 2D coordinates of the fitted rows.

    That is, `X` has shape (n_fitted_rows, 2), but `estimator` was fitted on another column count.
    """
    estimator = getattr(estimator, "best_estimator_", estimator)
    n_rows = len(getattr(get_last_step(estimator), "labels_", ()))
    if getattr(X, "shape", None) == (n_rows, 2) and getattr(estimator, "n_features_in_", 2) != 2:
        raise ValueError(
            "X has two columns, unlike the fitted table, and would trigger a refit. To draw "
            "the fitted labels on it, pass it as coordinates=X."
        )
