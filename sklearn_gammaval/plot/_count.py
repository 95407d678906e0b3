"""The display of the distribution over k."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import cycle
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from .._result import format_probability, format_range
from ._common import (
    BLUE,
    GRAY,
    ORANGE,
    add_legend,
    get_criterion_title,
    get_fitted_validator,
    import_pyplot,
    style_k_axis,
)

_FIGURE_INCHES = (7.4, 3.8)
_CURVE_POINTS = 600
_MIN_VISIBLE_PEAK_FRACTION = 0.003  # of the tallest bar
_K_MARGIN = 3  # values of k shown on each side of the visible bars
_X_PADDING = 0.7  # in units of k
_MAX_TICKS = 16
_NAMES_PER_LINE = 2
_CHOICE_STYLES = ("--", ":", "-.")
_CHOICE_COLORS = ("#276749", "#805ad5", "#c53030", "#1a202c")


class ClusterCountDisplay:
    """The probability of each k, with the gamma density and the interval.

    Create one with `from_estimator`.

    Parameters
    ----------
    k_values, pmf : ndarray
        The numbers of clusters, and the probability of each.
    gamma : frozen scipy.stats distribution
        The density to draw over the bars.
    interval : (int, int)
        The credible interval, ends included.
    confidence_level : float
        Its level, for the legend.
    choices : mapping from str to int, DataFrame or None, default=None
        Other estimates of k to mark, by name; or the table of `metrics.compare_criteria`.
    noun : str, default="clusters"
        What k counts.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    bars_ : matplotlib BarContainer
        The probabilities.
    line_ : matplotlib Line2D
        The gamma density.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_gammaval import ClusterCountDisplay, GammaClusterValidator
    >>> validator = GammaClusterValidator(random_state=0).fit(load_wine().data)
    >>> display = ClusterCountDisplay.from_estimator(validator, choices={"Cultivars": 3})
    >>> display.ax_.get_ylabel()
    'Probability'
    """

    def __init__(
        self,
        *,
        k_values: np.ndarray,
        pmf: np.ndarray,
        gamma: Any,
        interval: tuple[int, int],
        confidence_level: float,
        choices: Mapping[str, int] | pd.DataFrame | None = None,
        noun: str = "clusters",
    ) -> None:
        self.k_values = k_values
        self.pmf = pmf
        self.gamma = gamma
        self.interval = interval
        self.confidence_level = confidence_level
        self.choices = choices
        self.noun = noun

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        *,
        confidence_level: float | None = None,
        choices: Mapping[str, int] | pd.DataFrame | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw a validator's probability of each k, with its gamma density and interval.

        Parameters
        ----------
        estimator : estimator
            A `GammaClusterValidator`, or a pipeline or fitted search that ends in one. With `X`,
            any clusterer is accepted.
        X : table or None, default=None
            If given, a clone is fitted to it. A fitted validator needs none.
        confidence_level : float or None, default=None
            The interval's level. None uses the validator's parameter.
        choices : mapping from str to int, DataFrame or None, default=None
            Other estimates of k to mark, by name; or the table of `metrics.compare_criteria`.
        ax : matplotlib Axes or None, default=None
            The Axes to draw on. None creates a figure.

        Returns
        -------
        ClusterCountDisplay
        """
        validator = get_fitted_validator(estimator, X)
        return cls(
            k_values=validator.k_values_,
            pmf=validator.pmf_,
            gamma=validator.gamma_,
            interval=validator.predict_interval(confidence_level=confidence_level),
            confidence_level=confidence_level or validator.confidence_level,
            choices=choices,
            noun="components" if hasattr(validator, "component_stability_") else "clusters",
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw a bar for each k's probability, the gamma density, the interval and `choices`.

        Parameters
        ----------
        ax : matplotlib Axes or None, default=None
            The Axes to draw on. None creates a figure.

        Returns
        -------
        self
            The display.
        """
        plt = import_pyplot()
        names_by_k = _group_names_by_k(self.choices)
        if ax is None:
            _, ax = plt.subplots(figsize=_FIGURE_INCHES, layout="constrained")
        k = np.asarray(self.k_values)
        pmf = np.asarray(self.pmf)
        low, high = self.interval
        visible_k_values = [*k[pmf >= _MIN_VISIBLE_PEAK_FRACTION * pmf.max()], low, high]
        left = min([max(min(visible_k_values) - _K_MARGIN, k[0]), *names_by_k]) - _X_PADDING
        right = max([min(max(visible_k_values) + _K_MARGIN, k[-1]), *names_by_k]) + _X_PADDING

        interval_span = ax.axvspan(low - 0.5, high + 0.5, color=BLUE, alpha=0.1, linewidth=0)
        self.bars_ = ax.bar(k, pmf, color=np.where((low <= k) & (k <= high), BLUE, GRAY))
        x = np.linspace(left, right, _CURVE_POINTS)
        (self.line_,) = ax.plot(x, self.gamma.pdf(x), color=ORANGE, linewidth=2)
        legend = {
            interval_span: f"{100 * self.confidence_level:g}% interval: {format_range(low, high)}",
            self.line_: "Gamma density",
        }
        line_styles = zip(cycle(_CHOICE_STYLES), cycle(_CHOICE_COLORS))
        for (chosen_k, names), (style, color) in zip(
            sorted(names_by_k.items()), line_styles, strict=False
        ):
            legend[ax.axvline(chosen_k, linestyle=style, color=color)] = (
                f"{_wrap_names(names)}: {chosen_k}"
            )

        mode = k[pmf.argmax()]
        single_text = "No clusters" if self.noun == "clusters" else "Just one"
        mode_text = single_text if mode == 1 else f"{mode} {self.noun}"
        ax.set_title(f"{mode_text}, with probability {format_probability(pmf.max())}", loc="left")
        ax.set(xlim=(left, right), ylabel="Probability")
        style_k_axis(ax, _MAX_TICKS, self.noun)
        add_legend(ax, legend, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


def _group_names_by_k(choices: Any) -> dict[int, list[str]]:
    """Validate `choices`, and return a dict from each k to the names that chose it.

    None gives an empty dict. A table of `compare_criteria` gives the titles of its criteria other
    than "gamma".
    """
    if isinstance(choices, pd.DataFrame):
        chosen = choices[choices["chosen"] & (choices["criterion"] != "gamma")]
        choices = dict(zip(map(get_criterion_title, chosen["criterion"]), chosen["k"], strict=True))
    elif not (choices is None or hasattr(choices, "items")):
        raise TypeError(f"choices must map names to numbers of clusters, not {choices!r}.")
    names_by_k = defaultdict(list)
    for name, k in () if choices is None else choices.items():
        names_by_k[int(check_scalar(k, f"choices[{name!r}]", Integral, min_val=1))].append(
            str(name)
        )
    return names_by_k


def _wrap_names(names: list[str]) -> str:
    """Join `names` with commas, with `_NAMES_PER_LINE` on each line."""
    starts = range(0, len(names), _NAMES_PER_LINE)
    return ",\n".join(", ".join(names[i : i + _NAMES_PER_LINE]) for i in starts)
