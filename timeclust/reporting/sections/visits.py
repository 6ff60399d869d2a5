"""The findings about visits: where they come from, on what, and which goals they reach.

Rates with their intervals, and which of them differ by more than chance.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from timeclust.reporting.findings import Cluster, Difference, Findings, Goal, Rate, Visiting
from timeclust.runtime.rates import Z_95, wilson_interval
from timeclust.runtime.sorting import order_by
from timeclust.runtime.statistics import FALSE_ALARMS
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.events import UNKNOWN_HOST
from timeclust.store.record import Bytes, Int32, Int64
from timeclust.store.summary import DEVICES, SOURCES, Summary, Visits
from timeclust.summary.visits import listed_hosts


class Trials(NamedTuple):
    """Some users or visits, how many of them reached a goal, and how many independent ones they are worth."""

    hits: int
    size: int
    worth: float

    @classmethod
    def of_users(cls, hits: int, size: int) -> "Trials":
        return cls(hits, size, size)

    @classmethod
    def of_visits(cls, hits: Int64, visits: Int64) -> "Trials":
        """From each user's counts. A user's visits are alike, so the variance is a jackknife over users."""
        n_hits = int(hits.sum())
        size = int(visits.sum())
        n_users = int(np.count_nonzero(visits))
        if n_hits in (0, size) or n_users == 1:
            return cls(n_hits, size, n_users)
        rate = n_hits / size
        variance = float(np.sum(((hits - rate * visits) / (size - visits)) ** 2)) * (n_users - 1) / n_users
        worth = rate * (1 - rate) / variance if variance else size
        # What the visits would be worth if each user's all went the same way.
        least = size**2 / float(np.sum(visits.astype(np.float64) ** 2))
        # Where a few users make most visits, the variance is itself unsure. This is Student's t over Z, nearly.
        widening = 1 + (Z_95**2 + 1) / (4 * max(1.0, least - 1))
        return cls(n_hits, size, max(least, min(size, worth / widening**2)))

    def rate(self) -> Rate:
        """With Wilson's interval."""
        rate = self.hits / self.size
        return Rate(count=self.hits, out_of=self.size, rate=rate, interval=list(wilson_interval(rate, self.worth)))


def log_chance(left: Trials, right: Trials) -> float:
    """The logarithm of the chance of so large a difference, by Fisher's exact test on what each side is worth.

    Goals are rare and groups can be small, which is where a normal approximation raises false alarms.
    """
    low, high = sorted((left, right), key=lambda side: side.hits / side.size)
    (low_hits, n_low), (high_hits, n_high) = (
        (round(side.hits * side.worth / side.size), max(1, round(side.worth))) for side in (low, high)
    )
    n_hits = low_hits + high_hits
    first = _log_choose(n_high, high_hits) + _log_choose(n_low, low_hits) - _log_choose(n_low + n_high, n_hits)
    more = np.arange(high_hits, min(n_high, n_hits), dtype=np.float64)
    steps = np.log((n_high - more) * (n_hits - more) / ((more + 1) * (n_low - n_hits + more + 1)))
    return min(0.0, math.log(2) + first + float(np.logaddexp.reduce(np.append(0.0, np.cumsum(steps)))))


def beyond_chance(log_chances: Sequence[float]) -> list[int]:
    """The places of those that stand when all are tested together, the clearest first (Holm)."""
    standing: list[int] = []
    for place in sorted(range(len(log_chances)), key=log_chances.__getitem__):
        if log_chances[place] > math.log(FALSE_ALARMS / (len(log_chances) - len(standing))):
            break
        standing.append(place)
    return standing


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


MOST_LISTED = 5


class _Comparison(NamedTuple):
    goal: str
    of: str
    subject: str
    own: Trials
    others: Trials


