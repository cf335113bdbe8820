"""Plots of observed against predicted rates: along a smooth curve, and band by band."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from reportgen.i18n.translation import gettext
from reportgen.report.charts import style
from reportgen.report.charts.canvas import Canvas, LegendEntry
from reportgen.report.charts.intervals import rows_canvas
from reportgen.report.charts.rate_axis import RateAxis
from reportgen.report.charts.style import Style
from reportgen.report.charts.svg import Drawing
from reportgen.report.charts.ticks import Ticks
from reportgen.results.records import Band, Calibration, Distribution

_BARS = 40  # of the distribution
_RARE_CLASS = 0.05
_NARROW = 0.4  # of an even axis
_RARE_BAND = 0.1
_OBSERVED = Style(style.INK, marker="bar", marker_size=9)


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


def smooth_curves(models: Sequence[ModelCurve], axis: RateAxis, x_label: str, y_label: str) -> Drawing:
    """Over a strip that shows where the cases are."""
    legend = [LegendEntry(one.calibration.model, style.line_with_dots(one.series)) for one in models]
    legend.append(LegendEntry(gettext("perfect calibration"), style.REFERENCE))
    canvas = Canvas(x_label, y_label, legend, height=170, strip=48, left=56 if axis.is_logit else 42)
    canvas.ax.line([axis.low, axis.high], [axis.low, axis.high], style.REFERENCE)
    for one in models:
        _draw_curve(canvas, axis, one)
    for ruler in (canvas.ax.x, canvas.ax.y, canvas.strip.x):
        ruler.limits, ruler.ticks = axis.limits, axis.ticks()
    _draw_cases(canvas, axis, models)
    return canvas.finish()


def _draw_curve(canvas: Canvas, axis: RateAxis, one: ModelCurve) -> None:
    """A model without a curve has only dots: those of its ten bins."""
    curve, bins = one.calibration.curve, one.calibration.bins
    predicted, observed = [bin_.predicted for bin_ in bins], [bin_.observed for bin_ in bins]
    if curve:
        x = axis.places(curve.predicted)
        if curve.lower and curve.upper:
            lower, upper = axis.within(curve.lower), axis.within(curve.upper)
            canvas.ax.band(x, lower, upper, Style(style.colour(one.series), opacity=0.15))
        canvas.ax.line(x, axis.places(curve.observed), style.line(one.series))
        predicted, observed = curve.groups_predicted, curve.groups_observed
    canvas.ax.line(axis.within(predicted), axis.within(observed), style.dot(one.series, size=3.5))


def _draw_cases(canvas: Canvas, axis: RateAxis, models: Sequence[ModelCurve]) -> None:
    """The first and the last bar also hold the cases beyond the axis."""
    edges = np.linspace(axis.low, axis.high, _BARS + 1)
    largest = 0.0
    for one in models:
        shares = np.diff(one.shares_below(axis.rates(edges[1:-1])), prepend=0, append=1)
        colour = style.colour(one.series)
        canvas.strip.histogram(edges, shares, Style(colour, opacity=0.3 / len(models)))
        canvas.strip.histogram(edges, shares, Style(colour, 0.9))
        largest = max(largest, float(shares.max()))
    canvas.strip.y.limits = (0, largest * 1.1)
    canvas.strip.y.ticks = Ticks([0, largest], [gettext("cases"), f"{largest:.0%}"])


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


def bands(names: Sequence[str], models: Sequence[ModelBands], axis: RateAxis, x_label: str) -> Drawing:
    """A row for each band. The observed rate is the same for all models, and has the first one's interval."""
    legend = [LegendEntry(gettext("observed"), replace(_OBSERVED, width=1))]
    legend += [LegendEntry(gettext("predicted by {model}", model=one.model), style.dot(one.series)) for one in models]
    canvas, between_dots = rows_canvas(names, len(models), x_label, legend)
    rows, first = np.arange(len(names)), models[0].bands
    lower, upper = axis.within([band.lower for band in first]), axis.within([band.upper for band in first])
    canvas.ax.horizontal_lines(rows, lower, upper, Style(style.INK, 1))
    canvas.ax.line(axis.within([band.observed for band in first]), rows, _OBSERVED)
    for position, one in enumerate(models):
        heights = rows + (position - (len(models) - 1) / 2) * between_dots
        predicted = axis.within([band.mean_score for band in one.bands])
        canvas.ax.line(predicted, heights, style.dot(one.series, size=6))
    canvas.ax.x.limits, canvas.ax.x.ticks = axis.limits, axis.ticks()
    return canvas.finish()
