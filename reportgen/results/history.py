"""A history folder: one results file a run, named NUMBER-DATE-INPUTS-SETTINGS.json. Entries are never rewritten."""

import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from reportgen.errors import ReportgenError
from reportgen.results import storage
from reportgen.results.disk import write_whole
from reportgen.results.folder import sha256
from reportgen.results.records import Evaluation

RUNS_READ = 24
_ENTRY = re.compile(r"(\d+)-[\d-]{10}-([0-9a-f]{12})-([0-9a-f]{8})\.json")
# These decide how results are shown and judged, not what they are.
_PRESENTATION = {"title", "description", "checks", "history", "engine", "model_card", "report", "worst_errors"}
_SIGNATURE = {"cases", "positives", "roc_auc", "average_precision", "brier", "accuracy", "mcc"}


class Entry(NamedTuple):
    number: int
    inputs: str
    settings: str
    path: Path


@dataclass
class Past:
    runs: list[Evaluation] = field(default_factory=list)  # oldest first; the last is the previous run
    damaged: list[str] = field(default_factory=list)  # messages
    doubt: str | None = None  # why the last of `runs` may not be the previous run


def _digest(value: Any, length: int) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())[:length]


def _identity(evaluation: Evaluation) -> tuple[str, str]:
    """Of the rows evaluated, whatever their files are called, and of the settings that decide the numbers."""
    config = evaluation.config
    contents = sorted(str(source.sha256 or source.checksum) for source in evaluation.provenance.inputs)
    selections = sorted(json.dumps([d.where, d.sheet], sort_keys=True) for d in config.datasets.values())
    settings = config.model_dump(mode="json", exclude=_PRESENTATION, exclude_defaults=True)
    files = [file for model in settings["models"].values() for file in model.get("files", {}).values()]
    for source in (*settings["datasets"].values(), *files):
        source.pop("path", None)
    return _digest([contents, selections], 12), _digest(settings, 8)


def _entries(folder: Path) -> tuple[list[Entry], list[Path]]:
    """The entries in order, and the other JSON files."""
    paths = sorted(path for path in folder.glob("*.json") if not path.name.startswith("."))
    matches = {path: _ENTRY.fullmatch(path.name) for path in paths}
    entries = sorted(Entry(int(match[1]), match[2], match[3], path) for path, match in matches.items() if match)
    return entries, [path for path, match in matches.items() if not match]


def read_past(folder: Path, evaluation: Evaluation) -> Past:
    """The runs before the first one on this data. So a retry, even with an edited config, has the same past."""
    inputs, settings = _identity(evaluation)
    entries, others = _entries(folder)
    first = next((index for index, entry in enumerate(entries) if entry.inputs == inputs), len(entries))
    own = [entry for entry in entries if entry[1:3] == (inputs, settings)]
    earlier = list({entry.inputs: entry for entry in entries[:first]}.values())
    if not earlier:  # with no other data, the past is this data under other settings
        earlier = [entry for entry in entries if entry.inputs == inputs and (not own or entry < own[0])]
    past = Past(damaged=[f"{path.name}: is not named like an entry, so it was not read" for path in others])
    for entry in own:
        _read(entry, past)
    for entry in reversed(earlier):
        if (run := _read(entry, past)) is None:
            if not (past.runs or past.doubt):
                past.doubt = f"the previous run's entry {entry.path.name} is damaged"
        elif not _repeats(run, past.runs[0] if past.runs else evaluation) or (entry == earlier[0] and not past.runs):
            past.runs.insert(0, _for_trends(run) if past.runs else run)
        if len(past.runs) == RUNS_READ:
            break
    return past


def _read(entry: Entry, past: Past) -> Evaluation | None:
    try:
        return storage.load(entry.path)
    except ReportgenError as error:
        past.damaged.append(" ".join(str(error).replace(str(entry.path), entry.path.name).split()))
        return None


def _repeats(run: Evaluation, later: Evaluation) -> bool:
    """Whether the same predictions were scored again, which a new export gives in other bytes."""
    old, new = (
        {r.address: r.value for r in results.metrics if r.metric in _SIGNATURE and not r.slice and r.class_ is None}
        for results in (run, later)
    )
    fewer, more = sorted(({(address.dataset, address.model) for address in own} for own in (old, new)), key=len)
    shared = ((old[address], new[address]) for address in old.keys() & new.keys())
    # Loose enough for scores that were exported as float32.
    return fewer <= more and all(a == b or (a and b and math.isclose(a, b, rel_tol=1e-6)) for a, b in shared)


def _for_trends(run: Evaluation) -> Evaluation:
    overall = [record for record in run.metrics if not record.slice and record.class_ is None]
    return Evaluation(config=run.config, provenance=run.provenance, datasets=run.datasets, metrics=overall)


def add(folder: Path, evaluation: Evaluation, content: bytes) -> None:
    """Call it under the folder's lock. A retry adds nothing, unless its first entry has been damaged since."""
    identity = _identity(evaluation)
    entries, _ = _entries(folder)
    if not any(entry[1:3] == identity and _is_sound(entry.path) for entry in entries):
        number = entries[-1].number + 1 if entries else 1
        write_whole(folder / f"{number:04}-{evaluation.provenance.created[:10]}-{'-'.join(identity)}.json", content)


def _is_sound(path: Path) -> bool:
    try:
        storage.load(path)
    except ReportgenError:
        return False
    return True
