"""Visits have the right source, device and goals, their rates are honest, and nothing private is stored."""

import json
import math
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from helpers import BROWSER, HOUR, events_of, line, report_in, summary_of, table, write_log
from scipy.stats import fisher_exact
from visited_site import GOALS, SECRETS, TOPICS, visited_site

import timeclust
from timeclust.clustering.carry_over import changed_options
from timeclust.errors import OptionError
from timeclust.export import tables
from timeclust.logs.rules.private_parts import host_without_private_parts
from timeclust.reporting.gather import gather
from timeclust.reporting.inputs import Inputs, Records
from timeclust.reporting.options import ReportOptions
from timeclust.reporting.sections import goals
from timeclust.reporting.trials import Trials, beyond_chance, log_chance
from timeclust.store.events import ADS_TAG, EMAIL_TAG, NO_TAG
from timeclust.store.summary import Reached
from timeclust.summary.options import SummaryOptions


def visits(record):
    header, *rows = tables.visits(record)
    return [dict(zip(header, row, strict=True)) for row in rows]


def goals_of(lines, *goal, **options):
    return [row["goals"] for row in visits(summary_of(lines, goal=goal, **options))]


def findings_of(record):
    return gather(Records.of([record]), ReportOptions())


@pytest.fixture(scope="module")
def site():
    return visited_site()


@pytest.fixture(scope="module")
def events(site):
    return events_of(site[0])


@pytest.fixture(scope="module")
def clusters(events):
    return timeclust.cluster(timeclust.summarize(events, goal=GOALS, window="none"), k=3)


def test_visits_have_the_right_source_device_and_goals(site, clusters):
    found = {(row["user"], row["start"]): (row["source"], row["device"], row["goals"]) for row in visits(clusters)}
    assert len(found) == len(site[1])
    assert np.mean([found.get(key) == visit for key, visit in site[1].items()]) >= 0.99


def test_the_planted_difference_is_the_clearest(clusters):
    findings = findings_of(clusters)
    (boots,) = (card for card in findings.clusters if next(iter(card.entries)).startswith("/boots"))
    clearest = findings.goals["signup"].differences[0]
    assert (clearest.of, clearest.subject, clearest.own) == ("cluster", str(boots.id), boots.goals["signup"])
    assert findings.goals["asked"].differences == []
    low, high = boots.goals["signup"].interval
    assert low < np.mean([1 - (1 - TOPICS["boots"]) ** n for n in (1, 1, 1, 2, 3, 6)]) < high


def test_a_run_stores_no_secret_and_its_tables_agree_with_its_report(cli, site):
    write_log("a.log", site[0][:5000])
    cli("run", "a.log", "-o", "out", "-k", 3, "--meta-k", 2, *(f"--goal={goal}" for goal in GOALS))
    for path in Path("out").iterdir():
        content = path.read_bytes()
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        assert not [secret for secret in SECRETS if secret.encode() in content], path
    report, rows = report_in("out"), table(cli("export", "visits", "out/metaclusters.npz").stdout)
    assert sum(int(row["views"]) for row in rows) == report["audience"]["views"]
    assert "shop.example" not in report["audience"]["referrers"]
    cards = table(cli("export", "clusters", "out/clusters.npz").stdout)
    for card, exported in zip(report["clusters"], cards, strict=True):
        own = [row for row in rows if row["cluster"] == str(card["id"])]
        assert len(own) == card["visits"] == int(exported["visits"])
        for key, column in {"sources": "source", "devices": "device", "entries": "entry", "exits": "exit"}.items():
            counts = Counter(row[column] for row in own)
            assert card[key] == {value: counts[value] / len(own) for value in card[key]}
            assert counts[exported[column]] == max(counts.values())
        for name, rate in card["goals"].items():
            assert len({row["user"] for row in own if name in row["goals"].split(",")}) == rate["count"]
            assert f"{name}={rate['count'] / card['size']:.6g}" in exported["goals"]
    for name, goal in report["goals"].items():
        reached = Counter(row["source"] for row in rows if name in row["goals"].split(","))
        assert reached == Counter({source: rate["count"] for source, rate in goal["by_source"].items()})
    assert all(card["goals"]["signup"]["out_of"] == card["size"] for card in report["metaclusters"])


def test_assigned_users_have_visits_and_the_models_goals(events, clusters):
    columns = ("user", "start", "entry", "source", "goals")
    placed, fitted = (
        [[row[name] for name in columns] for row in visits(each)]
        for each in (timeclust.assign(clusters, events), clusters)
    )
    assert placed == fitted
    assert any(row[-1] for row in placed)


def test_a_goal_is_no_reason_to_choose_afresh(events, clusters):
    assert changed_options(timeclust.summarize(events, window="none").options, clusters.summary.options) == []
    assert changed_options(clusters.summary.options | {"min_views": 2}, clusters.summary.options) == ["--min-views"]


