"""NumPy's files, and joins by position."""

import gzip
import io
import pathlib
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import CLEAN, CLEAN_NUMBERS, LABELS, NAMES, VECTOR, P, Y, assert_multiclass, json_lines

from reportgen import limits
from reportgen.io import files as access


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def by_position(path, **model):
    return {"m": (model or {"scores": "v"}) | {"files": {"test": {"path": path, "join": "position"}}}}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_is_a_table_on_every_engine(project, engine, save):
    save(project.folder / "d.npz", y=LABELS, v=P, unused=np.array([{}]), names=NAMES)
    assert_multiclass(project.evaluate(name="d.npz", classes=NAMES, models=VECTOR, engine=engine))


@pytest.mark.parametrize(
    "stored", [np.asfortranarray(P), P.astype(">f8"), P[:, np.newaxis], P.astype(np.longdouble)], ids=range(4)
)
def test_layouts_of_an_array(project, stored):
    np.savez_compressed(project.folder / "d.npz", y=np.array(LABELS, "S")[:, np.newaxis], v=stored)
    assert_multiclass(project.evaluate(name="d.npz", classes=NAMES, models=VECTOR, engine={"batch_rows": 40}))


def test_an_npy_with_named_fields_on_every_engine(project, engine):
    records = np.array(list(zip(LABELS, P, strict=True)), [("y", "U3"), ("v", "f8", 3)])
    settings = {"label": "d.y", "classes": NAMES, "models": {"m": {"scores": "d.v"}}, "engine": engine}
    assert_multiclass(project.evaluate(npy(records), "d.npy", **settings))


def test_npy_files_are_columns_named_after_them(project, engine):
    project.write("v.npy.gz", gzip.compress(npy(np.asfortranarray(P))))
    found = project.evaluate(
        npy(np.array(LABELS)), "y.npy", classes=NAMES, models=by_position("v.npy.gz"), engine=engine
    )
    assert_multiclass(found)


def test_numbered_parts_join_in_their_order_unless_that_is_in_doubt(project):
    for number, start in zip(("08", "09", "10"), (0, 30, 60), strict=True):
        project.write(f"parts/v-{number}.npy", npy(P[start : start + 30]))
    settings = {"classes": NAMES, "models": by_position("parts")}
    assert_multiclass(project.evaluate(pd.DataFrame({"y": LABELS}), **settings))
    (project.folder / "parts/v-09.npy").rename(project.folder / "parts/v-9.npy")
    assert "cannot tell the order of the parts" in project.refusal()


def test_an_array_in_a_folder_of_tables_is_passed_over(project):
    project.write("parts/a.csv", CLEAN)
    project.write("parts/embeddings.npy", npy(P))
    assert project.evaluate(name="parts").numbers() == CLEAN_NUMBERS


def test_rows_are_paired_before_where_and_ids_are_still_counted(project):
    project.write("s.npy", npy(P[:, [1]].astype(np.float32)))
    frame = pd.DataFrame({"y": (Y == 1).astype(int), "half": np.arange(90) % 2, "id": np.arange(90) // 4})
    found = project.evaluate(frame, dataset={"where": {"half": 1}}, id="id", models=by_position("s.npy", score="s"))
    assert found.value("roc_auc") == pytest.approx(metrics.roc_auc_score(Y[1::2] == 1, P[1::2, 1]))
    assert "repeated_ids" in found.codes()


@pytest.mark.parametrize(("rows", "left_over"), [(89, "data.csv:91"), (91, "v.npy row 91")])
def test_unequal_lengths_are_refused_even_with_drop(project, rows, left_over):
    project.write("v.npy", npy(np.resize(P, (rows, 3))))
    message = project.refusal(pd.DataFrame({"y": Y}), classes="auto", models=by_position("v.npy"), missing="drop")
    assert f"it has {rows} rows and the dataset has 90" in message
    assert left_over in message


def test_a_query_needs_an_order_to_be_joined_by_position(project):
    datasets = {"test": {"sql": "select * from t", "url_env": "DB"}}
    assert "needs an `order by`" in project.refusal(datasets=datasets, models=by_position("v.npy"))


def test_vectors_join_on_id_from_parts_of_several_types(project):
    cells = [dict(zip(NAMES, row, strict=True)) for row in P.tolist()]
    project.write("own/a.jsonl", json_lines(id=range(89, 39, -1), v=cells[:39:-1]))
    project.write("own/b.csv", pd.DataFrame({"id": range(40), "v": cells[:40]}))
    frame = pd.DataFrame({"id": range(91), "y": [*LABELS, "neg"]})
    settings = {"id": "id", "classes": "auto", "models": {"m": {"scores": "v", "files": {"test": "own/*"}}}}
    assert_multiclass(project.evaluate(frame, missing="drop", **settings))


def test_a_bad_vector_is_located_in_the_joined_file(project):
    project.write("v.jsonl", json_lines(v=[[1, 0], [0, 1], [1]]))
    assert "v.jsonl:3:" in project.refusal("y\n0\n1\n0\n", classes=[0, 1], models=by_position("v.jsonl"))


class Trap:
    def __reduce__(self):
        return pathlib.Path.touch, (pathlib.Path("unpickled"),)


def test_objects_are_never_unpickled(project):
    np.savez(project.folder / "d.npz", y=[1], s=np.array([Trap()]))
    assert "pickled" in project.refusal(name="d.npz")
    assert not (project.folder / "unpickled").exists()
    np.load(project.folder / "d.npz", allow_pickle=True)["s"]
    assert (project.folder / "unpickled").exists()


def header(shape):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (npy(np.zeros(3)), "unequal lengths: 'y' has 2 rows and 's' has 3"),
        (npy(np.zeros((2, 3, 4))), "has the shape (2, 3, 4)"),
        (npy(np.zeros((2, 0))), "has the shape (2, 0)"),
        (npy(np.float64(1)), "has the shape ()"),
        (npy(np.zeros(2, complex)), "complex128"),
        (npy(np.zeros((2, limits.CLASSES + 1))), "limit of 2,000"),
        (npy(np.zeros(2))[:-3], "do not fit its shape"),
        (npy(np.zeros(2)) * 2, "do not fit its shape"),
        (header((10**15,)), "do not fit its shape"),
        (b"y,s\n", "does not start as a NumPy array"),
    ],
    ids=range(10),
)
def test_arrays_that_are_no_column(project, content, expected):
    with zipfile.ZipFile(project.folder / "d.npz", "w") as archive:
        archive.writestr("y.npy", npy(np.array([0, 1])))
        archive.writestr("s.npy", content)
    message = project.refusal(name="d.npz")
    assert "d.npz" in message
    assert expected in message


