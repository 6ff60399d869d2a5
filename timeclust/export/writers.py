"""Writing a table as TSV, CSV, JSON Lines, JSON or Parquet, or giving it as a pandas DataFrame."""

import csv
import io
import itertools
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError
from timeclust.runtime.table_reader import connection, path_of, quoted

# A spreadsheet runs a cell that starts with one of these as a formula. An apostrophe stops it, and one more
# goes before those that the text has, so that taking one off gives the text back.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", '"')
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


def write_table(rows: Iterator[Sequence[Any]], table_format: str, out: BinaryIO) -> None:
    """Write rows, of which the first names the columns, in one of `TABLE_FORMATS`."""
    if table_format == "parquet":
        write_parquet(rows, out)
    elif table_format in ("json", "jsonl"):
        _write_objects(rows, out, in_list=table_format == "json")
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
        lines = msgspec.json.Encoder().encode_lines(dict(zip(header, row, strict=True)) for row in chunk)
        out.write(separator + lines[:-1].replace(b"\n", b",\n") if in_list else lines)
        separator = b",\n"
    if in_list:
        out.write(b"\n]\n")


def _write_cells(rows: Iterator[Sequence[Any]], table_format: str, out: BinaryIO) -> None:
    header = next(rows)
    for chunk in _chunks(itertools.chain([header], rows), len(header)):
        if table_format == "csv":
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in chunk)
            out.write(text.getvalue().encode())
        else:
            out.write("".join("\t".join(map(_cell, row)) + "\n" for row in chunk).encode())


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value if value.lstrip("'").startswith(_FORMULA_STARTS) else value
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else str(value)


def pandas_module() -> Any:
    """pandas, or an error that says how to install it."""
    try:
        import pandas
    except ImportError:
        raise DataError("tables need pandas: install timeclust[tables]") from None
    return pandas


def frame_of(rows: Iterator[Sequence[Any]]) -> Any:
    """A DataFrame of rows, of which the first names the columns."""
    pandas = pandas_module()
    header = next(rows)
    pieces: list[list[NDArray[Any]]] = [[] for _ in header]
    while chunk := list(itertools.islice(rows, max(1, _CHUNK_CELLS // len(header)))):
        for name, column, values in zip(header, pieces, zip(*chunk, strict=True), strict=True):
            column.append(_packed(name, values))
    # By place, since the columns of `distances` are named by users.
    columns = {place: _typed(name, pieces.pop(0)) for place, name in enumerate(header)}
    return pandas.DataFrame(columns, copy=False).set_axis(list(header), axis="columns")


def write_parquet(rows: Iterator[Sequence[Any]], out: BinaryIO) -> None:
    """Write rows as Parquet, with the types that `frame_of` gives them."""
    frame = frame_of(rows)
    if twice := [name for name, count in Counter(map(str.lower, frame.columns)).items() if count > 1]:
        raise DataError(f"Parquet cannot tell apart two columns named {twice[0]!r}, in any case; write CSV or TSV")
    names = [quoted(name, '"') for name in frame.columns]
    casts = (f"{name}::{_SQL_TYPES[kind.kind]} AS {name}" for name, kind in zip(names, frame.dtypes, strict=True))
    # DuckDB writes only to a path, and `out` may be a pipe.
    with connection() as database, tempfile.TemporaryFile() as file:
        # With more threads, the bounds of row groups could vary.
        database.execute("SET threads = 1")
        table = database.from_df(frame).project(", ".join(casts))
        table.write_parquet(path_of(file), compression="zstd", use_tmp_file=False)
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


def _typed(name: str, pieces: list[NDArray[Any]]) -> Any:
    pandas = pandas_module()
    values = np.concatenate(pieces) if pieces else np.zeros(0, object)
    if name in _TIMES and (values.dtype.kind == "M" or not pieces):
        return pandas.Series(values.astype("datetime64[us]")).dt.tz_localize("UTC")
    if values.dtype != object:
        return pandas.Series(values)
    inferred = pandas.api.types.infer_dtype(values[np.not_equal(values, np.array(None))])
    if inferred == "integer" or (inferred == "empty" and name in _WHOLE):
        return pandas.Series(values, dtype="Int64" if pieces else "int64")
    if inferred in ("floating", "mixed-integer-float") or (inferred == "empty" and name in _FRACTIONS):
        return pandas.Series(values, dtype=float)
    if inferred == "boolean":
        return pandas.Series(values, dtype="boolean")
    return pandas.Series(values, dtype=str)
