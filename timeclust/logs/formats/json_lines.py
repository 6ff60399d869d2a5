"""JSON logs: where each server's entries hold the parts of a request."""

import functools
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from timeclust.logs.formats.directives import DESTINATION_HEADER, FORWARDING_HEADERS, PURPOSE_HEADERS
from timeclust.logs.formats.layout import IDENTITY_SLOTS, Dialect, Escapes, Layout, field_name, names_field
from timeclust.logs.formats.rows import LACKING, MESSAGE, OMITTED, UNREADABLE, Request, as_row, row_program

Entry = dict[str, Any]
_BYTE_ESCAPE = re.compile(r"\\(?:\\|x([0-9a-fA-F]{2}))")
# Caddy's console form: the time, the level, perhaps the logger, the message, and perhaps the rest as JSON.
_CONSOLE = re.compile(
    rb"(\d[^\t]{8,40})\t(?:\x1b\[\d+m)?([A-Za-z]{4,6})(?:\x1b\[0m)?\t(?:([\w.:-]+)\t(?!\{))?([^\t]*)(?:\t(\{.*))?"
)
_CADDY_ACCESS, _CADDY_LOGGERS = "http.log.access", ("http.", "admin", "tls", "pki", "events")
_REQUEST_KEYS = frozenset(
    ("request", "req", "method", "request_method", "RequestMethod", "RequestPath", "DownstreamStatus")
)
_EMPTY = ("", "-", None)


def _headers(*names: str) -> str:
    return " ".join(f"http_{name} {name}" for name in names)


_MARKS = {"purpose": _headers(*PURPOSE_HEADERS), "destination": _headers(DESTINATION_HEADER)}
# The keys that can hold each part in a flat entry, best first.
_KEYS = {
    "nginx-json": {
        "time": "time_iso8601 time_local msec timestamp @timestamp time ts datetime date",
        "duration": "request_time",
        "client": "remote_addr remote_ip client_ip clientip remote_address remoteip remote_host client remote ip",
        "forwarded": f"{_headers(FORWARDING_HEADERS[0])} forwarded_for xff {_headers(*FORWARDING_HEADERS[1:])} real_ip",
        "auth": "remote_user user",
        "site": "host http_host vhost server_name",
        "method": "request_method method verb",
        "url": "request_uri request uri url path",
        "query": "args query_string query request_query",
        "referrer": "http_referer http_referrer referer referrer",
        "agent": "http_user_agent user_agent useragent agent ua",
        "status": "status status_code response_status response code",
        "line": "request",
    },
    "envoy-json": {
        "time": "start_time @timestamp timestamp",
        "client": "downstream_remote_address downstream_remote_address_without_port client_ip remote_address",
        "forwarded": _headers(*FORWARDING_HEADERS),
        "site": "authority :authority host",
        "method": "method :method",
        "url": "path x_envoy_origin_path x_envoy_original_path :path",
        "referrer": "referer referrer",
        "agent": "user_agent",
        "status": "response_code",
    },
    "cloudfront-json": {
        "time": "timestamp(ms) timestamp date_and_time",
        "client": "c_ip",
        "forwarded": "x_forwarded_for",
        "site": "x_host_header cs(host)",
        "method": "cs_method",
        "url": "cs_uri_stem",
        "query": "cs_uri_query",
        "referrer": "cs(referer)",
        "agent": "cs(user_agent)",
        "status": "sc_status",
    },
}
_DIALECTS = {"cloudfront-json": Dialect(Escapes.PERCENT), "google-cloud": Dialect(site_in_url=True)}


def json_layout(name: str, user_by: str) -> Layout:
    flatten = functools.partial(_flatten, READERS[name], None if user_by in IDENTITY_SLOTS else user_by)
    return Layout(name, row_program(user_by), _DIALECTS.get(name, Dialect()), flatten=flatten, sign=_may_be_entry)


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
    entry = _entry(line)
    return isinstance(entry, dict) and _identity(entry, user_by) is not None


