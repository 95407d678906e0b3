"""Views of rows that are given as a sparse nearest-neighbor graph."""

from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import numpy as np

from .._preprocessing import PreprocessedRows
from .._sampling import draw_sample
from .._table import TableEncoder
from .._utils._arrays import scale_columns
from ._diffusion import DiffusionEmbedding
from ._geometry import Geometry
from ._metrics import check_distances
from ._scalings import normalize_scaled_rows
from ._source import PreparedSample, ViewSource

_SHORT_WALK_STEP_COUNT = 6
_MIN_DECAY_RATE = 1e-3  # keeps the graph's connected components at a finite distance
# This fraction of the last coordinate's weight is subtracted from every weight, as a taper.
_TAPER_FRACTION = 0.8


class GraphSource(ViewSource):
    """Rows with coordinates from a diffusion map of their graph."""

    has_common_unit = True

    def check_values(self, table: Any, *, training: bool) -> None:
        check_distances(table, training=training)

    def prepare_sample(self, table: Any, weights: np.ndarray | None) -> PreparedSample:
        encoder = TableEncoder({}).fit(table)
        rng = np.random.default_rng(self.config.seed)
        rows, edges = draw_sample(table, encoder, weights, rng, reorder_columns=False)
        embedding = DiffusionEmbedding(encoder.parser_.transform(table), rows.indices)
        data = PreprocessedRows.from_unprocessed(embedding, embedding(edges))
        return PreparedSample(self, rows, data)

    def generate_geometries(self, sample: PreparedSample) -> Iterator[Geometry]:
        plain = sample.data.plain
        eigenvalues = cast(DiffusionEmbedding, plain.transform).eigenvalues
        commute_weights = 1 / np.sqrt(1 - eigenvalues + _MIN_DECAY_RATE)
        weights_by_view = {
            "long_walks": commute_weights - _TAPER_FRACTION * commute_weights[-1],
            "short_walks": eigenvalues**_SHORT_WALK_STEP_COUNT,
        }
        for name, weights in weights_by_view.items():
            scaling = partial(normalize_scaled_rows, partial(scale_columns, factors=weights))
            yield Geometry(name, plain.transform, plain.matrix, scaling)
