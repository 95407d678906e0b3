"""Time every feature through the public interface, and print Markdown tables.

    python -m benchmarks.speed                 # all sections; several minutes, and 2 GB of memory
    python -m benchmarks.speed fit jobs        # selected sections
    python -m benchmarks.speed --shrink 50     # a trial run on tables with fewer rows

Jobs run on one thread unless stated otherwise, after a warm-up. Peak memory is what a job allocates
through Python, NumPy and numba beyond its input, measured in a separate run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.metrics import calinski_harabasz_score, silhouette_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from sklearn_gammaval import (
    KLNMF,
    GammaClusterValidator,
    ProbabilisticImage,
    TableEncoder,
    TraceMethod,
    metrics,
)
from training.sources import read_index

from .real_tasks import MAX_TYPICAL_CLASS_COUNT, generate_tasks
from .report import Row, print_table
from .speed_nmf import measure_seconds

Job = Callable[[], Any]
SizeScaler = Callable[[int], int]  # applies --shrink to a row or column count

OPTIONS = argparse.Namespace()
SWEEP_K_VALUES = range(2, 21)
TIME_BUDGET_SECONDS = 1.0  # for the repeated runs of one job
MAX_REPEATS = 15
MIN_ROWS = 150
WORDS_PER_DOCUMENT = 80
NEIGHBOR_COUNT = 15
DATA_SEED = 11


def measure_best_time(job: Job) -> float:
    """Return the minimum time over the runs that fit in `TIME_BUDGET_SECONDS`, at least one."""
    first_time = measure_seconds(job, repeats=1)
    repeats = min(MAX_REPEATS, int(TIME_BUDGET_SECONDS / first_time))
    return min(first_time, measure_seconds(job, repeats=repeats)) if repeats else first_time


def measure_peak_bytes(job: Job) -> int:
    """Return the peak memory that `job` allocates, in bytes."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def format_duration(elapsed: float) -> str:
    """Format `elapsed` seconds, as milliseconds if below one second."""
    return f"{1000 * elapsed:.3g} ms" if elapsed < 1 else f"{elapsed:.3g} s"


def format_megabytes(byte_count: int) -> str:
    """Format `byte_count` as megabytes."""
    return f"{byte_count / 1e6:,.1f} MB"


def format_shape(X: Any) -> str:
    """Format the shape of `X` as "rows x columns"."""
    return "{:,} x {:,}".format(*X.shape)


def compare_with_baseline(name: str, job: Job, baseline_name: str, baseline_job: Job) -> Row:
    """Return a row with the times of `job` and `baseline_job`, and the speedup."""
    job_time = measure_best_time(job)
    baseline_time = measure_best_time(baseline_job)
    row = {
        "Job": name,
        "Time": format_duration(job_time),
        "Baseline": baseline_name,
        "Baseline time": format_duration(baseline_time),
    }
    return row | {"Ratio": f"{baseline_time / job_time:.2f}x"}


def make_validator(**parameters: Any) -> GammaClusterValidator:
    """Return a seeded validator with `parameters`."""
    return GammaClusterValidator(random_state=0, **parameters)


def make_blob_table(n_rows: int, n_columns: int, k: int = 8) -> np.ndarray:
    """Generate `k` Gaussian blobs, with shape (n_rows, n_columns)."""
    X, _ = make_blobs(n_rows, n_columns, centers=k, center_box=(0, 8 * k), random_state=DATA_SEED)
    return X


def make_mixed_table(n_rows: int) -> pd.DataFrame:
    """Generate numbers with missing values, a cluster-correlated category and an identifier."""
    rng = np.random.default_rng(DATA_SEED)
    X, cluster = make_blobs(n_rows, 6, centers=4, random_state=DATA_SEED)
    table = pd.DataFrame(X * [1, 10, 100, 1, 10, 100], columns=list("abcdef"))
    region = np.where(rng.random(n_rows) < 0.8, cluster, rng.integers(4, size=n_rows))
    return table.mask(rng.random(X.shape) < 0.05).assign(
        region=np.array(["north", "south", "east", "west"])[region],
        customer=[f"c{i}" for i in range(n_rows)],
    )


def make_documents(n_rows: int, n_words: int, n_topics: int = 8) -> sparse.csr_array:
    """Generate word counts of shape (n_rows, n_words); each topic permutes a Zipf vocabulary."""
    rng = np.random.default_rng(DATA_SEED)
    zipf = 1 / (np.arange(n_words) + 10)
    vocabularies = np.array([rng.permutation(n_words) for _ in range(n_topics)])
    rows = np.repeat(np.arange(n_rows), 1 + rng.geometric(1 / WORDS_PER_DOCUMENT, n_rows))
    ranks = rng.choice(n_words, len(rows), p=zipf / zipf.sum())
    words = vocabularies[rows % n_topics, ranks]
    return sparse.csr_array((np.ones(len(rows)), (rows, words)), shape=(n_rows, n_words))


