"""The section on goals: who reaches each, and which groups, sources and devices differ beyond chance."""

from timeclust.reporting import headlines
from timeclust.reporting.findings import Difference, Findings, Found, GoalFindings
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import Lines, heading, table, wrap
from timeclust.reporting.trials import beyond_chance, log_chance
from timeclust.reporting.visit_stats import Comparison
from timeclust.runtime.rates import rate
from timeclust.store.summary import DEVICES, SOURCES


def find(inputs: Inputs) -> Found:
    stats = inputs.visit_stats
    if not (stats and stats.overall_rates):
        return {}
    groupings = {"cluster": inputs.clusters, "metacluster": inputs.metaclusters}
    goals = {}
    tested: list[Comparison] = []
    for name, overall in stats.overall_rates.items():
        by_source = stats.by_value(name, "source", stats.visits.source, SOURCES) if stats.has_referrers else []
        by_device = stats.by_value(name, "device", stats.visits.device, DEVICES) if stats.has_agents else []
        goals[name] = GoalFindings(
            users=overall.count,
            rate=overall.rate,
            interval=overall.interval,
            visits=len(stats.reaching[name]),
            differences=[],
            by_source={source.subject: source.own.rate() for source in by_source} or None,
            by_device={device.subject: device.own.rate() for device in by_device} or None,
        )
        if overall.count:
            by_group = [stats.by_group(name, of, record.labels) for of, record in groupings.items() if record]
            for comparisons in (*by_group, by_source, by_device):
                tested += _worth_testing(comparisons)
    # All goals' comparisons are tested together, so that more goals bring no more false alarms.
    for place in beyond_chance([log_chance(comparison.own, comparison.others) for comparison in tested]):
        goal, of, subject, own, others = tested[place]
        goals[goal].differences.append(Difference(of=of, subject=subject, own=own.rate(), others=others.rate()))
    return {"goals": goals}


def _worth_testing(comparisons: list[Comparison]) -> list[Comparison]:
    """Two sides make one comparison, which is told from the side that does better."""
    known = [side for side in comparisons if side.others.size and side.subject != "unknown"]
    if len(known) == len(comparisons) == 2:
        return [max(known, key=lambda side: side.own.hits / side.own.size)]
    return known


def is_shown(findings: Findings) -> bool:
    return bool(findings.goals)


def text(findings: Findings) -> Lines:
    yield from heading("Goals")
    for name, goal in (findings.goals or {}).items():
        yield from wrap(headlines.goal(findings, name, goal, 3))
        for kind, rates in (("source", goal.by_source), ("device", goal.by_device)):
            rows = [
                (value, f"{found.out_of:,}", f"{found.count:,}", rate(found.rate), headlines.interval(found))
                for value, found in (rates or {}).items()
            ]
            yield from table(rows, [kind, "visits", "reached", "rate", "95% interval"])
        yield ""
