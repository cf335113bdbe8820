"""The rows that guesses are tested on, drawn from a file of which nothing is known."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen import limits
from reportgen.config.schema import DataFile
from reportgen.config.yaml import choose
from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, normalize, quote, quoted, tidy
from reportgen.init import hints
from reportgen.init.draft import Draft, Guess
from reportgen.io.chunk import AmbiguousRows, Chunk, Request
from reportgen.io.class_map import ClassMap
from reportgen.io.columns import as_text, categories, encoded, single_array
from reportgen.io.formats.csv import ShortHeader
from reportgen.io.headers import HeaderIsACase
from reportgen.io.numbers import is_text_column, numbers, without_placeholders, without_zero_decimals
from reportgen.io.scores import VectorReader, sum_tolerance
from reportgen.io.store import Store
from reportgen.io.vectors import Step, follow_paths, nested_text, parse_each_cell, vector_shape
from reportgen.stats.arrays import Floats, Ints, Mask

BLANK = -1  # the code of a row without a value
ENOUGH_ROWS = 30  # with fewer, a perfect fit may be luck
ROUNDING = 0.005  # of a probability
YES = {"1", "true", "yes", "是", "正确"}
_NO = {"0", "false", "no", "否", "错误"}
_LARGEST = 1e100  # infinite logits are cut to this, so that they can be subtracted
_BYTES_KEPT = 32 * 2**20
_FEWEST_ROWS = 2_000
_CELLS_LOOKED_AT = 20
_MOST_KEYS = 50  # a mapping with more is not taken apart
_OPENS_A_BRACKET = re.compile(r"\s*((array|tensor)\()?[\[{]|\s*\([-\d.]+,")
_DATE = re.compile(r"(19|20)\d\d([-/年]|-?[QW])\d|\d\d?[./]\d\d?[./](19|20)\d\d")
_MISSING_NUMBERS = ("?", ".", "-", "--", "missing", "n.a.", "#div/0!", "#value!", "缺失", "无")
_MISSING_CLASSES = ("?", "NA", "NaN", "nan", "N/A", "<NA>", "NULL", "\\N")
_PLACEHOLDERS = (-1, -9, -99, -999, -9999, 99, 999, 9999)


@dataclass(eq=False)
class Column:
    """A column with one plain value in each cell."""

    name: str
    codes: Ints  # for each row, the position of its value in sorted order, or BLANK
    distinct: int
    values: list[str]  # by code; empty if there are too many to be classes
    numbers: Floats  # NaN where one is missing, and throughout unless all values are numbers
    holds_dates: bool = False

    def __post_init__(self) -> None:
        self.sureness, self.may_be_output = hints.label_sureness(self.name), hints.may_be_output(self.name)
        self.has_blanks = bool((self.codes == BLANK).any())
        self.sizes = np.bincount(self.codes[self.codes != BLANK], minlength=self.distinct)  # the rows of each value
        self.given = given = self.numbers[~np.isnan(self.numbers)]
        self.is_numeric = len(given) > 0
        self.has_fractions = bool((given != np.round(given)).any())
        self.is_probability = bool(self.is_numeric and given.min() >= 0 and given.max() <= 1)
        self.is_amount = bool(self.is_numeric and given.min() >= 0 and 0 < given.sum() < np.inf)  # as weights are
        self.is_share = self.is_probability and self.has_fractions  # and so not just a flag
        self.is_log_probability = self.is_named(hints.LOG_PROBABILITY) and bool((given <= 0).all())
        self.is_categorical = bool(self.values) and not self.has_fractions
        self.may_be_classes = self.is_categorical and 2 <= self.distinct <= limits.CLASSES
        is_constant = self.distinct < 2 and not self.is_probability  # such as a model's version
        self.may_be_score = self.is_numeric and not is_constant and not self.is_named(hints.DIAGNOSTIC)
        self.is_flag = bool(self.values) and all(value.lower() in YES | _NO for value in self.values)
        # Named like a flag that says if an answer was right, as an evaluation harness's `acc` is.
        self.tells_correctness = self.is_flag and self.is_named(hints.CORRECTNESS) and self.sureness < 2

    def is_named(self, *likes: hints.Hint) -> bool:
        """Whether its name fits any of the hints."""
        return any(hint.fits(self.name) for hint in likes)

    def take(self, rows: Ints) -> Self:
        return replace(self, codes=self.codes[rows], numbers=self.numbers[rows])

    def recoded(self, positions: Iterable[int | None]) -> Ints:
        """For each row, the position that is given for its value."""
        lookup = [BLANK if position is None else position for position in positions]
        return np.array([*lookup, BLANK])[self.codes]

    @cached_property
    def ranks(self) -> Floats:
        return midranks(self.numbers)

    @property
    def may_be_confidence(self) -> bool:
        """Whether a score is never below a half, as the probability of the likelier of two classes is."""
        if self.is_log_probability and not self.is_probability:
            return bool(np.exp(self.given.min()) >= 0.5 - ROUNDING)
        return bool(self.given.min() >= 0.5) if self.is_probability else self.is_named(hints.CONFIDENCE)

    @property
    def yes_or_no(self) -> Ints:
        """A flag as 1 and 0."""
        return self.recoded([int(value.lower() in YES) for value in self.values])


@dataclass(eq=False)
class ScoreGroup:
    """Several scores for each row: from several columns, or from one column of vectors or mappings."""

    name: str
    keys: list[str]  # what each score goes by; in a vector, its position
    scores: Floats  # (keys, rows)
    members: list[str] = field(default_factory=list)  # the column of each key, if there are several
    is_vector: bool = False

    def __post_init__(self) -> None:
        self.columns = self.members or [self.name]
        self.is_numbered = all(key.isdecimal() for key in self.keys)
        self.is_complete = ~np.isnan(self.scores).any(axis=0)  # for each row, whether it has every score
        self.complete = complete = self.scores if self.is_complete.all() else self.scores[:, self.is_complete]
        self.are_probabilities = bool(complete.size and complete.min() >= 0 and complete.max() <= 1)
        tolerance = sum_tolerance(len(self.keys))
        self.add_up_to_one = self.are_probabilities and bool((np.abs(complete.sum(axis=0) - 1) <= tolerance).all())

    @property
    def centred(self) -> Floats:
        """Each score's lead over its row's mean."""
        scores = self.scores.clip(-_LARGEST, _LARGEST)
        return np.asarray(scores - scores.mean(axis=0))

    @property
    def standardised(self) -> Floats:
        """Each key's leads in standard deviations, so that a rare class can stand out too. A missing one is 0."""
        scores = np.nan_to_num(self.centred)
        spread = scores.std(axis=1, keepdims=True)
        return np.asarray((scores - scores.mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, 1))