def _as_json_escape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[0]
    return ("\\udc" if int(escape[1], 16) >= 0x80 else "\\u00") + escape[1]


def _may_be_entry(line: bytes) -> object:
    return b"{" in line[:8] or (b"\t" in line[:48] and _CONSOLE.match(line.lstrip(b"\xef\xbb\xbf\0")))


def _entry(line: bytes) -> Any:
    if line.startswith(b"{") or not (found := _CONSOLE.fullmatch(line)):
        return decode(line)
    time, level, logger, message = (part.decode(errors="replace") for part in found.groups(b"")[:4])
    entry = decode(found[5] or b"{}")
    if not isinstance(entry, dict):
        return None
    # Go prints an epoch time with an exponent.
    stamp = float(time) if re.fullmatch(r"\d\.\d+e\+\d\d", time) else time
    return {"ts": stamp, "level": level, "logger": logger or _CADDY_ACCESS, "msg": message} | entry


def _flatten(read: Callable[[Entry], Request], field: str | None, line: bytes) -> bytes:
    entry = _entry(line)
    if not isinstance(entry, dict):
        return UNREADABLE
    try:
        return as_row(read(entry), str(_identity(entry, field) or "") if field else "")
    except (KeyError, TypeError, AttributeError, ValueError):
        return MESSAGE if _is_message(entry) else UNREADABLE


def _is_message(entry: Entry) -> bool:
    """Whether this is one of the server's own messages, which share the file with its requests."""
    logger = str(entry.get("logger"))
    if logger.startswith(_CADDY_LOGGERS) and not logger.startswith(_CADDY_ACCESS):
        return True
    if "logName" in entry:
        # In Google Cloud, an app's own access line repeats an entry that has `httpRequest`.
        return "httpRequest" not in entry
    text = entry.get("msg", entry.get("message"))
    return "level" in entry and text is not None and _REQUEST_KEYS.isdisjoint(entry) and " HTTP/" not in str(text)


def _identity(entry: Entry, user_by: str) -> Any:
    request = entry.get("request")
    headers = request.get("headers") if isinstance(request, dict) else None
    for fields in (entry, headers) if isinstance(headers, dict) else (entry,):
        if key := _key_named(tuple(fields), user_by):
            return ", ".join(map(str, fields[key])) if isinstance(fields[key], list) else fields[key]
    return None


@functools.lru_cache(maxsize=256)
def _key_named(keys: tuple[str, ...], user_by: str) -> str | None:
    return next((k for k in keys if names_field(user_by, k) or names_field(user_by, k.removeprefix("request_"))), None)


def _go_names(names: Iterable[str], prefix: str = "") -> tuple[str, ...]:
    """Headers as Go spells them."""
    return tuple(prefix + name.title().replace("_", "-") for name in names)


def _first(fields: Entry, keys: Iterable[str]) -> Any:
    """The first of these fields that has a value."""
    for key in keys:
        if key in fields and fields[key] not in _EMPTY and fields[key] != "REDACTED":
            return fields[key]
    return ""


def _header(value: str) -> str:
    return LACKING if value == "REDACTED" else value


def _joined(values: list[str] | str) -> str:
    """Caddy logs a list of values, unless a filter has replaced it."""
    return values if isinstance(values, str) else ", ".join(values)


_CADDY_FORWARDED, _CADDY_PURPOSE = _go_names(FORWARDING_HEADERS), _go_names(PURPOSE_HEADERS)
_TRAEFIK_FORWARDED, _TRAEFIK_PURPOSE = _go_names(FORWARDING_HEADERS, "request_"), _go_names(PURPOSE_HEADERS, "request_")


