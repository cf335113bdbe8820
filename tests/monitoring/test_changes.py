"""Changes against a reference dataset or the previous run, and why a rate moved."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact
from statsmodels.stats.proportion import confint_proportions_2indep
from support import ROOT, Found, assert_close, config_with, multiclass_sample, sample

import reportgen
from reportgen.stats.significance import Rate, fisher_p

FLAGS = {"models": {"m": {"prediction": "p"}}, "count": "n"}


def compare(then, now, **settings):
    config = config_with(**({"reference": "then"} | settings))
    return Found(reportgen.evaluate(config, data={"then": then, "now": now}).to_dict())


def counted(**slices):
    """For each slice: its positives and how many are found. Each has 1,000 negatives, of which 50 are flagged."""
    rows = []
    for name, (positives, found) in slices.items():
        rows += [(1, 1, name, found), (1, 0, name, positives - found), (0, 1, name, 50), (0, 0, name, 950)]
    return pd.DataFrame(rows, columns=["y", "p", "g", "n"])


def two_files(project, then, now, *arguments, **settings):
    project.write("then.csv", then)
    project.write("now.csv", now)
    project.configure(**({"datasets": {"then": "then.csv", "now": "now.csv"}, "reference": "then"} | settings))
    outcome = project.run(*arguments)
    assert outcome.status in (0, 1), outcome
    return project.results()


def test_fisher_s_test_is_scipy_s():
    rng = np.random.default_rng(0)
    for size in (5, 60, 4000, 300_000):
        for _ in range(15):
            trials, share = rng.integers(1, size, 2), rng.choice([0.002, 0.3, 0.97])
            hits = rng.binomial(trials, [share, min(share + 2 / size**0.5, 1)])
            table = np.array([hits, trials - hits]).T
            expected = min(1, 2 * min(fisher_exact(table, side).pvalue for side in ("less", "greater")))
            found = fisher_p(*(Rate(hit / total, total) for hit, total in zip(hits, trials, strict=True)))
            assert np.log(found + 1e-12) == pytest.approx(np.log(expected + 1e-12), rel=0.02, abs=0.01)


def test_a_slice_that_fell_has_an_interval_a_mark_and_a_finding():
    found = compare(counted(a=(900, 800), b=(100, 98)), counted(a=(900, 790), b=(100, 67)), slices="g", **FLAGS)
    fell = found.one("changes", metric="recall", slice={"g": "b"})
    limits = confint_proportions_2indep(67, 100, 98, 100, method="newcomb")
    assert [fell[key] for key in ("before", "after", "lower", "upper")] == pytest.approx([0.98, 0.67, *limits])
    assert (fell["against"], fell["dataset"], fell["beyond_noise"], fell["outcome"]) == (
        "reference",
        "now",
        True,
        "worse",
    )
    assert not found.one("changes", metric="recall", slice={"g": "a"})["beyond_noise"]
    told = found.finding("slice_worse_than_reference", slice={"g": "b"}).values
    assert [told["before"], told["after"]] == pytest.approx([0.98, 0.67])


def report_on_slices(project, then, now):
    two_files(project, counted(**then), counted(**now), slices="g", report={"formats": ["markdown"]}, **FLAGS)
    return (project.out / "report.md").read_text(encoding="utf-8")


def fallen(found, level):
    findings = found.all("findings", code="slice_worse_than_reference", dataset="now", level=level)
    return [finding["slice"]["g"] for finding in findings]


@pytest.mark.parametrize(
    ("found", "warned_of", "is_everywhere"),
    [((600, 605, 610, 615), [], True), ((500, 510, 800, 900), ["a", "b"], False)],
    ids=["all fell alike", "two fell further"],
)
def test_a_fall_of_the_whole_is_no_warning_for_each_slice(found, warned_of, is_everywhere):
    now = {name: (1000, count) for name, count in zip("abcd", found, strict=True)}
    results = compare(counted(**dict.fromkeys("abcd", (1000, 900))), counted(**now), slices="g", **FLAGS)
    assert (fallen(results, "warning"), fallen(results, "note")) == (warned_of, [])
    assert ("worse_everywhere_than_reference" in results.codes()) == is_everywhere
    assert results.one("explanations", metric="recall")["everywhere"] == is_everywhere


@pytest.mark.parametrize("found", [(600, 605, 610, 615), (500, 510, 800, 900)])
def test_the_page_has_the_warnings_and_notes_of_the_results(project, found):
    now = {name: (1000, count) for name, count in zip("abcd", found, strict=True)}
    page = report_on_slices(project, dict.fromkeys("abcd", (1000, 900)), now)
    findings = project.results()["findings"]
    assert findings
    assert len(re.findall(r"\*\*(Warning|Note):\*\*", page)) == len(findings)
    for finding in findings:
        assert f"**{finding['level'].capitalize()}:** {finding['dataset']}: {finding['message']}" in page


def test_a_slice_that_fell_alone_is_a_warning_even_if_it_is_most_of_the_whole():
    found = compare(counted(a=(5000, 4500), b=(100, 90)), counted(a=(5000, 3500), b=(100, 90)), slices="g", **FLAGS)
    assert fallen(found, "warning") == ["a"]


def test_a_slice_that_fell_to_the_level_of_the_rest_is_not_called_worse_than_it(project):
    page = report_on_slices(project, {"a": (1000, 990), "b": (1000, 800)}, {"a": (1000, 800), "b": (1000, 800)})
    found = project.results()
    fell = found.one("findings", code="slice_worse_than_reference", slice={"g": "a"})["message"]
    assert found.coded(fell).values["metric"].startswith("recall") and fell in page
    assert [(weak["dataset"], weak["slice"]) for weak in found.all("findings", code="slice_worse")] == [
        ("then", {"g": "b"})
    ]
    assert "| b (worse than the rest in recall)" in page  # in the reference
    assert "| a (worse than the rest" not in page


def test_marks_allow_for_the_number_of_slices():
    steady = {f"s{number}": (100, 80) for number in range(60)}
    for others, is_marked in (({}, True), (steady, False)):
        found = compare(counted(a=(200, 180), **others), counted(a=(200, 152), **others), slices="g", **FLAGS)
        change = found.one("changes", metric="recall", slice={"g": "a"})
        assert (change["upper"] < 0, change["beyond_noise"]) == (True, is_marked)


def kitagawa(then, now, rate):
    """From the rows. `rate` gives each one's numerator and denominator."""
    sums = []
    for frame in (then, now):
        hits, among = (part * frame.w * frame.n for part in rate(frame))
        sums.append(pd.DataFrame({"hits": hits, "among": among}).groupby(frame.g.fillna("?")).sum())
    (old, new) = (side[side.among > 0] for side in sums)
    rates = pd.concat([old.hits / old.among, new.hits / new.among], axis=1).ffill(axis=1).bfill(axis=1)
    shares = pd.concat([old.among / old.among.sum(), new.among / new.among.sum()], axis=1).fillna(0)
    shares.columns = rates.columns = [0, 1]
    return [((shares[1] - shares[0]) * rates.mean(axis=1)).sum(), (shares.mean(axis=1) * (rates[1] - rates[0])).sum()]


