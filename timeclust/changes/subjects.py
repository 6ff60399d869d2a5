"""Who came on each day, and the subjects that they belong to: goals, groups, sections, pages and sources."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.hours import Clock
from timeclust.runtime.jit import kernel
from timeclust.runtime.sorting import counts_of, starts_of
from timeclust.store.clusters import Clusters
from timeclust.store.record import Int32, Int64, run_starts
from timeclust.store.summary import SOURCES, Summary
from timeclust.summary.page_names import RARE_PAGES, Naming
from timeclust.summary.periods import Calendar
from timeclust.summary.visits import listed_hosts

Flags = NDArray[np.bool_]


class Subject(NamedTuple):
    family: str  # goal, cluster, section, page, referrer, source or state.
    name: str
    id: int | None = None


class Attendance:
    """The calls of the days that are compared, and which of them each subject has.

    A call is one user's visits of one day, so that nobody counts more than once a day. Its source, referrer and entry
    are those of its first visit.
    """

    def __init__(
        self,
        summary: Summary,
        clusters: Clusters | None,
        given: Mapping[tuple[str, int], str],
        clock: Clock,
        days: Int64,
    ) -> None:
        self.summary = summary
        self.n_days = len(days)
        visits = summary.visits
        place = np.where(np.isin(clock.day, days), np.searchsorted(days, clock.day), -1)[clock.place(visits.start)]
        chosen = np.flatnonzero(place >= 0)
        is_first = run_starts(visits.user[chosen], place[chosen])
        self.first = visits.take(chosen[is_first])
        self.day = place[chosen[is_first]].astype(np.int32)
        call_of = np.full(len(visits), -1, np.int32)
        call_of[chosen] = np.cumsum(is_first) - 1

        # Goals and clusters come first, so that they win when two subjects tell of one event.
        self.subjects: list[Subject] = []
        self.members: list[Int32] = []  # The calls of each, in order.
        self._add("goal", summary.goals, call_of[summary.reached.visit], summary.reached.goal)
        every = np.arange(len(self.day), dtype=np.int32)
        pages = summary.shown_pages.tolist()
        has_groups = clusters is not None and clusters.trust.verdict != "none"
        if clusters and has_groups:
            self._add_groups("cluster", clusters.groups.names, given, clusters.labels[self.first.user])
        if len(summary.viewed):
            call = call_of.repeat(visits.views)
            sections = _sections(pages)
            self._add("section", sections.names.tolist(), call, sections.ids[summary.viewed])
            self._add("page", [_single(each) for each in pages], call, summary.viewed)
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

    def daily(self, calls: NDArray) -> Int64:
        """How many of these calls, given as places or as flags, each day has."""
        return counts_of(self.day[calls], self.n_days)

    def table(self, among: Flags, subjects: Sequence[int]) -> Int64:
        """These subjects' users on each day, among some of the calls."""
        table = np.zeros((len(subjects), self.n_days), np.int64)
        for row, subject in zip(table, subjects, strict=True):
            _count_days(self.members[subject], among, self.day, row)
        return table

    def _add(
        self, family: str, names: Sequence[str], call: Int32, value: NDArray, ids: Sequence[int] | None = None
    ) -> None:
        """Add a subject for each name that has a call. `call` is sorted but for -1, and `value` is of `names`."""
        value = value.astype(np.int32, copy=False)
        starts = starts_of(value, len(names))
        calls = np.empty(len(call), np.int32)
        ends = starts[:-1].copy()
        _list_calls(call, value, np.full(len(names), -1, np.int32), ends, calls)
        for place, name in enumerate(names):
            if name and starts[place] < ends[place]:
                self.subjects.append(Subject(family, name, ids[place] if ids else None))
                self.members.append(calls[starts[place] : ends[place]])

    def _add_groups(
        self, family: str, names: dict[int, str], given: Mapping[tuple[str, int], str], labels: NDArray
    ) -> None:
        ids = sorted(names)
        calls = np.flatnonzero(np.isin(labels, list(names))).astype(np.int32)
        called = [given.get((family, id_), names[id_]) for id_ in ids]
        self._add(family, called, calls, np.searchsorted(ids, labels[calls]), ids)

    def _states(self, clusters: Clusters, clock: Clock) -> NDArray:
        """Each call's state: its user's, in the window in which it began."""
        summary = self.summary
        states = clusters.states
        start = self.first.start
        windows = Calendar(start, clock.offset[clock.place(start)], None).windows(summary.window_length)
        place = {name: at for at, name in enumerate(summary.windows)}
        window = np.array([place.get(name, -1) for name in windows.names], np.int64)[windows.ids]
        keys = states.user.astype(np.int64) << 32 | states.window
        wanted = self.first.user.astype(np.int64) << 32 | window
        row = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return states.state[row] * (keys[row] == wanted)


def _single(page: str) -> str:
    """The page's name, or nothing for the fold of all rare pages, which is no place on the site."""
    return page * (page != RARE_PAGES)


def _sections(pages: list[str]) -> Naming:
    """Each page's first folder, where that holds more than one name."""
    folders = Naming.of("/".join(parts[:2]) + "/" if len(parts := page.split("/", 2)) > 2 else "" for page in pages)
    sizes = np.bincount(folders.ids).tolist()
    return folders.renamed(name * (size > 1) for name, size in zip(folders.names, sizes, strict=True))


@kernel
def _list_calls(call: Int32, value: Int32, last_call: Int32, ends: Int64, calls: Int32) -> None:
    """Append each call, once, to its value's stretch of `calls`."""
    for row in range(len(call)):
        if call[row] > last_call[value[row]]:
            calls[ends[value[row]]] = last_call[value[row]] = call[row]
            ends[value[row]] += 1


@kernel
def _count_days(calls: Int32, among: Flags, day: Int32, counts: Int64) -> None:
    for call in calls:
        counts[day[call]] += among[call]
