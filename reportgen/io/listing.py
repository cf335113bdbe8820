"""Which files make a dataset. The rule is the same for a folder and a glob, on disk and behind a URL."""

import glob
import os
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from reportgen.errors import NoRows, ReportgenError, redact
from reportgen.i18n.text import did_you_mean, quoted
from reportgen.io.files import CHAIN, File, explained, file_system, is_hidden, is_url, is_web_address, uncompressed
from reportgen.io.formats import format_by_ending

SkipReason = Literal["hidden", "ending", "link"]

_QUERY = re.compile(r"\?\w+=.*")
# Tables whose log says which files hold the rows. By the log's folder: what they are called, and a pattern for a file
# in it, where the folder's name alone says too little.
_LOGS = {
    "_delta_log": ("a Delta table", None),
    "metadata": ("an Iceberg table", r"v?\d+[-.].*metadata\.json(\.gz)?"),
    ".hoodie": ("a Hudi table", None),
    "snapshot": ("a Paimon table", r"snapshot-\d+"),
    "_spark_metadata": ("the output of a Spark stream", None),
}


class FoundFiles(NamedTuple):
    files: list[File]  # in order of name
    skipped: dict[str, SkipReason]  # by name


class _LocalTree:
    """The files on disk. Paths are as the config spells them, so they may be relative to its folder."""

    def __init__(self, config_folder: Path) -> None:
        self._base = config_folder

    def matching(self, pattern: str) -> list[str]:
        """The files that a glob matches. A broken link counts as one, so that it is refused and not overlooked."""
        steps = PurePosixPath(pattern)
        searched = [steps, *steps.parents] if steps.name == "**" else list(steps.parents)
        for folders in filter(glob.has_magic, map(str, searched)):
            for folder in self._glob(f"{folders}/"):  # a glob would take one that may not be read for an empty one
                if not is_hidden(folder.name) and not os.access(self._base / folder, os.R_OK | os.X_OK):
                    raise ReportgenError(
                        f"{folder}: the folder may hold parts, and cannot be read. Check its permissions."
                    )
        found = self._glob(pattern)
        return [path.as_posix() for path in found if (self._base / path).is_file() or not (self._base / path).exists()]

    def _glob(self, pattern: str) -> list[Path]:
        matches = glob.glob(pattern, root_dir=self._base, recursive=True)  # noqa: PTH207  (it may be absolute)
        return [Path(match) for match in matches if os.path.lexists(self._base / match)]

    def names_in(self, folder: PurePosixPath) -> list[str]:
        """The names of the files and folders directly in a folder; none if it cannot be listed."""
        with suppress(OSError):
            return [entry.name for entry in (self._base / folder).iterdir()]
        return []

    def without_links(self, paths: list[str]) -> list[str]:
        """One path for each file, so that a link such as latest/ does not double its rows."""
        by_file: dict[str, str] = {}
        for path in sorted(paths, key=self._is_link):
            by_file.setdefault(os.path.realpath(self._base / path), path)
        return sorted(by_file.values())

    def _is_link(self, path: str) -> bool:
        return any((self._base / step).is_symlink() for step in (Path(path), *Path(path).parents))

    def name(self, path: str) -> str:
        """The path as messages and results show it."""
        return os.fsencode(path).decode(errors="backslashreplace")  # a name on disk need not be UTF-8

    def file(self, path: str) -> File:
        return File.at(str((self._base / path).absolute()), self.name(path))


class _RemoteTree:
    """The files behind a URL, where there are no links. Paths are those of its file system."""

    def __init__(self, url: str) -> None:
        self._system, path = file_system(url)
        if self._system.storage_options:
            self._before, self._after = _around(path, url)
        else:  # the path says it all
            self._before, self._after = self._system.unstrip_protocol(path).removesuffix(path), ""

    def matching(self, pattern: str) -> list[str]:
        found = self._system.glob(pattern, detail=True)
        return [path for path, facts in found.items() if facts["type"] != "directory" and not path.endswith("/")]

    def names_in(self, folder: PurePosixPath) -> list[str]:
        with suppress(OSError):
            return [PurePosixPath(path).name for path in self._system.ls(str(folder) if folder.parts else "", False)]
        return []

    def name(self, path: str) -> str:
        """The URL as messages show it. It is masked in pieces, or an @ in the path would pass for a login's end."""
        return redact(self._before) + path + redact(_QUERY.sub("?***", self._after))

    def file(self, path: str) -> File:
        return File.at(self._before + path + self._after, self.name(path))


