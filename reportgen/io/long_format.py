"""Long format: finding the models, and turning a row for each model and case into a row for each case."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen import limits
from reportgen.config import loading
from reportgen.config.fields import AUTO
from reportgen.config.loading import Loaded
from reportgen.config.schema import ModelsFrom
from reportgen.errors import ReportgenError
from reportgen.i18n.message import Message
from reportgen.i18n.text import Names, counted, natural_order, normalize, quote, quoted, tidy
from reportgen.io.chunk import Chunk, Column, MemoryPart, Place, Places, cell_text
from reportgen.io.class_map import read_class_map
from reportgen.io.columns import Categories, Coded, as_numpy, as_text, blank_texts, categories, spelling_counts
from reportgen.io.ids import is_bytes, is_fractional, tidy_ids
from reportgen.io.joins import (
    IDS_SHOWN,
    all_numbers,
    all_text,
    as_stored,
    first_shared,
    join_files,
    open_rows,
    other_folds,
    refuse_past_memory,
    request_for,
)
from reportgen.io.labels import infer_class_map_columns
from reportgen.io.layout import Layout, presence_column
from reportgen.io.numbers import MISSING, is_text_column, numbers
from reportgen.io.read_stats import Alias, ReadStats
from reportgen.io.search_columns import other_columns
from reportgen.io.source import Source, refuse_empty, run_with_inference
from reportgen.io.spellings import usual_spellings
from reportgen.io.store import Origin, Store
from reportgen.io.tags import TagColumns, read_tags
from reportgen.io.vectors import in_one_type
from reportgen.stats.arrays import Ints, Mask

_OTHER_MODEL, _NO_MODEL = -1, -2
_SAME_NUMBER = 1e-9  # relative. One program prints 15 digits of a weight, and another 17
_NO_ROW = -1


def with_models_found(loaded: Loaded, store: Store) -> Loaded:
    """The config with every model of `models_from` in `models`, so that later steps need not know of it."""
    models_from = loaded.config.models_from
    if models_from is None:
        return loaded
    spellings = {name: _count_model_rows(loaded, name, store) for name in loaded.config.datasets}
    names = models_from.names or _model_names(sum(spellings.values(), Counter()), list(loaded.config.models))
    if len({*names, *loaded.config.models}) > limits.MODELS:
        raise _too_many_models(loaded.document.place("models_from", "column"), models_from.column)
    found = loading.with_models(loaded, names)
    for dataset, of_dataset in spellings.items():
        _refuse_absent_models(found, dataset, models_from, of_dataset)
    return found


def _count_model_rows(loaded: Loaded, name: str, store: Store) -> Counter[str]:
    classes = loaded.config.task_classes
    layout = Layout(
        loaded,
        name,
        None if classes == AUTO else classes,
        read_class_map(loaded.config, store),
        labels_only=True,
        stacked=True,
    )
    source, origins = open_rows(loaded, name, store, layout, request_for(loaded, layout, classes))
    refuse_past_memory(loaded, name, origins)
    found = _count_models(source)
    refuse_empty(source, found.read_stats)
    if not found.rows:
        raise ReportgenError(f"{source.title}: no row names a model in {quoted(layout.model_columns)}")
    return found.rows


def _count_models(source: Source) -> _ModelCount:
    """Counts the rows of each model, among those that `where` keeps."""

    def count() -> _ModelCount:
        found = _ModelCount()
        for part in source.parts:
            for chunk, read_stats in source.read(part):
                found.read_stats.merge(read_stats)
                if len(chunk):
                    found.rows.update(spelling_counts(_models_of_rows(chunk, source.layout.model_columns)))
        return found

    return run_with_inference(source, count)


@dataclass
class _ModelCount:
    read_stats: ReadStats = field(default_factory=ReadStats)
    rows: Counter[str] = field(default_factory=Counter)  # by the spelling of the model


def _models_of_rows(chunk: Chunk, columns: Sequence[str]) -> Coded:
    """Each row's model, as it is spelled. The values of several columns are joined, without the empty ones."""
    codes, names = _model_column(chunk, columns[0])
    for column in columns[1:]:
        own = _model_column(chunk, column)
        pairs, codes = np.unique(codes.astype(np.int64) * len(own.names) + own.codes, return_inverse=True)
        if len(pairs) > limits.LABEL_VALUES:
            raise _too_many_models(chunk.place(0, column), columns)
        firsts, seconds = np.divmod(pairs, len(own.names))
        names = [_joined(names[first], own.names[second]) for first, second in zip(firsts, seconds, strict=True)]
    return Coded(codes, names)


