import pickle

import numpy as np
import pandas as pd
import pytest
from fixed_method import FixedMethod, make_ring_of_blobs, make_unit_square
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.metrics import silhouette_samples, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_gammaval import GammaClusterValidator
from sklearn_gammaval._validator import _cache
from sklearn_gammaval.metrics import (
    WholeTable,
    credibility_score,
    credibility_scorer,
    dunn_score,
    dunn_scorer,
    make_credibility_scorer,
    silhouette_scorer,
)

SCORING = {"gamma": credibility_scorer, "silhouette": silhouette_scorer, "dunn": dunn_scorer}
SHUFFLED = KFold(3, shuffle=True, random_state=0)


@pytest.fixture
def inferred_row_counts(monkeypatch):
    """Record the row count of each table that is passed to `FixedMethod.infer`."""
    row_counts, infer = [], FixedMethod.infer

    def record_and_infer(self, X, *args):
        row_counts.append(len(X))
        return infer(self, X, *args)

    monkeypatch.setattr(FixedMethod, "infer", record_and_infer)
    _cache._entries.clear()
    return row_counts


@pytest.mark.parametrize(
    ("cv", "shuffle"), [(WholeTable(), True), (WholeTable(), False), (SHUFFLED, False)]
)
def test_search_selects_true_k_with_every_scorer(cv, shuffle):
    X, _ = make_ring_of_blobs(5, 600, shuffle=shuffle)
    pipeline = make_pipeline(StandardScaler(), KMeans(n_init=3, random_state=0))
    grid = {"kmeans__n_clusters": range(1, 10)}
    results = GridSearchCV(pipeline, grid, scoring=SCORING, refit=False, cv=cv).fit(X).cv_results_
    for name in SCORING:
        assert np.isfinite(results[f"mean_test_{name}"]).all()
        assert results[f"mean_test_{name}"].argmax() + 1 == 5


@pytest.mark.parametrize(
    "clusterer",
    [
        AgglomerativeClustering(3),
        DBSCAN(eps=4),
        GaussianMixture(3, random_state=0),
        GammaClusterValidator(random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scorers_support_any_clusterer_in_cross_validation(clusterer):
    X, y = make_ring_of_blobs(3)
    scores = cross_validate(clusterer, X, scoring=SCORING, cv=SHUFFLED, error_score="raise")
    test_folds = [test for _, test in SHUFFLED.split(X)]
    assert scores["test_silhouette"] == pytest.approx(
        [silhouette_score(X[i], y[i]) for i in test_folds]
    )
    assert scores["test_dunn"] == pytest.approx([dunn_score(X[i], y[i]) for i in test_folds])
    assert scores["test_gamma"] == pytest.approx(
        [credibility_score(X[i], y[i]) for i in test_folds]
    )


def test_scorers_use_input_of_last_pipeline_step():
    X = make_ring_of_blobs(3)[0] * [1, 50]
    pipeline = make_pipeline(StandardScaler(), KMeans(3, random_state=0)).fit(X)
    transformed, labels = pipeline[0].transform(X), pipeline[1].labels_
    assert silhouette_scorer(pipeline, X) == pytest.approx(silhouette_score(transformed, labels))
    assert credibility_scorer(pipeline, X) == credibility_score(transformed, labels)


def test_scorers_accept_validator_on_table_with_text():
    X, y = make_ring_of_blobs(3)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(kind=np.array(list("pqr"))[y])
    validator = GammaClusterValidator(random_state=0).fit(table)
    assert silhouette_scorer(validator, table) > 0.7
    assert credibility_scorer(validator, table) == pytest.approx(np.log(validator.credibility(3)))


@pytest.mark.parametrize("dtypes", [{"flag": float}, {}, {"a": "Float64", "flag": "boolean"}])
def test_silhouette_scorer_does_not_depend_on_numeric_dtypes(dtypes):
    X, y = make_ring_of_blobs(3)
    table = pd.DataFrame(X * [1, 50], columns=["a", "b"]).assign(flag=y == 1).astype(dtypes)
    validator = GammaClusterValidator(random_state=0).fit(table)
    expected = silhouette_score(table.astype(float), validator.predict(table))
    assert silhouette_scorer(validator, table) == pytest.approx(expected)


def test_silhouette_scorer_counts_noise_as_zero():
    X, y = make_ring_of_blobs(3, 300)
    noisy = np.vstack([X, 100 * np.arange(1, 101)[:, None] * [1, 1]])
    expected = 0.75 * silhouette_score(X, y)
    assert silhouette_scorer(DBSCAN(eps=4).fit(noisy), noisy) == pytest.approx(expected)


def test_degenerate_partitions_have_finite_scores():
    X = np.repeat([[0.0], [1.0]], 5, axis=0)
    one_cluster, two_clusters = KMeans(1).fit(X), KMeans(2).fit(X)
    assert (silhouette_scorer(one_cluster, X), dunn_scorer(one_cluster, X)) == (-1, 0)
    assert 1 < dunn_scorer(two_clusters, X) < np.inf


def test_search_infers_once_for_each_fold(inferred_row_counts):
    scorer = pickle.loads(pickle.dumps(make_credibility_scorer(method=FixedMethod())))
    pipeline = make_pipeline(StandardScaler(), KMeans())
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": range(1, 7)}, scoring=scorer, cv=3)
    assert search.fit(make_unit_square()).best_score_ == pytest.approx(np.log(0.5))
    assert inferred_row_counts == [40, 40, 40]


def test_cache_detects_changed_values_and_is_bounded(inferred_row_counts, monkeypatch):
    monkeypatch.setattr(_cache, "_MAX_ENTRIES", 2)
    X, labels = make_unit_square(), np.arange(120) % 3
    for value, expected in [(0, 1), (0, 1), (1, 2), (0, 2), (2, 3), (0, 3), (1, 4)]:
        X[60, 0] = value
        credibility_score(X, labels, method=FixedMethod())
        assert len(inferred_row_counts) == expected
    assert len(_cache._entries) == 2


def test_credibility_score_counts_clusters_without_noise():
    X, settings = make_unit_square(), {"method": FixedMethod()}
    assert credibility_score(X, np.arange(120) % 10 - 1, **settings) == pytest.approx(np.log(0.35))
    assert credibility_score(X, list("abc") * 40, **settings) == pytest.approx(np.log(0.5))
    assert credibility_score(X, list("abc") * 40, prior={3: 1}, **settings) == 0
    with pytest.raises(ValueError, match="inconsistent"):
        credibility_score(X, [0, 1])


def test_make_credibility_scorer_rejects_invalid_settings():
    with pytest.raises(ValueError, match="metric"):
        make_credibility_scorer(metric="taxicab")


def test_cached_reference_depends_on_sample_weight():
    X, y = make_ring_of_blobs(3)
    assert credibility_score(X, y) > np.log(0.8)
    assert credibility_score(X, y, sample_weight=y > 0) < np.log(0.1)


def test_silhouette_scorer_returns_weighted_mean():
    X, y = make_ring_of_blobs(3, cluster_std=[0.2, 1, 2])
    clusterer, weights = KMeans(3, random_state=0).fit(X), 1 + 9.0 * (y == 2)
    expected = np.average(silhouette_samples(X, clusterer.labels_), weights=weights)
    assert silhouette_scorer(clusterer, X, sample_weight=weights) == pytest.approx(expected)
