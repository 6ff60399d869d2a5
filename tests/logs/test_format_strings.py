"""--log-format, as people paste it."""

from contextlib import nullcontext, suppress

import pytest
from helpers import events_of, views
from hypothesis import given
from hypothesis import strategies as st

from timeclust import OptionError
from timeclust.logs.formats.check import as_block
from timeclust.logs.formats.registry import layout_for
from timeclust.logs.scanner.scan import scan

pytestmark = pytest.mark.kernels

CLF = '192.0.2.1 - - [12/Mar/2025:10:00:01 +0000] "GET /a?x=1 HTTP/1.1" 200 5'
VIEW = ("192.0.2.1", "2025-03-12T10:00:01Z", "", "/a")


@pytest.mark.parametrize(
    ("log_format", "line"),
    [
        ('%h %l %u %t "%r" %>s %b', CLF),
        (r'"%h %l %u %t \"%r\" %>s %b"', CLF),
        (r'  LogFormat "%h %l %u %t \"%r\" %>s %O" common', CLF),
        ('LogFormat "%h %l %u %t \\\n\\"%r\\" %>s %b" common', CLF),
        (r"%a\t%{sec}t\t%m\t%U\t%q\t%s\t%!200{X}i", "192.0.2.1\t1741773601\tGET\t/a\t?x=1\t200\t-"),
        ("%a %{msec}t %U", "192.0.2.1 1741773601999 /a"),
        ("%a %{begin:usec}t %D %U", "192.0.2.1 1741773601999999 9000000 /a"),
        ("%a %{end:msec}t %D %U", "192.0.2.1 1741773604500 3000000 /a"),
        ("%a %{end:sec}t %D %U", "192.0.2.1 1741773601 3000000 /a"),
        ("%a %{sec}t.%{msec_frac}t %{end:%F %T}t %U", "192.0.2.1 1741773601.250 2025-03-12 10:09:09 /a"),
        ("%a [%{%a %b %e %I:%M:%S %p %y}t] %U", "192.0.2.1 [Wed Mar 12 10:00:01 AM 25] /a"),
        ("%a %{%Y%m%d%H%M%S%z}t 100%% %U", "192.0.2.1 20250312110001+0100 100% /a"),
        ("%a [%{%F %T %Z}t] %U", "192.0.2.1 [2025-03-12 11:00:01 CET] /a"),
        ("%a [%{%F %T %Z}t] %U", "192.0.2.1 [2025-03-12 07:00:01 -03] /a"),
        ("%a [%{%F %T %Z}t] %U", "192.0.2.1 [2025-03-12 15:45:01 +0545] /a"),
        ("%a [%{%F %T %z %Z}t] %U", "192.0.2.1 [2025-03-12 18:00:01 +0800 CST] /a"),
        ("%a:%{remote}p %t %U", "::ffff:192.0.2.1:4431 [12/Mar/2025:10:00:01 +0000] /a"),
        ("%{X-Real-IP}i %{X-Forwarded-For}i %t %U", "192.0.2.1 - [12/Mar/2025:10:00:01 +0000] /a"),
        ("%{X-Real-IP}i %{X-Forwarded-For}i %t %U", "203.0.113.9 192.0.2.1 [12/Mar/2025:10:00:01 +0000] /a"),
        ("%{X-Forwarded-For}i %{X-Real-IP}i %t %U", "192.0.2.1 203.0.113.9 [12/Mar/2025:10:00:01 +0000] /a"),
        ("CustomLog ${APACHE_LOG_DIR}/access.log common", CLF),
        (r'CustomLog "|/usr/bin/rotatelogs a.log 86400" "%h %l %u %t \"%r\" %>s %b" env=!quiet', CLF),
        ("%{c}a %a %t %U", "10.0.0.1 192.0.2.1 [12/Mar/2025:10:00:01 +0000] /a"),
        ("%{X-Forwarded-For}i %t %U", "203.0.113.9, 192.0.2.1, 10.0.0.1 [12/Mar/2025:10:00:01 +0000] /a"),
        ('"%a" "%t" "%U"', '"192.0.2.1" "[12/Mar/2025:10:00:01 +0000]" "/a"'),
        ('$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent', CLF),
        (
            """log_format  main  '$remote_addr - $remote_user [$time_local] "$request" '\n"""
            """                  '$status $body_bytes_sent';""",
            CLF,
        ),
        ("${remote_addr}|$msec|$request_time|$uri|$request_uri", "192.0.2.1|1741773603.100|1.900|/index.php|/a?b"),
        ("$remote_addr $time_iso8601 $request_time $uri$is_args$args", "192.0.2.1 2025-03-12T11:00:01+01:00 9.5 /a?b"),
        (
            "$remote_addr $upstream_addr $status $msec $request_uri",
            "192.0.2.1 10.0.0.1:80, 10.0.0.2:80 : 10.0.0.3:80 200 1741773601.000 /a",
        ),
        (
            """log_format j escape=json '{"t":"$time_iso8601","c":"$remote_addr",'"""
            """ '"x":"$http_x","u":"$request_uri"}';""",
            '{"t":"2025-03-12T10:00:01+00:00","c":"192.0.2.1","x":"a\\",\\"u\\":\\"b","u":"/a"}',
        ),
    ],
)
def test_format_reads_its_line(log_format, line):
    assert views(events_of([line + "\n"], log_format=log_format)) == [VIEW]


