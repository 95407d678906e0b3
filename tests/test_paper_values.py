"""Values published in "Clustering Validation Inference" that need no external data file."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_iris

from sklearn_gammaval._image._probabilistic_image import ProbabilisticImage
from sklearn_gammaval._methods._trace._method import TraceMethod
from sklearn_gammaval._methods._trace._overlap import OverlapCorrection
from sklearn_gammaval._methods._trace._sequence import compute_gamma_rate, smooth_sequence
from sklearn_gammaval._nmf._estimator import KLNMF
from sklearn_gammaval._result._config import InferenceConfig

DOCUMENTS = np.array(
    [
        [4, 3, 4, 0, 0, 0],
        [5, 3, 3, 0, 0, 0],
        [4, 3, 3, 0, 0, 0],
        [0, 0, 0, 9, 0, 0],
        [0, 0, 0, 8, 2, 0],
        [0, 0, 0, 0, 3, 4],
        [0, 0, 0, 0, 4, 3],
    ]
)


@pytest.mark.parametrize("seed", range(5))
def test_klnmf_matches_example_1(seed):
    image = ProbabilisticImage("frequency").fit_transform(DOCUMENTS)
    assert_allclose(image, DOCUMENTS / 65)
    nmf = KLNMF(3, random_state=seed).fit(image)
    assert nmf.predict(image).tolist() == [0, 0, 0, 1, 1, 2, 2]
    first, second, third = (list(rows + 1) for rows in nmf.rank_members(image))
    assert (set(first[:2]), first[2:]) == ({1, 2}, [3])
    assert set(second) == {4, 5}
    assert (set(third[:2]), third[2:]) == ({6, 7}, [5])


def test_iris_matches_tables_1_and_3():
    trace = TraceMethod().infer(load_iris().data, InferenceConfig()).trace
    assert (trace.rank, trace.alpha) == (2, 3)


@pytest.mark.parametrize(
    ("alpha", "first_k", "expected"),
    [
        (2, 1, [0.152, 0.184, 0.167, 0.135, 0.103, 0.075, 0.053, 0.037, 0.025]),
        (5, 1, [0.006, 0.044, 0.100, 0.142, 0.156, 0.146, 0.121, 0.093, 0.067]),
        (7, 2, [0.005, 0.026, 0.063, 0.102, 0.129, 0.138, 0.130, 0.112, 0.089]),
        (14, 1, [0.000, 0.000, 0.000, 0.000, 0.001, 0.003, 0.008, 0.019, 0.034]),
    ],
    ids=["seeds", "ecoli", "glass (a)", "glass (b)"],
)
def test_gamma_density_matches_table_2(alpha, first_k, expected):
    density = stats.gamma.pdf(first_k + np.arange(9), alpha, scale=1 / compute_gamma_rate(alpha))
    assert_allclose(density, expected, atol=5e-4)


@pytest.mark.parametrize(
    ("stretch", "expected"),
    [
        (2, [0.131, 0.225, 0.191, 0.129, 0.094, 0.070, 0.055, 0.043]),
        (4, [0.030, 0.060, 0.090, 0.120, 0.105, 0.089, 0.073, 0.057, 0.053]),
        (6, [0.025, 0.051, 0.076, 0.102, 0.127, 0.152, 0.138, 0.124, 0.110]),
    ],
    ids=["iris", "ecoli", "glass (a)"],
)
def test_sequence_rows_of_table_2_have_the_shape_of_one_over_k(stretch, expected):
    # Section 5.1 does not give the size of its grid, which determines the tail values.
    curves = [smooth_sequence(1 / np.arange(1, K + 1), stretch) for K in range(8, 21)]
    errors = [
        np.abs(c[1 : len(expected) + 1] * max(expected) / c.max() - expected).max() for c in curves
    ]
    assert min(errors) < 0.002


@pytest.mark.parametrize(
    ("alpha", "determinant", "overlap", "expected_alpha"),
    [
        (20, 0.998, 0.74, 15),
        (22, 0.982, 0.70, 15),
        (15, 0.886, 0.78, 12),
        (9, 0.995, 0.89, 8),
        (8, 0.853, 0.34, 8),
        (29, 1, 0.40, 29),
        (30, 1, 0.807, 48),  # printed as 0.81, which would give 48.6
        (8, 0.982, 0.17, 8),
    ],
)
def test_correction_matches_table_4(alpha, determinant, overlap, expected_alpha):
    assert (
        OverlapCorrection(overlap, determinant, rank=2, n_columns=2).correct_alpha(alpha, 0.7)
        == expected_alpha
    )
