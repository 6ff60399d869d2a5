"""Spikes: hours in which far more people met errors, or far more robots came, than in the site's usual bad hours."""

from typing import NamedTuple

import numpy as np

from timeclust.changes.findings import Change
from timeclust.changes.hours import LogHours
from timeclust.changes.regression import Flags
from timeclust.changes.wording import span, with_title
from timeclust.runtime.messages import counted
from timeclust.runtime.rates import rate
from timeclust.store.hourly import CLIENT_ERRORS, LINES, ROBOTS, SERVER_ERRORS
from timeclust.store.record import Floats, sum_by
from timeclust.store.summary import LACKS_AGENT, LACKS_EVIDENCE, MetErrors
from timeclust.summary.gaps import runs
from timeclust.summary.page_names import are_leftovers

# An hour is in a spike with this many times the count of a bad hour, and the usual odds of such a line.
LEAST_FACTOR = 4
# With this many earlier days, a bad hour is the worst of one day in ten. With fewer, it is a usual day's worst.
ENOUGH_DAYS = 14
# Errors that take this share of people's requests for pages keep visits out of the log.
DISRUPTIVE = 0.2
BRIDGED_HOURS = 2


class SpikeKind(NamedTuple):
    """A kind of line whose spikes are told."""

    lines: int  # Which of the counts by hour.
    kind: str  # As the JSON calls it...
    subject: str
    what: str  # ...and as a sentence does.
    # To be worth telling, a spike needs this count, and this share of a usual day's traffic.
    least_count: int
    least_share: float
    status_class: int | None = None  # Of errors, of which only those that people met are counted.
    is_urgent: bool = False  # Whether it is told before the audience's changes.


# Crawlers and dead links come and go on every site, so it takes far more of them.
SPIKE_KINDS = (
    SpikeKind(SERVER_ERRORS, "errors", "5xx", "server errors (5xx)", 10, 0.005, status_class=5, is_urgent=True),
    SpikeKind(ROBOTS, "robots", "robots", "requests from robots", 300, 0.25),
    SpikeKind(CLIENT_ERRORS, "errors", "4xx", "refusals or missing pages (4xx)", 100, 0.1, status_class=4),
)


class Series(NamedTuple):
    """What a kind's spikes are found in. Each array has an entry for every hour."""

    counts: Floats
    others: Floats  # The traffic that they are set against.
    known: Flags  # An hour whose count was not logged or stored says nothing of what is usual.


class Spike(NamedTuple):
    """A stretch of hours with far too many lines of one kind."""

    of: SpikeKind
    hours: slice
    size: int  # Its total in the series.
    usual_lines: float  # In as many hours.

    def disrupts(self, hours: LogHours) -> bool:
        """Whether so many pages failed that visits are missing. A form or an image that fails loses no view."""
        if self.of.lines != SERVER_ERRORS:
            return False
        n_failed = self.size - np.count_nonzero(_met_in(self.of, self.hours, hours).is_page == 0)
        return bool(n_failed and n_failed >= DISRUPTIVE * (n_failed + hours.views[self.hours].sum()))


def find_spikes(hours: LogHours, first_day: int) -> list[Spike]:
    """Every spike, by kind and then largest first. What is usual is learnt from before `first_day`, if it can be."""
    return [spike for kind in SPIKE_KINDS for spike in _spikes_of(kind, hours, first_day)]


def _series(kind: SpikeKind, hours: LogHours) -> Series:
    lines = hours.counts[kind.lines]
    known = hours.counts[LINES] > 0
    if kind.status_class is None:
        return Series(lines, hours.counts[LINES] - lines, known & ~hours.mostly_lack(LACKS_AGENT))
    met = np.bincount(_met_in(kind, slice(0, len(hours)), hours).hour - hours.first, minlength=len(hours))
    # Earlier releases did not store who met an error. Most 4xx are robots', but a failing server must not go untold.
    is_anonymous = hours.mostly_lack(LACKS_EVIDENCE)
    return Series(np.where(is_anonymous, lines, met), hours.views, known & (kind.is_urgent | ~is_anonymous))


