"""Which files make a dataset."""

import io
import os
import sys
import zipfile

import pandas as pd
import pytest
from support import CLEAN, CLEAN_NUMBERS

FRAME = pd.read_csv(io.StringIO(CLEAN))


@pytest.fixture(params=["disk", "url", "archive"])
def place(request, project):
    """Writes files, and gives the config's spelling of a path among them."""

    def write(files, path):
        if request.param == "archive":
            with zipfile.ZipFile(project.folder / "all.zip", "w") as archive:
                for name, content in files.items():
                    archive.writestr(name, content)
            return f"zip://{path}::file://{project.folder}/all.zip"
        for name, content in files.items():
            project.write(name, content)
        return path if request.param == "disk" else f"file://{project.folder}/{path}"

    return write


def csv(frame):
    return frame.to_csv(index=False)


def names(records):
    """From the folder `t` on."""
    return [record["name"].partition("::")[0].rpartition("t/")[2] for record in records]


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


@pytest.mark.parametrize(("path", "piece"), [("dta.csv", "Did you mean 'data.csv'"), ("*.tsv", "no data files match")])
def test_absent_files(project, path, piece):
    project.write("data.csv", CLEAN)
    assert piece in project.refusal(name=path)


@pytest.mark.parametrize("path", ["t", "t/", "t/**/*.csv", "t/**", "t/*/*"])
def test_hidden_folders_are_passed_over_and_listed(project, place, path):
    files = {"t/a/0.csv": csv(FRAME[:2]), "t/_day=1/0.csv": csv(FRAME[2:]), "t/a/_SUCCESS": ""}
    files |= dict.fromkeys(["t/_temporary/0.csv", "t/.staging=1/0.csv", "t/a/~$0.csv"], CLEAN)
    found = project.evaluate(name=place(files, path))
    assert found.numbers() == CLEAN_NUMBERS
    assert names(found["provenance"]["inputs"]) == ["_day=1/0.csv", "a/0.csv"]
    assert {"_temporary/0.csv", "a/~$0.csv"} <= set(names(found["provenance"]["skipped"]))


@pytest.mark.parametrize("path", ["t/_out", "t/_out/*.csv", "*/_out/**", "t/_o*/*.csv"])
def test_a_hidden_folder_that_the_config_spells_is_read(project, place, path):
    files = {"t/_out/0.csv": CLEAN, "t/_out/_temporary/0.csv": CLEAN}
    assert project.evaluate(name=place(files, path)).numbers() == CLEAN_NUMBERS


def test_a_file_with_an_unknown_ending_is_named_in_the_results_and_the_report(project):
    project.write("t/0.csv", CLEAN)
    project.write("t/1.csv.lz4", "x")
    project.configure(name="t")
    assert project.run().status == 0
    assert project.results()["provenance"]["skipped"] == [
        {"dataset": "test", "name": "t/1.csv.lz4", "reason": "ending"}
    ]
    assert project.results().finding("files_skipped").values == {"files": ["t/1.csv.lz4"]}
    assert "Files passed over" in (project.out / "report.html").read_text()


LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/00001-5b2c.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Paimon": "snapshot/snapshot-1",
    "Spark stream": "_spark_metadata/0",
}


@pytest.mark.parametrize("path", ["lake/t", "lake", "lake/**/*.parquet", "lake/t/data/day=1", "lake/t/data/*/*"])
@pytest.mark.parametrize("kind", LOGS)
def test_a_table_with_a_log_is_refused_by_name(project, place, kind, path):
    files = {"lake/t/data/day=1/0.parquet": FRAME.to_parquet(), f"lake/t/{LOGS[kind]}": "{}"}
    message = project.refusal(name=place(files, path))
    assert kind in message
    assert "Export" in message


def test_what_only_resembles_a_table_with_a_log_is_read(project):
    project.write("t/data/0.parquet", FRAME.to_parquet())
    project.write("t/metadata/run.metadata.json", "{}")
    assert project.evaluate(name="t/data").numbers() == CLEAN_NUMBERS
    project.write("t/_delta_log/0.json", "{}")
    assert project.evaluate(name="t/data/0.parquet").numbers() == CLEAN_NUMBERS


def test_parts_that_differ_only_before_an_at_sign(project, place):
    files = {"t/who=a@x.com/0.csv": csv(FRAME[:2]), "t/who=b@x.com/0.csv": csv(FRAME[2:])}
    found = project.evaluate(name=place(files, "t"), slices="who")
    assert {size["slice"]["who"]: size["cases"] for size in found["slices"]} == {"a@x.com": 2, "b@x.com": 3}
    assert names(found["provenance"]["inputs"]) == ["who=a@x.com/0.csv", "who=b@x.com/0.csv"]


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
def test_a_files_own_column_wins_over_a_folders_name(project, ending):
    content = {"csv": CLEAN, "parquet": FRAME.to_parquet(), "jsonl": FRAME.to_json(orient="records", lines=True)}
    project.write(f"s=0.5/g=a/0.{ending}", content[ending])
    found = project.evaluate(name="s=0.5", slices="g")
    assert found.numbers() == CLEAN_NUMBERS
    assert found["slices"][0]["slice"] == {"g": "a"}


@pytest.mark.parametrize("path", ["t", "t/*/*.csv"])
def test_links_are_followed_and_a_file_counts_once(project, path):
    project.write("t/new/0.csv", FRAME[:2])
    project.write("elsewhere/0.csv", FRAME[2:])
    (project.folder / "t/latest").symlink_to("new")
    (project.folder / "t/old").symlink_to("../elsewhere")
    found = project.evaluate(name=path)
    assert found.numbers() == CLEAN_NUMBERS
    assert found["provenance"]["skipped"] == [{"dataset": "test", "name": "t/latest/0.csv", "reason": "link"}]
    (project.folder / "t/new/1.csv").symlink_to("absent.csv")
    assert "/1.csv: cannot be read" in project.refusal(name=path)


def test_a_part_beside_its_compressed_copy_is_refused(project):
    project.write("t/0.csv", CLEAN)
    FRAME.to_csv(project.folder / "t/0.csv.gz", index=False)
    assert "t/0.csv.gz: this looks like a copy of t/0.csv" in project.refusal(name="t")


@pytest.mark.parametrize("path", ["t", "t/*/*.csv"])
def test_a_folder_that_cannot_be_read_is_refused(project, monkeypatch, path):
    project.write("t/a/0.csv", CLEAN)
    project.write("t/b/0.csv", CLEAN)
    monkeypatch.setattr("os.access", lambda folder, _: not str(folder).endswith("t/b"))  # root may read anything
    assert "t/b: the folder may hold parts" in project.refusal(name=path)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not allow such a name")
def test_a_part_whose_name_is_not_utf_8(project):
    project.write(os.fsdecode(b"t/\xe9.csv"), CLEAN)
    project.configure(name="t")
    assert project.run().status == 0
    assert project.results()["provenance"]["inputs"][0]["name"] == r"t/\xe9.csv"
