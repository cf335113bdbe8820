"""Each feature gives the same whole results from several files in small batches as from one file in memory."""

import json
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest
from support import DASK, assert_close, multiclass_sample, sample

from reportgen import limits

pytestmark = [pytest.mark.integration, pytest.mark.parametrize("engine", ["streaming", DASK], indirect=True)]

ROWS = 240
NAMES = ["cat", "dog", "eel"]
TAGS = ["red", "big", "old"]


def with_design(frame, seed):
    """Ids, two slices, clusters that span the files, and folds."""
    rng = np.random.default_rng(seed)
    rows = np.arange(len(frame))
    frame = frame.assign(id=rows, g=frame.g.replace("c", "a"))
    return frame.assign(patient=rng.integers(0, 50, len(frame)), fold=rng.permutation(rows) % 3)


def binary(seed=0, rows=ROWS):
    frame, rng = with_design(sample(rows, seed), seed), np.random.default_rng(seed + 100)
    logit = np.log(frame.t / (1 - frame.t))
    frame["u"] = 1 / (1 + np.exp(-logit - rng.normal(size=rows)))
    frame["logit"] = logit
    frame["logits"] = [[1.0, 1.0 + value] for value in logit]
    frame["out"] = [{"label": int(score >= 0.5), "score": max(score, 1 - score)} for score in frame.u]
    frame["p"] = (frame.u >= 0.4).astype(int)
    frame["answer"] = frame.p.astype(str).where(rng.random(rows) < 0.8, rng.choice(["unsure", "I cannot", ""], rows))
    frame["amount"] = rng.lognormal(2, 1, rows).round(2)
    frame["grade"] = pd.cut(frame.t, [0, 0.2, 0.5, 1], labels=["C", "B", "A"]).astype(str)
    return frame


def multiclass():
    frame, rng = with_design(multiclass_sample(ROWS, classes=3), 1), np.random.default_rng(101)
    first, second = (frame[[f"{prefix}{k}" for k in range(3)]].to_numpy() for prefix in "pq")
    frame["name"] = np.take(NAMES, frame.y)
    frame["vector"] = first.tolist()
    frame["logits"] = (np.log(second) + 2).tolist()
    frame["mapping"] = [dict(zip(NAMES, row, strict=True)) for row in first.tolist()]
    frame["pipeline"] = [[{"label": NAMES[k], "score": row[k]} for k in np.argsort(row)] for row in second.tolist()]
    frame["guess"] = np.where(rng.random(ROWS) < 0.6, frame.y, rng.integers(0, 3, ROWS))
    spoken = np.take([*NAMES, "CAT", " Dog", "eel"], frame.guess + 3 * (rng.random(ROWS) < 0.2))
    frame["answer"] = np.where(rng.random(ROWS) < 0.8, spoken, rng.choice(["unsure", "Dog.", ""], ROWS))
    return frame


def multilabel():
    frame, rng = with_design(sample(ROWS, 2)[["w", "n", "g"]], 2), np.random.default_rng(102)
    truth = rng.random((ROWS, 3)) < [0.5, 0.35, 0.25]
    first, second = (1 / (1 + np.exp(1 - gain * truth - rng.normal(size=truth.shape))) for gain in (2, 1.2))
    for k, tag in enumerate(TAGS):
        frame[tag], frame[f"p_{tag}"] = truth[:, k].astype(int), first[:, k]
    frame["vector"] = second.tolist()
    frame["tags"] = [np.compress(row, TAGS).tolist() for row in truth]
    frame["given"] = [";".join(np.compress(row, TAGS)) for row in first + second > 0.9]
    return frame


def repeated(frame):
    """Two repeats of three folds. The second has other scores, since each model takes the other's."""
    again = frame.assign(repeat=2, fold=frame.id % 3, s=frame.u, u=frame.s)
    return pd.concat([frame.assign(repeat=1), again], ignore_index=True)


def melted(frame, **columns):
    """A row for each model and case, shuffled so that a case's rows lie in different files."""
    rows = [frame.assign(model=model, score=frame[column]) for model, column in columns.items()]
    return pd.concat(rows).sample(frac=1, random_state=0)


def with_gaps(frame, *columns):
    return frame.assign(**{name: frame[name].mask(frame.id % 29 == k) for k, name in enumerate(columns)})


def with_weak_slice():
    frame = binary(rows=900)
    frame["age"] = np.random.default_rng(3).integers(20, 80, len(frame))
    frame["t"] = frame.t.mask((frame.g == "b") & (frame.age >= 45), 1 - frame.t)
    return frame[["y", "t", "w", "n", "g", "age", "patient", "fold", "amount"]]


