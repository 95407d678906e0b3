"""The rank method: inference of the number of mixture components."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.decomposition import PCA

from .._nmf import (
    DEFAULT_RESTARTS,
    Counts,
    RankSelection,
    compute_stability,
    select_rank,
    solve_memberships,
)
from .._result import (
    GAMMA_WEIGHT,
    Candidates,
    CountedUnit,
    FittedRows,
    InferenceConfig,
    KEstimate,
    Labeler,
    Result,
    make_posterior,
)
from .._table import TableEncoder, fit_encoder
from .._utils._arrays import divide_rows, iterate_row_blocks, map_blocks, take_rows
from .._views import make_principal_plane

_SAMPLE_SIZE = 2000
_LABEL_MAX_ITER = 20  # the argmax of a row's weights converges long before the weights do
_MIN_RESTART_COUNT = 2  # for stability, which compares restarts


def infer_rank(table: Any, config: InferenceConfig, weights: np.ndarray | None) -> Result:
    """Infer the distribution of a validated table's number of NMF components (``method="rank"``).

    `weights` has shape (n_rows,), or is None for equal weights. At least 2 restarts are run,
    whatever `config.n_init`. Raises ValueError for a negative value, or for a parameter that
    `InferenceConfig.check_no_geometry` rejects.
    """
    config.check_no_geometry("rank")
    seed = config.preprocessing.seed
    encoder = fit_encoder(
        table, config.preprocessing.columns, weights, keep_constants=True, keep_missing_codes=True
    )
    counts = _parse_counts(encoder, table)
    if weights is not None:  # in the divergence, a repeated row equals a multiplied one
        scaled = divide_rows(counts.X, 1 / np.where(weights, weights, 1))
        counts = counts._replace(X=scaled, totals=counts.totals * weights)
    selection = select_rank(
        counts,
        seed,
        min_search_rank=config.min_search_k,
        max_rank=config.max_clusters,
        n_init=max(config.n_init or DEFAULT_RESTARTS, _MIN_RESTART_COUNT),
        n_jobs=config.n_jobs,
        verbose=config.verbose,
    )
    max_rank = len(selection.probabilities)
    estimate = KEstimate(
        selection.probabilities,
        built_in_prior=np.full(max_rank, 1 / max_rank),
        gamma_weight=GAMMA_WEIGHT,
        max_possible_k=selection.max_possible_rank,
        unit=CountedUnit.COMPONENTS,
    )
    posterior = make_posterior(estimate, config)
    indices = np.random.default_rng(seed).permutation(np.flatnonzero(counts.totals))[:_SAMPLE_SIZE]
    stabilities = [compute_stability(fits[0], fits[1:]).min() for fits in selection.components]
    diagnostics = {
        "divergence": selection.divergence,
        "z_score": selection.z_scores,
        "stability": np.array(stabilities),
    }
    labeler = ComponentLabeler(table, encoder, selection, indices, posterior.mode)
    return Result(posterior, labeler, diagnostics, rank_selection=selection)


class ComponentLabeler(Labeler):
    """At each rank, a row belongs to the component that explains most of it.

    Locations have the shape (n_rows, n_ranks), and hold that component at every rank.
    """

    has_views = False

    def __init__(
        self,
        table: Any,
        encoder: TableEncoder,
        selection: RankSelection,
        sample_indices: np.ndarray,
        selected_rank: int,
    ) -> None:
        """Store the components of each rank's first restart, and compute `points`.

        The points are the sampled rows' component weights at `selected_rank`.
        """
        self.encoder = encoder
        self.sample_indices = sample_indices
        self._components = [restarts[0] for restarts in selection.components]
        self._columns = selection.columns
        sample = take_rows(table, sample_indices)
        counts = _parse_counts(encoder, sample).select_columns(self._columns)
        self.points = self._solve_memberships(counts, selected_rank)
        self._point_locations = self.locate(sample)

    def describe_columns(self) -> dict[Any, str]:
        return self.encoder.columns_

    def encode(self, table: Any, *, scaled: bool = True) -> Any:
        """Return the parsed table, which keeps its missing values. `scaled` is ignored.

        Dense output is a DataFrame if `table` is one and the fitted table had column names.
        """
        matrix = self.encoder.parser_.transform(table)
        has_names = hasattr(self.encoder, "feature_names_in_") and isinstance(table, pd.DataFrame)
        if not has_names or sp.issparse(matrix):
            return matrix
        return pd.DataFrame(matrix, table.index, self.encoder.get_feature_names_out())

    def locate(self, table: Any) -> np.ndarray:
        """Return each row's component of largest weight at each rank, shape (n_rows, n_ranks)."""
        locations = np.empty((table.shape[0], len(self._components)), np.int16)
        for rows, block in iterate_row_blocks(table):
            counts = _parse_counts(self.encoder, block).select_columns(self._columns)
            for rank in range(1, len(self._components) + 1):
                locations[rows, rank - 1] = self._solve_memberships(counts, rank).argmax(axis=1)
        return locations

    def locate_fitted_rows(self, table: Any) -> FittedRows:
        is_empty = map_blocks(
            lambda rows: _parse_counts(self.encoder, rows).totals == 0, table, bool
        )
        return FittedRows(self.locate(table), np.flatnonzero(is_empty))

    def get_labels(self, locations: np.ndarray, k: int) -> np.ndarray:
        return locations[:, k - 1].astype(np.int32)

    def get_candidates(self, k_values: np.ndarray) -> Candidates:
        return Candidates(self._point_locations.T[k_values - 1], k_values, np.ones(len(k_values)))

    def make_plane(self) -> pd.DataFrame:
        points = self.points
        if min(points.shape) > 2:
            points = PCA(2, svd_solver="full").fit_transform(points)
        return make_principal_plane(points)

    def _solve_memberships(self, counts: Counts, rank: int) -> np.ndarray:
        """Return the weight of each component in each row, of shape (n_rows, rank).

        The weights fit the row divided by its total, so they sum to one unless it has missing
        values.
        """
        return solve_memberships(
            counts, self._components[rank - 1], 1 / rank, max_iter=_LABEL_MAX_ITER
        )


def _parse_counts(encoder: TableEncoder, table: Any) -> Counts:
    """Parse a validated table into `Counts`. Raise ValueError if a value is negative."""
    return Counts.from_matrix(encoder.parser_.transform(table), 'method="rank"')
