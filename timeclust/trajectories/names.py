"""Names for metaclusters, from what most of their members did.

A stored name holds each state's id between two MARKs. `in_words` puts in the states' names, which users may change.
"""

import itertools
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.ids import as_labels
from timeclust.clustering.known_ids import as_signature
from timeclust.clustering.names import kept_where_unique
from timeclust.clustering.topics import NAMED_SHARE, NO_TOPIC, Topics, numbered
from timeclust.runtime.jit import kernel
from timeclust.store.clusters import Clusters, Paths, Signature, States
from timeclust.store.record import Floats, Int32, Int64, distinct_rows, run_starts, sum_by

SAMPLED_MEMBERS = 5000
# A change of state is named if it accounts for this share of the members' time.
LEAST_CHANGE = 0.08
MOST_STEPS = 3
# An old name is kept if it would be given with its thresholds moved by one of these: if it claims less than it could,
# or only just misses.
STRICTER = (0, -0.1, 0.1, 0.2, 0.3)
MARK = "\x1f"  # No page's name can hold a control character.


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
        sample = paths.states.of_users(members[:: 1 + len(members) // SAMPLED_MEMBERS])
        described.append(_described(sample, paths.windows, topic))
        true = (_described(sample, paths.windows, topic, stricter)[0] for stricter in STRICTER)
        kept.append(old[id_] if id_ in old and old[id_] in true else "")
    names = [each[0] for each in described]
    # Each further detail is given only where it tells namesakes apart.
    for detail in range(1, len(described[0])):
        pairs = [(name, each[detail]) for name, each in zip(names, described, strict=True)]
        names = [name + more * any(name == other and more != its for other, its in pairs) for name, more in pairs]
    return dict(zip(ids, numbered(kept_where_unique(kept, names)), strict=True))


def path_meaning(states: States, members: Int64) -> Signature:
    """Members' shares of time in each state, and of each pair of a first state and a last."""
    sample = states.of_users(members[:: 1 + len(members) // 500])
    first = run_starts(sample.user)
    active = np.bincount(sample.user)
    ids, state = np.unique(sample.state, return_inverse=True)
    terms = dict(zip(map(str, ids), sum_by(state, 1 / active[sample.user]).tolist(), strict=True))
    for start, end, count in zip(*distinct_rows(sample.state[first], sample.state[np.roll(first, -1)]), strict=True):
        terms[f"{start} to {end}"] = float(count)
    return as_signature({term: weight / len(active) for term, weight in terms.items()})


def in_words(name: str, state_names: dict[int, str]) -> str:
    return re.sub(rf"{MARK}(\d+){MARK}", lambda found: state_names[int(found[1])], name)


def _described(
    members: States, windows: list[str], topic: str | None, stricter: float = 0
) -> tuple[str, str, str, str]:
    """A name for these members, and three endings that can tell it from a namesake: when, first state and how often.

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
    purity = min(time[each, span].sum() / time[:, span].sum() for each, span in steps)
    if 1 < len(steps) <= MOST_STEPS and purity >= NAMED_SHARE:
        path = " then ".join(_state(ids[each]) for each, _ in steps)
        return "often " * int(purity < 0.5 + stricter) + path, f", from {windows[steps[1][1].start]}", "", often
    first, last = np.searchsorted(np.cumsum(time.sum(axis=0)), [0.1, 0.9])
    when = f", {windows[first]}" + f" to {windows[last]}" * int(last > first)
    shares = sorted(zip(time.sum(axis=1).tolist(), ids.tolist(), strict=True), reverse=True)
    return (
        _without_order([(share - stricter, id_) for share, id_ in shares], topic),
        when * int(2 * (last - first) < len(windows)),
        f", often first {_state(ids[np.bincount(state[run_starts(member)]).argmax()])}",
        often,
    )


def _without_order(shares: list[tuple[float, int]], topic: str | None) -> str:
    """A name such as "mostly A", from each state's share of the time, largest first. If none leads, from `topic`."""
    (largest, first) = shares[0]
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
    path = np.empty(time.shape[1], np.int64)
    _best_path(time, least_change, np.zeros(len(time)), np.empty(time.shape, bool), path)
    starts = np.flatnonzero(np.diff(path, prepend=-1)).tolist()
    return [(int(path[start]), slice(start, stop)) for start, stop in itertools.pairwise([*starts, len(path)])]


@kernel
def _best_path(time: Floats, least_change: float, scores: Floats, changed: NDArray[np.bool_], path: Int64) -> None:
    """On the way forward, `path` holds each window's best state so far, which is where a change after it comes from."""
    for window in range(len(path)):
        floor = scores[path[window - 1] if window else 0] - least_change
        path[window] = 0
        for state in range(len(scores)):
            changed[state, window] = scores[state] < floor
            scores[state] = max(scores[state], floor) + time[state, window]
            if scores[state] > scores[path[window]]:
                path[window] = state
    for window in range(len(path) - 1, 0, -1):
        if not changed[path[window], window]:
            path[window - 1] = path[window]
