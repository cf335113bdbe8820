"""The user's own metrics: arithmetic on the four counts. A formula is parsed and walked, and never run as Python."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from reportgen import limits
from reportgen.i18n.text import quote
from reportgen.i18n.translation import Message
from reportgen.metrics.confusion import PointMetric
from reportgen.metrics.metric import OUT_OF_RANGE
from reportgen.stats.arrays import Floats, in_bounds
from reportgen.stats.confusion import Confusion, Counts

_COUNTS = {"tp": "tp", "fp": "fp", "fn": "fn", "tn": "tn", "n": "total"}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_OF_ONE: dict[str, Callable[..., Any]] = {"sqrt": np.sqrt, "log": np.log, "abs": np.absolute}
_OF_SEVERAL: dict[str, Callable[..., Any]] = {"min": np.minimum, "max": np.maximum}
_ALLOWED = "It may hold tp, fp, fn, tn, n, numbers, + - * / **, sqrt, log, abs, min and max"


@lru_cache(maxsize=1024)
def parsed(text: str) -> ast.expr:
    """The checked syntax tree of a formula. Raises a ValueError that says what is wrong."""
    if len(text) > limits.FORMULA_CHARACTERS:
        raise ValueError(f"the formula is longer than the limit of {limits.FORMULA_CHARACTERS} characters")
    if "^" in text:
        raise ValueError("write a power in the formula with **, not ^")
    if "#" in text:
        raise ValueError(f"the formula holds '#'. {_ALLOWED}")
    try:
        tree = ast.parse(" ".join(text.lower().split()), mode="eval").body
    except (SyntaxError, ValueError):
        raise ValueError(f"the formula cannot be read as arithmetic. {_ALLOWED}") from None
    _check(tree)
    if not _holds_a_count(tree):
        raise ValueError("the formula holds none of tp, fp, fn, tn and n")
    return tree


@dataclass(frozen=True)
class Formula:
    text: str

    def __call__(self, counts: Confusion) -> Floats:
        return _value(parsed(self.text), counts)

    def is_a_total(self) -> bool:
        """Whether it changes when every count is multiplied alike, as a rate does not."""
        counts = np.random.default_rng(0).uniform(1, 100, (4, 50))
        return not np.allclose(self(Confusion(*counts)), self(Confusion(*counts * 1000)), equal_nan=True)

    def tidied(self) -> str:
        """The formula without differences in spaces, letter case and needless brackets."""
        return ast.unparse(parsed(self.text))


@dataclass(frozen=True, kw_only=True)
class FormulaMetric(PointMetric):
    def values(self, confusion: Confusion) -> Floats:
        """The formula's values. One outside the stated range is undefined, however little it strays."""
        return np.where(in_bounds(self.compute(confusion), self.low, self.high), super().values(confusion), np.nan)

    def why_undefined(self, confusion: Confusion, index: int) -> Message:
        reason = super().why_undefined(confusion, index)
        has_a_value = np.isfinite(self.compute(confusion)[index])
        return Message("formula_undefined") if reason is OUT_OF_RANGE and not has_a_value else reason

    def slopes(self, confusion: Confusion) -> Floats:
        """The slopes at a fixed number of cases: a total such as `5 * tp - fp` varies only as cases change cell."""
        assert isinstance(self.compute, Formula)
        slopes = confusion.slopes(partial(_stepped_value, parsed(self.compute.text)))
        counts = np.stack([confusion.tp, confusion.fp, confusion.fn, confusion.tn])
        with np.errstate(all="ignore"):
            return slopes - (slopes[: len(counts)] * counts).sum(axis=0) / confusion.total


def _operation(node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]]:
    """The function of a node, and its operands. Raises a ValueError for anything but the listed arithmetic."""
    match node:
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)], [left, right]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)], [operand]
        case ast.Call(ast.Name(name), [operand], keywords=[]) if name in _OF_ONE:
            return _OF_ONE[name], [operand]
        case ast.Call(ast.Name(name), operands, keywords=[]) if name in _OF_SEVERAL and len(operands) > 1:
            return lambda *values: reduce(_OF_SEVERAL[name], values), operands
    raise ValueError(f"the formula holds {quote(ast.unparse(node))}. {_ALLOWED}")


def _check(node: ast.expr) -> None:
    is_number = isinstance(node, ast.Constant) and type(node.value) in (int, float)
    if not (is_number or (isinstance(node, ast.Name) and node.id in _COUNTS)):
        for operand in _operation(node)[1]:
            _check(operand)
    if not _holds_a_count(node) and math.isnan(_value(node, None)):
        raise ValueError(f"{quote(ast.unparse(node))} in the formula is too large or has no value")


def _holds_a_count(tree: ast.expr) -> bool:
    return any(isinstance(node, ast.Name) and node.id in _COUNTS for node in ast.walk(tree))


def _value(node: ast.expr, counts: Confusion | None) -> Any:
    """Evaluates in floats, so that no power takes long. A step without a finite value leaves the whole without one."""
    if isinstance(node, ast.Name):
        return getattr(counts, _COUNTS[node.id])
    if isinstance(node, ast.Constant):
        number = np.float64(str(node.value))
        return number if np.isfinite(number) else np.nan
    function, nodes = _operation(node)
    operands = [_value(operand, counts) for operand in nodes]
    with np.errstate(all="ignore"):
        result = function(*operands)
        # The sum also catches the NaN that a power of 0, or of 1, would swallow.
        return np.where(np.isfinite(result) & ~np.isnan(sum(map(np.abs, operands))), result, np.nan)


def _stepped_value(node: ast.expr, counts: Confusion) -> Counts:
    """Evaluates on counts with a complex step, which gives the slope. A root of zero has none."""
    if not _holds_a_count(node):
        return _value(node, None)
    if isinstance(node, ast.Name):
        return getattr(counts, _COUNTS[node.id])
    function, nodes = _operation(node)
    operands = [_stepped_value(operand, counts) for operand in nodes]
    if function not in (np.sqrt, np.power):
        return function(*operands)
    is_root = function is np.sqrt or operands[1] < 1
    return np.where((operands[0] == 0) & is_root, complex(math.nan, math.nan), function(*operands))
