"""The steps of `validate`, `run`, a backfill and `render`, from a loaded config to results and files."""

import os
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from reportgen import limits
from reportgen.analysis.calibration import CalibrationTests
from reportgen.analysis.data_quality import add_abstentions, add_dataset_summary
from reportgen.analysis.dataset import analyse
from reportgen.analysis.operating_points import ChosenThresholds, point_records, queue_records, short_queues
from reportgen.analysis.ranking import add_dataset_findings, decide
from reportgen.analysis.slices import WeakSlices, add_search
from reportgen.analysis.verdict import add_verdict
from reportgen.config import loading
from reportgen.config.fields import ReportNames
from reportgen.config.loading import ConfigSource, Loaded, with_report_settings
from reportgen.config.periods import now
from reportgen.config.schema import Config
from reportgen.config.yaml import Document
from reportgen.engine.backends import Progress
from reportgen.engine.measure import Measurer
from reportgen.engine.plan import Plan
from reportgen.engine.runner import Runner
from reportgen.engine.thresholds import Chooser
from reportgen.errors import NoRows, ReportgenError
from reportgen.i18n.text import listing, quote
from reportgen.io.opening import open_tables, with_models_found
from reportgen.io.store import Kept, Origin, Store
from reportgen.monitoring import checks, guards, history, trends
from reportgen.monitoring.changes import ReferenceComparison
from reportgen.monitoring.checks import add_previous_checks
from reportgen.monitoring.decay import add_recovery
from reportgen.monitoring.trends import add_reference
from reportgen.report import documents, formats, sections
from reportgen.report.assembly import RenderContext
from reportgen.report.sections.findings import CODES
from reportgen.report.templating import Templates
from reportgen.report.user_files import check_report, named_templates, read_logo, read_texts
from reportgen.results import folder
from reportgen.results.folder import Failure, locked, remove_mark, signals_held
from reportgen.results.lookup import definition_of, with_titles
from reportgen.results.records import Evaluation, Input, Provenance, SheetRead, SkippedFile
from reportgen.results.storage import FILE_NAME, as_json, wordings
from reportgen.saved import SavedResults, reporting_damage
from reportgen.version import __version__

_LIBRARIES = ("numpy", "pyarrow", "scipy", "matplotlib", "jinja2", "markdown-it-py")

Frames = Mapping[str, Any] | None

# Told of each period of a backfill: its name, and its results or why it has none.
Listener = Callable[[str, Evaluation | NoRows], None]


class Measurement(NamedTuple):
    """The results that follow from the data alone, before history and checks."""

    results: Evaluation
    plan: Plan
    local_inputs: list[Path]


def load(
    source: ConfigSource, settings: Sequence[str] = (), frames: Sequence[str] = (), period: str | None = None
) -> Loaded:
    """Reads and checks a config, with `--set` settings applied. `frames` names the datasets given as DataFrames."""
    return loading.load(source, settings, frames, period=period, report_names=report_names(), finding_codes=CODES)


def load_periods(
    source: ConfigSource, settings: Sequence[str] = (), frames: Sequence[str] = (), period: str | None = None
) -> list[Loaded]:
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
    read_logo(loaded)
    check_report(loaded, read_texts(loaded), formats.wanted(loaded.config, None))
    with Store(loaded.document.folder) as store:
        open_tables(with_models_found(loaded, store), store, loaded.config.task_classes)


