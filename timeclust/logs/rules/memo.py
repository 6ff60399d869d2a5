"""Judging each distinct string of a log once, and most of them many at a time."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.store.record import Int32, Int64, Strings
from timeclust.store.string_table import Interner
from timeclust.store.strings import taken

_UNJUDGED = np.iinfo(np.int32).min
_NO_VERDICTS = np.empty((0, 2), np.int32)


class Verdicts(NamedTuple):
    """What some of the strings that were given are, and their names."""

    places: Int64
    kinds: Int32 | list[int] | int
    names: Strings


Judge = Callable[[Strings], Iterable[Verdicts]]


def one_by_one(
    judge: Callable[[bytes], tuple[int, str]], keys: Strings, among: NDArray[np.bool_] | None = None
) -> Iterator[Verdicts]:
    if len(places := np.arange(len(keys)) if among is None else np.flatnonzero(among)):
        kinds, names = zip(*map(judge, taken(keys, places).raw()), strict=True)
        yield Verdicts(places, list(kinds), Strings.of(names))


class Judged:
    """Strings of one kind, and their verdicts. Keys and names share one table, since most keys are their own name.

    Threads may share it.
    """

    def __init__(self, *names: str) -> None:
        """The empty name has the id 0, and `names` the next ones."""
        self._strings = Interner()
        self._strings.add(Strings.of(["", *names]))
        self._verdicts: dict[Hashable, Int32] = {}
        self._lock = threading.Lock()

    def names(self) -> Strings:
        """The strings that the ids given so far stand for."""
        with self._lock:
            return self._strings.strings()

    def look_up(self, keys: Strings, judge: Judge, wanted: Int64 | None = None, dialect: Hashable = None) -> Int32:
        """A kind and the id of a name for each key or, with zeros for the rest, for those that are `wanted`.

        A key is judged once for each `dialect`.
        """
        verdicts = np.zeros((len(keys), 2), np.int32)
        if len(keys):
            with self._lock:
                if wanted is None:
                    return self._judged(keys, judge, dialect)
                verdicts[wanted] = self._judged(taken(keys, wanted), judge, dialect)
        return verdicts

    def _judged(self, keys: Strings, judge: Judge, dialect: Hashable) -> Int32:
        ids = self._strings.add(keys)
        known = self._verdicts.get(dialect, _NO_VERDICTS)
        if len(self._strings) > len(known):
            known = np.concatenate([known, np.full((len(self._strings), 2), _UNJUDGED, np.int32)])
            self._verdicts[dialect] = known
        verdicts = known.take(ids, axis=0)
        if len(new := np.flatnonzero(verdicts[:, 0] == _UNJUDGED)):
            for places, kinds, names in judge(taken(keys, new)):
                verdicts[new[places], 0] = kinds
                verdicts[new[places], 1] = self._strings.add(names)
            known[ids[new]] = verdicts[new]
        return verdicts
