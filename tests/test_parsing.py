"""Column types beyond plain numbers, containers, and type changes between fit and transform."""

import datetime
import io
import sqlite3
import uuid
from collections import namedtuple
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_gammaval import GammaClusterValidator, TableEncoder
from sklearn_gammaval._table._containers import convert_to_table

ROW_COUNT = 300
LABELS = np.arange(ROW_COUNT) % 3


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_frame(column, name="x"):
    return pd.DataFrame({name: column, "other": np.sin(np.arange(len(column)))})


def parse_column(column, column_type=None, name="x"):
    """Return the description of one column, and its output columns."""
    frame = make_frame(column, name)
    encoder = TableEncoder(column_type and {name: column_type}).fit(frame)
    return encoder.columns_[name], encoder.transform(frame)[:, :-1].squeeze()


def count_clusters(X, **parameters):
    return GammaClusterValidator(random_state=0, **parameters).fit(X).n_clusters_


@pytest.mark.parametrize(
    "template",
    [
        "EUR {:.2f}",
        "XAF {:.2f}",
        "{:,.2f} usd",
        "CHF{:.2f}",
        "R$ {:.2f}",
        "{:.2f} zł",
        "₹{:.2f}",
        "${:.2f} CAD",
    ],
)
def test_amounts_with_a_currency_are_numbers(template, rng):
    amounts = rng.uniform(5, 5000, 50).round(2)
    assert_allclose(parse_column([template.format(each) for each in amounts])[1], amounts)


def test_lakh_grouping_and_trailing_minus_are_parsed():
    assert_allclose(parse_column(["1,20,000.50", "12.5-", "3"])[1], [120_000.5, -12.5, 3])


@pytest.mark.parametrize(
    ("templates", "message"),
    [
        (["EUR {:.2f}", "USD {:.2f}"], "several units"),
        (["${:.2f}", "€{:.2f}"], "several units"),
        (["BTC {:.2f}"], "with units"),
        (["{:.1f} B", "{:.1f} KB", "{:.1f} MB", "{:.1f} GB"], "with units"),
        (["{:.1f} m"], "with units"),
        (["1{:03.0f}m"], "with units"),
    ],
)
def test_amounts_in_unknown_or_mixed_units_raise(templates, message, rng):
    with pytest.raises(ValueError, match=f"'x' holds .* {message}"):
        parse_column([rng.choice(templates).format(each) for each in rng.uniform(1, 900, 60)])


@pytest.mark.parametrize(
    "format_seconds",
    [
        lambda s: str(datetime.timedelta(seconds=s)),
        lambda s: str(pd.Timedelta(seconds=s)),
        lambda s: pd.Timedelta(seconds=s).isoformat(),
        lambda s: f"{s // 60}:{s % 60:02}",
        lambda s: f"{s // 3600}h {s // 60 % 60}m {s % 60}s",
        lambda s: f"{s // 60} min {s % 60} sec",
        lambda s: f"{s // 60} minutes and {s % 60} seconds",
        lambda s: f"{s}s",
        lambda s: datetime.timedelta(seconds=s),
    ],
)
@pytest.mark.parametrize("max_seconds", [5000, 80_000, 300_000])
def test_durations_are_seconds(format_seconds, max_seconds, rng):
    seconds = rng.integers(max_seconds, size=60).tolist()
    assert_allclose(parse_column([format_seconds(each) for each in seconds])[1], seconds)


@pytest.mark.parametrize("text_format", ["%H:%M", "%H:%M:%S", "%I:%M %p"])
def test_times_of_day_are_dropped(text_format, rng):
    times = pd.to_datetime(rng.integers(86_400, size=90), unit="s").strftime(text_format)
    assert parse_column(times)[0] == "left out: dates"


@pytest.mark.parametrize(
    "text_format",
    ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y"],
)
def test_text_dates_declared_as_numbers_are_seconds(text_format):
    days = np.arange(19_000, 19_300, 7)
    texts = [*pd.to_datetime(days, unit="D").strftime(text_format), "n/a"]
    assert_allclose(parse_column(texts, "number")[1], [*86_400 * days, np.nan])