@dataclass
class Sample:
    """Iterating over it gives its plain columns."""

    chunk: Chunk
    rows: int
    columns: dict[str, Column] = field(default_factory=dict)
    groups: list[ScoreGroup] = field(default_factory=list)  # the columns of vectors or mappings
    unreadable: list[str] = field(default_factory=list)
    marks: dict[str, list[str]] = field(default_factory=dict)  # by column, the values that stood for a missing one
    description: str = ""  # such as "400 rows"

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns.values())

    @property
    def names(self) -> list[str]:
        return [*self.columns, *(group.name for group in self.groups), *self.unreadable]

    @cached_property
    def class_sets(self) -> list[set[str]]:
        """The classes that a model may have scores for: a mapping's keys, or `yes` and `no` from p_yes and p_no."""
        keys = [*(group.keys for group in self.groups), *hints.by_pattern(list(self.columns)).values()]
        return [set(own) for own in keys if len(own) > 1]

    def without(self, names: Collection[str]) -> Self:
        return replace(self, columns={name: one for name, one in self.columns.items() if name not in names})

    def expanded(self, counts: Floats) -> Self:
        """Each row as often as its count says. Large counts are scaled down, but none to zero."""
        counts = np.nan_to_num(counts)
        times = np.ceil(counts * min(1, limits.DRAFT_ROWS_TESTED / counts.sum())).astype(np.int64)
        rows = np.repeat(np.arange(self.rows), times)
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        groups = [replace(group, scores=group.scores[:, rows]) for group in self.groups]
        return replace(self, rows=len(rows), columns=columns, groups=groups)


