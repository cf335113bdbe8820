import re
from itertools import chain
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import config_with

import reportgen
from reportgen.report.charts import style
from reportgen.report.charts.axes import Axes
from reportgen.report.charts.canvas import WIDTH
from reportgen.report.charts.geometry import Box
from reportgen.report.charts.intervals import PlottedValue, Series, trend
from reportgen.report.charts.labels import text_width
from reportgen.report.charts.lines import AxisRange, Line, lines
from reportgen.report.charts.picture import Disc, Picture, Stroke
from reportgen.report.charts.ruler import Ruler
from reportgen.report.sections.slices import places_in_time

BOX = Box(10, 20, 110, 70)


def positions(svg, tag, x="x", y="y"):
    found = ElementTree.fromstring(svg).iter(f"{{http://www.w3.org/2000/svg}}{tag}")
    return [(element.text, float(element.get(x)), float(element.get(y))) for element in found]


def ruler_over(values, most_steps=5):
    ruler = Ruler(0, 100, most_steps=most_steps)
    ruler.make_room_for(np.array(values, dtype=float))
    return ruler


def drawn(draw):
    """On axes that run from 0 to 100 and from 0 to 50, so that a unit is a point."""
    axes, picture = Axes(BOX), Picture(120, 80)
    axes.x.limits, axes.y.limits = (0, 100), (0, 50)
    draw(axes)
    axes.draw_on(picture)
    return picture.shapes


def test_a_tick_stands_at_the_value_that_it_names():
    dot = Line(None, [40], [0.75], style.dot(0))
    svg = lines("", "", [dot], x=AxisRange(0, 80))
    ((_, x, y),) = positions(svg, "circle", "cx", "cy")
    labels = {text: (left, baseline) for text, left, baseline in positions(svg, "text")}
    assert list(labels) == ["0", "20", "40", "60", "80", "0.00", "0.25", "0.50", "0.75", "1.00"]
    assert labels["40"][0] == pytest.approx(x, abs=0.1)
    assert 2 < labels["0.75"][1] - y < 5  # half the height of a digit


def test_a_factor_that_the_labels_leave_out_is_shown():
    svg = lines("", "", [], x=AxisRange(0, 4e9), y=AxisRange(0, 4e-9))
    assert {"1e9", "1e−9", "3"} <= {text for text, _, _ in positions(svg, "text")}


def test_long_labels_neither_overlap_nor_leave_the_figure():
    svg = lines("", "", [], x=AxisRange(1.7e9 - 0.04, 1.7e9 + 0.04))
    spans = [
        (x - text_width(text) / 2, x + text_width(text) / 2) for text, x, _ in positions(svg, "text") if len(text) > 8
    ]
    edges = [0, *chain.from_iterable(spans), WIDTH]
    assert len(spans) >= 2
    assert edges == sorted(edges)


@pytest.mark.parametrize("most_steps", [4, 5])
def test_ticks_and_their_places_are_those_of_matplotlib(most_steps):
    rng, axes = np.random.default_rng(most_steps), Figure().add_subplot()
    axes.locator_params(nbins=most_steps, steps=[1, 2, 2.5, 5, 10])
    axes.ticklabel_format(useOffset=False)
    (line,) = axes.plot([], [])
    for _ in range(300):
        values = (rng.normal(size=2) + rng.choice([0, 3, -40])) * 10 ** rng.uniform(-9, 9)
        line.set_data(values, values)
        axes.relim()
        axes.autoscale_view()
        (low, high), formatter = axes.get_xlim(), axes.xaxis.get_major_formatter()
        theirs = axes.xaxis.get_majorticklocs()
        labels = np.array(formatter.format_ticks(theirs))
        shown = (low <= theirs) & (theirs <= high)

        ruler = ruler_over(values, most_steps)
        ticks = ruler.shown_ticks()
        assert list(ticks.labels) == list(labels[shown])
        assert ticks.factor == formatter.get_offset()
        assert ruler.places(np.array(ticks.values)) == pytest.approx(100 * (theirs[shown] - low) / (high - low))


@pytest.mark.parametrize(
    "values",
    [[], [np.nan], [0], [0.7], [-3e9], [0.3, 0.1 + 0.2], [1e-300, 3e-300], [0, 5e-324], [-1e300, 1e300], [1, np.inf]],
)
def test_any_values_get_ticks_that_differ_and_tell_the_truth(values):
    ruler = ruler_over(values)
    ticks = ruler.shown_ticks()
    assert len(set(ticks.labels)) == len(ticks.labels) >= 2
    for value, label in zip(ticks.values, ticks.labels, strict=True):
        said = float((label + ticks.factor.removeprefix("1")).replace("−", "-"))
        assert said == pytest.approx(value, rel=1e-12, abs=0)
    assert all(-1e-6 <= ruler.place(value) <= 100 + 1e-6 for value in [*ticks.values, *filter(np.isfinite, values)])


