"""Plots of observed against predicted rates: along a smooth curve, and band by band."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reportgen.report.charts import style
from reportgen.report.charts.canvas import Canvas, LegendEntry, plot
from reportgen.report.charts.intervals import rows_canvas
from reportgen.report.charts.rate_axis import RateAxis
from reportgen.report.charts.ticks import fix_ticks
from reportgen.results.records import Band, Calibration, Distribution
from reportgen.words.saying import say

_BARS = 40  # of the distribution
_RARE_CLASS = 0.05
_NARROW = 0.4  # of an even axis
_RARE_BAND = 0.1
_OBSERVED: style.Style = {"color": style.INK, "linestyle": "none", "marker": "|", "markersize": 9, "markeredgewidth": 2}


@dataclass
class ModelCurve:
    series: int
    calibration: Calibration
    distribution: Distribution
    lower_is_positive: bool

    def shares_below(self, probabilities: np.ndarray) -> np.ndarray:
        rungs, below = np.array(self.distribution.rungs), np.array(self.distribution.below)
        if self.lower_is_positive:
            rungs, below = 1 - rungs[::-1], 1 - below[::-1]
        shares: np.ndarray = np.interp(probabilities, rungs, below)
        return shares


def curve_axis(models: Sequence[ModelCurve]) -> RateAxis:
    """On the logit scale if a class is rare, or if the curves would fill little of an even axis."""
    drawn: list[float] = []
    for one in models:
        if curve := one.calibration.curve:
            drawn += [curve.predicted[0], curve.predicted[-1], *curve.groups_observed]
        else:
            drawn += [bin_.predicted for bin_ in one.calibration.bins]
    sizes = sum(models[0].distribution.positives), sum(models[0].distribution.negatives)
    if min(sizes) < _RARE_CLASS * sum(sizes) or max(drawn) - min(drawn) < _NARROW:
        return RateAxis.logit_over(drawn)
    return RateAxis()


@plot
def smooth_curves(models: Sequence[ModelCurve], axis: RateAxis, x_label: str, y_label: str) -> Canvas:
    """Over a strip that shows where the cases are."""
    legend = [LegendEntry(one.calibration.model, style.line_with_dots(one.series)) for one in models]
    legend.append(LegendEntry(say("perfect calibration"), style.REFERENCE))
    canvas = Canvas(x_label, y_label, legend, height=170, strip=48, left=56 if axis.is_logit else 42)
    canvas.ax.plot([axis.low, axis.high], [axis.low, axis.high], **style.REFERENCE)
    for one in models:
        _draw_curve(canvas, axis, one)
    places, labels = axis.ticks()
    for axes in (canvas.ax, canvas.strip):
        fix_ticks(axes.xaxis, places, labels)
        axes.set_xlim(axis.limits)
    fix_ticks(canvas.ax.yaxis, places, labels)
    canvas.ax.set_ylim(axis.limits)
    _draw_cases(canvas, axis, models)
    return canvas


def _draw_curve(canvas: Canvas, axis: RateAxis, one: ModelCurve) -> None:
    """A model without a curve has only dots: those of its ten bins."""
    curve, bins = one.calibration.curve, one.calibration.bins
    predicted, observed = [bin_.predicted for bin_ in bins], [bin_.observed for bin_ in bins]
    if curve:
        x = axis.places(curve.predicted)
        if curve.lower and curve.upper:
            lower, upper = axis.within(curve.lower), axis.within(curve.upper)
            canvas.ax.fill_between(x, lower, upper, color=style.colour(one.series), linewidth=0, alpha=0.15)
        canvas.ax.plot(x, axis.places(curve.observed), **style.line(one.series))
        predicted, observed = curve.groups_predicted, curve.groups_observed
    look = style.dot(one.series) | {"markersize": 3.5}
    canvas.ax.plot(axis.within(predicted), axis.within(observed), **look, clip_on=False)


def _draw_cases(canvas: Canvas, axis: RateAxis, models: Sequence[ModelCurve]) -> None:
    """The first and the last bar also hold the cases beyond the axis."""
    edges = np.linspace(axis.low, axis.high, _BARS + 1)
    largest = 0.0
    for one in models:
        shares = np.diff(one.shares_below(axis.rates(edges[1:-1])), prepend=0, append=1)
        colour = style.colour(one.series)
        canvas.strip.stairs(shares, edges, fill=True, color=colour, linewidth=0, alpha=0.3 / len(models))
        canvas.strip.stairs(shares, edges, color=colour, linewidth=0.9)
        largest = max(largest, float(shares.max()))
    canvas.strip.set_ylim(0, largest * 1.1)
    fix_ticks(canvas.strip.yaxis, [0, largest], [say("cases"), f"{largest:.0%}"])


@dataclass
class ModelBands:
    model: str
    series: int
    bands: Sequence[Band]


def band_axis(models: Sequence[ModelBands]) -> RateAxis:
    """On the logit scale if some band is rare, or nearly certain."""
    predicted: list[float] = []
    for one in models:
        predicted += [band.mean_score for band in one.bands]
    if min(predicted) >= _RARE_BAND and max(predicted) <= 1 - _RARE_BAND:
        return RateAxis()
    observed = []
    for band in models[0].bands:
        observed += [band.observed, band.lower or 0.0, band.upper or 0.0]
    return RateAxis.logit_over(predicted + observed)


@plot
def bands(names: Sequence[str], models: Sequence[ModelBands], axis: RateAxis, x_label: str) -> Canvas:
    """A row for each band. The observed rate is the same for all models, and has the first one's interval."""
    legend = [LegendEntry(say("observed"), _OBSERVED | {"linestyle": "solid", "linewidth": 1})]
    legend += [LegendEntry(say("predicted by {model}", model=one.model), style.dot(one.series)) for one in models]
    canvas, between_dots = rows_canvas(names, len(models), x_label, legend)
    rows, first = np.arange(len(names)), models[0].bands
    lower, upper = axis.within([band.lower for band in first]), axis.within([band.upper for band in first])
    canvas.ax.hlines(rows, lower, upper, color=style.INK, linewidth=1)
    canvas.ax.plot(axis.within([band.observed for band in first]), rows, **_OBSERVED, clip_on=False)
    for position, one in enumerate(models):
        heights = rows + (position - (len(models) - 1) / 2) * between_dots
        predicted = axis.within([band.mean_score for band in one.bands])
        canvas.ax.plot(predicted, heights, **(style.dot(one.series) | {"markersize": 6}), clip_on=False)
    fix_ticks(canvas.ax.xaxis, *axis.ticks())
    canvas.ax.set_xlim(axis.limits)
    return canvas
