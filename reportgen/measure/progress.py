"""Running a pass, and telling whoever watches how far it is."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa

from reportgen.measure.engines.base import Engine, Folded, Found, Job, Reader

# Told what is being done, the rows read so far, and all rows if that is known.
Progress = Callable[[str, int, int | None], None]


@dataclass
class Passes:
    engine: Engine
    progress: Progress | None
    _rows: dict[str, int] = field(default_factory=dict)

    def run(self, dataset: str, purpose: str, reader: Reader, job: Job[Found]) -> Folded[Found]:
        done = 0

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            if self.progress:
                self.progress(f"{dataset}: {purpose}", done, self._rows.get(dataset))

        advance(0)
        folded = self.engine.fold(reader, job, advance)
        pa.default_memory_pool().release_unused()  # Arrow would keep what it read with, which numpy cannot use
        self._rows[dataset] = folded.census.read
        return folded