@pytest.mark.kernels
def test_tags_are_read_in_every_format_and_survive_a_merge(tmp_path):
    queries = {"gclid=a": ADS_TAG, "x=1&UTM_Medium=e-mail": EMAIL_TAG, "q=gclid&mygclid=1&utm_medium=": NO_TAG}
    entry = {"time": "2025-03-03T10:00:00Z", "remote_addr": "192.0.2.2", "status": 200, "http_user_agent": BROWSER}
    logs = {
        "a.log": [line(page=f"/a?{query}#gclid=b", at=at) for at, query in enumerate(queries)],
        "b.log": ["#Fields: date time c-ip cs-uri-stem cs-uri-query sc-status\n"]
        + [f"2025-03-03 10:00:00 192.0.2.3 /a {query} 200\n" for query in queries],
        "c.log": [json.dumps(entry | {"uri": "/a", "args": query}) + "\n" for query in queries],
    }
    logs["copy.log"] = logs["a.log"][1:]
    for name, lines in logs.items():
        write_log(tmp_path / name, lines)
    events = timeclust.parse([tmp_path / name for name in logs])
    assert Counter(events.views.tag.tolist()) == dict.fromkeys(queries.values(), 3)
    assert events.pages.tolist() == ["/a"]


def test_a_log_without_referrers_or_agents_shows_neither():
    summary = summary_of(line(user).partition(' "-"')[0] + "\n" for user in range(5))
    assert {(row["source"], row["referrer"], row["device"]) for row in visits(summary)} == {
        ("unknown", None, "unknown")
    }
    audience = findings_of(summary).audience
    assert (audience.visits, audience.sources, audience.referrers, audience.devices) == (5, None, None, None)


def test_a_host_is_reported_only_if_it_has_a_public_name_and_sent_ten_people():
    hosts = ["big.example", "wiki.corp.internal", "intranet", "nas.local", "10.1.2.3"]
    lines = [line(10 * n + user, referrer=f"https://{host}/") for n, host in enumerate(hosts) for user in range(10)]
    lines += [line(99, at=visit * HOUR, referrer="https://small.example/") for visit in range(20)]
    lines += [line(100 + user, referrer="https://own.example/").replace(" - - ", " - ann ") for user in range(10)]
    assert findings_of(summary_of(lines)).audience.referrers == {"big.example": 10 / 80}


@pytest.mark.parametrize(
    ("host", "shown"),
    [
        ("10.1.2.3", ":ip"),
        ("[2001:db8::1]", ":ip"),
        ("host-192-0-2-1.isp.example", "host-:ip.isp.example"),
        ("9f86d081884c7d659a2feaa0c55ad015.safeframe.example", ":id.safeframe.example"),
        *((host, host) for host in ("com.google.android.googlequicksearchbox", "xn--80ahqxgjk7b2czf.xn--p1ai", "")),
    ],
)
def test_hosts_lose_their_private_parts(host, shown):
    assert host_without_private_parts(host) == shown


def test_a_login_in_a_host_is_hidden():
    lines = [line(1).replace("- - [", "- ann ["), line(2, referrer="https://ann.pages.example/")]
    assert visits(summary_of(lines))[1]["referrer"] == ":login.pages.example"


@pytest.mark.parametrize("pattern", ["/a/b", "/a/b/", "/a/b/index.html", "/a/b*", "re:^/a/b$"])
def test_a_goal_matches_a_real_page_in_either_spelling(pattern):
    lines = [line(1, "/a/b"), line(2, "/a/b/"), line(3, "/a/c")]
    assert goals_of(lines, f"g={pattern}") == ["g", "g", ""]


def test_a_goal_counts_where_its_page_does_not():
    lines = [line(1, "/a"), line(1, "/done", 60), line(2, "/a"), line(2, "/done", 60, agent=BROWSER + " Staff")]
    assert goals_of(lines, "g=/done", exclude_page="/done", exclude_agent="staff") == ["g", ""]


def test_a_post_belongs_to_the_visit_that_it_falls_in_or_next_to():
    def post(user, at, status=302):
        return line(user, "/form", at, method="POST", status=status)

    lines = [line(1, "/form"), post(1, 900), line(2), post(2, HOUR), line(2, at=HOUR + 1), line(3), post(3, HOUR)]
    lines += [line(4, "/form"), post(4, 5, 403), post(4, 6, 307), post(5, 7), line(6), post(6, 5, 200)]
    summary = summary_of(lines, goal="g=POST /form")
    assert [row["goals"] for row in visits(summary)] == ["g", "", "g", "", "", "g"]
    assert any('"g" counts 1 user, of 3,' in notice for notice in summary.notices)