def test_dates_with_ambiguous_day_and_month_raise():
    with pytest.raises(ValueError, match="'x' is ambiguous"):
        parse_column(["01/02/2024", "03/04/2024"], "number")


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        list,
        tuple,
        str,
        lambda row: str(np.array(row)),
        lambda row: "{" + ",".join(map(str, row)) + "}",
        lambda row: " ".join(map(str, row)),
    ],
)
def test_vectors_become_columns(convert, rng):
    matrix = rng.normal(size=(40, 9)).round(4)
    description, parsed = parse_column([*map(convert, matrix.tolist()), None])
    assert description == "vectors of 9 numbers"
    assert_allclose(parsed, np.r_[matrix, np.full((1, 9), np.nan)])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([[0.5, 1.5], [0.5, 2.5, 1.5]] * 9, "vectors of 2 numbers, but also one of 3"),
        ([str(np.arange(2000) / 7)] * 9, "abbreviates"),
        ([{"a": 1.5}] * 9, "json_normalize"),
    ],
)
def test_nested_cells_that_cannot_be_parsed_raise(cells, message):
    with pytest.raises(ValueError, match=f"'x' holds .*{message}"):
        parse_column(cells)


@pytest.mark.parametrize(
    "convert", [";".join, "|".join, ", ".join, "/".join, " #".join, list, set, str]
)
def test_tags_become_indicators_and_reveal_clusters(convert, rng):
    is_present = rng.random((ROW_COUNT, 18)) < np.where(
        np.arange(18) // 6 == LABELS[:, None], 0.7, 0.02
    )
    is_present[np.arange(ROW_COUNT), 6 * LABELS] = True
    frame = make_frame([convert([f"T{j}" for j in np.flatnonzero(row)]) for row in is_present])
    encoded = TableEncoder().set_output(transform="pandas").fit_transform(frame)
    assert_array_equal(encoded[[f"x_t{j}" for j in range(18)]], is_present)
    assert count_clusters(frame) == 3


def test_declared_tags_override_categories():
    assert_array_equal(
        parse_column(["a", "a;b", "a;b", "a"], "tags")[1], [[1, 0], [1, 1], [1, 1], [1, 0]]
    )


def test_fields_in_fixed_positions_are_not_tags(rng):
    assert parse_column(rng.choice(["Salem, OR", "Salem, MA", "Bend, OR"], 90))[0] == "categories"


def test_zero_dimensional_arrays_are_parsed_as_scalars(rng):
    amounts = rng.uniform(1, 99, 30)
    table = pd.DataFrame({"amount": pd.Series([np.array(each) for each in amounts], dtype=object)})
    assert_allclose(TableEncoder().fit_transform(table).ravel(), amounts)


def test_database_value_types_are_parsed(rng):
    amounts = rng.uniform(1, 99, 30).round(3)
    rows = [
        (
            Decimal(f"{amount:.3f}"),
            rng.bytes(9),
            uuid.UUID(bytes=rng.bytes(16)),
            datetime.time(9, i),
            b"\xff" * (1 + i % 2),
        )
        for i, amount in enumerate(amounts)
    ]
    for table in (rows, pd.DataFrame(rows)):
        assert_allclose(TableEncoder().fit_transform(table), np.c_[amounts, np.arange(1, 31) % 2])
    arrow = pa.table({"amount": [row[0] for row in rows], "blob": [row[1] for row in rows]})
    for table in (arrow, pl.from_arrow(arrow), arrow.to_pandas(types_mapper=pd.ArrowDtype)):
        assert_allclose(TableEncoder().fit_transform(table).ravel(), amounts)


