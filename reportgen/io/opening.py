"""Opening a dataset as a `Source` of cases: its own rows, with late labels, paired if long, and the models' files."""

import copy
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from reportgen import limits
from reportgen.config.fields import AUTO
from reportgen.config.loading import Loaded
from reportgen.errors import ReportgenError
from reportgen.i18n.text import listing, natural_order, quote, quoted
from reportgen.io import joins, long_format
from reportgen.io.chunk import Chunk, MappedPart, MemoryPart, Part, Request, filled_chunks
from reportgen.io.class_map import counted_order, declared_order, position_of, read_class_map
from reportgen.io.columns import categories, spelling_counts
from reportgen.io.dates import infer_date_format, with_days
from reportgen.io.headers import AbsentColumns
from reportgen.io.layout import JoinedFile, Layout
from reportgen.io.numbers import infer_separators, is_text_column, possible_separators
from reportgen.io.search_columns import listed_columns, other_columns
from reportgen.io.source import Source
from reportgen.io.store import Opened, Origin, Store
from reportgen.io.tags import listed_tags
from reportgen.io.vectors import vector_shape

OpenSource = tuple[Source, list[Origin]]


def with_models_found(loaded: Loaded, store: Store) -> Loaded:
    """The config with every model of `models_from` in `models`, so that later steps need not know of it."""
    if loaded.config.models_from is None:
        return loaded
    spellings = {}
    for name in loaded.config.datasets:
        layout = Layout(loaded, name, loaded.config.task_classes, read_class_map(loaded.config, store), stacked=True)
        opener = _Opener(loaded, name, store)
        source, origins = opener.rows(layout)
        opener.refuse_past_memory(origins)
        spellings[name] = long_format.count_models(source)
    return long_format.with_models(loaded, spellings)


def open_tables(loaded: Loaded, store: Store, classes: list[str] | None) -> dict[str, OpenSource]:
    """Opens each dataset. While the `classes` are `auto`, no scores are read."""
    return {name: _Opener(loaded, name, store).cases(classes) for name in loaded.config.datasets}


def classes_with_scores(loaded: Loaded, store: Store, labels: Collection[str]) -> list[str]:
    """For `auto`, the classes that a model's `scores` name or its vectors hold, although no label may."""
    models = loaded.config.models.values()
    classes = [name for model in models if isinstance(model.scores, dict) for name in model.scores]
    for name in loaded.config.datasets if any(model.vector_column for model in models) else ():
        source, _ = _Opener(loaded, name, store).cases(AUTO, with_vectors=True)
        for column in source.layout.vectors.values():
            first, class_map = vector_shape(source.chunks(), column), source.layout.class_map
            if first.keys:
                classes += [class_map.class_of(key, column) for key in first.keys]
            elif order := declared_order(class_map, None):
                classes += order
            elif 0 in map(position_of, labels):  # labels 1 and 2 beside three scores may count from 0 or from 1
                classes += counted_order(first.length, labels) or []
    return classes


