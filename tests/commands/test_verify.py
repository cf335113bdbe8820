import hashlib
import json
import os
import shutil
import subprocess

import pandas as pd
import pytest
from support import CLEAN, COMMAND, ROOT, sample

import reportgen
from reportgen.results import matching as releases
from reportgen.results import storage
from reportgen.results.matching import MethodChange
from reportgen.version import __version__

MANIFEST = "reportgen-manifest.json"


@pytest.fixture
def audited(project):
    project.configure(CLEAN, checks={"metric": "auc", "min": 0.9}, report={"sections": ["summary", "curves"]})
    assert project.run().status == 1
    return project


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_untouched_report_is_verified_even_after_a_move(audited, tmp_path_factory):
    assert audited.cli("verify", audited.out).status == 0
    elsewhere = tmp_path_factory.mktemp("archive")
    shutil.copytree(audited.folder, elsewhere / "project")
    shutil.copytree(audited.out, elsewhere / "alone")
    (audited.folder / "data.csv").unlink()
    assert audited.cli("verify", elsewhere / "project/out").status == 0
    assert audited.cli("verify", elsewhere / "alone", "--config-folder", elsewhere / "project").status == 0
    assert "input data.csv: is missing" in audited.cli("verify", audited.out).out


def test_a_file_that_is_named_like_a_frame_is_verified(project):
    project.configure(CLEAN, name="data[1].csv")
    assert project.run("--format", "json").status == 0
    assert project.cli("verify", project.out).status == 0


def test_a_tampered_input_is_named_with_the_numbers_that_it_moves(audited):
    edit(audited.folder / "data.csv", "1,0.2", "1,0.7")
    outcome = audited.cli("verify", audited.out)
    assert outcome.status == 1
    assert "input data.csv: SHA-256 was" in outcome.out
    assert "verdict: was fail, is inconclusive" in outcome.out


@pytest.mark.parametrize(
    ("name", "old", "new", "piece"),
    [
        ("report.html", "Verdict: FAIL", "Verdict: PASS", "report file report.html"),
        ("figures/curves-roc--test.svg", "0.833", "0.933", "report file figures/curves-roc--test.svg"),
        ("metrics.csv", "0.8333", "0.9333", "report file metrics.csv"),
        (
            "results.json",
            '"roc_auc", "threshold": null, "value": 0.83',
            '"roc_auc", "threshold": null, "value": 0.93',
            "roc_auc]: value was 0.93",
        ),
    ],
)
@pytest.mark.parametrize("manifest_too", [False, True])
def test_a_tampered_report_is_named(audited, name, old, new, piece, manifest_too):
    edit(audited.out / name, old, new)
    if manifest_too:
        manifest = json.loads((audited.out / MANIFEST).read_text())
        manifest["files"][name] = hashlib.sha256((audited.out / name).read_bytes()).hexdigest()
        (audited.out / MANIFEST).write_text(json.dumps(manifest))
    outcome = audited.cli("verify", audited.out)
    assert (outcome.status, piece in outcome.out) == (1, True), outcome.out


def rewrite(out, change):
    """Edits the results as a forger would, who also corrects the manifest."""
    results = json.loads((out / "results.json").read_text())
    change(results)
    (out / "results.json").write_text(json.dumps(results))
    manifest = json.loads((out / MANIFEST).read_text())
    manifest["files"] = {"results.json": hashlib.sha256((out / "results.json").read_bytes()).hexdigest()}
    (out / MANIFEST).write_text(json.dumps(manifest))


def drop(results, name, **which):
    kept = [record for record in results[name] if not which.items() <= record.items()]
    assert len(kept) < len(results[name])
    results[name] = kept


def sample_of_1_2(project, name):
    return shutil.copytree(ROOT / "tests/stored/reports-1.2" / name, project.folder / name) / "out"


@pytest.fixture(scope="module")
def audits(tmp_path_factory):
    """One audit, by the release that ran it."""
    stored = ROOT / "tests/stored/reports-1.0/binary"
    fresh = shutil.copytree(stored, tmp_path_factory.mktemp("this") / "audit")
    assert reportgen.run(fresh / "config.yaml", fresh / "out", formats=["json"]).verdict == "fail"
    return {"1.0": stored, "this": fresh}


