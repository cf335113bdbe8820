"""Where an axis has its ticks, and what they say."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_ROUND_STEPS = (1, 2, 2.5, 5, 10)
_WRITTEN_IN_FULL = range(-4, 6)  # powers of ten


class Ticks(NamedTuple):
    values: Sequence[float] = ()
    labels: Sequence[str] = ()
    factor: str = ""  # such as 1e6, if the labels leave it out


def round_ticks(low: float, high: float, most_steps: int) -> Ticks:
    least_step = (high - low) / most_steps * (1 - 1e-9)
    power = math.floor(math.log10(least_step))
    digits = next(digits for digits in _ROUND_STEPS if digits * 10.0**power >= least_step)
    step = digits * 10.0**power
    values = [number * step for number in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]

    largest_power = math.floor(math.log10(max(map(abs, values))) + 1e-9)
    left_out = 0 if largest_power in _WRITTEN_IN_FULL else largest_power
    decimals = max(left_out - power + (digits == 2.5) - (digits == 10), 0)
    labels = [_with_minus(f"{value / 10.0**left_out:.{decimals}f}") for value in values]
    return Ticks(values, labels, _with_minus(f"1e{left_out}") if left_out else "")


def _with_minus(text: str) -> str:
    return text.replace("-", "−")
