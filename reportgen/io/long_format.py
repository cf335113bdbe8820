"""Long format: finding the models, and turning a row for each model and case into a row for each case."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from reportgen import limits
from reportgen.config import loading
from reportgen.config.loading import Loaded
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, natural_order, quote, quoted, tidy
from reportgen.i18n.translation import Message
from reportgen.io import joins
from reportgen.io.chunk import Chunk, Kind, MemoryPart, Places, and_others, cell_text
from reportgen.io.columns import Coded, categories, spelling_counts
from reportgen.io.ids import empty_ids
from reportgen.io.layout import Layout, no_row_column
from reportgen.io.numbers import is_text_column, numbers
from reportgen.io.read_stats import ReadStats
from reportgen.io.slices import crossed
from reportgen.io.source import Source, refuse_empty, run_with_inference
from reportgen.io.spellings import usual_spellings
from reportgen.io.tags import TagColumns, read_tags
from reportgen.stats.arrays import Ints, Mask, stretches

_OTHER_MODEL, _NO_MODEL = -1, -2
_SAME_NUMBER = 1e-9  # relative. One program prints 15 digits of a weight, and another 17


def _read_all(source: Source, of_chunk: Callable[[Chunk, ReadStats], Any]) -> tuple[list[Any], ReadStats]:
    """Applies a function to each chunk of the rows that `where` keeps. Refuses a source in which none is left."""

    def read() -> tuple[list[Any], ReadStats]:
        found, total = [], ReadStats()
        for chunk, read_stats in chain.from_iterable(map(source.read, source.parts)):
            if len(chunk):
                found.append(of_chunk(chunk, read_stats))
            total.merge(read_stats)
        return found, total

    found, total = run_with_inference(source, read)
    refuse_empty(source, total)
    return found, total


def count_models(source: Source) -> Counter[str]:
    """The rows of each spelling of a model."""
    counts, _ = _read_all(source, lambda chunk, _: Counter(spelling_counts(_models_of_rows(source, chunk))))
    if not any(counts):
        raise ReportgenError(f"{source.title}: no row names a model in {quoted(source.layout.model_columns)}")
    return sum(counts, Counter())


def _models_of_rows(source: Source, chunk: Chunk) -> Coded:
    """Each row's model, as it is spelled. The values of several columns are joined, without the empty ones."""
    columns = source.layout.model_columns
    coded = [Coded(found.codes, found.names()) for found in map(partial(categories, chunk), columns)]
    # Far more than there may be models, since `names` can pick a few from a large grid of settings.
    models = crossed(coded, limits.LABEL_VALUES, _too_many_models(source.title, columns))
    names = [key[0] if len(key) == 1 else ", ".join(map(tidy, filter(None, key))) or None for key in models.keys]
    return Coded(models.codes, names)


def _too_many_models(where: str, columns: Sequence[str]) -> ReportgenError:
    return ReportgenError(
        f"{where}: the values of {quoted(columns)} name more than the limit of {limits.MODELS} models\n"
        "  Check `models_from.column`, or pick some models with `models_from.names` or the dataset's `where`."
    )


def with_models(loaded: Loaded, spellings: Mapping[str, Counter[str]]) -> Loaded:
    """The config with the models of `models_from` in `models`, given each dataset's `count_models`."""
    models_from = loaded.config.models_from
    assert models_from
    rows, known = sum(spellings.values(), Counter[str]()), Names(list(loaded.config.models))
    seen = {known.declared[position] for position in map(known.find, rows) if position is not None}
    seen.update(usual_spellings(Counter({name: rows[name] for name in rows if name not in known})).values())
    # Sorted, so that the order of the rows does not choose the baseline.
    names = Names(models_from.names or sorted(seen, key=natural_order))
    if len({*names.declared, *loaded.config.models}) > limits.MODELS:
        raise _too_many_models(loaded.document.place("models_from", "column"), models_from.column)
    found = loading.with_models(loaded, names.declared)
    for dataset, own in spellings.items():
        wanted, place = found.config.long_models(dataset), found.document.place("datasets", dataset)
        if not wanted:
            raise ReportgenError(f"{place}: the `models` of {quote(dataset)} list none of those in `models_from`")
        present = {names.declared[position] for position in map(names.find, own) if position is not None}
        if absent := [model for model in wanted if model not in present]:  # a check on every model would pass without
            fix = "Correct `models_from.names`. " if models_from.names else ""
            raise ReportgenError(
                f"{place}: no row of {quote(dataset)} has the model {quoted(absent)} in {quoted(models_from.column)}\n"
                f"  found: {quoted(sorted(own, key=natural_order))}. {fix}If only some models scored this dataset,"
                " list them in its `models`."
            )
    return found


