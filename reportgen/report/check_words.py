"""A check as sentences: what was measured, what it must be, and how it stood before."""

from typing import NamedTuple

import numpy as np

from reportgen.config.fields import EQUALIZED_ODDS
from reportgen.report.blocks import Cell
from reportgen.report.marks import marked
from reportgen.report.standings import at_point
from reportgen.report.view import UNDEFINED, View, amount
from reportgen.results.records import CheckResult
from reportgen.words.saying import clauses, labelled, say, sentences, to_say, with_detail
from reportgen.words.text import number_text, rounded, slice_name


class _Wording(NamedTuple):
    requirement: str
    outcome: str


# By the earlier status, and whether it was checked then.
_EARLIER = {
    ("pass", True): to_say("In {where} it was {value} and passed."),
    ("fail", True): to_say("In {where} it was {value} and failed too."),
    ("inconclusive", True): to_say("In {where} it was {value} and inconclusive."),
    ("pass", False): to_say("In {where} it was {value}, which meets the bound."),
    ("fail", False): to_say("In {where} it was {value}, which misses the bound too."),
}
_EARLIER_DIFFERENCE = {
    "pass": to_say("In {where} this check passed, with a difference of {value}."),
    "fail": to_say("In {where} this check failed too, with a difference of {value}."),
    "inconclusive": to_say("In {where} this check was inconclusive, with a difference of {value}."),
}
_QUANTITIES = {
    "value": _Wording(
        to_say("{subject} must be {bound}."),
        to_say("{subject} is {value}; it must be {bound}."),
    ),
    "versus baseline": _Wording(
        to_say("{subject} minus the baseline's must be {bound}."),
        to_say("{subject} differs from the baseline's by {value}; the difference must be {bound}."),
    ),
    "versus previous": _Wording(
        to_say("{subject} minus that of the previous run must be {bound}."),
        to_say("{subject} has changed by {value} since the previous run; the change must be {bound}."),
    ),
    "versus reference": _Wording(
        to_say("{subject} minus that of the reference must be {bound}."),
        to_say("{subject} differs from that of the reference by {value}; the difference must be {bound}."),
    ),
    "difference": _Wording(
        to_say("{subject} may differ between {slices} by {bound}."),
        to_say("{subject} differs between {slices} by up to {value}; the gap must be {bound}."),
    ),
    "ratio": _Wording(
        to_say("{subject} in the lowest of {slices} must be {bound} times that in the highest."),
        to_say("{subject} in the lowest of {slices} is {value} times that in the highest; the ratio must be {bound}."),
    ),
}


_COMPARED_WITH = {
    "versus baseline": to_say("the baseline's"),
    "versus previous": to_say("that of the previous run"),
    "versus reference": to_say("that of the reference"),
}
# By which bound a difference has, and that bound's sign.
_MARGINS = {
    ("min", -1): to_say("{subject} may be at most {margin} below {other}."),
    ("min", 0): to_say("{subject} must be no lower than {other}."),
    ("min", 1): to_say("{subject} must be at least {margin} above {other}."),
    ("max", -1): to_say("{subject} must be at least {margin} below {other}."),
    ("max", 0): to_say("{subject} must be no higher than {other}."),
    ("max", 1): to_say("{subject} may be at most {margin} above {other}."),
}


def measured(view: View, check: CheckResult) -> Cell:
    if check.value is None:
        return Cell("–" if check.status == "skipped" else say(UNDEFINED))
    limits = view.limits(check.lower, check.upper, signed=_is_signed(check))
    return Cell(_number(view, check, check.value), limits, order=check.value)


def _is_signed(check: CheckResult) -> bool:
    return check.quantity.startswith("versus")


def _number(view: View, check: CheckResult, value: float) -> str:
    """With enough digits to tell the value from its bound."""
    is_count = check.metric != EQUALIZED_ODDS and view.definitions[check.metric].is_count
    if is_count and check.quantity != "ratio":
        return amount(value, signed=_is_signed(check))
    bounds = [bound for bound in (check.min, check.max) if bound is not None]
    return rounded(value, view.digits, signed=_is_signed(check), apart_from=bounds)


