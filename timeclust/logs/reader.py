"""Reading one log from its position to its end: detect, scan on threads, tally in order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from timeclust.errors import OptionError
from timeclust.logs.formats import json_lines
from timeclust.logs.formats.detect import SAMPLE_LINES, as_block, candidates, detect
from timeclust.logs.formats.layout import IDENTITY_SLOTS, Layout
from timeclust.logs.formats.rows import OMISSIBLE, with_omitted_headers
from timeclust.logs.formats.w3c import FIELDS_HEADER, fields_in, w3c_layout
from timeclust.logs.formats.wrappers import Unwrapper, mentions_request
from timeclust.logs.scanner.program import DETAIL, IGNORED, NAMED, READS, UNSET, ZONE, assemble
from timeclust.logs.scanner.scan import BLANK, MALFORMED, MOVED, TOO_LONG, Batch, pad, scan
from timeclust.logs.stream import LogStream, buffer_of
from timeclust.logs.tables.lines import TABLE, bad_row
from timeclust.logs.tally import Tally
from timeclust.runtime import settings
from timeclust.runtime.machine import PADDING
from timeclust.runtime.messages import log
from timeclust.runtime.workers import on_threads
from timeclust.runtime.zones import offsets_on_clock
from timeclust.store.events import Source

MOST_EXAMPLES = 3
# Until a format is found, every line is malformed.
_UNKNOWN = Layout("", assemble([], IGNORED))


@dataclass(frozen=True)
class BadLine:
    file: str
    number: int
    text: bytes


@dataclass(frozen=True)
class _Work:
    """Lines for the scanner. `lines` holds them as the server wrote them, if `block` does not."""

    block: memoryview
    layout: Layout
    lines: list[bytes] | None = None
    times: list[int] | None = None
    wrapped: list[bytes] | None = None  # The lines before they were unwrapped.

    def line(self, batch: Batch, row: int) -> bytes:
        start = batch.rows["start"][row]
        return self.lines[row] if self.lines else bytes(self.block[start : buffer_of(self.block).find(b"\n", start)])


class Reader:
    """Adds a stream's lines to a tally, and notes in `source` what they were. They may be in any of `formats`."""

    def __init__(self, stream: LogStream, source: Source, tally: Tally, formats: list[str]) -> None:
        self.stream, self.source, self.tally, self.formats, self.options = stream, source, tally, formats, tally.options
        self.layout = TABLE if stream.is_table else _UNKNOWN
        self.unwrap: Unwrapper | None = None
        self.bad_lines: list[BadLine] = []
        self.has_unknown_zone = False

    def read(self, blocks: Iterator[memoryview], jobs: int) -> None:
        work = (item for block in blocks for item in self._prepare(block))
        for item, batch in on_threads(self._scan, work, jobs):
            self._add(item, batch, self._rescue(item, batch))
            self.stream.recycle(item.block)
        if self.has_unknown_zone and self.options.log_tz == "UTC":
            log.warning("%s names a time zone that is unknown or ambiguous; give --log-tz", self.stream.name)

    def read_if_whole(self, text: bytes) -> bool:
        """Count the unterminated `text` only if its last line parses."""
        scanned = [self._scan(item) for item in self._prepare(_padded(text.removesuffix(b"\n") + b"\n"))]
        rescued = [self._rescue(item, batch) for item, batch in scanned]
        whole = scanned[-1][1].rows["outcome"][-1] != MALFORMED
        for (item, batch), other in zip(scanned, rescued, strict=True):
            if whole:
                self._add(item, batch, other)
            else:
                self._note_bad_lines(item, batch)
        return whole

    def _prepare(self, block: memoryview) -> Iterator[_Work]:
        # Only W3C logs have headers, so others are spared the search.
        may_have_headers = self.layout.name in ("", "w3c", "cloudfront")
        for segment in self._split_at_headers(block) if may_have_headers else [block]:
            if self.layout is _UNKNOWN:
                self._detect(segment)
            if self.unwrap is None and self.layout.flatten is None:
                yield _Work(segment, self.layout)
            else:
                lines = _lines(segment)
                inner, times = self.unwrap(lines) if self.unwrap else (lines, None)
                yield _Work(memoryview(as_block(inner, self.layout)), self.layout, inner, times, lines)

    def _split_at_headers(self, whole: memoryview) -> Iterator[memoryview]:
        block, start, end = buffer_of(whole), 0, len(whole) - PADDING
        header = block.find(FIELDS_HEADER, 0, end)
        while header >= 0:
            line = block.rfind(b"\n", 0, header) + 1
            if not block[line:header].strip(b"\xef\xbb\xbf\0"):
                if line > start:
                    yield _padded(block[start:line])
                start, self.layout = line, _UNKNOWN
                self.stream.fields = fields_in(block[header : block.find(b"\n", header)])
            header = block.find(FIELDS_HEADER, block.find(b"\n", header), end)
        yield _padded(block[start:end]) if start else whole

    def _candidates(self, first: str = "") -> list[Layout]:
        return [layout for name in self.formats for layout in candidates(name, self.options.user_by, first)]

    def _has_w3c_header(self) -> bool:
        """Other logs keep in `fields` the headers that they were seen to log, so that the next run knows them."""
        return not set(self.stream.fields.split()) <= set(OMISSIBLE)

    def _detect(self, block: memoryview) -> None:
        user_by, layouts = self.options.user_by, self._candidates(self.source.layout)
        if self._has_w3c_header() and any(layout.name in ("w3c", "cloudfront") for layout in layouts):
            layouts = [w3c_layout(self.stream.fields, user_by)]
        lines = _lines(block)
        if found := detect(lines, layouts):
            layers, self.layout = found
            self.source.layout = self.layout.name
            self.unwrap = Unwrapper(layers) if layers else None
            self._require_identity(Unwrapper(layers)(lines[:SAMPLE_LINES])[0] if layers else lines)

    def _require_identity(self, lines: list[bytes]) -> None:
        user_by, known = self.options.user_by, self.layout.has_identity
        if self.layout.name in json_lines.READERS and user_by not in IDENTITY_SLOTS and not self.source.lines:
            known = any(json_lines.has_field(line, user_by) for line in lines)
        if not known:
            raise OptionError(
                f"--user-by must be {', '.join(IDENTITY_SLOTS)} or a field of the format, and {self.stream.name} "
                f"({self.layout.name}) has no field {user_by!r}; --log-format can name its fields"
            )

    def _scan(self, work: _Work) -> tuple[_Work, Batch]:
        batch = scan(work.block, work.layout.program, self.options.keep_query)
        rows = batch.rows
        zoneless = np.flatnonzero((rows["offset"] == UNSET) & (rows["outcome"] >= 0))
        if len(zoneless):
            fields = work.layout.program.fields
            self.has_unknown_zone |= bool(np.any((fields[:, READS] == ZONE) & (fields[:, DETAIL] == NAMED)))
            offsets = offsets_on_clock(rows["time"][zoneless], settings.zone("log_tz", self.options.log_tz))
            rows["offset"][zoneless] = offsets
            rows["time"][zoneless] -= 60 * offsets.astype(np.int64)
        return work, batch

    def _add(self, work: _Work, batch: Batch, rescued: tuple[_Work, Batch] | None) -> None:
        if rescued:
            self._tally(*rescued)
        _excuse_messages(work, batch)
        self._note_bad_lines(work, batch)
        self._tally(work, batch)
        self.source.lines += len(batch.rows)

    def _tally(self, work: _Work, batch: Batch) -> None:
        rows, source = batch.rows, self.source
        times = rows["time"][rows["outcome"] >= 0]
        if len(times):
            source.first_time = source.first_time or int(times[0])
            source.last_time = max(source.last_time, int(times.max()))
        if work.layout.flatten:
            batch, logged = with_omitted_headers(batch, self.stream.fields.split())
            if not self._has_w3c_header():
                self.stream.fields = " ".join(logged)
        if work.times:
            batch = replace(batch, rows=rows.repeat(work.times))
        self.tally.add(batch, work.layout.dialect if work.layout is not _UNKNOWN else self.tally.dialect)

    def _rescue(self, work: _Work, batch: Batch) -> tuple[_Work, Batch] | None:
        """After a change of config, a file goes on in another format. Its lines leave `batch` for a new one."""
        if ("auto" not in self.formats and len(self.formats) == 1) or work.layout in (_UNKNOWN, TABLE):
            return None
        bad = np.flatnonzero(batch.rows["outcome"] == MALFORMED)
        lines = [work.line(batch, row) for row in bad.tolist()]
        requests = lines if len(self.formats) > 1 else list(filter(mentions_request, lines))
        if not requests or not (found := detect(requests[:: 1 + len(requests) // 50], self._candidates())):
            return None
        layers, layout = found
        inner, times = Unwrapper(layers)(lines)
        _, other = self._scan(_Work(memoryview(as_block(inner, layout)), layout))
        read = other.rows["outcome"] >= BLANK
        batch.rows["outcome"][bad[read]] = MOVED
        return _Work(work.block, layout, times=(np.array(times) * read).tolist()), other

    def _note_bad_lines(self, work: _Work, batch: Batch) -> None:
        outcomes = batch.rows["outcome"]
        if room := MOST_EXAMPLES - len(self.bad_lines):
            for row in np.flatnonzero((outcomes == MALFORMED) | (outcomes == TOO_LONG))[:room].tolist():
                text = work.line(batch, row)[:512]
                place = bad_row(text) if work.layout is TABLE else (self.source.lines + row + 1, text)
                self.bad_lines.append(BadLine(self.stream.name, *place))


def _excuse_messages(work: _Work, batch: Batch) -> None:
    """A wrapper also carries what servers and their neighbours have to say. Only a request can be malformed."""
    if work.lines and work.wrapped and work.lines is not work.wrapped:
        outcomes = batch.rows["outcome"]
        for row in np.flatnonzero(outcomes == MALFORMED).tolist():
            if work.lines[row] != work.wrapped[row] and not mentions_request(work.lines[row]):
                outcomes[row] = BLANK


def _padded(lines: bytes | bytearray) -> memoryview:
    return memoryview(pad(lines))


def _lines(block: memoryview) -> list[bytes]:
    return bytes(block[: -PADDING - 1]).split(b"\n")
