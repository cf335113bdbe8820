"""Empty cells, and the marks that people write in them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.config.choices import choose
from reportgen.data.chunk import Chunk, MemoryPart
from reportgen.data.parse.columns import encoded
from reportgen.data.parse.numbers import is_written
from reportgen.data.shape.missing_values import BlankedPart
from reportgen.drafting import hints
from reportgen.drafting.excerpt import Excerpt, Variable
from reportgen.drafting.profiling import as_variable
from reportgen.drafting.sketch import Guess, Sketch
from reportgen.words.text import quoted

_AMONG_NUMBERS = ("?", ".", "-", "--", "missing", "n.a.", "#div/0!", "#value!")
_AMONG_CLASSES = ("?", "NA", "NaN", "nan", "N/A", "<NA>", "NULL", "\\N")
_PLACEHOLDERS = (-1, -9, -99, -999, -9999, 99, 999, 9999)


def blanked(chunk: Chunk, marks: dict[str, list[str]]) -> Chunk:
    columns = dict(chunk.columns)
    for name, own in marks.items():
        alone = replace(chunk, columns={name: columns[name]})
        columns |= next(BlankedPart(MemoryPart([alone]), tuple(own), ()).chunks()).columns
    return replace(chunk, columns=columns)


def find_missing_values(chunk: Chunk, excerpt: Excerpt) -> dict[str, list[str]]:
    """By column, the values that stand for a missing one."""
    found = {}
    for name, column in excerpt.variables.items():
        marks = (
            _among_numbers(chunk, column)
            or _placeholder(column, excerpt)
            or _among_classes(column, excerpt)
            or _unlabelled(column, excerpt)
        )
        if marks:
            found[name] = marks
    return found


def _among_numbers(chunk: Chunk, column: Variable) -> list[str]:
    stored = chunk.columns[column.name]
    if column.numbers is not None or not is_written(stored):
        return []
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(encoded(stored).values))
    marks = sorted(set(texts.filter(pc.is_in(texts, pa.array(_AMONG_NUMBERS))).to_pylist()))
    if not marks:
        return []
    return marks if len(as_variable(blanked(chunk, {column.name: marks}), column.name).given) else []


def _placeholder(column: Variable, excerpt: Excerpt) -> list[str]:
    """Such as -999 among probabilities. A mark holds for all columns, so it must not be a class too."""
    outside = np.unique(column.given[(column.given < 0) | (column.given > 1)])
    if len(outside) != 1 or outside[0] not in _PLACEHOLDERS or not column.has_fractions:
        return []
    mark = str(int(outside[0]))
    is_a_class = any(mark in other.values and other.distinct == 2 for other in excerpt.variables.values())
    return [] if is_a_class else [mark]


def _unlabelled(column: Variable, excerpt: Excerpt) -> list[str]:
    """PyTorch writes -100 for a label that is to be ignored, and others -1. Beside 0 and 1 alone, -1 may be a class."""
    negative = [value for value in column.values if value.startswith("-")]
    if hints.label_sureness(column.name) < 2 or not len(column.given) or negative not in (["-1"], ["-100"]):
        return []
    is_predicted = any(negative[0] in other.values for other in excerpt.variables.values() if other is not column)
    is_scored = any(len(group.keys) == column.distinct for group in excerpt.groups)
    is_named = any(negative[0] in name for name in excerpt.names)
    fewest_values = 4 if negative == ["-1"] else 3
    is_a_class = is_predicted or is_scored or is_named or column.distinct < fewest_values
    return [] if is_a_class else negative


def _among_classes(column: Variable, excerpt: Excerpt) -> list[str]:
    """NA is also North America. Then a model has a score for it, or predicts it."""
    marks = [mark for mark in _AMONG_CLASSES if mark in column.values]
    if not column.is_categorical or column.numbers is not None:
        return [] if column.has_fractions else marks
    return [mark for mark in marks if mark == "?" or not _is_known_to_models(mark, column, excerpt)]


def _is_known_to_models(mark: str, column: Variable, excerpt: Excerpt) -> bool:
    if hints.usual_positive([value for value in column.values if value != mark]) is not None:
        return False
    if any(mark in group.keys for group in excerpt.groups):
        return True
    others = [other for other in excerpt.variables.values() if other is not column]
    if any(hints.words(mark) in hints.words(other.name).split() for other in others if hints.words(mark)):
        return True
    return any(mark in other.values and len(set(other.values) & set(column.values)) > 1 for other in others)


def draft_missing(sketch: Sketch, excerpt: Excerpt, marks: dict[str, list[str]]) -> None:
    used = sketch.columns
    needed = sorted(set().union(*(own for name, own in marks.items() if name in used)))
    if needed:
        sketch.dataset_keys["missing_values"] = Guess(needed, "these stand for empty cells")
    with_gaps = [group.name for group in excerpt.groups if group.name in used and np.isnan(group.scores).any()]
    for name, column in excerpt.variables.items():
        has_gaps = column.has_blanks or (column.has_fractions and len(column.given) < excerpt.rows)
        if name in used and name not in sketch.may_be_empty and has_gaps:
            with_gaps.append(name)
    if unsure := [name for name in with_gaps if name in sketch.possible_labels]:
        why = f"some rows have no value in {quoted(unsure, 3)}. If those are a model's answers, remove this line"
        sketch.keys["missing"] = Guess(choose(["drop"]), f"{why} and give the model `abstain: rest`")
    elif sparse := [
        name
        for name in with_gaps
        if name in excerpt.variables and excerpt.variables[name].sizes.sum() < excerpt.rows / 2
    ]:
        sketch.keys["missing"] = Guess(
            choose(["drop"]), f"most rows have no value in {quoted(sparse, 3)}, and would be left out"
        )
    elif with_gaps:
        why = f"some rows have no value in {quoted(with_gaps, 3)}; the report counts them"
        sketch.keys["missing"] = Guess("drop", why)