def _model_column(chunk: Chunk, column: str) -> Coded:
    found = categories(chunk, column)
    # Far more than there may be models, since `names` can pick a few from a large grid of settings.
    if np.count_nonzero(found.in_use()) > limits.LABEL_VALUES:
        raise _too_many_models(chunk.place(0, column), [column])
    return Coded(found.codes, found.names())


def _too_many_models(where: str, columns: Sequence[str]) -> ReportgenError:
    return ReportgenError(
        f"{where}: the values of {quoted(columns)} name more than the limit of {limits.MODELS} models\n"
        "  Check `models_from.column`, or pick some models with `models_from.names` or the dataset's `where`."
    )


def _joined(first: str | None, second: str | None) -> str | None:
    return ", ".join(tidy(name) for name in (first, second) if name) or None


def _model_names(spellings: Counter[str], declared: list[str]) -> list[str]:
    """The models' names in natural order, so that the order of the rows does not choose the baseline."""
    known = Names(declared)
    names = {declared[position] for position in map(known.find, spellings) if position is not None}
    undeclared = Counter({spelling: rows for spelling, rows in spellings.items() if spelling not in known})
    return sorted(names.union(usual_spellings(undeclared).values()), key=natural_order)


def _refuse_absent_models(found: Loaded, dataset: str, models_from: ModelsFrom, spellings: Counter[str]) -> None:
    """Refuses a dataset that lacks a model, since a check on every model would pass without it."""
    wanted = found.config.long_models(dataset)
    place = found.document.place("datasets", dataset)
    if not wanted:
        raise ReportgenError(f"{place}: the `models` of {quote(dataset)} list none of those in `models_from`")
    names = _all_names(found)
    present = {names.declared[position] for position in map(names.find, spellings) if position is not None}
    if absent := [model for model in wanted if model not in present]:
        fix = "Correct `models_from.names`. " if models_from.names else ""
        raise ReportgenError(
            f"{place}: no row of {quote(dataset)} has the model {quoted(absent)} in {quoted(models_from.column)}\n"
            f"  found: {quoted(sorted(spellings, key=natural_order))}. {fix}If only some models scored this dataset,"
            " list them in its `models`."
        )


def _all_names(found: Loaded) -> Names:
    assert found.config.models_from
    return Names(found.config.models_from.names or [])


def open_long_table(
    found: Loaded,
    name: str,
    store: Store,
    classes: list[str] | None,
    *,
    labels_only: bool = False,
    with_vectors: bool = False,
) -> tuple[Source, list[Origin]]:
    """Opens a dataset in long format as a table of cases. `found` comes from `with_models_found`."""
    class_map = read_class_map(found.config, store)
    stacked = Layout(found, name, classes, class_map, labels_only=labels_only, with_vectors=with_vectors, stacked=True)
    paired = Layout(found, name, classes, class_map, labels_only=labels_only, with_vectors=with_vectors)
    if found.config.searches_all_columns and stacked.settings.labelled and not labels_only:
        searched = other_columns(found, name, store, stacked, request_for(found, stacked, classes))
        stacked.read_searched(searched)
        paired.read_searched(searched)
    drop = found.config.missing == "drop"
    long_source, origins = open_rows(found, name, store, stacked, request_for(found, stacked, classes))
    infer_class_map_columns(found, long_source)
    rows = _read_long_rows(long_source, list(paired.long), _all_names(found), drop=drop)
    pairing = _CasePairing(rows, stacked, paired, drop=drop)
    request = request_for(found, paired, classes)
    source = Source(name, long_source.title, paired, [MemoryPart(list(pairing.chunks(request.rows)))], selects=False)
    source.unmatched, source.outside_parts = pairing.unmatched, pairing.read_stats
    before_where = list(long_source.unfiltered_chunks()) if paired.joined and paired.leaves_rows_out else []
    join_files(found, source, store, request, origins, before_where)
    infer_class_map_columns(found, source)
    return source, origins


