"""When states appear, vanish, split or merge."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.hours import LogHours
from timeclust.changes.regression import Flags, Regression, kinds_of_day
from timeclust.runtime.statistics import FALSE_ALARMS
from timeclust.store.clusters import Clusters, Paths
from timeclust.store.record import Int64
from timeclust.trajectories.movement import Flows, flows, users_by_window

# A state is present in a window if it has this share of the window's users, and more than a few strays.
PRESENT_SHARE = 0.02
FEWEST_PRESENT = 5
# It is missing from some windows if it has at most this share of the users that it would usually have there.
MISSING_SHARE = 0.2
# A branch of a split or a merge carries this share of the users who move.
BRANCH_SHARE = 0.25


@dataclass(frozen=True)
class StateEvent:
    """A change in the set of states."""

    window: str
    event: str  # appears, vanishes, splits or merges.
    state: int
    others: list[int]  # What it split into, or merged from.


def state_events(paths: Paths) -> list[StateEvent]:
    """When each state appears, vanishes, splits or merges, in order of window.

    A state splits when it feeds one that appears, and merges when it takes in one that vanishes.
    """
    ids, table = users_by_window(paths)
    windows = _Windows(paths, table)
    moves = flows(paths.states)
    names = paths.windows
    place = np.arange(len(names))
    events = []
    for state, users in zip(ids.tolist(), table, strict=True):
        present = np.flatnonzero(users >= np.maximum(FEWEST_PRESENT, PRESENT_SHARE * windows.totals))
        if not len(present):
            continue
        first = present[0]
        is_within = (place >= first) & (place <= present[-1])
        if windows.lack(users, place < first, is_within):
            events.append(StateEvent(names[first], "appears", state, []))
            if split := _fork(moves, state, first, "target", "source"):
                events.append(StateEvent(names[first], "splits", *split))
        if windows.lack(users, place > present[-1], is_within):
            end = int(np.argmax((place > present[-1]) & windows.is_whole))
            events.append(StateEvent(names[end], "vanishes", state, []))
            if merge := _fork(moves, state, end, "source", "target"):
                events.append(StateEvent(names[end], "merges", *merge))
    distinct = {(names.index(event.window), event.event, event.state): event for event in events}
    return [distinct[key] for key in sorted(distinct)]


class _Windows:
    """What the windows can show of a state's absence."""

    def __init__(self, paths: Paths, table: Int64) -> None:
        self.totals = table.sum(axis=0)
        self.is_whole = _are_whole(paths) & (self.totals > 0)
        is_daily = isinstance(paths, Clusters) and paths.summary.window_length == "1d"
        self.days = np.array(paths.windows, "datetime64[D]").astype(np.int64) if is_daily else None
        self.risk = FALSE_ALARMS / max(len(table), 1)

    def lack(self, users: Int64, chosen: Flags, usual: Flags) -> bool:
        """Whether a state has next to none of its usual share of users in the chosen windows, beyond chance."""
        chosen = chosen & self.is_whole
        usual = usual & self.is_whole
        if not (chosen.any() and usual.any()):
            return False
        kind = np.zeros(len(users), np.int64) if self.days is None else kinds_of_day(self.days)
        regression = Regression(usual, chosen, kind)
        if not regression.is_possible:
            return False
        is_rare = regression.plain_shift(users) - regression.plain_shift(self.totals) <= np.log(MISSING_SHARE)
        shift = regression.shift(users[None], self.totals[None])
        return bool(is_rare and shift.is_clear(regression.critical([self.risk]))[0])


def _are_whole(paths: Paths) -> Flags:
    """A part window may lack the very hours in which a state's users come, so it cannot show that one is missing."""
    if not isinstance(paths, Clusters):
        return np.ones(len(paths.windows), bool)
    summary = paths.summary
    is_whole = ~np.isin(paths.windows, summary.timeline.part if summary.timeline else [])
    if len(summary.visits) and len(summary.hours) and summary.window_length == "1d":
        days = np.array(paths.windows, "datetime64[D]").astype(np.int64)
        is_whole &= np.isin(days, LogHours(summary).whole_days())
    return is_whole


def _fork(moves: Flows, state: int, window: int, own_end: str, other_end: str) -> tuple[int, list[int]] | None:
    """The state at the other end of most of this one's flows in a window, with its branches, if it has several."""
    arriving = moves.window == window
    for other in _main_branches(moves, other_end, arriving & (getattr(moves, own_end) == state))[:1]:
        branches = _main_branches(moves, own_end, arriving & (getattr(moves, other_end) == other))
        if len(branches) > 1 and state in branches:
            return other, sorted(branches)
    return None


def _main_branches(moves: Flows, end: str, chosen: NDArray[np.bool_]) -> list[int]:
    """The states at one end of the chosen flows that carry a good share of them, largest first."""
    states = getattr(moves, end)[chosen]
    users = moves.users[chosen]
    order = np.argsort(-users, kind="stable")
    return states[order][users[order] >= max(2, BRANCH_SHARE * users.sum())].tolist()
