"""The one detector of change: trends, what was not logged, whose errors count, and telling a change once."""

import random
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from changing_site import CRAWLER, GOAL, Site
from helpers import DAY, HOUR, START, audiences, events_of, line, summary_of

import timeclust
from timeclust.changes import families
from timeclust.changes.daily_users import DailyUsers
from timeclust.changes.detector import Detector
from timeclust.changes.hours import LogHours
from timeclust.changes.regression import Regression
from timeclust.changes.states import state_events
from timeclust.store.events import Errors
from timeclust.store.summary import LACKS_EVIDENCE

FIRST_DAY = int(START.timestamp()) // DAY
STORED = Path(__file__).parents[1] / "stored"
GOOGLE = "https://www.google.com/"


def day(number):
    return str(START.date() + timedelta(number))


def readers(days, on=lambda day: 40, topic="a", first_user=0, spread=0.1, **fields):
    """One-time readers of two of a topic's pages. `on` gives a day's usual number, and weekends have fewer."""
    rng, lines = np.random.default_rng([first_user, days[0]]), []
    for each in days:
        for _ in range(rng.poisson(on(each) * (0.7 if each % 7 > 4 else 1) * rng.lognormal(0, spread))):
            user = first_user + len(lines) // 2
            at = each * DAY + rng.integers(DAY - 60)
            name = f"2001:db8:{user >> 16:x}:{user & 0xFFFF:x}::1"
            lines += [line(name, f"/{topic}/p{page}", at + page, **fields) for page in rng.permutation(4)[:2]]
    return lines


def as_common(lines):
    return [each.partition(" 512 ")[0] + " 512\n" for each in lines]


def without_hours(lines, logged_day, hours):
    stamps = tuple(f"{logged_day}:{hour:02}" for hour in hours)
    return [each for each in lines if not each.partition("[")[2].startswith(stamps)]


def of_files(tmp_path, *logs, **options):
    paths = [tmp_path / f"{place}.log" for place in range(len(logs))]
    for path, lines in zip(paths, logs, strict=True):
        path.write_text("".join(lines))
    return timeclust.summarize(timeclust.parse(*paths), **options)


def moves(changes):
    return [(change.kind, change.subject, change.rose) for change in changes]


def mails(lines, ends, period="1w"):
    """The changes in the digest on the morning of each of these days."""
    events = events_of(lines)
    return [timeclust.digest(timeclust.summarize(events, until=day(end)), period=period).changes for end in ends]


# Trends.


@pytest.mark.parametrize(
    ("n_days", "on", "rose"),
    [
        (546, lambda day: 4 + 20 * 0.5 ** (day / 60), False),
        (150, lambda day: 20 * 2 ** (day / 150), True),
        (35, lambda day: 80 - 1.7 * day, False),
        (140, lambda day: 40 if day >= 119 else 20, True),
    ],
    ids=["a long decline", "a slow doubling", "five weeks", "a late step"],
)
@pytest.mark.slow
def test_the_report_and_the_digest_have_the_same_trend(n_days, on, rose):
    clusters = timeclust.cluster(summary_of(readers(range(n_days), on), window="1w"), k=1, window_k=1)
    (trend,) = timeclust.digest(clusters).trends
    assert (trend.kind, trend.rose) == ("traffic", rose)
    report = timeclust.report(clusters, full=True)
    (by_window,) = report.findings.trends
    assert by_window.cluster is None
    assert by_window.users[1] / by_window.users[0] == pytest.approx(trend.after / trend.before, rel=0.2)
    assert trend.text in " ".join(str(report).split())


def test_a_step_has_its_day_and_a_slope_has_its_spans():
    (step,) = timeclust.digest(summary_of(readers(range(70), lambda day: 90 if day >= 24 else 30))).trends
    assert (step.since, step.is_gradual) == (day(24), False)
    (slope,) = timeclust.digest(summary_of(readers(range(70), lambda day: 20 + day))).trends
    assert slope.is_gradual
    assert (slope.baseline[0], slope.period[1]) == (day(0), day(69))


def test_a_group_that_triples_is_found_in_eight_days():
    lines = readers(range(8), lambda day: 100) + readers(range(8), lambda day: 150 if day > 3 else 50, "b", 9000)
    found = timeclust.digest(timeclust.cluster(summary_of(lines, window="none"), k=2))
    assert (moves(found.trends), found.changes) == ([("cluster", "/b", True)], [])


