"""Taking off what Docker, a CRI runtime or syslog put around each line."""

import re
from collections.abc import Callable
from typing import NamedTuple

from timeclust.logs.formats import json_lines
from timeclust.logs.scanner.scan import LONGEST_LINE

_CRI = re.compile(rb"\d{4}-\d\d-\d\dT\S{8,30} (stdout|stderr) ([PF])\S*(?: |$)")
_SYSLOG = re.compile(
    rb"""<\d{1,3}>1\ (?:\S+\ ){5}(?:-|(?:\[(?:[^\]\\]|\\.)*\])+)\ (?:\xef\xbb\xbf)?
    | (?:<\d{1,3}>)? (?:[A-Z][a-z]{2}\ [\ \d]?\d\ \d\d:\d\d:\d\d(?:\.\d+)? | \d{4}-\d\d-\d\dT\S{8,30})
      \ (?:\S{1,255}\ )??[^\s:]{1,255}:\ """,
    re.VERBOSE,
)
_REPEATED = re.compile(rb"message repeated (\d{1,3}) times: \[ ?(.*)\]\s*$")
_PADDING = b"\xef\xbb\xbf\0 "


class Piece(NamedTuple):
    """What one wrapped line holds."""

    text: bytes
    stream: object = None
    last: bool = True  # False when the stream's next piece carries on the same line.
    times: int = 1


def _docker(line: bytes) -> Piece | None:
    entry = json_lines.decode(line) if line.startswith(b"{") and b'"log"' in line else None
    if not isinstance(entry, dict) or not isinstance(text := entry.get("log"), str):
        return None
    inner = json_lines.encode(text.removesuffix("\n")).replace(b"\n", b" ")
    return Piece(inner, entry.get("stream") == "stderr", text.endswith("\n"))


def _cri(line: bytes) -> Piece | None:
    found = _CRI.match(line)
    return found and Piece(line[found.end() :].removesuffix(b"\r"), found[1], found[2] == b"F")


def _syslog(line: bytes) -> Piece | None:
    if not (found := _SYSLOG.match(line)):
        return None
    if repeated := _REPEATED.match(line, found.end()):
        return Piece(repeated[2], times=max(1, int(repeated[1])))
    return Piece(line[found.end() :])


WRAPPERS: dict[str, Callable[[bytes], Piece | None]] = {"docker": _docker, "cri": _cri, "syslog": _syslog}


def wrappers_of(lines: list[bytes]) -> list[str]:
    return [name for name, unwrap in WRAPPERS.items() if any(unwrap(line.lstrip(_PADDING)) for line in lines)]


def container_piece(line: bytes) -> Piece | None:
    return _cri(line) or _docker(line)


class Unwrapper:
    """Unwraps one log's lines in order, joining the pieces of each stream."""

    def __init__(self, wrapper: str) -> None:
        self.unwrap = WRAPPERS[wrapper]
        self.pending: dict[object, bytes] = {}

    def __call__(self, lines: list[bytes]) -> tuple[list[bytes], list[int]]:
        """One inner line for each line, so that line numbers hold, and how many requests each stands for."""
        inner, times = [], []
        for line in lines:
            piece = len(line) <= LONGEST_LINE and self.unwrap(line.lstrip(_PADDING))
            if not piece:
                inner.append(line)
            elif piece.last:
                inner.append(self.pending.pop(piece.stream, b"") + piece.text)
            else:
                joined = self.pending.get(piece.stream, b"") + piece.text
                self.pending[piece.stream] = joined[: LONGEST_LINE + 1]
                inner.append(b"")
            times.append(piece.times if piece else 1)
        return inner, times
