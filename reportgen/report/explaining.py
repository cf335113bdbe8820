"""The change that matters most, and why it moved, in one sentence and one picture. It claims no cause."""

from collections.abc import Iterator

from reportgen.report.blocks import Block, Figure, Text
from reportgen.report.charts.contributions import Contribution, contributions
from reportgen.report.view import View
from reportgen.results.records import Explanation, Movement, SlicePart
from reportgen.words.saying import say, say_counted, sentences, to_say
from reportgen.words.text import in_sentence, percent, point_label, slice_name

_SLICES_DRAWN = 4
_MOVED = {
    ("previous", False): to_say("{metric} fell by {size}, from {before} in the previous run to {after}."),
    ("previous", True): to_say("{metric} rose by {size}, from {before} in the previous run to {after}."),
    ("named", False): to_say("{metric} fell by {size}, from {before} in {earlier} to {after} in {later}."),
    ("named", True): to_say("{metric} rose by {size}, from {before} in {earlier} to {after} in {later}."),
}
# By the least share of the change that is mix.
_MIX = {
    0.995: to_say("All of that is mix: {growth}."),
    0.85: to_say("Nearly all of that is mix: {growth}."),
    0.6: to_say("Most of that is mix: {growth}."),
    0.0: to_say("About half of that is mix: {growth}."),
}
_AMONG = {
    "all": to_say("all cases"),
    "positives": to_say("the {name:quote} cases"),
    "negatives": to_say("the cases that are not {name:quote}"),
    "flagged": to_say("the cases flagged as {name:quote}"),
    "cleared": to_say("the cases not flagged as {name:quote}"),
    "involved": to_say("the {name:quote} cases and flags"),
    "answered": to_say("the answered cases"),
}
_AMONG_ALL_CLASSES = {
    "positives": to_say("the true labels"),
    "negatives": to_say("the labels that do not apply"),
    "flagged": to_say("the predicted labels"),
    "cleared": to_say("the labels not predicted"),
    "involved": to_say("the true and predicted labels"),
}


def shown_metrics(view: View, dataset: str) -> tuple[str, ...]:
    """The metrics whose changes a reader is shown first."""
    headlines = view.task.headlines
    of_outputs = ("selection_rate", "mean_score")
    return (*headlines.ranking, *headlines.at_point, *view.added_metrics(dataset), "prevalence", *of_outputs)


def main_change(view: View) -> Movement | None:
    """Of those beyond noise: one behind a missed check, or else the largest that is worse and can be split."""
    missed = set()
    for check in view.results.checks:
        if check.status in ("fail", "inconclusive"):
            missed.add(check.address._replace(slice=()))
    candidates = []
    for change in view.results.changes:
        if not change.beyond_noise or change.slice:
            continue
        is_headline = change.metric in shown_metrics(view, change.dataset) and change.class_ is None
        if change.address in missed or (is_headline and view.is_at_main_point(change) and change.average != "micro"):
            candidates.append(change)

    explained = {(found.address, found.against) for found in view.results.explanations if found.leads}

    def importance(change: Movement) -> tuple[bool, bool, bool, bool, float]:
        is_explained = (change.address, change.against) in explained
        size = round(abs(change.difference or 0), 12)
        return change.address in missed, change.outcome == "worse", change.against == "previous", is_explained, size

    return max(candidates, key=importance, default=None)


def _leading_explanation(view: View, change: Movement) -> Explanation | None:
    for explanation in view.results.explanations:
        if explanation.leads and (explanation.address, explanation.against) == (change.address, change.against):
            return explanation
    return None


def why_it_moved(view: View, *, with_picture: bool = True) -> Iterator[Block]:
    change = main_change(view)
    if change is None:
        return
    explanation = _leading_explanation(view, change)
    yield Text(sentences(_moved(view, change), _why(view, explanation) if explanation else ""), "lead")
    if explanation and with_picture:
        yield _picture(view, explanation)


def _title(view: View, change: Movement | Explanation) -> str:
    """With whatever is needed to tell it from the report's other numbers."""
    details = [change.model] if len(view.models) > 1 else []
    if change.against != "reference" and len(view.results.datasets) > 1:
        details.append(change.dataset)
    if change.class_ is not None:
        details.append(view.class_name(change.class_))
    if change.operating_point and len(view.points(change.model)) > 1:
        details.append(say("at {point}", point=point_label(change.operating_point)))
    title = view.title(change.metric, change.average)
    return f"{title} [{' · '.join(details)}]" if details else title


