"""Validation of the parameters that several estimators share."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, Literal

import numpy as np
from sklearn.utils import check_array, check_random_state, check_scalar

_SEED_UPPER_BOUND = 2**31 - 1


def draw_seed(random_state: Any) -> int:
    """Return a seed in [0, 2**31 - 1) drawn from `random_state`: an int, a RandomState or None.

    A RandomState instance is advanced. None uses OS entropy, and does not modify NumPy's global
    state.
    """
    if random_state is None:
        return int(np.random.default_rng().integers(_SEED_UPPER_BOUND))
    return int(check_random_state(random_state).randint(_SEED_UPPER_BOUND))


def check_range(value: float, name: str, max_value: float) -> None:
    """Raise TypeError unless `value` is real, and ValueError if NaN or outside [0, `max_value`]."""
    check_scalar(value, name, Real)
    if not 0 <= value <= max_value:  # unlike check_scalar's own bounds, this catches NaN
        raise ValueError(f"{name} must be in the range [0, {max_value}], got {value}.")


def check_option(value: Any, name: str, options: Iterable[Any]) -> None:
    """Raise ValueError, naming the parameter `name`, unless `value` is a scalar in `options`.

    None is not a scalar, so it is rejected even if `options` contains it.
    """
    if not np.isscalar(value) or value not in options:
        raise ValueError(f"{name} must be one of {list(options)}, got {value!r}.")


def check_scale(scale: Any) -> bool | Literal["auto"]:
    """Return `scale` as "auto" or a Python bool. Raise ValueError if it equals neither."""
    check_option(scale, "scale", ("auto", True, False))
    return "auto" if isinstance(scale, str) else bool(scale)


def check_weights(sample_weight: Any, n_rows: int, min_nonzero_count: int = 1) -> np.ndarray | None:
    """Return `sample_weight` as a new float array of shape (n_rows,), or None if it is None.

    A scalar applies to every row. Raises ValueError for another shape, a negative or non-finite
    weight, or fewer than `min_nonzero_count` non-zero ones.
    """
    if sample_weight is None:
        return None
    raw_weights = (
        np.full(n_rows, sample_weight) if isinstance(sample_weight, Real) else sample_weight
    )
    weights = check_array(
        raw_weights, ensure_2d=False, dtype=float, copy=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if (weights < 0).any():
        raise ValueError(
            f"sample_weight must not be negative, but its minimum is {weights.min():g}."
        )
    if np.count_nonzero(weights) < min_nonzero_count:
        raise ValueError(
            f"sample_weight is zero for all but {np.count_nonzero(weights)} rows; "
            f"the minimum number of non-zero weights is {min_nonzero_count}."
        )
    return weights


def is_precomputed(metric: Any) -> bool:
    """Return whether `metric` is "precomputed", so that the input contains pairwise values."""
    return isinstance(metric, str) and metric == "precomputed"
