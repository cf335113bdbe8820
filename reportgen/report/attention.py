"""The findings, in the order in which they could change a decision, each with what to do."""

from collections import Counter

from reportgen.report.blocks import Item
from reportgen.report.echoes import with_echoes_as_notes
from reportgen.report.view import View
from reportgen.results.records import Finding
from reportgen.words.saying import labelled, say, sentences, to_say

ON_FIRST_PAGE = 3

_LOOK_AT_ERRORS = to_say("Look at its errors there before relying on the model for these cases.")
_MORE_CASES = to_say("Add cases of that class before deciding on small differences.")
_CHECK_CONFIG_CHANGE = to_say("If that was meant, take this run as a new start; if not, restore the config.")
_CHECK_INPUTS = to_say("Check whether the cases or the model's inputs have changed.")
_LOOK_AT_CHANGE = to_say("Find out what is different about these cases, their inputs or their labels.")
_CHECK_EXPORT = to_say("Check that the export is complete.")
# By a finding's code, the gravest first. None where the finding itself says what to do.
ADVICE: dict[str, str | None] = {
    # The numbers may be about something else than the reader thinks.
    "worse_than_chance": None,
    "perfect_model": None,
    "score_prediction_mismatch": to_say("If so, give that column as `confidence`."),
    "never_answers": None,
    "class_never_answered": to_say("Add that spelling to `class_map`."),
    "answers_called_negative": None,
    "abstentions_like_classes": None,
    "fold_leak": None,
    "repeated_ids": None,
    "numbers_as_header": None,
    "filter_unmatched": to_say("Check the spelling in `where`."),
    "filter_near_miss": None,
    "files_skipped": to_say("If they hold data, give them the same ending or a dataset of their own."),
    "rows_dropped": to_say("Find out why: if those rows differ from the rest, the results do not hold for them."),
    "slices_dropped": to_say("Fill in its missing values to have it measured."),
    "slices_weightless": to_say("Give it weights to have it measured."),
    "history_damaged": to_say("Restore that file from a backup, or move it out of the folder."),
    "period_repeats": None,
    "period_lost_labels": None,
    "period_out_of_order": None,
    "periods_mixed": None,
    # The answer may be another for the reader's purpose.
    "datasets_disagree": None,
    "winner_worse_elsewhere": None,
    "threshold_chosen_here": None,
    "threshold_undefined": to_say("Loosen the rule's bounds."),
    "slice_worse_than_previous": _LOOK_AT_CHANGE,
    "class_worse_than_previous": _LOOK_AT_CHANGE,
    "slow_decay": to_say("Look at the trend under “Change over time”."),
    "slice_worse_than_reference": _LOOK_AT_CHANGE,
    "class_worse_than_reference": _LOOK_AT_CHANGE,
    "slice_worse": _LOOK_AT_ERRORS,
    "weak_slice_found": _LOOK_AT_ERRORS,
    "miscalibrated": None,
    "bands_miscalibrated": to_say("Recalibrate it for these cases before reading its scores as risks."),
    "scores_shifted": _CHECK_INPUTS,
    "scores_unlike_reference": _CHECK_INPUTS,
    "slices_gone": _CHECK_EXPORT,
    "short_queue": to_say("Save the scores with more digits, if the model has them."),
    "ties_decide": None,
    "no_better_than_majority": None,
    # The numbers are rough, or not comparable with earlier ones.
    "few_clusters": to_say("Add cases from new clusters; more rows of the same ones help little."),
    "few_positives": _MORE_CASES,
    "few_negatives": _MORE_CASES,
    "means_undefined": None,
    "repeats_differ": _CHECK_EXPORT,
    "areas_approximate": to_say("For exact areas, raise `engine.max_cuts` or use `engine: memory`."),
    "positive_class_changed": _CHECK_CONFIG_CHANGE,
    "threshold_changed": _CHECK_CONFIG_CHANGE,
    "dataset_changed": _CHECK_CONFIG_CHANGE,
    "classes_changed": _CHECK_EXPORT,
    "abstentions_changed": _CHECK_CONFIG_CHANGE,
    "column_not_searched": to_say("Remove it from `find_slices`, or turn it into a column of a few values."),
    "nothing_searched": to_say("Name other columns, or add cases."),
}


def by_importance(view: View, level: str) -> list[Finding]:
    """One of each kind before a second, and among equals those of the dataset that decides."""
    gravity = {code: position for position, code in enumerate(ADVICE)}
    found = [finding for finding in with_echoes_as_notes(view) if finding.level == level]
    found.sort(key=lambda finding: finding.dataset not in (None, view.primary))
    seen: Counter[str] = Counter()
    ranked = []
    for finding in found:
        seen[finding.code] += 1
        ranked.append(((seen[finding.code], gravity.get(finding.code, len(gravity))), finding))
    ranked.sort(key=lambda pair: pair[0])
    return [finding for _, finding in ranked]


def item(view: View, finding: Finding) -> Item:
    text = finding.message
    if finding.dataset and len(view.config.datasets) > 1:
        text = labelled(finding.dataset, text)
    advice = ADVICE.get(finding.code) if finding.level == "warning" else None
    return Item(sentences(text, say(advice)) if advice else text, finding.level)
