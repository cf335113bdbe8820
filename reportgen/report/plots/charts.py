"""The plots: first those with a row for each name, then those along a continuous axis."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from reportgen.i18n.translation import gettext
from reportgen.report.plots import Layout, lazy, style
from reportgen.report.plots.labels import FONT_SIZE, LINE_HEIGHT, shortened, text_width, widest_line, wrapped
from reportgen.results.records import Band, Calibration, Distribution
from reportgen.stats.arrays import Floats
from reportgen.stats.scores import sigmoid

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_FOR_NAMES = 0.4  # of the figure's width
_BETWEEN_DOTS = 6.5  # points
_RARE_BAND = 0.1
# Of a logit axis, from the finest to the coarsest. They are mirrored above one half.
_TICK_SETS = (
    (1e-6, 2e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5),
    (1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5),
    (1e-6, 1e-5, 1e-4, 0.001, 0.01, 0.1, 0.5),
    (1e-6, 1e-4, 0.01, 0.5),
    (1e-4, 0.5),
)

_WIDEST_CLASS, _WIDEST_COLUMN = 250, 120  # points, of a name beside and under a matrix
MOST_COUNTS = 400  # more are not read, and make the file large
# By the least share of its row that a cell holds, its opacity. Fine at the low end, where the errors are.
_SHADES = {0: 0.07, 0.02: 0.14, 0.05: 0.22, 0.1: 0.31, 0.25: 0.41, 0.5: 0.52, 0.75: 0.64}

Values = Sequence[float | None]
Range = tuple[float, float]

_BESIDE_AXES = 55  # points, for the vertical axis's labels
_PANEL_HEIGHT = 61
_BARS = 40  # of the distribution under a calibration curve
_RARE_CLASS = 0.05
_NARROW = 0.4  # of an even axis
_MOST_PERIODS_WITH_BARS = 60


class PlottedValue(NamedTuple):
    """An estimate with its interval. What is None is not drawn."""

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
    folds: Sequence[float | None] = ()  # the values of which its only estimate is the mean

    @property
    def has_values(self) -> bool:
        return any(estimate.value is not None for estimate in self.estimates)

    @property
    def columns(self) -> Floats:
        """The values, the lower limits and the upper limits."""
        return _floats(self.estimates).reshape(-1, 3).T


@dataclass(frozen=True)
class RateAxis:
    """An axis that is even or, for probabilities, on the logit scale, which opens up the room near 0 and 1."""

    is_logit: bool = False
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def logit_over(cls, rates: Sequence[float]) -> RateAxis:
        """The axis that holds those of `rates` that are between 0 and 1, with a margin."""
        inside = [rate for rate in rates if 0 < rate < 1] or [0.5]
        low, high = _logit(np.clip([min(inside), max(inside)], 1e-6, 1 - 1e-6))
        margin = max((2 - (high - low)) / 2, 0.04 * (high - low))
        return cls(True, *sigmoid(_floats([low - margin, high + margin])).tolist())

    def within(self, rates: Sequence[Any]) -> Floats:
        """The rates, with those beyond an end moved to it."""
        return _floats(rates).clip(self.low, self.high)

    def even_steps(self, steps: int, margin: float = 0) -> Floats:
        ends = _floats([self.low, self.high])
        low, high = _logit(ends) if self.is_logit else ends
        places = np.linspace(low - margin * (high - low), high + margin * (high - low), steps + 1)
        return sigmoid(places) if self.is_logit else _floats(places)

    def apply_to(self, ax: Axes, which: Literal["x", "y"], length: float) -> None:
        """Sets the scale and limits, and as many ticks in percent as fit in `length` points."""
        rates = [0, 0.2, 0.4, 0.6, 0.8, 1] if length > 170 else [0, 0.5, 1]
        if self.is_logit:
            ax.set(**{f"{which}scale": "logit"})
            for below_half in _TICK_SETS:
                both = sorted({*below_half, *(1 - rate for rate in below_half)})
                rates = [rate for rate in both if self.low <= rate <= self.high]
                gaps = np.diff(_logit(_floats(rates))) / np.ptp(_logit(_floats([self.low, self.high])))
                if gaps.min(initial=1) * length > widest_line([_percent(rate) for rate in rates]):
                    break
        axis = ax.xaxis if which == "x" else ax.yaxis
        axis.minorticks_off()
        axis.set_ticks(rates)
        axis.set_major_formatter(lambda rate, _: _percent(rate))
        ax.set(**{f"{which}lim": self.even_steps(1, margin=0.02)})


_EVEN = RateAxis()


class Contribution(NamedTuple):
    """What a slice adds to the change of a rate."""

    name: str
    detail: str  # under the name
    mix: float
    within: float


class SplitBar(NamedTuple):
    """A group of cases, of which a model got `share` right."""

    title: str
    share: float
    right: str
    wrong: str


def _floats(values: Any) -> Floats:
    """An array with NaN, which is not drawn, for None."""
    return np.array(values, dtype=float)


def abbreviated(count: float) -> str:
    """A count, or a sum of weights, in about three digits."""
    for size, unit in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= 0.9995 * size:
            return f"{count / size:.{0 if count >= 9.95 * size else 1}f}{unit}"
    return f"{count:.0f}" if count >= 10 else f"{count:.2g}"


def _series_legend(series: Sequence[Series], look_of: Callable[[int], style.Look]) -> list[Artist]:
    legend: list[Artist] = [style.key(one.label, look_of(one.index)) for one in series]
    if any(one.overall is not None for one in series):
        legend.append(style.key(gettext("whole dataset"), style.REFERENCE))
    return legend


@lazy
def dots(ax: Axes, names: Sequence[str], series: Sequence[Series], x_label: str, *, zero: bool = False) -> Layout:
    """A row for each name, with a dot and an interval for each series. `zero` draws a line at 0."""
    row_height = _name_rows(ax, names, x_label, _BETWEEN_DOTS * len(series) + 8)
    for position, one in enumerate(series):
        _draw_estimates(ax, one, _heights(len(names), position, len(series), row_height), style.dot(one.index))
        if one.overall is not None:
            ax.axvline(one.overall, **style.reference(one.index))
    if zero:
        ax.axvline(0, color=style.setting("text.color"), linewidth=0.8)
    return Layout(max(row_height * len(names), 50), _series_legend(series, style.dot))


@lazy
def ranked_dots(ax: Axes, series: Sequence[Series], x_label: str) -> Layout:
    """A row for each model, which has one estimate."""
    row_height = _name_rows(ax, [one.label for one in series], x_label, 19)
    for row, one in enumerate(series):
        _draw_estimates(ax, one, [row], style.dot(one.index))
    return Layout(max(row_height * len(series), 50))


@lazy
def fold_strips(ax: Axes, series: Sequence[Series], x_label: str) -> Layout:
    """A row for each model. Its folds lie above its mean, from first to last, so that equal ones show."""
    row_height = _name_rows(ax, [one.label for one in series], x_label, 34)
    fold: style.Look = {"color": style.MUTED, "linestyle": "none", "marker": "o", "markersize": 3, "alpha": 0.6}
    mean: style.Look = {"color": style.MUTED, "linestyle": "none", "marker": "D"}
    for row, one in enumerate(series):
        colour: style.Look = {"color": style.colour(one.index)}
        ax.plot(_floats(one.folds), row + np.linspace(-0.34, 0.06, len(one.folds)), **fold | colour)
        _draw_estimates(ax, one, [row + 0.26], mean | colour)
    legend = [style.key(gettext("one fold"), fold)]
    if any(one.estimates[0].lower is not None for one in series):
        legend.append(style.key(gettext("mean, with its interval"), mean | {"linestyle": "solid"}))
    elif any(one.has_values for one in series):
        legend.append(style.key(gettext("mean"), mean))
    return Layout(max(row_height * len(series), 50), legend)


def band_axis(by_series: dict[int, list[Band]]) -> RateAxis:
    """The axis of the models' rating bands: logit if some band is rare, or nearly certain."""
    predicted = [band.mean_score for bands in by_series.values() for band in bands]
    if min(predicted) >= _RARE_BAND and max(predicted) <= 1 - _RARE_BAND:
        return RateAxis()
    observed = [rate or 0 for one in next(iter(by_series.values())) for rate in (one.observed, one.lower, one.upper)]
    return RateAxis.logit_over(predicted + observed)


