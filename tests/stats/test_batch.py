from dataclasses import dataclass

import numpy as np

from reportgen.stats.batch import Batch, Grouping, Weights

ROWS = np.arange(4)


def test_take_picks_the_same_rows_of_every_array_also_of_a_new_field():
    @dataclass(frozen=True)
    class Stratified(Batch):
        strata: np.ndarray | None = None

    grouping = Grouping(ROWS, [(str(row),) for row in ROWS])
    scores, design = {"m": np.stack([ROWS, ROWS])}, {"cluster": ROWS}
    batch = Stratified(ROWS, scores, {"m": ROWS}, Weights.of(ROWS, None), (grouping,), design=design, strata=ROWS)
    some = batch.take(np.array([3, 1]))
    arrays = [some.label, *some.scores["m"], some.predictions["m"], some.weights.weight, some.strata]
    arrays.append(some.design["cluster"])
    assert [array.tolist() for array in arrays] == [[3, 1]] * 7
    assert some.groupings == ()
