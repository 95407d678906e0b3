"""Distances, graphs and other metrics."""

import numpy as np
import pandas as pd
import pytest
from fixed_method import make_ring_of_blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsTransformer, kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

from sklearn_gammaval import KLNMF, GammaClusterValidator, ProbabilisticImage, metrics

X, Y = make_ring_of_blobs(4)
DISTANCES = pairwise_distances(X)


def fit_validator(table, *estimator, metric="precomputed", **parameters):
    return GammaClusterValidator(*estimator, metric=metric, random_state=0, **parameters).fit(table)


def has_expected_clusters(validator, y=Y):
    return validator.n_clusters_ == y.max() + 1 and adjusted_rand_score(y, validator.labels_) > 0.97


@pytest.mark.parametrize("convert", [np.asarray, np.float32, pd.DataFrame, np.round])
def test_distance_matrix_supports_fit_and_prediction(convert):
    validator = fit_validator(convert(DISTANCES))
    assert has_expected_clusters(validator)
    assert get_tags(validator).input_tags.pairwise
    new_rows, expected = make_ring_of_blobs(4, 40, seed=1)
    assert adjusted_rand_score(expected, validator.predict(pairwise_distances(new_rows, X))) == 1
    assert validator.score_samples(pairwise_distances([[99, 99]], X)) == 0
    assert validator.predict_interval(pairwise_distances(new_rows), confidence_level=0.5) == (4, 4)
    assert set(validator.describe_clusters(X)["column"]) == {0, 1}


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize(
    "data", [(X, Y), make_moons(600, noise=0.05, random_state=0)], ids=["blobs", "moons"]
)
def test_neighbor_graph_recovers_clusters(mode, data):
    graph = kneighbors_graph(data[0], 15, mode=mode)
    validator = fit_validator(graph)
    assert has_expected_clusters(validator, data[1])
    assert_array_equal(validator.predict(graph[:50]), validator.labels_[:50])


def test_graph_pipeline_predicts_new_rows():
    pipeline = make_pipeline(
        KNeighborsTransformer(n_neighbors=15), GammaClusterValidator(metric="precomputed")
    )
    new_rows, expected = make_ring_of_blobs(4, 40, seed=1)
    assert adjusted_rand_score(expected, pipeline.fit(X).predict(new_rows)) == 1


def test_large_graph_is_never_densified(monkeypatch):
    points, y = make_ring_of_blobs(5, 12_000)
    graph, original_toarray = (
        kneighbors_graph(points, 10, mode="distance"),
        sparse.csr_array.toarray,
    )

    def checked_toarray(matrix, *arguments, **options):
        assert np.prod(matrix.shape) < 10**6
        return original_toarray(matrix, *arguments, **options)

    monkeypatch.setattr(sparse.csr_array, "toarray", checked_toarray)
    assert has_expected_clusters(fit_validator(graph), y)


@pytest.mark.parametrize(
    "metric", ["manhattan", "correlation", "braycurtis", "jaccard", "seuclidean"]
)
def test_named_metrics_recover_clusters(metric):
    rng = np.random.default_rng(0)
    y = np.arange(240) % 3
    counts = rng.poisson(np.where(np.arange(30) % 3 == y[:, None], 6, 0.1))
    validator = fit_validator(counts, metric=metric)
    assert has_expected_clusters(validator, y)
    assert_array_equal(validator.predict(counts[:9]), validator.labels_[:9])


def test_callable_metric_determines_the_clusters():
    table = np.c_[X[:80], 50 * (np.arange(80) % 2) + np.sin(np.arange(80))]
    assert has_expected_clusters(
        fit_validator(table, metric=lambda a, b: abs(a[2] - b[2])), np.arange(80) % 2
    )


def test_haversine_recovers_clusters_at_the_antimeridian_and_a_pole():
    rng = np.random.default_rng(0)
    y = np.arange(600) % 3
    x = np.array([[-1, 0, 0], [0, 0, 1], [0.7, 0.7, 0]])[y] + 0.05 * rng.normal(size=(600, 3))
    coordinates = np.c_[
        np.arctan2(x[:, 2], np.hypot(x[:, 0], x[:, 1])), np.arctan2(x[:, 1], x[:, 0])
    ]
    assert has_expected_clusters(fit_validator(coordinates, metric="haversine"), y)
    with pytest.raises(ValueError, match=r"degrees, pass numpy\.radians"):
        fit_validator(np.degrees(coordinates), metric="haversine")
    with pytest.raises(ValueError, match="needs two columns"):
        fit_validator(x, metric="haversine")


