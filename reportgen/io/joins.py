"""Bringing rows together so that each case has one: the models' own files, late labels, and long format.

The models' files are joined in memory, on `id` or by position, as are the rows of long format, which has one for each
model and case. Of late labels only the table of outcomes is held, while the log streams.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen import limits
from reportgen.config import loading
from reportgen.config.loading import Loaded
from reportgen.errors import NoRows, ReportgenError, redact
from reportgen.i18n.text import Names, counted, listing, natural_order, normalize, quote, quoted, tidy
from reportgen.i18n.translation import Message
from reportgen.io.chunk import Chunk, Column, Kind, MemoryPart, Places, Request, cell_text, filled_chunks
from reportgen.io.columns import Categories, Coded, as_numpy, categories, encoded, pieces_of, spelling_counts, split_by
from reportgen.io.headers import AbsentColumns
from reportgen.io.ids import empty_ids, is_bytes, is_fractional, read_ids, tidy_ids
from reportgen.io.layout import LABEL_ROW, JoinedFile, Layout, no_row_column
from reportgen.io.numbers import MISSING, is_text_column, numbers
from reportgen.io.read_stats import ReadStats
from reportgen.io.slices import FoldName
from reportgen.io.source import Source, refuse_empty, run_with_inference
from reportgen.io.spellings import usual_spellings
from reportgen.io.store import Origin, Store
from reportgen.io.tags import TagColumns, read_tags
from reportgen.io.vectors import in_one_type
from reportgen.stats.arrays import Ints, Keys, Mask, stretches

IDS_SHOWN = 5
NO_ROW = -1
_OTHER_MODEL, _NO_MODEL = -1, -2
_SAME_NUMBER = 1e-9  # relative. One program prints 15 digits of a weight, and another 17
_DROP = "Correct the files, or set `missing: drop` to leave such rows out."
_ONLY_SOME_OUTCOMES = (
    "If the dataset lists only some outcomes, such as chargebacks, name this file as the dataset, and the outcomes as"
    " its `labels`, with `absent`. Otherwise correct the files. `missing: drop` is right only if these cases are like"
    " the others."
)


class Joiner:
    """Adds the columns of models' files to a source's `chunks`, and notes the unmatched rows in the source.

    Only the rows that `where` keeps need a partner. `before_where` has all rows, if `chunks` lack the others.
    """

    def __init__(self, source: Source, chunks: list[Chunk], before_where: Sequence[Chunk], *, drop: bool) -> None:
        self.chunks = chunks
        self._source, self._layout, self._before_where, self._drop = source, source.layout, before_where, drop
        self._selected = np.concatenate([source.selected(chunk, ReadStats()) for chunk in chunks])

    def join(self, model: str, theirs: list[Chunk]) -> None:
        file = self._layout.joined[model]
        name = redact(str(file.settings.path))
        if not theirs:
            raise ReportgenError(f"{name}: there are no rows to join")
        partners = self._by_id(theirs, file, name) if file.id else self._by_position(theirs, name)
        if file.fold and file.fold in theirs[0].columns:
            self._refuse_other_folds(_renamed(theirs, [file.fold], self._layout.folds[-1:]), partners)
        columns = {
            column: one_array(theirs, column, file.columns[column], small=key in self._layout.probabilities)
            for column, key in file.keys.items()
        }
        table = Chunk(columns, Places(theirs))
        ends = np.cumsum([len(chunk) for chunk in self.chunks])
        for position, rows in enumerate(np.split(partners, ends[:-1])):
            chunk = with_cells(self.chunks[position], table, {key: (column, rows) for column, key in file.keys.items()})
            chunk.columns[no_row_column(model)] = pa.array(rows == NO_ROW)
            self.chunks[position] = chunk

    def _by_position(self, their_chunks: list[Chunk], name: str) -> Ints:
        """Pairs the rows in order. None can be dropped for lack of a partner, since nothing tells which it is."""
        ours, theirs = sum(map(len, self.chunks)), sum(map(len, their_chunks))
        if ours == theirs:
            return np.arange(ours)
        left_over = Places(self.chunks if ours > theirs else their_chunks)(min(ours, theirs), "")
        before_where = "" if self._selected.all() else " Rows are paired before `where` leaves any out."
        raise ReportgenError(
            f"{name}: `join: position` needs equal lengths, but it has {counted(theirs, 'row')} and the dataset"
            f" has {ours:,}. The first row left over is {left_over}\n"
            f"  Save one row for each row of the dataset, in its order, or join on `id`.{before_where}"
        )

    def _by_id(self, theirs: list[Chunk], file: JoinedFile, name: str) -> Ints:
        """The row of the model's file that has each row's id."""
        layout, their_ids = self._layout, _renamed(theirs, file.id, self._layout.id)
        cases = case_numbers([*their_ids, *self.chunks, *self._before_where], layout.id)
        their_cases, known = np.split(cases, [sum(map(len, theirs))])
        our_cases, count = known[: len(self._selected)], int(cases.max()) + 1
        self._check_ids(self.chunks, layout.id, our_cases, self._selected)
        self._check_ids(theirs, file.id, their_cases, np.ones(len(their_cases), bool))
        partners = first_rows(their_cases, count)[our_cases]
        alone, stray = self._selected & (partners == NO_ROW), first_rows(known, count)[their_cases] == NO_ROW
        if layout.id_names_fold:
            ours = _text_table(self.chunks, layout.id).take(np.flatnonzero(alone))
            refuse_moved_cases(ours, _text_table(their_ids, layout.id).take(np.flatnonzero(stray)), layout)
        if alone.any():
            self._refuse_or_note(_id_texts(self.chunks, layout.id), alone, Message("ids_not_in_file", file=name), _DROP)
        if stray.any():
            fix = _ONLY_SOME_OUTCOMES if layout.settings.labelled and not layout.has_late_labels else _DROP
            self._refuse_or_note(_id_texts(theirs, file.id), stray, Message("ids_only_in_file", file=name), fix)
            self._source.outside_parts.read += int(stray.sum())
            self._source.outside_parts.dropped[Message("stray_id", file=name)] += int(stray.sum())
        return partners

    def _check_ids(self, chunks: list[Chunk], columns: list[str], cases: Ints, among: Mask) -> None:
        column, empty = " + ".join(columns), among & (cases < 0)
        if empty.any() and not self._drop:
            raise _id_texts(chunks, columns).refusal(column, empty, "has an empty id", _DROP)
        firsts = first_rows(np.where(among, cases, -1), int(cases.max()) + 1)[cases]
        if (repeated := among & ~empty & (firsts != np.arange(len(cases)))).any():
            fix = "Each id must stand once in each file of a join."
            raise _id_texts(chunks, columns).refusal(column, repeated, "repeats an id", fix)

    def _refuse_or_note(self, ids: Chunk, unmatched: Mask, reason: str, fix: str) -> None:
        ((column, texts),) = ids.columns.items()
        if not self._drop:
            raise ids.refusal(column, unmatched, f"has {reason}", fix)
        some = texts.take(np.flatnonzero(unmatched)[:IDS_SHOWN]).to_pylist()
        self._source.unmatched[reason] = [text or "" for text in some]

    def _refuse_other_folds(self, theirs: list[Chunk], partners: Ints) -> None:
        """Refuses a case that the model held out in another fold. A row without a fold follows `missing`."""
        column = self._layout.folds[-1]
        both = _text_table([*self.chunks, *theirs], [column])
        found = categories(both, column)
        rows = np.flatnonzero(self._selected & (partners != NO_ROW) & ~found.blank_rows()[: len(partners)])
        others = len(partners) + partners[rows]
        if (bad := differ(found, rows, others, Names([]))).any():
            raise other_folds(both.take(others[bad]), both.take(rows[bad]), column)


@dataclass(frozen=True)
class LabelTable:
    """The label of each id, by the ids' hashes. Arrow's own look-up would build its index again for every chunk."""

    title: str
    hashes: Keys  # sorted
    labels: Column  # for each hash, and last the class of a case without a row
    count: int  # of the ids, and of the rows without one

    def added(self, id_columns: Sequence[str], label: str, chunk: Chunk) -> Chunk:
        """The chunk with the column `label`, and in `LABEL_ROW` the row of this table that each label came from."""
        keys, without_id = read_ids(chunk, id_columns)
        rows = self.hashes.searchsorted(keys)
        matched = ~without_id & (rows < len(self.hashes))
        matched[matched.copy()] = self.hashes[rows[matched]] == keys[matched]
        # Without an id, nothing says that the case has no row.
        labels = self.labels.take(pa.array(np.where(matched, rows, len(self.hashes)), mask=without_id))
        added = {label: labels, LABEL_ROW: pa.array(rows.astype(np.int32), mask=~matched)}
        in_log, title = chunk.place, self.title  # not the chunk and the table, which a worker would be sent whole

        def place(row: int, column: str) -> str:
            where = in_log(row, id_columns[0] if column == label else column)
            return f"{title}, for the case at {where}" if column == label and matched[row] else where

        return replace(chunk, columns=chunk.columns | added, place=place)


def read_labels(name: str, store: Store, layout: Layout, batch_rows: int) -> tuple[LabelTable, list[Origin]]:
    """The `labels` of the dataset `name`. Refuses an id with two different labels."""
    settings, label = layout.settings.labels, str(layout.settings.label)
    assert settings
    id_columns = [settings.columns.get(column, column) for column in layout.settings.id or ()]
    column = (layout.settings.columns | settings.columns).get(label, label)
    request = Request(dict.fromkeys(id_columns, "text"), batch_rows, ids=tuple(id_columns), refuses_uncalculated=True)
    request.columns[column] = "category"
    try:
        parts, origins = store.open_table(f"the labels of {name!r}", settings, request)
    except AbsentColumns as error:
        raise ReportgenError(f"{error} `labels` takes `columns` of its own.") from None
    except NoRows as error:  # the period may well have cases, so a backfill must not pass over it
        raise ReportgenError(str(error)) from None
    empty = Chunk(dict.fromkeys(request.columns, pa.array([], pa.string())), Places([]))
    chunks = [empty, *filled_chunks(parts)]
    keys, absent = map(np.concatenate, zip(*(read_ids(chunk, id_columns) for chunk in chunks), strict=True))
    texts = one_array(chunks, column)
    found = encoded(texts)
    # An empty cell beside a label, as of a dispute that was once open, gives way to it.
    blank, rows = found.blank_rows(), np.flatnonzero(~absent)
    rows = rows[np.argsort(blank[rows], kind="stable")]
    hashes, firsts, of_row = np.unique(keys[rows], return_index=True, return_inverse=True)
    firsts = rows[firsts]
    if (bad := differ(found, rows, firsts[of_row], Names([])) & ~blank[rows]).any():
        row, first, place = int(rows[bad][0]), int(firsts[of_row][bad][0]), Places(chunks)
        raise ReportgenError(
            f"{place(row, column)}: this id has two different labels: {quote(texts[row].as_py())} here, and"
            f" {quote(texts[first].as_py())} at {place(first, column)}\n"
            "  Keep one row for each id: the outcome that stands."
        )
    labels = pa.concat_arrays([texts.take(firsts), pa.array([settings.absent], pa.string())]).dictionary_encode()
    title = listing([origin.name for origin in origins], 3)
    return LabelTable(title, hashes, labels, len(hashes) + int(absent.sum())), store.lasting(origins)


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
    columns = source.layout.model_columns
    counts, _ = _read_all(source, lambda chunk, _: Counter(spelling_counts(_models_of_rows(chunk, columns))))
    if not any(counts):
        raise ReportgenError(f"{source.title}: no row names a model in {quoted(columns)}")
    return sum(counts, Counter())


def _models_of_rows(chunk: Chunk, columns: Sequence[str]) -> Coded:
    """Each row's model, as it is spelled. The values of several columns are joined, without the empty ones."""
    models = None
    for column in columns:
        found = categories(chunk, column)
        models = split_by(models, Coded(found.codes, found.names()))
        # Far more than there may be models, since `names` can pick a few from a large grid of settings.
        if len(models.keys) > limits.LABEL_VALUES:
            raise _too_many_models(chunk.place(0, column), columns)
    assert models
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
    read, read_stats = _read_all(rows, partial(_rows_of_models, rows.layout, list(layout.long), all_names, drop))
    read_stats.spellings.clear()  # they are counted again, once for each case
    models = np.concatenate([positions for _, positions in read])
    pairing = _CasePairing([chunk for chunk, _ in read if len(chunk)], models, rows.layout, layout)
    cases = list(pairing.chunks(chunk_size))
    read_stats.paired = len(models) - sum(map(len, cases))
    read_stats.read -= sum(map(len, cases))  # the passes count these
    return Source(rows.name, rows.title, layout, [MemoryPart(cases)], pairing.unmatched(), read_stats, selects=False)


