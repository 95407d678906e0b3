"""A non-negative matrix in which NaN marks a missing entry."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_non_negative

from .._utils._arrays import get_stored_values, replace_values, sum_rows, take_columns

MAX_FACTOR_ENTRIES = 2**29  # 2 GiB in single precision


class Counts(NamedTuple):
    """The matrix with NaN replaced by zero, a sparse NaN mask or None, and the row totals.

    `X` and `missing` have shape (n_rows, n_columns), and `totals` has shape (n_rows,).
    """

    X: Any
    missing: sparse.csr_array | None
    totals: np.ndarray

    @classmethod
    def from_matrix(cls, X: Any, caller_name: str = "KLNMF") -> "Counts":
        """Return the `Counts` of a float array or CSR matrix, without modifying it.

        Raises ValueError for a negative entry, naming `caller_name`, or if the total overflows.
        """
        missing = None
        is_missing = np.isnan(get_stored_values(X))
        if is_missing.any():
            missing = sparse.csr_array(replace_values(X, is_missing), dtype=np.float32, copy=True)
            missing.eliminate_zeros()
            X = replace_values(X, np.where(is_missing, 0, get_stored_values(X)))
        check_non_negative(X, caller_name)
        with np.errstate(over="ignore"):
            totals = sum_rows(X)
            if np.isinf(totals.sum()):
                raise ValueError("The total of X overflows. Divide X by its largest entry.")
        return cls(X, missing, totals)

    def find_nonzero_columns(self) -> np.ndarray:
        """Return the indices of the columns that have a positive entry."""
        if sparse.issparse(self.X):
            return np.unique(self.X.indices[self.X.data > 0])
        return np.flatnonzero(self.X.any(axis=0))

    def select_columns(self, columns: np.ndarray) -> "Counts":
        """Return the submatrix of `columns` with new row totals, or `self` if it is identical."""
        if np.array_equal(columns, np.arange(self.X.shape[1])):
            return self
        X = take_columns(self.X, columns)
        missing = None if self.missing is None else take_columns(self.missing, columns)
        return Counts(X, missing, sum_rows(X))

    def check_not_empty(self) -> None:
        """Raise ValueError if every entry is zero."""
        if not self.totals.any():
            raise ValueError("X contains only zeros; factorization requires a positive entry.")
