"""From the judge's verdict to a probability and a short list of partitions at each k."""

from typing import NamedTuple

import numpy as np

from ..._result import InferenceConfig
from ._candidates import FAMILIES
from ._grid import Grid
from ._judge import Verdict

_SHORT_LIST = 8
_SAME = 0.97  # partitions that agree this well are one; the most plausible view speaks for them
_SAME_SIZE = 0.2  # in the log of the smallest cluster, to which that index is blind


class Entry(NamedTuple):
    """A partition's place in the grid."""

    view: int
    k: int
    family: int


class Ranking:
    """The grid's partitions in order of merit, within the user's limits.

    Under a least size, a partition counts at the number of its clusters that are large enough,
    and takes its probability there.

    Attributes
    ----------
    probabilities : ndarray
        Of k = 1, 2, ...
    entries, shares : list
        For each k, its best partitions from the best down, and the probability of each given k.
    """

    def __init__(
        self,
        grid: Grid,
        band: int,
        verdict: Verdict,
        probabilities: np.ndarray,
        config: InferenceConfig,
    ) -> None:
        self.images, self.min_cluster_fraction = grid.images, config.min_cluster_fraction
        self._grid, self._band, self._verdict = grid, band, verdict
        self._log_smallest = verdict.inputs.of_partition["smallest"]
        self._tried = tried = np.broadcast_to(verdict.inputs.tried[..., None], verdict.rand.shape)
        asked = np.broadcast_to(np.arange(1, len(probabilities) + 1)[:, None], tried.shape)
        self._counts = counts = self._large_clusters() if config.min_cluster_fraction else asked
        weights = tried * (verdict.shares * probabilities[:, None] + np.finfo(float).tiny)
        totals = np.bincount(counts.ravel(), weights.ravel(), len(probabilities) + 1)[1:]
        self.probabilities = totals

        self.entries, self.shares = [], []
        for k in range(1, len(totals) + 1):
            places = np.argwhere(tried & ((counts == k) | (asked == k)))
            where = tuple(places.T)
            # One that has not k clusters, or has an empty one, is a last resort.
            grade = (counts[where] == k) * (1 + (self._log_smallest[where] > 0))
            order = np.argsort(-(verdict.rand[where] + grade), kind="stable")[:_SHORT_LIST]
            order = order[grade[order] == grade[order[0]]]
            best, *others = map(Entry._make, (places[order] + np.array([0, 1, 0])).tolist())
            self.entries.append([self._plainest(best), *others])
            self.shares.append(weights[where][order] / weights[where][order].sum())

    def labels(self, entry: Entry) -> np.ndarray:
        return self._grid.labels(*entry)

    def evidence(self) -> dict[str, np.ndarray]:
        """Describe the best partition at each k."""
        views, counts, families = np.transpose([entries[0] for entries in self.entries])
        best = views, counts - 1, families
        readable = self._grid.gather(self._band, "readable")
        return {
            "expected_ari": np.where(counts > 1, self._verdict.rand[best], np.nan),
            "view": np.array([self._grid.view(view).name for view in views]),
            "algorithm": np.array(list(FAMILIES))[families],
        } | {name: values[best] for name, values in readable.items()}

    def _plainest(self, best: Entry) -> Entry:
        """Return the same partition in the earliest view that has it."""
        position, own = best.k - 1, (best.view, best.family)
        counts, smallest = self._counts[:, position], self._log_smallest[:, position]
        agreement = self._verdict.inputs.agreement[position].reshape(counts.shape * 2)[own]
        alike = self._tried[:, position] & (agreement >= _SAME) & (counts == counts[own])
        alike &= abs(smallest - smallest[own]) < _SAME_SIZE
        view = int(alike.any(axis=1).argmax())
        return Entry(view, best.k, int(np.argmax(self._verdict.rand[view, position] + alike[view])))

    def _large_clusters(self) -> np.ndarray:
        counts = np.ones(self._tried.shape, int)
        for view, position in np.argwhere(self._tried[..., 0]):
            for family, labels in enumerate(self._grid.labels(view, position + 1)):
                counts[view, position, family] = max(
                    is_large(labels, self.min_cluster_fraction).sum(), 1
                )
        return counts


def is_large(labels: np.ndarray, min_cluster_fraction: float) -> np.ndarray:
    """Mask the clusters that hold at least this share of the points."""
    return np.bincount(labels) >= max(min_cluster_fraction * len(labels) - 1e-9, 1)
