"""The workbook, as openpyxl reads it."""

import json
import re
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix, roc_auc_score
from statsmodels.stats.proportion import proportion_confint
from support import CLEAN, sample

import reportgen
from reportgen.report.blocks import Cell, Section, Table
from reportgen.report.formats.xlsx import sheet_names, sheets_of
from reportgen.results.folder import MANIFEST, sha256

ODD = ["=1+2", "https://example.org/a", "{=SUM(A1)}", "007", "<r><t>&</t></r>"]
FRAME = sample(120).assign(g=lambda frame: frame.g.map(dict(zip("abc", ODD[2:], strict=True))))
OPINION = "**Fit** for [use](https://example.org).\n\n- =A1\n\n| a | b |\n| - | - |\n| 1 | 2 |\n\n" + "x" * 40_000


def written(folder, **settings):
    config = {"label": "y", "positive": 1, "models": {ODD[0]: "s", ODD[1]: "t"}} | settings
    reportgen.run(config, folder, data={"test": FRAME}, formats=["xlsx", "html"])
    return openpyxl.load_workbook(folder / "report.xlsx")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("xlsx")


@pytest.fixture(scope="module")
def book(out):
    sections = ["summary", {"title": "Opinion: a/b", "text": OPINION}, "confusion", "slices", "metrics"]
    return written(out, slices="g", report={"sections": sections}, checks={"metric": "roc_auc", "min": 0.99})


def records(sheet):
    header, *rows = sheet.iter_rows(min_row=3, values_only=True)
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_each_table_has_a_sheet_that_the_contents_list(book, out):
    tables = len(re.findall(r'<div class="table ', (out / "report.html").read_text()))
    assert len(book.sheetnames) == tables + 3 > 8  # the contents, the user's text and all records
    contents = list(book["Contents"].iter_rows(values_only=True))
    assert all((sheet.title, sheet["A1"].value) in contents for sheet in book.worksheets[1:])
    assert any(str(row[0]).startswith("Verdict: FAIL") for row in contents)


def test_numbers_and_intervals_are_exact(book):
    (row,) = (row for row in records(book["Summary"]) if row["Model"] == ODD[0])
    assert row["ROC AUC"] == pytest.approx(roc_auc_score(FRAME.y, FRAME.s), abs=1e-14)
    wilson = proportion_confint((FRAME.s[FRAME.y == 1] >= 0.5).sum(), FRAME.y.sum(), method="wilson")
    assert [row["Recall (lower limit)"], row["Recall (upper limit)"]] == pytest.approx(wilson, abs=1e-12)


def test_weighted_counts_are_not_rounded(tmp_path):
    book = written(tmp_path, models={"m": "s"}, weight="w", report={"sections": "confusion"})
    numbers = [cell.value for row in book["Confusion matrix"].iter_rows() for cell in row if cell.data_type == "n"]
    for count in confusion_matrix(FRAME.y, FRAME.s >= 0.5, sample_weight=FRAME.w).ravel():
        assert pytest.approx(count, abs=1e-10) in numbers


def test_the_last_sheet_has_every_record(book, out):
    stored = json.loads((out / "results.json").read_text())["metrics"]
    assert [row["value"] for row in records(book["All records"])] == pytest.approx([one["value"] for one in stored])


def test_a_record_keeps_its_numbers_beside_a_name_that_is_too_long_for_a_cell(tmp_path):
    frame = FRAME.assign(g=FRAME.g.replace("007", "x" * 20_000))
    config = {"label": "y", "positive": 1, "models": {"m": "s"}, "slices": "g", "report": {"sections": "summary"}}
    reportgen.run(config, tmp_path, data={"test": frame}, formats=["xlsx"])
    rows = records(openpyxl.load_workbook(tmp_path / "report.xlsx")["All records"])
    stored = json.loads((tmp_path / "results.json").read_text())["metrics"]
    assert [row["value"] for row in rows if row["metric"]] == pytest.approx([one["value"] for one in stored])
    assert "x" * 20_000 in "".join(row["slice"] or "" for row in rows)


def test_a_temporary_folder_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(reportgen.ReportgenError, match=r"report\.xlsx.*gone"):
        written(tmp_path, report={"sections": "summary"})


def test_text_is_no_formula_link_or_number(book, out):
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert set(ODD) <= {cell.value for cell in cells}
    with zipfile.ZipFile(out / "report.xlsx") as archive:
        assert not any(re.search(b"<f[ >]|<hyperlink", archive.read(name)) for name in archive.namelist())


def test_the_users_text_is_whole(book):
    rows = list(book["Opinion a b"].iter_rows(min_row=3, values_only=True))
    assert rows[:4] == [("Fit for use <https://example.org>.", None), ("• =A1", None), ("a", "b"), ("1", "2")]
    assert "".join(row[0] for row in rows[4:]) == "x" * 40_000


@pytest.mark.parametrize(
    ("cell", "values"),
    [
        (Cell("1,234"), [1234]),
        (Cell("−0.250", order=-0.2504), [-0.2504]),
        (Cell("22.0%", order=0.2204), [0.2204]),
        (Cell("45", "97.8%"), [45, pytest.approx(0.978)]),
        (Cell("< 0.001", order=9e-7), [9e-7, "< 0.001"]),
        (Cell("0.951 ± 0.014", order=0.9511), [0.9511, "0.951 ± 0.014"]),
        (Cell("0.500", order=3), [0.5]),  # sorted by something else
        (Cell("undefined"), ["undefined"]),
    ],
)
def test_a_cell_gives_the_number_that_it_shows(cell, values):
    (sheet,) = sheets_of(Section("a", "A", [Table("", ["Name", "Value"], [[Cell("007"), cell]])]))
    assert [getattr(value, "value", value) for value in sheet.rows[0]] == ["007", *values]


@given(st.lists(st.text("aA '[:/\\测😀\n2", max_size=40) | st.sampled_from(["History", "x" * 40]), max_size=15))
def test_sheet_names_suit_excel(titles):
    names = sheet_names(titles)
    assert len({name.lower() for name in names} - {"history"}) == len(titles)
    for name in names:
        assert 0 < len(name.encode("utf-16-le")) <= 62
        assert not re.search(r"[\[\]:*?/\\]|^'|'$", name)


def test_it_verifies_until_it_is_edited(project):
    project.configure(CLEAN, report={"formats": "xlsx", "sections": "confusion"})
    project.run()
    assert project.cli("verify", project.out).status == 0
    book = openpyxl.load_workbook(project.out / "report.xlsx")
    assert f"{book.properties.created.isoformat()}Z" == project.results()["provenance"]["created"]
    book.worksheets[1]["B4"] = 99
    book.save(project.out / "report.xlsx")
    manifest = json.loads((project.out / MANIFEST).read_text())
    manifest["files"]["report.xlsx"] = sha256((project.out / "report.xlsx").read_bytes())
    project.write(f"out/{MANIFEST}", json.dumps(manifest))
    assert "report file report.xlsx: differs" in project.cli("verify", project.out).out
