"""The settings of a fit's search: restarts, threads and random numbers."""

from dataclasses import dataclass, replace

import numpy as np

from timeclust.store.record import Int64


@dataclass(frozen=True)
class Search:
    restarts: int = 5
    seed: int = 0
    init: str = "k-means++"
    jobs: int = 1

    def rng(self, *purpose: int) -> np.random.Generator:
        """The random stream for one purpose. Each task has its own, so results do not depend on which thread ran it."""
        return np.random.default_rng([self.seed, *purpose])

    def brief(self, restarts: int = 3) -> "Search":
        """Few restarts on one thread, for one of many fits that are themselves spread over threads."""
        return replace(self, restarts=restarts, jobs=1)

    def reseeded(self, number: int) -> "Search":
        return replace(self, seed=int(self.rng(13, number).integers(1 << 32)))

    def sample(self, n_rows: int, most: int, *purpose: int) -> Int64:
        """All the rows, or that many of them, in order."""
        return np.sort(self.rng(*purpose).choice(n_rows, most, replace=False)) if most < n_rows else np.arange(n_rows)
