"""The form of the large tables: batches of NumPy columns, which reach a DataFrame with no loop over their rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.store.record import Int64

_BATCH_ROWS = 65_536

# Any table: the names of its columns, and then its rows.
Rows = Iterable[Sequence[Any]]
# Some rows, as one array for each column. Text, and anything that may be None, is an array of objects.
Batch = Sequence[NDArray[Any]]


@dataclass(frozen=True)
class Columns:
    """A table in batches. It can be read once: by its batches, or as `Rows`, where times are text."""

    header: Sequence[str]
    batches: Iterable[Batch]

    def __iter__(self) -> Iterator[Sequence[Any]]:
        yield self.header
        for batch in self.batches:
            yield from zip(*map(values_of, batch), strict=True)


def values_of(column: NDArray[Any]) -> list[Any]:
    """A column as Python's own values, with times as text."""
    return (np.datetime_as_string(column, timezone="UTC") if column.dtype.kind == "M" else column).tolist()


def in_batches(rows: Int64) -> Iterator[Int64]:
    """These rows, a batch at a time."""
    return (rows[start : start + _BATCH_ROWS] for start in range(0, len(rows), _BATCH_ROWS))


def objects(values: Iterable[Any]) -> NDArray[np.object_]:
    """Names as an array, which a column of ids can index."""
    return np.array(list(values), object)


def columns_of(header: Sequence[str], *columns: NDArray[Any] | tuple[Iterable[Any], NDArray[Any]]) -> Columns:
    """A table from whole columns. Each is numbers, or a pair of names and ids into them."""
    pairs = [(objects(column[0]), column[1]) if isinstance(column, tuple) else (None, column) for column in columns]
    batches = (
        [values[rows] if names is None else names[values[rows]] for names, values in pairs]
        for rows in in_batches(np.arange(len(pairs[0][1])))
    )
    return Columns(header, batches)
