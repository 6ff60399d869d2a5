"""The scanner against a plain parser, and against arbitrary bytes."""

import gzip
import json
import tempfile
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path

import naive
import pytest
from crawlerdetect.providers import crawlers
from helpers import BROWSER
from hypothesis import assume, example, given
from hypothesis import strategies as st

from timeclust import DataError
from timeclust.logs.formats.check import as_block
from timeclust.logs.formats.json_keys import SERVERS
from timeclust.logs.formats.layout import Dialect, Escapes
from timeclust.logs.formats.registry import FORMATS, layout_for
from timeclust.logs.formats.wrappers import WRAPPERS, unwrap, unwrap_lines
from timeclust.logs.options import ParseOptions
from timeclust.logs.parse import parse
from timeclust.logs.rules.agents import AgentJudge, judge_agent
from timeclust.logs.rules.memo import Judged
from timeclust.logs.rules.pages import SCRIPT, SCRIPT_EXTENSIONS, STATIC, STATIC_EXTENSIONS, judge_target, judge_targets
from timeclust.logs.rules.users import UserRule
from timeclust.logs.scanner.blocks import block_of, lines_of
from timeclust.logs.scanner.queries import Kept
from timeclust.logs.scanner.scan import scan
from timeclust.store.record import Strings
from timeclust.store.string_table import Interner

pytestmark = pytest.mark.kernels

REAL_LINES = [
    line[:1500]
    for path in sorted(Path(__file__).parents[1].glob("cases/*/input*"))
    for text in [path.read_bytes()]
    for line in (gzip.decompress(text) if text[:2] == b"\x1f\x8b" else text).split(b"\n")
]
TWO_LOGINS = [
    b'192.0.2.1 - %b [01/Mar/2025:10:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "A"' % name for name in (b"a", b"b")
]
AWKWARD = [b'"', b"\\", b" ", b"\t", b"[", b"]", b"\0", b"\r", b"%", b"?", b",", b":", b"\xff", b"9" * 25, b"{", b"\\x"]


@st.composite
def lines(draw):
    zone = timezone(timedelta(minutes=draw(st.sampled_from([0, 60, -210, 345, 840]))))
    time = draw(st.datetimes(datetime(1971, 1, 1), datetime(2150, 1, 1))).replace(tzinfo=zone)
    site = draw(st.sampled_from(["", "Example.com:443 "]))
    user = draw(st.sampled_from(["192.0.2.1", "198.51.100.200", "2001:db8::1", "Host.Example.net"]))
    login = draw(st.sampled_from(["-", "ann", "front desk", "a [b]"]))
    segments = st.sampled_from(
        ["/", "/a", "/b" * 40, '/q\\"', "/s\\\\", "/index.html", "/x.CSS", "/i.png", "?x=1", "#top"]
    )
    url = "/" + "".join(draw(st.lists(segments, max_size=4))) if draw(st.integers(0, 9)) else "/robots.txt"
    agent = draw(st.sampled_from([None, BROWSER, 'Kiosk \\" \\"x\\\\', "Googlebot/2.1", "-", ""]))
    method, status = draw(st.sampled_from(["GET", "POST", "HEAD"])), draw(st.sampled_from([200, 200, 304, 404]))
    headers = "" if agent is None else f' "http://example.com/a b" "{agent}"'
    text = f'{site}{user} - {login} [{time:%d/%b/%Y:%H:%M:%S %z}] "{method} {url} HTTP/1.1" {status} 5{headers}'
    return draw(st.sampled_from([text] * 8 + ["", "junk", text[:25]])) + draw(st.sampled_from(["\n", "\r\n"]))


@st.composite
def damaged_lines(draw, among=REAL_LINES):
    line = draw(st.sampled_from(among))
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(line)))
        end = start + draw(st.sampled_from([0, 1, 1, 5, 1000]))
        line = line[:start] + draw(st.sampled_from(AWKWARD) | st.binary(max_size=6)) + line[end:]
    return line


def parse_bytes(text, block_size=1 << 16, jobs=1, **options):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "log")).write_bytes(text)
        return parse([path], ParseOptions(**options), block_size=block_size, jobs=jobs)


