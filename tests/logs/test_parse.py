"""Inputs, users, limits and notices."""

import bz2
import gc
import gzip
import json
import lzma
import random
import tracemalloc
import weakref
from pathlib import Path

import pytest
import xopen
from crawlerdetect import CrawlerDetect
from crawlerdetect.providers import crawlers
from helpers import BROWSER, as_bytes, events_of, line, views

import timeclust
from timeclust import DataError, OptionError
from timeclust.logs.rules.agents import is_declared_robot
from timeclust.people.filters import user_matcher

LOG = "".join(line(user, f"/p{user}", user) for user in range(50)).encode()


def users(lines, **options):
    return [view[0] for view in views(events_of(lines, **options))]


def test_compression_is_judged_by_content(tmp_path):
    parts = [line(number, at=number).encode() for number in range(5)]
    for name, content in zip(
        ["a.log", "b.gz", "c.xz", "d.gz"],
        [gzip.compress(parts[0]), parts[1], bz2.compress(parts[2]), lzma.compress(parts[3])],
        strict=True,
    ):
        (tmp_path / name).write_bytes(content)
    with xopen.xopen(tmp_path / "e.zst", "wb", threads=0) as file:
        file.write(parts[4])
    assert views(timeclust.parse(tmp_path)) == views(events_of(b"".join(parts)))


def test_stdin_may_be_compressed(cli):
    assert "50 views" in cli("parse", stdin=gzip.compress(LOG)).stderr


def test_a_folder_yields_its_access_logs_and_names_the_rest(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "access.log").write_bytes(LOG)
    (tmp_path / "error.log").write_text("[Wed Mar 12 10:00:01 2025] [core:notice] AH00094: Command line\n")
    (tmp_path / "wtmp").write_bytes(bytes(range(256)) * 9)
    (tmp_path / "empty.log").touch()
    events = timeclust.parse(tmp_path)
    assert (events.lines, len(events.views), len(events.sources)) == (50, 50, 1)
    assert sorted("error.log" in notice for notice in events.notices) == [False, True]


def test_order_of_arguments_and_jobs_change_nothing(sample_logs):
    paths = sorted(sample_logs.iterdir())
    assert as_bytes(timeclust.parse(paths, jobs=1)) == as_bytes(timeclust.parse(paths[::-1], jobs=2))


@pytest.mark.parametrize(
    "copy", [LOG, gzip.compress(LOG), LOG[: LOG.index(b"\n", 900) + 1]], ids=["same", "gzip", "start"]
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_copy_is_read_once(tmp_path, copy, order):
    (tmp_path / "a").write_bytes(LOG)
    (tmp_path / "b").write_bytes(copy)
    events = timeclust.parse([tmp_path / "a", tmp_path / "b"][::order])
    assert (events.lines, len(events.views)) == (50, 50)
    assert "once" in events.notices[0]


def test_logs_that_only_start_alike_are_both_read(tmp_path):
    (tmp_path / "a").write_bytes(LOG)
    (tmp_path / "b").write_bytes(LOG[: LOG.index(b"\n") + 1] + line(7, "/other").encode() * 3)
    assert len(timeclust.parse(tmp_path).views) == 54


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LOG.decode().encode("utf-16"), "UTF-16"),
        (LOG.decode().encode("utf-16-le"), "UTF-16"),
        (LOG.decode().encode("utf-16-be"), "UTF-16"),
        (bytes(range(256)) * 50, "binary"),
        (LOG.replace(b"\n", b"\r"), "CR alone"),
        (gzip.compress(LOG)[:-20], "cut short"),
        (b"hello\nworld\n", "access.log:1: hello; expected"),
    ],
)
def test_unreadable_input_names_its_cause(content, cause):
    with pytest.raises(DataError, match=cause):
        events_of(content)


def test_malformed_lines_are_shown_with_their_place(cli):
    Path("a.log").write_text(line() + "oops \x1b[2J\n" + line())
    assert "a.log:2: malformed line: oops \\x1b[2J" in cli("parse", "a.log").stderr