@pytest.fixture
def report_of(project, audits):
    return lambda release: shutil.copytree(audits[release], project.folder / "audit") / "out"


FORGERIES = {
    "an edited number": (lambda r: r["metrics"][0].update(value=7), "value was 7"),
    "an edited point": (lambda r: r["curves"][0]["y"].__setitem__(1, 0.987), "y differs"),
    "an edited cost": (lambda r: r["sweeps"][0]["values"]["expected_cost"].__setitem__(30, 7), "values differs"),
    "a moved step": (lambda r: r["sweeps"][0]["thresholds"].__setitem__(30, 0.30001), "thresholds differs"),
    "an edited bin": (lambda r: r["calibration"][0]["bins"][0].update(cases=99), "bins differs"),
    "an edited count": (lambda r: r["datasets"][0].update(rows_dropped={}), "rows_dropped differs"),
    "a blanked number": (lambda r: r["comparisons"][0].update(difference=None), "difference was None"),
    "a removed record": (lambda r: drop(r, "metrics", metric="ks", model="new"), "new, ks]: is missing"),
    "a removed metric": (lambda r: drop(r, "metrics", metric="ks"), "ks]: is missing"),
    "a removed check": (lambda r: drop(r, "checks", metric="recall"), "recall, site = north]: is missing"),
    "a removed key": (lambda r: [gap.pop("ratio") for gap in r["gaps"]], "ratio is missing"),
    "a removed list": (lambda r: r.pop("gains"), "gains: is missing"),
    "an emptied list": (lambda r: r["dominance"].clear(), "roc, new]: is missing"),
    "no gaps": (lambda r: r["gaps"].clear(), "recall]: is missing"),
    "an invented record": (lambda r: r["metrics"].append(r["metrics"][0] | {"metric": "f3"}), "f3]: is not a record"),
    "a repeated record": (lambda r: r["gains"].append(r["gains"][0]), "is not a record"),
    "an invented key": (lambda r: r["metrics"][0].update(bonus=1), "bonus is not something"),
    "an invented list": (lambda r: r.update(awards=[{"value": 1}]), "awards: is not something"),
}


@pytest.mark.parametrize("release", ["1.0", "this"])
@pytest.mark.parametrize("forgery", FORGERIES)
def test_forged_results_are_caught_whatever_their_release(project, report_of, release, forgery):
    change, piece = FORGERIES[forgery]
    out = report_of(release)
    rewrite(out, change)
    outcome = project.cli("verify", out)
    assert (outcome.status, piece in outcome.out) == (1, True), outcome


@pytest.mark.parametrize("release", ["1.0", "this"])
def test_wording_and_the_order_of_records_are_not_compared(project, report_of, release):
    def reword(results):
        results["metrics"] = [record | {"note": "Autre."} for record in reversed(results["metrics"])]
        results["findings"] = [finding | {"message": "Autre."} for finding in results["findings"]]
        results["datasets"][0]["rows_dropped"] = {"sans valeur": 1}

    out = report_of(release)
    rewrite(out, reword)
    assert project.cli("verify", out).status == 0


def first(results, name, **which):
    return next(record for record in results[name] if which.items() <= record.items())


PASSED_BEFORE = {"against": "reference", "value": 0.9, "status": "pass", "was_checked": True}
JUDGEMENTS = {
    "verdict": lambda r: r.update(verdict="inconclusive"),
    "findings": lambda r: r.update(findings=[{"code": "retired", "level": "warning", "message": "Retired."}]),
    "status": lambda r: r["checks"][0].update(status="fail", earlier=PASSED_BEFORE),
    "outcome": lambda r: r["comparisons"][0].update(outcome="borderline"),
    "rank": lambda r: r["ranking"][1].update(rank=1, could_be_best=True, cases_needed=7),
    "order": lambda r: r["decisions"][0]["order"].reverse(),
    "band": lambda r: r["bands"][0].update(prediction="too_low"),
    "merged": lambda r: r["datasets"][0].update(
        merged=[{"column": "y", "spelling": "1,000", "read_as": "1", "rows": 1}]
    ),
}


