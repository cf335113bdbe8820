"""What a pass leaves behind."""

from __future__ import annotations

from typing import Any


class State(dict[tuple[Any, ...], Any]):
    """Accumulators by key. An accumulator is anything with `merge(other)`."""

    def absorb(self, key: tuple[Any, ...], accumulator: Any) -> None:
        if key in self:
            self[key].merge(accumulator)
        else:
            self[key] = accumulator

    def merge(self, other: State) -> None:
        for key, accumulator in other.items():
            self.absorb(key, accumulator)

    def under(self, kind: str) -> dict[tuple[Any, ...], Any]:
        return {key[1:]: accumulator for key, accumulator in self.items() if key[0] == kind}
