import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_gammaval import KLNMF, ClusterCountDisplay, GammaClusterValidator, PartitionDisplay
from sklearn_gammaval._nmf._holdout import Holdout


def make_means(rank, rng, n_rows=150, n_columns=48):
    memberships = rng.dirichlet(np.full(rank, 0.4), n_rows)
    return 1500 * memberships @ rng.dirichlet(np.full(n_columns, 0.3), rank)


def make_counts(rank, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(make_means(rank, rng)).astype(float)


def fit_validator(X, *estimator, sample_weight=None, **parameters):
    validator = GammaClusterValidator(*estimator, method="rank", random_state=0, **parameters)
    return validator.fit(X, sample_weight=sample_weight)


@pytest.mark.parametrize("rank", [1, 3, 7])
@pytest.mark.parametrize("noise", ["none", "Poisson", "overdispersed", "continuous"])
def test_rank_is_recovered_under_each_noise_model(rank, noise):
    rng = np.random.default_rng(rank)
    X = make_means(rank, rng)
    if noise in ("overdispersed", "continuous"):
        X *= rng.gamma(8, 1 / 8, X.shape)
    if noise in ("overdispersed", "Poisson"):
        X = rng.poisson(X)
    validator = fit_validator(X)
    low, high = validator.predict_interval()
    assert validator.n_clusters_ == rank
    assert high - low <= 1


def test_pmf_is_invariant_to_scale_storage_format_and_n_jobs():
    X = make_counts(4)
    reference = fit_validator(X).pmf_
    assert_allclose(fit_validator(sparse.csr_array(X) / 1024).pmf_, reference, atol=0.02)
    assert_array_equal(fit_validator(X, n_jobs=2, verbose=1).pmf_, reference)


def test_wrapped_klnmf_matches_auto_rank_and_stability():
    X = make_counts(5)
    validator = fit_validator(X, KLNMF())
    auto_model = KLNMF("auto", random_state=0).fit(X)
    assert validator.estimator_.n_components == auto_model.n_components_ == 5
    assert_allclose(validator.component_stability_, auto_model.component_stability_, atol=0.01)
    assert validator.component_stability_.min() > 0.95
    assert_array_equal(validator.predict(X), validator.labels_)
    assert KLNMF(5).fit(X).component_stability_ is None


def test_redundant_component_is_unstable():
    stability = fit_validator(make_counts(3)).results_["stability"]
    assert stability[3] > 0.95 > stability[5]


def test_rank_method_supports_the_common_validator_api():
    X = make_counts(3)
    validator = pickle.loads(pickle.dumps(fit_validator(X)))
    assert validator.summary().startswith("Components: 3 (probability")
    assert "Component 2: leads in" in validator.summary()
    assert validator.gamma_.pdf(3) > validator.gamma_.pdf(4)
    assert set(validator.labels_at(2)) == {0, 1}
    assert_array_equal(validator.predict(X), validator.labels_)
    assert validator.describe_clusters(X)["cluster"].nunique() == 3
    assert fit_validator(X, prior={1: 1, 6: 1}).n_clusters_ == 6
    pytest.importorskip("matplotlib").use("agg")
    assert (
        ClusterCountDisplay.from_estimator(validator).ax_.get_xlabel().startswith("Number of comp")
    )
    assert len(PartitionDisplay.from_estimator(validator).points) == len(X)


def test_max_clusters_below_the_rank_warns():
    with pytest.warns(UserWarning, match="more components"):
        assert fit_validator(make_counts(6), max_clusters=3).n_clusters_ == 3


def test_identifier_columns_do_not_change_the_pmf():
    table = pd.DataFrame(make_counts(3)).add_prefix("gene").assign(unseen=0)
    with_identifiers = table.assign(
        sample_id=np.arange(150) + 10**6, name=[f"s{i}" for i in range(150)]
    )
    validator = fit_validator(with_identifiers, KLNMF())
    assert_array_equal(validator.pmf_, fit_validator(table).pmf_)
    assert list(validator.estimator_.feature_names_in_) == list(table)


def test_zero_weight_rows_are_excluded():
    X = np.vstack([make_counts(2), make_counts(4, seed=1)])
    weights = np.repeat([1, 0], 150)
    assert_array_equal(fit_validator(X, sample_weight=weights).pmf_, fit_validator(X[:150]).pmf_)


def test_missing_entries_are_not_treated_as_zeros():
    X = make_counts(3)
    incomplete = np.where(np.random.default_rng(1).random(X.shape) < 0.25, np.nan, X)
    assert fit_validator(incomplete).n_clusters_ == 3
    for table in (incomplete, sparse.csr_array(incomplete)):
        model = KLNMF(3, random_state=0).fit(table)
        reconstructed = model.inverse_transform(model.transform(table))
        is_missing = np.isnan(incomplete)
        assert abs(reconstructed - X)[is_missing].sum() < 0.17 * X[is_missing].sum()
        assert model.score(table) > 5 * model.score(np.nan_to_num(incomplete))


def test_holdout_preserves_sparsity():
    rng = np.random.default_rng(0)
    coordinates = rng.integers(100_000, size=(2, 5000))
    Y = sparse.csr_array((np.full(5000, 1 / 5000), coordinates), (100_000, 100_000))
    holdout = Holdout(Y, None, rng)
    assert 0.8 * Y.nnz < holdout.training_matrix.nnz < 0.95 * Y.nnz
    assert holdout.held_out_total + holdout.training_matrix.sum() == pytest.approx(1)


@pytest.mark.parametrize("X", [np.ones((30, 8)), np.arange(1.0, 9)[:, None], np.eye(2)])
def test_degenerate_matrices_have_rank_one(X):
    assert fit_validator(X).n_clusters_ == KLNMF("auto").fit(X).n_components_ == 1


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        (make_counts(2) - 1, {}, "Negative values"),
        (np.zeros((9, 4)), {}, "only zeros"),
        (make_counts(2), {"metric": "cosine"}, "cannot honor"),
        (make_counts(2), {"min_cluster_size": 5}, "min_cluster_size"),
    ],
)
def test_invalid_input_or_unsupported_parameter_raises(X, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit_validator(X, **parameters)


def test_top_features_returns_feature_names():
    counts = pd.DataFrame([[20, 8, 0], [40, 16, 0], [10, 0, 5]], columns=["the", "goal", "vote"])
    model = KLNMF(2, random_state=0).fit(counts)
    assert model.top_features(2).to_numpy().tolist() == [["the", "goal"], ["the", "vote"]]
    assert model.top_features(distinctive=True)[1].tolist() == ["goal", "vote"]
    assert model.top_features(1, feature_names=list("abc"))[1].tolist() == ["a", "a"]
    with pytest.raises(ValueError, match="3 names"):
        model.top_features(feature_names=["a"])


def test_rank_above_the_memory_limit_raises_before_fitting():
    X = sparse.random_array((3000, 2**17), density=4e-4, format="csr", random_state=0)
    with pytest.raises(ValueError, match="n_components=5000 is too large"):
        KLNMF(5000).fit(X)
    with pytest.raises(ValueError, match=r"Pass max_clusters=\d+ or less"):
        GammaClusterValidator(method="rank", max_clusters=300).fit(X)


def test_empty_columns_and_column_order_do_not_change_the_rank():
    rng = np.random.default_rng(0)
    counts = sparse.csr_array(rng.poisson(rng.gamma(1, 2, (60, 3)) @ rng.gamma(0.3, 2, (3, 40))))
    columns = 1000 * rng.permutation(40)
    padded = sparse.csr_array((counts.data, columns[counts.indices], counts.indptr), (60, 2**16))
    validator = GammaClusterValidator(method="rank", random_state=0)
    np.testing.assert_array_equal(validator.fit(counts).pmf_, validator.fit(padded).pmf_)
    components = KLNMF(3, random_state=0).fit(padded).components_
    np.testing.assert_allclose(components[:, columns].sum(axis=1), 1)


def test_intervals_cover_the_ranks_of_other_seeds_on_a_plateau():
    rng = np.random.default_rng(0)
    masses = 1 / np.arange(1, 41) ** 1.3
    means = rng.gamma(0.4, 60 * masses, (50, 40)) @ rng.gamma(0.3, 1, (40, 150))
    counts = rng.poisson(means * rng.gamma(5, 0.2, means.shape))
    validators = [
        GammaClusterValidator(method="rank", random_state=seed).fit(counts) for seed in range(4)
    ]
    ranks = [validator.n_clusters_ for validator in validators]
    lower_bounds, upper_bounds = zip(
        *(validator.predict_interval() for validator in validators), strict=True
    )
    assert max(lower_bounds) <= min(ranks) < max(ranks) <= min(upper_bounds)
