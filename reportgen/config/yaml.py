"""YAML as a tree of text with the line of every key, and the choices that `init` leaves.

The schema, not YAML 1.1, decides what the text means.
"""

import os
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import yaml

from reportgen import limits
from reportgen.config.schema import shorthand_at
from reportgen.errors import ReportgenError
from reportgen.i18n.text import has_stray_bytes, listing, quote

KeyPath = tuple[str | int, ...]
Problem = tuple[KeyPath, str]  # the key at fault, and what is wrong with it

MARK = "CHOOSE"
MOST_PROBLEMS = 50
_LONGEST_OPTION = 200
_STANDARD = "tag:yaml.org,2002:"  # written as !!
# These tags only name a type that the value has anyway. PyYAML writes the last for a tuple.
_PLAIN_TAG = re.compile(f"{re.escape(_STANDARD)}(str|int|float|bool|null|timestamp|seq|map|merge|python/tuple)")


class Inapplicable(str):
    """The problem of a top-level key that is meant for another kind of task or model. If inherited, it is left out."""


@dataclass
class Document:
    """A config before it is validated: its tree, and where each key was written."""

    name: str
    folder: Path  # what relative paths start from
    tree: Any = None
    places: dict[KeyPath, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    stem: str | None = None  # of its file
    parents: list[str] = field(default_factory=list)  # the names of the files that it extends
    digests: dict[str, str] = field(default_factory=dict)  # their SHA-256, by their path from `folder`
    _nodes: int = 0

    @classmethod
    def of_file(cls, path: Path) -> Self:
        document = cls(str(path), path.parent, stem=path.stem)
        document.tree = document._parse(read_limited(path, limits.CONFIG_CHARACTERS, f"{path}: the config"), (), None)
        if not isinstance(document.tree, dict):
            raise ReportgenError(f"{path}: is not a mapping of config keys, such as label, datasets and models")
        return document

    @classmethod
    def of_mapping(cls, mapping: Mapping[str, Any]) -> Self:
        document = cls("config", Path())
        document.tree = document._copy(mapping, ())
        return document

    def place(self, *path: str | int) -> str:
        """`file:line` of a key, or of the nearest enclosing one."""
        while path and path not in self.places:
            path = path[:-1]
        return self.places.get(path, self.name)

    def is_inherited(self, *path: str | int) -> bool:
        return self.place(*path).rpartition(":")[0] in self.parents

    def refuse(self, problems: Iterable[Problem]) -> None:
        """Raises ReportgenError with all the problems, in the order of their lines, if there are any."""

        def line_of(problem: Problem) -> tuple[str, int]:
            file, _, line = self.place(*problem[0]).rpartition(":")
            return (file, int(line)) if line.isdecimal() else ("", 0)

        lines = [self._located(*problem) for problem in sorted(dict.fromkeys(problems), key=line_of)]
        if len(lines) > MOST_PROBLEMS:
            lines[MOST_PROBLEMS:] = [f"and {len(lines) - MOST_PROBLEMS:,} more problems"]
        if lines:
            raise ReportgenError("\n".join(lines))

    def _located(self, path: KeyPath, message: str) -> str:
        """A problem with its place, and with those of the keys that it names if they come from another file."""
        for key in dict.fromkeys(re.findall(r"`(\w+)`", message)):
            near = [at for at in ((*path, key), (*path[:-1], key)) if at in self.places and self.is_inherited(*at)]
            if near and not self.is_inherited(*path):
                message += f"\n  `{key}` is inherited from {self.place(*near[0])}. `{key}: null` removes it."
        dotted = ".".join(str(key)[:60] for key in path)
        return ": ".join(filter(None, (self.place(*path), dotted, message)))

    def set(self, settings: Iterable[str]) -> None:
        """Applies each `dotted.key=value`."""
        for setting in settings:
            dotted, equals, text = setting.partition("=")
            if not equals or not dotted:
                raise ReportgenError(f"--set {quote(dotted)}: write it as KEY=VALUE, such as datasets.holdout=dec.csv")
            place = f"--set {dotted}"
            if has_stray_bytes(setting):
                raise ReportgenError(f"{place}: is not text in UTF-8\n  Set the terminal's encoding to UTF-8.")
            holder, path = _holder_of(self.tree, (), dotted.split("."), place)
            self.places = {known: at for known, at in self.places.items() if known[: len(path)] != path}
            self.places[path] = place
            holder[path[-1]] = self._parse(text, path, place)

    def _parse(self, text: str, path: KeyPath, place: str | None) -> Any:
        """The tree of a YAML text that goes at `path`. `place` names its origin, if that is not the file."""
        try:
            self._scan(text, place)
            node = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            problem = " ".join(filter(None, (error.context, error.problem)))
            raise ReportgenError(
                f"{place or self._line(error.problem_mark)}: this is not valid YAML: {problem}\n"
                "  Indent with spaces, and put single quotes around text that holds any of : # { } [ ] % * \\"
            ) from None
        except yaml.YAMLError:
            raise ReportgenError(f"{place or self.name}: this is not YAML: it holds control characters") from None
        return None if node is None else self._build(node, path, place)

    def _scan(self, text: str, place: str | None) -> None:
        """Refuses deep nesting before the composer recurses, and tags such as `!ENV`, which it would drop."""
        depth = 0
        for events, event in enumerate(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            _within_limits(place or self.name, depth, nodes=events // 2)  # a node takes two events at most
            if (tag := getattr(event, "tag", None)) and not _PLAIN_TAG.fullmatch(tag):
                raise ReportgenError(
                    f"{place or self._line(event.start_mark)}: the YAML tag {quote(tag.replace(_STANDARD, '!!'))} means"
                    " nothing here\n  Remove it, or put quotes around text that starts with !. ${VAR} needs no tag."
                )

    def _line(self, mark: Any) -> str:
        return f"{self.name}:{mark.line + 1}" if mark else self.name

    def _build(self, node: yaml.Node, path: KeyPath, place: str | None) -> Any:
        self._nodes += 1
        _within_limits(self.name, len(path), self._nodes)
        if isinstance(node, yaml.ScalarNode):
            # In a list, `null` and `~` are text: they may be the names of classes.
            is_name = node.value and path and isinstance(path[-1], int)
            return None if node.tag == f"{_STANDARD}null" and not is_name else node.value
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self.places[*path, index] = place or self._line(item.start_mark)
            return [self._build(item, (*path, index), place) for index, item in enumerate(node.value)]
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            at, key_path = place or self._line(key.start_mark), (*path, key.value)
            if not isinstance(key, yaml.ScalarNode):
                raise ReportgenError(f"{at}: a key must be a name. Put quotes around text that starts with {{ or [")
            if key.tag == f"{_STANDARD}merge":  # << takes a mapping or a list of them. The first to give a key wins
                sources = self._build(value, key_path, place)
                for source in sources if isinstance(sources, list) else [sources]:
                    if not isinstance(source, dict):
                        raise ReportgenError(f"{at}: << merges mappings only")
                    merged = source | merged
                continue
            if key.value in own:
                self.problems.append((key_path, f"repeats the key at {self.places[key_path]}; keep one of them"))
            self.places[key_path] = at
            own[key.value] = self._build(value, key_path, place)
        return merged | own

    def _copy(self, value: Any, path: KeyPath) -> Any:
        self._nodes += 1
        _within_limits(self.name, len(path), self._nodes)
        if isinstance(value, Mapping):
            return {_plain(key): self._copy(item, (*path, key)) for key, item in value.items()}
        if isinstance(value := _plain(value), (list, tuple, range)):
            return [self._copy(item, (*path, index)) for index, item in enumerate(value)]
        return os.fspath(value) if isinstance(value, os.PathLike) else value


def _plain(value: Any) -> Any:
    """A list in place of an array, such as a model's `classes_`, and Python's own scalar in place of NumPy's."""
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def _within_limits(place: str, depth: int, nodes: int) -> None:
    if depth > limits.CONFIG_DEPTH:
        raise ReportgenError(f"{place}: the config is nested deeper than the limit of {limits.CONFIG_DEPTH} levels")
    if nodes > limits.CONFIG_NODES:
        raise ReportgenError(f"{place}: with aliases expanded, it passes the limit of {limits.CONFIG_NODES:,} values")


def _holder_of(holder: Any, path: KeyPath, words: list[str], place: str) -> tuple[Any, KeyPath]:
    """The mapping or list below `holder` that holds a dotted key, and the whole path of that key."""
    key: Any
    while True:
        if isinstance(holder, dict):  # an existing name may itself hold dots
            length = next((n for n in range(len(words), 1, -1) if ".".join(words[:n]) in holder), 1)
            key, words = ".".join(words[:length]), words[length:]
        elif words[0].isdecimal() and int(words[0]) < len(holder):
            key, words = int(words[0]), words[1:]
        else:
            raise ReportgenError(f"{place}: {quote(words[0])} is no position among {len(holder)} items; the first is 0")
        path = (*path, key)
        if not words:
            return holder, path
        child = holder[key] if isinstance(holder, list) else holder.get(key)
        if not isinstance(child, (dict, list)):  # a lone value is written out as the mapping that it stands for
            holder[key] = {shorthand: child} if (shorthand := shorthand_at(path)) and child is not None else {}
        holder = holder[key]


def with_texts(tree: Any, change: Callable[[str, KeyPath], str], path: KeyPath = ()) -> Any:
    """A copy of a tree, in which each value that is text has gone through `change`, with its path."""
    if isinstance(tree, dict):
        return {key: with_texts(item, change, (*path, key)) for key, item in tree.items()}
    if isinstance(tree, list):
        return [with_texts(item, change, (*path, index)) for index, item in enumerate(tree)]
    return change(tree, path) if isinstance(tree, str) else tree


def choose(options: Iterable[Any]) -> dict[str, list[Any]]:
    """A choice that `reportgen init` leaves to the user. It stands in place of a value, as `{CHOOSE: [a, b]}`."""
    return {MARK: list(options)}


def read_limited(path: Path, most: int, subject: str) -> str:
    """The text of a UTF-8 file of at most so many characters. `subject` names it in a refusal."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(most + 1)
    except OSError as error:
        raise ReportgenError(f"{subject} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ReportgenError(f"{subject} is not UTF-8 text\n  Save it as plain text, in UTF-8.") from None
    if len(text) > most:
        raise ReportgenError(f"{subject} is longer than the limit of {most:,} characters")
    return text


def open_choices(tree: Any, path: KeyPath = ()) -> Iterator[Problem]:
    """A problem for each choice of `reportgen init` that the user has not made yet."""
    if not isinstance(tree, dict):
        return
    is_filter = path[-1:] == ("where",)  # there, it is a column of that name with its values
    if list(tree) == [MARK] and isinstance(tree[MARK], list) and not is_filter:
        options = listing([textwrap.shorten(repr(one), _LONGEST_OPTION, placeholder="…") for one in tree[MARK]], 12)
        fix = f"Replace {{{MARK}: [...]}} with one of: {options}. The comment above it says what is in doubt."
        yield path, f"`reportgen init` left this choice to you\n  {fix}"
    for key, value in tree.items():
        yield from open_choices(value, (*path, key))
