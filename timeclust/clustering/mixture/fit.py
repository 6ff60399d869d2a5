"""Fitting a mixture to any number of rows: grow it on a sample, polish it on a larger one, and take a step on all."""

from collections import deque

import numpy as np

from timeclust.clustering.mixture.choose import LARGEST_AUTO_K, choose_k, without_small_groups
from timeclust.clustering.mixture.data import Data
from timeclust.clustering.mixture.em import Mixture, em_step, run_em
from timeclust.clustering.mixture.grow import grow
from timeclust.clustering.options import Count
from timeclust.clustering.sampling import FitSettings, Stream
from timeclust.runtime.statistics import TO_FIT, TO_POLISH
from timeclust.store.record import Int32, sum_by

# While a mixture grows, all but this many pages count as one.
MOST_PAGES = 3000
LEAST_ROWS_A_GROUP = 50


def fit_mixture(
    data: Data, k: Count, owners: Int32, settings: FitSettings, most: int
) -> tuple[Mixture, dict[int, float]]:
    """A mixture of k groups, or of up to `most` for `auto`, and the score of each k tried.

    `owners` is each row's user.
    """
    size = TO_FIT if k == "auto" else max(TO_FIT, LEAST_ROWS_A_GROUP * k)
    rows = settings.sample(data.n_rows, size, Stream.GROWING)
    sample, page_of = data.take(rows).pooled(MOST_PAGES)
    scores: dict[int, float] = {}
    if k == "auto":
        mixtures, scores = choose_k(sample, owners[rows], settings, most)
        mixture = without_small_groups(sample, _best_on(sample, mixtures), len(np.unique(owners[rows])))
    else:
        mixture = _grown(sample, k, settings, hurry=k > LARGEST_AUTO_K)
    return polished(data, _unpooled(mixture, data, page_of), settings), scores


def rough_mixture(data: Data, k: int, settings: FitSettings) -> Mixture:
    """A mixture of k groups that is grown in a hurry, and not polished. It is for a sample."""
    sample, page_of = data.pooled(MOST_PAGES)
    return _unpooled(_grown(sample, k, settings, hurry=True), data, page_of)


def polished(data: Data, mixture: Mixture, settings: FitSettings) -> Mixture:
    """Run EM to convergence on a large sample, and then for one step on all the rows."""
    rows = settings.sample(data.n_rows, TO_POLISH, Stream.POLISHING)
    mixture = run_em(data.take(rows).by_size(), mixture).mixture
    return em_step(data, mixture).mixture if len(rows) < data.n_rows else mixture


def _grown(data: Data, k: int, settings: FitSettings, *, hurry: bool) -> Mixture:
    (last,) = deque(grow(data, k, settings.restarts, settings.rng(Stream.SPLITS), hurry=hurry), maxlen=1)
    return last


def _best_on(data: Data, mixtures: list[Mixture]) -> Mixture:
    """The mixture that EM takes furthest."""
    if len(mixtures) == 1:
        return mixtures[0]
    return max((run_em(data, mixture) for mixture in mixtures), key=lambda estimate: estimate.value).mixture


def _unpooled(mixture: Mixture, data: Data, page_of: Int32) -> Mixture:
    """A mixture of `data.pooled` as one of all the pages. Every group shares out a pooled page as the site does."""
    prior = data.aspects[0].prior
    shares = prior / sum_by(page_of, prior)[page_of]
    pages, *frames = mixture.log_chances
    return Mixture(mixture.log_sizes, (pages[:, page_of] + np.log(shares), *frames))
