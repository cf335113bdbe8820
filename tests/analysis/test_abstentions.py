"""Models that may give no answer."""

import json

import numpy as np
import pytest
from sklearn import metrics as sk
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint
from support import BOTH, DASK, LLM, answers, assert_close, evaluate

from reportgen import ReportgenError, limits
from reportgen.io.read_stats import AnswerCounter
from reportgen.metrics import catalog
from reportgen.metrics.matrix import ConfusionMatrix
from reportgen.metrics.tasks import Binary, Multiclass
from reportgen.stats.batch import Weights
from reportgen.stats.confusion import Cells, ErrorCosts

YES_NO = ["no", "yes"]


def extra_label(frame):
    return frame.llm.replace({"": "unsure"})


@pytest.mark.parametrize("classes", [["a", "b"], ["a", "b", "c", "d"]])
def test_multiclass_values_are_sklearns_with_one_more_predicted_label(classes):
    frame = answers(classes)
    found = evaluate(frame, classes="auto", models=LLM, weight="w")
    pair, weights = (frame.y, extra_label(frame)), {"sample_weight": frame.w}
    assert found["datasets"][0]["classes"] == classes
    whole = {"accuracy": sk.accuracy_score, "mcc": sk.matthews_corrcoef, "kappa": sk.cohen_kappa_score}
    for name, score in whole.items():
        assert found.value(name) == pytest.approx(score(*pair, **weights))
    averaged = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}
    for name, score in (averaged | {"jaccard": sk.jaccard_score}).items():
        for average in ("macro", "micro", "weighted"):
            expected = score(*pair, labels=classes, average=average, **weights)
            assert found.value(name, average=average) == pytest.approx(expected)
    for klass, counts in zip(classes, sk.multilabel_confusion_matrix(*pair, labels=classes, **weights), strict=True):
        assert [found.value(cell, class_=klass) for cell in ("tn", "fp", "fn", "tp")] == pytest.approx(counts.ravel())
    matrix = found.one("matrices")
    expected = sk.confusion_matrix(*pair, labels=[*classes, "unsure"], **weights)[:-1]
    assert np.column_stack([matrix["counts"], matrix["abstained"]]) == pytest.approx(expected)
    ordered = evaluate(frame, classes=classes, models=LLM)
    assert ordered.coded(ordered.metric("kappa_linear")["undefined"]).code == "abstention_unordered"


def test_binary_values_follow_their_definitions():
    frame = answers(YES_NO)
    found = evaluate(frame, positive="yes", models=LLM, weight="w", costs={"fp": 1, "fn": 5})
    y, said = frame.y, extra_label(frame)

    def share(counted, among):
        return np.average(counted[among], weights=frame.w[among])

    everyone, yes, no = y == y, y == "yes", y == "no"
    recall, specificity = share(said == "yes", yes), share(said == "no", no)
    expected = {
        "accuracy": share(said == y, everyone),
        "error_rate": share(said != y, everyone),
        "coverage": share(said != "unsure", everyone),
        "selective_accuracy": share(said == y, said != "unsure"),
        "selection_rate": share(said == "yes", everyone),
        "recall": recall,
        "fnr": 1 - recall,
        "specificity": specificity,
        "fpr": share(said == "yes", no),
        "precision": share(yes, said == "yes"),
        "npv": share(no, said == "no"),
        "false_omission_rate": share(yes, said == "no"),
        "youden_j": recall + specificity - 1,
        "lr_minus": share(said == "no", yes) / specificity,
        "fn": frame.w[yes & (said != "yes")].sum(),
        "tn": frame.w[no & (said == "no")].sum(),
        "f1": sk.f1_score(yes, said == "yes", sample_weight=frame.w),
        "mcc": sk.matthews_corrcoef(y, said, sample_weight=frame.w),
        "kappa": sk.cohen_kappa_score(y, said, sample_weight=frame.w),
    }
    assert {name: found.value(name) for name in expected} == pytest.approx(expected)
    for name in ("expected_cost", "diagnostic_odds_ratio"):
        assert found.coded(found.metric(name)["undefined"]).code == "some_unanswered"