def test_lists_of_records_keep_their_numbers():
    rows = [(1.234, "a"), (2.345, "b"), (3.456, "a")]
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    fetched = [connection.execute("select ?, ?", row).fetchone() for row in rows]
    connection.close()
    Record = namedtuple("Record", "size kind")
    records = [Record(*row) for row in rows]
    for table in (rows, fetched, records, [record._asdict() for record in records]):
        assert_allclose(TableEncoder().fit_transform(table), [[1.234, 1], [2.345, 0], [3.456, 1]])


def test_floats_with_a_missing_value_token_are_not_ambiguous():
    assert_allclose(parse_column([1.234, "n/a", 2.345])[1], [1.234, np.nan, 2.345])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pl.DataFrame({"a": [1.5, 2.5]}).lazy(), r"X.collect\(\)"),
        (SimpleNamespace(X=np.eye(3), obs=None, obsm={}), "adata.X"),
        ({"a": [1.5, 2.5]}, "pandas.DataFrame"),
    ],
)
def test_unsupported_container_raises_with_conversion_hint(X, message):
    with pytest.raises(TypeError, match=message):
        TableEncoder().fit(X)


@pytest.mark.parametrize(
    ("write_options", "read_options"),
    [
        ({"sep": ";"}, {}),
        ({"sep": ";", "decimal": ","}, {}),
        ({"sep": "\t"}, {}),
        ({"sep": "|"}, {}),
        ({"sep": " "}, {}),
        ({}, {"sep": ";"}),
        ({"sep": ";", "header": False}, {"header": None}),
    ],
)
def test_wrong_delimiter_raises(write_options, read_options, rng):
    frame = pd.DataFrame(rng.uniform(1, 9, (60, 3)).round(2), columns=list("abc"))
    text = frame.to_csv(index=False, **write_options)
    with pytest.raises(ValueError, match="wrong delimiter"):
        TableEncoder().fit(pd.read_csv(io.StringIO(text), **read_options))


@pytest.mark.parametrize("cells", [["1,5", "2,25"], ["1 200", "3 400"], ["New York", "San Jose"]])
def test_single_column_with_delimiter_characters_is_accepted(cells):
    assert TableEncoder().fit_transform(pd.DataFrame({"home value": cells * 9})).shape == (18, 1)


def test_arrow_index_column_is_not_a_feature(rng):
    frame = pd.DataFrame({"a": rng.normal(size=30)}, index=rng.integers(9, size=30))
    assert list(TableEncoder().fit(pa.Table.from_pandas(frame)).columns_) == ["a"]


def test_sparse_dataframe_stays_sparse():
    matrix = sparse.random_array((30, 50), density=0.1, format="csr", random_state=0)
    encoded = TableEncoder().fit_transform(pd.DataFrame.sparse.from_spmatrix(matrix))
    assert (encoded != matrix).nnz == 0


def test_column_count_over_the_limit_raises():
    with pytest.raises(ValueError, match="the limit is 16,777,216"):
        TableEncoder().fit(sparse.csr_array((5, 2**24 + 1)))


CODE_GENERATORS = {
    "phone": lambda rng: (
        rng.choice([212, 415, 773], ROW_COUNT) * 10**7 + rng.integers(10**7, size=ROW_COUNT)
    ),
    "postcode blocks": lambda rng: (
        rng.choice([2101, 60601, 94102], ROW_COUNT) + rng.integers(40, size=ROW_COUNT)
    ),
    "scattered postcodes": lambda rng: rng.choice(rng.integers(10_000, 99_999, 25), ROW_COUNT),
    "month": lambda rng: 100 * rng.integers(2021, 2024, ROW_COUNT) + rng.integers(1, 13, ROW_COUNT),
    "week": lambda rng: 100 * rng.integers(2021, 2024, ROW_COUNT) + rng.integers(1, 53, ROW_COUNT),
    "quarter": lambda rng: 10 * rng.integers(2019, 2024, ROW_COUNT) + rng.integers(1, 5, ROW_COUNT),
    "short month": lambda rng: (
        100 * rng.integers(21, 24, ROW_COUNT) + rng.integers(1, 13, ROW_COUNT)
    ),
    "day of year": lambda rng: (
        1000 * rng.integers(2021, 2024, ROW_COUNT) + rng.integers(1, 366, ROW_COUNT)
    ),
    "clock": lambda rng: 100 * rng.integers(8, 18, ROW_COUNT) + rng.integers(60, size=ROW_COUNT),
    "counter": lambda rng: rng.permutation(ROW_COUNT),
}


