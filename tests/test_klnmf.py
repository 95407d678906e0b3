import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.special import kl_div
from sklearn import config_context
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from sklearn_gammaval._nmf import _solver, _updates
from sklearn_gammaval._nmf._estimator import KLNMF
from sklearn_gammaval._nmf._initialization import initialize_randomly
from sklearn_gammaval._nmf._kernels import compute_sparse_gain

parametrize_container = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    means = rng.dirichlet([0.2] * 4, 90) @ rng.dirichlet([0.3] * 30, 4)
    return rng.poisson(60 * means).astype(float)


@estimator_checks.parametrize_with_checks([KLNMF()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
    ],
)
def test_optional_estimator_checks(check):
    check("KLNMF", KLNMF())


def test_sparse_kernel_matches_its_formula():
    rng = np.random.default_rng(0)
    Y = np.tril(rng.random((11, 11)), -1)  # rows of every length from 0 to 10
    W = rng.random((11, 5))
    Ht = rng.random((11, 5))
    gain = np.ones((11, 5))
    csr = sparse.csr_array(Y)
    divergence = compute_sparse_gain(csr.indptr, csr.indices, csr.data, W, Ht, gain, 0.1, True)
    ratio = Y / (W @ Ht.T + 0.1)
    assert_allclose(gain, ratio @ Ht)
    assert divergence == pytest.approx(Y[Y > 0] @ np.log(ratio[Y > 0]))


@pytest.mark.parametrize("rank", [1, 4, 5])
@pytest.mark.parametrize(
    ("target_class", "container", "n_columns"),
    [
        (_updates.SparseTarget, sparse.csr_array, 9),
        (_updates.DenseTarget, np.asarray, 70),
        (_updates.NarrowTarget, np.asarray, 3),
    ],
)
def test_update_matches_its_formula(target_class, container, n_columns, rank):
    rng = np.random.default_rng(0)
    Y = rng.poisson(1, (700, n_columns)).astype(float)
    W, H = rng.random((700, rank)), rng.random((rank, n_columns))
    target = target_class(container(Y))
    assert target.compute_divergence(W, H.T) == pytest.approx(kl_div(Y, W @ H).sum())

    new_W, new_Ht = target.update_factors(W.copy(), H.T.copy())
    W = np.maximum(W * ((Y / (W @ H)) @ H.T) / H.sum(axis=1), _updates.FLOOR)
    H = H * (W.T @ (Y / (W @ H))) / W.sum(axis=0)[:, None]
    assert_allclose(new_W, W)
    assert_allclose(new_Ht.T, H)


@pytest.mark.filterwarnings("ignore:KLNMF did not converge")
@parametrize_container
@pytest.mark.parametrize("momentum", [0.8, 0.999])
def test_divergence_is_non_increasing(counts, container, momentum, monkeypatch):
    monkeypatch.setattr(_solver, "_INITIAL_MOMENTUM", momentum)
    nmf = KLNMF(4, init="random", tol=1e-7, random_state=0).fit(container(counts))
    assert (np.diff(nmf.divergence_history_) <= 0).all()
    reference = KLNMF(4, tol=1e-7, random_state=0).fit(counts)
    fitted = reference.inverse_transform(reference.transform(counts))
    assert nmf.divergence_ == pytest.approx(kl_div(counts, fitted).sum() / counts.sum(), rel=1e-2)


def test_factorize_retries_without_momentum_when_divergence_increases(counts, monkeypatch):
    def extrapolate_with_noise(current, previous, momentum):
        return current * np.random.default_rng(0).lognormal(0, 3 * momentum, current.shape)

    target = _updates.make_target(counts / counts.sum())
    initial_factors = initialize_randomly(target.Y, 4, np.random.default_rng(0))
    reference_solution = _solver.factorize(target, initial_factors, max_iter=500, tol=1e-5)
    monkeypatch.setattr(_solver, "_extrapolate_factor", extrapolate_with_noise)
    noisy_solution = _solver.factorize(target, initial_factors, max_iter=500, tol=1e-5)
    # Recompute the divergence, because the history is non-increasing by construction.
    assert target.compute_divergence(*noisy_solution.factors) == pytest.approx(
        noisy_solution.history[-1]
    )
    assert noisy_solution.history[-1] < 1.1 * reference_solution.history[-1]


