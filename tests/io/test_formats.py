import io
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from support import CLEAN, CLEAN_NUMBERS, config_with, evaluate

import reportgen
from reportgen.io.formats.arrow import column_of

FRAME = pd.read_csv(io.StringIO(CLEAN))
WRITERS = {
    **{f"data.csv.{kind}": lambda path: FRAME.to_csv(path, index=False) for kind in ("gz", "bz2", "xz", "zip")},
    "data.csv.zst": lambda path: path.write_bytes(pa.compress(CLEAN.encode(), "zstd", asbytes=True)),
    "data.TSV": lambda path: FRAME.to_csv(path, sep="\t"),
    "data.parquet": lambda path: FRAME.assign(unused=[[1]] * 5).to_parquet(path, row_group_size=2),
    "data.feather": lambda path: FRAME.assign(unused="x")[["unused", "s", "y"]].to_feather(path, chunksize=2),
    "stream.arrow": lambda path: pl.from_pandas(FRAME).write_ipc_stream(path),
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


def test_parts_that_mix_float32_and_float64(project):
    for number, kind in enumerate(("float32", "float64")):
        pd.DataFrame({"y": [1], "s": np.array([0.7], kind)}).to_parquet(project.folder / f"{number}.parquet")
    assert project.evaluate(name="*.parquet", thresholds=0.7).value("tp") == 2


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
        (FRAME.assign(y=pd.Series(["\ud83d"] * 5, dtype=object)), "broken character"),
        ([1, 2], "not a list"),
    ],
)
def test_bad_frames(frame, piece):
    with pytest.raises(reportgen.ReportgenError, match=piece):
        evaluate(frame)


def arrow_stream(table):
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)
    return sink.getvalue()


def test_an_arrow_stream_must_end_where_its_file_does(project):
    whole = arrow_stream(pa.table(FRAME))
    assert project.evaluate(whole, "data.arrows").numbers() == CLEAN_NUMBERS
    cut_between_batches = arrow_stream(pa.table(FRAME[:4]))[:-8]
    assert "truncated" in project.refusal(cut_between_batches, "data.arrows")
    assert "damaged" in project.refusal(whole + whole, "data.arrows")


def as_view(column):
    return column.cast(pa.string()).cast(pa.string_view())


def as_dictionary(column, index=None):
    coded = column.dictionary_encode()
    return pa.DictionaryArray.from_arrays(coded.indices.cast(index or pa.uint32()), coded.dictionary)


LAYOUTS = {
    "views": as_view,
    "binary views": lambda column: column.cast(pa.string()).cast(pa.binary()).cast(pa.binary_view()),
    "large text": lambda column: column.cast(pa.large_string()),
    "dictionaries": as_dictionary,
    "small dictionaries": lambda column: as_dictionary(column, pa.uint8()),
    "dictionaries of views": lambda column: as_dictionary(as_view(column)),
    "runs": pc.run_end_encode,
    "runs of views": lambda column: pa.RunEndEncodedArray.from_arrays(range(1, len(column) + 1), as_view(column)),
    "small decimals": lambda column: column.cast(pa.string()).cast(pa.decimal64(9, 1)),
    "large decimals": lambda column: column.cast(pa.string()).cast(pa.decimal256(40, 1)),
    "json text": lambda column: pa.ExtensionArray.from_storage(pa.json_(pa.string_view()), as_view(column)),
}


