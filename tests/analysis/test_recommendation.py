"""The roles of datasets, the model to take, and what the first page, the terminal and the card say of it."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn import metrics as sk
from support import Drafted, Found, binary, evaluate, patients, table, two_classes, with_three

import reportgen
from reportgen import saved
from reportgen.cli import output

PAIR = {"linear": "linear", "forest": "forest"}
RULE = {"name": "best", "maximize": "f1"}


def recommended(found):
    (record,) = found["recommendations"]
    return record["dataset"], record["model"], record["reason"]


def linear_wins(seed=1, rows=600):
    frame = binary(rows, seed=seed)
    return frame.assign(linear=frame.b, forest=frame.c)


def forest_wins(seed=2):
    frame = binary(seed=seed)
    return frame.assign(linear=frame.b, forest=(frame.y * 3 + frame.c) / 4)


def datasets(project, **given):
    """Each dataset is given as its rows, or as its rows and its role."""
    settings = {}
    for name, rows in given.items():
        rows, role = rows if isinstance(rows, tuple) else (rows, None)
        project.write(f"{len(settings)}.csv", rows)
        settings[name] = {"path": f"{len(settings)}.csv", "role": role}
    return {"datasets": settings, "models": PAIR}


def close_pair():
    """`ahead` leads in ROC AUC within noise."""
    rows = binary(gains={"a": 1.5, "b": 1.5})
    behind, ahead = sorted("ab", key=lambda model: sk.roc_auc_score(rows.y, rows[model]))
    return rows.assign(behind=rows[behind], ahead=rows[ahead]), {"behind": "behind", "ahead": "ahead"}


def shown(project, data=None, **settings):
    """What the terminal, the report and the card say."""
    project.configure(data, report={"formats": ["markdown", "model-card"]}, **settings)
    outcome = project.run()
    assert outcome.status < 2, outcome
    files = [(project.out / name).read_text(encoding="utf-8") for name in ("report.md", "model-card.md")]
    return outcome.out, *(text.replace("\\", "") for text in files)


@pytest.mark.parametrize(("name", "role"), [("train", None), ("Training", None), ("训练集", None), ("fit", "train")])
def test_training_data_never_decides_and_a_gap_to_it_is_overfitting(project, name, role):
    train, test = forest_wins(), linear_wins()
    found = project.evaluate(**datasets(project, test=test, **{name: (train, role)}))
    assert recommended(found) == ("test", "linear", "clearly_best")
    assert "datasets_disagree" not in found.codes()
    assert [(one["dataset"], one["model"]) for one in found.all("findings", code="overfitted")] == [(name, "forest")]
    told = found.finding("overfitted").values
    assert [told["fitted"], told["value"]] == pytest.approx([sk.roc_auc_score(r.y, r.forest) for r in (train, test)])


@pytest.mark.parametrize(("decide", "verdict"), [(None, "pass"), ({"dataset": "train"}, "inconclusive")])
def test_a_perfect_fit_is_a_guard_only_where_training_data_decides(project, decide, verdict):
    settings = datasets(project, train=forest_wins(), test=linear_wins())
    found = project.evaluate(**settings, decide=decide, checks={"metric": "roc_auc", "min": 0.5})
    assert found.one("findings", code="perfect_model")["dataset"] == "train"
    assert found["verdict"] == verdict


@pytest.mark.parametrize(
    ("check", "settings", "on_train", "light"),
    [
        ({}, {}, "skipped", "green"),
        ({"per": "g"}, {"slices": ["g"]}, "skipped", "green"),
        ({"dataset": "train"}, {}, "fail", "red"),
        ({}, {"decide": {"dataset": "train"}}, "fail", "red"),
    ],
)
def test_an_overfitted_baseline_blocks_no_better_model(project, check, settings, on_train, light):
    train, test = forest_wins().assign(g="all"), linear_wins().assign(g="all")
    gate = {"metric": "roc_auc", "versus": "baseline", "no_worse_by": 0.01, **check}
    found = project.evaluate(**datasets(project, train=train, test=test), **settings, baseline="forest", checks=gate)
    (checked,) = found.all("checks", dataset="train")
    assert (checked["status"], found["light"]) == (on_train, light)
    lost = sk.roc_auc_score(train.y, train.linear) - sk.roc_auc_score(train.y, train.forest)
    assert checked["value"] == pytest.approx(lost)


def test_training_data_decides_if_it_is_alone_or_named(project):
    assert recommended(project.evaluate(**datasets(project, train=forest_wins())))[:2] == ("train", "forest")
    found = project.evaluate(**datasets(project, train=forest_wins(), test=linear_wins()), decide={"dataset": "train"})
    assert recommended(found) == ("train", "forest", "clearly_best")
    assert "overfitted" in found.codes()
    assert "datasets_disagree" not in found.codes()


@pytest.mark.parametrize(
    "settings", [{"decide": "log_loss"}, {"decide": "brier"}, {"intervals": False}, {"models": {"forest": "forest"}}]
)
def test_overfitting_is_found_whatever_decides(project, settings):
    found = project.evaluate(**datasets(project, train=forest_wins(), test=linear_wins()) | settings)
    assert [finding["model"] for finding in found.all("findings", code="overfitted")] == ["forest"]


def test_a_gap_to_small_training_data_within_noise_is_no_overfitting(project):
    samples = [linear_wins(seed, rows=60) for seed in range(6)]
    test, *_, train = sorted(samples, key=lambda rows: sk.roc_auc_score(rows.y, rows.forest))
    assert sk.roc_auc_score(train.y, train.forest) - sk.roc_auc_score(test.y, test.forest) > 0.05
    found = project.evaluate(**datasets(project, train=train, test=test))
    assert not found.all("findings", code="overfitted", model="forest")


@pytest.mark.parametrize("role", ["selection", None])
def test_the_holdout_has_no_say_in_the_choice(project, role):
    found = project.evaluate(**datasets(project, cv=(linear_wins(), role), final=(forest_wins(), "holdout")))
    assert recommended(found) == ("cv", "linear", "clearly_best")
    assert found.finding("datasets_disagree").values["other"] == "final"


def test_a_holdout_that_swaps_two_models_within_noise_does_not_disagree(project):
    rows, _ = close_pair()
    final = rows.assign(linear=rows.behind, forest=rows.ahead)
    found = project.evaluate(**datasets(project, cv=(linear_wins(), "selection"), final=(final, "holdout")))
    assert found.one("ranking", dataset="final", rank=1)["model"] == "forest"
    assert not {"datasets_disagree", "holdout_reused"} & set(found.codes())


@pytest.mark.parametrize(("baseline", "disagrees"), [("linear", False), (None, True)])
def test_a_holdout_that_confirms_the_kept_baseline_does_not_disagree(project, baseline, disagrees):
    rows, _ = close_pair()
    cv = rows.assign(linear=rows.behind, forest=rows.ahead)
    settings = datasets(project, cv=(cv, "selection"), final=(linear_wins(5), "holdout"))
    found = project.evaluate(**settings, baseline=baseline)
    assert recommended(found)[1] == (baseline or "forest")
    assert ("datasets_disagree" in found.codes()) == disagrees


def test_a_holdout_of_the_same_rows_is_a_warning(project):
    found = project.evaluate(**datasets(project, cv=(linear_wins(), "selection"), final=(linear_wins(), "holdout")))
    assert found.finding("holdout_reused", dataset="final").values["other"] == "cv"


@pytest.mark.parametrize("shared", [0, 60])
def test_a_holdout_that_shares_some_ids_is_a_warning(project, shared):
    rows = linear_wins(rows=900).assign(case=range(900))
    cv, final = rows[: 600 + shared], rows[600:]
    found = project.evaluate(**datasets(project, cv=(cv, "selection"), final=(final, "holdout")), id="case")
    assert ("holdout_reused" in found.codes()) == bool(shared)
    if shared:
        sharing = ("same_ids", {"share": pytest.approx(shared / len(final))})
        assert found.finding("holdout_reused") == ("holdout_reused", {"other": "cv", "sharing": sharing})


def test_one_summary_has_the_model_its_threshold_and_the_holdout(project):
    final = linear_wins(seed=5, rows=300)
    settings = datasets(project, cv=(linear_wins(), "selection"), final=(final, "holdout"))
    texts = shown(project, **settings, thresholds=[RULE])
    point = project.results().one("operating_points", model="linear")
    assert point["chosen_on"] == "cv"
    _, fp, fn, tp = sk.confusion_matrix(final.y, final.linear >= point["threshold"]).ravel()
    for text in texts:
        assert "Take linear." in text
        assert f"linear reaches {sk.roc_auc_score(final.y, final.linear):.3f} (likely" in text
        counts = f"linear finds {tp} of the {tp + fn} '1' cases and raises {fp} false"
        assert f"threshold {point['rounded']} ({point['name']}), {counts}" in text
    assert "cv: 600 cases · final: 300 cases" in texts[1]


def test_a_holdout_without_the_chosen_model_confirms_nothing(project):
    settings = datasets(project, cv=(linear_wins(), "selection"), final=(linear_wins(5), "holdout"))
    settings["datasets"]["final"]["models"] = ["forest"]
    assert "the choice is unconfirmed" in shown(project, **settings)[0]


def test_a_lone_model_is_reported_on_the_holdout(project):
    settings = datasets(project, final=(linear_wins(5), "holdout"), cv=(linear_wins(), "selection"))
    found = project.evaluate(**settings | {"models": {"linear": "linear"}}, thresholds=[RULE])
    assert (found.one("decisions", primary=True)["dataset"], found["recommendations"]) == ("final", [])


def test_of_datasets_that_disagree_none_counts_until_the_config_says_which(project):
    settings = datasets(project, north=linear_wins(), south=forest_wins())
    out, report, card = shown(project, **settings)
    assert recommended(project.results()) == ("south", None, "datasets_disagree")
    assert "forest is ahead in ROC AUC on the south data, and linear on the north data" in report
    assert "`decide.dataset`" in out
    assert "`decide" not in report
    assert "model-index" not in card
    assert recommended(project.evaluate(**settings, decide={"dataset": "north"})) == ("north", "linear", "clearly_best")


@pytest.mark.parametrize(
    ("settings", "model", "reason"),
    [
        ({}, "ahead", "leads"),
        ({"intervals": False}, "ahead", "leads"),
        ({"baseline": "behind"}, "behind", "baseline_holds"),
        ({"baseline": "ahead"}, "ahead", "baseline_holds"),
    ],
)
def test_a_lead_within_noise_replaces_no_baseline_that_the_config_names(settings, model, reason):
    rows, models = close_pair()
    assert recommended(evaluate(rows, models=models, **settings))[1:] == (model, reason)


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_a_baseline_that_is_ruled_out_is_replaced(task):
    rows, settings = with_three(task)
    settings["models"] = {name: settings["models"][name] for name in "cb"}
    assert recommended(evaluate(rows, **settings, baseline="c"))[1:] == ("b", "clearly_best")


def test_a_leader_that_is_clearly_worse_in_another_metric_is_passed_over():
    rows, models = close_pair()
    found = evaluate(rows.assign(ahead=rows.ahead.where(rows.ahead > 0.5, 0.5 + rows.ahead / 1e6)), models=models)
    assert found.one("ranking", rank=1)["model"] == "ahead"
    assert [entry["worse_elsewhere"] for entry in found["ranking"]] == [True, True]  # in precision, and in recall
    assert recommended(found)[1:] == ("ahead", "leads")

    rows, models = timid_leader()
    assert recommended(evaluate(rows, models=models))[1:] == ("behind", "leads")


def timid_leader():
    """`ahead` orders the cases as before, but flags none."""
    rows, models = close_pair()
    return rows.assign(ahead=rows.ahead * 0.4), models


def test_no_model_is_recommended_if_none_has_a_rank():
    found = evaluate(linear_wins().assign(y=0), negative=0, models=PAIR)
    assert recommended(found)[1:] == (None, "not_comparable")


def test_the_card_is_of_the_recommended_model(project):
    rows = linear_wins()
    card = shown(project, rows, models=PAIR)[2]
    (indexed,) = yaml.safe_load(card.split("---\n")[1])["model-index"]
    assert indexed["name"] == "linear"
    assert indexed["results"][0]["metrics"][0]["value"] == pytest.approx(sk.roc_auc_score(rows.y, rows.linear))


def test_the_card_has_the_deciding_metric_and_no_training_data(project):
    test = linear_wins()
    card = shown(project, **datasets(project, train=forest_wins(), test=test), decide="brier")[2]
    (result,) = yaml.safe_load(card.split("---\n")[1])["model-index"][0]["results"]
    values = {metric["type"]: metric["value"] for metric in result["metrics"]}
    assert result["dataset"]["name"] == "test"
    assert values["brier"] == pytest.approx(sk.brier_score_loss(test.y, test.linear))


def test_a_recommendation_does_not_hide_a_failed_check(project):
    out, *_ = shown(project, linear_wins(), models=PAIR, checks={"metric": "roc_auc", "min": 0.999})
    assert "But linear does not pass its checks." in out


def test_the_first_page_has_the_flaws_of_the_chosen_model_only(project):
    rows = linear_wins()
    for tied, on_first_page in (("forest", False), ("linear", True)):
        capped = rows[tied].clip(upper=rows[tied].nlargest(20).min())
        capped[rows[tied].nlargest(2).index] = rows[tied].max()
        report = shown(project, rows.assign(**{tied: capped}), models=PAIR, thresholds={"top": 10})[1]
        assert recommended(project.results())[1] == "linear"
        said = project.results().one("findings", code="short_queue", model=tied, level="warning")["message"]
        summary, rest = report.split("\n## ", 2)[1:]
        assert (said in summary, said in rest) == (on_first_page, not on_first_page)


def test_the_first_page_says_how_many_clusters_hold_the_positives(project):
    rows = patients()
    report = shown(project, rows, cluster="patient")[1]
    assert f"The '1' cases lie in {rows.patient[rows.y == 1].nunique()} of them." in report


def of_release_1_2(project, fresh):
    old = {key: value for key, value in fresh.items() if key != "recommendations"}
    old["ranking"] = [{k: v for k, v in entry.items() if k != "worse_elsewhere"} for entry in fresh["ranking"]]
    return Found(reportgen.load_results(project.write("results.json", json.dumps(old))).to_dict())


def test_stored_results_in_which_training_data_decided_are_judged_again(project):
    fresh = project.evaluate(**datasets(project, test=linear_wins(), train=(forest_wins(), "evaluation")))
    assert "datasets_disagree" in fresh.codes()
    del fresh["config"]["datasets"]["train"]["role"]
    opened = of_release_1_2(project, fresh)
    assert recommended(opened) == ("test", "linear", "clearly_best")
    assert opened.finding("overfitted").values["model"] == "forest"
    assert "datasets_disagree" not in opened.codes()


def test_stored_results_pass_over_a_leader_too(project):
    rows, models = timid_leader()
    assert recommended(of_release_1_2(project, evaluate(rows, models=models)))[1:] == ("behind", "leads")


@pytest.mark.parametrize(
    ("first", "second", "settings", "piece"),
    [
        ({"role": "holdout"}, {"role": "holdout"}, {}, "datasets.b.role: there can be only one holdout"),
        ({}, {"role": "holdout", "labelled": False}, {}, "datasets.b.role: `holdout` needs labels"),
        ({}, {"role": "selection", "labelled": False}, {}, "datasets.b.role: `selection` needs labels"),
        ({}, {"role": "holdou"}, {}, "datasets.b.role"),
        ({}, {"role": "holdout"}, {"thresholds": [RULE | {"chosen_on": "b"}]}, "nothing is chosen on a holdout"),
        ({"role": "selection"}, {"role": "holdout"}, {"decide": {"dataset": "b"}}, "decide.dataset: 'b' is the"),
    ],
)
def test_a_role_that_cannot_apply_is_refused(project, first, second, settings, piece):
    both = {"a": {"path": "data.csv", **first}, "b": {"path": "data.csv", **second}}
    message = project.refusal(linear_wins(rows=20), models=PAIR, datasets=both, **settings)
    assert piece in message
    assert "config.yaml:" in message


@pytest.mark.parametrize(
    ("splits", "folded", "roles"),
    [
        (["train", "test"], False, ["train", None]),
        (["train", "dev", "test"], False, ["train", "selection", "holdout"]),
        (["训练", "验证", "测试"], False, ["train", "selection", "holdout"]),
        (["train", "test"], True, ["selection", "holdout"]),
    ],
)
def test_init_drafts_the_roles(project, splits, folded, roles):
    y, _, p = two_classes(600)
    rows = table(label=y, score=p, split=np.repeat(splits, 600 // len(splits)))
    if folded:
        rows["fold"] = pd.array(np.where(rows.split == "train", rows.index % 5, None), "Int64")
    drafted = Drafted(project, rows)
    assert [dataset["role"] for dataset in drafted.run()["config"]["datasets"].values()] == roles


def test_the_line_of_a_period_does_not_add_up_datasets(project, capsys):
    project.configure(**datasets(project, whole=linear_wins(), part=linear_wins().head(200)))
    project.run("--format", "json")
    output.period_done("2026-01", saved.read_results(project.out / "results.json").evaluation, quiet=False)
    assert capsys.readouterr().out == "2026-01: 600 cases and 200 cases\n"