def test_empty_input_is_fine():
    assert events_of(b"").lines == 0


@pytest.mark.slow
def test_long_lines_and_nul_runs_take_bounded_memory(tmp_path):
    (tmp_path / "log").write_bytes(LOG + b"x" * 100_000_000 + b"\n" + bytes(100_000_000) + LOG)
    timeclust.parse(tmp_path / "log", jobs=1)
    tracemalloc.start()
    events = timeclust.parse(tmp_path / "log", jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(events.views), events.dropped["too long"], events.lines) == (100, 1, 101)
    assert peak < 90_000_000


def test_a_cut_line_does_not_swallow_the_next():
    events = events_of([line(page="/cut")[:52] + line(2, "/b"), line(page="/x")[:60] + "\0\0\0" + line(3, "/c")])
    assert [view[3] for view in views(events)] == ["/c"]


def test_queries_and_referrers_make_no_new_strings():
    events = events_of([line(page=f"/s?q={n}", referrer=f"https://a.example/{n}") for n in range(500)])
    assert events.pages.tolist() == ["/s"]


@pytest.mark.parametrize(
    ("client", "user"),
    [
        ("192.0.2.1:8080", "192.0.2.1"),
        ("[2001:DB8::1]:443", "2001:db8::1"),
        ("2001:0db8:0:0:0:0:0:1", "2001:db8::1"),
        ("::ffff:192.0.2.1", "192.0.2.1"),
        ("::FFFF:c000:201", "192.0.2.1"),
        ("2001:db8::5:50001", "2001:db8::5"),
        ("\x1b[0;33m192.0.2.1", "192.0.2.1"),
        ("2001:db8:1:2:9c4e:71ff:b3a:d201", "2001:db8:1:2::/64"),
        ("[2001:DB8::9C4E:7:B3A:D201]:443", "2001:db8::/64"),
        *[
            (address, address)
            for address in (
                *("2001:db8:1:2::5", "2001:db8:1:2::1:2f", "2001:db8:1:2::dead:beef", "2001:db8:1:2:1:2:3:4"),
                *("2001:db8:1:2:192:168:100:200", "2001:db8:1:2:200:5efe:c000:201", "64:ff9b::c000:201"),
                *("2001:db8:1:2:21a:2bff:fe3c:4d5e", "2001:0:c000:201:9c4e:71f0:3fff:fdd2", "fd00::9c4e:71f0:b3a:d201"),
            )
        ],
        ("fe80::1%3", "fe80::1"),
        ("PC7.Example.NET", "pc7.example.net"),
        ("203.0.113.9, 192.0.2.1, 10.0.0.1", "192.0.2.1"),
    ],
)
def test_address_forms(client, user):
    assert users([line(client)]) == [user]


@pytest.mark.parametrize(
    ("peer", "trailer", "trusted", "user"),
    [
        ("192.0.2.1", '"203.0.113.9"', [], "192.0.2.1"),
        ("192.0.2.1", '"203.0.113.9"', ["192.0.2.0/24"], "203.0.113.9"),
        ("10.0.0.1", '"203.0.113.9, 192.0.2.7"', ["192.0.2.7"], "203.0.113.9"),
        ("10.0.0.1", '"192.168.0.9, 10.0.0.2"', [], "192.168.0.9"),
        ("10.0.0.1", '"203.0.113.9:5000, [fd00::1]:80"', [], "203.0.113.9"),
        ("10.0.0.1", "203.0.113.9, 10.0.0.2 1843", [], "203.0.113.9"),
        ("10.0.0.1", '0.004 "203.0.113.9"', [], "203.0.113.9"),
        ("10.0.0.1", '"-" "10.0.0.7:80" 10.0.0.8', [], "10.0.0.1"),
        ("10.0.0.1", '"203.0.113.9:5000"', [], "203.0.113.9"),
        ("10.0.0.1", '"172.18.0.7:80" "203.0.113.9"', [], "203.0.113.9"),
        ("10.0.0.1", '"192.168.0.7:80, 192.168.0.8:80"', [], "10.0.0.1"),
        ("10.0.0.1", '"[fd00::7]:80"', [], "10.0.0.1"),
        ("unix:", '"203.0.113.9"', [], "203.0.113.9"),
    ],
)
def test_forwarded_lists(peer, trailer, trusted, user):
    assert users([f"{line(peer)[:-1]} {trailer}\n"], trusted_proxy=trusted) == [user]


