"""What an output's name asks for: a format and a compression. Each is honoured or refused."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from timeclust.errors import OptionError, either
from timeclust.runtime.files import PathLike, replacing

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
        hint = "; `export` makes tables from that file, and `report` a page" * (formats == RECORD_FORMATS)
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
