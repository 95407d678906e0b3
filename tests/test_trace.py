import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.datasets import load_iris

from sklearn_gammaval._methods._trace._method import TraceMethod
from sklearn_gammaval._methods._trace._overlap import OverlapCorrection, compute_largest_overlap
from sklearn_gammaval._methods._trace._sequence import (
    compute_stretch_factor,
    compute_trace_ratios,
    smooth_sequence,
)
from sklearn_gammaval._nmf._initialization import initialize_randomly
from sklearn_gammaval._result._config import InferenceConfig
from sklearn_gammaval._utils import _parallel
from sklearn_gammaval._views._source import PreprocessingConfig

IRIS = load_iris().data


def run_inference(X, method=None, **config_options):
    return (method or TraceMethod()).infer(X, InferenceConfig(**{"n_init": 2} | config_options))


def test_trace_method_supports_clone_and_set_params():
    method = clone(TraceMethod(n_updates=7)).set_params(image="marginal")
    assert method.get_params() == {"image": "marginal", "n_updates": 7, "overlap_threshold": None}


@pytest.mark.parametrize("n_columns", [2, 12])
def test_traces_match_algorithm_1(n_columns):
    Y = np.random.default_rng(0).dirichlet(np.ones(40), n_columns).T / n_columns
    expected = []
    for k in range(1, 5):
        W, Ht = initialize_randomly(Y.astype(np.float32), k, np.random.default_rng([5, k]))
        for _ in range(3):
            W = W * ((Y / (W @ Ht.T)) @ Ht) / Ht.sum(axis=0)
            Ht = Ht * ((Y / (W @ Ht.T)).T @ W) / W.sum(axis=0)
        expected.append(np.linalg.norm(W @ Ht.T, axis=0).sum() / k)
    ratios = compute_trace_ratios(Y, 4, n_updates=3, n_init=1, seed=5, n_jobs=None, verbose=0)
    assert_allclose(ratios, expected / np.linalg.norm(Y, axis=0).sum(), rtol=1e-5)


@pytest.mark.parametrize("stretch", [2, 8, 9, 100])
def test_sequence_peaks_at_the_stretch_factor(stretch):
    sequence = smooth_sequence(1 / np.arange(1, 21), stretch)
    assert sequence.sum() == pytest.approx(1)
    assert sequence.argmax() == stretch


def test_stretch_factor_is_finite_at_its_pole():
    assert compute_stretch_factor(np.array([[1 - 1e-12], [1e-12]]), rank=1) == 2
    assert compute_stretch_factor(np.eye(3) / 3, rank=3) == 3


def test_overlap_matches_its_formula():
    rng = np.random.default_rng(0)
    samples = np.array([rng.normal(size=200), rng.gamma(2, size=200), rng.uniform(-2, 3, 200)])
    bandwidths = 0.9 * np.minimum(samples.std(1, ddof=1), stats.iqr(samples, 1) / 1.34) * 200**-0.2
    grids = np.linspace(samples.min(1) - 3 * bandwidths, samples.max(1) + 3 * bandwidths, 1024).T

    def compute_density(j, queries):
        is_in_grid = (queries >= grids[j, 0]) & (queries <= grids[j, -1])
        return is_in_grid * stats.norm.pdf(queries[:, None], samples[j], bandwidths[j]).mean(axis=1)

    overlaps = []
    for pair in [[0, 1], [0, 2], [1, 2]]:
        densities = [compute_density(j, grids[pair].ravel()) for j in pair]
        overlaps.append(np.minimum(*densities).sum() / np.maximum(*densities).sum())
    assert compute_largest_overlap(samples) == pytest.approx(max(overlaps), abs=1e-3)


def test_correction_is_always_reported_and_applied_only_with_a_threshold():
    uncorrected = run_inference(IRIS)
    corrected = run_inference(IRIS, TraceMethod(overlap_threshold=0.7))
    assert (uncorrected.trace.alpha, uncorrected.trace.corrected_alpha) == (3, 4)
    assert (uncorrected.posterior.fixed_gamma, corrected.posterior.fixed_gamma) == (
        (3, 1 - 1 / 3),
        (4, 1 - 1 / 4),
    )
    assert run_inference(IRIS, TraceMethod(overlap_threshold=0.9)).trace.corrected_alpha == 3
    assert OverlapCorrection(0.0, 1.0, rank=1, n_columns=5).correct_alpha(3, threshold=0) == 3


