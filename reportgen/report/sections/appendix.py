"""The closing sections: every metric, the model card's text, glossary, provenance and sign-off."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from reportgen.i18n.text import number_text, point_label
from reportgen.i18n.translation import gettext, gettext_noop, ngettext, phrases, sentences
from reportgen.report.blocks import Block, Cell, Collapsible, Grid, Heading, Table, Text, of_dataset
from reportgen.report.view import MODELS_SIDE_BY_SIDE, View, in_dataset, in_tables, omission_note
from reportgen.results.records import Input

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
        tables = of_dataset(dataset, list(whole_tables(view, dataset, MODELS_SIDE_BY_SIDE)))
        blocks = [Grid(tables)] if len(view.models) <= _MOST_MODELS_IN_GRID else tables
        yield Collapsible(gettext("Every metric on {dataset}", dataset=dataset), blocks, dataset=dataset)


def whole_tables(view: View, dataset: str, most_models: int | None = None) -> Iterator[Table]:
    """For each operating point, a row for each metric and average, and a column for each model."""
    by_point = defaultdict(list)
    for record in in_dataset(view.results.metrics, dataset):
        is_shown = record.average in (None, "macro") or not view.definitions[record.metric].at_point
        if is_shown and not record.slice and record.class_ is None:
            by_point[record.operating_point].append(record)
    for point, records in by_point.items():
        record_of = {(record.metric, record.average, record.model): record for record in records}
        models = sorted({record.model for record in records}, key=view.series)
        where = gettext("At {point}", point=point_label(point)) if point else gettext("Without a threshold")
        for shown in in_tables(models, most_models or len(models)):
            rows = []
            for metric, average in dict.fromkeys((record.metric, record.average) for record in records):
                values = [view.cell(record_of.get((metric, average, model))) for model in shown]
                rows.append([Cell(view.title(metric, average)), *values])
            caption, header = view.caption(where, dataset), [gettext("Metric"), *shown]
            yield Table(caption, header, rows, note=view.interval_note, topic="metrics", about={"at": point or ""})


def about_section(view: View) -> Iterator[Block]:
    card = view.config.model_card
    yield from _paragraphs(card.intended_use)
    if card.limitations:
        yield Heading(gettext("Limitations"))
        yield from _paragraphs(card.limitations)
    owner = gettext("Owner: {name}.", name=card.owner) if card.owner else ""
    reviewers = gettext("Reviewers: {names:names}.", names=card.reviewers) if card.reviewers else ""
    if owner or reviewers:
        yield Text(sentences(owner, reviewers))


def _paragraphs(text: str | None) -> list[Text]:
    return [Text(paragraph.strip()) for paragraph in (text or "").split("\n\n") if paragraph.strip()]


def glossary_section(view: View) -> Iterator[Block]:
    rows = []
    for name in dict.fromkeys(record.metric for record in view.results.metrics if record.value is not None):
        metric = view.definitions[name]
        meaning = sentences(metric.meaning, gettext(_BETTER[metric.better]) if metric.better else "")
        rows.append([Cell(metric.title, metric.name), Cell(meaning), Cell(metric.formula)])
    caption = gettext("TP, FP, FN and TN are the true and false positives and negatives, and N is their sum")
    header = [gettext("Metric"), gettext("Meaning"), gettext("Formula")]
    table = Table(caption, header, rows, labels=3, style="prose", topic="glossary")
    yield Collapsible(gettext("What each metric means"), [table])


def provenance_section(view: View) -> Iterator[Block]:
    source = view.results.provenance
    versions = ", ".join(f"{name} {version}" for name, version in source.versions.items())
    made = {"time": source.created, "engine": source.engine, "versions": versions}
    yield Text(gettext("Made at {time} by the {engine} engine, with {versions}.", **made), "aside")
    yield Text(gettext("The SHA-256 of its results.json is {digest}.", digest=view.digest), "aside")
    rows = [_input_row(item) for item in source.inputs]
    inputs = _capped_table("inputs", gettext("Inputs"), [gettext("Input"), "SHA-256"], rows)
    yield inputs if len(source.inputs) <= _INPUTS_IN_VIEW else Collapsible(gettext("Inputs"), [inputs])
    rows = [[Cell(name), Cell(digest)] for name, digest in source.parents.items()]
    yield _capped_table("parents", gettext("Files that the config extends"), [gettext("File"), "SHA-256"], rows)
    rows = [[Cell(file.name, file.dataset), Cell(gettext(_WHY_SKIPPED[file.reason]))] for file in source.skipped]
    yield _capped_table("passed-over", gettext("Files passed over"), [gettext("File"), gettext("Why")], rows)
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
            passed = ngettext("{count:count} empty row passed over", "{count:count} empty rows passed over", empty)
            details.append(passed)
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
    shown_elsewhere = {"model_card", "description"}
    settings = view.config.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=shown_elsewhere)
    for section in settings.get("report", {}).get("sections", ()):
        if isinstance(section, dict):
            section.pop("text", None)  # the report shows it already
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{name}", item) for name, item in value.items())
        elif isinstance(value, list) and any(isinstance(item, (dict, list)) for item in value):
            yield from ((f"{key}.{index}", item) for index, item in enumerate(value))
        else:
            yield key, value


def sign_off_section(view: View) -> Iterator[Block]:
    if view.config.report.sign_off:
        card = view.config.model_card
        people = [(gettext("Owner"), card.owner), *((gettext("Reviewer"), name) for name in card.reviewers or [""])]
        rows = [[Cell(role), Cell(name or ""), Cell(""), Cell("")] for role, name in people]
        caption = gettext("Signed after reading this report")
        header = [gettext("Role"), gettext("Name"), gettext("Date"), gettext("Signature")]
        yield Table(caption, header, rows, labels=4, style="form", topic="sign-off")
