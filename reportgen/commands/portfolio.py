"""Many audits in one process, each into a folder of its own, and the index of them all."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from reportgen import limits
from reportgen.commands import pipeline
from reportgen.config import loading
from reportgen.config.loading import Loaded
from reportgen.config.periods import now
from reportgen.engine.backends import Progress
from reportgen.errors import ReportgenError, error_text
from reportgen.i18n import ENGLISH, languages
from reportgen.i18n.text import one_of, quote
from reportgen.report import formats, index
from reportgen.report.templating import Templates
from reportgen.results.folder import locked, marking_failure, relative_path, signals_held, write_whole
from reportgen.results.storage import FILE_NAME

# A name becomes a folder, which must mean the same on every system.
_FOLDER_NAME = re.compile(r'[^./\\:*?"<>|\x00-\x1f\ud800-\udfff][^/\\:*?"<>|\x00-\x1f\ud800-\udfff]*(?<![. ])')
_LONGEST_NAME = 200  # bytes
_LINKED_FILES = ("report.html", "report.md", "report.pdf", "report.xlsx", FILE_NAME)  # the first that is there


@dataclass
class Member:
    """A config of a portfolio, and what has come of it."""

    path: Path
    audit: index.Audit
    periods: list[Loaded] = field(default_factory=list)  # the config for each; none if it was refused
    refusal: Exception | None = None
    folder: Path | None = None  # none if its name is unknown, or cannot be a folder's


class Portfolio:
    """Reads all configs at once, so that two of one name are refused before any runs."""

    def __init__(
        self,
        configs: Sequence[Path],
        site: Path,
        chosen: Sequence[str] | None,
        settings: Sequence[str],
        period: str | None,
        language: str | None,
        templates: Path | None,
    ) -> None:
        if len(configs) > limits.AUDITS:
            raise ReportgenError(f"{len(configs):,} configs are more than the limit of {limits.AUDITS:,}")
        if language and language not in languages():
            raise ReportgenError(f"--language: there is no language {quote(language)}.{one_of(language, languages())}")
        self.site, self._formats = site, formats.checked(chosen) if chosen else None
        self._created = now().strftime("%Y-%m-%dT%H:%M:%SZ")
        members = [Member(path, index.Audit(name=str(path), config=relative_path(path, site))) for path in configs]
        for member in members:
            try:
                member.periods = pipeline.load_periods(member.path, settings, (), period)
                self._name(member, member.periods[-1].name or member.path.stem)
            except Exception as error:
                member.refusal = error
        self.house_files = _house_files(members, settings)
        self.members = [member for member in members if member.path not in self.house_files]
        self._guess_missing_names()
        _refuse_repeated_names(self.members)
        self._names = tuple(member.audit.name for member in self.members)
        sound = [member.periods[-1] for member in self.members if member.periods]
        spoken = {loaded.config.report.language for loaded in sound}
        self._language = language or (spoken.pop() if len(spoken) == 1 else ENGLISH)
        self._templates = Templates(templates or _shared_templates(sound))

    def run(self, member: Member, listener: pipeline.Listener, progress: Progress | None) -> Exception | None:
        """Runs one audit, and gives the error that it met, if any, so that the others can go on."""
        audit, failed = member.audit, member.refusal
        try:
            if member.folder:
                with marking_failure(member.folder):
                    if member.refusal:
                        raise member.refusal
                    periods = [replace(loaded, portfolio=self._names) for loaded in member.periods]
                    results, _ = pipeline.run(periods, member.folder, self._formats, listener, progress=progress)
                audit.describe(results, self._language)
        except Exception as error:
            failed = error
        if failed:
            audit.verdict, audit.light, audit.error = None, "red", error_text(failed)
            audit.period = member.periods[-1].config.period if member.periods else None
        if member.folder:
            written = (name for name in _LINKED_FILES if (member.folder / name).is_file())
            audit.report = next((f"{audit.name}/{name}" for name in written), None)
        return failed

    def publish(self, title: str | None) -> list[str]:
        """Writes the index, and gives the names of its files."""
        try:
            return self._write(title, self._templates)
        except ReportgenError:
            self._write(title, Templates())  # a user's template that fails must not leave the earlier lights standing
            raise

    def _write(self, title: str | None, templates: Templates) -> list[str]:
        audits = [member.audit for member in self.members]
        files = index.as_pages(audits, self._created, title, self._language, templates)
        files[index.INDEX_JSON] = index.as_json(audits, self._created)
        with locked(self.site), signals_held():
            for name, content in files.items():
                write_whole(self.site / name, content)
        return list(files)

    def _guess_missing_names(self) -> None:
        """Names each config that was refused as the earlier index did, or else by its stem, if that name is free."""
        earlier, taken = {}, {member.audit.name.casefold() for member in self.members}
        with suppress(OSError, ValueError, LookupError, TypeError):
            audits = json.loads((self.site / index.INDEX_JSON).read_bytes())["audits"]
            earlier = {audit["config"]: str(audit["name"]) for audit in audits if audit["report"]}
        for member in self.members:
            name = earlier.get(member.audit.config, member.path.stem)
            if not member.periods and name.casefold() not in taken:
                self._name(member, name)
                taken.add(name.casefold())

    def _name(self, member: Member, name: str) -> None:
        member.audit.name = name
        is_index = name.casefold() in (*index.PAGES, index.INDEX_JSON)
        if _FOLDER_NAME.fullmatch(name) and len(name.encode()) <= _LONGEST_NAME and not is_index:
            member.folder = self.site / name
        elif not member.refusal:
            member.refusal = ReportgenError(
                f"{member.path}: the name {quote(name)} cannot be a folder's\n"
                '  Give the audit a short `name` without / \\ : * ? " < > |, and without a dot at either end.'
            )


def _house_files(members: Sequence[Member], settings: Sequence[str]) -> list[Path]:
    """The files that another one extends and that are no audits themselves. A pattern such as *.yaml lists them too."""
    extended, incomplete = set(), []
    for member in members:
        with suppress(ReportgenError):
            document = member.periods[-1].document if member.periods else loading.read_document(member.path, settings)
            extended |= {Path(parent).resolve() for parent in document.parents}
            keys = document.tree.keys()
            if "datasets" not in keys or keys.isdisjoint({"models", "models_from"}):
                incomplete.append(member.path)
    return [path for path in incomplete if path.resolve() in extended]


def _refuse_repeated_names(members: Sequence[Member]) -> None:
    """Letter case is ignored, as it is by some file systems."""
    first: dict[str, Member] = {}
    problems = []
    for member in members:
        other = first.setdefault(member.audit.name.casefold(), member)
        if other is not member:
            problems.append(f"{other.path} and {member.path}: both audits are named {quote(member.audit.name)}")
    if problems:
        raise ReportgenError("\n".join([*problems, "  Give each its own `name`. No audit was run."]))


def _shared_templates(configs: Sequence[Loaded]) -> Path | None:
    """The template folder of the audits, if they all have the same one and it holds a template of the index."""
    folders = {loaded.path(own).resolve() if (own := loaded.config.report.templates) else None for loaded in configs}
    folder = folders.pop() if len(folders) == 1 else None
    return folder if folder and any((folder / name).is_file() for name in index.PAGES.values()) else None
