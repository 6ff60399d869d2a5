"""Growing a mixture by splitting one group at a time, which gives every k in one pass.

From random starts, expectation-maximisation tends to cut a large group up and leave small ones merged.
"""

from collections.abc import Iterator

import numpy as np

from timeclust.model.fit.mixture import Data, Mixture, from_labels, improve, memberships
from timeclust.model.fit.splitting import TOLERANCE, Split, best_split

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
