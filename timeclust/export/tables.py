"""The tables that `export` offers. Each gives its column names, then its rows."""

import itertools
import math
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from timeclust.changes.states import state_events as find_state_events
from timeclust.errors import DataError
from timeclust.reporting import questions
from timeclust.reporting.cards import cluster_cards
from timeclust.reporting.readership import Readership, state_readings
from timeclust.reporting.visit_stats import VisitStats
from timeclust.store.advice import Advice, Ranking
from timeclust.store.clusters import ABSENT, Clusters, Metaclusters, Paths, Sequences
from timeclust.store.events import Events, is_named, split_page
from timeclust.store.npz import Stored, load_as
from timeclust.store.record import Int64, distinct_rows
from timeclust.store.summary import DEVICES, SOURCES, Summary
from timeclust.trajectories import movement
from timeclust.trajectories.distance import Distance
from timeclust.trajectories.names import in_words
from timeclust.trajectories.sequences import ABSENT_MARK

MOST_MATRIX_USERS = 10_000
_CHUNK = 65_536
_VISIT_COLUMNS = ("user", "start", "seconds", "views", "entry", "exit", "source", "referrer", "device", "goals")

Rows = Iterator[Sequence[Any]]


def _chunks(rows: Int64) -> Iterator[Int64]:
    return (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))


def _zipped(*columns: np.ndarray | tuple[list[Any], np.ndarray]) -> Rows:
    """Rows from columns of numbers, or of names and ids into them."""
    named = [column if isinstance(column, tuple) else (None, column) for column in columns]
    for start in range(0, len(named[0][1]), _CHUNK):
        parts = [(names, ids[start : start + _CHUNK].tolist()) for names, ids in named]
        yield from zip(*(ids if names is None else map(names.__getitem__, ids) for names, ids in parts), strict=True)


def _state_labels(paths: Paths) -> list[Any]:
    """What stands for each id: a log's states go by that id, and a table's by their own names."""
    if isinstance(paths, Sequences):
        return [ABSENT_MARK, *(name for _, name in sorted(paths.state_names.items()))]
    return list(range(paths.states.state.max(initial=ABSENT) + 1))


def _path_writer(paths: Paths) -> Callable[[Iterable[int]], str]:
    """States are parted by spaces. A name that would blur that is quoted, as in a shell."""
    absent, *names = map(str, _state_labels(paths))
    words = [absent, *(shlex.quote(name) if re.search(r"""[ '"\\]""", name) else name for name in names)]
    return lambda trajectory: " ".join(map(words.__getitem__, trajectory))


def views(events: Events) -> Rows:
    """Every view, in order of time."""
    yield ("user", "time", "site", "page")
    users = events.users.tolist()
    pages = [split_page(page) for page in events.pages.tolist()]
    for rows in _chunks(np.argsort(events.views.time, kind="stable")):
        part = events.views.take(rows)
        times = np.datetime_as_string(part.time.astype("datetime64[s]"), timezone="UTC").tolist()
        for user, time, page in zip(part.user.tolist(), times, part.page.tolist(), strict=True):
            yield (users[user], time, *pages[page])


def counts(summary: Summary) -> Rows:
    """Each user's views by page, window and frame."""
    yield ("user", "page", "window", "frame", "views")
    table = summary.counts
    users = summary.users.tolist()
    pages = summary.pages.tolist()
    yield from _zipped(
        (users, table.user),
        (pages, table.page),
        (summary.windows, table.window),
        (summary.frames, table.frame),
        table.views,
    )


def visits(record: Summary | Clusters) -> Rows:
    """Every visit, with its user's cluster if there are clusters."""
    summary: Summary = load_as(Summary, record)
    if len(summary.users) and not len(summary.visits):
        raise DataError(
            "this summary holds no visits, since it is from an older timeclust or not from a log; "
            "run `timeclust summarize` on the events again"
        )
    labels = [record.labels] if isinstance(record, Clusters) else []
    yield (*_VISIT_COLUMNS, "cluster") if labels else _VISIT_COLUMNS
    users = summary.users.tolist()
    pages = summary.pages.tolist()
    reached = summary.reached
    hosts = [host if is_named(host) else None for host in summary.hosts.tolist()]
    for rows in _chunks(np.arange(len(summary.visits))):
        part = summary.visits.take(rows)
        goals = [""] * len(rows)
        hits = reached.take(slice(*np.searchsorted(reached.visit, [rows[0], rows[-1] + 1])))
        for row, goal in zip((hits.visit - rows[0]).tolist(), hits.goal.tolist(), strict=True):
            goals[row] += f",{summary.goals[goal]}" if goals[row] else summary.goals[goal]
        yield from _zipped(
            (users, part.user),
            np.datetime_as_string(part.start.astype("datetime64[s]"), timezone="UTC"),
            part.seconds,
            part.views,
            (pages, part.entry),
            (pages, part.exit),
            (list(SOURCES), part.source),
            (hosts, part.referrer),
            (list(DEVICES), part.device),
            (goals, rows - rows[0]),
            *(column[part.user] for column in labels),
        )


