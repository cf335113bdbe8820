"""The steps of `validate`, `run`, a backfill and `render`, from a loaded config to results and files."""

import os
import platform
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from reportgen import limits
from reportgen.analysis import data_quality, operating_points, ranking, verdict
from reportgen.analysis.calibration import CalibrationTests
from reportgen.analysis.dataset import analyse
from reportgen.analysis.slices import WeakSlices, add_search
from reportgen.config import loading
from reportgen.config.loading import ConfigSource, Loaded
from reportgen.config.periods import now
from reportgen.config.schema import Config
from reportgen.config.yaml import Document
from reportgen.engine.backends import Progress
from reportgen.engine.measure import Measurer
from reportgen.engine.plan import Plan
from reportgen.engine.runner import Runner
from reportgen.engine.thresholds import Chooser
from reportgen.errors import NoRows, ReportgenError
from reportgen.i18n.text import listing, quoted
from reportgen.io.opening import open_tables, with_models_found
from reportgen.io.store import Kept, Origin, Store
from reportgen.monitoring import changes, checks, guards, history, trends
from reportgen.report import documents, formats, sections, user_files
from reportgen.report.assembly import RenderContext
from reportgen.report.sections.findings import CODES
from reportgen.report.templating import Templates
from reportgen.results import folder, lookup
from reportgen.results.records import Evaluation, Input, Provenance, SheetRead, SkippedFile
from reportgen.results.storage import FILE_NAME, as_json, wordings
from reportgen.saved import SavedResults, reporting_damage
from reportgen.version import __version__

Frames = Mapping[str, Any] | None
Names = Sequence[str]
# Told of each period of a backfill: its name, and its results or why it has none.
Listener = Callable[[str, Evaluation | NoRows], None]


def report_names() -> dict[str, list[str]]:
    """The formats and sections that a config may ask for."""
    return {"formats": list(formats.FORMATS), "sections": list(sections.SECTIONS)}


def load(source: ConfigSource, settings: Names = (), frames: Names = (), period: str | None = None) -> Loaded:
    """Reads and checks a config, with `--set` settings applied. `frames` names the datasets given as DataFrames."""
    return loading.load(source, settings, frames, period=period, report_names=report_names(), finding_codes=CODES)


def load_periods(source: ConfigSource, settings: Names, frames: Names, period: str | None) -> list[Loaded]:
    """The config for each period of a span such as 2026-W01..2026-W26, or else for the one run."""
    if period is None or ".." not in period:
        return [load(source, settings, frames, period)]
    first, last = (load(source, settings, frames, end).config.calendar_period for end in period.split("..", 1))
    if first is None or last is None:
        raise ReportgenError("--period: a span of periods needs `history.every`, such as `every: week`")
    if first > last:
        raise ReportgenError(f"--period: the span runs backwards. Write {last.name}..{first.name}")
    periods = first.through(last)
    if len(periods) > limits.PERIODS:
        raise ReportgenError(f"--period: the span has {len(periods):,} periods; the limit is {limits.PERIODS:,}")
    return [load(source, settings, frames, one.name) for one in periods]


def validate(loaded: Loaded) -> None:
    """Checks the files that the config names and the columns of its data, and computes nothing."""
    user_files.read_logo(loaded)
    user_files.check_report(loaded, user_files.read_texts(loaded), formats.wanted(loaded.config, None))
    with Store(loaded.document.folder) as store:
        open_tables(with_models_found(loaded, store), store, loaded.config.task_classes)


