"""The sentences that open a report: who, from where, to what end, and what changed."""

from collections.abc import Sequence

from timeclust.changes.wording import SOURCES
from timeclust.reporting.findings import Cluster, Difference, Findings, Flow, Goal, Metacluster, Rate, Trend, Visiting
from timeclust.reporting.sentences import listed, percent, rate, state, window_noun
from timeclust.runtime.messages import counted

DEVICES = {"mobile": "phones", "tablet": "tablets", "desktop": "desktops", "unknown": "unknown devices"}
MOST_GOALS = 3
MOST_CHANGES = 3


def headlines(findings: Findings) -> dict[str, str]:
    """Only those that there is something to say under."""
    found = {
        "Who": _who(findings),
        "From where": _from_where(findings),
        "To what end": _to_what_end(findings),
        "What changed": _what_changed(findings),
    }
    return {heading: text for heading, text in found.items() if text}


def _who(findings: Findings) -> str:
    groups: Sequence[Cluster | Metacluster] = (findings.metaclusters if findings.sequences else findings.clusters) or []
    if len(groups) < 2 or (findings.trust and findings.trust.verdict == "none"):
        return ""
    largest = sorted(groups, key=lambda cluster: -cluster.size)[:3]
    lead = "The largest groups are" if len(groups) > len(largest) else "The groups are"
    names = listed([f'"{cluster.name}" ({percent(cluster.share)})' for cluster in largest])
    return f"{lead} {names}."


def leading(shares: dict[str, float], names: dict[str, str], most: int) -> str:
    """The largest few, as "phones (61%) and desktops (35%)"."""
    top = [item for place, item in enumerate(shares.items()) if not place or item[1] >= 0.05][:most]
    return listed([f"{names.get(value, value)} ({percent(share)})" for value, share in top])


def _from_where(findings: Findings) -> str:
    if not (audience := findings.audience) or not audience.visits:
        return ""
    sentences = []
    if audience.sources:
        sentences.append(f"Visits come from {leading(audience.sources, SOURCES, 3)}.")
    if audience.referrers:
        sentences.append(f"The site that sends most is {leading(audience.referrers, {}, 1)}.")
    if audience.devices:
        sentences.append(f"They are made on {leading(audience.devices, DEVICES, 2)}.")
    lacking = {"referrers": ("source", audience.sources), "agents": ("device", audience.devices)}
    if unlogged := {field: noun for field, (noun, shares) in lacking.items() if not shares}:
        sentences.append(
            f"These views have no {' or '.join(unlogged)}, so no visit's {' or '.join(unlogged.values())} is known."
        )
    return " ".join(sentences)


def _to_what_end(findings: Findings) -> str:
    if findings.goals:
        told = [goal(findings, name, each, 1) for name, each in list(findings.goals.items())[:MOST_GOALS]]
        return " ".join(told) + " The other goals are below." * (len(findings.goals) > MOST_GOALS)
    if not (audience := findings.audience) or not audience.visits:
        return ""
    entry = f", and most often begins at {leading(audience.entries, {}, 1)}" if audience.entries else ""
    return f"A visit has {audience.depth:.1f} views on average{entry}. Name a goal with --goal to see who reaches it."


def goal(findings: Findings, name: str, found: Goal, most: int) -> str:
    """Sources and devices come first, since a group that reads a goal's page is bound to reach it."""
    if not found.users:
        return f'No user reached "{name}".'
    differences = sorted(
        found.differences, key=lambda each: (each.of not in ("source", "device"), each.own.rate < each.others.rate)
    )
    told = [_difference(findings, each) for each in differences[:most]] or ["No group or source differs beyond chance."]
    return " ".join([f'{counted(found.users, "user")} ({rate(found.rate)}) reached "{name}".', *told])


def _difference(findings: Findings, found: Difference) -> str:
    if found.of == "source":
        subject = f"visits from {SOURCES[found.subject]}"
    elif found.of == "device":
        subject = f"visits on {DEVICES[found.subject]}"
    else:
        groups = (findings.clusters if found.of == "cluster" else findings.metaclusters) or []
        name = next(group.name for group in groups if str(group.id) == found.subject)
        subject = f'users in {found.of} {found.subject}, "{name}",'
    own = found.own
    rest = rate(found.others.rate)
    return f"Of {own.out_of:,} {subject} {own.count:,} did ({rate(own.rate)}), against {rest} of the rest."


