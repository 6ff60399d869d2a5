"""Small counts by hour of all of a log's lines, which show its gaps, errors and floods of robots."""

from collections.abc import Sequence
from dataclasses import field
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from timeclust.store.record import (
    Bytes,
    IdOf,
    Int32,
    Int64,
    Record,
    Strings,
    Table,
    Within,
    run_starts,
)

HOUR = 3600
# 1 January 1970 was a Thursday, and weeks start on Monday.
DAYS_FROM_MONDAY = 3
LAST_HOUR = 2_016_144  # 2200-01-01.
# Every line with a time is among LINES, and may be among the others too.
LINES, SERVER_ERRORS, CLIENT_ERRORS, ROBOTS = KINDS = range(4)
NAME_BITS = 32
KIND_BITS = 2

Hour = Annotated[Int32, Within(0, LAST_HOUR)]  # Since 1970, UTC.


class HourRows(Table):
    """One row for each hour, kind and name that has a line, sorted so."""

    hour: Hour
    kind: Annotated[Bytes, Within(0, len(KINDS))]
    name: Annotated[Int32, IdOf("names")]  # The page of a server error, or the robot; otherwise the empty string.
    lines: Annotated[Int64, Within(1, 2**62)]
    bytes: Int64  # 0 where sizes are not logged, or were not kept, as by format version 2.

    def keys(self) -> Int64:
        """The hour, kind and name of each row, as one number that sorts as they do."""
        return (self.hour.astype(np.int64) << KIND_BITS | self.kind) << NAME_BITS | self.name

    @classmethod
    def summed(cls, keys: Int64, lines: Int64, n_bytes: Int64) -> "HourRows":
        """One row for each distinct key, with its lines and bytes added up."""
        order = np.argsort(keys)
        starts = np.flatnonzero(run_starts(keys[order]))
        keys = keys[order[starts]]
        lines = np.add.reduceat(lines[order], starts)
        n_bytes = np.add.reduceat(n_bytes[order], starts)
        hour, kind = np.divmod(keys >> NAME_BITS, 1 << KIND_BITS)
        name = keys & ((1 << NAME_BITS) - 1)
        return cls(hour.astype(np.int32), kind.astype(np.uint8), name.astype(np.int32), lines, n_bytes).take(lines > 0)


class Hourly(Record):
    """An hour that has views and no row is unknown: it was read by a version that kept no counts."""

    rows: HourRows = field(default_factory=HourRows.empty)
    names: Strings = field(default_factory=Strings.empty)

    @classmethod
    def of(cls, rows: HourRows, names: Sequence[str]) -> "Hourly":
        """With equal rows added up and only the names in use, sorted, so that equal counts have equal bytes."""
        rows = rows.take(rows.lines > 0)
        used = np.flatnonzero(np.bincount(rows.name)).tolist()
        place = {name: at for at, name in enumerate(sorted({names[name] for name in used}))}
        id_of = np.zeros(len(names), np.int32)
        id_of[used] = [place[names[name]] for name in used]
        keys = rows.replace(name=id_of[rows.name]).keys()
        return cls(HourRows.summed(keys, rows.lines, rows.bytes), Strings.of(place))

    @classmethod
    def total(cls, parts: Sequence["Hourly"]) -> "Hourly":
        """The sum of several logs' counts."""
        rows = []
        names = list[str]()
        for part in parts:
            rows.append(part.rows.replace(name=part.rows.name + len(names)))
            names += part.names.tolist()
        return cls.of(HourRows.concatenate(rows), names)

    def take(self, rows: NDArray[Any]) -> "Hourly":
        return self.of(self.rows.take(rows), self.names.tolist())
