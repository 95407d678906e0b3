"""Rank selection by the prediction error on held-out entries."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import entr, softmax

from .._utils._arrays import divide_rows, get_stored_values, normalize_rows
from .._utils._column_order import order_columns
from .._utils._parallel import limit_to_one_thread, run_grid
from ._counts import MAX_FACTOR_ENTRIES, Counts
from ._holdout import Holdout, HoldoutFit

MAX_AUTOMATIC_RANK = 64
DEFAULT_RESTARTS = 2
MAX_ROWS = 20_000
_INITIAL_MAX_RANK = 5
_RANK_MARGIN = 3  # the search ends this many ranks above the best rank
_MAX_RANK_FRACTION = 2 / 3  # of min(Y.shape); above it, the held-out entries are underdetermined
# The log odds of a rank against a lower one are linear in the z-score of its gain. A redundant
# component increases the held-out loss, so a gain of zero is evidence for the higher rank.
_LOG_ODDS_PER_Z = 1.2
_BREAK_EVEN_Z_SCORE = -0.5
_STOPPING_Z_SCORE = -5.0  # above this, a better rank may follow a plateau, so the search continues
# A fraction of the rank-one loss; on noiseless data, any rank can gain this by chance.
_MIN_RELATIVE_IMPROVEMENT = 2e-4
# If many ranks have similar losses, the best one depends on the split and on local optima. These
# four constants then widen the posterior to match the variation of the best rank between seeds.
_PLATEAU_TEMPERATURE = 5.0  # softmax temperature for counting the competitive ranks
_PLATEAU_RANK_COUNTS = (4.5, 6.5)  # the counts that map to a plateau score of 0 and of 1
_MAX_TEMPERATURE = 2.5
_MAX_BANDWIDTH = 0.28  # in log rank
_POSTERIOR_BANDWIDTH_COUNT = 2  # on a plateau, the search covers this many above the best rank
_MIN_STANDARD_ERROR = 1e-12  # avoids division by zero if all rows have the same gain
_OPERATIONS_PER_ENTRY = 400  # for each rank and restart


class RankSelection(NamedTuple):
    """The results of the search over the ranks 1, 2, ...; the first four fields are per rank."""

    probabilities: np.ndarray
    divergence: np.ndarray  # on the held-out entries, in nats
    z_scores: np.ndarray  # of each rank's gain over the best of the lower ones
    components: list[np.ndarray]  # for each rank, of shape (n_init, rank, n_columns)
    columns: np.ndarray  # the input column index of each column of `components`
    max_possible_rank: int  # the highest rank that the matrix allows

    def compute_stability(self, components: np.ndarray) -> np.ndarray:
        """Return each component's mean cosine similarity to its match in each restart's fit.

        The fits are those of rank ``len(components)``, matched as in the function
        `compute_stability`.

        `components` has shape (rank, n_input_columns), and the result has shape (rank,).
        """
        return compute_stability(components[:, self.columns], self.components[len(components) - 1])


def select_rank(
    counts: Counts,
    seed: int,
    *,
    min_search_rank: int = 1,
    max_rank: int | None = None,
    n_init: int = DEFAULT_RESTARTS,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> RankSelection:
    """Fit the ranks 1, 2, ..., and return their probabilities from the held-out divergence.

    The search ends at `max_rank`. If that is None, it covers `min_search_rank` and extends by
    `_RANK_MARGIN` or more beyond the best rank so far, up to `MAX_AUTOMATIC_RANK`. Either end is
    clipped to `_MAX_RANK_FRACTION` of the smaller dimension, excluding all-zero rows and columns.

    Each of the `n_init` restarts holds out different entries of at most `MAX_ROWS` sampled rows.
    Raises ValueError if `counts` is all zero, or if the factors of the requested ranks would have
    more than `MAX_FACTOR_ENTRIES` entries in total.
    """
    counts.check_not_empty()
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(np.flatnonzero(counts.totals))[:MAX_ROWS])
    missing = None if counts.missing is None else counts.missing[rows]
    sampled = Counts(counts.X[rows], missing, counts.totals[rows])
    columns = sampled.find_nonzero_columns()
    nonzero_counts = sampled.select_columns(columns)
    order = order_columns(lambda: [nonzero_counts.X.astype(float, copy=False)], np.ones(len(rows)))
    X, missing, totals = nonzero_counts.select_columns(order)
    Y = divide_rows(X, totals.sum())
    rank_limit = max(int(_MAX_RANK_FRACTION * min(Y.shape)), 1)
    # The factors of every rank up to K are stored, for each restart: about K * K / 2 components.
    memory_rank_limit = max(int(np.sqrt(2 * MAX_FACTOR_ENTRIES / (n_init * sum(Y.shape)))), 1)
    if min(max_rank or min_search_rank, rank_limit) > memory_rank_limit:
        raise ValueError(
            f"Ranks up to {max_rank or min_search_rank} with n_init={n_init} exceed the limit of "
            f"{MAX_FACTOR_ENTRIES:,} factor entries on {Y.shape[0]:,} rows and {Y.shape[1]:,} "
            f"non-empty columns. Pass max_clusters={memory_rank_limit} or less."
        )
    rank_limit = min(rank_limit, memory_rank_limit)
    search_limit = min(max_rank or max(min_search_rank, MAX_AUTOMATIC_RANK), rank_limit)
    with limit_to_one_thread():
        holdouts = [Holdout(Y, missing, rng) for _ in range(n_init)]

    def run_tasks(task: Any, tasks: list[Any], total_rank: int) -> list[Any]:
        """Return ``task(*each)`` for each of `tasks`; `total_rank` scales the cost estimate."""
        operations = _OPERATIONS_PER_ENTRY * get_stored_values(Y).size * n_init * total_rank
        return run_grid(task, tasks, operations=operations, n_jobs=n_jobs, verbose=verbose)

    fits: list[list[HoldoutFit]] = [[] for _ in holdouts]  # by restart, and then by rank
    best_rank = 1
    search_end = min(max_rank or max(min_search_rank, _INITIAL_MAX_RANK), search_limit)
    while ranks := range(len(fits[0]) + 1, search_end + 1):
        new_fits = run_tasks(
            Holdout.fit_rank,
            [(holdout, rank) for rank in ranks for holdout in holdouts],
            sum(ranks),
        )
        fits = [
            restart_fits + new_fits[restart::n_init] for restart, restart_fits in enumerate(fits)
        ]
        log_odds, z_scores = _compare_ranks(fits)
        best_rank = int(log_odds.argmax()) + 1
        posterior_end = round(
            best_rank
            * np.exp(_POSTERIOR_BANDWIDTH_COUNT * _MAX_BANDWIDTH * _compute_plateau_score(log_odds))
        )
        next_end = (search_end if z_scores[-1] > _STOPPING_Z_SCORE else best_rank) + _RANK_MARGIN
        search_end = min(max(search_end, next_end, posterior_end), search_limit)
    tasks = [
        (holdout, restart_fits, best_rank)
        for holdout, restart_fits in zip(holdouts, fits, strict=True)
    ]
    fits = run_tasks(_refit_near_best_rank, tasks, _RANK_MARGIN * best_rank)

    log_odds, z_scores = _compare_ranks(fits)
    held_out_total = sum(holdout.held_out_total for holdout in holdouts) or 1.0
    fits_by_rank = list(zip(*fits, strict=True))
    divergence = (
        np.array([sum(fit.losses.sum() for fit in rank_fits) for rank_fits in fits_by_rank])
        / held_out_total
    )
    components = [
        np.array([fit.solution.compute_mixture()[0] for fit in rank_fits])
        for rank_fits in fits_by_rank
    ]
    return RankSelection(
        _compute_posterior(log_odds), divergence, z_scores, components, columns[order], rank_limit
    )


def compute_stability(components: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    """Return each component's mean cosine similarity to its match in each of the `restarts`.

    The matching is one-to-one and maximizes the total similarity. The shapes are (rank, n_columns)
    and (n_restarts, rank, n_columns); the result is (rank,).
    """
    cosines = (normalize_rows(components) @ normalize_rows(restart).T for restart in restarts)
    matched = [matrix[linear_sum_assignment(matrix, maximize=True)] for matrix in cosines]
    return np.mean(matched, axis=0).clip(0, 1)


def _compute_plateau_score(log_odds: np.ndarray) -> float:
    """Return a score in [0, 1] that increases with the number of ranks of near-maximal log odds.

    That number is the perplexity of ``softmax(log_odds / _PLATEAU_TEMPERATURE)``. The score is
    linear in it between the two `_PLATEAU_RANK_COUNTS`, but is 0 if rank 1 has the highest log
    odds.
    """
    competitive_count = np.exp(entr(softmax(log_odds / _PLATEAU_TEMPERATURE)).sum())
    # If rank 1 is the best, a flat curve indicates slow overfitting, not a plateau.
    has_gained = log_odds.argmax() > 0
    return float(has_gained * np.interp(competitive_count, _PLATEAU_RANK_COUNTS, [0, 1]))


def _compute_posterior(log_odds: np.ndarray) -> np.ndarray:
    """Return the probability of the ranks 1, 2, ...: the softmax of `log_odds`.

    If `_compute_plateau_score` is positive, the softmax is tempered and then smoothed by a Gaussian
    kernel over log rank. The temperature and the bandwidth grow linearly with that score, up to
    `_MAX_TEMPERATURE` and `_MAX_BANDWIDTH`.

    `log_odds` and the result have shape (n_ranks,).
    """
    if not (plateau := _compute_plateau_score(log_odds)):
        return softmax(log_odds)
    log_ranks = np.log(np.arange(1, len(log_odds) + 1))
    distances = (log_ranks[:, None] - log_ranks) / (plateau * _MAX_BANDWIDTH)
    tempered = softmax(log_odds / (1 + plateau * (_MAX_TEMPERATURE - 1)))
    return softmax(-(distances**2) / 2, axis=0) @ tempered


def _refit_near_best_rank(
    holdout: Holdout, fits: list[HoldoutFit], best_rank: int
) -> list[HoldoutFit]:
    """Return a copy of `fits`, with ranks above 1 and within 1 of `best_rank` refitted.

    To escape poor local optima, each starts from the fit of the next higher rank, if there is one.
    A refit is kept only if it lowers the training divergence.
    """
    fits = list(fits)
    for rank in range(min(best_rank + 1, len(fits) - 1), max(best_rank - 2, 1), -1):
        merged = holdout.fit_merged(fits[rank].solution)
        fits[rank - 1] = min(fits[rank - 1], merged, key=lambda fit: fit.solution.history[-1])
    return fits


def _compare_ranks(fits: Sequence[Sequence[HoldoutFit]]) -> tuple[np.ndarray, np.ndarray]:
    """Return each rank's log odds against rank 1, and its z-score against the best lower rank.

    A row's gain is ``(a - b - m) / (a + b + m)``, summed over the restarts. a and b are its
    held-out divergences at the lower rank with the highest log odds and at this rank, and m is
    `_MIN_RELATIVE_IMPROVEMENT` of that at rank 1. The ratio is invariant to the scale and the
    dispersion of the entries, and no single row dominates.

    The z-score is the mean gain over the rows divided by its standard error, or NaN for rank 1. The
    log odds are those of the lower rank plus `_LOG_ODDS_PER_Z` times the z-score, from which
    `_BREAK_EVEN_Z_SCORE` is first subtracted if the two ranks are adjacent.

    `fits` is indexed by restart and then by rank. Both results have shape (n_ranks,).
    """
    losses = np.array([[fit.losses for fit in restart_fits] for restart_fits in fits])
    min_improvement = _MIN_RELATIVE_IMPROVEMENT * losses[:, 0] + np.finfo(float).tiny
    log_odds = np.zeros(losses.shape[1])
    z_scores = np.full(losses.shape[1], np.nan)
    for index in range(1, len(log_odds)):
        best_index = log_odds[:index].argmax()
        best_losses = losses[:, best_index]
        rank_losses = losses[:, index]
        gains = (
            (best_losses - rank_losses - min_improvement)
            / (best_losses + rank_losses + min_improvement)
        ).sum(axis=0)
        z_scores[index] = gains.mean() / (gains.std() / np.sqrt(len(gains)) + _MIN_STANDARD_ERROR)
        break_even_z = _BREAK_EVEN_Z_SCORE if index == best_index + 1 else 0
        log_odds[index] = log_odds[best_index] + _LOG_ODDS_PER_Z * (z_scores[index] - break_even_z)
    return log_odds, z_scores