def _met_in(kind: SpikeKind, stretch: slice, hours: LogHours) -> MetErrors:
    errors = hours.summary.met_errors
    hour = errors.hour - hours.first
    return errors.take((errors.status // 100 == kind.status_class) & (hour >= stretch.start) & (hour < stretch.stop))


def _spikes_of(kind: SpikeKind, hours: LogHours, first_day: int) -> list[Spike]:
    counts, others, known = _series(kind, hours)
    if not known.any():
        return []
    days, day = np.unique(hours.day[known], return_inverse=True)
    is_high = known & (counts > LEAST_FACTOR * max(_bad_hour(counts[known], day, int(days.searchsorted(first_day))), 1))
    calm = known & ~is_high
    odds = counts[calm].sum() / max(others[calm].sum(), 1)
    # A busy day has more of everything.
    is_high &= counts >= LEAST_FACTOR * odds * others
    # At night, every request can fail without the count being high.
    is_mostly = known & (counts > 0) & (counts >= LEAST_FACTOR * max(odds, DISRUPTIVE) * others)
    least = max(kind.least_count, kind.least_share * np.median(sum_by(day, (counts + others)[known])))
    usual_lines = float(hours.counts[kind.lines][calm].mean())
    spikes = []
    for stretch in runs(is_high | is_mostly, BRIDGED_HOURS):
        size = int(counts[stretch].sum())
        if is_high[stretch].any() and size >= least:
            spikes.append(Spike(kind, stretch, size, usual_lines * (stretch.stop - stretch.start)))
    return sorted(spikes, key=lambda spike: -spike.size)


def _bad_hour(counts: Floats, day: np.ndarray, n_earlier_days: int) -> float:
    """The count of a bad hour that is no news. Where there is only one day, that is its usual hour."""
    peaks = np.zeros(day.max() + 1)
    np.maximum.at(peaks, day, counts)
    if n_earlier_days >= ENOUGH_DAYS:
        return float(np.quantile(peaks[:n_earlier_days], 0.9))
    return float(np.quantile(peaks if len(peaks) > 1 else counts, 0.5, method="lower"))


def tell_spike(spike: Spike, hours: LogHours) -> Change:
    """A spike with its figures and its likeliest cause."""
    kind = spike.of
    start = hours.moment(spike.hours.start)
    end = hours.moment(spike.hours.stop)
    lines = int(hours.counts[kind.lines][spike.hours].sum())
    usual = f"about {spike.usual_lines:,.0f}" if spike.usual_lines >= 0.5 else "none"
    share = f"{rate(lines / hours.counts[LINES][spike.hours].sum())} of all requests, where {usual} would be usual"
    met = _met_in(kind, spike.hours, hours)
    n_users = len(np.unique(met.person))
    if n_users:
        text = f"{counted(n_users, 'user')} met {kind.what} {span(start, end)}. There were {lines:,} in all: {share}."
        name = _commonest_page(met, hours)
    else:
        text = f"There were {lines:,} {kind.what} {span(start, end)}: {share}."
        name = _commonest_name(spike, hours)
        if kind.status_class:
            text += " An earlier release stored these hours, so it is not known whether people met them."
    trait, preposition = ("page", "on") if kind.status_class else ("robot", "from")
    in_words = with_title(name, hours.titles) if kind.status_class else name
    return Change(
        kind=kind.kind,
        subject=kind.subject,
        before=spike.usual_lines,
        after=lines,
        text=f"{text} Most were {preposition} {in_words}." if name else text,
        cause={trait: name} if name else None,
        start=start,
        end=end,
        users=n_users or None,
    )


def _commonest_page(met: MetErrors, hours: LogHours) -> str:
    """The page on which most of these errors were met, if there is one."""
    counts = np.bincount(met.page[met.page >= 0], minlength=1)
    page = hours.summary.shown_pages[int(counts.argmax())] if 2 * counts.max() > len(met) else ""
    return "" if are_leftovers([page])[0] else page


def _commonest_name(spike: Spike, hours: LogHours) -> str:
    """The page or robot that has most of a spike's lines, if one has."""
    hourly = hours.summary.hourly
    hour = hourly.rows.hour - hours.first
    is_in_spike = (hourly.rows.kind == spike.of.lines) & (hour >= spike.hours.start) & (hour < spike.hours.stop)
    lines = sum_by(hourly.rows.name[is_in_spike], hourly.rows.lines[is_in_spike], 1)
    return hourly.names[lines.argmax()] if 2 * lines.max() > lines.sum() else ""
