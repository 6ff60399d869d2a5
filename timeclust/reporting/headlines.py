"""The sentences that open a report: how many, what is broken, who, from where, to what end, and what changed."""

from timeclust.changes.findings import Change
from timeclust.changes.outcome import without_figures
from timeclust.changes.wording import SOURCES
from timeclust.reporting.findings import (
    Difference,
    Findings,
    Flow,
    GoalFindings,
    Rate,
    Visiting,
    recurring,
)
from timeclust.reporting.sentences import listed, page, problem, state
from timeclust.runtime.messages import counted
from timeclust.runtime.rates import percent, rate

DEVICES = {"mobile": "phones", "tablet": "tablets", "desktop": "desktops", "unknown": "unknown devices"}
MOST_GOALS = 3
MOST_CHANGES = 3


def headlines(findings: Findings) -> dict[str, list[str]]:
    """Each headline by its heading, less those with nothing to say. After its first sentence, one may have a list."""
    found = {
        "How many": [_how_many(findings)],
        "What changed": _what_changed(findings),
        "What is broken": [_broken(findings)],
        "Who": [_who(findings)],
        "From where": [_from_where(findings)],
        "To what end": [_to_what_end(findings)],
    }
    return {heading: texts for heading, texts in found.items() if any(texts)}


def _how_many(findings: Findings) -> str:
    """The last whole week against the one before. The first goal stands for the rest, which the digest has."""
    figures = findings.digest.figures if findings.digest else None
    return figures.in_words(most_goals=1) if figures else ""


def _broken(findings: Findings) -> str:
    """How many people met an error, and the worst problem: a failure of the server's, or else the commonest."""
    problems = findings.problems
    if not (findings.audience and (findings.audience.users or (problems and problems.rows))):
        return ""
    if not problems:
        return "Errors are not known, since none were stored with these views."
    since = f" since {problems.since}, before which they were not stored" if problems.since else ""
    if not problems.rows:
        return f"No user met an error{since}."
    worst = next((row for row in problems.rows if row.status >= 500 and row.users > 1), problems.rows[0])
    words = f"{counted(problems.users, 'user')} met {counted(problems.requests, 'error')}{since}"
    if not (since or findings.sample) and problems.errors > problems.requests:
        words += f", of {problems.errors:,} in the log"
    which = "them" if problems.users == worst.users > 1 else counted(worst.users, "user")
    return f"{words}. For {which}, {problem(findings, worst)}."


def _who(findings: Findings) -> str:
    groups = recurring(findings.groups)
    if len(findings.groups) < 2 or not groups:
        return ""
    largest = sorted(groups, key=lambda group: -group.size)[:3]
    which = "groups are"
    if len(groups) < len(findings.groups):
        which = "reliable groups are" if groups[1:] else "one reliable group is"
    lead = "The largest" if len(groups) > len(largest) else "The"
    names = listed([f'"{group.name}" ({percent(group.share)})' for group in largest])
    return f"{lead} {which} {names}."


def leading(shares: dict[str, float], names: dict[str, str], most: int) -> str:
    """The largest few, as "phones (61%) and desktops (35%)"."""
    top = [item for place, item in enumerate(shares.items()) if not place or item[1] >= 0.05][:most]
    return listed([f"{names.get(value, value)} ({percent(share)})" for value, share in top])


def _leading_page(findings: Findings, shares: dict[str, float]) -> str:
    return leading(shares, {name: page(findings, name) for name in shares}, 1)


def _from_where(findings: Findings) -> str:
    if not (audience := findings.audience) or not audience.visits:
        return ""
    sentences = []
    if audience.sources:
        sentences.append(f"Visits come from {leading(audience.sources, SOURCES, 3)}.")
    if audience.referrers:
        sentences.append(f"The site that sends most is {leading(audience.referrers, {}, 1)}.")
    if audience.devices:
        sentences.append(f"Visits are made on {leading(audience.devices, DEVICES, 2)}.")
    lacking = {"referrers": ("source", audience.sources), "agents": ("device", audience.devices)}
    if unlogged := {field: noun for field, (noun, shares) in lacking.items() if not shares}:
        sentences.append(
            f"These views have no {' or '.join(unlogged)}, so no visit's {' or '.join(unlogged.values())} is known."
        )
    return " ".join(sentences)


def _to_what_end(findings: Findings) -> str:
    if findings.goals:
        told = [goal(findings, name, found, 1) for name, found in list(findings.goals.items())[:MOST_GOALS]]
        if len(findings.goals) > MOST_GOALS:
            told.append("The other goals are below.")
        return " ".join(told)
    if not (audience := findings.audience) or not audience.visits:
        return ""
    entry = f", and most often begins at {_leading_page(findings, audience.entries)}" if audience.entries else ""
    advice = "" if findings.options["summarize"].get("goal") else " Name a goal with --goal to see who reaches it."
    return f"A visit has {audience.depth:.1f} views on average{entry}.{advice}"