def _read_long_rows(source: Source, models: list[str], all_names: Names, *, drop: bool) -> _LongRows:
    """Reads the rows of `models`. `all_names` also holds the models that this dataset leaves out."""

    def read() -> _LongRows:
        rows = _LongRows()
        for part in source.parts:
            for chunk, read_stats in source.read(part):
                if len(chunk):
                    positions = _model_positions(chunk, source.layout.model_columns, models, all_names, read_stats)
                    _add_rows(rows, source, chunk, positions, read_stats, drop=drop)
                rows.read_stats.merge(read_stats)
        return rows

    rows = run_with_inference(source, read)
    rows.read_stats.spellings.clear()  # they are counted again, once for each case
    return rows


@dataclass
class _LongRows:
    """The rows of the dataset's models, with their numbers parsed."""

    read_stats: ReadStats = field(default_factory=ReadStats)
    chunks: list[Chunk] = field(default_factory=list)
    models: list[Ints] = field(default_factory=list)  # for each chunk, the position of each row's model


def _model_positions(
    chunk: Chunk, columns: list[str], models: list[str], all_names: Names, read_stats: ReadStats
) -> Ints:
    found = _models_of_rows(chunk, columns)
    positions: dict[str | None, int] = {None: _NO_MODEL}
    for spelling, rows in spelling_counts(found).items():
        match = all_names.find(spelling)
        if match is not None and (model := all_names.declared[match]) in models:
            positions[spelling] = models.index(model)
            if spelling != model:
                read_stats.read_as[Alias(", ".join(columns), spelling, model)] += rows
    return np.array([positions.get(name, _OTHER_MODEL) for name in found.names], np.int8)[found.codes]


def _add_rows(
    rows: _LongRows, source: Source, chunk: Chunk, positions: Ints, read_stats: ReadStats, *, drop: bool
) -> None:
    if (nameless := positions == _NO_MODEL).any():
        column = source.layout.model_columns[0]
        if not drop:
            raise chunk.refusal(column, nameless, "names no model", "Fill it in, or set `missing: drop`.")
        read_stats.dropped[Message("no_value_in", column=column)] += int(nameless.sum())
    read_stats.filtered += int(np.count_nonzero(positions == _OTHER_MODEL))
    if not (kept := positions >= 0).all():
        chunk, positions = chunk.take(np.flatnonzero(kept)), positions[kept]
    if len(chunk):
        _note_spellings(source, chunk, read_stats)
        rows.chunks.append(_with_numbers_parsed(source, chunk))
        rows.models.append(positions)


def _note_spellings(source: Source, chunk: Chunk, read_stats: ReadStats) -> None:
    """Counts the spellings, which show whether the models' files write one value in different ways."""
    for group in source.layout.named_columns:
        for column in group.columns:
            read_stats.spellings[column].update(spelling_counts(categories(chunk, column)))


def _with_numbers_parsed(source: Source, chunk: Chunk) -> Chunk:
    """Parses the numbers while their file, and so their decimal separator, is still known."""
    layout, columns = source.layout, dict(chunk.columns)
    for column in layout.pure_number_columns:
        if is_text_column(columns[column]):
            parsed = numbers(chunk, column, whole=column == layout.count, small=column in layout.probabilities)
            columns[column] = pa.array(parsed, from_pandas=True)
    return replace(chunk, columns=columns)


