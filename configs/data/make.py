"""Make the example predictions in this folder: python configs/data/make.py. README.md credits the data."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

HERE = Path(__file__).parent


def save(name, columns):
    pd.DataFrame(columns).to_csv(HERE / name, index=False, float_format="%.6g")


def digits():
    images, digit = load_digits(return_X_y=True)
    train, test, train_digit, test_digit = train_test_split(images, digit, random_state=666)
    models = {
        "logistic": LogisticRegression(solver="liblinear"),
        "forest": RandomForestClassifier(random_state=0),
        "tree": DecisionTreeClassifier(min_samples_leaf=10, random_state=0),
    }
    nines = {name: model.fit(train, train_digit == 9).predict_proba(test)[:, 1] for name, model in models.items()}
    save("digits_nine.csv", {"digit": test_digit, **nines})

    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(train, train_digit)
    scores = {f"p_{k}": column for k, column in enumerate(logistic.predict_proba(test).T)}
    save("digits_all.csv", {"digit": test_digit, **scores, "bayes": GaussianNB().fit(train, train_digit).predict(test)})


def digit_tags():
    """Four facts about each digit, as a multilabel task."""
    images, digit = load_digits(return_X_y=True)
    tags = {"even": [0, 2, 4, 6, 8], "prime": [2, 3, 5, 7], "loop": [0, 6, 8, 9], "square": [0, 1, 4, 9]}
    has_tag = np.column_stack([np.isin(digit, digits) for digits in tags.values()])
    train, test, train_tags, test_tags = train_test_split(images, has_tag, random_state=666)
    columns = {"tags": [";".join(np.array(list(tags))[row]) for row in test_tags]}
    bayes = np.zeros(test_tags.shape, bool)
    for position, tag in enumerate(tags):
        logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        columns[f"p_{tag}"] = logistic.fit(train, train_tags[:, position]).predict_proba(test)[:, 1]
        bayes[:, position] = GaussianNB().fit(train, train_tags[:, position]).predict(test)
    save("digit_tags.csv", columns | {"bayes": [";".join(np.array(list(tags))[row]) for row in bayes]})


def scans():
    """Simulated: a patient's scans share a diagnosis, and tend to be easy or hard together."""
    rng = np.random.default_rng(0)
    patient = np.arange(120).repeat(rng.integers(2, 12, 120))
    ill, hardness = (rng.random(120) < 0.3)[patient], rng.normal(size=120)[patient]
    columns = {"patient": [f"P{number:03}" for number in patient], "ill": ill.astype(int)}
    for model, gain in (("current", 2.2), ("retrained", 2.6)):
        noise = 0.8 * hardness + 0.8 * rng.normal(size=120)[patient] + 0.6 * rng.normal(size=len(patient))
        columns[model] = 1 / (1 + np.exp(0.85 - gain / 1.64 * (gain * (ill - 0.5) + noise)))
    save("scans.csv", columns | {"sex": rng.choice(["female", "male"], 120)[patient]})


def simulated_loans(rows=8000):
    """The grades were right in 2023. In 2025, loans of BBB and BB default more than twice as often as predicted."""
    rng = np.random.default_rng(2)
    grades, years = np.array(["AAA", "AA", "A", "BBB", "BB", "B", "CCC"]), []
    for year, excess in ((2025, [1, 1, 1, 2.5, 2.2, 1, 1]), (2023, [1] * 7)):
        grade = rng.choice(len(grades), rows, p=[0.12, 0.2, 0.26, 0.22, 0.12, 0.06, 0.02])
        predicted = np.array([0.0005, 0.001, 0.003, 0.007, 0.015, 0.04, 0.12])[grade] * rng.lognormal(-0.03, 0.25, rows)
        default = (rng.random(rows) < predicted * np.array(excess)[grade]).astype(int)
        years.append(pd.DataFrame({"year": year, "default": default, "grade": grades[grade], "pd": predicted.round(4)}))
    save("simulated_loans.csv", pd.concat(years).value_counts(sort=False).sort_index().reset_index(name="loans"))


def simulated_applicants(rows=4000):
    """Applicants for credit. The model overrates the risk of the young, and some did not state their sex."""
    rng = np.random.default_rng(3)
    sex = rng.choice(["female", "male", "other", ""], rows, p=[0.46, 0.49, 0.01, 0.04])
    age = rng.integers(19, 75, rows)
    logit = rng.normal(-2.4, 1.1, rows)
    default = (rng.random(rows) < 1 / (1 + np.exp(-logit))).astype(int)
    predicted = 1 / (1 + np.exp(-(logit + 0.35 * (age < 30))))
    save("simulated_applicants.csv", {"default": default, "sex": sex, "age": age, "pd": predicted.round(3)})


