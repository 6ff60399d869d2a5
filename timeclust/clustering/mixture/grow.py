"""Growing a mixture by splitting one group at a time, which gives every k in one pass.

From random starts, EM tends to cut a large group up and leave small ones merged.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from timeclust.clustering.mixture.data import Data
from timeclust.clustering.mixture.em import Mixture, e_step, from_labels, log_posterior, run_em
from timeclust.clustering.products import sums_by_label
from timeclust.store.record import Floats

# Each way to split a group gets a few steps of EM. The best of them gets more, as does the mixture that it joins.
TRIAL_STEPS = 6
GROWING_STEPS = 20
# A row takes part in a group's split with at least this membership of it.
LEAST_MEMBERSHIP = 0.05
# The share of a group that the small half of a lopsided split starts with.
LOPSIDED_SHARE = 0.2


class GroupSplit(NamedTuple):
    """One group's members as a mixture of two."""

    halves: Mixture
    gain: float  # In the members' log posterior, over that of the whole group.
    size: float  # The group's, when this was worked out.


def grow(data: Data, most: int, tries: int, rng: np.random.Generator, *, hurry: bool = False) -> Iterator[Mixture]:
    """Mixtures of one group, then two, up to `most`.

    In a `hurry`, it spends fewer steps on each split, and skips some sizes by splitting several groups at once.
    """
    data = data.by_size()
    mixture = _one_group(data)
    earlier: list[GroupSplit | None] = [None]
    yield mixture
    while mixture.k < most:
        splits = []
        for split, memberships in zip(earlier, e_step(data, mixture)[0], strict=True):
            # A group that has hardly changed would split as it did before.
            size = np.sum(data.weights * memberships)
            if split is None or abs(size - split.size) > size / 4:
                splits.append(best_split(data, memberships, tries, rng, TRIAL_STEPS if hurry else GROWING_STEPS))
            else:
                splits.append(split)
        n_splits = min(most - mixture.k, 1 + mixture.k // 4) if hurry else 1
        chosen = np.argsort([-split.gain for split in splits], kind="stable")[:n_splits].tolist()
        # From the last, so that the groups that are still to be split keep their places.
        earlier = list(splits)
        for group in sorted(chosen, reverse=True):
            mixture = _with_halves(mixture, group, splits[group].halves)
            earlier[group : group + 1] = [None, None]
        mixture = run_em(data, mixture, GROWING_STEPS).mixture
        yield mixture


def best_split(
    data: Data, memberships: Floats, tries: int, rng: np.random.Generator, most_steps: int = GROWING_STEPS
) -> GroupSplit:
    """The best of several ways to split the group that the rows have these memberships of."""
    weights = data.weights * memberships
    rows = np.flatnonzero(memberships >= min(LEAST_MEMBERSHIP, memberships.max()))
    members = data.take(rows, weights[rows])
    whole = _one_group(members)
    trials = run_em(members, _ways_to_split(members, whole, tries, rng), TRIAL_STEPS)
    best = run_em(members, trials.mixture.pick(trials.value.argmax()), most_steps)
    return GroupSplit(best.mixture, best.value - log_posterior(members, whole), float(weights.sum()))


def _one_group(data: Data) -> Mixture:
    return from_labels(data, np.zeros(data.n_rows, np.int32), 1)


def _ways_to_split(members: Data, whole: Mixture, tries: int, rng: np.random.Generator) -> Mixture:
    """A stack of mixtures of two, for EM to start from.

    The first have halves that differ at random, in pages and then in frames. The rest are lopsided: they have a small
    half that is like some member.
    """
    sizes = np.full((tries, 2), 0.5)
    chances = [np.tile(np.exp(table), (tries, 2, 1)) for table in whole.log_chances]
    in_use = [(aspect, table) for aspect, table in zip(members.aspects, chances, strict=True) if aspect.weight]
    for way, (aspect, table) in enumerate(in_use[:tries]):
        tilt = rng.uniform(-0.5, 0.5, aspect.rows.n_features)
        table[way, 0] *= 1 + tilt
        table[way, 1] *= 1 - tilt
    # Members with many pages are favoured, since one page says little about what else its reader likes.
    running = np.cumsum(members.weights * members.aspects[0].rows.sizes ** 2)
    for way in range(len(in_use), tries):
        member = min(int(np.searchsorted(running, rng.random() * running[-1])), members.n_rows - 1)
        sizes[way] = [1 - LOPSIDED_SHARE, LOPSIDED_SHARE]
        for aspect, table in in_use:
            counts = sums_by_label(aspect.rows.take(slice(member, member + 1)), np.zeros(1, np.int32), np.ones(1), 1)[0]
            table[way, 1] += aspect.n_parts * counts / (counts.sum() or 1)
    log_chances = (aspect.log_shares(table) for aspect, table in zip(members.aspects, chances, strict=True))
    return Mixture(np.log(sizes), tuple(log_chances))


def _with_halves(mixture: Mixture, group: int, halves: Mixture) -> Mixture:
    """The mixture with a group's halves in its place, so that related groups stay side by side."""

    def spliced(old: Floats, new: Floats) -> Floats:
        return np.concatenate([old[:group], new, old[group + 1 :]])

    log_sizes = spliced(mixture.log_sizes, mixture.log_sizes[group] + halves.log_sizes)
    return Mixture(log_sizes, tuple(map(spliced, mixture.log_chances, halves.log_chances)))