def drifted():
    frame = binary(seed=5)
    return frame.assign(t=frame.t**3, g=frame.g.mask(frame.id % 2 == 0, "a"))


@dataclass
class Feature:
    rows: pd.DataFrame  # the dataset `test`
    settings: dict
    shows: str  # lists of the results, metrics and findings that prove that the feature was at work
    kind: str = "parquet"
    other: pd.DataFrame | None = None  # stored as `other`, for a join or a second dataset
    limits: dict = field(default_factory=dict)  # on the engine under test only


BINARY, MULTICLASS, MULTILABEL, WEAK = binary(), multiclass(), multilabel(), with_weak_slice()
SURVEY = {"weight": "w", "count": "n", "slices": "g"}
ONE = {"models": {"a": "t"}}
TWO = {"models": {"a": "s", "b": "t"}}
THREE = {"models": {"a": "s", "b": "t", "c": "u"}}
CLUSTER = {"cluster": "patient"}
FOLDS = {"folds": "fold", "id": "id"}
REPEATS = {"folds": {"fold": "fold", "repeat": "repeat"}, "id": "id"}
VECTORS = {"classes": [0, 1, 2], "models": {"a": {"scores": "vector"}, "b": {"scores": "logits", "scale": "logit"}}}
THREE_OF_CLASSES = VECTORS | {"models": VECTORS["models"] | {"c": {"prediction": "guess"}}}
BY_NAME = {"label": "name", "classes": "auto", "models": {"a": {"scores": "mapping"}, "b": {"scores": "pipeline"}}}
ABSTAINING = {"models": {"a": {"prediction": "p"}, "b": {"prediction": "answer", "abstain": "rest"}}}
TAG_MODELS = {"a": {"scores": "p_{class}"}, "b": {"scores": "vector"}}
TAGGED = {"label": None, "positive": None, "multilabel": TAGS, "models": TAG_MODELS}
LONG = {"id": "id", "models": None, "models_from": {"column": "model", "score": "score"}}
OWN = {
    "metrics": {"profit": {"formula": "(5 * tp - abs(fp - fn)) / n", "better": "higher"}},
    "thresholds": [0.5, {"name": "best", "maximize": "profit"}],
}
COSTS = {"costs": {"fp": 5, "fn": "amount"}, "thresholds": [0.5, {"name": "cheap", "minimize": "expected_cost"}]}
QUEUES = {"thresholds": [{"name": "few", "top": 30}, {"name": "share", "top": "25%"}]}
BANDS = {"slices": [{"column": "grade", "order": ["A", "B", "C"], "calibration": True}]}
RESTATED = {"max_fpr": [0.1, 0.3], "prevalences": [0.02, 0.5]}
VALIDATION = TWO | OWN | COSTS | RESTATED | BANDS | {"thresholds": [COSTS["thresholds"][1], QUEUES["thresholds"][1]]}
VALIDATED = "bands queues at_prevalence profit expected_cost partial_auc_0.1 calibration_slope"
SEARCH = ONE | {"find_slices": ["g", "age", "amount"]}
REFERENCE = {"datasets": {"test": "test", "other": "other"}, "reference": "test"}
UNLABELLED = REFERENCE | {"datasets": {"test": "test", "other": {"path": "other", "labelled": False}}}

