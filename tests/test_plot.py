import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from fixed_method import BIMODAL_PMF, FixedMethod, fit_fixed, make_ring_of_blobs, make_unit_square
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from sklearn_gammaval import (
    ClusterCountDisplay,
    ClusterProfileDisplay,
    ClusterTreeDisplay,
    CriteriaDisplay,
    GammaClusterValidator,
    PartitionDisplay,
    TableEncoder,
)
from sklearn_gammaval.metrics import compare_criteria


@pytest.fixture(autouse=True)
def _use_agg_backend():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def comparison():
    criteria = ["gamma", "silhouette", "davies_bouldin"]
    return compare_criteria(make_ring_of_blobs(4)[0], k_values=range(2, 7), criteria=criteria)


def get_legend_texts(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def get_titles(display):
    return [ax.get_title(loc="left") for ax in display.ax_]


def test_count_display_draws_the_distribution():
    validator, (_, ax) = fit_fixed(), plt.subplots()
    display = ClusterCountDisplay.from_estimator(validator, confidence_level=0.8, ax=ax)
    assert (display.ax_, display.figure_) == (ax, ax.figure)
    assert_allclose(display.bars_.datavalues, BIMODAL_PMF)
    x, y = display.line_.get_data()
    assert_allclose(y, validator.gamma_.pdf(x))
    assert get_legend_texts(display) == ["80% interval: 3 to 9", "Gamma density"]


def test_count_display_marks_choices_with_literal_names(comparison):
    choices = {"_price in $\\oops$": 20, "b": 4, "c": 4}
    display = ClusterCountDisplay.from_estimator(fit_fixed(), choices=choices)
    display.figure_.canvas.draw()  # mathtext would fail here
    assert get_legend_texts(display)[2:] == ["b, c: 4", "_price in $\\oops$: 20"]
    assert display.ax_.get_xlim()[1] > 20
    display = ClusterCountDisplay.from_estimator(fit_fixed(), choices=comparison)
    assert get_legend_texts(display)[2:] == ["Silhouette, Davies-Bouldin: 4"]


def test_from_estimator_finds_validator_in_pipeline_or_fits_one():
    pipeline = make_pipeline(MinMaxScaler(), GammaClusterValidator(method=FixedMethod()))
    assert_allclose(
        ClusterCountDisplay.from_estimator(pipeline, make_unit_square()).pmf, BIMODAL_PMF
    )
    with pytest.raises(NotFittedError, match="pass X"):
        ClusterCountDisplay.from_estimator(pipeline)
    assert_allclose(
        ClusterCountDisplay.from_estimator(pipeline.fit(make_unit_square())).pmf, BIMODAL_PMF
    )
    assert ClusterCountDisplay.from_estimator(KMeans(), make_ring_of_blobs(4)[0]).pmf.argmax() == 3
    with pytest.raises(TypeError, match="Without X"):
        ClusterCountDisplay.from_estimator(KMeans())


def test_partition_display_colors_most_probable_k():
    display = PartitionDisplay.from_estimator(fit_fixed())
    assert get_titles(display)[:2] == ["k = 3, probability 50%", "k = 9, probability 35%"]
    colors = [np.unique(ax.collections[0].get_facecolors(), axis=0) for ax in display.ax_]
    assert list(map(len, colors)) == [3, 9, 4]
    with pytest.raises(ValueError, match="k_values"):
        PartitionDisplay.from_estimator(fit_fixed(), k_values=[13])


@pytest.mark.parametrize("method", ["calibrated", "trace"])
@pytest.mark.parametrize("n_columns", [1, 2, 6])
def test_displays_support_both_methods_in_any_dimension(method, n_columns):
    X = np.tile(make_ring_of_blobs(3, 150)[0], 3)[:, :n_columns]
    validator = GammaClusterValidator(method=method, random_state=0).fit(X)
    assert PartitionDisplay.from_estimator(validator, k_values=[2]).points.shape == (150, 2)
    assert_allclose(ClusterCountDisplay.from_estimator(validator).bars_.datavalues, validator.pmf_)


def test_criteria_display_has_one_subplot_per_criterion(comparison):
    display = CriteriaDisplay(comparison).plot()
    assert get_titles(display)[1].startswith("Silhouette\nchooses k = 4")
    assert_allclose(display.ax_[2].lines[0].get_ydata(), comparison.value[-5:])


def test_criteria_display_uses_given_axes(comparison):
    figure, axes = plt.subplots(1, 3)
    assert list(CriteriaDisplay(comparison).plot(axes).ax_) == list(axes)
    assert CriteriaDisplay(comparison).plot(axes[0]).figure_ is figure
    with pytest.raises(ValueError, match="one Axes or 3"):
        CriteriaDisplay(comparison).plot(axes[:2])


def test_missing_matplotlib_error_names_plot_extra(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib.pyplot", None)
        with pytest.raises(ImportError, match=r"sklearn-gammaval\[plot\]"):
            ClusterCountDisplay.from_estimator(fit_fixed())


def legend_overlaps_axes(ax):
    ax.figure.canvas.draw()
    return ax.get_legend().get_window_extent().overlaps(ax.get_window_extent())


def test_legends_do_not_overlap_axes():
    validator = fit_fixed()
    assert not legend_overlaps_axes(
        ClusterCountDisplay.from_estimator(validator, choices={"Expert": 4}).ax_
    )
    assert not any(map(legend_overlaps_axes, PartitionDisplay.from_estimator(validator).ax_))


def test_partition_display_has_axis_names_sizes_and_consistent_colors():
    validator = fit_fixed()
    display = PartitionDisplay.from_estimator(validator, k_values=[3, 4])
    first, second = display.ax_
    assert (first.get_xlabel(), first.get_ylabel()) == ("x", "y")
    assert [text.get_text() for text in first.get_legend().get_texts()] == [
        f"{label}: {size}" for label, size in enumerate(np.bincount(validator.labels_))
    ]
    extreme_indices = display.points[:, 0].argmin(), display.points[:, 0].argmax()
    before, after = (
        ax.collections[0].get_facecolors()[list(extreme_indices)] for ax in (first, second)
    )
    assert_allclose(before, after)


def test_partition_display_draws_fitted_labels_on_given_coordinates():
    X = np.tile(make_ring_of_blobs(3)[0], 2) + np.random.default_rng(0).normal(size=(400, 4))
    validator = GammaClusterValidator(KMeans(5), select_k=False, random_state=0).fit(X)
    coordinates = pd.DataFrame(X[:, :2] ** 2, columns=["$\\oops$ 1", "UMAP 2"])
    display = PartitionDisplay.from_estimator(validator, coordinates=coordinates)
    display.figure_.canvas.draw()  # mathtext would fail here
    assert_allclose(display.points, coordinates)
    assert_allclose(display.labels[5], validator.labels_)
    with pytest.raises(ValueError, match="coordinates=X"):
        PartitionDisplay.from_estimator(validator, coordinates)
    with pytest.raises(ValueError, match="400 fitted rows"):
        PartitionDisplay.from_estimator(validator, coordinates=coordinates[:9])


def test_tree_display_has_a_bar_for_each_cluster_and_for_each_probability():
    validator = fit_fixed()
    display = ClusterTreeDisplay.from_estimator(validator, k_values=[9, 2, 3])
    assert [len(bars) for bars in display.ax_.containers] == [2, 3, 9]
    widths = display.ax_.containers[1].datavalues
    assert_allclose(widths / widths.sum(), validator.clusters_["share"])
    assert_allclose(display.probability_ax_.containers[0].datavalues, [0.02, 0.5, 0.35])


def test_tree_display_draws_the_hierarchy_by_default():
    validator = fit_fixed()
    display = ClusterTreeDisplay.from_estimator(validator)
    assert {3, 9} <= set(display.labels)
    pd.testing.assert_frame_equal(
        pd.DataFrame(display.labels), validator.hierarchy_, check_dtype=False, check_names=False
    )


@pytest.mark.parametrize(
    "make_estimator",
    [
        lambda X: GammaClusterValidator().fit(X),
        lambda X: GammaClusterValidator(),
        lambda X: KMeans(3),
        lambda X: make_pipeline(TableEncoder(), MinMaxScaler(), GammaClusterValidator()).fit(X),
    ],
    ids=["fitted", "unfitted", "clusterer", "pipeline"],
)
def test_profile_display_shows_values_in_original_units(make_estimator):
    X, y = make_ring_of_blobs(3)
    table = pd.DataFrame(
        {"$\\oops$": 1000 * X[:, 0], "b": 1000 * X[:, 1], "kind": np.array(list("pqr"))[y]}
    )
    display = ClusterProfileDisplay.from_estimator(make_estimator(table), table)
    display.figure_.canvas.draw()
    assert {"$\\oops$", "kind: p"} <= {label.get_text() for label in display.ax_.get_yticklabels()}
    assert {f"{table.iloc[y == 0, 0].mean():,.0f}", "100%"} <= {
        text.get_text() for text in display.ax_.texts
    }


def test_profile_display_states_that_it_omits_clusters():
    X = make_unit_square()
    validator = fit_fixed(method=FixedMethod((0,) * 24 + (1, 0, 0, 0, 0, 0)))
    title = ClusterProfileDisplay.from_estimator(validator, X).ax_.get_title("left")
    assert title == f"The 20 largest of {validator.n_labels_} clusters"
    assert not ClusterProfileDisplay.from_estimator(fit_fixed(), X).ax_.get_title("left")
