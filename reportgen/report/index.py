"""The index of a portfolio: a row for each audit, the troubled ones first."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import quote

from reportgen.i18n import use_language
from reportgen.i18n.translation import gettext, gettext_noop, ngettext
from reportgen.report.assembly import translated_results
from reportgen.report.sections import findings
from reportgen.report.sections.checks import why_not_green
from reportgen.report.templating import Templates
from reportgen.report.view import View
from reportgen.results.records import Evaluation

INDEX_JSON = "index.json"
PAGES = {"index.html": "html/index.html.j2", "index.md": "markdown/index.md.j2"}

_GROUPS = {
    "error": gettext_noop("Could not run"),
    "red": gettext_noop("Red light"),
    "amber": gettext_noop("Amber light"),
    "unchecked": gettext_noop("No checks"),
    "green": gettext_noop("Green light"),
}
_TREND_WIDTH, _TREND_HEIGHT = 100, 24


@dataclass(kw_only=True)
class DecidingMetric:
    """What an audit ranks on, for the recommended model. `trend` ends with `value`, and has null in a gap."""

    name: str
    title: str
    subject: str  # the model, dataset and operating point, as far as the audit has several
    value: float | None
    lower: float | None
    upper: float | None
    text: str
    trend: list[float | None] = field(default_factory=list)


@dataclass(kw_only=True)
class Audit:
    """A record of index.json. Paths start from its folder. With an `error`, the `report` is an earlier run's."""

    name: str
    config: str
    title: str | None = None
    verdict: str | None = None
    light: str | None = None
    reason: str | None = None
    period: str | None = None
    error: str | None = None
    report: str | None = None
    metric: DecidingMetric | None = None

    @property
    def group(self) -> str:
        return "error" if self.error else self.light or "unchecked"

    def describe(self, results: Evaluation, language: str) -> None:
        """Fills in what the results say."""
        self.verdict, self.light, self.period = results.verdict, results.light, results.config.period
        if "title" in results.config.model_fields_set:
            self.title = results.config.title
        with use_language(language):
            view = View(translated_results(results))
            guards = view.results.guards  # they stand even where there are no checks to give a light
            self.reason = why_not_green(view) or (findings.item(view, guards[0]).text if guards else None)
            self.metric = _deciding_metric(view)


def as_json(audits: Sequence[Audit], created: str) -> bytes:
    index = {"created": created, "audits": [asdict(audit) for audit in _troubled_first(audits)]}
    return json.dumps(index, indent=1, ensure_ascii=False).encode(errors="replace") + b"\n"


def as_pages(
    audits: Sequence[Audit], created: str, title: str | None, language: str, templates: Templates
) -> dict[str, bytes]:
    """index.html and index.md."""
    with use_language(language):
        rows = [_row(audit) for audit in _troubled_first(audits)]
        groups = [
            {"name": name, "title": gettext(words), "audits": [row for row in rows if row["group"] == name]}
            for name, words in _GROUPS.items()
        ]
        count = ngettext("{count:count} audit", "{count:count} audits", len(audits))
        index = {
            "title": title or gettext("Model audits"),
            "scope": f"{count} · {created[:16].replace('T', ' ')} UTC",
            "language": language,
            "audits": rows,
            "groups": [group for group in groups if group["audits"]],
        }
        return {file: templates.fill(template, index=index) for file, template in PAGES.items()}


def _troubled_first(audits: Sequence[Audit]) -> list[Audit]:
    return sorted(audits, key=lambda audit: (list(_GROUPS).index(audit.group), audit.name.casefold()))


def _deciding_metric(view: View) -> DecidingMetric | None:
    """None for an audit without labels, which decides nothing."""
    if view.primary not in view.decisions:
        return None
    best = view.recommended or view.best_first(view.primary)[0]
    record = next((view.record_of(entry) for entry in view.ranking(view.primary) if entry.model == best), None)
    if record is None:
        return None
    values: list[float | None] = []
    if history := view.results.history:
        for trend in history.trends:
            if trend.address == record.address:
                values = [None if position is None else trend.values[position] for _, position in history.steps()]
    return DecidingMetric(
        name=record.metric,
        title=view.title(record.metric, record.average),
        subject=view.subject(record),
        value=record.value,
        lower=record.lower,
        upper=record.upper,
        text=str(view.number(record.value, record.metric)),
        trend=values,
    )


def _row(audit: Audit) -> dict[str, Any]:
    """An audit as templates get it: its record, with what a page needs worked out."""
    return asdict(audit) | {
        "group": audit.group,
        "why": audit.error.splitlines()[0] if audit.error else audit.reason,
        "link": quote(audit.report) if audit.report else None,
        "trend": _sparkline(audit.metric) if audit.metric else None,
    }


def _sparkline(metric: DecidingMetric) -> dict[str, Any] | None:
    """The trend as an SVG path, and as the range that it covers. None with fewer than two values."""
    known = [value for value in metric.trend if value is not None]
    if len(known) < 2:
        return None
    # The scale takes in the latest interval, so that noise does not fill the height.
    scale = [*known, *(end for end in (metric.lower, metric.upper) if end is not None)]
    low, high = min(scale), max(scale)
    steps, is_joined, last = [], False, None
    for position, value in enumerate(metric.trend):
        if value is not None:
            height = (value - low) / (high - low) if high > low else 0.5
            point = f"{_TREND_WIDTH * position / (len(metric.trend) - 1):.1f} {_TREND_HEIGHT * (1 - height):.1f}"
            last = f"M{point}h0"  # a line without length shows as a dot
            steps.append(f"L{point}" if is_joined else last)
        is_joined = value is not None
    text = gettext(
        "{first:rounded} to {last:rounded} over {count} runs", first=known[0], last=known[-1], count=len(known)
    )
    return {"path": "".join(steps), "last": last, "text": text}