FEATURES = {
    "vectors and logits": Feature(MULTICLASS, VECTORS | SURVEY, "log_loss comparisons"),
    "vectors as text with a class map": Feature(
        MULTICLASS, VECTORS | {"classes": "auto", "class_map": dict(enumerate(NAMES))}, "log_loss", "csv"
    ),
    "mappings and pipelines": Feature(MULTICLASS, BY_NAME | SURVEY, "log_loss", "jsonl"),
    "binary logits and a confidence": Feature(
        BINARY,
        SURVEY
        | {
            "models": {
                "one": {"score": "logit", "scale": "logit"},
                "two": {"scores": "logits", "scale": "logit"},
                "top": {"prediction": "out.label", "confidence": "out.score"},
            }
        },
        "brier",
        "jsonl",
    ),
    "arrays": Feature(MULTICLASS[["y", "w", "n", "g", "vector", "logits"]], VECTORS | SURVEY, "log_loss", "npz"),
    "long format": Feature(
        melted(BINARY, a="s", b="t", c="u").iloc[5:], LONG | SURVEY | {"missing": "drop"}, "ranking", "csv"
    ),
    "long format with folds": Feature(
        melted(repeated(BINARY), a="s", b="t"), LONG | REPEATS | {"id": ["repeat", "id"], "weight": "w"}, "folds"
    ),
    "long format of vectors with clusters": Feature(
        melted(MULTICLASS, a="mapping", b="mapping"),
        BY_NAME | LONG | CLUSTER | {"models_from": {"column": "model", "scores": "score"}},
        "log_loss",
    ),
    "a join on the id": Feature(
        BINARY.drop(columns="u"),
        SURVEY | {"id": "id", "missing": "drop", "models": {"a": "t", "b": {"score": "u", "files": {"test": "other"}}}},
        "comparisons",
        "csv",
        other=BINARY[["id", "u"]].iloc[:4:-1],
    ),
    "a join by position": Feature(
        MULTICLASS.drop(columns="vector"),
        VECTORS
        | SURVEY
        | {"models": {"a": {"scores": "vector", "files": {"test": {"path": "other", "join": "position"}}}}},
        "log_loss",
        other=MULTICLASS[["vector"]],
    ),
    "abstentions": Feature(BINARY, ABSTAINING | SURVEY, "abstentions coverage", "csv"),
    "abstentions with clusters": Feature(BINARY, ABSTAINING | SURVEY | CLUSTER, "abstentions coverage"),
    "abstentions with folds": Feature(BINARY, ABSTAINING | SURVEY | FOLDS, "abstentions folds"),
    "text answers": Feature(
        MULTICLASS,
        BY_NAME | SURVEY | {"models": {"a": {"scores": "mapping"}, "b": ABSTAINING["models"]["b"]}},
        "abstentions spellings_merged",
    ),
    "a column for each tag": Feature(
        MULTILABEL, TAGGED | SURVEY | {"thresholds": [{"name": "best", "maximize": "f1"}]}, "hamming_loss", "csv"
    ),
    "lists of tags": Feature(
        MULTILABEL,
        TAGGED
        | {"label": "tags", "multilabel": "auto", "models": {"a": TAG_MODELS["a"], "b": {"prediction": "given"}}},
        "hamming_loss",
        "jsonl",
    ),
    "tags ranked with clusters": Feature(
        MULTILABEL, TAGGED | SURVEY | CLUSTER | {"models": TAG_MODELS | {"c": {"prediction": "given"}}}, "ranking"
    ),
    "tags with folds": Feature(MULTILABEL, TAGGED | FOLDS | {"weight": "w"}, "hamming_loss folds"),
    "tags with queues and low rates": Feature(
        MULTILABEL, TAGGED | QUEUES | {"max_fpr": 0.2, "count": "n"}, "queues partial_auc_0.2"
    ),
    "ranking": Feature(BINARY, THREE | SURVEY | {"decide": "f1"}, "ranking"),
    "ranking with clusters": Feature(
        with_gaps(BINARY, "patient", "s"), THREE | SURVEY | CLUSTER | {"missing": "drop"}, "ranking", "csv"
    ),
    "ranking with repeated folds": Feature(repeated(BINARY), THREE | SURVEY | REPEATS, "ranking folds"),
    "classes ranked with clusters": Feature(MULTICLASS, THREE_OF_CLASSES | SURVEY | CLUSTER, "ranking"),
    "classes ranked with folds": Feature(MULTICLASS, THREE_OF_CLASSES | FOLDS | {"count": "n"}, "ranking folds"),
    "clusters that leak between folds": Feature(BINARY, ONE | FOLDS | CLUSTER, "fold_leak"),
    "own metrics": Feature(BINARY, TWO | SURVEY | OWN, "profit"),
    "cost columns": Feature(with_gaps(BINARY, "amount"), TWO | SURVEY | COSTS | {"missing": "drop"}, "expected_cost"),
    "queues": Feature(BINARY, TWO | SURVEY | QUEUES, "queues"),
    "calibration and rating bands": Feature(BINARY, TWO | SURVEY | BANDS, "bands calibration_slope miscalibrated"),
    "low rates and prevalences": Feature(BINARY, TWO | SURVEY | RESTATED, "at_prevalence recall_at_fpr_0.1"),
    "validation without weights": Feature(BINARY, VALIDATION, VALIDATED, "csv"),
    "validation with clusters": Feature(BINARY, SURVEY | VALIDATION | CLUSTER, VALIDATED),
    "validation with repeated folds": Feature(repeated(BINARY), SURVEY | VALIDATION | REPEATS, VALIDATED),
    "a search of all columns": Feature(WEAK, ONE | {"find_slices": "auto"}, "weak_slices", "csv"),
    "a search that reads again": Feature(WEAK, SEARCH | SURVEY, "weak_slices", limits={"SEARCH_BYTES_KEPT": 0}),
    "a search with clusters": Feature(WEAK, SEARCH | CLUSTER | {"weight": "w"}, "weak_slices"),
    "a search with folds": Feature(WEAK, SEARCH | {"folds": "fold", "count": "n"}, "weak_slices folds"),
    "a reference": Feature(BINARY, TWO | SURVEY | REFERENCE, "psi changes explanations", other=drifted()),
    "a reference with clusters": Feature(BINARY, ONE | SURVEY | REFERENCE | CLUSTER, "psi changes", other=drifted()),
    "no labels": Feature(BINARY, TWO | SURVEY | UNLABELLED | QUEUES, "psi changes", other=drifted().drop(columns="y")),
    "classes without labels": Feature(
        MULTICLASS, VECTORS | SURVEY | UNLABELLED, "changes", other=MULTICLASS.drop(columns="y").iloc[::2]
    ),
    "tags without labels": Feature(
        MULTILABEL, TAGGED | UNLABELLED | {"weight": "w"}, "changes", other=MULTILABEL.drop(columns=TAGS).iloc[::2]
    ),
}


