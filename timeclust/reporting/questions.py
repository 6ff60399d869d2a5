"""The tables that answer an owner's questions. The report's sections are made from the same rows.

Those with a `cluster` give everyone's figures first, where it is None, and then each cluster's.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from timeclust.changes.findings import Problem
from timeclust.clustering.ids import as_labels, ids_in
from timeclust.errors import DataError
from timeclust.runtime.messages import log
from timeclust.runtime.sorting import first_of_user, order_by, starts_of
from timeclust.runtime.zones import wall_clock
from timeclust.store.clusters import Clusters
from timeclust.store.events import GET, POST
from timeclust.store.hourly import HOUR
from timeclust.store.record import Int32, Int64, run_starts
from timeclust.store.summary import Summary

Rows = Iterator[Sequence[Any]]

_METHODS = {GET: "GET", POST: "POST"}


class Members(NamedTuple):
    """A summary's users by cluster. Without clusters, there is only everyone."""

    summary: Summary
    clusters: list[int | None]  # None, and then their ids.
    label: Int32  # Each user's place among the ids.

    @classmethod
    def of(cls, record: Summary | Clusters) -> "Members":
        if isinstance(record, Summary):
            return cls(record, [None], np.zeros(len(record.users), np.int32))
        ids = ids_in(record.labels)
        return cls(record.summary, [None, *ids.tolist()], as_labels(record.labels, ids))

    def tally(self, user: Int32, subject: Int32, n_subjects: int, amounts: Int32 | None = None) -> Int64:
        """Subject by cluster, with everyone first: the number of these rows, or the sum of their amounts."""
        k = max(1, len(self.clusters) - 1)
        cells = subject.astype(np.int64) * k + self.label[user]
        table = np.bincount(cells, amounts, n_subjects * k).astype(np.int64).reshape(n_subjects, k)
        return np.column_stack([table.sum(axis=1), table])[:, : len(self.clusters)]

    def sizes(self) -> list[int]:
        """The number of everyone, and then of each cluster's members."""
        return [len(self.label), *np.bincount(self.label).tolist()][: len(self.clusters)]


def problems(summary: Summary) -> Rows:
    """The 4xx and 5xx that people met, with the most users first."""
    if summary.evidence_since is None:
        raise DataError(_lacking("the errors that people met"))
    if summary.evidence_since:
        log.warning("%s", partial_evidence(summary.evidence_since))
    yield ("status", "method", "page", "kind", "users", "requests", "linked_from", "first", "last")
    yield from problem_rows(summary)


def problem_rows(summary: Summary) -> Rows:
    """The rows of `problems`, without its header."""
    rows = summary.problems.rows
    names = summary.problems.names.tolist()
    firsts = np.datetime_as_string(rows.first.astype("datetime64[s]"), timezone="UTC")
    lasts = np.datetime_as_string(rows.last.astype("datetime64[s]"), timezone="UTC")
    for row, method in enumerate(rows.method.tolist()):
        sent_or_read = "page" if method == GET else "form"
        yield (
            int(rows.status[row]),
            _METHODS.get(method, "other"),
            names[rows.page[row]],
            "asset" if rows.is_asset[row] else sent_or_read,
            int(rows.users[row]),
            int(rows.requests[row]),
            names[rows.linked_from[row]] or None,
            str(firsts[row]),
            str(lasts[row]),
        )


def dated_problems(summary: Summary) -> Iterator[Problem]:
    """The rows of `problems`, each with its first and last day on the report's clock."""
    rows = summary.problems.rows
    firsts = _days_of(rows.first, summary)
    lasts = _days_of(rows.last, summary)
    for row, first, last in zip(problem_rows(summary), firsts, lasts, strict=True):
        fields: list[Any] = [*row, [first, last]]
        yield Problem(*fields)


