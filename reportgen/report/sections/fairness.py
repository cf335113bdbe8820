"""How differently groups of cases fare: the section on fairness, and the gaps between slices."""

from collections.abc import Iterator
from dataclasses import replace

from reportgen.config.fields import EQUALIZED_ODDS, IMPACT_RATIO
from reportgen.i18n.text import listing, percent_text, rate, slice_key, slice_name
from reportgen.i18n.translation import gettext, gettext_noop, labelled, phrases, sentences, with_detail
from reportgen.report import view as views
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Heading, Item, Items, Table, Text, marked
from reportgen.report.plots.charts import PlottedValue, Series, dots
from reportgen.report.sections.conclusion import count_text, how_counted
from reportgen.report.view import View, count_cell, in_dataset, metric_name_cell, omission_note, slice_label
from reportgen.results.records import Gap, Impact

_ROWS_IN_REPORT = 200
_ROWS_IN_VIEW = 24
_SLICINGS_IN_LEAD = 3
_EXCLUDED_NAMED = 6
_OF_ODDS = ("recall", "fpr")
_EXCLUDED = {"unknown": gettext_noop("unknown, not compared"), "small": gettext_noop("small, not compared")}


def lead(view: View) -> Iterator[Block]:
    """For the first page: the lowest impact ratio of each slicing. The verdict, if any, names the excluded groups."""
    gaps = [gap for gap in view.results.gaps if gap.metric == IMPACT_RATIO and view.is_at_main_point(gap)]
    gaps = [gap for gap in gaps if gap.dataset != view.config.reference] or gaps
    gaps = [gap for gap in gaps if view.config.role_of(gap.dataset) != "train"] or gaps
    gaps = [gap for gap in gaps if gap.model == view.recommended] or gaps
    failed = [(check.across, check.address) for check in view.results.checks if check.status == "fail"]
    lowest: dict[tuple[str, ...], Gap] = {}
    for gap in sorted(gaps, key=lambda gap: ((gap.across, gap.address) not in failed, _at_most(gap), gap.ratio or 0)):
        lowest.setdefault(tuple(gap.across), gap)
    for position, gap in enumerate(list(lowest.values())[:_SLICINGS_IN_LEAD]):
        yield Text(_gap_sentence(view, gap), "plain" if position else "lead")
    if not view.results.verdict and (items := excluded_items(view)):
        yield Items(items)


def _at_most(gap: Gap) -> float:
    """How high a lowest impact ratio can be. Ranked by value, a tiny group would crowd out a sure difference."""
    if gap.ratio is None:
        return 2
    return gap.ratio_limits[1] if gap.ratio_limits else gap.ratio


def _gap_sentence(view: View, gap: Gap) -> str:
    if gap.ratio is None:
        columns = " × ".join(gap.across)
        text = gettext("There is no impact ratio by {columns}: {reason}.", columns=columns, reason=gap.undefined)
    else:
        groups = [one for one in view.results.impact if one.address._replace(slice=()) == gap.address]
        low, high = (next(one.rate or 0 for one in groups if one.slice == end) for end in (gap.lowest, gap.highest))
        text = gettext(
            "The favourable prediction goes to {low} of cases with {lowest:slice}, against {high} of those with"
            " {highest:slice}: an impact ratio of {ratio}.",
            low=rate(low),
            lowest=gap.lowest,
            high=rate(high),
            highest=gap.highest,
            ratio=with_detail(view.number(gap.ratio), view.limits(*gap.ratio_limits) if gap.ratio_limits else None),
        )
        if gap.ratio_limits and gap.ratio_limits[1] >= 1:
            text = sentences(text, gettext("That difference may be chance."))
    return labelled(subject, text) if (subject := _subject(view, gap)) else text


def _subject(view: View, record: Gap | Impact) -> str:
    """The model, the operating point and the dataset, as far as the report has others."""
    subject = marked(record.model) if len(view.models) > 1 else ""
    if len(view.points(record.model)) > 1:
        subject = view.model_at(marked(record.model), view.point(record.model, record.operating_point, record.dataset))
    return phrases(subject, record.dataset if len(view.summaries) > 1 else "")


