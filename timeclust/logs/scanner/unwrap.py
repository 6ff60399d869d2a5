"""Kernels that take a wrapper off the lines that have its usual form. Each ends as a `Rewriter` does."""

import numpy as np

from timeclust.logs.scanner.blocks import LONGEST_LINE, WRITTEN
from timeclust.logs.scanner.json_values import END, LINE, START, Keys, copy_value, find_values
from timeclust.logs.scanner.search import BACKSLASH, FAIL, NEWLINE, QUOTE, SPACE, ZERO, is_digit, is_word
from timeclust.runtime.jit import inlined, kernel
from timeclust.store.record import Bytes, Int32, Int64
from timeclust.store.string_table import copy_bytes

# The values that `take_from_json` looks for: the line, and a mark that it is only a piece of one.
_TEXT = 1
_PARTIAL = 2
_LINE_END, _REPEATED = (int.from_bytes(word, "little") for word in (b"\\n", b"message"))


@kernel
def take_from_json(
    keys: Keys, has_newline: bool, found: Int64, text: Bytes, ends: Int32, out: Bytes, places: Int64
) -> int:
    """With `has_newline`, only the last piece of a line ends with one."""
    at = size = 0
    for line in range(len(ends)):
        places[line] = size
        end = int(ends[line])
        is_whole = find_values(text, at, end, keys, found, line + 1) and found[_PARTIAL, LINE] != line + 1
        at = end + 1
        if not is_whole or found[_TEXT, LINE] != line + 1:
            continue
        start = found[_TEXT, START]
        stop = found[_TEXT, END] - 2 * has_newline
        is_string = text[start - 1] == QUOTE and start <= stop
        if is_string and (not has_newline or (is_word(text, stop, 2, _LINE_END) and text[stop - 1] != BACKSLASH)):
            places[line] = WRITTEN
            size = copy_value(text, start, stop, out, size, False) + 1
            out[size - 1] = NEWLINE
    return size


@inlined
def _prefix_end(text: Bytes, at: int, prefixes: Bytes, start: int, stop: int) -> int:
    for place in range(start, stop):
        wanted = prefixes[np.uint64(place)]
        byte = text[np.uint64(at)]
        if wanted == ZERO and is_digit(byte):
            while is_digit(text[np.uint64(at + 1)]):
                at += 1
        elif wanted != byte:
            return FAIL
        at += 1
    return at


@kernel
def take_quotes(text: Bytes, ends: Int32, out: Bytes, places: Int64) -> int:
    """Take off the quotes around whole lines."""
    at = size = 0
    for line in range(len(ends)):
        places[line] = size
        end = int(ends[line])
        if 2 <= end - at <= LONGEST_LINE and text[at] == QUOTE and text[end - 1] == QUOTE:
            places[line] = WRITTEN
            size = copy_bytes(text, at + 1, end, out, size)
            out[size - 1] = NEWLINE
        at = end + 1
    return size


@kernel
def take_prefixes(prefixes: Bytes, offsets: Int64, text: Bytes, ends: Int32, out: Bytes, places: Int64) -> int:
    """In a prefix, 0 stands for any run of digits."""
    at = size = 0
    for line in range(len(ends)):
        places[line] = size
        end = int(ends[line])
        for prefix in range(len(offsets) - 1):
            start = _prefix_end(text, at, prefixes, offsets[prefix], offsets[prefix + 1])
            if start == FAIL:
                continue
            # Spaces and colours may be more of the prefix, and syslog may say "message repeated".
            if text[start] > SPACE and not is_word(text, start, 7, _REPEATED) and end - at <= LONGEST_LINE:
                places[line] = WRITTEN
                size = copy_bytes(text, start, end + 1, out, size)
            break
        at = end + 1
    return size
