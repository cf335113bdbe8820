import struct
import zipfile
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from support import CLEAN_NUMBERS

from reportgen.io import opening

ROWS = [["y", "s"], [1, 0.9], [1, 0.6], [1, 0.2], [0, 0.4], [0, 0.1]]


def workbook(project, hidden=(), merged=(), **sheets):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
    book.save(project.folder / "data.xlsx")


def test_workbooks(project):
    rows = [["March"], [], ["y", "s"], [1, 0.9], ["1", "0.6"], [], [1.0, "20%"], [0, 0.4], [0, 0.1]]
    workbook(project, March=rows)
    assert project.evaluate(name="data.xlsx").numbers() == CLEAN_NUMBERS
    workbook(project, March=rows, April=[*rows, [1, "high"]], May=[*rows, ["Total", 2.2]])
    assert project.evaluate(name="data.xlsx", dataset={"sheet": "march"}).numbers() == CLEAN_NUMBERS
    assert "`sheet`" in project.refusal(name="data.xlsx")
    assert "sheet 'April' row 10" in project.refusal(name="data.xlsx", dataset={"sheet": "April"})
    assert "totals row" in project.refusal(name="data.xlsx", dataset={"sheet": "May"})
    assert "Did you mean 'April'" in project.refusal(name="data.xlsx", dataset={"sheet": "Apirl"})


def test_a_hidden_sheet_is_read_only_by_name(project):
    workbook(project, hidden=["Old"], Old=ROWS, New=[["y", "prob"], *ROWS[1:]])
    message = project.refusal(name="data.xlsx")
    assert "'prob'" in message
    assert "hidden sheet is read only if `sheet` names it: 'Old'" in message
    assert project.evaluate(name="data.xlsx", dataset={"sheet": "Old"}).numbers() == CLEAN_NUMBERS


def test_the_results_and_the_report_name_the_sheet(project):
    workbook(project, hidden=["Old"], Old=ROWS[:3], New=[*ROWS[:2], [], *ROWS[2:]])
    project.configure(name="data.xlsx")
    assert project.run().status == 0
    assert project.results().numbers() == CLEAN_NUMBERS
    (source,) = project.results()["provenance"]["inputs"]
    assert source["sheets"] == [{"name": "New", "empty_rows": 1}]
    assert "sheet “New”, 1 empty row" in (project.out / "report.html").read_text()


def test_a_join_of_two_sheets_names_both(project):
    workbook(project, Labels=[["id", "y"], [1, 1], [2, 0]], Scores=[["id", "s"], [2, 0.1], [1, 0.9]])
    found = project.evaluate(name="data.xlsx", id="id", models={"m": {"score": "s", "files": {"test": "data.xlsx"}}})
    assert [sheet["name"] for sheet in found["provenance"]["inputs"][0]["sheets"]] == ["Labels", "Scores"]


@pytest.mark.parametrize("failed", [["#N/A", "#N/A"], [None, "#DIV/0!"]], ids=str)
def test_a_row_of_errors_is_missing_not_empty(project, failed):
    workbook(project, Data=[*ROWS[:2], failed, [], *ROWS[2:], failed])
    assert "sheet 'Data' row 3" in project.refusal(name="data.xlsx")
    found = project.evaluate(name="data.xlsx", missing="drop")
    assert found.numbers() == CLEAN_NUMBERS
    assert sum(found["datasets"][0]["rows_dropped"].values()) == 2


def binary_workbook(path, rows):
    """An .xls file of one sheet: BIFF8 records, as the one stream of a compound file."""

    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def cell(row, column, value):
        place = struct.pack("<HHH", row, column, 0)
        if value in errors:
            return record(0x205, place + bytes([errors[value], 1]))
        if isinstance(value, str):
            return record(0x204, place + struct.pack("<HB", len(value), 0) + value.encode())
        return record(0x203, place + struct.pack("<d", value))

    def entry(name, kind, child, sector, size):
        encoded = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3i36xiQ", encoded, len(encoded), kind, 1, free, free, child, sector, size)

    errors, free, last, of_table = {"#N/A": 0x2A, "#DIV/0!": 0x07}, -1, -2, -3
    book, sheet = (record(0x809, struct.pack("<HH12x", 0x600, kind)) for kind in (0x05, 0x10))
    book += record(0x85, struct.pack("<IHBB4s", 64, 0, 4, 0, b"Data")) + record(0x0A)  # the sheet starts at byte 64
    for row, values in enumerate(rows):
        sheet += b"".join(cell(row, column, value) for column, value in enumerate(values) if value is not None)
    stream = (book.ljust(64, b"\0") + sheet + record(0x0A)).ljust(4096, b"\0")
    # Sector 0 chains the sectors, 1 is the directory, and 2 to 9 hold the stream.
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<10i", 0, 1, 1, 0, 4096, last, 0, last, 0, 0)
    chains = struct.pack("<10i", of_table, last, *range(3, 10), last)
    directory = entry("Root Entry", 5, 1, last, 0) + entry("Workbook", 2, free, 2, len(stream))
    path.write_bytes(header.ljust(512, b"\xff") + chains.ljust(512, b"\xff") + directory.ljust(512, b"\0") + stream)


