"""Finding a table or a figure by its short name and keywords."""

from collections.abc import Sequence
from typing import Any, TypeVar

from reportgen.config.fields import as_name
from reportgen.errors import ReportgenError
from reportgen.i18n.language import ENGLISH, use_language
from reportgen.i18n.text import counted, listing, nearest, one_of, quote, quoted
from reportgen.metrics import catalog
from reportgen.report.blocks import Figure, Table
from reportgen.results.lookup import position_of

_CROSSED = " × "  # between the columns of a slicing

Found = TypeVar("Found", Figure, Table)


class NoSuchBlock(ReportgenError):
    """The results have no table or figure that fits."""


@use_language(ENGLISH)  # for its errors
def find_block(kind: str, blocks: Sequence[Found], name: str, /, **keywords: Any) -> Found:
    """The only block with this short name that fits the keywords, where None fits anything.

    Raises ReportgenError, with the choices, if none does or several do. `kind` is "table" or "figure".
    """
    found = [block for block in blocks if block.topic == name]
    if not found:
        names = sorted({block.topic for block in blocks})
        guess = f" Did you mean {quote(near)}?" if (near := nearest(str(name), names)) else ""
        choices = f"They have: {listing(names, len(names))}." if names else "They have none."
        raise NoSuchBlock(f"these results have no {kind} {quote(str(name))}.{guess}\n  {choices}")
    for keyword, value in keywords.items():
        if value is not None:
            found = _narrowed(found, keyword, _as_text(keyword, value))
    # One of all models needs no keyword to be told from those of one. The same holds for the other two.
    for keyword in ("model", "at", "of"):
        found = [block for block in found if keyword not in block.selectors] or found
    if len(found) > 1:
        lines = [f"\n  {keyword}: {quoted(values, 20)}" for keyword, values in _choices(found).items() if values[1:]]
        raise ReportgenError(f"{counted(len(found), kind)} {quote(name)} match. Say which, with{''.join(lines)}")
    return found[0]


def _as_text(keyword: str, value: Any) -> str:
    """A keyword's value as a block spells it. `item` turns numpy's scalars into Python's."""
    if isinstance(value, list | tuple):
        return _CROSSED.join(map(str, value))
    text = str(as_name(value.item() if hasattr(value, "item") else value))
    metric = catalog.find(text) if keyword == "metric" else None
    return metric.name if metric else text


def _narrowed(blocks: list[Found], keyword: str, wanted: str) -> list[Found]:
    name, choices = f"{blocks[0].kind} {quote(blocks[0].topic)}", _choices(blocks)
    if keyword not in choices:
        raise ReportgenError(f"the {name} takes no `{keyword}` here. It takes: {listing(list(choices)) or 'none'}.")
    values = choices[keyword]
    position = position_of(keyword, wanted, values)
    if position is None:
        raise NoSuchBlock(f"there is no {name} with {keyword}={quote(wanted)}.{one_of(wanted, values)}")
    return [block for block in blocks if _CROSSED.join(block.selectors.get(keyword, [])) == values[position]]


def _choices(blocks: list[Found]) -> dict[str, list[str]]:
    """The values that each keyword has among the blocks."""
    choices: dict[str, dict[str, None]] = {}
    for block in blocks:
        for keyword, names in block.selectors.items():
            choices.setdefault(keyword, {})[_CROSSED.join(names)] = None
    return {keyword: list(values) for keyword, values in choices.items()}
