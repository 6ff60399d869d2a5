"""What `advise` writes: the advice, and how well it would have worked."""

from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import NDArray

from timeclust.runtime.messages import counted
from timeclust.store.events import PageId
from timeclust.store.record import (
    Floats,
    Int32,
    Result,
    Strings,
    Table,
    expect_ids,
    n_distinct,
)


@dataclass(frozen=True)
class Backtest:
    """Hit rates at 5 on the last part of the log, by methods fitted on what came before."""

    chosen: str
    cases: int
    hit_rate: dict[str, float]
    interval: dict[str, tuple[float, float]]  # 95%, allowing for each user's cases going together.
    validation: dict[str, float]  # The hit rates that the choice was made on.
    named_hit_rate: float  # The chosen method's, when it may offer only pages with enough users to be named.


@dataclass(frozen=True)
class CacheTest:
    """The share of later views that a cache of `budget` pages would have served, by policy."""

    chosen: str
    budget: int
    hit_rate: dict[str, float]


@dataclass(frozen=True)
class Trouble:
    """A page that may need restructuring: `count` of `out_of`, against the site's `usual` share."""

    page: str
    reason: str
    count: int
    out_of: int
    usual: float


class Ranking(Table):
    """The best pages for each of some subjects, best first within a subject."""

    subject: Int32
    page: PageId
    score: Floats


class Advice(Result):
    """The pages to recommend, prefetch, cache and restructure."""

    kind: ClassVar[str] = "advice"

    options: dict[str, Any]
    backtest: Backtest | None  # None when the log is too small to tell.
    cache_test: CacheTest | None
    prefetch_hit_rate: float | None  # How often the first prefetched page was the next view.
    restructure: list[Trouble]
    frames: list[str]
    users: Strings
    pages: Strings
    for_users: Ranking
    for_clusters: Ranking
    for_metaclusters: Ranking
    prefetch: Ranking  # By page.
    cache: Ranking  # By frame.

    def _described(self) -> list[str]:
        n_users = n_distinct(self.for_users.subject)
        n_pages = n_distinct(self.prefetch.subject)
        tests = {"recommending": self.backtest, "caching": self.cache_test}
        return [
            f"Advice: pages for {counted(n_users, 'user')}, prefetching after {counted(n_pages, 'page')}, "
            f"{counted(len(self.restructure), 'page')} to restructure",
            *(
                f"  {what} by {test.chosen}: hit rate {test.hit_rate[test.chosen]:.0%}"
                for what, test in tests.items()
                if test
            ),
        ]

    def essence(self) -> list[NDArray[Any]]:
        return [self.pages.data, *self.for_users.columns(), *self.prefetch.columns(), *self.cache.columns()]

    def _check_undeclared(self) -> None:
        expect_ids(self.for_users.subject, len(self.users), "user")
        expect_ids(self.prefetch.subject, len(self.pages), "page")
        expect_ids(self.cache.subject, len(self.frames), "frame")
