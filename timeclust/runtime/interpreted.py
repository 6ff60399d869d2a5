"""Kernels as plain Python, for debugging under NUMBA_DISABLE_JIT=1, with the results of compiled code.

Numba does integer arithmetic in 64 bits and narrows only on a store. NumPy keeps the narrow type, so
that `byte * 10` wraps. Kernels therefore see their arrays through a view that widens what is read.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np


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
