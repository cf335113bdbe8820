import importlib.util
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from support import CLEAN_NUMBERS, free_port, require

PASSWORD = "hunter2-s3cret"
ROWS = "(1, 0.9, 'a:b'), (1, 0.6, 'a:b'), (1, 0.2, 'a:b'), (0, 0.4, 'a:b'), (0, 0.1, 'a:b'), (0, null, 'other')"
QUERY = "select * from scored where note like '%:b'"


def query(sql=QUERY):
    return {"test": {"sql": sql, "url_env": "WAREHOUSE"}}


@pytest.fixture(scope="module")
def postgres():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    programs = Path(require(found[0], "a PostgreSQL server")).parent
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            subprocess.run(
                [programs / program, "-D", "data", *arguments],
                cwd=folder,
                user=user,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        port = free_port()
        call("initdb", "-U", "auditor", "--pwfile=password", "--auth=scram-sha-256", "--no-sync")
        call("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start")
        try:
            url = f"postgresql+psycopg://auditor:{PASSWORD}@127.0.0.1:{port}/postgres"
            with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
                connection.exec_driver_sql(
                    f"create table scored (y int, s numeric, note text); insert into scored values {ROWS}"
                )
            yield url
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "scores.db")) as connection:
        connection.executescript(f"create table scored (y, s, note); insert into scored values {ROWS};")
    return f"sqlite:///{tmp_path / 'scores.db'}"


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.integration)])
def database(request, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", request.getfixturevalue(request.param))


@pytest.mark.parametrize("engine", ["memory", "streaming"])
def test_a_query_gives_the_numbers_of_a_file(project, database, engine):
    assert project.evaluate(datasets=query(), engine={"name": engine, "batch_rows": 2}).numbers() == CLEAN_NUMBERS


def test_params_are_bound_and_never_pasted(project, database, monkeypatch):
    monkeypatch.setenv("NOTE", "x' or '1' = '1")
    sql = "select * from scored where s * 2 < :most and y is not null and (s > 0.15 or note = :note) and '%' = '%'"
    datasets = {"test": {"sql": sql, "url_env": "WAREHOUSE", "params": {"most": 1.5, "note": "${NOTE}"}}}
    found = project.evaluate(datasets=datasets)
    assert [found.value(cell) for cell in ("tp", "fp", "fn", "tn")] == [1, 0, 1, 1]


def test_a_variable_in_params_reaches_no_output_and_the_report_verifies(project, database, monkeypatch):
    monkeypatch.setenv("WHO", "hunter2")
    own = {"sql": f"select * from ({QUERY}) q where :who = 'hunter' || '2'", "params": {"who": "${WHO}"}}
    project.configure(datasets={"test": {"url_env": "WAREHOUSE", **own}}, history="past")
    outcome = project.run()
    written = [path.read_bytes() for folder in ("out", "past") for path in (project.folder / folder).glob("*.*")]
    assert outcome.status == 0
    assert not any(b"hunter2" in content for content in [*written, outcome.out.encode(), outcome.err.encode()])
    assert project.cli("verify", "out").status == 0
    monkeypatch.delenv("WHO")
    assert "WHO is not set" in project.cli("verify", "out").out
    assert project.cli("render", "out").status == 0


@pytest.mark.parametrize("secret", ["hunter2", "20261231"])
@pytest.mark.parametrize("columns", ["y, :key as s", "y, s, :key as who", "y, s, 'for ' || :key as who"])
def test_a_query_that_returns_a_secret_is_refused_without_showing_it(project, database, monkeypatch, secret, columns):
    monkeypatch.setenv("API_TOKEN", secret)
    own = {"sql": f"select {columns} from scored", "url_env": "WAREHOUSE", "params": {"key": "${API_TOKEN}"}}
    message = project.refusal(datasets={"test": own})
    assert "API_TOKEN" in message
    assert secret not in message


def test_a_drivers_error_does_not_quote_a_variable(project, database, monkeypatch):
    monkeypatch.setenv("WHO", "hunter2")
    sql = "select json_extract('{}', :who)" if "sqlite" in os.environ["WAREHOUSE"] else "select cast(:who as date)"
    message = project.refusal(datasets={"test": {"sql": sql, "url_env": "WAREHOUSE", "params": {"who": "${WHO}"}}})
    assert "***" in message
    assert "hunter2" not in message


def test_the_checksum_ignores_the_order_of_rows_but_not_their_values(project, database):
    queries = [QUERY, QUERY + " order by s", QUERY.replace("*", "y, s / 2 as s, note")]
    sums = [project.evaluate(datasets=query(sql))["provenance"]["inputs"][0]["checksum"] for sql in queries]
    assert sums[0] == sums[1] != sums[2]


@pytest.mark.parametrize(
    ("sql", "piece"),
    [
        ("select * from scored", "row 6"),
        ("select * from absent", "absent"),
        (QUERY + " and y = 7", "no rows"),
        ("select y, s, s from scored", "more than once"),
    ],
)
def test_faults(project, database, sql, piece):
    assert piece in project.refusal(datasets=query(sql))


@pytest.mark.parametrize("sql", ["delete from scored", "drop table scored"])
def test_a_query_changes_nothing(project, database, sql):
    assert "the query" in project.refusal(datasets=query(sql))
    assert project.evaluate(datasets=query()).numbers() == CLEAN_NUMBERS


def test_postgres_types(project, postgres, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", postgres)
    sql = "select y = 1 as y, s::real as s, timestamptz '2024-01-31 23:30-05' as day,"
    sql += " gen_random_uuid() as id from scored where s > 0"
    found = project.evaluate(
        datasets=query(sql), positive=True, thresholds=0.6, slices={"column": "day", "every": "month"}
    )
    assert found.numbers() == CLEAN_NUMBERS
    assert found["slices"][0]["slice"] == {"day": "2024-02"}


@pytest.fixture
def duckdb():
    require(importlib.util.find_spec("duckdb_engine"), "duckdb-engine")
    return "duckdb:///:memory:"


TENTHS = "(select n, (n / 10.0)::real as p, (1 - n / 10.0)::real as q from generate_series(1, 9) as g(n)) as t"


@pytest.mark.parametrize(
    ("backend", "cell", "model"),
    [
        pytest.param("postgres", "p", {"score": "s"}, marks=pytest.mark.integration),
        pytest.param("postgres", "array[q, p]", {"scores": "s"}, marks=pytest.mark.integration),
        ("duckdb", "p", {"score": "s"}),
        ("duckdb", "[q, p]", {"scores": "s"}),
        ("duckdb", "[q, p]::float[2]", {"score": "s.1"}),
        ("duckdb", "{'p': p, 'other': 0.7::double}", {"score": "s.p"}),
        ("duckdb", "map {'0': q, '1': p}", {"scores": "s"}),
        ("duckdb", "[{'label': '0', 'score': q}, {'label': '1', 'score': p}]", {"scores": "s"}),
    ],
)
def test_a_float32_meets_the_threshold_that_it_prints_as(project, request, monkeypatch, backend, cell, model):
    monkeypatch.setenv("WAREHOUSE", request.getfixturevalue(backend))
    datasets = query(f"select 1 as y, {cell} as s from {TENTHS}")
    thresholds = [n / 10 for n in range(1, 10)]
    found = project.evaluate(datasets=datasets, models={"m": model}, thresholds=thresholds, engine={"batch_rows": 2})
    assert [record["value"] for record in found.all("metrics", metric="tp")] == list(range(9, 0, -1))


@pytest.mark.parametrize(("cell", "stored"), [("p", np.float32), ("p::double", np.float64)])
def test_a_query_gives_the_results_of_parquet_of_the_same_type(project, duckdb, monkeypatch, cell, stored):
    monkeypatch.setenv("WAREHOUSE", duckdb)
    n = np.arange(1, 10)
    frame = pd.DataFrame({"y": n % 2, "s": (n / 10).astype(np.float32).astype(stored)})
    expected = project.evaluate(frame.to_parquet(), "data.parquet", thresholds=0.7)
    found = project.evaluate(datasets=query(f"select n % 2 as y, {cell} as s from {TENTHS}"), thresholds=0.7)
    assert found["metrics"] == expected["metrics"]
    assert "no rows" in project.refusal(datasets=query(f"select 1 as y, {cell} as s from {TENTHS} where false"))


def test_no_credential_reaches_an_output_or_a_message(project, postgres, monkeypatch):
    for url in (
        postgres.replace(PASSWORD, PASSWORD + "x"),
        postgres.replace("://", ""),
        postgres.replace("psycopg", "absent"),
        postgres.replace(PASSWORD, "a@" + PASSWORD),
    ):
        monkeypatch.setenv("WAREHOUSE", url)
        assert PASSWORD not in project.refusal(datasets=query())
    assert PASSWORD not in project.refusal(datasets={"test": {"sql": QUERY, "url_env": postgres}})
    monkeypatch.setenv("WAREHOUSE", postgres)
    project.configure(datasets=query())
    assert project.run().status == 0
    assert not [path for path in project.out.rglob("*.*") if PASSWORD in path.read_text()]
    assert project.cli("verify", project.out).status == 0


def test_what_is_absent_is_named(project, monkeypatch):
    assert "WAREHOUSE is not set" in project.refusal(datasets=query())
    monkeypatch.setenv("WAREHOUSE", "sqlite:///absent.db")
    assert "does not exist" in project.refusal(datasets=query())
    assert not (project.folder / "absent.db").exists()
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    assert "pip install '.[sql]'" in project.refusal(datasets=query())


@pytest.mark.parametrize(
    ("scheme", "module", "hint"),
    [
        ("mysql", "MySQLdb", "pip install mysqlclient"),
        ("mysql+mysqlconnector", "mysql", "pip install mysql-connector-python"),
        ("postgresql+psycopg2", "psycopg2", "pip install psycopg2-binary"),
        ("snowflake", "snowflake", "pip install snowflake-sqlalchemy"),
        ("postgres", "absent", "Write postgresql"),
        ("absent", "absent", "does not know 'absent'"),
    ],
)
def test_a_missing_driver_is_named_by_its_package(project, monkeypatch, scheme, module, hint):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setenv("WAREHOUSE", f"{scheme}://127.0.0.1:{free_port()}/scores")
    assert hint in project.refusal(datasets=query())
