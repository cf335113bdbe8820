"""The input formats. A module here declares its own in a list named FORMATS, and is found by that."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from reportgen.config.schema import DataFile
from reportgen.io.chunk import Part, Request
from reportgen.io.files import File, uncompressed

# What a format says about itself.


@dataclass(frozen=True)
class InputFormat:
    name: str  # what a dataset's `format` calls it
    endings: tuple[str, ...]  # in lower case
    open: Callable[[File, DataFile, Request], Part]
    compressed: bool = False  # by nature, so that its rows take more room in memory than its file does


# The input formats. A module here declares its own in a list named FORMATS, and is found by that.
#
# The config's schema lies on a lower floor, so a new format's name also goes into its `DataFormat`.


@cache
def declared() -> dict[str, InputFormat]:
    by_name = {}
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        for input_format in getattr(module, "FORMATS", ()):
            by_name[input_format.name] = input_format
    return by_name


def by_ending(path: str) -> InputFormat | None:
    ending = uncompressed(path).suffix.lower()
    return next((candidate for candidate in declared().values() if ending in candidate.endings), None)


def of(file: File, settings: DataFile) -> InputFormat:
    """The format that the config names, else that of the file's ending, else CSV."""
    if settings.format:
        return declared()[settings.format]
    return by_ending(file.path) or declared()["csv"]
