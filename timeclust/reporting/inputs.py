"""What a report is made from: the stages' records, the options, and the figures that several sections share."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from timeclust.logs.logins import logins_among
from timeclust.logs.rules.private_parts import without_private_parts
from timeclust.reporting.cards import cluster_cards
from timeclust.reporting.findings import Cluster
from timeclust.reporting.names import read_names
from timeclust.reporting.options import ReportOptions
from timeclust.reporting.readership import Readership
from timeclust.reporting.visit_stats import VisitStats
from timeclust.store.advice import Advice
from timeclust.store.clusters import Clusters, Metaclusters, Sequences
from timeclust.store.events import Events
from timeclust.store.npz import Stored, load_as, parts_of
from timeclust.store.record import Strings
from timeclust.store.summary import Summary
from timeclust.trajectories.metacluster import with_model

S = TypeVar("S", bound=Stored)


@dataclass(frozen=True)
class Records:
    """The result of each stage, or None."""

    events: Events | None
    summary: Summary | None
    clusters: Clusters | None
    metaclusters: Metaclusters | None
    advice: Advice | None
    sequences: Sequences | None = None

    @classmethod
    def of(cls, records: Iterable[Stored]) -> "Records":
        """The records that these hold, themselves or as their parts."""
        parts = [part for record in records for part in parts_of(record)]

        def first(kind: type[S]) -> S | None:
            return next((part for part in parts if isinstance(part, kind)), None)

        return cls(first(Events), first(Summary), first(Clusters), first(Metaclusters), first(Advice), first(Sequences))

    def fit_to_share(self) -> "Records":
        """Files that do not say what made them are from before pages lost their private parts, and have no names."""
        summary = self.summary
        clusters = self.clusters
        metaclusters = self.metaclusters
        advice = self.advice
        if summary and not summary.made_by:
            logins = logins_among(summary.users, summary.origin.options)
            shown = Strings.of(without_private_parts(page, logins) for page in summary.pages.tolist())
            summary = summary.replace(shown_as=shown)
            clusters = clusters and clusters.replace(summary=summary)
            metaclusters = metaclusters and metaclusters.replace(clusters=clusters)
        if advice and not advice.made_by:
            logins = logins_among(advice.users, summary.origin.options if summary else {})
            advice = advice.without(
                {page for page in advice.pages.tolist() if without_private_parts(page, logins) != page}
            )
        metaclusters = metaclusters and with_model(metaclusters)
        clusters = clusters and (load_as(Clusters, metaclusters) if metaclusters else with_model(clusters))
        return Records(self.events, summary, clusters, metaclusters, advice, self.sequences)


class Inputs:
    """What each section's `find` is given. A record is None if the files lack it."""

    def __init__(self, records: Records, options: ReportOptions) -> None:
        self.options = options
        self.given_names = read_names(options.names)
        records = records.fit_to_share()
        self.events = records.events
        self.summary = records.summary
        self.clusters = records.clusters
        self.metaclusters = records.metaclusters
        self.advice = records.advice
        self.sequences = records.sequences

    @property
    def parse_options(self) -> dict[str, Any]:
        """The options that the log was parsed with, or none if there is no log."""
        if self.summary:
            return self.summary.origin.options
        return self.events.options if self.events else {}

    @cached_property
    def visit_stats(self) -> VisitStats | None:
        """None unless there is a summary that holds visits."""
        return VisitStats.of(self.summary) if self.summary else None

    @cached_property
    def readership(self) -> Readership:
        """Which pages each cluster reads."""
        assert self.clusters
        return Readership.of_clusters(self.clusters)

    @cached_property
    def cards(self) -> list[Cluster]:
        """The clusters' cards, in order of id."""
        if not self.clusters:
            return []
        return cluster_cards(
            self.clusters, self.readership, self.visit_stats, self.given_names, self.options.show_users
        )
