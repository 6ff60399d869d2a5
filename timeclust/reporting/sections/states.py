"""The findings about time: states, the flows between them, and metaclusters.

What is particular to the report on a table of sequences, which has states and periods but no pages or times.
"""

from typing import Any

import numpy as np

from timeclust.clustering.ids import letter_of
from timeclust.reporting import findings as found
from timeclust.reporting.findings import Findings
from timeclust.reporting.names import GivenNames
from timeclust.reporting.sections.clusters import Readership, evenly
from timeclust.store.clusters import ABSENT, Clusters, Metaclusters, Paths, Sequences
from timeclust.store.record import Int64, distinct_rows
from timeclust.trajectories import movement
from timeclust.trajectories.names import in_words

SHOWN_OUTLIERS = 3
DRAWN_TRAJECTORIES = 80


def add_states(findings: Findings, paths: Paths, given: GivenNames) -> None:
    if len(paths.windows) < 2:
        return
    ids, by_window = movement.users_by_window(paths)
    findings.states = [
        found.State(
            id=id_,
            name=given.get(("state", id_)) or paths.state_names[id_],
            size=int(users.sum()),
            share=float(users.sum() / by_window.sum()),
            by_window=users.tolist(),
        )
        for id_, users in zip(ids.tolist(), by_window, strict=True)
    ]
    if isinstance(paths, Clusters):
        readership = Readership.of_states(paths)
        for group, state in enumerate(findings.states):
            state.letter = letter_of(state.id)
            state.pages = readership.marks(group)
            state.top_pages = readership.most_read(group)
    moves = movement.flows(paths.states)
    pairs, pair = np.unique(np.column_stack([moves.source, moves.target]), axis=0, return_inverse=True)
    totals = np.bincount(pair.ravel(), moves.users).astype(int)
    shares = (totals / np.bincount(pairs[:, 0], totals)[pairs[:, 0]]).tolist()
    findings.flows = [
        found.Flow(source=int(pairs[row, 0]), target=int(pairs[row, 1]), users=int(totals[row]), share=shares[row])
        for row in np.argsort(-totals, kind="stable")
    ]
    findings.state_events = movement.state_events(paths)
    findings.movement = _count_movements(movement.movements(paths))


def add_metaclusters(findings: Findings, metaclusters: Metaclusters, given: GivenNames, show_users: bool) -> None:
    paths = metaclusters.clusters
    labels = metaclusters.labels
    users = paths.users
    breadth = movement.breadth(paths)
    movements = movement.movements(paths)
    outlying = movement.outliers(metaclusters)
    state_names = {id_: given.get(("state", id_)) or name for id_, name in paths.state_names.items()}
    of_row, state, rows = distinct_rows(labels[paths.states.user], paths.states.state)
    n_users = int(np.count_nonzero(labels))
    findings.metaclusters = []
    for id_, medoid in metaclusters.representatives.items():
        members = np.flatnonzero(labels == id_)
        representative = paths.trajectories(np.array([medoid]))[0]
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
                theme=movement.theme(breadth[members].mean()),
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
                    for user, edits in zip(farthest, movement.edits_of(metaclusters, farthest), strict=True)
                ],
                representative_user=users[medoid] if show_users else None,
                users=[users[user] for user in members] if show_users else None,
            )
        )
        if findings.charts and len(findings.metaclusters) <= found.MOST_DRAWN:
            drawn = paths.trajectories(evenly(members, DRAWN_TRAJECTORIES)).tolist()
            findings.charts.trajectories[id_] = sorted(drawn, key=_drawing_order)
    findings.metaclustering = found.Metaclustering(
        users=n_users,
        left_out=len(labels) - n_users,
        explained=metaclusters.explained,
        silhouette=metaclusters.silhouette,
        landmarks=metaclusters.landmarks,
        k_scores=metaclusters.k_scores,
        algorithm=metaclusters.exemplars.algorithm,
    )
    findings.notices += metaclusters.notices
    findings.options["metacluster"] = metaclusters.options


def _count_movements(movements: Int64) -> dict[str, int]:
    return dict(
        zip(movement.MOVEMENTS, np.bincount(movements, minlength=len(movement.MOVEMENTS)).tolist(), strict=True)
    )


def _drawing_order(trajectory: list[int]) -> tuple[int, list[bool], list[int]]:
    """Paths with the same commonest state lie together, earliest first."""
    states = [state for state in trajectory if state != ABSENT]
    return max(states, key=states.count), [state == ABSENT for state in trajectory], trajectory


def add_sequences(findings: Findings, sequences: Sequences) -> None:
    by_window = np.bincount(sequences.states.window, minlength=len(sequences.windows))
    findings.sequences = found.SequenceTable(
        users=len(sequences.users), windows=sequences.windows, by_window=by_window.tolist()
    )
    findings.charts = found.ChartData(page_vectors={}, trajectories={})
    findings.sources = [sequences.source]
    findings.notices += sequences.notices


def name_states(report: dict[str, Any]) -> None:
    """In a JSON report, put each state's own name in place of its id, and null for absent."""
    name = {state["id"]: state["name"] for state in report["states"]}.get
    for flow in report["flows"]:
        flow |= {"source": name(flow["source"]), "target": name(flow["target"])}
    for event in report["state_events"]:
        event |= {"state": name(event["state"]), "others": list(map(name, event["others"]))}
    for group in report.get("metaclusters", []):
        group["representative"] = list(map(name, group["representative"]))
        group["states"] = {name(id_): share for id_, share in group["states"].items()}
    if user := report.get("user"):
        user["trajectory"] = list(map(name, user["trajectory"]))