def drifted(seed, shares, skill):
    """With a slice that is missing, and on each side one that the other lacks. The model may abstain."""
    rng = np.random.default_rng(seed)
    frame = sample(6000, seed)
    group = rng.choice(4, len(frame), p=shares)
    frame["g"] = np.array(["a", "b", None, f"only {seed}"])[group]
    frame["y"] = (rng.random(len(frame)) < 0.15 + 0.15 * group).astype(int)
    frame["s"] = 1 / (1 + np.exp(1 - (skill - 0.6 * group) * (2 * frame.y - 1) - rng.normal(size=len(frame)) - seed))
    return frame.assign(p=np.where(rng.random(len(frame)) < 0.1 * seed, "?", (frame.s >= 0.5).astype(int)))


BINARY_RATES = {
    "recall": lambda f: ((f.y == 1) & (f.p == "1"), f.y == 1),
    "precision": lambda f: ((f.y == 1) & (f.p == "1"), f.p == "1"),
    "specificity": lambda f: ((f.y == 0) & (f.p == "0"), f.y == 0),
    "npv": lambda f: ((f.y == 0) & (f.p == "0"), f.p == "0"),
    "accuracy": lambda f: (f.y.astype(str) == f.p, 1),
    "selective_accuracy": lambda f: (f.y.astype(str) == f.p, f.p != "?"),
    "coverage": lambda f: (f.p != "?", 1),
    "f2": lambda f: (5 * ((f.y == 1) & (f.p == "1")), 4 * f.y + (f.p == "1")),
    "jaccard": lambda f: ((f.y == 1) & (f.p == "1"), (f.y == 1) | (f.p == "1")),
    "prevalence": lambda f: (f.y, 1),
    "brier": lambda f: ((f.s - f.y) ** 2, 1),
}


