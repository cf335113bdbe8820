"""Value types of the config. YAML scalars arrive as text, and these decide what the text means."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import PydanticKnownError

from reportgen.errors import redact
from reportgen.metrics import catalog
from reportgen.words.language import languages
from reportgen.words.text import listing, number_text, one_of, quote

Item = TypeVar("Item")
# For the keys `formats` and `sections` of `report`, the names that they take. Only the layers above know them.
ReportNames = Mapping[str, Sequence[str]]
# The validation context of a config that is read back from results.
STORED = object()
OWN_METRICS = "metrics"  # in a validation's context, the names of the config's own metrics

EQUALIZED_ODDS = "equalized_odds"  # a gap only
CLASS = "{class}"  # in a pattern of column names
# Words that stand in place of a list. Like any single value, they arrive as a list of one.
AUTO = ["auto"]
# The operating points at which a model gives its own classes: in a column, or by its top score.
PREDICTION, ARGMAX = "prediction", "argmax"
REST = ["rest"]


def as_name(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return number_text(value)
    if isinstance(value, int) or type(value) is date:
        return str(value)
    return value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty; give a value or remove the key")
    return text


def as_number(value: Any) -> Any:
    """Also takes 50% and a decimal comma, where that cannot be a thousands separator."""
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


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _alone_if_one(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names


def _as_metric(name: str, info: ValidationInfo) -> str:
    if info.context is STORED:  # it may be a later release's, which the results then define
        return name
    if name == EQUALIZED_ODDS:
        return name
    own_names = (info.context or {}).get(OWN_METRICS, ())
    for own in own_names:
        if own.lower() == name.strip().lower():
            return str(own)
    found = catalog.find(name)
    if found is None:
        known = [*own_names, *(metric.name for metric in catalog.listed((0.5, 2), (2,)))]
        raise ValueError(f"there is no metric {quote(name)}.{one_of(name, [*known, *catalog.SYNONYMS])}")
    return found.name


def _as_report_name(value: Any, info: ValidationInfo) -> Any:
    """Checks against the ReportNames in the validation's context."""
    if info.context is None or info.context is STORED or info.field_name not in info.context:
        return value
    known = info.context[info.field_name]
    if value not in known:
        *others, last = map(repr, known)
        raise PydanticKnownError("literal_error", {"expected": f"{', '.join(others)} or {last}"})
    return value


def _as_language(tag: str, info: ValidationInfo) -> str:
    if info.context is STORED:
        return tag
    for known in languages():
        if known.lower() == tag.strip().lower().replace("_", "-"):
            return known
    raise ValueError(f"there is no language {quote(tag)}. Choose from: {listing(languages())}")


class _OrAlone:
    """A single value may stand where a list does."""

    def __get_pydantic_json_schema__(self, core: Any, handler: Callable[[Any], JsonSchemaValue]) -> JsonSchemaValue:
        schema = handler(core)
        return {"anyOf": [schema, schema["items"]]}


class AlsoWritten:
    """Tells editors, through the JSON Schema, of other JSON types that a value may be written in."""

    def __init__(self, *types: str) -> None:
        self.types = list(types)

    def __get_pydantic_json_schema__(self, core: Any, handler: Callable[[Any], JsonSchemaValue]) -> JsonSchemaValue:
        return {"anyOf": [handler(core), {"type": self.types}]}


def _as_choice(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Name = Annotated[str, BeforeValidator(as_name), AfterValidator(_not_blank), AlsoWritten("number", "boolean")]
Text = Annotated[str, BeforeValidator(as_name)]
Location = Annotated[str, AfterValidator(_not_blank), PlainSerializer(redact, when_used="json")]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(as_number)]
MetricName = Annotated[str, AfterValidator(_as_metric)]
Language = Annotated[str, AfterValidator(_as_language)]
ReportName = Annotated[str, BeforeValidator(_as_report_name)]
Choice = Annotated[Item, BeforeValidator(_as_choice)]
Many = Annotated[list[Item], BeforeValidator(_as_list), _OrAlone()]
# One column is stored as a bare name, as in release 1.0, because the history knows a run by a digest of its config.
Columns = Annotated[Many[Name], Field(min_length=1), PlainSerializer(_alone_if_one)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, protected_namespaces=())

    # The key that a lone value stands for: `holdout: data.csv` is `holdout: {path: data.csv}`.
    shorthand: ClassVar[str | None] = None

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        if isinstance(value, dict):  # a key without a value is as if absent
            return {key: item for key, item in value.items() if item is not None}
        if cls.shorthand and not isinstance(value, (list, cls)):
            return {cls.shorthand: value}
        return value
