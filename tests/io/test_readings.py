"""A column has one reading for the whole dataset, whatever its parts, their types and the engine."""

import importlib.util
import os
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import COMMAND, assert_close, evaluate, require, sample

from reportgen import limits

PREDICTED = {"models": {"m": {"prediction": "p"}}}
MONTHS = {"column": "x", "every": "month"}


def write(project, *parts):
    """Text becomes a CSV file, and columns a Parquet file."""
    (project.folder / "parts").mkdir()
    for number, part in enumerate(parts):
        if isinstance(part, str):
            project.write(f"parts/{number}.csv", part)
        else:
            pq.write_table(pa.table(part), project.folder / f"parts/{number}.parquet")
    return "parts/*"


def part_with(values):
    """A list of text is written as CSV."""
    if isinstance(values, list) and isinstance(values[0], str):
        return "y;s;x\n" + "".join(f"1;0.9;{value}\n" for value in values)
    return {"y": [1] * len(values), "s": [0.9] * len(values), "x": values}


def sizes(found):
    return {r["slice"]["x"]: r["value"] for r in found.all("metrics", metric="cases") if r["slice"]}


def weights(delimiter, *cells):
    return "".join(delimiter.join(row) + "\n" for row in [["y", "s", "w"], *(["1", "1", cell] for cell in cells)])


MANY = ["1.200"] * 300
AGREEING = {
    "late comma": ([weights(";", *MANY, "2,5")], 360_002.5),
    "late point": ([weights(";", *MANY, "2.5")], 362.5),
    "late comma among tabs": ([weights("\t", *MANY, "2,5")], 360_002.5),
    "late second group": ([weights("\t", *MANY, "1.000.000")], 1_360_000),
    "late point after commas": ([weights("\t", *["1,200"] * 300, "2.5")], 360_002.5),
    "comma in another part": ([weights(",", "1.200"), weights(";", "2,5")], 1202.5),
    "both marks, but nothing in doubt": ([weights(",", "1.5"), weights(";", "2,5")], 4),
    "a stored number beside commas": ([{"y": [1], "s": [1], "w": [1.234]}, weights(";", "2,5")], 3.734),
    "a stored decimal beside commas": ([{"y": [1], "s": [1], "w": [Decimal("1.200")]}, weights(";", "2,5")], 3.7),
}
DISAGREEING = {
    "in one file": [weights(";", "0.5", *MANY, "2,5", "1.200")],
    "in two parts": [weights(",", "0.5", "1.200"), weights(";", "2,5", "1.200")],
    "where a quick parser has read it": [weights(",", "0.5", "1.200"), weights(";", "2,5")],
    "by other columns": ["y;s;w\n1;0.9;1.200\n", "y;s;w\n1;0,9;1.200\n"],
}


@pytest.mark.parametrize("case", AGREEING)
def test_one_decimal_mark_holds_for_a_whole_column(project, engine, case):
    parts, total = AGREEING[case]
    assert project.evaluate(name=write(project, *parts), weight="w", engine=engine).value("tp") == pytest.approx(total)


@pytest.mark.parametrize("case", DISAGREEING)
def test_a_number_that_the_dataset_reads_in_two_ways_is_refused(project, engine, case):
    message = project.refusal(name=write(project, *DISAGREEING[case]), weight="w", engine=engine)
    assert all(piece in message for piece in ("parts/0.csv:", "'1.200'", "`decimal`")), message


@pytest.mark.parametrize("batch_rows", [10, 1000])
def test_one_decimal_mark_holds_in_a_joined_file(project, batch_rows):
    project.write("scores.csv", "id\ts\n" + "".join(f"{n}\t{s}\n" for n, s in enumerate([*MANY, "2,5"])))
    model = {"score": "s", "scale": "raw", "thresholds": 1000, "files": {"test": "scores.csv"}}
    labels = pd.DataFrame({"id": range(301), "y": 1})
    assert project.evaluate(labels, id="id", models={"m": model}, engine={"batch_rows": batch_rows}).value("tp") == 300


def test_a_number_cell_among_text_with_commas_is_no_thousand(project):
    found = evaluate({"y": 1, "s": 0.9, "w": pd.Series([1.234, "2,5"], dtype=object)}, weight="w")
    assert found.value("tp") == pytest.approx(3.734)


@pytest.mark.parametrize("one", ["1.000", "1,000"])
def test_a_probability_of_one_needs_no_evidence(project, one):
    assert project.evaluate(f"y;s\n1;{one}\n0;0\n").value("brier") == 0


