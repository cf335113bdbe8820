"""A float32 or float16 meets the threshold that it prints as, on whichever road it comes."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import Found, config_with

import reportgen

TENTHS = [n / 10 for n in range(1, 10)]
# A float32 lies above 0.1 and below 0.7, and a float16 the other way round. Both lie below 0.9, in the last row.
THRESHOLDS, FLAGGED = [0.1, 0.7, 0.9], [9, 3, 1]
ONES, IDS = [1] * 9, list(range(9))


@pytest.fixture(params=[np.float32, np.float16])
def scores(request):
    return np.array(TENTHS, request.param)


def flagged(found):
    return [record["value"] for record in found.all("metrics", metric="tp", model="m")]


def pairs(scores):
    return np.stack([1 - scores, scores], axis=1)


SCORE, VECTOR = {"score": "s"}, {"scores": "s"}
COLUMNS = {
    "array": (lambda s: s, SCORE),
    "scalars": (list, SCORE),
    "scalars and a float": (lambda s: [*s[:-1], 0.9], SCORE),
    "scalars and text": (lambda s: [*s[:-1], "0.9"], SCORE),
    "objects": (lambda s: np.array(list(s), object), SCORE),
    "masked": (np.ma.array, SCORE),
    "series": (pd.Series, SCORE),
    "sparse": (lambda s: pd.Series(pd.arrays.SparseArray(s)), SCORE),
    "dictionary": (lambda s: pa.DictionaryArray.from_arrays(IDS, pa.array(s)), SCORE),
    "polars": (pl.Series, SCORE),
    "matrix": (pairs, VECTOR),
    "masked matrix": (lambda s: np.ma.array(pairs(s)), VECTOR),
    "rows": (lambda s: list(pairs(s)), VECTOR),
    "rows and a list": (lambda s: [*pairs(s)[:-1], [0.1, 0.9]], VECTOR),
    "rows and text": (lambda s: [*pairs(s)[:-1], "[0.1, 0.9]"], VECTOR),
    "lists of scalars": (lambda s: [list(row) for row in pairs(s)], VECTOR),
    "lists with a float": (lambda s: [[1 - float(p), p] for p in s], VECTOR),
    "mappings": (lambda s: [{"0": 1 - p, "1": p} for p in s], VECTOR),
    "path": (lambda s: [{"p": p} for p in s], {"score": "s.p"}),
}


@pytest.mark.parametrize("form", COLUMNS)
def test_columns_in_memory(scores, form):
    make, model = COLUMNS[form]
    config = config_with(models={"m": model}, thresholds=THRESHOLDS, intervals=False)
    found = reportgen.evaluate(config, data={"test": {"y": ONES, "s": make(scores)}})
    assert flagged(Found(found.to_dict())) == FLAGGED


@pytest.mark.parametrize("form", [form for form in COLUMNS if form != "path" and "text" not in form])
def test_arrays(scores, form):
    found = reportgen.evaluate_arrays(ONES, {"m": COLUMNS[form][0](scores)}, positive=1, thresholds=THRESHOLDS)
    assert flagged(Found(found.to_dict())) == FLAGGED


@pytest.mark.parametrize("road", ["parts", "join", "long format"])
@pytest.mark.parametrize("last_part", [None, np.float32, np.float64])
@pytest.mark.parametrize("model", [SCORE, VECTOR], ids=["score", "vector"])
def test_parts_of_one_type_or_several(project, scores, road, last_part, model):
    (project.folder / "parts").mkdir()
    for name, rows, stored in (
        ("a", slice(8), scores),
        ("b", slice(8, 9), np.array(TENTHS, last_part or scores.dtype)),
    ):
        cells = stored if model is SCORE else list(pairs(stored))
        table = pa.table({"id": IDS, "model": ["m"] * 9, "y": ONES, "s": cells})
        pq.write_table(table[rows], project.folder / f"parts/{name}.parquet")
    project.write("labels.csv", pd.DataFrame({"id": IDS, "y": ONES}))
    settings = {
        "parts": {"name": "parts", "models": {"m": model}},
        "join": {"name": "labels.csv", "models": {"m": model | {"files": {"test": "parts"}}}},
        "long format": {"name": "parts", "models": None, "models_from": {"column": "model"} | model},
    }
    assert flagged(project.evaluate(id="id", thresholds=THRESHOLDS, intervals=False, **settings[road])) == FLAGGED


def test_a_joined_column_keeps_its_precision(project, scores):
    """A threshold with more digits than the type has is rounded to it."""
    np.save(project.folder / "s.npy", scores)
    models = {"m": {"score": "s", "files": {"test": {"path": "s.npy", "join": "position"}}}}
    found = project.evaluate(pd.DataFrame({"y": ONES}), models=models, thresholds=scores.tolist())
    assert flagged(found) == list(range(9, 0, -1))


@pytest.mark.parametrize(("condition", "cases"), [({"min": 0.1, "max": 0.3}, 3), ([0.1, 0.7], 2)])
def test_where(project, scores, condition, cases):
    np.savez(project.folder / "d.npz", y=ONES, s=TENTHS, x=scores)
    assert project.evaluate(name="d.npz", dataset={"where": {"x": condition}}).value("cases") == cases
