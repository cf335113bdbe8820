"""An output folder. At every moment it holds the files of one run only, and results.json comes last."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from reportgen.errors import ReportgenError
from reportgen.results.disk import locked, signals_held, write_durably, write_whole
from reportgen.results.storage import FILE_NAME

MANIFEST = "reportgen-manifest.json"
_STAGING = ".reportgen.staging"

# By the main file of each output format, a regular expression for all the files that the format writes.
FilePatterns = Mapping[str, str]


class Rendering(BaseModel):
    """What a format's files depend on, besides the results."""

    model_config = ConfigDict(defer_build=True)

    settings: list[str] = []  # of `render --set`
    made_with: str | None = None


class Manifest(BaseModel):
    """The files that reportgen wrote here, with their SHA-256."""

    model_config = ConfigDict(defer_build=True)

    complete: bool = False
    config_folder: str = "."  # relative to this one
    files: dict[str, str] = {}
    renderings: dict[str, Rendering] = {}  # by the format's main file

    @classmethod
    def read(cls, folder: Path, patterns: FilePatterns) -> "Manifest | None":
        try:
            manifest = cls.model_validate_json((folder / MANIFEST).read_bytes())
        except (OSError, ValueError):
            return None
        # A manifest is a file that anyone can edit, so it may name for removal only what a run could have written.
        ours = {name: digest for name, digest in manifest.files.items() if _matches(name, patterns.values())}
        return manifest.model_copy(update={"files": ours})

    def as_bytes(self) -> bytes:
        return self.model_dump_json(indent=1, exclude=None if self.renderings else {"renderings"}).encode() + b"\n"


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def config_folder(folder: Path) -> Path:
    """Where the config of the results in `folder` was."""
    manifest = Manifest.read(folder, patterns={})
    if manifest is None:
        return folder
    return Path(os.path.normpath(folder.resolve() / manifest.config_folder))


def refuse_overwriting(folder: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    sources = {path.resolve() for path in inputs}
    advice = "Choose another output folder."
    for name in names:
        target = folder / name
        if target.is_dir():
            raise ReportgenError(f"{target}: is a folder, so it will not be overwritten\n  {advice}")
        if target.resolve() in sources:
            raise ReportgenError(f"{target}: is an input of this run, so it will not be overwritten\n  {advice}")


def publish(
    folder: Path,
    files: Mapping[str, bytes],
    patterns: FilePatterns,
    config_at: Path,
    renderings: Mapping[str, Rendering],
    *,
    keep_same_run: bool = False,
) -> None:
    """`keep_same_run` leaves other formats in place if they came from the same results."""
    hashes = {name: sha256(content) for name, content in sorted(files.items())}
    with locked(folder), signals_held():
        old = Manifest.read(folder, patterns) or Manifest()
        kept: dict[str, str] = {}
        if keep_same_run and old.complete and old.files.get(FILE_NAME) == hashes[FILE_NAME]:
            kept = _of_other_formats(old, files, patterns)
        spared = set(kept)
        # Results that are rendered again in place may be the only copy, so they stay until they are replaced.
        if keep_same_run and _holds(folder, hashes[FILE_NAME]):
            spared.add(FILE_NAME)
        new = Manifest(complete=True, config_folder=_relative(config_at, folder), files=kept | hashes)
        new.renderings = {name: how for name, how in old.renderings.items() if name in kept} | dict(renderings)
        unfinished = Manifest(complete=False, config_folder=new.config_folder, files=old.files | hashes)
        # Whatever can fail for lack of space is done before the earlier report is touched.
        with _staged(folder, {**files, MANIFEST: new.as_bytes()}) as staging:
            write_whole(folder / MANIFEST, unfinished.as_bytes())
            for name in reversed(_in_landing_order(unfinished.files.keys() - spared)):
                (folder / name).unlink(missing_ok=True)
            for name in [*_in_landing_order(files), MANIFEST]:
                (staging / name).replace(folder / name)
        _remove_emptied_subfolders(folder, old.files)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(re.fullmatch(pattern, name) for pattern in patterns)


def _of_other_formats(old: Manifest, files: Mapping[str, bytes], patterns: FilePatterns) -> dict[str, str]:
    """The entries of `old` whose format is not among those of `files`."""
    rewritten = [pattern for main_file, pattern in patterns.items() if main_file in files]
    return {name: digest for name, digest in old.files.items() if not _matches(name, rewritten)}


def _holds(folder: Path, results_hash: str) -> bool:
    return (folder / FILE_NAME).is_file() and sha256((folder / FILE_NAME).read_bytes()) == results_hash


@contextmanager
def _staged(folder: Path, files: Mapping[str, bytes]) -> Iterator[Path]:
    """A temporary folder that holds `files`, ready to be moved into `folder`."""
    staging = folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        for name, content in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_durably(staging / name, content)
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _in_landing_order(names: Iterable[str]) -> list[str]:
    """Files in subfolders, such as figures, before the pages that show them, and the results last."""
    return sorted(names, key=lambda name: (name == FILE_NAME, "/" not in name, name))


def _remove_emptied_subfolders(folder: Path, names: Iterable[str]) -> None:
    for subfolder in {(folder / name).parent for name in names if "/" in name}:
        with suppress(OSError):  # it still holds files
            subfolder.rmdir()


def _relative(target: Path, start: Path) -> str:
    try:
        path = Path(os.path.relpath(target.resolve(), start.resolve()))
    except ValueError:  # on another drive
        path = target.resolve()
    # JSON cannot hold a name that is not in UTF-8. `verify` then needs `--config-folder`.
    return path.as_posix().encode(errors="replace").decode()
