"""From fitted estimators to the outputs and keywords of `evaluate_arrays`. scikit-learn is never imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from reportgen.config.fields import as_name
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, quote, quoted

Keys = dict[str, Any]


def outputs_and_keys(estimators: Any, features: Any, given: Mapping[str, Any]) -> tuple[dict[str, Any], Keys]:
    """Each estimator's outputs by its name, and the keywords with what the estimators imply."""
    named = dict(estimators) if isinstance(estimators, Mapping) else {"model": estimators}
    keys = {key: value for key, value in given.items() if value is not None}
    for name, estimator in named.items():
        if not hasattr(estimator, "classes_"):
            raise ReportgenError(
                f"the estimator {quote(str(name))} has no `classes_`\n"
                "  Give a fitted classifier, or a mapping of several by name."
            )
    if named and not keys.keys() & {"positive", "classes", "multilabel"}:
        classes = list(dict.fromkeys(name for estimator in named.values() for name in _classes(estimator)))
        keys |= {"positive": classes[1]} if len(classes) == 2 else {"classes": classes}
    outputs, own = {}, dict(keys.get("models", {}))
    for name, estimator in named.items():
        outputs[str(name)], implied = _outputs(str(name), estimator, features, keys)
        own[str(name)] = implied | dict(own.pop(name, {}))
    return outputs, keys | {"models": own}


def _classes(estimator: Any) -> list[str]:
    return [_name(value) for value in estimator.classes_]


def _name(value: Any) -> str:
    if np.ndim(value):
        raise ReportgenError(
            "the estimator has several outputs\n  Name the tags, as in multilabel=['toxic', 'threat']."
        )
    return str(as_name(value.item() if hasattr(value, "item") else value))


def _outputs(name: str, estimator: Any, features: Any, keys: Keys) -> tuple[Any, Keys]:
    """The estimator's best outputs, and the model's keys that describe them."""
    implied: Keys = {}
    if hasattr(estimator, "predict_proba"):
        scores = estimator.predict_proba(features)
    elif hasattr(estimator, "decision_function") and not _scores_pairs(estimator):
        scores, implied = estimator.decision_function(features), {"scale": "raw"}
        if "thresholds" not in keys and keys.keys() & {"positive", "multilabel"}:
            implied["thresholds"] = [0]  # where its `predict` decides
    else:
        return estimator.predict(features), {}
    if "multilabel" in keys:
        return _of_tags(estimator, scores), implied
    scores, classes = np.asarray(scores, float), _classes(estimator)
    if scores.ndim == 1:  # the margin of the second class
        scores = np.column_stack([-scores, scores])
    if "positive" not in keys:
        return pa.StructArray.from_arrays(list(scores.T), classes), implied
    position = Names(classes).find(_name(keys["positive"]))
    if position is None:
        positive = quote(_name(keys["positive"]))
        raise ReportgenError(f"the estimator {quote(name)} has no class {positive}. It has {quoted(classes)}.")
    return scores[:, position], implied


def _scores_pairs(estimator: Any) -> bool:
    """Whether `decision_function` has a column for each pair of classes. With three, its shape would not tell."""
    inner = getattr(estimator, "best_estimator_", estimator)
    settings = inner.get_params() if hasattr(inner, "get_params") else {}
    shapes = [value for key, value in settings.items() if key.endswith("decision_function_shape")]
    return "ovo" in shapes and len(estimator.classes_) > 2


def _of_tags(estimator: Any, scores: Any) -> Any:
    """A column for each tag. Some estimators give a list with each tag's own columns, of which 1 may be absent."""
    if not isinstance(scores, list):
        return scores
    columns = [of_tag @ (classes == 1) for of_tag, classes in zip(scores, estimator.classes_, strict=True)]
    return np.column_stack(columns)
