"""Every metric record as a row."""

from __future__ import annotations

import csv
import io
import json
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from reportgen.report.escaping import with_controls_escaped
from reportgen.report.formats import Files, OutputFormat
from reportgen.words.text import number_text

if TYPE_CHECKING:
    from reportgen.report.material import Material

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
_OF_NUMBERS = ("threshold", "value", "se", "lower", "upper")
# What a spreadsheet would run. A signed number is only a number.
_FORMULA = re.compile(r"(?![+-]?[\d.]+(e-?\d+)?\Z)(\t|\s*[=+@-])")


def write(material: Material) -> Files:
    records = material.plain["metrics"]
    columns = [_cells(name, [record[name] for record in records]) for name in COLUMNS]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows(zip(*columns, strict=True))
    return {FORMAT.file: text.getvalue().encode()}


def _cells(column: str, values: list[Any]) -> list[str]:
    if column in _OF_NUMBERS:
        return ["" if value is None else number_text(value) for value in values]
    # A few texts fill most of the cells, so each is worked out once.
    if column == "slice":
        of_slice = cache(_slice_text)
        return [of_slice(tuple(conditions.items())) for conditions in values]
    texts = {value: _as_text(value or "") for value in set(values)}
    return [texts[value] for value in values]


def _slice_text(conditions: tuple[tuple[str, str | None], ...]) -> str:
    return _as_text(json.dumps(dict(conditions), ensure_ascii=False)) if conditions else ""


def _as_text(value: str) -> str:
    text = with_controls_escaped(value)
    return f"'{text}" if _FORMULA.match(text) else text


FORMAT = OutputFormat(name="csv", position=30, file="metrics.csv", write=write)
