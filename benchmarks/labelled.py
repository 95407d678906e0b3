"""A directory of labeled datasets, on which no weights are trained.

It contains NAME.csv or NAME.csv.gz files, at any depth, whose column "label" is the class, with -1
for noise. An optional index.csv has the columns group, name, accepted_k (space-separated values of
k) and standardize; a dataset's file is then GROUP/NAME.csv.gz.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale


class LabeledDataset(NamedTuple):
    """A table of shape (n_rows, n_columns) and its ground truth."""

    name: str
    group: str
    X: Any
    labels: np.ndarray  # shape (n_rows,); zero-based, with -1 for noise
    accepted: list[int]  # the values of k that count as correct


def labelled_sets(directory: Path) -> Iterator[LabeledDataset]:
    """Load the datasets in `directory` lazily, in the order of index.csv if it exists."""
    if not (directory / "index.csv").exists():
        return map(_read_dataset, sorted(directory.rglob("*.csv*")))
    index = pd.read_csv(directory / "index.csv", dtype={"accepted_k": str}).itertuples()
    return (
        _read_dataset(
            directory / entry.group / f"{entry.name}.csv.gz", entry.accepted_k, entry.standardize
        )
        for entry in index
    )


def _read_dataset(path: Path, accepted_k: str = "", standardize: bool = False) -> LabeledDataset:
    """Read one CSV file. An empty `accepted_k` accepts only the number of classes."""
    X = pd.read_csv(path)
    raw_labels = X.pop("label")
    labels = pd.factorize(raw_labels.mask(raw_labels == -1))[0]
    if all(dtype.kind in "iuf" for dtype in X.dtypes):
        X = scale(X) if standardize else X.to_numpy(float)
    accepted = [int(k) for k in accepted_k.split()] or [labels.max() + 1]
    return LabeledDataset(path.name.split(".")[0], path.parent.name, X, labels, accepted)
