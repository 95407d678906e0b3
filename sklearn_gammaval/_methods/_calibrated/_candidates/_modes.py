"""The basins of the k most persistent modes of the density."""

import numpy as np

from ._trial import Trial


def by_modes(trial: Trial) -> np.ndarray:
    return trial.terrain.modes["capped"].labels(trial.k)


def by_fine_modes(trial: Trial) -> np.ndarray:
    """Unsmoothed, the density keeps valleys that are only a row or two wide."""
    return trial.terrain.modes["fine"].labels(trial.k)
