"""Placing users in groups that are already known. Every algorithm's model does it the same way."""

from typing import NamedTuple

import numpy as np

from timeclust.clustering.rows import Rows, dot_columns
from timeclust.clustering.simd_math import (
    BLOCK,
    add_lanes,
    exponentiate,
    highest,
    in_lanes,
    lane_table,
    position_of_highest,
)
from timeclust.clustering.tables import Tables
from timeclust.runtime.jit import kernel
from timeclust.runtime.simd import LANES, lanes_at, store_lanes, with_lane
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import Groups
from timeclust.store.record import Floats, Int32, Singles

_ROWS_AT_ONCE = 32_768


class _Term(NamedTuple):
    """One table's part in the scores."""

    rows: Rows
    weights: Floats  # Feature by group.


def place(groups: Groups, tables: Tables, jobs: int = 1, given: Int32 | None = None) -> tuple[Int32, Singles]:
    """Each row's best group, as a position in `groups.ids`, and its probability. Only a mixture's is ever under 1.

    With `given` labels, it gives those and their probabilities.
    """
    labels, probabilities = _placed(groups, tables, jobs, 1, given)
    return labels[:, 0], probabilities[:, 0]


def likeliest(groups: Groups, tables: Tables, most: int) -> tuple[Int32, Singles]:
    """Each row's `most` best groups, best first, and their probabilities. Only a mixture gives more than one."""
    return _placed(groups, tables, 1, min(most, len(groups.ids)) if groups.soft else 1, None)


def place_in_some(groups: Groups, tables: Tables, jobs: int = 1) -> tuple[Int32, Singles, Groups]:
    """`place` for a mixture that has just been fitted, and that mixture without the groups that no row is placed in."""
    labels, probability = place(groups, tables, jobs)
    used = np.flatnonzero(np.bincount(labels))
    k = len(groups.ids)
    if len(used) == k:
        return labels, probability, groups
    kept = {name: getattr(groups, name).reshape(-1, k)[:, used].ravel() for name in ("bias", "of_page", "of_frame")}
    return place_in_some(groups.replace(ids=groups.ids[: len(used)], **kept), tables, jobs)


def _placed(groups: Groups, tables: Tables, jobs: int, n_best: int, given: Int32 | None) -> tuple[Int32, Singles]:
    k = len(groups.ids)
    terms = _terms(groups, tables)
    shape = (tables.n_rows, n_best)
    labels = np.empty(shape, np.int32) if given is None else given.astype(np.int32).reshape(shape)
    probabilities = np.ones(shape, np.float32)
    bias = np.append(groups.bias, [-np.inf] * (in_lanes(k) - k))

    def place_from(start: int) -> None:
        own = slice(start, start + _ROWS_AT_ONCE)
        scratch = lane_table(BLOCK + 1, k)
        first, last = (term._replace(rows=term.rows.take(own)) for term in (terms[0], terms[-1]))
        _place(first, last, len(terms), bias, given is None, groups.soft, scratch, labels[own], probabilities[own])

    list(on_threads(place_from, range(0, tables.n_rows, _ROWS_AT_ONCE), jobs))
    return labels, probabilities


def _terms(groups: Groups, tables: Tables) -> list[_Term]:
    """Pages, frames, both, or pairs of the two. A page, frame or pair that is new to the groups scores nothing."""
    k = len(groups.ids)
    terms = []
    if tables.scale != groups.scale:
        tables = Tables(tables.counts, groups.scale)
    if len(groups.of_pair):
        place_of = {
            pair: row
            for row, pair in enumerate(zip(groups.pair_page.tolist(), groups.pair_frame.tolist(), strict=True))
        }
        rows = [place_of.get(pair, -1) for pair in zip(*(ids.tolist() for ids in tables.pairs()), strict=True)]
        return [_term(tables.pages_over_time, np.append(groups.of_pair, np.zeros(k)).reshape(-1, k)[rows])]
    if len(groups.of_page) or not len(groups.of_frame):
        terms.append(_term(tables.pages, groups.of_page.reshape(-1, k)))
    if len(groups.of_frame):
        terms.append(_term(tables.time, groups.of_frame.reshape(-1, k)))
    return terms


def _term(rows: Rows, weights: Floats) -> _Term:
    table = lane_table(max(rows.n_features, len(weights)), weights.shape[1])
    table[: len(weights), : weights.shape[1]] = weights
    return _Term(rows, table)


@kernel
def _place(
    first: _Term,
    second: _Term,
    n_terms: int,
    bias: Floats,
    choose: bool,
    soft: bool,
    scratch: Floats,
    labels: Int32,
    probabilities: Singles,
) -> None:
    """Fill each row's line of `labels` if it is to `choose` them, and of `probabilities` if the groups are `soft`."""
    spare = scratch[BLOCK]
    for start in range(0, len(labels), BLOCK):
        rows = range(start, min(start + BLOCK, len(labels)))
        for row in rows:
            scores = scratch[row - start]
            dot_columns(first.rows, row, first.weights, scores)
            if n_terms == 2:
                dot_columns(second.rows, row, second.weights, spare)
            for column in range(0, len(bias), LANES):
                add_lanes(scores, column, lanes_at(bias, column))
                if n_terms == 2:
                    add_lanes(scores, column, lanes_at(spare, column))
        for row in rows:
            scores = scratch[row - start]
            if choose:
                labels[row, 0] = position_of_highest(scores)
                for rank in range(1, labels.shape[1]):
                    for column in range(0, len(bias), LANES):
                        left = lanes_at(scores if rank == 1 else spare, column)
                        store_lanes(spare, column, with_lane(left, labels[row, rank - 1] - column, -np.inf))
                    labels[row, rank] = position_of_highest(spare)
            if soft:
                total = exponentiate(scores, highest(scores))
                for rank in range(labels.shape[1]):
                    probabilities[row, rank] = scores[labels[row, rank]] / total
