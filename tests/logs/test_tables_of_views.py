"""Tables of views as input to `parse`."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from helpers import counts, events_of, line, removed, views, write_log
from hypothesis import given, settings
from hypothesis import strategies as st

import timeclust
from timeclust import DataError, OptionError
from timeclust.runtime.table_reader import read_cells
from timeclust.store.summary import SOURCES

AT = "2025-03-14T15:04:05Z"
HEADER = "user,time,page\n"


@pytest.fixture
def read(tmp_path):
    def parse(text, name="t.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return timeclust.parse(tmp_path / name, **options)

    return parse


def rows(*cells, header=HEADER):
    text = io.StringIO()
    csv.writer(text).writerows(cells)
    return header + text.getvalue()


def times(events):
    return [view[1] for view in views(events)]


@pytest.mark.parametrize("name", ["v.tsv", "v.csv", "v.jsonl", "v.json", "v.parquet", "v.csv.gz", "v.tsv.zst"])
def test_exported_views_parse_back(cli, name):
    pages = ["/a%2541", "/what%3F", "/c%23", "/a,b;c", "/x%2Fy", "/back%5Cslash", "/é", "/p?id=3&x=1", "/q%22"]
    users = ["=1+1", "'=2", "@ann", "007", "aB3x", "Ab3X"]
    lines = [
        f"{'shop.example ' * (n % 2)}{line(n, page, n)}".replace(" - - ", f" - {users[n % 6]} ")
        for n, page in enumerate(pages * 2)
    ]
    timeclust.save(events := events_of(lines, user_by="auth", keep_query="id"), "e.npz")
    assert len(events.views) == len(lines)
    cli("export", "views", "e.npz", "-o", name)
    assert views(timeclust.parse(name)) == views(events)


CELLS = st.text(st.sampled_from("aB1 ,;:|\"'\\/-=#?%é祭"), min_size=1, max_size=6).map(lambda text: f"x{text}x")


@settings(max_examples=15, deadline=None)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_any_ids_and_names_come_through_whole(tmp_path_factory, cells, separator):
    with open(path := tmp_path_factory.mktemp("table") / "t.csv", "w", encoding="utf-8") as file:
        written = [(user, AT, page) for user, page in cells]
        csv.writer(file, delimiter=separator).writerows([("user", "time", "page"), *written])
    assert views(timeclust.parse(path)) == [(user, AT, "", page) for user, page in cells]


def test_ids_are_opaque(read):
    ids = ["user:1", "user:2", "aB3x", "Ab3X", "john doe", "doe", "007", "7", "-", "::ffff:1.2.3.4", "1.2.3.4"]
    events = read(rows(*((user, AT, "/a") for user in ids)))
    assert events.users.tolist() == ids
    assert len(timeclust.summarize(events, exclude_user="aB3x").users) == len(ids) - 1
    as_json = "".join(json.dumps({"user": user, "time": AT, "page": "/a"}) + "\n" for user in ["2025-01-01", "007", 8])
    assert read(as_json, "t.jsonl").users.tolist() == ["2025-01-01", "007", "8"]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: "# Pages and screens\n# 20250301-20250331\n\n" + text + ",,\n \n",
        lambda text: "Exported by,someone,today\n" + text.replace(",", ", ").replace("user", "User "),
        lambda text: gzip.compress(text.encode()),
        lambda text: bz2.compress(text.encode()),
        lambda text: lzma.compress(text.encode()),
    ],
)
def test_a_table_as_it_is_saved(read, change):
    text = HEADER + f"a,{AT},/x\nb,{AT},/y\n"
    events = read(change(text), "export [1]")
    assert (views(events), events.malformed) == ([("a", AT, "", "/x"), ("b", AT, "", "/y")], 0)


def test_every_usual_way_to_write_a_time(read):
    written = [
        *("2025-03-14 15:04:05", "2025-03-14T17:04:05.250+02:00", "2025-03-14 10:04:05-05", "2025/03/14 15:04:05 UTC"),
        *("1741964645", "1741964645123", "1741964645123456", "1741964645.5", "20250314150405", "45730.62783565"),
        *("14/03/2025 15:04:05", "14.03.2025, 15:04:05", "14-3-25 3:04:05 PM", "14/Mar/2025:16:04:05 +0100"),
        *("14 March 2025 15:04:05", "Mar 14, 2025, 3:04:05\u202fpm", "2025-03-14 20:34:05 +05:30"),
    ]
    assert times(read(rows(*(("u", time, "/a") for time in written)))) == [AT] * len(written)


def test_times_without_a_zone_follow_log_tz(read):
    events = read(rows(("u", "14.03.2025 17:04", "/a"), ("u", "1741964640", "/a")), log_tz="Europe/Athens")
    assert times(events) == ["2025-03-14T15:04:00Z"] * 2
    apart = read(rows(("u", "2025-03-14", "15:04:05", "/a"), header="user,date,time,page\n"))
    assert times(apart) == [AT]


def test_one_date_settles_the_order_of_all(read):
    days = [("u", "02/03/2025 10:00", "/a")]
    assert times(read(rows(*days, ("u", "14/03/2025", "/a"))))[0] == "2025-03-02T10:00:00Z"
    assert times(read(rows(*days, ("u", "03/14/2025", "/a"))))[0] == "2025-02-03T10:00:00Z"
    assert times(read(rows(*days), date_order="month-first")) == ["2025-02-03T10:00:00Z"]
    with pytest.raises(DataError, match=r"ambiguous dates, such as '02/03/2025 10:00'.*--date-order"):
        read(rows(*days))
    with pytest.raises(DataError, match=r"day first, as in '14/03/2025', and with the month first"):
        read(rows(("u", "14/03/2025", "/a"), ("u", "03/14/2025", "/a")))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (HEADER + f"1.23457E+18,{AT},/a\n", {}, "row 2 has the user 1.23457E.18, a long number that has lost"),
        (HEADER + "a,noon,/a\n", {}, "no row of .* is a view: row 2 has no such time as noon"),
        (f"id,when,url\na,{AT},/a\n", {}, "If it is a table, name its columns"),
        (f"id,when,url\na,{AT},/a\n", {"columns": "user=id,time=when"}, "no column 'page'; it has id, when, url"),
        (f"user,time,page,Page\na,{AT},/a,/b\n", {"columns": "page=PAGE"}, "2 columns named 'PAGE'"),
        ((HEADER + f"é,{AT},/a\n").encode("cp1252"), {}, "is not UTF-8"),
        ((HEADER + f"é,{AT},/a\n").encode("utf-16"), {}, "UTF-16"),
        (HEADER + f'a,{AT},"/a\nb,{AT},/b\n', {}, "Line: 2, where quotes do not pair"),
        (b"PAR1 and no more", {}, "cannot be read as a table"),
    ],
)
def test_a_message_names_the_cause(read, content, options, message):
    with pytest.raises(DataError, match=message):
        read(content, **options)


def test_tsv_may_be_quoted_or_not(read):
    events = read(f'user\ttime\tpage\n"a"\t{AT}\t"Hi" there\nb\t{AT}\t"say ""hi"""\nc\t{AT}\t"open\n')
    assert [(view[0], view[3]) for view in views(events)] == [("a", '"Hi" there'), ("b", 'say "hi"'), ("c", '"open')]


