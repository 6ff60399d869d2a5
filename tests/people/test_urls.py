"""What works on many pages at once, against plain functions that take one."""

import naive
import numpy as np
import pytest
from helpers import BROWSER, events_of, line, summary_of
from hypothesis import example, given
from hypothesis import strategies as st

from timeclust.people import urls
from timeclust.store.events import split_page
from timeclust.store.record import Strings
from timeclust.store.summary import DEVICES, Folding
from timeclust.summary.devices import devices_of
from timeclust.summary.for_assign import names_like

pytestmark = pytest.mark.kernels

PIECES = [
    *"///?=&;.-_:*a1",
    ": ",
    "www.",
    ".html",
    ".abcdef",
    "42",
    "deadbee",
    "Zyxwvuts",
    "é",
    "\u0663",
    "\u212a",
    "😀",
]
PAGES = st.lists(st.lists(st.sampled_from(PIECES), max_size=9).map("".join), max_size=20)
SPELLINGS = {
    urls.sites_of: lambda page: split_page(page)[0],
    urls.paths_of: lambda page: split_page(page)[1],
    urls.without_www: lambda page: page.removeprefix("www."),
    urls.without_queries: lambda page: page.partition("?")[0],
    urls.without_last_slashes: naive.without_last_slash,
    urls.folders_of: lambda page: page.rpartition("/")[0],
    lambda pages: urls.folded_at(0, pages): lambda page: naive.folded_at(0, page),
    lambda pages: urls.folded_at(2, pages): lambda page: naive.folded_at(2, page),
    urls.patterns_of: naive.pattern_of,
}


@given(PAGES)
@example(["/1/" + "é" * length for length in (1996, 1997)])
@example([f"/{start}{'z' * length}1{end}" for start in "aé_1" for length in (13, 14) for end in ("", "-", ".é", ".")])
@example([f"/{'a-' * 3}{end}" for end in ("1", "a1", "aa", "1g", "\u06631.html/2")])
def test_each_spelling_is_that_of_one_page_at_a_time(pages):
    for of_many, of_one in SPELLINGS.items():
        assert of_many(Strings.of(pages)).tolist() == list(map(of_one, pages))
    assert urls.depth_of(Strings.of(pages)) == max((page.count("/") for page in pages), default=0)


def test_machine_endpoints_are_known_by_their_paths():
    endpoints = [
        "/feed",
        "/blog/RSS2/atom/",
        "/a.xml.gz",
        "/a.json",
        "/x/sitemap-1.txt",
        "/admin-ajax.php",
        "/ajax/a",
        "/xmlrpc.php",
        "/wp-json/a",
        "/wp-cron.php",
        "/.well-known/a",
        "/api/v2/a",
        "/api/stock",
        "/graphql",
        "/socket.io/a",
        "/_next/data/a",
        "/healthz",
        "/app-ads.txt",
        "/ping/",
        "/g/collect",
        "/x/matomo.php",
    ]
    pages = [
        "/feeding",
        "/feed/a",
        "/a.xml.html",
        "/sitemap",
        "/pajax",
        "/ajaxes",
        "/wp-jsons",
        "/a/.well-known/b",
        "/api/",
        "/api/guide.html",
        "/a/graphql",
        "/health/tips",
        "/a/ping",
        "/collection",
    ]
    lines = [line(user, page) for user, page in enumerate(endpoints + pages)]
    summary = summary_of(lines, keep_robots=True, min_page_users=1)
    assert sorted(summary.pages) == sorted(pages)


def test_devices():
    agents = {
        BROWSER: "desktop",
        "Mozilla/5.0 (Linux; Android 14) Chrome/120 Mobile Safari/537.36": "mobile",
        "Mozilla/5.0 (Linux; Android 14) Chrome/120 Safari/537.36": "tablet",
        "Mozilla/4.0 (Windows NT 6.1; Tablet PC 2.0)": "desktop",
        "Dalvik/2.1 (Linux; Android 9; Pixel Build/PQ3)": "unknown",
        "Mozilla/5.0 (Linux; Android 9; AFTMM) Mobile": "unknown",
        "Microsoft Office": "unknown",
    }
    found = devices_of(Strings.of(agents), np.arange(len(agents), dtype=np.int32))
    assert [DEVICES[each] for each in found] == list(agents.values())


def test_a_page_is_counted_under_the_first_name_on_its_way_up_that_the_model_has():
    rng, model = np.random.default_rng(0), summary_of([line()])
    parts = ["a", "b", "7", "ann", "x@y.example", "10.0.0.1", "k3Jx9QzP2mWv", "a?q=1", "a?q=x@y.example", ""]
    pages = {
        rng.choice(["", "s.example"]) + "".join(f"/{each}" for each in rng.choice(parts, n % 3 + 1)) for n in range(400)
    }

    def forms(page):
        names = naive.way_up(page)
        return [naive.without_last_slash(form) for name in names for form in (name, split_page(name)[1])]

    pages = sorted(pages)
    known = [name for name in sorted({name for page in pages for name in forms(page)}) if rng.random() < 0.3]
    named, _ = names_like(model.replace(pages=Strings.of(known), folding=Folding()), Strings.of(pages), events_of([]))
    expected = [next((name for name in forms(page) if name in known), "/*") for page in pages]
    assert named.names[named.ids].tolist() == expected
    assert all(any(kind in name for name in expected) for kind in (":id", "*"))
