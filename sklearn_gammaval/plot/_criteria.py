"""The display of the output of `compare_criteria`."""

from typing import Any, Self

import pandas as pd

from ..metrics import compare_criteria
from ._common import (
    BLUE,
    ORANGE,
    disable_math_text,
    get_criterion_title,
    import_pyplot,
    make_subplots,
    style_k_axis,
)


class CriteriaDisplay:
    """A subplot for each criterion, with its values over k and its chosen k.

    The subplot of ``"gamma"`` shows the probability of every k, including the other choices.

    Parameters
    ----------
    table : DataFrame
        The result of `metrics.compare_criteria`.

    Attributes
    ----------
    ax_ : ndarray of matplotlib Axes
        One for each criterion.
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_gammaval import CriteriaDisplay
    >>> criteria = ["gamma", "silhouette"]
    >>> len(CriteriaDisplay.from_estimator(KMeans(), load_wine().data, criteria=criteria).ax_)
    2
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, *, ax: Any = None, **options: Any) -> Self:
        """Compare the criteria on `X`, and draw them.

        Parameters
        ----------
        estimator : clusterer, Pipeline, GammaClusterValidator or None
            The clusterer to fit at each k.
        X : table
            Always needed, because a fitted validator does not store the classical criteria.
        ax : matplotlib Axes, sequence of Axes or None, default=None
            One Axes to subdivide, or one for each criterion. None creates a figure.
        **options : dict
            Passed to `metrics.compare_criteria`.

        Returns
        -------
        CriteriaDisplay
        """
        import_pyplot()  # raise ImportError before the slow comparison
        return cls(compare_criteria(X, estimator, **options)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw a subplot for each criterion, with its values over k and its chosen k marked.

        Parameters
        ----------
        ax : matplotlib Axes, sequence of Axes or None, default=None
            One Axes to subdivide, or one for each criterion. None creates a figure.

        Returns
        -------
        self
            The display.
        """
        curves = self.table.groupby("criterion", sort=False)
        self.ax_ = make_subplots(ax, len(curves))
        self.figure_ = self.ax_[0].figure
        for subplot, (name, curve) in zip(self.ax_, curves, strict=True):
            choice = curve[curve["chosen"]]
            subplot.plot(curve["k"], curve["value"], ".-", color=BLUE)
            subplot.plot(choice["k"], choice["value"], "o", color=ORANGE, markersize=8)
            choice_lines = [f"chooses k = {k}" for k in choice["k"]]
            title = "\n".join([get_criterion_title(name), *(choice_lines or ["no choice"])])
            disable_math_text(subplot.set_title(title, loc="left", fontsize="medium"))
            subplot.set_xlim(self.table["k"].min() - 0.5, self.table["k"].max() + 0.5)
            style_k_axis(subplot)
        return self
