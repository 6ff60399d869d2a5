"""What trajectories show: how users move, how states come and go, and who is an outlier."""

from dataclasses import dataclass
from typing import NamedTuple

import Levenshtein
import numpy as np
from numpy.typing import NDArray

from timeclust.store.clusters import ABSENT, Clusters, Metaclusters, Paths, Sequences, States
from timeclust.store.record import Floats, Int32, Int64, distinct_rows
from timeclust.trajectories.runs import runs_of

MOVEMENTS = ("stable", "switching", "arriving", "leaving", "passing")
# A stable user spends this share of their active windows in one state.
STABLE_SHARE = 0.8
# The second paper's words for a group, by its members' mean `breadth`.
MONOTHEMATIC_BELOW = 1.5
POLYTHEMATIC_FROM = 2.5
# A state is present in a window if it has this share of the window's users.
PRESENT_SHARE = 0.02
# A state is missed only where it would have had this many users.
FEWEST_EXPECTED = 5
# A branch of a split or a merge carries this share of the users who move.
BRANCH_SHARE = 0.25


class Flows(NamedTuple):
    """How many users went from one state to another, arriving in `window`."""

    window: Int64
    source: Int64
    target: Int64
    users: Int64


@dataclass(frozen=True)
class StateEvent:
    """A change in the set of states."""

    window: str
    event: str  # appears, vanishes, splits or merges.
    state: int
    others: list[int]  # What it split into, or merged from.


def breadth(paths: Paths) -> Floats:
    """Each user's effective number of states: e to the entropy of their states over their active windows."""
    user, _, windows = distinct_rows(paths.states.user, paths.states.state)
    shares = windows / np.bincount(user, windows)[user]
    return np.exp(-np.bincount(user, shares * np.log(shares), len(paths.users)))


def theme(mean_breadth: float) -> str:
    """The second paper's word for a group whose members have this mean `breadth`."""
    if mean_breadth < MONOTHEMATIC_BELOW:
        return "monothematic"
    return "polythematic" if mean_breadth >= POLYTHEMATIC_FROM else "in between"


