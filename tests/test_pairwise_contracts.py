"""Distances, graphs, affinities and non-tabular input, in scorers and wrapped estimators."""

from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fixed_method import make_ring_of_blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.feature_extraction import FeatureHasher
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.neighbors import KNeighborsTransformer, kneighbors_graph
from sklearn.pipeline import make_pipeline

from sklearn_gammaval import KLNMF, GammaClusterValidator, PartitionDisplay, metrics
from sklearn_gammaval.metrics import _comparison

X, Y = make_ring_of_blobs(3, 240)
DISTANCES = pairwise_distances(X)
GRAPH = kneighbors_graph(X, 15, mode="distance")
SCORERS = [
    metrics.partition_scorer,
    metrics.credibility_scorer,
    metrics.silhouette_scorer,
    metrics.dunn_scorer,
]


def fit_validator(table, *estimator, **parameters):
    return GammaClusterValidator(*estimator, random_state=0, **parameters).fit(table)


@pytest.mark.parametrize("scorer", SCORERS[2:])
def test_classical_indices_reject_a_sparse_graph(scorer):
    with pytest.raises(ValueError, match="sparse graph"):
        scorer(DBSCAN(2, metric="precomputed").fit(GRAPH), GRAPH)


@pytest.mark.parametrize("scorer", SCORERS)
@pytest.mark.parametrize("fold_count", [2, 3])
def test_folds_of_a_distance_matrix_raise_and_name_whole_table(scorer, fold_count):
    clusterer, folds = DBSCAN(2, metric="precomputed"), KFold(fold_count)
    with pytest.raises(ValueError, match="WholeTable"):
        cross_validate(clusterer, DISTANCES, scoring=scorer, cv=folds, error_score="raise")


@pytest.mark.parametrize("scorer", SCORERS)
def test_scorers_reject_affinities(scorer):
    affinities = np.exp(-DISTANCES / 8) - np.eye(len(X))
    with pytest.raises(ValueError, match="similarities"):
        scorer(SpectralClustering(3, affinity="precomputed").fit(affinities), affinities)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_standardizing_metrics_ignore_units(metric):
    assert fit_validator(X * [1e-9, 1], metric=metric).n_clusters_ == 3


@pytest.mark.parametrize("matrix", [np.tril(DISTANCES), sparse.triu(GRAPH, format="csr")])
def test_triangular_distances_raise(matrix):
    with pytest.raises(ValueError, match="symmetric"):
        fit_validator(matrix, metric="precomputed")


def test_distant_rows_score_low_on_a_graph_and_on_distances():
    neighbors = KNeighborsTransformer(n_neighbors=15).fit(X)
    validator = fit_validator(neighbors.transform(X), metric="precomputed")
    assert validator.score_samples(neighbors.transform(X[:20] + 500)).max() == 0
    new_graph = neighbors.transform(make_ring_of_blobs(3, 1000, seed=1)[0])
    assert np.mean(validator.score_samples(new_graph) < 0.05) == pytest.approx(0.05, abs=0.03)
    # These rows are displaced orthogonally to the plane, so their projections are not outliers.
    off_plane = np.hypot(DISTANCES[:20], 500)
    assert fit_validator(DISTANCES, metric="precomputed").score_samples(off_plane).max() == 0


def test_klnmf_treats_masked_entries_as_missing():
    rng = np.random.default_rng(0)
    counts, mask = rng.poisson(9, (40, 12)), rng.random((40, 12)) < 0.2
    tables = np.ma.array(np.where(mask, 9999, counts), mask=mask), np.where(mask, np.nan, counts)
    assert_allclose(*(KLNMF(2, random_state=0).fit_transform(table) for table in tables))


@pytest.mark.parametrize("scorer", [metrics.partition_scorer, metrics.silhouette_scorer])
def test_scorer_refits_with_sample_weight(scorer):
    unique_rows, weights = np.unique(
        make_ring_of_blobs(3, 6000)[0].round(), axis=0, return_counts=True
    )
    clusterer = DBSCAN(1.5, min_samples=60).fit(unique_rows, sample_weight=weights)
    assert scorer(clusterer, unique_rows, sample_weight=weights) > 0.7