@pytest.mark.parametrize("image", ["frequency", "marginal"])
def test_probabilities_are_the_gamma_density(image):
    result = run_inference(IRIS, TraceMethod(image))
    alpha, rate = result.posterior.fixed_gamma
    density = stats.gamma.pdf(np.arange(1, 21), alpha, scale=1 / rate)
    assert_allclose(result.posterior.pmf, density / density.sum())
    assert result.posterior.pmf.argmax() + 1 == result.trace.alpha == alpha
    assert result.diagnostics["sequence"].argmax() + 1 == alpha


def test_k_range_depends_on_config_density_and_row_count():
    assert len(run_inference(IRIS, max_clusters=5).posterior.pmf) == 5
    assert len(run_inference(IRIS, min_search_k=25).posterior.pmf) == 25
    assert len(run_inference(IRIS[::20], max_clusters=50).posterior.pmf) == 8
    wide_result = run_inference(np.random.default_rng(0).uniform(size=(300, 10)))
    assert len(wide_result.posterior.pmf) > 20
    assert wide_result.posterior.pmf[-1] < 1e-3


def test_results_are_independent_of_n_jobs(monkeypatch):
    monkeypatch.setattr("sklearn_gammaval._methods._trace._sequence._MIN_PARALLEL_UPDATE_SIZE", 0)
    monkeypatch.setattr(_parallel, "_MIN_PARALLEL_OPERATIONS", 0)
    assert_array_equal(
        run_inference(IRIS, n_jobs=2).trace.sequence, run_inference(IRIS).trace.sequence
    )


def test_sparse_and_dense_agree():
    X = np.c_[IRIS, np.zeros(150)]
    dense_result = run_inference(X)
    sparse_result = run_inference(sparse.csr_array(X))
    assert_array_equal(dense_result.trace.sequence, sparse_result.trace.sequence)
    assert sparse_result.labeler.describe_columns() == dense_result.labeler.describe_columns()


@pytest.mark.parametrize("image", ["frequency", "marginal"])
def test_labeler_labels_training_and_new_rows_of_a_mixed_table(image):
    table = pd.DataFrame({"a": IRIS[:, 0] - 6, "b": IRIS[:, 2], "kind": ["x", "y"] * 75, "c": 1})
    table.loc[::10, "b"] = np.nan
    labeler = pickle.loads(pickle.dumps(run_inference(table, TraceMethod(image)).labeler))
    assert "constant" in labeler.describe_columns()["c"]
    assert_array_equal(labeler.encode(table)[:, 0], table["a"])
    for k in (1, 3, 12):
        labels = labeler.get_labels(labeler.locate_fitted_rows(table).locations, k)
        assert labels.dtype == np.int32
        assert_array_equal(np.unique(labels), np.arange(labels.max() + 1))
        assert_array_equal(labeler.get_labels(labeler.locate(table[:9]), k), labels[:9])
    outlier_row = table[:1].assign(a=-100, kind="z")
    assert 0 <= labeler.get_labels(labeler.locate(outlier_row), 3)[0] < 3
    points = labeler.make_plane()
    sample_indices = labeler.sample_indices
    assert points.shape == (len(sample_indices), 2)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_identical_rows_are_one_cluster(container):
    X = container(np.ones((6, 3)))
    result = run_inference(X)
    assert result.posterior.pmf.tolist() == [1]
    assert not result.labeler.get_labels(result.labeler.locate(X), 1).any()


def test_one_column_has_no_overlap():
    trace = run_inference(IRIS[:, :1]).trace
    assert (trace.rank, trace.overlap, trace.correlation_determinant) == (1, 0, 1)


@pytest.mark.parametrize("shape", [(10, 3000), (100_000, 1000)])
def test_oversized_table_error_names_the_limit(shape):
    with pytest.raises(ValueError, match="at most 2,048 columns and 20,000,000 entries"):
        run_inference(sparse.eye_array(*shape, format="csr"))


@pytest.mark.parametrize(
    "parameters", [{"image": "joint"}, {"n_updates": 0}, {"overlap_threshold": 70}]
)
def test_invalid_parameter_error_names_the_parameter(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        run_inference(IRIS, TraceMethod(**parameters))


@pytest.mark.parametrize("option", [{"scale": True}, {"metric": "cosine"}])
def test_unsupported_preprocessing_options_raise(option):
    with pytest.raises(ValueError, match="cannot honor"):
        run_inference(IRIS, preprocessing=PreprocessingConfig(**option))
