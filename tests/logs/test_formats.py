"""The usual variants of each server's lines and of each wrapper, and what their headers mean."""

import json
from pathlib import Path

import pytest
from helpers import BROWSER, events_of, views

import timeclust
from timeclust import DataError
from timeclust.logs.formats.check import as_block
from timeclust.logs.formats.detect import Detector
from timeclust.logs.formats.registry import layout_for
from timeclust.logs.formats.w3c import w3c_layout
from timeclust.logs.scanner.marks import BY_PERSON, UNMARKED
from timeclust.logs.scanner.scan import scan
from timeclust.store import events as signs

pytestmark = pytest.mark.kernels

USER, TIME, SITE = "192.0.2.1", "2025-03-12T10:00:01Z", "example.com"
CLF_TIME = "[12/Mar/2025:10:00:01 +0000]"
COMMON = f'{USER} - - {CLF_TIME} "GET /a HTTP/1.1" 200 5'
COMBINED = f'{COMMON} "-" "{BROWSER}"'
IIS_AGENT, CLOUDFRONT_AGENT = BROWSER.replace(" ", "+"), BROWSER.replace(" ", "%20")
ENVOY = '[2025-03-12T10:00:01.250Z] "GET /a HTTP/2" 200 -'
ENVOY_HEADERS = f'"{BROWSER}" "id" "{SITE}:443" "10.1.0.8:80"'
ISTIO = "outbound|80||web.default.svc.cluster.local 10.1.0.2:4000 10.1.0.2:8080"
NPM = f'- GET https {SITE} "/a?b" [Client {USER}] [Length 5] [Gzip 2.50]'
S3 = f'0a1b {SITE} {CLF_TIME} {USER} - R1 WEBSITE.GET.OBJECT a "GET /a HTTP/1.1" 200 - 5 5 9 8 "-" "{BROWSER}" -'


def haproxy(captures="", client=USER, request="GET /a HTTP/1.1"):
    state = "web~ app/one 0/0/1/9/+10 200 +512 - - ---- 3/3/0/0/0 0/0"
    return f'{client}:50011 [12/Mar/2025:10:00:01.120] {state} {captures}{" " * bool(captures)}"{request}"'


def caddy(headers, client=USER, **more):
    lists = {name: [value] for name, value in headers.items()}
    request = {"remote_ip": client, "method": "GET", "host": SITE, "uri": "/a", "headers": lists}
    return json.dumps({"level": "info", "ts": 1741773601.5, "msg": "", "request": request, "status": 200} | more)


def traefik(headers, client=USER):
    entry = {"ClientAddr": f"{client}:5", "ClientHost": client, "RequestHost": SITE, "RequestMethod": "GET"}
    entry |= {"RequestPath": "/a", "DownstreamStatus": 200, "StartUTC": TIME, "level": "info", "msg": ""}
    return json.dumps(entry | {f"request_{name}": value for name, value in headers.items()})


def nginx_json(headers, client=USER):
    entry = {"time": TIME, "remote_addr": client, "host": SITE, "request": "GET /a HTTP/1.1", "status": 200}
    return json.dumps(entry | {"http_" + name.lower().replace("-", "_"): value for name, value in headers.items()})


def read(*lines, **options):
    return events_of([line + "\n" for line in lines], **options)


