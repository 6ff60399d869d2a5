"""The clustered people's views of real pages, in the order in which each made them."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError
from timeclust.logs.logins import logins_of
from timeclust.logs.rules.private import without_private_parts
from timeclust.people.select import select_people
from timeclust.people.selection import visit_starts
from timeclust.runtime.kernels import kernel
from timeclust.runtime.ordering import order_by
from timeclust.runtime.settings import options_from
from timeclust.store.events import GET, NO_QUERY, POST, Events, Posts, Views, split_page
from timeclust.store.interning import locate
from timeclust.store.record import Int32, Int64, run_starts
from timeclust.store.summary import Summary
from timeclust.summary import naming
from timeclust.summary.alike import names_like
from timeclust.summary.options import CYCLES, SummaryOptions
from timeclust.summary.periods import CYCLE_NAMES, Calendar

Flags = NDArray[np.bool_]

REDIRECT_SECONDS = 5
_ACTION = re.compile(
    r"(?:log|sign)[-_ ]?(?:out|off)|unsubscribe|add[-_]?to[-_]?(?:cart|basket)|[?&](?:action|do|cmd|op|token|nonce)="
    r"|(?<![a-z])(?:delete|remove|destroy|cancel|confirm|approve|reject|revoke|reset|checkout|pay|buy|purchase"
    r"|subscribe|vote|upvote|downvote|like|unlike|follow|unfollow|toggle|enable|disable|activate|deactivate|verify"
    r"|add|clear|empty|purge|send|submit|save|update|callback|exit)(?![a-z])"
)
_OTHER_EVENTS = "the clusters hold views that are not in these events; give the events that they were made from"
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True, eq=False)
class Trail:
    """`views` is sorted by user and time. Its users are the summary's, and its pages index `pages`."""

    views: Views
    frame: Int32  # Of `frames`, which recur...
    own_frame: Int32  # ...and of the summary's, which may not.
    pages: list[str]
    folder: Int32  # Each page's.
    counted_as: Int32  # Each page's name in the summary, or -1 if it does not count there.
    frames: list[str]
    options: SummaryOptions
    is_shareable: Callable[[str], bool]

    def __len__(self) -> int:
        return len(self.views)

    def take(self, rows: Flags) -> "Trail":
        if rows.all():
            return self
        frame = self.frame[rows]
        own_frame = frame if self.own_frame is self.frame else self.own_frame[rows]
        return replace(self, views=self.views.take(rows), frame=frame, own_frame=own_frame)

    def before(self, time: int) -> "Trail":
        """All that could be known at `time`: without the users who had too few views by then."""
        earlier = self.views.time < time
        n_views = np.bincount(self.views.user, earlier)
        return self.take(earlier & (n_views >= self.options.min_views)[self.views.user])

    @cached_property
    def follows(self) -> Flags:
        """Whether a view follows another in the same visit."""
        return ~visit_starts(self.views.user, self.views.time)

    @cached_property
    def is_new(self) -> Flags:
        """Whether a view is its user's first of that page."""
        new = np.empty(len(self), bool)
        _mark_new(self.views.user, self.views.page, np.full(len(self.pages), -1, np.int32), new)
        return new

    @cached_property
    def readers(self) -> Int64:
        return naming.users_by_name(self.views.user, self.views.page, len(self.pages))

    @cached_property
    def nameable(self) -> Flags:
        """The pages with enough users to be named, and no private part."""
        n_users = int(np.count_nonzero(run_starts(self.views.user)))
        nameable = self.readers >= (self.options.min_page_users or naming.default_min_page_users(n_users))
        nameable[nameable] = [self.is_shareable(self.pages[page]) for page in np.flatnonzero(nameable)]
        return nameable

    @cached_property
    def safe(self) -> Flags:
        """The pages that are safe to fetch: often seen by a plain GET, and not named like an action."""
        views = self.views
        plain = np.bincount(views.page[(views.method == GET) & (views.query == NO_QUERY)], minlength=len(self.pages))
        safe = (self.nameable | (self.readers > 1)) & (3 * plain >= np.bincount(views.page, minlength=len(self.pages)))
        for page in np.flatnonzero(safe):
            safe[page] = not _ACTION.search(_CAMEL_CASE.sub("-", split_page(self.pages[page])[1]).lower())
        return safe

    @property
    def offerable(self) -> Flags:
        return self.safe & self.nameable


def follow_people(events: Events, summary: Summary) -> Trail:
    options = options_from(SummaryOptions, summary.options)
    selection = select_people(events, options, summary.embedded)
    user_of = locate(events.users, summary.users)
    selection.kept &= user_of[selection.views.user] >= 0
    views = selection.remaining()
    del selection
    # Where a form leads is part of its post: to fetch a page of thanks would fake a sign-up.
    views.method[_answers(views, events.posts)] = POST
    views.user[:] = user_of[views.user]
    if np.count_nonzero(run_starts(views.user)) < len(summary.users):
        raise DataError(_OTHER_EVENTS)
    if np.any(views.user[1:] < views.user[:-1]):
        views = views.take(order_by(views.user))

    own = naming.in_use(naming.own_names(events, options.merge_sites), views.page)
    views.page[:], logins = own.ids[views.page], logins_of(events)
    counted, unseen = names_like(summary, own.names, logins)
    counted_as = np.where((counted.ids >= len(summary.pages)) | (unseen & bool(options.top_pages)), -1, counted.ids)
    names = naming.without_lone_site(naming.Naming.of(own.names), views.page)
    # Advice is about times to come, and a calendar frame never comes again.
    cycle = options.frame if options.frame in CYCLES else "daypart"
    calendar = Calendar(views.time, views.offset, options.tz)
    if calendar.days()[:1] > summary.period[1:] or calendar.days()[1:] < summary.period[:1]:
        raise DataError(_OTHER_EVENTS)
    frame = calendar.frames(cycle).ids
    folders = naming.Naming.of(page.rpartition("/")[0] for page in names.names)
    own_frame = frame if cycle == options.frame else calendar.frames(options.frame).ids
    is_shareable = functools.cache(lambda page: without_private_parts(page, logins) == page)
    return Trail(
        views, frame, own_frame, names.names, folders.ids, counted_as, CYCLE_NAMES[cycle], options, is_shareable
    )


def _answers(views: Views, posts: Posts) -> Int64:
    """The view that each post's redirect led to, where there is one."""
    if not (len(posts) and len(views)):
        return np.zeros(0, np.int64)
    viewed, posted = (table.user.astype(np.int64) << 34 | table.time for table in (views, posts))
    after = np.minimum(np.searchsorted(viewed, posted), len(views) - 1)
    return after[np.abs(viewed[after] - posted) <= REDIRECT_SECONDS]


@kernel
def _mark_new(user: Int32, page: Int32, last_user: Int32, new: Flags) -> None:
    for view in range(len(user)):
        new[view] = last_user[page[view]] != user[view]
        last_user[page[view]] = user[view]
