"""`find_slices`: what it finds, against pandas and SciPy, and what it must not find."""

import html
import json
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import combine_pvalues, fisher_exact
from support import Found, assert_close, config_with, evaluate

import reportgen
from reportgen import limits
from reportgen.engine.slice_candidates import Axis, Histogram, Lattice
from reportgen.errors import ReportgenError
from reportgen.stats.batch import Weights
from reportgen.stats.error_rates import ErrorRates, log_p_of_more_errors, log_p_with_other_error

FLAGS = {"m": {"prediction": "flag"}}
PLANTED = {"region": "north", "channel": "web"}


def cases(rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"region": rng.choice(["north", "south", "east"], rows)})
    frame["channel"] = rng.choice(["web", "shop", "phone", "mail"], rows)
    frame["age"] = rng.uniform(18, 90, rows).round(3)
    frame["y"] = (rng.random(rows) < np.where(frame.region == "east", 0.7, 0.3)).astype(int)
    return frame


def with_errors(frame, weak=False, chance=0.7, seed=1):
    """A quarter of the positives are missed, and few negatives flagged. `weak` positives are missed more often."""
    rate = np.where(frame.y == 1, np.where(weak, chance, 0.25), 0.03)
    wrong = np.random.default_rng(seed).random(len(frame)) < rate
    return frame.assign(flag=(frame.y + wrong) % 2)


def planted(rows=4000):
    frame = cases(rows)
    return with_errors(frame, inside(frame, PLANTED), 0.8)


def inside(frame, names):
    """The rows of a slice, from its printed name alone."""
    rows = pd.Series(True, frame.index)
    for column, name in names.items():
        cells = frame[column]
        if name is None:
            rows &= cells.isna()
        elif between := re.fullmatch(r"\[(.+), (.+)\)", name):
            rows &= (cells >= float(between[1])) & (cells < float(between[2]))
        elif name.startswith(">="):
            rows &= cells >= float(name[2:])
        elif name.startswith("<"):
            rows &= cells < float(name[1:])
        else:
            rows &= cells.astype(str) == name
    return rows


def search(frame, columns=("region", "channel", "age"), **settings):
    return evaluate(frame, **{"models": FLAGS, "find_slices": list(columns)} | settings)


def search_file(path, dataset=None, **settings):
    datasets = {"test": {"path": str(path), **(dataset or {})}}
    config = config_with(**{"models": FLAGS, "find_slices": "auto", "datasets": datasets} | settings)
    return Found(reportgen.evaluate(config).to_dict())


def slices_of(found):
    return [record["slice"] for record in found["weak_slices"]]


def reasons(found):
    return {column["column"]: found.coded(column["reason"]).code for column in found["slice_searches"][0]["left_out"]}


def assert_counts(record, frame, weight=None):
    rows, tested = inside(frame, record["slice"]), frame.y == (record["metric"] == "recall")
    mass = frame[weight] if weight else pd.Series(1.0, frame.index)
    right = frame.flag == frame.y
    assert record["cases"] == rows.sum()
    assert (record["tested_cases"], record["errors"]) == ((rows & tested).sum(), (rows & tested & ~right).sum())
    assert record["value"] == pytest.approx(np.average(right, weights=mass * (rows & tested)))
    assert record["rest"] == pytest.approx(np.average(right, weights=mass * (~rows & tested)))
    assert record["share_of_errors"] == pytest.approx(np.average(rows, weights=mass * (tested & ~right)))
    assert record["share_of_tested"] == pytest.approx(np.average(rows, weights=mass * tested))


