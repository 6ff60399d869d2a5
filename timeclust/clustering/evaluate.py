"""Whether the clusters are more than chance: they are fitted again on half of the users, and tried on the others."""

from dataclasses import astuple, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from timeclust.clustering import held_out
from timeclust.clustering.ids import overlaps
from timeclust.clustering.methods import Method, explained_by
from timeclust.clustering.place import place
from timeclust.clustering.sampling import MOST_SAMPLED_COUNTS, FitSettings, Stream, halves_of, sample_views, shuffled
from timeclust.clustering.tables import Tables
from timeclust.runtime.statistics import LEAST_RATIO, TO_DESCRIBE, TO_FIT, least_z
from timeclust.runtime.workers import on_threads, side_by_side
from timeclust.store.clusters import Aspects, Gain, Groups, Trust
from timeclust.store.record import Floats, Int32, Int64, run_starts
from timeclust.store.summary import Counts, Summary

# They come in pairs, and the two of a pair have no user in common.
REFITS = 4
# R² on held-out visits needs this many users who came back.
FEWEST_RETURNING = 30
# Bits gained on held-out users: for any structure, for more than a weak one, and for a strong one.
LEAST_BITS = 0.03
MODERATE_BITS = 0.25
STRONG_BITS = 0.5
# For "strong", the bits gained must also be this share of the entropy of the clusters' sizes.
STRONG_SHARE = 0.5
# The clusters' mean stability: for more than a weak structure, and for a strong one.
MODERATE_STABILITY = 0.6
STRONG_STABILITY = 0.75
VERDICTS = ("none", "weak", "moderate", "strong")


class _Refit(NamedTuple):
    similarities: Floats
    explained: Aspects
    gain: Gain | None
    held_out: Aspects | None


class RoughFits(NamedTuple):
    """The fits that k clusters are compared with. They need no labels, so they can be made before there are any."""

    k: int
    on_halves: list[tuple[Int64, Groups]]  # Each with its users.
    shuffled: Aspects  # R² where that aspect is shuffled.

    @classmethod
    def of(cls, summary: Summary, method: Method, k: int, jobs: int) -> "RoughFits":
        counts = summary.counts
        settings = method.settings

        def rough_fit(part: Counts, number: int) -> Groups:
            fitter = method.on(part, settings.brief().reseeded(number))
            return fitter.rough_fit(min(k, fitter.tables.n_rows))

        def on_half(number: int) -> tuple[Int64, Groups]:
            users = _users_of_refit(number, len(summary.users), len(counts), k, settings)
            return users, rough_fit(counts.of_users(users), number)

        def explained_on(views: Counts) -> Aspects:
            fitter = method.on(views, settings)
            return explained_by(place(rough_fit(views, REFITS), fitter.tables)[0], fitter.measured)

        views = sample_views(counts, settings)
        fake = shuffled(views, settings.rng(Stream.SHUFFLES_FOR_CHANCE))
        *on_halves, no_pages, no_time = side_by_side(
            jobs,
            *(partial(on_half, number) for number in range(REFITS)),
            lambda: explained_on(views.replace(page=fake.page)),
            lambda: explained_on(views.replace(frame=fake.frame)),
        )
        return cls(k, on_halves, Aspects(no_pages.pages, no_time.time))


def evaluate(
    summary: Summary, method: Method, labels: Int32, earlier: str | None = None, fits: RoughFits | None = None
) -> Trust:
    """The figures and the verdict for these labels, with stability by label. `earlier` is the last run's verdict."""
    counts = summary.counts
    settings = method.settings
    k = int(labels.max()) + 1
    if fits is None or fits.k != k:
        fits = RoughFits.of(summary, method, k, settings.jobs)
    halves = halves_of(summary, settings)
    # A cluster too small for the sample is still compared, through one of its members.
    first_members = np.unique(labels, return_index=True)[1]
    compared = np.union1d(settings.sample(len(labels), TO_DESCRIBE, Stream.STABILITY), first_members)
    sample = Tables(counts.of_users(compared), method.tables.scale)
    measured = Tables(sample.counts, method.measured.scale)
    came_back = _came_back(summary, sample.counts, halves.user, compared)
    scorable = came_back | (np.bincount(sample.counts.user, run_starts(sample.counts.user, sample.counts.page)) > 1)

    def refit(number: int) -> _Refit:
        fitted, groups = fits.on_halves[number]
        returning = held_out.by_visits(halves.take(~np.isin(halves.user, fitted)), counts)
        came_once = np.setdiff1d(compared[~came_back], fitted)
        once = held_out.by_pages(counts, came_once, settings.rng(Stream.REFITS, number, 1))
        placed = place(groups, sample)[0]
        return _Refit(
            _similarities(labels[compared], placed, k),
            explained_by(placed, measured),
            held_out.gain(groups, returning, once, came_back.sum() / max(1, scorable.sum())),
            _explained_later(groups, returning, method),
        )

    refits = list(on_threads(refit, range(REFITS), settings.jobs))
    # A cluster recurs only if both halves find it. One half alone may hold the few users that it rests on.
    by_pair = np.reshape([result.similarities for result in refits], (-1, 2, k))
    stability = by_pair.min(axis=1).mean(axis=0)
    shares = np.bincount(labels) / len(labels)
    gains = [result.gain for result in refits if result.gain]
    later = [result.held_out for result in refits if result.held_out]
    gain = Gain(*_means(gains)) if gains else None
    verdict = verdict_for(gain, shares, float(np.sum(shares * stability)), earlier)
    return Trust(
        stability=dict(enumerate(stability.tolist())),
        observed=Aspects(*_means([result.explained for result in refits])),
        shuffled=fits.shuffled,
        held_out=Aspects(*_means(later)) if later else None,
        structured=verdict != "none",
        gain=gain,
        verdict=verdict,
    )


