"""One piece of the grid."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._terrain import Terrain


@dataclass(frozen=True)
class Trial:
    """One view at several rising k, and what has been found there. Arrays have a row for each k."""

    terrain: Terrain
    k: np.ndarray
    n_init: int
    seed: int
    partitions: dict[str, np.ndarray] = field(default_factory=dict)  # of the cells, by family
    fits: dict[str, np.ndarray] = field(default_factory=dict)  # what families measured of them

    @cached_property
    def ward(self) -> np.ndarray:
        """Ward's partitions, from which several families start."""
        return self.terrain.ward.labels(self.k)


Family = Callable[[Trial], np.ndarray]


def least_distorted(runs: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the best labels at each k among restarts of `run_kmeans`, and their distortion."""
    labels, distortions = map(np.array, zip(*runs, strict=True))
    return labels[distortions.argmin(axis=0), np.arange(labels.shape[1])], distortions.min(axis=0)
