"""Which keys of each server's JSON entries hold the parts of a request."""

from typing import NamedTuple

from timeclust.logs.formats.directives import FORWARDING_HEADERS, MARKING_HEADERS
from timeclust.logs.formats.layout import Dialect, Escapes
from timeclust.logs.formats.rows import OMITTED


class Server(NamedTuple):
    # For each role, its keys, best first. A slash leads into an object. Case does not count, and _ may be -.
    keys: dict[str, str]
    needed: str  # The roles without which an entry is no request.
    defaults: dict[str, str]  # For a missing role, where it is not that of `Request`.
    dialect: Dialect = Dialect()


def _headers(names: tuple[str, ...], *prefixes: str) -> str:
    return " ".join(prefix + name for name in names for prefix in prefixes or ("http_", ""))


def _marks(*prefixes: str) -> dict[str, str]:
    return {role: _headers(names, *prefixes) for role, (_, names) in MARKING_HEADERS.items()}


_OMITS_HEADERS = {"referrer": OMITTED, "agent": OMITTED}
SERVERS = {
    "caddy": Server(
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
            "logger": "logger",
            **_marks("request/headers/"),
        },
        "time client method url status",
        # It logs every header, so one that is missing was not sent.
        _OMITS_HEADERS | {"router": ""},
    ),
    "traefik": Server(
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
        },
        "time client method url status",
        _OMITS_HEADERS,
    ),
    "google-cloud": Server(
        {
            "time": "timestamp",
            "client": "httpRequest/remoteIp",
            "method": "httpRequest/requestMethod",
            "url": "httpRequest/requestUrl",
            "referrer": "httpRequest/referer",
            "agent": "httpRequest/userAgent",
            "status": "httpRequest/status",
            "size": "httpRequest/responseSize",
        },
        "time client method url",
        _OMITS_HEADERS,
        Dialect(site_in_url=True),
    ),
    # Its owner chooses the fields, so the status may be missing.
    "cloudfront-json": Server(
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
        },
        "time url",
        {"status": "200"},
        Dialect(Escapes.PERCENT),
    ),
    "nginx-json": Server(
        {
            "time": "time_iso8601 time_local msec timestamp @timestamp time ts datetime date",
            "duration": "request_time",
            "client": "remote_addr remote_ip client_ip clientip remote_address remoteip remote_host client remote ip",
            "forwarded": f"{_headers(('x_forwarded_for',))} forwarded_for xff {_headers(FORWARDING_HEADERS)} real_ip",
            "auth": "remote_user user",
            "site": "host http_host vhost server_name",
            "method": "request_method method verb",
            "url": "request_uri request uri url path",
            "query": "args query_string query request_query",
            "referrer": "http_referer http_referrer referer referrer",
            "agent": "http_user_agent user_agent useragent agent ua",
            "status": "status status_code response_status response code",
            "size": "body_bytes_sent bytes_sent bytes size response_size",
            "line": "request",
            **_marks(),
        },
        "time url status",
        {},
    ),
    "envoy-json": Server(
        {
            "time": "start_time @timestamp timestamp",
            "client": "downstream_remote_address downstream_remote_address_without_port client_ip remote_address",
            "forwarded": _headers(FORWARDING_HEADERS),
            "site": "authority :authority host",
            "method": "method :method",
            "url": "path x_envoy_origin_path x_envoy_original_path :path",
            "referrer": "referer referrer",
            "agent": "user_agent",
            "status": "response_code",
            "size": "bytes_sent",
            **_marks(),
        },
        "time url status",
        {},
    ),
}
