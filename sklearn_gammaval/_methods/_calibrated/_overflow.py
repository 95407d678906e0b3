"""Tables that plainly have more clusters than the limit, and so need no grid."""

import numpy as np
from sklearn.base import clone

from ..._image import MAX_MICROCLUSTERS, ProbabilisticImage, fit_image_to_view, get_joint_image
from ..._result import MAX_CLUSTERS
from ._ranking import Entry
from ._trees import MergeTree

CHECKED_FROM = 80  # the bands up to this k are cheap, and may find a coarser level
_PLAIN_FALL = 4.0  # in the cost of successive mergers; a continuum gives barely more than one
_LAST_SHARE = 0.8  # of the cells; the first few mergers vary by chance


class Overflow:
    """Ward's partitions in one view, which stand in for a `Ranking` if `is_plain`."""

    min_cluster_fraction = 0.0

    def __init__(self, first: ProbabilisticImage) -> None:
        image = clone(first).set_params(n_cells=MAX_MICROCLUSTERS)
        fit_image_to_view(image, get_joint_image(first).view)
        self.images, self._cells = [image], get_joint_image(image).microclusters
        self._tree = MergeTree(self._cells.means, self._cells.sizes)
        costs = self._tree.costs[MAX_CLUSTERS - 1 : int(_LAST_SHARE * self._cells.count)]
        self.is_plain = bool((costs[:-1] > _PLAIN_FALL * costs[1:]).any())
        self.probabilities = np.eye(MAX_CLUSTERS)[-1]
        self.entries = [[Entry(0, k, 0)] for k in range(1, MAX_CLUSTERS + 1)]
        self.shares = [np.ones(1)] * MAX_CLUSTERS

    def labels(self, entry: Entry) -> np.ndarray:
        return self._tree.labels(np.array([entry.k]))[0, self._cells.labels].astype(np.int16)

    def evidence(self) -> dict[str, np.ndarray]:
        named = {"view": self.images[0].view, "algorithm": "ward"}
        return {column: np.full(MAX_CLUSTERS, name) for column, name in named.items()}