def test_faulty_rows_are_counted_and_shown(cli):
    Path("t.csv").write_text(HEADER + f"a,{AT},/a\n,{AT},/a\nb,{AT},/a,b\nc,soon,/a\n")
    said = cli("parse", "t.csv", "-o", "e.npz").stderr
    for number, fault in ((3, "no user"), (4, "more cells than the header"), (5, "no such time as soon")):
        assert f"t.csv:{number}: malformed line: {fault}" in said
    assert "4 lines, 1 view, 3 malformed" in said


def test_urls_names_and_the_optional_columns(cli):
    header = 'Visitor ID,ts,URL,from,"browser, as sent"\n'
    table = rows(
        ("a", AT, "https://WWW.Shop.example/a%20b/index.html?gclid=secret#top", "google.com", "Firefox"),
        ("b", AT, "shop.example/style.css?x=1", "https://news.example/story?id=1", ""),
        ("c", AT, "/feed?x=1", "(direct)", ""),
        ("d", AT, "What is C#? Part 1/2: Node.js", "", ""),
        ("e", AT, "/a", "", "Googlebot/2.1 (+http://www.google.com/bot.html)"),
        header=header,
    )
    columns = "user=visitor id,time=ts,page=URL,referrer=from,agent=browser, as sent"
    cli("parse", "--columns", columns, "-o", "e.npz", stdin=table)
    events = timeclust.load("e.npz")
    assert [view[2:] for view in views(events)] == [
        ("www.shop.example", "/a b/"),
        ("shop.example", "/style.css"),
        ("", "/feed"),
        ("", "What is C#? Part 1/2: Node.js"),
    ]
    assert b"secret" not in Path("e.npz").read_bytes()
    assert [SOURCES[each] for each in timeclust.summarize(events).visits.source] == ["ads", "referral", *["direct"] * 2]


