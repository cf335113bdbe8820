"""A Markdown report that can stand alone, as in a comment on a pull request."""

from collections.abc import Callable
from dataclasses import replace

from reportgen.report.blocks import Block, Figure, Fold, Heading, Report, Text
from reportgen.report.escaping import markdown_text
from reportgen.report.printing import without_kinds
from reportgen.words.saying import say

# GitHub takes 65,536 characters. The rest is left for what a workflow adds.
LONGEST = 65_000


def as_comment(report: Report, fill: Callable[[Report], bytes]) -> bytes:
    """Without figures, which would be broken links. If it is too long, without what is folded, and then cut."""
    text = fill(_without(report, (Figure,))).decode()
    if len(text) <= LONGEST:
        return text.encode()
    note = f"\n\n*{markdown_text(say('This is shortened to fit a comment. The full report has more.'))}*\n"
    text = fill(_without(report, (Figure, Fold))).decode().rstrip()
    room = LONGEST - len(note)
    if len(text) > room:
        text = text[:room].rpartition("\n")[0].rstrip()
    return (text + note).encode()


def _without(report: Report, kinds: tuple[type, ...]) -> Report:
    sections = []
    for section in report.sections:
        blocks = without_kinds(section.blocks, kinds)
        if any(not _only_introduces(block) for block in blocks) or blocks == section.blocks:
            sections.append(replace(section, blocks=blocks))
    return replace(report, sections=sections, figures=[])


def _only_introduces(block: Block) -> bool:
    return isinstance(block, Heading) or (isinstance(block, Text) and block.tone == "aside")