@pytest.mark.parametrize("n_days", [12, 13, 14, 15])
def test_a_tripling_is_found_in_two_weeks(n_days):
    lines = readers(range(n_days), lambda day: 300 if day >= n_days // 2 else 100, spread=0.05)
    assert moves(timeclust.digest(summary_of(lines)).trends) == [("traffic", "all users", True)]


def test_no_change_is_claimed_only_with_its_size():
    steady = timeclust.digest(summary_of(readers(range(63), lambda day: 60)))
    uneven = timeclust.digest(summary_of(readers(range(21), lambda day: 30, spread=0.9)))
    for outcome in (steady.outcome, steady.trends_outcome):
        assert "No change stood out, though a change of" in outcome
    for outcome in (uneven.outcome, uneven.trends_outcome):
        assert "users a day, against" in outcome
        assert "No change" not in outcome
    assert (steady.rules_out_trend, uneven.rules_out_trend) == (True, False)


def test_a_change_of_the_stated_size_is_found_nine_times_in_ten():
    days, rng = np.arange(63), np.random.default_rng(0)
    regression = Regression(days < 56, days >= 56, days % 7)
    critical = regression.critical([0.003])
    due = 100 * np.where(days % 7 > 4, 0.5, 1) * rng.lognormal(0, 0.15, (500, 63))
    stated = regression.shift(rng.poisson(due)).detectable(critical)
    changed = regression.shift(rng.poisson(due * np.where(days >= 56, stated[:, None], 1)))
    assert 0.85 < changed.is_clear(critical).mean() < 0.97


def test_any_two_spans_can_be_compared_in_either_order():
    hours = LogHours(summary_of(readers(range(56)) + readers(range(14, 28), topic="sale", first_user=9000)))
    detector = Detector(DailyUsers(hours, None, {}, hours.sound_days([])), families.FAMILIES)
    sale, later = range(FIRST_DAY + 14, FIRST_DAY + 28), range(FIRST_DAY + 38, FIRST_DAY + 56)
    for spans, rose in (((sale, later), True), ((later, sale), False)):
        assert [(event.subject.name, event.rose) for event in detector.compare(*spans).events] == [("/sale/", rose)]
    assert detector.compare(range(7), sale) is None


# Lost hours.


@pytest.mark.slow
def test_growth_is_found_in_a_week_with_a_lost_day_and_an_outage():
    site = Site(1, "lost day and growth", weeks=5)
    summary = timeclust.summarize(events_of(site.lines), goal=GOAL, window="none")
    found = timeclust.digest(timeclust.cluster(summary, k=4, restarts=1))
    assert [change.kind for change in found.changes] == ["gap", "errors", "cluster"]
    assert site.is_told("growth", found.changes[2])
    assert "less 1 day" in found.note


def test_a_group_whose_hours_were_lost_did_not_fall():
    evenings = [
        line(9000 + 60 * each + user, "/b/p1", each * DAY + 18 * HOUR + 240 * user)
        for each in range(22)
        for user in range(60)
    ]
    lines = without_hours(readers(range(22), lambda day: 300) + evenings, "24/Mar/2025", range(18, 20))
    found = timeclust.digest(summary_of(lines), period="1d")
    assert found.baseline
    assert [change.kind for change in found.changes] == ["gap"]


# What was not logged or stored.


@pytest.mark.parametrize("switch", [14, 24, 28, 31])
@pytest.mark.parametrize("is_added", [True, False])
def test_a_new_or_a_lost_field_invents_no_change(tmp_path, switch, is_added):
    def log(days, first_user):
        people = readers(days, first_user=first_user, referrer=GOOGLE)
        return people + readers(days, topic="tags", first_user=first_user + 9000, agent=CRAWLER)

    old, new = log(range(switch), 0), log(range(switch, 35), 20_000)
    logs = (as_common(old), new) if is_added else (old, as_common(new))
    found = timeclust.digest(of_files(tmp_path, *logs))
    assert found.baseline
    assert (found.changes, found.trends) == ([], [])


def test_a_real_change_is_told_in_the_week_of_a_new_field(tmp_path):
    week = range(21, 29)
    new = readers(week, first_user=5000, referrer=GOOGLE) + readers(week, topic="b", first_user=9000)
    found = timeclust.digest(of_files(tmp_path, as_common(readers(range(21))), new))
    assert moves(found.changes) == [("page", "/b/", True)]
    assert "Only some of these days have referrers and agents" in found.note


def test_users_who_come_out_from_behind_a_proxy_are_no_growth():
    lines = readers(range(28))
    hidden = [f"10.0.0.{place % 4 + 1} {each.partition(' ')[2]}" for place, each in enumerate(readers(range(21)))]
    found = timeclust.digest(summary_of(hidden + lines[len(hidden) :], keep_robots=True))
    assert (found.changes, found.trends) == ([], [])
    assert "users' own addresses" in found.note


@pytest.mark.parametrize("version", ["1", "2"])
def test_an_upgrade_invents_no_change(version):
    """An earlier release's events are three weeks of this log, less all that it did not store."""
    lacked = timeclust.load(STORED / version / "events.npz")
    assert (len(lacked.errors), lacked.evidence.requests.sum()) == (0, 0)
    lines = readers(range(28), lambda day: 60, referrer=GOOGLE)
    lines += [each.replace("GET /a/p0", "POST /join").replace(" 200 ", " 303 ") for each in lines if "/a/p0" in each]
    lines += [each.replace("/a/p1", "/gone").replace(" 200 ", " 500 ") for each in lines[::7] if "/a/p1" in each]
    events = events_of(lines)
    start = (FIRST_DAY + 21) * DAY
    events.evidence.requests[events.evidence.day < start // DAY] = 0
    events = events.replace(errors=events.errors.take(events.errors.time >= start))
    if not len(lacked.hourly.rows):
        hourly = events.hourly.take(events.hourly.rows.hour >= start // HOUR)
        events = events.replace(hourly=hourly, posts=events.posts.take(events.posts.time >= start))
    found = timeclust.digest(timeclust.summarize(events, goal="join=POST /join"))
    assert (found.changes, found.trends) == ([], [])
    assert "An earlier release" in found.note


def test_a_summary_of_version_2_does_not_claim_to_know_who_met_errors():
    summary = timeclust.load(STORED / "2" / "summary.npz")
    assert set(summary.visits.lacks.tolist()) == {LACKS_EVIDENCE}
    events = events_of(readers(range(21)) + outage(18))
    events.evidence.requests[:] = 0
    (change,) = timeclust.digest(timeclust.summarize(events.replace(errors=Errors.empty()))).changes
    assert (change.subject, change.users) == ("5xx", None)
    assert "not known whether people met them" in change.text


# Errors.


def outage(on_day, n_users=50, status=503):
    return [line(each, "/a/p1", on_day * DAY + 9 * HOUR + 20 * each, status=status) for each in range(n_users)]


def scan(on_day, addresses, probes):
    start = on_day * DAY + 9 * HOUR
    lines = [line(user, url, start, status=404) for user in addresses for url in probes]
    return lines + [line(user, "/a/p2", start + 9 * each, status=500) for user in addresses for each in range(400)]


@pytest.mark.parametrize(
    ("addresses", "probes"),
    [([900], []), (range(900, 920), ["/.env", "/.git/config", "/wp-config.php"])],
    ids=["one that no rule catches", "many that probe"],
)
def test_a_scanners_errors_are_no_alarm_and_hide_none(addresses, probes):
    lines = readers(range(21)) + [each for on_day in (2, 5, 9, 16) for each in scan(on_day, addresses, probes)]
    found = timeclust.digest(summary_of(lines))
    assert (found.changes, found.earlier_spikes) == ([], [])
    assert "less" not in found.note
    (change,) = timeclust.digest(summary_of(lines + outage(18))).changes
    assert (change.subject, change.users, change.cause) == ("5xx", 50, {"page": "/a/p1"})


@pytest.mark.parametrize(("status", "are_browsers"), [(404, True), (404, False), (503, False)])
def test_the_alarm_and_the_problems_count_the_same_people_though_they_have_no_view(status, are_browsers):
    errors = outage(18, 150, status)
    icons = [each.replace("/a/p1", "/favicon.ico") for each in errors] if are_browsers else []
    summary = summary_of(readers(range(21)) + errors + icons)
    expected = [150] if are_browsers or status == 503 else []
    assert [change.users for change in timeclust.digest(summary).changes] == expected
    assert summary.problems.rows.users.tolist() == expected


# Once.


@pytest.mark.parametrize("window", ["auto", "none"])
def test_pages_that_are_read_together_are_one_change(window):
    rng, lines = random.Random(1), []
    topics = [["article", "comment", "share"], ["start", "end", "playlist"], ["item", "cart", "compare"]]
    for each in range(28):
        visits = [(own, own if rng.random() < 0.7 else rng.randrange(3)) for own in (0, 1, 2) * 80]
        visits += [(rng.randrange(3), 2) for _ in range(100 * (each >= 21))]
        for own, topic in visits:
            user, at = 300 * own + rng.randrange(300), each * DAY + rng.randrange(86_000)
            lines += [line(user, f"/{page}", at) for page in rng.sample(topics[topic], rng.randint(1, 2))]
    summary = summary_of(lines, window=window)
    (change,) = timeclust.digest(timeclust.cluster(summary, k=3) if window == "auto" else summary).changes
    assert change.rose
    assert change.since == day(21)


@pytest.mark.parametrize("weekday", [0, 3, 4, 6])
@pytest.mark.slow
def test_a_step_is_in_one_weekly_mail_with_its_day(weekday):
    lines = readers(range(63)) + readers(range(28 + weekday, 63), lambda day: 60, "b", 9000)
    (change,) = (change for mail in mails(lines, range(28, 64, 7)) for change in mail)
    assert (change.subject, change.rose) == ("/b/", True)
    assert abs(date.fromisoformat(change.since) - date.fromisoformat(day(28 + weekday))).days <= 1


def test_a_step_is_in_one_daily_mail():
    lines = readers(range(30), lambda day: 80) + readers(range(21, 30), lambda day: 80, "b", 9000)
    assert list(map(len, mails(lines, range(21, 31), "1d"))) == [0, 1] + [0] * 8


def test_a_further_step_is_news():
    lines = readers(range(42), lambda day: 200) + readers(range(35), lambda day: 200 if day < 28 else 80, "b", 20_000)
    assert list(map(moves, mails(lines, (35, 42)))) == [[("page", "/b/", False)]] * 2


def test_a_steady_decline_is_in_one_mail():
    found = mails(readers(range(98), lambda day: 100 * 0.93 ** (day / 7)), range(21, 99, 7))
    assert [move for mail in found for move in moves(mail)] == [("traffic", "all users", False)]


def test_a_spike_in_a_young_log_is_in_one_daily_mail():
    lines = readers(range(7), lambda day: 100) + outage(2)
    assert list(map(len, mails(lines, range(3, 7), "1d"))) == [1, 0, 0, 0]
    assert len(timeclust.digest(summary_of(lines), period="1d").earlier_spikes) == 1


def test_the_same_hours_events_are_told_together():
    lines = without_hours(readers(range(21), lambda day: 200), "21/Mar/2025", range(10, 15))
    flood = [line(9999, "/a/p1", 18 * DAY + 9 * HOUR + each, agent=CRAWLER) for each in range(900)]
    (change,) = timeclust.digest(summary_of(lines + outage(18) + flood)).changes
    assert [part.kind for part in change.parts()] == ["gap", "errors", "robots"]


# States.


def test_no_state_vanishes_in_the_evening_that_the_log_lacks():
    lines = audiences(0, 9, "garden", "forum", "shop", "jobs") + audiences(9, 10, "garden", "forum", "shop")
    clusters = timeclust.cluster(summary_of([*lines, line(1, "/garden/p1", 9 * DAY + 20 * HOUR)]), k=4, window_k=4)
    assert clusters.summary.timeline.part == []
    assert state_events(clusters) == []


def test_no_state_vanishes_on_a_weekend_as_it_always_does():
    lines = audiences(0, 14, "garden", "forum") + audiences(0, 5, "shop") + audiences(7, 12, "shop")
    assert state_events(timeclust.cluster(summary_of(lines), k=3, window_k=3)) == []
