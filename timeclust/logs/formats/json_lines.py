"""JSON logs. A kernel reads nearly every entry, and the library tidies or explains those that it leaves."""

import functools
import itertools
import json
import re
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from timeclust.logs.formats.directives import Part
from timeclust.logs.formats.json_keys import ACCESS_LOGGER, Server
from timeclust.logs.formats.layout import IDENTITY_SLOTS, Escapes, Layout, field_name
from timeclust.logs.formats.names import Name
from timeclust.logs.formats.rows import MESSAGE, UNREADABLE, flattened, row_program
from timeclust.logs.scanner.blocks import Block, block_of, lines_of, pad, rewritten
from timeclust.logs.scanner.json_rows import GROWTH, NEEDED, ROLES, Shape, write_rows
from timeclust.logs.scanner.json_values import keys_of
from timeclust.logs.scanner.program import CELLS, Cell

_BYTE_ESCAPE = re.compile(r"\\(?:\\|x([0-9a-fA-F]{2}))")
# Caddy's console form: the time, the level, perhaps the logger, the message, and perhaps the rest as JSON.
_CONSOLE = re.compile(
    rb"(\d[^\t]{8,40})\t(?:\x1b\[\d+m)?([A-Za-z]{4,6})(?:\x1b\[0m)?\t(?:([\w.:-]+)\t(?!\{))?([^\t]*)(?:\t(\{.*))?"
)
_EXPONENT = re.compile(rb"\d\.\d+e\+\d\d")
_CADDY_LOGGERS = ("http.", "admin", "tls", "pki", "events")
_REQUEST_KEYS = frozenset(
    ("request", "req", "method", "request_method", "RequestMethod", "RequestPath", "DownstreamStatus")
)
# A name's spellings double with each dash, so past this many the rest are taken to be alike.
_MOST_DASHES = 4


def json_layout(server: Server, name: str, user_by: str, time: Sequence[Part] = ()) -> Layout:
    flatten = functools.partial(_flatten, _shape(server, user_by))
    # CloudFront's date and time are in UTC, and do not say so.
    program = row_program(user_by, time)._replace(utc=server.dialect.escapes is Escapes.PERCENT)
    return Layout(name, program, server.dialect, flatten=flatten, sign=_may_be_entry)


def decode(line: bytes) -> Any:
    """A line's JSON, or None. nginx leaves bytes that are not UTF-8 as they are, or writes them as \\xHH."""
    try:
        return msgspec.json.decode(line)
    except (msgspec.DecodeError, ValueError, RecursionError):
        if not line.startswith(b"{"):
            return None
    try:
        return json.loads(_BYTE_ESCAPE.sub(_as_json_escape, line.decode(errors="surrogateescape")), strict=False)
    except (ValueError, RecursionError):
        return None


def has_field(line: bytes, user_by: str) -> bool:
    """Whether an entry has the key that `--user-by` names."""
    if not isinstance(entry := decode(_as_json(line)), dict):
        return False
    wanted = set(_identity_keys(user_by))
    objects = [entry]
    for each in objects:
        objects += [inner for inner in each.values() if isinstance(inner, dict)]
    return any(field_name(key) in wanted for each in objects for key in each)


def _as_json_escape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[0]
    return ("\\udc" if int(escape[1], 16) >= 0x80 else "\\u00") + escape[1]


def _may_be_entry(line: bytes) -> object:
    return b"{" in line[:8] or (b"\t" in line[:48] and _CONSOLE.match(line.lstrip(b"\xef\xbb\xbf\0")))


def _as_json(line: bytes) -> bytes:
    """A line of Caddy's console form as JSON, and any other as it is."""
    if not (found := _CONSOLE.fullmatch(line)):
        return line
    time, level, logger, message, rest = found.groups(b"")
    # Go prints an epoch time with an exponent.
    stamp = time if _EXPONENT.fullmatch(time) else msgspec.json.encode(time.decode(errors="replace"))
    fields = rest[1:].lstrip() if rest else b"}"
    comma = b"" if fields.startswith(b"}") else b","
    return b'{"ts":%b,%b%b%b' % (stamp, _console_fields(level, logger, message), comma, fields)