def make_neighbor_graph(X: np.ndarray) -> Any:
    """Return the sparse (n_rows, n_rows) matrix of distances to each row's nearest neighbors."""
    return kneighbors_graph(X, NEIGHBOR_COUNT, mode="distance")


def shuffle_rows(X: np.ndarray) -> np.ndarray:
    """Return the rows of `X` in a new random order, to miss the scorer's cache."""
    return np.random.default_rng().permutation(X)


def run_kmeans_sweep(X: np.ndarray, score_function: Callable[..., float]) -> list[float]:
    """Return `score_function` of the k-means partition of `X` at each of `SWEEP_K_VALUES`."""
    return [score_function(X, KMeans(k, random_state=0).fit_predict(X)) for k in SWEEP_K_VALUES]


def benchmark_fit(scale_size: SizeScaler) -> Iterator[Row]:
    """`fit`, labels included, versus a sweep of `KMeans` over k = 2..20."""
    silhouette = "silhouette sweep", silhouette_score
    for X, (baseline_name, score_function) in [
        (make_blob_table(MIN_ROWS, 4, k=3), silhouette),
        (load_iris().data, silhouette),
        (make_blob_table(scale_size(1000), 2), silhouette),
        (make_blob_table(scale_size(1800), 64, k=10), silhouette),
        (load_digits().data[: scale_size(1800)], silhouette),
        (make_blob_table(scale_size(5000), 2, k=15), silhouette),
        (
            make_blob_table(scale_size(1_000_000), 10),
            ("Calinski-Harabasz sweep", calinski_harabasz_score),
        ),
    ]:
        job = partial(make_validator().fit, X)
        job()
        yield compare_with_baseline(
            f"`fit`, {format_shape(X)}",
            job,
            baseline_name,
            partial(run_kmeans_sweep, X, score_function),
        )


def benchmark_real_tasks(scale_size: SizeScaler) -> Iterator[Row]:
    """`fit` on the dense real tasks of --real, in total, versus the same sweep."""
    datasets = read_index(OPTIONS.real) if OPTIONS.real else []
    tasks = (
        task
        for dataset in datasets
        for task in generate_tasks(dataset)
        if task.labels.max() < MAX_TYPICAL_CLASS_COUNT
    )
    tables = [X for X, *_ in tasks if not sparse.issparse(X) and len(X) > SWEEP_K_VALUES.stop]
    if not tables:
        return
    encoded = [np.nan_to_num(TableEncoder().fit_transform(X)) for X in tables]
    make_validator().fit(load_digits().data)
    yield compare_with_baseline(
        f"`fit`, {len(tables)} real tasks",
        lambda: [make_validator().fit(X).n_clusters_ for X in tables],
        "silhouette sweep",
        lambda: [run_kmeans_sweep(X, silhouette_score) for X in encoded],
    )


def benchmark_parallelism(scale_size: SizeScaler) -> Iterator[Row]:
    """Two workers versus one."""
    X = make_blob_table(scale_size(5000), 2, k=15)
    for name, table, serial in [
        ("default", X, make_validator()),
        ("default, digits", load_digits().data[: scale_size(1800)], make_validator()),
        (
            "default, overlapping",
            make_blobs(scale_size(4000), 20, centers=8, cluster_std=9, random_state=DATA_SEED)[0],
            make_validator(),
        ),
        ("default, large", make_blob_table(scale_size(1_000_000), 10), make_validator()),
        ("default, sparse counts", make_documents(scale_size(10_000), 5000), make_validator()),
        ("rank", make_documents(scale_size(2000), 3000), make_validator(method="rank")),
        ("k to 100, 10 restarts", X, make_validator(max_clusters=100, n_init=10)),
        ("trace, 100 updates", X, make_validator(method=TraceMethod(n_updates=100))),
    ]:
        parallel = clone(serial).set_params(n_jobs=2).fit(table)
        name = f"`n_jobs=2`, {name}, {format_shape(table)}"
        yield compare_with_baseline(
            name, partial(parallel.fit, table), "`n_jobs=1`", partial(serial.fit, table)
        )


def benchmark_grid_search(scale_size: SizeScaler) -> Iterator[Row]:
    """A grid search over 50 settings of `KMeans` on five blobs, with two scorers."""
    X = make_blob_table(scale_size(5000), 2, k=5)
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0))
    grid = {"kmeans__n_clusters": range(1, 26), "kmeans__init": ["k-means++", "random"]}

    def run_search(scorer: Any) -> None:
        GridSearchCV(pipeline, grid, scoring=scorer, cv=metrics.WholeTable()).fit(shuffle_rows(X))

    partition_job = partial(run_search, metrics.partition_scorer)
    silhouette_job = partial(run_search, metrics.silhouette_scorer)
    yield compare_with_baseline(
        f"`partition_scorer`, {format_shape(X)}",
        partition_job,
        "`silhouette_scorer`",
        silhouette_job,
    )


