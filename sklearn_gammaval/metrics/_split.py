"""A splitter for searches that score a clustering on its training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator


class WholeTable(BaseCrossValidator):
    """One split, in which every row is used both to fit and to score.

    A scorer receives only the test fold, and a small or sorted fold contains fewer clusters than
    the table. Scoring the training rows causes no leakage, because there is no target.

    Examples
    --------
    >>> from sklearn_gammaval.metrics import WholeTable
    >>> list(WholeTable().split([[1], [5], [6]]))
    [(array([0, 1, 2]), array([0, 1, 2]))]
    """

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield one (train, test) pair, in which both hold the indices of all rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y, groups : None
            Ignored.

        Yields
        ------
        train, test : ndarray
            The same indices.
        """
        row_indices = np.arange(X.shape[0] if hasattr(X, "shape") else len(X))
        yield row_indices, row_indices

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits.

        Parameters
        ----------
        X, y, groups : None
            Ignored.

        Returns
        -------
        int
            One.
        """
        return 1