def paired_cases(loaded: Loaded, rows: Source, layout: Layout, chunk_size: int) -> Source:
    """A source with a row for each case. `loaded` comes from `with_models`, and `layout` is that of the cases."""
    assert loaded.config.models_from
    all_names, drop = Names(loaded.config.models_from.names or []), loaded.config.missing == "drop"
    read, read_stats = _read_all(rows, partial(_rows_of_models, rows, list(layout.long), all_names, drop))
    read_stats.spellings.clear()  # they are counted again, once for each case
    models = np.concatenate([positions for _, positions in read])
    pairing = _CasePairing([chunk for chunk, _ in read if len(chunk)], models, rows.layout, layout)
    cases = list(pairing.chunks(chunk_size))
    read_stats.paired = len(models) - sum(map(len, cases))
    read_stats.read -= sum(map(len, cases))  # the passes count these
    return Source(rows.name, rows.title, layout, [MemoryPart(cases)], pairing.unmatched(), read_stats, selects=False)


def _rows_of_models(
    source: Source, models: list[str], all_names: Names, drop: bool, chunk: Chunk, read_stats: ReadStats
) -> tuple[Chunk, Ints]:
    """The rows of `models`, and the position of each one's model. `all_names` also has those of other datasets."""
    layout, found = source.layout, _models_of_rows(source, chunk)
    of_name: dict[str | None, int] = {None: _NO_MODEL}
    for spelling, rows in spelling_counts(found).items():
        match = all_names.find(spelling)
        if match is not None and (model := all_names.declared[match]) in models:
            of_name[spelling] = models.index(model)
            if spelling != model:
                read_stats.read_as[", ".join(layout.model_columns), spelling, model] += rows
    positions = np.array([of_name.get(name, _OTHER_MODEL) for name in found.names], np.int8)[found.codes]
    kept = positions != _OTHER_MODEL
    read_stats.filtered += int(np.count_nonzero(~kept))
    gaps = [(layout.model_columns[0], positions == _NO_MODEL, "names no model")]
    gaps += [(column, empty_ids(chunk.columns[column]), "has an empty id") for column in layout.id]
    for column, empty, problem in gaps:
        if (lost := empty & kept).any():
            if not drop:
                raise chunk.refusal(column, lost, problem, "Fill it in, or set `missing: drop`.")
            read_stats.dropped[Message("no_value_in", column=column)] += int(lost.sum())
            kept &= ~lost
    if not kept.all():
        chunk, positions = chunk.take(np.flatnonzero(kept)), positions[kept]
    return _parsed(chunk, layout, read_stats) if len(chunk) else chunk, positions


def _parsed(chunk: Chunk, layout: Layout, read_stats: ReadStats) -> Chunk:
    """Parses the numbers and counts the spellings while their file, and so its way of writing, is still known."""
    for column in chain.from_iterable(layout.named_columns):
        read_stats.spellings[column].update(spelling_counts(categories(chunk, column)))
    columns = dict(chunk.columns)
    for column in _pure_number_columns(layout):
        if is_text_column(columns[column]):
            parsed = numbers(chunk, column, whole=column == layout.count, small=column in layout.probabilities)
            columns[column] = pa.array(parsed, from_pandas=True)
    return replace(chunk, columns=columns)


