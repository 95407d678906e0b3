import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from fixed_method import BIMODAL_PMF, FixedMethod, fit_fixed, make_ring_of_blobs, make_unit_square
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from sklearn_gammaval import GammaClusterValidator, ProbabilisticImage, TraceMethod
from sklearn_gammaval._methods._calibrated._candidates import _factorised
from sklearn_gammaval._nmf import _solver
from sklearn_gammaval._nmf._updates import SymmetricTarget
from sklearn_gammaval.metrics import credibility_score

INCREASING_WEIGHTS = tuple(np.arange(1.0, 21))


def get_expected_failures(estimator):
    reason = "The check assumes that an estimator with predict_proba is a classifier of y."
    return {
        f"check_estimator_sparse_{sparse_format}": reason for sparse_format in ("array", "matrix")
    }


@parametrize_with_checks([GammaClusterValidator()], expected_failed_checks=get_expected_failures)
def test_validator_passes_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("sparse_format", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.filterwarnings("ignore:Constructing a DIA")
def test_fit_accepts_every_sparse_format(sparse_format, container):
    X, y = make_ring_of_blobs(3, 90)
    stored = container(X).asformat(sparse_format)
    probabilities = GammaClusterValidator().fit(stored).predict_proba(stored)
    assert adjusted_rand_score(y, probabilities.argmax(axis=1)) == 1


def test_fit_uses_public_encoder_image_and_solver(monkeypatch):
    target_types = []

    def factorize(target, *start, **options):
        target_types.append(type(target))
        return _solver.factorize(target, *start, **options)

    assert _factorised.factorize is _solver.factorize
    monkeypatch.setattr(_factorised, "factorize", factorize)
    X = load_wine(as_frame=True).data
    validator = GammaClusterValidator(random_state=0).fit(X)
    assert set(target_types) == {SymmetricTarget}
    assert isinstance(validator.image_, ProbabilisticImage)
    assert validator.image_.encoder_ is validator.encoder_
    assert validator.image_.view == validator.results_.loc[3, "view"]
    assert_allclose(clone(validator.image_).fit_transform(X), validator.image_.transform(X))


def test_results_columns_are_in_original_units():
    X, _ = make_ring_of_blobs(3, 300)
    validator = GammaClusterValidator(random_state=0).fit(X)
    best, labels = validator.results_.loc[3], validator.labels_
    within = sum(X[labels == j].var(axis=0).sum() for j in range(3)) / 3
    assert best["explained_variance"] == pytest.approx(1 - within / X.var(axis=0).sum(), abs=1e-4)
    assert (best["smallest_share"], best["links_cut"]) == pytest.approx((1 / 3, 0))
    assert best["expected_ari"] == validator.results_["expected_ari"].max() > 0.8


def test_result_is_invariant_to_row_order():
    X = load_iris().data
    order = np.random.default_rng(0).permutation(len(X))
    first, second = (GammaClusterValidator(random_state=0).fit(each) for each in (X, X[order]))
    assert_array_equal(first.pmf_, second.pmf_)
    assert_array_equal(first.labels_[order], second.labels_)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("GammaClusterValidator", GammaClusterValidator())


@pytest.mark.filterwarnings("ignore:Probability piles up")
def test_fitted_attributes_match_method_result():
    validator = fit_fixed(min_clusters=4)
    assert_array_equal(validator.k_values_, range(4, 13))
    assert_allclose(validator.pmf_, np.array(BIMODAL_PMF[3:]) / sum(BIMODAL_PMF[3:]))
    assert (validator.n_clusters_, validator.n_labels_, validator.agreement_) == (9, 9, 1)
    assert validator.estimator_ is None
    assert not hasattr(validator, "trace_")
    row = validator.results_.loc[9]
    assert row.to_dict() == {
        "probability": validator.credibility(9),
        "gamma": validator.gamma_.pdf(9),
        "square": 81,
    }


def test_labels_at_returns_any_k_without_refit():
    validator = fit_fixed()
    assert_array_equal(validator.labels_at(3), validator.labels_)
    assert_array_equal(validator.labels_at(9), (9 * make_unit_square()[:, 0]).astype(int))
    assert_array_equal(validator.labels_at(2, [[0.1, 0], [0.9, 0]]), [0, 1])
    with pytest.raises(ValueError, match="k == 13"):
        validator.labels_at(13)


def test_score_is_the_expected_adjusted_rand_index():
    X = make_unit_square()
    validator = fit_fixed(KMeans(4), select_k=False)
    indices = [adjusted_rand_score(validator.labels_at(k), validator.labels_) for k in range(1, 13)]
    assert validator.score(X) == pytest.approx(np.dot(BIMODAL_PMF, indices))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("method", "elbow", "calibrated"),
        ("method", TraceMethod, "calibrated"),
        ("min_clusters", 0, ">= 1"),
        ("min_clusters", 13, "at most 12"),
        ("max_clusters", 10**9, "<= 300"),
        ("max_clusters", "all", "auto"),
        ("max_clusters", 2.5, "int"),
        ("n_init", 1001, "<= 1000"),
        ("confidence_level", 90, "at most 1"),
        ("confidence_level", np.nan, "at most 1"),
        ("select_k", "yes", "True"),
        ("scale", "robust", "auto"),
        ("metric", "taxicab", "cosine"),
        ("min_cluster_size", 0, ">= 1"),
        ("min_cluster_size", 121, "<= 120"),
        ("min_cluster_size", 1.5, "at most 1"),
        ("n_jobs", 0, "not be 0"),
        ("verbose", -1, ">= 0"),
    ],
)
def test_invalid_parameter_raises_error_naming_it(name, value, message):
    with pytest.raises((TypeError, ValueError), match=f"{name}.*{message}"):
        fit_fixed(**{name: value})


