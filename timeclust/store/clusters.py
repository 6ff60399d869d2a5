"""What `cluster` and `metacluster` write."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.messages import counted
from timeclust.store.record import (
    Floats,
    Int32,
    Int64,
    OneFor,
    Record,
    Result,
    Singles,
    Sorted,
    Strings,
    Table,
    Within,
    expect,
    expect_ids,
    listed_groups,
    n_distinct,
    ranges,
)
from timeclust.store.summary import Summary, WindowId

ABSENT = 0
LARGEST_ID = 1 << 24
GroupId = Annotated[Int32, Within(1, LARGEST_ID)]
# What a group read or did when it got its id, as a weight for each of a few terms.
Signature = dict[str, float]
# A cluster or a metacluster recurs if it has this stability and this many members.
LEAST_STABILITY = 0.7
FEWEST_MEMBERS = 10


@dataclass(frozen=True)
class Aspects:
    """One figure for each aspect."""

    pages: float
    time: float


@dataclass(frozen=True)
class Gain:
    """How much better held-out users' other pages and times are predicted by their cluster than by popularity."""

    pages: float  # In bits a page.
    time: float  # In bits a visit.
    error: float  # The standard error of their sum.


class Groups(Record):
    """Clusters or states as a rule for placing any user: each group has a score, and the highest wins.

    A score is the group's bias plus the user's rows times its weights. Those are flat tables, of page, frame or pair
    of the two by group, in the summary's numbering. An aspect that does not count has none.
    """

    ids: GroupId  # Empty where there are no groups, or the file never held the rule.
    names: dict[int, str]
    times: dict[int, str]  # When a group comes more than others, where that holds up.
    scale: str
    soft: bool  # Whether the scores are log-likelihoods.
    bias: Annotated[Floats, OneFor("ids")]
    of_page: Floats
    of_frame: Floats
    of_pair: Floats
    pair_page: Int32
    pair_frame: Annotated[Int32, OneFor("pair_page")]
    own_frames: dict[int, list[str]] = field(default_factory=dict)  # Those that `times` puts into words.
    meanings: dict[int, Signature] = field(default_factory=dict)  # Of every id that was ever given.
    retired: list[int] = field(default_factory=list)  # States that closed windows hold, and no new one can.
    founders: dict[int, float] = field(default_factory=dict)  # The share of members who date from its meaning.

    @classmethod
    def none(cls) -> "Groups":
        ids = np.zeros(0, np.int32)
        numbers = np.zeros(0)
        return cls(ids, {}, {}, "counts", False, numbers, numbers, numbers, numbers, ids, ids)

    def _check_undeclared(self) -> None:
        k = len(self.ids)
        whole = all(len(table) % max(1, k) == 0 for table in (self.of_page, self.of_frame))
        expect(whole and len(self.of_pair) == k * len(self.pair_page), "the model does not match its groups")
        expect(set(self.names) == set(self.ids.tolist()), "the names do not match the groups")


@dataclass(frozen=True)
class Trust:
    """How far the clusters are more than chance. Each figure comes from a bounded sample."""

    stability: dict[int, float]  # Mean Jaccard under resampling, by cluster.
    observed: Aspects  # R² reached on the sample...
    shuffled: Aspects  # ...and on the same sample with its views shuffled.
    held_out: Aspects | None  # R² on the other half of returning users' visits.
    structured: bool  # Whether the verdict is other than none. Released files have it.
    gain: Gain | None = None  # None where too few users could be held out.
    verdict: str | None = None  # none, weak, moderate or strong.


@dataclass(frozen=True)
class PathTrust:
    """How far the metaclusters are more than chance, from a bounded sample."""

    stability: dict[int, float]  # Mean Jaccard under resampling, by metacluster.
    verdict: str  # none, weak, moderate or strong.


def recurring(labels: Int32, trust: Trust | PathTrust) -> set[int]:
    """The ids of the groups that recur. Only those may be named as findings; the others are shown together."""
    # A lone group has the verdict none because it tells nobody apart, but it is not arbitrary.
    if trust.verdict == "none" and len(trust.stability) > 1:
        return set()
    large = np.flatnonzero(np.bincount(labels) >= FEWEST_MEMBERS).tolist()
    return {id_ for id_ in large if id_ and trust.stability[id_] >= LEAST_STABILITY}


