"""A history folder: which of its files are a run's past, and how a run joins it.

It holds one results file a run, named NUMBER-DATE-INPUTS-SETTINGS-audit-NAME-period-PERIOD.json. NAME is a digest.
An audit may lack a name, and a run a period. A run repeats the latest one if it is on the same files, or on another
export of the same predictions.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, dropwhile, groupby, product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from reportgen.config.fields import PeriodKey, period_key
from reportgen.errors import ReportgenError
from reportgen.i18n.text import normalize, slice_key
from reportgen.i18n.translation import Message
from reportgen.monitoring.changes import headline_records
from reportgen.results.folder import MANIFEST, locked, sha256, write_whole
from reportgen.results.records import GUARDS, Address, Evaluation
from reportgen.results.storage import FILE_NAME
from reportgen.saved import read_results, starts_like_results
from reportgen.stats.confusion import CELLS

# These settings decide how results are shown and judged, not what they are.
_SHOWING = {"name", "title", "description", "model_card", "report", "worst_errors"}
_JUDGING = {"checks", "accept", "decide", "history"}
_OF_LABELS = {"cases", "positives"}
# Enough to fix the confusion counts and the scores' quality. Left out are those that rounding the scores can make jump.
_OF_PREDICTIONS = {"roc_auc", "average_precision", "brier", "accuracy", "precision", "recall", "mcc"}
_WITHOUT_LABELS = {"selection_rate", "mean_score"}  # all that a dataset without labels says of its predictions

_NAME = re.compile(
    r"(?P<number>\d+)-(?P<date>[\d-]{10})-(?P<inputs>[0-9a-f]{12})-(?P<settings>[0-9a-f]{8})"
    r"(-audit-(?P<audit>[0-9a-f]{8}))?(-period-(?P<period>[\w.%~-]+))?\.json"
)
_RUNS_READ = 24
_MOST_SLICES_KEPT = 100  # of a slicing, in the runs before the previous one
_AUDITS_NAMED = 3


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


class _Header(NamedTuple):
    """What is kept of an entry that was opened only to place it."""

    moment: tuple[str, int]  # its time, and the length of its history, which orders the runs of one second
    roles: dict[tuple[str, ...], str]  # a digest of the rows of each dataset, and of each model's own file for it


@dataclass
class _Entry:
    """One file of a history folder, or the run that is to join it."""

    path: Path
    inputs: str  # a digest of the rows evaluated, whatever their files are called and whichever dataset has them
    settings: str  # a digest of the settings that decide the numbers
    period: str | None = None  # in the name, so that even a damaged entry keeps its place
    audit: str | None = None  # a digest of its name
    number: int = 0  # a renamed entry has neither number nor date
    date: str = "9999-12-31"

    @cached_property
    def header(self) -> _Header | None:
        """None if the entry is damaged. It is opened only where its name is not enough."""
        run = _opened(self.path)
        return _header_of(run) if run else None

    @property
    def moment(self) -> tuple[str, int]:
        """The time of the run. A damaged entry counts as late as it can be, so that it is never passed over."""
        return self.header.moment if self.header else (f"{self.date}T24", 0)

    @property
    def period_key(self) -> PeriodKey:
        return period_key(self.period or "")

    def belongs_to(self, audit: str | None) -> bool:
        """An entry without an audit belongs to all, and an audit without a name has all entries."""
        return not audit or self.audit in (None, _audit_digest(audit))

    def has_period_of(self, other: "_Entry") -> bool:
        return bool(self.period and other.period and self.period_key == other.period_key)

    def has_data_of(self, other: "_Entry") -> bool:
        """Whether both have the same inputs, and each dataset and model that both have read the same rows in both."""
        if self.inputs != other.inputs:
            return False
        own, others = (entry.header.roles if entry.header else {} for entry in (self, other))
        return all(own[role] == others[role] for role in own.keys() & others.keys())

    def repeats(self, other: "_Entry") -> bool:
        return self.settings == other.settings and self.has_data_of(other)


class _Signature:
    """The numbers by which the same predictions are known in other bytes."""

    def __init__(self, run: Evaluation) -> None:
        # A metric's value, or the filled cells of a matrix by true and predicted class.
        self.numbers: dict[Address, dict[tuple[str, ...], float | None]] = {}
        metrics = _OF_LABELS | _OF_PREDICTIONS | _WITHOUT_LABELS
        for record in run.metrics:
            if record.metric in metrics and record.average is None:
                self.numbers[record.address] = {(): record.value}
        for matrix in run.matrices:
            address = Address(matrix.dataset, matrix.model, "counts", matrix.operating_point, slice_key(matrix.slice))
            cells = zip(product(matrix.classes, repeat=2), chain.from_iterable(matrix.counts), strict=True)
            self.numbers[address] = {cell: count for cell, count in cells if count}
        self.slicings = {}  # by the names of their columns
        for slicing in run.config.slicings:
            columns = {one.title: one.model_copy(update={"order": None, "calibration": False}) for one in slicing}
            self.slicings[frozenset(columns)] = columns

    def repeats(self, other: "_Signature") -> bool:
        """Whether what both runs measured is equal in every slice and class. One may have more models or datasets."""
        own, others = self._by_subject(other), other._by_subject(self)
        if not (own.keys() <= others.keys() or others.keys() <= own.keys()):
            return False
        for subject in own.keys() & others.keys():
            shared = own[subject] & others[subject]
            if {address.slice for address in own[subject]} != {address.slice for address in others[subject]}:
                return False
            if all(address.metric in _OF_LABELS for address in shared):  # equal labels show nothing
                return False
            for address in shared:
                old, new = self.numbers[address], other.numbers[address]
                if not all(_is_close(old.get(cell), new.get(cell)) for cell in old | new):
                    return False
        return True

    def _by_subject(self, other: "_Signature") -> dict[tuple[str, str], set[Address]]:
        """The addresses by dataset and model, without the slicings that `other` lacks or defines differently."""
        grouped = defaultdict(set)
        for address in self.numbers:
            columns = frozenset(column for column, _ in address.slice)
            if self.slicings.get(columns) == other.slicings.get(columns):
                grouped[address.dataset, address.model].add(address)
        return grouped


def read_past(
    folder: Path, evaluation: Evaluation, audit: str | None, output: Path | None = None, portfolio: Sequence[str] = ()
) -> Past:
    """Reads an audit's periods before this run's, or else its runs but the latest ones on this data.

    So a retry, even with an edited config, has the same past. `output` may hold the audit's last report.
    The audits of its `portfolio` are still running, so none of their names is an old one of this audit.
    """
    of_all, remarks = _list_entries(folder)
    entries = [entry for entry in of_all if entry.belongs_to(audit)]
    this = _this_run(evaluation, entries)
    past = Past(audit, damaged=remarks, periods=[entry.period for entry in entries if entry.period])
    if not entries:
        past.lost = _sign_of_loss(of_all, audit, output, portfolio)
    for entry in entries:
        if entry.repeats(this) and entry.header is None:
            _opened(entry.path, past)  # only to report its damage
    if this.period is None:
        in_order = _with_periods_in_order(entries)
        earlier, past.unchanged_since = _earlier_entries(in_order, this), _unchanged_since(in_order, evaluation)
    else:
        earlier = _earlier_periods(entries, this, past)
    if earlier:
        _read_runs(earlier, evaluation, past)
    return past


@contextmanager
def adding(folder: Path, evaluation: Evaluation, content: bytes) -> Iterator[None]:
    """Adds the run's entry, and takes it back if the block fails. Call it under the folder's lock.

    The entry comes first, so that no report is ever published whose run the history lacks.
    A retry adds nothing, unless its first entry has been damaged since, or its period or the one before was restated.
    """
    of_all, _ = _list_entries(folder)
    entries = [entry for entry in of_all if entry.belongs_to(evaluation.history.audit if evaluation.history else None)]
    this = _this_run(evaluation, entries)
    # The last entry of a period replaces its earlier ones.
    rivals = list(filter(this.has_period_of, entries)) if this.period else _with_periods_in_order(entries)
    is_retry = rivals and rivals[-1].repeats(this) and rivals[-1].header
    if is_retry and not (this.period and _is_outdated(rivals[-1], evaluation)):
        yield
        return
    new, number = _entry_of(evaluation), max((entry.number for entry in of_all), default=0) + 1
    audit = f"-audit-{new.audit}" if new.audit else ""
    period = f"-period-{quote(new.period, safe='')}" if new.period else ""
    path = folder / f"{number:04}-{evaluation.provenance.created[:10]}-{new.inputs}-{new.settings}{audit}{period}.json"
    try:
        with locked(folder):  # which names this folder in a failure, whatever other lock was taken since
            write_whole(path, content)
        yield
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _entry_of(run: Evaluation, path: Path = Path()) -> _Entry:
    """The entry of a run. Its digests are part of stored names, and so must stay as they are."""
    config = run.config
    contents = sorted(str(source.sha256 or source.checksum) for source in run.provenance.inputs)
    selections = sorted(json.dumps(_selection(run, name), sort_keys=True) for name in config.datasets)
    settings = config.model_dump(mode="json", exclude={*_SHOWING, *_JUDGING, "engine"}, exclude_defaults=True)
    sources = list(settings["datasets"].values())
    for model in settings["models"].values():
        sources += model.get("files", {}).values()
    for source in sources:
        source.pop("path", None)
        source.pop("role", None)  # like `decide`, it changes no number
    audit = _audit_digest(run.history.audit if run.history else None)
    entry = _Entry(path, _digest([contents, selections], 12), _digest(settings, 8), config.period, audit)
    entry.header = _header_of(run)
    return entry


def _header_of(run: Evaluation) -> _Header:
    roles: dict[tuple[str, ...], str] = {}
    for name in run.config.datasets:
        inputs = [source for source in run.provenance.inputs if source.dataset == name]
        roles[name,] = _digest([[source.sha256 or source.checksum for source in inputs], _selection(run, name)], 12)
        for model, settings in run.config.models.items():
            if file := settings.files.get(name):
                roles[name, model] = _digest([[one.sha256 for one in inputs if one.name == file.path], file.sheet], 12)
    return _Header((run.provenance.created, len(run.history.runs) if run.history else 0), roles)


def _selection(run: Evaluation, name: str) -> list[Any]:
    """The settings that pick a dataset's rows from its files."""
    dataset = run.config.datasets[name]
    return [dataset.model_dump(mode="json", include={"where"})["where"], dataset.sheet]


