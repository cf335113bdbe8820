"""The same cases give the same results, whatever the format, column type, split into parts, batch size or row order.

The one refusal allowed is for a 1.200 that the files leave open.
"""

import re
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import assert_close, evaluate

from reportgen import ReportgenError

TRUTHS = [int, bool, float, lambda value: Decimal(value).quantize(Decimal("1e-9"))]
FRACTIONS = [float, lambda value: Decimal(f"{value:.3f}"), lambda value: Decimal(f"{value:.9f}")]
DAYS = [pd.Timestamp.date, pd.Timestamp.to_pydatetime, "{:%Y-%m-%d}".format]
TYPES = {
    "y": TRUTHS,
    "flag": TRUTHS,
    "s": FRACTIONS,
    "w": FRACTIONS,
    "dose": FRACTIONS,
    "day": DAYS,
    "id": [int, float, str],
}
SETTINGS = {
    "id": "id",
    "weight": "w",
    "missing": "drop",
    "slices": ["flag", "dose", {"column": "day", "every": "month"}, {"column": "w", "bins": 2}],
}


def make_cases(rng, rows=12):
    def each_of(values):
        return rng.permutation(np.resize(values, rows))

    cases = pd.DataFrame(
        {
            "id": each_of(rng.choice(40, rows - 3, replace=False)),
            "y": np.arange(rows) % 2,
            "flag": np.arange(rows) // 2 % 2,
            "s": each_of([0, 0.125, 0.3, 0.5, 0.7, 1]),
            "w": each_of([1, 1.2, 0.5, 2.375, 1200]),
            "dose": each_of([0, 0.5, 0.25, 2.5]),
            "day": pd.Timestamp("2026-01-20") + pd.to_timedelta(rng.integers(0, 30, rows), "D"),
        }
    )
    cases.loc[rows - 1, "s"] = np.nan
    return cases


def retyped(cases, types):
    def convert(name):
        return pd.Series(
            [None if pd.isna(value) else types[name](value) for value in cases[name].tolist()], dtype=object
        )

    return pd.DataFrame({name: convert(name) for name in cases})


def plain(frame):
    """For formats that have neither decimals nor dates."""
    return frame.map(lambda cell: float(cell) if isinstance(cell, Decimal) else cell).astype({"day": str})


def write_german(frame, path):
    frame.map(lambda cell: "" if cell is None else str(cell).replace(".", ",")).to_csv(path, sep=";", index=False)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "german.csv": write_german,
    "tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=5),
    "feather": lambda frame, path: frame.to_feather(path),
    "jsonl": lambda frame, path: plain(frame).to_json(path, orient="records", lines=True),
    "json": lambda frame, path: plain(frame).to_json(path, orient="records"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def store(project, cases, rng):
    """In up to three parts, each with a format and column types of its own. Gives the positive class of the last."""
    folder = project.folder / "parts"
    folder.mkdir()
    for number, rows in enumerate(np.array_split(rng.permutation(len(cases)), rng.integers(1, 4))):
        types = {name: pick(rng, choices) for name, choices in TYPES.items()}
        kind = pick(rng, list(WRITERS))
        WRITERS[kind](retyped(cases.iloc[rows], types), folder / f"{number}.{kind}")
    return "true" if types["y"] is bool else "1"


def comparable(found):
    """Each slice under its value, since its name is one of the printings."""

    def value(name):
        name = {"true": "1", "false": "0"}.get(name.lower(), name)
        return str(float(name.replace(",", "."))) if re.fullmatch(r"[\d.,]+", name) else name

    records = [r | {"slice": {column: value(name) for column, name in r["slice"].items()}} for r in found["metrics"]]
    repeats = [finding["message"] for finding in found.all("findings", code="repeated_ids")]
    return sorted(records, key=lambda record: str(record["slice"])), repeats, found["datasets"][0]["rows_dropped"]


@cache
def cases_and_results(seed):
    cases = make_cases(np.random.default_rng(seed))
    expected = evaluate(cases, **SETTINGS)
    scored = cases.dropna()
    assert expected.value("roc_auc") == pytest.approx(roc_auc_score(scored.y, scored.s, sample_weight=scored.w))
    return cases, expected


@pytest.mark.parametrize("seed", range(40))
def test_storage_does_not_change_the_results(project, seed):
    rng = np.random.default_rng(seed)
    cases, expected = cases_and_results(seed // 8)
    positive = store(project, cases, rng)
    engine = {"name": pick(rng, ["memory", "streaming"]), "batch_rows": pick(rng, [1, 5, 1000])}
    try:
        found = project.evaluate(name="parts/*", engine=engine, positive=positive, **SETTINGS)
    except ReportgenError as refusal:
        assert "can be read in two ways" in str(refusal)
        assert list(project.folder.glob("parts/*.german.csv"))
    else:
        assert_close(list(comparable(found)), list(comparable(expected)), 1e-9)
