"""Conformance to the documented behavior of scikit-learn, SciPy, joblib and matplotlib."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from fixed_method import FixedMethod, fit_fixed, make_ring_of_blobs, make_unit_square
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN, HDBSCAN, KMeans
from sklearn.datasets import make_blobs
from sklearn.mixture import BayesianGaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_gammaval import (
    KLNMF,
    GammaClusterValidator,
    PartitionDisplay,
    ProbabilisticImage,
    metrics,
)
from sklearn_gammaval._utils import _parallel


class MetadataRecorder(BaseEstimator):
    def fit_predict(self, X, y=None, held_out=None):
        return self.fit(X, y, held_out).labels_

    def fit(self, X, y=None, held_out=None):
        self.held_out_, self.labels_ = held_out, np.zeros(X.shape[0], int)
        return self


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::RuntimeWarning")
def test_every_negative_label_is_noise():
    X, y = make_ring_of_blobs(3)
    X[:5, 0] = np.nan
    validator = GammaClusterValidator(HDBSCAN(20), random_state=0).fit(X)
    assert set(validator.labels_[:5]) == {-3}
    assert (validator.n_labels_, validator.agreement_) == (3, 1)
    for index in (metrics.dunn_score, metrics.gap_statistic):
        assert index(X, validator.labels_) == pytest.approx(index(X[5:], y[5:]))
    expected = metrics.dunn_score(X[5:], y[5:]) * 395 / 400
    assert metrics.dunn_scorer(validator.estimator_, X) == pytest.approx(expected)
    for labels in (np.where(y == 0, -2, y), np.where(y == 0, -2, y).astype(object)):
        assert metrics.credibility_score(X, labels) == metrics.credibility_score(X, y > 0)


def test_credibility_scorer_counts_only_used_mixture_components():
    X, y = make_ring_of_blobs(3, 600)
    mixture = BayesianGaussianMixture(n_components=6, max_iter=500, random_state=0).fit(X)
    assert metrics.credibility_scorer(mixture, X) == metrics.credibility_score(X, y)


@pytest.mark.parametrize("kind", ["joint", "marginal", "frequency"])
def test_sparse_image_is_valid_kmeans_input(kind):
    X = sparse.csr_array(abs(make_ring_of_blobs(3)[0]))
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    pipeline = make_pipeline(ProbabilisticImage(kind, sparse_output=True), KMeans(3))
    assert len(set(pipeline.fit_predict(X))) == 3


@pytest.mark.filterwarnings("ignore:The scoring")
def test_weighted_search_accepts_multiple_scorers():
    scoring = {
        "gamma": metrics.credibility_scorer,
        "cosine": metrics.make_credibility_scorer(metric="cosine"),
        "silhouette": metrics.silhouette_scorer,
        "dunn": metrics.dunn_scorer,
    }
    grid, cv = {"n_clusters": [2, 3]}, metrics.WholeTable()
    search = GridSearchCV(KMeans(), grid, scoring=scoring, refit="gamma", cv=cv)
    search = pickle.loads(pickle.dumps(search)).fit(
        make_ring_of_blobs(3)[0], sample_weight=np.ones(400)
    )
    for name in scoring:
        assert search.cv_results_[f"rank_test_{name}"].tolist() == [2, 1]


def test_wrapped_pipeline_accepts_tuple_of_steps():
    assert fit_fixed(Pipeline((("scale", MinMaxScaler()), ("cluster", KMeans())))).n_labels_ == 3


@pytest.mark.parametrize(("leading", "factor"), [([], 1), ([np.negative], -1)])
def test_routed_metadata_passes_through_the_leading_steps(leading, factor):
    X = make_unit_square()
    with config_context(enable_metadata_routing=True):
        steps = (
            *map(FunctionTransformer, leading),
            MetadataRecorder().set_fit_request(held_out=True),
        )
        pipeline = make_pipeline(*steps, transform_input=["held_out"])
        validator = GammaClusterValidator(pipeline, method=FixedMethod()).fit(X, held_out=X[:3])
    assert_allclose(validator.estimator_[-1].held_out_, factor * X[:3])


def test_sparse_input_stays_sparse_for_clusterer_that_accepts_it():
    X = sparse.csr_array(make_ring_of_blobs(3)[0])
    assert sparse.issparse(GammaClusterValidator(DBSCAN(2)).fit(X).estimator_.components_)


def test_run_grid_shows_progress_on_backend_without_generator_support(capsys):
    with joblib.parallel_config(backend="multiprocessing"):
        roots = _parallel.run_grid(np.sqrt, [(4,), (9,)], operations=np.inf, n_jobs=2, verbose=1)
    assert roots == [2, 3]
    assert "100%" in capsys.readouterr().err


def test_run_grid_uses_n_jobs_from_parallel_config():
    barrier = threading.Barrier(2, timeout=20)
    with joblib.parallel_config(n_jobs=2):
        arrival_indices = _parallel.run_grid(
            barrier.wait, [(), ()], operations=np.inf, n_jobs=None, verbose=0
        )
    assert sorted(arrival_indices) == [0, 1]


@pytest.mark.parametrize("estimator", [None, KMeans()])
def test_concurrent_fits_restore_blas_thread_count(estimator):
    tables = [make_ring_of_blobs(3, 60 * (1 + size))[0] for size in range(8)]
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda X: GammaClusterValidator(estimator).fit(X), tables))
        assert {p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"} == {2}


def test_heavy_tailed_prior_is_evaluated_only_up_to_limit():
    assert fit_fixed(prior=stats.zipf(1.3)).n_clusters_ == 3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("column_count", [1, 2])
def test_row_with_maximum_float_is_treated_as_outlier(dtype, sign, column_count):
    X = make_ring_of_blobs(3)[0].astype(dtype) / 100
    X[0, :column_count] = sign * np.finfo(dtype).max
    assert GammaClusterValidator(random_state=0).fit(X).n_clusters_ == 3
    assert_allclose(ProbabilisticImage().fit_transform(X).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (GammaClusterValidator(KMeans()), "predict"),
        (ProbabilisticImage(), "transform"),
        (KLNMF(), "transform"),
    ],
)
def test_failed_refit_preserves_fitted_state(estimator, method):
    X = pd.DataFrame(abs(make_ring_of_blobs(3)[0]), columns=["a", "b"])
    before = getattr(estimator.fit(X), method)(X)
    with pytest.raises(ValueError, match="infinity"):
        estimator.fit(pd.DataFrame({"p": [1, np.inf], "q": [1, 2], "r": [3, 4]}))
    assert_array_equal(getattr(estimator, method)(X), before)


def test_display_subdivides_axes_without_subplot_spec():
    plt.switch_backend("agg")
    ax = plt.figure().add_axes((0.2, 0.3, 0.5, 0.4))
    first, _, last = PartitionDisplay.from_estimator(fit_fixed(), ax=ax).ax_
    assert (first.get_position().x0, last.get_position().x1) == pytest.approx((0.2, 0.7))
    plt.close("all")


def test_category_feature_names_use_input_features():
    X = np.array([[1.5, "p"], [2.5, "q"], [3.0, "r"], [1.0, "p"]] * 3, object)
    names = ProbabilisticImage("marginal").fit(X).get_feature_names_out(["size", "kind"])
    assert list(names) == ["size", "kind_p", "kind_q", "kind_r"]


def test_map_locally_preserves_order_and_does_not_nest_threads(monkeypatch):
    monkeypatch.setattr(_parallel, "cpu_count", lambda: 2)
    barrier = threading.Barrier(2, timeout=20)

    def run_task(item):
        barrier.wait()
        inner = _parallel.map_locally(lambda _: threading.get_ident(), range(3))
        return item, set(inner) == {threading.get_ident()}

    with _parallel.use_local_threads(2):
        assert list(_parallel.map_locally(run_task, "ab")) == [("a", True), ("b", True)]
    assert list(_parallel.map_locally(lambda _: threading.get_ident(), "a")) == [
        threading.get_ident()
    ]


def test_large_ambiguous_table_result_is_independent_of_n_jobs():
    X, _ = make_blobs(70_000, 9, centers=4, cluster_std=7, random_state=0)
    serial, parallel = (GammaClusterValidator(n_jobs=n, random_state=0).fit(X) for n in (1, 2))
    assert_array_equal(serial.pmf_, parallel.pmf_)
    assert_array_equal(serial.labels_, parallel.predict(X))
