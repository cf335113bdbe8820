"""What every sampling shares: its name in the results and in Methods, and the way of its column to the passes."""

import numpy as np
import pytest
from support import ROOT, evaluate, patients

import reportgen


def test_each_dataset_names_its_sampling_and_methods_words_each(project):
    rows = patients()
    datasets = {
        "rows": "data.csv",
        "visits": {"path": "data.csv", "cluster": "patient"},
        "held_out": {"path": "data.csv", "folds": "fold"},
    }
    project.configure(rows.assign(fold=np.arange(len(rows)) % 3), datasets=datasets)
    assert project.run("--format", "json", "--format", "markdown").status == 0
    samplings = [dataset["sampling"] for dataset in project.results()["datasets"]]
    assert samplings == ["independent", "clustered", "cross-validated"]
    lines = (project.out / "report.md").read_text().replace("\\", "").splitlines()
    for dataset, method in (("rows", "Wilson"), ("visits", "HC2"), ("held_out", "Nadeau")):
        assert any(f"On {dataset}" in line and method in line for line in lines), dataset


def test_the_results_of_an_earlier_release_are_given_their_sampling():
    results = reportgen.load_results(ROOT / "tests/stored/release-1.1/folds.json")
    assert {dataset["sampling"] for dataset in results.to_dict()["datasets"]} == {"cross-validated"}


@pytest.mark.parametrize("model", ["s", "t"])
def test_in_long_format_a_cluster_that_one_models_row_lacks_is_a_missing_value(model):
    wide = patients().assign(row=lambda frame: frame.index)
    long = wide.melt(["row", "patient", "y"], ["s", "t"], "model", "p").astype({"patient": "Int64"})
    long.loc[(long.row == 0) & (long.model == model), "patient"] = None
    settings = {"models": None, "models_from": {"column": "model", "score": "p"}, "id": "row", "cluster": "patient"}
    found = evaluate(long, **settings, missing="drop")
    assert found.dropped() == {("no_value_in", "patient"): 1}
    assert found.value("cases", model="s") == len(wide) - 1
