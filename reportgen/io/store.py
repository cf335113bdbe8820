"""Opens the inputs of one run, and keeps their fingerprints and temporary files."""

import tempfile
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from reportgen.config.schema import DataFile, Dataset, FileOrQuery
from reportgen.errors import NoRows, ReportgenError, redact
from reportgen.i18n.text import is_number, normalize
from reportgen.io.chunk import Chunk, MappedPart, MemoryPart, Part, Request, filled_chunks
from reportgen.io.columns import checksum
from reportgen.io.files import File
from reportgen.io.formats import format_of
from reportgen.io.formats.arrow import open_feather, open_frame, rereadable
from reportgen.io.formats.csv import DelimitedPart
from reportgen.io.formats.excel import SheetPart
from reportgen.io.formats.sql import take_snapshot
from reportgen.io.headers import NO_SUCH_COLUMN, AbsentColumns, is_numbered
from reportgen.io.listing import FoundFiles, SkipReason, find_files
from reportgen.io.numbers import without_placeholders, without_zero_decimals
from reportgen.io.vectors import open_with_paths

_Value = TypeVar("_Value")

# Roughly how much larger than its file a compressed input is in memory.
_EXPANSION = 4


class Origin(NamedTuple):
    """Where rows came from. A file is known by its SHA-256, a query or a frame by a checksum of its rows."""

    name: str
    file: File | None
    size_in_memory: int
    fingerprint: Callable[[], str]
    sheet: str | None = None
    empty_rows: int = 0  # of the sheet
    skipped: Mapping[str, SkipReason] = {}  # the first file of a folder or glob has those passed over
    numbered: bool = False  # whether its header is all numbers, and so might have been a case


class Opened(NamedTuple):
    parts: list[Part]
    origins: list[Origin]


class Kept:
    """What has been read, for whoever asks for the same again. The runs of a backfill share one."""

    def __init__(self, most_bytes: int = 0) -> None:
        self.most_bytes = most_bytes  # of a dataset whose rows are held in memory
        self._values: dict[Hashable, tuple[object, Any]] = {}

    def get(self, slot: Hashable, settings: object, read: Callable[[], _Value]) -> _Value:
        """What `read` gives. A slot keeps one value, for as long as its `settings` stay the same."""
        if slot not in self._values or self._values[slot][0] != settings:
            self._values.pop(slot, None)
            self._values[slot] = settings, read()
        value: _Value = self._values[slot][1]
        return value


