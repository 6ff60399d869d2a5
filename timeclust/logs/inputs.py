"""From the names that the user gave to the files to read."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from timeclust.errors import DataError, OptionError
from timeclust.logs.formats.detect import candidates, detect
from timeclust.logs.stream import is_url, open_log
from timeclust.runtime.files import PathLike

_ROTATION_SUFFIX = re.compile(
    r"(?:[.-]\d[\d_-]*)?(?:\.(?:gz|bz2|xz|zst))?$|(?:\.\d+|[._-]\d{4}-?\d\d-?\d\d[\dT._-]*?)(?=\.log(?:\.\w+)?$)"
)


@dataclass(frozen=True)
class Input:
    path: str
    named: bool  # False for a file found in a folder, which need not be a log.


def find_inputs(logs: Iterable[PathLike]) -> list[Input]:
    """Files, the files under folders, and the matches of patterns that the shell left alone."""
    inputs = []
    for log in (os.fspath(each) for each in logs):
        if is_url(log):
            inputs += [Input(url, True) for url in _matching_urls(log)]
            continue
        for path in [log] if os.path.lexists(log) else sorted(glob.glob(log)) or [log]:
            inputs += (
                [Input(file, False) for file in _files_under(path)] if os.path.isdir(path) else [Input(path, True)]
            )
    return inputs


def is_log(path: str) -> bool:
    """Whether the file starts with an access log's lines."""
    with suppress(DataError, OSError), open_log(path, b"") as stream:
        if stream.identify() and not stream.held.startswith(b"PK"):
            lines = bytes(next(stream.blocks(1 << 16), stream.held)).split(b"\n")
            return detect(lines, candidates("auto", "address")) is not None
    return False


def live_name(path: str) -> str:
    """The name that a file had before it was numbered, dated or compressed: access.log for access.1.log.gz."""
    return _ROTATION_SUFFIX.sub("", path)


def _files_under(folder: str) -> list[str]:
    # Listing it first makes an unreadable folder an error, where rglob would call it empty.
    os.listdir(folder)
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".npz")
    return sorted(str(p) for p in files if not any(part.startswith(".") for part in p.relative_to(folder).parts))


def _matching_urls(pattern: str) -> list[str]:
    try:
        import fsspec

        system, _, paths = fsspec.get_fs_token_paths(pattern)
    except ImportError as error:
        raise OptionError(f"reading {pattern} needs timeclust[distributed]: {error}") from error
    except ValueError as error:
        raise OptionError(f"{pattern}: {error}") from error
    return [system.unstrip_protocol(path) for path in paths] or [pattern]
