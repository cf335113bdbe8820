"""How differently groups of cases fare."""

from collections.abc import Iterator

from reportgen.i18n.text import slice_key
from reportgen.i18n.translation import gettext, sentences
from reportgen.report.blocks import Block, Cell, Collapsible, Table
from reportgen.report.view import (
    View,
    in_dataset,
    metric_name_cell,
    slice_label,
)
from reportgen.results.records import Gap

_ROWS_IN_REPORT = 200


def folded_gaps(view: View, dataset: str, across: list[str], columns: str) -> Iterator[Block]:
    """The table of all gaps across a slicing, collapsed."""
    if gaps := [gap for gap in in_dataset(view.results.gaps, dataset) if gap.across == across]:
        title = gettext("Gaps across {columns}", columns=columns)
        yield Collapsible(title, [_gap_table(view, view.caption(title, dataset), gaps)])


def _gap_table(view: View, caption: str, gaps: list[Gap]) -> Table:
    main_first = sorted(gaps, key=lambda gap: not view.is_at_main_point(gap))
    rows = [_gap_row(view, gap) for gap in main_first[:_ROWS_IN_REPORT]]
    note = gettext(
        "The gap in selection rate is that of demographic parity, and its ratio is the one in the four-fifths rule."
        " Equalized odds is the worse of the gaps in recall and false positive rate. Small slices and undefined"
        " values are left out. These numbers describe; they do not show compliance with any law."
    )
    if any(gap.difference_limits for gap in gaps):
        by_chance = gettext(
            "Even equal slices differ by chance, the more so the more there are. Ranges are {level} limits of"
            " the true gap: where they reach a difference of 0 or a ratio of 1, the slices may be alike.",
            level=view.level,
        )
        note = sentences(note, by_chance)
    if len(gaps) > _ROWS_IN_REPORT:
        note = sentences(
            note, gettext("These are the first {shown} of {count:count} gaps.", shown=len(rows), count=len(gaps))
        )
    header = [
        gettext("Model"),
        gettext("Metric"),
        gettext("Highest"),
        gettext("Lowest"),
        gettext("Difference"),
        gettext("Ratio"),
    ]
    return view.by_model(
        Table(caption, header, rows, labels=4, note=note, topic="gaps", about={"slicing": gaps[0].across})
    )


def _gap_row(view: View, gap: Gap) -> list[Cell]:
    ends = [gap.address._replace(slice=slice_key(end)) for end in (gap.highest, gap.lowest) if end]
    caveat = view.omission(*ends)

    def size_cell(value: float | None, limits: tuple[float, float] | None) -> Cell:
        shown = view.limits(*limits) if limits else None
        return Cell(view.number(value), shown, value, reason=gap.undefined if value is None else None, caveat=caveat)

    title = view.title(gap.metric, gap.average)
    if gap.class_:
        title = gettext("{metric} of {subject}", metric=title, subject=view.class_name(gap.class_))
    if gap.undefined_in and gap.difference is not None:
        lacking = [slice_label(one) for one in gap.undefined_in]
        title = gettext("{metric}, without {slices:listed 3}", metric=title, slices=lacking)
    return [
        view.model_cell(gap.model),
        metric_name_cell(title, gap.operating_point),
        Cell(slice_label(gap.highest)),
        Cell(slice_label(gap.lowest)),
        size_cell(gap.difference, gap.difference_limits),
        size_cell(gap.ratio, gap.ratio_limits),
    ]
