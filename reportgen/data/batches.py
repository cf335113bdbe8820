"""From stored rows to validated batches."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from reportgen import limits
from reportgen.config.schema import Config
from reportgen.data.abstentions import count_answers
from reportgen.data.census import Census
from reportgen.data.chunk import BadRows, Chunk, Column, Part, cell_text
from reportgen.data.classes import ClassCoder, too_many_classes
from reportgen.data.folds import count_by_fold, fold_grouping, with_folds
from reportgen.data.parse import dates
from reportgen.data.parse.attributes import CellsToParse
from reportgen.data.parse.columns import Categories, Coded, categories, spelling_counts
from reportgen.data.parse.ids import case_hashes
from reportgen.data.required import RequiredCells
from reportgen.data.score_readers import score_readers
from reportgen.data.scores import ScoreReader
from reportgen.data.shape.layout import SlicedColumn
from reportgen.data.shape.source import Source
from reportgen.data.slicing import binned, crossed, too_many_slices
from reportgen.stats.arrays import Floats, Ints, Mask
from reportgen.stats.batch import Batch, Grouping, Segment, Weights
from reportgen.stats.scale import Scale
from reportgen.words.text import fold


@dataclass
class BatchReader:
    table: Source
    config: Config
    coder: ClassCoder
    scales: dict[str, Scale] = field(init=False)  # by model
    counts_ids: bool = field(init=False)  # passes that have no use for the count may switch it off
    score_readers: dict[str, ScoreReader] = field(init=False)  # by model
    _date_spellings: dict[tuple[str, str], str] = field(init=False)

    def __post_init__(self) -> None:
        """Settles what must be the same in every batch."""
        layout = self.table.layout
        # Joins on the id, and long format, refuse repeated ids, but not those that lie in two folds.
        self.counts_ids = bool(layout.folds) or (bool(layout.id) and not layout.joins_on_id and not layout.long)
        self.score_readers = score_readers(self.table, self.config)
        self.scales = {model: reader.scale for model, reader in self.score_readers.items()}
        self._date_spellings = {
            sliced.key: sliced.spec.date_format or dates.find_spelling(self.table.chunks(), sliced.column, sliced.spec)
            for sliced in layout.sliced_columns
            if sliced.spec.every
        }

    @property
    def parts(self) -> list[Part]:
        return self.table.parts

    def without_parts(self) -> BatchReader:
        light = copy.copy(self)
        light.table = self.table.without_parts()
        return light

    def read(self, part: Part) -> Iterator[tuple[Batch | None, Census]]:
        for chunk, census in self.table.read(part):
            batch = self._batch_of_rows_in_use(chunk, census) if len(chunk) else None
            yield batch, census

    def _batch_of_rows_in_use(self, chunk: Chunk, census: Census) -> Batch | None:
        required = RequiredCells(chunk, self.table.layout, self.score_readers)
        for model, column in self.table.layout.predictions.items():
            if column in self.table.layout.abstain and model in required.scores:
                required.refuse_unscored_abstentions(model, self.coder.abstains(column, required.classes[column]))
        unused = required.unused(census, drop=self.config.missing == "drop")
        if unused.any():
            self._note_unused(chunk, required, unused, census)
            if unused.all():
                return None
            chunk = chunk.take(np.flatnonzero(~unused))
            required = RequiredCells(chunk, self.table.layout, self.score_readers)
        return self._batch(chunk, required, census)

    def _batch(self, chunk: Chunk, required: RequiredCells, census: Census) -> Batch:
        layout = self.table.layout
        classes = {column: self._classes(chunk, column, found, census) for column, found in required.classes.items()}
        groupings = self._groupings(chunk, census)
        folds = fold_grouping(required.folds, census, self.table.title) if layout.folds else None
        clusters = required.clusters.keys if required.clusters else None
        scores = {
            model: reader.oriented(chunk, required.scores[model], classes)
            for model, reader in self.score_readers.items()
        }
        if self.counts_ids and folds:
            count_by_fold(census, chunk, layout, folds, clusters)
        elif self.counts_ids:
            census.ids.add(case_hashes([chunk.columns[column] for column in layout.id]))
        shown = {name: chunk.columns[column] for name, column in layout.details.items()}
        predictions = {model: classes[column] for model, column in layout.predictions.items()}
        predictions |= {model: tags.flags for model, tags in required.tags.items() if model is not None}
        if layout.tags:
            label = required.tags[None].flags
        else:  # without labels, all cases stand in the first class
            label = classes[layout.label] if layout.settings.labelled else np.zeros(len(chunk), np.int8)
        return Batch(
            label=label,
            scores=scores,
            predictions=predictions,
            weights=Weights.of(required.weight, required.count),
            groupings=with_folds(groupings, folds, self.table.title) if folds else groupings,
            stakes=self._stakes(label, required.costs) if required.costs else None,
            details=partial(_details, shown) if shown else None,
            clusters=None if folds else clusters,
            searched=CellsToParse(chunk, layout.searched.columns, clusters) if layout.searched else None,
            class_scores={
                model: partial(replace(reader, positive=None).oriented, chunk, required.scores[model], classes)
                for model, reader in self.score_readers.items()
                if reader.is_one_of_many
            },
        )

    def _stakes(self, label: Ints, columns: dict[str, Floats]) -> Floats:
        costs = self.config.costs
        assert costs
        of_fp, of_fn = (columns[cost] if isinstance(cost, str) else cost for cost in (costs.fp, costs.fn))
        return np.where(label == self.config.task.positive, of_fn, of_fp).astype(np.float64)

    def _classes(self, chunk: Chunk, column: str, found: Categories, census: Census) -> Ints:
        abstains = self.coder.abstains(column, found)
        if np.count_nonzero(~abstains) > limits.LABEL_VALUES:
            raise too_many_classes(chunk.place(0, column), column, limits.LABEL_VALUES)
        if column in self.table.layout.abstain:
            count_answers(census, column, found, abstains)
        else:
            census.spellings[column].update(spelling_counts(found))
        return self.coder.codes(chunk, column, found, abstains)

    def _groupings(self, chunk: Chunk, census: Census) -> tuple[Grouping, ...]:
        layout = self.table.layout
        coded = {sliced.key: self._slice_column(chunk, sliced, census) for sliced in layout.sliced_columns}
        groupings = []
        for slicing in layout.slicings:
            columns = [coded[sliced.key] for sliced in slicing]
            groupings.append(crossed(columns, [sliced.spec for sliced in slicing], self.table.title))
        return tuple(groupings)

    def _slice_column(self, chunk: Chunk, sliced: SlicedColumn, census: Census) -> Coded:
        spec, column = sliced
        if spec.bins:
            return binned(chunk, column, spec.bins)
        if spec.every:
            return dates.periods(chunk, column, spec, self._date_spellings[sliced.key])
        found = categories(chunk, column)
        if np.count_nonzero(found.in_use()) > limits.LABEL_VALUES:
            raise too_many_slices([spec], self.table.title)
        if column not in self.table.layout.class_columns:  # those are counted already
            census.spellings[column].update(spelling_counts(found))
        return Coded(found.codes, [None if name is None else fold(name) for name in found.names()])

    def _note_unused(self, chunk: Chunk, required: RequiredCells, unused: Mask, census: Census) -> None:
        for column, found in required.classes.items():
            if column not in self.table.layout.abstain:
                census.note_unused(column, spelling_counts(found))
        if not self.table.layout.slicings:
            return
        # So that a slice which loses all its rows does not vanish unnoticed.
        lost = unused & required.are_cases()
        weightless = np.zeros(len(lost), bool) if required.weight is None else required.weight == 0
        census.dropped_from.update(self._cases_by_slice(chunk, lost & ~weightless, required.count, census))
        census.weightless_in.update(self._cases_by_slice(chunk, lost & weightless, required.count, census))

    def _cases_by_slice(self, chunk: Chunk, chosen: Mask, count: Floats | None, census: Census) -> Counter[Segment]:
        of_unused = Census()
        rows, groupings = self._readable_groupings(chunk, np.flatnonzero(chosen), of_unused)
        for column, spellings in of_unused.spellings.items():
            census.note_unused(column, spellings)
        cases_per_row = None if count is None else np.nan_to_num(count[rows], nan=1)
        found: Counter[Segment] = Counter()
        for position, grouping in enumerate(groupings):
            cases = np.bincount(grouping.codes, cases_per_row).tolist()
            for key, size in zip(grouping.keys, cases, strict=True):
                found[position, key] += int(size)
        return found

    def _readable_groupings(self, chunk: Chunk, rows: Ints, census: Census) -> tuple[Ints, tuple[Grouping, ...]]:
        """Those of the `rows` whose slices can be read, and their slices. A dropped row need not be readable."""
        while len(rows):
            try:
                return rows, self._groupings(chunk.take(rows), census)
            except BadRows as error:
                rows = np.delete(rows, error.rows)
        return rows, ()


def _details(columns: dict[str, Column], rows: Ints) -> list[dict[str, str | None]]:
    details: list[dict[str, str | None]] = [{} for _ in rows]
    for name, column in columns.items():
        for of_row, cell in zip(details, column.take(rows).to_pylist(), strict=True):
            of_row[name] = None if cell is None else cell_text(cell)
    return details
