"""When a whole dataset gets worse, so do the slices of any slicing. Their findings then all say the same."""

from dataclasses import replace

from reportgen.report.view import View
from reportgen.results.records import Finding, Movement

_AGAINST = {"slice_worse_than_previous": "previous", "slice_worse_than_reference": "reference"}


def with_echoes_as_notes(view: View) -> list[Finding]:
    findings = []
    for finding in view.results.findings:
        is_echo = finding.code in _AGAINST and _fell_with_the_whole(view, finding)
        findings.append(replace(finding, level="note") if is_echo else finding)
    return findings


def _fell_with_the_whole(view: View, finding: Finding) -> bool:
    subject = (finding.dataset, finding.model, _AGAINST[finding.code])
    worse = [
        change
        for change in view.results.changes
        if change.outcome == "worse" and (change.dataset, change.model, change.against) == subject
    ]
    of_slice = [change for change in worse if change.slice == finding.slice and view.is_at_main_point(change)]
    if not of_slice:
        return False
    # The finding tells of the slice's largest change.
    told = max(of_slice, key=lambda change: round(abs(change.difference or 0), 12))
    alike = [change for change in worse if change.address._replace(slice=()) == told.address._replace(slice=())]
    whole = next((change for change in alike if not change.slice), None)
    # A slice that holds most of the cases cannot differ from the whole, so it counts whether it fell alone.
    fell_alone = not any(change is not told and change.slice.keys() == told.slice.keys() for change in alike)
    return whole is not None and not fell_alone and not _went_further(told, whole)


def _went_further(part: Movement, whole: Movement) -> bool:
    """Whether all of the part's interval lies beyond the change of the whole."""
    if whole.difference is None or part.lower is None or part.upper is None:
        return True
    return part.upper < whole.difference if whole.difference < 0 else part.lower > whole.difference