def _pure_number_columns(layout: Layout) -> list[str]:
    """The columns of numbers whose text is not needed as well."""
    return [column for column in layout.number_columns if layout.columns[column] == "number" or column == layout.count]


class _CasePairing:
    """Pairs the rows of each case. `stacked` is the layout of the rows, and `paired` that of the cases."""

    def __init__(self, chunks: list[Chunk], models: Ints, stacked: Layout, paired: Layout) -> None:
        self._stacked, self._paired, self._names = stacked, paired, list(paired.long)
        self._table = _one_table(chunks, stacked)
        self._models, self._cases = models, joins.case_numbers([self._table], stacked.id)  # of each row
        self._rows = self._rows_by_model()  # (models, cases)
        present = self._rows != joins.NO_ROW
        # For each case, the row of the first model that has it. So the order of the rows has no say.
        self._first: Ints = self._rows[present.argmax(axis=0), np.arange(present.shape[1])]
        complete = present.all(axis=0)
        for rows, has in zip(self._rows, present, strict=True) if stacked.id_names_fold else ():
            ours, theirs = self._table.take(self._first[~has]), self._table.take(rows[has & ~complete])
            joins.refuse_moved_cases(ours, theirs, stacked)
        if not complete.any():
            raise ReportgenError(
                f"{self._place(0)}: no case has a row for each of the models {quoted(self._names)}\n"
                f"  `id` ({quoted(stacked.id)}) must name a case alike for all models, which a row number does"
                " not. Models that scored different cases belong in different datasets."
            )

    def chunks(self, size: int) -> Iterator[Chunk]:
        cells = {column: (column, self._agreed_rows(column)) for column in self._paired.columns}
        for model, rows in zip(self._names, self._rows, strict=True):
            cells |= {key: (column, rows) for column, key in self._paired.long[model].items()}
        for cases in stretches(len(self._first), size):
            own = {key: (column, rows[cases]) for key, (column, rows) in cells.items()}
            chunk = joins.with_cells(replace(self._table, columns={}).take(self._first[cases]), self._table, own)
            for model, rows in zip(self._names, self._rows[:, cases], strict=True):
                chunk.columns[no_row_column(model)] = pa.array(rows == joins.NO_ROW)
            yield chunk

    def unmatched(self) -> dict[str, list[str]]:
        """A few of the cases that each model lacks."""
        shown = (self._first[rows == joins.NO_ROW][: joins.IDS_SHOWN] for rows in self._rows)
        return {
            Message("cases_model_lacks", model=model): [", ".join(self._id(row).values()) for row in lacking]
            for model, lacking in zip(self._names, shown, strict=True)
            if len(lacking)
        }

    def _rows_by_model(self) -> Ints:
        count = int(self._cases.max()) + 1
        slots = self._models.astype(np.int64) * count + self._cases
        rows = joins.first_rows(slots, len(self._names) * count)
        if len(repeats := np.flatnonzero(rows[slots] != np.arange(len(slots)))):
            row = int(repeats[0])
            raise ReportgenError(
                f"{self._place(row)}: the model {self._model(row)} has the case {self._case(row)} twice; it also stands"
                f" at {self._place(int(rows[slots[row]]))}{and_others(len(repeats) - 1)}\n"
                "  If these are different cases, as in repeated cross-validation, add the column that tells them apart"
                " to `id`, as in `id: [Resample, rowIndex]`. If they are different models, as in a grid of settings,"
                " add it to `models_from.column`, or keep one with `where`."
            )
        return rows[:-1].reshape(-1, count)

    def _agreed_rows(self, column: str) -> Ints:
        """The row that gives each case its value in a column in which all its rows must agree."""
        if column in self._stacked.id:
            return self._first
        rows, partners = self._first, self._first[self._cases]
        blank, bad = _compared(self._table, column, partners, self._stacked)
        # In these a gap is the case's missing value, which follows `missing`. Elsewhere it is a value like any other.
        paired = self._paired
        required = {*paired.class_columns, *paired.folds, *paired.costs.values(), paired.weight, paired.count}
        required.update(paired.design.values(), *paired.scores.values(), *(one.columns for one in paired.tags.values()))
        if column in required and blank.any():
            bad &= ~blank & ~blank[partners]
            rows = rows.copy()
            rows[self._cases[blank]] = np.flatnonzero(blank)
        if bad.any():
            searched = paired.searched
            if searched is None or searched.chosen or column not in paired.only_searched:
                raise self._disagreement(column, bad, partners)
            for title in [title for title, own in searched.columns.items() if own == column]:
                searched.leave_out(title, Message("differs_between_models"))
        return rows

    def _disagreement(self, column: str, bad: Mask, partners: Ints) -> ReportgenError:
        if column in self._stacked.folds:
            return joins.other_folds(self._table.take(np.flatnonzero(bad)), self._table.take(partners[bad]), column)
        row, other = int(bad.argmax()), int(partners[bad][0])
        cells = map(cell_text, self._table.columns[column].take([row, other]))
        ours, theirs = (quote(cell) if cell else "nothing" for cell in cells)
        more = and_others(len(np.unique(self._cases[bad])) - 1, "other case")
        what = "labels" if column == self._paired.label else "rows"
        return ReportgenError(
            f"{self._place(row)}: the {what} of the case {self._case(row)} disagree: column {quote(column)} holds"
            f" {ours} for the model {self._model(row)}, and {theirs} for {self._model(other)} at {self._place(other)}"
            f"{more}\n  This column describes the case, so it must be the same for every model. Check that `id` names"
            " the same case for all of them."
        )

    def _place(self, row: int) -> str:
        return self._table.place(row, self._stacked.id[0])

    def _model(self, row: int) -> str:
        return quote(self._names[self._models[row]])

    def _id(self, row: int) -> dict[str, str]:
        return {column: str(cell_text(self._table.columns[column][row])) for column in self._stacked.id}

    def _case(self, row: int) -> str:
        return ", ".join(f"{column} = {quote(cell)}" for column, cell in self._id(row).items())