@pytest.mark.parametrize("generator", CODE_GENERATORS.values(), ids=CODE_GENERATORS)
@pytest.mark.parametrize("corruption", [None, 0.5, -1, 10**12, "repeat"])
def test_codes_are_not_amounts_even_with_one_corrupt_cell(generator, corruption, rng):
    codes = generator(rng).astype(float)
    if corruption is not None:
        codes[5] = codes[6] if corruption == "repeat" else corruption
    assert not parse_column(codes)[0].startswith("numbers")


def test_name_and_fixed_width_make_a_code(rng):
    assert parse_column(rng.choice([1010, 8001, 4051], 90), name="plz")[0] == "categories"
    assert parse_column(rng.lognormal(8, 2, 90).round(), name="lines_of_code")[0] == "numbers"


@pytest.mark.parametrize("name", ["x", "price_index", "mobile_minutes", "account"])
@pytest.mark.parametrize("scale", [1, 1e3, 1e4, 1e5, 1e9])
@pytest.mark.parametrize("spread", [0.003, 0.1])
def test_integer_amounts_stay_numbers(name, scale, spread, rng):
    amounts = (scale * 3 * (1 + LABELS + rng.normal(0, spread, ROW_COUNT))).round()
    assert parse_column(amounts, name=name)[0] == "numbers"


@pytest.mark.parametrize("codes", [[98, 99], [97, 98, 99], [66, 77, 88], [996, 998, 999], [-8, -9]])
@pytest.mark.parametrize("scale_length", [4, 11])
@pytest.mark.parametrize("typo", [2, 5000])
def test_non_response_codes_are_missing(codes, scale_length, typo, rng):
    answers = rng.choice([*range(scale_length), *codes], ROW_COUNT)
    answers[0] = typo
    assert_array_equal(np.isnan(parse_column(answers)[1]), np.isin(answers, codes))


@pytest.mark.parametrize("has_second_column", [False, True])
def test_histogram_bins_are_not_an_identifier(has_second_column, rng):
    ages, counts = np.unique(
        rng.normal(20 + 25 * (np.arange(9000) % 3), 4).round(), return_counts=True
    )
    X = np.column_stack([ages, np.sqrt(ages)][: 1 + has_second_column])
    validator = GammaClusterValidator(random_state=0).fit(X, sample_weight=counts)
    assert validator.columns_[0].startswith("numbers")
    assert validator.n_clusters_ == 3


def test_one_word_among_few_numeric_levels_raises(rng):
    with pytest.raises(ValueError, match="'x' holds numbers, but also 'two'"):
        parse_column(["two", *map(str, rng.integers(1, 6, 99))])


@pytest.mark.parametrize(
    ("fitted", "changed"),
    [
        (["02139", "07030", "06510"], [2139, 7030, 6510]),
        (["02139", "07030", "06510"], [2139.0, 7030.0, 6510.0]),
        ([True, False, False], [1, 0, 0]),
        ([1, 0, 0], ["True", "FALSE", "false"]),
        (["1.50", "2.50", "3.00"], [1.5, 2.5, 3]),
        (["a", "b", "c"], [b"a", b"b", b"c"]),
        (["2024-01-01", "2024-01-02", None], pd.to_datetime(["2024-01-01", "2024-01-02", None])),
    ],
)
def test_category_encoding_is_invariant_to_dtype(fitted, changed):
    encoder = TableEncoder({"x": "category"}).fit(make_frame(fitted * 5))
    assert_array_equal(
        encoder.transform(make_frame(changed)), encoder.transform(make_frame(fitted))
    )


