"""--titles: reading the file, matching its URLs to pages, and where titles are shown."""

import json
import os
from pathlib import Path

import pytest
from helpers import DAY, audiences, line, report_in, summary_of, table, write_log

import timeclust
from timeclust.reporting.titles import titles_of, with_titles

PAGES = ["/", "/laws/", "/caf%C3%A9%20menu", "/about", "/?p=12", "/index.php?title=A&id=3"]
EXPECTED = {"/laws/": "Laws, in short", "/café menu": "Café"}
HOSTILE = '=<script>alert("$a$")</script> & \x1b[31m\u202eco'
AS_TEXT = '=<script>alert("$a$")</script> & [31m co'


@pytest.fixture(scope="module")
def summary():
    lines = [line(user, page, user * 3600 + 60 * step) for user in range(30) for step, page in enumerate(PAGES)]
    lines += [line(user, "/board/merger", DAY + user) for user in range(4)]
    return summary_of(lines)


@pytest.fixture
def titles(summary, tmp_path):
    def read(text):
        (tmp_path / "titles.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return titles_of(summary, tmp_path / "titles.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        'url,title\n/laws/,"Laws, in short"\n/café menu,Café\n',
        '/laws,"Laws, in short"\n/caf%C3%A9%20menu/,Café',
        "\ufeffTitle;Permalink\r\nLaws, in short;https://www.example.org/laws/index.html\r\n"
        "Café;//example.org/café menu\r\n",
        "Laws, in short\t7\texample.org/laws#top\nCafé\t8\texample.org/cafe\u0301%20menu?utm_source=a\n",
        'Export of 3 March\n\nSeite,Titel\n/laws/,"Laws,\n in short"\n\n/café menu,Café\n/about,\n',
        'slug,post_title\nlaws,"Laws, in short"\ncafé menu,Café\n',
        '{"path": "/laws", "title": "Laws, in short"}\n{"path": "/café menu", "title": "Café"}\n',
        "Canonical,Address,Content Type,Title 1 Length,Title 1\n"
        '/x,https://example.org/laws/,text/html,14,"Laws, in short"\n'
        "/y,https://example.org/caf%c3%a9%20menu,text/html,4,Café\n"
        "/z,https://other.example/about,text/html,5,Other\n",
    ],
    ids=["clean", "no header", "spreadsheet", "tabs", "title rows", "slugs", "json lines", "crawler"],
)
def test_a_file_as_people_save_it(titles, text):
    assert titles(text) == EXPECTED


def test_a_query_names_its_own_page(titles):
    rows = "/?p=99,Draft\n/?p=12,Post\n/index.php?id=3&sid=9&title=A,Wiki\n/about?lang=fr,Nous\n"
    assert titles(rows) == {"/?p=12": "Post", "/?title=A&id=3": "Wiki"}


def test_each_site_has_its_own_titles(tmp_path):
    lines = [f"{site}:443 {line(user, '/a', user)}" for user in range(12) for site in ("one.example", "two.example")]
    (path := tmp_path / "titles.csv").write_text("https://www.one.example/a,One\nhttps://two.example/a,Two\n")
    assert titles_of(summary_of(lines), path) == {"one.example/a": "One", "two.example/a": "Two"}


def test_only_public_pages_take_a_title(titles, summary, caplog):
    assert "/board/merger" in summary.pages.tolist()
    assert titles("/board/merger,Merger\n/:page,Merger\n/board/:page,Merger\n") == {}
    assert "a title for none of the pages" in caplog.text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no column of URLs"),
        ("id,title\n1,Laws\n", "no column of URLs"),
        ("url,views\n/laws,3\n", "no column of titles"),
        ("/laws,Laws,Ann\n/about,About,Bob\n", r"several columns that could be the titles \(column 2, column 3\)"),
        ("url,title\n/laws,Laws, in short\n", "row 2 has more cells"),
        ("url,title\n/about,Café\n".encode("latin-1"), "not UTF-8"),
    ],
)
def test_a_file_in_doubt_is_refused_with_its_cause(titles, text, words):
    with pytest.raises(timeclust.DataError, match=words):
        titles(text)


