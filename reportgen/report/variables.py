"""What a user's template is given: the verdict, the recommendation, and any number by name."""

from dataclasses import dataclass
from typing import Any

from reportgen.i18n.translation import gettext, sentences, with_detail
from reportgen.report.sections import findings, summary
from reportgen.report.sections.recommendation import recommendation
from reportgen.report.view import UNDEFINED, View
from reportgen.results.lookup import one_record

VARIABLES = (
    *("title", "description", "scope", "language", "verdict", "light", "recommendation"),
    *("models", "dataset", "datasets", "warnings", "metric"),
)
METRIC_KEYWORDS = ("model", "dataset", "at", "class_", "average", "slice")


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
    warnings = findings.by_importance(view, "warning")
    return {
        "title": view.config.title,
        "description": view.config.description or "",
        "scope": summary.scope(view),
        "language": view.config.report.language,
        "verdict": view.results.verdict,
        "light": view.results.light,
        "recommendation": _advice(view),
        "models": list(view.models),
        "dataset": view.primary,
        "datasets": list(view.datasets),
        "warnings": [findings.item(view, finding).text for finding in warnings],
        "metric": lambda name, **keywords: _metric(view, name, **keywords),
    }


def _advice(view: View) -> Advice | None:
    if not view.results.recommendations:
        return None
    record = view.results.recommendations[0]
    answer, *reasons = (block.text for block in recommendation(view))
    return Advice(answer, record.model, record.dataset, record.reason, sentences(*reasons))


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
