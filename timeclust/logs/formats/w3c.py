"""W3C extended logs, as IIS and CloudFront write them."""

import functools

from timeclust.logs.formats.layout import IDENTITY_SLOTS, Dialect, Escapes, Layout, field_name, names_field
from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.program import Field, assemble

FIELDS_HEADER = b"#Fields:"

# What each server logs by default, for input that has lost its header.
IIS_FIELDS = (
    "date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) cs(Referer) "
    "sc-status sc-substatus sc-win32-status time-taken"
)
CLOUDFRONT_FIELDS = (
    "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) "
    "cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol "
    "cs-bytes time-taken x-forwarded-for ssl-protocol"
)

# The columns that can fill each slot, best first.
_COLUMNS = {
    op.CLIENT: ["c_ip"],
    op.FORWARDED: ["x_forwarded_for", "cs(x_forwarded_for)", "originalip", "x_real_ip", "cs(x_real_ip)"],
    op.AUTH: ["cs_username"],
    op.SITE: ["x_host_header", "cs_host", "cs(host)"],
    op.METHOD: ["cs_method"],
    op.URL: ["cs_uri_stem", "cs_uri"],
    op.QUERY: ["cs_uri_query"],
    op.REFERRER: ["cs(referer)", "cs(referrer)"],
    op.AGENT: ["cs(user_agent)"],
}


@functools.lru_cache(maxsize=64)
def w3c_layout(header: str, user_by: str) -> Layout:
    """The layout that a `#Fields:` line declares. It matches nothing if an essential column is missing."""
    names = [field_name(name) for name in header.split()]
    utc = "date" in names and "time" in names
    date, time = ("date", "time") if utc else ("date_local", "time_local")
    meanings = {date: Field(op.ISO_DATE), time: Field(op.ISO_TIME), "sc_status": Field(op.NUMBER, op.STATUS)}
    for slot, columns in _COLUMNS.items():
        meanings |= {name: Field(op.CELL, slot) for name in [c for c in columns if c in names][:1]}
    identity = IDENTITY_SLOTS.get(user_by)
    for name in [name for name in names if names_field(user_by, name)][:1]:
        identity = meanings.setdefault(name, Field(op.CELL, op.IDENTITY)).slot

    cells = [meanings.get(name, Field(op.CELL)) for name in names]
    complete = date in names and time in names and any(cell.slot == op.URL for cell in cells)
    cloudfront = "x_edge_location" in names
    separators = (b"\t", b" ") if cloudfront else (b" ", b"\t")
    alternatives = [_row(cells, separator) for separator in separators if complete]
    return Layout(
        "cloudfront" if cloudfront else "w3c",
        assemble(alternatives, identity or op.IGNORED, utc=utc),
        Dialect(Escapes.PERCENT if cloudfront else Escapes.PLUS),
        has_identity=identity is not None,
    )


def _row(cells: list[Field], separator: bytes) -> list[Field]:
    return [*(Field(cell.reads, cell.slot, separator) for cell in cells[:-1]), cells[-1], Field(op.END)]


def fields_in(line: bytes | bytearray) -> str:
    return line[len(FIELDS_HEADER) :][:8192].decode(errors="replace").strip()