def test_with_decimal_commas_three_zeros_do_not_hide_a_class_or_a_slice(project):
    rows = "y;s;x\n1,000;0,900;1,000\n0,000;0,200;1,000\n1,000;0,400;2,000\n1,000;0,900;3,000\n"
    settings = {"class_map": {0: "well", 1: "ill"}, "positive": "ill", "slices": [{"column": "x", "order": [2, 1]}]}
    found = project.evaluate(rows, dataset={"where": {"x": [1, 2]}}, **settings)
    assert [(size["slice"]["x"], size["cases"]) for size in found["slices"]] == [("2", 1), ("1", 2)]
    assert [found.value(count) for count in ("tp", "fn", "tn")] == [1, 1, 1]


def test_grades_with_three_zeros_name_the_columns_of_their_scores(project):
    rows = "y;p1;p2;p3\n1,000;0,8;0,1;0,1\n2,000;0,1;0,8;0,1\n3,000;0,1;0,1;0,8\n3,000;0,1;0,5;0,4\n"
    found = project.evaluate(rows, positive=None, classes="auto", models={"m": {"scores": "p{class}"}})
    assert (found["datasets"][0]["classes"], found.value("accuracy")) == (["1", "2", "3"], 0.75)


@pytest.mark.parametrize(
    ("rows", "names"),
    [
        ("y;p;x\n1;1;10,000\n0;0;2,000\n", {"10", "2"}),
        ("y;p;x\n1;1;10,000\n0;0;10\n", {"10,000", "10"}),
        ("y\tp\tx\n1\t1\t10,000\n0\t0\t2,000\n", {"10,000", "2,000"}),
    ],
)
def test_semicolons_suggest_decimal_commas_unless_the_column_belies_it(project, rows, names):
    assert {size["slice"]["x"] for size in project.evaluate(rows, slices=["x"], **PREDICTED)["slices"]} == names


def test_semicolons_alone_do_not_settle_a_count(project):
    project.configure("y;p;n\n1;1;2,000\n0;0;3,000\n", count="n", **PREDICTED)
    outcome = project.run()
    assert outcome.status == 2
    assert "`decimal`" in outcome.err


def test_labels_are_respelled_also_where_the_filter_first_matched_no_row(project):
    rows = "y,s,x\nTrue,0.9,0.50\n1,0.2,0.50\n0,0.1,0.50\n1,0.9,0.75\n"
    found = project.evaluate(rows, dataset={"where": {"x": "0.5"}})
    assert [found.value(count) for count in ("tp", "fn", "tn")] == [1, 1, 1]


TWINS = {
    "bool and integer": ([True, True, False], [1, 0], {"true": 3, "false": 2}),
    "words and digits": (["True", "False"], ["1", "1", "0"], {"1": 3, "0": 2}),
    "float and decimal": ([0.5, 0.25], [Decimal("0.50"), Decimal("0.25")], {"0.5": 2, "0.25": 2}),
    "two printings": (["0.5", "2.5"], ["0.50", "2.50", "2.75"], {"0.5": 2, "2.5": 2, "2.75": 1}),
    "two marks": (["0.5"], ["0,5"], {"0.5": 2}),
    "exponents": ([1e-7], ["1e-07", "0"], {"0": 1, "1e-7": 2}),
    "decimal zero": (pa.array([0, 1], pa.decimal128(38, 9)), [0, 1], {"0": 2, "1": 2}),
    "date and midnight": ([date(2026, 1, 5)], [datetime(2026, 1, 5)], {"2026-01-05": 2}),
}
DISTINCT = {
    "in one file": (["1.1", "1.10"], ["1.1"], {"1.1": 2, "1.10": 1}),
    "padded unevenly": (["1.1"], ["1.2", "1.10"], {"1.1": 1, "1.2": 1, "1.10": 1}),
    "counted past nine": (["1.1", "1.9"], ["1.10"], {"1.1": 1, "1.9": 1, "1.10": 1}),
    "leading zeros": (["01"], ["1"], {"01": 1, "1": 1}),
    "among other answers": (["1", "true", "7"], ["1"], {"1": 2, "7": 1, "true": 1}),
}


@pytest.mark.parametrize("case", TWINS | DISTINCT)
def test_slices_and_filters_go_by_value_but_keep_versions_apart(project, case):
    engine = {"batch_rows": 1}
    *values, expected = (TWINS | DISTINCT)[case]
    name = write(project, *map(part_with, values))
    assert sizes(project.evaluate(name=name, slices="x", engine=engine)) == expected
    wanted, cases = next(iter(expected.items()))
    assert project.evaluate(name=name, dataset={"where": {"x": wanted}}, engine=engine).value("cases") == cases


