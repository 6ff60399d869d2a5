"""Who came on each day, and the subjects that they belong to: goals, groups, sections, pages and sources."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.clock import Clock
from timeclust.store.clusters import Clusters
from timeclust.store.record import Int64, ranges, run_starts
from timeclust.store.summary import SOURCES, Summary
from timeclust.summary.naming import RARE_PAGES, Naming
from timeclust.summary.periods import Calendar
from timeclust.summary.visit_list import listed_hosts

Flags = NDArray[np.bool_]


class Subject(NamedTuple):
    family: str  # goal, cluster, section, page, referrer, source or state.
    name: str
    id: int | None = None


class Attendance:
    """A call is one user's visits of one day, so that nobody counts more than once a day.

    Its source, referrer and entry are those of its first visit.
    """

    def __init__(
        self,
        summary: Summary,
        clusters: Clusters | None,
        given: Mapping[tuple[str, int], str],
        clock: Clock,
        days: Int64,
    ) -> None:
        self.summary, self.n_days, visits = summary, len(days), summary.visits
        place = np.where(np.isin(clock.day, days), np.searchsorted(days, clock.day), -1)[clock.place(visits.start)]
        chosen = np.flatnonzero(place >= 0)
        is_first = run_starts(visits.user[chosen], place[chosen])
        self.first, self.day = visits.take(chosen[is_first]), place[chosen[is_first]]
        call_of = np.full(len(visits), -1)
        call_of[chosen] = np.cumsum(is_first) - 1

        # Goals and clusters come first, so that they win when two subjects tell of one event.
        self.subjects: list[Subject] = []
        self.members: list[Int64] = []  # The calls of each.
        self._add("goal", summary.goals, call_of[summary.reached.visit], summary.reached.goal)
        every, pages = np.arange(len(self.day)), summary.pages.tolist()
        has_groups = clusters is not None and clusters.trust.verdict != "none"
        if clusters and has_groups:
            self._add_groups("cluster", clusters.groups.names, given, clusters.labels[self.first.user])
        if len(summary.viewed):
            ends = np.cumsum(visits.views, dtype=np.int64)[chosen]
            page = summary.viewed[ranges(ends - visits.views[chosen], ends)]
            call, sections = call_of[chosen].repeat(visits.views[chosen]), _sections(pages)
            self._add("section", sections.names, call, sections.ids[page])
            self._add("page", [_single(each) for each in pages], call, page)
        hosts = zip(summary.hosts.tolist(), listed_hosts(summary).tolist(), strict=True)
        # What each value of a first visit may be called; empty where it may not be shown.
        self.traits: dict[str, tuple[NDArray, list[str]]] = {
            "referrer": (self.first.referrer, [host * listed for host, listed in hosts]),
            "source": (self.first.source, [each * (each != "unknown") for each in SOURCES]),
            "entry": (self.first.entry, [_single(each) for each in pages]),
        }
        for family in ("source", "referrer"):
            self._add(family, self.traits[family][1], every, self.traits[family][0])
        if clusters and has_groups and len(clusters.states):
            self._add_groups("state", clusters.state_groups.names, given, self._states(clusters, clock))

    def daily(self, calls: Int64 | Flags) -> Int64:
        return np.bincount(self.day[calls], minlength=self.n_days)

    def table(self, among: Flags, subjects: Sequence[int]) -> Int64:
        """These subjects' users on each day, among some of the calls."""
        rows = [self.daily(calls[among[calls]]) for calls in map(self.members.__getitem__, subjects)]
        return np.array(rows, np.int64).reshape(-1, self.n_days)

    def _add(
        self, family: str, names: Sequence[str], call: Int64, value: NDArray, ids: Sequence[int] | None = None
    ) -> None:
        keys = np.sort((value.astype(np.int64) << 32 | call)[call >= 0])
        keys = keys[run_starts(keys)]
        bounds = np.searchsorted(keys, np.arange(len(names) + 1) << 32).tolist()
        calls = keys & 0xFFFFFFFF
        for place, name in enumerate(names):
            if name and bounds[place] < bounds[place + 1]:
                self.subjects.append(Subject(family, name, ids[place] if ids else None))
                self.members.append(calls[bounds[place] : bounds[place + 1]])

    def _add_groups(
        self, family: str, names: dict[int, str], given: Mapping[tuple[str, int], str], labels: NDArray
    ) -> None:
        ids, calls = sorted(names), np.flatnonzero(np.isin(labels, list(names)))
        called = [given.get((family, id_), names[id_]) for id_ in ids]
        self._add(family, called, calls, np.searchsorted(ids, labels[calls]), ids)

    def _states(self, clusters: Clusters, clock: Clock) -> NDArray:
        """Each call's state: its user's, in the window in which it began."""
        summary, states, start = self.summary, clusters.states, self.first.start
        windows = Calendar(start, clock.offset[clock.place(start)], None).windows(summary.window_length)
        place = {name: at for at, name in enumerate(summary.windows)}
        window = np.array([place.get(name, -1) for name in windows.names], np.int64)[windows.ids]
        keys, wanted = (
            states.user.astype(np.int64) << 32 | states.window,
            self.first.user.astype(np.int64) << 32 | window,
        )
        row = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return states.state[row] * (keys[row] == wanted)


def _single(page: str) -> str:
    """The fold of all rare pages is no place on the site."""
    return page * (page != RARE_PAGES)


def _sections(pages: list[str]) -> Naming:
    """Each page's first folder, where that holds more than one name."""
    folders = Naming.of("/".join(parts[:2]) + "/" if len(parts := page.split("/", 2)) > 2 else "" for page in pages)
    sizes = np.bincount(folders.ids).tolist()
    return folders.renamed(name * (size > 1) for name, size in zip(folders.names, sizes, strict=True))