@pytest.mark.slow
@given(st.lists(lines(), max_size=12), st.sampled_from([1, 7, 64, 200, 1 << 16]), st.sampled_from([1, 2]))
def test_scanner_equals_the_reference_at_any_block_size(lines, block_size, jobs):
    text = "".join(lines) + '192.0.2.9 - - [01/Jan/2020:00:00:00 +0000] "GET / HTTP/1.1" 200 5\n'
    events = parse_bytes(text.encode(), block_size, jobs)
    views = events.views
    found = [
        (events.users[user], time, offset, events.pages[page])
        for user, time, offset, page in zip(views.user, views.time, views.offset, views.page, strict=True)
    ]
    assert (found, events.malformed) == naive.parse(text)
    assert events.lines == len(lines) + 1


@given(st.lists(damaged_lines() | st.binary(max_size=80), max_size=8), st.sampled_from(list(FORMATS)))
@example(TWO_LOGINS, "combined")
def test_every_format_gives_each_line_of_anything_the_row_that_it_has_alone(lines, name):
    lines = b"\n".join(lines).split(b"\n")
    layout = layout_for(name, "address+agent")
    batch = scan(as_block(lines, layout), layout.program, Kept.of(["id", "x"]))
    matched = batch.rows[batch.rows["outcome"] >= 0]
    assert len(batch.rows) == len(lines)
    assert all(matched["visitor"] < len(batch.visitors))
    assert all(matched["target"] < len(batch.targets))
    alone = [scan(as_block([line], layout), layout.program, Kept.of(["id", "x"])) for line in lines]
    assert contents(batch) == [row for each in alone for row in contents(each)]


@pytest.mark.slow
@given(
    st.lists(damaged_lines(), min_size=1, max_size=8),
    st.sampled_from([5, 300, 1 << 16]),
    st.sampled_from(["address", "address+agent", "auth"]),
)
def test_damage_leaves_a_log_readable_and_adding_up(lines, block_size, user_by):
    text = b"\n".join([*[COMBINED_LINES[0].replace(b"192.0.2.1", b"192.0.2.99")] * 4, *lines]) + b"\n"
    try:
        events = parse_bytes(text, block_size, user_by=user_by, keep_query=["x"])
    except DataError as error:
        # In so short a log, two damaged lines can be enough to show a part that no field reads.
        assume("which no field" not in str(error))
        raise
    events.check()
    assert events.lines == text.count(b"\n")
    assert any(user.startswith("192.0.2.99") for user in events.users.tolist())
    assert all(page.count("/") for page in events.pages.tolist())
    assert all(user.isprintable() for user in events.users.tolist())


def test_json_entries_that_the_library_tidies_leave_the_others_whole():
    entry = {"time_iso8601": "2025-03-12T10:00:00Z", "remote_addr": "192.0.2.1", "status": 200}
    pages = [f"/page-{number}" for number in range(9)]
    # The kernel leaves a line that starts with a space.
    text = "".join(
        " " * (page[-1] in "37") + json.dumps(entry | {"request": f"GET {page} HTTP/1.1"}) + "\n" for page in pages
    )
    events = parse_bytes(text.encode())
    assert events.pages[events.views.page].tolist() == pages


def test_every_part_of_a_log_that_changed_format_twice_is_read():
    parts = [COMBINED_LINES[0], *(next(line for line in REAL_LINES if sign in line) for sign in (b"[Client ", b"arn:"))]
    events = parse_bytes(b"\n".join([*parts, b""]))
    assert (events.lines, events.malformed) == (3, 0)


STRING_COLUMNS = ("visitor", "target", "agent", "referrer", "referrer_path", "login")


def contents(batch):
    """Each row with its strings in place of their ids. Only a request's fields mean anything."""
    tables = {name: [*getattr(batch, f"{name}s").raw(), None] for name in STRING_COLUMNS}
    names = [name for name in batch.rows.dtype.names if name != "start"]
    return [
        [tables[name][row[name]] if name in tables else row[name] for name in names] if row["outcome"] >= 0 else None
        for row in batch.rows
    ]


COMBINED_LINES = [
    f'192.0.2.1 - - [{day}/Feb/2024:{clock} {zone}] "GET /a?b HTTP/1.1" {rest} "http://example.com/" "A b"'.encode()
    for day, zone in (("28", "+0000"), ("29", "+0000"), ("29", "-0330"), ("30", "+0000"))
    for clock in ("00:00:00", "23:59:59", "23:59:60", "24:00:00", "10:60:00", "1a:00:00")
    for rest in ("200 5", "304 -", "200 123456789")
]


