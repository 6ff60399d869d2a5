"""Naming clusters and states. An earlier run's name is kept for as long as it is true."""

from collections import Counter

import numpy as np

from timeclust.model.times import in_words, usual_times
from timeclust.model.topics import NO_TOPIC, Topics, numbered
from timeclust.store.clusters import Groups
from timeclust.store.record import Int32
from timeclust.store.summary import Summary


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
    in_order, times, names = ids[order].tolist(), [times[group] for group in order], [if_alone]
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
