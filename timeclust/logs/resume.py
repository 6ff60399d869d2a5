"""Reading each log on from where it was left, however its file has been renamed or compressed.

`read_group` is the unit of work for threads and for a cluster: all the files that start with one line.
"""

import io
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from timeclust.logs.options import ParseOptions
from timeclust.logs.reader import BadLine, Reader
from timeclust.logs.reasons import BLANK_LINE, MALFORMED_LINE, lines_by_reason
from timeclust.logs.rules.judges import Judges
from timeclust.logs.stream import BLOCK_SIZE, LogStream, NotText, Unreadable, is_url, open_log
from timeclust.logs.tables.columns import holds_views
from timeclust.logs.tables.lines import as_lines
from timeclust.logs.views import Collector
from timeclust.runtime.memory import PARSE, Cost, require_room, return_free_memory
from timeclust.runtime.messages import log, storable
from timeclust.runtime.table_reader import CutShort
from timeclust.store.events import Events, Source
from timeclust.store.record import Bytes

# The fingerprint of every table, since its first line is not known until it has been read whole.
TABLES = "table"
# A file that has not changed for this many seconds is no longer being written.
IDLE = 60
# A log has stopped parsing when it has this many malformed lines in a row: at its end, or anywhere.
STALLED_AT_END = 10
STALLED_WITHIN = 50
_BLOCKS_A_CHECK = 8


@dataclass
class Group:
    """Files with one fingerprint, and the sources already known to have it."""

    fingerprint: str  # Empty for a stream that can be read only once.
    paths: list[str]
    known: list[Source]
    options: ParseOptions
    judges: Judges
    formats: list[str]  # `--log-format`, and any that lines not yet read may still be in.
    appending: bool
    jobs: int = 1
    block_size: int = BLOCK_SIZE
    folder: str = ""  # What relative paths start from, since a worker has its own working folder.
    advance: Callable[[int], object] | None = None
    cost: Cost = PARSE  # Of the whole command, which a stream must not outgrow.
    frames: dict[str, Any] = field(default_factory=dict)  # Data frames, by the names that stand for them in `paths`.


@dataclass
class FileResult:
    """What came of one file."""

    path: str
    source: Source | None = None
    events: Events | None = None  # None if nothing in the file was new.
    reasons: Bytes = field(default_factory=lambda: np.zeros(0, np.uint8))  # As in `Collector.reasons`.
    stopped_parsing: bool = False
    bad_lines: list[BadLine] = field(default_factory=list)
    problem: str = ""  # Why no format was found for its lines, if that is known.
    copy_of: str = ""
    error: Exception | None = None
    seal: str = ""


@dataclass
class GroupResult:
    """A group's sources as they now stand, and what each of its files added."""

    sources: list[Source]
    results: list[FileResult]


def read_group(group: Group) -> GroupResult:
    sources = [replace(source) for source in group.known]
    results = []
    for path in group.paths:
        result = FileResult(path)
        try:
            _read_file(result, sources, group)
        except (NotText, Unreadable, OSError) as error:
            result.error = error
        results.append(result)
    return GroupResult(sources, results)


def _read_file(result: FileResult, sources: list[Source], group: Group) -> None:
    """Go on from the known source that reaches furthest into the file, or else read it whole as a new one."""
    with _opened(result, group) as stream:
        first_lines = [] if stream.is_table or not sources else stream.start().split(b"\n")[:-1]
        if not stream.identify() and (stream.is_table or not group.fingerprint):
            return
        fingerprint = TABLES if stream.is_table else stream.fingerprint
        if group.fingerprint not in ("", fingerprint):
            raise _rotated(result.path)
        known = stream.catch_up([source for source in sources if can_resume(source, group.options)])
        # A source changes only once the whole file has been read.
        source = replace(known) if known else Source(stream.name, fingerprint)
        _read_rest(result, stream, source, group, first_lines if source.offset else [])
    if known:
        vars(known).update(vars(source))
    else:
        sources.append(source)
    result.source = known or source


@contextmanager
def _opened(result: FileResult, group: Group) -> Iterator[LogStream]:
    options = group.options
    table = group.frames.get(result.path)
    name = result.path
    with ExitStack() as stack:
        if table is None:
            stream = stack.enter_context(open_log(result.path, options.key, group.folder))
            is_table = group.fingerprint == TABLES or (
                not group.fingerprint and holds_views(stream.name, stream.start(), options)
            )
            result.seal = stream.seal(is_table)
            if not is_table:
                yield stream
                return
            table = stream.content
            name = stream.name
        is_growing = group.appending and result.path not in group.frames and not _is_idle(result.path, group.folder)
        try:
            lines, has_waiting_row = stack.enter_context(as_lines(table, name, options, is_growing))
        except CutShort as error:
            raise Unreadable(str(error)) if is_growing else error from None
        if has_waiting_row:
            # With a seal, the file would not be opened again until it had changed.
            result.seal = ""
            log.warning("the last row of %s has no line end yet; it counts once the file is idle for a minute", name)
        stream = LogStream(name, io.BytesIO(), lines, options.key)
        stream.is_table = True
        yield stream


