"""Reading the files of earlier format versions.

A field that an older file lacks takes its default, and a table's column that it lacks is zeros. Only the fields for
which that would be wrong are listed here.
"""

from collections.abc import MutableMapping
from typing import Any, NamedTuple

import numpy as np

from timeclust.store.summary import LACKS_EVIDENCE

FORMAT_VERSION = 3


class FileContents(NamedTuple):
    """A file's columns and JSON values, by their dotted paths."""

    values: MutableMapping[str, Any]
    version: int

    def predates(self, name: str) -> bool:
        """Whether the file is of an earlier version, and has no such field."""
        return self.version < FORMAT_VERSION and not any(f"{path}.".startswith(f"{name}.") for path in self.values)


def migrate(contents: FileContents, kind: str, prefix: str) -> None:
    """Complete the result of this kind whose fields' names start with `prefix`."""
    values = contents.values
    if contents.version == 2 and kind == "summary":
        values[prefix + "visits.lacks"] = np.full(len(values[prefix + "visits.user"]), LACKS_EVIDENCE, np.uint8)
    if contents.version > 1:
        return
    values[prefix + "made_by"] = None
    if kind == "events":
        values[prefix + "options"] |= {"columns": [], "date_order": None, "sample": None}
        if n_views := len(values[prefix + "views.user"]):
            values[prefix + "unsourced"] = [0, n_views]
    elif kind == "summary":
        values[prefix + "counts.readings"] = values[prefix + "counts.views"].astype(np.float32)
    elif kind == "clusters":
        values[prefix + "probability"] = np.full(len(values[prefix + "labels"]), np.nan, np.float32)
