"""The limits on slices, folds and labels hold for a whole dataset, however its rows arrive."""

import numpy as np
import pandas as pd
import pytest

from reportgen import limits

ROWS = np.arange(3000)
DATA = pd.DataFrame({"y": ROWS // 7 % 2, "s": ROWS / 3000, "site": ROWS % 300, "fold": ROWS // 30, "pair": ROWS // 2})
PAST_A_LIMIT = [
    ({"slices": ["site"], "folds": "fold"}, "slices times the folds are more than the limit of 20,000"),
    ({"slices": [["site", "fold"]]}, "more slices than the limit of 2,000"),
    ({"folds": "pair"}, "than the limit of 1,000"),
]


@pytest.mark.parametrize(("settings", "expected"), PAST_A_LIMIT)
def test_in_many_batches(project, engine, settings, expected):
    assert expected in project.refusal(DATA, engine=engine | {"batch_rows": 400}, **settings)


@pytest.mark.parametrize(("settings", "expected"), PAST_A_LIMIT)
def test_in_one_batch_before_any_slice_is_measured(project, monkeypatch, settings, expected):
    monkeypatch.setattr("reportgen.engine.measure.gather", None)
    assert expected in project.refusal(DATA, **settings)


def test_a_value_that_two_parts_print_differently_counts_once(project, monkeypatch):
    monkeypatch.setattr(limits, "SLICES", 2)
    project.write("parts/a.csv", "y,s,dose\n1,0.9,0.5\n0,0.2,1.5\n")
    project.write("parts/b.csv", "y,s,dose\n0,0.3,0.50\n1,0.8,1.50\n")
    found = project.evaluate(name="parts", slices=["dose"])
    assert found.value("tp", slice={"dose": "0.5"}) == 1


@pytest.mark.parametrize("batch_rows", [10, 10_000])
def test_distinct_labels_among_the_rest(project, monkeypatch, batch_rows):
    monkeypatch.setattr(limits, "LABEL_VALUES", 50)
    message = project.refusal(DATA.head(100), label="site", negative="rest", engine={"batch_rows": batch_rows})
    assert "limit of 50 classes" in message
