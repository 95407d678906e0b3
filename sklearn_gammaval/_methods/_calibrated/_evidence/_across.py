"""The evidence of the whole grid, and how far each partition holds in the other views."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...._graph import compute_pairwise_ari
from ._scales import Block, Named

_PROBES = 600  # points on which partitions are compared; they come in no meaningful order
_PROBE_LINKS = 3


class Inputs(NamedTuple):
    """What the judge reads, by name. Axes are the view, k and the family, as far as each goes."""

    of_view: Named
    of_count: Named
    of_partition: Named
    tried: np.ndarray  # view x k
    agreement: np.ndarray  # k x partition x partition, the partitions by view and then by family

    def get_levels(self) -> tuple[Named, Named, Named]:
        """Return the features of each view, of each k and of each partition."""
        return self.of_view, self.of_count, self.of_partition


@dataclass(frozen=True)
class Evidence:
    """All that the grid has measured. Axes are as in `Inputs`, and what was not tried is zero."""

    of_view: Named
    of_count: Named
    criteria: Named
    of_partition: Named
    tried: np.ndarray
    agreement: np.ndarray  # k x view x family x view x family
    cut: np.ndarray  # view x k x family x view: the share of the last's links that are cut

    def inputs(self, n_views: int | None = None, top: int | None = None) -> Inputs:
        """Return the judge's inputs, as they would be had the grid stopped at these bounds."""
        part = slice(n_views), slice(top)
        tried = self.tried[part]
        n_views, top = tried.shape
        agreement = self.agreement[:top, :n_views, :, :n_views].astype(np.float32)
        k = np.broadcast_to(np.arange(1, top + 1), tried.shape)

        of_count = {name: values[part] for name, values in self.of_count.items()}
        of_count |= {"log_k": np.log(k), "k_is_1": k == 1, "k_is_2": k == 2, "k_is_last": k == top}
        for name, curves in self.criteria.items():
            best = curves[part].max(axis=1, keepdims=True, where=tried, initial=-np.inf)
            of_count[f"{name}_shortfall"] = np.arcsinh(curves[part] - best)
        of_view = {name: values[:n_views] for name, values in self.of_view.items()}
        of_view |= {
            "first_view": np.arange(n_views) == 0,
            "only_view": np.full(n_views, n_views == 1),
        }
        of_partition = {name: values[part] for name, values in self.of_partition.items()}
        cut = self.cut[part][..., :n_views].astype(np.float32)
        of_partition |= _consensus(agreement, tried) | _leaks(cut, of_partition, k)
        side = agreement.shape[1] * agreement.shape[2]
        return Inputs(of_view, of_count, of_partition, tried, agreement.reshape(top, side, side))


def compare_views(
    blocks: Sequence[Block], links: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return `agreement` and `cut` for one band, given the links of every view's graph."""
    labels = [block.partitions[..., block.cell_of[:_PROBES]] for block in blocks]
    stacked = np.stack(labels, axis=1)
    n_counts, n_views, n_families, n_probes = stacked.shape
    agreement = compute_pairwise_ari(stacked.reshape(n_counts, -1, n_probes), np.ones(n_probes))
    ends = np.stack([each[:_PROBES, :_PROBE_LINKS] for each in links])
    cut = []
    for block in blocks:
        by_cell = np.ascontiguousarray(block.partitions.reshape(n_counts * n_families, -1).T)
        differs = by_cell[block.cell_of[ends]] != by_cell[block.cell_of[:_PROBES, None]]
        total = differs.reshape(len(links), -1, n_counts, n_families).sum(axis=1, dtype=np.int16)
        cut.append(total.transpose(1, 2, 0) / ends[0].size)
    return agreement.reshape(n_counts, *(n_views, n_families) * 2), np.array(cut)


def _consensus(agreement: np.ndarray, tried: np.ndarray) -> Named:
    """Does a partition recur, from other families and in other views?"""
    views = np.arange(len(tried))
    by_view = agreement.transpose(1, 0, 2, 3, 4)  # view x k x family x view x family
    own = by_view[views, :, :, views]
    others = (tried.T & (views[:, None] != views)[:, None])[:, :, None]
    share = others / np.maximum(others.sum(axis=-1, keepdims=True), 1)
    nearest = by_view.max(axis=-1)
    return {f"agreement_with_family_{j}": own[..., j] for j in range(own.shape[-1])} | {
        "agreement_elsewhere": (by_view.mean(axis=-1) * share).sum(axis=-1),
        "recurrence_elsewhere": (nearest * share).sum(axis=-1),
        "best_recurrence": (nearest * others).max(axis=-1),
    }


def _leaks(cut: np.ndarray, of_partition: Named, k: np.ndarray) -> Named:
    """Does a partition keep together the rows that are neighbours in each view?"""
    together = np.exp(-of_partition["evenness"].astype(np.float32)) / k[..., None]
    leak = np.log((cut + 0.003) / (np.maximum(1 - together[..., None], 0) + 0.003))
    return {
        "mean_leak_in_views": leak.mean(axis=-1),
        "worst_leak_in_views": leak.max(axis=-1),
        "leak_in_first_view": leak[..., 0],
        "modularity_in_views": 1 - cut.mean(axis=-1) - together,
    }
