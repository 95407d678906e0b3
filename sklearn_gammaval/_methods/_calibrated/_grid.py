"""The grid: views x k x restarts. It grows on demand, and `fit` and training both run it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from ..._image import (
    MAX_MICROCLUSTERS,
    ProbabilisticImage,
    fit_image_to_view,
    get_default_microcluster_count,
    get_joint_image,
)
from ..._result import MAX_CLUSTERS, InferenceConfig
from ..._utils._parallel import run_grid
from ..._views import PreparedSample, View, generate_views
from ._candidates import FAMILIES, Trial
from ._evidence import MEASURES, Block, Evidence, compare_views, describe_block, describe_view
from ._terrain import Terrain

BAND_ENDS = (12, 24, 36, 54, 80, 120, 190, MAX_CLUSTERS)  # the range grows band by band
_SHARED_BANDS = 2  # these share their cells, and are tried in every view
_LAST_IN_TWO_VIEWS = 80  # then only the first is tried, as a band costs the cube of its end
_CELLS_PER_CLUSTER = 4
_ROWS_PER_CLUSTER = 3
_TINY_LIMIT = 6  # a tiny table may have clusters of two rows, up to this many
_DEFAULT_RESTARTS = 2
_ENTRIES_PER_TRIAL = 2**17  # partitions x clusters x cells, of which a trial holds several arrays
_OPERATIONS_PER_ENTRY = 400  # for each rank, restart and entry of the image, all fits included

Outcome = tuple[np.ndarray, dict[str, np.ndarray], dict[str, np.ndarray]]


class Grid:
    """The partitions of a sample, and the evidence on them, as far as they have been asked for.

    Attributes
    ----------
    ends : list of int
        The largest k of each band that the rows allow.
    images : list of ProbabilisticImage
        The image of each view so far.
    """

    def __init__(self, sample: PreparedSample, config: InferenceConfig) -> None:
        self._sample, self._config, self._unseen = sample, config, generate_views(sample)
        n_rows = len(sample.rows.indices)
        limit = min((n_rows + 1) // 2, max(_TINY_LIMIT, n_rows // _ROWS_PER_CLUSTER))
        self.ends = sorted({min(end, limit) for end in BAND_ENDS})
        self.images: list[ProbabilisticImage] = []
        self._terrains: list[Terrain] = []
        self._facts: list[dict[str, float]] = []
        self._blocks: dict[tuple[int, int], Block] = {}  # by band and view
        self._comparisons: dict[tuple[int, int], Any] = {}  # by band and number of views

    def evidence(self, every_view: bool, band: int) -> Evidence:
        """Grow the grid to the first view or to all, and up to a band; return all its evidence."""
        views = list(islice(self._unseen, None if every_view else int(not self.images)))
        for view, (image, terrain) in zip(views, self._survey(views, 0), strict=True):
            self.images.append(image)
            self._terrains.append(terrain)
            self._facts.append(describe_view(terrain, view.name, self._sample))
        for each in range(band + 1):
            self._fill(each)
        blocks = [self._in_band(each) for each in range(band + 1)]
        links = [get_joint_image(image).graph.neighbor_indices for image in self.images]
        for each in range(band + 1):
            if (each, len(links)) not in self._comparisons:
                self._comparisons[each, len(links)] = compare_views(blocks[each], links)

        compared = [self._comparisons[each, len(links)] for each in range(band + 1)]
        padding = [((0, 0), *[(0, len(links) - len(each)), (0, 0)] * 2) for each in blocks]
        return Evidence(
            {
                name: np.array([each[name] for each in self._facts], float)
                for name in self._facts[0]
            },
            self.gather(band, "of_count"),
            self.gather(band, "criteria"),
            self.gather(band, "of_partition"),
            tried=self._join([[np.ones(len(b.partitions), bool) for b in each] for each in blocks]),
            agreement=np.concatenate(
                [np.pad(each[0], pad) for each, pad in zip(compared, padding, strict=True)]
            ),
            cut=self._join([each[1] for each in compared]),
        )

    def gather(self, band: int, field: str) -> dict[str, np.ndarray]:
        """Return a named field of the blocks, over the views and every k up to a band's end."""
        fields = [[getattr(block, field) for block in self._in_band(b)] for b in range(band + 1)]
        return {
            name: self._join([[one[name] for one in each] for each in fields])
            for name in fields[0][0]
        }

    def view(self, position: int) -> View:
        return get_joint_image(self.images[position]).view

    def labels(self, view: int, k: int, family: int | slice = slice(None)) -> np.ndarray:
        """Return one family's partition of the points, or each family's."""
        band = int(np.searchsorted(self.ends, k))
        block = self._blocks[band, view]
        return block.partitions[k - self.ends[band] - 1, family].take(block.cell_of, axis=-1)

    def _in_band(self, band: int) -> list[Block]:
        return [self._blocks[band, v] for v in range(len(self.images)) if (band, v) in self._blocks]

    def _join(self, bands: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """Lay the views' arrays side by side, and the bands end to end."""
        first = bands[0][0]
        joined = np.zeros(
            (len(self.images), self.ends[len(bands) - 1], *first.shape[1:]), first.dtype
        )
        for end, arrays in zip(self.ends, bands, strict=False):
            joined[: len(arrays), end - len(arrays[0]) : end] = arrays
        return joined

    def _fill(self, band: int) -> None:
        wanted = len(self.images)
        if band >= _SHARED_BANDS:
            wanted = min(wanted, 2 if self.ends[band] <= _LAST_IN_TWO_VIEWS else 1)
        views = [view for view in range(wanted) if (band, view) not in self._blocks]
        if not views:
            return
        surveys = [(self.images[view], self._terrains[view]) for view in views]
        if band >= _SHARED_BANDS:
            surveys = self._survey([self.view(view) for view in views], band)
        # A band starts one k early, so that its first gain is measured on its own cells.
        counts = np.arange(self.ends[band - 1] if band else 1, self.ends[band] + 1)
        config, n_init = self._config, self._config.n_init or _DEFAULT_RESTARTS
        seed, terrains = config.preprocessing.seed, [terrain for _, terrain in surveys]
        entries = len(counts) * counts[-1] * len(terrains[0].sizes)
        pieces = np.array_split(counts, min(1 + entries // _ENTRIES_PER_TRIAL, len(counts)))
        tasks = [(Trial(terrain, k, n_init, seed),) for terrain in terrains for k in pieces]
        work = sum(terrain.joint.nnz for terrain in terrains) * n_init * counts.sum()
        outcomes = iter(self._run(_try_counts, tasks, _OPERATIONS_PER_ENTRY * work, config.verbose))
        for view, (image, terrain) in zip(views, surveys, strict=True):
            partitions, fits, measures = zip(*islice(outcomes, len(pieces)), strict=True)
            fields = describe_block(terrain, counts, _by_name(fits), _by_name(measures))
            kept = slice(int(band > 0), None)
            self._blocks[band, view] = Block(
                np.concatenate(partitions)[kept],
                get_joint_image(image).microclusters.labels,
                *({name: values[kept] for name, values in field.items()} for field in fields),
            )

    def _survey(self, views: list[View], band: int) -> list[tuple[ProbabilisticImage, Terrain]]:
        source, n_rows = self._sample.source.config, len(self._sample.rows.indices)
        top = self.ends[min(max(band, _SHARED_BANDS - 1), len(self.ends) - 1)]
        n_cells = min(_CELLS_PER_CLUSTER * top, MAX_MICROCLUSTERS, n_rows)
        enough = band < _SHARED_BANDS or n_cells <= get_default_microcluster_count(n_rows)
        image = partial(
            ProbabilisticImage,
            columns=source.columns,
            scale=source.scale,
            metric=source.metric,
            n_cells="auto" if enough else n_cells,
            random_state=self._config.random_state,
        )
        tasks = [(image(view=view.name), view, top) for view in views]
        return self._run(_survey, tasks, sum(view.points.size * n_rows for view in views), 0)

    def _run(
        self, task: Callable[..., Any], tasks: list[Any], operations: float, verbose: int
    ) -> list[Any]:
        return run_grid(
            task, tasks, operations=operations, n_jobs=self._config.n_jobs, verbose=verbose
        )


def _survey(image: ProbabilisticImage, view: View, top: int) -> tuple[ProbabilisticImage, Terrain]:
    return fit_image_to_view(image, view), Terrain(get_joint_image(image), top)


def _try_counts(trial: Trial) -> Outcome:
    """Return each family's partition at each k, the fits, and the measures of each partition."""
    for name, family in FAMILIES.items():
        trial.partitions[name] = family(trial)
    partitions = np.stack(list(trial.partitions.values()), axis=1)
    in_rows, k = partitions.reshape(-1, partitions.shape[2]), trial.k.repeat(len(FAMILIES))
    measures = {
        name: values.reshape(partitions.shape[:2])
        for measure in MEASURES
        for name, values in measure(trial.terrain, in_rows, k).items()
    }
    return partitions.astype(np.int16), trial.fits, measures


def _by_name(records: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([record[name] for record in records]) for name in records[0]}
