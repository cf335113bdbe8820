"""When a whole dataset gets worse, so do the slices of any slicing. Their findings then all say the same."""

from dataclasses import replace

from reportgen.report.view import View
from reportgen.results.records import Finding, Movement

_AGAINST = {"slice_worse_than_previous": "previous", "slice_worse_than_reference": "reference"}


def with_echoes_as_notes(view: View) -> list[Finding]:
    """A model's first slice stays a warning, since one that holds most of the cases cannot differ from the whole."""
    findings, seen = [], set()
    for finding in view.results.findings:
        kind = (finding.code, finding.dataset, finding.model)
        is_echo = finding.code in _AGAINST and kind in seen and _fell_with_the_whole(view, finding)
        findings.append(replace(finding, level="note") if is_echo else finding)
        seen.add(kind)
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
    whole = next((change for change in worse if change.address == told.address._replace(slice=())), None)
    return whole is not None and not _went_further(told, whole)


def _went_further(part: Movement, whole: Movement) -> bool:
    """Whether all of the part's interval lies beyond the change of the whole."""
    if whole.difference is None or part.lower is None or part.upper is None:
        return True
    return part.upper < whole.difference if whole.difference < 0 else part.lower > whole.difference