def excluded_items(view: View) -> list[Item]:
    """Names the groups that have no impact ratio, each where it fares worst, and the least favoured first."""
    excluded = [record for record in view.results.impact if record.excluded]
    wholly = {(record.dataset, *record.slice.items()) for record in excluded if len(record.slice) == 1}
    # The parts of an excluded group go without saying.
    excluded = [
        record
        for record in excluded
        if len(record.slice) == 1 or wholly.isdisjoint((record.dataset, item) for item in record.slice.items())
    ]
    items = []
    for kind in ("small", "unknown"):
        worst: dict[str, Impact] = {}
        for record in sorted(excluded, key=lambda record: (record.rate is None, record.rate or 0, -record.cases)):
            if record.excluded == kind:
                worst.setdefault(" × ".join(slice_name(dict([one])) for one in record.slice.items()), record)
        named = [with_detail(name, phrases(_counts(view, one), _subject(view, one))) for name, one in worst.items()]
        groups = listing(named, _EXCLUDED_NAMED)
        if named and kind == "small" and view.config.fairness:
            share = percent_text(view.config.fairness.min_share)
            text = gettext("Not compared, being under {share} of the cases: {groups}.", share=share, groups=groups)
            items.append(Item(text, "skipped"))
        elif named:
            items.append(Item(gettext("Not compared, being of unknown group: {groups}.", groups=groups), "note"))
    return items


def _counts(view: View, record: Impact) -> str:
    if record.favoured is None:
        return ""
    is_of_cases = record.rate is None or not how_counted(view, record.dataset)
    favoured = count_text(record.favoured) if is_of_cases else rate(record.rate or 0)
    return gettext("{favoured} of {cases:count} favoured", favoured=favoured, cases=record.cases)


def fairness_section(view: View) -> Iterator[Block]:
    if view.config.fairness is None:
        return iter(())
    intro = sentences(
        gettext("A case is favoured if the model flags it.")
        if view.config.fairness.favourable == "positive"
        else gettext("A case is favoured if the model does not flag it."),
        gettext(
            "A group's impact ratio is its rate of being favoured, over the highest rate among the groups that are"
            " compared. The four-fifths rule sets this ratio against 0.8. These numbers describe the predictions: they"
            " do not say why groups differ, and are no legal opinion."
        ),
    )
    return view.each_dataset(lambda dataset: _dataset_blocks(view, dataset), intro, needs_labels=False)


def _dataset_blocks(view: View, dataset: str) -> Iterator[Block]:
    for records in _by_slicing(view, dataset):
        across = list(records[0].slice)
        yield Heading(gettext("By {columns}", columns=" × ".join(across)))
        main = [one for one in records if view.is_at_main_point(one)] or records
        if len(main) > _ROWS_IN_VIEW:
            main.sort(key=lambda one: (one.impact_ratio is None, one.upper or one.impact_ratio or one.rate or 0))
            yield Text(gettext("The groups whose impact ratio is most surely low come first."))
        in_view = main[:_ROWS_IN_VIEW]
        if len({slice_key(one.slice) for one in in_view if one.impact_ratio is not None}) > 2:  # or it is one ratio
            yield Grid([_impact_figure(view, in_view, main)])
        yield _impact_table(view, in_view)
        if len(records) > len(in_view):
            table = _impact_table(view, records[:_ROWS_IN_REPORT])
            table.note = sentences(table.note, omission_note(len(records), _ROWS_IN_REPORT))
            yield Collapsible(gettext("Every group, model and operating point"), [table])
        # The gaps in recall and in the false positive rate, which need labels.
        gaps = [gap for gap in in_dataset(view.results.gaps, dataset) if gap.across == across]
        if gaps := [gap for gap in gaps if gap.metric in (*_OF_ODDS, EQUALIZED_ODDS) and view.is_at_main_point(gap)]:
            title = gettext("Equalized odds across {columns}", columns=" × ".join(across))
            table = gap_table(view, title, gaps, "equalized-odds")
            yield table if len(gaps) <= _ROWS_IN_VIEW / 2 else Collapsible(title, [table])


def whole_tables(view: View, dataset: str) -> Iterator[Table]:
    """A table of every group for each slicing."""
    return (_impact_table(view, records) for records in _by_slicing(view, dataset))


def _by_slicing(view: View, dataset: str) -> Iterator[list[Impact]]:
    for across in view.config.group_names():
        if records := [one for one in in_dataset(view.results.impact, dataset) if list(one.slice) == across]:
            yield records


def _impact_figure(view: View, in_view: list[Impact], records: list[Impact]) -> Figure:
    """The ratios of the groups that are `in_view`, for each model of `records`."""
    dataset, across = records[0].dataset, list(records[0].slice)
    groups = {slice_key(one.slice): slice_label(one.slice) for one in in_view if not one.excluded}
    values = {(r.model, slice_key(r.slice)): PlottedValue(r.impact_ratio, r.lower, r.upper) for r in records}
    models = list(dict.fromkeys(one.model for one in records))[: views.MODELS_SIDE_BY_SIDE]
    series = []
    for model in models:
        label = view.model_at(model, view.main_point(model, dataset))
        series.append(Series(label, view.series(model), [values[model, group] for group in groups]))
    title, columns = view.title(IMPACT_RATIO), " × ".join(across)
    caption = view.figure_caption(gettext("{metric} by {columns}", metric=title, columns=columns), dataset, models)
    alternative = gettext("The impact ratio of each group by {columns}, with its interval", columns=columns)
    return Figure("impact", caption, alternative, dots(list(groups.values()), series, title), about={"slicing": across})


