"""The columns that `find_slices` searches: choosing them for `auto`, and parsing them.

Nothing says which of them are numbers, and no cell in them is refused.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen import limits
from reportgen.config.fields import CLASS
from reportgen.config.loading import Loaded
from reportgen.config.schema import Config
from reportgen.errors import ReportgenError
from reportgen.i18n.text import normalize, quote
from reportgen.i18n.translation import Message
from reportgen.io.chunk import Chunk, Column, Kind, Request
from reportgen.io.columns import as_floats, as_numpy, as_text, encoded
from reportgen.io.headers import NO_SUCH_COLUMN, AbsentColumns
from reportgen.io.layout import Layout, SearchedColumns
from reportgen.io.numbers import MISSING, TextNumbers, is_text_column
from reportgen.io.store import Opened, Store
from reportgen.stats.arrays import Floats, Ints, Keys
from reportgen.stats.batch import Attribute, SearchedCells

_Opener = Callable[[list[str]], Opened]

_ROWS_TRIED = 100
# These match a name's words, in lower case and with single spaces.
_LIKE_AN_ID = re.compile(r"(.* )?(id|ids|uuid|guid|idx|rowid)|id .*|(row )?index|key|row( number| no)?|unnamed \d+")
# Another model's output, or what was worked out from the label, would only give the errors back.
_LIKE_AN_OUTCOME = re.compile(
    r"(.* )?(preds?|predicted|predictions?|probs?|proba|probability|probabilities|logits?|yhat)( .*)?"
    r"|(is )?(correct|incorrect|wrong|error|misclassified)|(log )?loss|residual|scores?|confidence|p( ?\d+)?"
    r"|labels?|target|y|y (true|hat|score|test)|true (label|class)|(ground )?truth"
)
# Outputs come in families, such as p_fraud and p_ok, or 0 and 1. This matches what their names share.
_FAMILY = re.compile(r"(p|scores?|conf|confidence|out|output|class|model)(?= |\d)|(?=\d+$)")


def listed_columns(loaded: Loaded, layout: Layout) -> SearchedColumns:
    """The columns that `find_slices` lists."""
    roles, titles = _roles(loaded.config, layout), loaded.config.find_slices
    for title in titles:
        if role := roles.get(normalize(title)):
            raise ReportgenError(
                f"{loaded.document.place('find_slices')}: column {quote(title)} cannot be searched, because {role}\n"
                "  Remove it from `find_slices`. List only columns that describe the cases."
            )
    return SearchedColumns(chosen=True, columns={title: layout.settings.columns.get(title, title) for title in titles})


def other_columns(loaded: Loaded, name: str, store: Store, layout: Layout, request: Request) -> SearchedColumns:
    """The columns of a dataset that the config does not name, and which of them can be searched."""

    def open_with(columns: list[str]) -> Opened:
        added: dict[str, Kind] = {column: "text" for column in columns if column not in request.columns}
        wider = replace(request, columns=request.columns | added, optional=frozenset(added))
        return store.open_dataset(name, layout.settings, wider)

    roles = _roles(loaded.config, layout)
    titles = {normalize(column): title for title, column in layout.settings.columns.items()}
    found = SearchedColumns(chosen=False)
    header = _header(open_with)
    for columns in layout.scores.values():  # a pattern may stand for classes that the config does not list
        roles |= dict.fromkeys(map(normalize, columns), Message("holds_outputs"))
    nested = [path.partition(".")[0] for path in layout.columns if "." in path and path not in header]
    roles = dict.fromkeys(map(normalize, nested), Message("no_plain_values")) | roles
    families = {_family(column) for column, role in roles.items() if role.code == "holds_outputs"} - {None}
    for column in header:
        title = titles.get(normalize(column), column)
        if reason := roles.get(normalize(column)) or roles.get(normalize(title)):
            found.left_out[title] = reason
        elif _LIKE_AN_ID.fullmatch(_words(title)):
            found.left_out[title] = Message("named_like_an_id")
        elif _LIKE_AN_OUTCOME.fullmatch(_words(title)) or _family(title) in families:
            found.left_out[title] = Message("named_like_an_outcome")
        else:
            found.columns[title] = column
    if len(found.columns) > limits.SEARCHED_COLUMNS:
        raise ReportgenError(
            f"{loaded.document.place('find_slices')}: {quote(name)} has {len(found.columns):,} columns to search,"
            f" which is above the limit of {limits.SEARCHED_COLUMNS:,}\n  List those that matter in `find_slices`."
        )
    if _fault(open_with, list(found.columns.values())) and not _fault(open_with, []):
        for title, column in list(found.columns.items()):
            if reason := _fault(open_with, [column]):
                found.leave_out(title, reason)
    return found


def _roles(config: Config, layout: Layout) -> dict[str, Message]:
    """What each column is used for, by normalized name, where that rules out searching it."""
    dataset, classes = layout.settings, layout.classes or config.classes or layout.declared_classes
    outputs: list[str | None] = []
    for model in config.models.values():
        outputs += [model.score, model.prediction, model.confidence]
        outputs += model.scores.values() if isinstance(model.scores, dict) else [model.scores]
    by_role: dict[str, list[str | None]] = {
        "holds_ids": [*(dataset.id or ())],
        "holds_clusters": [dataset.cluster or None],
        "holds_folds": [dataset.folds.fold, dataset.folds.repeat] if dataset.folds else [],
        "holds_models": [*config.models_from.column] if config.models_from else [],
        "holds_weights": [dataset.weight],
        "holds_counts": [dataset.count],
        "holds_outputs": outputs,
        "holds_labels": [dataset.label or CLASS, config.label],
    }
    roles = {}
    for role, names in by_role.items():
        for name in filter(None, names):
            for column in {name.replace(CLASS, klass) for klass in classes} or {name}:
                roles[normalize(column)] = roles[normalize(dataset.columns.get(column, column))] = Message(role)
    return roles


def _header(open_with: _Opener) -> list[str]:
    """The dataset's column names. Every format lists them when one is missing, having found its sheet and header."""
    try:
        open_with([NO_SUCH_COLUMN])
    except AbsentColumns as absent:
        if absent.names != [NO_SUCH_COLUMN]:
            open_with([])  # if a column of the config is missing, this says so
        return list(dict.fromkeys([*(name.strip() for name in absent.present), *absent.in_folder_names]))
    return []


