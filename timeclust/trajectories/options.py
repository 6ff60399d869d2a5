"""The options of `metacluster`."""

import math
from dataclasses import dataclass
from numbers import Real

from timeclust.clustering.options import Count, seed_option
from timeclust.errors import OptionError, flag
from timeclust.runtime.files import PathLike
from timeclust.runtime.options import Options, option
from timeclust.runtime.table_reader import is_table

DISTANCES = ("nearest", "filled", "edit", "relative")
# These fill each absence in, and so follow what people read and not when they came.
FILLING = ("nearest", "filled")
COSTS = ("unit", "similarity", "transitions")


def require_indel(name: str, cost: object) -> None:
    """Refuse a cost of inserting or deleting that is not a positive number."""
    if not (isinstance(cost, Real) and 0 < float(cost) < math.inf):
        raise OptionError(f"{flag(name)} must be a number above 0; got {cost!r}")


def _require_costs(name: str, costs: str) -> None:
    if costs not in COSTS and not is_table(costs):
        raise OptionError(f"{flag(name)} must be one of {', '.join(COSTS)}, or a file such as costs.csv; got {costs!r}")


@dataclass
class MetaclusterOptions(Options):
    """How trajectories are compared and grouped."""

    k: Count = option("auto", "The number of metaclusters.")
    min_windows: int = option(2, "Leave out users active in fewer windows.", "N")
    distance: str = option(
        "nearest",
        "Absences take the nearest state, or the last; count, as in the paper; or count relative to activity.",
        choices=DISTANCES,
    )
    seed: int = seed_option()
    costs: PathLike | None = option(
        None,
        "What swapping two states costs: unit, similarity, transitions, or as a table in FILE says.",
        "NAME|FILE",
        shown_default="similarity for a log under nearest, else unit",
        words=COSTS,
        check=_require_costs,
        before="seed",
    )
    indel: float = option(1.0, "What inserting or deleting a state costs.", "X", check=require_indel, before="seed")
    meta_algorithm: str | None = option(
        None,
        "Group vectors of distances, as in the paper, or group around real paths.",
        shown_default="k-means; for sequences, k-medoids",
        choices=("k-means", "k-medoids"),
        before="seed",
    )

    @property
    def costs_file(self) -> PathLike | None:
        return None if self.costs in COSTS else self.costs
