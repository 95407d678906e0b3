"""The judge: a small network that reads the whole grid, and the file that holds its weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from ._candidates import FAMILIES
from ._evidence import Inputs

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.npz")
# The keys of the weights file. They are a stored format, so none is derived from an identifier.
LEVEL_KEYS = ("of_view", "of_count", "of_partition")
_SCALE_KEYS = ("names", "low", "high", "mean", "deviation")
_PANEL_KEYS = ("first", "second")
SHARPNESS = 4.0  # turns the log odds of the expected Rand index into a choice among partitions
_ABSENT = -1e4
_LEAST_PROBABILITY = 1e-6

Layer = Callable[[str, Any, float], Any]
Panel = dict[str, np.ndarray]  # the weights of each layer, with the networks along a first axis


class Arrays(NamedTuple):
    """The `Inputs` of several tables, standardised, with the names along a last axis."""

    of_view: Any
    of_count: Any
    of_partition: Any
    tried: Any
    agreement: Any
    first_count: Any  # the first opinion: log probabilities and logits, as `forward` returns them
    first_rand: Any


def forward(xp: Any, layer: Layer, x: Arrays) -> tuple[Any, Any]:
    """Return the logits of k, with one more for "beyond", and of each partition's Rand index.

    Fitting and training both run this, on NumPy and on JAX as `xp`. ``layer(name, inputs, size)``
    is an affine map to `size` times the network's width, or to one number for a size of zero.
    Axes are the table, the view, k, the family and the features, as far as each goes.
    """

    def relu(values: Any) -> Any:
        return xp.maximum(values, 0)

    def join(*parts: Any) -> Any:
        return xp.concatenate(parts, axis=-1)

    def with_neighbours(by_k: Any) -> Any:
        edge = xp.zeros_like(by_k[..., :1, :])
        before, after = [edge, by_k[..., :-1, :]], [by_k[..., 1:, :], edge]
        return join(xp.concatenate(before, axis=-2), by_k, xp.concatenate(after, axis=-2))

    n_tables, n_views, top, n_families, _ = x.of_partition.shape
    tried = x.tried[..., None]
    in_range, first_rand = tried[:, 0], x.first_rand * tried

    # Each partition on its own; then how well it agrees with those that look best at its k.
    chance = xp.exp(x.first_count[:, :-1])
    opinion = xp.stack(
        [x.first_count[:, :-1] / 4, 2 * chance, 2 * xp.cumsum(chance, axis=1)], axis=-1
    )
    setting = layer("count", x.of_count, 1) + layer("view", x.of_view, 1)[:, :, None]
    own = (
        layer("partition", join(x.of_partition, first_rand[..., None]), 1) + setting[:, :, :, None]
    )
    promise = layer("promise", relu(own), 0)[..., 0] + (1 - tried) * _ABSENT
    odds = xp.exp(promise - promise.max(axis=(1, 3), keepdims=True))
    odds = odds / odds.sum(axis=(1, 3), keepdims=True)
    votes = odds.transpose(0, 2, 1, 3).reshape(n_tables, top, -1, 1)
    support = (
        (x.agreement @ votes).reshape(n_tables, top, n_views, n_families).transpose(0, 2, 1, 3)
    )
    own = relu(own + layer("support", xp.stack([4 * support - 2, odds], axis=-1), 1))

    # Each view's case for each k; a clean partition before a weak one marks the answer.
    families = layer("families", x.of_partition.reshape(n_tables, n_views, top, -1), 2)
    families = (
        families
        + layer("count_again", x.of_count, 2)
        + layer("view_again", x.of_view, 2)[:, :, None]
    )
    case = join(own.max(axis=3), relu(families)) * tried
    case = relu(layer("case", with_neighbours(case), 2)) * tried

    # All the views together, beside what lies at other k.
    favoured = (own * odds[..., None]).sum(axis=(1, 3))
    weighted = (case * odds.sum(axis=3)[..., None]).sum(axis=1)
    pooled = relu(layer("pool", join(case.max(axis=1), weighted, favoured, opinion), 2)) * in_range
    remaining = xp.maximum(xp.cumsum(in_range[:, ::-1], axis=1), 1)
    onward = (xp.cumsum(pooled[:, ::-1], axis=1) / remaining)[:, ::-1]
    best = pooled.max(axis=1, keepdims=True)
    verdict = layer("verdict", join(with_neighbours(pooled), onward), 2) + layer("best", best, 2)
    count = layer("logit", relu(verdict), 0) + (1 - in_range) * _ABSENT
    last = (pooled * (remaining[:, ::-1] == 1)).sum(axis=1, keepdims=True)
    beyond = layer("beyond_logit", relu(layer("beyond", join(best, onward[:, :1], last), 1)), 0)

    back = layer("back", case, 1) + layer("back_pooled", pooled, 1)[:, None]
    rand = layer("rand_logit", relu(layer("rand", own, 1) + back[:, :, :, None]), 0)
    trust = 1 / (1 + xp.exp(-4 * layer("trust", join(best, onward[:, :1]), 0)[..., 0]))
    count = xp.concatenate([count, beyond], axis=1)[..., 0] + trust * x.first_count
    return count, rand[..., 0] + promise + trust[..., None, None] * first_rand


def consult(panel: Panel, x: Arrays) -> Arrays:
    """Return `x` with the mean opinion of a panel's networks in place of the first."""
    n_members = len(panel["logit"])
    copies = Arrays(*(np.concatenate([each] * n_members) for each in x))
    counts, rands = (
        each.reshape(n_members, -1, *each.shape[1:]) for each in forward(np, affine(panel), copies)
    )
    probabilities = softmax(counts, axis=-1).mean(axis=0)
    return x._replace(
        first_count=np.log(probabilities + _LEAST_PROBABILITY), first_rand=rands.mean(axis=0)
    )


