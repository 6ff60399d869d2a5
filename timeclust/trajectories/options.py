"""The options of `metacluster`."""

from dataclasses import dataclass

from timeclust.model.options import Count, seed_option
from timeclust.runtime.declaration import Options, option

DISTANCES = ("nearest", "filled", "edit", "relative")
# These fill each absence in, and so follow what people read and not when they came.
FILLING = ("nearest", "filled")


@dataclass
class MetaclusterOptions(Options):
    k: Count = option("auto", "The number of metaclusters.")
    min_windows: int = option(2, "Leave out users active in fewer windows.", "N")
    distance: str = option(
        "nearest",
        "Absences take the nearest state, or the last; count, as in the paper; or count relative to activity.",
        choices=DISTANCES,
    )
    seed: int = seed_option()