@pytest.mark.parametrize("cluster", [None, "c"])
def test_mix_and_within_follow_their_definition_with_weights_counts_and_abstentions(cluster):
    then, now = drifted(1, [0.6, 0.2, 0.1, 0.1], 2.5), drifted(2, [0.1, 0.3, 0.4, 0.2], 1)
    model = {"score": "s", "prediction": "p", "abstain": "?"}
    frames = (frame.assign(c=frame.index // 5) for frame in (then, now))
    found = compare(*frames, models={"m": model}, slices="g", weight="w", count="n", betas=2, cluster=cluster)
    for metric, rate in BINARY_RATES.items():
        (split,) = (e for e in found.all("explanations", metric=metric) if e["operating_point"] != "0.5")
        assert [split["mix"], split["within"]] == pytest.approx(kitagawa(then, now, rate)), metric
    for split in found["explanations"]:
        assert split["mix"] + split["within"] == pytest.approx(split["change"])
    assert found.one("changes", metric="roc_auc")["beyond_noise"]
    assert not {"roc_auc", "average_precision", "mcc"} & {split["metric"] for split in found["explanations"]}


def test_classes_have_changes_and_explanations():
    then, now = multiclass_sample(3000, seed=1), multiclass_sample(3000, seed=2)
    now.loc[(now.g == "b") & (now.y == 3), ["p0", "p1", "p2", "p3"]] = [0.7, 0.1, 0.1, 0.1]
    found = compare(
        then, now, classes=[0, 1, 2, 3], models={"m": {"scores": "p{class}"}}, slices="g", weight="w", count="n"
    )
    marks = [found.one("changes", metric="recall", class_=name)["beyond_noise"] for name in "0123"]
    assert marks == [False, False, False, True]

    def answer(frame):
        return frame[["p0", "p1", "p2", "p3"]].to_numpy().argmax(axis=1)

    for which, rate in (
        ({"metric": "recall", "class_": "3"}, lambda f: ((f.y == 3) & (answer(f) == 3), f.y == 3)),
        ({"metric": "accuracy"}, lambda f: (f.y == answer(f), 1)),
    ):
        split = found.one("explanations", **which)
        assert [split["mix"], split["within"]] == pytest.approx(kitagawa(then, now, rate))
        assert (split["mostly"], split["parts"][0]["slice"]) == ("slice", {"g": "b"})
    assert "class_worse_than_reference" in found.codes()


def test_tags_have_changes_and_explanations():
    def tagged(seed, shares, skill):
        first, second = drifted(seed, shares, skill), drifted(seed + 2, shares, skill)
        return first.assign(a=first.y, p_a=first.s, b=second.y, p_b=second.s)

    then, now = tagged(1, [0.6, 0.2, 0.1, 0.1], 2.5), tagged(2, [0.1, 0.3, 0.4, 0.2], 1)
    task = {"label": None, "positive": None, "multilabel": ["a", "b"], "models": {"m": {"scores": "p_{class}"}}}
    found = compare(then, now, slices="g", weight="w", count="n", **task)

    def micro_precision(f):
        return (f.p_a >= 0.5) * f.a + (f.p_b >= 0.5) * f.b, 1 * (f.p_a >= 0.5) + (f.p_b >= 0.5)

    for which, rate in (
        ({"metric": "precision", "average": "micro"}, micro_precision),
        ({"metric": "precision", "class_": "a"}, lambda f: ((f.p_a >= 0.5) * f.a, f.p_a >= 0.5)),
        ({"metric": "subset_accuracy"}, lambda f: (((f.p_a >= 0.5) == f.a) & ((f.p_b >= 0.5) == f.b), 1)),
    ):
        split = found.one("explanations", **which)
        assert [split["mix"], split["within"]] == pytest.approx(kitagawa(then, now, rate))
    assert found.value("psi") > 0.25


def test_only_changes_beyond_noise_are_explained():
    found = compare(counted(a=(60, 54), b=(40, 20)), counted(a=(40, 36), b=(60, 30)), slices="g", **FLAGS)
    assert found.one("changes", metric="recall")["difference"] == pytest.approx(-0.08)
    assert found["explanations"] == []


def test_the_report_leads_with_the_slicing_that_explains_most(project):
    def with_noise(frame):
        return pd.concat([frame.assign(h=half, day=f"{len(frame)}{frame.n[0]}{half}") for half in "xy"])

    then, now = counted(shop=(690, 621), web=(310, 93)), counted(shop=(220, 198), web=(780, 234))
    settings = FLAGS | {"slices": ["day", "h", ["g", "h"], "g"], "checks": {"metric": "recall", "min": 0.7}}
    found = two_files(project, with_noise(then), with_noise(now), "--format", "markdown,html,model-card", **settings)
    assert [split["across"] for split in found.all("explanations", metric="recall", leads=True)] == [["g"]]
    split = found.one("explanations", metric="recall", leads=True)
    assert [split[key] for key in ("before", "after", "change", "mix")] == pytest.approx([0.714, 0.432, -0.282, -0.282])
    web = split["parts"][0]
    assert (split["mostly"], web["slice"]) == ("mix", {"g": "web"})
    assert [web["share_before"], web["share_after"]] == pytest.approx([0.31, 0.78])
    earlier = found.one("checks", dataset="now")["earlier"]
    assert (earlier["value"], earlier["status"]) == (pytest.approx(0.714), "pass")
    summary = (project.out / "report.md").read_text().split("## Checks")[0]
    assert "summary-why-it-moved--now--m--recall--g.svg" in summary
    assert "figures/" not in (project.out / "model-card.md").read_text()
    assert project.cli("verify", project.out).status == 0
    project.cli("render", project.out / "results.json", "-o", "again", "--format", "html")
    assert (project.folder / "again/report.html").read_bytes() == (project.out / "report.html").read_bytes()


def test_verify_names_each_edited_difference_from_the_reference(project):
    found = two_files(project, drifted(1, [0.25] * 4, 3), drifted(2, [0.25] * 4, 1), "--format", "json", slices="g")
    edits = [("changes", "beyond_noise", False), ("explanations", "mix", 0.0), ("shifts", "psi", 0.0)]
    for name, key, value in edits:
        next(record for record in found[name] if record[key])[key] = value
    (project.out / "results.json").write_text(json.dumps(found))
    outcome = project.cli("verify", project.out)
    assert (outcome.status, [f"{name} [" in outcome.out + outcome.err for name, _, _ in edits]) == (1, [True] * 3)


def test_every_engine_gives_the_same(project):
    frames = drifted(1, [0.6, 0.2, 0.1, 0.1], 2.5), drifted(2, [0.1, 0.3, 0.4, 0.2], 1)
    engines = ("memory", {"name": "streaming", "batch_rows": 700})
    first, second = (compare(*frames, slices="g", weight="w", engine=engine) for engine in engines)
    for name in ("changes", "explanations", "shifts"):
        assert_close(first[name], second[name], 1e-9)


def test_psi_is_near_that_on_exact_deciles():
    then, now = sample(4000, 1), sample(3000, 2)
    now["t"] **= 1.5
    found = compare(then, now, models={"m": "t"}, checks={"metric": "psi", "max": 0.1})
    deciles = np.quantile(then.t, np.arange(1, 10) / 10)
    old, new = (np.bincount(np.digitize(frame.t, deciles)) / len(frame) for frame in (then, now))
    assert found.value("psi") == pytest.approx(((new - old) * np.log(new / old)).sum(), rel=0.02)
    assert [(check["dataset"], check["status"]) for check in found["checks"]] == [("now", "fail")]


def test_no_check_against_the_reference_passes_on_less_than_it_covers():
    check = {"metric": "recall", "per": "g", "versus": "reference", "min": -0.05}
    then, now = counted(A=(100, 90), gone=(100, 90), b=(0, 0)), counted(a=(100, 91), new=(100, 90), b=(10, 10))
    found = compare(then, now, slices="g", checks=check, **FLAGS)
    statuses = {check["slice"]["g"]: check["status"] for check in found["checks"]}
    assert statuses == {"a": "pass", "b": "inconclusive", "new": "inconclusive", "gone": "inconclusive"}
    sizes = {c["slice"]["g"]: (c["before"], c["after"]) for c in found.all("changes", metric="cases") if c["slice"]}
    assert sizes == {"new": (0, 1100), "gone": (1100, 0)}


def test_a_mean_over_folds_is_compared_but_not_split():
    then = drifted(1, [0.25] * 4, 3).assign(fold=lambda f: f.index % 10)
    datasets = {"then": {"folds": "fold"}, "now": {}}
    found = compare(then, drifted(2, [0.25] * 4, 1), datasets=datasets, slices="g")
    assert (found.one("changes", metric="accuracy")["outcome"], found["explanations"]) == ("worse", [])
    assert "folds_not_split_against_reference" in found.codes()


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"reference": "than"}, "reference: there is no dataset 'than'. Did you mean 'then'?"),
        ({"datasets": {"then": "data.csv"}}, "no other dataset"),
        ({"reference": None, "checks": {"metric": "psi", "max": 1}}, "psi needs `reference`"),
        ({"reference": None, "checks": {"metric": "f1", "versus": "reference", "min": 0}}, "needs `reference`"),
        ({"checks": {"metric": "psi", "dataset": "then", "max": 1}}, "not compared with itself"),
        ({"checks": {"metric": "psi", "confident": True, "max": 1}}, "remove `confident`"),
        ({"decide": "psi"}, "not how good they are"),
    ],
)
def test_refusals(project, settings, problem):
    both = {"datasets": {"then": "data.csv", "now": "data.csv"}, "reference": "then"}
    assert problem in project.refusal("y,s\n1,1\n0,0\n", **(both | settings))


