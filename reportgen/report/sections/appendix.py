"""The closing sections: every metric, the model card's text, glossary, provenance and sign-off."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from reportgen.i18n.text import number_text, point_label
from reportgen.i18n.translation import gettext, gettext_noop, ngettext, phrases, sentences
from reportgen.report.blocks import Block, Cell, Collapsible, Grid, Heading, Table, Text, of_dataset
from reportgen.report.view import MODELS_SIDE_BY_SIDE, View, in_dataset, in_tables, omission_note
from reportgen.results.records import Input, MetricRecord

_MOST_MODELS_IN_GRID = 2  # with more, two tables do not fit side by side

_BETTER = {"higher": gettext_noop("Higher is better."), "lower": gettext_noop("Lower is better.")}

_MOST_ROWS = 300
_INPUTS_IN_VIEW = 6
_WHY_SKIPPED = {
    "hidden": gettext_noop("It is hidden, or in a hidden folder."),
    "ending": gettext_noop("Its ending is not that of a data file."),
    "link": gettext_noop("It is a link to a file that was read."),
}


def metrics_section(view: View) -> Iterator[Block]:
    for dataset in view.summaries:
        tables: list[Block] = []
        for point, records in _by_operating_point(view, dataset).items():
            tables += _metric_tables(view, dataset, point, records)
        if len(view.models) <= _MOST_MODELS_IN_GRID:
            tables = [Grid(tables)]
        yield Collapsible(
            gettext("Every metric on {dataset}", dataset=dataset), of_dataset(dataset, tables), dataset=dataset
        )


def whole_tables(view: View, dataset: str) -> Iterator[Table]:
    """The tables of all metrics, each with every model."""
    for point, records in _by_operating_point(view, dataset).items():
        yield from _metric_tables(view, dataset, point, records, most=len(view.models))


def _by_operating_point(view: View, dataset: str) -> dict[str | None, list[MetricRecord]]:
    """The records of the whole dataset. Of the averages at an operating point, only the macro one."""
    found = defaultdict(list)
    for record in in_dataset(view.results.metrics, dataset):
        if record.slice or record.class_ is not None:
            continue
        if record.average in (None, "macro") or not view.definitions[record.metric].at_point:
            found[record.operating_point].append(record)
    return found


def _metric_tables(
    view: View, dataset: str, point: str | None, records: list[MetricRecord], most: int = MODELS_SIDE_BY_SIDE
) -> Iterator[Table]:
    """A row for each metric and average, and a column for each model."""
    record_of = {(record.metric, record.average, record.model): record for record in records}
    quantities = dict.fromkeys((record.metric, record.average) for record in records)
    measured = {record.model for record in records}
    models = [model for model in view.models if model in measured]
    where = gettext("At {point}", point=point_label(point)) if point else gettext("Without a threshold")
    for shown in in_tables(models, most):
        rows = []
        for metric, average in quantities:
            values = [view.cell(record_of.get((metric, average, model))) for model in shown]
            rows.append([Cell(view.title(metric, average)), *values])
        yield Table(
            view.caption(where, dataset),
            [gettext("Metric"), *shown],
            rows,
            note=view.interval_note,
            topic="metrics",
            about={"at": point or []},
        )


def about_section(view: View) -> Iterator[Block]:
    card = view.config.model_card
    yield from _paragraphs(card.intended_use)
    if card.limitations:
        yield Heading(gettext("Limitations"))
        yield from _paragraphs(card.limitations)
    people = []
    if card.owner:
        people.append(gettext("Owner: {name}.", name=card.owner))
    if card.reviewers:
        people.append(gettext("Reviewers: {names:names}.", names=card.reviewers))
    if people:
        yield Text(sentences(*people))


def _paragraphs(text: str | None) -> list[Text]:
    return [Text(paragraph.strip()) for paragraph in (text or "").split("\n\n") if paragraph.strip()]


def glossary_section(view: View) -> Iterator[Block]:
    used = dict.fromkeys(record.metric for record in view.results.metrics if record.value is not None)
    rows = []
    for name in used:
        metric = view.definitions[name]
        meaning = sentences(metric.meaning, gettext(_BETTER[metric.better]) if metric.better else "")
        rows.append([Cell(metric.title, metric.name), Cell(meaning), Cell(metric.formula)])
    caption = gettext("TP, FP, FN and TN are the true and false positives and negatives, and N is their sum")
    table = Table(
        caption,
        [gettext("Metric"), gettext("Meaning"), gettext("Formula")],
        rows,
        labels=3,
        style="prose",
        topic="glossary",
    )
    yield Collapsible(gettext("What each metric means"), [table])


def provenance_section(view: View) -> Iterator[Block]:
    source = view.results.provenance
    versions = ", ".join(f"{name} {version}" for name, version in source.versions.items())
    made = gettext(
        "Made at {time} by the {engine} engine, with {versions}.",
        time=source.created,
        engine=source.engine,
        versions=versions,
    )
    yield Text(made, "aside")
    yield Text(gettext("The SHA-256 of its results.json is {digest}.", digest=view.digest), "aside")
    inputs = _capped_table(
        "inputs", gettext("Inputs"), [gettext("Input"), "SHA-256"], [_input_row(item) for item in source.inputs]
    )
    yield inputs if len(source.inputs) <= _INPUTS_IN_VIEW else Collapsible(gettext("Inputs"), [inputs])
    if source.parents:
        parents = [[Cell(name), Cell(digest)] for name, digest in source.parents.items()]
        yield _capped_table("parents", gettext("Files that the config extends"), [gettext("File"), "SHA-256"], parents)
    if source.skipped:
        skipped = [[Cell(file.name, file.dataset), Cell(gettext(_WHY_SKIPPED[file.reason]))] for file in source.skipped]
        yield _capped_table("passed-over", gettext("Files passed over"), [gettext("File"), gettext("Why")], skipped)
    rows = [[Cell(key), Cell(_as_written(value))] for key, value in _settings(view)]
    caption = gettext("The settings that differ from the defaults")
    yield Collapsible(gettext("Config"), [_capped_table("config", caption, [gettext("Key"), gettext("Value")], rows)])


def _capped_table(topic: str, caption: str, header: list[str], rows: list[list[Cell]]) -> Table:
    note = omission_note(len(rows), _MOST_ROWS)
    return Table(caption, header, rows[:_MOST_ROWS], labels=2, note=note, style="prose", topic=topic)


def _input_row(item: Input) -> list[Cell]:
    details = [item.dataset, "" if item.bytes is None else gettext("{count:count} bytes", count=item.bytes)]
    for sheet in item.sheets:
        details.append(gettext("sheet “{name}”", name=sheet.name))
        if empty := sheet.empty_rows:
            details.append(
                ngettext("{count:count} empty row passed over", "{count:count} empty rows passed over", empty)
            )
    digest = item.sha256 or gettext("checksum of rows {checksum}", checksum=item.checksum)
    return [Cell(item.name, phrases(*details)), Cell(digest)]


def _as_written(value: Any) -> str:
    """A config value on one line, as in a YAML file."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_as_written(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        items = ", ".join(_as_written(item) for item in value)
        return items if len(value) == 1 else f"[{items}]"
    if isinstance(value, float):
        return number_text(value)
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)