def run(
    periods: list[Loaded],
    output: Path,
    chosen: Names | None,
    listener: Listener,
    frames: Frames = None,
    progress: Progress | None = None,
) -> tuple[Evaluation, list[str]]:
    """Runs one period, or several as a backfill. Gives the last one's results, and the names of its report's files."""
    loaded, kept = periods[-1], None
    wanted = formats.wanted(loaded.config, chosen)
    user_files.check_report(loaded, user_files.read_texts(loaded), wanted)
    if len(periods) > 1:
        holds_rows = loaded.config.engine.name in ("auto", "memory") and not loaded.config.engine.address
        kept = Kept(limits.IN_MEMORY_BYTES if holds_rows else 0)
        loaded = _backfill(periods, listener, frames, progress, kept)
    config, config_at = loaded.config, loaded.document.folder
    results, plan, inputs = measure(loaded, frames, progress, kept)
    archive = loaded.path(config.history.path) if config.history else None
    # Held from reading the past until this run is part of it, so that concurrent runs form one line.
    with folder.locked(archive) if archive else nullcontext():
        _add_history_and_checks(results, plan, loaded, output)
        context = RenderContext(results, Templates.of(config, config_at))
        files, own = formats.write(context, wanted), documents.write(context, as_pdf="pdf" in wanted)
        inputs += [Path(loaded.document.name), *_other_inputs(results, config_at)]
        folder.refuse_overwriting(output, files | own, inputs)
        entry = history.adding(archive, results, files[FILE_NAME]) if archive else nullcontext()
        with folder.locked(output), folder.signals_held(), entry:
            folder.publish(output, files, formats.file_patterns(), config_at, _renderings(wanted, own), documents=own)
            folder.remove_mark(output)
    return results, list(files | own)


def _backfill(span: list[Loaded], listener: Listener, frames: Frames, progress: Progress | None, kept: Kept) -> Loaded:
    """Adds each period that has rows to the history, without a report, and gives the last of them.

    Each joins the history before the next begins, and a repeat adds nothing, so it can be stopped and run again.
    """
    latest = None
    for loaded in span:
        assert loaded.config.history
        name, archive = str(loaded.config.period), loaded.path(loaded.config.history.path)
        try:
            results, plan, _ = measure(loaded, frames, progress, kept)
            with folder.locked(archive):
                _add_history_and_checks(results, plan, loaded)
                with folder.signals_held(), history.adding(archive, results, as_json(results)):
                    latest = loaded
            listener(name, results)
            del results, plan  # not to hold two periods' at once
        except NoRows as error:
            listener(name, error)
        except ReportgenError as error:
            raise ReportgenError(f"{error}\nThe backfill stopped at {name}. Mend this, and run it again.") from None
    if latest is None:
        raise NoRows(f"no period from {span[0].config.period} to {span[-1].config.period} has rows")
    return latest


def evaluate(loaded: Loaded, frames: Frames = None) -> Evaluation:
    """The complete results, with history and checks. It writes nothing."""
    results, plan, _ = measure(loaded, frames)
    _add_history_and_checks(results, plan, loaded)
    return results