def month(project, frame, period=None, **settings):
    history = {"path": "history", "period": period} if period else "history"
    project.configure(frame, **(FLAGS | {"history": history, "slices": "g"} | settings))
    assert project.run("--format", "json" if period else "markdown").status in (0, 1)
    return project.results()


def test_a_failed_check_shows_its_earlier_value_and_whether_it_passed(project):
    floor = {"metric": "recall", "per": "g", "min": 0.75}
    month(project, counted(a=(100, 98), b=(100, 70), c=(100, 90)), checks=floor)
    checks = [floor, floor | {"min": 0.95, "name": "new"}, floor | {"versus": "previous", "min": -0.1}]
    found = month(project, counted(a=(100, 67), b=(100, 71), c=(100, 90)), checks=checks)
    earlier = [c["earlier"] and (c["earlier"]["value"], c["earlier"]["status"]) for c in found["checks"][:6]]
    assert earlier == [(0.98, "pass"), (0.7, "fail"), None, (0.98, "pass"), (0.7, "fail"), (0.9, "fail")]
    report = (project.out / "report.md").read_text()
    for text in (
        "it was 0.980 and passed",
        "it was 0.700 and failed too",
        "which meets the bound",
        "from 0.980 to 0.670",
    ):
        assert text in report
    assert found.one("changes", metric="recall", slice={"g": "a"})["against"] == "previous"
    assert project.cli("verify", project.out).status == 0
    old, new = sorted((project.folder / "history").glob("*.json"))
    assert "g = a" in next(line for line in project.cli("diff", old, new).out.splitlines() if "−0.310" in line)


