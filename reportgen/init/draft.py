"""A config in the making, with the reason for each value, and its text as commented YAML."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from reportgen.config.variables import escaped
from reportgen.config.yaml import MARK, choose, open_choices
from reportgen.i18n.text import printable, quoted
from reportgen.stats.arrays import Floats, Ints

_WIDTH = 118
_COLUMNS_LISTED = 60
_TASK_KEYS = ("label", "multilabel", "positive", "negative", "classes", "ordinal", "class_map", "stored_as")


class Guess(NamedTuple):
    value: Any  # may be, or hold, an open choice
    why: str


@dataclass(eq=False)
class Model:
    name: str
    settings: dict[str, Any]
    columns: list[str]
    remarks: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    # To recognise other columns of the same model: its score of the positive class, and the class that it picks.
    score: Floats | None = None
    decisions: Ints | None = None

    @property
    def why(self) -> str:
        return "; ".join(self.doubts or self.remarks)

    def set(self, key: str, value: Any, why: str) -> None:
        self.settings[key] = value
        self.remarks.append(why)

    def ask(self, key: str, options: list[Any], why: str) -> None:
        self.settings[key] = choose(options)
        self.doubts.append(why)


@dataclass
class Draft:
    keys: dict[str, Guess] = field(default_factory=dict)  # of the top level
    suggestions: dict[str, Guess] = field(default_factory=dict)  # keys that are written as comments
    models: list[Model] = field(default_factory=list)  # in long format, the one that `models_from` describes
    dataset_keys: dict[str, Guess] = field(default_factory=dict)  # how the file is read
    datasets: dict[str, dict[str, Any]] = field(default_factory=dict)  # the keys of each, if there are several
    filters: dict[str, Guess] = field(default_factory=dict)  # by column: the `where` of all datasets
    possible_labels: list[str] = field(default_factory=list)  # if the user has to choose
    may_be_empty: set[str] = field(default_factory=set)  # columns in which an empty cell is no missing value
    used: set[str] = field(default_factory=set)  # the other columns that the config reads
    reasons: dict[str, str] = field(default_factory=dict)  # by column: why it is left out

    @property
    def columns(self) -> set[str]:
        """All the columns that the config reads."""
        return self.used.union(*(model.columns for model in self.models))

    def guess(self, key: str, value: Any, why: str) -> None:
        self.keys[key] = Guess(value, why)

    def ask(self, key: str, options: Iterable[Any], why: str) -> None:
        self.keys[key] = Guess(choose(options), why)

    def guess_column(self, key: str, column: str, why: str) -> None:
        self.guess(key, column, why)
        self.used.add(column)

    def ask_for_label(self, options: list[str], why: str) -> None:
        self.ask("label", options, why)
        self.used.add(options[0])
        self.possible_labels = options
        self.leave_out(options, "it may be the label")

    def leave_out(self, columns: Iterable[str], why: str) -> None:
        self.reasons.update(dict.fromkeys(columns, why))


def as_yaml(draft: Draft, title: str, source: dict[str, Any], columns: list[str], rows: str) -> str:
    """The draft's text. `title` names the dataset, `source` holds its keys, and `rows` says what was tested."""
    keys = {key: draft.keys[key] for key in (*_TASK_KEYS, "id", "folds", "cluster") if key in draft.keys} | draft.keys
    models: dict[str, Guess] = {}
    for model in draft.models:
        name = model.name
        while name in models:
            name += "'"
        models[name] = Guess(model.settings, model.why)
    last = {"models_from": keys.pop("models_from")} if "models_from" in keys else {"models": models}
    lines = [*_block(keys), "datasets:"]
    if draft.datasets:
        lines.append("  # guess: a dataset for each split")
    for name, own in (draft.datasets or {title: {}}).items():
        settings: dict[str, Any] = source | draft.dataset_keys | own
        if draft.filters:
            settings["where"] = settings.get("where", {}) | draft.filters
        lines += _block({name: settings if len(settings) > 1 else source["path"]}, "  ")
    lines += _block(last)
    lines += [f"# {key}: {_flow(escaped(value))}  # {why}" for key, (value, why) in draft.suggestions.items()]
    lines += _left_out(draft, columns)
    top = [f"# Drafted by `reportgen init` from {rows}. Check each guess. Paths are relative to this file."]
    if count_choices("\n".join(lines)):
        top.append(f"# It does not run until each {{{MARK}: [...]}} is replaced by one of its options.")
    return printable("\n".join(top + lines)) + "\n"


def count_choices(text: str) -> int:
    return len(list(open_choices(yaml.load(text, yaml.BaseLoader))))


def _has_guesses(value: object) -> bool:
    return isinstance(value, Guess) or (isinstance(value, dict) and any(map(_has_guesses, value.values())))


def _block(keys: dict[str, Any], indent: str = "") -> Iterator[str]:
    """Lines of YAML, in which each guess has a line of its own, with its reason beside or above it."""
    for key, value in keys.items():
        if isinstance(value, dict) and _has_guesses(value):
            yield from (f"{indent}{_flow(key)}:", *_block(value, indent + "  "))
            continue
        setting, why = value if isinstance(value, Guess) else (value, None)
        line = f"{indent}{_flow(key)}: {_flow(escaped(setting))}"
        if why is None:
            yield line
        elif any(open_choices(setting)):
            yield from (*_comment(f"Your choice: {why}.", indent), line)
        elif len(commented := f"{line}  # guess: {why}") <= _WIDTH:
            yield commented
        else:
            yield from (*_comment(f"guess: {why}", indent), line)


def _comment(text: str, indent: str = "", hanging: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, f"{indent}# ", f"{indent}# {hanging}")
    wrapper.break_long_words = wrapper.break_on_hyphens = False
    return wrapper.wrap(text)


def _left_out(draft: Draft, columns: list[str]) -> Iterator[str]:
    by_reason, used = defaultdict(list), draft.columns
    for name in columns:
        if name not in used and name in draft.reasons:
            by_reason[draft.reasons[name]].append(name)
    if by_reason:
        yield from ("", "# Columns left out:")
    for reason, names in by_reason.items():
        yield from _comment(f"- {quoted(names, _COLUMNS_LISTED)}: {reason}", hanging="  ")


def _flow(value: object, quotes: str | None = None) -> str:
    """A value as one line of YAML."""
    text = yaml.safe_dump(
        [value], default_style=quotes, default_flow_style=True, allow_unicode=True, sort_keys=False, width=2**30
    ).strip()
    # Only double quotes can hold a line break without making one.
    return text[1:-1] if quotes or text.isprintable() else _flow(value, quotes='"')
