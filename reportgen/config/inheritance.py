"""`extends`: the files that a config inherits from, their keys merged with its own, and their paths."""

import glob
import hashlib
import os
from itertools import pairwise
from pathlib import Path
from typing import Any, get_origin

from reportgen import limits
from reportgen.config import variables
from reportgen.config.fields import BUILT_IN_TEMPLATES
from reportgen.config.schema import settings_at, shorthand_at, type_at
from reportgen.config.yaml import Document, KeyPath, Parent
from reportgen.errors import ReportgenError

EXTENDS = "extends"
_ADDED_UP = ("checks",)
PATH_KEYS = ("path", "class_map", "documents", "templates", "logo", "style", "file", "template")


def read_parents(document: Document) -> list[Document]:
    """Reads the files that `document` extends, the nearest first, and lists them in its `parents`."""
    chain, name = [document], Path()
    while typed := _take_extends(chain[-1]):
        child = chain[-1]
        where, path = f"{child.place(EXTENDS)}: {EXTENDS}", _joined(Path(), child.folder, typed)
        names = " → ".join([*(link.name for link in chain), str(path)])
        if not os.path.isfile(path):  # noqa: PTH113  (Path's raises on a name that is too long)
            raise ReportgenError(f"{where}: {path} is not a file\n  The path starts from the folder of {child.name}.")
        if any(os.path.realpath(link.name) == os.path.realpath(path) for link in chain):
            raise ReportgenError(f"{where}: these files extend each other in a circle: {names}")
        if len(chain) > limits.PARENTS:
            raise ReportgenError(f"{where}: the chain is deeper than the limit of {limits.PARENTS} parents: {names}")
        parent = Document.of_file(path)
        if not isinstance(parent.tree, dict):
            raise ReportgenError(f"{where}: {path} is not a mapping of config keys")
        name = _joined(document.folder, name.parent, typed)
        document.parents.append(Parent(parent.name, name, hashlib.sha256(path.read_bytes()).hexdigest()))
        chain.append(parent)
    return chain[1:]


def inherit(document: Document, parents: list[Document]) -> None:
    """Lays each file over the one that it extends. Mappings merge, `checks` add up, and other values replace."""
    for parent, listed in zip(parents, document.parents, strict=True):
        if listed.path.parent != Path():
            parent.tree = _rebased((), parent.tree, document.folder, listed.path.parent)
    for parent, child in pairwise(reversed([document, *parents])):
        merger = _Merger(parent, child)
        child.tree = merger.merged((), parent.tree, child.tree)
        child.places = merger.places


def _take_extends(document: Document) -> str | None:
    """Removes the key `extends`, and gives the path that it held."""
    tree, problems = variables.expanded({EXTENDS: document.tree.pop(EXTENDS, None)}, {})
    where, typed = f"{document.place(EXTENDS)}: {EXTENDS}", tree[EXTENDS]
    if problems:
        raise ReportgenError(f"{where}: {problems[0][1]}")
    if typed is None:
        return None
    if not isinstance(typed, str) or not typed.strip() or "://" in typed:
        raise ReportgenError(f"{where}: must name one local file, which may itself extend another")
    return os.path.expanduser(typed)  # noqa: PTH111  (Path's raises on an unknown user)


def _joined(base: Path, folder: Path, typed: str) -> Path:
    """`folder / typed`, both starting from `base`. Steps of .. are taken out, unless they pass through a link."""
    path = folder / typed
    short = Path(os.path.normpath(path))
    return short if "\0" in typed or os.path.realpath(base / short) == os.path.realpath(base / path) else path


class _Merger:
    """Merges two trees, and notes where each key of the outcome was written."""

    def __init__(self, parent: Document, child: Document) -> None:
        self._parent, self._child = parent, child
        self.places: dict[KeyPath, str] = {}

    def merged(self, path: KeyPath, old: Any, new: Any) -> Any:
        self.places[path] = self._child.place(*path)
        if path == _ADDED_UP:
            return self._added_up(path, old, new)
        inherited, own = _as_mapping(path, old), _as_mapping(path, new)
        if inherited is None or own is None:
            return self._taken(self._child, path, path, new)
        merged = {}
        for key in inherited | own:
            at = (*path, key)
            if key not in own:
                merged[key] = self._taken(self._parent, at, at, inherited[key])
            elif key not in inherited:
                merged[key] = self._taken(self._child, at, at, own[key])
            elif own[key] is not None or at == _ADDED_UP:  # null removes an inherited key
                merged[key] = self.merged(at, inherited[key], own[key])
        return merged

    def _added_up(self, path: KeyPath, old: Any, new: Any) -> list[Any]:
        items: list[Any] = []
        for source, value in ((self._parent, old), (self._child, new)):
            if value is not None:
                for index, item in enumerate(value if isinstance(value, list) else [value]):
                    written_at = (*path, index) if isinstance(value, list) else path
                    items.append(self._taken(source, written_at, (*path, len(items)), item))
        return items

    def _taken(self, source: Document, written_at: KeyPath, path: KeyPath, value: Any) -> Any:
        """Gives `value`, once the places of all its keys are noted under `path`."""
        self.places[path] = source.place(*written_at)
        if isinstance(value, (dict, list)):
            for key in value if isinstance(value, dict) else range(len(value)):
                self._taken(source, (*written_at, key), (*path, key), value[key])
        return value


def _as_mapping(path: KeyPath, value: Any) -> dict[Any, Any] | None:
    """The mapping that a value is or stands for. A lone item of a list is none, even if it has keys."""
    kind = type_at(path)
    if kind is None or get_origin(kind) is list or value is None or isinstance(value, list):
        return None
    if isinstance(value, dict):
        return value
    return {key: value} if (key := shorthand_at(path)) else None


def _rebased(path: KeyPath, value: Any, base: Path, folder: Path) -> Any:
    """A tree whose paths start from `folder`, rewritten so that they start from `base`, as `folder` does."""
    if isinstance(value, dict):
        return {key: _rebased((*path, key), item, base, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_rebased((*path, index), item, base, folder) for index, item in enumerate(value)]
    if not (isinstance(value, str) and value.strip() and _is_path(path)):
        return value
    meant = os.path.expandvars(value)
    if "://" in meant or meant.startswith(("~/", BUILT_IN_TEMPLATES)) or Path(meant).is_absolute():
        return value
    if glob.has_magic(meant):  # then brackets in the folder's name would be a pattern too
        folder = Path(glob.escape(str(folder)))
    return (folder / value if "${" in value else _joined(base, folder, value)).as_posix()


def _is_path(path: KeyPath) -> bool:
    """Whether the schema takes text at `path` for the name of a file or a folder."""
    *parents, key = path[:-1] if isinstance(path[-1], int) else path
    owner = settings_at(parents)  # of other mappings, the keys are the user's own names
    return shorthand_at(path) == "path" or bool(owner and key in owner.model_fields and key in PATH_KEYS)
