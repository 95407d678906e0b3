"""The summary of a fitted validator, as plain text and as HTML."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ._posterior import CountedUnit, Posterior

_MAX_ALTERNATIVES = 3
_MIN_REPORTED_FRACTION = 0.01
_MAX_LISTED_COLUMNS = 4
_MAX_LISTED_DROPPED_COLUMNS = 50
_MAX_LISTED_CLUSTERS = 12
_WEAK_EVIDENCE_THRESHOLD = 0.5  # a mode with less probability is more likely wrong than right
_CONTINUUM_THRESHOLD = 0.2  # on P(k = 1)
_STABILITY_GRADES = ((0.85, "solid"), (0.65, "fairly solid"), (0.0, "doubtful"))
_MIN_RECOMMENDED_ARI = 0.7  # in expected adjusted Rand index
_MIN_ARI_IMPROVEMENT = 0.25  # over the wrapped clusterer
_ROUNDS_TO_ZERO_PERCENT = 0.005
_ROUNDS_TO_HUNDRED_PERCENT = 0.995


class Summary(str):
    """A string with an HTML representation for notebooks."""

    html = ""

    def _repr_html_(self) -> str:
        """Return the HTML that IPython displays."""
        return self.html

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Print the text in IPython without quotes or escapes."""
        printer.text(self)


class ClustererScores(NamedTuple):
    """A wrapped clusterer's name, its `agreement_`, and expected adjusted Rand indices.

    `score` is the index of `labels_`, and `method_score` that of ``labels_at(n_clusters_)``.
    """

    name: str
    agreement: float
    score: float
    method_score: float  # of the method's own partition


def format_probability(probability: float) -> str:
    """Format a probability as an integer percentage, with "<1%" and ">99%" for 0% and 100%."""
    if probability >= _ROUNDS_TO_HUNDRED_PERCENT:
        return ">99%"
    return "<1%" if probability <= _ROUNDS_TO_ZERO_PERCENT else f"{probability:.0%}"


def format_range(low: int, high: int) -> str:
    """Format an inclusive range, as a single number if `low` equals `high`."""
    return str(low) if low == high else f"{low} to {high}"


def make_summary(
    posterior: Posterior,
    level: float,
    clusters: pd.DataFrame,
    clusterer_scores: ClustererScores | None,
    columns: dict[Any, str],
    dropped_names: Collection[Any],
    notes: Iterable[str],
) -> Summary:
    """Build the output of `GammaClusterValidator.summary`.

    `level` is the confidence level, `clusters` and `columns` are the validator's `clusters_` and
    `columns_`, and `notes` is `Result.notes`. `clusterer_scores` is None without a wrapped
    clusterer. `dropped_names` are the keys of `columns` that were dropped.
    """
    mode = posterior.mode
    unit = posterior.unit
    suffix = ", that is, no clusters" if (mode, unit) == (1, CountedUnit.CLUSTERS) else ""
    probability = format_probability(posterior.pmf.max())
    data_probability = format_probability(
        posterior.unrestricted_posterior.compute_probability(mode)
    )
    headline = f"{unit.value.title()}: {mode}{suffix} (probability {probability})"
    is_prior_influential = (
        data_probability != probability or posterior.unrestricted_posterior.mode != mode
    )
    if is_prior_influential:
        headline = (
            f"{unit.value.title()}: {mode} under your prior and range "
            f"(probability {data_probability} from the data alone)"
        )
    listed = clusters.head(_MAX_LISTED_CLUSTERS if len(clusters) > 1 else 0)
    rows = [_describe_cluster(row, unit) for row in listed.itertuples()]
    unlisted = clusters.iloc[_MAX_LISTED_CLUSTERS:]
    lines = [_describe_unlisted_clusters(unlisted)] if len(unlisted) else []
    if (outlier_fraction := 1 - clusters["share"].sum()) >= _MIN_REPORTED_FRACTION:
        lines.append(f"In no cluster: {outlier_fraction:.0%} of the rows")
    lines += (
        [_describe_unrestricted_posterior(posterior.unrestricted_posterior)]
        if is_prior_influential
        else []
    )
    lines += _describe_uncertainty(posterior, level)
    if clusterer_scores:
        lines += _describe_clusterer(clusterer_scores, len(clusters), posterior)
    elif len(clusters) != mode:
        lines.append(f"Labels: the rows fall in only {len(clusters)} of the clusters")
    lines += _describe_table(columns, dropped_names, list(notes))

    summary = Summary("\n".join([headline, *("  {}: {}, {}".format(*row) for row in rows), *lines]))
    html_rows = (
        "".join(f'<td style="text-align:left">{escape(cell)}</td>' for cell in row) for row in rows
    )
    # The CSS classes prevent MathJax from parsing dollar signs in column names.
    summary.html = (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(headline)}</strong></p>'
        f"<table>{''.join(f'<tr>{each}</tr>' for each in html_rows)}</table>"
        f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul></div>"
    ).replace("$", "<span>$</span>")
    return summary


def _describe_cluster(row: Any, unit: CountedUnit) -> tuple[str, str, str]:
    """Return the name, size and stability texts for one row of `clusters_`.

    For example, ("Cluster 0", "50 rows (33%)", "solid (stability 0.98)").
    """
    size = f"{_format_size(row.size)} rows ({row.share:.0%})"
    stability = f"{_get_stability_grade(row.stability)} (stability {row.stability:.2f})"
    if unit is CountedUnit.COMPONENTS:
        return f"Component {row.Index}", f"leads in {size}", stability
    return f"Cluster {row.Index}", size, stability


