"""`extends`: the files that a config inherits from, their keys merged with its own, and their paths."""

import glob
import hashlib
import os
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, get_origin

from reportgen import limits
from reportgen.config import variables
from reportgen.config.fields import BUILT_IN_TEMPLATES
from reportgen.config.schema import settings_at, shorthand_at, type_at
from reportgen.config.yaml import Document, KeyPath, Parent, with_texts
from reportgen.errors import ReportgenError

PATH_KEYS = ("path", "class_map", "documents", "templates", "logo", "style", "file", "template")


def inherit(document: Document) -> None:
    """Reads the files that `document` extends, lists them in its `parents`, and lays each over the one it extends."""
    chain, name = [document], Path()
    while typed := _take_extends(child := chain[-1]):
        where, path = f"{child.place('extends')}: extends", _joined(Path(), child.folder, typed)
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
        if name.parent != Path():
            parent.tree = with_texts(parent.tree, partial(_rebased, base=document.folder, folder=name.parent))
        chain.append(parent)
    for parent, child in pairwise(reversed(chain)):
        for file in (child, parent):  # now, while each key is still where it was written
            file.refuse(file.problems)
        _merge(parent, child)


def _take_extends(document: Document) -> str | None:
    """Removes the key `extends`, and gives the path that it held."""
    tree, problems = variables.expanded({"extends": document.tree.pop("extends", None)}, {})
    document.refuse(problems)
    typed = tree["extends"]
    if typed is not None and (not isinstance(typed, str) or not typed.strip() or "://" in typed):
        document.refuse([(("extends",), "must name one local file, which may itself extend another")])
    return os.path.expanduser(typed) if typed else None  # noqa: PTH111  (Path's raises on an unknown user)


def _merge(parent: Document, child: Document) -> None:
    """Merges the parent into the child. Mappings merge, `checks` add up, and other values replace."""
    places: dict[KeyPath, str] = {}

    def taken(source: Document, written_at: KeyPath, path: KeyPath, value: Any) -> Any:
        """Gives `value`, once the places of all its keys are noted under `path`."""
        places[path] = source.place(*written_at)
        if isinstance(value, (dict, list)):
            for key in value if isinstance(value, dict) else range(len(value)):
                taken(source, (*written_at, key), (*path, key), value[key])
        return value

    def merged(path: KeyPath, old: Any, new: Any) -> Any:
        places[path] = child.place(*path)
        if path == ("checks",):
            checks = [(source, *check) for source in (parent, child) for check in _checks_of(source)]
            return [taken(source, at, (*path, index), check) for index, (source, at, check) in enumerate(checks)]
        inherited, own = _as_mapping(path, old), _as_mapping(path, new)
        if inherited is None or own is None:
            return taken(child, path, path, new)
        mapping = {}
        for key, value in (inherited | own).items():
            at = (*path, key)
            if key not in own or key not in inherited:
                mapping[key] = taken(child if key in own else parent, at, at, value)
            elif value is not None or at == ("checks",):  # null removes an inherited key
                mapping[key] = merged(at, inherited[key], value)
        return mapping

    child.tree = merged((), parent.tree, child.tree)
    child.places = places


def _checks_of(document: Document) -> list[tuple[KeyPath, Any]]:
    """Each check with its path. A lone one may stand for the list."""
    checks = document.tree["checks"]
    if isinstance(checks, list):
        return [(("checks", index), check) for index, check in enumerate(checks)]
    return [] if checks is None else [(("checks",), checks)]


def _as_mapping(path: KeyPath, value: Any) -> dict[Any, Any] | None:
    """The mapping that a value is or stands for. A lone item of a list is none, even if it has keys."""
    kind = type_at(path)
    if kind is None or get_origin(kind) is list or value is None or isinstance(value, list):
        return None
    if isinstance(value, dict):
        return value
    return {key: value} if (key := shorthand_at(path)) else None


def _rebased(text: str, path: KeyPath, base: Path, folder: Path) -> str:
    """A value of a config in `folder`. If it is a path, it now starts from `base`, as `folder` does."""
    *parents, key = path[:-1] if isinstance(path[-1], int) else path
    owner = settings_at(parents)  # of other mappings, the keys are the user's own names
    is_path = shorthand_at(path) == "path" or (owner and key in owner.model_fields and key in PATH_KEYS)
    meant = os.path.expandvars(text)
    is_anchored = "://" in meant or meant.startswith(("~/", BUILT_IN_TEMPLATES)) or Path(meant).is_absolute()
    if not is_path or not text.strip() or is_anchored:
        return text
    if glob.has_magic(meant):  # then brackets in the folder's name would be a pattern too
        folder = Path(glob.escape(str(folder)))
    return (folder / text if "${" in text else _joined(base, folder, text)).as_posix()


def _joined(base: Path, folder: Path, typed: str) -> Path:
    """`folder / typed`, both starting from `base`. Steps of .. are taken out, unless they pass through a link."""
    path = folder / typed
    short = Path(os.path.normpath(path))
    return short if "\0" in typed or os.path.realpath(base / short) == os.path.realpath(base / path) else path
