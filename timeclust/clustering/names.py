"""Naming clusters and states. An earlier run's name is kept for as long as it is true."""

import itertools
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering import held_out
from timeclust.clustering.products import sums_by_label
from timeclust.clustering.rows import sparse_rows, totals_by
from timeclust.clustering.sampling import FitSettings, halves_of
from timeclust.clustering.topics import NO_TOPIC, Topics, numbered
from timeclust.runtime.statistics import LEAST_RATIO, least_z
from timeclust.store.clusters import Groups
from timeclust.store.record import Floats, Int32
from timeclust.store.summary import Counts, Summary

# A group has usual times when this much more of its views than of everyone's are in frames that it favours...
LEAST_EXCESS = 0.15
# ...and this much more are in the frames that its name gives.
LEAST_NAMED_EXCESS = 0.1
_PLURALS = {"night": "nights", "morning": "mornings", "afternoon": "afternoons", "evening": "evenings"}
_PLURALS |= {"weekday": "weekdays", "weekend": "weekends"}


def named_clusters(
    groups: Groups, labels: Int32, ids: Int32, summary: Summary, topics: Topics, old: Groups | None = None
) -> Groups:
    """`groups` with these ids, and with names that say what each reads and, where it has a habit, when."""
    earlier = [old.own_frames.get(id_, []) if old and id_ in old.names else None for id_ in ids.tolist()]
    frames = usual_times(summary, groups, labels, earlier)
    times = [
        old.times.get(id_, "") if old and own == before else in_words(own, summary.frames)
        for id_, own, before in zip(ids.tolist(), frames, earlier, strict=True)
    ]
    return _named(groups, ids, topics, times, "everyone", old).replace(
        times={id_: when for id_, when in sorted(zip(ids.tolist(), times, strict=True)) if when},
        own_frames=dict(zip(ids.tolist(), frames, strict=True)),
    )


def named_states(groups: Groups, ids: Int32, topics: Topics, old: Groups | None = None) -> Groups:
    """`groups` with these ids, and with names that say what each reads."""
    return _named(groups, ids, topics, [""] * len(ids), "all pages", old)


def _named(groups: Groups, ids: Int32, topics: Topics, times: list[str], if_alone: str, old: Groups | None) -> Groups:
    # In order of id, so that of two namesakes it is the later that gets a number.
    order = np.argsort(ids)
    in_order = ids[order].tolist()
    times = [times[group] for group in order]
    names = [if_alone]
    if len(ids) > 1:
        topics = topics.in_order(order)
        names = topics.names(times)
        if old:
            pairs = enumerate(zip(in_order, times, strict=True))
            names = kept_where_unique([_if_true(old, id_, when, topics, group) for group, (id_, when) in pairs], names)
        names = numbered(names)
    if all(name.startswith(NO_TOPIC + ",") for name in names):
        names = [name.replace(NO_TOPIC, "all pages", 1) for name in names]
    return groups.replace(ids=ids, names=dict(zip(in_order, names, strict=True)))


def _if_true(old: Groups, id_: int, when: str, topics: Topics, group: int) -> str:
    """The earlier name's topics with today's time, or nothing if too few members read them now."""
    words = old.names.get(id_, "").removesuffix(f", {old.times.get(id_)}")
    return ", ".join(filter(None, [words, when])) if topics.are_true_of(words, group) else ""


def kept_where_unique(kept: list[str], fresh: list[str]) -> list[str]:
    """For each group its `kept` name, or its `fresh` one if the kept one is empty or would be another group's too."""
    n_named = Counter(old or new for old, new in zip(kept, fresh, strict=True))
    return [old if old and n_named[old] == 1 else new for old, new in zip(kept, fresh, strict=True)]


def usual_times(summary: Summary, groups: Groups, labels: Int32, earlier: list[list[str] | None]) -> list[list[str]]:
    """Each group's usual frames, the most usual first.

    A frame counts only if returning users who are placed in the group by half their visits make the others then too.
    It must also be among the group's busiest, or the figures beside the name would deny it. A group that had `earlier`
    frames keeps them while they are its busiest, and it comes more than others do then.
    """
    frames = summary.frames
    by_group = frame_shares(summary.counts, labels, len(groups.ids), len(frames))
    overall = np.average(by_group, axis=0, weights=np.bincount(labels))
    returning = held_out.by_visits(halves_of(summary, FitSettings()), summary.counts)
    placed = held_out.placed(groups, returning)
    times = []
    for group, (shares, before) in enumerate(zip(by_group, earlier, strict=True)):
        excess = shares - overall
        if before is not None and _still_holds(before, frames, shares, excess):
            times.append(before)
            continue
        is_usual = _busiest_of((excess >= excess.max() / 2) | ((excess > 0) & (shares >= 0.3)), shares)
        differs = np.maximum(excess, 0).sum() >= LEAST_EXCESS
        if differs and _is_a_habit(is_usual, returning.second, placed == group, by_group.size):
            times.append([frames[frame] for frame in np.argsort(-shares, kind="stable") if is_usual[frame]])
        else:
            times.append([])
    return times


def _busiest_of(is_chosen: NDArray[np.bool_], shares: Floats) -> NDArray[np.bool_]:
    """Marks the chosen frames that have a larger share than every frame that is not chosen."""
    return is_chosen & (shares > shares[~is_chosen].max(initial=0))


def _still_holds(own: list[str], frames: list[str], shares: Floats, excess: Floats) -> bool:
    """Whether a group's earlier frames are kept. So that names do not flicker, the bound is eased by LEAST_RATIO."""
    is_own = np.isin(frames, own)
    are_busiest = np.count_nonzero(_busiest_of(is_own, shares)) == len(own)
    return not own or (are_busiest and excess[is_own].sum() >= LEAST_NAMED_EXCESS / LEAST_RATIO)


def _is_a_habit(is_usual: NDArray[np.bool_], later: Counts, members: NDArray[np.bool_], n_tests: int) -> bool:
    """Whether members have more of their `later` views in the usual frames than all users do, beyond chance."""
    if not 1 < members.sum() < len(members):
        return False
    shares = np.bincount(later.user, is_usual[later.frame]) / np.bincount(later.user)
    excess = shares[members].mean() - shares.mean()
    error = shares.std() * np.sqrt(1 / members.sum() - 1 / len(shares))
    return bool(excess >= max(LEAST_NAMED_EXCESS, least_z(n_tests) * error))


def frame_shares(counts: Counts, group: NDArray[np.integer], n_groups: int, n_frames: int) -> Floats:
    """Group by frame: the mean member's share of views, so that no heavy user speaks for a group."""
    views = sparse_rows(counts.user, counts.frame, counts.views, len(group), profile=False)
    weights = 1 / np.maximum(1, totals_by(counts.user, counts.views, len(group)))
    table = sums_by_label(views._replace(n_features=n_frames), group.astype(np.int32, copy=False), weights, n_groups)
    return table / np.maximum(1, np.bincount(group, minlength=n_groups))[:, None]


def in_words(own: list[str], frames: list[str]) -> str:
    """A group's `own` frames as part of a name, such as "mornings and evenings"."""
    runs = [list(run) for is_own, run in itertools.groupby(frames, set(own).__contains__) if is_own]
    if len(own) <= 2:
        return " and ".join(_PLURALS.get(frame, frame) for run in runs for frame in run)
    spans = [run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs]
    return " and ".join(spans) if len(spans) <= 2 else f"often {own[0]}"
