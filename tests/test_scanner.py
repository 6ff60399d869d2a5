"""The scanner against a plain parser, and against arbitrary bytes."""

import gzip
import tempfile
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path

import naive
import pytest
from helpers import BROWSER
from hypothesis import given
from hypothesis import strategies as st

from timeclust import DataError
from timeclust.logs.formats.detect import as_block
from timeclust.logs.formats.known import NAMES, layout_for
from timeclust.logs.options import ParseOptions
from timeclust.logs.parse import parse
from timeclust.logs.scanner.scan import scan
from timeclust.store.interning import Interner
from timeclust.store.record import Strings

pytestmark = pytest.mark.kernels

REAL_LINES = [
    line[:700]
    for path in sorted(Path(__file__).parent.glob("cases/*/input*"))
    for text in [path.read_bytes()]
    for line in (gzip.decompress(text) if text[:2] == b"\x1f\x8b" else text).split(b"\n")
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
def damaged_lines(draw):
    line = draw(st.sampled_from(REAL_LINES))
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(line)))
        end = start + draw(st.sampled_from([0, 1, 1, 5, 1000]))
        line = line[:start] + draw(st.sampled_from(AWKWARD) | st.binary(max_size=6)) + line[end:]
    return line


def parse_bytes(text, block_size=1 << 16, jobs=1, **options):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "log")).write_bytes(text)
        return parse([path], ParseOptions(**options), block_size=block_size, jobs=jobs)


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


@given(st.lists(damaged_lines() | st.binary(max_size=80), max_size=8), st.sampled_from(NAMES))
def test_every_format_gives_one_row_for_each_line_of_anything(lines, name):
    lines = b"\n".join(lines).split(b"\n")
    layout = layout_for(name, "address+agent")
    batch = scan(as_block(lines, layout), layout.program, ["id", "x"])
    matched = batch.rows[batch.rows["outcome"] >= 0]
    assert len(batch.rows) == len(lines)
    assert all(matched["visitor"] < len(batch.visitors))
    assert all(matched["target"] < len(batch.targets))


@given(
    st.lists(damaged_lines(), min_size=1, max_size=8),
    st.sampled_from([5, 300, 1 << 16]),
    st.sampled_from(["address", "address+agent", "auth"]),
)
def test_damaged_logs_add_up_or_are_refused(lines, block_size, user_by):
    text = b"\n".join(lines) + b"\n"
    with suppress(DataError):
        events = parse_bytes(text, block_size, user_by=user_by, keep_query=["x"])
        events.check()
        assert events.lines == text.count(b"\n") or not events.sources
        assert all(page.count("/") for page in events.pages.tolist())
        assert all(user.isprintable() for user in events.users.tolist())


@given(st.lists(st.lists(st.text("abé", max_size=40), max_size=30), max_size=5))
def test_interner_numbers_strings_as_a_dict_does(batches):
    interner, seen = Interner(), {}
    for batch in batches:
        assert interner.add(Strings.of(batch)).tolist() == [seen.setdefault(text, len(seen)) for text in batch]
    assert interner.strings().tolist() == list(seen)
