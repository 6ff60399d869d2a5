"""Judging each distinct string of a log once, and most of them many at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.store.record import Int32, Int64, Strings
from timeclust.store.string_table import Interner
from timeclust.store.strings import taken

_UNJUDGED = np.iinfo(np.int32).min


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
    """Strings of one kind, and their verdicts. Keys and names share one table, since most keys are their own name."""

    def __init__(self, *names: str) -> None:
        """The empty name has the id 0, and `names` the next ones."""
        self.strings = Interner()
        self.strings.add(Strings.of(["", *names]))
        self.verdicts = np.empty((0, 2), np.int32)

    def look_up(self, keys: Strings, judge: Judge, wanted: Int64 | None = None) -> Int32:
        """A kind and the id of a name for each key or, with zeros for the rest, for those that are `wanted`."""
        if wanted is not None:
            verdicts = np.zeros((len(keys), 2), np.int32)
            verdicts[wanted] = self.look_up(taken(keys, wanted), judge)
            return verdicts
        ids = self.strings.add(keys)
        if len(self.strings) > len(self.verdicts):
            self.verdicts = np.pad(self.verdicts, ((0, len(self.strings)), (0, 0)), constant_values=_UNJUDGED)
        verdicts = self.verdicts.take(ids, axis=0)
        if len(new := np.flatnonzero(verdicts[:, 0] == _UNJUDGED)):
            for places, kinds, names in judge(taken(keys, new)):
                verdicts[new[places], 0] = kinds
                verdicts[new[places], 1] = self.strings.add(names)
            self.verdicts[ids[new]] = verdicts[new]
        return verdicts
