"""The sections of a report. Each module here declares one, as its `SECTION`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

from reportgen.report.blocks import Block
from reportgen.report.discovery import declarations
from reportgen.report.view import View


@dataclass(frozen=True, kw_only=True)
class SectionDefinition:
    name: str  # in `report.sections`, and as the anchor in the page
    title: str
    position: int  # lowest first, unless the config gives an order
    build: Callable[[View], Iterable[Block]]  # a section without blocks is left out


@cache
def known() -> dict[str, SectionDefinition]:
    return declarations(__name__, SectionDefinition)
