"""Nearest-neighbor searches."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from .._utils._compile import compile_kernel
from .._utils._parallel import map_locally
from ._kmeans import BLOCK_PAIRS, compute_squared_norms

_TREE_MAX_COLUMNS = 7  # beyond this a k-d tree visits too many of its leaves
_TREE_LEAF_SIZE = 32
_MIN_BLOCK_ROWS = 32
_QUERIES_PER_CHUNK = 1024  # the unit of work of one thread

Search = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def find_neighbors(
    points: np.ndarray, queries: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances to, and indices of, each query's `count` nearest points.

    `points` is (n_points, n_dims) and `queries` is (n_queries, n_dims). Both results are
    (n_queries, count), in ascending order of Euclidean distance. `count` must not exceed n_points.
    """
    use_tree = points.shape[1] <= _TREE_MAX_COLUMNS
    search = (_make_tree_search if use_tree else _make_brute_force_search)(points, count)
    chunks = np.array_split(queries, 1 + len(queries) // _QUERIES_PER_CHUNK)
    distances, indices = zip(*map_locally(search, chunks), strict=True)
    return np.concatenate(distances).reshape(-1, count), np.concatenate(indices).reshape(-1, count)


def _make_tree_search(points: np.ndarray, count: int) -> Search:
    """Return a k-d tree search: queries to (distances, indices) of the `count` nearest `points`.

    Both results are (n_queries, count), or (n_queries,) if `count` is 1.
    """
    return partial(cKDTree(points, leafsize=_TREE_LEAF_SIZE, balanced_tree=False).query, k=count)


def _make_brute_force_search(points: np.ndarray, count: int) -> Search:
    """Return an exhaustive search: queries to (distances, indices) of the `count` nearest `points`.

    Both results are (n_queries, count).
    """
    # Centering avoids cancellation when distances are computed from dot products.
    center = np.median(points[:_MIN_BLOCK_ROWS], axis=0)
    columns = np.ascontiguousarray((points - center).T, float)
    half_norms = compute_squared_norms(columns.T) / 2
    block_size = max(_MIN_BLOCK_ROWS, BLOCK_PAIRS // len(points))

    def search_neighbors(queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        queries = queries - center
        shape = len(queries), count
        keys = np.full(shape, np.inf)
        indices = np.zeros(shape, np.intp)
        for start in range(0, len(queries), block_size):
            rows = slice(start, start + block_size)
            _insert_nearest(queries[rows] @ columns, half_norms, keys[rows], indices[rows])
        return np.sqrt(np.maximum(2 * keys + compute_squared_norms(queries)[:, None], 0)), indices

    return search_neighbors


@compile_kernel
def _insert_nearest(
    products: np.ndarray, half_norms: np.ndarray, keys: np.ndarray, indices: np.ndarray
) -> None:
    """Write each query's `count` smallest ``half_norms - products`` into `keys`, ascending.

    `indices` receives the index of the point that gave each key.

    `products` is (n_queries, n_points), `half_norms` is (n_points,), and `keys` and `indices` are
    (n_queries, count). `keys` must be initialized to infinity.
    """
    last = keys.shape[1] - 1
    for i in range(len(products)):
        row = products[i]
        row_keys = keys[i]
        row_indices = indices[i]
        max_key = np.inf
        for j in range(len(half_norms)):
            value = half_norms[j] - row[j]
            if value < max_key:
                slot = last
                while slot > 0 and row_keys[slot - 1] > value:
                    row_keys[slot], row_indices[slot] = row_keys[slot - 1], row_indices[slot - 1]
                    slot -= 1
                row_keys[slot], row_indices[slot] = value, j
                max_key = row_keys[last]