@pytest.fixture(scope="module")
def clusters_run_again(tmp_path_factory):
    """The folder of release 1.2's sample, after a run of this release."""
    folder = shutil.copytree(ROOT / "tests/stored/reports-1.2/clusters", tmp_path_factory.mktemp("this") / "clusters")
    reportgen.run(folder / "config.yaml", folder / "out", formats=["json"])
    return folder


@pytest.mark.parametrize("judgement", JUDGEMENTS)
def test_judgements_are_taken_as_stored_only_from_an_earlier_release(project, clusters_run_again, judgement):
    out = sample_of_1_2(project, "clusters")
    rewrite(out, JUDGEMENTS[judgement])
    outcome = project.cli("verify", out)
    assert (outcome.status, "release 1.2.0" in outcome.out) == (0, True), outcome
    assert ("would give" in outcome.out) == (judgement == "verdict")

    out = shutil.copytree(clusters_run_again, project.folder / "again") / "out"
    rewrite(out, JUDGEMENTS[judgement])
    assert project.cli("verify", out).status == 1


NUMBERS = {
    "checks": lambda r: r["checks"][0].update(value=0.123),
    "bound": lambda r: r["checks"][0].update(min=0.123),
    "ranking": lambda r: r["ranking"][0].update(value=0.123),
    "comparisons": lambda r: r["comparisons"][0].update(difference=0.123),
    "bands": lambda r: r["bands"][0].update(observed=0.123),
    "metrics": lambda r: first(r, "metrics", metric="recall").update(value=0.123),
}


@pytest.mark.parametrize("number", NUMBERS)
def test_a_number_is_compared_even_beside_a_judgement_and_a_changed_interval(project, monkeypatch, number):
    monkeypatch.setattr(releases, "METHOD_CHANGES", [MethodChange(__version__)])
    out = sample_of_1_2(project, "clusters")
    rewrite(out, NUMBERS[number])
    outcome = project.cli("verify", out)
    assert (outcome.status, "was 0.123" in outcome.out) == (1, True), outcome


@pytest.mark.parametrize(("key", "error", "status"), [("lower", 1e-10, 0), ("lower", 1e-7, 1), ("value", 1e-10, 1)])
def test_an_interval_may_differ_by_as_much_as_versions_of_scipy_do(project, report_of, key, error, status):
    def change(results):
        first(results, "metrics", metric="recall")[key] += error

    out = report_of("this")
    rewrite(out, change)
    assert project.cli("verify", out).status == status


def move_the_intervals_of_recall(results):
    """As if release 1.2 had another method for them."""
    first(results, "metrics", metric="recall", method="cluster-wilson").update(lower=0.123, se=0.123)
    first(results, "gaps", metric="recall").update(difference_limits=[0.0, 0.123])
    first(results, "checks", metric="recall").update(upper=0.123)


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (MethodChange("1.3.0", method="cluster-.*"), 0),
        (MethodChange("1.3.0", of="precision|recall"), 0),
        (MethodChange("1.3.0", method="wilson"), 1),
        (MethodChange("1.3.0", method="cluster-.*", of="precision"), 1),
        (MethodChange("1.3.0", keys=frozenset({"se"})), 1),
        (MethodChange("1.2.0"), 1),
    ],
)
def test_an_interval_is_taken_as_stored_only_if_its_method_has_since_changed(project, monkeypatch, change, status):
    monkeypatch.setattr(releases, "METHOD_CHANGES", [*releases.METHOD_CHANGES, change])
    out = sample_of_1_2(project, "clusters")
    rewrite(out, move_the_intervals_of_recall)
    outcome = project.cli("verify", out)
    assert outcome.status == status, outcome
    assert status == 1 or "has since changed" in outcome.out


