"""A split of a matrix's entries into a training set and a held-out set."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from scipy.special import xlogy

from .._utils._arrays import convert_to_dense, sum_rows
from ._initialization import initialize_by_merging, initialize_spectrally
from ._solver import Solution, fit_factors
from ._updates import Factors

_GROUP_COUNT = 8  # the held-out fraction of the entries is the inverse of this
_MAX_ITER = 600
_TOL = 3e-4
# Weights of the rank-one baseline in a prediction; each fit uses the one with the lowest loss. Rows
# and columns with small totals are always overfitted, which would mask the gain of a higher rank.
_SMOOTHING_WEIGHTS = (0.02, 0.08, 0.2, 0.4)
_COLUMN_ORDER_NOISE = 0.3  # standard deviation of the log-normal noise on the column sort keys


class HoldoutFit(NamedTuple):
    """A factorization of the training entries, and each row's held-out divergence.

    `losses` has shape (n_rows,).
    """

    solution: Solution
    losses: np.ndarray


class Holdout:
    """Holds out both zero and nonzero entries of Y, which sums to one.

    Rows and columns are grouped at random, and each row group holds out one column group. The mask
    is therefore a low-rank product, and a sparse matrix stays sparse.
    """

    def __init__(self, Y: Any, missing: Any, rng: np.random.Generator) -> None:
        """Split the entries of `Y` into a training and a held-out set, and fit a rank-one baseline.

        `Y` is (n_rows, n_columns), and `missing` is a sparse mask of that shape, or None. One in
        ``min(_GROUP_COUNT, *Y.shape)`` entries is held out on average, or none if that would leave
        no nonzero training entry.
        """
        group_count = min(_GROUP_COUNT, *Y.shape)
        row_groups = rng.permutation(Y.shape[0]) % group_count
        # Assign columns round-robin by total, so that no row has most of its total held out.
        noisy_totals = sum_rows(Y.T) * rng.lognormal(0, _COLUMN_ORDER_NOISE, Y.shape[1])
        column_groups = np.argsort(np.argsort(noisy_totals)) % group_count

        def split_entries(matrix: Any) -> tuple[sparse.coo_array, sparse.coo_array]:
            """Return the held-out and the training entries of `matrix`, each with its shape."""
            entries = sparse.coo_array(matrix)
            is_held_out = row_groups[entries.row] == column_groups[entries.col]
            return _select_entries(entries, is_held_out), _select_entries(entries, ~is_held_out)

        self._held_out, training_entries = split_entries(Y)
        if not training_entries.data.any():  # as in a single column, where no entry can be held out
            row_groups[:] = group_count
            self._held_out, training_entries = split_entries(Y)
        self.training_matrix = (
            training_entries.tocsr() if sparse.issparse(Y) else convert_to_dense(training_entries)
        )
        one_hot = np.eye(group_count + 1, dtype=np.float32)
        mask = aslinearoperator(one_hot[row_groups]) @ aslinearoperator(one_hot[column_groups].T)
        self._test_mask = self._excluded_mask = mask
        if missing is not None:
            missing_held_out, missing_training = (
                aslinearoperator(part.tocsr()) for part in split_entries(missing)
            )
            self._test_mask = mask - missing_held_out
            self._excluded_mask = mask + missing_training
        self._seed = int(rng.integers(2**32))
        self.held_out_total = float(self._held_out.data.sum())
        self._baseline = self._predict_held_out(
            self._fit_factors(partial(initialize_spectrally, rank=1, rng=rng))
        )

    def fit_rank(self, rank: int) -> HoldoutFit:
        """Return a spectrally initialized fit at `rank`, with each row's held-out divergence."""
        rng = np.random.default_rng([self._seed, rank])
        return self._evaluate_solution(
            self._fit_factors(partial(initialize_spectrally, rank=rank, rng=rng))
        )

    def fit_merged(self, solution: Solution) -> HoldoutFit:
        """Return a fit one rank below `solution`, with each row's held-out divergence.

        It is initialized by merging two components of `solution`.
        """
        return self._evaluate_solution(
            self._fit_factors(partial(initialize_by_merging, factors=solution.factors))
        )

    def _fit_factors(self, initialize_factors: Callable[[Any], Factors]) -> Solution:
        """Factorize the training entries, excluding the held-out and the missing ones."""
        return fit_factors(
            self.training_matrix,
            self._excluded_mask,
            initialize_factors,
            max_iter=_MAX_ITER,
            tol=_TOL,
        )

    def _evaluate_solution(self, solution: Solution) -> HoldoutFit:
        """Return `solution` with each row's generalized KL divergence on its held-out entries.

        The prediction is a weighted mean of `solution` and the rank-one baseline. The baseline's
        weight is the one of `_SMOOTHING_WEIGHTS` that minimizes the sum over the rows.
        """
        prediction = self._predict_held_out(solution)
        values = self._held_out.data

        def compute_losses(weight: float) -> np.ndarray:
            """Return each row's held-out divergence when the baseline has this `weight`."""
            pairs = zip(prediction, self._baseline, strict=True)
            entry_predictions, totals = (
                (1 - weight) * fitted + weight * baseline for fitted, baseline in pairs
            )
            entry_losses = xlogy(values, values / entry_predictions) - values
            return np.maximum(
                np.bincount(self._held_out.row, entry_losses, len(totals)) + totals, 0
            )

        return HoldoutFit(solution, min(map(compute_losses, _SMOOTHING_WEIGHTS), key=np.sum))

    def _predict_held_out(self, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
        """Return WH at the nonzero held-out entries, and its row sums over all held-out entries.

        Missing entries are excluded. The shapes are (n_nonzero_held_out,) and (n_rows,).
        """
        W, Ht = (factor.astype(float) for factor in solution.factors)
        entry_predictions = np.einsum("ij,ij->i", W[self._held_out.row], Ht[self._held_out.col])
        return entry_predictions, np.einsum("ij,ij->i", W, self._test_mask @ Ht)


def _select_entries(entries: sparse.coo_array, mask: np.ndarray) -> sparse.coo_array:
    """Return a matrix of the same shape with the stored entries where `mask` (nnz,) is true."""
    coordinates = entries.row[mask], entries.col[mask]
    return sparse.coo_array((entries.data[mask], coordinates), entries.shape)
