"""Regenerate the paper's Tables 2 to 6 and run the controls; print Markdown.

    python -m benchmarks.paper DIRECTORY

DIRECTORY contains NAME.csv or NAME.csv.gz files, at any depth, whose column "label" is the class.
The names are those in paper_figures.py, with one file "glass"; missing datasets are skipped. It
takes a few minutes. An entry with two values is "ours / the paper's".
"""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import silhouette_score

from sklearn_gammaval import GammaClusterValidator, TraceMethod
from sklearn_gammaval.metrics import dunn_score, gap_statistic, relative_error

from .paper_figures import CRITERION_CURVES, K_ESTIMATES, RELATIVE_ERRORS, TRACE_RESULTS

METHODS = ("Dunn", "silhouette", "gap", "trace", "default")
TABLE_2_RANGE = range(2, 11)
SWEEP_MARGIN = 12  # the k-means sweeps run from 2 to the true k plus this margin
MAX_SILHOUETTE_ROWS = 2000
GAP_REFERENCE_COUNT = 5
GLASS_A_COLUMN_COUNT = 7  # glass (b) adds the two other columns as binary columns
# The parameters of the paper's section 5.2.
OVERLAP_THRESHOLD = 0.7
FULL_PARAMETERS = {"method__n_updates": 100, "n_init": 200, "max_clusters": 120}


@dataclass
class Study:
    """Every method's results on one table."""

    name: str
    true_k: int
    curves: pd.DataFrame  # a row for each k, and a column for each classical index
    trace: GammaClusterValidator
    default: GammaClusterValidator

    @property
    def k_estimates(self) -> list[int]:
        return [*self.curves.idxmax(), self.trace.n_clusters_, self.default.n_clusters_]


def load_paper_datasets(directory: Path) -> Iterator[tuple[str, np.ndarray, int]]:
    """Yield the name, the (n_rows, n_columns) array and the class count of each dataset found."""
    for name in TRACE_RESULTS:
        path = min(directory.rglob(f"{name.split()[0]}.csv*"), default=None)
        if path is None:
            print(f"{name} was not found in {directory}", file=sys.stderr)
            continue
        table = pd.read_csv(path)
        X = table.drop(columns="label").to_numpy(float)
        if name.startswith("glass"):
            X, additives = np.split(X, [GLASS_A_COLUMN_COUNT], axis=1)
            X = np.c_[X, additives > 0] if name == "glass (b)" else X
        yield name, X, table["label"].nunique()


def generate_controls() -> Iterator[tuple[str, np.ndarray, int]]:
    """Yield the name, the (n_rows, n_columns) array and the true k of each control table."""
    rng = np.random.default_rng(0)
    for n_columns in (2, 10):
        for k in (2, 4, 6, 9, 12):
            # Distinct points of a lattice, ten standard deviations apart or more.
            lattice = np.unique(rng.integers(5, size=(200, n_columns)), axis=0)
            centers = 10 * rng.permutation(lattice)[:k]
            X, _ = make_blobs(100 * k, centers=centers, random_state=0)
            yield f"blobs, {n_columns} columns", X, k
        yield f"uniform, {n_columns} columns", rng.uniform(size=(1000, n_columns)), 1
    yield "iris + 100", load_iris().data + 100, 3


def run_study(name: str, X: np.ndarray, true_k: int, full: bool) -> Study:
    """Run every method on `X`. If `full`, section 5.2's datasets use that section's p, q and K."""
    print(f"{name}, k = {true_k}", file=sys.stderr)
    curves = {}
    for k in range(2, true_k + SWEEP_MARGIN + 1):
        labels = KMeans(k, n_init=3, random_state=0).fit_predict(X)
        curves[k] = {
            "Dunn": dunn_score(X, labels),
            "silhouette": silhouette_score(
                X, labels, sample_size=MAX_SILHOUETTE_ROWS, random_state=0
            ),
            "gap": gap_statistic(X, labels, n_references=GAP_REFERENCE_COUNT).value,
        }
    trace = GammaClusterValidator(method=TraceMethod(), random_state=0)
    if name in TRACE_RESULTS and name not in CRITERION_CURVES:  # the datasets of section 5.2
        trace.set_params(method__overlap_threshold=OVERLAP_THRESHOLD)
        if full:
            trace.set_params(**FULL_PARAMETERS, n_jobs=-1)
    default = GammaClusterValidator(random_state=0)
    return Study(name, true_k, pd.DataFrame(curves).T, trace.fit(X), default.fit(X))


