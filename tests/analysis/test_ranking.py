"""Which model is best: the ranks, who can be ruled out, and that nothing on the page says otherwise."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk
from support import GAINS, MODELS, Found, binary, by_model, evaluate, sample, with_three

import reportgen
from reportgen.stats.batch import Weights
from reportgen.stats.confusion import Cells

PAIR = {"a": "a", "b": "b"}
TIED = {"x": "b", "poor": "c", "y": "b"}
GAIN = {"gain": {"formula": "(2 * tp - fp) / n", "better": "higher"}}
WASTE = {"waste": {"formula": "(fp + 2 * fn) / n", "better": "lower"}}
REPEATED = {"fold": "fold", "repeat": "repeat"}


def data_of(task):
    return (binary(), {"models": MODELS}) if task == "binary" else with_three(task)


def as_raw(models):
    """Raw scores are quicker to evaluate: they get no calibration, and no threshold unless one is given."""
    specs = {name: {"score": spec} if isinstance(spec, str) else spec for name, spec in models.items()}
    return {name: spec | {"scale": "raw"} for name, spec in specs.items()}


def delong_p(rows, first, second):
    """One-sided, from the definition."""
    kernels = []
    for model in (first, second):
        positives, negatives = rows[model][rows.y == 1].to_numpy(), rows[model][rows.y == 0].to_numpy()
        kernels.append((np.sign(positives[:, None] - negatives) + 1) / 2)
    gap = kernels[0] - kernels[1]
    variance = gap.mean(axis=1).var(ddof=1) / gap.shape[0] + gap.mean(axis=0).var(ddof=1) / gap.shape[1]
    return stats.norm.sf(gap.mean() / np.sqrt(variance))


@pytest.mark.parametrize("seed", range(4))
def test_a_model_is_ruled_out_by_delongs_test_against_any_rival(seed):
    rows = binary(seed=seed)
    found = evaluate(rows, models=as_raw(MODELS), baseline=list(GAINS)[seed])
    aucs = {model: sk.roc_auc_score(rows.y, rows[model]) for model in GAINS}
    assert list(by_model(found, "rank").items()) == [
        (model, rank) for rank, model in enumerate(sorted(aucs, key=aucs.get, reverse=True), 1)
    ]
    assert by_model(found, "value") == pytest.approx(aucs)
    expected = {m: all(delong_p(rows, rival, m) >= 0.05 / 4 for rival in GAINS if rival != m) for m in GAINS}
    assert by_model(found, "could_be_best") == expected
    assert set(expected.values()) == {True, False}


@pytest.mark.parametrize(
    ("task", "decide", "extra"),
    [
        ("binary", "log_loss", {"weight": "w"}),
        ("binary", "average_precision", {"count": "n"}),
        ("binary", {"metric": "f2", "at": 0.4}, {"thresholds": [0.5, 0.4], "weight": "w", "count": "n"}),
        ("binary", "expected_cost", {"thresholds": 0.5, "costs": {"fp": 1, "fn": 3}}),
        ("binary", "roc_auc", {"cluster": "unit", "weight": "w"}),
        ("binary", "mcc", {"thresholds": 0.5, "cluster": "unit"}),
        ("binary", "gain", {"thresholds": 0.5, "metrics": GAIN}),
        ("binary", "waste", {"thresholds": 0.5, "metrics": WASTE, "weight": "w"}),
        ("binary", "mcc", {"thresholds": 0.5, "folds": "fold", "count": "n"}),
        ("multiclass", "roc_auc", {"folds": "fold", "weight": "w"}),
        ("multilabel", "roc_auc", {"folds": "fold"}),
        ("multiclass", "accuracy", {}),
        ("multiclass", "f1", {"cluster": "unit", "count": "n"}),
        ("multilabel", "f1", {"thresholds": 0, "cluster": "unit"}),
        ("multiclass", {"metric": "f1", "average": "weighted"}, {"weight": "w"}),
        ("multiclass", {"metric": "roc_auc", "average": "hand_till"}, {"count": "n"}),
        ("multiclass", "top_2_accuracy", {}),
        ("multilabel", "roc_auc", {"weight": "w"}),
        ("multilabel", {"metric": "f1", "average": "micro"}, {"thresholds": 0}),
        ("multilabel", "hamming_loss", {"thresholds": 0, "count": "n"}),
    ],
)
def test_every_pair_gets_the_test_that_it_would_get_against_a_baseline(task, decide, extra):
    rows, settings = data_of(task)
    rows["unit"], rows["fold"] = rows.index // 5, rows.index % (8 if task == "binary" else 4)
    models = {name: settings["models"][name] for name in "abc"}  # each run leaves one pair out
    settings["models"] = models if task == "multiclass" or decide == "log_loss" else as_raw(models)
    runs = [evaluate(rows, **settings, **extra, decide=decide, baseline=model) for model in models]
    beaten_by = {model: set() for model in models}
    sign = -1 if decide in ("log_loss", "expected_cost", "hamming_loss", "waste") else 1
    for run in runs:
        assert run["ranking"] == runs[0]["ranking"]
        compared = run.all("comparisons", decides=True)
        assert len(compared) == 2
        for c in compared:
            if sign * c["difference"] > 0 and c["p_value"] / 2 < 0.05 / 2:
                beaten_by[c["baseline"]].add(c["model"])
    ranking = runs[0]["ranking"]
    assert {s["model"]: s["could_be_best"] for s in ranking} == {m: not rivals for m, rivals in beaten_by.items()}
    assert all(s["beaten_by"] in (beaten_by[s["model"]] or {None}) and s["tested"] for s in ranking)
    assert ranking[-1]["model"] == "c"
    assert not ranking[-1]["could_be_best"]


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_counts_batches_and_row_order_leave_the_ranking_alone(task):
    rows, settings = data_of(task)
    if task == "multilabel":
        settings["thresholds"] = []  # the ranking is by ROC AUC
    expanded = rows.loc[rows.index.repeat(rows.n)].sample(frac=1, random_state=0)
    expected = evaluate(expanded, **settings)["ranking"]
    found = evaluate(rows, **settings, count="n", engine={"name": "streaming", "batch_rows": 90})["ranking"]
    assert found == [standing | {"value": pytest.approx(standing["value"])} for standing in expected]


@pytest.mark.parametrize(("classes", "rows"), [(2, 60_000), (3, 9_000), (30, 500)])
def test_the_table_of_a_pair_of_models_counts_each_case_in_its_cell(classes, rows):
    rng = np.random.default_rng(0)
    label, weight = rng.integers(0, classes, rows), rng.random(rows)
    ours, theirs = rng.integers(0, classes + 1, (2, rows)).astype(np.int8)
    cells = Cells.of(classes, Weights.of(weight, None), label, ours, theirs)
    expected = np.zeros((classes, classes + 1, classes + 1))
    np.add.at(expected, (label, ours, theirs), weight)
    assert cells.dense_weights() == pytest.approx(expected)
    assert cells.totals.cases.sum() == rows


def test_copies_of_a_case_in_one_cluster_rule_out_no_more_models():
    rows = binary().rename_axis("unit").reset_index()
    copies = pd.concat([rows] * 20)
    expected = by_model(evaluate(rows, models=MODELS), "could_be_best")
    assert by_model(evaluate(copies, models=MODELS), "could_be_best") != expected
    assert by_model(evaluate(copies, models=MODELS, cluster="unit"), "could_be_best") == expected


def test_equal_models_share_a_rank():
    found = evaluate(binary(), models=TIED)
    assert by_model(found, "rank") == {"x": 1, "y": 1, "poor": 3}
    assert by_model(found, "could_be_best") == {"x": True, "y": True, "poor": False}


def test_the_cases_needed_settle_the_difference_about_four_times_in_five():
    rows = binary(300, seed=3)
    first, second = evaluate(rows, models=PAIR)["ranking"]
    z = stats.norm.isf(delong_p(rows, first["model"], second["model"]))
    power = stats.norm.sf(stats.norm.isf(0.025) - z * np.sqrt(second["cases_needed"] / 300))
    assert power == pytest.approx(0.8, abs=0.025)
    assert first["could_be_best"] and second["could_be_best"]


def in_folds(repeats):
    rng, cases = np.random.default_rng(0), binary(300, seed=3)
    return pd.concat(cases.assign(repeat=repeat, fold=rng.permutation(300) % 5) for repeat in range(repeats))


@pytest.mark.parametrize("repeats", [1, 3])
def test_folds_are_ranked_by_their_mean_and_need_cases_for_the_corrected_t_test(repeats):
    rows = in_folds(repeats)
    found = evaluate(rows, models=PAIR, folds=REPEATED)
    first, second = found["ranking"]
    aucs = {}
    for model in "ab":
        aucs[model] = np.array([sk.roc_auc_score(f.y, f[model]) for _, f in rows.groupby(["repeat", "fold"])])
    assert [first["value"], second["value"]] == pytest.approx(sorted([aucs["a"].mean(), aucs["b"].mean()])[::-1])
    gaps, degrees = aucs[first["model"]] - aucs[second["model"]], 5 * repeats - 1
    t = gaps.mean() / found.one("comparisons", metric="roc_auc")["se"]
    power = stats.nct.sf(stats.t.isf(0.025, degrees), degrees, t * np.sqrt(second["cases_needed"] / 300))
    assert power == pytest.approx(0.8, abs=0.025)


def test_without_tests_no_model_is_ruled_out():
    assert all(by_model(evaluate(binary(), models=MODELS, intervals=False), "could_be_best").values())


def answers(wins):
    """Each model is right on its own number of cases on which all others are wrong."""
    columns = {"y": [0, 1] * 100}
    start = 0
    for model, count in wins.items():
        wrong = [1 - y for y in columns["y"]]
        columns[model] = wrong[:start] + columns["y"][start : start + count] + wrong[start + count :]
        start += count
    return pd.DataFrame(columns), {model: {"prediction": model, "check_order": False} for model in wins}


def test_two_models_are_told_apart_by_the_two_sided_test():
    assert 0.05 < stats.binomtest(14, 19).pvalue < 0.1
    rows, models = answers({"old": 5, "new": 14})
    found = evaluate(rows, models=models, decide="accuracy")
    assert found.one("comparisons", decides=True)["outcome"] == "unclear"
    assert by_model(found, "could_be_best") == {"new": True, "old": True}


# Holm's last step takes p = 0.041, which is not enough among five models.
AMONG_FIVE = {"base": 15, "near": 5, "x": 0, "z": 0, "v": 0}
# Holm's first step does not take p = 0.041, which is enough on one side among three.
AMONG_THREE = {"base": 15, "near": 5, "x": 14}


@pytest.mark.parametrize(("wins", "stays"), [(AMONG_FIVE, True), (AMONG_THREE, False)])
def test_where_the_ranking_and_the_baseline_test_differ_the_outcome_is_borderline(wins, stays):
    rows, models = answers(wins)
    found = evaluate(rows, models=models, decide="accuracy")
    assert found.one("ranking", model="near")["could_be_best"] == stays
    assert found.one("comparisons", model="near", decides=True)["outcome"] == "borderline"


def flagging_nothing():
    rows = sample().assign(rule=lambda rows: (rows.s > 0.3).astype(int), never=0.01)
    return rows, {"rule": {"prediction": "rule"}, "never": "never"}


def test_a_model_that_flags_nothing_is_not_better():
    rows, models = flagging_nothing()
    found = evaluate(rows, models=models)
    assert found.value("accuracy", model="never") > found.value("accuracy", model="rule")
    assert by_model(found, "rank") == {"rule": 1, "never": None}
    assert by_model(found, "could_be_best")["never"] is None
    assert found.coded(found.one("ranking", model="never")["note"]).code == "nothing_flagged"


def test_one_metric_decides_for_all_models():
    rows = binary().assign(rule=lambda rows: (rows.c > 0.5).astype(int))
    found = evaluate(rows, models={"a": "a", "b": "b", "rule": {"prediction": "rule"}})
    assert {record["metric"] for record in found.all("comparisons", decides=True) + found["ranking"]} == {"mcc"}


def test_a_model_that_cannot_meet_the_rule_is_not_ranked_at_another_threshold():
    rule = {"name": "sure", "maximize": "recall", "subject_to": {"precision": {"min": 0.9}}}
    rows = binary().assign(flat=0.6)
    found = evaluate(rows, models={"b": "b", "flat": "flat"}, thresholds=[rule, 0.5], decide="recall")
    assert found.value("recall", model="flat", operating_point="0.5") == 1
    assert by_model(found, "rank") == {"b": 1, "flat": None}


def test_an_average_that_leaves_out_a_hard_class_is_not_ranked():
    rows = {"y": list("aaabbbcc"), "shy": list("aaabbbab"), "bold": list("aabbbcca")}
    models = {name: {"prediction": name} for name in ("shy", "bold")}
    found = evaluate(rows, classes=list("abc"), models=models, decide="precision")
    assert by_model(found, "value")["shy"] > by_model(found, "value")["bold"]
    assert by_model(found, "rank") == {"bold": 1, "shy": None}


def decided_at_a_point():
    rows = binary().assign(rule=lambda rows: (rows.c > 0.5).astype(int))
    models = {"rule": {"prediction": "rule"}, "b": "b"}
    return rows, {"models": models, "thresholds": [0.5, 0.3], "decide": {"metric": "f2", "at": "0.30"}}


def test_at_picks_the_point_of_the_summary_and_a_prediction_column_stands_in():
    rows, settings = decided_at_a_point()
    found = evaluate(rows, **settings)
    expected = {"b": sk.fbeta_score(rows.y, rows.b >= 0.3, beta=2), "rule": sk.fbeta_score(rows.y, rows.rule, beta=2)}
    assert by_model(found, "value") == pytest.approx(expected)
    assert found.one("operating_points", model="b", main=True)["name"] == "0.3"
    assert (found.one("decisions")["leader"], found.one("decisions")["metric"]) == ("b", "f2")


def overfitted(project):
    test, train = binary(seed=1), binary(seed=2)
    project.write("test.csv", test.assign(linear=test.b, forest=test.c))
    project.write("train.csv", train.assign(linear=train.b, forest=(train.y * 3 + train.c) / 4))
    datasets = {"test": "test.csv", "train": {"path": "train.csv", "role": "evaluation"}}
    return {"models": {"linear": "linear", "forest": "forest"}, "datasets": datasets}


@pytest.mark.parametrize(
    ("decide", "deciding", "other", "leader"),
    [(None, "train", "test", "forest"), ({"dataset": "test"}, "test", "train", "linear")],
)
def test_of_datasets_that_disagree_one_decides(project, decide, deciding, other, leader):
    found = project.evaluate(**overfitted(project), decide=decide)
    told = found.finding("datasets_disagree").values
    assert (told["deciding"], told["other"], told["first"]) == (deciding, other, leader)
    assert found.one("decisions", primary=True, dataset=deciding)["leader"] == leader
    assert found.one("decisions", dataset=other)["disagrees"]


def test_datasets_that_swap_close_models_by_chance_do_not_disagree(project):
    rows = binary(gains={"a": 1.5, "b": 1.5})
    project.write("one.csv", rows)
    project.write("two.csv", rows.assign(a=rows.b, b=rows.a))
    found = project.evaluate(datasets={"one": "one.csv", "two": "two.csv"}, models={"a": "a", "b": "b"})
    assert len({standing["model"] for standing in found.all("ranking", rank=1)}) == 2
    assert "datasets_disagree" not in found.codes()


@pytest.mark.parametrize("task", ["binary", "multilabel"])
def test_a_winner_that_is_clearly_worse_on_another_headline_metric_is_a_warning(task):
    rows, settings = data_of(task)
    settings["models"] = {name: settings["models"][name] for name in "ceb"}
    assert "winner_worse_elsewhere" not in evaluate(rows, **settings).codes()
    # The same order of the cases, but hardly a score reaches the threshold.
    timid = {name: rows[name] * 0.55 if task == "binary" else rows[name] - 2.5 for name in rows if name[0] == "b"}
    finding = evaluate(rows.assign(**timid), **settings).finding("winner_worse_elsewhere", model="b")
    (recall,) = (loss.values for loss in finding.values["losses"] if "recall" in loss.values["metric"])
    assert (recall["point"], recall["rival"]) == ("0.5", "e")


def of_release_1_0(project, fresh):
    added = ("ranking", "decisions", "recommendations", "definitions", "messages")
    old = {key: value for key, value in fresh.items() if key not in added}
    return reportgen.load_results(project.write("results.json", json.dumps(old)))


def test_results_of_release_1_0_are_ranked_by_the_tests_that_they_hold(project):
    fresh = evaluate(binary(), models={name: name for name in "cbd"})
    opened = Found(of_release_1_0(project, fresh).to_dict())
    assert by_model(opened, "rank") == by_model(fresh, "rank")
    assert by_model(opened, "could_be_best") == {"b": True, "d": True, "c": False}


# How the conclusion is worded. Its sentences have no codes, so these tests quote them.


def text_of(project, data, **settings):
    project.configure(data, **settings)
    outcome = project.run("--format", "markdown")
    assert outcome.status == 0, outcome
    return outcome.out, (project.out / "report.md").read_text().replace("\\", "")


def test_the_wording_of_a_tie(project):
    _, text = text_of(project, binary(), models=TIED)
    assert "It is tied with y in ROC AUC" in text


def test_the_opening_of_a_close_call_has_only_what_helps_to_decide(project):
    out, _ = text_of(project, in_folds(1), models=PAIR)
    first, second = project.results()["ranking"]
    assert out.splitlines()[-3:-1] == [
        f"Take {first['model']}.",
        f"It leads in ROC AUC ({first['value']:.3f}), though its lead over {second['model']} may be noise.",
    ]


def test_without_tests_no_model_is_called_the_best(project):
    out, _ = text_of(project, binary(), models=MODELS, intervals=False)
    assert "not every difference was tested" in out
    assert "beats" not in out


@pytest.mark.parametrize(
    ("wins", "words"), [(AMONG_FIVE, "too little to rule near out"), (AMONG_THREE, "just rules near out")]
)
def test_the_wording_of_a_borderline_outcome(project, wins, words):
    rows, models = answers(wins)
    _, text = text_of(project, rows, models=models, decide="accuracy")
    assert words in text
    for claim in ("near is worse than", "near is clearly worse", "near is not distinguishable"):
        assert claim not in text


def test_the_wording_of_a_model_without_a_rank(project):
    rows, models = flagging_nothing()
    out, text = text_of(project, rows, models=models)
    assert f"never has no rank, because {project.results().one('ranking', model='never')['note']}" in out
    assert "never is better" not in text


def test_the_wording_of_a_decision_at_a_point(project):
    rows, settings = decided_at_a_point()
    out, _ = text_of(project, rows, **settings)
    assert "Take b.\nIt beats rule in F2" in out
    assert "≥ 0.3" in out


def test_the_wording_of_a_ranking_that_lacks_some_tests(project):
    results = of_release_1_0(project, evaluate(binary(), models={name: name for name in "cbd"}))
    reportgen.render(results, project.out, formats=["markdown"])
    text = (project.out / "report.md").read_text()
    assert "not every difference was tested" in text


RAW = {"a": "s", "b": {"score": "t", "scale": "raw"}}


@pytest.mark.parametrize(
    ("settings", "piece"),
    [
        ({"decide": "acuracy"}, "Did you mean 'accuracy'"),
        ({"decide": {"dataset": "tset"}}, "there is no dataset 'tset'. Did you mean 'test'"),
        ({"decide": "selection_rate"}, "neither better high nor better low"),
        ({"decide": "prevalence"}, "neither better high nor better low"),
        ({"decide": "tp"}, "is a count"),
        ({"decide": "equalized_odds"}, "a gap between slices"),
        ({"decide": "expected_cost"}, "needs `costs`"),
        ({"decide": "coverage"}, "needs a model with `abstain`"),
        ({"decide": "hamming_loss"}, "does not apply to a binary task"),
        ({"decide": {"metric": "f1", "average": "micro"}}, "not averaged in a binary task"),
        ({"decide": {"at": 0.5}}, "roc_auc does not depend on an operating point"),
        ({"decide": {"metric": "f1", "at": 0.3}}, "there is no operating point '0.3'"),
        ({"decide": "brier", "models": RAW}, "the model 'b' has no probabilities"),
        ({"decide": "f1", "models": RAW}, "the model 'b' has no threshold"),
        ({"decide": "auc", "models": {"a": "s", "b": {"prediction": "y"}}}, "the model 'b' has no scores"),
        (
            {"decide": {"metric": "f1", "at": 0.5}, "models": {"a": "s", "b": {"score": "t", "thresholds": 0.4}}},
            "the model 'b' has no operating point '0.5'",
        ),
    ],
)
def test_a_decide_that_cannot_apply_is_refused(project, settings, piece):
    message = project.refusal(sample(20), **settings)
    assert piece in message
    assert "config.yaml:" in message
