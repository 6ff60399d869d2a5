"""Giving groups the ids and names that users see."""

import numpy as np

from timeclust.model.times import usual_times
from timeclust.model.topics import NO_TOPIC, Topics, numbered
from timeclust.store.clusters import Groups
from timeclust.store.record import Int32
from timeclust.store.summary import Counts, Summary


def named_clusters(groups: Groups, labels: Int32, ids: Int32, summary: Summary) -> Groups:
    times = usual_times(summary, groups, labels)
    groups = _named(groups, summary.counts, labels, ids, summary, times, "everyone")
    return groups.replace(times={id_: when for id_, when in sorted(zip(ids.tolist(), times, strict=True)) if when})


def named_states(groups: Groups, counts: Counts, labels: Int32, ids: Int32, summary: Summary) -> Groups:
    """`counts` has a user's row in a window in place of the user."""
    return _named(groups, counts, labels, ids, summary, [""] * len(ids), "all pages")


def _named(
    groups: Groups, counts: Counts, labels: Int32, ids: Int32, summary: Summary, times: list[str], if_alone: str
) -> Groups:
    # In order of id, so that of two namesakes it is the later that gets a number.
    order = np.argsort(ids)
    names = [if_alone]
    if len(ids) > 1:
        topics = Topics(counts, np.argsort(order).astype(np.int32)[labels], summary.pages.tolist())
        names = numbered(topics.names([times[group] for group in order]))
    if all(name.startswith(NO_TOPIC + ",") for name in names):
        names = [name.replace(NO_TOPIC, "all pages", 1) for name in names]
    return groups.replace(ids=ids, names=dict(zip(ids[order].tolist(), names, strict=True)))
