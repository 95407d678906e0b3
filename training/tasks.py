"""The tables that the judge learns from: simulated ones, and tasks cut from real sources."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from sklearn_gammaval import TableEncoder
from sklearn_gammaval._utils._arrays import convert_to_dense
from sklearn_gammaval.datasets import make_table
from sklearn_gammaval.datasets._random import choose_option, sample_log_uniform

from .sources import RealSource

SIMULATED = ""  # the family of a simulated table
USUAL_CLASSES = 20
_ONE_CLASS_SHARE = 0.02
_MANY_CLASSES_SHARE = 0.3  # of the tasks of a source that has so many
_MANY_CLUSTERS_SHARE = 0.008  # beyond the simulator's own, since wide bands have few examples
_MAX_GRAPH_ROWS = 9000


class Task(NamedTuple):
    """A table, its classes with -1 for noise, and the validator's settings."""

    X: Any
    labels: np.ndarray
    family: str
    kind: str
    settings: dict[str, Any]


def simulated_task(index: int) -> Task:
    rng = np.random.default_rng([0, index])
    if rng.random() < _MANY_CLUSTERS_SHARE:
        X, labels, _, kind = make_table(
            rng,
            kind=choose_option(rng, "blobs", "lattice"),
            n_clusters=int(sample_log_uniform(rng, 25, 170)),
        )
    else:
        X, labels, _, kind = make_table(rng)
    # Any other kind needs the very views that these settings rule out.
    fair = kind not in ("disguised", "images", "unlike_columns") and _has_fair_units(X, labels)
    X, settings = _as_users_give_it(X, rng, 0.17 * fair, ["euclidean", "manhattan"])
    return Task(X, labels, SIMULATED, kind, settings)


def real_task(index: int, sources: list[RealSource]) -> Task:
    rng = np.random.default_rng([1, index])
    # A source of two classes offers little variety, so it is drawn less.
    odds = np.sqrt([min(len(source.classes()), 6) - 1 for source in sources])
    source = sources[rng.choice(len(sources), p=odds / odds.sum())]
    classes = source.classes()
    k = int(rng.integers(2, min(len(classes), USUAL_CLASSES) + 1))
    if len(classes) > USUAL_CLASSES and rng.random() < _MANY_CLASSES_SHARE:
        k = round(sample_log_uniform(rng, USUAL_CLASSES, len(classes)))
    elif rng.random() < _ONE_CLASS_SHARE:
        k = 1
    n_rows = sample_log_uniform(rng, min(max(120, 30 * k), 2000), 2600)
    thinning = np.exp(choose_option(rng, 0, 0, 0.6) * rng.normal(size=k))
    X, labels = source.draw(rng.choice(classes, k, replace=False), n_rows, rng, thinning)
    X = _prepared_otherwise(X, rng)
    X, settings = _as_users_give_it(X, rng, 0.16, ["euclidean", "manhattan", "correlation"])
    return Task(X, labels, source.family, source.domain, settings)


def principal_scores(X: Any, count: int) -> np.ndarray:
    """Return the leading scores of a table, after the preparation that is usual for its kind."""
    matrix = TableEncoder().fit_transform(X)
    if sparse.issparse(matrix):
        rarity = np.log((1 + matrix.shape[0]) / (1 + (matrix > 0).sum(axis=0))) + 1
        matrix = normalize(sparse.csr_array(matrix.sqrt() * rarity))
    else:
        matrix = np.where(np.isnan(matrix), np.nanmean(matrix, axis=0), matrix)
        if isinstance(X, pd.DataFrame):
            matrix = matrix / (matrix.std(axis=0) + 1e-12)
        elif matrix.min() >= 0 and matrix.max() > 300:  # expression that is not yet logged
            matrix = np.log1p(1e4 * normalize(matrix, "l1"))
    return PCA(min(count, min(matrix.shape) - 1), random_state=0).fit_transform(matrix)


def _prepared_otherwise(X: Any, rng: np.random.Generator) -> Any:
    """Sources are scarce, so vary them: fewer columns, or principal scores."""
    n_columns, draw = X.shape[1], rng.random()
    if draw < 0.25 and n_columns >= 8:
        kept = np.sort(rng.choice(n_columns, int(n_columns * rng.uniform(0.4, 0.9)), replace=False))
        return X.iloc[:, kept] if isinstance(X, pd.DataFrame) else X[:, kept]
    if draw > 0.88 and n_columns >= 12:
        return principal_scores(X, int(sample_log_uniform(rng, 4, 60)))
    return X


def _has_fair_units(X: Any, labels: np.ndarray) -> bool:
    if not isinstance(X, np.ndarray) or np.isnan(X).any() or not 30 < len(X) < _MAX_GRAPH_ROWS:
        return False
    within = np.mean([X[labels == each].std(axis=0) for each in range(labels.max() + 1)], axis=0)
    return bool(within.max() < 4 * np.median(within) and within.max() < 8 * within.min())


def _as_users_give_it(
    X: Any, rng: np.random.Generator, chance: float, metrics: list[str]
) -> tuple[Any, dict[str, Any]]:
    """Now and then fix the geometry, or give only distances or a graph of neighbours."""
    if rng.random() >= chance or X.shape[1] < 2 or X.shape[0] < 40:
        return X, {}
    way = choose_option(rng, "graph", "graph", "graph", "metric", "metric", "fixed")
    points = principal_scores(X, 50) if X.shape[1] > 50 or not isinstance(X, np.ndarray) else X
    if way == "graph":
        mode = choose_option(rng, "distance", "distance", "connectivity")
        graph = kneighbors_graph(
            convert_to_dense(points), choose_option(rng, 10, 15, 15, 30), mode=mode
        )
        return graph, {"metric": "precomputed"}
    if way == "metric":
        metric = choose_option(rng, *metrics[: 2 + (points.shape[1] > 10)])
        return points, {"metric": "minkowski" if metric == "euclidean" else metric}
    return X, {"metric": "cosine"} if X.shape[1] > 50 else {"scale": isinstance(X, pd.DataFrame)}
