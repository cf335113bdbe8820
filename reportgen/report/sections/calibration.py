"""Whether the probabilities can be taken at their word, overall and by rating band."""

from collections.abc import Iterator

from reportgen.i18n.text import rate, slice_key
from reportgen.i18n.translation import gettext, gettext_noop, phrases, sentences, with_detail
from reportgen.metrics.probability import SLOPE
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Heading, IntervalText, Table
from reportgen.report.plots import charts
from reportgen.report.sections.conclusion import p_text
from reportgen.report.view import (
    UNDEFINED,
    View,
    amount,
    count_cell,
    in_dataset,
    number_cell,
    omission_note,
    slice_label,
)
from reportgen.results.records import Band, Calibration

_LOSSES = ("brier", "log_loss", "ece")
_METRICS = ("mean_score", "observed_expected", "calibration_intercept", "calibration_slope", *_LOSSES)
_MOST_MODELS_AS_COLUMNS = 4
_BANDS_PLOTTED = 40
_BAND_ROWS = 200
_PREDICTION = {"too_low": gettext_noop("too low"), "too_high": gettext_noop("too high")}


def calibration_section(view: View) -> Iterator[Block]:
    guide = gettext(
        "Points below the diagonal promise too much. A Brier score above that of the base rate is worse than giving"
        " every case the same probability."
    )
    intro = sentences(gettext(view.task.calibration_words.promise), guide)
    return view.each_dataset(lambda dataset: _dataset_blocks(view, dataset), intro)


def _dataset_blocks(view: View, dataset: str) -> Iterator[Block]:
    if records := in_dataset(view.results.calibration, dataset):
        yield Grid([_figure(view, dataset, records), _target_table(view, dataset, records)])
        yield Collapsible(gettext("The bins"), [_bin_table(view, dataset, records)])
    for position in view.config.banded_slicings:
        across = view.config.slicing_names()[position]
        if bands := [band for band in in_dataset(view.results.bands, dataset) if list(band.slice) == across]:
            yield Heading(gettext("Predicted and observed by {slicing}", slicing=" × ".join(across)))
            yield _band_table(view, dataset, bands)
            yield band_figure(view, dataset, bands)


def _figure(view: View, dataset: str, records: list[Calibration]) -> Figure:
    """Smooth curves where any model has one, and else the ten bins."""
    is_smooth, models = any(record.curve for record in records), []
    of_scores = {one.model: one for one in in_dataset(view.results.distributions, dataset) if is_smooth}
    for record in records:
        lower = view.config.models[record.model].direction == "lower"
        models.append(charts.ModelCalibration(view.series(record.model), record, of_scores.get(record.model), lower))
    errors = [f"{record.model} {view.number(view.value(dataset, record.model, 'ece'))}" for record in records]
    if is_smooth:
        axis = charts.curve_axis(models)
        subject = gettext("Calibration curve (restricted cubic spline) and groups of cases, with their scores below")
        alternative = gettext("Calibration curve. Calibration error: {errors:listed}", errors=errors)
    else:
        axis, subject = charts.RateAxis(), gettext("Reliability in ten bins, with the cases in each below")
        alternative = gettext("Reliability plot. Calibration error: {errors:listed}", errors=errors)
    is_shaded = any(record.curve and record.curve.lower for record in records)
    shading = gettext("Shading is a pointwise {level} band.", level=view.level) if is_shaded else ""
    scale = gettext("Axes are on the logit scale.") if axis.is_logit else ""
    caption = view.figure_caption(subject, dataset, [record.model for record in records], shading, scale, pooled=True)
    words = view.task.calibration_words
    draw = charts.calibration_curves(models, axis, gettext(words.x_label), gettext(words.y_label))
    return Figure("calibration", caption, alternative, draw)


def _target_table(view: View, dataset: str, records: list[Calibration]) -> Table:
    """The calibration metrics beside their ideal values. Many models get a row each, a few a column each."""
    has_fits = view.has_positive_class and SLOPE.name in view.definitions
    names = [name for name in (_METRICS if has_fits else _LOSSES) if name in view.definitions]
    prevalence = view.value(dataset, records[0].model, "prevalence")
    aims = {
        "mean_score": gettext("observed: {value}", value=view.number(prevalence)),
        "observed_expected": gettext("ideal: {value}", value=1),
        "calibration_intercept": gettext("ideal: {value}", value=0),
        "calibration_slope": gettext("ideal: {value}", value=1),
        "brier": gettext("base rate: {value}", value=view.number(records[0].base_brier)),
    }
    notes = [view.interval_note, gettext("For the Brier score, log loss and calibration error, lower is better.")]
    if counts := [with_detail(r.model, amount(r.certain_cases)) for r in records if r.certain_cases]:
        notes.append(gettext("The fits leave out cases with a probability of 0 or 1: {counts:names}.", counts=counts))
    if counts := [with_detail(r.model, amount(r.certain_cases_fitted)) for r in records if r.certain_cases_fitted]:
        fitted = gettext_noop("Where a probability of 0 or 1 was wrong, the fits take it as rounded: {counts:names}.")
        notes.append(gettext(fitted, counts=counts))
    cells = {record.model: view.cells(dataset, record.model, names, None) for record in records}
    if len(records) <= _MOST_MODELS_AS_COLUMNS:
        header = [gettext("Metric"), *cells]
        titles = [Cell(view.title(name), aims.get(name)) for name in names]
        rows = [list(row) for row in zip(titles, *cells.values(), strict=True)]
    else:
        header = [gettext("Model"), *map(view.title, names)]
        rows = [[view.model_cell(model), *of_model] for model, of_model in cells.items()]
        rows.append([Cell(gettext("To compare")), *(Cell(aims.get(name, "–")) for name in names)])
    caption = view.caption(gettext("Calibration"), dataset)
    return Table(caption, header, rows, note=sentences(*notes), topic="calibration" if has_fits else "losses")


