"""Which classes a model has scores for, and in which order a vector holds them."""

from collections.abc import Collection

from reportgen.config.fields import AUTO, CLASS, REST
from reportgen.config.schema import Config, Dataset
from reportgen.data.class_map import ClassMap, is_integer
from reportgen.data.glimpse import Glimpse
from reportgen.errors import ReportgenError
from reportgen.words.text import fold, quote

_TRUTH_VALUES = ["false", "true"]


def position_of(label: str) -> int | None:
    """For labels that count from 0."""
    folded = fold(label)
    if folded in _TRUTH_VALUES:
        return _TRUTH_VALUES.index(folded)
    return int(folded) if is_integer(folded) else None


def counted_order(length: int, labels: Collection[str]) -> list[str] | None:
    """The class at each position, if all `labels` are positions in a vector of this length."""
    if not all(position_of(label) in range(length) for label in labels):
        return None
    order = [str(position) for position in range(length)]
    if any(fold(label) in _TRUTH_VALUES for label in labels):
        order[:2] = _TRUTH_VALUES
    return order


def declared_order(class_map: ClassMap, classes: list[str] | None) -> list[str] | None:
    """The class at each position, if the config says."""
    listed = None if classes == AUTO else classes
    numbers = sorted(class_map.numbered)
    mapped = [class_map.numbered[number] for number in numbers]
    if len(numbers) > 1 and numbers == list(range(len(numbers))):
        return mapped
    # Codes such as 1, 2, 3 are no positions. Then `classes` decides, unless the two suggest different orders.
    if listed and [name for name in listed if name in mapped] == list(dict.fromkeys(mapped)):
        return listed
    return None


def scored_classes(first: Glimpse, column: str, class_map: ClassMap, labels: Collection[str]) -> list[str]:
    """For `classes: auto`. Labels 1 and 2 beside three scores may count from 0 or from 1, so they settle nothing."""
    if first.keys:
        return [class_map.class_of(key, column) for key in first.keys]
    if order := declared_order(class_map, None):
        return order
    if 0 in map(position_of, labels):
        return counted_order(first.length, labels) or []
    return []


def classes_of_columns(config: Config, model: str, dataset: Dataset, class_map: ClassMap) -> list[str]:
    """In a binary task, the classes that have a column of scores."""
    spec, positive = config.models[model], str(dataset.positive)
    if isinstance(spec.scores, dict):
        return list(spec.scores)
    if spec.score:
        return [positive]
    if order := config.classes or declared_order(class_map, None):
        return list(dict.fromkeys(order))
    if spec.scale == "probability":  # the other columns would add nothing
        return [positive]
    if dataset.negative and dataset.negative != REST:
        return list(dict.fromkeys([*dataset.negative, positive]))
    if not dataset.negative and fold(positive) == "1":
        return ["0", "1"]
    raise ReportgenError(
        f"the `scores` of model {quote(model)} are a pattern, and nothing says for which classes\n"
        "  List them in `classes`, beside `positive`."
    )


def score_columns(config: Config, model: str, classes: list[str]) -> list[str]:
    spec = config.models[model]
    if spec.score:
        return [spec.score]
    if not isinstance(spec.scores, dict):
        return [str(spec.scores).replace(CLASS, klass) for klass in classes]
    for klass in classes:
        if klass not in spec.scores:
            raise ReportgenError(f"the `scores` of model {quote(model)} name no column for the class {quote(klass)}")
    return [spec.scores[klass] for klass in classes]
