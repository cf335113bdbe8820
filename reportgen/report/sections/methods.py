"""Which methods this report used, and what they assume. The manual describes them."""

from collections.abc import Iterator

from reportgen.report.blocks import Block, Item, Items
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View
from reportgen.words.saying import labelled, say, sentences, to_say

_OF_ROWS = to_say(
    "Intervals are at {level}: Wilson's for proportions, DeLong's for AUC, and from influence functions for most"
    " other metrics. They assume independent rows, and are too narrow if one person or device gives several."
)
_OF_CLUSTERS = to_say(
    "Intervals are at {level}. They and all tests take whole clusters as independent, with the HC2 correction"
    " and Student's t."
)
_OF_FOLDS = to_say(
    "Intervals are at {level}. They and all tests use Nadeau and Bengio's correction for cross-validation. For a"
    " model that changes much with its training cases, such as nearest neighbours, they are still too narrow."
)


def methods(view: View) -> Iterator[Block]:
    paragraphs = [sentences(*_conventions(view))]
    if view.config.intervals.enabled:
        paragraphs += [*_intervals(view), sentences(*_tests(view))]
    yield Items([Item(paragraph) for paragraph in paragraphs if paragraph])


def _conventions(view: View) -> Iterator[str]:
    results = view.results
    if results.sweeps or (view.has_tags and results.curves):
        yield say("A case is flagged when its score reaches the threshold. Average precision is the step sum.")
    yield say("A value that cannot be computed is shown as undefined, never as 0.")
    if any(dataset.weighted for dataset in results.datasets):
        yield say("Rates use the sampling weights, and intervals allow for how unequal they are.")
    if results.abstentions:
        yield say(
            "An abstention is a wrong answer that names no class: it lowers accuracy and recall, and not precision."
        )
    if results.abstentions and view.config.binary:
        yield say(
            "FN includes the positive cases without an answer. Negative ones are neither TN nor FP, but count in N."
        )
    if any(dataset.folds for dataset in results.datasets):
        yield say(
            "Curves and counts pool the folds, so a rate worked out from them can differ from the mean over the folds."
        )


def _intervals(view: View) -> Iterator[str]:
    datasets = view.results.datasets
    by_sampling = [
        (_OF_ROWS, [dataset.name for dataset in datasets if not (dataset.clusters or dataset.folds)]),
        (_OF_CLUSTERS, [dataset.name for dataset in datasets if dataset.clusters]),
        (_OF_FOLDS, [dataset.name for dataset in datasets if dataset.folds]),
    ]
    for sentence, names in by_sampling:
        told = say(sentence, level=view.level)
        if len(names) == len(datasets):
            yield told
        elif names:
            yield labelled(say("On {datasets:listed}", datasets=names), told)


def _tests(view: View) -> Iterator[str]:
    results = view.results
    if results.comparisons:
        yield say("Models are compared by paired tests on the same cases, with Holm's adjustment over the challengers.")
    if any(standing.tested and standing.rank != 1 for standing in results.ranking):
        yield say(
            "A model is ruled out as the best if another beats it, after a Bonferroni adjustment over its rivals."
        )
    if any(change.p_adjusted is not None for change in results.changes):
        yield say("Changes are tested as between independent samples, with Holm's adjustment.")
    if results.explanations:
        yield say("The change of a rate is split into mix and within-slice parts by Kitagawa's method.")
    if results.slices or results.slice_searches:
        yield say("A slice is called worse than the rest only after a Bonferroni adjustment over the whole report.")
    if results.comparisons or results.changes:
        yield say("Intervals are not adjusted.")


SECTION = SectionDefinition(name="methods", title=to_say("Methods"), position=160, build=methods)
