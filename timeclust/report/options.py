"""The options of `report` and `export`."""

import os
from dataclasses import dataclass

from timeclust.runtime.files import PathLike

FORMATS = ("text", "json", "html")
TABLE_FORMATS = ("tsv", "csv", "jsonl")
TABLE_NAMES = (
    *("views", "counts", "visits", "dropped", "users", "clusters", "moved", "states", "windows", "flows"),
    *("state-events", "movement", "distances", "metaclusters", "outliers"),
    *("recommendations", "prefetch", "cache", "restructure"),
)


@dataclass
class ReportOptions:
    show_users: bool = False
    user: str | None = None
    names: PathLike | None = None

    def __post_init__(self) -> None:
        self.names = self.names and os.fspath(self.names)

    @property
    def names_users(self) -> bool:
        return self.show_users or self.user is not None
