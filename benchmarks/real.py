"""Accuracy on real classes, with weights that were not trained on the task's family.

    python -m benchmarks.real DIRECTORY [SECTION ...] [--shipped] [--drawn DIRECTORY]

`training/sources.py` describes the layout of DIRECTORY. If it has a peers.csv, with the columns
name, k, peer and ari, those baselines are shown too. The scoring model's first ensemble was trained
on no real dataset, so the shipped one is used. The second is retrained for each of three folds, on
the features that ``python -m training --real DIRECTORY`` cached, and these weights are stored in
the same cache directory (--evidence). With --shipped nothing is retrained, so DIRECTORY must hold
only families that the shipped weights were not trained on.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import spearmanr
from sklearn.metrics import adjusted_rand_score, roc_auc_score, silhouette_samples
from sklearn.metrics.cluster import contingency_matrix
from sklearn.neighbors import kneighbors_graph

from sklearn_gammaval import GammaClusterValidator
from sklearn_gammaval._methods._calibrated._judge import SHIPPED_WEIGHTS, load_judge
from sklearn_gammaval._methods._calibrated._method import CalibratedMethod
from sklearn_gammaval._utils._arrays import take_rows
from training.cache import DEFAULT_CACHE_DIRECTORY, load_examples
from training.confidence import compute_correct_mask
from training.sources import RealSource, read_index
from training.tasks import principal_scores

from .choice import MAX_ROWS, compute_regrets
from .labelled import labelled_sets
from .real_tasks import MAX_TYPICAL_CLASS_COUNT, folds, generate_tasks
from .report import MIN_PROBABILITY, Row, print_table

# A task has collapsed if its ARI is below COLLAPSED_ARI although k-means, given the true k,
# reaches MIN_KMEANS_ARI.
COLLAPSED_ARI = 0.1
MIN_KMEANS_ARI = 0.4
PRINCIPAL_AXIS_COUNT = 50
NEIGHBOR_COUNT = 15
ATYPICAL_SCORE = 0.05

FitFunction = Callable[..., GammaClusterValidator]


def train_held_out_weights(datasets: list[RealSource], cache_directory: Path) -> dict[str, Path]:
    """Return, for each family, the path of weights that were not trained on it."""
    held_out = folds({(dataset.domain, dataset.family) for dataset in datasets})
    examples = [
        example
        for name in ("simulated", "real")
        for example in load_examples(cache_directory, name)
    ]
    key = joblib.hash((SHIPPED_WEIGHTS.read_bytes(), examples, [sorted(fold) for fold in held_out]))
    paths = [cache_directory / f"held-out-{fold}-{key}.npz" for fold in range(len(held_out))]
    if not all(path.exists() for path in paths):
        from training.fitting import fit_second  # JAX would slow the start of every worker

        scoring_models = fit_second(load_judge(), examples, held_out)
        for scoring_model, path in zip(scoring_models, paths, strict=True):
            scoring_model.save(path)
    return {name: path for fold, path in zip(held_out, paths, strict=True) for name in fold}


def fit_validator(
    weights_path: Path | None, X: Any, random_state: int = 0, **parameters: Any
) -> Any:
    """Fit a validator with the weights at `weights_path`, or the shipped ones if it is None."""
    method = CalibratedMethod(weights_path)
    with warnings.catch_warnings(action="ignore"):
        return GammaClusterValidator(method=method, random_state=random_state, **parameters).fit(X)


def measure_accuracy(fit: FitFunction, X: Any, classes: np.ndarray) -> Row:
    """Return the adjusted Rand indices of the labels and the best level, and metrics of P(k)."""
    model = fit(X)
    k = classes.max() + 1
    low, high = model.predict_interval()
    levels = model.hierarchy_.to_numpy().T
    return {
        "ARI": adjusted_rand_score(classes, model.labels_),
        "Best level": max(adjusted_rand_score(classes, level) for level in levels),
        "Exact": model.n_clusters_ == k,
        "Coverage": low <= k <= high,
        "Width": high - low + 1,
        "Log loss": -np.log(max(model.credibility(k), MIN_PROBABILITY)),
    }


def measure_seed_variation(fit: FitFunction, X: Any, classes: np.ndarray) -> Row:
    """Return the total variation distance of P(k) between two seeds and row orders."""
    shuffled = take_rows(X, np.random.default_rng(1).permutation(len(classes)))
    first, second = (model.results_["probability"] for model in (fit(X), fit(shuffled, 1)))
    return {"Total variation": first.sub(second, fill_value=0).abs().sum() / 2}


def measure_graph_accuracy(fit: FitFunction, X: Any, classes: np.ndarray) -> Row:
    """Return the adjusted Rand index of the validator and of Leiden on one neighbor graph."""
    import random

    import igraph

    graph = kneighbors_graph(
        principal_scores(X, PRINCIPAL_AXIS_COUNT), NEIGHBOR_COUNT, mode="distance"
    )
    igraph.set_random_number_generator(random.Random(0))
    leiden_graph = igraph.Graph(np.column_stack([graph.tocoo().row, graph.tocoo().col]).tolist())
    leiden_labels = (
        leiden_graph.simplify().community_leiden("modularity", n_iterations=-1).membership
    )
    return {
        "From the graph": adjusted_rand_score(classes, fit(graph, metric="precomputed").labels_),
        "Leiden": adjusted_rand_score(classes, leiden_labels),
    }


def measure_cluster_diagnostics(fit: FitFunction, X: Any, classes: np.ndarray) -> Row:
    """Return the regrets, and how well stability and confidence predict correct clusters and rows.

    The key "clusters" has each cluster's true Jaccard index, stability and mean silhouette, with
    shape (n_clusters, 3).
    """
    model = fit(X)
    points = principal_scores(X, PRINCIPAL_AXIS_COUNT)
    row = compute_regrets(model.partitions_.score, points, classes)
    if model.n_labels_ == 1:
        return row
    labels = model.labels_
    overlaps = contingency_matrix(labels, classes)
    silhouettes = silhouette_samples(points, labels)
    unions = overlaps.sum(axis=0) + overlaps.sum(axis=1)[:, None] - overlaps
    jaccard = (overlaps / unions).max(axis=1)
    mean_silhouettes = pd.Series(silhouettes).groupby(labels).mean()
    row["clusters"] = np.column_stack([jaccard, model.clusters_["stability"], mean_silhouettes])
    if not (is_correct := compute_correct_mask(labels, classes)).all():
        row["AUROC: `probabilities_`"] = roc_auc_score(is_correct, model.probabilities_)
        row["AUROC: silhouette"] = roc_auc_score(is_correct, silhouettes)
    return row


def measure_atypical_fraction(fit: FitFunction, X: Any, classes: np.ndarray) -> Row:
    """Return the fraction of held-out rows whose `score_samples` is below `ATYPICAL_SCORE`."""
    test_rows, train_rows = np.split(np.arange(len(classes)), [len(classes) // 3])
    scores = fit(take_rows(X, train_rows)).score_samples(take_rows(X, test_rows))
    return {f"Held-out rows under {ATYPICAL_SCORE}": np.mean(scores < ATYPICAL_SCORE)}


def evaluate_dataset(
    evaluate_task: Callable[..., Row], dataset: RealSource, weights_path: Path
) -> list[Row]:
    """Return the result of `evaluate_task`, one of `SECTIONS`, on each task of `dataset`."""
    metadata = {"name": dataset.name, "domain": dataset.domain}
    return [
        metadata
        | {"k": task.labels.max() + 1}
        | evaluate_task(partial(fit_validator, weights_path), task.X, task.labels)
        for task in generate_tasks(dataset)
        if evaluate_task is measure_accuracy or task.labels.max() < MAX_TYPICAL_CLASS_COUNT
    ]


def format_means(results: pd.DataFrame) -> Row:
    """Return the task count and the formatted mean of each metric in `results`."""
    metrics = results.drop(columns=["name", "domain", "k", "clusters"], errors="ignore")
    return {"Tasks": len(results)} | {name: f"{mean:.3f}" for name, mean in metrics.mean().items()}


def summarize_by_domain(results: pd.DataFrame, baselines_path: Path) -> Iterator[Row]:
    """Yield the mean metrics per domain, with the baselines if `baselines_path` exists."""
    typical = results[results.k <= MAX_TYPICAL_CLASS_COUNT]
    many_classes = results[results.k > MAX_TYPICAL_CLASS_COUNT]
    groups = [
        *results.groupby("domain"),
        (f"up to {MAX_TYPICAL_CLASS_COUNT} classes", typical),
        (f"over {MAX_TYPICAL_CLASS_COUNT} classes", many_classes),
        ("**all**", results),
    ]
    for name, group_results in groups:
        row = {"Domain": name} | format_means(group_results)
        if baselines_path.exists():
            baselines = pd.read_csv(baselines_path).pivot(
                index=["name", "k"], columns="peer", values="ari"
            )
            baseline_ari = baselines.reindex(pd.MultiIndex.from_frame(group_results[["name", "k"]]))
            kmeans_ari = baseline_ari.pop("kmeans_told_k").to_numpy()
            is_collapsed = (group_results.ARI < COLLAPSED_ARI) & (kmeans_ari >= MIN_KMEANS_ARI)
            row["Collapsed"] = f"{np.mean(is_collapsed):.3f}"
            row["Best baseline"] = f"{baseline_ari.mean().max():.3f} {baseline_ari.mean().idxmax()}"
            row["k-means given k"] = f"{kmeans_ari.mean():.3f}"
        yield row


def measure_public_regrets(X: Any, classes: np.ndarray) -> Row:
    """Return each criterion's regret on at most `MAX_ROWS` rows, with the shipped weights."""
    rows = np.random.default_rng(0).permutation(len(classes))[:MAX_ROWS]
    X, classes = take_rows(X, rows), classes[rows]
    use_raw_columns = (
        isinstance(X, np.ndarray) and X.shape[1] <= PRINCIPAL_AXIS_COUNT and not np.isnan(X).any()
    )
    points = X if use_raw_columns else principal_scores(X, PRINCIPAL_AXIS_COUNT)
    return compute_regrets(fit_validator(None, X).partitions_.score, points, classes)


