"""`${VAR}` in the config's values, from the run's period and from the environment.

Results hold the config with its variables expanded, so a secret may stand only where its value is not kept: in the
login or the query string of a URL, which are masked, and in `params`, which are expanded only when the query runs.
"""

import os
import re
from collections.abc import Mapping
from typing import Any

from reportgen.config.yaml import KeyPath, Problem, with_texts
from reportgen.errors import ReportgenError, is_secret_name, redact
from reportgen.i18n.text import has_stray_bytes

_OF_PERIOD = ("period", "period_start", "period_end")
_OF_ALL_PERIODS = (("name",), ("history",), ("history", "path"))
_VARIABLE = re.compile(r"\$\$\{|\$\{(\w+)(:-[^}]*)?\}")
_UNESCAPED = re.compile(r"(?<!\$)\$\{")
_WITHOUT_BRACES = re.compile(r"(?:^|')\$(\w+)(?:$|')")  # as a whole value, or as a whole string in a query


def expanded(tree: Any, of_period: Mapping[str, str]) -> tuple[Any, list[Problem]]:
    """A copy of a tree with its variables expanded, and what is wrong with them. The tree is not validated yet."""
    problems: list[Problem] = []

    def expand(text: str, path: KeyPath) -> str:
        is_markdown = path[:2] == ("report", "sections") and path[-1] == "text"
        if "$" not in text or is_markdown:
            return text
        found = _problems(text, path, of_period)
        problems.extend((path, problem) for problem in found)
        return text if found else _text(text, path, of_period)

    return with_texts(tree, expand), problems


def bound_values(params: Mapping[str, str]) -> dict[str, str]:
    """The `params` of a query, with the environment's variables expanded."""
    for name in variables_in(*params.values()):
        if problem := _unusable(name, may_be_empty=False):
            raise ReportgenError(f"`params`: {problem}")
    return {key: _substituted(text, os.environ) for key, text in params.items()}


def variables_in(*texts: str) -> list[str]:
    return [match[1] for text in texts for match in _VARIABLE.finditer(text) if match[1]]


def escaped(value: Any) -> Any:
    """A text, or a tree of them, as a config must spell it to mean just that."""
    return with_texts(value, lambda text, _: text.replace("${", "$${"))


def _text(text: str, path: KeyPath, of_period: Mapping[str, str]) -> str:
    if _key_of_query(path) == "params":
        return _VARIABLE.sub(lambda match: of_period.get(match[1], match[0]), text)
    values = {name: os.environ[name] for name in variables_in(text) if name not in of_period}
    if not _is_location(path):
        values = {name: redact(value) for name, value in values.items()}
    return _substituted(text, {**values, **of_period})


def _substituted(text: str, values: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda match: values[match[1]] if match[1] else "${", text)


def _problems(text: str, path: KeyPath, of_period: Mapping[str, str]) -> list[str]:
    key = _key_of_query(path)
    without_braces = [name for name in _WITHOUT_BRACES.findall(text) if name in os.environ or name in _OF_PERIOD]
    if key == "sql" and (without_braces or _UNESCAPED.search(text)):
        return [
            "a variable is never pasted into a query. Write :first in its place, without quotes, and beside `sql`"
            ' add `params: {first: "${FROM}"}`. For a plain ${, write $${'
        ]
    if any(match[2] for match in _VARIABLE.finditer(text)):
        return ["a variable takes no default. Set it in the environment, or for a plain ${, write $${"]
    # Compared as text with a date, it would keep every row.
    if key == "params" and (without_braces or "${" in _VARIABLE.sub("", text)):
        return ["is not written as a variable. Write ${NAME}, with only letters, digits and _ between the braces"]
    if key == "where" and path[-1] == "max" and "period_end" in variables_in(text):
        return ["would count the day after the period too. Name the column in `history.column` instead"]
    if path in _OF_ALL_PERIODS and any(name in _OF_PERIOD and name not in os.environ for name in variables_in(text)):
        return ["cannot depend on the period, since all periods of an audit share one history"]
    names = [name for name in variables_in(text) if name not in of_period]
    problems = list(filter(None, (_unusable(name, may_be_empty=key != "params") for name in names)))
    if problems or key == "params":
        return problems
    stored = _text(text, path, of_period)
    shown = redact(stored) if _is_location(path) else stored
    return [
        f"{name} is a secret by its name, and the results would show it. A secret can stand only in `params`, or in"
        " the login or the query string of a URL. If it is none, give the variable another name"
        for name in names
        if is_secret_name(name) and shown.count(os.environ[name]) > redact(text).count(os.environ[name])
    ]


def _unusable(name: str, *, may_be_empty: bool) -> str | None:
    if name not in os.environ and name in _OF_PERIOD:
        return f"${{{name}}} needs a period. Set `history.every`"
    if name not in os.environ:
        return f"the environment variable {name} is not set"
    if not (may_be_empty or os.environ[name].strip()):  # as CI systems set one that they do not know
        return f"the environment variable {name} is empty"
    if has_stray_bytes(os.environ[name]):
        return f"the environment variable {name} is not text in UTF-8"
    return None


def _key_of_query(path: KeyPath) -> str | int | None:
    """The key of a dataset, or of its `labels`, that the path leads through."""
    keys = path[3:] if path[2:3] == ("labels",) else path[2:]
    return keys[0] if keys and path[0] == "datasets" else None


def _is_location(path: KeyPath) -> bool:
    """Whether the key takes a URL, which needs its login and is masked wherever it is shown."""
    if path[0] == "datasets":
        return _key_of_query(path) in (None, "path")
    is_model_file = path[0] == "models" and path[2:3] == ("files",) and path[4:] in ((), ("path",))
    return is_model_file or path in (("class_map",), ("engine", "address"))
