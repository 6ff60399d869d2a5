"""People, pages and sources, as browsers confirm them."""

from collections import Counter

import numpy as np
import pytest
from browsing import CHROMES, GOOGLE, Log, views_by_page
from helpers import DAY, events_of, removed, summary_of, table, write_log
from hypothesis import given
from hypothesis import strategies as st

import timeclust
from timeclust.export import tables
from timeclust.people.matching import NEVER, Keyed, latest

PAGES = ["/", "/fleet", "/prices", "/about", "/contact"]
NAVIGATION = {"Sec-Fetch-Dest": "document", "Sec-Fetch-Mode": "navigate"}
PREFETCH = NAVIGATION | {"Sec-Purpose": "prefetch"}
IMAGE = {"Sec-Fetch-Dest": "image", "Sec-Fetch-Mode": "no-cors"}

ROWS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 12), st.integers(-1, 2)), max_size=12).map(sorted)


@pytest.mark.kernels
@given(ROWS, ROWS, st.integers(-1, 2))
def test_the_latest_match_is_that_of_a_plain_search(wanted, among, lead):
    def keyed(rows):
        user, time, key = np.array(rows, np.int64).reshape(-1, 3).T.copy()
        return Keyed(user.astype(np.int32), time, key.astype(np.int32))

    expected = []
    for user, time, key in wanted:
        rows = [row for row, (u, t, k) in enumerate(among) if (u, k) == (user, key) and key >= 0 and t <= time + lead]
        expected.append((rows[-1], time - among[rows[-1]][1]) if rows else (-1, NEVER))
    assert list(zip(*latest(keyed(wanted), keyed(among), lead), strict=True)) == expected


def test_days_with_only_robots_are_judged_alike_in_one_file_or_many(tmp_path):
    log = Log()
    for number in range(120):
        log.visit(log.user("reader", number), log.time_on(number % 20 * 2), log.sample(PAGES, 3))
    for number in range(80):
        log.request(log.user("robot", number), log.time_on(number % 40), "/about", agent="Mozilla/4.0 (MSIE 6.0)")
    lines = log.combined()
    for day in {each.split()[3][1:12] for each in lines}:
        write_log(tmp_path / f"{day.replace('/', '-')}.log", [each for each in lines if day in each])
    assert log.kept() == log.kept(timeclust.summarize(timeclust.parse(tmp_path))) == {"reader": 120, "robot": 0}


def test_a_prefetch_proxy_goes_while_warm_caches_and_an_office_stay():
    log = Log()
    log.readers(PAGES, 300)
    for number in range(15):
        log.visit(log.user("warm cache", number), log.time_on(number % 7), log.sample(PAGES, 2), GOOGLE, assets=())
    for visit in range(50):
        log.visit(log.user("office", 0), log.time_on(visit % 7), log.sample(PAGES, 2), GOOGLE)
    for fetch in range(360):
        proxy = log.user("proxy", fetch % 6, "203.0.113")
        log.request(proxy, log.randrange(7 * DAY), log.choice(PAGES), GOOGLE, log.choice(CHROMES))
    assert log.kept() == {"reader": 300, "warm cache": 15, "office": 1, "proxy": 0}


def test_spammers_go_even_where_the_form_posts_to_an_endpoint():
    log, form = Log(), "/wp-json/contact-form-7/v1/contact-forms/7/feedback"
    log.readers(PAGES)
    for number in range(12):
        writer = log.user("writer", number)
        log.request(writer, log.visit(writer, log.time_on(3), ["/", "/contact"]) + 60, form, "/contact", method="POST")
    for number in range(30):
        spammer, at = log.user("spammer", number), log.randrange(7 * DAY)
        log.request(spammer, at, "/", "/")
        log.request(spammer, at + 2, "/contact", "/")
        log.request(spammer, at + 4, form, "/contact", method="POST")
    assert log.kept() == {"reader": 150, "writer": 12, "spammer": 0}


def test_a_form_scanner_with_assets_goes_and_those_who_retry_stay():
    log = Log()
    log.readers(PAGES)
    tries = {"retried": ([419, 403, 500, 302], (20, 90)), "scanner": ([403, 403, 500] * 130, (1, 2))}
    for kind, (statuses, pause) in tries.items():
        for number in range(3):
            user = log.user(kind, number)
            at = log.visit(user, log.time_on(number), ["/", "/contact"])
            for status in statuses:
                at += log.randint(*pause)
                log.request(user, at, "/contact", "/contact", method="POST", status=status)
                log.request(user, at, "/contact", "/contact")
    assert log.kept() == {"reader": 150, "retried": 3, "scanner": 0}


