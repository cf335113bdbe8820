"""A history folder: which of its files are a run's past, and how a run joins it.

It holds one results file a run, named NUMBER-DATE-INPUTS-SETTINGS-audit-NAME-period-PERIOD.json. NAME is a digest.
An audit may lack a name, and a run a period. A run repeats the latest one if it is on the same files, or on another
export of the same predictions.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from reportgen.config.fields import PeriodKey, period_key
from reportgen.config.schema import Dataset, SliceColumn
from reportgen.errors import ReportgenError
from reportgen.i18n.text import normalize, slice_key
from reportgen.i18n.translation import Message
from reportgen.monitoring.changes import headline_records
from reportgen.results.folder import MANIFEST, locked, sha256, write_whole
from reportgen.results.records import GUARDS, Address, Evaluation
from reportgen.results.storage import FILE_NAME
from reportgen.saved import read_results, starts_like_results
from reportgen.stats.confusion import CELLS

# These decide how results are shown and judged, not what they are.
_PRESENTATION = {
    "name",
    "title",
    "description",
    "checks",
    "accept",
    "history",
    "engine",
    "model_card",
    "report",
    "worst_errors",
    "decide",
}
_MOST_SLICES_KEPT = 100  # of a slicing, in the runs before the previous one
_OF_LABELS = {"cases", "positives"}
# Enough to fix the confusion counts and the scores' quality. Left out are those that rounding the scores can make jump.
_OF_PREDICTIONS = {"roc_auc", "average_precision", "brier", "accuracy", "precision", "recall", "mcc"}
_WITHOUT_LABELS = {"selection_rate", "mean_score"}  # all that a dataset without labels says of its predictions

_NAME = re.compile(
    r"(?P<number>\d+)-(?P<date>[\d-]{10})-(?P<inputs>[0-9a-f]{12})-(?P<settings>[0-9a-f]{8})"
    r"(-audit-(?P<audit>[0-9a-f]{8}))?(-period-(?P<period>[\w.%~-]+))?\.json"
)

_RUNS_READ = 24
_AUDITS_NAMED = 3


class _Identity(NamedTuple):
    """Two digests, which are part of an entry's name and so must stay as they are."""

    inputs: str  # of the rows evaluated, whatever their files are called and whichever dataset has them
    settings: str  # of the settings that decide the numbers


class _Role(NamedTuple):
    """What files are read for: a dataset, or one model's predictions on it."""

    dataset: str
    model: str | None = None


@dataclass
class _Signature:
    """The numbers by which the same predictions are known in other bytes."""

    values: dict[Address, float | None]
    matrices: dict[Address, dict[tuple[str, str], float]]  # the filled cells, by true and predicted class
    slicings: dict[frozenset[str], list[SliceColumn]]  # by the names of their columns

    @classmethod
    def of(cls, run: Evaluation) -> "_Signature":
        metrics = _OF_LABELS | _OF_PREDICTIONS | _WITHOUT_LABELS
        values = {r.address: r.value for r in run.metrics if r.metric in metrics and r.average is None}
        matrices = {}
        for matrix in run.matrices:
            within = slice_key(matrix.slice)
            address = Address(matrix.dataset, matrix.model, "counts", matrix.operating_point, within)
            matrices[address] = _filled_cells(matrix.classes, matrix.counts)
        slicings = {}
        for slicing in run.config.slicings:
            defining = [column.model_copy(update={"order": None, "calibration": False}) for column in slicing]
            slicings[frozenset(column.title for column in slicing)] = sorted(defining, key=lambda column: column.title)
        return cls(values, matrices, slicings)

    def repeats(self, other: "_Signature") -> bool:
        """Whether what both runs measured is equal in every slice and class. One may have more models or datasets."""
        own, others = self._by_subject(other), other._by_subject(self)
        if not (own.keys() <= others.keys() or others.keys() <= own.keys()):
            return False
        return all(self._agrees(other, own[subject], others[subject]) for subject in own.keys() & others.keys())

    def _by_subject(self, other: "_Signature") -> dict[tuple[str, str], set[Address]]:
        """The addresses by dataset and model, without the slicings that `other` lacks or defines differently."""
        grouped = defaultdict(set)
        for address in [*self.values, *self.matrices]:
            columns = frozenset(column for column, _ in address.slice)
            if self.slicings.get(columns) == other.slicings.get(columns):
                grouped[address.dataset, address.model].add(address)
        return grouped

    def _agrees(self, other: "_Signature", own: set[Address], others: set[Address]) -> bool:
        shared = own & others
        if {address.slice for address in own} != {address.slice for address in others}:
            return False
        if all(address.metric in _OF_LABELS for address in shared):  # equal labels show nothing
            return False
        for address in shared & self.matrices.keys():
            old, new = self.matrices[address], other.matrices[address]
            if not all(_is_close(old.get(cell), new.get(cell)) for cell in old.keys() | new.keys()):
                return False
        return all(_is_close(self.values[address], other.values[address]) for address in shared & self.values.keys())