def print_table(title: str, header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table under the heading `title`."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")


def format_value_pairs(computed: Iterable[float], published: Iterable[float | None]) -> list[str]:
    """Format each `computed` value with its `published` one, which may be absent or None."""
    remaining = iter(published)
    pairs = ((value, next(remaining, None)) for value in computed)
    return [" / ".join(f"{round(x, 3):g}" for x in pair if x is not None) for pair in pairs]


def compute_probability_between(validator: GammaClusterValidator, true_k: int) -> float:
    """Return the probability of the values of k past the estimate, up to and including `true_k`."""
    estimate = validator.n_clusters_
    k_values = range(true_k, estimate, 1 if true_k < estimate else -1)
    return validator.credibility(k_values) if k_values else 0.0


def format_curve_rows(study: Study) -> Iterator[list[str]]:
    """Yield a row of Table 2 for each criterion."""
    curves = {index: curve.loc[TABLE_2_RANGE] for index, curve in study.curves.items()} | {
        "sequence": study.trace.trace_.sequence[np.array(TABLE_2_RANGE) - 1],
        "gamma": study.trace.gamma_.pdf(TABLE_2_RANGE),
        "default": [study.default.credibility(k) for k in TABLE_2_RANGE],
    }
    for criterion, curve in curves.items():
        yield [
            study.name,
            criterion,
            *format_value_pairs(curve, CRITERION_CURVES[study.name].get(criterion, ())),
        ]


def format_trace_row(study: Study) -> list[Any]:
    """Return the row of Tables 1 and 4 for `study`."""
    trace = study.trace.trace_
    computed = [trace.rank, trace.correlation_determinant, round(trace.overlap, 2)]
    computed += [trace.alpha, trace.corrected_alpha]
    return [study.name, study.true_k, *format_value_pairs(computed, TRACE_RESULTS[study.name])]


def format_estimate_row(study: Study) -> list[Any]:
    """Return the row of Tables 3 and 5 for `study`."""
    interval = "{}-{}".format(*study.default.predict_interval())
    return [
        study.name,
        study.true_k,
        *format_value_pairs(study.k_estimates, K_ESTIMATES.get(study.name, ())),
        interval,
    ]


def format_error_row(study: Study) -> list[Any]:
    """Return the row of Table 6 for `study`."""
    *errors, last_column = RELATIVE_ERRORS[study.name]
    probabilities = [
        compute_probability_between(fitted, study.true_k) for fitted in (study.trace, study.default)
    ]
    computed = relative_error(study.k_estimates, study.true_k)
    return [
        study.name,
        *format_value_pairs(computed, errors),
        *format_value_pairs(probabilities, [last_column]),
    ]


def main() -> None:
    """Run every method on the paper's datasets and the controls, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument(
        "--full", action="store_true", help="use section 5.2's p, q and K on its datasets (hours)"
    )
    options = parser.parse_args()
    if not options.directory.is_dir():
        parser.error(f"{options.directory} is not a directory")
    studies = [run_study(*table, options.full) for table in load_paper_datasets(options.directory)]
    control_studies = [run_study(*table, options.full) for table in generate_controls()]

    print_table(
        "Table 2: each criterion at each k",
        ["data", "criterion", *TABLE_2_RANGE],
        [
            row
            for study in studies
            if study.name in CRITERION_CURVES
            for row in format_curve_rows(study)
        ],
    )
    print_table(
        "Tables 1 and 4: Algorithms 1 to 4",
        ["data", "true k", "n_r", "det(C)", "overlap", "alpha", "corrected alpha"],
        map(format_trace_row, studies),
    )
    print_table(
        "Tables 3 and 5, and the controls: the k that each method chooses",
        ["data", "true k", *METHODS, "its 90% interval"],
        map(format_estimate_row, studies + control_studies),
    )
    print_table(
        "Table 6: relative errors, and the probability between the estimate and the true k",
        ["data", *METHODS, "between, trace", "between, default"],
        map(format_error_row, studies),
    )
    print("\nThe paper does not define Table 6's last column; the last two are our interpretation.")


if __name__ == "__main__":
    main()