@pytest.mark.parametrize(
    ("fitted", "changed"),
    [
        ([1.5, 2.5], pd.to_datetime(["2024-01-01", "2024-01-02"])),
        ([1.5, 2.5], pd.to_timedelta([1, 2], "min")),
        ([0.15, 0.25], ["15%", "25%"]),
        (["15%", "25%"], [0.15, 0.25]),
        (["$15", "$25"], ["€15", "€25"]),
        (pd.to_timedelta([1, 2], "min"), [6e10, 12e10]),
        (["north", "south"], [0, 1]),
        (pd.Categorical(["01", "1"]), [1.5, 1.0001, "001"]),
    ],
)
def test_incompatible_type_change_raises(fitted, changed):
    encoder = TableEncoder().fit(make_frame(pd.Series(fitted).repeat(5)))
    with pytest.raises(ValueError, match=r"'x' held .* in fit"):
        encoder.transform(make_frame(changed))


def test_reordered_integer_column_names_raise(rng):
    frame = pd.DataFrame(rng.normal(size=(20, 3)))
    with pytest.raises(ValueError, match="same order"):
        TableEncoder().fit(frame).transform(frame[[2, 0, 1]])


def test_one_long_string_does_not_widen_a_list_of_rows():
    rows = [[0.5 * index, "note"] for index in range(600)]
    rows[0][1] = "x" * 5000
    assert convert_to_table(rows).nbytes == 8 * 1200


def test_unicode_forms_of_a_cell_are_equal():
    assert_allclose(parse_column(["\uff15\uff0e\uff14", "2.5"])[1], [5.4, 2.5])
    assert_array_equal(
        parse_column(["caf\u00e9", "cafe\u0301", "caf\u00e9\0", "bar"])[1], [1, 1, 1, 0]
    )
    with pytest.raises(ValueError, match="but also"):
        parse_column(["10\u00b2", *map(str, np.arange(30) / 4)])


def test_line_above_the_header_raises():
    with pytest.raises(ValueError, match="skiprows"):
        TableEncoder().fit(pd.read_csv(io.StringIO("Report\na,b,c,d\n1,2,3,x\n4,5,6,y\n")))


def test_rare_and_unseen_levels_share_the_zero_code_and_are_not_missing():
    levels = [f"level {index}" for index in range(40)]
    encoder = TableEncoder().fit(make_frame(levels[:30] * 5 + levels))
    encoded = encoder.transform(make_frame([levels[-1], "unseen", None]))[:, :-1]
    assert_array_equal(encoded, np.tile([[0], [0], [np.nan]], 30))


def test_compact_uniform_groups_of_four_digit_amounts_stay_numbers(rng):
    amounts = rng.choice([2545, 4823, 6478], ROW_COUNT) + rng.integers(90, size=ROW_COUNT)
    assert parse_column(amounts)[0] == "numbers"


def test_padded_hours_are_durations_if_their_values_or_name_say_so():
    assert_allclose(parse_column(["00:10:05", "01:00:00", "30:00:00"])[1], [605, 3600, 108_000])
    assert_allclose(parse_column(["08:00:00", "13:00:00"], name="duration")[1], [28_800, 46_800])
    assert parse_column(["8:00", "13:00"], name="start")[0] == "left out: dates"
    assert_allclose(parse_column(["5h30", "0h05"], "number")[1], [19_800, 300])


def test_tags_are_found_in_a_categorical_and_split_at_spaces_if_declared(rng):
    tag_lists = [rng.choice(list("abcdefghijkl"), 4, replace=False) for _ in range(90)]
    description, expected = parse_column(pd.Categorical(list(map(";".join, tag_lists))))
    assert description == "tags"
    assert_array_equal(parse_column(list(map(" ".join, tag_lists)), "tags")[1], expected)


def test_minus_sign_negates_a_whole_duration():
    texts = ["-1h 30m", "-1h30", "-1:30:00", "-1 day, 22:30:00"]
    assert_allclose(parse_column(texts, "number")[1], -5400)
