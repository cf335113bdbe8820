"""`class_map`, which gives the class that a value stands for, and the classes that a model's scores belong to."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Literal

import pyarrow as pa

from reportgen import limits
from reportgen.config.fields import AUTO, CLASS, REST
from reportgen.config.loading import Loaded
from reportgen.config.schema import Config, Dataset
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, natural_order, normalize, quote, quoted, tidy
from reportgen.io.chunk import Chunk
from reportgen.io.columns import categories
from reportgen.io.files import damaged
from reportgen.io.store import Store

_TRUTH_VALUES = ["false", "true"]


class ClassMap:
    """The `class_map` of one open dataset, which knows which of its columns hold classes already."""

    def __init__(self, classes: Mapping[str, str]) -> None:
        self._values, self._classes = Names(list(classes)), list(classes.values())
        # The keys that are integers, which also give the positions in a vector.
        self.numbered = {int(tidy(key)): klass for key, klass in classes.items() if _is_integer(key)}
        self._targets = Names(list(dict.fromkeys(self._classes)))
        self.merges = len(self._targets.declared) < len(classes)  # whether several values stand for one class
        # The keys that are also a class, and stand for another one.
        self.overlaps = [
            key for key, klass in classes.items() if self._targets.find(key) not in (None, self._targets.find(klass))
        ]
        self._overlap_kinds = set(map(_is_integer, self.overlaps))
        self._columns_of_classes: set[str] = set()  # in which such a value is the class

    def class_of(self, value: str, column: str) -> str:
        """The class that a value stands for. A value that is not mapped is a class as it stands."""
        if column in self._columns_of_classes and _find(self._targets, value) is not None:
            return value
        found = _find(self._values, value)
        return value if found is None else self._classes[found]

    def settle(self, loaded: Loaded, title: str, column: str, config_name: str, values: Collection[str]) -> None:
        """Decides from a column's `values` whether it holds keys or classes, where some values are both.

        With `{0: 1, 1: 2, 2: 3}`, a column that has a 0 holds keys and one that has a 3 holds classes.
        """
        roles = {value: self._role_of(value) for value in sorted(values, key=natural_order)}
        keys, classes, either = (
            quoted([value for value in roles if roles[value] == role], 4) for role in ("keys", "classes", "either")
        )
        shown = {loaded.config.stored_as.get(config_name), *roles.values()} - {"either", None}
        if either and shown == {"classes"}:
            self._columns_of_classes.add(column)
        if not either or len(shown) == 1 or loaded.is_stored:  # a release that did not ask took them for keys
            return
        raise ReportgenError(
            f"{loaded.document.place('class_map')}: in column {quote(config_name)} of {title}, {either} could be keys"
            f" of `class_map` or its classes\n  Of its other values, {keys or 'none'} can only be keys, and"
            f" {classes or 'none'} only classes. Store all in one way, and say `stored_as: {{{config_name}: keys}}`, or"
            " `classes` in that place. Every key needs an entry in `class_map`, also one that stands for itself."
        )

    def _role_of(self, value: str) -> Literal["keys", "classes", "either"] | None:
        """What a column with this value holds. None if it does not show, as a word does not among numbers."""
        key, klass = _find(self._values, value), _find(self._targets, value)
        if key is not None and klass is not None:
            return None if self._targets.find(self._classes[key]) == klass else "either"
        if (key is None and klass is None) or _is_integer(_plain(value)) not in self._overlap_kinds:
            return None
        return "classes" if key is None else "keys"

    def applied(self, chunk: Chunk, columns: Iterable[str]) -> Chunk:
        if not self._classes or not len(chunk):
            return chunk
        mapped = {}
        for column in dict.fromkeys(columns):
            found = categories(chunk, column)
            classes = [self.class_of(name, column) if name else None for name in found.names()]
            mapped[column] = pa.array(classes, pa.string()).dictionary_encode().take(found.codes)
        return replace(chunk, columns=chunk.columns | mapped)


def _is_integer(text: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,18}", tidy(text)))


def _find(names: Names, value: str) -> int | None:
    return names.find(value if value in names else _plain(value))


def _plain(value: str) -> str:
    """A whole number without the decimals that `numpy.savetxt` or a database prints. 1,000 may be a thousand."""
    match = re.fullmatch(r"-?[0-9]{1,18}[.,](?![0-9]{3}$)[0-9]+(e\+[01][0-9])?", value.strip())
    number = Decimal(match[0].replace(",", ".")) if match else None
    return str(int(number)) if number is not None and number == int(number) else value


def read_class_map(config: Config, store: Store) -> ClassMap:
    """The map that the config holds, or the `id2label` of the model's config.json that it names."""
    if not isinstance(config.class_map, str):
        return ClassMap(config.class_map or {})
    file = store.open_file(config.class_map).file
    assert file
    with file.open() as stream:
        content = stream.read(limits.CLASS_MAP_BYTES + 1)
        if len(content) > limits.CLASS_MAP_BYTES:
            raise ReportgenError(
                f"{file.name}: the file is above the limit of {limits.CLASS_MAP_BYTES >> 20} MiB for `class_map`\n"
                "  Name the model's config.json."
            )
        try:
            tree = json.loads(content)
        except json.JSONDecodeError as error:
            raise ReportgenError(f"{file.name}:{error.lineno}: `class_map` needs a JSON file: {error.msg}") from None
        except RecursionError:
            raise damaged(file.name, "nested too deeply") from None
    id2label = tree.get("id2label") if isinstance(tree, dict) else None
    names = id2label.values() if isinstance(id2label, dict) else ()
    if not id2label or not names or not all(isinstance(name, str | int) and str(name).strip() for name in names):
        raise ReportgenError(
            f"{file.name}: there is no `id2label` that gives each number a class\n"
            '  `class_map` needs one, as in {"id2label": {"0": "ham", "1": "spam"}}. Or write it in the config.'
        )
    return ClassMap({key: str(klass) for key, klass in id2label.items()})


def position_of(label: str) -> int | None:
    """The position in a vector that a label names, if labels count from 0."""
    normalized = normalize(label)
    if normalized in _TRUTH_VALUES:
        return _TRUTH_VALUES.index(normalized)
    return int(normalized) if _is_integer(normalized) else None


def counted_order(length: int, labels: Collection[str]) -> list[str] | None:
    """The class at each position, if all `labels` are positions in a vector of this length."""
    if not all(position_of(label) in range(length) for label in labels):
        return None
    order = [str(position) for position in range(length)]
    if any(normalize(label) in _TRUTH_VALUES for label in labels):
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


def classes_of_columns(config: Config, model: str, dataset: Dataset, class_map: ClassMap) -> list[str]:
    """The classes that have a column of scores, in a binary task."""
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
    if not dataset.negative and normalize(positive) == "1":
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
    if absent := [klass for klass in classes if klass not in spec.scores]:
        raise ReportgenError(f"the `scores` of model {quote(model)} name no column for the class {quoted(absent)}")
    return [spec.scores[klass] for klass in classes]
