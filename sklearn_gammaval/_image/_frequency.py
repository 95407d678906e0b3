"""The image of a table of counts: its relative frequencies (eqs 12-14)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_non_negative


@dataclass(frozen=True)
class FrequencyImage:
    """Division by the totals of a training matrix. A missing value counts as zero."""

    divisors: np.ndarray  # one for each column

    @classmethod
    def fit(cls, counts: Any, *, by_column: bool) -> Self:
        """Return an image that divides by the total of `counts`, or of each column if `by_column`.

        `counts` is a float matrix (n_rows, n_columns), in which NaN is treated as zero. A column
        that sums to zero is divided by the grand total. Raises ValueError for a negative count, or
        a zero or infinite grand total.
        """
        with np.errstate(over="ignore"):
            totals = _fill_missing_counts(counts).sum(axis=0)
            total = totals.sum()
        if not 0 < total < np.inf:
            raise ValueError(
                f"The frequency image requires a positive, finite total, but X sums to {total}."
            )
        return cls(np.where(by_column & (totals > 0), totals, total))

    def transform(self, counts: Any) -> Any:
        """Return a copy of a float array or CSR array, divided by the training totals.

        NaN becomes zero, and a negative count raises ValueError.

        `counts` and the result have shape (n_rows, n_columns).
        """
        image = _fill_missing_counts(counts)
        if sparse.issparse(image):
            image.data /= self.divisors[image.indices]
        else:
            image /= self.divisors
        return image


def _fill_missing_counts(counts: Any) -> Any:
    """Return a copy with NaN replaced by zero. Raise ValueError if a count is negative."""
    counts = counts.copy()
    np.nan_to_num(counts.data if sparse.issparse(counts) else counts, copy=False)
    check_non_negative(counts, "the frequency image, which requires counts")
    return counts
