"""The section on whether people come back, and how they move between groups, in a few plain lines."""

import numpy as np

from timeclust.reporting import headlines, questions, sentences
from timeclust.reporting.findings import ClusterPaths, Findings, Found, Retention, recurring
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import Lines, heading, table, wrap
from timeclust.reporting.trials import Trials
from timeclust.runtime.messages import counted
from timeclust.runtime.rates import percent, rate
from timeclust.runtime.statistics import stands_out
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.record import Int32, distinct_rows
from timeclust.store.summary import Summary

MOST_LATER = 14


def find(inputs: Inputs) -> Found:
    if not (inputs.summary and len(inputs.summary.windows) > 1):
        return {}
    clusters = inputs.clusters
    return {
        "retention": _retention(inputs.summary),
        "cluster_paths": _cluster_paths(clusters, inputs.metaclusters) if clusters and len(clusters.states) else None,
    }


def _retention(summary: Summary) -> Retention:
    """`export retention`, added up over the cohorts. A window that the log covers in part would look like a loss."""
    user, window, cohort = questions.attendance(summary)
    place = questions.calendar_places(summary)
    is_whole = ~np.isin(summary.windows, summary.timeline.part if summary.timeline else [])
    sizes = np.bincount(cohort[window == cohort], minlength=len(place))
    came = np.bincount((place[window] - place[cohort])[is_whole[window]], minlength=MOST_LATER + 1)
    later = {}
    for n_windows in range(1, MOST_LATER + 1):
        if could_have := int(sizes[np.isin(place + n_windows, place[is_whole])].sum()):
            later[n_windows] = Trials(int(came[n_windows]), could_have, could_have).rate()
    return Retention(returned=int(np.count_nonzero(np.bincount(user) > 1)), later=later)


def _cluster_paths(clusters: Clusters, metaclusters: Metaclusters | None) -> dict[int, ClusterPaths]:
    labels = clusters.labels
    returned = np.bincount(labels, np.bincount(clusters.states.user, minlength=len(labels)) > 1)
    states = _counts_by(labels[clusters.states.user], clusters.states.state)
    has_path = metaclusters.labels > 0 if metaclusters else np.zeros(len(labels), bool)
    paths = _counts_by(labels[has_path], metaclusters.labels[has_path]) if metaclusters else {}
    return {
        id_: ClusterPaths(
            returned=int(returned[id_]),
            states={state: count / sum(counts.values()) for state, count in counts.items()},
            metaclusters=paths.get(id_, {}),
        )
        for id_, counts in states.items()
    }


def _counts_by(cluster: Int32, other: Int32) -> dict[int, dict[int, int]]:
    """For each cluster, how many rows have each other id, the most first."""
    clusters, others, counts = distinct_rows(cluster, other)
    found: dict[int, dict[int, int]] = {id_: {} for id_ in np.unique(clusters).tolist()}
    for row in np.argsort(-counts, kind="stable").tolist():
        found[int(clusters[row])][int(others[row])] = int(counts[row])
    return found


def is_shown(findings: Findings) -> bool:
    return findings.retention is not None


def text(findings: Findings, most: int = 0) -> Lines:
    """The short text also lists the `most` common paths. The full one has a section on them."""
    yield from heading("How they move")
    yield from wrap(f"{coming_back(findings)} {moving(findings)}")
    paths = sorted(recurring(findings.metaclusters), key=lambda path: -path.size)
    if paths[1:]:
        rows = [(path.name, f"{path.size:,}", percent(path.share)) for path in paths[:most]]
        yield from table(rows, ["the commonest paths of those who came back", "users", "share"])


def coming_back(findings: Findings) -> str:
    """How many users came again at all, and how many one window and a week after their first."""
    assert findings.retention
    assert findings.audience
    noun = findings.nouns.window
    several = "on more than one day" if noun == "day" else f"in more than one {noun}"
    returned = findings.retention.returned
    if not returned:
        return f"No user came {several}."
    words = f"{counted(returned, 'user')} ({percent(returned / findings.audience.users)}) came {several}."
    later = findings.retention.later
    told = [n_windows for n_windows in (1, 7 if noun == "day" else 4) if n_windows in later]
    shares = [f"{rate(later[n_windows].rate)} came again {counted(n_windows, noun)} later" for n_windows in told]
    return f"{words} Of new users, {sentences.listed(shares)}." if shares else words


def moving(findings: Findings) -> str:
    """The change of reading that most clearly goes one way. Users who go to and fro have not changed their interest."""
    moves = headlines.moves(findings)
    if not moves:
        return ""
    times = {(move.source, move.target): move.users for move in moves}
    there = np.array(list(times.values()))
    back = np.array([times.get((target, source), 0) for source, target in times])
    clearness = (there - back) / np.sqrt(there + back) * stands_out(there, back, len(moves), there + back)
    best = int(clearness.argmax())
    if not clearness[best]:
        return "Some change what they read, but no one direction stands out."
    source = findings.state(moves[best].source).name
    target = findings.state(moves[best].target).name
    return (
        f'The clearest move is from "{source}" to "{target}": {there[best]:,} times, and {back[best]:,} the other way.'
    )
