"""The section with a card for each cluster, in an order that keeps related ones together."""

from collections import Counter

import numpy as np

from timeclust.changes.wording import SOURCES
from timeclust.reporting import headlines, sentences
from timeclust.reporting.cards import together
from timeclust.reporting.findings import MOST_DRAWN, Cluster, Findings, Found, recurring
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import (
    Lines,
    goal_lines,
    heading,
    mark_table,
    more_groups,
    page_table,
    table,
    user_lines,
    wrap,
)
from timeclust.runtime.messages import counted
from timeclust.runtime.rates import percent, rate
from timeclust.store.clusters import FEWEST_MEMBERS
from timeclust.summary.page_names import DEEPEST_FOLD

# By the rows that other lists get, the short text describes up to so many groups, or else lists up to so many.
ROOM_FOR_GROUPS = {5: (7, 20), 4: (7, 20), 3: (7, 20), 2: (4, 10), 1: (2, 5)}


def find(inputs: Inputs) -> Found:
    if not inputs.clusters:
        return {}
    cards = inputs.cards
    others = together(cards)
    if others and others.size >= FEWEST_MEMBERS:
        others.top_pages = inputs.readership.most_read(*(group for group, card in enumerate(cards) if not card.recurs))
    return {"clusters": cards, "other_clusters": others, "cluster_order": related_order(cards)}


def related_order(cards: list[Cluster]) -> list[int]:
    """The ids, with related clusters together: the leaves of an average-linkage tree, its larger branches first."""
    drawn = cards[:MOST_DRAWN]
    if len(drawn) < 2:
        return [card.id for card in cards]
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import pdist

    weights = [_folders(card) for card in drawn]
    folders = sorted(set().union(*weights))
    vectors = np.array([[own[folder] for folder in folders] for own in weights])
    # Row i of the linkage joins two earlier branches into branch number len(drawn) + i.
    branches = [[card] for card in drawn]
    for pair in linkage(pdist(vectors, "cosine"), "average")[:, :2].astype(int):
        first, second = sorted((branches[place] for place in pair), key=lambda branch: (-branch[0].size, branch[0].id))
        branches.append(first + second)
    return [card.id for card in branches[-1] + cards[MOST_DRAWN:]]


def _folders(cluster: Cluster) -> Counter[str]:
    """Weights for its most read pages and the folders above them, as deep as pages are folded."""
    weights: Counter[str] = Counter()
    if not cluster.top_pages:
        # Its members read only leftovers, and a vector of zeros has no cosine.
        weights["*"] = 1
    for mark in cluster.top_pages:
        parts = mark.page.strip("/*").split("/", DEEPEST_FOLD)
        weights.update(dict.fromkeys(("/".join(parts[: depth + 1]) for depth in range(len(parts))), mark.share))
    return weights


def is_shown(findings: Findings) -> bool:
    return bool(findings.clusters)


def brief(findings: Findings, most: int) -> Lines:
    """A few lines for each group or, if there are many, one."""
    groups = sorted(findings.drawn_clusters(), key=lambda cluster: -cluster.size)
    if len(findings.clusters or []) < 2 or not groups:
        return
    yield from heading("Who they are")
    # Only a description names a group's users, so it is never cut short if those were asked for.
    most_described, most_listed = ROOM_FOR_GROUPS[max(ROOM_FOR_GROUPS) if groups[0].users else most]
    if len(groups) <= most_described:
        for cluster in groups:
            size = f"{counted(cluster.size, 'user')} ({percent(cluster.share)})"
            yield from wrap(f"{cluster.name}: {size}", 4, f"{cluster.id}. ")
            yield from wrap(in_brief(findings, cluster), 4)
            yield from user_lines(cluster.users)
    else:
        rows = [
            (f"{group.id}. {group.name}", f"{group.size:,}", percent(group.share)) for group in groups[:most_listed]
        ]
        yield from table(rows, ["group", "users", "share"])
        yield from wrap(sentences.cut(most_listed, len(recurring(findings.clusters)), "`timeclust export clusters`"), 2)
    if others := findings.other_clusters:
        size = f"{counted(others.size, 'user')} ({percent(others.share)})"
        read = sentences.listed([sentences.page(findings, mark.page) for mark in (others.top_pages or [])[:2]])
        reading = f" They read {read} most." if read else ""
        yield from wrap(f"The other {size} are in groups that are too small or unsure to name.{reading}")


def in_brief(findings: Findings, cluster: Cluster) -> str:
    """What a group reads most, where it comes from, on what, and how it does on the first goal."""
    parts = [f"{percent(mark.share)} read {sentences.page(findings, mark.page)}." for mark in cluster.top_pages[:1]]
    parts = parts or [sentences.leftovers(findings, cluster)]
    source = headlines.leading(cluster.sources or {}, SOURCES, 1)
    device = headlines.leading(cluster.devices or {}, headlines.DEVICES, 1)
    ways = [f"{word} {way}" for word, way in (("from", source), ("on", device)) if way]
    if ways:
        parts.append(f"They come most often {' and '.join(ways)}.")
    for name, found in list((cluster.goals or {}).items())[:1]:
        if found.count:
            parts.append(f'{rate(found.rate)} reached "{name}".')
    return " ".join(parts)


def text(findings: Findings) -> Lines:
    yield from heading("Clusters")
    yield from wrap(
        "Members is the share of a cluster who read a page; lift is how many times the share of all users that is. "
        f"A name with * or a word after a colon stands for several pages. {sentences.clock(findings)}"
    )
    for cluster in findings.drawn_clusters():
        yield from ("", *_card(findings, cluster))
    yield from more_groups(len(recurring(findings.clusters)))
    if others := findings.other_clusters:
        yield from ("", *wrap(sentences.together(findings, others, "cluster")))
        yield from mark_table((others.top_pages or [])[:3], "most read among them")


def _card(findings: Findings, cluster: Cluster) -> Lines:
    yield from wrap(cluster.name, 4, f"{cluster.id}. ")
    figures = f"{counted(cluster.size, 'user')} ({percent(cluster.share)}), {percent(cluster.view_share)} of views"
    if cluster.depth:
        figures += f", {cluster.depth:.1f} views a visit"
    yield from wrap(figures, 4)
    busiest = sorted(cluster.frames.items(), key=lambda item: -item[1])[:4]
    times = [f"{sentences.frame(name)} {percent(share)}" for name, share in busiest if share]
    yield from wrap(", ".join(times), 12, "    When:")
    for lead, words in headlines.visiting(findings, cluster).items():
        yield from wrap(words, 12, f"    {lead}: ")
    yield from goal_lines(cluster.goals)
    yield from page_table(cluster, 3)
    yield from wrap(sentences.leftovers(findings, cluster), 4)
    yield from user_lines(cluster.users)
