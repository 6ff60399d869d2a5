"""The options of `synth`, `sweep` and `plot`."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from timeclust.clustering.options import ClusterOptions
from timeclust.errors import OptionError, either, flag, require_count
from timeclust.runtime.files import PathLike
from timeclust.runtime.option_values import options_from
from timeclust.runtime.options import plain
from timeclust.summary.options import SummaryOptions

GRID = ("algorithm", "k", "alpha", "frame", "seed")
IMAGE_FORMATS = ("png", "svg", "pdf")
TEXT_FORMATS = ("txt", "md")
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
    points: list[list[ClusterOptions]]  # Each point, at each seed.
    true_k: bool  # Whether an input that has labels is clustered into as many groups as they name.

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Grid":
        """From `sweep`'s options, in which those of the GRID are lists. A `k` of None is left to the labels."""
        true_k = options["k"] is None
        lists = {name: _distinct(name, ["auto"] if name == "k" and true_k else options[name]) for name in GRID}
        fixed = {name: value for name, value in options.items() if name not in GRID}
        cluster = options_from(ClusterOptions, fixed)
        summary = options_from(SummaryOptions, fixed)
        points = [
            [replace(cluster, algorithm=algorithm, alpha=alpha, k=k, seed=seed) for seed in lists["seed"]]
            for algorithm, alpha, k in itertools.product(lists["algorithm"], lists["alpha"], lists["k"])
        ]
        return cls([replace(summary, frame=frame) for frame in lists["frame"]], points, true_k)


def _distinct(name: str, values: Any) -> list[Any]:
    """An option's value or values as a list, each checked, without repeats."""
    option = (ClusterOptions.declared() | SummaryOptions.declared())[name]
    values = plain(values)
    values = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not (distinct := list(dict.fromkeys(map(option.checked, values)))):
        raise OptionError(f"{flag(name)} needs at least one value")
    return distinct


def image_format(output: PathLike) -> str:
    return _format_of(output, "a picture", IMAGE_FORMATS)


def text_format(output: PathLike) -> str:
    return _format_of(output, "the table of ranges", TEXT_FORMATS)


def _format_of(output: PathLike, noun: str, formats: tuple[str, ...]) -> str:
    """The format that the output's suffix names, or the first of `formats` for stdout."""
    suffix = formats[0] if output == "-" else Path(output).suffix.lower()[1:]
    if suffix not in formats:
        raise OptionError(f"the name of {noun} must end in {either('.' + each for each in formats)}; got {output}")
    return suffix