@parametrize_container
def test_divergence_is_as_low_as_sklearn_nmf(counts, container):
    sklearn_nmf = NMF(4, solver="mu", beta_loss="kullback-leibler", random_state=0).fit(counts)
    klnmf = KLNMF(4, random_state=0).fit(container(counts))
    assert klnmf.divergence_ <= 1.01 * sklearn_nmf.reconstruction_err_**2 / 2 / counts.sum()


@parametrize_container
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(np.float64, 1e-200), (np.float64, 1e200), (np.float32, 1e-25), (np.float32, 1e30)],
)
def test_fit_is_invariant_to_scale_and_storage_format(counts, container, dtype, scale):
    reference = KLNMF(4, random_state=0).fit(counts)
    X = container((counts * scale).astype(dtype))
    nmf = KLNMF(4, random_state=0).fit(X)
    W = nmf.transform(X)
    assert W.dtype == nmf.components_.dtype == dtype
    assert_allclose(nmf.components_, reference.components_, atol=2e-3)
    assert_allclose(W / scale, reference.transform(counts), atol=0.5)


@parametrize_container
def test_empty_rows_and_columns_are_supported(counts, container):
    counts[3] = 0
    counts[:, 5] = 0
    X = container(counts)
    nmf = KLNMF(4, random_state=0).fit(X)
    assert not nmf.components_[:, 5].any()
    assert not nmf.transform(X)[3].any()
    assert_allclose(nmf.predict_membership(X)[3], nmf.masses_)
    assert 3 not in np.concatenate(nmf.rank_members(X))
    assert nmf.score(container(counts[[3]])) == 0
    assert -np.inf < nmf.score(container(counts + 1)) < nmf.score(X)


def test_factors_are_probabilities(counts):
    nmf = KLNMF(4, random_state=0).fit(counts)
    W = nmf.transform(counts)
    assert_allclose(nmf.components_.sum(axis=1), 1)
    assert_allclose(W.sum(axis=1), counts.sum(axis=1))
    assert_allclose(W.sum(axis=0) / counts.sum(), nmf.masses_, atol=5e-3)
    assert (np.diff(nmf.masses_) <= 0).all()
    assert_array_equal(KLNMF(4, random_state=0).fit_transform(counts), W)


@pytest.mark.parametrize("X", [np.ones((5, 3)), np.eye(2), [[1.0, 2.0]], [[1.0], [2.0], [0.0]]])
def test_rank_above_matrix_dimensions_fits_exactly(X):
    nmf = KLNMF(6, random_state=0)
    assert_allclose(nmf.inverse_transform(nmf.fit_transform(X)), X, atol=0.05)


def test_banded_blocks_are_recovered_despite_an_isolated_row():
    band = sum(np.eye(120, k=offset) for offset in range(-2, 3))
    X = linalg.block_diag(band, band[:80, :80], band[:100, :100], [[1.0]])
    labels = KLNMF(3, random_state=0).fit_predict(X)
    assert adjusted_rand_score(np.repeat([0, 1, 2], [120, 80, 100]), labels[:-1]) == 1


def test_restarts_keep_the_lowest_divergence(counts):
    fits = [KLNMF(7, init="random", n_init=n, random_state=0).fit(counts) for n in (1, 4, 20)]
    divergence_1, divergence_4, divergence_20 = (fit.divergence_ for fit in fits)
    assert divergence_1 >= divergence_4 >= divergence_20
    assert divergence_1 > divergence_20


