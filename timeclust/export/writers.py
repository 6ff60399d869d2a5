"""Writing a table as TSV, CSV, JSON Lines, JSON or Parquet, or giving it as a pandas DataFrame."""

import csv
import io
import itertools
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError
from timeclust.export.columns import Batch, Columns, Rows, values_of
from timeclust.runtime.table_reader import connection, path_of, quoted

# A spreadsheet runs a cell that starts with one of these as a formula. An apostrophe stops it, and one more
# goes before those that the text has, so that taking one off gives the text back.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", '"')
_MAY_BE_FORMULA = re.compile(f"\n'*[{re.escape(''.join(_FORMULA_STARTS))}]")
# TSV has no quotes, so a cell cannot hold these as they are.
_TSV_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})
_JSON = msgspec.json.Encoder(decimal_format="number")
_CHUNK_CELLS = 1 << 20
_TIMES = ("time", "start", "first", "last")
# A column's values give its type. These names give it where there are none, and any other column is then text.
_WHOLE = (
    *("cluster", "initial_cluster", "metacluster", "state", "from", "to", "rank", "distance"),
    *("status", "requests", "bytes", "entries", "exits", "new_users", "step", "later"),
    *("size", "views", "visits", "seconds", "users", "out_of", "windows", "recurs"),
)
_FRACTIONS = ("probability", "score", "share", "view_share", "usual_share", "stability", "breadth", "depth")
_SQL_TYPES = {"i": "BIGINT", "f": "DOUBLE", "b": "BOOLEAN", "M": "TIMESTAMPTZ", "O": "VARCHAR"}


def write_table(rows: Rows, table_format: str, out: BinaryIO) -> None:
    """Write rows, of which the first names the columns, in one of `TABLE_FORMATS`."""
    if table_format == "parquet":
        write_parquet(rows, out)
    elif table_format in ("json", "jsonl"):
        _write_objects(iter(rows), out, in_list=table_format == "json")
    else:
        _write_cells(rows, table_format, out)


