"""Names for metaclusters, from what most of their members did.

A stored name holds each state's id between two MARKs. `in_words` puts in the states' names, which users may change.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from timeclust.clustering.ids import as_labels
from timeclust.clustering.known_ids import as_signature
from timeclust.clustering.names import kept_where_unique
from timeclust.clustering.topics import NAMED_SHARE, NO_TOPIC, Topics, numbered
from timeclust.runtime.statistics import TO_DESCRIBE
from timeclust.store.clusters import Clusters, Paths, Signature, States
from timeclust.store.record import Floats, Int32, Int64, distinct_rows, run_starts, sum_by

# A change of state is named if it accounts for this share of the members' time.
LEAST_CHANGE = 0.08
# A name lists at most this many states in order.
MOST_STEPS = 3
# An old name is kept if it would be given with its thresholds moved by one of these: if it claims less than it could,
# or only just misses.
STRICTER = (0, -0.1, 0.1, 0.2, 0.3)
MARK = "\x1f"  # No page's name can hold a control character.


class _Description(NamedTuple):
    """A name for some members, and the endings that can tell it from a namesake."""

    name: str
    when: str
    first_state: str
    how_often: str


def path_names(paths: Paths, labels: Int32, old: dict[int, str]) -> dict[int, str]:
    """A different name for each metacluster: its `old` one while that is true. A user labelled 0 is in none."""
    ids = np.unique(labels[labels > 0]).tolist()
    described = []
    topics: Sequence[str | None] = [None] * len(ids)
    if isinstance(paths, Clusters):
        counts = paths.summary.counts
        pages = paths.summary.shown_pages.tolist()
        topics = Topics(counts, as_labels(labels, np.array(ids)), pages).names([""] * len(ids))
    kept = []
    for id_, topic in zip(ids, topics, strict=True):
        members = np.flatnonzero(labels == id_)
        sample = _sample_of(paths.states, members)
        described.append(_described(sample, paths.windows, topic))
        true = (_described(sample, paths.windows, topic, stricter).name for stricter in STRICTER)
        kept.append(old[id_] if id_ in old and old[id_] in true else "")
    names, *endings = (list(column) for column in zip(*described, strict=True))
    for ending in endings:
        names = _told_apart(names, ending)
    return dict(zip(ids, numbered(kept_where_unique(kept, names)), strict=True))


def path_signature(states: States, members: Int64) -> Signature:
    """Members' shares of time in each state, and of each pair of a first state and a last."""
    sample = _sample_of(states, members)
    first = run_starts(sample.user)
    active = np.bincount(sample.user)
    ids, state = np.unique(sample.state, return_inverse=True)
    terms = dict(zip(map(str, ids), sum_by(state, 1 / active[sample.user]).tolist(), strict=True))
    for start, end, count in zip(*distinct_rows(sample.state[first], sample.state[np.roll(first, -1)]), strict=True):
        terms[f"{start} to {end}"] = float(count)
    return as_signature({term: weight / len(active) for term, weight in terms.items()})


def in_words(name: str, state_names: dict[int, str]) -> str:
    """A stored name, with each state's name in place of its id."""
    return re.sub(rf"{MARK}(\d+){MARK}", lambda found: state_names[int(found[1])], name)


def _told_apart(names: list[str], endings: list[str]) -> list[str]:
    """The names, each with its ending only if a namesake has a different one."""
    pairs = list(zip(names, endings, strict=True))
    return [
        name + ending if any(other == name and its_ending != ending for other, its_ending in pairs) else name
        for name, ending in pairs
    ]


def _sample_of(states: States, members: Int64) -> States:
    """The states of evenly spaced members, who are enough to describe them all."""
    return states.of_users(members[:: 1 + len(members) // TO_DESCRIBE])


def _described(members: States, windows: list[str], topic: str | None, stricter: float = 0) -> _Description:
    """Describe these members by the order of their states if they share one, or else by their main states.

    `topic` names the pages that they read, and is None for sequences. `stricter` is added to each threshold.
    """
    member = members.user
    window = members.window
    ids, state = np.unique(members.state, return_inverse=True)
    active = np.bincount(member)
    # State by window, with every member counting the same.
    time = sum_by(state * len(windows) + window, 1 / active[member], len(ids) * len(windows)).reshape(len(ids), -1)
    time /= time.sum()
    steps = _steps(time, LEAST_CHANGE * (1 + 4 * stricter))
    often = f", in about {np.median(active):.0f} of {len(windows)} {'windows' if topic else 'periods'}"
    purity = min(time[row, span].sum() / time[:, span].sum() for row, span in steps)
    if 1 < len(steps) <= MOST_STEPS and purity >= NAMED_SHARE:
        path = " then ".join(_state(ids[row]) for row, _ in steps)
        name = f"often {path}" if purity < 0.5 + stricter else path
        first_change = steps[1][1].start
        return _Description(name, f", from {windows[first_change]}", "", often)
    shares = sorted(zip(time.sum(axis=1).tolist(), ids.tolist(), strict=True), reverse=True)
    name = _without_order([(share - stricter, id_) for share, id_ in shares], topic)
    usual_first = ids[np.bincount(state[run_starts(member)]).argmax()]
    return _Description(name, _when(time, windows), f", often first {_state(usual_first)}", often)


def _when(time: Floats, windows: list[str]) -> str:
    """The windows that hold most of the time, or nothing if those are half of all or more."""
    first, last = np.searchsorted(np.cumsum(time.sum(axis=0)), [0.1, 0.9])
    if 2 * (last - first) >= len(windows):
        return ""
    return f", {windows[first]} to {windows[last]}" if last > first else f", {windows[first]}"


def _without_order(shares: list[tuple[float, int]], topic: str | None) -> str:
    """A name such as "mostly A", from each state's share of the time, largest first. If none leads, from `topic`."""
    largest, first = shares[0]
    main = [(share, _state(id_)) for share, id_ in shares if share >= 0.25]
    if largest >= 0.7:
        return _state(first)
    if len(main) > 1 and sum(share for share, _ in main) >= 0.7:
        return f"between {', '.join(state for _, state in main[:-1])} and {main[-1][1]}"
    if largest >= 0.5:
        return f"mostly {_state(first)}"
    if topic is None:
        return f"various states, often {_state(first)}"
    return "various pages" if topic == NO_TOPIC else f"various pages, often {topic}"


def _state(id_: int) -> str:
    return f"{MARK}{id_}{MARK}"


def _steps(time: Floats, least_change: float) -> list[tuple[int, slice]]:
    """The states in order, each with its windows, that cover most of the time with few changes (Viterbi)."""
    n_states, n_windows = time.shape
    # By window and state: the most time that a path can cover before that window, and be in that state just before it.
    scores = np.zeros((n_windows + 1, n_states))
    for window in range(n_windows):
        before = scores[window]
        scores[window + 1] = np.maximum(before, before.max() - least_change) + time[:, window]
    is_change = scores < scores.max(axis=1, keepdims=True) - least_change
    steps: list[tuple[int, slice]] = []
    stop = n_windows
    while stop:
        state = int(scores[stop].argmax())
        start = int(np.flatnonzero(is_change[:stop, state]).max(initial=0))
        steps.insert(0, (state, slice(start, stop)))
        stop = start
    return steps
