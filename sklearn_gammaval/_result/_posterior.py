"""A distribution over the number of clusters: its gamma density, its prior and its intervals."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, stats

from ._config import MAX_CLUSTERS, InferenceConfig

_MIN_VARIANCE = 1 / (2 * np.pi)  # a narrower density would peak above 1, unlike any pmf
_MIN_RATE = 1e-3  # the density is then nearly uniform over any range of k
MIN_PROBABILITY = 1e-100  # replaces zero in logarithms and ratios
ROUNDING_TOLERANCE = 1e-12
_LOG_RATE_TOLERANCE = 1e-6
# If the row count limits k to less than this, the mode is always near the end of the range.
_MIN_K_FOR_LIMIT_WARNING = 8
_PRIOR_QUANTILE = 0.999  # at which the support of an unbounded prior is truncated

# The mixing weight of the gamma density. It keeps probability on the k next to the mode, in case
# a table is outside the training distribution.
GAMMA_WEIGHT = 0.02
_BOUNDARY_MASS_THRESHOLD = 0.1  # a smaller probability can lie outside a 90% interval
_MIN_BOUNDARY_PEAK_FRACTION = 0.2  # of the probability of the mode


class CountedUnit(Enum):
    """What k counts. The value is the plural noun that messages use."""

    CLUSTERS = "clusters"
    COMPONENTS = "components"


def has_boundary_mass(probabilities: np.ndarray) -> bool:
    """Return whether the last of `probabilities` is high enough to suggest a truncated range.

    `probabilities`, of shape (n_k_values,), belong to consecutive k and need not be normalized. The
    threshold is 10% of their sum, clipped to between 20% and 100% of their maximum.
    """
    peak = probabilities.max()
    return bool(
        probabilities[-1]
        >= np.clip(
            _BOUNDARY_MASS_THRESHOLD * probabilities.sum(), _MIN_BOUNDARY_PEAK_FRACTION * peak, peak
        )
    )


@dataclass(frozen=True)
class KEstimate:
    """A method's probabilities of k = 1, 2, ..., before the user's prior and range."""

    probabilities: np.ndarray
    built_in_prior: np.ndarray  # the prior on k that `probabilities` already includes
    gamma_weight: float = 0.0  # of the fitted gamma density, in a mixture with `probabilities`
    gamma: tuple[float, float] | None = None  # shape and rate, if the method specifies them
    max_possible_k: int | None = None  # the largest k that the table allows, if there is a limit
    unit: CountedUnit = CountedUnit.CLUSTERS


@dataclass(frozen=True)
class Posterior:
    """Probabilities of consecutive numbers of clusters."""

    k_values: np.ndarray
    pmf: np.ndarray
    fixed_gamma: tuple[float, float] | None = None
    warnings: tuple[str, ...] = ()  # messages that the true k may be outside the range
    unit: CountedUnit = CountedUnit.CLUSTERS
    without_user_prior: "Posterior | None" = None  # None if no prior or range applies

    @property
    def unrestricted_posterior(self) -> "Posterior":
        """The distribution without the user's prior and range."""
        return self.without_user_prior or self

    @property
    def mode(self) -> int:
        """The most probable k."""
        return int(self.k_values[self.pmf.argmax()])

    def make_gamma(self) -> Any:
        """Return a frozen scipy gamma with the (shape, rate) `fixed_gamma`, or fitted to `pmf`."""
        shape, rate = self.fixed_gamma or fit_gamma(self.k_values, self.pmf)
        return stats.gamma(shape, scale=1 / rate)

    def compute_probability(self, k: int | Iterable[int]) -> float:
        """Return the probability of one k, or the total probability of several.

        A k outside `k_values` has probability zero. Raises TypeError for a non-integer.
        """
        requested_k_values = list(k) if isinstance(k, Iterable) else [k]
        for value in requested_k_values:
            if not isinstance(value, Integral):
                raise TypeError(f"k must be an integer or an iterable of integers, not {value!r}.")
        return min(float(self.pmf[np.isin(self.k_values, requested_k_values)].sum()), 1.0)

    def compute_interval(self, level: float) -> tuple[int, int]:
        """Return inclusive bounds on k that contain the mode and have probability >= `level`."""
        return compute_credible_interval(self.k_values, self.pmf, level)

    def rank_k_values(self) -> np.ndarray:
        """Return `k_values` in descending order of probability."""
        return self.k_values[np.argsort(-self.pmf, kind="stable")]

    def compute_credible_set(self, level: float) -> np.ndarray:
        """Return the smallest set of k with probability at least `level`, in ascending order."""
        cumulative = np.cumsum(np.sort(self.pmf)[::-1])
        return np.sort(
            self.rank_k_values()[: np.searchsorted(cumulative, level - ROUNDING_TOLERANCE) + 1]
        )

    def find_near_peak(self, peak_fraction: float) -> np.ndarray:
        """Return the k whose probability is at least `peak_fraction` times the largest."""
        return self.k_values[self.pmf >= peak_fraction * self.pmf.max()]


