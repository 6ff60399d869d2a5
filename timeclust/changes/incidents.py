"""Incidents: what went wrong for some hours, as opposed to how the audience changed.

To add one, write a function like `_gaps`, and list it in `FINDERS`. A spike in a kind of line that is counted by the
hour needs only a row in `spikes.SPIKE_KINDS`.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from timeclust.changes.findings import Change
from timeclust.changes.hours import LogHours
from timeclust.changes.spikes import BRIDGED_HOURS, find_spikes, tell_spike
from timeclust.changes.wording import amount, span
from timeclust.runtime.messages import counted
from timeclust.summary.gaps import find_gaps

# Of the smaller spikes of one kind, so many are dated in the text.
MOST_DATED = 3


class Incident(NamedTuple):
    """A gap or a spike."""

    change: Change
    hours: slice
    is_urgent: bool  # Whether it is told before the audience's changes.
    loses_visits: bool  # Whether its hours lack visits, so that their days may not be comparable.

    def meets(self, other: "Incident") -> bool:
        """Whether the two share an hour, or nearly do."""
        return max(self.hours.start, other.hours.start) - min(self.hours.stop, other.hours.stop) <= BRIDGED_HOURS


def _gaps(hours: LogHours, period_start: int) -> Iterator[Incident]:
    for gap in find_gaps(hours.is_silent, hours.visits):
        start = hours.moment(gap.hours.start)
        end = hours.moment(gap.hours.stop)
        text = (
            f"The log has no line {span(start, end)} ({counted(gap.hours.stop - gap.hours.start, 'hour')}), "
            f"when about {amount(gap.due)} visits were due: the site was down, or its log is missing."
        )
        change = Change(kind="gap", subject=f"{start}/{end}", before=gap.due, after=0, text=text, start=start, end=end)
        yield Incident(change, gap.hours, is_urgent=True, loses_visits=True)


def _spikes(hours: LogHours, period_start: int) -> Iterator[Incident]:
    for spike in find_spikes(hours, period_start):
        yield Incident(tell_spike(spike, hours), spike.hours, spike.of.is_urgent, spike.disrupts(hours))


# Each is given the log's hours and the period's first day, and yields the most important first.
FINDERS: tuple[Callable[[LogHours, int], Iterator[Incident]], ...] = (_gaps, _spikes)


def find_incidents(hours: LogHours, period_start: int) -> list[Incident]:
    """Every incident in the log, the most important first."""
    return [incident for find in FINDERS for incident in find(hours, period_start)]


def together(incidents: list[Incident]) -> list[Incident]:
    """One incident for those of the same hours, which the most important of them leads."""
    groups: list[list[Incident]] = []
    for incident in incidents:
        met = [group for group in groups if any(map(incident.meets, group))]
        if not met:
            groups.append([incident])
            continue
        for group in met[1:]:
            met[0] += group
            groups.remove(group)
        met[0].append(incident)
    return list(map(_as_one, groups))


def _as_one(group: list[Incident]) -> Incident:
    lead, *others = group
    change = lead.change
    for other in others:
        change = told_with(change, other.change)
    return lead._replace(
        change=change, hours=slice(min(each.hours.start for each in group), max(each.hours.stop for each in group))
    )


def told_with(change: Change, other: Change) -> Change:
    """An incident, with something else that happened then. That may also be its cause."""
    return msgspec.structs.replace(
        change,
        text=f"{change.text} At about the same time: {other.text}",
        cause=(other.cause or {}) | (change.cause or {}) or None,
        with_it=[*(change.with_it or []), *other.parts()],
    )


def one_of_each_kind(incidents: list[Incident]) -> list[Incident]:
    """The largest spike of each kind, with the smaller ones in a line. A gap's subject is its own, so each stays."""
    by_subject: dict[str, list[Incident]] = {}
    for incident in incidents:
        by_subject.setdefault(incident.change.subject, []).append(incident)
    return [_with_smaller(*alike) for alike in by_subject.values()]


def _with_smaller(largest: Incident, *smaller: Incident) -> Incident:
    if not smaller:
        return largest
    changes = [incident.change for incident in smaller]
    days = sorted({str(change.start).partition("T")[0] for change in changes})
    when = f"on {', '.join(days)}" if len(days) <= MOST_DATED else f"from {days[0]} to {days[-1]}"
    more = f"{counted(len(changes), 'smaller spike')}, {when}, had {sum(change.after for change in changes):,.0f} more."
    with_it = [*(largest.change.with_it or []), *changes]
    change = msgspec.structs.replace(largest.change, text=f"{largest.change.text} {more}", with_it=with_it)
    return largest._replace(change=change)