def test_a_form_that_a_script_posts_can_be_a_goal():
    def entry(at, method, uri, destination):
        headers = {"User-Agent": [BROWSER], "Sec-Fetch-Dest": [destination]}
        request = {"remote_ip": "192.0.2.1", "method": method, "host": "a.example", "uri": uri, "headers": headers}
        return json.dumps({"ts": 1741000000.5 + at, "msg": "handled request", "request": request, "status": 200}) + "\n"

    assert goals_of([entry(0, "GET", "/", "document"), entry(9, "POST", "/join", "empty")], "g=POST /join") == ["g"]


def test_one_name_can_have_several_patterns_and_an_idle_goal_gets_a_notice():
    summary = summary_of([line(1, "/a"), line(2, "/b")], goal=["g=/a", "idle=/c", "g=/b"])
    assert [row["goals"] for row in visits(summary)] == ["g", "g"]
    assert sum('Nobody reached the goal "idle"' in notice for notice in summary.notices) == 1
    assert findings_of(summary).goals["idle"].rate == 0


@pytest.mark.parametrize("goal", ["/a", "=/a", "g=", "g=POST", "g=GET /a", "a,b=/a", "/a?b=/c", "g=re:(", 3])
def test_a_bad_goal_is_refused(goal):
    with pytest.raises(OptionError, match=r"^(--)?goal "):
        SummaryOptions(goal=[goal])


def test_with_no_goal_a_hint_lists_the_forms(events, clusters):
    (hint,) = timeclust.summarize(events).hints
    assert hint.option == "--goal"
    assert "'sent=POST /register'" in hint.text
    assert "wp-json" not in hint.text
    assert clusters.summary.hints == []


def test_the_hint_has_no_beacon_rare_form_or_private_part():
    lines = [line(user) for user in range(20)]
    lines += [line(user, "/seen", 1, method="POST", status=204) for user in range(20)]
    lines += [line(user, f"/invite/u{user}@a.example", 9, method="POST", status=303) for user in range(10)]
    (hint,) = summary_of([*lines, line(1, "/rare", 20, method="POST", status=303)]).hints
    assert "are POST /invite/* (10 users)." in hint.text


def test_older_files_have_no_visits(cli):
    old = ROOT / "tests/stored/1"
    assert "timeclust summarize" in cli("export", "visits", old / "clusters.npz", code=1).stderr
    assert table(cli("export", "clusters", old / "clusters.npz").stdout)[0]["visits"] == ""
    assert len(timeclust.summarize(old / "events.npz").visits)


def test_text_from_a_log_stays_text_in_a_spreadsheet(cli):
    timeclust.save(timeclust.summarize(events_of([line().replace("- - [", "- =1+1 [")], user_by="auth")), "s.npz")
    assert table(cli("export", "visits", "s.npz").stdout)[0]["user"] == "'=1+1"


def returning_users(rng, n_users, rate):
    """Each user's hits and visits, where a few come often, and some are far likelier to reach the goal than others."""
    n_visits = np.minimum(rng.zipf(2.2, n_users), 30)
    return rng.binomial(n_visits, rng.beta(2 * rate, 2 * (1 - rate), n_users)), n_visits


@pytest.mark.parametrize(("n_users", "rate"), [(40, 0.3), (300, 0.05), (2000, 0.1)])
def test_intervals_hold_the_true_rate_about_as_often_as_they_should(n_users, rate):
    rng = np.random.default_rng(0)
    over_users = [Trials.of_users(int(hits), n_users) for hits in rng.binomial(n_users, rate, 1000)]
    over_visits = [Trials.of_visits(*returning_users(rng, n_users, rate)) for _ in range(1000)]
    for trials in (over_users, over_visits):
        assert 0.91 <= np.mean([low <= rate <= high for low, high in (each.rate().interval for each in trials)]) <= 0.98


def test_the_chance_of_a_difference_is_fishers():
    for hits, size, other_hits, other_size in [(9, 14, 159, 706), (3, 3, 0, 900), (40, 90, 30, 100)]:
        cells = [[hits, size - hits], [other_hits, other_size - other_hits]]
        chance = math.exp(log_chance(Trials.of_users(other_hits, other_size), Trials.of_users(hits, size)))
        assert chance == pytest.approx(2 * fisher_exact(cells, "greater").pvalue)
    assert beyond_chance(np.log([0.008, 0.0002, 0.1, 0.0032]).tolist()) == [1, 3]


def test_goals_that_are_independent_of_the_groups_seldom_differ(clusters):
    rng, summary = np.random.default_rng(0), clusters.summary
    n_alarms = 0
    for _ in range(200):
        keen = rng.beta(0.2, 1.8, len(summary.users))[summary.visits.user]
        hits = np.flatnonzero(rng.random(len(keen)) < keen).astype(np.int32)
        dealt = summary.replace(goals=["g"], reached=Reached(hits, np.zeros_like(hits)))
        found = goals.find(Inputs(Records.of([clusters.replace(summary=dealt)]), ReportOptions()))
        n_alarms += bool(found["goals"]["g"].differences)
    assert n_alarms <= 0.05 * 200