@pytest.mark.parametrize(
    "table", [DISTANCES, kneighbors_graph(X, 15, mode="distance")], ids=["matrix", "graph"]
)
def test_probabilistic_image_accepts_distances(table):
    pipeline = make_pipeline(ProbabilisticImage(metric="precomputed"), KLNMF(4, random_state=0))
    assert adjusted_rand_score(Y, pipeline.fit_predict(table)) == 1


@pytest.mark.parametrize(
    "clusterer",
    [
        AgglomerativeClustering(metric="precomputed", linkage="average"),
        AgglomerativeClustering(linkage="complete"),
        DBSCAN(3),
        AgglomerativeClustering(),
        KMeans(),
    ],
)
def test_wrapped_clusterer_receives_the_distance_matrix_if_supported(clusterer):
    validator = fit_validator(pairwise_distances(np.vstack([X, [[500, 500]]])), clusterer)
    assert adjusted_rand_score(Y, validator.labels_[:-1]) == 1
    uses_precomputed = getattr(validator.estimator_, "metric", None) == "precomputed"
    assert validator.estimator_.n_features_in_ == (len(X) if uses_precomputed else 2)


def test_scorers_detect_precomputed_distances_in_a_grid_search():
    clusterer = AgglomerativeClustering(metric="precomputed", linkage="average")
    names = ("partition", "credibility", "silhouette", "dunn")
    scoring = {name: getattr(metrics, f"{name}_scorer") for name in names}
    search = GridSearchCV(
        clusterer, {"n_clusters": [2, 4, 7]}, scoring=scoring, refit=False, cv=metrics.WholeTable()
    )
    results = search.fit(DISTANCES).cv_results_
    assert [results[f"rank_test_{name}"][1] for name in names] == [1] * 4
    assert results["mean_test_dunn"][1] == pytest.approx(metrics.dunn_score(X, Y))


def test_compare_criteria_skips_criteria_that_require_coordinates():
    validator = GammaClusterValidator(metric="precomputed")
    with pytest.warns(UserWarning, match="'calinski_harabasz', 'davies_bouldin', 'gap', 'bic'"):
        table = metrics.compare_criteria(DISTANCES, validator, k_values=range(2, 6))
    assert table[table.chosen].set_index("criterion")["k"].to_dict() == {
        "gamma": 4,
        "silhouette": 4,
        "dunn": 4,
    }
    expected = metrics.compare_criteria(X, k_values=[4], criteria=["silhouette", "dunn"])
    assert_allclose(table[table.chosen].value[1:], expected.value)


def make_scanpy_connectivities():
    graph = kneighbors_graph(X, 15, mode="distance")
    graph.data = np.exp(np.repeat(graph.data[::15], 15) - graph.data)
    return graph


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (DISTANCES[:, :30], "not square"),
        (np.where(DISTANCES > 20, -1, DISTANCES), "Negative values"),
        (np.where(DISTANCES > 20, np.nan, DISTANCES), "contains NaN or infinity"),
        (np.exp(-DISTANCES), "looks like similarities"),
        (np.corrcoef(np.c_[X, X**2]), "looks like similarities"),
        (make_scanpy_connectivities(), "looks like similarities"),
        (sparse.csr_array((9, 9)), "no stored entries"),
    ],
)
@pytest.mark.parametrize("estimator_class", [GammaClusterValidator, ProbabilisticImage])
def test_invalid_distance_matrix_raises(table, message, estimator_class):
    with pytest.raises(ValueError, match=message):
        estimator_class(metric="precomputed").fit(table)


def test_clusterer_that_expects_similarities_raises():
    with pytest.raises(ValueError, match="expects similarities"):
        fit_validator(DISTANCES, SpectralClustering(affinity="precomputed"))


def test_distance_matrix_passed_as_features_warns():
    with pytest.warns(UserWarning, match='metric="precomputed"'):
        fit_validator(DISTANCES[:60, :60], metric="euclidean")
