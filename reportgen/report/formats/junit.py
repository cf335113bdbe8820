"""The checks as test cases, for CI dashboards."""

from __future__ import annotations

from typing import TYPE_CHECKING

from reportgen.report.formats import Files, OutputFormat
from reportgen.report.naming import made_distinct
from reportgen.words.text import printable

if TYPE_CHECKING:
    from reportgen.report.material import Material
    from reportgen.report.view import View
    from reportgen.results.records import CheckResult

# A check that passed has no element.
_ELEMENTS = {"fail": "failure", "inconclusive": "error", "skipped": "skipped", "warning": "skipped"}


def write(material: Material) -> Files:
    from reportgen.report.check_words import sentence
    from reportgen.report.marks import unmarked
    from reportgen.report.sections.checks import shown_status

    view = material.view
    checks = material.results.checks
    # Of several cases with one name GitLab keeps only the first, so a pass would hide a failure.
    names = made_distinct([_case_name(view, check) for check in checks], "{name} ({number})")
    cases = [
        {
            "name": name,
            "group": f"{check.dataset}.{check.model}",
            "element": _ELEMENTS.get(shown_status(check)),
            "message": f"{shown_status(check)}: {unmarked(sentence(view, check))}",
        }
        for name, check in zip(names, checks, strict=True)
    ]
    return {FORMAT.file: material.fill("junit/junit.xml.j2", cases=cases)}


def _case_name(view: View, check: CheckResult) -> str:
    """As a dashboard will read it: in an XML attribute, a tab or a line break is a space."""
    subject = view.subject(check, check.name) or check.dataset
    return " ".join(printable(f"{check.name} [{subject}]").split())


FORMAT = OutputFormat(name="junit", position=50, file="junit.xml", write=write)