class _CasePairing:
    """Pairs the rows of each case. `stacked` is the layout of the rows, and `paired` that of the cases."""

    def __init__(self, rows: _LongRows, stacked: Layout, paired: Layout, *, drop: bool) -> None:
        self.read_stats: ReadStats = rows.read_stats  # of the rows that do not stand for a case
        self.unmatched: dict[str, list[str]] = {}  # by reason, a few of the ids
        self._stacked, self._paired = stacked, paired
        self._names = list(paired.long)
        self._table = _one_table(rows.chunks, stacked)
        self._models = np.concatenate(rows.models)
        self._cases = self._number_the_cases(drop=drop)
        self._rows = self._rows_of_models()  # (models, cases)
        if stacked.id_names_fold:
            self._refuse_other_folds()
        self._refuse_unpaired_models()
        self._note_gaps()
        # For each case, the row of the first model that has it. So the order of the rows has no say.
        self._first: Ints = self._rows[(self._rows != _NO_ROW).argmax(axis=0), np.arange(self._rows.shape[1])]
        self._sources = {column: self._agreed_rows(column) for column in paired.columns}
        self.read_stats.paired = len(self._cases) - len(self._first)
        self.read_stats.read -= len(self._first)  # the passes count these

    def chunks(self, size: int) -> Iterator[Chunk]:
        stored = self._table.columns
        for start in range(0, len(self._first), size):
            cases = slice(start, start + size)
            sources = {column: rows[cases] for column, rows in self._sources.items()}
            columns = {column: stored[column].take(rows) for column, rows in sources.items()}
            for model, rows in zip(self._names, self._rows[:, cases], strict=True):
                lacking = rows == _NO_ROW
                columns[self._paired.lacking[model]] = pa.array(lacking)
                for column, key in self._paired.long[model].items():
                    columns[key] = stored[column].take(pa.array(rows, mask=lacking))
                    sources[key] = rows
                    if key in self._paired.abstain:
                        columns[presence_column(key)] = pa.array(rows, mask=lacking)
            yield replace(
                self._table, columns=columns, place=_CasePlace(self._table.place, self._first[cases], sources)
            )

    def _number_the_cases(self, *, drop: bool) -> Ints:
        """Each row's case, counted from 0. Rows without an id leave the table."""
        cases: Ints = np.zeros(len(self._table), np.int64)
        empty = np.zeros(len(cases), bool)
        for position, column in enumerate(self._stacked.id):
            codes, count = _id_codes(self._table, column)
            if (new := (codes < 0) & ~empty).any():
                if not drop:
                    raise self._table.refusal(column, new, "has an empty id", "Fill it in, or set `missing: drop`.")
                self.read_stats.dropped[Message("no_value_in", column=column)] += int(new.sum())
                empty |= new
            cases = _renumbered(cases * (count + 1) + codes + 1) if position else codes.astype(np.int64)
        if empty.all():
            raise self._table.refusal(self._stacked.id[0], empty, "has an empty id", "No row has one; check `id`.")
        if empty.any():
            kept = np.flatnonzero(~empty)
            self._table, self._models, cases = self._table.take(kept), self._models[kept], cases[kept]
        occurs = np.bincount(cases) > 0
        return cases if occurs.all() else (np.cumsum(occurs) - 1)[cases]

    def _rows_of_models(self) -> Ints:
        rows = np.full((len(self._names), int(self._cases.max()) + 1), _NO_ROW)
        rows[self._models, self._cases] = np.arange(len(self._cases))
        if np.count_nonzero(rows != _NO_ROW) < len(self._cases):
            raise self._repeated_case()
        return rows

    def _repeated_case(self) -> ReportgenError:
        keys = self._cases * len(self._names) + self._models
        _, firsts, of_row = np.unique(keys, return_index=True, return_inverse=True)
        repeats = np.flatnonzero(firsts[of_row] != np.arange(len(keys)))
        row = int(repeats[0])
        return ReportgenError(
            f"{self._place(row)}: the model {self._model(row)} has the case {self._case(row)} twice; it also stands"
            f" at {self._place(int(firsts[of_row[row]]))}{_and_others(len(repeats) - 1, 'later row')}\n"
            "  If these are different cases, as in repeated cross-validation, add the column that tells them apart to"
            " `id`, as in `id: [Resample, rowIndex]`. If they are different models, as in a grid of settings, add it to"
            " `models_from.column`, or keep one with `where`."
        )

    def _refuse_other_folds(self) -> None:
        """Refuses a case in two folds, which looks like two cases if the id names the fold.

        `missing: drop` would otherwise hide it.
        """
        incomplete = self._rows[:, (self._rows == _NO_ROW).any(axis=0)]
        column = self._stacked.folds[-1]
        for rows in incomplete:
            own, others = rows[rows != _NO_ROW], incomplete.max(axis=0)[rows == _NO_ROW]
            if pair := first_shared(self._id_parts(own), self._id_parts(others), self._stacked.id.index(column)):
                raise self._other_folds(int(own[pair[0]]), int(others[pair[1]]), column)

    def _id_parts(self, rows: Ints) -> list[Column]:
        return [tidy_ids(as_text(self._table.columns[column].take(rows))) for column in self._stacked.id]

    def _other_folds(self, row: int, other: int, column: str) -> ReportgenError:
        own, theirs = as_text(self._table.columns[column].take([row, other])).to_pylist()
        return other_folds(self._place(row), own, self._place(other), theirs)

    def _refuse_unpaired_models(self) -> None:
        if not (self._rows != _NO_ROW).all(axis=0).any():
            raise ReportgenError(
                f"{self._place(0)}: no case has a row for each of the models {quoted(self._names)}\n"
                f"  `id` ({quoted(self._stacked.id)}) must name a case alike for all models, which a row number does"
                " not. Models that scored different cases belong in different datasets."
            )

    def _note_gaps(self) -> None:
        for model, rows in zip(self._names, self._rows, strict=True):
            if (lacking := rows == _NO_ROW).any():
                others = self._rows[:, np.flatnonzero(lacking)[:IDS_SHOWN]].max(axis=0)
                ids = [", ".join(self._id_cells(row)) for row in others.tolist()]
                self.unmatched[Message("cases_model_lacks", model=model)] = ids

    def _agreed_rows(self, column: str) -> Ints:
        """The row that gives each case its value in a column in which all its rows must agree."""
        if column in self._stacked.id:
            return self._first
        blank, differ = _agreement_in(self._table, column, self._stacked)
        # In these a gap is a missing value, which follows `missing`. Elsewhere it is a value like any other.
        spreads_gaps = column in self._paired.required_columns and blank.any()
        reference: Ints = self._first.copy()
        compared = np.ones(len(blank), bool)
        if spreads_gaps:
            compared = ~blank
            lost = np.flatnonzero(compared & blank[self._first][self._cases])
            reference[self._cases[lost]] = lost
        partners = reference[self._cases]
        if (bad := differ(partners) & compared).any():
            searched = self._paired.searched
            if searched is None or searched.chosen or column not in self._paired.only_searched:
                raise self._disagreement(column, bad, partners)
            for title in [title for title, own in searched.columns.items() if own == column]:
                searched.leave_out(title, Message("differs_between_models"))
        if spreads_gaps:
            reference[self._cases[blank]] = np.flatnonzero(blank)
        return reference

    def _disagreement(self, column: str, bad: Mask, partners: Ints) -> ReportgenError:
        row = int(bad.argmax())
        other, cases = int(partners[row]), len(np.unique(self._cases[bad]))
        if column in self._stacked.folds:
            return self._other_folds(row, other, column)
        what = "labels" if column == self._paired.label else "rows"
        return ReportgenError(
            f"{self._place(row)}: the {what} of the case {self._case(row)} disagree: column {quote(column)} holds"
            f" {self._value(row, column)} for the model {self._model(row)}, and {self._value(other, column)} for"
            f" {self._model(other)} at {self._place(other)}{_and_others(cases - 1, 'other case')}\n"
            "  This column describes the case, so it must be the same for every model. Check that `id` names the same"
            " case for all of them."
        )

    def _place(self, row: int) -> str:
        return self._table.place(row, self._stacked.id[0])

    def _model(self, row: int) -> str:
        return quote(self._names[self._models[row]])

    def _value(self, row: int, column: str) -> str:
        cell = self._table.columns[column][row].as_py()
        return "nothing" if cell is None or cell == "" else quote(cell_text(cell))

    def _id_cells(self, row: int) -> list[str]:
        return [cell_text(self._table.columns[column][row].as_py()) for column in self._stacked.id]

    def _case(self, row: int) -> str:
        cells = zip(self._stacked.id, self._id_cells(row), strict=True)
        return ", ".join(f"{column} = {quote(cell)}" for column, cell in cells)


