import pickle

import numpy as np
import pytest
from fixed_method import make_ring_of_blobs
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr

from sklearn_gammaval import KLNMF, GammaClusterValidator, ProbabilisticImage
from sklearn_gammaval.metrics import WholeTable, credibility_scorer

LATTICE = [[8 * i + 4 * (j % 2), 7 * j] for i in range(5) for j in range(3)]
TABLES = {
    "blobs": make_ring_of_blobs(4, 600),
    "moons": make_moons(600, noise=0.05, random_state=0),
    "fifteen": make_blobs(3000, centers=LATTICE, random_state=0),
}


def test_validator_finds_two_moons_in_most_images():
    # The image sometimes splits a moon in a low-density region, so this asserts a success rate.
    k_estimates = []
    for seed in range(10):
        steps = ProbabilisticImage(random_state=seed), GammaClusterValidator(random_state=seed)
        X, _ = make_moons(600, noise=0.05, random_state=seed)
        k_estimates.append(make_pipeline(*steps).fit(X)[-1].n_clusters_)
    assert k_estimates.count(2) >= 7


@pytest.mark.parametrize("name", ["blobs", "fifteen"])
def test_validator_finds_k_in_an_image(name):
    X, y = TABLES[name]
    steps = ProbabilisticImage(random_state=0), GammaClusterValidator(random_state=0)
    pipeline = make_pipeline(*steps).fit(X)
    assert pipeline[-1].n_clusters_ == len(set(y))
    assert adjusted_rand_score(y, pipeline.predict(X)) > 0.95


@pytest.mark.parametrize("name", TABLES)
def test_klnmf_clusters_an_image(name):
    X, y = TABLES[name]
    steps = ProbabilisticImage(random_state=0), KLNMF(len(set(y)), random_state=0)
    assert adjusted_rand_score(y, make_pipeline(*steps).fit_predict(X)) > 0.95


def test_image_klnmf_validator_pipeline_propagates_feature_names():
    X, y = TABLES["blobs"]
    pipeline = make_pipeline(
        ProbabilisticImage(random_state=0),
        KLNMF(4, random_state=0),
        GammaClusterValidator(random_state=0),
    ).set_output(transform="pandas")
    low, high = pipeline.fit(X)[-1].predict_interval()
    assert low <= 4 <= high
    assert adjusted_rand_score(y, pipeline[-1].labels_at(4)) > 0.95
    assert list(pipeline[-1].feature_names_in_) == [f"klnmf{i}" for i in range(4)]
    for copy in (pickle.loads(pickle.dumps(pipeline)), clone(pipeline).fit(X)):
        assert_array_equal(copy.predict(X), pipeline.predict(X))


def test_html_repr_includes_wrapped_clusterer():
    validator = GammaClusterValidator(KMeans(), random_state=0)
    assert "KMeans" in estimator_html_repr(validator)
    assert "KMeans" in estimator_html_repr(validator.fit(TABLES["blobs"][0]))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scoring", [None, credibility_scorer])
def test_search_selects_true_k_for_wrapped_clusterer(routing, scoring):
    validator = GammaClusterValidator(KMeans(), select_k=False, random_state=0)
    name = "gammaclustervalidator__estimator__n_clusters"
    pipeline = make_pipeline(StandardScaler(), validator)
    search = GridSearchCV(pipeline, {name: [1, 3, 4, 30]}, scoring=scoring, cv=WholeTable())
    with config_context(enable_metadata_routing=routing):
        search.fit(TABLES["blobs"][0])
    assert search.best_params_ == {name: 4}
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


def test_sample_weight_is_routed_through_pipeline_to_clusterer():
    X, y = TABLES["blobs"]
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        validator = GammaClusterValidator(KMeans().set_fit_request(sample_weight=True))
        labels = make_pipeline(scaler, validator).fit_predict(X, sample_weight=1.0 * (y < 3))
    assert len(set(labels[y < 3])) == validator.n_clusters_ == 3
    assert validator.estimator_.inertia_ < 2.5 * np.sum(y < 3)
