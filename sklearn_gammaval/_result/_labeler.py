"""The interface through which a method's result labels rows at any k."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pandas as pd

from .._table import TableEncoder


class Candidates(NamedTuple):
    """Candidate partitions of the sample's points."""

    labels: np.ndarray  # of shape (n_partitions, n_points)
    k: np.ndarray  # of shape (n_partitions,)
    conditional_probabilities: np.ndarray  # P(partition | k), of shape (n_partitions,)


class Imputations(NamedTuple):
    """The locations of a table's incomplete rows under several imputations."""

    row_indices: np.ndarray = np.zeros(0, np.intp)  # of shape (n_incomplete,)
    locations: np.ndarray = np.zeros((0, 1), np.int16)  # of shape (n_incomplete, n_imputations)


class FittedRows(NamedTuple):
    """The per-row state that a validator stores for the fitted table."""

    locations: np.ndarray  # as `Labeler.locate` returns them
    excluded_indices: np.ndarray  # of the empty rows and the distant outliers
    imputations: Imputations = Imputations()


class Labeler(ABC):
    """A partition at every k, which can be applied to the rows of a validated table.

    Labeling has two steps, so that a table is parsed once for any number of k: `locate`, and then
    `get_labels`.

    Attributes
    ----------
    encoder : TableEncoder
    sample_indices : ndarray of shape (n_points,)
        The row index in the table of each point of the sample.
    points : ndarray of shape (n_points, n_dimensions)
        The sample, in the geometry of the selected partition.
    """

    encoder: TableEncoder
    sample_indices: np.ndarray
    points: np.ndarray
    has_views: ClassVar[bool] = True  # if not, `encode` only parses, and keeps rows non-negative

    @abstractmethod
    def describe_columns(self) -> dict[Any, str]:
        """Return a description of each column's preprocessing, keyed by name or index."""

    @abstractmethod
    def encode(self, table: Any, *, scaled: bool = True) -> Any:
        """Return the rows as encoded for inference, in their original units unless `scaled`."""

    @abstractmethod
    def locate(self, table: Any) -> np.ndarray:
        """Return the per-row values, of shape (n_rows, ...), that `get_labels` needs at any k.

        Each subclass defines this location, for example as the index of the nearest sampled point.
        """

    @abstractmethod
    def locate_fitted_rows(self, table: Any) -> FittedRows:
        """Return the locations, the indices of the excluded rows and the imputations of `table`.

        `table` must be the table that inference ran on. Empty rows and distant outliers are
        excluded.
        """

    @abstractmethod
    def get_labels(self, locations: np.ndarray, k: int) -> np.ndarray:
        """Return the labels at `k`, of shape (n_rows,), as int32 from 0 to at most k - 1.

        `locations` is an output of `locate`.
        """

    @abstractmethod
    def get_candidates(self, k_values: np.ndarray) -> Candidates:
        """Return the sample's candidate partitions at each of `k_values`, with P(partition | k)."""

    @abstractmethod
    def make_plane(self) -> pd.DataFrame:
        """Return a 2D embedding of the sample with named columns, of shape (n_points, 2)."""

    def check_values(self, table: Any) -> None:  # noqa: B027
        """After a fit on distances, raise ValueError unless `table` is finite and non-negative.

        The default implementation checks nothing.
        """

    def is_same_location(self, first: np.ndarray, second: np.ndarray) -> bool:
        """Return whether two outputs of `locate` are equal row by row.

        Rows with different values can have the same location.
        """
        return np.array_equal(first, second)

    def get_point_labels(self, fitted_locations: np.ndarray, k: int) -> np.ndarray:
        """Return the labels of the sample's points at `k`, of shape (n_points,).

        `fitted_locations` is `FittedRows.locations`, for all rows of the fitted table.
        """
        return self.get_labels(fitted_locations[self.sample_indices], k)

    def propagate_labels(self, one_hot: np.ndarray, k: int) -> np.ndarray:
        """Return P(a short random walk from a point ends in a cluster); zeros without a graph.

        `one_hot` marks each point's cluster. It and the output have shape (n_points, n_clusters).
        The walk is on the neighbor graph of the view that gave the partition at `k`.
        """
        return np.zeros(one_hot.shape)


class RowScorer(Protocol):
    """Per-row outputs for a validated table, from a method that has a geometry."""

    def compute_p_values(self, table: Any) -> np.ndarray:
        """Return the empirical p-value of each row's outlier score, of shape (n_rows,).

        It is the fraction of the sample whose outlier score is at least as high, so small values
        indicate outliers. It is 0 for a row that is empty or has too many missing values to score.
        """

    def locate_imputations(self, table: Any) -> Imputations:
        """Return the indices of the rows with missing values, and each imputation's location."""

    def mask_empty_rows(self, table: Any) -> np.ndarray:
        """Return a mask of the rows whose values are all missing, of shape (n_rows,)."""

    def mask_outliers(self, table: Any) -> np.ndarray:
        """Return a mask of the rows that are empty or far from every cluster, shape (n_rows,)."""

    def find_sampled_outliers(self) -> np.ndarray:
        """Return the table indices of the sampled rows that are outliers, and of their duplicates.

        `KNNOutlierScorer.mask_cluster_outliers` defines an outlier, at the selected k.
        """
