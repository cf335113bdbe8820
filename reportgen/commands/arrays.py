"""From arrays or fitted estimators to the config and the frame that they stand for. scikit-learn is never imported."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from reportgen.config.schema import DESIGN_KEYS
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, counted, normalize, quote, quoted
from reportgen.io.chunk import Column, is_list
from reportgen.io.columns import encoded, list_items, single_array, struct_fields
from reportgen.io.formats.arrow import column_of
from reportgen.results.lookup import as_text

DATASET = "test"
_LABEL = "label"
_TAKE_AN_ARRAY = ("weight", "count", "id", "folds", *DESIGN_KEYS)
# The keys of a model that may be given for all, and the outputs that each is meant for.
_OF_EVERY_MODEL = {
    "scale": {"score", "scores"},
    "direction": {"score", "scores"},
    "abstain": {"prediction"},
    "check_order": {"scores", "prediction"},
}
_CHOOSE_A_TASK = {"positive", "classes", "multilabel"}
_NAME_THE_TAGS = "Name the tags, as in multilabel=['toxic', 'threat']."

Keys = dict[str, Any]


class ArrayJob:
    """The `config` and the `frame` that the arguments of `evaluate_arrays` stand for."""

    def __init__(self, labels: Any, outputs: Any, keys: Mapping[str, Any]) -> None:
        self.frame: dict[str, Column] = {}
        self.config = {key: value for key, value in keys.items() if value is not None}
        for key in ("label", "datasets", "models_from"):
            if key in self.config:
                raise ReportgenError(f"`evaluate_arrays` takes no `{key}`. For a table, use `evaluate`.")
        self._add_labels(labels)
        columns = {model: self._add(model, values) for model, values in _by_name(outputs).items()}
        if not self.config.keys() & _CHOOSE_A_TASK:
            self._choose_task(list(columns.values()))
        self._add_models(columns)
        for key in _TAKE_AN_ARRAY:
            if self.config.get(key, False) is not False:
                self._add(key, self.config[key])
                self.config[key] = key
        if "slices" in self.config:
            self.config["slices"] = self._add_slicings(self.config["slices"])
        fairness = self.config.get("fairness")
        groups = fairness.get("groups") if isinstance(fairness, Mapping) else None
        if isinstance(groups, Mapping) or hasattr(groups, "shape"):  # a list names arrays that `slices` gives
            self.config["fairness"] = {**self.config["fairness"], "groups": self._add_slicings(groups)}

    def _add(self, name: str, values: Any) -> Column:
        column = _as_column(name, values)
        if name in self.frame:
            raise ReportgenError(f"two arrays are named {quote(name)}\n  Give one of them another name.")
        rows = max(map(len, self.frame.values()), default=len(column))
        if len(column) != rows:
            raise ReportgenError(
                f"the arrays have unequal lengths: {quote(name)} has {counted(len(column), 'row')}, and there are"
                f" {counted(rows, 'label')}\n  Give each one row for each case."
            )
        self.frame[name] = column
        return column

    def _add_labels(self, labels: Any) -> None:
        self.config["label"] = _LABEL
        column = self._add(_LABEL, labels)
        if pa.types.is_nested(column.type) and "multilabel" not in self.config:
            fix = f"{_NAME_THE_TAGS} If the labels are one-hot, pass labels.argmax(axis=1)."
            raise ReportgenError(f"each case has several labels\n  {fix}")
        if pa.types.is_struct(column.type):
            if str(self.config["multilabel"]) == "auto":
                self.config["multilabel"] = list(struct_fields(column))
            self.config["label"] = self._spread(_LABEL)

    def _spread(self, name: str) -> str:
        """Makes a column of each field of a mapping, and gives their pattern."""
        for tag, flags in struct_fields(self.frame.pop(name)).items():
            self._add(f"{name}: {tag}", flags)
        return f"{name}: {{class}}"

    def _choose_task(self, outputs: list[Column]) -> None:
        labels = _distinct(self.frame[_LABEL])
        widths = [list_items(c).lengths.max(initial=0) if is_list(c.type) else c.type.num_fields for c in outputs]
        is_binary = all(width <= 2 for width in widths) and "class_map" not in self.config
        if is_binary and labels <= {"0", "1"}:
            self.config["positive"] = "1"
        elif is_binary and labels <= {"false", "true"}:
            self.config["positive"] = "true"
        elif not any(map(self._is_one_score, outputs)):
            self.config["classes"] = "auto"
        else:
            raise ReportgenError("one score for each case needs `positive`, the class that it is the score of")

    def _is_one_score(self, column: Column) -> bool:
        """Whether the column holds scores: floats, or whole numbers that cannot be the task's classes."""
        if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
            return True
        if not pa.types.is_integer(column.type) or "classes" in self.config or "class_map" in self.config:
            return False
        labels = _distinct(self.frame[_LABEL])
        is_binary = "positive" in self.config or len(labels) <= 2
        return is_binary and not _distinct(column).issubset(labels | {"0", "1"})

    def _add_models(self, columns: dict[str, Column]) -> None:
        shared = {key: self.config.pop(key) for key in _OF_EVERY_MODEL if key in self.config}
        own = _keys_by_model(self.config, columns)
        roles = {model: self._role(column, {*shared, *own[model]}) for model, column in columns.items()}
        # A key about scores that suits no model goes to all, and so is refused.
        unsuited = {key for key in shared.keys() - {"abstain"} if _OF_EVERY_MODEL[key].isdisjoint(roles.values())}
        self.config["models"] = {}
        for model, role in roles.items():
            keys = {key: value for key, value in shared.items() if role in _OF_EVERY_MODEL[key] or key in unsuited}
            if role == "prediction":
                self.frame[model] = _like_labels(columns[model], self.frame.get(_LABEL))
            is_table = role == "prediction" and pa.types.is_struct(columns[model].type)
            column = self._spread(model) if is_table else model
            self.config["models"][model] = {role: column, **keys, **own[model]}

    def _role(self, column: Column, keys: set[str]) -> str:
        """The key of a model under which its outputs go: `score`, `scores` or `prediction`."""
        is_scaled = "scale" in keys or "direction" in keys
        if "multilabel" in self.config:
            return "scores" if is_scaled or _holds_floats(column.type) else "prediction"
        if pa.types.is_nested(column.type):
            return "scores"
        is_score = self._is_one_score(column) or (is_scaled and pa.types.is_integer(column.type))
        # Among several classes one number can only be a prediction, as where a label was stored as 2.0.
        return "score" if is_score and "positive" in self.config else "prediction"

    def _add_slicings(self, slices: Any) -> list[str]:
        """Adds an array, or those of a mapping or a frame, and gives their names."""
        if hasattr(slices, "columns"):
            slices = {name: slices[name] for name in slices.columns}
        elif not isinstance(slices, Mapping):
            slices = {getattr(slices, "name", None) or "slice": slices}
        for name, values in slices.items():
            self._add(str(name), values)
        return [str(name) for name in slices]


