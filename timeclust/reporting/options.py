"""The options of `report` and `export`."""

from dataclasses import dataclass
from typing import Literal, get_args

from timeclust.runtime.files import PathLike
from timeclust.runtime.options import Options, option

FORMATS = ("text", "json", "html")
TABLE_FORMATS = ("tsv", "csv", "jsonl", "json", "parquet")
TableName = Literal[
    "views", "counts", "visits", "dropped", "users", "clusters", "moved", "states", "windows", "flows",
    "state-events", "movement", "distances", "costs", "metaclusters", "outliers",
    "recommendations", "prefetch", "cache", "restructure",
    "problems", "robots", "pages", "periods", "steps", "retention",
]  # fmt: skip
TABLE_NAMES: tuple[str, ...] = get_args(TableName)


@dataclass
class ReportOptions(Options):
    show_users: bool = option(False, "Name users. Without it, the report holds no address or login.")
    user: str | None = option(None, "Show this user's pages, times and path.", "ID", in_file=False)
    names: PathLike | None = option(
        None, "Your own names for groups: an id and a name on each line.", "FILE", before="user"
    )
    full: bool = option(False, "Give every figure: the long text, or HTML with nothing folded.")

    @property
    def names_users(self) -> bool:
        return self.show_users or self.user is not None