def _bin_table(view: View, dataset: str, records: list[Calibration]) -> Table:
    rows = []
    for record in records:
        for bin_ in record.bins:
            labels = [view.model_cell(record.model), Cell(f"{bin_.low:.1f}–{bin_.high:.1f}")]
            observed = number_cell(view, bin_.observed, bin_.lower, bin_.upper)
            rows.append([*labels, count_cell(bin_.cases), number_cell(view, bin_.predicted), observed])
    cases = gettext("Pairs of a case and a tag") if view.has_tags else gettext("Cases")
    header = [gettext("Model"), gettext("Bin"), cases, gettext("Predicted"), gettext("Observed")]
    caption = view.caption(gettext("Calibration bins"), dataset, pooled=True)
    return view.by_model(Table(caption, header, rows, labels=2, topic="calibration-bins"))


def _band_table(view: View, dataset: str, bands: list[Band]) -> Table:
    small = {slice_key(size.slice) for size in in_dataset(view.results.slices, dataset) if size.small}
    slicing, labels = list(bands[0].slice), 2 if len(view.models) > 1 else 1
    rows = []
    for band in bands[:_BAND_ROWS]:
        name = Cell(slice_label(band.slice), gettext("small") if slice_key(band.slice) in small else None)
        rows.append([name, view.model_cell(band.model)][:labels] + _band_cells(band))
    header = [" × ".join(slicing), gettext("Model")][:labels]
    header += [gettext("Cases"), gettext("Positives"), gettext("Predicted"), gettext("Observed")]
    header += [gettext("Too low? Binomial p"), gettext("Too low? Jeffreys p")]
    caption = view.caption(gettext("Rates of positives by {slicing}", slicing=header[0]), dataset, pooled=True)
    note = sentences(*_band_notes(view, dataset, bands), omission_note(len(bands), _BAND_ROWS))
    return Table(caption, header, rows, labels=labels, note=note, topic="bands", about={"slicing": slicing})


def _band_cells(band: Band) -> list[Cell]:
    mark = limits = None
    if band.prediction and band.p_adjusted is not None:  # with its own p-value, since the columns test one side only
        mark = phrases(gettext(_PREDICTION[band.prediction]), gettext("adjusted p: {p}", p=p_text(band.p_adjusted)))
    if band.lower is not None and band.upper is not None:
        limits = IntervalText.of(f"{rate(band.lower, 2)}–{rate(band.upper, 2)}", band.lower, band.upper)
    cells = [count_cell(band.cases), count_cell(band.positives), Cell(rate(band.mean_score, 2), mark, band.mean_score)]
    cells.append(Cell(rate(band.observed, 2), limits, band.observed))
    for p in (band.binomial_p, band.jeffreys_p):
        cells.append(Cell(gettext(UNDEFINED), reason=band.undefined) if p is None else Cell(p_text(p), order=p))
    return cells


def _band_notes(view: View, dataset: str, bands: list[Band]) -> Iterator[str]:
    summary = view.datasets[dataset]
    yield view.interval_note
    yield gettext("Both p-values are one-sided and not adjusted: a small one says that the predicted rate is too low.")
    if any(band.prediction == "too_high" for band in bands):
        yield gettext("Where it is too high, they are near 1.")
    yield gettext(
        "A prediction is marked too low or too high where the binomial test still says so after Holm's adjustment over"
        " all bands, and the odds differ by more than 10%."
    )
    if summary.weighted or summary.sampling != "independent":
        yield gettext("The tests count as many independent, equal cases as a band's cases are worth.")
    if any(not band.positives and band.jeffreys_p is not None and band.jeffreys_p < 0.05 for band in bands):
        yield gettext("Without positives, a small Jeffreys p is no evidence against the model.")
    tested = {band.model for band in bands}
    if others := [model for model in view.models_of(dataset) if model not in tested]:
        yield gettext("Left out for lack of probabilities: {models:quoted}.", models=others)


def band_figure(view: View, dataset: str, bands: list[Band]) -> Figure:
    models = list(dict.fromkeys(band.model for band in bands))
    drawn = {view.series(model): [band for band in bands if band.model == model][:_BANDS_PLOTTED] for model in models}
    axis, title, first = charts.band_axis(drawn), " × ".join(bands[0].slice), drawn[view.series(models[0])]
    subject, said = gettext("Rates of positives by {slicing}", slicing=title), []
    if axis.is_logit and any(band.observed in (0, 1) for band in first):
        said.append(gettext("A rate of 0% or 100% is drawn at the edge."))
    if len(bands) > _BANDS_PLOTTED * len(models):
        said.append(gettext("It shows the first {most} bands.", most=_BANDS_PLOTTED))
    caption = view.figure_caption(subject, dataset, models, *said, pooled=True)
    alternative = gettext("The predicted rate and the observed one, with its interval, by {slicing}", slicing=title)
    x_label = gettext("Share of positives (logit scale)") if axis.is_logit else gettext("Share of positives")
    draw = charts.rating_bands([slice_label(band.slice) for band in first], drawn, axis, x_label)
    return Figure("bands", caption, alternative, draw, about={"slicing": list(bands[0].slice)})