def test_site_runs_straight_into_the_url():
    events = events_of(
        ["192.0.2.1 1741773601.0 https://Example.com/a?b\n"],
        log_format="$remote_addr $msec $scheme://$host$request_uri",
    )
    assert views(events)[0][2:] == ("example.com", "/a")


def test_decoded_path_is_not_decoded_again():
    assert views(events_of(["192.0.2.1 1741773601 /a%20b\n"], log_format="%a %{sec}t %U"))[0][3] == "/a%20b"


def test_an_ambiguous_zone_name_needs_log_tz(caplog):
    lines, log_format = ["192.0.2.1 2025-03-12 18:00:01 CST /a\n"], "%a %{%F %T %Z}t %U"
    assert views(events_of(lines, log_format=log_format, log_tz="Asia/Shanghai")) == [VIEW]
    assert "--log-tz" not in caplog.text
    events_of(lines, log_format=log_format)
    assert "--log-tz" in caplog.text


def test_log_tz_follows_daylight_saving():
    lines = ["192.0.2.1 2025-01-15 12:00:00 /a\n", "192.0.2.1 2025-07-15 12:00:00 /a\n"]
    events = events_of(lines, log_format="%a %{%F %T}t %U", log_tz="Europe/Athens")
    assert [view[1] for view in views(events)] == ["2025-01-15T10:00:00Z", "2025-07-15T09:00:00Z"]
    assert events.views.offset.tolist() == [120, 180]


@pytest.mark.parametrize("user_by", ["sid", "%{sid}C", "SID"])
def test_user_by_cookie_falls_back_to_the_address(user_by):
    lines = ["192.0.2.1 1741773601 /a Abc\n", "192.0.2.1 1741773602 /a -\n"]
    events = events_of(lines, log_format="%a %{sec}t %U %{sid}C", user_by=user_by)
    assert [view[0] for view in views(events)] == ["Abc", "192.0.2.1"]


@pytest.mark.parametrize(
    ("log_format", "complaint"),
    [
        ("combnied", "must be one of"),
        ('%h "%r"', "a time"),
        ("%t %r", "a client"),
        ("%h %t", "a request"),
        ("%h %t %r %Z", "%Z"),
        ("%h %{%c}t %r", "%c"),
        ("%h%u %t %r", "nothing separates"),
    ],
)
def test_unusable_format_says_why(log_format, complaint):
    with pytest.raises(OptionError, match=complaint):
        events_of([CLF], log_format=log_format)


TOKENS = [
    *("%h", "%t", "%r", "%U", "%q", "%u", "%>s", "%D", "%v", "%{", "}t", "%{%F %T %z}t", "%{end:msec}t", "%{%b %p}t"),
    *("$msec", "$request_uri", "$host", "$remote_addr", "$http_user_agent", "%{Referer}i", "%{msec_frac}t"),
    *(" ", " ", " ", '"', "'", "\\", "[", "%", "$", "\\t", ";"),
]
VALUES = [
    b"192.0.2.1",
    b"[12/Mar/2025:10:00:01 +0000]",
    b"GET /a",
    b"1741773601.5",
    b"2025-03-12",
    b" ",
    b" ",
    b'"',
    b"-",
]


@given(
    st.lists(st.sampled_from(TOKENS) | st.text(max_size=3), max_size=10),
    st.sampled_from(["", "%h %t %r ", "$remote_addr $msec $request_uri "]),
    st.lists(st.sampled_from(VALUES) | st.binary(max_size=5), max_size=12),
    st.sampled_from([b"", b"192.0.2.1 [12/Mar/2025:10:00:01 +0000] GET /a ", b"192.0.2.1 1741773601.5 /a "]),
)
def test_any_format_compiles_unless_a_directive_is_wrong_or_missing(tokens, essentials, values, start):
    rest, lines = "".join(tokens), (start + b"".join(values)).split(b"\n")
    with suppress(OptionError) if not essentials or set(rest) & set("%$") else nullcontext():
        layout = layout_for(essentials + rest, "auth")
        assert len(scan(as_block(lines, layout), layout.program).rows) == len(lines)
