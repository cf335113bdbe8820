"""From stored columns to an excerpt."""

import re
from contextlib import suppress

import numpy as np
import pyarrow.compute as pc

from reportgen import limits
from reportgen.data.chunk import Chunk, InDoubt
from reportgen.data.parse.columns import categories
from reportgen.data.parse.numbers import numbers
from reportgen.drafting import nesting
from reportgen.drafting.excerpt import BLANK, Excerpt, Variable
from reportgen.errors import ReportgenError
from reportgen.stats.arrays import Floats
from reportgen.words.text import tidy

_DATE = re.compile(r"(19|20)\d\d[-/年]\d|\d\d?[./]\d\d?[./](19|20)\d\d")


def excerpt_of(chunk: Chunk) -> Excerpt:
    excerpt = Excerpt(len(chunk))
    for name in chunk.columns:
        if nesting.is_nested(chunk, name):
            with suppress(ReportgenError):
                if group := nesting.score_group(chunk, name):
                    excerpt.groups.append(group)
                    continue
            excerpt.unreadable[name] = "nested values that are not a score for each class"
            continue
        try:
            excerpt.variables[name] = as_variable(chunk, name)
        except ReportgenError:
            excerpt.unreadable[name] = "values that are neither numbers nor text"
    return excerpt


def as_variable(chunk: Chunk, name: str) -> Variable:
    found = categories(chunk, name)
    in_use = found.in_use()
    in_use[-1] = False  # the null
    parsed = _numbers(chunk, name)
    codes = np.flatnonzero(in_use)
    codes = codes[pc.sort_indices(found.values.take(codes)).to_numpy()]
    texts = found.values.take(codes)
    holds_dates = len(texts) > 0 and bool(_DATE.match(texts[0].as_py()))
    lookup = np.full(len(in_use), BLANK)
    if len(codes) > 2 * limits.CLASSES:
        lookup[codes] = np.arange(len(codes))
        return Variable(name, lookup[found.codes], len(codes), [], parsed, holds_dates)
    positions: dict[str, int] = {}
    for code, value in zip(codes, texts.to_pylist(), strict=True):
        if value and value.strip():
            lookup[code] = positions.setdefault(tidy(value), len(positions))
    return Variable(name, lookup[found.codes], len(positions), list(positions), parsed, holds_dates)


def _numbers(chunk: Chunk, name: str) -> Floats | None:
    try:
        return numbers(chunk, name)
    except InDoubt:  # as with 1,234. Either reading will do for a guess, and the run asks for `decimal` if it must
        return numbers(chunk, name, small=True)
    except (ReportgenError, NotImplementedError):
        return None
