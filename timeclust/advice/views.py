"""What all advice is worked out from: the clustered users' views of real pages, in the order of their making."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError
from timeclust.people.endpoints import is_login
from timeclust.people.filters import select_people
from timeclust.people.public import Publicity
from timeclust.people.sources import search_engines
from timeclust.people.urls import folders_of, paths_of
from timeclust.people.visits import visit_starts
from timeclust.runtime.option_values import options_from
from timeclust.runtime.sorting import counts_of, first_of_user, keep_in_place, order_by, user_and_time, users_by_name
from timeclust.store.events import NO_QUERY, POST, Events, Views
from timeclust.store.record import Int16, Int32, Int64, Strings, Table, is_sorted, run_starts
from timeclust.store.strings import locate, numbered, taken
from timeclust.store.summary import Summary
from timeclust.summary import page_names
from timeclust.summary.for_assign import names_like
from timeclust.summary.options import CYCLES, SummaryOptions
from timeclust.summary.periods import CYCLE_NAMES, Calendar

Flags = NDArray[np.bool_]

# A view this near to a post is the page that the post led to.
REDIRECT_SECONDS = 5
_USERS_AT_ONCE = 16_384
_ACTION = re.compile(
    r"(?:log|sign)[-_ ]?(?:out|off)|unsubscribe|add[-_]?to[-_]?(?:cart|basket)|[?&](?:action|do|cmd|op|token|nonce)="
    r"|(?<![a-z])(?:delete|remove|destroy|cancel|confirm|approve|reject|revoke|reset|checkout|pay|buy|purchase"
    r"|subscribe|vote|upvote|downvote|like|unlike|follow|unfollow|toggle|enable|disable|activate|deactivate|verify"
    r"|add|clear|empty|purge|send|submit|save|update|callback|exit)(?![a-z])"
)
_OTHER_EVENTS = "the clusters hold views that are not in these events; give the events that they were made from"
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")


class ViewTable(Table):
    """The columns of views that advice needs."""

    user: Int32
    time: Int64
    offset: Int16
    page: Int32
    is_plain: Flags  # A GET with no query, and not the answer to a form.
    is_searched: Flags  # A search engine sent it.

    @classmethod
    def of(cls, views: Views, events: Events) -> "ViewTable":
        is_plain = (views.method != POST) & (views.query == NO_QUERY)
        # A view with no request may have an unknown host, which comes after the events' own.
        is_searched = np.append(search_engines(events.hosts), False)[views.referrer]
        return cls(views.user, views.time, views.offset, views.page, is_plain, is_searched)


@dataclass(frozen=True, eq=False)
class UserViews:
    """Views, sorted by user and time. Users are numbered as in the summary, and pages by their place in `pages`."""

    table: ViewTable
    frame: Int32  # Each view's place in `frames`, which recur, as the parts of a day do.
    own_frame: Int32  # Each view's frame in the summary, which may be a date.
    pages: Strings
    folder: Int32  # Each page's.
    counted_as: Int32  # Each page's name in the summary, or -1 if it does not count there.
    frames: list[str]
    options: SummaryOptions
    publicity: Publicity
    is_action: Callable[[str], bool]

    def __len__(self) -> int:
        return len(self.table)

    @property
    def user(self) -> Int32:
        return self.table.user

    @property
    def time(self) -> Int64:
        return self.table.time

    @property
    def page(self) -> Int32:
        return self.table.page

    def take(self, rows: Flags) -> "UserViews":
        """The views that `rows` marks."""
        if rows.all():
            return self
        # Each column would otherwise walk the flags again.
        places = np.flatnonzero(rows)
        frame = self.frame[places]
        own_frame = frame if self.own_frame is self.frame else self.own_frame[places]
        return replace(self, table=self.table.take(places), frame=frame, own_frame=own_frame)

    def before(self, time: int) -> "UserViews":
        """All that could be known at `time`: without the users who had too few views by then."""
        earlier = self.time < time
        if self.options.min_views > 1:
            earlier &= (np.bincount(self.user, earlier) >= self.options.min_views)[self.user]
        return self.take(earlier)

    def last_views(self) -> list[Int64]:
        """Each user's last view, in batches that are small enough to work on in the cache."""
        last = self.user_starts[1:] - 1
        return [last[start : start + _USERS_AT_ONCE] for start in range(0, len(last), _USERS_AT_ONCE)]

    @cached_property
    def user_starts(self) -> Int64:
        """Each user's first view, and then the number of views."""
        return np.append(np.flatnonzero(run_starts(self.user)), len(self))

    @cached_property
    def n_views(self) -> Int64:
        """How many views each page has."""
        return counts_of(self.page, len(self.pages))

    @cached_property
    def follows(self) -> Flags:
        """Whether a view follows another in the same visit."""
        return ~visit_starts(self.user, self.time)

    @cached_property
    def is_new(self) -> Flags:
        """Whether a view is its user's first of that page."""
        return first_of_user(self.user, self.page)

    @cached_property
    def readers(self) -> Int64:
        """How many users each page has."""
        return counts_of(self.page, len(self.pages), self.is_new)

    @cached_property
    def nameable(self) -> Flags:
        """The public pages, less those with a single reader, which no advice would name."""
        is_widely_read = self.publicity.widely_read(self.user, self.page, len(self.pages))
        is_searched = counts_of(self.page, len(self.pages), self.table.is_searched) > 0
        nameable = is_widely_read | (is_searched & (self.readers > 1))
        signs = zip(taken(self.pages, nameable), is_widely_read[nameable], is_searched[nameable], strict=True)
        nameable[nameable] = [self.publicity.shown(page, *more) == page for page, *more in signs]
        return nameable

    @cached_property
    def safe(self) -> Flags:
        """The pages that are safe to fetch: often seen by a plain GET, and not named like an action or a login."""
        n_plain = counts_of(self.page, len(self.pages), self.table.is_plain)
        safe = (self.nameable | (self.readers > 1)) & (3 * n_plain >= self.n_views)
        safe[safe] = [not self.is_action(path) for path in paths_of(taken(self.pages, safe))]
        return safe

    @property
    def offerable(self) -> Flags:
        """The pages that advice may suggest."""
        return self.safe & self.nameable