def test_the_tail_is_fishers():
    tables = np.random.default_rng(0).integers(1, [60, 60, 400, 4000], (200, 4)).astype(float)
    wrong, right, others_wrong, others_right = np.vstack([tables, [[52_000, 48_000, 500_000, 500_000]]]).T
    own, rest = wrong + right, others_wrong + others_right
    log_p = log_p_of_more_errors(ErrorRates(wrong / own, own), ErrorRates(others_wrong / rest, rest), np.log(0.01))
    exact = np.array(
        [fisher_exact([[a, b], [c, d]], "greater")[1] for a, b, c, d in np.c_[wrong, right, others_wrong, others_right]]
    )
    assert (exact < 0.01).sum() > 100
    assert log_p[exact < 0.01] == pytest.approx(np.log(exact[exact < 0.01]), abs=1e-5)
    assert (log_p[exact > 0.01] > np.log(0.01)).all()


@pytest.mark.parametrize("centre, spread", [(0, 1), (1.7e9, 1e5), (-52.5, 0.001)])
def test_edges_are_near_the_quantiles_in_any_batches(centre, spread):
    numbers = np.random.default_rng(0).normal(centre, spread, 30_000)
    whole, merged = Histogram(numbers, None), Histogram(np.array([np.nan]), None)
    for piece in np.array_split(np.sort(numbers)[::-1], 7):
        merged.merge(Histogram(piece, np.ones(len(piece))))
    assert (merged.keys.tolist(), merged.cases.tolist()) == (whole.keys.tolist(), whole.cases.tolist())
    for share in (0.1, 0.5, 0.8):
        assert (numbers < whole.edge_near(share)).mean() == pytest.approx(share, abs=0.015)


def test_a_pair_is_found_without_the_slices_that_it_drags_along():
    frame = planted()
    found = search(frame, ["region", "channel"])
    (record,) = found["weak_slices"]
    assert (record["slice"], record["metric"], record["operating_point"]) == (PLANTED, "recall", "prediction")
    assert_counts(record, frame)
    tests = 2 * (3 + 4 + 3 * 4)
    assert found["slice_searches"][0]["tests"] == tests
    positives = frame[frame.y == 1]
    table = pd.crosstab(inside(positives, PLANTED), positives.flag == 0)
    assert record["p_adjusted"] == pytest.approx(tests * fisher_exact(table, "greater")[1], rel=0.005, abs=0)
    assert found.one("findings", code="weak_slice_found", slice=PLANTED)["model"] == "m"


def test_a_single_column_is_not_split_into_pairs():
    frame = cases()
    assert slices_of(search(with_errors(frame, frame.channel == "mail"))) == [{"channel": "mail"}]


def test_distinct_slices_are_each_found_and_shown_with_all_their_rows():
    frame = cases(8000)
    frame = with_errors(frame, (frame.channel == "mail") | (frame.region == "north"))
    frame.loc[
        inside(frame, {"region": "south", "channel": "web"}) & (frame.y == 0) & (frame.index % 2 == 0), "flag"
    ] = 1
    found = search(frame)
    assert slices_of(found) == [{"region": "south", "channel": "web"}, {"channel": "mail"}, {"region": "north"}]
    assert [record["metric"] for record in found["weak_slices"]] == ["specificity", "recall", "recall"]
    for record in found["weak_slices"]:
        assert_counts(record, frame)


@pytest.mark.parametrize("rows", [4000, 20_000])
def test_a_range_of_numbers_gives_the_counts_shown(rows):
    frame = cases(rows)
    frame = with_errors(frame, frame.age >= 68)
    record = search(frame)["weak_slices"][0]
    assert list(record["slice"]) == ["age"]
    assert float(record["slice"]["age"].removeprefix(">=")) == pytest.approx(68, abs=1.5)
    assert_counts(record, frame)


@pytest.mark.parametrize("column", ["age", "channel"])
def test_empty_cells_are_a_slice(column):
    frame = cases()
    frame.loc[::8, column] = None
    frame = with_errors(frame, frame[column].isna())
    (record,) = search(frame)["weak_slices"]
    assert record["slice"] == {column: None}
    assert_counts(record, frame)


