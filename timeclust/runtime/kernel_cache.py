"""Keeping compiled kernels between runs.

Numba's own cache fails at import without a writable place, loads code from any folder, crashes on a damaged file and
keeps a stale callee from another module. This one does none of that.
"""

import functools
import hashlib
import inspect
import os
import pickle
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

from timeclust.runtime.files import replacing
from timeclust.runtime.messages import log

_ROOT = Path(__file__).parents[2]
# Parsing the files would add a tenth of a second to every command. A test compares this with the parser.
_IMPORT = re.compile(r"^ *(?:from|import) (timeclust[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


class KernelCache:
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

    def load_overload(self, signature: Any, context: Any) -> Any:
        path = self._path(signature, context.codegen())
        if path is not None:
            with suppress(OSError):
                stored = path.read_bytes()
                digest = stored[:32]
                code = stored[32:]
                if is_ours(path.stat()) and digest == self._digest(code):
                    return numba.core.compiler.CompileResult._rebuild(context, *pickle.loads(code))
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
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


@functools.cache
def private_cache() -> Path | None:
    """The first usable folder, or None when kernels must be compiled on every run."""
    for candidate in _candidates():
        with suppress(OSError):
            # No `parents`: a service account's missing home is not ours to create.
            candidate.parent.mkdir(mode=0o700, exist_ok=True)
            candidate.mkdir(mode=0o700, exist_ok=True)
            folder = candidate.resolve()
            if _is_private(folder) and os.access(folder, os.W_OK):
                return folder
    return None


def _candidates() -> Iterator[Path]:
    # systemd sets CACHE_DIRECTORY for a unit with CacheDirectory=.
    bases = [os.environ.get(name, "") for name in ("NUMBA_CACHE_DIR", "CACHE_DIRECTORY", "XDG_CACHE_HOME")]
    for base in [*bases, os.path.expanduser("~/.cache")]:
        if base and not base.startswith("~"):
            yield Path(base, "timeclust")
    with suppress(OSError):
        yield Path(tempfile.gettempdir(), f"timeclust-{os.geteuid()}")


def is_ours(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _is_private(folder: Path) -> bool:
    """Whether only we can write to the folder, and nobody else can swap it through a parent."""
    return is_ours(folder.stat()) and all(
        parent.st_uid in (0, os.geteuid()) and (not parent.st_mode & 0o022 or parent.st_mode & stat.S_ISVTX)
        for parent in map(Path.stat, folder.parents)
    )


@functools.cache
def digest_with_imports(file: Path) -> bytes:
    """A digest of a module's source, and of all that it imports from the package, directly or not."""
    return hashlib.sha256(b"".join(_digest(each) for each in sorted(with_imports(file)))).digest()


def with_imports(file: Path) -> set[Path]:
    found = {file}
    waiting = [file]
    while waiting:
        new = _imported_by(waiting.pop()) - found
        found |= new
        waiting += new
    return found


@functools.cache
def _imported_by(file: Path) -> set[Path]:
    files = set[Path]()
    for module, names in _IMPORT.findall(_source(file)):
        path = _ROOT.joinpath(*module.split("."))
        if path.is_dir():
            # What is imported from a folder is a name in its `__init__`, or a module or a folder in it.
            inner = [name + end for name in re.findall(r"\w+", names) for end in (".py", "/__init__.py")]
            files.update(filter(Path.exists, (path / name for name in ["__init__.py", *inner])))
        else:
            files.add(path.with_suffix(".py"))
    return files


@functools.cache
def _digest(file: Path) -> bytes:
    return hashlib.sha256(_source(file).encode()).digest()


@functools.cache
def _source(file: Path) -> str:
    return file.read_text("utf-8")


@functools.cache
def _announce_compiling() -> None:
    once = "once" if private_cache() else "on every run: set XDG_CACHE_HOME to a private folder"
    log.info("compiling kernels, which happens %s", once)
