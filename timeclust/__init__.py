"""Who a site's audience is, and how it moves, from its access logs."""

from timeclust.api import advise, assign, cluster, digest, edit_distances, load, metacluster, parse, save, summarize
from timeclust.errors import DataError, OptionError, TimeclustError

__version__ = "0.2.0"
__all__ = [
    "DataError",
    "OptionError",
    "TimeclustError",
    "advise",
    "assign",
    "cluster",
    "digest",
    "edit_distances",
    "load",
    "metacluster",
    "parse",
    "save",
    "summarize",
]
