"""W3C extended logs, as IIS and CloudFront write them."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from timeclust.logs.formats.directives import MARKING_HEADERS
from timeclust.logs.formats.layout import IDENTITY_SLOTS, Dialect, Escapes, Layout, field_name, names_field
from timeclust.logs.formats.looks import look_of
from timeclust.logs.formats.names import UNUSUAL, is_about_servers, ranks_of
from timeclust.logs.rules.users import public_addresses
from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.program import Field, assemble

FIELDS_HEADER = b"#Fields:"

_IIS_REQUEST = "cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip"
_IIS_STATUS = "sc-status sc-substatus sc-win32-status"
_IIS_REST = f"cs(User-Agent) cs(Cookie) cs(Referer) cs-host {_IIS_STATUS} sc-bytes cs-bytes time-taken"
_CLOUDFRONT = (
    "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) "
    "cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol "
    "cs-bytes time-taken x-forwarded-for ssl-protocol"
)
# The usual choices of columns, for input that has lost its header.
USUAL_FIELDS = {
    "cloudfront": (_CLOUDFRONT, f"timestamp DistributionId {_CLOUDFRONT}"),
    "w3c": (
        f"date time s-ip {_IIS_REQUEST} cs(User-Agent) cs(Referer) {_IIS_STATUS} time-taken",
        f"date time s-sitename s-computername s-ip {_IIS_REQUEST} cs-version {_IIS_REST}",  # All that IIS has.
        f"date time s-sitename {_IIS_REQUEST} {_IIS_REST}",  # Azure App Service.
        f"date time s-ip {_IIS_REQUEST} cs(User-Agent) {_IIS_STATUS} time-taken",  # IIS 7.
        f"date time s-sitename s-ip {_IIS_REQUEST} cs(User-Agent) {_IIS_STATUS}",  # IIS 6.
    ),
}
# Without a header, only these tell one choice from another.
_NUMBERS = ("s_port", "sc_substatus", "sc_win32_status", "cs_bytes")
_ONLY_CLOUDFRONT = ("x_edge_", "x_host_header", "timestamp(ms)", "distributionid", "fle_", "time_to_first_byte")


def _spellings(*headers: str) -> list[str]:
    return [name for header in headers for name in (header, f"cs({header})")]


# The columns that can fill each slot, best first.
_COLUMNS = {
    op.CLIENT: ["c_ip", "cs_ip"],
    op.AUTH: ["cs_username"],
    op.SITE: ["x_host_header", "cs_host", "cs(host)"],
    op.METHOD: ["cs_method"],
    op.URL: ["cs_uri_stem", "cs_uri"],
    op.QUERY: ["cs_uri_query"],
    op.REFERRER: ["cs(referer)", "cs(referrer)"],
    op.AGENT: ["cs(user_agent)"],
}
_MARKS = {
    name: Field(op.CELL, detail=detail) for detail, headers in MARKING_HEADERS.values() for name in _spellings(*headers)
}


@functools.lru_cache(maxsize=64)
def w3c_layout(header: str, user_by: str) -> Layout:
    """The layout that a `#Fields:` line declares. It matches nothing if an essential column is missing."""
    return _layout([header], user_by, {})


def with_forwarded_by_look(header: str, lines: list[bytes]) -> str:
    """The header, with a usual name for any column of the operator's own that holds visitors' addresses."""
    names = header.split()
    rows = [cells for line in lines if len(cells := line.decode(errors="replace").split()) == len(names)]
    for place, name in enumerate(names):
        values = {row[place] for row in rows if look_of(row[place]) in ("address", "addresses")}
        is_known = bool(ranks_of((name,))) or is_about_servers((name,))
        if not is_known and len(set(public_addresses(" ".join(values)))) > 1:
            names[place] = "forwarded"
    return " ".join(names)


def headerless_layout(name: str, user_by: str) -> Layout:
    # CloudFront's time-taken has a fraction.
    numbers = _NUMBERS if name == "cloudfront" else (*_NUMBERS, "time_taken")
    return _layout(USUAL_FIELDS[name], user_by, dict.fromkeys(numbers, Field(op.NUMBER)))


def _layout(headers: Sequence[str], user_by: str, checks: dict[str, Field]) -> Layout:
    choices = [[field_name(name) for name in header.split()] for header in headers]
    cloudfront = any(name.startswith(_ONLY_CLOUDFRONT) for name in choices[0])
    separators = (b"\t", b" ") if cloudfront else (b" ", b"\t")
    rows = [_cells(names, user_by, checks) for names in choices]
    identity = rows[0][1]
    alternatives = [_row(cells, separator) for separator in separators for cells, _ in rows if cells]
    return Layout(
        "cloudfront" if cloudfront else "w3c",
        assemble(alternatives, identity or op.IGNORED, utc={"date", "time"} <= set(choices[0])),
        Dialect(Escapes.PERCENT if cloudfront else Escapes.PLUS),
        has_identity=identity is not None,
        reads_all=True,
        has_headers=True,
    )


def _cells(names: list[str], user_by: str, checks: dict[str, Field]) -> tuple[list[Field], int | None]:
    """What each column is read as, or nothing if the time or the URL is missing; and the identity's slot."""
    clocks = (
        {"date": Field(op.ISO_DATE), "time": Field(op.ISO_TIME)},
        {"date_local": Field(op.ISO_DATE), "time_local": Field(op.ISO_TIME)},
        {"timestamp(ms)": Field(op.STAMP)},
        {"timestamp": Field(op.STAMP)},
    )
    clock = next((clock for clock in clocks if clock.keys() <= set(names)), {})
    meanings = checks | _MARKS | clock | {"sc_status": Field(op.NUMBER, op.STATUS)}
    meanings["sc_bytes"] = Field(op.NUMBER, op.SIZE) if checks else Field(op.CELL, detail=op.BYTES)
    for slot, columns in _COLUMNS.items():
        meanings |= {name: Field(op.CELL, slot) for name in [c for c in columns if c in names][:1]}
    lists = sorted((ranks_of((name,)).get("forwarded", UNUSUAL), name) for name in names)
    for rank, name in enumerate(name for usual, name in lists if usual != UNUSUAL):
        meanings[name] = Field(op.CELL, detail=op.SPARE_FORWARDED if rank else op.BEST_FORWARDED)
    identity = IDENTITY_SLOTS.get(user_by)
    for name in [name for name in names if names_field(user_by, name)][:1]:
        cell = meanings.get(name, Field(op.CELL))
        meanings[name] = replace(cell, slot=cell.slot or op.IDENTITY) if cell.reads == op.CELL else cell
        identity = meanings[name].slot
    cells = [meanings.get(name, Field(op.CELL)) for name in names]
    return cells if clock and any(cell.slot == op.URL for cell in cells) else [], identity


def _row(cells: list[Field], separator: bytes) -> list[Field]:
    return [*(replace(cell, then=separator) for cell in cells[:-1]), cells[-1], Field(op.END)]


def fields_in(line: bytes | bytearray) -> str:
    return line[len(FIELDS_HEADER) :][:8192].decode(errors="replace").strip()