def test_names_stay_whole_and_private_ones_are_hidden(read):
    pages = ["Home", "Shoes/Red", "products/42", "Step 1: pay", "Inbox of ann@example.com"]
    events = read(rows(*((user, AT, page) for user in "abc" for page in pages)))
    assert sorted(timeclust.summarize(events, min_page_users=3).shown_pages) == sorted([*pages[:-1], ":email"])
    assert {row[1] for row in counts(timeclust.summarize(events, include_page="Shoes/*"))} == {"Shoes/Red"}


def test_rules_that_need_a_server_stand_aside(read):
    start = datetime(2025, 3, 14, tzinfo=UTC)
    hasty = [("hasty", start, f"/p{n}") for n in range(40)]
    steady = [("steady", start + timedelta(minutes=n), "/status") for n in range(120)]
    others = [(f"u{n}", start, page) for n in range(20) for page in ("/a", "/api/v1/x", "/.env", "/robots.txt")]
    summary = timeclust.summarize(read(rows(*hasty, *steady, *others)))
    assert (removed(summary), summary.notices, len(summary.users)) == ({}, [], 22)


def test_each_row_counts_once_as_tables_grow_and_overlap(cli):
    def write(name, first, end, step=1):
        cells = [(f"u{n % 7}", 1741964645 + 100 * n, f"/p{n % 5}") for n in range(first, end)]
        Path(name).write_text(rows(*cells[::step]))

    write("a.csv", 0, 100, -1)
    cli("parse", "a.csv", "--append", "-o", "e.npz")
    write("a.csv", 0, 150, -1)
    assert "(50 new)" in cli("parse", "a.csv", "--append", "-o", "e.npz").stderr
    write("b.csv", 120, 200)
    cli("parse", "a.csv", "b.csv", "--append", "-o", "e.npz")
    write("all.csv", 0, 200)
    assert views(timeclust.load("e.npz")) == views(timeclust.parse("all.csv"))
    assert "--columns is" in cli("parse", "a.csv", "--append", "-o", "e.npz", "--columns", "user=page", code=2).stderr


def test_newest_first_keeps_the_order_within_a_minute(read):
    events = read(rows(("u", "2025-03-14 10:01", "/c"), *(("u", "2025-03-14 10:00", page) for page in ("/b", "/a"))))
    assert [view[3] for view in views(events)] == ["/a", "/b", "/c"]


def test_a_table_in_a_folder_is_read_unless_logs_are_there(tmp_path):
    (tmp_path / "views.csv").write_text(HEADER + f"a,{AT},/x\n")
    (tmp_path / "_SUCCESS").touch()
    assert timeclust.parse(tmp_path).users.tolist() == ["a"]
    write_log(tmp_path / "access.log", [line()])
    events = timeclust.parse(tmp_path)
    assert events.users.tolist() == ["192.0.2.1"]
    assert "views.csv is a table among logs" in events.notices[0]


def test_data_frames_and_nested_fields(read):
    frame = pd.DataFrame({"id": [1, None, 3], "at": pd.Timestamp(AT).tz_convert("Asia/Tokyo"), "page": "Home"})
    events = timeclust.parse(frame.set_index("at"), columns={"user": "id", "time": "at"})
    assert (views(events), events.malformed) == ([("1", AT, "", "Home"), ("3", AT, "", "Home")], 1)
    assert events.views.offset.tolist() == [540, 540]
    record = json.dumps({"anonymousId": "a", "time": AT, "context": {"page": {"path": "/x"}}})
    assert views(read(record, "dump", columns="user=anonymousId,page=context.page.path")) == [("a", AT, "", "/x")]
    with pytest.raises(OptionError, match="columns takes ROLE=NAME"):
        timeclust.parse(frame, columns={"visitor": "id"})


