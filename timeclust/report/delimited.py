"""Writing a table as TSV, CSV or JSON Lines."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import msgspec

# A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", '"')


def write_table(rows: Iterator[Sequence[Any]], table_format: str, out: BinaryIO) -> None:
    """The first row names the columns."""
    header = next(rows)
    if table_format != "jsonl":
        rows = itertools.chain([header], rows)
    while chunk := list(itertools.islice(rows, max(1, 50_000 // len(header)))):
        if table_format == "jsonl":
            out.write(msgspec.json.Encoder().encode_lines(dict(zip(header, row, strict=True)) for row in chunk))
        elif table_format == "csv":
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in chunk)
            out.write(text.getvalue().encode())
        else:
            out.write("".join("\t".join(map(_cell, row)) + "\n" for row in chunk).encode())


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value if value.startswith(_FORMULA_STARTS) else value
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else str(value)