def own_name(view: View, check: CheckResult) -> str | None:
    """The name that the user gave it, if any."""
    return check.name if any(check.name == asked.name for asked in view.config.checks) else None


def requirement(view: View, check: CheckResult) -> str:
    return _required(check, view.title(check.metric, check.average))


def _required(check: CheckResult, subject: str) -> str:
    bounds = [(side, bound) for side, bound in (("min", check.min), ("max", check.max)) if bound is not None]
    if check.quantity not in _COMPARED_WITH or len(bounds) != 1:
        return _said(_wording(check).requirement, check, subject=subject)
    [(side, bound)] = bounds
    words = _MARGINS[side, int(np.sign(bound))]
    return say(words, subject=subject, margin=number_text(abs(bound)), other=say(_COMPARED_WITH[check.quantity]))


def _wording(check: CheckResult) -> _Wording:
    """A later release may store other quantities."""
    return _QUANTITIES.get(check.quantity, _QUANTITIES["value"])


def _said(sentence: str, check: CheckResult, **values: str) -> str:
    slices = say("the slices of {columns}", columns=" × ".join(check.across))
    return say(sentence, slices=slices, bound=_bound(check), **values)


def _bound(check: CheckResult) -> str:
    low, high = (number_text(bound or 0).replace("-", "−") for bound in (check.min, check.max))
    if check.max is None:
        return say("at least {low}", low=low)
    return say("at most {high}", high=high) if check.min is None else say("from {low} to {high}", low=low, high=high)


def _subject(view: View, check: CheckResult) -> str:
    """The metric, with whatever tells it from the report's other numbers."""
    subject = view.title(check.metric, check.average)
    if check.class_ is not None:
        subject = say("{subject} of {owner}", subject=subject, owner=view.class_name(check.class_))
    if len(view.models) > 1:
        subject = say("{subject} for {model}", subject=subject, model=marked(check.model))
    if len(view.points(check.model)) > 1:
        subject = at_point(subject, check.operating_point)
    if len(view.config.datasets) > 1:
        subject = say("{subject} on {dataset}", subject=subject, dataset=check.dataset)
    return say("{subject} where {slice}", subject=subject, slice=slice_name(check.slice)) if check.slice else subject


def sentence(view: View, check: CheckResult) -> str:
    told = sentences(_outcome(view, check), _as_sentence(check.reason), _earlier(view, check))
    name = own_name(view, check)
    return labelled(name, told) if name else told


def _outcome(view: View, check: CheckResult) -> str:
    subject, cell = _subject(view, check), measured(view, check)
    value = with_detail(cell.text, cell.detail)
    if check.value is None:
        return sentences(_required(check, subject), say("It could not be measured."))
    if check.before is None or check.after is None:
        return _said(_wording(check).outcome, check, subject=subject, value=value)
    before, after = (view.number(side, check.metric) for side in (check.before, check.after))
    moved = to_say("{subject} went from {before} to {after}, a change of {value}; the change must be {bound}.")
    return _said(moved, check, subject=subject, before=before, after=after, value=value)


def _as_sentence(reason: str | None) -> str:
    return say("{subject}.", subject=reason[0].upper() + reason[1:]) if reason else ""


def _earlier(view: View, check: CheckResult) -> str:
    earlier = check.earlier
    if earlier is None:
        return ""
    where = view.config.reference if earlier.against == "reference" else view.previous_name
    if earlier.value is None:
        return say("In {where} it had no value.", where=where)
    wording = (
        _EARLIER_DIFFERENCE[earlier.status] if _is_signed(check) else _EARLIER[earlier.status, earlier.was_checked]
    )
    return say(wording, where=where, value=_number(view, check, earlier.value))


def remarks(view: View, check: CheckResult) -> str:
    """What a table of checks shows beside the requirement and the value."""
    both_sides = ""
    if check.before is not None and check.after is not None:
        before, after = (view.number(side, check.metric) for side in (check.before, check.after))
        both_sides = say("from {before} to {after}", before=before, after=after)
    return sentences(_as_sentence(clauses(both_sides, check.reason or "")), _earlier(view, check))