@lazy
def rating_bands(ax: Axes, names: list[str], by_series: dict[int, list[Band]], axis: RateAxis, x_label: str) -> Layout:
    """A row for each band. The observed rate is the same for all models, and has the first one's interval."""
    row_height = _name_rows(ax, names, x_label, _BETWEEN_DOTS * len(by_series) + 8)
    axis.apply_to(ax, "x", style.room(ax) - widest_line([label.get_text() for label in ax.get_yticklabels()]) - 25)
    first, ink = next(iter(by_series.values())), style.setting("text.color")
    bar: style.Look = {"color": ink, "marker": "|", "markersize": 9, "markeredgewidth": 2, "linewidth": 1}
    observed, lower, upper = axis.within([(band.observed, band.lower, band.upper) for band in first]).T
    ax.hlines(range(len(names)), lower, upper, color=ink, linewidth=1)
    ax.plot(observed, range(len(names)), linestyle="none", **bar)
    legend = [style.key(gettext("observed"), bar)]
    for position, (series, bands) in enumerate(by_series.items()):
        heights = _heights(len(names), position, len(by_series), row_height)
        label = gettext("predicted by {model}", model=bands[0].model)
        legend += ax.plot(axis.within([b.mean_score for b in bands]), heights, label=label, **style.dot(series, 1.2))
    return Layout(max(row_height * len(names), 50), legend)


