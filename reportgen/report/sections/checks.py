"""The verdict and the checks behind it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reportgen.config.fields import BETWEEN_SLICES, IMPACT_RATIO
from reportgen.i18n import translation
from reportgen.i18n.text import number_text, percent_text, rounded, slice_name
from reportgen.i18n.translation import gettext, gettext_noop, labelled, ngettext, sentences, with_detail
from reportgen.report.blocks import Banner, Block, Cell, Collapsible, Item, Table, marked, unmarked
from reportgen.report.sections import fairness, findings
from reportgen.report.sections.conclusion import at_point
from reportgen.report.view import UNDEFINED, View, amount, omission_note
from reportgen.results.records import GUARDS, CheckResult

# By the earlier status, and whether it was checked then.
_EARLIER = {
    ("pass", True): gettext_noop("In {where} it was {value} and passed."),
    ("fail", True): gettext_noop("In {where} it was {value} and failed too."),
    ("inconclusive", True): gettext_noop("In {where} it was {value} and inconclusive."),
    ("pass", False): gettext_noop("In {where} it was {value}, which meets the bound."),
    ("fail", False): gettext_noop("In {where} it was {value}, which misses the bound too."),
}
_EARLIER_DIFFERENCE = {
    "pass": gettext_noop("In {where} this check passed, with a difference of {value}."),
    "fail": gettext_noop("In {where} this check failed too, with a difference of {value}."),
    "inconclusive": gettext_noop("In {where} this check was inconclusive, with a difference of {value}."),
}

_COMPARED_WITH = {
    "versus baseline": gettext_noop("the baseline's"),
    "versus previous": gettext_noop("that of the previous run"),
    "versus reference": gettext_noop("that of the reference"),
}
# By which bound a difference has, and that bound's sign.
_MARGINS = {
    ("min", -1): gettext_noop("{subject} may be at most {margin} below {other}."),
    ("min", 0): gettext_noop("{subject} must be no lower than {other}."),
    ("min", 1): gettext_noop("{subject} must be at least {margin} above {other}."),
    ("max", -1): gettext_noop("{subject} must be at least {margin} below {other}."),
    ("max", 0): gettext_noop("{subject} must be no higher than {other}."),
    ("max", 1): gettext_noop("{subject} may be at most {margin} above {other}."),
}

_NEED_ATTENTION = ("fail", "inconclusive", "warning")
_TALLIES = {
    "fail": gettext_noop("{count:count} failed"),
    "inconclusive": gettext_noop("{count:count} inconclusive"),
    "warning": gettext_noop("{count:count} missed with a warning only"),
    "skipped": gettext_noop("{count:count} skipped"),
    "pass": gettext_noop("{count:count} passed"),
}
_LIGHTS = {"green": gettext_noop("Green."), "amber": gettext_noop("Amber."), "red": gettext_noop("Red.")}
_FIRST_RUN = gettext_noop(
    "The history has no earlier run to compare with. If this audit has run before, restore its history."
)
NOTHING_JUDGED = gettext_noop("No check that decides the verdict could be judged.")
_IN_BANNER = 3
_SKIP_REASONS_IN_BANNER = 2
_IN_VIEW = 20
_IN_REPORT = 500

# By a check's quantity, what it requires, and how it came out.
_REQUIREMENTS = {
    "value": gettext_noop("{subject} must be {bound}."),
    **dict.fromkeys(_COMPARED_WITH, gettext_noop("{subject} minus {other} must be {bound}.")),
    "difference": gettext_noop("{subject} may differ between {slices} by {bound}."),
    "ratio": gettext_noop("{subject} in the lowest of {slices} must be {bound} times that in the highest."),
}
_DIFFERS = gettext_noop("{subject} differs from {other} by {value}; the difference must be {bound}.")
_MOVED = gettext_noop("{subject} went from {before} to {after}, a change of {value}; the change must be {bound}.")
_OUTCOMES = {
    "value": gettext_noop("{subject} is {value}; it must be {bound}."),
    **dict.fromkeys(_COMPARED_WITH, _DIFFERS),
    "difference": gettext_noop("{subject} differs between {slices} by up to {value}; the gap must be {bound}."),
    "ratio": gettext_noop(
        "{subject} in the lowest of {slices} is {value} times that in the highest; the ratio must be {bound}."
    ),
}


def checks_section(view: View) -> Iterator[Block]:
    found = gravest_first(view)
    yield table(view, found[:_IN_VIEW])
    if rest := found[_IN_VIEW:_IN_REPORT]:
        note = omission_note(len(found), _IN_REPORT)
        title = ngettext("{count:count} more check", "{count:count} more checks", len(found) - _IN_VIEW)
        yield Collapsible(title, [replace(table(view, rest), caption=gettext("Checks, continued"), note=note)])


def table(view: View, shown: list[CheckResult]) -> Table:
    rows = []
    for check in shown:
        status, subject = shown_status(check), Cell(view.subject(check) or gettext("whole dataset"))
        rows.append([Cell(gettext(status), status=status), _check_cell(view, check), subject, _value_cell(view, check)])
    caption = gettext("Checks, the failed ones first. Bounds are inclusive.")
    header = [gettext("Status"), gettext("Check"), gettext("Applied to"), gettext("Value")]
    return Table(caption, header, rows, labels=3, note=view.interval_note, topic="checks")


def _check_cell(view: View, check: CheckResult) -> Cell:
    """The check's name or requirement, and under it all that is remarked on it."""
    both_sides = gettext("from {before} to {after}", **sides) if (sides := _sides(view, check)) else ""
    remark = _as_sentence(translation.clauses(both_sides, check.reason or ""))
    remarks = sentences(_ends(check), remark, _warning(view, check), _earlier(view, check))
    required, name = _requirement(view, check, _title(view, check)), _own_name(view, check)
    return Cell(name, sentences(required, remarks)) if name else Cell(required, remarks or None)


