"""Keeping results from being written over a log or a history of views, which no later run could bring back.

The scanner is imported only when there is a text file to judge, so that most commands never load it.
"""

import json
import os
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from timeclust.errors import DataError, OptionError

_REQUEST = re.compile(rb"\b(?:GET|POST|HEAD)\b\W{1,3}(?:https?:)?/")
# The exported problems name a request in every row too.
_OWN_COLUMN = b"linked_from"
_SAMPLE_BYTES = 1 << 16


def refuse_to_replace_a_log(path: str) -> None:
    """Raise if `path` is a log. `-o access.log*` is an easy slip, which the shell makes `-o access.log ...`."""
    if os.path.isfile(path) and not _is_npz(path) and _may_hold_requests(path):
        raise OptionError(f"{path} is a log, or an archive that may hold one, and would be lost; write elsewhere")


def refuse_to_replace_history(path: str) -> None:
    """Raise if `path` holds events that were gathered run by run, since their logs may be gone."""
    if holds_history(path):
        raise OptionError(
            f"{path} holds views that were gathered by `run` or `parse --append`, and would be lost; "
            "add to it with `parse --append`, write elsewhere, or delete it first"
        )


def holds_history(path: str) -> bool:
    if not (os.path.isfile(path) and _is_npz(path)):
        return False
    import numpy as np

    with suppress(OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile), np.load(path) as archive:
        if archive["kind"] == "events":
            meta = json.loads(archive["meta"].tobytes())
            # Format versions 1 and 2 do not say how they were made.
            return bool(meta.get("appended", _is_in_run_folder(Path(path).resolve())))
    return False


def _is_in_run_folder(path: Path) -> bool:
    folder = path.parent.parent if path.parent.name == "set-aside" else path.parent
    return all((folder / f"report.{suffix}").exists() for suffix in ("html", "txt", "json"))


def is_log(path: str) -> bool:
    with suppress(DataError, OSError):
        return os.path.isfile(path) and _in_known_format(first_lines(path))
    return False


def first_lines(path: str) -> list[bytes]:
    from timeclust.logs.stream import open_log

    with open_log(path, b"") as stream:
        stream.identify()
        return bytes(next(stream.blocks(_SAMPLE_BYTES), stream.partial_line)).split(b"\n")[:-1] or [stream.partial_line]


def _is_npz(path: str) -> bool:
    """Judged by its first member, so that one that was cut short counts too."""
    with suppress(OSError), open(path, "rb") as file:
        head = file.read(512)
        return head.startswith(b"PK") and (b".npy" in head or not zipfile.is_zipfile(file))
    return False


def _may_hold_requests(path: str) -> bool:
    """Whether the file is in a known format, names a request in most lines, or cannot be looked into."""
    try:
        lines = first_lines(path)
    except DataError:
        return True
    except OSError:
        return False
    n_requests = sum(_REQUEST.search(line) is not None for line in lines)
    in_unknown_format = 2 * n_requests > len(lines) and _OWN_COLUMN not in lines[0]
    return in_unknown_format or _in_known_format(lines)


def _in_known_format(lines: list[bytes]) -> bool:
    from timeclust.logs.formats.detect import is_access_log

    return is_access_log(lines)
