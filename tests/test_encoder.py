"""The column types that `TableEncoder` infers, and their override by `columns`."""

import io
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fixed_method import make_ring_of_blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils import estimator_checks

from sklearn_gammaval import GammaClusterValidator, ProbabilisticImage, TableEncoder

parametrize_estimators = pytest.mark.parametrize(
    "estimator_class", [TableEncoder, ProbabilisticImage, GammaClusterValidator]
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    X, y = make_ring_of_blobs(3, 150)
    return pd.DataFrame(X, columns=["a", "b"]).assign(
        store_id=rng.choice([101, 205, 990], 150),
        day=pd.date_range("2020", periods=150),
        kind=np.where(rng.random(150) < 0.1, None, np.array(["p", "q", "r"])[y]),
        zone=pd.Categorical(np.array(["10", "20", "30"])[y]),
        visits=np.where(rng.random(150) < 0.1, np.nan, rng.poisson(20, 150)),
        member=y == 0,
    )


def parse_column(column, column_type=None):
    """Return the description and values of `column`, encoded with a second, numeric column."""
    frame = pd.DataFrame({"x": column, "other": np.sin(np.arange(len(column)))})
    encoder = TableEncoder(column_type and {"x": column_type}).fit(frame)
    return encoder.columns_["x"], encoder.transform(frame)[:, 0]


@estimator_checks.parametrize_with_checks([TableEncoder()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_optional_estimator_checks(check):
    check("TableEncoder", TableEncoder())


def test_output_has_names_and_preserves_units_and_missing_values(table):
    encoded = TableEncoder().set_output(transform="pandas").fit_transform(table)
    assert list(encoded)[:5] == [
        "a",
        "b",
        *(f"kind_{level}" for level in table.kind.value_counts().index),
    ]
    pd.testing.assert_frame_equal(encoded[["a", "b", "visits"]], table[["a", "b", "visits"]])
    assert_array_equal(encoded["kind_p"].isna(), table["kind"].isna())


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda t: pa.Table.from_pandas(t).to_pandas(types_mapper=pd.ArrowDtype),
    ],
    ids=["polars", "arrow", "pandas on arrow"],
)
def test_other_containers_match_pandas(table, convert):
    expected, actual = (
        GammaClusterValidator(random_state=0).fit(each) for each in (table, convert(table))
    )
    assert actual.columns_ == expected.columns_
    assert_array_equal(actual.feature_names_in_, table.columns)
    assert_array_equal(actual.pmf_, expected.pmf_)
    assert_array_equal(
        actual.encoder_.transform(convert(table)), expected.encoder_.transform(table)
    )


def test_numeric_arrow_dictionary_is_categorical():
    codes = pa.array([7, 9, None, 7, 8, 9]).dictionary_encode()
    assert TableEncoder().fit(pa.table({"code": codes})).columns_ == {"code": "categories"}


@parametrize_estimators
def test_columns_parameter_overrides_inferred_types(table, estimator_class):
    columns = {
        "store_id": "number",
        "day": "number",
        "zone": "number",
        1: "drop",
        "kind": "category",
    }
    fitted = estimator_class(columns=columns).fit(table)
    descriptions = {
        name: fitted.columns_[name].split(",")[0] for name in ("store_id", "day", "zone", "b")
    }
    assert descriptions == {
        "store_id": "numbers",
        "day": "numbers",
        "zone": "numbers held as text",
        "b": "left out: as asked",
    }


def test_declared_types_determine_encoded_values():
    assert_array_equal(
        parse_column(pd.to_datetime(["1970-01-02", "1970-01-03"]), "number")[1], [86400, 172800]
    )
    assert_array_equal(parse_column([*range(20), 999], "number")[1], [*range(20), 999])
    assert_array_equal(parse_column([10115, 80331, 10115], "category")[1], [1, 0, 1])
    assert_array_equal(
        TableEncoder({0: "drop"}).fit_transform(sparse.csr_array([[np.inf, 2], [3, 4]])).data,
        [2, 4],
    )


@parametrize_estimators
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"visit": "drop"}, "'visit', which is not a column of X. Did you mean 'visits'"),
        ({8: "drop"}, "8, which is not a column of X. It has 8 columns"),
        (
            {"a": "numeric"},
            r"columns\['a'\] must be one of \['number', 'category', 'tags', 'drop'\]",
        ),
        ({"a": "drop", 0: "number"}, "two types for column 'a'"),
        ({"kind": "number"}, "'kind' holds numbers, but also"),
        (["a"], "columns must map"),
    ],
)
def test_invalid_columns_parameter_raises(table, estimator_class, columns, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimator_class(columns=columns).fit(table)


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["950", "1.050", "2.125"], [950, 1050, 2125]),
        (["950", "1,050", "2,125"], [950, 1050, 2125]),
        (["1.050", "0.950"], [1.05, 0.95]),
        (["1.050", "1.2"], [1.05, 1.2]),
        (["1.050", "1.200.000"], [1050, 1_200_000]),
        (["1,050", "1,2"], [1.05, 1.2]),
        (["$50,123", "$7,456"], [50_123, 7456]),
        (["1 050,5 €", "- 7,25 €"], [1050.5, -7.25]),
        ([Decimal("1.050"), None, Decimal("2.125")], [1.05, np.nan, 2.125]),
    ],
)
def test_decimal_mark_is_inferred_from_the_column(texts, numbers):
    assert_allclose(parse_column(texts)[1], numbers)


