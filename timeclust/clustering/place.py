"""Placing users in groups that are already known. Every algorithm's model does it the same way."""

import numpy as np

from timeclust.clustering.products import batches, highest, linear_scores, softmax
from timeclust.clustering.rows import Rows
from timeclust.clustering.tables import Tables
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import Groups
from timeclust.store.record import Floats, Int32, Singles

NEVER = -1e30  # The bias of a group that no row may join.


def place(groups: Groups, tables: Tables, jobs: int = 1, given: Int32 | None = None) -> tuple[Int32, Singles]:
    """Each row's best group, as a position in `groups.ids`, and its probability. Only a mixture's is ever under 1.

    With `given` labels, it gives those and their probabilities.
    """
    labels, probabilities = _placed(groups, tables, jobs, 1, given)
    return labels[:, 0], probabilities[:, 0]


def likeliest(groups: Groups, tables: Tables, most: int) -> tuple[Int32, Singles]:
    """Each row's `most` best groups, best first, and their probabilities. Only a mixture gives more than one."""
    n_best = min(most, len(groups.ids)) if groups.soft else 1
    return _placed(groups, tables, 1, n_best, None)


def place_and_prune(groups: Groups, tables: Tables, jobs: int = 1) -> tuple[Int32, Singles, Groups]:
    """`place` for a mixture that has just been fitted, and that mixture without the groups that no row is placed in."""
    labels, probability = place(groups, tables, jobs)
    used = np.flatnonzero(np.bincount(labels))
    k = len(groups.ids)
    if len(used) == k:
        return labels, probability, groups
    kept = {name: getattr(groups, name).reshape(-1, k)[:, used].ravel() for name in ("bias", "of_page", "of_frame")}
    return place_and_prune(groups.replace(ids=groups.ids[: len(used)], **kept), tables, jobs)


def _placed(groups: Groups, tables: Tables, jobs: int, n_best: int, given: Int32 | None) -> tuple[Int32, Singles]:
    """Two tables of row by rank: the labels, and their probabilities."""
    terms = _terms(groups, tables)
    labels = np.empty((tables.n_rows, n_best), np.int32)
    probabilities = np.ones(labels.shape, np.float32)

    def place_batch(batch: slice) -> None:
        n_rows = batch.stop - batch.start
        scores = linear_scores(groups.bias, [(rows.take(batch), weights) for rows, weights in terms], n_rows)
        best = _best_groups(scores, n_best) if given is None else given[None, batch]
        labels[batch] = best.T
        if groups.soft:
            probabilities[batch] = softmax(scores)[0][best, np.arange(n_rows)].T

    list(on_threads(place_batch, batches(tables.n_rows, len(groups.ids), terms[0][0].n_features), jobs))
    return labels, probabilities


def _best_groups(scores: Floats, n_best: int) -> Int32:
    """Rank by row: the groups with the highest scores. Of equal groups, the first comes first."""
    best = [highest(scores)[0]]
    while len(best) < n_best:
        scores = scores.copy()
        scores[best[-1], np.arange(scores.shape[1])] = -np.inf
        best.append(highest(scores)[0])
    return np.array(best)


def _terms(groups: Groups, tables: Tables) -> list[tuple[Rows, Floats]]:
    """The rows and weights of the scores: for pages, frames, both, or pairs of the two."""
    k = len(groups.ids)
    if tables.scale != groups.scale:
        tables = Tables(tables.counts, groups.scale)
    if len(groups.of_pair):
        known = zip(groups.pair_page.tolist(), groups.pair_frame.tolist(), strict=True)
        place_of = {pair: place for place, pair in enumerate(known)}
        pages, frames = tables.pairs()
        places = [place_of.get(pair, -1) for pair in zip(pages.tolist(), frames.tolist(), strict=True)]
        # A pair that is new to the groups gets the last line, of zeros.
        weights = np.append(groups.of_pair, np.zeros(k)).reshape(-1, k)
        return [_term(tables.pages_over_time, weights[places])]
    terms = []
    if len(groups.of_page) or not len(groups.of_frame):
        terms.append(_term(tables.pages, groups.of_page.reshape(-1, k)))
    if len(groups.of_frame):
        terms.append(_term(tables.time, groups.of_frame.reshape(-1, k)))
    return terms


def _term(rows: Rows, stored: Floats) -> tuple[Rows, Floats]:
    """The rows, and stored weights as group by feature. A feature that is new to the groups scores nothing."""
    weights = np.zeros((rows.n_features, stored.shape[1]))
    weights[: len(stored)] = stored[: rows.n_features]
    return rows, weights.T