@pytest.mark.parametrize("levels", [11, 12, 181, 182])
def test_the_last_cell_of_a_pair_is_counted_where_its_number_outgrows_one_byte_or_two(levels):
    lattice = Lattice([Axis(title, levels, [], []) for title in "ab"])
    counted = lattice.count(np.full((2, 3), levels - 1, np.uint8), np.ones(3, np.int8), 2, Weights())
    assert counted.cases[1, -1] == 3


def test_only_a_bound_on_numbers_is_called_rough():
    frame = cases().replace({"channel": {"mail": "<none>"}})
    for is_weak, rough in ((frame.age >= 55, ["age"]), (frame.channel == "<none>", [])):
        found = search(with_errors(frame, is_weak))
        assert found["weak_slices"][0]["rough_bounds"] == rough
        said = found.coded(found["findings"][0]["message"]).values["others"]
        assert [message.values["columns"] for message in said if message.code == "rough_bounds"] == [rough] * len(rough)


def test_whole_numbers_may_be_codes():
    frame = cases(8000).assign(store=np.arange(8000) % 40)
    assert slices_of(search(with_errors(frame, frame.store == 17, 0.9), ["store"])) == [{"store": "17"}]


def test_spellings_of_one_value_are_one_slice():
    frame = planted()
    frame.loc[::3, "region"] = frame.region.str.upper() + " "
    assert search(frame)["weak_slices"] == search(planted())["weak_slices"]


def test_prevalence_alone_is_no_weakness():
    found = search(with_errors(cases(20_000)))
    assert found["slice_searches"][0]["tests"] > 100
    assert not found["weak_slices"]


def test_no_slice_is_small():
    frame = with_errors(cases())
    positives = frame.index[frame.y == 1]
    for size, shown in ((19, []), (20, [{"unit": "few"}])):
        small = frame.assign(unit="many")
        small.loc[[*positives[:size], *frame.index[frame.y == 0][:30]], ["unit", "flag"]] = "few", 0
        assert slices_of(search(small, ["unit"])) == shown
    assert slices_of(search(small, ["unit"], min_slice=50)) == [{"unit": "few"}]
    assert not slices_of(search(small, ["unit"], min_slice=51))


def test_counts_give_the_results_of_the_expanded_rows():
    frame = planted(2000).assign(n=np.arange(2000) % 3)
    frame.loc[(frame.age < 30) & (frame.y == 1), "flag"] = 0
    expanded = search(frame.loc[frame.index.repeat(frame.n)])
    assert len(expanded["weak_slices"]) > 1
    assert_close(search(frame, count="n")["weak_slices"], expanded["weak_slices"])


def test_weights_count_in_the_rates_whatever_their_scale():
    frame = planted().assign(w=np.random.default_rng(2).lognormal(0, 0.5, 4000))
    found = search(frame, weight="w")["weak_slices"]
    assert_counts(found[0], frame, "w")
    assert_close(search(frame.assign(w=frame.w * 1000), weight="w")["weak_slices"], found)


def test_one_heavy_error_is_no_weak_slice():
    frame = with_errors(cases()).assign(w=1.0)
    frame.loc[frame.index[(frame.y == 0) & (frame.flag == 1)][0], "w"] = 60
    assert not search(frame, weight="w")["weak_slices"]


def test_clusters_are_not_taken_for_evidence():
    frame = with_errors(cases(400))
    copies = frame.loc[frame.index.repeat(12)].reset_index(names="patient")
    assert search(copies)["weak_slices"]
    assert not search(copies, cluster="patient")["weak_slices"]