def _one_table(chunks: list[Chunk], layout: Layout) -> Chunk:
    columns = {}
    for name in layout.columns:
        column = as_stored(chunks, name)
        if column is None and name in layout.pure_number_columns:
            column = all_numbers(chunks, name, small=name in layout.probabilities)
        elif column is None and name in layout.vectors.values():
            column = in_one_type(chunks, name)
        elif column is None and name in layout.id:
            fractional = any(is_fractional(chunk.columns[name].type) for chunk in chunks)
            column = tidy_ids(all_text(chunks, name), numeric=fractional)
        columns[name] = all_text(chunks, name) if column is None else column
    return replace(chunks[0], columns=columns, place=Places(chunks), file="")


@dataclass(frozen=True)
class _CasePlace:
    """Points to the row that a cell came from."""

    of_rows: Place
    first: Ints
    sources: dict[str, Ints]

    def __call__(self, case: int, column: str) -> str:
        row = self.sources.get(column, self.first)[case]
        return self.of_rows(int(self.first[case] if row == _NO_ROW else row), column)


def _id_codes(table: Chunk, column: str) -> tuple[Ints, int]:
    """The position of each row's id among the distinct ones, or -1 if it is empty; and how many there are."""
    stored = table.columns[column]
    if is_bytes(stored.type) or pa.types.is_integer(stored.type):
        coded = pc.dictionary_encode(stored)
        return as_numpy(coded.indices, np.int32, -1), len(coded.dictionary)
    codes, values = categories(table, column)
    tidied = tidy_ids(values, numeric=is_fractional(stored.type))
    if tidied.equals(values) and not pa.types.is_dictionary(stored.type):
        return np.where(codes == len(values) - 1, -1, codes), len(values)
    coded = pc.dictionary_encode(tidied)
    return as_numpy(coded.indices, np.int32, -1)[codes], len(values)


