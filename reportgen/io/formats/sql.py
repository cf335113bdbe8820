"""Queries. Each runs once, into temporary files, so that every pass sees the same rows in bounded memory."""

import os
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reportgen.config.schema import FileOrQuery
from reportgen.config.variables import bound_values, variables_in
from reportgen.errors import ReportgenError, is_secret_name, missing_extra, scrub
from reportgen.i18n.text import quote
from reportgen.io.chunk import CELLS_PER_BATCH, Column, from_values
from reportgen.io.columns import checksum
from reportgen.io.files import File

_ROWS_PER_FETCH = 100_000
_ROWS_AT_ONCE = 1_000
_CHARACTERS_PER_NUMBER = 8
_LONGEST_REASON = 400
_PARAMETER = re.compile(r"(?<![:\w\\]):(\w+)\b(?!:)")
# What to install for a driver's module, or for a database that SQLAlchemy knows only through a plug-in.
_PACKAGES = {
    "psycopg": '"psycopg[binary]"',
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
    "mysql": "mysql-connector-python",
    "cx_Oracle": "cx-Oracle",
    "bigquery": "sqlalchemy-bigquery",
    "databricks": "databricks-sqlalchemy",
    "duckdb": "duckdb-engine",
    "redshift": "sqlalchemy-redshift",
    "snowflake": "snowflake-sqlalchemy",
} | {name: name for name in ("pg8000", "pymysql", "mariadb", "pyodbc", "pymssql", "oracledb", "trino")}
# By backend, how a driver that widens float32 values gives their type and precision. Those of PostgreSQL and MySQL
# pass on the decimal that the server prints, which meets a threshold as it would in a CSV file.
_FLOAT32_TYPES = {
    "clickhouse": "Float32",
    "clickhousedb": "Float32",
    "databricks": r"\bfloat\b",
    "duckdb": r"\bFLOAT\b",
    "mssql": "float.* 24$",
    "oracle": "BINARY_FLOAT",
}


def take_snapshot(name: str, query: FileOrQuery, folder: Path, batch_rows: int) -> tuple[dict[int, File], int]:
    """The query's rows as Feather files, by the number of rows before each, and their checksum."""
    pages, rows, total = {}, 0, 0
    for table in _fetch(name, query, min(batch_rows, _ROWS_PER_FETCH)):
        for variable in filter(is_secret_name, variables_in(*query.params.values())):
            _refuse_secret(name, table, variable)
        path = str(folder.absolute() / f"{rows}.feather")
        try:
            with pa.ipc.new_file(path, table.schema) as writer:
                writer.write_table(table)
        except OSError as error:
            raise ReportgenError(
                f"{name}: cannot keep its rows in {folder}: {error}\n  Point TMPDIR at more space."
            ) from None
        pages[rows] = File.at(path, name)
        rows += len(table)
        total += checksum(table.columns)
    return pages, total


def _refuse_secret(name: str, table: Any, variable: str) -> None:
    """Refuses rows that hold a secret parameter, since a message or a slice's name could show any cell."""
    secret = os.environ[variable]
    for position, (title, column) in enumerate(zip(table.column_names, table.columns, strict=True), 1):
        if pa.types.is_integer(column.type):
            found = pc.equal(column.cast(pa.string()), secret)
        elif pa.types.is_string(column.type):
            found = pc.match_substring(column, secret)
        else:
            continue
        if secret in title or pc.any(found).as_py():
            raise ReportgenError(
                f"{name}: column {position} of the query holds the value of {variable}, which is a secret by its name"
                "\n  Leave that column out of `sql`. If it is no secret, give the variable another name."
            )


def _fetch(name: str, query: FileOrQuery, rows_per_fetch: int) -> Iterator[Any]:
    """The query's rows as Arrow tables."""
    try:
        import sqlalchemy
    except ImportError:
        raise missing_extra("sql", f"{name}: reading a database") from None
    url_env = str(query.url_env)
    address, params = _address(name, url_env), bound_values(query.params)
    try:
        yield from _run(str(query.sql), params, address, rows_per_fetch)
    except ImportError as error:
        raise _no_driver(name, str(error.name).partition(".")[0], str(error)) from None
    except sqlalchemy.exc.NoSuchModuleError:
        backend = address.get_backend_name()
        if backend == "postgres":
            raise ReportgenError(f"{name}: {url_env} starts with postgres. Write postgresql instead.") from None
        # For mysql+typo the database is known, so its name says nothing of a package.
        plug_in = "" if backend in sqlalchemy.dialects.__all__ else backend
        raise _no_driver(name, plug_in, f"SQLAlchemy does not know {quote(address.drivername)}") from None
    except (sqlalchemy.exc.SQLAlchemyError, TypeError, ValueError) as error:
        drivers_error = getattr(error, "orig", None) or error
        hidden = [os.environ[variable] for variable in variables_in(*query.params.values())]
        reason = " ".join(scrub(str(drivers_error), os.environ[url_env], hidden).split())[:_LONGEST_REASON]
        raise ReportgenError(f"{name}: the query failed: {reason}\n  Check `sql` and {url_env}.") from None


