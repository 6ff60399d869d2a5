"""What reading a format takes."""

import enum
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.blocks import Block
from timeclust.logs.scanner.program import Program

IDENTITY_SLOTS = {"address": op.IGNORED, "address+agent": op.AGENT, "auth": op.AUTH}

_SERVER_ESCAPE = re.compile(rb'\\(x[0-9a-fA-F]{2}|["\\bfnrtv])')
_JSON_ESCAPE = re.compile(rb'\\(u00[0-7][0-9a-fA-F]|x[0-9a-fA-F]{2}|["\\/bfnrt])')
# After another plus or a bracket, the one before an address is the robot's own.
_PLUS_FOR_SPACE = re.compile(rb"(?<![+(])\+|\+(?!https?://)")
_CONTROLS = dict(zip(b"bfnrtv", b"\b\f\n\r\t\v", strict=True))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code[1:], 16) if len(code) > 1 else _CONTROLS.get(code[0], code[0])])


class Escapes(enum.Enum):
    """How the server wrote awkward bytes."""

    NONE = enum.auto()
    SERVER = enum.auto()  # Apache's and nginx's backslashes.
    JSON = enum.auto()
    PERCENT = enum.auto()  # CloudFront.
    PLUS = enum.auto()  # IIS, for spaces in headers.

    def undo(self, value: bytes) -> bytes:
        if self is Escapes.PERCENT:
            return unquote_to_bytes(value)
        if b"\\" not in value or self in (Escapes.NONE, Escapes.PLUS):
            return value
        return (_JSON_ESCAPE if self is Escapes.JSON else _SERVER_ESCAPE).sub(_unescaped, value)

    def header(self, value: bytes) -> str:
        """An agent or another header, as text."""
        if self is Escapes.PLUS:
            value = _PLUS_FOR_SPACE.sub(b" ", value)
        elif self is Escapes.PERCENT:
            value = unquote_to_bytes(value)  # Agents are seen encoded both once and twice.
        return self.undo(value).decode(errors="backslashreplace")


@dataclass(frozen=True)
class Dialect:
    """How a format's strings are to be understood."""

    escapes: Escapes = Escapes.SERVER
    decoded_path: bool = False  # The server has already undone percent-escapes.
    site_in_url: bool = False
    is_table: bool = False  # Every row is a view, and its user is any text.


@dataclass(frozen=True, eq=False)
class Layout:
    name: str
    program: Program
    dialect: Dialect = Dialect()
    has_identity: bool = True  # False when `--user-by` names a field that the format lacks.
    flatten: Callable[[Block], Block] | None = None  # Turns each line into one that `program` reads.
    sign: Callable[[bytes], object] | None = None  # A quick test for such a line, since flattening is slow.
    suits: Callable[[list[bytes]], bool] | None = None  # A test of a whole sample, where lines alone could mislead.
    reads_all: bool = False  # Whether it leaves no field to be found by its look.
    has_headers: bool = False  # Whether `#Fields` lines may change it within a file.
    roles: frozenset[str] = frozenset()  # Those that were found, where fields were known by their look.
    request_id: str = ""  # The JSON key that entries for one request share, where it can have several.


def field_name(text: str) -> str:
    """A field's name without the spelling that differs between servers, for matching `--user-by`."""
    braced = re.fullmatch(r"%[!,\d<>]*\{(.*)\}\w+", text)
    return (braced[1] if braced else text.lstrip("$").strip("{}")).lower().replace("-", "_")


def names_field(user_by: str, field: str) -> bool:
    wanted = field_name(user_by)
    return user_by not in IDENTITY_SLOTS and field_name(field) in (wanted, f"cookie_{wanted}", f"http_{wanted}")