class _Moment(NamedTuple):
    """When a run was made. It orders the entries whose names do not."""

    created: str
    runs: int  # in its own history, which orders the runs of one second


class _EntryHeader(NamedTuple):
    """What is kept of an entry that was opened only to place it."""

    moment: _Moment
    roles: dict[_Role, str]


@dataclass
class _Entry:
    """One file of a history folder."""

    path: Path
    identity: _Identity
    number: int = 0  # a renamed entry has neither number nor date
    date: str = ""
    period: str | None = None  # in the name, so that even a damaged entry keeps its place
    audit: str | None = None  # a digest of its name

    @cached_property
    def header(self) -> _EntryHeader | None:
        """The entry's time and roles, or None if it is damaged. It is opened only where its name is not enough."""
        run = _opened(self.path)
        if run is None:
            return None
        runs = len(run.history.runs) if run.history else 0
        return _EntryHeader(_Moment(run.provenance.created, runs), _roles_of(run))

    @property
    def moment(self) -> _Moment:
        """The time of the run. A damaged entry counts as late as it can be, so that it is never passed over."""
        return self.header.moment if self.header else _Moment(f"{self.date or '9999-12-31'}T24", 0)

    @property
    def roles(self) -> dict[_Role, str]:
        return self.header.roles if self.header else {}


@dataclass
class _Listing:
    entries: list[_Entry] = field(default_factory=list)  # oldest first
    remarks: list[str] = field(default_factory=list)  # on the files that are not named like entries
    of_other_audits: list[_Entry] = field(default_factory=list)


@dataclass
class Past:
    """The earlier runs that a run is compared with, and what was amiss in reading them."""

    audit: str | None = None
    runs: list[Evaluation] = field(default_factory=list)  # oldest first; the last is the previous run
    damaged: list[str] = field(default_factory=list)  # messages
    unreliable: str | None = None  # why the last of `runs` may not be the previous run
    periods: list[str] = field(default_factory=list)  # of all the audit's entries
    lost: Message | None = None  # why an audit without entries may have had some
    restates: bool = False  # whether this run's period has an earlier entry
    replaced: Evaluation | None = None  # that entry, unless it is damaged
    restated_periods: list[str] = field(default_factory=list)  # those of `runs` that had other data or settings before
    later_periods: list[str] = field(default_factory=list)
    repeats_previous: bool = False  # whether the previous period has the same numbers as this one
    unchanged_since: str | None = None  # without a period, the time of the first of the latest runs with these numbers


@dataclass
class _ThisRun:
    """The current run, with the attributes by which an entry is identified."""

    identity: _Identity
    roles: dict[_Role, str]
    period: str | None

    @classmethod
    def of(cls, run: Evaluation, entries: list[_Entry]) -> "_ThisRun":
        """A log that has grown is another file. If the period's results are as they were, it counts as the same."""
        this = cls(_identity_of(run), _roles_of(run), run.config.period)
        last = next((entry for entry in reversed(entries) if _same_period(entry, this)), None)
        if last and last.identity.settings == this.identity.settings and not _same_data(last, this):
            old = _opened(last.path)
            if old and _same_results(old, run):
                return cls(last.identity, last.roles, this.period)
        return this


def read_past(
    folder: Path, evaluation: Evaluation, audit: str | None, output: Path | None = None, portfolio: Sequence[str] = ()
) -> Past:
    """Reads an audit's periods before this run's, or else its runs but the latest ones on this data.

    So a retry, even with an edited config, has the same past. `output` may hold the audit's last report.
    The audits of its `portfolio` are still running, so none of their names is an old one of this audit.
    """
    listing = _list_entries(folder, audit)
    this = _ThisRun.of(evaluation, listing.entries)
    periods = [entry.period for entry in listing.entries if entry.period]
    past = Past(audit, damaged=listing.remarks, periods=periods)
    if not listing.entries:
        past.lost = _sign_of_loss(listing, audit, output, portfolio)
    for entry in listing.entries:
        if _is_retried(entry, this) and entry.header is None:
            _read(entry, past)  # only to report its damage
    if this.period is None:
        in_order = _with_periods_in_order(listing.entries)
        earlier, past.unchanged_since = _earlier_entries(in_order, this), _unchanged_since(in_order, evaluation)
    else:
        earlier = _earlier_periods(listing.entries, this, past)
    if earlier:
        _read_runs(earlier, evaluation, past)
    past.damaged = list(dict.fromkeys(past.damaged))
    return past


