"""The formats that have names, and so can be detected."""

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from timeclust.errors import OptionError
from timeclust.logs.formats import haproxy, json_lines, w3c
from timeclust.logs.formats.format_string import compile_format, without_custom_log
from timeclust.logs.formats.json_keys import SERVERS
from timeclust.logs.formats.layout import Layout
from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.program import assemble

_REQUEST = ' %t "%r" %>s %b'
_HEADERS = ' "%{Referer}i" "%{User-Agent}i"'
_PLAIN = "%h - %u"
_VHOST = "%v %h - %u"
_FORWARDED = "%{X-Forwarded-For}i %h - %u"

_FORWARDED_FIRST = re.compile(rb"(-|[\d.]{7,15}|[\da-fA-F:]*::[\da-fA-F:]*|(?:\w+:){7}\w+)(?:,.*?)? (\S+) - \S+ \[")

_ELB = '$elb $remote_addr:$port $target $a $b $c $status $target_status $received $_size "$request" "$http_user_agent"'
_ENVOY = '$_number $bytes_sent $_word $_word "$http_x_forwarded_for" "$http_user_agent" "$id" "$host" "$upstream"'
_ENVOY_START = '[$_start] "$request" $status'
_NPM = '$status - $request_method $scheme $host "$request_uri" [Client $remote_addr] [Length $_size] [Gzip $ratio]'
_NPM_END = '"$http_user_agent" "$http_referer"'
_S3 = (
    '[$time_local] $remote_addr $_word $_word $_word $_word "$request" $status $_word $bytes_sent $_number $_number '
    '$_number "$http_referer" "$http_user_agent"'
)

# Other servers' lines, as nginx would describe them. Of a name's forms, the first that matches is used.
_DESCRIBED = {
    "alb": [
        f'$type $end {_ELB} $cipher $tls $group "$trace" "$domain" "$certificate" $priority $time_iso8601',
        # Before 2018, and on a Classic Load Balancer, there is no request_creation_time.
        f"$type $time_iso8601 {_ELB}",
        f"$time_iso8601 {_ELB}",
    ],
    "envoy": [
        f"escape=none '{form}'"
        for form in (
            f'{_ENVOY_START} $flags "$failure" {_ENVOY} $_word $_word $_word $remote_addr',  # Istio.
            f"{_ENVOY_START} $_word {_ENVOY}",
            f"ACCESS {_ENVOY_START} $_word {_ENVOY}",  # Emissary.
        )
    ],
    "nginx-proxy-manager": [
        f"[$time_local] $_word $upstream_status {_NPM} [Sent-to $server] {_NPM_END}",
        f"[$time_local] {_NPM} {_NPM_END}",
    ],
    "s3": [
        f"$_word $_word {_S3} $_word $_word $_word $_word $_word $host",
        f"$_word $host {_S3}",  # Before the Host header was logged, the bucket has to name the site.
        # S3's own work, such as expiring or copying an object, has no request. Its operation is an "other method".
        "$remote_addr $_word [$time_local] - $_word $_word $request_method $request_uri",
        "$_word $_word [$time_local] $remote_addr $_word $_word $request_method $request_uri - $status",
    ],
}


def _ncsa(start: str, has_headers: bool, name: str, user_by: str) -> Layout:
    """Common or, with the referrer and agent, Combined. Its relatives follow it, since one file can hold several."""
    starts = dict.fromkeys([start, _PLAIN, _FORWARDED if start == _FORWARDED else _VHOST, "%h %l %{login}_"])
    formats = [] if has_headers else [(start + _REQUEST, op.EXACT_END)]
    for form in starts:
        formats += [(form + _REQUEST + rest, op.TRAILER) for rest in (_HEADERS, " %V" + _HEADERS, "")]
    layout = _layout(name, formats, user_by)
    program = layout.program._replace(is_combined=start == _PLAIN and has_headers)
    return replace(layout, program=program, suits=_leads_with_forwarded if start == _FORWARDED else None)


def _described(forms: list[str], name: str, user_by: str) -> Layout:
    return _layout(name, [(text, op.END) for text in forms], user_by)


# Each name, and what makes its layout from that name and --user-by. Of two that read a log equally, the first is used.
FORMATS: dict[str, Callable[[str, str], Layout]] = {
    "combined": partial(_ncsa, _PLAIN, True),
    "common": partial(_ncsa, _PLAIN, False),
    "vhost-combined": partial(_ncsa, _VHOST, True),
    "vhost-common": partial(_ncsa, _VHOST, False),
    "forwarded-combined": partial(_ncsa, _FORWARDED, True),
    **{name: partial(_described, forms) for name, forms in _DESCRIBED.items()},
    **dict.fromkeys(w3c.USUAL_FIELDS, w3c.headerless_layout),
    "haproxy": haproxy.haproxy_layout,
    **{name: partial(json_lines.json_layout, server) for name, server in SERVERS.items()},
}
_ALIASES = {
    "iis": "w3c",
    "elb": "alb",
    "istio": "envoy",
    "vhost": "vhost-combined",
    "clf": "common",
}


@functools.lru_cache(maxsize=64)
def layout_for(log_format: str, user_by: str) -> Layout:
    """The layout for a format's name or a server's format string."""
    log_format = without_custom_log(log_format)
    name = log_format.strip().lower().replace("_", "-")
    name = _ALIASES.get(name, name)
    if name in FORMATS:
        return FORMATS[name](name, user_by)
    if "%" not in log_format and "$" not in log_format:
        raise OptionError(
            f"--log-format must be one of auto, {', '.join([*FORMATS, 'json'])}, or the server's format string "
            f"in single quotes; got {log_format!r}"
        )
    return replace(_described([log_format], "custom", user_by), reads_all=True)


def with_site_in_url(layout: Layout) -> Layout:
    return replace(layout, dialect=replace(layout.dialect, site_in_url=True))


def _layout(name: str, formats: list[tuple[str, int]], user_by: str) -> Layout:
    compiled = [compile_format(text, user_by, ending) for text, ending in formats]
    identity = compiled[0].identity
    program = assemble([each.fields for each in compiled], identity or op.IGNORED, url_marks=compiled[0].url_marks)
    return Layout(name, program, compiled[0].dialect, has_identity=identity is not None)


def _leads_with_forwarded(lines: list[bytes]) -> bool:
    """Whether lines start with a forwarded address. One that many clients share is the site's instead."""
    pairs = [(found[1], found[2]) for line in lines if (found := _FORWARDED_FIRST.match(line))]
    leads = {lead for lead, _ in pairs}
    clients = {client for _, client in pairs}
    return 2 * len(pairs) > len(lines) and not (len(leads) == 1 and leads != {b"-"} and len(clients) >= 3)