def test_a_missing_file(summary):
    with pytest.raises(timeclust.DataError, match=r"nowhere\.csv: No such file"):
        timeclust.report(summary, titles="nowhere.csv")


def test_titles_in_names():
    titles = {"/a/": "A /b", "/b": "B", "/a/x y": "XY", "/c": "Same", "/d": "Same", "/": "Home"}
    names = ["/a and /b, mornings", "/a/x y or /a/z", "/bb then /b (2)", "/c", "the home page"]
    expected = ["A /b and B, mornings", "XY or /a/z", "/bb then B (2)", "/c", "the home page"]
    assert list(with_titles(dict(enumerate(names)), titles).values()) == expected


def test_the_digest_names_pages_by_their_titles(tmp_path):
    lines = [line(user, "/a", user * 1800) for user in range(21 * 48)]
    lines += [line(2000 + user, "/b", 14 * DAY + user * 1800) for user in range(7 * 48)]
    lines += [line(2000 + user, "/b", 14 * DAY + user * 1800 + 9, method="POST", status=500) for user in (9, 99, 199)]
    (path := tmp_path / "titles.csv").write_text("/b,Labour code\n")
    found = timeclust.digest(summary_of(lines), titles=path)
    assert (found.changes[0].subject, found.new_problems[0].page) == ("/b", "/b")
    assert found.changes[0].text.startswith('The page "Labour code" (/b) is new')
    assert found.new_problems[0].text == 'For 3 users, the form "Labour code" (/b) failed (500).'


@pytest.mark.slow
def test_a_folder_keeps_its_titles_and_its_groups(cli):
    def run(title):
        quoted = title.replace('"', '""')
        Path("titles.csv").write_text(f'/garden/,"{quoted}"\n/garden/p1,Roses\n')
        # The file's time says nothing of whether it changed.
        os.utime("titles.csv", (0, 0))
        return cli("run", "access.log", "-o", "out", "--titles", "titles.csv").stderr

    def groups():
        return [Path("out", name).read_bytes() for name in ("clusters.npz", "metaclusters.npz")]

    write_log("access.log", [each.replace("/p0 ", "/ ") for each in audiences(0, 14, "garden", "forum")])
    cli("run", "access.log", "-o", "out")
    before = groups()
    run("Gardening")
    report = report_in("out")
    assert report["titles"].items() >= {"/garden/": "Gardening", "/garden/p1": "Roses"}.items()
    for kind in ("clusters", "states", "metaclusters"):
        assert any("Gardening" in group["name"] for group in report[kind]), kind
    assert "nothing new" in run("Gardening")
    assert "nothing new" not in run(HOSTILE)
    assert groups() == before

    assert "<script>alert" not in Path("out/report.html").read_text()
    assert "&lt;script&gt;alert" in Path("out/report.html").read_text()
    assert AS_TEXT in " ".join(cli("report", "out").stdout.split())
    assert {row["title"] for row in table(cli("export", "pages", "out").stdout)} == {"", "Roses", "'" + AS_TEXT}
    assert set(timeclust.table("out", "pages").title.dropna()) == {"Roses", AS_TEXT}
    sql = "select distinct title from pages where page = '/garden/p1'"
    assert json.loads(cli("query", "out", sql, "--format", "json").stdout) == [{"title": "Roses"}]
    assert list(timeclust.query("out/summary.npz", sql, titles="titles.csv").title) == ["Roses"]

    assert 'titles = "/path/to/titles.csv"' in cli("run", "access.log", "-o", "out").stderr
    assert timeclust.table("out", "pages").title.isna().all()


def test_titles_in_a_settings_file(cli, summary):
    Path("site").mkdir()
    timeclust.save(summary, "site/summary.npz")
    Path("site/titles.csv").write_text("/about,About us\n")
    Path("site/timeclust.toml").write_text('titles = "titles.csv"')
    assert timeclust.report("site").json()["titles"] == {"/about": "About us"}
    assert "About us" in cli("export", "pages", "site").stdout
    assert "About us" not in cli("report", "site", "--no-titles").stdout
    assert "also an input" in cli("export", "pages", "site", "-o", "site/titles.csv", code=2).stderr
