"""The tasks on which accuracy on real datasets is measured.

Each dataset gives one task with all its classes, and up to four with a subset, each with a
different k. Sampling is seeded by the dataset's name, so that baselines can run on identical tasks.
"""

import zlib
from collections.abc import Iterator

import numpy as np

from training.sources import RealSource
from training.tasks import Task

MAX_TYPICAL_CLASS_COUNT = 20
_FOLD_COUNT = 3
_MAX_ROWS = 2000
_MIN_ROWS = 200
_MIN_ROWS_PER_CLASS = 40
_MAX_SUBSET_COUNT = 4


def generate_tasks(dataset: RealSource) -> Iterator[Task]:
    """Return the task with all classes of `dataset`, followed by those with a subset."""
    rng = np.random.default_rng(zlib.crc32(dataset.name.encode()))
    classes = dataset.classes()
    samples = [dataset.draw(classes, _MAX_ROWS, rng)]
    subset_sizes = np.arange(2, min(len(classes), MAX_TYPICAL_CLASS_COUNT + 1))
    for k in rng.permutation(subset_sizes)[:_MAX_SUBSET_COUNT]:
        min_rows = max(_MIN_ROWS, _MIN_ROWS_PER_CLASS * k)
        n_rows = np.exp(rng.uniform(*np.log([min_rows, _MAX_ROWS])))
        samples.append(dataset.draw(rng.choice(classes, k, replace=False), n_rows, rng))
    return (Task(X, labels, dataset.family, dataset.domain, {}) for X, labels in samples)


def folds(domains_and_families: set[tuple[str, str]]) -> list[set[str]]:
    """Assign the families to three folds in round-robin order, stratified by domain."""
    families = list(dict.fromkeys(family for _, family in sorted(domains_and_families)))
    return [set(families[start::_FOLD_COUNT]) for start in range(_FOLD_COUNT)]
