"""What models gave instead of a class, and the signs that an answer was taken for something that it is not."""

from collections.abc import Iterator

from reportgen.config.fields import PREDICTION
from reportgen.data.answers import AnswerCounter
from reportgen.data.batches import BatchReader
from reportgen.data.census import most_common_first
from reportgen.measure.measurements import Measurements
from reportgen.results.records import AbstainingAnswer, Abstentions, Evaluation, Finding
from reportgen.words.message import Message
from reportgen.words.text import fold

_ANSWERS_STORED = 100
_ANSWERS_NAMED = 4
# Quotes, emphasis and stops. Not a sign, since -1 is not 1.
_BEFORE, _AFTER = " \t\r\n\"'`*_“([", " \t\r\n\"'`*_”)].,;:!。"


def add_abstentions(results: Evaluation, measured: Measurements, reader: BatchReader) -> None:
    layout = reader.table.layout
    for model, column in layout.predictions.items():
        found = list(_called_negative(measured, reader, model))
        if column in layout.abstain:
            counter = measured.census.abstentions[column]
            results.abstentions.append(_record(measured.dataset, model, counter))
            found += [*_unanswered_classes(measured, model), *_dressed_classes(measured, model, counter)]
        for message in found:
            finding = Finding(code=message.code, dataset=measured.dataset, model=model, message=message)
            if message.code == "answer_names_the_rest":
                finding.level = "note"
            results.findings.append(finding)


def _record(dataset: str, model: str, counter: AnswerCounter) -> Abstentions:
    counts = counter.counts()
    common = most_common_first(counts)[:_ANSWERS_STORED]
    answers = [AbstainingAnswer(answer=answer or None, rows=counts[answer]) for answer in common]
    return Abstentions(dataset=dataset, model=model, rows=counter.rows, answers=answers)


def _unanswered_classes(measured: Measurements, model: str) -> Iterator[Message]:
    """A model that spells a class its own way seems to abstain wherever it gives that class."""
    cells = measured.evidence.on(None, model).matrices[PREDICTION]
    *answered, abstained = cells.dense_mass().sum(axis=0).tolist()
    if not any(answered):
        yield Message("never_answers", model=model)
    elif abstained and len(answered) == 2 and not all(answered):
        yield Message("class_never_answered", model=model, name=measured.classes[answered.index(0)])


def _dressed_classes(measured: Measurements, model: str, counter: AnswerCounter) -> Iterator[Message]:
    """Answers that are a class but for the marks around it, such as **yes**."""
    classes, counts = set(map(fold, measured.classes)), counter.counts()
    dressed = [answer for answer in most_common_first(counts) if fold(answer.lstrip(_BEFORE).rstrip(_AFTER)) in classes]
    if dressed:
        rows = sum(counts[answer] for answer in dressed)
        yield Message("abstentions_like_classes", model=model, count=rows, answers=dressed[:_ANSWERS_NAMED])


def _called_negative(measured: Measurements, reader: BatchReader, model: str) -> Iterator[Message]:
    """Under `negative: rest`, any answer but the positive class is negative, and so is "I cannot say"."""
    if not (reader.coder.rest and reader.table.layout.settings.labelled):
        return
    layout, census = reader.table.layout, measured.census
    column = layout.predictions[model]
    labels = set(map(fold, census.spellings[layout.label]))
    negatives = reader.coder.others(census.spellings[column])
    strange = [value for value in most_common_first(negatives) if value not in labels]
    if not strange:
        return
    usual = census.usual_spellings(column)
    rows = sum(negatives[value] for value in strange)
    # A model's only other answer is most likely its name for the rest.
    code = "answer_names_the_rest" if len(negatives) == 1 else "answers_called_negative"
    yield Message(code, model=model, count=rows, answers=[usual[value] for value in strange[:_ANSWERS_NAMED]])