def _chunks(rows: Iterator[Sequence[Any]], n_columns: int) -> Iterator[list[Sequence[Any]]]:
    while chunk := list(itertools.islice(rows, max(1, 50_000 // n_columns))):
        yield chunk


def _write_objects(rows: Iterator[Sequence[Any]], out: BinaryIO, *, in_list: bool) -> None:
    header = next(rows)
    separator = b"\n"
    if in_list:
        out.write(b"[")
    for chunk in _chunks(rows, len(header)):
        lines = _JSON.encode_lines(dict(zip(header, row, strict=True)) for row in chunk)
        out.write(separator + lines[:-1].replace(b"\n", b",\n") if in_list else lines)
        separator = b",\n"
    if in_list:
        out.write(b"\n]\n")


def _write_cells(rows: Rows, table_format: str, out: BinaryIO) -> None:
    for chunk in _as_text(rows):
        if table_format == "csv":
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(chunk)
            out.write(text.getvalue().encode())
        else:
            out.write("".join(map(_tsv_line, chunk)).encode())


def _as_text(rows: Rows) -> Iterator[Iterable[Sequence[str]]]:
    """Chunks of rows whose cells are text, with the header first."""
    if isinstance(rows, Columns):
        yield [list(map(_cell, rows.header))]
        for batch in rows.batches:
            yield zip(*map(_column_as_text, batch), strict=True)
    else:
        rest = iter(rows)
        header = next(rest)
        for chunk in _chunks(itertools.chain([header], rest), len(header)):
            yield (list(map(_cell, row)) for row in chunk)


def _column_as_text(column: NDArray[Any]) -> Iterable[str]:
    """`_cell` of each value. A column that needs nothing of it but `str` is spared the call."""
    values = values_of(column)
    kinds = set(map(type, values))
    if kinds == {int}:
        return map(str, values)
    if kinds == {str} and not _MAY_BE_FORMULA.search("\n" + "\n".join(values)):
        return values
    return map(_cell, values)


def _tsv_line(cells: Sequence[str]) -> str:
    if not "".join(cells).isprintable():
        cells = [cell.translate(_TSV_ESCAPES) for cell in cells]
    return "\t".join(cells) + "\n"


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value if value.lstrip("'").startswith(_FORMULA_STARTS) else value
    if type(value) is int:
        return str(value)
    if isinstance(value, float):
        # Six digits suit a share or a score, but would cut a sum of money or of seconds.
        return f"{value:.6g}" if abs(value) < 1000 else f"{round(value, 3):.15g}"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bool | list | dict):
        return _JSON.encode(value).decode()
    return "" if value is None else str(value)


def pandas_module() -> Any:
    """pandas, or an error that says how to install it."""
    try:
        import pandas
    except ImportError:
        raise DataError("tables need pandas: install timeclust[tables]") from None
    return pandas


def frame_of(rows: Rows, text_type: type = str) -> Any:
    """A DataFrame of rows, of which the first names the columns. DuckDB reads text sooner as `object`."""
    pandas = pandas_module()
    table = rows if isinstance(rows, Columns) else _as_columns(iter(rows))
    pieces: list[list[NDArray[Any]]] = [[] for _ in table.header]
    for batch in table.batches:
        for column, values in zip(pieces, batch, strict=True):
            column.append(values)
    # By place, since the columns of `distances` are named by users.
    columns = {place: _typed(name, pieces.pop(0), text_type) for place, name in enumerate(table.header)}
    return pandas.DataFrame(columns, copy=False).set_axis(list(table.header), axis="columns")


def _as_columns(rows: Iterator[Sequence[Any]]) -> Columns:
    def batches() -> Iterator[Batch]:
        while chunk := list(itertools.islice(rows, max(1, _CHUNK_CELLS // len(header)))):
            yield [_packed(name, values) for name, values in zip(header, zip(*chunk, strict=True), strict=True)]

    header = next(rows)
    return Columns(header, batches())


def write_parquet(rows: Rows, out: BinaryIO) -> None:
    """Write rows as Parquet, with the types that `frame_of` gives them."""
    frame = frame_of(rows, text_type=object)
    if twice := [name for name, count in Counter(map(str.lower, frame.columns)).items() if count > 1]:
        raise DataError(f"Parquet cannot tell apart two columns named {twice[0]!r}, in any case; write CSV or TSV")
    with connection() as database:
        copy_as_parquet(database, as_relation(database, frame), out)


def as_relation(database: Any, frame: Any) -> Any:
    """A frame in DuckDB. Its types are stated, since DuckDB would guess those of an empty column."""
    relation = database.from_df(frame)
    names = [quoted(name, '"') for name in relation.columns]
    casts = (f"{name}::{_SQL_TYPES[kind.kind]} AS {name}" for name, kind in zip(names, frame.dtypes, strict=True))
    return relation.project(", ".join(casts))


def copy_as_parquet(database: Any, relation: Any, out: BinaryIO) -> None:
    """Write a relation of this database as Parquet."""
    # With more threads, the bounds of row groups could vary.
    database.execute("SET threads = 1")
    # DuckDB writes only to a path, and `out` may be a pipe.
    with tempfile.TemporaryFile() as file:
        relation.write_parquet(path_of(file), compression="zstd", use_tmp_file=False)
        file.seek(0)
        shutil.copyfileobj(file, out)


def _packed(name: str, values: Sequence[Any]) -> NDArray[Any]:
    """Some of a column, in less memory than Python's objects where that can be."""
    kinds = set(map(type, values))
    if kinds <= {int, float}:
        return np.array(values)
    if name in _TIMES and kinds == {str}:
        return np.array([value.removesuffix("Z") for value in values], "datetime64[us]")
    return np.array(values, object)


def _typed(name: str, pieces: list[NDArray[Any]], text_type: type) -> Any:
    pandas = pandas_module()
    values = np.concatenate(pieces) if pieces else np.zeros(0, object)
    if name in _TIMES and (values.dtype.kind == "M" or not pieces):
        return pandas.Series(values.astype("datetime64[us]")).dt.tz_localize("UTC")
    if values.dtype != object:
        return pandas.Series(values, dtype=float if values.dtype.kind == "f" else "int64", copy=False)
    inferred = pandas.api.types.infer_dtype(values, skipna=True)
    if inferred == "integer" or (inferred == "empty" and name in _WHOLE):
        return pandas.Series(values, dtype="Int64" if pandas.isna(values).any() else "int64")
    if inferred in ("floating", "mixed-integer-float") or (inferred == "empty" and name in _FRACTIONS):
        return pandas.Series(values, dtype=float)
    if inferred == "boolean":
        return pandas.Series(values, dtype="boolean")
    if inferred != "string":
        values = pandas.Series(values, dtype=str).to_numpy(object, na_value=None)
    return pandas.Series(values, dtype=text_type, copy=False)