@pytest.mark.parametrize(
    ("line", "site"),
    [
        (haproxy(f"{{{BROWSER}}}"), ""),
        (haproxy(f"{{{BROWSER}}}", request=f"GET https://{SITE}/a HTTP/2.0") + f" 0/0/0/0/0 {SITE}/TLSv1.3/AES", SITE),
        (haproxy(f"{{|{BROWSER}|{SITE}:443}} {{text/html}}", f"::ffff:{USER}"), SITE),
        (haproxy(f"{{{USER}, 10.0.0.2|{BROWSER}}}", "fd00::1"), ""),
        (haproxy(f"{{{BROWSER}}}").replace('"', '\\"'), ""),
        (haproxy(f"{{{BROWSER}}}", request="GET /a?cut")[:-1], ""),
        (f'{ENVOY} 0 5 7 - "{USER},10.0.0.2" {ENVOY_HEADERS}', SITE),
        (f'ACCESS {ENVOY} 0 5 7 6 "{USER}" {ENVOY_HEADERS}', SITE),
        (f'{ENVOY} via_upstream - "-" 0 5 7 6 "-" {ENVOY_HEADERS} {ISTIO} {USER}:5000 - default', SITE),
        (f'{ENVOY} - - "-" 0 5 7 6 "{USER}" {ENVOY_HEADERS} {ISTIO} [fd00::1]:0 - default', SITE),
        (f'{ENVOY} "-" "-" 0 5 7 6 "-" {ENVOY_HEADERS} {ISTIO} {USER}:5000 -', SITE),
        *[
            (
                json.dumps(
                    {"start_time": TIME, "method": "GET", "response_code": 200, "duration": 9000}
                    | {"downstream_remote_address": "10.0.0.2:5"}
                    | dict(zip(keys.split(), ("/a", SITE, BROWSER, USER), strict=True))
                ),
                SITE,
            )
            for keys in (
                "path authority user_agent x_forwarded_for",
                "x-envoy-origin-path :authority user-agent x-forwarded-for",
            )
        ],
        (f'{CLF_TIME} MISS 502, 200 200 {NPM} [Sent-to web] "{BROWSER}" "-"', SITE),
        (f'{CLF_TIME} - - 200 {NPM} [Sent-to web] "{BROWSER}" "-"', SITE),
        (f'{CLF_TIME} 200 {NPM} "{BROWSER}" "-"', SITE),
        (S3, SITE),
        (f"{S3} aG9zdA== SigV4 AES AuthHeader files.example.com TLSv1.2 - -", "files.example.com"),
        (f'"{SITE} {COMBINED}"', SITE),
        (f'["{SITE}"] {COMBINED}', SITE),
        (f'["{SITE}"] "{COMBINED}"', SITE),
        (f'["{SITE}"] {SITE} {COMBINED}', SITE),
        (COMBINED.replace(" - - ", " ann - "), ""),
        (f"2025-03-12 10:00:01 10.0.0.5 GET /a - 443 - {USER} {IIS_AGENT} 200 0 0 15", ""),
        (f"2025-03-12 10:00:01 W3SVC1 10.0.0.5 GET /a - 80 - {USER} {IIS_AGENT} 200 0 0", ""),
        (f"2025-03-12 10:00:01 APP GET /a - 443 - {USER} {IIS_AGENT} - - {SITE} 200 0 0 5 9 15", SITE),
        (
            "#Fields: timestamp(ms)\tc-ip\tcs-uri-stem\tcs(User-Agent)\n"
            f"1741773601250\t{USER}\t/%2561\t{CLOUDFRONT_AGENT}",
            "",
        ),
        (
            json.dumps(
                {"timestamp": "1741773601", "c-ip": USER, "cs-uri-stem": "/%2561", "cs(User-Agent)": CLOUDFRONT_AGENT}
            ),
            "",
        ),
        *[
            (server({"User-Agent": BROWSER, header: USER}, "10.0.0.2"), SITE)
            for server in (caddy, traefik, nginx_json)
            for header in ("X-Real-Ip", "Cf-Connecting-Ip")
        ],
    ],
    ids=lambda value: str(value)[:24],
)
def test_variant_gives_its_view_and_agent(line, site):
    events = read(line)
    assert (views(events), events.agents[events.views.agent[0]]) == ([(USER, TIME, site, "/a")], BROWSER)


@pytest.mark.parametrize(
    ("line", "user"),
    [
        (haproxy(), USER),
        (haproxy(client="2001:db8::5"), "2001:db8::5"),
        (haproxy("{10.0.0.80}", "10.0.0.7"), "10.0.0.7"),
        (haproxy("{Apache/2.4.62|text/html}"), USER),
        (haproxy("{example.com|curl/8.5.0}"), None),
        (haproxy("{anthropic-ai}"), None),
    ],
)
def test_haproxy_clients_and_captures(line, user):
    assert [view[0] for view in views(read(line))] == [user] * bool(user)


@pytest.mark.parametrize(
    "request_line", ["GET /a b   HTTP/1.0", "GET  /a b HTTP/1.0", "GET /a b HTTP/1.0 ", "GET /a b "]
)
def test_spare_spaces_in_a_request_line_are_no_part_of_its_page(request_line):
    time = "12/Mar/2025:10:00:01 +0000"
    as_json = json.dumps({"remote_addr": USER, "time_local": time, "request": request_line, "status": 200})
    as_common = f'{USER} - - [{time}] "{request_line}" 200 5'
    as_haproxy = haproxy(request=request_line)
    for line in (as_common, as_json, as_json.replace("/", "\\/"), as_haproxy, as_haproxy.replace("/a b", "/a#20b")):
        usual = line.replace("GET  ", "GET ").replace("/a b", "/c").replace("/a#20b", "/c")
        assert read(usual, usual, line).pages.tolist() == ["/c", "/a b"], line


