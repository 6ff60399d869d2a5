"""The options of `cluster`."""

from dataclasses import dataclass
from typing import Literal

from timeclust.errors import OptionError
from timeclust.runtime.options import Options, option

PAPER_ALGORITHMS = ("page-tune-time", "time-tune-page", "binding")
MIXTURE = "mixture"
ALGORITHMS = (MIXTURE, "balanced", "pages", *PAPER_ALGORITHMS)
SCALES = ("counts", "profile")
INITS = ("k-means++", "random")
STATES = ("pooled", "per-window")
# Each cluster keeps a sum for every page, and a report describes each one.
LARGEST_K = 1000

Count = int | Literal["auto"]


def _check_alpha(name: str, alpha: object) -> None:
    if not (isinstance(alpha, int | float) and 0 <= alpha <= 1):
        raise OptionError(f"--alpha must be auto or from 0 to 1; got {alpha!r}")


def seed_option() -> int:
    return option(0, "The same input and seed give the same bytes.", "N", least=0)


@dataclass
class ClusterOptions(Options):
    k: Count = option("auto", "The number of clusters.")
    algorithm: str = option(MIXTURE, "What to optimise.", choices=ALGORITHMS)
    alpha: float | Literal["auto"] = option(
        "auto", "The weight of pages against time, from 0 to 1.", check=_check_alpha
    )
    scale: str | None = option(
        None,
        "Raw counts, or profiles: visits for a mixture, else unit rows of square roots.",
        choices=SCALES,
        shown_default="counts for the first paper's algorithms, else profile",
    )
    init: str = option("k-means++", "How to choose the first centres. The first paper's are random.", choices=INITS)
    restarts: int | None = option(
        None,
        "Keep the best of this many starts or, for a mixture, ways to split a group.",
        "N",
        shown_default="5, or 20 for the first paper's algorithms on up to 5,000 users",
    )
    seed: int = seed_option()
    states: str = option("pooled", "Cluster all windows together, or each afresh.", choices=STATES)
    window_k: Count = option("auto", "The number of states.")
    window_algorithm: str = option(MIXTURE, "What to optimise within windows.", choices=ALGORITHMS)
    cumulative: bool = option(False, "A user's row in a window holds all their views so far.")

    def restarts_for(self, n_users: int) -> int:
        """The paper's five. Its own algorithms miss more often, so they get more where that is cheap."""
        return self.restarts or (20 if self.algorithm in PAPER_ALGORITHMS and n_users <= 5000 else 5)
