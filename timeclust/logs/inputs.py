"""From the names that the user gave to the files to read."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from timeclust.errors import DataError, OptionError
from timeclust.logs.stream import is_pipe, is_url
from timeclust.runtime.files import PathLike
from timeclust.runtime.table_reader import is_frame

_ROTATION_SUFFIX = re.compile(
    r"""(?: [._-] (?:\d{4}-?\d\d-?\d\d | [A-Z][a-z]{2}-\d{4}) [^/]*?  # A date, and whatever the roller adds to it,
          | \.\d+ )                                                     # or a number,
        (?=\.log(?:\.\w+)?$)                                            # before the extension...
    | (?: [.-]\d[\d_-]* | [._-] (?:\d{4}-?\d\d-?\d\d | [A-Z][a-z]{2}-\d{4}) [^/]* )?  # ...or after it.
      (?:\.(?:gz|bz2|xz|zst))?$""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Input:
    path: str
    named: bool  # False for a file found in a folder, which need not be a log.
    frame: Any = None  # A data frame, for which `path` is only a name.


def find_inputs(logs: Iterable[PathLike | Any], *, with_results: bool = False) -> list[Input]:
    """Files, the files under folders, and the matches of patterns that the shell left alone.

    In a folder, .npz files count only `with_results`.
    """
    inputs = list[Input]()
    for each in logs:
        if is_frame(each):
            inputs.append(Input(f"data frame {len(inputs) + 1}", True, each))
            continue
        if is_url(log := os.fspath(each)):
            inputs += _at_url(log, with_results)
            continue
        for path in [log] if os.path.lexists(log) else sorted(glob.glob(log)) or [log]:
            if os.path.isdir(path):
                inputs += [Input(file, False) for file in _files_under(path) if _is_wanted(file, with_results)]
            else:
                inputs.append(Input(path, True))
    return inputs


def live_name(path: str) -> str:
    """The name that a file had before it was numbered, dated or compressed: access.log for access.1.log.gz."""
    return _ROTATION_SUFFIX.sub("", path)


def _files_under(folder: str) -> list[str]:
    """Links are followed, and each folder is entered once. What cannot be entered is listed, to get its notice."""
    # Listing it first makes an unreadable folder an error, where the walk would call it empty.
    os.listdir(folder)
    found = list[str]()
    errors = list[OSError]()
    entered = set[str]()
    for parent, folders, files in os.walk(folder, onerror=errors.append, followlinks=True):
        is_new = os.path.realpath(parent) not in entered
        entered.add(os.path.realpath(parent))
        folders[:] = sorted(name for name in folders if is_new and not name.startswith("."))
        found += [str(Path(parent, name)) for name in files if is_new and not name.startswith(".")]
    return sorted([*found, *(error.filename for error in errors)])


def size_of(path: str) -> int:
    """In bytes, or 0 if that cannot be known."""
    with suppress(OSError):
        if not is_url(path):
            return os.path.getsize(path)
        system, inner = _file_system(path)
        return system.size(inner) or 0
    return 0


def _at_url(url: str, with_results: bool) -> list[Input]:
    system, pattern = _file_system(url)
    inputs = []
    paths = sorted(system.glob(pattern)) if glob.has_magic(pattern) else [pattern]
    if not paths:
        raise DataError(f"no file matches {url}")
    for path in paths:
        if system.isdir(path):
            files = (each for each in sorted(system.find(path)) if "/." not in each.removeprefix(path.rstrip("/")))
            inputs += [Input(system.unstrip_protocol(each), False) for each in files if _is_wanted(each, with_results)]
        else:
            inputs.append(Input(system.unstrip_protocol(path), True))
    return inputs


def _is_wanted(path: str, with_results: bool) -> bool:
    return (with_results or not path.endswith(".npz")) and not is_pipe(path)


def _file_system(url: str) -> tuple[Any, str]:
    try:
        from fsspec.core import url_to_fs
    except ImportError:
        raise OptionError(f"reading {url} needs fsspec: install timeclust[distributed]") from None
    try:
        return url_to_fs(url)
    except (ImportError, ValueError) as error:
        # For a missing back end, fsspec names the package, as in "Install s3fs to access S3".
        raise OptionError(f"{url}: {error}") from error
