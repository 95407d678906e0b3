"""Numerical constants, and the source of deterministic noise."""

import numpy as np

MAX_ABS_COORDINATE = 1e15  # in standard deviations; keeps squared distances from overflowing
EPSILON = 1e-10


def make_fixed_rng() -> np.random.Generator:
    """Return a random generator with a constant seed.

    A sample's rows are in a canonical order that depends only on their values. Noise from this
    generator is therefore independent of `random_state` and of the table's row order.
    """
    return np.random.default_rng(0)
