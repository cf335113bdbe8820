"""Findings and reasons are stored with their codes and values."""

import ast
import json
import pickle
import re

import pytest
from support import ROOT, evaluate, multiclass_sample, sample

from reportgen.i18n.english import SENTENCES
from reportgen.i18n.translation import Message, format_message

WORDED = {
    "metrics": ("undefined", "note"),
    "comparisons": ("note",),
    "gaps": ("undefined",),
    "checks": ("reason",),
    "findings": ("message",),
    "operating_points": ("rule", "undefined"),
}
UNMET = {"name": "unmet", "maximize": "f1", "subject_to": {"recall": {"min": 1}, "precision": {"min": 1}}}
RUNS = {
    "binary": lambda: evaluate(
        sample(25).assign(y=lambda rows: rows.y.where(rows.index > 0)),
        missing="drop",
        models={"a": "s", "b": {"score": "t", "scale": "raw"}},
        thresholds=[1, UNMET],
        slices="g",
        min_slice=8,
        checks=[{"metric": "brier", "max": 0.1, "per": "g"}, {"metric": "precision", "min": 0.5, "confident": True}],
    ),
    "multiclass": lambda: evaluate(
        multiclass_sample(9), classes=[0, 1, 2, 3], models={"a": {"scores": "p{class}"}, "b": {"scores": "q{class}"}}
    ),
}


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_every_finding_and_reason_can_be_worded_again_from_the_stored_results(run):
    found = json.loads(json.dumps(run()))
    worded = {message["text"]: format_message(message["code"], message["values"]) for message in found["messages"]}
    texts = set()
    for name, keys in WORDED.items():
        for key in keys:
            texts |= {record[key] for record in found[name] if record[key]}
    assert len(texts) > 8
    assert {text: worded.get(text) for text in texts} == {text: text for text in texts}


def test_a_sentence_shows_every_value_that_it_is_given():
    """Tests of logic look only at the values, so they would not miss one that a sentence left out."""
    unshown = []
    for path in (ROOT / "reportgen").rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if "Message(" not in source:
            continue
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Call(func=ast.Name(id="Message"), args=[ast.Constant(value=code)]):
                    fields = re.findall(r"\{(\w+)", str(SENTENCES[code]))
                    unshown += [(code, given.arg) for given in node.keywords if given.arg and given.arg not in fields]
    assert unshown == []


def test_a_count_picks_the_singular_or_the_plural():
    assert "only 1 positive case," in Message("few_positives", count=1)
    assert "only 1,200 positive cases," in Message("few_positives", count=1200)


def test_braces_in_a_value_stay_text():
    name = "{model.__class__}"
    assert Message("other_scale", model=name) == Message("other_scale", model="@").replace("@", name)


def test_a_message_survives_the_way_to_a_worker():
    copied = pickle.loads(pickle.dumps(Message("small_slice", least=3)))
    assert (copied.code, copied.values) == ("small_slice", {"least": 3})
    assert copied == format_message("small_slice", {"least": 3})


def test_the_catalogue_holds_the_codes_that_the_source_uses_and_no_others():
    files = [path for path in (ROOT / "reportgen").rglob("*.py") if path.name != "english.py"]
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    assert set(re.findall(r'\bMessage\(\s*"(\w+)"', source)) <= set(SENTENCES)
    only_in_stored_results = ["worse_than_earlier_periods", "worse_than_earlier_runs"]
    assert [code for code in SENTENCES if f'"{code}"' not in source] == only_in_stored_results


def test_a_slice_of_thousands_keeps_its_name_and_its_rows():
    found = evaluate({"y": [0, 1] * 4, "s": 0.5, "sum": ["10", "10,000", "1,000", "2,500"] * 2}, slices=["sum"])
    sizes = {size["slice"]["sum"]: size["cases"] for size in found["slices"]}
    assert sizes == {"10": 2, "10,000": 2, "1,000": 2, "2,500": 2}


def test_classes_written_with_a_comma_and_three_zeros_are_whole_numbers():
    columns = {"y": ["0,000", "1,000", "1,000"], "p": ["0,000", "1,000", "0,000"]}
    found = evaluate(columns, models={"m": {"prediction": "p"}})
    assert (found.value("tp"), found.value("fn"), found.value("tn")) == (1, 1, 1)


def test_tags_written_with_a_comma_and_three_zeros_are_ones_and_zeros():
    columns = {"cat": ["0,000", "1,000", "1,000"], "dog": ["1", "0", "0"], "p_cat": [0.1, 0.9, 0.2], "p_dog": 0.1}
    found = evaluate(
        columns, label=None, positive=None, multilabel=["cat", "dog"], models={"m": {"scores": "p_{class}"}}
    )
    assert [found.value(count, class_="cat") for count in ("tp", "fn", "tn")] == [1, 1, 1]
