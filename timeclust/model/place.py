"""Placing users in groups that are already known. Every algorithm's model does it the same way."""

from collections.abc import Callable

import numpy as np

from timeclust.model.rows import Rows, dot_columns, in_lanes
from timeclust.model.tables import Tables
from timeclust.runtime.kernels import kernel
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import Groups
from timeclust.store.record import Floats, Int32, Int64, Singles

_ROWS_AT_ONCE = 16_384


def place(groups: Groups, tables: Tables, jobs: int = 1, given: Int32 | None = None) -> tuple[Int32, Singles]:
    """Each row's group, as a place in `groups.ids`, and its probability. Only a mixture's is ever under 1.

    With `given` groups, it is their probabilities.
    """
    scores_of = _scorer(groups, tables)

    def best(start: int) -> tuple[Int32, Singles]:
        scores = scores_of(rows := np.arange(start, min(start + _ROWS_AT_ONCE, tables.n_rows)))
        labels = scores.argmax(axis=1).astype(np.int32) if given is None else given[rows]
        return labels, _probability_of(groups, scores, labels)

    labels, probabilities = zip(*on_threads(best, range(0, tables.n_rows, _ROWS_AT_ONCE), jobs), strict=True)
    return np.concatenate(labels), np.concatenate(probabilities)


def place_in_some(groups: Groups, tables: Tables, jobs: int = 1) -> tuple[Int32, Singles, Groups]:
    """The same for a mixture that has just been fitted, less the groups that are nobody's likeliest."""
    labels, probability = place(groups, tables, jobs)
    used, k = np.flatnonzero(np.bincount(labels)), len(groups.ids)
    if len(used) == k:
        return labels, probability, groups
    kept = {name: getattr(groups, name).reshape(-1, k)[:, used].ravel() for name in ("bias", "of_page", "of_frame")}
    return place_in_some(groups.replace(ids=groups.ids[: len(used)], **kept), tables, jobs)


def likeliest(groups: Groups, tables: Tables, most: int) -> tuple[Int32, Singles]:
    """Each row's few best groups, best first, and their probabilities. There are fewer if the others have none."""
    scores = _scorer(groups, tables)(np.arange(tables.n_rows))
    left, labels = scores.copy(), []
    for _ in range(min(most, len(groups.ids)) if groups.soft else 1):
        labels.append(left.argmax(axis=1).astype(np.int32))
        left[np.arange(len(left)), labels[-1]] = -np.inf
    return np.column_stack(labels), np.column_stack([_probability_of(groups, scores, each) for each in labels])


def _probability_of(groups: Groups, scores: Floats, labels: Int32) -> Singles:
    if not groups.soft:
        return np.ones(len(labels), np.float32)
    relative = np.minimum(scores - scores[np.arange(len(labels)), labels][:, None], 80).astype(np.float32)
    return 1 / np.einsum("rg->r", np.exp(relative))


def _scorer(groups: Groups, tables: Tables) -> Callable[[Int64], Floats]:
    """A function from some rows to their score for each group. A page or frame that is new counts for none."""
    k, terms = len(groups.ids), list[tuple[Rows, Floats]]()
    if tables.scale != groups.scale:
        tables = Tables(tables.counts, groups.scale)
    if len(groups.of_page):
        terms.append(_term(tables.pages, groups.of_page.reshape(-1, k)))
    if len(groups.of_frame):
        terms.append(_term(tables.time, groups.of_frame.reshape(-1, k)))
    if len(groups.of_pair):
        place_of = {
            pair: row
            for row, pair in enumerate(zip(groups.pair_page.tolist(), groups.pair_frame.tolist(), strict=True))
        }
        rows = [place_of.get(pair, -1) for pair in zip(*(ids.tolist() for ids in tables.pairs()), strict=True)]
        terms.append(_term(tables.pages_over_time, np.append(groups.of_pair, np.zeros(k)).reshape(-1, k)[rows]))

    def scores_of(chosen: Int64) -> Floats:
        scores = np.tile(groups.bias, (len(chosen), 1))
        for rows, table in terms:
            _add_dots(rows.take(chosen), table, np.empty(table.shape[1]), scores)
        return scores

    return scores_of


def _term(rows: Rows, weights: Floats) -> tuple[Rows, Floats]:
    table = np.zeros((max(rows.n_features, len(weights)), in_lanes(weights.shape[1])))
    table[: len(weights), : weights.shape[1]] = weights
    return rows, table


@kernel
def _add_dots(rows: Rows, table: Floats, dots: Floats, scores: Floats) -> None:
    for row in range(len(scores)):
        dot_columns(rows, row, table, dots)
        for group in range(scores.shape[1]):
            scores[row, group] += dots[group]
