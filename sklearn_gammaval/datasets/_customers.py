"""A synthetic customer table with the mixed types and missing values of a real export."""

from typing import Any

import numpy as np
import pandas as pd

_SEGMENTS = pd.DataFrame(
    [
        (0.35, 25, 26_000, 9.0, 18, "app"),
        (0.30, 41, 62_000, 4.0, 110, "web"),
        (0.22, 68, 35_000, 12.0, 35, "store"),
        (0.13, 49, 150_000, 1.5, 320, "web"),
    ],
    columns=["weight", "age", "income", "visits", "basket", "channel"],
)
_SEGMENT_CHANNEL_PROBABILITY = 0.8
_MISSING_PROBABILITY = 0.04


def make_customers(n_rows: int = 800, random_state: Any = 0) -> pd.DataFrame:
    """Generate customers of four segments, with IDs, dates, currency strings and missing values.

    Parameters
    ----------
    n_rows : int, default=800
        The number of customers.
    random_state : int, numpy.random.Generator or None, default=0
        The seed. The segments are the same for every seed.

    Returns
    -------
    DataFrame of shape (n_rows, 7)
        A row for each customer. The segment is not among the columns.

    Examples
    --------
    >>> from sklearn_gammaval.datasets import make_customers
    >>> list(make_customers())
    ['customer_id', 'joined', 'age', 'income', 'visits', 'basket', 'channel']
    """
    rng = np.random.default_rng(random_state)
    segment_medians = _SEGMENTS.sample(n_rows, replace=True, weights="weight", random_state=rng)
    segment_medians = segment_medians.reset_index(drop=True)

    def sample_column(column: str, log_std: float) -> pd.Series:
        """Return the segment medians of `column` times log-normal noise, of shape (n_rows,)."""
        return segment_medians[column] * rng.lognormal(0, log_std, n_rows)

    random_channel = rng.choice(_SEGMENTS["channel"].unique(), n_rows)
    columns = {
        "customer_id": 10_000 + np.arange(n_rows),
        "joined": pd.to_datetime(rng.integers(1500, size=n_rows), unit="D", origin="2020-01-01"),
        "age": sample_column("age", 0.11).round().astype(int),
        "income": sample_column("income", 0.2).round(-2).map("${:,.0f}".format),
        "visits": sample_column("visits", 0.22)
        .round(1)
        .mask(rng.random(n_rows) < _MISSING_PROBABILITY),
        "basket": sample_column("basket", 0.25).round(2),
        "channel": segment_medians["channel"].where(
            rng.random(n_rows) < _SEGMENT_CHANNEL_PROBABILITY, random_channel
        ),
    }
    return pd.DataFrame(columns)
