import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from support import evaluate, multiclass_sample

SCORES = {"m": {"scores": "p{class}"}}
LABELS = {"m": {"prediction": "p"}}


@given(st.integers(0, 999), st.integers(3, 5), st.sampled_from([None, "w"]))
def test_values_match_scikit_learn(seed, classes, weight):
    frame = multiclass_sample(200, classes, seed)
    y, p = frame.y.to_numpy(), frame.filter(regex="^p").to_numpy()
    predicted, one_hot = p.argmax(1), np.eye(classes)[y]
    k = {"sample_weight": frame[weight].to_numpy() if weight else None}
    found = evaluate(frame, classes="auto", models=SCORES, betas=2, weight=weight)
    whole = {
        "accuracy": sk.accuracy_score(y, predicted, **k),
        "balanced_accuracy": sk.balanced_accuracy_score(y, predicted, **k),
        "mcc": sk.matthews_corrcoef(y, predicted, **k),
        "kappa": sk.cohen_kappa_score(y, predicted, **k),
        "kappa_linear": sk.cohen_kappa_score(y, predicted, weights="linear", **k),
        "kappa_quadratic": sk.cohen_kappa_score(y, predicted, weights="quadratic", **k),
        "top_2_accuracy": sk.top_k_accuracy_score(y, p, k=2, **k),
        "log_loss": sk.log_loss(y, p, **k),
        "brier": np.average(((p - one_hot) ** 2).sum(1), weights=k["sample_weight"]),
    }
    assert {name: found.value(name) for name in whole} == pytest.approx(whole)

    def of_classes(average):
        precision, recall, f2, _ = sk.precision_recall_fscore_support(y, predicted, beta=2, average=average, **k)
        return {
            "precision": precision,
            "recall": recall,
            "f2": f2,
            "jaccard": sk.jaccard_score(y, predicted, average=average, **k),
            "roc_auc": sk.roc_auc_score(one_hot, p, average=average, **k),
            "average_precision": sk.average_precision_score(one_hot, p, average=average, **k),
        }

    micro, sizes = of_classes("micro"), np.bincount(y, k["sample_weight"])
    for name, own in of_classes(None).items():
        assert [found.value(name, class_=str(c)) for c in range(classes)] == pytest.approx(own)
        averages = {"macro": own.mean(), "micro": micro[name], "weighted": np.average(own, weights=sizes)}
        assert {average: found.value(name, average=average) for average in averages} == pytest.approx(averages), name
    assert np.allclose(found["matrices"][0]["counts"], sk.confusion_matrix(y, predicted, **k))
    if not weight:
        assert found.value("roc_auc", average="hand_till") == pytest.approx(sk.roc_auc_score(y, p, multi_class="ovo"))


def test_logits_go_through_a_softmax():
    frame = multiclass_sample()
    logits = frame.assign(**{name: np.log(frame[name]) + frame.w for name in frame.filter(regex="^p")})
    found = evaluate(logits, classes="auto", models={"m": {"scores": "p{class}", "scale": "logit"}})
    expected = evaluate(frame, classes="auto", models=SCORES)
    assert [r["value"] for r in found["metrics"]] == pytest.approx([r["value"] for r in expected["metrics"]])


def test_columns_are_mapped_by_name_not_by_position():
    columns = {"y": ["low", "mid", "high"], "b": [0.2, 0.8, 0.2], "c": [0.1, 0.1, 0.6], "a": [0.7, 0.1, 0.2]}
    found = evaluate(
        columns, classes=["low", "mid", "high"], models={"m": {"scores": {"high": "c", "low": "a", "mid": "b"}}}
    )
    assert found.value("log_loss") == pytest.approx(-np.log([0.7, 0.8, 0.6]).mean())


def test_averages_name_the_classes_that_they_leave_out():
    found = evaluate({"y": list("aabb"), "p": list("acbb")}, classes="auto", models=LABELS)
    assert found.value("recall", class_="c") is None
    assert found.value("f1", average="macro") == pytest.approx((2 / 3 + 1) / 2)
    assert found.coded(found.metric("f1", average="macro")["note"]) == ("leaves_out", {"classes": ["c"]})


def test_auto_sorts_naturally():
    names = ["c10", "c2", "10", "-1", "2", "None"]
    assert evaluate({"y": names, "p": names}, classes="auto", models=LABELS)["matrices"][0]["classes"] == [
        "-1",
        "2",
        "10",
        "c2",
        "c10",
        "None",
    ]


def test_declared_spellings_match_exactly_first():
    found = evaluate(
        {"y": ["a", "A", "01", "1"], "p": ["a", "a", "1", "1.0"]}, classes=["a", "A", "01", "1"], models=LABELS
    )
    assert found["matrices"][0]["counts"] == [[1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("data", "settings", "pieces"),
    [
        ("y,p\ncat,cat\nCat,dog\n", {"classes": "auto"}, ["'Cat'", "letter case", "classes"]),
        ("y,p\na,a\nb,b\nc,a\n", {"classes": ["a", "b"]}, ["data.csv:4", "'c'", "classes"]),
        ("y,p\n" + "".join(f"{n},1\n" for n in range(2500)), {"classes": "auto"}, ["'y'", "limit of 2,000"]),
        ("y,pa,pb\na,0.5,0.5\nb,0.3,0.3\n", {"classes": "auto", "models": SCORES}, ["data.csv:3", "add up to 0.6"]),
    ],
    ids=["letter case", "undeclared", "too many", "not summing to one"],
)
def test_refusals(project, data, settings, pieces):
    message = project.refusal(data, **({"models": LABELS} | settings))
    assert all(piece in message for piece in pieces), message


def test_many_classes_show_the_worst_ones(project):
    project.configure(multiclass_sample(1500, 60), classes=list(range(60)), models=SCORES)
    assert project.run().status == 0
    report = (project.out / "report.md").read_text()
    assert "12 of 60 on which m has the lowest recall" in report
    assert "Most confused pairs" in report
    assert max(line.count("|") for line in report.splitlines()) < 15


def test_an_abstention_is_not_among_the_worst_errors():
    frame = multiclass_sample()
    scores = frame.filter(regex=r"^p\d").to_numpy()
    abstains = np.arange(len(frame)) % 3 == 0
    frame["answer"] = np.where(abstains, "unsure", scores.argmax(1).astype(str))
    model = {"scores": "p{class}", "prediction": "answer", "abstain": "unsure"}
    found = evaluate(frame, classes=[0, 1, 2, 3], models={"m": model}, decide={"at": "prediction"}, worst_errors=5)
    of_errors = scores.max(1)[~abstains & (scores.argmax(1) != frame.y)]
    assert [error["score"] for error in found["worst_errors"]] == pytest.approx(sorted(of_errors, reverse=True)[:5])
