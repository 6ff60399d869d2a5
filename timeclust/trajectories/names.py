"""Names for metaclusters, from what most of their members did. A state stands as its id between two MARKs."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.model.meanings import as_meaning
from timeclust.model.names import kept_where_unique
from timeclust.model.numbering import as_labels
from timeclust.model.topics import NAMED_SHARE, NO_TOPIC, Topics, numbered
from timeclust.store.clusters import ABSENT, Clusters, Meaning, Paths
from timeclust.store.record import Floats, Int32, run_starts, sum_by

SAMPLED_MEMBERS = 5000
# A change of state is named if it accounts for this share of the members' time.
LEAST_CHANGE = 0.08
MOST_STEPS = 3
# A name is still true if it would be given with its bars this much higher: any modest one is, and one that just misses.
STRICTER = (0, -0.1, 0.1, 0.2, 0.3)
MARK = "\x1f"  # No page's name can hold a control character.


def path_names(paths: Paths, labels: Int32, old: dict[int, str]) -> dict[int, str]:
    """A different name for each metacluster: its `old` one while that is true. A user labelled 0 is in none."""
    ids, described = np.unique(labels[labels > 0]).tolist(), []
    topics: Sequence[str | None] = [None] * len(ids)
    if isinstance(paths, Clusters):
        counts, pages = paths.summary.counts, paths.summary.pages.tolist()
        topics = Topics(counts, as_labels(labels, np.array(ids)), pages).names([""] * len(ids))
    kept = []
    for id_, topic in zip(ids, topics, strict=True):
        members = np.flatnonzero(labels == id_)
        sample = paths.trajectories(members[:: 1 + len(members) // SAMPLED_MEMBERS])
        described.append(_described(sample, paths.windows, topic))
        true = (_described(sample, paths.windows, topic, stricter)[0] for stricter in STRICTER)
        kept.append(old[id_] if id_ in old and old[id_] in true else "")
    names = [each[0] for each in described]
    # Each further detail is given only where it tells namesakes apart.
    for detail in range(1, len(described[0])):
        pairs = [(name, each[detail]) for name, each in zip(names, described, strict=True)]
        names = [name + more * any(name == other and more != its for other, its in pairs) for name, more in pairs]
    return dict(zip(ids, numbered(kept_where_unique(kept, names)), strict=True))


def path_meaning(trajectories: NDArray[Any]) -> Meaning:
    """Members' shares of time in each state, and of each pair of a first state and a last."""
    terms = defaultdict[str, float](float)
    sample = trajectories[:: 1 + len(trajectories) // 500].tolist()
    for path in sample:
        states = [state for state in path if state != ABSENT]
        terms[f"{states[0]} to {states[-1]}"] += 1 / len(sample)
        for state in states:
            terms[str(state)] += 1 / len(states) / len(sample)
    return as_meaning(terms)


def in_words(name: str, state_names: dict[int, str]) -> str:
    return re.sub(rf"{MARK}(\d+){MARK}", lambda found: state_names[int(found[1])], name)


def _described(
    members: NDArray[Any], windows: list[str], topic: str | None, stricter: float = 0
) -> tuple[str, str, str, str]:
    """What the members read, then when, then where they began, then how often they came.

    Sequences have no pages, and so no `topic`.
    """
    member, window = np.nonzero(members != ABSENT)
    ids, state = np.unique(members[member, window], return_inverse=True)
    active = np.bincount(member)
    # State by window, with every member counting the same.
    time = sum_by(state * len(windows) + window, 1 / active[member], len(ids) * len(windows)).reshape(len(ids), -1)
    time /= time.sum()
    steps, often = (
        _steps(time, LEAST_CHANGE * (1 + 4 * stricter)),
        f", in about {np.median(active):.0f} of {len(windows)} {'windows' if topic else 'periods'}",
    )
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
    """From each state's share of the members' time, largest first. Failing those, from the pages that they read."""
    (largest, first), main = shares[0], [(share, _state(id_)) for share, id_ in shares if share >= 0.25]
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
    scores, came_from = np.zeros(len(time)), []
    for column in time.T:
        changing = scores < scores.max() - least_change
        came_from.append(np.where(changing, scores.argmax(), np.arange(len(time))))
        scores = np.maximum(scores, scores.max() - least_change) + column
    path = list(itertools.accumulate(came_from[:0:-1], lambda state, origins: origins[state], initial=scores.argmax()))[
        ::-1
    ]
    starts = np.flatnonzero(np.diff(path, prepend=-1)).tolist()
    return [(int(path[start]), slice(start, stop)) for start, stop in itertools.pairwise([*starts, len(path)])]