def _digest(value: Any, length: int) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())[:length]


def _audit_digest(name: str | None) -> str | None:
    return _digest(normalize(name), 8) if name else None


def _this_run(run: Evaluation, entries: list[_Entry]) -> _Entry:
    """A log that has grown is another file. If the period's results are as they were, the run counts as its last."""
    this = _entry_of(run)
    last = next(filter(this.has_period_of, reversed(entries)), None)
    if not (last and last.settings == this.settings and not last.has_data_of(this) and (old := _opened(last.path))):
        return this
    rows = [[(dataset.rows_used, dataset.rows_dropped) for dataset in one.datasets] for one in (old, run)]
    before, after = ({record.address: record.value for record in one.metrics} for one in (old, run))
    if rows[0] != rows[1] or old.sketches != run.sketches or before.keys() != after.keys():
        return this
    # Only the order of a sum may differ.
    return last if all(_is_close(value, after[address], 1e-11) for address, value in before.items()) else this


def _list_entries(folder: Path) -> tuple[list[_Entry], list[str]]:
    """A folder's entries, oldest first, and remarks on the files that are not named like one. Results count anyway."""
    entries, others, remarks = [], [], []
    holds_a_report = (folder / MANIFEST).exists()
    for path in sorted(folder.glob("*")):
        if name := _NAME.fullmatch(path.name):
            period, number = unquote(name["period"] or "") or None, int(name["number"])
            entries.append(_Entry(path, name["inputs"], name["settings"], period, name["audit"], number, name["date"]))
        elif path.is_file() and not path.name.startswith("."):
            others.append(path)
    entries.sort(key=lambda entry: entry.number)
    for path in others:
        is_results = starts_like_results(path)
        run = _opened(path) if is_results or path.suffix == ".json" else None
        if (run or is_results) and not (holds_a_report and path.name == FILE_NAME):
            renamed, position = _entry_of(run, path) if run else _Entry(path, path.name, ""), len(entries)
            while position > 0 and entries[position - 1].moment > renamed.moment:
                position -= 1
            entries.insert(position, renamed)
            if run:
                remarks.append(f"{path.name}: is not named like an entry, so it was placed by its time")
        elif path.suffix == ".json":
            remarks.append(f"{path.name}: is not named like an entry, so it was not read")
    return entries, remarks