def _impact_table(view: View, records: list[Impact]) -> Table:
    dataset, across = records[0].dataset, list(records[0].slice)
    columns, odds = " × ".join(across), _OF_ODDS if dataset in view.datasets else ()
    rows = []
    for one in records:
        point = view.point(one.model, one.operating_point, dataset)
        ratio = replace(views.number_cell(view, one.impact_ratio, one.lower, one.upper), reason=one.undefined)
        row = [
            view.model_cell(one.model, view.point_name(point)),
            Cell(slice_label(one.slice), gettext(_EXCLUDED[one.excluded]) if one.excluded else None),
            Cell("–") if one.excluded else ratio,  # first, where a phone does not cut it off
            views.number_cell(view, one.rate, one.rate_lower, one.rate_upper),
            Cell("–") if one.favoured is None else count_cell(one.favoured),
            count_cell(one.cases),
        ]
        rows.append(row + [view.cell(view.metric(dataset, one.model, name, point, one.slice)) for name in odds])
    favoured = with_detail(gettext("Favoured"), how_counted(view, dataset))
    header = [gettext("Model"), columns, view.title(IMPACT_RATIO), gettext("Rate favoured"), favoured, gettext("Cases")]
    header += map(view.title, odds)
    subject, labels, note = gettext("Impact ratios by {columns}", columns=columns), 2, view.interval_note
    if len({(one.model, one.operating_point) for one in records}) == 1:
        subject = phrases(subject, view.model_at(records[0].model, point))
        header, rows, labels = header[1:], [row[1:] for row in rows], 1
    if note:
        note = sentences(note, gettext("Those of the ratios allow for the highest rate being so by chance."))
    caption = view.caption(subject, dataset)
    return Table(caption, header, rows, labels=labels, note=note, topic="impact", about={"slicing": across})


def gap_table(view: View, title: str, gaps: list[Gap], topic: str) -> Table:
    main_first = sorted(gaps, key=lambda gap: not view.is_at_main_point(gap))
    rows = [_gap_row(view, gap) for gap in main_first[:_ROWS_IN_REPORT]]
    note = gettext(
        "Equalized odds is the worse of the gaps in {recall} and false positive rate. Small slices and undefined values"
        " are left out, and the slice of a missing value never sets the standard.",
        recall=view.word("recall"),
    )
    if any(gap.difference_limits for gap in gaps):
        by_chance = gettext(
            "Even equal slices differ by chance, the more so the more there are. Ranges are {level} limits of"
            " the true gap: where they reach a difference of 0 or a ratio of 1, the slices may be alike.",
            level=view.level,
        )
        note = sentences(note, by_chance)
    note = sentences(note, omission_note(len(gaps), _ROWS_IN_REPORT))
    labels = [gettext("Model"), gettext("Metric"), gettext("Highest"), gettext("Lowest")]
    header, about = [*labels, gettext("Difference"), gettext("Ratio")], {"slicing": gaps[0].across}
    caption = view.caption(title, gaps[0].dataset)
    return view.by_model(Table(caption, header, rows, labels=len(labels), note=note, topic=topic, about=about))


def _gap_row(view: View, gap: Gap) -> list[Cell]:
    ends = [gap.address._replace(slice=slice_key(end)) for end in (gap.highest, gap.lowest) if end]
    sizes = []
    for value, limits in ((gap.difference, gap.difference_limits), (gap.ratio, gap.ratio_limits)):
        cell = views.number_cell(view, value, *limits or ())
        sizes.append(replace(cell, reason=gap.undefined if value is None else None, caveat=view.omission(*ends)))
    title = view.title(gap.metric, gap.average)
    if gap.class_:
        title = gettext("{metric} of {subject}", metric=title, subject=view.class_name(gap.class_))
    lacking = [slice_label(one) for one in gap.undefined_in + gap.small + gap.unknown]
    if lacking and gap.difference is not None:
        title = gettext("{metric}, without {slices:listed 3}", metric=title, slices=lacking)
    names = [view.model_cell(gap.model), metric_name_cell(title, gap.operating_point)]
    return [*names, Cell(slice_label(gap.highest)), Cell(slice_label(gap.lowest)), *sizes]