@functools.lru_cache(maxsize=256)
def _console_fields(level: bytes, logger: bytes, message: bytes) -> bytes:
    fields = {"level": level, "logger": logger or ACCESS_LOGGER.encode(), "msg": message}
    return msgspec.json.encode({key: value.decode(errors="replace") for key, value in fields.items()})[1:-1]


def _flatten(shape: Shape, block: Block) -> Block:
    def by_kernel(*arguments: Any) -> int:
        found = np.zeros((len(shape.keys.parents), 3), np.int64)
        cells = np.empty((len(ROLES), 2), np.int64)
        return write_rows(shape, found, cells, *arguments)

    def by_library(lines: list[bytes]) -> list[bytes]:
        # The kernel reads only the usual console form, and one NUL keeps it from its whole block.
        simpler = [flattened(line, _as_json) for line in lines]
        if simpler != lines:
            return lines_of(_flatten(shape, block_of(simpler)))
        tidy = block_of([flattened(line, _as_plain_json) for line in lines])
        rows, _ = rewritten(tidy, by_kernel, lambda left: [flattened(line, _explained) for line in left], GROWTH)
        return lines_of(rows)

    return rewritten(block, by_kernel, by_library, GROWTH)[0]


def _as_plain_json(line: bytes) -> bytes:
    entry = decode(line)
    try:
        text = json.dumps(entry, ensure_ascii=False) if isinstance(entry, dict) else ""
        return text.encode(errors="backslashreplace") or UNREADABLE
    except RecursionError:
        return UNREADABLE


def _explained(line: bytes) -> bytes:
    return MESSAGE if isinstance(entry := decode(line), dict) and _is_message(entry) else UNREADABLE


def _is_message(entry: dict[str, Any]) -> bool:
    """Whether this is one of the server's own messages, which share the file with its requests."""
    logger = str(entry.get("logger"))
    if logger.startswith(_CADDY_LOGGERS) and not logger.startswith(ACCESS_LOGGER):
        return True
    if "logName" in entry:
        # In Google Cloud, an app's own access line repeats an entry that has `httpRequest`.
        return "httpRequest" not in entry
    text = entry.get("msg", entry.get("message"))
    return "level" in entry and text is not None and _REQUEST_KEYS.isdisjoint(entry) and " HTTP/" not in str(text)


def _identity_keys(user_by: str) -> list[str]:
    prefixes = itertools.product(("", "request_"), ("", "cookie_", "http_"))
    return [] if user_by in IDENTITY_SLOTS else [first + second + field_name(user_by) for first, second in prefixes]


def _shape(server: Server, user_by: str) -> Shape:
    numbers = dict[Name, int]({(): 0})
    paths = {role: [tuple(key.lower() for key in name) for name in names] for role, names in server.keys.items()}
    objects = dict.fromkeys([(), *(name[:-1] for names in paths.values() for name in names)])
    paths.setdefault("identity", [(*within, key) for within in objects for key in _identity_keys(user_by)])
    choices = [paths.get(role, []) for role in ROLES]
    for path in itertools.chain(*choices):
        for length in range(1, len(path) + 1):
            numbers.setdefault(path[:length], len(numbers))
    return Shape(
        keys_of([(numbers[path[:-1]], _spellings(path[-1])) for path in numbers if path]),
        np.array([numbers[path] for path in itertools.chain(*choices)]),
        np.cumsum([0, *map(len, choices)]),
        np.array([_default(server, role) for role in ROLES]),
        np.frombuffer(pad(server.visitors_kind.encode()), np.uint8),
        has_console_form=server.visitors_kind == ACCESS_LOGGER,
    )


def _spellings(key: str) -> list[str]:
    *heads, tail = key.split("_", _MOST_DASHES)
    parts = [*((head + "_", head + "-") for head in heads), (tail, tail.replace("_", "-"))]
    return list(dict.fromkeys([key, *map("".join, itertools.product(*parts)), "$" + key]))


def _default(server: Server, role: str) -> int:
    text = server.defaults.get(role, CELLS.get(role, Cell()).default)
    return NEEDED if role in server.needed.split() else int.from_bytes(text.encode(), "little")
