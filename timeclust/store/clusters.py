"""What `cluster` and `metacluster` write."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from timeclust.store.record import Int32, Result, Table, expect, expect_ids, is_sorted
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

    def trajectories(self, users: NDArray[Any], n_windows: int) -> NDArray[np.unsignedinteger]:
        """One row for each of `users`, with one state per window."""
        users = np.asarray(users, np.int32)
        starts, ends = np.searchsorted(self.user, users), np.searchsorted(self.user, users, side="right")
        table = np.full((len(users), n_windows), ABSENT, np.min_scalar_type(self.state.max(initial=0)))
        # Each user's nth state at once, which needs no index as long as the states themselves.
        rows = np.flatnonzero(starts < ends)
        while len(rows):
            table[rows, self.window[starts[rows]]] = self.state[starts[rows]]
            starts += 1
            rows = rows[starts[rows] < ends[rows]]
        return table


@dataclass(frozen=True, eq=False, repr=False)
class Clusters(Result):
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
    trust: Trust
    labels: Int32  # Each user's cluster, from 1...
    initial_labels: Int32  # ...and the one that they were in before reassignment.
    states: States  # Empty under `--window none`.

    def trajectories(self, users: NDArray[Any]) -> NDArray[np.unsignedinteger]:
        return self.states.trajectories(users, len(self.summary.windows))

    def essence(self) -> list[NDArray[Any]]:
        return [self.labels, *self.states.columns()]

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
class Metaclusters(Result):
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

    def essence(self) -> list[NDArray[Any]]:
        return [self.labels, self.edits]

    def check(self) -> None:
        n_users = len(self.clusters.labels)
        expect(len(self.labels) == len(self.edits) == n_users, "the labels do not match the users")
        expect_ids(self.labels, LARGEST_ID, "metacluster")
        expect_ids(np.array(list(self.representatives.values())), n_users, "representative")
        used = set(np.flatnonzero(np.bincount(self.labels)).tolist()) - {0}
        expect(used == set(self.representatives), "the representatives do not match the metaclusters")
