"""A totals row is refused, and a case that only looks like one is not."""

import pandas as pd
import pytest

PREDICTED = {"classes": "auto", "models": {"m": {"prediction": "p"}}}


@pytest.mark.parametrize("word", ["Total", "Totals:", "Grand-Total", "Gesamt", "合计"])
@pytest.mark.parametrize("rows", ["a,a\nb,b\n{},2\n", "a,a\n{},2\nb,b\n"], ids=["last", "among the cases"])
def test_the_same_words_mark_a_totals_row_wherever_it_stands(project, word, rows):
    assert "totals row" in project.refusal("y,p\n" + rows.format(word), **PREDICTED)


@pytest.mark.parametrize("word", ["average", "mean", "sum"])
def test_an_ordinary_word_may_be_a_class(project, word):
    found = project.evaluate(f"y,p\n{word},good\ngood,good\n{word},{word}\n", **PREDICTED)
    assert found.value("accuracy") == pytest.approx(2 / 3)


CASES = [["1", "0.9"], ["0", "0.1"], ["1", "0.7"]]


def with_names(names, last):
    return [["name", "y", "s"], *([name, *case] for name, case in zip(names, CASES * 9, strict=False)), last]


def save(project, rows, kind):
    name = f"data.{kind}"
    if kind == "csv":
        project.write(name, "".join(",".join(row) + "\n" for row in rows))
    else:
        pd.DataFrame(rows).to_excel(project.folder / name, header=False, index=False)
    return name


REAL = {
    "a rating": with_names(["good", "poor"], ["average", "1", "0.7"]),
    "a rating after the score": [["id", "y", "s", "rating"], ["1", "0", "0.1", "poor"], ["2", "1", "0.7", "average"]],
    "a plan that others have too": with_names(["Basic", "total"], ["Total", "1", "0.7"]),
    "a whole score": with_names(["max", "min"], ["mean", "1", "1"]),
}
TOTALS = {
    "below a name that holds the word": with_names(["Total Wine", "Aldi"], ["Total", "1", "0.5"]),
    "below the word in another column": [["a", "y", "s", "b"], ["x", "1", "0.9", "Total"], ["Total", "1", "0.9", "z"]],
    "below a title with the word": [
        ["Scores", "", ""],
        ["Total", "", ""],
        *with_names(["a", "b"], ["Total", "1", "0.5"]),
    ],
    "under numbers": with_names(["1", "2"], ["Average", "1", "0.5"]),
    "under ids": with_names([f"c{number}" for number in range(12)], ["Sum", "8", "0.5"]),
    "with a mean label": with_names(["a", "b"], ["Mean", "0.5", "0.5"]),
    "with a gap": with_names(["a", "b"], ["Average", "1", ""]),
    "as the label": [["y", "s"], ["1", "0.9"], ["other", "0.1"], ["Average", "0.5"]],
}


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize("last_row", REAL)
def test_a_real_last_row_is_a_case(project, kind, last_row):
    found = project.evaluate(name=save(project, REAL[last_row], kind), engine={"batch_rows": 1})
    assert found.value("cases") == len(REAL[last_row]) - 1


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize("last_row", TOTALS)
def test_a_totals_row_is_refused(project, kind, last_row):
    message = project.refusal(name=save(project, TOTALS[last_row], kind), negative="rest", missing="drop")
    assert f"{len(TOTALS[last_row])}: the row marked" in message


def test_an_ordinary_word_may_be_a_class_of_the_last_row_alone(project):
    assert project.evaluate("y,p\ngood,good\npoor,good\naverage,average\n", **PREDICTED).value("cases") == 3


def test_an_ordinary_word_may_be_one_of_the_rest(project):
    found = project.evaluate("y,s\ngood,0.9\naverage,0.4\npoor,0.1\n", positive="good", negative="rest")
    assert found.value("tn") == 2