@pytest.mark.parametrize("pseudonymize", [False, True])
def test_rotating_ipv6_addresses_are_one_user_and_not_masked(tmp_path, pseudonymize):
    rng, key = random.Random(0), tmp_path / "key"
    key.write_bytes(b"k" * 32)
    clients = [f"2001:db8:{n % 10}:1" + "".join(f":{rng.getrandbits(16):x}" for _ in range(4)) for n in range(300)]
    lines = [line(client, f"/p{n}") for n, client in enumerate(clients)]
    events = events_of(lines, pseudonymize=key if pseudonymize else None)
    assert (len(events.users), events.notices) == (10, [])


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("2001:db8:1:2:9c4e:71f0:b3a:d201", True),
        ("2001:db8:1:2::/64", True),
        ("2001:db8::/32", True),
        ("2001:db8:1:2:9c4e::/80", True),
        ("2001:db8:1:2:*", True),
        ("2001:db8:1:2::5", False),
        ("2001:db8:1:3::/64", False),
        ("2001:db8:1:1::/64", False),
        ("0.0.0.0/0", False),
    ],
)
def test_patterns_find_the_user_of_an_ipv6_network(pattern, matches):
    for user in ("2001:db8:1:2::/64", f"2001:db8:1:2::/64 {BROWSER}"):
        assert bool(user_matcher(pattern)(user)) == matches


@pytest.mark.parametrize(
    ("url", "page"),
    [
        ("/a;JSESSIONID=0A1B.node1?x=1", "/a"),
        ("/a%3Bjsessionid=0A1B", "/a"),
        ("/shop;sid=Zm9v-_==/list;colour=red", "/shop/list;colour=red"),
        ("/index.php;PHPSESSID=0a1b", "/"),
        ("/(S(lit3py55t21z5v55vlm25s55))/a.aspx", "/a.aspx"),
        ("/app/(X(1)S(lit3py55)F(Ab-_9))/a.aspx", "/app/a.aspx"),
        ("/(lit3py55t21z5v55vlm25s55)/a.aspx", "/a.aspx"),
        *[(url, url) for url in ("/wiki/Sid_(name)", "/(archive)/a", "/map;side=left", "/sessions/id=3")],
    ],
)
def test_session_ids_are_cut(url, page):
    assert events_of([line(page=url)]).pages.tolist() == [page]


def test_one_whole_url_among_others_names_no_site():
    assert events_of([line(), line(page="http://elsewhere.example/a"), line()]).pages.tolist() == ["/a"]


def test_a_leading_forwarded_list_is_not_taken_for_the_site():
    events = events_of([f"203.0.113.{n} {line('10.0.0.1', at=n)}" for n in range(1, 4)])
    assert [view[::2] for view in views(events)] == [(f"203.0.113.{n}", "") for n in range(1, 4)]


def test_user_by():
    lines = [line(agent=BROWSER), line(agent="Midori/1")]
    assert users(lines, user_by="address+agent") == [f"192.0.2.1 {BROWSER}", "192.0.2.1 Midori/1"]
    with pytest.raises(OptionError, match="no field 'sid'"):
        users(lines, user_by="sid")


