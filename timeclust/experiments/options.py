"""The options of `synth` and `sweep`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from timeclust.errors import OptionError, require_count
from timeclust.model.options import ClusterOptions
from timeclust.summary.options import SummaryOptions

MOST_CELLS = 100_000_000


@dataclass
class PaperOptions:
    users: int = 1000
    pages: int = 100
    frames: int = 10
    k: int = 4
    sigma: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in (("pages", 1), ("frames", 2), ("k", 2), ("users", self.k), ("seed", 0)):
            require_count(name, getattr(self, name), least)
        if self.k % 2 or not 0 <= self.sigma <= 1e6:
            raise OptionError(f"the paper's model needs an even -k and a --sigma from 0; got {self.k} and {self.sigma}")
        if self.users * self.pages * self.frames > MOST_CELLS:
            raise OptionError(f"the paper's model is dense: users x pages x frames may be at most {MOST_CELLS:,}")


@dataclass
class PlantedOptions:
    users: int = 1000
    pages: int = 100
    k: int = 4
    days: int = 28
    visits: float = 20.0
    drift: float = 0.2
    robots: float = 0.1
    random_times: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in (("users", 1), ("k", 1), ("pages", self.k), ("days", 1), ("seed", 0)):
            require_count(name, getattr(self, name), least)
        for name, low, high in (("drift", 0, 0.5), ("robots", 0, 10), ("visits", 1, 10_000), ("days", 1, 20_000)):
            if not low <= getattr(self, name) <= high:
                raise OptionError(f"--{name} must be from {low} to {high:,}; got {getattr(self, name)}")


@dataclass(frozen=True)
class Grid:
    summaries: list[SummaryOptions]
    points: list[ClusterOptions]

    @classmethod
    def of(
        cls,
        algorithms: Sequence[str],
        ks: Sequence[Any],
        alphas: Sequence[Any],
        frames: Sequence[str],
        cluster: ClusterOptions,
        summary: SummaryOptions,
    ) -> "Grid":
        points = [
            replace(cluster, algorithm=algorithm, alpha=alpha, k=k)
            for algorithm, alpha, k in itertools.product(algorithms, alphas, ks)
        ]
        return cls([replace(summary, frame=frame) for frame in frames], points)
