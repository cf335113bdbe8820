"""CSV as people save it gives the clean file's numbers, or a message that names the cause."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import CLEAN, CLEAN_NUMBERS

from reportgen import ReportgenError

ROWS = [line.split(",") for line in CLEAN.splitlines()[1:]]


def table(header, row):
    return (
        header
        + "\n"
        + "".join(row.format(y=y, s=s, comma=s.replace(".", ","), n=n) + "\n" for n, (y, s) in enumerate(ROWS))
    )


ORDINARY = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": table("y;s", "{y};{comma}"),
    "quoted decimal commas": table("y,s", '{y},"{comma}"'),
    "excel's sep line": "sep=;\n" + table("y;s", "{y};{comma}"),
    "percentages": "y;s\n1;90%\n1;60,0 %\n1;20%\n0;40%\n0;0,1\n",
    "titles": 'Scores, for March\n"Two\nlines",\n,\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n0,0.4", "\n\n,\n \n , \n0,0.4") + ",\n\n",
    "trailing delimiters": table("y,s", "{y},{s},"),
    "trailing delimiters everywhere": table("y,s,,", "{y},{s},,"),
    "trailing delimiter in the header": table("y,s,", "{y},{s}"),
    "one trailing delimiter": CLEAN.replace("0.6", "0.6,"),
    "index column": table(",y,s", "{n},{y},{s}"),
    "quoted line breaks": table("note,y,s", '"a,\n""b""\n1,0.5",{y},{s}'),
    "stray quotes": table("y,s,note", '{y},{s},5" disk'),
    "all quoted": table('"y","s"', '"{y}","{s}"'),
    "spaces and case": table(" Y , S ", " {y} , {s} "),
    "spaces before quotes": table('"s", "y"', '"{s}", "{y}"'),
    "labels as floats": table("y,s", "{y}.0,{s}"),
    "exponents": table("y,s", "{y},+{s}E0"),
    "repeated unused column": table("x,y,x,s", "a,{y},b,{s}"),
    "a value named total": table("plan,y,s", "Total,{y},{s}"),
}


@pytest.mark.parametrize("batch_rows", [1, 1000])
@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_files(project, kind, batch_rows):
    assert project.evaluate(ORDINARY[kind], engine={"batch_rows": batch_rows}).numbers() == CLEAN_NUMBERS


FAULTY = {
    "long row": (CLEAN + "1,0,85\n", ["data.csv:7", "3 cells", "1,0,85"]),
    "short row": (CLEAN + "1\n0,0.2\n", ["data.csv:7", "1 cell "]),
    "shifted into an empty last cell": ("y,s,note\n1,0.9,\n0,0.1,\n1,0,85,\n", ["data.csv:4", "4 cells"]),
    "shifted into padding": ("y,s\n1,0.9,\n0,0.1,\n1,0,85\n", ["data.csv:4", "3 cells"]),
    "all rows long": ("y,s\n1,0,9\n0,0,1\n", ["data.csv:2"]),
    "totals as a label": (CLEAN + "Total,0.44\n", ["data.csv:7", "totals row"]),
    "totals in an unused column": (table("id,y,s", "{n},{y},{s}") + "Total:,1,0.44\n\n", ["data.csv:7", "totals row"]),
    "repeated column": ("y,s,s\n1,0.9,0.1\n", ["data.csv:1", "'s'", "columns 2 and 3"]),
    "repeated but for case": ("y,S, s\t\n1,0.9,0.1\n", ["'s'", "more than once"]),
    "text for a score": ('Title\n\ny,s,x\n1,0.9,"a\nb"\n\n0,high,\n0,low,\n', ["data.csv:7", "'high', 'low'"]),
    "repeated header": (CLEAN + CLEAN, ["data.csv:7", "'s'"]),
    "no rows": ("y,s\n\n", ["data.csv", "no rows"]),
    "no bytes": ("", ["data.csv", "empty"]),
    "no score": (CLEAN + "1,\n", ["data.csv:7", "'s'", "missing: drop"]),
    "no label": (CLEAN + " ,0.3\n", ["data.csv:7", "'y'", "missing: drop"]),
    "neither, but not empty": (table("id,y,s", "{n},{y},{s}") + "9,,\n", ["data.csv:7", "missing"]),
    "not a probability": (CLEAN + "1,2.5\n", ["data.csv:7", "2.5", "scale"]),
    "third label": (CLEAN + "unknown,0.5\n", ["data.csv:7", "'unknown'", "negative"]),
    "01 is not 1": (CLEAN + "01,0.5\n", ["'01'"]),
    "absent positive": ("y,s\nyes,0.9\nno,0.1\n", ["config.yaml:2", "'yes' (1 row)"]),
    "absent column": ("y,score\n1,0.9\n", ["'s'", "'score'"]),
    "open quote": ('y,s,x\n1,0.9,"a\n0,0.1,b\n', ["data.csv:2", "quote"]),
    "quotes that swallow a row": ('y,s,x\n1,0.9,"a\n0,0.1,"b\n0,0.2,c\n', ["data.csv:2", "quote"]),
    "truncated in a quote": ('y,s\n1,0.9\n0,"0.1', ["data.csv:3", "truncated"]),
    "not utf-8": ((CLEAN + "é,0.5\n").encode("cp1252"), ["data.csv:7", "encoding"]),
}


@pytest.mark.parametrize("batch_rows", [1, 1000])
@pytest.mark.parametrize("kind", FAULTY)
def test_faults_are_refused_by_file_and_line(project, kind, batch_rows):
    data, pieces = FAULTY[kind]
    message = project.refusal(data, engine={"batch_rows": batch_rows})
    assert all(piece in message for piece in pieces[: 1 if batch_rows == 1 else None]), message


@pytest.mark.parametrize(
    ("key", "value", "piece"),
    [
        ("weight", "-1", "negative weight"),
        ("weight", "inf", "limit"),
        ("weight", "", "missing"),
        ("count", "1.5", "fractional count"),
        ("count", "1.000", "decimal"),
    ],
)
def test_bad_weights_and_counts(project, key, value, piece):
    message = project.refusal(f"y,p,w\n1,1,2\n0,0,{value}\n", models={"m": {"prediction": "p"}}, **{key: "w"})
    assert "data.csv:3" in message
    assert piece in message


@pytest.mark.parametrize(
    ("data", "decimal"),
    [
        ("y;s;n\n1;0,9;1.200\n0;0,1;34\n", None),
        ('y,s,n\n1,0.9,"1,200"\n0,0.1,34\n', None),
        ("y;s;n\n1;1;1.200\n0;0;34\n", ","),
        ("y;s;n\n1;1;1 200\n0;0;34\n", None),
    ],
)
def test_digit_groups(project, data, decimal):
    assert project.evaluate(data, dataset={"decimal": decimal}, count="n").value("cases") == 1234


def test_a_comma_that_may_group_digits_is_refused(project):
    assert "`decimal`" in project.refusal("y;s\n1;1,234\n0;999\n", models={"m": {"score": "s", "scale": "raw"}})


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "gb18030"])
def test_a_declared_encoding(project, encoding):
    data = CLEAN.replace("\n1,", "\nélevé,").encode(encoding)
    assert project.evaluate(data, dataset={"encoding": encoding}, positive="élevé").numbers() == CLEAN_NUMBERS


def test_label_spellings_merge_and_are_listed(project):
    found = project.evaluate("y,s\nÉlevé,0.9\ne\u0301leve\u0301 ,0.6\nélevé,0.2\nNA,0.4\nna,0.1\n", positive="élevé")
    assert found.numbers() == CLEAN_NUMBERS
    assert sorted(m["read_as"] for m in found["datasets"][0]["merged"]) == ["NA", "élevé", "élevé"]


def test_negative_names_the_other_classes(project):
    data = CLEAN.replace("0,0.1", "2,0.1")
    assert project.evaluate(data, negative="rest").numbers() == CLEAN_NUMBERS
    assert project.evaluate(data, negative=[0, 2]).numbers() == CLEAN_NUMBERS
    assert project.evaluate("y,s\n0,0.4\n", negative=0).value("recall") is None
    assert "data.csv:6" in project.refusal(data, negative=[0, 3])
    assert "totals row" in project.refusal(CLEAN.replace("\n0,0.4", "\nTOTAL,0.5\n0,0.4"), negative="rest")


@pytest.mark.parametrize("negative", [None, "rest"])
def test_predictions_in_another_code_than_the_labels_are_refused(project, negative):
    message = project.refusal(
        "y,p\nyes,1\nno,0\n", positive="yes", negative=negative, models={"m": {"prediction": "p"}}
    )
    assert "spelled like the labels" in message


def test_dropped_rows_are_counted_and_left_out_for_all_models(project):
    data = table("y,s,t", "{y},{s},{s}") + "1,,0.5\n,0.7,0.5\n0,0.5,NaN\n0,0.5,#N/A\n"
    found = project.evaluate(data, missing="drop", models={"m": {"score": "s"}, "other": {"score": "t"}})
    assert [record["value"] for record in found.all("metrics", metric="cases")] == [5, 5]
    assert found.dropped() == {("no_value_in", "s"): 1, ("no_value_in", "t"): 2, ("no_value_in", "y"): 1}
    assert found.finding("rows_dropped").values["count"] == 4


def test_where_and_columns(project):
    data = table("y,p,country", "{y},{s},de ") + "0,not scored,US\n"
    found = project.evaluate(data, dataset={"columns": {"s": "p"}, "where": {"country": ["DE", "FR"]}})
    assert found.numbers() == CLEAN_NUMBERS
    assert found["datasets"][0]["rows_filtered"] == 1
    assert found.finding("filter_unmatched").values == {"column": "country", "values": ["FR"]}
    assert "left out by `where`" in project.refusal(data, dataset={"columns": {"s": "p"}, "where": {"country": "UK"}})
    assert "does not use" in project.refusal(CLEAN, dataset={"columns": {"ss": "p"}})


@pytest.mark.parametrize("form", ["{!r}", "{:.17g}"])
@pytest.mark.parametrize("change", [str, lambda text: text.replace(".", ",")], ids=["point", "comma"])
def test_floats_parse_exactly(project, form, change):
    scores = np.random.default_rng(0).random(60).tolist()
    found = project.evaluate(
        "y;s\n" + "".join(f"1;{change(form.format(s))}\n" for s in scores), thresholds=sorted(scores), intervals=False
    )
    assert [record["value"] for record in found.all("metrics", metric="tp")] == list(range(60, 0, -1))


def test_percentages_parse_exactly(project):
    found = project.evaluate("y,s\n1,7%\n1,29%\n1,57.7%\n", thresholds=[0.07, 0.29, 0.577])
    assert [record["value"] for record in found.all("metrics", metric="tp")] == [3, 2, 1]


@given(
    notes=st.lists(st.text(' ,;"\r\nab1', max_size=6), min_size=5, max_size=5),
    delimiter=st.sampled_from(",;\t"),
    batch_rows=st.integers(1, 4),
)
@example(notes=["", "\n ;;ab", "\n ;;ab", "", ""], delimiter=";", batch_rows=3)
def test_any_text_in_other_columns_leaves_the_numbers_alone(project, notes, delimiter, batch_rows):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [["a", "y", "b", "s"], *([note, y, note, s] for note, (y, s) in zip(notes, ROWS, strict=True))]
    )
    engine = {"batch_rows": batch_rows}
    try:
        found = project.evaluate(text.getvalue(), engine=engine)
    except ReportgenError as doubt:
        assert "several lines that each look like a row" in str(doubt)
        found = project.evaluate(text.getvalue(), engine=engine, datasets={"test": {"path": "data.csv", "quote": '"'}})
    assert found.numbers() == CLEAN_NUMBERS


def test_the_line_of_a_fault_deep_in_a_compressed_file(project):
    frame = pd.DataFrame({"y": 1, "s": ["0.5"] * 50_000})
    frame.loc[41_234, "s"] = "oops"
    frame.to_csv(project.folder / "data.csv.gz", index=False, lineterminator="\r\n")
    assert "data.csv.gz:41236" in project.refusal(name="data.csv.gz", engine={"batch_rows": 2000})


def test_a_dot_before_three_digits_is_doubtful_among_semicolons(project):
    assert "`decimal`" in project.refusal("y;s;w\n1;1;1.200\n0;0;970\n", weight="w")
    assert project.evaluate("y;s;w\n1;0.9;1.200\n0;0;970\n", weight="w").value("tp") == 1.2
    assert project.evaluate("y,s,w\n1,1,1.200\n0,0,970\n", weight="w").value("tp") == 1.2


@pytest.mark.parametrize("task", [{"negative": "rest"}, {"classes": "auto"}])
def test_a_repeated_header_is_no_case(project, task):
    message = project.refusal("y,p\n1,1\n0,0\ny,p\n1,0\n", models={"m": {"prediction": "p"}}, **task)
    assert "data.csv:4: the row repeats the header" in message


def test_classes_may_be_named_like_the_columns(project):
    found = project.evaluate("y,p\ny,y\np,p\ny,p\n", classes="auto", models={"m": {"prediction": "p"}})
    assert found.value("accuracy") == pytest.approx(2 / 3)


def test_scores_are_not_taken_for_predictions_of_the_rest(project):
    message = project.refusal("y,p\n1,0.9\n0,0\n2,0.3\n1,1\n", negative="rest", models={"m": {"prediction": "p"}})
    assert "data.csv:2: column 'p' holds '0.3', '0.9'" in message


@pytest.mark.parametrize("score", ["0.5%", "0.5 %", "0.5\u00a0%"])
def test_a_percentage_is_not_taken_for_a_prediction_of_the_rest(project, score):
    message = project.refusal(f"y,p\n1,1\n0,0\n2,{score}\n", negative="rest", models={"m": {"prediction": "p"}})
    assert f"data.csv:4: column 'p' holds {score!r}" in message


def test_a_probability_is_never_a_thousand(project):
    data = "y;s\n" + "1;1.000\n" * 2000 + "0;0.250\n"
    assert project.evaluate(data, engine={"name": "streaming", "batch_rows": 100}).value("accuracy") == 1


def test_codes_with_a_dot_are_classes(project):
    settings = {"positive": "250.01", "negative": "rest", "models": {"m": {"prediction": "p"}}}
    assert project.evaluate("y,p\n250.01,250.01\n401.9,414.01\n", **settings).value("accuracy") == 1


def test_true_is_not_among_the_rest_of_1(project):
    data = "y,s\n1,0.9\n0,0.1\ntrue,0.8\n"
    assert project.evaluate(data, negative="rest").value("tp") == 2
    assert "data.csv:4: column 'y' holds 'true'" in project.refusal(data + "2,0.3\n", negative="rest")


def with_notes(notes, delimiter="\t", at=0):
    rows = [[*row[:at], note, *row[at:]] for note, row in zip(["note", *notes], [["y", "s"], *ROWS], strict=True)]
    return "".join(delimiter.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("batch_rows", [1, 1000])
@pytest.mark.parametrize(("delimiter", "at"), [("\t", 0), ("\t", 2), (",", 1)])
@pytest.mark.parametrize(
    "notes",
    [["a", '"opens', "b", 'a 24"', "c"], ['"', '"', "a", "b", "c"], ['5" disk', '"opens', "a", 'shuts"', "b"]],
    ids=["far apart", "ditto marks", "three"],
)
def test_stray_quotes_swallow_no_rows(project, notes, delimiter, at, batch_rows):
    data, engine = with_notes(notes, delimiter, at), {"batch_rows": batch_rows}
    assert "`quote: none`" in project.refusal(data, engine=engine)
    assert project.evaluate(data, dataset={"quote": "none"}, engine=engine).numbers() == CLEAN_NUMBERS


@pytest.mark.parametrize("batch_rows", [1, 1000])
@pytest.mark.parametrize("at", [0, 2])
def test_nor_do_they_among_blanks(project, at, batch_rows):
    data, engine = with_notes(["a", '"opens', "b", 'shuts"', "c"], " ", at), {"batch_rows": batch_rows}
    assert "`quote: none`" in project.refusal(data, engine=engine)
    assert project.evaluate(data, dataset={"quote": "none"}, engine=engine).numbers() == CLEAN_NUMBERS


def test_the_header_that_numpy_writes_as_a_comment(project):
    data = "# y s\n" + "".join(" ".join(row) + "\n" for row in ROWS)
    assert project.evaluate(data).numbers() == CLEAN_NUMBERS


def test_a_declared_quote_settles_the_doubt(project):
    data = with_notes(['"a\t0\t0.5\nb"', "a", "b", "c", "d"])
    assert "data.csv:2" in project.refusal(data)
    assert project.evaluate(data, dataset={"quote": '"'}).numbers() == CLEAN_NUMBERS


@pytest.mark.parametrize("batch_rows", [1, 1000])
def test_so_does_a_cell_of_several_lines_that_are_no_rows(project, batch_rows):
    data = with_notes(['"a\t0\t0.5\nb"', "a", "b", "c", '"two\nlines"'])
    assert project.evaluate(data, engine={"batch_rows": batch_rows}).numbers() == CLEAN_NUMBERS


@pytest.mark.parametrize("batch_rows", [1, 1000])
def test_another_quote_character(project, batch_rows):
    data = with_notes(["'a,b'", '"', "'it''s\ntwo'", '"', "c"], ",")
    assert project.evaluate(data, dataset={"quote": "'"}, engine={"batch_rows": batch_rows}).numbers() == CLEAN_NUMBERS


@pytest.mark.parametrize("settings", [{"quote": "double"}, {"quote": ""}, {"quote": "|", "delimiter": "|"}])
def test_an_impossible_quote_is_refused(project, settings):
    assert "quote" in project.refusal(CLEAN, dataset=settings)


@pytest.mark.parametrize(
    ("title", "cause"),
    [("note\n", "limit of 100 title rows"), ("\n", "limit of 100 title rows"), ("y,note\n", "no column 's'")],
)
def test_the_limit_on_title_rows(project, title, cause):
    assert project.evaluate(title * 100 + CLEAN).numbers() == CLEAN_NUMBERS
    for rows in (101, 500):
        assert cause in project.refusal(title * rows + CLEAN)


@pytest.mark.parametrize(
    ("name", "data", "line"),
    [
        ("data.csv", "y,s,LONG\n1,0.9,a\n", 1),
        ("data.csv", "y,s,x\n1,0.9,LONG\n0,0.1,a\n", 2),
        ("data.csv", 'y,s,x\n1,0.9,a\n0,0.1,"LONG"', 3),
        ("data.csv", 'y,s,x\n1,0.9,a\n0,0.1,"LINES"\n0,0.1,a\n', 3),
        ("data.jsonl", '{"x": "LONG", "y": 1, "s": 0.9}\n', 1),
    ],
)
def test_the_limit_on_a_row(project, monkeypatch, name, data, line):
    monkeypatch.setattr("reportgen.limits.ROW_BYTES", 2**20)
    data = data.replace("LONG", "x" * (2**20 + 1)).replace("LINES", ("x" * 1023 + "\n") * 5000)
    message = project.refusal(data, name, engine={"batch_rows": 1000})
    assert f"{name}:{line}: a row is longer than the limit of 1 MiB" in message


def test_the_hint_for_other_encodings_names_gbk(project):
    assert "gbk" in project.refusal("y,s\n流失,0.9\n".encode("gbk"))
