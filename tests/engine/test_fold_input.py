"""Cross-validation: how folds are written, those that leak, and those that are refused."""

import numpy as np
import pandas as pd
import pytest
from support import REPEATED, TWO_MODELS, assert_close, cross_validated, evaluate, sample

from reportgen import limits


def as_caret(frame):
    names = "Fold" + frame.fold.astype(str) + ".Rep" + frame.repeat.astype(str)
    return frame.assign(Resample=names).drop(columns=["fold", "repeat"])


def leak(found):
    return found.finding("fold_leak") if "fold_leak" in found.codes() else None


def test_one_column_may_name_the_fold_and_the_repeat():
    frame = cross_validated()
    found = evaluate(as_caret(frame), folds="Resample", id="id")
    assert_close(found["metrics"], evaluate(frame, folds=REPEATED)["metrics"])
    assert (found["folds"][1]["repeat"], found["folds"][1]["fold"]) == ("Rep1", "Fold2")
    assert not {"duplicate_ids", "fold_leak"} & set(found.codes())


def test_spellings_of_a_fold_are_one_and_folds_sort_naturally(project):
    frame = cross_validated(repeats=1, folds=11)
    written = frame.assign(fold=[f" {fold}.0" if row % 2 else str(fold) for row, fold in enumerate(frame.fold)])
    found = project.evaluate(written, folds="fold")
    assert [record["fold"] for record in found.all("folds", metric="cases")] == [str(n) for n in range(1, 12)]


@pytest.mark.parametrize("column", ["fold", "repeat"])
def test_a_missing_fold_follows_missing(project, column):
    frame = cross_validated().astype({column: "Int64"})
    frame.loc[3, column] = None
    assert f"data.csv:5: column '{column}' has a missing value" in project.refusal(frame, folds=REPEATED)
    found = project.evaluate(frame, folds=REPEATED, missing="drop")
    assert found.dropped() == {("no_value_in", column): 1}
    sizes = {"smallest": "1", "fewest": 399, "largest": "2", "most": 400}
    assert found.finding("repeats_differ") == ("repeats_differ_in_cases", sizes)


def test_na_is_no_fold_among_numbers_but_may_be_a_region(project):
    frame = cross_validated(repeats=1, folds=3)
    message = project.refusal(frame.assign(fold=frame.fold.map({1: "1", 2: "2", 3: "NA"})), folds="fold")
    assert "holds 'NA' among numbered folds" in message
    assert project.evaluate(folds="fold", dataset={"missing_values": "NA"}, missing="drop")["datasets"][0]["folds"] == {
        "count": 2,
        "repeats": 1,
    }
    regions = project.evaluate(frame.assign(fold=frame.fold.map({1: "EU", 2: "APAC", 3: "NA"})), folds="fold")
    assert regions["datasets"][0]["folds"]["count"] == 3


@pytest.mark.parametrize(
    ("change", "settings", "told"),
    [
        (lambda f: f.assign(fold=1), {"folds": "fold"}, "holds only the fold '1'"),
        (lambda f: f[(f.repeat < 3) | (f.fold == 2)], {}, "only the fold '2' in the repeat '3'"),
        (lambda f: f.assign(fold=f.id)[:400], {"folds": "fold"}, "For leave-one-out predictions, remove `folds`"),
        (lambda f: f.assign(fold=f.index), {"folds": "fold"}, "than the limit of 1,000"),
        (lambda f: f.assign(fold=f.index), {"engine": {"batch_rows": 500}}, "than the limit of 1,000"),
        (lambda f: f, {"slices": "fold"}, "'fold' cannot also be in `slices`"),
        (lambda f: f, {"folds": {"fold": "fold", "repeat": "fold"}}, "name one column"),
        (lambda f: f, {"folds": "split"}, "'split'"),
    ],
)
def test_refusals(project, change, settings, told):
    assert told in project.refusal(change(cross_validated()), **({"folds": REPEATED} | settings))


def test_too_many_slices_in_folds_are_refused(project, monkeypatch):
    monkeypatch.setattr(limits, "SLICES_IN_FOLDS", 44)
    assert "slices times the folds" in project.refusal(cross_validated(), folds=REPEATED, slices="g")


def test_an_id_in_two_folds_of_one_repeat_leaks():
    frame = cross_validated()
    moved = frame[frame.repeat > 1].query("id < 7").assign(fold=lambda f: f.fold % 5 + 1)
    extent = ("leaks_counted", {"count": 7, "total": 400, "column": "id"})
    assert leak(evaluate(pd.concat([frame, moved]), folds=REPEATED, id="id")) == ("ids_leak", {"extent": extent})
    twice = evaluate(pd.concat([frame, frame[:2]]), folds=REPEATED, id="id")
    assert not leak(twice)
    extent = twice.finding("duplicate_ids").values["extent"]
    assert extent == ("repeats_counted", {"count": 2, "rows": 1202, "column": "id + repeat"})


