import pickle
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CLEAN, CLEAN_NUMBERS, evaluate, sample

from reportgen import limits
from reportgen.io.ids import IdCounter, row_ids


def extent(found):
    return found.finding("repeated_ids").values["extent"]


def test_repeats_are_counted_across_parts_and_types(project, engine):
    frame = sample(300).assign(id=np.random.default_rng(0).integers(0, 400, 300))
    project.write("parts/0.csv", frame[:100].astype({"id": float}))
    frame[100:].to_parquet(project.folder / "parts/1.parquet")
    found = project.evaluate(name="parts/*", id="id", engine=engine)
    assert extent(found) == ("repeats_counted", {"count": frame.id.duplicated().sum(), "rows": 300, "column": "id"})


def test_only_the_ids_of_rows_in_use_can_repeat(project):
    data = "id,y,s,land\na,1,0.9,DE\nA,0,0.1,DE\n,1,0.5,DE\n ,0,0.5,DE\na,1,,DE\na,1,0.9,US\n"
    found = project.evaluate(data, id="id", missing="drop", dataset={"where": {"land": "DE"}})
    assert "repeated_ids" not in found.codes()


def test_a_dataset_may_lack_an_id_that_nothing_else_needs(project):
    assert project.evaluate(CLEAN, id="id").numbers() == CLEAN_NUMBERS


@pytest.mark.parametrize("make", [lambda n: uuid.UUID(int=n), lambda n: bytes([255, n]), Decimal, "é{}".format])
def test_ids_of_any_type(make):
    found = evaluate({"y": [1, 0, 1], "s": 0.5, "id": [make(0), make(1), make(0)]}, id="id")
    assert extent(found) == ("repeats_counted", {"count": 1, "rows": 3, "column": "id"})


@given(st.lists(st.text("ab\0é", max_size=30), min_size=2), st.integers(0, 1))
def test_hashes_are_equal_just_where_the_ids_are(ids, start):
    keys, absent = row_ids([pa.array(ids, pa.string())[start:]])
    hashes = keys[~absent].tolist()
    given = [text for text in ids[start:] if text]
    assert [hashes.index(value) for value in hashes] == [given.index(text) for text in given]


def counted(ids, pieces):
    halves = [IdCounter(), IdCounter()]
    for number, piece in enumerate(np.array_split(ids, pieces)):
        of_batch = IdCounter()
        of_batch.add(row_ids([pa.array(piece)]).keys)
        halves[number % 2].merge(of_batch)
    halves[0].merge(halves[1])
    return halves[0]


def test_past_the_limit_a_sample_of_bounded_size_gives_one_estimate(monkeypatch):
    monkeypatch.setattr(limits, "TRACKED_IDS", 2000)
    ids = np.random.default_rng(0).integers(0, 100_000, 100_000)
    assert len(pickle.dumps(counted(ids, 100))) < 2000 * (16 + 8) + 2000
    (repeats,) = {counted(order, pieces).repeats() for order in (ids, np.sort(ids)) for pieces in (1, 7, 100)}
    assert not repeats.exact
    assert repeats.repeating == pytest.approx(len(ids) - len(set(ids)), rel=0.08)
    assert counted(np.arange(100_000), 7).repeats().repeating == 0
