"""Time KLNMF and the trace grid versus scikit-learn's KL NMF, and print Markdown tables.

    python -m benchmarks.speed_nmf [--real DIRECTORY]

Every job except the last runs on one thread, after a warm-up. It takes a few minutes. The sparse
datasets in DIRECTORY, whose layout `training/sources.py` describes, are added to the matrices.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, load_sample_image, make_blobs
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from sklearn_gammaval import KLNMF, GammaClusterValidator, TraceMethod
from training.sources import read_index

from .report import Row, print_table

# K and p in section 5.2 of the paper.
MAX_RANK = 120
N_UPDATES = 100
DEFAULT_REPEATS = 3
REAL_ROW_COUNT = 2000
REAL_RANK = 10
UPDATES_PER_HISTORY_ENTRY = 5  # of `KLNMF.divergence_history_`


def measure_seconds(
    job: Callable[..., Any], *arguments: Any, repeats: int = DEFAULT_REPEATS
) -> float:
    """Return the minimum wall time; with several repeats, the first is the warm-up."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def make_text_counts(
    rng: np.random.Generator, n_documents: int, n_words: int, n_topics: int
) -> Any:
    """Generate sparse word counts of shape (n_documents, n_words).

    The documents have unequal lengths, and mix topics over a Zipf vocabulary.
    """
    topics = rng.gamma(0.3, size=(n_topics, n_words)) / (np.arange(n_words) + 3)
    topics /= topics.sum(axis=1, keepdims=True)
    lengths = rng.lognormal(4.5, 0.6, (n_documents, 1))
    mixtures = rng.dirichlet(np.full(n_topics, 0.15), n_documents)
    return sparse.csr_array(rng.poisson(lengths * mixtures @ topics), dtype=float)


def generate_matrices(dataset_directory: Path | None) -> Iterator[tuple[str, Any, int]]:
    """Yield the name, the matrix and the rank of each factorization benchmark."""
    rng = np.random.default_rng(7)
    yield "sparse text counts", make_text_counts(rng, 3000, 6000, 12), 10
    yield "sparse text counts", make_text_counts(rng, 4000, 8000, 20), 20
    for n_rows, n_columns, rank in [(1000, 1000, 8), (5000, 200, 15)]:
        means = rng.gamma(0.7, size=(n_rows, rank)) @ rng.gamma(0.7, size=(rank, n_columns))
        yield "dense counts", rng.poisson(means).astype(float), rank
    yield "dense digits", load_digits().data, 10
    yield "photograph", load_sample_image("china.jpg").mean(axis=2), 15
    for dataset in read_index(dataset_directory) if dataset_directory else ():
        if dataset.path.name.endswith(".sparse.npz"):
            X, _ = dataset.draw(dataset.classes(), REAL_ROW_COUNT, rng)
            yield dataset.name, X.astype(float), REAL_RANK


def compute_divergence(X: Any, W: np.ndarray, H: np.ndarray) -> float:
    """Return the generalized KL divergence between `X` and `W @ H`, for either implementation.

    `W` has shape (n_rows, rank), and `H` has shape (rank, n_columns).
    """
    entries = sparse.coo_array(X)
    fitted = np.einsum("ij,ij->i", W[entries.row], H.T[entries.col])
    return entries.data @ np.log(entries.data / fitted) - X.sum() + W.sum(axis=0) @ H.sum(axis=1)


def make_sklearn_nmf(rank: int, **parameters: Any) -> NMF:
    """Return scikit-learn's `NMF` with the KL loss and multiplicative updates."""
    return NMF(rank, solver="mu", beta_loss="kullback-leibler", **parameters)