@pytest.mark.parametrize("failed", [["#N/A", "#N/A"], [None, "#DIV/0!"]], ids=str)
def test_a_row_of_errors_is_missing_in_a_binary_workbook_too(project, failed):
    binary_workbook(project.folder / "data.xls", [*ROWS[:2], failed, [], *ROWS[2:], failed])
    assert "sheet 'Data' row 3: column 'y' has a missing value" in project.refusal(name="data.xls")
    found = project.evaluate(name="data.xls", missing="drop")
    assert found.numbers() == CLEAN_NUMBERS
    assert sum(found["datasets"][0]["rows_dropped"].values()) == 2
    assert found["provenance"]["inputs"][0]["sheets"] == [{"name": "Data", "empty_rows": 1}]


def slice_sizes(found):
    return {size["slice"]["g"]: size["cases"] for size in found["slices"]}


def test_a_merged_cell_holds_for_each_of_its_rows(project):
    rows = [["Title"], ["y", "s", "g"], [], [1, 0.9, "a"], [None, 0.6], [None, 0.2, "b"], [0, 0.4], [0, 0.1]]
    workbook(project, merged=["A1:C1", "A2:A3", "B2:B3", "C2:C3", "A4:A6", "C4:C5", "C6:C8"], Data=rows)
    found = project.evaluate(name="data.xlsx", slices="g")
    assert found.numbers() == CLEAN_NUMBERS
    assert slice_sizes(found) == {"a": 2, "b": 3}


def test_errors_and_merged_cells_in_xlsb(project):
    def record(kind, body=b""):  # of BIFF12, whose kinds take seven bits of each byte
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(body)]) + body

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(column, value):
        place = struct.pack("<II", column, 0)
        if value in errors:
            return record(errors[value], place + b"\x2a" + bytes(10))
        return record(6, place + text(value)) if isinstance(value, str) else record(5, place + struct.pack("<d", value))

    errors = {"#N/A": 3, "=NA()": 11}
    rows = [*ROWS[:2], [None, 0.6], ["#N/A"] * 2, [], *ROWS[3:], ["=NA()"] * 2]
    sheet = record(0x81) + record(0x94, struct.pack("<4I", 0, len(rows) - 1, 0, 1)) + record(0x91)
    for row, values in enumerate(rows):
        sheet += record(0, struct.pack("<I13x", row))
        sheet += b"".join(cell(column, value) for column, value in enumerate(values) if value is not None)
    merged = record(0xB1, struct.pack("<I", 1)) + record(0xB0, struct.pack("<4I", 1, 2, 0, 0)) + record(0xB2)  # A2:A3
    listed = record(0x8F) + record(0x9C, struct.pack("<II", 0, 1) + text("link") + text("Data")) + record(0x90)
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"
    link = f'<Relationship Id="link" Type="{kind}" Target="worksheets/sheet1.bin"/>'
    with zipfile.ZipFile(project.folder / "data.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", record(0x83) + listed + record(0x84))
        archive.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{link}</Relationships>")
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(0x92) + merged + record(0x82))
    assert "sheet 'Data' row 4: column 'y' has a missing value" in project.refusal(name="data.xlsb")
    found = project.evaluate(name="data.xlsb", missing="drop")
    assert found.numbers() == CLEAN_NUMBERS
    assert sum(found["datasets"][0]["rows_dropped"].values()) == 2


def test_a_case_that_is_two_rows_tall_is_not_counted_twice(project):
    workbook(project, merged=["A2:A3", "B2:B3"], Data=[*ROWS[:2], [], *ROWS[2:]])
    assert project.evaluate(name="data.xlsx").numbers() == CLEAN_NUMBERS
    workbook(project, merged=["A2:A3", "B2:B3"], Data=[*ROWS[:2], [None, None, "a note"], *ROWS[2:]])
    assert "row 3: every column that is read is merged" in project.refusal(name="data.xlsx")


