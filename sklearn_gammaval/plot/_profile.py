"""The display of the output of `describe_clusters`."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from .._result import format_number
from .._utils._pipelines import get_last_step
from ._common import disable_math_text, get_fitted_validator, import_pyplot

_MAX_COLUMNS = 30
_MAX_CLUSTERS = 20
_CELL_INCHES = (0.85, 0.32)
_MARGIN_INCHES = (3.6, 1.1)
_COLOR_LIMIT = 2.0  # the effect size at which the colormap saturates
_WHITE_TEXT_THRESHOLD = 0.6 * _COLOR_LIMIT  # a larger effect has a dark background
_MIN_INTEGER_PERCENT_FRACTION = 0.1  # a smaller fraction gets one decimal
_MAX_NAME_LENGTH = 40


class ClusterProfileDisplay:
    """The most distinctive columns, with each cluster's value in the original units.

    Color shows the effect size relative to the whole table. Create one with `from_estimator`.

    Parameters
    ----------
    table : DataFrame
        Rows as ``describe_clusters`` gives them.
    sizes : mapping from label to float
        The size of each cluster to draw.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The grid of values.
    figure_ : matplotlib Figure
        The figure that contains it.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_gammaval import ClusterProfileDisplay, GammaClusterValidator
    >>> X = load_wine(as_frame=True).data
    >>> validator = GammaClusterValidator(random_state=0).fit(X)
    >>> "proline" in set(ClusterProfileDisplay.from_estimator(validator, X).table["column"])
    True
    """

    def __init__(self, *, table: pd.DataFrame, sizes: Any) -> None:
        self.table = table
        self.sizes = sizes

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        n_top: int = 4,
        feature_names: ArrayLike | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw a heatmap of the most distinctive columns of the largest clusters, up to twenty.

        Parameters
        ----------
        estimator : estimator
            A fitted `GammaClusterValidator`, or a pipeline or search that ends in one. Anything
            else, such as a plain clusterer, is fitted to `X`.
        X : table
            The rows to describe, as for ``describe_clusters``. For a pipeline, the fitted table.
        n_top : int, default=4
            The number of columns for each cluster. It is reduced so that at most 30 are drawn in
            all.
        feature_names : array-like of str or None, default=None
            Names for the columns of an array or a sparse matrix.
        ax : matplotlib Axes or None, default=None
            The Axes to draw on. None creates a figure.

        Returns
        -------
        ClusterProfileDisplay
            Already drawn.
        """
        estimator = getattr(estimator, "best_estimator_", estimator)
        validator = get_fitted_validator(
            estimator, None if hasattr(get_last_step(estimator), "pmf_") else X
        )
        # In a pipeline, the validator was fitted on transformed columns, not on those of `X`.
        labels = (
            validator.labels_
            if isinstance(estimator, Pipeline) and validator.estimator is not estimator
            else None
        )
        sizes = validator.clusters_["size"].nlargest(_MAX_CLUSTERS).sort_index()
        table = validator.describe_clusters(X, labels, n_top=None, feature_names=feature_names)
        table = table[table["cluster"].isin(sizes.index)]
        rank = table[~table.duplicated(["cluster", "column"])].groupby("cluster").cumcount()
        columns_per_cluster = min(n_top, max(1, _MAX_COLUMNS // len(sizes)))
        top_features = pd.MultiIndex.from_frame(
            table.loc[rank.index[rank < columns_per_cluster], ["column", "level"]].astype(str)
        )
        is_displayed = pd.MultiIndex.from_frame(table[["column", "level"]].astype(str)).isin(
            top_features
        )
        display = cls(table=table[is_displayed], sizes=sizes).plot(ax)
        if len(sizes) < validator.n_labels_:
            title = f"The {len(sizes)} largest of {validator.n_labels_:,} clusters"
            display.ax_.set_title(title, loc="left", fontsize="medium")
        return display

    def plot(self, ax: Any = None) -> Self:
        """Draw a heatmap of each cluster's value in each column, colored by effect size.

        Parameters
        ----------
        ax : matplotlib Axes or None, default=None
            The Axes to draw on. None creates a figure.

        Returns
        -------
        self
            The display.
        """
        sizes = dict(self.sizes)
        table = self.table
        names = [
            str(name) if pd.isna(level) else f"{name}: {level}"
            for name, level in zip(table["column"], table["level"], strict=True)
        ]
        grid = table.assign(name=names).pivot(
            index="name", columns="cluster", values=["effect", "value"]
        )
        effects, values = (
            grid[each].reindex(columns=list(sizes)).astype(float) for each in ("effect", "value")
        )
        # Columns are grouped by the cluster in which their effect is largest.
        order = np.lexsort(
            [-effects.max(axis=1), effects.fillna(-np.inf).to_numpy().argmax(axis=1)]
        )
        effects = effects.iloc[order]
        values = values.iloc[order]
        feature_table = (
            table.assign(name=names).drop_duplicates("name").set_index("name").loc[effects.index]
        )
        is_log_ratio = table.attrs.get("is_log_ratio", False)

        if ax is None:
            size = np.multiply(_CELL_INCHES, (len(sizes) + 1, len(effects))) + _MARGIN_INCHES
            _, ax = import_pyplot().subplots(figsize=size, layout="constrained")
        color_values = np.column_stack([effects, np.zeros(len(effects))])
        image = ax.imshow(
            color_values, cmap="RdBu_r", vmin=-_COLOR_LIMIT, vmax=_COLOR_LIMIT, aspect="auto"
        )
        for (i, j), value in np.ndenumerate(np.column_stack([values, feature_table["overall"]])):
            is_fraction = is_log_ratio or pd.notna(feature_table["level"].iloc[i])
            color = "white" if abs(color_values[i, j]) > _WHITE_TEXT_THRESHOLD else "black"
            ax.text(
                j,
                i,
                _format_value(value, is_fraction),
                ha="center",
                va="center",
                color=color,
                fontsize="small",
            )
        headings = [f"Cluster {label}\n{size:,.6g} rows" for label, size in sizes.items()]
        ax.set_xticks(range(len(sizes) + 1), [*headings, "All\nrows"], fontsize="small")
        ax.set_yticks(
            range(len(effects)), [_truncate_name(name) for name in effects.index], fontsize="small"
        )
        disable_math_text(*ax.get_xticklabels(), *ax.get_yticklabels())
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
        ax.spines[:].set_visible(False)
        colorbar_label = "log2 ratio to all rows" if is_log_ratio else "Deviations from all rows"
        ax.figure.colorbar(
            image, ax=ax, label=colorbar_label, extend="both", aspect=30
        ).outline.set_visible(False)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


def _truncate_name(name: str) -> str:
    """Truncate `name` to `_MAX_NAME_LENGTH` characters, including an ellipsis."""
    return name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 1] + "…"


def _format_value(value: float, is_fraction: bool) -> str:
    """Format a heatmap value, as a percentage if `is_fraction`. NaN gives an empty string."""
    if np.isnan(value):
        return ""
    if not is_fraction:
        return format_number(value)
    decimals = 0 if value >= _MIN_INTEGER_PERCENT_FRACTION or value == 0 else 1
    return f"{100 * value:.{decimals}f}%"
