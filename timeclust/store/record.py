"""What stored records are made of: typed columns, tables of them, and strings."""

import dataclasses
import hashlib
import itertools
import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import timeclust
from timeclust.runtime.messages import counted, printable, shortened

_MOST_SHOWN = 12

Bytes = Annotated[NDArray[np.uint8], np.uint8]
Int16 = Annotated[NDArray[np.int16], np.int16]
Int32 = Annotated[NDArray[np.int32], np.int32]
Int64 = Annotated[NDArray[np.int64], np.int64]
Singles = Annotated[NDArray[np.float32], np.float32]
Floats = Annotated[NDArray[np.float64], np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A dataclass whose arrays are stored as arrays, and whose other fields are stored as JSON."""

    def check(self) -> None:
        """Raise ValueError unless the fields agree. Kernels index with them unchecked."""

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def __repr__(self) -> str:
        return "\n".join([*map(printable, self._described()), *self._fields()])

    def _described(self) -> list[str]:
        """The first lines that it prints."""
        return [type(self).__name__]

    def _fields(self) -> list[str]:
        names = ", ".join(field.name for field in dataclasses.fields(self))
        return textwrap.wrap(f"fields: {names}", 100, initial_indent="  ", subsequent_indent="    ")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Record):
    """What a stage writes, with where it came from."""

    kind: ClassVar[str]

    made_by: str | None = timeclust.__version__  # None where the file does not say.
    parents: dict[str, str] = dataclasses.field(default_factory=dict)  # The digest of each kind that it came from.

    def essence(self) -> list[NDArray[Any]]:
        """What the digest covers. Later files store digests, so a new format must not change this."""
        raise NotImplementedError

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for column in self.essence():
            digest.update(b"%d " % len(column))
            digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()[:16]

    def ancestry(self) -> dict[str, str]:
        """The `parents` of a result that is made from this one."""
        return self.parents | {self.kind: self.digest}


@dataclass(frozen=True, eq=False, repr=False)
class Table(Record):
    """Columns of one length."""

    def columns(self) -> list[NDArray[Any]]:
        return [getattr(self, field.name) for field in dataclasses.fields(self)]

    def __len__(self) -> int:
        return len(self.columns()[0])

    def _described(self) -> list[str]:
        return [f"{type(self).__name__}: {counted(len(self), 'row')}"]

    def take(self, rows: NDArray[Any] | slice) -> Self:
        return type(self)(*(column[rows] for column in self.columns()))

    def copy(self) -> Self:
        return type(self)(*(column.copy() for column in self.columns()))

    @classmethod
    def zeros(cls, n_rows: int) -> Self:
        types: list[Any] = [field.type for field in dataclasses.fields(cls)]
        return cls(*(np.zeros(n_rows, column.__metadata__[0]) for column in types))

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        columns = zip(*(table.columns() for table in [cls.zeros(0), *tables]), strict=True)
        return cls(*map(np.concatenate, columns))

    def check(self) -> None:
        expect(all(len(column) == len(self) for column in self.columns()), "columns differ in length")


@dataclass(frozen=True, eq=False, repr=False)
class Strings(Record):
    """UTF-8 bytes and offsets, since one long URL would blow up a fixed-width array.

    They index as a NumPy array of Python strings would, and NumPy and pandas take them as one.
    """

    data: Bytes
    offsets: Int64

    @classmethod
    def of(cls, strings: Iterable[str]) -> Self:
        encoded = [string.encode() for string in strings]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(np.frombuffer(bytearray().join(encoded), np.uint8), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int | np.integer) -> str: ...
    @overload
    def __getitem__(self, index: slice | ArrayLike) -> NDArray[np.object_]: ...
    def __getitem__(self, index: Any) -> Any:
        starts = self.offsets[:-1][index]
        ends = self.offsets[1:][index]
        if not starts.ndim:
            return self.data[starts:ends].tobytes().decode(errors="replace")
        data = self.data.data
        bounds = zip(starts.ravel().tolist(), ends.ravel().tolist(), strict=True)
        strings = [str(data[start:end], "utf-8", "replace") for start, end in bounds]
        return np.array(strings, object).reshape(starts.shape)

    def __eq__(self, other: object) -> Any:
        return np.asarray(self) == other

    def __ne__(self, other: object) -> Any:
        return np.asarray(self) != other

    def __iter__(self) -> Iterator[str]:
        return iter(self.tolist())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("strings are stored as bytes, so an array of them is always a copy")
        return np.array(self.tolist(), dtype or object)

    def __repr__(self) -> str:
        shown = [repr(shortened(each)) for each in self[:5]] + ["..."] * (len(self) > 5)
        return f"{counted(len(self), 'string')}: [{', '.join(shown)}]"

    def index(self, string: str) -> int:
        """Where a string stands."""
        return self.tolist().index(string)

    def raw(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:end] for start, end in itertools.pairwise(self.offsets.tolist())]

    def tolist(self) -> list[str]:
        return [string.decode(errors="replace") for string in self.raw()]

    def check(self) -> None:
        ends = self.offsets
        whole = len(ends) > 0 and ends[0] == 0 and ends[-1] == len(self.data)
        expect(whole and is_sorted(ends), "strings do not fit their offsets")


def listed_groups(labels: Int32, names: Mapping[int, str]) -> list[str]:
    """For a record's summary: the first groups' ids, sizes and names. Label 0 is no group."""
    sizes = np.bincount(labels)
    ids = (np.flatnonzero(sizes[1:]) + 1).tolist()
    width = len(f"{sizes[1:].max(initial=0):,}")
    lines = [
        f"{id_:4}  {sizes[id_]:{width},}  {shortened(names.get(id_, ''), 80)}".rstrip() for id_ in ids[:_MOST_SHOWN]
    ]
    return lines + [f"      and {len(ids) - _MOST_SHOWN:,} more"] * (len(ids) > _MOST_SHOWN)


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def expect_ids(ids: NDArray[Any], limit: int, what: str, lowest: int = 0) -> None:
    expect(len(ids) == 0 or (ids.min() >= lowest and ids.max() < limit), f"a {what} is out of range")


def run_starts(*columns: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Marks each row that differs from the one before it."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def n_distinct(ids: NDArray[np.integer]) -> int:
    return int(np.count_nonzero(np.bincount(ids)))


def sum_by(ids: NDArray[Any], amounts: NDArray[Any], n_ids: int = 0) -> Floats:
    """The total amount of each id."""
    return np.bincount(ids, amounts, n_ids).astype(np.float64, copy=False)


def ranges(starts: Int64, stops: Int64) -> Int64:
    """Every number of each range, one range after another."""
    sizes = stops - starts
    return np.repeat(stops - np.cumsum(sizes), sizes) + np.arange(sizes.sum())


def distinct_rows(*columns: NDArray[Any]) -> tuple[Int64, ...]:
    """The distinct rows of these id columns, as columns, and then how often each occurs."""
    shape = [int(column.max(initial=0)) + 1 for column in columns]
    keys = np.ravel_multi_index(columns, shape)
    # Where rows outnumber their possible values, counting is quicker than sorting.
    if math.prod(shape) <= len(keys):
        counts = np.bincount(keys)
        keys = np.flatnonzero(counts)
        counts = counts[counts > 0]
    else:
        keys, counts = np.unique(keys, return_counts=True)
    return (*np.unravel_index(keys, shape), counts)


def is_sorted(column: NDArray[Any]) -> bool:
    return bool(np.all(column[1:] >= column[:-1]))
