"""Files: reading the small ones that operators write, checking outputs' names, and replacing files whole."""

import fcntl
import glob
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from timeclust.errors import DataError, OptionError, either
from timeclust.runtime.messages import log

PathLike = str | os.PathLike[str]
# Seconds: long enough for two runs that overlap briefly, and short enough that cron jobs cannot pile up.
LOCK_PATIENCE = 30

RECORD_FORMATS = ("npz",)
COMPRESSIONS = ("gz", "bz2", "xz", "zst")
BINARY_FORMATS = ("npz", "parquet", "png", "pdf")
_OTHER_SUFFIX = {"htm": "html", "ndjson": "jsonl", "pq": "parquet", "tab": "tsv"}
_OWN_SUFFIX = {"text": "txt"}
# These promise only text, of any format.
_TEXT = ("txt", "text", "log")
# These promise one format. Any other suffix, such as .tmp or .1, promises nothing.
_FORMATS = (
    *(*BINARY_FORMATS, "tsv", "csv", "jsonl", "json", "html", "svg"),
    *("xlsx", "xlsm", "xlsb", "xls", "ods", "numbers", "arrow", "feather", "ipc", "orc", "avro", "psv"),
    *("db", "sqlite", "sqlite3", "duckdb", "sql", "h5", "hdf5", "nc", "npy", "pkl", "pickle", "joblib"),
    *("mat", "rds", "rda", "rdata", "dta", "sav", "sas7bdat", "arff", "xml", "yaml", "yml", "toml"),
    *("md", "rst", "tex", "rtf", "doc", "docx", "odt", "pptx", "ipynb", "eml"),
    *("jpg", "jpeg", "gif", "webp", "tif", "tiff", "eps", "ps", "svgz"),
    *("zip", "tar", "tgz", "7z", "rar", "gzip", "bzip2", "zstd", "lz", "lz4", "lzma", "br", "snappy", "z"),
)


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
    lock = target.with_name(f".{target.name}.lock")
    deadline = time.monotonic() + LOCK_PATIENCE
    waiting = False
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


def format_for(path: PathLike, formats: Sequence[str], asked: str | None = None) -> str:
    """The one of `formats` that the name's suffix gives; or else the one `asked` for; or else the first."""
    compression = _compression(path)
    suffix = _suffix(Path(path).stem if compression else path)
    named = _OTHER_SUFFIX.get(suffix, suffix)
    if (named, asked) == ("json", "jsonl"):
        named = "jsonl"  # Many tools keep JSON Lines under that name.
    chosen = asked or (named if named in formats else formats[0])
    if (named in _FORMATS and named not in formats) or (named in _TEXT and formats[0] in BINARY_FORMATS):
        ours = either(f".{_OWN_SUFFIX.get(each, each)}" for each in formats)
        hint = "; `export` makes tables from that file, and `report` a page" if formats == RECORD_FORMATS else ""
        raise OptionError(f"{path}: this cannot be written as .{suffix}, only as {ours}{hint}")
    if (named in _FORMATS and named != chosen) or (named in _TEXT and chosen in BINARY_FORMATS):
        raise OptionError(f"--format {chosen} contradicts the name {path}; change one, or leave --format out")
    if compression and chosen in BINARY_FORMATS:
        raise OptionError(f"{path}: {chosen} files cannot be read once compressed; leave .{compression} off")
    return chosen


@contextmanager
def written(path: PathLike, *, private: bool) -> Iterator[BinaryIO]:
    """`replacing`, with the compression that the name asks for."""
    with replacing(path, private=private) as file:
        if compression := _compression(path):
            from xopen import xopen

            # Threads would make the bytes depend on the machine's cores and programs.
            with xopen(file, "wb", threads=0, format=compression) as compressed:
                yield compressed
        else:
            yield file


def _suffix(path: PathLike) -> str:
    return Path(path).suffix.lower()[1:]


def _compression(path: PathLike) -> str | None:
    return suffix if (suffix := _suffix(path)) in COMPRESSIONS else None
