"""Changes to a table that must not change the result."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fixed_method import make_ring_of_blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics import adjusted_rand_score

from sklearn_gammaval import GammaClusterValidator
from sklearn_gammaval.datasets import make_customers


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit_validator(X, **parameters):
    return GammaClusterValidator(random_state=0, **parameters).fit(X)


def make_counts(rng, row_count=400, column_count=12):
    proportions = rng.dirichlet(np.full(column_count, 0.3), 4)[np.arange(row_count) % 4]
    return rng.poisson(rng.lognormal(3.5, 0.8, (row_count, 1)) * proportions).astype(float)


@pytest.mark.parametrize(
    "make_table",
    [
        lambda rng: load_iris().data,
        lambda rng: load_digits().data[:300],
        lambda rng: make_customers(300),
        lambda rng: sparse.csr_array(make_counts(rng, 200, 900)),
        lambda rng: np.c_[load_iris().data, 2.54 * load_iris().data[:, 0]],
    ],
    ids=["iris", "digits", "mixed", "sparse", "duplicate column"],
)
def test_result_is_invariant_to_column_order(make_table, rng):
    X = make_table(rng)
    order = rng.permutation(X.shape[1])
    expected, actual = fit_validator(X), fit_validator(getattr(X, "iloc", X)[:, order])
    assert_array_equal(actual.pmf_, expected.pmf_)
    assert_array_equal(actual.labels_, expected.labels_)


def test_encoded_columns_keep_the_order_of_the_table():
    X = make_ring_of_blobs(3)[0]
    for table in (X, X[:, ::-1]):
        assert_allclose(fit_validator(table, scale=False).encode(table), table)
        assert_allclose(fit_validator(table, scale=False).embedding_, table)


@pytest.mark.parametrize("price", [1, 9.5])
@pytest.mark.parametrize("value", [-1, -300, 0.5, 1e6])
def test_one_corrupt_cell_keeps_the_labels_of_counts(price, value, rng):
    X = price * make_counts(rng)
    corrupt = X.copy()
    corrupt[0, 0] = value
    assert adjusted_rand_score(fit_validator(X).labels_, fit_validator(corrupt).labels_) > 0.9


@pytest.mark.parametrize("value", [-1, 0.5, 2, 500])
def test_one_corrupt_cell_keeps_a_flag_discrete(value, rng):
    flags = rng.integers(2, size=400).astype(float)
    flags[0] = value
    assert "independent" in fit_validator(np.c_[make_ring_of_blobs(3)[0], flags]).columns_[2]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("level_count", [450, 1500])
def test_hundreds_of_dummies_form_no_clusters(container, level_count, rng):
    X, expected = make_ring_of_blobs(3, 1600)
    codes = np.where(
        rng.random(1600) < 0.3, rng.integers(2, size=1600), np.arange(1600) % level_count
    )
    validator = fit_validator(container(np.c_[X / 8, np.eye(level_count)[codes]]))
    assert adjusted_rand_score(expected, validator.labels_) == 1


def test_independent_flag_among_hundreds_of_encoded_columns_is_dropped(rng):
    frequencies = 1 / np.arange(1, 31) ** 1.5
    categories = rng.choice(30, (1000, 16), p=frequencies / frequencies.sum())
    frame = pd.DataFrame(categories).astype("category").add_prefix("c")
    validator = fit_validator(frame.assign(x=rng.normal(size=1000), flag=rng.random(1000) < 0.5))
    assert "independent" in validator.columns_["flag"]
    assert validator.n_clusters_ == 1


def test_empty_sparse_columns_change_neither_result_nor_model_size(rng):
    compact = sparse.csr_array(make_counts(rng, 200, 900))
    padded = sparse.csr_array((compact.data, 500 * compact.indices, compact.indptr), (200, 2**19))
    expected, actual = fit_validator(compact), fit_validator(padded)
    assert_array_equal(actual.pmf_, expected.pmf_)
    assert len(pickle.dumps(actual)) < 1.1 * len(pickle.dumps(expected))
