"""The user's own metrics: arithmetic on the four counts. A formula is parsed and walked, and never run as Python."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce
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
        values: Floats = _value(parsed(self.text), counts)
        return values

    def stepped(self, counts: Confusion) -> Counts:
        return _stepped_value(parsed(self.text), counts)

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
        slopes = confusion.slopes(self.compute.stepped)
        counts = np.stack([confusion.tp, confusion.fp, confusion.fn, confusion.tn])
        with np.errstate(all="ignore"):
            centred: Floats = slopes - (slopes[: len(counts)] * counts).sum(axis=0) / confusion.total
        return centred


def _operands(node: ast.expr) -> list[ast.expr] | None:
    """The operands of a node. None for anything but the listed arithmetic."""
    if isinstance(node, ast.Constant):
        return [] if type(node.value) in (int, float) else None
    if isinstance(node, ast.Name):
        return [] if node.id in _COUNTS else None
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return [node.left, node.right]
    if isinstance(node, ast.UnaryOp) and type(node.op) in _OPERATORS:
        return [node.operand]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
        fits = node.func.id in _OF_ONE if len(node.args) == 1 else node.func.id in _OF_SEVERAL and node.args
        return node.args if fits else None
    return None


def _check(node: ast.expr) -> None:
    operands = _operands(node)
    if operands is None:
        raise ValueError(f"the formula holds {quote(ast.unparse(node))}. {_ALLOWED}")
    for operand in operands:
        _check(operand)
    if not _holds_a_count(node) and math.isnan(_value(node, None)):
        raise ValueError(f"{quote(ast.unparse(node))} in the formula is too large or has no value")


def _holds_a_count(tree: ast.expr) -> bool:
    return any(isinstance(node, ast.Name) and node.id in _COUNTS for node in ast.walk(tree))


def _applied(node: ast.expr, operands: list[Any]) -> Any:
    if isinstance(node, (ast.BinOp, ast.UnaryOp)):
        return _OPERATORS[type(node.op)](*operands)
    assert isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    if node.func.id in _OF_ONE:
        return _OF_ONE[node.func.id](*operands)
    return reduce(_OF_SEVERAL[node.func.id], operands)


def _value(node: ast.expr, counts: Confusion | None) -> Any:
    """Evaluates in floats, so that no power takes long. A step without a finite value leaves the whole without one."""
    if isinstance(node, ast.Name):
        return getattr(counts, _COUNTS[node.id])
    if isinstance(node, ast.Constant):
        number = np.float64(str(node.value))
        return number if np.isfinite(number) else np.nan
    operands = [_value(operand, counts) for operand in _operands(node) or ()]
    with np.errstate(all="ignore"):
        result = _applied(node, operands)
        # The sum also catches the NaN that a power of 0, or of 1, would swallow.
        return np.where(np.isfinite(result) & ~np.isnan(sum(map(np.abs, operands))), result, np.nan)


def _stepped_value(node: ast.expr, counts: Confusion) -> Counts:
    """Evaluates on counts with a complex step, which gives the slope. A root of zero has none."""
    if not _holds_a_count(node):
        return _value(node, None)
    if isinstance(node, ast.Name):
        return getattr(counts, _COUNTS[node.id])
    operands = [_stepped_value(operand, counts) for operand in _operands(node) or ()]
    result = _applied(node, operands)
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "sqrt":
        return np.where(operands[0] == 0, complex(math.nan, math.nan), result)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
        return np.where((operands[0] == 0) & (operands[1] < 1), complex(math.nan, math.nan), result)
    return result
