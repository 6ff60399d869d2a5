"""The formats that have names, and so can be detected."""

import functools
from dataclasses import replace

from timeclust.errors import OptionError
from timeclust.logs.formats import json_lines, w3c
from timeclust.logs.formats.format_string import compile_format
from timeclust.logs.formats.layout import Layout
from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.program import assemble

_REQUEST = ' %t "%r" %>s %b'
_HEADERS = ' "%{Referer}i" "%{User-Agent}i"'
_PLAIN, _VHOST, _FORWARDED = "%h - %u", "%v %h - %u", "%{X-Forwarded-For}i %h - %u"

# Each name's start of line, and whether the referrer and agent follow.
_NCSA = {
    "combined": (_PLAIN, True),
    "common": (_PLAIN, False),
    "vhost-combined": (_VHOST, True),
    "vhost-common": (_VHOST, False),
    "forwarded-combined": (_FORWARDED, True),
}

_ELB = '$elb $remote_addr $target $a $b $c $status $target_status $received $sent "$request" "$http_user_agent"'
_ALB = [
    f'$type $end {_ELB} $cipher $tls $group "$trace" "$domain" "$certificate" $priority $time_iso8601',
    # Before 2018, and on a Classic Load Balancer, there is no request_creation_time.
    f"$type $time_iso8601 {_ELB}",
    f"$time_iso8601 {_ELB}",
]

NAMES = (*_NCSA, "alb", "cloudfront", "w3c", *json_lines.READERS)
_ALIASES = {"iis": "w3c", "elb": "alb", "json": "nginx-json", "vhost": "vhost-combined", "clf": "common"}


@functools.lru_cache(maxsize=64)
def layout_for(log_format: str, user_by: str) -> Layout:
    """The layout for a format's name or a server's format string."""
    name = log_format.strip().lower().replace("_", "-")
    name = _ALIASES.get(name, name)
    if name in _NCSA:
        return _ncsa(name, user_by)
    if name == "alb":
        return _alb(user_by)
    if name in ("w3c", "cloudfront"):
        return w3c.w3c_layout(w3c.IIS_FIELDS if name == "w3c" else w3c.CLOUDFRONT_FIELDS, user_by)
    if name in json_lines.READERS:
        return json_lines.json_layout(name, user_by)
    if "%" not in log_format and "$" not in log_format:
        raise OptionError(
            f"--log-format must be one of auto, {', '.join(NAMES)}, or the server's format string "
            f"in single quotes; got {log_format!r}"
        )
    return _layout("custom", [(log_format, op.END)], user_by)


def _layout(name: str, formats: list[tuple[str, int]], user_by: str) -> Layout:
    compiled = [compile_format(text, user_by, ending) for text, ending in formats]
    identity = compiled[0].identity
    program = assemble([each.fields for each in compiled], identity or op.IGNORED)
    return Layout(name, program, compiled[0].dialect, has_identity=identity is not None)


def _ncsa(name: str, user_by: str) -> Layout:
    """The named format first, for speed, then its relatives: one file can hold several."""
    start, has_headers = _NCSA[name]
    starts = dict.fromkeys([start, _PLAIN, _FORWARDED if start == _FORWARDED else _VHOST, "%h %l %l"])
    formats = [] if has_headers else [(start + _REQUEST, op.EXACT_END)]
    for each in starts:
        formats += [(each + _REQUEST + rest, op.TRAILER) for rest in (_HEADERS, " %V" + _HEADERS, "")]
    return _layout(name, formats, user_by)


def _alb(user_by: str) -> Layout:
    layout = _layout("alb", [(text, op.END) for text in _ALB], user_by)
    fields = layout.program.fields
    fields[fields[:, op.SLOT] == op.CLIENT, op.DETAIL] |= op.WITH_PORT
    return replace(layout, dialect=replace(layout.dialect, site_in_url=True))
