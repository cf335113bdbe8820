"""Whether the probabilities can be taken at their word, overall and by rating band."""

from collections.abc import Iterator

from reportgen.i18n.text import rate, slice_key
from reportgen.i18n.translation import gettext, gettext_noop, phrases, sentences, with_detail
from reportgen.metrics.calibration import SLOPE
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Heading, IntervalText, Table
from reportgen.report.plots.lines import ModelCalibration, curve_axis, reliability, smooth_curves
from reportgen.report.plots.rows import ModelBands, band_axis, rating_bands
from reportgen.report.sections.conclusion import p_text
from reportgen.report.view import (
    UNDEFINED,
    View,
    amount,
    count_cell,
    in_dataset,
    number_cell,
    slice_label,
    with_undrawn_models,
)
from reportgen.results.records import Band, Calibration

_METRICS = ("mean_score", "observed_expected", "calibration_intercept", "calibration_slope", "brier", "log_loss", "ece")
_MOST_MODELS_AS_COLUMNS = 4

_BANDS_PLOTTED = 40
_BAND_ROWS = 200
_PREDICTION = {"too_low": gettext_noop("too low"), "too_high": gettext_noop("too high")}

_LOSSES = ("brier", "log_loss", "ece")


def calibration_section(view: View) -> Iterator[Block]:
    guide = gettext(
        "Points below the diagonal promise too much. A Brier score above that of the base rate is worse than giving"
        " every case the same probability."
    )
    intro = sentences(gettext(view.task.calibration_words.promise), guide)
    return view.each_dataset(lambda dataset: _dataset_blocks(view, dataset), intro)


def _dataset_blocks(view: View, dataset: str) -> Iterator[Block]:
    records = in_dataset(view.results.calibration, dataset)
    if records:
        figure = _curve_figure if any(record.curve for record in records) else _reliability_figure
        table = _target_table if view.has_positive_class and SLOPE.name in view.definitions else _loss_table
        yield Grid([figure(view, dataset, records), table(view, dataset, records)])
        yield Collapsible(gettext("The bins"), [_bin_table(view, dataset, records)])
    yield from _band_blocks(view, dataset)


def _curve_figure(view: View, dataset: str, records: list[Calibration]) -> Figure:
    distributions = {record.model: record for record in in_dataset(view.results.distributions, dataset)}
    models = []
    for record in records:
        lower = view.config.models[record.model].direction == "lower"
        models.append(ModelCalibration(view.series(record.model), record, distributions[record.model], lower))
    axis = curve_axis(models)
    subject = gettext("Calibration curve (restricted cubic spline) and groups of cases, with their scores below")
    caption = [gettext("{caption}.", caption=view.caption(subject, dataset, pooled=True))]
    if any(record.curve and record.curve.lower for record in records):
        caption.append(gettext("Shading is a pointwise {level} band.", level=view.level))
    if axis.is_logit:
        caption.append(gettext("Axes are on the logit scale."))
    x_label, y_label = gettext("Predicted probability"), gettext("Observed share of positives")
    if view.has_tags:
        x_label, y_label = gettext("Predicted probability, all tags pooled"), gettext("Share that has the tag")
    errors = [f"{record.model} {view.number(view.value(dataset, record.model, 'ece'))}" for record in records]
    return Figure(
        topic="calibration",
        caption=with_undrawn_models(sentences(*caption), view, dataset, [record.model for record in records]),
        alternative=gettext("Calibration curve. Calibration error: {errors:listed}", errors=errors),
        draw=smooth_curves(models, axis, x_label, y_label),
    )


def _reliability_figure(view: View, dataset: str, records: list[Calibration]) -> Figure:
    words = view.task.calibration_words
    models = [ModelCalibration(view.series(record.model), record) for record in records]
    errors = [f"{record.model} {view.number(view.value(dataset, record.model, 'ece'))}" for record in records]
    context = view.context(dataset, pooled=True)
    caption = gettext("Reliability in ten bins, with the cases in each below: {context}.", context=context)
    return Figure(
        topic="calibration",
        caption=with_undrawn_models(caption, view, dataset, [record.model for record in records]),
        alternative=gettext("Reliability plot. Calibration error: {errors:listed}", errors=errors),
        draw=reliability(models, gettext(words.x_label), gettext(words.y_label)),
    )


