"""Numbers that stand for strings and rows. Stored digests are made from them, so they must never change."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.jit import kernel
from timeclust.store.record import Bytes, Int64, Strings

Codes = NDArray[np.uint64]
_ODD = np.uint64(0x9E3779B97F4A7C15)
_ROWS_AT_ONCE = 1 << 15  # So that temporary arrays stay in the cache.
_FILTER_BITS = 22
_BASE = 1_000_003
_BITS = (1 << 42) - 1


def string_codes(strings: Strings) -> Int64:
    """A number for each string that does not depend on its id."""
    codes = np.empty(len(strings), np.int64)
    _hash_strings(strings.data, strings.offsets, codes)
    return codes


def mixed(*columns: NDArray[Any]) -> Codes:
    """A well-spread number for each row of these integer columns."""
    codes = np.zeros(len(columns[0]), np.uint64)
    for start in range(0, len(codes), _ROWS_AT_ONCE):
        some = codes[start : start + _ROWS_AT_ONCE]
        for column in columns:
            some += column[start : start + _ROWS_AT_ONCE].astype(np.uint64)
            some *= _ODD
            some ^= some >> np.uint64(32)
    return codes


def in_chunks(values: NDArray[Any], function: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any]:
    """The same as `function(values)`, with temporary arrays that stay in the cache."""
    starts = range(0, max(1, len(values)), _ROWS_AT_ONCE)
    return np.concatenate([function(values[start : start + _ROWS_AT_ONCE]) for start in starts])


def may_be_among(codes: Codes, few: Codes) -> NDArray[np.bool_]:
    """Marks all of the well-spread codes that are among a few, and some others. It is quicker than any search."""
    shift = np.uint64(64 - _FILTER_BITS)
    is_there = np.zeros(1 << _FILTER_BITS, bool)
    is_there[few >> shift] = True
    return in_chunks(codes, lambda some: is_there[(some >> shift).view(np.int64)])


def unmatched(codes: Codes, others: Codes) -> NDArray[np.bool_]:
    """Marks the codes that are left once each of `others` has taken away one that equals it."""
    order = np.argsort(codes, kind="stable")
    others = np.sort(others)
    codes = codes[order]
    left = np.empty(len(codes), bool)
    n_equals = np.searchsorted(others, codes, side="right") - np.searchsorted(others, codes)
    left[order] = np.arange(len(codes)) - np.searchsorted(codes, codes) >= n_equals
    return left


@kernel
def _hash_strings(text: Bytes, offsets: Int64, codes: Int64) -> None:
    for index in range(len(codes)):
        code = 1
        for at in range(offsets[index], offsets[index + 1]):
            code = (code * _BASE + text[at]) & _BITS
        codes[index] = code
