"""Expectation-maximisation (EM) for a mixture of multinomials, which is also called a latent class model.

Group g has a share π[g] of the users and, for each aspect, a chance θ[g, f] of each feature f. For rows x:

    E step    r[g, i] ∝ π[g] · Π_f θ[g, f] ^ x[i, f]        row i's membership of group g
    M step    π[g]    ∝ Σ_i r[g, i] + SIZE_PRIOR
              θ[g, f] ∝ Σ_i r[g, i] · x[i, f] + prior[f]

No step lowers the log posterior: the rows' log-likelihood plus the log of the prior. The code adds two weights to this.
An aspect's weight multiplies its x in the E step, and a row's weight multiplies its r in the M step.
`steps.py` takes the steps.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from timeclust.clustering.mixture.data import Data
from timeclust.clustering.mixture.steps import Steps
from timeclust.clustering.products import linear_scores, softmax, sums_by_label
from timeclust.store.record import Floats, Int32, sum_by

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
    steps = _steps_from(data, start)
    value = -np.inf
    for _ in range(most_steps):
        before = value
        value = steps.expect()
        steps.maximise()
        if np.all(value - before < least_gain):
            break
    return Estimate(Mixture(steps.log_sizes, steps.log_chances()), value)


def em_step(data: Data, mixture: Mixture) -> Estimate:
    """One E step and one M step."""
    return run_em(data, mixture, 1)


def e_step(data: Data, mixture: Mixture) -> tuple[Floats, Floats]:
    """Each row's membership of each group, as group by row, and each row's log-likelihood."""
    terms = [
        (aspect.rows, aspect.weight * table) for aspect, table in zip(data.aspects, mixture.log_chances, strict=True)
    ]
    return softmax(linear_scores(mixture.log_sizes, terms, data.n_rows))


def from_labels(data: Data, labels: Int32, k: int) -> Mixture:
    """The M step for rows that are each wholly in one group. A row labelled -1 is in none."""
    steps = Steps(data, (k,))
    sizes = sum_by(labels + 1, data.weights, k + 1)[1:]
    steps.count(sizes, [sums_by_label(aspect.rows, labels, data.weights, k) for aspect in data.aspects])
    steps.maximise()
    return Mixture(steps.log_sizes, steps.log_chances())


def log_posterior(data: Data, mixture: Mixture) -> float:
    """What EM raises."""
    return float(_steps_from(data, mixture).expect())


def _steps_from(data: Data, mixture: Mixture) -> Steps:
    steps = Steps(data, mixture.log_sizes.shape)
    steps.start_from(mixture.log_sizes, mixture.log_chances)
    return steps