def test_every_engine_merges_printings_and_lists_them(project, engine):
    name = write(project, part_with([0.5]), part_with(["0.50", "0.50", "0.75"]))
    found = project.evaluate(name=name, slices="x", dataset={"where": {"x": 0.5}}, engine=engine)
    assert sizes(found) == {"0.5": 3}
    assert found["datasets"][0]["merged"] == [{"column": "x", "spelling": "0.50", "read_as": "0.5", "rows": 2}]
    assert "spellings_merged" in found.codes()


def test_a_filter_says_when_it_keeps_two_printings_of_one_file_apart(project):
    data = part_with(["0.5", "0.50", "0.7"])
    found = project.evaluate(data, dataset={"where": {"x": "0.5"}})
    assert found.value("cases") == 1
    assert found.finding("filter_near_miss").values == {"column": "x", "values": ["0.50"]}
    both = project.evaluate(data, dataset={"where": {"x": ["0.5", "0.50"]}})
    assert both.value("cases") == 2
    assert "filter_near_miss" not in both.codes()


def test_a_filter_finds_a_padded_decimal_but_not_a_day_by_its_midnight(project):
    name = write(project, part_with(pa.array([Decimal("0.5"), 1], pa.decimal128(38, 9))))
    assert project.evaluate(name=name, dataset={"where": {"x": "0.5"}}).value("cases") == 1
    times = part_with(["2026-01-05 00:00", "2026-01-05 09:00"])
    assert "no rows" in project.refusal(times, dataset={"where": {"x": "2026-01-05"}})


@pytest.mark.parametrize(
    "task",
    [
        {"positive": 1},
        {"positive": "true"},
        {"positive": 1, "negative": 0},
        {"positive": 1, "negative": "rest"},
        {"classes": "auto"},
        {"classes": ["false", "true"]},
    ],
    ids=str,
)
def test_labels_may_be_stored_as_bool_in_one_part_and_integer_in_another(project, engine, task):
    name = write(project, {"y": [True, False], "p": [True, True]}, {"y": [1, 0, 0], "p": [1, 0, 0]})
    assert project.evaluate(name=name, engine=engine, **task, **PREDICTED).value("accuracy") == 0.8


def test_labels_and_predictions_may_print_a_class_differently():
    found = evaluate({"y": [0.5, 1.5], "p": [Decimal("0.50"), Decimal("1.50")]}, classes="auto", **PREDICTED)
    assert (found["datasets"][0]["classes"], found.value("accuracy")) == (["0.5", "1.5"], 1)


@pytest.mark.parametrize("task", [{"positive": 1}, {"classes": "auto"}], ids=str)
def test_labels_stored_as_decimals_need_no_note(project, task):
    name = write(project, {"y": pa.array([0, 1, 1, 0], pa.decimal128(38, 9)), "p": [0, 1, 0, 0]})
    found = project.evaluate(name=name, **task, **PREDICTED)
    assert (found["datasets"][0]["classes"], found.value("accuracy")) == (["0", "1"], 0.75)
    assert "spellings_merged" not in found.codes()


def test_a_decimal_zero_from_a_query_is_the_class_0(project, monkeypatch):
    with closing(sqlite3.connect(project.folder / "scores.db")) as database, database:
        database.executescript("create table t (y padded, p); insert into t values (0, 0), (1, 1), (2, 2)")
    monkeypatch.setitem(sqlite3.converters, "PADDED", lambda text: Decimal(text.decode()).quantize(Decimal("1e-9")))
    monkeypatch.setenv("DATABASE", f"sqlite:///scores.db?detect_types={sqlite3.PARSE_DECLTYPES}")
    datasets = {"test": {"sql": "select * from t", "url_env": "DATABASE"}}
    found = project.evaluate(datasets=datasets, classes="auto", **PREDICTED)
    assert (found["datasets"][0]["classes"], found.value("accuracy")) == (["0", "1", "2"], 1)


@pytest.mark.parametrize("ids", [["0", "0.5"], ["0.00", "0.50"]])
def test_decimal_ids_join_with_their_text(project, ids):
    project.write("scores.csv", f"id,s\n{ids[1]},0.1\n{ids[0]},0.9\n")
    name = write(project, {"id": pa.array([0, Decimal("0.5")], pa.decimal128(38, 9)), "y": [1, 0]})
    models = {"m": {"score": "s", "files": {"test": "scores.csv"}}}
    assert project.evaluate(name=name, id="id", models=models).value("accuracy") == 1


@pytest.mark.parametrize("predictions", [["LABEL_0", "LABEL_1"], ["False", "True"], ["0.1", "0.9"]])
def test_predictions_that_are_no_labels_are_refused(project, predictions):
    message = project.refusal(pd.DataFrame({"y": [0, 1], "p": predictions}), classes="auto", **PREDICTED)
    assert message.startswith("data.csv:2: no prediction in column 'p' is one of the labels")
    assert predictions[0] in message


