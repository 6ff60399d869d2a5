"""A latent class model, fitted by expectation-maximisation.

A group is a share of the users, a distribution over pages and one over frames. Each distribution is smoothed toward
the whole site's, and each step raises the log-likelihood plus the log of that prior.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.rows import Rows, column_sums, dot_columns, packed, spread_row, totals_by
from timeclust.clustering.simd_math import (
    BLOCK,
    NEVER,
    add_lanes,
    exponentiate,
    highest,
    in_lanes,
    lane_table,
    log,
    padded,
)
from timeclust.clustering.tables import Tables
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import LANES, lanes_at, lanes_of, store_lanes
from timeclust.store.record import Floats, Int32, sum_by

# The pseudo-counts that each group's pages, frames and size start from.
PAGE_PRIOR = 20.0
FRAME_PRIOR = 8.0
SIZE_PRIOR = 1.0


class Aspect(NamedTuple):
    """Pages or frames, as a mixture reads them."""

    rows: Rows
    weight: float  # Of its log-likelihood.
    prior: Floats  # The pseudo-count of each feature.
    n_parts: int = 1  # The features are this many equal runs, each with a distribution of its own.

    def log_shares(self, counts: Floats) -> Floats:
        """The log of each feature's share of its part, for counts by feature, or by feature and group."""
        parts = counts.reshape(self.n_parts, len(counts) // self.n_parts, *counts.shape[1:])
        return np.log(parts / parts.sum(axis=1, keepdims=True)).reshape(counts.shape)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Tables are feature by group, and padded with columns to a multiple of LANES."""

    k: int
    of_page: Floats  # Log-probabilities, as are the next two.
    of_frame: Floats
    bias: Floats
    value: float = -np.inf  # On the rows that it was last fitted to. Higher is better.

    @classmethod
    def of(cls, of_page: Floats, of_frame: Floats, bias: Floats) -> "Mixture":
        k = len(bias)
        return cls(k, padded(of_page), padded(of_frame), np.append(bias, [NEVER] * (in_lanes(k) - k)))


@dataclass(frozen=True, eq=False)
class Data:
    """What a mixture is fitted to. A row may count for less than one user."""

    pages: Aspect
    frames: Aspect
    weights: Floats

    @classmethod
    def of(cls, tables: Tables, alpha: float) -> "Data":
        """Pages and frames, weighted by α. The heavier counts in full, so that α = 0.5 is the plain likelihood."""
        heavier = max(alpha, 1 - alpha)
        pages = _aspect(tables.pages, alpha / heavier, PAGE_PRIOR)
        frames = _aspect(tables.time, (1 - alpha) / heavier, FRAME_PRIOR) if alpha < 1 else _unused(pages)
        return cls(pages, frames, np.ones(tables.n_rows))

    @classmethod
    def of_parts(cls, rows: Rows, n_parts: int) -> "Data":
        """Rows whose features come in parts. Which parts a row has any of says nothing about its group."""
        pages = _aspect(rows, 1.0, PAGE_PRIOR)._replace(n_parts=n_parts)
        return cls(pages, _unused(pages), np.ones(rows.n_rows))

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    def take(self, rows: NDArray[np.integer], weights: Floats | None = None) -> "Data":
        pages, frames = (aspect._replace(rows=aspect.rows.take(rows)) for aspect in (self.pages, self.frames))
        return Data(pages, frames, self.weights[rows] if weights is None else weights)

    @cached_property
    def log_prior_of_site(self) -> float:
        """The log prior of a group that is like the whole site.

        A mixture's value leaves this out for each group, so that it does not fall merely with more groups.
        """
        return sum(
            aspect.weight * float(np.sum(aspect.prior * aspect.log_shares(aspect.prior)))
            for aspect in (self.pages, self.frames)
        )

    def packed(self) -> "Data":
        """A copy whose rows lie together in memory."""
        pages = self.pages._replace(rows=packed(self.pages.rows))
        frames = self.frames._replace(rows=packed(self.frames.rows)) if self.frames.weight else _unused(pages)
        return Data(pages, frames, self.weights)

    def by_size(self) -> "Data":
        """A packed copy with rows of one size side by side, so that the processor can tell where each one ends."""
        pages, frames = (np.minimum(aspect.rows.sizes, 255).astype(np.uint16) for aspect in (self.pages, self.frames))
        return self.take(np.argsort(pages << 8 | frames, kind="stable")).packed()

    def pooled(self, most_pages: int) -> tuple["Data", "Pool"]:
        """A packed copy in which all but the commonest pages count as one."""
        kept = np.argsort(-self.pages.prior, kind="stable")[:most_pages]
        page_of = np.full(len(self.pages.prior), len(kept), np.int32)
        page_of[kept] = np.arange(len(kept))
        copy = self.packed()
        prior = sum_by(page_of, self.pages.prior)
        rows = copy.pages.rows._replace(features=page_of[copy.pages.rows.features], n_features=len(prior))
        pages = copy.pages._replace(rows=rows, prior=prior)
        return replace(copy, pages=pages), Pool(page_of, self.pages.prior / prior[page_of])


class Pool(NamedTuple):
    """What became of each page in `Data.pooled`."""

    page_of: Int32
    shares: Floats  # Of the page that it became. They are the same in every group.

    def undone(self, mixture: Mixture) -> Mixture:
        """A mixture of the pooled data, as one of all the pages."""
        of_page = mixture.of_page[self.page_of, : mixture.k] + np.log(self.shares)[:, None]
        return replace(mixture, of_page=padded(of_page))


def _aspect(rows: Rows, weight: float, pseudo_counts: float) -> Aspect:
    # A feature that no row has still needs a chance above zero.
    totals = totals_by(rows.features, rows.values, rows.n_features) + 1e-6
    return Aspect(rows, weight, pseudo_counts * totals / totals.sum())


def _unused(other: Aspect) -> Aspect:
    """An aspect that counts for nothing. It borrows rows, which are never read, so that kernels see one type."""
    return Aspect(other.rows, 0.0, np.zeros(0))


def from_labels(data: Data, labels: Int32, k: int) -> Mixture:
    """The likeliest mixture in which these rows are wholly in these groups. A row labelled -1 is in none."""
    tables = []
    for aspect in (data.pages, data.frames):
        sums = column_sums(aspect.rows, labels, data.weights, k)[:, :k] if len(aspect.prior) else np.zeros((0, k))
        tables.append(aspect.log_shares(sums + aspect.prior[:, None]))
    sizes = np.bincount(labels + 1, data.weights, k + 1)[1:] + SIZE_PRIOR
    return Mixture.of(tables[0], tables[1], np.log(sizes / sizes.sum()))


def improve(data: Data, start: Mixture, steps: int, tolerance: float = 0.0) -> Mixture:
    """Take up to that many steps, until one gains less than `tolerance` for each user."""
    return _stepped(data, start, steps, tolerance, steps + 1)


def one_step(data: Data, start: Mixture) -> Mixture:
    """One step in one pass over the rows. Its `value` is that of `start`, since its own would take a second pass."""
    return _stepped(data, start, 1, 0.0, 1)


def _stepped(data: Data, start: Mixture, steps: int, tolerance: float, passes: int) -> Mixture:
    """Run the kernel on a copy of `start`."""
    pages, frames = (
        _Side(aspect, padded(logs), lane_table(*logs.shape))
        for aspect, logs in ((data.pages, start.of_page), (data.frames, start.of_frame))
    )
    bias = start.bias.copy()
    least_gain = tolerance * float(data.weights.sum())
    value = _improve(pages, frames, data.weights, bias, start.k, steps, passes, least_gain, _Block.of(start.k))
    return Mixture(start.k, pages.logs, frames.logs, bias, value - start.k * data.log_prior_of_site)


def memberships(data: Data, mixture: Mixture) -> tuple[Floats, Floats]:
    """Each row's probability of each group, and its log-likelihood."""
    shares = np.empty((mixture.k, data.n_rows))
    likelihoods = np.empty(data.n_rows)
    pages = _Side(data.pages, *[mixture.of_page] * 2)
    frames = _Side(data.frames, *[mixture.of_frame] * 2)
    _memberships(pages, frames, mixture.bias, _Block.of(mixture.k), shares, likelihoods)
    return shares.T, likelihoods


class _Side(NamedTuple):
    """An aspect as the kernels see it. Both tables are feature by group."""

    aspect: Aspect
    logs: Floats
    sums: Floats  # Scratch: each group's expected counts.


class _Block(NamedTuple):
    """Scratch for BLOCK rows."""

    shares: Floats  # Row by group, in proportion to the row's memberships.
    totals: Floats  # The sum of each row's shares.
    likelihoods: Floats
    spare: Floats  # One line of groups, as is the next.
    sizes: Floats

    @classmethod
    def of(cls, k: int) -> "_Block":
        lines = lane_table(BLOCK + 2, k)
        return cls(lines[:BLOCK], np.ones(BLOCK), np.zeros(BLOCK), lines[-2], lines[-1])


@inlined
def _expect(pages: _Side, frames: _Side, first: int, n_rows: int, bias: Floats, block: _Block) -> None:
    """Fill the block's shares, totals and log-likelihoods for that many rows, from `first`."""
    for at in range(n_rows):
        scores = block.shares[at]
        dot_columns(pages.aspect.rows, first + at, pages.logs, scores)
        if frames.aspect.weight:
            dot_columns(frames.aspect.rows, first + at, frames.logs, block.spare)
        for column in range(0, len(bias), LANES):
            score = lanes_at(bias, column) + pages.aspect.weight * lanes_at(scores, column)
            if frames.aspect.weight:
                score = score + frames.aspect.weight * lanes_at(block.spare, column)
            store_lanes(scores, column, score)
        block.likelihoods[at] = highest(scores)
    for at in range(n_rows):
        block.totals[at] = exponentiate(block.shares[at], block.likelihoods[at])
    for at in range(0, n_rows, LANES):
        add_lanes(block.likelihoods, at, log(lanes_at(block.totals, at)))


@inlined
def _tally(pages: _Side, frames: _Side, first: int, n_rows: int, weights: Floats, block: _Block) -> None:
    """Add the block's rows to each group's expected counts and size."""
    for at in range(n_rows):
        shares = block.shares[at]
        factor = weights[first + at] / block.totals[at]
        for column in range(0, len(shares), LANES):
            store_lanes(shares, column, factor * lanes_at(shares, column))
            add_lanes(block.sizes, column, lanes_at(shares, column))
    for at in range(n_rows):
        spread_row(pages.aspect.rows, first + at, block.shares[at], pages.sums)
        if frames.aspect.weight:
            spread_row(frames.aspect.rows, first + at, block.shares[at], frames.sums)


@inlined
def _add_log_prior(side: _Side, out: Floats) -> None:
    prior = side.aspect.prior
    width = len(out)
    for column in range(0, width, LANES):
        total = lanes_of(0.0)
        for feature in range(len(prior)):
            total = total + prior[feature] * lanes_at(side.logs, feature * width + column)
        add_lanes(out, column, side.aspect.weight * total)


@inlined
def _maximise(side: _Side) -> None:
    """Set each group's log-probabilities from its expected counts, and clear those."""
    prior = side.aspect.prior
    n_parts = side.aspect.n_parts
    width = side.logs.shape[1]
    for part in range(n_parts):
        features = range(part * len(prior) // n_parts, (part + 1) * len(prior) // n_parts)
        for column in range(0, width, LANES):
            total = lanes_of(0.0)
            for feature in features:
                total = total + (lanes_at(side.sums, feature * width + column) + prior[feature])
            for feature in features:
                cell = feature * width + column
                store_lanes(side.logs, cell, log((lanes_at(side.sums, cell) + prior[feature]) / total))
                store_lanes(side.sums, cell, lanes_of(0.0))


@kernel
def _improve(
    pages: _Side,
    frames: _Side,
    weights: Floats,
    bias: Floats,
    k: int,
    steps: int,
    passes: int,
    least_gain: float,
    block: _Block,
) -> float:
    """Each pass finds the value, and the first `steps` of them then take a step. Return the last value."""
    value = -np.inf
    for step in range(passes):
        block.spare[:] = block.sizes[:] = 0
        _add_log_prior(pages, block.spare)
        _add_log_prior(frames, block.spare)
        last = value
        value = 0.0
        for group in range(k):
            value += block.spare[group] + SIZE_PRIOR * bias[group]
        for first in range(0, len(weights), BLOCK):
            n_rows = min(BLOCK, len(weights) - first)
            _expect(pages, frames, first, n_rows, bias, block)
            for at in range(n_rows):
                value += weights[first + at] * block.likelihoods[at]
            if step < steps:
                _tally(pages, frames, first, n_rows, weights, block)
        if step == steps or value - last < least_gain:
            break
        _maximise(pages)
        _maximise(frames)
        whole = k * SIZE_PRIOR
        for group in range(k):
            whole += block.sizes[group]
        for group in range(k):
            bias[group] = np.log((block.sizes[group] + SIZE_PRIOR) / whole)
    return value


@kernel
def _memberships(pages: _Side, frames: _Side, bias: Floats, block: _Block, out: Floats, likelihoods: Floats) -> None:
    for first in range(0, len(likelihoods), BLOCK):
        n_rows = min(BLOCK, len(likelihoods) - first)
        _expect(pages, frames, first, n_rows, bias, block)
        for at in range(n_rows):
            likelihoods[first + at] = block.likelihoods[at]
        for group in range(len(out)):
            for at in range(n_rows):
                out[group, first + at] = block.shares[at, group] / block.totals[at]
