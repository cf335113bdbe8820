"""Two saved runs, side by side."""

from collections.abc import Iterator
from dataclasses import replace

from reportgen.config.fields import IMPACT_RATIO
from reportgen.i18n.text import counted, quoted, slice_name
from reportgen.i18n.translation import gettext, with_detail
from reportgen.monitoring.attribution import add_explanations
from reportgen.monitoring.changes import RunComparison, add_metric_changes, headline_records
from reportgen.report.blocks import Block, Item, Items, Text
from reportgen.report.sections.changes import parts_that_moved, why_it_moved
from reportgen.report.sections.history import change_table, worth_showing
from reportgen.report.view import View, in_dataset
from reportgen.results.records import Evaluation
from reportgen.saved import reporting_damage

_UNPAIRED = (
    "The intervals are unpaired: they take the two runs for independent samples. If both scored the same cases, they"
    " are usually too wide; for a paired comparison, name both models in one config."
)


@reporting_damage()
def difference(old: Evaluation, new: Evaluation) -> list[Block]:
    """The blocks that say what changed from `old` to `new`."""
    new = replace(new, history=None, changes=[], explanations=[], findings=[])  # those are about another run
    comparison, view = RunComparison(old, new), View(new)
    metric_changes = add_metric_changes(new, comparison, checked=set())
    add_explanations(new, comparison, metric_changes)
    notes = [Item(finding.message, finding.level) for finding in comparison.findings()]
    for noun in ("datasets", "models"):
        was, now = set(getattr(old.config, noun)), set(getattr(new.config, noun))
        for run, only in (("old", was - now), ("new", now - was)):
            if only:
                notes.append(Item(f"Only the {run} run has the {noun} {quoted(sorted(only))}.", "note"))
    notes += _changed_checks(old, new, view)
    notes += _changed_impact(old, new, view)
    blocks: list[Block] = [Text(_summary(old, new)), Items(notes)]

    changes = worth_showing(view, list(comparison.changes(headline_records(new))))
    shifts = list(comparison.shifts())
    for name in view.summaries:
        blocks.append(change_table(view, view.context(name), in_dataset(changes, name), in_dataset(shifts, name)))
        blocks += parts_that_moved(view, in_dataset(new.changes, name), gettext("Before"), gettext("Now"))
    blocks += why_it_moved(view, with_picture=False)
    if any(change.lower is not None for change in changes):
        blocks.append(Text(_UNPAIRED))
    return blocks


def _summary(old: Evaluation, new: Evaluation) -> str:
    before = old.indexed()
    shared = [record for record in new.metrics if record.address in before]
    changed = [record for record in shared if record.value != before[record.address].value]
    text = f"From {old.provenance.created} to {new.provenance.created}: {counted(len(changed), 'value')} changed."
    if old.verdict or new.verdict:
        text += f" Verdict: {old.verdict or 'none'} → {new.verdict or 'none'}."
    if old.light != new.light:
        text += f" Light: {old.light or 'none'} → {new.light or 'none'}."
    return text


def _changed_impact(old: Evaluation, new: Evaluation, view: View) -> Iterator[Item]:
    """The lowest impact ratio of each slicing, where it moved."""
    was, now = old.config.fairness, new.config.fairness
    if was and now and was.favourable != now.favourable:
        yield Item("The runs differ in `fairness.favourable`, so their impact ratios are not compared.", "note")
        return
    earlier = {(*gap.across, gap.address): gap for gap in old.gaps if gap.metric == IMPACT_RATIO}
    for gap in new.gaps:
        before = earlier.get((*gap.across, gap.address))
        if before and before.ratio != gap.ratio:
            first, second = (with_detail(view.number(g.ratio), slice_name(g.lowest or {})) for g in (before, gap))
            subject = f"{' × '.join(gap.across)} [{gap.model} · {gap.dataset} · at {gap.operating_point}]"
            yield Item(f"The lowest impact ratio by {subject} was {first}, and is {second}.", "note")


def _changed_checks(old: Evaluation, new: Evaluation, view: View) -> Iterator[Item]:
    earlier = {(check.name, check.quantity, *check.across, check.address): check for check in old.checks}
    for check in new.checks:
        before = earlier.pop((check.name, check.quantity, *check.across, check.address), None)
        if before and (before.status, before.light) == (check.status, check.light):
            continue
        subject = view.subject(check)
        title = f"{check.name} [{subject}]" if subject else check.name
        if before and before.status == check.status:
            yield Item(f"{title} was {before.light}, and is {check.light}.", check.status)
        else:
            yield Item(f"{title} was {before.status if before else 'absent'}.", check.status)
    if removed := dict.fromkeys(check.name for check in earlier.values()):
        yield Item(f"The new run lacks some or all results of the checks {quoted(list(removed))}.", "note")