def user_views(events: Events, summary: Summary, counted: Views | None = None) -> UserViews:
    """The views of a summary's users. `counted` are the views that it counted, if still at hand; they are used up."""
    options = options_from(SummaryOptions, summary.options)
    # --top-pages limits what is counted, and not what people did.
    publicity = Publicity.of(events, options.min_page_users)
    if counted is None or options.top_pages:
        views = _people_of(events, summary, options, publicity)
        viewed = None
    else:
        views = ViewTable.of(counted, events)
        viewed = summary.viewed
    # Where a form leads is part of its post: to fetch a page of thanks would fake a sign-up.
    views.is_plain[_redirect_targets(views, events, summary)] = False
    pages, counted_as = _number_pages(views, events, summary, options, viewed)
    # Advice is about times to come, and a calendar frame never comes again.
    cycle = options.frame if options.frame in CYCLES else "daypart"
    calendar = Calendar(views.time, views.offset, options.tz)
    if calendar.days()[:1] > summary.period[1:] or calendar.days()[1:] < summary.period[:1]:
        raise DataError(_OTHER_EVENTS)
    frame = calendar.frames(cycle).ids
    own_frame = frame if cycle == options.frame else calendar.frames(options.frame).ids
    publicity = publicity.of_users(locate(summary.users, events.users))
    is_action = functools.cache(_is_action)
    folder = numbered(folders_of(pages))[0]
    frames = CYCLE_NAMES[cycle]
    return UserViews(views, frame, own_frame, pages, folder, counted_as, frames, options, publicity, is_action)


def _is_action(path: str) -> bool:
    return is_login(path) or bool(_ACTION.search(_CAMEL_CASE.sub("-", path).lower()))


def _people_of(events: Events, summary: Summary, options: SummaryOptions, publicity: Publicity) -> ViewTable:
    """The views of the summary's users, selected again."""
    selection = select_people(events, options, publicity, summary.embedded)
    user_of = locate(events.users, summary.users)
    views = keep_in_place(ViewTable.of(selection.views, events), selection.kept & (user_of >= 0)[selection.views.user])
    views.user[:] = user_of[views.user]
    if np.count_nonzero(run_starts(views.user)) < len(summary.users):
        raise DataError(_OTHER_EVENTS)
    return views if is_sorted(views.user) else views.take(order_by(views.user))


def _number_pages(
    views: ViewTable, events: Events, summary: Summary, options: SummaryOptions, viewed: Int32 | None
) -> tuple[Strings, Int32]:
    """Number the views' pages from 0, in place. Return their names, and what each is counted as in the summary.

    `viewed` is what each view is counted as. If that is not known, the pages are folded again to find out.
    """
    own = page_names.in_use(page_names.own_names(events, options.merge_sites), views.page)
    # The alphabet settles ties, and sorting is slow, so only those that could be offered are sorted.
    readers = users_by_name(views.user, own.ids[views.page], len(own.names))
    own = page_names.in_order(own, readers >= min(2, options.min_page_users or 2))
    shown = page_names.without_lone_site(page_names.Naming.of_distinct(own.names), slice(None))
    views.page[:] = own.then(shown).ids[views.page]
    counted_as = np.full(len(shown.names), -1, np.int32)
    if viewed is None:
        counted, unseen = names_like(summary, own.names, events)
        left_out = (counted.ids >= len(summary.pages)) | (unseen & bool(options.top_pages))
        counted_as[shown.ids[~left_out]] = counted.ids[~left_out]
    else:
        counted_as[views.page] = viewed
    return shown.names, counted_as


def _redirect_targets(views: ViewTable, events: Events, summary: Summary) -> Int64:
    """The view that each post's redirect led to, where there is one."""
    if not (len(events.posts) and len(views)):
        return np.zeros(0, np.int64)
    posts = events.posts.replace(user=locate(taken(events.users, events.posts.user), summary.users))
    viewed, posted = (user_and_time(table.user, table.time) for table in (views, posts))
    after = np.minimum(np.searchsorted(viewed, posted), len(views) - 1)
    return after[np.abs(viewed[after] - posted) <= REDIRECT_SECONDS]
