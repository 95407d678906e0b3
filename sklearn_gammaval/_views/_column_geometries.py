"""Selection of the geometries for a feature table, the most plausible first."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.sparse as sp

from .._preprocessing import (
    MAX_NARROW_COLUMN_COUNT,
    PreprocessedMatrix,
    can_normalize_rows,
    compute_nonzero_fraction,
)
from ._geometry import MIN_DIRECTION_COLUMN_COUNT, PROPORTIONAL_POWER, TEMPERED_POWER, Geometry
from ._scalings import (
    Scaling,
    fit_idf_weighting,
    fit_log_proportions,
    fit_log_scaling,
    fit_mode_scaling,
    fit_root_proportions,
    fit_standard_scaling,
    fit_unit_scaling,
    fit_whitening,
    normalize_scaled_rows,
)
from ._source import PreparedSample

# By view name. Each returns a scaling, or None if it does not apply to the sample.
_NARROW_TABLE_SCALINGS = {
    "logged": fit_log_scaling,
    "sharpened": fit_mode_scaling,
    "whitened": fit_whitening,
}
_COLUMN_MIXING_VIEWS = ("whitened",)
_DIRECTION_VIEWS = {"units": "unit_directions", "standard": "standard_directions"}

# Ratios of the largest deviation of a column to the median one.
_MAX_COMMON_UNIT_RATIO = 3.0  # more suggests different units, so standardizing comes first
_MAX_POSSIBLE_COMMON_UNIT_RATIO = 30.0


def generate_column_geometries(sample: PreparedSample) -> Iterator[Geometry]:
    """Yield the geometries that apply to a sample of features, the most plausible first.

    Only one is yielded if `scale` is not "auto" or `metric` is "cosine".
    """
    config = sample.source.config
    data = sample.data
    if config.scale != "auto" or config.is_angular:
        fixed = _make_linear_geometry(data.cleaned, standardize=config.scale is True)
        if config.is_angular:
            scaling: Scaling = partial(normalize_scaled_rows, fixed.scaling)
            fixed = fixed._replace(name="cosine", scaling=scaling, is_linear=False)
        yield fixed
        return
    if sample.is_counts:
        yield from _generate_count_geometries(sample)
    if sample.is_memberships or (sample.is_counts and sp.issparse(data.exact)):
        return
    yield from _generate_measurement_geometries(sample)
    if (
        not sample.is_counts
        and can_normalize_rows(data.exact)
        and not data.cleaned.is_unitless.any()
    ):
        scaling = fit_log_proportions(data.exact)
        yield Geometry("log_shares", data.plain.transform, data.exact, scaling, TEMPERED_POWER)


def _generate_count_geometries(sample: PreparedSample) -> Iterator[Geometry]:
    """Yield the geometries that compare rows of counts by their proportions.

    The first is "shares", the square roots of the proportions. It is the only one for soft
    assignments, or for fewer than `MIN_DIRECTION_COLUMN_COUNT` columns. Otherwise
    "share_directions" and "log_shares" follow, and then "rare_words" if most entries are zero and
    there are over `MAX_NARROW_COLUMN_COUNT` columns. `VIEW_NAMES` describes each.
    """
    counts = sample.data.exact
    make_geometry = partial(Geometry, transform=sample.data.plain.transform, matrix=counts)
    proportions = make_geometry("shares", scaling=fit_root_proportions(counts))
    yield proportions
    if sample.is_memberships or counts.shape[1] < MIN_DIRECTION_COLUMN_COUNT:
        return
    yield proportions._replace(name="share_directions", power=PROPORTIONAL_POWER)
    yield make_geometry("log_shares", scaling=fit_log_proportions(counts), power=TEMPERED_POWER)
    if compute_nonzero_fraction(counts) < 0.5 and counts.shape[1] > MAX_NARROW_COLUMN_COUNT:
        yield make_geometry("rare_words", scaling=fit_idf_weighting(counts), power=TEMPERED_POWER)


def _generate_measurement_geometries(sample: PreparedSample) -> Iterator[Geometry]:
    """Yield the linear geometries and their direction, "uncleaned" and narrow-table variants.

    "standard" comes first if the sample is dense and its largest column deviation exceeds
    `_MAX_COMMON_UNIT_RATIO` times the median one. Otherwise "units" comes first.
    """
    plain = sample.data.plain
    cleaned = sample.data.cleaned
    column_count = len(cleaned.deviation)
    is_narrow = column_count <= MAX_NARROW_COLUMN_COUNT
    is_wide_counts = sample.is_counts and not is_narrow
    deviations = (
        [1.0] if cleaned.is_unitless.all() else np.sort(cleaned.deviation[~cleaned.is_unitless])
    )
    ratio = deviations[-1] / deviations[(len(deviations) - 1) // 2]
    has_mixed_units = ratio > _MAX_COMMON_UNIT_RATIO and not sp.issparse(cleaned.matrix)

    primary = _make_linear_geometry(cleaned, standardize=has_mixed_units)
    yield primary
    if column_count >= MIN_DIRECTION_COLUMN_COUNT and not is_wide_counts:
        yield _make_direction_geometry(primary, TEMPERED_POWER)
    secondary = _make_linear_geometry(cleaned, standardize=not has_mixed_units)
    if not (is_narrow or sample.is_counts):
        yield _make_direction_geometry(secondary, PROPORTIONAL_POWER)
    if is_narrow and ratio < _MAX_POSSIBLE_COMMON_UNIT_RATIO:
        yield secondary
    if plain is not cleaned:
        yield Geometry("uncleaned", plain.transform, plain.matrix, fit_standard_scaling(plain))
    for name, fit_scaling in _NARROW_TABLE_SCALINGS.items() if is_narrow else ():
        if scaling := fit_scaling(cleaned):
            mixes_columns = name in _COLUMN_MIXING_VIEWS
            yield Geometry(name, cleaned.transform, cleaned.matrix, scaling, None, mixes_columns)


def _make_linear_geometry(data: PreprocessedMatrix, *, standardize: bool) -> Geometry:
    """Return a geometry that multiplies each column of `data` by a constant.

    If `standardize`, it is named "standard" and divides each column by its deviation. Otherwise it
    is named "units" and keeps the original units.
    """
    name = "standard" if standardize else "units"
    scaling = fit_standard_scaling(data) if standardize else fit_unit_scaling(data)
    return Geometry(name, data.transform, data.matrix, scaling, is_linear=True)


def _make_direction_geometry(linear: Geometry, power: float) -> Geometry:
    """Return a copy of `linear` that is projected by ``make_direction_projection(power)``."""
    return linear._replace(name=_DIRECTION_VIEWS[linear.name], power=power, is_linear=False)
