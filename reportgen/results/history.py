"""A history folder: which of its files are a run's past, and how a run joins it."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from reportgen.config.fields import PeriodKey, period_key
from reportgen.config.schema import Dataset, SliceColumn
from reportgen.errors import ReportgenError
from reportgen.i18n.message import Message
from reportgen.i18n.text import slice_key
from reportgen.results import storage
from reportgen.results.folder import MANIFEST, locked, sha256, write_whole
from reportgen.results.records import Address, Evaluation

# Run identity: whether a run repeats an earlier one, on the same files or on another export of its predictions.


# These decide how results are shown and judged, not what they are.
_PRESENTATION = {
    "title",
    "description",
    "checks",
    "history",
    "engine",
    "model_card",
    "report",
    "worst_errors",
    "decide",
}
_OF_LABELS = {"cases", "positives"}
# Enough to fix the confusion counts and the scores' quality. Left out are those that rounding the scores can make jump.
_OF_PREDICTIONS = {"roc_auc", "average_precision", "brier", "accuracy", "precision", "recall", "mcc"}
_WITHOUT_LABELS = {"selection_rate", "mean_score"}  # all that a dataset without labels says of its predictions


class Identity(NamedTuple):
    """Two digests, which are part of an entry's name and so must stay as they are."""

    inputs: str  # of the rows evaluated, whatever their files are called and whichever dataset has them
    settings: str  # of the settings that decide the numbers


def identity(run: Evaluation) -> Identity:
    """The digests of a run's inputs and of its settings."""
    config = run.config
    contents = sorted(str(source.sha256 or source.checksum) for source in run.provenance.inputs)
    selections = sorted(json.dumps([_conditions(d), d.sheet], sort_keys=True) for d in config.datasets.values())
    settings = config.model_dump(mode="json", exclude=_PRESENTATION, exclude_defaults=True)
    sources = list(settings["datasets"].values())
    for model in settings["models"].values():
        sources += model.get("files", {}).values()
    for source in sources:
        source.pop("path", None)
    return Identity(_digest([contents, selections], 12), _digest(settings, 8))


def _conditions(dataset: Dataset) -> Any:
    return dataset.model_dump(mode="json", include={"where"})["where"]


def _digest(value: Any, length: int) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())[:length]


class Role(NamedTuple):
    """What files are read for: a dataset, or one model's predictions on it."""

    dataset: str
    model: str | None = None


def roles(run: Evaluation) -> dict[Role, str]:
    """A digest of the rows in each role."""
    found = {}
    for name, dataset in run.config.datasets.items():
        inputs = [source for source in run.provenance.inputs if source.dataset == name]
        contents = [source.sha256 or source.checksum for source in inputs]
        found[Role(name)] = _digest([contents, _conditions(dataset), dataset.sheet], 12)
        for model, settings in run.config.models.items():
            if file := settings.files.get(name):
                own = [source.sha256 for source in inputs if source.name == file.path]
                found[Role(name, model)] = _digest([own, file.sheet], 12)
    return found


def roles_agree(old: Mapping[Role, str], new: Mapping[Role, str]) -> bool:
    """Whether each dataset and model that both runs have read the same rows in both."""
    return all(old[role] == new[role] for role in old.keys() & new.keys())


@dataclass
class Signature:
    """The numbers by which the same predictions are known in other bytes."""

    values: dict[Address, float | None]
    matrices: dict[Address, dict[tuple[str, str], float]]  # the filled cells, by true and predicted class
    slicings: dict[frozenset[str], list[SliceColumn]]  # by the names of their columns

    @classmethod
    def of(cls, run: Evaluation) -> "Signature":
        metrics = _OF_LABELS | _OF_PREDICTIONS | _WITHOUT_LABELS
        values = {r.address: r.value for r in run.metrics if r.metric in metrics and r.average is None}
        matrices = {}
        for matrix in run.matrices:
            within = slice_key(matrix.slice)
            address = Address(matrix.dataset, matrix.model, "counts", matrix.operating_point, within)
            matrices[address] = _filled_cells(matrix.classes, matrix.counts)
        slicings = {}
        for slicing in run.config.slices:
            defining = [column.model_copy(update={"order": None, "calibration": False}) for column in slicing]
            slicings[frozenset(column.title for column in slicing)] = sorted(defining, key=lambda column: column.title)
        return cls(values, matrices, slicings)

    def repeats(self, other: "Signature") -> bool:
        """Whether what both runs measured is equal in every slice and class. One may have more models or datasets."""
        own, others = self._by_subject(other), other._by_subject(self)
        if not (own.keys() <= others.keys() or others.keys() <= own.keys()):
            return False
        return all(self._agrees(other, own[subject], others[subject]) for subject in own.keys() & others.keys())

    def _by_subject(self, other: "Signature") -> dict[tuple[str, str], set[Address]]:
        """The addresses by dataset and model, without the slicings that `other` lacks or defines differently."""
        grouped = defaultdict(set)
        for address in [*self.values, *self.matrices]:
            columns = frozenset(column for column, _ in address.slice)
            if self.slicings.get(columns) == other.slicings.get(columns):
                grouped[address.dataset, address.model].add(address)
        return grouped

    def _agrees(self, other: "Signature", own: set[Address], others: set[Address]) -> bool:
        shared = own & others
        if {address.slice for address in own} != {address.slice for address in others}:
            return False
        if all(address.metric in _OF_LABELS for address in shared):  # equal labels show nothing
            return False
        for address in shared & self.matrices.keys():
            old, new = self.matrices[address], other.matrices[address]
            if not all(is_close(old.get(cell), new.get(cell)) for cell in old.keys() | new.keys()):
                return False
        return all(is_close(self.values[address], other.values[address]) for address in shared & self.values.keys())