def _sides(view: View, check: CheckResult) -> dict[str, str]:
    """The two numbers of which the value is the difference, if they are known."""
    if check.before is None or check.after is None:
        return {}
    return {"before": view.number(check.before, check.metric), "after": view.number(check.after, check.metric)}


def _ends(check: CheckResult) -> str:
    """Names the two slices between which a gap lies."""
    if check.value is None or check.lowest == check.highest:
        return ""
    return gettext("Lowest: {lowest:slice}; highest: {highest:slice}.", lowest=check.lowest, highest=check.highest)


def sentence(view: View, check: CheckResult) -> str:
    subject, cell, sides = _subject(view, check), _value_cell(view, check), _sides(view, check)
    if check.value is None:
        outcome = sentences(_requirement(view, check, subject), gettext("It could not be measured."))
    else:  # a later release may know other quantities
        words = _MOVED if sides else _OUTCOMES.get(check.quantity, _OUTCOMES["value"])
        outcome = _fill_in(view, words, check, subject=subject, value=with_detail(cell.text, cell.detail), **sides)
    warning = _warning(view, check) if check.status == "pass" else ""
    # The reason of a plain pass or failure of an impact ratio names the excluded groups, and so does the verdict.
    is_plain = check.status == "fail" or (check.status == "pass" and (check.value or 0) >= (check.min or 0))
    reason = None if check.metric == IMPACT_RATIO and is_plain else check.reason
    text = sentences(outcome, _ends(check), _as_sentence(reason), warning, _earlier(view, check))
    return labelled(name, text) if (name := _own_name(view, check)) else text


def _title(view: View, check: CheckResult) -> str:
    if check.metric == IMPACT_RATIO:
        return gettext("The lowest impact ratio by {columns}", columns=" × ".join(check.across))
    return view.title(check.metric, check.average)


def _subject(view: View, check: CheckResult) -> str:
    """The metric, with whatever tells it from the report's other numbers."""
    subject = _title(view, check)
    if check.class_ is not None:
        subject = gettext("{subject} of {owner}", subject=subject, owner=view.class_name(check.class_))
    if len(view.models) > 1:
        subject = gettext("{subject} for {model}", subject=subject, model=marked(check.model))
    if len(view.points(check.model)) > 1:
        subject = at_point(subject, check.operating_point)
    if len(view.config.datasets) > 1:
        subject = gettext("{subject} on {dataset}", subject=subject, dataset=check.dataset)
    if check.slice:
        subject = gettext("{subject} where {slice}", subject=subject, slice=slice_name(check.slice))
    return subject


