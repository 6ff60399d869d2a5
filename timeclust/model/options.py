"""The options of `cluster`."""

from dataclasses import dataclass
from typing import Literal

from timeclust.errors import OptionError, require_choice, require_count

PAPER_ALGORITHMS = ("page-tune-time", "time-tune-page", "binding")
MIXTURE = "mixture"
ALGORITHMS = (MIXTURE, "balanced", "pages", *PAPER_ALGORITHMS)
SCALES = ("counts", "profile")
INITS = ("k-means++", "random")
STATES = ("pooled", "per-window")
# Each cluster keeps a sum for every page, and a report describes each one.
LARGEST_K = 1000

Count = int | Literal["auto"]


@dataclass
class ClusterOptions:
    k: Count = "auto"
    algorithm: str = MIXTURE
    alpha: float | Literal["auto"] = "auto"
    scale: str | None = None
    init: str = "k-means++"
    restarts: int | None = None
    seed: int = 0
    states: str = "pooled"
    window_k: Count = "auto"
    window_algorithm: str = MIXTURE
    cumulative: bool = False

    def __post_init__(self) -> None:
        for name in ("k", "window_k"):
            require_count(name, getattr(self, name), unless=["auto"])
        for name in ("algorithm", "window_algorithm"):
            require_choice(name, getattr(self, name), ALGORITHMS)
        if self.alpha != "auto" and not (isinstance(self.alpha, int | float) and 0 <= self.alpha <= 1):
            raise OptionError(f"--alpha must be auto or from 0 to 1; got {self.alpha!r}")
        if self.scale is not None:
            require_choice("scale", self.scale, SCALES)
        require_choice("init", self.init, INITS)
        require_choice("states", self.states, STATES)
        require_count("restarts", self.restarts, unless=[None])
        require_count("seed", self.seed, least=0)

    def restarts_for(self, n_users: int) -> int:
        """The paper's five. Its own algorithms miss more often, so they get more where that is cheap."""
        return self.restarts or (20 if self.algorithm in PAPER_ALGORITHMS and n_users <= 5000 else 5)
