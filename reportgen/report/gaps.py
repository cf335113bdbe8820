"""The table of the gaps between slices."""

from reportgen.report.blocks import Cell, Table
from reportgen.report.cells import metric_name_cell, slice_label
from reportgen.report.view import View
from reportgen.results.records import Gap
from reportgen.words.saying import say, sentences

_MOST_ROWS = 200


def gap_table(view: View, caption: str, gaps: list[Gap]) -> Table:
    main_first = sorted(gaps, key=lambda gap: not view.is_at_main_point(gap))
    rows = [_gap_row(view, gap) for gap in main_first[:_MOST_ROWS]]
    note = say(
        "The gap in selection rate is that of demographic parity, and its ratio is the one in the four-fifths rule."
        " Equalized odds is the worse of the gaps in recall and false positive rate. Small slices and undefined"
        " values are left out. These numbers describe; they do not show compliance with any law."
    )
    if any(gap.difference_limits for gap in gaps):
        by_chance = say(
            "Even equal slices differ by chance, the more so the more there are. Ranges are {level} limits of"
            " the true gap: where they reach a difference of 0 or a ratio of 1, the slices may be alike.",
            level=view.level,
        )
        note = sentences(note, by_chance)
    if len(gaps) > _MOST_ROWS:
        note = sentences(
            note, say("These are the first {shown} of {count:count} gaps.", shown=len(rows), count=len(gaps))
        )
    header = [say("Model"), say("Metric"), say("Highest"), say("Lowest"), say("Difference"), say("Ratio")]
    return view.by_model(Table(caption, header, rows, labels=4, note=note))


def _gap_row(view: View, gap: Gap) -> list[Cell]:
    def size_cell(value: float | None, limits: tuple[float, float] | None) -> Cell:
        shown = view.limits(*limits) if limits else None
        return Cell(view.number(value), shown, order=value, reason=gap.undefined if value is None else None)

    title = view.title(gap.metric, gap.average)
    if gap.class_:
        title = say("{metric} of {subject}", metric=title, subject=view.class_name(gap.class_))
    if gap.undefined_in and gap.difference is not None:
        lacking = [slice_label(one) for one in gap.undefined_in]
        title = say("{metric}, without {slices:listed 3}", metric=title, slices=lacking)
    return [
        view.model_cell(gap.model),
        metric_name_cell(title, gap.operating_point),
        Cell(slice_label(gap.highest)),
        Cell(slice_label(gap.lowest)),
        size_cell(gap.difference, gap.difference_limits),
        size_cell(gap.ratio, gap.ratio_limits),
    ]