def test_the_limit_counts_the_unpacked_arrays_in_use(project, monkeypatch):
    monkeypatch.setattr(limits, "NPZ_BYTES", 10_000)
    np.savez_compressed(project.folder / "d.npz", y=[0, 1], s=[0.1, 0.9], big=np.zeros((2, 1000)))
    assert project.evaluate(name="d.npz").value("roc_auc") == 1
    assert "unpack to more than the limit" in project.refusal(name="d.npz", models={"m": {"scores": "big"}})


def test_an_archive_of_an_unknown_version_is_damaged(project):
    np.savez(project.folder / "d.npz", y=[0, 1], s=[0.1, 0.9])
    content = bytearray((project.folder / "d.npz").read_bytes())
    content[content.index(b"PK\x01\x02") + 6] = 200  # the version that it takes to unpack
    assert "packed in an unknown way" in project.refusal(bytes(content), "d.npz")


@pytest.mark.parametrize("name", ["d.npz", "d.csv.zip", "d.xlsx"])
@pytest.mark.parametrize(("field", "value", "cause"), [(6, 1, "is encrypted"), (8, 9, "Deflate64")])
def test_an_archive_that_cannot_be_unpacked_is_refused_with_the_cause(project, name, field, value, cause):
    frame, path = pd.read_csv(io.StringIO(CLEAN)), project.folder / name
    if name == "d.npz":
        np.savez_compressed(path, **frame)
    else:
        (frame.to_excel if name == "d.xlsx" else frame.to_csv)(path)
    content = bytearray(path.read_bytes())
    # The flags or the method of each file, before its data and in the directory.
    for signature, offset in ((b"PK\x03\x04", field), (b"PK\x01\x02", field + 2)):
        for found in re.finditer(signature, bytes(content)):
            content[found.start() + offset] = value
    message = project.refusal(bytes(content), name)
    assert message.startswith(name)
    assert cause in message


def test_a_zipped_folder_with_backslashes(project):
    with zipfile.ZipFile(project.folder / "d.csv.zip", "w") as archive:
        archive.writestr("out\\", "")
        archive.writestr("out\\_SUCCESS", "")
        archive.writestr("out\\d.csv", CLEAN)
    assert project.evaluate(name="d.csv.zip").numbers() == CLEAN_NUMBERS


@pytest.mark.parametrize(("version", "score"), [((1, 0), "é"), ((2, 0), "é"), ((3, 0), "é得分🙂\\u")])
@pytest.mark.parametrize("name", ["d.npy", "d.npz"])
def test_field_names_in_every_version_of_the_format(project, version, score, name):
    records = np.loadtxt(io.StringIO(CLEAN), [("y", "i8"), (score, "f8")], delimiter=",", skiprows=1)
    with (project.folder / "d.npy").open("wb") as stream:
        np.lib.format.write_array(stream, records, version)
    with zipfile.ZipFile(project.folder / "d.npz", "w") as archive:
        archive.write(project.folder / "d.npy", "d.npy")
    assert project.evaluate(name=name, label="d.y", models={"m": {"score": f"d.{score}"}}).numbers() == CLEAN_NUMBERS


def test_a_column_is_named_after_its_file_on_windows(project, monkeypatch):
    monkeypatch.setattr(access, "PurePath", pathlib.PureWindowsPath)
    project.write("run\\s.npy", npy(np.array([0.9, 0.6, 0.2, 0.4, 0.1])))
    found = project.evaluate("y\n1\n1\n1\n0\n0\n", models=by_position("run\\s.npy", score="s"))
    assert found.numbers() == CLEAN_NUMBERS
