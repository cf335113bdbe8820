"""The report as HTML, as Markdown and as a model card."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import yaml
from markupsafe import Markup

from reportgen.i18n.text import printable
from reportgen.i18n.translation import gettext
from reportgen.report.assembly import made_distinct
from reportgen.report.blocks import Block, Figure, Fold, Heading, Report, Text, without_kinds
from reportgen.report.escaping import markdown_text
from reportgen.report.formats import Files, OutputFormat

# A Markdown report that can stand alone, as in a comment on a pull request.


# GitHub takes 65,536 characters. The rest is left for what a workflow adds.
LONGEST = 65_000


def as_comment(report: Report, fill: Callable[[Report], bytes]) -> bytes:
    """Without figures, which would be broken links. If it is too long, without what is folded, and then cut."""
    text = fill(_without(report, (Figure,))).decode()
    if len(text) <= LONGEST:
        return text.encode()
    note = f"\n\n*{markdown_text(gettext('This is shortened to fit a comment. The full report has more.'))}*\n"
    text = fill(_without(report, (Figure, Fold))).decode().rstrip()
    room = LONGEST - len(note)
    if len(text) > room:
        text = text[:room].rpartition("\n")[0].rstrip()
    return (text + note).encode()


def _without(report: Report, kinds: tuple[type, ...]) -> Report:
    sections = []
    for section in report.sections:
        blocks = without_kinds(section.blocks, kinds)
        if any(not _only_introduces(block) for block in blocks) or blocks == section.blocks:
            sections.append(replace(section, blocks=blocks))
    return replace(report, sections=sections, figures=[])


def _only_introduces(block: Block) -> bool:
    return isinstance(block, Heading) or (isinstance(block, Text) and block.tone == "aside")


# The report as one page that needs no network.


if TYPE_CHECKING:
    from reportgen.report.formats import RenderContext


def _write_html(context: RenderContext) -> Files:
    return {HTML_FORMAT.file: context.fill("html/report.html.j2", report=context.report)}


HTML_FORMAT = OutputFormat(name="html", position=10, file="report.html", write=_write_html)


# The report as Markdown, with a file for each figure.


if TYPE_CHECKING:
    from reportgen.report.blocks import Report
    from reportgen.report.formats import RenderContext


def _write_markdown(context: RenderContext) -> Files:

    def fill(report: Report) -> bytes:
        return context.fill("markdown/report.md.j2", report=report)

    if context.alone:
        return {MARKDOWN_FORMAT.file: as_comment(context.report, fill)}
    files = {MARKDOWN_FORMAT.file: fill(context.report)}
    for figure in context.report.figures:
        files[f"figures/{figure.name}.svg"] = figure.svg.encode()
    return files


MARKDOWN_FORMAT = OutputFormat(
    name="markdown", position=20, file="report.md", other_files=r"figures/[\w-]+\.svg", write=_write_markdown
)


# A short report under the `model-index` front matter that Hugging Face reads.


if TYPE_CHECKING:
    from reportgen.report.formats import RenderContext
    from reportgen.report.view import View

_SECTIONS = ("about", "summary", "checks", "findings", "data", "methods", "provenance", "sign_off")
_METRICS = ("roc_auc", "average_precision", "accuracy", "precision", "recall", "f1", "mcc")
# The Hub refuses a card whose `dataset.type` is not a name, or an owner and a name, of these characters.
_DATASET_ID = re.compile(r"([\w-]+/)?[\w.-]+", re.ASCII)
_NOT_IN_DATASET_ID = re.compile(r"[^\w.-]+", re.ASCII)


class _Quoted(str):
    """Users' text. Without quotes, a model named 1e-3 is text to PyYAML but a number in YAML 1.2."""


class _FrontMatterDumper(yaml.SafeDumper):
    def represent_quoted(self, text: _Quoted) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", printable(str(text)), style='"')


_FrontMatterDumper.add_representer(_Quoted, _FrontMatterDumper.represent_quoted)


def _write_model_card(context: RenderContext) -> Files:
    view = context.view
    # A card is about one model: huggingface_hub gives every metric in the index to the last model that it names.
    model = view.models[-1]
    results = _results(view, model)
    metadata = {"model-index": [{"name": _Quoted(model), "results": results}]} if results else {}
    front_matter = yaml.dump(metadata, Dumper=_FrontMatterDumper, sort_keys=False, allow_unicode=True)
    report = context.report_of(_SECTIONS)
    for section in report.sections:  # a card is one file
        section.blocks = without_kinds(section.blocks, (Figure,))
    card = context.fill(
        "markdown/model-card.md.j2",
        report=report,
        front_matter=Markup(front_matter),
        indexed_model=model,
    )
    return {MODEL_CARD_FORMAT.file: card}


def _results(view: View, model: str) -> list[dict[str, Any]]:
    """An entry for each dataset on which the model has a metric with a value."""
    # huggingface_hub merges the entries of one id when it saves a card.
    ids = made_distinct([_dataset_id(dataset) for dataset in view.datasets], "{name}-{number}")
    results = []
    for dataset, dataset_id in zip(view.datasets, ids, strict=True):
        if metrics := _metrics(view, dataset, model):
            results.append(
                {
                    "task": {"type": _Quoted(view.config.model_card.task)},
                    "dataset": {"type": _Quoted(dataset_id), "name": _Quoted(dataset)},
                    "metrics": metrics,
                }
            )
    return results


def _dataset_id(name: str) -> str:
    if _DATASET_ID.fullmatch(name):
        return name
    return _NOT_IN_DATASET_ID.sub("-", name).strip("-") or "dataset"


def _metrics(view: View, dataset: str, model: str) -> list[dict[str, Any]]:
    metrics = []
    for name in _METRICS + view.abstention_metrics(dataset):
        record = view.metric(dataset, model, name, view.main_point(model))
        if record is None or record.value is None:
            continue
        title = view.heading(record.metric)
        if subject := view.subject(record):
            title = f"{title}, {subject}"
        metrics.append({"type": record.metric, "name": _Quoted(title), "value": record.value})
    return metrics


MODEL_CARD_FORMAT = OutputFormat(name="model-card", position=60, file="model-card.md", write=_write_model_card)
