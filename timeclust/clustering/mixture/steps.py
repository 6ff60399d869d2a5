"""The E and M steps, whose equations are in `em.py`, on tables that last from one step to the next.

A fit takes thousands of steps. Each is a few calls that allocate next to nothing, so that fits on several threads
seldom wait for the GIL.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from timeclust.clustering.mixture.data import Aspect, Data
from timeclust.clustering.products import dot_row, entries, padded_zeros
from timeclust.clustering.rows import Rows
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import LANES, add_scaled
from timeclust.store.record import Floats

# The pseudo-count that each group's size starts from.
SIZE_PRIOR = 1.0
# Memberships exist for this many rows at a time, which leaves the processor's cache to the groups' tables.
_ROWS_AT_ONCE = 120
# The Taylor series of exp, from its highest power.
_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_LOG_2 = math.log(2)


class _Tables(NamedTuple):
    """One aspect, with two tables of feature by group, which are padded as `dot_row` needs."""

    rows: Rows
    weight: float
    prior: Floats
    n_parts: int
    log_chances: Floats
    counts: Floats

    @classmethod
    def of(cls, aspect: Aspect, n_groups: int) -> "_Tables":
        log_chances = padded_zeros(len(aspect.prior), n_groups)
        counts = padded_zeros(len(aspect.prior), n_groups)
        return cls(aspect.rows, float(aspect.weight), aspect.prior, int(aspect.n_parts), log_chances, counts)


class _Sums(NamedTuple):
    """What the E step finds, beside the counts."""

    sizes: Floats  # By group, padded.
    log_priors: Floats  # Of each group's chances, padded.
    tops: Floats  # Mixture by row. A row's likelihood is exp(top) times...
    totals: Floats  # ...its total.


class Steps:
    """A mixture, or a stack of them, while it is fitted. `shape` is that of its sizes."""

    def __init__(self, data: Data, shape: tuple[int, ...]) -> None:
        self.data = data
        self.log_sizes = np.zeros(shape)
        n_groups = self.log_sizes.size
        self._aspects = [_Tables.of(aspect, n_groups) for aspect in data.aspects]
        self._scores = np.empty((n_groups, _ROWS_AT_ONCE))
        self._lines = padded_zeros(_ROWS_AT_ONCE, n_groups)
        by_group = np.zeros((2, self._lines.shape[1]))
        by_row = np.empty((2, n_groups // shape[-1], data.n_rows))
        self._sums = _Sums(*by_group, *by_row)

    def start_from(self, log_sizes: Floats, log_chances: Sequence[Floats]) -> None:
        """Take a mixture's parameters, for the next E step."""
        self.log_sizes[:] = log_sizes
        for aspect, table in zip(self._aspects, log_chances, strict=True):
            aspect.log_chances[:, : log_sizes.size] = table.reshape(log_sizes.size, -1).T

    def count(self, sizes: Floats, counts: Sequence[Floats]) -> None:
        """Take the groups' sizes and counts as given, in place of an E step."""
        self._sums.sizes[: len(sizes)] = sizes
        for aspect, table in zip(self._aspects, counts, strict=True):
            aspect.counts[:, : len(sizes)] = table.T

    def expect(self) -> Any:
        """The E step: add up each group's expected size and counts. Return the log posterior."""
        aspects = self._aspects
        sums = self._sums
        weights = self.data.weights
        log_sizes = self.log_sizes
        _expect(aspects[0], aspects[-1], len(aspects) == 2, log_sizes.ravel(), weights, self._scores, self._lines, sums)
        log_likelihoods = np.log(sums.totals, out=sums.totals)
        log_likelihoods += sums.tops
        # Each group is measured against one that is like the whole site, so that more groups do not in themselves lose.
        log_priors = self._by_group(sums.log_priors) - self.data.log_prior_of_site + SIZE_PRIOR * log_sizes
        return np.einsum("mr,r->m", log_likelihoods, weights).reshape(log_sizes.shape[:-1]) + log_priors.sum(axis=-1)

    def maximise(self) -> None:
        """The M step: the most probable (MAP) parameters for the sizes and counts, which it clears."""
        sizes = self._by_group(self._sums.sizes) + SIZE_PRIOR
        self.log_sizes = np.log(sizes / sizes.sum(axis=-1, keepdims=True))
        self._sums.sizes[:] = 0
        for aspect in self._aspects:
            _to_chances(aspect.counts, aspect.prior, aspect.n_parts, self._lines[0], aspect.log_chances)
            np.log(aspect.log_chances, out=aspect.log_chances)

    def log_chances(self) -> tuple[Floats, ...]:
        """For each aspect, group by feature."""
        tables = (np.ascontiguousarray(aspect.log_chances[:, : self.log_sizes.size].T) for aspect in self._aspects)
        return tuple(table.reshape(*self.log_sizes.shape, -1) for table in tables)

    def _by_group(self, padded: Floats) -> Floats:
        return padded[: self.log_sizes.size].reshape(self.log_sizes.shape)