@pytest.mark.parametrize(
    "texts", [["1.050", "2.125"], ["1,050", "2,125"], ["7", "2.125"], ["$1.299", "$2.459"]]
)
@pytest.mark.parametrize("column_type", [None, "number"])
def test_ambiguous_decimal_mark_raises(texts, column_type):
    with pytest.raises(ValueError, match="'x' is ambiguous"):
        parse_column(texts, column_type)


def test_ambiguous_decimal_mark_in_transform_raises():
    encoder = TableEncoder().fit(pd.DataFrame({"meters": ["950", "870", "910"]}))
    with pytest.raises(ValueError, match="'meters' is ambiguous"):
        encoder.transform(pd.DataFrame({"meters": ["1.055"]}))


@pytest.mark.parametrize(
    "format_identifier",
    [
        lambda i: "C" * (i % 30 == 0) + str(536_000 + 3 * i),
        lambda i: f"{71_053 + 17 * i}{'A' * (i % 4 == 0)}",
        lambda i: f"{7 * i:05}",
        lambda i: f"+44 20 7946 {37 * i:04}",
        lambda i: f"{4_000_000_000_000_000 + 7919 * i**2}",
        lambda i: f"10.0.{i // 7}.{100 + i}",
        lambda i: f"2024-{1000 + 3 * i}",
    ],
)
def test_text_identifier_is_dropped(format_identifier):
    assert parse_column([format_identifier(i) for i in range(120)])[0] == "left out: identifier"


def test_integers_are_dropped_only_on_significant_evidence(rng):
    bands = np.concatenate([start + rng.permutation(120)[:100] for start in (100, 400, 700)])
    for measurements in (bands, np.sort(bands), rng.permutation(10**6)[:300], [3, 1, 2, 5, 4]):
        assert parse_column(measurements)[0] == "numbers"
    for counter in (np.arange(300), rng.permutation(300), np.sort(rng.permutation(400)[:300])):
        assert parse_column(counter)[0] == "left out: identifier"


def test_counter_is_detected_despite_duplicate_rows(table, rng):
    copied = table.assign(n=range(150), name=[f"no. {i}" for i in range(150)]).iloc[
        rng.integers(150, size=900)
    ]
    columns = TableEncoder().fit(copied).columns_
    assert columns["n"] == columns["name"] == "left out: identifier"


@pytest.mark.parametrize("code", [999, -999, 9999, -99, 99999])
def test_out_of_range_code_is_missing(code):
    ages = np.append(np.arange(20, 70, 3), [code, code])
    assert np.isnan(parse_column(ages)[1]).tolist() == [False] * 17 + [True] * 2


@pytest.mark.parametrize("values", [[199, 499, 999] * 5, [*range(100, 1000, 30), 999, 999]])
def test_in_range_code_is_not_missing(values):
    assert_array_equal(parse_column(values)[1], values)


@parametrize_estimators
def test_new_rows_may_omit_dropped_columns(table, estimator_class):
    fitted = estimator_class().fit(table)
    apply = getattr(fitted, "predict", None) or fitted.transform
    for reduced_table in (table.drop(columns="day"), pl.from_pandas(table).drop("day", "store_id")):
        assert_array_equal(apply(reduced_table), apply(table))
    with pytest.raises(ValueError, match="missing:\n- a"):
        apply(table.drop(columns=["a", "day"]))


@parametrize_estimators
def test_pickle_contains_no_values_of_dropped_columns(estimator_class, rng):
    X = (
        pd.DataFrame(rng.normal(size=(900, 3)))
        .add_prefix("x")
        .assign(
            contact=rng.choice([f"user{i}@example.org" for i in range(200)], 900),
            note=rng.choice(["a@example.org", "b@example.org"], 900),
            secret=np.linspace(0.123, 7.5, 900),
        )
    )
    dropped = ["secret"] + ["note"] * (
        estimator_class is TableEncoder
    )  # the others drop it as independent
    pickled = pickle.dumps(estimator_class(columns=dict.fromkeys(dropped, "drop")).fit(X))
    assert b"@example.org" not in pickled
    assert X["secret"].to_numpy()[7].tobytes() not in pickled


def test_summary_lists_every_dropped_column(table):
    constants = {f"flag{i}": i for i in range(9)}
    summary = GammaClusterValidator().fit(table.assign(**constants)).summary()
    assert f"Columns {', '.join(constants)}: left out: constant" in summary
    assert "Column day: left out: dates" in summary


def test_spreadsheet_csv_export_is_parsed(table):
    text = table.round({"a": 2, "b": 2}).to_csv(sep=";", decimal=",", na_rep="#N/A", index=False)
    saved = pd.read_csv(io.StringIO(text), sep=";", keep_default_na=False, dtype=str)
    assert_allclose(TableEncoder().fit_transform(saved)[:, :2], table[["a", "b"]].round(2))