def test_without_the_extra_logs_are_read_and_a_table_names_it(read, monkeypatch):
    for module in ("duckdb", "pandas"):
        monkeypatch.setitem(sys.modules, module, None)
    assert len(read(line(), "access.log").views) == 1
    for content in (HEADER, b"PAR1", json.dumps({"user": "a", "time": AT, "page": "/a"}) + "\n"):
        with pytest.raises(DataError, match=r"is a table.*timeclust\[tables\]"):
            read(content, "data")


def test_any_tables_columns_keep_their_order_and_their_header(tmp_path):
    (tmp_path / "t.jsonl").write_text(
        '{"id": 1, "a": 1, "d": 1}\n{"id": 2, "a": 1, "b": 1}\n{"id": 3, "b": 1, "c": 1}\n'
    )
    assert read_cells(tmp_path / "t.jsonl")[0] == ["id", "a", "b", "c", "d"]
    (tmp_path / "t.csv").write_text("id,a,b,\n1,x,y,z\n2,x,y,z\n")
    with pytest.raises(DataError, match="row 2 has more cells than the header"):
        read_cells(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "time", ["19970101", "1997010110", "199701011030", "19970101103000", "852112800", "852112800000", "852112800000000"]
)
def test_times_before_2001(read, time):
    assert times(read(rows(("u", time, "/a"))))[0].startswith("1997-01-01")


def test_a_number_is_a_date_only_if_its_like_are(read):
    epochs = read(rows(*(("u", 1971010110 + 10**4 * step, "/a") for step in (0, 20, 40))))
    assert {time[:4] for time in times(epochs)} == {"2032"}
    dates = read(rows(*(("u", time, "/a") for time in (199701011030, 199701021030, 199702311030))))
    assert (len(dates.views), dates.malformed) == (2, 1)


@pytest.mark.parametrize(
    "form",
    [
        *("1741964645.{}", "1741964645{}00", "174196464500000000{}", "852112800{}00", "20250314150405{}00"),
        *("2025-03-14T15:04:05.00000000{}Z", "14.03.2025 15:04:05,{}", "3/14/2025 3:04:05.{} PM", "45730.6278356{}"),
        "2025-03-14T1{0}:04:05.{0}+0{0}:00",
    ],
)
def test_views_within_a_second_keep_their_order(read, form):
    events = read(rows(*(("u", form.format(step), f"/{step}") for step in (2, 3, 1, 4))))
    assert [view[3] for view in views(events)] == ["/1", "/2", "/3", "/4"]
    assert len(set(times(events))) == 1


def test_an_apps_routes_are_pages_and_anchors_are_not(read):
    pages = {
        "/#/orders": "/#/orders",
        "#/orders?sort=date#top": "/#/orders",
        "/index.html?lang=en#!/reports/7": "/#/reports/7",
        "/app/#!inbox": "/app/#/inbox",
        "/#/": "/",
        "/#/access_token=secret&state=1": "/",
        "/help#install": "/help",
        "/help#a#/b": "/help",
    }
    events = read(rows(*(("u", AT, f"https://app.example{url}") for url in pages)))
    assert [view[3] for view in views(events)] == list(pages.values())
    tagged = read(rows(("u", AT, "/#/offer?utm_medium=email")))
    assert SOURCES[timeclust.summarize(tagged).visits.source[0]] == "email"


def test_a_source_in_words(read):
    sources = {
        "search": ["google", "Organic Search", "bing / organic"],
        "email": ["newsletter", "E-mail"],
        "social": ["Facebook", "Organic Social"],
        "ads": ["google / cpc", "Paid Social", "facebook_ads"],
        "ai": ["ChatGPT"],
        "referral": ["partner_site", "directory", "友達"],
        "direct": ["", "-", "Direct", "(direct) / (none)"],
        "unknown": ["(not set)"],
    }
    cells = [(word, AT, "/a", word) for words in sources.values() for word in words]
    events = read(rows(*((f"u{user}", *rest) for user, *rest in cells), header="user,time,page,referrer\n"))
    visits = timeclust.table(timeclust.summarize(events), "visits")
    expected = {f"u{word}": source for source, words in sources.items() for word in words}
    assert dict(zip(visits.user, visits.source, strict=True)) == expected


def test_a_source_on_every_row_is_not_the_site_itself(read):
    cells = [(user, 1741964645 + step, f"/{step}", "newsletter") for user in "abc" for step in range(4)]
    summary = timeclust.summarize(read(rows(*cells, header="user,time,page,referrer\n")))
    assert {SOURCES[each] for each in summary.visits.source} == {"email"}


