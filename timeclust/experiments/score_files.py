"""Reading back the scores that `sweep` wrote."""

import csv
import io
import math
import re
import sys
from collections.abc import Sequence
from typing import Any, get_args

from xopen import xopen

from timeclust.errors import DataError, OptionError
from timeclust.experiments.scores import Score
from timeclust.runtime.tables import PARQUET_START, is_json, read_cells
from timeclust.store.npz import name_of


def read_scores(path: str) -> list[Score]:
    """The scores in a table. Columns may be in any order, and unknown ones are ignored."""
    name = name_of(path)
    header, rows = _cells(path)
    header = [column.strip().lower() for column in header]
    if lacking := [column for column in Score._fields if column not in (*header, *Score._field_defaults)]:
        raise DataError(f"{name} is not a table that `timeclust sweep` wrote: it has no column {lacking[0]}")
    filled = [(number, row) for number, row in enumerate(rows, 2) if any(row)]
    if not filled:
        raise DataError(f"{name} has no scores")
    return [_score(dict(zip(header, row, strict=False)), f"{name}, row {number}") for number, row in filled]


def _cells(path: str) -> tuple[list[str], Sequence[Sequence[str]]]:
    """A table's header and rows. TSV and CSV are read without DuckDB, so that they need no extra."""
    if path == "-" and sys.stdin.isatty():
        raise OptionError("no input: name a file, or pipe one in")
    try:
        with xopen(sys.stdin.buffer if path == "-" else path, "rb", threads=0) as file:
            content = file.read()
        if path != "-" and (content.startswith(PARQUET_START) or is_json(content)):
            return read_cells(path)
        text = content.decode("utf-8-sig").lstrip()
        separator = max("\t,;", key=text.partition("\n")[0].count)
        header, *rows = [*csv.reader(io.StringIO(text, newline=None), delimiter=separator)] or [[]]
    except (UnicodeDecodeError, EOFError, csv.Error) as error:
        raise DataError(f"{name_of(path)} is not a table that `timeclust sweep` wrote, in UTF-8: {error}") from error
    # An apostrophe was put before what a spreadsheet would run as a formula.
    return header, [[re.sub("^'(?=[-=+@\"])", "", cell) for cell in row] for row in rows]


def _score(cells: dict[str, Any], place: str) -> Score:
    values = {}
    for column, annotation in Score.__annotations__.items():
        kind, cell = (get_args(annotation) or [annotation])[0], (cells.get(column) or "").strip()
        if not cell and column in Score._field_defaults:
            continue
        try:
            values[column] = kind(cell)
            if kind is float and not math.isfinite(values[column]):
                raise ValueError
        except ValueError:
            wanted = "a whole number" if kind is int else "a number such as 0.5"
            raise DataError(f"{place}: {column} must be {wanted}; got {cell!r}") from None
    return Score(**values)