def midranks(scores: Floats) -> Floats:
    """Ranks in which ties share their mean. NaN stays NaN."""
    _, codes, sizes = np.unique(scores, return_inverse=True, return_counts=True)
    return np.where(np.isnan(scores), np.nan, (np.cumsum(sizes) - (sizes - 1) / 2)[codes])


def is_part_of(name: str, nested: Collection[str]) -> bool:
    """Whether a name is a path into one of these columns."""
    steps = name.split(".")
    return any(".".join(steps[:length]) in nested for length in range(1, len(steps)))


def combinations(columns: list[Column]) -> Ints:
    """For each row, a number from 0 that it shares with the rows that agree in all these columns."""
    codes: Ints = np.zeros(len(columns[0].codes), np.int64)
    for column in columns:
        codes = np.unique(codes * (column.distinct + 1) + column.codes + 1, return_inverse=True)[1]
    return codes


def count_combinations(columns: list[Column]) -> int:
    return int(combinations(columns).max(initial=-1)) + 1


def determine(columns: list[Column], others: list[Column]) -> bool:
    """Whether rows that agree in `columns` also agree in `others`."""
    return count_combinations([*columns, *others]) == count_combinations(columns)


def read_sample(draft: Draft, file: DataFile) -> Sample:
    """A sample of the rows, with a column for each path into a nested one, and no marks of missing values."""
    chunk, description = _read_rows(draft, file)
    sample = _as_sample(chunk)
    marks = {one.name: _marks_among_numbers(one, sample) or _marks_among_classes(one, sample) for one in sample}
    if any(marks.values()):
        sample = _as_sample(_blanked(chunk, marks))
    return replace(sample, marks=marks, description=description)


def _read_rows(draft: Draft, file: DataFile) -> tuple[Chunk, str]:
    """Reads the file as it stands or, if its first row proves to be no full header, with a key that says so."""
    try:
        return _draw(file)
    except HeaderIsACase as error:
        header = [f"column_{number}" for number in range(1, len(error.cells) + 1)]
        changes: dict[str, Any] = {"header": header}
        guess = Guess(header, "the first row is a case")
        if error.cells == [str(number) for number in range(len(header))]:
            why = "the first row may be a case, or the numbers that pandas gives to columns. If those, delete that row"
            guess = Guess(choose([header]), why)
    except ShortHeader as error:
        changes = {"row_names": True}
        guess = Guess(True, "each row starts with a name that the header has no cell for")
        if hints.ID.fits(error.first_name):
            why = f"the header lacks a name. If it is the last one, and {quote(error.first_name)} the first, add it"
            guess = Guess(choose([True]), why)
    draft.dataset_keys |= dict.fromkeys(changes, guess)
    return _draw(file.model_copy(update=changes))


def _chunks(file: DataFile) -> Iterator[Chunk]:
    """All rows, with the columns that folders such as `label=cat/` give them."""
    with Store(Path()) as store:
        for part, origin in zip(*store.open_files(file, Request({}, refuses_uncalculated=True)), strict=True):
            assert origin.file
            for chunk in filter(lambda chunk: chunk.columns and len(chunk), part.chunks()):
                columns = dict(chunk.columns)
                for name, value in origin.file.partitions.items():
                    if normalize(name) not in map(normalize, chunk.columns):
                        columns[name] = pa.repeat(pa.scalar(value, pa.string()), len(chunk))
                yield replace(chunk, columns=columns)


