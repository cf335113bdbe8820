"""Value types of the config. YAML scalars arrive as text, and these decide what the text means."""

import calendar
import math
import re
import zoneinfo
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import pydantic
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PlainSerializer, Tag, ValidationInfo
from pydantic_core import PydanticKnownError

from reportgen import limits
from reportgen.errors import redact
from reportgen.i18n import languages
from reportgen.i18n.text import listing, number_text, one_of, percent_text, quote
from reportgen.i18n.translation import gettext_noop
from reportgen.metrics import catalog
from reportgen.metrics.formulas import Formula, FormulaMetric, parsed
from reportgen.metrics.metric import Direction

Item = TypeVar("Item")
Keys = TypeVar("Keys")
PeriodKey = tuple[str | int, ...]
# For the keys `formats` and `sections` of `report`, the names that they take. Only the layers above know them.
ReportNames = Mapping[str, Sequence[str]]
# The validation context of a config that is read back from results.
STORED = object()
TYPED_METRICS = "typed"  # in a validation's context, collects how the config last spelled each metric
OWN_METRICS = "metrics"  # in a validation's context, the names of the config's own metrics

BUILT_IN_TEMPLATES = "builtin/"  # in front of a template's name
EQUALIZED_ODDS, IMPACT_RATIO = "equalized_odds", "impact_ratio"
# The metrics that exist only between slices, each with the metric whose needs it shares.
BETWEEN_SLICES = {EQUALIZED_ODDS: "recall", IMPACT_RATIO: "selection_rate"}
CLASS = "{class}"  # in a pattern of column names
# Words that stand in place of a list. Like any single value, they arrive as a list of one.
AUTO, REST = ["auto"], ["rest"]
# The operating points at which a model gives its own classes: in a column, or by its top score.
PREDICTION, ARGMAX = "prediction", "argmax"

_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_MONTHS = {name.casefold() for name in (*calendar.month_name[1:], *calendar.month_abbr[1:])}
_DAY_FIRST = re.compile(r"\d{1,2}[-./](\d{1,2}[-./])?(19|20)\d\d|(w|q|h|kw|week)[ -]?\d{1,2}[-./ ](19|20)\d\d")
_METRIC_NAME = re.compile(r"[^\W\d_]\w{0,59}")
_RESERVED = (*BETWEEN_SLICES, "n", "psi", "treat_all")
_time_zones = cache(zoneinfo.available_timezones)  # it opens every zone's file, and a backfill loads many configs


