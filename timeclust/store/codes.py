"""Numbers that stand for strings and rows. Stored digests are made from them, so they must never change."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.kernels import kernel
from timeclust.store.record import Bytes, Int64, Strings

Codes = NDArray[np.uint64]
_ODD = np.uint64(0x9E3779B97F4A7C15)
_BASE, _BITS = 1_000_003, (1 << 42) - 1


def string_codes(strings: Strings) -> Int64:
    """A number for each string that does not depend on its id."""
    codes = np.empty(len(strings), np.int64)
    _hash_strings(strings.data, strings.offsets, codes)
    return codes


def mixed(*columns: NDArray[Any]) -> Codes:
    """A well-spread number for each row of these integer columns."""
    codes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        codes += column.astype(np.uint64)
        codes *= _ODD
        codes ^= codes >> np.uint64(32)
    return codes


def unmatched(codes: Codes, others: Codes) -> NDArray[np.bool_]:
    """Marks the codes that are left once each of `others` has taken away one that equals it."""
    order, others = np.argsort(codes), np.sort(others)
    codes, left = codes[order], np.empty(len(codes), bool)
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