def _filled_cells(classes: list[str], counts: list[list[int | float]]) -> dict[tuple[str, str], float]:
    cells = {}
    for label, row in zip(classes, counts, strict=True):
        for predicted, count in zip(classes, row, strict=True):
            if count:
                cells[label, predicted] = count
    return cells


def is_close(old: float | None, new: float | None) -> bool:
    """Whether two numbers are equal, within what an export of the scores as float32 can move them."""
    if old is None or new is None:
        return old is new
    return math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-8)


# The files of a history folder, in the order of their runs.
#
# They are named NUMBER-DATE-INPUTS-SETTINGS.json, with -period-PERIOD before the ending if the run has one.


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
        return Outline(Moment(run.provenance.created, runs), roles(run))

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
    inputs, settings = identity(run)
    period = f"-period-{quote(run.config.period, safe='')}" if run.config.period else ""
    return folder / f"{number:04}-{run.provenance.created[:10]}-{inputs}-{settings}{period}.json"


def _renamed_entry(path: Path) -> Entry | None:
    if path.name == storage.FILE_NAME and path.with_name(MANIFEST).exists():  # the folder holds a report too
        return None
    starts_like_results = storage.starts_like_results(path)
    if (starts_like_results or path.suffix == ".json") and (run := _opened(path)):
        return Entry(path, identity(run), period=run.config.period)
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


# A history folder holds one results file a run: which of them are a run's past, and how a run joins them.


RUNS_READ = 24


@dataclass
class Past:
    """The earlier runs that a run is compared with, and what was amiss in reading them."""

    runs: list[Evaluation] = field(default_factory=list)  # oldest first; the last is the previous run
    damaged: list[str] = field(default_factory=list)  # messages
    doubt: str | None = None  # why the last of `runs` may not be the previous run
    has_periods: bool = False  # whether any entry has one
    restates: bool = False  # whether this run's period has an earlier entry
    replaced: Evaluation | None = None  # that entry, unless it is damaged
    restated_periods: list[str] = field(default_factory=list)  # those of `runs` that had other data or settings before
    later_periods: list[str] = field(default_factory=list)
    repeats_previous: bool = False  # whether the previous period has the same numbers as this one


