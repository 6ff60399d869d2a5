"""Importing this first makes kernels run as plain Python, for a debugger, with the results of compiled code.

Numba does integer arithmetic in 64 bits and narrows only on a store. NumPy keeps the narrow type, so that `byte * 10`
wraps. Kernels therefore see their arrays through a view that widens what is read.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from timeclust.runtime import jit, simd, vectors
from timeclust.runtime.simd import DEPTH, HASH_KEYS, LANES, VECTOR


def as_compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that takes, computes and returns what its compiled form would."""

    @functools.wraps(function)
    def run(*args: Any) -> Any:
        # Hashes and bit vectors overflow on purpose.
        with np.errstate(all="ignore"):
            return _returned(function(*map(_widened, args)))

    return run


class _WideningArray(np.ndarray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        if isinstance(item, np.void):
            # A record stays an array, so that its fields are widened too.
            item = super().__getitem__((index, ...))
        elif isinstance(item, np.ndarray) and not item.ndim:
            item = np.asarray(item)[()]
        return _widened(item) if isinstance(item, np.integer) else item

    def __setitem__(self, index: Any, value: Any) -> None:
        # An array is cast as in C, where a lone number that does not fit would raise.
        super().__setitem__(index, np.asarray(value))


def _widened(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.view(_WideningArray)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_widened, value))
    if type(value) is int or (isinstance(value, np.integer) and value.itemsize < 8):
        return np.int64(value)
    # Beside a float32, Python's float would give way.
    return np.float64(value) if isinstance(value, float) else value


def _returned(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_returned, value))
    return value.item() if isinstance(value, np.generic) else value


# A plain twin of each intrinsic.


def _span(array: Any, position: int, size: int) -> Any:
    """`size` elements from `position`. A slice alone would hide a read past the end."""
    if not 0 <= position <= len(array) - size:
        raise IndexError(f"{size} elements from {position} are not within {len(array)}")
    return np.asarray(array)[position : position + size]


def _as_bits(flags: Any) -> np.int64:
    return np.packbits(flags, bitorder="little").view("<i8")[0]


def _word_at(text: Any, position: int) -> np.uint64:
    return _span(text, position, 8).view("<u8")[0]


def _bytes_equal_to(text: Any, position: int, byte: int) -> np.int64:
    return _as_bits(_span(text, position, VECTOR) == byte)


def _bytes_alike(left: Any, left_at: int, right: Any, right_at: int) -> np.int64:
    return _as_bits(_span(left, left_at, VECTOR) == _span(right, right_at, VECTOR))


def _copy_vector(source: Any, source_at: int, target: Any, target_at: int) -> None:
    _span(target, target_at, VECTOR)[:] = _span(source, source_at, VECTOR)


def _hash_vector(text: Any, position: int, length: int) -> np.uint64:
    halves = (_span(text, position, VECTOR) * (np.arange(VECTOR) < length)).view("<u4") + HASH_KEYS
    return (halves[0::2].astype(np.uint64) * halves[1::2]).sum()


def _prefetch(array: Any, position: int) -> None:
    pass


def _align(above: Any, below: Any, gains: Any, rows: Any) -> None:
    lanes = VECTOR // above.itemsize
    line = np.asarray(above).reshape(-1, lanes)
    for row in _span(rows, 0, DEPTH):
        paired = np.vstack([np.zeros(lanes), line[:-1]]) + np.asarray(gains)[row].reshape(-1, lanes)
        line = np.maximum.accumulate(np.maximum(paired, line))
    _span(below, 0, line.size)[:] = line.ravel()


def _bit_length(number: Any) -> np.int64:
    return np.int64((int(number) % (1 << 64)).bit_length())


def _lowest_bit(number: Any) -> np.int64:
    return np.int64(int.from_bytes((~number & (number - 1)).tobytes()).bit_count())


def _add_scaled(target: Any, source: Any, column: int, factor: float) -> None:
    _span(target, column, LANES)[:] += factor * _span(source, column, LANES)


def _sparse_dot(width, features, values, table, column, out):
    sums = np.zeros(width)
    for feature, value in zip(features, values, strict=True):
        sums += value * _span(table[feature], column, width)
    _span(out, column, width)[:] = sums


def _load(array: Any, row: int) -> Any:
    return np.array(array[row])


def _store(array: Any, row: int, vector: Any) -> None:
    array[row] = vector


def _shifted(vector: Any, lower: Any) -> Any:
    return vector << 1 | lower >> (8 * vector.itemsize - 1)


def _count_bits(vector: Any) -> Any:
    return np.bitwise_count(vector).astype(vector.dtype)


assert not any(name.startswith("timeclust.logs") for name in sys.modules), "import this before the package's stages"
jit.kernel = as_compiled
jit.inlined = lambda function: function
for twin in (
    _word_at,
    _bytes_equal_to,
    _bytes_alike,
    _copy_vector,
    _hash_vector,
    _prefetch,
    _align,
    _lowest_bit,
    _bit_length,
    _add_scaled,
):
    setattr(simd, twin.__name__.removeprefix("_"), twin)
for width in (8, 16, 24):
    setattr(simd, f"sparse_dot_{width}", functools.partial(_sparse_dot, width))
for twin in (_load, _store, np.zeros_like, _shifted, _count_bits):
    setattr(vectors, twin.__name__.removeprefix("_"), twin)
