"""Accuracy of the estimated k on datasets that are independent of the simulator."""

import tracemalloc

import numpy as np
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from sklearn_gammaval import GammaClusterValidator


def fit_validator(X, **parameters):
    return GammaClusterValidator(random_state=0, **parameters).fit(X)


def sample_clusters(centers, row_count, rng, deviation=1.0):
    centers = np.repeat(np.asarray(centers, float), row_count, axis=0)
    return centers + deviation * rng.normal(size=centers.shape)


def make_grid_centers(k, step):
    return step * np.column_stack(np.divmod(np.arange(k), int(np.ceil(np.sqrt(k)))))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("k", range(2, 13))
@pytest.mark.parametrize("column_count", [2, 10])
def test_separated_blobs_give_true_k(k, column_count, rng):
    centers = (
        make_grid_centers(k, 10) + rng.normal(size=(k, 2))
        if column_count == 2
        else rng.uniform(-10, 10, (k, 10))
    )
    model = fit_validator(sample_clusters(centers, 60, rng))
    assert model.n_clusters_ == k
    assert adjusted_rand_score(np.repeat(np.arange(k), 60), model.labels_) > 0.98


@pytest.mark.parametrize("row_count", [300, 2000])
@pytest.mark.parametrize("shape", ["moons", "circles"])
def test_moons_and_circles_give_two_clusters(shape, row_count):
    options = {"factor": 0.5} if shape == "circles" else {}
    X, y = getattr(datasets, f"make_{shape}")(row_count, noise=0.05, random_state=0, **options)
    model = fit_validator(X)
    assert model.n_clusters_ == 2
    assert adjusted_rand_score(y, model.labels_) > 0.98


@pytest.mark.parametrize("distribution", ["normal", "uniform", "exponential", "lognormal"])
@pytest.mark.parametrize("shape", [(200, 1), (100, 2), (2000, 2), (500, 10), (45, 3000)])
def test_noise_gives_one_cluster(distribution, shape, rng):
    assert fit_validator(getattr(rng, distribution)(size=shape)).n_clusters_ == 1


def test_bundled_datasets_give_k_consistent_with_classes():
    assert fit_validator(datasets.load_wine().data).n_clusters_ == 3
    for loader, k in ((datasets.load_iris, 3), (datasets.load_digits, 10)):
        low, high = fit_validator(loader().data).predict_interval()
        assert low <= k <= high


def test_wide_range_gives_low_probability_to_large_k(rng):
    model = fit_validator(sample_clusters(make_grid_centers(15, 4), 200, rng), max_clusters=70)
    assert model.n_clusters_ == 15
    assert model.credibility(range(20, 71)) < 0.02


def test_widely_separated_clusters_give_true_k(rng):
    assert fit_validator(sample_clusters(rng.uniform(0, 1e4, (16, 32)), 64, rng)).n_clusters_ == 16


@pytest.mark.parametrize(("k", "row_count"), [(60, 20), (100, 60)])
def test_automatic_range_extends_to_large_k(k, row_count, rng):
    assert fit_validator(sample_clusters(make_grid_centers(k, 10), row_count, rng)).n_clusters_ == k


def test_table_with_more_columns_than_rows_gives_true_k(rng):
    assert (
        fit_validator(sample_clusters(0.4 * rng.normal(size=(3, 5000)), 15, rng)).n_clusters_ == 3
    )


def test_weakly_separated_high_dimensional_clusters_give_true_k(rng):
    assert (
        fit_validator(sample_clusters(0.7 * rng.normal(size=(40, 100)), 50, rng)).n_clusters_ == 40
    )


@pytest.mark.parametrize("small_cluster_size", [3, 5])
def test_small_distant_cluster_is_detected(small_cluster_size, rng):
    assert (
        fit_validator(
            sample_clusters([[0, 0], [10, 0], [40, 50]], [150, 150, small_cluster_size], rng)
        ).n_clusters_
        == 3
    )


@pytest.mark.parametrize("replicate_count", [10, 20])
def test_replicates_are_not_counted_as_clusters(replicate_count, rng):
    subjects = sample_clusters([[0, 0], [12, 0], [5, 11]], 15, rng)
    assert (
        fit_validator(sample_clusters(subjects, replicate_count, rng, deviation=0.03)).n_clusters_
        == 3
    )


def test_nested_clusters_get_probability_at_both_levels(rng):
    triangle = np.array([[0, 0], [1, 0], [0.5, 0.87]])
    centers = (40 * triangle[:, None] + 7 * triangle).reshape(-1, 2)
    model = fit_validator(sample_clusters(centers, 70, rng))
    assert min(model.credibility(3), model.credibility(9)) > 0.05
    assert model.credibility([3, 9]) > 0.85


