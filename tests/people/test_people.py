"""Counting people and pages as a site's owner would."""

import json
import random
from pathlib import Path

import pytest
from awkward_site import awkward_site
from helpers import DAY, address, counts, line, removed, summary_of, table, write_log

import timeclust

SITE, SEARCH = "https://example.com/", "https://www.google.com/"
PAGES = [f"/read/{name}" for name in "abcdefgh"]


def readers(n_users=60, also=lambda user, page, at: [], first=0, assets=True):
    """People who read three pages at a person's pace. `also` gives what each page then asks for."""
    lines = []
    for user in range(first, first + n_users):
        rng = random.Random(user)
        at = rng.randrange(5 * DAY)
        for step, page in enumerate(rng.sample(PAGES, 3)):
            lines.append(line(user, page, at, referrer=SITE if step else SEARCH))
            lines += [line(user, "/s.css", at, referrer=SITE)] * assets + also(user, page, at)
            at += rng.randint(200, 400)
    return lines


def made_by_page(url, seconds, **fields):
    def also(user, page, at):
        return [line(user, url, at + after, referrer=SITE, **fields) for after in seconds(random.Random(at))]

    return also


EMBEDDED = {
    "frame": made_by_page("/widget.html", lambda rng: [rng.randint(0, 1)]),
    "script": made_by_page("/widget.html", lambda rng: rng.sample(range(5, 190), 4), method="POST"),
    "poll": made_by_page("/widget.html", lambda rng: range(30, 190, 30)),
}


def found(summary):
    return {each.page: each.kind for each in summary.embedded}