def _rows_of_models(
    layout: Layout, models: list[str], all_names: Names, drop: bool, chunk: Chunk, read_stats: ReadStats
) -> tuple[Chunk, Ints]:
    """The rows of `models`, and the position of each one's model. `all_names` also has those of other datasets."""
    found = _models_of_rows(chunk, layout.model_columns)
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
        self._models, self._cases = models, case_numbers([self._table], stacked.id)  # of each row
        self._rows = self._rows_by_model()  # (models, cases)
        present = self._rows != NO_ROW
        # For each case, the row of the first model that has it. So the order of the rows has no say.
        self._first: Ints = self._rows[present.argmax(axis=0), np.arange(present.shape[1])]
        complete = present.all(axis=0)
        for rows, has in zip(self._rows, present, strict=True) if stacked.id_names_fold else ():
            ours, theirs = self._table.take(self._first[~has]), self._table.take(rows[has & ~complete])
            refuse_moved_cases(ours, theirs, stacked)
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
            chunk = with_cells(replace(self._table, columns={}).take(self._first[cases]), self._table, own)
            for model, rows in zip(self._names, self._rows[:, cases], strict=True):
                chunk.columns[no_row_column(model)] = pa.array(rows == NO_ROW)
            yield chunk

    def unmatched(self) -> dict[str, list[str]]:
        """A few of the cases that each model lacks."""
        shown = (self._first[rows == NO_ROW][:IDS_SHOWN] for rows in self._rows)
        return {
            Message("cases_model_lacks", model=model): [", ".join(self._id_cells(row)) for row in lacking]
            for model, lacking in zip(self._names, shown, strict=True)
            if len(lacking)
        }

    def _rows_by_model(self) -> Ints:
        count = int(self._cases.max()) + 1
        slots = self._models.astype(np.int64) * count + self._cases
        rows = first_rows(slots, len(self._names) * count)
        if len(repeats := np.flatnonzero(rows[slots] != np.arange(len(slots)))):
            row = int(repeats[0])
            raise ReportgenError(
                f"{self._place(row)}: the model {self._model(row)} has the case {self._case(row)} twice; it also stands"
                f" at {self._place(int(rows[slots[row]]))}\n"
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
        required.update(*paired.scores.values(), *(tags.columns for tags in paired.tags.values()))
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
            return other_folds(self._table.take(np.flatnonzero(bad)), self._table.take(partners[bad]), column)
        row, other = int(bad.argmax()), int(partners[bad][0])
        cells = self._table.columns[column].take([row, other]).to_pylist()
        ours, theirs = ("nothing" if cell in (None, "") else quote(cell_text(cell)) for cell in cells)
        what = "labels" if column == self._paired.label else "rows"
        return ReportgenError(
            f"{self._place(row)}: the {what} of the case {self._case(row)} disagree: column {quote(column)} holds"
            f" {ours} for the model {self._model(row)}, and {theirs} for {self._model(other)} at {self._place(other)}\n"
            "  This column describes the case, so it must be the same for every model. Check that `id` names the same"
            " case for all of them."
        )

    def _place(self, row: int) -> str:
        return self._table.place(row, self._stacked.id[0])

    def _model(self, row: int) -> str:
        return quote(self._names[self._models[row]])

    def _id_cells(self, row: int) -> list[str]:
        return [cell_text(self._table.columns[column][row].as_py()) for column in self._stacked.id]

    def _case(self, row: int) -> str:
        cells = zip(self._stacked.id, self._id_cells(row), strict=True)
        return ", ".join(f"{column} = {quote(cell)}" for column, cell in cells)


def _one_table(chunks: list[Chunk], layout: Layout) -> Chunk:
    kinds: dict[str, Kind] = dict.fromkeys(layout.vectors.values(), "nested")
    kinds.update(dict.fromkeys(_pure_number_columns(layout), "number"))
    columns = {}
    for name in layout.columns:
        columns[name] = as_stored(chunks, name)
        if columns[name] is None and name in layout.id:
            columns[name] = tidied_ids(chunks, name)
        elif columns[name] is None:
            columns[name] = one_array(chunks, name, kinds.get(name, "text"), small=name in layout.probabilities)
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
    return found.blank_rows(), differ(found, slice(None), partners, names)


def case_numbers(chunks: Sequence[Chunk], columns: Sequence[str]) -> Ints:
    """Numbers the distinct ids from 0, and gives each row that of its id, or −1 if a part of it is empty."""
    cases = None
    for column in columns:
        ids = as_stored(chunks, column)
        if ids is None or not (pa.types.is_integer(ids.type) or is_bytes(ids.type)):
            ids = tidied_ids(chunks, column)
        coded = pc.dictionary_encode(ids)
        if cases is not None:
            pairs = pc.add(pc.multiply(cases.cast(pa.int64()), len(coded.dictionary)), coded.indices)
            coded = pc.dictionary_encode(pairs)
        cases = coded.indices
    return as_numpy(cases, np.int32, -1)


def first_rows(cases: Ints, count: int) -> Ints:
    """The first row that has each of `count` numbers, or `NO_ROW`. One more entry, for −1, is always `NO_ROW`."""
    rows = np.full(count + 1, len(cases))
    np.minimum.at(rows, cases, np.arange(len(cases)))
    rows[rows == len(cases)] = rows[-1] = NO_ROW
    return rows


def differ(found: Categories, rows: Ints | slice, others: Ints, names: Names | None) -> Mask:
    """Which of the `rows` hold another value than the `others`. Spellings of one of the `names` are one value.

    Where there are no `names` at all, as in a column of dates, NA is an empty cell.
    """
    ours, theirs = found.codes[rows], found.codes[others]
    unequal: Mask = ours != theirs
    ours, theirs = ours[unequal], theirs[unequal]  # only these few values are looked at one by one
    codes = np.union1d(ours, theirs)
    meanings = np.arange(len(found.values))
    first_code: dict[int | str, int] = {}
    for code, text in zip(codes.tolist(), found.values.take(codes).to_pylist(), strict=True):
        normalized = normalize(text or "")
        if names is None and normalized in MISSING:
            normalized = ""
        declared = names.find(text) if names else None
        meanings[code] = first_code.setdefault(normalized if declared is None else declared, code)
    unequal[unequal.copy()] = meanings[ours] != meanings[theirs]
    return unequal


def with_cells(chunk: Chunk, table: Chunk, cells: Mapping[str, tuple[str, Ints]]) -> Chunk:
    """The chunk with more columns. `cells` has, by each new name, the column of `table` and each row's row there."""
    added = {
        name: table.columns[column].take(pa.array(rows, mask=rows == NO_ROW)) for name, (column, rows) in cells.items()
    }
    ours, theirs = chunk.place, table.place  # not the chunks, which a worker would be sent whole

    def place(row: int, name: str) -> str:
        if name in cells and (their_row := cells[name][1][row]) != NO_ROW:
            return theirs(int(their_row), cells[name][0])
        return ours(row, name)

    return replace(chunk, columns=chunk.columns | added, place=place)


def refuse_moved_cases(ours: Chunk, theirs: Chunk, layout: Layout) -> None:
    """Refuses a case that two models held out in different folds, given the rows of each that the other lacks.

    Where the id names the fold, it looks like two cases, and `missing: drop` would hide it.
    """
    if not (len(ours) and len(theirs)):
        return
    column, without_folds = layout.folds[-1], []
    for chunk in (ours, theirs):  # the repeat stays, which a name such as "Fold01.Rep1" holds too
        found = categories(chunk, column)
        repeats = [name and (FoldName.of([name.strip()]).repeat or "any") for name in found.names()]
        columns = chunk.columns | {column: pa.array(repeats, pa.string()).take(found.codes)}
        without_folds.append(replace(chunk, columns=columns))
    cases = case_numbers(without_folds, layout.id)
    partners = first_rows(cases[len(ours) :], int(cases.max()) + 1)[cases[: len(ours)]]
    if len(moved := np.flatnonzero(partners != NO_ROW)):
        raise other_folds(theirs.take(partners[moved]), ours.take(moved), column)


def other_folds(here: Chunk, there: Chunk, column: str) -> ReportgenError:
    """The error for the first rows of two chunks, which are of one case."""
    ours, theirs = (quote(one_array([chunk], column)[0].as_py() or "") for chunk in (here, there))
    return ReportgenError(
        f"{here.place(0, column)}: the folds differ between the models: this case has {ours} here, and {theirs} at"
        f" {there.place(0, column)}\n  Models are compared fold by fold. Run them on the same splits, as with one seed,"
        " or give each its own dataset."
    )


def as_stored(chunks: Sequence[Chunk], column: str) -> Column | None:
    """A column of all chunks as one array, or None unless they store it in one type."""
    pieces = [piece for chunk in chunks for piece in pieces_of(chunk.columns[column])]
    if len({piece.type for piece in pieces}) > 1:
        return None
    return pa.chunked_array(pieces).unify_dictionaries().combine_chunks()


def one_array(chunks: Sequence[Chunk], column: str, kind: Kind = "text", *, small: bool = False) -> Column:
    """A column of all chunks as one array of this kind, although they may store it in several types."""
    types = {chunk.columns[column].type for chunk in chunks}
    if kind == "nested":
        return in_one_type(chunks, column)
    if kind == "number":
        narrow = types in ({pa.float32()}, {pa.float16()})  # stays so, since thresholds are rounded to match it
        parsed = np.concatenate([numbers(chunk, column, as_written=not narrow, small=small) for chunk in chunks])
        return pa.array(parsed, from_pandas=True).cast(types.pop() if narrow else pa.float64())
    texts = []
    for chunk in chunks:
        if chunk.columns[column].type == pa.string():
            texts += pieces_of(chunk.columns[column])
        else:
            codes, values = categories(chunk, column)
            texts.append(values.take(codes))
    return pa.concat_arrays(texts)


def tidied_ids(chunks: Sequence[Chunk], column: str) -> Column:
    """A column of ids as text. If one chunk stores numbers, another's 0.50 is its 0.5."""
    numeric = any(is_fractional(chunk.columns[column].type) for chunk in chunks)
    return tidy_ids(one_array(chunks, column), numeric=numeric)


def _text_table(chunks: Sequence[Chunk], columns: Sequence[str]) -> Chunk:
    return Chunk({column: one_array(chunks, column) for column in columns}, Places(chunks))


def _id_texts(chunks: Sequence[Chunk], columns: Sequence[str]) -> Chunk:
    """The ids as messages show them, in one column."""
    texts = pc.binary_join_element_wise(*(tidied_ids(chunks, column) for column in columns), ", ")
    return Chunk({" + ".join(columns): texts}, Places(chunks))


def _renamed(chunks: Sequence[Chunk], columns: Sequence[str], names: Sequence[str]) -> list[Chunk]:
    """Some columns of the chunks, under other names."""
    pairs = list(zip(names, columns, strict=True))
    return [replace(chunk, columns={name: chunk.columns[column] for name, column in pairs}) for chunk in chunks]