def test_single_row_supports_predict_but_not_inference():
    validator, row = fit_fixed(), [[0.5, 0.5]]
    assert_array_equal(validator.predict(row), [1])
    for infer in (validator.score, validator.predict_interval):
        with pytest.raises(ValueError, match="n_samples=1"):
            infer(row)


def test_unfitted_validator_raises_not_fitted_error():
    validator = GammaClusterValidator()
    for call in (validator.predict_interval, validator.summary, validator.credible_set):
        with pytest.raises(NotFittedError):
            call()
    assert not hasattr(validator, "gamma_")


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"method": FixedMethod(INCREASING_WEIGHTS), "max_clusters": 6}, "max_clusters=12"),
        ({"method": FixedMethod(INCREASING_WEIGHTS, max_possible_k=25)}, "max_clusters=25"),
        ({"method": FixedMethod(INCREASING_WEIGHTS, max_possible_k=20)}, "rows allow no more"),
        ({"method": FixedMethod(INCREASING_WEIGHTS), "max_clusters": 50}, "rows allow no more"),
        ({"method": FixedMethod(tuple(range(300)))}, "limit of max_clusters"),
    ],
)
def test_boundary_mass_at_max_k_warns(settings, advice):
    with pytest.warns(UserWarning, match=f"piles up.*{advice}") as records:
        validator = fit_fixed(**settings)
    assert records[0].filename.endswith("fixed_method.py")
    assert str(records[0].message) in validator.summary()


def test_low_tail_of_flat_distribution_does_not_warn(recwarn):
    fit_fixed(method=FixedMethod(tuple(np.linspace(2, 1, 24))))
    assert not recwarn


def test_probability_below_min_clusters_warns():
    with pytest.warns(UserWarning, match="piles up at k=5, the start.*answer is 3") as records:
        validator = fit_fixed(min_clusters=5)
    assert str(records[0].message) in validator.summary()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"method": FixedMethod(INCREASING_WEIGHTS[:4], max_possible_k=4)},
        {"method": FixedMethod(INCREASING_WEIGHTS), "prior": {19: 1, 20: 1}},
        {"min_clusters": 3, "max_clusters": 3},
        {"min_clusters": 3},
        {"min_clusters": 5, "prior": {8: 1, 9: 1}},
    ],
)
def test_untruncated_range_does_not_warn(settings):
    with warnings.catch_warnings(action="error"):
        fit_fixed(**settings)


def test_summary_matches_expected_lines():
    validator = fit_fixed(confidence_level=0.8)
    stability = validator.clusters_["stability"]
    assert validator.summary().splitlines() == [
        "Clusters: 3 (probability 50%)",
        f"  Cluster 0: 34 rows (28%), fairly solid (stability {stability[0]:.2f})",
        f"  Cluster 1: 38 rows (32%), fairly solid (stability {stability[1]:.2f})",
        f"  Cluster 2: 48 rows (40%), fairly solid (stability {stability[2]:.2f})",
        "80% interval: 3 to 9 (holds 93%; searched 1 to 12)",
        "Runners-up: 9 (35%), 4 (3%), 2 (2%)",
        "Table: 2 isolated rows excluded",
        "Column 0: kept",
        "Column 1: left out: constant",
    ]


def test_summary_reports_empty_clusters():
    validator = GammaClusterValidator(method=FixedMethod()).fit(make_unit_square() / 2)
    assert "Labels: the rows fall in only 2 of the clusters" in validator.summary().splitlines()


