"""How many views some files hold, from the starts of a few of them."""

import itertools
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from timeclust.errors import DataError
from timeclust.logs.inputs import size_of
from timeclust.logs.reader import Reader
from timeclust.logs.resume import TABLES, Group
from timeclust.logs.stream import open_log
from timeclust.logs.views import Collector
from timeclust.runtime.memory import Size
from timeclust.store.events import Source

# No log has more views for its size, even when compressed.
MOST_VIEWS_A_BYTE = 0.5
PROBED_FILES = 12
PROBED_BYTES = 4 << 20
PROBED_BLOCKS = 64
# A glance at the files' first lines is taken to be wrong by at most this factor.
GLANCED_BYTES = 1 << 16
GLANCE_ERROR = 4


def unread_bytes(groups: list[Group]) -> list[tuple[int, str, Group]]:
    """Each log's size, less what was read of it before."""
    read = ((group, max((source.offset for source in group.known), default=0)) for group in groups)
    logs = ((group, offset) for group, offset in read if group.fingerprint not in ("", TABLES))
    files = [(size_of(path) - offset, path, group) for group, offset in logs for path in group.paths]
    return [file for file in files if file[0] > 0]


def upper_bounds(files: list[tuple[int, str, Group]]) -> Iterator[Size]:
    """Ever closer bounds on the `forecast`, which are quicker to find."""
    most = MOST_VIEWS_A_BYTE * sum(size for size, _, _ in files) * (files[0][2].options.sample or 1)
    yield Size(most, most)
    yield Size(*(GLANCE_ERROR * count for count in forecast(files, GLANCED_BYTES)))


def forecast(files: list[tuple[int, str, Group]], probed: int = PROBED_BYTES) -> Size:
    """The files are cut into runs of equal bytes, and the file in the middle of each run speaks for it."""
    files = sorted(files, key=lambda file: (os.path.splitext(file[1])[1].isalpha(), file[0], file[1]))
    ends = list(itertools.accumulate(size for size, _, _ in files))
    share = ends[-1] / PROBED_FILES
    rates = dict[str, Size]()
    views = 0.0
    user_days = 0.0
    for run in range(PROBED_FILES):
        _, path, group = next(file for file, end in zip(files, ends, strict=True) if end >= (run + 0.5) * share)
        rate = rates[path] = rates.get(path) or _rate(path, group, probed)
        views = views + share * rate.views
        user_days = user_days + share * rate.user_days
    sample = files[0][2].options.sample or 1
    return Size(views * sample, user_days * sample)


def _rate(path: str, group: Group, probed: int) -> Size:
    """For each byte of the file as it is stored, by that many at its start."""
    collector = Collector(replace(group.options, sample=None), group.judges)
    with suppress(DataError, OSError), open_log(path, b"") as stream:
        stream.identify()
        reader = Reader(stream, Source("", ""), collector, group.formats)
        for block in itertools.islice(stream.blocks(PROBED_BYTES // 4), PROBED_BLOCKS):
            reader.read(iter([block]), 1)
            if stream.raw.tell() >= probed:
                break
        return Size(*(count / max(1, stream.raw.tell()) for count in collector.size()))
    return Size(0, 0)