def run(
    periods: Sequence[Loaded],
    output: Path,
    chosen: Sequence[str] | None,
    listener: Listener,
    frames: Frames = None,
    progress: Progress | None = None,
) -> tuple[Evaluation, list[str]]:
    """Runs one period, or several as a backfill. Gives the last one's results, and the names of its report's files.

    Each joins the history before the next begins, and a repeat adds nothing, so it can be stopped and run again.
    Those without rows are passed over.
    """
    wanted = formats.wanted(periods[-1].config, chosen)
    check_report(periods[-1], read_texts(periods[-1]), wanted)
    if len(periods) == 1:
        return _run_one(periods[0], output, wanted, frames, progress)
    engine = periods[-1].config.engine
    holds_rows = engine.name in ("auto", "memory") and not engine.address
    kept, latest = Kept(limits.IN_MEMORY_BYTES if holds_rows else 0), None
    for loaded in periods:
        name = str(loaded.config.period)
        try:
            listener(name, _add_to_history(loaded, frames, progress, kept))
            latest = loaded
        except NoRows as error:
            listener(name, error)
        except ReportgenError as error:
            raise ReportgenError(f"{error}\nThe backfill stopped at {name}. Mend this, and run it again.") from None
    if latest is None:
        raise NoRows(f"no period from {periods[0].config.period} to {periods[-1].config.period} has rows")
    return _run_one(latest, output, wanted, frames, progress, kept)


def _run_one(
    loaded: Loaded, output: Path, wanted: list[str], frames: Frames, progress: Progress | None, kept: Kept | None = None
) -> tuple[Evaluation, list[str]]:
    """Evaluates, writes the report and joins the history."""
    config, config_at = loaded.config, loaded.document.folder
    results, plan, inputs = _measure_for_report(loaded, frames, progress, kept)
    archive = loaded.path(config.history.path) if config.history else None
    # Held from reading the past until this run is part of it, so that concurrent runs form one line.
    with locked(archive) if archive else nullcontext():
        _add_history_and_checks(results, plan, loaded, output)
        context = RenderContext(results, Templates.of(config, config_at))
        files, own = formats.write(context, wanted), documents.write(context, as_pdf="pdf" in wanted)
        inputs += [Path(loaded.document.name), *_other_inputs(results, config_at)]
        folder.refuse_overwriting(output, files | own, inputs)
        entry = history.adding(archive, results, files[FILE_NAME]) if archive else nullcontext()
        with locked(output), signals_held(), entry:
            folder.publish(output, files, formats.file_patterns(), config_at, _renderings(wanted, own), documents=own)
            remove_mark(output)
    return results, list(files | own)


def _add_to_history(loaded: Loaded, frames: Frames, progress: Progress | None, kept: Kept) -> Evaluation:
    """Evaluates and joins the history, without a report."""
    assert loaded.config.history
    results, plan, _ = _measure_for_report(loaded, frames, progress, kept)
    archive = loaded.path(loaded.config.history.path)
    with locked(archive):
        _add_history_and_checks(results, plan, loaded)
        with signals_held(), history.adding(archive, results, as_json(results)):
            return results


def evaluate(loaded: Loaded, frames: Frames = None) -> Evaluation:
    """The complete results, with history and checks. It writes nothing."""
    results, plan, _ = _measure_for_report(loaded, frames, None, None)
    _add_history_and_checks(results, plan, loaded)
    return results


def _measure_for_report(loaded: Loaded, frames: Frames, progress: Progress | None, kept: Kept | None) -> Measurement:
    """Measures, and keeps the user's logo and texts in the results, so that a report needs nothing else."""
    logo, texts = read_logo(loaded), read_texts(loaded)
    measurement = measure(loaded, frames, progress, kept)
    measurement.results.logo, measurement.results.texts = logo, texts
    return measurement