class _ThisRun:
    """The current run, with the attributes by which an `Entry` is identified."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.identity = identity(evaluation)
        self.roles = roles(evaluation)
        self.period = evaluation.config.period


def _same_data(one: Entry, other: Entry | _ThisRun) -> bool:
    return one.identity.inputs == other.identity.inputs and roles_agree(one.roles, other.roles)


def _is_retried(entry: Entry, this: _ThisRun) -> bool:
    return entry.identity == this.identity and _same_data(entry, this)


def read_past(folder: Path, evaluation: Evaluation) -> Past:
    """Reads the periods before this run's, or else the runs before the first one on this data.

    So a retry, even with an edited config, has the same past.
    """
    this, listing = _ThisRun(evaluation), list_entries(folder)
    past = Past(damaged=listing.remarks, has_periods=any(entry.period for entry in listing.entries))
    for entry in listing.entries:
        if _is_retried(entry, this) and entry.outline is None:
            _read(entry, past)  # only to report its damage
    if this.period is None:
        earlier = _earlier_entries(_with_periods_in_order(listing.entries), this)
    else:
        earlier = _earlier_periods(listing.entries, this, past)
    if earlier:
        _read_runs(earlier, evaluation, past)
    past.damaged = list(dict.fromkeys(past.damaged))
    return past


def _read_runs(earlier: list[Entry], evaluation: Evaluation, past: Past) -> None:
    """Fills `past.runs`, from the latest entry back."""
    later = Signature.of(evaluation)
    for entry in reversed(earlier):
        run = _read(entry, past)
        if run is None:
            if not (past.runs or past.doubt):
                past.doubt = Message("previous_damaged", file=entry.path.name)
            continue
        signature = Signature.of(run)
        is_last_chance = entry is earlier[0] and not past.runs
        repeats = signature.repeats(later)
        if evaluation.config.period and entry.period:  # periods are told apart by their names alone
            if not past.runs:
                past.repeats_previous = repeats
        elif repeats and not is_last_chance:
            continue  # another export of the later run's predictions
        past.runs.insert(0, _for_trends(run) if past.runs else run)
        later = signature
        if len(past.runs) == RUNS_READ:
            break


def _by_period(entries: list[Entry]) -> dict[PeriodKey, list[Entry]]:
    """The periods in their order, each with its entries in the order of their runs."""
    grouped: dict[PeriodKey, list[Entry]] = {}
    for entry in entries:
        if entry.period:
            grouped.setdefault(period_key(entry.period), []).append(entry)
    return dict(sorted(grouped.items()))


def _earlier_periods(entries: list[Entry], this: _ThisRun, past: Past) -> list[Entry]:
    """The runs without a period, and then the last entry of each earlier period. The rest is noted in `past`."""
    own = period_key(str(this.period))
    earlier = _earlier_entries([entry for entry in entries if entry.period is None], this)
    for key, of_period in _by_period(entries).items():
        last = of_period[-1]
        if key < own:
            earlier.append(last)
            if any(entry.identity != last.identity or not _same_data(entry, last) for entry in of_period[:-1]):
                past.restated_periods.append(str(last.period))
        elif key > own:
            past.later_periods.append(str(last.period))
        elif others := _without_retries_at_the_end(of_period, this):
            past.restates, past.replaced = True, _read(others[-1], past)
    for entry in entries:
        if not entry.number and entry.outline is None:  # renamed and damaged, so it could be of any period
            past.doubt = Message("previous_damaged", file=entry.path.name)
            _read(entry, past)
    return earlier


def _without_retries_at_the_end(entries: list[Entry], this: _ThisRun) -> list[Entry]:
    others = list(entries)
    while others and _is_retried(others[-1], this):
        others.pop()
    return others


def _with_periods_in_order(entries: list[Entry]) -> list[Entry]:
    """`entries`, with those that have a period sorted by it. The others keep their places."""
    in_order = chain.from_iterable(_by_period(entries).values())
    return [next(in_order) if entry.period else entry for entry in entries]


def _same_period(one: Entry, other: Entry | _ThisRun) -> bool:
    return bool(one.period and other.period and period_key(one.period) == period_key(other.period))


def _earlier_entries(entries: list[Entry], this: _ThisRun) -> list[Entry]:
    """The last entry on each earlier data, in the order in which the data was first seen."""
    latest: list[Entry] = []
    for entry in takewhile(lambda entry: not _same_data(entry, this), entries):
        for position, seen in enumerate(latest):
            if _same_data(seen, entry) or _same_period(seen, entry):
                latest[position] = entry
                break
        else:
            latest.append(entry)
    if latest:
        return latest
    # With no other data, the past is this data under other settings.
    before_own = takewhile(lambda entry: not _is_retried(entry, this), entries)
    return [entry for entry in before_own if _same_data(entry, this)]


def _read(entry: Entry, past: Past) -> Evaluation | None:
    try:
        return storage.load(entry.path)
    except ReportgenError as error:
        past.damaged.append(" ".join(str(error).replace(str(entry.path), entry.path.name).split()))
        return None


def _for_trends(run: Evaluation) -> Evaluation:
    """The part of `run` that trends need. Results are large, and only the previous run is compared in full."""
    overall = [r for r in run.metrics if not r.slice and (r.class_ is None or r.metric == "positives")]
    return Evaluation(config=run.config, provenance=run.provenance, datasets=run.datasets, metrics=overall)


def _is_outdated(entry: Entry, run: Evaluation) -> bool:
    """Whether the entry's checks were made against another past than `run` has. The next period would quote them."""
    stored = {(check.name, check.address): check for check in storage.load(entry.path).checks}
    for check in run.checks:
        was = stored.get((check.name, check.address))
        if was and was.quantity == check.quantity == "versus previous" and not is_close(was.value, check.value):
            return True
    return False


@contextmanager
def adding(folder: Path, evaluation: Evaluation, content: bytes) -> Iterator[None]:
    """Adds the run's entry, and takes it back if the block fails. Call it under the folder's lock.

    The entry comes first, so that no report is ever published whose run the history lacks.
    A retry adds nothing, unless its first entry has been damaged since, or its period or the one before was restated.
    """
    this, entries = _ThisRun(evaluation), list_entries(folder).entries
    in_force = entries
    if this.period is not None:  # the last entry of a period replaces its earlier ones
        in_force = [entry for entry in entries if _same_period(entry, this)][-1:]
    retried = [entry for entry in in_force if _is_retried(entry, this) and entry.outline]
    if retried and not (this.period and _is_outdated(retried[-1], evaluation)):
        yield
        return
    path = next_path(folder, entries, evaluation)
    try:
        with locked(folder):  # which names this folder in a failure, whatever other lock was taken since
            write_whole(path, content)
        yield
    except BaseException:
        path.unlink(missing_ok=True)
        raise
