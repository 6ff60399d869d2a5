"""Reading one log from its position to its end: detect, scan on threads, and collect in order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from timeclust.errors import OptionError
from timeclust.logs.formats import json_lines
from timeclust.logs.formats.check import traits
from timeclust.logs.formats.detect import SAMPLE_LINES, Detector, Found
from timeclust.logs.formats.layout import IDENTITY_SLOTS, Layout
from timeclust.logs.formats.repeated_entries import RepeatedEntries
from timeclust.logs.formats.rows import OMISSIBLE, with_omitted_headers
from timeclust.logs.formats.w3c import FIELDS_HEADER, fields_in, w3c_layout, with_forwarded_by_look
from timeclust.logs.formats.wrappers import Layers, mentions_request, unwrap, unwrap_lines
from timeclust.logs.options import ParseOptions
from timeclust.logs.scanner.blocks import Block, block_of, line_ends, lines_of, pad
from timeclust.logs.scanner.program import DETAIL, IGNORED, NAMED, READS, UNSET, ZONE, assemble
from timeclust.logs.scanner.queries import CONTENT_PARAMETERS, Kept
from timeclust.logs.scanner.scan import BLANK, MALFORMED, MOVED, TOO_LONG, Batch, scan
from timeclust.logs.stream import LogStream, buffer_of
from timeclust.logs.tables.lines import bad_row, table_layout
from timeclust.logs.views import Collector
from timeclust.runtime import option_values
from timeclust.runtime.messages import log
from timeclust.runtime.simd import PADDING
from timeclust.runtime.workers import in_turns, on_threads
from timeclust.runtime.zones import offsets_on_clock
from timeclust.store.events import Source
from timeclust.store.record import Int64

MOST_EXAMPLES = 3
# The lines at a block's end that are looked at for a change of format, and the bytes in which they are sought.
_LAST_LINES = 4
_LAST_BYTES = 1 << 14
# A few malformed lines are likelier to be damaged than to be in a new format that is known only by its look.
_FEWEST_BY_LOOK = 5
# Until a format is found, every line is malformed.
_UNKNOWN = Layout("", assemble([], IGNORED))


@dataclass(frozen=True)
class BadLine:
    file: str
    number: int
    text: bytes


@dataclass
class _Scanned:
    """A block and its rows."""

    block: Block
    layout: Layout
    batch: Batch
    inner: Block  # The block without its wrappers.
    repeats: dict[int, int]  # How many requests a row stands for, where that is not one.
    unread: Int64  # The rows that are no request.

    @cached_property
    def lines(self) -> list[bytes]:
        return lines_of(self.inner)

    def line(self, row: int) -> bytes:
        """As the server wrote it."""
        if self.layout.flatten:
            return self.lines[row]
        start = self.batch.rows["start"][row]
        return bytes(self.inner[start : buffer_of(memoryview(self.inner)).find(b"\n", start)])

    def with_outcome(self, *outcomes: int) -> list[int]:
        found = self.batch.rows["outcome"][self.unread].tolist()
        return [row for row, outcome in zip(self.unread.tolist(), found, strict=True) if outcome in outcomes]


class Reader:
    """Adds a stream's lines to a collector, and notes in `source` what they were. They may be in any of `formats`."""

    def __init__(
        self,
        stream: LogStream,
        source: Source,
        collector: Collector,
        formats: list[str],
        first_lines: Sequence[bytes] = (),
    ) -> None:
        """`first_lines` are the log's own, if it is being read on from later ones."""
        self.stream = stream
        self.source = source
        self.collector = collector
        self.options = collector.options
        self.detector = _detector(formats, self.options, first_lines)
        self.traits = Counter[object]()  # Of the lines that have been looked at.
        self.repeated = RepeatedEntries(stream.before)
        self.layout = table_layout(self.options) if stream.is_table else _UNKNOWN
        self.layers: Layers = ()
        by_default = self.options.content_queries
        self.kept = Kept.of(CONTENT_PARAMETERS if by_default else self.options.keep_query, by_default=by_default)
        self.bad_lines: list[BadLine] = []
        self.has_unknown_zone = False

    def read(self, blocks: Iterator[memoryview], jobs: int) -> None:
        work = (item for block in blocks for item in self._prepare(block))
        if self.stream.raw.seekable():
            in_turns(lambda item: self._scan(*item), self._finish, work, jobs)
        else:
            # A pipe can block for good, and only this thread can be interrupted.
            for scanned in on_threads(lambda item: self._scan(*item), work, jobs):
                self._finish(scanned)
        if self.has_unknown_zone and self.options.log_tz == "UTC":
            log.warning("%s names a time zone that is unknown or ambiguous; give --log-tz", self.stream.name)

    def read_if_whole(self, text: bytes) -> bool:
        """Count what is left at a log's end only if its last line has ended, or parses."""
        parts = [self._scan(*item) for item in self._prepare(_padded(text.removesuffix(b"\n") + b"\n"))]
        rescued = list(map(self._rescue, parts))
        whole = text.endswith(b"\n") or parts[-1].batch.rows["outcome"][-1] != MALFORMED
        for scanned, other in zip(parts, rescued, strict=True):
            if whole:
                self._add(scanned, other)
            else:
                self._note_bad_lines(scanned)
        return whole

    def _prepare(self, block: memoryview) -> Iterator[tuple[Block, Layers, Layout]]:
        # Only W3C logs have headers, so others are spared the search.
        may_have_headers = self.layout is _UNKNOWN or self.layout.has_headers
        for segment in self._split_at_headers(block) if may_have_headers else [block]:
            if self.layout is _UNKNOWN or self._has_new_trait(segment):
                self._detect(segment)
            yield segment, self.layers, self.layout

    def _split_at_headers(self, whole: memoryview) -> Iterator[memoryview]:
        block = buffer_of(whole)
        start = 0
        end = len(whole) - PADDING
        header = block.find(FIELDS_HEADER, 0, end)
        while header >= 0:
            line = block.rfind(b"\n", 0, header) + 1
            if not block[line:header].strip(b"\xef\xbb\xbf\0"):
                if line > start:
                    yield _padded(block[start:line])
                start = line
                self.layout = _UNKNOWN
                self.stream.fields = fields_in(block[header : block.find(b"\n", header)])
            header = block.find(FIELDS_HEADER, block.find(b"\n", header), end)
        yield _padded(block[start:end]) if start else whole

    def _has_w3c_header(self) -> bool:
        """Whether `fields` is a W3C header. In other logs it names the request headers that they were seen to log."""
        return not set(self.stream.fields.split()) <= set(OMISSIBLE)

    def _detect(self, block: memoryview) -> None:
        layouts = self.detector.named_layouts(self.source.layout)
        has_header = self._has_w3c_header() and any(layout.has_headers for layout in layouts)
        lines = lines_of(block)
        if has_header:
            detector = Detector(["w3c"], self.detector.user_by)
            header = with_forwarded_by_look(self.stream.fields, lines[:SAMPLE_LINES])
            found = detector.detect(lines, [w3c_layout(header, detector.user_by)])
        else:
            found = self.detector.detect(lines, layouts)
        if found:
            self.layers, self.layout = found
            self.source.layout = self.layout.name
            self._require_identity(unwrap_lines(self.layers, lines[:SAMPLE_LINES]) if self.layers else lines)
            self.traits.update(self._last_traits(block))
        elif self.detector.is_misread:
            self.layout = _UNKNOWN

    def _has_new_trait(self, block: memoryview) -> bool:
        """Whether the block's last lines have a new field, which the layout might pass over in silence."""
        if self.stream.is_table or self.layout.reads_all or not self.detector.goes_by_look:
            return False
        # One line alone changes no layout, so a trait is new until it has been met twice.
        return any(self.traits[trait] < 2 for trait in self._last_traits(block))

    def _last_traits(self, block: memoryview) -> list[object]:
        is_whole = len(block) <= _LAST_BYTES
        lines = lines_of(block[-_LAST_BYTES:])[0 if is_whole else 1 :][-_LAST_LINES:]
        return [trait for line in unwrap_lines(self.layers, lines) for trait in traits(line)]

    def _require_identity(self, lines: list[bytes]) -> None:
        user_by = self.detector.user_by
        known = self.layout.has_identity
        if self.layout.flatten and known and user_by not in IDENTITY_SLOTS and not self.source.lines:
            known = any(json_lines.has_field(line, user_by) for line in lines)
        if not known:
            raise OptionError(
                f"--user-by must be {', '.join(IDENTITY_SLOTS)} or a field of the format, and {self.stream.name} "
                f"({self.layout.name}) has no field {user_by!r}; --log-format can name its fields"
            )

    def _scan(self, block: Block, layers: Layers, layout: Layout) -> _Scanned:
        inner, repeats = unwrap(layers, block)
        # All of a table's URLs are pages, and entries for one request are matched by their URL.
        names_assets = layout.dialect.is_table or bool(layout.request_id)
        text = layout.flatten(inner) if layout.flatten else inner
        batch = scan(text, layout.program, self.kept, names_assets=names_assets)
        rows = batch.rows
        if batch.n_zoneless:
            zoneless = np.flatnonzero((rows["offset"] == UNSET) & (rows["outcome"] >= 0))
            fields = layout.program.fields
            self.has_unknown_zone |= bool(np.any((fields[:, READS] == ZONE) & (fields[:, DETAIL] == NAMED)))
            offsets = offsets_on_clock(rows["time"][zoneless], option_values.zone("log_tz", self.options.log_tz))
            rows["offset"][zoneless] = offsets
            rows["time"][zoneless] -= 60 * offsets.astype(np.int64)
        unread = np.flatnonzero(rows["outcome"] < 0) if batch.n_read < len(rows) else np.zeros(0, np.int64)
        return _Scanned(block, layout, batch, inner, repeats, unread)

    def _finish(self, scanned: _Scanned) -> None:
        self._add(scanned, self._rescue(scanned))
        self.stream.recycle(memoryview(scanned.block))

    def _add(self, scanned: _Scanned, rescued: list[_Scanned]) -> None:
        for other in rescued:
            self._collect(other)
        _excuse_messages(scanned)
        self._note_bad_lines(scanned)
        self._collect(scanned)
        self.source.lines += len(scanned.batch.rows)

    def _collect(self, scanned: _Scanned) -> None:
        batch = scanned.batch
        source = self.source
        times = np.delete(batch.rows["time"], scanned.unread) if len(scanned.unread) else batch.rows["time"]
        if len(times):
            source.first_time = source.first_time or int(times[0])
            source.last_time = max(source.last_time, int(times.max()))
        if scanned.layout.flatten:
            batch, logged = with_omitted_headers(batch, self.stream.fields.split())
            if not self._has_w3c_header():
                self.stream.fields = " ".join(logged)
        if scanned.layout.request_id:
            self.repeated.mark(scanned.lines, batch, scanned.layout.request_id)
        if scanned.repeats:
            counts = np.ones(len(batch.rows), np.int64)
            counts[list(scanned.repeats)] = list(scanned.repeats.values())
            batch = replace(batch, rows=batch.rows.repeat(counts))
        self.collector.add(batch, scanned.layout.dialect if scanned.layout is not _UNKNOWN else self.collector.dialect)

    def _rescue(self, scanned: _Scanned) -> list[_Scanned]:
        """Move to batches of their own any malformed lines that are in other formats, as after a change of config."""
        has_one_format = len(self.detector.formats) == 1 and not self.detector.goes_by_look
        if has_one_format or scanned.layout is _UNKNOWN or self.stream.is_table:
            return []
        return list(iter(lambda: self._in_another_format(scanned), None))

    def _in_another_format(self, scanned: _Scanned) -> _Scanned | None:
        bad = scanned.with_outcome(MALFORMED)
        lines = list(map(scanned.line, bad))
        if not (found := self._format_of(lines, scanned.layout)):
            return None
        other = self._scan(block_of(lines), *found)
        read = other.batch.rows["outcome"] >= BLANK
        scanned.batch.rows["outcome"][np.array(bad)[read]] = MOVED
        other.repeats |= dict.fromkeys(np.flatnonzero(~read).tolist(), 0)
        return other if read.any() else None

    def _format_of(self, lines: list[bytes], usual: Layout) -> Found | None:
        """The format of some lines that the `usual` layout could not read."""
        may_lack_method = len(self.detector.formats) > 1 or bool(usual.roles and not usual.roles & {"method", "line"})
        requests = lines if may_lack_method else list(filter(mentions_request, lines))
        found = (
            replace(self.detector, first_lines=()).detect(requests[:: 1 + len(requests) // 50]) if requests else None
        )
        if found and found.layout.roles and len(requests) < _FEWEST_BY_LOOK:
            lacks_nothing = bool(usual.roles) and found.layout.roles >= usual.roles - {"referrer", "forwarded", "query"}
            return found if lacks_nothing else None
        return found

    def _note_bad_lines(self, scanned: _Scanned) -> None:
        if n_wanted := MOST_EXAMPLES - len(self.bad_lines):
            for row in scanned.with_outcome(MALFORMED, TOO_LONG)[:n_wanted]:
                text = scanned.line(row)[:512]
                place = bad_row(text) if self.stream.is_table else (self.source.lines + row + 1, text)
                self.bad_lines.append(BadLine(self.stream.name, *place))


def _detector(formats: list[str], options: ParseOptions, first_lines: Sequence[bytes]) -> Detector:
    given = options.column_names()
    if "user" in given and not options.has_server_roles:
        given = {}  # They are a table's.
    user_by = given.pop("user").rpartition(".")[2] if "user" in given else options.user_by
    if "page" in given:
        given["url"] = given.pop("page")
    return Detector(formats, user_by, given, first_lines[:SAMPLE_LINES])


def _excuse_messages(scanned: _Scanned) -> None:
    """Count as blank, and not as malformed, the wrapped lines that name no request: those are other messages."""
    if scanned.inner is not scanned.block and (rows := scanned.with_outcome(MALFORMED)):
        ends, _ = line_ends(np.frombuffer(scanned.block, np.uint8))
        lengths = np.diff(ends, prepend=-1) - 1
        for row in rows:
            if len(line := scanned.line(row)) != lengths[row] and not mentions_request(line):
                scanned.batch.rows["outcome"][row] = BLANK


def _padded(lines: bytes | bytearray) -> memoryview:
    return memoryview(pad(lines))