@pytest.mark.parametrize(
    "stamp", ['"msec":"1741773601.5"', '"time":1741773601500', '"time_local":"12/Mar/2025:11:00:01 +0100"']
)
def test_nginx_json_with_default_escapes_and_any_time(stamp):
    request = r"GET /caf\xC3\xA9\x22 HTTP/1.1"
    entry = f'{{{stamp},"remote_addr":"192.0.2.1","request":"{request}","status":200,"cookie_id":"u1"}}\n'
    assert views(events_of([entry], user_by="id")) == [("u1", "2025-03-12T10:00:01Z", "", '/café"')]


def test_json_inside_wrappers():
    caddy = {
        "ts": 1741773603.5,
        "duration": 2.25,
        "status": 200,
        "request": {"remote_ip": "::1", "method": "GET", "uri": "/a"},
    }
    inner = json.dumps(caddy) + "\n"
    for wrapped in (
        json.dumps({"log": inner}) + "\n",
        f"2025-03-12T10:01:00.1Z stderr F {inner}",
        f"Mar 12 11:00:09 web caddy[1]: {inner}",
    ):
        assert views(events_of([wrapped])) == [("::1", "2025-03-12T10:00:01Z", "", "/a")]


def test_syslog_repeats_count():
    assert len(events_of([f"Mar 12 11:00:09 web nginx: message repeated 3 times: [ {line()[:-1]}]\n"]).views) == 3


def test_iis_advanced_logging_and_lost_headers():
    header = "#Fields: date-local time-local c-ip cs(User-Agent) cs-uri-stem X-Forwarded-For\n"
    row = '2025-03-12 12:00:01.250 10.0.0.1 "Mozilla/5.0 (X11)" /a 192.0.2.1:55,+10.0.0.2:66\n'
    bare = "2025-03-12 10:00:01 10.0.0.5 GET /a - 443 - 192.0.2.1 Mozilla/5.0+(X11) - 200 0 0 15\n"
    expected = [("192.0.2.1", "2025-03-12T10:00:01Z", "", "/a")]
    assert views(events_of([header, row], log_tz="+02:00")) == views(events_of([bare])) == expected


def test_robot_test_agrees_with_crawlerdetect():
    names = [pattern.replace("\\", "").strip("^$") for pattern in crawlers.data]
    agents = [form.format(name) for name in names[::3] for form in ("{}", "Mozilla/5.0 (compatible; {}/1.0)")]
    detector = CrawlerDetect()
    missed = [agent for agent in agents if detector.is_crawler(agent) and not is_declared_robot(agent)]
    assert missed == []
    assert not is_declared_robot("Mozilla/5.0 " + "a" * 100_000)


@pytest.mark.parametrize(
    "agent",
    [
        *("SiteLockSpider [en] (WinNT; I ;Nav)", "anthropic-ai", "meta-externalagent/1.1", "Google-Extended"),
        *(f"{BROWSER} (compatible; {name})" for name in ("Perplexity-User/1.0", "Quuxly-User/2.0", "img2dataset")),
    ],
)
def test_agents_that_name_themselves_are_robots(agent):
    assert is_declared_robot(agent)


@pytest.mark.parametrize(
    ("phone", "app"),
    [
        ("CUBOT_X30", ""),
        ("Pixel 8 Build/AP2A.240805-user", ""),
        ("Pixel 8; wv", "[FB_IAB/FB4A;FBAV/480.0.0.54.88;]"),
        ("Pixel 8; wv", "Instagram 345.0.0.48.95 Android (34/14; 420dpi; 1080x2400; Google/google; en_US)"),
        ("Pixel 8; wv", "MicroMessenger/8.0.50 WeChat/arm64 NetType/WIFI Language/zh_CN"),
        ("Pixel 8; wv", "musical_ly_2023 BytedanceWebview/d8a21c6"),
        ("Pixel 8; wv", "Line/14.13.1/IAB"),
        ("Pixel 8; wv", "[LinkedInApp]/9.30"),
        ("Pixel 8; wv", "Snapchat/13.4.0.41 (Pixel 8; Android 14; gzip; )"),
        ("Pixel 8; wv", "[Pinterest/Android]"),
        ("Pixel 8", "DuckDuckGo/5"),
    ],
)
def test_phones_and_in_app_browsers_are_people(phone, app):
    engine = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/128.0.0.0 Mobile Safari/537.36"
    assert not is_declared_robot(f"Mozilla/5.0 (Linux; Android 14; {phone}) {engine} {app}")