@pytest.mark.parametrize("column_count", [2, 6])
def test_parallel_elongated_clusters_give_true_k(column_count, rng):
    X = sample_clusters(7 * np.eye(column_count)[0] * np.arange(3)[:, None], 100, rng)
    X[:, 1:] *= 40
    assert (
        fit_validator(
            X @ np.linalg.qr(rng.normal(size=(column_count, column_count)))[0]
        ).n_clusters_
        == 3
    )


def test_clusters_with_shared_scale_factor_give_true_k(rng):
    shapes = sample_clusters(0.15 * rng.normal(size=(3, 6)), 100, rng, deviation=0.025)
    assert fit_validator(np.exp(shapes + 0.5 * rng.normal(size=(300, 1)))).n_clusters_ == 3


@pytest.mark.parametrize("standardize", [False, True])
def test_noise_features_do_not_change_k(standardize, rng):
    X = np.hstack([sample_clusters(make_grid_centers(4, 9), 100, rng), rng.normal(size=(400, 20))])
    assert fit_validator(X / X.std(axis=0) if standardize else X).n_clusters_ == 4


def test_high_dimensional_manifolds_give_one_cluster(rng):
    t = rng.random((800, 1))
    curve = np.cos(t * rng.uniform(1, 8, 50) + rng.uniform(0, 6, 50))
    assert fit_validator(curve + 0.1 * rng.normal(size=curve.shape)).n_clusters_ == 1
    assert (
        fit_validator(datasets.make_swiss_roll(1500, noise=0.2, random_state=0)[0]).n_clusters_ == 1
    )


def test_bands_in_background_noise_give_true_k(rng):
    x = rng.uniform(0, 12, 4500)
    bands = np.column_stack([x, np.sin(x) + 2.5 * (np.arange(4500) % 3) + rng.uniform(0, 1, 4500)])
    noise = rng.uniform(bands.min(axis=0), bands.max(axis=0), (450, 2))
    assert fit_validator(np.vstack([bands, noise])).n_clusters_ == 3


@pytest.mark.parametrize("row_count", [500, 5000, 50_000, 1_000_000])
def test_skewed_mixture_gives_true_k_at_any_row_count(row_count, rng):
    X = make_grid_centers(5, 12)[rng.integers(5, size=row_count)] + rng.gamma(
        2, size=(row_count, 2)
    )
    assert fit_validator(X).n_clusters_ == 5


@pytest.mark.parametrize("column_count", [2, 10])
def test_small_distant_cluster_is_detected_in_million_rows(column_count, rng):
    centers = np.pad([[0, 0], [12, 0], [0, 12], [45, 45]], ((0, 0), (0, column_count - 2)))
    model = fit_validator(sample_clusters(centers, [333_000, 333_000, 333_500, 500], rng))
    assert model.n_clusters_ == 4
    assert np.bincount(model.labels_)[model.labels_[-1]] == 500


def test_small_cluster_between_large_clusters_is_detected(rng):
    assert (
        fit_validator(
            sample_clusters([[0, 0], [20, 0], [10, 4]], [50_000, 50_000, 100], rng)
        ).n_clusters_
        == 3
    )


@pytest.mark.parametrize("column_count", [2, 10])
def test_rare_clusters_are_detected_among_many_large_clusters(column_count, rng):
    centers = np.pad(15 * np.argwhere(np.ones((4, 6))), ((0, 0), (0, column_count - 2)))
    model = fit_validator(sample_clusters(centers, [8000] * 22 + [60, 100], rng))
    assert sorted(np.bincount(model.labels_)) == [60, 100] + [8000] * 22


def test_cluster_with_two_percent_of_rows_is_detected(rng):
    assert (
        fit_validator(sample_clusters([[0, 0], [10, 0], [5, 9]], [490, 490, 20], rng)).n_clusters_
        == 3
    )


def test_k_above_limit_is_clipped_with_warning(rng):
    with pytest.warns(UserWarning, match="limit of max_clusters"):
        model = fit_validator(sample_clusters(rng.uniform(-50, 50, (450, 8)), 20, rng))
    assert model.n_clusters_ == model.n_labels_ == 300
    assert np.mean(np.ptp(model.labels_.reshape(450, 20), axis=1) == 0) > 0.98


def test_wide_table_peak_memory_is_below_three_times_input_size(rng):
    X = sample_clusters(rng.uniform(5, 9, (4, 40_000)), 40, rng)
    fit_validator(X[:, :300])
    tracemalloc.start()
    n_clusters, peak_bytes = fit_validator(X).n_clusters_, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n_clusters == 4
    assert peak_bytes < 3 * X.nbytes


def test_range_grows_to_a_hundred_separated_clusters(rng):
    validator = fit_validator(sample_clusters(rng.uniform(-50, 50, (100, 8)), 12, rng))
    assert validator.n_clusters_ == 100
    assert adjusted_rand_score(np.arange(1200) // 12, validator.labels_) == 1
