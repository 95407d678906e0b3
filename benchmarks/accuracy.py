"""Compare the default method with three baselines, and print Markdown tables.

    python -m benchmarks.accuracy kinds                # held-out simulated tables of every kind
    python -m benchmarks.accuracy calibration          # coverage and a reliability diagram
    python -m benchmarks.accuracy changes              # invariance to irrelevant perturbations
    python -m benchmarks.accuracy folder DIRECTORY     # your own labeled datasets
    python -m benchmarks.accuracy distances DIRECTORY  # the same, given only their distances

`labelled.py` describes the layout of DIRECTORY. The two k-means sweeps are given a range that
contains the true k. The validator is given no range.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import (
    adjusted_rand_score,
    calinski_harabasz_score,
    pairwise_distances,
    silhouette_score,
)

from sklearn_gammaval import GammaClusterValidator
from sklearn_gammaval.datasets import KINDS, make_table
from training.confidence import compute_correct_mask

from .labelled import LabeledDataset, labelled_sets
from .report import MIN_PROBABILITY, Row, print_table

CONFIDENCE_LEVELS = (0.5, 0.8, 0.9, 0.95)
REPORTED_LEVEL = 0.9  # of the Coverage and Width columns
BASELINES = ("silhouette", "Calinski-Harabasz", "HDBSCAN")
MAX_BASELINE_ROWS = 5000
MAX_SILHOUETTE_ROWS = 1000
STRUCTURELESS_KINDS = ("structureless", "unlike_columns", "one_trait", "one_profile", "factors")
BIN_EDGES = (0, 0.4, 0.6, 0.8, 0.9, 0.97, 1)
MIN_UNAMBIGUOUS_PROBABILITY = 0.9
MAX_DISTANCE_ROWS = 5000
SAMPLED_ROWS_PER_TABLE = 100
FIRST_UNSEEN_SEED = 4  # lower seeds share a random stream with training tables
DEFAULT_TABLES_PER_KIND = 20
DEFAULT_CALIBRATION_TABLE_COUNT = 4000
DEFAULT_PERTURBED_TABLE_COUNT = 400
RESCALING_FACTOR = 1000
# The k-means sweeps end at SWEEP_FACTOR * true_k + SWEEP_MARGIN, and not below MIN_SWEEP_END.
SWEEP_FACTOR = 1.3
SWEEP_MARGIN = 2
MIN_SWEEP_END = 10
HDBSCAN_MIN_CLUSTER_SIZE = 10
HDBSCAN_SIZE_DIVISOR = 100  # of the row count, which gives min_cluster_size on large tables


def fit_validator(X: Any, **parameters: Any) -> GammaClusterValidator:
    """Fit a seeded validator with `parameters` on `X`, ignoring warnings."""
    with warnings.catch_warnings(action="ignore"):
        return GammaClusterValidator(random_state=0, **parameters).fit(X)


def is_complete_array(X: Any) -> bool:
    """Return whether `X` is a dense array without missing values."""
    return isinstance(X, np.ndarray) and not np.isnan(X).any()


def estimate_k_by_baselines(X: np.ndarray, true_k: int) -> list[int]:
    """Return the k that each of `BASELINES` selects for `X`, of shape (n_rows, n_columns)."""
    X = np.random.default_rng(0).permutation(X)[:MAX_BASELINE_ROWS]
    sweep_end = max(MIN_SWEEP_END, int(SWEEP_FACTOR * true_k) + SWEEP_MARGIN)
    max_k = min(sweep_end, len(np.unique(X, axis=0)) - 1)
    scores = {1: (-np.inf, -np.inf)}
    for k in range(2, max_k + 1):
        labels = KMeans(k, n_init=2, random_state=0).fit_predict(X)
        silhouette = (
            silhouette_score(X[:MAX_SILHOUETTE_ROWS], labels[:MAX_SILHOUETTE_ROWS])
            if labels[:MAX_SILHOUETTE_ROWS].std()
            else -1
        )
        scores[k] = silhouette, calinski_harabasz_score(X, labels)
    min_cluster_size = min(max(HDBSCAN_MIN_CLUSTER_SIZE, len(X) // HDBSCAN_SIZE_DIVISOR), len(X))
    hdbscan = HDBSCAN(min_cluster_size=min_cluster_size, copy=True).fit(X)
    return [*pd.DataFrame(scores).idxmax(axis=1), max(hdbscan.labels_.max() + 1, 1)]


def evaluate_table(
    X: Any, labels: np.ndarray, accepted_k: list[int], *, with_baselines: bool
) -> Row:
    """Return the validator's metrics on `X`, and its coverage under each confidence level.

    `labels` has shape (n_rows,), with -1 for noise. If there are several clusters, the key "rows"
    has each sampled row's confidence and correctness, with shape (n_sampled_rows, 2).
    """
    model = fit_validator(X)
    is_labeled = labels >= 0
    intervals = {
        level: model.predict_interval(confidence_level=level) for level in CONFIDENCE_LEVELS
    }
    row: Row = {
        level: any(low <= k <= high for k in accepted_k) for level, (low, high) in intervals.items()
    }
    row |= {
        "k": model.n_clusters_,
        "max probability": model.pmf_.max(),
        "exact": model.n_clusters_ in accepted_k,
        "width": np.ptp(intervals[REPORTED_LEVEL]) + 1,
        "log loss": -np.log(max(model.credibility(accepted_k), MIN_PROBABILITY)),
        "Rand": adjusted_rand_score(labels[is_labeled], model.labels_[is_labeled]),
    }
    if model.n_labels_ > 1:
        rng = np.random.default_rng(0)
        sampled_rows = rng.permutation(is_labeled.sum())[:SAMPLED_ROWS_PER_TABLE]
        is_correct = compute_correct_mask(model.labels_[is_labeled], labels[is_labeled])
        row["rows"] = np.column_stack(
            [model.probabilities_[is_labeled][sampled_rows], is_correct[sampled_rows]]
        )
    if with_baselines:
        # The baselines need a numeric array without NaN, so the validator encodes any other table.
        estimates = estimate_k_by_baselines(
            X if is_complete_array(X) else model.encode(X), max(accepted_k)
        )
        row |= {baseline: k in accepted_k for baseline, k in zip(BASELINES, estimates, strict=True)}
    return row


def get_unseen_seeds(count: int) -> range:
    """Return `count` seeds of `make_table` that training does not use."""
    return range(FIRST_UNSEEN_SEED, FIRST_UNSEEN_SEED + count)


def evaluate_simulated_table(seed: int, kind: str | None) -> Row:
    """Evaluate the simulated table for `seed`, with the baselines if `kind` is given."""
    X, labels, k, generated_kind = make_table(seed, kind=kind)
    row = evaluate_table(X, labels, [k], with_baselines=kind is not None)
    return row | {"group": generated_kind, "true k": k}


def summarize_by_group(results: pd.DataFrame) -> Iterator[Row]:
    """Yield a summary row for each group of `results`, and one for all groups."""
    for group, group_results in [*results.groupby("group", sort=False), ("**all**", results)]:
        row = {"Kind": group, "Tables": len(group_results), "Exact": group_results["exact"].sum()}
        row |= {baseline: group_results[baseline].sum() for baseline in BASELINES}
        row["Coverage"] = f"{group_results[REPORTED_LEVEL].mean():.2f}"
        yield row | {
            name.capitalize(): f"{group_results[name].mean():.2f}"
            for name in ("width", "log loss", "Rand")
        }


def report_kinds(options: argparse.Namespace) -> None:
    """Print the accuracy of the validator and the baselines on each kind of simulated table."""
    seeds = get_unseen_seeds(options.tables or DEFAULT_TABLES_PER_KIND)
    tasks = (delayed(evaluate_simulated_table)(seed, kind) for kind in KINDS for seed in seeds)
    print_table(summarize_by_group(pd.DataFrame(Parallel(-1)(tasks))))


def print_reliability(predicted: Any, is_correct: Any, count_header: str) -> pd.DataFrame:
    """Print and return the mean predicted probability and the accuracy in each bin.

    `predicted` and `is_correct` have shape (n_predictions,).
    """
    pairs = pd.DataFrame({"predicted": predicted, "observed": is_correct})
    bins = pairs.groupby(pd.cut(pairs["predicted"], BIN_EDGES), observed=True)
    table = bins.mean().assign(tables=bins.size())
    print_table(
        {
            "Probability": interval,
            count_header: count,
            "Predicted": f"{mean_predicted:.3f}",
            "Observed": f"{accuracy:.3f}",
        }
        for interval, mean_predicted, accuracy, count in table.itertuples()
    )
    return table


def report_calibration(options: argparse.Namespace) -> None:
    """Print the interval coverage and the reliability tables for simulated tables."""
    seeds = get_unseen_seeds(options.tables or DEFAULT_CALIBRATION_TABLE_COUNT)
    tasks = (delayed(evaluate_simulated_table)(seed, None) for seed in seeds)
    results = pd.DataFrame(Parallel(-1)(tasks))
    print_table(
        {"Level": f"{level:.0%}", "Coverage": f"{results[level].mean():.3f}"}
        for level in CONFIDENCE_LEVELS
    )
    reliability = print_reliability(results["max probability"], results["exact"], "Tables")
    print_reliability(*np.vstack(results["rows"].dropna().tolist()).T, "Rows")
    print(f"Exact: {results['exact'].mean():.3f} of {len(results)}.")
    structureless = results[results["group"].isin(STRUCTURELESS_KINDS)]
    false_positive_count = (structureless["k"] > 1).sum()
    print(f"Structureless tables with k > 1: {false_positive_count} of {len(structureless)}.")
    if options.picture:
        plot_reliability(reliability).savefig(options.picture, dpi=120)


def plot_reliability(reliability: pd.DataFrame) -> Figure:
    """Return the reliability diagram of a table from `print_reliability`."""
    figure = Figure((4.6, 4.2), layout="constrained")
    ax = figure.subplots()
    error_bar = 2 * np.sqrt(
        reliability["observed"] * (1 - reliability["observed"]) / reliability["tables"]
    )
    ax.plot([0, 1], [0, 1], color="0.7", linewidth=1, label="perfect calibration")
    ax.errorbar(
        reliability["predicted"],
        reliability["observed"],
        error_bar,
        fmt="o",
        label="measured, ± 2 s.e.",
    )
    ax.set(xlabel="Predicted probability of the estimate", ylabel="Fraction of correct estimates")
    ax.set_title(f"{reliability['tables'].sum():,} held-out simulated tables")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return figure


def evaluate_dataset(dataset: LabeledDataset) -> Row:
    """Return the metrics of the validator and the baselines on `dataset`."""
    row = evaluate_table(dataset.X, dataset.labels, dataset.accepted, with_baselines=True)
    return row | {"group": dataset.group, "name": dataset.name, "accepted": dataset.accepted}


def report_datasets(options: argparse.Namespace) -> None:
    """Print the accuracy on the datasets in `options.directory`, and the incorrect estimates."""
    results = pd.DataFrame(
        Parallel(-1)(map(delayed(evaluate_dataset), labelled_sets(options.directory)))
    )
    print_table(summarize_by_group(results))
    misses = results.query("not exact").itertuples()
    print("Misses:", ", ".join(f"{miss.name} ({miss.k} for {miss.accepted})" for miss in misses))


def report_distances(options: argparse.Namespace) -> None:
    """Print how many estimates are exact from the columns, and from the distance matrix."""

    def check_both_inputs(dataset: LabeledDataset) -> list[bool]:
        matrix = fit_validator(pairwise_distances(dataset.X), metric="precomputed")
        return [
            model.n_clusters_ in dataset.accepted for model in (fit_validator(dataset.X), matrix)
        ]

    datasets = [
        dataset
        for dataset in labelled_sets(options.directory)
        if is_complete_array(dataset.X) and len(dataset.X) <= MAX_DISTANCE_ROWS
    ]
    columns, matrix = np.sum(Parallel(-1)(map(delayed(check_both_inputs), datasets)), axis=0)
    print_table(
        [{"Datasets": len(datasets), "Exact from columns": columns, "From distances": matrix}]
    )


def check_perturbations(seed: int) -> Row:
    """Return whether the estimate of k is invariant to each of three irrelevant perturbations.

    The result is empty unless the table for `seed` is a complete array of two or more columns whose
    true k has at least `MIN_UNAMBIGUOUS_PROBABILITY`.
    """
    X, _, k, _ = make_table(seed)
    if (
        not is_complete_array(X)
        or X.shape[1] < 2
        or fit_validator(X).credibility(k) < MIN_UNAMBIGUOUS_PROBABILITY
    ):
        return {}
    rng = np.random.default_rng(seed)
    column = rng.integers(X.shape[1])
    perturbed_tables = {
        "A rescaled column": X * np.where(np.arange(X.shape[1]) == column, RESCALING_FACTOR, 1),
        "A duplicated column": np.column_stack([X, X[:, column]]),
        "A noise column": np.column_stack([X, rng.normal(0, X[:, column].std(), len(X))]),
    }
    return {name: fit_validator(table).n_clusters_ == k for name, table in perturbed_tables.items()}


def report_perturbations(options: argparse.Namespace) -> None:
    """Print the fraction of unambiguous tables whose estimate each perturbation preserves."""
    seeds = get_unseen_seeds(options.tables or DEFAULT_PERTURBED_TABLE_COUNT)
    trials = filter(None, Parallel(-1)(map(delayed(check_perturbations), seeds)))
    results = pd.DataFrame(trials)
    print_table([{"Unambiguous tables": len(results), **results.mean().map("{:.3f}".format)}])


SECTIONS = {
    "kinds": report_kinds,
    "calibration": report_calibration,
    "changes": report_perturbations,
    "folder": report_datasets,
    "distances": report_distances,
}


def main() -> None:
    """Run the section that the command line names."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("section", choices=SECTIONS)
    parser.add_argument("directory", type=Path, nargs="?")
    parser.add_argument("--tables", type=int, help="number of simulated tables (per kind in kinds)")
    parser.add_argument("--picture", type=Path, help="output path of the reliability diagram")
    options = parser.parse_args()
    if options.section in ("folder", "distances") and options.directory is None:
        parser.error(f"section {options.section!r} requires the directory argument")
    SECTIONS[options.section](options)


if __name__ == "__main__":
    main()
