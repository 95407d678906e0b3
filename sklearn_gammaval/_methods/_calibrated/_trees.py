"""Hierarchies over cells: two linkages, the spanning tree, and the merging of density modes."""

import numpy as np

from ..._graph import fill_squared_distances
from ..._utils._compile import compile_kernel

MAX_PROMINENCE = 8.0  # in log density; a deeper valley is simply a gap
_AMPLE = 6.0  # modes that stand out by this much are ranked by size alone


def _join(
    edges: np.ndarray, level: np.ndarray, sizes: np.ndarray, protected: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Join cells along `edges`, in order, but never two groups that hold a `protected` cell.

    Returns each cell's root (the highest cell of its group), the edge at which each root was
    absorbed (or -1), and its group's size at that moment.
    """
    root, absorbed, sizes = np.arange(len(level)), np.full(len(level), -1), sizes.copy()
    _union(edges, level, protected, root, absorbed, sizes)
    return root, absorbed, sizes


class MergeTree:
    """Ward's agglomeration of weighted points or, given their `scatter`, average linkage.

    Average linkage joins the groups with the least mean squared distance between their points.

    Attributes
    ----------
    costs, smaller : ndarray
        Each merger's cost, and the size of its smaller part, from the last merger backwards.
    """

    def __init__(
        self, means: np.ndarray, sizes: np.ndarray, scatter: np.ndarray | None = None
    ) -> None:
        count, is_ward = len(sizes), scatter is None
        edges, mergers = np.zeros((count - 1, 2), np.intp), np.zeros((count - 1, 2))
        work = np.zeros(count, np.intp), np.zeros(means.shape[1]), np.zeros(count)
        scatter = np.zeros(count) if scatter is None else scatter.copy()
        _merge(means.T.copy(), sizes.copy(), scatter, is_ward, *work, edges, mergers)
        order = np.argsort(mergers[:, 0], kind="stable")
        self._edges, self._sizes = edges[order], sizes
        self.costs, self.smaller = mergers[order[::-1]].T

    def labels(self, k: np.ndarray) -> np.ndarray:
        """Return a partition for each of `k`."""
        count, sizes, unprotected = len(self._sizes), self._sizes, np.zeros(len(self._sizes), bool)
        roots = np.array([_join(self._edges[: count - n], sizes, sizes, unprotected)[0] for n in k])
        return np.take_along_axis(np.cumsum(roots == np.arange(count), axis=1) - 1, roots, axis=1)


def spanning_tree(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges of the minimum spanning tree and their lengths, from squared distances."""
    count = len(squared)
    parent, reach = np.zeros(count, np.intp), np.full(count, np.inf)
    _prim(squared, np.zeros(count, bool), parent, reach)
    return np.column_stack([np.arange(1, count), parent[1:]]), np.sqrt(reach[1:])


class ModeTree:
    """Density modes, ranked by how far they stand above the saddle to a higher mode.

    `edges` connect all the cells, and are given in the order in which a falling level meets them.

    Attributes
    ----------
    modes : ndarray of int
        Every cell, the most convincing mode first. The other attributes follow this order.
    saddle : ndarray
        The level at which a mode's hill meets a higher one.
    prominence, excess : ndarray
        The height above that saddle of the mode, and of its hill's points on average.
    sizes : ndarray
        The number of points on the hill.
    """

    def __init__(
        self,
        peaks: np.ndarray,
        means: np.ndarray,
        sizes: np.ndarray,
        edges: np.ndarray,
        saddles: np.ndarray,
    ) -> None:
        unprotected = np.zeros(len(peaks), bool)
        _, absorbed, hill = _join(edges, peaks, sizes, unprotected)
        self._edges, self._peaks = edges[np.sort(absorbed[absorbed >= 0])], peaks
        heights = _join(edges, peaks, sizes * means, unprotected)[2] / hill
        saddle = np.maximum(np.append(saddles, -np.inf)[absorbed], peaks - MAX_PROMINENCE)
        prominence, excess = peaks - saddle, np.maximum(heights - saddle, 0)
        # A chance peak on a plateau has prominence, but little excess.
        self.modes = np.argsort(
            -np.minimum(prominence / 2 + excess, _AMPLE) * np.log1p(hill), kind="stable"
        )
        self.saddle, self.prominence, self.excess, self.sizes = (
            values[self.modes] for values in (saddle, prominence, excess, hill)
        )

    def labels(self, k: np.ndarray) -> np.ndarray:
        """Return the basins of the first modes, for each of `k`."""
        rank = np.argsort(self.modes)
        return rank[
            np.array([_join(self._edges, self._peaks, self._peaks, rank < n)[0] for n in k])
        ]


@compile_kernel
def _prim(squared: np.ndarray, joined: np.ndarray, parent: np.ndarray, reach: np.ndarray) -> None:
    newest = 0
    for _ in range(len(squared) - 1):
        joined[newest] = True
        nearest, lowest = newest, np.inf
        for i in range(len(squared)):
            if not joined[i]:
                if squared[newest, i] < reach[i]:
                    reach[i], parent[i] = squared[newest, i], newest
                if reach[i] < lowest:
                    nearest, lowest = i, reach[i]
        newest = nearest


@compile_kernel
def _union(
    edges: np.ndarray,
    level: np.ndarray,
    protected: np.ndarray,
    root: np.ndarray,
    absorbed: np.ndarray,
    sizes: np.ndarray,
) -> None:
    for e in range(len(edges)):
        a, b = edges[e, 0], edges[e, 1]
        while root[a] != a:
            root[a] = root[root[a]]
            a = root[a]
        while root[b] != b:
            root[b] = root[root[b]]
            b = root[b]
        if a == b or (protected[a] and protected[b]):
            continue
        if protected[b] or (not protected[a] and level[b] > level[a]):
            a, b = b, a
        root[b], absorbed[b] = a, e
        sizes[a] += sizes[b]
    for i in range(len(root)):
        while root[root[i]] != root[i]:
            root[i] = root[root[i]]


@compile_kernel
def _merge(
    columns: np.ndarray,
    sizes: np.ndarray,
    scatter: np.ndarray,
    is_ward: bool,
    chain: np.ndarray,
    centre: np.ndarray,
    squared: np.ndarray,
    edges: np.ndarray,
    mergers: np.ndarray,
) -> None:
    """Merge by the nearest-neighbour chain. A group keeps its lower index, so 0 never dies."""
    n_columns, count = columns.shape
    depth, merges = 0, 0
    while merges < count - 1:
        a = chain[depth]
        for c in range(n_columns):
            centre[c] = columns[c, a]
        fill_squared_distances(columns, centre, squared)
        b, lowest = a, np.inf
        for i in range(count):
            if sizes[i] > 0 and i != a:
                if is_ward:
                    squared[i] *= sizes[i] * sizes[a] / (sizes[i] + sizes[a])
                else:
                    squared[i] += scatter[i] + scatter[a]
                if squared[i] < lowest:
                    b, lowest = i, squared[i]
        # The tolerance ends a chain of ties that rounding might otherwise send in a circle.
        if depth == 0 or squared[chain[depth - 1]] > lowest * (1 + 1e-9):
            depth += 1
            chain[depth] = b
            continue
        b = chain[depth - 1]
        if b < a:
            a, b = b, a
        edges[merges, 0], edges[merges, 1] = a, b
        mergers[merges, 0] = lowest
        mergers[merges, 1] = sizes[a] if sizes[a] < sizes[b] else sizes[b]
        sizes[a] += sizes[b]
        share = sizes[b] / sizes[a]
        apart = lowest - scatter[a] - scatter[b]
        scatter[a] += share * (scatter[b] - scatter[a] + (1 - share) * apart)
        for c in range(n_columns):
            columns[c, a] += (columns[c, b] - columns[c, a]) * share
        sizes[b] = 0.0
        merges += 1
        depth = depth - 2 if depth > 1 else 0