def visiting(group: Visiting) -> dict[str, str]:
    """The lines of a group's card."""
    lines = {
        "From": leading(group.sources or {}, SOURCES, 2),
        "On": leading(group.devices or {}, DEVICES, 2),
        "Enters": leading(group.entries or {}, {}, 1),
        "Leaves": leading(group.exits or {}, {}, 1),
    }
    return {lead: text for lead, text in lines.items() if text}


def reached(found: Rate) -> str:
    return f"{rate(found.rate)}: {counted(found.count, 'user')} (likely {interval(found)})"


def interval(found: Rate | Goal) -> str:
    return " to ".join(map(rate, found.interval))


def _what_changed(findings: Findings) -> str:
    """The digest's first few changes. Where it has none among the audience, the halves of the log stand in."""
    if findings.changes is None or not findings.digest:
        return " ".join(filter(None, [trends(findings, 2), gaps(findings)]))
    # Gaps have a place of their own, since every figure in the report lacks them.
    silences = [change.text for change in findings.changes if change.kind == "gap"]
    others = [change for change in findings.changes if change.kind != "gap"]
    told = [change.text for change in others[:MOST_CHANGES]]
    if len(others) > MOST_CHANGES:
        told.append("`timeclust digest` has the rest.")
    if any(change.start is None for change in others):
        told.insert(0, findings.digest.note)
    elif findings.trends or not (told or silences):
        told.append(trends(findings, 2))
    told += silences[:1] + ["The JSON report lists its other gaps."] * (len(silences) > 1)
    return " ".join(filter(None, [*told, "" if silences else gaps(findings)]))


def trends(findings: Findings, most: int = MOST_CHANGES) -> str:
    if findings.trends is None:
        too_few = f"The log has too few whole {window_noun(findings)}s to show a change."
        return too_few if findings.audience and findings.audience.by_window else ""
    if not findings.trends:
        return "No group grew or shrank beyond chance between the two halves of the log."
    clauses = "; ".join(_trend(findings, each) for each in findings.trends[:most])
    more = f" The {most} largest of {len(findings.trends)} changes are given." * (len(findings.trends) > most)
    return f"From {findings.trends[0].since} on, against before: {clauses}.{more}"


def _trend(findings: Findings, found: Trend) -> str:
    before, after = (f"{users:,.0f}" if users >= 10 else f"{users:.1f}" for users in found.users)
    moved = f"{'grew' if found.users[1] > found.users[0] else 'fell'} from {before} to {after} users"
    each = ("an " if window_noun(findings) == "hour" else "a ") + window_noun(findings)
    if found.cluster is None:
        return f"the whole audience {moved} {each}"
    name = next(cluster.name for cluster in findings.clusters or [] if cluster.id == found.cluster)
    return f'"{name}" {moved} {each} ({" to ".join(map(percent, found.share))} of all)'


def gaps(findings: Findings) -> str:
    missing = findings.audience.timeline.missing if findings.audience and findings.audience.timeline else []
    whose = "The sample" if findings.sample else "The log"
    if len(missing) > 3:
        return f"{whose} has no view in {len(missing):,} {window_noun(findings)}s, the first being {missing[0]}."
    return f"{whose} has no view for {listed(missing)}." if missing else ""


def part_windows(findings: Findings) -> str:
    part = findings.audience.timeline.part if findings.audience and findings.audience.timeline else []
    which = listed(part) if len(part) <= 3 else f"{len(part):,} {window_noun(findings)}s"
    return f"The log covers only part of {which}, so fewer users are to be expected there." if part else ""


def moves(findings: Findings) -> list[Flow]:
    return [flow for flow in findings.flows or [] if flow.source != flow.target]


def largest_move(findings: Findings) -> str:
    if not (changed := moves(findings)):
        return f"No {'sequence' if findings.sequences else 'returning user'} changed state." if findings.flows else ""
    flow = changed[0]
    return (
        f"The commonest move is from {state(findings, flow.source)} to {state(findings, flow.target)}: "
        f"{counted(flow.users, 'time')}, or {percent(flow.share)} of the {steps(findings)} after that state."
    )


def steps(findings: Findings) -> str:
    """What a flow's share is of."""
    return "steps" if findings.sequences else "returns"