class Store(ExitStack):
    """The inputs of one run. Each path is listed and each query run once, however often a dataset is opened."""

    def __init__(self, folder: Path, frames: Mapping[str, Any] | None = None, kept: Kept | None = None) -> None:
        super().__init__()
        self._folder = folder
        self.kept, self._is_in_backfill = kept or Kept(), kept is not None
        self._frames = {
            name: self.kept.get(("frame", name), None, partial(rereadable, f"data[{name!r}]", frame))
            for name, frame in (frames or {}).items()
        }
        self._files: dict[str, FoundFiles] = {}
        self._snapshots: dict[str, tuple[dict[int, File], int]] = {}
        hasher = ThreadPoolExecutor(1)
        self.callback(hasher.shutdown, wait=False, cancel_futures=True)
        self._hashing = cache(lambda file: hasher.submit(file.sha256))

    def start_hashing(self) -> None:
        """Starts to hash the files in the background, while the rows are read."""
        for found in self._files.values():
            for file in found.files:
                self._hashing(file)

    def open_dataset(self, name: str, dataset: Dataset, request: Request) -> Opened:
        if name not in self._frames:
            return self.open_table(repr(name), dataset, request)
        title = f"data[{name!r}]"
        parts = open_with_paths(lambda asked: [open_frame(title, self._frames[name], asked)], request)
        origin = Origin(title, None, 0, partial(_checksum_of_rows, parts))
        return Opened([_with_settings(part, dataset, request) for part in parts], [origin])

    def hold(self, slot: Hashable, settings: object, open_rows: Callable[[], Opened]) -> Opened:
        """Opens rows. In a backfill they are read once for all periods, if they fit in memory."""

        def read() -> Opened | None:
            parts, origins = open_rows()
            if sum(origin.size_in_memory for origin in origins) > self.kept.most_bytes:
                return None
            return Opened([MemoryPart(list(filled_chunks(parts)))], self.lasting(origins))

        held = self.kept.get(slot, settings, read) if self.kept.most_bytes else None
        return Opened(held.parts, list(held.origins)) if held else open_rows()

    def lasting(self, origins: list[Origin]) -> list[Origin]:
        """The origins of rows that have been read. In a backfill they outlive this store, and so are hashed now."""
        if not self._is_in_backfill:
            return origins
        return [origin._replace(fingerprint=partial(str, origin.fingerprint())) for origin in origins]

    def open_table(self, subject: str, settings: FileOrQuery, request: Request) -> Opened:
        """Opens files or runs a query. `subject` says in messages whose query it is."""
        if not settings.sql:
            return self.open_files(settings, request)
        title = f"the query of {subject}"
        if title not in self._snapshots:
            folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="reportgen-")))
            self._snapshots[title] = take_snapshot(title, settings, folder, request.batch_rows)
        pages, total = self._snapshots[title]
        parts = open_with_paths(
            lambda asked: [open_feather(page, settings, asked, before) for before, page in pages.items()], request
        )
        # The snapshot's own checksum leaves out nested values, which vectors and paths read.
        reads_nested = "nested" in request.columns.values() or any(isinstance(part, MappedPart) for part in parts)
        fingerprint = partial(_checksum_of_rows, parts if reads_nested else [], total)
        origin = Origin(title, None, sum(page.size for page in pages.values()), fingerprint)
        return Opened([_with_settings(part, settings, request) for part in parts], [origin])

    def open_file(self, path: str) -> Origin:
        """Opens a file that holds no rows, but decides the results all the same."""
        file, *others = self._found(path).files
        if others:
            raise ReportgenError(f"{redact(path)}: this names several files\n  Name one.")
        return Origin(file.name, file, 0, partial(self._sha256, file))

    def open_files(self, settings: DataFile, request: Request) -> Opened:
        found, opened = self._found(str(settings.path)), Opened([], [])
        for file in found.files:
            stored = _open_file(file, settings, request)
            opened.parts.append(_with_settings(stored, settings, request, file))
            expansion = _EXPANSION if file.compression or format_of(file, settings).compressed else 1
            origin = Origin(file.name, file, file.size * expansion, partial(self._sha256, file))
            while isinstance(stored, MappedPart):
                stored = stored.part
            if isinstance(stored, SheetPart):
                origin = origin._replace(sheet=stored.sheet, empty_rows=stored.empty_rows)
            if isinstance(stored, SheetPart | DelimitedPart) and not settings.header:
                origin = origin._replace(numbered=is_numbered(stored.header))
            opened.origins.append(origin)
        opened.origins[0] = opened.origins[0]._replace(skipped=found.skipped)
        return opened

    def _found(self, path: str) -> FoundFiles:
        if path not in self._files:
            self._files[path] = find_files(path, self._folder)
        return self._files[path]

    def _sha256(self, file: File) -> str:
        digest: str = self._hashing(file).result()
        file.check_unchanged()
        return digest


def _checksum_of_rows(parts: list[Part], total: int = 0) -> str:
    for part in parts:
        total += sum(checksum(list(chunk.columns.values()), nested=True) for chunk in part.chunks())
    return f"{total % 2**64:016x}"


def _with_settings(part: Part, settings: DataFile, request: Request, file: File | None = None) -> MappedPart:
    """Applies the settings that hold for all formats, and notices a file that changes while it is read."""

    def applied(stored: Chunk) -> Chunk:
        chunk = replace(stored, columns=dict(stored.columns), decimal=settings.decimal, file=file.name if file else "")
        for name, column in stored.columns.items():
            # In an id a number is never a placeholder: some case is number 999.
            if words := [word for word in settings.missing_values if not (name in request.ids and is_number(word))]:
                chunk.columns[name] = without_placeholders(column, words, chunk)
            if request.columns.get(name) == "category":
                chunk.columns[name] = without_zero_decimals(chunk.columns[name], chunk)
        return chunk

    return MappedPart(part, applied, finish=file.check_unchanged if file else None)


def _open_file(file: File, settings: DataFile, request: Request) -> Part:
    """Opens a file. A column that it lacks may come from the name of a folder."""
    if not file.size and not file.remote:  # a web server need not tell the size
        raise NoRows(f"{file.name}: the file is empty, so there are no rows to evaluate")
    open_stored = partial(open_with_paths, lambda asked: [format_of(file, settings).open(file, settings, asked)])
    try:
        return open_stored(request)[0]
    except AbsentColumns as absent:
        in_path = {normalize(name): pa.scalar(value, pa.string()) for name, value in file.partitions.items()}
        constants = {name: in_path[normalize(name)] for name in absent.names if normalize(name) in in_path}
        if not constants or NO_SUCH_COLUMN in absent.names:
            absent.in_folder_names = list(file.partitions)
            raise

    def with_constants(chunk: Chunk) -> Chunk:
        added = {name: pa.repeat(value, len(chunk)) for name, value in constants.items()}
        return replace(chunk, columns=chunk.columns | added)

    own = {name: kind for name, kind in request.columns.items() if name not in constants}
    return MappedPart(open_stored(replace(request, columns=own))[0], with_constants)
