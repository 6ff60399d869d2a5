"""The behavioural robot rules."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import BROWSER, DAY, address, events_of, line, planted, removed, summary_of

import timeclust
from timeclust.logs.reasons import REASONS
from timeclust.people.funnel import ADDED
from timeclust.people.robots import RULES, burst_ends
from timeclust.reporting.sentences import reason
from timeclust.store.summary import Step

SITE, SEARCH = "https://example.com/", "https://www.google.com/"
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
    "60 refused posts in 10 minutes": [
        *visit(ROBOT),
        *(line(ROBOT, "/b", 20 + 2 * n, method="POST", status=403) for n in range(60)),
    ],
    "no assets, came to post a form": [line(ROBOT, "/b"), line(ROBOT, "/b", 2, method="POST", status=302)],
    "no assets, one of a pool": [line(ROBOT, "/a", 9 * n, referrer=SEARCH, agent=f"{BROWSER}{n}") for n in range(8)],
    "a false referrer": [line(ROBOT, "/a", referrer=SITE + "b")],
    "no assets in many views": [line(ROBOT, page, 99 * n) for n, page in enumerate(["/a", "/b", "/a"])],
    "no assets, polled a page": [line(ROBOT, "/a", 300 * n, referrer=SEARCH) for n in range(100)],
}


@pytest.mark.kernels
@pytest.mark.parametrize("rule", [rule.name for rule in RULES])
def test_each_rule_is_a_line_of_the_funnel(rule):
    lines = PEOPLE + ROBOTS[rule]
    [step] = (step for step in summary_of(lines).funnel if step.name == rule)
    assert (step.removed, reason(step)) == (1, next(each.explanation for each in RULES if each.name == rule))
    assert sorted(summary_of(lines).users.tolist()) == sorted(map(address, range(40)))
    assert ROBOT in summary_of(lines, keep_robots=True).users.tolist()


def test_every_step_of_the_funnel_has_its_explanation():
    # Some steps appear only in odd logs, so their names are taken from the source.
    source = "".join(path.read_text() for path in Path(timeclust.__file__).parent.rglob("*.py"))
    named = re.findall(r'\.drop(?:_users)?\(\s*"([^"]+)"', source)
    assert {"wrongly dated", "counted under another address"} < set(named)
    unknown = reason(Step("no such step", "users", 1, 1, 1))
    for name in [*REASONS, ADDED, *named, *(rule.name for rule in RULES)]:
        explanation = reason(Step(name, "users", 1, 1, 1))
        assert explanation != unknown, name
        assert explanation != "by your options" or "--" in name


def test_a_burst_is_thirty_distinct_pages_within_a_minute():
    rng = np.random.default_rng(0)
    views = sorted(zip(*(rng.integers(0, limit, 900).tolist() for limit in (3, 400, 45)), strict=True))
    expected = set()
    for last, (user, time, _) in enumerate(views):
        minute = [view for view in range(last + 1) if views[view][0] == user and views[view][1] > time - 60]
        if len({views[view][2] for view in minute}) >= 30:
            expected |= {minute[0], last}
    assert 0 < len(expected) < len(views)
    assert set(burst_ends(*np.array(views).T).tolist()) == expected


def test_a_fleet_that_outnumbers_the_people():
    fleet = [line(100 + n, page, agent="Mozilla/5.0 Fleet/1") for n in range(60) for page in ("/a", "/b")]
    referred = [
        line(200 + n, page, agent="Mozilla/5.0 Fleet/2", referrer=SITE) for n in range(10) for page in ("/a", "/b")
    ]
    found = removed(summary_of(PEOPLE + fleet + referred))
    assert found["no assets, one of a pool"] == 70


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
@pytest.mark.slow
def test_a_log_that_cannot_show_people_loses_none(pattern, replacement):
    log = re.sub(pattern, replacement, planted(users=200, robots=0)[0])
    uncached = [line(300 + n, f"/{n}", 99 * view, agent="Midori/1") for n in range(12) for view in range(25)]
    extra = b"" if b"https" in pattern else "".join(uncached).encode()
    assert len(summary_of(log + re.sub(pattern, replacement, extra)).users) == 200 + 12 * bool(extra)


def test_one_stray_asset_does_not_make_assets_usual():
    plain = [line(n, page) for n in range(15) for page in ("/a", "/b")]
    assert len(summary_of(plain + visit(ROBOT)).users) == 16


def test_a_second_site_whose_assets_are_on_a_cdn_loses_no_one():
    on_cdn = [
        line(100 + n, page, 5, referrer=SITE, agent="Mozilla/5.0 Other/1") for n in range(20) for page in ("/a", "/b")
    ]
    lines = [f"{site}:443 {each}" for site, own in (("example.com", PEOPLE), ("cdn.test", on_cdn)) for each in own]
    assert len(summary_of(lines).users) == 60


def test_people_stay_after_the_assets_move_to_a_cdn():
    later = [each for user in range(100, 140) for each in visit(user, day=14) if "/s.css" not in each]
    assert len(summary_of(PEOPLE + [each.replace("128.0", "129.0") for each in later]).users) == 80


def test_a_crowd_on_a_page_with_nothing_to_fetch_stays():
    crowd = [line(100 + n, "/essay.html", n, referrer="https://news.example.net/" * (n % 3 > 0)) for n in range(600)]
    assert len(summary_of(PEOPLE + crowd).users) == 640


def test_a_few_readers_with_bookmarks_and_warm_caches_stay():
    readers = [line(1000 * n, "/a", day * DAY) for n in range(1, 7) for day in range(4)]
    assert len(summary_of(PEOPLE + readers).users) == 46


def test_a_heartbeat_that_keeps_failing_is_no_scanner():
    beats = [line(ROBOT, "/beat", 20 + 5 * n, method="POST", status=403, referrer=SITE) for n in range(200)]
    assert ROBOT in summary_of([*PEOPLE, *visit(ROBOT), *beats]).users.tolist()


def test_a_forms_one_script_does_not_make_a_browser():
    spam = [line(ROBOT, "/b", referrer=SEARCH), line(ROBOT, "/form.js", referrer=SITE + "b")]
    spam.append(line(ROBOT, "/b", 3, method="POST", status=302, referrer=SITE + "b"))
    assert removed(summary_of(PEOPLE + spam))["no assets, came to post a form"] == 1


@pytest.mark.parametrize("key", [None, "a secret of some length"])
def test_a_network_is_a_pool_under_pseudonyms_too(tmp_path, key):
    (tmp_path / "key").write_text(key or "")
    pool = [line(f"203.0.113.{n}", f"/p{n}", referrer=SEARCH, agent=f"{BROWSER}{n}") for n in range(1, 20)]
    events = events_of(PEOPLE + pool, pseudonymize=key and tmp_path / "key")
    assert len(timeclust.summarize(events).users) == 40
