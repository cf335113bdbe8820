"""The command, and the files that it reads and writes."""

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score
from support import CLEAN, Drafted, multiclass_sample, sample, table, two_classes

from reportgen import limits

Y, _, P = two_classes()
AUC = pytest.approx(roc_auc_score(Y, P))

DRAFTS = {
    "spreadsheet export": (
        "Export\n\nCustomer ID;Churned;Risk %;Age\n1;No;12,5%;40\n2;Yes;80%;31\n3;no;;52\n4;No;30%;33\n",
        {"label": "Churned", "positive": "Yes", "missing": "drop", "models": {"Risk %": {"score": "Risk %"}}},
    ),
    "several scores": (
        sample().assign(logit=lambda f: f.t * 9 - 4).drop(columns=["n", "w"]),
        {
            "label": "y",
            "positive": "1",
            "models": {"s": {"score": "s"}, "t": {"score": "t"}, "logit": {"score": "logit", "scale": "logit"}},
        },
    ),
    "table of counts": (
        "predicted,label,n\n1,1,15\n1,0,5\n0,1,10\n0,0,970\n",
        {"label": "label", "positive": "1", "count": "n", "models": {"predicted": {"prediction": "predicted"}}},
    ),
    "counts that make the other class rarer": (
        "predicted,label,n\ncat,cat,600\ncat,dog,5\ndog,dog,3\n",
        {"positive": "dog", "count": "n"},
    ),
    "a column for each of two classes": (
        "truth,cat,dog\ncat,0.8,0.2\ndog,0.3,0.7\ncat,0.6,0.4\n",
        {"positive": "dog", "models": {"dog": {"score": "dog"}}},
    ),
    "many classes": (
        multiclass_sample(classes=3).drop(columns="n"),
        {
            "label": "y",
            "classes": ["0", "1", "2"],
            "models": {"p": {"scores": "p{class}"}, "q": {"scores": "q{class}"}},
        },
    ),
    "names that yaml would read otherwise": (
        'label,"p: #1\n{x}","a\nb: c"\n' + "null,0.8,x\nno,0.3,y\nno,0.1,z\n" * 4,
        {"positive": "null", "models": {"p: #1\n{x}": {"score": "p: #1\n{x}"}}},
    ),
}


@pytest.mark.parametrize("kind", DRAFTS)
def test_a_draft_marks_its_guesses_and_runs_as_it_stands(project, kind):
    data, expected = DRAFTS[kind]
    draft = Drafted(project, data)
    assert {key: draft.config.get(key) for key in expected} == expected
    assert draft.text.count("# guess") >= 3
    assert draft.run()["metrics"]


@pytest.mark.parametrize(
    ("data", "arguments", "piece"),
    [
        ("a,b\n0.1,0.2\n0.3,0.4\n", [], "no column looks like a label"),
        ("prediction,probability\n1,0.9\n0,0.4\n", [], "no column looks like a label"),
        ("label,name\na,x\nb,y\n", [], "like a score or a prediction of 'label'"),
        ("a,b\n", [], "no rows"),
        (CLEAN, ["--label", "yy"], "Did you mean 'y'?"),
        (CLEAN, ["--label", "s"], "'s' does not look like a label"),
    ],
)
def test_data_without_the_makings_of_a_config(project, data, arguments, piece):
    project.write("data.csv", data)
    outcome = project.cli("init", "data.csv", *arguments)
    assert (outcome.status, outcome.out, piece in outcome.err) == (2, "", True), outcome


