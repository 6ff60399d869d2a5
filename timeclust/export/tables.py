"""The tables that `export` offers. Each gives its column names, then its rows."""

import itertools
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.states import state_events as find_state_events
from timeclust.errors import DataError
from timeclust.export.columns import Batch, Columns, Rows, columns_of, in_batches, objects
from timeclust.people.urls import paths_of, sites_of
from timeclust.reporting import questions
from timeclust.reporting.cards import cluster_cards
from timeclust.reporting.readership import Readership, state_readings
from timeclust.reporting.visit_stats import VisitStats
from timeclust.store.advice import Advice, Ranking
from timeclust.store.clusters import ABSENT, Clusters, Metaclusters, Paths, Sequences
from timeclust.store.events import Events, is_named
from timeclust.store.npz import Stored, load_as
from timeclust.store.record import Int64, distinct_rows
from timeclust.store.summary import DEVICES, SOURCES, Summary
from timeclust.trajectories import movement
from timeclust.trajectories.costs import state_ids
from timeclust.trajectories.distance import Distance
from timeclust.trajectories.names import in_words
from timeclust.trajectories.sequences import ABSENT_MARK

MOST_MATRIX_USERS = 10_000
_VISIT_COLUMNS = ("user", "start", "seconds", "views", "entry", "exit", "source", "referrer", "device", "goals")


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
    users = objects(events.users)
    sites = objects(sites_of(events.pages))
    paths = objects(paths_of(events.pages))
    parts = map(events.views.take, in_batches(np.argsort(events.views.time, kind="stable")))
    batches = ((users[part.user], _times(part.time), sites[part.page], paths[part.page]) for part in parts)
    return Columns(("user", "time", "site", "page"), batches)


def _times(seconds: NDArray[np.integer]) -> NDArray[np.datetime64]:
    return seconds.astype("datetime64[s]")


