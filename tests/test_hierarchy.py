"""`hierarchy_` has at most five nested levels, one of which is `labels_`."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from fixed_method import FixedMethod, fit_fixed, make_ring_of_blobs, make_unit_square
from numpy.testing import assert_array_equal
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.neighbors import kneighbors_graph

from sklearn_gammaval import GammaClusterValidator
from sklearn_gammaval._result._hierarchy import merge_clusters, split_clusters

DIGITS = load_digits().data[:400]
FLAT_PMF = tuple(np.full(24, 1 / 24) + 0.01 * (np.arange(1, 25) == 6))


def assert_valid_hierarchy(validator):
    hierarchy = validator.hierarchy_
    assert 1 <= hierarchy.shape[1] <= 5
    assert list(hierarchy) == sorted(set(hierarchy))
    assert_array_equal(hierarchy[validator.n_labels_], validator.labels_)
    for k, labels in hierarchy.items():
        assert labels[labels >= 0].nunique() == k
        assert_array_equal(labels < 0, validator.labels_ < 0)
    for coarse, fine in pairwise(hierarchy):
        assert hierarchy.groupby(fine)[coarse].nunique().max() == 1
    return hierarchy


@pytest.mark.parametrize(
    ("settings", "X"),
    [
        ({}, DIGITS),
        ({"estimator": KMeans()}, DIGITS),
        ({"estimator": DBSCAN(eps=22)}, DIGITS),
        ({"metric": "precomputed"}, pairwise_distances(DIGITS)),
        ({"metric": "precomputed"}, kneighbors_graph(DIGITS, 15, mode="distance")),
        ({"method": "rank", "min_clusters": 2, "max_clusters": 6}, DIGITS[:100]),
        ({"method": "trace", "max_clusters": 6, "n_init": 2}, DIGITS[:100]),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_levels_nest_for_every_method_and_input(settings, X):
    hierarchy = assert_valid_hierarchy(GammaClusterValidator(random_state=0, **settings).fit(X))
    if "method" not in settings:  # the other methods can be certain of one k here
        assert hierarchy.shape[1] > 1


def test_groups_and_subgroups_are_both_levels():
    subgroups = np.arange(900) // 100
    corners = np.array([[0, 0], [1, 0], [0.5, 0.87]])
    X = 60 * corners[subgroups // 3] + 9 * corners[subgroups % 3]
    X += np.random.default_rng(0).normal(size=X.shape)
    hierarchy = assert_valid_hierarchy(GammaClusterValidator(random_state=0).fit(X))
    assert adjusted_rand_score(subgroups // 3, hierarchy[3]) == 1
    assert adjusted_rand_score(subgroups, hierarchy[9]) > 0.99


def test_levels_follow_the_modes_of_the_posterior():
    pmf = np.zeros(13)
    pmf[[1, 3, 11]] = 0.2, 0.6, 0.2
    hierarchy = fit_fixed(method=FixedMethod(tuple(pmf))).hierarchy_
    assert list(hierarchy) == [2, 4, 12]
    for k, labels in hierarchy.items():
        assert adjusted_rand_score(np.floor(k * make_unit_square()[:, 0]), labels) == 1


def test_an_intermediate_level_does_not_distort_a_more_probable_one():
    hierarchy = assert_valid_hierarchy(fit_fixed())  # the modes are 3 and 9
    assert any(3 < k < 9 for k in hierarchy)
    assert adjusted_rand_score(np.floor(9 * make_unit_square()[:, 0]), hierarchy[9]) == 1


def test_gaussian_noise_gives_one_level():
    X = np.random.default_rng(0).normal(size=(300, 3))
    assert list(GammaClusterValidator(random_state=0).fit(X).hierarchy_) == [1]


def test_certain_posterior_gives_one_level():
    assert list(fit_fixed(method=FixedMethod((0, 0, 1, 0, 0))).hierarchy_) == [3]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_flat_posterior_gives_five_levels_on_both_sides():
    levels = list(assert_valid_hierarchy(fit_fixed(method=FixedMethod(FLAT_PMF))))
    assert len(levels) == 5
    assert levels[0] < 6 < levels[-1]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_levels_respect_the_range_the_prior_and_the_minimum_size():
    method = FixedMethod(FLAT_PMF)
    levels = set(fit_fixed(method=method, min_clusters=4, max_clusters=9).hierarchy_)
    assert {6} < levels <= set(range(4, 10))
    assert list(fit_fixed(method=method, prior={3: 1, 6: 2, 12: 1}).hierarchy_) == [3, 6, 12]
    hierarchy = fit_fixed(method=method, min_cluster_size=5).hierarchy_
    assert hierarchy.columns[-1] > 6
    assert hierarchy.iloc[:, -1].value_counts().min() >= 5


def test_row_order_does_not_change_the_levels():
    order = np.random.default_rng(0).permutation(len(DIGITS))
    expected = GammaClusterValidator(random_state=0).fit(DIGITS).hierarchy_
    actual = GammaClusterValidator(random_state=0).fit(DIGITS[order]).hierarchy_
    pd.testing.assert_frame_equal(actual, expected.iloc[order].reset_index(drop=True))


def test_rows_of_weight_zero_are_labeled_but_do_not_change_the_levels():
    weights = np.arange(len(DIGITS)) < 300
    weighted = GammaClusterValidator(random_state=0).fit(DIGITS, sample_weight=weights)
    expected = GammaClusterValidator(random_state=0).fit(DIGITS[:300]).hierarchy_
    pd.testing.assert_frame_equal(assert_valid_hierarchy(weighted).head(300), expected)


def test_all_noise_gives_one_level():
    validator = GammaClusterValidator(DBSCAN(eps=1e-9)).fit(make_ring_of_blobs(3)[0])
    assert list(assert_valid_hierarchy(validator)) == [0]


def test_unfitted_validator_has_no_hierarchy():
    with pytest.raises(NotFittedError):
        _ = GammaClusterValidator().hierarchy_


def test_merger_follows_the_weighted_majority():
    labels = np.array([0, 0, 1, 1, 1, 2])
    candidate = np.array([0, 0, 0, 0, 1, 1])
    assert_array_equal(merge_clusters(labels, candidate, np.ones(6)), [0, 0, 0, 0, 0, 1])
    weights = np.array([1, 1, 1, 1, 3, 1])
    assert_array_equal(merge_clusters(labels, candidate, weights), [0, 0, 1, 1, 1, 1])


def test_split_moves_minority_rows_to_the_nearest_child():
    labels = np.array([0, 0, 0, 0, 1, 1, 2])
    candidate = np.array([0, 0, 1, 2, 2, 2, 2])
    centers = np.array([[0.0], [5.0], [6.0]])
    actual = split_clusters(labels, candidate, np.ones(7), centers)
    assert_array_equal(actual, [0, 0, 1, 1, 2, 2, 5])  # cluster 2 has no child, so its label is new


def test_merger_keeps_a_cluster_of_weight_zero_whole():
    merged = merge_clusters(np.array([0, 1, 1]), np.array([0, 1, 2]), np.array([1.0, 0, 0]))
    assert merged[1] == merged[2] != merged[0]
