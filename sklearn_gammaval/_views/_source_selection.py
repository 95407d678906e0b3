"""Selection of the `ViewSource`: the only dispatch on the type of input."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ._column_source import ColumnSource
from ._distance_source import DistanceSource
from ._graph_source import GraphSource
from ._source import PreparedSample, PreprocessingConfig, ViewSource


def choose_view_source(table: Any, config: PreprocessingConfig) -> ViewSource:
    """Return the `ViewSource` for a checked `table` under ``config.metric``.

    It is a `GraphSource` for a sparse precomputed table, a `ColumnSource` for the Euclidean or the
    cosine metric, and otherwise a `DistanceSource`.
    """
    if config.is_pairwise:
        return GraphSource(config) if sp.issparse(table) else DistanceSource(config)
    return DistanceSource(config) if config.uses_distances else ColumnSource(config)


def prepare_sample(
    table: Any, config: PreprocessingConfig, weights: np.ndarray | None = None
) -> PreparedSample:
    """Return a preprocessed sample of a checked `table`, drawn in proportion to `weights`.

    `weights` is None or has shape (n_rows,). Raises or warns as `ViewSource.check_values` does.
    """
    source = choose_view_source(table, config)
    source.check_values(table, training=True)
    return source.prepare_sample(table, weights)
