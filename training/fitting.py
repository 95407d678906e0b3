"""The loss, and the fitting of the judge's networks with JAX and Optax."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from joblib import Parallel, delayed

from sklearn_gammaval._methods._calibrated._judge import (
    LEVEL_KEYS,
    SHARPNESS,
    Arrays,
    Judge,
    Panel,
    affine,
    forward,
)
from sklearn_gammaval._result._config import MAX_CLUSTERS

from .batches import (
    TABLES_PER_BATCH,
    Batch,
    Stage,
    epoch,
    fit_scales,
    stack,
    stages_of,
    with_opinion,
)
from .examples import Example, fingerprint
from .tasks import SIMULATED, USUAL_CLASSES

Parameters = dict[str, Any]

_WIDTH = 32
_LEARNING_RATE, _WARM_UP = 4e-3, 0.05
_RAND_LOSS, _CHOICE_LOSS = 4.0, 0.5  # beside the log loss of k
_USUAL_K, _MOST_TILTED = 5, 40
_MANY_WEIGHT = 4  # few sources have many classes, and their k are spread thinly
_RAND_TEMPERATURE = 0.05  # partitions this close in adjusted Rand index are about equally good
_K_BANDWIDTH = 0.35  # in log k
_PRIOR_BANDWIDTH = 0.12  # in log k
_IMPOSSIBLE = -1e4


class Recipe(NamedTuple):
    """How to fit a panel. Its evidence is blurred with noise, lest it be memorised."""

    members: int
    epochs: int
    weight_decay: float
    least_noise: float  # in standard deviations of each input, on tables of few columns
    most_noise: float  # and on those of many, as most real sources are
    view_noise: float  # times as much on facts about a whole view, which betray the source
    none_weight: float  # of a simulated table with no clusters
    simulated_weight: float = 1.0
    tilt: float = 0.0  # real tasks weigh this power of k, as a flat P(k) tends to peak too low
    softness: float = 0.0  # the share of a real task's k that goes to the k around it
    reward: float = 0.0  # for the adjusted Rand index that the most probable k would earn
    first_seed: int = 0

    def weight(self, k: int, is_real: bool) -> float:
        if is_real:
            rarity = _MANY_WEIGHT if k > USUAL_CLASSES else 1
            return rarity * (min(k, _MOST_TILTED) / _USUAL_K) ** self.tilt
        return self.simulated_weight * (self.none_weight if k == 1 else 1)


FIRST = Recipe(
    members=6,
    epochs=8,
    weight_decay=0.25,
    least_noise=0.12,
    most_noise=0.2,
    view_noise=1.0,
    none_weight=2.5,
)
SECOND = Recipe(
    members=2,
    epochs=4,
    weight_decay=1.2,
    least_noise=0.2,
    most_noise=0.4,
    view_noise=4.0,
    none_weight=4.5,
    simulated_weight=0.2,
    tilt=0.5,
    softness=0.45,
    reward=6.0,
)


def fit_first(
    simulated: Sequence[Example], recipe: Recipe = FIRST, without: Collection[str] = ()
) -> Judge:
    """Return a judge that knows only simulated tables, and ignores the inputs named `without`."""
    scales = fit_scales(simulated, without)
    stages = [stage for example in simulated for stage in stages_of(example, scales)]
    (panel,) = fit_panels([stages], recipe)
    return Judge(scales, panel, {}, _prior(simulated, recipe), fingerprint(scales))


def fit_second(
    judge: Judge,
    examples: Sequence[Example],
    held_out: Sequence[Collection[str]] = ((),),
    recipe: Recipe = SECOND,
) -> list[Judge]:
    """Return the judge with a new second panel, for each set of families that it must not see."""
    stages = (stage for example in examples for stage in stages_of(example, judge.scales))
    heard = with_opinion(stages, judge.first)
    panels = fit_panels([[s for s in heard if s.family not in out] for out in held_out], recipe)
    seen = ([each for each in examples if each.family not in out] for out in held_out)
    return [
        replace(judge, second=panel, prior=_prior(some, recipe))
        for panel, some in zip(panels, seen, strict=True)
    ]


def fit_panels(lessons: Sequence[Sequence[Stage]], recipe: Recipe) -> list[Panel]:
    """Fit a panel of networks to each list of stages."""
    seeds = range(recipe.first_seed, recipe.first_seed + recipe.members)
    fits = (delayed(_fit_member)(stages, recipe, seed) for stages in lessons for seed in seeds)
    members = iter(Parallel(-1, prefer="threads")(fits))
    panels = ([next(members) for _ in seeds] for _ in lessons)
    return [jax.tree.map(lambda *layers: np.array(layers), *each) for each in panels]


def loss(parameters: Parameters, batch: Batch, key: jax.Array, recipe: Recipe) -> jax.Array:
    """Return the loss of a batch: of k, of each partition's index, and of the choice among them."""
    count, rand = forward(jnp, affine(parameters), _blurred(batch, key, recipe))
    in_range, targets = 1 - batch.k[:, -1], _softened(batch, count, recipe.softness)
    of_count = optax.softmax_cross_entropy(count + batch.offset, targets)

    tried = jnp.broadcast_to(batch.arrays.tried[..., None], rand.shape)
    errors = optax.sigmoid_binary_cross_entropy(rand, batch.rand.clip(0, 1))
    of_rand = (errors * tried).sum(axis=(1, 2, 3)) / tried.sum(axis=(1, 2, 3))

    # Which partition is best matters at the true k, and at those that the judge will answer.
    absent = (1 - tried) * _IMPOSSIBLE
    best = jax.nn.softmax(batch.rand / _RAND_TEMPERATURE + absent, axis=(1, 3))
    chosen = jax.nn.log_softmax(SHARPNESS * rand * tried + absent, axis=(1, 3))
    matters = (batch.k + jax.lax.stop_gradient(jax.nn.softmax(count)))[:, :-1] / 2
    of_choice = -((best * chosen).sum(axis=(1, 3)) * matters).sum(axis=1)

    earned = jax.lax.stop_gradient((jnp.exp(chosen) * batch.rand).sum(axis=(1, 3)))
    reward = (jax.nn.softmax(2 * count[:, :-1]) * earned).sum(axis=1) * in_range
    of_partitions = _RAND_LOSS * of_rand + _CHOICE_LOSS * of_choice - recipe.reward * reward
    return (of_count + (batch.true_k > 1) * of_partitions).sum() / TABLES_PER_BATCH


