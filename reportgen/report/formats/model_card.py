"""A short report under the `model-index` front matter that Hugging Face reads."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import yaml
from markupsafe import Markup

from reportgen.report.blocks import Figure
from reportgen.report.formats import Files, OutputFormat
from reportgen.report.naming import made_distinct
from reportgen.report.printing import without_kinds
from reportgen.words.text import printable

if TYPE_CHECKING:
    from reportgen.report.material import Material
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


def write(material: Material) -> Files:
    view = material.view
    # A card is about one model: huggingface_hub gives every metric in the index to the last model that it names.
    model = view.models[-1]
    results = _results(view, model)
    metadata = {"model-index": [{"name": _Quoted(model), "results": results}]} if results else {}
    front_matter = yaml.dump(metadata, Dumper=_FrontMatterDumper, sort_keys=False, allow_unicode=True)
    report = material.report_of(_SECTIONS)
    for section in report.sections:  # a card is one file
        section.blocks = without_kinds(section.blocks, (Figure,))
    card = material.fill(
        "markdown/model-card.md.j2",
        report=report,
        front_matter=Markup(front_matter),
        indexed_model=model,
    )
    return {FORMAT.file: card}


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


FORMAT = OutputFormat(name="model-card", position=60, file="model-card.md", write=write)