def test_a_line_is_cut_where_it_leaves_the_box():
    rng, shares = np.random.default_rng(0), np.linspace(0, 1, 20_001)[:, np.newaxis]
    for start, end in rng.uniform(-30, 150, (300, 2, 2)):
        along = start + shares * (end - start)
        inside = along[((along >= BOX[:2]) & (along <= BOX[2:])).all(axis=1)]
        expected = [[inside[0], inside[-1]]] if len(inside) else []
        assert np.array(BOX.parts_of([tuple(start), tuple(end)])) == pytest.approx(np.array(expected), abs=0.02)


def test_what_is_undefined_breaks_a_line_and_has_no_marker():
    heights = [10, 10, None, 10, 10, 1e308]
    stroke, *dots = drawn(lambda axes: axes.line([0, 10, 20, 30, 40, 50], heights, style.line_with_dots(0)))
    first, second = map(np.array, stroke.lines)
    assert first == pytest.approx(np.array([(10, 30), (20, 30)]))
    assert second == pytest.approx(np.array([(40, 30), (50, 30), (50, 70)]), abs=0.001)
    assert [dot.centre[0] for dot in dots] == pytest.approx([10, 20, 40, 50])


def test_what_is_undefined_breaks_a_band():
    areas = drawn(lambda axes: axes.band([0, 10, 20, 30, 40], [5, 5, None, 5, 5], 80, style.Style(style.INK)))
    expected = [[(left, 25), (left + 10, 25), (left + 10, 70), (left, 70)] for left in (10, 40)]
    assert np.array([area.corners for area in areas]) == pytest.approx(np.array(expected))


def test_a_rule_runs_from_edge_to_edge():
    (stroke,) = drawn(lambda axes: axes.vertical_rules([25, 150], style.REFERENCE))
    assert np.array(stroke.lines) == pytest.approx(np.array([[(35, 20), (35, 70)]]))


def test_a_name_stays_text():
    name = '</text><a b="c">&amp; $x$'
    assert name in {text for text, _, _ in positions(lines("", "", [Line(name, [0, 1], [0, 1])]), "text")}


@pytest.mark.parametrize(
    ("every", "periods", "places"),
    [
        ("day", ["2024-02-28", "2024-03-01", "2024-03-02"], [0, 2, 3]),
        ("week", ["2020-W52", "2021-W01", "2021-W02"], [0, 2, 3]),  # 2020 had 53
        ("month", ["2025-12", "2026-01", "2026-04"], [0, 1, 4]),
        ("quarter", ["2025-Q4", "2026-Q1", "2026-Q3"], [0, 1, 3]),
        ("year", ["0001", "2024", "2026"], [0, 32, 34]),
        ("month", ["June", "July"], [0, 1]),
    ],
)
def test_an_axis_of_time_has_room_for_missing_periods(every, periods, places):
    assert places_in_time(periods, every) == places


def test_no_line_runs_across_a_month_without_rows(tmp_path):
    days = pd.to_datetime(["2025-01-09", "2025-02-09", "2025-04-09"]).repeat(4)
    frame = pd.DataFrame({"day": days, "y": [0, 1, 1, 1] * 3, "s": [0.1, 0.2, 0.8, 0.9] * 3})
    config = config_with(slices={"column": "day", "every": "month"})
    reportgen.run(config, tmp_path, data={"test": frame}, formats=["markdown"])
    svg = (tmp_path / "figures/slices--test--day--recall.svg").read_text()
    at = {text: x for text, x, _ in positions(svg, "text")}
    month = at["2025-02"] - at["2025-01"]
    assert at["2025-04"] - at["2025-02"] == pytest.approx(2 * month, abs=0.3)
    (line,) = re.findall(r'stroke-width:1.1"><path d="M[\d. ]+h([\d.]+)"', svg)
    assert float(line) == pytest.approx(month, abs=0.2)


def test_among_many_periods_a_value_without_neighbours_is_still_drawn():
    known = PlottedValue(0.5, 0.4, 0.7)
    estimates = [known, PlottedValue()] * 40 + [known] * 20
    shapes = trend([str(day) for day in range(100)], [Series("m", 0, estimates)], "", "").picture.shapes
    assert sum(isinstance(shape, Disc) for shape in shapes) == 40
    (bars,) = (shape for shape in shapes if isinstance(shape, Stroke) and shape.look.opacity < 1)
    assert len(bars.lines) == 40
