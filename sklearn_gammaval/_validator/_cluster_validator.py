"""The `GammaClusterValidator` estimator."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import ClusterMixin
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_scalar
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from .._methods import TraceMethod
from .._pickling import VersionedPickleMixin
from .._result import ClustererScores, CountedUnit, Result, Summary, make_summary
from .._table import DropReason, check_table, set_table_tags
from .._utils._fitting import restore_state_on_error
from .._utils._labels import count_clusters, is_clustered
from .._utils._parallel import use_local_threads
from .._utils._parameters import check_weights, is_precomputed
from .._utils._pipelines import get_first_step, get_last_step, is_pairwise_estimator, is_table
from .._views import check_pairwise_scoring_input
from ._cache import get_cached_reference
from ._clusters import PartitionMixin
from ._config import compute_min_cluster_fraction, get_method, make_config
from ._descriptions import DescriptionMixin
from ._posterior import PosteriorMixin
from ._row_order import hash_index
from ._state import can_predict
from ._wrapping import Params, WrappedClusterer

_MAX_AGREEMENT_ROWS = 100_000


class GammaClusterValidator(
    VersionedPickleMixin, ClusterMixin, PosteriorMixin, PartitionMixin, DescriptionMixin
):
    """Infer the number of clusters in a table, with its uncertainty.

    The result is a distribution over k, which depends only on the data and never on the clusterer.
    Arrays, sparse matrices and DataFrames are accepted, with text and missing values, and so are
    distance matrices and neighbor graphs.

    Parameters
    ----------
    estimator : clusterer, Pipeline or None, default=None
        The clusterer that produces `labels_`. None uses the method's own partition, which supports
        clusters of any shape. A clusterer outside a pipeline whose k is selected receives the table
        as encoded for inference. Any other receives `X` without its dropped columns, in the
        original units. For a pipeline, k is inferred from the input of its last step.
    method : {"calibrated", "rank", "trace"} or TraceMethod, default="calibrated"
        ``"calibrated"`` scores many views and algorithms with a model that was trained on simulated
        and real tables. ``"rank"`` counts the components of which non-negative rows are mixtures,
        such as topics, by how well `KLNMF` predicts held-out entries. ``"trace"`` is for studying
        the paper, and does not track the true k.
    min_clusters : int, default=1
        The smallest k to consider. One means that there are no clusters.
    max_clusters : "auto" or int, default="auto"
        The largest k to consider, at most 300. ``"auto"`` chooses it from the data and `prior`. In
        both cases it is limited to what the rows allow.
    min_cluster_size : int, float or None, default=None
        The minimum size of a cluster, as a number of rows (int) or a fraction of them (float). The
        rows of a smaller group are assigned to the nearest cluster. It does not constrain
        `estimator`.
    n_init : int or None, default=None
        The number of restarts at each k, at most 1,000. None uses the method's default, for which
        its probabilities are calibrated.
    prior : mapping, frozen scipy.stats distribution or None, default=None
        A prior on k, which replaces the method's built-in one. A mapping gives relative weights,
        and any k that it omits has weight zero.
    confidence_level : float, default=0.9
        The default probability of intervals and credible sets.
    select_k : bool, default=True
        Whether to fit `estimator` at the most probable k. If False, its k is unchanged.
    k_parameter : str or None, default=None
        The name of the clusterer's parameter for k. None tries ``n_clusters``, then
        ``n_components``; a clusterer with neither, such as DBSCAN, is fitted unchanged.
    columns : mapping or None, default=None
        Overrides the inferred type of some columns. Keys are names or indices, and values are
        ``"number"``, ``"category"``, ``"tags"`` or ``"drop"``.
    scale : "auto" or bool, default="auto"
        True standardizes the columns, and False keeps their units. ``"auto"`` evaluates these and
        other views.
    metric : str or callable, default="euclidean"
        The distance between rows: any metric of ``sklearn.metrics.pairwise_distances``. With
        ``"precomputed"``, `X` is a distance matrix or a sparse neighbor graph, and new rows are
        given by their distances to the fitted ones.
    n_jobs : int or None, default=None
        The number of workers for the grid, and of threads for passes over the rows. The result does
        not depend on it.
    random_state : int, RandomState instance or None, default=None
        Seeds the inference, and any part of `estimator` that has no seed.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    n_clusters_ : int
        The most probable k.
    k_values_ : ndarray of int
        The range that was considered.
    pmf_ : ndarray
        The probability of each of `k_values_`.
    gamma_ : frozen scipy.stats distribution
        The gamma density that peaks at `n_clusters_`, with its spread fitted to `pmf_`. For the
        trace method without a prior, it is the paper's.
    results_ : DataFrame
        Indexed by k: ``probability``, ``gamma``, and the method's diagnostics at that k.
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row.
    n_labels_ : int
        The number of clusters in `labels_`, excluding noise.
    clusters_ : DataFrame
        Indexed by label: each cluster's ``size`` and ``share`` without outliers, its ``stability``
        from 0 to 1, and its ``nearest`` neighboring cluster, which is missing if there is only one.
    hierarchy_ : DataFrame of shape (n_samples, n_levels)
        The labels at up to five nested levels, one of which is `labels_`. Each column is named by
        its number of clusters, from coarse to fine. It is computed on each access.
    probabilities_ : ndarray of shape (n_samples,)
        The confidence in each row's label; zero for noise and for outliers excluded from the fit,
        and lower where missing values make the label ambiguous. Only for the calibrated method.
    outliers_ : ndarray of shape (n_samples,)
        A mask of the rows that belong to no cluster, whatever their label. Only for the calibrated
        method.
    partitions_ : WeightedPartitions
        The plausible partitions, which can score any labels for the fitted rows.
    embedding_ : DataFrame
        The sampled rows, indexed by row number, on two axes of the selected view.
    agreement_ : float
        The adjusted Rand index of `labels_` with the method's own partition into the same number of
        clusters, excluding noise. It is low when the clusterer does not suit the cluster shapes. It
        is 1 if `estimator` is None.
    estimator_ : estimator or None
        The fitted clone of `estimator`.
    encoder_ : TableEncoder
        The fitted encoder that parses the table.
    image_ : ProbabilisticImage
        The image of the selected view. Only for the calibrated method.
    columns_ : dict
        The preprocessing of each column, keyed by name or, for an array, by index. A precomputed
        matrix has no entries.
    component_stability_ : ndarray of shape (n_clusters_,)
        Only for the rank method: each component's mean cosine similarity with its match in the
        other restarts. With `KLNMF` wrapped, these are the components of `estimator_`.
    trace_ : Trace
        The intermediate results of the trace method. Other methods do not set it.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` had string names.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn_gammaval import GammaClusterValidator
    >>> X, _ = make_blobs(600, centers=[[0, 0], [12, 0], [0, 12], [12, 12]], random_state=0)
    >>> validator = GammaClusterValidator(KMeans(), random_state=0).fit(X)
    >>> validator.n_clusters_, validator.estimator_.n_clusters
    (4, 4)
    >>> validator.credibility([3, 4, 5]) > 0.9, validator.is_credible(8)
    (True, False)
    """

    # `sample_weight` is requested by default, as it is by a search's scorer.
    __metadata_request__fit = __metadata_request__score = {"sample_weight": True}  # noqa: RUF012

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: Literal["calibrated", "rank", "trace"] | TraceMethod = "calibrated",
        min_clusters: int = 1,
        max_clusters: int | Literal["auto"] = "auto",
        min_cluster_size: float | None = None,
        n_init: int | None = None,
        prior: Any = None,
        confidence_level: float = 0.9,
        select_k: bool = True,
        k_parameter: str | None = None,
        columns: Mapping[Any, str] | None = None,
        scale: bool | Literal["auto"] = "auto",
        metric: Any = "euclidean",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.min_cluster_size = min_cluster_size
        self.n_init = n_init
        self.prior = prior
        self.confidence_level = confidence_level
        self.select_k = select_k
        self.k_parameter = k_parameter
        self.columns = columns
        self.scale = scale
        self.metric = metric
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Infer the distribution of k, and label the rows.

        If the fit raises an exception, the validator keeps its previous state.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The table or, for a pipeline, any input of its first step.
        y : array-like or None, default=None
            Passed only to the leading steps of a pipeline.
        sample_weight : array-like of shape (n_samples,) or None, default=None
            A row of weight two is equivalent to two copies. The weights are also passed to the
            clusterer.
        **params : dict
            Passed to the estimator's ``fit``. Passing any without an `estimator` raises TypeError.

        Returns
        -------
        self
            The fitted validator.
        """
        with restore_state_on_error(self):
            self._fit(X, y, sample_weight, params)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: ArrayLike | None, params: Params) -> None:
        """Validate the input, infer, label the rows, and store the fitted state."""
        config = make_config(self)
        clusterer = None
        if self.estimator is not None:
            clusterer = WrappedClusterer(
                self.estimator, self.select_k, self.k_parameter, config.preprocessing
            )
            clusterer.warn_of_overridden_k()
        elif params:
            raise TypeError(f"fit got {sorted(params)}, but there is no estimator to pass them to.")
        if is_routed := clusterer and get_config()["enable_metadata_routing"]:
            params = process_routing(
                self, "fit", sample_weight=sample_weight, **params
            ).estimator.fit
        self._index_hashes = hash_index(X)
        if clusterer and isinstance(self.estimator, Pipeline):
            validate_data(self, X, skip_check_array=True)
            columns = clusterer.drop_inputs(X, config.preprocessing.columns)
            config = replace(config, preprocessing=replace(config.preprocessing, columns=columns))
            X, params = clusterer.fit_leading_steps(X, y, params)
            table = check_table(None, X, reset=True)
        else:
            table = check_table(self, X, reset=True)
        self._weights = check_weights(sample_weight, table.shape[0], min_nonzero_count=2)
        self._config = config
        self._clusterer = clusterer
        # Stored for later inference, so that `set_params` cannot change a fitted validator.
        self._inference_parameters = {
            "method": deepcopy(self.method),
            "min_clusters": self.min_clusters,
            "max_clusters": self.max_clusters,
            "min_cluster_size": self.min_cluster_size,
            "n_init": self.n_init,
            "prior": config.prior,
            "columns": config.preprocessing.columns,
            "scale": self.scale,
            "metric": self.metric,
        }

        self._result = self._run_inference(table, self._weights, stacklevel=4)
        posterior = self._result.posterior
        labeler = self._result.labeler
        with use_local_threads(config.n_jobs):
            self._fitted_rows = labeler.locate_fitted_rows(table)
        if clusterer:
            if self._weights is not None and not is_routed:
                params = clusterer.add_sample_weight(params, self._weights)
            excluded_indices = self._fitted_rows.excluded_indices
            self.labels_ = clusterer.fit_predict(
                table, labeler, posterior.mode, excluded_indices, params
            )
        else:
            self.labels_ = labeler.get_labels(self._fitted_rows.locations, posterior.mode)
        self.n_clusters_ = posterior.mode
        self.k_values_ = posterior.k_values.copy()
        self.pmf_ = posterior.pmf.copy()
        self.encoder_ = labeler.encoder
        self.estimator_ = clusterer.estimator if clusterer else None
        self.n_labels_ = count_clusters(self.labels_)
        self.agreement_ = self._compute_agreement() if clusterer else 1.0

    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> np.ndarray:
        """Fit, and return the cluster of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The table.
        y : array-like or None, default=None
            Passed only to the leading steps of a pipeline.
        **params : dict
            Passed to `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The same as `labels_`.
        """
        return self.fit(X, y, **params).labels_

    @available_if(can_predict)
    def predict(self, X: Any) -> np.ndarray:
        """Return the cluster of each row.

        Available only if `estimator` is None or has a ``predict`` method.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The rows. A DataFrame need not have the dropped columns.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels, as in `labels_`.
        """
        return self._label_rows(self._check_new_rows(X))

    def labels_at(self, k: int, X: Any = None) -> np.ndarray:
        """Return each row's label in the method's own partition at any of `k_values_`.

        `estimator` is ignored, and inference is not repeated.

        Parameters
        ----------
        k : int
            The number of clusters. A value outside `k_values_` raises ValueError.
        X : table or None, default=None
            The rows to label. If None, the rows seen in `fit` are labeled.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from zero, the largest cluster first. For the rank and trace methods, they follow
            the order of the components.
        """
        check_is_fitted(self)
        check_scalar(k, "k", Integral, min_val=self.k_values_[0], max_val=self.k_values_[-1])
        locations = (
            self._fitted_rows.locations
            if X is None
            else self._result.labeler.locate(self._check_new_rows(X))
        )
        return self._result.labeler.get_labels(locations, k)

    def encode(self, X: Any, *, for_estimator: bool = False) -> Any:
        """Return the rows as numbers, scaled and encoded as in the selected view.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The rows.
        for_estimator : bool, default=False
            If True, return the input of the clusterer instead, which may be `X` unchanged. Ignored
            if `estimator` is None.

        Returns
        -------
        ndarray of shape (n_samples, n_encoded)
            Without missing values. Sparse rows, and those compared by direction, are projected on
            principal axes. The rank method only parses `X`, so its output keeps missing values and
            can be sparse or a DataFrame. The trace method does not scale.
        """
        table = self._check_new_rows(X)
        if for_estimator and self._clusterer:
            return self._clusterer.prepare_input(table, self._result.labeler)
        return self._result.labeler.encode(table)

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the expected adjusted Rand index of the model's partition of `X`.

        The expectation is over the weighted partitions that are inferred from `X` itself, once
        however many models are scored on it. With a wrapped pipeline, they are inferred from the
        input of its last step if `X` is not a table, or if `scale`, `metric` or `columns`
        describes that input; scores of different leading steps are then not comparable.

        A clusterer that cannot predict is cloned and refitted on `X`, unless `X` is the fitted
        table. With ``metric="precomputed"``, `X` must hold the distances among its own rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The rows to label and to infer from.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,) or None, default=None
            The weight of each row.

        Returns
        -------
        float
            At most one; larger is better.
        """
        table = self._check_new_rows(X)
        preprocessing = self._config.preprocessing
        if preprocessing.is_pairwise:
            check_pairwise_scoring_input(table)
        labels = self._label_rows(table, sample_weight)
        # These parameters refer to the input columns of the last step.
        is_default = (preprocessing.scale, preprocessing.metric) == ("auto", "euclidean")
        scores_input = (
            isinstance(self.estimator_, Pipeline) and is_default and not preprocessing.columns
        )
        if self._clusterer and scores_input and is_table(X, self.estimator_):
            table = self._clusterer.select_inputs(X)
        validator = GammaClusterValidator(random_state=0, **self._inference_parameters)
        return get_cached_reference(validator, table, sample_weight).partitions.score(labels)

    def predict_interval(
        self, X: Any = None, *, confidence_level: float | None = None
    ) -> tuple[int, int]:
        """Return a credible interval for the number of clusters in a whole table.

        Intervals contain the most probable k, and are nested as the level increases.

        Parameters
        ----------
        X : table or None, default=None
            A table on which to run a new inference, without changing the fitted state. If None, the
            interval is for the fitted table.
        confidence_level : float or None, default=None
            The minimum probability of the interval. None uses the validator's parameter.

        Returns
        -------
        low, high : int
            The inclusive bounds.
        """
        level = self._check_confidence_level(confidence_level)
        if X is None:
            return self._result.posterior.compute_interval(level)
        table = check_table(
            None,
            X if self._config.preprocessing.is_pairwise else self._check_new_rows(X),
            reset=True,
        )
        return self._run_inference(table, None, stacklevel=3).posterior.compute_interval(level)

    def summary(self) -> Summary:
        """Summarize the estimate of k, its uncertainty, the clusters and the preprocessing.

        Returns
        -------
        str
            A few lines of text, which a notebook renders as HTML.
        """
        level = self._check_confidence_level(None)
        clusters = self.clusters_
        clusterer_scores = None
        if self._result.posterior.unit is CountedUnit.COMPONENTS:
            stability = self.component_stability_
            clusters = clusters.reindex(range(len(stability)), fill_value=0)
            clusters["stability"] = stability
        elif self._clusterer:
            scores = map(self.partitions_.score, (self.labels_, self.labels_at(self.n_clusters_)))
            clusterer_scores = ClustererScores(
                type(self._clusterer.last_step).__name__, self.agreement_, *scores
            )
        parser = self.encoder_.parser_
        dropped_names = {parser.column_names[index] for index in parser.dropped}
        dropped_names.update(self._clusterer.dropped_inputs if self._clusterer else ())
        return make_summary(
            self._result.posterior,
            level,
            clusters,
            clusterer_scores,
            self.columns_,
            dropped_names,
            self._result.notes,
        )

    @property
    def columns_(self) -> dict[Any, str]:
        """A text description of each column's preprocessing, keyed by name or index."""
        check_is_fitted(self)
        dropped = self._clusterer.dropped_inputs if self._clusterer else []
        columns = (
            {}
            if self._config.preprocessing.is_pairwise
            else self._result.labeler.describe_columns()
        )
        return columns | dict.fromkeys(dropped, f"left out: {DropReason.DECLARED.value}")

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of fit parameters to the estimator.

        Returns
        -------
        MetadataRouter
            As scikit-learn defines it.
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if self.estimator is None:
            return router
        mapping = MethodMapping().add(caller="fit", callee="fit")
        mapping.add(caller="fit_predict", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def _run_inference(self, table: Any, weights: np.ndarray | None, stacklevel: int) -> Result:
        """Return the method's result for a validated table, with the parameters stored by `fit`.

        Issues the posterior's range warnings at `stacklevel`.
        """
        parameters = self._inference_parameters
        fraction = compute_min_cluster_fraction(
            parameters["min_cluster_size"], table.shape[0], weights
        )
        config = replace(self._config, min_cluster_fraction=fraction)
        with use_local_threads(config.n_jobs):
            result = get_method(parameters["method"])(table, config, weights)
        for message in result.posterior.warnings:
            warnings.warn(message, stacklevel=stacklevel)
        return result

    def _compute_agreement(self) -> float:
        """Return the adjusted Rand index of `labels_` with the method's own partition.

        That partition has k = `n_labels_` or, if that is 0 or above the range, k = `n_clusters_`.
        Noise is excluded, and the result is 0 if all rows are noise. A table of more than
        `_MAX_AGREEMENT_ROWS` rows is sampled to that many, with replacement.
        """
        row_indices: Any = slice(None)
        if len(self.labels_) > _MAX_AGREEMENT_ROWS:
            rng = np.random.default_rng(self._config.preprocessing.seed)
            row_indices = rng.integers(len(self.labels_), size=_MAX_AGREEMENT_ROWS)
        labels = self.labels_[row_indices]
        k = self.n_labels_ if 1 <= self.n_labels_ <= self.k_values_[-1] else self.n_clusters_
        method_labels = self._result.labeler.get_labels(self._fitted_rows.locations[row_indices], k)
        is_member = is_clustered(labels)
        return (
            adjusted_rand_score(method_labels[is_member], labels[is_member])
            if is_member.any()
            else 0.0
        )

    def __sklearn_tags__(self) -> Tags:
        is_pairwise = is_precomputed(self.metric)
        if (first_step := get_first_step(self.estimator)) is not get_last_step(self.estimator):
            is_pairwise = is_pairwise_estimator(first_step)
        return set_table_tags(super().__sklearn_tags__(), pairwise=is_pairwise)
