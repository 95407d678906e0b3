"""The distribution of table kinds, cluster counts and perturbations that `make_table` samples."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._image import ProbabilisticImage
from .._nmf import KLNMF
from . import (
    _compact,
    _heterogeneous,
    _high_dimensional,
    _non_gaussian,
    _perturbations,
    _realistic,
    _shapes,
)
from ._random import choose_option, limit_cluster_count, sample_cluster, sample_log_uniform
from ._structureless import generate_structureless

_FACTORIZATION_PROBABILITY = 0.4
_SINGLE_CLUSTER_PROBABILITY = 0.3


class SimulatedTable(NamedTuple):
    """A table from `make_table`, with its ground truth.

    Parameters
    ----------
    X : {ndarray, sparse matrix, DataFrame}
        The table.
    labels : ndarray of shape (n_samples,)
        The cluster label of each row, or -1 for noise.
    n_clusters : int
        The number of clusters.
    kind : str
        One of `KINDS`.
    """

    X: Any
    labels: np.ndarray
    n_clusters: int
    kind: str


class _KindSpec(NamedTuple):
    """The relative frequency of one kind of table, its generator and its perturbations."""

    weight: float
    generate: Callable[[np.random.Generator, int], tuple[Any, np.ndarray]]
    # Maps each perturbation to its probability, in the order of application.
    perturbations: dict[Callable[..., tuple[Any, np.ndarray]], float]


def _generate_affinity_images(rng: np.random.Generator, n_clusters: int) -> tuple[Any, np.ndarray]:
    """Return a simulated table's joint `ProbabilisticImage`, or its `KLNMF` weights, and labels.

    With probability `_SINGLE_CLUSTER_PROBABILITY`, that table has one cluster regardless of
    `n_clusters`. An `n_clusters` above 25 is redrawn.

    The image is sparse, with a row per sample. With probability `_FACTORIZATION_PROBABILITY`, the
    weights W of shape (n_samples, rank) replace it. The labels have shape (n_samples,).
    """
    generators = (
        _compact.generate_blobs,
        _compact.generate_lattice,
        _shapes.generate_interlaced,
        _shapes.generate_packed_shapes,
    )
    generator = choose_option(
        rng, *generators, _compact.generate_blobs, _shapes.generate_interlaced
    )
    X, y = generator(rng, limit_cluster_count(rng, n_clusters, 25))
    if rng.random() < _SINGLE_CLUSTER_PROBABILITY:
        X = sample_cluster(
            rng,
            int(sample_log_uniform(rng, 150, 2000)),
            choose_option(rng, 2, 2, 2, 3, 6),
            choose_option(rng, "box", "box", "normal", "ball"),
        )
        y = np.zeros(len(X), int)
    X, y = X[:: 1 + len(X) // 3000], y[:: 1 + len(X) // 3000]
    image = ProbabilisticImage(sparse_output=True, random_state=0).fit_transform(X)
    if rng.random() < _FACTORIZATION_PROBABILITY:
        rank = y.max() + 1 + (choose_option(rng, 0, 0, 1, 3) if y.max() else rng.integers(1, 7))
        return KLNMF(rank, random_state=0).fit_transform(image), y
    return image, y


_COLUMN_PERTURBATIONS = {
    _perturbations.rescale_random_feature: 0.04,
    _perturbations.add_noise_features: 0.12,
}
_RARE_COLUMN_PERTURBATIONS = {
    _perturbations.rescale_random_feature: 0.03,
    _perturbations.add_noise_features: 0.06,
}
_ROW_PERTURBATIONS = {
    _perturbations.add_outliers: 0.05,
    _perturbations.quantize_features: 0.06,
    _perturbations.add_missing_values: 0.04,
    _perturbations.add_duplicates: 0.05,
}
_COMPACT_PERTURBATIONS = {
    _perturbations.add_bridges: 0.06,
    _perturbations.add_background_noise: 0.12,
    _perturbations.standardize_features: 0.3,
}
_SHAPE_PERTURBATIONS = {
    _perturbations.add_bridges: 0.08,
    _perturbations.add_background_noise: 0.25,
    _perturbations.embed_in_higher_dimension: 0.05,
    _perturbations.add_outliers: 0.03,
    _perturbations.standardize_features: 0.1,
    _perturbations.add_duplicates: 0.02,
} | _RARE_COLUMN_PERTURBATIONS
_KIND_SPECS = {
    "blobs": _KindSpec(
        15,
        _compact.generate_blobs,
        _COMPACT_PERTURBATIONS
        | _ROW_PERTURBATIONS
        | {_perturbations.collapse_random_cluster: 0.03}
        | _COLUMN_PERTURBATIONS,
    ),
    "overlapping": _KindSpec(
        7,
        _compact.generate_overlapping,
        {_perturbations.standardize_features: 0.4} | _RARE_COLUMN_PERTURBATIONS,
    ),
    "lattice": _KindSpec(
        4,
        _compact.generate_lattice,
        {_perturbations.add_background_noise: 0.05, _perturbations.quantize_features: 0.05}
        | _RARE_COLUMN_PERTURBATIONS,
    ),
    "scattered": _KindSpec(
        2.5,
        _compact.generate_scattered,
        {_perturbations.standardize_features: 0.4, _perturbations.add_outliers: 0.05}
        | _RARE_COLUMN_PERTURBATIONS,
    ),
    "nested": _KindSpec(2, _compact.generate_nested, _RARE_COLUMN_PERTURBATIONS),
    "replicates": _KindSpec(1.5, _compact.generate_replicates, {}),
    "satellites": _KindSpec(2, _compact.generate_satellites, _RARE_COLUMN_PERTURBATIONS),
    "tiny": _KindSpec(3, _compact.generate_tiny, {}),
    "minorities": _KindSpec(2, _heterogeneous.generate_minority_clusters, _COLUMN_PERTURBATIONS),
    "lumpy": _KindSpec(
        2,
        _heterogeneous.generate_multimodal_clusters,
        {_perturbations.standardize_features: 0.3} | _RARE_COLUMN_PERTURBATIONS,
    ),
    "outposts": _KindSpec(
        2,
        _heterogeneous.generate_multiscale_clusters,
        {_perturbations.standardize_features: 0.3} | _RARE_COLUMN_PERTURBATIONS,
    ),
    "necked": _KindSpec(2.5, _heterogeneous.generate_bridged_ellipses, {}),
    "segments": _KindSpec(2.5, _heterogeneous.generate_checkerboard, {}),
    "levels": _KindSpec(1.2, _heterogeneous.generate_integer_ranges, {}),
    "noisy_bands": _KindSpec(5, _shapes.generate_noisy_bands, {}),
    "pieces": _KindSpec(9, _shapes.generate_packed_shapes, _SHAPE_PERTURBATIONS),
    "interlaced": _KindSpec(10, _shapes.generate_interlaced, _SHAPE_PERTURBATIONS),
    "shells": _KindSpec(0.7, _shapes.generate_shells, {}),
    "islands": _KindSpec(
        3,
        _shapes.generate_random_walk_clusters,
        {_perturbations.add_bridges: 0.3, _perturbations.standardize_features: 0.3},
    ),
    "measurements": _KindSpec(
        11,
        _realistic.generate_measurements,
        {_perturbations.add_outliers: 0.05, _perturbations.add_missing_values: 0.04},
    ),
    "embeddings": _KindSpec(2, _realistic.generate_embeddings, {}),
    "cohorts": _KindSpec(3, _high_dimensional.generate_cohorts, {}),
    "intents": _KindSpec(1.3, _high_dimensional.generate_sentence_embeddings, {}),
    "disguised": _KindSpec(4, _realistic.generate_obscured_clusters, {}),
    "questionnaires": _KindSpec(2, _realistic.generate_questionnaires, {}),
    "factions": _KindSpec(0.8, _realistic.generate_binary_votes, {}),
    "taxa": _KindSpec(0.8, _realistic.generate_taxa, {}),
    "cases": _KindSpec(1.2, _realistic.generate_cases_and_controls, {}),
    "species": _KindSpec(1.2, _realistic.generate_species, {}),
    "mixed": _KindSpec(2.5, _realistic.generate_mixed_types, {}),
    "documents": _KindSpec(2.5, _realistic.generate_documents, {}),
    "images": _KindSpec(4, _generate_affinity_images, {}),
    "structureless": _KindSpec(
        8,
        generate_structureless,
        _ROW_PERTURBATIONS
        | {_perturbations.quantize_features: 0.15, _perturbations.add_duplicates: 0.12},
    ),
    "unlike_columns": _KindSpec(5, _non_gaussian.generate_heterogeneous_features, {}),
    "one_trait": _KindSpec(1.2, _non_gaussian.generate_latent_trait_responses, {}),
    "one_profile": _KindSpec(1.2, _non_gaussian.generate_single_profile_counts, {}),
    "factors": _KindSpec(1.2, _non_gaussian.generate_factor_model, {}),
}
KINDS = tuple(_KIND_SPECS)
_KIND_WEIGHTS = np.array([spec.weight for spec in _KIND_SPECS.values()])


def _sample_cluster_count(rng: np.random.Generator) -> int:
    """Return a number of clusters from 1 to 124, drawn from a mixture of log-uniform ranges."""
    low, high = [(1, 1.5), (2, 7), (2, 13), (10, 45), (40, 125)][
        rng.choice(5, p=[0.02, 0.34, 0.47, 0.145, 0.025])
    ]
    return int(sample_log_uniform(rng, low, high))


def make_table(
    random_state: Any = None, *, kind: str | None = None, n_clusters: int | None = None
) -> SimulatedTable:
    """Generate one table with a known number of clusters.

    Parameters
    ----------
    random_state : int, sequence of int, numpy.random.Generator or None, default=None
        The seed. Training used the seeds ``[n, index]`` for n from 0 to 3, and NumPy treats the
        seed n as ``[n, 0]``. An integer from 4 to ``2**32 - 1`` therefore gives a table outside
        the training data of the shipped weights.
    kind : str or None, default=None
        One of `KINDS`; another string raises ValueError. None samples the kind with the
        probabilities used for training.
    n_clusters : int or None, default=None
        The requested number of clusters. Each kind adjusts it to the range that it supports,
        or ignores it, so read the actual number from the result. None or 0 samples it.

    Returns
    -------
    SimulatedTable
        ``X``, of shape (n_samples, n_features), is an array, a DataFrame or a sparse array,
        depending on the kind.

    Examples
    --------
    >>> from sklearn_gammaval.datasets import make_table
    >>> table = make_table(0, kind="structureless")
    >>> table.n_clusters
    1
    """
    rng = np.random.default_rng(random_state)
    if kind is None:
        kind = KINDS[rng.choice(len(KINDS), p=_KIND_WEIGHTS / _KIND_WEIGHTS.sum())]
    elif kind not in _KIND_SPECS:
        raise ValueError(f"kind must be one of {KINDS}, got {kind!r}.")
    X, labels = _KIND_SPECS[kind].generate(rng, n_clusters or _sample_cluster_count(rng))
    for perturb, probability in _KIND_SPECS[kind].perturbations.items():
        if rng.random() < probability:
            X, labels = perturb(rng, X, labels)
    return SimulatedTable(X, labels, int(labels.max()) + 1, kind)
