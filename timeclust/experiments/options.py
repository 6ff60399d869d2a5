"""The options of `synth`, `sweep` and `plot`."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from timeclust.clustering.options import ClusterOptions, seed_option
from timeclust.errors import OptionError, either, flag, require_count
from timeclust.runtime.files import PathLike
from timeclust.runtime.option_values import options_from
from timeclust.runtime.options import Options, option, plain
from timeclust.summary.options import SummaryOptions

GRID = ("algorithm", "k", "alpha", "frame", "seed")
IMAGE_FORMATS = ("png", "svg", "pdf")
TEXT_FORMATS = ("txt", "md")
MOST_CELLS = 100_000_000
_NEED_SPARSE = ("views", "once", "stray", "habits", "punctual", "attendance")


def _between(low: float, high: float) -> Callable[[str, float], None]:
    def check(name: str, value: float) -> None:
        if not low <= value <= high:
            raise OptionError(f"{flag(name)} must be from {low} to {high:,}; got {value}")

    return check


def _share(default: float | None, about: str, **more: Any) -> Any:
    return option(default, about, "X", check=_between(0, 1), **more)


@dataclass
class _SynthOptions(Options):
    users: int = option(1000, "The number of users.", "N", short="-n")
    pages: int = option(100, "The number of pages.", "N", short="-p")


def _k_option(**more: Any) -> int:
    return option(4, "The number of groups to plant.", "N", **more)


@dataclass
class PaperOptions(_SynthOptions):
    """The options of `synth paper`."""

    frames: int = option(10, "The number of frames.", "N", short="-t", least=2)
    k: int = _k_option(least=2, before="frames")
    sigma: float = option(1.0, "The standard deviation of a count.", "X", check=_between(0, 1_000_000))
    seed: int = seed_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("users", self.users, self.k)
        if self.k % 2:
            raise OptionError(f"the paper's model needs an even -k; got {self.k}")
        if self.users * self.pages * self.frames > MOST_CELLS:
            raise OptionError(f"the paper's model is dense: users x pages x frames may be at most {MOST_CELLS:,}")


@dataclass
class PlantedOptions(_SynthOptions):
    """The options of `synth log`."""

    k: int = _k_option()
    days: int = option(28, "The length of the log.", "N", check=_between(1, 20_000))
    visits: float = option(20.0, "A user's mean number of visits.", "X", check=_between(1, 10_000))
    drift: float | None = option(
        None,
        "The share of users who change audience halfway.",
        "X",
        shown_default="0.2, or 0 with --sparse and no --attendance",
        check=_between(0, 0.5),
    )
    robots: float = option(0.1, "The number of robots for each user.", "X", check=_between(0, 10))
    random_times: bool = option(False, "Audiences differ only in their pages.")
    largest: float | None = _share(None, "The largest audience's share of users.", shown_default="equal")
    sparse: bool = option(False, "Make users as sparse as real ones, as the next options say.")
    views: float = option(3.0, "Mean views a user, or a day with --attendance.", "X", check=_between(1, 1000))
    once: float = _share(0.6, "The share of users who would never come back.")
    stray: float = _share(0.3, "The share of views on shared or random pages.")
    habits: int = option(0, "Split each audience by this many times of day.", "N", least=0, check=_between(0, 4))
    punctual: float = _share(0.8, "The share of visits that follow a habit.")
    attendance: float = _share(0.0, "Users come on this share of days.")
    seed: int = seed_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("pages", self.pages, self.k)
        given = [name for name in _NEED_SPARSE if getattr(self, name) != getattr(PlantedOptions, name)]
        if given and not self.sparse:
            raise OptionError(f"--{given[0]} needs --sparse")
        if self.drift is None:
            # A user who comes once or twice cannot be seen to drift.
            self.drift = 0.0 if self.sparse and not self.attendance else 0.2
        if self.attendance and self.users * self.days > MOST_CELLS:
            raise OptionError(f"with --attendance, users x days may be at most {MOST_CELLS:,}")


@dataclass(frozen=True)
class Grid:
    """The clusterings that a sweep makes of each input."""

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
    declared = (ClusterOptions.declared() | SummaryOptions.declared())[name]
    values = plain(values)
    values = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not (distinct := list(dict.fromkeys(map(declared.checked, values)))):
        raise OptionError(f"{flag(name)} needs at least one value")
    return distinct


def image_format(output: PathLike) -> str:
    """The format of a picture, by its file's name."""
    return _format_of(output, "a picture", IMAGE_FORMATS)


def text_format(output: PathLike) -> str:
    """The format of the table of ranges, by its file's name."""
    return _format_of(output, "the table of ranges", TEXT_FORMATS)


def _format_of(output: PathLike, noun: str, formats: tuple[str, ...]) -> str:
    """The format that the output's suffix names, or the first of `formats` for stdout."""
    suffix = formats[0] if output == "-" else Path(output).suffix.lower()[1:]
    if suffix not in formats:
        raise OptionError(f"the name of {noun} must end in {either('.' + name for name in formats)}; got {output}")
    return suffix
