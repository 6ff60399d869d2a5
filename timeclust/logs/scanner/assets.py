"""A short cut for assets that were served, which are most of a log's lines and of its distinct URLs.

Only their kind is ever stored, so all of one kind can share a target. Any doubtful name is left to `rules/pages.py`.
"""

import numpy as np

from timeclust.logs.rules.pages import ICONS, SCRIPT_EXTENSIONS, STATIC_EXTENSIONS
from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.search import BACKSLASH, DOT, EQUALS, FAIL, SLASH
from timeclust.runtime.jit import inlined
from timeclust.runtime.simd import VECTOR, bit_length, bytes_equal_to, word_at
from timeclust.store.record import Bytes, Int64
from timeclust.store.string_table import low_bits

_PERCENT, _SEMICOLON = b"%;"
_LONGEST_EXTENSION = 7
_N_PLACES = 391  # In the table of extensions. With this many, no two share one.
_ICON_START = 4  # The bytes of a file's name by which it may be an icon.
_ANY_CASE = int.from_bytes(b" " * _ICON_START, "little")


def _as_word(text: str) -> int:
    return int.from_bytes(text.encode(), "little")


def _extension_table() -> Int64:
    """A hash table of extensions and their slots. Where two have one place, the earlier only loses the short cut."""
    table = np.full((_N_PLACES, 2), FAIL, np.int64)
    for extensions, slot in ((sorted(STATIC_EXTENSIONS), op.STATIC_TARGET), (SCRIPT_EXTENSIONS, op.SCRIPT_TARGET)):
        for word in (_as_word(each) for each in extensions if len(each) <= _LONGEST_EXTENSION):
            table[word % _N_PLACES] = word, slot
    return table


_EXTENSIONS = _extension_table()
_ICON_STARTS = np.array([_as_word(icon[:_ICON_START]) for icon in ICONS])


@inlined
def _is_among(word: int, words: Int64) -> bool:
    found = False
    for place in range(len(words)):
        found |= words[place] == word
    return found


@inlined
def _word(text: Bytes, start: int, length: int) -> int:
    return int(np.int64(word_at(text, start))) & low_bits(8 * length)


@inlined
def asset_slot(text: Bytes, start: int, end: int) -> int:
    """STATIC_TARGET or SCRIPT_TARGET if a path's extension is enough to tell which it is, and otherwise FAIL."""
    at = max(start, end - VECTOR)
    within = low_bits(end - at)
    file = bit_length(bytes_equal_to(text, at, SLASH) & within)
    extension = bit_length(bytes_equal_to(text, at, DOT) & within)
    length = end - at - extension
    if not 0 < file < extension or length > _LONGEST_EXTENSION or text[np.uint64(start)] != SLASH:
        return FAIL
    escapes = bytes_equal_to(text, at, _PERCENT) | bytes_equal_to(text, at, BACKSLASH)
    parameters = bytes_equal_to(text, at, _SEMICOLON) | bytes_equal_to(text, at, EQUALS)
    is_plain = bit_length((escapes | parameters) & within) < file
    may_be_icon = _is_among(_word(text, at + file, _ICON_START) | _ANY_CASE, _ICON_STARTS)
    word = _word(text, at + extension, length)
    place = np.uint64(word) % np.uint64(_N_PLACES)
    is_known = _EXTENSIONS[place, 0] == word
    return _EXTENSIONS[place, 1] if is_known and is_plain and not may_be_icon else FAIL
