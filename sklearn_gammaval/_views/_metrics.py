"""Validation of `metric`, and of the input that it requires."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import pairwise_distances
from sklearn.utils import check_array

from .._table import has_only_numeric_dtypes
from .._utils._arrays import get_stored_values, replace_values, sum_rows

_ROUNDING_TOLERANCE = 1e-4  # relative to the largest distance
_MAX_ABS_RADIANS = np.pi * np.array([0.5, 2])  # latitude and longitude
_INSPECTED_ROW_COUNT = 200
_MIN_DISTANCE_MATRIX_SIZE = 4


def check_metric(metric: Any) -> None:
    """Raise ValueError unless `metric` is callable, or a name that scikit-learn accepts."""
    if callable(metric) or metric in ("euclidean", "cosine", "precomputed"):
        return
    try:  # scikit-learn does not publish its list
        pairwise_distances(np.array([[0, 1], [1, 0], [1, 1]], bool), metric=metric)
    except (TypeError, ValueError) as error:
        raise ValueError(
            'metric must be "euclidean", "cosine", "precomputed", a callable or another name that '
            f"sklearn.metrics.pairwise_distances accepts, got {metric!r}."
        ) from error


def warn_if_distance_matrix(table: Any) -> None:
    """Warn if a checked `table` of features is square and symmetric with a zero diagonal."""
    if _is_distance_matrix(table):
        warnings.warn(
            "X is square and symmetric with a zero diagonal, but its columns are read as features. "
            'If it contains distances, pass metric="precomputed".',
            stacklevel=2,
        )


def check_pairwise_scoring_input(distances: Any) -> None:
    """Raise ValueError unless `distances` is square with a zero diagonal.

    A connectivity graph, which is sparse with equal entries, may have any diagonal.
    """
    matrix = check_array(distances, "csr", ensure_all_finite=False)
    is_square = matrix.shape[0] == matrix.shape[1]
    # A fold contains distances from test rows to training rows, so its diagonal is arbitrary.
    is_connectivity_graph = sp.issparse(matrix) and matrix.nnz and not np.ptp(matrix.data)
    if not is_square or (not is_connectivity_graph and _has_nonzero_diagonal(matrix)):
        raise ValueError(
            "Scoring needs the distances among the scored rows: a square X with a zero diagonal. "
            "A cross-validation fold contains distances to other rows, so pass cv=WholeTable(). "
            "Convert similarities to distances."
        )


def _has_nonzero_diagonal(matrix: Any) -> bool:
    """Return whether a diagonal entry exceeds `_ROUNDING_TOLERANCE` times the largest entry."""
    return bool(
        matrix.diagonal().max() > _ROUNDING_TOLERANCE * get_stored_values(matrix).max(initial=0)
    )


def check_radians(coordinates: np.ndarray) -> None:
    """Raise ValueError unless `coordinates` is latitude and longitude in radians, (n_rows, 2)."""
    if coordinates.shape[1] != 2:
        raise ValueError(
            'metric="haversine" needs two columns, latitude and longitude, '
            f"got {coordinates.shape[1]}."
        )
    if (abs(coordinates) > _MAX_ABS_RADIANS + _ROUNDING_TOLERANCE).any():
        raise ValueError(
            'metric="haversine" takes latitude and then longitude in radians, but X lies outside '
            "their range. If it contains degrees, pass numpy.radians(X)."
        )


def check_distances(table: Any, *, training: bool) -> None:
    """Raise ValueError unless a checked `table` holds finite, non-negative numbers.

    With `training`, it must also be square and not triangular, and have a zero diagonal unless it
    is a connectivity graph (sparse with equal entries). A sparse matrix with unequal entries in (0,
    1] is then rejected as affinities if most rows contain a 1.
    """
    prefix = 'With metric="precomputed", X must contain distances, but'
    if training and table.shape[0] != table.shape[1]:
        raise ValueError(f"{prefix} it is not square: its shape is {table.shape}.")
    if not has_only_numeric_dtypes(table):
        raise ValueError(f"{prefix} it has non-numeric columns. Move row names to the index.")
    matrix = check_array(table, "csr", dtype=[np.float64, np.float32], ensure_all_finite=False)
    values = get_stored_values(matrix)
    if not values.size:
        raise ValueError(f"{prefix} it has no stored entries.")
    min_value, max_value = values.min(), values.max()
    if not np.isfinite(max_value):
        raise ValueError(f"{prefix} it contains NaN or infinity.")
    similarity_hint = "it looks like similarities. Convert them, to 1 - X for example."
    # All entries of a connectivity graph are equal, and its diagonal may be non-zero.
    if (
        training
        and _has_nonzero_diagonal(matrix)
        and not (sp.issparse(matrix) and min_value == max_value)
    ):
        raise ValueError(f"{prefix} its diagonal is not zero, so {similarity_hint}")
    if min_value < -_ROUNDING_TOLERANCE * max_value:
        raise ValueError(
            f"Negative values in data: {prefix[0].lower()}{prefix[1:]} "
            f"its minimum is {min_value:g}."
        )
    if training and _is_triangular(matrix):
        raise ValueError(f"{prefix} it is triangular. Make it symmetric: X + X.T.")
    could_be_affinities = training and sp.issparse(matrix) and 0 < min_value < max_value == 1
    if could_be_affinities and np.mean(sum_rows(replace_values(matrix, values == 1)) > 0) > 0.5:
        raise ValueError(
            f"{prefix} the maximum of most rows is 1, so {similarity_hint} "
            'From scanpy, pass obsp["distances"].'
        )


def _is_triangular(matrix: Any) -> bool:
    """Return whether exactly one side of the diagonal of a square matrix has non-zero entries."""
    if sp.issparse(matrix):
        entries = matrix.tocoo()
        offsets = (entries.col.astype(np.intp) - entries.row)[entries.data != 0]
        return bool((offsets > 0).any() != (offsets < 0).any())
    has_upper, has_lower = (
        any(each[row, row + 1 :].any() for row in range(len(matrix))) for each in (matrix, matrix.T)
    )
    return has_upper != has_lower


def _is_distance_matrix(table: Any) -> bool:
    """Return whether `table` is square and symmetric with a zero diagonal, up to rounding.

    Only the first `_INSPECTED_ROW_COUNT` rows and columns are compared. The result is False for
    fewer than `_MIN_DISTANCE_MATRIX_SIZE` rows, for non-numeric columns, and if the inspected
    entries are all zero or contain NaN.
    """
    if not _MIN_DISTANCE_MATRIX_SIZE <= table.shape[0] == table.shape[
        1
    ] or not has_only_numeric_dtypes(table):
        return False
    submatrix = getattr(table, "iloc", table)[:_INSPECTED_ROW_COUNT, :_INSPECTED_ROW_COUNT]
    submatrix = np.asarray(submatrix.toarray() if sp.issparse(submatrix) else submatrix, float)
    tolerance = _ROUNDING_TOLERANCE * abs(submatrix).max()
    return bool(
        tolerance > 0
        and max(abs(submatrix.diagonal()).max(), abs(submatrix - submatrix.T).max()) <= tolerance
    )
