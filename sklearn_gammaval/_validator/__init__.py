"""The meta-estimator, which validates the input, runs the stages and stores the result."""

from ._cache import get_cached_reference
from ._cluster_validator import GammaClusterValidator
from ._config import make_config
from ._wrapping import OverriddenKWarning

__all__ = ["GammaClusterValidator", "OverriddenKWarning", "get_cached_reference", "make_config"]
