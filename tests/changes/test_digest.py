"""The digest, and the counts by hour that it rests on. benchmarks/digest.py measures its rates."""

import json
from collections import Counter
from pathlib import Path

import pytest
from changing_site import CHANGES, CRAWLER, GOAL, Site
from helpers import DAY, HOUR, START, as_bytes, events_of, line, summary_of, write_log

import timeclust
from timeclust.changes import families
from timeclust.logs.rules.agents import robot_name
from timeclust.store.hourly import CLIENT_ERRORS, LINES, ROBOTS, SERVER_ERRORS
from timeclust.store.summary import DEVICES
from timeclust.summary.combine import combine

FIRST_HOUR = int(START.timestamp()) // HOUR
VERSION_1 = Path(__file__).parents[1] / "stored" / "1"


def hourly(events):
    rows, names = events.hourly.rows, events.hourly.names.tolist()
    columns = (column.tolist() for column in rows.columns()[:4])
    return {(hour - FIRST_HOUR, kind, names[name]): lines for hour, kind, name, lines in zip(*columns, strict=True)}


def mixed_lines(first_user=0, delay=0):
    """Twelve hours of views, robots and errors. In hours 5 and 6, every request fails."""
    lines = []
    for step in range(12 * 20):
        at, user = step * 180 + delay, first_user + step
        lines.append(line(user, f"/p{step % 7}", at, status=500 if at // HOUR in (5, 6) else 200))
        if step % 5 == 0:
            lines.append(line(user, "/gone", at, status=404))
        if step % 2:
            lines.append(line(999, "/", at, agent=CRAWLER))
    return lines


def visitors(n_days, on=lambda day: 48, page="/a", first_user=0, **fields):
    """One-time visitors, evenly through each day. `on` gives a day's number."""
    times = [day * DAY + (2 * each + 1) * DAY // (2 * on(day)) for day in range(n_days) for each in range(on(day))]
    return [line(first_user + user, page, at, **fields) for user, at in enumerate(times)]


def told(lines, **options):
    return timeclust.digest(summary_of(lines), **options)


def subjects(digest):
    return [(change.kind, change.subject) for change in digest.changes]


@pytest.mark.kernels
def test_every_line_with_a_time_is_counted_in_its_hour():
    lines = [line(at=1), line(page="/a.css", at=2), line(page="/b", at=3, status=503), line(at=HOUR, status=404)]
    assert hourly(events_of([*lines, line(at=4, status=500, agent=CRAWLER), "junk\n"])) == {
        (0, LINES, ""): 4,
        (0, SERVER_ERRORS, "/a"): 1,
        (0, SERVER_ERRORS, "/b"): 1,
        (0, ROBOTS, "Googlebot"): 1,
        (1, LINES, ""): 1,
        (1, CLIENT_ERRORS, ""): 1,
    }


@pytest.mark.parametrize(
    ("agent", "name"),
    [
        (
            "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://x.example/bot)",
            "GPTBot",
        ),
        ("Mozilla/5.0 (compatible; MJ12bot/v1.4.8; http://mj12bot.com/)", "MJ12bot"),
        ("python-requests/2.31.0", "python-requests"),
        ("Mozilla/5.0 (ann.abbott@example.org; +http://example.org/)", ""),
    ],
)
def test_a_robot_is_named_without_its_keeper(agent, name):
    assert robot_name(agent) == name


@pytest.mark.parametrize("second", [slice(200, None), slice(1, None), slice(101, None), slice(30, 150)])
def test_counts_add_up_and_a_copy_adds_nothing(tmp_path, second):
    lines = mixed_lines()
    first = lines[:200] if second.stop is None else lines
    write_log(one := tmp_path / "one.log", first)
    write_log(two := tmp_path / "two.log", lines[second])
    apart = [timeclust.parse(one), timeclust.parse(two)]
    for events in (timeclust.parse(one, two), timeclust.parse(one, two, to=apart[0]), combine(apart, ["1", "2"])):
        assert hourly(events) == hourly(events_of(lines))


def test_two_servers_both_count():
    parts = [events_of(mixed_lines()), events_of(mixed_lines(first_user=1000, delay=40))]
    assert hourly(combine(parts, ["1", "2"])) == Counter(hourly(parts[0])) + Counter(hourly(parts[1]))


def test_counts_expire_with_their_pages():
    events = events_of(mixed_lines(), retain="3h")
    assert min(hourly(events))[0] == 8
    assert events.hourly.names.tolist() == ["", "Googlebot"]


def test_hours_that_version_1_read_are_unknown_and_no_gap():
    events = timeclust.load(VERSION_1 / "events.npz")
    assert hourly(events) == {}
    summary = timeclust.summarize(events)
    assert len(summary.hours) > 24
    assert not {"gap", "errors"} & {change.kind for change in timeclust.digest(summary).changes}
    assert "no visits" in timeclust.digest(VERSION_1 / "metaclusters.npz").note


def digest_of(site, *, grouped):
    summary = timeclust.summarize(events_of(site.lines), goal=GOAL, window="none")
    return timeclust.digest(timeclust.cluster(summary, k=4, restarts=1) if grouped else summary)


def test_a_steady_site_has_nothing_to_tell():
    found = digest_of(Site(0, weeks=5), grouped=True)
    assert found.baseline
    assert (found.changes, found.trends) == ([], [])


@pytest.mark.parametrize("change", CHANGES[:5])
@pytest.mark.slow
def test_a_change_is_told_once_and_named(change):
    site = Site(1, change, weeks=5)
    assert [site.is_told(change, each) for each in digest_of(site, grouped=change == "growth").changes] == [True]


def test_traffic_that_triples_blames_no_page():
    lines = [visitors(21, lambda day: 60 if day >= 14 else 20, f"/p{page}", 1000 * page) for page in range(3)]
    (change,) = told([each for page in lines for each in page]).changes
    assert (change.kind, change.before, change.after) == ("traffic", pytest.approx(60), pytest.approx(180))


def test_a_new_family_needs_only_a_row(monkeypatch):
    def devices(daily):
        return families.Members(DEVICES, daily.everyone, daily.first_visit.device)

    row = families.Family("device", "device", "Traffic on {}", 0.001, devices)
    monkeypatch.setattr(families, "FAMILIES", (*families.FAMILIES, row))
    phone = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1"
    on_phones = visitors(21, lambda day: 40 if day >= 14 else 20, first_user=9000, agent=phone)
    (change,) = told(visitors(21) + on_phones).changes
    assert change.kind == "device"
    assert change.text.startswith("Traffic on mobile grew from 20 to 40 users a day (+100%).")


def test_last_weeks_news_is_not_told_again():
    lines = visitors(63) + visitors(63, lambda day: 30 if day >= 49 else 0, "/b", 9000)
    assert told(lines).changes == []
    assert subjects(timeclust.digest(summary_of(lines, until="2025-04-28"))) == [("page", "/b")]


def test_one_day_on_a_front_page_is_told_with_its_source():
    story = visitors(21, lambda day: 400 if day == 17 else 0, "/post", 9000, referrer="https://news.example.net/x")
    (change,) = told(visitors(21) + story).changes
    assert "400 users on 2025-03-20" in change.text
    assert (change.subject, change.cause["referrer"]) == ("/post", "news.example.net")


@pytest.mark.parametrize(
    ("period", "dates"),
    [("1d", ["2025-05-06"] * 2), ("1w", ["2025-04-28", "2025-05-04"]), ("1mo", ["2025-04-01", "2025-04-30"])],
)
def test_a_part_period_is_not_compared(period, dates):
    found = told(visitors(66)[10:-30], period=period)
    assert (found.period, found.changes) == (dates, [])
    assert found.baseline


def test_an_offices_nights_and_weekends_are_no_gaps():
    times = [day * DAY + 8 * HOUR + 600 * each for day in range(26) if day % 7 < 5 for each in range(54)]
    found = told(line(user, "/a", at) for user, at in enumerate(times))
    assert (found.baseline, found.changes, found.earlier_gaps) == (["2025-03-03", "2025-03-16"], [], [])


def test_a_short_log_says_so_and_still_has_its_gaps_and_spikes():
    errors = [line(each, "/a", 5 * DAY + 9 * HOUR + 30 * each, status=502) for each in range(200)]
    found = told(visitors(8, lambda day: 48 if day != 2 else 0) + errors)
    assert (found.baseline, found.note.partition(":")[0]) == (None, "Too little history to compare")
    assert [(change.kind, change.start, change.end, change.after, change.cause) for change in found.changes] == [
        ("gap", "2025-03-05T00:00", "2025-03-06T00:00", 0, None),
        ("errors", "2025-03-08T09:00", "2025-03-08T11:00", 200, {"page": "/a"}),
    ]


def test_a_flood_of_robots_is_the_cause_of_its_errors():
    def flood(status):
        return [line(9999, "/a", 17 * DAY + each, agent=CRAWLER, status=status) for each in range(600)]

    for status in (200, 503):
        (change,) = told(visitors(21) + flood(status)).changes
        assert (change.kind, change.cause) == ("robots", {"robot": "Googlebot"})
    met = [line(each, "/a", 17 * DAY + 9 * each, status=503) for each in range(40)]
    (change,) = told(visitors(21) + flood(503) + met).changes
    assert (change.kind, change.users, change.cause["robot"]) == ("errors", 40, "Googlebot")


def test_a_site_that_is_still_failing_is_told_of():
    failing = [line(each, "/a", 21 * DAY + 300 * each, status=500) for each in range(100)]
    assert subjects(told(visitors(21) + failing)) == [("errors", "5xx")]


def test_one_users_page_or_host_is_never_named():
    errors = [line(each, f"/private/{'ann' if each < 5 else each}", 17 * DAY + each, status=500) for each in range(200)]
    own = [line(1, "/a", day * DAY + 99, referrer="https://ann.example/") for day in range(14, 21)]
    summary = summary_of([*visitors(21, lambda day: 12), line(1, "/private/ann"), *errors, *own])
    assert subjects(found := timeclust.digest(summary)) == [("errors", "5xx")]
    assert "ann" not in repr(found)
    assert b"/private/ann" not in as_bytes(summary)


def test_the_command_and_the_report_agree(cli):
    lines = visitors(21, lambda day: 48 if day != 3 else 0, "/a/1") + visitors(
        21, lambda day: 30 if day > 13 else 0, "/b\u202e", 2000
    )
    write_log("a.log", lines)
    Path("names").write_text("1 Old hands\n2 New\x1b[2Jcomers\n")
    cli("run", "a.log", "-o", "out", "-k", 2, "--window", "none", "--names", "names")
    found = json.loads(cli("digest", "out", "--format", "json", "--names", "names").stdout)
    report = json.loads(Path("out/report.json").read_bytes())
    assert report["changes"] == found["changes"] + found["earlier_gaps"]
    assert len(report["changes"]) == 2
    for text in (cli("digest", "out", "-q", "--names", "names").stdout, Path("out/report.txt").read_text()):
        assert all(len(each) <= 80 and each.isprintable() for each in text.splitlines())
        assert "is new, with 30 users a day" in " ".join(text.split())
    assert "no line from 00:00 on 2025-03-06 to 00:00 on 2025-03-07" in " ".join(text.split())


def test_with_nothing_to_tell_the_quiet_text_is_empty(cli):
    timeclust.save(summary_of(visitors(21)), "summary.npz")
    assert "48 users a day, against 48. No change stood out, though a change of" in " ".join(
        cli("digest", ".").stdout.split()
    )
    assert cli("digest", ".", "-q").stdout == ""
    assert json.loads(cli("digest", ".", "-q", "--format", "json").stdout)["changes"] == []
    assert "--period must be" in cli("digest", ".", "--period", "3m", code=2).stderr
    timeclust.save(summary_of([line(status=404)]), "summary.npz")
    assert "Too little history" in cli("digest", ".").stdout
