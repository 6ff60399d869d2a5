"""The section with a card for each metacluster: users whose paths between states are alike."""

from collections.abc import Iterator

import numpy as np

from timeclust.reporting import sentences
from timeclust.reporting.cards import together
from timeclust.reporting.findings import MOST_DRAWN, Findings, Found, Metacluster, Metaclustering, Outlier, recurring
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.readership import evenly
from timeclust.reporting.sections.states import count_movements
from timeclust.reporting.text import Lines, goal_lines, heading, more_groups, user_lines, wrap
from timeclust.runtime.messages import counted
from timeclust.runtime.rates import percent
from timeclust.store.clusters import ABSENT, Metaclusters
from timeclust.store.record import Int64, distinct_rows
from timeclust.trajectories import movement
from timeclust.trajectories.names import in_words
from timeclust.trajectories.options import FILLING

SHOWN_OUTLIERS = 3
DRAWN_PATHS = 80
# Below this silhouette, groups of paths whose absences count may differ in little but attendance.
OVERLAPPING = 0.25


def find(inputs: Inputs) -> Found:
    record = inputs.metaclusters
    if not record:
        return {}
    n_users = int(np.count_nonzero(record.labels))
    assert record.trust
    cards = list(_cards(inputs, record, record.trust.stability))
    # `plot paths` draws the first of all, and the report the first of those that recur.
    drawn = sorted({card.id for card in cards[:MOST_DRAWN] + recurring(cards)[:MOST_DRAWN]})
    return {
        "metaclusters": cards,
        "other_metaclusters": together(cards),
        "member_paths": {id_: _member_paths(record, id_) for id_ in drawn},
        "metaclustering": Metaclustering(
            users=n_users,
            left_out=len(record.labels) - n_users,
            explained=record.explained,
            silhouette=record.silhouette,
            landmarks=record.landmarks,
            k_scores=record.k_scores,
            algorithm=record.exemplars.algorithm,
            verdict=record.trust.verdict,
            stability=sum(card.share * card.stability for card in cards),
        ),
    }


def _cards(inputs: Inputs, record: Metaclusters, stability: dict[int, float]) -> Iterator[Metacluster]:
    paths = record.clusters
    given = inputs.given_names
    show_users = inputs.options.show_users
    breadth = movement.breadth(paths)
    movements = movement.movements(paths)
    is_outlier = movement.outliers(record)
    goals = inputs.visit_stats.rates_by_group(record.labels) if inputs.visit_stats else {}
    state_names = {id_: given.get(("state", id_)) or name for id_, name in paths.state_names.items()}
    label, state, n_windows = distinct_rows(record.labels[paths.states.user], paths.states.state)
    n_users = int(np.count_nonzero(record.labels))
    names = {
        id_: given.get(("metacluster", id_)) or in_words(record.exemplars.names[id_], state_names)
        for id_ in record.representatives
    }
    named_pages = inputs.readership.named(names, record.labels) if inputs.clusters else {}
    recurring_ids = record.recurring
    for id_, representative in record.representatives.items():
        members = np.flatnonzero(record.labels == id_)
        outliers = members[is_outlier[members]]
        in_state = n_windows[label == id_]
        yield Metacluster(
            id=id_,
            name=names[id_],
            size=len(members),
            share=len(members) / n_users,
            representative=paths.trajectories(np.array([representative]))[0].tolist(),
            theme=movement.theme(breadth[members].mean()),
            breadth=float(breadth[members].mean()),
            active_windows=float(in_state.sum() / len(members)),
            states=dict(zip(state[label == id_].tolist(), (in_state / in_state.sum()).tolist(), strict=True)),
            movement=count_movements(movements[members]),
            outlier_count=len(outliers),
            outliers=_farthest(record, outliers, show_users),
            stability=stability[id_],
            recurs=id_ in recurring_ids,
            named_pages=named_pages.get(id_),
            goals=goals.get(id_),
            representative_user=paths.users[representative] if show_users else None,
            users=[paths.users[user] for user in members] if show_users else None,
        )


