"""Whether a column holds the keys of `class_map` or its classes, where some values are both.

With `{0: 1, 1: 2, 2: 3}`, a column that has a 0 holds keys and one that has a 3 holds classes. All rows of a column
decide together, before any is mapped, so parts and batches have no say.
"""

from collections import defaultdict

from reportgen.config.loading import Loaded
from reportgen.data.class_map import ClassMap
from reportgen.data.glimpse import glimpse
from reportgen.data.parse.columns import categories, spelling_counts
from reportgen.data.shape.source import Source
from reportgen.data.tags import items_of
from reportgen.errors import ReportgenError
from reportgen.words.text import natural_order, quote, quoted


def settle_class_map(loaded: Loaded, source: Source) -> None:
    """Tells the source's class map which columns hold classes already."""
    class_map = source.layout.class_map
    if not class_map.overlaps:
        return
    names = _config_names(loaded, source)
    for column, values in _values_by_role(source, list(names)).items():
        if not values["either"]:
            continue
        shown = {role for role in ("keys", "classes") if values[role]}
        if declared := loaded.config.stored_as.get(names[column]):
            shown.add(declared)
        if shown == {"classes"}:
            class_map.columns_of_classes.add(column)
        elif shown != {"keys"} and not loaded.is_stored:  # a release that did not ask took them for keys
            raise _refusal(loaded, source, names[column], values)


def _config_names(loaded: Loaded, source: Source) -> dict[str, str]:
    """Of the columns that are mapped when this source is read."""
    layout, models = source.layout, loaded.config.models
    names = {layout.label: str(layout.settings.label)}
    names |= {column: str(models[model].prediction) for model, column in layout.predictions.items()}
    names = {column: names[column] for column in layout.mapped_columns}
    for model, where in layout.tags.items():
        # In long format, the true tags are settled before the pairing and the predicted ones after it.
        if where.listed and (not loaded.config.models_from or layout.stacked == (model is None)):
            names[where.columns[0]] = str(models[model].prediction if model else layout.settings.label)
    if not layout.stacked:
        names |= {column: str(models[model].scores) for model, column in layout.vectors.items()}
    return names


def _values_by_role(source: Source, columns: list[str]) -> dict[str, dict[str, set[str]]]:
    """By column. Rows that `where` leaves out also show how a column is stored."""
    layout = source.layout
    found: dict[str, dict[str, set[str]]] = {column: defaultdict(set) for column in columns}
    for column in found.keys() & layout.vectors.values():  # every cell has the same keys
        _sort_into(found[column], list(glimpse(source.chunks(), column).keys), layout.class_map)
    others = [column for column in columns if column not in layout.vectors.values()]
    for chunk in source.unfiltered_chunks() if others else ():
        for column in others:
            if layout.tags:
                listed = spelling_counts(items_of(chunk, column, layout.classes or ()).found)
                values = [*listed, *" ".join(listed).split()]
            else:
                values = list(spelling_counts(categories(chunk, column)))
            _sort_into(found[column], values, layout.class_map)
    return found


def _sort_into(by_role: dict[str, set[str]], values: list[str], class_map: ClassMap) -> None:
    for value in values:
        if role := class_map.role_of(value):
            by_role[role].add(value)


def _refusal(loaded: Loaded, source: Source, name: str, values: dict[str, set[str]]) -> ReportgenError:
    def some(role: str) -> str:
        return quoted(sorted(values[role], key=natural_order), 4)

    if values["keys"] and values["classes"]:
        fix = (
            f"It mixes keys ({some('keys')}) and classes ({some('classes')}). Store it in one way. If all are keys,"
            " give each an entry in `class_map`, also one that stands for itself."
        )
    elif values["keys"] or values["classes"]:
        role = "keys" if values["keys"] else "classes"
        fix = f"{some(role)} can only be among the {role}, against what `stored_as` says. Correct that, or the data."
    else:
        fix = f"No other value shows which. Say so: `stored_as: {{{name}: keys}}` or `stored_as: {{{name}: classes}}`."
    return ReportgenError(
        f"{loaded.document.place('class_map')}: in column {quote(name)} of {source.title}, {some('either')} could be"
        f" keys of `class_map` or its classes\n  {fix}"
    )
