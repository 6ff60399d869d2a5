"""What stored records are made of: typed columns, tables of them, and strings."""

import array
import dataclasses
import hashlib
import itertools
import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Any, ClassVar, Self, dataclass_transform, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import timeclust
from timeclust.runtime.messages import counted, printable, shortened

_MOST_SHOWN = 12
_STRINGS_AT_ONCE = 4096  # So that a loop over a million never holds them all as Python objects.

Bytes = Annotated[NDArray[np.uint8], np.uint8]
Int16 = Annotated[NDArray[np.int16], np.int16]
Int32 = Annotated[NDArray[np.int32], np.int32]
Int64 = Annotated[NDArray[np.int64], np.int64]
Singles = Annotated[NDArray[np.float32], np.float32]
Floats = Annotated[NDArray[np.float64], np.float64]


@dataclass(frozen=True)
class IdOf:
    """Declares that a column holds places in this field, of the nearest record that has one so named."""

    field: str

    def allows(self, column: NDArray[Any], records: Sequence["Record"]) -> bool:
        return Within(0, _length_of(self.field, records)).allows(column, records)


@dataclass(frozen=True)
class Within:
    """Declares that a column's values are from `lowest`, and below `limit`."""

    lowest: float
    limit: float = math.inf

    def allows(self, column: NDArray[Any], records: Sequence["Record"] = ()) -> bool:
        return len(column) == 0 or bool(column.min() >= self.lowest and column.max() < self.limit)


@dataclass(frozen=True)
class OneFor:
    """Declares that a column has one value for each entry of this field, which is found as for `IdOf`."""

    field: str
    or_empty: bool = False

    def allows(self, column: Sized, records: Sequence["Record"]) -> bool:
        return len(column) == _length_of(self.field, records) or (self.or_empty and len(column) == 0)


@dataclass(frozen=True)
class Sorted:
    """Declares that a column's values never go down."""

    def allows(self, column: NDArray[Any], records: Sequence["Record"]) -> bool:
        return is_sorted(column)


def _length_of(field: str, records: Sequence["Record"]) -> int:
    return next(len(getattr(record, field)) for record in records if hasattr(record, field))


def declarations(field: dataclasses.Field[Any]) -> list[Any]:
    """What a field's annotation declares, beside its type and its dtype."""
    return [note for note in getattr(field.type, "__metadata__", ()) if not isinstance(note, type)]


def dtype_of(field: dataclasses.Field[Any]) -> Any:
    """The dtype of a column, or None for any other field."""
    return next((note for note in getattr(field.type, "__metadata__", ()) if isinstance(note, type)), None)


@dataclass_transform(eq_default=False, frozen_default=True)
class Record:
    """What can be stored: its arrays as arrays, and its other fields as JSON.

    Every subclass is a frozen dataclass, and takes no decorator.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, eq=False, repr=False)

    def check(self, *outer: "Record") -> None:
        """Raise ValueError unless the fields are as declared, and agree. Kernels index with them unchecked.

        `outer` are the records that hold this one, from the nearest.
        """
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Record):
                value.check(self, *outer)
            for declared in declarations(field):
                complaint = f"{type(self).__name__}.{field.name} is out of range, or does not fit the other fields"
                expect(declared.allows(value, (self, *outer)), complaint)
        self._check_undeclared()

    def _check_undeclared(self) -> None:
        """The checks that no annotation can declare."""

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


class Result(Record):
    """What a stage writes, with where it came from."""

    kind: ClassVar[str]

    _: dataclasses.KW_ONLY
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


class Table(Record):
    """Columns of one length."""

    @classmethod
    @cache
    def dtypes(cls) -> dict[str, Any]:
        """By the columns' names, in their order."""
        return {field.name: dtype_of(field) for field in dataclasses.fields(cls)}

    @classmethod
    @cache
    def id_fields(cls) -> dict[str, str]:
        """For each column of ids, the field that they refer to."""
        notes = ((field.name, note) for field in dataclasses.fields(cls) for note in declarations(field))
        return {name: note.field for name, note in notes if isinstance(note, IdOf)}

    def columns(self) -> list[NDArray[Any]]:
        return [getattr(self, name) for name in self.dtypes()]

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.dtypes()))))

    def _described(self) -> list[str]:
        return [f"{type(self).__name__}: {counted(len(self), 'row')}"]

    def take(self, rows: NDArray[Any] | slice) -> Self:
        return type(self)(*(column[rows] for column in self.columns()))

    def copy(self) -> Self:
        return type(self)(*(column.copy() for column in self.columns()))

    @classmethod
    def zeros(cls, n_rows: int) -> Self:
        return cls(*(np.zeros(n_rows, dtype) for dtype in cls.dtypes().values()))

    @classmethod
    def empty(cls) -> Self:
        return cls.zeros(0)

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        columns = zip(*(table.columns() for table in [cls.zeros(0), *tables]), strict=True)
        return cls(*map(np.concatenate, columns))

    def _check_undeclared(self) -> None:
        expect(all(len(column) == len(self) for column in self.columns()), "columns differ in length")


