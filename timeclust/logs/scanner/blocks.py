"""Blocks: whole lines, then PADDING spare bytes, since kernels read a vector at a time."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.scanner.search import NEWLINE, NUL
from timeclust.runtime.jit import kernel
from timeclust.runtime.simd import PADDING, VECTOR, bytes_equal_to, lowest_bit
from timeclust.store.record import Bytes, Int32, Int64
from timeclust.store.string_table import low_bits

LONGEST_LINE = 1 << 20
# In place of where a line belongs: the kernel has written it.
WRITTEN = -1

Block = bytearray | memoryview
# Given a block, its line ends and a buffer, it writes there the lines that it can, and returns their size.
# Its last argument is for each line's place: WRITTEN, or where in the buffer the line belongs.
Rewriter = Callable[[Bytes, Int32, Bytes, Int64], int]

_BUFFERS = threading.local()


def pad(lines: bytes | bytearray) -> bytearray:
    return bytearray().join((lines, bytes(PADDING)))


def block_of(lines: list[bytes]) -> bytearray:
    return pad(b"\n".join([*lines, b""]))


def lines_of(block: Block) -> list[bytes]:
    return bytes(block[:-PADDING]).split(b"\n")[:-1]


def line_ends(text: Bytes) -> tuple[Int32, bool]:
    """Where each newline of a block is, and whether the block has a NUL."""
    ends = _buffer("ends", len(text), np.int32)
    n_lines, has_nul = _find_line_ends(text, ends)
    return ends[:n_lines].copy(), has_nul


def rewritten(
    block: Block, quickly: Rewriter, slowly: Callable[[list[bytes]], list[bytes]], growth: int = 1
) -> tuple[bytearray, Int64]:
    """Each line as a kernel rewrites it or else as Python does, and the numbers of those that Python did.

    `growth` bounds how many times longer the kernel makes a line.
    """
    text = np.frombuffer(block, np.uint8)
    ends, has_nul = line_ends(text)
    out = _buffer("out", growth * len(text) + PADDING, np.uint8)
    places = np.zeros(len(ends), np.int64)
    size = 0 if has_nul else quickly(text, ends, out, places)
    left = np.flatnonzero(places != WRITTEN)
    pieces = list[Any]()
    done = 0
    if len(left):
        # `slowly` may call this function too, and so write to the same buffer.
        out = out[: size + PADDING].copy()
        starts = np.append(0, ends + 1)
        lines = [bytes(block[start:end]) for start, end in zip(starts[left].tolist(), ends[left].tolist(), strict=True)]
        for place, line in zip(places[left].tolist(), slowly(lines), strict=True):
            pieces += out.data[done:place], line, b"\n"
            done = place
    return bytearray().join([*pieces, out.data[done : size + PADDING]]), left


def _buffer(name: str, size: int, kind: type) -> NDArray[Any]:
    """This thread's own. Fresh pages for every block would cost as much as scanning it."""
    if len(getattr(_BUFFERS, name, ())) < size:
        setattr(_BUFFERS, name, np.empty(size + size // 4, kind))
    return getattr(_BUFFERS, name)


@kernel
def _find_line_ends(text: Bytes, ends: Int32) -> tuple[int, bool]:
    size = len(text) - PADDING
    n_lines = 0
    nuls = 0
    for at in range(0, size, VECTOR):
        within = low_bits(size - at)
        newlines = bytes_equal_to(text, at, NEWLINE) & within
        nuls |= bytes_equal_to(text, at, NUL) & within
        # Written whether or not there is one, which spares a branch that could not be predicted.
        ends[n_lines] = at + lowest_bit(newlines)
        n_lines += newlines != 0
        newlines &= newlines - 1
        while newlines:
            ends[n_lines] = at + lowest_bit(newlines)
            n_lines = n_lines + 1
            newlines = newlines & (newlines - 1)
    return n_lines, nuls != 0