def test_a_change_of_method_reaches_the_records_within_a_record(project, monkeypatch):
    out = sample_of_1_2(project, "clusters")
    rewrite(out, lambda results: results["calibration"][0]["bins"][0].update(upper=0.123))
    rewrite(out, lambda results: results["calibration"][0]["curve"]["lower"].reverse())
    for subjects, status in (("(?!calibration$).*", 1), (".*", 0)):
        monkeypatch.setattr(releases, "METHOD_CHANGES", [MethodChange("1.3.0", of=subjects)])
        assert project.cli("verify", out).status == status


def run_as_1_2_against_a_reference(project, recalls):
    """Runs on groups of 100 cases of each class, with these recalls in percent by dataset and group."""
    rows = [
        {"part": part, "g": group, "y": int(case < 100), "p": 0.9 if case < found else 0.1}
        for part, groups in recalls.items()
        for group, found in groups.items()
        for case in range(200)
    ]
    pd.DataFrame(rows).to_csv(project.folder / "parts.csv", index=False)
    config = {
        "label": "y",
        "positive": 1,
        "datasets": {part: {"path": "parts.csv", "where": {"part": part}} for part in recalls},
        "reference": "old",
        "models": {"m": "p"},
        "slices": "g",
        "checks": [{"metric": "recall", "across": "g", "max_difference": 0.6}],
    }
    (project.folder / "parts.yaml").write_text(json.dumps(config))
    project.cli("run", project.folder / "parts.yaml", "-o", project.out, "--format", "json")
    rewrite(project.out, lambda results: results["provenance"]["versions"].update(reportgen="1.2.0"))


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda found: found.update(mostly="within"), 0),
        (lambda found: found.update(leads=False, parts=[]), 0),
        (lambda found: found["parts"][0].update(mix=0.123), 1),
        (lambda found: found.update(mix=0.123), 1),
    ],
)
def test_an_earlier_release_may_explain_a_change_otherwise_but_by_the_same_numbers(project, change, status):
    run_as_1_2_against_a_reference(project, {"old": {"a": 90, "b": 90}, "new": {"a": 90, "b": 20}})
    rewrite(project.out, lambda results: change(first(results, "explanations", mostly="slice", leads=True)))
    outcome = project.cli("verify", project.out)
    assert outcome.status == status, outcome


@pytest.mark.parametrize(("third_group", "status"), [("", 0), ("c", 1)])
def test_an_earlier_release_may_count_a_missing_value_in_the_gap_of_the_reference(project, third_group, status):
    run_as_1_2_against_a_reference(project, {"old": {"a": 50, "b": 50, third_group: 100}, "new": {"a": 90, "b": 20}})

    def change(results):
        earlier = first(results, "checks", dataset="new")["earlier"]
        earlier["value"] = 0.5 - earlier["value"]  # with the third group the gap is 0.5, and without it 0

    rewrite(project.out, change)
    outcome = project.cli("verify", project.out)
    assert (outcome.status, "earlier differs" in outcome.out) == (status, bool(status)), outcome


def test_a_column_that_is_named_like_a_judgement_is_compared(project):
    project.configure(sample().rename(columns={"g": "status"}), slices="status")
    project.run("--format", "json")

    def change(results):
        results["provenance"]["versions"]["reportgen"] = "1.2.0"
        results["gaps"][0]["highest"] = results["gaps"][0]["lowest"]

    rewrite(project.out, change)
    outcome = project.cli("verify", project.out)
    assert (outcome.status, "highest differs" in outcome.out) == (1, True), outcome


@pytest.mark.parametrize("name", ["clusters", "multiclass"])
def test_every_edited_file_of_an_earlier_release_is_named(project, name):
    out = sample_of_1_2(project, name)
    files = list(json.loads((out / MANIFEST).read_text())["files"])
    for path in [*(out / file for file in files), out.parent / "test.csv"]:
        path.write_bytes(path.read_bytes() + b"\n")
    outcome = project.cli("verify", out)
    assert (outcome.status, "input test.csv: SHA-256 was" in outcome.out) == (1, True)
    assert [file for file in files if f"report file {file}: differs" not in outcome.out] == []


