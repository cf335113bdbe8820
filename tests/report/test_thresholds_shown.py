"""A threshold, typed in as a report shows it, gives the counts shown beside it."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from support import ONE_TAGGER, ROOT, Found, assert_close, config_with, evaluate, sample, tag_arrays, tagged

import reportgen

pytestmark = pytest.mark.usefixtures("blank_figures")


def crowded(rows):
    """Logits whose probabilities lie near 0, where steps of 0.01 see nothing."""
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.2).astype(int)
    z = rng.normal(2 * y - 8, 1.5)
    return pd.DataFrame({"y": y, "z": z, "p": 1 / (1 + np.exp(-z)), "w": rng.lognormal(0, 0.5, rows)})


# The column as stored, and the model's settings.
MODELS = {
    "probability": (lambda f: f.p, {}),
    "float32": (lambda f: f.p.astype(np.float32), {}),
    "lower": (lambda f: 1 - f.p, {"direction": "lower"}),
    "logit": (lambda f: f.z, {"scale": "logit"}),
    "float32 logit, lower": (lambda f: -f.z.astype(np.float32), {"scale": "logit", "direction": "lower"}),
    "raw and negative": (lambda f: f.z * 1e4, {"scale": "raw"}),
}
RULE = {"name": "screen", "maximize": "precision", "subject_to": {"recall": {"min": 0.95}}, "chosen_on": "test"}


def slider_rows(html):
    return [row.split("|") for row in json.loads(re.search(r"data-rows='([^']*)'", html)[1])]


def typed_in(project, model, texts):
    """Into the text of a config, as a user would. By threshold: TP, FN, FP and TN."""
    path = project.configure(name="data.parquet", models={"m": model}, intervals=False)
    path.write_text(f"{path.read_text()}thresholds: [{', '.join(texts)}]\n")
    found = reportgen.evaluate(path).to_dict()["metrics"]
    counts = {(record["threshold"], record["metric"]): record["value"] for record in found}
    return [[counts[float(text), name] for name in ("tp", "fn", "fp", "tn")] for text in texts]


@pytest.mark.parametrize("kind", MODELS)
def test_every_threshold_shown_gives_its_counts(project, kind):
    column, settings = MODELS[kind]
    frame, model = crowded(3000), {"score": "s", **settings}
    frame.assign(s=column(frame)).to_parquet(project.folder / "data.parquet")
    report = {"sections": ["confusion", "thresholds"], "formats": ["html"]}
    project.configure(name="data.parquet", models={"m": model}, thresholds=[RULE], report=report)
    assert project.run().status == 0
    html = (project.out / "report.html").read_text()

    rows = slider_rows(html)
    shown = [[float(count.replace(",", "")) for count in row[1:5]] for row in rows]
    assert typed_in(project, model, [row[0].split()[1] for row in rows]) == shown
    recalls = sorted(tp / (tp + fn) for tp, fn, _, _ in shown)
    assert (recalls[0], recalls[-1]) == (0, 1)
    assert np.diff(recalls).max() < 0.02
    assert 100 < len(rows) < 150

    (of_rule,) = set(re.findall(r"screen \([≥≤]\s(\S+)\)", html))
    assert f">{of_rule}</td>" in html
    expected = [project.results().value(name) for name in ("tp", "fn", "fp", "tn")]
    assert typed_in(project, model, [of_rule]) == [expected]
    assert ("Flag probabilities" in html) == ("are logits, but the thresholds are probabilities" in html)
    assert ("Flag probabilities" in html) == ("logit" in kind)


def fewest_digits(scores, threshold):
    """By brute force: of the numbers up to `threshold` that flag the same scores, the highest of the shortest."""
    for decimals in range(17):
        candidate = round(np.floor(threshold * 10**decimals + 1e-9) / 10**decimals, decimals)
        if candidate and ((scores >= candidate) == (scores >= threshold)).all():
            return candidate
    return threshold


def test_a_chosen_threshold_is_shown_by_the_fewest_digits_that_flag_the_same_cases_in_every_dataset(tmp_path):
    frame = crowded(3000).assign(s=lambda f: f.p)
    data = {"test": frame[:100], "large": frame[100:]}
    config = config_with(thresholds=[RULE, {"top": 10}], report={"formats": ["markdown", "json"]})
    found = Found(reportgen.run(config, tmp_path, data=data).to_dict())
    page = (tmp_path / "report.md").read_text(encoding="utf-8")

    rule = found.one("operating_points", name="screen")
    assert rule["threshold"] in set(frame.s)
    assert (
        rule["rounded"] == fewest_digits(frame.s, rule["threshold"]) > fewest_digits(frame.s[:100], rule["threshold"])
    )
    for queue in found["queues"]:
        assert queue["rounded"] == fewest_digits(data[queue["dataset"]].s, queue["threshold"])
    for chosen in (rule, *found["queues"]):
        assert f"≥ {chosen['rounded']})" in page.replace("\xa0", " ")
    assert not re.search(r"\d\.\d{10}", page)


def test_the_thresholds_of_tags_are_rounded_on_every_engine(project, engine):
    frame = tagged()
    rule = {"name": "best", "maximize": "f1"}
    point = project.evaluate(frame, engine=engine, thresholds=[rule], **ONE_TAGGER).one("operating_points")
    _, scores = tag_arrays(frame)
    expected = [fewest_digits(column, exact) for column, exact in zip(scores.T, point["by_tag"].values(), strict=True)]
    assert list(point["rounded_by_tag"].values()) == expected


def test_a_small_dataset_has_a_short_stop_for_every_score():
    frame = crowded(100)
    (stops,) = evaluate(frame.assign(s=frame.z), models={"m": {"score": "s", "scale": "logit"}}, weight="w")["stops"]
    flagged = [frame.p >= threshold for threshold in stops["thresholds"]]
    assert {int(rows.sum()) for rows in flagged} == set(range(101))
    assert stops["values"]["tp"] == pytest.approx([frame.w[rows & (frame.y == 1)].sum() for rows in flagged])
    assert stops["values"]["fp"] == pytest.approx([frame.w[rows & (frame.y == 0)].sum() for rows in flagged])
    assert np.median([len(f"{threshold:.15g}".strip("0.")) for threshold in stops["thresholds"]]) <= 3


def test_every_engine_has_the_same_stops(project, engine):
    frame = sample(600).assign(s=lambda f: f.t)
    streamed = project.evaluate(frame, engine=engine, weight="w")["stops"]
    assert_close(streamed, project.evaluate(frame, weight="w")["stops"], 1e-9)


def test_a_logit_too_large_for_a_probability_is_pointed_out(tmp_path):
    frame = pd.DataFrame({"y": [1, 1, 0, 0], "s": [60.0, 50.0, 45.0, -3.0]})
    config = config_with(models={"m": {"score": "s", "scale": "logit"}}, thresholds=[RULE])
    reportgen.run(config | {"report": {"sections": ["thresholds"]}}, tmp_path, data={"test": frame})
    assert "cannot tell large logits apart" in (tmp_path / "report.html").read_text()


def test_results_of_the_first_release_keep_their_slider(project):
    stored = ROOT / "tests/stored/reports-1.0/binary/out/results.json"
    assert project.cli("render", stored, "-o", project.out, "--format", "html").status == 1  # a check failed
    rows = slider_rows((project.out / "report.html").read_text())
    swept = [sweep["thresholds"] for sweep in json.loads(stored.read_text())["sweeps"]]
    assert [float(row[0].split()[1]) for row in rows] in swept


def test_a_check_may_ask_for_one_rate_alone_at_another_prevalence(project):
    project.configure(sample(60), checks=[{"metric": "npv_at_prevalence_0.1", "min": 0.1}])
    assert project.run("--format", "markdown", "--set", "report.sections=[prevalence]").status == 0
    restated = project.results()["at_prevalence"][0]
    assert f"| 10% | – | {restated['value']:.3f} " in (project.out / "report.md").read_text(encoding="utf-8")