def _draw(file: DataFile) -> tuple[Chunk, str]:
    """Each row gets a random ticket, and those with the lowest stay. The first row with a new value always does."""
    random = np.random.default_rng(0)
    seen: dict[str, set[str | None] | None] = {}
    kept: list[tuple[Chunk, Floats]] = []
    rows_read, share, extent = 0, 1.0, ""
    for chunk in _chunks(file):
        if rows_read >= limits.DRAFT_ROWS_READ:
            extent = "the first "
            break
        rows_read += len(chunk)
        kept.append((chunk, np.where(_has_new_value(chunk, seen), 0, random.random(len(chunk)))))
        row_bytes = sum(column.nbytes for column in chunk.columns.values()) / len(chunk)
        room = np.clip(_BYTES_KEPT / max(row_bytes, 1), _FEWEST_ROWS, limits.DRAFT_ROWS_TESTED)
        share = min(share, room / rows_read)
        for position, (own, tickets) in enumerate(kept if share < 1 else ()):
            rows = np.flatnonzero(tickets < share)
            kept[position] = replace(own.take(rows), place=own.place), tickets[rows]
    if not kept:
        raise ReportgenError(f"{file.path}: there are no rows to draft a config from")
    joined = _joined([chunk for chunk, _ in kept])
    read = extent + counted(rows_read, "row")
    return _with_paths(joined), read if len(joined) == rows_read else f"{len(joined):,} of {read}"


def _has_new_value(chunk: Chunk, seen: dict[str, set[str | None] | None]) -> Mask:
    """Marks the first row of each value in a column that has few, and of a gap in any column.

    `seen` holds each column's values so far, or None once there are too many.
    """
    is_first = np.zeros(len(chunk), bool)
    for name, column in chunk.columns.items():
        if column.null_count:
            is_first[pc.index(pc.is_null(column), True).as_py()] = True
        known = seen.setdefault(name, set())
        if known is None or pa.types.is_nested(column.type):
            continue
        with suppress(pa.ArrowException):
            found = encoded(column)
            if max(len(known), len(found.values)) > limits.CLASSES + 1:
                seen[name] = None
            elif not known.issuperset(values := found.names()):
                codes, rows = np.unique(found.codes, return_index=True)
                is_first[rows[[values[code] not in known for code in codes]]] = True
                known.update(values[code] for code in codes)
    return is_first


def _joined(chunks: list[Chunk]) -> Chunk:
    """One chunk with the columns that all of these have. A column whose type varies becomes text."""
    columns = {}
    for name in chunks[0].columns:
        if all(name in chunk.columns for chunk in chunks):
            pieces = [single_array(chunk.columns[name]) for chunk in chunks]
            if len({piece.type for piece in pieces}) > 1:
                pieces = [_as_text(piece).cast(pa.large_string()) for piece in pieces]
            columns[name] = pa.chunked_array(pieces)
    return replace(chunks[0], columns=columns, place=lambda _row, _column: chunks[0].file)


def _as_text(piece: pa.Array) -> pa.Array:
    if not pa.types.is_nested(piece.type):
        return as_text(piece)
    return pa.array([None if cell is None else json.dumps(cell, default=str) for cell in piece.to_pylist()])


def _is_nested(column: pa.Array) -> bool:
    if not is_text_column(column):
        return bool(pa.types.is_nested(single_array(column.slice(0, 1)).type))
    cells = nested_text(column.drop_null().slice(0, _CELLS_LOOKED_AT)).drop_null().to_pylist()
    return bool(cells) and all(_OPENS_A_BRACKET.match(cell) for cell in cells)


