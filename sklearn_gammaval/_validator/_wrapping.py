"""An adapter that fits any clusterer, alone or as the last step of a pipeline."""

import inspect
import warnings
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .._result import Labeler
from .._table import DropReason, TableParser, has_only_numeric_dtypes
from .._utils._arrays import get_stored_values, take_rows
from .._utils._labels import NOISE
from .._utils._parameters import is_precomputed
from .._utils._pipelines import (
    copy_input,
    find_k_parameter,
    fit_labels,
    get_last_step,
    get_parameter_default,
    predict_labels,
)
from .._views import PreprocessingConfig

Params = dict[str, Any]


class OverriddenKWarning(UserWarning):
    """The k that a wrapped clusterer was given is replaced by the inferred one."""


class _InputRecorder(BaseEstimator):
    """Replaces the last step while its pipeline is fitted, and records that step's inputs."""

    def __init__(self, step: Any) -> None:
        self.step = step

    def fit(self, X: Any, y: Any = None, **params: Any) -> "_InputRecorder":
        """Store `X` and `params` in `inputs_`."""
        self.inputs_ = X, params
        return self

    def get_metadata_routing(self) -> Any:
        """Return the routing of the replaced step."""
        return get_routing_for_object(self.step)


class WrappedClusterer:
    """A seeded clone of the user's estimator, fitted in two stages with the inference between.

    Attributes
    ----------
    estimator : estimator
        The clone, including any leading steps.
    k_parameter : str or None
        The last step's parameter that is set to the most probable k; None if k is not selected.
    """

    def __init__(
        self,
        estimator: Any,
        select_k: bool,
        k_parameter: str | None,
        preprocessing: PreprocessingConfig,
    ):
        self.estimator = clone(estimator)
        _check_clusterer(self.last_step)
        unseeded_names = [
            name
            for name, value in self.estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        if unseeded_names:
            self.estimator.set_params(**dict.fromkeys(unseeded_names, preprocessing.seed))
        self.k_parameter = find_k_parameter(self.last_step, k_parameter) if select_k else None
        self._has_distances = preprocessing.is_pairwise
        metric = getattr(self.last_step, "metric", None)
        self._fallback_metric = "euclidean" if is_precomputed(metric) else metric
        self._accepts_distances = _configure_precomputed_metric(self.last_step, self._has_distances)
        self._should_encode = False
        self._fitted_indices: np.ndarray | None = None  # the fitted columns of a distance matrix
        self._excluded_columns: list[int] = []  # dropped columns, not passed to the last step
        self._dropped_inputs: list[str] = []  # the same for the leading steps, by name

    @property
    def last_step(self) -> Any:
        """The clusterer itself: the estimator, or the last step of its pipeline."""
        return get_last_step(self.estimator)

    @property
    def _should_scale(self) -> bool:
        """Whether the clusterer is outside a pipeline, is Euclidean, and has its k selected.

        Any other clusterer may have parameters, such as `eps` or a metric, in the original units.
        """
        has_custom_metric = getattr(self.last_step, "metric", "euclidean") != "euclidean"
        return (
            self.k_parameter is not None
            and self.last_step is self.estimator
            and not has_custom_metric
        )

    def warn_of_overridden_k(self) -> None:
        """Issue `OverriddenKWarning` if the most probable k will replace a non-default k.

        A search over the clusterer's k would then have no effect.
        """
        if self.k_parameter is None:
            return
        value = self.last_step.get_params()[self.k_parameter]
        default = get_parameter_default(self.last_step, self.k_parameter)
        if default is not inspect.Parameter.empty and value != default:
            warnings.warn(
                f"{type(self.last_step).__name__}'s {self.k_parameter}={value!r} will be replaced "
                "by the most probable k. Pass select_k=False to keep and evaluate it.",
                OverriddenKWarning,
                stacklevel=4,
            )

    def add_sample_weight(self, params: Params, weights: np.ndarray) -> Params:
        """Return a copy of `params` with `weights` as the default for `sample_weight`.

        If the last step takes no `sample_weight`, warns and returns `params` unchanged.
        """
        if has_fit_parameter(self.last_step, "sample_weight"):
            return {"sample_weight": weights} | params
        warnings.warn(
            f"{type(self.last_step).__name__} takes no sample_weight, so the weights affect the "
            "number of clusters and their sizes, but not the labels.",
            stacklevel=4,
        )
        return params

    def drop_inputs(self, X: Any, columns: Any) -> Any:
        """Store in `dropped_inputs` the names in `X` that `columns` maps to "drop".

        Returns the other entries of `columns`, which refer to the input of the last step. Unless
        `X` is a DataFrame and `columns` a mapping, returns `columns` and stores nothing.
        """
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if not (isinstance(columns, Mapping) and isinstance(frame, nw.DataFrame)):
            return columns
        self._dropped_inputs = [
            name for name in frame.columns if isinstance(name, str) and columns.get(name) == "drop"
        ]
        return {key: kind for key, kind in columns.items() if key not in self._dropped_inputs}

    @property
    def dropped_inputs(self) -> list[str]:
        """The names of the columns that `drop_inputs` has excluded."""
        return self._dropped_inputs

    def select_inputs(self, X: Any) -> Any:
        """Return `X` without the columns that `drop_inputs` has excluded."""
        if not self._dropped_inputs:
            return X
        return (
            nw.from_native(X, eager_only=True).drop(self._dropped_inputs, strict=False).to_native()
        )

    def fit_leading_steps(self, X: Any, y: Any, params: Params) -> tuple[Any, Params]:
        """Fit all steps but the last, and return the last step's input and fit parameters."""
        innermost = self.estimator
        while isinstance(innermost[-1], Pipeline):
            innermost = innermost[-1]
        name, last_step = innermost.steps[-1]
        # Calling the pipeline's own `fit` preserves its `memory`, routing and `transform_input`.
        recorder = _InputRecorder(last_step)
        innermost.steps = [*innermost.steps[:-1], (name, recorder)]
        self.estimator.fit(copy_input(self.select_inputs(X)), y, **params)
        innermost.steps[-1] = name, last_step
        return recorder.inputs_

    def fit_predict(
        self, table: Any, labeler: Labeler, k: int, excluded_indices: np.ndarray, params: Params
    ) -> np.ndarray:
        """Fit the last step without `excluded_indices`, and return labels of shape (n_rows,).

        Excluded rows are predicted if the last step can predict, and are noise otherwise. A step
        with a `connectivity` matrix is fitted on all rows. Sets `k_parameter`, if there is one, to
        `k`, and selects the input format that `prepare_input` returns from then on.
        """
        parser = labeler.encoder.parser_
        self._excluded_columns = self._find_excluded_columns(parser)
        accepts_table = _accepts_table(
            self.last_step, self._select_columns(table)
        ) and not self._needs_parsing(parser)
        if self._has_distances:
            accepts_format = (
                not sparse.issparse(table) or get_tags(self.last_step).input_tags.sparse
            )
            if self._accepts_distances and not accepts_format:
                self._accepts_distances = False
                self.last_step.set_params(metric=self._fallback_metric)
            self._should_encode = not self._accepts_distances
        elif not labeler.has_views:
            self._should_encode = not accepts_table
        elif not get_tags(self.last_step).input_tags.positive_only:  # encodings can be negative
            self._should_encode = self._should_scale or not accepts_table
        if self.k_parameter is not None:
            self.last_step.set_params(**{self.k_parameter: k})
        rows = self.prepare_input(table, labeler)
        n_rows = table.shape[0]
        # A connectivity matrix refers to row indices, so no row can be removed.
        if not len(excluded_indices) or getattr(self.last_step, "connectivity", None) is not None:
            return fit_labels(self.last_step, rows, **params)

        included_indices = np.delete(np.arange(n_rows), excluded_indices)
        if self._accepts_distances:
            self._fitted_indices = included_indices
            rows = self.prepare_input(table, labeler)
        params = {
            name: np.asarray(value)[included_indices] if np.shape(value)[:1] == (n_rows,) else value
            for name, value in params.items()
        }
        fitted_labels = fit_labels(self.last_step, take_rows(rows, included_indices), **params)
        labels = np.full(n_rows, NOISE, fitted_labels.dtype)
        labels[included_indices] = fitted_labels
        if hasattr(self.last_step, "predict"):
            labels[excluded_indices] = self.last_step.predict(take_rows(rows, excluded_indices))
        return labels

    def prepare_input(self, table: Any, labeler: Labeler) -> Any:
        """Return a validated table in the input format that `fit_predict` chose for the last step.

        That is either `labeler.encode` of it, or the table without its excluded columns. Distances
        keep only the columns of the rows that the step was fitted on.
        """
        if self._should_encode:
            return labeler.encode(table, scaled=self._should_scale)
        if self._fitted_indices is None:
            return self._select_columns(table)
        return (table if sparse.issparse(table) else np.asarray(table))[:, self._fitted_indices]

    def label_rows(self, table: Any, labeler: Labeler, weights: Any = None) -> np.ndarray:
        """Return the last step's labels for a validated table, of shape (n_rows,).

        If the step cannot predict, a clone is fitted on `table`; only that fit uses `weights`.
        """
        is_refitted_on_distances = self._accepts_distances and not hasattr(
            self.last_step, "predict"
        )
        rows = table if is_refitted_on_distances else self.prepare_input(table, labeler)
        return predict_labels(self.last_step, rows, weights)

    def _find_excluded_columns(self, parser: TableParser) -> list[int]:
        """Return the indices of the columns in `parser.dropped` to withhold from the last step.

        Constant columns are still passed, and in a pipeline so are independent, redundant and rare
        indicator columns. A frozen step gets every column if it was fitted on that many, and
        otherwise none of the dropped ones.
        """
        # A frozen estimator is not refitted, so it needs the columns that it was fitted on.
        if isinstance(self.last_step, FrozenEstimator):
            needs_all = getattr(self.last_step, "n_features_in_", None) == len(parser.column_names)
            return [] if needs_all else list(parser.dropped)
        # A constant changes no distance. A pipeline's steps have already made their own features.
        retained_reasons = {DropReason.CONSTANT}
        if self.last_step is not self.estimator:
            retained_reasons |= {
                DropReason.INDEPENDENT,
                DropReason.REDUNDANT,
                DropReason.RARE_INDICATOR,
            }
        return [index for index, reason in parser.dropped.items() if reason not in retained_reasons]

    def _needs_parsing(self, parser: TableParser) -> bool:
        """Return whether the last step needs parsed columns instead of the raw table.

        It does if `parser` converts a column or replaces missing-value codes, unless the step is
        frozen or accepts strings or categories.
        """
        tags = get_tags(self.last_step).input_tags
        accepts_codes = (
            tags.string or tags.categorical or isinstance(self.last_step, FrozenEstimator)
        )
        return not accepts_codes and bool(parser.parsers or parser.missing_codes)

    def _select_columns(self, table: Any) -> Any:
        """Return `table` without the columns that `_find_excluded_columns` found during the fit."""
        if not self._excluded_columns:
            return table
        column_indices = np.delete(np.arange(table.shape[1]), self._excluded_columns)
        return (
            table.iloc[:, column_indices]
            if isinstance(table, pd.DataFrame)
            else table[:, column_indices]
        )


def _configure_precomputed_metric(clusterer: Any, has_distances: bool) -> bool:
    """Set ``metric="precomputed"`` if `has_distances` and `clusterer` supports it.

    Returns whether `clusterer` then expects distances. Raises ValueError if it expects
    similarities, or expects distances without `has_distances`.
    """
    name = type(clusterer).__name__
    parameters = clusterer.get_params()
    if is_precomputed(parameters.get("affinity")):
        raise ValueError(
            f"{name}'s affinity is precomputed, so it expects similarities, but the number of "
            "clusters is inferred from features or distances."
        )
    expects_distances = any(
        str(parameters.get(each)).startswith("precomputed") for each in ("metric", "affinity")
    )
    if expects_distances and not has_distances:
        raise ValueError(
            f'{name} expects distances. Pass metric="precomputed" to the validator too.'
        )
    if has_distances and "metric" in parameters and parameters.get("linkage") != "ward":
        clusterer.set_params(metric="precomputed")
        return True
    return expects_distances


def _accepts_table(clusterer: Any, table: Any) -> bool:
    """Return whether the input tags of `clusterer` allow `table` without encoding.

    Sparse input needs the ``sparse`` tag. The ``string`` or ``categorical`` tag then allows any
    values; otherwise they must be numeric, and missing only with ``allow_nan``.
    """
    tags = get_tags(clusterer).input_tags
    if sparse.issparse(table) and not tags.sparse:
        return False
    if tags.string or tags.categorical:
        return True
    return has_only_numeric_dtypes(table) and (
        tags.allow_nan or not np.any(pd.isna(get_stored_values(table)))
    )


def _check_clusterer(clusterer: Any) -> None:
    """Raise TypeError unless `clusterer` has ``fit_predict`` or ``predict``, and needs no y."""
    can_label_rows = hasattr(clusterer, "fit_predict") or hasattr(clusterer, "predict")
    if not can_label_rows or get_tags(clusterer).target_tags.required:
        raise TypeError(
            "estimator must be a clusterer, with fit_predict or predict and no required y, or a "
            f"pipeline that ends in one, not {clusterer!r}."
        )