@given(st.lists(damaged_lines(COMBINED_LINES), max_size=20))
def test_the_short_cut_for_combined_changes_nothing(lines):
    block, program = block_of(lines), layout_for("combined", "address").program
    assert contents(scan(block, program)) == contents(scan(block, program._replace(is_combined=False)))


TEXT = st.text(st.sampled_from('ab /\\"\t\n,}{[]:é\u2028😀\x01&'), max_size=80)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT | st.just("uri"), inner, max_size=3),
    max_leaves=6,
)


@given(
    TEXT, st.lists(TEXT, min_size=1, max_size=2), st.lists(JSON, min_size=3, max_size=3), st.booleans(), st.randoms()
)
def test_the_json_kernel_reads_what_the_library_wrote(path, agent, others, only_ascii, random):
    def shuffled(entry):
        return dict(random.sample(list(entry.items()), len(entry)))

    headers = shuffled({"User-Agent": [f"<{each}>" for each in agent], "Other": others[0]})
    request = {"remote_ip": "192.0.2.1", "method": "GET", "uri": f"/{path}", "headers": headers, "tls": others[1]}
    entry = shuffled({"ts": 1741773601.5, "request": shuffled(request), "status": 200, "more": others[2]})
    line = json.dumps(entry, ensure_ascii=only_ascii, separators=random.choice([(",", ":"), (", ", ": ")])).encode()
    layout = layout_for("caddy", "address")
    lines = [line, line[: random.randrange(1, len(line))], line + line]
    batch = scan(as_block(lines, layout), layout.program)
    assert (batch.rows["outcome"] >= 0).tolist() == [True, False, False]
    assert layout.dialect.escapes.header(batch.targets.raw()[0]) == f"/{path}"
    assert layout.dialect.escapes.header(batch.agents.raw()[0]) == ", ".join(headers["User-Agent"])


def is_plain_json(line):
    """Whether the library would write it back as it is, but for spaces."""
    with suppress(ValueError):
        return json.dumps(json.loads(line), ensure_ascii=False).encode().replace(b" ", b"") == line.replace(b" ", b"")
    return False


@given(st.lists(damaged_lines(), max_size=8), st.sampled_from(list(SERVERS)))
@pytest.mark.slow
def test_json_reads_the_same_by_the_kernel_and_through_the_library(lines, name):
    lines = [line for line in b"\n".join(lines).split(b"\n") if is_plain_json(line)]
    assert_kernel_reads_as_python(lines, layout_for(name, "address"))


def assert_kernel_reads_as_python(lines, layout):
    """The kernels leave a line that starts with a space."""
    lines = b"\n".join(lines).split(b"\n")
    direct, indented = (scan(as_block(each, layout), layout.program) for each in (lines, [b" " + x for x in lines]))
    assert contents(direct) == contents(indented)
    return direct.n_read


HAPROXY_LINES = [
    f'{client}:5 [12/Mar/2025:10:00:01{fraction}] w~ a/b 0/0/1 {answer} - - -- 3/3 0/0 {captures}"{request}"'.encode()
    for client, fraction, answer in (("192.0.2.1", ".120", "200 512"), ("2001:db8::1", "", "404 +7"))
    for captures in ("", "{} ", f"{{example.com||{BROWSER}}} {{text/html}} ", "{odd|https://a.org/b|http://c.org/|} ")
    for request in ("GET /a?b HTTP/1.1", "POST https://example.com/a b HTTP/2.0")
]


@given(st.lists(damaged_lines(HAPROXY_LINES), max_size=8))
@example([mark + HAPROXY_LINES[0] for mark in (b"\xef\xbb\xbf", b"\xbb")])
def test_haproxy_reads_the_same_by_the_kernel_and_in_python(lines):
    assert_kernel_reads_as_python(lines, layout_for("haproxy", "address"))