def _describe_unlisted_clusters(clusters: pd.DataFrame) -> str:
    """Return one line with the count, the size range and the stability grades of `clusters`."""
    sizes = " to ".join(map(_format_size, clusters["size"].agg(["min", "max"]).unique()))
    grade_counts = Counter(map(_get_stability_grade, sorted(clusters["stability"], reverse=True)))
    grades = ", ".join(f"{count:,} {grade}" for grade, count in grade_counts.items())
    return f"and {len(clusters):,} more, of {sizes} rows: {grades}"


def _format_size(size: float) -> str:
    """Format a cluster's total row weight, with two decimals unless it is an integer."""
    return f"{size:,.{2 if size % 1 else 0}f}"


def _get_stability_grade(stability: float) -> str:
    """Return the wording in `_STABILITY_GRADES` for `stability`, from 0 to 1."""
    return next(grade for threshold, grade in _STABILITY_GRADES if stability >= threshold)


def _describe_unrestricted_posterior(posterior: Posterior) -> str:
    """Return the line that reports the mode without the user's prior and range."""
    suffix = (
        ", that is, no clusters"
        if (posterior.mode, posterior.unit) == (1, CountedUnit.CLUSTERS)
        else ""
    )
    probability = format_probability(posterior.pmf.max())
    k_range = format_range(*posterior.k_values[[0, -1]])
    return (
        f"The data alone: {posterior.mode}{suffix} (probability {probability}; "
        f"searched {k_range}). The figures below include your prior."
    )


def _describe_uncertainty(posterior: Posterior, level: float) -> Iterator[str]:
    """Yield summary lines: the credible interval, the next most probable k, and any warnings.

    The warnings are the posterior's own, one if P(mode) < `_WEAK_EVIDENCE_THRESHOLD` and, when
    counting clusters, one if k = 1 is the mode or reaches `_CONTINUUM_THRESHOLD` without the user's
    prior and range.
    """
    mode, *alternative_k_values = posterior.rank_k_values()[: _MAX_ALTERNATIVES + 1]
    low, high = posterior.compute_interval(level)
    interval_probability = format_probability(posterior.compute_probability(range(low, high + 1)))
    k_range = format_range(*posterior.k_values[[0, -1]])
    yield (
        f"{100 * level:g}% interval: {format_range(low, high)} "
        f"(holds {interval_probability}; searched {k_range})"
    )
    probabilities = {k: posterior.compute_probability(k) for k in alternative_k_values}
    alternatives = [
        f"{k} ({format_probability(p)})"
        for k, p in probabilities.items()
        if p >= _MIN_REPORTED_FRACTION
    ]
    yield f"Runners-up: {', '.join(alternatives) or f'none reaches {_MIN_REPORTED_FRACTION:.0%}'}"
    yield from posterior.warnings
    if posterior.compute_probability(mode) < _WEAK_EVIDENCE_THRESHOLD:
        yield "The evidence is weak: take this as one reasonable answer among several."
    if posterior.unit is not CountedUnit.CLUSTERS:
        return
    if posterior.unrestricted_posterior.mode == 1:
        yield "The data look like one cloud or a continuum, so any segments would be arbitrary."
    elif (
        null_probability := posterior.unrestricted_posterior.compute_probability(1)
    ) >= _CONTINUUM_THRESHOLD:
        yield (
            "The data may be a continuum: no clusters at all has probability "
            f"{format_probability(null_probability)}."
        )


def _describe_clusterer(
    clusterer_scores: ClustererScores, n_clusters: int, posterior: Posterior
) -> Iterator[str]:
    """Yield a summary line with the scores of a wrapped clusterer that found `n_clusters`.

    A second line recommends the method's own partition if the mode is above 1, and its score is at
    least `_MIN_RECOMMENDED_ARI` and exceeds the clusterer's by `_MIN_ARI_IMPROVEMENT` or more.
    """
    probability = format_probability(posterior.compute_probability(n_clusters))
    yield (
        f"{clusterer_scores.name}: {n_clusters} cluster{'s' * (n_clusters != 1)} "
        f"(probability {probability}), expected adjusted Rand index "
        f"{clusterer_scores.score:.2f}, agreement {clusterer_scores.agreement:.2f}"
    )
    # The method's partition is recommended only if its expected adjusted Rand index is high.
    if posterior.mode > 1 and clusterer_scores.method_score >= np.maximum(
        _MIN_RECOMMENDED_ARI, clusterer_scores.score + _MIN_ARI_IMPROVEMENT
    ):
        yield (
            f"Low agreement: {clusterer_scores.name} may not suit these clusters. "
            f"labels_at({posterior.mode}) scores {clusterer_scores.method_score:.2f}."
        )


def _describe_table(
    columns: dict[Any, str], dropped_names: Collection[Any], notes: list[str]
) -> Iterator[str]:
    """Yield the line of `notes`, and one line for each group of identically processed columns."""
    if notes:
        yield f"Table: {'; '.join(notes)}"
    names_by_treatment = defaultdict(list)
    for name, treatment in columns.items():
        names_by_treatment[treatment].append(name)
    for treatment, names in names_by_treatment.items():
        limit = _MAX_LISTED_DROPPED_COLUMNS if names[0] in dropped_names else _MAX_LISTED_COLUMNS
        listed_names = ", ".join(map(str, names[:limit]))
        overflow_text = f" and {len(names) - limit:,} more" if len(names) > limit else ""
        yield f"Column{'s' * (len(names) > 1)} {listed_names}{overflow_text}: {treatment}"
