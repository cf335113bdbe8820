"""The jobs, from a loaded config to results and files."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from reportgen.analysis import checks, thresholds, trends
from reportgen.analysis.abstentions import add_abstentions
from reportgen.analysis.accounting import account
from reportgen.analysis.changes import ReferenceContrast
from reportgen.analysis.dataset import analyse
from reportgen.analysis.decisions import decide, disagreements, ranking_from_comparisons
from reportgen.analysis.found_slices import add_search
from reportgen.analysis.miscalibration import CalibrationTests
from reportgen.analysis.precedents import add_precedents
from reportgen.analysis.queues import queue_records, short_queues
from reportgen.analysis.reference import add_reference
from reportgen.analysis.tuning import Tuning
from reportgen.analysis.weak_slices import WeakSlices
from reportgen.commands import provenance
from reportgen.commands.restyling import restyled
from reportgen.config import loading
from reportgen.config.loading import ConfigSource, Loaded
from reportgen.data.shape.long_format import with_models_found
from reportgen.data.storage.store import Store
from reportgen.errors import ReportgenError
from reportgen.measure.chooser import Chooser
from reportgen.measure.measurer import Measurer
from reportgen.measure.opening import open_inputs, open_tables
from reportgen.measure.plan import Plan
from reportgen.measure.progress import Progress
from reportgen.report import formats
from reportgen.report.assembly import report_names
from reportgen.report.branding import read_logo
from reportgen.report.own_texts import read_texts
from reportgen.report.templating import Templates
from reportgen.results import folder, history, storage
from reportgen.results.definitions import definition_of
from reportgen.results.disk import locked, signals_held
from reportgen.results.messages import wordings
from reportgen.results.records import Evaluation
from reportgen.results.storage import FILE_NAME
from reportgen.words.text import listing

Frames = Mapping[str, Any] | None


class Unjudged(NamedTuple):
    """The results that follow from the data alone, before history and checks."""

    results: Evaluation
    plan: Plan
    local_inputs: list[Path]


def load(source: ConfigSource, settings: Sequence[str] = (), frames: Sequence[str] = ()) -> Loaded:
    return loading.load(source, settings, frames, report_names=report_names())


def open_saved(path: Path) -> storage.SavedResults:
    """Reads a results file for a report. Release 1.0 stored no ranking and no decisions, so they are added here."""
    saved = storage.read(path)
    results = saved.evaluation
    if not results.decisions:
        with storage.reporting_damage():
            for dataset in results.labelled_datasets:
                results.ranking += ranking_from_comparisons(results, dataset)
            decide(results)
    return saved


def _logo(loaded: Loaded) -> str | None:
    return read_logo(loaded.path(loaded.config.report.logo)) if loaded.config.report.logo else None


def default_output(loaded: Loaded) -> Path:
    return Path("outputs", Path(loaded.document.name).stem)


def validate(loaded: Loaded) -> None:
    Templates.of(loaded.config, loaded.document.folder)
    _logo(loaded)
    read_texts(loaded)
    formats.wanted(loaded.config, None)
    with Store(loaded.document.folder) as store:
        open_tables(with_models_found(loaded, store), store, loaded.config.task_classes)


def measure(loaded: Loaded, frames: Frames = None, progress: Progress | None = None) -> Unjudged:
    with Store(loaded.document.folder, frames) as store:
        loaded = with_models_found(loaded, store)
        inputs = open_inputs(loaded, store, progress)
        plan = inputs.plan
        results = Evaluation(config=loaded.config, provenance=provenance.provenance(inputs))
        results.definitions += [definition_of(metric, plan.task) for metric in plan.metrics]
        chooser = Chooser(loaded, inputs)
        measurer = Measurer(loaded, inputs, chooser.chosen)
        results.operating_points += thresholds.point_records(plan, chooser.chosen)
        results.queues += queue_records(chooser.chosen, chooser.fillings)
        results.findings += short_queues(plan, chooser.fillings)
        weak_slices, calibration = WeakSlices(plan), CalibrationTests()
        for dataset, reader in inputs.readers.items():
            measured, sampling = measurer.measure(dataset)
            account(results, measured, sampling, reader, inputs.origins[dataset])
            add_abstentions(results, measured, reader)
            analyse(results, measured, sampling, weak_slices, calibration)
            if measured.searched:
                add_search(results, measured.searched)
            del measured, sampling  # their sums are as large as the data
        results.findings += weak_slices.findings()
        calibration.conclude(results)
        results.provenance.inputs += provenance.input_records(inputs)
        decide(results)
        results.findings += Tuning(results).findings()
        results.findings = [*disagreements(results), *results.findings]
        add_reference(results, plan)
        return Unjudged(results, plan, [Path(file.location) for file in store.files if not file.remote])


def _conclude(results: Evaluation, plan: Plan, loaded: Loaded) -> None:
    previous = None
    if loaded.config.history:
        past = history.read_past(loaded.path(loaded.config.history.path), results)
        previous = trends.add_history(results, plan, past)
    results.checks, results.verdict = checks.judge(results, plan)
    if previous:
        add_precedents(results, previous)
    if loaded.config.reference:
        add_precedents(results, ReferenceContrast(results))
    results.messages = wordings(results)


def evaluate(loaded: Loaded, frames: Frames = None) -> Evaluation:
    logo, texts = _logo(loaded), read_texts(loaded)
    results, plan, _ = measure(loaded, frames)
    results.logo, results.texts = logo, texts
    _conclude(results, plan, loaded)
    return results


def run(
    loaded: Loaded, output: Path, chosen: Sequence[str] | None, frames: Frames = None, progress: Progress | None = None
) -> tuple[Evaluation, list[str]]:
    """Evaluates, writes the report and joins the history. Gives the results, and the names of the files written."""
    config = loaded.config
    wanted = formats.wanted(config, chosen)
    templates = Templates.of(config, loaded.document.folder)
    logo, texts = _logo(loaded), read_texts(loaded)
    results, plan, inputs = measure(loaded, frames, progress)
    results.logo, results.texts = logo, texts
    archive = loaded.path(config.history.path) if config.history else None
    # Held from reading the past until this run is part of it, so that concurrent runs form one line.
    with locked(archive) if archive else nullcontext():
        _conclude(results, plan, loaded)
        files = formats.render(results, wanted, templates)
        folder.refuse_overwriting(output, files, [*inputs, *(loaded.path(text.file) for text in texts)])
        entry = history.adding(archive, results, files[FILE_NAME]) if archive else nullcontext()
        with locked(output), signals_held(), entry:
            folder.publish(output, files, formats.file_patterns(), loaded.document.folder, _renderings(wanted))
    return results, list(files)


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
    with nullcontext() if saved is None else storage.reporting_damage():
        files = formats.render(results, wanted, Templates.of(results.config, config_folder))
    if saved is not None:
        files[FILE_NAME] = saved
    inputs = [*(source.name for source in results.provenance.inputs), *(text.file for text in results.texts)]
    folder.refuse_overwriting(output, files, (config_folder / name for name in inputs))
    renderings = _renderings(wanted, settings)
    folder.publish(output, files, formats.file_patterns(), config_folder, renderings, keep_same_run=True)
    return list(files)


def render_alone(
    saved: storage.SavedResults, config_folder: Path, chosen: Sequence[str] | None, settings: Sequence[str]
) -> bytes:
    """The report in one text format, for standard output."""
    names = list(dict.fromkeys(chosen or ["markdown"]))
    output = formats.known()[formats.checked(names)[0]]
    if len(names) > 1 or not output.is_text:
        texts = [name for name, known in formats.known().items() if known.is_text]
        raise ReportgenError(f"--stdout takes one format that is text\n  Choose from: {listing(texts)}.")
    results = restyled(saved.evaluation, config_folder, settings)
    if output.file == FILE_NAME:
        return saved.content
    with storage.reporting_damage():
        return formats.render(results, names, Templates.of(results.config, config_folder), alone=True)[output.file]


def _renderings(names: Sequence[str], settings: Sequence[str] = ()) -> dict[str, folder.Rendering]:
    renderings = {}
    for output in (formats.known()[name] for name in names):
        if output.file != FILE_NAME and (settings or output.made_with):
            made_with = output.made_with() if output.made_with else None
            renderings[output.file] = folder.Rendering(settings=list(settings), made_with=made_with)
    return renderings
