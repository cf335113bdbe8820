"""Short ways to make data, run reportgen and look numbers up."""

import json
import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import strategies as st
from pytest import approx
from scipy import special, stats
from scipy.special import expit, softmax

import reportgen
from reportgen.cli import status

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "reportgen"]
DASK = pytest.param("dask", marks=pytest.mark.integration)  # a value for the fixture `engine`
BASE = {"label": "y", "positive": 1, "models": {"m": {"score": "s"}}}
# TP 2, FP 0, FN 1, TN 2 at 0.5, and an AUC of 5/6.
CLEAN = "y,s\n1,0.9\n1,0.6\n1,0.2\n0,0.4\n0,0.1\n"
CLEAN_NUMBERS = [2, 0, 1, 2, pytest.approx(5 / 6), pytest.approx((0.01 + 0.16 + 0.64 + 0.16 + 0.01) / 5)]


def require(present, what):
    """On a user's machine a missing program skips the test. In CI it fails it."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return present


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Coded(NamedTuple):
    """A finding, reason or note without its wording."""

    code: str
    values: dict


class Found(dict):
    """The content of a results.json."""

    def all(self, name, /, **which):
        which = {key.rstrip("_"): value for key, value in which.items()}
        return [record for record in self[name] if all(record[key] == value for key, value in which.items())]

    def one(self, name, /, **which):
        narrowing = {"slice": {}, "class_": None, "average": None}
        defaults = {key: value for key, value in narrowing.items() if self[name] and key.rstrip("_") in self[name][0]}
        (record,) = self.all(name, **(defaults | which))
        return record

    def metric(self, metric, **which):
        return self.one("metrics", metric=metric, **which)

    def value(self, metric, **which):
        return self.metric(metric, **which)["value"]

    def numbers(self):
        return [self.value(name) for name in ("tp", "fp", "fn", "tn", "roc_auc", "brier")]

    def codes(self):
        return [finding["code"] for finding in self["findings"]]

    def coded(self, text):
        """The code and the values of a text in the results, with the messages among its values coded too."""
        messages = {message["text"]: message for message in self["messages"]}

        def expanded(value):
            if isinstance(value, list):
                return [expanded(item) for item in value]
            return self.coded(value) if isinstance(value, str) and value in messages else value

        if text is None:
            return None
        message = messages[text]
        return Coded(message["code"], {name: expanded(value) for name, value in message["values"].items()})

    def finding(self, code, **which):
        """The coded message of the only such finding. One kind of finding may have messages of several codes."""
        return self.coded(self.one("findings", code=code, **which)["message"])

    def dropped(self):
        """The rows that the only dataset lost, by the code and the values of the reason."""
        rows = {}
        for text, count in self.one("datasets")["rows_dropped"].items():
            code, values = self.coded(text)
            rows[code, *values.values()] = count
        return rows


def config_with(**settings):
    merged = BASE | ({"positive": None} if "classes" in settings else {}) | settings
    return {key: value for key, value in merged.items() if value is not None}


def evaluate(columns, **settings):
    """On one frame, named test."""
    frame = pd.DataFrame(columns) if isinstance(columns, dict) else columns
    return Found(reportgen.evaluate(config_with(**settings), data={"test": frame}).to_dict())


def sample(rows=400, seed=0):
    """Two correlated models with some ties, unequal weights, counts and a group."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.3).astype(int)
    shared = rng.normal(size=rows)
    s, t = (1 / (1 + np.exp(1 - gain * y - shared - rng.normal(size=rows) / 2)) for gain in (1.4, 1.9))
    columns = {"y": y, "s": s.round(2), "t": t, "w": rng.lognormal(0, 0.6, rows), "n": rng.integers(1, 4, rows)}
    return pd.DataFrame(columns | {"g": rng.choice(["a", "b", "c"], rows)})


