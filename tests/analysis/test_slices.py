import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from sklearn.metrics import precision_score, recall_score
from support import evaluate, sample


def sizes(found):
    return {" ".join(map(str, size["slice"].values())): size["cases"] for size in found["slices"]}


def sliced(values, spec, **settings):
    rows = len(values)
    columns, models = {"y": [1] * rows, "p": [1] * rows, "x": values}, {"m": {"prediction": "p"}}
    return evaluate(columns, models=models, slices={"column": "x", **spec}, **settings)


@pytest.mark.parametrize("weight", [None, "w"])
def test_slices_and_gaps_match_fairlearn(weight):
    frame = sample().assign(h=lambda f: np.where(f.n > 1, "many", "one"))
    found = evaluate(frame, slices=["g", ["g", "h"]], weight=weight)
    oracles = {
        "selection_rate": fair.selection_rate,
        "recall": recall_score,
        "precision": precision_score,
        "fpr": fair.false_positive_rate,
        "fnr": fair.false_negative_rate,
    }
    weights = {"sample_weight": frame[weight] if weight else None}
    for across in (["g"], ["g", "h"]):
        data = {"y_true": frame.y, "y_pred": (frame.s >= 0.5).astype(int), "sensitive_features": frame[across]}
        table = fair.MetricFrame(metrics=oracles, sample_params=dict.fromkeys(oracles, weights), **data)
        for name in oracles:
            for row in table.by_group.reset_index().to_dict("records"):
                assert found.value(name, slice={column: row[column] for column in across}) == pytest.approx(row[name])
            gap = found.one("gaps", across=across, metric=name)
            assert (gap["difference"], gap["ratio"]) == pytest.approx((table.difference()[name], table.ratio()[name]))
            assert found.value(name, slice=gap["highest"]) == pytest.approx(table.group_max()[name])
        odds = found.one("gaps", across=across, metric="equalized_odds")
        assert odds["difference"] == pytest.approx(fair.equalized_odds_difference(**data, **weights))
        assert odds["ratio"] == pytest.approx(fair.equalized_odds_ratio(**data, **weights))


def test_missing_values_are_a_slice_and_undefined_values_widen_no_gap(project):
    found = project.evaluate("y,s,g\n1,0.9,EU\n1,0.9,NA\n1,0.2,NA\n0,0.7,\n0,0.2, \n", slices="g")
    assert sizes(found) == {"EU": 1, "NA": 2, "None": 2}
    assert found.value("recall", slice={"g": None}) is None
    assert found.one("gaps", metric="recall")["difference"] == 0.5


def test_small_slices_are_shown_but_left_out_of_gaps():
    found = evaluate({"y": [1] * 5, "s": [0.9, 0.9, 0.9, 0.1, 0.1], "g": list("aabbc")}, slices="g", min_slice=2)
    assert [size["small"] for size in found["slices"]] == [False, False, True]
    assert found.one("gaps", metric="recall")["difference"] == 0.5


def test_spellings_of_a_slice_merge_into_the_most_common():
    found = sliced(["EU", "eu ", "EU", "2.0", "2", "10"], {})
    assert list(sizes(found).items()) == [("2", 2), ("10", 1), ("EU", 3)]
    assert "spellings_merged" in found.codes()


def test_a_bin_holds_its_lower_edge():
    assert list(sizes(sliced([45, 24, 25, 44.9, None], {"bins": [25, 45]})).items()) == [
        ("<25", 1),
        ("[25, 45)", 2),
        (">=45", 1),
        ("None", 1),
    ]
    assert sizes(sliced(np.float32([0.7]), {"bins": [0.7]})) == {">=0.7": 1}


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%m/%d/%y",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%Y-%m-%dT%H:%M:%S.%f",
        "%Y-%m-%d %H:%M:%SZ",
    ],
)
def test_date_spellings(spelling):
    moments = pd.to_datetime(["2024-01-31 23:30", "2024-02-01 00:30", "2024-02-03 12:00", None])
    assert sizes(sliced(moments.strftime(spelling), {"every": "month"})) == {"2024-01": 1, "2024-02": 2, "None": 1}


@pytest.mark.parametrize(
    ("every", "form"), [("day", "%Y-%m-%d"), ("week", "%G-W%V"), ("month", "%Y-%m"), ("year", "%Y")]
)
@pytest.mark.parametrize("typed", [False, True])
def test_periods_follow_the_time_zone_as_in_pandas(every, form, typed):
    moments = pd.date_range("2024-12-20", periods=90, freq="7h", tz="Asia/Kolkata")
    found = sliced(
        moments if typed else [m.isoformat() for m in moments], {"every": every, "timezone": "America/New_York"}
    )
    assert sizes(found) == moments.tz_convert("America/New_York").strftime(form).value_counts().to_dict()