@pytest.mark.parametrize("abstentions", [True, False])
@pytest.mark.parametrize(("task", "classes"), [(Binary(), 2), (Multiclass(), 2), (Multiclass(), 3)])
def test_the_influence_of_every_cell_is_the_slope_of_the_value(task, classes, abstentions):
    true, predicted = (axis.ravel() for axis in np.indices((classes, classes + 1)))
    mass = np.random.default_rng(1).uniform(2, 9, len(true)) * (abstentions | (predicted < classes))
    metrics = catalog.MetricSet(metric for metric in catalog.listed((2,)) if task.offers(metric)).of_matrix

    def estimates(mass):
        cells = Cells.of(classes, Weights.of(mass, None), true, predicted)
        matrix = ConfusionMatrix(cells, 0.5, ErrorCosts(1, 3), binary=task.positive is not None)
        found = {}
        for metric in metrics:
            found |= task.matrix_statistics(metric, task.averages(metric), matrix)
        return found

    before, checked = estimates(mass), set()
    for cell, step in enumerate(np.eye(len(mass)) * 1e-6):
        for key, after in estimates(mass + step).items():
            if after.influence:
                slope = (after.value - before[key].value) / 1e-6
                assert before[key].influence(true, predicted)[cell] == pytest.approx(slope, abs=1e-6), (key, cell)
                checked.add(key.metric)
    assert checked >= {"coverage", "selective_accuracy", "mcc", "kappa", "npv", "f2"}


def test_shares_get_wilson_intervals_on_their_own_denominators():
    frame = answers(YES_NO)
    found = evaluate(frame, positive="yes", models=LLM)
    y, said = frame.y, extra_label(frame)
    hits = {
        "coverage": said != "unsure",
        "selective_accuracy": (said == y)[said != "unsure"],
        "specificity": (said == y)[y == "no"],
        "npv": (said == y)[said == "no"],
    }
    for name, hit in hits.items():
        record = found.metric(name)
        assert (record["lower"], record["upper"]) == pytest.approx(
            proportion_confint(hit.sum(), len(hit), method="wilson")
        )


def test_a_share_of_nothing_or_of_all_has_the_interval_of_its_denominator():
    columns = {"y": [1] * 6 + [0] * 4, "llm": ["?"] * 6 + ["0", "0", "0", "?"]}
    found = evaluate(columns, models=LLM)
    assert found.metric("recall")["upper"] == pytest.approx(proportion_confint(0, 6, method="wilson")[1])
    of_three = pytest.approx(proportion_confint(3, 3, method="wilson")[0])
    assert found.metric("npv")["lower"] == found.metric("selective_accuracy")["lower"] == of_three
    assert evaluate(columns, classes=[0, 1], models=LLM).metric("precision", average="micro")["lower"] == of_three


def test_paired_tests_count_an_abstention_as_a_miss():
    frame = answers(YES_NO, rows=80)
    found = evaluate(frame, positive="yes", models=BOTH)
    ours, theirs, no = frame.llm == frame.y, frame.plain == frame.y, frame.y == "no"
    hits = {
        "accuracy": (ours, theirs),
        "specificity": (ours[no], theirs[no]),
        "coverage": (frame.llm.isin(YES_NO), frame.plain.isin(YES_NO)),
    }
    for name, pair in hits.items():
        expected = mcnemar(sk.confusion_matrix(*pair, labels=[False, True])).pvalue
        assert found.one("comparisons", metric=name)["p_value"] == pytest.approx(expected)
    assert found.value("coverage", model="plain") == 1


def test_standard_errors_agree_with_a_bootstrap():
    frame = answers(YES_NO, rows=1500)
    found = evaluate(frame, positive="yes", models=BOTH, weight="w")
    rng = np.random.default_rng(0)
    weights = rng.multinomial(len(frame), np.full(len(frame), 1 / len(frame)), 2000) * frame.w.to_numpy()

    def share(counted, among):
        return weights @ (counted & among).to_numpy() / (weights @ among.to_numpy())

    selective = share(frame.llm == frame.y, frame.llm.isin(YES_NO))
    youden = share(frame.llm == frame.y, frame.y == "yes") + share(frame.llm == frame.y, frame.y == "no")
    gain = selective - share(frame.plain == frame.y, frame.plain.isin(YES_NO))
    assert found.metric("selective_accuracy", model="llm")["se"] == pytest.approx(selective.std(), rel=0.06)
    assert found.metric("youden_j", model="llm")["se"] == pytest.approx(youden.std(), rel=0.06)
    assert found.one("comparisons", metric="selective_accuracy")["se"] == pytest.approx(gain.std(), rel=0.06)


