"""A finished figure as plain shapes, from which its SVG, PNG and PDF are all written."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from reportgen.report.charts.geometry import Point
from reportgen.report.charts.labels import FONT_SIZE
from reportgen.report.charts.markers import corners_of
from reportgen.report.charts.style import INK, Style


class Stroke(NamedTuple):
    lines: list[list[Point]]
    look: Style


class Area(NamedTuple):
    corners: list[Point]
    look: Style


class Disc(NamedTuple):
    centre: Point
    radius: float
    look: Style


class Lettering(NamedTuple):
    """Text is anchored at its start, middle or end, since its width depends on the reader's font."""

    anchor: Literal["start", "middle", "end"] = "start"
    colour: str = INK
    size: float = FONT_SIZE
    is_bold: bool = False
    runs_up: bool = False


class Label(NamedTuple):
    place: Point  # on its baseline
    text: str
    lettering: Lettering


Shape = Stroke | Area | Disc


@dataclass
class Picture:
    width: float
    height: float
    shapes: list[Shape] = field(default_factory=list)  # later ones cover earlier ones
    labels: list[Label] = field(default_factory=list)  # on top

    def stroke(self, lines: list[list[Point]], look: Style) -> None:
        if lines and look.width:
            self.shapes.append(Stroke(lines, look))

    def mark(self, centre: Point, look: Style) -> None:
        if look.marker == "circle":
            self.shapes.append(Disc(centre, look.marker_size / 2, look))
        elif look.marker:
            self.shapes.append(Area(corners_of(look.marker, centre, look.marker_size), look))

    def write(self, place: Point, text: str, lettering: Lettering) -> None:
        if text:
            self.labels.append(Label(place, text, lettering))
