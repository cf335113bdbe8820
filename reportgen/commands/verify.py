"""Whether an output folder is still what its inputs give."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from reportgen.analysis.verdict import add_verdict
from reportgen.commands.pipeline import measure, restyled, versions
from reportgen.config import rules
from reportgen.config.loading import Loaded
from reportgen.config.schema import Config, DataFile
from reportgen.config.yaml import Document
from reportgen.errors import ReportgenError
from reportgen.i18n.text import listing, quote
from reportgen.io.listing import find_files
from reportgen.metrics import catalog
from reportgen.monitoring import checks
from reportgen.monitoring.changes import ReferenceComparison
from reportgen.monitoring.checks import add_previous_checks, check_key
from reportgen.report import documents, formats
from reportgen.report.assembly import RenderContext
from reportgen.report.prose import named_templates, read_text, template_path
from reportgen.report.templating import Templates
from reportgen.results import storage
from reportgen.results.folder import DOCUMENTS, MANIFEST, MARK, Failure, Manifest, Rendering, config_folder, sha256
from reportgen.results.matching import EarlierRelease, mismatches
from reportgen.results.records import ALERTS, Evaluation
from reportgen.saved import SavedResults, read_unchecked, reporting_damage


@dataclass
class Verification:
    differences: list[str]  # none if the report is verified
    remarks: list[str]  # what a reader of "verified" should also know


def verify(folder: Path, config_at: Path | None) -> Verification:
    """Compares the report in `folder` with its inputs, which are looked for from `config_at`."""
    saved = read_unchecked(folder / storage.FILE_NAME)
    stored, as_written = saved.evaluation, saved.as_written()
    config_at = config_at or config_folder(folder)
    not_files = [source.name for source in stored.provenance.inputs if not source.sha256]
    if frames := [name for name in not_files if name.startswith("data[")]:
        raise ReportgenError(f"{folder}: these results came from a DataFrame ({frames[0]}), which cannot be read again")
    manifest = Manifest.read(folder, formats.file_patterns())
    found = Verification([], [f"{storage.FILE_NAME}: SHA-256 {sha256(saved.content)}"])
    found.remarks += _remarks_on_files(manifest or Manifest(), stored)
    if failure := Failure.read(folder):
        found.remarks.append(f"{MARK}: a later run, at {failure.time}, could not run, so this report is out of date")
    if saved.inconsistency:
        found.differences.append(f"{storage.FILE_NAME}: {saved.inconsistency}")
    differing = list(_report_files(folder, manifest, saved, config_at))
    found.differences += differing
    found.differences += _input_files(stored, config_at)
    found.differences += _text_files(stored, config_at, with_templates=bool(differing))
    found.differences += _parents(stored, config_at)
    earlier_release = EarlierRelease.of(as_written)
    try:
        fresh = _computed_again(stored, config_at, earlier_release)
    except ReportgenError as error:
        found.differences.append(f"the numbers cannot be computed again: {_first_line(error)}")
        return found
    found.differences += _queries(stored, fresh)
    found.differences += mismatches(as_written, storage.as_dict(fresh), earlier_release)
    if earlier_release:
        found.remarks += _remarks_on_release(earlier_release, stored, fresh)
    return found


def _remarks_on_files(manifest: Manifest, stored: Evaluation) -> Iterator[str]:
    if stored.provenance.versions != versions():
        yield f"report files: were made under other versions, so they were compared only with {MANIFEST}"
    for output in formats.FORMATS.values():
        rendering = manifest.renderings.get(output.file, Rendering())
        if rendering.settings:
            yield f"{output.name}: was rendered with --set {' --set '.join(map(shlex.quote, rendering.settings))}"
        if _is_from_elsewhere(output, rendering):
            yield f"{output.name}: was made with other libraries or fonts, so it was compared only with {MANIFEST}"
    if settings := manifest.renderings.get(DOCUMENTS, Rendering()).settings:
        yield f"{DOCUMENTS}: were rendered with --set {' --set '.join(map(shlex.quote, settings))}"
    if _has_documents_from_elsewhere(manifest):
        yield f"{DOCUMENTS}: were made with other libraries or fonts, so their PDFs were compared only with {MANIFEST}"


def _has_documents_from_elsewhere(manifest: Manifest) -> bool:
    then = manifest.renderings.get(DOCUMENTS, Rendering()).made_with
    return then is not None and then != documents.made_with()


def _is_from_elsewhere(output: formats.OutputFormat, rendering: Rendering) -> bool:
    """Whether the file was made with other libraries or fonts than this machine has."""
    return output.made_with is not None and rendering.made_with not in (None, output.made_with())


def _report_files(folder: Path, manifest: Manifest | None, saved: SavedResults, config_at: Path) -> Iterator[str]:
    stored = saved.evaluation
    if manifest is None or not manifest.complete:
        yield f"{MANIFEST}: is missing, or shows that the run did not finish"
    expected: dict[str, set[str]] = defaultdict(set)
    if manifest:
        for name, digest in manifest.files.items():
            expected[name].add(digest)
    # A manifest can be edited along with a report, so where the bytes are repeatable the reports are also made again.
    if not saved.inconsistency and stored.provenance.versions == versions():
        makers = [
            partial(_formats, settings, names) for settings, names in _repeatable_formats(folder, manifest).items()
        ]
        for make in [*makers, partial(_documents, manifest or Manifest())]:
            try:
                for name, content in make(saved, config_at).items():
                    expected[name].add(sha256(content))
            except ReportgenError as error:
                yield f"{MANIFEST}: the reports cannot be made again: {_first_line(error)}"
    for name, digests in sorted(expected.items()):
        if not (folder / name).is_file():
            yield f"report file {name}: is missing"
        elif digests != {sha256((folder / name).read_bytes())}:
            yield f"report file {name}: differs from what the results give"


def _formats(settings: tuple[str, ...], names: list[str], saved: SavedResults, config_at: Path) -> formats.Files:
    results = restyled(saved.evaluation, config_at, settings)
    with reporting_damage():
        return formats.render(results, names, Templates.of(results.config, config_at), saved=saved.content)


def _documents(manifest: Manifest, saved: SavedResults, config_at: Path) -> formats.Files:
    """The user's documents, as far as this machine would write them byte for byte."""
    rendering = manifest.renderings.get(DOCUMENTS, Rendering())
    results = restyled(saved.evaluation, config_at, rendering.settings)
    if not results.config.report.documents:
        return {}
    twins = [name for file in results.config.report.documents for name in documents.names_of(file, as_pdf=True)[1:]]
    as_pdf = any(name in manifest.files for name in twins)
    with reporting_damage():
        context = RenderContext(results, Templates.of(results.config, config_at), saved=saved.content)
        return documents.write(context, as_pdf=as_pdf, only_text=_has_documents_from_elsewhere(manifest))


