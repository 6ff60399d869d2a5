"""How much memory this process may take, and refusing work that would not fit in it."""

import ctypes
import math
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from timeclust.errors import DataError

# Of cgroups 2 and 1: the line that names ours, where they are, and the files of the limit and of the use.
_CGROUPS = (
    (r"^0::/(.*)", "sys/fs/cgroup", "memory.max", "memory.current"),
    (r":memory:/(.*)", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
)
# `ulimit` also counts addresses that are never touched: libraries, threads' stacks and the spare ends of buffers.
# For each limit: what it counts, and how much of that is untouched at a run's peak.
_LIMITS = ((resource.RLIMIT_AS, "VmSize", 600_000_000), (resource.RLIMIT_DATA, "VmData", 400_000_000))

_FRACTIONS = [digit / 10**place for place in range(1, 8) for digit in (5, 2, 1)]
# Python, NumPy and Numba, and the blocks in hand.
_BASE = 200e6
# An estimate must be this clearly over to be refused, and a sample this clearly under to be advised.
_DOUBT = 0.85
_SPARE = 0.6


def memory_allowed(root: Path = Path("/")) -> float:
    """In bytes, with what it holds already. Infinite where the system does not say."""
    with suppress(OSError, KeyError):
        system = _amounts(root / "proc/meminfo")
        own = _amounts(root / "proc/self/status")
        free = [system["MemAvailable"] + system["SwapFree"], *_free_in_cgroups(root)]
        for limit, used, untouched in _LIMITS:
            if (most := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
                free.append(most - max(own[used], own["VmRSS"] + untouched))
        return max(0, min(free) + own["VmRSS"])
    return math.inf


def _amounts(path: Path) -> dict[str, int]:
    found = re.findall(r"^(\w+):?\s+(\d+)( kB)?$", path.read_text(), re.MULTILINE)
    return {name: int(number) * (1024 if unit else 1) for name, number, unit in found}


def _free_in_cgroups(root: Path) -> Iterator[int]:
    """Any group above ours may have the limit. Cached files count as free."""
    for line, mount, limit, use in _CGROUPS:
        for ours in map(Path, re.findall(line, (root / "proc/self/cgroup").read_text(), re.MULTILINE)):
            for group in (root / mount / each for each in (ours, *ours.parents)):
                with suppress(OSError, ValueError):
                    counts = _amounts(group / "memory.stat")
                    cached = sum(
                        counts.get(f"total_{name}", counts.get(name, 0)) for name in ("active_file", "inactive_file")
                    )
                    yield int((group / limit).read_text()) - int((group / use).read_text()) + cached


def return_free_memory() -> None:
    """glibc keeps the gaps that a stage leaves in its heap, though the next stage's arrays may not fit them."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


class NoRoom(DataError):
    """The work would not fit in memory."""


class Size(NamedTuple):
    views: float
    user_days: float  # Unlike users, these grow in step with the lines.


class Cost(NamedTuple):
    """Bytes at the peak of a command, as docs/speed.md measures them."""

    command: str
    a_view: int
    a_user_day: int

    def of(self, size: Size) -> float:
        return self.a_view * size.views + self.a_user_day * size.user_days


PARSE = Cost("parse", 70, 160)
RUN = Cost("run", 135, 300)
ASSIGN = Cost("assign", 110, 250)


def fits(cost: Cost, size: Size, allowed: float) -> bool:
    return _BASE + _DOUBT * cost.of(size) <= allowed or not cost.of(size) > _BASE / 10


def require_room(
    cost: Cost, size: Size, sample: float | None, *, is_stored: bool = False, so_far: bool = False
) -> None:
    """`size` is within the `sample`. It is the size `so_far` of a stream whose length cannot be known."""
    if fits(cost, size, allowed := memory_allowed()):
        return
    needed = f"about {(_BASE + cost.of(size)) / 1e9:,.1f} GB for {size.views:,.0f} views{' so far' if so_far else ''}"
    problem = f"{cost.command} would need {needed}, and {allowed / 1e9:,.1f} GB is available"
    if allowed < _BASE:
        raise NoRoom(f"{problem}, which is too little even for a sample")
    if cost == ASSIGN:
        raise NoRoom(f"{problem}. Give -o a folder, to take a file at a time, and cut large files with `split -C`")
    most = (sample or 1) * _SPARE * max(allowed - _BASE, _BASE / 10) / cost.of(size)
    fraction = f"{next((each for each in _FRACTIONS if each <= most), _FRACTIONS[-1]):.7f}".rstrip("0")
    if so_far:
        fraction += " or less"
    verb = "Start afresh with" if is_stored else "Give"
    raise NoRoom(
        f"{problem}. {verb} --sample {fraction}, which keeps that share of users; `timeclust assign` can label the rest"
    )
