"""JSON and HAProxy lines are flattened to tab-separated rows, so that the one scanner serves these too."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from timeclust.logs.formats.directives import Directive, Part
from timeclust.logs.formats.format_string import fields_for
from timeclust.logs.formats.layout import IDENTITY_SLOTS, Escapes
from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.blocks import LONGEST_LINE
from timeclust.logs.scanner.program import CELLS, Field, Program, assemble
from timeclust.logs.scanner.scan import Batch
from timeclust.store.record import Strings

# In place of a row: the scanner takes the first for a comment, and finds the second malformed.
MESSAGE = b"#"
UNREADABLE = b"?"
OMITTED = chr(op.NOT_SENT)
OMISSIBLE = ("agent", "referrer")
_ESCAPED = b"\\\t\n\0"
_TO_ESCAPE = re.compile(b"[%b]" % re.escape(_ESCAPED))
_DEFAULTS = {name: cell.default.encode() for name, cell in CELLS.items()}

# The full stop keeps an empty last cell from being trimmed.
_AFTER_TIME = [
    *(Field(cell.reads, cell.slot, b"\t", cell.detail) for cell in list(CELLS.values())[1:]),
    Field(op.NOTHING, then=b"."),
    Field(op.END),
]


def row_program(user_by: str, time: Sequence[Part] = ()) -> Program:
    """`time` is how to read a time in a form that the scanner does not know by itself."""
    times = [time, [Directive(op.STAMP)]] if len(time) > 1 else [[Directive(op.STAMP)]]
    rows = [[*fields_for([*parts, "\t"], Escapes.SERVER), *_AFTER_TIME] for parts in times]
    return assemble(rows, IDENTITY_SLOTS.get(user_by, op.IDENTITY))


def as_row(given: dict[str, bytes]) -> bytes:
    """The row with these cells."""
    cells = (_DEFAULTS | given).values()
    row = b"\t".join(cells)
    if not row[:1].isdigit():
        return UNREADABLE  # A time that starts with "#" would pass for a comment.
    if len(row.translate(None, _ESCAPED)) != len(row) - len(cells) + 1:
        row = b"\t".join(_TO_ESCAPE.sub(lambda byte: b"\\x%02x" % byte[0][0], cell) for cell in cells)
    return row + b"\t."


def flattened(line: bytes, flatten: Callable[[bytes], bytes]) -> bytes:
    """`flatten(line)`, but for the blank lines, comments and long lines that the scanner knows by itself."""
    line = line.rstrip(b"\0\r\t ").rpartition(b"\0")[2].lstrip(b"\xef\xbb\xbf\t ")
    return flatten(line) if line and len(line) <= LONGEST_LINE and not line.startswith(b"#") else line


def encode(text: str) -> bytes:
    """The bytes that a string was decoded from."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def with_omitted_headers(batch: Batch, logged: list[str]) -> tuple[Batch, list[str]]:
    """Make an omitted header empty if the log has it for other requests, and otherwise unlogged.

    `logged` names the headers that earlier batches had. It is returned with those of this batch.
    """
    marker = OMITTED.encode()
    logged = list(logged)
    tables = []
    for header, strings in zip(OMISSIBLE, (batch.agents, batch.referrers), strict=True):
        values = strings.raw()
        if header not in logged and any(value != marker for value in values):
            logged.append(header)
        if marker in values:
            at = strings.offsets[values.index(marker)]
            strings = Strings(np.delete(strings.data, at), strings.offsets - (strings.offsets > at))
        if header not in logged:
            batch.rows[header] = -1
        tables.append(strings)
    return replace(batch, agents=tables[0], referrers=tables[1]), logged
