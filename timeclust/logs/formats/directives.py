"""The meaning of each Apache directive and nginx variable."""

import re
from dataclasses import dataclass

from timeclust.errors import OptionError
from timeclust.logs.formats.layout import field_name
from timeclust.logs.scanner import program as op


@dataclass(frozen=True)
class Directive:
    reads: int
    slot: int = op.IGNORED
    detail: int = 0
    rank: int = 0  # Of several directives for one slot, the first with the lowest rank fills it.
    at_end: bool = False  # A time that is taken when the request ends.
    decoded: bool = False
    with_query: bool = False  # A decoded path that its query follows.
    name: str = ""


Part = Directive | str

ANYTHING = Directive(op.TEXT)
_NUMBER = Directive(op.NUMBER)
_BODY_SIZE, _WHOLE_SIZE = (Directive(op.NUMBER, op.SIZE, rank=rank) for rank in range(2))

# The headers in which a proxy names its client, best first. X-Real-IP is often just the proxy before.
FORWARDING_HEADERS = (
    *("x_forwarded_for", "cf_connecting_ip", "true_client_ip", "fastly_client_ip"),
    *("x_real_ip", "x_client_ip", "forwarded"),
)
# The headers that say who asked for a URL, under the name of their cell in a row, and with how each is read.
MARKING_HEADERS = {
    "purpose": (op.PURPOSE, ("sec_purpose", "purpose", "x_moz", "x_purpose")),
    "destination": (op.DESTINATION, ("sec_fetch_dest",)),
    "navigation": (op.NAVIGATION, ("upgrade_insecure_requests", "sec_fetch_mode")),
    "router": (op.ROUTER, ("next_router_prefetch",)),
}
_HEADERS = {
    "user_agent": Directive(op.TEXT, op.AGENT, op.ELASTIC),
    "referer": Directive(op.TEXT, op.REFERRER),
    "referrer": Directive(op.TEXT, op.REFERRER),
    "host": Directive(op.TEXT, op.SITE, rank=1),
    **{name: Directive(op.LIST, op.FORWARDED, rank=rank) for rank, name in enumerate(FORWARDING_HEADERS)},
    **{
        name: Directive(op.LIST, detail=op.ELASTIC | detail)
        for detail, names in MARKING_HEADERS.values()
        for name in names
    },
}

# What the named formats need and neither server has, written `%{name}_` or `$_name`.
_OWN = {
    "login": Directive(op.LIST, op.AUTH),
    "start": Directive(op.STAMP),
    "number": _NUMBER,
    "size": Directive(op.TEXT, detail=op.BYTES),
    "word": Directive(op.LIST),
}

_APACHE = {
    "a": Directive(op.LIST, op.CLIENT),
    "h": Directive(op.LIST, op.CLIENT, rank=1),
    "u": Directive(op.TEXT, op.AUTH, op.ELASTIC),
    "r": Directive(op.TEXT, op.REQUEST, op.ELASTIC),
    "m": Directive(op.TEXT, op.METHOD),
    "U": Directive(op.TEXT, op.URL, op.ELASTIC, rank=1, decoded=True),
    "q": Directive(op.TEXT, op.QUERY),
    "s": Directive(op.NUMBER, op.STATUS, rank=1),
    "v": Directive(op.TEXT, op.SITE),
    "V": Directive(op.TEXT, op.SITE, rank=1),
    **dict.fromkeys("bB", _BODY_SIZE),
    "O": _WHOLE_SIZE,
    **dict.fromkeys("IS", _NUMBER),
    **dict.fromkeys("AfHkLpPRX", ANYTHING),
    "l": Directive(op.LIST, detail=op.IDENT),
    **dict.fromkeys(("C", "e", "n", "o", "x", "c", "^ti", "^to", "^FB"), Directive(op.LIST, detail=op.ELASTIC)),
}

