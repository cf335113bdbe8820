"""The findings, in the order in which they could change a decision, each with what to do."""

from collections import Counter
from collections.abc import Iterator

from reportgen.i18n.translation import gettext, gettext_noop, labelled, ngettext, sentences
from reportgen.report.blocks import Block, Collapsible, Item, Items, Text
from reportgen.report.view import View, omission_note
from reportgen.results.records import ALERTS, FLAWS_IN_USE, Finding

_ON_FIRST_PAGE = 3

_LOOK_AT_ERRORS = gettext_noop("Look at its errors there before relying on the model for these cases.")
_MORE_CASES = gettext_noop("Add cases of that class before deciding on small differences.")
_CHECK_CONFIG_CHANGE = gettext_noop("If that was meant, take this run as a new start; if not, restore the config.")
_CHECK_INPUTS = gettext_noop("Check whether the cases or the model's inputs have changed.")
_LOOK_AT_CHANGE = gettext_noop("Find out what is different about these cases, their inputs or their labels.")
_CHECK_EXPORT = gettext_noop("Check that the export is complete.")
# By a finding's code, the gravest first. None where the finding itself says what to do.
ADVICE: dict[str, str | None] = {
    # The numbers may be about something else than the reader thinks.
    "worse_than_chance": None,
    "perfect_model": None,
    "score_prediction_mismatch": gettext_noop("If so, give that column as `confidence`."),
    "never_answers": None,
    "class_never_answered": gettext_noop("Add that spelling to `class_map`."),
    "answers_called_negative": None,
    "abstentions_like_classes": None,
    "fold_leak": None,
    "repeated_ids": None,
    "duplicate_ids": None,
    "numbers_as_header": None,
    "filter_unmatched": gettext_noop("Check the spelling in `where`."),
    "filter_near_miss": None,
    "labels_unmatched": gettext_noop("Check that both tables write their ids alike, and that the log is complete."),
    "labels_immature": gettext_noop("Run this period again then."),
    "rows_undated": gettext_noop("Fill in the dates, or leave these rows out with `where`."),
    "files_skipped": gettext_noop("If they hold data, give them the same ending or a dataset of their own."),
    "rows_dropped": gettext_noop("Find out why: if those rows differ from the rest, the results do not hold for them."),
    "slices_dropped": gettext_noop("Fill in its missing values to have it measured."),
    "slices_weightless": gettext_noop("Give it weights to have it measured."),
    "history_damaged": gettext_noop("Restore that file from a backup, or move it out of the folder."),
    "period_missing": None,
    "period_repeats": None,  # in results of release 1.2
    "period_lost_labels": None,
    "period_out_of_order": None,
    "periods_mixed": None,
    # The answer may be another for the reader's purpose.
    "holdout_reused": gettext_noop("Confirm the choice on cases that played no part in it."),
    "datasets_disagree": gettext_noop("Go by the data that is most like the cases that the model will meet."),
    "winner_worse_elsewhere": gettext_noop("Consider which matters more."),
    "overfitted": gettext_noop("Do not quote its results on the training data."),
    "threshold_chosen_here": None,
    "threshold_undefined": gettext_noop("Loosen the rule's bounds."),
    "slice_worse_than_previous": _LOOK_AT_CHANGE,
    "class_worse_than_previous": _LOOK_AT_CHANGE,
    "worse_everywhere_than_previous": _CHECK_INPUTS,
    "slow_decay": gettext_noop("Look at the trend under “Change over time”."),
    "slice_worse_than_reference": _LOOK_AT_CHANGE,
    "class_worse_than_reference": _LOOK_AT_CHANGE,
    "worse_everywhere_than_reference": _CHECK_INPUTS,
    "slice_worse": _LOOK_AT_ERRORS,
    "weak_slice_found": _LOOK_AT_ERRORS,
    "miscalibrated": None,
    "bands_miscalibrated": gettext_noop("Recalibrate it for these cases before reading its scores as risks."),
    "scores_shifted": _CHECK_INPUTS,
    "scores_unlike_reference": _CHECK_INPUTS,
    "slices_gone": _CHECK_EXPORT,
    "short_queue": gettext_noop("Save the scores with more digits, if the model has them."),
    "ties_decide": None,
    "no_better_than_majority": None,
    # The numbers are rough, or not comparable with earlier ones.
    "few_clusters": gettext_noop("Add cases from new clusters; more rows of the same ones help little."),
    "few_positives": _MORE_CASES,
    "few_negatives": _MORE_CASES,
    "means_undefined": None,
    "repeats_differ": _CHECK_EXPORT,
    "areas_approximate": gettext_noop("For exact areas, raise `engine.max_cuts` or use `engine: memory`."),
    "positive_class_changed": _CHECK_CONFIG_CHANGE,
    "threshold_changed": _CHECK_CONFIG_CHANGE,
    "dataset_changed": _CHECK_CONFIG_CHANGE,
    "classes_changed": _CHECK_EXPORT,
    "abstentions_changed": _CHECK_CONFIG_CHANGE,
    "column_not_searched": gettext_noop("Remove it from `find_slices`, or turn it into a column of a few values."),
    "nothing_searched": gettext_noop("Name other columns, or add cases."),
    # Only ever notes.
    "spellings_merged": None,
    "confidence_unused": None,
    "clusters_inferred": None,
    "answer_names_the_rest": None,
    "log_loss_clipped": None,
    "slice_harder": None,
    "mix_unlike_previous": None,
    "mix_unlike_reference": None,
    "mix_unlike_earlier": None,
    "slice_means_undefined": None,
    "uneven_folds": None,
    "small_folds": None,
    "period_restated": None,
    "folds_not_split_against_previous": None,
    "folds_not_split_against_reference": None,
}
CODES = list(dict.fromkeys([*ALERTS, *ADVICE]))  # of all findings, the gravest first

