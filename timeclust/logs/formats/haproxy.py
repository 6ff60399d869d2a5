"""HAProxy's `option httplog` and `option httpslog`.

Captured headers are logged without their names, so each is known by its look. A kernel reads the usual lines.
"""

import functools
import re

import numpy as np

from timeclust.logs.formats.layout import IDENTITY_SLOTS, Dialect, Layout
from timeclust.logs.formats.looks import look_of
from timeclust.logs.formats.rows import MESSAGE, OMITTED, UNREADABLE, as_row, flattened, row_program
from timeclust.logs.rules.agents import is_declared_robot
from timeclust.logs.rules.users import public_addresses
from timeclust.logs.scanner.blocks import Block, rewritten
from timeclust.logs.scanner.haproxy_rows import MOST_CAPTURES, UNKNOWN, UNUSED, Captures, write_rows
from timeclust.logs.scanner.json_rows import ROLES
from timeclust.logs.scanner.program import CELLS, LACKING
from timeclust.store.record import Bytes, Int32, Int64
from timeclust.store.string_table import string_table, strings_in

_START = rb"(\S{1,64}):\d+ \[(\d\d/\w{3}/[\d:]{13})(?:\.\d+)?( [+-]\d{4})?\] "
# The frontend, server and timers; the status; the size, cookies, state and queues; the captures; the request.
# syslog-ng escapes the quotes, and a line that is cut at the length limit has no second one.
_LINE = re.compile(_START + rb'(?:\S+ ){3}(-?\d+) (\S+) (?:\S+ ){5}(?:\{([^}]*)\} )?(?:\{[^}]*\} )?\\?"([^"]*)("?)')
_MESSAGE = re.compile(_START + rb'[^"{]*$|\[(?:NOTICE|WARNING|ALERT)\]|(?:Proxy|Server|Backup Server|backend) ')
_ESCAPE = re.compile(rb"#([0-9A-F]{2})")
_HASH = ord("#")
_OMITTED = OMITTED.encode()
_LACKING = LACKING.encode()
_ROLES = {"browser": "agent", "robot": "agent", "url": "referrer", "host": "site", "addresses": "forwarded"}
_PLACES = {role: place for place, role in enumerate(CELLS)} | {"unknown": UNKNOWN}
_OTHER_HEADERS = re.compile(
    r"""(?P<purpose>pre(?:fetch|render).*)
    | (?P<destination>document|i?frame|empty|embed|object|image|script|style|font|manifest)
    | (?P<navigation>navigate)
    # The braces look the same when only the response's headers are captured.
    | (?P<response>(?i:text|application|image|nginx|openresty|apache|microsoft-iis|gunicorn|werkzeug|jetty)(?:[/(].*)?)
    """,
    re.VERBOSE,
)


def haproxy_layout(name: str, user_by: str) -> Layout:
    # It logs HTTP/2 and HTTP/3 requests with their whole URL.
    dialect = Dialect(site_in_url=True)
    return Layout(
        name,
        row_program(user_by),
        dialect,
        has_identity=user_by in IDENTITY_SLOTS,
        flatten=_flatten,
        sign=_may_be_request,
        reads_all=True,
    )


def _may_be_request(line: bytes) -> object:
    return _LINE.match(line.lstrip(b"\xef\xbb\xbf\0 "))


def _flatten(block: Block) -> Block:
    return rewritten(block, _by_kernel, lambda lines: [flattened(line, _row_of) for line in lines], growth=2)[0]


def _by_kernel(text: Bytes, ends: Int32, out: Bytes, places: Int64) -> int:
    """A `Rewriter`. Its first pass gathers the captured values, so that each is looked at once."""
    values = string_table(MOST_CAPTURES * len(ends), len(text))
    cells = np.empty((len(ROLES) + 1, 2), np.int64)
    defaults = np.array([int.from_bytes(cell.default.encode(), "little") for cell in CELLS.values()])
    write_rows(Captures(values, np.zeros(0, np.int64)), cells, defaults, text, ends, out, places)
    # With a spare one, so that there are roles even where nothing is captured.
    roles = [*(_PLACES.get(_with_role(value)[0], UNUSED) for value in strings_in(values).raw()), UNUSED]
    return write_rows(Captures(values, np.array(roles)), cells, defaults, text, ends, out, places)


def _row_of(line: bytes) -> bytes:
    if not (found := _LINE.match(line)):
        return MESSAGE if _MESSAGE.match(line) else UNREADABLE
    client, time, zone, status, size, captures, request, closed = found.groups(b"")
    if not closed and b"?" not in request:
        return UNREADABLE  # The path itself was cut.
    method, _, url = _unescaped(request.removesuffix(b"\\")).rstrip(b" ").partition(b" ")
    before, space, last = url.rpartition(b" ")
    cells = {
        "time": time + zone,
        "client": client,
        "method": method,
        "url": (before if space and last.startswith(b"HTTP/") else url).strip(b" "),
        "status": b"-" if status.startswith(b"-") else status,
        "size": size.removeprefix(b"+"),
    }
    return as_row(cells if found[6] is None else cells | _captured(captures))


def _unescaped(text: bytes) -> bytes:
    return _ESCAPE.sub(lambda escape: bytes([int(escape[1], 16)]), text) if _HASH in text else text


@functools.lru_cache(maxsize=1024)
def _captured(captures: bytes) -> dict[str, bytes]:
    """The cells that captured headers give."""
    values = captures.split(b"|")
    # Of two with one role, the first counts.
    by_role = dict(map(_with_role, filter(None, reversed(values))))
    # An empty capture is a header that was not sent. But an agent of no known look may be in another.
    absent = _OMITTED if b"" in values else _LACKING
    cells = {"referrer": absent, "agent": _LACKING if "unknown" in by_role else absent}
    return cells | {role: value for role, value in by_role.items() if role in CELLS}


@functools.lru_cache(maxsize=1 << 15)
def _with_role(capture: bytes) -> tuple[str, bytes]:
    value = _unescaped(capture)
    return _role_of(value.decode(errors="surrogateescape")), value


def _role_of(value: str) -> str:
    if header := _OTHER_HEADERS.fullmatch(value):
        return str(header.lastgroup)
    look = look_of(value)
    if look == "address":
        # One private address is likelier the Host than a client.
        return "forwarded" if public_addresses(value) and not value.startswith("[") else "other"
    return _ROLES.get(look) or ("agent" if is_declared_robot(value) else "unknown")
