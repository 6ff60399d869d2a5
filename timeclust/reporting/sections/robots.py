"""The section on robots: which of them cost the most."""

from collections import Counter

from timeclust.reporting import questions, sentences
from timeclust.reporting.findings import MOST_DRAWN, Findings, Found, RobotFindings
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import Lines, heading, table, wrap
from timeclust.runtime.messages import counted
from timeclust.runtime.rates import percent
from timeclust.store.problems import Robot

KINDS = {
    "search": "search",
    "ai": "AI",
    "seo": "SEO",
    "monitor": "monitor",
    "social": "link previews",
    "other": "other",
}


def find(inputs: Inputs) -> Found:
    summary = inputs.summary
    if not summary or summary.robots is None:
        return {}
    robots = summary.robots
    is_limited = summary.options["since"] or summary.options["until"] or summary.origin.options["retain"]
    by_kind = Counter[str]()
    for robot in robots:
        by_kind[robot.kind] += robot.requests
    sizes = [robot.bytes for robot in robots if robot.bytes is not None]
    found = RobotFindings(
        requests=by_kind.total(),
        bytes=sum(sizes) if sizes else None,
        share=None if is_limited or not summary.origin.lines else by_kind.total() / summary.origin.lines,
        by_kind=dict(by_kind.most_common()),
        count=len(robots),
        rows=robots[:MOST_DRAWN],
    )
    return {"robots": found}


def is_shown(findings: Findings) -> bool:
    return bool(findings.robots and findings.robots.rows)


def text(findings: Findings, most: int = MOST_DRAWN) -> Lines:
    assert findings.robots
    yield from heading("Robots")
    yield from wrap(introduction(findings))
    rows = [
        (name(robot), KINDS[robot.kind], f"{robot.requests:,}", size(robot.bytes))
        for robot in findings.robots.rows[:most]
    ]
    yield from table(rows, ["robot", "kind", "requests", "sent"])
    yield from wrap(sentences.cut(most, findings.robots.count, "`timeclust export robots`"), 2)


def introduction(findings: Findings) -> str:
    """What all robots cost, and what the figures leave out."""
    robots = findings.robots
    assert robots
    words = f"Robots made {counted(robots.requests, 'request')}"
    if robots.share is not None:
        words += f", or {percent(robots.share)} of all"
    words += "." if robots.bytes is None else f", and were sent {size(robots.bytes)}."
    if findings.options["summarize"]["site"]:
        words += " They are counted for all of the log's sites."
    if findings.sample:
        words += " Those that pass for browsers are counted only in the sample."
    if not findings.problems:
        words += " Those that pass for browsers were not stored by the release that read this log."
    elif findings.problems.since:
        words += f" {questions.partial_evidence(findings.problems.since)}"
    return words


def name(robot: Robot) -> str:
    """A declared robot's name, or what the rule that took the others means."""
    return robot.robot if robot.declared else f"undeclared: {sentences.REASONS[robot.robot]}"


def size(n_bytes: int | None) -> str:
    """Such as 4.2 MB."""
    if n_bytes is None:
        return "unknown"
    for unit, step in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if n_bytes >= step:
            return f"{n_bytes / step:.1f} {unit}" if n_bytes < 10 * step else f"{n_bytes / step:,.0f} {unit}"
    return f"{n_bytes} B"