def test_a_model_may_be_wrong_on_all_of_a_dataset_of_one_class(project):
    project.write("all.csv", "y,p\na,a\nb,b\n")
    project.write("hard.csv", "y,p\na,b\n")
    found = project.evaluate(datasets={"all": "all.csv", "hard": "hard.csv"}, classes="auto", **PREDICTED)
    assert found.value("accuracy", dataset="hard") == 0


@pytest.mark.parametrize("formatted", [date(2026, 1, 5), datetime(2026, 1, 5, 9, 30)])
@pytest.mark.parametrize("serial", [46030, 46030.5])
def test_a_spreadsheet_date_that_lost_its_format_is_refused(project, formatted, serial):
    book = openpyxl.Workbook()
    for row in (["y", "s", "x"], [1, 0.9, formatted], [0, 0.1, serial]):
        book.active.append(row)
    book.save(project.folder / "data.xlsx")
    message = project.refusal(name="data.xlsx", slices=MONTHS)
    assert all(piece in message for piece in ("row 3", "46030", "lost its format")), message


def test_a_local_time_among_zoned_ones_is_taken_as_written():
    times = pd.Series([datetime(2026, 1, 31, 23, 30, tzinfo=UTC), datetime(2026, 1, 31, 23, 30)], dtype=object)
    found = evaluate({"y": 1, "s": 0.9, "x": times}, slices=MONTHS | {"timezone": "Europe/Berlin"})
    assert sizes(found) == {"2026-01": 1, "2026-02": 1}


def test_a_month_stored_as_a_number_is_not_taken_for_january(project):
    assert "October" in project.refusal(name=write(project, part_with([2026.09, 2026.10])), slices=MONTHS)


@pytest.mark.parametrize("stored", [int, float, str])
def test_seconds_since_1970(stored):
    seconds = [-1, 1769900399, 1769900400, 2**32]
    expected = pd.to_datetime(seconds, unit="s", utc=True).tz_convert("Europe/Berlin").strftime("%Y-%m")
    spec = MONTHS | {"date_format": "%s", "timezone": "Europe/Berlin"}
    found = evaluate({"y": 1, "s": 0.9, "x": [*map(stored, seconds), None]}, slices=spec)
    assert sizes(found) == expected.value_counts().to_dict() | {None: 1}


@pytest.mark.parametrize(
    ("value", "spec", "piece"),
    [
        ("1769900399", {}, "'%s'"),
        ("1769900399000", {"date_format": "%s"}, "milliseconds"),
        ("soon", {"date_format": "%s"}, "'soon'"),
    ],
)
def test_seconds_that_cannot_be_read_are_refused(project, value, spec, piece):
    assert piece in project.refusal(part_with([value]), slices=MONTHS | spec)


def test_time_zones_need_no_zone_files_of_the_system(project):
    require(importlib.util.find_spec("tzdata"), "the tzdata package")
    times = pa.array([datetime(2026, 1, 31, 23, 30, tzinfo=UTC)], pa.timestamp("ms", "Asia/Tokyo"))
    name = write(project, part_with(times), part_with(["2026-01-31T23:30Z"]))
    config = project.configure(name=name, slices=MONTHS | {"timezone": "Europe/Berlin"})
    nowhere = {"PYTHONTZPATH": "", "TZDIR": str(project.folder)}
    subprocess.run([*COMMAND, "run", config, "-o", project.out, "--format=json"], env=os.environ | nowhere, check=True)
    assert sizes(project.results()) == {"2026-02": 2}


@pytest.mark.parametrize("score", ["1.00001", "-1e-9"])
def test_a_probability_just_outside_its_range_is_not_called_a_logit(project, score):
    message = project.refusal(f"y,s\n1,{score}\n0,0.1\n")
    assert "clip" in message
    assert "logit" not in message


def test_weights_down_to_the_limit_give_the_rates_of_any_others_and_smaller_ones_are_refused(project):
    frame = sample(60)
    usual, tiny = (evaluate(frame.assign(w=frame.n * unit), weight="w") for unit in (1, limits.SMALLEST_WEIGHT))
    for metric in ("roc_auc", "average_precision", "mcc", "kappa", "brier"):
        assert_close(tiny.metric(metric), usual.metric(metric), 1e-9)
    assert "data.csv:3: column 'w' holds a weight below" in project.refusal(weights(",", "1", "1e-200"), weight="w")


@pytest.mark.parametrize("gap", ["NA", "#N/A", "\\N"])
def test_a_printed_gap_among_numbered_folds_is_no_fold(project, gap):
    rows = "".join(f"{y},0.{y + 4},{fold}\n" for fold in (1, 2, gap) for y in (0, 1))
    assert "among numbered folds" in project.refusal(f"y,s,k\n{rows}", folds="k")
