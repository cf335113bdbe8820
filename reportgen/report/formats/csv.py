"""Every metric record as a row."""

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

from reportgen.report.escaping import with_controls_escaped
from reportgen.report.formats import Files, OutputFormat

if TYPE_CHECKING:
    from reportgen.report.material import Material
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


def write(material: Material) -> Files:
    records = material.results.metrics
    pieces = [_lines([COLUMNS])]
    for start in range(0, len(records), _RECORDS_AT_ONCE):
        columns = [_cells(column, records[start : start + _RECORDS_AT_ONCE]) for column in COLUMNS]
        pieces.append(_lines(zip(*columns, strict=True)))
    return {FORMAT.file: b"".join(pieces)}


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


FORMAT = OutputFormat(name="csv", position=30, file="metrics.csv", write=write)
