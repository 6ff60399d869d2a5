"""The options of `report`, `export` and `query`."""

import os
from collections.abc import Iterable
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


# Where `run` keeps the titles of its folder's public pages, for the commands that are later given that folder.
KEPT_TITLES = ".titles.csv"
TITLES_HELP = "Pages' titles: a table of URL or path, and title."


def kept_titles(sources: Iterable[PathLike]) -> dict[str, str]:
    """The setting that names the titles kept in any `run` folder among these. Every other setting wins over it."""
    files = list(filter(os.path.isfile, (os.path.join(source, KEPT_TITLES) for source in sources)))
    return {"titles": files[0]} if files else {}


@dataclass
class TableOptions(Options):
    titles: PathLike | None = option(None, TITLES_HELP, "FILE")


@dataclass
class ReportOptions(Options):
    show_users: bool = option(False, "Name users. Without it, the report holds no address or login.")
    user: str | None = option(None, "Show this user's pages, times and path.", "ID", in_file=False)
    names: PathLike | None = option(
        None, "Your own names for groups: an id and a name on each line.", "FILE", before="user"
    )
    full: bool = option(False, "Give every figure: the long text, or HTML with nothing folded.")
    titles: PathLike | None = option(None, TITLES_HELP, "FILE", before="user")

    @property
    def names_users(self) -> bool:
        return self.show_users or self.user is not None