def dropped(summary: Summary) -> Rows:
    """The users who were left out, and the step that did it."""
    yield ("user", "reason")
    yield from zip(
        summary.dropped.users.tolist(), (summary.funnel[step].name for step in summary.dropped.step), strict=True
    )


def users(record: Clusters | Metaclusters) -> Rows:
    """Each user's groups, and their path if there are metaclusters."""
    if isinstance(record, Metaclusters) and isinstance(record.clusters, Sequences):
        return _sequences(record)
    return _users_of_log(record)


def _sequences(record: Metaclusters) -> Rows:
    yield ("user", "metacluster", "trajectory", "name")
    sequences = record.clusters
    as_path = _path_writer(record.clusters)
    names = {id_: in_words(name, sequences.state_names) for id_, name in record.exemplars.names.items()}
    for rows in _chunks(np.arange(len(sequences.users))):
        for user, id_, path in zip(
            rows, record.labels[rows].tolist(), sequences.trajectories(rows).tolist(), strict=True
        ):
            yield (sequences.users[user], id_ or None, as_path(path), names.get(id_))


def _users_of_log(record: Clusters | Metaclusters) -> Rows:
    clusters = load_as(Clusters, record)
    as_path = _path_writer(clusters)
    names = clusters.summary.users.tolist()
    cluster_names = clusters.groups.names
    about_paths = ("metacluster", "trajectory") if isinstance(record, Metaclusters) else ()
    yield ("user", "cluster", *about_paths, "probability", "name")
    for rows in _chunks(np.arange(len(names))):
        paths: Iterable[tuple[Any, ...]] = [()] * len(rows)
        if about_paths:
            pairs = zip(record.labels[rows].tolist(), clusters.trajectories(rows).tolist(), strict=True)
            paths = ((id_, as_path(trajectory)) if id_ else (None, None) for id_, trajectory in pairs)
        columns = (rows, clusters.labels[rows], clusters.probability[rows].astype(float).round(6))
        for user, id_, probability, path in zip(*(column.tolist() for column in columns), paths, strict=True):
            yield (names[user], id_, *path, None if math.isnan(probability) else probability, cluster_names[id_])


def cluster_table(record: Clusters) -> Rows:
    """The figures on each cluster's card."""
    yield (
        *("cluster", "name", "size", "share", "view_share", "stability", "when", "top_pages", "telling_pages"),
        *("visits", "depth", "source", "device", "entry", "exit", "goals", "recurs"),
    )
    cards = cluster_cards(record, Readership.of_clusters(record), VisitStats.of(record.summary), {}, show_users=False)
    for card in cards:
        pages = (", ".join(mark.page for mark in marks) for marks in (card.top_pages, card.pages))
        commonest = [
            next(iter(shares or ()), None) for shares in (card.sources, card.devices, card.entries, card.exits)
        ]
        goals = ",".join(f"{name}={goal.rate:.6g}" for name, goal in (card.goals or {}).items())
        yield (
            *(card.id, card.name, card.size, card.share, card.view_share, card.stability, card.when, *pages),
            *(card.visits, card.depth, *commonest, goals, int(card.recurs)),
        )


def moved(clusters: Clusters) -> Rows:
    """The users whose cluster the last phase of the fit changed."""
    yield ("user", "initial_cluster", "cluster")
    rows = np.flatnonzero(clusters.labels != clusters.initial_labels)
    yield from _zipped((clusters.summary.users.tolist(), rows), clusters.initial_labels[rows], clusters.labels[rows])


def _with_states(paths: Paths) -> Paths:
    if not len(paths.states):
        raise DataError("there are no states, because the summary was made with --window none")
    return paths


