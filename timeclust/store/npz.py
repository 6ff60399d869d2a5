"""Records to and from plain .npz files, and which files belong together.

A file holds `kind`, `version`, one array per column under its dotted path, and `meta`: everything else,
as JSON. Integers are stored in the narrowest type that holds them, and widened on load.
"""

import dataclasses
import io
import itertools
import os
import sys
import tokenize
import zipfile
import zlib
from collections import ChainMap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError, OptionError
from timeclust.runtime.files import PathLike, replacing
from timeclust.store.advice import Advice
from timeclust.store.clusters import Clusters, Metaclusters, Paths, Sequences
from timeclust.store.events import Events
from timeclust.store.migrations import FORMAT_VERSION, FileContents, migrate
from timeclust.store.record import Record, Result, Table, dtype_of, expect
from timeclust.store.summary import Summary

Stored = Events | Summary | Clusters | Sequences | Metaclusters | Advice
S = TypeVar("S", bound=Stored)

# In pipeline order.
COMMAND_OF: dict[type[Any], str] = {
    Events: "parse",
    Summary: "summarize",
    Clusters: "cluster",
    Metaclusters: "metacluster",
    Advice: "advise",
}
# Each of these carries those after it.
_CARRYING: tuple[type[Stored], ...] = (Metaclusters, Clusters, Summary)
# A column is narrowed, checksummed and written in pieces that stay in the processor's cache.
_VALUES_AT_ONCE = 1 << 16


class Damaged(DataError):
    """A file holds nothing that any release could read."""


def save(record: Stored, path: PathLike) -> None:
    """Write a stage's result to `path`, replacing what is there only once it is whole."""
    with replacing(path, private=True) as file:
        write(record, file)


def write(record: Stored, stream: BinaryIO) -> None:
    """Write a result to a stream, which need not be seekable."""
    meta: dict[str, Any] = {}
    with zipfile.ZipFile(cast(BinaryIO, _Forward(stream)), "w") as archive:

        def add(name: str, array: NDArray[Any], dtype: np.dtype[Any] | None = None) -> None:
            dtype = dtype or array.dtype
            values = array.reshape(-1)
            header = {"descr": dtype.str, "fortran_order": False, "shape": array.shape}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for start in range(0, len(values), _VALUES_AT_ONCE):
                    member.write(values[start : start + _VALUES_AT_ONCE].astype(dtype).view(np.uint8).data)

        add("kind", np.array(record.kind))
        add("version", np.array(FORMAT_VERSION))
        for name, value in _leaves(record, ""):
            if isinstance(value, np.ndarray):
                add(name, value, _narrowest(value))
            else:
                meta[name] = value
        add("meta", np.frombuffer(msgspec.json.encode(meta), np.uint8))


def load(path: PathLike) -> Stored:
    """Open any stage's file, or stdin for "-"."""
    name = name_of(path)
    with _seekable(path) as stream:
        head = stream.read(4)
        stream.seek(0)
        if not head:
            cause = ": the command before this one wrote nothing" if path == "-" else ""
            raise Damaged(f"{name} is empty{cause}")
        if not b"PK\x03\x04".startswith(head):
            raise Damaged(f"{name} is not a timeclust file; if it is a log, run `timeclust parse` on it first")
        try:
            with np.load(stream, allow_pickle=False) as archive:
                return _read(archive, name)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, OSError,
                RuntimeError, SyntaxError, tokenize.TokenError, msgspec.MsgspecError) as error:  # fmt: skip
            raise Damaged(f"{name} is damaged or cut short: {error}") from error


def load_as(kinds: type[S] | tuple[type[Stored], ...], source: Stored | PathLike, name: str = "the input") -> S:
    """The record of that kind in `source`, which may be from a later stage, since those carry it.

    Every command takes its input through here, so this is where old results are repaired.
    Errors call a file by its path, and a record by `name`.
    """
    if isinstance(source, Record):
        record = source
    elif isinstance(source, str | os.PathLike):
        record = load(source)
        name = name_of(source)
    else:
        raise OptionError(f"expected a stage's result or its file's path; got a value of type {type(source).__name__}")
    for part in parts_of(record):
        if isinstance(part, kinds):
            return cast(S, _repaired(part))
    raise DataError(_wrong_kind(name, record, kinds[-1] if isinstance(kinds, tuple) else kinds))


def _repaired(record: Stored) -> Stored:
    is_untested = isinstance(record, Metaclusters) and not record.trust
    if all(part.made_by for part in parts_of(record)) and not is_untested:
        return record
    # It imports the stages, which import this module.
    from timeclust.old_results import repaired

    return repaired(record)


def parts_of(record: Stored) -> Iterator[Stored]:
    """`record`, then the earlier stages' records that it carries."""
    yield record
    if isinstance(record, Metaclusters):
        yield from parts_of(record.clusters)
    elif isinstance(record, Clusters):
        yield record.summary


def _wrong_kind(name: str, record: Stored, needed: type[Any]) -> str:
    if any(isinstance(part, Sequences) for part in parts_of(record)):
        return f"{name} was made from a table of sequences, not from a log, so it holds no {needed.kind}"
    kinds = list(COMMAND_OF)
    commands = list(COMMAND_OF.values())
    missing = commands[kinds.index(type(record)) + 1 : kinds.index(needed) + 1]
    if missing and needed is not Advice:
        remedy = "pass it through `" + " | ".join(f"timeclust {command}" for command in missing) + "` first"
    else:
        remedy = f"give the file that `timeclust {COMMAND_OF[needed]}` writes"
    return f"{name} holds {record.kind}, not {needed.kind}: {remedy}"


def name_of(path: PathLike) -> str:
    """What a message calls an input."""
    return "stdin" if path == "-" else os.fspath(path)


