"""The options of `metacluster`."""

from dataclasses import dataclass

from timeclust.errors import require_choice, require_count
from timeclust.model.options import Count

DISTANCES = ("nearest", "filled", "edit", "relative")
# These fill each absence in, and so follow what people read and not when they came.
FILLING = ("nearest", "filled")


@dataclass
class MetaclusterOptions:
    k: Count = "auto"
    min_windows: int = 2
    distance: str = "nearest"
    seed: int = 0

    def __post_init__(self) -> None:
        require_count("k", self.k, unless=["auto"])
        require_count("min_windows", self.min_windows)
        require_choice("distance", self.distance, DISTANCES)
        require_count("seed", self.seed, least=0)
