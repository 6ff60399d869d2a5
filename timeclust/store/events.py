"""What `parse` writes: the views, evidence about their users, and how far each log was read."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.messages import counted
from timeclust.store.hashes import mixed, string_codes
from timeclust.store.hourly import Hourly
from timeclust.store.record import (
    Bytes,
    IdOf,
    Int16,
    Int32,
    Int64,
    Result,
    Strings,
    Table,
    Within,
    expect,
    expect_ids,
    n_distinct,
)

DAY = 86_400
LAST_TIME = 7_258_118_400  # 2200-01-01; a later stamp is a misread field.

VISIT_GAP = 30 * 60

OTHER_METHOD, GET, POST = range(3)
# In place of a method, for a page that was shown with no request of its own. Only `summarize` makes such views.
UNREQUESTED = 3
# No referrer was sent; it named no host; or referrers are not logged.
NO_HOST = ""
OTHER_HOST = "-"
UNKNOWN_HOST = "?"
NO_QUERY, QUERY, MACHINE_QUERY = range(3)
# What a query's click ids and campaign tags say of its source. Of several, the highest counts.
NO_TAG, REFERRAL_TAG, SEARCH_TAG, SOCIAL_TAG, AI_TAG, EMAIL_TAG, ADS_TAG = range(7)

# Bits of `Evidence.signs`: what a user did on a day...
ROBOTS_TXT = 1 << 0
AGENT = 1 << 1
NO_AGENT = 1 << 2  # The format logs agents, and a view had none.
ASSET = 1 << 3  # A style, an image, a font or media. In format versions 1 and 2, also a script.
ICON = 1 << 4  # Or a page's own request. Apart from other assets, because a site on a CDN still serves these.
SCRIPT = 1 << 13  # Apart from other assets, because form spammers fetch a form's script.
MARKED_VIEW = 1 << 14  # Its logged headers said that it was one, so they would have marked a prefetch too.
REFERRER = 1 << 5
NO_REFERRER = 1 << 6  # The format logs referrers, and a view had none.
# ...and what their address was, which a pseudonym would hide.
PRIVATE_ADDRESS = 1 << 8
MASKED_ADDRESS = 1 << 9
UNTRUSTED_PROXY = 1 << 10
# It came from a table of views, which holds none of a server's evidence.
FROM_TABLE = 1 << 12
# Bits 7 and 11 are taken: files of format versions 1 and 2 have them set.

# The fields of `Events` that hold strings, to which its tables refer.
STRING_FIELDS = ("users", "pages", "agents", "hosts", "referrer_paths", "error_urls")

UserId = Annotated[Int32, IdOf("users")]
PageId = Annotated[Int32, IdOf("pages")]
AgentId = Annotated[Int32, IdOf("agents")]
HostId = Annotated[Int32, IdOf("hosts")]
ReferrerPathId = Annotated[Int32, IdOf("referrer_paths")]
Time = Annotated[Int64, Within(0, LAST_TIME)]  # Seconds since 1970, UTC.


class Views(Table):
    """One row per view, in the order of the log."""

    user: UserId
    time: Time
    offset: Int16  # Minutes east of UTC, as logged.
    page: PageId
    agent: AgentId
    method: Bytes
    query: Bytes  # What the URL had beyond its page: NO_QUERY, QUERY or MACHINE_QUERY.
    referrer: HostId
    tag: Bytes
    referrer_path: ReferrerPathId


class Evidence(Table):
    """One row per user and UTC day, sorted so, so that it adds up across files and expires with the views."""

    user: UserId
    day: Annotated[Int32, Within(0, LAST_TIME // DAY)]
    signs: Int16
    probes: Int32
    agent: AgentId  # The day's first...
    asset_referrer: HostId  # ...and the first host that an asset was referred from, or else NO_HOST.
    # The rest are 0 for days that format versions 1 and 2 stored.
    requests: Int32
    bytes: Int64  # Also 0 where sizes are not logged.
    network: Int32  # A hash of the address's /24 or /48, which is keyed under --pseudonymize...
    login: Int32  # ...and one of the login, or 0.


class References(Table):
    """The pages that requests other than views name as their referrer. Equal rows in one half hour are the first."""

    user: UserId
    time: Time
    offset: Int16
    agent: AgentId
    referrer: HostId
    referrer_path: ReferrerPathId
    by_asset: Bytes  # 1 for an asset or a frame, and 0 for such requests as a form, a prefetch or a script's call.


class Fetches(Table):
    """Pages that the log marks as prefetched, framed or fetched by a script. Again, only a half hour's first."""

    user: UserId
    time: Time
    page: PageId
    referrer: HostId
    tag: Bytes
    framed: Bytes  # 1 where it was to be part of another page.