def measure(
    loaded: Loaded, frames: Frames = None, progress: Progress | None = None, kept: Kept | None = None
) -> Measurement:
    """Reads the data and analyses each dataset."""
    with Store(loaded.document.folder, frames, kept) as store:
        loaded = with_models_found(loaded, store)
        runner = Runner(loaded, store, progress)
        plan = runner.plan
        # The inputs are added last, since their hashes take until the end of the run.
        created = now().strftime("%Y-%m-%dT%H:%M:%SZ")
        provenance = Provenance(created=created, engine=runner.engine.name, versions=versions(), inputs=[])
        provenance.skipped += _skipped_records(runner)
        provenance.parents = {parent.path.as_posix(): parent.sha256 for parent in loaded.document.parents}
        results = Evaluation(config=loaded.config, provenance=provenance)
        definitions = [definition_of(metric, plan.task) for metric in plan.metrics]
        results.definitions += with_titles(definitions, loaded.config.report.metric_titles)
        chooser = Chooser(runner)
        measurer = Measurer(runner, chooser.chosen)
        results.operating_points += point_records(plan, chooser.chosen)
        results.queues += queue_records(chooser.chosen, chooser.fillings)
        results.findings += short_queues(plan, chooser.fillings)
        weak_slices, calibration = WeakSlices(plan), CalibrationTests()
        for dataset, reader in runner.readers.items():
            dataset_stats, sampling = measurer.measure(dataset)
            add_dataset_summary(results, dataset_stats, sampling, reader, runner.origins[dataset])
            add_abstentions(results, dataset_stats, reader)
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
        results.provenance.inputs += _input_records(runner)
        results.findings += guards.reused_holdouts(results, measurer.labelled_ids)
        decide(results)
        results.findings += ChosenThresholds(results).findings()
        add_dataset_findings(results)
        add_reference(results, plan)
        files = [origin.file for origins in runner.origins.values() for origin in origins if origin.file]
        return Measurement(results, plan, [Path(file.location) for file in files if not file.remote])


def render(
    results: Evaluation,
    config_folder: Path,
    output: Path,
    chosen: Sequence[str] | None,
    saved: bytes | None = None,
    settings: Sequence[str] = (),
) -> list[str]:
    """Writes the report of `results`, and gives the names of its files.

    `saved` is the file that the results were read from. It stays as its release wrote it, so that it verifies.
    """
    results = restyled(results, config_folder, settings)
    wanted = formats.wanted(results.config, chosen)
    check_report(stored_config(results.config, config_folder), results.texts, wanted)
    with nullcontext() if saved is None else reporting_damage():
        context = RenderContext(results, Templates.of(results.config, config_folder), saved=saved)
        files, own = formats.write(context, wanted), documents.write(context, as_pdf="pdf" in wanted)
    inputs = [config_folder / source.name for source in results.provenance.inputs]
    configs = config_folder.glob("*.y*ml")  # results do not say which of them they came from
    folder.refuse_overwriting(output, files | own, [*inputs, *configs, *_other_inputs(results, config_folder)])
    renderings = _renderings(wanted, own, settings)
    folder.publish(output, files, formats.file_patterns(), config_folder, renderings, documents=own, keep_same_run=True)
    return list(files | own)


def render_alone(
    saved: SavedResults,
    config_folder: Path,
    chosen: Sequence[str] | None,
    settings: Sequence[str],
    failure: Failure | None = None,
) -> bytes:
    """The report in one text format, for standard output. It opens with the `failure` of a later run."""
    names = list(dict.fromkeys(chosen or ["markdown"]))
    output = formats.FORMATS[formats.checked(names)[0]]
    texts = [name for name, known in formats.FORMATS.items() if not known.made_with]
    if len(names) > 1 or output.name not in texts:
        raise ReportgenError(f"--stdout takes one format that is text\n  Choose from: {listing(texts)}.")
    results = restyled(saved.evaluation, config_folder, settings)
    if output.file == FILE_NAME:
        return saved.content
    with reporting_damage():
        templates = Templates.of(results.config, config_folder)
        context = RenderContext(results, templates, alone=True, saved=saved.content, failure=failure)
        return formats.write(context, names)[output.file]


@cache  # reading their metadata takes longer than a small evaluation
def versions() -> dict[str, str]:
    """The versions of reportgen, Python and the libraries on which numbers and report files depend."""
    return {
        "reportgen": __version__,
        "python": platform.python_version(),
        **{name: version(name) for name in _LIBRARIES},
    }


