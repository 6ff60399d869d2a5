"""The digest's plain figures, its new problems, and its comparison of spans that the operator chose."""

import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from helpers import DAY, HOUR, START, line, summary_of

import timeclust
from timeclust.reporting.headlines import headlines

STORED = Path(__file__).parents[1] / "stored"
SECOND_WEEK = "2025-03-10..2025-03-16"


def visitors(n_days, on=lambda day: 48, page="/a", first_user=0):
    """One-time visitors, evenly through each day. The user with the number n comes n-th."""
    times = [day * DAY + (2 * each + 1) * DAY // (2 * on(day)) for day in range(n_days) for each in range(on(day))]
    return [line(first_user + user, page, at) for user, at in enumerate(times)]


def failures(n_users, day, page="/contact", **fields):
    """People who read a page, and then meet an error, some hours apart."""
    lines = []
    for each in range(n_users):
        user, at = 9000 + 20 * day + each, day * DAY + (each + 1) * 2 * HOUR
        lines += [line(user, "/a", at), line(user, page.format(each), at + 60, **fields)]
    return lines


def told(lines, **options):
    return timeclust.digest(summary_of(lines), **options)


def text_of(digest):
    return " ".join(str(digest).split())


def test_users_visits_and_goals_against_the_week_before():
    regular = [line(8000, "/a", day * DAY) for day in range(21)]
    buyers = [line(8001 + day, "/thanks", day * DAY + HOUR) for day in (8, 15, 16, 17)]
    lines = visitors(21, lambda day: 48 if day < 14 else 54) + regular + buyers
    summary = summary_of(lines, goal="buy=/thanks")
    found = timeclust.digest(summary)
    figures = found.json()["figures"]
    assert figures["before"] == ["2025-03-10", "2025-03-16"]
    assert figures["users"] == {"count": 7 * 54 + 1 + 3, "before": 7 * 48 + 1 + 1}
    assert figures["visits"] == {"count": 7 * 54 + 7 + 3, "before": 7 * 48 + 7 + 1}
    opening = (
        "The week of 2025-03-17 to 2025-03-23 had 382 users (up 13% from 338 in the week before) and 388 visits "
        '(up 13% from 344). 3 users reached "buy" (against 1).'
    )
    assert text_of(found).startswith(opening)
    assert found.render("text", quiet=True) == b""

    report = timeclust.report(summary)
    assert report.json()["digest"]["figures"] == figures
    (first, how_many), (_, changed), *_ = headlines(report.findings).items()
    assert (first, how_many) == ("How many", [opening])
    assert "users a day, against" not in " ".join(changed)


def test_a_week_with_a_gap_does_not_look_like_a_fall():
    lines = visitors(28, lambda day: 24 if day % 7 > 4 else 96)
    figures = told([each for each in lines if not any(f"[{day}/Mar" in each for day in (25, 26, 27))]).figures
    assert figures.users.before is None
    assert figures.users.a_day == pytest.approx(figures.users.a_day_before) == (2 * 96 + 2 * 24) / 4
    assert "The log lacks part of it." in figures.text
    assert "down" not in figures.text


def test_a_week_before_that_the_log_lacks_is_not_zero():
    figures = told(visitors(7)).figures
    assert (figures.before, figures.users.count, figures.users.before, figures.users.a_day) == (None, 336, None, None)


def test_months_of_different_lengths_are_compared_by_the_day():
    figures = told(visitors(90, lambda day: 24), period="1mo").figures
    assert (figures.before, figures.users.count) == (["2025-04-01", "2025-04-30"], 31 * 24)
    assert figures.users.a_day == pytest.approx(24) == figures.users.a_day_before


def test_days_that_were_logged_in_another_way_are_not_compared():
    lines = visitors(14)
    common = [each.partition(' "-" ')[0] + "\n" for each in lines[: 7 * 48]]
    figures = told(common + lines[7 * 48 :]).figures
    assert (figures.users.before, figures.users.a_day) == (None, None)
    assert "another way" in figures.text


@pytest.mark.parametrize("version", ["1", "2"])
def test_what_an_earlier_release_did_not_store_is_not_zero(version):
    summary = timeclust.summarize(STORED / version / "events.npz", goal="send=POST /never")
    found = timeclust.digest(summary, period="1d")
    assert found.new_problems is None
    assert "New problems are not known" in str(found)
    assert list(found.figures.goals) == ([] if version == "1" else ["send"])


@pytest.mark.parametrize(
    ("errors", "n_new", "sends_mail"),
    [
        ([], 0, False),
        (failures(1, 16, "/contcat", status=404), 1, False),
        (failures(4, 16, "/slip{}", status=404), 1, False),
        (failures(4, 16, status=500, method="POST"), 1, True),
        (failures(4, 3, status=500, method="POST") + failures(4, 16, status=500, method="POST"), 0, False),
        (failures(10, 16, "/gone", status=404), 1, True),
        (failures(1, 3, status=422, method="POST") + failures(10, 16, status=422, method="POST"), 1, True),
    ],
    ids=["none", "one slip", "several slips", "a new failure", "an old failure", "a dead link", "one earlier error"],
)
def test_only_a_new_problem_of_several_people_sends_a_mail(errors, n_new, sends_mail):
    found = told(visitors(21) + errors)
    assert (found.changes, len(found.new_problems)) == ([], n_new)
    assert (b"New problems that people met" in found.render("text", quiet=True)) == sends_mail
    assert bool(found.render("text", quiet=True)) == sends_mail


@pytest.mark.parametrize(("status", "week_of_news"), [(500, 2), (404, 3)])
def test_a_problem_is_news_in_one_week_only(status, week_of_news):
    """A week has about 670 users, so a 4xx needs four of them."""
    errors = [
        each
        for week, n_users in enumerate([0, 1, 2, 6, 6])
        for each in failures(n_users, 7 * week, "/a", status=status)
    ]
    lines = visitors(35, lambda day: 96) + errors
    weeks_of_news = []
    for week in range(1, 5):
        found = timeclust.digest(summary_of(lines, until=str(START.date() + timedelta(7 * week + 7))))
        weeks_of_news += [week for problem in found.new_problems if problem.is_news]
    assert weeks_of_news == [week_of_news]


@pytest.mark.parametrize(("method", "is_outage"), [("POST", False), ("GET", True)])
def test_errors_are_no_gap_in_the_log_and_only_failing_pages_lose_visits(method, is_outage):
    at = 16 * DAY + 10 * HOUR
    errors = [line(user, "/join", at + user, status=500, method=method) for user in range(20)]
    found = told(visitors(21) + errors)
    assert [change.subject for change in found.changes] == ["5xx"]
    assert "lacks" not in found.figures.text
    assert ("The site was failing" in found.figures.text) == is_outage == (found.figures.users.before is None)


@pytest.fixture(scope="module")
def grown():
    """Six weeks. /b has 12 users a day, and 48 from the fourth week on. The fifth has a day with no lines."""
    lines = visitors(42) + visitors(42, lambda day: 12 if day < 21 else 48, "/b", 5000)
    return summary_of([each for each in lines if "[02/Apr" not in each])


def test_two_spans_include_their_ends(grown):
    found = timeclust.digest(grown, period="2025-04-07..2025-04-13", baseline=SECOND_WEEK)
    assert (found.period, found.baseline) == (["2025-04-07", "2025-04-13"], SECOND_WEEK.split(".."))
    assert (found.figures.users.count, found.figures.users.before) == (7 * 96, 7 * 60)
    (change,) = found.changes
    assert (change.subject, change.since) == ("/b", "2025-03-24")
    assert (change.before, change.after) == pytest.approx((12, 48))
    assert found.earlier_gaps == []


def test_a_baseline_may_come_after_the_period(grown):
    found = timeclust.digest(grown, period=SECOND_WEEK, baseline="2025-03-31..2025-04-13")
    (change,) = found.changes
    assert (change.subject, change.rose, change.since) == ("/b", False, None)
    assert len(found.earlier_gaps) == 1
    assert change.text.startswith("The page /b had 12 users a day, against 48 later.")
    later = timeclust.digest(grown, period=SECOND_WEEK, baseline="2025-04-07..2025-04-13")
    assert "420 users (against 672 in 2025-04-07" in later.figures.text


def test_a_period_alone_is_compared_with_the_days_before_it(grown):
    found = timeclust.digest(grown, period="2025-03-24..2025-03-30")
    assert (found.baseline, found.figures.before) == (["2025-03-03", "2025-03-23"], ["2025-03-17", "2025-03-23"])
    assert [change.subject for change in found.changes] == ["/b"]


def test_a_gap_in_the_period_is_told(grown):
    found = timeclust.digest(grown, period="2025-03-31..2025-04-06", baseline="2025-03-24..2025-03-30")
    assert [change.kind for change in found.changes] == ["gap"]


def test_single_days_still_get_their_figures(grown):
    text = text_of(timeclust.digest(grown, period="2025-03-25..2025-03-25", baseline="2025-03-04..2025-03-04"))
    assert "had 96 users (up 60% from 60 on 2025-03-04)" in text
    assert "too few comparable days" in text


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("--period 2025-03-10..", 2, "a first and a last day"),
        ("--period 2025-03-10", 2, "or a span such as"),
        ("--baseline 1w", 2, "a first and a last day"),
        ("--period 2025-02-30..2025-03-10", 2, "not in the calendar"),
        ("--period 2025-03-16..2025-03-10", 2, "ends before it starts"),
        (f"--period {SECOND_WEEK} --baseline 2025-03-03..2025-03-10", 2, "overlaps the period"),
        ("--baseline 2025-04-01..2025-04-07", 2, "overlaps the period, 2025-04-07..2025-04-13"),
        ("--period 2026-01-01..2026-01-07", 1, "no whole day in --period"),
        ("--baseline 2025-02-01..2025-02-28", 1, "its whole days are 2025-03-03 to 2025-04-13"),
    ],
)
def test_a_span_that_cannot_be_used(cli, grown, options, code, words):
    timeclust.save(grown, "summary.npz")
    assert words in cli("digest", "summary.npz", *options.split(), code=code).stderr


def test_spans_in_a_settings_file(cli, grown):
    timeclust.save(grown, "summary.npz")
    Path("timeclust.toml").write_text(f'period = "2025-04-07..2025-04-13"\nbaseline = "{SECOND_WEEK}"')
    assert json.loads(cli("digest", ".", "--format", "json").stdout)["baseline"] == SECOND_WEEK.split("..")


def test_a_group_whose_figures_are_equal_did_not_go_from_one_to_the_other():
    summary = summary_of([each for page in range(2) for each in visitors(21, lambda day: 6, f"/p{page}", 500 * page)])
    clusters = timeclust.cluster(summary, k=2)
    all_recur = replace(clusters.trust, stability={1: 1.0, 2: 1.0})
    assert "had 6.0 users a day in both spans" in timeclust.digest(clusters.replace(trust=all_recur)).outcome
