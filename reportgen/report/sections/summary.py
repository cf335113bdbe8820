"""The first page: the answer, how sure it is, a picture, the counts, and what needs attention."""

from collections.abc import Iterator
from itertools import chain, islice

from reportgen.report import attention
from reportgen.report.blocks import Block, Figure, Grid, Heading, Items, Text, of_dataset
from reportgen.report.explaining import main_change, why_it_moved
from reportgen.report.first_page import context, scoreboard
from reportgen.report.first_page.conclusion import conclusion
from reportgen.report.first_page.one_model import one_model
from reportgen.report.first_page.pictures import pictures
from reportgen.report.sections import SectionDefinition, checks, findings, unlabelled
from reportgen.report.view import View
from reportgen.words.saying import say, say_counted, sentences, to_say

_PICTURES = 2


def summary(view: View) -> Iterator[Block]:
    if view.results.verdict:
        yield checks.banner(view)
    moved = list(why_it_moved(view))
    if view.datasets:
        yield from _of_the_primary(view, moved)
    else:
        yield from moved
    for dataset in view.unlabelled:
        yield unlabelled.overview(view, dataset)
    yield from _needs_attention(view)


def _of_the_primary(view: View, moved: list[Block]) -> Iterator[Block]:
    dataset, models = view.primary, view.models_of(view.primary)
    yield from (block for block in moved if isinstance(block, Text))
    if (change := main_change(view)) and change.dataset != dataset:
        yield Text(say("The following numbers are those of {dataset}.", dataset=dataset), "aside")
    if len(models) == 1:
        yield from one_model(view, dataset, models[0], leads=not moved)
    yield from conclusion(view)
    # Lazily, so that a picture for which there is no room is not drawn.
    figures = chain((block for block in moved if isinstance(block, Figure)), pictures(view, dataset))
    if shown := list(islice(figures, _PICTURES)):
        yield Grid(of_dataset(dataset, shown))
    board = scoreboard.leaderboard(view, dataset) if len(models) > 1 else scoreboard.tiles(view, dataset, models[0])
    yield from of_dataset(dataset, [board])
    if asides := sentences(*context.asides(view, dataset)):
        yield Text(asides, "aside")


def _needs_attention(view: View) -> Iterator[Block]:
    warnings = attention.by_importance(view, "warning")
    if warnings:
        yield Heading(say("Needs attention"))
        yield Items([attention.item(view, finding) for finding in warnings[: attention.ON_FIRST_PAGE]])
    chosen = view.sections
    if chosen is not None and findings.SECTION.name not in chosen:
        yield from findings.folded(view, warnings[attention.ON_FIRST_PAGE :])  # no choice of sections hides one
    elif (more := len(warnings) - attention.ON_FIRST_PAGE) > 0:
        told = say_counted(
            "{count:count} more warning is under “Other findings”.",
            "{count:count} more warnings are under “Other findings”.",
            more,
        )
        yield Text(told, "aside")


SECTION = SectionDefinition(name="summary", title=to_say("Summary"), position=10, build=summary)