@pytest.mark.parametrize("size", [2000, 8000])
def test_no_swarm_can_outvote_the_people(size):
    log = Log()
    log.readers([f"/threads/{number}" for number in range(40)], 200)
    for number in range(size):
        page, agent = f"/threads/{log.randrange(40, 30_000)}", f"{CHROMES[0]}.{number}"
        log.request(log.user("swarm", number), log.randrange(7 * DAY), page, agent=agent)
    assert log.kept() == {"reader": 200, "swarm": 0}


def test_an_autocomplete_is_no_page_and_a_search_page_is():
    log = Log()
    for number in range(70):
        user = log.user("booker", number)
        at = log.visit(user, log.time_on(number % 10), ["/", "/booking"], GOOGLE)
        for length in range(3, 8):
            at += log.choice([0, 1, 1, 2, 4])
            log.request(user, at, f"/app/v2?task=places&search={'airport'[:length]}", "/booking")
        log.request(user, at + 20, "/app/v2?task=quote", "/booking", method="POST")
    for number in range(50):
        searches = [f"/search?q={word}" for word in ("fares", "luggage", "pets")]
        log.visit(log.user("searcher", number), log.time_on(number % 10), ["/", *searches], GOOGLE)
    assert views_by_page(summary_of(log.combined())) == {"/": 120, "/booking": 70, "/search": 150}


def test_a_form_is_offered_as_a_goal_but_no_beacon_or_login():
    log = Log()
    for number in range(200):
        user, at, read = log.user("reader", number), log.time_on(number % 7), log.sample(PAGES, 2)
        end = log.visit(user, at, read)
        if number % 5 < 3:
            log.request(user, at + log.randint(1, 3), "/mod_pagespeed_beacon", read[0], method="POST", status=204)
        if number % 10 < 2:
            form = ["/webinar/register", "/user/login"][number % 10]
            log.request(user, end + 40, form, read[-1], method="POST", status=302)
    [hint] = summary_of(log.combined()).hints
    assert [word for word in ("register", "beacon", "login") if word in hint.text + hint.setting] == ["register"]


