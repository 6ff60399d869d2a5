"""The options of `synth` and `sweep`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from timeclust.errors import OptionError, require_count
from timeclust.model.options import ClusterOptions
from timeclust.summary.options import SummaryOptions

MOST_CELLS = 100_000_000
_SPARSE = ("views", "once", "stray", "habits", "punctual", "attendance")
_RANGES = {"drift": (0, 0.5), "robots": (0, 10), "visits": (1, 10_000), "days": (1, 20_000), "views": (1, 1000)}
_RANGES |= {"habits": (0, 4)} | dict.fromkeys(("largest", "once", "stray", "punctual", "attendance"), (0, 1))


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
    drift: float | None = None
    robots: float = 0.1
    random_times: bool = False
    seed: int = 0
    largest: float | None = None
    sparse: bool = False
    views: float = 3.0
    once: float = 0.6
    stray: float = 0.3
    habits: int = 0
    punctual: float = 0.8
    attendance: float = 0.0

    def __post_init__(self) -> None:
        for name, least in (("users", 1), ("k", 1), ("pages", self.k), ("days", 1), ("seed", 0)):
            require_count(name, getattr(self, name), least)
        given = [name for name in _SPARSE if getattr(self, name) != getattr(PlantedOptions, name)]
        if given and not self.sparse:
            raise OptionError(f"--{given[0]} needs --sparse")
        if self.drift is None:
            # A user who comes once or twice cannot be seen to drift.
            self.drift = 0.0 if self.sparse and not self.attendance else 0.2
        if self.attendance and self.users * self.days > MOST_CELLS:
            raise OptionError(f"with --attendance, users x days may be at most {MOST_CELLS:,}")
        for name, (low, high) in _RANGES.items():
            if getattr(self, name) is not None and not low <= getattr(self, name) <= high:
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
