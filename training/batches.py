"""From examples to batches of arrays: each at every stage where `fit` may consult the judge."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sklearn_gammaval._methods._calibrated._evidence import Inputs
from sklearn_gammaval._methods._calibrated._grid import BAND_ENDS
from sklearn_gammaval._methods._calibrated._judge import (
    LEVEL_KEYS,
    Arrays,
    Panel,
    Scale,
    consult,
    standardised,
    without_opinion,
)

from .examples import Example
from .tasks import SIMULATED

TABLES_PER_BATCH = 32
_MAX_COUNTS_PER_BATCH = 5000  # views x k x tables
_PADDED_VIEWS = (1, 2, 4, 6, 10)  # few shapes, because each is compiled
_PADDED_ENDS = tuple(end for end in BAND_ENDS if end not in (36, 80, 190))
# The chance that an epoch uses a stage that has only the first of its views, or a wide range.
_FIRST_VIEW_SHARE, _WIDE_SHARE = 0.6, 0.6
_BLUR_COLUMNS = (3, 12)
_CLIPPED_SHARE = 5e-4
_SCALING_EXAMPLES, _SCALING_ROWS = 2500, 50


class Batch(NamedTuple):
    """One consultation of the judge, or several stacked, and the right answers."""

    arrays: Arrays
    k: np.ndarray  # one-hot, with a last place for "beyond"
    offset: np.ndarray  # to add to the logits of k
    rand: np.ndarray
    blur: np.ndarray  # from 0 to 1, by the columns
    true_k: Any
    is_real: Any


class Stage(NamedTuple):
    """One consultation, the chance that an epoch uses it, and its task's family."""

    batch: Batch
    chance: float
    family: str


def fit_scales(examples: Sequence[Example], without: Collection[str] = ()) -> tuple[Scale, ...]:
    """Learn the range and the spread of every input. Those named `without` become zero."""
    some = examples[:: 1 + len(examples) // _SCALING_EXAMPLES]
    inputs = [each.evidence.inputs(1 if i % 4 == 0 else None) for i, each in enumerate(some)]
    return tuple(_fit_scale(inputs, level, without) for level in range(len(LEVEL_KEYS)))


def _fit_scale(inputs: list[Inputs], level: int, without: Collection[str]) -> Scale:
    names = list(inputs[0].get_levels()[level])

    def rows_of(each: Inputs) -> np.ndarray:
        rows = np.stack([each.get_levels()[level][name] for name in names], -1, dtype=np.float32)
        if rows.ndim == 2:  # the features of whole views
            return rows
        # As many from each table, so that those with a wide range do not set the scale.
        rows = rows[each.tried].reshape(-1, len(names))
        return rows[np.linspace(0, len(rows) - 1, _SCALING_ROWS).astype(int)]

    values = np.concatenate([rows_of(each) for each in inputs])
    low, high = np.quantile(values, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE], axis=0)
    values = np.clip(values, low, high)
    is_flag = np.isin(values, (0, 1)).all(axis=0)  # a rare one is not to be blown up
    deviation = np.where(is_flag, 0.25, values.std(axis=0) + 0.02)
    deviation[[name in without for name in names]] = np.inf  # zeros need no new compilation
    return Scale(np.array(names), *np.array([low, high, values.mean(axis=0), deviation], "f4"))


def stages_of(example: Example, scales: tuple[Scale, ...]) -> Iterator[Stage]:
    all_views, reached = example.evidence.tried.shape
    for band, top in enumerate(end for end in example.ends if end <= reached):
        for n_views in {1, all_views}:
            inputs = example.evidence.inputs(n_views, top)
            shape = _round_up(n_views, _PADDED_VIEWS), _round_up(top, _PADDED_ENDS)
            view, count, partition = standardised(inputs, scales)
            side = shape[0] * example.rand.shape[2]
            arrays = without_opinion(
                [_padded(view, shape[:1]), _padded(count, shape), _padded(partition, shape)],
                _padded(inputs.tried, shape),
                _padded(inputs.agreement, (shape[1], side, side)),
            )
            place = example.k - 1 if example.k <= top else shape[1]
            batch = Batch(
                arrays,
                k=np.arange(shape[1] + 1) == place,
                offset=_padded(example.log_chance_of_running(band), (shape[1] + 1,)),
                rand=_padded(example.rand[:n_views, :top], shape),
                blur=np.interp(inputs.of_view["columns"][0], np.log(_BLUR_COLUMNS), [0, 1]),
                true_k=example.k,
                is_real=example.family != SIMULATED,
            )
            chance = _FIRST_VIEW_SHARE ** (n_views < all_views) * _WIDE_SHARE ** (band > 1)
            yield Stage(batch, chance, example.family)


def epoch(
    stages: Sequence[Stage], weights: Sequence[float], rng: np.random.Generator
) -> list[list[Stage]]:
    """Draw stages by their weights, and deal those of one shape into full batches."""
    drawn = np.repeat(np.arange(len(stages)), (weights + rng.random(len(stages))).astype(int))
    batches = []
    for (n_views, top), alike in _by_shape(stages[i] for i in rng.permutation(drawn)).items():
        size = min(TABLES_PER_BATCH, _MAX_COUNTS_PER_BATCH // (n_views * top))
        batches += [alike[start : start + size] for start in range(0, len(alike) - size + 1, size)]
    return [batches[position] for position in rng.permutation(len(batches))]


def with_opinion(stages: Iterable[Stage], panel: Panel) -> list[Stage]:
    """Return the stages with the first opinion of this panel filled in."""
    heard = []
    for alike in _by_shape(stages).values():
        for start in range(0, len(alike), TABLES_PER_BATCH):
            some = alike[start : start + TABLES_PER_BATCH]
            *_, counts, rands = consult(panel, stack(some).arrays)
            for stage, count, rand in zip(some, counts, rands, strict=True):
                arrays = stage.batch.arrays._replace(first_count=count, first_rand=rand)
                heard.append(stage._replace(batch=stage.batch._replace(arrays=arrays)))
    return heard


def stack(stages: Sequence[Stage]) -> Batch:
    arrays, *others = zip(*(stage.batch for stage in stages), strict=True)
    stacked = (np.array(each, np.float32) for each in (*zip(*arrays, strict=True), *others))
    return Batch(Arrays(*(next(stacked) for _ in Arrays._fields)), *stacked)


def _by_shape(stages: Iterable[Stage]) -> dict[tuple[int, ...], list[Stage]]:
    groups = defaultdict(list)
    for stage in stages:
        groups[stage.batch.rand.shape[:2]].append(stage)
    return groups


def _round_up(size: int, sizes: tuple[int, ...]) -> int:
    return min((each for each in sizes if each >= size), default=size)


def _padded(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    padded = np.zeros(shape + values.shape[len(shape) :], np.float16)
    padded[tuple(map(slice, values.shape))] = values
    return padded
