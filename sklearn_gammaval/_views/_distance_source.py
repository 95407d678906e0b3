"""Views of rows that are compared through a metric or a precomputed distance matrix."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._preprocessing import (
    ColumnTransform,
    HotDeckImputer,
    OutlierDetector,
    PreprocessedRows,
    RobustStatistics,
)
from .._sampling import draw_sample
from .._table import TableEncoder, fit_encoder
from ._geometry import MIN_DIRECTION_COLUMN_COUNT, TEMPERED_POWER, Geometry
from ._landmarks import LandmarkEmbedding
from ._metrics import check_distances
from ._source import PreparedSample, ViewSource


class DistanceSource(ViewSource):
    """Rows with coordinates from classical scaling of their distances."""

    has_common_unit = True

    def check_values(self, table: Any, *, training: bool) -> None:
        if self.config.is_pairwise:
            check_distances(table, training=training)

    def prepare_sample(self, table: Any, weights: np.ndarray | None) -> PreparedSample:
        config = self.config
        if config.is_pairwise:
            names = getattr(table, "columns", range(table.shape[1]))
            encoder = TableEncoder(dict.fromkeys(names, "number")).fit(table)
        else:  # constant columns affect most metrics
            encoder = fit_encoder(table, config.columns, weights, keep_constants=True)
        rng = np.random.default_rng(config.seed)
        # A metric may depend on the column order.
        rows, matrix = draw_sample(table, encoder, weights, rng, reorder_columns=False)
        transform = ColumnTransform()
        max_missing_fraction = 0.0
        if not (config.is_pairwise or sp.issparse(matrix)):
            statistics = RobustStatistics.from_matrix(matrix)
            units = statistics.deviation if config.scale is True else None
            transform = ColumnTransform(HotDeckImputer(matrix, statistics), units=units)
            max_missing_fraction = np.isnan(matrix).mean(axis=1).max()
        embedding = LandmarkEmbedding(config.metric, matrix, rows.indices, transform)
        coordinates = embedding(matrix)
        detector = _make_outlier_detector(coordinates, embedding)
        is_outlier = detector.fit_predict(coordinates)
        rows, coordinates = rows.exclude_points(coordinates, is_outlier, "isolated")
        data = PreprocessedRows.from_unprocessed(embedding, coordinates, transform.imputer)
        return PreparedSample(self, rows, data, detector, max_missing_fraction=max_missing_fraction)

    def generate_geometries(self, sample: PreparedSample) -> Iterator[Geometry]:
        plain = sample.data.plain
        distances = Geometry("distances", plain.transform, plain.matrix, np.asarray)
        yield distances
        if plain.matrix.shape[1] >= MIN_DIRECTION_COLUMN_COUNT:
            yield distances._replace(name="distance_directions", power=TEMPERED_POWER)


def _make_outlier_detector(
    coordinates: np.ndarray, embedding: LandmarkEmbedding
) -> OutlierDetector:
    """Return an unfitted detector that divides all `coordinates` by their largest deviation.

    `coordinates` has shape (n_points, n_coordinates).
    """
    statistics = RobustStatistics.from_matrix(coordinates)
    common_unit = np.full_like(statistics.deviation, statistics.deviation.max())
    columns = np.arange(coordinates.shape[1])
    return OutlierDetector(statistics._replace(deviation=common_unit), columns, embedding)
