"""Which files make a dataset. The rule is the same for a folder and a glob, on disk and behind a URL."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from reportgen.errors import NoRows, ReportgenError, redact
from reportgen.i18n.text import did_you_mean, quoted
from reportgen.io.files import File, explained, file_system, frame_of, is_hidden, is_url, is_web_address, uncompressed
from reportgen.io.formats import format_by_ending

SkipReason = Literal["hidden", "ending", "link"]

_WITH_SPARK = 'spark.read.format("{}").load(TABLE).write.parquet("rows")'


@dataclass
class FoundFiles:
    files: list[File]  # in order of name
    skipped: dict[str, SkipReason] = field(default_factory=dict)  # by name


def find_files(path: str, folder: Path) -> FoundFiles:
    """The file that `path` names, or the parts in its folder or glob."""
    with explained(redact(path), path):
        return _search_remote(path) if is_url(path) else _search_local(path, folder)


def _search_remote(url: str) -> FoundFiles:
    system, path = file_system(url)
    if is_web_address(url) or system.isfile(path):
        return FoundFiles([File.at(url, redact(url))])
    return _parts(_RemoteTree(url), path, redact(url), is_folder=not glob.has_magic(path))


def _parts(tree: _LocalTree | _RemoteTree, typed: str, shown: str, *, is_folder: bool) -> FoundFiles:
    listed = sorted(set(tree.under(typed) if is_folder else tree.matching(typed)))
    visible = [path for path in listed if not _is_hidden_from(typed, path)]
    start = PurePosixPath(typed) if is_folder else _fixed_start(typed)
    _refuse_logged_tables(tree, start, [path for path in visible if format_by_ending(path) == "parquet"], shown)
    readable = _of_one_format(visible, shown) if is_folder else visible  # a glob chooses the endings itself
    parts = _without_links(tree, readable)
    if not parts:
        raise NoRows(f"{shown}: no data files match. Paths are relative to the config file.")
    _refuse_compressed_copies(tree, parts)

    skipped: dict[str, SkipReason] = {}
    for path in set(listed) - set(visible):
        own_steps = PurePosixPath(path).parts[len(start.parts) :]
        if format_by_ending(path) and not any(step.startswith(".") for step in own_steps):  # not _SUCCESS, nor .git/
            skipped[tree.name(path)] = "hidden"
    for path in set(visible) - set(readable):
        skipped[tree.name(path)] = "ending"
    for path in set(readable) - set(parts):
        skipped[tree.name(path)] = "link"
    return FoundFiles([tree.file(path) for path in parts], dict(sorted(skipped.items())))


class _LocalTree:
    """The files on disk. Paths are as the config spells them, so they may be relative to its folder."""

    def __init__(self, config_folder: Path) -> None:
        self._base = config_folder

    def under(self, folder: str) -> list[str]:
        """The files in a folder and in the folders within it."""
        return self.matching(f"{glob.escape(folder)}/**")

    def matching(self, pattern: str) -> list[str]:
        """The files that a glob matches."""
        self._refuse_closed_folders(pattern)
        # A broken link counts as a file, so that it is refused and not overlooked.
        return [
            path for path in self._glob(pattern) if (self._base / path).is_file() or not (self._base / path).exists()
        ]

    def _glob(self, pattern: str) -> list[str]:
        matches = glob.glob(pattern, root_dir=self._base, recursive=True)  # noqa: PTH207  (it may be absolute)
        return [Path(match).as_posix() for match in matches if os.path.lexists(self._base / match)]

    def _refuse_closed_folders(self, pattern: str) -> None:
        """Refuses a folder that may not be read, which a glob would take for an empty one."""
        steps = PurePosixPath(pattern)
        searched = [steps, *steps.parents] if steps.name == "**" else list(steps.parents)
        for folders in filter(glob.has_magic, map(str, searched)):
            for folder in self._glob(f"{folders}/"):
                if not is_hidden(Path(folder).name) and not os.access(self._base / folder, os.R_OK | os.X_OK):
                    raise ReportgenError(
                        f"{folder}: the folder may hold parts, and cannot be read. Check its permissions."
                    )

    def names_in(self, folder: str) -> list[str]:
        """The names of the files and folders directly in a folder; none if it cannot be listed."""
        try:
            return [entry.name for entry in (self._base / folder).iterdir()]
        except OSError:
            return []

    def real_path(self, path: str) -> str:
        return os.path.realpath(self._base / path)

    def is_link(self, path: str) -> bool:
        return any((self._base / step).is_symlink() for step in (Path(path), *Path(path).parents))

    def name(self, path: str) -> str:
        """The path as messages and results show it."""
        return os.fsencode(path).decode(errors="backslashreplace")  # a name on disk need not be UTF-8

    def file(self, path: str) -> File:
        return File.at(str((self._base / path).absolute()), self.name(path))


class _RemoteTree:
    """The files behind a URL, with the methods of `_LocalTree`. Paths are those of its file system."""

    def __init__(self, url: str) -> None:
        self._system, _ = file_system(url)
        self._frame = frame_of(url)

    def under(self, folder: str) -> list[str]:
        return [path for path in self._system.find(folder) if not path.endswith("/")]  # which marks a folder

    def matching(self, pattern: str) -> list[str]:
        found = self._system.glob(pattern, detail=True)
        return [path for path, facts in found.items() if facts["type"] != "directory" and not path.endswith("/")]

    def names_in(self, folder: str) -> list[str]:
        try:
            return [PurePosixPath(path).name for path in self._system.ls("" if folder == "." else folder, detail=False)]
        except OSError:
            return []

    def real_path(self, path: str) -> str:
        return path

    def is_link(self, path: str) -> bool:
        return False

    def name(self, path: str) -> str:
        return self._frame.name(path)

    def file(self, path: str) -> File:
        return File.at(self._frame.url(path), self.name(path))


def _is_hidden_from(typed: str, path: str) -> bool:
    """Whether the file or a folder above it is hidden, unless the config spells that step, as in _out/*.csv."""
    typed_steps = PurePosixPath(typed).parts
    hidden_patterns = [step for step in typed_steps if is_hidden(step)] if glob.has_magic(typed) else []
    steps = PurePosixPath(path).parts
    for depth, step in enumerate(steps, 1):
        is_spelled = steps[:depth] == typed_steps[:depth] or any(fnmatchcase(step, one) for one in hidden_patterns)
        if is_hidden(step) and not is_spelled:
            return True
    return False


def _fixed_start(pattern: str) -> PurePosixPath:
    """The folder in which a glob starts to search."""
    return next(folder for folder in PurePosixPath(pattern).parents if not glob.has_magic(str(folder)))


def _refuse_logged_tables(
    tree: _LocalTree | _RemoteTree, start: PurePosixPath, parquet_files: list[str], shown: str
) -> None:
    """Refuses Parquet files that belong to a table with a log.

    The log may lie in any folder from the files up to `start`, or further up if that is only a piece of a table.
    """
    while _may_be_in_a_table(start.name) and start.parent.name:
        start = start.parent
    folders: set[PurePosixPath] = set()
    for path in parquet_files:
        folders.update(folder for folder in PurePosixPath(path).parents if folder not in start.parents)
    for folder in sorted(folders):
        if found := _table_format_of(tree, folder):
            raise ReportgenError(
                f"{shown}: this is {found.title} (its log is {tree.name(str(folder / found.log_folder))}), whose files"
                " may hold rows that were deleted or replaced\n"
                f"  Export its current rows, as with {found.export}, or read it with `sql`."
            )


def _may_be_in_a_table(folder_name: str) -> bool:
    """Whether a folder is a partition, as in day=1/ or 2026/01/, or the one that holds Iceberg's files."""
    return "=" in folder_name or folder_name.isdigit() or folder_name == "data"


def _table_format_of(tree: _LocalTree | _RemoteTree, folder: PurePosixPath) -> _TableFormat | None:
    names = tree.names_in(str(folder))
    for candidate in _TABLE_FORMATS:
        if candidate.log_folder not in names:
            continue
        if not candidate.log_file:
            return candidate
        if any(re.fullmatch(candidate.log_file, name) for name in tree.names_in(str(folder / candidate.log_folder))):
            return candidate
    return None


class _TableFormat(NamedTuple):
    """A table whose log says which files hold the rows. Its folder also keeps deleted and rewritten rows."""

    title: str
    log_folder: str
    log_file: str  # a regular expression, where the folder's name alone says too little
    export: str


_TABLE_FORMATS = (
    _TableFormat("a Delta table", "_delta_log", "", 'polars.read_delta(TABLE).write_parquet("rows.parquet")'),
    _TableFormat("an Iceberg table", "metadata", r"v?\d+[-.].*metadata\.json(\.gz)?", _WITH_SPARK.format("iceberg")),
    _TableFormat("a Hudi table", ".hoodie", "", _WITH_SPARK.format("hudi")),
    _TableFormat("a Paimon table", "snapshot", r"snapshot-\d+", _WITH_SPARK.format("paimon")),
    _TableFormat("the output of a Spark stream", "_spark_metadata", "", _WITH_SPARK.format("parquet")),
)


def _of_one_format(paths: list[str], folder: str) -> list[str]:
    """Leaves out a README and the like, unless no file has a known ending."""
    known = {path: name for path in paths if (name := format_by_ending(path))}
    # Arrays beside tables are more likely embeddings or weights than parts.
    known = {path: name for path, name in known.items() if name not in ("npy", "npz")} or known
    names = sorted(set(known.values()))
    if len(names) > 1:
        raise ReportgenError(f"{folder}: the folder mixes the formats {quoted(names)}. Pick the parts with a glob.")
    return list(known) or paths


def _without_links(tree: _LocalTree | _RemoteTree, paths: list[str]) -> list[str]:
    """One path for each file, so that a link such as latest/ does not double its rows."""
    by_file: dict[str, str] = {}
    for path in sorted(paths, key=tree.is_link):
        by_file.setdefault(tree.real_path(path), path)
    return sorted(by_file.values())


def _refuse_compressed_copies(tree: _LocalTree | _RemoteTree, paths: list[str]) -> None:
    seen: dict[PurePosixPath, str] = {}
    for path in paths:
        first = seen.setdefault(uncompressed(path), path)
        if first != path:
            raise ReportgenError(
                f"{tree.name(path)}: this looks like a copy of {tree.name(first)}, whose rows would count twice\n"
                "  Remove one, or pick the parts with a glob. If they hold different rows, rename one."
            )


def _search_local(path: str, folder: Path) -> FoundFiles:
    typed = (Path(path).expanduser() if path.startswith("~/") else Path(path)).as_posix()
    tree, target = _LocalTree(folder), folder / typed
    if target.is_file():
        return FoundFiles([tree.file(typed)])
    if target.is_dir():
        return _parts(tree, typed, path, is_folder=True)
    if target.exists():
        raise ReportgenError(f"{path}: not a regular file. Inputs are read more than once, so save it first.")
    if glob.has_magic(path):
        return _parts(tree, typed, path, is_folder=False)
    hint = did_you_mean(target.name, tree.names_in(str(PurePosixPath(typed).parent)))
    raise NoRows(f"{path}: no such file. Paths are relative to the config file.{hint}")
