"""What `parse` writes: the views, evidence about their users, and how far each log was read."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.messages import counted
from timeclust.store.codes import mixed, string_codes
from timeclust.store.hourly import Hourly
from timeclust.store.record import Bytes, Int16, Int32, Int64, Result, Strings, Table, expect, expect_ids, n_distinct

DAY = 86_400
LAST_TIME = 7_258_118_400  # 2200-01-01; a later stamp is a misread field.

GET, POST = 1, 2
# No referrer was sent; it named no host; or referrers are not logged.
NO_HOST, OTHER_HOST, UNKNOWN_HOST = "", "-", "?"
NO_QUERY, QUERY, MACHINE_QUERY = range(3)
# What a query's click ids and campaign tags say of its source. Of several, the highest counts.
NO_TAG, REFERRAL_TAG, SEARCH_TAG, SOCIAL_TAG, AI_TAG, EMAIL_TAG, ADS_TAG = range(7)

# Bits of `Evidence.signs`: what a user did on a day...
ROBOTS_TXT = 1 << 0
AGENT = 1 << 1
NO_AGENT = 1 << 2  # The format logs agents, and a view had none.
ASSET = 1 << 3
ICON = 1 << 4  # Or a page's own request. Apart from other assets, because a site on a CDN still serves these.
REFERRER = 1 << 5
NO_REFERRER = 1 << 6  # The format logs referrers, and a view had none.
SEARCH_REFERRER = 1 << 7
# ...and what their address was, which a pseudonym would hide.
PRIVATE_ADDRESS = 1 << 8
MASKED_ADDRESS = 1 << 9
UNTRUSTED_PROXY = 1 << 10
# Whether the log that it came from shows assets at all, which one site among several may not.
ASSETS_LOGGED = 1 << 11
# It came from a table of views, which holds none of a server's evidence.
FROM_TABLE = 1 << 12


@dataclass(frozen=True, eq=False, repr=False)
class Views(Table):
    """One row per view, in the order of the log."""

    user: Int32
    time: Int64  # Seconds since 1970, UTC.
    offset: Int16  # Minutes east of UTC, as logged.
    page: Int32
    agent: Int32
    method: Bytes
    query: Bytes  # What the URL had beyond its page: NO_QUERY, QUERY or MACHINE_QUERY.
    referrer: Int32  # Of `Events.hosts`.
    tag: Bytes


@dataclass(frozen=True, eq=False, repr=False)
class Evidence(Table):
    """One row per user and UTC day, sorted so, so that it adds up across files and expires with the views."""

    user: Int32
    day: Int32
    signs: Int16
    probes: Int32
    agent: Int32  # The day's first...
    asset_referrer: Int32  # ...and the first host that an asset was referred from, or else NO_HOST.


@dataclass(frozen=True, eq=False, repr=False)
class Posts(Table):
    """Forms that were accepted and are not views, as with a redirect. Rows are distinct, and sorted."""

    user: Int32
    time: Int64
    page: Int32


@dataclass(frozen=True, eq=False, repr=False)
class Logins(Table):
    """One row for each logged login, kept only to recognise it in a URL."""

    code: Int64  # A hash, which is keyed under --pseudonymize.
    day: Int32  # When it was last seen.


@dataclass
class Source:
    """A log, known by its content, and the place up to which it has been counted."""

    name: str  # For people only: rotation changes it.
    fingerprint: str  # A digest of the first data line, from which offsets count.
    offset: int = 0
    lines: int = 0
    marks: list[str] = field(default_factory=list)  # Digests of the bytes before fixed offsets.
    end_mark: str = ""  # The same for `offset`.
    waiting: str = ""  # A digest of the unfinished line after `offset`.
    given_up: bool = False  # Whether that line has been counted as malformed.
    seals: list[str] = field(default_factory=list)  # Archives known to hold nothing more.
    layout: str = ""
    fields: str = ""  # The W3C #Fields in force at `offset`.
    user_days: int = 0
    asset_days: int = 0  # Those of them with an asset.
    first_time: int = 0
    last_time: int = 0
    held: list[int] = field(default_factory=list)  # Its views in order, as each run of rows' start and stop.
    malformed: int = 0
    stalled: str = ""  # The --log-format under which its lines stopped parsing, if they did.


@dataclass(frozen=True, eq=False, repr=False)
class Events(Result):
    kind: ClassVar[str] = "events"

    options: dict[str, Any]
    sources: list[Source]
    unreadable: list[str]  # Seals of archives that could not be read to their end.
    dropped: dict[str, int]  # Lines that are not views, by reason, in the order of the funnel.
    notices: list[str]
    users: Strings
    pages: Strings  # The site, if logged, then the path: "example.com/about" or "/about". See `split_page`.
    agents: Strings
    views: Views
    evidence: Evidence
    hosts: Strings  # Referrers' hosts without "www.", or one of NO_HOST, OTHER_HOST and UNKNOWN_HOST.
    posts: Posts
    logins: Logins = field(default_factory=lambda: Logins.zeros(0))
    logins_in_pages: list[str] = field(default_factory=list)  # Parts of `pages` and `hosts`, in lower case.
    unsourced: list[int] = field(default_factory=list)  # Like `Source.held`, for views whose log is unknown.
    hourly: Hourly = field(default_factory=Hourly)

    @property
    def lines(self) -> int:
        return len(self.views) + sum(self.dropped.values())

    @property
    def malformed(self) -> int:
        return self.dropped.get("malformed", 0) + self.dropped.get("too long", 0)

    def _described(self) -> list[str]:
        times, n_users = self.views.time, n_distinct(self.views.user)
        days = np.array([times.min(), times.max()] if len(times) else [], "datetime64[s]").astype("datetime64[D]")
        return [
            f"Events: {counted(len(times), 'view')} by {counted(n_users, 'user')}, before summarize's filters",
            f"  from {counted(self.lines, 'line')} ({self.malformed:,} malformed)"
            + (f", {days[0]} to {days[1]} UTC" if len(days) else ""),
        ]

    def essence(self) -> list[NDArray[Any]]:
        """A sum over the views, so that logs have one digest whether they were parsed together or apart."""
        users, pages, step = string_codes(self.users), string_codes(self.pages), 1 << 16
        parts = (self.views.take(slice(start, start + step)) for start in range(0, len(self.views), step))
        sums = [mixed(part.time, users[part.user], pages[part.page]).sum() for part in parts]
        return [np.array(sums, np.uint64).sum(keepdims=True)]

    def check(self) -> None:
        for held in (self.unsourced, *(source.held for source in self.sources)):
            bounds = np.array(held, np.int64).reshape(-1, 2)
            expect(np.all(bounds[:, 0] < bounds[:, 1]), "a log holds an empty run of views")
            expect_ids(bounds, len(self.views) + 1, "log's view")
        for requests in (self.views, self.posts):
            expect_ids(requests.page, len(self.pages), "page")
            expect_ids(requests.time, LAST_TIME, "time")
        for hosts in (self.views.referrer, self.evidence.asset_referrer):
            expect_ids(hosts, len(self.hosts), "host")
        expect_ids(self.posts.user, len(self.users), "user")
        expect_ids(self.evidence.day, LAST_TIME // DAY, "day")
        for table in (self.views, self.evidence):
            expect_ids(table.user, len(self.users), "user")
            expect_ids(table.agent, len(self.agents), "agent")


def is_named(host: str) -> bool:
    """Whether an entry of `Events.hosts` is a real host."""
    return host not in (NO_HOST, OTHER_HOST, UNKNOWN_HOST)


def joined_page(site: str, path: str) -> str:
    """An entry of `Events.pages`. A table's page need not be a path, and then a colon parts it from its site."""
    return site + path if split_page(site + path) == (site, path) else f"{site}: {path}"


def split_page(page: str) -> tuple[str, str]:
    """The site, and the path or name, of an entry of `Events.pages`."""
    site, slash, path = page.partition("/")
    if ": " in site:
        site, _, name = page.partition(": ")
        return site, name
    return (site, slash + path) if slash else ("", page)
