"""Views and preprocessing steps, each on a table whose result depends on it."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.neighbors import NearestNeighbors

from sklearn_gammaval import GammaClusterValidator, ProbabilisticImage


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compute_neighbor_purity(X, labels, view):
    """Return the probability that a random walk in `view` connects two rows of one class."""
    image = ProbabilisticImage(view=view, random_state=0).fit_transform(X)
    affinities = image @ image.T
    return affinities[labels[:, None] == labels].sum() / affinities.sum()


def test_rare_words_view_finds_topics_under_bursty_common_words(rng):
    topics = np.arange(300) % 3
    common = rng.poisson(rng.gamma(1, 12, (300, 25)))
    topical = rng.random((300, 450)) < np.where(np.arange(450) % 3 == topics[:, None], 0.06, 0.002)
    X = sparse.csr_array(np.c_[common, topical].astype(float))
    assert compute_neighbor_purity(X, topics, "rare_words") > 0.1 + compute_neighbor_purity(
        X, topics, "log_shares"
    )


def test_logged_view_separates_multiplicative_clusters(rng):
    X, expected = make_blobs(
        450, centers=[[0, 0], [6, 0], [0, 6], [6, 6]], cluster_std=0.9, random_state=0
    )
    amounts = np.exp(1.5 * X)
    assert compute_neighbor_purity(amounts, expected, "logged") > 0.9


def test_labels_on_a_boundary_follow_the_rows_rather_than_their_microclusters(rng):
    X, _ = make_blobs(3000, centers=3.2 * np.eye(8)[:2], random_state=0)
    labels = GammaClusterValidator(scale=False, random_state=0).fit_predict(X)
    neighbors = NearestNeighbors(n_neighbors=10).fit(X).kneighbors()[1]
    disagrees_with_neighbors = (labels[neighbors] != labels[:, None]).mean(axis=1) > 0.6
    assert len(set(labels)) == 2
    assert disagrees_with_neighbors.sum() < 8


def test_mostly_imputed_column_is_downweighted(rng):
    X, _ = make_blobs(400, 3, centers=2, random_state=0)
    X[100:, 2] = np.nan
    validator = GammaClusterValidator(scale=False, random_state=0).fit(X)
    np.testing.assert_allclose(validator.encode(X[:100]), X[:100] * [1, 1, np.sqrt(0.25)])