def _around(path: str, url: str) -> tuple[str, str]:
    """What stands before and after the path in a URL: the host and login, the query, and the other links of a chain."""
    links = url.split(CHAIN)
    for index, link in enumerate(links):
        scheme, slashes, rest = link.partition("://")
        query = match[0] if (match := _QUERY.search(rest)) else ""
        rest, end = rest.removesuffix(query).rstrip("/"), path.rstrip("/")
        if slashes and rest.endswith(end):
            start = scheme + slashes + rest.removesuffix(end)
            return CHAIN.join([*links[:index], start]), CHAIN.join([query, *links[index + 1 :]])
    raise ReportgenError(f"{url}: its parts cannot be listed\n  Write the whole path, and use * for ? in a glob.")


def find_files(path: str, folder: Path) -> FoundFiles:
    """The file that `path` names, or the parts in its folder or glob."""
    with explained(redact(path), path):
        if is_url(path):
            system, inner = file_system(path)
            if is_web_address(path) or system.isfile(inner):
                return FoundFiles([File.at(path, redact(path))], {})
            return _parts(_RemoteTree(path), inner, redact(path), is_folder=not glob.has_magic(inner))
        typed = (Path(path).expanduser() if path.startswith("~/") else Path(path)).as_posix()
        tree, target = _LocalTree(folder), folder / typed
        if target.is_file():
            return FoundFiles([tree.file(typed)], {})
        if target.is_dir() or glob.has_magic(path):
            return _parts(tree, typed, path, is_folder=target.is_dir())
        if target.exists():
            raise ReportgenError(f"{path}: not a regular file. Inputs are read more than once, so save it first.")
        hint = did_you_mean(target.name, tree.names_in(PurePosixPath(typed).parent))
        raise NoRows(f"{path}: no such file. Paths are relative to the config file.{hint}")


def _parts(tree: _LocalTree | _RemoteTree, typed: str, shown: str, *, is_folder: bool) -> FoundFiles:
    listed = sorted(set(tree.matching(str(PurePosixPath(glob.escape(typed), "**")) if is_folder else typed)))
    visible = [path for path in listed if not _is_hidden_from(typed, path)]
    start = PurePosixPath(typed)
    while not is_folder and glob.has_magic(str(start)):
        start = start.parent
    _refuse_logged_tables(tree, start, [path for path in visible if format_by_ending(path) == "parquet"], shown)
    readable = _of_one_format(visible, shown) if is_folder else visible  # a glob chooses the endings itself
    parts = tree.without_links(readable) if isinstance(tree, _LocalTree) else readable
    if not parts:
        raise NoRows(f"{shown}: no data files match. Paths are relative to the config file.")
    originals: dict[PurePosixPath, str] = {}
    for path in parts:
        if (first := originals.setdefault(uncompressed(path), path)) != path:
            raise ReportgenError(
                f"{tree.name(path)}: this looks like a copy of {tree.name(first)}, whose rows would count twice\n"
                "  Remove one, or pick the parts with a glob. If they hold different rows, rename one."
            )
    skipped: dict[str, SkipReason] = dict.fromkeys(set(readable) - set(parts), "link")
    skipped.update(dict.fromkeys(set(visible) - set(readable), "ending"))
    for path in set(listed) - set(visible):
        own_steps = PurePosixPath(path).parts[len(start.parts) :]
        if format_by_ending(path) and not any(step.startswith(".") for step in own_steps):  # not _SUCCESS, nor .git/
            skipped[path] = "hidden"
    return FoundFiles([tree.file(path) for path in parts], {tree.name(path): skipped[path] for path in sorted(skipped)})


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


def _refuse_logged_tables(tree: _LocalTree | _RemoteTree, start: PurePosixPath, files: list[str], shown: str) -> None:
    """Refuses Parquet files of a table with a log, which may lie in any folder from the files up to `start`."""
    # Or further up, from a partition such as day=1/ or 2026/01/, or from the folder that holds Iceberg's files.
    while ("=" in start.name or start.name.isdigit() or start.name == "data") and start.parent.name:
        start = start.parent
    folders = {folder for path in files for folder in PurePosixPath(path).parents if folder not in start.parents}
    for folder in sorted(folders):
        for log in sorted(_LOGS.keys() & tree.names_in(folder)):
            title, pattern = _LOGS[log]
            if not pattern or any(re.fullmatch(pattern, name) for name in tree.names_in(folder / log)):
                raise ReportgenError(
                    f"{shown}: this is {title} (its log is {tree.name(str(folder / log))}), whose files may hold rows"
                    " that were deleted or replaced\n"
                    "  Export its current rows to plain Parquet, as with Spark or Polars, or read it with `sql`."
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
