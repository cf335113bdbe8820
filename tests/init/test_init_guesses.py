"""Each guess is borne out by the data, or left to the user. Expected values are scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit
from sklearn.metrics import accuracy_score, cohen_kappa_score, f1_score, log_loss, roc_auc_score
from support import ROOT, Drafted, columns_of, many_classes, named, table, two_classes

Y, LOGIT, P = two_classes()
HARD = (P >= 0.5).astype(int)
CONFIDENCE = np.maximum(P, 1 - P)
AUC = pytest.approx(roc_auc_score(Y, P))
K, LOGITS, SHARES = many_classes()
PETS = ("cat", "dog", "fox")
LOSS = pytest.approx(log_loss(K, SHARES))
ACCURACY = pytest.approx(accuracy_score(K, SHARES.argmax(1)))


def noise(seed, values=2):
    return np.random.default_rng(100 + seed).integers(0, values, len(Y))


def flipped(codes, share, seed=0):
    return np.where(np.random.default_rng(200 + seed).random(len(codes)) < share, 1 - codes, codes)


def test_grades_with_a_decimal_comma_and_three_zeros_are_drafted_as_whole_numbers(project):
    frame = pd.DataFrame({"label": K + 1.0, **{f"p_{at + 1}": SHARES[:, at] for at in range(3)}})
    path = project.write("data.csv", frame.to_csv(sep=";", decimal=",", float_format="%.3f", index=False))
    assert yaml.safe_load(project.cli("init", path).out)["classes"] == ["1", "2", "3"]


# Which column is the label


@pytest.mark.parametrize(
    "others",
    [
        {"sex": named(noise(0), "f", "m"), "season": named(noise(1, 4), "w", "sp", "su", "a")},
        {"sex": flipped(HARD, 0.03)},
        {"smoker": noise(0), "urban": noise(1), "owner": noise(2)},
        {"chosen": HARD},
    ],
)
def test_the_label_is_what_the_scores_predict(project, others):
    draft = Drafted(project, table(survived=Y, **others, prob=P))
    assert draft.config["label"] == "survived"
    assert draft.run().value("roc_auc") == AUC


def test_predictions_of_0_and_1_do_not_spell_an_input_with_three_values(project):
    draft = Drafted(project, table(predict=HARD, p0=1 - P, p1=P, capsule=Y, stage_seen=noise(0, 3)))
    assert draft.config["label"] == "capsule"
    assert draft.run().value("roc_auc") == AUC


def test_a_lone_label_that_follows_from_the_scores_must_be_confirmed(project):
    assert Drafted(project, table(label=HARD, probability=P)).options("label") == ["label"]


def test_an_input_that_the_scores_follow_is_not_taken_for_the_label(project):
    rng = np.random.default_rng(0)
    smoker = rng.integers(0, 2, 1000)
    risk = expit(smoker - 1 + rng.normal(0, 0.3, 1000))
    draft = Drafted(project, table(ill=(rng.random(1000) < risk).astype(int), smoker=smoker, risk=risk))
    assert sorted(draft.options("label")) == ["ill", "smoker"]


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"died": Y, "readmitted": flipped(Y, 0.1), "p": P}, ["died", "readmitted"]),
        ({"label_a": Y, "label_b": flipped(Y, 0.1), "p": P}, ["label_a", "label_b"]),
        ({"target": noise(0), "died": Y, "p": P}, ["died", "target"]),
        ({"label": HARD, "died": Y, "p": P}, ["died", "label"]),
        ({"Purchase": Y, "Label": HARD, "Score": CONFIDENCE}, ["Label", "Purchase"]),
        ({"sex": named(Y, "f", "m"), "p": P}, ["sex"]),
        ({"approved": HARD, "p": P}, ["approved"]),
        ({"target": LOGIT, "urban": noise(0), "p": P}, ["urban"]),
        ({"biopsy": named(Y, "a", "b"), "scan": named(HARD, "a", "b")}, ["biopsy", "scan"]),
    ],
)
def test_a_doubtful_label_is_left_to_the_user(project, columns, options):
    assert sorted(Drafted(project, table(**columns)).options("label")) == options


def test_no_choice_of_a_label_alone_judges_a_column_against_itself(project):
    Drafted(project, table(biopsy=Y, scan=HARD))
    for label in ("biopsy", "scan"):
        assert "models.model.prediction" in project.run(f"--set=label={label}").err


def test_a_label_that_the_user_names_redrafts_the_rest(project):
    frame = table(Purchase=Y, Label=HARD, Score=CONFIDENCE)
    assert Drafted(project, frame, "data.csv", "--label", "purchase").run().value("roc_auc") == AUC


def test_the_scores_name_their_label(project):
    assert Drafted(project, table(churn=Y, upsell=flipped(Y, 0.1), churn_prob=P)).config["label"] == "churn"
    frame = table(pet=named(K, *PETS), size=named(K % 2, "s", "l"), **columns_of(SHARES, "p_{}", PETS))
    assert Drafted(project, frame).run().value("log_loss") == LOSS


def test_a_copy_of_the_label_is_no_model(project):
    frame = table(label=K, label_text=named(K, *PETS), prediction=named(SHARES.argmax(1), *PETS))
    assert Drafted(project, frame).run().value("accuracy") == ACCURACY


@pytest.mark.parametrize(
    "name", ["default_flag", "idx_event", "IdxDefault", "high_risk", "label_flag", "correct_class"]
)
@pytest.mark.parametrize("others", [{}, {"smoker": noise(0), "id": range(400)}])
def test_a_label_may_be_named_like_a_flag_or_an_id(project, name, others):
    assert Drafted(project, table(**{name: Y}, **others, prob=P)).run().value("roc_auc") == AUC


def test_a_label_named_correct(project):
    frame = table(**columns_of(SHARES, "confidence.{}", PETS), prediction=named(SHARES.argmax(1), *PETS))
    assert Drafted(project, frame.assign(correct=named(K, *PETS))).run().value("log_loss") == LOSS
    project.out.rename("earlier")
    assert Drafted(project, table(correct=Y, prob=P)).options("label") == ["correct"]
    assert Drafted(project, table(smoker=noise(0), correct=Y, prob=P)).options("label")[0] == "correct"


@pytest.mark.parametrize("classes", [(0, 1), ("no", "yes")])
def test_a_flag_named_correct_must_be_confirmed_as_the_label(project, classes):
    frame = table(**columns_of(np.c_[1 - P, P], "confidence.{}", classes), prediction=named(HARD, *classes))
    assert Drafted(project, frame.assign(correct=named(Y == HARD, *classes))).options("label") == ["correct"]
    draft = Drafted(project, frame.assign(correct=named(Y, *classes)))
    assert draft.options("label") == ["correct"]
    assert draft.run("label=correct").value("roc_auc") == AUC


def test_an_input_does_not_win_because_the_label_is_named_correct(project):
    assert "correct" in Drafted(project, table(correct=Y, smoker=flipped(HARD, 0.1), prob=P)).options("label")


def test_what_follows_from_the_scores_is_the_last_option_for_the_label(project):
    assert Drafted(project, table(ist=noise(0), soll=HARD, wert=P)).options("label") == ["ist", "soll"]


# Right or wrong


@pytest.mark.parametrize("name", ["acc", "exact_match", "gpt_correct", "score", "richtig", "是否正确"])
@pytest.mark.parametrize(("labels", "answers"), [(Y, np.where(Y, 1, flipped(Y, 0.5))), (K, SHARES.argmax(1))])
def test_a_flag_for_right_answers_is_no_model(project, name, labels, answers):
    frame = table(target=labels, **{name: (labels == answers) * 1})
    if labels is Y:
        assert "CHOOSE" in Drafted(project, frame).text
    draft = Drafted(project, frame.assign(pred=answers))
    assert draft.config["models"] == {"pred": {"prediction": "pred"}}


@pytest.mark.parametrize("name", ["acc", "gpt4_acc", "pred_ok", "richtig", "是否正确"])
def test_beside_three_classes_it_is_not_even_offered(project, name):
    project.write("data.csv", table(target=K, **{name: (SHARES.argmax(1) == K) * 1}))
    outcome = project.cli("init", "data.csv")
    assert outcome.status == 2
    assert f"'{name}' says whether an answer was right" in outcome.err


@pytest.mark.parametrize(("name", "key"), [("gpt4", "score"), ("score", "score"), ("flagged", "prediction")])
def test_beside_three_classes_a_flag_that_is_named_like_an_output_is_asked_about(project, name, key):
    draft = Drafted(project, table(target=K, **{name: (SHARES.argmax(1) == K) * 1}))
    assert draft.options("models", name, key) == [name]


@pytest.mark.parametrize("wrong", [0.3, 0.5, 0.7])
def test_a_flag_that_is_named_for_its_model_is_asked_about(project, wrong):
    right = np.where(Y, 1, flipped(Y, wrong)) == Y
    assert Drafted(project, table(target=Y, gpt4=right * 1)).options("models", "gpt4", "prediction") == ["gpt4"]


def test_unless_the_data_tells(project):
    assert Drafted(project, table(target=Y, gpt4=HARD)).run().value("accuracy") == accuracy_score(Y, HARD)


# Labels and predictions that count from different numbers


def graded(classes):
    rng = np.random.default_rng(classes)
    true = rng.integers(classes, size=400)
    return true, np.where(rng.random(400) < 0.7, true, (true + rng.choice([-1, 1], 400)).clip(0, classes - 1))


@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize(("first", "spelling"), [(1, "LABEL_{}"), (1, "{}"), (0, "{}")])
def test_predictions_that_count_from_another_number(project, classes, first, spelling):
    true, guess = graded(classes)
    frame = table(label=true + first, prediction=[spelling.format(one + 1 - first) for one in guess])
    assert Drafted(project, frame).run().value("accuracy") == pytest.approx(accuracy_score(true, guess))


@pytest.mark.parametrize("spelling", ["LABEL_{}", "{}"])
def test_so_they_may_where_a_class_is_never_predicted_or_an_answer_is_none(project, spelling):
    true, guess = graded(5)
    answers = [spelling.format(one) if one < 4 else "unsure" for one in guess]
    found = Drafted(project, table(label=true + 1, prediction=answers, other_pred=guess + 1)).run()
    assert found.value("accuracy", model="prediction") == pytest.approx(np.mean((true == guess) & (guess < 4)))
    assert found.value("accuracy", model="other_pred") == pytest.approx(accuracy_score(true, guess))


def test_names_that_all_match_and_fit_better_one_higher_are_asked_about(project):
    true, guess = graded(5)
    frame = table(label=true + 1, prediction=[f"LABEL_{one}" for one in guess.clip(1)])
    assert [option["LABEL_1"] for option in Drafted(project, frame).options("class_map")] == ["2", "1"]


def test_the_keys_of_a_cell_may_count_from_another_number(project):
    cells = [str(dict(zip("012", row, strict=True))) for row in SHARES.tolist()]
    assert Drafted(project, table(label=K + 1, scores=cells)).run().value("log_loss") == LOSS


# Whose prediction it is


@pytest.mark.parametrize("names", [("old_pred", "old_proba", "new_pred", "new_proba"), ("pred", "p", "pred_2", "p_2")])
@pytest.mark.parametrize("threshold", [0.5, 0.3])
def test_each_model_keeps_its_own_predictions(project, names, threshold):
    values = (HARD, P, (threshold <= P**2) * 1, P**2)
    models = Drafted(project, table(y=Y, **dict(zip(names, values, strict=True)))).config["models"]
    assert models[names[1]] == {"score": names[1]}
    assert models[names[3]].get("prediction") == (None if threshold == 0.5 else names[2])


def test_predictions_that_are_named_for_another_model_are_one(project):
    models = Drafted(project, table(y=Y, old_proba=P, new_pred=(P > 0.3) * 1)).config["models"]
    assert models == {"old_proba": {"score": "old_proba"}, "new_pred": {"prediction": "new_pred"}}


@pytest.mark.parametrize("classes", [(0, 1), ("no", "yes"), ("cat", "dog")])
@pytest.mark.parametrize("name", ["tree_proba", "pred_prob_tree", "p_cart", "tree_score"])
def test_the_probabilities_of_a_tree_may_all_be_0_and_1(project, classes, name):
    frame = table(y=named(Y, *classes), forest_proba=P, **{name: HARD * 1.0})
    assert Drafted(project, frame).run().value("roc_auc", model=name) == pytest.approx(roc_auc_score(Y, HARD))


@pytest.mark.parametrize(
    "write", [lambda shares: columns_of(shares, "p_{}", PETS), lambda shares: {"p": shares.tolist()}]
)
def test_so_may_its_probabilities_of_many_classes(project, write):
    frame = table(y=named(K, *PETS), **write(np.eye(3)[SHARES.argmax(1)]))
    found = Drafted(project, frame).run()
    assert found.value("roc_auc", average="macro") == pytest.approx(
        roc_auc_score(K, np.eye(3)[SHARES.argmax(1)], multi_class="ovr")
    )


def test_a_column_of_0_and_1_that_is_named_for_a_class_is_its_probability(project):
    frame = table(**{"truth": named(Y, "no", "yes"), ".pred_yes": HARD, ".pred_class": named(HARD, "no", "yes")})
    assert Drafted(project, frame).config["models"] == {".pred_yes": {"score": ".pred_yes"}}


def test_a_constant_probability_is_still_a_model(project):
    assert Drafted(project, table(y=Y, score=0.2)).run().value("roc_auc") == 0.5


def test_an_input_named_like_a_flag_is_no_model(project):
    assert list(Drafted(project, table(y=Y, vip_flag=noise(0), model_version=3, p=P)).config["models"]) == ["p"]


# Which class is positive


@pytest.mark.parametrize(
    "classes", [("0", "1"), ("-1", "1"), ("No", "Yes"), ("not ill", "ill"), ("dog", "cat"), ("1", "2")]
)
def test_the_positive_class_may_be_the_common_one(project, classes):
    y, _, p = two_classes(shift=2)
    draft = Drafted(project, table(label=named(y, *classes), score=p))
    assert draft.config["positive"] == classes[1]
    assert draft.run().value("roc_auc") == pytest.approx(roc_auc_score(y, p))


def test_scores_that_favour_no_class_leave_the_positive_one_open(project):
    assert Drafted(project, table(label=named(noise(0), "a", "b"), score=P)).options("positive") == ["a", "b"]


def test_one_score_for_three_classes(project):
    draft = Drafted(project, table(label=named(K, *PETS), sex=noise(0), score=SHARES[:, 1]))
    assert draft.options("positive")[0] == "dog"
    assert draft.run("positive=dog").value("roc_auc") == pytest.approx(roc_auc_score(K == 1, SHARES[:, 1]))


def test_the_score_of_the_negative_class(project):
    assert Drafted(project, table(y=Y, prob_0=1 - P)).run().value("roc_auc") == AUC


# Confidence, or P(positive)


@pytest.mark.parametrize("name", ["confidence", "score", "probability", "x7"])
def test_a_confidence_is_told_by_its_values(project, name):
    draft = Drafted(project, table(y=Y, pred=HARD, **{name: CONFIDENCE}))
    assert draft.config["models"] == {"pred": {"prediction": "pred", "confidence": name}}
    assert draft.run().value("roc_auc") == AUC


def test_a_probability_that_is_called_confidence(project):
    draft = Drafted(project, table(y=Y, pred=HARD, confidence=P))
    assert draft.run().value("roc_auc") == AUC
    assert "'pred': it follows from the scores" in draft.left_out


def test_a_confidence_under_another_threshold(project):
    frame = table(y=Y, pred=(P > 0.3).astype(int), score=np.where(P > 0.3, P, 1 - P))
    assert Drafted(project, frame).run().value("roc_auc") == AUC


@pytest.mark.parametrize("others", [{}, {"pred": 0}])
def test_a_confidence_without_its_predictions_is_no_score(project, others):
    draft = Drafted(project, table(y=Y, score=CONFIDENCE, **others))
    assert "CHOOSE" in draft.text or "confidence" in draft.config["models"]["pred"]


def test_a_confidence_in_percent_is_left_out(project):
    draft = Drafted(project, table(y=Y, pred=HARD, score=100 * CONFIDENCE))
    assert draft.config["models"] == {"pred": {"prediction": "pred"}}
    assert "'score': the confidence in 'pred'" in draft.left_out


def test_each_model_keeps_its_own_confidence(project):
    other = expit(LOGIT + noise(0, 5) - 2)
    pairs = {"a_pred": HARD, "b_pred": (other > 0.5).astype(int), "b_conf": np.maximum(other, 1 - other)}
    found = Drafted(project, table(y=Y, **pairs, a_conf=CONFIDENCE)).run()
    assert found.value("roc_auc", model="a_pred") == AUC
    assert found.value("roc_auc", model="b_pred") == pytest.approx(roc_auc_score(Y, other))


def test_a_confidence_beside_the_probability_is_no_second_model(project):
    assert list(Drafted(project, table(y=Y, pred=HARD, prob=P, conf=CONFIDENCE)).config["models"]) == ["prob"]


# Logits, or probabilities


@pytest.mark.parametrize("pattern", ["logit_{}", "{}_logit", "out{}"])
def test_logits_go_through_a_softmax(project, pattern):
    found = Drafted(project, table(label=K, **columns_of(LOGITS, pattern, range(3)))).run()
    assert found.value("log_loss") == LOSS


def test_log_probabilities(project):
    frame = table(label=named(K, *PETS), **columns_of(np.log(SHARES), "{}", PETS))[:50]
    assert Drafted(project, frame).run().value("log_loss") == pytest.approx(log_loss(K[:50], SHARES[:50]))


def test_scores_of_an_unknown_scale_are_left_to_the_user(project):
    draft = Drafted(project, table(label=K, **columns_of(LOGITS / 10, "score_{}", range(3))))
    assert draft.options("models", "score", "scale") == ["logit", "raw"]


def test_two_logits_are_one_model(project):
    offset = noise(0, 9)
    assert Drafted(project, table(y=Y, logit_0=offset, logit_1=offset + LOGIT)).run().value("roc_auc") == AUC


def test_one_logit_is_told_from_a_margin_by_its_calibration(project):
    y, logit, _ = two_classes(2000)
    models = Drafted(project, table(y=y, score=logit, svm=logit / 5)).config["models"]
    assert (models["score"]["scale"], models["svm"]["scale"]) == ("logit", "raw")


def test_numbered_models_are_not_classes(project):
    draft = Drafted(project, table(y=Y + 1, score_1=P, score_2=expit(LOGIT + noise(0, 3))))
    assert sorted(draft.config["models"]) == ["score_1", "score_2"]


def test_inputs_are_not_models(project):
    inputs = {f"x{number}": LOGIT + noise(number, 9) for number in range(7)}
    assert list(Drafted(project, table(y=Y, **inputs, ratio=P**2, p=P)).config["models"]) == ["p"]
    assert len(Drafted(project, table(y=Y, **inputs)).options("models", "model")) == 7


# The classes


def test_a_class_that_only_the_scores_know(project):
    frame = table(label=named(K, *PETS), **columns_of(SHARES, "p_{}", PETS))[K < 2]
    draft = Drafted(project, frame)
    assert draft.config["classes"] == list(PETS)
    assert draft.run().value("accuracy") == pytest.approx(accuracy_score(K[K < 2], SHARES.argmax(1)[K < 2]))


@pytest.mark.parametrize("classes", [PETS, (1, 2, 3)])
def test_numbered_columns_and_predictions_in_the_sorted_order(project, classes):
    labels = named(K, *classes)
    assert Drafted(project, table(y=labels, **columns_of(SHARES, "p{}", range(3)))).run().value("log_loss") == LOSS


SIZES = ("small", "medium", "large")


@pytest.mark.parametrize(
    "columns",
    [
        {"label_id": K} | columns_of(SHARES, "prob_{}", SIZES),
        {"label_id": K} | columns_of(SHARES, "{}", SIZES),
        {"label_id": K, "pred_id": SHARES.argmax(1)} | columns_of(LOGITS, "{}_logit", SIZES),
        {"label_id": K, "label": named(K, *SIZES), "pred_id": SHARES.argmax(1)} | columns_of(SHARES, "p_{}", SIZES),
        {"label_id": K, "label": named(K, *SIZES), "pred": named(SHARES.argmax(1), *SIZES), "probs": SHARES.tolist()},
        {"label_id": K, "size": named(K, *SIZES), "pred": named(SHARES.argmax(1), *SIZES), "probs": SHARES.tolist()},
        {"label_id": K, "label": named(K, *SIZES)} | columns_of(SHARES, "prob_{}", range(3)),
    ],
)
def test_scores_beside_the_number_of_a_label(project, columns):
    draft = Drafted(project, table(**columns))
    assert len(draft.config["models"]) == 1
    assert draft.run().value("log_loss") == LOSS


@pytest.mark.parametrize("output", [{"pred": named(SHARES.argmax(1), *SIZES)}, columns_of(SHARES, "p_{}", SIZES)])
def test_the_alphabet_is_not_the_order_of_the_classes(project, output):
    found = Drafted(project, table(y=named(K, *SIZES), **output)).run()
    assert found.metric("kappa_quadratic")["value"] is None


def test_scores_that_do_not_add_up_beside_the_number_of_a_label(project):
    frame = table(label_id=K, **columns_of(SHARES / 2, "score_{}", SIZES))
    assert Drafted(project, frame).run().value("accuracy") == ACCURACY


def test_inputs_that_hold_the_numbers_of_the_classes_are_no_models(project):
    inputs = {"children": noise(0, 3)} | columns_of(LOGITS[::-1], "pc{}", range(3))
    frame = table(label=named(K, *SIZES), label_id=K, **inputs, pred=named(SHARES.argmax(1), *SIZES))
    assert list(Drafted(project, frame).config["models"]) == ["pred"]


def test_a_prediction_in_two_codes_is_one_model(project):
    top = SHARES.argmax(1)
    draft = Drafted(project, table(label=named(K, *SIZES), label_id=K, pred=named(top, *SIZES), pred_id=top))
    assert (draft.config["label"], list(draft.config["models"])) == ("label", ["pred"])
    assert draft.run().value("accuracy") == ACCURACY


def test_numbers_keep_their_order(project):
    found = Drafted(project, table(y=K, pred=SHARES.argmax(1))).run()
    assert found.value("kappa_quadratic") == pytest.approx(cohen_kappa_score(K, SHARES.argmax(1), weights="quadratic"))


def test_numbered_predictions(project):
    assert Drafted(project, table(y=named(K, *PETS), pred=SHARES.argmax(1))).run().value("accuracy") == ACCURACY
    assert Drafted(project, table(y=2 * Y - 1, pred=HARD)).run().value("accuracy") == accuracy_score(Y, HARD)


def test_an_order_that_only_the_fit_suggests_is_left_to_the_user(project):
    draft = Drafted(project, table(y=named(K, "low", "mid", "high"), pred=SHARES.argmax(1)))
    assert draft.options("class_map")[0] == {"0": "low", "1": "mid", "2": "high"}


def test_letter_case_that_a_model_tells_apart(project):
    letters = ("a", "A", "b")
    for outputs in (columns_of(SHARES, "p_{}", letters), {"pred": named(SHARES.argmax(1), *letters)}):
        assert Drafted(project, table(label=named(K, *letters), **outputs)).run().value("accuracy") == ACCURACY
    assert Drafted(project, table(label=named(Y, "a", "A"), p=P)).run().value("roc_auc") == AUC


def test_letter_case_that_no_model_tells_apart(project):
    labels = np.where(noise(0), named(K, *PETS), np.char.title(named(K, *PETS)))
    assert Drafted(project, table(label=labels, **columns_of(SHARES, "p_{}", PETS))).run().value("log_loss") == LOSS
    project.out.rename("earlier")
    options = Drafted(project, table(label=labels, pred=named(SHARES.argmax(1), *PETS))).options("classes")
    assert [len(option) for option in options] == [3, 6]


# Abstentions


def test_answers_that_are_no_class_count_as_wrong(project):
    answers = named(SHARES.argmax(1), "Cat.", "dog", "fox").astype(object)
    answers[:20], answers[20:30] = "I cannot tell from this text", None
    draft = Drafted(project, table(gold=named(K, *PETS), gpt=answers, bert=named(SHARES.argmax(1), *PETS)))
    found = draft.run()
    assert found.value("accuracy", model="gpt") == pytest.approx((SHARES.argmax(1) == K)[30:].sum() / len(K))
    assert (found.value("coverage", model="gpt"), found.value("accuracy", model="bert")) == (370 / 400, ACCURACY)


def test_a_wordy_answer_is_not_silently_an_abstention(project):
    answers = named(HARD, "ham", "spam").astype(object)
    answers[:9] = "This one is spam"
    draft = Drafted(project, table(label=named(Y, "ham", "spam"), answer=answers))
    assert draft.options("models", "answer", "abstain") == ["rest"]


# Long, or wide


def stacked(column, names, **ids):
    return pd.concat([table(**ids, y=Y, p=p, **{column: name}) for name, p in zip(names, (P, P**2), strict=True)])


@pytest.mark.parametrize(
    ("column", "ids"),
    [
        ("model", {"id": range(400)}),
        ("who", {"image": [f"{row}.png" for row in range(400)]}),
        ("method", {"subject": np.arange(400) // 20, "trial": np.arange(400) % 20}),
    ],
)
def test_stacked_models_are_paired(project, column, ids):
    found = Drafted(project, stacked(column, ("forest", "svm"), **ids).sample(frac=1, random_state=0)).run()
    assert (found.value("cases", model="svm"), found.value("roc_auc", model="forest")) == (400, AUC)


@pytest.mark.parametrize(("column", "ids"), [("model", {}), ("variant", {"id": range(400)})])
def test_what_may_be_stacked_models_is_not_pooled(project, column, ids):
    draft = Drafted(project, stacked(column, ("a", "b"), **ids))
    assert draft.options("datasets", "data", "where", column) == ["a", "b"]


def test_models_numbered_0_and_1_are_no_predictions(project):
    assert Drafted(project, stacked("model_id", (0, 1), id=range(400))).run().value("roc_auc", model="0") == AUC


def test_a_few_repeated_rows_do_not_hide_them(project):
    frame = stacked("variant", ("a", "b"), id=range(400))
    assert Drafted(project, pd.concat([frame, frame[:3]])).options("datasets", "data", "where", "variant") == ["a", "b"]


def test_blocks_with_the_same_labels_in_the_same_order_are_not_pooled(project):
    assert Drafted(project, stacked("epoch", (1, 2))).options("datasets", "data", "where", "epoch") == ["1", "2"]


def test_a_row_for_each_case_and_class_holds_no_prediction(project):
    frame = table(id=range(400), truth=named(K, *PETS), **columns_of(SHARES, "{}", PETS))
    draft = Drafted(project, frame.melt(["id", "truth"], var_name="class", value_name="prob"))
    assert draft.options("models", "class", "prediction") == ["class"]


def test_the_cells_of_a_cross_table_may_be_counts_under_any_name(project):
    frame = table(actual=[0, 0, 1, 1], predicted=[0, 1, 0, 1], total=[50, 5, 10, 35])
    draft = Drafted(project, frame)
    assert draft.options("count") == ["total"]
    assert draft.run("count=total").value("accuracy") == pytest.approx(0.85)


def test_visits_are_not_models(project):
    assert Drafted(project, stacked("visit", (1, 2), patient_id=range(400))).run().value("cases") == 800


def test_training_rows_are_not_pooled_with_the_others(project):
    draft = Drafted(project, table(y=Y, p=P, split=["test"] * 100 + ["train"] * 300))
    assert list(draft.config["datasets"]) == ["train", "test"]
    assert draft.run().value("roc_auc", dataset="test") == pytest.approx(roc_auc_score(Y[:100], P[:100]))


def test_nor_are_they_where_a_flag_marks_the_test_rows(project):
    found = Drafted(project, table(y=Y, p=P, is_test=[1] * 100 + [0] * 300)).run()
    assert found.value("roc_auc", dataset="test") == pytest.approx(roc_auc_score(Y[:100], P[:100]))


def test_counts_and_weights(project):
    amounts = noise(0, 5) + 1
    assert Drafted(project, table(y=Y, p=P, n=amounts)).options("count") == ["n"]
    assert "# weight: weight" in Drafted(project, table(y=Y, p=P, weight=amounts)).text
    found = Drafted(project, table(y=Y, p=P, sample_weight=amounts)).run()
    assert found.value("roc_auc") == pytest.approx(roc_auc_score(Y, P, sample_weight=amounts))


# Other ways to write a model's output


@pytest.mark.parametrize("names", [("logit_neg", "logit_pos"), ("ham_logit", "spam_logit"), ("logit_cat", "logit_dog")])
def test_two_logits_under_other_names_are_one_model(project, names):
    offset = np.random.default_rng(1).normal(0, 4, len(Y))
    frame = table(label=Y, **{names[0]: offset - LOGIT / 2, names[1]: offset + LOGIT / 2})
    assert Drafted(project, frame).run().value("log_loss") == pytest.approx(log_loss(Y, P))


@pytest.mark.parametrize("names", [("logit_old", "logit_new"), ("logit_1", "logit_2")])
def test_the_logits_of_two_models_are_two(project, names):
    worse = LOGIT + np.random.default_rng(1).normal(0, 2, len(Y))
    found = Drafted(project, table(label=Y, **{names[0]: worse, names[1]: LOGIT})).run()
    assert found.value("roc_auc", model=names[1]) == AUC


@pytest.mark.parametrize("classes", [("neg", "pos"), ("cat", "dog")])
def test_two_models_with_two_logits_each(project, classes):
    offset, noisy = np.random.default_rng(1).normal(0, 3, (2, len(Y)))
    frame = table(label=Y, **columns_of(np.c_[offset, offset + LOGIT], "a_logit_{}", classes))
    frame = frame.assign(**columns_of(np.c_[offset - LOGIT, offset + noisy], "b_logit_{}", classes))
    found = Drafted(project, frame).run()
    assert found.value("roc_auc", model="b_logit") == pytest.approx(roc_auc_score(Y, LOGIT + noisy))


def test_the_best_k_scores_are_not_those_of_the_classes(project):
    frame = table(label=K, pred=SHARES.argmax(1), probs=(-np.sort(-SHARES)).tolist())
    assert Drafted(project, frame).options("models", "probs", "scores") == ["probs"]


@pytest.mark.parametrize("mark", [-1, -100])
@pytest.mark.parametrize("output", [{"pred": SHARES.argmax(1)}, {"logits": LOGITS.tolist()}])
def test_the_mark_of_an_unlabelled_row_is_no_class(project, mark, output):
    labelled = noise(0, 10) > 0
    found = Drafted(project, table(label=np.where(labelled, K, mark), **output)).run()
    assert found.value("accuracy") == pytest.approx(accuracy_score(K[labelled], SHARES.argmax(1)[labelled]))


def test_the_logarithm_of_a_probability_is_no_logit(project):
    assert Drafted(project, table(label=Y, logp=np.log(P))).config["models"]["logp"]["scale"] == "raw"


def test_the_logarithm_of_a_confidence_is_no_score(project):
    frame = table(label=named(Y, "No", "Yes"), answer=named(HARD, "No", "Yes"), logprob=np.log(CONFIDENCE))
    assert Drafted(project, frame).run().value("accuracy") == pytest.approx(accuracy_score(Y, HARD))


@pytest.mark.parametrize("no_answer", ["", "unsure"])
def test_abstentions_beside_a_confidence_count_as_wrong(project, no_answer):
    is_sure = CONFIDENCE > 0.7
    answers = np.where(is_sure, named(HARD, "ham", "spam"), no_answer)
    frame = table(label=named(Y, "ham", "spam"), pred=answers, confidence=np.where(is_sure, CONFIDENCE, np.nan))
    assert Drafted(project, frame).run().value("accuracy") == pytest.approx(np.mean(is_sure & (HARD == Y)))


def test_gaps_in_what_may_be_the_answers_are_not_silently_dropped(project):
    response = np.where(noise(0, 10) == 0, "N/A", named(SHARES.argmax(1), *"ABC"))
    assert Drafted(project, table(answer=named(K, *"ABC"), response=response)).options("missing") == ["drop"]


# Multilabel

TAGS = ("rude", "spam", "threat")
TRUE, _, LIKELY = (np.stack(own, axis=1) for own in zip(*(two_classes(seed=seed) for seed in range(3)), strict=True))
GIVEN = (LIKELY >= 0.5).astype(int)


def listed(flags, write):
    return [write([tag for tag, flag in zip(TAGS, row, strict=True) if flag]) for row in flags]


MULTILABEL = {
    "columns and scores": columns_of(TRUE, "{}", TAGS) | columns_of(LIKELY, "p_{}", TAGS),
    "columns and predictions": columns_of(TRUE, "{}", TAGS) | columns_of(GIVEN, "pred_{}", TAGS),
    "columns under other names": columns_of(TRUE, "{}_true", TAGS) | columns_of(LIKELY, "{}_prob", TAGS),
    "scores named like the tags": columns_of(TRUE, "y_{}", TAGS) | columns_of(LIKELY, "{}", TAGS),
    "columns and a list": columns_of(TRUE, "{}", TAGS) | {"predicted": listed(GIVEN, ";".join)},
    "a list and scores": {"tags": listed(TRUE, "|".join)} | columns_of(LIKELY, "p_{}", TAGS),
    "a list and predictions": {"genre": listed(TRUE, ", ".join)} | columns_of(GIVEN, "pred_{}", TAGS),
    "two printed lists": {"labels": listed(TRUE, str), "predicted": listed(GIVEN, str)},
    "blanks between tags": {"tags": listed(TRUE, " ".join), "predicted": listed(GIVEN, " ".join)},
    "positions and a vector": {"labels": [np.flatnonzero(row).tolist() for row in TRUE], "probs": LIKELY.tolist()},
    "the Trainer's logits": {"label_ids": TRUE.tolist(), "predictions": np.log(LIKELY / (1 - LIKELY)).tolist()},
    "labels with scores": {
        "labels": listed(TRUE, str),
        "out": [[{"label": TAGS[at], "score": float(row[at])} for at in np.argsort(-row)] for row in LIKELY],
    },
    "two vectors": {"labels": TRUE.tolist(), "predicted": GIVEN.tolist()},
}


@pytest.mark.parametrize("kind", MULTILABEL)
def test_multilabel(project, kind):
    found = Drafted(project, table(id=range(400), mobile=noise(0), **MULTILABEL[kind])).run()
    assert found.value("f1", average="macro") == pytest.approx(f1_score(TRUE, GIVEN, average="macro"))


@pytest.mark.parametrize(
    "columns",
    [
        {"y_true": np.eye(3, dtype=int)[K].tolist(), "y_pred": SHARES.tolist()},
        columns_of(np.eye(3, dtype=bool)[K], "true_{}", PETS) | columns_of(SHARES, "pred_{}", PETS),
    ],
)
def test_one_hot_classes_are_not_silently_tags(project, columns):
    assert len(Drafted(project, table(**columns)).options("multilabel")) == 1


@pytest.mark.parametrize("classes", [("Food, drink", "Home, garden", "Toys"), ("black", "white", "black white")])
def test_classes_with_commas_or_blanks_are_not_tags(project, classes):
    frame = table(label=named(K, *classes), pred=named(SHARES.argmax(1), *classes))
    assert Drafted(project, frame).run().value("accuracy") == ACCURACY


@pytest.mark.parametrize("is_flag", [False, True])
def test_scores_of_one_digit_against_the_rest_predict_no_ten_classes(project, is_flag):
    frame = pd.read_csv(ROOT / "configs/data/digits_nine.csv")
    if is_flag:
        frame["tree"] = frame["tree"].round()
    draft = Drafted(project, frame)
    assert draft.options("positive")[0] == "9"
    found = draft.run("positive=9")
    for model in ("logistic", "forest", "tree"):
        assert found.value("roc_auc", model=model) == pytest.approx(roc_auc_score(frame["digit"] == 9, frame[model]))


def test_na_beside_yes_and_no_is_a_class_if_a_model_scores_it(project):
    answers = ("no", "yes", "NA")
    frame = table(label=named(K, *answers), **columns_of(SHARES, "p_{}", answers))
    assert Drafted(project, frame).run().value("log_loss") == LOSS


def test_na_beside_yes_and_no_is_missing_although_a_column_has_that_name(project):
    frame = table(label=np.where(np.arange(len(Y)) < 9, "NA", named(Y, "no", "yes")), score=P, serum_NA=140 + LOGIT)
    assert Drafted(project, frame).run().value("roc_auc") == pytest.approx(roc_auc_score(Y[9:], P[9:]))


def test_a_vector_that_is_left_out_drafts_no_order_of_classes(project):
    logits = np.column_stack([-LOGIT / 2, LOGIT / 2]).tolist()
    draft = Drafted(project, table(label=Y, p_0=1 - P, p_1=P, logits=logits))
    assert "'logits'" in draft.left_out
    assert draft.run().value("roc_auc") == AUC
