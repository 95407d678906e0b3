"""The evidence of one view, on scales that suit a network.

Small constants inside logarithms say where further nearness to zero stops mattering.
"""

from typing import NamedTuple

import numpy as np

from ...._views import VIEW_NAMES, PreparedSample
from .._terrain import MIXTURE_AXES, Terrain

Named = dict[str, np.ndarray]


class Block(NamedTuple):
    """One view over a band of k. Arrays run over k, and then over the families."""

    partitions: np.ndarray  # of the cells
    cell_of: np.ndarray  # each point's cell
    of_count: Named
    criteria: Named  # curves of which only the shortfall from the best k matters
    of_partition: Named
    readable: Named  # for `results_`, in their true units


def describe_view(terrain: Terrain, name: str, sample: PreparedSample) -> dict[str, float]:
    """Return facts about the points as a whole."""
    variances, sizes = terrain.variances, terrain.sizes
    falls = np.log(terrain.ward.costs + 1e-9)
    falls = falls[:-1] - falls[1:] if len(falls) > 1 else np.zeros(1)
    facts = {
        "rows": np.log(sizes.sum()),
        "columns": np.log(min(sample.data.exact.shape[1], 500)),
        "axes": np.log(len(variances)),
        "effective_axes": np.log(variances.sum() ** 2 / (variances**2).sum()),
        "dimension": np.log(terrain.dimension),
        "density_spread": np.log(terrain.density_spread + 0.05),
        "irregularity": np.log(terrain.irregularity + 0.05),
        "hubness": np.log(terrain.hubness + 0.05),
        "within_cells": np.log(terrain.scatter @ sizes / sizes.sum() + 1e-3),
        "between_cells": np.log(1.02 - terrain.joint.trace()),
        "ward_elbow": np.log(2 + falls[: len(sizes) // 2 + 1].argmax()),
        "ward_elbow_depth": np.log(falls[: len(sizes) // 2 + 1].max() + 0.1),
        "discrete": sample.data.cleaned.is_unitless.mean(),
        "coarseness": min(sample.data.coarseness, 1),
        "copies": 1 - len(np.unique(sample.rows.indices)) / len(sample.rows.indices),
        "counts": sample.is_counts,
        "memberships": sample.is_memberships,
    }
    for kind, tree in terrain.modes.items():
        facts[f"{kind}_modes"] = np.log(np.sum(np.minimum(tree.prominence, 1) ** 3))
    return facts | {f"view_{each}": each == name for each in VIEW_NAMES}


def describe_block(
    terrain: Terrain, k: np.ndarray, fits: Named, measures: Named
) -> tuple[Named, Named, Named, Named]:
    """Return the last four fields of a `Block`, for consecutive `k`."""
    n_rows = terrain.sizes.sum()
    of_fits, criteria = _of_fits(fits, k, n_rows, min(terrain.means.shape[1], MIXTURE_AXES))
    criteria["silhouette"] = 30 * measures["silhouette"].max(axis=1)
    readable = {
        "smallest_share": measures["smallest"] / n_rows,
        "explained_variance": np.maximum(1 - measures["unexplained"], 0),
        "links_cut": 2 * measures["leak"],
        "divergence": np.broadcast_to(fits["divergence"][:, None], measures["leak"].shape),
    }
    of_partition = _of_partitions(measures, k[:, None], n_rows)
    # The centres of k clusters span k - 1 axes, so they can explain no more than those hold.
    bound = np.cumsum(terrain.variances).take(k - 2, mode="clip")[:, None]
    of_partition["explained_of_bound"] = np.minimum(readable["explained_variance"] / bound, 1)
    return (
        _of_axes(terrain, k) | _of_terrain(terrain, k) | of_fits,
        criteria,
        of_partition,
        readable,
    )


def _of_axes(terrain: Terrain, k: np.ndarray) -> Named:
    """Describe the last of the k - 1 axes that k clusters would span, and the first beyond."""
    variances = np.append(terrain.variances, 0) + 0.002
    last, following = (variances.take(each, mode="clip") for each in (k - 2, k - 1))
    bimodality = np.log(np.maximum(np.append(terrain.bimodality, 3), 1) - 0.8)
    return {
        "axis_variance": np.log(last * k),
        "axis_fall": np.log(np.log(last / following) * k + 0.1),
        "axis_bimodality": bimodality.take(k - 2, mode="clip"),
        "axes_left": np.log1p(np.maximum(len(variances) - k, 0)),
    }


def _of_terrain(terrain: Terrain, k: np.ndarray) -> Named:
    # Without clusters the k-th eigenvalue grows about as k over the number of points.
    evidence = {"neighbour_spectrum": np.log(np.maximum(terrain.spectrum[k - 1], 0) / k + 0.004)}
    for name, tree in terrain.modes.items():
        evidence |= {
            f"{name}_mode_prominence": np.log(tree.prominence[k - 1] + 0.1),
            f"{name}_mode_excess": np.log(tree.excess[k - 1] + 0.1),
            f"{name}_mode_saddle": np.arcsinh(tree.saddle[k - 1]),
            f"{name}_mode_size": np.log(tree.sizes[k - 1]),
        }
    distortion = terrain.scatter @ terrain.sizes + np.append(
        np.cumsum(terrain.ward.costs[::-1])[::-1], 0
    )
    # The gap that a linkage opens to make k clusters; for one, a nominal wide gap.
    single, average = (
        np.append(3 * gaps[0], gaps) + 1e-9 for gaps in (terrain.gaps, terrain.average.costs)
    )
    return evidence | {
        "ward_gain": _relative_fall(distortion, np.arange(1, len(distortion) + 1))[k - 1],
        "single_linkage_gap": np.arcsinh(np.log(single[k - 1] / np.median(single))),
        "average_linkage_fall": np.log(
            np.log(average[k - 1] / average.take(k, mode="clip")) * k + 0.05
        ),
    }


def _of_fits(fits: Named, k: np.ndarray, n_rows: float, n_axes: int) -> tuple[Named, Named]:
    def gain(name: str) -> np.ndarray:
        return np.diff(fits[name], prepend=fits[name][0])

    parameters, distortion = (n_axes + 1) * (n_axes + 2) / 2, fits["distortion"] + 1e-12
    explained = np.maximum(n_rows - distortion, 1e-9) / np.maximum(k - 1, 1)
    variance_ratio = np.log(explained / distortion * np.maximum(n_rows - k, 1))
    likelihood, penalty = fits["log_likelihood"] / parameters, k * np.log(n_rows) / 2
    evidence = {
        "nmf_gain": np.arcsinh(-gain("divergence") * k),
        "nmf_impurity": np.log(np.maximum(1 - fits["nmf_purity"], 0) + 0.003),
        "nmf_stability": fits["nmf_stability"],
        "kmeans_gain": _relative_fall(distortion, k),
        "kmeans_stability": fits["kmeans_stability"],
        "mixture_gain": np.arcsinh(gain("log_likelihood") / parameters),
        "mixture_gain_per_row": np.arcsinh(10 * gain("log_likelihood") * k / n_rows),
        "mixture_entropy": np.log(fits["entropy"] / n_rows + 0.005),
        "mixture_confusion": np.log(fits["confusion"] + 0.002),
        "mixture_background": np.log(fits["background"] + 0.005),
    }
    return evidence, {
        "variance_ratio": 10
        * np.where(k > 1, variance_ratio, variance_ratio[k > 1].min(initial=1e3)),
        "mixture_bic": likelihood - penalty,
        "mixture_aic": likelihood - k,
        "mixture_icl": likelihood - penalty - fits["entropy"] / parameters,
    }


def _of_partitions(measures: Named, k: np.ndarray, n_rows: float) -> Named:
    together = measures["squared_sizes"] / n_rows**2  # the chance that two rows share a cluster
    return {
        "worst_leak": np.log(measures["worst_leak"] + 0.01),
        "narrow_leak": np.log(measures["narrow_leak"] + 0.002),
        "leak": np.log(measures["leak"] * np.sqrt(n_rows / k) + 1e-3),
        "modularity": 1 - 2 * measures["leak"] - together,
        "saddle": measures["saddle"],
        "border_density": np.arcsinh(measures["border_density"]),
        "smallest": np.log(measures["smallest"] + 1),
        "balance": np.log(k * (measures["smallest"] + 1) / n_rows),
        "evenness": -np.log(k * together),
        "largest": measures["largest"] / n_rows,
        "sparsest": np.arcsinh(measures["sparsest"]),
        "silhouette": measures["silhouette"],
        "unexplained": np.log(measures["unexplained"] + 0.01),
        # What matters is the stretch from touching to clear, a little above one.
        "separation": np.log(np.maximum(measures["separation"] - 1, 0) + 0.1),
        "mean_separation": np.log(np.maximum(measures["mean_separation"] - 1, 0) + 0.1),
        "valley": np.log(measures["valley"] + 0.2),
        "valley_z": np.log(measures["valley_z"] + 0.5),
        "mean_valley_z": np.log(measures["mean_valley_z"] + 0.5),
    }


def _relative_fall(distortion: np.ndarray, k: np.ndarray) -> np.ndarray:
    """Return the log of each step's fall in distortion, over the fall that any split would give."""
    distortion = distortion + 1e-12
    fall = np.append(3 * distortion[0], np.maximum(-np.diff(distortion), 0))
    return np.log(fall * k / distortion + 0.05)
