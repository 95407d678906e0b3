"""The interface through which columns, distances and graphs all yield views."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from .._preprocessing import OutlierDetector, PreprocessedRows
from .._sampling import RowSample
from .._utils._parameters import is_precomputed
from ._geometry import Geometry

_COLUMN_METRICS = ("euclidean", "l2", "cosine")


@dataclass(frozen=True)
class PreprocessingConfig:
    """The validated parameters that control how a table is parsed and its rows are compared."""

    columns: Mapping[Any, str] | None = None
    scale: bool | Literal["auto"] = "auto"
    metric: Any = "euclidean"
    seed: int = 0

    @property
    def uses_distances(self) -> bool:
        """Whether `metric` is anything but "euclidean", "l2" or "cosine", which use the columns."""
        return self.metric not in _COLUMN_METRICS

    @property
    def is_pairwise(self) -> bool:
        """Whether `metric` is "precomputed", so the input holds distances to fitted rows."""
        return is_precomputed(self.metric)

    @property
    def is_angular(self) -> bool:
        """Whether `metric` is "cosine", which ignores the norm of a row."""
        return bool(self.metric == "cosine")


@dataclass(frozen=True)
class PreparedSample:
    """A sample of a table, preprocessed and ready for the generation of views.

    Attributes
    ----------
    source : ViewSource
        The source that prepared the sample.
    rows : RowSample
        The sampled rows and the selected columns.
    data : PreprocessedRows
        Their values.
    outlier_detector : OutlierDetector or None
        None for counts, the cosine metric, a graph, a sample that stays sparse, or a table whose
        columns are all binary.
    is_counts, is_memberships : bool
        Whether the rows look like counts, or like soft assignments.
    max_missing_fraction : float
        The largest fraction of missing values in a non-empty row.
    """

    source: "ViewSource"
    rows: RowSample
    data: PreprocessedRows
    outlier_detector: OutlierDetector | None = None
    is_counts: bool = False
    is_memberships: bool = False
    max_missing_fraction: float = 0.0

    @property
    def is_exact(self) -> bool:
        """Whether the points are distinct table rows whose values preprocessing did not alter.

        It is False if a row index repeats, a column is an indicator, or any value was imputed,
        dequantized or replaced by a prediction. Reading NaN as 0 in a sparse sample is ignored.
        """
        data = self.data
        indices = self.rows.indices
        return (
            data.cleaned is data.plain
            and not (data.coarseness or self.max_missing_fraction)
            and not data.cleaned.is_unitless.any()
            and len(np.unique(indices)) == len(indices)
        )


@dataclass(frozen=True)
class ViewSource(ABC):
    """One kind of input. `choose_view_source` selects it, and nothing later tests for the kind."""

    config: PreprocessingConfig
    has_common_unit: ClassVar[bool] = False  # whether all preprocessed columns share one unit

    @abstractmethod
    def check_values(self, table: Any, *, training: bool) -> None:
        """Raise ValueError if ``metric="precomputed"`` and a checked `table` is not distances.

        `training` is True for the table to be fitted, and False for new rows. It enables the
        stricter tests of `check_distances` and, under ``metric="euclidean"``, a warning if `table`
        resembles a distance matrix.
        """

    @abstractmethod
    def prepare_sample(self, table: Any, weights: np.ndarray | None) -> PreparedSample:
        """Return a preprocessed sample of a checked `table`.

        Rows are drawn in proportion to `weights`, which is None or has shape (n_rows,).
        """

    @abstractmethod
    def generate_geometries(self, sample: PreparedSample) -> Iterator[Geometry]:
        """Yield one `Geometry` per candidate view of `sample`, the most plausible first."""