def test_a_header_past_the_limit_of_title_rows(project):
    workbook(project, Data=[*[["note"]] * 300, *ROWS])
    assert "limit of 100 title rows" in project.refusal(name="data.xlsx", dataset={"sheet": "Data"})


def open_document(path, rows, writer="LibreOffice/7.4"):
    """With cells as LibreOffice writes them."""
    special = {
        "error": '<table:table-cell office:value-type="string" office:string-value="" calcext:value-type="error">'
        "<text:p>#N/A</text:p></table:table-cell>",
        "no result": '<table:table-cell table:formula="of:=1-1"/>',
        "result 0": '<table:table-cell table:formula="of:=1-1" office:value-type="float" office:value="0"/>',
        "result 1": '<table:table-cell table:formula="of:=2-1" office:value-type="float" office:value="1"/>',
        "covered": "<table:covered-table-cell/>",
        "tall": '<table:table-cell office:value-type="string" table:number-rows-spanned="2"><text:p>tall</text:p>'
        "</table:table-cell>",
    }
    body = ""
    for row in rows:
        plain = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        body += f"<table:table-row>{''.join(special.get(cell) or plain.format(cell) for cell in row)}</table:table-row>"
    spaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("office", "table", "text", "calcext"))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("meta.xml", f'<meta:generator xmlns:meta="urn:meta">{writer}</meta:generator>')
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Data">'
            f"{body}</table:table></office:spreadsheet></office:body></office:document-content>",
        )


def test_errors_and_merged_cells_in_open_document(project):
    rows = [[*row, g] for row, g in zip(ROWS, ["g", "tall", "covered", "b", "b", "b"], strict=True)]
    errors = ["error", "error", "error"]
    open_document(project.folder / "data.ods", [*rows[:3], errors, *rows[3:], errors])
    found = project.evaluate(name="data.ods", slices="g", missing="drop")
    assert found.numbers() == CLEAN_NUMBERS
    assert slice_sizes(found) == {"tall": 2, "b": 3}
    assert sum(found["datasets"][0]["rows_dropped"].values()) == 2


UNCALCULATED = "has a formula that was never calculated"


def test_formulas_in_open_document(project):
    path = project.folder / "data.ods"
    zeros = [*ROWS[:4], ["result 0", 0.4], ["result 0", 0.1]]
    open_document(path, zeros)
    assert project.evaluate(name="data.ods").numbers() == CLEAN_NUMBERS
    open_document(path, zeros, writer="ODFPY/1.4.1")
    assert f"row 5: column 'y' {UNCALCULATED}" in project.refusal(name="data.ods")
    open_document(path, [ROWS[0], ["result 1", 0.9], *zeros[2:], ["no result"] * 2], writer="ODFPY/1.4.1")
    assert f"row 7: column 'y' {UNCALCULATED}" in project.refusal(name="data.ods", missing="drop")


def repack(path, rename=str, edit=bytes):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(rename(name), edit(content))


def with_two_formulas(project, *changes):
    """As pandas saves them with XlsxWriter, and then with pieces of the XML replaced."""
    frame = pd.DataFrame([*ROWS[1:], [1, "=B2"], [1, "=B3"]], columns=ROWS[0])
    frame.to_excel(project.folder / "data.xlsx", index=False, engine="xlsxwriter")
    for old, new in changes:
        repack(project.folder / "data.xlsx", edit=lambda content, old=old, new=new: content.replace(old, new))


FLAG = b'fullCalcOnLoad="1"'
WRITERS = {
    "pandas": [],
    "flag as a word": [(FLAG, b'fullCalcOnLoad="true"')],
    "manual calculation": [(FLAG, b'calcMode="manual" calcOnSave="0"')],
    "flag on the sheet": [(FLAG, b""), (b"</sheetData>", b'</sheetData><sheetCalcPr fullCalcOnLoad="true"/>')],
    "zero as a float": [(b"</f><v>0</v>", b"</f><v>0.0</v>")],
    "text without a result": [(FLAG, b""), (b"</f><v>0</v>", b"</f>"), (b"><f>", b' t="str"><f>')],
    "cells without a place": [(b' r="A7"', b""), (b' r="B7"', b"")],
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_zero_that_stands_in_for_a_result_is_refused(project, writer):
    with_two_formulas(project, *WRITERS[writer])
    assert f"row 7: column 's' {UNCALCULATED}" in project.refusal(name="data.xlsx", missing="drop")


def with_a_formula_in(project, column):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0]).assign(pred=[1, 1, 0, 0, 0], g="a").astype(object)
    frame.loc[2, column] = "=A2"
    frame.to_excel(project.folder / "data.xlsx", index=False, engine="xlsxwriter")