@lazy
def contributions(ax: Axes, rows: Sequence[Contribution], x_label: str) -> Layout:
    """Two bars a row: a dark one for the mix of slices, and a light one for the change within."""
    row_height = _name_rows(ax, [row.name for row in rows], x_label, 25, [row.detail for row in rows])
    y, bar, ink = np.arange(len(rows)), 8 / row_height, style.setting("text.color")
    mix = ax.barh(y - bar / 2, [row.mix for row in rows], bar, color=ink, linewidth=0)[0]
    within = ax.barh(y + bar / 2, [row.within for row in rows], bar, color=style.MUTED, alpha=0.45, linewidth=0)[0]
    mix.set_label(gettext("mix of slices"))
    within.set_label(gettext("within slices"))
    ax.axvline(0, color=ink, linewidth=0.8)
    return Layout(row_height * len(rows), [mix, within])


@lazy
def split_bars(ax: Axes, groups: Sequence[SplitBar], series: int) -> Layout:
    """A bar for each group. Its words stand above and below it, where they fit however thin its parts are."""
    for row, group in enumerate(groups):
        ax.barh(row, group.share, 0.3, color=style.colour(series), linewidth=0)
        ax.barh(row, 1 - group.share, 0.3, group.share, color=style.MUTED, alpha=0.35, linewidth=0)
        ax.text(0, row - 0.22, wrapped(group.title, style.room(ax) - 10, 1))
        ax.text(0, row + 0.37, group.right)
        ax.text(1, row + 0.37, group.wrong, color=style.MUTED, horizontalalignment="right")
    ax.set(xlim=(0, 1), ylim=(len(groups) - 0.55, -0.45))
    ax.set_axis_off()
    return Layout(52 * len(groups))


