"""The `kernel` decorator: Numba without the GIL, without allocation, and with a safe cache.

Numba's own cache fails at import without a writable place, loads code from any folder, crashes on a
damaged file and keeps a stale callee from another module. This one does none of that.
"""

import functools
import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numba
from numba.core import caching, compiler, serialize

from timeclust.runtime.cache import is_ours, private_cache
from timeclust.runtime.files import replacing
from timeclust.runtime.messages import log

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls. It cannot allocate: its caller owns every buffer."""
    compiled = _compile(function)
    compiled._cache = _KernelCache(function)
    return compiled


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call, as part of each of them."""
    compiled = _compile(function, forceinline=True, no_cpython_wrapper=True)
    # Numba would compile it again for each constant that it is called with, which doubles the first run.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: template(tuple(map(numba.types.unliteral, args)), keywords)
    return compiled


def _compile(function: Callable[..., Any], **options: bool) -> Any:
    # Without Numba's runtime there is no reference counting, which would dominate the inner loops.
    jit = numba.njit(nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True, **options)
    return jit(function)


class _KernelCache(caching.NullCache):
    """One file per kernel and signature, behind a digest of itself and of the source it came from."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = function.__name__
        self.source = Path(inspect.getfile(function))

    def load_overload(self, signature: Any, context: Any) -> Any:
        path = self._path(signature, context.codegen())
        if path is not None:
            with suppress(OSError):
                stored = path.read_bytes()
                digest, code = stored[:32], stored[32:]
                if is_ours(path.stat()) and digest == self._digest(code):
                    return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.codegen)
        if path is not None:
            code = serialize.dumps(result._reduce())
            with suppress(OSError), replacing(path, private=True) as file:
                file.write(self._digest(code) + code)

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        folder = private_cache()
        build = (self.source, signature, codegen.magic_tuple(), numba.config.BOUNDSCHECK)
        return folder and folder / f"{self.name}-{hashlib.sha256(os.fsencode(repr(build))).hexdigest()[:16]}"

    def _digest(self, code: bytes) -> bytes:
        return hashlib.sha256(_stamp(self.source) + code).digest()


@functools.cache
def _stamp(source: Path) -> bytes:
    """A digest of all that a kernel can inline: its module, and what that imports from the package."""
    digest = hashlib.sha256(f"{numba.__version__} {sys.version}".encode())
    text = source.read_bytes()
    digest.update(text)
    for line in text.splitlines():
        if line.startswith(b"from timeclust."):
            digest.update(_stamp(Path(inspect.getfile(sys.modules[line.split()[1].decode()]))))
    return digest.digest()


@functools.cache
def _announce_compiling() -> None:
    once = "once" if private_cache() else "on every run: set XDG_CACHE_HOME to a private folder"
    log.info("compiling kernels, which happens %s", once)