@pytest.mark.parametrize(
    ("column", "settings"),
    [
        ("pred", {"models": {"m": {"prediction": "pred", "abstain": "rest"}}}),
        ("g", {"dataset": {"where": {"g": "a"}}}),
        ("g", {"slices": ["g"]}),
        ("g", {"find_slices": ["g"]}),
        ("y", {"missing": "drop"}),
    ],
)
def test_a_formula_is_refused_in_any_column_in_use(project, column, settings):
    with_a_formula_in(project, column)
    assert f"row 4: column '{column}' {UNCALCULATED}" in project.refusal(name="data.xlsx", **settings)


@pytest.mark.parametrize("settings", [{}, {"find_slices": "auto"}])
def test_but_not_in_another(project, settings):
    with_a_formula_in(project, "g")
    assert project.evaluate(name="data.xlsx", **settings).numbers() == CLEAN_NUMBERS


def test_init_names_the_formulas(project):
    for column in ("y", "pred", "g"):
        with_a_formula_in(project, column)
        assert f"row 4: column '{column}' {UNCALCULATED}" in project.cli("init", "data.xlsx").err


def test_a_report_that_dropped_such_rows_still_verifies(project, monkeypatch):
    with_two_formulas(project)
    request = opening._Opener._request
    with monkeypatch.context() as earlier:
        earlier.setattr(
            opening._Opener, "_request", lambda *given: replace(request(*given), refuses_uncalculated=False)
        )
        project.configure(name="data.xlsx", missing="drop")
        assert project.run().status == 0
    assert project.results().numbers() == CLEAN_NUMBERS
    assert project.cli("verify", project.out).status == 0


def test_a_zero_is_a_result_where_no_calculation_is_asked_for(project):
    with_two_formulas(project, (FLAG, b""))
    assert project.evaluate(name="data.xlsx").numbers()[:4] == [2, 0, 3, 2]


def test_stored_results_are_read_although_a_calculation_is_asked_for(project):
    with xlsxwriter.Workbook(project.folder / "data.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["y", "s", "t"])
        for row, (label, score) in enumerate(ROWS[1:], 1):
            sheet.write_formula(row, 0, f"={label}", value=label)
            sheet.write_formula(row, 1, f"={score}", value=score)
            sheet.write_formula(row, 2, f"={score}")
    assert project.evaluate(name="data.xlsx").numbers() == CLEAN_NUMBERS
    assert "never calculated" in project.refusal(name="data.xlsx", models={"m": {"score": "t"}})


def test_an_array_formula_is_uncalculated_in_all_its_cells(project):
    with xlsxwriter.Workbook(project.folder / "data.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["unused", "s", "y"])
        sheet.write_array_formula("A2:B4", "{=A5:B7}")
        for row, cells in enumerate(ROWS[1:], 4):
            sheet.write_row(row, 0, ["", *cells[::-1]])
    assert f"row 2: column 's' {UNCALCULATED}" in project.refusal(name="data.xlsx", missing="drop")


@pytest.mark.parametrize(
    ("old", "new"),
    [("sheet1", "Sheet1"), ("workbook.xml", "Workbook.xml"), ("xl/", "XL/"), (".rels", ".RELS"), ("/", "\\")],
)
def test_parts_are_found_however_their_names_are_spelled(project, old, new):
    with_two_formulas(project)
    repack(project.folder / "data.xlsx", rename=lambda name: name.replace(old, new))
    assert UNCALCULATED in project.refusal(name="data.xlsx")


def test_an_open_document_with_a_password(project):
    open_document(project.folder / "data.ods", ROWS)
    locked = b"<manifest:file-entry><manifest:encryption-data></manifest:encryption-data></manifest:file-entry>"
    repack(project.folder / "data.ods", edit=lambda content: content.replace(b"<manifest/>", locked))
    assert "data.ods: the file is encrypted" in project.refusal(name="data.ods")
