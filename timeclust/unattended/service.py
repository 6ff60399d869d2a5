"""`run --follow`: the same step in a loop."""

import os
import select
import signal
import time
from collections.abc import Sequence

from timeclust.errors import OptionError, TimeclustError
from timeclust.runtime.messages import log
from timeclust.unattended.folder import Folder
from timeclust.unattended.rolled import with_rolled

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
            log.info("%s", folder.refresh(with_rolled(logs, started, folder.sources(), folder.options.parse.key)))
        except (TimeclustError, OSError) as error:
            if first and isinstance(error, OptionError):
                raise
            log.error("refresh failed, and will be retried: %s", error)
        except Exception as error:
            log.error("refresh failed, and will be retried: %r", error)
        first = False
        if select.select([stopped], [], [], min(max(0, due - time.monotonic()), 1e8))[0]:
            return