def _moved(view: View, change: Movement) -> str:
    assert change.difference
    earlier, later = view.previous_period, view.config.period
    if change.against == "reference":
        earlier, later = view.config.reference, change.dataset
    return say(
        _MOVED["named" if earlier and later else "previous", change.difference > 0],
        metric=_title(view, change),
        size=view.number(abs(change.difference)),
        before=view.number(change.before),
        after=view.number(change.after),
        earlier=earlier,
        later=later,
    )


def _why(view: View, explanation: Explanation) -> str:
    part, slicing = explanation.parts[0], " × ".join(explanation.across)
    of_mix = explanation.mix / explanation.change
    if explanation.mostly == "mix":
        wording = next(sentence for least, sentence in _MIX.items() if of_mix >= least)
        told = say(wording, growth=_growth(view, explanation, part))
        if of_mix > 1.05:
            within = view.number(explanation.within, signed=True)
            return sentences(told, say("Within the slices it moved the other way, by {within}.", within=within))
        return told
    if explanation.mostly == "slice":
        return say(
            "The largest part lies in one slice: on {slice:slice} it went from {before} to {after}.",
            slice=part.slice,
            before=view.number(part.before),
            after=view.number(part.after),
        )
    mix = view.number(round(explanation.mix, 12), signed=True)
    return say(
        "Most of that lies within the slices of {slicing}; their mix accounts for {mix}.", slicing=slicing, mix=mix
    )


def _growth(view: View, explanation: Explanation, part: SlicePart) -> str:
    before, after = _shares(part)
    values = {"slice": part.slice, "before": before, "after": after, "cases": _denominator(view, explanation)}
    if part.share_after > part.share_before:
        return say("{slice:slice} grew from {before} to {after} of {cases}", **values)
    return say("{slice:slice} shrank from {before} to {after} of {cases}", **values)


def _shares(part: SlicePart) -> tuple[str, str]:
    """In whole percent, unless that hides the difference, or makes a share pass for none or all."""
    shares = (part.share_before, part.share_after)
    before, after = (f"{share:.0%}" for share in shares)
    if before == after or any(0 < min(share, 1 - share) < 0.01 for share in shares):
        return percent(part.share_before), percent(part.share_after)
    return before, after


def _denominator(view: View, explanation: Explanation) -> str:
    name = explanation.class_
    if view.task.positive is not None:
        name = view.summaries[explanation.dataset].classes[view.task.positive]
    if name is None and explanation.among in _AMONG_ALL_CLASSES:
        return say(_AMONG_ALL_CLASSES[explanation.among])
    return say(_AMONG[explanation.among], name=name)


def _picture(view: View, explanation: Explanation) -> Figure:
    has_room_for_all = explanation.slices <= _SLICES_DRAWN + 1  # a last slice can take the row for the rest
    drawn = explanation.parts if has_room_for_all else explanation.parts[:_SLICES_DRAWN]
    rows = [Contribution(say("All slices"), "", explanation.mix, explanation.within)]
    for part in drawn:
        before, after = _shares(part)
        rates = " → ".join("–" if rate is None else f"{rate:.2f}" for rate in (part.before, part.after))
        rows.append(Contribution(slice_name(part.slice), f"{before} → {after}; {rates}", part.mix, part.within))
    if others := explanation.slices - len(drawn):
        mix = explanation.mix - sum(part.mix for part in drawn)
        within = explanation.within - sum(part.within for part in drawn)
        name = say_counted("{count:count} other slice", "{count:count} other slices", others)
        rows.append(Contribution(name, "", mix, within))
    metric, slicing = in_sentence(view.title(explanation.metric, explanation.average)), " × ".join(explanation.across)
    axis = say("Part of the change in {metric}", metric=metric)
    return Figure(
        topic="why-it-moved",
        dataset=explanation.dataset,
        about=[explanation.model, explanation.metric, *explanation.across],
        caption=say(
            "Under each slice, its share of {cases} and its {metric}, before and after."
            " The parts add up to the change. They show where it lies, not what caused it.",
            cases=_denominator(view, explanation),
            metric=metric,
        ),
        alternative=say(
            "The change in {metric}, split by {slicing} into mix and within-slice parts", metric=metric, slicing=slicing
        ),
        svg=contributions(rows, axis, mix=say("mix of slices"), within=say("within slices")),
    )
