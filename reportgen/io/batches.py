"""From stored rows to validated batches, without the rows that lack a value."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Literal, Self

import numpy as np

from reportgen import limits
from reportgen.config.schema import Config
from reportgen.i18n.text import quote
from reportgen.i18n.translation import Message
from reportgen.io.chunk import BadRows, Chunk, Column, Part, cell_text
from reportgen.io.columns import as_mask, blanks, categories, spelling_counts
from reportgen.io.ids import read_ids, row_ids
from reportgen.io.inferred_clusters import count_ids, inferred_keys
from reportgen.io.labels import ClassCoder
from reportgen.io.layout import Layout, no_row_column
from reportgen.io.numbers import numbers
from reportgen.io.read_stats import ReadStats
from reportgen.io.scores import ScoreReader, score_reader
from reportgen.io.search_columns import CellsToParse
from reportgen.io.slices import Slicer, count_by_fold
from reportgen.io.source import Source
from reportgen.io.tags import read_tags
from reportgen.stats.arrays import Floats, Ints, Mask
from reportgen.stats.batch import Batch, Weights


class _RequiredCells:
    """The parsed columns that no row in use may lack."""

    def __init__(self, chunk: Chunk, layout: Layout, readers: Mapping[str, ScoreReader]) -> None:
        self._chunk, self._layout = chunk, layout
        self.weight = _amounts(chunk, layout.weight, "weight", limits.LARGEST_WEIGHT) if layout.weight else None
        self.count = _amounts(chunk, layout.count, "count", limits.LARGEST_COUNT) if layout.count else None
        self.costs = {name: _amounts(chunk, own, "cost", limits.LARGEST_COST) for name, own in layout.costs.items()}
        self.classes = {column: categories(chunk, column) for column in layout.class_columns}
        self.design = {key: read_ids(chunk, [column]) for key, column in layout.design.items()}
        self.tags = {
            model: read_tags(chunk, where, layout.classes or (), layout.class_map)
            for model, where in layout.tags.items()
        }
        self.scores = {model: reader.parsed(chunk) for model, reader in readers.items()}
        # By column, the rows without a score. A vector that lacks any of its scores is missing.
        by_column = {column: scores for own in self.scores.values() for column, scores in own.items()}
        self._unscored = {name: np.isnan(own if own.ndim == 1 else own.max(axis=0)) for name, own in by_column.items()}
        self._weightless = np.zeros(len(chunk), bool)
        for amount in (self.weight, self.count):
            if amount is not None:
                self._weightless |= amount == 0

    def _gaps(self) -> Iterator[tuple[str, Mask]]:
        """Each column that may lack values, with the rows that do."""
        model_of = {column: model for model, column in self._layout.predictions.items()}
        for column, found in self.classes.items():
            if column not in self._layout.abstain:
                yield column, found.blank_rows()
            elif (no_row := no_row_column(model_of[column])) in self._chunk.columns:
                # An empty cell is an abstention, but a case that the model was never given is not.
                yield column, as_mask(self._chunk.columns[no_row])
        for tags in self.tags.values():
            yield from tags.gaps.items()
        yield from self._unscored.items()
        for key, ids in self.design.items():
            yield self._layout.design[key], ids.absent
        for column in self._layout.folds:
            yield column, categories(self._chunk, column).blank_rows()
        amounts = [(self._layout.costs[name], costs) for name, costs in self.costs.items()]
        for name, values in (*amounts, (self._layout.weight, self.weight), (self._layout.count, self.count)):
            if values is not None:
                yield str(name), np.isnan(values)

    def are_cases(self) -> Mask:
        """The rows with a label, prediction or score, which a footnote lacks, and without a count of zero."""
        written = [~blanks(self._chunk.columns[column]) for column in self.classes]
        written += [tags.filled for tags in self.tags.values()]
        written += [~gaps for gaps in self._unscored.values()]
        filled: Mask = np.any(written, axis=0)
        return filled if self.count is None else filled & (self.count != 0)

    def refuse_unscored_abstentions(self, model: str, abstains: Mask) -> None:
        """Refuses abstentions without a score. If `missing: drop` took them, the model would seem to answer all."""
        column = self._layout.predictions[model]
        abstained = abstains[self.classes[column].codes] & ~self._weightless
        for other, gaps in self._gaps():
            if other in (self._layout.label, column):
                abstained &= ~gaps
        for name in self.scores[model]:
            if (unscored := abstained & self._unscored[name]).any():
                fix = "Curves need a score for every case. Fill it in, or give the model only `prediction`."
                raise self._chunk.refusal(name, unscored, f"has no score where {quote(model)} abstains", fix)

    def unused(self, read_stats: ReadStats, *, drop: bool) -> Mask:
        """The rows to leave out, which are counted in `read_stats`.

        A row without weight is as if absent, so nothing in it is missing.
        """
        unused = self._weightless.copy()
        read_stats.weightless = int(np.count_nonzero(unused))

        def leave_out(rows: Mask, column: str, reason: Message, problem: str, fix: str) -> None:
            if (lost := rows & ~unused).any():
                if not drop:
                    raise self._chunk.refusal(column, lost, problem, fix)
                read_stats.dropped[reason] += int(lost.sum())
                unused[lost] = True

        for model in self._layout.long:
            lacking = as_mask(self._chunk.columns[no_row_column(model)])
            problem = f"names a case that is missing for the model {quote(model)}"
            fix = "Add the model's row, or set `missing: drop` to leave such cases out for all models."
            leave_out(lacking, self._layout.id[-1], Message("no_row_of_model", model=model), problem, fix)
        for column, gaps in self._gaps():
            reason = Message("no_value_in", column=column)
            leave_out(gaps, column, reason, "has a missing value", self._fix_for_gap(column))
        return unused

    def _fix_for_gap(self, column: str) -> str:
        layout = self._layout
        if column == layout.label and not layout.tags:
            if layout.settings.labels is None:
                fix = "Fill it in. If only some outcomes are recorded, such as chargebacks, name their table as the"
                fix += " dataset's `labels`, and the class of all other cases in its `absent`."
            elif layout.settings.labels.absent is None:
                fix = "If a case without a row in `labels` is of one class, such as genuine, name that in its `absent`."
            else:
                fix = "The case has no id, or its row in `labels` is empty. Fill it in."
            return f"{fix} `missing: drop` is right only if these cases are like the others."
        fix = "Fill it in, or set `missing: drop` to leave such rows out for all models."
        if column in layout.predictions.values():
            fix += " If the model gave no answer there, set its `abstain`."
        if column in layout.costs.values():
            fix += " Where an error costs nothing, write 0."
        return fix


class BatchReader:
    """Turns the chunks of a source into batches."""

    def __init__(self, table: Source, config: Config, coder: ClassCoder) -> None:
        self.table, self.config, self.coder = table, config, coder
        self.score_readers = {model: score_reader(table, config, model) for model in table.layout.scores}
        self.scales = {model: reader.scale for model, reader in self.score_readers.items()}
        self.slicer = Slicer(table)
        self.counts_ids = True  # passes that have no use for the count may switch it off

    @property
    def parts(self) -> list[Part]:
        return self.table.parts

    def without_parts(self) -> Self:
        light = copy.copy(self)
        light.table = self.table.without_parts()
        return light

    def read(self, part: Part) -> Iterator[tuple[Batch | None, ReadStats]]:
        first_row = 0
        for chunk, read_stats in self.table.read(part):
            batch = self._batch_of_rows_in_use(chunk, read_stats, first_row) if len(chunk) else None
            first_row += len(chunk)
            yield batch, read_stats

    def _batch_of_rows_in_use(self, chunk: Chunk, read_stats: ReadStats, first_row: int) -> Batch | None:
        required = _RequiredCells(chunk, self.table.layout, self.score_readers)
        for model, column in self.table.layout.predictions.items():
            if column in self.table.layout.abstain and model in required.scores:
                required.refuse_unscored_abstentions(model, self.coder.abstains(column, required.classes[column]))
        unused = required.unused(read_stats, drop=self.config.missing == "drop")
        if unused.any():
            self._note_unused(chunk, required, unused, read_stats)
            if unused.all():
                return None
            chunk = chunk.take(np.flatnonzero(~unused))
            required = _RequiredCells(chunk, self.table.layout, self.score_readers)
        return self._batch(chunk, required, read_stats, first_row)

    def _batch(self, chunk: Chunk, required: _RequiredCells, read_stats: ReadStats, first_row: int) -> Batch:
        layout = self.table.layout
        classes = {
            column: self.coder.codes(chunk, column, found, read_stats) for column, found in required.classes.items()
        }
        slicings = self.slicer.slicings(chunk, read_stats)
        folds = self.slicer.folds(chunk, slicings, read_stats) if layout.folds else []
        design = {key: ids.keys for key, ids in required.design.items()}
        scores = {
            model: reader.oriented(chunk, required.scores[model], classes)
            for model, reader in self.score_readers.items()
        }
        shown = {name: chunk.columns[column] for name, column in layout.details.items()}
        predictions = {model: classes[column] for model, column in layout.predictions.items()}
        predictions |= {model: tags.flags for model, tags in required.tags.items() if model is not None}
        if layout.tags:
            label = required.tags[None].flags
        else:  # without labels, all cases stand in the first class
            label = classes[layout.label] if layout.settings.labelled else np.zeros(len(chunk), np.int8)
        compares_ids = layout.case_id and (self.config.period or self.config.needs_separate_cases)
        if layout.inferred_cluster:
            values = (label, *scores.values(), *predictions.values())
            design["cluster"] = inferred_keys(chunk, layout.inferred_cluster, first_row, values)
        if self.counts_ids and folds:
            count_by_fold(read_stats, chunk, layout, folds[0], design.get("cluster"))
        elif self.counts_ids and layout.id:
            count_ids(read_stats, chunk, layout, label)
        row_costs = None
        if required.costs and (costs := self.config.costs):
            of_fp, of_fn = (required.costs[cost] if isinstance(cost, str) else cost for cost in (costs.fp, costs.fn))
            row_costs = np.where(label == self.config.task.positive, of_fn, of_fp).astype(np.float64)
        return Batch(
            ids=partial(row_ids, [chunk.columns[column] for column in layout.case_id]) if compares_ids else None,
            label=label,
            scores=scores,
            predictions=predictions,
            weights=Weights.of(required.weight, required.count),
            groupings=(*slicings, *folds),
            row_costs=row_costs,
            details=partial(_details, shown) if shown else None,
            design={} if folds else design,
            searched=CellsToParse(chunk, layout.searched.columns, design.get("cluster")) if layout.searched else None,
            class_scores={
                model: partial(replace(reader, positive=None).oriented, chunk, required.scores[model], classes)
                for model, reader in self.score_readers.items()
                if reader.is_one_of_many
            },
        )

    def _note_unused(self, chunk: Chunk, required: _RequiredCells, unused: Mask, read_stats: ReadStats) -> None:
        for column, found in required.classes.items():
            if column not in self.table.layout.abstain:
                read_stats.note_unused(column, spelling_counts(found))
        # So that a slice which loses all its rows does not vanish unnoticed.
        lost = unused & required.are_cases()
        weightless = np.zeros(len(lost), bool) if required.weight is None else required.weight == 0
        for cases_in, chosen in ((read_stats.dropped_from, ~weightless), (read_stats.weightless_in, weightless)):
            rows, of_unused, groupings = np.flatnonzero(lost & chosen), ReadStats(), None
            while len(rows) and groupings is None:
                try:
                    groupings = self.slicer.slicings(chunk.take(rows), of_unused)
                except BadRows as error:  # a dropped row need not be readable
                    rows = np.delete(rows, error.rows)
            for column, spellings in of_unused.spellings.items():
                read_stats.note_unused(column, spellings)
            cases_per_row = None if required.count is None else np.nan_to_num(required.count[rows], nan=1)
            for position, grouping in enumerate(groupings or ()):
                for key, cases in zip(grouping.keys, np.bincount(grouping.codes, cases_per_row), strict=True):
                    cases_in[position, key] += int(cases)


def _amounts(chunk: Chunk, column: str, noun: Literal["weight", "count", "cost"], most: float) -> Floats:
    values = numbers(chunk, column, whole=noun == "count")
    if (negative := values < 0).any():
        raise chunk.refusal(column, negative, f"holds a negative {noun}", f"A {noun} must be zero or more.")
    if (too_large := values > most).any():
        raise chunk.refusal(column, too_large, f"holds a {noun} above the limit of {most:g}", "Correct the value.")
    if noun == "weight" and (too_small := (values > 0) & (values < limits.SMALLEST_WEIGHT)).any():
        fix = "Multiply all weights by one factor, which changes no rate, or set negligible ones to 0."
        raise chunk.refusal(column, too_small, f"holds a weight below the limit of {limits.SMALLEST_WEIGHT:g}", fix)
    if noun == "count" and (fractional := values % 1 > 0).any():
        fix = "A count must be a whole number. For sampling weights use `weight`; for 1.000 set `decimal`."
        raise chunk.refusal(column, fractional, "holds a fractional count", fix, ambiguous=True)
    return values


def _details(columns: dict[str, Column], rows: Ints) -> list[dict[str, str | None]]:
    cells = zip(*(map(cell_text, column.take(rows)) for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]