def class_labels(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The labels of a matrix's rows and columns. Long names are numbered, and their columns show only the number."""
    if widest_line(names) <= _WIDEST_COLUMN:
        labels = shortened(names, _WIDEST_COLUMN, most_lines=1)
        return labels, labels
    numbered = enumerate(shortened(names, _WIDEST_CLASS, most_lines=1), 1)
    return [f"{label} ({number})" for number, label in numbered], [str(number + 1) for number in range(len(names))]


@lazy
def shaded_matrix(ax: Axes, names: Sequence[str], counts: Floats, series: int) -> Layout:
    """A confusion matrix, shaded by the share of each row. `names` are those of its columns; rows have the first."""
    from matplotlib.collections import PolyCollection

    rows, columns = class_labels(names)
    rows = rows[: len(counts)]
    shrink = 0.85 if len(names) > 20 else 1
    cell = max(style.room(ax) - shrink * widest_line(rows) - 30, 100) / len(columns)
    size = shrink * style.setting("font.size")
    ax.set_yticks(range(len(rows)), rows, color=style.setting("text.color"), size=size)
    turned: Any = {"rotation": 90, "rotation_mode": "anchor", "ha": "right", "va": "center"}
    fit = {} if shrink * widest_line(columns) <= cell - 1 else turned
    ax.set_xticks(range(len(columns)), columns, color=style.setting("text.color"), size=size, **fit)
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    ax.set(xlabel=gettext("Predicted"), ylabel=gettext("Actual"))
    ax.grid(False)
    rule = {"color": style.setting("grid.color"), "linewidth": 0.6, "zorder": 0}  # leads the eye to the names
    ax.hlines(np.arange(4.5, len(rows) - 1, 5), -0.5, len(columns) - 0.5, **rule)
    ax.vlines(np.arange(4.5, len(columns) - 1, 5), -0.5, len(rows) - 0.5, **rule)

    totals = counts.sum(axis=1, keepdims=True)
    shades = np.searchsorted(list(_SHADES), counts / np.where(totals > 0, totals, 1), "right") - 1
    corners, legend = 0.48 * _floats([(-1, -1), (1, -1), (1, 1), (-1, 1)]), []
    for shade, (share, opacity) in enumerate(_SHADES.items()):
        centres = np.argwhere((shades == shade) & (counts > 0))[:, np.newaxis, ::-1]
        label = f"≥ {share:.0%}" if share else gettext("under {share:.0%} of its row", share=list(_SHADES)[1])
        look: style.Look = {"color": style.colour(series), "alpha": opacity, "linewidth": 0, "label": label}
        legend.append(ax.add_collection(PolyCollection(list(centres + corners), **look), autolim=False))
    _write_counts(ax, counts, cell)
    return Layout(len(rows) * min(max(cell, 10), 34 if len(rows) > 5 else 50), legend, is_full=True)


def _write_counts(ax: Axes, counts: Floats, cell: float) -> None:
    """Writes the largest counts into their cells: in small type if need be, and then abbreviated."""
    rows, columns = np.nonzero(counts)
    for index in np.argsort(-counts[rows, columns], kind="stable")[:MOST_COUNTS]:
        count = float(counts[rows[index], columns[index]])
        text = f"{count:.0f}"
        if count < 10 or text_width(text) * 5.5 / FONT_SIZE > cell - 1:
            text = abbreviated(count)
        size = max(min(FONT_SIZE * (cell - 1) / text_width(text), 0.65 * cell, FONT_SIZE), 3.5)
        ax.text(columns[index], rows[index], text, size=round(size * style.font_scale(), 1), ha="center", va="center")


def _name_rows(ax: Axes, names: Sequence[str], x_label: str, least_height: float, details: Sequence[str] = ()) -> float:
    """Labels the rows from the top down, with rules between them, and returns the height that a row needs."""
    labels = shortened(names, _FOR_NAMES * style.room(ax))
    for row, detail in enumerate(details):
        labels[row] = f"{labels[row]}\n{detail}".strip()
    length = style.room(ax) - widest_line(labels) - 14
    ax.set_yticks(range(len(labels)), labels, color=style.setting("text.color"))
    ax.set(ylim=(len(labels) - 0.5, -0.5), xlabel=wrapped(x_label, length))
    ax.locator_params("x", nbins=min(max(int(length / 40), 3), 5))
    ax.yaxis.minorticks_off()
    ax.yaxis.grid(False)
    for between in np.arange(len(labels) - 1) + 0.5:
        ax.axhline(between, color=style.setting("grid.color"), linewidth=0.6, zorder=0)
    return max(least_height, LINE_HEIGHT * (1 + max(label.count("\n") for label in labels)) + 4)


def _heights(rows: int, position: int, count: int, row_height: float) -> Floats:
    """The height in each row of one of `count` series, which lie one above the other."""
    return _floats(np.arange(rows) + (position - (count - 1) / 2) * _BETWEEN_DOTS / row_height)


def _draw_estimates(ax: Axes, series: Series, heights: Any, look: style.Look) -> None:
    values, lower, upper = series.columns
    ax.hlines(heights, lower, upper, color=look["color"], linewidth=1.2)
    ax.plot(values, heights, label=series.label, **look)


def _percent(rate: float) -> str:
    return f"{100 * rate:.4f}".rstrip("0").rstrip(".") + "%"


def _logit(rates: Floats) -> Floats:
    return _floats(np.log(rates / (1 - rates)))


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
            middles, cases = _floats([((b.low + b.high) / 2, b.cases) for b in self.calibration.bins]).T
            return np.histogram(middles, 10, (0, 1), weights=cases)
        edges, rungs, below = axis.even_steps(_BARS), _floats(self.distribution.rungs), _floats(self.distribution.below)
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
    negatives, positives = (
        _floats(counts) / (sum(counts) or np.nan) for counts in (record.negatives, record.positives)
    )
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
    return Layout(height, _series_legend(series, style.line if is_crowded else style.line_with_dots))


def _draw_lines(ax: Axes, drawn: Sequence[Line]) -> list[Artist]:
    """Draws the lines with their marks on top, and returns the entries of their legend."""
    legend: list[Artist] = []
    cross: style.Look = {"marker": "X", "markersize": 7, "linestyle": "none", "zorder": 3}
    for one in drawn:
        look: style.Look = style.REFERENCE | ({"linestyle": "solid"} if one.is_solid else {})
        if one.series is not None:
            look = style.line(one.series)
        ax.plot(_floats(one.x), _floats(one.y), label=one.label, **look)
        if one.series is not None and one.dots:
            rim = {"markeredgecolor": style.setting("figure.facecolor"), "markeredgewidth": 0.7}
            ax.plot(*_floats(one.dots).T, zorder=3, **style.dot(one.series, 1.3), **rim)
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
