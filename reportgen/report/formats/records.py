"""The results for programs: JSON, CSV and JUnit."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from operator import attrgetter

from pydantic_core import to_json

from reportgen.i18n.text import printable
from reportgen.i18n.translation import gettext
from reportgen.report.assembly import RenderContext, made_distinct, out_of_date
from reportgen.report.blocks import unmarked
from reportgen.report.escaping import with_controls_escaped
from reportgen.report.sections import findings
from reportgen.report.sections.checks import NOTHING_JUDGED, sentence, shown_status
from reportgen.report.view import View
from reportgen.results.lookup import numbers
from reportgen.results.records import CheckResult, MetricRecord

COLUMNS = (
    "dataset",
    "model",
    "slice",
    "class",
    "average",
    "operating_point",
    "threshold",
    "metric",
    "value",
    "undefined",
    "se",
    "lower",
    "upper",
    "method",
    "note",
)
# What a spreadsheet would run. A signed number is only a number.
_FORMULA = re.compile(r"(?![+-]?[\d.]+(e-?\d+)?\Z)(\t|\s*[=+@-])")

# A check that passed has no element.
_ELEMENTS = {"fail": "failure", "inconclusive": "error", "skipped": "skipped", "warning": "skipped"}


def write_csv(context: RenderContext) -> bytes:
    content = io.StringIO()
    writer = csv.writer(content)
    writer.writerow(COLUMNS)
    cell = cache(_csv_cell)  # most texts recur in every slice
    for row in record_rows(numbers(context.results)):
        writer.writerow([_csv_cell(value) if isinstance(value, float) else cell(value) for value in row])
    return content.getvalue().encode()


def _csv_cell(value: str | float | None) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return to_json(value or 0).decode().removesuffix(".0")  # never -0, and whole numbers without decimals
    text = with_controls_escaped(value)
    return f"'{text}" if _FORMULA.match(text) else text


def record_rows(records: Iterable[MetricRecord]) -> Iterator[list[str | float | None]]:
    """Each record's values in the order of `COLUMNS`, with its slice as JSON."""
    values_of = attrgetter(*("class_" if column == "class" else column for column in COLUMNS))
    for record in records:
        row = list(values_of(record))
        row[COLUMNS.index("slice")] = json.dumps(record.slice, ensure_ascii=False) if record.slice else None
        yield row


def write_junit(context: RenderContext) -> bytes:
    """The checks as test cases, for CI dashboards."""
    view = context.view
    checks = context.results.checks
    # Of several cases with one name GitLab keeps only the first, so a pass would hide a failure.
    names = made_distinct([_case_name(view, check) for check in checks], "{name} ({number})")
    cases, of_small_slices = [], []
    for name, check in zip(names, checks, strict=True):
        group, status = f"{check.dataset}.{check.model}", shown_status(check)
        cases.append(_case(name, group, _ELEMENTS.get(status), f"{status}: {unmarked(sentence(view, check))}"))
        if check.small:  # a pass has no message in which to name them
            message = gettext("Too small to compare: {slices:slices 20}.", slices=check.small)
            of_small_slices.append(_case(f"{name} (small slices)", group, "skipped", message))
    cases += of_small_slices
    if context.results.verdict not in (None, "pass"):
        cases += _cases_of_the_run(view)
    if failure := context.failure:
        message = f"{out_of_date(context.results, failure)} {failure.error}"
        cases.insert(0, _case("latest run", "reportgen", "error", message))
    created = context.results.provenance.created
    return context.fill("junit/junit.xml.j2", title=view.config.title, created=created, cases=cases)


def _cases_of_the_run(view: View) -> list[dict[str, str | None]]:
    """An error for each reason outside the checks why the run cannot pass, so that no dashboard shows it green."""
    errors = [(guard.code, findings.item(view, guard).text) for guard in view.results.guards]
    if view.results.nothing_judged and all(shown_status(check) != "inconclusive" for check in view.results.checks):
        errors.append(("nothing_judged", gettext(NOTHING_JUDGED)))
    names = made_distinct([code for code, _ in errors], "{name} ({number})")
    messages = [f"inconclusive: {text}" for _, text in errors]
    return [_case(name, "guards", "error", message) for name, message in zip(names, messages, strict=True)]


def _case(name: str, group: str, element: str | None, message: str) -> dict[str, str | None]:
    return {"name": name, "group": group, "element": element, "message": message}


def _case_name(view: View, check: CheckResult) -> str:
    """A check's name as a dashboard will read it: in an XML attribute, a tab or a line break is a space."""
    subject = view.subject(check, check.name) or check.dataset
    return " ".join(printable(f"{check.name} [{subject}]").split())
