"""Compare the rank method with two baselines on simulated mixtures, and print Markdown tables.

    python -m benchmarks.rank [--tables N] [--peer-tables N]
    python -m benchmarks.rank --real DIRECTORY NAME [NAME ...]

The baselines are given a range that contains the true rank. The cophenetic coefficient cannot
select rank 1. With --real, it compares four seeds on each named dataset, in the format of
training/sources.py.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import sparse
from scipy.cluster.hierarchy import average, cophenet
from scipy.spatial.distance import pdist

from sklearn_gammaval import KLNMF, GammaClusterValidator
from training.sources import RealSource, read_index

from .mixtures import NOISE_MODELS, make_mixture
from .report import Row, print_table

BASELINE_RANK_MARGIN = 3
BASELINE_RESTART_COUNT = 5
BASELINE_TOL = 1e-3
MAX_CONSENSUS_ROWS = 400
SEED_COUNT = 4
MICROARRAY_RANGE = (20, 16_000)  # the usual clipping of intensities that can be negative


def estimate_rank_by_baselines(X: Any, max_rank: int) -> dict[str, int]:
    """Return the rank, up to `max_rank`, that BIC and the cophenetic coefficient each select."""
    bic = {}
    cophenetic = {1: -1.0}
    for rank in range(1, max_rank + 1):
        seeds = range(BASELINE_RESTART_COUNT if rank > 1 else 1)
        models = [
            KLNMF(rank, init="random", tol=BASELINE_TOL, random_state=seed).fit(X) for seed in seeds
        ]
        deviance = 2 * X.sum() * min(model.divergence_ for model in models)
        bic[rank] = -deviance - rank * (sum(X.shape) - 1) * np.log(np.prod(X.shape))
        if rank > 1:
            consensus_distances = pdist(
                np.transpose([model.predict(X[:MAX_CONSENSUS_ROWS]) for model in models]), "hamming"
            )
            cophenetic[rank] = cophenet(average(consensus_distances), consensus_distances)[0]
    return {"BIC": pd.Series(bic).idxmax(), "Cophenetic": pd.Series(cophenetic)[::-1].idxmax()}


def evaluate_mixture(
    seed: int, noise_model: str, is_sparse: bool, weak: bool, with_baselines: bool
) -> Row:
    """Return the metrics of the rank method on one simulated mixture."""
    X, rank = make_mixture(seed, noise_model, is_sparse=is_sparse, weak=weak)
    with warnings.catch_warnings(action="ignore"):
        model = GammaClusterValidator(method="rank", random_state=0).fit(X)
        baseline_ranks = (
            estimate_rank_by_baselines(X, rank + BASELINE_RANK_MARGIN) if with_baselines else {}
        )
    low, high = model.predict_interval()
    row = {"kind": f"{noise_model}, {'sparse' if is_sparse else 'dense'}", "weak": weak}
    row |= {"Exact": model.n_clusters_ == rank, "Coverage": low <= rank <= high}
    return row | {"Width": high - low + 1} | {name: k == rank for name, k in baseline_ranks.items()}


def compare_seeds(dataset: RealSource, seeds: range) -> Row:
    """Return each seed's rank and interval, and how many intervals contain every seed's rank."""
    X = dataset.load()[0]
    if not sparse.issparse(X) and X.min() < 0 and X.max() > MICROARRAY_RANGE[1]:
        X = X.clip(*MICROARRAY_RANGE)
    with warnings.catch_warnings(action="ignore"):
        models = [GammaClusterValidator(method="rank", random_state=seed).fit(X) for seed in seeds]
    ranks = [model.n_clusters_ for model in models]
    intervals = [model.predict_interval() for model in models]
    return {
        "Dataset": dataset.name,
        "Ranks": ", ".join(map(str, ranks)),
        "Intervals": ", ".join(f"{low}-{high}" for low, high in intervals),
        "Intervals that contain all": sum(
            low <= min(ranks) and max(ranks) <= high for low, high in intervals
        ),
    }


def summarize_group(name: str, results: pd.DataFrame) -> Row:
    """Return the table count and the formatted mean of each metric in `results`."""
    means = results.drop(columns=["kind", "weak"]).astype(float).mean()
    row: Row = {"Mixtures": name, "Tables": len(results)}
    return row | {column: f"{mean:.2f}" for column, mean in means.items()}


def main() -> None:
    """Run the simulated benchmark or, with --real, the comparison of seeds."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--tables", type=int, default=20, help="tables per kind; half as many with a weak component"
    )
    parser.add_argument(
        "--peer-tables", type=int, default=5, help="tables per kind on which the slow baselines run"
    )
    parser.add_argument("--real", nargs="+", metavar=("DIRECTORY", "NAME"))
    parser.add_argument("--first-seed", type=int, default=0, help="applies to --real")
    options = parser.parse_args()
    if options.real:
        datasets = {dataset.name: dataset for dataset in read_index(Path(options.real[0]))}
        seeds = range(options.first_seed, options.first_seed + SEED_COUNT)
        print_table(
            Parallel(-1)(
                delayed(compare_seeds)(datasets[dataset_name], seeds)
                for dataset_name in options.real[1:]
            )
        )
        return
    jobs = (
        delayed(evaluate_mixture)(seed, noise_model, is_sparse, weak, seed < options.peer_tables)
        for noise_model, is_sparse, weak in product(NOISE_MODELS, (False, True), (False, True))
        for seed in range(options.tables // (1 + weak))
    )
    results = pd.DataFrame(Parallel(-1)(jobs))
    balanced = results.query("not weak")
    weak = results.query("weak")
    groups = [*balanced.groupby("kind"), ("**all**", balanced), ("one weak component", weak)]
    print_table(summarize_group(name, group_results) for name, group_results in groups)


if __name__ == "__main__":
    main()