def test_slow_decay_shows_against_the_earlier_periods_together(project):
    founds = [900, 898, 902, 890, 875, 860, 845]
    for week, found in enumerate(founds):
        results = month(project, counted(a=(1000, found)), f"W{week}")
        assert not any(change["beyond_noise"] for change in results["changes"])
    (recall,) = (c for c in results["history"]["against_earlier"] if c["metric"] == "recall")
    limits = confint_proportions_2indep(845, 1000, sum(founds[:-1]), 6000, method="newcomb")
    assert [recall["before"], recall["lower"], recall["upper"]] == pytest.approx([0.8875, *limits], abs=1e-3)
    told = results.finding("slow_decay").values
    assert [told["start"], told["before"], told["after"]] == ["W0", 0.9, 0.845]
    assert told["step"] == pytest.approx(0.055 / 6)
    assert project.cli("render", project.out, "--format", "markdown").status == 0
    assert "from 0.900 (W0) to 0.845" in (project.out / "report.md").read_text().split("\n## ")[1]


def test_a_decay_is_told_from_where_it_began(project):
    for week, found in enumerate([9000] * 6 + [8900, 8800, 8700]):
        results = month(project, counted(a=(10_000, found)), f"W{week}")
    assert results.finding("slow_decay").values["start"] == "W5"


