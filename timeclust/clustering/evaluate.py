"""How far to trust the clusters: they are fitted again on half of the users, and tried on the others."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from timeclust.clustering import held_out
from timeclust.clustering.methods import Method, explained_by
from timeclust.clustering.place import place
from timeclust.clustering.sampling import halves_of, sample_views, shuffled
from timeclust.clustering.tables import Tables
from timeclust.runtime.workers import side_by_side
from timeclust.store.clusters import Aspects, Gain, Groups, Trust
from timeclust.store.record import Floats, Int32, run_starts
from timeclust.store.summary import Counts, Summary

REFITS = 4
MOST_USERS = 4000
MOST_COUNTS = 200_000
FEWEST_RETURNING = 30
# Bits gained on held-out users: for any structure, for more than a weak one, and for a strong one.
LEAST_BITS = 0.03
MODERATE_BITS = 0.25
STRONG_BITS = 0.5
# For "strong", the bits gained must also be this share of the entropy of the clusters' sizes.
STRONG_SHARE = 0.5
STABLE = 0.75
VERDICTS = ("none", "weak", "moderate", "strong")
LEEWAY = 0.2


class _Refit(NamedTuple):
    similarities: Floats
    gain: Gain | None
    held_out: Aspects | None


def trust(summary: Summary, method: Method, labels: Int32, earlier: str | None = None) -> Trust:
    """The figures and the verdict for these labels, with stability by label. `earlier` is the last run's verdict."""
    counts = summary.counts
    search = method.search
    k = int(labels.max()) + 1
    size = min(max(k, len(labels) // 2), max(5 * k, min(MOST_USERS, MOST_COUNTS * len(labels) // len(counts))))
    halves = halves_of(summary, search)
    # A cluster too small for the sample is still compared, through one of its members.
    compared = np.union1d(search.sample(len(labels), MOST_USERS, 4), np.unique(labels, return_index=True)[1])
    sample = Tables(counts.of_users(compared), method.tables.scale)
    came_back = _came_back(summary, sample.counts, halves.user, compared)
    scorable = came_back | (np.bincount(sample.counts.user, run_starts(sample.counts.user, sample.counts.page)) > 1)

    def sketch(part: Counts, number: int) -> Groups:
        fitter = method.on(part, search.brief().reseeded(number))
        return fitter.sketch(min(k, fitter.tables.n_rows))

    def refit(number: int) -> _Refit:
        fitted = search.sample(len(labels), size, 5, number)
        groups = sketch(counts.of_users(fitted), number)
        returning = held_out.by_visits(halves.take(~np.isin(halves.user, fitted)), counts)
        once = held_out.by_pages(counts, np.setdiff1d(compared[~came_back], fitted), search.rng(5, number, 1))
        return _Refit(
            _similarities(labels[compared], place(groups, sample)[0], k),
            held_out.gain(groups, returning, once, came_back.sum() / max(1, scorable.sum())),
            _explained_later(groups, returning, method),
        )

    def explained_on(views: Counts) -> Aspects:
        fitter = method.on(views, search)
        return explained_by(place(sketch(views, REFITS), fitter.tables)[0], fitter.measured)

    views = sample_views(counts, search)
    fake = shuffled(views, search.rng(6))
    versions = (views, views.replace(page=fake.page), views.replace(frame=fake.frame))
    on_halves = (partial(refit, number) for number in range(REFITS))
    on_views = (partial(explained_on, each) for each in versions)
    *refits, observed, no_pages, no_time = side_by_side(search.jobs, *on_halves, *on_views)
    stability = np.mean([each.similarities for each in refits], axis=0)
    shares = np.bincount(labels) / len(labels)
    gains = [each.gain for each in refits if each.gain]
    later = [each.held_out for each in refits if each.held_out]
    gain = Gain(*np.mean([list(vars(each).values()) for each in gains], axis=0).tolist()) if gains else None
    verdict = verdict_for(gain, shares, float(np.sum(shares * stability)), earlier)
    return Trust(
        stability=dict(enumerate(stability.tolist())),
        observed=observed,
        shuffled=Aspects(no_pages.pages, no_time.time),
        held_out=Aspects(*np.mean([(each.pages, each.time) for each in later], axis=0).tolist()) if later else None,
        structured=verdict != "none",
        gain=gain,
        verdict=verdict,
    )


def with_ids(by_label: Trust, ids: Int32) -> Trust:
    """The result of `trust`, with stability by each label's id."""
    return replace(by_label, stability=dict(sorted(zip(ids.tolist(), by_label.stability.values(), strict=True))))


def _came_back(summary: Summary, sample: Counts, with_halves: Int32, users: np.ndarray) -> np.ndarray:
    """Marks the sample's users who made several visits or, in a summary without visits, who have halves."""
    return np.bincount(sample.user, sample.visits) > 1 if summary.counts.visits.any() else np.isin(users, with_halves)


def _similarities(labels: Int32, other: Int32, k: int) -> Floats:
    """Each cluster's Jaccard similarity to its best match among the other groups."""
    shared = np.bincount(labels * k + other, minlength=k * k).reshape(k, k)
    return (shared / (shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared)).max(axis=1)


def _explained_later(groups: Groups, returning: held_out.Split, method: Method) -> Aspects | None:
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
    """One of VERDICTS. An `earlier` one is kept unless the scores have moved well past its bounds."""
    strict, own, lenient = (_verdict(gain, shares, stability, leeway) for leeway in (-LEEWAY, 0, LEEWAY))
    return earlier if earlier and earlier in VERDICTS[VERDICTS.index(strict) : VERDICTS.index(lenient) + 1] else own


def _verdict(gain: Gain | None, shares: Floats, stability: float, leeway: float) -> str:
    if len(shares) == 1:
        return "none"
    if gain is None:
        return "weak"
    # An aspect that the groups ignore scores a little under zero, which is no loss to the other.
    bits = max(0, gain.pages) + max(0, gain.time)
    to_tell_apart = -float(np.sum(shares * np.log2(shares)))
    bits = bits * (1 + leeway)
    stability = stability + leeway / 4
    if bits < max(LEAST_BITS, 2 * gain.error):
        return "none"
    if bits < MODERATE_BITS or stability < STABLE:
        return "weak"
    return "strong" if bits >= max(STRONG_BITS, STRONG_SHARE * to_tell_apart) else "moderate"
