"""Results in the language being spoken: their findings, reasons and definitions, worded again from codes and values."""

from collections.abc import Iterable
from dataclasses import is_dataclass, replace
from typing import Any

from reportgen.results.messages import parts_of, words_of
from reportgen.results.records import DatasetSummary, Definition, Evaluation, Wording
from reportgen.words.english import SENTENCES
from reportgen.words.language import ENGLISH, speaking, spoken, translated
from reportgen.words.message import Message, worded
from reportgen.words.saying import to_say
from reportgen.words.text import in_sentence, metric_title, point_label

_NAMING_METRICS = ("metric", "metrics")  # the fields of a message that hold a metric's name or English title
_AVERAGES = (None, "macro", "micro", "weighted", "hand_till", "samples")
_TASKS = (to_say("binary"), to_say("multiclass"), to_say("multilabel"))  # for the catalogue


def translated_results(results: Evaluation) -> Evaluation:
    if spoken() == ENGLISH:
        return results
    copy: Evaluation = _Translator(results.messages, results.definitions).record(results)
    return copy


class _Translator:
    def __init__(self, wordings: Iterable[Wording], definitions: Iterable[Definition]) -> None:
        self._wordings = {wording.text: wording for wording in wordings if wording.code in SENTENCES}
        self._texts: dict[str, str] = {}
        self._metrics: dict[str, str] = {}
        for definition in definitions:
            self._add_metric(definition)

    def _add_metric(self, definition: Definition) -> None:
        title = self.text(definition.title)
        self._metrics[definition.name] = in_sentence(title)
        for average in _AVERAGES:
            with speaking(ENGLISH):
                english = metric_title(definition.title, average)
            self._metrics[english] = metric_title(title, average)
            self._metrics[in_sentence(english)] = in_sentence(metric_title(title, average))

    def record(self, record: Any) -> Any:
        """A copy, or the record itself if it holds no words."""
        changes: dict[str, Any] = {name: self.text(text) for name, text in words_of(record)}
        for name, part in parts_of(record):
            changes[name] = self.record(part) if is_dataclass(part) else [self.record(item) for item in part]
        if isinstance(record, DatasetSummary):
            changes["rows_dropped"] = {self.text(reason): rows for reason, rows in record.rows_dropped.items()}
        return replace(record, **changes) if changes else record

    def text(self, english: str) -> str:
        """The text in the language being spoken. One that has no code is looked up in the catalogue as it stands."""
        if english not in self._texts:
            wording = english if isinstance(english, Message) else self._wordings.get(english)
            self._texts[english] = self._worded_again(wording, english) if wording else translated(english)
        return self._texts[english]

    def _worded_again(self, wording: Message | Wording, english: str) -> str:
        self._texts[english] = english  # an edited file may name a message among its own values
        values = {name: self._value(name, value) for name, value in wording.values.items()}
        if wording.code == "other_task":
            values = {name: translated(str(task)) for name, task in values.items()}
        try:
            return worded(wording.code, values)
        except (KeyError, TypeError, ValueError):  # a later release gave this code other fields
            return english

    def _value(self, name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._value(name, item) for item in value]
        if not isinstance(value, str):
            return value
        if name == "point":
            return point_label(value)
        if name in _NAMING_METRICS:
            return self._metrics.get(value) or self.text(value)
        return self.text(value) if isinstance(value, Message) or value in self._wordings else value
