import warnings

import numpy as np
import pandas as pd
import pytest
from fixed_method import FixedMethod, fit_fixed, make_ring_of_blobs, make_unit_square
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.cluster import (
    DBSCAN,
    HDBSCAN,
    AgglomerativeClustering,
    KMeans,
    MiniBatchKMeans,
    SpectralClustering,
)
from sklearn.datasets import make_moons
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_gammaval import KLNMF, GammaClusterValidator


class ThirdPartyClusterer(BaseEstimator):
    def __init__(self, groups=2):
        self.groups = groups

    def fit(self, X, y=None):
        self.input_ = X
        return self

    def predict(self, X):
        return np.arange(len(X)) % self.groups


@pytest.mark.parametrize(
    "estimator",
    [
        KMeans(),
        MiniBatchKMeans(),
        GaussianMixture(),
        AgglomerativeClustering(),
        SpectralClustering(gamma=0.1),
        make_pipeline(StandardScaler(), KMeans()),
        make_pipeline(StandardScaler(), make_pipeline("passthrough", PCA(), GaussianMixture())),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_clusterer_is_fitted_at_most_probable_k(estimator):
    X, y = make_ring_of_blobs(4)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", module="sklearn_gammaval|test_wrapping")
        validator = GammaClusterValidator(estimator, random_state=0).fit(X)
    assert validator.n_clusters_ == validator.n_labels_ == 4
    assert adjusted_rand_score(y, validator.labels_) == validator.agreement_ == 1
    assert not hasattr(estimator, "n_features_in_")
    assert hasattr(validator, "predict") == hasattr(estimator, "predict")
    if hasattr(validator, "predict"):
        assert_array_equal(validator.predict(X[:9]), validator.labels_[:9])


def test_klnmf_is_fitted_at_most_probable_k_on_raw_counts():
    rng = np.random.default_rng(0)
    topic = rng.integers(3, size=300)
    counts = rng.poisson(80 * rng.dirichlet(np.full(40, 0.2), 3)[topic])
    validator = GammaClusterValidator(KLNMF(), random_state=0).fit(counts)
    assert validator.estimator_.components_.shape == (3, 40)
    assert_array_equal(validator.estimator_.predict(counts), validator.labels_)
    assert adjusted_rand_score(topic, validator.labels_) > 0.95


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        DBSCAN(eps=2),
        HDBSCAN(15),
        AgglomerativeClustering(None, distance_threshold=9, linkage="average"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_clusterer_without_k_parameter_is_fitted_unchanged(estimator):
    X, _ = make_ring_of_blobs(3)
    if not isinstance(estimator, AgglomerativeClustering):
        X[:2] = [[90, 90], [-90, 70]]
    validator = GammaClusterValidator(estimator, random_state=0).fit(X)
    assert_array_equal(validator.labels_, estimator.fit_predict(X))
    assert validator.n_labels_ == 3
    assert validator.score(X) > 0.8


def test_all_noise_labels_score_zero():
    validator = fit_fixed(DBSCAN(eps=1e-9))
    assert (validator.n_labels_, validator.agreement_) == (0, 0)
    assert validator.score(make_unit_square()) == pytest.approx(0, abs=1e-12)


def test_only_standalone_clusterer_with_selected_k_receives_encoded_table():
    X = make_unit_square()
    standalone = fit_fixed(ThirdPartyClusterer(), k_parameter="groups")
    assert standalone.n_labels_ == 3
    assert_allclose(standalone.estimator_.input_, 10 * X)
    assert_allclose(standalone.encode(X), 10 * X)
    with_pipeline = fit_fixed(
        make_pipeline(FunctionTransformer(np.sqrt), ThirdPartyClusterer()),
        k_parameter="thirdpartyclusterer__groups",
    )
    assert with_pipeline.n_labels_ == 3
    assert_allclose(with_pipeline.estimator_[-1].input_, np.sqrt(X))
    assert_allclose(fit_fixed(ThirdPartyClusterer()).estimator_.input_, X)


def test_unsupported_input_is_encoded_when_select_k_is_false():
    X, y = make_ring_of_blobs(3)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(kind=np.array(list("pqr"))[y])
    table.loc[0, "a"] = np.nan
    validator = GammaClusterValidator(KMeans(3), select_k=False, random_state=0).fit(table)
    assert adjusted_rand_score(y, validator.predict(table)) > 0.98


def test_pipeline_supports_raw_text_and_memory(tmp_path):
    rng = np.random.default_rng(0)
    words = np.array([f"word{i}" for i in range(90)]).reshape(3, 30)
    documents = [" ".join(rng.choice(words[i % 3], 60)) for i in range(240)]
    pipeline = make_pipeline(CountVectorizer(), KLNMF(), memory=str(tmp_path))
    validator = GammaClusterValidator(pipeline, random_state=0).fit(documents)
    assert validator.n_clusters_ == 3
    assert_array_equal(validator.predict(documents[:6]), validator.labels_[:6])
    assert_array_equal(validator.estimator_.predict(documents[:6]), validator.labels_[:6])


def test_overriding_non_default_k_warns():
    with pytest.warns(UserWarning, match="n_clusters=5.*select_k=False") as records:
        assert fit_fixed(KMeans(5)).n_labels_ == 3
    assert records[0].filename.endswith("fixed_method.py")
    assert fit_fixed(KMeans(5), select_k=False).n_labels_ == 5


def test_only_an_unseeded_estimator_is_seeded():
    steps = fit_fixed(make_pipeline(PCA(random_state=7), KMeans())).estimator_
    assert steps[0].random_state == 7
    assert isinstance(steps[1].random_state, int)


def test_unsuitable_clusterer_has_low_agreement():
    X, _ = make_moons(600, noise=0.05, random_state=0)
    validator = GammaClusterValidator(KMeans(), random_state=0).fit(X)
    assert validator.n_clusters_ == 2
    assert validator.agreement_ < 0.6
    assert "Low agreement: KMeans" in validator.summary()


@pytest.mark.parametrize("routing", [False, True])
def test_fit_parameters_are_routed_to_pipeline_steps(routing):
    X = make_unit_square()
    weights = (X[:, 0] > 0.5).astype(float)
    with config_context(enable_metadata_routing=routing):
        scaler, kmeans = StandardScaler(), KMeans()
        params = {"scale__sample_weight": weights, "cluster__sample_weight": weights}
        if routing:
            for step in (scaler, kmeans):
                step.set_fit_request(sample_weight=True)
            params = {"sample_weight": weights}
        standalone = GammaClusterValidator(kmeans, method=FixedMethod())
        standalone.fit_predict(X, sample_weight=weights)
        pipeline = Pipeline([("scale", scaler), ("cluster", kmeans)])
        with_pipeline = (
            GammaClusterValidator(pipeline, method=FixedMethod()).fit(X, **params).estimator_
        )
    assert standalone.estimator_.cluster_centers_[:, 0].min() > 5
    assert_allclose(with_pipeline[0].mean_, np.average(X, axis=0, weights=weights))
    assert with_pipeline[0].inverse_transform(with_pipeline[1].cluster_centers_)[:, 0].min() > 0.5


@pytest.mark.parametrize(
    ("estimator", "settings", "message"),
    [
        (PCA(), {}, "must be a clusterer"),
        (LogisticRegression(), {}, "must be a clusterer"),
        (KMeans, {}, "instance"),
        (KMeans(), {"k_parameter": "k"}, "k_parameter='k'"),
        (DBSCAN(metric="precomputed"), {}, "precomputed"),
    ],
)
def test_invalid_estimator_is_rejected(estimator, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit_fixed(estimator, **settings)


def test_unroutable_fit_parameters_are_rejected():
    X, weights = make_unit_square(), np.ones(120)
    with pytest.raises(TypeError, match="no estimator"):
        GammaClusterValidator().fit(X, groups=weights)
    with pytest.raises(ValueError, match="stepname__parameter"):
        GammaClusterValidator(make_pipeline(PCA(), KMeans())).fit(X, groups=weights)