def _renumbered(keys: Ints) -> Ints:
    return as_numpy(pc.dictionary_encode(pa.array(keys)).indices, np.int32, 0).astype(np.int64)


def _and_others(count: int, noun: str) -> str:
    return f" (and in {counted(count, noun)})" if count else ""


def _agreement_in(table: Chunk, column: str, layout: Layout) -> _Agreement:
    """Compares a column's values as they will be read, so 1.0 is 1, and tags may be listed in any order."""
    for tags in layout.tags.values():
        if column in tags.columns:
            return _tag_agreement(table, column, layout, listed=tags.listed)
    if column in layout.number_columns:
        return _number_agreement(table, column, small=column in layout.probabilities)
    groups = (group.names for group in layout.named_columns if column in group.columns)
    return _name_agreement(categories(table, column), next(groups, None))


class _Agreement(NamedTuple):
    """Whether the rows of each case hold the same value in one column."""

    blank: Mask  # the rows without a value
    differ: Callable[[Ints], Mask]  # from a partner for each row to the rows that differ from theirs


def _tag_agreement(table: Chunk, column: str, layout: Layout, *, listed: bool) -> _Agreement:
    tags = layout.classes if listed else [column]
    if tags is None:  # they are still to be found, and then the rows are paired again
        nothing = np.zeros(len(table), bool)
        return _Agreement(nothing, lambda _: nothing)
    found = read_tags(table, TagColumns([column], listed), tags, layout.class_map)
    return _Agreement(found.gaps[column], lambda partners: np.any(found.flags != found.flags[:, partners], axis=0))


def _number_agreement(table: Chunk, column: str, *, small: bool) -> _Agreement:
    values = numbers(table, column, small=small)

    def differ(partners: Ints) -> Mask:
        return ~np.isclose(values, values[partners], rtol=_SAME_NUMBER, atol=0, equal_nan=True)

    return _Agreement(np.isnan(values), differ)


def _name_agreement(found: Categories, names: Names | None) -> _Agreement:
    def differ(partners: Ints) -> Mask:
        ours, theirs = found.codes, found.codes[partners]
        bad: Mask = ours != theirs
        if bad.any():  # only these few values are looked at one by one
            meanings = _meanings(found, np.union1d(ours[bad], theirs[bad]), names)
            bad = meanings[ours] != meanings[theirs]
        return bad

    return _Agreement(blank_texts(found.values)[found.codes], differ)


def _meanings(found: Categories, codes: Ints, names: Names | None) -> Ints:
    """A number for each value, which spellings of one name share. Those outside `codes` keep one of their own."""
    meanings = np.arange(len(found.values))
    first_code: dict[int | str, int] = {}
    for code, text in zip(codes.tolist(), found.values.take(codes).to_pylist(), strict=True):
        normalized = normalize(text or "")
        if names is None and normalized in MISSING:  # as in a column of dates. Among classes, NA is a name
            normalized = ""
        declared = names.find(text) if names else None
        meanings[code] = first_code.setdefault(normalized if declared is None else declared, code)
    return meanings