@pytest.mark.parametrize("founds, is_decay", [([90, 87, 84, 81, 78], True), ([90, 90, 90, 90, 78], False)])
def test_a_last_step_beyond_noise_hides_no_decay_and_is_none_by_itself(project, founds, is_decay):
    for week, found in enumerate(founds):
        results = month(project, counted(a=(10_000, 100 * found)), f"W{week}")
    assert results.one("changes", metric="recall", slice={})["outcome"] == "worse"
    assert [decay["before"] for decay in results["history"]["decays"]] == [0.9] * is_decay


@pytest.mark.parametrize("last, is_decay", [(985, False), (700, True)])
def test_a_dip_that_is_over_is_no_decay(project, last, is_decay):
    for week, found in enumerate([995, 950, 900, 800, 700, last]):
        results = month(project, counted(a=(10_000, 10 * found)), f"W{week}")
    assert bool(results["history"]["decays"]) == is_decay


def blamed_for_fall(then, now):
    found = compare(counted(**then), counted(**now), slices="g", **FLAGS)
    return found, sorted(where.get("g", "everywhere") for _, level, where in of_changes(found) if level == "warning")


@pytest.mark.parametrize(
    "before, after", [((6000, 9048), (4286, 8261)), ((6000, 9500), (5000, 8500))], ids=["in odds", "in points"]
)
def test_an_even_fall_from_different_levels_is_everywhere(before, after):
    found, blamed = blamed_for_fall(*({"a": (10_000, a), "b": (10_000, b)} for a, b in (before, after)))
    assert blamed == ["everywhere"]
    assert found.one("explanations", metric="recall", leads=True)["everywhere"]


def test_slices_that_fell_are_blamed_where_only_one_was_spared():
    then = dict.fromkeys("abcd", (400, 320))
    assert blamed_for_fall(then, then | dict.fromkeys("abc", (400, 250)))[1] == ["a", "b", "c"]


def test_a_better_mix_does_not_hide_that_every_slice_fell():
    found, blamed = blamed_for_fall({"a": (3000, 1500), "b": (1000, 900)}, {"a": (2000, 800), "b": (2000, 1600)})
    assert found.one("changes", metric="recall", slice={})["difference"] == 0
    assert blamed == ["a", "b"]


def by_channel(web, fall=0.0, in_north=1.0):
    """Recall is 0.9 in the shop and 0.5 on the web, less `fall` in the north. `web` is its share of 4,000 positives."""
    frames = []
    for region, share in (("north", web * in_north), ("south", web * (2 - in_north))):
        sizes = {"web": (2000 * share, 0.5), "shop": (2000 * (1 - share), 0.9)}
        lost = fall * (region == "north")
        slices = {name: (round(size), round(size * (recall - lost))) for name, (size, recall) in sizes.items()}
        frames.append(counted(**slices).assign(region=region))
    return pd.concat(frames)


def of_changes(found):
    return [(f["code"], f["level"], f["slice"]) for f in found["findings"] if re.search("_than_|mix|decay", f["code"])]


@pytest.mark.parametrize("in_north", [1.0, 1.6], ids=["evenly", "mostly in one region"])
def test_a_change_of_mix_is_blamed_on_no_slice(in_north):
    found = compare(by_channel(0.2), by_channel(0.5, in_north=in_north), slices=["g", "region"], **FLAGS)
    assert found.one("changes", metric="recall", slice={"region": "north"})["outcome"] == "worse"
    assert of_changes(found) == [("mix_unlike_reference", "note", {})]
    assert found.finding("mix_unlike_reference").values["growth"].values["slice"] == {"g": "web"}


def test_a_change_of_mix_does_not_hide_a_slice_that_fell():
    found = compare(by_channel(0.2), by_channel(0.5, fall=0.15), slices=["g", "region"], **FLAGS)
    assert [one[2] for one in of_changes(found) if one[1] == "warning"] == [{"region": "north"}]


@pytest.mark.parametrize("fall, warnings", [(0, []), (0.04, ["slow_decay"])])
def test_a_change_of_mix_is_no_slow_decay_later(project, fall, warnings):
    for week, web in enumerate([0.2, 0.2, 0.5, 0.5, 0.5, 0.5]):
        frame = by_channel(web, fall * max(week - 2, 0))
        found = of_changes(month(project, frame, f"W{week}", slices=["g", "region"]))
    assert ("mix_unlike_earlier", "note", {}) in found
    assert [code for code, level, _ in found if level == "warning"] == warnings


