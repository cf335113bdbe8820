"""Plots along a continuous axis: curves, sweeps over thresholds, distributions, calibration and time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from reportgen.i18n.translation import gettext
from reportgen.report.plots import Layout, lazy, style
from reportgen.report.plots.labels import shortened, widest_line, wrapped
from reportgen.report.plots.rows import RateAxis, Series, abbreviated, floats, series_legend
from reportgen.results.records import Calibration, Distribution
from reportgen.stats.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

Values = Sequence[float | None]
Range = tuple[float, float]

_BESIDE_AXES = 55  # points, for the vertical axis's labels
_PANEL_HEIGHT = 61
_BARS = 40  # of the distribution under a calibration curve
_RARE_CLASS = 0.05
_NARROW = 0.4  # of an even axis
_MOST_PERIODS_WITH_BARS = 60
_EVEN = RateAxis()


@dataclass
class Line:
    """A line, which None breaks. Without `series` it is a grey line of reference."""

    label: str | None  # None keeps it out of the legend
    x: Values
    y: Values
    series: int | None = None
    dots: Sequence[tuple[float | None, float | None]] = ()  # the operating points
    break_even: float | None = None
    is_solid: bool = False  # tells a second line of reference from the first


@dataclass
class ModelCalibration:
    series: int
    calibration: Calibration
    distribution: Distribution | None  # without it, the strip of cases shows the bins
    lower_is_positive: bool

    def histogram(self, axis: RateAxis) -> tuple[Floats, Floats]:
        """The bars and their edges: the cases in each bin, or else shares, the outer ones with all beyond the axis."""
        if self.distribution is None:
            middles, cases = floats([((b.low + b.high) / 2, b.cases) for b in self.calibration.bins]).T
            return np.histogram(middles, 10, (0, 1), weights=cases)
        edges, rungs, below = axis.even_steps(_BARS), floats(self.distribution.rungs), floats(self.distribution.below)
        if self.lower_is_positive:
            rungs, below = 1 - rungs[::-1], 1 - below[::-1]
        return np.diff(np.interp(edges[1:-1], rungs, below), prepend=0, append=1), edges


@lazy
def lines(
    ax: Axes,
    x_label: str,
    y_label: str,
    drawn: Sequence[Line],
    *,
    x: RateAxis = _EVEN,
    y: Range = (0, 1),
    aspect: float = 0.51,
) -> Layout:
    """Lines on one pair of axes. `aspect` is their height as a share of the figure's width, or 1 for a square."""
    room = style.room(ax)
    height = max(0.67 * room, min(220, room - _BESIDE_AXES)) if aspect == 1 else aspect * max(room, 300)
    legend = _draw_lines(ax, drawn)
    ax.set_ylim(_with_margins(y))
    _label(ax, x_label, y_label, height)
    _set_x_axis(ax, x)
    return Layout(height, legend, is_square=aspect == 1)


@lazy
def panels(ax: Axes, x_label: str, drawn: dict[str, list[Line]], x: RateAxis) -> Layout:
    """A panel from 0 to 1 for each title, one above the other. The first one's lines make the legend."""
    room, legends = style.room(ax), []
    stacked = _stacked(ax, len(drawn) - 1, size="100%", pad=19)
    for panel, (title, of_panel) in zip(stacked, drawn.items(), strict=True):
        legends.append(_draw_lines(panel, of_panel))
        panel.set(title=wrapped(title, 0.85 * (room - _BESIDE_AXES), 1), ylim=(-0.06, 1.06), yticks=[0, 0.5, 1])
    ax.locator_params("x", nbins=6)
    _set_x_axis(ax, x)
    stacked[-1].set_xlabel(wrapped(x_label, room - _BESIDE_AXES))
    return Layout(_PANEL_HEIGHT * max(len(drawn), 3), legends[0])


@lazy
def distribution(
    ax: Axes, record: Distribution, x_label: str, classes: Sequence[str], series: int, thresholds: Sequence[float]
) -> Layout:
    """The scores of the negative and the positive class, each on its own scale, so that a rare one is visible."""
    negatives, positives = (floats(counts) / (sum(counts) or np.nan) for counts in (record.negatives, record.positives))
    shaded = ax.stairs(negatives, record.edges, label=classes[0], color=style.MUTED, alpha=0.35, fill=True, lw=0)
    outline = ax.stairs(positives, record.edges, label=classes[1], color=style.colour(series), linewidth=1.5)
    rules = [ax.axvline(threshold, label=gettext("threshold"), **style.REFERENCE) for threshold in thresholds]
    height = 0.48 * max(style.room(ax), 300)
    _label(ax, x_label, gettext("Share of the class"), height)
    return Layout(height, [outline, shaded, *rules[:1]])