def test_predict_interval_on_new_table_preserves_fitted_state():
    validator = GammaClusterValidator(random_state=0).fit(make_ring_of_blobs(3)[0])
    before = pickle.dumps(validator)
    assert validator.predict_interval(make_ring_of_blobs(6)[0], confidence_level=0.5) == (6, 6)
    assert pickle.dumps(validator) == before


def test_automatic_range_covers_prior_and_exceeds_min_clusters():
    X, _ = make_ring_of_blobs(3)
    assert GammaClusterValidator(prior={3: 1, 25: 1}).fit(X).k_values_[-1] >= 25
    with warnings.catch_warnings(action="ignore"):
        assert GammaClusterValidator(min_clusters=14).fit(X).k_values_[-1] > 14


@pytest.mark.parametrize("method", ["calibrated", "trace"])
def test_seeded_fit_is_deterministic_and_preserves_global_random_state(method, monkeypatch):
    monkeypatch.setattr("sklearn_gammaval._utils._parallel._MIN_PARALLEL_OPERATIONS", 0)
    X, _ = make_ring_of_blobs(4)
    X.flags.writeable = False
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    GammaClusterValidator(KMeans(), method=method).fit(X)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002

    first = GammaClusterValidator(method=method, random_state=3).fit(X)
    for other in (clone(first).set_params(n_jobs=2).fit(X), pickle.loads(pickle.dumps(first))):
        pd.testing.assert_frame_equal(other.results_, first.results_, check_exact=True)
        assert_array_equal(other.predict(X), first.labels_)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_verbose_shows_a_progress_bar(n_jobs, capsys):
    GammaClusterValidator(verbose=1, n_jobs=n_jobs).fit(make_ring_of_blobs(3)[0])
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["calibrated", "trace"])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.filterwarnings("ignore:Probability piles up")
def test_random_table_gives_distribution_with_nested_intervals(method, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(rng.choice([1, 3, 30]), (rng.choice([4, 30, 300]), rng.integers(1, 9)))
    validator = GammaClusterValidator(method=method, random_state=seed).fit(X)
    assert (validator.pmf_ >= 0).all()
    assert validator.pmf_.sum() == pytest.approx(1)
    low = high = validator.n_clusters_
    for level in (0.5, 0.8, 0.9, 0.99):
        wider = validator.predict_interval(confidence_level=level)
        assert wider[0] <= low <= high <= wider[1]
        low, high = wider
        assert validator.credibility(range(low, high + 1)) >= level - 1e-9


@pytest.mark.parametrize("k", [2, 4, 7])
def test_separated_clusters_are_invariant_to_reordering_shifting_and_scaling(k):
    X, y = make_ring_of_blobs(k, seed=k)
    order = np.random.default_rng(k).permutation(len(X))
    tables = [
        (X, y),
        (X[order], y[order]),
        (X[:, ::-1], y),
        (X - 1e7, y),
        (X * 1e-9, y),
        (X * [1, 1e4], y),
    ]
    for table, true_labels in tables:
        validator = GammaClusterValidator(random_state=0).fit(table)
        assert validator.n_clusters_ == k
        assert adjusted_rand_score(true_labels, validator.labels_) > 0.98


def test_credibility_score_is_log_probability_and_decreases_outside_range():
    X, rows = make_unit_square(), np.arange(120)
    k_values = (3, 9, 12, 13, 14, 40)
    scores = {k: credibility_score(X, rows % k, method=FixedMethod()) for k in k_values}
    assert scores[9] == pytest.approx(np.log(0.35))
    assert scores[3] > scores[9] > scores[12] > scores[13] > scores[14] > scores[40] > -np.inf


@pytest.mark.parametrize("estimator", [None, KMeans()])
def test_set_params_and_mutated_parameters_do_not_change_a_fitted_validator(estimator):
    X = load_wine(as_frame=True).data
    columns, prior = {"ash": "drop"}, {2: 1, 3: 1, 4: 1}
    validator = GammaClusterValidator(estimator, columns=columns, prior=prior, random_state=0).fit(
        X
    )

    def collect_outputs():
        return [
            validator.summary(),
            validator.columns_,
            validator.predict_interval(X[:120]),
            validator.score(X),
            validator.predict_proba(X).tolist(),
            validator.score_samples(X).tolist(),
            validator.describe_clusters(X, validator.labels_).to_string(),
        ]

    expected = collect_outputs()
    columns["hue"], prior[9] = "drop", 1e9
    validator.set_params(
        estimator=DBSCAN(), method="rank", metric="precomputed", min_clusters=7, min_cluster_size=90
    )
    assert collect_outputs() == expected