def _repeatable_formats(folder: Path, manifest: Manifest | None) -> dict[tuple[str, ...], list[str]]:
    """The formats that this machine would write byte for byte, by the settings that they were rendered with."""
    repeatable = defaultdict(list)
    for name, output in formats.FORMATS.items():
        was_written = output.file in manifest.files if manifest else (folder / output.file).exists()
        rendering = manifest.renderings.get(output.file, Rendering()) if manifest else Rendering()
        if was_written and output.file != storage.FILE_NAME and not _is_from_elsewhere(output, rendering):
            repeatable[tuple(rendering.settings)].append(name)
    return repeatable


def _first_line(error: ReportgenError) -> str:
    return str(error).splitlines()[0]


def _input_files(stored: Evaluation, config_at: Path) -> Iterator[str]:
    """The input files that changed. Each is hashed here, so it is named even if it can no longer be evaluated."""
    now: dict[str, str] = {}
    for path in _data_paths(stored.config):
        try:
            now |= {file.name: file.sha256() for file in find_files(path, config_at).files}
        except ReportgenError as error:
            yield f"input {_first_line(error)}"
    then = {source.name: source.sha256 for source in stored.provenance.inputs if source.sha256}
    for name in sorted(then.keys() | now.keys()):
        if name not in now:
            yield f"input {name}: is missing"
        elif name not in then:
            yield f"input {name}: is new"
        elif then[name] != now[name]:
            yield f"input {name}: SHA-256 was {then[name]}, is {now[name]}"


def _data_paths(config: Config) -> list[str]:
    sources: list[DataFile] = list(config.datasets.values())
    sources += [dataset.labels for dataset in config.datasets.values() if dataset.labels and dataset.labelled]
    for model in config.models.values():
        sources += model.files.values()
    paths = [source.path for source in sources if source.path]
    if isinstance(config.class_map, str):
        paths.append(config.class_map)
    return list(dict.fromkeys(paths))


