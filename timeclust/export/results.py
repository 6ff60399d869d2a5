"""Getting a table by its name from a record, a file or a `run` folder."""

import functools
import os
from typing import Any

from timeclust.export.columns import Rows
from timeclust.export.tables import TABLES
from timeclust.reporting import questions
from timeclust.reporting.titles import titles_of
from timeclust.runtime.files import PathLike
from timeclust.store.npz import Stored, file_with, load, load_as, name_of
from timeclust.store.summary import Summary


class Results:
    """The tables of some results. A file is read when a table first needs it, and only once, as stdin must be."""

    def __init__(self, source: Stored | PathLike, titles: PathLike | None = None) -> None:
        self._titles = titles
        self._source = source
        self._load = functools.cache(load)

    def table(self, name: str) -> Rows:
        """One of `TABLES`."""
        rows, kinds = TABLES[name]
        record: Any = self._record(kinds)
        if rows is questions.pages:
            return questions.pages(record, titles_of(load_as(Summary, record), self._titles))
        return rows(record)

    def _record(self, kinds: tuple[type[Stored], ...]) -> Stored:
        if not isinstance(self._source, str | os.PathLike):
            return load_as(kinds, self._source)
        file = file_with(kinds, os.fspath(self._source))
        return load_as(kinds, self._load(file), name_of(file))