def test_quarters():
    assert sizes(sliced(["2024-03-31", "2024-04-01", "2024-12-31"], {"every": "quarter"})) == {
        "2024-Q1": 1,
        "2024-Q2": 1,
        "2024-Q4": 1,
    }


def test_one_late_date_settles_the_order_for_the_whole_column():
    found = sliced(["03/04/2024"] * 4 + ["25/04/2024"], {"every": "month"}, engine={"batch_rows": 2})
    assert sizes(found) == {"2024-04": 5}


@pytest.mark.parametrize(
    ("form", "month"), [("%d/%m/%Y", "2024-04"), ("%m/%d/%Y", "2024-03"), ("%m/%d/%Y %H:%M", "2024-03")]
)
def test_date_format_settles_it_too(form, month):
    assert sizes(sliced(["03/04/2024 10:30"], {"every": "month", "date_format": form})) == {month: 1}


@pytest.mark.parametrize(
    ("dates", "piece"),
    [
        (["03/04/2024", "05/06/2024"], "ambiguous"),
        (["2024-01-05", "2024-01-06", "25/01/2024"], "data.csv:4"),
        (["45000"], "not a date"),
        (["13/01/26", "15/02/26", "31/04/26"], "ambiguous"),
        (["01/13/26", "02/15/26", "04/31/26"], "data.csv:4"),
    ],
)
def test_doubtful_dates_are_refused(project, dates, piece):
    message = project.refusal(pd.DataFrame({"y": 1, "s": 0.5, "x": dates}), slices={"column": "x", "every": "month"})
    assert piece in message
    assert "date_format" in message


@pytest.mark.parametrize("rows", [300, 30_000])
def test_slicing_by_an_id_is_refused(project, rows):
    assert "'customer'" in project.refusal(sample(rows).assign(customer=range(rows)), slices="customer")


def test_only_a_slice_that_is_worse_beyond_noise_gets_a_finding():
    frame = sample(12_000).assign(g=np.arange(12_000) % 40)
    assert "slice_worse" not in evaluate(frame, slices="g").codes()
    frame.loc[frame.g == 7, "s"] = 1 - frame.s
    assert [f["slice"] for f in evaluate(frame, slices="g").all("findings", code="slice_worse")] == [{"g": "7"}]


def test_hundreds_of_slices_put_the_worst_first(project):
    frame = sample(22_000).assign(g=np.arange(22_000) % 220)
    frame.loc[frame.g == 217, "s"] = 0.01
    project.configure(frame, slices="g")
    assert project.run("--format", "markdown").status == 0
    section = (project.out / "report.md").read_text().split("## Slices")[1]
    assert "There are 220 slices" in section
    assert "First come any that are worse than the rest" in section
    assert "These are 185 of 220 slices. results.json has every metric of every slice." in section
    assert next(line for line in section.splitlines() if line[:3].strip("| ").isdigit()).startswith("| 217 ")


def test_worst_errors_are_listed_only_on_request():
    frame = sample().assign(id=lambda f: [f"case-{n}" for n in f.index])
    assert "case-" not in str(evaluate(frame, id="id"))
    found = evaluate(frame, id="id", worst_errors={"rows": 3, "columns": "g"}, engine={"batch_rows": 50})
    for kind, rows in (
        ("false_positive", frame[frame.y == 0].nlargest(3, "s")),
        ("false_negative", frame[frame.y == 1].nsmallest(3, "s")),
    ):
        listed = found.all("worst_errors", kind=kind)
        assert [error["columns"] for error in listed] == rows[["id", "g"]].to_dict("records")
        assert [error["score"] for error in listed] == rows.s.tolist()


@pytest.mark.parametrize("form", [{}, {"date_format": "%Y-%m-%dT%H:%M:%S%z"}])
def test_a_time_past_the_calendar_is_refused(project, form):
    spec = {"column": "x", "every": "month", "timezone": "Europe/Berlin", **form}
    assert "data.csv:2" in project.refusal("y,s,x\n1,0.5,9999-12-31T23:59:59Z\n", slices=spec)


def test_words_for_no_date_form_the_missing_slice():
    assert sizes(sliced(["2024-01-05", "NA", "NaT", "NULL"], {"every": "month"})) == {"2024-01": 1, "None": 3}


@pytest.mark.parametrize(
    ("values", "spec", "name"),
    [
        (pd.PeriodIndex(["2026-01", None], freq="M"), {}, "2026-01"),
        (pd.PeriodIndex(["2026-01", None], freq="M"), {"every": "year"}, "2026"),
        (pd.cut([1, np.nan], [0, 5]), {}, "(0, 5]"),
        (pd.to_timedelta(["1D", None]), {}, "1 days 00:00:00"),
    ],
)
def test_pandas_types_keep_their_names(values, spec, name):
    assert sizes(sliced(values, spec)) == {name: 1, "None": 1}