def _value_cell(view: View, check: CheckResult) -> Cell:
    if check.value is None:
        return Cell("–" if check.status == "skipped" else gettext(UNDEFINED))
    limits = view.limits(check.lower, check.upper, signed=_is_signed(check))
    return Cell(_number(view, check, check.value), limits, order=check.value)


def _is_signed(check: CheckResult) -> bool:
    return check.quantity.startswith("versus")


def _number(view: View, check: CheckResult, value: float) -> str:
    """Formats a check's value with enough digits to tell it from its bound."""
    is_count = check.metric not in BETWEEN_SLICES and view.definitions[check.metric].is_count
    if is_count and check.quantity != "ratio":
        return amount(value, signed=_is_signed(check))
    unit = abs(check.before or 0) if check.relative else 1
    bounds = [bound * unit for bound in (check.min, check.max, check.warn_min, check.warn_max) if bound is not None]
    return rounded(value, view.digits, signed=_is_signed(check), apart_from=bounds)


def _requirement(view: View, check: CheckResult, subject: str) -> str:
    bounds = [(side, bound) for side, bound in (("min", check.min), ("max", check.max)) if bound is not None]
    if check.quantity not in _COMPARED_WITH or len(bounds) != 1:
        return _fill_in(view, _REQUIREMENTS.get(check.quantity, _REQUIREMENTS["value"]), check, subject=subject)
    [(side, bound)] = bounds
    words = _MARGINS[side, int(np.sign(bound))]
    return _fill_in(view, words, check, subject=subject, margin=_limit(view, check, abs(bound)))


def _warning(view: View, check: CheckResult) -> str:
    if check.warn_min is None and check.warn_max is None:
        return ""
    bound = _bound(view, check, check.warn_min, check.warn_max)
    if _is_signed(check):
        return gettext("For green the difference must be {bound}.", bound=bound)
    return gettext("For green it must be {bound}.", bound=bound)


def _fill_in(view: View, sentence: str, check: CheckResult, **values: str) -> str:
    slices = gettext("the slices of {columns}", columns=" × ".join(check.across))
    other = gettext(_COMPARED_WITH.get(check.quantity, ""))
    return gettext(sentence, slices=slices, other=other, bound=_bound(view, check, check.min, check.max), **values)


def _bound(view: View, check: CheckResult, lowest: float | None, highest: float | None) -> str:
    low, high = (_limit(view, check, bound or 0) for bound in (lowest, highest))
    if highest is None:
        return gettext("at least {low}", low=low)
    if lowest is None:
        return gettext("at most {high}", high=high)
    return gettext("from {low} to {high}", low=low, high=high)


def _limit(view: View, check: CheckResult, bound: float) -> str:
    """One bound as the config gives it. A relative one also says what it comes to."""
    if not check.relative:
        return number_text(bound).replace("-", "−")
    comes_to = view.number(bound * abs(check.before), check.metric) if check.before and bound else None
    return with_detail(percent_text(bound).replace("-", "−"), comes_to)


def _as_sentence(reason: str | None) -> str:
    return gettext("{subject}.", subject=reason[0].upper() + reason[1:]) if reason else ""


def _earlier(view: View, check: CheckResult) -> str:
    earlier = check.earlier
    if earlier is None:
        return ""
    where = view.config.reference if earlier.against == "reference" else view.previous_name
    if earlier.value is None:
        return gettext("In {where} it had no value.", where=where)
    words = _EARLIER_DIFFERENCE[earlier.status] if _is_signed(check) else _EARLIER[earlier.status, earlier.was_checked]
    return gettext(words, where=where, value=_number(view, check, earlier.value))


def _own_name(view: View, check: CheckResult) -> str | None:
    """The name that the user gave the check, if any."""
    return check.name if any(check.name == asked.name for asked in view.config.checks) else None


def shown_status(check: CheckResult) -> str:
    """The check's status, or "warning" if its miss only warns."""
    return "warning" if check.warns else check.status