@inlined
def exp(power: float) -> float:
    """e to a power that is at most 0. A loop over this takes a vector at a time, which one over `np.exp` does not."""
    power = max(power, -700.0)
    twos = np.rint(power * (1 / _LOG_2))
    rest = power - twos * _LOG_2
    series = 0.0
    for coefficient in _SERIES:
        series = series * rest + coefficient
    return series * np.int64((np.int64(twos) + 1023) << 52).view(np.float64)


@inlined
def _add_line(line: Floats, factor: float, target: Floats) -> None:
    for column in range(0, len(line), LANES):
        add_scaled(target, line, column, factor)


@inlined
def _add_log_priors(aspect: _Tables, log_priors: Floats) -> None:
    for feature in range(len(aspect.prior)):
        _add_line(aspect.log_chances[feature], aspect.weight * aspect.prior[feature], log_priors)


@inlined
def _add_scores(aspect: _Tables, start: int, end: int, lines: Floats, scores: Floats) -> None:
    for place in range(end - start):
        dot_row(aspect.rows, start + place, aspect.log_chances, lines[place])
    for group in range(len(scores)):
        for place in range(end - start):
            scores[group, place] += aspect.weight * lines[place, group]


@inlined
def _to_memberships(scores: Floats, weights: Floats, tops: Floats, totals: Floats) -> None:
    """Turn one mixture's scores, which are group by row, into shares of each row's weight."""
    for row in range(len(weights)):
        tops[row] = scores[0, row]
        totals[row] = 0
    for group in range(1, len(scores)):
        for row in range(len(weights)):
            tops[row] = max(tops[row], scores[group, row])
    for group in range(len(scores)):
        for row in range(len(weights)):
            scores[group, row] = exp(scores[group, row] - tops[row])
            totals[row] += scores[group, row]
    for group in range(len(scores)):
        for row in range(len(weights)):
            scores[group, row] *= weights[row] / totals[row]


@inlined
def _add_counts(aspect: _Tables, start: int, end: int, lines: Floats) -> None:
    for place in range(end - start):
        features, values = entries(aspect.rows, start + place)
        for column in range(0, lines.shape[1], LANES):
            for at in range(len(features)):
                add_scaled(aspect.counts[np.uint32(features[at])], lines[place], column, values[at])


@kernel
def _expect(
    first: _Tables,
    second: _Tables,
    has_second: bool,
    log_sizes: Floats,
    weights: Floats,
    scores: Floats,
    lines: Floats,
    sums: _Sums,
) -> None:
    """`scores` is group by row and `lines` is row by group. Both are scratch."""
    k = len(log_sizes) // len(sums.tops)
    aspects = (first, second)
    for group in range(len(log_sizes)):
        sums.log_priors[group] = 0
    for aspect in range(1 + has_second):
        _add_log_priors(aspects[aspect], sums.log_priors)
    for start in range(0, len(weights), _ROWS_AT_ONCE):
        end = min(start + _ROWS_AT_ONCE, len(weights))
        for group in range(len(log_sizes)):
            for place in range(_ROWS_AT_ONCE):
                scores[group, place] = log_sizes[group]
        for aspect in range(1 + has_second):
            _add_scores(aspects[aspect], start, end, lines, scores)
        for mixture in range(len(sums.tops)):
            own = scores[mixture * k : (mixture + 1) * k]
            _to_memberships(own, weights[start:end], sums.tops[mixture, start:end], sums.totals[mixture, start:end])
        for group in range(lines.shape[1]):
            for place in range(end - start):
                lines[place, group] = scores[group, place] if group < len(log_sizes) else 0
        for place in range(end - start):
            _add_line(lines[place], 1.0, sums.sizes)
        for aspect in range(1 + has_second):
            _add_counts(aspects[aspect], start, end, lines)


@kernel
def _to_chances(counts: Floats, prior: Floats, n_parts: int, totals: Floats, chances: Floats) -> None:
    """Each feature's share of its part, with the prior added. It clears `counts`, and `totals` is scratch."""
    size = len(prior) // n_parts
    for start in range(0, len(prior), size):
        # With an array's own `sum`, loading this kernel would import SciPy's linear algebra.
        pseudo_counts = 0.0
        for feature in range(start, start + size):
            pseudo_counts += prior[feature]
        for group in range(len(totals)):
            totals[group] = pseudo_counts
        for feature in range(start, start + size):
            _add_line(counts[feature], 1.0, totals)
        for group in range(len(totals)):
            totals[group] = 1 / totals[group]
        for feature in range(start, start + size):
            for column in range(0, len(totals), LANES):
                for group in range(column, column + LANES):
                    at = np.uint64(group)
                    chances[feature, at] = (counts[feature, at] + prior[feature]) * totals[at]
                    counts[feature, at] = 0
