"""What a report is made from: the stages' records, the options, and the figures that several sections share."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from timeclust.reporting.cards import cluster_cards
from timeclust.reporting.findings import Cluster
from timeclust.reporting.names import read_names
from timeclust.reporting.options import ReportOptions
from timeclust.reporting.readership import Readership
from timeclust.reporting.titles import Titles, titles_of
from timeclust.reporting.visit_stats import VisitStats
from timeclust.store.advice import Advice
from timeclust.store.clusters import Clusters, Metaclusters, Sequences
from timeclust.store.events import Events
from timeclust.store.npz import Stored, load_as, parts_of
from timeclust.store.summary import Summary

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
        parts = [part for record in records for part in parts_of(load_as(type(record), record))]

        def first(kind: type[S]) -> S | None:
            return next((part for part in parts if isinstance(part, kind)), None)

        return cls(first(Events), first(Summary), first(Clusters), first(Metaclusters), first(Advice), first(Sequences))


class Inputs:
    """What each section's `find` is given. A record is None if the files lack it."""

    def __init__(self, records: Records, options: ReportOptions, titles: Titles | None = None) -> None:
        self.options = options
        self.given_names = read_names(options.names)
        self.titles = titles_of(records.summary, options.titles) if titles is None else titles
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