class _Study:
    """What a summary's visits can show."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.visits = summary.visits
        self.hosts = summary.hosts.tolist()
        self.has_referrers = self.hosts != [UNKNOWN_HOST]
        self.has_agents = bool(np.any(self.visits.device != DEVICES.index("unknown")))
        self.is_listed = listed_hosts(summary)
        self.reaching = {
            name: summary.reached.visit[summary.reached.goal == goal] for goal, name in enumerate(summary.goals)
        }

    def describe(self, found: Visiting, visits: Visits) -> None:
        def shares(counts: Int64, name: Callable[[int], str], most: int | None = MOST_LISTED) -> dict[str, float]:
            order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][:most]
            return {name(each): int(counts[each]) / len(visits) for each in order.tolist()}

        found.visits = len(visits)
        found.depth = int(visits.views.sum()) / len(visits)
        found.entries = shares(np.bincount(visits.entry), self.summary.shown_pages.__getitem__)
        found.exits = shares(np.bincount(visits.exit), self.summary.shown_pages.__getitem__)
        if self.has_referrers:
            found.sources = shares(np.bincount(visits.source), SOURCES.__getitem__, None)
            sent = np.bincount(visits.referrer, minlength=len(self.hosts)) * self.is_listed
            found.referrers = shares(sent, self.hosts.__getitem__)
        if self.has_agents:
            found.devices = shares(np.bincount(visits.device), DEVICES.__getitem__, None)

    def by_group(self, goal: str, of: str, labels: Int32) -> list[_Comparison]:
        """Over users, of whom those labelled 0 are in no group."""
        sizes = np.bincount(labels)
        hits = np.bincount(labels[np.unique(self.visits.user[self.reaching[goal]])], minlength=len(sizes))
        n_hits = int(hits[1:].sum())
        n_users = int(sizes[1:].sum())
        return [
            _Comparison(goal, of, str(id_), Trials.of_users(own, size), Trials.of_users(n_hits - own, n_users - size))
            for id_, (own, size) in enumerate(zip(hits.tolist(), sizes.tolist(), strict=True))
            if id_ and size
        ]

    def by_value(self, goal: str, of: str, values: Bytes, names: Sequence[str]) -> list[_Comparison]:
        """Over visits, the commonest value first."""
        user = self.visits.user
        reaching = self.reaching[goal]
        n_users = len(self.summary.users)
        all_hits, all_visits = (np.bincount(each, minlength=n_users) for each in (user[reaching], user))
        comparisons = []
        for value in np.flatnonzero(np.bincount(values)).tolist():
            hits = np.bincount(user[reaching[values[reaching] == value]], minlength=n_users)
            visits = np.bincount(user[values == value], minlength=n_users)
            sides = Trials.of_visits(hits, visits), Trials.of_visits(all_hits - hits, all_visits - visits)
            comparisons.append(_Comparison(goal, of, names[value], *sides))
        return sorted(comparisons, key=lambda each: -each.own.size)

    def rates_by_group(self, labels: Int32) -> dict[int, dict[str, Rate]]:
        rates: dict[int, dict[str, Rate]] = {}
        for each in (each for goal in self.reaching for each in self.by_group(goal, "group", labels)):
            rates.setdefault(int(each.subject), {})[each.goal] = each.own.rate()
        return rates


def add_visits(
    findings: Findings, summary: Summary, clusters: Clusters | None, metaclusters: Metaclusters | None
) -> None:
    """Complete the audience, the cards and the goals. A summary without visits adds nothing."""
    if not (len(summary.visits) and findings.audience):
        return
    study = _Study(summary)
    study.describe(findings.audience, summary.visits)
    findings.audience.goals = study.rates_by_group(np.ones(len(summary.users), np.int32)).get(1)
    if clusters:
        _describe_cards(study, findings.clusters or [], clusters.labels)
    if metaclusters:
        rates = study.rates_by_group(metaclusters.labels)
        for card in findings.metaclusters or []:
            card.goals = rates.get(card.id)
    if findings.audience.goals:
        groups = {of: each.labels for of, each in (("cluster", clusters), ("metacluster", metaclusters)) if each}
        findings.goals = _goals(study, findings.audience.goals, groups)


def add_to_cards(cards: list[Cluster], clusters: Clusters) -> None:
    """Add each cluster's visits and goals to its card."""
    if len(clusters.summary.visits):
        _describe_cards(_Study(clusters.summary), cards, clusters.labels)


def _describe_cards(study: _Study, cards: list[Cluster], labels: Int32) -> None:
    label = labels[study.visits.user]
    rates = study.rates_by_group(labels)
    order = order_by(label)
    ends = np.cumsum(np.bincount(label))
    for card in cards:
        study.describe(card, study.visits.take(order[ends[card.id - 1] : ends[card.id]]))
        card.goals = rates.get(card.id)


def _goals(study: _Study, overall: dict[str, Rate], groups: dict[str, Int32]) -> dict[str, Goal]:
    goals = {}
    tested = list[_Comparison]()
    visits = study.visits
    for name, rate in overall.items():
        by_source = study.by_value(name, "source", visits.source, SOURCES) if study.has_referrers else []
        by_device = study.by_value(name, "device", visits.device, DEVICES) if study.has_agents else []
        goals[name] = Goal(
            users=rate.count,
            rate=rate.rate,
            interval=rate.interval,
            visits=len(study.reaching[name]),
            differences=[],
            by_source={each.subject: each.own.rate() for each in by_source} or None,
            by_device={each.subject: each.own.rate() for each in by_device} or None,
        )
        for family in (*(study.by_group(name, *each) for each in groups.items()), by_source, by_device):
            tested += _worth_testing(family) if rate.count else []
    for place in beyond_chance([log_chance(each.own, each.others) for each in tested]):
        goal, of, subject, own, others = tested[place]
        goals[goal].differences.append(Difference(of=of, subject=subject, own=own.rate(), others=others.rate()))
    return goals


def _worth_testing(family: list[_Comparison]) -> list[_Comparison]:
    """Two sides make one comparison, which is told from the side that does better."""
    known = [each for each in family if each.others.size and each.subject != "unknown"]
    return [max(known, key=lambda each: each.own.hits / each.own.size)] if len(known) == len(family) == 2 else known
