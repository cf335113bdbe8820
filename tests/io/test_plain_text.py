"""Files without a header, blanks between cells, R's row names, the user's missing values, and ranges in `where`."""

import io
import sqlite3
from datetime import date

import numpy as np
import pandas as pd
import pytest
from support import CLEAN, CLEAN_NUMBERS, evaluate

ROWS = CLEAN.split("\n", 1)[1]
PAIRS = [line.split(",") for line in ROWS.splitlines()]
HEADER = {"header": ["y", "s"]}


def lines(pattern):
    return "".join(pattern.format(y=y, s=s, n=n) for n, (y, s) in enumerate(PAIRS, 1))


@pytest.mark.parametrize(
    ("text", "dataset"),
    [
        (ROWS, HEADER),
        ("\ufeff" + ROWS.replace("\n", "\r\n"), HEADER),
        (ROWS.replace(",", ";").replace(".", ","), HEADER),
        (ROWS.replace(",", " "), HEADER),
        (lines(" \t{y} \t  {s}  \r\n\n"), HEADER | {"delimiter": "space"}),
        ("y s\n" + lines("{y}   {s}\n"), {}),
        ("y s\n" + lines("{y} {s}\n").replace(".", ","), {}),
        ('"note" "y" "s"\n' + lines('"a  \\"b c\\" e\nd" {y} {s}\n'), {"delimiter": "space"}),
        ('"y" "s"\n' + lines('"{n}" {y} {s}\n'), {}),
        ('"y"\t"s"\n' + lines('"car {n}"\t"{y}"\t{s}\n'), {}),
        ('"y","s"\n' + lines('"{n}",{y},{s}\n'), {}),
        ('"","y","s"\n' + lines('"{n}",{y},{s}\n'), {}),
        ("y\ts\n" + lines("{n}\t{y}\t{s}\n"), {"row_names": True}),
        ('"k","y","s"\n' + lines('"{n}",{y},{s},\n'), {}),
    ],
)
@pytest.mark.parametrize("batch_rows", [1, 1000])
def test_plain_text_gives_the_numbers_of_a_clean_file(project, text, dataset, batch_rows):
    found = project.evaluate(text, dataset=dataset, engine={"batch_rows": batch_rows}, intervals=False)
    assert found.numbers() == CLEAN_NUMBERS


@pytest.mark.parametrize("header", ['"y" "s"\n', '"" "y" "s"\n'])
def test_row_names_can_be_the_id(project, header):
    project.write("other.csv", '"","t"\n' + "".join(reversed(lines('"r{n}",{s}\n').splitlines(True))))
    models = {"m": {"score": "t", "files": {"test": "other.csv"}}}
    assert (
        project.evaluate(header + lines('"r{n}" {y} {s}\n'), id="row.names", models=models).numbers() == CLEAN_NUMBERS
    )


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (ROWS, {}, "data.csv:1: this row looks like a case"),
        (ROWS, {"label": 1, "models": {"m": "0.9"}}, "looks like a case"),
        (ROWS, {"label": 0, "models": {"m": "0.4"}}, "looks like a case"),
        ("1,0\n0,0\n1,1\n", {"label": 1, "models": {"m": {"prediction": 0}}}, "looks like a case"),
        ("1,1\n0,1\n1,1\n", {"label": 0, "models": {"m": {"prediction": 1}}}, "looks like a case"),
        ("yes,0.9\nno,0.2\nyes,0.4\n", {"label": "yes", "models": {"m": "0.9"}}, "looks like a case"),
        ("a,yes,0.9\nb,no,0.2\n", {}, "If the file has no header"),
        (CLEAN, {"dataset": HEADER}, "data.csv:1: the first row holds the name 'y'"),
        (ROWS, {"dataset": {"header": ["k", "y", "s"]}}, "the row has 2 cells, and `header` names 3"),
        (ROWS, {"dataset": {"header": False}}, "must list the names of the columns"),
        ("1 0.9\n\n0 high\n", {"dataset": HEADER}, "data.csv:3: column 's' holds text"),
        ("y s\n1 0.9\n0\n", {}, "data.csv:3: the row has 1 cell"),
        ("y s\n1 0.9\n0 0.1\nTotal 1\n", {}, "totals row"),
        ("y\ts\n" + lines("{n}\t{y}\t{s}\n"), {}, "`row_names: true`"),
        ('"k","y","s"\n' + lines('"{n}",{y},{s}\n').replace(".", ","), {}, "`row_names: true`"),
        (CLEAN, {"dataset": {"missing_values": 1}}, "'1' is a class"),
        (CLEAN + "1,?\n", {"dataset": {"missing_values": "?"}}, "data.csv:7: column 's' has a missing value"),
    ],
)
def test_doubtful_text_is_refused(project, text, settings, message):
    assert message in project.refusal(text, **settings)


def test_numbers_that_are_names_stay_a_header(project):
    found = project.evaluate("0,1\n" + ROWS, label=0, models={"m": 1})
    assert found.numbers() == CLEAN_NUMBERS
    assert "numbers_as_header" in found.codes()
    found = project.evaluate("y,0,1\ny,0,1\nn,1,0\ny,0.4,0.6\n", positive="y", models={"m": 1})
    assert found.value("cases") == 3
    assert "numbers_as_header" not in found.codes()