def test_a_weak_slice_is_found_among_clusters_but_not_one_of_a_few():
    frame = planted().assign(patient=np.arange(4000) // 4)
    assert slices_of(search(frame, cluster="patient")) == [PLANTED]
    frame.loc[inside(frame, PLANTED), "patient"] %= 4
    assert PLANTED not in slices_of(search(frame, cluster="patient"))
    assert "nothing_searched" in search(frame.assign(patient=frame.patient % 4), cluster="patient").codes()


def test_repeats_of_a_cross_validation_add_no_evidence():
    frame = planted().assign(fold=np.arange(4000) % 5)
    repeated = pd.concat([frame.assign(rep=rep) for rep in range(3)])
    found = search(repeated, ["auto"], folds={"fold": "fold", "repeat": "rep"})
    assert reasons(found)["fold"] == reasons(found)["rep"] == "holds_folds"
    assert_close(found["weak_slices"], search(frame)["weak_slices"])


def test_one_adjustment_covers_all_datasets_models_and_operating_points():
    frame = planted().assign(s=lambda frame: 0.1 + 0.8 * frame.flag)
    (alone,) = search(frame)["weak_slices"]
    config = config_with(models={"a": "s", "b": "s"}, thresholds=[0.3, 0.5, 0.7], find_slices=list(frame)[:3])
    found = reportgen.evaluate(config, data={"one": frame, "two": frame}).to_dict()["weak_slices"]
    assert [record["p_adjusted"] for record in found] == pytest.approx([12 * alone["p_adjusted"]] * 12, rel=0.01, abs=0)


def multiclass(weak_classes, chance):
    """Class 1 is hard, and common in the east."""
    frame, rng = cases(6000), np.random.default_rng(3)
    frame["y"] = np.where(frame.y == 1, 1, rng.choice([0, 2, 3], len(frame)))
    rate = np.where(frame.y == 1, 0.3, 0.05) + chance * (inside(frame, PLANTED) & frame.y.isin(weak_classes))
    return frame.assign(flag=(frame.y + (rng.random(len(frame)) < rate)) % 4)


def test_multiclass_slices_are_weak_in_one_class_or_in_all():
    assert not search(multiclass([], 0), classes="auto")["weak_slices"]
    for weak_classes, metric, name in (([2], "recall", "2"), ([0, 1, 2, 3], "accuracy", None)):
        frame = multiclass(weak_classes, 0.4)
        (record,) = search(frame, classes="auto")["weak_slices"]
        assert (record["slice"], record["metric"], record["class"]) == (PLANTED, metric, name)
        tested = frame[frame.y.isin(weak_classes)]
        rest, value = (tested.flag == tested.y).groupby(inside(tested, PLANTED)).mean()
        assert (record["value"], record["rest"]) == pytest.approx((value, rest))


def test_each_tag_is_searched():
    frame = planted()
    other = with_errors(cases(seed=5), seed=6)
    tags = frame.drop(columns=["y", "flag"]).assign(a=other.y, is_a=other.flag, b=frame.y, is_b=frame.flag)
    settings = {
        "label": None,
        "positive": None,
        "multilabel": ["a", "b"],
        "models": {"m": {"prediction": "is_{class}"}},
    }
    found = search(tags, ["auto"], **settings)
    (record,) = found["weak_slices"]
    assert (record["slice"], record["class"]) == (PLANTED, "b")
    assert_counts(record, frame)
    assert found["slice_searches"][0]["columns"] == ["region", "channel", "age"]


def test_an_abstention_is_an_error():
    frame = planted()
    answers = frame.assign(flag=frame.flag.astype(str).where(frame.flag >= frame.y, "unsure"))
    found = search(answers, models={"m": {"prediction": "flag", "abstain": "rest"}})
    assert found["weak_slices"] == search(frame)["weak_slices"]


def test_long_format_searches_the_columns_of_the_case():
    frame = planted().reset_index(names="case")
    long = pd.concat([frame.assign(model="m", millis=3.5), frame.assign(model="n", millis=frame.age, flag=frame.y)])
    settings = {"models": None, "models_from": {"column": "model", "prediction": "flag"}, "id": "case"}
    found = search(long, ["auto"], **settings)
    assert [(record["model"], record["slice"]) for record in found["weak_slices"]] == [("m", PLANTED)]
    assert (reasons(found)["millis"], reasons(found)["model"]) == ("differs_between_models", "holds_models")
    assert slices_of(search(long, **settings)) == [PLANTED]
    with pytest.raises(ReportgenError, match="disagree: column 'millis'"):
        search(long, ["millis"], **settings)


def test_predictions_may_be_joined(tmp_path):
    frame = planted().reset_index(names="case")
    frame.drop(columns="flag").to_csv(tmp_path / "cases.csv", index=False)
    frame[["case", "flag"]][::-1].to_csv(tmp_path / "flags.csv", index=False)
    models = {"m": {"prediction": "flag", "files": {"test": str(tmp_path / "flags.csv")}}}
    assert search_file(tmp_path / "cases.csv", models=models, id="case")["weak_slices"] == search(frame)["weak_slices"]


def test_auto_says_what_it_left_out_and_why():
    frame, rng = planted(), np.random.default_rng(7)
    rows = np.arange(len(frame))
    others = {
        "ticket": ([f"T{row}" for row in rows], "too_many_values"),
        "customerId": (rows // 100, "named_like_an_id"),
        "number": (rng.permutation(rows) + 1000, "serial_numbers"),
        "remark": ([f"the caller asked us about offer number {row % 4} twice" for row in rows], "free_text"),
        "correct": (frame.y == frame.flag, "named_like_an_outcome"),
        "country": ("NL", "single_value"),
        "nothing": (None, "single_value"),
        "embedding": ([[0.1, row] for row in rows], "no_plain_values"),
        "case": (rows, "holds_ids"),
        "w": (1.5, "holds_weights"),
        "n": (1, "holds_counts"),
        "patient": (rows // 2, "holds_clusters"),
    }
    frame = frame.assign(credit_score=rng.integers(300, 850, len(rows)), **{n: v for n, (v, _) in others.items()})
    found = search(frame, ["auto"], id="case", weight="w", count="n", cluster="patient")
    assert found["slice_searches"][0]["columns"] == ["region", "channel", "age", "credit_score"]
    assert reasons(found) == {"y": "holds_labels", "flag": "holds_outputs"} | {n: r for n, (_, r) in others.items()}
    assert slices_of(found) == [PLANTED]


@pytest.mark.parametrize(("own", "other"), [("p_fraud", "p_ok"), ("score_1", "score_0"), ("1", "0")])
def test_auto_leaves_out_the_score_of_the_other_class(own, other):
    frame = planted()
    frame = frame.assign(**{own: 0.2 + 0.6 * frame.flag, other: 0.8 - 0.6 * frame.flag}).drop(columns="flag")
    found = search(frame, ["auto"], models={"m": {"score": own}})
    assert (reasons(found)[other], slices_of(found)) == ("named_like_an_outcome", [PLANTED])


def test_auto_leaves_out_the_cell_that_holds_a_prediction(tmp_path):
    frame = planted()
    frame.assign(flag=[json.dumps({"said": flag}) for flag in frame.flag]).to_csv(tmp_path / "d.csv", index=False)
    found = search_file(tmp_path / "d.csv", models={"m": {"prediction": "flag.said"}})
    assert (reasons(found)["flag"], slices_of(found)) == ("no_plain_values", [PLANTED])


def test_a_model_without_an_operating_point_is_named():
    found = search(planted(), ["region", "channel"], models=FLAGS | {"raw": {"score": "age", "scale": "raw"}})
    assert (found["slice_searches"][0]["models_left_out"], slices_of(found)) == (["raw"], [PLANTED])


def test_a_listed_column_that_cannot_be_searched_gets_a_warning():
    found = search(planted().assign(ticket=[f"T{row}" for row in range(4000)]), ["ticket"])
    assert {"column_not_searched", "nothing_searched"} <= set(found.codes())


def write_titled_workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["none"] * 3}).to_excel(book, sheet_name="about", index=False)
        frame.to_excel(book, sheet_name="cases", index=False, startrow=2)


WRITERS = {
    "plain.csv": lambda frame, path: frame.to_csv(path, index=False),
    "indexed.csv": lambda frame, path: frame.to_csv(path, na_rep=""),
    "german.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "blanks.txt": lambda frame, path: frame.to_csv(path, index=False, sep=" ", na_rep="NA"),
    "narrow.parquet": lambda frame, path: frame.astype({"age": "float32", "region": "category"}).to_parquet(path),
    "nested.jsonl": lambda frame, path: frame.assign(more=[{"a": [1]}] * len(frame)).to_json(
        path, orient="records", lines=True
    ),
    "book.xlsx": write_titled_workbook,
    "arrays.npz": lambda frame, path: np.savez(
        path, **{name: np.array(frame[name].tolist()) for name in frame}, other=np.arange(3)
    ),
    "folder": lambda frame, path: frame.to_parquet(path, partition_cols=["channel"], index=False),
}


def twice_weak(rows):
    frame = cases(rows)
    frame.loc[5::50, "age"] = np.nan
    return with_errors(frame, inside(frame, PLANTED) | (frame.age < 32), 0.9)


@cache
def twice_weak_searched(rows):
    frame = twice_weak(rows)
    return frame, search(frame)


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_slices(tmp_path, name):
    frame, expected = twice_weak_searched(2500)
    WRITERS[name](frame, tmp_path / name)
    found = search_file(tmp_path / name)
    assert sorted(found["slice_searches"][0]["columns"]) == ["age", "channel", "region"]
    assert len(expected["weak_slices"]) == 2
    assert found["weak_slices"] == expected["weak_slices"]


@pytest.mark.parametrize("name", ["plain.csv", "german.csv", "blanks.txt", "narrow.parquet"])
def test_many_different_numbers_are_read_alike_too(tmp_path, name):
    frame, expected = twice_weak_searched(12_000)
    WRITERS[name](frame, tmp_path / name)
    assert search_file(tmp_path / name)["weak_slices"] == expected["weak_slices"]


def test_a_column_is_text_if_any_batch_holds_text():
    frame = planted().assign(region=lambda frame: frame.region.map({"north": "01", "south": "1", "east": "x"}))
    found = search(frame.sort_values("region"), engine={"batch_rows": 500})
    assert slices_of(found) == [{"region": "01", "channel": "web"}]


def test_a_column_that_some_files_lack_is_left_out(tmp_path):
    frame = planted()
    frame[:2000].to_csv(tmp_path / "a.csv", index=False)
    frame[2000:].drop(columns="age").to_csv(tmp_path / "b.csv", index=False)
    found = search_file(tmp_path)
    assert (reasons(found)["age"], slices_of(found)) == ("not_in_every_file", [PLANTED])


@pytest.mark.parametrize(
    "keeps_rows, settings", [(True, {}), (False, {}), (False, {"weight": "w"}), (True, {"cluster": "patient"})]
)
def test_engines_batches_and_row_order_change_nothing(tmp_path, monkeypatch, engine, keeps_rows, settings):
    frame = twice_weak(12_000).assign(w=np.random.default_rng(0).lognormal(0, 0.3, 12_000))
    frame["patient"] = frame.index // 3
    expected = search(frame, **settings)
    assert len(expected["weak_slices"]) >= 2
    frame.sort_values("age").to_parquet(tmp_path / "d.parquet", row_group_size=1700, index=False)
    if not keeps_rows:
        monkeypatch.setattr(limits, "SEARCH_BYTES_KEPT", 0)
    engine = engine | {"batch_rows": 1700}
    found = search_file(tmp_path / "d.parquet", find_slices=list(frame)[:3], engine=engine, **settings)
    assert_close(found["weak_slices"], expected["weak_slices"])
    assert found["slice_searches"] == expected["slice_searches"]


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"find_slices": ["regoin"]}, "no column 'regoin'.*Did you mean 'region'"),
        ({"find_slices": ["region", "y"]}, "'y' cannot be searched, because it holds the labels"),
        ({"find_slices": ["region", "region"]}, "appears twice"),
        ({"find_slices": True}, "a list of columns, or `auto`"),
        ({"models": {"m": {"score": "age", "scale": "raw"}}}, "no model has one. Add `thresholds`"),
        ({"find_slices": [f"c{number}" for number in range(101)]}, "100"),
        ({"find_slices": "auto", "label": "truth"}, "there is no column 'truth'\n"),
    ],
)
def test_mistakes_are_refused(settings, message):
    with pytest.raises(ReportgenError, match=f"(?s){message}"):
        search(planted(100), **settings)