def _days_of(times: Int64, summary: Summary) -> list[str]:
    """An error's own offset from UTC is not stored, so it has that of the last view before it."""
    hours = summary.hours
    offsets = np.zeros(len(times), np.int16)
    if len(hours):
        offsets = hours.offset[np.maximum(np.searchsorted(hours.hour, times // HOUR, side="right") - 1, 0)]
    on_clock = wall_clock(times, offsets, summary.options.get("tz"))
    return np.datetime_as_string(on_clock.astype("datetime64[s]"), "D").tolist()


def robots(summary: Summary) -> Rows:
    """Declared robots by name, and the undeclared by rule, with the most requests first."""
    if summary.robots is None:
        raise DataError(_lacking("robots' requests"))
    if summary.evidence_since is None:
        log.warning("Robots' bytes, and robots that pass for browsers, were not stored when this log was read.")
    elif summary.evidence_since:
        log.warning("%s", partial_evidence(summary.evidence_since))
    yield ("robot", "kind", "requests", "bytes")
    yield from ((robot.robot, robot.kind, robot.requests, robot.bytes) for robot in summary.robots)


def _lacking(what: str) -> str:
    return (
        f"this summary does not hold {what}, since it is from a table of views or from an older timeclust; "
        "read the server's logs with `timeclust run --fresh`"
    )


def partial_evidence(since: str) -> str:
    """What is said where only the later days' errors and robots were stored."""
    return f"People's errors, robots' bytes and robots that pass for browsers are stored only from {since}."


def pages(record: Summary | Clusters, titles: Mapping[str, str] | None = None) -> Rows:
    """Each page, with the most users first. A cluster has a row for a page only if its members read it."""
    members = Members.of(record)
    summary = members.summary
    counts = summary.counts
    visits = summary.visits
    n_pages = len(summary.pages)
    is_first = run_starts(counts.user, counts.page)
    users = members.tally(counts.user[is_first], counts.page[is_first], n_pages)
    views = members.tally(counts.user, counts.page, n_pages, counts.views)
    entries = members.tally(visits.user, visits.entry, n_pages)
    exits = members.tally(visits.user, visits.exit, n_pages)
    names = summary.shown_pages.tolist()
    yield ("page", "title", "cluster", "users", "views", "entries", "exits")
    for page in np.argsort(-users[:, 0], kind="stable").tolist():
        title = titles.get(names[page]) if titles else None
        for place in np.flatnonzero(users[page]).tolist():
            ends = (int(entries[page, place]), int(exits[page, place])) if len(visits) else (None, None)
            yield (names[page], title, members.clusters[place], int(users[page, place]), int(views[page, place]), *ends)


def periods(record: Summary | Clusters) -> Rows:
    """Each window's users, visits and views. A visit counts in the window in which it began."""
    members = Members.of(record)
    summary = members.summary
    counts = summary.counts
    n_windows = len(summary.windows)
    user, window, cohort = attendance(summary)
    users = members.tally(user, window, n_windows)
    new_users = members.tally(user[window == cohort], window[window == cohort], n_windows)
    visits = members.tally(counts.user, counts.window, n_windows, counts.visits)
    views = members.tally(counts.user, counts.window, n_windows, counts.views)
    has_visits = visits.any()
    yield ("window", "cluster", "users", "new_users", "visits", "views")
    for name, table in zip(summary.windows, np.stack([users, new_users, visits, views], axis=-1), strict=True):
        for cluster, (n_users, n_new, n_visits, n_views) in zip(members.clusters, table.tolist(), strict=True):
            yield (name, cluster, n_users, n_new, n_visits if has_visits else None, n_views)


def retention(record: Summary | Clusters) -> Rows:
    """Of the users who were first seen in each window, those who came in each later one that the log has."""
    members = Members.of(record)
    summary = members.summary
    n_windows = len(summary.windows)
    user, window, cohort = attendance(summary)
    in_calendar = calendar_places(summary).tolist()
    by_cohort = order_by(cohort)
    starts = starts_of(cohort, n_windows)
    yield ("cohort", "later", "cluster", "users", "share")
    for first, name in enumerate(summary.windows):
        rows = by_cohort[starts[first] : starts[first + 1]]
        users = members.tally(user[rows], window[rows], n_windows).tolist()
        sizes = [(place, size) for place, size in enumerate(users[first]) if size]
        for later in range(first, n_windows):
            for place, size in sizes:
                n_users = users[later][place]
                yield (name, in_calendar[later] - in_calendar[first], members.clusters[place], n_users, n_users / size)


def calendar_places(summary: Summary) -> Int64:
    """Each window's place among all windows, with those that the log lacks. Their names sort by time."""
    missing = summary.timeline.missing if summary.timeline else []
    return np.arange(len(summary.windows)) + np.searchsorted(np.array(missing, str), np.array(summary.windows, str))


def attendance(summary: Summary) -> tuple[Int32, Int32, Int32]:
    """For each user and each window in which they came: the user, the window, and the user's first window."""
    counts = summary.counts
    is_first = first_of_user(counts.user, counts.window)
    user = counts.user[is_first]
    window = counts.window[is_first]
    first_window = np.full(len(summary.users), len(summary.windows), np.int32)
    np.minimum.at(first_window, user, window)
    return user, window, first_window[user]


def steps(record: Summary | Clusters) -> Rows:
    """The users who reached each step of a goal after those before it, and their share of all or of their cluster."""
    members = Members.of(record)
    summary = members.summary
    if summary.goals and not summary.goal_steps:
        raise DataError("this summary is from an older timeclust, and holds no steps; run `timeclust summarize` again")
    sizes = members.sizes()
    yield ("goal", "step", "pattern", "cluster", "users", "share")
    for rule, goal in enumerate(summary.goal_steps):
        reached = reaching_steps(members, rule)
        for step, pattern in enumerate(goal.patterns):
            for cluster, n_users, size in zip(members.clusters, reached[step], sizes, strict=True):
                share = n_users / size if size and n_users is not None else None
                yield (goal.name, step + 1, pattern, cluster, n_users, share)


def reaching_steps(members: Members, rule: int) -> list[list[int | None]]:
    """Step by cluster, with everyone first: the users who got at least that far, or None if that is not known."""
    summary = members.summary
    goal = summary.goal_steps[rule]
    progress = summary.progress.take(summary.progress.rule == rule)
    stopped = members.tally(progress.user, progress.n_steps - 1, len(goal.patterns))
    reached = np.cumsum(stopped[::-1], axis=0)[::-1].astype(object)
    reached[len(reached) - goal.n_unknown :] = None
    return reached.tolist()
