"""The report as Markdown and as a model card, and its figures as files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import yaml
from markupsafe import Markup

from reportgen.i18n.text import printable
from reportgen.i18n.translation import gettext, with_detail
from reportgen.report.assembly import RenderContext, made_distinct
from reportgen.report.blocks import Collapsible, Figure, Heading, Report, Text, pruned
from reportgen.report.escaping import markdown_text
from reportgen.report.view import View

# GitHub takes 65,536 characters. The rest is left for what a workflow adds.
_LONGEST_COMMENT = 65_000
_MARKDOWN_TEMPLATE = "markdown/report.md.j2"

_CARD_SECTIONS = ("about", "summary", "checks", "fairness", "findings", "data", "methods", "provenance", "sign_off")
_CARD_METRICS = ("roc_auc", "average_precision", "accuracy", "precision", "recall", "f1", "mcc")
# The Hub refuses a card whose `dataset.type` is not a name, or an owner and a name, of these characters.
_DATASET_ID = re.compile(r"([\w-]+/)?[\w.-]+", re.ASCII)
_NOT_IN_DATASET_ID = re.compile(r"[^\w.-]+", re.ASCII)


class _Quoted(str):
    """Users' text. Without quotes, a model named 1e-3 is text to PyYAML but a number in YAML 1.2."""


class _FrontMatterDumper(yaml.SafeDumper):
    def represent_quoted(self, text: _Quoted) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", printable(str(text)), style='"')


_FrontMatterDumper.add_representer(_Quoted, _FrontMatterDumper.represent_quoted)


def write_markdown(context: RenderContext) -> bytes:
    """The Markdown report. As the only file, it fits a comment on a pull request.

    It then has no figures, which would be broken links. If too long, it loses its collapsible blocks, and then its end.
    """
    if not context.alone:
        return context.fill(_MARKDOWN_TEMPLATE, report=context.report)
    text = context.fill(_MARKDOWN_TEMPLATE, report=_without(context.report, (Figure,))).decode()
    if len(text) <= _LONGEST_COMMENT:
        return text.encode()
    note = f"\n\n*{markdown_text(gettext('This is shortened to fit a comment. The full report has more.'))}*\n"
    text = context.fill(_MARKDOWN_TEMPLATE, report=_without(context.report, (Figure, Collapsible))).decode().rstrip()
    room = _LONGEST_COMMENT - len(note)
    if len(text) > room:
        text = text[:room].rpartition("\n")[0].rstrip()
    return (text + note).encode()


def _without(report: Report, kinds: tuple[type, ...]) -> Report:
    sections = []
    for section in report.sections:
        blocks = pruned(section.blocks, kinds)
        only_introduce = all(isinstance(b, Heading) or (isinstance(b, Text) and b.tone == "aside") for b in blocks)
        if not only_introduce or blocks == section.blocks:
            sections.append(replace(section, blocks=blocks))
    return replace(report, sections=sections, figures=[])


def write_captions(context: RenderContext) -> bytes:
    lines = [f"{figure.name}\t{' '.join(printable(figure.caption).split())}\n" for figure in context.report.figures]
    return "".join(lines).encode()


def write_figures(context: RenderContext, endings: Sequence[str] = ()) -> dict[str, bytes]:
    """The files of every figure, with these endings or else the config's."""
    endings = endings or context.results.config.report.figures.formats or ["png", "pdf"]
    files: dict[str, bytes] = {}
    for figure in context.report.figures:
        files |= context.painter.files(figure, endings)
    return files


def write_model_card(context: RenderContext) -> bytes:
    """A short report under the `model-index` front matter that Hugging Face reads."""
    view = context.view
    # A card is about one model: huggingface_hub gives every metric in the index to the last model that it names.
    candidates = view.models_of(view.primary)
    model = view.recommended if len(candidates) > 1 else candidates[0]
    results = _results(view, model) if model else []
    metadata = {"model-index": [{"name": _Quoted(model), "results": results}]} if results else {}
    front_matter = yaml.dump(metadata, Dumper=_FrontMatterDumper, sort_keys=False, allow_unicode=True)
    report = context.report_of(_CARD_SECTIONS)
    for section in report.sections:  # a card is one file
        section.blocks = pruned(section.blocks, (Figure,))
    card = {"front_matter": Markup(front_matter), "models": view.models, "indexed_model": model}
    return context.fill("markdown/model-card.md.j2", report=report, **card)


def _results(view: View, model: str) -> list[dict[str, Any]]:
    """An entry for each dataset on which the model has a metric with a value, but for training data."""
    datasets = [name for name in view.datasets if view.config.role_of(name) != "train" or name == view.primary]
    # huggingface_hub merges the entries of one id when it saves a card.
    ids = made_distinct([_dataset_id(dataset) for dataset in datasets], "{name}-{number}")
    results = []
    for dataset, dataset_id in zip(datasets, ids, strict=True):
        if metrics := _metrics(view, dataset, model):
            task = {"type": _Quoted(view.config.model_card.task)}
            data = {"type": _Quoted(dataset_id), "name": _Quoted(dataset)}
            results.append({"task": task, "dataset": data, "metrics": metrics})
    return results


def _dataset_id(name: str) -> str:
    if _DATASET_ID.fullmatch(name):
        return name
    return _NOT_IN_DATASET_ID.sub("-", name).strip("-") or "dataset"


def _metrics(view: View, dataset: str, model: str) -> list[dict[str, Any]]:
    metrics = []
    for name in dict.fromkeys([*_CARD_METRICS, view.decisions[dataset].metric, *view.abstention_metrics(dataset)]):
        record = view.metric(dataset, model, name, view.main_point(model))
        if record is None or record.value is None:
            continue
        title = view.heading(record.metric)
        if subject := view.subject(record):
            title = f"{title}, {subject}"
        title = with_detail(title, view.omission(record.address))
        metrics.append({"type": record.metric, "name": _Quoted(title), "value": record.value})
    return metrics