def without_opinion(
    levels: Sequence[np.ndarray], tried: np.ndarray, agreement: np.ndarray
) -> Arrays:
    """Return one table's standardised inputs, with a first opinion that says nothing."""
    of_view, of_count, of_partition = levels
    count = np.zeros(tried.shape[1] + 1, of_partition.dtype)
    rand = np.zeros(of_partition.shape[:-1], of_partition.dtype)
    return Arrays(of_view, of_count, of_partition, tried, agreement, count, rand)


def affine(parameters: Mapping[str, Any]) -> Layer:
    """Return the `layer` of a network, whose weights end with a row of biases.

    Given a `Panel`, each network takes an equal share of the tables, in order.
    """

    def layer(name: str, inputs: Any, size: float) -> Any:
        weights = parameters[name]
        rows = inputs.reshape(*weights.shape[:-2], -1, inputs.shape[-1])
        outputs = rows @ weights[..., :-1, :] + weights[..., -1:, :]
        return outputs.reshape(*inputs.shape[:-1], -1)

    return layer


class Scale(NamedTuple):
    """The named inputs of one level, with the range and the spread that training saw."""

    names: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    def standardise(self, named: Mapping[str, np.ndarray]) -> np.ndarray:
        values = np.stack([named[name] for name in self.names], axis=-1, dtype=np.float32)
        return (np.clip(values, self.low, self.high) - self.mean) / self.deviation


def standardised(inputs: Inputs, scales: Sequence[Scale]) -> list[np.ndarray]:
    """Return an array for each of `LEVEL_KEYS`, with the inputs that its scale names."""
    pairs = zip(scales, inputs.get_levels(), strict=True)
    return [scale.standardise(features) for scale, features in pairs]


class Verdict(NamedTuple):
    """The judge's answer for one table."""

    inputs: Inputs
    probabilities: np.ndarray  # of each k that was tried
    beyond: float  # the probability of any larger k
    rand: np.ndarray  # view x k x family: each partition's expected adjusted Rand index
    shares: np.ndarray  # view x k x family: each partition's share of the probability of its k


@dataclass(frozen=True)
class Judge:
    """Two panels of networks, and all else that training fits.

    The first networks know only simulated tables, which are plentiful, so they can be sharp. The
    others hear that opinion and have seen real classes too. Real sources are few, so those are
    held to broad lessons, and chiefly learn when to trust the first. A refit without real sources
    has no second panel.
    """

    scales: tuple[Scale, ...]  # one for each of `LEVEL_KEYS`
    first: Panel
    second: Panel
    prior: np.ndarray  # the weight that training gave to k = 1, 2, ...
    fingerprint: np.ndarray  # the evidence on reference tables, when these weights were fitted

    def weigh(self, inputs: Inputs) -> Verdict:
        tried = inputs.tried.astype(np.float32)
        arrays = without_opinion(standardised(inputs, self.scales), tried, inputs.agreement)
        heard = Arrays(*(each[None] for each in arrays))
        with np.errstate(over="ignore"):
            for panel in filter(None, (self.first, self.second)):
                heard = consult(panel, heard)
        probabilities = softmax(heard.first_count[0].astype(float))
        rand = heard.first_rand[0].astype(float)
        shares = softmax(SHARPNESS * rand, axis=(0, 2))
        return Verdict(inputs, probabilities[:-1], probabilities[-1], expit(rand), shares)

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"prior": self.prior, "fingerprint": self.fingerprint}
        arrays["algorithms"] = np.array(list(FAMILIES))
        for level, scale in zip(LEVEL_KEYS, self.scales, strict=True):
            arrays |= {f"{level}.{key}": each for key, each in zip(_SCALE_KEYS, scale, strict=True)}
        for key, panel in zip(_PANEL_KEYS, (self.first, self.second), strict=True):
            for name, weights in panel.items():  # half precision costs nothing
                arrays[f"{key}.{name}"] = weights.astype(np.float16)
        np.savez_compressed(path, **arrays)


@cache
def load_judge(path: Path = SHIPPED_WEIGHTS) -> Judge:
    with np.load(path) as file:
        arrays = dict(file)

    def panel(prefix: str) -> Panel:
        names = (name for name in arrays if name.startswith(prefix))
        return {name.removeprefix(prefix): arrays[name].astype(np.float32) for name in names}

    # The networks read the algorithms by position, so another order would be silently wrong.
    if (stored := arrays["algorithms"].tolist()) != list(FAMILIES):
        raise ValueError(f"{path} was fitted for the algorithms {stored}, not {list(FAMILIES)}.")
    scales = tuple(
        Scale(*(arrays[f"{level}.{key}"] for key in _SCALE_KEYS)) for level in LEVEL_KEYS
    )
    first, second = (panel(f"{key}.") for key in _PANEL_KEYS)
    return Judge(scales, first, second, arrays["prior"], arrays["fingerprint"])