@pytest.mark.parametrize("task", [{}, {"negative": 0}, {"negative": "rest"}, {"classes": "auto"}, {"classes": [0, 1]}])
@pytest.mark.parametrize("abstain", ["rest", [-1]])
def test_numbers_that_were_saved_as_floats_are_still_answers(project, task, abstain):
    models = {"llm": LLM["llm"] | {"abstain": abstain}}
    found = project.evaluate("y,llm\n1,1.0\n1,\n1,0.0\n0,0.0\n0,-1.0\n", models=models, **task)
    assert [found.value(name) for name in ("cases", "accuracy", "coverage")] == pytest.approx([5, 0.4, 0.6])


def test_the_answers_taken_as_abstentions_are_listed():
    columns = {"y": list("aabbbb"), "llm": ["A ", "no idea", "no idea", None, " ", "x" * 500], "plain": list("abbbbb")}
    found = evaluate(columns, classes="auto", models=BOTH, missing="drop", slices="llm")
    listed = [{"answer": None, "rows": 2}, {"answer": "no idea", "rows": 2}, {"answer": "x" * 100 + "…", "rows": 1}]
    assert found["abstentions"] == [{"dataset": "test", "model": "llm", "rows": 5, "answers": listed}]
    assert found.value("cases", model="plain") == 6


def test_free_text_is_not_held_to_the_limit_on_classes():
    columns = {"y": ["a", "b"] * 12_000, "llm": ["a", "b", *(f"answer {n}" for n in range(23_998))]}
    (listed,) = evaluate(columns, classes="auto", models=LLM)["abstentions"]
    assert (listed["rows"], len(listed["answers"])) == (23_998, 100)


@pytest.mark.parametrize("task", [{"positive": "a"}, {"classes": "auto"}])
def test_a_model_that_never_answers_is_warned_of(task):
    found = evaluate({"y": list("aab"), "llm": [0, 0, 1]}, models=LLM, **task)
    assert (found.value("coverage"), found.value("selective_accuracy"), found.value("mcc")) == (0, None, None)
    assert "never_answers" in found.codes()


def test_scores_beside_abstentions_are_left_as_they_are():
    columns = {"y": [1, 1, 0, 0, 0], "s": [9, 8, 7, 6, 1], "llm": ["?", "1", "1", "?", "0"]}
    found = evaluate(columns, models={"llm": LLM["llm"] | {"score": "s", "scale": "raw"}}, worst_errors=5)
    assert found.value("roc_auc") == 1
    assert "score_prediction_mismatch" not in found.codes()
    assert [(error["kind"], error["score"]) for error in found["worst_errors"]] == [("false_positive", 7)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classes": YES_NO, "models": {"llm": {"prediction": "llm"}}, "missing": "drop"}, "`abstain`"),
        ({"models": {"llm": {"prediction": "llm"}}, "missing": "drop"}, "`abstain`"),
        ({"models": {"llm": {"prediction": "llm"}}}, "`abstain`"),
        ({"models": {"llm": {"prediction": "llm", "abstain": "dunno"}}}, "'unsure'"),
        ({"models": {"llm": {"prediction": "llm", "abstain": ["unsure", "No"]}}}, "but that is a class"),
        ({"models": {"llm": {"score": "w", "abstain": "rest"}}}, "needs `prediction`"),
        ({"models": LLM | {"twin": {"prediction": "llm"}}}, "the same `abstain`"),
        ({"models": LLM, "datasets": {"test": {"where": {"y": "yes"}}}}, "`negative`"),
        ({"models": {"m": {"prediction": "plain"}}, "checks": [{"metric": "coverage", "min": 1}]}, "with `abstain`"),
    ],
)
def test_refusals(settings, message):
    task = {} if "classes" in settings else {"positive": "yes"}
    with pytest.raises(ReportgenError, match=message):
        evaluate(answers(YES_NO, rows=60), **task, **settings)


