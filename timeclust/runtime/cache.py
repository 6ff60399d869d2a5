"""A folder for compiled code that nobody else can write to."""

import functools
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


@functools.cache
def private_cache() -> Path | None:
    """The first usable folder, or None when kernels must be compiled on every run."""
    for candidate in _candidates():
        with suppress(OSError):
            # No `parents`: a service account's missing home is not ours to create.
            candidate.parent.mkdir(mode=0o700, exist_ok=True)
            candidate.mkdir(mode=0o700, exist_ok=True)
            folder = candidate.resolve()
            if _is_private(folder) and os.access(folder, os.W_OK):
                return folder
    return None


def _candidates() -> Iterator[Path]:
    # systemd sets CACHE_DIRECTORY for a unit with CacheDirectory=.
    bases = [os.environ.get(name, "") for name in ("NUMBA_CACHE_DIR", "CACHE_DIRECTORY", "XDG_CACHE_HOME")]
    for base in [*bases, os.path.expanduser("~/.cache")]:
        if base and not base.startswith("~"):
            yield Path(base, "timeclust")
    with suppress(OSError):
        yield Path(tempfile.gettempdir(), f"timeclust-{os.geteuid()}")


def is_ours(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _is_private(folder: Path) -> bool:
    """Whether only we can write to the folder, and nobody else can swap it through a parent."""
    return is_ours(folder.stat()) and all(
        parent.st_uid in (0, os.geteuid()) and (not parent.st_mode & 0o022 or parent.st_mode & stat.S_ISVTX)
        for parent in map(Path.stat, folder.parents)
    )