def test_the_suggested_reference_and_history_run(project, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1770000000")  # in February 2026
    y, _, p = two_classes()
    drafted = Drafted(project, table(label=y, score=p, split=np.repeat(["test", "train"], len(y) // 2)))
    project.write("config.yaml", drafted.text.replace("# reference:", "reference:").replace("# history:", "history:"))
    found = drafted.run()
    assert (found.metric("psi")["dataset"], found["history"]["periods"]) == ("test", ["2026-01"])


def test_the_suggested_document_is_written(project):
    y, _, p = two_classes()
    project.write("config.yaml", Drafted(project, table(label=y, score=p)).text.replace("# report:", "report:"))
    assert project.run("--format", "json").status == 0
    assert f"{roc_auc_score(y, p):.3f}" in (project.out / "factsheet.html").read_text()


def test_the_suggested_gate_blocks_a_worse_model(project):
    y, _, p = two_classes()
    noisy = np.clip(p + np.random.default_rng(1).normal(0, 0.3, len(p)), 0.01, 0.99)
    drafted = Drafted(project, table(label=y, score_a=p, score_b=noisy))
    project.write("config.yaml", drafted.text.replace("# checks:", "checks:"))
    assert (project.run("--format", "json").status, project.results()["verdict"]) == (1, "fail")


@pytest.mark.parametrize(("rival", "metric"), [("score_b", "average_precision"), ("prediction_b", "f1")])
def test_several_models_get_a_suggestion_of_decide_that_runs(project, rival, metric):
    y, _, p = two_classes()
    noisy = np.clip(p + np.random.default_rng(1).normal(0, 0.2, len(p)), 0.01, 0.99)
    rows = table(label=y, score_a=p, split=np.repeat(["test", "train"], len(y) // 2))
    assert "decide:" not in Drafted(project, rows).text
    rows[rival] = noisy if rival == "score_b" else (noisy > 0.5).astype(int)
    drafted = Drafted(project, rows)
    project.write("config.yaml", drafted.text.replace("# decide:", "decide:"))
    found = drafted.run()
    assert found.one("recommendations")["dataset"] == "test"
    assert [standing["metric"] for standing in found.all("ranking", dataset="test") if standing["rank"]] == [metric] * 2


def test_an_open_choice_stops_run_and_validate_with_its_line_and_options(project):
    draft = Drafted(project, table(y=Y, p=1 - P))
    line = 1 + next(number for number, text in enumerate(draft.text.splitlines()) if text.startswith("  p:"))
    message = project.cli("validate", "config.yaml").err
    assert f"config.yaml:{line}: models.p.direction:" in message
    assert "one of: 'lower', 'higher'" in message
    assert "leaves 1 choice" in draft.err
    assert draft.options("models", "p", "direction") == ["lower", "higher"]
    assert draft.run("models.p.direction=lower").value("roc_auc") == AUC


def test_a_column_may_be_called_like_the_mark_of_a_choice(project):
    found = project.evaluate(table(y=Y, s=P, CHOOSE="a"), dataset={"where": {"CHOOSE": ["a", "b"]}})
    assert found.value("roc_auc") == AUC


def test_every_unused_column_is_listed_with_a_reason(project):
    extra = {"id": range(len(Y)), "site": "A", "region": np.resize(["N", "S"], len(Y)), "income": P * 7, "loss": P}
    left_out = Drafted(project, table(y=Y, p=P, **extra)).left_out
    for piece in ("'id': an id", "'site': only one value", "'region': neither", "'income': numbers", "'loss': by its"):
        assert piece in left_out
    assert "'p'" not in left_out


@pytest.mark.parametrize("output", ["r.yaml", "configs/new/r.yaml", "data/r.yaml", "link/r.yaml"])
@pytest.mark.parametrize("typed", ["data/größe.csv", "data/*.csv", "data"])
def test_a_saved_draft_is_utf8_and_runs_from_where_it_is(project, output, typed):
    project.write("data/größe.csv", table(y=Y, 风险=P))
    (project.folder / "deep/down").mkdir(parents=True)
    (project.folder / "link").symlink_to("deep/down")
    assert project.cli("init", typed, "-o", output).status == 0
    assert "风险" in yaml.safe_load((project.folder / output).read_bytes().decode("utf-8"))["models"]
    assert project.cli("validate", output).status == 0


def test_no_file_is_overwritten_or_left_behind(project):
    project.write("data.csv", CLEAN)
    outcome = project.cli("init", "data.csv", "-o", "data.csv")
    assert (outcome.status, "exists already" in outcome.err) == (2, True)
    assert (project.folder / "data.csv").read_text() == CLEAN
    assert project.cli("init", "absent.csv", "-o", "r.yaml").status == 2
    assert not (project.folder / "r.yaml").exists()
    assert "cannot be written" in project.cli("init", "data.csv", "-o", "data.csv/r.yaml").err


def rows_of(pattern):
    return "".join(pattern.format(row=row + 1, y=y, p=p) + "\n" for row, (y, p) in enumerate(zip(Y, P, strict=True)))


PLAIN_TEXT = {
    "no header": rows_of("{y},{p}"),
    "no header, the score first": rows_of("{p}\t{y}"),
    "no header, with names of files": rows_of("img{row}.png,{y},{p}"),
    "blanks": "y   p\n" + rows_of("{y}   {p}"),
    "blanks and no header": rows_of("  {y}   {p:.12e}"),
    "write.csv": '"","obs","prob"\n' + rows_of('"{row}",{y},{p}'),
    "write.table": '"obs" "prob"\n' + rows_of('"{row}" {y} {p}'),
    "write.table without quotes": "obs\tprob\n" + rows_of("{row}\t{y}\t{p}"),
}


@pytest.mark.parametrize("kind", PLAIN_TEXT)
def test_plain_text_loses_no_row(project, kind):
    found = Drafted(project, PLAIN_TEXT[kind], "data.txt").run()
    assert (found.value("cases"), found.value("roc_auc")) == (len(Y), AUC)


@pytest.mark.parametrize("first", ["cat,cat", "cat,dog"])
def test_a_first_row_of_classes_is_a_case(project, first):
    draft = Drafted(project, f"{first}\n" + "cat,cat\ndog,dog\ndog,cat\ndog,dog\ncat,dog\ncat,cat\n" * 5)
    assert sorted(draft.options("label")) == ["column_1", "column_2"]
    assert Drafted(project, None, "data.csv", "--label", "column_1").run().value("cases") == 31


def test_a_first_row_that_may_be_the_numbers_of_columns_is_left_to_the_user(project):
    draft = Drafted(project, "0,1\n" + rows_of("{y},{p:.1f}").replace("1.0", "1"))
    assert draft.options("datasets", "data", "header") == [["column_1", "column_2"]]


@pytest.mark.parametrize(
    ("column", "mark"), [("p", "?"), ("p", "."), ("p", "-999"), ("p", "-1"), ("y", "NA"), ("y", "?")]
)
def test_marks_of_missing_values(project, column, mark):
    frame = table(y=Y, p=P).astype(str)
    frame.loc[:9, column] = mark
    draft = Drafted(project, frame)
    assert draft.config["datasets"]["data"]["missing_values"] == [mark]
    assert draft.run().value("roc_auc") == pytest.approx(roc_auc_score(Y[10:], P[10:]))


def test_na_is_a_class_where_a_model_predicts_it(project):
    draft = Drafted(project, "label,pred\n" + "EU,EU\nNA,NA\nAS,NA\nAS,AS\n" * 3)
    assert draft.config["classes"] == ["AS", "EU", "NA"]
    assert draft.run().value("accuracy") == 0.75


def test_a_large_sorted_file_shows_its_rare_class_and_its_gap(project, monkeypatch):
    monkeypatch.setattr(limits, "DRAFT_ROWS_TESTED", 100)
    labels = ["a"] * 2000 + ["b"] * 2000 + ["c", None]
    for part, rows in enumerate((slice(0, 1500), slice(1500, None))):
        project.write(f"parts/{part}.csv", pd.DataFrame({"label": labels, "pred": "a"})[rows])
    draft = Drafted(project, None, "parts")
    assert "of 4,002 rows" in draft.text
    assert (draft.config["classes"], draft.config["missing"]) == (["a", "b", "c"], "drop")


def test_a_blank_sheet_is_none(project):
    assert Drafted(project, CLEAN, "data.csv", "--sheet", " ").config["datasets"] == {"data": "data.csv"}