def _sign_of_loss(
    of_others: list[_Entry], audit: str | None, output: Path | None, portfolio: Sequence[str]
) -> Message | None:
    """Why an audit that has no entry may not be new: its last report had a history, or it may have been renamed."""
    report = _opened(output / FILE_NAME) if output else None
    if report and report.history and _audit_digest(report.history.audit or audit) == _audit_digest(audit):
        return Message("history_lost", day=report.provenance.created[: len("YYYY-MM-DD")])
    running = set(map(_audit_digest, portfolio))
    latest = {entry.audit: entry for entry in of_others if entry.audit not in running}
    runs = [_opened(entry.path) for entry in list(latest.values())[-_AUDITS_NAMED:]]
    names = [run.history.audit for run in runs if run and run.history and run.history.audit]
    return Message("history_of_others", name=audit, others=names) if names else None


def _opened(path: Path, past: Past | None = None) -> Evaluation | None:
    """A file's results, or None if it is damaged, which is noted in `past`."""
    try:
        return read_results(path).evaluation
    except ReportgenError as error:
        problem = " ".join(str(error).replace(str(path), path.name).split())
        if past and problem not in past.damaged:
            past.damaged.append(problem)
        return None


def _with_periods_in_order(entries: list[_Entry]) -> list[_Entry]:
    """`entries`, with those that have a period sorted by it. The others keep their places."""
    in_order = iter(sorted((entry for entry in entries if entry.period), key=lambda entry: entry.period_key))
    return [next(in_order) if entry.period else entry for entry in entries]


