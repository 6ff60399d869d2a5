"""The section on goals: who reaches each, and which groups, sources and devices differ beyond chance."""

import itertools

from timeclust.logs.rules.private_parts import without_private_parts
from timeclust.reporting import headlines, questions, sentences
from timeclust.reporting.findings import Difference, Findings, Found, GoalFindings, GoalPath
from timeclust.reporting.goal_pages import formed_by, own_pages
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import Lines, heading, table, wrap
from timeclust.reporting.trials import beyond_chance, log_chance
from timeclust.reporting.visit_stats import Comparison, VisitStats
from timeclust.runtime.rates import percent, rate
from timeclust.runtime.sorting import counts_of
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.summary import DEVICES, SOURCES, Summary
from timeclust.trajectories.names import in_words


def find(inputs: Inputs) -> Found:
    stats = inputs.visit_stats
    if not (stats and (stats.overall_rates or stats.summary.goal_steps)):
        return {}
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
            by_group, own_groups = _by_group(inputs, stats, name)
            goals[name].own_groups = own_groups or None
            tested += by_group + _worth_testing(by_source) + _worth_testing(by_device)
    # All goals' comparisons are tested together, so that more goals bring no more false alarms.
    for place in beyond_chance([log_chance(comparison.own, comparison.others) for comparison in tested]):
        goal, of, subject, own, others = tested[place]
        goals[goal].differences.append(Difference(of=of, subject=subject, own=own.rate(), others=others.rate()))
    return {"goals": goals or None, "steps": _steps(stats.summary) or None}


def _steps(summary: Summary) -> list[GoalPath]:
    everyone = questions.Members.of(summary)
    failed = summary.progress.take(summary.progress.has_failed > 0)
    return [
        GoalPath(
            goal=goal.name,
            patterns=list(map(without_private_parts, goal.patterns)),
            users=[users for (users,) in questions.reaching_steps(everyone, rule)],
            stopped_by_errors=counts_of(failed.n_steps - 1, len(goal.patterns), failed.rule == rule).tolist(),
        )
        for rule, goal in enumerate(summary.goal_steps)
        if len(goal.patterns) > 1
    ]


def _by_group(inputs: Inputs, stats: VisitStats, goal: str) -> tuple[list[Comparison], dict[str, list[int]]]:
    """The groups' comparisons that could be findings and, by kind, the groups that the goal's own pages formed."""
    is_own = own_pages(stats.summary, goal, stats.visits.user[stats.reaching[goal]])
    tested = []
    own_groups = {}
    for of, record in (("cluster", inputs.clusters), ("metacluster", inputs.metaclusters)):
        if not (record and record.recurring):
            continue
        comparisons = _worth_testing(stats.by_group(goal, of, record.labels))
        if comparisons and (formed := formed_by(is_own, stats.summary, record.labels, _names_in(record))):
            own_groups[of] = formed
            # Those groups took in the others' members who reached the goal, so a low rate there is no finding either.
            comparisons = [side for side in comparisons if int(side.subject) not in formed and _does_better(side)]
        recurring = record.recurring
        tested += [side for side in comparisons if int(side.subject) in recurring]
    return tested, own_groups


def _names_in(record: Clusters | Metaclusters) -> dict[int, str]:
    if isinstance(record, Clusters):
        return record.groups.names
    return {id_: in_words(name, record.clusters.state_names) for id_, name in record.exemplars.names.items()}


def _does_better(side: Comparison) -> bool:
    return side.own.hits * side.others.size > side.others.hits * side.own.size


def _worth_testing(comparisons: list[Comparison]) -> list[Comparison]:
    """Two sides make one comparison, which is told from the side that does better."""
    known = [side for side in comparisons if side.others.size and side.subject != "unknown"]
    if len(known) == len(comparisons) == 2:
        return [max(known, key=lambda side: side.own.hits / side.own.size)]
    return known


def is_shown(findings: Findings) -> bool:
    return bool(findings.goals or findings.steps)


def brief(findings: Findings, most: int) -> Lines:
    """The opening has the first few goals, so this has the others, and the steps."""
    others = list((findings.goals or {}).items())[headlines.MOST_GOALS :]
    paths = findings.steps or []
    if others or paths:
        yield from heading("Goals")
    rows = [(name, f"{goal.users:,}", rate(goal.rate)) for name, goal in others[: 2 * most]]
    yield from table(rows, ["other goals", "users", "share"])
    yield from wrap(sentences.cut(2 * most, len(others), "--full"), 2)
    for path in paths[: most + 1]:
        yield from _step_table(path)
    yield from wrap(sentences.cut(most + 1, len(paths), "--full"), 2)


def _step_table(path: GoalPath) -> Lines:
    columns = step_columns(path)
    steps = [f"{number}. {pattern}" for number, pattern in enumerate(path.patterns, 1)]
    yield from table(zip(steps, *columns.values(), strict=True), [f'steps to "{path.goal}"', *columns])


def step_columns(path: GoalPath) -> dict[str, list[str]]:
    """By heading, each step's users, and those of them who did not take the next: by choice, or for an error."""
    gave_up = [""] * len(path.users)
    failed = gave_up.copy()
    for place, (users, went_on) in enumerate(itertools.pairwise(path.users)):
        if users and went_on is not None:
            n_failed = path.stopped_by_errors[place]
            gave_up[place] = _part_of(users, users - went_on - n_failed)
            failed[place] = _part_of(users, n_failed) if n_failed else ""
    columns = {"users": ["unknown" if users is None else f"{users:,}" for users in path.users]}
    losses = {"gave up here": gave_up, "stopped by an error": failed}
    return columns | {title: cells for title, cells in losses.items() if any(cells)}


def _part_of(whole: int, part: int) -> str:
    return f"{part:,} ({percent(part / whole)})"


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
        for path in findings.steps or []:
            if path.goal == name:
                yield from _step_table(path)
        yield ""
    for path in of_unknown_goals(findings):
        yield from _step_table(path)


def of_unknown_goals(findings: Findings) -> list[GoalPath]:
    """The steps toward a form, where the views are a table's."""
    return [path for path in findings.steps or [] if path.goal not in (findings.goals or {})]
