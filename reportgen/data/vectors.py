"""Which class each score in a cell belongs to, and the scores as one array of (classes, rows)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from reportgen.data.chunk import Chunk
from reportgen.data.class_map import ClassMap
from reportgen.data.class_order import position_of
from reportgen.data.parse.columns import Categories, as_floats, categories
from reportgen.data.parse.vectors import ScoreCells, score_cells
from reportgen.errors import ReportgenError
from reportgen.names import Names
from reportgen.stats.arrays import Floats, Ints, Mask
from reportgen.words.text import counted, quote, quoted

_UNKNOWN = -1
_SETTLE_ORDER = (
    "List the classes in the vector's order in `classes`, or map each position from 0 to its class in `class_map`."
)


@dataclass(frozen=True)
class VectorReader:
    column: str
    classes: list[str]  # one for each row of the result
    order: list[str] | None  # the class at each position of a vector, if anything settles it
    class_map: ClassMap
    merge: np.ufunc | None = None  # joins two scores that `class_map` gives to one class
    label: str | None = None  # the column of labels, if `order` holds only as long as they are its numbers

    def read(self, chunk: Chunk, *, as_written: bool = False) -> Floats:
        """NaN for a missing value. `as_written` takes a float32 for the decimal that it prints as."""
        cells = score_cells(chunk, self.column)
        given = cells.scores.lengths > 0
        if not given.any():
            return np.full((len(self.classes), len(chunk)), np.nan)
        values = as_floats(cells.scores.values, as_written=as_written)
        if cells.keys is None:
            scores = self._by_position(chunk, cells, values, given)
        else:
            scores = self._by_name(chunk, cells, cells.keys, values)
        if given.all():
            return scores
        of_all_rows = np.full((len(self.classes), len(chunk)), np.nan)
        of_all_rows[:, given] = scores
        return of_all_rows

    def _class_numbers(self, names: Iterable[str | None]) -> Ints:
        known = Names(self.classes)
        found = [known.find(name) for name in names]
        return np.array([_UNKNOWN if number is None else number for number in found])

    def _by_position(self, chunk: Chunk, cells: ScoreCells, values: Floats, given: Mask) -> Floats:
        if self.order is None:
            raise self._refusal(chunk, given, "holds vectors, and nothing says in which order their classes are")
        if self.label:
            self._check_labels(chunk, self.label)
        lengths = cells.scores.lengths
        if (wrong := given & (lengths != len(self.order))).any():
            problem = f"holds a vector of {counted(int(lengths[wrong.argmax()]), 'score')}, not {len(self.order):,}"
            fix = f"It needs one for each of {quoted(self.order)}. Correct the data, or `classes` or `class_map`."
            raise chunk.refusal(self.column, wrong, problem, fix)
        numbers = self._class_numbers(self.order)
        if _UNKNOWN in numbers:
            unknown = self.order[int(numbers.argmin())]
            problem = f"holds a score for {quote(unknown)} by `class_map`, which is not one of the classes"
            raise self._refusal(chunk, given, problem, "Add it to `classes`, or correct `class_map`.")
        if absent := set(range(len(self.classes))) - set(numbers.tolist()):
            problem = f"holds no score for the class {quote(self.classes[min(absent)])}"
            raise self._refusal(chunk, given, problem, "Give the class a position in `class_map`.")
        by_position = values.reshape(-1, len(self.order)).T
        return self._merged(chunk, given, by_position, numbers)

    def _check_labels(self, chunk: Chunk, label: str) -> None:
        """Among the labels 1 and 2, the class 1 is not at position 1."""
        found = categories(chunk, label)
        fits = np.array([name is None or position_of(name) in range(len(self.classes)) for name in found.names()])
        if (unfit := ~fits[found.codes]).any():
            value = quote(str(found.names()[found.codes[unfit.argmax()]]))
            problem = (
                f"holds vectors, and nothing says in which order their classes are: the label {value} is no position"
            )
            raise self._refusal(chunk, unfit, problem)

    def _merged(self, chunk: Chunk, given: Mask, scores: Floats, numbers: Ints) -> Floats:
        """From a row of scores for each of the `numbers` to one for each class."""
        _, firsts = np.unique(numbers, return_index=True)
        merged = np.ascontiguousarray(scores if np.array_equal(firsts, np.arange(len(numbers))) else scores[firsts])
        for position in np.setdiff1d(np.arange(len(numbers)), firsts):
            number = numbers[position]
            merged[number] = self._merge(chunk, given, number)(merged[number], scores[position])
        return merged

    def _merge(self, chunk: Chunk, rows: Mask, number: int) -> np.ufunc:
        if self.merge is None:
            problem = f"holds several scores for the class {quote(self.classes[number])}, which cannot be added up"
            raise self._refusal(chunk, rows, problem, "Give each a class of its own in `class_map`.")
        return self.merge

    def _by_name(self, chunk: Chunk, cells: ScoreCells, keys: Categories, values: Floats) -> Floats:
        mapped = [self.class_map.class_of(name, self.column) if name else None for name in keys.names()]
        numbers, rows = self._class_numbers(mapped)[keys.codes], cells.scores.rows()
        if (unknown := numbers == _UNKNOWN).any():
            problem = f"holds a score for the unknown class {quote(keys.names()[keys.codes[unknown.argmax()]] or '')}"
            fix = f"The classes are {quoted(self.classes)}. Add it to `classes`, or map it to one in `class_map`."
            raise self._refusal(chunk, _marked(rows[unknown], len(chunk)), problem, fix)
        given = cells.scores.lengths > 0
        slots, shape = numbers * len(chunk) + rows, (len(self.classes), len(chunk))
        times = np.bincount(slots, minlength=shape[0] * shape[1]).reshape(shape)
        if (lacking := given & (times == 0).any(axis=0)).any():
            problem = f"holds no score for the class {quote(self.classes[times[:, lacking.argmax()].argmin()])}"
            fix = (
                "Each row needs one for every class; a pipeline gives them with top_k=None. For the best class alone,"
                " use `prediction` and `confidence`. If it goes by another name here, map that in `class_map`."
            )
            raise self._refusal(chunk, lacking, problem, fix)
        scores = np.zeros(times.size)
        if times.max() == 1:
            scores[slots] = values
        else:
            self._refuse_repeats(chunk, keys, rows)
            merge = self._merge(chunk, times.max(axis=0) > 1, int(times.max(axis=1).argmax()))
            scores[:] = merge.identity
            merge.at(scores, slots, values)
        return scores.reshape(shape) if given.all() else scores.reshape(shape)[:, given]

    def _refuse_repeats(self, chunk: Chunk, keys: Categories, rows: Ints) -> None:
        pairs, times = np.unique(rows * len(keys.values) + keys.codes, return_counts=True)
        if (times > 1).any():
            repeated_in, codes = np.divmod(pairs[times > 1], len(keys.values))
            problem = f"names {quote(str(keys.names()[codes[0]]))} twice"
            raise self._refusal(chunk, _marked(repeated_in, len(chunk)), problem, "Give each class one score.")

    def _refusal(self, chunk: Chunk, rows: Mask, problem: str, fix: str = _SETTLE_ORDER) -> ReportgenError:
        place = chunk.place(int(rows.argmax()), self.column)
        return ReportgenError(f"{place}: column {quote(self.column)} {problem}\n  {fix}")


def _marked(rows: Ints, size: int) -> Mask:
    return np.bincount(rows, minlength=size) > 0
