"""The most confident errors."""

from collections import defaultdict
from collections.abc import Iterator

from reportgen.report.blocks import Block, Cell, Fold, Table
from reportgen.report.cells import threshold_cell
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View, in_dataset
from reportgen.results.records import WorstError
from reportgen.words.saying import say, to_say

_TITLES = {
    "false_positive": to_say("Most confident false positives of {model}"),
    "false_negative": to_say("Most confident false negatives of {model}"),
    "wrong_class": to_say("Most confident errors of {model}"),
}


def worst_errors(view: View) -> Iterator[Block]:
    intro = say(
        "The cases on which a model is most confidently wrong. They are often mislabelled. These tables hold rows of"
        " the data."
    )
    return view.each_dataset(lambda dataset: _errors(view, dataset), intro)


def _errors(view: View, dataset: str) -> Iterator[Block]:
    groups = defaultdict(list)
    for error in in_dataset(view.results.worst_errors, dataset):
        groups[error.model, error.operating_point, error.kind].append(error)
    for (model, point, kind), errors in groups.items():
        columns = list(errors[0].columns)
        table = Table(
            caption=view.caption(view.model_at(model, view.point(model, point, dataset)), dataset),
            header=[*columns, say("Actual"), say("Predicted"), say("Score")],
            rows=[_row(error, columns) for error in errors],
            labels=len(columns) + 2,
        )
        yield Fold(say(_TITLES[kind], model=model), [table])


def _row(error: WorstError, columns: list[str]) -> list[Cell]:
    from_data = [Cell(error.columns[name] or "–") for name in columns]
    return [*from_data, Cell(error.label), Cell(error.predicted), threshold_cell(error.score)]


SECTION = SectionDefinition(name="errors", title=to_say("Worst errors"), position=100, build=worst_errors)
