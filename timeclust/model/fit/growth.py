"""Growing a mixture by splitting one group at a time, which gives every k in one pass.

From random starts, expectation-maximisation tends to cut a large group up and leave small ones merged.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from timeclust.model.fit.mixture import Aspect, Data, Mixture, from_labels, improve, memberships
from timeclust.store.record import Floats

# Each way to split gets a few steps, and the best of them more.
TRIAL_STEPS, SPLIT_STEPS, POLISH_STEPS = 6, 20, 20
TOLERANCE = 3e-4
# A row takes part in a group's split with at least this probability of being in it.
LEAST_MEMBERSHIP = 0.05
LOPSIDED_SHARE = 0.2


@dataclass(frozen=True)
class _Split:
    halves: Mixture
    gain: float
    size: float  # The group's, when this was worked out.


def grow(data: Data, most: int, tries: int, rng: np.random.Generator, *, hurry: bool = False) -> Iterator[Mixture]:
    """Mixtures of one group, then two, up to `most`. In a `hurry`, it skips some sizes by splitting several at once."""
    mixture = improve(data, from_labels(data, np.zeros(data.n_rows, np.int32), 1), 0)
    splits: list[_Split | None] = [None]
    yield mixture
    while mixture.k < most:
        shares = memberships(data, mixture)[0]
        sizes = np.einsum("r,rg->g", data.weights, shares)
        # A group that has hardly changed would split as it did before.
        known = [
            split if split and abs(size - split.size) <= size / 4 else _best_split(data, own, tries, rng)
            for split, size, own in zip(splits, sizes, shares.T, strict=True)
        ]
        n_splits = min(most - mixture.k, 1 + mixture.k // 4 * hurry)
        chosen = np.argsort([-split.gain for split in known], kind="stable")[:n_splits].tolist()
        parts = [known[group].halves if group in chosen else None for group in range(mixture.k)]
        mixture = improve(data, _with_halves(mixture, parts), POLISH_STEPS, TOLERANCE)
        splits = [each for split, part in zip(known, parts, strict=True) for each in ([None] * 2 if part else [split])]
        yield mixture


def _best_split(data: Data, shares: Floats, tries: int, rng: np.random.Generator) -> _Split:
    size, rows = float(np.sum(data.weights * shares)), np.flatnonzero(shares >= min(LEAST_MEMBERSHIP, shares.max()))
    members = data.take(rows, data.weights[rows] * shares[rows])
    whole = improve(members, from_labels(members, np.zeros(len(rows), np.int32), 1), 0)
    starts = (_start(members, whole, number, rng) for number in range(tries))
    best = max((improve(members, start, TRIAL_STEPS) for start in starts), key=lambda halves: halves.value)
    halves = improve(members, best, SPLIT_STEPS, TOLERANCE)
    return _Split(halves, halves.value - whole.value, size)


def _start(members: Data, whole: Mixture, number: int, rng: np.random.Generator) -> Mixture:
    """Two halves that differ at random, in pages and then in frames; after that, a small one like some member."""
    of_page, of_frame = whole.of_page[:, [0, 0]], whole.of_frame[:, [0, 0]]
    in_use = [pair for pair in ((of_page, members.pages), (of_frame, members.frames)) if pair[1].weight]
    if number < len(in_use):
        table, aspect = in_use[number]
        table[:] = aspect.log_shares(np.exp(table) * (1 + rng.uniform(-0.5, 0.5, (len(table), 1)) * [1, -1]))
        return Mixture.of(of_page, of_frame, np.log([0.5, 0.5]))
    # One page says little about what else its reader likes.
    chances = np.cumsum(members.weights * (members.pages.rows.ends - members.pages.rows.starts) ** 2)
    member = min(int(np.searchsorted(chances, rng.random() * chances[-1])), members.n_rows - 1)
    for table, aspect in in_use:
        table[:] = aspect.log_shares(np.exp(table) + np.outer(aspect.n_parts * _shares_of(aspect, member), [0, 1]))
    return Mixture.of(of_page, of_frame, np.log([1 - LOPSIDED_SHARE, LOPSIDED_SHARE]))


def _shares_of(aspect: Aspect, row: int) -> Floats:
    rows = aspect.rows
    values = rows.values[rows.starts[row] : rows.ends[row]]
    counts = np.bincount(rows.features[rows.feature_starts[row] :][: len(values)], values, len(aspect.prior))
    return counts / (counts.sum() or 1)


def _with_halves(mixture: Mixture, halves: list[Mixture | None]) -> Mixture:
    """Halves take their group's place, so related groups stay side by side."""
    columns = [
        (part.of_page[:, half], part.of_frame[:, half], mixture.bias[group] + part.bias[half])
        if part
        else (mixture.of_page[:, group], mixture.of_frame[:, group], mixture.bias[group])
        for group, part in enumerate(halves)
        for half in range(2 if part else 1)
    ]
    of_page, of_frame, bias = (np.array(column).T for column in zip(*columns, strict=True))
    return Mixture.of(of_page, of_frame, bias)
