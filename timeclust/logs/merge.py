"""Joining events, and trimming them."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.ordering import by_user_and, renumber
from timeclust.store.events import DAY, Events, Evidence, Views
from timeclust.store.interning import Interner, select
from timeclust.store.record import run_starts

EXPIRED = "older than --retain"


def merge(parts: Sequence[Events]) -> Events:
    """The views of `parts`, one after the other, under the first one's options."""
    if len(parts) == 1:
        return parts[0]
    users, pages, agents = Interner(), Interner(), Interner()
    views = Views.zeros(sum(len(part.views) for part in parts))
    evidence, dropped, start = [], Counter[str](), 0
    for part in parts:
        user_of, page_of, agent_of = users.add(part.users), pages.add(part.pages), agents.add(part.agents)
        place = views.take(slice(start, start + len(part.views)))
        for column, values in zip(place.columns(), part.views.columns(), strict=True):
            column[:] = values
        for column, id_of in ((place.user, user_of), (place.page, page_of), (place.agent, agent_of)):
            translate(column, id_of)
        evidence.append(part.evidence.replace(user=user_of[part.evidence.user], agent=agent_of[part.evidence.agent]))
        dropped.update(part.dropped)
        start += len(place)
    return Events(
        options=parts[0].options,
        sources=[source for part in parts for source in part.sources],
        unreadable=[seal for part in parts for seal in part.unreadable],
        dropped=dict(dropped),
        notices=list(dict.fromkeys(notice for part in parts for notice in part.notices)),
        users=users.strings(),
        pages=pages.strings(),
        agents=agents.strings(),
        views=views,
        evidence=_sum_by_day(Evidence.concatenate(evidence)),
    )


def compact(events: Events) -> Events:
    """Drop the strings that no row uses. The id columns of `events` are renumbered in place."""
    views, evidence = events.views, events.evidence
    return events.replace(
        users=select(events.users, renumber(len(events.users), views.user, evidence.user)),
        pages=select(events.pages, renumber(len(events.pages), views.page)),
        agents=select(events.agents, renumber(len(events.agents), views.agent, evidence.agent)),
        evidence=_sum_by_day(evidence),
    )


def retention_start(events: Events, seconds: float) -> int:
    """Retention counts back from the newest view. One stamped in the future must not expire the rest."""
    times = events.views.time
    return int(times.max(initial=0, where=times <= time.time() + DAY) - seconds)


def expire(events: Events, start: int) -> Events:
    """Drop what happened before the time `start`."""
    views = events.views.take(events.views.time >= start)
    evidence = events.evidence.take(events.evidence.day >= start // DAY)
    n_expired = events.dropped.get(EXPIRED, 0) + len(events.views) - len(views)
    return compact(events.replace(views=views, evidence=evidence, dropped=events.dropped | {EXPIRED: n_expired}))


def translate(column: NDArray[Any], id_of: NDArray[Any]) -> None:
    if not np.array_equal(id_of, np.arange(len(id_of))):
        column[:] = id_of[column]


def _sum_by_day(evidence: Evidence) -> Evidence:
    evidence = by_user_and(evidence, "day")
    first = run_starts(evidence.user, evidence.day)
    if first.all():
        return evidence
    summed, repeats = evidence.take(first), np.flatnonzero(~first)
    into = repeats - np.arange(1, len(repeats) + 1)
    np.bitwise_or.at(summed.signs, into, evidence.signs[repeats])
    np.add.at(summed.probes, into, evidence.probes[repeats])
    return summed
