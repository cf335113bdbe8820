import json
import multiprocessing
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from support import sample

from reportgen import cli

NO_REGRESSION = {"metric": "roc_auc", "versus": "previous", "min": -0.03}
JANUARY, FEBRUARY, MARCH = (sample(3000, seed).drop(columns="t").round({"w": 2}) for seed in (1, 2, 3))
MARCH["s"] = (MARCH.s + np.random.default_rng(0).random(3000)) / 2


def audit(project, frame, *arguments, **settings):
    project.configure(frame, **({"history": "history", "checks": NO_REGRESSION} | settings))
    status = project.run(*(arguments or ("--format", "json", "--quiet"))).status
    return status, project.results()


@pytest.fixture(scope="module")
def after(tmp_path_factory):
    """Puts a project where it is after these months' audits. Each such past is run once, and then copied."""
    made = {}

    def audited(project, *months, **settings):
        assert all(any(month is known for known in (JANUARY, FEBRUARY, MARCH)) for month in months)
        key = (*map(id, months), repr(settings), os.environ.get("SOURCE_DATE_EPOCH"))
        if key in made:
            shutil.copytree(made[key], project.folder, dirs_exist_ok=True)
            return
        for month in months:
            audit(project, month, **settings)
        made[key] = shutil.copytree(project.folder, tmp_path_factory.mktemp("past") / "project")

    return audited


def entries(project):
    return sorted((project.folder / "history").glob("*.json"))


def test_three_months_with_a_pass_a_regression_and_a_retry(project):
    status, found = audit(project, JANUARY, "--format", "markdown")
    assert (status, found["checks"][0]["status"]) == (1, "skipped")
    reason = found["checks"][0]["reason"]
    assert found.coded(reason).code == "first_run"
    assert reason in (project.out / "report.md").read_text().split("## Checks")[0]
    status, found = audit(project, FEBRUARY)
    assert (status, found["checks"][0]["status"]) == (0, "pass")
    areas = [roc_auc_score(month.y, month.s) for month in (JANUARY, FEBRUARY, MARCH)]
    for _ in range(2):
        status, found = audit(project, MARCH, "--format", "markdown")
        assert (status, found["checks"][0]["value"]) == (1, pytest.approx(areas[2] - areas[1]))
        assert next(t["values"] for t in found["history"]["trends"] if t["metric"] == "roc_auc") == pytest.approx(areas)
        assert len(entries(project)) == 3
    assert "scores_shifted" in found.codes()
    report = (project.out / "report.md").read_text()
    assert all(piece in report for piece in ("Change since the previous run", "Prevalence", "PSI", "-trend--"))
    assert project.cli("verify", project.out).status == 0


@pytest.mark.parametrize("edit", [{"title": "Again"}, {"betas": 2}, {"engine": "streaming"}, {"name": "copy.csv"}])
def test_editing_the_config_does_not_clear_a_failed_check(project, after, edit):
    after(project, FEBRUARY, MARCH)
    assert audit(project, MARCH, **edit)[0] == 1
    assert len(entries(project)) == 2 + ("betas" in edit)


@pytest.mark.parametrize(
    ("frame", "edit"),
    [
        (MARCH[::-1], {}),
        (MARCH.assign(exported="again"), {"thresholds": 0.3}),
        (MARCH, {"dataset": {"where": {"g": ["a", "b", "c"]}}}),
        (MARCH, {"datasets": {"test": "data.csv", "copy": "data.csv"}}),
    ],
    ids=["other order", "one more column", "idle filter", "one more dataset"],
)
def test_the_same_predictions_in_other_bytes_do_not_clear_a_failed_check(project, after, frame, edit):
    after(project, FEBRUARY, MARCH)
    failure = project.results()["checks"][0]
    retried = audit(project, frame, **edit)[1]["checks"][0]
    assert (retried["status"], retried["value"]) == ("fail", pytest.approx(failure["value"]))
    assert len(audit(project, JANUARY)[1]["history"]["runs"]) == 3


def test_a_worse_model_on_the_only_data_keeps_failing(project):
    frame = FEBRUARY.assign(worse=MARCH.s)
    audit(project, frame)
    for edit in ({}, {"betas": 2}, {"betas": 3}):
        assert audit(project, frame, models={"m": "worse"}, **edit)[1]["verdict"] == "fail"


@pytest.mark.parametrize(("edit", "key"), [({"weight": "w"}, "weight"), ({"dataset": {"where": {"g": "a"}}}, "where")])
def test_a_dataset_that_is_defined_differently_is_flagged(project, after, edit, key):
    after(project, JANUARY)
    assert audit(project, FEBRUARY, **edit)[1].finding("dataset_changed").values["keys"] == [key]


