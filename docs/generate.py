"""Writes the pages that follow from the code. Run `make docs`; a test fails while they are out of date."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from reportgen.commands.pipeline import report_names
from reportgen.config.schema import Config, ReportSettings, with_report_names
from reportgen.metrics import catalog
from reportgen.metrics.metric import REASONS, Metric
from reportgen.results import storage

DOCS = Path(__file__).parent
MARK = "<!-- The rest of this page is written by `make docs`. -->"


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "&#124;") for cell in line) + " |" for line in lines)


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _config_tables(model: type[BaseModel], key: str, seen: set[type]) -> Iterator[str]:
    """A table of the model's keys, then one for each group of keys below it."""
    rows, below = [], []
    for name, field in model.model_fields.items():
        name, parts = field.alias or name, list(_parts(field.annotation))
        if model is ReportSettings:
            parts += report_names().get(name, [])
        choices = ", ".join(f"`{part}`" for part in parts if isinstance(part, str))
        default = "required" if field.is_required() else ""
        if isinstance(field.default, (str, int, float)) or (isinstance(field.default, list) and field.default):
            default = f"`{json.dumps(field.default).replace(chr(34), '')}`"
        rows.append([f"`{name}`", f"{field.description} Values: {choices}." if choices else field.description, default])
        path = f"{key}.{name}".lstrip(".")
        if get_origin(field.annotation) is dict:
            path += ".NAME"
        below += [(part, path) for part in parts if isinstance(part, type) and issubclass(part, BaseModel)]
    yield f"## {f'`{key}`' if key else 'Top level'}\n\n{_table(['key', 'meaning', 'default'], rows)}"
    below = [(part, path) for part, path in below if part not in seen]
    seen.update(part for part, _ in below)
    for part, path in below:
        yield from _config_tables(part, path, seen)


def _metric_row(metric: Metric) -> list[str]:
    names = [metric.name, *(synonym for synonym, name in catalog.SYNONYMS.items() if name == metric.name)]
    return [
        ", ".join(f"`{name}`" for name in names),
        metric.meaning,
        metric.formula,
        f"{metric.low:g} to {metric.high:g}".replace("inf", "∞").replace("-", "−"),
        metric.better or "",
        "; ".join(REASONS[need] for need in metric.needs),
    ]


def _metric_tables() -> Iterator[str]:
    for title, at_point in (("At an operating point", True), ("Without an operating point", False)):
        rows = [_metric_row(metric) for metric in catalog.listed((0.5, 2), (2,)) if metric.at_point == at_point]
        yield f"## {title}\n\n{_table(['names', 'meaning', 'formula', 'range', 'better', 'undefined when'], rows)}"


def pages() -> dict[Path, str]:
    schema = with_report_names(storage.json_schema(), report_names())
    written = {DOCS / "results.schema.json": json.dumps(schema, indent=1, ensure_ascii=False)}
    for name, tables in (("config.md", _config_tables(Config, "", set())), ("metrics.md", _metric_tables())):
        introduction = (DOCS / name).read_text(encoding="utf-8").partition(MARK)[0]
        written[DOCS / name] = "\n\n".join([introduction + MARK, *tables])
    return {path: text + "\n" for path, text in written.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