def goal(findings: Findings, name: str, found: GoalFindings, most: int) -> str:
    """Who reached a goal. Sources and devices come first, since those are what an owner can act on."""
    if not found.users:
        return f'No user reached "{name}".'

    def interest(difference: Difference) -> tuple[bool, bool]:
        return difference.of not in ("source", "device"), difference.own.rate < difference.others.rate

    told = [_difference(findings, difference) for difference in sorted(found.differences, key=interest)[:most]]
    if not told:
        lead = "Apart from the groups that its own pages formed, no" if found.own_groups else "No"
        told.append(f"{lead} group or source differs beyond chance.")
    return " ".join([f'{counted(found.users, "user")} ({rate(found.rate)}) reached "{name}".', *told])


def _difference(findings: Findings, found: Difference) -> str:
    own = f"{rate(found.own.rate)} of"
    counts = f"({found.own.count:,} of {found.own.out_of:,})"
    rest = rate(found.others.rate)
    if found.of in ("source", "device"):
        which = f"from {SOURCES[found.subject]}" if found.of == "source" else f"on {DEVICES[found.subject]}"
        return f"It was reached in {own} visits {which} {counts}, against {rest} of other visits."
    groups = (findings.clusters if found.of == "cluster" else findings.metaclusters) or []
    name = next(group.name for group in groups if str(group.id) == found.subject)
    which = "in the group" if found.of == "cluster" else "on the path"
    return f'It was reached by {own} the users {which} "{name}" {counts}, against {rest} of other users.'


def visiting(findings: Findings, group: Visiting) -> dict[str, str]:
    """The lines of a group's card."""
    lines = {
        "From": leading(group.sources or {}, SOURCES, 2),
        "On": leading(group.devices or {}, DEVICES, 2),
        "Enters": _leading_page(findings, group.entries or {}),
        "Leaves": _leading_page(findings, group.exits or {}),
    }
    return {lead: text for lead, text in lines.items() if text}


def reached(found: Rate) -> str:
    """A group's rate of reaching a goal, with its count and interval."""
    return f"{rate(found.rate)}: {counted(found.count, 'user')} (likely {interval(found)})"


def interval(found: Rate | GoalFindings) -> str:
    """A rate's 95% interval."""
    return " to ".join(map(rate, found.interval))


def _what_changed(findings: Findings) -> list[str]:
    """What was compared, the digest's first few changes, and then the trends that those do not tell."""
    if findings.changes is None or not findings.digest:
        return [gaps(findings)]
    # Gaps have a place of their own, since every figure in the report lacks them.
    silences = [change.text for change in findings.changes if change.kind == "gap"]
    others = [change for change in findings.changes if change.kind != "gap" and not change.period]
    told = [change.text for change in others[:MOST_CHANGES]]
    if len(others) > MOST_CHANGES:
        told[-1] += " `timeclust digest` has the rest."
    if untold := [trend for trend in findings.digest.trends or [] if not trend.is_among(others)]:
        told.append(_listed_trends(untold, 1 if others else 2))
    elif not (told or silences):
        told.append(without_figures(trends(findings)) if findings.digest.figures else trends(findings))
    told.append(silences[0] if silences else gaps(findings))
    if len(silences) > 1:
        told[-1] += " The JSON report lists its other gaps."
    if others and findings.digest.period:
        told.insert(0, findings.digest.note)
    return list(filter(None, told))


def trends(findings: Findings) -> str:
    """The largest changes over the whole log or, if there are none, its figures."""
    if not findings.digest:
        return ""
    return findings.digest.trends_outcome or _listed_trends(findings.digest.trends or [], MOST_CHANGES)


def _listed_trends(found: list[Change], most: int) -> str:
    told = [trend.text for trend in found[:most]]
    if len(found) > most:
        told.append(f"The JSON report has {counted(len(found) - most, 'more trend')}.")
    return " ".join(["Over the whole log:", *told]) if told else ""


def gaps(findings: Findings) -> str:
    """The windows that have no view, if any."""
    missing = findings.audience.timeline.missing if findings.audience and findings.audience.timeline else []
    whose = "The sample" if findings.sample else "The log"
    if len(missing) > 3:
        return f"{whose} has no view in {len(missing):,} {findings.nouns.window}s, the first being {missing[0]}."
    return f"{whose} has no view for {listed(missing)}." if missing else ""


def part_windows(findings: Findings) -> str:
    """The windows that the log covers only in part, if any."""
    part = findings.audience.timeline.part if findings.audience and findings.audience.timeline else []
    which = listed(part) if len(part) <= 3 else f"{len(part):,} {findings.nouns.window}s"
    return f"The log covers only part of {which}, so fewer users are to be expected there." if part else ""


def moves(findings: Findings) -> list[Flow]:
    """The flows from one state to another, the largest first."""
    return [flow for flow in findings.flows or [] if flow.source != flow.target]


def largest_move(findings: Findings) -> str:
    """The commonest change of state."""
    if not (changed := moves(findings)):
        return f"No {findings.nouns.returner} changed state." if findings.flows else ""
    flow = changed[0]
    return (
        f"The commonest move is from {state(findings, flow.source)} to {state(findings, flow.target)}: "
        f"{counted(flow.users, 'time')}, or {percent(flow.share)} of the {findings.nouns.steps} after that state."
    )