def _by_name(models: Any) -> dict[str, Any]:
    return {str(name): one for name, one in models.items()} if isinstance(models, Mapping) else {"model": models}


def _keys_by_model(keys: Keys, names: Collection[str]) -> dict[str, Keys]:
    """What the keyword `models` gives each of the models."""
    own = keys.get("models", {})
    if not isinstance(own, Mapping) or not all(str(name) in names and isinstance(own[name], Mapping) for name in own):
        raise ReportgenError(f"`models` maps some of the names {list(names)} to their keys, such as `scale`")
    return {name: {} for name in names} | {str(name): dict(own[name]) for name in own}


def _as_column(name: str, values: Any) -> Column:
    if isinstance(values, str | bytes | Mapping | set) or not hasattr(values, "__len__"):
        raise ReportgenError(f"{quote(name)} must be an array with a row for each case, not a {type(values).__name__}")
    try:
        column = single_array(column_of(values))
    except (pa.ArrowException, TypeError, ValueError, RuntimeError) as error:
        raise ReportgenError(f"{quote(name)} cannot be read as an array: {error}") from None
    is_wrapped = pa.types.is_fixed_size_list(column.type) and column.type.list_size == 1  # a shape of (rows, 1)
    return column.flatten() if is_wrapped and not column.null_count else column