def measure(
    loaded: Loaded, frames: Frames = None, progress: Progress | None = None, kept: Kept | None = None
) -> tuple[Evaluation, Plan, list[Path]]:
    """The results that follow from the data alone, before history and checks; their plan; and the local files read."""
    # Results keep the user's logo and texts, so that a report needs nothing else. Stored ones have them already.
    logo, texts = (None, []) if loaded.is_stored else (user_files.read_logo(loaded), user_files.read_texts(loaded))
    with Store(loaded.document.folder, frames, kept) as store:
        loaded = with_models_found(loaded, store)
        runner = Runner(loaded, store, progress)
        plan = runner.plan
        created = now().strftime("%Y-%m-%dT%H:%M:%SZ")
        provenance = Provenance(created=created, engine=runner.engine.name, versions=versions(), inputs=[])
        provenance.parents = dict(loaded.document.digests)
        results = Evaluation(config=loaded.config, provenance=provenance, logo=logo, texts=texts)
        definitions = [lookup.definition_of(metric, plan.task) for metric in plan.metrics]
        results.definitions += lookup.with_titles(definitions, loaded.config.report.metric_titles)
        for dataset, origins in runner.origins.items():
            skipped = {name: reason for origin in origins for name, reason in dict(origin.skipped).items()}
            provenance.skipped += [SkippedFile(dataset=dataset, name=name, reason=why) for name, why in skipped.items()]
        chooser = Chooser(runner)
        measurer = Measurer(runner, chooser.chosen)
        results.operating_points += operating_points.point_records(plan, chooser.chosen)
        results.queues += operating_points.queue_records(chooser.chosen, chooser.fillings)
        results.findings += operating_points.short_queues(plan, chooser.fillings)
        weak_slices, calibration = WeakSlices(plan), CalibrationTests()
        for dataset, reader in runner.readers.items():
            dataset_stats, sampling = measurer.measure(dataset)
            data_quality.add_dataset_summary(results, dataset_stats, sampling, reader, runner.origins[dataset])
            data_quality.add_abstentions(results, dataset_stats, reader)
            analyse(results, dataset_stats, sampling, weak_slices, calibration)
            if dataset_stats.searched:
                add_search(results, dataset_stats.searched)
            del dataset_stats, sampling  # their sums are as large as the data
        results.sketches += measurer.sketches
        results.findings += guards.many_rows_dropped(results)
        results.findings += guards.train_overlaps(results, measurer.labelled_ids)
        results.findings += guards.perfect_beside_baseline(results)
        weak_slices.conclude(results)
        calibration.conclude(results)
        for dataset, origins in runner.origins.items():  # only now, since their hashes take until the end of the run
            provenance.inputs += _input_records(dataset, origins)
        results.findings += guards.reused_holdouts(results, measurer.labelled_ids)
        ranking.decide(results)
        results.findings += operating_points.ChosenThresholds(results).findings()
        ranking.add_dataset_findings(results)
        trends.add_reference(results, plan)
        files = [origin.file for origins in runner.origins.values() for origin in origins if origin.file]
        return results, plan, [Path(file.location) for file in files if not file.remote]


def render(
    results: Evaluation, config_at: Path, output: Path, chosen: Names | None, saved: bytes | None, settings: Names = ()
) -> list[str]:
    """Writes the report of `results`, and gives the names of its files.

    `saved` is the file that the results were read from. It stays as its release wrote it, so that it verifies.
    """
    results = restyled(results, config_at, settings)
    wanted = formats.wanted(results.config, chosen)
    user_files.check_report(stored_config(results.config, config_at), results.texts, wanted)
    with nullcontext() if saved is None else reporting_damage():
        context = RenderContext(results, Templates.of(results.config, config_at), saved=saved)
        files, own = formats.write(context, wanted), documents.write(context, as_pdf="pdf" in wanted)
    inputs = [config_at / source.name for source in results.provenance.inputs]
    configs = config_at.glob("*.y*ml")  # results do not say which of them they came from
    folder.refuse_overwriting(output, files | own, [*inputs, *configs, *_other_inputs(results, config_at)])
    renderings = _renderings(wanted, own, settings)
    folder.publish(output, files, formats.file_patterns(), config_at, renderings, documents=own, keep_same_run=True)
    return list(files | own)


def render_alone(
    saved: SavedResults, config_at: Path, chosen: Names | None, settings: Names, failure: folder.Failure | None
) -> bytes:
    """The report in one text format, for standard output. It opens with the `failure` of a later run."""
    names = list(dict.fromkeys(chosen or ["markdown"]))
    output = formats.FORMATS[formats.checked(names)[0]]
    texts = [name for name, known in formats.FORMATS.items() if not known.made_with]
    if len(names) > 1 or output.name not in texts:
        raise ReportgenError(f"--stdout takes one format that is text\n  Choose from: {listing(texts)}.")
    results = restyled(saved.evaluation, config_at, settings)
    if output.file == FILE_NAME:
        return saved.content
    with reporting_damage():
        templates = Templates.of(results.config, config_at)
        context = RenderContext(results, templates, alone=True, saved=saved.content, failure=failure)
        return formats.write(context, names)[output.file]


@cache  # reading their metadata takes longer than a small evaluation
def versions() -> dict[str, str]:
    """The versions of reportgen, Python and the libraries on which numbers and report files depend."""
    libraries = ("numpy", "pyarrow", "scipy", "matplotlib", "jinja2", "markdown-it-py")
    return {"reportgen": __version__, "python": platform.python_version()} | {name: version(name) for name in libraries}