def test_repeats_that_the_config_does_not_name_are_pointed_out():
    assert leak(evaluate(cross_validated(), folds="fold", id="id")).code == "ids_leak_or_repeat"


def test_an_id_that_holds_the_fold_leaks_unless_it_only_numbers_its_rows():
    frame = cross_validated(repeats=1)
    numbered = frame.assign(id=frame.groupby("fold").cumcount())
    assert not {"duplicate_ids", "fold_leak"} & set(evaluate(numbered, folds="fold", id=["fold", "id"]).codes())
    assert leak(evaluate(cross_validated().drop_duplicates(["fold", "id"]), folds="fold", id=["fold", "id"]))


def test_past_the_limit_leaks_are_counted_in_one_sample_whatever_the_batches(project, monkeypatch):
    monkeypatch.setattr(limits, "TRACKED_IDS", 200)
    frame, settings = cross_validated(), {"folds": "fold", "id": "id"}
    whole = leak(project.evaluate(frame, **settings))
    assert whole.values["extent"].code == "leaks_sampled"
    assert leak(project.evaluate(frame[::-1], engine={"name": "streaming", "batch_rows": 400}, **settings)) == whole


def test_a_cluster_only_serves_the_warning():
    frame = cross_validated().assign(patient=lambda f: f.id // 4)
    found = evaluate(frame, folds=REPEATED, cluster="patient", models=TWO_MODELS)
    split = frame.groupby(["repeat", "patient"]).fold.nunique().gt(1).groupby("patient").any().sum()
    extent = ("leaks_counted", {"count": split, "total": 100, "column": "patient"})
    assert leak(found) == ("clusters_leak", {"extent": extent})
    plain = evaluate(frame, folds=REPEATED, models=TWO_MODELS)
    assert (found["metrics"], found["comparisons"]) == (plain["metrics"], plain["comparisons"])
    grouped = frame.assign(fold=(frame.patient + frame.repeat) % 5)
    assert not leak(evaluate(grouped, folds=REPEATED, cluster="patient"))


def reshuffled(frame):
    """As another seed splits."""
    return frame.assign(fold=np.roll(frame.fold, 1))


def joined(project, ours, theirs, join="id", **settings):
    project.write("other.csv", theirs.drop(columns=["y", "s"]))
    models = {"m": "s", "n": {"score": "t", "files": {"test": {"path": "other.csv", "join": join}}}}
    project.configure(ours.drop(columns="t"), models=models, **settings)


def in_long_format(project, ours, theirs, **settings):
    rows = pd.concat([ours.assign(model="m"), theirs.assign(model="n", s=theirs.t)]).drop(columns="t")
    project.configure(rows, models=None, models_from={"column": "model", "score": "s"}, **settings)


def by_position(project, ours, theirs, **settings):
    joined(project, ours, theirs, "position", **settings)


@pytest.fixture(scope="module")
def in_one_table():
    frame = cross_validated(sample(120), repeats=2, folds=3)
    return frame, evaluate(frame, folds=REPEATED, models=TWO_MODELS)


@pytest.mark.parametrize("arrange", [joined, in_long_format, by_position])
@pytest.mark.parametrize(
    ("written", "settings"),
    [
        (lambda frame: frame, {"folds": REPEATED, "id": "id"}),
        (lambda frame: frame, {"folds": REPEATED, "id": ["repeat", "fold", "id"], "missing": "drop"}),
        (as_caret, {"folds": "Resample", "id": ["Resample", "id"], "missing": "drop"}),
    ],
)
def test_models_must_share_their_folds(project, in_one_table, arrange, written, settings):
    frame, expected = in_one_table
    arrange(project, written(frame), written(reshuffled(frame)), **settings)
    assert "the folds differ between the models" in project.refusal()

    arrange(project, written(frame), written(frame), **settings)
    assert project.run("--format", "json").status == 0
    found = project.results()
    assert_close(found["comparisons"], expected["comparisons"], 1e-9)
    assert not {"duplicate_ids", "fold_leak"} & set(found.codes())


@pytest.mark.parametrize("arrange", [joined, in_long_format])
def test_cases_that_models_lack_in_different_repeats_are_not_other_folds(project, arrange):
    frame = as_caret(cross_validated(sample(120), repeats=2, folds=3))
    arrange(project, frame.drop(0), frame.drop(120), folds="Resample", id=["Resample", "id"], missing="drop")
    assert project.run("--format", "json").status == 0
    assert project.results()["datasets"][0]["total_cases"] == 119


def test_a_models_file_need_not_name_the_folds(project):
    frame = cross_validated(sample(120))
    joined(project, frame, frame.drop(columns="fold")[::-1], folds=REPEATED, id="id")
    assert project.run("--format", "json").status == 0
    assert_close(project.results()["folds"], evaluate(frame, folds=REPEATED, models=TWO_MODELS)["folds"], 1e-9)
