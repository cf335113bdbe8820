"""`class_map`: the class that a value in labels or predictions stands for."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Literal

import pyarrow as pa

from reportgen import limits
from reportgen.config.schema import Config
from reportgen.data.chunk import Chunk
from reportgen.data.parse.columns import categories
from reportgen.data.storage.access import File
from reportgen.data.storage.faults import damaged
from reportgen.data.storage.store import Origin, Store
from reportgen.errors import ReportgenError
from reportgen.names import Names
from reportgen.words.text import tidy


class ClassMap:
    """Each open dataset has its own, which knows how its columns are stored; see stored_as.py."""

    def __init__(self, classes: Mapping[str, str]) -> None:
        self._values, self._classes = Names(list(classes)), list(classes.values())
        # The keys that are integers, which also give the positions in a vector.
        self.numbered = {int(tidy(key)): klass for key, klass in classes.items() if is_integer(key)}
        self._targets = Names(list(dict.fromkeys(self._classes)))
        # The keys that are also a class, and stand for another one.
        self.overlaps = [
            key for key, klass in classes.items() if self._targets.find(key) not in (None, self._targets.find(klass))
        ]
        self._overlap_kinds = set(map(is_integer, self.overlaps))
        self.columns_of_classes: set[str] = set()  # in which such a value is the class

    @property
    def merges(self) -> bool:
        """Whether several values stand for one class."""
        return len(set(self._classes)) < len(self._classes)

    def class_of(self, value: str, column: str) -> str:
        """A value that is not mapped is a class as it stands."""
        if column in self.columns_of_classes and _find(self._targets, value) is not None:
            return value
        found = _find(self._values, value)
        return value if found is None else self._classes[found]

    def role_of(self, value: str) -> Literal["keys", "classes", "either"] | None:
        """What a column with this value holds. None if it does not show, as a word does not among numbers."""
        key, klass = _find(self._values, value), _find(self._targets, value)
        if key is not None and klass is not None:
            return None if self._targets.find(self._classes[key]) == klass else "either"
        if (key is None and klass is None) or is_integer(_plain(value)) not in self._overlap_kinds:
            return None
        return "classes" if key is None else "keys"

    def applied(self, chunk: Chunk, columns: Iterable[str]) -> Chunk:
        if not self._classes or not len(chunk):
            return chunk
        mapped = {}
        for column in dict.fromkeys(columns):
            found = categories(chunk, column)
            classes = [self.class_of(name, column) if name else None for name in found.names()]
            distinct = pa.array(classes, pa.string()).dictionary_encode()
            mapped[column] = distinct.take(found.codes)
        return replace(chunk, columns=chunk.columns | mapped)


def _find(names: Names, value: str) -> int | None:
    return names.find(value if value in names else _plain(value))


def _plain(value: str) -> str:
    """A whole number without the decimals that `numpy.savetxt` or a database prints. 1,000 may be a thousand."""
    match = re.fullmatch(r"-?[0-9]{1,18}[.,](?![0-9]{3}$)[0-9]+(e\+[01][0-9])?", value.strip())
    number = Decimal(match[0].replace(",", ".")) if match else None
    return str(int(number)) if number is not None and number == int(number) else value


def is_integer(text: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,18}", tidy(text)))


def class_map_origins(config: Config, store: Store) -> list[Origin]:
    """Its file, if it has one, is an input of every dataset."""
    return [store.open_file(config.class_map)] if isinstance(config.class_map, str) else []


def read_class_map(config: Config, store: Store) -> ClassMap:
    if not isinstance(config.class_map, str):
        return ClassMap(config.class_map or {})
    file = store.open_file(config.class_map).file
    assert file
    return _read_id2label(file)


def _read_id2label(file: File) -> ClassMap:
    """From a model's config.json."""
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
    if not isinstance(id2label, dict) or not id2label or not all(map(_is_name, id2label.values())):
        raise ReportgenError(
            f"{file.name}: there is no `id2label` that gives each number a class\n"
            '  `class_map` needs one, as in {"id2label": {"0": "ham", "1": "spam"}}. Or write it in the config.'
        )
    return ClassMap({key: str(klass) for key, klass in id2label.items()})


def _is_name(value: object) -> bool:
    return isinstance(value, str | int) and bool(str(value).strip())