def generate_feature_jobs(n_rows: int) -> Iterator[tuple[str, Job]]:
    """Yield a name and a job for each feature. Run them in order: `fit` precedes other methods."""
    X = make_blob_table(n_rows, 10)
    table = make_mixed_table(n_rows)
    counts = make_documents(n_rows, 5000)
    kmeans = KMeans(8, random_state=0).fit(X)
    for name, estimator, data, methods in [
        (
            "validator",
            make_validator(),
            X,
            ["predict", "predict_proba", "score_samples", "describe_clusters"],
        ),
        ("validator with `KMeans`", make_validator(estimator=KMeans()), X, ["predict"]),
        ("validator, cosine", make_validator(metric="cosine"), X, []),
        ("validator, text and missing values", make_validator(), table, ["predict"]),
        ("validator, sparse counts", make_validator(), counts, ["predict"]),
        ("validator, Manhattan", make_validator(metric="manhattan"), X, ["predict"]),
        ("validator, graph", make_validator(metric="precomputed"), make_neighbor_graph(X), []),
        ("validator, rank", make_validator(method="rank"), counts, []),
        ("`TableEncoder`", TableEncoder(), table, ["transform"]),
        ("validator, trace", make_validator(method="trace"), X, ["predict"]),
        ("joint image", ProbabilisticImage(random_state=0), X, ["transform"]),
        ("marginal image", ProbabilisticImage("marginal"), X, ["transform"]),
        ("frequency image, sparse", ProbabilisticImage("frequency"), counts, ["transform"]),
        ("`KLNMF`, dense", KLNMF(8, random_state=0), abs(X), ["transform", "score"]),
        ("`KLNMF`, sparse", KLNMF(8, random_state=0), counts, ["transform", "predict"]),
    ]:
        for method in ["fit", *methods]:
            yield f"{name}: `{method}`", partial(getattr(estimator, method), data)
    yield "`partition_scorer`, new table", lambda: metrics.partition_scorer(kmeans, shuffle_rows(X))
    yield "`partition_scorer`, same table", partial(metrics.partition_scorer, kmeans, X)
    yield "`dunn_scorer`", partial(metrics.dunn_scorer, kmeans, X)
    yield "`dunn_score`", partial(metrics.dunn_score, X, kmeans.labels_)
    yield "`gap_statistic`", partial(metrics.gap_statistic, X, kmeans.labels_)
    yield (
        "`compare_criteria`, k = 1..10",
        partial(metrics.compare_criteria, X, k_values=range(1, 11)),
    )


def benchmark_features(scale_size: SizeScaler) -> Iterator[Row]:
    """Every feature: time and peak memory, on 10 columns or on 5,000 words."""
    rows: dict[str, Row] = {}
    for n_rows in (scale_size(3000), scale_size(30_000)):
        for name, job in generate_feature_jobs(n_rows):
            if name not in rows:
                job()
            duration = format_duration(measure_best_time(job))
            cost = f"{duration}, {format_megabytes(measure_peak_bytes(job))}"
            rows.setdefault(name, {"Job": name})[f"{n_rows:,} rows"] = cost
    yield from rows.values()


def measure_large_fit(name: str, X: Any, **parameters: Any) -> Row:
    """Return a row with the input size, time, peak memory and estimated k of one fit on `X`."""
    model = make_validator(**parameters)
    peak = measure_peak_bytes(partial(model.fit, X))
    elapsed = measure_seconds(model.fit, X, repeats=1)
    input_bytes = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
    row = {
        "Table": f"{format_shape(X)}, {name}",
        "Input": format_megabytes(input_bytes),
        "Time": format_duration(elapsed),
    }
    return row | {"Peak memory": format_megabytes(peak), "Estimated k (true: 8)": model.n_clusters_}


def benchmark_large_tables(scale_size: SizeScaler) -> Iterator[Row]:
    """`fit` with labels on large tables, and on a tenth of each."""
    make_validator().fit(make_blob_table(scale_size(50_000), 10))
    make_validator().fit(make_documents(scale_size(1000), 5000))
    for n_rows in (scale_size(1_000_000), scale_size(10_000_000)):
        X = make_blob_table(n_rows, 10)
        yield measure_large_fit("float64", X)
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "table.npy")
            np.save(path, X.astype(np.float32))
            yield measure_large_fit("float32 memory map", np.load(path, mmap_mode="r"))
    for n_rows in (scale_size(10_000), scale_size(100_000)):
        yield measure_large_fit("sparse counts", make_documents(n_rows, 50_000))
    for n_columns in (scale_size(20_000), scale_size(200_000)):
        yield measure_large_fit("wide", make_blob_table(200, n_columns))
    for n_rows in (scale_size(20_000), scale_size(200_000)):
        yield measure_large_fit(
            "graph", make_neighbor_graph(make_blob_table(n_rows, 4)), metric="precomputed"
        )


