from itertools import chain
from xml.etree import ElementTree

import pytest

from reportgen.report.charts import style
from reportgen.report.charts.canvas import WIDTH
from reportgen.report.charts.labels import text_width
from reportgen.report.charts.lines import AxisRange, Line, lines


def positions(svg, tag):
    found = ElementTree.fromstring(svg).iter(f"{{http://www.w3.org/2000/svg}}{tag}")
    return [(element.text, float(element.get("x")), float(element.get("y"))) for element in found]


def test_a_tick_stands_at_the_value_that_it_names():
    dot = Line(None, [40], [0.75], style.dot(0))
    svg = lines("", "", [dot], x=AxisRange(0, 80))
    ((_, x, y),) = positions(svg, "use")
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