def _settings(view: View) -> Iterator[tuple[str, Any]]:
    """The dotted keys that the user set, at most two levels deep, each with its value."""
    settings = view.config.model_dump(
        mode="json", by_alias=True, exclude_defaults=True, exclude={"model_card", "description"}
    )
    for section in settings.get("report", {}).get("sections", ()):
        if isinstance(section, dict):
            section.pop("text", None)  # the report shows it already
    for key, value in settings.items():
        if isinstance(value, dict):
            for name, item in value.items():
                yield f"{key}.{name}", item
        elif isinstance(value, list) and any(isinstance(item, (dict, list)) for item in value):
            for index, item in enumerate(value):
                yield f"{key}.{index}", item
        else:
            yield key, value


def sign_off_section(view: View) -> Iterator[Block]:
    if not view.config.report.sign_off:
        return
    card = view.config.model_card
    rows = [_line_to_sign(gettext("Owner"), card.owner or "")]
    rows += [_line_to_sign(gettext("Reviewer"), name) for name in card.reviewers or [""]]
    header = [gettext("Role"), gettext("Name"), gettext("Date"), gettext("Signature")]
    yield Table(gettext("Signed after reading this report"), header, rows, labels=4, style="form", topic="sign-off")


def _line_to_sign(role: str, name: str) -> list[Cell]:
    return [Cell(role), Cell(name), Cell(""), Cell("")]
