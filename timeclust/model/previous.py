"""What an earlier result says about today's users, and whether its choices still stand."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

import numpy as np

from timeclust.errors import flag
from timeclust.logs.options import TABLE_OPTIONS
from timeclust.model.meanings import Register
from timeclust.model.numbering import ids_in
from timeclust.store.clusters import Clusters, Meaning, States
from timeclust.store.record import Int32
from timeclust.store.summary import Summary
from timeclust.store.texts import locate

# These move with the data or only describe it, and do not change what a cluster means.
_NOT_A_CHANGE = ("since", "until", "retain", "goal", "sample", *TABLE_OPTIONS)
MOST_TOLD = 4


def changed_options(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """The flags of the options that differ. One that `old` lacks counts as an empty list."""
    return [flag(name) for name in new if name not in _NOT_A_CHANGE and old.get(name, []) != new[name]]


def reason_to_choose_afresh(changed: list[str], old: Summary, new: Summary) -> str:
    """Why the earlier choices no longer stand, or nothing if they do."""
    changed = (
        changed + changed_options(old.options, new.options) + changed_options(old.origin.options, new.origin.options)
    )
    if changed:
        return f"{', '.join(changed)} changed"
    if old.window_length != new.window_length:
        return f"windows went from {old.window_length} to {new.window_length}"
    return ""


def turnover(noun: str, old: Collection[int], new: dict[int, str], label: Callable[[int], str] = str) -> list[str]:
    """A list of one notice, of the ids that are new and those that are gone, or an empty list if there are none."""
    born = [f'{label(id_)}, "{name}"' for id_, name in new.items() if id_ not in old]
    born[MOST_TOLD:] = [f"and {len(born) - MOST_TOLD} more"] * (len(born) > MOST_TOLD)
    parts = {"new": "; ".join(born), "retired": ", ".join(label(id_) for id_ in old if id_ not in new)}
    told = [f"{kind.capitalize()}: {groups}." for kind, groups in parts.items() if groups]
    return [" ".join([f"The {noun} have changed with the audience.", *told])] if told else []


class Previous:
    """Earlier clusters, seen from the users and windows of a new summary."""

    def __init__(self, clusters: Clusters, summary: Summary) -> None:
        self.clusters, self.summary = clusters, summary

    def register(self, meanings: dict[int, Meaning], ids: Int32) -> Register:
        """A register of the earlier ids: those with `meanings`, and those in `ids`, since version 1 stored none."""
        old, new = self.clusters.summary, self.summary
        changed = changed_options(old.options, new.options) + changed_options(old.origin.options, new.origin.options)
        in_use: dict[int, Meaning] = {id_: {} for id_ in ids_in(ids).tolist()}
        return Register(in_use | meanings, comparable=not {"--categories", "--keep-query", "--frame"} & set(changed))

    @cached_property
    def users(self) -> Int32:
        """Each user's place in the earlier summary, or -1."""
        return locate(self.summary.users, self.clusters.summary.users)

    def ids_of_users(self, old_ids: Int32) -> Int32:
        """A column of ids for the earlier users, as one for today's. A new user gets 0."""
        return np.where(self.users >= 0, old_ids[self.users], 0)

    def states_of(self, rows: States) -> tuple[Int32, Int32]:
        """Each row's earlier state or 0, and the same for closed windows alone: all but the last."""
        old, windows = self.clusters.states, self.clusters.summary.windows
        if not len(old):
            return np.zeros(len(rows), np.int32), np.zeros(len(rows), np.int32)
        place = {name: index for index, name in enumerate(windows)}
        if self.clusters.summary.window_length != self.summary.window_length:
            return self._latest_states()[rows.user], np.zeros(len(rows), np.int32)
        window = np.array([place.get(name, -1) for name in self.summary.windows])[rows.window]
        keys, old_keys = (
            self.users[rows.user] * np.int64(len(windows)) + window,
            old.user * np.int64(len(windows)) + old.window,
        )
        at = np.minimum(np.searchsorted(old_keys, keys), len(old) - 1)
        states = np.where((old_keys[at] == keys) & (window >= 0), old.state[at], 0)
        return states, np.where(window < len(windows) - 1, states, 0)

    def _latest_states(self) -> Int32:
        """Each user's last earlier state, or 0. It stands for all of theirs when the windows' length has changed."""
        latest = np.zeros(len(self.clusters.labels), np.int32)
        latest[self.clusters.states.user] = self.clusters.states.state
        return self.ids_of_users(latest)
