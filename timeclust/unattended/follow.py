"""`run --follow`: refreshing a folder in a loop, and finding the files that rotation has made meanwhile."""

import glob
import os
import re
import select
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from timeclust.errors import DataError, OptionError, TimeclustError
from timeclust.logs.inputs import live_name
from timeclust.logs.stream import is_url, open_log
from timeclust.runtime.messages import log
from timeclust.store.events import Source
from timeclust.unattended.run import Folder

_NUMBERED = re.compile(r"[^\W_]*\d[^\W_]*")
# File times come from a coarser clock than ours, by up to this many seconds.
_CLOCK_SLACK = 2


def follow(folder: Folder, logs: Sequence[str], every: float) -> None:
    """Refresh until SIGTERM, which lets a refresh that has begun finish."""
    stopped, stop = os.pipe()
    signal.signal(signal.SIGTERM, lambda *_: os.write(stop, b"."))
    started = time.time() - _CLOCK_SLACK
    first = True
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


def with_rolled(logs: Sequence[str], since: float, known: Sequence[Source], key: bytes) -> list[str]:
    """The logs as the shell listed them, with the files that rotation has made since and less those that it took."""
    found = dict.fromkeys(log for log in logs if _may_appear(log))
    files = [log for log in logs if not os.path.isdir(log) and not is_url(log)]
    files = [path for log in files for path in ([log] if os.path.lexists(log) else glob.glob(log) or [log])]
    # A container's log is a link, and is rotated beside its target.
    files += [os.path.realpath(path) for path in files if os.path.islink(path)]
    given = set(map(os.path.realpath, files))
    live_names = {live_name(os.path.normpath(path)) for path in files}
    nearby = [path for path in _changed_near(files, since) if os.path.realpath(path) not in given]
    found |= dict.fromkeys(path for path in nearby if live_name(path) in live_names)
    # A log that was begun and rolled between two refreshes is named like the last one, but for its number or date.
    patterns = {
        _name_pattern(path, live_names) for path in nearby if path not in found and _continues_a_log(path, known, key)
    }
    found |= dict.fromkeys(path for path in nearby if _name_pattern(path, live_names) in patterns)
    return list(found) or list(logs)


def _may_appear(log: str) -> bool:
    """Whether a name is worth trying: it exists, is a live log that rotation will bring back, or matches a file."""
    if os.path.exists(log) or is_url(log):
        return True
    return bool(glob.glob(log)) if glob.escape(log) != log else live_name(log) == log


def _changed_near(files: list[str], since: float) -> Iterator[str]:
    """The files in the same folders, or one below, that were written to since then. Others hold nothing asked for."""
    for folder in dict.fromkeys(glob.escape(os.path.dirname(os.path.normpath(path))) for path in files):
        for path in sorted(glob.glob(os.path.join(folder, "*")) + glob.glob(os.path.join(folder, "*", "*"))):
            with suppress(OSError):
                if os.path.isfile(path) and os.stat(path).st_mtime >= since:
                    yield path


def _continues_a_log(path: str, known: Sequence[Source], key: bytes) -> bool:
    """Whether the file holds all that was read of some log."""
    with suppress(DataError, OSError), open_log(path, key) as stream:
        seal = stream.seal()
        fingerprint = stream.identify()
        alike = [source for source in known if source.fingerprint == fingerprint and source.first_time]
        return any(seal in source.seals for source in alike) or stream.catch_up(alike) is not None
    return False


def _name_pattern(path: str, live_names: set[str]) -> tuple[str, ...]:
    """A name without the digits that rolling gave it. Those in the live log's own name may tell sites apart."""
    own = {word for name in live_names for word in _NUMBERED.findall(os.path.basename(name))}
    return re.sub(r"\d+", "0", path), *sorted(own.intersection(_NUMBERED.findall(os.path.basename(path))))