ADDITIONS = {
    "metric": lambda r: r["metrics"].insert(0, r["metrics"][0] | {"metric": "novelty"}),
    "gap": lambda r: r["gaps"].insert(0, r["gaps"][0] | {"metric": "novelty"}),
    "key": lambda r: [record.update(novelty=1) for record in r["comparisons"]],
    "nested key": lambda r: r["sweeps"][0]["values"].update(novelty=[1]),
    "list": lambda r: r.update(novelties=[{"dataset": "test", "value": 1}]),
    "finding": lambda r: r["findings"].append(r["findings"][0] | {"code": "novelty"}),
}


@pytest.mark.parametrize("addition", ADDITIONS)
@pytest.mark.parametrize(("version", "status"), [("1.0.0", 0), (__version__, 1), ("99.0.0", 1), ("old", 1)])
def test_only_an_earlier_release_may_lack_what_is_computed_now(
    project, report_of, monkeypatch, addition, version, status
):
    out = report_of("this")
    rewrite(out, lambda results: results["provenance"]["versions"].update(reportgen=version, python="other"))
    as_dict = storage.as_dict

    def with_addition(evaluation):
        results = as_dict(evaluation)
        ADDITIONS[addition](results)
        return results

    monkeypatch.setattr(storage, "as_dict", with_addition)
    assert project.cli("verify", out).status == status


@pytest.mark.parametrize(
    "change",
    [
        lambda r: r["history"]["changes"].clear(),
        lambda r: r["config"]["checks"][0].update(dataset=["other"]),
        lambda r: r["config"]["thresholds"][0].update(chosen_on="other"),
    ],
    ids=["no changes", "a check of nothing", "a rule on nothing"],
)
def test_results_that_cannot_be_computed_again_are_not_verified(project, report_of, change):
    out = report_of("1.0")
    rewrite(out, change)
    assert project.cli("verify", out).status == 1


def test_a_new_slice_in_a_tampered_input_is_named(project):
    settings = {
        "slices": "g",
        "history": "past",
        "checks": {"metric": "f1", "per": "g", "versus": "previous", "min": -1},
    }
    for seed in (1, 2):
        project.configure(sample(seed=seed), **settings)
        project.run("--format", "json")
    edit(project.folder / "data.csv", ",c\n", ",d\n")
    outcome = project.cli("verify", project.out)
    assert (outcome.status, "input data.csv: SHA-256 was" in outcome.out) == (1, True), outcome


@pytest.mark.integration
def test_the_same_inputs_give_the_same_bytes(project):
    frame = sample().assign(g=lambda f: f.g.where(f.n > 1, f.g.str.upper()))
    config = project.configure(
        frame, models={"a": "s", "b": "t"}, weight="w", slices="g", checks={"metric": "auc", "min": 0.5}
    )
    for seed in "12":
        settings = {"SOURCE_DATE_EPOCH": "86400", "PYTHONHASHSEED": seed, "OPENBLAS_NUM_THREADS": seed}
        command = [*COMMAND, "run", config, "-o", seed, "--format", "html,markdown,csv,junit,model-card"]
        subprocess.run(command, env=os.environ | settings, check=True, capture_output=True)
    first, second = (
        {p.relative_to(out): p.read_bytes() for p in out.rglob("*.*")}
        for out in (project.folder / "1", project.folder / "2")
    )
    assert first == second
    assert b"1970-01-02T00:00:00Z" in (project.folder / "1/report.md").read_bytes()


def test_the_report_shows_the_digest_of_its_results_and_verify_prints_it(project, blank_figures):
    project.configure("y,s\n1,0.9\n0,0.2\n1,0.4\n0,0.6\n")
    project.run("--format", "markdown")
    digest = hashlib.sha256((project.out / "results.json").read_bytes()).hexdigest()
    assert digest in (project.out / "report.md").read_text()
    assert digest in project.cli("render", project.out, "--stdout", "--set", "report.language=zh-CN").out
    verified = project.cli("verify", project.out)
    assert (verified.status, digest in verified.out) == (0, True)
