"""The warnings that the first page has no room for, and the notes."""

from collections.abc import Iterator

from reportgen.report import attention
from reportgen.report.blocks import Block, Fold, Items, Text
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View
from reportgen.results.records import Finding
from reportgen.words.saying import say, say_counted, to_say

_WARNINGS_IN_VIEW = 10
_MOST_FOLDED = 200


def findings(view: View) -> Iterator[Block]:
    warnings = attention.by_importance(view, "warning")
    if "summary" in (view.sections or ["summary"]):
        warnings = warnings[attention.ON_FIRST_PAGE :]
    if warnings:
        yield from _listed(view, warnings[:_WARNINGS_IN_VIEW])
    yield from folded(view, warnings[_WARNINGS_IN_VIEW:])


def folded(view: View, rest: list[Finding]) -> Iterator[Block]:
    """The `rest` of the warnings, and all notes."""
    if rest:
        title = say_counted("{count:count} more warning", "{count:count} more warnings", len(rest))
        yield Fold(title, list(_listed(view, rest)))
    if notes := attention.by_importance(view, "note"):
        yield Fold(say_counted("{count:count} note", "{count:count} notes", len(notes)), list(_listed(view, notes)))


def _listed(view: View, found: list[Finding]) -> Iterator[Block]:
    yield Items([attention.item(view, finding) for finding in found[:_MOST_FOLDED]])
    if len(found) > _MOST_FOLDED:
        yield Text(say("The others are not shown."), "aside")


SECTION = SectionDefinition(name="findings", title=to_say("Other findings"), position=25, build=findings)
