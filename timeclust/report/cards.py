"""The figures on each cluster's card, for the reports and for `export clusters`."""

import numpy as np

from timeclust.model.times import frame_shares
from timeclust.report.findings import Cluster
from timeclust.report.names import GivenNames
from timeclust.report.profiles import Readership
from timeclust.store.clusters import Clusters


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