def _without_the_last(entries: list[_Entry], is_dropped: Callable[[_Entry], bool]) -> list[_Entry]:
    """`entries`, without the stretch at their end that `is_dropped`."""
    return list(dropwhile(is_dropped, reversed(entries)))[::-1]


def _earlier_entries(entries: list[_Entry], this: _Entry) -> list[_Entry]:
    """The last entry of each period and of each stretch of runs on one data, without the stretch that this run ends."""
    latest: list[_Entry] = []
    for entry in _without_the_last(entries, this.has_data_of):
        latest = [seen for seen in latest if not seen.has_period_of(entry)]
        if latest and latest[-1].has_data_of(entry) and not (entry.period and latest[-1].period):
            latest.pop()
        latest.append(entry)
    # With no other data, the past is this data under other settings.
    return latest or _without_the_last(entries, this.repeats)


def _earlier_periods(entries: list[_Entry], this: _Entry, past: Past) -> list[_Entry]:
    """The runs without a period, and then the last entry of each earlier period. The rest is noted in `past`."""
    earlier = _earlier_entries([entry for entry in entries if entry.period is None], this)
    in_order = _with_periods_in_order([entry for entry in entries if entry.period])
    for key, of_period in groupby(in_order, lambda entry: entry.period_key):
        *before, last = of_period
        if key < this.period_key:
            earlier.append(last)
            if not all(map(last.repeats, before)):
                past.restated_periods.append(str(last.period))
        elif key > this.period_key:
            past.later_periods.append(str(last.period))
        elif others := _without_the_last([*before, last], this.repeats):
            past.restates, past.replaced = True, _opened(others[-1].path, past)
    for entry in entries:
        if not entry.number and entry.header is None:  # renamed and damaged, so it could be of any period
            past.unreliable = Message("previous_damaged", file=entry.path.name)
            _opened(entry.path, past)
    return earlier


def _unchanged_since(entries: list[_Entry], evaluation: Evaluation) -> str | None:
    """Since when every run has had this one's datasets, models and numbers."""
    signature, since = _Signature(evaluation), None
    subjects = [(dataset.name, dataset.models) for dataset in evaluation.datasets]
    for entry in reversed(entries):
        run = _opened(entry.path)
        if run is None or [(dataset.name, dataset.models) for dataset in run.datasets] != subjects:
            break
        if not _Signature(run).repeats(signature):
            break
        since = run.provenance.created
    return since


def _read_runs(earlier: list[_Entry], evaluation: Evaluation, past: Past) -> None:
    """Fills `past.runs`, from the latest entry back."""
    later = _Signature(evaluation)
    for entry in reversed(earlier):
        run = _opened(entry.path, past)
        if run is None:
            if not (past.runs or past.unreliable):
                past.unreliable = Message("previous_damaged", file=entry.path.name)
            continue
        signature = _Signature(run)
        is_last_chance = entry is earlier[0] and not past.runs
        if evaluation.config.period and entry.period:  # periods are told apart by their names alone
            if not past.runs:
                past.repeats_previous = signature.repeats(later)
        elif signature.repeats(later) and not is_last_chance:
            continue  # another export of the later run's predictions
        past.runs.insert(0, _for_trends(run) if past.runs else run)
        later = signature
        if len(past.runs) == _RUNS_READ:
            break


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
    kept = {*CELLS, *(record.metric for record in headline_records(run))}
    sliced = [r for r in run.metrics if r.slice and r.metric in kept and r.class_ is None]
    return Evaluation(
        config=run.config,
        provenance=run.provenance,
        datasets=run.datasets,
        slices=[size for size in run.slices if counts[size.dataset, *size.slice] <= _MOST_SLICES_KEPT],
        metrics=overall + [r for r in sliced if counts[r.dataset, *r.slice] <= _MOST_SLICES_KEPT],
        findings=[finding for finding in run.findings if finding.code in GUARDS],
        sketches=run.sketches,
        definitions=run.definitions,  # they show a changed formula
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