class States(Table):
    """One row per user and window in which they were active, sorted so."""

    user: Annotated[Int32, Sorted()]
    window: WindowId
    state: GroupId

    @classmethod
    def of(cls, table: NDArray[Any]) -> "States":
        """From a table of user by window."""
        user, window = np.nonzero(table != ABSENT)
        return cls(*(column.astype(np.int32) for column in (user, window, table[user, window])))

    def rows_of(self, users: NDArray[Any]) -> tuple[Int64, Int64]:
        """Where each user's rows start, and where they end."""
        users = np.asarray(users, np.int32)
        return np.searchsorted(self.user, users), np.searchsorted(self.user, users, side="right")

    def of_users(self, users: NDArray[Any]) -> "States":
        """The rows of `users`, who are numbered by their place in it."""
        starts, ends = self.rows_of(users)
        user = np.arange(len(users), dtype=np.int32).repeat(ends - starts)
        return self.take(ranges(starts, ends)).replace(user=user)

    def trajectories(self, users: NDArray[Any], n_windows: int) -> NDArray[np.unsignedinteger]:
        """One row for each of `users`, with one state per window."""
        starts, ends = self.rows_of(users)
        table = np.full((len(users), n_windows), ABSENT, np.min_scalar_type(self.state.max(initial=0)))
        # Each user's nth state at once, which needs no index as long as the states themselves.
        rows = np.flatnonzero(starts < ends)
        while len(rows):
            table[rows, self.window[starts[rows]]] = self.state[starts[rows]]
            starts += 1
            rows = rows[starts[rows] < ends[rows]]
        return table


class Clusters(Result):
    """Each user's cluster and states, the rules that gave them, and the summary that they were found in."""

    kind: ClassVar[str] = "clusters"

    summary: Summary
    options: dict[str, Any]
    notices: list[str]
    alpha: float  # What `--alpha` came to.
    k_scores: dict[int, float]  # What `-k auto` went by: held-out bits a user for a mixture, else silhouettes.
    chosen_for: int  # The number of users when the automatic choices were made.
    initial_objective: float
    final_objective: float
    explained: Aspects
    silhouette: float
    trust: Trust
    labels: Annotated[GroupId, OneFor("users")]  # Each user's cluster, from 1...
    initial_labels: Annotated[GroupId, OneFor("users")]  # ...and the one that they were in before reassignment.
    probability: Annotated[Singles, OneFor("users")]  # Of each user's cluster; NaN if unknown.
    states: States  # Empty under `--window none`.
    groups: Groups = field(default_factory=Groups.none)
    state_groups: Groups = field(default_factory=Groups.none)

    @property
    def users(self) -> Strings:
        return self.summary.users

    @property
    def windows(self) -> list[str]:
        return self.summary.windows

    @property
    def state_names(self) -> dict[int, str]:
        return self.state_groups.names

    @property
    def recurring(self) -> set[int]:
        return recurring(self.labels, self.trust)

    def trajectories(self, users: NDArray[Any]) -> NDArray[np.unsignedinteger]:
        return self.states.trajectories(users, len(self.windows))

    def _described(self) -> list[str]:
        n_clusters = n_distinct(self.labels)
        n_states = n_distinct(self.states.state)
        verdict = f", structure {self.trust.verdict}" if self.trust.verdict else ""
        return [
            f"Clusters: {counted(len(self.labels), 'user')} in {counted(n_clusters, 'cluster')}{verdict}",
            *listed_groups(self.labels, self.groups.names),
            f"  R² {self.explained.pages:.2f} for pages and {self.explained.time:.2f} for time, "
            f"silhouette {self.silhouette:.2f}; {counted(n_states, 'state')}",
        ]

    def essence(self) -> list[NDArray[Any]]:
        return [self.labels, *self.states.columns()]

    def _check_undeclared(self) -> None:
        expect_ids(self.states.user, len(self.users), "user")


class Sequences(Result):
    """States that came ready-made, in a table, where `Clusters` has those that were found in a log."""

    kind: ClassVar[str] = "sequences"

    source: str
    notices: list[str]
    users: Strings  # The table's ids, in its order.
    windows: list[str]  # Its periods, in its order.
    state_names: dict[int, str]
    states: States

    def trajectories(self, users: NDArray[Any]) -> NDArray[np.unsignedinteger]:
        return self.states.trajectories(users, len(self.windows))

    def _described(self) -> list[str]:
        size = f"{counted(len(self.users), 'row')} by {counted(len(self.windows), 'period')}"
        return [f"Sequences: {size}, in these states", *listed_groups(self.states.state, self.state_names)]

    def essence(self) -> list[NDArray[Any]]:
        return [self.users.data, *self.states.columns()]

    def _check_undeclared(self) -> None:
        expect_ids(self.states.user, len(self.users), "user")
        named = set(self.state_names) == set(range(1, len(self.state_names) + 1))
        expect(named and self.states.state.max(initial=0) <= len(self.state_names), "the names do not match the states")


# What metaclusters are made from.
Paths = Clusters | Sequences


