"""The findings about time: states, the flows between them, and metaclusters."""

import numpy as np

from timeclust.model.numbering import letter_of
from timeclust.report import findings as found
from timeclust.report.findings import Findings
from timeclust.report.names import GivenNames
from timeclust.report.profiles import Readership, evenly
from timeclust.store.clusters import ABSENT, Clusters, Metaclusters
from timeclust.store.record import Int64, distinct_rows
from timeclust.trajectories import readings
from timeclust.trajectories.names import in_words

SHOWN_OUTLIERS = 3
DRAWN_TRAJECTORIES = 80


def add_states(findings: Findings, clusters: Clusters, given: GivenNames) -> None:
    if len(clusters.summary.windows) < 2:
        return
    readership = Readership.of_states(clusters)
    ids, by_window = readings.users_by_window(clusters)
    findings.states = [
        found.State(
            id=id_,
            letter=letter_of(id_),
            name=given.get(("state", id_)) or clusters.state_groups.names[id_],
            size=int(users.sum()),
            share=float(users.sum() / by_window.sum()),
            pages=readership.marks(group),
            top_pages=readership.most_read(group),
            by_window=users.tolist(),
        )
        for group, (id_, users) in enumerate(zip(ids.tolist(), by_window, strict=True))
    ]
    moves = readings.flows(clusters.states)
    pairs, pair = np.unique(np.column_stack([moves.source, moves.target]), axis=0, return_inverse=True)
    totals = np.bincount(pair.ravel(), moves.users).astype(int)
    shares = (totals / np.bincount(pairs[:, 0], totals)[pairs[:, 0]]).tolist()
    findings.flows = [
        found.Flow(source=int(pairs[row, 0]), target=int(pairs[row, 1]), users=int(totals[row]), share=shares[row])
        for row in np.argsort(-totals, kind="stable")
    ]
    findings.state_events = readings.state_events(clusters)
    findings.movement = _count_movements(readings.movements(clusters))


def add_metaclusters(findings: Findings, metaclusters: Metaclusters, given: GivenNames, show_users: bool) -> None:
    clusters, labels = metaclusters.clusters, metaclusters.labels
    users = clusters.summary.users
    breadth, movements, outlying = (
        readings.breadth(clusters),
        readings.movements(clusters),
        readings.outliers(metaclusters),
    )
    state_names = {id_: given.get(("state", id_)) or name for id_, name in clusters.state_groups.names.items()}
    of_row, state, rows = distinct_rows(labels[clusters.states.user], clusters.states.state)
    n_users = int(np.count_nonzero(labels))
    findings.metaclusters = []
    for id_, medoid in metaclusters.representatives.items():
        members = np.flatnonzero(labels == id_)
        representative = clusters.trajectories(np.array([medoid]))[0]
        outliers = members[outlying[members]]
        farthest = outliers[np.argsort(-metaclusters.edits[outliers], kind="stable")[:SHOWN_OUTLIERS]]
        own = rows[of_row == id_]
        shares = dict(zip(state[of_row == id_].tolist(), (own / own.sum()).tolist(), strict=True))
        findings.metaclusters.append(
            found.Metacluster(
                id=id_,
                name=given.get(("metacluster", id_)) or in_words(metaclusters.exemplars.names[id_], state_names),
                size=len(members),
                share=len(members) / n_users,
                representative=representative.tolist(),
                theme=readings.theme(breadth[members].mean()),
                breadth=float(breadth[members].mean()),
                active_windows=float(own.sum() / len(members)),
                states=shares,
                movement=_count_movements(movements[members]),
                outlier_count=len(outliers),
                outliers=[
                    found.Outlier(
                        distance=len(edits),
                        edits=edits,
                        user=users[user] if show_users else None,
                    )
                    for user, edits in zip(farthest, readings.edits_of(metaclusters, farthest), strict=True)
                ],
                representative_user=users[medoid] if show_users else None,
                users=[users[user] for user in members] if show_users else None,
            )
        )
        if findings.charts and len(findings.metaclusters) <= found.MOST_DRAWN:
            drawn = clusters.trajectories(evenly(members, DRAWN_TRAJECTORIES)).tolist()
            findings.charts.trajectories[id_] = sorted(drawn, key=_drawing_order)
    findings.metaclustering = found.Metaclustering(
        users=n_users,
        left_out=len(labels) - n_users,
        explained=metaclusters.explained,
        silhouette=metaclusters.silhouette,
        landmarks=metaclusters.landmarks,
        k_scores=metaclusters.k_scores,
    )
    findings.notices += metaclusters.notices
    findings.options["metacluster"] = metaclusters.options


def _count_movements(movements: Int64) -> dict[str, int]:
    return dict(
        zip(readings.MOVEMENTS, np.bincount(movements, minlength=len(readings.MOVEMENTS)).tolist(), strict=True)
    )


def _drawing_order(trajectory: list[int]) -> tuple[int, list[bool], list[int]]:
    """Paths with the same commonest state lie together, earliest first."""
    states = [state for state in trajectory if state != ABSENT]
    return max(states, key=states.count), [state == ABSENT for state in trajectory], trajectory