def banner(view: View) -> Banner:
    """The verdict and its light, then the guards, then the checks that did not pass."""
    found, light = gravest_first(view), str(view.results.light)
    counts = Counter(shown_status(check) for check in found)
    tallies = [gettext(words, count=counts[status]) for status, words in _TALLIES.items() if counts[status]]
    tally = translation.phrases(*tallies)
    text = sentences(
        gettext(_LIGHTS[light]),
        gettext("The data may be unfit to judge by.") if view.results.guards else "",
        gettext(NOTHING_JUDGED) if view.results.nothing_judged else "",
        ngettext("Of {count:count} check: {tally}.", "Of {count:count} checks: {tally}.", len(found), tally=tally),
    )
    items = [*_attention_items(view, found), *fairness.excluded_items(view), *_skip_items(found)]
    if view.results.is_first_run and not any(alert.code == "history_lost" for alert in view.results.alerts):
        items.append(Item(gettext(_FIRST_RUN), "note"))
    # One guard of each accepted kind, since the verdict rests on the reason.
    accepted = {f.code: f for f in reversed(view.results.findings) if f.accepted and f.code in GUARDS}
    items += [findings.item(view, finding) for finding in accepted.values()]
    return Banner(str(view.results.verdict), text, items, light)


def why_not_green(view: View) -> str:
    """The gravest reason for an amber or a red light, in one line. It is empty for any other."""
    if view.results.light in (None, "green"):
        return ""
    guards, missed = findings.leading_alerts(view), [c for c in gravest_first(view) if c.light != "green"]
    if guards and view.results.light != "red":
        return findings.item(view, guards[0]).text
    has_small_group = any(record.excluded == "small" for record in view.results.impact)
    if has_small_group and (not missed or shown_status(missed[0]) == "pass"):
        return unmarked(fairness.excluded_items(view)[0].text)
    if not missed:
        if not view.results.nothing_judged:
            return gettext(_FIRST_RUN)
        young = [finding for finding in view.results.findings if finding.code == "labels_immature"]
        return findings.item(view, young[0]).text if young else gettext(NOTHING_JUDGED)
    return _skip_items(missed)[0].text if missed[0].status == "skipped" else unmarked(sentence(view, missed[0]))


def gravest_first(view: View) -> list[CheckResult]:
    """The checks by status, and within one the current data's before the reference's."""
    order, reference = list(_TALLIES), view.config.reference
    return sorted(view.results.checks, key=lambda check: (order.index(shown_status(check)), check.dataset == reference))


def _attention_items(view: View, found: list[CheckResult]) -> Iterator[Item]:
    """The guards, each with the code that `accept` takes, and then the checks that need attention."""
    leading = findings.leading_alerts(view)
    for guard in leading:
        code = gettext("If this is expected, give the reason for {code:quote} in `accept`.", code=guard.code)
        yield Item(sentences(findings.item(view, guard).text, code), "warning")
    if len(view.results.alerts) > len(leading):
        yield Item(gettext("and {count:count} more", count=len(view.results.alerts) - len(leading)))
    missed = [check for check in found if shown_status(check) in _NEED_ATTENTION]
    # Passes that leave out a slice. The groups that `fairness` excludes have an item of their own.
    named = [record.slice for record in view.results.impact if record.excluded]
    partial = [check for check in found if any(one not in named for one in check.small + check.unknown)]
    missed += [check for check in partial if shown_status(check) == "pass"]
    yield from (Item(sentence(view, check), shown_status(check)) for check in missed[:_IN_BANNER])
    if len(missed) > _IN_BANNER:
        yield Item(gettext("and {count:count} more", count=len(missed) - _IN_BANNER))


def _skip_items(found: list[CheckResult]) -> list[Item]:
    """The commonest reasons for skipping, first those that make the light amber."""
    skipped = Counter((check.light, str(check.reason)) for check in found if check.status == "skipped")
    reasons = sorted(skipped.most_common(), key=lambda counted: counted[0][0] == "green")
    return [
        Item(labelled(ngettext("{count:count} check", "{count:count} checks", times), reason), "skipped")
        for (_, reason), times in reasons[:_SKIP_REASONS_IN_BANNER]
    ]
