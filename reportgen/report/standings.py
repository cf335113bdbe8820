"""Words for the ranking and for a comparison with the baseline, which the summary and their section share."""

from reportgen.report.marks import marked
from reportgen.report.view import OWN_CLASSES, View
from reportgen.results.records import Comparison, Outcome, Standing
from reportgen.words.saying import clauses, say, sentences, to_say, with_detail
from reportgen.words.text import in_sentence, rounded

_CLAIMS: dict[Outcome, str] = {
    "better": to_say("{model} is better than {baseline}: {evidence}."),
    "worse": to_say("{model} is worse than {baseline}: {evidence}."),
    "unclear": to_say("{model} is not distinguishable from {baseline} on this data: {evidence}."),
    "untested": to_say("{model} was not tested against {baseline}: {evidence}."),
}


def deciding_metric(view: View, standing: Standing) -> str:
    """To stand within a sentence. The operating point is named if the models share it."""
    points = {one.operating_point for one in view.ranking(standing.dataset) if one.operating_point}
    title = in_sentence(view.title(standing.metric, standing.average))
    return at_point(title, *points) if len(points) == 1 else title


def at_point(subject: str, point: str | None) -> str:
    """A model's own classes need no mention."""
    if point is None or point in OWN_CLASSES:
        return subject
    return say("{subject} at {point}", subject=subject, point=point)


def values_apart(view: View, ranked: list[Standing]) -> dict[str, str]:
    """By model, with the digits that it takes to tell the first value from the next."""
    values = list({standing.rank: standing.value or 0.0 for standing in ranked}.values())
    digits = view.digits
    while digits < 12 and len(values) > 1 and round(values[0], digits) == round(values[1], digits):
        digits += 1
    return {standing.model: rounded(standing.value or 0.0, digits) for standing in ranked}


def against_baseline(view: View, c: Comparison) -> str:
    """Of a comparison that decides. Where the ranking says more or less than it does, the sentence says so."""
    ahead, behind = [standing for standing in view.ranking(c.dataset) if standing.model in (c.model, c.baseline)]
    values = {"model": marked(c.model), "baseline": marked(c.baseline), "evidence": _evidence(view, c)}
    loser = marked(behind.model)
    if c.outcome != "borderline":
        claim = say(_CLAIMS[c.outcome], **values)
        if c.outcome == "unclear" and ahead.could_be_best and behind.beaten_by:
            return sentences(
                claim, say("It is {rival} that rules {model} out.", rival=marked(behind.beaten_by), model=loser)
            )
        return claim
    if ahead.model == c.model:
        claim = say("{model} is ahead of {baseline}, but the evidence is borderline: {evidence}.", **values)
    else:
        claim = say("{model} is behind {baseline}, but the evidence is borderline: {evidence}.", **values)
    if behind.could_be_best:
        return sentences(claim, say("Among all the models, that is too little to rule {model} out.", model=loser))
    return sentences(claim, say("The ranking, which tests on one side only, just rules {model} out.", model=loser))


def _evidence(view: View, c: Comparison) -> str:
    metric = at_point(in_sentence(view.title(c.metric, c.average)), c.operating_point)
    facts = []
    if limits := view.limits(c.lower, c.upper, signed=True):
        facts.append(say("{level} interval {limits}", level=view.level, limits=limits))
    if c.note:
        facts.append(c.note)
    if c.p_adjusted is not None:
        relation = p_text(c.p_adjusted) if c.p_adjusted < 0.001 else f"= {p_text(c.p_adjusted)}"
        facts.append(say("adjusted p {relation}", relation=relation))
    return with_detail(f"{metric} {view.number(c.difference, signed=True)}", clauses(*facts))


def p_text(p: float | None) -> str:
    if p is None:
        return "–"
    if p < 0.001:
        return "< 0.001"
    could_pass_for_five_percent = abs(p - 0.05) < 0.0005
    return f"{p:.4f}" if could_pass_for_five_percent else f"{p:.3f}"