def test_a_sheet_without_a_header(project):
    book = io.BytesIO()
    pd.read_csv(io.StringIO(CLEAN)).to_excel(book, header=False, index=False, startrow=1, startcol=2)
    assert "looks like a case" in project.refusal(book.getvalue(), "data.xlsx", label=1, models={"m": "0.9"})
    assert project.evaluate(book.getvalue(), "data.xlsx", HEADER).numbers() == CLEAN_NUMBERS


@pytest.fixture(params=["csv", "parquet", "jsonl", "xlsx", "sql", "frame"])
def stored(request, project, monkeypatch):
    """Evaluates a frame after a trip through each kind of storage."""

    def run(frame, dataset, **settings):
        kind, path = request.param, project.folder / f"data.{request.param}"
        if kind == "frame":
            return evaluate(frame, datasets={"test": dataset}, **settings)
        if kind == "sql":
            connection = sqlite3.connect(path)
            frame.to_sql("scored", connection)
            connection.close()
            monkeypatch.setenv("DATABASE", f"sqlite:///{path}")
            query = {"sql": "select * from scored", "url_env": "DATABASE"}
            return project.evaluate(datasets={"test": query | dataset}, **settings)
        if kind == "jsonl":
            frame.to_json(path, orient="records", lines=True, date_format="iso")
        else:
            getattr(frame, {"xlsx": "to_excel"}.get(kind, f"to_{kind}"))(path, index=False)
        return project.evaluate(name=path.name, dataset=dataset, **settings)

    return run


def test_own_missing_values_in_every_format(stored):
    frame = pd.read_csv(io.StringIO(CLEAN + " Unknown,0.5\n1,-999.0\n"))
    frame = frame.assign(g=list("a?aabbb"), k=[-999, 2, 3, 4, 5, 6, 7])
    found = stored(
        frame, {"missing_values": ["?", "unknown", -999]}, missing="drop", slices="g", id="k", worst_errors=9
    )
    assert found.numbers() == CLEAN_NUMBERS
    assert found.dropped() == {("no_value_in", "s"): 1, ("no_value_in", "y"): 1}
    assert found.value("cases", slice={"g": None}) == 1


def test_a_number_is_no_placeholder_among_ids(project):
    project.write("other.csv", "k,t\n" + lines("{n},{s}\n") + "6,5\n")
    models = {"m": {"score": "t", "files": {"test": {"path": "other.csv", "missing_values": 5}}}}
    found = project.evaluate("k,y\n" + lines("{n},{y}\n") + "6,1\n", id="k", models=models, missing="drop")
    assert found.numbers() == CLEAN_NUMBERS


def test_ranges_hold_both_ends_in_every_format(stored):
    frame = pd.read_csv(io.StringIO(CLEAN + "0,0.9\n" * 5))
    frame["age"] = [18, 65, 20.5, 30, 9 * 5, 17.9, 100, None, 30, 30]
    times = ["01-05 00:00", "01-20 23:59", *["01-10 12:00"] * 6, "01-04 23:59", "01-21 00:00"]
    frame["day"] = pd.to_datetime([f"2026-{time}" for time in times])
    where = {"age": {"min": 18, "max": 65}, "day": {"min": date(2026, 1, 5), "max": "2026-01-20"}}
    found = stored(frame, {"where": where})
    assert found.numbers() == CLEAN_NUMBERS
    assert found["datasets"][0]["rows_filtered"] == 5


@pytest.mark.parametrize(
    ("values", "span", "kept"),
    [
        (np.float32([0.7, 0.1, 0.8]), {"min": 0.1, "max": 0.7}, 2),
        (["1.200", "2,5", "900"], {"min": 1000}, 1),
        (["02/01/2026", "13/01/2026", "01/02/2026"], {"max": "2026-01-31"}, 2),
        (["02/01/2026", "03/01/2026", "01/02/2026"], {"max": "2026-01-31", "date_format": "%m/%d/%Y"}, 1),
        (["2026-01-31T23:30Z", "2026-01-31T22:30Z", ""], {"max": "2026-01-31", "timezone": "Europe/Berlin"}, 1),
    ],
)
def test_a_range_reads_values_as_the_rest_of_the_run_does(values, span, kept):
    columns = {"y": [1, 1, 1], "s": [0.5] * 3, "x": values}
    found = evaluate(columns, datasets={"test": {"where": {"x": span}}}, engine={"batch_rows": 1})
    assert found.value("cases") == kept


@pytest.mark.parametrize(
    ("span", "message"),
    [
        ({}, "a range needs `min` or `max`"),
        ({"from": 1}, "where.x.from: unknown key"),
        ({"min": 2, "max": 1}, "is above `max`"),
        ({"min": 2, "max": "2026-01-01"}, "both be numbers"),
        ({"min": "01/02/2026"}, "a day written like 2026-01-31"),
        ({"min": 1}, "data.csv:2: column 'x' holds text"),
        ({"min": "2026-01-01"}, "ambiguous"),
    ],
)
def test_a_doubtful_range_is_refused(project, span, message):
    assert message in project.refusal("y,s,x\n1,0.9,01/02/2026\n", dataset={"where": {"x": span}})
