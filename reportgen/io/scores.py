"""A model's scores: which class each belongs to, checked against its scale and turned so that higher is more likely."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from reportgen.config.fields import AUTO
from reportgen.config.schema import Config
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, counted, quote, quoted
from reportgen.io.chunk import Chunk
from reportgen.io.class_map import ClassMap, classes_of_columns, counted_order, declared_order, position_of
from reportgen.io.columns import Categories, as_floats, categories
from reportgen.io.numbers import numbers
from reportgen.io.source import Source
from reportgen.io.vectors import score_cells, vector_shape
from reportgen.stats.arrays import Floats, Ints
from reportgen.stats.scores import Scale, class_margin, log_odds, softmax
from reportgen.stats.tally import POSITIVE

_UNKNOWN = -1
_NO_ORDER = "holds vectors, and nothing says in which order their classes are"
_DECLARE_ORDER = (
    "List the classes in the vector's order in `classes`, or map each position from 0 to its class in `class_map`."
)
_ROUNDING = 0.01  # a score no further than this outside 0 to 1 was probably meant as a probability
_DECIMALS = 15  # that a float holds of a number below 1
# By scale, how the scores of two values add up when `class_map` makes them one class.
_MERGES: dict[str, np.ufunc] = {"probability": np.add, "logit": np.logaddexp}


@dataclass(frozen=True)
class VectorReader:
    """Reads a column whose cells each hold the scores of all classes."""

    column: str
    classes: list[str]  # one for each row of the result
    order: list[str] | None  # the class at each position of a vector, if anything decides it
    class_map: ClassMap
    merge: np.ufunc | None = None  # joins two scores that `class_map` gives to one class
    label: str | None = None  # the column of labels, if `order` holds only as long as they are its numbers

    def read(self, chunk: Chunk, *, as_written: bool = False) -> Floats:
        """The scores as (classes, rows), NaN if missing. `as_written` takes a float32 for the decimal it prints as."""
        items, keys = score_cells(chunk, self.column)
        given, scores = items.lengths > 0, np.full((len(self.classes), len(chunk)), np.nan)
        if not given.any():
            return scores
        values = as_floats(items.values, as_written=as_written)
        if keys is not None:
            numbers = self._classes_of_keys(chunk, keys, items.rows())
        else:
            numbers = self._classes_of_positions(chunk, items.lengths)
            if len(numbers) == len(self.classes):  # the usual case, which is quicker so
                scores[:, slice(None) if given.all() else given] = values.reshape(-1, len(numbers)).T[numbers.argsort()]
                return scores
            numbers = np.tile(numbers, np.count_nonzero(given))
        slots = numbers * len(chunk) + items.rows()
        times = np.bincount(slots, minlength=scores.size).reshape(scores.shape)
        if (lacking := given & (times == 0).any(axis=0)).any():
            problem = f"holds no score for the class {quote(self.classes[times[:, lacking.argmax()].argmin()])}"
            fix = (
                "Each row needs one for every class; a pipeline gives them with top_k=None. For the best class alone,"
                " use `prediction` and `confidence`. If it goes by another name here, map that in `class_map`."
            )
            raise self._refusal(chunk, lacking.argmax(), problem, fix)
        if times.max() == 1:
            scores.put(slots, values)
            return scores
        if keys is not None:
            pairs, repeats = np.unique(items.rows() * len(keys.values) + keys.codes, return_counts=True)
            if repeats.max() > 1:
                row, code = divmod(pairs[repeats > 1][0], len(keys.values))
                raise self._refusal(chunk, row, f"names {quote(str(keys.names()[code]))} twice", "Give it one score.")
        if self.merge is None:
            klass = quote(self.classes[times.max(axis=1).argmax()])
            problem = f"holds several scores for the class {klass}, which cannot be added up"
            fix = "Give each a class of its own in `class_map`."
            raise self._refusal(chunk, (times.max(axis=0) > 1).argmax(), problem, fix)
        scores.put(slots, self.merge.identity)
        self.merge.at(scores.reshape(-1), slots, values)
        return scores

    def _class_numbers(self, names: Iterable[str | None]) -> Ints:
        return np.array([_UNKNOWN if number is None else number for number in map(Names(self.classes).find, names)])

    def _classes_of_keys(self, chunk: Chunk, keys: Categories, rows: Ints) -> Ints:
        """The class of each score in cells that name them."""
        numbers = self._class_numbers(name and self.class_map.class_of(name, self.column) for name in keys.names())
        if (unknown := (numbers == _UNKNOWN)[keys.codes]).any():
            problem = f"holds a score for the unknown class {quote(keys.names()[keys.codes[unknown.argmax()]] or '')}"
            fix = f"The classes are {quoted(self.classes)}. Add it to `classes`, or map it to one in `class_map`."
            raise self._refusal(chunk, rows[unknown.argmax()], problem, fix)
        return numbers[keys.codes]

    def _classes_of_positions(self, chunk: Chunk, lengths: Ints) -> Ints:
        """The class at each position of vectors of these lengths. Every class has one."""
        first = (lengths > 0).argmax()
        if self.order is None:
            raise self._refusal(chunk, first, _NO_ORDER, _DECLARE_ORDER)
        if self.label:  # among the labels 1 and 2, class 1 is not at position 1
            found = categories(chunk, self.label)
            fits = np.array([name is None or position_of(name) in range(len(self.classes)) for name in found.names()])
            if (unfit := ~fits[found.codes]).any():
                problem = f"{_NO_ORDER}: the label {quote(str(found.names()[found.codes[unfit][0]]))} is no position"
                raise self._refusal(chunk, unfit.argmax(), problem, _DECLARE_ORDER)
        if (wrong := (lengths > 0) & (lengths != len(self.order))).any():
            problem = f"holds a vector of {counted(int(lengths[wrong.argmax()]), 'score')}, not {len(self.order):,}"
            fix = f"It needs one for each of {quoted(self.order)}. Correct the data, or `classes` or `class_map`."
            raise chunk.refusal(self.column, wrong, problem, fix)
        numbers = self._class_numbers(self.order)
        if set(numbers.tolist()) != set(range(len(self.classes))):
            problem = f"holds scores for {quoted(self.order)}, but the classes are {quoted(self.classes)}"
            raise self._refusal(chunk, first, problem, "Make `class_map` and `classes` name the same classes.")
        return numbers

    def _refusal(self, chunk: Chunk, row: int | np.integer, problem: str, fix: str) -> ReportgenError:
        return ReportgenError(f"{chunk.place(int(row), self.column)}: column {quote(self.column)} {problem}\n  {fix}")


@dataclass(frozen=True)
class ScoreReader:
    model: str
    scale: Scale
    columns: list[str]  # one, or one for each class
    as_written: bool  # whether a float32 is taken for the decimal that it prints as
    vector: VectorReader | None = None  # if the one column holds the scores of all classes
    positive: int | None = None  # in a binary task with a score for each class, which of them is the positive one's
    prediction: str | None = None  # the column of predicted classes, if the scores are confidences in them
    of_tags: bool = False  # then each score stands alone: they need not add up to 1, and logits get no softmax

    @property
    def width(self) -> int:
        """How many classes it reads a score for."""
        return len(self.vector.classes if self.vector else self.columns)

    @property
    def is_one_of_many(self) -> bool:
        """Whether it picks the positive class's score among those of more than two classes."""
        return self.positive is not None and self.width > 2

    def parsed(self, chunk: Chunk) -> dict[str, Floats]:
        """The scores by column, with NaN for a missing value. A column of vectors gives (classes, rows)."""
        if self.vector:
            return {self.vector.column: self.vector.read(chunk, as_written=self.as_written)}
        small = self.scale.name == "probability"
        return {column: numbers(chunk, column, as_written=self.as_written, small=small) for column in self.columns}

    def oriented(self, chunk: Chunk, parsed: dict[str, Floats], classes: Mapping[str, Ints]) -> Floats:
        """One score for each row in a binary task, else (classes, rows). `classes` has the coded predictions."""
        scale, columns = self.scale, [parsed[column] for column in self.columns]
        for column, values in parsed.items() if scale.name == "probability" else ():
            if values.min() < 0 or values.max() > 1:
                outside = np.atleast_2d((values < 0) | (values > 1)).any(axis=0)
                model = quote(self.model)
                if self.prediction:
                    fix = "A `confidence` is a probability. Divide percentages by 100."
                elif values.min() >= -_ROUNDING and values.max() <= 1 + _ROUNDING:
                    fix = f"If rounding did this, clip them to 0 and 1. Otherwise give the model {model} `scale: raw`."
                else:
                    fix = f"Give the model {model} `scale: logit` for log-odds, or `scale: raw` for other units."
                raise chunk.refusal(column, outside, "holds scores outside 0 to 1", fix)
        scores = np.stack(columns) if len(columns) > 1 else np.atleast_2d(columns[0])
        if self.prediction:
            stated: Floats = scores[0]
            # 1 − p in decimals: 0.1 for 0.9, and not the float just below, which would miss a threshold there.
            complement = np.where(stated.round(_DECIMALS) == stated, (1 - stated).round(_DECIMALS), 1 - stated)
            return np.where(classes[self.prediction] == POSITIVE, stated, complement)
        if self.of_tags or len(scores) == 1:
            separate: Floats = scores if self.of_tags else scores[0]
            return -separate if scale.lower else separate
        if scale.name == "probability":
            sums = scores.sum(axis=0)
            if (off := np.abs(sums - 1) > sum_tolerance(len(scores))).any():
                problem = f"and the other scores of the model {quote(self.model)} add up to {sums[off][0]:.4g}, not 1"
                fix = "List every class in `classes`. If these are not probabilities, set `scale: raw` or `logit`."
                raise chunk.refusal(self.columns[0], off, problem, fix)
            return scores if self.positive is None else scores[self.positive].copy()
        if scale.name == "logit":
            return softmax(scores) if self.positive is None else log_odds(scores, self.positive)
        return scale.sign * scores if self.positive is None else class_margin(scale.sign * scores, self.positive)


