import io
import json
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import CLEAN, CLEAN_NUMBERS, evaluate

import reportgen

FRAME = pd.read_csv(io.StringIO(CLEAN))
WRITERS = {
    **{f"data.csv.{kind}": lambda path: FRAME.to_csv(path, index=False) for kind in ("gz", "bz2", "xz", "zip")},
    "data.csv.zst": lambda path: path.write_bytes(pa.compress(CLEAN.encode(), "zstd", asbytes=True)),
    "data.TSV": lambda path: FRAME.to_csv(path, sep="\t"),
    "data.parquet": lambda path: FRAME.assign(unused=[[1]] * 5).to_parquet(path, row_group_size=2),
    "data.feather": lambda path: FRAME.assign(unused="x")[["unused", "s", "y"]].to_feather(path, chunksize=2),
    "data.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "data.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "data.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "lines.json": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "data.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1),
}


@pytest.mark.parametrize("batch_rows", [2, 1000])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_numbers(project, name, batch_rows):
    WRITERS[name](project.folder / name)
    assert project.evaluate(name=name, engine={"batch_rows": batch_rows}).numbers() == CLEAN_NUMBERS


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "data.TSV"])
def test_a_truncated_file_is_refused(project, name):
    WRITERS[name](project.folder / name)
    assert name in project.refusal((project.folder / name).read_bytes()[: -9 if "x" not in name else 60], name)


@pytest.mark.parametrize(
    "name", ["data.parquet", "data.feather", "data.xlsx", "data.json", "data.jsonl", "data.csv.gz"]
)
def test_a_file_of_another_format_is_refused_unless_format_names_it(project, name):
    assert "`format`" in project.refusal(CLEAN, name)
    if not name.endswith(".gz"):
        assert project.evaluate(CLEAN, name, {"format": "csv"}).numbers() == CLEAN_NUMBERS


def test_json_lines_with_mixed_types_spellings_and_empty_lines(project):
    lines = [
        '\ufeff{"y": 1, "s": 0.9}',
        "",
        '{"s": "0,6", "y": "1"}',
        '{"Y": 1.0, "S ": "20%"}',
        "{}",
        '{"y": 0, "s": 4e-1, "x": [1]}',
        '{"y": 0, "s": 0.1}',
    ]
    assert project.evaluate("\r\n".join(lines), "data.jsonl").numbers() == CLEAN_NUMBERS
    assert "data.jsonl:8" in project.refusal("\n".join([*lines, '{"y": 1}']), "data.jsonl")
    assert "more than once" in project.refusal("\n".join([*lines, '{"y": 1, "s": 0.1, "s": 0.9}']), "data.jsonl")


@pytest.mark.parametrize("name", ["data.jsonl", "data.json", "data.xlsx", "data.parquet"])
def test_floats_are_exact_in_every_format(project, name):
    scores = sorted(np.random.default_rng(1).random(40).round(15 if name == "data.xlsx" else 30).tolist())
    records = [{"y": True, "s": score} for score in scores]
    if name == "data.parquet":
        pq.write_table(
            pa.table({"y": [True] * 40, "s": [Decimal(repr(score)) for score in scores]}), project.folder / name
        )
    elif name == "data.xlsx":
        pd.DataFrame(records).to_excel(project.folder / name)
    else:
        project.write(name, json.dumps(records) if name == "data.json" else "\n".join(map(json.dumps, records)))
    found = project.evaluate(name=name, positive=True, thresholds=scores, intervals=False)
    assert [record["value"] for record in found.all("metrics", metric="tp")] == list(range(40, 0, -1))


def workbook(project, **sheets):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(project.folder / "data.xlsx")


def test_workbooks(project):
    rows = [["March"], [], ["y", "s"], [1, 0.9], ["1", "0.6"], [], [1.0, "20%"], [0, 0.4], [0, 0.1]]
    workbook(project, March=rows)
    assert project.evaluate(name="data.xlsx").numbers() == CLEAN_NUMBERS
    workbook(project, March=rows, April=[*rows, [1, "high"]], May=[*rows, ["Total", 2.2]])
    assert project.evaluate(name="data.xlsx", dataset={"sheet": "march"}).numbers() == CLEAN_NUMBERS
    assert "`sheet`" in project.refusal(name="data.xlsx")
    assert "sheet 'April' row 10" in project.refusal(name="data.xlsx", dataset={"sheet": "April"})
    assert "totals row" in project.refusal(name="data.xlsx", dataset={"sheet": "May"})
    assert "Did you mean 'April'" in project.refusal(name="data.xlsx", dataset={"sheet": "Apirl"})


@pytest.mark.parametrize("path", ["parts", "parts/*.csv", "**/part-?.csv"])
def test_folders_and_globs_of_parts(project, path):
    project.write("parts/part-0.csv", FRAME[:2])
    project.write("parts/part-1.csv", FRAME[2:][["s", "y"]])
    project.write("parts/part-2.csv", "y,s\n")
    for litter in ("_SUCCESS", ".part-0.csv.crc", "README.md"):
        project.write(f"parts/{litter}", "x")
    found = project.evaluate(name=path)
    assert found.numbers() == CLEAN_NUMBERS
    assert [source["name"] for source in found["provenance"]["inputs"]] == [f"parts/part-{n}.csv" for n in range(3)]


def test_columns_kept_in_folder_names(project):
    FRAME.to_parquet(project.folder / "table", partition_cols=["y"])
    assert project.evaluate(name="table").numbers() == CLEAN_NUMBERS


def test_parts_that_mix_float32_and_float64(project):
    for number, kind in enumerate(("float32", "float64")):
        pd.DataFrame({"y": [1], "s": np.array([0.7], kind)}).to_parquet(project.folder / f"{number}.parquet")
    assert project.evaluate(name="*.parquet", thresholds=0.7).value("tp") == 2


@pytest.mark.parametrize(("path", "piece"), [("dta.csv", "Did you mean 'data.csv'"), ("*.tsv", "no data files match")])
def test_absent_files(project, path, piece):
    project.write("data.csv", CLEAN)
    assert piece in project.refusal(name=path)


FRAMES = {
    "categories": lambda: FRAME.astype({"y": pd.CategoricalDtype([0, 1, 2])}),
    "nullable types": lambda: FRAME.convert_dtypes(),
    "mixed objects": lambda: FRAME.assign(y=[1, "1", 1.0, 0, "0"], s=[0.9, "0.6", 0.2, 0.4, 0.1]),
    "label in the index": lambda: FRAME.set_index("y"),
    "polars": lambda: pl.from_pandas(FRAME).with_columns(pl.col("y").cast(pl.String)),
    "polars categories": lambda: pl.from_pandas(FRAME).with_columns(pl.col("y").cast(pl.String).cast(pl.Categorical)),
    "arrow table": lambda: pa.table(FRAME),
    "arrow stream": lambda: pa.table(FRAME).to_reader(2),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frames(kind):
    assert evaluate(FRAMES[kind]()).numbers() == CLEAN_NUMBERS


@pytest.mark.parametrize(
    ("frame", "piece"),
    [
        (FRAME.assign(y=[1, 1, 1, 0, np.nan]), "row 5"),
        (FRAME.assign(s=[[0.1, 0.9]] * 5), "list"),
        (FRAME[:0], "no rows"),
        ([1, 2], "not a list"),
    ],
)
def test_bad_frames(frame, piece):
    with pytest.raises(reportgen.ReportgenError, match=piece):
        evaluate(frame)
