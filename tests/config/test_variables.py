"""`${VAR}` in the config's values."""

import pytest
from support import CLEAN, config_with

from reportgen.commands import pipeline
from reportgen.errors import ReportgenError

QUERY = {"sql": "select * from log where at >= :first", "url_env": "DB"}


def loaded(period=None, **settings):
    return pipeline.load(config_with(**({"datasets": {"test": "data.csv"}} | settings)), period=period).config


def test_a_variable_works_in_values_of_every_type(monkeypatch):
    monkeypatch.setenv("N", "0.25")
    config = loaded(
        thresholds="${N}",
        checks=[{"metric": "recall", "min": "${N}"}],
        datasets={"test": {"path": "${N}.csv", "where": {"sql": ["${N}", "$${N}"]}}},
    )
    assert (config.thresholds[0].value, config.checks[0].min) == (0.25, 0.25)
    assert (config.datasets["test"].path, config.datasets["test"].where) == ("0.25.csv", {"sql": ["0.25", "${N}"]})


def test_a_value_is_expanded_once_and_markdown_never(monkeypatch):
    monkeypatch.setenv("A", "${B}: [x]")
    config = loaded(title="${A}", report={"sections": [{"title": "${A}", "text": "${UNSET} $${"}]})
    (section,) = config.report.sections
    assert (config.title, section.title, section.text) == ("${B}: [x]", "${B}: [x]", "${UNSET} $${")


def test_a_dollar_that_names_no_variable_stays_in_a_query():
    query = QUERY | {"sql": "select x ->> '$.HOME', '$REPORTGEN_UNSET', :first", "params": {"first": "$5"}}
    dataset = loaded(datasets={"test": query}).datasets["test"]
    assert (dataset.sql, dataset.params) == (query["sql"], query["params"])


def test_an_empty_variable_is_no_parameter(monkeypatch):
    monkeypatch.setenv("FROM", "")
    assert loaded(title="a${FROM}").title == "a"
    with pytest.raises(ReportgenError, match="FROM is empty"):
        loaded(datasets={"test": QUERY | {"params": {"first": "${FROM}"}}})


@pytest.mark.parametrize(("name", "path"), [("a-${period}", "past"), ("a", "past/${period_start}")])
def test_the_periods_of_an_audit_share_its_name_and_history(name, path):
    with pytest.raises(ReportgenError, match="cannot depend on the period"):
        loaded("2024-02", name=name, history={"path": path, "every": "month"})


def test_the_periods_variables_come_before_the_environments(monkeypatch):
    monkeypatch.setenv("period", "other")
    params = {"first": "${period_start}/${period_end}/$${period}"}
    history = {"path": "past", "every": "month"}
    config = loaded("2024-2", title="${period}", history=history, datasets={"test": QUERY | {"params": params}})
    assert (config.title, config.period) == ("2024-02", "2024-02")
    assert config.datasets["test"].params == {"first": "2024-02-01/2024-03-01/$${period}"}
    assert loaded("sprint 4", title="${period}", history="past").title == "sprint 4"


@pytest.mark.parametrize(
    ("dataset", "piece"),
    [
        (QUERY | {"sql": "select * from log where at >= '${HOME}'"}, "params"),
        ({"path": "a.csv", "labels": QUERY | {"sql": "select '${ HOME }'"}}, "params"),
        (QUERY | {"params": {"first": "${REPORTGEN_UNSET}"}}, "REPORTGEN_UNSET is not set"),
        (QUERY | {"params": {"first": 1, "last": 2}}, "params.last: has no effect"),
        (QUERY | {"sql": "select ':first'", "params": {"first": 1}}, "params.first: has no effect"),
        (QUERY | {"sql": "select :first::date", "params": {"first": 1}}, "cast(:first"),
        (QUERY | {"sql": "select * from log where at >= '$HOME'"}, "params"),
        *((QUERY | {"params": {"first": typed}}, "${NAME}") for typed in ("$HOME", "${ HOME }", "${env:HOME}")),
        (QUERY | {"params": {"first": "$period_start"}}, "${NAME}"),
        ({"path": "${period}.csv"}, "history.every"),
        ({"path": "a.csv", "where": {"week": "${WEEK:-3}"}}, "no default"),
        ({"path": "a.csv", "where": {"at": {"max": "${period_end}"}}}, "history.column"),
    ],
)
def test_a_variable_or_a_parameter_that_would_not_work_is_refused(dataset, piece):
    with pytest.raises(ReportgenError) as refusal:
        loaded(datasets={"test": dataset}, id="id")
    assert piece in str(refusal.value)


@pytest.mark.parametrize(
    "settings",
    [
        {"title": "${API_TOKEN}"},
        {"title": "https://me:${API_TOKEN}"},
        {"thresholds": "${API_TOKEN}"},
        {"datasets": {"test": "http://127.0.0.1/${API_TOKEN}/a.csv"}},
        {"datasets": {"test": {"path": "a.csv", "where": {"path": "${API_TOKEN}"}}}},
    ],
)
def test_a_secret_is_refused_where_results_would_hold_it(monkeypatch, settings):
    monkeypatch.setenv("API_TOKEN", "hunter2")
    with pytest.raises(ReportgenError, match="API_TOKEN") as refusal:
        loaded(**settings)
    assert "hunter2" not in str(refusal.value)


def test_the_login_of_a_url_is_used_but_not_stored(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2")
    monkeypatch.setenv("SOURCE", "http://me:hunter2@127.0.0.1/a.csv")
    labelled = {"path": "${SOURCE}", "labels": "http://127.0.0.1/b.csv?key=${API_TOKEN}"}
    config = loaded(title="Of ${SOURCE}", id="id", datasets={"test": labelled})
    assert "hunter2" in config.datasets["test"].path
    assert "hunter2" in config.datasets["test"].labels.path
    assert "hunter2" not in config.model_dump_json()


def test_a_stored_config_is_not_expanded_again(project):
    project.configure(CLEAN, title="$${REPORTGEN_UNSET}")
    assert project.run("--format", "json").status == 0
    assert project.results()["config"]["title"] == "${REPORTGEN_UNSET}"
    assert project.cli("verify", "out").status == 0


def test_init_drafts_a_column_that_looks_like_a_variable(project):
    project.write("data.csv", "label,score ${x}\n" + "1,0.9\n0,0.2\n1,0.4\n0,0.6\n1,0.7\n0,0.1\n" * 5)
    project.write("config.yaml", project.cli("init", "data.csv").out)
    assert project.cli("validate", "config.yaml").status == 0