def test_wrapped_pipeline_rejects_reordered_columns():
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="feature names"):
        fit_validator(frame, make_pipeline("passthrough", KMeans())).predict(frame[["b", "a"]])


def test_numpy_bool_scale_equals_python_bool():
    assert_array_equal(
        *(fit_validator(X * [1, 99], scale=s, metric="manhattan").pmf_ for s in (True, np.True_))
    )


def test_score_accepts_distances_with_outlier():
    distances = pairwise_distances(np.r_[X, [[500, 500]]])
    validator = fit_validator(distances, DBSCAN(2, metric="precomputed"), metric="precomputed")
    assert validator.score(distances) > 0.85


def test_pairwise_tag_follows_the_first_step():
    pipeline = make_pipeline(KNeighborsTransformer(n_neighbors=15), DBSCAN(2, metric="precomputed"))
    validator = GammaClusterValidator(pipeline, metric="precomputed", random_state=0)
    for scoring in (None, metrics.partition_scorer):
        scores = cross_validate(
            validator, X, scoring=scoring, cv=metrics.WholeTable(), error_score="raise"
        )
        assert scores["test_score"][0] > 0.85


def test_clusterer_without_sparse_support_gets_coordinates_of_a_graph():
    assert (
        fit_validator(
            GRAPH, AgglomerativeClustering(linkage="average"), metric="precomputed"
        ).agreement_
        == 1
    )


@pytest.mark.parametrize("lengths", [(15, 30), (20, 21)])
def test_partition_scorer_treats_token_lists_as_non_tabular(lengths):
    rng = np.random.default_rng(0)
    documents = [[f"w{y}x{j}" for j in rng.integers(20, size=rng.integers(*lengths))] for y in Y]
    hasher = FeatureHasher(256, input_type="string", alternate_sign=False)
    pipeline = make_pipeline(hasher, KMeans(3, n_init=3, random_state=0)).fit(documents)
    assert metrics.partition_scorer(pipeline, documents) > 0.85


@pytest.mark.parametrize("container", [pa.table, pl.DataFrame])
def test_criteria_and_displays_accept_arrow_and_polars(container, monkeypatch):
    monkeypatch.setattr(_comparison, "_MAX_ROWS", 100)
    table = container({"u": X[:, 0], "v": X[:, 1]})
    criteria = metrics.compare_criteria(table, k_values=[2, 3], criteria=["silhouette"])
    assert criteria.loc[criteria.chosen, "k"].item() == 3
    plt.switch_backend("agg")
    assert PartitionDisplay.from_estimator(fit_validator(X), coordinates=table).axis_names == [
        "u",
        "v",
    ]
    plt.close("all")


@pytest.mark.parametrize("select_k", [False, True])
def test_frozen_clusterer_keeps_its_labels(select_k):
    clusterer = KMeans(4, random_state=0).fit(X)
    assert_array_equal(
        fit_validator(X, FrozenEstimator(clusterer), select_k=select_k).labels_, clusterer.labels_
    )


def test_scipy_prior_does_not_change_the_cache_key():
    scorer = metrics.make_credibility_scorer(prior=stats.poisson(4))
    search = GridSearchCV(
        KMeans(), {"n_clusters": [2, 3, 4]}, scoring=scorer, cv=metrics.WholeTable()
    )
    original = GammaClusterValidator.fit
    with mock.patch.object(
        GammaClusterValidator, "fit", autospec=True, side_effect=original
    ) as spy:
        search.fit(X)
    assert spy.call_count == 1


def test_callable_metric_that_returns_infinity_raises():
    with pytest.raises(ValueError, match="infinite distances"):
        fit_validator(
            X[:30], metric=lambda a, b: np.inf if abs(a - b).sum() > 9 else abs(a - b).sum()
        )
