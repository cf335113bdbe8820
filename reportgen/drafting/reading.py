"""Opens a file of which nothing is known, and finds the dataset's keys that it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from reportgen.config.choices import choose
from reportgen.config.schema import DataFile
from reportgen.data.chunk import Chunk, Request
from reportgen.data.formats.text.row_names import ShortHeader
from reportgen.data.parse.headless import HeaderIsACase
from reportgen.data.storage.store import Store
from reportgen.drafting import hints
from reportgen.drafting.sampling import Drawn, draw
from reportgen.drafting.sketch import Guess
from reportgen.errors import ReportgenError
from reportgen.words.text import fold, quote


@dataclass
class OpenedFile:
    drawn: Drawn
    keys: dict[str, Guess] = field(default_factory=dict)  # of the dataset

    @property
    def chunk(self) -> Chunk:
        return self.drawn.chunk


def open_unknown(settings: DataFile) -> OpenedFile:
    try:
        return OpenedFile(_read(settings))
    except HeaderIsACase as error:
        header = [f"column_{number}" for number in range(1, len(error.cells) + 1)]
        guess = Guess(header, "the first row is a case")
        if error.cells == [str(number) for number in range(len(header))]:
            why = "the first row may be a case, or the numbers that pandas gives to columns. If those, delete that row"
            guess = Guess(choose([header]), why)
        return OpenedFile(_read(settings, header=header), {"header": guess})
    except ShortHeader as error:
        guess = Guess(True, "each row starts with a name that the header has no cell for")
        if hints.ID.fits(error.first_name):
            why = f"the header lacks a name. If it is the last one, and {quote(error.first_name)} the first, add it"
            guess = Guess(choose([True]), why)
        return OpenedFile(_read(settings, row_names=True), {"row_names": guess})


def _read(settings: DataFile, **changes: Any) -> Drawn:
    with Store(Path()) as store:
        parts, origins = store.open_files(settings.model_copy(update=changes), Request({}))
        partitions = {origin.file.name: origin.file.partitions for origin in origins if origin.file}
        drawn = draw(_with_partitions(chunk, partitions[chunk.file]) for part in parts for chunk in part.chunks())
    if drawn is None:
        raise ReportgenError(f"{settings.path}: there are no rows to draft a config from")
    return drawn


def _with_partitions(chunk: Chunk, partitions: Mapping[str, str | None]) -> Chunk:
    """Adds the columns that folders such as `label=cat/` give to a file."""
    columns, stored = dict(chunk.columns), set(map(fold, chunk.columns))
    for name, value in partitions.items():
        if stored and fold(name) not in stored:
            columns[name] = pa.repeat(pa.scalar(value, pa.string()), len(chunk))
    return replace(chunk, columns=columns)
