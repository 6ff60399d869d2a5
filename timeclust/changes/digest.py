"""The digest: the last whole period against the days before it, the incidents since it began, and the log's trends."""

from collections.abc import Mapping

import numpy as np

from timeclust.changes import families, news, trends
from timeclust.changes.audience import by_importance, onset_of, tell_event
from timeclust.changes.chosen_spans import compare_spans, require_covered
from timeclust.changes.daily_users import DailyUsers, GroupNames
from timeclust.changes.detector import FEWEST_DAYS, Detector
from timeclust.changes.fields import unlike_note
from timeclust.changes.figures import Span, plain_figures
from timeclust.changes.finder import ChangeFinder
from timeclust.changes.findings import Change, Digest
from timeclust.changes.hours import Days, LogHours, last_period, period_before
from timeclust.changes.incidents import Incident, find_incidents, one_of_each_kind, together, told_with
from timeclust.changes.options import DigestOptions, require_apart
from timeclust.changes.outcome import figures, is_telling, outcome
from timeclust.changes.wording import dates, day_name, ends
from timeclust.runtime.messages import counted
from timeclust.store.clusters import Clusters
from timeclust.store.record import Int64
from timeclust.store.summary import Summary

_NOUNS = {"1d": "day", "1w": "week", "1mo": "month"}


def digest(
    summary: Summary, clusters: Clusters | None, options: DigestOptions, given: GroupNames, titles: Mapping[str, str]
) -> Digest:
    """What changed in the last whole period, or between the spans that the options give."""
    if not (len(summary.visits) and len(summary.hours)):
        note = "Too little history to compare: the summary holds no visits."
        return Digest(period=None, baseline=None, note=note, changes=[], earlier_gaps=[])
    hours = LogHours(summary, titles)
    period = _period(hours, options)
    period_start = period.start if period else int(hours.day[0])
    incidents = find_incidents(hours, period_start)
    losses = [incident for incident in incidents if incident.loses_visits]
    days = hours.sound_days(loss.hours for loss in losses)
    if period and (options.period_days or options.baseline_days):
        baseline = options.baseline_days or news.baseline_of(period)
        found = compare_spans(hours, clusters, given, days, period, baseline)
        in_period = _during(period, incidents, hours)
        _add_incidents(found, in_period, hours, period_start)
        _add_earlier(found, [each for each in _during(baseline, incidents, hours) if each not in in_period])
    else:
        found = _latest_news(hours, clusters, given, days, period, _noun(options))
        _add_incidents(found, incidents, hours, period_start)
    if period:
        found.figures = plain_figures(hours, losses, *_spans_of_figures(period, options))
    if sample := summary.origin.options.get("sample"):
        found.note += f" Users and visits are counted in a sample of {100 * sample:g}%; errors and robots in full."
    return found


def _period(hours: LogHours, options: DigestOptions) -> range | None:
    """The period's days, once the spans that were given are known to be usable."""
    period = options.period_days or last_period(hours.whole_days(), options.period)
    for name, span in (("period", options.period_days), ("baseline", options.baseline_days)):
        if span:
            require_covered(name, span, hours)
    if period and options.baseline_days:
        require_apart(period, options.baseline_days, "..".join(ends(period)))
    return period


def _noun(options: DigestOptions) -> str:
    return "period" if options.period_days else _NOUNS.get(options.period, f"{options.period} period")


def _spans_of_figures(period: range, options: DigestOptions) -> tuple[Span, Span]:
    """The plain figures are against the period before, where the tests of change have a longer baseline."""
    noun = _noun(options)
    before = options.baseline_days or period_before(period, options.period)
    named = dates(ends(before)) if options.baseline_days else f"the {noun} before"
    preposition = "on" if len(before) == 1 and (options.baseline_days or noun == "day") else "in"
    return Span(period, f"the {noun} of {dates(ends(period))}"), Span(before, f"{preposition} {named}")


def _latest_news(
    hours: LogHours, clusters: Clusters | None, given: GroupNames, days: Days, period: range | None, noun: str
) -> Digest:
    """What moved among the audience in the last whole period, and the log's trends."""
    whole_log = Detector(DailyUsers(hours, clusters, given, days), [families.CLUSTERS])
    found = Digest(period=None, baseline=None, note="", changes=[], earlier_gaps=[])
    moved = []
    if period:
        recent_days = days.within(range(news.baseline_of(period).start, period.stop))
        recent = Detector(DailyUsers(hours, clusters, given, recent_days), families.FAMILIES)
        moved = _add_period(found, recent, whole_log, period, noun)
    else:
        found.note = f"Too little history to compare: the log holds no whole {noun}."
    _add_trends(found, whole_log, period, moved)
    return found


