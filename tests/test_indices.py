import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from sklearn_gammaval.metrics._indices import dunn_score, gap_statistic, relative_error


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_features", [1, 2, 30])
def test_dunn_matches_its_definition(container, n_features):
    X, y = make_blobs(400, n_features, centers=4, cluster_std=2, random_state=0)
    distances, is_same_cluster = cdist(X, X), y[:, None] == y
    expected = distances[~is_same_cluster].min() / distances[is_same_cluster].max()
    assert dunn_score(container(X), y) == pytest.approx(expected)


def test_dunn_ignores_offsets_and_label_names():
    X, y = make_blobs(200, 20, random_state=0)
    assert dunn_score(X + 1e9, np.array(list("cab"))[y]) == pytest.approx(dunn_score(X, y))


def test_dunn_is_infinite_or_zero_for_zero_diameter():
    assert dunn_score([[0], [0], [1]], [0, 0, 1]) == np.inf
    assert dunn_score([[1], [1]], [0, 1]) == 0


def test_dunn_does_not_allocate_full_distance_matrix():
    X, y = make_blobs(6000, 20, centers=2, random_state=0)
    tracemalloc.start()
    dunn_score(X, y)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8 * len(X) ** 2 / 8


def test_gap_is_maximal_at_true_k_and_deterministic():
    X, _ = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    partitions = [KMeans(k, random_state=0).fit_predict(X) for k in range(1, 6)]
    gaps = [gap_statistic(X, labels, n_references=4) for labels in partitions]
    assert np.argmax([gap.value for gap in gaps]) + 1 == 3
    assert gap_statistic(X, partitions[2], n_references=4) == pytest.approx(gaps[2])


@pytest.mark.parametrize("n_rows", [500, 30_000])
def test_gap_of_uniform_noise_is_zero(n_rows):
    X = np.random.default_rng(0).uniform(size=(n_rows, 3))
    gap = gap_statistic(X, np.zeros(n_rows))
    assert abs(gap.value) < 4 * gap.standard_error < 0.2


@pytest.mark.parametrize(
    ("estimates", "true_k", "expected"),
    [
        ([9, 2, 3, 3], 3, [0.857, 0.143, 0, 0]),
        ([52, 17, 17, 12], 15, [0.925, 0.05, 0.05, 0.075]),
        ([21, 20, 53, 8], 25, [0.089, 0.111, 0.622, 0.378]),
        ([16, 16, 16, 16], 16, [0, 0, 0, 0]),
    ],
)
def test_relative_error_matches_table_6(estimates, true_k, expected):
    assert relative_error(estimates, true_k) == pytest.approx(expected, abs=5e-4)


def test_relative_error_is_infinite_for_identical_wrong_estimates():
    assert np.isinf(relative_error([2, 2], 3)).all()


@pytest.mark.parametrize(
    ("index", "X", "labels", "message"),
    [
        (dunn_score, [[0], [1]], [0, 0], "at least 2 clusters"),
        (dunn_score, [[0], [1]], [0, 1, 1], "inconsistent"),
        (dunn_score, [[0], [np.nan]], [0, 1], "NaN"),
        (gap_statistic, [[0], [1]], [0, 1], "fewer than 2 clusters"),
        (gap_statistic, [[1], [1], [1]], [0, 0, 1], "identical"),
    ],
)
def test_indices_reject_invalid_input(index, X, labels, message):
    with pytest.raises(ValueError, match=message):
        index(X, labels)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("cluster_count", [9, 150])
def test_dunn_score_with_many_small_clusters_equals_all_pairs(container, cluster_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    labels = rng.integers(cluster_count, size=300)
    assert dunn_score(container(X), labels) == pytest.approx(dunn_score(X, labels, metric="l2"))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(5))
def test_dunn_score_is_zero_when_clusters_share_a_point(container, seed):
    points = 1000 + np.random.default_rng(seed).normal(size=(2, 30))
    assert dunn_score(container(points[[0, 0, 0, 0, 1, 1]]), [0, 0, 1, 1, 2, 2]) == 0