def _blurred(batch: Batch, key: jax.Array, recipe: Recipe) -> Arrays:
    deviation = recipe.least_noise + batch.blur * (recipe.most_noise - recipe.least_noise)
    blurred = []
    for level, own_key in enumerate(jax.random.split(key, len(LEVEL_KEYS))):
        values, factor = batch.arrays[level], 1 if level else recipe.view_noise
        noise = jax.random.uniform(own_key, values.shape, minval=-(3**0.5), maxval=3**0.5)
        blurred.append(values + factor * (deviation * noise.T).T)
    return Arrays(*blurred, *batch.arrays[len(LEVEL_KEYS) :])


def _softened(batch: Batch, count: jax.Array, softness: float) -> jax.Array:
    """Classes that people name match clusters only roughly, so a real k speaks for those near."""
    log_k = jnp.log(jnp.arange(1, count.shape[1] + 1))
    near = jnp.exp(-abs(log_k - (batch.k @ log_k)[:, None]) / _K_BANDWIDTH - log_k)
    near *= (count > _IMPOSSIBLE / 2) * (log_k > 0)
    share = (softness * batch.is_real * (batch.true_k > 1) * (1 - batch.k[:, -1]))[:, None]
    return (1 - share) * batch.k + share * near / (near.sum(axis=1, keepdims=True) + 1e-9)


def _optimiser(rate: Any, recipe: Recipe) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(2), optax.adamw(rate, b2=0.99, weight_decay=recipe.weight_decay)
    )


@jax.jit
def _step(
    parameters: Parameters, state: Any, batch: Batch, seed: int, rate: float, recipe: Recipe
) -> Any:
    slopes = jax.grad(loss)(parameters, batch, jax.random.key(seed, impl="rbg"), recipe)
    updates, state = _optimiser(rate, recipe).update(slopes, state, parameters)
    return optax.apply_updates(parameters, updates), state


def _fit_member(stages: Sequence[Stage], recipe: Recipe, seed: int) -> Parameters:
    rng = np.random.default_rng(seed)
    parameters = _initial(stack(stages[:1]).arrays, rng)
    state = _optimiser(0.0, recipe).init(parameters)
    weights = [s.chance * recipe.weight(s.batch.true_k, s.batch.is_real) for s in stages]
    batches = [batch for _ in range(recipe.epochs) for batch in epoch(stages, weights, rng)]
    rates = np.interp(np.linspace(0, 1, len(batches)), [0, _WARM_UP, 1], [0, _LEARNING_RATE, 0])
    for batch, rate in zip(batches, rates, strict=True):
        parameters, state = _step(
            parameters, state, stack(batch), rng.integers(2**31), rate, recipe
        )
    # Rounded as they will be stored.
    return {name: np.float32(np.float16(values)) for name, values in parameters.items()}


def _initial(arrays: Arrays, rng: np.random.Generator) -> Parameters:
    """Run the forward pass once, and make each layer as it is asked for."""
    parameters: Parameters = {}

    def make(name: str, inputs: np.ndarray, size: float) -> np.ndarray:
        n_in = inputs.shape[-1]
        weights = rng.normal(size=(n_in + 1, int(size * _WIDTH) or 1)) / np.sqrt(2 * n_in)
        weights[-1] = 0
        parameters[name] = weights.astype(np.float32)
        return affine(parameters)(name, inputs, size)

    forward(np, make, arrays)
    return parameters


def _prior(examples: Sequence[Example], recipe: Recipe) -> np.ndarray:
    """Return how much weight each k had, smoothed in proportion to k."""
    drawn, which = np.unique([each.k for each in examples], return_inverse=True)
    shares = np.bincount(which, [recipe.weight(e.k, e.family != SIMULATED) for e in examples])
    distance = np.log(np.arange(1, MAX_CLUSTERS + 1)[:, None] / drawn) / _PRIOR_BANDWIDTH
    kernel = (1 + distance**2 / 3) ** -3  # heavy tails, so that no k is impossible
    return kernel / kernel.sum(axis=0) @ shares / shares.sum()