def _add_period(found: Digest, detector: Detector, whole_log: Detector, period: range, noun: str) -> list[Change]:
    """Add what moved in the period and was not told before. Returns all that moved."""
    finder = news.compare_period(detector, period)
    found.period = ends(period)
    found.note = _what_is_compared(detector.days, finder, period, noun)
    if not finder:
        return []
    found.baseline = ends(detector.days[finder.regression.is_before])
    moved = []
    for event in by_importance(finder):
        onset = onset_of(finder, event)
        moved.append(tell_event(finder, event, f"That began around {day_name(onset.day)}.", onset.day))
        is_old_slope = onset.is_gradual and onset.day < period.start and news.was_a_trend(whole_log, event, period)
        if not (is_old_slope or news.was_told(detector, event, period, onset.day)):
            found.changes.append(moved[-1])
    if not moved:
        found.outcome = outcome(finder)
    elif not found.changes:
        found.outcome = f"{figures(finder)} What moved had begun earlier."
    return moved


def _add_trends(found: Digest, detector: Detector, period: range | None, moved: list[Change]) -> None:
    """Add the trends. One that no digest has found before, as a trend or in its period, is also a change."""
    finders = trends.comparisons(detector, detector.days.max(initial=0) + 1)
    for trend in trends.find_trends(finders):
        change = trends.tell_trend(detector, trend)
        found.trends.append(change)
        if not (period and found.baseline) or change.is_among(moved):
            continue
        if not (news.was_a_trend(detector, trend.event, period) or news.was_told(detector, trend.event, period, 0)):
            found.changes.append(change)
            found.outcome = ""
    if not found.trends:
        found.trends_outcome = trends.no_trend(finders)
        found.rules_out_trend = bool(finders) and is_telling(finders[0])


def _add_incidents(found: Digest, incidents: list[Incident], hours: LogHours, period_start: int) -> None:
    """Add the incidents. Those that ended before the period were an earlier digest's to tell."""
    recent = []
    for incident in together(incidents):
        if hours.last_day(incident.hours) >= period_start:
            recent.append(_with_bursts(incident, found.changes))
    _add_earlier(found, [incident for incident in incidents if not any(map(incident.meets, recent))])
    recent = one_of_each_kind(recent)
    urgent = [incident.change for incident in recent if incident.is_urgent]
    minor = [incident.change for incident in recent if not incident.is_urgent]
    found.changes = urgent + found.changes + minor


def _add_earlier(found: Digest, incidents: list[Incident]) -> None:
    for incident in incidents:
        earlier = found.earlier_gaps if incident.change.kind == "gap" else found.earlier_spikes
        earlier.append(incident.change)


def _during(span: range, incidents: list[Incident], hours: LogHours) -> list[Incident]:
    """The incidents that have an hour in these days."""
    return [
        incident
        for incident in incidents
        if hours.day[incident.hours.start] < span.stop and hours.last_day(incident.hours) >= span.start
    ]


def _with_bursts(incident: Incident, changes: list[Change]) -> Incident:
    """An urgent incident with any burst of users on its day, which is taken out of `changes`."""
    change = incident.change
    for burst in [each for each in changes if each.is_burst and incident.is_urgent]:
        if str(change.start)[:10] <= str(burst.since) <= str(change.end)[:10]:
            change = told_with(change, burst)
            changes.remove(burst)
    return incident._replace(change=change)


def _what_is_compared(days: Int64, finder: ChangeFinder | None, period: range, noun: str) -> str:
    """A note that says what is compared, or why nothing is."""
    named = f"{noun} of {dates(ends(period))}"
    n_before = int(np.count_nonzero(days < period.start))
    if n_before < FEWEST_DAYS:
        have = counted(n_before, "whole day")
        return f"Too little history to compare: the {named} has {have} before it, and needs {FEWEST_DAYS}."
    if not finder:
        return f"The {named} lost too much to gaps or errors to be compared."
    n_lost = len(period) - (len(days) - n_before)
    n_unlike = len(period) - n_lost - int(finder.regression.is_after.sum())
    left_out = {"with gaps or errors": n_lost, "that could not be compared like for like": n_unlike}
    if less := [f"{counted(n_days, 'day')} {why}" for why, n_days in left_out.items() if n_days]:
        named += f", less {' and '.join(less)}"
    note = f"The {named}, against {int(finder.regression.is_before.sum()):,} days before it."
    return f"{note} {unlike_note(finder.unlike)}".rstrip()
