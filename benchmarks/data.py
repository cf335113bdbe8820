"""Seeded predictions, as arrays and as files that are kept between runs in .work/, or in $REPORTGEN_BENCH_WORK."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

WORK = Path(os.environ.get("REPORTGEN_BENCH_WORK") or Path(__file__).parent / ".work").resolve()
MILLION = 1_000_000


def binary(rows: int, seed: int = 0, groups: int = 0) -> dict[str, np.ndarray]:
    """10% positives, and continuous scores with an AUC near 0.86."""
    rng = np.random.default_rng(seed)
    label = (rng.random(rows) < 0.1).astype(np.int8)
    columns = {"y": label, "s": 1 / (1 + np.exp(2 - 1.5 * label - rng.normal(size=rows)))}
    return columns | ({"g": rng.integers(groups, size=rows)} if groups else {})


def binary_file(rows: int, ending: str = "csv", groups: int = 0) -> Path:
    blocks = (binary(min(MILLION, rows - start), start, groups) for start in range(0, rows, MILLION))
    return _saved(WORK / f"binary-{rows}-{groups}.{ending}", blocks)


def described_file(rows: int, columns: int, ending: str = "csv") -> Path:
    """Columns of five values and of numbers take turns. Positives with c0 = v0 and c2 = v1 score low."""
    rng = np.random.default_rng(1)
    block, values = binary(rows), np.array([f"v{number}" for number in range(5)])
    for number in range(columns):
        block[f"c{number}"] = rng.lognormal(3, 1, rows).round(2) if number % 2 else rng.choice(values, rows)
    block["s"] = np.where((block["c0"] == "v0") & (block["c2"] == "v1") & (block["y"] == 1), block["s"] / 2, block["s"])
    return _saved(WORK / f"described-{rows}-{columns}.{ending}", [block])


def multiclass_file(rows: int, classes: int, *, as_vectors: bool = False) -> Path:
    """With a column for each class, or the same scores in one column of lists."""

    def block(seed: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(seed)
        label = rng.integers(classes, size=10_000)
        powers = np.exp(rng.normal(size=(classes, len(label))) + 4 * (np.arange(classes)[:, np.newaxis] == label))
        scores = powers / powers.sum(axis=0)
        if as_vectors:
            return {"y": label, "p": pa.array(list(scores.T))}
        return {"y": label} | {f"p{k}": column for k, column in enumerate(scores)}

    name = "vectors" if as_vectors else "multiclass"
    return _saved(WORK / f"{name}-{rows}-{classes}.parquet", map(block, range(0, rows, 10_000)))


def paired_files(cases: int, models: int, ending: str) -> tuple[Path, Path]:
    """The same predictions with a row for each case, and with one for each model and case, in random order."""
    rng = np.random.default_rng(0)
    label = binary(cases)["y"]
    scores = 1 / (1 + np.exp(2 - 1.5 * label - rng.normal(size=(models, cases))))
    names = np.array([f"m{model}" for model in range(models)])
    wide = {"row": np.arange(cases), "y": label} | dict(zip(names, scores, strict=True))
    model, row = np.divmod(rng.permutation(models * cases), cases)
    long = {"row": row, "model": names[model], "y": label[row], "p": scores[model, row]}
    stem = f"{cases}-{models}.{ending}"
    return _saved(WORK / f"wide-{stem}", [wide]), _saved(WORK / f"long-{stem}", [long])


def weekly_files(rows: int) -> tuple[Path, Path]:
    """A log of the first 26 weeks of 2025, with a time and one of five groups in each row, and its positives' ids."""
    log, ids = binary(rows, groups=5), np.arange(rows)
    positives = {"id": ids[log["y"] == 1], "outcome": np.full(log.pop("y").sum(), "fraud")}
    log |= {"id": ids, "at": np.datetime64("2024-12-30T00:00:00") + ids * (26 * 7 * 86_400) // rows}
    return _saved(WORK / f"log-{rows}.csv", [log]), _saved(WORK / f"chargebacks-{rows}.csv", [positives])


def late_label_files(rows: int, labels: int) -> tuple[Path, Path]:
    """A log of ids and scores, and the ids of its `labels` positives, in random order."""
    positives = np.random.default_rng(0).choice(rows, labels, replace=False)

    def block(start: int) -> dict[str, np.ndarray]:
        ids = np.arange(start, min(start + MILLION, rows))
        noise = np.random.default_rng(start).normal(size=len(ids))
        return {"id": ids, "s": 1 / (1 + np.exp(2 - 1.5 * np.isin(ids, positives) - noise))}

    log = _saved(WORK / f"unlabelled-{rows}-{labels}.parquet", map(block, range(0, rows, MILLION)))
    return log, _saved(WORK / f"labels-{rows}-{labels}.csv", [{"id": positives, "y": np.ones(labels, np.int8)}])


def _saved(path: Path, blocks: Iterable[dict[str, np.ndarray]]) -> Path:
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        tables, draft = map(pa.table, blocks), path.with_suffix(".draft")
        first = next(tables)
        writer_type = pa.csv.CSVWriter if path.suffix == ".csv" else pa.parquet.ParquetWriter
        with writer_type(str(draft), first.schema) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
        draft.rename(path)
    return path
