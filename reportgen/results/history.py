"""A history folder: one results file a run, named NUMBER-DATE-INPUTS-SETTINGS.json. Entries are never rewritten."""

import json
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
    """The runs before the first one on these inputs. So a retry, even with an edited config, has the same past."""
    inputs, settings = _identity(evaluation)
    entries, others = _entries(folder)
    first = next((index for index, entry in enumerate(entries) if entry.inputs == inputs), len(entries))
    earlier = entries[:first]
    if not earlier:
        # With no other data to compare with, no check can be cleared by comparing with other settings.
        same = next((i for i, entry in enumerate(entries) if entry[1:3] == (inputs, settings)), len(entries))
        earlier = [entry for entry in entries[:same] if entry.inputs == inputs]
    latest = list({entry.inputs: entry for entry in earlier}.values())[-RUNS_READ:]
    past = Past(damaged=[f"{path.name}: is not named like an entry, so it was not read" for path in others])
    for entry in [*latest, *(entry for entry in entries if entry[1:3] == (inputs, settings))]:
        try:
            run = storage.load(entry.path)
        except ReportgenError as error:
            past.damaged.append(" ".join(str(error).replace(str(entry.path), entry.path.name).split()))
            if latest and entry == latest[-1]:
                past.doubt = f"the previous run's entry {entry.path.name} is damaged"
            continue
        if entry in latest:
            past.runs.append(run if entry == latest[-1] else _for_trends(run))
    return past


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
