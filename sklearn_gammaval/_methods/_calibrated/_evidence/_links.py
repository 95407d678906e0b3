"""A partition along the joint image: what leaks across its borders, and how dense they are."""

import numpy as np

from ...._utils._compile import compile_kernel
from .._terrain import Terrain

_NO_BORDER = -3.0  # the depth of the valley, in log density, where clusters do not touch
_FIGURES = (
    "worst_leak",
    "narrow_leak",
    "leak",
    "saddle",
    "border_density",
    "smallest",
    "sparsest",
    "largest",
    "squared_sizes",
)


def measure_links(terrain: Terrain, partitions: np.ndarray, k: np.ndarray) -> dict[str, np.ndarray]:
    """Measure several partitions of the cells, one in each row, each into its own k clusters."""
    figures, top = np.empty((len(k), len(_FIGURES))), k.max()
    work = np.empty((top, top, 4)), np.empty((top, 5))
    of_cells = np.column_stack([terrain.sizes, terrain.density, terrain.mass, terrain.narrow_mass])
    _tally(partitions, k, terrain.edges, terrain.edge_weights, of_cells, *work, figures)
    return dict(zip(_FIGURES, figures.T, strict=True))


@compile_kernel
def _tally(
    labels: np.ndarray,
    k: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray,
    of_cells: np.ndarray,
    between: np.ndarray,
    within: np.ndarray,
    figures: np.ndarray,
) -> None:
    sizes, density = of_cells[:, 0], of_cells[:, 1]
    mass, narrow_mass = of_cells[:, 2], of_cells[:, 3]
    cut, narrow_cut = between[..., 0], between[..., 1]
    level, saddle = between[..., 2], between[..., 3]
    size, mean, peak = within[:, 0], within[:, 1], within[:, 2]
    volume, narrow_volume = within[:, 3], within[:, 4]
    for p in range(len(labels)):
        for a in range(k[p]):
            size[a], mean[a], volume[a], narrow_volume[a], peak[a] = 0.0, 0.0, 0.0, 0.0, -np.inf
            for b in range(a + 1):
                cut[a, b], narrow_cut[a, b], level[a, b], saddle[a, b] = 0.0, 0.0, 0.0, -np.inf
        for i in range(labels.shape[1]):
            a = labels[p, i]
            size[a] += sizes[i]
            mean[a] += (density[i] - mean[a]) * sizes[i] / size[a]
            peak[a] = max(peak[a], density[i])
            volume[a] += mass[i]
            narrow_volume[a] += narrow_mass[i]
        for e in range(len(edges)):
            i, j = edges[e, 0], edges[e, 1]
            a, b = max(labels[p, i], labels[p, j]), min(labels[p, i], labels[p, j])
            if a != b:
                lower = min(density[i], density[j])
                cut[a, b] += weights[e, 0]
                narrow_cut[a, b] += weights[e, 1]
                level[a, b] += weights[e, 0] * lower
                saddle[a, b] = max(saddle[a, b], lower)
        leak, narrow_leak, total, highest, densest = 0.0, 0.0, 0.0, _NO_BORDER, _NO_BORDER
        smallest, sparsest, largest, chance = np.inf, np.inf, 0.0, 0.0
        for a in range(k[p]):
            smallest, sparsest = min(smallest, size[a]), min(sparsest, mean[a])
            largest, chance = max(largest, size[a]), chance + size[a] * size[a]
            for b in range(a):
                if cut[a, b] > 0:
                    total += cut[a, b]
                    root = np.sqrt(min(size[a], size[b]))
                    leak = max(leak, root * cut[a, b] / min(volume[a], volume[b]))
                    share = narrow_cut[a, b] / min(narrow_volume[a], narrow_volume[b])
                    narrow_leak = max(narrow_leak, root * share)
                    highest = max(highest, saddle[a, b] - min(peak[a], peak[b]))
                    densest = max(densest, level[a, b] / cut[a, b] - min(mean[a], mean[b]))
        figures[p, 0], figures[p, 1], figures[p, 2] = leak, narrow_leak, total
        figures[p, 3], figures[p, 4], figures[p, 5] = highest, densest, smallest
        figures[p, 6], figures[p, 7], figures[p, 8] = sparsest, largest, chance
