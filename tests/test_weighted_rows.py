"""`sample_weight` is equivalent to duplicating rows."""

import numpy as np
import pytest
from fixed_method import make_ring_of_blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_gammaval import GammaClusterValidator
from sklearn_gammaval.metrics import WholeTable, partition_scorer

X, Y = make_ring_of_blobs(4)


def fit_validator(table, weights=None, *estimator, **parameters):
    return GammaClusterValidator(*estimator, random_state=0, **parameters).fit(
        table, sample_weight=weights
    )


def test_integer_weights_equal_duplicates_and_zero_excludes_a_row():
    weights = np.random.default_rng(0).integers(4, size=len(X)) * (Y > 0)
    weighted, repeated = fit_validator(X, weights), fit_validator(X.repeat(weights, axis=0))
    assert weighted.n_clusters_ == 3
    assert_array_equal(weighted.pmf_, repeated.pmf_)
    assert_array_equal(weighted.labels_, repeated.predict(X))
    assert_array_equal(weighted.clusters_["size"], repeated.clusters_["size"])
    assert_allclose(
        weighted.describe_clusters(X).value,
        repeated.describe_clusters(X.repeat(weights, axis=0)).value,
    )


def test_zero_weight_excludes_rows_of_a_distance_matrix():
    assert (
        fit_validator(pairwise_distances(X), 1.0 * (Y > 0), metric="precomputed").n_clusters_ == 3
    )


@pytest.mark.parametrize("k", [1, 2, 4])
@pytest.mark.parametrize("unit", [1, 1e-4])
def test_weighted_histogram_matches_raw_rows(k, unit):
    rows, _ = make_blobs(20_000, centers=[[0, 0], [5, 0], [0, 5], [5, 5]][:k], random_state=0)
    counts, *edges = np.histogram2d(*rows.T, bins=25)
    bin_coordinates = np.stack(
        np.meshgrid(*(each[1:] for each in edges), indexing="ij"), axis=-1
    ).reshape(-1, 2)
    assert (
        fit_validator(bin_coordinates, unit * counts.ravel()).n_clusters_
        == fit_validator(rows).n_clusters_
        == k
    )


@pytest.mark.parametrize("sigma", [0.3, 1])
def test_survey_weights_create_no_spurious_clusters(sigma):
    rng = np.random.default_rng(0)
    weights = rng.lognormal(5, sigma, len(X))
    assert fit_validator(X, weights).n_clusters_ == 4
    assert fit_validator(rng.normal(size=X.shape), weights).n_clusters_ == 1


def test_large_table_is_sampled_by_weight():
    rows, y = make_blobs(
        [99_700, 100, 100, 100], centers=[[0, 0], [9, 0], [0, 9], [9, 9]], random_state=0
    )
    validator = fit_validator(rows, np.where(y > 0, 1000.0, 1))
    assert validator.n_clusters_ == 4
    assert_allclose(validator.clusters_["share"], 0.25, atol=0.01)


def test_weights_are_passed_to_the_clusterer_or_warn_if_unsupported():
    validator = fit_validator(X, 1.0 * (Y > 0), make_pipeline(StandardScaler(), KMeans(n_init=5)))
    assert adjusted_rand_score(Y[Y > 0], validator.labels_[Y > 0]) == 1
    with pytest.warns(UserWarning, match="AgglomerativeClustering takes no sample_weight"):
        fit_validator(X, np.ones(len(X)), AgglomerativeClustering())


@pytest.mark.parametrize("scoring", [None, partition_scorer])
def test_weights_are_routed_to_the_fit_and_the_score(scoring):
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(
            GammaClusterValidator(), {"n_init": [2]}, scoring=scoring, cv=WholeTable()
        )
        search.fit(X, sample_weight=1.0 * (Y > 1))
    assert search.best_estimator_.n_clusters_ == 2
    assert search.best_score_ > 0.85


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (-np.ones(400), "negative"),
        (np.zeros(400), "zero for all"),
        (np.ones(3), "400 rows"),
        (np.full(400, np.nan), "NaN"),
    ],
)
def test_invalid_weights_raise(weights, message):
    with pytest.raises(ValueError, match=message):
        fit_validator(X, weights)
