"""What a user's template can ask for by name: variables such as the verdict, any number, a table or a figure.

Users' templates hold these names, so none is renamed or removed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from reportgen.i18n import ENGLISH, use_language
from reportgen.i18n.text import did_you_mean, listing, quote
from reportgen.i18n.translation import gettext, gettext_noop, sentences, with_detail
from reportgen.metrics import catalog
from reportgen.report.blocks import Figure, Table
from reportgen.report.sections import findings, summary
from reportgen.report.sections.conclusion import recommendation
from reportgen.report.view import UNDEFINED, View
from reportgen.results.lookup import NoMatch, narrowed, one_record, the_only

# Each with the title of its sheet in a workbook.
TABLES = {
    "summary": gettext_noop("Summary"),
    "performance": gettext_noop("Performance"),
    "checks": gettext_noop("Checks"),
    "ranking": gettext_noop("Ranking of models"),
    "differences": gettext_noop("Against the baseline"),
    "datasets": gettext_noop("Models by dataset"),
    "spread": gettext_noop("Spread over the folds"),
    "folds": gettext_noop("Folds"),
    "confusion": gettext_noop("Confusion matrix"),
    "confused-pairs": gettext_noop("Confused pairs"),
    "rates": gettext_noop("Rates"),
    "abstentions": gettext_noop("Abstentions"),
    "errors": gettext_noop("Worst errors"),
    "classes": gettext_noop("Classes"),
    "classes-by-model": gettext_noop("Classes by model"),
    "tags": gettext_noop("Tags"),
    "tag-averages": gettext_noop("Tag averages"),
    "thresholds": gettext_noop("Thresholds"),
    "tag-thresholds": gettext_noop("Tag thresholds"),
    "queues": gettext_noop("Queues"),
    "prevalence": gettext_noop("At another prevalence"),
    "prevalence-slices": gettext_noop("Prevalence by slice"),
    "slices": gettext_noop("Slices"),
    "slices-by-model": gettext_noop("Models by slice"),
    "gaps": gettext_noop("Gaps"),
    "impact": gettext_noop("Impact ratios"),
    "equalized-odds": gettext_noop("Equalized odds"),
    "weak-slices": gettext_noop("Weak slices"),
    "not-searched": gettext_noop("Not searched"),
    "calibration": gettext_noop("Calibration"),
    "calibration-bins": gettext_noop("Calibration bins"),
    "losses": gettext_noop("Losses"),
    "bands": gettext_noop("Bands"),
    "gains": gettext_noop("Gains"),
    "changes": gettext_noop("What changed"),
    "against-earlier": gettext_noop("Against earlier runs"),
    "against-reference": gettext_noop("Against the reference"),
    "moved": gettext_noop("Slices that moved"),
    "mix-and-within": gettext_noop("Mix and within"),
    "restated": gettext_noop("Restated"),
    "unlabelled": gettext_noop("Without labels"),
    "predicted-classes": gettext_noop("Predicted by class"),
    "predicted-slices": gettext_noop("Predicted by slice"),
    "metrics": gettext_noop("All metrics"),
    "rows": gettext_noop("Rows and cases"),
    "class-sizes": gettext_noop("Class sizes"),
    "clusters": gettext_noop("Clusters"),
    "widening": gettext_noop("Width of the intervals"),
    "dropped": gettext_noop("Rows left out"),
    "spellings": gettext_noop("Spellings"),
    "glossary": gettext_noop("Glossary"),
    "inputs": gettext_noop("Inputs"),
    "parents": gettext_noop("Parent configs"),
    "passed-over": gettext_noop("Files passed over"),
    "config": gettext_noop("Config"),
    "sign-off": gettext_noop("Sign-off"),
}
FIGURES = (
    *("outcomes", "trade-off", "weakest", "ranking", "differences", "folds", "spread", "why-it-moved", "trend"),
    *("decay", "confusion", "tags", "roc", "pr", "scores", "thresholds", "f-scores", "slices", "calibration", "bands"),
    *("decision", "cost", "gains", "lift", "impact"),
)
SELECTORS = ("dataset", "model", "at", "metric", "slicing", "of", "against")
VARIABLES = (
    *("title", "description", "scope", "language", "verdict", "light", "recommendation"),
    *("models", "dataset", "datasets", "warnings", "metric"),
)
METRIC_KEYWORDS = ("model", "dataset", "at", "class_", "average", "slice")

Found = TypeVar("Found", Figure, Table)


@use_language(ENGLISH)  # for its errors
def find_block(kind: str, blocks: Sequence[Found], name: str, /, **keywords: Any) -> Found:
    """The only block with this short name that fits the keywords, where None fits anything.

    Raises ReportgenError, with the choices, if none does or several do. `kind` is "table" or "figure".
    """
    named = [block for block in blocks if block.topic == name]
    if not named:
        names = sorted({block.topic for block in blocks})
        choices = f"They have: {listing(names, len(names)) or 'none'}."
        raise NoMatch(f"these results have no {kind} {quote(str(name))}.{did_you_mean(str(name), names)}\n  {choices}")
    found = narrowed(
        f"{kind} {quote(name)}",
        [(block, {keyword: _spelt(keyword, value) for keyword, value in block.selectors.items()}) for block in named],
        {keyword: _spelt(keyword, value) for keyword, value in keywords.items()},
    )
    # One of all models needs no keyword to be told from those of one. The same holds for the other two.
    for keyword in ("model", "at", "of"):
        found = [(block, values) for block, values in found if keyword not in values] or found
    return the_only(f"{kind}s {quote(name)}", found)


def _spelt(keyword: str, value: Any) -> Any:
    """A keyword's value with the columns of a slicing as one text, and a metric under its own name."""
    if isinstance(value, list | tuple):
        return " × ".join(map(str, value))
    metric = catalog.find(value) if keyword == "metric" and isinstance(value, str) else None
    return metric.name if metric else value


