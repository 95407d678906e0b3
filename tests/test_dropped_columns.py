"""Dropped columns are excluded from clusterers, scores and pickles; input is not modified."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fixed_method import make_ring_of_blobs
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.cluster import DBSCAN, HDBSCAN, Birch, KMeans, MeanShift
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_gammaval import KLNMF, GammaClusterValidator
from sklearn_gammaval.metrics import credibility_scorer, partition_scorer, silhouette_scorer

X, Y = make_ring_of_blobs(3, 240)
SALARIES = np.random.default_rng(0).normal(50_000, 9000, len(X))
FRAME = pd.DataFrame(X, columns=["a", "b"])

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def fit_validator(table, *estimator, **parameters):
    return GammaClusterValidator(*estimator, random_state=0, **parameters).fit(table)


@pytest.mark.parametrize(
    "estimator",
    [
        DBSCAN(2),
        HDBSCAN(20),
        MeanShift(bandwidth=5, bin_seeding=True),
        Birch(threshold=5, n_clusters=None),
        make_pipeline("passthrough", DBSCAN(2)),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.parametrize(
    ("table", "columns"),
    [
        (FRAME.assign(salary=SALARIES), {"salary": "drop"}),
        (FRAME.assign(account_id=SALARIES.round()), None),
        (np.c_[X, SALARIES], {2: "drop"}),
    ],
    ids=["by name", "identifier", "by index"],
)
def test_dropped_column_is_excluded_from_clusterer_and_pickle(estimator, table, columns):
    validator = fit_validator(table, estimator, columns=columns)
    assert_array_equal(validator.labels_, fit_validator(X, estimator).labels_)
    assert np.asarray(table)[7, 2].tobytes() not in pickle.dumps(validator)
    assert validator.score(table) > 0.85


def test_column_dropped_by_name_is_excluded_from_leading_steps():
    table = FRAME.assign(salary=SALARIES)
    validator = fit_validator(
        table, make_pipeline(StandardScaler(), KMeans()), columns={"salary": "drop"}
    )
    assert list(validator.estimator_[0].feature_names_in_) == ["a", "b"]
    assert validator.columns_["salary"] == "left out: as asked"
    assert_array_equal(validator.predict(FRAME), validator.predict(table))
    assert min(validator.score(table), partition_scorer(validator, table)) > 0.85


def test_dropped_sparse_column_is_excluded_from_klnmf():
    counts = sparse.csr_array(np.c_[abs(X), SALARIES])
    assert fit_validator(counts, KLNMF(), columns={2: "drop"}).estimator_.n_features_in_ == 2


@pytest.mark.parametrize("scorer", [credibility_scorer, partition_scorer, silhouette_scorer])
def test_scorers_ignore_the_columns_that_a_validator_drops(scorer):
    table = FRAME.assign(salary=SALARIES + 1e5 * (np.arange(len(X)) % 2))
    assert scorer(fit_validator(table, columns={"salary": "drop"}), table) == scorer(
        fit_validator(FRAME), FRAME
    )


def test_missing_value_code_is_not_passed_to_clusterer_as_number():
    ratings = np.where(np.arange(len(X)) % 4, np.arange(len(X)) % 7 / 10, 999)
    assert adjusted_rand_score(Y, fit_validator(np.c_[X, ratings], DBSCAN(3)).labels_) == 1


def test_in_place_estimators_do_not_modify_input():
    distances, rows = pairwise_distances(X), X.copy()
    clusterer = HDBSCAN(20, metric="precomputed", copy=False)
    validator = fit_validator(distances, clusterer, metric="precomputed")
    partition_scorer(validator.estimator_, distances)
    assert_array_equal(distances, pairwise_distances(X))
    fit_validator(rows, make_pipeline(StandardScaler(copy=False), KMeans())).predict(rows)
    assert_array_equal(rows, X)


def test_unsorted_sparse_indices_are_not_sorted_in_place():
    graph = kneighbors_graph(X, 15, mode="distance")
    graph.data /= graph.data.max()
    expected = graph.indices.copy()
    fit_validator(graph, metric="precomputed").predict(graph)
    assert_array_equal(graph.indices, expected)


@pytest.mark.parametrize("estimator", [None, make_pipeline(StandardScaler(), KMeans())])
def test_dropped_column_is_not_described(estimator):
    table = FRAME.assign(salary=SALARIES)
    validator = fit_validator(table, estimator, columns={"salary": "drop"})
    description = validator.describe_clusters(table.assign(extra=Y), validator.labels_, n_top=None)
    assert set(description["column"]) == {"a", "b", "extra"}