def curve_axis(models: Sequence[ModelCalibration]) -> RateAxis:
    """The axis of calibration curves: logit if a class is rare, or if the curves would fill little of an even one."""
    drawn: list[float] = []
    for one in models:
        if curve := one.calibration.curve:
            drawn += [curve.predicted[0], curve.predicted[-1], *curve.groups_observed]
        else:
            drawn += [bin_.predicted for bin_ in one.calibration.bins]
    assert models[0].distribution
    sizes = sum(models[0].distribution.positives), sum(models[0].distribution.negatives)
    if min(sizes) < _RARE_CLASS * sum(sizes) or max(drawn) - min(drawn) < _NARROW:
        return RateAxis.logit_over(drawn)
    return RateAxis()


@lazy
def calibration_curves(
    ax: Axes, models: Sequence[ModelCalibration], axis: RateAxis, x_label: str, y_label: str
) -> Layout:
    """Each model's smooth curve, or else its ten bins, over a strip that shows where the cases are."""
    length, height = style.room(ax) - _BESIDE_AXES, 0.72 * max(style.room(ax), 300)
    _, strip = _stacked(ax, 1, size="24%", pad=10)
    axis.apply_to(ax, "x", length)
    axis.apply_to(ax, "y", length)
    ax.set_ylabel(wrapped(y_label, 0.8 * height))
    strip.set_xlabel(wrapped(x_label, length))
    ends, largest = [axis.low, axis.high], 0.0
    diagonal = ax.plot(ends, ends, label=gettext("perfect calibration"), **style.REFERENCE)
    for one in models:
        curve, bins, colour = one.calibration.curve, one.calibration.bins, style.colour(one.series)
        if curve:
            if curve.lower and curve.upper:
                lower, upper = axis.within(curve.lower), axis.within(curve.upper)
                ax.fill_between(curve.predicted, lower, upper, color=colour, alpha=0.15, linewidth=0)
            ax.plot(curve.predicted, curve.observed, **style.line(one.series))
            ax.plot(*axis.within([curve.groups_predicted, curve.groups_observed]), **style.dot(one.series, 0.7))
        else:
            x, y, lower, upper = axis.within([(b.predicted, b.observed, b.lower, b.upper) for b in bins]).T
            ax.vlines(x, lower, upper, color=colour, linewidth=0.8, alpha=0.55)
            ax.plot(x, y, linewidth=1, **style.line_with_dots(one.series, 0.8))
        bars, edges = one.histogram(axis)
        strip.stairs(bars, edges, color=colour, fill=True, alpha=0.3 / len(models), linewidth=0)
        strip.stairs(bars, edges, color=colour, linewidth=0.9)
        largest = max(largest, float(bars.max()))
    strip.set_yticks(
        [0, largest], [gettext("cases"), f"{largest:.0%}" if models[0].distribution else abbreviated(largest)]
    )
    legend = [style.key(one.calibration.model, style.line_with_dots(one.series)) for one in models]
    return Layout(height, legend + diagonal)


@lazy
def trend(
    ax: Axes, periods: Sequence[str], series: Sequence[Series], x_label: str, y_label: str, places: Sequence[int] = ()
) -> Layout:
    """Estimates over time, with bars, or a band where periods are many. `places` leave room for missing periods."""
    places = places or range(len(periods))
    length = places[-1] + 1
    is_crowded = length > _MOST_PERIODS_WITH_BARS
    for position, one in enumerate(series):
        values, lower, upper = columns = np.full((3, length), np.nan)
        columns[:, places] = one.columns
        x = np.arange(length) + (position - (len(series) - 1) / 2) * min(0.06, 0.4 / len(series))
        colour = style.colour(one.index)
        barred = dotted = np.ones(length, bool)
        if is_crowded:  # only what has no neighbours gets a dot or a bar, since nothing else shows it
            ax.fill_between(x, lower, upper, color=colour, alpha=0.15, linewidth=0)
            is_missing = np.pad(np.isnan([lower, values]), [(0, 0), (1, 1)], constant_values=True)
            barred, dotted = is_missing[:, :-2] & is_missing[:, 2:]
        ax.vlines(x[barred], lower[barred], upper[barred], color=colour, linewidth=0.9, alpha=0.6)
        ax.plot(x, values, linewidth=1.1, **style.line(one.index))
        ax.plot(x[dotted], values[dotted], **style.dot(one.index, 0.5 if is_crowded else 0.8))
        if one.overall is not None:
            ax.axhline(one.overall, **style.reference(one.index))
    height = 0.45 * max(style.room(ax), 300)
    _label(ax, x_label, y_label, height)
    ticks = _period_ticks(periods, places, style.room(ax) - _BESIDE_AXES)
    ax.set_xticks(list(ticks), list(ticks.values()))
    ax.set_xlim(-0.5, length - 0.5)
    return Layout(height, series_legend(series, style.line if is_crowded else style.line_with_dots))


