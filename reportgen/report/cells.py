"""Cells and notes that several sections make in the same way."""

from collections.abc import Sequence
from typing import TypeVar

from reportgen.report.blocks import Cell, ColumnGroup
from reportgen.report.view import UNDEFINED, View, amount, threshold_text
from reportgen.results.records import OperatingPoint, Slice
from reportgen.words.saying import say, with_detail
from reportgen.words.text import point_label

MODELS_SIDE_BY_SIDE = 6

Column = TypeVar("Column")


def count_cell(count: float) -> Cell:
    return Cell(amount(count), order=count)


def number_cell(view: View, value: float | None) -> Cell:
    """For a number without an interval."""
    return Cell(view.number(value), order=value)


def threshold_cell(threshold: float | None, undefined: str | None = None) -> Cell:
    if undefined:
        return Cell(say(UNDEFINED), reason=undefined)
    if threshold is None:
        return Cell(say("infinite"))
    return Cell(threshold_text(threshold), order=threshold)


def slice_label(within: Slice | None) -> str:
    values = [say("(missing)") if value is None else value for value in (within or {}).values()]
    return " × ".join(values) or "–"


def metric_name_cell(title: str, operating_point: str | None) -> Cell:
    return Cell(title, say("at {point}", point=point_label(operating_point)) if operating_point else None)


def in_tables(columns: list[Column], most: int = MODELS_SIDE_BY_SIDE) -> list[list[Column]]:
    """Shared out, so that no table runs off the page."""
    return [columns[start : start + most] for start in range(0, len(columns), most)]


def side_by_side(
    view: View, models: Sequence[tuple[str, OperatingPoint | None]], titles: list[str]
) -> tuple[list[str], list[ColumnGroup]]:
    """The header and the groups of a table that has the columns `titles` for each model."""
    header, groups = [], []
    for model, point in models:
        header += [with_detail(title, view.model_at(model, point)) for title in titles]
        groups.append(ColumnGroup(view.model_cell(model, view.point_name(point) if point else None), titles))
    return header, groups


def best_models_note(shown: int, models: int) -> str:
    return say("The best {shown} of {count} models are shown.", shown=shown, count=models) if shown < models else ""
