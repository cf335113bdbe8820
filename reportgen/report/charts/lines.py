"""Plots of lines: curves, sweeps over thresholds, distributions and reliability."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reportgen.report.charts import style
from reportgen.report.charts.canvas import Canvas, LegendEntry, plot
from reportgen.report.charts.style import Style
from reportgen.report.charts.ticks import fix_ticks
from reportgen.results.records import CalibrationBin, Distribution
from reportgen.words.saying import say

Values = Sequence[float | None]

# In points.
_LEFT_OF_LONG_TICKS = 42
_LEFT_OF_SHORT_TICKS = 28
_HEIGHT = 150
_SQUARE = 220
_PANEL_HEIGHT = 62


@dataclass
class AxisRange:
    low: float
    high: float

    def with_margins(self) -> tuple[float, float]:
        span = (self.high - self.low) or abs(self.low) or 1
        return self.low - 0.02 * span, self.high + 0.02 * span


@dataclass
class Line:
    label: str | None  # None keeps it out of the legend
    x: Values
    y: Values
    look: Style = field(default_factory=lambda: style.REFERENCE)
    key: Style | None = None  # how the legend shows it, if not as it is drawn


@dataclass
class Panel:
    title: str
    lines: Sequence[Line]


@dataclass
class ModelCalibration:
    model: str
    series: int
    bins: Sequence[CalibrationBin]


def _floats(values: Values) -> np.ndarray:
    """With NaN, which is not drawn, for None."""
    return np.array(values, dtype=float)


def _legend(drawn: Sequence[Line]) -> list[LegendEntry]:
    return [LegendEntry(line.label, line.key or line.look) for line in drawn if line.label]


def _draw(axes: Any, drawn: Sequence[Line]) -> None:
    for line in drawn:
        # A marker on the edge of the axes is drawn whole.
        axes.plot(_floats(line.x), _floats(line.y), **line.look, clip_on="marker" not in line.look)


@plot
def lines(
    x_label: str,
    y_label: str,
    drawn: Sequence[Line],
    *,
    x: AxisRange | None = None,
    y: AxisRange | None = None,
    height: float = _HEIGHT,
    square: bool = False,
) -> Canvas:
    """An axis without a range runs from 0 to 1."""
    canvas = Canvas(
        x_label,
        y_label,
        _legend(drawn),
        left=_LEFT_OF_LONG_TICKS if y else _LEFT_OF_SHORT_TICKS,
        height=_SQUARE if square else height,
        length=_SQUARE if square else None,
    )
    _draw(canvas.ax, drawn)
    canvas.unit_square()
    if x:
        canvas.ax.set_xlim(x.with_margins())
    if y:
        canvas.ax.set_ylim(y.with_margins())
    return canvas


@plot
def panels(x_label: str, drawn: Sequence[Panel], x: AxisRange) -> Canvas:
    """One above the other, each from 0 to 1. The first one's lines make the legend."""
    height = _PANEL_HEIGHT * max(len(drawn), 3)
    canvas = Canvas(x_label, "", _legend(drawn[0].lines), height=height, left=_LEFT_OF_SHORT_TICKS)
    for axes, panel in zip(canvas.split([panel.title for panel in drawn]), drawn, strict=True):
        _draw(axes, panel.lines)
        axes.set(xlim=x.with_margins(), ylim=(-0.04, 1.04))
        fix_ticks(axes.yaxis, [0, 0.5, 1])
    return canvas


@plot
def distribution(
    record: Distribution, *, x_label: str, positive: str, negative: str, series: int, thresholds: Sequence[float]
) -> Canvas:
    """Each class on its own scale, so that a rare one is as visible as a common one."""
    outline = {"color": style.colour(series), "linewidth": 1.5}
    shaded = {"color": style.MUTED, "alpha": 0.35}
    legend = [
        LegendEntry(positive, outline),
        LegendEntry(negative, shaded | {"linewidth": 6, "solid_capstyle": "butt"}),
    ]
    if thresholds:
        legend.append(LegendEntry(say("threshold"), style.REFERENCE))
    canvas = Canvas(x_label, say("Share of the class"), legend, height=140, left=_LEFT_OF_LONG_TICKS)
    if negatives := sum(record.negatives):
        canvas.ax.stairs(_floats(record.negatives) / negatives, record.edges, fill=True, linewidth=0, **shaded)
    if positives := sum(record.positives):
        canvas.ax.stairs(_floats(record.positives) / positives, record.edges, fill=False, **outline)
    for threshold in thresholds:
        canvas.ax.axvline(threshold, **style.REFERENCE)
    return canvas


@plot
def reliability(models: Sequence[ModelCalibration], x_label: str, y_label: str) -> Canvas:
    """Observed against predicted, over a strip that shows the cases in each bin."""
    legend = [LegendEntry(one.model, style.line_with_dots(one.series)) for one in models]
    legend.append(LegendEntry(say("perfect calibration"), style.REFERENCE))
    canvas = Canvas(x_label, y_label, legend, height=170, strip=48, left=_LEFT_OF_LONG_TICKS)
    canvas.ax.plot([0, 1], [0, 1], **style.REFERENCE)
    for one in models:
        _draw_observed_shares(canvas, one)
    canvas.unit_square()
    _draw_bin_sizes(canvas, models)
    return canvas


def _draw_observed_shares(canvas: Canvas, one: ModelCalibration) -> None:
    predicted = _floats([bin_.predicted for bin_ in one.bins])
    observed = _floats([bin_.observed for bin_ in one.bins])
    lower = _floats([bin_.lower for bin_ in one.bins])
    upper = _floats([bin_.upper for bin_ in one.bins])
    canvas.ax.vlines(predicted, lower, upper, color=style.colour(one.series), linewidth=0.8, alpha=0.55)
    look = style.line_with_dots(one.series) | {"linewidth": 1, "markersize": 4}
    canvas.ax.plot(predicted, observed, **look, clip_on=False)


def _draw_bin_sizes(canvas: Canvas, models: Sequence[ModelCalibration]) -> None:
    # A bin is 0.1 wide. The models' bars share it, but for 0.01 on each side.
    bar_width = 0.08 / len(models)
    points_per_unit = 250
    largest = 0
    for position, one in enumerate(models):
        centres = [bin_.low + 0.01 + bar_width * (position + 0.5) for bin_ in one.bins]
        cases = [bin_.cases for bin_ in one.bins]
        canvas.strip.vlines(centres, 0, cases, color=style.colour(one.series), linewidth=bar_width * points_per_unit)
        largest = max([largest, *cases])
    canvas.strip.set(xlim=canvas.ax.get_xlim(), ylim=(0, largest * 1.1))
    fix_ticks(canvas.strip.yaxis, [0, largest], [say("cases"), _abbreviated(largest)])


def _abbreviated(count: int) -> str:
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= 10 * size:
            return f"{count / size:,.0f}{unit}"
    return f"{count:,}"
