"""What a report is made of, in any format. Sections decide wording and rounding; templates, layout and escaping."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from reportgen.report.marks import unmarked
from reportgen.words.saying import say, sentences, to_say

if TYPE_CHECKING:
    from reportgen.report.charts.svg import Drawing

# For the catalogue: a status is passed to `say` where it is shown.
STATUSES = (
    to_say("pass"),
    to_say("fail"),
    to_say("inconclusive"),
    to_say("skipped"),
    to_say("warning"),
    to_say("note"),
    to_say("better"),
    to_say("worse"),
    to_say("borderline"),
    to_say("unclear"),
    to_say("untested"),
    to_say("moved"),
)


@dataclass
class DatasetBlock:
    """`View.each_dataset` tells these blocks which dataset they show."""

    dataset: str | None = field(default=None, kw_only=True)


@dataclass
class Heading(DatasetBlock):
    kind: ClassVar = "heading"
    text: str
    level: int = field(default=3, kw_only=True)  # in Markdown; set when the report is assembled


@dataclass
class Text:
    kind: ClassVar = "text"
    text: str
    tone: str = "plain"  # or "lead" for a conclusion, "aside" for an explanation
    with_marks: str = field(init=False)  # around the names of models

    def __post_init__(self) -> None:
        self.with_marks, self.text = self.text, unmarked(self.text)


@dataclass
class Prose:
    kind: ClassVar = "prose"
    markdown: str  # as the user wrote it


@dataclass
class Item:
    text: str
    status: str | None = None  # a word such as "warning", "fail" or "better"
    with_marks: str = field(init=False)

    def __post_init__(self) -> None:
        self.with_marks, self.text = self.text, unmarked(self.text)


@dataclass
class Items:
    kind: ClassVar = "items"
    items: list[Item]


@dataclass
class Banner:
    kind: ClassVar = "banner"
    status: str
    text: str
    items: list[Item]


@dataclass
class Cell:
    text: str
    detail: str | None = None  # in small type: an interval, a share
    order: float | None = None  # for sorting
    shade: float | None = None  # from 0 to 1
    series: int | None = None  # a model's colour
    status: str | None = None
    reason: str | None = None  # why it is undefined


@dataclass
class Tiles(DatasetBlock):
    kind: ClassVar = "tiles"
    caption: str
    tiles: list[tuple[str, Cell]]


@dataclass
class ColumnGroup:
    """Columns under one title, for a format that can set a header in two rows."""

    title: Cell
    columns: list[str]


@dataclass
class Table(DatasetBlock):
    kind: ClassVar = "table"
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1  # leading columns of text; the others hold numbers
    note: str = ""
    style: str = "data"  # "data" can be sorted; "matrix", "prose" and "form" cannot
    totals: int = 0  # rows at the end that sorting leaves there
    groups: Sequence[ColumnGroup] = ()  # of the last columns; `header` still names each in full
    series: int = 0  # whose colour shades the cells

    @property
    def notes(self) -> str:
        """The note, and why cells are undefined."""
        reasons = []
        for row in self.rows:
            reasons += [cell.reason for cell in row if cell.reason]
        if not reasons:
            return self.note
        return sentences(
            self.note, say("Undefined where {reasons}.", reasons=say("; or ").join(dict.fromkeys(reasons)))
        )


@dataclass
class Figure(DatasetBlock):
    kind: ClassVar = "figure"
    topic: str
    caption: str
    alternative: str
    svg: Drawing
    about: Sequence[str] = ()  # the model, metric or columns that tell it from others of its topic; never translated
    wide: bool = False  # drawn for the whole width of the page, not for half
    name: str = ""  # of its file; set when the report is assembled


@dataclass
class Explorer:
    """A slider over precomputed rows: a threshold, the four counts, then the text of each of `titles`."""

    kind: ClassVar = "explorer"
    caption: str
    titles: list[str]
    rows: list[list[str]]
    start: int
    label: str  # in front of the threshold


@dataclass
class Grid:
    kind: ClassVar = "grid"
    blocks: Sequence[Block]


@dataclass
class Fold(DatasetBlock):
    kind: ClassVar = "fold"
    title: str
    blocks: Sequence[Block]
    level: int = field(default=3, kw_only=True)  # of its title, as for a heading


Block = Heading | Text | Prose | Items | Banner | Tiles | Table | Figure | Explorer | Grid | Fold


@dataclass
class Section:
    name: str
    title: str
    blocks: Sequence[Block]


@dataclass
class Report:
    title: str
    description: str | None
    scope: str  # what was evaluated, on what, and when
    logo: str | None
    accent: str | None
    sections: list[Section]
    figures: list[Figure]
    prints_folds: bool


def of_dataset(dataset: str, blocks: Sequence[Block]) -> Sequence[Block]:
    """The same blocks. Those that do not say which dataset they show now name `dataset`."""
    for block in walk(blocks):
        if isinstance(block, DatasetBlock) and block.dataset is None:
            block.dataset = dataset
    return blocks


def walk(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, (Grid, Fold)):
            yield from walk(block.blocks)