def sum_tolerance(classes: int) -> float:
    """How far from 1 a row's probabilities may add up. It has room for those that were rounded to two decimals."""
    return min(0.005 * classes, 0.05) + 1e-6


def score_reader(source: Source, config: Config, model: str) -> ScoreReader:
    """Decides, once for a dataset, how a model's scores are read."""
    layout, spec = source.layout, config.models[model]
    if model in layout.confidences:
        return ScoreReader(model, Scale(), layout.scores[model], as_written=True, prediction=layout.predictions[model])
    # The precision is a narrow float type if every part stores every one of the columns in it.
    float_types = [part.float_types() for part in source.parts]
    stored = {of_part.get(column, "float64") for of_part in float_types for column in layout.scores[model]}
    precision = stored.pop() if len(stored) == 1 else "float64"
    vector, position, as_written = None, None, precision == "float64"
    if column := layout.vectors.get(model):
        classes, order, label = _vector_classes(source, config, column)
        merge = None if layout.tags else _MERGES.get(spec.scale)
        vector = VectorReader(column, classes, order, layout.class_map, merge, label)
    if spec.scores and layout.classes is None:  # a binary task with a score for each class
        classes = vector.classes if vector else classes_of_columns(config, model, layout.settings, layout.class_map)
        positive = str(layout.settings.positive)
        position = Names(classes).find(positive)
        if position is None:
            raise ReportgenError(
                f"{source.title}: the model {quote(model)} has no score for the positive class {quote(positive)}\n"
                f"  It has scores for {quoted(classes)}. Correct `positive`, or map these to the labels in `class_map`."
            )
        if layout.class_map.merges or (len(classes) > 1 and spec.scale != "probability"):
            precision = "float64"  # a sum or a difference of narrow floats is not one itself
    scale = Scale(spec.scale, spec.direction == "lower", precision)
    return ScoreReader(model, scale, layout.scores[model], as_written, vector, position, of_tags=bool(layout.tags))


def _vector_classes(source: Source, config: Config, column: str) -> tuple[list[str], list[str] | None, str | None]:
    """The `classes`, `order` and `label` of a `VectorReader`."""
    layout, class_map = source.layout, source.layout.class_map
    if layout.classes is not None:
        order = declared_order(class_map, config.task_classes)
        if order is None and config.task_classes == AUTO:
            order = counted_order(len(layout.classes), layout.classes)
        return layout.classes, order, None
    # A binary task's vectors may hold more than two classes. The first cells tell.
    first, order = vector_shape(source.chunks(), column), declared_order(class_map, config.classes)
    positive = str(layout.settings.positive)
    # A head with a single output scores the second of two classes.
    is_second = (len(order) == 2 and Names(order).find(positive) == 1) if order else position_of(positive) != 0
    if first.length <= 1 and not first.keys and is_second:
        return [positive], [positive], None
    if order or first.keys:
        return list(dict.fromkeys(order or [class_map.class_of(key, column) for key in first.keys])), order, None
    order = None if config.classes else counted_order(first.length, [positive])
    if order:
        order[position_of(positive) or 0] = positive
    return order or [positive], order, layout.label
