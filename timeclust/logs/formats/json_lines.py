"""JSON logs. Each entry is flattened to a tab-separated row, so that the one scanner serves these too."""

import functools
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from timeclust.logs.formats.layout import IDENTITY_SLOTS, Layout, field_name, names_field
from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.program import Field, assemble
from timeclust.logs.scanner.scan import NOT_LOGGED

Entry = dict[str, Any]
_LACKING = chr(NOT_LOGGED)
_ROW_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\0": "\\x00"})
_BYTE_ESCAPE = re.compile(r"\\(?:\\|x([0-9a-fA-F]{2}))")


class _Request(NamedTuple):
    time: Any
    duration: Any  # Seconds to take off `time`.
    client: Any
    forwarded: Any
    auth: Any
    site: Any
    method: Any
    url: Any
    query: Any
    referrer: Any
    agent: Any
    status: Any


_TEXT_SLOTS = (op.CLIENT, op.FORWARDED, op.AUTH, op.SITE, op.METHOD, op.URL, op.QUERY, op.REFERRER, op.AGENT)
_ROW = [
    Field(op.STAMP, then=b"\t"),
    Field(op.DECIMAL, op.DURATION, b"\t", 1_000_000),
    *(Field(op.TEXT, slot, b"\t") for slot in _TEXT_SLOTS),
    Field(op.NUMBER, op.STATUS, b"\t"),
    Field(op.TEXT, op.IDENTITY, b"\t."),  # The full stop keeps an empty last field from being trimmed.
    Field(op.END),
]

# The keys that people give nginx's variables, best first.
_KEYS = {
    "time": "time_iso8601 time_local msec timestamp @timestamp time ts datetime date",
    "duration": "request_time",
    "client": "remote_addr remote_ip client_ip clientip remote_address remoteip remote_host client remote ip",
    "forwarded": "http_x_forwarded_for x_forwarded_for forwarded_for xff http_x_real_ip http_cf_connecting_ip",
    "auth": "remote_user user",
    "site": "host http_host vhost server_name",
    "method": "request_method method verb",
    "url": "request_uri request uri url path",
    "query": "args query_string query request_query",
    "referrer": "http_referer http_referrer referer referrer",
    "agent": "http_user_agent user_agent useragent agent ua",
    "status": "status status_code response_status response code",
    "line": "request",
}


def json_layout(name: str, user_by: str) -> Layout:
    field = None if user_by in IDENTITY_SLOTS else user_by
    program = assemble([_ROW], IDENTITY_SLOTS.get(user_by, op.IDENTITY))
    return Layout(name, program, flatten=functools.partial(_flatten, READERS[name], field))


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


def encode(text: str) -> bytes:
    """The bytes that `decode` read a string from."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def has_field(line: bytes, user_by: str) -> bool:
    entry = decode(line)
    return isinstance(entry, dict) and _identity(entry, user_by) is not None


def _as_json_escape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[0]
    return ("\\udc" if int(escape[1], 16) >= 0x80 else "\\u00") + escape[1]


def _flatten(read: Callable[[Entry], _Request], field: str | None, line: bytes) -> bytes:
    entry = decode(line)
    if not isinstance(entry, dict):
        return b"?"
    try:
        values = [*map(str, read(entry)), str(_identity(entry, field) or "") if field else "", "."]
    except (KeyError, TypeError, AttributeError, ValueError):
        # The server's own messages share the file with its requests.
        return b"#" if "level" in entry and "msg" in entry else b"?"
    row = "\t".join(values)
    if "\\" in row or "\n" in row or "\0" in row or row.count("\t") >= len(values):
        row = "\t".join(value.translate(_ROW_ESCAPES) for value in values)
    return encode(row)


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


def _caddy(entry: Entry) -> _Request:
    request = entry["request"]
    headers = request.get("headers") or {}
    duration = entry.get("duration")
    return _Request(
        entry["ts"],
        f"{duration:.6f}" if isinstance(duration, float) else "0",
        request.get("client_ip") or request.get("remote_ip") or request["remote_addr"],
        ", ".join(headers.get("X-Forwarded-For", ())),
        entry.get("user_id", ""),
        request.get("host", ""),
        request["method"],
        request["uri"],
        "",
        ", ".join(headers.get("Referer", ())),
        ", ".join(headers.get("User-Agent", ())),
        entry["status"],
    )


def _traefik(entry: Entry) -> _Request:
    peer, host = entry.get("ClientAddr") or entry["ClientHost"], entry.get("ClientHost", "")
    referrer, agent = (entry.get(key, "REDACTED") for key in ("request_Referer", "request_User-Agent"))
    return _Request(
        entry.get("StartLocal") or entry["StartUTC"],
        "0",
        peer,
        "" if peer.lstrip("[").startswith((host + ":", host + "]")) else host,
        entry.get("ClientUsername", ""),
        entry.get("RequestHost", ""),
        entry["RequestMethod"],
        entry["RequestPath"],
        "",
        _LACKING if referrer == "REDACTED" else referrer,
        _LACKING if agent == "REDACTED" else agent,
        entry["DownstreamStatus"],
    )


@functools.lru_cache(maxsize=256)
def _roles(keys: tuple[str, ...]) -> dict[str, list[str]]:
    by_name = {field_name(key): key for key in keys}
    found = {role: [by_name[name] for name in names.split() if name in by_name] for role, names in _KEYS.items()}
    return {role: keys for role, keys in found.items() if keys}


def _nginx(entry: Entry) -> _Request:
    roles = _roles(tuple(entry))
    given = {role: "" if entry[keys[0]] is None else entry[keys[0]] for role, keys in roles.items()}
    given["forwarded"] = next(
        (entry[key] for key in roles.get("forwarded", ()) if entry[key] not in ("", "-", None)), ""
    )
    method, url = given.get("method", "GET"), given["url"]
    line = given.get("line")
    if isinstance(line, str) and not line.startswith("/") and (line is url or "method" not in given):
        method, _, url = line.partition(" ")
        url = url.rpartition(" HTTP/")[0] or url
    return _Request(
        given["time"],
        f"{float(given['duration']):.6f}" if given.get("duration", "") not in ("", "-") else "0",
        given.get("client", ""),
        given["forwarded"],
        given.get("auth", ""),
        given.get("site", ""),
        method,
        url,
        given.get("query", ""),
        given.get("referrer", _LACKING),
        given.get("agent", _LACKING),
        given["status"] or "-",
    )


READERS = {"caddy": _caddy, "traefik": _traefik, "nginx-json": _nginx}
