"""`run --follow`: the same step in a loop."""

import glob
import os
import select
import signal
import time
from collections.abc import Sequence
from contextlib import suppress

from timeclust.errors import OptionError, TimeclustError
from timeclust.logs.inputs import live_name
from timeclust.runtime.messages import log
from timeclust.unattended.folder import Folder

# File times come from a coarser clock than ours.
_CLOCK_SLACK = 2


def follow(folder: Folder, logs: Sequence[str], every: float) -> None:
    """Refresh until SIGTERM, which lets a refresh that has begun finish."""
    stopped, stop = os.pipe()
    signal.signal(signal.SIGTERM, lambda *_: os.write(stop, b"."))
    started, first = time.time() - _CLOCK_SLACK, True
    while True:
        due = time.monotonic() + every
        try:
            log.info("%s", folder.refresh(with_rotated(logs, started)))
        except (TimeclustError, OSError) as error:
            if first and isinstance(error, OptionError):
                raise
            log.error("refresh failed, and will be retried: %s", error)
        except Exception as error:
            log.error("refresh failed, and will be retried: %r", error)
        first = False
        if select.select([stopped], [], [], min(max(0, due - time.monotonic()), 1e8))[0]:
            return


def with_rotated(logs: Sequence[str], since: float) -> list[str]:
    """The shell listed the logs once. Add the names that rotation has given them since, and drop those it took."""
    found = dict.fromkeys(log for log in logs if os.path.exists(log) or live_name(log) == log)
    # A container's log is a link, and is rotated beside its target.
    targets = [os.path.realpath(log) for log in logs if os.path.islink(log)]
    for name in dict.fromkeys(map(live_name, [*logs, *targets])):
        for sibling in sorted(glob.glob(glob.escape(os.path.splitext(name)[0]) + "*")):
            with suppress(OSError):
                # One that was not written to since the start holds nothing that was asked for.
                if live_name(sibling) == name and sibling not in targets and os.stat(sibling).st_mtime >= since:
                    found[sibling] = None
    return list(found) or list(logs)