def _text_files(stored: Evaluation, config_at: Path, *, with_templates: bool) -> Iterator[str]:
    """The texts that changed. A template may be edited and rendered again, so it is named only as a likely cause."""
    templates = {file for _, file in named_templates(stored.config)}
    loaded = Loaded(stored.config, Document(storage.FILE_NAME, config_at))
    for text in stored.texts:
        if text.file in templates and not with_templates:
            continue
        path = template_path(text.file, config_at) if text.file in templates else loaded.path(text.file)
        try:
            if read_text(path, f"input {text.file}") != text.text:
                yield f"input {text.file}: is no longer the text that the results hold"
        except ReportgenError as error:
            yield _first_line(error)


def _parents(stored: Evaluation, config_at: Path) -> Iterator[str]:
    for name, then in stored.provenance.parents.items():
        try:
            now = sha256((config_at / name).read_bytes())
        except OSError as error:
            yield f"parent config {name}: cannot be read: {error.strerror}"
            continue
        if now != then:
            yield f"parent config {name}: has changed. Its SHA-256 was {then}, is {now}"


def _computed_again(stored: Evaluation, config_at: Path, earlier_release: EarlierRelease | None) -> Evaluation:
    config = stored.config
    for definition in stored.definitions:
        if definition.name not in config.metrics and catalog.find(definition.name) is None:
            raise ReportgenError(f"this release does not know the metric {quote(definition.name)}")
    if problems := rules.problems(config, broken=set(), frames=set()):
        path, message = problems[0]
        raise ReportgenError(f"the stored config is at fault in {'.'.join(map(str, path))}: {message}")
    if config.engine.address or config.engine.name == "dask":  # the cluster may be long gone; streaming gives the same
        streaming = config.engine.model_copy(update={"name": "streaming", "address": None})
        config = config.model_copy(update={"engine": streaming})
    if earlier_release and not earlier_release.infers_clusters and config.cluster is None:
        config = config.model_copy(update={"cluster": False})
    fresh, plan, _ = measure(Loaded(config, Document(storage.FILE_NAME, config_at), is_stored=True))
    fresh.history = stored.history
    with reporting_damage():  # checks against the previous run read the stored history
        fresh.checks = checks.judge(fresh, plan)
    if stored.history:
        _take_as_stored(stored, fresh)
    if config.reference:
        add_previous_checks(fresh, ReferenceComparison(fresh))
    add_verdict(fresh)
    return fresh


def _take_as_stored(stored: Evaluation, fresh: Evaluation) -> None:
    """Copies into `fresh` the records that rest on the previous run, which is not read again."""
    fresh.changes += [change for change in stored.changes if change.against == "previous"]
    fresh.explanations += [found for found in stored.explanations if found.against == "previous"]
    made_again = {(finding.code, finding.dataset, finding.model) for finding in fresh.findings}
    for finding in stored.separate_findings:
        if finding.code in ALERTS and (finding.code, finding.dataset, finding.model) not in made_again:
            fresh.findings.append(replace(finding))
    previous_checks = {check_key(check): check.earlier for check in stored.checks}
    for check in fresh.checks:
        earlier = previous_checks.get(check_key(check))
        if earlier and earlier.against == "previous":
            check.earlier = earlier


def _queries(stored: Evaluation, fresh: Evaluation) -> Iterator[str]:
    checksums = {source.name: source.checksum for source in fresh.provenance.inputs}
    for source in stored.provenance.inputs:
        if source.checksum and source.checksum != checksums.get(source.name):
            yield f"input {source.name}: returns other rows"


def _remarks_on_release(release: EarlierRelease, stored: Evaluation, fresh: Evaluation) -> Iterator[str]:
    yield (
        f"{storage.FILE_NAME}: was written by release {release.version}, so its findings, rankings, check statuses"
        " and verdict were taken as stored"
    )
    if release.changed:
        yield (
            f"{storage.FILE_NAME}: intervals and tests whose method has since changed were taken as stored, in"
            f" {listing(release.changed)}"
        )
    if stored.verdict != fresh.verdict:
        yield f"verdict: is stored as {stored.verdict}, and a run of this release would give {fresh.verdict}"