TASKS = [{"positive": "yes"}, {"classes": "auto"}]


@pytest.mark.parametrize("task", TASKS)
def test_checks_slices_the_report_render_and_verify(project, task):
    frame = answers(YES_NO)
    frame.loc[0, "llm"] = "<b>no | idea</b>\n=1"
    project.configure(frame, models=BOTH, slices="g", checks=[{"metric": "coverage", "per": "g", "min": 0.95}], **task)
    assert project.run().status == 1
    found, answered = project.results(), frame.llm.isin(YES_NO)
    statuses = {(check["model"], check["status"]) for check in found["checks"] if check["slice"]}
    assert statuses == {("plain", "pass"), ("llm", "fail")}
    assert found.value("coverage", model="llm", slice={"g": "a"}) == pytest.approx(answered[frame.g == "a"].mean())
    by_slice = answered.groupby(frame.g).mean()
    assert found.one("gaps", metric="coverage", model="llm")["difference"] == pytest.approx(np.ptp(by_slice))
    page = (project.out / "report.html").read_text(encoding="utf-8")
    for text in (
        f"llm</i> abstained on {(~answered).sum()} of 300 rows",
        "(abstained)",
        "“unsure”",
        "&lt;b&gt;no | idea",
    ):
        assert text in page
    assert project.cli("verify", project.out).status == 0
    assert project.cli("render", project.out / "results.json", "-o", project.folder / "again").status != 2
    assert (project.folder / "again" / "report.html").read_text(encoding="utf-8") == page


@pytest.mark.parametrize(
    "damage", [lambda found: found["abstentions"].clear(), lambda found: found["matrices"][0]["abstained"].pop()]
)
def test_results_that_lost_their_abstentions_are_not_verified(project, damage):
    project.configure(answers(YES_NO), models=LLM, positive="yes")
    project.run()
    found = project.results()
    damage(found)
    project.write("out/results.json", json.dumps(found))
    outcome = project.cli("verify", project.out)
    assert (outcome.status, "abstentions [" in outcome.out or "abstained differs" in outcome.out) == (1, True), outcome


@pytest.mark.parametrize("task", TASKS)
def test_history_and_diff_follow_coverage(project, task):
    frame, checks = answers(YES_NO), [{"metric": "coverage", "versus": "previous", "min": -0.05}]
    project.configure(frame, models=LLM, history="history", checks=checks, **task)
    project.run()
    before = project.write("before.json", json.dumps(project.results()))
    later = frame.assign(llm=frame.llm.mask(frame.g == "a", "unsure"))
    project.configure(
        later, models={"llm": LLM["llm"] | {"abstain": "unsure"}}, history="history", checks=checks, **task
    )
    assert project.run().status == 1
    found = project.results()
    assert found["checks"][0]["value"] == pytest.approx(later.llm.isin(YES_NO).mean() - frame.llm.isin(YES_NO).mean())
    assert "abstentions_changed" in found.codes()
    assert "coverage" in project.cli("diff", before, project.out / "results.json").out.lower()
    assert project.cli("verify", project.out).status == 0


@pytest.mark.parametrize("engine", ["streaming", DASK], indirect=True)
def test_engines_agree(project, engine):
    settings = {"models": BOTH, "positive": "yes", "slices": "g", "weight": "w"}
    expected = project.evaluate(answers(YES_NO), **settings)
    found = project.evaluate(engine=engine | {"batch_rows": 70}, **settings)
    for name in ("metrics", "comparisons", "matrices", "abstentions", "findings"):
        assert_close(expected[name], found[name], 1e-9)


@pytest.mark.parametrize("task", TASKS)
def test_counts_give_the_results_of_the_expanded_rows(task):
    frame = answers(YES_NO)[["y", "plain", "llm"]]
    expected = evaluate(frame, models=BOTH, **task)
    found = evaluate(frame.value_counts().reset_index(), models=BOTH, count="count", **task)
    for name in ("metrics", "comparisons", "matrices"):
        assert_close(expected[name], found[name], 1e-9)


