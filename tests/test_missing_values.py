"""Missing values lower confidence, and outliers and empty rows are excluded from clusters."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from fixed_method import make_ring_of_blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import DBSCAN, KMeans
from sklearn.metrics import pairwise_distances

from sklearn_gammaval import GammaClusterValidator

BLOBS, Y = make_ring_of_blobs(3, 450)
X = np.c_[BLOBS, np.random.default_rng(0).normal(size=(450, 2))]
FRAME = pd.DataFrame(X, columns=list("abcd"))


def fit_validator(table, *estimator, sample_weight=None, **parameters):
    validator = GammaClusterValidator(*estimator, random_state=0, **parameters)
    return validator.fit(table, sample_weight=sample_weight)


def mask_columns(columns):
    masked = X.copy()
    masked[:45, columns] = np.nan
    return masked


@pytest.mark.parametrize("settings", [{}, {"estimator": KMeans()}, {"metric": "manhattan"}])
def test_confidence_decreases_only_when_informative_columns_are_missing(settings):
    validator, masked_rows = fit_validator(X, **settings), mask_columns([0, 1])[:45]
    probabilities = validator.predict_proba(masked_rows)
    assert probabilities.max(axis=1).mean() < 0.55
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), validator.predict(masked_rows))
    assert validator.predict_proba(mask_columns([2, 3])[:45]).max(axis=1).mean() > 0.95


def test_summary_counts_only_imputed_values():
    assert "imputed" not in str(fit_validator(mask_columns(slice(None))).summary())
    assert "missing values (5.0%) imputed" in str(fit_validator(mask_columns([2, 3])).summary())


def test_fitted_rows_without_the_informative_columns_have_low_confidence():
    confidence = fit_validator(mask_columns([0, 1])).probabilities_
    assert confidence[:45].mean() < 0.55 < 0.95 < confidence[45:].mean()


@pytest.mark.parametrize(
    "settings", [{}, {"metric": "manhattan"}, {"method": "rank"}, {"method": "trace"}]
)
def test_empty_rows_are_excluded_from_cluster_sizes(settings):
    assert fit_validator(50 + mask_columns(slice(None)), **settings).clusters_["size"].sum() == 405


@pytest.mark.parametrize("copy_count", [1, 2])
def test_totals_row_is_excluded_from_sizes_and_descriptions(copy_count):
    table = np.r_[X + 50, [(X + 50).sum(axis=0)] * copy_count]
    validator = fit_validator(table)
    assert validator.clusters_["size"].sum() == np.sum(~validator.outliers_) <= 450
    for description in (
        validator.describe_clusters(table),
        validator.describe_clusters(table[::-1]),
        validator.describe_clusters(table, validator.labels_at(2)),
    ):
        assert description[["value", "overall"]].max().max() < 60


def test_reordered_rows_are_relabeled_or_aligned():
    validator, shuffled = fit_validator(FRAME), FRAME.sort_values("c")
    expected = validator.describe_clusters(FRAME)["value"]
    assert_allclose(validator.describe_clusters(shuffled)["value"], expected)
    assert_allclose(
        validator.describe_clusters(shuffled, pd.Series(validator.labels_))["value"], expected
    )


@pytest.mark.parametrize(
    "describe",
    [
        lambda rows: fit_validator(FRAME, DBSCAN(3)).describe_clusters(rows),
        lambda rows: fit_validator(X, DBSCAN(3)).describe_clusters(rows.to_numpy()),
        lambda rows: (validator := fit_validator(FRAME)).describe_clusters(rows, validator.labels_),
        lambda rows: fit_validator(FRAME, sample_weight=1 + Y).describe_clusters(rows),
        lambda rows: fit_validator(
            pd.DataFrame(pairwise_distances(X)), metric="precomputed"
        ).describe_clusters(rows),
    ],
    ids=["no predict", "no index", "labels", "weights", "distances"],
)
def test_describe_clusters_rejects_reordered_rows_it_cannot_align(describe):
    with pytest.raises(ValueError, match="fitted order"):
        describe(FRAME.sort_values("c"))


def test_description_of_signed_sparse_rows_stays_sparse():
    rng = np.random.default_rng(0)
    columns = 1000 * Y[:, None] + rng.integers(300, size=(450, 30))
    table = sparse.csr_array(
        (1.0 - 2 * (columns.ravel() % 2), (np.arange(450).repeat(30), columns.ravel())),
        (450, 2**15),
    )
    validator = fit_validator(table)
    tracemalloc.start()
    description = validator.describe_clusters(table, n_top=1)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 450 * 2**15
    for row in description.itertuples():
        members = (validator.labels_ == row.cluster) & ~validator.outliers_
        assert row.value == pytest.approx(table[:, [row.column]].toarray()[members].mean())


@pytest.mark.parametrize("column_count", [1, 2, 3])
def test_tails_of_gaussian_clusters_are_not_outliers(column_count):
    rows = np.random.default_rng(0).normal(size=(3000, column_count))
    rows[:, 0] += 10 * (np.arange(3000) % 3)
    assert not fit_validator(rows).outliers_.any()
