"""Non-negative matrix factorization under the Kullback-Leibler divergence."""

from ._bounds import compute_singular_values
from ._counts import Counts
from ._estimator import KLNMF
from ._initialization import initialize_randomly
from ._rank import DEFAULT_RESTARTS, RankSelection, compute_stability, select_rank
from ._solver import factorize, solve_memberships
from ._updates import SymmetricTarget, Target, make_target

__all__ = [
    "DEFAULT_RESTARTS",
    "KLNMF",
    "Counts",
    "RankSelection",
    "SymmetricTarget",
    "Target",
    "compute_singular_values",
    "compute_stability",
    "factorize",
    "initialize_randomly",
    "make_target",
    "select_rank",
    "solve_memberships",
]