def test_fewer_positives_are_no_decay_of_precision(project):
    for week, positives in enumerate([1000, 1000, 400, 400, 400]):
        frame = counted(a=(positives, positives * 8 // 10), b=(1000, 800))
        found = month(project, pd.concat([frame] * 4), f"W{week}")
        assert all(level == "note" for _, level, _ in of_changes(found))
    assert found.finding("mix_unlike_earlier").values["after"] == pytest.approx(1120 / 1220)


@pytest.mark.parametrize("top, rows, is_tested", [(50, 5000, False), (50, 500, True), ("10%", 5000, True)])
def test_a_queue_does_not_fall_because_the_dataset_is_larger(top, rows, is_tested):
    found = compare(sample(500), sample(rows, seed=1), thresholds=[{"name": "queue", "top": top}])
    assert (found.one("changes", metric="recall")["p_adjusted"] is not None) == is_tested
    assert not any(change["outcome"] for change in found["changes"])


@pytest.mark.parametrize("weighted", [False, True])
def test_an_entry_of_release_1_0_serves_as_the_earlier_run(project, weighted):
    shutil.copytree(ROOT / "tests/stored/reports-1.0/binary", project.folder, dirs_exist_ok=True)
    if weighted:  # as 1.0 stored a run with weights: no slice has its own
        entry = max((project.folder / "history").glob("*.json"))
        entry.write_text(entry.read_text().replace('"weighted": false', '"weighted": true'))
    then = pd.read_csv(project.folder / "june.csv").dropna(subset=["outcome", "p_old", "p_new"])
    copies = np.where(then.outcome == "yes", 40, 2) * np.where(then.site == "north", 3, 1)
    now = then.loc[then.index.repeat(copies)]
    project.write("june.csv", now.assign(id=range(len(now))))
    assert project.run("--format", "html").status == 1
    found = project.results()
    frames = (frame.assign(g=frame.site, w=1, n=1) for frame in (then, now))
    split = found.one("explanations", metric="prevalence", model="old")
    assert [split["mix"], split["within"]] == pytest.approx(kitagawa(*frames, lambda f: (f.outcome == "yes", 1)))
    assert any(change["slice"] and change["beyond_noise"] for change in found["changes"])
    assert any(check["earlier"] and check["earlier"]["was_checked"] for check in found["checks"])


def test_many_slices_add_little_to_the_results_or_the_report(project):
    then, now = (sample(8000, seed).assign(g=lambda f: f.index % 200) for seed in (1, 2))
    now["s"] = 1 - now.s
    found = two_files(project, then, now, "--format", "markdown", slices="g", report={"sections": ["changes"]})
    assert len(json.dumps([found["changes"], found["explanations"]])) < 0.15 * len(json.dumps(found))
    assert len((project.out / "report.md").read_text().splitlines()) < 250


def test_a_total_is_not_called_worse_for_having_fewer_cases():
    then = counted(a=(900, 800))
    own = {
        "profit": {"formula": "5 * tp - fp", "better": "higher"},
        "each": {"formula": "(5 * tp - fp) / n", "better": "higher"},
    }
    found = compare(then, then.assign(n=then.n // 2), metrics=own, **FLAGS)
    total = found.one("changes", metric="profit")
    assert (total["difference"], total["p_adjusted"], total["outcome"]) == (-1975, None, None)
    assert found.one("changes", metric="each")["p_adjusted"] == 1


def test_the_wording_of_a_change_that_is_all_mix(project):
    then, now = counted(shop=(690, 621), web=(310, 93)), counted(shop=(220, 198), web=(780, 234))
    two_files(project, then, now, "--format", "markdown", slices="g", checks={"metric": "recall", "min": 0.7}, **FLAGS)
    summary = (project.out / "report.md").read_text().split("## Checks")[0].replace("\\", "")
    assert (
        "Recall fell by 0.282, from 0.714 in then to 0.432 in now."
        " All of that is mix: g = web grew from 31% to 78% of the '1' cases."
    ) in summary
    assert "In then it was 0.714 and passed" in summary


@pytest.mark.parametrize("primary", ["then", "now"])
def test_the_first_page_says_when_it_turns_from_the_change_to_another_dataset(project, primary):
    then, now = counted(a=(900, 800)), counted(a=(900, 600))
    two_files(project, then, now, "--format", "markdown", decide={"dataset": primary}, **FLAGS)
    report = (project.out / "report.md").read_text()
    assert ("The following numbers are those of" in report) == (primary == "then")
