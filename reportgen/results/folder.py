"""An output folder. At every moment it holds the files of one run only, and results.json comes last."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from reportgen.errors import ReportgenError
from reportgen.results.disk import locked, write_durably, write_whole
from reportgen.results.storage import FILE_NAME

MANIFEST = "reportgen-manifest.json"
_STAGING = ".reportgen.staging"
# A manifest is a file that anyone can edit, so it may name for removal only what a run could have written.
_OURS = re.compile(r"figures/[\w-]+\.svg|report\.(html|md)|metrics\.csv|junit\.xml|model-card\.md|results\.json")


class Manifest(BaseModel):
    """The files that reportgen wrote here, with their SHA-256."""

    model_config = ConfigDict(defer_build=True)

    complete: bool = False
    config_folder: str = "."  # relative to this one
    files: dict[str, str] = {}

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        try:
            manifest = cls.model_validate_json((folder / MANIFEST).read_bytes())
        except (OSError, ValueError):
            return None
        return manifest.model_copy(update={"files": {n: h for n, h in manifest.files.items() if _OURS.fullmatch(n)}})

    def as_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def config_folder(folder: Path) -> Path:
    """Where the config of the results in `folder` was."""
    manifest = Manifest.read(folder)
    return Path(os.path.normpath(folder.resolve() / manifest.config_folder)) if manifest else folder


def refuse_overwriting(folder: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    sources = {path.resolve() for path in inputs}
    for target in (folder / name for name in names):
        if target.resolve() in sources or target.is_dir():
            what = "a folder" if target.is_dir() else "an input of this run"
            raise ReportgenError(f"{target}: is {what}, so it will not be overwritten\n  Choose another output folder.")


def publish(folder: Path, files: Mapping[str, bytes], config_at: Path, *, keep_same_run: bool = False) -> None:
    """`keep_same_run` leaves other formats in place if they came from the same results."""
    hashes = {name: sha256(content) for name, content in sorted(files.items())}
    staging = folder / _STAGING
    with locked(folder):
        old = Manifest.read(folder) or Manifest()
        kept = {}
        if keep_same_run and old.complete and old.files.get(FILE_NAME) == hashes[FILE_NAME]:
            redrawn = "figures/" if "report.md" in files else "/"
            kept = {name: at for name, at in old.files.items() if name not in files and not name.startswith(redrawn)}
        new = Manifest(complete=True, config_folder=_relative(config_at, folder), files=kept | hashes)
        # Whatever can fail for lack of space is done before the earlier report is touched.
        shutil.rmtree(staging, ignore_errors=True)
        try:
            for name, content in {**files, MANIFEST: new.as_bytes()}.items():
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).parent.mkdir(exist_ok=True)
                write_durably(staging / name, content)
            during = new.model_copy(update={"complete": False, "files": old.files | hashes})
            write_whole(folder / MANIFEST, during.as_bytes())
            # Results that are rendered again in place may be the only copy, so they stay until they are replaced.
            spared = {*kept, FILE_NAME} if keep_same_run and _holds(folder, hashes[FILE_NAME]) else set(kept)
            for name in sorted(during.files.keys() - spared, key=_landing_order, reverse=True):
                (folder / name).unlink(missing_ok=True)
            for name in [*sorted(files, key=_landing_order), MANIFEST]:
                (staging / name).replace(folder / name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        if any(name.startswith("figures/") for name in old.files):
            with suppress(OSError):
                (folder / "figures").rmdir()


def _holds(folder: Path, results_hash: str) -> bool:
    return (folder / FILE_NAME).is_file() and sha256((folder / FILE_NAME).read_bytes()) == results_hash


def _landing_order(name: str) -> tuple[bool, bool, str]:
    """Figures before the pages that show them, and the results last."""
    return name == FILE_NAME, not name.startswith("figures/"), name


def _relative(target: Path, start: Path) -> str:
    try:
        return Path(os.path.relpath(target.resolve(), start.resolve())).as_posix()
    except ValueError:  # on another drive
        return target.resolve().as_posix()
