"""Helpers for the displays: validator lookup, axes creation and styling."""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._utils._labels import encode_labels, get_cluster_labels
from .._utils._pipelines import get_last_step
from .._validator import GammaClusterValidator

BLUE = "#2b6cb0"
ORANGE = "#dd6b20"
GRAY = "#a0aec0"

_SUBPLOT_INCHES = (3.0, 2.6)
_SUBPLOTS_PER_ROW = 4
_CRITERION_TITLES = {
    "gamma": "Probability of k",
    "silhouette": "Silhouette",
    "calinski_harabasz": "Calinski-Harabasz",
    "davies_bouldin": "Davies-Bouldin",
    "dunn": "Dunn",
    "gap": "Gap",
    "bic": "Mixture BIC",
}


def import_pyplot() -> Any:
    """Return `matplotlib.pyplot`, or raise ImportError if matplotlib is not installed.

    The import is deferred until something is drawn, because it is slow and optional.
    """
    try:
        import matplotlib.pyplot
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib. Install the plot extra, sklearn-gammaval[plot]."
        ) from error
    return matplotlib.pyplot


def get_fitted_validator(estimator: Any, X: Any) -> GammaClusterValidator:
    """Return the validator in a fitted `estimator` or, given `X`, in a clone fitted to `X`.

    A search is replaced by its `best_estimator_`. With `X`, any other clusterer is wrapped in a new
    validator that keeps its k. Without `X`, raises TypeError if there is no validator, and
    NotFittedError if it is not fitted.
    """
    estimator = getattr(estimator, "best_estimator_", estimator)
    has_validator = isinstance(get_last_step(estimator), GammaClusterValidator)
    if X is not None:
        if has_validator:
            return get_last_step(clone(estimator).fit(X))
        return GammaClusterValidator(estimator, select_k=False, random_state=0).fit(X)
    if not has_validator:
        raise TypeError(
            "Without X, the estimator must be a fitted GammaClusterValidator, or a pipeline or "
            f"search that ends in one, not {type(estimator).__name__}."
        )
    check_is_fitted(
        get_last_step(estimator), msg="%(name)s is not fitted. Fit it first, or pass X."
    )
    return get_last_step(estimator)


def check_k_values(k_values: Iterable[int], validator: GammaClusterValidator) -> list[int]:
    """Return the distinct `k_values` as ints, in order of first occurrence.

    Raises ValueError if `k_values` is empty, or if one is outside `validator.k_values_`.
    """
    low, high = validator.k_values_[[0, -1]]
    checked_k_values = [
        int(check_scalar(k, "Each of k_values", Integral, min_val=low, max_val=high))
        for k in k_values
    ]
    if not checked_k_values:
        raise ValueError("k_values must not be empty.")
    return list(dict.fromkeys(checked_k_values))


def get_display_labels(validator: GammaClusterValidator, k: int) -> np.ndarray:
    """Return `labels_` if it has `k` clusters, else `labels_at(k)`, of shape (n_samples,).

    A wrapped clusterer's labels are renumbered from zero, with -1 for noise.
    """
    if validator.estimator_ is None or k != validator.n_labels_:
        return validator.labels_at(k)
    return encode_labels(get_cluster_labels(validator.labels_), validator.labels_)


def make_subplots(
    ax: Any, subplot_count: int, inches: tuple[float, float] = _SUBPLOT_INCHES
) -> np.ndarray:
    """Return an array of Axes, of shape (subplot_count,).

    `ax` is a sequence of that many Axes, one Axes to subdivide, or None to create a figure in which
    each subplot has the size `inches`. A subdivided Axes is turned off. Raises ValueError for a
    sequence of another length.
    """
    plt = import_pyplot()
    n_rows = math.ceil(subplot_count / _SUBPLOTS_PER_ROW)
    n_columns = math.ceil(subplot_count / n_rows)
    if ax is None:
        size = np.multiply(inches, (n_columns, n_rows))
        figure = plt.figure(figsize=size, layout="constrained")
        grid = figure.add_gridspec(n_rows, n_columns)
    elif np.size(ax) == subplot_count:
        return np.ravel(ax)
    elif np.ndim(ax) == 0:
        ax.set_axis_off()
        figure = ax.figure
        subplot_spec = ax.get_subplotspec()
        bbox = ax.get_position()
        if subplot_spec is None:  # as for axes made by `add_axes` or `inset_axes`
            edges = {"left": bbox.x0, "right": bbox.x1, "bottom": bbox.y0, "top": bbox.y1}
            grid = figure.add_gridspec(n_rows, n_columns, **edges)
        else:
            grid = subplot_spec.subgridspec(n_rows, n_columns)
    else:
        raise ValueError(f"ax must be one Axes or {subplot_count} of them, not {np.size(ax)}.")
    return np.array([figure.add_subplot(grid[i]) for i in range(subplot_count)])


def style_k_axis(ax: Any, max_ticks: int | str = "auto", noun: str = "clusters") -> None:
    """Label the x-axis "Number of `noun`, k", and hide the top and right spines.

    Ticks are integers, with at most `max_ticks` intervals between them.
    """
    ax.set_xlabel(f"Number of {noun}, k")
    ax.xaxis.set_major_locator(
        import_pyplot().MaxNLocator(max_ticks, integer=True, steps=[1, 2, 5, 10])
    )
    ax.spines[["top", "right"]].set_visible(False)


def get_criterion_title(name: Any) -> str:
    """Return the display name of a criterion, or `name` as a string if it is unknown."""
    return _CRITERION_TITLES.get(name, str(name))


def add_legend(parent: Any, labels: dict[Any, str], **options: Any) -> Any:
    """Add a legend to the Axes or Figure `parent`, and return it.

    `labels` maps artists to literal text. `options` are passed to ``parent.legend``.
    """
    # Filled in afterwards, because some versions of matplotlib drop labels that start with "_".
    legend = parent.legend(list(labels), ["."] * len(labels), edgecolor="none", **options)
    for text, label in zip(legend.get_texts(), labels.values(), strict=True):
        text.set_text(label)
    disable_math_text(*legend.get_texts())
    return legend


def disable_math_text(*texts: Any) -> None:
    """Disable mathtext and TeX on the Text artists, so that dollar signs are drawn literally."""
    for text in texts:
        text.set(parse_math=False, usetex=False)
