"""Opening a dataset's inputs as a Source, and joining the models' own files to it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from reportgen import limits
from reportgen.config.loading import Loaded
from reportgen.data.census import Census
from reportgen.data.chunk import Chunk, MemoryPart, Part, Request
from reportgen.data.class_map import read_class_map
from reportgen.data.parse.header import AbsentColumns
from reportgen.data.shape import ranges
from reportgen.data.shape.joins import JoinedParts, Joiner
from reportgen.data.shape.layout import JoinedFile, Layout
from reportgen.data.shape.other_columns import other_columns
from reportgen.data.shape.source import Source
from reportgen.data.storage.store import Opened, Origin, Store
from reportgen.data.stored_as import settle_class_map
from reportgen.errors import ReportgenError
from reportgen.words.text import listing, natural_order, quote, quoted


def open_table(
    loaded: Loaded,
    name: str,
    store: Store,
    classes: list[str] | None,
    *,
    labels_only: bool = False,
    with_vectors: bool = False,
) -> tuple[Source, list[Origin]]:
    class_map = read_class_map(loaded.config, store)
    layout = Layout(loaded, name, classes, class_map, labels_only=labels_only, with_vectors=with_vectors)
    if loaded.config.searches_all_columns and layout.settings.labelled and not labels_only:
        layout.read_searched(other_columns(loaded, name, store, layout, request_for(loaded, layout, classes)))
    request = request_for(loaded, layout, classes)
    opened = None
    if layout.settings.id and not layout.id and not labels_only:
        with_id = Layout(loaded, name, classes, class_map)
        with_id.read_id()
        if layout.searched:
            with_id.read_searched(layout.searched)
        with suppress(ReportgenError):  # if the id's absence is not the cause, the fault comes up again below
            opened = _open(loaded, name, store, with_id, request_for(loaded, with_id, classes))
    source, origins = opened or _open(loaded, name, store, layout, request)
    settle_class_map(loaded, source)
    return source, origins


def request_for(loaded: Loaded, layout: Layout, classes: list[str] | None) -> Request:
    declared = tuple(classes or [str(layout.settings.positive), *(layout.settings.negative or ())])
    return Request(
        layout.columns,
        loaded.config.engine.batch_rows,
        declared,
        only_tag_lists=layout.only_tag_lists,
        ids=tuple(layout.id),
        vector_cells=len(layout.vectors) * len(declared),
        has_groups=bool(layout.slicings or layout.cluster),
    )


def open_rows(name: str, store: Store, layout: Layout, request: Request) -> tuple[Source, list[Origin]]:
    """The dataset's own files, query or frame."""
    parts, origins = store.open_dataset(name, layout.settings, request)
    source = Source(name, listing([origin.name for origin in origins], 3), layout, parts)
    source.reopen_as_written = lambda: (
        store.open_dataset(name, layout.settings, replace(request, as_written=True)).parts
    )
    for column, span in layout.ranges.items():
        if column not in layout.number_ranges:
            source.date_spellings[column] = ranges.date_spelling(source.unfiltered_chunks(), column, span)
    return source, origins


def _open(loaded: Loaded, name: str, store: Store, layout: Layout, request: Request) -> tuple[Source, list[Origin]]:
    source, origins = open_rows(name, store, layout, request)
    source.reopen_as_written = lambda: _open(loaded, name, store, layout, replace(request, as_written=True))[0].parts
    join_files(loaded, source, store, request, origins)
    return source, origins


def join_files(
    loaded: Loaded,
    source: Source,
    store: Store,
    request: Request,
    origins: list[Origin],
    before_where: Sequence[Chunk] = (),
) -> None:
    """Adds the columns of the models' own files to the source, and those files to `origins`."""
    own_origins = list(origins)
    model_parts: dict[str, JoinedParts] = {}
    for model, file in source.layout.joined.items():
        if file.columns:
            own_request = replace(request, columns=file.columns | dict.fromkeys(file.id, "text"), ids=tuple(file.id))
            opened, own_request = _open_model_file(store, file, own_request)
            if not file.id:
                _refuse_doubtful_order(own_origins)
                _refuse_doubtful_order(opened.origins)
            model_parts[model] = JoinedParts(opened.parts, partial(_parts_as_written, store, file, own_request))
            origins += opened.origins
    if model_parts:
        refuse_past_memory(loaded, source.name, origins)
        _join(source, model_parts, before_where, drop=loaded.config.missing == "drop")


def _open_model_file(store: Store, file: JoinedFile, request: Request) -> tuple[Opened, Request]:
    """With its column of folds, if it has one."""
    if file.fold and file.fold not in request.columns:
        with_fold = replace(request, columns=request.columns | {file.fold: "category"})
        with suppress(AbsentColumns):
            return store.open_files(file.settings, with_fold), with_fold
    return store.open_files(file.settings, request), request


def _parts_as_written(store: Store, file: JoinedFile, request: Request) -> list[Part]:
    return store.open_files(file.settings, replace(request, as_written=True)).parts


def _refuse_doubtful_order(origins: list[Origin]) -> None:
    """Parts are read in order of name, where part-10 comes before part-2."""
    names = [origin.name for origin in origins if origin.file]
    if names != sorted(names, key=natural_order):
        raise ReportgenError(
            f"{names[0]}: `join: position` cannot tell the order of the parts {quoted(names)}\n"
            "  Pad their numbers with zeros, so that they sort as they count, or join on `id`."
        )


def refuse_past_memory(loaded: Loaded, name: str, origins: list[Origin]) -> None:
    engine = loaded.config.engine.name
    if engine != "memory" and sum(origin.size_in_memory for origin in origins) > limits.IN_MEMORY_BYTES:
        raise ReportgenError(
            f"{loaded.document.place('datasets', name)}: the join of {quote(name)} is larger than the limit of"
            f" {limits.IN_MEMORY_BYTES >> 20} MiB for the {engine} engine\n"
            "  Joins, and the pairing of long format, are made in memory. Set `engine: memory` if it fits, or save one"
            " row for each case beforehand."
        )


def _join(source: Source, model_parts: dict[str, JoinedParts], before_where: Sequence[Chunk], *, drop: bool) -> None:
    """Replaces the source's parts by one in memory, which also has the columns of the models' own files."""
    chunks = list(source.unfiltered_chunks())
    if not chunks:
        return
    selected = np.concatenate([source.selected(chunk, Census()) for chunk in chunks])
    joiner = Joiner(chunks, source.layout, selected, drop=drop, before_where=before_where)
    for model, parts in model_parts.items():
        joiner.join(source.layout.joined[model], parts, source.layout.probabilities)
    source.parts = [MemoryPart(joiner.chunks)]
    source.unmatched |= joiner.unmatched
    source.strays.merge(joiner.strays)
