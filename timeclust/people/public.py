"""The one rule for which names a report, a digest or advice may show.

A page is public if ten people read it and no part of it looks like a secret, or if a search engine sent someone to it.
A referrer's host needs ten people and a public name. Users who share a login are one person.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.logins import logins_of
from timeclust.logs.rules.private_parts import host_without_private_parts, without_private_parts
from timeclust.runtime.sorting import order_by, users_by_name
from timeclust.store.events import Events, split_page
from timeclust.store.record import Int32, Strings, is_sorted

Flags = NDArray[np.bool_]

FEWEST_PEOPLE = 10
# A login is the name of a section if it leads a path that many people read, or has this many pages below it.
SECTION_PAGES = 3
# Gmail gives google.com as the referrer of the links in a mail, so these may only seem to have been searched for.
_MAILED_LINK = re.compile(r"reset|verif|confirm|activat|unsubscr|invit|token|magic|invoice|/order|/s/", re.IGNORECASE)
# A public host has a dot, and ends in letters that no private network uses.
_PUBLIC_HOST = re.compile(
    r".+\.(?!(?:internal|intranet|intra|local|localdomain|localhost|lan|home|corp|private|test|invalid|arpa)$)"
    r"[a-z][a-z\d-]+"
)
_PRIVATE_LABEL = re.compile(r"(?:^|\.)(?:internal|intranet|corp)\.[^.]+\.")


@dataclass(frozen=True)
class Publicity:
    """Decides which pages and hosts may be named, by how many people they have and how they are spelt."""

    person: Int32  # Of each user.
    fewest: int = FEWEST_PEOPLE  # The people that it takes to name something.
    logins: frozenset[str] = frozenset()  # Those that are to be hidden where a URL spells them.
    _placeholders: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, events: Events, fewest: int | None) -> "Publicity":
        """`fewest` is the operator's own number of people, if they gave one."""
        publicity = cls(_people(events), fewest or FEWEST_PEOPLE)
        logins = logins_of(events)
        return replace(publicity, logins=frozenset(logins - _sections(events, logins, publicity.person)))

    def of_users(self, users: NDArray[np.integer]) -> "Publicity":
        """For these users, numbered by their places."""
        return replace(self, person=self.person[users])

    def are_many(self, users: Int32) -> bool:
        """Whether these users are enough people for what they share to be named."""
        return bool(self.widely_read(users, np.zeros_like(users), 1)[0])

    def widely_read(self, user: Int32, name: Int32, n_names: int) -> Flags:
        """Marks the names that enough people have."""
        person = self.person[user]
        if not is_sorted(person):
            order = order_by(person)
            person = person[order]
            name = name[order]
        return users_by_name(person, name, n_names) >= self.fewest

    def with_placeholders(self, page: str) -> str:
        """With a placeholder, such as :email, for each part that looks like a secret."""
        if page not in self._placeholders:
            self._placeholders[page] = without_private_parts(page, self.logins)
        return self._placeholders[page]

    def shown(self, page: str, is_widely_read: bool, is_searched: bool) -> str | None:
        """A public page as it is. Any other with placeholders if many people read it, or else None."""
        if is_widely_read:
            return page if is_searched else self.with_placeholders(page)
        is_public = is_searched and self.with_placeholders(page) == page and not _MAILED_LINK.search(page)
        return page if is_public else None

    def public_hosts(self, hosts: Strings, user: Int32, host: Int32) -> list[str]:
        """Those of the hosts that may be named, by the users and referrers of visits."""
        return sorted(filter(_has_public_name, hosts[self.widely_read(user, host, len(hosts))]))

    def host_with_placeholders(self, host: str) -> str:
        """With a placeholder for each label that looks like a secret."""
        return host_without_private_parts(host, self.logins)


def _has_public_name(host: str) -> bool:
    return bool(_PUBLIC_HOST.fullmatch(host)) and not _PRIVATE_LABEL.search(host)


def _people(events: Events) -> Int32:
    """For each user, the first user with the same login, or else themselves."""
    login = np.zeros(len(events.users), np.int32)
    logged_in = events.evidence.take(events.evidence.login > 0)
    np.maximum.at(login, logged_in.user, logged_in.login)
    person = np.arange(len(login), dtype=np.int32)
    members = np.flatnonzero(login)
    _, first, place = np.unique(login[members], return_index=True, return_inverse=True)
    person[members] = members[first][place]
    return person


def _sections(events: Events, logins: set[str], person: Int32) -> set[str]:
    """The logins that are also the name of a public part of the site, as with shop@example.com and /shop/."""
    below = defaultdict[str, list[int]](list)
    leading = set[str]()
    for page, name in enumerate(events.pages.tolist() if logins else []):
        segments = split_page(name.lower())[1].partition("?")[0].split("/")[1:]
        leading.update(logins.intersection(segments[:1]))
        for login in logins.intersection(segments):
            below[login].append(page)
    candidates = [login for login, pages in below.items() if login in leading or len(pages) >= SECTION_PAGES]
    section_of = np.full(len(events.pages), len(candidates), np.int32)
    for place, login in enumerate(candidates):
        section_of[below[login]] = place
    rows = np.flatnonzero(section_of[events.views.page] < len(candidates)) if candidates else np.zeros(0, int)
    user = events.views.user[rows]
    section = section_of[events.views.page[rows]]
    is_public = Publicity(person).widely_read(user, section, len(candidates))
    return {login for login, is_section in zip(candidates, is_public.tolist(), strict=True) if is_section}
