"""Names that only the whole dataset can settle: of its slices, of its negative class, and of what was merged."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from reportgen.config.schema import SliceColumn
from reportgen.data.census import Census
from reportgen.data.classes import ClassCoder
from reportgen.data.shape.layout import SlicedColumn
from reportgen.data.shape.source import Source
from reportgen.data.slicing import bin_names, too_many_slices
from reportgen.errors import ReportgenError
from reportgen.stats.batch import Segment, SliceKey
from reportgen.stats.sums import Totals
from reportgen.words.text import counted, fold, natural_order

# A column is taken for an id if it has more slices than this, and more than this share of them hold a single case.
_SLICES_BEFORE_ID_TEST = 100
_SHARE_OF_SINGLES = 0.9

SliceName = dict[str, str | None]  # as in the results: {"region": "EU"}


def refuse_empty(source: Source, census: Census) -> None:
    if census.used:
        return
    fates = {"left out by `where`": census.filtered, "with zero weight": census.weightless}
    fates |= {f"dropped for {reason}": rows for reason, rows in census.dropped.items()}
    why = "; ".join(f"{counted(rows, 'row')} {fate}" for fate, rows in fates.items() if rows)
    raise ReportgenError(f"{source.title}: there are no rows to evaluate\n  {why or 'It holds a header at most'}.")


def refuse_id_slicings(source: Source, labels: Mapping[Segment, Totals]) -> None:
    for position, slicing in enumerate(source.layout.slicings):
        specs = [sliced.spec for sliced in slicing]
        keys = _keys_of_slicing(position, labels)
        may_be_id = len(specs) == 1 and not specs[0].every and len(keys) > _SLICES_BEFORE_ID_TEST
        singles = sum(labels[position, key].cases.sum() == 1 for key in keys)
        if may_be_id and singles > _SHARE_OF_SINGLES * len(keys):
            raise too_many_slices(specs, source.title, f"gives {len(keys):,} slices, nearly all of a single case")


def _keys_of_slicing(position: int, segments: Iterable[Segment]) -> list[SliceKey]:
    slices = [segment for segment in segments if segment is not None]
    return [key for slicing, key in slices if slicing == position]


def name_slices(source: Source, census: Census, segments: Collection[Segment]) -> dict[Segment, SliceName]:
    """In display order."""
    named: dict[Segment, SliceName] = {None: {}} if None in segments else {}
    for position, slicing in enumerate(source.layout.slicings):
        namer = _SliceNamer(slicing, census)
        for key in sorted(_keys_of_slicing(position, segments), key=namer.order):
            named[position, key] = namer.name(key)
    return named


class _SliceNamer:
    """Names and orders the slices of one slicing, whose keys hold folded values."""

    def __init__(self, slicing: list[SlicedColumn], census: Census) -> None:
        self._titles = [spec.title for spec, _ in slicing]
        self._places = [_places(spec) for spec, _ in slicing]
        self._usual = [{} if spec.bins or spec.every else census.usual_spellings(column) for spec, column in slicing]

    def _shown(self, key: SliceKey) -> list[str | None]:
        return [value and usual.get(value, value) for value, usual in zip(key, self._usual, strict=True)]

    def name(self, key: SliceKey) -> SliceName:
        return dict(zip(self._titles, self._shown(key), strict=True))

    def order(self, key: SliceKey) -> list[tuple[object, ...]]:
        return [_order(value, places) for value, places in zip(self._shown(key), self._places, strict=True)]


def _places(spec: SliceColumn) -> dict[str, int]:
    """Of the folded values whose order the config sets."""
    values = bin_names(spec.bins) if spec.bins else spec.order or []
    return {fold(value): place for place, value in enumerate(values)}


def _order(value: str | None, places: dict[str, int]) -> tuple[object, ...]:
    """Values with a place (−1), then numbers (0), then text (1), then the missing value."""
    if value is None:
        return (2,)
    return (-1, places[fold(value)]) if fold(value) in places else natural_order(value)


def class_names(source: Source, coder: ClassCoder, census: Census) -> list[str]:
    """Of a binary coder: the negative class, then the positive one."""
    label = source.layout.label
    usual = census.usual_spellings(label)
    negatives = coder.negatives or [usual[value] for value in coder.others(census.spellings[label])]
    negative = negatives[0] if len(negatives) == 1 else f"not {coder.positive}"
    return [negative, coder.positive]


class Merge(NamedTuple):
    column: str
    spelling: str
    read_as: str
    rows: int


def merged_spellings(source: Source, coder: ClassCoder, census: Census) -> Iterator[Merge]:
    for column in sorted(census.spellings):
        holds_classes = column in source.layout.class_columns
        usual = census.usual_spellings(column)
        if holds_classes:
            usual |= census.usual_spellings(source.layout.label)
        for spelling, rows in sorted(census.spellings[column].items()):
            match = coder.names.find(spelling) if holds_classes else None
            read_as = usual[fold(spelling)] if match is None else coder.names.declared[match]
            if rows and spelling != read_as:
                yield Merge(column, spelling, read_as, rows)
    for reading, rows in sorted(census.read_as.items()):
        yield Merge(*reading, rows)