def benchmark_growth(scale_size: SizeScaler) -> Iterator[Row]:
    """The factor by which time and peak memory grow with ten times the rows or the columns."""
    fit_validator = make_validator().fit
    fit_klnmf = KLNMF(8, random_state=0).fit_transform

    def make_nonnegative_blobs(n_rows: int, n_columns: int) -> np.ndarray:
        return abs(make_blob_table(n_rows, n_columns))

    cases: list[tuple[str, Callable[[Any], Any], Callable[[int, int], Any], int, int]] = [
        ("`fit`", fit_validator, partial(make_blob_table, k=3), MIN_ROWS, 4),
        ("`fit`", fit_validator, make_blob_table, scale_size(1000), 2),
        ("`fit`", fit_validator, partial(make_blob_table, k=10), scale_size(1800), 64),
        ("`fit`", fit_validator, partial(make_blob_table, k=15), scale_size(5000), 2),
        ("`fit`", fit_validator, make_blob_table, scale_size(1_000_000), 10),
        ("`KLNMF`, sparse", fit_klnmf, make_documents, scale_size(3000), 6000),
        ("`KLNMF`, dense", fit_klnmf, make_nonnegative_blobs, scale_size(1000), 1000),
    ]
    for name, job, make_data, n_rows, n_columns in cases:
        shapes = (n_rows, n_columns), (10 * n_rows, n_columns), (n_rows, 10 * n_columns)
        runs = (partial(job, make_data(*dimensions)) for dimensions in shapes)
        job(make_data(*shapes[0]))
        base, *larger = np.array(
            [(measure_peak_bytes(run), measure_best_time(run)) for run in runs]
        )
        row = {"Job": f"{name}, {n_rows:,} x {n_columns:,}"}
        for axis, (memory_ratio, time_ratio) in zip(
            ("Rows", "Columns"), larger / base, strict=True
        ):
            row |= {
                f"{axis}: time": f"{time_ratio:.1f}x",
                f"{axis}: memory": f"{memory_ratio:.1f}x",
            }
        yield row


def benchmark_startup(scale_size: SizeScaler) -> Iterator[Row]:
    """A new process that imports the package and fits iris, versus importing its dependencies."""
    baseline = "import pandas, sklearn.cluster"
    first_fit = (
        "from sklearn.datasets import load_iris; import sklearn_gammaval;"
        "sklearn_gammaval.GammaClusterValidator().fit(load_iris().data)"
    )
    with tempfile.TemporaryDirectory() as empty_cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": empty_cache, "OMP_NUM_THREADS": "1"}
        run = partial(subprocess.run, env=environment, check=True)
        baseline_time = measure_seconds(run, [sys.executable, "-c", baseline])
        for name, code, repeats in [
            ("import and fit, compiling", first_fit, 1),
            ("import and fit, cached", first_fit, 3),
            ("import alone", "import sklearn_gammaval", 3),
        ]:
            elapsed = measure_seconds(run, [sys.executable, "-c", code], repeats=repeats)
            yield {
                "Process": name,
                "Time": format_duration(elapsed),
                f"Over `{baseline}`": f"{elapsed - baseline_time:+.2f} s",
            }


# `main` prints each function's docstring as the caption of its table.
SECTIONS = {
    "fit": benchmark_fit,
    "real": benchmark_real_tasks,
    "jobs": benchmark_parallelism,
    "search": benchmark_grid_search,
    "features": benchmark_features,
    "scale": benchmark_large_tables,
    "growth": benchmark_growth,
    "startup": benchmark_startup,
}


def main() -> None:
    """Run the sections that the command line names, or all of them."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    parser.add_argument("--shrink", type=int, default=1, help="divisor of the row counts")
    parser.add_argument("--real", type=Path, metavar="DIRECTORY", help="see training/sources.py")
    options = parser.parse_args(namespace=OPTIONS)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"unknown section {min(unknown)!r}; expected any of: {', '.join(SECTIONS)}")
    if options.shrink < 1:
        parser.error(f"--shrink must be at least 1, got {options.shrink}")

    start = time.perf_counter()
    for name in options.sections or SECTIONS:
        print(f"## {name}\n\n{SECTIONS[name].__doc__}\n")
        with threadpool_limits(1):
            print_table(SECTIONS[name](lambda rows: max(rows // options.shrink, MIN_ROWS)))
    print(f"The run took {format_duration(time.perf_counter() - start)}.")


if __name__ == "__main__":
    main()