# Each takes a fit function, a table of shape (n_rows, n_columns) and classes of shape (n_rows,).
SECTIONS = {
    "accuracy": measure_accuracy,
    "seeds": measure_seed_variation,
    "graphs": measure_graph_accuracy,
    "clusters": measure_cluster_diagnostics,
    "fresh": measure_atypical_fraction,
}


def main() -> None:
    """Run the sections that the command line names, or all of them."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("directory", type=Path)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    parser.add_argument("--shipped", action="store_true", help="use the shipped weights")
    parser.add_argument("--evidence", type=Path, default=DEFAULT_CACHE_DIRECTORY)
    parser.add_argument(
        "--drawn", type=Path, help="directory of labeled datasets on which to also measure regret"
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"unknown section {min(unknown)!r}; expected any of: {', '.join(SECTIONS)}")
    datasets = read_index(options.directory)
    if options.shipped:
        weights_paths = {dataset.family: SHIPPED_WEIGHTS for dataset in datasets}
    else:
        weights_paths = train_held_out_weights(datasets, options.evidence)

    for name in options.sections or SECTIONS:
        jobs = (
            delayed(evaluate_dataset)(SECTIONS[name], dataset, weights_paths[dataset.family])
            for dataset in datasets
        )
        results = pd.DataFrame([row for rows in Parallel(-1)(jobs) for row in rows])
        baselines_path = options.directory / "peers.csv"
        print_table(
            summarize_by_domain(results, baselines_path)
            if name == "accuracy"
            else [format_means(results)]
        )
        if "clusters" in results:
            correlations = spearmanr(np.vstack(results["clusters"].dropna().tolist()))[0]
            stability, silhouette = correlations[0, 1:]
            print(
                "Rank correlation with Jaccard: "
                f"stability {stability:.3f}, silhouette {silhouette:.3f}\n"
            )
    if options.drawn:
        jobs = (
            delayed(measure_public_regrets)(dataset.X, dataset.labels)
            for dataset in labelled_sets(options.drawn)
        )
        print_table([format_means(pd.DataFrame(Parallel(-1)(jobs)))])


if __name__ == "__main__":
    main()