def _target_table(view: View, dataset: str, records: list[Calibration]) -> Table:
    """The calibration metrics beside their ideal values. Many models get a row each, a few a column each."""
    names = [name for name in _METRICS if name in view.definitions]
    prevalence = view.value(dataset, records[0].model, "prevalence")
    aims = {
        "mean_score": gettext("observed: {value}", value=view.number(prevalence)),
        "observed_expected": gettext("ideal: {value}", value=1),
        "calibration_intercept": gettext("ideal: {value}", value=0),
        "calibration_slope": gettext("ideal: {value}", value=1),
        "brier": gettext("base rate: {value}", value=view.number(records[0].base_brier)),
    }
    notes = [view.interval_note, gettext("For the Brier score, log loss and calibration error, lower is better.")]
    if counts := [
        with_detail(record.model, amount(record.certain_cases)) for record in records if record.certain_cases
    ]:
        notes.append(gettext("The fits leave out cases with a probability of 0 or 1: {counts:names}.", counts=counts))
    counts = [with_detail(r.model, amount(r.certain_cases_fitted)) for r in records if r.certain_cases_fitted]
    if counts:
        notes.append(
            gettext(
                "Where a probability of 0 or 1 was wrong, the fits take it as rounded: {counts:names}.", counts=counts
            )
        )
    cells = {}
    for record in records:
        cells[record.model] = [view.cell(view.metric(dataset, record.model, name)) for name in names]
    if len(records) <= _MOST_MODELS_AS_COLUMNS:
        header = [gettext("Metric"), *cells]
        titles = [Cell(view.title(name), aims.get(name)) for name in names]
        rows = [list(row) for row in zip(titles, *cells.values(), strict=True)]
    else:
        header = [gettext("Model"), *map(view.title, names)]
        rows = [[view.model_cell(model), *of_model] for model, of_model in cells.items()]
        rows.append([Cell(gettext("To compare")), *(Cell(aims.get(name, "–")) for name in names)])
    return Table(
        view.caption(gettext("Calibration"), dataset), header, rows, note=sentences(*notes), topic="calibration"
    )


def _loss_table(view: View, dataset: str, records: list[Calibration]) -> Table:
    rows = []
    for record in records:
        losses = [view.cell(view.metric(dataset, record.model, name)) for name in _LOSSES]
        rows.append([view.model_cell(record.model), *losses])
    rows.append([Cell(gettext("Base rate")), number_cell(view, records[0].base_brier), Cell("–"), Cell("–")])
    header = [gettext("Model"), *map(view.title, _LOSSES)]
    return Table(
        view.caption(gettext("Lower is better"), dataset), header, rows, note=view.interval_note, topic="losses"
    )


def _bin_table(view: View, dataset: str, records: list[Calibration]) -> Table:
    rows = []
    for record in records:
        for bin_ in record.bins:
            rows.append(
                [
                    view.model_cell(record.model),
                    Cell(f"{bin_.low:.1f}–{bin_.high:.1f}"),
                    count_cell(bin_.cases),
                    number_cell(view, bin_.predicted),
                    Cell(view.number(bin_.observed), view.limits(bin_.lower, bin_.upper), order=bin_.observed),
                ]
            )
    header = [
        gettext("Model"),
        gettext("Bin"),
        gettext("Pairs of a case and a tag") if view.has_tags else gettext("Cases"),
        gettext("Predicted"),
        gettext("Observed"),
    ]
    return view.by_model(
        Table(
            view.caption(gettext("Calibration bins"), dataset, pooled=True),
            header,
            rows,
            labels=2,
            topic="calibration-bins",
        )
    )


def _band_blocks(view: View, dataset: str) -> Iterator[Block]:
    for position in view.config.banded_slicings:
        across = view.config.slicing_names()[position]
        bands = [band for band in in_dataset(view.results.bands, dataset) if list(band.slice) == across]
        if bands:
            title = " × ".join(across)
            yield Heading(gettext("Predicted and observed by {slicing}", slicing=title))
            yield _band_table(view, dataset, title, bands)
            yield band_figure(view, dataset, title, bands)