def _draw_lines(ax: Axes, drawn: Sequence[Line]) -> list[Artist]:
    """Draws the lines with their marks on top, and returns the entries of their legend."""
    legend: list[Artist] = []
    cross: style.Look = {"marker": "X", "markersize": 7, "linestyle": "none", "zorder": 3}
    for one in drawn:
        look: style.Look = style.REFERENCE | ({"linestyle": "solid"} if one.is_solid else {})
        if one.series is not None:
            look = style.line(one.series)
        ax.plot(floats(one.x), floats(one.y), label=one.label, **look)
        if one.series is not None and one.dots:
            rim = {"markeredgecolor": style.setting("figure.facecolor"), "markeredgewidth": 0.7}
            ax.plot(*floats(one.dots).T, zorder=3, **style.dot(one.series, 1.3), **rim)
            look = style.line_with_dots(one.series)
        if one.break_even is not None:
            ax.plot(one.break_even, one.break_even, **cross | {"color": look["color"]})
        if one.label:
            legend.append(style.key(one.label, look))
    if any(one.break_even is not None for one in drawn):
        legend.append(style.key(gettext("break-even"), cross | {"color": style.MUTED}))
    return legend


def _set_x_axis(ax: Axes, axis: RateAxis) -> None:
    if axis.is_logit:
        axis.apply_to(ax, "x", 0.8 * (style.room(ax) - _BESIDE_AXES))
        ax.xaxis.set_major_formatter(lambda threshold, _: f"{threshold:f}".rstrip("0"))
    else:
        ax.set_xlim(_with_margins((axis.low, axis.high)))


def _with_margins(limits: Range) -> Range:
    low, high = limits
    margin = 0.02 * (high - low if high - low > 1e-12 * abs(low) else abs(low) or 1)
    return low - margin, high + margin


def _label(ax: Axes, x_label: str, y_label: str, height: float) -> None:
    """Names both axes, and gives them no more ticks than have room."""
    length = style.room(ax) - _BESIDE_AXES
    ax.set(xlabel=wrapped(x_label, length), ylabel=wrapped(y_label, height + 10))
    ax.locator_params("x", nbins=6 if length > 170 else 3)
    ax.locator_params("y", nbins=6)


def _stacked(ax: Axes, more: int, *, size: str, pad: float) -> list[Axes]:
    """Shares the place of `ax` with more axes under it, `pad` points apart. Only the lowest has tick labels."""
    from mpl_toolkits.axes_grid1 import make_axes_locatable

    divider, inches = make_axes_locatable(ax), pad * style.font_scale() / 72
    stacked = [ax, *(divider.append_axes("bottom", size, pad=inches, sharex=ax) for _ in range(more))]
    for upper in stacked[:-1]:
        upper.tick_params(labelbottom=False)
    return stacked


def _period_ticks(periods: Sequence[str], places: Sequence[int], length: float) -> dict[int, str]:
    """The first and the newest period by their places, and as many between them as fit."""
    labels = shortened(periods, length / 3, most_lines=2)
    widest = widest_line(labels)
    step = math.ceil((places[-1] + 1) * (widest + 8) / max(length - widest, 1))
    ticks, latest = {places[-1]: labels[-1]}, places[-1] - step
    for place, label in zip(reversed(places), reversed(labels), strict=True):
        if step <= place <= latest:
            ticks[place], latest = label, place - step
    return dict(sorted((ticks | {places[0]: labels[0]}).items()))
