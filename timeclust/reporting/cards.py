"""The figures on each cluster's card, for the reports and for `export clusters`."""

import re
from collections.abc import Sequence

import numpy as np

from timeclust.clustering.names import frame_shares
from timeclust.people.filters import page_pattern
from timeclust.reporting.findings import Cluster, Found, Metacluster, Together
from timeclust.reporting.names import GivenNames
from timeclust.reporting.readership import Readership
from timeclust.reporting.visit_stats import VisitStats
from timeclust.store.clusters import Clusters
from timeclust.store.record import Int64
from timeclust.store.summary import Hint, Summary

# A cluster may be robots if this many members, and this share of them, fetch no asset where most others do.
FEWEST_ASSETLESS = 10
MOSTLY = 0.8


def cluster_cards(
    clusters: Clusters, readership: Readership, visit_stats: VisitStats | None, given: GivenNames, show_users: bool
) -> list[Cluster]:
    """A card for each cluster, in order of id."""
    summary = clusters.summary
    labels = clusters.labels
    ids = readership.ids
    rhythms = frame_shares(summary.counts, np.searchsorted(ids, labels), len(ids), len(summary.frames))
    views = np.bincount(labels[summary.counts.user], summary.counts.views)
    over_time = _over_time(clusters, ids)
    visiting = visit_stats.of_groups(labels) if visit_stats else {}
    names = {id_: given.get(("cluster", id_)) or clusters.groups.names[id_] for id_ in ids.tolist()}
    named_pages = readership.named(names, labels)
    leftovers = readership.leftovers()
    recurring = clusters.recurring
    return [
        Cluster(
            id=id_,
            name=names[id_],
            size=int(readership.sizes[group]),
            share=float(readership.sizes[group] / len(labels)),
            pages=readership.marks(group),
            top_pages=readership.most_read(group),
            named_pages=named_pages[id_],
            leftovers=float(leftovers[group]),
            view_share=float(views[id_] / views.sum()),
            stability=clusters.trust.stability[id_],
            recurs=id_ in recurring,
            when=clusters.groups.times.get(id_, "no particular time"),
            frames=dict(zip(summary.frames, rhythms[group].tolist(), strict=True)),
            users=[summary.users[user] for user in np.flatnonzero(labels == id_)] if show_users else None,
            **over_time.get(id_, {}),
            **visiting.get(id_, {}),
        )
        for group, id_ in enumerate(ids.tolist())
    ]


def together(groups: Sequence[Cluster | Metacluster]) -> Together | None:
    """The groups that do not recur, as one, or None if all do."""
    if not (others := [group for group in groups if not group.recurs]):
        return None
    size = sum(group.size for group in others)
    return Together(ids=[group.id for group in others], size=size, share=size / sum(group.size for group in groups))


def _over_time(clusters: Clusters, ids: Int64) -> dict[int, Found]:
    """Each cluster's users in each window, and their share of all who came. Empty if there is only one window."""
    n_windows = len(clusters.summary.windows)
    if n_windows < 2:
        return {}
    cells = np.searchsorted(ids, clusters.labels[clusters.states.user]) * n_windows + clusters.states.window
    by_window = np.bincount(cells, minlength=len(ids) * n_windows).reshape(len(ids), n_windows)
    totals = by_window.sum(axis=0)
    return {
        id_: {"by_window": users.tolist(), "share_by_window": (users / totals).tolist()}
        for id_, users in zip(ids.tolist(), by_window, strict=True)
    }


def assetless_hints(clusters: Clusters, cards: list[Cluster]) -> list[Hint]:
    """A hint for each cluster whose members fetch no images, styles or scripts, on a site where most users do."""
    assetless = clusters.summary.assetless
    if not len(assetless):
        return []
    counts = np.bincount(clusters.labels, assetless).astype(int)
    suspects = [card for card in cards if counts[card.id] >= max(FEWEST_ASSETLESS, MOSTLY * card.size)]
    others = ~np.isin(clusters.labels, [card.id for card in suspects])
    if 2 * assetless[others].sum() >= others.sum():
        return []
    return [
        Hint.to_set(
            f'{counts[card.id]:,} of the {card.size:,} users in cluster {card.id}, "{card.name}", fetched no image, '
            "style or script, as most others did. They may be robots, or readers of a file or a bare page.",
            "exclude_page",
            _own_pages(card, clusters.summary) or ["PATTERN"],
        )
        for card in suspects
        if card.recurs
    ]


def _own_pages(card: Cluster, summary: Summary) -> list[str]:
    """Patterns for the pages that few others read. A category or a fold, as a pattern, would take others."""
    pages = [mark.page for mark in card.pages if mark.lift * card.share >= MOSTLY and not re.search("[*:]", mark.page)]
    return [] if summary.options.get("categories") else list(map(page_pattern, pages))
