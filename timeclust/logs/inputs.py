"""From the names that the user gave to the files to read."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from timeclust.errors import OptionError
from timeclust.logs.stream import is_pipe, is_url
from timeclust.runtime.files import PathLike
from timeclust.runtime.tables import is_frame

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


def find_inputs(logs: Iterable[PathLike | Any]) -> list[Input]:
    """Files, the files under folders, and the matches of patterns that the shell left alone."""
    inputs = list[Input]()
    for each in logs:
        if is_frame(each):
            inputs.append(Input(f"data frame {len(inputs) + 1}", True, each))
            continue
        if is_url(log := os.fspath(each)):
            inputs += [Input(url, True) for url in _matching_urls(log)]
            continue
        for path in [log] if os.path.lexists(log) else sorted(glob.glob(log)) or [log]:
            inputs += (
                [Input(file, False) for file in _files_under(path)] if os.path.isdir(path) else [Input(path, True)]
            )
    return inputs


def live_name(path: str) -> str:
    """The name that a file had before it was numbered, dated or compressed: access.log for access.1.log.gz."""
    return _ROTATION_SUFFIX.sub("", path)


def _files_under(folder: str) -> list[str]:
    """Links are followed, and each folder is entered once. What cannot be entered is listed, to get its notice."""
    # Listing it first makes an unreadable folder an error, where the walk would call it empty.
    os.listdir(folder)
    found, errors, entered = list[str](), list[OSError](), set[str]()
    for parent, folders, files in os.walk(folder, onerror=errors.append, followlinks=True):
        is_new = os.path.realpath(parent) not in entered
        entered.add(os.path.realpath(parent))
        folders[:] = sorted(name for name in folders if is_new and not name.startswith("."))
        paths = (Path(parent, name) for name in files if is_new and not name.startswith("."))
        found += [str(path) for path in paths if path.suffix != ".npz" and not is_pipe(str(path))]
    return sorted([*found, *(error.filename for error in errors)])


def _matching_urls(pattern: str) -> list[str]:
    try:
        import fsspec

        system, _, paths = fsspec.get_fs_token_paths(pattern)
    except ImportError as error:
        raise OptionError(f"reading {pattern} needs timeclust[distributed]: {error}") from error
    except ValueError as error:
        raise OptionError(f"{pattern}: {error}") from error
    return [system.unstrip_protocol(path) for path in paths] or [pattern]
