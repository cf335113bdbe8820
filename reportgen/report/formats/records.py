"""The results for programs: JSON, CSV and JUnit."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

from reportgen.i18n.text import printable
from reportgen.report.assembly import made_distinct
from reportgen.report.escaping import with_controls_escaped
from reportgen.report.formats import Files, OutputFormat

# The results themselves, from which every other format can be made again.


if TYPE_CHECKING:
    from reportgen.report.formats import RenderContext

_PLAIN_ASCII = bytes(range(0x20, 0x7F)) + b"\n"


def _write_json(context: RenderContext) -> Files:
    from reportgen.results import storage

    content = storage.as_json(context.results)
    # JSON escapes only the controls below the space. A terminal obeys others too.
    unusual = content.translate(None, delete=_PLAIN_ASCII).decode()  # far quicker to look through than the whole
    if printable(unusual) != unusual:
        content = with_controls_escaped(content.decode()).encode()
    return {JSON_FORMAT.file: content}


JSON_FORMAT = OutputFormat(name="json", position=40, file="results.json", write=_write_json)


# Every metric record as a row.


if TYPE_CHECKING:
    from reportgen.report.formats import RenderContext
    from reportgen.results.records import MetricRecord, Slice

COLUMNS = (
    "dataset",
    "model",
    "slice",
    "class",
    "average",
    "operating_point",
    "threshold",
    "metric",
    "value",
    "undefined",
    "se",
    "lower",
    "upper",
    "method",
    "note",
)
_RECORDS_AT_ONCE = 1000  # so that they stay in the cache from one column to the next
_LINE_END = csv.excel.lineterminator
_NOT_AS_IN_JSON = {"null": "", "-0.0": "0"}
_OF_NUMBERS = ("threshold", "value", "se", "lower", "upper")
# What a spreadsheet would run. A signed number is only a number.
_FORMULA = re.compile(r"(?![+-]?[\d.]+(e-?\d+)?\Z)(\t|\s*[=+@-])")


def _write_csv(context: RenderContext) -> Files:
    records = context.results.metrics
    pieces = [_lines([COLUMNS])]
    for start in range(0, len(records), _RECORDS_AT_ONCE):
        columns = [_cells(column, records[start : start + _RECORDS_AT_ONCE]) for column in COLUMNS]
        pieces.append(_lines(zip(*columns, strict=True)))
    return {CSV_FORMAT.file: b"".join(pieces)}


def _lines(rows: Iterable[Sequence[str]]) -> bytes:
    return (_LINE_END.join(map(",".join, rows)) + _LINE_END).encode()


def _cells(column: str, records: list[MetricRecord]) -> list[str]:
    values = list(map(attrgetter("class_" if column == "class" else column), records))
    if column in _OF_NUMBERS:
        return _number_cells(values)
    if column == "slice":
        cells = []
        for conditions, run in groupby(values):
            cells += [_text_cell(_slice_text(conditions))] * len(list(run))
        return cells
    return list(map(_text_cell, values))


def _number_cells(values: list[float | None]) -> list[str]:
    """As in results.json, but whole numbers have no decimals. `repr` would take five times as long."""
    from pydantic_core import to_json

    texts = to_json(values).decode().strip("[]").split(",")
    return [_NOT_AS_IN_JSON.get(text, text).removesuffix(".0") for text in texts]


def _slice_text(conditions: Slice) -> str:
    return json.dumps(conditions, ensure_ascii=False) if conditions else ""


@lru_cache(maxsize=_RECORDS_AT_ONCE)  # a few texts fill most of the cells
def _text_cell(value: str | None) -> str:
    if not value:
        return ""
    text = with_controls_escaped(value)
    line = io.StringIO()
    csv.writer(line).writerow([f"'{text}" if _FORMULA.match(text) else text])
    return line.getvalue().removesuffix(_LINE_END)


CSV_FORMAT = OutputFormat(name="csv", position=30, file="metrics.csv", write=_write_csv)


# The checks as test cases, for CI dashboards.


if TYPE_CHECKING:
    from reportgen.report.formats import RenderContext
    from reportgen.report.view import View
    from reportgen.results.records import CheckResult

# A check that passed has no element.
_ELEMENTS = {"fail": "failure", "inconclusive": "error", "skipped": "skipped", "warning": "skipped"}


def _write_junit(context: RenderContext) -> Files:
    from reportgen.report.blocks import unmarked
    from reportgen.report.sections.checks import sentence, shown_status

    view = context.view
    checks = context.results.checks
    # Of several cases with one name GitLab keeps only the first, so a pass would hide a failure.
    names = made_distinct([_case_name(view, check) for check in checks], "{name} ({number})")
    cases = [
        {
            "name": name,
            "group": f"{check.dataset}.{check.model}",
            "element": _ELEMENTS.get(shown_status(check)),
            "message": f"{shown_status(check)}: {unmarked(sentence(view, check))}",
        }
        for name, check in zip(names, checks, strict=True)
    ]
    return {JUNIT_FORMAT.file: context.fill("junit/junit.xml.j2", cases=cases)}


def _case_name(view: View, check: CheckResult) -> str:
    """As a dashboard will read it: in an XML attribute, a tab or a line break is a space."""
    subject = view.subject(check, check.name) or check.dataset
    return " ".join(printable(f"{check.name} [{subject}]").split())


JUNIT_FORMAT = OutputFormat(name="junit", position=50, file="junit.xml", write=_write_junit)
