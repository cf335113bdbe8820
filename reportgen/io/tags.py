"""The tags of a multilabel task: from a 0/1 column for each, or from cells that list them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.i18n.text import Names, normalize, quoted
from reportgen.io.chunk import Chunk, Column, is_list
from reportgen.io.class_map import ClassMap, declared_order
from reportgen.io.columns import Categories, as_mask, as_text, categories, encoded, list_items, single_array, unusable
from reportgen.stats.arrays import Ints, Mask

_ANSWERS = {"1": 1, "true": 1, "yes": 1, "y": 1, "t": 1, "0": 0, "false": 0, "no": 0, "n": 0, "f": 0}
_SEPARATORS = ",;|"


class TagColumns(NamedTuple):
    """Where the true tags, or a model's predicted ones, stand."""

    columns: list[str]
    listed: bool  # one column lists the tags; otherwise each tag has its own


class Tags(NamedTuple):
    flags: Ints  # (tags, rows)
    gaps: dict[str, Mask]  # by column, the rows without a value
    filled: Mask  # the rows in which any cell is written


class ListedTags(NamedTuple):
    """All that the cells of a column list, in one run."""

    rows: Ints
    found: Categories
    absent: Mask  # for each row, whether it has no list at all


def read_tags(chunk: Chunk, where: TagColumns, tags: Sequence[str], class_map: ClassMap) -> Tags:
    if where.listed:
        return _from_lists(chunk, where.columns[0], tags, class_map)
    flags, gaps = np.zeros((len(tags), len(chunk)), np.int8), {}
    filled = np.zeros(len(chunk), bool)
    for position, column in enumerate(where.columns):
        flags[position], gaps[column] = _from_column(chunk, column)
        filled |= ~gaps[column]
    return Tags(flags, gaps, filled)


def _from_lists(chunk: Chunk, column: str, tags: Sequence[str], class_map: ClassMap) -> Tags:
    items = listed_tags(chunk, column, tags)
    spellings = items.found.names()
    flags = _as_indicators(items, spellings, tags, len(chunk))
    if flags is None:
        flags = _as_names(chunk, column, items, tags, class_map)
    elif order := declared_order(class_map, None):  # the positions of any vector
        positions = [Names(order).find(tag) for tag in tags]
        if None in positions or len(order) != len(tags):
            fix = f"`class_map` numbers {quoted(order)}. Give each of the tags one position there."
            raise chunk.refusal(column, ~items.absent, "holds vectors whose order is in doubt", fix)
        flags = flags[np.array(positions)]
    written = np.array([spelling is not None for spelling in spellings])[items.found.codes]
    return Tags(flags, {column: items.absent}, np.bincount(items.rows[written], minlength=len(chunk)) > 0)


def _as_indicators(items: ListedTags, spellings: list[str | None], tags: Sequence[str], rows: int) -> Ints | None:
    """The flags, if every cell is a vector with a 1 or a 0 for each tag.

    With two tags named 0 and 1, such a cell is a list of them instead.
    """
    answers = [_ANSWERS.get(normalize(spelling or "")) for spelling in spellings]
    lengths = np.bincount(items.rows, minlength=rows)[~items.absent]
    if not len(items.rows) or (lengths != len(tags)).any() or all(normalize(tag) in _ANSWERS for tag in tags):
        return None
    if np.array([answer is None for answer in answers])[items.found.codes].any():
        return None
    flags = np.zeros((len(tags), rows), np.int8)
    flags[:, ~items.absent] = np.array([answer or 0 for answer in answers])[items.found.codes].reshape(-1, len(tags)).T
    return flags


def _as_names(chunk: Chunk, column: str, items: ListedTags, tags: Sequence[str], class_map: ClassMap) -> Ints:
    names = Names(tags)
    meant = [_tags_in(spelling, column, names, class_map) for spelling in items.found.names()]
    unknown = np.array([None in found for found in meant])[items.found.codes]
    if unknown.any():
        fix = f"The config names {quoted(tags)}. Add the tag to `multilabel`, or correct the data."
        raise chunk.refusal(column, np.isin(np.arange(len(chunk)), items.rows[unknown]), "lists an unknown tag", fix)
    times = np.zeros((len(tags), len(chunk)), np.int16)
    # An item is one tag, unless it is several with only blanks between them.
    for word in range(max(map(len, meant))):
        tag = np.array([found[word] if word < len(found) else -1 for found in meant])[items.found.codes]
        np.add.at(times, (tag[tag >= 0], items.rows[tag >= 0]), 1)
    could_be_indicators = any(normalize(tag) in ("0", "1") for tag in tags) or bool(class_map.numbered)
    if could_be_indicators and (repeats := (times > 1).any(axis=0)).any():
        fix = "If each cell holds a 1 or a 0 for every tag, list the tags' names in `multilabel`, in that order."
        raise chunk.refusal(column, repeats, "lists a tag twice", fix)
    return (times > 0).astype(np.int8)


def _tags_in(spelling: str | None, column: str, names: Names, class_map: ClassMap) -> list[int | None]:
    if spelling is None:
        return []
    if (tag := class_map.class_of(spelling, column)) in names:
        return [names.find(tag)]
    return [names.find(class_map.class_of(word, column)) for word in spelling.split()]


def _from_column(chunk: Chunk, column: str) -> tuple[Ints, Mask]:
    found = categories(chunk, column)
    names = found.names()
    unknown = np.array([name is not None and normalize(name) not in _ANSWERS for name in names])[found.codes]
    if unknown.any():
        fix = "A tag's column holds 1 or 0 (or true or false, yes or no). Give probabilities as a model's `scores`."
        raise chunk.refusal(column, unknown, "holds neither 1 nor 0", fix)
    answers = np.array([_ANSWERS.get(normalize(name or ""), 0) for name in names], np.int8)
    return answers[found.codes], found.blank_rows()


def listed_tags(chunk: Chunk, column: str, tags: Sequence[str] = ()) -> ListedTags:
    """The tags that a column lists. An empty text lists none, but a null among stored lists is missing."""
    cells = single_array(chunk.columns[column])
    try:
        if is_list(cells.type):
            listed, absent = list_items(cells), as_mask(pc.is_null(cells))
        else:
            listed, absent = list_items(_split(as_text(cells), tags)), np.zeros(len(cells), bool)
        return ListedTags(listed.rows(), encoded(listed.values), absent)
    except pa.ArrowException:
        raise unusable(chunk, column) from None


def _split(texts: Column, tags: Sequence[str]) -> Column:
    """Splits lists as people type them, or as Python, JSON, numpy, R and PostgreSQL print them."""
    separators = [separator for separator in _SEPARATORS if not any(separator in tag for tag in tags)]
    texts = pc.replace_substring_regex(texts, r"^\s*(?:\[(.*)\]|c?\((.*)\)|\{(.*)\})\s*$", r"\1\2\3")
    between_quotes = r"""['"][\s,]+['"]"""
    pieces = pc.split_pattern_regex(texts, "|".join([between_quotes, *map(re.escape, separators)]))
    items = pc.utf8_trim(pc.list_flatten(pieces), " \t'\"")
    return pa.ListArray.from_arrays(pc.subtract(pieces.offsets, pieces.offsets[0]), items)
