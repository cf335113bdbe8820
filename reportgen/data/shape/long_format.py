"""Long format, with a row for each model and case: finding the models, and opening a dataset as a table of cases."""

from collections import Counter

from reportgen import limits
from reportgen.config import loading
from reportgen.config.fields import AUTO
from reportgen.config.loading import Loaded
from reportgen.config.schema import ModelsFrom
from reportgen.data.census import usual_spellings
from reportgen.data.chunk import MemoryPart
from reportgen.data.class_map import read_class_map
from reportgen.data.shape.layout import Layout
from reportgen.data.shape.long_rows import count_models, read_long_rows
from reportgen.data.shape.model_names import too_many_models
from reportgen.data.shape.opening import join_files, open_rows, refuse_past_memory, request_for
from reportgen.data.shape.other_columns import other_columns
from reportgen.data.shape.pairing import CasePairing
from reportgen.data.shape.source import Source
from reportgen.data.storage.store import Origin, Store
from reportgen.data.stored_as import settle_class_map
from reportgen.data.summary import refuse_empty
from reportgen.errors import ReportgenError
from reportgen.names import Names
from reportgen.words.text import natural_order, quote, quoted


def with_models_found(loaded: Loaded, store: Store) -> Loaded:
    """With every model of `models_from` as an entry of `models`, so that no later step has to know of them."""
    models_from = loaded.config.models_from
    if models_from is None:
        return loaded
    spellings = {name: _model_spellings(loaded, name, store) for name in loaded.config.datasets}
    names = models_from.names or _names(sum(spellings.values(), Counter()), list(loaded.config.models))
    if len({*names, *loaded.config.models}) > limits.MODELS:
        raise too_many_models(loaded.document.place("models_from", "column"), models_from.column)
    found = loading.with_models(loaded, names)
    for dataset, of_dataset in spellings.items():
        _refuse_absent_models(found, dataset, models_from, of_dataset)
    return found


def _model_spellings(loaded: Loaded, name: str, store: Store) -> Counter[str]:
    classes = loaded.config.task_classes
    layout = Layout(
        loaded,
        name,
        None if classes == AUTO else classes,
        read_class_map(loaded.config, store),
        labels_only=True,
        stacked=True,
    )
    source, origins = open_rows(name, store, layout, request_for(loaded, layout, classes))
    refuse_past_memory(loaded, name, origins)
    found = count_models(source)
    refuse_empty(source, found.census)
    if not found.rows:
        raise ReportgenError(f"{source.title}: no row names a model in {quoted(layout.model_columns)}")
    return found.rows


def _names(spellings: Counter[str], declared: list[str]) -> list[str]:
    """In natural order, so that the order of the rows does not choose the baseline."""
    known = Names(declared)
    names = {declared[position] for position in map(known.find, spellings) if position is not None}
    undeclared = Counter({spelling: rows for spelling, rows in spellings.items() if spelling not in known})
    return sorted(names.union(usual_spellings(undeclared).values()), key=natural_order)


def _refuse_absent_models(found: Loaded, dataset: str, models_from: ModelsFrom, spellings: Counter[str]) -> None:
    """Otherwise a check on every model would pass without one of them."""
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
    """`found` comes from `with_models_found`."""
    class_map = read_class_map(found.config, store)
    stacked = Layout(found, name, classes, class_map, labels_only=labels_only, with_vectors=with_vectors, stacked=True)
    paired = Layout(found, name, classes, class_map, labels_only=labels_only, with_vectors=with_vectors)
    if found.config.searches_all_columns and stacked.settings.labelled and not labels_only:
        searched = other_columns(found, name, store, stacked, request_for(found, stacked, classes))
        stacked.read_searched(searched)
        paired.read_searched(searched)
    drop = found.config.missing == "drop"
    long_source, origins = open_rows(name, store, stacked, request_for(found, stacked, classes))
    settle_class_map(found, long_source)
    rows = read_long_rows(long_source, list(paired.long), _all_names(found), drop=drop)
    pairing = CasePairing(rows, stacked, paired, drop=drop)
    request = request_for(found, paired, classes)
    source = Source(name, long_source.title, paired, [MemoryPart(list(pairing.chunks(request.rows)))], selects=False)
    source.unmatched, source.strays = pairing.unmatched, pairing.census
    before_where = list(long_source.unfiltered_chunks()) if paired.joined and paired.settings.where else []
    join_files(found, source, store, request, origins, before_where)
    settle_class_map(found, source)
    return source, origins
