"""Getting a table by its name from a record, a file or a `run` folder."""

import functools
import os

from timeclust.export.columns import Rows
from timeclust.export.tables import TABLES
from timeclust.runtime.files import PathLike
from timeclust.store.npz import Stored, file_with, load, load_as, name_of


class Results:
    """The tables of some results. A file is read when a table first needs it, and only once, as stdin must be."""

    def __init__(self, source: Stored | PathLike) -> None:
        self._source = source
        self._load = functools.cache(load)

    def table(self, name: str) -> Rows:
        """One of `TABLES`."""
        rows, kinds = TABLES[name]
        return rows(self._record(kinds))

    def _record(self, kinds: tuple[type[Stored], ...]) -> Stored:
        if not isinstance(self._source, str | os.PathLike):
            return load_as(kinds, self._source)
        file = file_with(kinds, os.fspath(self._source))
        return load_as(kinds, self._load(file), name_of(file))