@pytest.mark.parametrize("event", ["purchase", "Post created", "[Shop] Paid", "Step 2: pay"])
def test_a_goal_names_an_event(read, event):
    events = read(rows(("a", AT, event), ("b", AT, f"{event} failed"), ("c", AT, "/cart")))
    visits = timeclust.table(timeclust.summarize(events, goal={"done": event}), "visits")
    assert visits.user[visits.goals == "done"].tolist() == ["a"]
    with pytest.raises(OptionError, match="a log has paths and no names of events"):
        timeclust.summarize(events_of([line()]), goal={"done": event})


RECORDS = [{"user": "u", "time": 1741964645 + step, "page": f"/shop/{step}/é"} for step in range(4)]
WHOLE_CSV = HEADER + "".join("{user},{time},{page}\n".format(**record) for record in RECORDS)
WHOLE_JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.mark.parametrize(
    ("whole", "n_missing", "n_views"),
    [
        (WHOLE_CSV.encode(), 5, 3),
        (WHOLE_CSV.encode(), 2, 0),
        (f'{WHOLE_CSV}u,{AT},"two\nlines"\n'.encode(), 7, 0),
        (gzip.compress(WHOLE_CSV.encode(), mtime=0), 9, 0),
        (WHOLE_JSON_LINES.encode(), 5, 3),
        (WHOLE_JSON_LINES.encode(), 1, 4),
        (json.dumps(RECORDS).encode(), 5, 0),
    ],
    ids=["row", "character", "quote", "archive", "record", "line end", "array"],
)
def test_what_is_half_written_waits(tmp_path, whole, n_missing, n_views):
    path = tmp_path / "t.csv"
    path.write_bytes(whole[:-n_missing])
    first = timeclust.parse(path, append=True)
    assert (len(first.views), first.malformed) == (n_views, 0)
    path.write_bytes(whole)
    assert views(timeclust.parse(path, to=first)) == views(timeclust.parse(path))


def test_a_last_row_with_no_line_end_counts_once_the_file_is_idle(read, tmp_path):
    assert len(read(WHOLE_CSV[:-1]).views) == 4
    first = read(WHOLE_CSV[:-1], append=True)
    os.utime(tmp_path / "t.csv", (0, 0))
    assert (len(first.views), len(timeclust.parse(tmp_path / "t.csv", to=first).views)) == (3, 4)


def test_a_broken_json_line_is_malformed(read):
    events = read(WHOLE_JSON_LINES[:-5], "t.jsonl")
    assert (len(events.views), events.malformed) == (3, 1)
    spread = read(WHOLE_JSON_LINES.replace("}", ', "more": {}\n}'), "t.json")
    assert (len(spread.views), spread.malformed) == (4, 0)


def test_a_polars_frame_keeps_its_zone_and_needs_no_pyarrow(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    frame = pl.DataFrame(
        {"user": [7.0], "time": [datetime.fromisoformat(AT)], "url": [{"path": "/a"}], "raw": [b"\xff"]}
    )
    frame = frame.with_columns(
        pl.col("time").dt.convert_time_zone("Asia/Tokyo"), odd=pl.Series([object()], dtype=pl.Object)
    )
    for source in (frame, frame.lazy()):
        events = timeclust.parse(source, columns={"page": "url.path"})
        assert (views(events), events.views.offset.tolist()) == ([("7", AT, "", "/a")], [540])
    careers = pl.DataFrame({"id": [1, 2], "tags": [["a"], []], "t1": ["x", "y"], "t2": ["x", None]})
    assert timeclust.metacluster(careers, k=1).clusters.windows == ["t1", "t2"]


def test_a_frames_unused_columns_may_be_of_any_type():
    frame = pd.DataFrame({"user": ["a", "b"], "time": pd.Timestamp("2025-03-14"), "page": "/a"})
    unused = {
        "month": frame.time.dt.to_period("M"),
        "band": pd.cut([20, 60], 2),
        "dummy": pd.arrays.SparseArray([0, 1]),
        "raw": [b"\xff", b""],
        "complex": [1j, 2j],
    }
    assert views(timeclust.parse(frame.assign(**unused))) == views(timeclust.parse(frame))
