"""A short cut for assets that were served, which are most of a log's lines and of its distinct URLs.

Only their kind is ever stored, so all of one type can share a key. Any doubtful name is left to `rules/pages.py`.
"""

import numpy as np

from timeclust.logs.rules.pages import ICONS, SCRIPT_EXTENSIONS, STATIC_EXTENSIONS
from timeclust.logs.scanner.search import BACKSLASH, DOT, EQUALS, FAIL, SLASH
from timeclust.runtime.jit import inlined
from timeclust.runtime.simd import VECTOR, bit_length, bytes_equal_to, word_at
from timeclust.store.record import Bytes, Int64
from timeclust.store.string_table import copy_bytes, low_bits

_PERCENT, _SEMICOLON = b"%;"
_LONGEST_EXTENSION = 7
_ICON_START = 4  # The bytes of a file's name by which it may be an icon.
_ANY_CASE = int.from_bytes(b" " * _ICON_START, "little")


def _words(texts: list[str]) -> Int64:
    return np.array([int.from_bytes(text.encode(), "little") for text in texts], np.int64)


_EXTENSIONS = _words(
    sorted(each for each in (*STATIC_EXTENSIONS, *SCRIPT_EXTENSIONS) if len(each) <= _LONGEST_EXTENSION)
)
_ICON_STARTS = _words([icon[:_ICON_START] for icon in ICONS])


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
def asset_extension(text: Bytes, start: int, end: int) -> int:
    """Where the extension of a path starts, if that alone shows it to be a script or a static file. Otherwise FAIL."""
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
    is_asset = _is_among(_word(text, at + extension, length), _EXTENSIONS)
    return at + extension if is_plain and is_asset and not may_be_icon else FAIL


@inlined
def asset_key(text: Bytes, extension: int, end: int, key: Bytes) -> int:
    """Write a target key such as "/.png", and return its length."""
    key[0] = SLASH
    return copy_bytes(text, extension - 1, end, key, 1)