_WARNINGS_IN_VIEW = 10
_MOST_LISTED = 200


def findings_section(view: View) -> Iterator[Block]:
    first, warnings = other_warnings(view)
    if "summary" not in (view.sections or ["summary"]):
        alerts = [] if view.results.verdict else leading_alerts(view)  # or else the banner has them
        warnings = alerts + first + warnings
    yield Items([item(view, finding) for finding in warnings[:_WARNINGS_IN_VIEW]])
    yield from collapsed_findings(view, warnings[_WARNINGS_IN_VIEW:])


def by_importance(view: View, level: str) -> list[Finding]:
    """The findings of one level: one of each kind before a second, and the deciding dataset's first."""
    gravity = {code: position for position, code in enumerate(CODES)}
    found = [finding for finding in view.results.findings if finding.level == level]
    found.sort(key=lambda finding: _is_of_rivals(view, finding))
    found.sort(key=lambda finding: all(one.dataset not in (None, view.primary) for one in finding.separately()))
    seen: Counter[str] = Counter()
    ranked = []
    for finding in found:
        seen[finding.code] += 1
        ranked.append(((seen[finding.code], gravity.get(finding.code, len(gravity))), finding))
    return [finding for _, finding in sorted(ranked, key=lambda pair: pair[0])]


def _is_of_rivals(view: View, finding: Finding) -> bool:
    """Whether the finding is only about models that were not chosen."""
    return bool(view.recommended) and all(one.model not in (None, view.recommended) for one in finding.separately())


def leading_alerts(view: View) -> list[Finding]:
    """The guards and other alerts that open the report."""
    return [finding for finding in by_importance(view, "warning") if finding.code in ALERTS][:_ON_FIRST_PAGE]


def other_warnings(view: View) -> tuple[list[Finding], list[Finding]]:
    """The warnings that are no leading alerts: those for the first page, and the rest.

    Of a model that was not chosen, the first page has only what bears on the choice, and only one of each kind.
    """
    leading = leading_alerts(view)
    first: list[Finding] = []
    rest = []
    for finding in by_importance(view, "warning"):
        if finding in leading:
            continue
        adds_little = finding.code in FLAWS_IN_USE or any(shown.code == finding.code for shown in first)
        if len(first) == _ON_FIRST_PAGE or (_is_of_rivals(view, finding) and adds_little):
            rest.append(finding)
        else:
            first.append(finding)
    return first, rest


def item(view: View, finding: Finding) -> Item:
    text = _statement(view, finding)
    if finding.accepted:
        text = sentences(text, gettext("Accepted: {reason}", reason=finding.accepted))
    advice = ADVICE.get(finding.code) if finding.level == "warning" else None
    return Item(sentences(text, gettext(advice)) if advice else text, finding.level)


def _statement(view: View, finding: Finding) -> str:
    if finding.dataset and len(view.config.datasets) > 1:
        return labelled(finding.dataset, finding.message)
    return finding.message


def collapsed_findings(view: View, rest: list[Finding]) -> Iterator[Block]:
    """Collapsible lists of the `rest` of the warnings, of all notes, and of what merged warnings only name."""
    notes = by_importance(view, "note")
    named = [one for merged in by_importance(view, "warning") if merged.occurrences for one in merged.separately()]
    lists = {
        ngettext("{count:count} more warning", "{count:count} more warnings", len(rest)): [item(view, f) for f in rest],
        ngettext("{count:count} note", "{count:count} notes", len(notes)): [item(view, note) for note in notes],
        gettext("The warnings for each model and dataset"): [Item(_statement(view, one)) for one in named],
    }
    for title, items in lists.items():
        others = [Text(omission_note(len(items), _MOST_LISTED), "aside")] if len(items) > _MOST_LISTED else []
        yield Collapsible(title, [Items(items[:_MOST_LISTED]), *others])
