"""What is left out: of the report as empty, of a format that cannot show it, and of the printout as folded."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from reportgen.report.blocks import Block, Explorer, Fold, Grid, Heading, Items, Report, Table, Text


def without_empty(blocks: Iterable[Block]) -> list[Block]:
    kept: list[Block] = []
    for block in blocks:
        if isinstance(block, (Grid, Fold)):
            if inner := without_empty(block.blocks):
                kept.append(replace(block, blocks=inner))
        elif not _is_empty(block):
            kept.append(block)
    while kept and isinstance(kept[-1], Heading):
        kept.pop()
    return kept


def _is_empty(block: Block) -> bool:
    return (isinstance(block, Table) and not block.rows) or (isinstance(block, Items) and not block.items)


def without_kinds(blocks: Sequence[Block], kinds: tuple[type, ...]) -> list[Block]:
    kept: list[Block] = []
    for block in blocks:
        if isinstance(block, kinds):
            continue
        if not isinstance(block, (Grid, Fold)):
            kept.append(block)
        elif inner := without_kinds(block.blocks, kinds):
            kept.append(replace(block, blocks=inner))
    return kept


def leaves_out_folds(report: Report) -> bool:
    if report.prints_folds:
        return False
    return any(isinstance(block, Fold) for section in report.sections for block in section.blocks)


def only_folds(blocks: Sequence[Block]) -> bool:
    """Whether, with the folds shut, paper would show no more of them than headings and explanations."""
    return any(isinstance(block, Fold) for block in blocks) and not any(_is_content(block) for block in blocks)


def _is_content(block: Block) -> bool:
    if isinstance(block, Grid):
        return any(_is_content(inner) for inner in block.blocks)
    if isinstance(block, Text):
        return block.tone != "aside"
    return not isinstance(block, (Heading, Fold, Explorer))


def introduces_only_folds(blocks: Sequence[Block], position: int) -> bool:
    """Of the heading or the explanation at `position`."""
    starts = [index for index, block in enumerate(blocks) if isinstance(block, Heading)]
    before = [start for start in starts if start <= position]
    if not before:
        return False
    end = next((start for start in starts if start > position), len(blocks))
    return only_folds(blocks[before[-1] : end])
