"""Growing a mixture by splitting one group at a time, which gives every k in one pass.

From random starts, expectation-maximisation tends to cut a large group up and leave small ones merged.

Splitting one group of a mixture in two.

This is the same expectation-maximisation as in `mixture`. With two groups, a row needs only the log-odds between them,
so one lane holds a whole way to split, and LANES ways are tried for the cost of one.

k for a mixture: the smallest whose likelihood on held-out users is within a standard error of the best.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from timeclust.clustering.mixture.em import SIZE_PRIOR, Aspect, Data, Mixture, from_labels, improve, memberships
from timeclust.clustering.rows import dot_lanes, feature_totals, spread_lanes
from timeclust.clustering.sampling import Search
from timeclust.clustering.simd_math import BLOCK, exp, lane_table, log
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import LANES, Lanes, lanes_at, lanes_of, larger, store_lanes
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Floats, Int32, sum_by

# Each way to split gets a few steps, and the best of them more.
TRIAL_STEPS = 6
SPLIT_STEPS = 20
TOLERANCE = 3e-4
# A row takes part in a group's split with at least this probability of being in it.
LEAST_MEMBERSHIP = 0.05
LOPSIDED_SHARE = 0.2


@dataclass(frozen=True)
class Split:
    halves: Mixture
    gain: float  # In the members' value, over that of the whole group.
    size: float  # The group's, when this was worked out.


class _Side(NamedTuple):
    """One aspect of up to LANES ways to split. Tables are feature by way."""

    aspect: Aspect
    totals: Floats  # The whole group's count of each feature.
    first: Floats  # In proportion to the first half's probabilities, as the next is to the second's.
    second: Floats
    odds: Floats  # Scratch: the log of the second half's probability over the first's.
    sums: Floats  # Scratch: the second half's expected counts.


class _Ways(NamedTuple):
    pages: _Side
    frames: _Side
    sizes: Floats  # Half by way: its share of the group.
    values: Floats

    def improve(self, weights: Floats, steps: int, way: int = 0, tolerance: float = -np.inf) -> None:
        """Take up to that many steps, until one gains less than `tolerance` for each user in that `way`."""
        _improve(self, weights, float(weights.sum()), steps, way, tolerance, lane_table(BLOCK, LANES))

    def halves(self, way: int) -> Mixture:
        of_page, of_frame = (
            np.array([side.aspect.log_shares(half[:, way]) for half in (side.first, side.second)]).T
            for side in (self.pages, self.frames)
        )
        return Mixture.of(of_page, of_frame, np.log(self.sizes[:, way]))


def best_split(data: Data, shares: Floats, tries: int, rng: np.random.Generator) -> Split:
    """The best of several ways to split the group that each row belongs to with these probabilities."""
    size = float(np.sum(data.weights * shares))
    rows = np.flatnonzero(shares >= min(LEAST_MEMBERSHIP, shares.max()))
    members = data.take(rows, data.weights[rows] * shares[rows])
    aspects = (members.pages, members.frames)
    totals = [feature_totals(each.rows, members.weights) if len(each.prior) else each.prior for each in aspects]
    logs = [each.log_shares(total + each.prior) for each, total in zip(aspects, totals, strict=True)]

    def tried(numbers: range) -> tuple[_Ways, int]:
        ways = _starts(members, totals, logs, numbers, rng)
        ways.improve(members.weights, TRIAL_STEPS)
        return ways, int(ways.values[: len(numbers)].argmax())

    batches = (tried(range(first, min(first + LANES, tries))) for first in range(0, tries, LANES))
    ways, best = max(batches, key=lambda batch: batch[0].values[batch[1]])
    ways.improve(members.weights, SPLIT_STEPS, best, TOLERANCE)
    whole = sum(
        each.weight * np.sum((total + each.prior) * own) for each, total, own in zip(aspects, totals, logs, strict=True)
    )
    return Split(ways.halves(best), float(ways.values[best] - whole - data.log_prior_of_site), size)


def _starts(members: Data, totals: list[Floats], logs: list[Floats], numbers: range, rng: np.random.Generator) -> _Ways:
    """The first ways have halves that differ at random, in pages and then in frames. The rest have a small half that is
    like some member. `logs` are the whole group's log-probabilities.
    """
    sides = []
    sizes = np.full((2, LANES), 0.5)
    for aspect, total, own in zip((members.pages, members.frames), totals, logs, strict=True):
        tables = lane_table(4 * len(own), LANES).reshape(4, len(own), LANES)
        tables[:2] = np.exp(own).repeat(LANES).reshape(-1, LANES)
        sides.append(_Side(aspect, total, *tables))
    in_use = [side for side in sides if side.aspect.weight]
    # One page says little about what else its reader likes.
    chances = np.cumsum(members.weights * members.pages.rows.sizes**2)
    for way, number in enumerate(numbers):
        if number < len(in_use):
            side = in_use[number]
            tilt = rng.uniform(-0.5, 0.5, len(side.totals))
            side.first[:, way] *= 1 + tilt
            side.second[:, way] *= 1 - tilt
            continue
        member = min(int(np.searchsorted(chances, rng.random() * chances[-1])), members.n_rows - 1)
        sizes[:, way] = 1 - LOPSIDED_SHARE, LOPSIDED_SHARE
        for side in in_use:
            counts = feature_totals(side.aspect.rows.take(slice(member, member + 1)), np.ones(1))
            side.second[:, way] += side.aspect.n_parts * counts / (counts.sum() or 1)
    return _Ways(sides[0], sides[1], sizes, np.empty(LANES))


@inlined
def _set_odds(side: _Side) -> Lanes:
    """Fill `side.odds`. Return the log prior of both halves, plus the log-likelihood if all rows were in the first."""
    prior = side.aspect.prior
    n_parts = side.aspect.n_parts
    value = lanes_of(0.0)
    for part in range(n_parts):
        features = range(part * len(prior) // n_parts, (part + 1) * len(prior) // n_parts)
        first_total = second_total = lanes_of(0.0)
        for feature in features:
            first_total = first_total + lanes_at(side.first, feature * LANES)
            second_total = second_total + lanes_at(side.second, feature * LANES)
        first_total = log(first_total)
        second_total = log(second_total)
        for feature in features:
            first = log(lanes_at(side.first, feature * LANES)) - first_total
            second = log(lanes_at(side.second, feature * LANES)) - second_total
            store_lanes(side.odds, feature * LANES, second - first)
            store_lanes(side.sums, feature * LANES, lanes_of(0.0))
            value = value + (side.totals[feature] * first + prior[feature] * (first + second))
    return side.aspect.weight * value


@inlined
def _maximise(side: _Side) -> None:
    for feature in range(len(side.totals)):
        sums = lanes_at(side.sums, feature * LANES)
        prior = side.aspect.prior[feature]
        store_lanes(side.first, feature * LANES, larger(side.totals[feature] - sums, 0.0) + prior)
        store_lanes(side.second, feature * LANES, sums + prior)


@kernel
def _improve(ways: _Ways, weights: Floats, size: float, steps: int, way: int, tolerance: float, block: Floats) -> None:
    pages = ways.pages
    frames = ways.frames
    last = -np.inf
    for step in range(steps + 1):
        first_bias = log(lanes_at(ways.sizes, 0))
        second_bias = log(lanes_at(ways.sizes, LANES))
        value = _set_odds(pages) + _set_odds(frames) + size * first_bias + SIZE_PRIOR * (first_bias + second_bias)
        second_size = lanes_of(0.0)
        for start in range(0, len(weights), BLOCK):
            rows = range(start, min(start + BLOCK, len(weights)))
            for row in rows:
                odds = second_bias - first_bias + pages.aspect.weight * dot_lanes(pages.aspect.rows, row, pages.odds)
                if frames.aspect.weight:
                    odds = odds + frames.aspect.weight * dot_lanes(frames.aspect.rows, row, frames.odds)
                store_lanes(block, (row - start) * LANES, odds)
            for row in rows:
                odds = lanes_at(block, (row - start) * LANES)
                top = larger(odds, 0.0)
                first = exp(0.0 - top)
                second = exp(odds - top)
                value = value + weights[row] * (top + log(first + second))
                shares = weights[row] * second / (first + second)
                second_size = second_size + shares
                store_lanes(block, (row - start) * LANES, shares)
            for row in rows:
                shares = lanes_at(block, (row - start) * LANES)
                spread_lanes(pages.aspect.rows, row, shares, pages.sums)
                if frames.aspect.weight:
                    spread_lanes(frames.aspect.rows, row, shares, frames.sums)
        store_lanes(ways.values, 0, value)
        if step == steps or ways.values[way] - last < tolerance * size:
            break
        last = ways.values[way]
        _maximise(pages)
        _maximise(frames)
        store_lanes(ways.sizes, 0, (size - second_size + SIZE_PRIOR) / (size + 2 * SIZE_PRIOR))
        store_lanes(ways.sizes, LANES, (second_size + SIZE_PRIOR) / (size + 2 * SIZE_PRIOR))


POLISH_STEPS = 20


def grow(data: Data, most: int, tries: int, rng: np.random.Generator, *, hurry: bool = False) -> Iterator[Mixture]:
    """Mixtures of one group, then two, up to `most`. In a `hurry`, it skips some sizes by splitting several at once."""
    mixture = improve(data, from_labels(data, np.zeros(data.n_rows, np.int32), 1), 0)
    by_size = data.by_size()
    splits: list[Split | None] = [None]
    yield mixture
    while mixture.k < most:
        shares = memberships(data, mixture)[0]
        sizes = np.einsum("r,rg->g", data.weights, shares)
        # A group that has hardly changed would split as it did before.
        known = [
            split if split and abs(size - split.size) <= size / 4 else best_split(data, own, tries, rng)
            for split, size, own in zip(splits, sizes, shares.T, strict=True)
        ]
        n_splits = min(most - mixture.k, 1 + mixture.k // 4 * hurry)
        chosen = np.argsort([-split.gain for split in known], kind="stable")[:n_splits].tolist()
        parts = [known[group].halves if group in chosen else None for group in range(mixture.k)]
        mixture = improve(by_size, _with_halves(mixture, parts), POLISH_STEPS, TOLERANCE)
        splits = [each for split, part in zip(known, parts, strict=True) for each in ([None] * 2 if part else [split])]
        yield mixture


def _with_halves(mixture: Mixture, halves: list[Mixture | None]) -> Mixture:
    """The mixture with some groups replaced by their halves, in place, so that related groups stay side by side."""
    columns = [
        (part.of_page[:, half], part.of_frame[:, half], mixture.bias[group] + part.bias[half])
        if part
        else (mixture.of_page[:, group], mixture.of_frame[:, group], mixture.bias[group])
        for group, part in enumerate(halves)
        for half in range(2 if part else 1)
    ]
    of_page, of_frame, bias = (np.array(column).T for column in zip(*columns, strict=True))
    return Mixture.of(of_page, of_frame, bias)


LARGEST_AUTO_K = 20
# A quarter of the users are held out. Where those are few, other quarters take their turn.
FOLDS = 4
ENOUGH_HELD_OUT = 3000
# Growing stops when this many more groups have not done better.
PATIENCE = 3


class Choice(NamedTuple):
    mixtures: list[Mixture]  # Of the chosen size, one from each fold.
    scores: dict[int, float]  # For each k tried, the bits a held-out user that it gains over one group.


def choose_k(data: Data, owners: Int32, search: Search, most: int) -> Choice:
    """Grow a mixture on some users and score it on the rest, up to `most` groups.

    `owners` is each row's user. A user's rows are held out together, since they are so alike.
    """
    users, owner = np.unique(owners, return_inverse=True)
    most = min(most, LARGEST_AUTO_K, len(users) - 1)
    if most < 2:
        return Choice([next(grow(data, 1, 1, search.rng(8)))], {})
    fold = search.rng(7).permutation(len(users))[owner] % FOLDS
    n_folds = min(FOLDS, len(users), -(-ENOUGH_HELD_OUT * FOLDS // data.n_rows))
    held_out = [np.flatnonzero(fold == number) for number in range(n_folds)]
    tests = [data.take(rows) for rows in held_out]
    owner = owner[np.concatenate(held_out)]
    growing = [
        grow(
            data.take(np.flatnonzero(fold != number)),
            most,
            search.restarts,
            search.rng(8, number),
        )
        for number in range(n_folds)
    ]

    def next_of(number: int) -> tuple[Mixture, Floats]:
        mixture = next(growing[number])
        return mixture, memberships(tests[number], mixture)[1]

    grown = list[list[Mixture]]()
    likelihoods = list[Floats]()
    best = 0
    while len(grown) < min(most, best + 1 + PATIENCE):
        mixtures, scores = zip(*on_threads(next_of, range(n_folds), min(n_folds, search.jobs)), strict=True)
        grown.append(list(mixtures))
        likelihoods.append(sum_by(owner, np.concatenate(scores))[np.unique(owner)])
        best = int(np.argmax([each.sum() for each in likelihoods]))
    chosen = next(place for place, each in enumerate(likelihoods) if _is_as_good(each, likelihoods[best]))
    bits = [float(np.mean(each - likelihoods[0]) / np.log(2)) for each in likelihoods]
    return Choice(grown[chosen], dict(enumerate(bits, 1)))


def _is_as_good(likelihoods: Floats, best: Floats) -> bool:
    """Whether users' likelihoods are within a standard error of the `best`, as paired differences."""
    loss = best - likelihoods
    return bool(loss.mean() <= loss.std() / np.sqrt(len(loss)) + 1e-9)