def _band_table(view: View, dataset: str, title: str, bands: list[Band]) -> Table:
    small = {slice_key(size.slice) for size in in_dataset(view.results.slices, dataset) if size.small}
    labels = [title, gettext("Model")] if len(view.models) > 1 else [title]
    rows = []
    for band in bands[:_BAND_ROWS]:
        row = [Cell(slice_label(band.slice), gettext("small") if slice_key(band.slice) in small else None)]
        if len(view.models) > 1:
            row.append(view.model_cell(band.model))
        rows.append(row + _band_cells(band))
    header = [
        *labels,
        gettext("Cases"),
        gettext("Positives"),
        gettext("Predicted"),
        gettext("Observed"),
        gettext("Too low? Binomial p"),
        gettext("Too low? Jeffreys p"),
    ]
    return Table(
        _band_caption(view, dataset, title),
        header,
        rows,
        labels=len(labels),
        note=sentences(*_band_notes(view, dataset, bands)),
        topic="bands",
        about={"slicing": list(bands[0].slice)},
    )


def _band_cells(band: Band) -> list[Cell]:
    limits = None
    if band.lower is not None and band.upper is not None:
        limits = IntervalText.of(f"{_rate(band.lower)}–{_rate(band.upper)}", band.lower, band.upper)
    return [
        count_cell(band.cases),
        count_cell(band.positives),
        Cell(_rate(band.mean_score), _mark(band), band.mean_score),
        Cell(_rate(band.observed), limits, band.observed),
        _p_cell(band.binomial_p, band.undefined),
        _p_cell(band.jeffreys_p, band.undefined),
    ]


def _mark(band: Band) -> str | None:
    """What is wrong with a band's prediction, with the p-value of that claim. The columns test one side only."""
    if band.prediction is None or band.p_adjusted is None:
        return None
    return phrases(gettext(_PREDICTION[band.prediction]), gettext("adjusted p: {p}", p=p_text(band.p_adjusted)))


def _rate(share: float) -> str:
    return rate(share, 2)


def _p_cell(p: float | None, reason: str | None) -> Cell:
    return Cell(gettext(UNDEFINED), reason=reason) if p is None else Cell(p_text(p), order=p)


def _band_caption(view: View, dataset: str, title: str) -> str:
    return view.caption(gettext("Rates of positives by {slicing}", slicing=title), dataset, pooled=True)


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
    if summary.weighted or summary.clusters or summary.folds:
        yield gettext("The tests count as many independent, equal cases as a band's cases are worth.")
    if any(not band.positives and band.jeffreys_p is not None and band.jeffreys_p < 0.05 for band in bands):
        yield gettext("Without positives, a small Jeffreys p is no evidence against the model.")
    tested = {band.model for band in bands}
    if others := [model for model in view.models_of(dataset) if model not in tested]:
        yield gettext("Left out for lack of probabilities: {models:quoted}.", models=others)
    if len(bands) > _BAND_ROWS:
        yield gettext("These are the first {most} of {rows:count} rows.", most=_BAND_ROWS, rows=len(bands))


def band_figure(view: View, dataset: str, title: str, bands: list[Band]) -> Figure:
    models = []
    for model in dict.fromkeys(band.model for band in bands):
        own = [band for band in bands if band.model == model]
        models.append(ModelBands(model, view.series(model), own[:_BANDS_PLOTTED]))
    axis = band_axis(models)
    caption = [gettext("{caption}.", caption=_band_caption(view, dataset, title))]
    if axis.is_logit and any(band.observed in (0, 1) for band in models[0].bands):
        caption.append(gettext("A rate of 0% or 100% is drawn at the edge."))
    if len(bands) > _BANDS_PLOTTED * len(models):
        caption.append(gettext("It shows the first {most} bands.", most=_BANDS_PLOTTED))
    names = [slice_label(band.slice) for band in models[0].bands]
    x_label = gettext("Share of positives (logit scale)") if axis.is_logit else gettext("Share of positives")
    return Figure(
        topic="bands",
        about={"slicing": list(bands[0].slice)},
        caption=with_undrawn_models(sentences(*caption), view, dataset, [one.model for one in models]),
        alternative=gettext("The predicted rate and the observed one, with its interval, by {slicing}", slicing=title),
        draw=rating_bands(names, models, axis, x_label),
    )