@pytest.mark.parametrize(
    ("lines", "option"),
    [
        ([line("192.0.2.1", f"/p{n}") for n in range(40)], "--user-by"),
        ([line(f"10.0.0.{n % 3 + 1}", f"/p{n}") for n in range(40)], "--trusted-proxy"),
        ([f'{line(n, f"/p{n}")[:-1]} "203.0.113.{n + 1}"\n' for n in range(40)], "--trusted-proxy"),
        ([line(f"198.18.{n}.0", f"/p{n}") for n in range(40)], "address+agent"),
        ([line(n, f"/index.php?seite={n}") for n in range(40)], "--keep-query"),
    ],
)
def test_notices_name_the_option_that_helps(lines, option):
    (notice,) = events_of(lines).notices
    assert option in notice


def test_an_intranet_gets_no_notice():
    assert events_of([line(f"10.0.0.{n + 1}", f"/p{n}") for n in range(100)]).notices == []


@pytest.mark.parametrize("lead", ["192.0.2.77", "-"])
def test_a_leading_forwarded_list_is_found_though_one_client_opens_the_log(lead):
    lines = [f"{lead} {line('10.0.0.1')}"] * 300 + [f"203.0.113.{n} {line('10.0.0.1')}" for n in range(1, 9)]
    events = events_of(lines)
    assert (len(events.users), events.pages.tolist()) == (9, ["/a"])


def test_a_site_that_is_an_address():
    assert events_of([f"192.0.2.80 {line(n)}" for n in range(5)]).pages.tolist() == ["192.0.2.80/a"]


def test_a_file_that_changes_format():
    entry = '{"msec":1741773601,"remote_addr":"192.0.2.1","request":"GET /json HTTP/1.1","status":200}\n'
    events = events_of([line()] * 300 + ["junk\n"] + [entry] * 300)
    assert (len(events.views), events.malformed, events.lines, events.pages.tolist().count("/json")) == (600, 1, 601, 1)


def test_quiet_servers_are_not_errors(tmp_path):
    (tmp_path / "access.log").touch()
    (tmp_path / "error.log").write_text("[core:notice] AH00094: Command line\n")
    assert timeclust.parse(tmp_path).lines == 0
    assert events_of(['{"level":"info","ts":1.0,"msg":"serving initial configuration"}\n']).malformed == 0


def test_greps_file_names_are_not_users():
    assert events_of([f"logs/access.log.1:{line()}"]).users.tolist() == ["192.0.2.1"]


def test_files_that_share_verdicts_keep_their_own_dialects(tmp_path):
    line = '192.0.2.{0} - - [0{0}/Mar/2025:10:00:00 +0000] "GET /a%2541 HTTP/1.1" 200 5\n'
    (tmp_path / "a.log").write_text(line.format(1))
    (tmp_path / "b.log").write_text(
        "#Fields: date time c-ip cs-method cs-uri-stem sc-status x-edge-location\n"
        "2025-03-02\t10:00:00\t192.0.2.2\tGET\t/a%2541\t200\tLHR3\n"
    )
    alone = [page for path in sorted(tmp_path.iterdir()) for page in timeclust.parse(path).pages]
    assert len(set(alone)) == 2
    assert list(timeclust.parse(tmp_path).pages) == alone


def test_events_are_freed_without_the_garbage_collector(tmp_path):
    (tmp_path / "log").write_bytes(LOG)
    timeclust.parse(tmp_path / "log")
    gc.disable()
    try:
        times = weakref.ref(timeclust.parse(tmp_path / "log").views.time)
        assert times() is None
    finally:
        gc.enable()
