"""The categories file, typed by hand or saved by a spreadsheet."""

import csv
import io

import pytest

from timeclust.errors import DataError
from timeclust.summary.categories import read_categories


@pytest.fixture
def read(tmp_path):
    def read(text, name="rules"):
        (tmp_path / name).write_bytes(text.encode())
        return read_categories(tmp_path / name)

    return read


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("separator", ",;\t")
def test_what_a_spreadsheet_saves(read, separator, declared, quoting):
    rules = {
        "/forum/1": ["/forum/*", "Forums, boards", "checked by Ann"],
        "/shop": ["re:^/shop", "Things to buy", ""],
        "/p12": [r"re:^/p\d{1,3}$", 'The "best" pages', "a note;\nof two lines, with /a/*"],
        "/annual report.pdf": ["/annual report.pdf", "Reports; papers", ""],
        "/a;id=1": ["/a;id=*", "Sessions", "old, unused"],
        "/b,c": ["/b,c", "News/Events", ""],
        "/mail": ["/mail", "Mail", ""],
    }
    text = io.StringIO()
    rows = [["URL pattern", "Category", "Notes"], ["", "", ""], *rules.values(), []]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    categories = read("\ufeff" + f"sep={separator}\r\n" * declared + text.getvalue())
    assert categories.name([*rules, "/else"]) == ([*(row[1] for row in rules.values()), "Other"], [])


@pytest.mark.parametrize(
    ("text", "page", "name"),
    [
        ("/a/*  Forums, boards", "/a/1", "Forums, boards"),
        ("/a About us, and you; all", "/a", "About us, and you; all"),
        ("/a/* Forums,boards", "/a/1", "Forums,boards"),
        ("/a b\t\tOne, two\ta note", "/a b", "One, two"),
        ("/a \t Name", "/a", "Name"),
        ("/a,b\tName", "/a,b", "Name"),
        ("/c,C\n/a,Name,a\tnote", "/a", "Name"),
        ("re:^/a{1,3}$ Short, plain", "/aa", "Short, plain"),
        ('"re:^/a{1,3}$",Short', "/aa", "Short"),
        ("/a;One,two", "/a", "One,two"),
        ("re:^/[,;]x Odd ones", "/;x", "Odd ones"),
        ("re:^/(a b|c),Spaced", "/a b", "Spaced"),
        ("re:^/a;Shop", "/a", "Shop"),
        ("/a,b/*  Old pages\n/c C", "/a,b/1", "Old pages"),
        ("re:^/a,b Old\n/c C", "/a,b", "Old"),
        ("/a, Things to buy, a note", "/a", "Things to buy"),
        ("/a , Name", "/a", "Name"),
        ('"/a b" "One, two"', "/a b", "One, two"),
        ('/a 5" disks\n/b 3" disks', "/a", '5" disks'),
        ("/a  Name,,", "/a", "Name"),
        ("sep=|\n/a,b|One, two|a note", "/a,b", "One, two"),
        ("pattern,name\nre:^/a,Things to buy", "/a", "Things to buy"),
    ],
)
def test_a_line_is_parted_where_it_was_meant(read, text, page, name):
    assert read(text).name([page])[0] == [name]


def test_the_files_name_settles_what_its_lines_cannot(read):
    assert read("re:^/a,Things to buy", "rules.CSV").name(["/a"])[0] == ["Things to buy"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#\nre:^/a,b Old", r"could be 're:\^/a' or 're:\^/a,b'"),
        ("/c C\n/a,Things to buy", "one separator"),
        ("/c,C\n/a/* Forums,boards", "one separator"),
        ("/c,C\n/a;A", "one separator"),
        ("#\nre:^/a{1,3}$,Short", "double quotes"),
        ("/a,A\n/b,Forums, boards", "part of the name or start another column"),
        ("/a,A\n/b,,a note", "expected a pattern and then a name"),
        ("/a,A\nb,B", "expected a pattern and then a name"),
        ("name,pattern\nForums,/forum/*", "expected a pattern and then a name"),
        ("#\npattern,owner,category\n/a,Ann,A", "name in the second"),
        ("/a,A\nre:(,B", "not a regular expression"),
        ('/a,A\n/b,"B\n/c,C', "quote left open"),
        ('/a,A\n/b,"B\n/c,C"', "runs over several lines"),
        ('/a,A\n/b,B,"note\n/c,C,"note', "not a row of CSV"),
    ],
)
def test_an_error_names_the_line_and_the_cause(read, text, cause):
    with pytest.raises(DataError, match=f"rules:2: .*{cause}"):
        read(text)


@pytest.mark.parametrize("text", ["", "# none yet", "sep=;\npattern;name"])
def test_a_file_needs_a_rule(read, text):
    with pytest.raises(DataError, match="holds no categories"):
        read(text)


def test_lines_that_do_nothing_get_notices(read):
    categories = read("forum Forums\n/a/* A\n\n/a/b B\n/secret S\n/* A\n")
    assert categories.name(["/a/b", "/c"]) == (
        ["A", "A"],
        [
            "rules:1 holds no pattern, so it was taken for a heading.",
            "The category rule at rules:4 matches only pages that earlier rules take.",
            "The category rule at rules:5 matches no page.",
        ],
    )