def test_usual_lines_of_haproxy_and_of_caddys_console_need_no_python(monkeypatch):
    request = json.dumps({"request": {"remote_ip": "192.0.2.1", "method": "GET", "uri": "/a"}, "status": 200})
    console = [
        f"{time}\t{level}\thttp.log.access.log0\thandled request\t{request}".encode()
        for time in ("2025/03/12 10:00:01.500", "2025-03-12T10:00:01.500+0100")
        for level in ("INFO", "\x1b[34mINFO\x1b[0m")
    ]
    for name, lines in (("haproxy", HAPROXY_LINES), ("caddy", console)):
        assert assert_kernel_reads_as_python(lines, layout_for(name, "address")) == len(lines)
    monkeypatch.setattr("timeclust.logs.formats.haproxy.flattened", None)
    monkeypatch.setattr("timeclust.logs.formats.json_lines.flattened", None)
    for name, lines in (("haproxy", HAPROXY_LINES), ("caddy", console)):
        layout = layout_for(name, "address")
        assert scan(as_block(lines, layout), layout.program).n_read == len(lines)


WRAPPED = [line for line in REAL_LINES if any(take_off(line) for take_off in WRAPPERS.values())]


@given(st.lists(st.sampled_from(WRAPPED), max_size=12), st.lists(TEXT, max_size=3), st.sampled_from(list(WRAPPERS)))
def test_kernels_take_off_what_the_wrappers_patterns_do(lines, texts, layer):
    lines += [json.dumps({"log": text, "MESSAGE": text}).encode() for text in texts]
    by_kernels = lines_of(unwrap((layer,), block_of(lines))[0])
    assert [line.rstrip(b"\r") for line in by_kernels] == [line.rstrip(b"\r") for line in unwrap_lines((layer,), lines)]


URL_PARTS = "/ / / a b-1 Admin wp-login pma phpMyAdmin hnap1 etc passwd test backup index .html .php . %41 = ( é"


@given(
    st.lists(
        st.lists(st.sampled_from(URL_PARTS.split()), max_size=5).map(lambda parts: "/" + "".join(parts)), max_size=30
    ),
    st.sampled_from(["", "\n", "\nexample.com", "\nExample.com", "\nexample.com.", "\na:80", "\n-a", "\n\nid=3"]),
)
def test_pages_are_judged_alike_together_and_one_by_one(paths, rest):
    keys, judged = [path + rest for path in paths], Judged()
    found = judged.look_up(Strings.of(keys), lambda keys: judge_targets(keys, Dialect()))
    verdicts = [(kind, judged.names()[name]) for kind, name in found]
    assert verdicts == [judge_target(key.encode(), Dialect()) for key in keys]


FILE_PARTS = (
    "/ /a a . .png .PNG .js .css .woff2 .pngx .webmanifest .php /favicon /Apple-touch-icon /app ; ;sid= = %3B %2F"
)


@given(
    st.lists(
        st.tuples(
            st.lists(st.sampled_from([*FILE_PARTS.split(), "\\x3b", "?v=1", "b" * 60]), max_size=6).map("".join),
            st.sampled_from([200, 304, 404]),
        ),
        max_size=30,
    )
)
def test_assets_that_share_a_target_keep_their_kind(requests):
    line = '192.0.2.1 - - [01/Mar/2025:10:00:00 +0000] "GET {} HTTP/1.1" {} 5 "-" "A"'
    requests = [("/img/b.png", 200), ("/c.css", 304), *requests]
    block = block_of([line.format(*request).encode() for request in requests])
    program = layout_for("combined", "address").program

    def verdicts(batch):
        targets = batch.targets.raw()
        rows = batch.rows[batch.rows["outcome"] >= 0]
        found = [(*judge_target(targets[row["target"]], Dialect()), row["status"]) for row in rows]
        return [kind if kind in (STATIC, SCRIPT) and status < 400 else (kind, name) for kind, name, status in found]

    shared = scan(block, program, names_assets=False)
    assert shared.rows["target"][:2].tolist() == [0, 0]
    assert verdicts(shared) == verdicts(scan(block, program))


def test_every_extension_of_an_asset_takes_the_short_cut():
    line = '192.0.2.1 - - [01/Mar/2025:10:00:00 +0000] "GET /a.{} HTTP/1.1" 200 5 "-" "A"'
    extensions = [each for each in (*STATIC_EXTENSIONS, *SCRIPT_EXTENSIONS) if len(each) < 8]
    block = block_of([line.format(each).encode() for each in extensions])
    assert len(scan(block, layout_for("combined", "address").program, names_assets=False).targets) == 2


