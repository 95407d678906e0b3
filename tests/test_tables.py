"""Raw input tables give the same result as the clean table, or raise a descriptive error."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_digits, load_wine
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score

from sklearn_gammaval import GammaClusterValidator, ProbabilisticImage

LABELS = np.repeat(np.arange(3), 100)


def fit_validator(X, **parameters):
    return GammaClusterValidator(random_state=0, **parameters).fit(X)


def assert_recovers_clusters(X, expected_labels=LABELS, min_ari=0.9, **parameters):
    model = fit_validator(X, **parameters)
    assert model.n_clusters_ == expected_labels.max() + 1
    assert adjusted_rand_score(expected_labels, model.labels_[: len(expected_labels)]) > min_ari
    return model


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def blobs(rng):
    return np.array([[0, 0, 0, 9], [9, 0, 9, 0], [0, 9, 9, 9]])[LABELS] + rng.normal(size=(300, 4))


@pytest.fixture
def frame(blobs, rng):
    table = pd.DataFrame(blobs.round(2) * [1, 100, 1, 1], columns=list("abcd"))
    matches_cluster = rng.random(300) < 0.9
    table["site"] = np.array(["North Bay", "South Bay", "Inland"])[
        np.where(matches_cluster, LABELS, 0)
    ]
    return table


def test_mixed_units_are_standardized_and_common_units_are_kept():
    assert "standardized" in fit_validator(load_wine().data).columns_[0]
    assert "units kept" in ProbabilisticImage().fit(load_digits().data).columns_[20]


def test_scale_overrides_the_choice_of_units(blobs):
    assert "units kept" in fit_validator(load_wine().data, scale=False).columns_[0]
    assert "standardized" in fit_validator(blobs, scale=True).columns_[0]


@pytest.mark.parametrize(
    ("factor", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e12), ([1e-6, 1, 1e3, 1e9], 0)]
)
def test_extreme_units_and_offsets_preserve_clusters(blobs, factor, offset):
    assert_recovers_clusters(blobs * factor + offset)


def test_result_is_invariant_to_container_type(blobs):
    expected = fit_validator(blobs).pmf_
    for equivalent in (
        pd.DataFrame(blobs),
        blobs.tolist(),
        sp.csr_array(blobs),
        blobs.astype(object),
    ):
        np.testing.assert_allclose(fit_validator(equivalent).pmf_, expected)


def test_independent_categories_do_not_split_clusters(frame, rng):
    frame["coin"] = pd.array(rng.random(300) < 0.5, dtype="boolean")
    frame["color"] = pd.Categorical(rng.choice(list("rgb"), 300))
    frame["flag"] = rng.integers(2, size=300)
    frame["a"] = frame["a"].astype("Float64").mask(rng.random(300) < 0.05)
    model = assert_recovers_clusters(frame)
    assert "independent" in model.columns_["color"]
    assert "dependence" in model.columns_["site"]


@pytest.mark.parametrize(("k", "level_count"), [(1, 2), (1, 4), (2, 2), (3, 3), (4, 4), (5, 4)])
def test_latent_classes_are_recovered(k, level_count, rng):
    expected_labels = np.repeat(np.arange(k), 150)
    modal_levels = np.array([rng.permutation(np.arange(k) % level_count) for _ in range(12)]).T[
        expected_labels
    ]
    answers = np.where(
        rng.random(modal_levels.shape) < 0.75,
        modal_levels,
        rng.integers(level_count, size=modal_levels.shape),
    )
    assert_recovers_clusters(
        pd.DataFrame(np.array(list("wxyz"))[answers]), expected_labels, min_ari=0.85
    )


@pytest.mark.parametrize("column_count", [2, 4])
def test_missing_values_preserve_clusters(blobs, column_count, rng):
    X = np.where(rng.random(blobs.shape) < 0.1, np.nan, blobs)[:, :column_count]
    X = np.pad(X, ((0, 5), (0, 1)), constant_values=np.nan)
    model = assert_recovers_clusters(X, min_ari=0.65)
    assert len(model.labels_) == 305
    assert model.columns_[column_count] == "left out: empty"


def test_identifiers_dates_and_constants_are_dropped(frame, rng):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(40, size=300), "D")
    uninformative = {
        "row": (rng.permutation(300) + 1000, "identifier"),
        "customer_id": (rng.choice(10**9, 300, replace=False), "identifier"),
        "name": ([f"person {i}" for i in range(300)], "identifier"),
        "when": (days, "dates"),
        "day": (days.strftime("%d/%m/%Y"), "dates"),
        "month": (days.to_period("M"), "dates"),
        "quarter": (days.to_period("W"), "dates"),
        "stamp": (days.strftime("%Y%m%d").astype(int), "dates"),
        "ticket": (np.r_[1000:1150, 50000:50150], "identifier"),
        "visit_id": (rng.choice([7, 8, 9001, 9002], 300), "identifier"),
        "year": (2020, "constant"),
        "country": ("NZ", "constant"),
    }
    model = fit_validator(
        frame.assign(**{name: values for name, (values, _) in uninformative.items()})
    )
    np.testing.assert_allclose(model.pmf_, fit_validator(frame).pmf_)
    for name, (_, reason) in uninformative.items():
        assert model.columns_[name] == f"left out: {reason}"


@pytest.mark.parametrize("vocabulary_size", [30, 2000])
@pytest.mark.parametrize("input_format", ["dense", "sparse", "tfidf"])
def test_counts_with_unequal_totals_are_clustered_by_proportions(
    input_format, vocabulary_size, rng
):
    expected_labels = np.repeat(np.arange(5), 100)
    topics = rng.dirichlet(np.full(vocabulary_size, 0.2), 5)
    counts = rng.poisson(topics[expected_labels] * np.exp(rng.uniform(3.5, 7, (500, 1))))
    X = {
        "dense": counts,
        "sparse": sp.csr_matrix(counts),
        "tfidf": TfidfTransformer().fit_transform(counts),
    }[input_format]
    assert_recovers_clusters(X, expected_labels)


def test_wide_sparse_input_is_never_densified(rng, monkeypatch):
    columns = rng.integers(300, size=(300, 40)) + 20_000 * LABELS[:, None]
    X = sp.csr_array((np.ones(columns.size), (np.repeat(np.arange(300), 40), columns.ravel())))
    original_toarray = sp.csr_array.toarray

    def checked_toarray(matrix, *arguments, **options):
        assert np.prod(matrix.shape) < 10**6
        return original_toarray(matrix, *arguments, **options)

    monkeypatch.setattr(sp.csr_array, "toarray", checked_toarray)
    assert_recovers_clusters(X)


def test_seven_documents_give_an_uncertain_cluster_count():
    counts = [[4, 3, 4, 0, 0, 0], [5, 3, 3, 0, 0, 0], [4, 3, 3, 0, 0, 0], [0, 0, 0, 9, 0, 0]]
    counts += [[0, 0, 0, 8, 2, 0], [0, 0, 0, 0, 3, 4], [0, 0, 0, 0, 4, 3]]
    model = fit_validator(counts)
    assert model.n_clusters_ in (3, 4)
    assert model.k_values_.max() == 4
    assert np.ptp(model.predict_interval()) >= 1


@pytest.mark.parametrize("row_count", [2, 3, 4, 5])
def test_minimum_row_counts_are_accepted(row_count, rng):
    model = fit_validator(rng.normal(size=(row_count, 2)))
    assert model.pmf_.sum() == pytest.approx(1)
    assert len(model.labels_) == row_count


@pytest.mark.parametrize(
    "add_ties",
    [
        lambda X: np.tile(X, (12, 1)),
        lambda X: np.tile(X.round(1), (5, 1)),
        np.round,
        lambda X: np.round(X[:, :2]),
        lambda X: np.round(X[:, :2] / 2),
        lambda X: np.log1p(np.round(np.exp(X[:, :2] / 3 + 0.7))),
    ],
    ids=["copies", "rounded copies", "rounded", "rounded plane", "coarse plane", "logged counts"],
)
def test_ties_are_not_clusters(blobs, add_ties):
    assert_recovers_clusters(add_ties(blobs))


@pytest.mark.parametrize("column_count", [1, 2, 3])
def test_ties_in_noise_are_not_clusters(column_count, rng):
    assert fit_validator(np.round(1.5 * rng.normal(size=(2000, column_count)))).n_clusters_ == 1
    assert fit_validator(np.log1p(rng.poisson(3, (2000, column_count)))).n_clusters_ == 1
    assert fit_validator(rng.integers(1, 6, (2000, column_count))).n_clusters_ == 1


@pytest.mark.parametrize(
    "X", [np.full((50, 3), 7.0), np.zeros((50, 8)), pd.DataFrame({"a": ["x"] * 50, "b": 1})]
)
def test_identical_rows_are_one_cluster(X):
    model = fit_validator(X)
    assert model.predict_interval() == (1, 1)
    assert not model.labels_.any()


def test_a_few_distinct_rows_are_the_clusters():
    assert_recovers_clusters(np.array([[0.3, 1.2], [5.1, 7.7], [19.4, 0.2]])[LABELS])


@pytest.mark.parametrize("outlier_scale", [30, 1e3, 1e8])
def test_scattered_outliers_form_no_cluster(blobs, outlier_scale, rng):
    assert_recovers_clusters(np.vstack([blobs, outlier_scale * rng.normal(size=(9, 4))]))


def test_skewed_and_zero_inflated_columns_preserve_clusters(blobs, rng):
    assert_recovers_clusters(np.exp(blobs / 2.5))
    amounts = rng.lognormal(3, 1, (300, 6)) * (rng.random((300, 6)) < 0.15)
    assert_recovers_clusters(np.hstack([blobs, amounts]))
    assert_recovers_clusters(np.hstack([blobs, rng.lognormal(0, 2, (300, 2))]), min_ari=0.75)


def test_single_column_is_clustered(rng):
    assert_recovers_clusters(8 * LABELS[:, None] + rng.normal(size=(300, 1)))


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_cosine_metric_ignores_row_norms(container, rng):
    directions = rng.normal(size=(3, 8))[LABELS] + 0.1 * rng.normal(size=(300, 8))
    assert_recovers_clusters(container(directions * rng.lognormal(0, 2, (300, 1))), metric="cosine")


@pytest.mark.parametrize(
    "convert_types",
    [
        lambda t: t.assign(site=[s.upper() if i % 2 else f" {s}  " for i, s in enumerate(t.site)]),
        lambda t: t.assign(site=t.site.astype("category")),
        lambda t: t.astype(str),
        lambda t: t.assign(b=t.b.map("{:,.2f}".format)),
        lambda t: t.assign(b=t.b.map(" ${:,.2f}".format)),
        lambda t: t.assign(a=t.a.map("{:.2f}".format).str.replace(".", ",")),
        lambda t: t.assign(a=[f"({-a})" if a < 0 else str(a) for a in t.a]),
        lambda t: pd.read_csv(io.StringIO(t.to_csv())),
        lambda t: t.to_numpy(),
    ],
    ids=[
        "case",
        "category",
        "text",
        "thousands",
        "money",
        "decimal comma",
        "brackets",
        "saved index",
        "objects",
    ],
)
def test_result_is_invariant_to_dtype_and_formatting(frame, convert_types):
    np.testing.assert_allclose(
        fit_validator(convert_types(frame)).pmf_, fit_validator(frame).pmf_, atol=1e-3
    )


def test_missing_value_tokens_in_a_numeric_column_equal_nan(frame):
    with_tokens = frame.astype({"a": object})
    with_tokens.loc[[3, 4, 5], "a"] = ["N/A", " ", "?"]
    frame.loc[[3, 4, 5], "a"] = np.nan
    np.testing.assert_allclose(fit_validator(with_tokens).pmf_, fit_validator(frame).pmf_)
    np.testing.assert_allclose(fit_validator(frame.fillna(-999)).pmf_, fit_validator(frame).pmf_)


@pytest.mark.parametrize("levels", [["+", "-"], ["EU", "NA"], ["$", "$$"]])
def test_levels_that_resemble_missing_value_tokens_are_categories(frame, levels):
    model = fit_validator(frame.assign(answer=np.array(levels)[LABELS // 2]))
    assert model.columns_["answer"].startswith("categories")


def test_integer_categories_match_their_float_values(frame):
    model = fit_validator(frame.assign(site=pd.Categorical(LABELS)))
    as_floats = model.encode(frame.assign(site=1.0 * LABELS[::-1]))
    np.testing.assert_array_equal(as_floats, model.encode(frame.assign(site=LABELS[::-1])))


@pytest.mark.parametrize("pair", ["label", "dummies", "nested"])
def test_redundant_columns_do_not_split_clusters(blobs, pair, rng):
    code = rng.integers(4, size=300)
    first, second = {
        "label": (pd.Categorical(code), np.array(list("wxyz"))[code]),
        "dummies": (code < 2, code >= 2),
        "nested": (np.array(list("NNSS"))[code], np.array(list("wxyz"))[code]),
    }[pair]
    model = assert_recovers_clusters(
        pd.DataFrame({"x": blobs[:, 0], "y": blobs[:, 1], "p": first, "q": second})
    )
    assert model.columns_["p"].startswith("left out")
    assert model.columns_["q"].startswith("left out")


@pytest.mark.parametrize("zero_fraction", [0.3, 0.5])
def test_point_mass_at_zero_does_not_split_clusters(blobs, zero_fraction, rng):
    assert_recovers_clusters(
        np.c_[blobs[:, :2], rng.lognormal(4, 0.4, 300) * (rng.random(300) > zero_fraction)]
    )


def test_integer_features_with_sparse_counts_preserve_clusters(blobs, rng):
    sizes = np.round(20 + 30 * LABELS[:, None] + 2 * rng.normal(size=(300, 2)))
    assert_recovers_clusters(np.c_[sizes, rng.poisson(0.3, (300, 6))])


def test_counts_with_missing_values_preserve_clusters(rng):
    topics = 0.01 + (np.arange(21) % 3 == LABELS[:, None])
    counts = rng.poisson(topics * rng.uniform(3, 30, (300, 1)))
    assert_recovers_clusters(np.where(rng.random(counts.shape) < 0.1, np.nan, counts))


def test_missing_value_does_not_rescale_the_input_of_a_fixed_clusterer(blobs):
    table = pd.DataFrame(blobs * [100, 1, 1, 1]).assign(name=[f"row {i}" for i in range(300)])
    table.iloc[0, 1] = np.nan
    assert fit_validator(table.rename(columns=str), estimator=DBSCAN(eps=150)).n_labels_ == 2


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"{i % 9 + 1},{i + 100}" for i in range(300)], "'bad' is ambiguous"),
        (["12 kg", *np.arange(299) / 7], "'bad' holds numbers, but also '12 kg'"),
        ([f"{i / 7:.1f} kg" for i in range(300)], "'bad' holds numbers with units"),
        ([np.inf, *np.arange(299) / 7], "'bad' holds infinity"),
        (["-inf", *np.arange(299) / 7], "'bad' holds infinity"),
        (np.arange(300) * 1j, "'bad' holds complex"),
    ],
)
@pytest.mark.parametrize("estimator", [GammaClusterValidator, ProbabilisticImage])
def test_invalid_column_error_names_the_column(frame, column, message, estimator):
    with pytest.raises(ValueError, match=message):
        estimator().fit(frame.assign(bad=column))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.empty((0, 3)), "n_samples=0"),
        (np.ones((1, 3)), "n_samples=1"),
        (pd.DataFrame(index=range(5)), "no columns"),
        (pd.DataFrame({"id": range(50), "x": np.nan}), r"'id' \(identifier\), 'x' \(empty\)"),
        (sp.csr_array([[0, np.inf], [1, 0]]), "1 holds infinity"),
    ],
)
def test_unusable_tables_raise(X, message):
    with pytest.raises(ValueError, match=message):
        fit_validator(X)


def test_predict_accepts_missing_values_and_unseen_categories(frame):
    model = fit_validator(frame)
    np.testing.assert_array_equal(model.predict(frame), model.labels_)
    new_rows = frame.iloc[[0, 100, 200]].assign(site=["Offshore", None, "inland "], a=None)
    np.testing.assert_array_equal(model.predict(new_rows), model.labels_[[0, 100, 200]])
    np.testing.assert_allclose(ProbabilisticImage().fit(frame).transform(new_rows).sum(axis=1), 1)


def test_predict_accepts_a_boolean_column_with_missing_values_or_as_text(frame):
    frame["flag"] = LABELS == 1
    model = fit_validator(frame)
    for flags in ([False, None, False], ["FALSE", "true ", ""]):
        new_rows = frame.iloc[[0, 100, 200]].assign(flag=flags)
        np.testing.assert_array_equal(model.predict(new_rows), model.labels_[[0, 100, 200]])


def test_fit_does_not_modify_its_input(frame, blobs):
    blobs[::7, 1] = np.nan
    blobs = blobs.round()
    blobs.setflags(write=False)
    fit_validator(blobs)
    original = frame.copy()
    fit_validator(frame)
    pd.testing.assert_frame_equal(frame, original)
    counts = sp.random_array((80, 300), density=0.1, format="csr", random_state=0)
    counts.data[0] = np.nan
    original = counts.data.copy()
    fit_validator(counts)
    np.testing.assert_array_equal(counts.data, original)
