"""The kernels that work on many pages or agents at once, against regular expressions that take one."""

import re

import naive
import numpy as np
import pytest
from helpers import BROWSER, events_of, line, summary_of
from hypothesis import example, given
from hypothesis import strategies as st

from timeclust.people import endpoints, urls
from timeclust.people.urls import patterns_of
from timeclust.store import strings as texts
from timeclust.store.events import split_page
from timeclust.store.record import Strings
from timeclust.store.summary import DEVICES, Folding
from timeclust.summary import visits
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
    patterns_of: naive.pattern_of,
}


@given(PAGES)
@example(["/1/" + "é" * length for length in (1996, 1997)])
@example([f"/{start}{'z' * length}1{end}" for start in "aé_1" for length in (13, 14) for end in ("", "-", ".é", ".")])
@example([f"/{'a-' * 3}{end}" for end in ("1", "a1", "aa", "1g", "\u06631.html/2")])
def test_each_spelling_is_that_of_one_page_at_a_time(pages):
    for of_many, of_one in SPELLINGS.items():
        assert of_many(Strings.of(pages)).tolist() == list(map(of_one, pages))
    assert urls.depth_of(Strings.of(pages)) == max((page.count("/") for page in pages), default=0)


@given(PAGES, PAGES)
def test_strings_are_numbered_and_found(pages, others):
    ids, distinct = texts.numbered(Strings.of(pages * 2))
    assert (distinct.tolist(), distinct[ids].tolist()) == (list(dict.fromkeys(pages)), pages * 2)
    place = {page: at for at, page in enumerate(pages)}
    found = texts.locate(Strings.of(others + pages), Strings.of(pages))
    assert found.tolist() == [place.get(page, -1) for page in others + pages]


@pytest.mark.parametrize("rules", [endpoints._RULES, visits._RULES], ids=["endpoints", "devices"])
def test_no_rules_word_hides_a_match(rules):
    patterns = list(dict.fromkeys(pattern for _, pattern in rules))
    words = sorted({word for pattern in patterns for word in re.findall(r"[\w -]{2,}", pattern.pattern)})
    words += ["feed", "health", "socket.io", "_next/data", "api/v1", "well-known/", "smarttv", "aftm", "sm-t5", "win95"]
    words += ["silk/", "cros", "\u017fitemap", "\u212aindle"]
    forms = ("{}", "/{}", "/{}.php", "/{}.txt", "/.{}", "{}/")
    strings = [form.format(case(word)) for word in words for form in forms for case in (str, str.upper)]
    expected = [next((pattern for pattern in patterns if pattern.search(each)), None) for each in strings]
    assert [rules[at][1] if at >= 0 else None for at in texts.search(Strings.of(strings), rules)] == expected
    assert set(expected) == {*patterns, None}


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
    found = visits.devices_of(Strings.of(agents), np.arange(len(agents), dtype=np.int32))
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