def make_posterior(estimate: KEstimate, config: InferenceConfig) -> Posterior:
    """Return the distribution of k from a method's `estimate`, under the user's range and prior.

    The probabilities are mixed with their fitted gamma by `blend_gamma`, and a user's prior
    replaces `estimate.built_in_prior`. The probability above `config.max_clusters` is added to that
    k, and the probability below `config.min_clusters` is discarded. Raises ValueError if `estimate`
    ends below `config.min_clusters`, or if the prior has no weight in the range.
    """
    unrestricted_pmf = blend_gamma(estimate.probabilities, estimate.gamma_weight)
    min_k = config.min_clusters
    max_k = min(config.max_clusters or len(unrestricted_pmf), len(unrestricted_pmf))
    if min_k > max_k:
        raise ValueError(f"min_clusters={min_k}, but the rows of X allow at most {max_k}.")
    head, tail = np.split(estimate.probabilities, [max_k - 1])
    blended = blend_gamma(np.append(head, tail.sum()), estimate.gamma_weight)
    weights = np.maximum(blended, MIN_PROBABILITY)
    if config.prior is not None:
        weights *= (
            _compute_prior_weights(config.prior, min_k, max_k) / estimate.built_in_prior[:max_k]
        )
    k_values = np.arange(min_k, max_k + 1)
    unrestricted_posterior = None
    if config.prior is not None or len(k_values) < len(unrestricted_pmf):
        unrestricted_posterior = Posterior(
            np.arange(1, len(unrestricted_pmf) + 1), unrestricted_pmf, unit=estimate.unit
        )
    return Posterior(
        k_values,
        pmf=weights[min_k - 1 :] / weights[min_k - 1 :].sum(),
        fixed_gamma=estimate.gamma if config.prior is None else None,
        warnings=tuple(_generate_range_warnings(weights, estimate, config)),
        unit=estimate.unit,
        without_user_prior=unrestricted_posterior,
    )


def _generate_range_warnings(
    weights: np.ndarray, estimate: KEstimate, config: InferenceConfig
) -> Iterator[str]:
    """Yield a warning for each end of the range that truncates the distribution.

    `weights`, of shape (max_k,), are the unnormalized probabilities of k = 1, ..., max_k. The lower
    end warns if more than half of their sum is below `min_clusters`. The upper end warns if
    `has_boundary_mass` holds and `_get_range_advice` has advice, unless the prior ends within the
    range. A range of a single k yields no warning.
    """
    below_range, in_range = np.split(weights, [config.min_clusters - 1])
    max_k = len(weights)
    if len(in_range) == 1:
        return
    if below_range.sum() > in_range.sum():
        yield (
            f"Probability piles up at k={config.min_clusters}, the start of the range, so there "
            f"may be fewer {estimate.unit.value}. Without min_clusters the answer is "
            f"{weights.argmax() + 1}."
        )
    prior_ends_in_range = config.prior is not None and get_prior_max_k(config.prior) <= max_k
    advice = _get_range_advice(max_k, config.max_clusters or max_k, estimate.max_possible_k)
    if advice and has_boundary_mass(in_range) and not prior_ends_in_range:
        yield (
            f"Probability piles up at k={max_k}, the end of the range, so there may be more "
            f"{estimate.unit.value}. {advice}"
        )


def _get_range_advice(max_k: int, requested_max_k: int, max_possible_k: int | None) -> str | None:
    """Return a sentence on how to search beyond `max_k`, or on why that is impossible.

    Returns None, for no warning, if the table limits `max_k` to less than
    `_MIN_K_FOR_LIMIT_WARNING`. `requested_max_k` is `max_clusters`, or `max_k` for an automatic
    range. `max_possible_k` is the largest k that the table allows, or None without a limit.
    """
    if max_k >= MAX_CLUSTERS:
        return "That is the limit of max_clusters; try splitting the table."
    if max_k == requested_max_k and (max_possible_k is None or max_k < max_possible_k):
        suggested_max_k = min(2 * max_k, max_possible_k or MAX_CLUSTERS, MAX_CLUSTERS)
        return f"Widen the range, with max_clusters={suggested_max_k} for example."
    return "The rows allow no more." if max_k >= _MIN_K_FOR_LIMIT_WARNING else None


