"""The JSON Schema of a config, for editors."""

import copy
from typing import Any

from reportgen.config.fields import ReportNames
from reportgen.config.schema import Config, ReportSettings

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(by_alias=True)
    required = {"required": ["datasets"], "anyOf": [{"required": ["models"]}, {"required": ["models_from"]}]}
    return {"$schema": DIALECT, **schema, **required}


def with_report_names(schema: dict[str, Any], names: ReportNames) -> dict[str, Any]:
    """A copy of a JSON Schema that holds the config, in which the formats and the sections are listed."""
    schema = copy.deepcopy(schema)
    keys = schema["$defs"][ReportSettings.__name__]["properties"]
    for key, choices in names.items():
        keys[key] = _with_choices(keys[key], list(choices))
    return schema


def _with_choices(node: Any, choices: list[str]) -> Any:
    """Wherever `node` takes any text, it now takes one of `choices`."""
    if node == {"type": "string"}:
        return {"enum": choices, **node}
    if isinstance(node, dict):
        return {key: _with_choices(child, choices) for key, child in node.items()}
    if isinstance(node, list):
        return [_with_choices(child, choices) for child in node]
    return node