def test_a_slice_that_was_too_small_is_no_evidence(project):
    settings = {"slices": "g", "min_slice": 50, "checks": NO_REGRESSION | {"per": "g", "min": -1}}
    audit(project, JANUARY.drop(JANUARY.index[JANUARY.g == "c"][20:]), **settings)
    statuses = [check["status"] for check in audit(project, FEBRUARY, **settings)[1]["checks"]]
    assert statuses == ["pass", "pass", "inconclusive"]


def test_evaluate_reads_the_history_but_adds_nothing(project, after):
    after(project, FEBRUARY)
    assert project.evaluate(MARCH, history="history", checks=NO_REGRESSION)["verdict"] == "fail"
    assert len(entries(project)) == 1


def test_psi_follows_its_definition(project):
    # Ten clumps of equal size, so the earlier deciles fall between them.
    old, new = np.full(10, 100), np.array([40, 60, 80, 100, 100, 100, 100, 120, 140, 160])
    for counts in (old, new):
        _, found = audit(project, sample(1000).assign(s=np.repeat(np.arange(10) / 10 + 0.055, counts)))
    assert found["history"]["shifts"][0]["psi"] == pytest.approx(((new - old) / 1000 * np.log(new / old)).sum())


@pytest.mark.parametrize(
    ("model", "centre", "spread", "outlier"),
    [
        ({"scale": "raw"}, 600, 20, 99_999),
        ({"scale": "raw", "direction": "lower"}, 600, 20, -np.inf),
        ({"scale": "logit"}, -25, 3, 0),
        ({}, 0.505, 0.001, 1),
    ],
)
def test_psi_finds_the_deciles_wherever_the_scores_crowd(project, model, centre, spread, outlier):
    rng = np.random.default_rng(0)
    old, new = (np.append(rng.normal(centre + shift * spread, spread, 2999), outlier) for shift in (0, 1))
    for scores in (old, new):
        _, found = audit(project, JANUARY.assign(s=scores), models={"m": {"score": "s", **model}})
    deciles = np.quantile(old, np.arange(1, 10) / 10)
    was, now = (np.bincount(np.digitize(scores, deciles)) / 3000 for scores in (old, new))
    (shift,) = found["history"]["shifts"]
    assert (shift["psi"], shift["bins"]) == (pytest.approx(((now - was) * np.log(now / was)).sum(), rel=0.03), 10)


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        ({"positive": 0}, "positive_class_changed"),
        ({"thresholds": {"name": "live", "value": 0.3}}, "threshold_changed"),
    ],
)
@pytest.mark.parametrize("frame", [JANUARY, FEBRUARY], ids=["same data", "new data"])
def test_a_changed_meaning_is_flagged_and_not_compared(project, after, edit, code, frame):
    settings = {
        "thresholds": {"name": "live", "value": 0.5},
        "checks": {"metric": "f1", "versus": "previous", "min": -1},
    }
    after(project, JANUARY, **settings)
    status, found = audit(project, frame, **(settings | edit))
    assert (status, found["verdict"], found["checks"][0]["value"]) == (1, "inconclusive", None)
    assert code in found.codes()


def test_a_damaged_entry_is_named_kept_and_never_passed_over(project, after):
    after(project, JANUARY, MARCH)
    damaged = entries(project)[-1]
    damaged.write_text('{"schema_version": 1, "metr')
    _, found = audit(project, FEBRUARY)
    assert found["verdict"] == "inconclusive"
    assert damaged.name in found.finding("history_damaged").values["problem"]
    assert audit(project, MARCH)[1]["verdict"] == "fail"
    assert damaged.read_text() == '{"schema_version": 1, "metr'


@pytest.mark.integration
def test_concurrent_runs_lose_nothing(project):
    config = project.configure(history="history", checks=NO_REGRESSION)
    for number in range(3):
        project.write(f"{number}.csv", sample(300, number))
    command = ["run", str(config), "-o", str(project.out), "--format", "csv", "--quiet", "--set"]
    forks = multiprocessing.get_context("forkserver")  # so that the runs share their imports
    forks.set_forkserver_preload(["pytest", "reportgen.cli", "reportgen.commands.pipeline"])
    script, names = "all_ready.wait(); raise SystemExit(status(arguments))", {"status": cli.status}
    names["all_ready"] = forks.Barrier(3, timeout=60)
    runs = [
        forks.Process(target=exec, args=(script, names | {"arguments": [*command, f"datasets.test={number}.csv"]}))
        for number in range(3)
    ]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert {run.exitcode for run in runs} <= {0, 1}
    stored = [json.loads(entry.read_text()) for entry in entries(project)]
    assert sorted(run["provenance"]["inputs"][0]["name"] for run in stored) == ["0.csv", "1.csv", "2.csv"]
    assert [len(run["history"]["runs"]) for run in stored] == [1, 2, 3]
    assert project.cli("verify", project.out).status == 0


