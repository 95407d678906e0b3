"""Running the grid on each task."""

from bisect import bisect_left
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from sklearn_gammaval._graph._ari import compute_pairwise_ari
from sklearn_gammaval._methods._calibrated._evidence import Evidence
from sklearn_gammaval._methods._calibrated._grid import Grid
from sklearn_gammaval._methods._calibrated._judge import Scale, standardised
from sklearn_gammaval._result._config import InferenceConfig
from sklearn_gammaval._table._check import check_table
from sklearn_gammaval._utils._parallel import limit_to_one_thread
from sklearn_gammaval._views._source import PreprocessingConfig
from sklearn_gammaval._views._source_selection import prepare_sample
from sklearn_gammaval.datasets import make_table

from .tasks import SIMULATED, Task

_ONWARD = 0.3  # the chance of running one more band than the true k needs
_SCORED_ROWS = 1500
_REFERENCE_TABLES = 30


class Example(NamedTuple):
    """The grid's evidence on one task, in every view, and the truth."""

    evidence: Evidence
    rand: np.ndarray  # view x k x family: each partition's adjusted Rand index with the classes
    k: int
    ends: list[int]  # of the bands that the rows allow
    free_bands: int  # so many were run whatever the true k
    family: str
    kind: str

    def log_chance_of_running(self, band: int) -> np.ndarray:
        """Return the log chance that this band was run, had the truth been each of its k.

        Wide bands are mostly run on tables that need them. Adding this to the logits during
        training keeps the judge from taking a wide range as a sign of many clusters.
        """
        needed = np.searchsorted(self.ends, np.arange(1, self.ends[band] + 1))
        return np.log(_ONWARD) * np.maximum(band - np.maximum(needed, self.free_bands - 1), 0)


def run_task(task: Task, seed: int, free_bands: int | None = None) -> Example:
    """Run the grid as `fit` does, in every view, and at least as far as the true k."""
    k, rng = int(task.labels.max()) + 1, np.random.default_rng(seed)
    free_bands = free_bands or (1 if task.family == SIMULATED else 2)
    source = PreprocessingConfig(seed=seed, **task.settings)
    with limit_to_one_thread():
        sample = prepare_sample(check_table(None, task.X, reset=True), source)
        grid = Grid(sample, InferenceConfig(source))
        band = max(bisect_left(grid.ends, k), free_bands - 1) + rng.geometric(1 - _ONWARD) - 1
        evidence = grid.evidence(every_view=True, band=min(band, len(grid.ends) - 1))

    scored = np.flatnonzero(task.labels[sample.rows.indices] >= 0)[:_SCORED_ROWS]
    truth, weights = task.labels[sample.rows.indices[scored]], np.ones(len(scored))
    rand = np.zeros(evidence.cut.shape[:3], np.float16)
    for view, position in np.argwhere(evidence.tried):
        partitions = np.vstack([truth, grid.labels(view, position + 1)[:, scored]])
        rand[view, position] = compute_pairwise_ari(partitions, weights, first=1)[0, 1:]
    return Example(_compact(evidence), rand, k, grid.ends, free_bands, task.family, task.kind)


def fingerprint(scales: tuple[Scale, ...]) -> np.ndarray:
    """Return the standardised evidence at the true k on a few fixed tables, a row for each."""
    rows = []
    for seed in range(_REFERENCE_TABLES):
        X, _, k, _ = make_table([2, seed])
        with limit_to_one_thread():
            grid = Grid(
                prepare_sample(check_table(None, X, reset=True), PreprocessingConfig()),
                InferenceConfig(),
            )
            inputs = grid.evidence(every_view=True, band=0).inputs()
        view, count, partition = standardised(inputs, scales)
        position = min(k, grid.ends[0]) - 1
        parts = view.mean(axis=0), count[0, position], partition[:, position].mean(axis=(0, 1))
        rows.append(np.concatenate(parts))
    return np.array(rows)


def _compact(evidence: Evidence) -> Evidence:
    """Halve the precision, except of the criteria, whose small differences matter."""

    def half(values: Any) -> Any:
        if isinstance(values, dict):
            return {name: half(each) for name, each in values.items()}
        return values.astype(np.float16)

    kept = ("criteria", "tried")
    return replace(
        evidence,
        **{f.name: half(getattr(evidence, f.name)) for f in fields(evidence) if f.name not in kept},
    )
