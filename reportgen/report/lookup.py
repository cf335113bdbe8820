"""Finding a figure by its short name and keywords."""

from collections.abc import Sequence
from typing import Any

from reportgen.config.fields import as_name
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, counted, listing, nearest, one_of, quote, quoted
from reportgen.metrics import catalog
from reportgen.report.blocks import Figure

_CROSSED = " × "  # between the columns of a slicing


def find_figure(figures: Sequence[Figure], name: str, /, **keywords: Any) -> Figure:
    """The only figure with this short name that fits the keywords, where None fits anything.

    Raises ReportgenError, with the choices, if none does or several do.
    """
    found = [figure for figure in figures if figure.topic == name]
    if not found:
        names = sorted({figure.topic for figure in figures})
        guess = f" Did you mean {quote(near)}?" if (near := nearest(str(name), names)) else ""
        choices = f"They have: {listing(names, len(names))}." if names else "They have none."
        raise ReportgenError(f"these results have no figure {quote(str(name))}.{guess}\n  {choices}")
    for keyword, value in keywords.items():
        if value is not None:
            found = _narrowed(found, keyword, _as_text(keyword, value))
    # A figure of all models needs no keyword to be told from those of one.
    found = [figure for figure in found if "model" not in figure.about] or found
    if len(found) > 1:
        lines = [f"\n  {keyword}: {quoted(values, 20)}" for keyword, values in _choices(found).items() if values[1:]]
        raise ReportgenError(f"{counted(len(found), 'figure')} {quote(name)} match. Say which, with{''.join(lines)}")
    return found[0]


def _as_text(keyword: str, value: Any) -> str:
    """A keyword's value as a figure spells it. `item` turns numpy's scalars into Python's."""
    if isinstance(value, list | tuple):
        return _CROSSED.join(map(str, value))
    text = str(as_name(value.item() if hasattr(value, "item") else value))
    metric = catalog.find(text) if keyword == "metric" else None
    return metric.name if metric else text


def _narrowed(figures: list[Figure], keyword: str, wanted: str) -> list[Figure]:
    name, choices = quote(figures[0].topic), _choices(figures)
    if keyword not in choices:
        raise ReportgenError(f"the figure {name} takes no `{keyword}` here. It takes: {listing(list(choices))}.")
    values = choices[keyword]
    position = Names(values).find(wanted)
    if position is None:
        raise ReportgenError(f"there is no figure {name} with {keyword}={quote(wanted)}.{one_of(wanted, values)}")
    return [figure for figure in figures if _CROSSED.join(figure.selectors.get(keyword, [])) == values[position]]


def _choices(figures: list[Figure]) -> dict[str, list[str]]:
    """The values that each keyword has among the figures."""
    choices: dict[str, dict[str, None]] = {}
    for figure in figures:
        for keyword, names in figure.selectors.items():
            choices.setdefault(keyword, {})[_CROSSED.join(names)] = None
    return {keyword: list(values) for keyword, values in choices.items()}