def with_ids(by_label: Trust, ids: Int32) -> Trust:
    """The result of `evaluate`, with stability by each label's id."""
    return replace(by_label, stability=dict(sorted(zip(ids.tolist(), by_label.stability.values(), strict=True))))


def _users_of_refit(number: int, n_users: int, n_counts: int, k: int, settings: FitSettings) -> Int64:
    """Half of the users, or as many as can be afforded, but enough for k groups."""
    affordable = min(TO_FIT // 2, MOST_SAMPLED_COUNTS * n_users // n_counts)
    size = min(max(k, n_users // 2), max(5 * k, affordable))
    pair, side = divmod(number, 2)
    drawn = settings.rng(Stream.REFITS, pair).choice(n_users, min(2 * size, n_users), replace=False)
    return np.sort(drawn[-size:] if side else drawn[:size])


def _means(figures: list[Gain] | list[Aspects]) -> list[float]:
    """The mean of each field."""
    return np.mean([astuple(figure) for figure in figures], axis=0).tolist()


def _came_back(summary: Summary, sample: Counts, with_halves: Int32, users: np.ndarray) -> np.ndarray:
    """Marks the sample's users who made several visits or, in a summary without visits, who have halves."""
    return np.bincount(sample.user, sample.visits) > 1 if summary.counts.visits.any() else np.isin(users, with_halves)


def _similarities(labels: Int32, other: Int32, k: int) -> Floats:
    """Each cluster's Jaccard similarity to its best match among the other groups."""
    _, jaccard = overlaps(labels, k, other, k)
    return jaccard.max(axis=1)


def _explained_later(groups: Groups, returning: held_out.Halved, method: Method) -> Aspects | None:
    """R² on the half of their visits that returning users were not placed by."""
    n_users = len(returning.users)
    k = len(groups.ids)
    if n_users < max(FEWEST_RETURNING, 3 * k):
        return None
    scores = explained_by(held_out.placed(groups, returning), Tables(returning.second, method.measured.scale))
    # Any k groups explain about (k−1)/(n−1) by chance, so that is taken off.
    chance = (k - 1) / (n_users - 1)
    return Aspects(*(max(0.0, (score - chance) / (1 - chance)) for score in (scores.pages, scores.time)))


def verdict_for(gain: Gain | None, shares: Floats, stability: float, earlier: str | None) -> str:
    """One of VERDICTS. An `earlier` one is kept until the scores are past its bounds by LEAST_RATIO."""
    strict = VERDICTS.index(_verdict(gain, shares, stability, 1 / LEAST_RATIO))
    lenient = VERDICTS.index(_verdict(gain, shares, stability, LEAST_RATIO))
    if earlier and earlier in VERDICTS[strict : lenient + 1]:
        return earlier
    return _verdict(gain, shares, stability, 1)


def _verdict(gain: Gain | None, shares: Floats, stability: float, favour: float) -> str:
    """The verdict if the scores were better by the factor `favour`."""
    if len(shares) == 1:
        return "none"
    if gain is None:
        return "weak"
    # An aspect that the groups ignore scores a little under zero, which is no loss to the other.
    bits = max(0, gain.pages) + max(0, gain.time)
    entropy = -float(np.sum(shares * np.log2(shares)))
    bits = bits * favour
    stability = 1 - (1 - stability) / favour
    if bits < max(LEAST_BITS, least_z() * gain.error):
        return "none"
    if bits < MODERATE_BITS or stability < MODERATE_STABILITY:
        return "weak"
    is_strong = bits >= max(STRONG_BITS, STRONG_SHARE * entropy) and stability >= STRONG_STABILITY
    return "strong" if is_strong else "moderate"
