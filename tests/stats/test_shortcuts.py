"""Each quick way to work something out, against the plain way."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from support import assert_close, config_with, evaluate, regressions

import reportgen
from reportgen.results.storage import as_json
from reportgen.stats.arrays import IN_CACHE
from reportgen.stats.batch import Weights
from reportgen.stats.clusters import ClusterKeys
from reportgen.stats.tally import Tally


@pytest.mark.parametrize("clusters", [3, 30_000])
def test_clusters_are_numbered_in_the_order_of_their_keys(clusters):
    rng = np.random.default_rng(0)
    rows = rng.choice(rng.integers(2**64, size=clusters, dtype=np.uint64), 60_000)
    rows[-2:] = 0, 2**64 - 1
    ours, theirs = ClusterKeys(), ClusterKeys()
    for number, batch in enumerate(np.array_split(rows, 20)):
        (ours if number % 3 else theirs).add(batch)
    ours.merge(theirs)
    distinct, numbers = np.unique(rows, return_inverse=True)
    assert len(ours) == len(distinct)
    assert np.array_equal(ours.numbers(rows), numbers)


def test_a_tally_of_several_stretches_of_cuts_counts_each_score_once():
    rng = np.random.default_rng(0)
    cuts = np.append(-np.inf, np.arange(1.0, 3 * IN_CACHE))
    # Ties at the cuts and between them, on both sides of a border, and none in the second stretch.
    scores = np.append(rng.integers(-4, 6 * IN_CACHE + 4, 300_000) / 2, IN_CACHE * np.array([2, 2, 2]))
    scores = np.append(scores[scores // IN_CACHE != 1], [IN_CACHE - 0.5, -np.inf, np.inf])
    positive = rng.random(len(scores)) < 0.6
    tally = Tally(cuts, keeps_highest=True)
    tally.add(scores, positive, Weights())
    cut, expected = np.digitize(scores, cuts) - 1, np.zeros((2, 2, len(cuts)))
    np.add.at(expected, (positive.astype(int), (scores > cuts[cut]).astype(int), cut), 1)
    assert np.array_equal(tally.weight, expected)
    for threshold in (5, IN_CACHE, 2 * IN_CACHE, 2 * IN_CACHE + 1):
        assert tally.highest_below(threshold) == scores[scores < threshold].max()


def test_the_pooled_scores_of_many_classes_are_looked_up_as_they_would_be_sorted():
    rng = np.random.default_rng(0)
    rows, classes = 4000, 150
    label = rng.integers(classes, size=rows)
    is_own = np.eye(classes)[label]
    powers = np.exp(3 * rng.normal(size=(rows, classes)) + 5 * is_own)
    scores = (powers / powers.sum(axis=1, keepdims=True)).round(6)  # with ties, and zeros
    frame = {"y": label} | {f"p{klass}": scores[:, klass] for klass in range(classes)}
    settings = {"classes": "auto", "models": {"m": {"scores": "p{class}"}}}
    found = evaluate(frame, **settings)
    for name, oracle in (("roc_auc", sk.roc_auc_score), ("average_precision", sk.average_precision_score)):
        assert found.value(name, average="micro") == pytest.approx(oracle(is_own, scores, average="micro"), abs=1e-12)
    assert_close(found["metrics"], evaluate(frame, **settings, engine={"batch_rows": 1000})["metrics"])


def test_slices_that_are_fitted_together_do_not_disturb_each_other():
    rng = np.random.default_rng(0)
    ordinary = {}
    for number in range(30):
        logits = rng.normal(size=60 + 10 * number)
        positive = rng.random(len(logits)) < 1 / (1 + np.exp(-logits))
        stretched = logits * (0.3 + number / 8) + number / 10 - 1
        ordinary[f"g{2 * number}"] = pd.DataFrame({"y": positive.astype(int), "s": 1 / (1 + np.exp(-stretched))})
    # One positive case among the negative ones: the classes are not separated.
    ordinary["g9"] = pd.DataFrame({"y": [0, 0, 1, 0, 0], "s": [0.1, 0.3, 0.5, 0.6, 0.7]})
    odd = {
        "g1": pd.DataFrame({"y": [0, 0, 1, 1], "s": [0.1, 0.2, 0.8, 0.9]}),
        "g3": pd.DataFrame({"y": [0, 0], "s": [0.1, 0.2]}),
        "g5": pd.DataFrame({"y": [0, 1], "s": [0.5, 0.5]}),
        "g7": pd.DataFrame({"y": [0, 1, 0, 1], "s": [1e-300, 1e-299, 1e-298, 1e-297]}),
    }
    found = evaluate(pd.concat(rows.assign(g=name) for name, rows in (odd | ordinary).items()), slices="g")
    for name, rows in ordinary.items():
        for metric, fit in regressions(rows).items():
            assert found.value(metric, slice={"g": name}) == pytest.approx(fit.params[-1], abs=1e-6)
    assert [found.value("calibration_slope", slice={"g": name}) for name in ("g1", "g3", "g5")] == [None] * 3
    # Half the cases are positive, so the intercept moves the middle logit to 0.
    assert found.value("calibration_intercept", slice={"g": "g7"}) == pytest.approx(298.5 * np.log(10))


AWKWARD = ['a,\n"b" NaN é', "},\n{", "=1+1", "null", "-0.0,", "1.0"]


@pytest.fixture(scope="module")
def results():
    """With slices of awkward names."""
    names = AWKWARD + [f"g{number}" for number in range(30)]
    rows = pd.DataFrame({"y": [0, 1, 1, 0, 1], "s": [0.2, 0.9, 0.4, 0.6, 0.7]})
    frame = pd.concat(rows.assign(dataset=name) for name in names)
    return reportgen.evaluate(config_with(slices="dataset"), data={"test": frame})


def test_each_record_is_written_as_the_json_module_would(results):
    written = as_json(results._evaluation).decode()
    assert json.loads(written) == results.to_dict()
    lines = written.split(' "metrics": [\n  ')[1].split("\n ],\n")[0].split(",\n  ")
    assert len(lines) > 1000
    assert lines == [json.dumps(record, ensure_ascii=False) for record in results.to_dict()["metrics"]]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("records", "field"), [("metrics", "value"), ("gaps", "difference")])
def test_what_is_no_json_number_is_never_written(results, monkeypatch, records, field, value):
    evaluation = results._evaluation
    monkeypatch.setattr(getattr(evaluation, records)[-1], field, value)
    with pytest.raises(ValueError, match="not JSON compliant"):
        as_json(evaluation)


def test_the_csv_module_reads_back_every_record(results, monkeypatch, tmp_path):
    numbers = [-0.0, 10.0, -100.0, 1e-7, -1.5e-10, 1e20, 1e300, 0.1 + 0.2, None]
    for record, number in zip(results._evaluation.metrics, numbers, strict=False):
        monkeypatch.setattr(record, "value", number)
    reportgen.render(results, tmp_path, formats=["csv"])
    with (tmp_path / "metrics.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["value"] for row in rows[:3]] == ["0", "10", "-100"]
    for row, record in zip(rows, results.to_dict()["metrics"], strict=True):
        assert json.loads(row.pop("slice") or "{}") == record["slice"]
        for column, cell in row.items():
            expected = record[column]
            assert (float(cell) if isinstance(expected, float) else cell or None) == expected


def test_records_are_indexed_by_their_addresses(results):
    evaluation = results._evaluation
    assert evaluation.indexed() == {record.address: record for record in evaluation.metrics}