def _one_table(chunks: list[Chunk], layout: Layout) -> Chunk:
    kinds: dict[str, Kind] = dict.fromkeys(layout.vectors.values(), "nested")
    kinds.update(dict.fromkeys(_pure_number_columns(layout), "number"))
    columns = {}
    for name in layout.columns:
        columns[name] = joins.as_stored(chunks, name)
        if columns[name] is None and name in layout.id:
            columns[name] = joins.tidied_ids(chunks, name)
        elif columns[name] is None:
            columns[name] = joins.one_array(chunks, name, kinds.get(name, "text"), small=name in layout.probabilities)
    return replace(chunks[0], columns=columns, place=Places(chunks), file="")


def _compared(table: Chunk, column: str, partners: Ints, layout: Layout) -> tuple[Mask, Mask]:
    """The rows without a value, and those whose value is not their partner's.

    Values are compared as they will be read, so 1.0 is 1, and tags may be listed in any order.
    """
    if where := next((tags for tags in layout.tags.values() if column in tags.columns), None):
        tags = layout.classes if where.listed else [column]
        if tags is None:  # they are still to be found, and then the rows are paired again
            return np.zeros(len(table), bool), np.zeros(len(table), bool)
        read = read_tags(table, TagColumns([column], where.listed), tags, layout.class_map)
        return read.gaps[column], np.any(read.flags != read.flags[:, partners], axis=0)
    if column in layout.number_columns:
        values = numbers(table, column, small=column in layout.probabilities)
        return np.isnan(values), ~np.isclose(values, values[partners], rtol=_SAME_NUMBER, atol=0, equal_nan=True)
    found = categories(table, column)
    names = next((names for columns, names in layout.named_columns.items() if column in columns), None)
    return found.blank_rows(), joins.differ(found, slice(None), partners, names)