@pytest.mark.filterwarnings("ignore:KLNMF did not converge")
@parametrize_container
@pytest.mark.parametrize("rank", [1, 4, 30])
def test_error_bounds_hold(counts, container, rank):
    nmf = KLNMF(rank, random_state=0).fit(container(counts))
    bounds = nmf.error_bounds(container(counts))
    error = counts - nmf.inverse_transform(nmf.transform(counts))
    assert bounds.nuclear_lower == pytest.approx(linalg.svdvals(counts)[rank:].sum())
    assert bounds.nuclear_lower <= linalg.norm(error, "nuc")
    assert np.abs(error).sum() <= bounds.l1_upper
    pinsker = np.sqrt(2 * counts.sum() * kl_div(counts, counts - error).sum())
    assert bounds.l1_upper == pytest.approx(pinsker, rel=1e-3)


def test_error_bounds_raise_above_the_size_limit():
    nmf = KLNMF(1, init="random").fit(X := sparse.eye_array(5001))
    with pytest.raises(ValueError, match="at most 5000"):
        nmf.error_bounds(X)


@parametrize_container
def test_score_is_negative_divergence_and_weights_equal_repeats(counts, container):
    nmf = KLNMF(4, random_state=0).fit(counts)
    divergence = kl_div(counts, nmf.inverse_transform(nmf.transform(counts))).sum()
    assert nmf.score(container(counts)) == pytest.approx(-divergence / counts.sum())
    weights = np.arange(len(counts)) % 3
    assert nmf.score(container(counts), sample_weight=weights) == pytest.approx(
        nmf.score(counts.repeat(weights, axis=0))
    )
    with pytest.raises(ValueError, match="sample_weight"):
        nmf.score(counts, sample_weight=-weights)


def test_pipeline_score_supports_metadata_routing(counts):
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(KLNMF(4, random_state=0)).fit(counts)
        assert pipeline.score(counts) == pipeline[-1].score(counts)


def test_pandas_output_does_not_affect_predict(counts):
    frame = pd.DataFrame(counts).add_prefix("word")
    nmf = KLNMF(random_state=0).set_output(transform="pandas").fit(frame)
    assert list(nmf.transform(frame)) == ["klnmf0", "klnmf1"]
    assert_array_equal(nmf.predict(frame), nmf.transform(frame).to_numpy().argmax(axis=1))


def test_duplicate_sparse_entries_are_summed_without_modifying_the_input():
    X = sparse.csr_array(([1.0, 2.0, 1.0, 4.0], [1, 1, 0, 2], [0, 3, 4]))
    assert KLNMF(1).fit(X).score(X) == pytest.approx(KLNMF(1).fit(X.toarray()).score(X.toarray()))
    assert X.data.tolist() == [1, 2, 1, 4]


def test_global_random_state_is_not_modified(counts):
    initial_state = np.random.get_state()  # noqa: NPY002
    KLNMF(3).fit(counts)
    np.testing.assert_equal(np.random.get_state(), initial_state)  # noqa: NPY002


def test_reaching_max_iter_warns(counts):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert KLNMF(4, max_iter=2).fit(counts).n_iter_ == 2


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_components": 0},
        {"n_components": 1.5},
        {"n_components": 10**9},
        {"n_init": 10**9},
        {"max_iter": 0},
        {"tol": np.nan},
        {"init": "svd"},
    ],
)
def test_invalid_parameter_error_names_the_parameter(counts, parameters):
    with pytest.raises((ValueError, TypeError), match=next(iter(parameters))):
        KLNMF(**parameters).fit(counts)


@pytest.mark.parametrize(("value", "message"), [(0.0, "zeros"), (1e308, "overflows")])
def test_zero_or_overflowing_total_raises(value, message):
    with pytest.raises(ValueError, match=message):
        KLNMF().fit(np.full((3, 3), value))


def test_defaults_converge_on_imbalanced_components():
    rng = np.random.default_rng(0)
    components = rng.dirichlet(np.full(96, 0.4), 8)
    exposures = rng.gamma(0.4, size=(200, 8)) * np.geomspace(3000, 150, 8)
    fitted_components = (
        KLNMF(8, random_state=0).fit(rng.poisson(exposures @ components)).components_
    )
    assert cosine_similarity(components, fitted_components).max(axis=1).min() > 0.95