def as_name(value: Any) -> Any:
    """The text that a number, a boolean or a date stands for as a name. Any other value stays as it is."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return number_text(value)
    return str(value) if isinstance(value, int) or type(value) is date else value


def _as_name_or_false(value: Any, info: ValidationInfo) -> str | bool:
    """YAML gives every value as text, but in stored results the text "false" is a name."""
    name = as_name(value)
    if not isinstance(name, str):
        raise PydanticKnownError("string_type")
    is_false = value is False if info.context is STORED else name.strip().lower() == "false"
    return False if is_false else _not_blank(name)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty; give a value or remove the key")
    return text


def _as_location(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a NUL character, as \\0 gives in double quotes. Write the path with /")
    return _not_blank(text)


def as_number(value: Any) -> Any:
    """Prepares text for `float`: takes 50%, and a decimal comma where that cannot be a thousands separator."""
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    if not isinstance(value, str):
        return value
    text = value.strip()
    whole, _, fraction = text.partition(",")
    may_be_thousands = whole != "0" and len(fraction) == 3
    if text.count(",") == 1 and not may_be_thousands:
        text = f"{whole}.{fraction}"
    if text.endswith("%"):
        return text.removesuffix("%").rstrip() + "e-2"  # exact, where dividing by 100 would round twice
    return text


def _as_metric(name: str, info: ValidationInfo) -> str:
    if info.context is STORED or name in BETWEEN_SLICES:  # a stored one may be a later release's
        return name
    own_names = (info.context or {}).get(OWN_METRICS, ())
    for own in own_names:
        if own.lower() == name.strip().lower():
            return str(own)
    found = catalog.find(name)
    if found is None:
        known = [*own_names, *(metric.name for metric in catalog.listed((0.5, 2), (2,)))]
        raise ValueError(f"there is no metric {quote(name)}.{one_of(name, [*known, *catalog.SYNONYMS])}")
    if info.field_name != "metric_titles":
        (info.context or {}).get(TYPED_METRICS, {})[found.name] = name.strip().lower()
    return found.name


def _as_language(tag: str, info: ValidationInfo) -> str:
    if info.context is STORED:
        return tag
    for known in languages():
        if known.lower() == tag.strip().lower().replace("_", "-"):
            return known
    raise ValueError(f"there is no language {quote(tag)}. Choose from: {listing(languages())}")


def _as_zone(name: str, info: ValidationInfo) -> str:
    if info.context is not STORED and name != "UTC" and name not in _time_zones():
        raise ValueError(f"there is no time zone {quote(name)}.{one_of(name, _time_zones())}")
    return name


def _as_rate(rate: float) -> float:
    if min(rate, 1 - rate) < limits.SMALLEST_RATE:
        problem = f"it must lie between 0 and 1, such as 0.02 or 2%, and is {number_text(rate)}"
        raise ValueError(f"{problem}. The limit is {limits.SMALLEST_RATE:g} from either end")
    return rate


def _number_in(value: Any) -> float | None:
    try:
        return float(as_number(value))
    except (TypeError, ValueError):
        return None


def _as_top(value: Any) -> int | str:
    """A whole number of cases, or a percentage in one spelling."""
    text = str(as_name(value)).strip()
    number = _number_in(text.replace(",", "") if _GROUPED_DIGITS.fullmatch(text) else text)
    if number is not None and text.endswith("%") and limits.SMALLEST_RATE <= number <= 1:
        return percent_text(number)
    if number is not None and not text.endswith("%") and 1 <= number <= limits.LARGEST_COUNT and number % 1 == 0:
        return int(number)
    raise ValueError("it must be a whole number of cases from 1, such as 500, or a share up to 100%, such as 1%")


def share_of(top: str) -> float:
    return float(as_number(top))


def _as_cost(value: Any) -> float | str:
    """A number from 0 up, or text that is no number and so names a column."""
    number = _number_in(value)
    if number is None and isinstance(value, str) and re.search(r"[^\d\s.,+-]", value):
        return value
    if number is None or not 0 <= number < math.inf:
        raise ValueError("it must be a number from 0 up, or the name of a column")
    return number


def period_key(period: str) -> PeriodKey:
    """A sort key for periods. W2 comes before W10, and 2026.2 before 2026.10. W02 and w2 are one period."""
    pieces = re.split(r"(\d+)", period.casefold())  # text and digits in turn, text first
    return tuple(int(piece) if index % 2 else piece for index, piece in enumerate(pieces))


def _sortable(period: str) -> str:
    """Refuses a name that would sort out of the order of time, and so be compared with the wrong period."""
    period = period.strip()
    if len(period.encode()) > limits.PERIOD_BYTES:
        raise ValueError(f"it is longer than the limit of {limits.PERIOD_BYTES} bytes")
    names_a_month = not _MONTHS.isdisjoint(re.findall(r"[a-z]+", period.casefold()))
    if names_a_month or _DAY_FIRST.fullmatch(period.casefold()):
        raise ValueError("it would not sort in the order of time; write numbers, the year first: 2026-03 or 2026-W09")
    return period


def _as_formula(text: str) -> str:
    parsed(text)
    return text


def _as_own_name(name: str, info: ValidationInfo) -> str:
    if info.context is STORED:  # a later release may have a metric of that name
        return name
    if not _METRIC_NAME.fullmatch(name):
        raise ValueError("a metric's name is a letter and then letters, digits or _. Give other text as its `title`")
    if catalog.find(name) or name.lower() in _RESERVED:
        raise ValueError(f"the name {quote(name)} is taken by a built-in metric; choose another")
    return name


class _OrAlone:
    """Tells editors, through the JSON Schema, that a single value may stand where a list does."""

    def __get_pydantic_json_schema__(self, core: Any, handler: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        schema = handler(core)
        return {"anyOf": [schema, schema["items"]]}


def _or_shorthand(schema: dict[str, Any], settings: Any) -> None:
    """Tells editors, through the JSON Schema, that the value of the `shorthand` key may stand for the mapping."""
    if settings.shorthand:
        schema["anyOf"] = [{"type": schema.pop("type")}, schema["properties"][settings.shorthand]]


def key(description: str, **options: Any) -> Any:
    """A key of the config, with its sentence in the manual. It is None by default, and required with `default=...`."""
    if "default_factory" not in options:
        options.setdefault("default", None)
    return Field(description=description, **options)


Name = Annotated[str, BeforeValidator(as_name, json_schema_input_type=str | float | bool), AfterValidator(_not_blank)]
NameOrFalse = Annotated[str | Literal[False], BeforeValidator(_as_name_or_false, str | float | Literal[False])]
Text = Annotated[str, BeforeValidator(as_name)]
Location = Annotated[str, AfterValidator(_as_location), PlainSerializer(redact, when_used="json")]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(as_number)]
Rate = Annotated[Number, AfterValidator(_as_rate)]
Top = Annotated[int | str, BeforeValidator(_as_top, json_schema_input_type=float | str)]
Cost = Annotated[float | str, BeforeValidator(_as_cost)]
PeriodName = Annotated[Name, AfterValidator(_sortable)]
OwnName = Annotated[str, AfterValidator(_as_own_name)]
MetricName = Annotated[str, AfterValidator(_as_metric)]
Language = Annotated[str, AfterValidator(_as_language)]
Zone = Annotated[str, AfterValidator(_as_zone)]
Choice = Annotated[Item, BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)]
Many = Annotated[list[Item], BeforeValidator(lambda value: value if isinstance(value, list) else [value]), _OrAlone()]
SomeNames = Annotated[Many[Name], Field(min_length=1)]
# Unlike a plain union, this is checked only in the form in which it is written, and so fails in only one way.
_FORM = pydantic.Discriminator(lambda value: "a mapping" if isinstance(value, dict | BaseModel) else "a value")
ValueOrMapping = Annotated[Annotated[Item, Tag("a value")] | Annotated[Keys, Tag("a mapping")], _FORM]
# One column is stored as a bare name, as in release 1.0, because the history knows a run by a digest of its config.
Columns = Annotated[SomeNames, PlainSerializer(lambda names: names if names[1:] else names[0])]


class Settings(BaseModel):
    """A mapping of the config. It is frozen, and refuses unknown keys."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, defer_build=True, json_schema_extra=_or_shorthand)

    # The key that a lone value stands for: `holdout: data.csv` is `holdout: {path: data.csv}`.
    shorthand: ClassVar[str | None] = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        if isinstance(value, dict):  # a key without a value is as if absent
            return {name: item for name, item in value.items() if item is not None}
        return {cls.shorthand: value} if cls.shorthand and not isinstance(value, (list, cls)) else value