def _like_labels(predictions: Column, labels: Column | None) -> Column:
    """Casts predictions to the labels' type where one has booleans and the other 0 and 1, as `scores > 0.5` has."""
    if labels is None or pa.types.is_nested(labels.type) or pa.bool_() not in (predictions.type, labels.type):
        return predictions
    with suppress(pa.ArrowException):  # text such as "1.0" is no boolean, and the run refuses it
        if (_distinct(predictions) | _distinct(labels)) <= {"0", "1", "false", "true"}:
            return predictions.cast(labels.type)
    return predictions


def _distinct(column: Column) -> set[str]:
    return {normalize(name) for name in encoded(column).names() if name}


def _holds_floats(stored: Any) -> bool:
    fields = (stored.field(at).type for at in range(stored.num_fields))
    return bool(pa.types.is_floating(stored)) or any(map(_holds_floats, fields))


def outputs_and_keys(estimators: Any, features: Any, given: Mapping[str, Any]) -> tuple[dict[str, Any], Keys]:
    """Each estimator's outputs by its name, and the keywords with what the estimators imply."""
    named = _by_name(estimators)
    keys = {key: value for key, value in given.items() if value is not None}
    for name, estimator in named.items():
        if not hasattr(estimator, "classes_"):
            fix = "Give a fitted classifier, or a mapping of several by name."
            raise ReportgenError(f"the estimator {quote(name)} has no `classes_`\n  {fix}")
    if named and not keys.keys() & _CHOOSE_A_TASK:
        classes = list(dict.fromkeys(_name(value) for estimator in named.values() for value in estimator.classes_))
        keys |= {"positive": classes[1]} if len(classes) == 2 else {"classes": classes}
    outputs, own = {}, _keys_by_model(keys, named)
    for name, estimator in named.items():
        outputs[name], implied = _outputs(name, estimator, features, keys)
        own[name] = implied | own[name]
    return outputs, keys | {"models": own}


def _name(value: Any) -> str:
    if np.ndim(value):
        raise ReportgenError(f"the estimator has several outputs\n  {_NAME_THE_TAGS}")
    return str(as_text(value))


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
        if isinstance(scores, list):  # of each tag's own columns, among which that of 1 may be absent
            scores = np.column_stack([own @ (tags == 1) for own, tags in zip(scores, estimator.classes_, strict=True)])
        return scores, implied
    scores, classes = np.asarray(scores, float), [_name(value) for value in estimator.classes_]
    if scores.ndim == 1:  # the margin of the second class
        scores = np.column_stack([-scores, scores])
    if "positive" not in keys:
        return pa.StructArray.from_arrays(list(scores.T), classes), implied
    positive = _name(keys["positive"])
    if (position := Names(classes).find(positive)) is None:
        raise ReportgenError(f"the estimator {quote(name)} has no class {quote(positive)}. It has {quoted(classes)}.")
    return scores[:, position], implied


def _scores_pairs(estimator: Any) -> bool:
    """Whether `decision_function` has a column for each pair of classes. With three, its shape would not tell."""
    inner = getattr(estimator, "best_estimator_", estimator)
    settings = inner.get_params() if hasattr(inner, "get_params") else {}
    shapes = [value for key, value in settings.items() if key.endswith("decision_function_shape")]
    return "ovo" in shapes and len(estimator.classes_) > 2
