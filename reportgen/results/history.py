"""A history folder holds one results file a run: which of them are a run's past, and how a run joins them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, takewhile
from pathlib import Path

from reportgen.config.periods import PeriodKey, period_key
from reportgen.errors import ReportgenError
from reportgen.results import run_identity, storage
from reportgen.results.disk import locked, write_whole
from reportgen.results.entries import Entry, list_entries, next_path
from reportgen.results.records import Evaluation
from reportgen.results.run_identity import Signature
from reportgen.words.message import Message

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
        self.identity = run_identity.identity(evaluation)
        self.roles = run_identity.roles(evaluation)
        self.period = evaluation.config.period


def _same_data(one: Entry, other: Entry | _ThisRun) -> bool:
    return one.identity.inputs == other.identity.inputs and run_identity.roles_agree(one.roles, other.roles)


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
        if (
            was
            and was.quantity == check.quantity == "versus previous"
            and not run_identity.is_close(was.value, check.value)
        ):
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
