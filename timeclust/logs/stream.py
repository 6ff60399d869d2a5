"""One open log: its identity, blocks of its whole lines, and the position reached."""

import hashlib
import io
import itertools
import os
import sys
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, cast

from xopen import xopen

from timeclust.errors import DataError
from timeclust.logs.formats.w3c import FIELDS_HEADER, fields_in
from timeclust.logs.formats.wrappers import container_piece
from timeclust.logs.scanner.blocks import LONGEST_LINE
from timeclust.runtime.simd import PADDING
from timeclust.store.events import Source

# Each block costs a millisecond of Python, during which the other threads may wait.
BLOCK_SIZE = 8 << 20
# How many bytes a mark is a digest of.
MARK_SPAN = 1024
# Where marks are taken. Each is an eighth past the last, so about a hundred cover a file of any size.
MARK_OFFSETS = list(itertools.accumulate(range(320), lambda offset, _: offset + max(32, offset // 8), initial=64))
_SEAL_SPAN = 8192
_START_SPAN = 1 << 15
# How much of a container's other stream may come between two pieces of a line.
_BETWEEN_PIECES = 8192
# A line takes far more memory than its bytes, so text is read in small blocks where its lines average fewer than this.
SHORT_LINE = 16
MOST_SHORT_LINES = 2_000_000
_SMALL_BLOCK = 1 << 17
# Line ends are sampled this far apart. It is a prime, so that lines of one short length cannot all be missed.
_SAMPLE_STEP = 1009


class Unreadable(DataError):
    """An archive is damaged or cut short."""


class NotText(DataError):
    """A file is binary, a bundle of files, in an encoding that no server writes, or full of tiny lines."""


def is_url(path: str) -> bool:
    return "://" in path and not os.path.exists(path)


def is_pipe(path: str) -> bool:
    """True for stdin and anything else that can be read only once."""
    return path == "-" or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path))


@contextmanager
def open_log(path: str, key: bytes, folder: str = "") -> Iterator["LogStream"]:
    with ExitStack() as stack:
        if is_url(path):
            import fsspec

            file = stack.enter_context(fsspec.open(path, "rb"))
        else:
            file = (
                sys.stdin.buffer
                if path == "-"
                else stack.enter_context(open(os.path.join(folder, path), "rb", buffering=0))
            )
        raw = io.BufferedReader(_Nameless(file), _START_SPAN)
        content = stack.enter_context(xopen(raw, "rb", threads=0))
        yield LogStream("stdin" if path == "-" else path, raw, content, key)


class _Nameless(io.RawIOBase):
    """Hides a file's name, so that xopen judges its compression by content and not by suffix."""

    def __init__(self, file: Any) -> None:
        self.file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self.file.seekable()

    def readinto(self, buffer: Any) -> int:
        return self.file.readinto(buffer)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.file.seek(offset, whence)


class LogStream:
    """An open log. Its offsets leave out headers and leading NULs, since those repeat between files."""

    def __init__(self, name: str, raw: IO[bytes], content: IO[bytes], key: bytes) -> None:
        self.name = name
        self.raw = raw
        self.content = content
        self.key = key
        self.is_table = False
        self.compressed = content is not raw
        self.origin = 0
        self.header_lines = 0
        self.fields = ""
        self.offset = 0  # The end of the lines handed out.
        self.before = b""  # The bytes just before `offset`.
        self.partial_line = b""  # Read, but not yet a whole line.
        self.read_to = 0
        self.recent = b""  # The bytes just before `read_to`.
        self.marks: list[str] = []
        self.fingerprint = ""
        self.spare: list[bytearray] = []
        self.put_off = io.BytesIO()  # Read from the file, but kept for later blocks.
        self.n_short_lines = 0

    def digest(self, data: bytes) -> str:
        # Keyed under --pseudonymize: an address could be guessed from a plain digest of its line.
        return hashlib.blake2b(data, digest_size=8, key=self.key).hexdigest()

    def start(self) -> bytes:
        """The first few thousand bytes, which are still there to be read."""
        return self._guarded(self.content.peek, _START_SPAN)[:_START_SPAN]  # type: ignore[attr-defined]

    def seal(self, is_table: bool = False) -> str:
        """The file's seal. Empty for a plain log, which can grow, and for a pipe."""
        if not ((self.compressed or is_table) and self.raw.seekable()):
            return ""
        position = self.raw.tell()
        size = self.raw.seek(0, os.SEEK_END)
        self.raw.seek(max(0, size - _SEAL_SPAN))
        end = self.raw.read(_SEAL_SPAN)
        self.raw.seek(0)
        start = self.raw.read(_SEAL_SPAN)
        self.raw.seek(position)
        return self.digest(b"%d %b %b" % (size, start, end))

    def identify(self) -> str:
        """Read past the headers, and return the fingerprint, which is empty if there is nothing more."""
        while piece := self._guarded(self.content.readline, LONGEST_LINE):
            if self.origin == 0 and (problem := _not_text(piece)):
                raise NotText(f"{self.name} is {problem}")
            line = piece.lstrip(b"\0").removeprefix(b"\xef\xbb\xbf")
            self.origin += len(piece) - len(line)
            if line and not line.endswith(b"\n"):
                line += self._guarded(self.content.readline, LONGEST_LINE)
            if line.strip().count(b"\r") > 1 and not line.endswith(b"\n") and b"\0" not in line:
                raise NotText(f"{self.name} ends its lines with CR alone; convert it with `tr '\\r' '\\n'`")
            if line.strip() and not line.startswith(b"#"):
                self.partial_line = line
                self._note(line, len(line))
                self.fingerprint = self.digest(line.rstrip()[:4096])
                break
            if line.startswith(FIELDS_HEADER):
                self.fields = fields_in(line)
            self.origin += len(line)
            self.header_lines += line.endswith(b"\n")
            self._count_short_lines(len(line) < SHORT_LINE)
        return self.fingerprint

    def catch_up(self, sources: Sequence[Source]) -> Source | None:
        """Move to the offset of the source that reaches furthest, of those whose every line read is here."""
        source, window = self._furthest(sources)
        if source is None or not source.offset:
            if sources:
                self._guarded(self.content.seek, self.origin + self.read_to)
            return source
        self._guarded(self.content.seek, self.origin + source.offset)
        self.offset = self.read_to = source.offset
        self.before = self.recent = window
        self.partial_line = b""
        self.marks = list(source.marks)
        self.fields = source.fields
        if not window.endswith(b"\n"):
            # The last line was counted before its newline came.
            rest = self._guarded(self.content.readline, LONGEST_LINE)
            self._note(rest, len(rest))
            self._hand_out(rest, self.read_to)
        return source

    def _furthest(self, sources: Sequence[Source]) -> tuple[Source | None, bytes]:
        """That source and the bytes before its offset, in one pass. Of equals, the last is taken."""
        left = sorted(sources, key=lambda source: source.offset)[::-1]
        best = None
        best_window = b""
        position = -MARK_SPAN - 1
        window = b""
        for index, mark_at in enumerate(MARK_OFFSETS):
            while left and position < mark_at:
                end = min(mark_at, left[-1].offset)
                if end - MARK_SPAN > position:
                    position = max(0, end - MARK_SPAN)
                    window = b""
                    self._guarded(self.content.seek, self.origin + position)
                more = self._guarded(self.content.read, end - position)
                position = position + len(more)
                window = (window + more)[-MARK_SPAN:]
                if position < end:
                    return best, best_window
                digest = self.digest(window)
                if end == mark_at:
                    left = [each for each in left if index >= len(each.marks) or each.marks[index] == digest]
                while left and left[-1].offset == end:
                    source = left.pop()
                    if not end or source.end_mark == digest:
                        best = source
                        best_window = window
            if not left:
                break
        return best, best_window

    def blocks(self, largest: int) -> Iterator[memoryview]:
        """Padded blocks of whole lines. What follows the last of them stays in `partial_line`.

        A buffer is never resized, because a profiler or the compiler may still hold a view of it.
        """
        # Small files and small additions are common, so blocks grow with what has been read.
        size = min(largest, _SMALL_BLOCK)
        while True:
            start = len(self.partial_line)
            block = self.spare.pop() if self.spare else bytearray()
            if len(block) < start + size + PADDING:
                # With room to spare, so that it can serve again after a longer `partial_line`.
                block = bytearray(2 * start + size + _BETWEEN_PIECES)
            block[:start] = self.partial_line
            n_read = self._fill(memoryview(block)[start : start + size])
            self._note(memoryview(block)[start:], n_read)
            end = start + n_read
            cut = _whole_lines_end(block, end)
            self.partial_line = _shortened(bytes(block[cut:end]))
            if cut:
                self._hand_out(bytes(block[max(0, cut - MARK_SPAN) : cut]), self.read_to - (end - cut))
                yield memoryview(block)[: cut + PADDING]
            if not n_read:
                return
            if n_read == size:
                size = min(largest, 4 * size)

    def _fill(self, space: memoryview) -> int:
        """Read into `space`, and return how much. Of text that is crowded with lines, it takes only a small block."""
        if n_read := self.put_off.readinto(space[:_SMALL_BLOCK]):
            return n_read
        n_read = self._guarded(self.content.readinto, space)  # type: ignore[attr-defined]
        sample = bytes(space[:n_read:_SAMPLE_STEP])
        if sample.count(b"\n") * SHORT_LINE <= len(sample):
            return n_read
        text = bytes(space[:n_read])
        n_lines = text.count(b"\n")
        if n_lines * SHORT_LINE <= n_read:
            return n_read
        self._count_short_lines(n_lines)
        self.put_off = io.BytesIO(text)
        return self.put_off.readinto(space[:_SMALL_BLOCK])

    def _count_short_lines(self, n_lines: int) -> None:
        self.n_short_lines += n_lines
        if self.n_short_lines > MOST_SHORT_LINES:
            raise NotText(f"{self.name} has more than the limit of {MOST_SHORT_LINES:,} blank or very short lines")

    def recycle(self, block: memoryview) -> None:
        """Keep a finished block's buffer for the next, since clearing a new one costs as much as reading into it."""
        self.spare[:] = [buffer_of(block)]

    def take_partial_line(self) -> None:
        self._hand_out(self.partial_line, self.read_to)
        self.partial_line = b""

    def record_position(self, source: Source) -> None:
        source.offset = self.offset
        source.end_mark = self.digest(self.before)
        source.marks = [mark for end, mark in zip(MARK_OFFSETS, self.marks, strict=False) if end <= self.offset]
        source.fields = self.fields

    def _hand_out(self, last_bytes: bytes, offset: int) -> None:
        self.before = (self.before + last_bytes)[-MARK_SPAN:]
        self.offset = offset

    def _note(self, data: bytes | memoryview, length: int) -> None:
        """Take the marks that fall in bytes just read."""
        for end in MARK_OFFSETS[len(self.marks) :]:
            if (within := end - self.read_to) > length:
                break
            self.marks.append(self.digest((self.recent + data[max(0, within - MARK_SPAN) : within])[-MARK_SPAN:]))
        self.recent = (self.recent + data[max(0, length - MARK_SPAN) : length])[-MARK_SPAN:]
        self.read_to += length

    def _guarded(self, read: Any, argument: Any) -> Any:
        try:
            return read(argument)
        except Exception as error:
            # Each decompressor has its own exceptions.
            if not self.compressed or isinstance(error, MemoryError):
                raise
            raise Unreadable(f"{self.name} is damaged or cut short: {error}") from error


def buffer_of(block: memoryview) -> bytearray:
    """The buffer that a block is the start of."""
    return cast(bytearray, block.obj)


def _not_text(first_line: bytes) -> str:
    if first_line.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`"
    if first_line.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "a zip or .npz file; if it holds logs, unpack it with `unzip` and give the folder"
    with suppress(tarfile.HeaderError):
        tarfile.TarInfo.frombuf(first_line[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
        return "a tar archive; unpack it with `tar -xf` and give the folder"
    return ""


def _whole_lines_end(block: bytearray, end: int) -> int:
    """The end of the last line or, if a container has split a line and not finished it, that line's start."""
    cut = at = block.rfind(b"\n", 0, end) + 1
    finished = set()
    while at and end - at < LONGEST_LINE and cut - at < _BETWEEN_PIECES:
        start = block.rfind(b"\n", 0, at - 1) + 1
        if not (piece := container_piece(bytes(block[start : at - 1]))):
            break
        if piece.last:
            finished.add(piece.stream)
        elif piece.stream not in finished:
            cut = start
        at = start
    return cut if end - cut < LONGEST_LINE else block.rfind(b"\n", 0, end) + 1


def _shortened(partial_line: bytes) -> bytes:
    """Cut the middle out of a line that is too long anyway, so that memory stays bounded."""
    if len(partial_line) <= 2 * LONGEST_LINE:
        return partial_line
    return partial_line[:-MARK_SPAN].rpartition(b"\0")[2][: LONGEST_LINE + 1] + partial_line[-MARK_SPAN:]