def restyled(results: Evaluation, config_at: Path, settings: Names) -> Evaluation:
    """Stored results under other settings, as `render --set` asks, and with their templates as they are now."""
    if not settings and not any(user_files.named_templates(results.config)):
        return results
    if not settings:
        return replace(results, texts=user_files.read_texts(stored_config(results.config, config_at), results.texts))
    loaded = loading.with_report_settings(results.config, config_at, settings, report_names())
    report = loaded.config.report
    computed = {definition.name for definition in results.definitions}
    if lacking := quoted([metric for metric in report.headline or () if metric not in computed]):
        raise ReportgenError(f"--set report.headline: the results do not hold {lacking}\n  Give it to `run` instead.")
    logo = results.logo if report.logo == results.config.report.logo else user_files.read_logo(loaded)
    definitions = lookup.with_titles(results.definitions, report.metric_titles)
    texts = user_files.read_texts(loaded, results.texts)
    return replace(results, config=loaded.config, logo=logo, texts=texts, definitions=definitions)


def stored_config(config: Config, config_at: Path) -> Loaded:
    """The config that results hold, with its paths starting from `config_at`."""
    return Loaded(config, Document(FILE_NAME, config_at), is_stored=True)


def default_output(source: ConfigSource) -> Path:
    return Path("outputs", Path(source).stem if isinstance(source, (str, os.PathLike)) else "config")


def _add_history_and_checks(results: Evaluation, plan: Plan, loaded: Loaded, output: Path | None = None) -> None:
    past = previous = None
    if loaded.config.history:
        archive = loaded.path(loaded.config.history.path)
        past = history.read_past(archive, results, loaded.name, output, loaded.portfolio)
        previous = trends.add_history(results, plan, past)
    results.checks = checks.judge(results, plan)
    if past:
        checks.add_recovery(results, past)
    if previous:
        checks.add_previous_checks(results, previous)
    if loaded.config.reference:
        checks.add_previous_checks(results, changes.ReferenceComparison(results))
    verdict.add_verdict(results)
    results.messages = wordings(results)


def _other_inputs(results: Evaluation, config_at: Path) -> list[Path]:
    """The files beside the data that the config names."""
    config = results.config
    names = [*(text.file for text in results.texts), *results.provenance.parents, config.report.logo, config.class_map]
    return [config_at / name for name in names if isinstance(name, str)]


def _renderings(names: Names, own: formats.Files, settings: Names = ()) -> dict[str, folder.Rendering]:
    """What the manifest must record, by main file, for `verify` to make these formats again."""
    renderings = {}
    for output in (formats.FORMATS[name] for name in names):
        if output.file != FILE_NAME and (settings or output.made_with):
            made_with = output.made_with() if output.made_with else None
            renderings[output.file] = folder.Rendering(settings=list(settings), made_with=made_with)
    if own or any(setting.startswith("report.documents") for setting in settings):
        has_glyphs = any(name.endswith((".pdf", ".png", ".tiff")) for name in own)
        made_with = formats.typesetter_versions() if has_glyphs else None
        renderings[folder.DOCUMENTS] = folder.Rendering(settings=list(settings), made_with=made_with)
    return renderings


def _input_records(dataset: str, origins: Sequence[Origin]) -> list[Input]:
    """One record for each file of a dataset, even if a model's scores come from it too."""
    records: dict[str, Input] = {}
    for origin in origins:
        file, fingerprint = origin.file, origin.fingerprint()
        size, sha256, checksum = (file.size, fingerprint, None) if file else (None, None, fingerprint)
        record = Input(dataset=dataset, name=origin.name, bytes=size, sha256=sha256, checksum=checksum)
        record = records.setdefault(file.location if file else origin.name, record)  # two URLs may be masked alike
        if origin.sheet and all(sheet.name != origin.sheet for sheet in record.sheets):
            record.sheets.append(SheetRead(name=origin.sheet, empty_rows=origin.empty_rows))
    return list(records.values())
