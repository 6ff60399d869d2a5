"""What trajectories show: how users move, and who is an outlier."""

from typing import NamedTuple

import Levenshtein
import numpy as np
from numpy.typing import NDArray

from timeclust.store.clusters import ABSENT, Metaclusters, Paths, Sequences, States
from timeclust.store.record import Floats, Int32, Int64, distinct_rows
from timeclust.trajectories.runs import runs_of

MOVEMENTS = ("stable", "switching", "arriving", "leaving", "passing")
# A stable user spends this share of their active windows in one state.
STABLE_SHARE = 0.8
# The second paper's words for a group, by its members' mean `breadth`.
MONOTHEMATIC_BELOW = 1.5
POLYTHEMATIC_FROM = 2.5


class Flows(NamedTuple):
    """How many users went from one state to another, arriving in `window`."""

    window: Int64
    source: Int64
    target: Int64
    users: Int64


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
    goes_on = states.user[1:] == states.user[:-1]
    return Flows(*distinct_rows(states.window[1:][goes_on], states.state[:-1][goes_on], states.state[1:][goes_on]))


def users_by_window(paths: Paths) -> tuple[Int64, Int64]:
    """The states' ids, and a table of their users, state by window."""
    state, window, users = distinct_rows(paths.states.state, paths.states.window)
    ids, row = np.unique(state, return_inverse=True)
    table = np.zeros((len(ids), len(paths.windows)), np.int64)
    table[row, window] = users
    return ids, table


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
