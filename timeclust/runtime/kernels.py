"""The `kernel` decorator: Numba without the GIL, without allocation, and with a safe cache.

Numba's own cache fails at import without a writable place, loads code from any folder, crashes on a
damaged file and keeps a stale callee from another module. This one does none of that.

It stands on parts of Numba that any release may change. They only save time, so each use of one
is `_optional`.
"""

import functools
import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numba

from timeclust.runtime.cache import is_ours, private_cache
from timeclust.runtime.files import replacing
from timeclust.runtime.imports import digest_with_imports
from timeclust.runtime.interpreted import as_compiled
from timeclust.runtime.messages import log

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls. It cannot allocate: its caller owns every buffer."""
    if numba.config.DISABLE_JIT:
        return as_compiled(function)
    compiled = _compile(function)
    with _optional():
        # Code that calls Numba's runtime would be loaded before that runtime is.
        if "_nrt" in compiled.targetoptions:
            compiled._cache = _KernelCache(function, compiled._cache)
    return compiled


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call, as part of each of them."""
    if numba.config.DISABLE_JIT:
        return function
    compiled = _compile(function, forceinline=True, no_cpython_wrapper=True)
    with _optional():
        compiled.get_call_template = _without_literals(compiled.get_call_template)
    return compiled


def _compile(function: Callable[..., Any], **options: bool) -> Any:
    # Without Numba's runtime there is no reference counting, which would dominate the inner loops.
    options |= {"_nrt": False, "no_cfunc_wrapper": True}
    accepted = {name: value for name, value in options.items() if _is_option(name, value)}
    return numba.njit(nogil=True, error_model="numpy", **accepted)(function)


@functools.cache
def _is_option(name: str, value: bool) -> bool:
    """Whether Numba takes this option. It would not say otherwise until the kernel's first call."""
    with _optional():
        numba.core.cpu.CPUTargetOptions.parse_as_flags(numba.core.compiler.Flags(), {name: value})
        return True
    return False


def _without_literals(template: Callable[..., Any]) -> Callable[..., Any]:
    """Stop Numba from compiling a function again for each constant argument, which would double the first run."""

    def for_plain_types(*args: Any, **keywords: Any) -> Any:
        with _optional():
            args = (tuple(map(numba.types.unliteral, args[0])), *args[1:])
        return template(*args, **keywords)

    return for_plain_types


class _KernelCache:
    """One file per kernel and signature, behind a digest of itself and of the source that the kernel could hold."""

    def __init__(self, function: Callable[..., Any], no_cache: Any) -> None:
        self.no_cache = no_cache
        self.name = function.__name__
        self.source = Path(inspect.getfile(function))
        # By the first call, an upgrade may have replaced the source that this process imported.
        self.stamp = f"{numba.__version__} {sys.version}".encode() + digest_with_imports(self.source)

    def __getattr__(self, name: str) -> Any:
        """Whatever else Numba asks of a cache, its own empty one answers."""
        return getattr(self.no_cache, name)

    def load_overload(self, *args: Any, **keywords: Any) -> Any:
        with _optional():
            return self._load(*args, **keywords)
        return self.no_cache.load_overload(*args, **keywords)

    def save_overload(self, *args: Any, **keywords: Any) -> None:
        with _optional():
            self._save(*args, **keywords)

    def _load(self, signature: Any, context: Any) -> Any:
        path = self._path(signature, context.codegen())
        if path is not None:
            with suppress(OSError):
                stored = path.read_bytes()
                digest, code = stored[:32], stored[32:]
                if is_ours(path.stat()) and digest == self._digest(code):
                    return numba.core.compiler.CompileResult._rebuild(context, *pickle.loads(code))
        _announce_compiling()
        return None

    def _save(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.codegen)
        if path is not None:
            code = numba.core.serialize.dumps(result._reduce())
            with suppress(OSError), replacing(path, private=True) as file:
                file.write(self._digest(code) + code)

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        folder = private_cache()
        build = (self.source, signature, codegen.magic_tuple(), numba.config.BOUNDSCHECK)
        return folder and folder / f"{self.name}-{hashlib.sha256(os.fsencode(repr(build))).hexdigest()[:16]}"

    def _digest(self, code: bytes) -> bytes:
        return hashlib.sha256(self.stamp + code).digest()


@contextmanager
def _optional() -> Iterator[None]:
    """Carry on after any failure, and say so once."""
    try:
        yield
    except Exception:
        _announce_mismatch()


@functools.cache
def _announce_mismatch() -> None:
    log.warning("kernels may be slower or compiled on every run: timeclust does not know Numba %s", numba.__version__)


@functools.cache
def _announce_compiling() -> None:
    once = "once" if private_cache() else "on every run: set XDG_CACHE_HOME to a private folder"
    log.info("compiling kernels, which happens %s", once)
