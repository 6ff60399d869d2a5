"""How much memory this process could take, on its machine, in its container and under its limits."""

import math
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# Of cgroups 2 and 1: the line that names ours, where they are, and the files of the limit and of the use.
_CGROUPS = (
    (r"^0::/(.*)", "sys/fs/cgroup", "memory.max", "memory.current"),
    (r":memory:/(.*)", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
)
# `ulimit` also counts addresses that are never touched: libraries, threads' stacks and the spare ends of buffers.
# For each limit: what it counts, and how much of that is untouched at a run's peak.
_LIMITS = ((resource.RLIMIT_AS, "VmSize", 600_000_000), (resource.RLIMIT_DATA, "VmData", 400_000_000))


def memory_allowed(root: Path = Path("/")) -> float:
    """In bytes, with what it holds already. Infinite where the system does not say."""
    with suppress(OSError, KeyError):
        system, own = _amounts(root / "proc/meminfo"), _amounts(root / "proc/self/status")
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