class Errors(Table):
    """One row for each 4xx and 5xx, but for those of declared robots, icons and prefetches."""

    user: UserId
    time: Time
    url: Annotated[Int32, IdOf("error_urls")]
    status: Int16
    method: Bytes
    is_asset: Bytes
    referrer: HostId
    referrer_path: ReferrerPathId


class Posts(Table):
    """Forms that were accepted and are not views, as with a redirect. Rows are distinct, and sorted."""

    user: UserId
    time: Time
    page: PageId
    status: Int16  # 0 where format version 2 stored the row.


class Logins(Table):
    """One row for each logged login, kept only to recognise it in a URL."""

    code: Int64  # A hash, which is keyed under --pseudonymize.
    day: Int32  # When it was last seen.


@dataclass(frozen=True)
class Twin:
    """How a log stands to another that holds its requests in other words."""

    is_renamed: bool = False  # Whether they give a request different users.
    is_fuller: bool = False  # Whether this log says more, so that its words are the ones that are kept.
    skew: int = 0  # By how many seconds this log's clock is ahead.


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
    user_days: int = 0  # Only format versions 1 and 2 count these two, and their files open whole.
    asset_days: int = 0
    first_time: int = 0
    last_time: int = 0
    held: list[int] = field(default_factory=list)  # Its views in order, as each run of rows' start and stop.
    malformed: int = 0
    stalled: str = ""  # The --log-format under which its lines stopped parsing, if they did.
    twins: dict[str, Twin] = field(default_factory=dict)  # By their names before any rotation.


class Events(Result):
    """The views in some logs, and what else the logs show of their users."""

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
    # Referrers' hosts without "www.", or one of NO_HOST, OTHER_HOST and UNKNOWN_HOST.
    hosts: Strings = field(default_factory=lambda: Strings.of([UNKNOWN_HOST]))
    posts: Posts = field(default_factory=Posts.empty)
    # Digests, as in `logs/referrer_paths.py`. Empty for the home page, or for no path.
    referrer_paths: Strings = field(default_factory=lambda: Strings.of([""]))
    references: References = field(default_factory=References.empty)
    fetches: Fetches = field(default_factory=Fetches.empty)
    errors: Errors = field(default_factory=Errors.empty)
    error_urls: Strings = field(default_factory=Strings.empty)  # Spelt as `pages` are.
    content_queries: bool = False  # Whether pages have the parameters that are kept by default.
    logins: Logins = field(default_factory=Logins.empty)
    logins_in_pages: list[str] = field(default_factory=list)  # Parts of `pages` and `hosts`, in lower case.
    unsourced: list[int] = field(default_factory=list)  # Like `Source.held`, for views whose log is unknown.
    hourly: Hourly = field(default_factory=Hourly)
    appended: bool = False  # Whether it is kept up by appending, and so may hold views whose logs are gone.

    @property
    def lines(self) -> int:
        return len(self.views) + sum(self.dropped.values())

    @property
    def malformed(self) -> int:
        return self.dropped.get("malformed", 0) + self.dropped.get("too long", 0)

    def _described(self) -> list[str]:
        times = self.views.time
        n_users = n_distinct(self.views.user)
        days = np.array([times.min(), times.max()] if len(times) else [], "datetime64[s]").astype("datetime64[D]")
        return [
            f"Events: {counted(len(times), 'view')} by {counted(n_users, 'user')}, before summarize's filters",
            f"  from {counted(self.lines, 'line')} ({self.malformed:,} malformed)"
            + (f", {days[0]} to {days[1]} UTC" if len(days) else ""),
        ]

    def essence(self) -> list[NDArray[Any]]:
        """A sum over the views, so that logs have one digest whether they were parsed together or apart."""
        users = string_codes(self.users)
        pages = string_codes(self.pages)
        step = 1 << 16
        parts = (self.views.take(slice(start, start + step)) for start in range(0, len(self.views), step))
        sums = [mixed(part.time, users[part.user], pages[part.page]).sum() for part in parts]
        return [np.array(sums, np.uint64).sum(keepdims=True)]

    def _check_undeclared(self) -> None:
        for row_ranges in (self.unsourced, *(source.held for source in self.sources)):
            bounds = np.array(row_ranges, np.int64).reshape(-1, 2)
            expect(np.all(bounds[:, 0] < bounds[:, 1]), "a log holds an empty run of views")
            expect_ids(bounds, len(self.views) + 1, "log's view")

    def beside_views(self) -> dict[str, Any]:
        """The other tables of requests, by their fields' names. Each has a user and a time."""
        return {"posts": self.posts, "references": self.references, "fetches": self.fetches, "errors": self.errors}

    def id_columns(self) -> dict[str, list[Int32]]:
        """For each field of strings, the columns that refer to it."""
        columns: dict[str, list[Int32]] = {name: [] for name in STRING_FIELDS}
        for table in (self.views, self.evidence, *self.beside_views().values()):
            for column, strings in table.id_fields().items():
                columns[strings].append(getattr(table, column))
        return columns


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
