"""The section on one user, whom --user names: their pages, their times and their path."""

import numpy as np

from timeclust.clustering.options import MIXTURE
from timeclust.errors import DataError
from timeclust.reporting import sentences
from timeclust.reporting.findings import Findings, Found, User
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import Lines, heading, table, wrap
from timeclust.runtime.messages import counted, storable
from timeclust.runtime.rates import percent
from timeclust.store.clusters import Clusters, Metaclusters, Paths, Sequences
from timeclust.store.record import Strings
from timeclust.store.strings import locate
from timeclust.store.summary import Summary
from timeclust.trajectories import movement

MOST_PAGES = 20


def find(inputs: Inputs) -> Found:
    name = inputs.options.user
    if name is None:
        return {}
    if inputs.sequences:
        return {"user": _describe_sequence(name, inputs.sequences, inputs.metaclusters)}
    return {"user": _describe_user(name, inputs.summary, inputs.clusters, inputs.metaclusters)}


def find_user(name: str, summary: Summary | None) -> int:
    """A user's place in the summary. The error says why, if they have none."""
    if summary is None:
        raise DataError("--user needs a summary or a later file; pass the events through `timeclust summarize`")
    if (index := _place_of(name, summary.users)) is None:
        if step := _step_that_dropped(name, summary):
            cause = f'they were dropped at the step "{step}"'
        elif summary.origin.options.get("sample"):
            cause = "they are outside --sample, made no view, or are a declared robot"
        else:
            cause = "they made no view, or are a declared robot"
        raise DataError(f"there is no user {name!r}: {cause}; see `timeclust export users`")
    return index


def _step_that_dropped(name: str, summary: Summary) -> str | None:
    index = _place_of(name, summary.dropped.users)
    return None if index is None else summary.funnel[summary.dropped.step[index]].name


def _place_of(name: str, users: Strings) -> int | None:
    places = locate(Strings.of(map(storable, [name, name.strip().lower()])), users)
    return next((int(place) for place in places if place >= 0), None)


def _describe_user(
    name: str, summary: Summary | None, clusters: Clusters | None, metaclusters: Metaclusters | None
) -> User:
    if summary and (step := _step_that_dropped(name, summary)):
        return User(name=name, views=0, pages={}, frames={}, dropped=step)
    index = find_user(name, summary)
    assert summary is not None
    counts = summary.counts.take(summary.counts.user == index)
    by_page = np.bincount(counts.page, counts.views).astype(int)
    by_frame = np.bincount(counts.frame, counts.views, len(summary.frames)).astype(int)
    pages = np.argsort(-by_page, kind="stable")[: min(MOST_PAGES, np.count_nonzero(by_page))]
    user = User(
        name=summary.users[index],
        views=int(by_page.sum()),
        pages={summary.shown_pages[page]: int(by_page[page]) for page in pages},
        frames=dict(zip(summary.frames, by_frame.tolist(), strict=True)),
    )
    if clusters is None:
        return user
    user.cluster = int(clusters.labels[index])
    user.initial_cluster = int(clusters.initial_labels[index])
    user.probability = None if np.isnan(clusters.probability[index]) else float(clusters.probability[index])
    if len(summary.windows) > 1:
        _add_path(user, index, clusters, metaclusters)
    return user


def _describe_sequence(name: str, sequences: Sequences, metaclusters: Metaclusters | None) -> User:
    if (index := _place_of(name, sequences.users)) is None:
        raise DataError(f"{sequences.source} has no id {name!r}; see `timeclust export users`")
    user = User(name=sequences.users[index])
    _add_path(user, index, sequences, metaclusters)
    return user


def _add_path(user: User, index: int, paths: Paths, metaclusters: Metaclusters | None) -> None:
    user.trajectory = paths.trajectories(np.array([index]))[0].tolist()
    user.movement = movement.MOVEMENTS[movement.movements(paths)[index]]
    if metaclusters and metaclusters.labels[index]:
        user.metacluster = int(metaclusters.labels[index])
        (user.edits,) = movement.edits_of(metaclusters, np.array([index]))


def is_shown(findings: Findings) -> bool:
    return findings.user is not None


def text(findings: Findings) -> Lines:
    user = findings.user
    assert user
    yield from heading(f"One {findings.nouns.member}")
    if user.dropped:
        yield from wrap(f'{user.name} is not counted: their last view went at the step "{user.dropped}".')
        return
    yield from wrap(f"{user.name} made {counted(user.views, 'view')}." if user.views else f"Id: {user.name}")
    if user.cluster:
        yield from wrap(f"Cluster {user.cluster}{moved(findings, user)}.")
    if user.trajectory:
        yield from wrap(f"{sentences.trajectory(findings, user.trajectory, 10)} ({user.movement})", 6, "Path:")
    if user.metacluster:
        yield from wrap(f"Metacluster {user.metacluster}, {sentences.edits(findings, user, 10)}.")
    yield from table(((page, f"{views:,}") for page, views in (user.pages or {}).items()), ["page", "views"])
    yield from table(
        ((sentences.frame(frame), f"{views:,}") for frame, views in (user.frames or {}).items() if views),
        ["time", "views"],
    )


def moved(findings: Findings, user: User) -> str:
    """Where a user was before the last step of the fit, and how sure their cluster is."""
    if findings.objective and findings.objective.algorithm == MIXTURE:
        return f", with a probability of {percent(user.probability or 0)}"
    if user.cluster != user.initial_cluster:
        return f", moved there by reassignment from cluster {user.initial_cluster}"
    return ""