def can_resume(source: Source, options: ParseOptions) -> bool:
    """False for a stalled source under another --log-format, which is then read again from its start."""
    return source.stalled in ("", options.log_format)


def _read_rest(result: FileResult, stream: LogStream, source: Source, group: Group, first_lines: list[bytes]) -> None:
    collector = Collector(group.options, group.judges)
    start = source.offset
    has_parsed = source.first_time > 0
    if not source.lines:
        source.lines = stream.header_lines
        collector.count_headers(stream.header_lines)
    reader = Reader(stream, source, collector, group.formats, first_lines)
    reader.read(_blocks(stream, group, collector), group.jobs)
    _read_last_line(reader, group, result.path)
    if group.fingerprint and not stream.compressed:
        # Under `copytruncate`, the end of what was read could belong to the next file.
        stream.raw.seek(0)
        if LogStream(stream.name, stream.raw, stream.raw, stream.key).identify() != stream.fingerprint:
            raise _rotated(result.path)
    stream.record_position(source)
    if start:
        result.copy_of = source.name
    source.name = storable(stream.name)
    if result.seal and result.seal not in source.seals:
        source.seals = [*source.seals[-3:], result.seal]
    result.bad_lines = reader.bad_lines
    result.reasons = np.concatenate(collector.reasons)
    result.problem = reader.detector.problem
    if collector.dropped[MALFORMED_LINE]:
        source.malformed += int(collector.dropped[MALFORMED_LINE])
        may_stall = group.appending and not stream.is_table
        if may_stall and not source.stalled and _stopped_parsing(result.reasons, has_parsed):
            source.stalled = group.options.log_format
            result.stopped_parsing = True
    if source.offset > start or collector.dropped.any():
        jobs = group.jobs if source.offset - start > group.block_size else 1
        if jobs > 1:
            # The blocks that its threads had in hand are too small to serve the next step, where memory peaks.
            stream.spare.clear()
            return_free_memory()
        result.events = collector.events(jobs)


def _stopped_parsing(reasons: Bytes, has_parsed: bool) -> bool:
    """Whether most new lines are malformed, or many in a row. Junk at the top of a log does not count."""
    reasons = reasons[reasons != BLANK_LINE]
    good = np.flatnonzero(reasons != MALFORMED_LINE)
    runs = np.diff(good, prepend=-1, append=len(reasons))[0 if has_parsed else 1 :] - 1
    lines = lines_by_reason(reasons)
    mostly = has_parsed and 2 * lines[MALFORMED_LINE] > lines.sum()
    return bool(mostly or np.any(runs[-1:] >= STALLED_AT_END) or np.any(runs >= STALLED_WITHIN))


def _blocks(stream: LogStream, group: Group, collector: Collector) -> Iterator[memoryview]:
    position = 0
    for number, block in enumerate(stream.blocks(group.block_size), 1):
        yield block
        if not group.fingerprint and number % _BLOCKS_A_CHECK == 0:
            require_room(group.cost, collector.size(), group.options.sample, so_far=True)
        if group.advance:
            reached = stream.raw.tell() if stream.raw.seekable() else stream.read_to
            group.advance(reached - position)
            position = reached


def _read_last_line(reader: Reader, group: Group, path: str) -> None:
    """Count a last line that has no newline. It may be half written, so an appending run waits for it once."""
    stream = reader.stream
    source = reader.source
    digest = stream.digest(stream.partial_line) if stream.partial_line.strip(b"\0") else ""
    unchanged = digest == source.waiting
    given_up = source.given_up
    if given_up and unchanged:
        return
    reader.collector.count_unfinished(-given_up)
    source.waiting = digest
    source.given_up = False
    finished = not group.appending or stream.compressed or (unchanged and _seems_finished(stream, path, group.folder))
    # Half a W3C header would be believed.
    if not (digest and finished) or (group.appending and stream.partial_line.startswith(b"#")):
        return
    if reader.read_if_whole(stream.partial_line):
        stream.take_partial_line()
        source.waiting = ""
    else:
        # The offset stays before it, so that it still counts if its writer ever completes it.
        reader.collector.count_unfinished(1)
        source.given_up = True


def _seems_finished(stream: LogStream, path: str, folder: str) -> bool:
    """Whether the last line has as many quotes as the one before, or the file is idle.

    That it parses is not enough, since a Combined line that is cut before its agent reads as Common.
    """
    line_before = stream.before.rstrip(b"\n").rpartition(b"\n")[2]
    if line_before.count(b'"') == stream.partial_line.count(b'"') > 0:
        return True
    return _is_idle(path, folder)


def _is_idle(path: str, folder: str) -> bool:
    return is_url(path) or time.time() - os.stat(os.path.join(folder, path)).st_mtime > IDLE


def _rotated(path: str) -> OSError:
    return InterruptedError(0, "it was rotated while being read", path)