def restyled(results: Evaluation, config_folder: Path, settings: Sequence[str]) -> Evaluation:
    """Stored results under other settings, as `render --set` asks, and with their templates as they are now."""
    if not settings and not any(named_templates(results.config)):
        return results
    if not settings:
        return replace(results, texts=read_texts(stored_config(results.config, config_folder), results.texts))
    loaded = with_report_settings(results.config, config_folder, settings, report_names())
    report = loaded.config.report
    computed = {definition.name for definition in results.definitions}
    for metric in report.headline or ():
        if metric not in computed:
            raise ReportgenError(
                f"--set report.headline: the results do not hold {quote(metric)}\n  Give this setting to `run` instead."
            )
    logo = results.logo if report.logo == results.config.report.logo else read_logo(loaded)
    texts, definitions = read_texts(loaded, results.texts), with_titles(results.definitions, report.metric_titles)
    return replace(results, config=loaded.config, logo=logo, texts=texts, definitions=definitions)


def stored_config(config: Config, config_folder: Path) -> Loaded:
    """The config that results hold, with its paths starting from `config_folder`."""
    return Loaded(config, Document(FILE_NAME, config_folder), is_stored=True)


def report_names() -> ReportNames:
    """The formats and sections that a config may ask for."""
    return {"formats": list(formats.FORMATS), "sections": list(sections.SECTIONS)}


def default_output(source: ConfigSource) -> Path:
    return Path("outputs", Path(source).stem if isinstance(source, (str, os.PathLike)) else "config")


def _add_history_and_checks(results: Evaluation, plan: Plan, loaded: Loaded, output: Path | None = None) -> None:
    past = previous = None
    if loaded.config.history:
        past = history.read_past(
            loaded.path(loaded.config.history.path), results, loaded.name, output, loaded.portfolio
        )
        previous = trends.add_history(results, plan, past)
    results.checks = checks.judge(results, plan)
    if past:
        add_recovery(results, past)
    if previous:
        add_previous_checks(results, previous)
    if loaded.config.reference:
        add_previous_checks(results, ReferenceComparison(results))
    add_verdict(results)
    results.messages = wordings(results)


def _other_inputs(results: Evaluation, config_folder: Path) -> list[Path]:
    """The files beside the data that the config names."""
    config = results.config
    names = [*(text.file for text in results.texts), *results.provenance.parents, config.report.logo, config.class_map]
    return [config_folder / name for name in names if isinstance(name, str)]


def _renderings(names: Sequence[str], own: formats.Files, settings: Sequence[str] = ()) -> dict[str, folder.Rendering]:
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


def _skipped_records(runner: Runner) -> Iterator[SkippedFile]:
    for dataset, origins in runner.origins.items():
        skipped = {name: reason for origin in origins for name, reason in dict(origin.skipped).items()}
        for name, reason in skipped.items():
            yield SkippedFile(dataset=dataset, name=name, reason=reason)


def _input_records(runner: Runner) -> Iterator[Input]:
    """One record for each file of a dataset, even if a model's scores come from it too."""
    for dataset, origins in runner.origins.items():
        records: dict[str, Input] = {}
        for origin in origins:
            key = origin.file.location if origin.file else origin.name  # two URLs may be masked to one name
            record = records.setdefault(key, _input_record(dataset, origin))
            if origin.sheet and all(sheet.name != origin.sheet for sheet in record.sheets):
                record.sheets.append(SheetRead(name=origin.sheet, empty_rows=origin.empty_rows))
        yield from records.values()


def _input_record(dataset: str, origin: Origin) -> Input:
    file, fingerprint = origin.file, origin.fingerprint()
    return Input(
        dataset=dataset,
        name=origin.name,
        bytes=file.size if file else None,
        sha256=fingerprint if file else None,
        checksum=None if file else fingerprint,
    )
