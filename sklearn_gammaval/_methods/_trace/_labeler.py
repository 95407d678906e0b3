"""The input image of the trace method, and its KL-NMF clusterings."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from ..._image import FrequencyImage, MarginalImage, densify_matrix
from ..._nmf import KLNMF
from ..._result import Candidates, FittedRows, Labeler
from ..._table import TableEncoder
from ..._views import make_principal_plane

_MAX_COLUMNS = 2048  # the overlap compares every pair
_MAX_ENTRIES = 20_000_000
_SAMPLE_SIZE = 2000


class ImageLabeler(Labeler):
    """A table's image, which sums to one with equal column weights, and its partitions.

    The grid's few updates from random initializations do not yield a clustering, as the paper
    notes. The partition at k is therefore a `KLNMF` fit to convergence, computed lazily.
    """

    def __init__(self, table: Any, encoder: TableEncoder, kind: str, seed: int) -> None:
        """Compute the image `Y` (n_rows, n_kept_columns) of `kind` "frequency" or "marginal".

        Constant columns are dropped, unless all are constant. Raises ValueError if the encoded
        table exceeds `_MAX_COLUMNS` or `_MAX_ENTRIES`.
        """
        self.encoder = encoder
        self._parser = encoder.parser_
        self._seed = seed
        _check_size(table.shape[0], len(self._parser.sources))
        matrix = densify_matrix(self._parser.transform(table))
        is_observed = ~np.isnan(matrix)
        self._empty_rows = np.flatnonzero(~is_observed.any(axis=1))
        self._means = matrix.sum(axis=0, where=is_observed) / np.maximum(is_observed.sum(axis=0), 1)
        is_varying = np.fmin.reduce(matrix) < np.fmax.reduce(matrix)
        self.is_constant = not is_varying.any()
        self._column_mask = is_varying | self.is_constant
        matrix = self._impute_kept_columns(matrix)

        self._image: FrequencyImage | MarginalImage
        if kind == "frequency" and not self.is_constant:
            self._shift = np.minimum(matrix.min(axis=0), 0)
            self._image = FrequencyImage.fit(matrix - self._shift, by_column=True)
        else:
            self._image = MarginalImage.fit(
                matrix, by_column=True, kernel="gaussian", bandwidth=None
            )
        self.Y = self._compute_image(matrix)
        self.sample_indices = np.random.default_rng(seed).permutation(len(matrix))[:_SAMPLE_SIZE]
        self.points = matrix[self.sample_indices]
        self._models: dict[int, tuple[KLNMF, np.ndarray]] = {}

    def describe_columns(self) -> dict[Any, str]:
        """Return a description of the preprocessing of each input column."""
        descriptions = self._parser.describe_columns()
        sources = self._parser.sources
        column_names = self._parser.column_names
        for index in np.setdiff1d(sources, sources[self._column_mask]):
            descriptions[column_names[index]] = "left out: constant"
        if isinstance(self._image, FrequencyImage):
            for index in sources[self._column_mask][self._shift < 0]:
                descriptions[column_names[index]] += ", shifted to start at zero"
        return descriptions

    def encode(self, table: Any, *, scaled: bool = True) -> np.ndarray:
        """Return `table` parsed to a dense array of shape (n_rows, n_kept_columns).

        A missing value becomes the fitted table's column mean. Columns that were constant in the
        fitted table are dropped, unless all were. `scaled` is ignored.
        """
        return self._impute_kept_columns(densify_matrix(self._parser.transform(table)))

    def locate(self, table: Any) -> np.ndarray:
        """Return the rows' image, of shape (n_rows, n_kept_columns), as `Y` is for fitted rows."""
        return self._compute_image(self.encode(table))

    def get_labels(self, locations: np.ndarray, k: int) -> np.ndarray:
        """Return the index of each row's largest component at rank `k`, of shape (n_rows,).

        Components that are the largest in no fitted row are skipped, and the rest are renumbered
        from zero. The first call at each `k` fits a `KLNMF` to `Y`, and caches it.
        """
        if k not in self._models:
            model = KLNMF(k, random_state=self._seed)
            self._models[k] = model, np.unique(model.fit_predict(self.Y))
        model, nonempty_components = self._models[k]
        return (
            model.predict_membership(locations)[:, nonempty_components]
            .argmax(axis=1)
            .astype(np.int32)
        )

    def is_same_location(self, first: np.ndarray, second: np.ndarray) -> bool:
        """Return whether two images (n_rows, n_kept_columns) are equal up to rounding."""
        return np.allclose(first, second, atol=0)

    def locate_fitted_rows(self, table: Any) -> FittedRows:
        return FittedRows(self.Y, self._empty_rows)

    def get_candidates(self, k_values: np.ndarray) -> Candidates:
        labels = [self.get_labels(self.Y[self.sample_indices], k) for k in k_values]
        return Candidates(np.array(labels), k_values, np.ones(len(k_values)))

    def make_plane(self) -> pd.DataFrame:
        points = self.points
        if points.shape[1] == 2:
            return pd.DataFrame(
                points, columns=self.encoder.get_feature_names_out()[self._column_mask]
            )
        if points.shape[1] > 2 and not self.is_constant:
            points = PCA(2, random_state=self._seed).fit_transform(points)
        return make_principal_plane(points)

    def _impute_kept_columns(self, matrix: np.ndarray) -> np.ndarray:
        """Return the non-constant columns, with missing values imputed by the column mean.

        `matrix` has shape (n_rows, n_columns), and the result has shape (n_rows, n_kept_columns).
        The means and the kept columns are those of the fitted table; if all its columns were
        constant, all are kept.
        """
        return np.where(np.isnan(matrix), self._means, matrix)[:, self._column_mask]

    def _compute_image(self, matrix: np.ndarray) -> np.ndarray:
        """Return the image of an imputed `matrix`; both have shape (n_rows, n_kept_columns).

        The fitted transform is divided by n_kept_columns, so that the fitted table's image sums to
        one. For a frequency image, values that are still negative after the fitted shift are
        clipped to 0.
        """
        if isinstance(self._image, FrequencyImage):
            matrix = np.maximum(matrix - self._shift, 0)
        return np.ascontiguousarray(self._image.transform(matrix)) / matrix.shape[1]


def _check_size(n_rows: int, n_columns: int) -> None:
    """Raise ValueError if the encoded table exceeds `_MAX_COLUMNS` or `_MAX_ENTRIES`."""
    if n_columns > _MAX_COLUMNS or n_rows * n_columns > _MAX_ENTRIES:
        raise ValueError(
            f"The trace method supports at most {_MAX_COLUMNS:,} columns and {_MAX_ENTRIES:,} "
            f"entries, zeros included, but the encoded X has shape ({n_rows}, {n_columns}). "
            "The default method has no such limit."
        )