class OwnMetric(Settings):
    shorthand = "formula"

    formula: Annotated[str, AfterValidator(_as_formula)] = key(
        "Of tp, fp, fn, tn and n, with numbers, `+ - * / **`, sqrt, log, abs, min and max.", default=...
    )
    better: Choice[Direction] | None = key("Without it, no model is called better or worse on this metric.")
    title: Text | None = key("Shown in reports. Default: the name.")
    meaning: Text | None = key("A sentence for the glossary.")
    min: Number | None = key("The lowest value that it can take. Intervals stay above it.")
    max: Number | None = key("The highest value that it can take. Intervals stay below it.")

    def metric(self, name: str) -> FormulaMetric:
        formula = Formula(self.formula)
        return FormulaMetric(
            name=name,
            title=self.title or name,
            formula=formula.tidied(),
            meaning=self.meaning or gettext_noop("Defined in the config."),
            better=self.better,
            low=-math.inf if self.min is None else self.min,
            high=math.inf if self.max is None else self.max,
            needs=("all_answered",),  # an abstention on a negative case is none of the four counts
            compared=True,
            compute=formula,
        )


class OwnSection(Settings):
    title: Name = key("The heading of a section of your own.", default=...)
    text: Name | None = key("Its text, as Markdown.")
    file: Location | None = key("Instead of `text`, a Markdown file in UTF-8.")
    template: Location | None = key("Instead of `text`, a Jinja2 template of Markdown.")

    @pydantic.model_validator(mode="after")
    def _has_one_text(self) -> Self:
        if [self.text, self.file, self.template].count(None) != 2:
            raise ValueError("give it either `text` or `file`, or else `template`")
        if self.text and len(self.text) > limits.TEXT_CHARACTERS:
            raise ValueError(f"its text is longer than the limit of {limits.TEXT_CHARACTERS:,} characters")
        return self
