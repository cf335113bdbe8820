"""Which class each of a model's own names stands for: its columns' endings, its keys, positions or answers."""

from typing import Literal, NamedTuple

import numpy as np

from reportgen.drafting import hints
from reportgen.drafting.truth import Truth
from reportgen.stats.arrays import Floats
from reportgen.words.text import natural_order


class Pairing(NamedTuple):
    classes: list[str]  # for each name. One that is no class of the labels stands for itself
    basis: Literal["name", "meaning", "order", "doubt"]
    rival: list[str] | None = None  # where there is doubt, another that could be meant

    @property
    def options(self) -> list[list[str]]:
        if self.rival is None or self.rival == self.classes:
            return [self.classes]
        return [self.classes, self.rival]


def by_name(names: list[str], truth: Truth) -> Pairing | None:
    """If every class has one of the names."""
    found = [truth.find(name) for name in names]
    if sorted(position for position in found if position is not None) != list(range(len(truth.classes))):
        return None
    classes = []
    for name, position in zip(names, found, strict=True):
        if position is not None:
            classes.append(truth.classes[position])
        else:
            classes.append(name if truth.column.numbers is None else hints.number_in(name) or name)
    return Pairing(classes, "name")


def by_data(names: list[str], truth: Truth, affinity: Floats, *, in_order: bool = False) -> Pairing | None:
    """For names in another code than the labels. `affinity` says how much each name (a row) goes with each class.

    The best fit alone would flatter a model, so it counts only where it is also the usual, sorted order, or
    that of the names if they are `in_order`, as columns are.
    """
    if len(names) != len(truth.classes):
        return None
    ours, theirs = hints.usual_positive(names), hints.usual_positive(truth.classes)
    best = best_fit(truth, affinity)
    if ours is not None and theirs is not None:
        usual = truth.classes if ours == theirs else truth.classes[::-1]
        return Pairing(usual, "meaning") if best == usual else Pairing(best, "doubt", usual)
    ordered = sorted(names, key=natural_order)
    usual = [truth.classes[ordered.index(name)] for name in names]
    is_usual = best == usual or (in_order and best == truth.classes)
    return Pairing(best, "order") if is_usual else Pairing(best, "doubt", usual)


def best_fit(truth: Truth, affinity: Floats) -> list[str]:
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    _, positions = linear_sum_assignment(np.nan_to_num(affinity), maximize=True)
    return [truth.classes[position] for position in positions]
