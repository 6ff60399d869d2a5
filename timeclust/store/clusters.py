"""What `cluster` and `metacluster` write."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from timeclust.store.record import Int32, Record, Table, expect, expect_ids, is_sorted
from timeclust.store.summary import Summary

ABSENT = 0
LARGEST_ID = 1 << 24


@dataclass(frozen=True)
class Aspects:
    """One figure for each aspect."""

    pages: float
    time: float


@dataclass(frozen=True)
class Trust:
    """How far the clusters are more than chance. Each figure comes from a bounded sample."""

    stability: dict[int, float]  # Mean Jaccard under resampling, by cluster.
    observed: Aspects  # R² reached on the sample...
    shuffled: Aspects  # ...and on the same sample with its views shuffled.
    held_out: Aspects | None  # R² on the other half of returning users' visits.
    structured: bool


@dataclass(frozen=True, eq=False, repr=False)
class States(Table):
    """One row per user and window in which they were active, sorted so."""

    user: Int32
    window: Int32
    state: Int32


@dataclass(frozen=True, eq=False, repr=False)
class Clusters(Record):
    kind: ClassVar[str] = "clusters"

    summary: Summary
    options: dict[str, Any]
    notices: list[str]
    alpha: float  # What `--alpha` came to.
    k_scores: dict[int, float]  # The silhouettes behind `-k auto`.
    chosen_for: int  # The number of users when the automatic choices were made.
    initial_objective: float
    final_objective: float
    explained: Aspects
    silhouette: float
    trust: Trust | None
    labels: Int32  # Each user's cluster, from 1...
    initial_labels: Int32  # ...and the one that they were in before reassignment.
    states: States  # Empty under `--window none`.

    def trajectories(self, users: NDArray[Any]) -> NDArray[np.int32]:
        """One row for each of `users`, who are distinct, with one state per window."""
        row_of = np.full(len(self.labels), -1, np.int32)
        row_of[users] = np.arange(len(users))
        states = self.states.take(row_of[self.states.user] >= 0)
        table = np.full((len(users), len(self.summary.windows)), ABSENT, np.int32)
        table[row_of[states.user], states.window] = states.state
        return table

    def check(self) -> None:
        n_users = len(self.summary.users)
        for labels in (self.labels, self.initial_labels):
            expect(len(labels) == n_users, "the labels do not match the users")
            expect_ids(labels, LARGEST_ID, "cluster", lowest=1)
        expect(is_sorted(self.states.user), "the states are out of order")
        expect_ids(self.states.user, n_users, "user")
        expect_ids(self.states.window, len(self.summary.windows), "window")
        expect_ids(self.states.state, LARGEST_ID, "state", lowest=1)


@dataclass(frozen=True, eq=False, repr=False)
class Metaclusters(Record):
    kind: ClassVar[str] = "metaclusters"

    clusters: Clusters
    options: dict[str, Any]
    notices: list[str]
    k_scores: dict[int, float]
    chosen_for: int
    explained: float
    silhouette: float
    landmarks: int  # 0 when distances were taken to every trajectory.
    representatives: dict[int, int]  # The user who stands for each metacluster.
    labels: Int32  # Each user's metacluster, from 1, or 0 for a user left out.
    edits: Int32  # Each user's edit distance to their representative.

    def check(self) -> None:
        n_users = len(self.clusters.labels)
        expect(len(self.labels) == len(self.edits) == n_users, "the labels do not match the users")
        expect_ids(self.labels, LARGEST_ID, "metacluster")
        expect_ids(np.array(list(self.representatives.values())), n_users, "representative")
        used = set(np.flatnonzero(np.bincount(self.labels)).tolist()) - {0}
        expect(used == set(self.representatives), "the representatives do not match the metaclusters")
