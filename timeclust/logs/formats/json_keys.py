"""Which keys hold the parts of a request, for the servers whose JSON needs more than its look to be read."""

from typing import NamedTuple

from timeclust.logs.formats.directives import FORWARDING_HEADERS, MARKING_HEADERS
from timeclust.logs.formats.layout import Dialect, Escapes
from timeclust.logs.formats.names import Name
from timeclust.logs.formats.rows import OMITTED

ACCESS_LOGGER = "http.log.access"


class Server(NamedTuple):
    keys: dict[str, list[Name]]  # For each role, best first. Case does not count, and _ may be -.
    needed: str  # The roles without which an entry is no request.
    defaults: dict[str, str]  # For a missing role, where it is not its cell's.
    dialect: Dialect = Dialect()
    visitors_kind: str = ""  # How the role "kind" starts in a visitor's request. Other entries repeat those.


def _keys(paths: dict[str, str]) -> dict[str, list[Name]]:
    """Spaces part a role's keys, and a slash leads into an object."""
    return {role: [tuple(key.split("/")) for key in keys.split()] for role, keys in paths.items()}


def _headers(names: tuple[str, ...], *prefixes: str) -> str:
    return " ".join(prefix + name for name in names for prefix in prefixes or ("http_", ""))


def _marks(*prefixes: str) -> dict[str, str]:
    return {role: _headers(names, *prefixes) for role, (_, names) in MARKING_HEADERS.items()}


_OMITS_HEADERS = {"referrer": OMITTED, "agent": OMITTED}
SERVERS = {
    "caddy": Server(
        _keys(
            {
                "time": "ts",
                "duration": "duration",
                "client": "request/client_ip request/remote_ip request/remote_addr",
                "forwarded": _headers(FORWARDING_HEADERS, "request/headers/"),
                "auth": "user_id",
                "site": "request/host",
                "method": "request/method",
                "url": "request/uri",
                "referrer": "request/headers/referer",
                "agent": "request/headers/user_agent",
                "status": "status",
                "size": "size",
                "kind": "logger",
                **_marks("request/headers/"),
            }
        ),
        "time client method url status",
        # It logs every header, so one that is missing was not sent.
        _OMITS_HEADERS | {"router": ""},
        visitors_kind=ACCESS_LOGGER,
    ),
    "traefik": Server(
        _keys(
            {
                "time": "StartLocal StartUTC",
                "client": "ClientAddr ClientHost",
                "forwarded": f"ClientHost {_headers(FORWARDING_HEADERS, 'request_')}",
                "auth": "ClientUsername",
                "site": "RequestHost",
                "method": "RequestMethod",
                "url": "RequestPath",
                "referrer": "request_referer",
                "agent": "request_user_agent",
                "status": "DownstreamStatus",
                "size": "DownstreamContentSize",
                **_marks("request_"),
            }
        ),
        "time client method url status",
        _OMITS_HEADERS,
    ),
    "google-cloud": Server(
        _keys(
            {
                "time": "timestamp",
                "client": "httpRequest/remoteIp",
                "method": "httpRequest/requestMethod",
                "url": "httpRequest/requestUrl",
                "referrer": "httpRequest/referer",
                "agent": "httpRequest/userAgent",
                "status": "httpRequest/status",
                "size": "httpRequest/responseSize",
            }
        ),
        "time client method url",
        _OMITS_HEADERS,
        Dialect(site_in_url=True),
    ),
    # Its owner chooses the fields, so the status may be missing.
    "cloudfront-json": Server(
        _keys(
            {
                "time": "timestamp(ms) timestamp time",
                "date": "date",
                "client": "c_ip",
                "forwarded": "x_forwarded_for",
                "site": "x_host_header cs(host)",
                "method": "cs_method",
                "url": "cs_uri_stem",
                "query": "cs_uri_query",
                "referrer": "cs(referer)",
                "agent": "cs(user_agent)",
                "status": "sc_status",
                "size": "sc_bytes",
                **_marks(),
            }
        ),
        "time client url",
        {"status": "200"},
        Dialect(Escapes.PERCENT),
    ),
}
