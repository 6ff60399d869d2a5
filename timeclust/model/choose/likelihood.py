"""k for a mixture: the smallest whose likelihood on held-out users is within a standard error of the best."""

from typing import NamedTuple

import numpy as np

from timeclust.model.fit.growth import grow
from timeclust.model.fit.mixture import Data, Mixture, memberships
from timeclust.model.search import Search
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Floats, Int32, sum_by

LARGEST_AUTO_K = 20
# A quarter of the users are held out. Where those are few, other quarters take their turn.
FOLDS, ENOUGH_HELD_OUT = 4, 3000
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
    tests, owner = [data.take(rows) for rows in held_out], owner[np.concatenate(held_out)]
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

    grown, likelihoods, best = list[list[Mixture]](), list[Floats](), 0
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