def _with_paths(chunk: Chunk) -> Chunk:
    columns = {}
    for name, column in chunk.columns.items():
        columns[name] = column
        if not _is_nested(column):
            continue
        first = column.drop_null().slice(0, _CELLS_LOOKED_AT)
        with suppress(ReportgenError):  # text that only looks nested
            cells = parse_each_cell(chunk, name, nested_text(first)) if is_text_column(first) else first.to_pylist()
            # A lone array is a table, whose positions are its columns.
            paths = [path for cell in cells for path in _paths(cell, is_table=len(chunk.columns) == 1)]
            steps = {f"{name}.{path}": Step(name, path) for path in paths if f"{name}.{path}" not in chunk.columns}
            columns |= follow_paths(chunk, steps)
    return replace(chunk, columns=columns)


def _paths(cell: Any, *, is_table: bool = False) -> Iterator[str]:
    """The paths to a mapping's values, to a list's only or best item, and to each choice's log-likelihood."""
    parts: dict[str, Any] = {}
    if isinstance(cell, dict) and not {"type", "values"} <= cell.keys():  # that is one of Spark's vectors
        parts = cell
    elif isinstance(cell, list) and cell:
        scores: list[Any] = [item.get("score") if isinstance(item, dict) else None for item in cell]
        is_best_first = all(isinstance(score, int | float) for score in scores) and scores[0] == max(scores)
        if is_table or len(cell) == 1 or is_best_first:
            parts = {str(position): item for position, item in enumerate(cell if is_table else cell[:1])}
        # lm-evaluation-harness gives each choice a pair: its log-likelihood, and whether it is the greedy answer.
        elif all(isinstance(one, list) and len(one) == 2 and str(one[1]).lower() in ("true", "false") for one in cell):
            parts = {f"{position}.0": None for position in range(len(cell))}
    if len(parts) <= _MOST_KEYS:
        for key, part in parts.items():
            yield key
            yield from (f"{key}.{path}" for path in _paths(part))


def _as_sample(chunk: Chunk) -> Sample:
    sample = Sample(chunk, len(chunk))
    for name, stored in chunk.columns.items():
        with suppress(ReportgenError):  # as where the cells do not all have scores for the same keys
            if not _is_nested(stored):
                sample.columns[name] = _column(chunk, name)
            elif (shape := vector_shape([chunk], name)).length > 1:
                keys = list(shape.keys or map(str, range(shape.length)))
                scores = VectorReader(name, keys, keys, ClassMap({})).read(chunk)
                sample.groups.append(ScoreGroup(name, keys, scores, is_vector=not shape.keys))
    read = set(sample.names)
    sample.unreadable = [name for name in chunk.columns if name not in read]
    return sample