class Costs(Record):
    """What each edit of a trajectory costs."""

    states: Annotated[Int32, Sorted()]  # Sorted. Empty where every swap costs 1.
    substitution: Annotated[Floats, Within(0)]  # A flat table, of state by state.
    indel: float

    @classmethod
    def unit(cls, indel: float = 1.0) -> "Costs":
        return cls(np.zeros(0, np.int32), np.zeros(0), float(indel))

    @property
    def are_unit(self) -> bool:
        return not len(self.states) and self.indel == 1

    def among(self, states: NDArray[Any]) -> Floats:
        """The table for these distinct states. One that has no costs of its own takes the largest."""
        size = len(self.states)
        dearest = self.substitution.max() if len(self.states) else 1.0
        place = np.where(np.isin(states, self.states), np.searchsorted(self.states, states), size)
        table = np.pad(self.substitution.reshape(size, size), (0, 1), constant_values=dearest)[np.ix_(place, place)]
        np.fill_diagonal(table, 0)
        return table

    def _check_undeclared(self) -> None:
        expect(len(self.substitution) == len(self.states) ** 2, "the costs are incomplete")
        expect(self.indel > 0, "a cost is out of range")


class Exemplars(Record):
    """Metaclusters as a rule for placing any trajectory: the medoids, or the fitted ones and the landmarks.

    Trajectories are kept, rather than centres, because new users bring new windows, and those change every distance.
    """

    windows: list[str]
    names: dict[int, str]  # With a state's id, between two U+001F, where its name goes.
    trajectories: States  # Whose users are the exemplars.
    labels: Int32  # Empty where the file never held the rule.
    weights: Annotated[Int64, OneFor("labels")]
    landmarks: States  # Empty where every exemplar is one.
    meanings: dict[int, Signature] = field(default_factory=dict)  # Of every id that was ever given.
    algorithm: str = "k-means"
    costs: Costs = field(default_factory=Costs.unit)
    founders: dict[int, float] = field(default_factory=dict)  # The share of members who date from its meaning.

    @classmethod
    def none(cls) -> "Exemplars":
        return cls([], {}, States.empty(), np.zeros(0, np.int32), np.zeros(0, np.int64), States.empty())

    def _check_undeclared(self) -> None:
        expect(self.algorithm in ("k-means", "k-medoids"), "the algorithm is unknown")
        expect_ids(self.trajectories.user, len(self.labels), "trajectory")
        expect_ids(self.landmarks.user, len(self.landmarks), "landmark")
        expect(set(self.names) >= set(np.unique(self.labels).tolist()), "the names do not match the metaclusters")


class Metaclusters(Result):
    """Each user's metacluster, the rule that gave it, and the states that it was found in."""

    kind: ClassVar[str] = "metaclusters"

    clusters: Paths
    options: dict[str, Any]
    notices: list[str]
    k_scores: dict[int, float]
    chosen_for: int
    explained: float
    silhouette: float
    landmarks: int  # 0 when distances were taken to every trajectory.
    representatives: dict[int, int]  # The user who stands for each metacluster.
    labels: Annotated[Int32, Within(0, LARGEST_ID)]  # Each user's metacluster, from 1, or 0 for a user left out.
    edits: Annotated[Int32, OneFor("labels")]  # Each user's number of edits from their representative.
    exemplars: Exemplars = field(default_factory=Exemplars.none)
    trust: PathTrust | None = None  # None in an older file, until a command takes it in and measures it.

    @property
    def recurring(self) -> set[int]:
        assert self.trust
        return recurring(self.labels, self.trust)

    def _described(self) -> list[str]:
        def state_name(found: re.Match[str]) -> str:
            return self.clusters.state_names.get(int(found[1]), f"state {found[1]}")

        names = {id_: re.sub("\x1f([0-9]+)\x1f", state_name, name) for id_, name in self.exemplars.names.items()}
        verdict = f", structure {self.trust.verdict}" if self.trust else ""
        return [
            f"Metaclusters: {np.count_nonzero(self.labels):,} of {counted(len(self.labels), 'user')} in "
            f"{counted(len(self.representatives), 'metacluster')}{verdict}",
            *listed_groups(self.labels, names),
            f"  R² {self.explained:.2f}, silhouette {self.silhouette:.2f}",
        ]

    def essence(self) -> list[NDArray[Any]]:
        return [self.labels, self.edits]

    def _check_undeclared(self) -> None:
        n_users = len(self.clusters.users)
        expect(len(self.labels) == n_users, "the labels do not match the users")
        expect_ids(np.array(list(self.representatives.values())), n_users, "representative")
        used = set(np.flatnonzero(np.bincount(self.labels)).tolist()) - {0}
        expect(used == set(self.representatives), "the representatives do not match the metaclusters")
        expect(not self.trust or used <= set(self.trust.stability), "the stability does not match the metaclusters")