def test_a_block_with_far_more_strings_than_the_last_keeps_them_all():
    line = 'h{0}.example - - [01/Mar/2025:10:00:00 +0000] "GET /p{0} HTTP/1.1" 200 5 "https://s{0}.org/r{0}" "A{0}"'
    program = layout_for("combined", "address").program
    for n_distinct in (1, 5000, 3, 5000):
        batch = scan(block_of([line.format(number % n_distinct).encode() for number in range(10_000)]), program)
        for column in ("visitor", "target", "agent", "referrer", "referrer_path"):
            assert batch.rows[column].tolist() == [number % n_distinct for number in range(10_000)]
        assert batch.referrer_paths.tolist() == [f"/r{number}" for number in range(n_distinct)]


def test_agents_are_judged_by_their_outline_as_they_are_whole():
    names = [name.replace("\\", "") for name in crawlers.data if not set(name) & set("[(|?")]
    agents = [f"{name.strip('^$')}{version}" for name in names for version in ("", "/12.0.4711 (3fa85f64-5717)")]
    agents += [BROWSER, BROWSER + " Build/a1b2c3d4", " padded ", "caf\\xc3\\xa9", "x" * 600, ""]
    judged, keys = Judged(), Strings.of(dict.fromkeys(agents))
    found = judged.look_up(keys, lambda keys: AgentJudge()(keys, Escapes.SERVER))
    verdicts = [(kind, judged.names()[name]) for kind, name in found]
    assert verdicts == [judge_agent(Escapes.SERVER.header(key).strip()) for key in keys.raw()]


GROUPS = st.sampled_from(
    [
        "0",
        "1",
        "00",
        "0a",
        "ff",
        "100",
        "123",
        "2ff",
        "300",
        "5efe",
        "a1ff",
        "fe12",
        "ffff",
        "7c4d",
        "9e21",
        "b3f0",
        "C4D1",
        "12345",
    ]
)
ADDRESSES = st.one_of(
    st.sampled_from(
        ["10.0.0.1", "10.0.0.2", "192.0.2.0", "192.0.2.7", "198.51.100.1", "192.0.2.07", "1.2.3", "1..2.3", "256.1.1.1"]
    ),
    st.sampled_from(
        ["::1", "localhost", "a-1.example.net", "A.example.net", "192.0.2.xxx", "unknown", "192.0.2.7:80", "-"]
    ),
    st.builds(
        "{}:{}".format,
        st.sampled_from(
            ["2001:db8:1:2", "2001:db8:0:0", "2001:db8:0:1", "2001:db8:9:9", "2001:0:1:2", "fd00:1:2:3", "2001:db8:"]
        ),
        st.just("7c4d:9e21:b3f0:300") | st.lists(GROUPS, min_size=3, max_size=5).map(":".join),
    ),
)
KEYS = ADDRESSES | st.builds(
    lambda peer, hops, comma, identity: f"{peer}\n{comma.join(hops)}\n{identity}",
    ADDRESSES,
    st.lists(ADDRESSES, max_size=3),
    st.sampled_from([", ", ",", ",+", " ", ",,"]),
    st.sampled_from(["", "", "", "ann"]),
)


@given(st.lists(KEYS, max_size=40, unique=True))
def test_users_are_found_alike_together_and_one_by_one(keys):
    proxies = ("198.51.100.0/24", "2001:db8:9:9:7c4d:9e21:b3f0:300")
    rule = UserRule(ParseOptions(trusted_proxy=proxies), Dialect())
    users, ids, signs = rule.users_of(Strings.of(keys))
    assert [(users[user], own) for user, own in zip(ids, signs, strict=True)] == [
        rule.user_of(key.encode()) for key in keys
    ]
    assert len(set(users.tolist())) == len(users)


def test_the_commonest_keys_need_no_python(monkeypatch):
    monkeypatch.delattr(UserRule, "user_of")
    keys = ["192.0.2.7", "a.example.net", "10.0.0.1\n192.0.2.1, 2001:db8:1:0:7c4d:9e21:b3f0:300, 10.0.0.2\n"]
    users, _, _ = UserRule(ParseOptions(), Dialect()).users_of(Strings.of(keys))
    assert users.tolist() == ["192.0.2.7", "a.example.net", "2001:db8:1::/64"]


@given(st.lists(st.lists(st.text("abé", max_size=140), max_size=30), max_size=5))
def test_interner_numbers_strings_as_a_dict_does(batches):
    interner, seen = Interner(), {}
    for batch in batches:
        assert interner.add(Strings.of(batch)).tolist() == [seen.setdefault(text, len(seen)) for text in batch]
    assert interner.strings().tolist() == list(seen)
