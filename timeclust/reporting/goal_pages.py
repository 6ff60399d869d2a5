"""A goal's own pages, and the groups that they formed.

A group of the people who opened a form is bound to send it more than others do, so that is no finding.
"""

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.ids import as_labels, ids_in
from timeclust.clustering.topics import topics_in, topics_of_pages
from timeclust.reporting.readership import evenly
from timeclust.runtime.statistics import LEAST_RATIO, TO_DESCRIBE, stands_out
from timeclust.store.record import Int32, Int64, run_starts, sum_by
from timeclust.store.summary import Summary
from timeclust.summary.goals import pages_matching
from timeclust.summary.options import GoalRule

Flags = NDArray[np.bool_]

NEARLY_ALL = 0.9
# A group's shares of pages are smoothed by this many further readings, so that no page is impossible.
SMOOTHING = 10


def own_pages(summary: Summary, goal: str, reached: Int32) -> Flags:
    """Marks the pages that a goal names, and those that lead to it or follow it. `reached` are the users who did."""
    counts = summary.counts
    first = run_starts(counts.user, counts.page)
    has_reached = np.zeros(len(summary.users), bool)
    has_reached[reached] = True
    readers = np.bincount(counts.page[first], minlength=len(summary.pages))
    reachers = sum_by(counts.page[first], has_reached[counts.user[first]], len(summary.pages))
    n_reached = np.count_nonzero(has_reached)
    # Such as a basket. A home page that most users pass through is not one.
    leads = (reachers >= NEARLY_ALL * n_reached) & (2 * (readers - reachers) < len(summary.users) - n_reached)
    # Such as a page of thanks. Where nearly all users reach the goal, that is true of any page.
    expected = readers * n_reached / len(summary.users)
    follows = (reachers >= NEARLY_ALL * readers) & stands_out(reachers, expected, len(readers))
    steps = [step for rule in map(GoalRule.of, summary.options["goal"]) if rule.name == goal for step in rule.steps]
    return np.logical_or.reduce([leads, follows, *(pages_matching(step, summary.pages) for step in steps)])


def formed_by(is_own: Flags, summary: Summary, labels: Int32, names: dict[int, str]) -> list[int]:
    """The ids of the groups that are named after these pages, or that do not hold together without them."""
    if not is_own.any():
        return []
    return sorted(_named_after(is_own, summary, names) | _held_by(is_own, summary, labels))


def _named_after(is_own: Flags, summary: Summary, names: dict[int, str]) -> set[int]:
    topics, topics_of = topics_of_pages(summary.shown_pages.tolist())
    own_topics = set(np.setdiff1d(topics_of[is_own], topics_of[~is_own]).tolist())
    return {id_ for id_, named in topics_in(names, topics).items() if own_topics.intersection(named)}


def _held_by(is_own: Flags, summary: Summary, labels: Int32) -> set[int]:
    """The groups that lose enough members to matter when users are placed without them. Label 0 is no group."""
    ids = ids_in(labels)
    sizes = np.bincount(labels)[ids]
    # Each group has a sample of its own, since the groups in question are often small.
    users = np.concatenate([evenly(np.flatnonzero(labels == id_), TO_DESCRIBE // 4) for id_ in ids])
    counts = summary.counts.of_users(users)
    counts = counts.take(run_starts(counts.user, counts.page))
    group = as_labels(labels[users], ids)
    others = counts.take(~is_own[counts.page])
    with_them = _n_staying(counts.user, counts.page, group, sizes)
    without = _n_staying(others.user, others.page, group, sizes)
    return set(ids[with_them > LEAST_RATIO * without].tolist())


def _n_staying(user: Int32, page: Int32, group: Int32, sizes: Int64) -> Int64:
    """How many users of each `group` its other members' pages would place in it, by naive Bayes."""
    n_read = np.bincount(user, minlength=len(group))
    overall = np.bincount(page) / max(1, len(page))
    scores = []
    for candidate, size in enumerate(sizes):
        is_member = group[user] == candidate
        readers = sum_by(page, is_member)[page] - is_member
        total = np.count_nonzero(is_member) - is_member * n_read[user]
        chances = (readers + SMOOTHING * overall[page]) / (total + SMOOTHING)
        scores.append(np.log(size) + sum_by(user, np.log(chances), len(group)))
    stays = (np.argmax(scores, axis=0) == group) & (n_read > 0)
    return np.bincount(group[stays], minlength=len(sizes))
