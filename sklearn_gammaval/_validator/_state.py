"""The fitted state of a validator, and the steps that all its public methods share."""

from typing import Any, TypeVar

import narwhals.stable.v1 as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._result import FittedRows, InferenceConfig, Result
from .._table import TableEncoder, check_table
from .._utils._parallel import use_local_threads
from .._utils._pipelines import transform_to_last_step
from ._config import has_row_scorer
from ._row_order import IndexHashes
from ._wrapping import WrappedClusterer

FieldType = TypeVar("FieldType")


def require_result_field(value: FieldType | None, name: str, method: str) -> FieldType:
    """Return `value`, an optional field of a result, or raise AttributeError if it is None.

    The message states that the output `name` requires `method`.
    """
    if value is None:
        raise AttributeError(f'{name} exists only after a fit with method="{method}".')
    return value


def can_predict(validator: Any) -> bool:
    """Return whether the validator has no estimator, or one with a ``predict`` method.

    The estimator is `estimator_` after a fit, and `estimator` before.
    """
    estimator = getattr(validator, "estimator_", validator.estimator)
    return estimator is None or hasattr(estimator, "predict")


def can_score_rows(validator: Any) -> bool:
    """Return whether the fitted method or, before a fit, the given one has a `RowScorer`."""
    if hasattr(validator, "_result"):
        return validator._result.row_scorer is not None
    return has_row_scorer(validator.method)


class FittedState(BaseEstimator):
    """The state that `fit` stores.

    After a fit, `confidence_level` and `n_jobs` are the only parameters that are read.
    """

    confidence_level: float
    n_jobs: int | None

    labels_: np.ndarray
    n_clusters_: int
    estimator_: Any
    encoder_: TableEncoder
    _config: InferenceConfig
    _result: Result
    _clusterer: WrappedClusterer | None
    _fitted_rows: FittedRows
    _index_hashes: IndexHashes | None
    _inference_parameters: dict[str, Any]
    _weights: np.ndarray | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_result")

    def _get_result(self) -> Result:
        """Return the method's result, and raise NotFittedError if there is none."""
        check_is_fitted(self)
        return self._result

    def _check_new_rows(self, X: Any) -> Any:
        """Validate `X` against the fitted columns, and return it as a checked table.

        A wrapped pipeline's leading steps transform it first. Raises NotFittedError before a fit.
        """
        labeler = self._get_result().labeler
        if self._clusterer and isinstance(self.estimator_, Pipeline):
            X = self._clusterer.select_inputs(X)
            self._check_pipeline_feature_names(X, self._clusterer.dropped_inputs)
            features = transform_to_last_step(self.estimator_, X)
            table = check_table(self.encoder_, features, reset=False, parser=self.encoder_.parser_)
        else:
            table = check_table(self, X, reset=False, parser=self.encoder_.parser_)
        labeler.check_values(table)
        return table

    def _check_pipeline_feature_names(self, X: Any, dropped_names: list[str]) -> None:
        """Raise ValueError if `X` has other names than in `fit`, which a pipeline may not check.

        `dropped_names` are not expected in `X`. Nothing is checked unless both tables have names.
        """
        if not (hasattr(self, "feature_names_in_") and hasattr(X, "columns")):
            return
        expected = [name for name in self.feature_names_in_ if name not in dropped_names]
        if (actual := nw.from_native(X, eager_only=True).columns) != expected:
            raise ValueError(
                "The feature names should match those that were passed during fit, in the "
                f"same order: expected {expected}, got {actual}."
            )

    def _label_rows(self, table: Any, sample_weight: Any = None) -> np.ndarray:
        """Return the labels of a validated table, of shape (n_rows,), from the clusterer if any.

        A clusterer that cannot predict returns `labels_` for the fitted table. For any other table,
        a clone is fitted with `sample_weight`, which is otherwise unused.
        """
        labeler = self._result.labeler
        if self._clusterer is None:
            with use_local_threads(self.n_jobs):
                return labeler.get_labels(labeler.locate(table), self.n_clusters_)
        if not can_predict(self) and self._is_fitted_table(table):
            return self.labels_
        return self._clusterer.label_rows(table, labeler, sample_weight)

    def _is_fitted_table(self, table: Any) -> bool:
        """Return whether a validated table contains the fitted rows, in their order.

        Rows are compared by their locations from `Labeler.locate`, not by their values.
        """
        labeler = self._result.labeler
        return table.shape[0] == len(self.labels_) and labeler.is_same_location(
            labeler.locate(table), self._fitted_rows.locations
        )

    def _compute_member_weights(self) -> np.ndarray:
        """Return the fitted rows' weights, of shape (n_samples,); 0 for empty rows and outliers."""
        weights = np.ones(len(self.labels_)) if self._weights is None else self._weights.copy()
        weights[self._fitted_rows.excluded_indices] = 0
        if row_scorer := self._result.row_scorer:
            weights[row_scorer.find_sampled_outliers()] = 0
        return weights
