"""The verdict and the checks behind it."""

from collections import Counter
from collections.abc import Iterator

from reportgen.report import check_words
from reportgen.report.blocks import Banner, Block, Cell, Fold, Item, Table
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View
from reportgen.results.records import CheckResult
from reportgen.words.saying import labelled, phrases, say, say_counted, sentences, to_say

_NEED_ATTENTION = ("fail", "inconclusive", "warning")
_TALLIES = {
    "fail": to_say("{count:count} failed"),
    "inconclusive": to_say("{count:count} inconclusive"),
    "warning": to_say("{count:count} missed with a warning only"),
    "skipped": to_say("{count:count} skipped"),
    "pass": to_say("{count:count} passed"),
}
_IN_BANNER = 3
_SKIP_REASONS_IN_BANNER = 2
_IN_VIEW = 20
_IN_REPORT = 500


def shown_status(check: CheckResult) -> str:
    """Its status, or "warning" if it did not pass and only warns."""
    if check.severity == "warn" and check.status in ("fail", "inconclusive"):
        return "warning"
    return check.status


def _gravest_first(view: View) -> list[CheckResult]:
    order = list(_TALLIES)
    return sorted(view.results.checks, key=lambda check: order.index(shown_status(check)))


def banner(view: View) -> Banner:
    found = _gravest_first(view)
    counts = Counter(shown_status(check) for check in found)
    tally = phrases(*(say(words, count=counts[status]) for status, words in _TALLIES.items() if counts[status]))
    told = say_counted("Of {count:count} check: {tally}.", "Of {count:count} checks: {tally}.", len(found), tally=tally)
    return Banner(str(view.results.verdict), told, _attention_items(view, found) + _skip_items(found))


def _attention_items(view: View, found: list[CheckResult]) -> list[Item]:
    missed = [check for check in found if shown_status(check) in _NEED_ATTENTION]
    items = [Item(check_words.sentence(view, check), shown_status(check)) for check in missed[:_IN_BANNER]]
    if len(missed) > _IN_BANNER:
        items.append(Item(say("and {count:count} more", count=len(missed) - _IN_BANNER)))
    return items


def _skip_items(found: list[CheckResult]) -> list[Item]:
    reasons = Counter(str(check.reason) for check in found if check.status == "skipped")
    return [
        Item(labelled(say_counted("{count:count} check", "{count:count} checks", times), reason), "skipped")
        for reason, times in reasons.most_common(_SKIP_REASONS_IN_BANNER)
    ]


def checks(view: View) -> Iterator[Block]:
    found = _gravest_first(view)
    if found:
        caption = say("Checks, the failed ones first. Bounds are inclusive.")
        yield _table(view, caption, found[:_IN_VIEW], view.interval_note)
    if len(found) > _IN_VIEW:
        left_out = len(found) - _IN_REPORT
        note = say("The last {count:count} are not shown.", count=left_out) if left_out > 0 else ""
        rest = _table(view, say("Checks, continued"), found[_IN_VIEW:_IN_REPORT], note)
        yield Fold(say_counted("{count:count} more check", "{count:count} more checks", len(found) - _IN_VIEW), [rest])


def _table(view: View, caption: str, shown: list[CheckResult], note: str) -> Table:
    rows = [
        [
            Cell(say(shown_status(check)), status=shown_status(check)),
            _check_cell(view, check),
            Cell(view.subject(check) or say("whole dataset")),
            check_words.measured(view, check),
        ]
        for check in shown
    ]
    return Table(caption, [say("Status"), say("Check"), say("Applied to"), say("Value")], rows, labels=3, note=note)


def _check_cell(view: View, check: CheckResult) -> Cell:
    requirement, remarks = check_words.requirement(view, check), check_words.remarks(view, check)
    if name := check_words.own_name(view, check):
        return Cell(name, sentences(requirement, remarks))
    return Cell(requirement, remarks or None)


SECTION = SectionDefinition(name="checks", title=to_say("Checks"), position=20, build=checks)
