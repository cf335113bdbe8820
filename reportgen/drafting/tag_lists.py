"""Columns whose cells list tags, as against classes that have a comma or a blank in their names."""

import re
from typing import NamedTuple

import numpy as np

from reportgen import limits
from reportgen.data.chunk import Chunk
from reportgen.data.tags import items_of
from reportgen.drafting import hints
from reportgen.drafting.excerpt import Excerpt, Variable, is_part_of
from reportgen.errors import ReportgenError
from reportgen.words.text import is_number, natural_order, tidy


class TagList(NamedTuple):
    """A column whose cells list tags."""

    name: str
    tags: list[str]
    has_several: bool  # whether its cells plainly are lists, and not classes with a comma in their names
    width: int  # if each cell is a vector with a 0 or 1 for every tag; otherwise 0
    has_blanks_between: bool = False  # then a run can part the tags only if the config names them


def find_tag_lists(chunk: Chunk, excerpt: Excerpt) -> dict[str, TagList]:
    """Labels with scores are no such list. Nor is the first of them, since each tag's score stands alone."""
    scored = {group.name for group in excerpt.groups if not group.is_vector}
    names = [name for name in excerpt.names if name not in scored and not is_part_of(name, scored)]
    lists = {name: found for name in names if (found := _tag_list(chunk, name, excerpt))}
    several = {name for name, found in lists.items() if found.has_several}
    return {name: found for name, found in lists.items() if not is_part_of(name, several)}


def _tag_list(chunk: Chunk, name: str, excerpt: Excerpt) -> TagList | None:
    column = excerpt.variables.get(name)
    if column and (column.numbers is not None or column.distinct > max(excerpt.rows * 0.9, 20)):
        return None
    try:
        items = items_of(chunk, name)
    except ReportgenError:
        return None
    if len(items.found.values) > limits.CLASSES or not len(items.rows):
        return None
    tags = sorted({tag.strip() for tag in items.found.names() if tag}, key=natural_order)
    lengths = np.bincount(items.rows, minlength=excerpt.rows)[~items.absent]
    if any(is_number(tag) and not tidy(tag).isdecimal() for tag in tags):
        return None
    is_named = hints.label_sureness(name) or hints.sounds_like_output(name)
    if is_named and lengths.max() == 1 and (words := _words_as_tags(tags)):
        return TagList(name, words, has_several=True, width=0, has_blanks_between=True)
    is_indicator = {tidy(tag) for tag in tags} <= {"0", "1"} and np.ptp(lengths) == 0
    # Tags combine freely. Classes such as "Food, drink" have fewer different cells than pieces.
    combines = column is None or column.distinct > len(tags) or bool(set(tags) & _pieces(column) & set(column.values))
    return TagList(name, tags, bool(lengths.max() > 1 and combines), int(lengths.max()) if is_indicator else 0)


def _pieces(column: Variable) -> set[str]:
    """Of the cells that have several."""
    pieces: set[str] = set()
    for value in column.values:
        if len(own := re.split(r"\s*[,;|]\s*", value)) > 1:
            pieces.update(own)
    return pieces


def _words_as_tags(cells: list[str]) -> list[str]:
    """If blanks part the tags. Then words combine freely, unlike those of "very good" and "very bad"."""
    split = [cell.split() for cell in cells]
    words = set().union(*split)
    if len({len(own) for own in split}) < 2:
        return []
    each_stands_alone = words <= set(cells) and len(cells) > len(words) + 1
    return sorted(words, key=natural_order) if each_stands_alone or len(cells) >= 2 * len(words) else []