@pytest.mark.parametrize("source", ["file", "frame"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_arrow_layout_can_be_filtered_dropped_and_listed(project, layout, source):
    columns = {
        "y": [0, 1, 1, 1, 0, 0, 1, 0],
        "s": [0.3, 0.9, 0.6, 0.2, 0.4, 0.1, None, 0.9],
        "g": [9, 1, 1, 1, 1, 1, 1, 2],
        "id": range(8),
    }
    table = pa.table({name: LAYOUTS[layout](pa.array(values)) for name, values in columns.items()})[1:]
    settings = {"missing": "drop", "id": "id", "slices": "g", "worst_errors": 1, "engine": {"batch_rows": 4}}
    if source == "frame":
        found = evaluate(table, datasets={"test": {"where": {"g": 1}}}, **settings)
    else:
        found = project.evaluate(arrow_stream(table), "data.arrow", {"where": {"g": 1}}, **settings)
    assert found.numbers() == CLEAN_NUMBERS
    assert found["datasets"][0]["rows_filtered"] == 1


@pytest.mark.parametrize("cell", [["a"], {"a": "b"}])
def test_nested_polars_text_is_refused_by_its_type(project, cell):
    pl.from_pandas(FRAME).with_columns(g=pl.Series([cell] * 5)).write_ipc(project.folder / "data.arrow")
    assert "column 'g' holds values of type" in project.refusal(None, "data.arrow", {"where": {"y": 1}}, slices="g")


@pytest.mark.parametrize("name", ["data.jsonl", "data.json", "data.csv"])
def test_a_first_record_of_several_mebibytes(project, name):
    frame = FRAME.assign(text=["line\n" * 600_000, "", "", "", ""])[["text", "y", "s"]]
    content = frame if name == "data.csv" else frame.to_json(orient="records", lines=name == "data.jsonl")
    assert project.evaluate(content, name, engine={"batch_rows": 1000}).numbers() == CLEAN_NUMBERS


def test_half_a_surrogate_pair_stays_an_escape(project):
    records = FRAME.assign(g=0).to_dict("records")
    for record, text in zip(records, ["cut \ud83d", "cut \ud83d", "cut \ud83e", "é", "é"], strict=True):
        record["g"] = text
    project.configure("\n".join(map(json.dumps, records)), "data.jsonl", slices="g")
    assert project.run().status == 0
    sizes = {size["slice"]["g"]: size["cases"] for size in project.results()["slices"]}
    assert sizes == {r"cut \ud83d": 2, r"cut \ud83e": 1, "é": 2}


def test_a_json_number_is_never_read_with_a_decimal_comma(project):
    data = '{"y": 1, "s": 0.9, "w": "2,5"}\n{"y": 0, "s": 0.9, "w": 1.234}\n'
    assert project.evaluate(data, "data.jsonl", weight="w").value("fp") == 1.234


@pytest.mark.parametrize("ending", ["", ".0"])
def test_long_json_numbers_that_are_names_stay_apart(project, ending):
    data = "".join(f'{{"y": 1, "s": 0.9, "g": {2**60 + number}{ending}}}\n' for number in range(2))
    found = project.evaluate(data, "data.jsonl", slices="g")
    assert [size["slice"]["g"] for size in found["slices"]] == [str(2**60), str(2**60 + 1)]


def test_a_time_past_the_calendar_is_shown_like_any_other(project):
    times = pa.array([0, 2**63 - 1], pa.timestamp("us"))  # as DuckDB stores `infinity`
    pq.write_table(pa.table({"y": [1, 0], "s": [0.1, 0.9], "at": times}), project.folder / "data.parquet")
    message = project.refusal(name="data.parquet", slices=[{"column": "at", "every": "month"}])
    assert "row 2: column 'at' holds a time that lies outside the years 1 to 9999 in UTC: '294247-01-10" in message
    assert "294247-01-10" in json.dumps(project.evaluate(name="data.parquet", id="at", worst_errors=2)["worst_errors"])


def test_times_in_an_unknown_zone_are_refused():
    times = pa.array([0, 1], pa.timestamp("s", "Mars/Base"))
    with pytest.raises(reportgen.ReportgenError, match="Mars/Base"):
        evaluate(pa.table({"y": [1, 0], "s": [0.9, 0.1], "at": times}), slices="at")


def test_ids_may_be_bytes_as_polars_stores_them(project):
    ids = [b"\xff", b"\xfe", b"\xfd"]
    pl.DataFrame({"id": ids, "y": [1, 0, 0]}).write_ipc(project.folder / "data.feather")
    pl.DataFrame({"id": ids[::-1], "s": [0.8, 0.1, 0.5]}).write_ipc(project.folder / "m.feather")
    models = {"m": {"score": "s", "files": {"test": "m.feather"}}}
    assert project.evaluate(name="data.feather", id="id", models=models).value("roc_auc") == 0.5


def test_the_index_in_a_frames_dict_is_not_taken_for_its_values():
    frame = pd.DataFrame({"y": [1, 0], "p": [0, 1]})
    with pytest.raises(reportgen.ReportgenError, match="to_dict"):
        reportgen.evaluate(config_with(models={"m": {"prediction": "p"}}), data={"test": frame.to_dict()})


@pytest.mark.parametrize("array", [pd.array, pd.Categorical])
def test_long_ids_beside_a_gap_keep_their_digits(array):
    ids = [2**60 + 1, None, 2**60 + 2]
    assert column_of(array(pd.array(ids, "Int64"))).to_pylist() == ids