@dataclass(frozen=True)
class _Opener:
    loaded: Loaded
    name: str  # of the dataset
    store: Store

    def cases(self, classes: list[str] | None, *, with_vectors: bool = False) -> OpenSource:
        loaded, config = self.loaded, self.loaded.config
        new_layout = partial(Layout, loaded, self.name, classes, read_class_map(config, self.store), with_vectors)
        layout = new_layout(stacked=bool(config.models_from))
        is_searched = config.find_slices and layout.settings.labelled and classes != AUTO
        if is_searched and config.searches_all_columns:
            layout.read_searched(other_columns(loaded, self.name, self.store, layout, self._request(layout)))
        elif is_searched:
            layout.read_searched(listed_columns(loaded, layout))
        opened = None
        if layout.settings.id and not layout.id and classes != AUTO:  # the id only shows repeats, and may be absent
            with_id = copy.deepcopy(layout)
            with_id.read_id()
            with suppress(ReportgenError):  # if its absence is not the cause, the fault comes up again below
                opened = self.rows(with_id)
        source, origins = opened or self.rows(layout)
        _infer_class_map_columns(loaded, source)
        if layout.stacked:
            rows, paired = source, new_layout()
            if layout.searched:
                paired.read_searched(layout.searched)
            source = long_format.paired_cases(loaded, rows, paired, self._request(paired).rows)
            before_where = list(rows.unfiltered_chunks()) if paired.joined and paired.leaves_rows_out else []
            self._join_files(source, origins, self._request(paired), before_where)
            _infer_class_map_columns(loaded, source)
        if isinstance(config.class_map, str):  # its file is an input of every dataset
            origins.append(self.store.open_file(config.class_map))
        if layout.has_late_labels:
            origins += self._labels(layout)[1]
        return source, origins

    def rows(self, layout: Layout, *, as_written: bool = False) -> OpenSource:
        """The dataset's own files, query or frame, with its late labels and the files that `layout` joins."""
        request, settings = replace(self._request(layout), as_written=as_written), layout.settings
        slot, unlabelled = (self.name, tuple(request.columns), as_written), settings.model_copy(update={"labels": None})
        parts, origins = self.store.hold(("dated", *slot), (unlabelled, request), lambda: self._dated(layout, request))
        source = Source(self.name, listing([origin.name for origin in origins], 3), layout, parts)
        source.reopen_as_written = lambda: self.rows(layout, as_written=True)[0].parts
        if layout.has_late_labels:
            table, _ = self._labels(layout)
            ids = tuple(settings.columns.get(column, column) for column in settings.id or ())
            labelled = Opened([MappedPart(part, partial(table.added, ids, layout.label)) for part in parts], origins)
            source.parts = self.store.hold(("labelled", *slot), (settings, request), lambda: labelled).parts
            source.label_count = table.count
        for column, span in layout.ranges.items():
            if column not in layout.number_ranges:
                date_format = span.date_format or infer_date_format(source.unfiltered_chunks(), column, "day")
                source.date_formats[column] = date_format
        self._join_files(source, origins, request)
        return source, origins

    def refuse_past_memory(self, origins: list[Origin]) -> None:
        engine = self.loaded.config.engine.name
        if engine != "memory" and sum(origin.size_in_memory for origin in origins) > limits.IN_MEMORY_BYTES:
            raise ReportgenError(
                f"{self.loaded.document.place('datasets', self.name)}: the join of {quote(self.name)} is larger than"
                f" the limit of {limits.IN_MEMORY_BYTES >> 20} MiB for the {engine} engine\n"
                "  Joins, and the pairing of long format, are made in memory. Set `engine: memory` if it fits, or save"
                " one row for each case beforehand."
            )

    def _request(self, layout: Layout) -> Request:
        config, declared = self.loaded.config, tuple(layout.declared_classes)
        late = layout.label if layout.has_late_labels else None
        are_listed = {where.listed for where in layout.tags.values() if where.columns}
        return Request(
            {column: kind for column, kind in layout.columns.items() if column != late},
            config.engine.batch_rows,
            declared,
            only_tag_lists=are_listed == {True} and not layout.scores,
            ids=tuple(layout.id),
            vector_cells=len(layout.vectors) * max(len(declared), 1),
            has_groups=bool(layout.slicings or layout.cluster),
            refuses_uncalculated=not self.loaded.is_stored,  # earlier releases took them for missing values
            optional=frozenset(layout.only_searched if config.searches_all_columns else ()),
        )

    def _labels(self, layout: Layout) -> tuple[joins.LabelTable, list[Origin]]:
        """The dataset's late labels, which are read once."""
        read = partial(joins.read_labels, self.name, self.store, layout, self.loaded.config.engine.batch_rows)
        return self.store.kept.get(("labels", self.name), layout.settings.labels, read)

    def _dated(self, layout: Layout, request: Request) -> Opened:
        parts, origins = self.store.open_dataset(self.name, layout.settings, request)
        history, column = self.loaded.config.history, layout.date_column
        if history and history.every and column:
            date_format = history.date_format or infer_date_format(filled_chunks(parts), column, history.every)
            dated = partial(with_days, column=column, date_format=date_format, zone=history.timezone)
            parts = [MappedPart(part, dated) for part in parts]
        return Opened(parts, origins)

    def _join_files(
        self, source: Source, origins: list[Origin], request: Request, before_where: Sequence[Chunk] = ()
    ) -> None:
        """Adds the columns of the models' own files to the source, and those files to `origins`."""
        own_origins, layout, readers = list(origins), source.layout, {}
        for model, file in layout.joined.items():
            if file.columns:
                opened, own_request = self._open_model_file(file, request)
                if not file.id:
                    _refuse_ambiguous_order(own_origins)
                    _refuse_ambiguous_order(opened.origins)
                readers[model] = partial(self._read_model_file, file, opened.parts, own_request, layout)
                origins += opened.origins
        if not readers:
            return
        self.refuse_past_memory(origins)
        if chunks := list(source.unfiltered_chunks()):
            joiner = joins.Joiner(source, chunks, before_where, drop=self.loaded.config.missing == "drop")
            for model, read in readers.items():
                joiner.join(model, read())
            source.parts = [MemoryPart(joiner.chunks)]

    def _open_model_file(self, file: JoinedFile, request: Request) -> tuple[Opened, Request]:
        """Opens a model's file, with its column of folds if it has one."""
        request = replace(request, columns=file.columns | dict.fromkeys(file.id, "text"), ids=tuple(file.id))
        if file.fold and file.fold not in request.columns:
            with_fold = replace(request, columns=request.columns | {file.fold: "category"})
            with suppress(AbsentColumns):
                return self.store.open_files(file.settings, with_fold), with_fold
        return self.store.open_files(file.settings, request), request

    def _read_model_file(self, file: JoinedFile, parts: list[Part], request: Request, layout: Layout) -> list[Chunk]:
        """The chunks of a model's file, read again as text if their decimal separators have to be inferred."""
        chunks = list(filled_chunks(parts))
        scores = [column for column in file.keys if file.columns[column] == "number"]
        if layout.probabilities.issuperset(file.keys[column] for column in scores):
            return chunks
        has_text = any(is_text_column(chunk.columns[column]) for chunk in chunks for column in scores)
        if not has_text and len({one for chunk in chunks for one in possible_separators(chunk, scores)}) <= 1:
            return chunks
        chunks = list(filled_chunks(self.store.open_files(file.settings, replace(request, as_written=True)).parts))
        separators = infer_separators(chunks, scores)
        return [replace(chunk, separators=separators) for chunk in chunks]


