"""Who a site's audience is, and how it moves, from its access logs."""

import importlib
from typing import Any

from timeclust.errors import DataError, OptionError, TimeclustError

__version__ = "0.3.0"
__all__ = [
    "Advice",
    "Clusters",
    "DataError",
    "Digest",
    "Events",
    "Metaclusters",
    "OptionError",
    "Report",
    "Summary",
    "TimeclustError",
    "advise",
    "assign",
    "cluster",
    "digest",
    "edit_distances",
    "load",
    "metacluster",
    "parse",
    "query",
    "report",
    "save",
    "summarize",
    "sweep",
    "table",
]


def __getattr__(name: str) -> Any:
    """The functions and records are imported on first use, so that --help loads no NumPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("timeclust.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
