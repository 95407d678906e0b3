"""The effect of a prior or a range is reported separately from the unrestricted posterior."""

import re

import numpy as np
import pytest
from fixed_method import make_ring_of_blobs
from numpy.testing import assert_allclose

from sklearn_gammaval import GammaClusterValidator
from sklearn_gammaval._result._summary import format_probability

NOISE = np.random.default_rng(0).random((400, 2))
FORCING_SETTINGS = pytest.mark.parametrize(
    "settings", [{"prior": {4: 1}}, {"min_clusters": 4, "max_clusters": 4}]
)


def fit_validator(X, **settings):
    return GammaClusterValidator(random_state=0, **settings).fit(X)


@FORCING_SETTINGS
@pytest.mark.parametrize(("X", "data_k"), [(NOISE, 1), (make_ring_of_blobs(7)[0], 7)])
def test_summary_reports_unrestricted_mode(settings, X, data_k):
    summary = fit_validator(X, **settings).summary()
    assert re.match(r"Clusters: 4 under your prior and range \(probability <?\d% from the", summary)
    assert f"The data alone: {data_k}" in summary


@FORCING_SETTINGS
def test_forcing_k_does_not_increase_stability(settings):
    forced = fit_validator(NOISE, **settings)
    expected = fit_validator(NOISE).partitions_.stability(forced.labels_)
    assert_allclose(forced.clusters_["stability"], expected, atol=0.05)
    assert "solid" not in forced.summary()


def test_forcing_one_cluster_is_not_reported_as_a_continuum():
    summary = fit_validator(make_ring_of_blobs(3)[0], max_clusters=1).summary()
    assert "no clusters" not in summary
    assert "continuum" not in summary


def test_interval_for_another_table_uses_the_prior():
    assert fit_validator(NOISE, prior={4: 1}).predict_interval(make_ring_of_blobs(7)[0]) == (4, 4)


@pytest.mark.parametrize(
    ("probability", "expected"),
    [(0, "<1%"), (0.005, "<1%"), (0.006, "1%"), (0.994, "99%"), (0.995, ">99%"), (1, ">99%")],
)
def test_probability_is_never_formatted_as_certain(probability, expected):
    assert format_probability(probability) == expected