@pytest.mark.slow
def test_logins_are_not_recommended(cli):
    log = Log()
    for topic, login in {"garden": "/user/login", "forum": "/wp-login.php", "shop": "/admin/"}.items():
        for visit in range(160):
            pages = ["/", *(f"/{topic}/p{page}" for page in log.sample(range(6), 3)), *[login] * (visit % 3 == 0)]
            log.visit(log.user(topic, visit // 2), log.time_on(log.randrange(14)), pages)
    write_log("access.log", log.combined())
    cli("run", "access.log", "-o", "out")
    recommended = {row["page"] for row in table(cli("export", "recommendations", "out").stdout)}
    assert {page.split("/")[1] for page in recommended} == {"garden", "forum", "shop"}


def test_a_prefetched_page_counts_once_if_it_was_opened():
    log = Log()
    steps = [
        ("/", GOOGLE, NAVIGATION),
        ("/site.css", "/", IMAGE),
        ("/unopened", "/", PREFETCH),
        ("/pictured", "/", PREFETCH),
        ("/picture.jpg", "/pictured", IMAGE),
        ("/shelf", "/pictured", NAVIGATION),
        ("/plain", "/shelf", PREFETCH),
        ("/basket", "/plain", NAVIGATION),
        ("/chained", "/basket", PREFETCH),
        ("/unopened", "/chained", PREFETCH),
        # A prerender loads its images whether or not it is ever shown.
        ("/prerendered", "/chained", NAVIGATION | {"Sec-Purpose": "prefetch;prerender"}),
        ("/other.jpg", "/prerendered", IMAGE | {"Sec-Purpose": "prefetch;prerender"}),
    ]
    for number in range(30):
        for step, (url, referrer, headers) in enumerate(steps):
            log.request(log.user("reader", number), 5000 * number + 20 * step, url, referrer, headers=headers)
    shown = ["/", "/pictured", "/shelf", "/plain", "/basket", "/chained"]
    assert views_by_page(summary_of(log.caddy())) == dict.fromkeys(shown, 30)


def test_a_single_page_apps_next_page_counts_if_it_is_confirmed():
    log = Log()
    for number in range(30):
        user = log.user("reader", number)
        at = log.visit(user, log.time_on(number % 7), ["/"], GOOGLE)
        for page in ("/opened", "/unopened"):
            log.request(user, at, f"{page}?_rsc=1x2y", "/")
        log.request(user, at + 30, "/picture.jpg", "/opened")
    assert views_by_page(summary_of(log.combined())) == {"/": 30, "/opened": 30}


def test_a_page_that_a_proxy_prefetched_is_its_readers_view_from_search():
    log = Log()
    log.readers(PAGES)
    for number in range(40):
        at = log.time_on(number % 7)
        log.request(log.user("proxy", 0), at, "/essay", GOOGLE, CHROMES[number % 24])
        if number % 2:
            log.request(log.user("searcher", number), at + 9, "/essay.jpg", "/essay", CHROMES[number % 24])
    summary = summary_of(log.combined())
    assert log.kept(summary) == {"reader": 150, "proxy": 0, "searcher": 20}
    assert (views_by_page(summary)["/essay"], removed(summary)["shown without a request"]) == (20, -20)
    header, *visits = tables.visits(summary)
    assert {row[header.index("source")] for row in visits if row[header.index("entry")] == "/essay"} == {"search"}


def test_an_error_pages_assets_and_a_second_address_add_no_view():
    log = Log()
    log.readers(PAGES)
    expected = Counter(views_by_page(summary_of(log.combined())))
    log.request(log.user("unlucky", 0), 99, "/about", GOOGLE, status=500)
    log.request(log.user("unlucky", 0), 100, "/site.css", "/about")
    log.request(log.user("two addresses", 0), DAY, "/prices", GOOGLE, "Mozilla/5.0 Midori/9")
    log.request(log.user("two addresses", 1), DAY + 1, "/site.css", "/prices", "Mozilla/5.0 Midori/9")
    assert views_by_page(summary_of(log.combined())) == expected + Counter(["/prices"])


@pytest.mark.parametrize("spelling", ["/prices", "/prices/"])
def test_a_second_address_adds_no_view_however_the_page_is_spelt(spelling):
    log = Log()
    log.readers([*PAGES, "/prices/"])
    n_views = sum(views_by_page(summary_of(log.combined())).values())
    log.request(log.user("two addresses", 0), DAY, spelling, GOOGLE, "Mozilla/5.0 Midori/9")
    log.request(log.user("two addresses", 1), DAY + 1, "/site.css", spelling, "Mozilla/5.0 Midori/9")
    assert sum(views_by_page(summary_of(log.combined())).values()) == n_views + 1


def test_pages_that_a_query_names_stay_apart():
    urls = {
        "/viewtopic.php?t=7&sid=0123456789abcdef&utm_source=mail": "/viewtopic.php?t=7",
        "/viewtopic.php?t=7&f=2": "/viewtopic.php?f=2&t=7",
        "/?p=12&fbclid=x": "/?p=12",
        "/index.php?title=Main_Page&action=view": "/?title=Main_Page",
        "/Product.aspx?id=3": "/Product.aspx?id=3",
        "/?s=secret": "/",
        "/?t=1741000000": "/",
        "/search.php?id=secret": "/search.php",
        "/article/slug?id=3": "/article/slug",
    }
    log = Log()
    for at, url in enumerate(urls):
        log.request("192.0.2.1", at, url)
    assert [row[3] for row in tables.views(events_of(log.combined()))][1:] == list(urls.values())
    pages = events_of(log.combined(), keep_query=["s"]).pages.tolist()
    assert [page for page in pages if "?" in page] == ["/?s=secret"]


def test_a_search_engine_is_not_taken_for_the_site():
    log = Log()
    for kind, referrer in {"search": GOOGLE, "direct": "-", "internal": "/"}.items():
        for number in range(20 if kind == "internal" else 100):
            log.visit(log.user(kind, number), log.time_on(number % 20), log.sample(PAGES, 2), referrer)
    for day in range(20):
        for step, url in enumerate(["/", "/site.css", "/about", "/app.js"]):
            log.request(log.user("checker", day % 3), day * DAY + 4 * step, url, "http://www.google.com/")
    kinds = {address: kind for (kind, _), address in log.addresses.items()}
    header, *visits = tables.visits(summary_of(log.combined()))
    sources = {(kinds[row[0]], row[header.index("source")]) for row in visits if kinds[row[0]] != "checker"}
    assert sources == {("search", "search"), ("direct", "direct"), ("internal", "internal")}
