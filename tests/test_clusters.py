"""Outputs derived from the weighted partitions: scores, clusters, row scores and the summary."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fixed_method import FixedMethod, fit_fixed, make_ring_of_blobs, make_unit_square
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import load_wine, make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_gammaval import KLNMF, GammaClusterValidator, TableEncoder, WeightedPartitions
from sklearn_gammaval.metrics import (
    WholeTable,
    make_partition_scorer,
    partition_score,
    partition_scorer,
)


def fit_validator(X, *estimator, **settings):
    return GammaClusterValidator(*estimator, random_state=0, **settings).fit(X)


def make_customer_table(n_rows, seed):
    rng = np.random.default_rng(seed)
    group = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    return group, pd.DataFrame(
        {
            "age": rng.normal(np.array([25, 45, 65])[group], 3),
            "spend": rng.normal(np.array([1000, 9000, 1000])[group], 300),
            "noise": rng.normal(size=n_rows),
            "plan": np.where(
                (group == 2) ^ (rng.random(n_rows) < 0.05),
                "gold",
                rng.choice(["basic", "trial"], n_rows),
            ),
        }
    )


@pytest.fixture(scope="module")
def fitted_customers():
    group, table = make_customer_table(600, 0)
    return group, table, fit_validator(table)


def test_score_and_stability_match_their_formulas():
    rng = np.random.default_rng(0)
    partitions, labels = rng.integers(3, size=(2, 50)), rng.integers(-1, 3, size=50)
    weighted = WeightedPartitions(partitions, np.array([0.7, 0.3]), np.arange(50), 50)
    singleton_labels = np.where(labels < 0, 10 + np.arange(50), labels)
    assert weighted.score(labels) == pytest.approx(
        np.dot([0.7, 0.3], [adjusted_rand_score(singleton_labels, p) for p in partitions])
    )
    jaccard = [
        [
            max(
                np.sum((labels == a) & (p == b)) / np.sum((labels == a) | (p == b))
                for b in range(3)
            )
            for a in range(3)
        ]
        for p in partitions
    ]
    assert_allclose(weighted.stability(labels), np.dot([0.7, 0.3], jaccard))


def test_partition_score_distinguishes_partitions_with_equal_k():
    X = StandardScaler().fit_transform(load_wine().data)
    ward, single = (
        AgglomerativeClustering(3, linkage=each).fit_predict(X) for each in ("ward", "single")
    )
    assert partition_score(X, ward) > 0.5 > 0.05 > partition_score(X, single)


def test_partition_score_is_zero_for_noise_and_probability_for_one_cluster():
    X, y = make_ring_of_blobs(3)
    scores = [
        partition_score(X, np.where(np.arange(400) < noise_count, -1, y))
        for noise_count in (0, 100, 300, 400)
    ]
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] == pytest.approx(0, abs=1e-12)
    assert partition_score(X, np.array(list("abc"))[y]) == scores[0]
    assert partition_score(
        make_unit_square(), np.zeros(120), method=FixedMethod()
    ) == pytest.approx(0.01)


def test_search_over_preprocessing_fits_one_reference(monkeypatch):
    X, y = load_wine(return_X_y=True)
    fit_calls, original_fit = [], GammaClusterValidator.fit
    monkeypatch.setattr(
        GammaClusterValidator, "fit", lambda *a, **k: fit_calls.append(1) or original_fit(*a, **k)
    )
    grid = {
        "scale": [StandardScaler(), "passthrough"],
        "cluster": [
            KMeans(3, random_state=0),
            AgglomerativeClustering(3, linkage="single"),
            DBSCAN(),
        ],
    }
    pipeline = Pipeline([("scale", None), ("cluster", None)])
    scorer = make_partition_scorer(random_state=7)
    search = GridSearchCV(pipeline, grid, scoring=scorer, cv=WholeTable(), error_score="raise").fit(
        X
    )
    assert adjusted_rand_score(y, search.predict(X)) > 0.85
    assert len(fit_calls) == 1


def test_search_with_default_scoring_selects_best_clusterer():
    X, y = load_wine(return_X_y=True)
    clusterers = [
        KMeans(),
        AgglomerativeClustering(linkage="single"),
        make_pipeline("passthrough", KMeans()),
    ]
    search = GridSearchCV(
        GammaClusterValidator(random_state=0), {"estimator": clusterers}, cv=WholeTable()
    ).fit(X)
    assert search.best_index_ == 0
    assert adjusted_rand_score(y, search.best_estimator_.labels_) > 0.8
    assert search.best_score_ == partition_scorer(search.best_estimator_, X)


def test_clusters_table_reports_size_stability_and_nearest_cluster():
    X, _ = make_blobs([300, 200, 100], centers=[[0, 0], [5.5, 0], [30, 0]], random_state=0)
    validator = fit_validator(X)
    clusters = validator.clusters_
    assert_array_equal(clusters["size"], np.bincount(validator.labels_))
    assert_allclose(clusters["share"], [1 / 2, 1 / 3, 1 / 6], atol=0.01)
    assert clusters["nearest"].tolist() == [1, 0, 1]
    assert clusters["stability"][2] > clusters["stability"][1] > 0.9


def test_arbitrary_split_by_wrapped_clusterer_has_low_stability():
    validator = fit_validator(make_ring_of_blobs(3)[0], KMeans(4), select_k=False)
    by_size = validator.clusters_.sort_values("size")
    assert by_size["stability"].round().tolist()[2:] == [1, 1]
    assert by_size["stability"].iloc[:2].max() < 0.7
    assert by_size["nearest"].iloc[0] == by_size.index[1]


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        KMeans(n_init=9),
        AgglomerativeClustering(),
        make_pipeline(TableEncoder({"plan": "drop"}), StandardScaler(), KMeans(n_init=9)),
    ],
)
def test_describe_clusters_uses_input_columns_and_units(fitted_customers, estimator):
    group, table, _ = fitted_customers
    validator = fit_validator(table, estimator)
    description = validator.describe_clusters(table, n_top=2)
    spenders, seniors = (
        description[description["cluster"] == validator.labels_[group == g][0]] for g in (1, 2)
    )
    assert spenders.iloc[0]["column"] == "spend"
    assert spenders.iloc[0]["value"] == pytest.approx(table["spend"][group == 1].mean(), rel=0.01)
    assert spenders.iloc[0]["overall"] == pytest.approx(table["spend"].mean())
    assert set(seniors["column"]) == {"age", "plan"}
    assert seniors["description"].str.startswith("plan is gold: 9").any()


def test_describe_clusters_lists_top_words_for_counts():
    rng = np.random.default_rng(0)
    words = np.array([f"{topic}{i}" for topic in ("cat", "sun", "tax") for i in range(30)]).reshape(
        3, 30
    )
    documents = [" ".join([*rng.choice(words[i % 3], 40), *["the"] * 20]) for i in range(150)]
    vectorizer = CountVectorizer().fit(documents)
    counts, names = vectorizer.transform(documents), vectorizer.get_feature_names_out()
    for description in (
        fit_validator(counts).describe_clusters(counts, feature_names=names),
        fit_validator(documents, make_pipeline(CountVectorizer(), KLNMF())).describe_clusters(
            documents
        ),
    ):
        topics = description["column"].str[:3].groupby(description["cluster"]).agg(set)
        assert sorted(topics, key=min) == [{"cat"}, {"sun"}, {"tax"}]


@pytest.mark.parametrize(("size", "k"), [(None, 3), (6, 3), (7, 2), (0.05, 2), (0.9, 1)])
def test_min_cluster_size_excludes_small_clusters(size, k):
    X, _ = make_blobs([200, 200, 6], centers=[[0, 0], [12, 0], [60, 40]], random_state=0)
    validator = fit_validator(X, min_cluster_size=size)
    assert validator.n_clusters_ == validator.n_labels_ == k
    assert validator.credibility(k) > 0.7
    assert np.bincount(validator.labels_at(5)).min() >= (size or 0) * (
        1 if isinstance(size, int) else 406
    )


@pytest.mark.parametrize("estimator", [None, KMeans()])
def test_confidence_is_lower_for_misassigned_rows(estimator):
    X, y = make_blobs(900, centers=[[0, 0], [4.5, 0], [2.2, 3.9]], random_state=0)
    validator = fit_validator(X, estimator)
    probabilities = validator.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), validator.labels_)
    assert_allclose(probabilities.max(axis=1), validator.probabilities_)
    majority = pd.Series(y).groupby(validator.labels_).transform(lambda each: each.mode()[0])
    assert roc_auc_score(y == majority, validator.probabilities_) > 0.9
    assert validator.probabilities_[y != majority].mean() < validator.probabilities_.mean() - 0.1
    assert validator.probabilities_.mean() == pytest.approx(np.mean(y == majority), abs=0.1)


def test_score_samples_is_low_for_outliers_and_calibrated_for_inliers(fitted_customers):
    _, table, validator = fitted_customers
    new_rows = make_customer_table(2000, 1)[1]
    assert 0.02 < np.mean(validator.score_samples(new_rows) < 0.05) < 0.08
    assert np.mean(validator.score_samples(table) < 0.05) == pytest.approx(0.05, abs=0.005)
    for change in ({"age": 400}, {"noise": 30}, dict.fromkeys(table, np.nan)):
        assert validator.score_samples(new_rows[:20].assign(**change)).max() < 0.01
    assert np.median(validator.score_samples(new_rows.assign(noise=np.nan))) > 0.3


@pytest.mark.parametrize("estimator", [None, DBSCAN(2)])
def test_outliers_are_flagged_and_have_zero_confidence(estimator):
    X, _ = make_ring_of_blobs(3)
    X[:4] = [[90, 90], [-70, 5], [0, 0], [np.nan, np.nan]]
    validator = fit_validator(X, estimator)
    assert validator.outliers_[:4].all()
    assert validator.outliers_.sum() < 10
    assert not validator.probabilities_[[0, 1, 3]].any()


def test_queries_preserve_state_and_match_after_pickling(fitted_customers):
    _, table, validator = fitted_customers
    pickled = pickle.dumps(validator)
    for each in (validator, pickle.loads(pickled)):
        assert each.summary() == validator.summary()
        assert_array_equal(each.score_samples(table), validator.score_samples(table))
        assert_array_equal(each.predict_proba(table), validator.predict_proba(table))
    assert pickle.dumps(validator) == pickled


def test_summary_reports_continuum_and_weak_evidence():
    assert (
        "one cloud or a continuum"
        in fit_validator(np.random.default_rng(0).normal(size=(300, 3))).summary()
    )
    summary = fit_fixed(method=FixedMethod((0.3, 0.35, 0.3, 0.04, 0.01))).summary()
    assert "The evidence is weak" in summary
    assert "may be a continuum" in summary


def test_summary_omits_recommendation_when_expected_ari_is_low():
    validator = fit_fixed(KMeans(), method=FixedMethod((0, 0.3, 0.31, 0.2, 0.19, 0)))
    assert validator.agreement_ < 0.7
    assert "labels_at" not in validator.summary()


def test_summary_html_escapes_column_names():
    name = "<script>$x$</script>"
    X = pd.DataFrame(make_ring_of_blobs(3)[0], columns=[name, "b"])
    summary = fit_validator(X).summary()
    assert name in summary
    assert "<script>" not in summary._repr_html_()
    assert "&lt;script&gt;" in summary._repr_html_()
    assert "$x$" not in summary._repr_html_()


def test_predict_proba_is_uniform_for_empty_row(fitted_customers):
    _, table, validator = fitted_customers
    rows = table.head(2).copy()
    rows.iloc[0] = np.nan
    probabilities = validator.predict_proba(rows)
    assert_allclose(probabilities[0], 1 / 3, atol=0.01)
    assert probabilities[1].max() > 0.9
    assert_array_equal(probabilities.argmax(axis=1), validator.predict(rows))


def test_summary_aggregates_the_unlisted_clusters():
    rng = np.random.default_rng(0)
    sizes = np.repeat([60, 30, 20], [12, 2, 2])
    X = rng.uniform(-99, 99, (16, 8)).repeat(sizes, axis=0) + rng.normal(size=(sizes.sum(), 8))
    summary = GammaClusterValidator(random_state=0).fit(X).summary()
    assert "\nand 4 more, of 20 to 30 rows: 4 solid\n" in summary
