"""Every other dataset of a config beside its `reference`."""

from collections.abc import Iterator

from reportgen.analysis.changes import ReferenceContrast
from reportgen.analysis.coverage import checked_against
from reportgen.analysis.explanations import add_explanations
from reportgen.analysis.movements import add_movements
from reportgen.analysis.shifts import is_large
from reportgen.measure.plan import Plan
from reportgen.metrics.stability import PSI
from reportgen.results.records import Evaluation, Finding, MetricRecord, Shift
from reportgen.words.message import Message


def add_reference(results: Evaluation, plan: Plan) -> None:
    if results.config.reference is None:
        return
    contrast = ReferenceContrast(results)
    movements = add_movements(results, contrast, checked_against("reference", results, plan))
    add_explanations(results, contrast, movements)
    results.shifts += contrast.shifts()
    results.metrics += _psi_records(results, contrast)
    for shift in filter(is_large, results.shifts):
        message = Message("scores_unlike_reference", model=shift.model, reference=contrast.reference, psi=shift.psi)
        results.findings.append(Finding(code=message.code, dataset=shift.dataset, model=shift.model, message=message))


def _psi_records(results: Evaluation, contrast: ReferenceContrast) -> Iterator[MetricRecord]:
    shifts = {(shift.dataset, shift.model): shift for shift in results.shifts}
    for dataset in results.datasets:
        if dataset.name == contrast.reference:
            continue
        for model in dataset.models:
            shift = shifts.get((dataset.name, model))
            yield MetricRecord(
                dataset=dataset.name,
                model=model,
                slice={},
                class_=None,
                average=None,
                operating_point=None,
                metric=PSI.name,
                threshold=None,
                value=shift.psi if shift else None,
                undefined=_why_undefined(results, contrast.reference, model, shift),
                se=None,
                lower=None,
                upper=None,
                method=None,
                note=Message("psi_noise", noise=shift.noise) if shift and shift.noise else None,
            )


def _why_undefined(results: Evaluation, reference: str, model: str, shift: Shift | None) -> Message | None:
    if shift:
        return Message("no_bins") if shift.psi is None else None
    if not results.config.is_scored(model):
        return Message("model_without_scores")
    if model not in results.config.models_of(reference):
        return Message("model_without_reference")
    return Message("raw_scores")