def breast_cancer():
    features, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    malignant = 1 - benign
    train, rest = train_test_split(features.index, train_size=0.4, stratify=malignant, random_state=0)
    validation, test = train_test_split(rest, train_size=0.5, stratify=malignant[rest], random_state=0)
    inputs = {"two_features": ["mean radius", "mean texture"], "all_features": list(features)}
    models = {
        name: make_pipeline(StandardScaler(), LogisticRegression()).fit(features.loc[train, used], malignant[train])
        for name, used in inputs.items()
    }
    for split, rows in (("validation", validation), ("test", test)):
        part = features.loc[rows]
        columns = {"sample": rows, "diagnosis": np.where(malignant[rows], "malignant", "benign")}
        columns |= {"radius": part["mean radius"], "texture": part["mean texture"]}
        columns |= {name: model.predict_proba(part[inputs[name]])[:, 1] for name, model in models.items()}
        save(f"cancer_{split}.csv", columns)
    cases = pd.DataFrame(columns)[:60]
    save("long_cancer.csv", cases.melt(["sample", "diagnosis"], list(models), "model", "p"))


def choice():
    """Five folds of 70% of the breast cancer data, and the other 30% as scored by models fitted on all those folds."""
    features, benign = load_breast_cancer(return_X_y=True)
    diagnosis = np.where(benign, "benign", "malignant")
    models = {
        "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
        "bayes": GaussianNB(),
        "tree": DecisionTreeClassifier(min_samples_leaf=10, random_state=0),
    }
    kept, held_out = train_test_split(np.arange(len(benign)), test_size=0.3, stratify=benign, random_state=0)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=1, random_state=0).split(kept, benign[kept])
    splits = [("cv", str(number), kept[train], kept[test]) for number, (train, test) in enumerate(folds, 1)]
    parts = []
    for split, fold, train, test in [*splits, ("test", "", kept, held_out)]:
        columns = {"split": split, "fold": fold, "sample": test, "diagnosis": diagnosis[test]}
        for name, model in models.items():
            columns[name] = model.fit(features[train], diagnosis[train]).predict_proba(features[test])[:, 1]
        parts.append(pd.DataFrame(columns))
    save("cancer_choice.csv", pd.concat(parts))


def simulated_answers(questions=200):
    """Three prompts answer each question with three seeds. A hard question is hard for all of them."""
    rng = np.random.default_rng(0)
    classes, parts = ["negative", "neutral", "positive"], []
    truth, hardness = rng.choice(classes, questions), rng.normal(size=questions)
    for prompt, skill, abstaining in (("plain", 0.5, 0.04), ("few-shot", 1.1, 0.02), ("step-by-step", 1.1, 0.1)):
        for seed in (1, 2, 3):
            knows = hardness + 0.5 * rng.normal(size=questions) < skill
            answer = np.where(knows, truth, rng.choice(classes, questions))
            abstains = rng.random(questions) < abstaining
            answer = np.where(abstains, rng.choice(["I cannot say", "mixed", ""], questions), answer)
            columns = {"question": range(questions), "seed": seed, "prompt": prompt}
            parts.append(pd.DataFrame(columns | {"sentiment": truth, "answer": answer}))
    save("simulated_answers.csv", pd.concat(parts))


def simulated_payments(rows=40_000):
    """The model stays as it is. From June, fraud moves to the channel in which it is hardest to find."""
    rng = np.random.default_rng(0)
    channels, separation = np.array(["in store", "phone", "e-commerce"]), np.array([3.6, 3.2, 2.1])
    months = []
    for month, online in (("2026-04", 0.3), ("2026-05", 0.3), ("2026-06", 0.78), ("2026-07", 0.8)):
        fraud = rng.random(rows) < 0.03
        of_fraud = rng.choice(3, rows, p=[0.7 * (1 - online), 0.3 * (1 - online), online])
        channel = np.where(fraud, of_fraud, rng.choice(3, rows, p=[0.55, 0.1, 0.35]))
        score = 1 / (1 + np.exp(-(2 * (rng.normal(size=rows) + fraud * separation[channel]) - 4.4)))
        outcome = np.where(fraud, "fraud", "genuine") if month < "2026-07" else ""
        columns = {"month": month, "channel": channels[channel], "card": rng.choice(["credit", "debit"], rows)}
        months.append(pd.DataFrame(columns | {"outcome": outcome, "score": (np.floor(score * 20) + 0.5) / 20}))
    save("simulated_payments.csv", pd.concat(months).value_counts(sort=False).sort_index().reset_index(name="n"))


def simulated_log():
    """Half a year of scored payments, and the chargebacks on them. From the 21st week, fraud is harder to find."""
    rng = np.random.default_rng(0)
    weeks = np.arange(26).repeat(rng.integers(260, 340, 26))
    days = np.sort(np.datetime64("2024-12-30") + 7 * weeks + rng.integers(7, size=len(weeks)))
    fraud = rng.random(len(weeks)) < 0.12
    score = 1 / (1 + np.exp(-(2 * (rng.normal(size=len(weeks)) + fraud * np.where(weeks < 20, 2.2, 1.8)) - 4.2)))
    payments = np.arange(len(weeks)) + 1
    save("simulated_log.csv", {"payment": payments, "scored_at": days, "score": score.round(3)})
    save("simulated_chargebacks.csv", {"payment": payments[fraud], "outcome": "fraud"})


if __name__ == "__main__":
    digits()
    digit_tags()
    scans()
    breast_cancer()
    choice()
    simulated_answers()
    simulated_payments()
    simulated_log()
    simulated_loans()
    simulated_applicants()
