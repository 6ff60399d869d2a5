"""The table of incidents: what went wrong for some hours, as opposed to how the audience changed.

To add one, write a function like `_gaps`, and list it in `FINDERS`. A spike in a kind of line that is counted by the
hour needs only a row in `spikes.SPIKE_KINDS`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from timeclust.changes.findings import Change
from timeclust.changes.hours import LogHours
from timeclust.changes.spikes import find_spikes, tell_spikes
from timeclust.changes.wording import amount, span
from timeclust.runtime.messages import counted
from timeclust.summary.gaps import Gap, find_gaps


@dataclass
class Incidents:
    """What one finder found."""

    urgent: list[Change] = field(default_factory=list)  # Told before the audience's changes...
    minor: list[Change] = field(default_factory=list)  # ...or after them.
    earlier: list[Change] = field(default_factory=list)  # No longer news, but listed in `earlier_gaps`.
    lost: list[slice] = field(default_factory=list)  # Hours that lack visits, whose days are not compared.


def _gaps(hours: LogHours, period_start: int, news_start: int) -> Incidents:
    found = Incidents()
    for gap in find_gaps(hours.is_silent, hours.visits):
        found.lost.append(gap.hours)
        if hours.last_day(gap.hours) >= news_start:
            found.urgent.append(_tell_gap(gap, hours))
        else:
            found.earlier.append(_tell_gap(gap, hours))
    return found


def _tell_gap(gap: Gap, hours: LogHours) -> Change:
    start = hours.moment(gap.hours.start)
    end = hours.moment(gap.hours.stop)
    text = (
        f"The log has no line {span(start, end)} ({counted(gap.hours.stop - gap.hours.start, 'hour')}), "
        f"when about {amount(gap.due)} visits were due: the site was down, or its log is missing."
    )
    return Change(kind="gap", subject=f"{start}/{end}", before=gap.due, after=0, text=text, start=start, end=end)


def _spikes(hours: LogHours, period_start: int, news_start: int) -> Incidents:
    spikes = find_spikes(hours, period_start)
    found = Incidents(lost=[spike.hours for spike in spikes if spike.disrupts])
    news = [spike for spike in spikes if hours.last_day(spike.hours) >= news_start]
    for kind, change in tell_spikes(news, hours):
        if kind.is_urgent:
            found.urgent.append(change)
        else:
            found.minor.append(change)
    return found


# Each is given the log's hours, the period's first day, and the first day whose incidents are still news.
FINDERS: tuple[Callable[[LogHours, int, int], Incidents], ...] = (_gaps, _spikes)
