"""A latent class model, fitted by expectation-maximisation.

A group is a share of the users, a distribution over pages and one over frames. Each distribution is smoothed toward
the whole site's, and each step raises the log-likelihood plus the log of that prior.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.model.rows import Rows, column_sums, dot_columns, in_lanes, packed, spread_row
from timeclust.model.tables import Tables
from timeclust.runtime.kernels import inlined, kernel
from timeclust.runtime.machine import LANES, exponentiate
from timeclust.store.record import Floats, Int32, sum_by

# The pseudo-counts that each group's pages, frames and size start from.
PAGE_PRIOR, FRAME_PRIOR, SIZE_PRIOR = 20.0, 8.0, 1.0
NEVER = -1e30  # The bias of a group that no row may join, such as a column of padding.


class Aspect(NamedTuple):
    rows: Rows
    weight: float  # Of its log-likelihood.
    prior: Floats  # The pseudo-count of each feature.
    n_parts: int = 1  # The features are this many equal runs, each with a distribution of its own.

    def log_shares(self, counts: Floats) -> Floats:
        """Each feature's share of its part, for a table of feature by group."""
        parts = counts.reshape(self.n_parts, len(counts) // self.n_parts, counts.shape[1])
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
        tables = [np.zeros((len(table), in_lanes(k))) for table in (of_page, of_frame)]
        tables[0][:, :k], tables[1][:, :k] = of_page, of_frame
        return cls(k, tables[0], tables[1], np.append(bias, [NEVER] * (in_lanes(k) - k)))


@dataclass(frozen=True, eq=False)
class Data:
    """What a mixture is fitted to. A row may count for less than one user."""

    pages: Aspect
    frames: Aspect
    weights: Floats

    @classmethod
    def of(cls, tables: Tables, alpha: float) -> "Data":
        """The aspect with more weight counts in full, so that α = 0.5 is the plain likelihood."""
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

    def pooled(self, most_pages: int) -> tuple["Data", Int32]:
        """A compact copy in which all but the commonest pages are one, and what each page became."""
        prior, page_of = self.pages.prior, np.full(len(self.pages.prior), most_pages, np.int32)
        commonest = np.argsort(-prior, kind="stable")[:most_pages]
        page_of[commonest] = np.arange(len(commonest))
        pages = self.pages._replace(rows=packed(self.pages.rows, page_of), prior=sum_by(page_of, prior))
        if not self.frames.weight:
            return replace(self, pages=pages, frames=_unused(pages)), page_of
        same = np.arange(len(self.frames.prior), dtype=np.int32)
        return replace(self, pages=pages, frames=self.frames._replace(rows=packed(self.frames.rows, same))), page_of


def _aspect(rows: Rows, weight: float, pseudo_counts: float) -> Aspect:
    # A feature that no row has still needs a chance above zero.
    totals = np.bincount(rows.features, rows.values, rows.n_features) + 1e-6
    return Aspect(rows, weight, pseudo_counts * totals / totals.sum())


def _unused(other: Aspect) -> Aspect:
    return Aspect(other.rows, 0.0, np.zeros(0))


def from_labels(data: Data, labels: Int32, k: int) -> Mixture:
    """The likeliest mixture in which these rows are wholly in these groups. A row labelled -1 is in none."""
    tables = []
    for aspect in (data.pages, data.frames):
        sums = column_sums(aspect.rows, labels, data.weights, k)[: len(aspect.prior), :k] + aspect.prior[:, None]
        tables.append(aspect.log_shares(sums))
    sizes = np.bincount(labels + 1, data.weights, k + 1)[1:] + SIZE_PRIOR
    return Mixture.of(tables[0], tables[1], np.log(sizes / sizes.sum()))


def improve(data: Data, start: Mixture, steps: int, tolerance: float = 0.0) -> Mixture:
    """Take up to that many steps, until one gains less than `tolerance` for each user."""
    of_page, of_frame, bias = start.of_page.copy(), start.of_frame.copy(), start.bias.copy()
    sides = [
        _Side(aspect, table, np.empty_like(table)) for aspect, table in ((data.pages, of_page), (data.frames, of_frame))
    ]
    least_gain = tolerance * float(data.weights.sum())
    value = _improve(sides[0], sides[1], data.weights, bias, start.k, steps, least_gain, np.zeros((3, len(bias))))
    # The prior is measured from the site's own distribution, so that it does not fall merely with more groups.
    for aspect in (data.pages, data.frames):
        value -= start.k * aspect.weight * float(np.sum(aspect.prior * aspect.log_shares(aspect.prior[:, None])[:, 0]))
    return Mixture(start.k, of_page, of_frame, bias, value)


def memberships(data: Data, mixture: Mixture) -> tuple[Floats, Floats]:
    """Each row's probability of each group, and its log-likelihood."""
    shares, likelihoods = np.empty((data.n_rows, len(mixture.bias))), np.empty(data.n_rows)
    pages, frames = _Side(data.pages, *[mixture.of_page] * 2), _Side(data.frames, *[mixture.of_frame] * 2)
    _memberships(pages, frames, mixture.bias, np.zeros(len(mixture.bias)), shares, likelihoods)
    return shares[:, : mixture.k], likelihoods


class _Side(NamedTuple):
    """An aspect as the kernels see it."""

    aspect: Aspect
    logs: Floats
    sums: Floats  # Scratch: each group's expected counts.


@inlined
def _expect(pages: _Side, frames: _Side, row: int, bias: Floats, shares: Floats, spare: Floats) -> tuple[float, float]:
    """Fill `shares` in proportion to the row's memberships. Return their sum, and the row's log-likelihood."""
    dot_columns(pages.aspect.rows, row, pages.logs, shares)
    if frames.aspect.weight:
        dot_columns(frames.aspect.rows, row, frames.logs, spare)
    best, total = NEVER, 0.0
    for group in range(len(shares)):
        shares[group] = bias[group] + pages.aspect.weight * shares[group] + frames.aspect.weight * spare[group]
        best = max(best, shares[group])
    for column in range(0, len(shares), LANES):
        exponentiate(shares, column, best)
    for share in shares:
        total += share
    return total, best + np.log(total)


@inlined
def _log_prior(side: _Side, k: int) -> float:
    prior, value = side.aspect.prior, 0.0
    for feature in range(len(prior)):
        for group in range(k):
            value += prior[feature] * side.logs[feature, group]
    return side.aspect.weight * value


@inlined
def _maximise(side: _Side, k: int, totals: Floats) -> None:
    prior, n_parts = side.aspect.prior, side.aspect.n_parts
    for part in range(n_parts):
        features = range(part * len(prior) // n_parts, (part + 1) * len(prior) // n_parts)
        totals[:] = 0
        for feature in features:
            for group in range(k):
                totals[group] += side.sums[feature, group] + prior[feature]
        for feature in features:
            for group in range(k):
                side.logs[feature, group] = np.log((side.sums[feature, group] + prior[feature]) / totals[group])


@kernel
def _improve(
    pages: _Side, frames: _Side, weights: Floats, bias: Floats, k: int, steps: int, least_gain: float, scratch: Floats
) -> float:
    shares, spare, sizes, last = scratch[0], scratch[1], scratch[2], -np.inf
    for step in range(steps + 1):
        pages.sums[:] = frames.sums[:] = sizes[:] = 0
        value = _log_prior(pages, k) + _log_prior(frames, k)
        for group in range(k):
            value += SIZE_PRIOR * bias[group]
        for row in range(len(weights)):
            total, likelihood = _expect(pages, frames, row, bias, shares, spare)
            value += weights[row] * likelihood
            if step < steps:
                factor = weights[row] / total
                for group in range(len(shares)):
                    shares[group] *= factor
                    sizes[group] += shares[group]
                spread_row(pages.aspect.rows, row, shares, pages.sums)
                if frames.aspect.weight:
                    spread_row(frames.aspect.rows, row, shares, frames.sums)
        if step == steps or value - last < least_gain:
            break
        _maximise(pages, k, shares)
        _maximise(frames, k, shares)
        whole, last = k * SIZE_PRIOR, value
        for group in range(k):
            whole += sizes[group]
        for group in range(k):
            bias[group] = np.log((sizes[group] + SIZE_PRIOR) / whole)
    return value


@kernel
def _memberships(pages: _Side, frames: _Side, bias: Floats, spare: Floats, out: Floats, likelihoods: Floats) -> None:
    for row in range(len(out)):
        total, likelihoods[row] = _expect(pages, frames, row, bias, out[row], spare)
        for group in range(len(bias)):
            out[row, group] /= total