def states(paths: Paths) -> Rows:
    """Each user's state in each window in which they came."""
    table = _with_states(paths).states
    yield ("user", "window", "state")
    yield from _zipped(
        (paths.users.tolist(), table.user), (paths.windows, table.window), (_state_labels(paths), table.state)
    )


def windows(paths: Paths) -> Rows:
    """The size of each state in each window."""
    if isinstance(paths, Clusters):
        yield from _windows_of_log(paths)
        return
    window, state, sizes = distinct_rows(paths.states.window, paths.states.state)
    yield ("window", "state", "size")
    yield from _zipped((paths.windows, window), (_state_labels(paths), state), sizes)


def _windows_of_log(clusters: Clusters) -> Rows:
    """The second paper's Table 1, for every window: the pages, or categories, that most members read."""
    summary = clusters.summary
    ids, sizes = movement.users_by_window(_with_states(clusters))
    row, page = state_readings(clusters)
    readers = distinct_rows(clusters.states.window[row], clusters.states.state[row], page)
    cells = zip(*(column.tolist() for column in readers), strict=True)
    yield ("window", "state", "size", "pages")
    for (in_window, in_state), group in itertools.groupby(cells, lambda cell: cell[:2]):
        most_read = sorted(group, key=lambda cell: -cell[3])[:3]
        pages = ", ".join(summary.shown_pages[cell[2]] for cell in most_read if 2 * cell[3] >= most_read[0][3])
        yield (summary.windows[in_window], in_state, int(sizes[np.searchsorted(ids, in_state), in_window]), pages)


def flows(paths: Paths) -> Rows:
    """The moves between states, window by window."""
    moves = movement.flows(_with_states(paths).states)
    labels = _state_labels(paths)
    yield ("window", "from", "to", "users")
    yield from _zipped((paths.windows, moves.window), (labels, moves.source), (labels, moves.target), moves.users)


def state_events(paths: Paths) -> Rows:
    """Where states appear, vanish, split or merge."""
    events = find_state_events(_with_states(paths))
    labels = _state_labels(paths)
    as_path = _path_writer(paths)
    yield ("window", "event", "state", "others")
    yield from ((event.window, event.event, labels[event.state], as_path(event.others)) for event in events)


def movement_table(paths: Paths) -> Rows:
    """How each user moves, how often they came, and how widely they range."""
    kinds = movement.movements(_with_states(paths))
    names = paths.users.tolist()
    yield ("user", "movement", "windows", "breadth")
    yield from _zipped(
        (names, np.arange(len(names))),
        (list(movement.MOVEMENTS), kinds),
        np.bincount(paths.states.user, minlength=len(names)),
        movement.breadth(paths),
    )


def metaclusters(record: Metaclusters) -> Rows:
    """Each metacluster's size, breadth, representative path and stability."""
    assert record.trust
    yield ("metacluster", "size", "theme", "breadth", "representative", "stability", "recurs")
    recurring = record.recurring
    breadth = movement.breadth(record.clusters)
    as_path = _path_writer(record.clusters)
    for id_, user in record.representatives.items():
        own = breadth[record.labels == id_]
        yield (
            id_,
            len(own),
            movement.theme(own.mean()),
            float(own.mean()),
            as_path(record.clusters.trajectories(np.array([user]))[0]),
            record.trust.stability[id_],
            int(id_ in recurring),
        )


def outliers(record: Metaclusters) -> Rows:
    """The users who are far from their representative, with the edits that part them."""
    yield ("user", "metacluster", "distance", "edits")
    outlying = movement.outliers(record)
    for id_ in record.representatives:
        members = np.flatnonzero(outlying & (record.labels == id_))
        for user, edits in zip(members, movement.edits_of(record, members), strict=True):
            yield (record.clusters.users[user], id_, len(edits), "; ".join(edits))


def distances(record: Clusters | Metaclusters) -> Rows:
    """The distance that was used, among the users who were meta-clustered; or else the paper's, among all."""
    paths = _with_states(record.clusters if isinstance(record, Metaclusters) else record)
    members = np.flatnonzero(record.labels)
    if len(members) > MOST_MATRIX_USERS:
        remedy = "summarize with --top-users" if isinstance(paths, Clusters) else "use `timeclust.edit_distances`"
        raise DataError(f"the matrix is for at most {MOST_MATRIX_USERS:,} users, not {len(members):,}; {remedy}")
    metric = Distance.of(record) if isinstance(record, Metaclusters) else Distance("edit")
    names = [paths.users[user] for user in members]
    matrix = metric.matrix(paths, members)
    yield ("user", *names)
    for name, row in zip(names, matrix, strict=True):
        yield (name, *(row.astype(float).round(6) if row.dtype.kind == "f" else row).tolist())


