"""The guards against unfit data, and what a history says of models that stay broken and of runs that it lacks."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from support import ONE_TAGGER, Found, config_with, tagged

import reportgen
from reportgen import limits
from reportgen.report.sections.checks import why_not_green
from reportgen.report.view import View
from reportgen.results.records import GUARDS
from reportgen.saved import read_results

ANY_AUC = {"metric": "roc_auc", "min": 0}
NO_FALL = {"metric": "roc_auc", "versus": "previous", "min": -0.08}


def week(number, rows=600, gain=2.0):
    rng = np.random.default_rng(number)
    y = (rng.random(rows) < 0.3).astype(int)
    score = expit(gain * (y - 0.5) + rng.normal(size=rows)).round(5)
    return pd.DataFrame({"id": [f"case-{number}-{row}" for row in range(rows)], "y": y, "s": score})


def audit(project, period, frame, formats="json", **settings):
    history = {"path": "history", "period": f"2026-W{period:02}" if isinstance(period, int) else period}
    project.configure(
        frame, **({"history": history if period else "history", "checks": ANY_AUC, "id": "id"} | settings)
    )
    outcome = project.run("--format", formats, "--quiet")
    assert outcome.status in (0, 1), outcome.err
    return project.results()


def guards(found):
    return {code for code in found.codes() if code in GUARDS}


def entries(project):
    return sorted((project.folder / "history").glob("*.json"))


@pytest.fixture(scope="module")
def two_weeks(tmp_path_factory):
    """A history with weeks 1 and 2."""
    folder = tmp_path_factory.mktemp("two weeks")
    for number in (1, 2):
        week(number).to_csv(folder / "data.csv", index=False)
        history = {"path": "history", "period": f"2026-W0{number}"}
        config = config_with(datasets={"test": {"path": "data.csv"}}, history=history, checks=ANY_AUC, id="id")
        (folder / "config.yaml").write_text(json.dumps(config))
        results = reportgen.run(folder / "config.yaml", folder / "out", formats=["json"])
        assert not guards(Found(results.to_dict()))
    return folder


@pytest.fixture
def after_two_weeks(project, two_weeks):
    shutil.copytree(two_weeks, project.folder, dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("export", "settings"),
    [
        (week(1)[::-1], {}),
        (week(1).assign(y=week(9).y), {}),
        (week(1).assign(id=week(9).id, y=week(9).y), {}),
        (week(1).assign(y=week(9).y), {"id": None}),
        (pd.concat([week(1)[40:], week(9)[:40]]), {}),
        (week(1)[:360], {}),
        (week(1).astype({"s": "float32"}).to_parquet(), {"name": "data.parquet", "engine": "streaming"}),
    ],
    ids=["other order", "other labels", "other ids", "no ids", "a few new cases", "cut short", "float32"],
)
def test_an_earlier_period_s_export_is_stale(project, after_two_weeks, export, settings):
    found = audit(project, 3, export, **settings)
    assert (found["verdict"], found.finding("stale_data").values["previous"]) == ("inconclusive", "2026-W01")
    assert project.cli("verify", project.out).status == 0


@pytest.mark.parametrize("id_", ["id", None])
def test_stale_classes_are_told_from_equal_counts(project, id_):
    settings = {"models": {"m": {"prediction": "p"}}, "checks": {"metric": "recall", "min": 0}, "id": id_}
    first = week(1).assign(p=lambda frame: (frame.s > 0.5).astype(int))
    audit(project, 1, first, **settings)
    as_many_flags = first.assign(p=np.random.default_rng(0).permutation(first.p))
    assert not guards(audit(project, 2, as_many_flags, **settings))
    assert guards(audit(project, 3, first, **settings)) == {"stale_data"}


def test_stale_tags(project):
    settings = ONE_TAGGER | {"checks": None, "id": None}
    found = [audit(project, period, tagged(seed=seed), **settings) for period, seed in ((1, 0), (2, 1), (3, 0))]
    assert [guards(one) for one in found] == [set(), set(), {"stale_data"}]


def test_a_fixed_population_whose_grades_seldom_change_is_not_stale(project):
    rng, frame = np.random.default_rng(0), week(0).round(1)
    for period in range(1, 5):
        frame = frame.assign(s=frame.s.where(rng.random(600) > 0.06, week(period).s.round(1)))
        assert not guards(audit(project, period, frame))
    assert guards(audit(project, 5, frame)) == {"stale_data"}


@pytest.mark.parametrize(
    "periods",
    [
        [pd.concat([week(1, 200), week(2, 200), week(3, 200)]), pd.concat([week(3, 200), week(4, 160)])],
        [week(1)[:300], week(1)],
        [week(1), week(1)[:400], week(1)[:240]],
    ],
    ids=["a window that moves", "a log that grows", "a cohort that shrinks as before"],
)
def test_cases_that_recur_by_design_are_not_stale(project, periods):
    found = [audit(project, period, frame) for period, frame in enumerate(periods, 1)]
    assert "stale_data" not in found[-1].codes()


@pytest.mark.parametrize("settings", [{}, {"reference": "fixed"}])
def test_a_dataset_that_never_changes_is_not_stale_and_hides_none(project, settings):
    project.write("fixed.csv", week(0))
    settings = settings | {"datasets": {"fixed": "fixed.csv", "now": "data.csv"}}
    assert not any(guards(audit(project, period, week(period), **settings)) for period in (1, 2))
    assert [one["dataset"] for one in audit(project, 3, week(2), **settings).all("findings", code="stale_data")] == [
        "now"
    ]


def test_sketches_stay_as_stored_hold_no_id_and_do_not_depend_on_the_batches(project):
    frame = pd.DataFrame({"id": [f"case-{row}" for row in range(50)], "y": [0, 1] * 25, "s": np.arange(50) / 50})
    (sketch,) = audit(project, 1, frame)["sketches"]
    # Entries of every release are compared with these hashes.
    assert (sketch["scores"], sketch["pairs"]) == ("e6ecd0", "ddda3e")
    assert "case-" not in entries(project)[0].read_text()
    assert audit(project, 1, frame[::-1], engine={"name": "streaming", "batch_rows": 7})["sketches"] == [sketch]


@pytest.mark.parametrize(("rows", "expected"), [(300, set()), (299, {"volume_fell"})])
def test_volume_is_set_against_the_median(project, rows, expected):
    for period, earlier in enumerate((600, 3000, 500), 1):
        audit(project, period, week(period, earlier))
    assert guards(audit(project, 4, week(4, rows))) - {"stale_data"} == expected


def test_a_quiet_day_of_the_week_is_usual_the_second_time(project):
    days = {"2026-03-01": 200, "2026-03-06": 600, "2026-03-07": 600, "2026-03-08": 190}
    assert not any(guards(audit(project, day, week(seed, rows))) for seed, (day, rows) in enumerate(days.items()))


@pytest.mark.parametrize(("missing", "verdict"), [(60, "pass"), (61, "inconclusive")])
def test_over_a_tenth_of_the_rows_dropped(project, missing, verdict):
    frame = week(1).assign(s=lambda frame: frame.s.where(frame.index >= missing))
    found = project.evaluate(frame, missing="drop", checks=ANY_AUC)
    assert (found["verdict"], "many_rows_dropped" in found.codes()) == (verdict, missing == 61)


def numbered(frame):
    return frame.assign(id=range(len(frame)))


def overlap(project, train, test, **settings):
    project.write("train.csv", train)
    found = project.evaluate(test, id="id", datasets={"train": "train.csv", "test": "data.csv"}, **settings)
    return found.finding("train_overlap").values["share"] if "train_overlap" in found.codes() else None


@pytest.mark.parametrize(
    ("train", "test", "share"),
    [
        (week(1), week(2), None),
        (week(1), pd.concat([week(2)[:597], week(1)[:3]]), 3 / 600),
        (numbered(week(1)), numbered(week(1))[:200], 1),
        (numbered(week(1)), numbered(week(2, 200)), None),
        (
            numbered(week(1)).assign(y=lambda f: f.index == 500),
            numbered(week(2)).assign(y=lambda f: f.index == 9),
            None,
        ),
        (week(1).assign(id=None), week(1).assign(id=None), None),
    ],
    ids=["apart", "three cases", "a subset", "row numbers", "row numbers and a rare class", "empty ids"],
)
def test_train_overlap(project, train, test, share):
    assert overlap(project, train.astype({"y": int}), test.astype({"y": int})) == share


def test_train_overlap_is_estimated_past_the_limit_on_ids(project, monkeypatch):
    monkeypatch.setattr(limits, "TRACKED_IDS", 300)
    assert overlap(project, week(1), pd.concat([week(2)[:300], week(1)[:300]])) == pytest.approx(0.5, abs=0.1)


def test_folds_of_the_training_cases_are_no_overlap(project):
    project.write("train.csv", week(1))
    datasets = {"train": "train.csv", "cv": {"path": "data.csv", "folds": "fold"}}
    assert not guards(project.evaluate(week(1).assign(fold=np.arange(600) % 3), id="id", datasets=datasets))


def leaking(number):
    frame = week(number, gain=5.0)
    frame.loc[frame.y.idxmax(), "s"] = 0.2  # so that it is not quite perfect
    return frame


@pytest.mark.parametrize(("gain", "expected"), [(2.0, {"perfect_model"}), (3.2, set())])
def test_all_but_perfect_beside_the_baseline(project, gain, expected):
    frame = leaking(1).assign(old=week(1, gain=gain).s)
    assert 0.995 < roc_auc_score(frame.y, frame.s) < 1
    assert guards(project.evaluate(frame, models={"old": "old", "new": "s"})) == expected


def test_a_leak_that_lasts_is_guarded_every_week(project):
    audit(project, 1, week(1))
    assert all(guards(audit(project, period, leaking(period))) == {"perfect_model"} for period in (2, 3))
    assert project.cli("verify", project.out).status == 0


def test_going_back_to_an_older_model_is_no_retry(project):
    weak, good = week(1, gain=0.8), week(1)
    verdicts = [audit(project, None, frame, checks=NO_FALL)["verdict"] for frame in (weak, good, weak, weak, good)]
    assert (verdicts[1:], len(entries(project))) == (["pass", "fail", "fail", "pass"], 4)


def test_going_back_to_an_older_column_is_no_retry(project):
    frame = week(1).assign(weak=week(1, gain=0.8).s)
    found = [
        audit(project, None, frame, checks=NO_FALL, models={"m": column}) for column in ("weak", "s", "weak", "weak")
    ]
    assert [one["verdict"] for one in found[1:]] == ["pass", "fail", "fail"]


def run_as(project, name, period, frame):
    audit_config = project.configure(frame, history={"path": "history", "period": period}, checks=NO_FALL)
    project.cli("run", audit_config.rename(audit_config.with_stem(name)), "-o", project.out, "--format", "json")
    return project.results()


def test_two_audits_share_a_folder_and_the_entries_without_a_name(project):
    run_as(project, "old", "W1", week(1))
    (entry,) = entries(project)
    entry.rename(entry.with_name(entry.name.split("-audit-")[0] + "-period-W1.json"))
    run_as(project, "fraud", "W2", week(2))
    other = run_as(project, "churn", "W2", week(3, gain=0.5))
    assert (other["history"]["periods"], other["history"]["restatement"]) == (["W1", "W2"], None)
    assert run_as(project, "fraud", "W3", week(4))["checks"][0]["before"] == pytest.approx(
        roc_auc_score(week(2).y, week(2).s)
    )
    assert [entry.name[:4] for entry in entries(project)] == ["0001", "0002", "0003", "0004"]


def test_a_lost_or_renamed_history_is_not_green(project):
    audit(project, 1, week(1))
    assert run_as(project, "renamed", "2026-W02", week(2)).finding("history_lost").values["others"] == ["config"]
    audit(project, 2, week(2))
    shutil.rmtree(project.folder / "history")
    project.configure(week(3), history={"path": "history", "period": "2026-W03"}, checks=ANY_AUC)
    printed, found = project.run("--quiet", "--format", "json").out, project.results()
    assert (found["verdict"], found["light"]) == ("pass", "amber")
    assert found.one("findings", code="history_lost")["message"] in printed
    assert project.cli("verify", project.out).status == 0


def test_a_history_that_was_lost_with_the_last_report_is_not_green(project):
    assert [audit(project, period, week(period))["light"] for period in (1, 2)] == ["amber", "green"]
    shutil.rmtree(project.folder / "history")
    shutil.rmtree(project.out)
    project.configure(week(3), history={"path": "history", "period": "2026-W03"}, checks=ANY_AUC)
    for _ in range(2):  # a retry does not clear it
        printed = project.run("--quiet", "--format", "json")
        assert (printed.status, project.results()["light"], "history" in printed.out) == (0, "amber", True)
    assert why_not_green(View(read_results(project.out / "results.json").evaluation)) in " ".join(printed.out.split())


@pytest.mark.parametrize(
    "check", [NO_FALL, {"metric": "auc", "versus": "previous", "no_worse_by": 0.09, "relative": True}]
)
def test_a_broken_model_is_warned_of_until_it_is_back(project, check):
    gains = (2.0, 2.0, 0.6, 0.6, 1.0, 2.0, 2.0)
    found = [audit(project, period, week(period, gain=gain), checks=check) for period, gain in enumerate(gains, 1)]
    assert [one["light"] for one in found[1:]] == ["green", "red", "amber", "amber", "green", "green"]
    values = found[4].finding("not_recovered").values
    assert (values["run"], values["level"]) == ("2026-W02", pytest.approx(roc_auc_score(week(2).y, week(2).s)))


def test_a_guarded_run_sets_no_level(project):
    frames = (week(1), leaking(2), week(3, gain=1.5), week(4, gain=1.6))
    found = [audit(project, period, frame, checks=NO_FALL) for period, frame in enumerate(frames, 1)]
    assert [one["light"] for one in found[1:]] == ["amber", "red", "green"]


def test_a_failure_in_an_entry_without_levels_is_followed_too(project):
    for period, gain in ((1, 2.0), (2, 0.6)):
        audit(project, period, week(period, gain=gain), checks=NO_FALL)
    stored = json.loads(entries(project)[-1].read_text())
    del stored["history"]["last_passed"]
    entries(project)[-1].write_text(json.dumps(stored))
    assert audit(project, 3, week(3, gain=0.6), checks=NO_FALL).finding("not_recovered").values["run"] == "2026-W01"


@pytest.mark.parametrize(
    ("periods", "missing"),
    [
        (["2026-W52", "2027-W02"], ["2026-W53", "2027-W01"]),
        (["2025-11", "2026-1"], ["2025-12"]),
        (["2026-02-26", "2026-02-27", "2026-03-01"], ["2026-02-28"]),
        (["2026-03-02", "2026-03-09"], []),
        (["sprint 1", "sprint 3"], []),
    ],
)
def test_missing_periods(project, periods, missing):
    found = [audit(project, period, week(seed, 60)) for seed, period in enumerate(periods)][-1]
    assert (found["history"]["missing_periods"], "period_missing" in found.codes()) == (missing, bool(missing))


def test_a_gap_stays_in_the_trends_as_a_note_until_it_is_filled(project):
    levels = [audit(project, period, week(period)).all("findings", code="period_missing") for period in (1, 3, 4)]
    assert [[one["level"] for one in found] for found in levels] == [[], ["warning"], ["note"]]
    assert read_results(project.out / "results.json").evaluation.history.steps()[:3] == [
        ("2026-W01", 0),
        ("2026-W02", None),
        ("2026-W03", 1),
    ]
    audit(project, 2, week(2))
    assert "period_missing" not in audit(project, 5, week(5)).codes()


def test_a_restatement_leads_the_first_page(project):
    check = {"metric": "roc_auc", "min": 0.8}
    audit(project, 1, week(1), checks=check)
    audit(project, 1, week(1, gain=0.5), "markdown", checks=check)
    report = (project.out / "report.md").read_text()
    assert report.index("from pass to fail") < report.index("Of 1 check")


def test_a_missing_period_is_a_gap_in_the_portfolio_s_trend(project):
    for period in (1, 3):
        audit(project, period, week(period))
    project.cli("portfolio", "config.yaml", "-o", "site")
    (entry,) = json.loads((project.folder / "site/index.json").read_text())["audits"]
    assert [value is None for value in entry["metric"]["trend"]] == [False, True, False]


def test_long_format_and_counts_have_the_sketch_of_the_plain_rows(project):
    frame = week(1, 60)
    (plain,) = audit(project, 1, frame)["sketches"]
    long = pd.concat([week(1, 60, gain=1).assign(model="other"), frame.assign(model="m")])
    found = audit(project, 1, long, models=None, models_from={"column": "model", "score": "s"})
    assert found.one("sketches", model="m") == plain
    twice = audit(project, 1, pd.concat([frame, frame]), id=None)["sketches"]
    assert audit(project, 1, frame.assign(n=2), id=None, count="n")["sketches"] == twice


@pytest.mark.parametrize(("first", "second", "shares"), [(200, 200, []), (50, 500, [450 / 500, 450 / 550])])
def test_rows_of_a_shared_file_are_lost_only_if_no_dataset_has_them(project, first, second, shares):
    project.write("scores.csv", week(1)[["id", "s"]])
    project.write("first.csv", week(1)[["id", "y"]][:first])
    found = project.evaluate(
        week(1)[["id", "y"]][second:],
        id="id",
        missing="drop",
        datasets={"first": "first.csv", "second": "data.csv"},
        models={"m": {"score": "s", "files": {"first": "scores.csv", "second": "scores.csv"}}},
    )
    places = [one for finding in found.all("findings", code="many_rows_dropped") for one in finding["occurrences"]]
    lost = {one["dataset"]: found.coded(one["message"]).values["share"] for one in places}
    assert lost == pytest.approx(dict(zip(("first", "second"), shares, strict=False)))
    assert ("many_rows_dropped" in found.codes()) == bool(shares)


def on_day(project, monkeypatch, day, frame, **settings):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", str(1_767_592_800 + round(day * 86_400)))  # from 5 January 2026
    return audit(project, None, frame, **settings)


def test_without_a_period_last_week_s_export_is_stale_and_a_retry_is_not(project, monkeypatch):
    runs = [(0, week(1)), (7, week(2)), (9, week(2)[::-1]), (14, week(2)), (14, week(2)[::-1]), (15, week(3))]
    found = [on_day(project, monkeypatch, day, frame) for day, frame in runs]
    assert [one["verdict"] for one in found] == ["pass", "pass", "pass", "inconclusive", "inconclusive", "pass"]
    assert {one.finding("stale_data").values["day"] for one in found[3:5]} == {"2026-01-12"}


def test_the_only_export_of_a_daily_audit_is_stale_the_next_day(project, monkeypatch):
    assert [guards(on_day(project, monkeypatch, day, week(1))) for day in (0, 0.5, 1)] == [set(), set(), {"stale_data"}]
    assert project.cli("verify", project.out).status == 0
    one_more_model = week(1).assign(new=week(1, gain=1.5).s)
    assert not guards(on_day(project, monkeypatch, 2, one_more_model, models={"m": "s", "new": "new"}))


def test_an_export_that_was_saved_with_six_digits_is_stale(project):
    frame = week(1).assign(s=lambda frame: frame.s + np.random.default_rng(0).random(600) * 1e-5)
    audit(project, 1, frame)
    assert guards(audit(project, 2, frame.round(6))) == {"stale_data"}


def test_the_file_of_any_period_without_a_sketch_is_stale(project, after_two_weeks):
    for entry in entries(project):
        entry.write_text(json.dumps(json.loads(entry.read_text()) | {"sketches": []}))
    assert not guards(audit(project, 3, week(3)))
    assert audit(project, 4, week(1)).finding("stale_data").values["previous"] == "2026-W01"


def test_a_benchmark_is_not_stale_after_the_model_was_retrained(project):
    datasets = {"fixed": "fixed.csv", "now": "data.csv"}
    audit(project, 1, week(1), datasets={"now": "data.csv"})  # before the benchmark was added
    for period, gain in enumerate((2.0, 2.0, 2.1, 2.1), 2):
        project.write("fixed.csv", week(0, gain=gain))
        assert not guards(audit(project, period, week(period), datasets=datasets))
    stale = audit(project, 6, week(5), datasets=datasets).all("findings", code="stale_data")
    assert [one["dataset"] for one in stale] == ["now"]


@pytest.mark.parametrize(("test", "expected"), [(week(1)[::-1], {"train_overlap"}), (week(1, gain=1.9), set())])
def test_a_copy_of_the_training_set_shows_without_ids(project, test, expected):
    project.write("train.csv", week(1))
    assert guards(project.evaluate(test, datasets={"train": "train.csv", "test": "data.csv"})) == expected


@pytest.mark.parametrize(("gain", "expected"), [(1.6, {"perfect_model"}), (2.3, set())])
def test_the_label_as_the_score_shows_although_some_labels_were_corrected(project, gain, expected):
    audit(project, 1, week(1, gain=gain))
    frame = week(2).assign(s=lambda frame: frame.y)
    frame.loc[frame.index[frame.y == 1][:3], "s"] = 0
    assert 0.99 < roc_auc_score(frame.y, frame.s) < 0.995
    assert guards(audit(project, 2, frame)) == expected


def test_a_trend_leaves_out_every_run_with_another_formula(project):
    for period, formula in enumerate(("tp / (tp + fn)", "tp / (tp + fn)", "tp / n"), 1):
        found = audit(project, period, week(period), metrics={"own": {"formula": formula, "better": "higher"}})
    (trend,) = (trend for trend in found["history"]["trends"] if trend["metric"] == "own")
    assert trend["values"] == [None, None, pytest.approx(((week(3).y == 1) & (week(3).s >= 0.5)).mean())]