@contextmanager
def adding(folder: Path, evaluation: Evaluation, content: bytes) -> Iterator[None]:
    """Adds the run's entry, and takes it back if the block fails. Call it under the folder's lock.

    The entry comes first, so that no report is ever published whose run the history lacks.
    A retry adds nothing, unless its first entry has been damaged since, or its period or the one before was restated.
    """
    audit = evaluation.history.audit if evaluation.history else None
    listing = _list_entries(folder, audit)
    entries, this = listing.entries, _ThisRun.of(evaluation, listing.entries)
    in_force = _with_periods_in_order(entries)[-1:]
    if this.period is not None:  # the last entry of a period replaces its earlier ones
        in_force = [entry for entry in entries if _same_period(entry, this)][-1:]
    retried = [entry for entry in in_force if _is_retried(entry, this) and entry.header]
    if retried and not (this.period and _is_outdated(retried[-1], evaluation)):
        yield
        return
    path = _next_path(folder, [*entries, *listing.of_other_audits], evaluation, audit)
    try:
        with locked(folder):  # which names this folder in a failure, whatever other lock was taken since
            write_whole(path, content)
        yield
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _identity_of(run: Evaluation) -> _Identity:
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
        source.pop("role", None)  # like `decide`, it changes no number
    return _Identity(_digest([contents, selections], 12), _digest(settings, 8))


def _conditions(dataset: Dataset) -> Any:
    return dataset.model_dump(mode="json", include={"where"})["where"]


def _digest(value: Any, length: int) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())[:length]


def _roles_of(run: Evaluation) -> dict[_Role, str]:
    """A digest of the rows in each role."""
    found = {}
    for name, dataset in run.config.datasets.items():
        inputs = [source for source in run.provenance.inputs if source.dataset == name]
        contents = [source.sha256 or source.checksum for source in inputs]
        found[_Role(name)] = _digest([contents, _conditions(dataset), dataset.sheet], 12)
        for model, settings in run.config.models.items():
            if file := settings.files.get(name):
                own = [source.sha256 for source in inputs if source.name == file.path]
                found[_Role(name, model)] = _digest([own, file.sheet], 12)
    return found


def _audit_digest(name: str | None) -> str | None:
    return _digest(normalize(name), 8) if name else None


def _list_entries(folder: Path, audit: str | None) -> _Listing:
    """An audit's entries in a history folder, including results under other names.

    An entry without an audit belongs to all, and an audit without a name has all entries.
    """
    listing = _Listing()
    others = []
    for path in sorted(folder.glob("*")):
        if match := _NAME.fullmatch(path.name):
            identity = _Identity(match["inputs"], match["settings"])
            period = unquote(match["period"]) if match["period"] else None
            listing.entries.append(_Entry(path, identity, int(match["number"]), match["date"], period, match["audit"]))
        elif path.is_file() and not path.name.startswith("."):
            others.append(path)
    listing.entries.sort(key=lambda entry: entry.number)
    for path in others:
        if entry := _renamed_entry(path):
            _insert_by_time(listing.entries, entry)
            if entry.header:
                listing.remarks.append(f"{path.name}: is not named like an entry, so it was placed by its time")
        elif path.suffix == ".json":
            listing.remarks.append(f"{path.name}: is not named like an entry, so it was not read")
    if own := _audit_digest(audit):
        listing.of_other_audits = [entry for entry in listing.entries if entry.audit not in (own, None)]
        listing.entries = [entry for entry in listing.entries if entry.audit in (own, None)]
    return listing


