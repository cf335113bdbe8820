"""Writes the pages that follow from the code. Run `make docs`; a test fails while they are out of date."""

import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import reportgen
from reportgen import api
from reportgen.cli import commands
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


def _config_tables(model: type[BaseModel], key: str, seen: set[type], listed: dict[Any, str]) -> Iterator[str]:
    """A table of the model's keys, then one for each group of keys below it. `listed` has where each row stands."""
    rows, below, shared = {}, [], {}
    title = f"`{key}`" if key else "Top level"
    for name, field in model.model_fields.items():
        name, parts = field.alias or name, list(_parts(field.annotation))
        meaning = _meaning(field, [*parts, *report_names().get(name, [])] if model is ReportSettings else parts)
        rows[name] = meaning
        if listed.setdefault((name, meaning), title) != title:
            shared.setdefault(listed[name, meaning], []).append(name)
        path = f"{key}.{name}".lstrip(".")
        if get_origin(field.annotation) is dict:
            path += ".NAME"
        below += [(part, path) for part in parts if isinstance(part, type) and issubclass(part, BaseModel)]
    yield f"## {title}"
    for where, names in shared.items():
        if len(names) > 3:  # fewer are easier to read in place
            yield f"As under {where}: {', '.join(f'`{name}`' for name in names)}."
            rows = {name: meaning for name, meaning in rows.items() if name not in names}
    if rows:
        yield _table(["key", "meaning"], [[f"`{name}`", meaning] for name, meaning in rows.items()])
    below = [(part, path) for part, path in below if part not in seen]
    seen.update(part for part, _ in below)
    for part, path in below:
        yield from _config_tables(part, path, seen, listed)


def _meaning(field: FieldInfo, parts: list[Any]) -> str:
    sentences = [str(field.description)]
    if choices := ", ".join(f"`{part}`" for part in parts if isinstance(part, str)):
        sentences.append(f"Values: {choices}.")
    if field.is_required():
        sentences.append("Required.")
    elif isinstance(field.default, (str, int, float)) or (isinstance(field.default, list) and field.default):
        sentences.append(f"Default: `{json.dumps(field.default).replace(chr(34), '')}`.")
    return " ".join(sentences)


def _metric_row(metric: Metric) -> list[str]:
    names = [metric.name, *(synonym for synonym, name in catalog.SYNONYMS.items() if name == metric.name)]
    arrow = {"higher": " ↑", "lower": " ↓", None: ""}[metric.better]
    return [
        ", ".join(f"`{name}`" for name in names) + arrow,
        metric.meaning,
        metric.formula,
        f"{metric.low:g} to {metric.high:g}".replace("inf", "∞").replace("-", "−"),
        "; ".join(REASONS[need] for need in metric.needs),
    ]


def _metric_tables() -> Iterator[str]:
    for title, at_point in (("At an operating point", True), ("Without an operating point", False)):
        rows = [_metric_row(metric) for metric in catalog.listed((0.5, 2), (2,)) if metric.at_point == at_point]
        yield f"## {title}\n\n{_table(['names', 'meaning', 'formula', 'range', 'undefined when'], rows)}"


def _commands() -> Iterator[str]:
    for name, command in commands.reportgen.commands.items():
        context = click.Context(command)
        usage = " ".join(piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]")
        yield f"## {name}\n\n`{f'reportgen {name} {usage}'.strip()}`: {command.help}"
        options = [one.get_help_record(context) for one in command.params if isinstance(one, click.Option)]
        if options:
            yield "\n".join(f"- `{option}`: {meaning}" for option, meaning in options)


def _python_api() -> Iterator[str]:
    members = {name: value for name, value in vars(api).items() if name in reportgen.__all__ and name.islower()}
    members |= {f"Results.{name}": value for name, value in vars(api.Results).items() if name[0] != "_"}
    for name, member in members.items():
        yield f"## `{name}{'' if isinstance(member, property) else _signature(member)}`"
        text, _, _ = str(inspect.getdoc(member)).partition("\n\nExample:")
        for paragraph in text.split("\n\n"):
            heading, _, entries = paragraph.partition("\n")
            if heading in ("Args:", "Raises:"):
                lead = "- " if heading == "Args:" else "Raises "
                paragraph = re.sub(r"^(\S+):", rf"{lead}`\1`:", textwrap.dedent(entries), flags=re.MULTILINE)
            yield paragraph


def _signature(function: Any) -> inspect.Signature:
    """The signature without `self` and without annotations."""
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([one.replace(annotation=one.empty) for one in parameters if one.name != "self"])


def _with_examples(text: str) -> str:
    """Fills each block of code that follows a comment such as <!-- configs/choice.yaml --> with that file."""

    def filled(match: re.Match[str]) -> str:
        return match[1] + (DOCS.parent / match[2]).read_text(encoding="utf-8") + "```"

    return re.sub(r"(<!-- (configs/\S+) -->\n```\w+\n).*?```", filled, text, flags=re.DOTALL)


def pages() -> dict[Path, str]:
    schema = with_report_names(storage.json_schema(), report_names())
    written = {DOCS / "results.schema.json": json.dumps(schema, indent=1, ensure_ascii=False)}
    generated = {
        "commands.md": _commands(),
        "config.md": _config_tables(Config, "", set(), {}),
        "metrics.md": _metric_tables(),
        "python.md": _python_api(),
    }
    for name, parts in generated.items():
        introduction = (DOCS / name).read_text(encoding="utf-8").partition(MARK)[0]
        written[DOCS / name] = "\n\n".join([introduction + MARK, *parts])
    for recipe in DOCS.glob("recipes/*.md"):
        written[recipe] = _with_examples(recipe.read_text(encoding="utf-8")).rstrip("\n")
    return {path: text + "\n" for path, text in written.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