def test_searches_past_the_limits_are_refused():
    rng, frame = np.random.default_rng(0), planted(6000)
    wide = pd.DataFrame(rng.integers(100, size=(6000, 98))).add_prefix("c")
    with pytest.raises(ReportgenError, match="101 columns to search, which is above the limit of 100"):
        search(frame.join(wide), ["auto"])
    with pytest.raises(ReportgenError, match=r"candidates .* above the limit of 5,000,000"):
        search(frame.join("v" + wide.iloc[:, :30].astype(str)), ["auto"])


def test_the_report_words_a_slice_of_one_class(project):
    project.configure(multiclass([2], 0.4), classes="auto", models=FLAGS, find_slices="auto")
    assert project.run("--format", "markdown").status == 0
    assert re.search(
        r"m is wrong on [\d.]+% of the .?'2.?' cases", (project.out / "report.md").read_text(encoding="utf-8")
    )


def test_a_p_value_just_under_five_percent_is_not_shown_as_five(project):
    project.configure(planted(), models=FLAGS, find_slices=["region", "channel"], report={"formats": []})
    project.run()
    results = project.results()
    results["weak_slices"][0]["p_adjusted"] = 0.0498
    project.cli("render", project.write("edited.json", json.dumps(results)), "-o", project.out, "--format", "markdown")
    assert "| 0.0498 |" in (project.out / "report.md").read_text(encoding="utf-8")


