"""The figures on each cluster's card, for the reports and for `export clusters`."""

import re

import numpy as np

from timeclust.model.times import frame_shares
from timeclust.people.patterns import page_pattern
from timeclust.report.findings import Cluster
from timeclust.report.names import GivenNames
from timeclust.report.profiles import Readership
from timeclust.store.clusters import Clusters
from timeclust.store.summary import Hint, Summary

# A cluster may be robots if this many members, and this share of them, fetch no asset where most others do.
FEWEST_ASSETLESS, MOSTLY = 10, 0.8


def cluster_cards(clusters: Clusters, readership: Readership, given: GivenNames, show_users: bool) -> list[Cluster]:
    summary, labels, ids = clusters.summary, clusters.labels, readership.ids
    rhythms = frame_shares(summary.counts, np.searchsorted(ids, labels), len(ids), len(summary.frames))
    views = np.bincount(labels[summary.counts.user], summary.counts.views)
    return [
        Cluster(
            id=id_,
            name=given.get(("cluster", id_)) or clusters.groups.names[id_],
            size=int(readership.sizes[group]),
            share=float(readership.sizes[group] / len(labels)),
            pages=readership.marks(group),
            top_pages=readership.most_read(group),
            view_share=float(views[id_] / views.sum()),
            stability=clusters.trust.stability[id_],
            when=clusters.groups.times.get(id_, "no particular time"),
            frames=dict(zip(summary.frames, rhythms[group].tolist(), strict=True)),
            users=[summary.users[user] for user in np.flatnonzero(labels == id_)] if show_users else None,
        )
        for group, id_ in enumerate(ids.tolist())
    ]


def assetless_hints(clusters: Clusters, cards: list[Cluster]) -> list[Hint]:
    assetless = clusters.summary.assetless
    counts = np.bincount(clusters.labels, assetless).astype(int) if len(assetless) else None
    suspects = [
        card for card in cards if counts is not None and counts[card.id] >= max(FEWEST_ASSETLESS, MOSTLY * card.size)
    ]
    others = ~np.isin(clusters.labels, [card.id for card in suspects])
    if counts is None or 2 * assetless[others].sum() >= others.sum():
        return []
    return [
        Hint.to_set(
            f'{counts[card.id]:,} of the {card.size:,} users in cluster {card.id}, "{card.name}", fetched no image, '
            "style or script, as most others did. They may be robots, or readers of a file or a bare page.",
            "exclude_page",
            _own_pages(card, clusters.summary) or ["PATTERN"],
        )
        for card in suspects
    ]


def _own_pages(card: Cluster, summary: Summary) -> list[str]:
    """Patterns for the pages that few others read. A category or a fold, as a pattern, would take others."""
    pages = [mark.page for mark in card.pages if mark.lift * card.share >= MOSTLY and not re.search("[*:]", mark.page)]
    return [] if summary.options.get("categories") else list(map(page_pattern, pages))