def _address(name: str, url_env: str) -> Any:
    """The parsed URL. No message quotes it, since it may hold a password."""
    import sqlalchemy

    url = os.environ.get(url_env)
    if not url:
        raise ReportgenError(f"{name}: the environment variable {url_env} is not set\n  Set it to the database's URL.")
    try:
        address = sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise ReportgenError(f"{name}: {url_env} does not hold a SQLAlchemy URL, such as sqlite:///scores.db") from None
    if "@" in (address.host or ""):
        raise ReportgenError(f"{name}: the password in {url_env} holds an @. Write it as %40.")
    is_file = address.get_backend_name() == "sqlite" and "uri" not in address.query
    if is_file and address.database and not Path(address.database).exists():  # connecting would create it
        raise ReportgenError(f"{name}: the SQLite file that {url_env} names does not exist")
    return address


def _run(query: str, params: dict[str, str], address: Any, rows_per_fetch: int) -> Iterator[Any]:
    import sqlalchemy

    engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
    # The transaction is never committed. Without parameters, % and : in the query stay as typed.
    options: dict[str, Any] = {"stream_results": True, "no_parameters": not params, "postgresql_readonly": True}
    with engine.connect().execution_options(**options) as connection:
        backend = address.get_backend_name()
        if backend == "sqlite":  # its driver would commit a change to a table's definition
            connection.exec_driver_sql("pragma query_only = on")
        if params:
            values = {name: _for_sqlite(text) if backend == "sqlite" else text for name, text in params.items()}
            # Any other :word, as within a string, stays as typed.
            marked = _PARAMETER.sub(lambda match: match[0] if match[1] in params else f"\\{match[0]}", query)
            result = connection.execute(sqlalchemy.text(marked), values)
        else:
            result = connection.exec_driver_sql(query)
        names = list(result.keys())
        types = [f"{column[1]} {column[4]}" for column in result.cursor.description if backend in _FLOAT32_TYPES]
        widened = [at for at, stored in enumerate(types) if re.search(_FLOAT32_TYPES[backend], stored)]
        for rows in _pages(result, rows_per_fetch):
            columns = [from_values(_plain(values)) for values in zip(*rows, strict=True)]
            for at in widened:
                columns[at] = columns[at].cast(_narrowest_type(columns[at]))
            yield pa.table(columns, names=names)


def _for_sqlite(text: str) -> str | int | float:
    """A parameter's value. Other databases convert text to fit, but SQLite ranks it above every computed number."""
    match = re.fullmatch(r"(0|-?[1-9][0-9]{0,17})|-?(0|[1-9][0-9]*)\.[0-9]+", text)
    if match is None:
        return text
    return int(text) if match[1] else float(text)


def _pages(result: Any, most_rows: int) -> Iterator[list[Any]]:
    """The rows in pages of `most_rows`, or of fewer where they hold long vectors."""
    page: list[Any] = []
    items = 0
    while rows := result.fetchmany(min(_ROWS_AT_ONCE, most_rows - len(page))):
        page += rows
        for cell in rows[0]:
            if isinstance(cell, list | dict):
                items += len(rows) * len(cell)
            elif isinstance(cell, str) and cell.startswith(("[", "{")):
                items += len(rows) * (len(cell) // _CHARACTERS_PER_NUMBER)
        if len(page) == most_rows or items >= CELLS_PER_BATCH:
            yield page
            page, items = [], 0
    if page:
        yield page


def _plain(values: tuple[Any, ...]) -> list[Any]:
    """The values with decimals as text, which parses to the nearest float. Arrow's own cast can be a bit off."""
    first = next((value for value in values if value is not None), None)
    return [value if value is None else str(value) for value in values] if isinstance(first, Decimal) else list(values)


def _narrowest_type(column: Column) -> Any:
    """The column's type, with float32 wherever that holds the values exactly."""
    if pa.types.is_list(column.type):
        return pa.list_(_narrowest_type(column.flatten()))
    if pa.types.is_struct(column.type):
        return pa.struct([field.with_type(_narrowest_type(column.field(field.name))) for field in column.type])
    is_exact = column.type == pa.float64() and column.cast(pa.float32()).cast(pa.float64()).equals(column)
    return pa.float32() if is_exact else column.type


def _no_driver(name: str, driver: str, reason: str) -> ReportgenError:
    """The error for a missing driver. It names only a known package, since a guessed one may be a stranger's."""
    package = _PACKAGES.get(driver)
    fix = f"Run: pip install {package}" if package else "Install the one that SQLAlchemy's manual names for your URL."
    return ReportgenError(f"{name}: the database's driver is missing ({' '.join(reason.split())})\n  {fix}")