def _sign_of_loss(
    listing: _Listing, audit: str | None, output: Path | None, portfolio: Sequence[str]
) -> Message | None:
    """Why an audit that has no entry may not be new: its last report had a history, or it may have been renamed."""
    report = _opened(output / FILE_NAME) if output else None
    if report and report.history and _audit_digest(report.history.audit or audit) == _audit_digest(audit):
        return Message("history_lost", day=report.provenance.created[: len("YYYY-MM-DD")])
    running = set(map(_audit_digest, portfolio))
    latest = {entry.audit: entry for entry in listing.of_other_audits if entry.audit not in running}
    runs = [_opened(entry.path) for entry in list(latest.values())[-_AUDITS_NAMED:]]
    if names := [run.history.audit for run in runs if run and run.history and run.history.audit]:
        return Message("history_of_others", name=audit, others=names)
    return None


def _opened(path: Path) -> Evaluation | None:
    try:
        return read_results(path).evaluation
    except ReportgenError:
        return None


def _renamed_entry(path: Path) -> _Entry | None:
    if path.name == FILE_NAME and path.with_name(MANIFEST).exists():  # the folder holds a report too
        return None
    is_results = starts_like_results(path)
    if (is_results or path.suffix == ".json") and (run := _opened(path)):
        audit = _audit_digest(run.history.audit if run.history else None)
        return _Entry(path, _identity_of(run), period=run.config.period, audit=audit)
    return _Entry(path, _Identity(path.name, "")) if is_results else None


def _insert_by_time(entries: list[_Entry], entry: _Entry) -> None:
    position = len(entries)
    while position > 0 and entries[position - 1].moment > entry.moment:
        position -= 1
    entries.insert(position, entry)


def _is_retried(entry: _Entry, this: _ThisRun) -> bool:
    """Whether this run repeats the entry's, with the same data and settings."""
    return entry.identity == this.identity and _same_data(entry, this)


def _same_data(one: _Entry, other: _Entry | _ThisRun) -> bool:
    """Whether both have the same inputs, and each dataset and model that both have read the same rows in both."""
    if one.identity.inputs != other.identity.inputs:
        return False
    return all(one.roles[role] == other.roles[role] for role in one.roles.keys() & other.roles.keys())


def _same_results(old: Evaluation, new: Evaluation) -> bool:
    """Whether two runs used as many rows, with the same scores, and differ in no number beyond the order of its sum."""
    rows = [[(dataset.rows_used, dataset.rows_dropped) for dataset in run.datasets] for run in (old, new)]
    before, after = ({record.address: record.value for record in run.metrics} for run in (old, new))
    if rows[0] != rows[1] or old.sketches != new.sketches or before.keys() != after.keys():
        return False
    return all(_is_close(value, after[address], 1e-11) for address, value in before.items())


def _read(entry: _Entry, past: Past) -> Evaluation | None:
    """The entry's results, or None if it is damaged, which is noted in `past`."""
    try:
        return read_results(entry.path).evaluation
    except ReportgenError as error:
        past.damaged.append(" ".join(str(error).replace(str(entry.path), entry.path.name).split()))
        return None


def _earlier_entries(entries: list[_Entry], this: _ThisRun) -> list[_Entry]:
    """The last entry of each period and of each stretch of runs on one data, without the stretch that this run ends."""
    earlier = list(entries)
    while earlier and _same_data(earlier[-1], this):
        earlier.pop()
    latest: list[_Entry] = []
    for entry in earlier:
        latest = [seen for seen in latest if not _same_period(seen, entry)]
        if latest and _same_data(latest[-1], entry) and not (entry.period and latest[-1].period):
            latest.pop()
        latest.append(entry)
    # With no other data, the past is this data under other settings.
    return latest or _without_retries_at_the_end(entries, this)


def _unchanged_since(entries: list[_Entry], evaluation: Evaluation) -> str | None:
    """Since when every run has had this one's datasets, models and numbers."""
    signature, since = _Signature.of(evaluation), None
    subjects = [(dataset.name, dataset.models) for dataset in evaluation.datasets]
    for entry in reversed(entries):
        run = _opened(entry.path)
        if run is None or [(dataset.name, dataset.models) for dataset in run.datasets] != subjects:
            break
        if not _Signature.of(run).repeats(signature):
            break
        since = run.provenance.created
    return since


def _same_period(one: _Entry, other: _Entry | _ThisRun) -> bool:
    return bool(one.period and other.period and period_key(one.period) == period_key(other.period))


def _with_periods_in_order(entries: list[_Entry]) -> list[_Entry]:
    """`entries`, with those that have a period sorted by it. The others keep their places."""
    in_order = chain.from_iterable(_by_period(entries).values())
    return [next(in_order) if entry.period else entry for entry in entries]