def test_the_report_shows_the_search_and_can_be_rendered_and_verified(tmp_path, project):
    cli = project.cli
    frame = planted().replace("north", "a<b>{north}").assign(ticket=[f"T{row}" for row in range(4000)])
    frame.to_csv(tmp_path / "d.csv", index=False)
    config = config_with(models=FLAGS, find_slices="auto", datasets={"test": "d.csv"})
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    out, again = tmp_path / "out", tmp_path / "again"
    assert cli("run", tmp_path / "c.yaml", "-o", out).status == 0
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<b>{north}" not in page
    assert "Where region = a<b>{north}, channel = web, m is wrong on 79.3% of the '1' cases" in html.unescape(page)
    assert "alone and in pairs: region, channel, age." in page
    assert "Columns left out: y, flag, ticket" in page
    assert cli("render", out / "results.json", "-o", again).status == 0
    assert (again / "report.html").read_text(encoding="utf-8") == page
    assert cli("verify", out).status == 0
    stored = json.loads((out / "results.json").read_bytes())
    (out / "results.json").write_text(json.dumps(stored | {"weak_slices": []}))
    assert "weak_slices" in cli("verify", out).out
    assert "# find_slices: auto" in cli("init", tmp_path / "d.csv").out


def test_more_errors_of_both_kinds_are_combined_by_fishers_method():
    own, other = np.array([1e-4, 1e-4, 1e-2]), np.array([1e-2, 0.9, 1e-4])
    combined = 2 * combine_pvalues([1e-4, 1e-2]).pvalue
    assert np.exp(log_p_with_other_error(np.log(own), np.log(other))) == pytest.approx([combined, 1e-4, 1e-2])
