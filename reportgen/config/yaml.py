"""YAML as a tree of text with the line of every key, and the choices that `init` leaves.

The schema, not YAML 1.1, decides what the text means.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from reportgen import limits
from reportgen.config.schema import shorthand_at
from reportgen.errors import ReportgenError
from reportgen.i18n.text import has_stray_bytes, listing, quote

KeyPath = tuple[str | int, ...]
Problem = tuple[KeyPath, str]  # the key at fault, and what is wrong with it

_FASTEST_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STANDARD = "tag:yaml.org,2002:"  # written as !!
_NULL_TAG = f"{_STANDARD}null"
_MERGE_TAG = f"{_STANDARD}merge"
# These only name a type that the value has anyway. PyYAML writes the last for a tuple.
_PLAIN_TAGS = {
    _STANDARD + name
    for name in ("str", "int", "float", "bool", "null", "timestamp", "seq", "map", "merge", "python/tuple")
}

MARK = "CHOOSE"
_LONGEST_OPTION = 200


class Inapplicable(str):
    """The problem of a top-level key that is meant for another kind of task or model. If inherited, it is left out."""


@dataclass(frozen=True)
class Parent:
    """A file that a config extends."""

    name: str  # as in messages
    path: Path  # from the config's folder
    sha256: str


@dataclass
class Document:
    """A config before it is validated: its tree, and where each key was written."""

    name: str
    folder: Path  # what relative paths start from
    tree: Any = None
    places: dict[KeyPath, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    stem: str | None = None  # of its file
    parents: list[Parent] = field(default_factory=list)
    _nodes: int = 0

    @classmethod
    def of_file(cls, path: Path) -> Document:
        document = cls(str(path), path.parent, stem=path.stem)
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(limits.CONFIG_BYTES + 1)
        except OSError as error:
            raise ReportgenError(f"{path}: cannot read the config: {error.strerror}") from None
        except UnicodeDecodeError:
            raise ReportgenError(f"{path}: the config is not UTF-8 text. Save it with the UTF-8 encoding.") from None
        if len(text) > limits.CONFIG_BYTES:
            raise ReportgenError(f"{path}: the config is larger than the limit of {limits.CONFIG_BYTES:,} bytes")
        document.tree = document._parse(text, (), None)
        return document

    @classmethod
    def of_mapping(cls, mapping: Mapping[str, Any], folder: Path) -> Document:
        document = cls("config", folder)
        document.tree = document._copy(mapping, ())
        return document

    def place(self, *path: str | int) -> str:
        """`file:line` of a key, or of the nearest enclosing one."""
        for length in range(len(path), -1, -1):
            if path[:length] in self.places:
                return self.places[path[:length]]
        return self.name

    def is_inherited(self, *path: str | int) -> bool:
        file = self.place(*path).rpartition(":")[0]
        return any(parent.name == file for parent in self.parents)

    def set(self, setting: str) -> None:
        """Applies `dotted.key=value`."""
        dotted, equals, text = setting.partition("=")
        if not equals or not dotted:
            raise ReportgenError(f"--set {quote(dotted)}: write it as KEY=VALUE, such as datasets.holdout=dec.csv")
        place = f"--set {dotted}"
        if has_stray_bytes(setting):
            raise ReportgenError(f"{place}: is not text in UTF-8\n  Set the terminal's encoding to UTF-8.")
        holder = self.tree
        key, remaining = _first_key(holder, dotted.split("."), place)
        path: KeyPath = (key,)
        while remaining:
            holder = _opened(holder, key, shorthand_at(path))
            key, remaining = _first_key(holder, remaining, place)
            path = (*path, key)
        self.places = {known: at for known, at in self.places.items() if known[: len(path)] != path}
        self.places[path] = place
        holder[key] = self._parse(text, path, place)

    def _parse(self, text: str, path: KeyPath, place: str | None) -> Any:
        """The tree of a YAML text that goes at `path`. `place` names its origin, if that is not the file."""
        try:
            self._scan(text, place)
            node = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
            problem = " ".join(filter(None, (error.context, error.problem)))
            raise ReportgenError(
                f"{place or self.name + line}: this is not valid YAML: {problem}\n"
                "  Indent with spaces, and put single quotes around text that holds any of : # { } [ ] % * \\"
            ) from None
        except yaml.YAMLError:
            raise ReportgenError(f"{place or self.name}: this is not YAML: it holds control characters") from None
        return None if node is None else self._build(node, path, place)

    def _scan(self, text: str, place: str | None) -> None:
        """Refuses deep nesting before the composer recurses, and tags such as `!ENV`, which it would drop."""
        depth = 0
        for events, event in enumerate(yaml.parse(text, _FASTEST_LOADER)):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            _within_limits(place or self.name, depth, nodes=events // 2)  # a node takes two events at most
            if (tag := getattr(event, "tag", None)) and tag not in _PLAIN_TAGS:
                raise ReportgenError(
                    f"{self._place_of(event, place)}: the YAML tag {quote(tag.replace(_STANDARD, '!!'))} means nothing"
                    " in a config\n  Remove it, or put quotes around text that starts with !. ${VAR} needs no tag."
                )

    def _place_of(self, node: yaml.Node | yaml.Event, place: str | None) -> str:
        if place or node.start_mark is None:
            return place or self.name
        return f"{self.name}:{node.start_mark.line + 1}"

    def _build(self, node: yaml.Node, path: KeyPath, place: str | None) -> Any:
        self._visit(path)
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node, path)
        if isinstance(node, yaml.MappingNode):
            return self._build_mapping(node, path, place)
        items = []
        for index, item in enumerate(node.value):
            self.places[*path, index] = self._place_of(item, place)
            items.append(self._build(item, (*path, index), place))
        return items

    def _build_mapping(self, node: yaml.Node, path: KeyPath, place: str | None) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            at = self._place_of(key_node, place)
            if not isinstance(key_node, yaml.ScalarNode):
                raise ReportgenError(f"{at}: a key must be a name. Put quotes around text that starts with {{ or [")
            key = key_node.value
            key_path = (*path, key)
            if key_node.tag == _MERGE_TAG:
                merged = _merge(merged, self._build(value_node, key_path, place), at)
                continue
            if key in own:
                self.problems.append((key_path, f"repeats the key at {self.places[key_path]}; keep one of them"))
            self.places[key_path] = at
            own[key] = self._build(value_node, key_path, place)
        return merged | own

    def _copy(self, value: Any, path: KeyPath) -> Any:
        self._visit(path)
        if isinstance(value, Mapping):
            return {key: self._copy(item, (*path, key)) for key, item in value.items()}
        if hasattr(value, "tolist"):  # an array or a scalar of NumPy or pandas
            value = value.tolist()
        if isinstance(value, (list, tuple, range)):
            return [self._copy(item, (*path, index)) for index, item in enumerate(value)]
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    def _visit(self, path: KeyPath) -> None:
        self._nodes += 1
        _within_limits(self.name, len(path), self._nodes)


def choose(options: Iterable[Any]) -> dict[str, list[Any]]:
    """A choice that `reportgen init` leaves to the user. It stands in place of a value, as `{CHOOSE: [a, b]}`."""
    return {MARK: list(options)}


def open_choices(tree: Any, path: KeyPath = ()) -> Iterator[Problem]:
    """A problem for each choice of `reportgen init` that the user has not made yet."""
    if not isinstance(tree, dict):
        return
    is_filter = path[-1:] == ("where",)  # there, it is a column of that name with its values
    if list(tree) == [MARK] and isinstance(tree[MARK], list) and not is_filter:
        options = listing([_shown(option) for option in tree[MARK]], 12)
        fix = f"Replace {{{MARK}: [...]}} with one of: {options}. The comment above it says what is in doubt."
        yield path, f"`reportgen init` left this choice to you\n  {fix}"
        return
    for key, value in tree.items():
        yield from open_choices(value, (*path, key))


def _first_key(holder: Any, words: list[str], place: str) -> tuple[str | int, list[str]]:
    """The key of `holder` that the words of a dotted key start with, and the remaining words."""
    first, *remaining = words
    if isinstance(holder, list):
        if not (first.isdecimal() and int(first) < len(holder)):
            raise ReportgenError(
                f"{place}: {quote(first)} is not a position in a list of {len(holder)}; the first is 0"
            )
        return int(first), remaining
    for length in range(len(words), 1, -1):  # an existing name may itself hold dots
        name = ".".join(words[:length])
        if name in holder:
            return name, words[length:]
    return first, remaining


def _opened(holder: Any, key: Any, shorthand: str | None) -> Any:
    """The mapping or list under `key`. A lone value there is first written out as the mapping that it stands for."""
    child = holder[key] if isinstance(holder, list) else holder.get(key)
    if not isinstance(child, (dict, list)):
        holder[key] = {shorthand: child} if shorthand and child is not None else {}
    return holder[key]


def _within_limits(place: str, depth: int, nodes: int) -> None:
    if depth > limits.CONFIG_DEPTH:
        raise ReportgenError(f"{place}: the config is nested deeper than the limit of {limits.CONFIG_DEPTH} levels")
    if nodes > limits.CONFIG_NODES:
        raise ReportgenError(
            f"{place}: with its aliases expanded, the config passes the limit of {limits.CONFIG_NODES:,} values"
        )


def _scalar(node: yaml.ScalarNode, path: KeyPath) -> str | None:
    """The text of a scalar, or None. In a list, `null` and `~` are text: they may be the names of classes."""
    is_list_item = bool(path) and isinstance(path[-1], int)
    if node.tag == _NULL_TAG and not (is_list_item and node.value):
        return None
    return str(node.value)


def _merge(merged: dict[str, Any], sources: Any, place: str) -> dict[str, Any]:
    """Applies YAML's `<<`, which takes a mapping or a list of them. The first to give a key wins."""
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise ReportgenError(f"{place}: << merges mappings only")
        merged = source | merged
    return merged


def _shown(option: Any) -> str:
    if isinstance(option, str):
        return quote(option)
    text = json.dumps(option, ensure_ascii=False, default=str)
    return text if len(text) <= _LONGEST_OPTION else text[:_LONGEST_OPTION] + "…"