def compare_factorizations(dataset_directory: Path | None) -> Iterator[Row]:
    """Yield a row for each matrix, with the time and divergence of `KLNMF` versus `NMF`."""
    for name, X, rank in generate_matrices(dataset_directory):
        nmf = make_sklearn_nmf(rank, random_state=0)
        klnmf = KLNMF(rank, random_state=0)
        nmf_divergence = compute_divergence(X, nmf.fit_transform(X), nmf.components_)
        divergence_ratio = (
            compute_divergence(X, klnmf.fit_transform(X), klnmf.components_) / nmf_divergence
        )
        nmf_time = measure_seconds(nmf.fit_transform, X, repeats=1)
        klnmf_time = measure_seconds(klnmf.fit_transform, X)
        matching_indices = np.flatnonzero(klnmf.divergence_history_ * X.sum() <= nmf_divergence)
        early_stopped = clone(klnmf).set_params(
            tol=0, max_iter=UPDATES_PER_HISTORY_ENTRY * max(matching_indices.min(initial=10**6), 1)
        )
        early_speedup = (
            f"{nmf_time / measure_seconds(early_stopped.fit_transform, X):.1f}x"
            if len(matching_indices)
            else "never"
        )
        yield {
            "Matrix": f"{name}, {X.shape[0]:,} x {X.shape[1]:,}",
            "Rank": rank,
            "`NMF`": f"{nmf_time:.2f} s",
            "`KLNMF`": f"{klnmf_time:.3f} s, {nmf_time / klnmf_time:.1f}x",
            "Divergence": f"{divergence_ratio:.3f}",
            "Speedup at equal divergence": early_speedup,
        }


def compare_rank_searches() -> Iterator[Row]:
    """Yield a row with the time of the rank method versus one `NMF` fit at each rank."""
    X = make_text_counts(np.random.default_rng(8), 2000, 3000, 8)
    validator = GammaClusterValidator(method="rank", random_state=0)
    validator_time = measure_seconds(validator.fit, X)
    ranks = validator.k_values_.tolist()
    nmf_time = sum(
        measure_seconds(make_sklearn_nmf(k, random_state=0).fit, X, repeats=1) for k in ranks
    )
    estimate = f"{validator.n_clusters_} of 1 to {ranks[-1]} (true: 8)"
    job = f"rank of 2,000 x 3,000 sparse counts: {estimate}"
    row = {
        "Job": job,
        "Time": f"{validator_time:.2f} s",
        "One `NMF` at each rank": f"{nmf_time:.2f} s",
    }
    yield row | {"Ratio": f"{nmf_time / validator_time:.1f}x"}


def run_sklearn_trace_grid(X: np.ndarray) -> list[float]:
    """Return the trace at each rank up to `MAX_RANK`, computed with scikit-learn's `NMF`."""
    image = X / X.mean(axis=0)  # scikit-learn's absolute floor would distort a total of one
    traces = []
    for k in range(1, MAX_RANK + 1):
        nmf = make_sklearn_nmf(k, init="random", max_iter=N_UPDATES, tol=0, random_state=k)
        traces.append(np.linalg.norm(nmf.fit_transform(image) @ nmf.components_, axis=0).sum() / k)
    return traces


def compare_trace_grids() -> None:
    """Print the time of the trace method versus a loop over `NMF`, and with two workers."""
    X, _ = make_blobs(5000, centers=15, center_box=(10, 90), random_state=7)
    method = TraceMethod(n_updates=N_UPDATES)
    validator = GammaClusterValidator(method=method, max_clusters=MAX_RANK, n_init=1)
    nmf_time = measure_seconds(run_sklearn_trace_grid, X, repeats=1)
    serial_time = measure_seconds(validator.fit, X)
    parallel_time = measure_seconds(clone(validator).set_params(n_jobs=2).fit, X)
    job = f"trace grid, K = {MAX_RANK}, p = {N_UPDATES}, q = 1, 5,000 x 2"
    print("| Job | Time | Baseline | Baseline time | Ratio |\n|---|---|---|---|---|")
    for name, job_time, baseline, baseline_time in [
        (job, serial_time, "a loop over `NMF`", nmf_time),
        ("the same, `n_jobs=2`", parallel_time, "`n_jobs=1`", serial_time),
    ]:
        ratio = baseline_time / job_time
        print(f"| {name} | {job_time:.2f} s | {baseline} | {baseline_time:.2f} s | {ratio:.1f}x |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path, metavar="DIRECTORY")
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.decomposition")
    with threadpool_limits(1):
        print_table(compare_factorizations(parser.parse_args().real))
        print_table(compare_rank_searches())
        compare_trace_grids()