def test_haproxy_escapes_are_undone():
    assert views(read(haproxy(request="GET /caf#C3#A9#22#23top HTTP/1.1")))[0][3] == '/café"'


PREFIXES = [
    "web-1  | ",
    "web-1  | 2025-03-12T10:09:09.123456789Z ",
    "2025-03-12T10:09:09.123456789Z web-1  | ",
    "\x1b[36mweb_1  |\x1b[0m ",
    "\x1b[2K\x1b[36mweb-1  | \x1b[0m2025-03-12T10:09:09.123456789Z ",
    "proxy-1  | \x1b[0;33;1mnginx.1     | \x1b[0m",
    "stack_web.1.x1y2@node-1    | ",
    "[pod/web-5d/nginx] 2025-03-12T10:09:09.123456789+01:00 ",
    "lb-1  | <134>Mar 12 10:09:09 haproxy[8]: ",
    "<134>",
    "Mar 12 10:09:09 box nginx: ",
    "Mar 12 10:09:09.123456 box nginx[7]: box nginx: ",
    "Mar 12 10:09:09 box nginx ",
    "Mär 12 10:09:09 box nginx[7]: ",
    "Mar 12 10:09:09 box local7.info nginx: ",
    "Mar 12 2025 10:09:09 box nginx[7]: ",
    "2025-03-12T10:09:09+0100 box nginx[7]: ",
    "2025-03-12T10:09:09.123456+01:00 box nginx ",
    "Wed 2025-03-12 10:09:09 CET box nginx.service[7]: ",
    "1741774149.123456 box nginx[7]: ",
    "[  812.123456] box nginx[7]: ",
    "212 <190>1 2025-03-12T10:09:09Z box nginx 7 - - ",
]


@pytest.mark.parametrize("prefix", PREFIXES)
def test_prefix_is_taken_off_and_other_messages_are_not_malformed(prefix):
    for line, site in ((COMBINED, ""), (haproxy(), ""), (caddy({}), SITE)):
        events = read(f"{prefix}ready to serve", prefix + line, f'{prefix}"GET /cut')
        assert (views(events), events.malformed) == ([(USER, TIME, site, "/a")], 1)


def test_colours_around_a_line_hide_nothing():
    assert read(f'\x1b[32m{COMMON} "-" "Googlebot/2.1"\x1b[0m').dropped["declared robots"] == 1


def test_one_message_does_not_send_a_plain_log_through_python():
    layers, layout = Detector().detect([b"web-1  | GET ready", b"nginx: started", COMBINED.encode()])
    assert (layers, layout.name) == ((), "combined")


def test_journal_entries_may_be_bytes_or_pieces():
    entries = [
        {"MESSAGE": list(f"box nginx: {COMBINED}".encode())},
        {"MESSAGE": COMBINED[:50], "CONTAINER_PARTIAL_MESSAGE": "true"},
        {"MESSAGE": COMBINED[50:]},
    ]
    assert views(read(*map(json.dumps, entries))) == [(USER, TIME, "", "/a")] * 2


@pytest.mark.parametrize(
    "lines",
    [
        [S3, f'0a1b {SITE} {CLF_TIME} - AmazonS3 R2 S3.EXPIRE.OBJECT old "-" - - - 5 - - "-" "-" -'],
        [haproxy(), f"{USER}:5 [12/Mar/2025:10:00:02.000] web/1: SSL handshake failure", "Proxy web stopped."],
        [caddy({}), caddy({}, logger="http.log.error"), "2025/03/12 10:00:00.000\tINFO\tserving"],
    ],
    ids=["s3", "haproxy", "caddy"],
)
def test_what_is_no_visit_is_neither_a_view_nor_malformed(lines):
    events = read(*lines)
    assert (len(events.views), events.malformed) == (1, 0)


