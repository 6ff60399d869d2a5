"""Taking off what a container runtime, syslog or a tool that prints logs put around each line."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from timeclust.logs.formats import json_lines
from timeclust.logs.formats.rows import encode
from timeclust.logs.scanner.blocks import LONGEST_LINE, Block, Rewriter, rewritten
from timeclust.logs.scanner.json_values import Keys, keys_of
from timeclust.logs.scanner.unwrap import take_from_json, take_prefixes, take_quotes
from timeclust.runtime.simd import PADDING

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
        (?:\S{1,255}\ (?:[a-z\d]+\.[a-z]+\ )?)?? (?:\S{1,255}:|[^\s\[]{1,255}\[\d+\])  # BusyBox adds the facility.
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
    # Python's logging and `fly logs`, which leave no space before the line.
    "level": rb"[A-Z]{4,8}:[A-Za-z][\w.]*:|(?:\S+ )?app\[\w+\] \w+ \[\w+\] ?",
    # grep, given several files.
    "file": rb"[\w./-]*[._-]log(?:[.-][\d.gz-]+)?:",
    # The journal keeps the host and tag that nginx sent, as part of the message.
    "tag": rb"(?:[\w.-]+ )?(?!unix:)[A-Za-z][\w./-]*(?:\[\d+\])?: ",
}
# OpenLiteSpeed logs the quotes around its format, and in a shared file it puts the site first.
_LITESPEED = re.compile(rb'(?:\["([^"\s]*)"\] (?:"(.*)"|(.*?))|"(.*)")')
# Heroku's lines, as `heroku logs` prints them and as a drain gets them. The router's only time is this one.
_HEROKU = re.compile(rb"(?:(?:\d+ )?<\d+>1 )?(%b) (?:\S+ )?(?:heroku|app)(?:\[(\S+)\]:| (\S+) -) (?:- )?" % _ISO_TIME)
_STARTS_WITH_CLIENT = re.compile(rb"\S+ \S+ \S+ \[")
_PADDING = b"\xef\xbb\xbf\0\x1e "
_REQUEST = re.compile(rb"GET|POST|HEAD|HTTP/")
# The keys of the line, and of the mark on a piece of one.
_JSON_KEYS = {"docker": (["log"], []), "journal": (["MESSAGE"], ["CONTAINER_PARTIAL_MESSAGE"])}
_DIGITS = re.compile(rb"\d+")
_SAMPLES = 16
_SAMPLED_BYTES = 4096


class Unwrapped(NamedTuple):
    """What one wrapped line holds."""

    text: bytes
    stream: object = None
    last: bool = True  # False when the stream's next piece carries on the same line.
    times: int = 1


def _docker(line: bytes) -> Unwrapped | None:
    entry = json_lines.decode(line) if line.startswith(b"{") and b'"log"' in line else None
    if not isinstance(entry, dict) or not isinstance(text := entry.get("log"), str):
        return None
    inner = encode(text.removesuffix("\n")).replace(b"\n", b" ")
    return Unwrapped(inner, entry.get("stream") == "stderr", text.endswith("\n"))


def _journal(line: bytes) -> Unwrapped | None:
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
    return Unwrapped(text.replace(b"\n", b" "), stream, entry.get("CONTAINER_PARTIAL_MESSAGE") != "true")


def _cri(line: bytes) -> Unwrapped | None:
    found = _CRI.match(line)
    return found and Unwrapped(line[found.end() :].removesuffix(b"\r"), found[1], found[2] == b"F")


def _syslog(line: bytes) -> Unwrapped | None:
    if not (found := _SYSLOG.match(line)):
        return None
    if repeated := _REPEATED.match(line, found.end()):
        return Unwrapped(repeated[2], times=max(1, int(repeated[1])))
    return Unwrapped(line[found.end() :])


def _litespeed(line: bytes) -> Unwrapped | None:
    if not (found := _LITESPEED.fullmatch(line.rstrip())):
        return None
    site = found[1]
    text = found[found.lastindex or 0]
    return Unwrapped(b"%b %b" % (site, text) if site and _STARTS_WITH_CLIENT.match(text) else text)


def _heroku(line: bytes) -> Unwrapped | None:
    """An app logs the same requests again, from a router's address, so only the router's lines count."""
    if not (found := _HEROKU.match(line)):
        return None
    return Unwrapped(b"%b %b" % (found[1], line[found.end() :]) if b"router" in found.groups() else b"")


def _after(pattern: bytes) -> Callable[[bytes], Unwrapped | None]:
    prefix = re.compile(pattern)
    return lambda line: (found := prefix.match(line)) and Unwrapped(line[found.end() :])


WRAPPERS: dict[str, Callable[[bytes], Unwrapped | None]] = {
    "docker": _docker,
    "journal": _journal,
    "cri": _cri,
    "syslog": _syslog,
    "litespeed": _litespeed,
    "heroku": _heroku,
    **{name: _after(pattern) for name, pattern in _PREFIXES.items()},
}


def mentions_request(line: bytes) -> bool:
    return _REQUEST.search(line) is not None


def possible_layers(lines: list[bytes], depth: int = MOST_LAYERS) -> Iterator[Layers]:
    """Each way of unwrapping that changes some of the lines at every step, after the way that does nothing."""
    if any((piece := _heroku(line.lstrip(_PADDING))) and piece.text for line in lines):
        yield ("heroku",)
        return
    yield ()
    for name, take_off in WRAPPERS.items() if depth else ():
        if inner := [piece.text for line in lines if (piece := take_off(line.lstrip(_PADDING)))]:
            yield from ((name, *rest) for rest in possible_layers(inner, depth - 1))


def container_piece(line: bytes) -> Unwrapped | None:
    return _cri(line) or _docker(line) or _journal(line)


def unwrap_lines(layers: Layers, lines: list[bytes]) -> list[bytes]:
    """One inner line for each line."""
    for layer in layers:
        lines = _joined(lines, _pieces(layer, lines))
    return lines


def unwrap(layers: Layers, block: Block) -> tuple[Block, dict[int, int]]:
    """The same for a block, mostly in kernels. Also how many requests a line stands for, where that is not one."""
    repeats: dict[int, int] = {}
    for layer in layers:
        block, own = _unwrap_layer(layer, block)
        repeats |= own
    return block, repeats


def _unwrap_layer(layer: str, block: Block) -> tuple[Block, dict[int, int]]:
    pieces = list[Unwrapped | None]()

    def by_python(lines: list[bytes]) -> list[bytes]:
        pieces[:] = _pieces(layer, lines)
        return _joined(lines, pieces)

    inner, numbers = rewritten(block, _kernel_for(layer, block), by_python)
    if any(piece and not piece.last for piece in pieces):
        # The kernel has taken a split line's last piece for a whole one.
        inner, numbers = rewritten(block, lambda *_: 0, by_python)
    numbered = zip(numbers.tolist(), pieces, strict=True)
    return inner, {line: piece.times for line, piece in numbered if piece and piece.times > 1}


def _kernel_for(layer: str, block: Block) -> Rewriter:
    if layer in _JSON_KEYS:
        return functools.partial(take_from_json, _keys_for(layer), layer == "docker", np.zeros((3, 3), np.int64))
    if layer == "litespeed":
        return take_quotes
    # A block's prefixes differ in little but their digits, so a few lines show them nearly all.
    size = len(block) - PADDING
    prefixes = set()
    for start in range(0, size, max(_SAMPLED_BYTES, size // _SAMPLES)):
        for line in bytes(block[start : min(size, start + _SAMPLED_BYTES)]).split(b"\n")[bool(start) : -1][:2]:
            piece = WRAPPERS[layer](line)
            if piece and piece.last and line.endswith(piece.text) and mentions_request(piece.text):
                prefixes.add(_DIGITS.sub(b"0", line.removesuffix(piece.text)))
    # A very short one, such as <134>, may be the start of another.
    ordered = sorted((each for each in prefixes if len(each) > 4), key=lambda each: (-len(each), each))
    offsets = np.cumsum([0, *map(len, ordered)])
    return functools.partial(take_prefixes, np.frombuffer(bytearray().join(ordered), np.uint8), offsets)


@functools.cache
def _keys_for(layer: str) -> Keys:
    return keys_of([(0, keys) for keys in _JSON_KEYS[layer]])


def _pieces(layer: str, lines: list[bytes]) -> list[Unwrapped | None]:
    return [WRAPPERS[layer](line.lstrip(_PADDING)) if len(line) <= LONGEST_LINE else None for line in lines]


def _joined(lines: list[bytes], pieces: list[Unwrapped | None]) -> list[bytes]:
    """A split line stands in the place of its last piece, so that line numbers hold."""
    inner = []
    pending = dict[object, bytes]()
    for line, piece in zip(lines, pieces, strict=True):
        if not piece:
            inner.append(line)
        elif piece.last:
            inner.append(pending.pop(piece.stream, b"") + piece.text)
        else:
            pending[piece.stream] = (pending.get(piece.stream, b"") + piece.text)[: LONGEST_LINE + 1]
            inner.append(b"")
    return inner