def fit_gamma(k_values: np.ndarray, pmf: np.ndarray) -> tuple[float, float]:
    """Return the shape and rate of the maximum-likelihood gamma that has the mode of `pmf`.

    Both inputs have shape (n_k_values,). With the mode fixed, the log density is the rate times a
    sufficient statistic. So the likelihood, on the integers of the range, is maximal when that
    statistic has the same mean under the gamma and under `pmf`. The rate is clipped to the range
    from `_MIN_RATE` to mode / `_MIN_VARIANCE`.
    """
    mode = float(k_values[pmf.argmax()])
    statistic = _compute_log_density_per_rate(k_values, mode)
    target_mean = pmf @ statistic

    def compute_residual(log_rate: float) -> float:
        density = np.exp(np.exp(log_rate) * statistic)
        return density @ statistic / density.sum() - target_mean

    min_log_rate, max_log_rate = np.log([_MIN_RATE, mode / _MIN_VARIANCE])
    if compute_residual(max_log_rate) <= 0:
        rate = np.exp(max_log_rate)
    elif compute_residual(min_log_rate) >= 0:
        rate = np.exp(min_log_rate)
    else:
        rate = np.exp(
            optimize.brentq(compute_residual, min_log_rate, max_log_rate, xtol=_LOG_RATE_TOLERANCE)
        )
    return float(1 + rate * mode), float(rate)


def _compute_log_density_per_rate(k_values: np.ndarray, mode: float) -> np.ndarray:
    """Return log(density(k) / density(mode)) / rate for a gamma, of shape (n_k_values,)."""
    return mode * np.log(k_values / mode) - (k_values - mode)


def blend_gamma(probabilities: np.ndarray, gamma_weight: float) -> np.ndarray:
    """Return (1 - `gamma_weight`) * pmf + `gamma_weight` * the gamma density fitted to that pmf.

    The pmf is `probabilities`, and both terms are first normalized over k = 1, ..., max_k. The
    input and the output have shape (max_k,) and the same mode. The output sums to one.
    """
    pmf = np.asarray(probabilities, dtype=float)
    pmf = pmf / pmf.sum()
    if not gamma_weight:
        return pmf
    k_values = np.arange(1, len(pmf) + 1)
    _, rate = fit_gamma(k_values, pmf)
    density = np.exp(rate * _compute_log_density_per_rate(k_values, float(pmf.argmax() + 1)))
    return (1 - gamma_weight) * pmf + gamma_weight * density / density.sum()


def compute_credible_interval(
    k_values: np.ndarray, pmf: np.ndarray, level: float
) -> tuple[int, int]:
    """Return the inclusive bounds of an interval of k with probability `level` or more.

    It is the first such interval of `_generate_nested_intervals`, so it contains the mode.
    `k_values` and `pmf` have shape (n_k_values,).
    """
    for low, high in _generate_nested_intervals(pmf):
        if pmf[low : high + 1].sum() >= level - ROUNDING_TOLERANCE:
            break
    return int(k_values[low]), int(k_values[high])


