"""The decorators that compile kernels: Numba without the GIL, without allocation, and with a safe cache.

They use private parts of Numba, so pyproject.toml names the releases that have been tested.
"""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numba

from timeclust.runtime.kernel_cache import KernelCache

P = ParamSpec("P")
R = TypeVar("R")

# Without Numba's runtime there is no reference counting, which would dominate the inner loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls. It cannot allocate: its caller owns every buffer."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = KernelCache(function, compiled._cache)
    return compiled


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call, as part of each of them."""
    compiled = numba.njit(**_OPTIONS, forceinline=True, no_cpython_wrapper=True)(function)
    compiled.get_call_template = _without_literals(compiled.get_call_template)
    return compiled


def _without_literals(template: Callable[..., Any]) -> Callable[..., Any]:
    """Stop Numba from compiling a function again for each constant argument, which would double the first run."""

    def for_plain_types(types: Any, keywords: Any) -> Any:
        return template(tuple(map(numba.types.unliteral, types)), keywords)

    return for_plain_types
