"""Running a user's SQL on DuckDB, with every table of `export` as a view that is built only if the SQL reads it."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from timeclust.errors import DataError, OptionError, TimeclustError
from timeclust.export.answer import Answer
from timeclust.export.results import Results
from timeclust.export.tables import TABLES, WITHOUT_USERS
from timeclust.export.writers import as_relation, frame_of, pandas_module
from timeclust.runtime.table_reader import connection, quoted

# Each view, and its table. A name with a hyphen needs quotes in SQL, so it also has a spelling that does not.
_VIEWS = {name: name for name in TABLES} | {name.replace("-", "_"): name for name in TABLES}
_UNBUILT = re.compile(r"name unbuilt ([\w-]+) does not exist")
_UNKNOWN_TABLE = re.compile(r"Table with name (.*) does not exist")
_EXTENSION = re.compile(r"""INSTALL (\w+)|[Ee]xtension ['"](\w+)""")
_QUOTED = re.compile(r"""'((?:[^']|'')*)'|"([^"]*)\"""")
_DOTTED_NAME = re.compile(r"\w+(?:\.\w+)+")


@contextmanager
def answer_to(sql: str, results: Results) -> Iterator[Answer]:
    """The result of one query. DuckDB's errors become ours, also those that come while the result is read."""
    database = connection()
    pandas_module()
    import duckdb

    try:
        with database:
            # Otherwise a mistyped table could be taken for one of our own variables.
            database.execute("SET python_enable_replacements = false")
            _require_one_query(database, sql)
            _declare_views(database)
            database.execute(f"CREATE SCHEMA {Answer.SCHEMA}")
            built = list[str]()
            while missing := _run(database, sql):
                _build(database, missing, results)
                built.append(missing)
            names_users = bool(files_named(sql)) or not set(built) <= set(WITHOUT_USERS)
            yield Answer(database, names_users)
    except duckdb.Error as error:
        raise _explained(error) from error


def files_named(sql: str) -> list[str]:
    """The files that the SQL may read: those that its strings and names match."""
    texts = [text.replace("''", "'") or name for text, name in _QUOTED.findall(sql)] + _DOTTED_NAME.findall(sql)
    paths = (path for text in map(os.path.expanduser, texts) for path in [text, *glob.glob(text)])
    return list(filter(os.path.isfile, paths))


def _require_one_query(database: Any, sql: str) -> None:
    """Other statements could fetch an extension, or write over a log."""
    import duckdb

    kinds = [statement.type for statement in database.extract_statements(sql)]
    if kinds == [duckdb.StatementType.SELECT]:
        return
    # DuckDB makes several statements of a PIVOT. Like any query, and unlike the rest, it can be a subquery.
    try:
        database.extract_statements(f"FROM ({sql.rstrip().rstrip(';')}\n)")
    except duckdb.ParserException:
        raise OptionError("the SQL must be one query, such as SELECT, FROM, DESCRIBE or PIVOT") from None


def _declare_views(database: Any) -> None:
    """Make each view over a table that is then dropped, so that DuckDB itself says which of them a query reads."""
    for view, table in _VIEWS.items():
        unbuilt = f'"unbuilt {table}"'
        database.execute(
            f'CREATE TABLE {unbuilt} (x INT); CREATE VIEW "{view}" AS FROM {unbuilt}; DROP TABLE {unbuilt}'
        )


def _run(database: Any, sql: str) -> str | None:
    """Store the query's result as `Answer.TABLE`, or else return a table that must be built first."""
    import duckdb

    try:
        database.sql(sql).to_table(Answer.TABLE)
    except duckdb.CatalogException as error:
        if unbuilt := _UNBUILT.search(str(error)):
            return unbuilt[1]
        raise
    return None


def _build(database: Any, table: str, results: Results) -> None:
    try:
        relation = as_relation(database, frame_of(results.table(table), text_type=object))
    except DataError as error:
        raise DataError(f"cannot make the table {table}: {error}") from error
    for view in {table, table.replace("-", "_")}:
        database.execute("DROP VIEW " + quoted(view, '"'))
        relation.create_view(view)


def _explained(error: Exception) -> TimeclustError:
    """DuckDB's message on one line. A fault in the SQL is bad usage, and any other is bad data."""
    import duckdb

    said, _, place = str(error).partition("\n\nLINE ")
    if extension := _EXTENSION.search(said):
        return DataError(f"the SQL needs DuckDB's extension {extension[1] or extension[2]}, and query fetches none")
    if unknown := _UNKNOWN_TABLE.search(said):
        return OptionError(f"there is no table {unknown[1]}; the tables are {', '.join(TABLES)}")
    said = " ".join(said.partition("\n\n")[0].split())
    if isinstance(error, duckdb.ParserException) and "state-events" in place.lower():
        said += "; write state-events as state_events"
    is_in_sql = isinstance(error, duckdb.ParserException | duckdb.BinderException | duckdb.CatalogException)
    return (OptionError if is_in_sql else DataError)(f"the SQL failed: {said}")
