"""A folder of real, labelled sources.

``index.csv`` has a row for each, with its ``name``, ``domain``, ``family`` and ``file``. Sources
that share rows or origin share a family. A file is one of:

- ``NAME.csv.gz``, whose column ``label`` holds the classes 0, 1, ...;
- ``NAME.npz``, with the arrays ``X`` and ``y``;
- ``NAME.sparse.npz``, a SciPy sparse matrix, beside ``NAME.labels.npy``.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

MIN_CLASS_ROWS = 8
_ROWS_KEPT_OF_A_CLASS = 15


class RealSource(NamedTuple):
    name: str
    domain: str
    family: str
    path: Path

    def load(self) -> tuple[Any, np.ndarray]:
        """Return the whole table and its labels."""
        return _load(self.path)

    def classes(self) -> np.ndarray:
        """Return the classes that have enough rows to be found."""
        return np.flatnonzero(np.bincount(_load(self.path)[1]) >= MIN_CLASS_ROWS)

    def draw(
        self, classes: np.ndarray, n_rows: float, rng: np.random.Generator, thinning: Any = 1
    ) -> tuple[Any, np.ndarray]:
        """Return about `n_rows` of these classes, in their own proportions times `thinning`."""
        X, y = _load(self.path)
        members = [rng.permutation(np.flatnonzero(y == each)) for each in classes]
        sizes = np.array([len(each) for each in members]) * thinning
        wanted = np.maximum((n_rows / sizes.sum() * sizes).astype(int), _ROWS_KEPT_OF_A_CLASS)
        rows = rng.permutation(
            np.concatenate([m[:n] for m, n in zip(members, wanted, strict=True)])
        )
        table = X.take(rows).reset_index(drop=True) if isinstance(X, pd.DataFrame) else X[rows]
        return table, np.unique(y[rows], return_inverse=True)[1]


def read_index(folder: Path) -> list[RealSource]:
    index = pd.read_csv(folder / "index.csv").itertuples()
    return [RealSource(row.name, row.domain, row.family, folder / row.file) for row in index]


@cache
def _load(path: Path) -> tuple[Any, np.ndarray]:
    stem, _, suffix = path.name.partition(".")
    if suffix == "sparse.npz":
        return sparse.csr_array(sparse.load_npz(path)), np.load(
            path.with_name(f"{stem}.labels.npy")
        )
    if suffix == "npz":
        with np.load(path) as arrays:
            return arrays["X"].astype(float), arrays["y"]
    table = pd.read_csv(path)
    return table.drop(columns="label"), table["label"].to_numpy()
