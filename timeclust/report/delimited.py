"""Writing a table as TSV, CSV, JSON Lines, JSON or Parquet."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import msgspec

# A spreadsheet runs a cell that starts with one of these as a formula. An apostrophe stops it, and one more
# goes before those that the text has, so that taking one off gives the text back.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", '"')


def write_table(rows: Iterator[Sequence[Any]], table_format: str, out: BinaryIO) -> None:
    """The first row names the columns."""
    if table_format == "parquet":
        from timeclust.report.frames import write_parquet

        write_parquet(rows, out)
    elif table_format in ("json", "jsonl"):
        _write_objects(rows, out, in_list=table_format == "json")
    else:
        _write_cells(rows, table_format, out)


def _chunks(rows: Iterator[Sequence[Any]], n_columns: int) -> Iterator[list[Sequence[Any]]]:
    while chunk := list(itertools.islice(rows, max(1, 50_000 // n_columns))):
        yield chunk


def _write_objects(rows: Iterator[Sequence[Any]], out: BinaryIO, *, in_list: bool) -> None:
    header, separator = next(rows), b"\n"
    out.write(b"[" * in_list)
    for chunk in _chunks(rows, len(header)):
        lines = msgspec.json.Encoder().encode_lines(dict(zip(header, row, strict=True)) for row in chunk)
        out.write(separator + lines[:-1].replace(b"\n", b",\n") if in_list else lines)
        separator = b",\n"
    out.write(b"\n]\n" * in_list)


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
