"""The result of a query, in the formats of `export` or as a DataFrame. Its columns may have any of DuckDB's types."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, BinaryIO

from timeclust.export.writers import copy_as_parquet, pandas_module, write_table
from timeclust.runtime.table_reader import quoted

_ROWS_AT_ONCE = 10_000
_HUGE = ("hugeint", "uhugeint", "bignum", "varint")
_NESTED = ("list", "array", "struct", "map")
# These reach Python as they are.
_PLAIN = (
    *("tinyint", "smallint", "integer", "bigint", "hugeint", "utinyint", "usmallint", "uinteger", "ubigint"),
    *("uhugeint", "double", "decimal", "boolean"),
)


class Answer:
    """A query's result, which is a table in an open database. DuckDB has renamed a second column `a` to `a_1`."""

    # In a schema of its own, so that SHOW TABLES does not list it.
    SCHEMA = "timeclust"
    TABLE = f"{SCHEMA}.answer"

    def __init__(self, database: Any, names_users: bool) -> None:
        self._database = database
        self.names_users = names_users
        self._narrow_sums()

    def write(self, table_format: str, out: BinaryIO) -> None:
        """Write it in one of `TABLE_FORMATS`."""
        if table_format == "parquet":
            copy_as_parquet(self._database, self._database.sql(self._converted(_without_loss)), out)
        else:
            write_table(self._rows(), table_format, out)

    def frame(self) -> Any:
        """As a DataFrame. Whole numbers beyond 64 bits are Python's own."""
        pandas = pandas_module()
        frame = self._database.sql(self._converted(_without_loss)).df()
        for name in self._names_of(_HUGE):
            frame[name] = pandas.Series(
                [None if pandas.isna(text) else int(text) for text in frame[name]], dtype=object
            )
        return frame

    def _types(self) -> dict[str, Any]:
        table = self._database.table(self.TABLE)
        return dict(zip(table.columns, table.types, strict=True))

    def _names_of(self, type_ids: Sequence[str]) -> list[str]:
        return [name for name, kind in self._types().items() if kind.id in type_ids]

    def _narrow_sums(self) -> None:
        """A sum of whole numbers has 128 bits, which pandas and Parquet lack. Nearly all fit in 64."""
        import duckdb

        for name in self._names_of(_HUGE):
            with suppress(duckdb.ConversionException, duckdb.OutOfRangeException):
                self._database.execute(f"ALTER TABLE {self.TABLE} ALTER {_identifier(name)} TYPE BIGINT")

    def _converted(self, convert: Callable[[str, Any], str]) -> str:
        """SQL for the table, where `convert` gives that for a column from its name and type."""
        columns = (f"{convert(_identifier(name), kind)} AS {_identifier(name)}" for name, kind in self._types().items())
        return f"SELECT {', '.join(columns)} FROM {self.TABLE}"

    def _rows(self) -> Iterator[Sequence[Any]]:
        types = self._types()
        nested = [place for place, kind in enumerate(types.values()) if _is_nested(kind)]
        result = self._database.execute(self._converted(_for_text))
        yield list(types)
        while rows := result.fetchmany(_ROWS_AT_ONCE):
            yield from (_decoded(row, nested) for row in rows) if nested else rows


def _identifier(name: str) -> str:
    return quoted(name, '"')


def _is_nested(kind: Any) -> bool:
    return kind.id in _NESTED or str(kind) == "JSON"


def _without_loss(column: str, kind: Any) -> str:
    """DuckDB would round a huge number to a float."""
    return f"{column}::VARCHAR" if kind.id in _HUGE else column


def _for_text(column: str, kind: Any) -> str:
    """SQL that gives a number, a truth value or text. Times are spelt as in `export`."""
    if kind.id in _PLAIN:
        return column
    if _is_nested(kind):
        return f"to_json({column})::VARCHAR"
    if kind.id == "float":
        # By way of text, 0.1 does not become 0.10000000149.
        return f"{column}::VARCHAR::DOUBLE"
    if kind.id.startswith("timestamp"):
        return f"replace(replace({column}::VARCHAR, ' ', 'T'), '+00', 'Z')"
    return f"{column}::VARCHAR"


def _decoded(row: Sequence[Any], places: list[int]) -> list[Any]:
    """The row, with the JSON at these places as lists and dicts."""
    values = list(row)
    for place in places:
        if values[place] is not None:
            values[place] = json.loads(values[place], parse_float=Decimal)
    return values