def _family(title: str) -> str | None:
    match = _FAMILY.match(_words(title))
    return match[0] if match else None


def _words(title: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)
    return " ".join(re.findall(r"[^\W_]+", normalize(spaced)))


def _fault(open_with: _Opener, columns: list[str]) -> Message | None:
    """Why these columns cannot be searched, judged by the header of each file and by the first rows."""
    try:
        parts = open_with(columns).parts
        first = next(iter(parts[0].chunks()), None) if parts else None
    except AbsentColumns:
        return Message("not_in_every_file")
    except ReportgenError:
        return Message("unreadable_column")
    if first and any(pa.types.is_nested(first.columns[column].type) for column in columns):
        return Message("no_plain_values")
    return None


class CellsToParse:
    """Parses a chunk's searched columns when first called, and then lets go of their text."""

    def __init__(self, chunk: Chunk, columns: dict[str, str], clusters: Keys | None) -> None:
        self._chunk = replace(chunk, columns={title: chunk.columns[column] for title, column in columns.items()})
        self._clusters = clusters
        self._attributes: dict[str, Attribute] = {}

    def __call__(self) -> SearchedCells:
        for title in list(self._chunk.columns):
            self._attributes[title] = _attribute(self._chunk, self._chunk.columns.pop(title))
        return SearchedCells(self._attributes, self._clusters)


def _attribute(chunk: Chunk, column: Column) -> Attribute:
    # With semicolons between the cells, a comma is likely to start the decimals.
    separator = chunk.decimal or chunk.decimal_seen or ("," if chunk.dots_may_group else ".")
    try:
        codes, spellings = _spelled(column)
        values = column if codes is None else pa.array(spellings, pa.string())
        return Attribute(codes, spellings, *_numbers(chunk, values, separator if is_text_column(column) else None))
    except pa.ArrowException:
        return Attribute(nested=True)


def _spelled(column: Column) -> tuple[Ints | None, tuple[str | None, ...]]:
    """Each row's code and the distinct values, unless there are many, which the first rows usually show."""
    for rows in (column.slice(0, 2 * limits.SEARCHED_VALUES), column):
        found = encoded(rows)
        in_use = found.in_use()
        if np.count_nonzero(in_use) > limits.SEARCHED_VALUES:
            return None, ()
    renumbered = (in_use.cumsum() - 1).astype(np.int16)
    return renumbered.take(found.codes), tuple(found._replace(values=found.values.filter(in_use)).names())


def _numbers(chunk: Chunk, column: Column, separator: str | None) -> tuple[Floats | None, frozenset[str]]:
    """The column as numbers, or None, and the decimal separators in use.

    `separator` decides for a number such as 1.200. It is None for stored numbers.
    """
    if column.type == pa.float64() or pa.types.is_integer(column.type):
        return as_floats(column), frozenset()
    text = as_text(column)  # a float32 is the decimal that it prints as
    if separator is None:
        return _plain_numbers(text), frozenset()
    in_turn = text.slice(0, _ROWS_TRIED), text  # the first rows usually tell, and much sooner
    has_point = any(pc.any(pc.match_substring(rows, ".")).as_py() for rows in in_turn)
    numbers = _plain_numbers(text) if separator == "." or not has_point else None
    if numbers is not None:
        return numbers, frozenset(["."] if has_point else [])
    for rows in in_turn:
        written = TextNumbers(replace(chunk, columns={"": rows}), "")
        if written.are_text.any():
            return None, frozenset()
    used = written.separators_shown() | ({separator} if written.ambiguous.any() else set())
    return written.parse(separator), frozenset(used)


def _plain_numbers(text: Column) -> Floats | None:
    """The texts as Arrow parses them, or None. It is slow to fail on many cells, so the first are tried alone."""
    with suppress(pa.ArrowInvalid):
        for rows in (text.slice(0, _ROWS_TRIED), text):
            short = rows.filter(pc.less_equal(pc.binary_length(rows), max(map(len, MISSING))))
            gaps = [cell for cell in pc.unique(short).to_pylist() if cell.lower() in MISSING]
            parsed = (pc.if_else(pc.is_in(rows, pa.array(gaps)), None, rows) if gaps else rows).cast(pa.float64())
        return as_numpy(parsed, np.float64, np.nan)
    return None
