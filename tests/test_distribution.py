from itertools import pairwise

import numpy as np
import pytest
from fixed_method import BIMODAL_PMF, FixedMethod, fit_fixed
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_gammaval import gamma_poisson_update
from sklearn_gammaval._result._posterior import (
    blend_gamma,
    compute_credible_interval,
    fit_gamma,
    get_prior_max_k,
)

LEVELS = (0.01, 0.3, 0.5, 0.8, 0.9, 0.95, 0.999, 1.0)


def make_random_pmf(seed):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.full(rng.integers(1, 60), rng.choice([0.02, 0.3, 3])))


@pytest.mark.parametrize("seed", range(25))
def test_intervals_are_nested_contain_mode_and_reach_level(seed):
    pmf = make_random_pmf(seed)
    k = np.arange(1, len(pmf) + 1)
    intervals = [compute_credible_interval(k, pmf, level) for level in LEVELS]
    for level, (low, high) in zip(LEVELS, intervals, strict=True):
        assert low <= pmf.argmax() + 1 <= high
        assert pmf[low - 1 : high].sum() >= level - 1e-9
    for inner, outer in pairwise(intervals):
        assert outer[0] <= inner[0] <= inner[1] <= outer[1]


def test_interval_extends_to_second_mode_before_tail():
    pmf = np.array([0.3, 0, 0, 0.62, *[0.01] * 8])
    assert compute_credible_interval(np.arange(1, 13), pmf, 0.9) == (1, 4)


@pytest.mark.parametrize("seed", range(25))
def test_blend_gamma_returns_distribution_with_same_mode(seed):
    pmf = make_random_pmf(seed)
    for gamma_weight in (0, 0.1, 1):
        blended = blend_gamma(pmf, gamma_weight)
        assert (blended >= 0).all()
        assert blended.sum() == pytest.approx(1)
        assert blended.argmax() == pmf.argmax()


@pytest.mark.parametrize(("mode", "rate"), [(1, 0.5), (3, 2 / 3), (15, 4.0)])
def test_fit_gamma_recovers_shape_and_rate(mode, rate):
    k = np.arange(1, 31)
    density = stats.gamma.pdf(k, 1 + rate * mode, scale=1 / rate)
    assert_allclose(fit_gamma(k, density / density.sum()), (1 + rate * mode, rate), rtol=1e-4)
    assert_allclose(blend_gamma(density, 1), density / density.sum(), rtol=1e-3)


def test_gamma_of_point_mass_is_narrow_and_finite():
    gamma = fit_fixed(method=FixedMethod((0, 0, 0, 0, 1, 0, 0))).gamma_
    assert gamma.pdf(5) == pytest.approx(1, abs=0.01)
    assert gamma.pdf(5) > max(gamma.pdf([4.99, 5.01]))


def test_credible_set_excludes_k_between_modes():
    validator = fit_fixed()
    assert_array_equal(validator.credible_set(0.8), [3, 9])
    assert validator.predict_interval(confidence_level=0.8) == (3, 9)
    assert [validator.is_credible(k, 0.8) for k in (3, 6, 9, 99)] == [True, False, True, False]


def test_acceptance_region_matches_first_example_of_paper():
    density = stats.gamma.pdf(np.arange(1, 61), 3, scale=1 / 0.67)
    assert_array_equal(fit_fixed(method=FixedMethod(tuple(density))).acceptance_region(0.9), [3, 4])


def test_credibility_ignores_duplicates_and_is_zero_outside_range():
    validator = fit_fixed()
    assert validator.credibility(9) == pytest.approx(0.35)
    assert validator.credibility(iter([3, 9, 9, 400])) == pytest.approx(0.85)
    assert validator.credibility(0) == validator.credibility([]) == 0
    with pytest.raises(TypeError, match="k must be an integer"):
        validator.credibility(2.5)


def test_user_prior_replaces_built_in_prior():
    method = FixedMethod((0.5, 0.4, 0.1, 0), built_in_prior=(0.7, 0.2, 0.05, 0.05))
    expected = np.array([0, 3 * 0.4 / 0.2, 0.1 / 0.05, 0])
    assert_allclose(fit_fixed(method=method, prior={2: 3, 3: 1}).pmf_, expected / expected.sum())


@pytest.mark.parametrize("prior", [stats.poisson(10), stats.gamma(10)])
def test_scipy_prior_shifts_mode_and_gamma(prior):
    validator = fit_fixed(prior=prior)
    weights = getattr(prior, "pmf", None) or prior.pdf
    expected = BIMODAL_PMF * weights(np.arange(1, 13))
    assert_allclose(validator.pmf_, expected / expected.sum())
    assert validator.n_clusters_ == validator.results_["gamma"].idxmax() == 9


def test_prior_selects_k_with_zero_estimated_probability():
    assert fit_fixed(method=FixedMethod((1, 0, 0)), prior={2: 1}).n_clusters_ == 2


def test_get_prior_max_k_returns_support_end_clipped_to_limit():
    assert get_prior_max_k({4: 1, 40: 0.1, 90: 0}) == 40
    assert get_prior_max_k(stats.randint(2, 31)) == 30
    assert get_prior_max_k(stats.poisson(20)) == stats.poisson(20).ppf(0.999)
    assert get_prior_max_k(stats.halfcauchy()) == get_prior_max_k(stats.zipf(1.3)) == 300


@pytest.mark.parametrize(
    "prior",
    [
        [0.5, 0.5],
        {},
        {0: 1},
        {301: 1},
        {2.5: 1},
        {2: -1},
        {2: np.nan},
        {50: 1},
        stats.poisson(-1),
        stats.poisson,
    ],
)
def test_invalid_prior_raises_error_naming_prior(prior):
    with pytest.raises((TypeError, ValueError), match="prior"):
        fit_fixed(prior=prior)


def test_gamma_poisson_update_matches_bayes_rule():
    prior, counts = stats.gamma(3, scale=1.5), [4, 6, 5]
    mean = np.linspace(0.01, 30, 3000)
    product = prior.pdf(mean) * stats.poisson.pmf(counts, mean[:, None]).prod(axis=1)
    posterior = gamma_poisson_update(prior, counts)
    assert_allclose(posterior.pdf(mean), product / np.trapezoid(product, mean), rtol=1e-6)


def test_gamma_poisson_update_rejects_invalid_input():
    for counts in ([-1], [2.5], [np.inf], [[1, 2]]):
        with pytest.raises(ValueError, match="counts"):
            gamma_poisson_update(stats.gamma(3), counts)
    for density in (stats.norm(), stats.gamma(3, loc=1), stats.gamma, 3):
        with pytest.raises(TypeError, match="gamma must be"):
            gamma_poisson_update(density, [3])
