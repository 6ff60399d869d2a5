"""Counts, periods, limits and page names."""

import collections
import itertools
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import naive
import numpy as np
import pytest
from helpers import DAY, HOUR, address, counts, events_of, line, planted, removed, summary_of

import timeclust
from timeclust import DataError, OptionError
from timeclust.summary.counting import count

EVERYTHING = {"min_views": 1, "min_page_users": 1, "keep_robots": True}
NEW_YORK = ZoneInfo("America/New_York")
NAMES = {
    "daypart": lambda time: ["night", "morning", "afternoon", "evening"][time.hour // 6],
    "hour": lambda time: f"{time:%H}:00",
    "weekday": lambda time: f"{time:%a}",
    "weekpart": lambda time: "weekend" if time.weekday() > 4 else "weekday",
    "1h": lambda time: f"{time:%Y-%m-%dT%H}",
    "1d": lambda time: f"{time:%Y-%m-%d}",
    "6d": lambda time: str(time.date() - timedelta((time.toordinal() - datetime(1970, 1, 1).toordinal()) % 6)),
    "1w": lambda time: f"{time:%G-W%V}",
    "1mo": lambda time: f"{time:%Y-%m}",
}


@pytest.mark.kernels
@pytest.mark.parametrize("tz", [None, "America/New_York"])
@pytest.mark.parametrize(("frame", "window"), list(zip(NAMES, itertools.cycle(["1h", "1d", "6d", "1w", "1mo"]))))
def test_counts_follow_the_wall_clock_across_daylight_saving(frame, window, tz):
    rng = np.random.default_rng(0)
    changes = [
        datetime(2024, 11, 3, 6, tzinfo=UTC),
        datetime(2024, 12, 30, tzinfo=UTC),
        datetime(2025, 3, 9, 7, tzinfo=UTC),
    ]
    times = [change + timedelta(seconds=int(shift)) for change in changes for shift in rng.integers(-DAY, DAY, 150)]
    visits = [(int(rng.integers(5)), f"/p{rng.integers(3)}", time.astimezone(NEW_YORK)) for time in times]
    lines = [line(user, page, time.astimezone(UTC) if tz else time) for user, page, time in visits]
    expected = collections.Counter((address(u), page, NAMES[window](t), NAMES[frame](t)) for u, page, t in visits)
    summary = summary_of(lines, frame=frame, window=window, tz=tz, **EVERYTHING)
    assert {row[:4]: row[4] for row in counts(summary)} == expected
    assert summary.windows == sorted(summary.windows)


@pytest.mark.kernels
def test_views_readings_and_visits_are_counted():
    rng = np.random.default_rng(0)
    user = np.arange(6, dtype=np.int32).repeat([1, 2, 12, 13, 40, 300])
    page, window, frame = (rng.integers(0, n, len(user), np.int32) for n in (12, 2, 3))
    time = rng.choice([0, 9, 1800, 1801], len(user), p=[0.1, 0.7, 0.1, 0.1]).cumsum()
    expected = naive.counts(list(zip(user, page, window, frame, time, strict=True)))
    assert np.column_stack(count(user, time, page, window, frame).columns()) == pytest.approx(np.array(expected))


def test_parts_divide_the_log_equally():
    summary = summary_of([line(at=at) for at in range(12)], frame="parts:3", **EVERYTHING)
    assert [row[3:] for row in counts(summary)] == [("part 1", 4), ("part 2", 4), ("part 3", 4)]


@pytest.mark.parametrize(
    ("step", "n_views", "length"),
    [(HOUR, 40, "1h"), (DAY, 4, "1d"), (DAY, 60, "1d"), (DAY, 61, "1w"), (7 * DAY, 61, "1mo"), (100 * DAY, 9, "1d")],
)
def test_auto_window(step, n_views, length):
    assert summary_of([line(at=n * step) for n in range(n_views)]).window_length == length


def test_since_is_included_and_until_is_not():
    summary = summary_of([line(at=day * DAY) for day in range(5)], since="2025-03-04", until="2025-03-06", window="1d")
    assert summary.windows == ["2025-03-04", "2025-03-05"]


def test_top_pages_apply_before_top_users():
    lines = [line(1, f"/rare{n}", n * 60) for n in range(9)] + [line(user, "/hit") for user in (2, 2, 2, 3, 3)]
    assert [row[::4] for row in counts(summary_of(lines, top_pages=1, top_users=1))] == [(address(2), 3)]


@pytest.mark.kernels
def test_rare_pages_fold_until_they_have_enough_users():
    pages = ["/home"] * 3 + ["/item/1", "/item/2", "/item/3", "/docs/a/x", "/docs/a/y", "/docs/b/z", "/reset/secret"]
    lines = [line(user, page) for user, page in enumerate(pages)]
    summary = summary_of(lines, min_views=1)
    assert summary.pages.tolist() == ["/*", "/docs/*", "/home", "/item/:id"]
    assert summary.counts.views.sum() == len(pages)
    assert len(summary_of(lines, **EVERYTHING).pages) == len(set(pages))


def test_sites():
    sites = ["www.a.example", "a.example", "b.example"]
    lines = [f"{site}:443 {line(user)}" for site in sites for user in range(3)]
    assert summary_of(lines).pages.tolist() == ["a.example/a", "b.example/a"]
    assert summary_of(lines, merge_sites=True).pages.tolist() == ["/a"]
    assert summary_of(lines, site="A.example").counts.views.sum() == 6
    with pytest.raises(DataError, match=r"a\.example, b\.example"):
        summary_of(lines, site="c.example")


@pytest.mark.parametrize(
    "text",
    [
        "/forum/admin* Admin pages\n/forum/* Forums\nre:^/mail Mailbox\n",
        "\ufeff# mine\r\n\r\n/forum/admin*\tAdmin pages  \r\n/forum/*   Forums\r\n re:^/mail  Mailbox",
        '"/forum/admin*","Admin pages"\n/forum/*,Forums,\n,\nre:^/mail,Mailbox\n',
    ],
)
def test_categories_however_they_were_saved(tmp_path, text):
    (tmp_path / "categories").write_bytes(text.encode())
    lines = [line(page=page) for page in ("/forum/admin/x", "/forum/1", "/forum/2", "/mail", "/else")]
    found = {row[1]: row[4] for row in counts(summary_of(lines, categories=tmp_path / "categories"))}
    assert found == {"Admin pages": 1, "Forums": 2, "Mailbox": 1, "Other": 1}


@pytest.mark.parametrize("text", ["/a A\n/lonely\n", "/a A\nForums /forum/*\n", "/a A\nre:( B\n"])
def test_a_bad_category_names_its_line(tmp_path, text):
    (tmp_path / "categories").write_text(text)
    with pytest.raises(DataError, match="categories:2"):
        summary_of([line()], categories=tmp_path / "categories")


@pytest.mark.parametrize(
    ("option", "kept"),
    [
        ({"exclude_page": "/admin/*"}, [2, 3]),
        ({"include_page": "re:^/admin"}, [1]),
        ({"exclude_agent": "kiosk"}, [1, 3]),
        ({"include_agent": ["Kiosk*7", "nothing"]}, [2]),
        ({"exclude_user": "198.18.0.2/31"}, [3]),
        ({"include_user": "*.4"}, [3]),
    ],
)
def test_operators_patterns(option, kept):
    summary = summary_of([line(1, "/admin/x"), line(2, agent="Kiosk/7"), line(3)], min_views=1, **option)
    assert summary.users.tolist() == list(map(address, kept))


def test_machine_endpoints_are_not_pages():
    machines = ["/feed/", "/sitemap.xml", "/wp-admin/admin-ajax.php", "/xmlrpc.php", "/wp-json/v2/x", "/wp-cron.php"]
    machines += ["/?wc-ajax=get", "/?a=1&feed=rss2"]
    pages = ["/feedback", "/sitemap", "/teams/ajax-amsterdam", "/api/"]
    summary = summary_of([line(page=page) for page in machines + pages], **EVERYTHING)
    assert summary.pages.tolist() == sorted(pages)
    assert removed(summary) == {"machine endpoints": len(machines)}


def test_funnel_adds_up(sample):
    summary = timeclust.load(sample / "summary.npz")
    for before, step in itertools.pairwise(summary.funnel):
        assert step.opens or step.remaining == before.remaining - step.removed
        assert step.lines <= before.lines
    assert (summary.funnel[-1].remaining, summary.funnel[-1].lines) == (len(summary.users), summary.counts.views.sum())


def test_several_events_files_count_as_one_log(sample_logs, sample):
    parts = [timeclust.parse(path) for path in sample_logs.iterdir()]
    assert sorted(counts(timeclust.summarize(parts))) == sorted(counts(timeclust.load(sample / "summary.npz")))
    with pytest.raises(DataError, match="the same lines"):
        timeclust.summarize(parts[0], sample / "events.npz")
    with pytest.raises(DataError, match="--user-by"):
        timeclust.summarize(parts[0], events_of([line()], user_by="auth"))


def test_habit_tells_kept_times_from_random_ones():
    kept, random = (summary_of(planted(users=300, visits=5, random_times=flag)[0]).habit for flag in (False, True))
    assert kept.score > 0.2 > 0.03 > random.score
    assert kept.z > 3


@pytest.mark.parametrize(
    "option", [{"frame": "2x"}, {"window": "hour"}, {"tz": "Mars/Base"}, {"since": "1/2/25"}, {"min_views": 0}]
)
def test_bad_option_is_named(option):
    with pytest.raises(OptionError, match="--" + next(iter(option)).replace("_", "-")):
        summary_of([line()], **option)
