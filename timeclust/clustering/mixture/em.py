"""Expectation-maximisation (EM) for a mixture of multinomials, which is also called a latent class model.

Group g has a share π[g] of the users and, for each aspect, a chance θ[g, f] of each feature f. For rows x:

    E step    r[g, i] ∝ π[g] · Π_f θ[g, f] ^ x[i, f]        row i's membership of group g
    M step    π[g]    ∝ Σ_i r[g, i] + SIZE_PRIOR
              θ[g, f] ∝ Σ_i r[g, i] · x[i, f] + prior[f]

No step lowers the log posterior: the rows' log-likelihood plus the log of the prior. The code adds two weights to this.
An aspect's weight multiplies its x in the E step, and a row's weight multiplies its r in the M step.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from timeclust.clustering.mixture.data import Data
from timeclust.clustering.products import batches, linear_scores, softmax, sums_by_label, weighted_sums
from timeclust.store.record import Floats, Int32, sum_by

# The pseudo-count that each group's size starts from.
SIZE_PRIOR = 1.0
# EM has converged when a step adds less than this to the log posterior, for each user.
TOLERANCE = 5e-5
MOST_STEPS = 100


@dataclass(frozen=True, eq=False)
class Mixture:
    """A mixture's parameters. With one more axis in front, they are a stack of mixtures that are fitted at once."""

    log_sizes: Floats  # log π, by group.
    log_chances: tuple[Floats, ...]  # log θ for each aspect, group by feature.

    @property
    def k(self) -> int:
        return self.log_sizes.shape[-1]

    @property
    def entropy(self) -> float:
        """That of the groups' sizes, in nats."""
        return -float(np.sum(np.exp(self.log_sizes) * self.log_sizes))

    def without(self, group: int) -> "Mixture":
        """The other groups, which share out that one's size."""
        log_sizes = np.delete(self.log_sizes, group)
        log_chances = (np.delete(table, group, axis=0) for table in self.log_chances)
        return Mixture(log_sizes - np.logaddexp.reduce(log_sizes), tuple(log_chances))

    def pick(self, number: int) -> "Mixture":
        """One mixture of a stack."""
        return Mixture(self.log_sizes[number], tuple(table[number] for table in self.log_chances))


class Estimate(NamedTuple):
    """Where EM has got to."""

    mixture: Mixture
    # The log posterior before the last step, which is a lower bound. A stack has one for each of its mixtures.
    value: Any


def run_em(data: Data, start: Mixture, most_steps: int = MOST_STEPS) -> Estimate:
    """Take steps until EM has converged."""
    least_gain = TOLERANCE * data.weights.sum()
    estimate = Estimate(start, -np.inf)
    for _ in range(most_steps):
        before = estimate.value
        estimate = em_step(data, estimate.mixture)
        if np.all(estimate.value - before < least_gain):
            break
    return estimate


def em_step(data: Data, mixture: Mixture) -> Estimate:
    """An E step and an M step, in one pass over the rows."""
    value = _log_prior(data, mixture)
    sizes = np.zeros_like(mixture.log_sizes)
    counts = [np.zeros(table.shape) for table in mixture.log_chances]
    for batch in _batches(data, mixture):
        memberships, log_likelihoods = e_step(batch, mixture)
        value += np.sum(batch.weights * log_likelihoods, axis=-1)
        memberships *= batch.weights
        sizes += memberships.sum(axis=-1)
        for aspect, table in zip(batch.aspects, counts, strict=True):
            table += weighted_sums(aspect.rows, memberships)
    return Estimate(m_step(data, sizes, counts), value)


def e_step(data: Data, mixture: Mixture) -> tuple[Floats, Floats]:
    """Each row's membership of each group, as group by row, and each row's log-likelihood."""
    terms = [
        (aspect.rows, aspect.weight * table) for aspect, table in zip(data.aspects, mixture.log_chances, strict=True)
    ]
    return softmax(linear_scores(mixture.log_sizes, terms, data.n_rows))


def m_step(data: Data, sizes: Floats, counts: Sequence[Floats]) -> Mixture:
    """The most probable (MAP) mixture, given each group's expected size and its expected counts in each aspect."""
    sizes = sizes + SIZE_PRIOR
    log_chances = (aspect.log_shares(table + aspect.prior) for aspect, table in zip(data.aspects, counts, strict=True))
    return Mixture(np.log(sizes / sizes.sum(axis=-1, keepdims=True)), tuple(log_chances))


def from_labels(data: Data, labels: Int32, k: int) -> Mixture:
    """The M step for rows that are each wholly in one group. A row labelled -1 is in none."""
    sizes = sum_by(labels + 1, data.weights, k + 1)[1:]
    return m_step(data, sizes, [sums_by_label(aspect.rows, labels, data.weights, k) for aspect in data.aspects])


def log_posterior(data: Data, mixture: Mixture) -> float:
    """What EM raises."""
    log_likelihood = sum(np.sum(batch.weights * e_step(batch, mixture)[1]) for batch in _batches(data, mixture))
    return float(log_likelihood + _log_prior(data, mixture))


def _log_prior(data: Data, mixture: Mixture) -> Any:
    # Each group is measured against one that is like the whole site, so that more groups do not in themselves lose.
    value = SIZE_PRIOR * mixture.log_sizes.sum(axis=-1) - mixture.k * data.log_prior_of_site
    for aspect, table in zip(data.aspects, mixture.log_chances, strict=True):
        value += aspect.weight * np.einsum("...gf,f->...", table, aspect.prior)
    return value


def _batches(data: Data, mixture: Mixture) -> Iterator[Data]:
    runs = batches(data.n_rows, mixture.log_sizes.size, data.aspects[0].rows.n_features)
    return map(data.take, runs) if len(runs) > 1 else iter([data])