def _caddy(entry: Entry) -> Request:
    if not entry.get("logger", _CADDY_ACCESS).startswith(_CADDY_ACCESS):
        raise ValueError("its error and debug entries repeat a request that it also logs as an access")
    request = entry["request"]
    headers = request.get("headers") or {}
    duration = entry.get("duration")
    return Request(
        entry["ts"],
        f"{duration:.6f}" if isinstance(duration, float) else "0",
        request.get("client_ip") or request.get("remote_ip") or request["remote_addr"],
        _joined(_first(headers, _CADDY_FORWARDED)),
        entry.get("user_id", ""),
        request.get("host", ""),
        request["method"],
        request["uri"],
        "",
        _header(_joined(headers.get("Referer", OMITTED))),
        _header(_joined(headers.get("User-Agent", OMITTED))),
        _joined(_first(headers, _CADDY_PURPOSE)),
        _joined(headers.get("Sec-Fetch-Dest", "")),
        entry["status"],
    )


def _traefik(entry: Entry) -> Request:
    peer, host = entry.get("ClientAddr") or entry["ClientHost"], entry.get("ClientHost", "")
    is_peer = peer == host or peer.lstrip("[").startswith((host + ":", host + "]"))
    return Request(
        entry.get("StartLocal") or entry["StartUTC"],
        "0",
        peer,
        host if host and not is_peer else _first(entry, _TRAEFIK_FORWARDED),
        entry.get("ClientUsername", ""),
        entry.get("RequestHost", ""),
        entry["RequestMethod"],
        entry["RequestPath"],
        "",
        _header(entry.get("request_Referer", OMITTED)),
        _header(entry.get("request_User-Agent", OMITTED)),
        _first(entry, _TRAEFIK_PURPOSE),
        entry.get("request_Sec-Fetch-Dest", ""),
        entry["DownstreamStatus"],
    )


def _google_cloud(entry: Entry) -> Request:
    request = entry["httpRequest"]
    return Request(
        entry["timestamp"],
        client=request["remoteIp"],
        method=request["requestMethod"],
        url=request["requestUrl"],
        referrer=request.get("referer", OMITTED),
        agent=request.get("userAgent", OMITTED),
        status=request.get("status", "-"),
    )


@functools.lru_cache(maxsize=256)
def _roles(name: str, keys: tuple[str, ...]) -> dict[str, list[str]]:
    by_name = {field_name(key): key for key in keys}
    table = _KEYS[name] | _MARKS
    found = {role: [by_name[each] for each in names.split() if each in by_name] for role, names in table.items()}
    return {role: keys for role, keys in found.items() if keys}


def _flat(name: str, entry: Entry) -> Request:
    roles = _roles(name, tuple(entry))
    given = {role: "" if entry[keys[0]] is None else entry[keys[0]] for role, keys in roles.items()}
    method, url, time = given.get("method", "GET"), given["url"], given["time"]
    line = given.get("line")
    if isinstance(line, str) and not line.startswith("/") and (line is url or "method" not in given):
        method, _, url = line.partition(" ")
        url = url.rpartition(" HTTP/")[0] or url
    return Request(
        time.strip("[]") if isinstance(time, str) else time,  # Apache's %t brings its brackets.
        f"{float(given['duration']):.6f}" if given.get("duration", "") not in _EMPTY else "0",
        given.get("client", ""),
        _first(entry, roles.get("forwarded", ())),
        given.get("auth", ""),
        given.get("site", ""),
        method,
        url,
        given.get("query", ""),
        given.get("referrer", LACKING),
        given.get("agent", LACKING),
        _first(entry, roles.get("purpose", ())),
        given.get("destination", ""),
        given["status"] or "-",
    )


def _cloudfront(entry: Entry) -> Request:
    """Its owner chooses the fields, so the status may be missing."""
    clock = {"date_and_time": f"{entry['date']} {entry['time']}Z"} if "date" in entry and "time" in entry else {}
    return _flat("cloudfront-json", {"sc-status": 200} | entry | clock)


READERS: dict[str, Callable[[Entry], Request]] = {
    "caddy": _caddy,
    "traefik": _traefik,
    "google-cloud": _google_cloud,
    "cloudfront-json": _cloudfront,
    "nginx-json": functools.partial(_flat, "nginx-json"),
    "envoy-json": functools.partial(_flat, "envoy-json"),
}