class Strings(Record):
    """UTF-8 bytes and offsets, since one long URL would blow up a fixed-width array.

    They index as a NumPy array of Python strings would, and NumPy and pandas take them as one.
    """

    data: Bytes
    offsets: Int64

    @classmethod
    def of(cls, strings: Iterable[str]) -> Self:
        data = bytearray()
        offsets = array.array("q", [0])
        for string in strings:
            data += string.encode()
            offsets.append(len(data))
        return cls(np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int64))

    @classmethod
    def empty(cls) -> Self:
        return cls.of([])

    @property
    def starts(self) -> Int64:
        """Where each string starts in `data`."""
        return self.offsets[:-1]

    @property
    def ends(self) -> Int64:
        """Where each string ends in `data`."""
        return self.offsets[1:]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int | np.integer) -> str: ...
    @overload
    def __getitem__(self, index: slice | ArrayLike) -> NDArray[np.object_]: ...
    def __getitem__(self, index: Any) -> Any:
        starts = self.starts[index]
        ends = self.ends[index]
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
        return itertools.chain.from_iterable(map(self._batch_from, range(0, len(self), _STRINGS_AT_ONCE)))

    def _batch_from(self, first: int) -> list[str]:
        offsets = self.offsets[first : first + _STRINGS_AT_ONCE + 1]
        data = self.data[offsets[0] : offsets[-1]].tobytes()
        bounds = itertools.pairwise((offsets - offsets[0]).tolist())
        return [data[start:end].decode("utf-8", "replace") for start, end in bounds]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("strings are stored as bytes, so an array of them is always a copy")
        return np.array(self.tolist(), dtype or object)

    def __repr__(self) -> str:
        shown = [repr(shortened(string)) for string in self[:5]]
        if len(self) > len(shown):
            shown.append("...")
        return f"{counted(len(self), 'string')}: [{', '.join(shown)}]"

    def index(self, string: str) -> int:
        """Where a string stands."""
        return self.tolist().index(string)

    def raw(self) -> list[bytes]:
        """The strings, not decoded."""
        data = self.data.tobytes()
        return [data[start:end] for start, end in itertools.pairwise(self.offsets.tolist())]

    def tolist(self) -> list[str]:
        return list(self)

    def _check_undeclared(self) -> None:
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
    if len(ids) > _MOST_SHOWN:
        lines.append(f"      and {len(ids) - _MOST_SHOWN:,} more")
    return lines


def expect(condition: object, complaint: str) -> None:
    """Raise ValueError unless the condition holds."""
    if not condition:
        raise ValueError(complaint)


def expect_ids(ids: NDArray[Any], limit: int, what: str) -> None:
    """Raise ValueError unless the ids are from 0, and below `limit`."""
    expect(Within(0, limit).allows(ids), f"a {what} is out of range")


def run_starts(*columns: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Marks each row that differs from the one before it."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def n_distinct(ids: NDArray[np.integer]) -> int:
    """How many different ids there are."""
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
    """Whether the values never go down."""
    return bool(np.all(column[1:] >= column[:-1]))