def costs(record: Metaclusters) -> Rows:
    """What each swap cost, in the form that `--costs` reads."""
    ids = np.union1d([ABSENT], record.clusters.states.state)
    labels = _state_labels(record.clusters)
    yield ("state", *(str(labels[id_]) for id_ in ids))
    yield from ((labels[id_], *row) for id_, row in zip(ids, record.exemplars.costs.among(ids).tolist(), strict=True))


def _ranked(ranking: Ranking, subjects: list[str] | None, pages: list[str]) -> Rows:
    rank = np.arange(len(ranking)) - np.searchsorted(ranking.subject, ranking.subject) + 1
    return _zipped(
        ranking.subject if subjects is None else (subjects, ranking.subject), rank, (pages, ranking.page), ranking.score
    )


def recommendations(advice: Advice) -> Rows:
    """The pages to suggest to each cluster, metacluster and user."""
    yield ("for", "id", "rank", "page", "score")
    pages = advice.pages.tolist()
    yield from (("cluster", *row) for row in _ranked(advice.for_clusters, None, pages))
    yield from (("metacluster", *row) for row in _ranked(advice.for_metaclusters, None, pages))
    yield from (("user", *row) for row in _ranked(advice.for_users, advice.users.tolist(), pages))


def prefetch(advice: Advice) -> Rows:
    """The likeliest next pages after each page."""
    yield ("page", "rank", "next", "probability")
    yield from _ranked(advice.prefetch, advice.pages.tolist(), advice.pages.tolist())


def cache(advice: Advice) -> Rows:
    """The pages to keep warm in each frame."""
    yield ("frame", "rank", "page", "share")
    yield from _ranked(advice.cache, advice.frames, advice.pages.tolist())


def restructure(advice: Advice) -> Rows:
    """The pages that may need restructuring."""
    yield ("page", "reason", "users", "out_of", "share", "usual_share")
    for row in advice.restructure:
        yield (row.page, row.reason, row.count, row.out_of, row.count / row.out_of, row.usual)


# Each table, and the kinds of record that can supply it, fullest first.
TABLES: dict[str, tuple[Callable[[Any], Rows], tuple[type[Stored], ...]]] = {
    "views": (views, (Events,)),
    "counts": (counts, (Summary,)),
    "visits": (visits, (Clusters, Summary)),
    "dropped": (dropped, (Summary,)),
    "users": (users, (Metaclusters, Clusters)),
    "clusters": (cluster_table, (Clusters,)),
    "moved": (moved, (Clusters,)),
    "states": (states, (Sequences, Clusters)),
    "windows": (windows, (Sequences, Clusters)),
    "flows": (flows, (Sequences, Clusters)),
    "state-events": (state_events, (Sequences, Clusters)),
    "movement": (movement_table, (Sequences, Clusters)),
    "distances": (distances, (Metaclusters, Clusters)),
    "costs": (costs, (Metaclusters,)),
    "metaclusters": (metaclusters, (Metaclusters,)),
    "outliers": (outliers, (Metaclusters,)),
    "recommendations": (recommendations, (Advice,)),
    "prefetch": (prefetch, (Advice,)),
    "cache": (cache, (Advice,)),
    "restructure": (restructure, (Advice,)),
    "problems": (questions.problems, (Summary,)),
    "robots": (questions.robots, (Summary,)),
    "pages": (questions.pages, (Clusters, Summary)),
    "periods": (questions.periods, (Clusters, Summary)),
    "steps": (questions.steps, (Clusters, Summary)),
    "retention": (questions.retention, (Clusters, Summary)),
}
# The tables that name no user, so that their files need not be private.
WITHOUT_USERS = (
    "costs",
    "clusters",
    "windows",
    "flows",
    "state-events",
    "metaclusters",
    "prefetch",
    "cache",
    "restructure",
    "problems",
    "robots",
    "pages",
    "periods",
    "steps",
    "retention",
)