def write_file(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path, row_group_size=100, index=False)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in frame.to_dict("records")))
    elif path.suffix == ".npz":
        np.savez(path, **{name: np.array(column.tolist()) for name, column in frame.items()})
    else:
        frame.to_csv(path, index=False)


def store(folder, name, frame, kind, *, in_parts):
    """The first of the parts has a single row, so it lacks most classes, slices and folds."""
    (folder / name).mkdir(parents=True, exist_ok=True)
    ends = [1, len(frame) // 3] if in_parts else []
    for number, rows in enumerate(np.split(np.arange(len(frame)), ends)):
        write_file(frame.iloc[rows], folder / name / f"{number}.{kind}")


def results_of(feature, project, engine, *, in_parts):
    store(project.folder, "test", feature.rows, feature.kind, in_parts=in_parts)
    if feature.other is not None:
        store(project.folder, "other", feature.other, feature.kind, in_parts=in_parts)
    project.configure(name="test", engine=engine, **feature.settings)
    outcome = project.run("--format", "json")
    assert outcome.status == 0, outcome.err
    return project.results()


def in_memory(feature, project):
    return results_of(feature, replace(project, folder=project.folder / "whole"), "memory", in_parts=False)


def in_batches(feature, project, engine):
    # Text is cut by bytes, and these rows are so long that a smaller number would make batches of a single row.
    rows = {"csv": 600, "jsonl": 2000}.get(feature.kind, len(feature.rows) // 3)
    found = results_of(feature, project, engine | {"batch_rows": rows}, in_parts=True)
    assert found["provenance"]["engine"] == engine["name"]
    return found


def numbers(found):
    return {key: value for key, value in found.items() if key not in ("config", "provenance")}


def shown(found):
    lists = {name for name, records in found.items() if records}
    metrics = {record["metric"] for record in found["metrics"] if record["value"] is not None}
    return lists | metrics | set(found.codes())


@pytest.fixture(scope="module")
def references():
    """The results in memory by feature, which serve both engines."""
    return {}


@pytest.mark.parametrize("name", FEATURES)
def test_parts_in_batches_give_the_results_of_one_file_in_memory(project, monkeypatch, references, engine, name):
    feature = FEATURES[name]
    if name not in references:
        references[name] = in_memory(feature, project)
    assert set(feature.shows.split()) <= shown(references[name])
    for limit, value in feature.limits.items():
        monkeypatch.setattr(limits, limit, value)
    assert_close(numbers(in_batches(feature, project, engine)), numbers(references[name]))


def test_periods_give_the_same_history(project, monkeypatch, engine):
    """The last run restates the second period."""
    for day, (period, frame) in enumerate([("W1", BINARY), ("W2", binary(seed=4)), ("W2", drifted())]):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", str(1_800_000_000 + 86_400 * day))
        feature = Feature(frame, ONE | SURVEY | {"history": {"path": "history", "period": period}}, "history")
        found = in_batches(feature, project, engine)
        assert_close(numbers(found), numbers(in_memory(feature, project)))
    assert found["history"]["restatement"]["changes"]
    assert found["changes"]
