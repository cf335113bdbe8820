"""Plots of estimates with their intervals: down a list of names, or along time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from reportgen.i18n.translation import gettext
from reportgen.report.charts import style
from reportgen.report.charts.axes import Axes
from reportgen.report.charts.canvas import WIDTH, Canvas, LegendEntry
from reportgen.report.charts.labels import LINE_HEIGHT, shortened, text_width
from reportgen.report.charts.style import Style
from reportgen.report.charts.svg import Drawing
from reportgen.report.charts.ticks import Ticks

# In points.
WIDEST_NAME = 125
_BETWEEN_DOTS = 6.5
_TIME_AXIS_LENGTH = WIDTH - 70

_MOST_PERIODS_WITH_BARS = 60


class PlottedValue(NamedTuple):
    """What is None is not drawn."""

    value: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass
class Series:
    """One model's estimate for each row or period."""

    label: str
    index: int  # picks the colour
    estimates: Sequence[PlottedValue]
    overall: float | None = None

    @property
    def has_values(self) -> bool:
        return any(estimate.value is not None for estimate in self.estimates)

    @property
    def columns(self) -> np.ndarray:
        """The values, the lower limits and the upper limits, with NaN for None."""
        return np.array(self.estimates, dtype=float).reshape(-1, 3).T


def _legend(series: Sequence[Series], look_of: Callable[[int], Style]) -> list[LegendEntry]:
    entries = [LegendEntry(one.label, look_of(one.index)) for one in series]
    if any(one.overall is not None for one in series):
        entries.append(LegendEntry(gettext("whole dataset"), style.REFERENCE))
    return entries


def _steps_from_middle(position: int, count: int) -> float:
    """To set `count` series side by side around one tick."""
    return position - (count - 1) / 2


def rows_canvas(names: Sequence[str], dots: int, x_label: str, legend: Sequence[LegendEntry]) -> tuple[Canvas, float]:
    """With a row for each name that has room for so many dots, and the share of a row between two of them."""
    labels = shortened(names, WIDEST_NAME)
    widest_label = max(widest(lines) for lines in labels)
    most_lines = max(len(lines) for lines in labels)
    row_height = max(_BETWEEN_DOTS * dots + 8, LINE_HEIGHT * most_lines + 4)
    height = max(row_height * len(names), 50)
    canvas = Canvas(x_label, "", legend, height=height, left=14 + widest_label)
    label_rows(canvas, labels)
    return canvas, _BETWEEN_DOTS / row_height


def dots(names: Sequence[str], series: Sequence[Series], x_label: str, *, zero: bool = False) -> Drawing:
    """A row for each name. `zero` draws a line at 0."""
    canvas, between_dots = rows_canvas(names, len(series), x_label, _legend(series, style.dot))
    for position, one in enumerate(series):
        values, lower, upper = one.columns
        y = np.arange(len(names)) + _steps_from_middle(position, len(series)) * between_dots
        colour = style.colour(one.index)
        canvas.ax.horizontal_lines(y, lower, upper, Style(colour, 1.2))
        canvas.ax.line(values, y, style.dot(one.index))
        if one.overall is not None:
            canvas.ax.vertical_rules(one.overall, replace(style.REFERENCE, colour=colour))
    if zero:
        canvas.ax.vertical_rules(0, style.ZERO_LINE)
    canvas.ax.x.most_steps = 4
    return canvas.finish()


def ranked_dots(series: Sequence[Series], x_label: str) -> Drawing:
    """A row for each model, which has one estimate."""
    labels = shortened([one.label for one in series], WIDEST_NAME)
    row_height = LINE_HEIGHT * max(len(lines) for lines in labels) + 8
    widest_label = max(widest(lines) for lines in labels)
    canvas = Canvas(x_label, "", [], height=max(row_height * len(series), 50), left=14 + widest_label)
    for row, one in enumerate(series):
        values, lower, upper = one.columns
        canvas.ax.horizontal_lines(row, lower, upper, Style(style.colour(one.index), 1.2))
        canvas.ax.line(values, row, style.dot(one.index))
    label_rows(canvas, labels)
    canvas.ax.x.most_steps = 4
    return canvas.finish()


def widest(texts: Sequence[str]) -> float:
    return max(text_width(text) for text in texts)


def label_rows(canvas: Canvas, labels: list[list[str]]) -> None:
    """From the top down, with a rule between rows where the grid would run through them."""
    canvas.ax.y.limits, canvas.ax.y.ticks = (len(labels) - 0.5, -0.5), Ticks()
    for row, lines in enumerate(labels):
        canvas.label_row(row, lines)
    canvas.ax.horizontal_rules(np.arange(len(labels) - 1) + 0.5, style.GRID_LINE)


def trend(
    periods: Sequence[str], series: Sequence[Series], x_label: str, y_label: str, places: Sequence[int] = ()
) -> Drawing:
    """Intervals are bars, or a band where the periods are many. `places` leave room for periods that are missing."""
    places = places or range(len(periods))
    length = places[-1] + 1
    is_crowded = length > _MOST_PERIODS_WITH_BARS
    legend = _legend(series, style.line if is_crowded else style.line_with_dots)
    canvas = Canvas(x_label, y_label, legend, height=130, left=44)
    between_series = min(0.06, 0.4 / len(series))
    for position, one in enumerate(series):
        columns = np.full((3, length), np.nan)
        columns[:, places] = one.columns
        x = np.arange(length) + _steps_from_middle(position, len(series)) * between_series
        _draw_over_time(canvas.ax, x, columns, one.index, is_crowded=is_crowded)
        if one.overall is not None:
            canvas.ax.horizontal_rules(one.overall, replace(style.REFERENCE, colour=style.colour(one.index)))
    canvas.ax.x.limits, canvas.ax.x.ticks = (-0.5, length - 0.5), _period_ticks(periods, places)
    return canvas.finish()


def _draw_over_time(axes: Axes, x: np.ndarray, columns: np.ndarray, series: int, *, is_crowded: bool) -> None:
    """In a crowd, only a value or an interval without neighbours has a dot or a bar, since nothing else shows it."""
    values, lower, upper = columns
    barred = dotted = np.ones(len(x), bool)
    if is_crowded:
        axes.band(x, lower, upper, Style(style.colour(series), opacity=0.15))
        barred, dotted = _are_alone(lower), _are_alone(values)
    axes.vertical_lines(x[barred], lower[barred], upper[barred], Style(style.colour(series), 0.9, opacity=0.6))
    axes.line(x, values, replace(style.line(series), width=1.1))
    axes.line(x[dotted], values[dotted], style.dot(series, size=2.5 if is_crowded else 4))


def _are_alone(values: np.ndarray) -> np.ndarray:
    is_missing = np.pad(np.isnan(values), 1, constant_values=True)
    is_alone: np.ndarray = is_missing[:-2] & is_missing[2:]
    return is_alone


def _period_ticks(periods: Sequence[str], places: Sequence[int]) -> Ticks:
    """As many as fit, at least a step apart and away from both ends."""
    length = places[-1] + 1
    step = math.ceil(length / (_TIME_AXIS_LENGTH // (widest(periods) + 10)))
    chosen: dict[int, str] = {}
    free_from = step // 2
    for place, period in zip(places, periods, strict=True):
        if free_from <= place < length - (step - 1) // 2:
            chosen[place], free_from = period, place + step
    chosen = chosen or {places[0]: periods[0], places[-1]: periods[-1]}  # all lie near the ends
    return Ticks(list(chosen), list(chosen.values()))
