"""The files of a history folder, in the order of their runs.

They are named NUMBER-DATE-INPUTS-SETTINGS.json, with -period-PERIOD before the ending if the run has one.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from reportgen.errors import ReportgenError
from reportgen.results import run_identity, storage
from reportgen.results.folder import MANIFEST
from reportgen.results.records import Evaluation
from reportgen.results.run_identity import Identity, Role

_NAME = re.compile(
    r"(?P<number>\d+)-(?P<date>[\d-]{10})-(?P<inputs>[0-9a-f]{12})-(?P<settings>[0-9a-f]{8})"
    r"(-period-(?P<period>[\w.%~-]+))?\.json"
)


class Moment(NamedTuple):
    """When a run was made. It orders the entries whose names do not."""

    created: str
    runs: int  # in its own history, which orders the runs of one second


class Outline(NamedTuple):
    """What is kept of an entry that was opened only to place it."""

    moment: Moment
    roles: dict[Role, str]


@dataclass
class Entry:
    """One file of a history folder."""

    path: Path
    identity: Identity
    number: int = 0  # a renamed entry has neither number nor date
    date: str = ""
    period: str | None = None  # in the name, so that even a damaged entry keeps its place

    @cached_property
    def outline(self) -> Outline | None:
        """The entry's time and roles, or None if it is damaged. It is opened only where its name is not enough."""
        run = _opened(self.path)
        if run is None:
            return None
        runs = len(run.history.runs) if run.history else 0
        return Outline(Moment(run.provenance.created, runs), run_identity.roles(run))

    @property
    def moment(self) -> Moment:
        """The time of the run. A damaged entry counts as late as it can be, so that it is never passed over."""
        return self.outline.moment if self.outline else Moment(f"{self.date or '9999-12-31'}T24", 0)

    @property
    def roles(self) -> dict[Role, str]:
        return self.outline.roles if self.outline else {}


@dataclass
class Listing:
    entries: list[Entry] = field(default_factory=list)  # oldest first
    remarks: list[str] = field(default_factory=list)  # on the files that are not named like entries


def list_entries(folder: Path) -> Listing:
    """The entries of a history folder, including results under other names."""
    listing = Listing()
    others = []
    for path in sorted(folder.glob("*")):
        if match := _NAME.fullmatch(path.name):
            identity = Identity(match["inputs"], match["settings"])
            period = unquote(match["period"]) if match["period"] else None
            listing.entries.append(Entry(path, identity, int(match["number"]), match["date"], period))
        elif path.is_file() and not path.name.startswith("."):
            others.append(path)
    listing.entries.sort(key=lambda entry: entry.number)
    for path in others:
        if entry := _renamed_entry(path):
            _insert_by_time(listing.entries, entry)
            if entry.outline:
                listing.remarks.append(f"{path.name}: is not named like an entry, so it was placed by its time")
        elif path.suffix == ".json":
            listing.remarks.append(f"{path.name}: is not named like an entry, so it was not read")
    return listing


def next_path(folder: Path, entries: list[Entry], run: Evaluation) -> Path:
    """Where the entry of `run` goes, after `entries`."""
    number = max((entry.number for entry in entries), default=0) + 1
    inputs, settings = run_identity.identity(run)
    period = f"-period-{quote(run.config.period, safe='')}" if run.config.period else ""
    return folder / f"{number:04}-{run.provenance.created[:10]}-{inputs}-{settings}{period}.json"


def _renamed_entry(path: Path) -> Entry | None:
    if path.name == storage.FILE_NAME and path.with_name(MANIFEST).exists():  # the folder holds a report too
        return None
    starts_like_results = storage.starts_like_results(path)
    if (starts_like_results or path.suffix == ".json") and (run := _opened(path)):
        return Entry(path, run_identity.identity(run), period=run.config.period)
    return Entry(path, Identity(path.name, "")) if starts_like_results else None


def _insert_by_time(entries: list[Entry], entry: Entry) -> None:
    position = len(entries)
    while position > 0 and entries[position - 1].moment > entry.moment:
        position -= 1
    entries.insert(position, entry)


def _opened(path: Path) -> Evaluation | None:
    try:
        return storage.load(path)
    except ReportgenError:
        return None
