import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from sklearn_gammaval._image._marginal import KernelDensityEstimate
from sklearn_gammaval._image._probabilistic_image import ProbabilisticImage
from sklearn_gammaval._nmf._estimator import KLNMF

KINDS = ["joint", "marginal", "frequency"]
KERNEL_FUNCTIONS = {
    "gaussian": stats.norm.pdf,
    "triangular": lambda u: np.maximum(1 - np.abs(u), 0),
}


@pytest.fixture
def counts():
    return np.random.default_rng(0).poisson([1, 4, 9, 0.5], (60, 4))


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": range(80), "size": rng.gamma(3, size=80), "color": rng.choice(list("rgb"), 80)}
    )
    table.loc[::9, "size"] = np.nan
    return table


@estimator_checks.parametrize_with_checks([ProbabilisticImage(kind) for kind in KINDS])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_optional_estimator_checks(check, kind):
    check("ProbabilisticImage", ProbabilisticImage(kind))


@pytest.mark.parametrize("kernel", KERNEL_FUNCTIONS)
@pytest.mark.parametrize("outlier", [5.0, 1e9, 1e300])
def test_density_matches_its_formula(kernel, outlier):
    rng = np.random.default_rng(0)
    sample = np.r_[rng.normal(size=200), outlier]
    queries = np.linspace(-8, 8, 101)
    with np.errstate(over="ignore"):
        expected = KERNEL_FUNCTIONS[kernel]((queries[:, None] - sample) / 0.4).mean(axis=1) / 0.4
    assert_allclose(KernelDensityEstimate(sample, kernel, 0.4)(queries), expected, atol=1e-3)


def test_both_kernels_use_the_silverman_standard_deviation():
    X = np.random.default_rng(0).laplace(size=(500, 2)) * [1, 1e-9]
    expected = 0.9 * np.minimum(X.std(axis=0, ddof=1), stats.iqr(X, axis=0) / 1.34) * 500**-0.2
    assert_allclose(ProbabilisticImage("marginal").fit(X).bandwidths_, expected)
    triangular = ProbabilisticImage("marginal", kernel="triangular").fit(X)
    assert_allclose(triangular.bandwidths_, expected * np.sqrt(6))


def test_unit_triangular_kernel_on_integers_gives_value_counts(counts):
    image = ProbabilisticImage("marginal", kernel="triangular", bandwidth=1, normalize="column")
    tie_counts = (counts[:, None] == counts).sum(axis=1)
    assert_allclose(image.fit_transform(counts), tie_counts / tie_counts.sum(axis=0))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_frequencies_keep_every_column_of_counts(counts, container):
    counts = np.c_[counts, np.zeros(60), np.ones(60), np.arange(60)]
    image = ProbabilisticImage("frequency").fit_transform(container(counts))
    assert sparse.issparse(image) == (container is sparse.csr_array)
    assert_allclose(sparse.csr_array(image).toarray(), counts / counts.sum())


@pytest.mark.parametrize("kind", ["marginal", "frequency"])
def test_totals_are_learned_in_fit(frame, kind):
    total = ProbabilisticImage(kind).fit(frame)
    by_column = ProbabilisticImage(kind, normalize="column").fit(frame)
    assert total.transform(frame).sum() == pytest.approx(1)
    assert_allclose(by_column.transform(frame).sum(axis=0), 1)
    assert_allclose(total.transform(frame[:7]), total.transform(frame)[:7])
    assert sorted(total.get_feature_names_out()) == ["color_b", "color_g", "color_r", "size"]


@pytest.mark.parametrize("kind", KINDS)
def test_mixed_table_is_parsed_described_and_not_modified(frame, kind):
    original = frame.copy()
    image = ProbabilisticImage(kind, random_state=0).fit(frame)
    new_row_image = image.transform(
        pd.DataFrame({"id": [99], "size": [np.nan], "color": ["green"]})
    )
    assert new_row_image.shape == (1, len(image.get_feature_names_out()))
    assert (new_row_image >= 0).all()
    assert "identifier" in image.columns_["id"]
    pd.testing.assert_frame_equal(frame, original)


@pytest.mark.parametrize("kind", KINDS)
def test_sparse_output_equals_dense_output(counts, kind):
    image = ProbabilisticImage(kind, random_state=0)
    dense = image.fit_transform(counts)
    assert_array_equal(image.set_params(sparse_output=True).fit_transform(counts).toarray(), dense)


def test_joint_image_is_normalized():
    X, _ = make_blobs(300, random_state=0)
    image = ProbabilisticImage(random_state=0).fit(X)
    assert image.joint_.sum() == pytest.approx(1)
    assert_allclose(image.transform(X + 0.1).sum(axis=1), 1)
    assert not hasattr(image.set_params(kind="marginal").fit(X), "joint_")


@pytest.mark.parametrize(
    "data",
    [
        make_moons(1000, noise=0.05, random_state=0),
        make_circles(1000, noise=0.04, factor=0.5, random_state=0),
        make_blobs(1500, centers=7 * np.indices((3, 5)).reshape(2, -1).T, random_state=0),
    ],
    ids=["moons", "circles", "blobs"],
)
def test_klnmf_clusters_the_joint_image(data):
    X, y = data
    pipeline = make_pipeline(ProbabilisticImage(random_state=0), KLNMF(y.max() + 1, random_state=0))
    assert adjusted_rand_score(y, pipeline.fit_predict(X)) > 0.95


@pytest.mark.parametrize(
    "parameters",
    [
        {"kind": "kde"},
        {"scale": "yes"},
        {"metric": "taxicab"},
        {"view": "sideways"},
        {"view": "rare_words"},
        {"n_cells": 0},
        {"normalize": None},
        {"kernel": ["gaussian"]},
        {"bandwidth": 0},
        {"bandwidth": np.nan},
        {"sparse_output": "auto"},
    ],
)
def test_invalid_parameter_error_names_the_parameter(counts, parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        ProbabilisticImage(**parameters).fit(counts)


@pytest.mark.parametrize(
    ("kind", "X", "message"),
    [
        ("frequency", [[1, -1], [np.nan, 2]], "Negative values"),
        ("frequency", [[0, 0], [0, 0]], "sums to 0"),
        ("frequency", [[1, np.inf], [1, 2]], "infinity"),
        ("marginal", sparse.eye_array(10_000), "at most 50,000,000 entries"),
    ],
)
def test_invalid_input_error_names_the_cause(kind, X, message):
    with pytest.raises(ValueError, match=message):
        ProbabilisticImage(kind).fit(X)
