"""What a report is made of, in any format. Sections decide wording and rounding; templates only lay out."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from reportgen.i18n.translation import gettext, gettext_noop, sentences
from reportgen.report.plots import Draw

# Unicode's invisible isolates, which are meant for foreign text within a sentence.
_OPEN, _CLOSE = "\u2068", "\u2069"
MARKED_NAME = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")

# For the catalogue: a status is passed to `gettext` where it is shown.
STATUSES = (
    gettext_noop("pass"),
    gettext_noop("fail"),
    gettext_noop("inconclusive"),
    gettext_noop("skipped"),
    gettext_noop("warning"),
    gettext_noop("note"),
    gettext_noop("better"),
    gettext_noop("worse"),
    gettext_noop("borderline"),
    gettext_noop("unclear"),
    gettext_noop("untested"),
    gettext_noop("moved"),
)


class IntervalText(str):
    """An interval as the report shows it. It keeps its exact ends, for a spreadsheet."""

    ends: tuple[float, float]

    @classmethod
    def of(cls, text: str, lower: float, upper: float) -> Self:
        interval = cls(text)
        interval.ends = (lower, upper)
        return interval


@dataclass
class DatasetBlock:
    """A block that can name the dataset that it shows. `View.each_dataset` fills that in."""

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
    light: str


@dataclass
class Cell:
    text: str
    detail: str | None = None  # in small type: an interval, a share
    order: float | None = None  # for sorting
    shade: float | None = None  # from 0 to 1
    series: int | None = None  # a model's colour
    status: str | None = None
    reason: str | None = None  # why it is undefined
    caveat: str | None = None  # what the number leaves out; every format shows it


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
class NamedBlock(DatasetBlock):
    """A table or a figure. `find_block` looks one up by `topic` and `selectors`."""

    # What tells it from others of its topic and dataset, by keyword: "model", "metric", "slicing". Never translated.
    about: Mapping[str, str | list[str]] = field(default_factory=dict, kw_only=True)

    @property
    def selectors(self) -> dict[str, list[str]]:
        """The names that each keyword has for this block. Only a slicing can have several."""
        given = {"dataset": self.dataset or [], **self.about}
        return {keyword: [names] if isinstance(names, str) else names for keyword, names in given.items() if names}


@dataclass
class Table(NamedBlock):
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
    topic: str = "summary"  # its short name, a key of `names.TABLES`

    @property
    def notes(self) -> str:
        """The note, and why cells are undefined."""
        reasons = gettext("; or ").join(dict.fromkeys(cell.reason for row in self.rows for cell in row if cell.reason))
        return sentences(self.note, gettext("Undefined where {reasons}.", reasons=reasons) if reasons else "")


@dataclass
class Figure(NamedBlock):
    """A figure that is drawn only when a format needs it."""

    kind: ClassVar = "figure"
    topic: str  # the short name that docs/documents.md lists, such as "roc"
    caption: str
    alternative: str
    draw: Draw
    wide: bool = False  # drawn for the whole width of the page, not for half
    name: str = ""  # of its file; set when the report is assembled


@dataclass
class Slider:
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
    blocks: Sequence["Block"]


@dataclass
class Collapsible(DatasetBlock):
    """Blocks that a page hides under a title until the reader opens them."""

    kind: ClassVar = "fold"  # as users' templates know it
    title: str
    blocks: Sequence["Block"]
    level: int = field(default=3, kw_only=True)  # of its title, as for a heading


Block = Heading | Text | Prose | Items | Banner | Tiles | Table | Figure | Slider | Grid | Collapsible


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
    language: str
    logo: str | None
    accent: str | None
    colours: dict[int, str]  # of the models, by their series, where they are not those of html/style.css
    sections: list[Section]
    figures: list[Figure]
    prints_folds: bool


def as_the_rest(table: Table) -> Table:
    """Marks a table that continues another, so that `of="rest"` finds it."""
    return replace(table, about={**table.about, "of": "rest"})


def marked(name: str) -> str:
    """Marks a model's name within a sentence, so that a page can set it off from the words around it."""
    return f"{_OPEN}{unmarked(name)}{_CLOSE}"


def unmarked(text: str) -> str:
    return text.replace(_OPEN, "").replace(_CLOSE, "")


def of_dataset(dataset: str, blocks: Sequence[Block]) -> Sequence[Block]:
    """Sets `dataset` on each block that names none yet, and returns the blocks."""
    for block in walk(blocks):
        if isinstance(block, DatasetBlock) and block.dataset is None:
            block.dataset = dataset
    return blocks


def walk(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, (Grid, Collapsible)):
            yield from walk(block.blocks)


def pruned(blocks: Iterable[Block], kinds: tuple[type, ...] = ()) -> list[Block]:
    """Leaves out the blocks of any `kinds`, those that are empty, and a heading with nothing after it."""
    kept: list[Block] = []
    for block in blocks:
        if isinstance(block, (Grid, Collapsible)):
            block = replace(block, blocks=pruned(block.blocks, kinds))
        match block:
            case Grid(blocks=[]) | Collapsible(blocks=[]) | Table(rows=[]) | Items(items=[]):
                continue
        if not isinstance(block, kinds):
            kept.append(block)
    while kept and isinstance(kept[-1], Heading):
        kept.pop()
    return kept
