"""The cluster count is stable under increasing data degradation, with and without clusters."""

import numpy as np
import pandas as pd
import pytest
from fixed_method import make_ring_of_blobs
from numpy.testing import assert_array_equal
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale

from sklearn_gammaval import GammaClusterValidator

ROW_COUNT = 400
parametrize_fraction = pytest.mark.parametrize("fraction", [0, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9])
parametrize_cluster_count = pytest.mark.parametrize("k", [1, 3])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(k, rng):
    return make_ring_of_blobs(3, ROW_COUNT)[0] if k == 3 else rng.normal(size=(ROW_COUNT, 2))


def fit_validator(X, *estimator, **parameters):
    return GammaClusterValidator(*estimator, random_state=0, **parameters).fit(X)


@parametrize_fraction
@parametrize_cluster_count
def test_zero_inflation_preserves_cluster_count(X, k, fraction, rng):
    amounts = rng.lognormal(3, 0.6, ROW_COUNT) * (rng.random(ROW_COUNT) >= fraction)
    assert fit_validator(np.c_[X, amounts]).n_clusters_ == k


@parametrize_fraction
def test_zeros_in_a_multimodal_column_are_a_cluster(fraction, rng):
    labels = np.where(rng.random(1000) < fraction, 0, rng.integers(1, 3, 1000))
    amounts = 50 * labels + (labels > 0) * rng.normal(0, 3, 1000)
    assert fit_validator(np.c_[amounts, rng.normal(size=1000)]).n_clusters_ == len(set(labels))


@parametrize_fraction
@parametrize_cluster_count
@pytest.mark.parametrize("fill_value", [np.nan, 999, "mean"])
def test_missing_values_preserve_cluster_count(X, k, fraction, fill_value, rng):
    ages = pd.Series(rng.normal(45, 10, ROW_COUNT).round()).mask(rng.random(ROW_COUNT) < fraction)
    assert (
        fit_validator(
            np.c_[X, ages.fillna(ages.mean() if fill_value == "mean" else fill_value)]
        ).n_clusters_
        == k
    )


@parametrize_fraction
@parametrize_cluster_count
def test_duplicate_rows_preserve_cluster_count(X, k, fraction, rng):
    assert (
        fit_validator(
            np.vstack(
                [X, X[rng.integers(ROW_COUNT, size=round(ROW_COUNT * fraction / (1 - fraction)))]]
            )
        ).n_clusters_
        == k
    )


@pytest.mark.parametrize("fraction", [0.1, 0.3, 0.6, 0.9])
def test_many_identical_rows_are_a_cluster(fraction, rng):
    labels = np.where(rng.random(1000) < fraction, 0, rng.integers(1, 3, 1000))
    X = np.array([[0, 0, 0], [50, 20, 30], [100, 60, 10]])[labels]
    assert (
        adjusted_rand_score(
            labels, fit_validator(X + (labels > 0)[:, None] * rng.normal(0, 3, X.shape)).labels_
        )
        == 1
    )


@pytest.mark.parametrize("step", [0.01, 0.1, 0.3, 0.6, 1, 1.5])
@parametrize_cluster_count
def test_rounding_preserves_cluster_count(X, k, step):
    assert fit_validator(np.round(X / step) * step).n_clusters_ == k


@pytest.mark.parametrize("max_value", [130, 110, 100, 90, 80, 70])
@parametrize_cluster_count
def test_censoring_preserves_cluster_count(X, k, max_value, rng):
    assert (
        fit_validator(
            np.c_[X / 10, np.minimum(rng.normal(70, 15, (ROW_COUNT, 2)), max_value)]
        ).n_clusters_
        == k
    )


@pytest.mark.parametrize("level_count", [2, 3, 6, 15])
@parametrize_cluster_count
def test_independent_discrete_columns_preserve_cluster_count(X, k, level_count, rng):
    codes = rng.integers(level_count, size=ROW_COUNT)
    for dummies in (np.eye(level_count)[codes], np.eye(level_count)[codes, 1:]):
        assert_array_equal(
            fit_validator(np.c_[minmax_scale(X), dummies]).pmf_, fit_validator(minmax_scale(X)).pmf_
        )
    assert fit_validator(np.c_[X, 4.99 * 2 ** (codes % 8)]).n_clusters_ == k


@parametrize_cluster_count
def test_duplicating_all_rows_or_a_column_preserves_pmf(X, k):
    expected = fit_validator(X).pmf_
    assert_array_equal(fit_validator(np.tile(X, (7, 1))).pmf_, expected)
    assert_array_equal(fit_validator(np.c_[X, 1.8 * X[:, 0] + 32]).pmf_, expected)


@pytest.mark.parametrize("clusterer", [KMeans(n_init=10), AgglomerativeClustering()])
def test_wrapped_clusterer_is_fitted_without_outliers(clusterer):
    X, y = make_ring_of_blobs(4)
    X[:2] = [[900, 900], [-700, 20]]
    validator = fit_validator(X, clusterer)
    assert adjusted_rand_score(y[2:], validator.labels_[2:]) == 1
    assert len(validator.estimator_.labels_) == len(X) - 2
    assert list(validator.labels_[:2] >= 0) == [hasattr(clusterer, "predict")] * 2


def test_outliers_outside_the_sample_are_excluded():
    X, y = make_ring_of_blobs(3, 60_000)
    X[:6] = 1e5 * np.random.default_rng(0).normal(size=(6, 2))
    validator = fit_validator(X, KMeans(n_init=3))
    assert adjusted_rand_score(y[6:], validator.labels_[6:]) == 1
    assert validator.outliers_[:6].all()
