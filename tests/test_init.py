import pytest
import yaml
from support import multiclass_sample, sample

DRAFTS = {
    "spreadsheet export": (
        "Export\n\nCustomer ID;Churned;Risk %;Age\n1;No;12,5%;40\n2;Yes;80%;31\n3;no;;52\n4;No;30%;33\n",
        {"label": "Churned", "positive": "Yes", "missing": "drop", "models": {"Risk %": {"score": "Risk %"}}},
    ),
    "several scores": (
        sample().assign(logit=lambda f: f.t * 9 - 4).drop(columns="n"),
        {
            "label": "y",
            "positive": "1",
            "models": {"s": {"score": "s"}, "t": {"score": "t"}, "logit": {"score": "logit", "scale": "logit"}},
        },
    ),
    "table of counts": (
        "predicted,label,n\n1,1,15\n1,0,5\n0,1,10\n0,0,970\n",
        {"label": "label", "positive": "1", "count": "n", "models": {"predicted": {"prediction": "predicted"}}},
    ),
    "counts that make the other class rarer": (
        "predicted,label,n\nyes,yes,600\nyes,no,5\nno,no,3\n",
        {"positive": "no", "count": "n"},
    ),
    "a column for each of two classes": (
        "truth,cat,dog\ncat,0.8,0.2\ndog,0.3,0.7\ncat,0.6,0.4\n",
        {"positive": "dog", "models": {"dog": {"score": "dog"}}},
    ),
    "many classes": (
        multiclass_sample(classes=3).drop(columns="n"),
        {
            "label": "y",
            "classes": ["0", "1", "2"],
            "models": {"p": {"scores": "p{class}"}, "q": {"scores": "q{class}"}},
        },
    ),
    "names that yaml would read otherwise": (
        'label,"p: #1 {x}"\nnull,0.8\nno,0.3\nno,0.1\n',
        {"positive": "null", "models": {"p: #1 {x}": {"score": "p: #1 {x}"}}},
    ),
}


@pytest.mark.parametrize("kind", DRAFTS)
def test_a_draft_marks_its_guesses_and_runs_as_it_stands(project, kind):
    data, expected = DRAFTS[kind]
    project.write("data.csv", data)
    draft = project.cli("init", "data.csv").out
    assert {key: yaml.safe_load(draft).get(key) for key in expected} == expected
    assert draft.count("# guess") >= 3
    project.write("config.yaml", draft)
    assert project.run("--format", "json").status == 0


@pytest.mark.parametrize(
    ("data", "piece"),
    [
        ("a,b\n0.1,0.2\n0.3,0.4\n", "label"),
        ("label,name\na,x\nb,y\n", "score"),
        ("a,b\n", "no rows"),
        ("label,score\n0,0.1\n1,0.8\nNA,0.3\n", "'NA'"),
    ],
)
def test_data_without_the_makings_of_a_config(project, data, piece):
    project.write("data.csv", data)
    outcome = project.cli("init", "data.csv")
    assert (outcome.status, outcome.out, piece in outcome.err) == (2, "", True)