def _generate_nested_intervals(pmf: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the inclusive index bounds of nested intervals, from the mode to the whole of `pmf`.

    The sequence does not depend on the level, so intervals at different levels nest. Each step
    extends the side on which some extension has the highest mean probability. Comparing only the
    adjacent k would add a long, low tail before it crossed a short minimum to a second mode.
    """
    low = high = int(pmf.argmax())
    yield low, high
    for _ in range(len(pmf) - 1):
        if _compute_max_prefix_mean(pmf[:low][::-1]) >= _compute_max_prefix_mean(pmf[high + 1 :]):
            low -= 1
        else:
            high += 1
        yield low, high


def _compute_max_prefix_mean(probabilities: np.ndarray) -> float:
    """Return the largest mean of a prefix of the 1D `probabilities`, or -inf if it is empty."""
    return (np.cumsum(probabilities) / np.arange(1, len(probabilities) + 1)).max(initial=-np.inf)


def check_level(level: Any, name: str = "confidence_level") -> float:
    """Return `level` as a float, or raise an error that mentions `name` unless it is in (0, 1]."""
    if not isinstance(level, Real):
        raise TypeError(f"{name} must be a number, not {level!r}.")
    if not 0 < float(level) <= 1:
        raise ValueError(f"{name} must be above 0 and at most 1, not {level}.")
    return float(level)


def get_prior_max_k(prior: Any) -> int:
    """Validate a user's prior, and return the largest k to which it gives weight.

    A distribution whose support exceeds `MAX_CLUSTERS` is truncated at its 0.999 quantile, and at
    `MAX_CLUSTERS` at most. Raises TypeError unless `prior` is a mapping or a frozen scipy
    distribution, and ValueError for invalid keys, weights or parameters.
    """
    if hasattr(prior, "ppf") and not getattr(prior, "numargs", 0):  # all shape parameters are set
        support_end = prior.support()[1]
        if np.isnan(support_end):
            raise ValueError("prior is a scipy distribution with invalid parameters.")
        if support_end > MAX_CLUSTERS:  # `ppf` can exhaust memory on a heavy tail
            support_end = 1 + np.count_nonzero(
                prior.cdf(np.arange(1, MAX_CLUSTERS)) < _PRIOR_QUANTILE
            )
        return int(np.clip(np.ceil(support_end), 1, MAX_CLUSTERS))
    if not hasattr(prior, "items"):
        raise TypeError(
            "prior must be a mapping from k to weight, or a frozen scipy.stats distribution, "
            f"not {prior!r}."
        )
    for k, weight in prior.items():
        if not (isinstance(k, Integral) and 1 <= int(k) <= MAX_CLUSTERS):
            raise ValueError(f"prior's keys must be integers from 1 to {MAX_CLUSTERS}, not {k!r}.")
        if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
            raise ValueError(f"prior's weights must be finite and non-negative, not {weight!r}.")
    max_k = max((k for k, weight in prior.items() if weight > 0), default=None)
    if max_k is None:
        raise ValueError("prior gives no weight to any k.")
    return int(max_k)


def tabulate_prior(prior: Any, max_k: int = MAX_CLUSTERS) -> np.ndarray:
    """Validate a user's prior, and return its weight for k = 1, ..., `max_k`.

    The weights have shape (max_k,), and are not normalized. They are a distribution's pmf or pdf,
    or a mapping's values with 0 for a missing k.
    """
    get_prior_max_k(prior)
    k_values = np.arange(1, max_k + 1)
    if hasattr(prior, "ppf"):
        return prior.pmf(k_values) if hasattr(prior, "pmf") else prior.pdf(k_values)
    return np.array([prior.get(k, 0) for k in k_values.tolist()], dtype=float)


def _compute_prior_weights(prior: Any, min_clusters: int, max_k: int) -> np.ndarray:
    """Return the prior's weights for k = 1, ..., `max_k`, with a maximum of 1 within the range.

    The range is `min_clusters` to `max_k`. Raises ValueError unless the largest weight in it is
    finite and positive.
    """
    weights = tabulate_prior(prior, max_k)
    max_weight = weights[min_clusters - 1 :].max()
    if not 0 < max_weight < np.inf:
        raise ValueError(
            f"prior must give a finite, positive weight to some k from {min_clusters} to "
            f"{max_k}, the range that the parameters and the rows allow."
        )
    return weights / max_weight


def gamma_poisson_update(gamma: Any, counts: ArrayLike) -> Any:
    """Update a gamma density with independently reported numbers of clusters.

    `counts` are modeled as Poisson draws, and the gamma as the density of their mean, as in
    section 3.5 of [1]_. The result describes that mean, not the next count.

    Parameters
    ----------
    gamma : frozen ``scipy.stats.gamma``
        The prior density, such as a validator's ``gamma_``.
    counts : int or array-like of int
        The observed numbers of clusters. They must be independent, which estimates from the same
        table are not.

    Returns
    -------
    frozen ``scipy.stats.gamma``
        The posterior: the shape increases by ``sum(counts)``, and the rate by ``len(counts)``.

    References
    ----------
    .. [1] Figuera, Cuzzocrea and García Bringas, "Clustering Validation Inference",
       Mathematics 12(15):2349, 2024. https://doi.org/10.3390/math12152349

    Examples
    --------
    >>> from scipy import stats
    >>> from sklearn_gammaval import gamma_poisson_update
    >>> float(gamma_poisson_update(stats.gamma(3, scale=1), [4, 5, 4]).mean())
    4.0
    """
    if not isinstance(getattr(gamma, "dist", None), type(stats.gamma)) or gamma.support()[0] != 0:
        raise TypeError("gamma must be a frozen scipy.stats.gamma with loc=0.")
    observations = np.atleast_1d(np.asarray(counts, dtype=float))
    is_valid = (
        np.isfinite(observations) & (observations >= 0) & (observations == np.floor(observations))
    )
    if observations.ndim != 1 or not is_valid.all():
        raise ValueError(f"counts must be a list of non-negative integers, not {counts!r}.")
    rate = gamma.mean() / gamma.var()
    return stats.gamma(
        gamma.mean() * rate + observations.sum(), scale=1 / (rate + len(observations))
    )
