"""The tags of a multilabel task: from a 0/1 column for each, or from cells that list them."""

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

# No tag is a thousand, so 1,000 needs no sign of decimal commas in the file.
_ANSWERS = {"1": 1, "1,000": 1, "true": 1, "yes": 1, "y": 1, "t": 1, "0": 0, "false": 0, "no": 0, "n": 0, "f": 0}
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
        found = categories(chunk, column)
        answers, gaps[column] = _answers(found), found.blank_rows()
        if (unknown := (answers < 0) & ~gaps[column]).any():
            fix = "A tag's column holds 1 or 0 (or true or false, yes or no). Give probabilities as a model's `scores`."
            raise chunk.refusal(column, unknown, "holds neither 1 nor 0", fix)
        flags[position] = answers > 0
        filled |= ~gaps[column]
    return Tags(flags, gaps, filled)


def _answers(found: Categories) -> Ints:
    """Each value as 1 or 0, or as −1 if it is neither."""
    return np.array([_ANSWERS.get(normalize(name or ""), -1) for name in found.names()], np.int8)[found.codes]


def _from_lists(chunk: Chunk, column: str, tags: Sequence[str], class_map: ClassMap) -> Tags:
    """Cells that name their tags, or that all are vectors with a 1 or a 0 for each tag."""
    items = listed_tags(chunk, column, tags)
    are_vectors = len(items.rows) and (np.bincount(items.rows, minlength=len(chunk))[~items.absent] == len(tags)).all()
    # With two tags named 0 and 1, such a cell is a list of them instead.
    if are_vectors and not all(normalize(tag) in _ANSWERS for tag in tags) and _answers(items.found).min() >= 0:
        flags: Ints = np.zeros((len(tags), len(chunk)), np.int8)
        flags[:, ~items.absent] = _answers(items.found).reshape(-1, len(tags)).T
        if order := declared_order(class_map, None):  # the positions of any vector
            positions = [Names(order).find(tag) for tag in tags]
            if None in positions or len(order) != len(tags):
                fix = f"`class_map` numbers {quoted(order)}. Give each of the tags one position there."
                raise chunk.refusal(column, ~items.absent, "holds vectors whose order is in doubt", fix)
            flags = flags[np.array(positions)]
    else:
        flags = _as_names(chunk, column, items, tags, class_map)
    filled = np.bincount(items.rows[~items.found.blank_rows()], minlength=len(chunk)) > 0
    return Tags(flags, {column: items.absent}, filled)


def _as_names(chunk: Chunk, column: str, items: ListedTags, tags: Sequence[str], class_map: ClassMap) -> Ints:
    names, meant = Names(tags), []
    for spelling in items.found.names():  # an item is one tag, unless it is several with only blanks between them
        words = [spelling] if spelling and class_map.class_of(spelling, column) in names else (spelling or "").split()
        meant.append([names.find(class_map.class_of(word, column)) for word in words])
    unknown = np.array([None in found for found in meant])[items.found.codes]
    if unknown.any():
        fix = f"The config names {quoted(tags)}. Add the tag to `multilabel`, or correct the data."
        raise chunk.refusal(column, np.isin(np.arange(len(chunk)), items.rows[unknown]), "lists an unknown tag", fix)
    times = np.zeros((len(tags), len(chunk)), np.int16)
    for word in range(max(map(len, meant))):
        tag = np.array([found[word] if word < len(found) else -1 for found in meant])[items.found.codes]
        np.add.at(times, (tag[tag >= 0], items.rows[tag >= 0]), 1)
    could_be_indicators = any(normalize(tag) in ("0", "1") for tag in tags) or bool(class_map.numbered)
    if could_be_indicators and (repeats := (times > 1).any(axis=0)).any():
        fix = "If each cell holds a 1 or a 0 for every tag, list the tags' names in `multilabel`, in that order."
        raise chunk.refusal(column, repeats, "lists a tag twice", fix)
    return (times > 0).astype(np.int8)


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
