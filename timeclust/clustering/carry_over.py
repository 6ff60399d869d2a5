"""What an earlier result says about today's users, and whether its choices still stand.

Giving groups the ids that they had in earlier runs.

A group's meaning is a weight for each of the pages, folders and times that mark it. An id keeps the meaning that its
group had when the id was given, so that slow drift cannot carry the id to another audience.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from timeclust.clustering.ids import LEAST_SHARED, best_pairs, ids_by_size, ids_in, overlaps
from timeclust.clustering.topics import Topics
from timeclust.errors import flag
from timeclust.logs.options import TABLE_OPTIONS
from timeclust.store.clusters import Clusters, Meaning, States
from timeclust.store.events import split_page
from timeclust.store.record import Floats, Int32
from timeclust.store.strings import locate
from timeclust.store.summary import Summary

# To take an id, a group's meaning needs this cosine with the id's: ALIKE if it has that id's members, else SAME.
# Of two audiences that once shared an id, only the larger reaches ALIKE.
ALIKE = math.sqrt(0.5)
SAME = 0.85
MOST_TERMS = 30


@dataclass(frozen=True)
class Register:
    """Every id that has been given, retired ones too."""

    meanings: dict[int, Meaning] = field(default_factory=dict)
    # Whether meanings are in today's terms. A change of options can rename every page.
    comparable: bool = True

    def ids_for(self, labels: Int32, old_ids: Int32, today: list[Meaning]) -> Int32:
        """An id for each group. `old_ids` is each row's earlier id or 0, and `today` is what each group means."""
        known = np.union1d(np.array(list(self.meanings), np.int32), ids_in(old_ids))
        shared, jaccard = overlaps(labels, len(today), old_ids, known)
        # An id with no meaning to compare goes by its members alone.
        meanings = [self.meanings.get(id_) if self.comparable else None for id_ in known.tolist()]
        cosines = np.array([[_cosine(own, each) if each else ALIKE for each in meanings] for own in today])
        gains = shared * ((jaccard >= LEAST_SHARED) & (cosines >= ALIKE)) + cosines * (cosines >= SAME) / 2
        ids = np.zeros(len(today), np.int32)
        for group, match in best_pairs(gains) if len(known) else []:
            ids[group] = known[match]
        new = np.flatnonzero(ids == 0)
        ids[new] = known.max(initial=0) + 1 + np.argsort(np.argsort(ids_by_size(labels, len(today))[new]))
        return ids

    def with_groups(self, ids: Int32, today: list[Meaning]) -> dict[int, Meaning]:
        """The meanings to store: each id's first, or `today`'s where it has none that can be compared."""
        given = dict(zip(ids.tolist(), today, strict=True))
        if self.comparable:
            return given | {id_: meaning or given.get(id_, {}) for id_, meaning in self.meanings.items()}
        return {id_: {} for id_ in self.meanings} | given


def meanings_of(topics: Topics, rhythms: Floats | None = None, frames: Sequence[str] = ()) -> list[Meaning]:
    """Each group's share of reading on pages and on the folders above them, which outlast their pages.

    With `rhythms`, the groups' `frame_shares`, the frames in which a group comes more than others count too.
    """
    sizes = np.array(topics.sizes)
    meanings = []
    rhythms = np.zeros((len(sizes), 0)) if rhythms is None else rhythms
    for group, excess in enumerate(rhythms - sizes @ rhythms / sizes.sum()):
        own_times = {f"at {frame}": more for frame, more in zip(frames, excess, strict=True) if more > 0}
        terms = defaultdict(float, own_times)
        for path, share in topics.most_read(group, MOST_TERMS):
            # Pages gain a site's name on the day that a second site is logged.
            terms[split_page(path)[1] or path] += share
        meanings.append(as_meaning(terms))
    return meanings


def as_meaning(terms: dict[str, float]) -> Meaning:
    """The heaviest terms, rounded."""
    return {term: round(float(terms[term]), 4) for term in sorted(terms, key=lambda term: -terms[term])[:MOST_TERMS]}


def _cosine(left: Meaning, right: Meaning) -> float:
    lengths = math.hypot(*left.values()) * math.hypot(*right.values())
    return sum(weight * right.get(term, 0) for term, weight in left.items()) / (lengths or 1)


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
        self.clusters = clusters
        self.summary = summary

    def register(self, meanings: dict[int, Meaning], ids: Int32) -> Register:
        """A register of the earlier ids: those with `meanings`, and those in `ids`, since version 1 stored none."""
        old = self.clusters.summary
        new = self.summary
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
