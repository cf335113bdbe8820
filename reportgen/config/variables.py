"""`${VAR}` in the title and the period, and in the paths of the history, the class map and the data."""

import os
import re
from collections.abc import Iterator
from typing import Any

from reportgen.config.document import KeyPath, Problem
from reportgen.words.text import has_stray_bytes

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def expand_variables(tree: dict[str, Any]) -> list[Problem]:
    """Changes `tree` in place. It is not validated yet, so whatever has the wrong shape is passed over."""
    problems = []
    for path in _expandable(tree):
        holder, key = _mapping_at(tree, path[:-1]), path[-1]
        text = holder.get(key)
        if not isinstance(text, str):
            continue
        for name in _VARIABLE.findall(text):
            if name not in os.environ:
                problems.append((path, f"the environment variable {name} is not set"))
            elif has_stray_bytes(os.environ[name]):
                problems.append((path, f"the environment variable {name} is not text in UTF-8"))
        holder[key] = _VARIABLE.sub(lambda match: os.environ.get(match[1], match[0]), text)
    return problems


def _expandable(tree: dict[str, Any]) -> Iterator[KeyPath]:
    yield ("title",)
    yield ("history",)
    yield ("history", "path")
    yield ("history", "period")
    yield ("class_map",)
    groups_of_files: list[KeyPath] = [("datasets",)]
    groups_of_files += [("models", model, "files") for model in _mapping_at(tree, ("models",))]
    for group in groups_of_files:
        for name in _mapping_at(tree, group):
            yield (*group, name)  # a bare value is the path
            yield (*group, name, "path")


def _mapping_at(tree: Any, path: KeyPath) -> dict[Any, Any]:
    for key in path:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree if isinstance(tree, dict) else {}
