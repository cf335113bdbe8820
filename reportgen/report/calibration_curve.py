"""The calibration curve, and the table beside it."""

from reportgen.report.blocks import Cell, Figure, Table
from reportgen.report.charts.calibration import ModelCurve, curve_axis, smooth_curves
from reportgen.report.view import View, amount, in_dataset
from reportgen.results.records import Calibration
from reportgen.words.saying import say, sentences, with_detail

_METRICS = ("mean_score", "observed_expected", "calibration_intercept", "calibration_slope", "brier", "log_loss", "ece")
_MOST_MODELS_AS_COLUMNS = 4


def curve_figure(view: View, dataset: str, records: list[Calibration]) -> Figure:
    distributions = {record.model: record for record in in_dataset(view.results.distributions, dataset)}
    models = []
    for record in records:
        lower = view.config.models[record.model].direction == "lower"
        models.append(ModelCurve(view.series(record.model), record, distributions[record.model], lower))
    axis = curve_axis(models)
    subject = say("Calibration curve (restricted cubic spline) and groups of cases, with their scores below")
    caption = [say("{caption}.", caption=view.caption(subject, dataset, pooled=True))]
    if any(record.curve and record.curve.lower for record in records):
        caption.append(say("Shading is a pointwise {level} band.", level=view.level))
    if axis.is_logit:
        caption.append(say("Axes are on the logit scale."))
    x_label, y_label = say("Predicted probability"), say("Observed share of positives")
    if view.has_tags:
        x_label, y_label = say("Predicted probability, all tags pooled"), say("Share that has the tag")
    errors = [f"{record.model} {view.number(view.value(dataset, record.model, 'ece'))}" for record in records]
    return Figure(
        topic="calibration",
        caption=sentences(*caption),
        alternative=say("Calibration curve. Calibration error: {errors:listed}", errors=errors),
        svg=smooth_curves(models, axis, x_label, y_label),
    )


def target_table(view: View, dataset: str, records: list[Calibration]) -> Table:
    """A row for each metric, so that it fits beside the figure; with many models, a row for each of them."""
    names = [name for name in _METRICS if name in view.definitions]
    prevalence = view.value(dataset, records[0].model, "prevalence")
    aims = {
        "mean_score": say("observed: {value}", value=view.number(prevalence)),
        "observed_expected": say("ideal: {value}", value=1),
        "calibration_intercept": say("ideal: {value}", value=0),
        "calibration_slope": say("ideal: {value}", value=1),
        "brier": say("base rate: {value}", value=view.number(records[0].base_brier)),
    }
    notes = [view.interval_note, say("For the Brier score, log loss and calibration error, lower is better.")]
    if counts := [
        with_detail(record.model, amount(record.certain_cases)) for record in records if record.certain_cases
    ]:
        notes.append(say("The fits leave out cases with a probability of 0 or 1: {counts:names}.", counts=counts))
    counts = [with_detail(r.model, amount(r.certain_cases_fitted)) for r in records if r.certain_cases_fitted]
    if counts:
        notes.append(
            say("Where a probability of 0 or 1 was wrong, the fits take it as rounded: {counts:names}.", counts=counts)
        )
    cells = {}
    for record in records:
        cells[record.model] = [view.cell(view.metric(dataset, record.model, name)) for name in names]
    if len(records) <= _MOST_MODELS_AS_COLUMNS:
        header = [say("Metric"), *cells]
        titles = [Cell(view.title(name), aims.get(name)) for name in names]
        rows = [list(row) for row in zip(titles, *cells.values(), strict=True)]
    else:
        header = [say("Model"), *map(view.title, names)]
        rows = [[view.model_cell(model), *of_model] for model, of_model in cells.items()]
        rows.append([Cell(say("To compare")), *(Cell(aims.get(name, "–")) for name in names)])
    return Table(view.caption(say("Calibration"), dataset), header, rows, note=sentences(*notes))
