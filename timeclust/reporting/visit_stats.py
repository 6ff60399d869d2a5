"""What a summary's visits show: where they come from, on what, and which goals they reach."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from timeclust.reporting.findings import Found, Rate
from timeclust.reporting.readership import largest
from timeclust.reporting.trials import Trials
from timeclust.runtime.sorting import order_by
from timeclust.store.events import UNKNOWN_HOST
from timeclust.store.record import Bytes, Int32, Int64
from timeclust.store.summary import DEVICES, SOURCES, Summary, Visits
from timeclust.summary.page_names import are_leftovers
from timeclust.summary.visits import listed_hosts

MOST_LISTED = 5


class Comparison(NamedTuple):
    """How often some users or visits reached a goal, against how often all the others did."""

    goal: str
    of: str  # cluster, metacluster, source or device.
    subject: str
    own: Trials
    others: Trials


class VisitStats:
    """Figures about a summary's visits, for all users or by group."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.visits = summary.visits
        self.hosts = summary.hosts.tolist()
        self.has_referrers = self.hosts != [UNKNOWN_HOST]
        self.has_agents = bool(np.any(self.visits.device != DEVICES.index("unknown")))
        self.is_listed = listed_hosts(summary)
        self.is_place = ~are_leftovers(summary.shown_pages)
        self.reaching = {
            name: summary.reached.visit[summary.reached.goal == goal] for goal, name in enumerate(summary.goals)
        }

    @classmethod
    def of(cls, summary: Summary) -> "VisitStats | None":
        """None for a summary without visits."""
        return cls(summary) if len(summary.visits) else None

    def of_everyone(self) -> Found:
        """The fields of `Visiting` for the whole audience."""
        return self._describe(self.visits) | {"goals": self.overall_rates or None}

    def of_groups(self, labels: Int32) -> dict[int, Found]:
        """The fields of `Visiting` for each group, by id."""
        label = labels[self.visits.user]
        rates = self.rates_by_group(labels)
        sizes = np.bincount(label)
        by_label = np.split(order_by(label), np.cumsum(sizes)[:-1])
        return {
            id_: self._describe(self.visits.take(by_label[id_])) | {"goals": rates.get(id_)}
            for id_ in np.flatnonzero(sizes).tolist()
        }

    @cached_property
    def overall_rates(self) -> dict[str, Rate]:
        """Each goal's rate over all users."""
        return self.rates_by_group(np.ones(len(self.summary.users), np.int32)).get(1, {})

    def rates_by_group(self, labels: Int32) -> dict[int, dict[str, Rate]]:
        """For each group's id, each goal's rate over its users."""
        rates: dict[int, dict[str, Rate]] = {}
        for goal in self.reaching:
            for comparison in self.by_group(goal, "group", labels):
                rates.setdefault(int(comparison.subject), {})[goal] = comparison.own.rate()
        return rates

    def by_group(self, goal: str, of: str, labels: Int32) -> list[Comparison]:
        """Over users, of whom those labelled 0 are in no group."""
        sizes = np.bincount(labels)
        hits = np.bincount(labels[np.unique(self.visits.user[self.reaching[goal]])], minlength=len(sizes))
        n_hits = int(hits[1:].sum())
        n_users = int(sizes[1:].sum())
        return [
            Comparison(goal, of, str(id_), Trials.of_users(own, size), Trials.of_users(n_hits - own, n_users - size))
            for id_, (own, size) in enumerate(zip(hits.tolist(), sizes.tolist(), strict=True))
            if id_ and size
        ]

    def by_value(self, goal: str, of: str, values: Bytes, names: Sequence[str]) -> list[Comparison]:
        """Over visits, the commonest value first."""
        user = self.visits.user
        reaching = self.reaching[goal]
        n_users = len(self.summary.users)
        all_hits = np.bincount(user[reaching], minlength=n_users)
        all_visits = np.bincount(user, minlength=n_users)
        comparisons = []
        for value in np.flatnonzero(np.bincount(values)).tolist():
            hits = np.bincount(user[reaching[values[reaching] == value]], minlength=n_users)
            visits = np.bincount(user[values == value], minlength=n_users)
            sides = Trials.of_visits(hits, visits), Trials.of_visits(all_hits - hits, all_visits - visits)
            comparisons.append(Comparison(goal, of, names[value], *sides))
        return sorted(comparisons, key=lambda comparison: -comparison.own.size)

    def _describe(self, visits: Visits) -> Found:
        def shares(counts: Int64, name: Callable[[int], str], most: int | None = MOST_LISTED) -> dict[str, float]:
            return {name(value): int(counts[value]) / len(visits) for value in largest(counts, most).tolist()}

        def by_page(page: Int32) -> dict[str, float]:
            counts = np.bincount(page, minlength=len(self.is_place))
            return shares(counts * self.is_place, self.summary.shown_pages.__getitem__)

        found: Found = {
            "visits": len(visits),
            "depth": int(visits.views.sum()) / len(visits),
            "entries": by_page(visits.entry),
            "exits": by_page(visits.exit),
        }
        if self.has_referrers:
            sent = np.bincount(visits.referrer, minlength=len(self.hosts))
            found["sources"] = shares(np.bincount(visits.source), SOURCES.__getitem__, None)
            found["referrers"] = shares(np.where(self.is_listed, sent, 0), self.hosts.__getitem__)
        if self.has_agents:
            found["devices"] = shares(np.bincount(visits.device), DEVICES.__getitem__, None)
        return found