def _refuse_ambiguous_order(origins: list[Origin]) -> None:
    """Refuses numbered parts that sort otherwise than they count, as part-10 does before part-2."""
    names = [origin.name for origin in origins if origin.file]
    if names != sorted(names, key=natural_order):
        raise ReportgenError(
            f"{names[0]}: `join: position` cannot tell the order of the parts {quoted(names)}\n"
            "  Pad their numbers with zeros, so that they sort as they count, or join on `id`."
        )


def _infer_class_map_columns(loaded: Loaded, source: Source) -> None:
    """Tells the source's class map which columns hold classes already. All rows of a column decide together."""
    layout = source.layout
    if not layout.class_map.overlaps:
        return
    columns = list(layout.mapped_columns)
    for model, where in layout.tags.items():
        # In long format, the true tags are checked before the pairing and the predicted ones after it.
        if where.listed and (not loaded.config.models_from or layout.stacked == (model is None)):
            columns += where.columns
    values: dict[str, set[str]] = {column: set() for column in columns}
    for chunk in source.unfiltered_chunks() if columns else ():
        for column in columns:
            if layout.tags:
                listed = spelling_counts(listed_tags(chunk, column, layout.classes or ()).found)
                values[column].update(listed, " ".join(listed).split())
            else:
                values[column].update(spelling_counts(categories(chunk, column)))
    for column in () if layout.stacked else layout.vectors.values():  # every cell has the same keys
        values[column] = set(vector_shape(source.chunks(), column).keys)
    for column, found in values.items():
        layout.class_map.settle(loaded, source.title, column, layout.config_names[column], found)
