"""Files: reading the small ones that operators write, and replacing others whole or not at all."""

import fcntl
import glob
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from timeclust.errors import DataError
from timeclust.runtime.messages import log

PathLike = str | os.PathLike[str]
# Seconds: long enough for two runs that overlap briefly, and short enough that cron jobs cannot pile up.
LOCK_PATIENCE = 30


def written_text(path: PathLike) -> str:
    """A file from an editor or a spreadsheet, with plain spaces and line ends."""
    try:
        return Path(path).read_text(encoding="utf-8-sig").replace("\xa0", " ")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 (perhaps UTF-16 or Latin-1); save it as UTF-8") from error


def written_lines(path: PathLike) -> list[tuple[str, str]]:
    """The place and text of each line of such a file that is not blank or a comment."""
    lines = enumerate(written_text(path).splitlines(), 1)
    return [
        (f"{path}:{number}", line.strip()) for number, line in lines if line.strip(' \t,;"\x1a')[:1] not in ("", "#")
    ]


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Hold a file against other runs. The lock is the kernel's, so it dies with its process.

    It is taken on a file beside `path`, because `path` itself is replaced by each write.
    """
    target = Path(path).resolve()
    lock, deadline, waiting = target.with_name(f".{target.name}.lock"), time.monotonic() + LOCK_PATIENCE, False
    while (descriptor := _try_lock(lock)) is None:
        if time.monotonic() > deadline:
            raise DataError(f"{path} is locked by another timeclust run")
        if not waiting:
            log.warning("%s is locked by another timeclust run; waiting up to %d seconds", path, LOCK_PATIENCE)
        waiting = True
        time.sleep(0.1)
    try:
        yield
    finally:
        with suppress(OSError):
            lock.unlink()
        os.close(descriptor)


def _try_lock(lock: Path) -> int | None:
    descriptor = os.open(lock, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder removes the file, and a lock on a removed file keeps nobody out.
        if os.path.samestat(os.fstat(descriptor), lock.stat()):
            return descriptor
    os.close(descriptor)
    return None


@contextmanager
def replacing(path: PathLike, *, private: bool) -> Iterator[BinaryIO]:
    """Write beside `path`, sync, then rename. A `private` file is never readable by everyone."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A device or a pipe, such as /dev/null, must not be renamed over.
        with open(path, "wb") as device:
            yield device
        return
    target = Path(path).resolve()
    remove_drafts(target.parent, glob.escape(target.name))
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.draft")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o666), "wb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            _inherit_access(file, target, private)
            yield file
            file.flush()
            os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        if error.filename is None or os.fspath(error.filename) == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def remove_drafts(folder: Path, pattern: str = "*") -> None:
    """Clear what killed writers left. A live writer holds a lock on its draft."""
    for draft in folder.glob(f".{pattern}.????????.draft"):
        with suppress(OSError), draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()


def _inherit_access(file: BinaryIO, target: Path, private: bool) -> None:
    """Keep the group and mode that an operator gave the file being replaced."""
    with suppress(OSError):
        old = target.stat()
        os.fchown(file.fileno(), -1, old.st_gid)
        os.fchmod(file.fileno(), old.st_mode & (0o770 if private else 0o777))
