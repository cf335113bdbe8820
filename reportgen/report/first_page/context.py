"""What a reader must know about the data to read the numbers: its size, abstentions, clusters and folds."""

from collections.abc import Iterator

from reportgen.config.fields import PREDICTION
from reportgen.report.marks import marked
from reportgen.report.view import View, folds_text, in_dataset
from reportgen.results.records import DatasetSummary
from reportgen.words.saying import phrases, say, say_counted
from reportgen.words.text import in_sentence


def scope(view: View) -> str:
    """The line under the title."""
    datasets = view.results.datasets
    parts = [_size(view, datasets[0])]
    if len(datasets) > 1:
        cases = sum(dataset.size for dataset in datasets)
        parts = [say("{cases:count} cases in {count} datasets", cases=cases, count=len(datasets))]
    if view.results.history and view.results.history.restatement:
        parts.append(say("period {name}, restated", name=view.config.period))
    elif view.config.period:
        parts.append(say("period {name}", name=view.config.period))
    return " · ".join([*parts, f"{view.results.provenance.created[:16].replace('T', ' ')} UTC"])


def _size(view: View, data: DatasetSummary) -> str:
    parts = [say_counted("{count:count} case", "{count:count} cases", data.size)]
    if not data.labelled:
        parts.append(say("without labels"))
    elif view.has_positive_class:
        parts.append(say("{count:count} of them {name:quote}", count=data.cases[-1], name=data.classes[-1]))
    if data.clusters:
        parts.append(say_counted("in {count:count} cluster", "in {count:count} clusters", data.clusters.count))
    return phrases(*parts)


def asides(view: View, dataset: str) -> Iterator[str]:
    yield from _abstentions(view, dataset)
    yield from _clusters(view, dataset)
    yield from _folds(view, dataset)


def _abstentions(view: View, dataset: str) -> Iterator[str]:
    data, abstaining = view.datasets[dataset], in_dataset(view.results.abstentions, dataset)
    for found in abstaining:
        values = {"model": marked(found.model), "rows": found.rows, "all": data.rows_used}
        coverage = view.value(dataset, found.model, "coverage", PREDICTION)
        if not found.rows:
            yield say("{model} never abstained.", **values)
        elif coverage is None:
            yield say("{model} abstained on {rows:count} of {all:count} rows.", **values)
        elif data.weighted:
            yield say(
                "{model} abstained on {rows:count} of {all:count} rows ({share:percent} of the weight).",
                share=1 - coverage,
                **values,
            )
        else:
            yield say(
                "{model} abstained on {rows:count} of {all:count} rows ({share:percent} of the cases).",
                share=1 - coverage,
                **values,
            )
    if abstaining:
        yield say("An abstention counts as a wrong answer in accuracy and recall.")


def _clusters(view: View, dataset: str) -> Iterator[str]:
    clusters, decision = view.datasets[dataset].clusters, view.decisions[dataset]
    if clusters is None or clusters.count < 2:
        return
    yield say(
        "The cases come in {count:count} clusters, by {column:quote}.", count=clusters.count, column=clusters.column
    )
    model = decision.order[0]
    record = view.metric(dataset, model, decision.metric, view.main_point(model))
    if record and record.widening is not None:
        yield say(
            "That makes the interval of {metric} for {model} {factor:.1f} times as wide as independent rows would.",
            metric=in_sentence(view.heading(decision.metric)),
            model=marked(model),
            factor=record.widening,
        )


def _folds(view: View, dataset: str) -> Iterator[str]:
    folds = view.datasets[dataset].folds
    if folds is None:
        return
    yield say("Rates and areas are means over {folds}.", folds=folds_text(folds))
    if folds.repeats > 1:
        yield say("Counts are means over the {count:count} repeats.", count=folds.repeats)
    yield say("The numbers describe the training procedure, not one fitted model.")