def multiclass_sample(rows=300, classes=4, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(classes, rows, p=np.arange(1, classes + 1) / (classes * (classes + 1) / 2))
    columns = {
        "y": y,
        "w": rng.lognormal(0, 0.5, rows),
        "n": rng.integers(1, 4, rows),
        "g": rng.choice(["a", "b"], rows),
    }
    for prefix, gain in (("p", 1.5), ("q", 1.0)):
        powers = np.exp(rng.normal(size=(rows, classes)) + gain * np.eye(classes)[y])
        columns |= {f"{prefix}{k}": column for k, column in enumerate((powers / powers.sum(1, keepdims=True)).T)}
    return pd.DataFrame(columns)


@st.composite
def small_frames(draw, most=25):
    """With many ties, and sometimes one class only."""
    scores = st.sampled_from([0.0, 0.1, 0.3, 0.5, 0.7, 1.0]) | st.floats(0.001, 0.999)
    row = st.tuples(st.integers(0, 1), scores, scores, st.floats(0.1, 10), st.integers(1, 3), st.sampled_from("ab"))
    return pd.DataFrame(draw(st.lists(row, min_size=1, max_size=most)), columns=["y", "s", "t", "w", "n", "g"])


def assert_close(left, right, tolerance=1e-12, path="results"):
    """Whole trees of records."""
    if isinstance(left, dict):
        assert left.keys() == right.keys(), path
        for key in left:
            assert_close(left[key], right[key], tolerance, f"{path}.{left.get('metric', '')}.{key}")
    elif isinstance(left, list):
        assert len(left) == len(right), path
        for index, (a, b) in enumerate(zip(left, right, strict=True)):
            assert_close(a, b, tolerance, f"{path}[{index}]")
    elif isinstance(left, float) and right is not None:
        assert abs(left - right) <= tolerance * max(1, abs(left)), f"{path}: {left} != {right}"
    else:
        assert left == right, path


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@dataclass
class Project:
    """A folder with a config and data, and the command line run in this process."""

    folder: Path
    capsys: object

    @property
    def out(self):
        return self.folder / "out"

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def configure(self, data=None, name="data.csv", dataset=None, **settings):
        if data is not None:
            self.write(name, data)
        config = config_with(**({"datasets": {"test": {"path": name, **(dataset or {})}}} | settings))
        return self.write("config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))

    def cli(self, *arguments):
        self.capsys.readouterr()
        return Outcome(status([str(argument) for argument in arguments]), *self.capsys.readouterr())

    def run(self, *arguments):
        return self.cli("run", self.folder / "config.yaml", "-o", self.out, *arguments)

    def results(self):
        return Found(json.loads((self.out / "results.json").read_bytes()))

    def evaluate(self, *arguments, **settings):
        return Found(reportgen.evaluate(self.configure(*arguments, **settings)).to_dict())

    def refusal(self, *arguments, **settings):
        """The message of a run that must exit with 2 and write nothing."""
        if arguments or settings:
            self.configure(*arguments, **settings)
        outcome = self.run()
        assert outcome.status == 2, outcome
        assert "Traceback" not in outcome.err
        assert not self.out.exists()
        return outcome.err.replace(f"{self.folder}/", "")


# Simulated predictions, and the configs that `init` drafts from them


class Drafted:
    def __init__(self, project, data, name="data.csv", *arguments):
        if data is not None:
            project.write(name, data)
        outcome = project.cli("init", name, *arguments)
        assert outcome.status == 0, outcome.err[-700:]
        self.project, self.text, self.err = project, outcome.out, outcome.err
        self.config = yaml.load(self.text, yaml.BaseLoader)
        project.write("config.yaml", self.text)

    def run(self, *settings):
        """The results, with these `KEY=VALUE` choices made."""
        outcome = self.project.run("--format", "json", "--set=intervals=false", *(f"--set={one}" for one in settings))
        assert outcome.status == 0, f"{self.text}\n{outcome.err}"
        return self.project.results()

    def options(self, *path):
        """Of the choice at this key, which must stop a run."""
        message = self.project.refusal()
        assert f"{'.'.join(path)}: `reportgen init` left this choice to you" in message, self.text
        value = self.config
        for key in path:
            value = value[key]
        return value["CHOOSE"]

    @property
    def left_out(self):
        return " ".join(self.text.partition("# Columns left out:")[2].replace("#", " ").split())


def two_classes(rows=400, seed=0, shift=0.0):
    """Labels, and the logit and probability of a calibrated model."""
    rng = np.random.default_rng(seed)
    logit = rng.normal(shift, 2, rows)
    return (rng.random(rows) < expit(logit)).astype(int), logit, expit(logit)


def many_classes(rows=400, classes=3, seed=0):
    """The same with a column for each class. Each row's logits share an offset, which a softmax removes."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 2, (rows, classes)) + rng.normal(0, 4, (rows, 1))
    shares = softmax(logits, axis=1)
    return (rng.random((rows, 1)) > shares.cumsum(axis=1)[:, :-1]).sum(axis=1), logits, shares


def named(codes, *names):
    return np.array(names)[np.asarray(codes, int)]


def table(**columns):
    return pd.DataFrame(columns)


def columns_of(matrix, pattern, names):
    return {pattern.format(name): matrix[:, position] for position, name in enumerate(names)}


def json_lines(**columns):
    cells = [column.tolist() if hasattr(column, "tolist") else column for column in columns.values()]
    return "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in zip(*cells, strict=True))


# Metrics by their definitions, on boolean labels and with weights


def auc(y, s, w):
    wins = (np.sign(s[y, np.newaxis] - s[~y]) + 1) / 2
    return w[y] @ wins @ w[~y] / (w[y].sum() * w[~y].sum())


def average_precision(y, s, w):
    flagged = s >= s[y, np.newaxis]  # at the score of each positive
    return np.average(flagged @ (w * y) / (flagged @ w), weights=w[y])


def f1(y, flagged, w):
    return 2 * w[y & flagged].sum() / (w[y].sum() + w[flagged].sum())


def mcc(y, flagged, w):
    """The correlation of flags, which may have a column for each class."""
    y, flagged = (flags - np.average(flags, axis=0, weights=w) for flags in (y, flagged))
    return np.sum(w @ (y * flagged)) / np.sqrt(np.sum(w @ y**2) * np.sum(w @ flagged**2))


# Calibration


def regressions(frame, score="s", weight=None, **covariance):
    """By metric, a fit whose last coefficient it is."""
    import statsmodels.api as sm  # slow to import, and few files need it

    x, weights = special.logit(frame[score].to_numpy()), frame[weight].to_numpy() if weight else None
    settings = {"family": sm.families.Binomial(), "var_weights": weights}
    models = {
        "calibration_intercept": sm.GLM(frame.y.to_numpy(), np.ones(len(x)), offset=x, **settings),
        "calibration_slope": sm.GLM(frame.y.to_numpy(), sm.add_constant(x), **settings),
    }
    return {name: model.fit(tol=1e-13, **covariance) for name, model in models.items()}


# A log of weeks, with late labels

TODAY = "1772604000"  # Wednesday 2026-03-04, in week 10, at 06:00 UTC
LATE = {"path": "chargebacks.csv", "absent": "genuine"}
WEEKLY = {
    "label": "y",
    "positive": "fraud",
    "id": "id",
    "history": {"path": "past", "every": "week", "column": "at"},
    "report": {"formats": "json"},
}


def payments(per_day=8, seed=0):
    """The weeks 2 to 9 of 2026, with the true label in `truth`."""
    rng = np.random.default_rng(seed)
    days = pd.date_range("2026-01-05", "2026-03-01").repeat(per_day)
    fraud = rng.random(len(days)) < 0.3
    columns = {"id": np.arange(len(days)), "at": days.strftime("%Y-%m-%d"), "week": days.strftime("%G-W%V")}
    scores = expit(1.5 * fraud - 1 + rng.normal(size=len(days))).round(4)
    return pd.DataFrame(columns | {"s": scores, "truth": np.where(fraud, "fraud", "genuine")})


def chargebacks(log):
    return log.loc[log.truth == "fraud", ["id"]].assign(y="fraud")


def auc_of(log, score="s"):
    return stats.mannwhitneyu(log[score][log.truth == "fraud"], log[score][log.truth != "fraud"]).statistic / (
        (log.truth == "fraud").sum() * (log.truth != "fraud").sum()
    )


# Clusters


def patients(clusters=40, seed=0, most_rows=9):
    rng = np.random.default_rng(seed)
    patient = np.arange(clusters).repeat(rng.integers(1, most_rows + 1, clusters))
    rows = len(patient)
    y = (rng.normal(size=clusters)[patient] + rng.normal(size=rows) > 0.4).astype(int)
    columns = {"patient": patient, "y": y, "w": rng.lognormal(0, 0.4, rows), "n": rng.integers(1, 4, rows)}
    for name, gain in (("s", 1.5), ("t", 2.0)):
        logit = gain * (y - 0.5) + rng.normal(size=(clusters, 2))[patient, y] + rng.normal(size=rows) / 2
        columns[name] = (1 / (1 + np.exp(-logit))).round(2)
    return pd.DataFrame(columns | {"g": rng.choice(["a", "b"], rows)})


def jackknife_error(statistic, cluster):
    """A statistic that gives several values gets the error of each."""
    values = np.array([statistic(cluster != one) for one in np.unique(cluster)])
    return np.sqrt((len(values) - 1) * values.var(axis=0))


def hc2_error(values, cluster):
    """Of a mean, from the matrix definition: each cluster's residuals times (I − H)^(−1/2)."""
    total = 0.0
    for one in np.unique(cluster):
        residuals = values[cluster == one] - values.mean()
        eigenvalues, axes = np.linalg.eigh(np.eye(len(residuals)) - 1 / len(values))
        total += ((axes / np.sqrt(eigenvalues)) @ axes.T @ residuals).sum() ** 2
    return np.sqrt(total) / len(values)


# Tags

TAGS = ["cat", "dog", "sea lion"]
ONE_TAGGER = {"label": None, "positive": None, "multilabel": TAGS, "models": {"m": {"scores": "p_{class}"}}}
TWO_TAGGERS = ONE_TAGGER | {"models": {"m": {"scores": "p_{class}"}, "other": {"scores": "q_{class}"}}}


def tagged(rows=300, tags=TAGS, seed=0):
    """The tags of a case, and the errors on them, go together."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, len(tags))) > np.linspace(0, 1.2, len(tags))
    shared = rng.normal(size=(rows, 1))
    columns = {"w": rng.lognormal(0, 0.5, rows), "n": rng.integers(1, 4, rows), "g": rng.choice(["a", "b"], rows)}
    columns |= dict(zip(tags, y.T.astype(int), strict=True))
    for prefix, gain in (("p", 2.0), ("q", 2.6)):
        scores = 1 / (1 + np.exp(gain / 2 - gain * y - shared - rng.normal(size=y.shape) / 2))
        columns |= {f"{prefix}_{tag}": column.round(3) for tag, column in zip(tags, scores.T, strict=True)}
    return pd.DataFrame(columns)


def tag_arrays(frame, prefix="p"):
    return frame[TAGS].to_numpy(), frame[[f"{prefix}_{tag}" for tag in TAGS]].to_numpy()


# Cross-validation

REPEATED = {"fold": "fold", "repeat": "repeat"}
TWO_MODELS = {"m": {"score": "s"}, "n": {"score": "t"}}


def cross_validated(frame=None, repeats=3, folds=5, noisy=("s", "t")):
    """Each repeat splits the cases anew, and moves their scores as refitting would."""
    frame = sample() if frame is None else frame
    rng, parts = np.random.default_rng(1), []
    for repeat in range(1, repeats + 1):
        part = frame.assign(id=np.arange(len(frame)), repeat=repeat, fold=rng.permutation(len(frame)) % folds + 1)
        for column in noisy:
            part[column] = part[column] ** rng.lognormal(0, 0.2, len(part))
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def by_fold(frame, measure):
    return np.array([measure(rows) for _, rows in frame.groupby(["repeat", "fold"])])


def corrected(values, k=5):
    """Nadeau and Bengio's interval, from its definition."""
    se = values.std(ddof=1) * np.sqrt(1 / len(values) + 1 / (k - 1))
    lower, upper = stats.t.interval(0.95, len(values) - 1, values.mean(), se)
    return {"se": se, "lower": lower, "upper": upper, "df": len(values) - 1}


def assert_mean_of(record, values, k=5):
    """The limits also rest on the pooled rows and on the scale of the metric, so only their least width is known."""
    plain = corrected(values, k)
    expected = {"value": values.mean(), "sd": values.std(ddof=1), "se": plain["se"], "df": plain["df"]}
    assert {key: record[key] for key in expected} == approx(expected)
    assert record["lower"] < values.mean() < record["upper"]
    assert record["upper"] - record["lower"] > 0.9 * (plain["upper"] - plain["lower"])


def assert_test_of(record, differences, k=5):
    """The pooled rows may raise the error above Nadeau and Bengio's."""
    mean, se, df = differences.mean(), record["se"], len(differences) - 1
    assert se >= corrected(differences, k)["se"] * (1 - 1e-9)
    lower, upper = stats.t.interval(0.95, df, mean, se)
    expected = {"difference": mean, "lower": lower, "upper": upper, "df": df}
    expected["p_value"] = 2 * stats.t.sf(abs(mean) / se, df)
    assert {key: record[key] for key in expected} == approx(expected)


# Abstentions

LLM = {"llm": {"prediction": "llm", "abstain": "rest"}}
BOTH = {"plain": {"prediction": "plain"}} | LLM


def answers(classes, rows=300, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(classes, rows)
    plain, llm = (np.where(rng.random(rows) < skill, y, rng.choice(classes, rows)) for skill in (0.5, 0.7))
    llm = np.where(rng.random(rows) < np.where(y == classes[0], 0.3, 0.1), rng.choice(["unsure", ""], rows), llm)
    columns = {"y": y, "plain": plain, "llm": llm, "w": rng.lognormal(0, 0.5, rows), "g": rng.choice(["a", "b"], rows)}
    return pd.DataFrame(columns)


# Five models to rank

GAINS = {"a": 1.25, "b": 1.5, "c": 0.5, "d": 1.45, "e": 1.05}
MODELS = {name: name for name in GAINS}


def binary(rows=600, seed=0, gains=GAINS):
    rng = np.random.default_rng(seed)
    y, shared = (rng.random(rows) < 0.4).astype(int), rng.normal(size=rows)
    columns = {"y": y, "w": rng.lognormal(0, 0.5, rows), "n": rng.integers(1, 4, rows)}
    for name, gain in gains.items():
        columns[name] = 1 / (1 + np.exp(-(gain * (y - 0.5) + 0.8 * shared + 0.6 * rng.normal(size=rows))))
    return pd.DataFrame(columns)


def with_three(task, rows=400, seed=0):
    """Three classes or three tags, and the settings for them."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, rows)
    truth = np.eye(3)[y] if task == "multiclass" else rng.random((rows, 3)) < 0.35
    columns = {"y": y, "w": rng.lognormal(0, 0.5, rows), "n": rng.integers(1, 4, rows)}
    columns |= {f"t{k}": truth[:, k].astype(int) for k in range(3)}
    shared = rng.normal(size=(rows, 3))
    for name, gain in GAINS.items():
        logits = gain * (truth - 0.5) + 0.8 * shared + 0.6 * rng.normal(size=(rows, 3))
        columns |= {f"{name}_t{k}": logits[:, k] for k in range(3)}
    if task == "multiclass":
        settings = {"classes": [0, 1, 2], "models": {m: {"scores": m + "_t{class}", "scale": "logit"} for m in GAINS}}
    else:
        settings = {"multilabel": ["t0", "t1", "t2"], "label": None, "positive": None}
        settings["models"] = {m: {"scores": m + "_{class}", "scale": "logit"} for m in GAINS}
    return pd.DataFrame(columns), settings


def by_model(found, key, **which):
    return {standing["model"]: standing[key] for standing in found.all("ranking", **which)}


# Score vectors of three classes

NAMES = ["neg", "mid", "pos"]
_RNG = np.random.default_rng(3)
Y = _RNG.integers(3, size=90)
LOGITS = _RNG.normal(size=(90, 3)) + 1.2 * np.eye(3)[Y] + 3 * _RNG.normal(size=(90, 1))
P = softmax(LOGITS, axis=1)
LABELS = [NAMES[k] for k in Y]
VECTOR = {"m": {"scores": "v"}}


def assert_multiclass(found, p=P, tolerance=1e-9):
    from sklearn import metrics  # slow to import, and few files need it

    assert found.value("accuracy") == pytest.approx(metrics.accuracy_score(Y, p.argmax(1)))
    assert found.value("log_loss") == pytest.approx(metrics.log_loss(Y, p), rel=tolerance)
    assert found.value("roc_auc", class_="mid") == pytest.approx(metrics.roc_auc_score(Y == 1, p[:, 1]))