def _farthest(record: Metaclusters, outliers: Int64, show_users: bool) -> list[Outlier]:
    users = outliers[np.argsort(-record.edits[outliers], kind="stable")[:SHOWN_OUTLIERS]]
    return [
        Outlier(distance=len(edits), edits=edits, user=record.clusters.users[user] if show_users else None)
        for user, edits in zip(users, movement.edits_of(record, users), strict=True)
    ]


def _member_paths(record: Metaclusters, id_: int) -> list[list[int]]:
    members = evenly(np.flatnonzero(record.labels == id_), DRAWN_PATHS)
    return sorted(record.clusters.trajectories(members).tolist(), key=_drawing_order)


def _drawing_order(trajectory: list[int]) -> tuple[int, list[bool], list[int]]:
    """Paths with the same commonest state lie together, earliest first."""
    states = [state for state in trajectory if state != ABSENT]
    return max(states, key=states.count), [state == ABSENT for state in trajectory], trajectory


def is_shown(findings: Findings) -> bool:
    return bool(findings.metaclusters)


def text(findings: Findings) -> Lines:
    assert findings.metaclusters
    yield from heading("Metaclusters")
    yield from wrap(introduction(findings))
    for metacluster in findings.drawn_metaclusters():
        yield from ("", *_card_lines(findings, metacluster))
    yield from more_groups(len(recurring(findings.metaclusters)))
    if others := findings.other_metaclusters:
        yield from ("", *wrap(sentences.together(findings, others, "metacluster")))


def _card_lines(findings: Findings, metacluster: Metacluster) -> Lines:
    yield from wrap(metacluster.name, 4, f"M{metacluster.id}. ")
    size = counted(metacluster.size, findings.nouns.member)
    yield from wrap(f"{size} ({percent(metacluster.share)}). {typical_member(findings, metacluster)}", 4)
    who = f" ({metacluster.representative_user})" if metacluster.representative_user else ""
    yield from wrap(f"Representative{who}: {sentences.trajectory(findings, metacluster.representative)}", 4)
    for lead, words in reading(findings, metacluster).items():
        yield from wrap(words, 12, f"    {lead}: ")
    yield from goal_lines(metacluster.goals)
    yield from user_lines(metacluster.users)


def introduction(findings: Findings) -> str:
    """Who was grouped, into how many metaclusters, and how far to trust those."""
    meta = findings.metaclustering
    assert meta
    options = findings.options["metacluster"]
    least = counted(options["min_windows"], findings.nouns.window)
    members = counted(meta.users, findings.nouns.member)
    groups = counted(len(findings.metaclusters or []), "metacluster")
    if findings.sequences:
        parts = [f"{members} form {groups}."]
        left_out = f"Left out, with a state in under {least}: {meta.left_out:,}."
    else:
        parts = [f"{members} came in at least {least}, and their paths between states form {groups}."]
        left_out = f"The other {meta.left_out:,} came too seldom to have a path."
        # A report on sequences has this verdict in its opening.
        if verdict := sentences.path_verdict(findings):
            parts.append(". ".join(verdict))
        if options["distance"] not in FILLING and meta.silhouette < OVERLAPPING:
            parts.append("They may follow when people came more than what they read.")
    if meta.left_out:
        parts.insert(1, left_out)
    if meta.landmarks:
        parts.append(
            f"There are so many distinct paths that distances were taken to {meta.landmarks} sampled landmarks."
        )
    return " ".join(parts)


def reading(findings: Findings, metacluster: Metacluster) -> dict[str, str]:
    """The line of a card that says how many members read what its name gives, if that is any page."""
    marks = metacluster.named_pages or []
    shares = [f"{percent(mark.share)} read {sentences.page(findings, mark.label)}" for mark in marks]
    return {"Pages": ", ".join(shares)} if shares else {}


def typical_member(findings: Findings, metacluster: Metacluster) -> str:
    """How often a member comes, how widely they range, and how most of them move."""
    commonest = max(metacluster.movement, key=lambda kind: metacluster.movement[kind])
    nouns = findings.nouns
    return (
        f"A member {nouns.was_present} in {metacluster.active_windows:.1f} {nouns.window}s on average, spread over "
        f"{metacluster.breadth:.1f} states ({metacluster.theme}). "
        f"{metacluster.movement[commonest]:,} are {commonest}."
    )