def test_diff(project):
    for name, frame in (("old", FEBRUARY), ("new", MARCH)):
        project.configure(frame, checks={"metric": "auc", "min": 0.75})
        project.cli("run", "config.yaml", "-o", name, "--format", "json")
    change = f"−{roc_auc_score(FEBRUARY.y, FEBRUARY.s) - roc_auc_score(MARCH.y, MARCH.s):.3f}"
    table = project.cli("diff", "old/results.json", "new/results.json")
    assert table.status == 0
    assert "pass → fail" in table.out
    assert change in next(line for line in table.out.splitlines() if "ROC AUC" in line)
    assert f"| {change} (" in project.cli("diff", "old", "new", "--format", "markdown").out
    assert "intervals are unpaired" in table.out
    assert "0 values changed" in project.cli("diff", "old", "old").out


def test_an_export_as_float32_does_not_clear_a_failed_check(project, after):
    after(project, FEBRUARY)
    audit(project, MARCH.round(4))
    assert audit(project, MARCH.round(4).astype({"s": "float32"}).to_parquet(), name="data.parquet")[0] == 1


def test_scores_in_other_units_are_a_new_run(project):
    check = {"metric": "recall", "versus": "previous", "min": -0.05}
    settings = {"models": {"m": {"score": "s", "scale": "raw", "thresholds": 0.5}}, "checks": check}
    months = JANUARY.assign(s=JANUARY.s / 2), FEBRUARY, FEBRUARY.assign(s=FEBRUARY.s * 0.6)
    assert [audit(project, month, **settings)[0] for month in months] == [1, 0, 1]


def test_a_fixed_dataset_beside_a_monthly_one_is_no_retry(project):
    project.write("fixed.csv", JANUARY)
    for month in range(3):
        _, found = audit(project, sample(100, month), datasets={"fixed": "fixed.csv", f"month {month}": "data.csv"})
    assert len(found["history"]["runs"]) == 3


@pytest.mark.parametrize(("scores", "shifted"), [(0.3, False), (0.1, True), (np.linspace(0.6, 1, 3000), True)])
def test_psi_after_constant_scores(project, scores, shifted):
    audit(project, JANUARY.assign(s=0.3))
    _, found = audit(project, FEBRUARY.assign(s=scores))
    assert ("scores_shifted" in found.codes(), found["history"]["shifts"][0]["psi"] is None) == (shifted, not shifted)


def month_of(found_in_a, found_in_b):
    """Ten positives and ten negatives in each of two groups."""
    rows = []
    for group, found in (("a", found_in_a), ("b", found_in_b)):
        rows += [(1, int(case < found), group) for case in range(10)] + [(0, 0, group)] * 10
    return pd.DataFrame(rows, columns=["y", "p", "g"])


RECALL_PER_GROUP = {
    "models": {"m": {"prediction": "p"}},
    "slices": "g",
    "checks": {"metric": "recall", "per": "g", "versus": "previous", "min": -0.05},
}


def test_a_month_with_the_same_totals_is_a_new_run(project):
    for month in (month_of(4, 3), month_of(9, 4), month_of(4, 9)):
        status, found = audit(project, month, **RECALL_PER_GROUP)
    assert (status, [check["value"] for check in found["checks"]]) == (1, pytest.approx([-0.5, 0.5]))
    assert len(audit(project, month_of(5, 5), **RECALL_PER_GROUP)[1]["history"]["runs"]) == 4


def test_a_month_with_other_confusions_is_a_new_run(project):
    # Each class has the same recall and precision in the last two months; only who is taken for whom differs.
    labels = [0, 0, 1, 1, 2, 2, 3, 3]
    months = [[3, 3, 2, 2, 1, 1, 0, 0], [0, 1, 1, 0, 2, 3, 3, 2], [0, 3, 1, 2, 2, 1, 3, 0]]
    check = {"metric": "kappa_linear", "versus": "previous", "min": -0.05}
    for month in months:
        frame = pd.DataFrame({"y": labels, "p": month})
        status, found = audit(project, frame, classes=[0, 1, 2, 3], models={"m": {"prediction": "p"}}, checks=check)
    before, after = (cohen_kappa_score(labels, month, weights="linear") for month in months[1:])
    assert (status, found["checks"][0]["value"]) == (1, pytest.approx(after - before))


@pytest.mark.parametrize("slices", [None, "g", {"column": "n", "bins": [2]}, {"column": "n", "bins": [3]}])
def test_other_slices_on_a_new_export_do_not_clear_a_failed_check(project, after, slices):
    after(project, FEBRUARY, MARCH, slices={"column": "n", "bins": [2]})
    assert audit(project, MARCH[::-1], slices=slices)[1]["verdict"] == "fail"