def counts(summary: Summary) -> Rows:
    """Each user's views by page, window and frame."""
    table = summary.counts
    return columns_of(
        ("user", "page", "window", "frame", "views"),
        (summary.users, table.user),
        (summary.pages, table.page),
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
    table = summary.visits
    labels = [record.labels[table.user]] if isinstance(record, Clusters) else []
    return columns_of(
        (*_VISIT_COLUMNS, "cluster") if labels else _VISIT_COLUMNS,
        (summary.users, table.user),
        _times(table.start),
        table.seconds,
        table.views,
        (summary.pages, table.entry),
        (summary.pages, table.exit),
        (SOURCES, table.source),
        ([host if is_named(host) else None for host in summary.hosts], table.referrer),
        (DEVICES, table.device),
        _goals_reached(summary),
        *labels,
    )


def _goals_reached(summary: Summary) -> NDArray[np.object_]:
    """For each visit, the names of its goals with commas between them."""
    goals = np.full(len(summary.visits), "", object)
    for goal, name in enumerate(summary.goals):
        rows = summary.reached.visit[summary.reached.goal == goal]
        goals[rows] = np.where(goals[rows] == "", name, goals[rows] + f",{name}")
    return goals


def dropped(summary: Summary) -> Rows:
    """The users who were left out, and the step that did it."""
    reasons = [step.name for step in summary.funnel]
    return columns_of(("user", "reason"), objects(summary.dropped.users), (reasons, summary.dropped.step))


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
    for rows in in_batches(np.arange(len(sequences.users))):
        for user, id_, path in zip(
            rows, record.labels[rows].tolist(), sequences.trajectories(rows).tolist(), strict=True
        ):
            yield (sequences.users[user], id_ or None, as_path(path), names.get(id_))


def _users_of_log(record: Clusters | Metaclusters) -> Rows:
    clusters = load_as(Clusters, record)
    names = objects(clusters.summary.users)
    cluster_names = objects(map(clusters.groups.names.get, range(clusters.labels.max(initial=0) + 1)))

    def batch(rows: Int64) -> Batch:
        labels = clusters.labels[rows]
        paths = _paths_of(record, rows) if isinstance(record, Metaclusters) else ()
        probability = clusters.probability[rows].astype(float).round(6)
        return (names[rows], labels, *paths, _or_none(probability, ~np.isnan(probability)), cluster_names[labels])

    about_paths = ("metacluster", "trajectory") if isinstance(record, Metaclusters) else ()
    header = ("user", "cluster", *about_paths, "probability", "name")
    return Columns(header, map(batch, in_batches(np.arange(len(names)))))


def _paths_of(record: Metaclusters, rows: Int64) -> Batch:
    """The metacluster and the path of each of these users of a log, or None for those who were left out."""
    labels = record.labels[rows]
    is_member = labels > 0
    words = np.array([f"{id_} ".encode() for id_ in _state_labels(record.clusters)])
    cells = words[record.clusters.trajectories(rows[is_member])]
    # All paths are joined as one text. NumPy pads the shorter words with zero bytes.
    text = np.column_stack([cells, np.full(len(cells), b"\n")]).tobytes().replace(b"\0", b"").decode()
    paths = np.full(len(rows), None, object)
    paths[is_member] = objects(text.split(" \n")[:-1])
    return _or_none(labels, is_member), paths


def _or_none(numbers: NDArray[Any], is_known: NDArray[np.bool_]) -> NDArray[Any]:
    return numbers if is_known.all() else np.where(is_known, numbers, np.array(None))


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
    rows = np.flatnonzero(clusters.labels != clusters.initial_labels)
    header = ("user", "initial_cluster", "cluster")
    return columns_of(header, clusters.summary.users[rows], clusters.initial_labels[rows], clusters.labels[rows])


def _with_states(paths: Paths) -> Paths:
    if not len(paths.states):
        raise DataError("there are no states, because the summary was made with --window none")
    return paths


def states(paths: Paths) -> Rows:
    """Each user's state in each window in which they came."""
    table = _with_states(paths).states
    return columns_of(
        ("user", "window", "state"),
        (paths.users, table.user),
        (paths.windows, table.window),
        (_state_labels(paths), table.state),
    )


def windows(paths: Paths) -> Rows:
    """The size of each state in each window."""
    if isinstance(paths, Clusters):
        return _windows_of_log(paths)
    window, state, sizes = distinct_rows(paths.states.window, paths.states.state)
    return columns_of(("window", "state", "size"), (paths.windows, window), (_state_labels(paths), state), sizes)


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
    header = ("window", "from", "to", "users")
    return columns_of(
        header, (paths.windows, moves.window), (labels, moves.source), (labels, moves.target), moves.users
    )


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
    return columns_of(
        ("user", "movement", "windows", "breadth"),
        objects(paths.users),
        (movement.MOVEMENTS, kinds),
        np.bincount(paths.states.user, minlength=len(paths.users)),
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
    ids = state_ids(record.clusters)
    labels = _state_labels(record.clusters)
    yield ("state", *(str(labels[id_]) for id_ in ids))
    yield from ((labels[id_], *row) for id_, row in zip(ids, record.exemplars.costs.among(ids).tolist(), strict=True))


def _ranked(header: Sequence[str], ranking: Ranking, subjects: Iterable[str] | None, pages: Iterable[str]) -> Columns:
    rank = np.arange(len(ranking)) - np.searchsorted(ranking.subject, ranking.subject) + 1
    subject = ranking.subject if subjects is None else (subjects, ranking.subject)
    return columns_of(header, subject, rank, (pages, ranking.page), ranking.score)


def recommendations(advice: Advice) -> Rows:
    """The pages to suggest to each cluster, metacluster and user."""
    header = ("id", "rank", "page", "score")
    tables = {
        "cluster": _ranked(header, advice.for_clusters, None, advice.pages),
        "metacluster": _ranked(header, advice.for_metaclusters, None, advice.pages),
        "user": _ranked(header, advice.for_users, advice.users, advice.pages),
    }
    batches = (
        (np.full(len(ids), kind, object), ids.astype(object), *rest)
        for kind, table in tables.items()
        for ids, *rest in table.batches
    )
    return Columns(("for", *header), batches)


def prefetch(advice: Advice) -> Rows:
    """The likeliest next pages after each page."""
    return _ranked(("page", "rank", "next", "probability"), advice.prefetch, advice.pages, advice.pages)


def cache(advice: Advice) -> Rows:
    """The pages to keep warm in each frame."""
    return _ranked(("frame", "rank", "page", "share"), advice.cache, advice.frames, advice.pages)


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