def test_the_count_of_free_text_does_not_depend_on_the_batches(monkeypatch):
    monkeypatch.setattr(limits, "TRACKED_ANSWERS", 5)
    texts = [f"text {number}" for number in np.random.default_rng(0).integers(0, 40, 500)]
    whole = AnswerCounter()
    for start in range(0, len(texts), 30):
        batch = AnswerCounter()
        for text in texts[start : start + 30]:
            batch.add(text, 1)
        whole.merge(batch)
    assert (whole.rows, whole.counts()) == (500, {f"text {n}": texts.count(f"text {n}") for n in range(5)})


def test_a_case_that_the_models_file_lacks_is_missing_and_an_empty_cell_abstains(project):
    project.write("llm.csv", "id,llm\n1,1\n2,\n3,0\n")
    models = {"llm": LLM["llm"] | {"files": {"test": "llm.csv"}}}
    found = project.evaluate("id,y\n1,1\n2,1\n3,0\n4,0\n", models=models, id="id", missing="drop")
    assert [found.value("cases"), found.value("coverage")] == pytest.approx([3, 2 / 3])
    assert "rows_dropped" in found.codes()


def test_an_abstention_without_a_score_is_never_dropped():
    columns = {"y": [1, 1, 0, 0], "s": [0.9, None, 0.2, 0.1], "llm": ["1", "?", "0", "0"]}
    with pytest.raises(ReportgenError, match="has no score where 'llm' abstains"):
        evaluate(columns, models={"llm": LLM["llm"] | {"score": "s"}}, missing="drop")


def test_another_printing_of_a_class_is_an_answer(project):
    project.write("parts/a.csv", "y,llm\n1,1\n0,0\n0,?\n")
    project.write("parts/b.csv", "y,llm\n1,true\n0,false\n")
    assert project.evaluate(name="parts", models=LLM).value("coverage") == pytest.approx(0.8)


def test_a_multilabel_task_refuses_abstain(project):
    assert "in a multilabel task" in project.refusal("y,llm\na,a\n", positive=None, multilabel="auto", models=LLM)


def test_a_repeated_header_is_no_abstention(project):
    assert "repeats the header" in project.refusal("y,llm\na,a\nb,b\ny,llm\na,?\n", classes="auto", models=LLM)


def test_an_empty_list_lets_only_empty_cells_abstain():
    models = {"llm": {"prediction": "llm", "abstain": []}}
    assert evaluate({"y": [1, 0, 0, 1], "llm": [1, None, 0, 0]}, models=models).value("coverage") == 0.75


@pytest.mark.parametrize(
    ("said", "abstain", "expected"),
    [
        (["spam", "ham", "ad", "ham"], None, []),
        (["spam", "ham", "dunno", "ham"], None, [("answers_called_negative", "warning")]),
        (["spam", "other", "other", "spam"], None, [("answer_names_the_rest", "note")]),
        (["spam", "ham", "dunno", "eh"], "dunno", [("answers_called_negative", "warning")]),
        (["spam", "ad", "dunno", "eh"], "rest", []),
        (["spam", "other", "other", "spam"], "rest", [("class_never_answered", "warning")]),
        (["spam", "ham", "**Spam.**", "ham"], "rest", [("abstentions_like_classes", "warning")]),
    ],
)
def test_answers_that_may_have_been_misread_are_pointed_out(said, abstain, expected):
    models = {"llm": {"prediction": "llm", "abstain": abstain}}
    found = evaluate({"y": ["spam", "ham", "ad", "spam"], "llm": said}, positive="spam", negative="rest", models=models)
    others = ("no_better_than_majority", "few_positives", "few_negatives", "perfect_model")
    assert [(one["code"], one["level"]) for one in found["findings"] if one["code"] not in others] == expected


@pytest.mark.parametrize("task", [*TASKS, {"classes": YES_NO}])
def test_class_map_applies_before_rest_decides(task):
    columns = {"y": ["yes", "yes", "no", "no"], "llm": ["Yes.", "?", "Nope", None]}
    found = evaluate(columns, models=LLM, class_map={"Yes.": "yes", "Nope": "no"}, **task)
    assert [found.value("coverage"), found.value("selective_accuracy")] == [0.5, 1]
    assert "abstentions_like_classes" not in found.codes()
