"""A sketch as commented YAML."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import yaml

from reportgen.config.choices import MARK, open_choices
from reportgen.drafting.sketch import Guess, Sketch
from reportgen.words.text import printable, quoted

_WIDTH = 118
_COLUMNS_LISTED = 60
_ORDER = (
    "label",
    "multilabel",
    "positive",
    "negative",
    "classes",
    "ordered",
    "class_map",
    "id",
    "folds",
    "cluster",
    "count",
    "weight",
)


def as_yaml(sketch: Sketch, title: str, source: dict[str, Any], columns: list[str], rows: str) -> str:
    """`title` names the dataset, `source` holds its keys, and `rows` says what the guesses were tested on."""
    keys = dict(sketch.keys)
    models_from = keys.pop("models_from", None)
    lines = []
    for key in sorted(keys, key=lambda key: _ORDER.index(key) if key in _ORDER else len(_ORDER)):
        lines += _entry(key, keys[key])
    lines += ["datasets:", *_datasets(sketch, title, source)]
    lines += _entry("models_from", models_from) if models_from else ["models:", *_models(sketch)]
    lines += [f"# {key}: {_flow(value)}  # {why}" for key, (value, why) in sketch.suggestions.items()]
    lines.append(
        "# report: {formats: [html, pdf, xlsx], print: short}  # see docs/outputs.md, also for text of your own"
    )
    lines += _left_out(sketch, columns)

    top = [f"# Drafted by `reportgen init` from {rows}. Check each guess. Paths are relative to this file."]
    if count_choices("\n".join(lines)):
        top.append(f"# It does not run until each {{{MARK}: [...]}} is replaced by one of its options.")
    return printable("\n".join(top + lines)) + "\n"


def count_choices(text: str) -> int:
    return len(list(open_choices(yaml.load(text, yaml.BaseLoader))))


def _entry(key: str, guess: Guess, indent: str = "") -> list[str]:
    line = f"{indent}{_flow(key)}: {_flow(guess.value)}"
    if any(open_choices(guess.value)):
        return [*_comment(f"Your choice: {guess.why}.", indent), line]
    beside = f"{line}  # guess: {guess.why}"
    return [beside] if len(beside) <= _WIDTH else [*_comment(f"guess: {guess.why}", indent), line]


def _comment(text: str, indent: str = "", hanging: str = "") -> list[str]:
    start = f"{indent}# "
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=start,
        subsequent_indent=start + hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _datasets(sketch: Sketch, title: str, source: dict[str, Any]) -> Iterator[str]:
    if sketch.splits:
        yield "  # guess: a dataset for each split; the last one decides which model is best"
    for name, split in (sketch.splits or {title: {}}).items():
        settings = source | {"where": split} if split else source
        keys = sketch.dataset_keys | sketch.split_keys.get(name, {})
        if not sketch.filters and not keys:
            yield f"  {_flow(name)}: {_flow(settings if len(settings) > 1 else source['path'])}"
            continue
        yield f"  {_flow(name)}:"
        yield from (f"    {key}: {_flow(value)}" for key, value in source.items())
        for key, guess in keys.items():
            yield from _entry(key, guess, "    ")
        if split or sketch.filters:
            yield "    where:"
        yield from (f"      {_flow(column)}: {_flow(value)}" for column, value in split.items())
        for column, guess in sketch.filters.items():
            yield from _entry(column, guess, "      ")


def _models(sketch: Sketch) -> Iterator[str]:
    names: set[str] = set()
    for model in sketch.models:
        name = model.name
        while name in names:
            name += "'"
        names.add(name)
        yield from _entry(name, Guess(model.settings, model.why), "  ")


def _left_out(sketch: Sketch, columns: list[str]) -> Iterator[str]:
    by_reason, used = defaultdict(list), sketch.columns
    for name in columns:
        if name not in used and name in sketch.reasons:
            by_reason[sketch.reasons[name]].append(name)
    if by_reason:
        yield from ("", "# Columns left out:")
    for reason, names in by_reason.items():
        yield from _comment(f"- {quoted(names, _COLUMNS_LISTED)}: {reason}", hanging="  ")


class _OneLineDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        """Only double quotes can hold a line break without making one."""
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


_OneLineDumper.add_representer(str, _OneLineDumper.represent_text)


def _flow(value: object) -> str:
    """One line of YAML."""
    text = yaml.dump(
        [value], Dumper=_OneLineDumper, default_flow_style=True, allow_unicode=True, sort_keys=False, width=2**30
    )
    return text.strip()[1:-1]