def _column(chunk: Chunk, name: str) -> Column:
    found = categories(replace(chunk, columns={name: without_zero_decimals(chunk.columns[name], chunk)}), name)
    codes = np.flatnonzero(found.in_use()[:-1])  # the last is the null
    codes = codes[pc.sort_indices(found.values.take(codes)).to_numpy()]
    texts = found.values.take(codes)
    holds_dates = len(texts) > 0 and bool(_DATE.match(texts[len(texts) // 2].as_py()))
    lookup = np.full(len(found.values), BLANK)
    positions: dict[str, int] = {}
    if len(codes) > 2 * limits.CLASSES:
        lookup[codes] = np.arange(len(codes))
    else:
        for code, value in zip(codes, texts.to_pylist(), strict=True):
            if value.strip():
                lookup[code] = positions.setdefault(tidy(value), len(positions))
    try:
        parsed = numbers(chunk, name)
    except AmbiguousRows:  # as with 1,234. Either reading will do for a guess
        parsed = numbers(chunk, name, small=True)
    except (ReportgenError, NotImplementedError):
        parsed = np.full(len(chunk), np.nan)
    return Column(name, lookup[found.codes], int(lookup.max()) + 1, list(positions), parsed, holds_dates)


def _blanked(chunk: Chunk, marks: dict[str, list[str]]) -> Chunk:
    """The rows with an empty cell in place of each column's marks of a missing value."""
    emptied = {name: without_placeholders(chunk.columns[name], own, chunk) for name, own in marks.items() if own}
    return replace(chunk, columns=chunk.columns | emptied)


def _marks_among_numbers(column: Column, sample: Sample) -> list[str]:
    """Text such as `?` in a column of numbers, or a placeholder such as -999 among probabilities."""
    chunk, stored = sample.chunk, sample.chunk.columns[column.name]
    if not column.is_numeric and is_text_column(stored):
        texts = pc.utf8_lower(pc.utf8_trim_whitespace(encoded(stored).values))
        marks = sorted(set(texts.filter(pc.is_in(texts, pa.array(_MISSING_NUMBERS))).to_pylist()))
        return marks if marks and _column(_blanked(chunk, {column.name: marks}), column.name).is_numeric else []
    outside = np.unique(column.given[(column.given < 0) | (column.given > 1)])
    if len(outside) != 1 or outside[0] not in _PLACEHOLDERS or not column.has_fractions:
        return []
    mark = str(int(outside[0]))  # it holds for all columns, so it must not be a class too
    return [] if any(mark in other.values and other.distinct == 2 for other in sample) else [mark]


def _marks_among_classes(column: Column, sample: Sample) -> list[str]:
    """Text such as NA, or PyTorch's -100 for a label that is to be ignored. Beside 0 and 1 alone, -1 may be a class."""
    marks = [mark for mark in _MISSING_CLASSES if mark in column.values and column.is_categorical]
    if marks and column.distinct > len(marks) and any(own.issuperset(column.values) for own in sample.class_sets):
        return []  # a model scores NA as it does the other classes
    negative = [value for value in column.values if value.startswith("-")]
    is_unlabelled = (negative == ["-100"] and column.distinct > 2) or (negative == ["-1"] and column.distinct > 3)
    if is_unlabelled and column.is_numeric and column.sureness >= 2:
        marks += [mark for mark in negative if not _is_known_to_models(mark, column, sample)]
    is_plain = column.is_numeric or hints.usual_positive([one for one in column.values if one not in marks]) is not None
    return [mark for mark in marks if is_plain or mark == "?" or not _is_known_to_models(mark, column, sample)]


def _is_known_to_models(value: str, column: Column, sample: Sample) -> bool:
    """Whether a model has a score for a value, or predicts it. NA is also North America."""
    if any(value in one.keys or (one.is_vector and len(one.keys) == column.distinct) for one in sample.groups):
        return True
    others = [other for other in sample if other is not column]
    if any(normalize(value) == normalize(key) for other in others for _, key in hints.patterns_in(other.name)):
        return True
    return any(value in other.values and len(set(other.values) & set(column.values)) > 1 for other in others)


def draft_missing(draft: Draft, sample: Sample) -> None:
    """Drafts `missing_values` and `missing` for the columns that the config reads."""
    used = draft.columns
    if needed := sorted({mark for name, own in sample.marks.items() if name in used for mark in own}):
        draft.dataset_keys["missing_values"] = Guess(needed, "these stand for empty cells")
    gaps = {group.name: np.mean(~group.is_complete) for group in sample.groups}
    for name, column in sample.columns.items():
        gaps[name] = np.mean(np.isnan(column.numbers) if column.has_fractions else column.codes == BLANK)
    names = [name for name, share in gaps.items() if share and name in used and name not in draft.may_be_empty]
    if unsure := [name for name in names if name in draft.possible_labels]:
        fix = "If those are a model's answers, remove this line and give the model `abstain: rest`"
        draft.ask("missing", ["drop"], f"some rows have no value in {quoted(unsure, 3)}. {fix}")
    elif sparse := [name for name in names if gaps[name] > 0.5]:
        draft.ask("missing", ["drop"], f"most rows have no value in {quoted(sparse, 3)}, and would be left out")
    elif names:
        draft.guess("missing", "drop", f"some rows have no value in {quoted(names, 3)}; the report counts them")
