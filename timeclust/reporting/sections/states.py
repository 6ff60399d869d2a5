"""The section on states: what users read within one window, and how they move between states."""

from typing import Any

import numpy as np

from timeclust.changes.states import StateEvent, state_events
from timeclust.clustering.ids import letter_of
from timeclust.reporting import headlines, sentences
from timeclust.reporting.findings import MOST_DRAWN, Findings, Flow, Found, State
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.names import GivenNames
from timeclust.reporting.readership import Readership
from timeclust.reporting.text import Lines, heading, more_groups, page_table, table, wrap
from timeclust.runtime.rates import percent
from timeclust.store.clusters import Clusters, Paths
from timeclust.store.record import Int64
from timeclust.trajectories import movement


def find(inputs: Inputs) -> Found:
    paths = inputs.sequences or inputs.clusters
    if not paths or len(paths.windows) < 2:
        return {}
    return {
        "states": _states(paths, inputs.given_names),
        "flows": _flows(paths),
        "state_events": state_events(paths),
        "movement": count_movements(movement.movements(paths)),
    }


def _states(paths: Paths, given: GivenNames) -> list[State]:
    ids, by_window = movement.users_by_window(paths)
    # A table's states have names of their own, and no pages.
    readership = Readership.of_states(paths) if isinstance(paths, Clusters) else None
    names = {id_: given.get(("state", id_)) or paths.state_names[id_] for id_ in ids.tolist()}
    named_pages = readership.named(names, paths.states.state) if readership else {}
    return [
        State(
            id=id_,
            letter=letter_of(id_) if readership else "",
            name=names[id_],
            size=int(by_window[group].sum()),
            share=float(by_window[group].sum() / by_window.sum()),
            pages=readership.marks(group) if readership else None,
            top_pages=readership.most_read(group) if readership else None,
            named_pages=named_pages.get(id_),
            by_window=by_window[group].tolist(),
        )
        for group, id_ in enumerate(ids.tolist())
    ]


def _flows(paths: Paths) -> list[Flow]:
    """The flows of all windows added up, the largest first."""
    moves = movement.flows(paths.states)
    pairs, pair = np.unique(np.column_stack([moves.source, moves.target]), axis=0, return_inverse=True)
    totals = np.bincount(pair.ravel(), moves.users).astype(int)
    shares = (totals / np.bincount(pairs[:, 0], totals)[pairs[:, 0]]).tolist()
    return [
        Flow(source=int(pairs[row, 0]), target=int(pairs[row, 1]), users=int(totals[row]), share=shares[row])
        for row in np.argsort(-totals, kind="stable")
    ]


def count_movements(movements: Int64) -> dict[str, int]:
    """How many users have each kind of movement."""
    counts = np.bincount(movements, minlength=len(movement.MOVEMENTS))
    return dict(zip(movement.MOVEMENTS, counts.tolist(), strict=True))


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


def is_shown(findings: Findings) -> bool:
    return bool(findings.states)


def text(findings: Findings) -> Lines:
    assert findings.states
    assert findings.movement
    noun = findings.nouns.member
    yield from heading(f"States: how {noun}s move")
    if findings.sequences:
        shares = [(state.name, f"{state.size:,}", percent(state.share)) for state in findings.states[:MOST_DRAWN]]
        yield from table(shares, ["state", "periods", "share"])
    else:
        yield from wrap(f"A state is what a user read within one {findings.nouns.window}.")
        for state in findings.states[:MOST_DRAWN]:
            yield from (
                "",
                *wrap(f"{state.name} ({percent(state.share)})", 4, f"{state.letter}. "),
                *page_table(state, 2),
            )
    yield from more_groups(len(findings.states))
    yield ""
    yield from table(
        ((f"{kind}: {findings.nouns.movements[kind]}", f"{users:,}") for kind, users in findings.movement.items()),
        ["movement", f"{noun}s"],
    )
    yield from ("", *wrap(headlines.largest_move(findings)))
    moves = headlines.moves(findings)
    short = {state.id: state.letter or f'"{state.name}"' for state in findings.states}
    rows = [
        (f"{short[flow.source]} to {sentences.state(findings, flow.target)}", f"{flow.users:,}", percent(flow.share))
        for flow in moves[:5]
    ]
    yield from table(rows, ["move", "times", f"of {findings.nouns.steps}"])
    yield from wrap(sentences.cut(5, len(moves)), 2)
    for event in (findings.state_events or [])[:10]:
        yield from wrap(state_event(findings, event), 2, "-")
    yield from wrap(sentences.cut(10, len(findings.state_events or [])), 2)


def state_event(findings: Findings, event: StateEvent) -> str:
    """A line such as '2025-03-07: state C "/forum" vanishes'."""
    own = sentences.state(findings, event.state)
    others = " and ".join(sentences.state(findings, id_) for id_ in event.others)
    if event.event == "merges":
        return f"{event.window}: states {others} merge into {own}"
    if others:
        return f"{event.window}: state {own} {event.event} into {others}"
    return f"{event.window}: state {own} {event.event}"
