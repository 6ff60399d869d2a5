"""Taking off what a container runtime, syslog or a tool that prints logs put around each line."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from timeclust.logs.formats import json_lines
from timeclust.logs.formats.rows import encode
from timeclust.logs.scanner.scan import LONGEST_LINE

# The names of the wrappers around a log's lines, outermost first.
Layers = tuple[str, ...]
MOST_LAYERS = 4

_ISO_TIME = rb"\d{4}-\d\d-\d\dT\S{8,30}"
_CRI = re.compile(_ISO_TIME + rb" (stdout|stderr) ([PF])\S*(?: |$)")
_SYSLOG_TIME = rb"""(?:
    \S{3,12}\ [\ \d]?\d\ (?:\d{4}\ )?\d\d:\d\d:\d\d(?:\.\d+)?(?:\ \d{4})?  # journalctl translates the month.
    | \d{4}-\d\d-\d\dT\S{8,30}
    | (?:\w{3}\ )?\d{4}-\d\d-\d\d\ \d\d:\d\d:\d\d\S{0,16}(?:\ (?:[A-Z]{3,5}|[+-]\d{2,4}))?  # journalctl's short-full,
    | \d{10}\.\d{6} | \[\ *\d+\.\d{6}(?:\ <[\ \d.*]+>)?\ ?\]  # short-unix and short-monotonic.
)"""
_SYSLOG = re.compile(
    rb"""(?:\d{1,6}\ )?<\d{1,3}>1\ (?:\S+\ ){5}(?:-|(?:\[(?:[^\]\\]|\\.)*\])+)\ (?:\xef\xbb\xbf)?
    | (?:(?:\d{1,6}\ )?<\d{1,3}>)? %b \ (?:
        (?:\S{1,255}\ (?:[a-z\d]+\.[a-z]+\ )?)?? (?:[^\s:]{1,255}:|[^\s:\[]{1,255}\[\d+\])  # BusyBox adds the facility.
        | \S{1,255}\ [A-Za-z][\w/-]{0,47}  # rsyslog gives the tag of an RFC 5424 message no colon.
      )\ +
    | <\d{1,3}> | --\ (?:Boot|Reboot|Logs\ begin|Journal\ begins|No\ entries).*"""
    % _SYSLOG_TIME,
    re.VERBOSE,
)
_REPEATED = re.compile(rb"message repeated (\d{1,3}) times: \[ ?(.*)\]\s*$")
_COLOURS = rb"(?:\x1b\[[\d;]*[mK])*"
_PREFIXES = {
    # `docker compose logs`, `docker service logs`, foreman and its kin, and `kubectl logs --prefix`.
    "service": rb"%b[\w.@-]+ +%b\|%b(?: |$)%b|\[pod/\S+\] |Attaching to .*" % ((_COLOURS,) * 4),
    # Their `--timestamps`.
    "time": _ISO_TIME + rb" ",
    # The journal keeps the host and tag that nginx sent, as part of the message.
    "tag": rb"(?:[\w.-]+ )?(?!unix:)[A-Za-z][\w./-]*(?:\[\d+\])?: ",
}
# OpenLiteSpeed logs the quotes around its format, and in a shared file it puts the site first.
_LITESPEED = re.compile(rb'(?:\["([^"\s]*)"\] (?:"(.*)"|(.*?))|"(.*)")')
_STARTS_WITH_CLIENT = re.compile(rb"\S+ \S+ \S+ \[")
_PADDING = b"\xef\xbb\xbf\0\x1e "
_REQUEST = re.compile(rb"GET|POST|HEAD|HTTP/")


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
    inner = encode(text.removesuffix("\n")).replace(b"\n", b" ")
    return Piece(inner, entry.get("stream") == "stderr", text.endswith("\n"))


def _journal(line: bytes) -> Piece | None:
    entry = json_lines.decode(line) if line.startswith(b"{") and b'"MESSAGE"' in line else None
    if not isinstance(entry, dict):
        return None
    message = entry.get("MESSAGE")
    try:
        # What is not printable UTF-8 comes as a list of bytes.
        text = bytes(message) if isinstance(message, list) else encode(message)  # type: ignore[arg-type]
    except (AttributeError, TypeError, ValueError):
        return None
    stream = str(entry.get("CONTAINER_ID")), str(entry.get("PRIORITY"))
    return Piece(text.replace(b"\n", b" "), stream, entry.get("CONTAINER_PARTIAL_MESSAGE") != "true")


def _cri(line: bytes) -> Piece | None:
    found = _CRI.match(line)
    return found and Piece(line[found.end() :].removesuffix(b"\r"), found[1], found[2] == b"F")


def _syslog(line: bytes) -> Piece | None:
    if not (found := _SYSLOG.match(line)):
        return None
    if repeated := _REPEATED.match(line, found.end()):
        return Piece(repeated[2], times=max(1, int(repeated[1])))
    return Piece(line[found.end() :])


def _litespeed(line: bytes) -> Piece | None:
    if not (found := _LITESPEED.fullmatch(line.rstrip())):
        return None
    site, text = found[1], found[found.lastindex or 0]
    return Piece(b"%b %b" % (site, text) if site and _STARTS_WITH_CLIENT.match(text) else text)


def _after(pattern: bytes) -> Callable[[bytes], Piece | None]:
    prefix = re.compile(pattern)
    return lambda line: (found := prefix.match(line)) and Piece(line[found.end() :])


WRAPPERS: dict[str, Callable[[bytes], Piece | None]] = {
    "docker": _docker,
    "journal": _journal,
    "cri": _cri,
    "syslog": _syslog,
    "litespeed": _litespeed,
    **{name: _after(pattern) for name, pattern in _PREFIXES.items()},
}


def mentions_request(line: bytes) -> bool:
    return _REQUEST.search(line) is not None


def possible_layers(lines: list[bytes], depth: int = MOST_LAYERS) -> Iterator[Layers]:
    """Each way of unwrapping that changes some of the lines at every step, after the way that does nothing."""
    yield ()
    for name, unwrap in WRAPPERS.items() if depth else ():
        if inner := [piece.text for line in lines if (piece := unwrap(line.lstrip(_PADDING)))]:
            yield from ((name, *rest) for rest in possible_layers(inner, depth - 1))


def container_piece(line: bytes) -> Piece | None:
    return _cri(line) or _docker(line) or _journal(line)


class Unwrapper:
    """Unwraps one log's lines in order, joining the pieces of each stream."""

    def __init__(self, layers: Layers) -> None:
        self.layers = [_Layer(name) for name in layers]

    def __call__(self, lines: list[bytes]) -> tuple[list[bytes], list[int]]:
        """One inner line for each line, so that line numbers hold, and how many requests each stands for."""
        times = [1] * len(lines)
        for layer in self.layers:
            lines, repeats = layer(lines)
            times = list(map(max, times, repeats))
        return lines, times


class _Layer:
    def __init__(self, wrapper: str) -> None:
        self.unwrap = WRAPPERS[wrapper]
        self.pending: dict[object, bytes] = {}

    def __call__(self, lines: list[bytes]) -> tuple[list[bytes], list[int]]:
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