def _seekable(path: PathLike) -> BinaryIO:
    if path == "-":
        if sys.stdin.isatty():
            raise OptionError("no input: name a file, or pipe one in")
        return io.BytesIO(sys.stdin.buffer.read())
    try:
        if os.path.isfile(path):
            return open(path, "rb")
        with open(path, "rb") as pipe:
            return io.BytesIO(pipe.read())
    except OSError as error:
        raise DataError(f"{name_of(path)}: {error.strerror}") from error


def _read(archive: Any, name: str) -> Stored:
    if not {"kind", "version"} <= set(archive.files):
        raise DataError(f"{name} is an .npz file, but not one that timeclust wrote")
    if (version := int(archive["version"])) > FORMAT_VERSION:
        raise DataError(f"{name} has format version {version}, newer than {FORMAT_VERSION}: upgrade timeclust")
    kinds = {kind.kind: kind for kind in get_args(Stored)}
    meta = msgspec.json.decode(archive["meta"].tobytes())
    # Reading every member shows up a damaged name, which would otherwise pass for a field that came later.
    columns = dict(archive) if version < FORMAT_VERSION else archive
    record: Stored = _build(kinds[str(archive["kind"])], "", FileContents(ChainMap(meta, columns), version))
    record.check()
    return record


def _leaves(record: Record, prefix: str) -> Iterator[tuple[str, Any]]:
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if isinstance(value, Record):
            yield from _leaves(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, value


def _build(kind: Any, prefix: str, contents: FileContents) -> Any:
    """The record of this class whose fields' names start with `prefix`."""
    if issubclass(kind, Result):
        migrate(contents, kind.kind, prefix)
    values: dict[str, Any] = {}
    for field in dataclasses.fields(kind):
        name = prefix + field.name
        if not contents.predates(name):
            values[field.name] = _read_field(field, name, contents)
        elif issubclass(kind, Table) and values:
            first_column = next(iter(values.values()))
            values[field.name] = np.zeros(len(first_column), dtype_of(field))
    return kind(**values)


def _read_field(field: dataclasses.Field[Any], name: str, contents: FileContents) -> Any:
    if dtype := dtype_of(field):
        column = contents.values[name]
        expect(column.ndim == 1, f"{name} is not a column")
        return column.astype(dtype, casting="safe", copy=False)
    declared: Any = field.type
    if declared == Paths:
        declared = Sequences if f"{name}.state_names" in contents.values else Clusters
    if isinstance(declared, type) and issubclass(declared, Record):
        return _build(declared, name + ".", contents)
    return msgspec.convert(contents.values[name], declared, str_keys=True)


def _narrowest(column: NDArray[Any]) -> np.dtype[Any]:
    if column.dtype.kind == "i":
        low = column.min(initial=0)
        high = column.max(initial=0)
        for narrow in (np.int8, np.int16, np.int32):
            if np.iinfo(narrow).min <= low and high <= np.iinfo(narrow).max:
                return np.dtype(narrow)
    return column.dtype


class _Forward:
    """Hides `seek` from zipfile, so that a file and a pipe get the same bytes."""

    def __init__(self, stream: BinaryIO) -> None:
        self.write = stream.write
        self.flush = stream.flush


def file_with(kinds: tuple[type[Stored], ...], path: str) -> str:
    """The file of the latest stage that holds one of these kinds, or `path` itself if it is no folder."""
    if not os.path.isdir(path):
        return path
    holding = _CARRYING[: _CARRYING.index(kinds[-1]) + 1] if kinds[-1] in _CARRYING else kinds
    if not (files := _present(holding, path)):
        raise DataError(f"{path} is a folder with no {kinds[-1].kind}.npz; give one that `timeclust run` has written")
    return files[0]


def files_to_report(path: str) -> list[str]:
    """The latest stage's file in a folder, and any advice; or `path` itself if it is no folder."""
    if not os.path.isdir(path):
        return [path]
    latest = _present(_CARRYING, path)[:1] or [file_with((Events,), path)]
    return latest + _present((Advice,), path)


def _present(kinds: tuple[type[Stored], ...], folder: str) -> list[str]:
    return [str(file) for kind in kinds if (file := Path(folder, f"{kind.kind}.npz")).exists()]


def require_one_run(records: Sequence[Stored], names: Sequence[str]) -> None:
    """Refuse results that could not have come from one pass through the stages."""
    for (left, left_name), (right, right_name) in itertools.combinations(zip(records, names, strict=True), 2):
        for one, other in itertools.product(parts_of(left), parts_of(right)):
            for parent, child in ((one, other), (other, one)):
                if not _belong_together(parent, child):
                    raise DataError(
                        f"{left_name} and {right_name} come from different runs: they do not share their "
                        f"{parent.kind}; give files that were made from one another"
                    )


def _belong_together(parent: Stored, child: Stored) -> bool:
    """Each result records the digests of those that it was made from."""
    if parent.kind == child.kind:
        return parent is child or parent.digest == child.digest
    if parent.kind in child.parents:
        return child.parents[parent.kind] == parent.digest
    return _could_be_parent(parent, child)


def _could_be_parent(parent: Stored, child: Stored) -> bool:
    """What the contents alone can show, for results that record no parents."""
    if isinstance(parent, Sequences):
        return False
    if isinstance(parent, Events) and isinstance(child, Summary):
        return len(parent.views) == child.origin.views
    if isinstance(parent, Summary) and isinstance(child, Advice):
        return np.array_equal(parent.users.data, child.users.data)
    if isinstance(parent, Clusters) and isinstance(child, Advice) and len(parent.labels) == len(child.users):
        return set(parent.labels[child.for_users.subject].tolist()) == set(child.for_clusters.subject.tolist())
    return True