def movements(paths: Paths) -> Int64:
    """Each user's place in MOVEMENTS, judged by the first and last third of the windows."""
    states = paths.states
    n_windows = len(paths.windows)
    third = -(-n_windows // 3)
    n_users = len(paths.users)
    active = np.bincount(states.user, minlength=n_users)
    early = np.bincount(states.user[states.window < third], minlength=n_users) > 0
    late = np.bincount(states.user[states.window >= n_windows - third], minlength=n_users) > 0
    user, _, windows = distinct_rows(states.user, states.state)
    stable = np.zeros(n_users, bool)
    stable[user[windows >= STABLE_SHARE * active[user]]] = True
    kinds = {"passing": (active < 2) | ~(early | late), "arriving": ~early, "leaving": ~late, "stable": stable}
    return np.select(list(kinds.values()), [MOVEMENTS.index(kind) for kind in kinds], MOVEMENTS.index("switching"))


def flows(states: States) -> Flows:
    """From each window in which a user was active to their next, however much later."""
    later = np.flatnonzero(states.user[1:] == states.user[:-1]) + 1
    return Flows(*distinct_rows(states.window[later], states.state[later - 1], states.state[later]))


def users_by_window(paths: Paths) -> tuple[Int64, Int64]:
    """The states' ids, and a table of their users, state by window."""
    state, window, users = distinct_rows(paths.states.state, paths.states.window)
    ids, row = np.unique(state, return_inverse=True)
    table = np.zeros((len(ids), len(paths.windows)), np.int64)
    table[row, window] = users
    return ids, table


def state_events(paths: Paths) -> list[StateEvent]:
    """When each state appears, vanishes, splits or merges, in order of window.

    A state splits when it feeds one that appears, and merges when it takes in one that vanishes.
    """
    ids, table = users_by_window(paths)
    in_window = table.sum(axis=0)
    moves = flows(paths.states)
    names = paths.windows
    # A part window may lack the very hours in which a state's users come, so it cannot show that one is missing.
    timeline = paths.summary.timeline if isinstance(paths, Clusters) else None
    counted = np.where(np.isin(names, timeline.part if timeline else []), 0, in_window)
    events = []
    for state, users in zip(ids.tolist(), table, strict=True):
        present = np.flatnonzero(users >= np.maximum(2, PRESENT_SHARE * in_window))
        if not len(present):
            continue
        first = present[0]
        end = present[-1] + 1
        usual = users[first:end].sum() / in_window[first:end].sum()
        if _is_missing(users[:first], counted[:first], usual):
            events.append(StateEvent(names[first], "appears", state, []))
            for parent in _main_branches(moves, "source", (moves.target == state) & (moves.window == first))[:1]:
                branches = _main_branches(moves, "target", (moves.source == parent) & (moves.window == first))
                if len(branches) > 1 and state in branches:
                    events.append(StateEvent(names[first], "splits", parent, sorted(branches)))
        if _is_missing(users[end:], counted[end:], usual):
            end += np.argmax(counted[end:] > 0)
            events.append(StateEvent(names[end], "vanishes", state, []))
            for successor in _main_branches(moves, "target", (moves.source == state) & (moves.window == end))[:1]:
                branches = _main_branches(moves, "source", (moves.target == successor) & (moves.window == end))
                if len(branches) > 1 and state in branches:
                    events.append(StateEvent(names[end], "merges", successor, sorted(branches)))
    distinct = {(names.index(event.window), event.event, event.state): event for event in events}
    return [distinct[key] for key in sorted(distinct)]


def _is_missing(users: Int64, in_window: Int64, usual_share: float) -> bool:
    """Whether a state has far fewer users in these windows than its usual share would give it."""
    expected = usual_share * in_window.sum()
    return bool(expected >= FEWEST_EXPECTED and users.sum() <= expected / 5)


def _main_branches(moves: Flows, end: str, chosen: NDArray[np.bool_]) -> list[int]:
    """The states at one end of the chosen flows that carry a good share of them, largest first."""
    states = getattr(moves, end)[chosen]
    users = moves.users[chosen]
    order = np.argsort(-users, kind="stable")
    return states[order][users[order] >= max(2, BRANCH_SHARE * users.sum())].tolist()


def outliers(metaclusters: Metaclusters) -> NDArray[np.bool_]:
    """Users beyond Tukey's fence of edits from their representative, and at least two edits away."""
    outlying = np.zeros(len(metaclusters.labels), bool)
    for metacluster in metaclusters.representatives:
        members = np.flatnonzero(metaclusters.labels == metacluster)
        edits = metaclusters.edits[members]
        low, high = np.percentile(edits, [25, 75])
        outlying[members] = edits > max(1, high + 1.5 * (high - low))
    return outlying


def edits_of(metaclusters: Metaclusters, users: Int64) -> list[list[str]]:
    """What turns the representative's trajectory into each user's, as their distance compares the two."""
    paths = metaclusters.clusters
    distance = metaclusters.options["distance"]
    medoids = np.array([metaclusters.representatives[id_] for id_ in metaclusters.labels[users].tolist()], int)
    tables = (runs_of(paths.states, some, len(paths.windows), distance).table() for some in (medoids, users))
    pairs = zip(*tables, strict=True)
    names = paths.state_names if isinstance(paths, Sequences) else None
    return [edits_between(representative, own, paths.windows, names) for representative, own in pairs]


def edits_between(
    representative: Int32, trajectory: Int32, windows: list[str], names: dict[int, str] | None = None
) -> list[str]:
    """What turns the representative's trajectory into the user's, in words. Without `names`, states go by their ids."""

    def named(state: int) -> str:
        if state == ABSENT:
            return "absent"
        return names[state] if names else f"state {state}"

    words = []
    for edit, source, target in Levenshtein.editops(representative.tolist(), trajectory.tolist()):
        if edit == "delete":
            words.append(f"{windows[source]}: skips {named(representative[source])}")
        elif edit == "insert":
            words.append(f"{windows[target]}: adds {named(trajectory[target])}")
        else:
            words.append(f"{windows[target]}: {named(trajectory[target])} instead of {named(representative[source])}")
    return words