@pytest.mark.parametrize(
    "line",
    [
        caddy({}, ts="yesterday"),
        caddy({}, request={"uri": "/a"}),
        traefik({}).replace(TIME, "today"),
        '{"level":30,"msg":"request completed","req":{"url":"/a"}}',
        f"{USER}:5 [12/Mar/2025:10:00:02.000] tcp app/one 0/0/5 212 -- 0/0/0/0/3 0/0",
    ],
)
def test_unreadable_requests_do_not_pass_for_messages(line):
    with pytest.raises(DataError, match="no line could be parsed"):
        read(line)


def header_signs(events, user):
    mask = signs.AGENT | signs.NO_AGENT | signs.REFERRER | signs.NO_REFERRER
    return events.evidence.signs[events.evidence.user == events.users.tolist().index(user)][0] & mask


@pytest.mark.parametrize("server", [caddy, traefik])
@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ({"User-Agent": BROWSER, "Referer": "https://example.org/"}, signs.NO_AGENT | signs.NO_REFERRER),
        ({"User-Agent": BROWSER}, signs.NO_AGENT),
        ({"User-Agent": "REDACTED", "Referer": "REDACTED"}, 0),
        ({}, 0),
    ],
)
def test_an_omitted_header_was_not_sent_if_others_have_it(server, others, expected):
    events = read(server({}), server(others, "192.0.2.2"), user_by="address+agent")
    assert header_signs(events, USER) == expected


def test_the_next_run_remembers_which_headers_are_logged(cli):
    for line in (traefik({"User-Agent": BROWSER}, "192.0.2.2"), traefik({})):
        with Path("access.log").open("a") as file:
            print(line, file=file)
        cli("parse", "access.log", "--append", "-o", "events.npz")
    assert header_signs(timeclust.load("events.npz"), USER) == signs.NO_AGENT


def test_a_json_line_in_a_w3c_log_leaves_its_columns_alone(cli):
    row = f"2025-03-12 10:00:01 {USER} /a\n"
    for text in (f"#Fields: date time c-ip cs-uri-stem\n{row}{caddy({'User-Agent': BROWSER})}\n", row):
        with Path("access.log").open("a") as file:
            file.write(text)
        cli("parse", "access.log", "--append", "-o", "events.npz")
    assert len(timeclust.load("events.npz").views) == 3


def embedded(line, layout=None):
    layout = layout or Detector().detect([line.encode()]).layout
    (row,) = scan(as_block([line.encode()], layout), layout.program).rows
    assert row["outcome"] >= 0
    return row["asker"] not in (UNMARKED, BY_PERSON)


@pytest.mark.parametrize(
    ("header", "value", "expected"),
    [
        ("Sec-Purpose", "prefetch;prerender", 1),
        ("Purpose", "prefetch", 1),
        ("X-Moz", "prefetch", 1),
        ("X-Purpose", "preview", 1),
        ("Next-Router-Prefetch", "1", 1),
        ("Sec-Fetch-Dest", "iframe", 1),
        ("Sec-Fetch-Dest", "empty", 1),
        ("Sec-Fetch-Dest", "document", 0),
        ("Sec-Fetch-Dest", "REDACTED", 0),
        ("Sec-Fetch-Dest", "-", 0),
        ("Sec-Purpose", "-", 0),
        ("X-Other", "prefetch", 0),
    ],
)
def test_headers_mark_embedded_requests(header, value, expected):
    variable = "$http_" + header.lower().replace("-", "_")
    apache, nginx = (
        layout_for(text, "address")
        for text in (f'%h %l %u %t "%r" %>s %b "%{{{header}}}i"', f"$remote_addr $msec {variable} $request_uri")
    )
    iis = w3c_layout(f"date time c-ip cs({header}) cs-uri-stem", "address")
    found = [
        *(embedded(server({header: value})) for server in (caddy, traefik, nginx_json)),
        embedded(f'{COMMON} "{value}"', apache),
        embedded(f"{USER} 1741773601.0 {value} /a", nginx),
        embedded(f"2025-03-12 10:00:01 {USER} {value} /a", iis),
    ]
    assert found == [expected] * 6


@pytest.mark.parametrize(("query", "expected"), [("_rsc=1x", 1), ("a=b&_rsc=1x", 1), ("my_rsc=1", 0), ("q=_rsc", 0)])
def test_next_js_marks_its_requests_in_the_query(query, expected):
    assert embedded(COMBINED.replace("/a", f"/a?{query}")) == expected
