"""The validated parameters that a method receives."""

from dataclasses import dataclass, field
from typing import Any

from .._views import PreprocessingConfig

MAX_CLUSTERS = 300


@dataclass(frozen=True)
class InferenceConfig:
    """The validator's parameters, validated and copied, as a method needs them."""

    preprocessing: PreprocessingConfig = field(default_factory=PreprocessingConfig)
    min_clusters: int = 1
    max_clusters: int | None = None  # None lets the method choose the range
    min_search_k: int = 1  # an automatic range includes this k, if there are enough rows
    prior: Any = None
    min_cluster_fraction: float = 0.0  # of the total sample weight
    n_init: int | None = None  # None selects the method's default
    random_state: Any = None  # unmodified; `preprocessing` holds the seed drawn from it
    n_jobs: int | None = None
    verbose: int = 0

    def check_no_geometry(self, method: str) -> None:
        """Raise ValueError for a `min_cluster_size`, ``scale=True`` or a non-Euclidean `metric`.

        `method`, for the message, names a method that only factorizes and so supports none of them.
        """
        scale = self.preprocessing.scale
        metric = self.preprocessing.metric
        if self.min_cluster_fraction:
            raise ValueError(f"min_cluster_size must be None when method={method!r}.")
        if scale not in ("auto", False) or metric != "euclidean":
            raise ValueError(
                f"The {method} method neither rescales columns nor compares rows, so it cannot "
                f"honor scale={scale!r} with metric={metric!r}."
            )
