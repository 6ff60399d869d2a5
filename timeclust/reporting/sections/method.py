"""The section on the method and its scores: how far to trust the clusters."""

import numpy as np

from timeclust.reporting.findings import MOST_DRAWN, Cluster, Findings, Found, Objective, TrustFindings
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.readership import Readership, evenly, largest, page_vectors
from timeclust.reporting.text import Lines, heading, table, wrap
from timeclust.runtime.rates import percent
from timeclust.store.clusters import LEAST_STABILITY, Clusters

# The chart of clusters by page has the most read pages, and about this many telling ones, or two for each cluster.
MOST_READ_PAGES = 6
CHARTED_PAGES = 24
# Andrews' curves are drawn for this many members.
CHARTED_MEMBERS = 20


def find(inputs: Inputs) -> Found:
    clusters = inputs.clusters
    if not clusters:
        return {}
    return {
        "explained": clusters.explained,
        "silhouette": clusters.silhouette,
        "k_scores": clusters.k_scores,
        "objective": _objective(clusters),
        "trust": _trust(clusters, inputs.cards),
        **_telling_pages(clusters, inputs.readership),
    }


def _objective(clusters: Clusters) -> Objective:
    initial = clusters.initial_objective
    final = clusters.final_objective
    return Objective(
        algorithm=clusters.options["algorithm"],
        alpha=clusters.alpha,
        initial=initial,
        final=final,
        improvement=1 - final / initial if initial else 0.0,
        moved=int(np.count_nonzero(clusters.labels != clusters.initial_labels)),
    )


def _trust(clusters: Clusters, cards: list[Cluster]) -> TrustFindings:
    trust = clusters.trust
    assert trust.verdict is not None
    return TrustFindings(
        verdict=trust.verdict,
        stability=sum(card.share * card.stability for card in cards),
        steady=len(clusters.recurring),
        observed=trust.observed,
        shuffled=trust.shuffled,
        held_out=trust.held_out,
        gain=trust.gain,
    )


def _telling_pages(clusters: Clusters, readership: Readership) -> Found:
    """Each cluster's readers of the most read and most telling pages, and some members' views of the latter."""
    groups = range(min(len(readership.ids), MOST_DRAWN))
    most = max(1, CHARTED_PAGES // len(groups))
    telling = _telling(readership, groups, most)
    # A curve needs two pages.
    pages = np.array(telling) if len(telling) >= 2 else np.argsort(-readership.overall, kind="stable")[:10]
    vectors = {}
    for id_ in readership.ids[: len(groups)].tolist():
        rows = page_vectors(clusters.summary, evenly(np.flatnonzero(clusters.labels == id_), CHARTED_MEMBERS), pages)
        vectors[id_] = np.sqrt(rows / np.maximum(1, rows.sum(axis=1, keepdims=True))).tolist()
    charted = _telling(readership, groups, max(2, most))
    return {"page_shares": _page_shares(readership, charted) if charted else {}, "page_vectors": vectors}


def _telling(readership: Readership, groups: range, most: int) -> list[int]:
    return list(dict.fromkeys(page for group in groups for page in readership.telling_pages(group, most).tolist()))


def _page_shares(readership: Readership, telling: list[int]) -> dict[str, list[float]]:
    most_read = largest(readership.overall * ~readership.is_leftovers, MOST_READ_PAGES).tolist()
    pages = list(dict.fromkeys(telling + most_read))
    shares = np.array([readership.shares(group)[pages] for group in range(len(readership.ids))])
    return dict(zip((readership.pages[page] for page in pages), shares.T.tolist(), strict=True))


def is_shown(findings: Findings) -> bool:
    return bool(findings.clusters)


def text(findings: Findings) -> Lines:
    trust = findings.trust
    assert trust
    yield from heading("How far to trust them")
    yield from wrap(scores(findings))
    stability = ", ".join(f"{label}: {figure:.2f}" for label, figure in stabilities(findings).items())
    yield from wrap(f"Stability by group, of which {LEAST_STABILITY:g} is needed to recur: {stability}.")
    rows = {
        "on a sample of users": trust.observed,
        "on the same, shuffled": trust.shuffled,
        "on visits held out": trust.held_out,
    }
    yield from table(
        ((name, f"{r2.pages:z.2f}", f"{r2.time:z.2f}") for name, r2 in rows.items() if r2), ["R^2", "pages", "time"]
    )


def stabilities(findings: Findings) -> dict[str, float]:
    """Each cluster's stability by its id, and then each metacluster's."""
    of_clusters = {str(group.id): group.stability for group in (findings.clusters or [])[:MOST_DRAWN]}
    return of_clusters | {f"M{group.id}": group.stability for group in (findings.metaclusters or [])[:MOST_DRAWN]}


def scores(findings: Findings) -> str:
    """What the verdict rests on, and the usual scores."""
    if not (findings.explained and findings.trust):
        return ""
    gain = findings.trust.gain
    meta = findings.metaclustering
    predicted = "Too few users could be held out to test the clusters on."
    if gain:
        predicted = (
            "The verdict rests on users who were held out from the fit. Against popularity, the cluster of half their "
            f"views gains {gain.pages:z.2f} bits a page and {gain.time:z.2f} bits for the time of a visit in "
            "predicting the other half, where one bit is twice as likely."
        )
    words = (
        f"{predicted} The clusters explain {percent(findings.explained.pages)} of the differences in what users read "
        f"and {percent(findings.explained.time)} in when they come (R²). The silhouette is "
        f"{findings.silhouette:z.2f}, where 0 means no gap between clusters and 0.5 a clear one."
    )
    if meta:
        words += f" For the metaclusters, R² is {meta.explained:z.2f} and the silhouette {meta.silhouette:z.2f}."
    return words