def swapping(kind, first, second):
    if kind == "files":
        return {"datasets": {"a": f"{first}.csv", "b": f"{second}.csv"}}
    if kind == "filters":
        datasets = {"a": first, "b": second}
        return {"datasets": {name: {"path": "both.csv", "where": {"part": part}} for name, part in datasets.items()}}
    files = {"a": first, "b": second}
    models = {name: {"score": "s", "files": {"test": f"{file}.csv"}} for name, file in files.items()}
    return {"id": "id", "models": models}


@pytest.mark.parametrize("kind", ["files", "filters", "models"])
def test_swapped_rows_are_no_retry(project, kind):
    good = JANUARY[["y", "s"]].assign(id=range(3000))[:300]
    bad = good.assign(s=MARCH.s)
    project.write("good.csv", good)
    project.write("bad.csv", bad)
    project.write("both.csv", pd.concat([good.assign(part="good"), bad.assign(part="bad")]))
    labels = good[["id", "y"]]
    fall = roc_auc_score(bad.y, bad.s) - roc_auc_score(good.y, good.s)
    audit(project, labels, **swapping(kind, "good", "bad"))
    for _ in range(2):
        status, found = audit(project, labels, **swapping(kind, "bad", "good"))
        assert (status, [check["value"] for check in found["checks"]]) == (1, pytest.approx([fall, -fall]))
        assert len(entries(project)) == 2


@pytest.mark.parametrize("name", ["february.json", "0002-feb.JSON", "z.json.bak"])
@pytest.mark.parametrize("renamed", [0, 1])
def test_a_renamed_entry_keeps_its_place(project, after, monkeypatch, renamed, name):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    after(project, JANUARY, FEBRUARY)
    entries(project)[renamed].rename(project.folder / "history" / name)
    areas = [roc_auc_score(month.y, month.s) for month in (JANUARY, FEBRUARY, MARCH)]
    for _ in range(2):
        status, found = audit(project, MARCH)
        trend = next(t["values"] for t in found["history"]["trends"] if t["metric"] == "roc_auc")
        assert (status, trend) == (1, pytest.approx(areas))
    assert name in found.finding("history_damaged").values["problem"]
    assert len(list((project.folder / "history").glob("[!.]*"))) == 3


def test_other_files_are_no_entries_but_a_renamed_damaged_one_is(project):
    project.write("history/notes.json", '{"owner": "risk"}')
    assert audit(project, JANUARY)[1]["history"]["doubt"] is None
    project.write("history/february.json", entries(project)[0].read_text()[:500])
    assert audit(project, FEBRUARY)[1]["verdict"] == "inconclusive"


def test_a_run_that_cannot_write_its_report_adds_no_entry(project, after):
    after(project, JANUARY)
    before = entries(project)
    project.configure(FEBRUARY, history="history")
    assert project.cli("run", "config.yaml", "-o", "data.csv/out", "--format", "json").status == 2
    assert entries(project) == before
    project.configure(JANUARY, history="history")
    assert project.cli("run", "config.yaml", "-o", "data.csv/out", "--format", "json").status == 2
    assert entries(project) == before, "a failed retry must leave the first run's entry"


def test_a_run_that_cannot_write_its_entry_leaves_the_earlier_report(project):
    _, before = audit(project, JANUARY)
    (project.folder / "history/.reportgen.draft").mkdir()
    assert audit(project, FEBRUARY) == (2, before)
    assert len(entries(project)) == 1


def test_the_history_may_share_the_report_s_folder(project):
    statuses = [audit(project, month, history="out")[0] for month in (JANUARY, FEBRUARY, MARCH)]
    assert (statuses, len(project.results()["history"]["runs"])) == ([1, 0, 1], 3)


@pytest.mark.parametrize(
    ("metric", "key", "number"), [("roc_auc", "value", 1.5), ("log_loss", "value", 1e308), ("f1", "lower", -1e308)]
)
def test_an_entry_with_an_impossible_number_is_a_damaged_one(project, after, metric, key, number):
    after(project, JANUARY)
    (entry,) = entries(project)
    stored = json.loads(entry.read_text())
    next(record for record in stored["metrics"] if record["metric"] == metric)[key] = number
    entry.write_text(json.dumps(stored))
    status, found = audit(project, FEBRUARY)
    assert (status, found["verdict"]) == (1, "inconclusive")
    assert metric in found.finding("history_damaged").values["problem"]


def test_an_inconsistent_entry_is_a_damaged_one(project, after):
    after(project, JANUARY)
    (entry,) = entries(project)
    stored = json.loads(entry.read_text())
    stored["distributions"][0]["below"].pop()
    entry.write_text(json.dumps(stored))
    status, found = audit(project, FEBRUARY)
    assert (status, found["verdict"]) == (1, "inconclusive")
    assert "`distributions`" in found.finding("history_damaged").values["problem"]