NGINX = {
    "remote_addr": Directive(op.TEXT, op.CLIENT),
    "proxy_protocol_addr": Directive(op.TEXT, op.FORWARDED, rank=len(FORWARDING_HEADERS)),
    "realip_remote_addr": Directive(op.TEXT, op.CLIENT, rank=2),
    "proxy_add_x_forwarded_for": Directive(op.LIST, op.FORWARDED, rank=1),
    "remote_user": _APACHE["u"],
    "request": _APACHE["r"],
    "request_method": _APACHE["m"],
    "request_uri": Directive(op.TEXT, op.URL, op.ELASTIC),
    **dict.fromkeys(("uri", "document_uri"), _APACHE["U"]),
    **dict.fromkeys(("args", "query_string"), _APACHE["q"]),
    "status": Directive(op.NUMBER, op.STATUS),
    "body_bytes_sent": _BODY_SIZE,
    "bytes_sent": _WHOLE_SIZE,
    "host": Directive(op.TEXT, op.SITE),
    "server_name": Directive(op.TEXT, op.SITE, rank=2),
    "time_local": Directive(op.CLF_TIME, at_end=True),
    **dict.fromkeys(("time_iso8601", "msec"), Directive(op.STAMP, at_end=True)),
    "request_time": Directive(op.DECIMAL, op.DURATION, 1_000_000),
    **{f"http_{name}": directive for name, directive in _HEADERS.items()},
    **{f"_{name}": directive for name, directive in _OWN.items()},
}

_STRFTIME: dict[str, Part] = {
    "Y": Directive(op.NUMBER, op.YEAR, 4),
    "y": Directive(op.NUMBER, op.YEAR, 2),
    "m": Directive(op.NUMBER, op.MONTH, 2),
    **dict.fromkeys("de", Directive(op.NUMBER, op.DAY, 2)),
    **dict.fromkeys("HIkl", Directive(op.NUMBER, op.HOUR, 2)),
    "M": Directive(op.NUMBER, op.MINUTE, 2),
    "S": Directive(op.NUMBER, op.SECOND, 2),
    **dict.fromkeys("bBh", Directive(op.MONTH_NAME, op.MONTH)),
    **dict.fromkeys("pP", Directive(op.MERIDIEM)),
    "z": Directive(op.ZONE),
    "Z": Directive(op.ZONE, detail=op.NAMED),
    "s": Directive(op.NUMBER, op.EPOCH, 10),
    **dict.fromkeys("aAjuwUVW", ANYTHING),
    "%": "%",
    "t": "\t",
}
_STRFTIME_SHORTHAND = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%r": "%I:%M:%S %p"}
_MICROS_PER = {"s": 1_000_000, "ms": 1000, "us": 1}


def nginx_variable(name: str) -> Directive:
    if name in NGINX:
        return NGINX[name]
    # An upstream variable is a list when nginx tried several servers.
    return Directive(op.LIST, detail=op.ELASTIC) if name.startswith(("upstream_", "http_")) else ANYTHING


def apache_directive(modifiers: str, argument: str, letter: str) -> list[Part]:
    if letter == "%":
        return ["%"]
    if letter == "t":
        return _apache_time(argument)
    if letter in "DT":
        unit = 1 if letter == "D" else _MICROS_PER.get(argument, 1_000_000)
        return [Directive(op.DECIMAL, op.DURATION, unit)]
    if letter == "i":
        return [_HEADERS.get(field_name(argument), Directive(op.LIST, detail=op.ELASTIC))]
    if letter == "s" and ">" in modifiers:
        return [Directive(op.NUMBER, op.STATUS)]
    if letter in "ah" and argument == "c":
        return [Directive(op.TEXT, op.CLIENT, rank=2)]
    if letter == "_" and argument in _OWN:
        return [_OWN[argument]]
    if letter not in _APACHE:
        raise OptionError(f"--log-format: %{letter} is not an Apache directive")
    return [_APACHE[letter]]


def _apache_time(argument: str) -> list[Part]:
    when, _, rest = argument.partition(":")
    at_end = when == "end"
    pattern = rest if when in ("begin", "end") else argument
    if not pattern:
        return ["[", Directive(op.CLF_TIME, at_end=at_end), "]"]
    if pattern in ("msec", "usec"):
        return [Directive(op.STAMP, at_end=at_end)]
    if pattern in ("msec_frac", "usec_frac"):
        return [Directive(op.FRACTION, at_end=at_end)]
    pattern = "%s" if pattern == "sec" else pattern
    for short, long in _STRFTIME_SHORTHAND.items():
        pattern = pattern.replace(short, long)
    parts: list[Part] = []
    for code, literal in re.findall(r"%[-_0]?(.)|([^%]+)", pattern):
        if code and code not in _STRFTIME:
            raise OptionError(f"--log-format: cannot read the time code %{code} in %{{{argument}}}t")
        part = literal or _STRFTIME[code]
        parts.append(part if isinstance(part, str) else Directive(part.reads, part.slot, part.detail, at_end=at_end))
    return parts