def _by_period(entries: list[_Entry]) -> dict[PeriodKey, list[_Entry]]:
    """The periods in their order, each with its entries in the order of their runs."""
    grouped: dict[PeriodKey, list[_Entry]] = {}
    for entry in entries:
        if entry.period:
            grouped.setdefault(period_key(entry.period), []).append(entry)
    return dict(sorted(grouped.items()))


def _earlier_periods(entries: list[_Entry], this: _ThisRun, past: Past) -> list[_Entry]:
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
        if not entry.number and entry.header is None:  # renamed and damaged, so it could be of any period
            past.unreliable = Message("previous_damaged", file=entry.path.name)
            _read(entry, past)
    return earlier


def _without_retries_at_the_end(entries: list[_Entry], this: _ThisRun) -> list[_Entry]:
    others = list(entries)
    while others and _is_retried(others[-1], this):
        others.pop()
    return others


def _read_runs(earlier: list[_Entry], evaluation: Evaluation, past: Past) -> None:
    """Fills `past.runs`, from the latest entry back."""
    later = _Signature.of(evaluation)
    for entry in reversed(earlier):
        run = _read(entry, past)
        if run is None:
            if not (past.runs or past.unreliable):
                past.unreliable = Message("previous_damaged", file=entry.path.name)
            continue
        signature = _Signature.of(run)
        is_last_chance = entry is earlier[0] and not past.runs
        repeats = signature.repeats(later)
        if evaluation.config.period and entry.period:  # periods are told apart by their names alone
            if not past.runs:
                past.repeats_previous = repeats
        elif repeats and not is_last_chance:
            continue  # another export of the later run's predictions
        past.runs.insert(0, _for_trends(run) if past.runs else run)
        later = signature
        if len(past.runs) == _RUNS_READ:
            break


def _filled_cells(classes: list[str], counts: list[list[int | float]]) -> dict[tuple[str, str], float]:
    cells = {}
    for label, row in zip(classes, counts, strict=True):
        for predicted, count in zip(classes, row, strict=True):
            if count:
                cells[label, predicted] = count
    return cells


def _is_close(old: float | None, new: float | None, tolerance: float = 1e-6) -> bool:
    """Whether two numbers are equal, by default within what an export of the scores as float32 can move them."""
    if old is None or new is None:
        return old is new
    return math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance / 100)


def _for_trends(run: Evaluation) -> Evaluation:
    """The part of `run` that trends and guards need. Only the previous run is compared in full."""
    overall = [r for r in run.metrics if not r.slice and (r.class_ is None or r.metric == "positives")]
    # Slices tell a change of mix from a decay. Slicings with very many would fill the memory.
    counts = Counter((size.dataset, *size.slice) for size in run.slices)
    sizes = [size for size in run.slices if counts[size.dataset, *size.slice] <= _MOST_SLICES_KEPT]
    kept = {*CELLS, *(record.metric for record in headline_records(run))}
    sliced = [r for r in run.metrics if r.slice and r.metric in kept and r.class_ is None]
    return Evaluation(
        config=run.config,
        provenance=run.provenance,
        datasets=run.datasets,
        slices=sizes,
        metrics=overall + [r for r in sliced if counts[r.dataset, *r.slice] <= _MOST_SLICES_KEPT],
        findings=[finding for finding in run.findings if finding.code in GUARDS],
        sketches=run.sketches,
    )


def _is_outdated(entry: _Entry, run: Evaluation) -> bool:
    """Whether the entry's checks were made against another past than `run` has. The next period would quote them."""
    old = read_results(entry.path).evaluation
    if old.history and run.history and old.history.audit and old.history.last_passed != run.history.last_passed:
        return True
    stored = {(check.name, check.address): check for check in old.checks}
    for check in run.checks:
        was = stored.get((check.name, check.address))
        if was and was.quantity == check.quantity == "versus previous" and not _is_close(was.value, check.value):
            return True
    return False


def _next_path(folder: Path, entries: list[_Entry], run: Evaluation, audit: str | None) -> Path:
    """Where the entry of `run` goes, after `entries`."""
    number = max((entry.number for entry in entries), default=0) + 1
    inputs, settings = _identity_of(run)
    period = f"-period-{quote(run.config.period, safe='')}" if run.config.period else ""
    owner = f"-audit-{_audit_digest(audit)}" if audit else ""
    return folder / f"{number:04}-{run.provenance.created[:10]}-{inputs}-{settings}{owner}{period}.json"