@pytest.mark.parametrize(("form", "seed"), [("caddy", 1), ("combined", 2)])
@pytest.mark.slow
def test_an_awkward_site_is_counted_as_its_owner_would_in_one_file_or_thirty(tmp_path, form, seed):
    site = awkward_site(seed)
    lines = [each + "\n" for each in getattr(site, form)()]
    summary = summary_of(lines)
    assert len(summary.users) == pytest.approx(site.n_people, rel=0.02)
    assert summary.funnel[-1].lines == pytest.approx(site.n_views, rel=0.03)
    assert [hint.option for hint in summary.hints] == ["--goal"]
    for part in range(30):
        write_log(tmp_path / f"{part}.log", lines[len(lines) * part // 30 : len(lines) * (part + 1) // 30])
    split = timeclust.summarize(timeclust.parse(tmp_path))
    assert (sorted(counts(split)), split.funnel) == (sorted(counts(summary)), summary.funnel)


def test_a_log_without_referrers_keeps_its_people():
    site = awkward_site(3, robots=0)
    assert len(summary_of(each + "\n" for each in site.iis()).users) == pytest.approx(site.n_people, rel=0.02)


@pytest.mark.parametrize("kind", EMBEDDED)
def test_what_a_page_asks_for_is_no_view(kind):
    lines = readers(also=EMBEDDED[kind])
    summary = summary_of(lines)
    assert (found(summary), summary.pages.tolist()) == ({"/widget.html": kind}, PAGES)
    assert removed(summary)["embedded in pages"] == len(lines) - len(readers()) == summary.embedded[0].views
    for overruling in ({"keep_page": ["/widget*"]}, {"include_page": ["/widget.html", "/read/*"]}):
        assert summary_of(lines, **overruling).pages.tolist() == [*PAGES, "/widget.html"]


def test_a_frame_is_one_url_whatever_its_id():
    lines = readers(also=lambda user, page, at: [line(user, f"/embed/{at}", at + 1, referrer=SITE)])
    assert found(summary_of(lines)) == {"/embed/:id": "frame"}


@pytest.mark.parametrize(
    "lines",
    [
        [line(100 + user, "/live", 60 * n, referrer=SEARCH) for user in range(20) for n in range(40)],
        readers(20, lambda user, page, at: [line(user, f"/slide/{n}", at + 9 + 5 * n) for n in range(20)], first=100),
        readers(5, EMBEDDED["frame"], first=100),
        readers(20, made_by_page("/comment", lambda rng: [rng.randint(20, 190)], method="POST"), first=100),
    ],
    ids=["a page that reloads itself", "a slide show", "a handful of users", "a form"],
)
def test_pages_that_look_a_little_embedded_stay(lines):
    summary = summary_of(lines := readers(assets=False) + lines)
    assert (found(summary), summary.counts.views.sum()) == ({}, sum("/s.css" not in each for each in lines))


def test_a_page_is_not_embedded_for_coming_after_its_own_frame():
    def also(user, page, at):
        return [line(user, "/top.html", at + 50), line(user, "/checkout", at + 50), *EMBEDDED["frame"](user, page, at)]

    summary = summary_of(readers(also=also))
    assert found(summary)["/widget.html"] == "frame"
    assert "/top.html" in summary.pages.tolist()


def test_a_log_with_made_up_times_has_no_frames():
    summary = summary_of(line(user, page, at) for user in range(30) for at, page in enumerate(PAGES))
    assert (found(summary), summary.pages.tolist()) == ({}, PAGES)


def test_prefetched_links_make_nobody_a_robot():
    links = readers(also=lambda user, page, at: [line(user, f"/p{n}?_rsc=1x9", at, referrer=SITE) for n in range(32)])
    summary = summary_of(links)
    assert (len(summary.users), summary.pages.tolist()) == (60, PAGES)
    assert removed(summary)["asked for by a page"] == 60 * 3 * 32


def test_api_is_an_endpoint_unless_people_search_for_it():
    calls = readers(also=made_by_page("/api/cart", lambda rng: [rng.randint(9, 190)]))
    assert summary_of(calls).pages.tolist() == PAGES
    sought = [line(100 + user, "/api/cart", referrer=SEARCH) for user in range(20)]
    assert "/api/cart" in summary_of(readers(assets=False) + sought).pages.tolist()


def test_a_last_slash_makes_no_other_page():
    lines = [line(user, page) for user in range(9) for page in ("/", "/a/", "/a/", "/a", "/b", "/c/")]
    assert summary_of(lines).pages.tolist() == ["/", "/a/", "/b", "/c/"]


def spammer(user):
    return [line(user, "/contact", 9, referrer=SITE), line(user, "/contact", 11, method="POST", status=302)]


def test_form_spammers_go_and_people_who_post_stay():
    cached = [line(200, "/contact", referrer=SEARCH), *spammer(200)[1:]]
    restored_tab = [line(201, "/read/a", referrer=SITE), line(201, "/collect", 9, method="POST", status=204)]
    summary = summary_of(readers() + spammer(100) + spammer(101) + cached + restored_tab)
    assert removed(summary)["no assets, came to post a form"] == 2
    assert summary.dropped.users.tolist() == [address(100), address(101)]


def test_fleets_that_outnumber_people_go_where_no_referrer_is_logged():
    one_agent = [line(100 + n, PAGES[n % 8], agent="Mozilla/5.0 Old/1") for n in range(90)]
    one_page = [line(200 + n, "/guestbook.php", agent=f"Mozilla/5.0 Any/{n}") for n in range(90)]
    text = "".join(readers() + readers(3, first=1000, assets=False) + one_agent + one_page)
    summary = summary_of(text.replace(SITE, "-").replace(SEARCH, "-"))
    assert removed(summary)["no assets, one of a pool"] == 180
    assert len(summary.users) == 63


def test_a_monitor_goes_and_a_daily_reader_stays_where_assets_are_elsewhere():
    steady = [line(user, "/", n * step) for user, step in ((100, 300), (101, DAY)) for n in range(120)]
    assert summary_of(readers(assets=False) + steady).dropped.users.tolist() == [address(100)]


def test_the_rule_that_removed_a_user_is_named(cli):
    write_log("a.log", readers(also=EMBEDDED["frame"]) + spammer(100))
    cli("run", "a.log", "-o", "out")
    rows = table(cli("export", "dropped", "out/summary.npz").stdout)
    assert rows == [{"user": address(100), "reason": "no assets, came to post a form"}]
    assert 'step "no assets, came to' in " ".join(cli("report", "out", "--user", address(100)).stdout.split())
    assert "/widget.html" in cli("report", "out/clusters.npz", "--full").stdout
    assert "/widget.html" in Path("out/report.html").read_text().replace("<wbr>", "")


def on_site(site, lines):
    return [f"{site}:443 {each}" for each in lines]


def behind_edges(lines):
    return [f"172.70.1.{n % 30} {each.partition(' ')[2]}" for n, each in enumerate(lines)]


def bare_page_readers():
    pages = ("/files/a.pdf", "/files/b.pdf", "/files/c.pdf")
    return [line(100 + user, page, 99 * n, referrer=SEARCH) for user in range(30) for n, page in enumerate(pages)]


STAFF = readers(1, lambda user, page, at: [line(user, "/edit", at + n * n) for n in range(3, 14)], first=100)
HINTS = {
    "One user made": ("--exclude-user", {"a.log": readers() + STAFF}),
    "fetched no image": ("--exclude-page", {"a.log": readers() + bare_page_readers()}),
    "edge servers": ("--trusted-proxy", {"a.log": behind_edges(readers())}),
    "the same paths": ("--merge-sites", {"a.log": on_site("a.org", readers()) + on_site("b.org", readers(first=99))}),
}
SETTINGS = {
    "--exclude-user": 'exclude-user = ["USER"]',
    "--exclude-page": 'exclude-page = ["/files/a.pdf", "/files/b.pdf", "/files/c.pdf"]',
    "--trusted-proxy": 'trusted-proxy = ["172.64.0.0/13"]',
    "--merge-sites": "merge-sites = true",
}


def test_a_network_that_is_trusted_already_is_not_suggested_again(tmp_path):
    write_log(tmp_path / "a.log", behind_edges(readers()))
    hints = timeclust.summarize(timeclust.parse(tmp_path / "a.log", trusted_proxy="172.64.0.0/13")).hints
    assert [hint.option for hint in hints if "edge servers" in hint.text] == ["--since"]


@pytest.mark.parametrize("words", HINTS)
@pytest.mark.slow
def test_each_hint_is_in_all_three_reports_with_its_option(cli, words):
    option, logs = HINTS[words]
    for name, lines in logs.items():
        write_log(name, lines)
    cli("run", *logs, "-o", "out")
    hints = json.loads(Path("out/report.json").read_bytes())["hints"]
    assert [hint["option"] for hint in hints if words in hint["text"]] == [option]
    (setting,) = (hint["setting"] for hint in hints if words in hint["text"])
    assert setting == SETTINGS[option]
    assert words in Path("out/report.html").read_text()
    assert words in " ".join(cli("report", "out/clusters.npz").stdout.split())


def test_an_ordinary_site_gets_no_hint(cli):
    write_log("a.log", readers())
    write_log("b.log", readers(first=100))
    cli("run", "a.log", "b.log", "-o", "out")
    report = json.loads(Path("out/report.json").read_bytes())
    assert (report["audience"]["users"], report["hints"]) == (120, [])
