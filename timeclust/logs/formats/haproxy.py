"""HAProxy's `option httplog` and `option httpslog`.

Captured headers are logged without their names, so each is known by its look, which takes Python.
"""

import functools
import re

from timeclust.logs.formats.layout import IDENTITY_SLOTS, Dialect, Layout
from timeclust.logs.formats.looks import look_of
from timeclust.logs.formats.rows import MESSAGE, OMITTED, UNREADABLE, as_row, flattened, row_program
from timeclust.logs.rules.agents import is_declared_robot
from timeclust.logs.rules.users import public_addresses
from timeclust.logs.scanner.blocks import Block, block_of, lines_of
from timeclust.logs.scanner.program import CELLS, LACKING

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
    return block_of([flattened(line, _row_of) for line in lines_of(block)])


def _row_of(line: bytes) -> bytes:
    if not (found := _LINE.match(line)):
        return MESSAGE if _MESSAGE.match(line) else UNREADABLE
    client, time, zone, status, size, captures, request, closed = found.groups(b"")
    if not closed and b"?" not in request:
        return UNREADABLE  # The path itself was cut.
    method, _, url = _unescaped(request.removesuffix(b"\\")).partition(b" ")
    cells = {
        "time": time + zone,
        "client": client,
        "method": method,
        "url": url.rpartition(b" HTTP/")[0] or url,
        "status": b"-" if status.startswith(b"-") else status,
        "size": size.lstrip(b"+"),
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
