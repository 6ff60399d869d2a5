"""What a sweep records about each clustering, and reading that back from its table."""

import csv
import io
import itertools
import math
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
from xopen import xopen

from timeclust.errors import DataError, OptionError
from timeclust.runtime.table_reader import PARQUET_START, is_json, read_cells
from timeclust.store.npz import name_of
from timeclust.store.record import Int32, distinct_rows

WITHOUT_ALPHA = ("binding", "pages")
# The first paper's names for its algorithms.
TITLES = {"page-tune-time": "PageTuneTime", "time-tune-page": "TimeTunePage", "binding": "Binding"}


class Score(NamedTuple):
    """One clustering of a sweep: a row of its table."""

    algorithm: str
    k: int
    alpha: float
    frame: str
    improvement: float
    r2_pages: float
    r2_time: float
    silhouette: float
    largest_share: float
    initial_objective: float
    final_objective: float
    data: str
    ari: float | None = None
    truth_objective: float | None = None
    seed: int | None = None
    seed_agreement: float | None = None  # The mean adjusted Rand index with each other seed's clusters.
    auto: str | None = None  # Which of k and alpha each seed chose for itself: k, alpha, both or neither.
    sigma: float | None = None  # Of the first paper's model.


class Point(NamedTuple):
    """A place in the grid, as it was asked for. Its scores differ only in their seed."""

    algorithm: str
    data: str
    frame: str
    k: int | str
    alpha: float | str | None


def as_table(scores: Sequence[Score]) -> Iterator[Sequence[Any]]:
    """The header and rows, without the columns that no row has a value for."""
    filled = [any(value is not None for value in column) for column in zip(*scores, strict=True)]
    return (tuple(itertools.compress(row, filled)) for row in (Score._fields, *scores))


def by_point(scores: Sequence[Score]) -> dict[Point, list[Score]]:
    """Each point's scores, one for each seed. An algorithm that ignores α has one point for all values of it."""
    points: dict[Point, dict[int | None, Score]] = {}
    for score in scores:
        k = "auto" if score.auto in ("k", "both") else score.k
        alpha = "auto" if score.auto in ("alpha", "both") else score.alpha
        point = Point(score.algorithm, score.data, score.frame, k, None if score.algorithm in WITHOUT_ALPHA else alpha)
        points.setdefault(point, {}).setdefault(score.seed, score)
    return {point: list(seeds.values()) for point, seeds in points.items()}


def adjusted_rand_index(left: Int32, right: Int32) -> float:
    """Hubert and Arabie's index: 1 for the same grouping, and 0 on average for unrelated ones."""

    def n_pairs(*labels: Int32) -> float:
        """Twice the number of pairs that these groupings all put together."""
        sizes = distinct_rows(*labels)[-1]
        return float(np.sum(sizes * (sizes - 1.0)))

    both = n_pairs(left, right)
    in_left = n_pairs(left)
    in_right = n_pairs(right)
    in_all = len(left) * (len(left) - 1.0)
    expected = in_left * in_right / in_all if in_all else 0.0
    most = (in_left + in_right) / 2
    return (both - expected) / (most - expected) if most != expected else 1.0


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


def separator_of(first_line: str) -> str:
    """What separates the cells of a small table: a tab, a comma, a semicolon or, failing those, a space."""
    return next((separator for separator in "\t,;" if separator in first_line), " ")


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
        separator = separator_of(text.partition("\n")[0])
        header, *rows = [*csv.reader(io.StringIO(text, newline=None), delimiter=separator)] or [[]]
    except (UnicodeDecodeError, EOFError, csv.Error) as error:
        raise DataError(f"{name_of(path)} is not a table that `timeclust sweep` wrote, in UTF-8: {error}") from error
    # An apostrophe was put before what a spreadsheet would run as a formula.
    return header, [[re.sub("^'(?=[-=+@\"])", "", cell) for cell in row] for row in rows]


def _score(cells: dict[str, Any], place: str) -> Score:
    values = {}
    for column, annotation in Score.__annotations__.items():
        kind = (get_args(annotation) or [annotation])[0]
        cell = (cells.get(column) or "").strip()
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
