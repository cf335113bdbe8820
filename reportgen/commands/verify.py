"""Whether an output folder is still what its inputs give."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from reportgen.analysis.verdict import add_verdict
from reportgen.commands.pipeline import measure, restyled, stored_config, versions
from reportgen.config import rules
from reportgen.errors import ReportgenError
from reportgen.i18n.text import listing, quote
from reportgen.io.listing import find_files
from reportgen.metrics import catalog
from reportgen.monitoring import changes, checks
from reportgen.report import documents, formats, user_files
from reportgen.report.assembly import RenderContext
from reportgen.report.templating import Templates, template_path
from reportgen.results import storage
from reportgen.results.folder import DOCUMENTS, MANIFEST, MARK, Failure, Manifest, Rendering, config_folder, sha256
from reportgen.results.matching import EarlierRelease, mismatches
from reportgen.results.records import ALERTS, Evaluation
from reportgen.results.storage import FILE_NAME
from reportgen.saved import SavedResults, read_unchecked, reporting_damage

# The names of formats, and DOCUMENTS, by the settings that they were rendered with.
Outputs = dict[tuple[str, ...], list[str]]


def verify(folder: Path, config_at: Path | None) -> tuple[list[str], list[str]]:
    """Compares the report in `folder` with its inputs, which are looked for from `config_at`.

    Gives the differences, and what a reader of "verified" should also know.
    """
    saved = read_unchecked(folder / FILE_NAME)
    stored, as_written = saved.evaluation, json.loads(saved.content)
    config_at = config_at or config_folder(folder)
    if frames := [one.name for one in stored.provenance.inputs if not one.sha256 and one.name.startswith("data[")]:
        raise ReportgenError(f"{folder}: these results came from a DataFrame ({frames[0]}), which cannot be read again")
    manifest = Manifest.read(folder, formats.file_patterns()) or Manifest()
    remarks, repeatable = _repeatable(manifest, stored)
    remarks.insert(0, f"{FILE_NAME}: SHA-256 {sha256(saved.content)}")
    if failure := Failure.read(folder):
        remarks.append(f"{MARK}: a later run, at {failure.time}, could not run, so this report is out of date")
    differences = [f"{FILE_NAME}: {saved.inconsistency}"] if saved.inconsistency else []
    of_report = list(_report_files(folder, manifest, repeatable, saved, config_at))
    differences += [*of_report, *_data_files(stored, config_at)]
    differences += _text_files(stored, config_at, with_templates=bool(of_report))
    release = EarlierRelease.of(as_written)
    try:
        fresh = _computed_again(stored, config_at, release)
    except ReportgenError as error:
        return [*differences, f"the numbers cannot be computed again: {_first_line(error)}"], remarks
    checksums = {source.name: source.checksum for source in fresh.provenance.inputs}
    for source in stored.provenance.inputs:
        if source.checksum and source.checksum != checksums.get(source.name):
            differences.append(f"input {source.name}: returns other rows")
    differences += mismatches(as_written, storage.as_dict(fresh), release)
    if release:
        judgements = "its findings, rankings, check statuses and verdict were taken as stored"
        remarks.append(f"{FILE_NAME}: was written by release {release.version}, so {judgements}")
        if release.changed:
            methods = "intervals and tests whose method has since changed were taken as stored"
            remarks.append(f"{FILE_NAME}: {methods}, in {listing(release.changed)}")
        if stored.verdict != fresh.verdict:
            today = f"a run of this release would give {fresh.verdict}"
            remarks.append(f"verdict: is stored as {stored.verdict}, and {today}")
    return differences, remarks


def _repeatable(manifest: Manifest, stored: Evaluation) -> tuple[list[str], Outputs]:
    """Remarks on how the files were made, and the outputs that this machine would write byte for byte."""
    written = [output for output in formats.FORMATS.values() if output.file in manifest.files]
    outputs = [(output.name, output.file, output.made_with) for output in written]
    if stored.config.report.documents or DOCUMENTS in manifest.renderings:
        outputs.append((DOCUMENTS, DOCUMENTS, formats.typesetter_versions))
    remarks, repeatable = [], defaultdict(list)
    for name, key, made_with in outputs:
        rendering = manifest.renderings.get(key, Rendering())
        if rendering.settings:
            remarks.append(f"{name}: was rendered with --set {' --set '.join(map(shlex.quote, rendering.settings))}")
        if made_with and rendering.made_with and rendering.made_with != made_with():
            remarks.append(f"{name}: was made with other libraries or fonts, so it was compared only with {MANIFEST}")
        elif name != formats.ALWAYS_WRITTEN:
            repeatable[tuple(rendering.settings)].append(name)
    if stored.provenance.versions != versions():
        remarks.append(f"report files: were made under other versions, so they were compared only with {MANIFEST}")
        repeatable.clear()
    return remarks, repeatable


def _report_files(
    folder: Path, manifest: Manifest, repeatable: Outputs, saved: SavedResults, config_at: Path
) -> Iterator[str]:
    """The report files that changed. A manifest can be edited along with them, so they are also made again."""
    if not manifest.complete:
        yield f"{MANIFEST}: is missing, or shows that the run did not finish"
    expected = defaultdict(set, {name: {digest} for name, digest in manifest.files.items()})
    for settings, names in () if saved.inconsistency else repeatable.items():
        try:
            results = restyled(saved.evaluation, config_at, settings)
            own = results.config.report.documents
            twins = [name for file in own for name in documents.names_of(file, as_pdf=True)[1:]]
            with reporting_damage():
                context = RenderContext(results, Templates.of(results.config, config_at), saved=saved.content)
                files = formats.write(context, [name for name in names if name != DOCUMENTS])
                if DOCUMENTS in names:
                    files |= documents.write(context, as_pdf=any(name in manifest.files for name in twins))
            for name, content in files.items():
                expected[name].add(sha256(content))
        except ReportgenError as error:
            yield f"{MANIFEST}: the reports cannot be made again: {_first_line(error)}"
    for name, digests in sorted(expected.items()):
        if not (folder / name).is_file():
            yield f"report file {name}: is missing"
        elif digests != {sha256((folder / name).read_bytes())}:
            yield f"report file {name}: differs from what the results give"


def _first_line(error: ReportgenError) -> str:
    return str(error).splitlines()[0]


def _data_files(stored: Evaluation, config_at: Path) -> Iterator[str]:
    """The files of data that changed. Each is hashed here, so it is named even if it can no longer be evaluated."""
    config, datasets = stored.config, stored.config.datasets.values()
    paths = [dataset.path for dataset in datasets]
    paths += [dataset.labels.path for dataset in datasets if dataset.labels and dataset.labelled]
    paths += [file.path for model in config.models.values() for file in model.files.values()]
    now: dict[str, str] = {}
    for path in dict.fromkeys(path for path in (*paths, config.class_map) if isinstance(path, str)):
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


def _text_files(stored: Evaluation, config_at: Path, *, with_templates: bool) -> Iterator[str]:
    """The texts and parent configs that changed. A template may be edited, so it is named only as a likely cause."""
    templates = {file for _, file in user_files.named_templates(stored.config)}
    loaded = stored_config(stored.config, config_at)
    for text in stored.texts:
        if text.file in templates and not with_templates:
            continue
        path = template_path(text.file, config_at) if text.file in templates else loaded.path(text.file)
        try:
            if user_files.read_text(path, f"input {text.file}") != text.text:
                yield f"input {text.file}: is no longer the text that the results hold"
        except ReportgenError as error:
            yield _first_line(error)
    for name, then in stored.provenance.parents.items():
        try:
            if (now := sha256((config_at / name).read_bytes())) != then:
                yield f"parent config {name}: has changed. Its SHA-256 was {then}, is {now}"
        except OSError as error:
            yield f"parent config {name}: cannot be read: {error.strerror}"


def _computed_again(stored: Evaluation, config_at: Path, earlier_release: EarlierRelease | None) -> Evaluation:
    config = stored.config
    for definition in stored.definitions:
        if definition.name not in config.metrics and catalog.find(definition.name) is None:
            raise ReportgenError(f"this release does not know the metric {quote(definition.name)}")
    if problems := rules.problems(config):
        path, message = problems[0]
        raise ReportgenError(f"the stored config is at fault in {'.'.join(map(str, path))}: {message}")
    if config.engine.address or config.engine.name == "dask":  # the cluster may be long gone; streaming gives the same
        streaming = config.engine.model_copy(update={"name": "streaming", "address": None})
        config = config.model_copy(update={"engine": streaming})
    if earlier_release and not earlier_release.infers_clusters and config.cluster is None:
        config = config.model_copy(update={"cluster": False})
    fresh, plan, _ = measure(stored_config(config, config_at))
    fresh.history = stored.history
    with reporting_damage():  # checks against the previous run read the stored history
        fresh.checks = checks.judge(fresh, plan)
    if stored.history:
        _take_as_stored(stored, fresh)
    if config.reference:
        checks.add_previous_checks(fresh, changes.ReferenceComparison(fresh))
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
    previous_checks = {checks.check_key(check): check.earlier for check in stored.checks}
    for check in fresh.checks:
        earlier = previous_checks.get(checks.check_key(check))
        if earlier and earlier.against == "previous":
            check.earlier = earlier
