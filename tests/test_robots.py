"""The behavioural robot rules."""

import re

import pytest
from helpers import DAY, address, events_of, line, planted, removed, summary_of

import timeclust

SITE = "https://example.com/"
ROBOT = "192.0.2.66"


def visit(user, day=0):
    at = day * DAY
    return [line(user, "/a", at), line(user, "/s.css", at, referrer=SITE), line(user, "/b", at + 9, referrer=SITE)]


PEOPLE = [each for user in range(40) for each in visit(user)]
ROBOTS = {
    "fetched robots.txt": [line(ROBOT, "/robots.txt", status=404), *visit(ROBOT)],
    "sent no agent": [line(ROBOT, page, agent="-") for page in ("/a", "/b")],
    "30 pages in a minute": [*visit(ROBOT), *(line(ROBOT, f"/p{n}", n) for n in range(28))],
    "probed for exploits": [
        *visit(ROBOT),
        *(line(ROBOT, page, status=404) for page in ("/.env", "/wp-login.php", "/pma/")),
    ],
    "no assets, no referrer": [line(ROBOT, page) for page in ("/a", "/b")],
    "no assets in 20 views": [line(ROBOT, "/a", 99 * n, referrer=SITE) for n in range(20)],
}


@pytest.mark.kernels
@pytest.mark.parametrize("rule", ROBOTS)
def test_each_rule_is_a_line_of_the_funnel(rule):
    lines = PEOPLE + ROBOTS[rule]
    assert removed(summary_of(lines))[rule] == 1
    assert sorted(summary_of(lines).users.tolist()) == sorted(map(address, range(40)))
    assert ROBOT in summary_of(lines, keep_robots=True).users.tolist()


def test_a_fleet_that_outnumbers_the_people():
    fleet = [line(100 + n, page, agent="Mozilla/5.0 Fleet/1") for n in range(60) for page in ("/a", "/b")]
    referred = [
        line(200 + n, page, agent="Mozilla/5.0 Fleet/2", referrer=SITE) for n in range(10) for page in ("/a", "/b")
    ]
    found = removed(summary_of(PEOPLE + fleet + referred))
    assert (found["no assets, no referrer"], found["no assets, agent of a fleet"]) == (60, 10)


@pytest.mark.parametrize(
    "lines",
    [
        [line(ROBOT, "/a", 99 * n, referrer="https://www.google.com/", agent="Midori/1") for n in range(25)],
        [*visit(ROBOT), *(line(ROBOT, f"/p{n}", 3 * n + 99) for n in range(60))],
        [*visit(ROBOT), *(line(ROBOT, f"/gone{n}.php", status=404) for n in range(20))],
        [*visit(ROBOT), *(line(ROBOT, "/wp-login.php", n) for n in range(5))],
        [*visit(ROBOT), f'{ROBOT} - - [03/Mar/2025:00:00:09 +0000] "-" 408 - "-" "-"\n'],
        [*visit(ROBOT), line(ROBOT, "/robots.txt", agent="Googlebot/2.1")],
    ],
    ids=["cached assets", "quick reader", "broken links", "logs in", "spare connection", "shares with a crawler"],
)
def test_people_who_look_a_little_like_robots_stay(lines):
    assert ROBOT in summary_of(PEOPLE + lines).users.tolist()


def test_a_shared_address_loses_only_the_robots_day():
    summary = summary_of([*PEOPLE, *ROBOTS["fetched robots.txt"], *visit(ROBOT, day=3)])
    own = summary.counts.take(summary.counts.user == summary.users.tolist().index(ROBOT))
    assert {summary.windows[window] for window in own.window} == {"2025-03-06"}


def test_evidence_adds_up_across_files():
    probes = [events_of([line(ROBOT, "/.env", n, status=404)]) for n in range(3)]
    assert removed(timeclust.summarize(events_of(PEOPLE + visit(ROBOT)), probes))["probed for exploits"] == 1


def test_planted_scanners_go_and_no_person_does():
    log, truth = planted(users=400, robots=1, visits=4)
    kept = [truth[user] for user in summary_of(log, min_views=1).users.tolist()]
    assert kept.count("scanner") <= 0.05 * list(truth.values()).count("scanner")
    assert len(kept) - kept.count("scanner") == 400


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rb"/static/\S+", b"/favicon.ico"),
        (rb".*/static/.*\n", b""),
        (rb'(?m) "[^"]*" "[^"]*"$', b""),
        (rb'"https?://[^"]*"', b'"-"'),
    ],
    ids=["only a favicon", "assets on a CDN", "Common", "no referrers"],
)
def test_a_log_that_cannot_show_people_loses_none(pattern, replacement):
    log = re.sub(pattern, replacement, planted(users=200, robots=0)[0])
    uncached = [line(300 + n, f"/{n}", 99 * view, agent="Midori/1") for n in range(12) for view in range(25)]
    extra = b"" if b"https" in pattern else "".join(uncached).encode()
    assert len(summary_of(log + re.sub(pattern, replacement, extra)).users) == 200 + 12 * bool(extra)


def test_one_stray_asset_does_not_make_assets_usual():
    plain = [line(n, page) for n in range(15) for page in ("/a", "/b")]
    assert len(summary_of(plain + visit(ROBOT)).users) == 16


def test_a_second_log_whose_site_is_on_a_cdn_loses_no_one():
    on_cdn = [
        line(100 + n, page, 5, referrer=SITE, agent="Mozilla/5.0 Other/1") for n in range(20) for page in ("/a", "/b")
    ]
    assert len(timeclust.summarize(events_of(PEOPLE), events_of(on_cdn)).users) == 60
