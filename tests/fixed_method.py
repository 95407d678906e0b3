"""A stub method with fixed probabilities, and tables with a known number of clusters."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.datasets import make_blobs

from sklearn_gammaval import GammaClusterValidator, TableEncoder
from sklearn_gammaval._result._labeler import Candidates, FittedRows, Labeler
from sklearn_gammaval._result._posterior import KEstimate, make_posterior
from sklearn_gammaval._result._result import Result

BIMODAL_PMF = (0.01, 0.02, 0.5, 0.03, 0.01, 0.01, 0.01, 0.02, 0.35, 0.02, 0.01, 0.01)


class EqualWidthLabeler(Labeler):
    """Partitions that cut the unit interval of the first column into k equal parts."""

    def __init__(self, X):
        self.encoder, self.points = TableEncoder().fit(X), np.asarray(X, dtype=float)
        self.sample_indices = np.arange(len(X))

    def describe_columns(self):
        return {0: "kept", 1: "left out: constant"}

    def encode(self, X, *, scaled=True):
        return (10 if scaled else 1) * np.asarray(X, dtype=float)

    def locate(self, X):
        return np.asarray(X, dtype=float)[:, 0]

    def locate_fitted_rows(self, X):
        return FittedRows(self.locate(X), self.sample_indices[:0])

    def get_labels(self, locations, k):
        return np.clip(locations * k, 0, k - 1).astype(np.int32)

    def get_candidates(self, k_values):
        labels = [self.get_labels(self.points[:, 0], k) for k in k_values]
        return Candidates(np.array(labels), k_values, np.ones(len(k_values)))

    def make_plane(self):
        return pd.DataFrame(self.points, columns=["x", "y"])


class FixedMethod(BaseEstimator):
    """A method that returns `probabilities` for k = 1, 2, ..., whatever the table."""

    def __init__(self, probabilities=BIMODAL_PMF, built_in_prior=None, max_possible_k=None):
        self.probabilities = probabilities
        self.built_in_prior = built_in_prior
        self.max_possible_k = max_possible_k

    def infer(self, X, config, weights):
        probabilities = np.array(self.probabilities[: config.max_clusters], dtype=float)
        k = np.arange(1, len(probabilities) + 1)
        built_in_prior = np.array(self.built_in_prior or np.ones(len(k)))
        estimate = KEstimate(probabilities, built_in_prior, max_possible_k=self.max_possible_k)
        notes = ("2 isolated rows excluded",)
        return Result(
            make_posterior(estimate, config), EqualWidthLabeler(X), {"square": k**2}, notes
        )


def make_unit_square():
    """Return uniform rows in the unit square, of shape (120, 2)."""
    return np.random.default_rng(0).random((120, 2))


def fit_fixed(estimator=None, **settings):
    """Fit a validator, with `FixedMethod` by default, on `make_unit_square()`."""
    settings.setdefault("method", FixedMethod())
    return GammaClusterValidator(estimator, random_state=0, **settings).fit(make_unit_square())


def make_ring_of_blobs(k, n_rows=400, seed=0, **options):
    """Return `k` unit-variance blobs with adjacent centers 14 apart, and their labels."""
    angles = 2 * np.pi * np.arange(k) / k
    centers = np.c_[np.cos(angles), np.sin(angles)] * 7 / np.sin(np.pi / k)
    return make_blobs(n_rows, centers=centers, random_state=seed, **options)
