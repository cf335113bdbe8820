"""Puts sections together into a report."""

from collections.abc import Iterable, Sequence
from itertools import count

from reportgen.config.fields import ReportNames
from reportgen.config.own_sections import OwnSection
from reportgen.report import formats, sections
from reportgen.report.blocks import Block, Figure, Fold, Grid, Heading, Report, Section, walk
from reportgen.report.first_page.context import scope
from reportgen.report.naming import file_stem, made_distinct
from reportgen.report.own_texts import own_section
from reportgen.report.printing import without_empty
from reportgen.report.sections import checks
from reportgen.report.view import View
from reportgen.words.saying import say

_BELOW_SECTION, _DEEPEST_LEVEL = 3, 6


def report_names() -> ReportNames:
    """What a config may ask for."""
    return {"formats": list(formats.known()), "sections": list(sections.known())}


def assemble(view: View) -> Report:
    built = _build_sections(view, sections.known() if view.sections is None else view.sections)
    for section in built:
        _set_levels(section.blocks, _BELOW_SECTION)
    return Report(
        title=view.config.title,
        description=view.config.description,
        scope=scope(view),
        logo=view.results.logo,
        accent=view.config.report.accent,
        sections=built,
        figures=_name_figures(built),
        prints_folds=view.config.report.print == "all",
    )


def _build_sections(view: View, names: Iterable[str | OwnSection]) -> list[Section]:
    known = sections.known()
    chosen = dict.fromkeys(names)
    built = []
    if view.results.verdict and "summary" not in chosen:
        built.append(Section("summary", say("Verdict"), [checks.banner(view)]))
    own_numbers = count(1)
    for name in chosen:
        if isinstance(name, OwnSection):
            built.append(own_section(view.results, name, next(own_numbers)))
        # Results that a later release stored may name a section that this one lacks.
        elif name in known and (blocks := without_empty(known[name].build(view))):
            built.append(Section(name, say(known[name].title), blocks))
    return built


def _name_figures(built: list[Section]) -> list[Figure]:
    figures, names = [], []
    for section in built:
        for block in walk(section.blocks):
            if isinstance(block, Figure):
                figures.append(block)
                kind = block.topic if block.topic == section.name else f"{section.name}-{block.topic}"
                names.append(file_stem(kind, [block.dataset, *block.about] if block.dataset else block.about))
    # Names repeat only if a section leaves something out of `about`.
    for figure, name in zip(figures, made_distinct(names, "{name}-{number}"), strict=True):
        figure.name = name
    return figures


def _set_levels(blocks: Sequence[Block], level: int) -> None:
    """So that no heading is more than one level below the one before it."""
    heading = None
    for block in blocks:
        if isinstance(block, Heading):
            heading = block
            block.level = min(level, _DEEPEST_LEVEL)
        elif isinstance(block, Fold):
            is_under_heading = heading is not None and heading.dataset == block.dataset
            block.level = min(level + 1 if is_under_heading else level, _DEEPEST_LEVEL)
            _set_levels(block.blocks, block.level + 1)
        elif isinstance(block, Grid):
            _set_levels(block.blocks, level + 1 if heading else level)