@dataclass(frozen=True)
class Number:
    """A number that prints as in the report. It is false only if it is undefined."""

    text: str
    value: float | None

    def __str__(self) -> str:
        return self.text

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec and self.value is not None else self.text

    def __bool__(self) -> bool:
        return self.value is not None

    def __float__(self) -> float:
        if self.value is None:
            raise ValueError("the number is undefined")
        return float(self.value)

    def __lt__(self, other: Any) -> bool:
        raise TypeError("compare its `.value`, as in {% if auc and auc.value > 0.8 %}")

    __le__ = __gt__ = __ge__ = __lt__


@dataclass(frozen=True)
class MetricValue(Number):
    title: str
    lower: Number
    upper: Number
    interval: str | None
    reason: str | None  # why it is undefined


@dataclass(frozen=True)
class Advice:
    """The recommendation, which prints as the sentence that opens a comparison."""

    text: str
    model: str | None
    dataset: str
    reason: str  # the code in results.json
    explanation: str

    def __str__(self) -> str:
        return self.text


def variables(view: View) -> dict[str, Any]:
    advice = None
    if view.results.recommendations:
        record = view.results.recommendations[0]
        answer, *reasons = (block.text for block in recommendation(view))
        advice = Advice(answer, record.model, record.dataset, record.reason, sentences(*reasons))
    return {
        "title": view.config.title,
        "description": view.config.description or "",
        "scope": summary.scope(view),
        "language": view.config.report.language,
        "verdict": view.results.verdict,
        "light": view.results.light,
        "recommendation": advice,
        "models": list(view.models),
        "dataset": view.primary,
        "datasets": list(view.datasets),
        "warnings": [findings.item(view, finding).text for finding in findings.by_importance(view, "warning")],
        "metric": lambda name, **keywords: _metric(view, name, **keywords),
    }


def _metric(view: View, name: str, /, **keywords: Any) -> MetricValue:
    record = one_record(view.results, name, **keywords)
    cell = view.cell(record)
    low = high = gettext(UNDEFINED)
    if record.lower is not None and record.upper is not None:
        low, high = view.ends(record.lower, record.upper)
    return MetricValue(
        text=with_detail(cell.text, cell.caveat),
        value=record.value,
        title=view.title(record.metric, record.average),
        lower=Number(low, record.lower),
        upper=Number(high, record.upper),
        interval=cell.detail,
        reason=record.undefined,
    )
