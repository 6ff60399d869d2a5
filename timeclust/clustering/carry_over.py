"""`--previous`: what an earlier result says about today's users, and whether its groups and choices still stand."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.ids import as_labels, ids_in
from timeclust.clustering.known_ids import KnownIds
from timeclust.clustering.methods import Method, Solution
from timeclust.errors import flag
from timeclust.logs.options import TABLE_OPTIONS
from timeclust.store.clusters import Clusters, Exemplars, Groups, Signature, States
from timeclust.store.record import Int32
from timeclust.store.strings import locate
from timeclust.store.summary import Summary

# These move with the data or only describe it, and do not change what a cluster means.
_NOT_A_CHANGE = ("since", "until", "retain", "goal", "sample", *TABLE_OPTIONS)
# These rename pages or frames, so that old signatures cannot be compared with new ones.
_RENAMING = {"--categories", "--keep-query", "--frame"}
# A notice lists this many new groups.
MOST_TOLD = 4


def carry_over(
    method: Method,
    old_ids: Int32,
    new_fit: Solution,
    owners: Int32,
    *,
    refit: bool,
    recent: NDArray[np.bool_] | None = None,
) -> Solution:
    """The old groups on today's rows, unless the `new_fit` is clearly better on all the rows or the `recent` ones.

    `old_ids` is each row's earlier id or 0, and `owners` is its user. Without `refit`, rows are only placed in the old
    groups, which suits states: they must go on meaning what they do in closed windows.
    """
    ids = ids_in(old_ids)
    if not len(ids):
        return new_fit
    known = as_labels(old_ids, ids)
    placed = method.placed_by(known)
    if refit:
        old_groups = method.refit(np.where(known < 0, placed, known))
    else:
        # Some groups may be left with no row.
        old_groups = method.solution_for(as_labels(placed + 1, ids_in(placed + 1)))
    if method.prefers(new_fit.labels, old_groups.labels, owners, recent):
        return new_fit
    return replace(old_groups, k_scores=new_fit.k_scores)


def changed_options(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """The flags of the options that differ. One that `old` lacks counts as an empty list."""
    return [flag(name) for name in new if name not in _NOT_A_CHANGE and old.get(name, []) != new[name]]


def reason_to_choose_afresh(changed: list[str], old: Summary, new: Summary) -> str:
    """Why the earlier choices no longer stand, or nothing if they do."""
    changed = changed + _changed_in_summary(old, new)
    if changed:
        return f"{', '.join(changed)} changed"
    if old.window_length != new.window_length:
        return f"windows went from {old.window_length} to {new.window_length}"
    return ""


def turnover(
    noun: str, old: Collection[int], new: dict[int, str], label: Callable[[int], str], named: Collection[int]
) -> list[str]:
    """A list of one notice, of the ids that are new and those that are gone, or an empty list if there are none.

    A new group that is not among the `named` goes by its id alone.
    """
    added = [f'{label(id_)}, "{name}"' if id_ in named else label(id_) for id_, name in new.items() if id_ not in old]
    if len(added) > MOST_TOLD:
        added[MOST_TOLD:] = [f"and {len(added) - MOST_TOLD} more"]
    retired = [label(id_) for id_ in old if id_ not in new]
    if not added and not retired:
        return []
    notice = f"The {noun} have changed with the audience."
    if added:
        notice += f" New: {'; '.join(added)}."
    if retired:
        notice += f" Retired: {', '.join(retired)}."
    return [notice]


class Previous:
    """Earlier clusters, seen from the users and windows of a new summary."""

    def __init__(self, clusters: Clusters, summary: Summary) -> None:
        self.clusters = clusters
        self.summary = summary

    def known_ids(self, rule: Groups | Exemplars, ids: Int32) -> KnownIds:
        """The earlier ids: those that `rule` has signatures of, and those in `ids`, since version 1 stored none."""
        changed = _changed_in_summary(self.clusters.summary, self.summary)
        in_use: dict[int, Signature] = {id_: {} for id_ in ids_in(ids).tolist()}
        return KnownIds(in_use | rule.meanings, _RENAMING.isdisjoint(changed), rule.founders)

    @cached_property
    def users(self) -> Int32:
        """Each user's place in the earlier summary, or -1."""
        return locate(self.summary.users, self.clusters.summary.users)

    def ids_of_users(self, old_ids: Int32) -> Int32:
        """A column of ids for the earlier users, as one for today's. A new user gets 0."""
        return np.where(self.users >= 0, old_ids[self.users], 0)

    def states_of(self, rows: States) -> tuple[Int32, Int32]:
        """Each row's earlier state or 0, and the same for closed windows alone: all but the last."""
        old = self.clusters.states
        windows = self.clusters.summary.windows
        if not len(old):
            return np.zeros(len(rows), np.int32), np.zeros(len(rows), np.int32)
        place = {name: index for index, name in enumerate(windows)}
        if self.clusters.summary.window_length != self.summary.window_length:
            return self._latest_states()[rows.user], np.zeros(len(rows), np.int32)
        window = np.array([place.get(name, -1) for name in self.summary.windows])[rows.window]
        keys = self.users[rows.user] * np.int64(len(windows)) + window
        old_keys = old.user * np.int64(len(windows)) + old.window
        at = np.minimum(np.searchsorted(old_keys, keys), len(old) - 1)
        states = np.where((old_keys[at] == keys) & (window >= 0), old.state[at], 0)
        return states, np.where(window < len(windows) - 1, states, 0)

    def _latest_states(self) -> Int32:
        """Each user's last earlier state, or 0. It stands for all of theirs when the windows' length has changed."""
        latest = np.zeros(len(self.clusters.labels), np.int32)
        latest[self.clusters.states.user] = self.clusters.states.state
        return self.ids_of_users(latest)


def _changed_in_summary(old: Summary, new: Summary) -> list[str]:
    """The flags of `summarize` and `parse` that differ."""
    return changed_options(old.options, new.options) + changed_options(old.origin.options, new.origin.options)
